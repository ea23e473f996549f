//! Makes one state of two.
//!
//! The bytes that differ are first gathered into the words that they were computed as, so that a
//! 16-bit counter keeps its range on an 8-bit processor.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Location, State};
use crate::domain::{Byte, Condition, Kind, Range, Value, mask};

/// The places of a word's bytes, the lowest first.
pub type Word = SmallVec<[Location; 4]>;

/// How much would be lost by merging two states, the graver kinds first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    /// The bytes that are known in both, or that are a known way into the same object.
    pub constants: usize,
    pub others: usize,
}

impl Distance {
    pub const FAR: Self = Self {
        constants: usize::MAX,
        others: 0,
    };
}

impl State {
    /// `None` unless it is below `limit`, which most often shows early.
    pub fn distance(&self, other: &Self, limit: Distance) -> Option<Distance> {
        let mut distance = Distance::default();
        let mut count = |a: &Byte, b: &Byte| {
            match (a.word.kind(), b.word.kind()) {
                (None, None) => distance.constants += 1,
                (Some(Kind::Sum { terms: a, .. }), Some(Kind::Sum { terms: b, .. })) if a == b => {
                    distance.constants += 1
                }
                (None, _) | (_, None) => distance.others += 3,
                _ => distance.others += 1,
            }
            (distance < limit).then_some(())
        };
        for (a, b) in self
            .registers
            .iter()
            .zip(&other.registers)
            .filter(|(a, b)| !a.is_identical(b))
        {
            count(a, b)?;
        }
        for (a, b) in self
            .memory
            .differences(&other.memory)
            .filter_map(|at| self.get(at).zip(other.get(at)))
        {
            count(a, b)?;
        }
        distance.others += self.knowledge.distance(&other.knowledge);
        Some(distance).filter(|&it| it < limit)
    }

    pub fn merge(&mut self, mut other: Self) {
        self.settle_with(&mut other);
        let (words, lost) = self.differences(&other);
        let is_from_frame = |state: &Self, location| {
            state
                .get(location)
                .is_some_and(|it| it.word.is_from_frame())
        };
        self.has_leaked_frame |= other.has_leaked_frame
            || lost.iter().any(|&it| is_from_frame(self, it))
            || other
                .memory
                .differences(&self.memory)
                .any(|it| self.get(it).is_none() && is_from_frame(&other, it));

        let mut merged = FxHashMap::default();
        let (mut ranges, mut floats) = (Vec::new(), Vec::new());
        let values: Vec<Value> = words
            .iter()
            .map(|word| {
                let [a, b] = [&*self, &other].map(|state| state.word(word).expect("both know it"));
                let value = merged
                    .entry((a.id(), b.id()))
                    .or_insert_with(|| self.either(&a, &other, &b))
                    .clone();
                // A sum may be known better than its terms.
                if a != b
                    && !value.is_from_frame()
                    && matches!(value.kind(), Some(Kind::Sum { .. }))
                {
                    ranges.push((
                        value.clone(),
                        self.knowledge.range(&a).join(other.knowledge.range(&b)),
                    ));
                }
                if word.len() == 4 && a != b {
                    floats.extend(
                        self.either_float(&a, &other, &b)
                            .map(|it| (value.clone(), it)),
                    );
                }
                // Two counters of one byte may have been taken for a word.
                if word.len() == 2 && a != b {
                    let [ours, theirs] = [(&*self, &a), (&other, &b)]
                        .map(|(state, it)| state.knowledge.range(&it.resize(1)));
                    ranges.push((value.resize(1), ours.join(theirs)));
                }
                value
            })
            .collect();
        for (ours, theirs) in self.flags.iter_mut().zip(&other.flags) {
            if ours != theirs {
                let outcome = ours.as_ref().and_then(|it| self.knowledge.decide(it));
                let is_same = |it: &bool| {
                    theirs
                        .as_ref()
                        .and_then(|flag| other.knowledge.decide(flag))
                        == Some(*it)
                };
                *ours = outcome.filter(is_same).map(Condition::known);
            }
        }
        self.chain = None;
        self.requirements.retain_mut(|(value, range)| {
            let theirs = other
                .requirements
                .iter()
                .find(|it| it.0 == *value && it.1.covers(*range));
            let theirs = theirs.or_else(|| other.requirements.iter().find(|it| it.0 == *value));
            theirs.map(|it| *range = range.join(it.1)).is_some()
        });

        for location in lost {
            self.memory.set(location, None);
        }
        for &location in words.iter().flatten() {
            self.memory.weaken_like(location, &other.memory);
        }
        for (word, value) in words.iter().zip(&values) {
            // Bytes that differ only in their use stay those of the word that they came from.
            if !word.iter().all(|&at| {
                self.get(at)
                    .zip(other.get(at))
                    .is_some_and(|(a, b)| a.is_identical(b))
            }) {
                self.set_word(word, value);
            }
        }
        self.knowledge.merge(&other.knowledge);
        for (value, range) in ranges {
            self.knowledge.narrow(&value, range);
        }
        self.floats.merge(&other.floats);
        for (value, set) in floats {
            self.floats.learn(&value, set);
        }
        self.clock.merge(other.clock);
    }

    /// The words that both know differently, and the bytes that only `self` knows.
    pub fn differences(&self, other: &Self) -> (Vec<Word>, Vec<Location>) {
        let registers = (0..self.registers.len())
            .filter(|&index| !self.registers[index].is_identical(&other.registers[index]));
        let all = registers
            .map(Location::Register)
            .chain(self.memory.differences(&other.memory));
        let (both, lost): (Vec<_>, Vec<_>) =
            all.partition(|&location| other.get(location).is_some());
        (words(&[other, self], both), lost)
    }

    /// The words that the registers hold, leaving out those that `is_skipped`.
    pub fn register_words(&self, is_skipped: impl Fn(usize) -> bool) -> Vec<Word> {
        let registers = (0..self.registers.len()).filter(|&index| !is_skipped(index));
        words(&[self], registers.map(Location::Register).collect())
    }

    /// A value that may be `a` here or `b` in `other`.
    fn either(&self, a: &Value, other: &Self, b: &Value) -> Value {
        if a == b {
            return a.clone();
        }
        let base = self.common_base(a, b);
        let rests = [(self, a), (other, b)].map(|(state, it)| (state, it.subtract(&base)));
        let [ours, theirs] = rests
            .each_ref()
            .map(|(state, rest)| state.knowledge.range(rest));
        base.add(&Value::unknown(
            ours.join(theirs),
            rests.iter().any(|it| it.1.is_from_frame()),
        ))
    }

    /// What both have in their sums that a range cannot describe, such as a pointer.
    pub fn common_base(&self, a: &Value, b: &Value) -> Value {
        let (mut terms, theirs) = (a.linear().1, b.linear().1);
        // A loop that is being solved may end because this moves, by whatever steps.
        let is_carried = |atom: &Value| {
            self.iteration
                .as_ref()
                .is_some_and(|k| atom.newest() > k.newest())
        };
        let is_wide = |range: Range| range.size >= a.size() && range.span() > mask(a.size()) / 2;
        terms.retain(|term| {
            theirs.contains(term)
                && (term.0.is_from_frame()
                    || is_carried(&term.0)
                    || is_wide(self.knowledge.range(&term.0)))
        });
        Value::sum(a.size(), 0, terms)
    }
}

/// Gathers sorted locations into words. One that none of the `states` explains joins its neighbour
/// if both hold constants, as the halves of a counter do.
fn words(states: &[&State], locations: Vec<Location>) -> Vec<Word> {
    /// Registers of one word need not be neighbours, but in memory they are.
    const SEARCHED: usize = 64;
    let registers = locations
        .iter()
        .take_while(|it| matches!(it, Location::Register(_)))
        .count()
        .min(SEARCHED);
    let mut is_taken = vec![false; locations.len()];
    let byte = |state: usize, at: usize| states[state].get(locations[at]).expect("it is known");
    let mut tops: Vec<(u8, usize, usize)> = (0..locations.len())
        .flat_map(|at| (0..states.len()).map(move |state| (byte(state, at).index, at, state)))
        .filter(|top| top.0 > 0)
        .collect();
    tops.sort_by_key(|top| std::cmp::Reverse(top.0));
    let mut found = Vec::new();
    for (index, top, state) in tops {
        let mut members: SmallVec<[usize; 4]> = smallvec![top];
        for wanted in (0..index)
            .rev()
            .map(|lower| byte(state, top).word.byte(lower))
            .take_while(|_| !is_taken[top])
        {
            let last = members[members.len() - 1];
            let neighbour = last
                .checked_sub(1)
                .filter(|&at| locations[at].plus(1) == locations[last]);
            let is_free = |at: &usize| !is_taken[*at] && !members.contains(at);
            let near = neighbour
                .filter(is_free)
                .filter(|&at| byte(state, at).is(&wanted));
            let far = || {
                (0..registers)
                    .filter(|_| top < registers)
                    .filter(is_free)
                    .find(|&at| byte(state, at).is_identical(&wanted))
            };
            let Some(next) = near.or_else(far) else {
                break;
            };
            members.push(next);
        }
        if members.len() > 1 {
            members.iter().for_each(|&at| is_taken[at] = true);
            found.push(members.iter().rev().map(|&at| locations[at]).collect());
        }
    }
    let is_constant =
        |at: usize| (0..states.len()).all(|state| byte(state, at).word.as_constant().is_some());
    for at in 0..locations.len() {
        let may_start = !matches!(locations[at], Location::Register(index) if index % 2 == 1);
        let is_pair = may_start
            && locations.get(at + 1) == Some(&locations[at].plus(1))
            && !is_taken[at + 1]
            && is_constant(at)
            && is_constant(at + 1);
        if !is_taken[at] {
            let members = at..=at + usize::from(is_pair);
            is_taken[members.clone()].fill(true);
            found.push(Word::from_slice(&locations[members]));
        }
    }
    found
}
