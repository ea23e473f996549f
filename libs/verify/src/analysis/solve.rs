//! Drives all functions to a fixed point, and decides what each transfer of control proves.
//!
//! A *context* is one function analysed for one [`Key`]. A call goes on with its callee's exit state
//! and is run again whenever that grows, so recursion needs no special case and the depth of the
//! call graph uses no stack. The newest context runs first: callees finish before callers resume.

use std::collections::BTreeSet;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::balance::{self, Meeting};
use super::calls::{Call, Key, link_location};
use super::execute::Executor;
use super::graph::{BlockId, Graph};
use super::signature::Signature;
use super::{Finding, Program};
use crate::domain::{Base, Byte, Location, State, Truth, Word};
use crate::micro::{Flow, Link, Operand};
use crate::{Assumption, Failure};

/// Calls beyond this many keys for one function share a key in which everything is input.
const MOST_CONTEXTS: usize = 512;

/// After this many rounds of a loop, a byte that still changes loses all its bits at once.
const EXACT_ROUNDS: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContextId(usize);

struct Function<'a> {
    graph: Rc<Graph<'a>>,
    /// `None` while the signatures of its callees are being found.
    signature: Option<Signature>,
    /// How far into its caller's stack it has been seen to reach.
    reach: i32,
    contexts: usize,
}

struct Context<'a> {
    function: u64,
    /// That of its key, or more once its callers have been told.
    reach: i32,
    graph: Rc<Graph<'a>>,
    entry: State,
    /// `None` until a return is reached.
    exit: Option<State>,
    /// The state at the start of each block that has been reached.
    states: Vec<Option<State>>,
    /// What the last run of each block found.
    findings: Vec<Vec<(u64, Finding<'a>)>>,
    /// How often each block has been reached by a back edge.
    rounds: Vec<u32>,
    /// For the values that differ between the ways to a block.
    names: FxHashMap<(BlockId, Location), u32>,
    /// By header, the loops that are run round by round. `None` once that has failed.
    unrolled: FxHashMap<BlockId, Option<FixedBitSet>>,
    /// Where the ways of padded branches have met.
    meetings: FxHashSet<BlockId>,
    pending: BTreeSet<BlockId>,
    /// Blocks run in sweeps. The current one has come to this block.
    cursor: BlockId,
    callers: BTreeSet<(ContextId, BlockId)>,
    /// Whether the callers have yet to see its latest outcome.
    has_news: bool,
}

impl Context<'_> {
    fn restart(&mut self) {
        self.states.fill(None);
        self.states[0] = Some(self.entry.clone());
        self.findings.fill(Vec::new());
        self.rounds.fill(0);
        (self.pending, self.cursor) = (BTreeSet::from([0]), 0);
    }
}

pub struct Solver<'p, 'a> {
    program: &'p Program<'a>,
    functions: FxHashMap<u64, Function<'a>>,
    keys: FxHashMap<Key, ContextId>,
    contexts: Vec<Context<'a>>,
    /// The contexts with pending blocks or with news.
    active: BTreeSet<ContextId>,
}

impl<'p, 'a> Solver<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Self {
        Self {
            program,
            functions: FxHashMap::default(),
            keys: FxHashMap::default(),
            contexts: Vec::new(),
            active: BTreeSet::new(),
        }
    }

    /// Analyses a call from outside to the function at `address`.
    pub fn solve(&mut self, address: u64) -> ContextId {
        self.prepare(address);
        let root = self.context_for(Key::outside(&self.program.convention, address));
        while let Some(&id) = self.active.last() {
            let context = &mut self.contexts[id.0];
            let ahead = context.pending.range(context.cursor..).next();
            if let Some(&block) = ahead.or(context.pending.first()) {
                context.pending.remove(&block);
                context.cursor = block;
                self.run(id, block);
                continue;
            }
            self.active.remove(&id);
            if std::mem::take(&mut context.has_news) {
                for (caller, block) in context.callers.clone() {
                    self.schedule(caller, block);
                }
            }
        }
        root
    }

    pub fn findings(&self, id: ContextId) -> impl Iterator<Item = &(u64, Finding<'a>)> {
        self.contexts[id.0].findings.iter().flatten()
    }

    fn schedule(&mut self, id: ContextId, block: BlockId) {
        self.contexts[id.0].pending.insert(block);
        self.active.insert(id);
    }

    /// Lifts a function and all that it calls directly, and finds their signatures, callees first.
    fn prepare(&mut self, address: u64) {
        let mut visits = vec![(address, false)];
        while let Some((address, callees_done)) = visits.pop() {
            if callees_done {
                let known = |callee| self.functions.get(&callee)?.signature.as_ref();
                let signature = Signature::of(self.program, &self.functions[&address].graph, known);
                self.function(address).signature = Some(signature);
            } else if !self.functions.contains_key(&address) {
                let graph = Rc::new(Graph::build(self.program, address));
                visits.push((address, true));
                visits.extend(graph.blocks.iter().filter_map(|block| match block.flow {
                    Flow::Call {
                        target: Operand::Constant(callee),
                        ..
                    } => Some((callee, false)),
                    _ => None,
                }));
                let reach = self.program.convention.incoming();
                self.functions.insert(
                    address,
                    Function {
                        graph,
                        signature: None,
                        reach,
                        contexts: 0,
                    },
                );
            }
        }
    }

    fn function(&mut self, address: u64) -> &mut Function<'a> {
        self.functions
            .get_mut(&address)
            .expect("a function is prepared before it is used")
    }

    fn context_for(&mut self, mut key: Key) -> ContextId {
        let convention = &self.program.convention;
        if !self.keys.contains_key(&key) && self.function(key.function).contexts >= MOST_CONTEXTS {
            key = key.widened(convention);
        }
        if let Some(&id) = self.keys.get(&key) {
            return id;
        }
        let function = self.function(key.function);
        function.contexts += 1;
        let graph = function.graph.clone();
        let entry = key.entry(convention);
        let mut states = vec![None; graph.blocks.len()];
        states[0] = Some(entry.clone());
        let id = ContextId(self.contexts.len());
        self.contexts.push(Context {
            function: key.function,
            reach: key.reach(convention),
            findings: vec![Vec::new(); states.len()],
            rounds: vec![0; states.len()],
            names: FxHashMap::default(),
            unrolled: FxHashMap::default(),
            meetings: FxHashSet::default(),
            graph,
            entry,
            exit: None,
            states,
            pending: BTreeSet::new(),
            cursor: 0,
            callers: BTreeSet::new(),
            has_news: true,
        });
        self.keys.insert(key, id);
        self.schedule(id, 0);
        id
    }

    fn run(&mut self, id: ContextId, block: BlockId) {
        let context = &self.contexts[id.0];
        let (graph, function) = (context.graph.clone(), context.function);
        // A callee may report to a block that has not been reached since a restart.
        let Some(state) = context.states[block].clone() else {
            return;
        };
        let mut visit = Visit {
            executor: Executor::new(self.program, function, state),
            solver: self,
            graph: &graph,
            id,
            block,
            must_restart: false,
        };
        visit.run();
        let Executor {
            findings, reach, ..
        } = visit.executor;
        match visit.must_restart {
            true => self.contexts[id.0].restart(),
            false => self.contexts[id.0].findings[block] = findings,
        }
        if reach > self.contexts[id.0].reach {
            // The callers will ask again, with keys that reach that far.
            let known = &mut self.function(function).reach;
            *known = reach.max(*known);
            self.contexts[id.0].reach = reach;
            self.contexts[id.0].has_news = true;
        }
    }
}

/// One run of one block.
struct Visit<'v, 'p, 'a> {
    solver: &'v mut Solver<'p, 'a>,
    executor: Executor<'p, 'a>,
    graph: &'v Graph<'a>,
    id: ContextId,
    block: BlockId,
    /// The loops to unroll have changed, which outdates all states of the context.
    must_restart: bool,
}

impl Visit<'_, '_, '_> {
    fn run(&mut self) {
        let block = &self.graph.blocks[self.block];
        if let Some(unrolled) = self.solver.contexts[self.id.0]
            .unrolled
            .get_mut(&self.block)
            && let Some(body) = unrolled
        {
            match balance::run_loop(&mut self.executor, self.graph, self.block, body) {
                Some(meeting) => self.meet(meeting),
                None => (*unrolled, self.must_restart) = (None, true),
            }
            return;
        }
        if !self.executor.run(block) {
            return;
        }
        match block.flow {
            Flow::Next(_) => self.go_on(block.successors[0]),
            Flow::Branch { condition, .. } => {
                self.branch(
                    self.executor.whole(condition),
                    [block.successors[0], block.successors[1]],
                );
            }
            Flow::Call { target, link, .. } => {
                if self.call(self.executor.whole(target), link) {
                    self.go_on(block.successors[0]);
                }
            }
            Flow::Jump(target) | Flow::Return(target)
                if is_return_address(&self.executor.whole(target)) =>
            {
                self.leave()
            }
            Flow::Jump(target) => self.tail_call(self.executor.whole(target)),
            Flow::Return(_) => self.executor.fail(Failure::Return),
            Flow::Trap => {}
            Flow::Unknown => self.executor.fail(Failure::UnknownInstruction),
        }
    }

    fn go_on(&mut self, to: BlockId) {
        let state = std::mem::take(&mut self.executor.state);
        self.propagate(state, to);
    }

    fn meet(&mut self, meeting: Meeting) {
        self.executor.address = self.graph.blocks[self.block]
            .instructions
            .last()
            .map_or(0, |it| it.address);
        self.executor.report(Finding::Padded);
        match meeting {
            Meeting::At(to) => {
                self.solver.contexts[self.id.0].meetings.insert(to);
                self.go_on(to);
            }
            Meeting::Return => self.leave(),
        }
    }

    /// The ways of an exit can only be followed while the counter is a constant, which it is no
    /// longer once the rounds of the loop have been merged. So the next loop out is to be unrolled.
    fn unroll_loop(&mut self) {
        let unrolled = &mut self.solver.contexts[self.id.0].unrolled;
        let mut loops = self.graph.loops_around(self.block);
        if let Some((header, body)) = loops.find(|(header, _)| !unrolled.contains_key(header)) {
            unrolled.insert(header, Some(body));
            self.must_restart = true;
        }
    }

    fn propagate(&mut self, state: State, to: BlockId) {
        let context = &mut self.solver.contexts[self.id.0];
        let changed = match &mut context.states[to] {
            Some(old) if self.graph.blocks[to].is_join || context.meetings.contains(&to) => {
                let is_back_edge = to <= self.block;
                context.rounds[to] += u32::from(is_back_edge);
                let widen = is_back_edge && context.rounds[to] > EXACT_ROUNDS;
                old.meet_at_block(&state, self.solver.program.convention.word, widen, |at| {
                    let fresh = self.graph.operations + context.names.len() as u32;
                    *context.names.entry((to, at)).or_insert(fresh)
                })
            }
            Some(old) if *old == state => false,
            slot => {
                *slot = Some(state);
                true
            }
        };
        if changed {
            self.solver.schedule(self.id, to);
        }
    }

    fn leave(&mut self) {
        let state = std::mem::take(&mut self.executor.state);
        let context = &mut self.solver.contexts[self.id.0];
        context.has_news |= match &mut context.exit {
            Some(old) => old.join(&state),
            None => context.exit.replace(state).is_none(),
        };
    }

    /// `sides` are the blocks where it goes when taken and when not. Both are followed even if the
    /// condition is a constant, so that the first pass through a loop is not a special case.
    fn branch(&mut self, condition: Word, sides: [BlockId; 2]) {
        let on_input = condition.bits().truth() == Truth::Input;
        if on_input && self.run_both_arms(sides) {
            return;
        }
        if on_input && let Some(meeting) = self.run_padded(sides) {
            return self.meet(meeting);
        }
        let mut failure = on_input.then_some(Failure::Branch);
        for (side, taken) in sides.into_iter().zip([true, false]) {
            let mut state = self.executor.state.clone();
            state.learn(condition.bytes()[0], taken, &self.solver.program.convention);
            match on_input.then(|| self.graph.overrun_after(side)).flatten() {
                Some(bound) if state.has_reached(bound) => failure = None,
                Some(_) => failure = failure.and(Some(Failure::EarlyOverrun)),
                None => self.propagate(state, side),
            }
        }
        if failure == Some(Failure::Branch) && self.solver.program.padded_device.is_some() {
            self.unroll_loop();
        }
        if let Some(failure) = failure {
            // In an IT block, the last instruction is the one that branches.
            let blocks = self
                .graph
                .straight_from(sides[0])
                .map(|id| &self.graph.blocks[id]);
            if let Some(arm) = blocks.take_while(|block| block.is_arm).last() {
                self.executor.address = arm.instructions[arm.instructions.len() - 1].address;
            }
            self.executor.fail(failure);
        }
    }

    fn run_padded(&mut self, sides: [BlockId; 2]) -> Option<Meeting> {
        if sides
            .iter()
            .any(|&it| self.graph.overrun_after(it).is_some())
        {
            return None;
        }
        balance::run_branch(&mut self.executor, self.graph, self.block)
    }

    /// Runs a skip or IT block that input controls, and taints what it writes. False if the branch
    /// is anything else, or guards a transfer of control.
    fn run_both_arms(&mut self, sides: [BlockId; 2]) -> bool {
        let graph = self.graph;
        let is_arm = |id: &BlockId| graph.blocks[*id].is_arm;
        let ends = sides.map(|side| graph.straight_from(side).find(|id| !is_arm(id)));
        let [Some(end), _] = ends else {
            return false;
        };
        if ends[0] != ends[1] || !sides.iter().any(is_arm) {
            return false;
        }
        let executor = &mut self.executor;
        executor.guarded_writes = Some(Vec::new());
        let before = executor.state.clone();
        let [mut state, other] = sides.map(|side| {
            for id in graph.straight_from(side).take_while(is_arm) {
                executor.run(&graph.blocks[id]);
            }
            std::mem::replace(&mut executor.state, before.clone())
        });
        state.join(&other);
        for at in executor.guarded_writes.take().into_iter().flatten() {
            state
                .memory
                .set(at, Byte::chosen_by_input(state.memory.get(at)));
        }
        self.propagate(state, end);
        true
    }

    fn tail_call(&mut self, target: Word) {
        let convention = &self.solver.program.convention;
        let (state, link) = (&self.executor.state, convention.link);
        let returns_to_caller = state.stack_top(convention).is_some_and(|top| {
            let (at, size) = link_location(link, top);
            is_return_address(&state.word(at, size))
        });
        if !returns_to_caller && target.bits().as_constant().is_some() {
            self.executor.fail(Failure::Return);
        } else if self.call(target, link) {
            self.leave();
        }
    }

    /// Applies a call to the state. False if the callee is not known to return, or not yet.
    fn call(&mut self, target: Word, link: Link) -> bool {
        let program = self.solver.program;
        let convention = &program.convention;
        let Some(function) = self.resolve(target) else {
            return false;
        };
        let Some(top) = self.executor.state.stack_top(convention) else {
            self.executor.fail(Failure::StackPointer);
            return false;
        };
        self.solver.prepare(function);
        let Function {
            signature, reach, ..
        } = &self.solver.functions[&function];
        let reads = &signature
            .as_ref()
            .expect("a prepared function has a signature")
            .reads;
        let call = Call {
            function,
            link,
            top,
        };
        let key = Key::of_call(convention, &self.executor.state, call, reads, *reach);
        let reach = key.reach(convention);
        let id = self.solver.context_for(key);
        self.executor.report(Finding::Call(id));

        let callee = &mut self.solver.contexts[id.0];
        callee.callers.insert((self.id, self.block));
        let Some(exit) = &callee.exit else {
            return false;
        };
        self.executor.return_from(call, reach, &callee.entry, exit);
        true
    }

    fn resolve(&mut self, target: Word) -> Option<u64> {
        let bound = self
            .executor
            .binding
            .and_then(|binding| Some((binding.address, binding.symbol.clone()?)));
        let failure = match (target.bits().as_constant(), bound) {
            (Some(address), bound) => {
                if let Some((_, symbol)) = bound.filter(|bound| bound.0 == Some(address)) {
                    self.executor.assume(Assumption::NotInterposed(symbol));
                }
                return Some(self.solver.program.image.machine.code_address(address));
            }
            (None, _) if target.bits().is_input() => Failure::Target,
            (None, Some((None, symbol))) => Failure::Imported(symbol),
            (None, _) => Failure::UnknownTarget,
        };
        self.executor.fail(failure);
        None
    }
}

pub fn is_return_address(target: &Word) -> bool {
    target.exact() == Some((Base::ReturnAddress, 0))
}
