//! One path as an instruction sees it: registers, and memory by address.
//!
//! Only the frame and the program's variables are followed. Whatever an unknown pointer leads to may
//! be a device's register, so each load through one gives a new unknown.

use std::ops::RangeInclusive;
use std::rc::Rc;

use smallvec::SmallVec;

use super::observed::{Observed, Writes};
use crate::domain::{Byte, Kind, Range, Value};
use crate::processor::Layout;
use crate::state::{Formulas, Location, Memory, Slot, State, Use};
use crate::{Masked, Program, Span};

pub type Bytes = SmallVec<[Byte; 4]>;

/// What all paths of one run share.
pub struct Surroundings<'a> {
    pub program: &'a Program,
    pub layout: &'a Layout,
    /// What may change between two instructions.
    pub volatile: Writes,
    pub volatile_registers: u128,
    /// The variables that only the program changes.
    pub followed: Rc<[std::ops::Range<u64>]>,
    /// The stack pointer before the analysed function was called.
    pub base: Value,
    pub entry_registers: Vec<Byte>,
    pub observed: Observed,
    /// Whether the current block decides if a loop goes on.
    pub may_poll: bool,
    pub formulas: Rc<Formulas>,
}

pub struct Machine<'m, 'a> {
    pub state: &'m mut State,
    pub around: &'m mut Surroundings<'a>,
}

/// What an access goes to, as far as its time is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Ram,
    Constants,
    /// Either of those, or a device.
    Unknown,
}

/// Where the first byte of an access may be.
enum Reach {
    Frame(i64, i64),
    Global(i64, i64),
    Anywhere,
}

const ALL_GLOBALS: RangeInclusive<Location> = Location::Global(0)..=Location::Global(Memory::FAR);
const WHOLE_FRAME: RangeInclusive<Location> =
    Location::Frame(-Memory::FAR)..=Location::Frame(Memory::FAR);
/// The longest constant table whose entries are looked at.
const MOST_ENTRIES: usize = 1024;

impl Machine<'_, '_> {
    pub fn byte(&mut self, index: usize) -> Byte {
        if self.around.volatile_registers >> index & 1 == 1 {
            return Value::any(1).into();
        }
        let byte = &self.state.registers[index];
        if byte.is_identical(&self.around.entry_registers[index]) {
            self.around.observed.reads |= 1 << index;
        }
        byte.clone()
    }

    pub fn word(&mut self, first: usize, size: u8) -> Value {
        Value::join(&Bytes::from_iter(
            (first..first + usize::from(size)).map(|index| self.byte(index)),
        ))
    }

    pub fn set_word(&mut self, first: usize, value: &Value) {
        let value = self.state.lightened(value.clone());
        value
            .bytes()
            .zip(first..)
            .for_each(|(byte, index)| self.state.registers[index] = byte);
    }

    pub fn stack_pointer(&self) -> Value {
        let layout = self.around.layout;
        Value::join(&self.state.registers[layout.stack_pointer..][..layout.word.into()])
    }

    /// Adds to the cycles of the instruction at `address`.
    pub fn spend(&mut self, address: u64, cycles: Span) {
        if cycles.worst > 0 {
            self.state.clock.advance(cycles);
            self.state.clock.trace.add_penalty(address, cycles.worst);
        }
    }

    pub fn region(&self, address: &Value) -> Region {
        let program = self.around.program;
        let (low, high) = match self.reach(address) {
            Reach::Frame(..) => return Region::Ram,
            Reach::Global(low, high) => (low as u64, high as u64),
            Reach::Anywhere => return Region::Unknown,
        };
        let is_constant = |rest: &[u8]| high - low < rest.len() as u64;
        if (program.variables.iter()).any(|it| it.contains(&low) && it.contains(&high)) {
            Region::Ram
        } else if program.constant_at(low).is_some_and(is_constant) {
            Region::Constants
        } else {
            Region::Unknown
        }
    }

    /// Records how deep the stack is. A half-written pointer counts only if it `is_used`.
    pub fn note_stack_pointer(&mut self, is_used: bool) {
        let offsets = self.stack_offsets();
        let deepest = &mut self.around.observed.stack_bytes;
        match offsets {
            Some((low, _)) => *deepest = deepest.map(|known| known.max((-low).max(0) as u64)),
            None if is_used || self.around.layout.unit > 1 => *deepest = None,
            None => {}
        }
    }

    /// The stack pointer must have moved already.
    pub fn push(&mut self, address: &Value, bytes: &[Byte], is_saved: bool) {
        self.note_stack_pointer(true);
        self.write(
            address,
            bytes,
            if is_saved { Use::Saved } else { Use::Plain },
        );
    }

    pub fn store(&mut self, address: &Value, bytes: &[Byte]) {
        self.write(address, bytes, Use::Plain);
    }

    /// `restores` says whether this load is one that gets a saved register back.
    pub fn load(&mut self, address: &Value, size: u8, restores: impl Fn() -> bool) -> Bytes {
        let last = i64::from(size) - 1;
        let (start, range) = match self.reach(address) {
            Reach::Frame(low, high) => {
                self.around.observed.uses_memory |=
                    high + last >= self.around.layout.first_on_stack;
                // A handler that writes through a pointer may have been given the address of a local.
                let is_exposed =
                    self.state.has_leaked_frame && self.around.volatile.is_through_pointer;
                let is_steady = low == high && (!is_exposed || restores());
                (
                    is_steady.then_some(Location::Frame(low)),
                    Location::Frame(low)..=Location::Frame(high + last),
                )
            }
            Reach::Global(low, high) => {
                if let Some(constant) = self.table(address, size, false) {
                    return constant.bytes().collect();
                }
                self.around.observed.uses_memory = true;
                // A loop that asks again for a variable that it has not set is waiting for something.
                let is_input = |it: &Byte| matches!(it.word.kind(), Some(Kind::Symbol(range)) if range.is_full());
                let is_polled = self.around.may_poll
                    && self.state.get(Location::Global(low)).is_some_and(is_input);
                let is_steady = low == high && self.is_steady(low, last) && !is_polled;
                (
                    is_steady.then_some(Location::Global(low)),
                    Location::Global(low)..=Location::Global(high + last),
                )
            }
            Reach::Anywhere => {
                self.around.observed.uses_memory = true;
                (None, Location::Frame(-Memory::FAR)..=*ALL_GLOBALS.end())
            }
        };
        let state = &mut *self.state;
        let may_be_from_frame =
            |slot: &Slot| slot.usage == Use::Plain && slot.byte.word.is_from_frame();
        let Some(start) = start else {
            let is_from_frame =
                state.has_leaked_frame || state.memory.within(range).any(may_be_from_frame);
            return Value::unknown(Range::full(size), is_from_frame)
                .bytes()
                .collect();
        };
        let mut fresh = None;
        let bytes = (0..size).map(|index| {
            let location = start.plus(index.into());
            let slot = state.memory.get(location);
            if let Some(slot) = slot.filter(|it| it.usage != Use::Overlapped || restores()) {
                return slot.byte.clone();
            }
            let byte = fresh
                .get_or_insert_with(|| Value::unknown(Range::full(size), state.has_leaked_frame))
                .byte(index);
            if slot.is_none() {
                state.memory.set(
                    location,
                    Some(Slot {
                        byte: byte.clone(),
                        usage: Use::Plain,
                    }),
                );
            }
            byte
        });
        bytes.collect()
    }

    /// From AVR's program memory.
    pub fn load_code(&mut self, address: &Value, size: u8) -> Value {
        self.table(address, size, true)
            .unwrap_or_else(|| Value::any(size))
    }

    /// The constant at one address.
    pub fn entry_at(&self, address: u64, size: u8, in_code: bool) -> Option<u64> {
        let program = self.around.program;
        let bytes = if in_code {
            program.code_at(address)
        } else {
            program.constant_at(address)
        }?;
        Some(
            bytes
                .get(..size.into())?
                .iter()
                .rfold(0, |high, &low| high << 8 | u64::from(low)),
        )
    }

    pub fn set_interrupts(&mut self, on: Value, address: u64) {
        let index = self.around.layout.interrupts;
        // As they were on entry is taken for on: a caller that has them off has its own stretch.
        let is_on = on.as_constant() == Some(1)
            || on.as_constant().is_none() && on == self.around.entry_registers[index].value();
        self.state.registers[index] = on.into();
        self.state.settle();
        let so_far = self.state.clock.masked();
        if is_on {
            self.around.observed.note_masked(so_far);
            self.around.observed.unmaskings += 1;
        }
        self.state
            .clock
            .set_masked((!is_on).then(|| so_far.unwrap_or(Masked { cycles: 0, address })));
    }

    /// Forgets all that a callee may have written.
    pub fn clobber(&mut self, writes: &Writes) {
        self.around.observed.writes.include(writes);
        for &(low, high) in &writes.ranges {
            self.state.has_leaked_frame |= self
                .state
                .memory
                .clobber(Location::Global(low)..=Location::Global(high));
        }
        if writes.is_empty() {
            return;
        }
        let layout = self.around.layout;
        let mut arguments = layout
            .arguments
            .clone()
            .map(|index| &self.state.registers[index]);
        self.state.has_leaked_frame |=
            arguments.any(|it| it.word.is_from_frame()) || self.state.memory.holds_frame_address();
        let reaches_locals = writes.is_through_pointer || writes.may_start_dma;
        if writes.reaches_arguments || reaches_locals && self.state.has_leaked_frame {
            self.state.memory.clobber(WHOLE_FRAME);
        }
    }

    fn write(&mut self, address: &Value, bytes: &[Byte], usage: Use) {
        let last = bytes.len() as i64 - 1;
        let reach = self.reach(address);
        let may_start_dma =
            self.around.program.safe_from_dma.is_some() && self.region(address) != Region::Ram;
        let observed = &mut self.around.observed;
        observed.writes.may_start_dma |= may_start_dma;
        let (start, range) = match reach {
            Reach::Frame(low, high) => {
                // An index that is known too loosely still stays inside its array.
                observed.writes.reaches_arguments |= low >= self.around.layout.first_on_stack;
                (
                    (low == high).then_some(Location::Frame(low)),
                    Location::Frame(low)..=Location::Frame(high + last),
                )
            }
            Reach::Global(low, high) => {
                observed.writes.add(low, high + last);
                let is_steady = low == high && self.is_steady(low, last);
                (
                    is_steady.then_some(Location::Global(low)),
                    Location::Global(low)..=Location::Global(high + last),
                )
            }
            Reach::Anywhere => {
                observed.writes.add(0, Memory::FAR);
                (None, *WHOLE_FRAME.start()..=*ALL_GLOBALS.end())
            }
        };
        let memory = &mut self.state.memory;
        let is_kept = match start {
            Some(start) => (0..).zip(bytes).fold(true, |is_kept, (index, byte)| {
                memory.set(
                    start.plus(index),
                    Some(Slot {
                        byte: byte.clone(),
                        usage,
                    }),
                ) && is_kept
            }),
            None => {
                self.state.has_leaked_frame |= memory.clobber(range);
                false
            }
        };
        self.state.has_leaked_frame |=
            !is_kept && bytes.iter().any(|byte| byte.word.is_from_frame());
        if may_start_dma && self.state.has_leaked_frame {
            self.state.memory.clobber(WHOLE_FRAME);
        }
    }

    fn reach(&self, address: &Value) -> Reach {
        if !address.is_from_frame() {
            let (low, high) = self.state.knowledge.range(address).unsigned();
            return Reach::Global(low as i64, high as i64);
        }
        let offsets = offsets(address, &self.around.base, self.around.layout, self.state);
        offsets.map_or(Reach::Anywhere, |(low, high)| Reach::Frame(low, high))
    }

    /// The least and the greatest offset of the stack pointer from where it was before the run.
    pub fn stack_offsets(&self) -> Option<(i64, i64)> {
        offsets(
            &self.stack_pointer(),
            &self.around.base,
            self.around.layout,
            self.state,
        )
    }

    fn is_steady(&self, address: i64, last: i64) -> bool {
        let is_variable = |range: &std::ops::Range<u64>| {
            range.start as i64 <= address && address + last < range.end as i64
        };
        self.around.followed.iter().any(is_variable)
            && !self.around.volatile.overlaps(address, address + last)
    }

    fn table(&self, address: &Value, size: u8, in_code: bool) -> Option<Value> {
        let range = self.state.knowledge.range(address);
        self.entry_at(range.unsigned().1, size, in_code)?;
        let entries = range
            .members(MOST_ENTRIES)?
            .into_iter()
            .map(|at| Some(Range::point(size, self.entry_at(at, size, in_code)?)));
        let entries = entries.reduce(|a, b| Some(a?.join(b?)))??;
        Some(entries.as_point().map_or_else(
            || Value::table(address.clone(), entries, in_code),
            |bits| Value::constant(size, bits),
        ))
    }
}

/// `None` unless `address` is `base` plus some number.
fn offsets(address: &Value, base: &Value, layout: &Layout, state: &State) -> Option<(i64, i64)> {
    /// What is past this lies below the base, where the stack pointer has only one byte.
    const MOST_ARGUMENT_BYTES: u64 = 24;
    let size = layout.stack_pointer_bytes;
    let offset = Value::sum(size, 0, [(address.clone(), 1), (base.clone(), u64::MAX)]);
    let range = (!offset.is_from_frame()).then(|| state.knowledge.range(&offset))?;
    if size > 1 {
        return Some(range.signed());
    }
    let (low, high) = range.offset(255 - MOST_ARGUMENT_BYTES, false).unsigned();
    Some((
        low as i64 - 255 + MOST_ARGUMENT_BYTES as i64,
        high as i64 - 255 + MOST_ARGUMENT_BYTES as i64,
    ))
}
