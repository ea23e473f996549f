//! What a back end does inline and without a branch, and roughly what that costs.

use crate::bridge::ir::{Function, Opcode};
use crate::target::{Architecture, Target};

pub struct Hardware {
    pub architecture: Architecture,
    pub register_bits: u32,
    /// Whether the instructions whose latency varies count as missing.
    pub is_hardened: bool,
    /// The routines that have a faster form with padded branches, if those are allowed.
    pub padded_routines: Vec<&'static str>,
    /// The widest multiplication, division, variable shift and bit count; zero for none.
    pub multiply_bits: u32,
    pub divide_bits: u32,
    pub shift_bits: u32,
    pub count_bits: u32,
    /// On AVR, a multiplication that takes at most this many products of bytes needs no routine.
    pub byte_products: usize,
    /// Whether there is a routine that divides 32 bits by 16.
    pub divides_by_halves: bool,
    /// The widest floating-point type with arithmetic; zero for none.
    pub float_bits: u32,
    pub fused_multiply_add: bool,
    /// Whether `floor`, `ceil`, `trunc` and `rint` are instructions.
    pub rounds_floats: bool,
}

impl Hardware {
    pub fn of(function: Function, target: &Target) -> Self {
        let has = |feature| target.has(feature);
        let bits_if = |feature, bits| if has(feature) { bits } else { 0 };
        let register_bits = target.register_bits();
        let full = Self {
            architecture: target.architecture,
            register_bits,
            is_hardened: target.is_hardened(),
            padded_routines: super::library::padded_routines(function, target),
            multiply_bits: 2 * register_bits,
            divide_bits: register_bits,
            shift_bits: register_bits,
            count_bits: register_bits,
            byte_products: 0,
            divides_by_halves: false,
            float_bits: 0,
            fused_multiply_add: true,
            rounds_floats: false,
        };
        let mut hardware = match target.architecture {
            Architecture::Avr => Self {
                multiply_bits: bits_if("mul", 16),
                divide_bits: 0,
                shift_bits: 0,
                byte_products: bits_if("mul", byte_products_in_line(function)) as usize,
                count_bits: 0,
                divides_by_halves: has("movw") && !function.has_attribute("minsize"),
                ..full
            },
            Architecture::Thumb1 => Self {
                multiply_bits: 32,
                divide_bits: bits_if("hwdiv", 32),
                count_bits: 0,
                ..full
            },
            Architecture::Thumb2 => Self {
                divide_bits: bits_if("hwdiv", 32),
                float_bits: bits_if("vfp2sp", 32).max(bits_if("vfp2", 64)),
                fused_multiply_add: has("vfp4d16sp"),
                rounds_floats: has("fp-armv8d16sp"),
                ..full
            },
            Architecture::RiscV32 => Self {
                multiply_bits: bits_if("zmmul", 64),
                divide_bits: bits_if("m", 32),
                count_bits: bits_if("zbb", 32),
                float_bits: bits_if("f", 32).max(bits_if("d", 64)),
                ..full
            },
            Architecture::AArch64 => Self {
                float_bits: bits_if("fp-armv8", 64),
                rounds_floats: true,
                ..full
            },
            Architecture::X86_64 => Self {
                float_bits: bits_if("sse2", 64),
                fused_multiply_add: has("fma"),
                rounds_floats: has("sse4.1"),
                ..full
            },
        };
        if function.string_attribute("use-soft-float").as_deref() == Some("true") {
            hardware.float_bits = 0;
        }
        if target.is_hardened() {
            (hardware.divide_bits, hardware.float_bits) = (0, 0);
            // The Cortex-M3 ends a long multiplication early on small factors.
            if target.architecture == Architecture::Thumb2 && !has("dsp") {
                hardware.multiply_bits = 32;
            }
        }
        hardware
    }

    pub fn has_multiplier(&self) -> bool {
        self.multiply_bits > 0
    }

    /// Whether AVR's selection makes a variable shift from a power of two: as that power itself, or
    /// as a product with it.
    pub fn shifts_by_powers(&self, opcode: Opcode, bits: u32, shifted: Option<u128>) -> bool {
        match (opcode, bits, shifted) {
            (Opcode::Shl, 8 | 16, Some(1)) | (Opcode::LShr, 8, Some(0x80)) => {
                self.architecture == Architecture::Avr
            }
            _ => bits == 16 && self.byte_products >= 4,
        }
    }

    /// Costs are in cycles, good enough to choose between two forms.
    pub fn add_cost(&self, bits: u32) -> u32 {
        bits.div_ceil(self.register_bits)
    }

    pub fn constant_shift_cost(&self, bits: u32, places: u32) -> u32 {
        let registers = self.add_cost(bits);
        match self.architecture {
            // Whole bytes move; the rest goes one place at a time, in the nearer direction.
            Architecture::Avr => registers * (1 + (places % 8).min(9 - places % 8)),
            _ => 3 * registers - 2,
        }
    }

    /// Of the routine that multiplies two factors of `factor_bits` into `product_bits`.
    pub fn multiply_call_cost(&self, factor_bits: u32, product_bits: u32) -> u32 {
        const CALL: u32 = 12;
        let registers = self.add_cost(factor_bits);
        CALL + if self.has_multiplier() {
            5 * registers * self.add_cost(product_bits) / 2
        } else {
            factor_bits * (4 + 3 * self.add_cost(product_bits))
        }
    }
}

/// Two factors of 16 bits take four, and two of 32 bits take ten.
fn byte_products_in_line(function: Function) -> u32 {
    match (
        function.has_attribute("minsize"),
        function.has_attribute("optsize"),
    ) {
        (true, _) => 2,
        (_, true) => 7,
        _ => 10,
    }
}
