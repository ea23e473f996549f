//! Improves code that is under no promise, and so may have its branches changed too.
//!
//! Here a block has no jumps. One with two successors ends in an [`Action::Exit`]: either it reads a flag, and
//! the first successor is for when that is set, or it has a skip, and the first is for when that test holds.
//! [`layout`] orders the blocks and chooses the instructions that join them.

mod bases;
mod comparisons;
mod conditions;
mod control;
mod frame;
mod layout;
mod leftovers;
mod literals;
mod loosening;
mod tails;
mod threading;

pub use frame::{Frame, Saving};
pub use layout::{Placed, Transfer};
pub use tails::RETURN;

use super::frequency::Frequencies;
use super::{constants, copies, pointers, recolour, rewrite_blocks, simplify, words};
use crate::Device;
use crate::code::{Action, Function, Step};

/// A function, and what only the host knows of it.
#[derive(Clone, Debug)]
pub struct Ordinary {
    pub code: Function,
    /// By [`Origin`](crate::code::Origin), for the steps that are no plain instruction.
    pub foreign: Vec<Foreign>,
    /// By [`Symbol`](crate::code::Symbol). Phases add to it.
    pub symbols: Vec<Symbolic>,
    pub device: Device,
    pub has_jmp: bool,
    /// Whether bytes count for more than cycles.
    pub is_for_size: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Foreign {
    /// At most.
    pub bytes: u32,
    /// Equal for calls and returns that do the same. `None` for what must stay where it is.
    pub class: Option<u32>,
    /// A call that may become a jump.
    pub may_be_last: bool,
    /// For a branch with a hint: whether it mostly goes to its first successor.
    pub expects_first: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbolic {
    /// The host's number for a variable or a function.
    pub object: u32,
    pub offset: i64,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The address of a variable.
    Whole,
    Low,
    High,
    /// One that only the host understands, by its number.
    Other(u32),
}

type Phase = fn(&mut Ordinary);

/// Each keeps the function right, in any order.
#[rustfmt::skip]
pub const PHASES: &[(&str, Phase)] = &[
    // Work on the bytes of words.
    ("split", |it| {
        rewrite_blocks(&mut it.code, words::split_arithmetic);
        rewrite_blocks(&mut it.code, words::merge_arithmetic);
    }),
    // Drop work on bytes that are dead or known.
    ("simplify", |it| {
        simplify::simplify(&mut it.code);
        control::tidy(&mut it.code);
    }),
    // Jump past tests whose outcome is known.
    ("thread", |it| threading::thread(&mut it.code)),
    // Read the source in place of a copy.
    ("copies", |it| rewrite_blocks(&mut it.code, copies::forward)),
    // Reuse the flags of a comparison in an earlier block.
    ("flags", |it| leftovers::reuse_flags(&mut it.code)),
    // Reuse what an earlier block has left in a register.
    ("registers", |it| leftovers::reuse_registers(&mut it.code)),
    // Step a counter last, so that it needs no test.
    ("count", |it| comparisons::count_last(&mut it.code)),
    // Load constant words where they are needed.
    ("spread", |it| {
        let frequencies = Frequencies::of(&it.code.graph);
        literals::spread(&mut it.code, &frequencies);
    }),
    // Copy a constant word that is at hand.
    ("share", |it| literals::share(&mut it.code)),
    // Shorten comparisons.
    ("compare", |it| comparisons::shorten(&mut it.code)),
    // Branch on a bit with a skip.
    ("bits", |it| conditions::test_bits(&mut it.code)),
    // Skip an instruction in place of branching round it.
    ("skips", |it| conditions::skip_arms(&mut it.code)),
    // Move values to registers that need no copy or save.
    ("recolour", |it| {
        let frequencies = Frequencies::of(&it.code.graph);
        loosening::loosen(&mut it.code);
        recolour::recolour(&mut it.code, &frequencies);
    }),
    // Step pointers as they are used.
    ("step", |it| rewrite_blocks(&mut it.code, pointers::use_post_increment)),
    // Load constants ahead of loops.
    ("hoist", |it| {
        let frequencies = Frequencies::of(&it.code.graph);
        constants::hoist(&mut it.code, &frequencies);
    }),
    // Reach neighbouring variables through one pointer.
    ("bases", bases::share),
    // Do before a branch what both its arms start with.
    ("heads", |it| tails::merge_heads(&mut it.code)),
    // Share what blocks end with.
    ("tails", tails::merge),
    // Compare by subtracting from what is dead.
    ("consume", |it| comparisons::consume(&mut it.code)),
];

const FOR_SPEED: &str = "split,spread,simplify,copies,compare,thread,bits,copies,heads,recolour,simplify,thread,copies,compare,bits,flags,registers,share,step,count,hoist,consume,skips";
const FOR_SIZE: &str = "split,spread,simplify,copies,compare,thread,bits,copies,heads,recolour,simplify,thread,copies,compare,bits,flags,registers,share,step,count,consume,skips,bases,tails";

impl Ordinary {
    /// The names of the usual phases, with commas.
    pub fn usual_phases(is_for_size: bool) -> &'static str {
        if is_for_size { FOR_SIZE } else { FOR_SPEED }
    }

    /// Passes over names that are none of [`PHASES`].
    pub fn improve(&mut self, phases: &str) {
        control::tidy(&mut self.code);
        for phase in phases
            .split(',')
            .filter_map(|name| PHASES.iter().find(|it| it.0 == name))
        {
            (phase.1)(self);
        }
    }

    /// Adds the prologue and the epilogues, if they were taken out, and gives the bytes that those push.
    pub fn finish(mut self, frame: Option<&Frame>) -> (Vec<Placed>, Vec<Symbolic>, u32) {
        let machine = self.code.machine;
        rewrite_blocks(&mut self.code, |steps, _| words::join_moves(steps, machine));
        if machine.has_adiw {
            rewrite_blocks(&mut self.code, words::join_arithmetic);
            rewrite_blocks(&mut self.code, |steps, live| {
                comparisons::test_words(steps, live, machine)
            });
        }
        control::tidy(&mut self.code);
        let pushed = frame.map_or(0, |frame| frame::add(&mut self, frame));
        tails::jump_to_callees(&mut self);
        if self.is_for_size {
            tails::merge(&mut self);
        }
        (layout::place(&mut self), self.symbols, pushed)
    }

    fn foreign(&self, step: &Step) -> Foreign {
        self.foreign[step.origin.0 as usize]
    }

    fn bytes(&self, step: &Step) -> u32 {
        let own = match (&step.action, step.action.instruction()) {
            (_, Some(instruction)) => instruction.size(),
            (Action::Exit(_), _) if control::is_branch(step) => return 0,
            _ => self.foreign(step).bytes,
        };
        own + 2 * u32::from(step.skip.is_some())
    }
}
