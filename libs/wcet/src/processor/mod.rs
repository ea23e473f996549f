//! What the analysis needs to know of a processor.

mod avr;
mod thumb;

use std::ops::Range;

pub use avr::Avr;
pub use thumb::{CortexCore, CortexM, Multiplier, Thumb};

use crate::domain::{Condition, Logic, Value};
use crate::run::Machine;
use crate::{LoopOutline, Span};

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Avr(takt_avr::Instruction),
    Thumb(thumb::Instruction),
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub address: u64,
    pub size: u8,
    pub operation: Operation,
    /// When it does not branch, and without what depends on an address. `None` if it may take any time.
    pub cycles: Option<Span>,
    pub flow: Flow,
}

#[derive(Clone, Copy, Debug)]
pub enum Flow {
    Next,
    Jump(u64),
    /// Taking it costs `penalty` more cycles. A skip passes the marks that end the skipped block.
    Branch {
        target: u64,
        penalty: Span,
        is_skip: bool,
    },
    Call(u64),
    IndirectCall,
    IndirectJump,
    Return,
    Unknown,
}

impl Decoded {
    pub fn unknown(address: u64) -> Self {
        Self {
            address,
            size: 2,
            operation: Operation::Unknown,
            cycles: Some(Span::default()),
            flow: Flow::Unknown,
        }
    }

    pub fn next(&self) -> u64 {
        self.address + u64::from(self.size)
    }
}

/// What an instruction says about where control goes.
pub enum Outcome {
    None,
    /// No run comes here.
    Impossible,
    /// The branch is taken if this holds.
    Condition(Condition),
    /// A pointer to code, as the processor holds it.
    Target(Value),
}

/// The registers are one array of bytes.
pub struct Layout {
    pub registers: usize,
    /// The bytes of one register.
    pub unit: u8,
    /// The bytes of a pointer to data.
    pub word: u8,
    pub stack_pointer: usize,
    /// Fewer than a word's where the stack pointer has no high byte.
    pub stack_pointer_bytes: u8,
    /// The lowest offset from the stack pointer that is in use.
    pub first_on_stack: i64,
    /// Holds one while interrupts are on.
    pub interrupts: usize,
    pub arguments: Range<usize>,
    /// The byte that holds the sign and most of the exponent of a `float` result.
    pub float_result: usize,
    /// Those that a callee need not preserve.
    pub scratch: Vec<Range<usize>>,
    /// Those whose content the calling convention fixes. A handler cannot rely on them.
    pub fixed: Vec<(usize, u8)>,
    /// Whether entering a handler turns interrupts off.
    pub masks_in_handlers: bool,
}

pub trait Processor: Sync {
    fn layout(&self) -> &Layout;

    fn decode(&self, address: u64) -> Decoded;

    /// Does all but leave the return address of a call.
    fn execute(&self, machine: &mut Machine, instruction: &Decoded) -> Outcome;

    /// Leaves a return address where a call does.
    fn link(&self, machine: &mut Machine, pointer: &Value);

    /// If a routine whose time is known starts at `address`, does all that it does, and gives the
    /// pointer that it returns to. While that `is_affordable`, one on constants is left to be followed.
    fn pass_routine(&self, _: &mut Machine, _address: u64, _is_affordable: bool) -> Option<Value> {
        None
    }

    /// Whether [`Self::pass_routine`] may have passed the instruction at `address` unseen.
    fn is_in_routine(&self, _address: u64) -> bool {
        false
    }

    /// As [`crate::Facts::header_runs`], for the loops of this processor's usual libraries.
    fn header_runs(&self, _cycle: &LoopOutline) -> Option<u64> {
        None
    }

    fn pointer_to(&self, address: u64) -> Value;

    fn address_of(&self, pointer: u64) -> u64;
}

fn both(m: &Machine, a: Condition, b: Condition) -> Condition {
    match m.state.knowledge.decide(&a) {
        Some(true) => b,
        Some(false) => Condition::known(false),
        None => Condition::is_zero(&m.state.lightened(Value::logic(
            Logic::And,
            &a.value(),
            &b.value(),
        )))
        .negated(),
    }
}
