//! Why code cannot be scheduled. The host words it.

use crate::op::Line;

#[derive(Clone, Debug)]
pub enum Error {
    /// The work between two timed accesses takes longer than their gap.
    Late(Shortfall),
    /// Between two timed accesses, a loop whose count is not known.
    Loop { line: Line, access: Line },
    /// An instruction or a call whose time is not fixed, where it must be.
    VariableTime { line: Line },
    /// A function whose code is needed, and cannot be had.
    Callee {
        line: Line,
        name: Option<String>,
        cause: Unreadable,
    },
    /// The code is past a limit of size.
    TooLarge,
    /// The primary has no idle time in which the secondary's instruction at this line fits.
    NoRoom { line: Line },
    /// Two secondaries must give way in these loops, and both have data on the stack there.
    SharedStack { line: Line, other: Line },
    /// No register is left for the coroutine calls.
    NoRegister,
    /// A loop cannot come round as fast as stated. `None` if its time has no bound.
    Latency {
        line: Line,
        stated: u32,
        least: Option<u32>,
    },
}

#[derive(Clone, Debug)]
pub struct Shortfall {
    pub from: Line,
    pub to: Line,
    pub allowed: i64,
    pub missing: i64,
    /// The lines of the slowest path between the two.
    pub path: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// It is neither in the file nor in a library.
    NoBody,
    IndirectJump,
    /// It has data that only its own object file can name.
    PrivateData,
    /// Its bytes are no instructions.
    Undecodable,
    Recursive,
}
