//! The loop that runs steps. It counts only the jumps that are taken, from which all else follows.

use takt_vliw_machine::Opcode;

use crate::arithmetic;
use crate::memory::{Fault, Memory, bundle_at};
use crate::steps::{Action, Code, Slot, Step};

pub const MOST_OUTPUT: usize = 16 << 20;

/// The clock's first value. A register that was never written is then ready along any path.
const EPOCH: u64 = u16::MAX as u64;

#[derive(Debug)]
pub enum Stop {
    EarlyRead { slot: Slot, ready: u64 },
    OverlappingWrite { slot: Slot, ready: u64 },
    Memory(u32, Fault),
    BadTarget(u32),
    Trap,
    OffTheEnd,
    Cycles(u64),
    Output,
}

pub struct Trace {
    pub end: Result<u8, Stop>,
    /// The last one that began.
    pub step: usize,
    /// That step's, from 0.
    pub cycle: u64,
    pub output: Vec<u8>,
    /// By step.
    pub jumps: Vec<Jumps>,
}

#[derive(Clone, Copy, Default)]
pub struct Jumps {
    pub to: u64,
    pub from: u64,
}

#[derive(Clone, Copy)]
struct Cell {
    value: u64,
    ready: u64,
}

struct Processor<'a> {
    code: &'a Code,
    cells: &'a mut [Cell],
    memory: &'a mut Memory,
    output: &'a mut Vec<u8>,
    jumps: &'a mut [Jumps],
    cycle_limit: u64,
    step: usize,
    now: u64,
}

pub fn run(code: &Code, mut memory: Memory, cycle_limit: u64) -> Trace {
    let mut cells = Vec::from_iter(code.slots.iter().map(|&value| Cell { value, ready: 0 }));
    let (mut output, mut jumps) = (Vec::new(), vec![Jumps::default(); code.steps.len()]);
    jumps[code.entry].to = 1;
    let mut processor = Processor {
        code,
        cells: &mut cells,
        memory: &mut memory,
        output: &mut output,
        jumps: &mut jumps,
        cycle_limit,
        step: code.entry,
        now: EPOCH,
    };
    let end = processor.run();
    Trace {
        end,
        step: processor.step,
        cycle: processor.now - EPOCH,
        output,
        jumps,
    }
}

// Everything is inlined, so that the fields can live in the host's registers.
impl Processor<'_> {
    #[inline(always)]
    fn run(&mut self) -> Result<u8, Stop> {
        use Action::Run;
        use Opcode::*;
        let steps = &self.code.steps[..];
        loop {
            let mut step = &steps[self.step];
            let (a, b) = (self.read(step.a)?, self.read(step.b)?);
            let (x, y) = (a as u32, b as u32);
            macro_rules! branch {
                ($is_taken:expr) => {
                    if $is_taken {
                        self.jump(step.c as usize)?;
                        continue;
                    }
                };
            }
            match step.action {
                Run(Lb) => self.load::<1>(step, x, |it| u64::from(it as i8 as u32))?,
                Run(Lh) => self.load::<2>(step, x, |it| u64::from(it as i16 as u32))?,
                Run(Lbu) => self.load::<1>(step, x, |it| it)?,
                Run(Lhu) => self.load::<2>(step, x, |it| it)?,
                Run(Lw) => self.load::<4>(step, x, |it| it)?,
                Run(Fld | Reload) => self.load::<8>(step, x, |it| it)?,
                Run(Sb) => self.store::<1>(step, x, b)?,
                Run(Sh) => self.store::<2>(step, x, b)?,
                Run(Sw) => self.store::<4>(step, x, b)?,
                Run(Fsd | Spill) => self.store::<8>(step, x, b)?,
                Run(Beq) => branch!(x == y),
                Run(Bne) => branch!(x != y),
                Run(Blt) => branch!((x as i32) < y as i32),
                Run(Bge) => branch!(x as i32 >= y as i32),
                Run(Bltu) => branch!(x < y),
                Run(Bgeu) => branch!(x >= y),
                Run(opcode @ (J | Jal)) => {
                    if opcode == Jal {
                        self.write(step, b)?;
                    }
                    let target = bundle_at(x).and_then(|it| self.code.starts.get(it));
                    self.jump(*target.ok_or(Stop::BadTarget(x))? as usize)?;
                    continue;
                }
                Run(Putc) if self.output.len() == MOST_OUTPUT => return Err(Stop::Output),
                Run(Putc) => self.output.push(x as u8),
                Run(Exit) => return self.check_limit().map(|()| x as u8),
                Run(Trap) => return Err(Stop::Trap),
                Run(opcode) => {
                    let value = arithmetic::compute(opcode, a, b, || self.read(Slot(step.c)))?;
                    self.write(step, value)?;
                }
                Action::If | Action::Unless => {
                    if (x == 0) == (step.action == Action::If) {
                        self.step += 1;
                        step = &steps[self.step];
                        self.squash(step)?;
                    }
                }
                Action::Snapshot => {
                    let Cell { value, ready } = self.cells[step.c as usize];
                    let ready = ready.wrapping_add(step.latency.into());
                    self.cells[step.destination.0 as usize] = Cell { value, ready };
                }
                Action::Wait => {}
                Action::End => return Err(Stop::OffTheEnd),
            }
            self.step += 1;
            self.now = self.now.wrapping_add(step.ends_bundle.into());
        }
    }

    #[inline(always)]
    fn read(&self, slot: Slot) -> Result<u64, Stop> {
        let Cell { value, ready } = self.cells[slot.0 as usize];
        if ready > self.now {
            std::hint::cold_path();
            let ready = ready - EPOCH;
            return Err(Stop::EarlyRead { slot, ready });
        }
        Ok(value)
    }

    #[inline(always)]
    fn write(&mut self, step: &Step, value: u64) -> Result<(), Stop> {
        let (slot, ready) = (step.destination, self.now.wrapping_add(step.latency.into()));
        let cell = &mut self.cells[slot.0 as usize];
        if cell.ready >= ready {
            std::hint::cold_path();
            let ready = cell.ready - EPOCH;
            return Err(Stop::OverlappingWrite { slot, ready });
        }
        *cell = Cell { value, ready };
        Ok(())
    }

    /// The destination keeps its value, and is in flight all the same.
    #[inline(always)]
    fn squash(&mut self, step: &Step) -> Result<(), Stop> {
        match step.latency {
            0 => Ok(()),
            _ => self.write(step, self.cells[step.destination.0 as usize].value),
        }
    }

    #[inline(always)]
    fn load<const N: usize>(
        &mut self,
        step: &Step,
        base: u32,
        extend: impl Fn(u64) -> u64,
    ) -> Result<(), Stop> {
        let address = base.wrapping_add(step.c);
        match self.memory.load::<N>(address) {
            Some(value) => self.write(step, extend(value)),
            None => Err(self.fault(address, false)),
        }
    }

    #[inline(always)]
    fn store<const N: usize>(&mut self, step: &Step, base: u32, value: u64) -> Result<(), Stop> {
        let address = base.wrapping_add(step.c);
        match self.memory.store::<N>(address, value) {
            Some(()) => Ok(()),
            None => Err(self.fault(address, true)),
        }
    }

    #[inline(always)]
    fn fault(&self, address: u32, is_store: bool) -> Stop {
        let stack_pointer = self.cells[Slot::STACK.0 as usize].value as u32;
        Stop::Memory(address, self.memory.fault(address, is_store, stack_pointer))
    }

    #[inline(always)]
    fn jump(&mut self, target: usize) -> Result<(), Stop> {
        // Without jumps, a program soon ends.
        self.check_limit()?;
        self.jumps[self.step].from += 1;
        self.jumps[target].to += 1;
        self.now += self.code.branch_latency;
        self.step = target;
        Ok(())
    }

    #[inline(always)]
    fn check_limit(&self) -> Result<(), Stop> {
        match self.now - EPOCH < self.cycle_limit {
            true => Ok(()),
            false => Err(Stop::Cycles(self.cycle_limit)),
        }
    }
}
