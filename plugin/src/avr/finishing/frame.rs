//! Takes the prologue and the epilogues out, and puts back what the optimised code needs of them.
//!
//! In between, the optimiser may choose which registers to use, and may empty every spill slot.

use std::ops::Range;

use takt_avr::code::{self, Machine, Origin, Step};
use takt_avr::ordinary::{self, Saving};
use takt_avr::{Locations, Pointer, Reg};

use super::opcodes;
use super::registers::Registers;
use crate::avr::gcc::prologues::{is_handler, is_task};
use crate::bridge::machine::{Cursor, Function, Instruction, InstructionFlag};
use crate::target::Target;

/// To reach further, LLVM moves Y for a moment and uses this offset.
const FAR_OFFSET: i64 = 62;

pub struct Frame<'f> {
    function: Function<'f>,
    /// What LLVM's prologue pushes.
    saved: Locations,
    counted: usize,
    /// `None` where the prologue and the epilogues stay as they are.
    removed: Option<Removed<'f>>,
    is_handler: bool,
    /// `None` in code under a promise.
    saving: Option<Saving>,
}

/// What points Y at the frame and makes room for it, and before each return what gives that back.
struct Removed<'f> {
    setup: Vec<Instruction<'f>>,
    teardowns: Vec<(Instruction<'f>, Vec<Instruction<'f>>)>,
}

impl<'f> Frame<'f> {
    pub fn take_out(function: Function<'f>, registers: &Registers) -> Self {
        Self::take(function, registers, None)
    }

    /// Also takes that of a handler.
    pub fn take_out_of_ordinary(function: Function<'f>, registers: &Registers) -> Self {
        let returns = function
            .instructions()
            .iter()
            .any(|it| it.properties().returns);
        let saving = match function.ir() {
            ir if is_handler(ir) => Saving::Handler {
                enables_interrupts: ir.string_attribute("interrupt").is_some(),
            },
            ir if is_task(ir) || !returns => Saving::Nothing,
            _ => Saving::Usual,
        };
        Self::take(function, registers, Some(saving))
    }

    fn take(function: Function<'f>, registers: &Registers, saving: Option<Saving>) -> Self {
        let instructions = function.instructions();
        // Not every pseudo hands its flag on to what it is expanded to.
        let last = instructions
            .iter()
            .rposition(|it| it.has_flag(InstructionFlag::FrameSetup));
        let prologue = instructions[..last.map_or(0, |last| last + 1)]
            .iter()
            .copied()
            .filter(|it| !it.properties().meta);
        let mut entry = Vec::from_iter(prologue);
        let y = function.register("R29R28");
        let setup = entry.split_off(
            entry
                .iter()
                .position(|it| it.writes(y))
                .unwrap_or(entry.len()),
        );
        let pushes = Vec::from_iter(entry.iter().copied().filter(|it| it.name() == "PUSHRr"));
        let saved = pushes
            .iter()
            .flat_map(|push| registers.parts(push.register(0)).to_vec())
            .collect();
        let is_handler =
            is_handler(function.ir()) || instructions.iter().any(|it| it.name() == "RETI");

        // Arguments on the stack lie beyond the saved registers, so their offsets count them.
        let frame = function.frame();
        let is_simple = setup.is_empty()
            || frame
                .objects
                .iter()
                .all(|it| !it.index.is_fixed() && it.size.is_some());
        let counted =
            Locations::from_iter(pushes.iter().map(|it| registers.parts(it.register(0))[0]));
        let counted = (counted - registers.temporary - registers.zero)
            .registers()
            .count();
        let has_room = !setup.is_empty() && frame.size > counted as u64;
        // A handler that saves a RAMP register reads a second port.
        let is_plain = !is_handler
            || saving.is_some() && entry.iter().filter(|it| it.name() == "INRdA").count() == 1;
        let returns = instructions
            .iter()
            .copied()
            .filter(|it| it.properties().returns);
        let epilogues: Option<Vec<_>> = returns
            .map(|ret| {
                Some((
                    ret,
                    epilogue(ret, pushes.len() + usize::from(is_handler), has_room)?,
                ))
            })
            .collect();
        let removed = epilogues
            .filter(|_| is_simple && is_plain)
            .map(|mut teardowns| {
                let epilogues = teardowns.iter().flat_map(|(_, all)| all);
                entry
                    .iter()
                    .chain(&setup)
                    .chain(epilogues)
                    .for_each(|it| it.erase());
                teardowns.iter_mut().for_each(|(_, all)| {
                    all.truncate(all.len() - pushes.len() - usize::from(is_handler))
                });
                Removed { setup, teardowns }
            });
        Frame {
            function,
            saved,
            counted,
            removed,
            is_handler,
            saving,
        }
    }

    fn needs_y(&self) -> bool {
        self.removed
            .as_ref()
            .is_none_or(|removed| !removed.setup.is_empty())
    }

    pub fn machine(&self, registers: &Registers, target: &Target) -> Machine {
        let y = if self.needs_y() {
            Pointer::Y.into()
        } else {
            Locations::NONE
        };
        let (free, savable) = match (&self.removed, self.is_handler) {
            (Some(_), true) => (
                Locations::NONE,
                (registers.scratch | registers.preserved) - registers.temporary,
            ),
            (Some(_), _) if self.saving == Some(Saving::Nothing) => {
                (registers.scratch | registers.preserved, Locations::NONE)
            }
            (Some(_), _) => (registers.scratch, registers.preserved),
            (None, false) => (registers.scratch | self.saved, Locations::NONE),
            (None, true) => (self.saved - registers.zero, Locations::NONE),
        };
        let reserved = crate::avr::reserve::reserved(self.function.ir());
        Machine {
            zero: registers.zero,
            free: free - y - reserved,
            savable: savable - y - reserved,
            has_movw: target.has("movw"),
            has_adiw: target.has("addsubiw"),
        }
    }

    /// The registers that must have their first values again at a return, as the code has it.
    pub fn read_by_return(&self, zero: Reg) -> Locations {
        let restored = match self.removed {
            None => self.saved,
            Some(_) if self.needs_y() => Pointer::Y.into(),
            Some(_) => Locations::NONE,
        };
        match self.removed.is_some() && self.is_handler {
            true => restored,
            false => restored | zero,
        }
    }

    pub fn is_ordinary(&self) -> bool {
        self.saving.is_some()
    }

    /// The pushes that LLVM's size of the frame includes.
    pub fn counted_pushes(&self) -> i64 {
        self.counted as i64
    }

    /// For an ordinary function whose prologue is out.
    pub fn describe(&self, registers: &Registers) -> Option<ordinary::Frame> {
        let (removed, origin) = (self.removed.as_ref()?, Origin(u32::MAX));
        let step = |&it: &Instruction| {
            let (instruction, _) =
                opcodes::read(it, registers).expect("a frame is made by plain instructions");
            Step {
                skip: None,
                action: instruction.into(),
                origin,
            }
        };
        let locals = self.function.frame().size as i64 - self.counted_pushes();
        Some(ordinary::Frame {
            saving: self.saving?,
            temporary: registers.temporary,
            setup: removed.setup.iter().map(step).collect(),
            teardown: removed
                .teardowns
                .iter()
                .take(1)
                .flat_map(|it| &it.1)
                .map(step)
                .collect(),
            local_bytes: if removed.setup.is_empty() {
                0
            } else {
                locals as u32
            },
            origin,
        })
    }

    /// The offsets from Y of the spill slots that one instruction reaches.
    pub fn slots(&self, target: &Target) -> Vec<Range<i64>> {
        let frame = self.function.frame();
        let slots = frame
            .objects
            .iter()
            .filter(|object| !object.addressable)
            .filter_map(|object| {
                // Y points below the frame.
                let start = object.offset + frame.size as i64 - frame.local_area_offset + 1;
                Some(start..start + object.size? as i64)
            });
        let has_slots = self.needs_y() && !target.has("tinyencoding");
        slots
            .filter(|slot| has_slots && slot.end <= FAR_OFFSET)
            .collect()
    }

    /// Does without the frame if the code can. Says whether that changed anything.
    pub fn release(&mut self, code: &mut code::Function) -> bool {
        let objects = self.function.frame().objects;
        let is_candidate = self.needs_y() && !objects.iter().any(|object| object.addressable);
        let Some(removed) = self
            .removed
            .as_mut()
            .filter(|_| is_candidate && takt_avr::empty_frame(code))
        else {
            return false;
        };
        removed.setup.clear();
        removed
            .teardowns
            .iter_mut()
            .for_each(|(_, teardown)| teardown.clear());
        true
    }

    /// Once the code is back in the function.
    pub fn put_back(&self, code: &code::Function, registers: &Registers) {
        let Some(Removed { setup, teardowns }) = &self.removed else {
            return;
        };
        let mut saved: Locations = code.registers_to_save().collect();
        if self.needs_y() {
            saved |= Pointer::Y;
            resize_frame(
                self.function,
                saved.registers().count() as i64 - self.saved.registers().count() as i64,
            );
        }
        let saved: Vec<Reg> = saved.registers().collect();
        let start = self.function.blocks()[0].start().with_location(None);
        for &reg in &saved {
            start
                .build("PUSHRr", &[registers.byte(reg).into()])
                .set_flag(InstructionFlag::FrameSetup);
        }
        insert_all(start, setup);
        for (ret, teardown) in teardowns {
            insert_all(ret.before(), teardown);
            for &reg in saved.iter().rev() {
                ret.before()
                    .build("POPRd", &[registers.byte(reg).written().into()]);
            }
        }
    }
}

/// The record and the debug information place the locals relative to the return address.
pub fn resize_frame(function: Function, more_pushes: i64) {
    let frame = function.frame();
    function.set_frame_size(frame.size.saturating_add_signed(more_pushes));
    for object in frame.objects {
        function.move_frame_object(object.index, object.offset - more_pushes);
    }
}

fn insert_all<'f>(cursor: Cursor<'f>, instructions: &[Instruction<'f>]) {
    instructions
        .iter()
        .for_each(|&instruction| cursor.insert(instruction));
}

/// The instructions before a return that undo the prologue, if they have the form that we know.
fn epilogue(ret: Instruction, pops: usize, has_room: bool) -> Option<Vec<Instruction>> {
    let mut before = ret.preceding().filter(|it| !it.properties().meta);
    let mut found: Vec<_> = before
        .by_ref()
        .take(pops)
        .filter(|it| it.name() == "POPRd" || ret.name() == "RETI" && it.name() == "OUTARr")
        .collect();
    let mut is_whole = !has_room;
    (found.len() == pops).then_some(())?;
    while !is_whole {
        let next = before.next()?;
        is_whole = match next.name() {
            "ADIWRdK" | "SUBIRdK" => true,
            "SBCIRdK" | "INRdA" | "BCLRs" | "OUTARr" => false,
            _ => return None,
        };
        found.push(next);
    }
    found.reverse();
    Some(found)
}
