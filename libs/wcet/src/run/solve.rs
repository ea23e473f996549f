//! Bounds the rest of a loop without running it.
//!
//! The state at the header is written in terms of the iteration's number `k`: each word either steps
//! by a constant, or lies in a range. The body is run on that, and the description is loosened until
//! it holds again for `k + 1`. Every path back to the header has then required something of the
//! words that step, and the first `k` that cannot meet a requirement is the last.

use std::collections::{BTreeMap, BTreeSet};

use super::cyclic::Iteration;
use super::loops::Execution;
use super::paths::{Activation, Pending, Place, Run, merged};
use crate::domain::{Kind, Range, Value, mask, signed};
use crate::state::{Location, State, Trace, Word};
use crate::{Assumption, Masked, Span};

/// `k` never gets this far in a loop that has a bound.
const ENDLESS: u64 = u32::MAX as u64;
/// A count that only the 32 bits of its type limit is no bound that anybody wants.
const WIDEST_START: u64 = 1 << 24;
/// After this many rounds, whatever still changes may be anything.
const CAREFUL_ROUNDS: u32 = 10;

/// How a word changes from one iteration to the next.
#[derive(Clone, PartialEq)]
enum Change {
    Step(u64),
    /// It is `base` plus a number in the range.
    Within {
        base: Value,
        range: Range,
        is_from_frame: bool,
        times_loosened: u32,
    },
}

/// The header's state in every iteration.
struct Invariant {
    start: State,
    k: Value,
    changes: BTreeMap<Word, Change>,
}

pub struct Solution {
    /// The greatest `k` with which the header runs.
    last: Option<u64>,
    k: Value,
    start: State,
    /// One whole iteration, from a clock that was at `start`'s.
    iteration: Option<State>,
    exits: Pending,
    has_unmasked: bool,
    has_shrinking_word: bool,
    is_ring: bool,
}

impl Solution {
    pub fn is_bounded(&self) -> bool {
        self.last.is_some()
    }

    /// Whether an index goes round a ring, in fewer than this many iterations.
    pub fn leaves_ring_before(&self, runs: u64) -> bool {
        self.is_ring && self.last.is_some_and(|last| last < runs)
    }

    /// Whether the loop is likely to be still going after so many runs.
    pub fn outlasts_unrolling(&self, runs: u64) -> bool {
        !self.has_shrinking_word && self.last.is_none_or(|last| last >= runs)
    }

    /// Whether a word changed in some way that the invariant cannot describe.
    pub fn may_end_by_unrolling(&self) -> bool {
        self.has_shrinking_word
    }
}

impl Run<'_, '_> {
    pub fn solve(
        &mut self,
        activation: &mut Activation,
        execution: &Execution,
        waiting: &Pending,
        stated: Option<(u64, Assumption)>,
    ) -> Solution {
        let mut start = merged(waiting.values().flatten().cloned()).expect("a path waits");
        // An iteration's time is counted from here.
        start.close_ledger();
        let stated_last = stated.map(|(max, _)| max - execution.runs - 1);
        let k = Value::unknown(Range::between(4, 0, ENDLESS.into()), false);
        let mut invariant = Invariant {
            start,
            k,
            changes: BTreeMap::new(),
        };
        let mut trial = Execution {
            exits: Pending::new(),
            ..*execution
        };
        // Small at first, so that a stepping store does not seem to reach the counter itself.
        let mut assumed_last = 0;
        for round in 0.. {
            let unmaskings = self.around.observed.unmaskings;
            let header = invariant.state(assumed_last);
            let pending = Pending::from([(Place::Block(execution.header), vec![header.clone()])]);
            let (back, exits) = self.iterate(activation, &mut trial, pending);
            let back = back.unwrap_or_default();
            let next = merged(back.iter().cloned());
            let has_changed = next
                .as_ref()
                .is_some_and(|next| invariant.loosen(&header, next, round >= CAREFUL_ROUNDS));
            let counted =
                (next.as_ref()).map_or(Some(0), |next| invariant.last_iteration(&header, next));
            let derived = counted.or_else(|| {
                let iteration = Iteration {
                    execution,
                    start: &invariant.start,
                    header: &header,
                    back: &back,
                    k: &invariant.k,
                };
                let changes = invariant.changes.iter().filter(|_| !has_changed);
                let indices = changes.filter(|it| matches!(it.1, Change::Within { .. }));
                // A byte may have been computed as part of a word whose rest is of no use.
                let mut indices = indices
                    .flat_map(|(word, _)| [&word[..], &word[..1]].into_iter().take(word.len()));
                indices.find_map(|word| self.last_in_ring(activation, &iteration, word))
            });
            let is_ring = derived != counted;
            let last = derived
                .into_iter()
                .chain(stated_last)
                .min()
                .filter(|&last| last < ENDLESS);
            if has_changed || last.unwrap_or(ENDLESS) > assumed_last {
                let is_settled = !has_changed || last.is_some();
                let wanted = if round >= CAREFUL_ROUNDS {
                    last.filter(|_| round < 2 * CAREFUL_ROUNDS)
                } else {
                    last
                };
                assumed_last = assumed_last.max(if is_settled {
                    wanted.unwrap_or(ENDLESS)
                } else {
                    1
                });
                continue;
            }
            if let Some((_, assumption)) = stated.filter(|_| last != derived) {
                self.around.observed.assumptions.insert(assumption);
            }
            let has_shrinking_word = next
                .as_ref()
                .is_some_and(|next| invariant.has_shrinking_word(&header, next));
            return Solution {
                last,
                iteration: next,
                exits,
                has_unmasked: self.around.observed.unmaskings > unmaskings,
                has_shrinking_word,
                is_ring,
                k: invariant.k,
                start: invariant.start,
            };
        }
        unreachable!("the invariant can be loosened only so often")
    }

    /// Adds the time of the whole iterations to the paths that leave.
    pub fn leave(&mut self, execution: &mut Execution, solution: Solution) {
        let Solution {
            last,
            k,
            start,
            iteration,
            exits,
            ..
        } = solution;
        let (before, whole) = (&start.clock, iteration.as_ref().map(|state| &state.clock));
        let cycles = whole.map(|it| Span {
            best: it.time.best - before.time.best,
            worst: it.time.worst.saturating_sub(before.time.worst),
        });
        cycles.inspect(|cycles| cycles.include(&mut execution.iteration));
        let cycles = cycles.unwrap_or_default();
        let repeats = |most: u64| if last.is_some() { most } else { 0 };

        // Interrupts may stay off across any number of iterations, or only across the header.
        let stays_masked = before
            .masked()
            .zip(whole.and_then(|it| it.masked()))
            .filter(|(a, b)| b.cycles >= a.cycles.saturating_add(cycles.best));
        let carried = whole.and_then(|it| it.masked()).map(|it| {
            let iterations = if stays_masked.is_some() {
                last.map_or(u64::MAX, |last| last + 1)
            } else {
                1
            };
            Masked {
                cycles: it
                    .cycles
                    .saturating_add(iterations.saturating_mul(cycles.worst)),
                ..it
            }
        });
        if solution.has_unmasked || last.is_none() {
            self.around.observed.note_masked(carried);
        }

        for (place, states) in exits {
            for mut state in states {
                let (least, most) = state.knowledge.range(&k).unsigned();
                if last.is_some_and(|last| least > last) {
                    continue;
                }
                let whole_runs = Span {
                    best: least,
                    worst: repeats(most.min(last.unwrap_or(0))),
                };
                whole_runs
                    .plus(Span::exactly(execution.runs + 1))
                    .include(&mut execution.runs_at_exit);
                let masked = state.clock.masked();
                state.clock.advance(whole_runs.times(cycles));
                if stays_masked.is_none() {
                    state
                        .clock
                        .set_masked(masked.map(|it| it.max(carried.unwrap_or(it))));
                }
                let leaving = std::mem::replace(&mut state.clock.trace, before.trace.clone());
                state.clock.trace.add_repeated(
                    whole.map(|it| it.trace.clone()).unwrap_or_default(),
                    whole_runs.worst,
                );
                state.clock.trace.add_repeated(leaving, 1);
                (state.iteration, state.requirements) =
                    (start.iteration.clone(), start.requirements.clone());
                self.wait(&mut execution.exits, place, state);
            }
        }
    }
}

impl Invariant {
    /// The state at the header, for any `k` up to `last`.
    fn state(&self, last: u64) -> State {
        let mut state = self.start.clone();
        (state.flags, state.chain, state.clock.trace) =
            (Default::default(), None, Trace::default());
        (state.iteration, state.requirements) = (Some(self.k.clone()), Vec::new());
        state
            .knowledge
            .narrow(&self.k, Range::between(4, 0, last.into()));
        for (word, change) in &self.changes {
            let Some(first) = self.start.word(word) else {
                continue;
            };
            let value = match change {
                // Its bytes stay those of whatever wider word they came from.
                Change::Step(0) => continue,
                Change::Step(step) => {
                    Value::sum(first.size(), 0, [(first, 1), (self.k.clone(), *step)])
                }
                Change::Within {
                    base,
                    range,
                    is_from_frame,
                    ..
                } => base.add(&Value::unknown(*range, *is_from_frame)),
            };
            state.set_word(word, &value);
        }
        state
    }

    /// Makes it cover `next`, which follows `header`. Says whether it did not already.
    fn loosen(&mut self, header: &State, next: &State, is_hasty: bool) -> bool {
        let (differing, lost) = header.differences(next);
        let mut has_changed =
            !lost.is_empty() || next.has_leaked_frame && !self.start.has_leaked_frame;
        self.start.has_leaked_frame |= next.has_leaked_frame;
        for &location in &lost {
            self.start.has_leaked_frame |= header
                .get(location)
                .is_some_and(|it| it.word.is_from_frame());
            self.start.memory.set(location, None);
        }
        for location in differing.iter().flatten() {
            has_changed |= self.start.memory.weaken_like(*location, &next.memory);
        }

        // A wider word takes the place of those that it overlaps, and their other bytes stand alone.
        let mut words: BTreeSet<Word> = self.changes.keys().cloned().collect();
        for word in differing {
            let overlapped: Vec<Word> = words
                .iter()
                .filter(|it| it.iter().any(|byte| word.contains(byte)))
                .cloned()
                .collect();
            if overlapped.iter().all(|it| it.len() < word.len())
                && (!is_hasty || overlapped.is_empty())
            {
                words.retain(|it| !overlapped.contains(it));
                words.extend(
                    overlapped
                        .iter()
                        .flatten()
                        .filter(|it| !word.contains(it))
                        .map(|&it| Word::from_slice(&[it])),
                );
                words.insert(word);
            } else {
                let uncovered = word
                    .iter()
                    .filter(|byte| !overlapped.iter().any(|it| it.contains(byte)));
                words.extend(uncovered.map(|&it| Word::from_slice(&[it])));
            }
        }
        let is_known = |location: &Location| self.start.get(*location).is_some();
        let (whole, broken): (Vec<Word>, Vec<Word>) = words
            .into_iter()
            .partition(|word| word.iter().all(is_known));
        let pieces = broken
            .iter()
            .flatten()
            .filter(|it| is_known(it))
            .map(|&it| Word::from_slice(&[it]));
        let changes = whole.into_iter().chain(pieces).map(|word| {
            let change = self.change(&word, header, next, is_hasty);
            (word, change)
        });
        let changes: BTreeMap<Word, Change> = changes.collect();
        has_changed |= changes != self.changes;
        self.changes = changes;
        has_changed
    }

    fn change(&self, word: &Word, header: &State, next: &State, is_hasty: bool) -> Change {
        let [first, now, after] =
            [&self.start, header, next].map(|state| state.word(word).expect("all three know it"));
        let size = first.size();
        let step = next.knowledge.point(&after.subtract(&now));
        let old = self.changes.get(word);
        let (base, range, is_from_frame, times_loosened) = match (old, step) {
            (None, Some(step)) if !is_hasty => return Change::Step(step),
            (Some(Change::Step(old)), Some(step)) if *old == step => return Change::Step(step),
            (
                Some(Change::Within {
                    base,
                    range,
                    is_from_frame,
                    times_loosened,
                }),
                _,
            ) if self.start.common_base(base, &after) == *base => {
                (base.clone(), *range, *is_from_frame, *times_loosened)
            }
            _ => {
                let base = if old.is_some_and(|it| matches!(it, Change::Within { .. })) {
                    Value::constant(size, 0)
                } else {
                    self.start.common_base(&first, &after)
                };
                let rest = first.subtract(&base);
                (
                    base,
                    self.start.knowledge.range(&rest),
                    rest.is_from_frame(),
                    0,
                )
            }
        };
        let rest = after.subtract(&base);
        let (reached, is_from_frame) = (
            next.knowledge.range(&rest),
            is_from_frame || rest.is_from_frame(),
        );
        if range.covers(reached) {
            return Change::Within {
                base,
                range,
                is_from_frame,
                times_loosened,
            };
        }
        let joined = range.join(reached);
        let range = match times_loosened {
            _ if is_hasty => Range::full(size),
            0 => joined,
            // As far as the sign in the direction that it grows, from where the loop's test cuts it back.
            1 => widened(range, joined),
            2 => joined,
            _ => Range::full(size),
        };
        Change::Within {
            base,
            range,
            is_from_frame,
            times_loosened: times_loosened + 1,
        }
    }

    /// Whether a word grew beyond its first range, or is computed from itself and loses values.
    fn has_shrinking_word(&self, header: &State, next: &State) -> bool {
        self.changes.iter().any(|(word, change)| {
            match (change, header.word(word).zip(next.word(word))) {
                (
                    Change::Within {
                        times_loosened: 1..,
                        ..
                    },
                    _,
                ) => true,
                (Change::Within { range, .. }, Some((now, after))) => {
                    after.has_part(&|part| part.newest() == now.newest())
                        && !next.knowledge.range(&after).covers(*range)
                }
                _ => false,
            }
        })
    }

    /// The first `k` from which no path goes back to the header.
    fn last_iteration(&self, header: &State, back: &State) -> Option<u64> {
        let required = back
            .requirements
            .iter()
            .filter_map(|(value, allowed)| self.first_violation(value, *allowed));
        let ranked = self
            .changes
            .iter()
            .filter_map(|(word, change)| match change {
                Change::Step(_) => None,
                Change::Within { range, .. } => {
                    let step = back.word(word)?.subtract(&header.word(word)?);
                    steps_within(*range, back.knowledge.range(&step))
                }
            });
        required.chain(ranked).min()
    }

    fn first_violation(&self, value: &Value, allowed: Range) -> Option<u64> {
        let size = value.size();
        let (constant, terms) = value.linear();
        let Some(&(_, step)) = terms.iter().find(|term| term.0 == self.k) else {
            // A narrow counter is compared as a wider word.
            let (inner, is_signed) = match (&terms[..], terms.first()?.0.kind()) {
                ([(_, 1)], Some(Kind::SignExtend(inner))) => (inner, true),
                ([(atom, 1)], _) if atom.size() < size => (atom, false),
                _ => return None,
            };
            let half = i128::from(mask(inner.size()) / 2) + 1;
            let window = if is_signed {
                Range::between(size, -half, half - 1)
            } else {
                Range::between(size, 0, 2 * half - 1)
            };
            let Some(inside) = allowed.offset(constant.wrapping_neg(), false).meet(window) else {
                return Some(0);
            };
            return self.first_violation(
                inner,
                Range::between(inner.size(), inside.ends().0, inside.ends().1),
            );
        };
        let first = Value::sum(
            size,
            0,
            [(value.clone(), 1), (self.k.clone(), step.wrapping_neg())],
        );
        if first.newest() >= self.k.newest() {
            return None;
        }
        // How far it starts from the end of the interval that it moves toward.
        let (low, high) = allowed.ends();
        let (stride, is_down) = (signed(step, size).unsigned_abs(), signed(step, size) < 0);
        let distance = self.start.knowledge.range(&first).offset(
            if is_down {
                (low as u64).wrapping_neg()
            } else {
                high as u64
            },
            !is_down,
        );
        let Some(distance) = distance.meet(Range::between(size, 0, allowed.span().into())) else {
            return Some(0);
        };
        let gap = mask(size) - allowed.span();
        let beyond = distance.offset(1, false);
        let is_multiple = beyond.as_point().map_or(
            stride.is_power_of_two() && beyond.zeros() & (stride - 1) == stride - 1,
            |it| it % stride == 0,
        );
        let must_land_in_gap = stride <= gap || gap > 0 && is_multiple;
        let most = distance.unsigned().1.min(allowed.span());
        (must_land_in_gap && distance.span() < WIDEST_START).then(|| most / stride + 1)
    }
}

/// How often a word that stays in `range` can move by `step`, if that always goes the same way.
fn steps_within(range: Range, step: Range) -> Option<u64> {
    let (low, high) = step.signed();
    let (shortest, longest) = (
        low.unsigned_abs().min(high.unsigned_abs()),
        low.unsigned_abs().max(high.unsigned_abs()),
    );
    let cannot_wrap = longest <= mask(range.size) - range.span();
    ((low > 0 || high < 0) && cannot_wrap && range.span() < WIDEST_START)
        .then(|| range.span() / shortest)
}

fn widened(old: Range, joined: Range) -> Range {
    let ((low, high), half) = (joined.ends(), i128::from(mask(old.size) / 2) + 1);
    let low = if low == old.ends().0 {
        low
    } else {
        low.div_euclid(half) * half
    };
    let high = if (high - old.ends().1) % (2 * half) == 0 {
        high
    } else {
        (high.div_euclid(half) + 1) * half - 1
    };
    Range::between(old.size, low, high)
}
