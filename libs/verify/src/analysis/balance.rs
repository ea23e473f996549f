//! Accepts a branch on input whose ways all meet again after the same number of cycles.
//!
//! Two runs that part there are in step again where they meet, so the induction goes on. The ways
//! are run side by side, always the earliest, and those that come to one place at one time are
//! merged. Loops are run round by round, so their counters must be constants. A loop that input ends
//! is then two ways: the one that is still in it, and all those that count down what is left.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Device, Instruction};
use takt_record::Mark;

use super::calls::link_location;
use super::execute::{Callee, Executor};
use super::graph::{Block, BlockId, Graph};
use super::terms::{Term, Terms, Written};
use crate::domain::{State, Truth};
use crate::micro::{Flow, Op, Operand};

/// The most blocks to run for one branch.
const MOST_STEPS: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meeting {
    At(BlockId),
    Return,
}

/// Ordered so that a way is run after all that may join it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    cycles: u64,
    /// The call that the way is in, if any.
    caller: Option<CallId>,
    place: Meeting,
}

/// Numbers the chains of calls from the function that is walked.
type CallId = usize;

/// A callee runs as a part of its caller.
struct Call<'a> {
    outer: Option<CallId>,
    /// Where the caller goes on.
    next: BlockId,
    graph: Rc<Graph<'a>>,
    /// The callees of the whole chain.
    frames: Vec<Callee>,
}

struct Way {
    state: State,
    written: Written,
    /// What each call that it is in has pushed.
    links: Vec<Vec<Term>>,
}

struct Walk<'w, 'p, 'a> {
    executor: &'w mut Executor<'p, 'a>,
    graph: &'w Graph<'a>,
    device: Device,
    calls: Vec<Call<'a>>,
    /// By the call around each, and the block that makes it.
    call_ids: FxHashMap<(Option<CallId>, BlockId), CallId>,
    /// By address.
    graphs: FxHashMap<u64, Rc<Graph<'a>>>,
    seen: FxHashSet<(Option<CallId>, BlockId)>,
    waiting: BTreeMap<Moment, Way>,
    /// Those of the way that is being run.
    links: Vec<Vec<Term>>,
}

/// Runs from the branch that ends `block` to where its ways meet, and leaves the state there in
/// the executor. If they do not meet in step, this changes nothing and gives `None`.
pub fn run_branch<'a>(
    executor: &mut Executor<'_, 'a>,
    graph: &Graph<'a>,
    block: BlockId,
) -> Option<Meeting> {
    walk(executor, graph, |walk| {
        walk.go_on(&graph.blocks[block], block, None, 0)?;
        walk.until_in_step(&FixedBitSet::new())
    })
}

/// The same from the start of the `header` of a loop, until its ways meet outside its `body`.
pub fn run_loop<'a>(
    executor: &mut Executor<'_, 'a>,
    graph: &Graph<'a>,
    header: BlockId,
    body: &FixedBitSet,
) -> Option<Meeting> {
    walk(executor, graph, |walk| {
        walk.arrive(0, None, Meeting::At(header), false);
        walk.until_in_step(body)
    })
}

fn walk<'p, 'a>(
    executor: &mut Executor<'p, 'a>,
    graph: &Graph<'a>,
    run: impl FnOnce(&mut Walk<'_, 'p, 'a>) -> Option<Meeting>,
) -> Option<Meeting> {
    let device = executor.program.padded_device?;
    let (state, address, findings) = (
        executor.state.clone(),
        executor.address,
        executor.findings.len(),
    );
    executor.terms = Some(Terms::new(&state));
    let meeting = run(&mut Walk {
        executor,
        graph,
        device,
        calls: Vec::new(),
        call_ids: FxHashMap::default(),
        graphs: FxHashMap::default(),
        seen: FxHashSet::default(),
        waiting: BTreeMap::new(),
        links: Vec::new(),
    });
    executor.terms = None;
    executor.callees.clear();
    executor.address = address;
    if meeting.is_none() {
        executor.state = state;
        executor.findings.truncate(findings);
    }
    meeting
}

impl<'a> Walk<'_, '_, 'a> {
    fn terms(&mut self) -> &mut Terms {
        self.executor.terms.as_mut().expect("a walk keeps terms")
    }

    fn until_in_step(&mut self, unfinished: &FixedBitSet) -> Option<Meeting> {
        // A way may return while others have yet to be ruled out by a stated bound.
        let mut returned = None;
        for _ in 0..MOST_STEPS {
            if self.waiting.is_empty() {
                self.executor.state = returned?;
                return Some(Meeting::Return);
            }
            let (
                Moment {
                    cycles,
                    caller,
                    place,
                },
                way,
            ) = self.waiting.pop_first()?;
            self.executor.state = way.state;
            let is_alone = self.waiting.is_empty() && caller.is_none() && returned.is_none();
            let id = match place {
                Meeting::At(id) if !is_alone || unfinished.contains(id) => id,
                Meeting::Return if returned.is_none() => {
                    returned = Some(std::mem::take(&mut self.executor.state));
                    continue;
                }
                _ => return is_alone.then_some(place),
            };
            // Ways that are out of step pile up.
            if self.waiting.len() > 16 + self.graph.blocks.len() + self.seen.len() {
                return None;
            }
            self.links = way.links;
            self.terms().written = way.written;
            self.terms().is_paused = !self.seen.insert((caller, id));
            let call = caller.map(|it| &self.calls[it]);
            self.executor.callees = call.map_or(Vec::new(), |it| it.frames.clone());
            let callee = call.map(|it| it.graph.clone());
            let block = &callee.as_deref().unwrap_or(self.graph).blocks[id];
            let cycles = cycles + self.cycles(block)?;
            // Otherwise a stated bound rules the way out.
            if self.executor.run(block) {
                self.go_on(block, id, caller, cycles)?;
            }
        }
        None
    }

    /// As if its last branch were not taken.
    fn cycles(&self, block: &Block) -> Option<u64> {
        let mut sites = block.instructions.iter().flat_map(|it| it.sites);
        // That would say something of one way only.
        if sites.any(|it| it.mark == Mark::Public) {
            return None;
        }
        let real = block.instructions.iter().filter(|it| !it.only_passes_marks);
        let cycles = real.map(|it| {
            let instruction = self.decode(it.address)?;
            self.is_in_ram(instruction)
                .then_some(instruction.cycles(self.device)?)
        });
        cycles.sum::<Option<u32>>().map(u64::from)
    }

    /// False for a load that is plain to take another time than one from RAM.
    fn is_in_ram(&self, instruction: Instruction) -> bool {
        let Instruction::Load {
            address: takt_avr::Address::Direct(at),
            ..
        } = instruction
        else {
            return true;
        };
        let core = self.device.core;
        core.spaces(at.into(), at.into())
            .any(|space| core.load_difference(space) == 0)
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        takt_avr::decode(self.executor.program.image.code(address)?, self.device.core)
    }

    /// What it adds to take the branch or the skip that ends `block`, and so go `to` there. Several
    /// skips on one test are lifted as one.
    fn taking(&self, block: &Block, to: u64) -> Option<u64> {
        let address = block.instructions.last()?.address;
        Some(match self.decode(address)? {
            Instruction::Skip(_) => (to - address) / 2 - 1,
            _ => 1,
        })
    }

    fn go_on(
        &mut self,
        block: &Block,
        id: BlockId,
        caller: Option<CallId>,
        cycles: u64,
    ) -> Option<()> {
        let side = |index: usize| Meeting::At(block.successors[index]);
        match (block.flow, caller) {
            (Flow::Next(_), _) => self.arrive(cycles, caller, side(0), false),
            (
                Flow::Branch {
                    condition, taken, ..
                },
                _,
            ) => {
                let truth = self.executor.whole(condition).bits().truth();
                let [may_take, may_stay] = [0, 1].map(|index| {
                    truth != Truth::Known(index == 1)
                        && !self.exceeds_bound(caller, block.successors[index])
                });
                if may_take {
                    let cycles = cycles + self.taking(block, taken.address)?;
                    self.arrive(cycles, caller, side(0), may_stay);
                }
                if may_stay {
                    self.arrive(cycles, caller, side(1), false);
                }
            }
            (
                Flow::Call {
                    target: Operand::Constant(address),
                    link,
                    ..
                },
                _,
            ) => {
                let top = self
                    .executor
                    .state
                    .stack_top(&self.executor.program.convention)?;
                let call = self.call(caller, id, block.successors[0], Callee { address, top })?;
                let (at, size) = link_location(link, top);
                let pushed = self.terms().read(at, size);
                self.links.push(pushed);
                self.arrive(cycles, Some(call), Meeting::At(0), false);
            }
            (Flow::Return(target), Some(call)) => {
                let link = self.links.pop()?;
                (self.terms().read(target.into(), target.size) == link).then_some(())?;
                let Call { outer, next, .. } = self.calls[call];
                self.arrive(cycles, outer, Meeting::At(next), false);
            }
            (Flow::Return(target), None)
                if super::solve::is_return_address(&self.executor.whole(target)) =>
            {
                self.arrive(cycles, None, Meeting::Return, false);
            }
            _ => return None,
        }
        Some(())
    }

    /// Whether a way that goes on to `block` is sure to start one round too many. It is ruled out
    /// here, since by then the others may have gone where a walk cannot follow.
    fn exceeds_bound(&self, caller: Option<CallId>, block: BlockId) -> bool {
        let graph = caller.map_or(self.graph, |it| &self.calls[it].graph);
        let mark = graph.bound_mark_after(block);
        matches!(mark, Some(Mark::Round { id }) if self.executor.state.is_in_last_run(id))
    }

    /// `None` for recursion, and for a callee whose stores could not be followed.
    fn call(
        &mut self,
        outer: Option<CallId>,
        block: BlockId,
        next: BlockId,
        callee: Callee,
    ) -> Option<CallId> {
        if let Some(&known) = self.call_ids.get(&(outer, block)) {
            return (self.calls[known].frames.last() == Some(&callee)).then_some(known);
        }
        let mut frames = self.executor.callees.clone();
        if frames.iter().any(|it| it.address == callee.address) {
            return None;
        }
        frames.push(callee);
        if !self.graphs.contains_key(&callee.address) {
            self.graphs
                .insert(callee.address, Rc::new(self.callee_graph(callee.address)?));
        }
        let graph = self.graphs[&callee.address].clone();
        self.call_ids.insert((outer, block), self.calls.len());
        self.calls.push(Call {
            outer,
            next,
            graph,
            frames,
        });
        Some(self.calls.len() - 1)
    }

    /// A callee may only store by pushing, unless its record says which of its frame a pointer may reach.
    fn callee_graph(&self, address: u64) -> Option<Graph<'a>> {
        let program = self.executor.program;
        let graph = Graph::build(program, address);
        let instructions = graph.blocks.iter().flat_map(|it| &it.instructions);
        let is_harmless = |op: &Op| match op {
            Op::Store { address, .. } => address.base == program.convention.stack_pointer.into(),
            _ => true,
        };
        let stores_nothing = instructions.flat_map(|it| &it.ops).all(is_harmless);
        let record = program.image.record_around(address, address);
        (stores_nothing || record.is_some_and(|it| it.realigned_locals.is_none())).then_some(graph)
    }

    /// Sets aside the way that is being run, or a copy of it.
    fn arrive(&mut self, cycles: u64, caller: Option<CallId>, place: Meeting, is_copy: bool) {
        let terms = self.executor.terms.as_mut().expect("a walk keeps terms");
        let (state, written) = (&mut self.executor.state, &mut terms.written);
        let (state, written) = match is_copy {
            true => (state.clone(), written.clone()),
            false => (std::mem::take(state), std::mem::take(written)),
        };
        let links = self.links.clone();
        match self.waiting.entry(Moment {
            cycles,
            caller,
            place,
        }) {
            Entry::Vacant(entry) => {
                _ = entry.insert(Way {
                    state,
                    written,
                    links,
                })
            }
            Entry::Occupied(entry) => {
                let way = entry.into_mut();
                terms.merge((&mut way.state, &mut way.written), (&state, &written));
            }
        }
    }
}
