//! The text that the front end leaves in clang's output: `takt.ROLE`, and for a pragma a number
//! and its tokens.

use takt_pragma::Pragma;

pub const PREFIX: &str = "takt.";

pub enum Note {
    /// On a function.
    SinglePath,
    /// On a function.
    ConstantTime,
    /// On a function, with the cycles as the annotation's argument.
    Deadline,
    /// On a function.
    Timed { is_masked: bool },
    /// Between two statements of a function that holds timed accesses.
    Statement,
    /// On a variable.
    Public,
    /// On the function whose body holds the pragma.
    InFunction { line: u32, pragma: Pragma },
    /// Just before a marked statement.
    Marker { serial: u32, name: String },
    /// Just before a loop, or a jump into it. `serial` tells the loops of one function apart.
    LoopEntry { serial: u32 },
    /// At the start of a loop's body.
    LoopBody { serial: u32, max: u32 },
    /// Before the loop or at the start of its body, for `takt speculate` and `takt sequential`.
    Candidacy {
        serial: u32,
        is_wanted: bool,
        is_in_body: bool,
    },
}

impl Note {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix(PREFIX)?.splitn(3, ' ');
        let role = parts.next()?;
        match role {
            "single-path" => return Some(Self::SinglePath),
            "constant-time" => return Some(Self::ConstantTime),
            "deadline" => return Some(Self::Deadline),
            "timed" => return Some(Self::Timed { is_masked: true }),
            "timed-unmasked" => return Some(Self::Timed { is_masked: false }),
            "next" => return Some(Self::Statement),
            "public" => return Some(Self::Public),
            _ => {}
        }
        let number = parts.next()?.parse().ok()?;
        Some(match (role, takt_pragma::parse(parts.next()?)?.ok()?) {
            ("function", pragma) => Self::InFunction {
                line: number,
                pragma,
            },
            ("statement", Pragma::Marker(name)) => Self::Marker {
                serial: number,
                name,
            },
            ("entry", Pragma::LoopBound { .. }) => Self::LoopEntry { serial: number },
            ("body", Pragma::LoopBound { max, .. }) => Self::LoopBody {
                serial: number,
                max,
            },
            ("entry" | "body", pragma @ (Pragma::Speculate | Pragma::Sequential)) => {
                Self::Candidacy {
                    serial: number,
                    is_wanted: pragma == Pragma::Speculate,
                    is_in_body: role == "body",
                }
            }
            _ => return None,
        })
    }
}
