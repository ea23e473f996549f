//! Tightens the summary of a function that states flow restrictions, by [enumeration](crate::enumeration).

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::observed::Observed;
use super::paths::{Activation, Run};
use super::summary::{Context, Summary};
use super::{Analyser, Effort};
use crate::enumeration::{Bound, Notes, Survey};
use crate::state::State;
use crate::{Assumption, Masked, Problem};

impl Summary {
    /// Following the function's paths in a caller would not find this bound.
    pub fn rests_on_restrictions_of(&self, entry: u64) -> bool {
        let is_own =
            |it: &_| matches!(*it, Assumption::Restriction { function, .. } if function == entry);
        self.observed.assumptions.iter().any(is_own)
    }
}

fn is_countable(problem: &Problem) -> bool {
    matches!(problem, Problem::Loop(_) | Problem::Recursion(_))
}

impl Analyser<'_> {
    /// Gives `summary` what is tighter in the result of [`Self::enumerate`].
    pub(super) fn restrict(&mut self, summary: &mut Summary, bound: Bound, mut surveyed: Observed) {
        let (Some(exit), observed) = (&mut summary.exit, &mut summary.observed) else {
            return;
        };
        if bound.cycles < exit.time.best {
            let bounds = bound.assumptions.into_iter();
            return bounds.for_each(|it| self.beliefs.doubt(it, None, None));
        }
        let was_bounded = observed.problems.is_empty();
        if was_bounded && exit.time.worst <= bound.cycles {
            return;
        }
        (exit.time.worst, exit.trace) = (bound.cycles, bound.trace);
        observed.assumptions.extend(bound.assumptions);
        observed.assumptions.extend(surveyed.assumptions);
        if was_bounded {
            return;
        }
        // The other figures lack the time of what had no bound.
        if observed
            .problems
            .iter()
            .any(|it| !matches!(it, Problem::Loop(_)))
        {
            observed.stack_bytes = surveyed
                .stack_bytes
                .zip(bound.stack_bytes)
                .map(|(a, b)| a.max(b));
            observed.writes = surveyed.writes;
        }
        observed.problems.clear();
        observed.has_stubborn_loop = false;
        for timing in surveyed.loops.values_mut() {
            (timing.cycles, timing.iteration) = (None, None);
        }
        observed.loops = surveyed.loops;
        let throughout = |it| Masked {
            cycles: bound.cycles,
            ..it
        };
        exit.masked = exit.masked.map(throughout);
        observed.longest_masked = observed
            .longest_masked
            .max(surveyed.longest_masked)
            .map(throughout);
    }

    /// Also gives what the survey observed, with the stack up to the first recursive call.
    pub(super) fn enumerate(
        &self,
        entry: u64,
        context: &Context,
        effort: Effort,
    ) -> Option<(Bound, Observed)> {
        if self.notes.is_some() || self.facts.restrictions(entry).is_empty() {
            return None;
        }
        let mut surveyor = Analyser {
            graphs: self.graphs.clone(),
            summaries: FxHashMap::default(),
            volatile: self.volatile.clone(),
            followed: self.followed.clone(),
            beliefs: self.beliefs.clone(),
            formulas: self.formulas.clone(),
            notes: None,
            ..*self
        };
        let found = |it: &Analyser| {
            let edges = it.graphs.values().flat_map(|graph| graph.found.values());
            (
                edges.map(BTreeSet::len).sum::<usize>(),
                it.beliefs.revision(),
            )
        };
        // All that is noted must speak of the same loops, and rest on the same bounds.
        let (observed, stack_bytes) = loop {
            let before = found(&surveyor);
            let survey = surveyor.survey(entry, context, effort);
            if found(&surveyor) == before {
                break survey;
            }
        };
        let survey = Survey {
            entry,
            notes: surveyor.notes.as_ref()?,
            graphs: &surveyor.graphs,
            facts: self.facts,
            loops: &observed.loops,
            problems: &observed.problems,
            stack_bytes,
        };
        let bound = observed
            .problems
            .iter()
            .all(is_countable)
            .then(|| survey.enumerate())??;
        Some((bound, observed))
    }

    /// Runs the function, and then each at which a recursion was cut off. Gives the stack of those.
    fn survey(
        &mut self,
        entry: u64,
        context: &Context,
        effort: Effort,
    ) -> (Observed, Option<BTreeMap<u64, u64>>) {
        self.summaries.clear();
        (self.notes, self.routine_effort) = (Some(Notes::default()), effort.0);
        let mut observed = self.analyse(entry, context, effort).observed;
        let mut stack_bytes = BTreeMap::new();
        while let Some(function) = observed.problems.iter().find_map(|it| match *it {
            Problem::Recursion(function) if !stack_bytes.contains_key(&function) => Some(function),
            _ => None,
        }) {
            let deeper = self.summary(function, Context::default(), effort);
            let deeper = &deeper.expect("nothing is being worked out").observed;
            observed.include(deeper);
            stack_bytes.insert(function, deeper.stack_bytes);
        }
        let stack_bytes = stack_bytes
            .into_iter()
            .map(|(function, bytes)| Some((function, bytes?)));
        (observed, stack_bytes.collect())
    }
}

impl Run<'_, '_> {
    /// As [`Run::call`]. A survey also notes what the call at `address` takes.
    pub fn call_from(
        &mut self,
        activation: &Activation,
        address: u64,
        callee: u64,
        resume: u64,
        states: Vec<State>,
    ) -> Vec<(Option<u64>, State)> {
        if self.analyser.notes.is_none() {
            return self.call(callee, resume, states);
        }
        let mut all = Vec::new();
        for mut state in states {
            let held = activation
                .stack_pointer
                .subtract(&self.machine(&mut state).stack_pointer());
            let held = held.resize(self.around.layout.stack_pointer_bytes);
            let bytes = (!held.is_from_frame()).then(|| state.knowledge.range(&held).unsigned().1);
            self.note(|notes| notes.frame(address, bytes));
            let (start, before) = (
                state.clock.time.worst,
                std::mem::take(&mut state.clock.trace),
            );
            for (to, mut state) in self.call(callee, resume, vec![state]) {
                let inside = std::mem::replace(&mut state.clock.trace, before.clone());
                let cycles = match state.clock.time.worst {
                    u64::MAX => u64::MAX,
                    end => end - start,
                };
                self.note(|notes| notes.call(address, callee, cycles, &inside));
                state.clock.trace.add_repeated(inside, 1);
                all.push((to, state));
            }
        }
        all
    }

    pub fn note(&mut self, write: impl FnOnce(&mut Notes)) {
        if let Some(notes) = &mut self.analyser.notes {
            write(notes);
        }
    }
}
