//! Drops steps whose results are dead or in place already, and puts cheaper ones in the place of
//! those whose operands or results are known.
//!
//! Each block is rewritten from its start, and the values follow the new steps. A new step thus
//! reads only what is really there, and gives every live cell the value that the old one did.

use crate::analysis::{Bits, Identity, Liveness, Value, Values};
use crate::code::{Action, Function, Machine, Step};
use crate::{BinaryOp, Cell, Cells, Flag, ImmediateOp, Instruction, Reg, UnaryOp};

pub fn simplify(function: &mut Function) {
    let liveness = Liveness::of(function);
    for (block, values) in Values::at_entries(function, &liveness) {
        let steps = std::mem::take(&mut function.blocks[block]);
        let live = liveness.after_each(block, &steps);
        let mut place = Place {
            values,
            machine: function.machine,
            live: Cells::NONE,
        };
        let mut at = 0;
        while at < steps.len() {
            let end = at + comparison_length(&steps[at..]);
            if end > at
                && place
                    .values
                    .would_keep_flags(&steps[at..end], live[end - 1] & Cells::FLAGS)
            {
                at = end;
                continue;
            }
            place.live = live[at];
            if let Some(step) = place.improve(steps[at].clone()) {
                place.values.apply(&step);
                function.blocks[block].push(step);
            }
            at += 1;
        }
    }
}

/// The length of the chain of `cp` and `cpc` that `steps` starts with.
pub fn comparison_length(steps: &[Step]) -> usize {
    let op = |step: &Step| match step.action.instruction().filter(|_| step.skip.is_none())? {
        Instruction::Binary { op, .. } => Some(op),
        Instruction::Immediate { op, .. } => Some(op.with_register()),
        _ => None,
    };
    match op(&steps[0]) {
        Some(BinaryOp::Cp) => {
            1 + steps[1..]
                .iter()
                .take_while(|step| op(step) == Some(BinaryOp::Cpc))
                .count()
        }
        _ => 0,
    }
}

/// What is known just before a step, and what is live after it.
struct Place {
    values: Values,
    live: Cells,
    machine: Machine,
}

impl Place {
    /// `None` where nothing is needed.
    fn improve(&mut self, mut step: Step) -> Option<Step> {
        match step.skip.map(|test| self.values.outcome(test)) {
            Some(Bits::ONE) => return None,
            Some(Bits::ZERO) => step.skip = None,
            _ => {}
        }
        if !step.action.is_pure() {
            return Some(self.read_zero_register(step));
        }
        if step.is_dead(self.live) {
            return None;
        }
        if let Some(instruction) = step.action.plain() {
            step.action = self.without_carry(instruction).into();
        }
        let mut results = self.values.results(&step.action);
        results.retain(|&(cell, _)| self.live.overlaps(cell));
        let in_place =
            |&(cell, value): &(Cell, Value)| self.values.get(cell).identity == value.identity;
        if results.iter().all(in_place) {
            return None;
        }
        if let Some(Instruction::Movw { r, .. }) = step.action.plain() {
            results.retain(|result| !in_place(result));
            if let [(to, _)] = results[..] {
                let from = [r.low(), r.high()][to.index() % 2];
                return self.improve(step.with(Action::copy(to, from.into())?));
            }
        }
        if let [(cell, value)] = results[..]
            && let Some(d) = cell.register()
        {
            match self.unchanged_operand(&step.action) {
                Some(operand) if operand == d => return None,
                Some(operand) => {
                    return self.improve(step.with(Instruction::binary(BinaryOp::Mov, d, operand)));
                }
                None => {}
            }
            if let Some(action) = self.produce(d, value, &step) {
                return Some(step.with(action));
            }
        }
        let step = self.read_zero_register(step);
        Some(match step.action.plain() {
            Some(instruction) => step.with(self.with_known_operand(instruction)),
            None => step,
        })
    }

    fn bits(&self, cell: impl Into<Cell>) -> Bits {
        self.values.get(cell).bits
    }

    fn is_dead(&self, flags: &[Flag]) -> bool {
        flags.iter().all(|&flag| !self.live.overlaps(flag))
    }

    /// Starts a chain here if no carry can come in, which frees the steps before.
    fn without_carry(&self, instruction: Instruction) -> Instruction {
        use {BinaryOp::*, Instruction::*};
        let ignores_zero_flag = self.is_dead(&[Flag::Z]) || self.bits(Flag::Z) == Bits::ONE;
        match instruction {
            _ if self.bits(Flag::C) != Bits::ZERO => instruction,
            Binary { op: Adc, d, r } => Binary { op: Add, d, r },
            Unary {
                op: UnaryOp::Ror,
                d,
            } => Unary {
                op: UnaryOp::Lsr,
                d,
            },
            Binary { op: Sbc, d, r } if ignores_zero_flag => Binary { op: Sub, d, r },
            Binary { op: Cpc, d, r } if ignores_zero_flag => Binary { op: Cp, d, r },
            Immediate {
                op: ImmediateOp::Sbci,
                d,
                k,
            } if ignores_zero_flag => Immediate {
                op: ImmediateOp::Subi,
                d,
                k,
            },
            _ => instruction,
        }
    }

    /// The operand that the result equals, because the other's bits cannot change it.
    fn unchanged_operand(&self, action: &Action) -> Option<Reg> {
        let (op, d, r, b) = match action.plain()? {
            Instruction::Binary { op, d, r } => (op, d, Some(r), self.bits(r)),
            Instruction::Immediate { op, d, k } => (op.with_register(), d, None, Bits::exactly(k)),
            _ => return None,
        };
        let keeps = |kept: Bits, other: Bits| match op {
            BinaryOp::And => kept.max & !other.min == 0,
            BinaryOp::Or => other.max & !kept.min == 0,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Eor => other == Bits::ZERO,
            _ => false,
        };
        match r {
            // These do not read their operand, and clear whatever it depended on.
            Some(r) if r == d && op.cancels() => None,
            _ if keeps(self.bits(d), b) => Some(d),
            _ => r.filter(|_| op != BinaryOp::Sub && keeps(b, self.bits(d))),
        }
    }

    /// A way to get a value into a register that is no worse than `step`, and needs less.
    fn produce(&self, d: Reg, value: Value, step: &Step) -> Option<Action> {
        let value = value.bits.constant().map_or(value, Value::constant);
        let load = |k, symbol| Action::Instruction {
            instruction: Instruction::immediate(ImmediateOp::Ldi, d, k),
            symbol,
            volatile: false,
        };
        let clear = Instruction::binary(BinaryOp::Eor, d, d);
        let is_move = step
            .action
            .as_copy()
            .is_some_and(|(_, from)| from.register().is_some());
        match value.identity {
            Identity::Constant(0) if !self.live.overlaps(clear.effects().writes - d) => {
                Some(clear.into())
            }
            Identity::Constant(0) if self.has_zero() => {
                Action::copy(d.into(), self.machine.zero.into())
            }
            // A constant that a register holds may have been hoisted there, but `ldi` frees it.
            Identity::Constant(k) if d.is_upper() => Some(load(k, None)),
            Identity::Symbol(symbol) if d.is_upper() => Some(load(0, Some(symbol))),
            _ if is_move => None,
            identity => Action::copy(
                d.into(),
                self.values
                    .holders(identity)
                    .find(|&holder| holder != d)?
                    .into(),
            ),
        }
    }

    fn has_zero(&self) -> bool {
        self.values.get(self.machine.zero) == Value::ZERO
    }

    /// Takes zero from the zero register, which may free the register that held it.
    fn read_zero_register(&self, step: Step) -> Step {
        if !self.has_zero() || step.action.instruction().is_none() {
            return step;
        }
        let zeros: Cells = step
            .reads()
            .registers()
            .filter(|&reg| self.bits(reg) == Bits::ZERO)
            .collect();
        let zeros = zeros - step.writes();
        let read = |cell| {
            if zeros.overlaps(cell) {
                self.machine.zero.into()
            } else {
                cell
            }
        };
        step.rename(read, |cell| cell).unwrap_or(step)
    }

    /// Prefers the forms that read fewer registers, and then those that any register can take.
    fn with_known_operand(&self, instruction: Instruction) -> Instruction {
        use {ImmediateOp::*, Instruction::*};
        let no_carries = self.is_dead(&[Flag::C, Flag::H]);
        match instruction {
            Binary { op, d, r } if d.is_upper() && d != r => {
                let Some(k @ 1..) = self.bits(r).constant() else {
                    return instruction;
                };
                match ImmediateOp::ALL
                    .into_iter()
                    .find(|form| form.with_register() == op)
                {
                    Some(op) => self.with_known_operand(Immediate { op, d, k }),
                    None if op == BinaryOp::Add
                        && no_carries
                        && self.is_dead(&[Flag::V, Flag::S]) =>
                    {
                        self.with_known_operand(Immediate {
                            op: Subi,
                            d,
                            k: k.wrapping_neg(),
                        })
                    }
                    None => instruction,
                }
            }
            Immediate { op: Subi, d, k: 1 } if no_carries => Unary {
                op: UnaryOp::Dec,
                d,
            },
            Immediate {
                op: Subi,
                d,
                k: 0xff,
            } if no_carries => Unary {
                op: UnaryOp::Inc,
                d,
            },
            _ => instruction,
        }
    }
}
