//! Follows the paths of one function through its blocks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::machine::{Machine, Surroundings};
use super::observed::Observed;
use super::summary::{Context, Exit, Summary};
use super::{Analyser, Effort, Pass};
use crate::domain::{self, Condition, Knowledge, Relation, Value};
use crate::graph::{Block, FoundEdges, Graph};
use crate::processor::{Flow, Outcome};
use crate::state::{Distance, Location, State};
use crate::{Assumption, Mark, Masked, Problem, Span, Storage};

/// Where a path waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Block(usize),
    /// To the instruction after the call, or to another address.
    Returned(Option<u64>),
}

pub type Pending = BTreeMap<Place, Vec<State>>;

/// One call of a function that is being followed.
pub struct Activation {
    pub graph: Rc<Graph>,
    /// The pointer that it returns to, and the stack pointer then.
    pub link: Value,
    pub stack_pointer: Value,
    /// Edges that the graph lacks, and that make it necessary to start again.
    pub found: FoundEdges,
    /// The headers of the loops in which input had a say in a test that may leave.
    pub open_loops: FxHashSet<usize>,
}

/// One pass over a function and its callees.
pub struct Run<'r, 'a> {
    pub analyser: &'r mut Analyser<'a>,
    pub around: Surroundings<'a>,
    pub pass: Pass,
    /// The instructions evaluated so far.
    pub work: u64,
    /// Past this much work, loops are solved and calls summarised.
    pub allowance: u64,
    /// Past this much, the pass is given up.
    limit: u64,
    has_merged: bool,
    /// Whether a loop's body is being tried on one value, which it need not ever have.
    pub is_trial: bool,
    /// The functions that are being followed, the outermost first.
    pub callers: Vec<u64>,
    /// The summaries whose findings have been taken over.
    pub included: FxHashSet<*const Summary>,
    /// The last mark to have ended a path.
    pub fatal_mark: Option<Assumption>,
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn summarise(
        analyser: &'r mut Analyser<'a>,
        entry: u64,
        context: &Context,
        pass: Pass,
        allowance: u64,
        limit: u64,
    ) -> Option<Summary> {
        let (processor, program) = (analyser.processor, analyser.program);
        let layout = processor.layout();
        let base = Value::unknown(
            domain::Range::of_bits(layout.word, u64::from(layout.unit) - 1, 0),
            true,
        );
        let is_handler = program.handlers.contains(&entry);
        let mut state = context.entry_state(layout, &base, is_handler);
        let around = Surroundings {
            program,
            layout,
            volatile: analyser.volatile.clone(),
            volatile_registers: analyser.volatile_registers,
            followed: analyser.followed.clone(),
            base,
            entry_registers: state.registers.clone(),
            may_poll: false,
            formulas: analyser.formulas.clone(),
            observed: Observed {
                stack_bytes: Some(0),
                ..Observed::default()
            },
        };
        let mut run = Run {
            analyser,
            around,
            pass,
            work: 0,
            allowance,
            limit,
            has_merged: false,
            is_trial: false,
            callers: Vec::new(),
            included: FxHashSet::default(),
            fatal_mark: None,
        };
        if is_handler && layout.masks_in_handlers {
            run.machine(&mut state)
                .set_interrupts(Value::constant(1, 0), entry);
        }
        let link = Value::any(processor.pointer_to(0).size());
        let mut returned = run.follow(entry, link, vec![state]);
        let mut exits = returned.remove(&Place::Returned(None)).unwrap_or_default();
        // The effort goes to those that may be the slowest.
        exits.sort_by_key(|it| std::cmp::Reverse(it.clock.time.worst));
        let mut slowest = 0;
        for state in &mut exits {
            if state.clock.time.worst > slowest {
                state.settle();
                slowest = slowest.max(state.clock.time.worst);
            }
        }
        let cases = context
            .effort
            .map(|_| Exit::cases(&exits, &run.around.entry_registers, layout));
        let exit = merged(exits);
        if !returned.is_empty() {
            run.around.observed.problems.insert(Problem::Target(entry));
        }
        (run.work <= limit).then(|| Summary {
            exit: exit.map(|state| Exit::of(&state, &run.around.entry_registers, layout)),
            cases: cases.unwrap_or_default(),
            observed: run.around.observed,
            work: run.work,
            spent: run.work,
            has_merged: run.has_merged,
        })
    }

    pub fn machine<'m>(&'m mut self, state: &'m mut State) -> Machine<'m, 'a> {
        Machine {
            state,
            around: &mut self.around,
        }
    }

    /// Whether this is a quick look at a function that has turned out to have no bound. All that is
    /// left to find is its other problems. One that never returns still has its loops to report.
    pub fn is_frugal(&self) -> bool {
        let blocks = || self.analyser.graphs[&self.callers[0]].blocks.iter();
        !self.around.observed.problems.is_empty()
            && self.allowance <= Effort::RESCUE.0
            && blocks()
                .rev()
                .any(|it| matches!(it.end().flow, Flow::Return))
    }

    /// Also for the inner activations of a recursion that has turned out to have no bound.
    pub fn is_given_up(&self) -> bool {
        let is_inner = |depth: usize| self.callers[..depth].contains(&self.callers[depth]);
        let is_futile = |depth: &usize| {
            self.around
                .observed
                .problems
                .contains(&Problem::Recursion(self.callers[*depth]))
        };
        self.work > self.limit
            || (1..self.callers.len())
                .rev()
                .filter(is_futile)
                .any(is_inner)
    }

    /// Calls the function at `entry`, and gives the paths that return.
    pub fn follow(&mut self, entry: u64, link: Value, mut states: Vec<State>) -> Pending {
        let (processor, program, facts) = (
            self.analyser.processor,
            self.analyser.program,
            self.analyser.facts,
        );
        let stack_pointer = self.machine(&mut states[0]).stack_pointer();
        states
            .iter_mut()
            .for_each(|state| processor.link(&mut self.machine(state), &link));
        for state in &mut states {
            self.assume_entry_ranges(entry, state);
        }
        self.callers.push(entry);
        let returned = loop {
            let graph = self.analyser.graphs.entry(entry).or_insert_with(|| {
                Rc::new(Graph::new(
                    entry,
                    FoundEdges::new(),
                    processor,
                    program,
                    facts,
                ))
            });
            let (graph, found) = (graph.clone(), FoundEdges::new());
            let mut activation = Activation {
                graph,
                link: link.clone(),
                stack_pointer: stack_pointer.clone(),
                found,
                open_loops: FxHashSet::default(),
            };
            let mut pending = Pending::from([(Place::Block(0), states.clone())]);
            let (all, problems) = (
                0..activation.graph.blocks.len(),
                self.around.observed.problems.clone(),
            );
            self.sweep(&mut activation, all, &mut pending);
            if activation.found.is_empty() {
                break pending;
            }
            // A loop may have lacked a bound only because its exit was not yet known.
            self.around.observed.has_stubborn_loop &= !problems.is_empty();
            self.around.observed.problems = problems;
            let mut edges = self.analyser.graphs[&entry].found.clone();
            activation
                .found
                .into_iter()
                .for_each(|(from, to)| edges.entry(from).or_default().extend(to));
            self.analyser.graphs.insert(
                entry,
                Rc::new(Graph::new(entry, edges, processor, program, facts)),
            );
        };
        self.callers.pop();
        returned
    }

    /// A path that is sure to contradict a range goes on without it.
    fn assume_entry_ranges(&mut self, entry: u64, state: &mut State) {
        for stated in self.analyser.facts.entry_ranges(entry) {
            let mut machine = self.machine(state);
            let layout = machine.around.layout;
            let value = match stated.storage {
                Storage::Register(number) => {
                    machine.word(number * usize::from(layout.unit), stated.bytes)
                }
                Storage::Memory(address) => {
                    let address = Value::constant(layout.word, address);
                    Value::join(&machine.load(&address, stated.bytes, || false))
                }
            };
            let range = domain::Range::between(stated.bytes, stated.min.into(), stated.max.into());
            let mut narrowed = state.knowledge.clone();
            if narrowed.narrow(&value, range).is_some() {
                state.knowledge = narrowed;
            }
            let assumptions = &mut self.around.observed.assumptions;
            assumptions.insert(Assumption::EntryRanges(entry));
        }
    }

    /// Moves every path that waits in `region` out of it, or back to the header of a loop around it.
    pub fn sweep(
        &mut self,
        activation: &mut Activation,
        region: Range<usize>,
        pending: &mut Pending,
    ) {
        while let Some((&Place::Block(position), _)) = pending
            .range(Place::Block(region.start)..Place::Block(region.end))
            .next()
        {
            // A path may wait in the middle of a loop that has several entries.
            let inner = activation.graph.outermost_loop(position, region.start);
            if let Some(header) = region.start.checked_sub(1) {
                self.extend_routes(activation, header, inner.unwrap_or(position), pending);
            }
            match inner {
                Some(header) => self.run_loop(activation, header, pending),
                None => self.run_block(activation, position, pending),
            }
        }
    }

    pub fn wait(&mut self, pending: &mut Pending, place: Place, state: State) {
        let waiting = pending.entry(place).or_default();
        if let (true, Some(other)) = (self.pass.is_probe, waiting.first_mut()) {
            if state.clock.time.worst > other.clock.time.worst {
                *other = state;
            }
            return;
        }
        let mut nearest =
            (self.pass.paths == 1 && !waiting.is_empty()).then_some((Distance::FAR, 0));
        if nearest.is_none() {
            // Until the place is full, only a path that merges for nothing is of interest.
            let is_full = waiting.len() >= self.pass.paths;
            let mut limit = if is_full {
                Distance::FAR
            } else {
                self.pass.free_below()
            };
            for (index, other) in waiting.iter().enumerate().rev() {
                if let Some(distance) = other.distance(&state, limit) {
                    (nearest, limit) = (Some((distance, index)), distance);
                }
            }
            /// Each time so many pages of memory are known, a comparison takes as long again.
            const PAGES: u64 = 8;
            let comparisons = waiting.len() as u64 * (PAGES + state.memory.pages()) / PAGES;
            self.work += comparisons / if is_full { 2 } else { 8 };
        }
        match nearest {
            Some((distance, index)) => {
                /// A merge takes about as long as this many instructions.
                const MERGE: u64 = 8;
                self.has_merged |= distance != Distance::default();
                self.work += MERGE;
                waiting[index].merge(state);
            }
            None => waiting.push(state),
        }
    }

    pub fn run_block(
        &mut self,
        activation: &mut Activation,
        position: usize,
        pending: &mut Pending,
    ) {
        let block = activation.graph.blocks[position].clone();
        let states = pending.remove(&Place::Block(position)).unwrap_or_default();
        let mut calls = BTreeMap::<u64, Vec<State>>::new();
        let end = *block.end();
        self.around.may_poll = activation.graph.loop_left_from(position).is_some();
        for mut state in states {
            if let Some(pointer) = self.pass_routine(&block, &mut state) {
                self.jump(activation, &block, &pointer, true, state, pending);
                continue;
            }
            let Some(outcome) = self.execute(&block, &mut state) else {
                continue;
            };
            match (end.flow, outcome) {
                (Flow::Next, _) => self.go(activation, &block, end.next(), true, state, pending),
                (Flow::Jump(target), _) => {
                    self.go(activation, &block, target, false, state, pending)
                }
                (
                    Flow::Branch {
                        target,
                        penalty,
                        is_skip,
                    },
                    Outcome::Condition(condition),
                ) => {
                    let is_open = |header: &usize| {
                        !activation.open_loops.contains(header)
                            && Knowledge::default().decide(&condition).is_none()
                    };
                    let opened = activation.graph.loop_left_from(position).filter(is_open);
                    activation.open_loops.extend(opened);
                    let [taken, passed] = split(state, &condition);
                    if let Some(mut state) = taken {
                        self.machine(&mut state).spend(end.address, penalty);
                        self.go(activation, &block, target, is_skip, state, pending);
                    }
                    passed.into_iter().for_each(|state| {
                        self.go(activation, &block, end.next(), true, state, pending)
                    });
                }
                (Flow::Call(callee), _) => calls.entry(callee).or_default().push(state),
                (Flow::IndirectCall, Outcome::Target(pointer)) => {
                    match self.targets(&end, &pointer, &state) {
                        Some(targets) => targets
                            .into_iter()
                            .for_each(|(to, state)| calls.entry(to).or_default().push(state)),
                        None => {
                            self.call_unknown(Problem::Target(end.address), &mut state);
                            self.go(activation, &block, end.next(), true, state, pending);
                        }
                    }
                }
                (Flow::IndirectJump | Flow::Return, Outcome::Target(pointer)) => {
                    let is_return = matches!(end.flow, Flow::Return);
                    self.jump(activation, &block, &pointer, is_return, state, pending)
                }
                _ => {
                    self.around
                        .observed
                        .problems
                        .insert(Problem::Instruction(end.address));
                }
            }
        }
        for (callee, states) in calls {
            for (resumed, state) in
                self.call_from(activation, end.address, callee, end.next(), states)
            {
                self.go(
                    activation,
                    &block,
                    resumed.unwrap_or(end.next()),
                    resumed.is_none(),
                    state,
                    pending,
                );
            }
        }
    }

    /// Gives the pointer that the routine returns to, if `block` starts one whose time is known.
    fn pass_routine(&mut self, block: &Block, state: &mut State) -> Option<Value> {
        /// That takes about as long as this many instructions.
        const WORK: u64 = 30;
        // A survey must see each block run.
        if self.is_given_up() || self.analyser.notes.is_some() {
            return None;
        }
        let (processor, is_affordable) = (self.analyser.processor, self.work < self.allowance);
        let pointer =
            processor.pass_routine(&mut self.machine(state), block.address(), is_affordable)?;
        self.work += WORK;
        self.around.observed.has_float_routine = true;
        Some(pointer)
    }

    /// `None` if the path ends.
    fn execute(&mut self, block: &Rc<Block>, state: &mut State) -> Option<Outcome> {
        if self.is_given_up() {
            return None;
        }
        self.work += block.instructions.len() as u64;
        state.clock.trace.add_block(block);
        let (processor, mut outcome) = (self.analyser.processor, Outcome::None);
        for (index, instruction) in block.instructions.iter().enumerate() {
            if index > 0 {
                self.pass_marks(instruction.address, true, state)?;
            }
            self.pass_marks(instruction.address, false, state)?;
            let masked = state.clock.masked();
            let start = state.clock.time.worst;
            state.clock.advance(instruction.cycles.unwrap_or_else(|| {
                let cycles = u64::MAX;
                (self.around.observed).note_masked(masked.map(|it| Masked { cycles, ..it }));
                self.around
                    .observed
                    .problems
                    .insert(Problem::VariableTime(instruction.address));
                Span::default()
            }));
            outcome = processor.execute(&mut self.machine(state), instruction);
            self.note(|notes| {
                notes.instruction(instruction.address, state.clock.time.worst - start)
            });
            if matches!(outcome, Outcome::Impossible) {
                return None;
            }
        }
        Some(outcome)
    }

    pub fn go(
        &mut self,
        activation: &mut Activation,
        from: &Block,
        to: u64,
        falls_in: bool,
        mut state: State,
        pending: &mut Pending,
    ) {
        let Some(position) = from.successor(to) else {
            activation.found.entry(from.last).or_default().insert(to);
            return;
        };
        if !falls_in || self.pass_marks(to, true, &mut state).is_some() {
            self.note(|notes| notes.edge(from.end().address, to));
            self.wait(pending, Place::Block(position), state);
        }
    }

    fn pass_marks(&mut self, address: u64, falls_in: bool, state: &mut State) -> Option<()> {
        let assumption = Assumption::Mark(address);
        for &mark in self.analyser.facts.marks(address, falls_in) {
            // Each activation has its own counters.
            let depth = self.callers.len() as i64;
            let word = |counter: u32| {
                [0, 1, 2, 3]
                    .map(|byte| Location::Counter(depth << 36 | i64::from(counter) << 2 | byte))
            };
            let goes_on = match mark {
                Mark::Reset { counter } => {
                    state.set_word(&word(counter), &Value::constant(4, 0));
                    true
                }
                _ if self.analyser.beliefs.ignores(assumption, &self.callers) => true,
                Mark::Count { counter, max } => state.word(&word(counter)).is_none_or(|count| {
                    state.set_word(&word(counter), &count.plus(1));
                    let is_allowed =
                        Condition::new(Relation::Below, &count, &Value::constant(4, max.into()));
                    if state.knowledge.decide(&is_allowed) != Some(true) {
                        self.around.observed.assumptions.insert(assumption);
                    }
                    state.assume(&is_allowed).is_some()
                }),
                Mark::Unreachable => false,
                Mark::Pass { .. } => true,
            };
            if !goes_on {
                self.around.observed.assumptions.insert(assumption);
                self.fatal_mark = Some(assumption);
                return None;
            }
        }
        Some(())
    }
}

/// The paths on which `condition` holds, and on which it does not.
fn split(mut state: State, condition: &Condition) -> [Option<State>; 2] {
    let assuming =
        |mut state: State, outcome| state.assume(&condition.clone().is(outcome)).map(|()| state);
    let Some(outcome) = state.knowledge.decide(condition) else {
        return [assuming(state.clone(), true), assuming(state, false)];
    };
    if condition.as_constant().is_none() {
        state.require(&condition.clone().is(outcome));
    }
    if outcome {
        [Some(state), None]
    } else {
        [None, Some(state)]
    }
}

pub fn merged(states: impl IntoIterator<Item = State>) -> Option<State> {
    states.into_iter().reduce(|mut all, state| {
        all.merge(state);
        all
    })
}
