//! Bounds a loop whose index goes round a ring until it meets a fixed one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::Execution;
use super::paths::{Activation, Pending, Place, Run};
use crate::domain::{Kind, Knowledge, Range, Value, mask};
use crate::state::{Location, State};

const LARGEST_RING: usize = 256;

/// One iteration of a loop that is being solved, which stands for all.
pub struct Iteration<'i> {
    pub execution: &'i Execution,
    /// Before the first iteration, and before this one.
    pub start: &'i State,
    pub header: &'i State,
    /// The paths to the next.
    pub back: &'i [State],
    /// Its number.
    pub k: &'i Value,
}

impl Run<'_, '_> {
    /// The last iteration, if `word` must never meet some fixed value and comes to all that it may be.
    pub fn last_in_ring(
        &mut self,
        activation: &mut Activation,
        iteration: &Iteration,
        word: &[Location],
    ) -> Option<u64> {
        let (is_after, fixed, ends) = [false, true].into_iter().find_map(|is_after| {
            let mut avoided = iteration.avoided(word, is_after).into_iter();
            avoided.find_map(|it| {
                Some((
                    is_after,
                    it.size(),
                    values(&it, &iteration.header.knowledge)?,
                ))
            })
        })?;
        let mut successors = FxHashMap::default();
        let mut last = 0;
        for mut index in values(&iteration.start.word(word)?, &iteration.start.knowledge)? {
            let mut ahead = FxHashSet::from_iter(ends.iter().copied());
            for k in 0.. {
                (k <= LARGEST_RING as u64).then_some(())?;
                last = last.max(k);
                let next = match successors.get(&index) {
                    Some(&known) => known,
                    None => self.successor(activation, iteration, word, index)?,
                };
                successors.insert(index, next);
                let Some(next) = next else {
                    break;
                };
                ahead.remove(&(if is_after { next } else { index } & mask(fixed)));
                if ahead.is_empty() {
                    break;
                }
                index = next;
            }
        }
        Some(last)
    }

    /// What `word` holds one iteration after `index`. `Some(None)` where no path goes on.
    fn successor(
        &mut self,
        activation: &mut Activation,
        iteration: &Iteration,
        word: &[Location],
        index: u64,
    ) -> Option<Option<u64>> {
        let now = iteration.header.word(word)?;
        let narrowed = iteration.back.iter().filter_map(|path| {
            let mut knowledge = path.knowledge.clone();
            knowledge.narrow(&now, Range::point(now.size(), index))?;
            Some(path.word(word).and_then(|it| knowledge.point(&it)))
        });
        only(narrowed).or_else(|| {
            // A callee, as for `%`, or a merge has cut the tie between the two.
            let mut header = iteration.header.clone();
            header.set_word(word, &Value::constant(now.size(), index));
            let mut trial = Execution {
                exits: Pending::new(),
                ..*iteration.execution
            };
            let pending = Pending::from([(Place::Block(trial.header), vec![header])]);
            let outer = std::mem::replace(&mut self.is_trial, true);
            let (back, _) = self.iterate(activation, &mut trial, pending);
            self.is_trial = outer;
            let back = back.filter(|_| !self.is_given_up()).unwrap_or_default();
            only(back.iter().map(|it| it.knowledge.point(&it.word(word)?)))
        })
    }
}

impl Iteration<'_> {
    /// The fixed values that all paths need `word` to differ from, before its step or after.
    fn avoided(&self, word: &[Location], is_after: bool) -> Vec<Value> {
        let each = self.back.iter().map(|path| {
            let index = if is_after { path } else { self.header }.word(word);
            let differences = path.requirements.iter().filter(|it| !it.1.contains(0));
            let others = differences.flat_map(|(difference, _)| {
                let index = index.iter().map(|it| it.resize(difference.size()));
                index.flat_map(|it| [it.subtract(difference), it.add(difference)])
            });
            Vec::from_iter(others.filter(|it| it.newest() < self.k.newest()))
        });
        let common = each.reduce(|mut common, more| {
            common.retain(|it| more.contains(it));
            common
        });
        common.unwrap_or_default()
    }
}

/// `Some(None)` if there are none, and `None` unless all are the same number.
fn only(mut numbers: impl Iterator<Item = Option<u64>>) -> Option<Option<u64>> {
    numbers.try_fold(None, |found, next| {
        let next = next?;
        (found.unwrap_or(next) == next).then_some(Some(next))
    })
}

/// All that it may be, unless that is too much. Ranges do not see through a remainder that is
/// computed by a product, so an expression in one small unknown is worked out for each value of that.
fn values(value: &Value, knowledge: &Knowledge) -> Option<Vec<u64>> {
    let mut symbol = value;
    while !matches!(symbol.kind(), None | Some(Kind::Symbol(_))) {
        let newest = symbol.newest();
        symbol
            .kind()?
            .for_each_operand(|it| symbol = if it.newest() == newest { it } else { symbol });
    }
    let each = knowledge
        .range(symbol)
        .members(LARGEST_RING)
        .and_then(|members| {
            let possible = members.into_iter().filter_map(|member| {
                let mut knowledge = knowledge.clone();
                knowledge.narrow(symbol, Range::point(symbol.size(), member))?;
                Some(knowledge.point(value))
            });
            possible.collect()
        });
    each.or_else(|| knowledge.range(value).members(LARGEST_RING))
}
