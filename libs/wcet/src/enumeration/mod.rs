//! Implicit path enumeration, for what only a flow restriction bounds.
//!
//! A run that cuts off every recursion [`Notes`] the edges that can be taken and what each step
//! costs. How often each edge is taken is then an unknown of a linear program: what enters a block
//! leaves it, a function is entered as often as it is called, a loop runs no longer than it was seen
//! to, and the restrictions hold. Only the functions that lead to something restricted or unbounded
//! take part. A call of any other costs the most that it was seen to.
//!
//! The counts may be fractions. That can only raise the bound, and gives it a short proof.

mod linear;
mod stack;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Block, Graph};
use crate::processor::Flow;
use crate::state::Trace;
use crate::{Assumption, Counted, Facts, LoopTiming, Mark, Problem, Restriction};
use linear::{LinearProgram, Sum, Variable};

/// What any path did, by the addresses of instructions.
#[derive(Default)]
pub struct Notes {
    /// Without what a taken branch adds.
    cycles: FxHashMap<u64, u64>,
    edges: FxHashSet<(u64, u64)>,
    /// For each callee, its slowest time and path.
    calls: FxHashMap<u64, BTreeMap<u64, (u64, Trace)>>,
    /// The stack that a call's own function holds there. `None` without a bound.
    frames: FxHashMap<u64, Option<u64>>,
}

impl Notes {
    pub fn instruction(&mut self, address: u64, cycles: u64) {
        let most = self.cycles.entry(address).or_default();
        *most = cycles.max(*most);
    }

    pub fn edge(&mut self, from: u64, to: u64) {
        self.edges.insert((from, to));
    }

    pub fn frame(&mut self, call: u64, bytes: Option<u64>) {
        let most = self.frames.entry(call).or_insert(bytes);
        *most = most.zip(bytes).map(|(a, b)| a.max(b));
    }

    pub fn call(&mut self, address: u64, callee: u64, cycles: u64, trace: &Trace) {
        let slowest = self
            .calls
            .entry(address)
            .or_default()
            .entry(callee)
            .or_default();
        if cycles > slowest.0 {
            *slowest = (cycles, trace.clone());
        }
    }
}

/// One function and its callees, as a run found them.
pub struct Survey<'a> {
    pub entry: u64,
    pub notes: &'a Notes,
    pub graphs: &'a FxHashMap<u64, Rc<Graph>>,
    pub facts: &'a dyn Facts,
    pub loops: &'a BTreeMap<u64, LoopTiming>,
    pub problems: &'a BTreeSet<Problem>,
    /// For each function at which a recursion was cut off, its stack up to the next cut.
    pub stack_bytes: Option<BTreeMap<u64, u64>>,
}

pub struct Bound {
    pub cycles: u64,
    pub trace: Trace,
    /// While a call that was cut off runs.
    pub stack_bytes: Option<u64>,
    pub assumptions: Vec<Assumption>,
}

#[derive(Default)]
struct Model {
    program: LinearProgram,
    /// What happens once for each count of a variable, and its cycles.
    steps: Vec<(Variable, Trace, u64)>,
    counts: FxHashMap<Counted, Vec<Variable>>,
    /// By callee.
    calls: FxHashMap<u64, Vec<Variable>>,
    /// By function, each with the positions of its blocks.
    edges: FxHashMap<u64, Vec<(usize, usize, Variable)>>,
}

fn scaled(variables: &[Variable], factor: i128) -> Sum {
    variables.iter().map(|&it| (it, factor)).collect()
}

impl Model {
    fn count(&self, counted: Counted, factor: i128) -> Sum {
        scaled(self.counts.get(&counted).map_or(&[], Vec::as_slice), factor)
    }

    fn pass(&mut self, marks: &[Mark], variables: &[Variable]) {
        for event in events(marks) {
            self.counts.entry(event).or_default().extend(variables);
        }
    }
}

fn events(marks: &[Mark]) -> impl Iterator<Item = Counted> {
    marks.iter().filter_map(|mark| match *mark {
        Mark::Pass { event } => Some(Counted::Event(event)),
        _ => None,
    })
}

impl Survey<'_> {
    /// `None` if the restrictions leave something unbounded, or leave no path.
    pub fn enumerate(&self) -> Option<Bound> {
        let reached = self.reached(vec![self.entry], None);
        let held = BTreeMap::from_iter(reached.iter().map(|&it| (it, self.countables(it))));
        let restrictions = self.restrictions(&held);
        let members = self.members(&held, &restrictions);
        let mut model = Model::default();
        for &function in &members {
            self.add_function(&mut model, function, &members);
        }
        for &function in &members {
            let calls = model.calls.remove(&function).unwrap_or_default();
            let balance = [model.count(Counted::Calls(function), 1), scaled(&calls, -1)];
            model
                .program
                .equal(balance.concat(), (function == self.entry).into());
        }
        for (_, restriction) in &restrictions {
            let sides = [(&restriction.left, 1), (&restriction.right, -1)];
            let terms = sides.into_iter().flat_map(|(terms, sign)| {
                terms
                    .iter()
                    .map(move |&(factor, counted)| (counted, sign * i128::from(factor)))
            });
            let sum = terms
                .flat_map(|(counted, factor)| model.count(counted, factor))
                .collect();
            model.program.at_most(sum, 0);
        }

        let cycles = model.steps.iter().map(|it| (it.0, it.2.into()));
        let slowest = model.program.maximise(&cycles.collect())?;
        let mut trace = Trace::default();
        for (variable, step, _) in &model.steps {
            trace.add_repeated(step.clone(), slowest.value(*variable));
        }
        Some(Bound {
            cycles: slowest.bound,
            trace,
            stack_bytes: stack::Stack::bound(self, &model, &members),
            assumptions: restrictions.iter().map(|it| it.0).collect(),
        })
    }

    fn blocks(&self, function: u64) -> &[Rc<Block>] {
        &self.graphs[&function].blocks
    }

    fn callees(&self, function: u64) -> impl Iterator<Item = u64> {
        let blocks = self.blocks(function).iter();
        let calls = blocks.filter_map(|block| self.notes.calls.get(&block.end().address));
        calls.flat_map(|callees| callees.keys().copied())
    }

    /// The functions that calls of those `pending` can run, outside all calls of `avoided`.
    fn reached(&self, mut pending: Vec<u64>, avoided: Option<u64>) -> BTreeSet<u64> {
        let mut reached = BTreeSet::new();
        while let Some(function) = pending.pop() {
            if Some(function) != avoided && reached.insert(function) {
                pending.extend(self.callees(function));
            }
        }
        reached
    }

    /// What a restriction could count in a function's own code.
    fn countables(&self, function: u64) -> FxHashSet<Counted> {
        let instructions = self.blocks(function).iter().flat_map(|it| &it.instructions);
        let marks =
            instructions.flat_map(|it| [false, true].map(|way| self.facts.marks(it.address, way)));
        let headers = self.graphs[&function].loops.keys();
        let of_loops =
            headers.flat_map(|&it| self.facts.loop_events(self.blocks(function)[it].address()));
        marks
            .flat_map(events)
            .chain(of_loops.map(|it| Counted::Event(it.event)))
            .chain([Counted::Calls(function)])
            .collect()
    }

    /// Those that hold for the entry's call as a whole.
    fn restrictions(
        &self,
        held: &BTreeMap<u64, FxHashSet<Counted>>,
    ) -> Vec<(Assumption, &Restriction)> {
        let mut all = Vec::new();
        for &function in held.keys() {
            for (index, restriction) in self.facts.restrictions(function).iter().enumerate() {
                // It says nothing of what runs outside its function's calls.
                let outside = self.reached(vec![self.entry], Some(function));
                let escapes =
                    |term: &(u32, Counted)| outside.iter().any(|it| held[it].contains(&term.1));
                // A marker that is not found would be taken for one that never runs.
                let is_found = |term: &(u32, Counted)| held.values().any(|it| it.contains(&term.1));
                if !restriction.left.iter().any(escapes) && restriction.right.iter().all(is_found) {
                    all.push((Assumption::Restriction { function, index }, restriction));
                }
            }
        }
        all
    }

    /// The functions whose edges are counted.
    fn members(
        &self,
        held: &BTreeMap<u64, FxHashSet<Counted>>,
        restrictions: &[(Assumption, &Restriction)],
    ) -> BTreeSet<u64> {
        let mut callers = FxHashMap::<u64, Vec<u64>>::default();
        for &caller in held.keys() {
            self.callees(caller)
                .for_each(|it| callers.entry(it).or_default().push(caller));
        }
        let is_needed = |&function: &u64| {
            let mut terms = restrictions
                .iter()
                .flat_map(|it| it.1.left.iter().chain(&it.1.right));
            let is_endless =
                |block: &Rc<Block>| self.problems.contains(&Problem::Loop(block.address()));
            terms.any(|term| held[&function].contains(&term.1))
                || self.problems.contains(&Problem::Recursion(function))
                || self.blocks(function).iter().any(is_endless)
        };
        let mut pending =
            Vec::from_iter(held.keys().copied().filter(is_needed).chain([self.entry]));
        let mut members = BTreeSet::new();
        while let Some(function) = pending.pop() {
            if members.insert(function) {
                pending.extend(callers.get(&function).into_iter().flatten());
            }
        }
        members
    }

    fn may_return(&self, block: &Block) -> bool {
        matches!(block.end().flow, Flow::Return | Flow::IndirectJump)
            && self.notes.cycles.contains_key(&block.end().address)
    }

    /// The edges on a way to a return, each as a block and an index into its successors.
    fn live_edges(&self, blocks: &[Rc<Block>]) -> BTreeSet<(usize, usize)> {
        let mut arriving = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            for (index, &(address, to)) in block.successors.iter().enumerate() {
                let is_taken = self.notes.edges.contains(&(block.end().address, address));
                arriving[to].extend(is_taken.then_some((from, index)));
            }
        }
        let mut pending =
            Vec::from_iter((0..blocks.len()).filter(|&it| self.may_return(&blocks[it])));
        let mut live = BTreeSet::new();
        while let Some(position) = pending.pop() {
            for edge in std::mem::take(&mut arriving[position]) {
                live.insert(edge);
                pending.push(edge.0);
            }
        }
        live
    }

    fn add_function(&self, model: &mut Model, function: u64, members: &BTreeSet<u64>) {
        let blocks = self.blocks(function);
        let runs = Vec::from_iter(blocks.iter().map(|it| self.add_block(model, it, members)));
        let entries = model.program.variable();
        model.counts.insert(Counted::Calls(function), vec![entries]);
        let mut arriving = vec![Vec::new(); blocks.len()];
        let mut leaving = vec![Vec::new(); blocks.len()];
        arriving[0].push((None, entries));
        let mut edges = Vec::new();
        for (from, index) in self.live_edges(blocks) {
            let edge = self.add_edge(model, &blocks[from], index);
            leaving[from].push(edge);
            let to = blocks[from].successors[index].1;
            arriving[to].push((Some(from), edge));
            edges.push((from, to, edge));
        }
        model.edges.insert(function, edges);
        for (position, block) in blocks.iter().enumerate() {
            leaving[position].extend(self.may_return(block).then(|| model.program.variable()));
            let arriving = Vec::from_iter(arriving[position].iter().map(|it| it.1));
            for edges in [&arriving, &leaving[position]] {
                model
                    .program
                    .equal([scaled(edges, 1), vec![(runs[position], -1)]].concat(), 0);
            }
        }
        for (header, block) in blocks.iter().enumerate() {
            let Some(cycle) = self.graphs[&function].loops.get(&header) else {
                continue;
            };
            let inside = header..cycle.end;
            for stated in self.facts.loop_events(block.address()) {
                let is_back = |from: Option<usize>| from.is_some_and(|it| inside.contains(&it));
                let edges = arriving[header]
                    .iter()
                    .filter(|it| !stated.skips_first || is_back(it.0));
                let counts = model
                    .counts
                    .entry(Counted::Event(stated.event))
                    .or_default();
                counts.extend(edges.map(|it| it.1));
            }
            let most = match self.loops.get(&block.address()).map(|it| it.runs) {
                Some(Some(runs)) => runs.worst,
                Some(None) => continue,
                // No path has come through it.
                None => 0,
            };
            let edges = arriving[inside.clone()].iter().flatten();
            let entering = edges.filter(|it| it.0.is_none_or(|from| !inside.contains(&from)));
            let allowed = entering.map(|it| (it.1, -i128::from(most)));
            model
                .program
                .at_most(allowed.chain([(runs[header], 1)]).collect(), 0);
        }
    }

    /// Gives how often it runs.
    fn add_block(&self, model: &mut Model, block: &Rc<Block>, members: &BTreeSet<u64>) -> Variable {
        let runs = model.program.variable();
        let (mut trace, mut cycles) = (Trace::default(), 0);
        trace.add_block(block);
        for (index, instruction) in block.instructions.iter().enumerate() {
            let address = instruction.address;
            if index > 0 {
                model.pass(self.facts.marks(address, true), &[runs]);
            }
            model.pass(self.facts.marks(address, false), &[runs]);
            let most = self.notes.cycles.get(&address).copied().unwrap_or(0);
            trace.add_penalty(
                address,
                most.saturating_sub(instruction.cycles.unwrap_or_default().worst),
            );
            cycles += most;
        }
        model.steps.push((runs, trace, cycles));
        if let Some(callees) = self.notes.calls.get(&block.end().address) {
            let mut balance = vec![(runs, -1)];
            for (callee, (cycles, trace)) in callees {
                let calls = model.program.variable();
                balance.push((calls, 1));
                match members.contains(callee) {
                    true => model.calls.entry(*callee).or_default().push(calls),
                    false => model.steps.push((calls, trace.clone(), *cycles)),
                }
            }
            model.program.equal(balance, 0);
        }
        runs
    }

    /// Gives how often control goes to the block's successor with that index.
    fn add_edge(&self, model: &mut Model, from: &Block, index: usize) -> Variable {
        let (edge, end, to) = (
            model.program.variable(),
            from.end(),
            from.successors[index].0,
        );
        let falls_in = match end.flow {
            Flow::Branch {
                penalty, is_skip, ..
            } if index > 0 => {
                let mut trace = Trace::default();
                trace.add_penalty(end.address, penalty.worst);
                model.steps.push((edge, trace, penalty.worst));
                is_skip
            }
            Flow::Jump(_) | Flow::IndirectJump | Flow::Return => false,
            _ => to == end.next(),
        };
        if falls_in {
            model.pass(self.facts.marks(to, true), &[edge]);
        }
        edge
    }
}
