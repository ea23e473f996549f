//! The abstract interpreter: follows every path of a function and its callees to a fixed point.
//!
//! The argument is an induction over two runs with different inputs. While they have executed the
//! same instructions, every bit that is not marked as input is equal in both. So a branch on such
//! bits goes the same way in both, and they go on executing the same instructions. No implicit flow
//! has to be tracked, because a branch on input ends the proof. [`balance`] has the one exception.

mod balance;
mod calls;
mod execute;
mod graph;
mod signature;
mod solve;
mod stack;
mod terms;

use takt_elf::Image;
use takt_record::Site;

pub use solve::{ContextId, Solver};

use crate::lift::{Convention, Lifter};
use crate::{Access, Assumption, Failure};

/// What stays the same throughout the analysis of a file.
pub struct Program<'a> {
    pub image: &'a Image<'a>,
    pub lifter: &'a dyn Lifter,
    pub convention: Convention,
    /// The starts of the mnemonics to which input must not be given, if any promise asks for that.
    pub variable_latency: Vec<&'static str>,
    /// The device, if any promise allows branches on input whose ways take the same time.
    pub padded_device: Option<takt_avr::Device>,
}

impl Program<'_> {
    fn has_variable_latency(&self, address: u64) -> bool {
        let text = || self.lifter.disassemble(self.image.code(address)?, address);
        !self.variable_latency.is_empty()
            && text()
                .is_some_and(|text| self.variable_latency.iter().any(|it| text.starts_with(it)))
    }
}

/// Something to report about one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding<'a> {
    Failure(Failure),
    Access(Access),
    /// Input reaches an instruction whose latency varies.
    Latency,
    /// A branch on input whose ways take the same time.
    Padded,
    Assumption(Assumption),
    /// The proof relies on this mark.
    Trusted(&'a Site),
    Call(ContextId),
}
