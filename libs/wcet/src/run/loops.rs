//! Unrolls a loop for as long as that is cheap, and has the rest of it solved.

use super::paths::{Activation, Pending, Place, Run};
use crate::domain::{Byte, Knowledge, Value};
use crate::state::State;
use crate::{Assumption, LoopTiming, Problem, Span};

/// A loop that input may end is unrolled this often: enough for one on a byte.
const MOST_OPEN_RUNS: u64 = 300;
/// One that it cannot end, this often.
const MOST_RUNS: u64 = 2_100;
/// By this run it shows whether unrolling follows anything that is known.
const RUNS_TO_TELL: u64 = 3;
/// A loop that cannot be solved gets the runs to shift a word out.
const RUNS_TO_SHIFT: u64 = 72;
/// Once a run has no bound in any case, those may take only this much work.
const WORK_TO_SHIFT: u64 = 4_000;

/// One execution of a loop.
#[derive(Clone)]
pub struct Execution {
    pub header: usize,
    pub end: usize,
    /// How often the header has run.
    pub runs: u64,
    pub exits: Pending,
    pub runs_at_exit: Option<Span>,
    pub iteration: Option<Span>,
}

impl Run<'_, '_> {
    pub fn run_loop(&mut self, activation: &mut Activation, header: usize, pending: &mut Pending) {
        let cycle = activation.graph.loops[&header];
        let address = activation.graph.blocks[header].address();
        let mut inside: Pending = pending
            .extract_if(Place::Block(header)..Place::Block(cycle.end), |_, _| true)
            .collect();
        inside.values_mut().flatten().for_each(|state| {
            state.settle();
            state.clock.start_watch()
        });
        let stated = cycle.stated_runs.map(|max| {
            (
                max,
                Assumption::HeaderRuns {
                    header: address,
                    max,
                },
            )
        });
        let stated = stated.filter(|it| !self.analyser.beliefs.ignores(it.1, &self.callers));
        let first = inside.values().flatten().next();
        let known_in_callee = first
            .filter(|_| self.callers.len() > 1)
            .map(|it| it.knowledge.clone());
        let mut execution = Execution {
            header,
            end: cycle.end,
            runs: 0,
            exits: Pending::new(),
            runs_at_exit: None,
            iteration: None,
        };

        // Half is left for what follows, and for the later iterations of the loops around this one.
        let allowance = self.work + self.allowance.saturating_sub(self.work) / 2;
        let is_hopeless = !cycle.has_exit
            || self
                .around
                .observed
                .problems
                .contains(&Problem::Loop(address));
        let (mut is_bounded, mut has_tried) = (true, false);
        let (mut early, first_work) = (None, self.work);
        self.fatal_mark = None;
        activation.open_loops.remove(&header);
        while !inside.is_empty() {
            let is_at_header = inside.keys().all(|&place| place == Place::Block(header));
            if let Some((_, assumption)) =
                stated.filter(|it| execution.runs >= it.0 && is_at_header)
            {
                self.around.observed.assumptions.insert(assumption);
                self.fatal_mark = Some(assumption);
                break;
            }
            let most_runs = if execution.exits.is_empty() {
                MOST_RUNS
            } else {
                MOST_OPEN_RUNS
            };
            let is_exhausted = execution.runs >= RUNS_TO_SHIFT
                || !self.around.observed.problems.is_empty()
                    && self.work - first_work > WORK_TO_SHIFT;
            let is_due = match has_tried {
                true => is_exhausted,
                false => {
                    is_hopeless
                        || execution.runs >= most_runs
                        || execution.runs >= 2
                            && (self.work > allowance
                                || self.around.observed.is_hopeless()
                                || self.is_frugal() && !execution.exits.is_empty())
                }
            };
            if execution.runs == 1 && is_at_header && !execution.exits.is_empty() {
                early = Some((execution.clone(), inside.clone()));
            }
            let is_adrift = |earlier: &(Execution, Pending)| !moves_known_word(&earlier.1, &inside);
            if !is_due
                && !has_tried
                && is_at_header
                && execution.runs == RUNS_TO_TELL
                && early.as_ref().is_some_and(is_adrift)
            {
                let observed = self.around.observed.clone();
                let solution = self.solve(activation, &execution, &inside, stated);
                if solution.outlasts_unrolling(MOST_OPEN_RUNS) {
                    is_bounded = solution.is_bounded();
                    self.around.observed.has_stubborn_loop |= !is_bounded;
                    self.leave(&mut execution, solution);
                    break;
                }
                self.around.observed = observed;
            }
            if is_due && is_at_header {
                let mut solution = self.solve(activation, &execution, &inside, stated);
                // Unrolling does not see an index meet another in a ring, and goes far past that.
                if let Some((earlier, waiting)) = early
                    .take()
                    .filter(|_| solution.leaves_ring_before(execution.runs))
                {
                    let better = self.solve(activation, &earlier, &waiting, stated);
                    if better.leaves_ring_before(execution.runs - earlier.runs) {
                        (execution, solution) = (earlier, better);
                    }
                }
                has_tried = true;
                if solution.is_bounded()
                    || is_hopeless
                    || is_exhausted
                    || !solution.may_end_by_unrolling()
                {
                    is_bounded = solution.is_bounded();
                    self.leave(&mut execution, solution);
                    break;
                }
            }
            execution.runs += u64::from(inside.contains_key(&Place::Block(header)));
            let (back, exits) = self.iterate(activation, &mut execution, inside);
            if !exits.is_empty() {
                Span::exactly(execution.runs).include(&mut execution.runs_at_exit);
            }
            for (place, states) in exits {
                states
                    .into_iter()
                    .for_each(|state| self.wait(&mut execution.exits, place, state));
            }
            inside = back
                .map(|states| (Place::Block(header), states))
                .into_iter()
                .collect();
        }

        // What decided on a first run was a test before the loop, which had a way around it.
        let is_mark = |it: &mut Assumption| matches!(it, Assumption::Mark(_));
        self.fatal_mark
            .take_if(|it| is_mark(it) && execution.runs <= 1);
        // A run that leaves paths out shows nothing about a stated bound.
        let is_partial = self.pass.is_probe || self.is_trial;
        let is_complete = !is_partial
            && !self.is_given_up()
            && activation.found.is_empty()
            && !activation.open_loops.contains(&header);
        if let Some(wrong) = self
            .fatal_mark
            .take()
            .filter(|_| execution.exits.is_empty() && is_complete && cycle.has_exit)
        {
            let chain = known_in_callee
                .filter(|it| self.restricts_arguments(it))
                .map(|_| self.callers.clone());
            self.analyser.beliefs.doubt(wrong, chain, Some(address));
        } else if !is_partial && !is_bounded && execution.exits.is_empty() {
            self.analyser.beliefs.reinstate(address);
        }
        // A loop that could end but does not is waiting for something, not halting the program.
        if !is_bounded && (cycle.has_exit || !execution.exits.is_empty()) {
            self.around.observed.problems.insert(Problem::Loop(address));
        } else if !is_bounded {
            self.around
                .observed
                .assumptions
                .insert(Assumption::NoHalt(address));
        }
        let mut cycles = None;
        for (place, states) in execution.exits {
            for mut state in states {
                state.stop_watch().include(&mut cycles);
                self.wait(pending, place, state);
            }
        }
        let (runs, cycles) = (
            execution.runs_at_exit.filter(|_| is_bounded),
            cycles.filter(|_| is_bounded),
        );
        if runs.is_some() || !is_bounded {
            self.around.observed.note_loop(
                address,
                LoopTiming {
                    runs,
                    cycles,
                    iteration: execution.iteration,
                },
            );
        }
    }

    /// Whether a path with this knowledge is taken only for some arguments of the outermost function.
    fn restricts_arguments(&self, knowledge: &Knowledge) -> bool {
        let layout = self.around.layout;
        let arguments = &self.around.entry_registers[layout.arguments.clone()];
        let sizes = [1, 2, 4].into_iter().filter(|&it| it >= layout.unit);
        let words = sizes.flat_map(|size| {
            let step = size.min(layout.word).into();
            arguments.windows(size.into()).step_by(step)
        });
        words
            .map(Value::join)
            .any(|it| knowledge.range(&it) != Knowledge::default().range(&it))
    }

    /// Runs the body once. Gives the paths that are back at the header, and those that left.
    pub fn iterate(
        &mut self,
        activation: &mut Activation,
        execution: &mut Execution,
        mut pending: Pending,
    ) -> (Option<Vec<State>>, Pending) {
        for state in pending.values_mut().flatten() {
            state.clock.start_watch();
            self.open_route(state);
        }
        self.extend_routes(activation, execution.header, execution.header, &mut pending);
        self.run_block(activation, execution.header, &mut pending);
        self.sweep(
            activation,
            execution.header + 1..execution.end,
            &mut pending,
        );
        let mut back = pending.remove(&Place::Block(execution.header));
        for state in back.iter_mut().flatten() {
            state.stop_watch().include(&mut execution.iteration);
            self.close_route(activation, execution.header, state);
        }
        for state in pending.values_mut().flatten() {
            state.stop_watch();
            state.clock.routes.close(state.clock.time);
        }
        (back, pending)
    }
}

/// Whether a constant or the address of a local has changed, as an index into known data does.
fn moves_known_word(earlier: &Pending, later: &Pending) -> bool {
    let mut pairs = earlier.values().flatten().zip(later.values().flatten());
    pairs.any(|(before, now)| {
        let is_known = |it: &Byte| it.word.as_constant().is_some() || it.word.is_from_frame();
        let mut changed = now.differences(before).0.into_iter().flatten();
        changed.any(|it| {
            [before, now]
                .iter()
                .all(|state| state.get(it).is_some_and(is_known))
        })
    })
}
