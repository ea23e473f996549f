//! Ends a loop on a counter.
//!
//! A counter that runs to zero needs no comparison, and often leaves the index with no other use.

use super::{Frame, Nest, advance};
use crate::bridge::analysis::Scev;
use crate::bridge::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::machine::opaque;

pub struct CountedExit<'a, 'm> {
    frame: &'a Frame<'m>,
    branch: Value<'m>,
    leaves_if_true: bool,
    back_edges: Value<'m>,
}

/// For a padded loop whose count is input, as in `i < length`.
pub fn plan<'a, 'm>(
    nest: &'a Nest<'m>,
    frame: &'a Frame<'m>,
    block: Block<'m>,
) -> Option<CountedExit<'a, 'm>> {
    let branch = block.terminator();
    let test = branch
        .condition()
        .filter(|it| branch.is(Opcode::Br) && it.is(Opcode::ICmp))?;
    // Pointers step for free.
    test.operand(0).ty().bits()?;
    // The count of any other step would take a division.
    let stepping = test.operands().find_map(|it| nest.recurrence(it, branch));
    stepping.filter(|it| it.frame.id == frame.id && it.step.unsigned_abs().is_power_of_two())?;
    let count = nest.analyses.exit_count(frame.header, block)?;
    if count.leaf().is_some_and(Value::is_constant) || count.ty().bits()? > 16 {
        return None;
    }
    let is_byte = count.range().is_some_and(|it| it.unsigned_max < 256);
    CountedExit::new(nest, frame, block, count, if is_byte { 8 } else { 16 })
}

/// Whether computing it takes only a few instructions.
fn is_cheap(count: Scev) -> bool {
    let is_negation = || count.operands()[0].leaf().and_then(Value::as_signed) == Some(-1);
    match count.leaf() {
        Some(_) => true,
        None if count.recurrence_header().is_some() => true,
        None => {
            (count.is_linear() || count.is_product() && is_negation())
                && count.operands().into_iter().all(is_cheap)
        }
    }
}

impl<'a, 'm> CountedExit<'a, 'm> {
    fn new(
        nest: &Nest<'m>,
        frame: &'a Frame<'m>,
        block: Block<'m>,
        count: Scev<'_, 'm>,
        bits: u32,
    ) -> Option<Self> {
        let back_edges = count.expand(frame.entry.terminator())?;
        Some(CountedExit {
            frame,
            branch: block.terminator(),
            leaves_if_true: !nest.loops[frame.id].contains(nest.blocks.node(block.successors()[0])),
            back_edges: frame
                .before()
                .resize(back_edges, block.function().module().int(bits)),
        })
    }

    pub fn cheaply(
        nest: &Nest<'m>,
        frame: &'a Frame<'m>,
        block: Block<'m>,
        count: Scev<'_, 'm>,
        bits: u32,
    ) -> Option<Self> {
        is_cheap(count).then(|| Self::new(nest, frame, block, count, bits))?
    }

    /// It `hides` from LLVM's strength reduction if that is yet to run.
    pub fn build(self, hides: bool) {
        let builder = Builder::before(self.branch);
        let runs = advance(&self.frame.before(), self.back_edges, 1);
        self.frame.carry(runs, |counter| {
            let counter = if hides {
                opaque::barrier(&builder, counter)
            } else {
                counter
            };
            let left = advance(&builder, counter, -1);
            let test = if self.leaves_if_true {
                Predicate::Eq
            } else {
                Predicate::Ne
            };
            self.branch
                .set_operand(0, builder.compare(test, left, left.ty().zero()));
            left
        });
    }
}
