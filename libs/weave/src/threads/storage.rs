//! Static memory for values that cannot stay in a register or on the stack.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::code::{Action, Symbol};
use takt_avr::{Address, Flag, Instruction, Pointer, Port, Reg};
use takt_flow::Graph;

use crate::code::{Code, Exit};
use crate::names::{Expression, Names};
use crate::op::{Line, Mark, Op, Role};

/// A variable that the host has to define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Storage {
    pub symbol: String,
    pub bytes: u32,
}

impl Storage {
    pub fn new(symbol: String) -> Self {
        Self { symbol, bytes: 0 }
    }

    pub(crate) fn byte(&mut self, names: &mut Names) -> Symbol {
        self.bytes += 1;
        names.number_expression(Expression::address(&self.symbol, i64::from(self.bytes) - 1))
    }
}

pub fn load(d: Reg, from: Symbol, line: Line) -> Op {
    Op::with_symbol(
        Instruction::Load {
            d,
            address: Address::Direct(0),
        },
        Some(from),
        line,
    )
}

pub fn store(to: Symbol, r: Reg, line: Line) -> Op {
    Op::with_symbol(
        Instruction::Store {
            address: Address::Direct(0),
            r,
        },
        Some(to),
        line,
    )
}

/// Of a byte that nothing else knows, so that it may be moved or dropped like arithmetic.
fn private(mut op: Op) -> Op {
    if let Action::Instruction { volatile, .. } = &mut op.step.action {
        *volatile = false;
    }
    op
}

pub fn reload(d: Reg, from: Symbol, line: Line) -> Op {
    private(load(d, from, line))
}

pub fn spill(to: Symbol, r: Reg, line: Line) -> Op {
    private(store(to, r, line))
}

fn moves_stack(op: &Op) -> bool {
    matches!(op.instruction(), Some(Instruction::In { port, .. } | Instruction::Out { port, .. }) if port == Port::SPL || port == Port::SPH)
}

/// Removes the first run of operations that points Y at the frame, or that gives the frame back.
fn drop_frame_change(ops: &mut Vec<Op>) -> Option<()> {
    let start = ops.iter().position(|it| it.writes().overlaps(Pointer::Y))?;
    let is_part = |op: &Op| match op.instruction() {
        Some(
            Instruction::In {
                port: Port::SREG, ..
            }
            | Instruction::Out {
                port: Port::SREG, ..
            }
            | Instruction::SetFlag { flag: Flag::I, .. },
        ) => true,
        None => op.role == Role::Mark(Mark::DeadFlags),
        _ => moves_stack(op) || op.writes().overlaps(Pointer::Y),
    };
    let run = ops[start..].iter().take_while(|it| is_part(it)).count();
    let last = ops[start..start + run].iter().rposition(moves_stack)?;
    ops.drain(start..=start + last);
    Some(())
}

impl Code {
    /// A thread runs only once at a time, so its spill slots need no frame. That frees Y.
    pub fn without_frame(&self, storage: &mut Storage, names: &mut Names) -> Option<Code> {
        let slots_of = |is_load: bool| {
            FxHashSet::from_iter(self.ops().filter_map(|op| match op.instruction()? {
                Instruction::Load {
                    address: Address::Offset(Pointer::Y, at),
                    ..
                } if is_load => Some(at),
                Instruction::Store {
                    address: Address::Offset(Pointer::Y, at),
                    ..
                } if !is_load => Some(at),
                _ => None,
            }))
        };
        // What it only writes are arguments, which a callee looks for on the stack.
        slots_of(false).is_subset(&slots_of(true)).then_some(())?;
        let mut code = self.clone();
        drop_frame_change(&mut code[Graph::ENTRY].ops)?;
        code.blocks
            .values_mut()
            .filter(|it| matches!(it.exit, Exit::Return { .. }))
            .try_for_each(|it| drop_frame_change(&mut it.ops))?;
        let (mut slots, mut grown) = (FxHashMap::default(), storage.clone());
        for op in code.blocks.values_mut().flat_map(|it| &mut it.ops) {
            if let Action::Instruction {
                instruction: Instruction::Load { address, .. } | Instruction::Store { address, .. },
                symbol,
                ..
            } = &mut op.step.action
                && let Address::Offset(Pointer::Y, offset) = *address
            {
                (*address, *symbol) = (
                    Address::Direct(0),
                    Some(*slots.entry(offset).or_insert_with(|| grown.byte(names))),
                );
            }
        }
        let is_free = !code.used().overlaps(Pointer::Y) && !code.ops().any(moves_stack);
        is_free.then(|| *storage = grown).map(|()| code)
    }
}
