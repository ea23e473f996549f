//! The device, and the calling convention on it.

use takt_avr::{Address, Core, Device, Effects, Instruction, Locations, Reg};

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub device: Device,
    pub has_jmp: bool,
    pub has_movw: bool,
    /// Only the user's own assembly may touch these, and they are always live.
    pub fixed: Locations,
    /// Whether the source orders plain memory with other accesses anywhere, by a fence or a clobber.
    pub has_barriers: bool,
}

pub fn registers(numbers: std::ops::Range<usize>) -> Locations {
    Reg::all()
        .filter(|it| numbers.contains(&it.index()))
        .collect()
}

impl Machine {
    fn is_reduced(self) -> bool {
        self.device.core == Core::Reduced
    }

    /// Those that code may be given.
    pub fn registers(self) -> Locations {
        self.all_registers() - self.fixed
    }

    fn all_registers(self) -> Locations {
        registers(if self.is_reduced() { 16..32 } else { 0..32 })
    }

    pub fn zero(self) -> Reg {
        self.all_registers()
            .registers()
            .nth(1)
            .expect("there are 16 at least")
    }

    /// Those that a callee must give back as it found them.
    pub fn preserved(self) -> Locations {
        (registers(if self.is_reduced() { 18..20 } else { 2..18 }) | registers(28..30)) - self.fixed
    }

    pub fn scratch(self) -> Locations {
        self.registers() - self.preserved() - self.zero()
    }

    /// What a function that is not in sight may do.
    pub fn call_effects(self, arguments: Locations) -> Effects {
        Effects {
            reads: arguments | self.zero(),
            writes: self.scratch() | Locations::FLAGS,
        }
    }

    pub fn return_address_bytes(self) -> usize {
        2 + usize::from(self.device.wide_pc)
    }

    /// `None` where the time is not fixed. An address that is no number is taken to be in RAM.
    pub fn cycles(self, instruction: Instruction, is_symbolic: bool) -> Option<u32> {
        let core = self.device.core;
        let difference = match instruction {
            Instruction::Load {
                address: Address::Direct(at),
                ..
            } if !is_symbolic => core.load_difference(core.spaces(at.into(), at.into()).next()?),
            _ => 0,
        };
        instruction
            .cycles(self.device)?
            .checked_add_signed(difference)
    }

    pub fn fixed_cycles(self, instruction: Instruction) -> u32 {
        self.cycles(instruction, true).expect("its time is fixed")
    }
}
