//! Makes AVR code keep the gaps between its timed accesses, and fills them with other threads.
//!
//! A [`Loader`] lifts functions from object files. Their callees are inlined where time counts, work
//! is moved out of gaps that are too short, and padding evens out the rest. The result is assembly.
//! Nothing here knows LLVM.

mod code;
mod error;
mod gaps;
mod inline;
mod machine;
mod names;
mod nesting;
mod object;
mod op;
mod schedule;
mod threads;
mod tidy;
mod timed;
mod web;

pub use crate::object::{Label, Loader};
pub use error::{Error, Shortfall, Unreadable};
pub use gaps::{Border, Gaps, closure};
pub use machine::Machine;
pub use names::{Names, SourceLine};
pub use op::Line;
pub use schedule::{Listing, Schedule};
pub use threads::{Compiler, Integration, Partitioner, Primary, Secondary, Storage};
