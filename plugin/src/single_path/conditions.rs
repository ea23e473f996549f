//! Splits a branch on `a && b` where only `b` depends on input, so that the test of `a` can stay.
//!
//! LLVM merges such tests. Left merged, `i < n && x != 0` would lose the exit that bounds its loop.

use super::cfg::copy_incoming;
use super::normal_form::Body;
use super::secrecy::Secrecy;
use crate::bridge::ir::{Block, Builder, Opcode, Value};

/// Says whether anything changed.
pub fn split<'m>(body: &Body<'m>, secrecy: &Secrecy<'m>) -> bool {
    let mut splits = Vec::new();
    for &node in body
        .shape
        .order()
        .iter()
        .filter(|&&node| secrecy.routes.is_linear(node))
    {
        let block = body.blocks[node];
        if !block.terminator().is(Opcode::Br) {
            continue;
        }
        for is_or in [false, true] {
            let decided = block.successors()[usize::from(!is_or)];
            let leaves_loop = body.shape.left_at(body.blocks.node(decided)).is_some();
            // Pointers are input, but the number of steps from one to another may not be.
            let may_count = |part: Value| {
                leaves_loop
                    && part.is(Opcode::ICmp)
                    && part.operand(0).ty().address_space().is_some()
            };
            let mut parts = parts(block.terminator().operand(0), is_or);
            let first = parts
                .iter()
                .position(|&part| !secrecy.is_secret(part) || may_count(part));
            if let Some(first) = first.filter(|_| parts.len() > 1) {
                splits.push((block, is_or, parts.remove(first), parts));
            }
        }
    }
    for (block, is_or, first, rest) in &splits {
        test_first(*block, *is_or, *first, rest);
    }
    !splits.is_empty()
}

fn parts(condition: Value<'_>, is_or: bool) -> Vec<Value<'_>> {
    let mut seen = std::collections::HashSet::new();
    let (mut parts, mut pending) = (Vec::new(), vec![condition]);
    while let Some(next) = pending.pop() {
        match logical_operands(next, is_or) {
            _ if !seen.insert(next) => {}
            Some([left, right]) => pending.extend([right, left]),
            None => parts.push(next),
        }
    }
    parts
}

/// Makes `block` branch on `first` alone, and a new block on the `rest`.
pub fn test_first<'m>(block: Block<'m>, is_or: bool, first: Value<'m>, rest: &[Value<'m>]) {
    let branch = block.terminator();
    let builder = Builder::before(branch);
    let decisive = builder.module().boolean(is_or);
    let join = |a, b| {
        if is_or {
            builder.select(a, decisive, b)
        } else {
            builder.select(a, b, decisive)
        }
    };
    branch.set_operand(
        0,
        rest.iter()
            .copied()
            .reduce(join)
            .expect("there are two parts"),
    );

    let decided = block.successors()[usize::from(!is_or)];
    let second = block.split_at(branch);
    let jump = block.terminator();
    let (yes, no) = if is_or {
        (decided, second)
    } else {
        (second, decided)
    };
    Builder::before(jump).branch(first, yes, no);
    jump.erase();
    copy_incoming(decided, second, block);
}

/// The operands of `value` if it is a logical `and`, or with `is_or` a logical `or`.
pub fn logical_operands(value: Value<'_>, is_or: bool) -> Option<[Value<'_>; 2]> {
    let is = |index: usize, truth: bool| value.operand(index).as_unsigned() == Some(truth.into());
    match value.opcode().filter(|_| value.ty().bits() == Some(1))? {
        Opcode::And if !is_or => Some([value.operand(0), value.operand(1)]),
        Opcode::Or if is_or => Some([value.operand(0), value.operand(1)]),
        Opcode::Select if !is_or && is(2, false) => Some([value.operand(0), value.operand(1)]),
        Opcode::Select if is_or && is(1, true) => Some([value.operand(0), value.operand(2)]),
        _ => None,
    }
}
