//! Lets an argument leave the register that it comes in.
//!
//! A copy of a register to itself parts a web in two, of which only one is bound. Recolouring drops those that stay so.

use takt_flow::Graph;

use crate::analysis::Liveness;
use crate::code::{Function, Step};
use crate::{BinaryOp, Instruction};

pub fn loosen(function: &mut Function) {
    let Some(origin) = function.steps().next().map(|it| it.origin) else {
        return;
    };
    let incoming = Liveness::of(function).at_entry(Graph::ENTRY)
        & (function.machine.free | function.machine.savable);
    let copy = |reg| Step {
        skip: None,
        action: Instruction::binary(BinaryOp::Mov, reg, reg).into(),
        origin,
    };
    function.blocks[Graph::ENTRY].splice(..0, incoming.registers().map(copy));
}
