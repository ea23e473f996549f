//! Multiplication of up to 32 bits, as a sum of the products of single bytes.
//!
//! Bytes that are known to be zero, or to repeat the sign, take no part.

use takt_avr::{BinaryOp, Instruction, MultiplyOp, Pair, Reg};

use crate::avr::bytes::{self, Byte, Significant};
use crate::avr::pseudo::{Pseudo, TEMPORARY, ZERO};
use crate::bridge::ir::{Builder, Opcode, Value};

/// The product of two bytes.
#[derive(Clone, Copy)]
struct Term<'m> {
    op: MultiplyOp,
    factors: [Byte<'m>; 2],
    /// The byte of the result that its low byte goes to.
    place: usize,
}

pub struct Product<'m> {
    terms: Vec<Term<'m>>,
    /// The bytes of the result that are no extension, and whether the extension is of the sign.
    size: usize,
    signed: bool,
}

impl<'m> Product<'m> {
    /// `None` for a type that is too wide, or no whole number of bytes.
    pub fn of(builder: &Builder<'m>, a: Value<'m>, b: Value<'m>) -> Option<Self> {
        let full = a.ty().bits().filter(|bits| bits % 8 == 0 && *bits <= 32)? as usize / 8;
        let [a, b] = [a, b].map(|factor| Significant::of(builder, factor));
        let size = full.min(a.bytes.len() + b.bytes.len());
        let mut terms = Vec::new();
        for (i, &x) in a
            .bytes
            .iter()
            .enumerate()
            .filter(|&(_, &x)| x != Byte::ZERO)
        {
            for (j, &y) in b
                .bytes
                .iter()
                .enumerate()
                .filter(|&(j, &y)| y != Byte::ZERO && i + j < size)
            {
                let is_signed = |factor: &Significant, index| {
                    factor.signed && index + 1 == factor.bytes.len() && i + j + 1 < full
                };
                let (op, factors) = match (is_signed(&a, i), is_signed(&b, j)) {
                    (true, true) => (MultiplyOp::Muls, [x, y]),
                    (true, false) => (MultiplyOp::Mulsu, [x, y]),
                    (false, true) => (MultiplyOp::Mulsu, [y, x]),
                    (false, false) => (MultiplyOp::Mul, [x, y]),
                };
                terms.push(Term {
                    op,
                    factors,
                    place: i + j,
                });
            }
        }
        Some(Product {
            terms,
            size,
            signed: a.signed || b.signed,
        })
    }

    pub fn byte_products(&self) -> usize {
        self.terms.len()
    }

    /// Roughly, with the loading of a constant factor.
    pub fn cycles(&self) -> u32 {
        let terms = self.terms.iter().map(|term| {
            if term.place % 2 == 0 {
                4
            } else {
                2 + self.size - term.place
            }
        });
        2 + terms.sum::<usize>() as u32
    }

    /// The product, added to `addend` if there is one.
    fn compute(self, builder: &Builder<'m>, at: Value<'m>, addend: Option<Value<'m>>) -> Value<'m> {
        let Product {
            mut terms,
            size,
            signed,
        } = self;
        if terms.is_empty() {
            return addend.unwrap_or(at.ty().zero());
        }
        let mut pseudo = Pseudo::new(builder);
        let sum = match addend {
            Some(addend) => pseudo.modify(addend),
            None => pseudo.write(size),
        };
        let words = sum.len().div_ceil(2);
        // The multiplications overwrite the zero register.
        let nought = terms
            .iter()
            .any(|term| term.place + 2 < sum.len())
            .then(|| pseudo.write_byte());
        if let Some(nought) = nought {
            pseudo.emit(Instruction::binary(BinaryOp::Eor, nought, nought));
        }
        // The first term of each word is moved there. The upper word is first, to take a sign.
        for (index, word) in sum.chunks(2).enumerate().rev().filter(|_| addend.is_none()) {
            match terms.iter().position(|term| term.place == 2 * index) {
                Some(first) => {
                    terms.remove(first).multiply(&mut pseudo, &sum, nought);
                    pseudo.emit(match word {
                        [low, _] => Instruction::Movw {
                            d: low.pair(),
                            r: Pair::PRODUCT,
                        },
                        _ => Instruction::binary(BinaryOp::Mov, word[0], TEMPORARY),
                    });
                }
                None => word
                    .iter()
                    .for_each(|&d| pseudo.emit(Instruction::binary(BinaryOp::Eor, d, d))),
            }
        }
        for term in terms {
            term.multiply(&mut pseudo, &sum, nought);
            let parts = [TEMPORARY, ZERO]
                .into_iter()
                .chain(nought.into_iter().cycle());
            for (index, (&d, r)) in sum[term.place..].iter().zip(parts).enumerate() {
                pseudo.emit(Instruction::binary(
                    if index == 0 {
                        BinaryOp::Add
                    } else {
                        BinaryOp::Adc
                    },
                    d,
                    r,
                ));
            }
        }
        pseudo.emit(Instruction::binary(BinaryOp::Eor, ZERO, ZERO));
        bytes::join_extended(builder, &pseudo.finish()[..words], signed, at.ty())
    }
}

impl<'m> Term<'m> {
    /// Leaves the product in r1:r0, and adds its sign to the bytes of `sum` above its place.
    fn multiply(self, pseudo: &mut Pseudo<'_, 'm>, sum: &[Reg], nought: Option<Reg>) {
        let [d, r] = self.factors.map(|factor| pseudo.read(factor));
        pseudo.emit(Instruction::Multiply { op: self.op, d, r });
        if let Some(nought) = nought.filter(|_| self.op != MultiplyOp::Mul) {
            for &d in sum.iter().skip(self.place + 2) {
                pseudo.emit(Instruction::binary(BinaryOp::Sbc, d, nought));
            }
        }
    }
}

/// What replaces a multiplication, or an addition of a product that nothing else needs.
pub fn expand<'m>(
    instruction: Value<'m>,
    is_chosen: impl Fn(Value<'m>) -> bool,
) -> Option<Value<'m>> {
    let is_absorbed = |&index: &usize| {
        let product = instruction.operand(index);
        product.is(Opcode::Mul)
            && product.block() == instruction.block()
            && product.users().len() == 1
    };
    let (multiplication, addend) = match instruction.opcode()? {
        Opcode::Mul if !instruction.users().is_empty() => (instruction, None),
        Opcode::Add => {
            let index = [1, 0].into_iter().find(is_absorbed)?;
            (
                instruction.operand(index),
                Some(instruction.operand(1 - index)),
            )
        }
        _ => return None,
    };
    is_chosen(multiplication).then_some(())?;
    // LLVM makes a shift of a power of two.
    let (a, b) = (multiplication.operand(0), multiplication.operand(1));
    if b.as_unsigned().is_some_and(u128::is_power_of_two) || addend.is_some_and(Value::is_constant)
    {
        return None;
    }
    let builder = Builder::before(instruction);
    Some(Product::of(&builder, a, b)?.compute(&builder, instruction, addend))
}
