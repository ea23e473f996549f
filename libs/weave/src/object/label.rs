//! What the host tells about the code in an object file, as the names of symbols.

use std::fmt;

use crate::SourceLine;

const PREFIX: &str = "__takt_label.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// Of the instructions from here on.
    Line(SourceLine),
    /// The next instruction's access to memory is not volatile, or its read of SREG needs no arithmetic flag.
    Plain,
    /// The next instruction reads SREG for the result of a comparison.
    Capture,
    /// The next instruction is a call with arguments in the registers from this one to r25.
    Arguments {
        first: u32,
    },
    /// The others each stand at a `nop`, which tells the end of one block from the start of the next.
    /// The last volatile access was a timed one.
    Access {
        min: u32,
        max: u32,
    },
    Credit(u32),
    Release,
    Latency(u32),
    Spawn,
    Join,
    Unreachable,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Line(SourceLine { file, line }) => write!(f, "line.{file}.{line}"),
            Self::Capture => f.write_str("capture"),
            Self::Plain => f.write_str("plain"),
            Self::Arguments { first } => write!(f, "arguments.{first}"),
            Self::Access { min, max } => write!(f, "access.{min}.{max}"),
            Self::Credit(cycles) => write!(f, "credit.{cycles}"),
            Self::Release => f.write_str("release"),
            Self::Latency(cycles) => write!(f, "latency.{cycles}"),
            Self::Spawn => f.write_str("spawn"),
            Self::Join => f.write_str("join"),
            Self::Unreachable => f.write_str("unreachable"),
        }
    }
}

impl Label {
    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let kind = parts.next()?;
        let numbers: Vec<u32> = parts.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(match (kind, &numbers[..]) {
            ("line", &[file, line]) => Self::Line(SourceLine { file, line }),
            ("capture", []) => Self::Capture,
            ("plain", []) => Self::Plain,
            ("arguments", &[first]) => Self::Arguments { first },
            ("access", &[min, max]) => Self::Access { min, max },
            ("credit", &[cycles]) => Self::Credit(cycles),
            ("release", []) => Self::Release,
            ("latency", &[cycles]) => Self::Latency(cycles),
            ("spawn", []) => Self::Spawn,
            ("join", []) => Self::Join,
            ("unreachable", []) => Self::Unreachable,
            _ => return None,
        })
    }

    pub(super) fn takes_space(self) -> bool {
        !matches!(
            self,
            Self::Line(_) | Self::Plain | Self::Capture | Self::Arguments { .. }
        )
    }

    /// `unique` holds no dot, and differs between the labels of a file.
    pub fn assembly(self, unique: &str) -> String {
        format!(
            "{PREFIX}{unique}.{self}:{}",
            if self.takes_space() { "\nnop" } else { "" }
        )
    }

    pub(super) fn of_symbol(name: &str) -> Option<Self> {
        Self::parse(name.strip_prefix(PREFIX)?.split_once('.')?.1)
    }
}
