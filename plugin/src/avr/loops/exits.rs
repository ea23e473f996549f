//! Ends a padded loop on a counter where input gives its count, as in `i < length`.
//!
//! A counter that runs to zero needs no comparison, and often leaves the index with no other use.

use super::{Frame, Nest, advance};
use crate::bridge::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::machine::opaque;

pub struct CountedExit<'a, 'm> {
    frame: &'a Frame<'m>,
    branch: Value<'m>,
    leaves_if_true: bool,
    back_edges: Value<'m>,
}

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
    let back_edges = count.expand(frame.entry.terminator())?;
    let ty = block.function().module().int(if is_byte { 8 } else { 16 });
    Some(CountedExit {
        frame,
        branch,
        leaves_if_true: !nest.loops[frame.id].contains(nest.blocks.node(block.successors()[0])),
        back_edges: frame.before().resize(back_edges, ty),
    })
}

impl CountedExit<'_, '_> {
    pub fn build(self) {
        let builder = Builder::before(self.branch);
        let runs = advance(&self.frame.before(), self.back_edges, 1);
        self.frame.carry(runs, |counter| {
            let left = advance(&builder, opaque::barrier(&builder, counter), -1);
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
