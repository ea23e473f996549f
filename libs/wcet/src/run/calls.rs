//! Chooses how to get past a call: by following it, or by a summary of the callee.

use std::rc::Rc;

use super::Effort;
use super::observed::Writes;
use super::paths::{Place, Run};
use super::summary::{Context, Summary};
use crate::domain::{Range, Value};
use crate::state::{Location, Memory, State};
use crate::{Assumption, Problem};

/// Following a callee that takes no more work is cheaper than looking for its summary.
const TRIVIAL_WORK: u64 = 150;
/// A callee that takes more is not followed only to see whether its problems are the caller's too.
const COSTLY_WORK: u64 = 5_000;
/// Enough for a recursion on a byte.
const DEEPEST_RECURSION: usize = 300;
/// Past its allowance, a run follows only callees that have no useful bound of their own, and only this far.
const RESERVE: u64 = 30_000;

impl Run<'_, '_> {
    /// Gives the paths that come back, with the address if it is not `resume`.
    pub fn call(
        &mut self,
        callee: u64,
        resume: u64,
        mut states: Vec<State>,
    ) -> Vec<(Option<u64>, State)> {
        let depth = self
            .callers
            .iter()
            .filter(|&&caller| caller == callee)
            .count();
        if let Some(max) = self
            .analyser
            .facts
            .depth(callee)
            .filter(|&max| depth >= max as usize)
        {
            self.around.observed.assumptions.insert(Assumption::Depth {
                function: callee,
                max,
            });
            return Vec::new();
        }
        let general = (depth == 0)
            .then(|| {
                self.analyser
                    .summary(callee, Context::default(), Effort::QUICK)
            })
            .flatten();
        let has_reserve =
            self.work < 2 * self.allowance + RESERVE && !self.around.observed.is_hopeless();
        let Some(general) = general else {
            let problem = Problem::Recursion(callee);
            // Nothing ends a recursion through pointers that may lead to any of their targets.
            let is_cut = (self.analyser.notes.is_some() || self.around.observed.has_open_pointer())
                && depth > 0
                && self.analyser.facts.depth(callee).is_none();
            if depth < DEEPEST_RECURSION
                && !is_cut
                && has_reserve
                && !self.around.observed.problems.contains(&problem)
            {
                let back = self.inline(callee, resume, states.clone());
                if !self.around.observed.problems.contains(&problem) {
                    return back;
                }
            }
            states
                .iter_mut()
                .for_each(|state| self.call_unknown(problem, state));
            return states.into_iter().map(|state| (None, state)).collect();
        };
        let problems = &general.observed.problems;
        let may_gain_bound = has_reserve
            && (!problems.is_subset(&self.around.observed.problems)
                || self.around.observed.problems.is_empty() && general.is_loose());
        let is_affordable = self.work + general.work * states.len() as u64 <= self.allowance;
        // A context has only ranges, which say little of a float.
        let is_routine = general.is_routine()
            && !(general.observed.has_float_routine && is_affordable && problems.is_empty())
            && general.work > TRIVIAL_WORK
            && !problems.iter().any(|it| matches!(it, Problem::Target(_)));
        // A summary takes the calling convention for granted, which assembly need not keep.
        let is_odd = |state: &State| {
            let mut fixed = self.around.layout.fixed.iter();
            fixed.any(|&(index, byte)| {
                state.knowledge.point(&state.registers[index].value()) != Some(byte.into())
            })
        };
        if states.iter().any(is_odd) && self.around.observed.problems.is_empty() {
            return self.inline(callee, resume, states);
        }
        // Where the stack pointer is not known exactly, a callee would lose the registers that it saves.
        let is_adrift = states.iter_mut().any(|state| {
            self.machine(state)
                .stack_offsets()
                .is_some_and(|it| it.0 < it.1)
        });
        // Behind one open pointer, the callee's own open pointers would multiply the paths.
        let observed = &self.around.observed;
        let is_in_vain =
            self.is_frugal() && general.observed.has_stubborn_loop && general.work > COSTLY_WORK
                || observed.has_open_pointer() && general.observed.is_hopeless()
                || (observed.is_hopeless() || self.is_frugal() || is_adrift && !is_routine)
                    && problems.is_empty();
        if !is_routine
            && !is_in_vain
            && !general.rests_on_restrictions_of(callee)
            && (may_gain_bound
                || is_affordable && problems.is_empty()
                || general.work <= TRIVIAL_WORK)
        {
            return self.inline(callee, resume, states);
        }
        let mut back = Vec::new();
        for mut state in states {
            let special = (is_routine && !(is_in_vain && problems.is_empty()))
                .then(|| self.in_context(callee, &general, &mut state))
                .flatten();
            let summary = special.unwrap_or(general.clone());
            self.enter(&summary, &mut state);
            let has_cases = self.pass.heeds_branches && !summary.cases.is_empty();
            for exit in if has_cases {
                &summary.cases[..]
            } else {
                summary.exit.as_slice()
            } {
                /// Applying a summary takes about as long as this many instructions.
                const APPLY: u64 = 12;
                self.work += APPLY;
                let mut state = state.clone();
                exit.apply(
                    &mut self.machine(&mut state),
                    general.observed.reads,
                    summary.observed.uses_memory,
                );
                back.push((None, state));
            }
        }
        back
    }

    /// Goes on after a callee of which only the calling convention is known, to find other problems.
    pub fn call_unknown(&mut self, problem: Problem, state: &mut State) {
        self.around.observed.problems.insert(problem);
        self.around.observed.uses_memory = true;
        self.machine(state).clobber(&Writes::everything());
        for index in self.around.layout.scratch.iter().cloned().flatten() {
            state.registers[index] = Value::unknown(Range::full(1), state.has_leaked_frame).into();
        }
        (state.flags, state.chain) = Default::default();
    }

    fn inline(
        &mut self,
        callee: u64,
        resume: u64,
        states: Vec<State>,
    ) -> Vec<(Option<u64>, State)> {
        let counters = (self.callers.len() as i64 + 1) << 36;
        let mut back = Vec::new();
        for (place, states) in
            self.follow(callee, self.analyser.processor.pointer_to(resume), states)
        {
            let Place::Returned(to) = place else {
                unreachable!("every path has left the function");
            };
            for mut state in states {
                if let Some((top, _)) = self.machine(&mut state).stack_offsets() {
                    let last_free = top + self.around.layout.first_on_stack - 1;
                    state
                        .memory
                        .clear(Location::Frame(-Memory::FAR)..=Location::Frame(last_free));
                }
                state
                    .memory
                    .clear(Location::Counter(counters)..=Location::Counter(i64::MAX / 2));
                back.push((to, state));
            }
        }
        back
    }

    /// A summary for what the registers hold on this path, while there is effort left for one.
    fn in_context(
        &mut self,
        callee: u64,
        general: &Summary,
        state: &mut State,
    ) -> Option<Rc<Summary>> {
        /// A routine that may take longer most likely has a loop that its arguments bound.
        const SLOW: u64 = 5_000;
        let is_needed = self.is_trial || general.rank() > (0, Some(SLOW));
        // The first passes merge what would make a closer look at the routine worth while.
        let wanted = if self.pass.heeds_branches {
            Effort::ROUTINE
        } else {
            Effort::QUICK
        };
        for effort in [wanted, Effort::QUICK] {
            let context = Context::of(&mut self.machine(state), general.observed.reads, effort);
            let analyser = &mut *self.analyser;
            if let Some(known) = analyser.summaries.get(&(callee, context.clone())) {
                return known.clone();
            }
            let is_last_resort = is_needed && effort == Effort::QUICK;
            if analyser.routine_effort >= 4 * effort.0 || is_last_resort {
                let summary = analyser.summary(callee, context, effort)?;
                analyser.routine_effort = analyser.routine_effort.saturating_sub(summary.spent);
                return Some(summary);
            }
        }
        None
    }

    /// Does what a callee does whether or not it returns.
    fn enter(&mut self, summary: &Rc<Summary>, state: &mut State) {
        let inner = &summary.observed;
        if self.included.insert(Rc::as_ptr(summary)) || !inner.problems.is_empty() {
            self.around.observed.include(inner);
        }
        let mut machine = self.machine(state);
        let depth = machine
            .stack_offsets()
            .and_then(|(low, _)| inner.stack_bytes?.checked_add_signed(-low));
        let deepest = &mut machine.around.observed.stack_bytes;
        *deepest = deepest.zip(depth).map(|(a, b)| a.max(b));
        machine.clobber(&inner.writes);
    }
}
