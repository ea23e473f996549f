//! The grammar of the pragmas: TACLeBench's flow facts, and `#pragma takt`.
//!
//! The preprocessor has done the lexing, so a pragma's text is its tokens with spaces between
//! them. Keywords match in any letter case. Where a pragma may stand is not a matter of grammar;
//! [`Kind::place`] only says it.

mod number;

use thiserror::Error;

/// Counts stay below this, so that sums of a few of them fit 32 bits.
pub const LIMIT: u32 = 1 << 30;

const TAKT_WORDS: &str = "one of three words after 'takt'";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pragma {
    /// How often a loop's body runs each time that the loop is entered.
    LoopBound {
        min: u32,
        max: u32,
    },
    EntryPoint,
    /// Names the next statement.
    Marker(String),
    /// The sum of `left` is at most that of `right`. An equation is read as written, too.
    FlowRestriction {
        left: Vec<Term>,
        right: Vec<Term>,
    },
    /// The greatest number of nested activations of the enclosing function.
    Depth(u32),
    /// Makes a loop a candidate for running on several cores.
    Speculate,
    /// Keeps a loop from being one.
    Sequential,
}

/// A multiple of how often a marked statement or a function runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub factor: u32,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    LoopBound,
    EntryPoint,
    Marker,
    FlowRestriction,
    /// `takt depth`, or `takt` with a word that is none of ours.
    Takt,
    Speculate,
    Sequential,
}

/// What a pragma belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Place {
    /// The function whose declaration holds or follows it, if there is one.
    Anywhere,
    Loop,
    Function,
    /// The next one, and its function.
    Statement,
}

#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("malformed pragma: {fault}; write {}", self.advice())]
pub struct Malformed {
    kind: Kind,
    fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, Error)]
enum Fault {
    #[error("expected {0}")]
    Missing(&'static str),
    #[error("expected {expected}, found '{found}'")]
    Unexpected {
        expected: &'static str,
        found: String,
    },
    #[error("'{0}' is neither an integer nor a macro that stands for one")]
    NotANumber(String),
    #[error("a count is undefined: it overflows or divides by zero")]
    Undefined,
    #[error("parentheses are nested too deeply")]
    TooDeep,
    #[error("{0} is out of range, as counts run from 0 to {max}", max = LIMIT - 1)]
    OutOfRange(i128),
    #[error("min {min} is greater than max {max}")]
    MinAboveMax { min: u32, max: u32 },
    #[error("the depth counts the outermost call too, so it is at least 1")]
    ZeroDepth,
}

impl Malformed {
    fn advice(&self) -> String {
        let written = |kind: Kind| format!("'#pragma {}'", kind.form());
        match self.fault {
            Fault::Missing(TAKT_WORDS)
            | Fault::Unexpected {
                expected: TAKT_WORDS,
                ..
            } => {
                let [a, b, c] = [Kind::Takt, Kind::Speculate, Kind::Sequential].map(written);
                format!("{a}, {b} or {c}")
            }
            _ => written(self.kind),
        }
    }
}

impl Fault {
    fn expected(expected: &'static str, found: Option<&&str>) -> Self {
        found.map_or(Self::Missing(expected), |found| Self::Unexpected {
            expected,
            found: (*found).to_owned(),
        })
    }
}

impl Pragma {
    pub fn kind(&self) -> Kind {
        match self {
            Self::LoopBound { .. } => Kind::LoopBound,
            Self::EntryPoint => Kind::EntryPoint,
            Self::Marker(_) => Kind::Marker,
            Self::FlowRestriction { .. } => Kind::FlowRestriction,
            Self::Depth(_) => Kind::Takt,
            Self::Speculate => Kind::Speculate,
            Self::Sequential => Kind::Sequential,
        }
    }
}

impl Kind {
    /// The kind of the pragma that starts with this text, if it is one of ours.
    pub fn named(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace().map(str::to_ascii_lowercase);
        Some(match words.next()?.as_str() {
            // A part of TACLeBench writes the plural.
            "loopbound" | "loopbounds" => Self::LoopBound,
            "entrypoint" => Self::EntryPoint,
            "marker" => Self::Marker,
            "flowrestriction" => Self::FlowRestriction,
            "takt" => match words.next().as_deref() {
                Some("speculate") => Self::Speculate,
                Some("sequential") => Self::Sequential,
                _ => Self::Takt,
            },
            _ => return None,
        })
    }

    pub fn place(self) -> Place {
        match self {
            Self::LoopBound | Self::Speculate | Self::Sequential => Place::Loop,
            Self::EntryPoint => Place::Anywhere,
            Self::Marker => Place::Statement,
            Self::FlowRestriction | Self::Takt => Place::Function,
        }
    }

    /// The message for a pragma of this kind that stands in the wrong place.
    pub fn misplaced(self) -> String {
        let place = match self.place() {
            Place::Loop => {
                "directly before 'for', 'while' or 'do', or beside the label that a 'goto' jumps \
                 back to"
            }
            Place::Statement => "before a statement in the body of a function",
            Place::Function | Place::Anywhere => "in the body of a function",
        };
        format!("misplaced pragma: write '#pragma {}' {place}", self.form())
    }

    fn form(self) -> &'static str {
        match self {
            Self::LoopBound => "loopbound min A max B",
            Self::EntryPoint => "entrypoint",
            Self::Marker => "marker NAME",
            Self::FlowRestriction => "flowrestriction A*NAME <= B*NAME",
            Self::Takt => "takt depth N",
            Self::Speculate => "takt speculate",
            Self::Sequential => "takt sequential",
        }
    }
}

/// Whether the last token of `text`, the start of a pragma, is a keyword. A keyword must not be
/// expanded, since programs do define `MAX`, and even write `max MAX`.
pub fn ends_with_keyword(text: &str) -> bool {
    let tokens: Vec<&str> = text.split_whitespace().collect();
    let Some((first, rest)) = tokens.split_first() else {
        return false;
    };
    match (Kind::named(first), rest) {
        (_, []) | (Some(Kind::Takt | Kind::LoopBound), [_]) => true,
        (Some(Kind::LoopBound), [_, counts @ ..]) => find_max(counts) == Some(counts.len() - 1),
        _ => false,
    }
}

/// TACLeBench renamed many functions without renaming them in its restrictions.
pub fn is_spelled_alike(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.replace('_', "").to_lowercase();
    letters(a) == letters(b)
}

/// `None` for a pragma that is not ours.
pub fn parse(text: &str) -> Option<Result<Pragma, Malformed>> {
    let tokens: Vec<&str> = text.split_whitespace().collect();
    let (kind, rest) = (Kind::named(text)?, &tokens[1..]);
    let parsed = match kind {
        Kind::LoopBound => loop_bound(rest),
        Kind::EntryPoint => end(rest).map(|()| Pragma::EntryPoint),
        Kind::Marker => name(rest).map(Pragma::Marker),
        Kind::FlowRestriction => flow_restriction(rest),
        Kind::Takt => depth(rest),
        Kind::Speculate => end(&rest[1..]).map(|()| Pragma::Speculate),
        Kind::Sequential => end(&rest[1..]).map(|()| Pragma::Sequential),
    };
    Some(parsed.map_err(|fault| Malformed { kind, fault }))
}

fn loop_bound(tokens: &[&str]) -> Result<Pragma, Fault> {
    let counts = after_keyword(tokens, "'min'")?;
    let split = find_max(counts).ok_or(Fault::Missing("a count after 'min', then 'max'"))?;
    let (min, max) = (count(&counts[..split])?, count(&counts[split + 1..])?);
    if min > max {
        return Err(Fault::MinAboveMax { min, max });
    }
    Ok(Pragma::LoopBound { min, max })
}

/// The keyword follows an operand; anywhere else the word is a macro.
fn find_max(tokens: &[&str]) -> Option<usize> {
    (1..tokens.len()).find(|&index| {
        let before = tokens[index - 1];
        tokens[index].eq_ignore_ascii_case("max") && (before == ")" || is_word(before))
    })
}

fn depth(tokens: &[&str]) -> Result<Pragma, Fault> {
    let count_tokens = after_keyword(tokens, "'depth'");
    match count(count_tokens.map_err(|_| Fault::expected(TAKT_WORDS, tokens.first()))?)? {
        0 => Err(Fault::ZeroDepth),
        depth => Ok(Pragma::Depth(depth)),
    }
}

fn flow_restriction(tokens: &[&str]) -> Result<Pragma, Fault> {
    let split = tokens
        .iter()
        .position(|token| matches!(*token, "<=" | ">=" | "="))
        .ok_or(Fault::Missing("'<=', '>=' or '='"))?;
    let (mut left, mut right) = (sum(&tokens[..split])?, sum(&tokens[split + 1..])?);
    if tokens[split] == ">=" {
        std::mem::swap(&mut left, &mut right);
    }
    Ok(Pragma::FlowRestriction { left, right })
}

fn sum(tokens: &[&str]) -> Result<Vec<Term>, Fault> {
    let mut open = 0;
    tokens
        .split(|&token| {
            open += i32::from(token == "(") - i32::from(token == ")");
            token == "+" && open == 0
        })
        .map(term)
        .collect()
}

fn term(tokens: &[&str]) -> Result<Term, Fault> {
    let (factor, name_tokens) = match tokens.iter().rposition(|&token| token == "*") {
        Some(star) => (count(&tokens[..star])?, &tokens[star + 1..]),
        None => (1, tokens),
    };
    Ok(Term {
        factor,
        name: name(name_tokens)?,
    })
}

/// Words joined by `-`, as in TACLeBench's markers, or by `::`.
fn name(tokens: &[&str]) -> Result<String, Fault> {
    let mut rest = tokens;
    loop {
        match rest {
            [word, "-" | "::", more @ ..] if is_word(word) => rest = more,
            [word, more @ ..] if is_word(word) => return end(more).map(|()| tokens.concat()),
            _ => return Err(Fault::expected("a name", rest.first())),
        }
    }
}

fn count(tokens: &[&str]) -> Result<u32, Fault> {
    let value = number::evaluate(tokens)?;
    u32::try_from(value)
        .ok()
        .filter(|&count| count < LIMIT)
        .ok_or(Fault::OutOfRange(value))
}

fn after_keyword<'t>(tokens: &'t [&'t str], quoted: &'static str) -> Result<&'t [&'t str], Fault> {
    match tokens {
        [word, rest @ ..] if word.eq_ignore_ascii_case(quoted.trim_matches('\'')) => Ok(rest),
        _ => Err(Fault::expected(quoted, tokens.first())),
    }
}

fn end(tokens: &[&str]) -> Result<(), Fault> {
    match tokens.first() {
        None => Ok(()),
        found => Err(Fault::expected("the end of the pragma", found)),
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphanumeric() || matches!(first, '_' | '$'))
}
