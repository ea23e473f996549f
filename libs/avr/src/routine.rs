//! The time and the registers of a routine whose paths are all equally long.

use crate::{
    BinaryOp, Core, Device, Effects, Flag, ImmediateOp, Instruction, Locations, Reg, Target,
    UnaryOp, decode,
};

/// What is known of the registers and flags, which need only be enough for counters.
#[derive(Default)]
struct Known {
    registers: [Option<u8>; 32],
    t: Option<bool>,
    z: Option<bool>,
}

/// The cycles of `code` from its start through its return, given that r1 is zero. Where input
/// decides, it passes a branch and runs what a skip guards. `None` if they cannot be told.
pub fn cycles(code: &[u8], device: Device) -> Option<u32> {
    const MOST: u32 = 1 << 16;
    let mut known = Known::default();
    known.registers[1] = Some(0);
    let (mut at, mut cycles, mut is_guarded) = (0, 0, false);
    while cycles < MOST {
        let instruction = decode(code.get(at..)?, device.core)?;
        at += instruction.size() as usize;
        cycles += instruction.cycles(device)?;
        match instruction {
            Instruction::Ret => return Some(cycles),
            Instruction::Branch { flag, set, offset } => {
                if flag == Flag::Z && known.z == Some(set) {
                    (at, cycles) = (at.checked_add_signed(offset.into())?, cycles + 1);
                }
            }
            Instruction::Jump(Target::Relative(offset)) => {
                at = at.checked_add_signed(offset.into())?
            }
            Instruction::Jump(_) | Instruction::Call(_) => return None,
            _ => known.run(instruction, is_guarded),
        }
        is_guarded = matches!(instruction, Instruction::Skip(_));
    }
    None
}

/// All that its instructions read or write.
pub fn touched(code: &[u8]) -> Locations {
    effects(code).map(|it| it.reads | it.writes).collect()
}

pub fn written(code: &[u8]) -> Locations {
    effects(code).map(|it| it.writes).collect()
}

fn effects(mut code: &[u8]) -> impl Iterator<Item = Effects> {
    std::iter::from_fn(move || {
        let instruction = decode(code, Core::Classic)?;
        code = &code[instruction.size() as usize..];
        Some(instruction.effects())
    })
}

impl Known {
    fn get(&self, reg: Reg) -> Option<u8> {
        self.registers[reg.index()]
    }

    fn result(&self, instruction: Instruction) -> Option<u8> {
        match instruction {
            Instruction::Immediate { op, k, .. } => (op == ImmediateOp::Ldi).then_some(k),
            Instruction::Binary { op, d, r } => (op == BinaryOp::Eor && d == r).then_some(0),
            Instruction::Unary {
                op: UnaryOp::Dec,
                d,
            } => Some(self.get(d)?.wrapping_sub(1)),
            Instruction::Bld { d, bit } => {
                Some(self.get(d)? & !(1 << bit) | u8::from(self.t?) << bit)
            }
            _ => None,
        }
    }

    fn run(&mut self, instruction: Instruction, is_guarded: bool) {
        let result = self.result(instruction).filter(|_| !is_guarded);
        let writes = instruction.effects().writes;
        for reg in Reg::all().filter(|&reg| writes.contains(reg)) {
            self.registers[reg.index()] = result;
        }
        if writes.contains(Flag::Z) {
            self.z = result.map(|result| result == 0);
        }
        if writes.contains(Flag::T) {
            self.t = match instruction {
                Instruction::SetFlag { value, .. } if !is_guarded => Some(value),
                _ => None,
            };
        }
    }
}
