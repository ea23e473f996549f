//! Gives two copies of its body to a loop that alternates between two buffers.
//!
//! Each iteration of such a loop reads what the last one wrote, so its loads and stores may alias. In
//! the copies the buffers are fixed, and the accesses of one iteration are seen to be independent.

use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Opcode, Value};

/// The most instructions in such a loop.
const MOST_INSTRUCTIONS: usize = 1000;
/// How many instructions may lie between an index and the address that it is for.
const INDEX_DEPTH: u32 = 4;

/// The loops must be in simplified and closed form.
pub fn unroll(function: Function) {
    let mut headers = function.blocks();
    headers.retain(|header| header.phis().into_iter().any(alternates));
    for header in headers {
        // An earlier round may have merged it away.
        if !function.blocks().contains(&header) {
            continue;
        }
        let analyses = Analyses::of(function);
        let is_inside = |block: &Block| analyses.headers_around(*block).any(|it| it == header);
        let blocks = function.blocks().into_iter().filter(is_inside);
        let size: usize = blocks.map(|it| it.instructions().len()).sum();
        if (1..=MOST_INSTRUCTIONS).contains(&size) && analyses.unroll_twice(header) {
            function.run_passes("loop-simplify,lcssa");
        }
    }
}

/// Whether it returns to its value every second iteration, or its last bit does, and so chooses an address.
fn alternates(phi: Value) -> bool {
    let is_swapped = |next: Value| {
        next != phi
            && next.is(Opcode::Phi)
            && next.block() == phi.block()
            && next.operands().any(|it| it == phi)
    };
    let combines = |next: Value, opcode, own: usize| {
        next.is(opcode) && next.operand(own) == phi && next.operand(1 - own).is_constant()
    };
    let is_toggled = |next| combines(next, Opcode::Xor, 0) || combines(next, Opcode::Sub, 1);
    if phi
        .operands()
        .any(|next| is_swapped(next) || is_toggled(next))
    {
        return phi.ty().address_space().is_some() || chooses_buffer(phi, INDEX_DEPTH);
    }
    let is_parity = |it: &Value| it.is(Opcode::And) && it.operand(1).as_unsigned() == Some(1);
    phi.operands().any(Value::is_constant)
        && phi.operands().any(|next| combines(next, Opcode::Add, 0))
        && phi
            .users()
            .into_iter()
            .filter(is_parity)
            .any(|it| chooses_buffer(it, INDEX_DEPTH))
}

fn chooses_buffer(index: Value, depth: u32) -> bool {
    index.users().into_iter().any(|user| {
        user.ty().address_space().is_some()
            || depth > 0 && !user.is(Opcode::Phi) && chooses_buffer(user, depth - 1)
    })
}
