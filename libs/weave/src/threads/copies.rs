//! Copies of bytes: taken apart so that each byte can move alone, and dropped or joined afterwards.

use rustc_hash::FxHashMap;
use takt_avr::code::Symbol;
use takt_avr::{Address, BinaryOp, Instruction, Reg};

use crate::Machine;
use crate::code::Code;
use crate::op::{Line, Op, Role};

pub fn copy(d: Reg, r: Reg, line: Line) -> Op {
    Op::new(Instruction::binary(BinaryOp::Mov, d, r), line)
}

/// The destination and the source, if it always copies one byte.
pub fn as_copy(op: &Op) -> Option<(Reg, Reg)> {
    let (to, from) = op
        .step
        .action
        .as_copy()
        .filter(|_| op.step.skip.is_none())?;
    to.register().zip(from.register())
}

fn as_word_copy(low: &Op, high: &Op) -> Option<Instruction> {
    let ((d, r), second) = (as_copy(low)?, as_copy(high)?);
    let (d, r) = (d.pair(), r.pair());
    (as_copy(low)? == (d.low(), r.low()) && second == (d.high(), r.high()) && low.role == high.role)
        .then_some(Instruction::Movw { d, r })
}

pub fn is_word_copy(low: &Op, high: &Op) -> bool {
    as_word_copy(low, high).is_some()
}

/// Without dead work, too.
pub fn with_byte_copies(code: &Code) -> Code {
    let mut code = code.clone();
    for block in code.blocks.values_mut() {
        let bytes = |op: Op| match op.step.action.plain() {
            Some(Instruction::Movw { d, r }) if op.step.skip.is_none() => {
                let halves = [(d.low(), r.low()), (d.high(), r.high())];
                let copies = halves.map(|(d, r)| copy(d, r, op.line()));
                Vec::from(copies.map(|it| Op {
                    role: op.role,
                    ..it
                }))
            }
            _ => vec![op],
        };
        block.ops = block.ops.drain(..).flat_map(bytes).collect();
    }
    code.drop_dead_work();
    code
}

/// Makes one `movw` of two neighbours where it can.
pub fn join_copies(ops: Vec<Op>, machine: Machine) -> Vec<Op> {
    let mut joined = Vec::<Op>::with_capacity(ops.len());
    for op in ops {
        let last = joined.last_mut().filter(|_| machine.has_movw);
        let word = |last: &Op| as_word_copy(last, &op).or(as_word_copy(&op, last));
        match last.and_then(|last| Some((word(last)?, last))) {
            Some((word, last)) => last.step.action = word.into(),
            None => joined.push(op),
        }
    }
    joined
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(Reg),
    Variable(Symbol),
}

/// The destination and the source of a copy, or of a load or a store that is not volatile.
fn as_transfer(op: &Op) -> Option<(Holder, Holder)> {
    let is_plain = op.role == Role::Work && op.step.skip.is_none() && !op.is_volatile();
    let variable = |address| {
        (op.symbol().map(Holder::Variable)).filter(|_| matches!(address, Address::Direct(_)))
    };
    match op.instruction().filter(|_| is_plain)? {
        Instruction::Load { d, address } => Some((Holder::Register(d), variable(address)?)),
        Instruction::Store { address, r } => Some((variable(address)?, Holder::Register(r))),
        _ => as_copy(op).map(|(d, r)| (Holder::Register(d), Holder::Register(r))),
    }
}

/// Drops the copies and loads of what a register holds already.
fn without_repeats(ops: Vec<Op>) -> Vec<Op> {
    // Holders with the same number have the same value.
    let (mut values, mut numbers) = (FxHashMap::<Holder, u32>::default(), 0..);
    let is_needed = |op: &Op| {
        let transfer = as_transfer(op);
        let source = transfer.map(|(_, from)| {
            *(values.entry(from)).or_insert_with(|| numbers.next().expect("they have no end"))
        });
        if let Some(((to @ Holder::Register(_), _), value)) = transfer.zip(source) {
            return values.insert(to, value) != Some(value);
        }
        // Two names may mean one variable, and a volatile access may be a fence.
        let (is_pure, writes) = (op.step.action.is_pure(), op.writes());
        values.retain(|holder, _| match *holder {
            Holder::Register(reg) => !writes.contains(reg),
            Holder::Variable(_) => is_pure,
        });
        values.extend(transfer.map(|it| it.0).zip(source));
        as_copy(op).is_none_or(|(d, r)| d != r)
    };
    ops.into_iter().filter(is_needed).collect()
}

pub fn tidy_copies(mut code: Code) -> Code {
    let machine = code.machine;
    for block in code.blocks.values_mut() {
        block.ops = join_copies(without_repeats(std::mem::take(&mut block.ops)), machine);
    }
    code
}
