//! Code that does nothing for a given number of cycles, in few bytes.
//!
//! Every instruction here costs the same on every core. [`assembly`] gives jumps and branches as
//! numbers, which no assembler or linker can relax.

use crate::{Device, Flag, ImmediateOp, Instruction, Locations, Port, Reg, Target, UnaryOp};

const TWO_CYCLES: Instruction = Instruction::Jump(Target::Relative(0));

/// Takes exactly `cycles`, and changes only what is `dead`. Where that is too little for a loop, a
/// long delay saves up to three bytes on the stack. It never touches what is `fixed`.
pub fn delay(cycles: u32, dead: Locations, fixed: Locations, device: Device) -> Vec<Instruction> {
    /// The shortest loop has this many words.
    const LOOP: usize = 3;
    let words = cycles.div_ceil(2) as usize;
    let widths = [1, 2].into_iter().filter(|_| words > LOOP);
    let looped = widths.filter_map(|width| {
        let (mut code, spent) = counted(cycles, width, dead, fixed, device)?;
        code.extend(delay(cycles - spent, dead, fixed, device));
        Some(code)
    });
    looped
        .min_by_key(Vec::len)
        .filter(|code| code.len() < words)
        .unwrap_or_else(|| {
            let mut code = vec![TWO_CYCLES; cycles as usize / 2];
            code.extend((cycles % 2 == 1).then_some(Instruction::Nop));
            code
        })
}

/// The longest loop of at most `cycles` whose counter has `width` bytes, with its cycles.
fn counted(
    cycles: u32,
    width: usize,
    dead: Locations,
    fixed: Locations,
    device: Device,
) -> Option<(Vec<Instruction>, u32)> {
    /// Beyond this many, a wider counter is shorter than one loop after another.
    const MOST_NARROW_LOOPS: u32 = 2;
    let mut counter: Vec<Reg> = Reg::all()
        .rev()
        .filter(|&reg| reg.is_upper() && !fixed.contains(reg))
        .collect();
    counter.sort_by_key(|&reg| !dead.contains(reg));
    let counter = counter.get(..width)?;
    let (d, step) = (counter[0], decrement(counter));

    let borrowed = counter.iter().copied().filter(|&reg| !dead.contains(reg));
    let mut save: Vec<_> = borrowed.clone().map(Instruction::Push).collect();
    let mut restore: Vec<_> = borrowed.rev().map(Instruction::Pop).collect();
    if !dead.contains(step[0].effects().writes - d) {
        let port = Port::SREG;
        save.extend([Instruction::In { d, port }, Instruction::Push(d)]);
        restore.splice(..0, [Instruction::Pop(d), Instruction::Out { port, r: d }]);
    }
    let around = save.iter().chain(&restore);
    // The last branch is not taken.
    let overhead = around.filter_map(|it| it.cycles(device)).sum::<u32>() + width as u32 - 1;
    let (period, most) = (width as u32 + 2, 1 << (8 * width));
    let wanted = cycles.checked_sub(overhead)? / period;
    if wanted == 0 || width == 1 && wanted > MOST_NARROW_LOOPS * most {
        return None;
    }
    let rounds = wanted.min(most);
    let loads = counter.iter().zip(rounds.to_le_bytes());
    let mut code = save;
    code.extend(loads.map(|(&reg, byte)| immediate(ImmediateOp::Ldi, reg, byte)));
    code.extend(step);
    code.push(Instruction::Branch {
        flag: Flag::Z,
        set: false,
        offset: -2 * (width as i16 + 1),
    });
    code.extend(restore);
    Some((code, overhead + rounds * period))
}

fn immediate(op: ImmediateOp, d: Reg, k: u8) -> Instruction {
    Instruction::Immediate { op, d, k }
}

/// Takes a cycle for each byte, and sets the zero flag. Two bytes must be in upper registers.
fn decrement(counter: &[Reg]) -> Vec<Instruction> {
    let (op, d) = (UnaryOp::Dec, counter[0]);
    match *counter {
        [low, high] => vec![
            immediate(ImmediateOp::Subi, low, 1),
            immediate(ImmediateOp::Sbci, high, 0),
        ],
        _ => vec![Instruction::Unary { op, d }],
    }
}

/// A delay whose length is in a counter of one or two bytes, which it takes to zero.
pub struct Countdown {
    /// The least significant first. Two bytes must be in upper registers.
    pub counter: Vec<Reg>,
    /// The registers hold one less than the counter, and any negative number ends the delay at once.
    pub is_signed: bool,
    /// What else it may change, besides the flags.
    pub dead: Locations,
}

impl Countdown {
    /// No [`Countdown::code`] for a period below 2^18 is longer.
    pub const MOST_BYTES: u32 = 32;

    /// Its time when the counter is one.
    pub fn least_cycles(&self) -> u32 {
        self.counter.len() as u32 + 2
    }

    pub fn least_period(&self) -> u32 {
        self.least_cycles() + 1
    }

    /// Takes `period` cycles more for each that the counter has beyond one. `None` if that is less
    /// than the least.
    pub fn code(&self, period: u32, fixed: Locations, device: Device) -> Option<Vec<Instruction>> {
        let cycles = period.checked_sub(self.least_period())?;
        let wait = delay(cycles, self.dead | Locations::FLAGS, fixed, device);
        let mut code = decrement(&self.counter);
        code.push(Instruction::Branch {
            flag: if self.is_signed { Flag::N } else { Flag::Z },
            set: true,
            offset: 2 * (wait.len() as i16 + 1),
        });
        code.extend(wait);
        let back = -2 * (code.len() as i16 + 1);
        code.push(Instruction::Jump(Target::Relative(back)));
        Some(code)
    }
}

/// The text of a [`delay`] or a [`Countdown`].
pub fn assembly(code: &[Instruction]) -> String {
    let word = |bits: u16| format!(".short {bits:#x}");
    let words = |offset: i16| (offset / 2) as u16;
    let line = |&instruction: &Instruction| match instruction {
        Instruction::Jump(Target::Relative(offset)) => word(0xc000 | words(offset) & 0xfff),
        Instruction::Branch { flag, set, offset } => {
            let opcode = if set { 0xf000 } else { 0xf400 };
            word(opcode | (words(offset) & 0x7f) << 3 | flag.index() as u16)
        }
        _ => instruction.to_string(),
    };
    Vec::from_iter(code.iter().map(line)).join("\n")
}
