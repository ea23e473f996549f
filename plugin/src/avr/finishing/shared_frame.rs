//! Enters and leaves a function through libgcc's `__prologue_saves__` and `__epilogue_restores__`.
//!
//! That takes 20 bytes in the place of up to 100, and up to 30 cycles more. The two routines take 110 bytes.

use takt_avr::ordinary::{Frame, Ordinary, Saving};
use takt_avr::{Core, Locations, Pointer, Reg};

const ALL: usize = 18;
/// Of the two sequences here, and the least that they must save.
const BYTES: usize = 22;
const LEAST_GAIN: usize = 16;
/// The registers that may be saved for nothing.
const MOST_IDLE: usize = 4;

pub struct SharedFrame {
    /// How many of r29, r28, r17, r16 and so on down are saved.
    pub count: usize,
    local_bytes: u32,
    /// Whether Y points below the locals throughout.
    has_frame: bool,
    jump: &'static str,
}

impl SharedFrame {
    /// At most, of the text that leaves.
    pub const EXIT_BYTES: u32 = 10;

    pub fn if_smaller(function: &Ordinary, frame: &Frame) -> Option<Self> {
        let is_possible = frame.saving == Saving::Usual
            && function.device.core != Core::Reduced
            && !function.device.wide_pc;
        let saved = Vec::from_iter(
            function
                .code
                .registers_to_save()
                .filter(|it| it.index() < ALL),
        );
        let count = 2 + ALL - saved.first().filter(|_| is_possible)?.index();
        let own = 4 * (saved.len() + 2) + 2 * (frame.setup.len() + frame.teardown.len());
        let jump = if function.has_jmp { "jmp" } else { "rjmp" };
        (own >= BYTES + LEAST_GAIN && count <= saved.len() + 2 + MOST_IDLE).then_some(Self {
            count,
            local_bytes: frame.local_bytes,
            has_frame: !frame.setup.is_empty(),
            jump,
        })
    }

    pub fn changes() -> Locations {
        Locations::from(Pointer::X) | Pointer::Z | Reg::R0
    }

    pub fn entry(&self, label: &str) -> String {
        let (
            Self {
                local_bytes, jump, ..
            },
            skipped,
        ) = (self, 2 * (ALL - self.count));
        format!(
            "ldi r26, lo8({local_bytes})\nldi r27, hi8({local_bytes})\nldi r30, pm_lo8({label})\nldi r31, pm_hi8({label})\n\
             {jump} __prologue_saves__ + {skipped}\n{label}:"
        )
    }

    pub fn exit(&self) -> String {
        let (
            Self {
                count,
                local_bytes,
                has_frame,
                jump,
            },
            skipped,
        ) = (self, 2 * (ALL - self.count));
        let find_saved = match local_bytes {
            _ if !has_frame => "in r28, __SP_L__\nin r29, __SP_H__".to_owned(),
            ..64 => format!("adiw r28, {local_bytes}"),
            _ => format!("subi r28, lo8(-({local_bytes}))\nsbci r29, hi8(-({local_bytes}))"),
        };
        format!("{find_saved}\nldi r30, {count}\n{jump} __epilogue_restores__ + {skipped}")
    }
}
