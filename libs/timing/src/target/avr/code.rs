//! Reads AVR code instruction by instruction, and finds the interrupt handlers.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Object, ObjectSymbol};
use takt_avr::{Core, Device, Instruction, Target as To};
use takt_elf::Image;
use takt_wcet::Program;

use super::symbol;
use crate::report::Handler;

pub struct Code<'a> {
    pub program: &'a Program,
    pub device: Device,
}

impl Code<'_> {
    fn instruction(&self, address: u64) -> Option<Instruction> {
        takt_avr::decode(self.program.code_at(address)?, self.device.core)
    }

    /// Each with its address. A word that is no instruction is passed over.
    pub fn instructions(&self, range: Range<u64>) -> impl Iterator<Item = (u64, Instruction)> {
        let mut next = range.start;
        let words = std::iter::from_fn(move || {
            let address = next;
            self.program
                .code_at(address)
                .filter(|_| address < range.end)?;
            let instruction = self.instruction(address);
            next += instruction.map_or(2, |it| it.size().into());
            Some(instruction.map(|it| (address, it)))
        });
        words.flatten()
    }

    /// The target and the cycles of the jump at `address`.
    pub fn jump(&self, address: u64) -> Option<(u64, u64)> {
        let instruction = self.instruction(address)?;
        let target = self.destination(address, instruction);
        let target = target.filter(|_| matches!(instruction, Instruction::Jump(_)))?;
        Some((target, instruction.cycles(self.device)?.into()))
    }

    /// Where a jump, a call or a branch at `address` goes, unless a register says.
    pub fn destination(&self, address: u64, instruction: Instruction) -> Option<u64> {
        use Instruction::{Branch, Call, Jump};
        match instruction {
            Jump(To::Absolute(target)) | Call(To::Absolute(target)) => Some(target.into()),
            Jump(To::Relative(offset)) | Call(To::Relative(offset)) | Branch { offset, .. } => {
                let is_code = |at| self.program.code_at(at).is_some();
                Some(takt_avr::relative_target(address + 2, offset, is_code))
            }
            _ => None,
        }
    }

    /// From the request to the vector, when the instruction in progress takes one cycle.
    fn response_cycles(&self) -> u64 {
        match self.device.core {
            Core::Classic | Core::Reduced => 4 + u64::from(self.device.wide_pc),
            Core::Xmega | Core::Xt => 3 + u64::from(self.device.wide_pc),
        }
    }

    pub fn handlers(&self, image: &Image) -> BTreeMap<u64, Handler> {
        let mut handlers = BTreeMap::<u64, Handler>::new();
        let number = |name: &str| name.strip_prefix("__vector_")?.parse::<u8>().ok();
        let numbers = image
            .file
            .symbols()
            .filter_map(|it| number(it.name().ok()?));
        if let Some((table, last)) = symbol(image, "__vectors").zip(numbers.max()) {
            // Relaxation turns a `jmp` in the table into an `rjmp` and a `nop`.
            let is_long = self.instruction(table).is_some_and(|it| it.size() == 4)
                || self.instruction(table.saturating_add(2)) == Some(Instruction::Nop);
            let (stride, unused) = (
                if is_long { 4 } else { 2 },
                symbol(image, "__bad_interrupt"),
            );
            for vector in 1..=last {
                let slot = table.saturating_add(stride * u64::from(vector));
                let way =
                    self.jump(slot)
                        .and_then(|(target, cycles)| match Some(target) == unused {
                            true => self.jump(target).map(|it| (it.0, it.1 + cycles)),
                            false => Some((target, cycles)),
                        });
                if let Some((target, cycles)) = way.filter(|it| it.0 != table) {
                    let handler = handlers.entry(target).or_default();
                    handler.vectors.push(vector.into());
                    let latency = Some(self.response_cycles() + cycles);
                    handler.entry_cycles = handler.entry_cycles.max(latency);
                }
            }
        }
        // A program with a table of its own shows its handlers by how they return.
        for symbol in image.symbols.iter().filter(|it| it.size > 0) {
            let mut body =
                self.instructions(symbol.address..symbol.address.saturating_add(symbol.size));
            if number(&symbol.name).is_some() || body.any(|it| it.1 == Instruction::Reti) {
                handlers.entry(symbol.address).or_default();
            }
        }
        handlers
    }
}
