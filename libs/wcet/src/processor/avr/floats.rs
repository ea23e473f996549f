//! Finds the floating-point routines that `takt_float` has the cycles of, and passes them in one step.
//!
//! A routine is known by a fingerprint of all the code that it can reach, so any other version of it
//! is analysed as other code is.

use rustc_hash::FxHashMap;
use takt_avr::{Device, Flag, Instruction, Locations, Reg, Target};
use takt_float::{Core, Cycles, Operation, Orders, Precision::*};

use super::{Avr, T, pop, push};
use crate::domain::{Byte, Condition, Range, Value};
use crate::processor::{Flow, Processor};
use crate::run::{Bytes, Machine};
use crate::state::Routine;

/// The fingerprints of avr-libc 2.0's routines, and what they give for a comparison with a NaN.
const ROUTINES: [(u64, Operation, i8); 17] = [
    (0x54dc_f3f0_52ce_9c70, Operation::Add(Rounded), 0),
    (0xf3dd_0ea7_f21d_c2ce, Operation::Add(Extended), 0),
    (0xd95a_af09_2d14_3e8c, Operation::Subtract, 0),
    (0x6119_877d_e50f_76e4, Operation::Multiply(Rounded), 0),
    (0x1cc2_55aa_aae0_90bd, Operation::Multiply(Extended), 0),
    // Without a multiplier.
    (0x7e70_b333_66ed_8c0d, Operation::Multiply(Rounded), 0),
    (0x93aa_8679_1329_f8ec, Operation::Multiply(Extended), 0),
    (0x6d14_2090_5a52_4fd1, Operation::Divide(Rounded), 0),
    (0x5113_49ed_28b2_733b, Operation::Divide(Extended), 0),
    (0xfdae_ac3c_498e_c545, Operation::Round, 0),
    (0x83e4_7753_1258_1a3d, Operation::Reduce, 0),
    (0x9d8a_dac2_01a2_b942, Operation::Compare(Orders::ALL), 1),
    (0xc8f3_2ecb_3e8f_a16c, Operation::Compare(Orders::ALL), -1),
    (
        0x67ed_4234_4af3_4fa7,
        Operation::FromInteger { is_signed: true },
        0,
    ),
    (
        0xa2c1_ed3d_a992_c63c,
        Operation::FromInteger { is_signed: false },
        0,
    ),
    (
        0xfe2c_6fca_f3f1_f10f,
        Operation::ToInteger { is_signed: true },
        0,
    ),
    (
        0x3bea_9913_34c8_0bca,
        Operation::ToInteger { is_signed: false },
        0,
    ),
];
/// More than any of them reaches.
const MOST_INSTRUCTIONS: usize = 300;
/// The lowest registers of the first operand, which the result replaces, and of the second.
const OPERANDS: [usize; 2] = [22, 18];

pub struct KnownRoutine {
    routine: Routine,
    pub addresses: Vec<u64>,
    writes: Locations,
    /// The most calls that are open inside it.
    depth: u8,
}

/// By address.
pub fn routines(avr: &Avr) -> FxHashMap<u64, KnownRoutine> {
    let functions = avr.program.functions.iter();
    let candidates = functions.filter(|it| {
        it.name.starts_with("__") && (it.name.contains("sf") || it.name.contains("fp"))
    });
    // Some start just inside another, and have no size of their own.
    let entries = candidates.flat_map(|it| [0, 2, 4].map(|offset| it.address + offset));
    let known = entries.filter_map(|it| Some((it, recognise(avr, it)?)));
    known.collect()
}

fn recognise(avr: &Avr, entry: u64) -> Option<KnownRoutine> {
    let mut reached = vec![entry];
    let mut fingerprint = 0_u64;
    let mut note = |number: u64| fingerprint = (fingerprint ^ number).wrapping_mul(0x100_0000_01b3);
    let (mut writes, mut instructions) = (Locations::NONE, Vec::new());
    while let Some(&address) = reached.get(instructions.len()) {
        let (instruction, decoded) = (avr.instruction_at(address)?, avr.decode(address));
        let bytes = avr.program.code_at(address)?;
        let word = u64::from(u16::from_le_bytes([bytes[0], bytes[1]]));
        // Where code lies, and so how far a call or a branch must reach, does not count.
        let (code, successors) = match decoded.flow {
            Flow::Next | Flow::Return if reached.len() > MOST_INSTRUCTIONS => return None,
            Flow::Next => (word, vec![decoded.next()]),
            Flow::Return => (word, vec![]),
            Flow::Jump(target) => (1 << 16, vec![target]),
            Flow::Call(target) => (2 << 16, vec![target, decoded.next()]),
            Flow::Branch {
                target, is_skip, ..
            } => {
                let code = if is_skip { word } else { word & !0x3f8 };
                (code, vec![target, decoded.next()])
            }
            _ => return None,
        };
        note(code);
        for successor in successors {
            let known = reached.iter().position(|&it| it == successor);
            note(known.unwrap_or(reached.len()) as u64);
            reached.extend(known.is_none().then_some(successor));
        }
        writes |= instruction.effects().writes;
        instructions.push(instruction);
    }
    let &(_, operation, unordered) = ROUTINES.iter().find(|it| it.0 == fingerprint)?;
    let routine = Routine {
        address: entry,
        operation,
        core: core(avr.device, &instructions)?,
        unordered,
    };
    let depth = match operation {
        Operation::FromInteger { .. } | Operation::Round => 0,
        Operation::Compare(_) | Operation::Reduce | Operation::ToInteger { is_signed: false } => 1,
        Operation::Add(Extended) | Operation::Multiply(Extended) | Operation::Divide(Extended) => 2,
        Operation::ToInteger { is_signed: true } => 2,
        _ => 3,
    };
    Some(KnownRoutine {
        routine,
        addresses: reached,
        writes,
        depth,
    })
}

fn core(device: Device, instructions: &[Instruction]) -> Option<Core> {
    let cycles = |instruction: Instruction| Some(instruction.cycles(device)? as i32);
    let span = |make: fn(Target) -> Instruction| {
        let best = cycles(make(Target::Relative(0)))?;
        let is_long = |it: &&Instruction| matches!(**it, Instruction::Call(to) | Instruction::Jump(to) if **it == make(to));
        let each = instructions
            .iter()
            .filter(is_long)
            .filter_map(|&it| cycles(it));
        let worst = each.fold(best, i32::max);
        Some(Cycles { best, worst })
    };
    let call = span(Instruction::Call)?;
    Some(Core {
        short_call: call.best,
        call,
        jump: span(Instruction::Jump)?,
        ret: cycles(Instruction::Ret)?,
        has_multiplier: (instructions.iter()).any(|it| matches!(it, Instruction::Multiply { .. })),
    })
}

impl KnownRoutine {
    /// Does all that the routine does but return. `None` if its code must be followed instead, as
    /// it is for constants while that `is_affordable`.
    pub fn pass(&self, m: &mut Machine, link_size: u8, is_affordable: bool) -> Option<()> {
        let zero = m.byte(Reg::R1.index()).value();
        (m.state.knowledge.point(&zero)? == 0).then_some(())?;
        let count = 1 + usize::from(self.routine.operation.is_binary());
        let mut operands = [Bytes::new(), Bytes::new()];
        for (operand, first) in operands.iter_mut().zip(OPERANDS).take(count) {
            operand.extend((first..first + 4).map(|index| m.byte(index)));
        }
        let is_known = |it: &Byte| m.state.knowledge.point(&it.value()).is_some();
        let bytes = || operands.iter().flatten();
        if is_affordable && bytes().all(is_known) {
            return None;
        }
        let is_from_frame = bytes().any(|it| it.word.is_from_frame());
        let formulas = &m.around.formulas;
        let result =
            (m.state).call_routine(&self.routine, [&operands[0], &operands[1]], formulas)?;

        let pushed = 0..self.depth * link_size;
        (pushed.clone()).for_each(|_| push(m, Value::any(1).into(), false));
        pushed.for_each(|_| drop(pop(m)));
        for register in self.writes.registers().filter(|&it| it != Reg::R1) {
            m.state.registers[register.index()] =
                Value::unknown(Range::full(1), is_from_frame).into();
        }
        if self.writes.contains(Flag::T) {
            m.state.registers[T] = Condition::unknown().value().into();
        }
        (m.state.flags, m.state.chain) = Default::default();
        m.set_word(
            OPERANDS[0] + if result.size() == 1 { 2 } else { 0 },
            &result,
        );
        Some(())
    }
}
