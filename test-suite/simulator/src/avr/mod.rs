//! Steps simavr one instruction at a time.
//!
//! The start-up code runs once, and each run resumes from a snapshot at `main`. Every access is
//! checked before it is made, so a wild pointer is a [`Fault`] and never damages the simulator.

pub mod board;
#[cfg(test)]
mod costs;
mod decode;
mod simavr;

use crate::recorder::{Cpu, Recorder, Return};
use crate::{Access, Direction, Error, Fault, Machine, Program, Target};
use decode::Operand;
use simavr::{Core, Snapshot};
use std::ops::Range;

/// Where the linker puts the data space, and the spaces after it (EEPROM, fuses).
const DATA_SPACE: Range<u64> = 0x80_0000..0x81_0000;
const RESULT_REGISTER: usize = 24;
const START_UP_INSTRUCTIONS: u64 = 1_000_000;

pub struct Avr {
    core: Core,
    at_main: Snapshot,
    /// The first byte of RAM that no variable occupies.
    data_end: usize,
    /// The high byte of the stack pointer has been written, and the low one not yet.
    is_moving_stack: bool,
}

impl Avr {
    pub fn new(target: Target, program: &Program) -> Result<Self, Error> {
        let mut core = Core::new(target.name())
            .ok_or_else(|| Error::Simulator(format!("simavr has no {target}")))?;
        let mut data_end = core.ram_start();
        for segment in &program.segments {
            if segment.load_address < DATA_SPACE.start {
                let start = segment.load_address as usize;
                core.flash_mut()
                    .get_mut(start..start + segment.contents.len())
                    .ok_or(Error::TooLarge(target))?
                    .copy_from_slice(&segment.contents);
            }
            if DATA_SPACE.contains(&segment.address) {
                let end = segment.address + segment.size - DATA_SPACE.start;
                data_end = data_end.max(end as usize);
            }
        }
        if data_end >= core.data().len() {
            return Err(Error::TooLarge(target));
        }

        let main = program.symbol("main")?.address;
        let mut avr = Avr {
            at_main: core.snapshot(),
            core,
            data_end,
            is_moving_stack: false,
        };
        let mut unused = Recorder::new(main, crate::Detail::Totals, START_UP_INSTRUCTIONS);
        avr.run_to(main, &mut unused)?;
        avr.at_main = avr.core.snapshot();
        Ok(avr)
    }

    fn run_to(&mut self, end: u64, recorder: &mut Recorder) -> Result<(), Error> {
        loop {
            let pc = u64::from(self.core.pc());
            if pc == end {
                recorder.arrive(pc, &self.core);
                return Ok(());
            }
            self.step(pc, recorder)
                .map_err(|fault| Error::Fault { pc, fault })?;
        }
    }

    fn step(&mut self, pc: u64, recorder: &mut Recorder) -> Result<(), Fault> {
        recorder.instruction(pc, &self.core)?;
        if !self.is_moving_stack {
            recorder.stack_reaches(self.core.stack_pointer());
        }
        let [opcode, next_word] = [pc, pc + 2].map(|at| decode::word(self.core.flash(), at as _));
        if let Some(operand) = decode::operand(opcode, next_word, self.core.data()) {
            if let Operand::Data(Direction::Write, at) = operand
                && let Some(half @ (0 | 1)) = at.checked_sub(decode::STACK_POINTER)
            {
                self.is_moving_stack = half == 1;
            }
            recorder.access(self.checked_access(pc, operand)?);
        } else if decode::moves_return_address(opcode) {
            self.check_stack()?;
        }
        if !self.core.step() {
            return Err(Fault::Trap("simavr is no longer running".into()));
        }
        if decode::is_skip(opcode) && u64::from(self.core.pc()) == pc + 4 {
            recorder.pass(pc + 2);
        }
        Ok(())
    }

    fn checked_access(&self, pc: u64, operand: Operand) -> Result<Access, Fault> {
        let (direction, base, offset, memory) = match operand {
            Operand::Flash(offset) => (Direction::Read, 0, offset, self.core.flash()),
            Operand::Data(direction, offset) => {
                // The stack pointer is written a byte at a time, so it may be anything in between.
                if offset >= self.core.ram_start() {
                    self.check_stack()?;
                }
                (direction, DATA_SPACE.start, offset, self.core.data())
            }
        };
        let address = base + offset as u64;
        if offset >= memory.len() {
            return Err(Fault::BadAddress(address));
        }
        Ok(Access {
            pc,
            direction,
            address,
            size: 1,
        })
    }

    fn check_stack(&self) -> Result<(), Fault> {
        match self.core.stack_pointer() as usize {
            top if top < self.data_end => Err(Fault::StackOverflow),
            top if top >= self.core.data().len() => Err(Fault::BadAddress(top as u64)),
            _ => Ok(()),
        }
    }

    fn result(&self) -> i32 {
        let result = decode::word(self.core.data(), RESULT_REGISTER);
        result.cast_signed().into()
    }

    fn ram_range(&self, address: u64, length: usize) -> Result<Range<usize>, Error> {
        let start = address.checked_sub(DATA_SPACE.start);
        start
            .map(|start| start as usize..start as usize + length)
            .filter(|range| range.end <= self.core.data().len())
            .ok_or_else(|| Error::Simulator(format!("{address:#x} is not in RAM")))
    }
}

impl Cpu for Core {
    fn stack_pointer(&self) -> u64 {
        decode::word(self.data(), decode::STACK_POINTER).into()
    }

    fn pending_return(&self) -> Return {
        let (top, size) = (self.stack_pointer(), self.return_address_size());
        let pushed = self.data().iter().skip(top as usize + 1).take(size);
        Return {
            address: 2 * pushed.fold(0, |high, &low| high << 8 | u64::from(low)),
            stack_pointer: top + size as u64,
        }
    }

    fn cycle(&self) -> Option<u64> {
        Some(self.cycles())
    }
}

impl Machine for Avr {
    fn restart(&mut self, junk: u8) -> Result<(), Error> {
        self.core.restore(&self.at_main);
        self.is_moving_stack = false;
        let unused_stack = self.data_end..self.core.stack_pointer() as usize + 1;
        let data = self.core.data_mut();
        data.get_mut(unused_stack).unwrap_or_default().fill(junk);
        // The ABI keeps zero in r1.
        data[2..32].fill(junk);
        Ok(())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        bytes.copy_from_slice(&self.core.data()[self.ram_range(address, bytes.len())?]);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let range = self.ram_range(address, bytes.len())?;
        self.core.data_mut()[range].copy_from_slice(bytes);
        Ok(())
    }

    fn finish(&mut self, recorder: &mut Recorder) -> Result<i32, Error> {
        self.run_to(self.core.pending_return().address, recorder)?;
        Ok(self.result())
    }
}
