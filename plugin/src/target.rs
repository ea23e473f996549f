//! The processors that Takt gives guarantees on, and what each can do in one instruction.

use takt_avr::{Core, Device, Port};

use crate::avr::device::Model;
use crate::bridge::ir::{Function, TargetMachine, Value};
use crate::error::Error;
use crate::machine::Means;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Avr,
    /// Armv6-M and Armv8-M Baseline: no IT blocks.
    Thumb1,
    Thumb2,
    RiscV32,
    AArch64,
    X86_64,
}

pub fn is_avr(triple: &str) -> bool {
    triple.split('-').next() == Some("avr")
}

/// The processor that one function is compiled for.
#[derive(Clone, Copy)]
pub struct Target<'m> {
    pub architecture: Architecture,
    pub machine: TargetMachine<'m>,
    function: Function<'m>,
}

impl<'m> Target<'m> {
    pub fn of(function: Function<'m>, machine: TargetMachine<'m>) -> Result<Self, Error<'m>> {
        let triple = function.module().triple();
        let has = |feature| machine.has_feature(function, feature);
        let architecture = match triple.split('-').next().unwrap_or_default() {
            "avr" => Architecture::Avr,
            "riscv32" => Architecture::RiscV32,
            "aarch64" => Architecture::AArch64,
            "x86_64" => Architecture::X86_64,
            name if name.starts_with("thumbv") && has("thumb2") => Architecture::Thumb2,
            name if name.starts_with("thumbv") => Architecture::Thumb1,
            _ => {
                let message = format!(
                    "Takt cannot make single-path code for {triple}; it supports AVR, Thumb, \
                     32-bit RISC-V, AArch64 and x86-64"
                );
                return Err(Error::at_location(function, None, message));
            }
        };
        Ok(Self {
            architecture,
            machine,
            function,
        })
    }

    /// Tests for a subtarget feature by LLVM's name for it, such as `movw` or `hwdiv`.
    pub fn has(&self, feature: &str) -> bool {
        self.machine.has_feature(self.function, feature)
    }

    /// Whether input must stay out of addresses and of instructions whose latency varies.
    pub fn is_hardened(&self) -> bool {
        Means::of(self.function) == Means::Hardened
    }

    /// An AVR whose code can be padded.
    pub fn padded_device(&self) -> Option<Device> {
        Some(Model::of(self.function, self.machine).device).filter(|it| it.core != Core::Reduced)
    }

    pub fn fixed_registers(&self) -> takt_avr::Locations {
        crate::avr::reserve::fixed(self.function)
    }

    pub fn is_avr(&self) -> bool {
        self.architecture == Architecture::Avr
    }

    /// The AVR port that a volatile access to one byte goes to.
    pub fn port(&self, access: Value<'m>) -> Option<Port> {
        self.port_at(access, access.operand(access.address_operand()?))
    }

    /// The same, were `address` that of the access.
    pub fn port_at(&self, access: Value<'m>, address: Value<'m>) -> Option<Port> {
        // Of the constants, only an `inttoptr` has a number as its first operand, or else a variable.
        let is_expression = address.is_constant() && address.as_global().is_none();
        if !self.is_avr()
            || !access.is_volatile()
            || access.accessed_type()?.bits() != Some(8)
            || !is_expression
        {
            return None;
        }
        let number = address
            .operands()
            .next()?
            .as_unsigned()?
            .checked_sub(self.first_port())?;
        (number <= Port::SREG.0.into()).then_some(Port(number as u8))
    }

    /// Its data address. Where the registers have such addresses, they come before the ports.
    pub fn first_port(&self) -> u128 {
        if self.has("memmappedregs") { 32 } else { 0 }
    }

    /// The width of a general register.
    pub fn register_bits(&self) -> u32 {
        match self.architecture {
            Architecture::Avr => 8,
            Architecture::Thumb1 | Architecture::Thumb2 | Architecture::RiscV32 => 32,
            Architecture::AArch64 | Architecture::X86_64 => 64,
        }
    }
}
