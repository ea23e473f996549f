//! Stated loop bounds, as markers at the start of the loop's body.
//!
//! A marker is a call of `llvm.annotation` without text. It touches no memory that the program can
//! reach, any code generator drops it, and it does not stop inlining. Being convergent, it keeps
//! LLVM from unswitching its loop or giving it a remainder loop.
//!
//! A loop can still dissolve: its body may never repeat, or LLVM may peel or unroll it before LTO.
//! The marker would then seem to bound the loop around it. So a second marker with the same key
//! stands before the loop until [`settle`] runs, and a bound counts only if the body can repeat
//! without passing there.
//!
//! In ordinary code the two only count, which stays true whatever becomes of the loop. So there
//! they need not be convergent.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::note::Note;
use super::{CARRIER, calls_of, has_exact_timing, hold};
use crate::bridge::ir::{Block, Builder, Function, Module, Value};

const MARKER: &str = "llvm.annotation";

#[derive(Clone, Copy)]
pub struct Marker {
    pub key: u32,
    /// `None` before the loop.
    pub max: Option<u32>,
}

impl Marker {
    const NO_MAX: u32 = u32::MAX;

    pub fn of(instruction: Value) -> Option<Self> {
        if instruction.intrinsic()? != MARKER || !instruction.operand(1).is_zero() {
            return None;
        }
        let number = |index| u32::try_from(instruction.operand(index).as_unsigned()?).ok();
        Some(Self {
            key: number(0)?,
            max: Some(number(3)?).filter(|&max| max != Self::NO_MAX),
        })
    }

    fn insert(self, builder: &Builder) {
        self.insert_counting(builder)
            .add_call_attribute("convergent");
    }

    pub fn insert_counting<'m>(self, builder: &Builder<'m>) -> Value<'m> {
        let module = builder.module();
        let (int, pointer) = (module.int(32), module.pointer(0));
        let key = int.constant(self.key.into());
        let max = int.constant(self.max.unwrap_or(Self::NO_MAX).into());
        let call = builder.call(
            module.intrinsic(MARKER, &[int, pointer]),
            &[key, pointer.zero(), pointer.zero(), max],
        );
        call.add_call_attribute("nomerge");
        call
    }
}

/// If `instruction` is a marker, how often it is stated to run each time its loop is entered.
pub fn loop_bound(instruction: Value) -> Option<u32> {
    Marker::of(instruction)?.max
}

pub fn is_loop_marker(instruction: Value) -> bool {
    Marker::of(instruction).is_some()
}

/// States that this point is reached at most `max` times each time its loop is entered.
pub fn insert_loop_bound(builder: &Builder, max: u32) {
    let max = Some(max.min(Marker::NO_MAX - 1));
    Marker { key: 0, max }.insert(builder);
}

/// Bounds a loop in a way that survives optimisation. `entries` are all its ways in, and `serial`
/// tells it apart from the other loops of its function that are bounded in this way.
pub fn bound_loop<'m>(entries: &[Block<'m>], body: Block<'m>, serial: u32, max: u32) {
    let key = key_of(body.function(), !serial);
    for entry in entries {
        Marker { key, max: None }.insert(&Builder::before(entry.terminator()));
    }
    Marker {
        key,
        max: Some(max),
    }
    .insert(&Builder::before(body.start()));
}

pub fn import(module: Module) {
    let mut placed = HashSet::new();
    for carrier in calls_of(module, CARRIER) {
        let note = carrier.operand(0).as_metadata_text();
        let (serial, max) = match note.as_deref().and_then(Note::parse) {
            Some(Note::LoopEntry { serial }) => (serial, None),
            Some(Note::LoopBody { serial, max }) => (serial, Some(max)),
            _ => continue,
        };
        let function = carrier.block().function();
        let key = key_of(function, serial);
        // Only their lines tell apart the inlined copies of a loop.
        if carrier.location().is_none() && has_exact_timing(module) {
            hold::out_of_line(function);
        }
        // A template and its instantiation may each have been given the note.
        if placed.insert((carrier.block(), key, max)) {
            Marker { key, max }.insert(&Builder::before(carrier));
        }
        carrier.replace_with(module.boolean(true));
    }
}

pub fn all(module: Module<'_>) -> Vec<Value<'_>> {
    let mut calls = calls_of(module, MARKER);
    calls.retain(|&call| is_loop_marker(call));
    calls
}

pub fn relax(module: Module, is_ordinary: impl Fn(Function) -> bool) {
    let is_analysed = has_exact_timing(module);
    for call in all(module) {
        if is_ordinary(call.block().function()) {
            if let Some(marker) = Marker::of(call).filter(|_| is_analysed) {
                marker.insert_counting(&Builder::before(call));
            }
            call.erase();
        }
    }
}

/// Differs between the loops that inlining may nest.
fn key_of(function: Function, serial: u32) -> u32 {
    let mut hasher = DefaultHasher::new();
    (function.name(), serial).hash(&mut hasher);
    hasher.finish() as u32
}

/// Leaves only the markers that state the bound of a loop that still exists.
pub fn settle(function: Function) {
    let (entries, bodies): (Vec<_>, Vec<_>) = markers(function)
        .into_iter()
        .partition(|(_, marker)| marker.max.is_none());
    let mut entry_blocks: HashMap<u32, Vec<Block>> = HashMap::new();
    for (instruction, marker) in entries {
        let blocks = entry_blocks.entry(marker.key).or_default();
        blocks.push(instruction.block());
        instruction.erase();
    }
    for (instruction, marker) in bodies {
        let avoided = entry_blocks.entry(marker.key).or_default();
        if !repeats(instruction.block(), avoided) {
            instruction.erase();
        }
    }
}

/// Whether `block` lies on a cycle that passes through none of `avoided`.
fn repeats<'m>(block: Block<'m>, avoided: &[Block<'m>]) -> bool {
    let mut seen: HashSet<Block> = avoided.iter().copied().collect();
    // Against the edges, the search cannot leave the loop except through its entry.
    let mut pending = block.predecessors();
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            if next == block {
                return true;
            }
            pending.extend(next.predecessors());
        }
    }
    false
}

fn markers(function: Function<'_>) -> Vec<(Value<'_>, Marker)> {
    let instructions = function.instructions().into_iter();
    instructions
        .filter_map(|instruction| Some((instruction, Marker::of(instruction)?)))
        .collect()
}
