//! Appends operations to a function. It leaves out those that zeros and constants make trivial, which
//! arithmetic on several words is full of, and keeps the limits that results have by construction.

use rustc_hash::FxHashMap;
use takt_vliw::ir::{BlockId, End, Function, Operand, Operation, Symbol, Value};
use takt_vliw_machine::Opcode as Op;

pub struct Emitter {
    pub function: Function,
    pub block: BlockId,
    spans: FxHashMap<Value, Span>,
}

/// What is added to a symbol, or to zero, lies within these limits whatever the program's data.
#[derive(Clone, Copy)]
pub struct Span {
    pub symbol: Option<Symbol>,
    pub least: i64,
    pub most: i64,
}

impl Emitter {
    pub fn new(symbol: Symbol) -> Self {
        Self {
            function: Function::new(symbol),
            block: Function::ENTRY,
            spans: FxHashMap::default(),
        }
    }

    pub fn push(&mut self, operation: Operation) {
        if let Some(result) = operation.result
            && let Some(span) = self.span_of_result(&operation)
            && span.least >= i32::MIN.into()
            && span.most <= i32::MAX.into()
        {
            self.spans.insert(result, span);
        }
        self.function.blocks[self.block].operations.push(operation);
    }

    pub fn end(&mut self, end: End) {
        self.function.blocks[self.block].end = end;
    }

    /// Ends a block that cannot be left.
    pub fn halt(&mut self) {
        let last = self.function.blocks[self.block].operations.last();
        if !last.is_some_and(|it| matches!(it.opcode, Op::Exit | Op::Trap)) {
            self.push(Operation::new(Op::Trap, None, &[]));
        }
        self.end(End::Halt);
    }

    pub fn compute(&mut self, opcode: Op, operands: &[Operand]) -> Operand {
        let result = self.function.new_value();
        self.push(Operation::new(opcode, Some(result), operands));
        result.into()
    }

    pub fn binary(&mut self, opcode: Op, a: Operand, b: Operand) -> Operand {
        match (opcode, b.as_number()) {
            (Op::Mul, Some(factor @ 2..)) if factor.count_ones() == 1 => {
                self.by(Op::Sll, a, factor.ilog2() as i32)
            }
            _ => fold(opcode, a, b).unwrap_or_else(|| self.compute(opcode, &[a, b])),
        }
    }

    pub fn by(&mut self, opcode: Op, a: Operand, number: i32) -> Operand {
        self.binary(opcode, a, Operand::number(number))
    }

    /// `yes` if `test` is not zero.
    pub fn select(&mut self, test: Operand, yes: Operand, no: Operand) -> Operand {
        match test.as_number() {
            Some(0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None => self.compute(Op::Sel, &[test, yes, no]),
        }
    }

    pub fn span(&self, operand: Operand) -> Option<Span> {
        match operand {
            Operand::Value(value) => self.spans.get(&value).copied(),
            Operand::Immediate(it) => Some(Span {
                symbol: it.symbol,
                least: it.offset.into(),
                most: it.offset.into(),
            }),
            Operand::Stack => None,
        }
    }

    fn span_of_result(&self, operation: &Operation) -> Option<Span> {
        let operands = &operation.operands;
        let span = |index| self.span(*operands.get(index)?);
        let natural = |index| span(index).filter(|it| it.symbol.is_none() && it.least >= 0);
        let most = |index| natural(index).map(|it| it.most);
        let places = || Some(operands[1].as_number()? & 31);
        let most = match operation.opcode {
            Op::Add => {
                let (a, b) = (span(0)?, span(1)?);
                let sum = Span {
                    symbol: a.symbol.or(b.symbol),
                    least: a.least + b.least,
                    most: a.most + b.most,
                };
                return (a.symbol.is_none() || b.symbol.is_none()).then_some(sum);
            }
            Op::Sel => {
                let (a, b) = (span(1)?, span(2)?);
                let either = Span {
                    symbol: a.symbol,
                    least: a.least.min(b.least),
                    most: a.most.max(b.most),
                };
                return (a.symbol == b.symbol).then_some(either);
            }
            // Any other load may get a guard, and then give anything.
            Op::Lbu if operation.access?.is_safe => u8::MAX.into(),
            Op::Lhu if operation.access?.is_safe => u16::MAX.into(),
            Op::Slt | Op::Sltu => 1,
            Op::And => most(0).into_iter().chain(most(1)).min()?,
            Op::Or | Op::Xor => ((most(0)? | most(1)?) as u64 + 1).next_power_of_two() as i64 - 1,
            Op::Srl => most(0).unwrap_or(u32::MAX.into()) >> places()?,
            Op::Sll => most(0)? << places()?,
            Op::Mul => most(0)? * most(1)?,
            Op::Remu => natural(1).filter(|it| it.least > 0)?.most - 1,
            _ => return None,
        };
        Some(Span {
            symbol: None,
            least: 0,
            most,
        })
    }
}

fn fold(opcode: Op, a: Operand, b: Operand) -> Option<Operand> {
    use Op::*;
    Some(match (opcode, a.as_number(), b.as_number()) {
        (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (And, Some(-1), _) => b,
        (Add | Sub | Or | Xor | Sll | Srl | Sra, _, Some(0))
        | (Mul, _, Some(1))
        | (And, _, Some(-1)) => a,
        (And | Mul | Mulh | Mulhu | Mulhsu | Sll | Srl | Sra, Some(0), _)
        | (And | Mul | Mulh | Mulhu | Mulhsu | Sltu, _, Some(0))
        | (Mulhu, _, Some(1))
        | (Sltu, Some(-1), _) => Operand::ZERO,
        (Sub | Xor | Slt | Sltu, ..) if a == b => Operand::ZERO,
        (Add, ..) => Operand::Immediate(a.immediate()?.plus(b.immediate()?)?),
        (_, Some(a), Some(b)) => Operand::number(match opcode {
            Sub => a.wrapping_sub(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Sll => a.wrapping_shl(b as u32),
            Srl => (a as u32).wrapping_shr(b as u32) as i32,
            Sra => a.wrapping_shr(b as u32),
            _ => return None,
        }),
        _ => return None,
    })
}
