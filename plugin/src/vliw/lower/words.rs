//! Arithmetic on integers of several words, the least first.

use smallvec::smallvec;
use takt_vliw::ir::Operand;
use takt_vliw_machine::Opcode as Op;

use super::emit::Emitter;
use super::values::Parts;

impl Emitter {
    /// The carry joins `b` first, so that a sum which grows in `a` waits for one addition only.
    pub fn add_words(&mut self, a: &[Operand], b: &[Operand]) -> Parts {
        let mut carry = Operand::ZERO;
        let mut sums = Parts::new();
        for (index, (&a_word, &b_word)) in a.iter().zip(b).enumerate() {
            let addend = self.binary(Op::Add, b_word, carry);
            let sum = self.binary(Op::Add, a_word, addend);
            if index + 1 < a.len() {
                let first = self.binary(Op::Sltu, addend, carry);
                let second = if addend == Operand::ZERO {
                    addend
                } else {
                    self.binary(Op::Sltu, sum, addend)
                };
                carry = self.binary(Op::Or, first, second);
            }
            sums.push(sum);
        }
        sums
    }

    pub fn subtract_words(&mut self, a: &[Operand], b: &[Operand]) -> Parts {
        let mut borrow = Operand::ZERO;
        let mut differences = Parts::new();
        for (index, (&a_word, &b_word)) in a.iter().zip(b).enumerate() {
            let taken = self.binary(Op::Add, b_word, borrow);
            differences.push(self.binary(Op::Sub, a_word, taken));
            if index + 1 < a.len() {
                let first = self.binary(Op::Sltu, taken, borrow);
                let second = self.binary(Op::Sltu, a_word, taken);
                borrow = self.binary(Op::Or, first, second);
            }
        }
        differences
    }

    pub fn multiply_words(&mut self, a: &[Operand], b: &[Operand]) -> Parts {
        let count = a.len();
        let mut product: Parts = smallvec![Operand::ZERO; count];
        for (i, j) in (0..count).flat_map(|i| (0..count - i).map(move |j| (i, j))) {
            let mut term: Parts = smallvec![Operand::ZERO; count];
            term[i + j] = self.binary(Op::Mul, a[i], b[j]);
            if i + j + 1 < count {
                term[i + j + 1] = self.binary(Op::Mulhu, a[i], b[j]);
            }
            product = self.add_words(&product, &term);
        }
        product
    }

    /// 1 or 0. `top` is `slt` or `sltu`.
    pub fn is_less(&mut self, top: Op, a: &[Operand], b: &[Operand]) -> Operand {
        let mut below = Operand::ZERO;
        for (index, (&a_word, &b_word)) in a.iter().zip(b).enumerate() {
            let opcode = if index + 1 == a.len() { top } else { Op::Sltu };
            let here = self.binary(opcode, a_word, b_word);
            below = if below == Operand::ZERO {
                here
            } else {
                let differs = self.binary(Op::Xor, a_word, b_word);
                self.select(differs, here, below)
            };
        }
        below
    }

    /// Zero if they are equal.
    pub fn difference(&mut self, a: &[Operand], b: &[Operand]) -> Operand {
        a.iter().zip(b).fold(Operand::ZERO, |so_far, (&a, &b)| {
            let here = self.binary(Op::Xor, a, b);
            self.binary(Op::Or, so_far, here)
        })
    }

    /// `opcode` is `sll`, `srl` or `sra`. The amount has none of the bits in `known_zeros`.
    pub fn shift_words(
        &mut self,
        opcode: Op,
        words: &[Operand],
        amount: Operand,
        known_zeros: u64,
    ) -> Parts {
        // In this order, bits move towards the start.
        let mut words = Parts::from_slice(words);
        let (along, against) = if opcode == Op::Sll {
            (Op::Sll, Op::Srl)
        } else {
            (Op::Srl, Op::Sll)
        };
        if opcode == Op::Sll {
            words.reverse();
        }
        let count = words.len();
        let fill = match opcode {
            Op::Sra => self.by(Op::Sra, words[count - 1], 31),
            _ => Operand::ZERO,
        };
        let near = amount
            .as_number()
            .map_or(amount, |it| Operand::number(it & 31));
        for index in 0..count - 1 {
            let entering = match near.as_number() {
                Some(0) => Operand::ZERO,
                Some(places) => self.by(against, words[index + 1], 32 - places),
                // In two steps, since a shift by 32 is one by 0.
                None => {
                    let (first, rest) = (
                        self.by(against, words[index + 1], 1),
                        self.by(Op::Xor, near, 31),
                    );
                    self.binary(against, first, rest)
                }
            };
            let staying = self.binary(along, words[index], near);
            words[index] = self.binary(Op::Or, staying, entering);
        }
        words[count - 1] = self.binary(opcode, words[count - 1], near);
        let distances = (0..).map(|bit| 1usize << bit).take_while(|&it| it < count);
        for distance in distances.filter(|it| known_zeros & (32 * *it as u64) == 0) {
            let is_far = self.by(Op::And, amount, 32 * distance as i32);
            for index in 0..count {
                let far = words.get(index + distance).copied().unwrap_or(fill);
                words[index] = self.select(is_far, far, words[index]);
            }
        }
        if opcode == Op::Sll {
            words.reverse();
        }
        words
    }
}
