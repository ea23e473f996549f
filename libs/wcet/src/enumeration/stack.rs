//! The stack of a recursion that only a flow restriction bounds.
//!
//! Of the activations that exist at once, all but the last are making a recursive call. So the linear
//! program is asked for the frames of all those that make one. Recursions that do not call each other
//! are not added up.

use std::collections::{BTreeMap, BTreeSet};

use super::linear::Sum;
use super::{Model, Survey};
use crate::Counted;

pub(super) struct Stack<'a> {
    survey: &'a Survey<'a>,
    model: &'a Model,
    /// For each function at which a recursion was cut off, its stack up to the next cut.
    cuts: &'a BTreeMap<u64, u64>,
    /// For each function whose edges are counted, those of them that it leads to.
    below: BTreeMap<u64, BTreeSet<u64>>,
    known: BTreeMap<u64, u64>,
}

impl<'a> Stack<'a> {
    /// The deepest use while a call that was cut off runs.
    pub fn bound(survey: &'a Survey, model: &'a Model, members: &BTreeSet<u64>) -> Option<u64> {
        let below = members.iter().map(|&function| {
            let reached = survey.reached(survey.callees(function).collect(), None);
            (function, &reached & members)
        });
        let mut stack = Self {
            survey,
            model,
            cuts: survey.stack_bytes.as_ref()?,
            below: below.collect(),
            known: BTreeMap::new(),
        };
        stack.of(survey.entry)
    }

    fn of(&mut self, function: u64) -> Option<u64> {
        if let Some(&known) = self.known.get(&function) {
            return Some(known);
        }
        let leads_back = |it: &&u64| self.below[it].contains(&function);
        let mut circle =
            BTreeSet::from_iter(self.below[&function].iter().filter(leads_back).copied());
        circle.insert(function);
        let (mut frames, mut last) = (Sum::new(), 0);
        for &member in &circle {
            last = last.max(self.cuts.get(&member).copied().unwrap_or(0));
            let (mut largest, mut recursive) = (0, BTreeSet::new());
            for (position, block) in self.survey.blocks(member).iter().enumerate() {
                let (notes, address) = (self.survey.notes, block.end().address);
                let callees = notes
                    .calls
                    .get(&address)
                    .into_iter()
                    .flat_map(|it| it.keys());
                for callee in Vec::from_iter(callees.filter(|it| self.below.contains_key(it))) {
                    let frame = (*notes.frames.get(&address)?)?;
                    if circle.contains(callee) {
                        largest = frame.max(largest);
                        recursive.insert(position);
                    } else {
                        last = last.max(frame + self.of(*callee)?);
                    }
                }
            }
            frames.extend(self.model.count(Counted::Calls(member), largest.into()));
            frames.extend(self.leaves(member, &recursive, -i128::from(largest)));
        }
        let repeated = match frames.iter().all(|it| it.1 == 0) {
            true => 0,
            false => self.model.program.maximise(&frames)?.bound,
        };
        let bytes = repeated.checked_add(last)?;
        self.known.extend(circle.iter().map(|&it| (it, bytes)));
        Some(bytes)
    }

    /// The edges on which an activation that has made none of the `calls` is past them all.
    fn leaves(&self, function: u64, calls: &BTreeSet<usize>, factor: i128) -> Sum {
        let edges = &self.model.edges[&function];
        let spread = |is_forward: bool| {
            let mut next = BTreeMap::<usize, Vec<usize>>::new();
            for &(from, to, _) in edges {
                let (from, to) = if is_forward { (from, to) } else { (to, from) };
                next.entry(from).or_default().push(to);
            }
            let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(calls.clone()));
            while let Some(position) = pending.pop() {
                reached.insert(position);
                pending.extend(next.remove(&position).unwrap_or_default());
            }
            reached
        };
        let (after, before) = (spread(true), spread(false));
        let leaving = edges.iter().filter(|(from, to, _)| {
            before.contains(from) && !after.contains(from) && !before.contains(to)
        });
        leaving.map(|it| (it.2, factor)).collect()
    }
}
