//! Finds the words that `ldi` instructions may make.
//!
//! Only the linker knows an address, so a compiler loads both its bytes, and shares neither with
//! another constant. Mostly they go to the halves of a pair, one shortly after the other.

use takt_avr::{ImmediateOp, Instruction, Reg};

/// How many others may come between the two.
const NEARBY: usize = 3;

struct Byte {
    register: Reg,
    value: u8,
    /// It is only on its way to memory or to another register.
    is_passing: bool,
    has_partner: bool,
}

/// `instructions` are those of one function.
pub fn immediates(instructions: impl Iterator<Item = Instruction>) -> Vec<u16> {
    let (mut bytes, mut words, mut block) = (Vec::<Byte>::new(), Vec::new(), 0);
    let mut windows = Vec::new();
    for instruction in instructions {
        match instruction {
            Instruction::Immediate {
                op: ImmediateOp::Ldi,
                d,
                k,
            } => {
                windows.push(block.max(bytes.len().saturating_sub(NEARBY))..bytes.len());
                bytes.push(Byte {
                    register: d,
                    value: k,
                    is_passing: false,
                    has_partner: false,
                });
            }
            Instruction::Jump(_) | Instruction::Ret => block = bytes.len(),
            Instruction::Store { r, .. }
            | Instruction::Push(r)
            | Instruction::Out { r, .. }
            | Instruction::Binary { r, .. } => {
                let last = bytes[block..]
                    .iter_mut()
                    .rev()
                    .take(NEARBY + 1)
                    .find(|it| it.register == r);
                last.into_iter().for_each(|it| it.is_passing = true);
            }
            _ => {}
        }
    }
    let word = |a: &Byte, b: &Byte| match a.register.index() % 2 {
        0 => u16::from_le_bytes([a.value, b.value]),
        _ => u16::from_le_bytes([b.value, a.value]),
    };
    for (second, window) in windows.into_iter().enumerate() {
        for first in window {
            let (a, b) = (&bytes[first], &bytes[second]);
            if a.is_passing && b.is_passing {
                words.extend([word(a, b), word(a, b).swap_bytes()]);
            }
            if a.register.partner() == b.register {
                words.push(word(a, b));
                // One that follows a whole pair may belong to a distant one instead.
                let is_free = !a.has_partner && !b.has_partner;
                for index in [first, second] {
                    bytes[index].has_partner |= is_free;
                }
            }
        }
    }
    let mut lone = [const { std::collections::BTreeSet::new() }; 32];
    for byte in bytes.iter().filter(|it| !it.has_partner) {
        lone[byte.register.index()].insert(byte.value);
    }
    for [lows, highs] in lone.as_chunks().0 {
        for &low in lows {
            words.extend(highs.iter().map(|&high| u16::from_le_bytes([low, high])));
        }
    }
    words
}
