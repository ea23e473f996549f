//! Runs VLIW assembly, and rejects what its machine could not do.
//!
//! It knows the compiler only by the text that it wrote. What a bundle takes of the machine is checked
//! once, for every bundle. Latencies are checked as the program runs, so they hold across branches and
//! calls, on the paths that it takes.

mod arithmetic;
mod check;
mod error;
mod execute;
mod listing;
mod memory;
mod operation;
pub mod schedule;
mod statistics;
mod steps;

use takt_vliw_machine::Machine;

pub use error::{Error, ErrorKind};
pub use statistics::{ClusterUse, LabelUse, Statistics};

use check::Demand;
use listing::Listing;
use memory::Memory;
use steps::Code;

/// Some seconds of simulation.
pub const DEFAULT_CYCLE_LIMIT: u64 = 1_000_000_000;

/// Assembly in which every bundle fits the machine.
pub struct Program<'a> {
    listing: Listing<'a>,
    /// For each bundle.
    demands: Vec<Demand>,
    code: Code,
    /// The address and the content of each `.word`.
    words: Vec<(u32, u32)>,
}

/// All of it counts up to the end, however the program ended.
#[derive(Debug)]
pub struct Run {
    pub output: Vec<u8>,
    pub statistics: Statistics,
    /// The status that `exit` gave, or what stopped the program before that.
    pub end: Result<u8, Error>,
}

impl<'a> Program<'a> {
    /// Errors name `origin`. A `machine` takes the place of the one in the text.
    pub fn parse(text: &'a str, origin: &'a str, machine: Option<Machine>) -> Result<Self, Error> {
        let listing = Listing::parse(text, origin, machine)?;
        Ok(Self {
            words: listing.words()?,
            demands: check::bundles(&listing)?,
            code: Code::new(&listing)?,
            listing,
        })
    }

    pub fn machine(&self) -> &Machine {
        &self.listing.machine
    }

    /// A program that needs more than `cycle_limit` cycles is stopped.
    pub fn run(&self, cycle_limit: u64) -> Run {
        let memory = Memory::new(&self.listing.data, &self.words);
        let trace = execute::run(&self.code, memory, cycle_limit);
        let end = (trace.end.as_ref().copied()).map_err(|stop| error::explain(stop, &trace, self));
        Run {
            statistics: Statistics::new(self, &trace),
            output: trace.output,
            end,
        }
    }
}
