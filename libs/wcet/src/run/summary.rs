//! What a function does, said without the symbols of the run that found it out.

use std::collections::BTreeMap;

use super::Effort;
use super::machine::Machine;
use super::observed::Observed;
use super::paths::merged;
use crate::domain::{Byte, Condition, Range, Value};
use crate::processor::Layout;
use crate::state::{Location, State, Trace, Word};
use crate::{Masked, Span};

/// What is known of some registers when a function is called. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// By their first byte: single registers, and then pairs.
    ranges: Vec<(usize, Range)>,
    /// For a call of a routine, the effort that its summary gets.
    pub effort: Option<Effort>,
}

impl Context {
    /// Of the registers that have their bit in `reads`.
    pub fn of(machine: &mut Machine, reads: u128, effort: Effort) -> Self {
        let layout = machine.around.layout;
        let mut ranges = Vec::new();
        for size in [layout.unit, layout.word]
            .into_iter()
            .take(1 + usize::from(layout.unit != layout.word))
        {
            let is_read = |first: &usize| {
                (reads >> first).trailing_ones() >= u32::from(size / layout.unit)
                    && *first != layout.stack_pointer
            };
            for first in (0..layout.interrupts).step_by(size.into()).filter(is_read) {
                let value = machine.word(first, size);
                ranges.push((first, machine.state.knowledge.range(&value)));
            }
        }
        ranges.retain(|(_, range)| !range.is_full());
        Self {
            ranges,
            effort: Some(effort),
        }
    }

    pub fn entry_state(&self, layout: &Layout, base: &Value, is_handler: bool) -> State {
        let known = |first| {
            self.ranges
                .iter()
                .find(|it| it.0 == first && it.1.size == layout.unit)
                .map(|it| it.1)
        };
        let units = (0..layout.registers).step_by(layout.unit.into());
        let values = units
            .map(|first| Value::unknown(known(first).unwrap_or(Range::full(layout.unit)), false));
        let mut state = State::new(
            values
                .flat_map(|value| Vec::from_iter(value.bytes()))
                .collect(),
        );
        for &(index, byte) in layout
            .fixed
            .iter()
            .filter(|it| known(it.0).is_none() && (!is_handler || it.0 > layout.stack_pointer))
        {
            state.registers[index] = Byte::constant(byte);
        }
        base.bytes()
            .zip(layout.stack_pointer..)
            .for_each(|(byte, index)| state.registers[index] = byte);
        state.registers[layout.interrupts] = Value::unknown(Range::between(1, 0, 1), false).into();
        for &(first, range) in self.ranges.iter().filter(|it| it.1.size != layout.unit) {
            let pair = Value::join(&state.registers[first..][..range.size.into()]);
            state.knowledge.narrow(&pair, range);
        }
        state
    }
}

pub struct Summary {
    /// `None` if it never returns.
    pub exit: Option<Exit>,
    /// For a call of a routine, the same exit by kind of result: zero is apart from the small numbers.
    pub cases: Vec<Exit>,
    pub observed: Observed,
    /// The instructions that its first pass evaluated, and those that all did.
    pub work: u64,
    pub spent: u64,
    /// Whether following more paths apart could help.
    pub has_merged: bool,
}

pub struct Exit {
    pub time: Span,
    pub trace: Trace,
    pub masked: Option<Masked>,
    /// Registers that hold what another one held on entry.
    moved: Vec<(usize, usize)>,
    computed: Vec<(Word, Range)>,
    flags: [Option<bool>; 5],
}

impl Summary {
    /// Whether it works on registers alone, so that their ranges decide all that it does.
    pub fn is_routine(&self) -> bool {
        !self.observed.uses_memory && self.observed.writes.is_empty()
    }

    /// The bits of the registers that it changes, though a callee must preserve them.
    pub fn register_variables(&self, layout: &Layout) -> u128 {
        let changed = self.exit.iter().flat_map(|exit| {
            let computed = exit.computed.iter().flat_map(|it| &it.0);
            let computed = computed.filter_map(|it| match it {
                Location::Register(index) => Some(*index),
                _ => None,
            });
            computed.chain(exit.moved.iter().map(|it| it.0))
        });
        let is_preserved = |index: &usize| {
            *index < layout.stack_pointer
                && !layout.scratch.iter().any(|it| it.contains(index))
                && !layout.fixed.iter().any(|it| it.0 == *index)
        };
        changed
            .filter(is_preserved)
            .fold(0, |bits, index| bits | 1 << index)
    }

    /// Whether only a counter's type bounds one of its loops, as that of `memset`.
    pub fn is_loose(&self) -> bool {
        let mut runs = self.observed.loops.values().filter_map(|it| it.runs);
        runs.any(Span::fills_a_type)
    }

    pub fn is_exact(&self) -> bool {
        self.observed.problems.is_empty()
            && self
                .exit
                .as_ref()
                .is_none_or(|exit| exit.time.best == exit.time.worst)
    }

    /// Lower is better.
    pub fn rank(&self) -> (usize, Option<u64>) {
        (
            self.observed.problems.len(),
            self.exit.as_ref().map(|exit| exit.time.worst),
        )
    }

    /// Both are sound, so each figure is taken from the one that has it tighter.
    pub fn improved_by(self, other: Self) -> Self {
        let (work, has_merged) = (self.work, other.has_merged);
        let (mut better, worse) = if other.rank() <= self.rank() {
            (other, self)
        } else {
            (self, other)
        };
        if let (Some(exit), Some(loose), true) = (
            &mut better.exit,
            &worse.exit,
            worse.observed.problems.is_empty(),
        ) {
            exit.time.best = exit.time.best.max(loose.time.best);
        }
        Self {
            work,
            has_merged,
            ..better
        }
    }
}

impl Exit {
    /// One for each sign of the result, and for whether it may be zero or not finite.
    pub fn cases(states: &[State], entry: &[Byte], layout: &Layout) -> Vec<Self> {
        let mut kinds = BTreeMap::<_, Vec<State>>::new();
        for state in states {
            let top = state
                .knowledge
                .range(&state.registers[layout.float_result].value());
            let has = |magnitude: u64| top.contains(magnitude) || top.contains(magnitude | 0x80);
            let kind = (
                top.ones() & 0x80,
                top.zeros() & 0x80,
                has(0),
                has(0x7f),
                top.span() == 0,
            );
            kinds.entry(kind).or_default().push(state.clone());
        }
        kinds
            .into_values()
            .filter_map(merged)
            .map(|state| Self::of(&state, entry, layout))
            .collect()
    }

    pub fn of(state: &State, entry: &[Byte], layout: &Layout) -> Self {
        let is_symbol = |byte: &Byte| byte.word.as_constant().is_none();
        let origin = |index: usize| {
            let is_it =
                |from: &usize| is_symbol(&entry[*from]) && entry[*from].is(&state.registers[index]);
            std::iter::once(index).chain(0..entry.len()).find(is_it)
        };
        let stack_pointer = layout.stack_pointer..layout.stack_pointer + usize::from(layout.word);
        let others = (0..entry.len()).filter(|index| !stack_pointer.contains(index));
        let moved: Vec<_> = others
            .filter_map(|index| Some((index, origin(index)?)))
            .collect();
        let words = state.register_words(|index| {
            stack_pointer.contains(&index) || moved.iter().any(|it| it.0 == index)
        });
        let range = |word: &Word| {
            state
                .knowledge
                .range(&state.word(word).expect("registers are known"))
        };
        Self {
            time: state.clock.time,
            trace: state.clock.trace.clone(),
            masked: state.clock.masked(),
            moved: moved.into_iter().filter(|(to, from)| to != from).collect(),
            computed: words
                .into_iter()
                .map(|word| (word.clone(), range(&word)))
                .collect(),
            flags: state
                .flags
                .each_ref()
                .map(|flag| state.knowledge.decide(flag.as_ref()?)),
        }
    }

    /// Makes `machine` what it is after the call. `reads` are the registers that the callee uses.
    pub fn apply(&self, machine: &mut Machine, reads: u128, uses_memory: bool) {
        let read: Vec<Byte> = (0..machine.state.registers.len())
            .filter(|index| reads >> index & 1 == 1)
            .map(|index| machine.byte(index))
            .collect();
        let state = &mut *machine.state;
        let is_from_frame = read.iter().any(|byte| byte.word.is_from_frame())
            || uses_memory && (state.has_leaked_frame || state.memory.holds_frame_address());
        let before = state.registers.clone();
        let interrupts = Location::Register(machine.around.layout.interrupts);
        self.moved
            .iter()
            .for_each(|&(to, from)| state.registers[to] = before[from].clone());
        for (word, range) in &self.computed {
            state.set_word(word, &Value::unknown(*range, is_from_frame));
        }
        (state.flags, state.chain) = (self.flags.map(|flag| flag.map(Condition::known)), None);
        state.clock.advance(self.time);
        state.clock.trace.add_repeated(self.trace.clone(), 1);
        if self
            .computed
            .iter()
            .any(|(word, _)| word.contains(&interrupts))
        {
            let so_far = state.clock.masked();
            machine.around.observed.note_masked(so_far);
            state
                .clock
                .set_masked(self.masked.map(|inner| so_far.unwrap_or(inner)));
        }
    }
}
