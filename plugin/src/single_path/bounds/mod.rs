//! Gives every loop an exit that does not depend on input.
//!
//! - An exit whose trip count is public gets a counter in place of its test, even if that test
//!   compares pointers, which are input. A triangular nest keeps its shape this way.
//! - A loop that may run disabled, and has no such exit or only a late one, gets a counter for the
//!   least bound that can be derived or is stated.
//! - Any other loop is public, runs only when the original does, and needs no bound.

mod candidates;
mod counter;
mod early;
mod simulate;

use std::collections::HashMap;

use takt_flow::LoopId;
use takt_record::Mark;

pub use counter::{BoundIds, count_down, counter_type, overrun_after, stop_when_exhausted};
pub use early::{has_open_loop, note_ranges};

use candidates::{Bound, least_bound, most_runs, spine_exits, stated};

use super::normal_form::Body;
use super::secrecy::Secrecy;
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::error::Error;
use crate::facts;
use crate::machine::marks;
use crate::target::Target;

/// A count above this has wrapped around, as `n - 16` does where the loop is not meant to run.
const LONGEST_DISABLED: u32 = i32::MAX as u32;

#[derive(Clone, Copy)]
pub struct Counter<'m> {
    pub phi: Value<'m>,
    /// Its decrement, in the block that ends in its test.
    pub left: Value<'m>,
    pub start: Value<'m>,
    /// The most that it starts at.
    pub runs: u128,
    /// The `Loop` mark, if that number is only stated.
    pub statement: Option<Value<'m>>,
}

#[derive(Default)]
pub struct Bounds<'m> {
    /// The exiting blocks that have a counter, with the most times that each runs.
    counted: HashMap<Block<'m>, u128>,
    /// By its header, how often each loop with a constant count runs.
    constant_runs: HashMap<Block<'m>, u128>,
    /// By the header of their loop.
    counters: HashMap<Block<'m>, Vec<Counter<'m>>>,
    /// By its header, the runs of a loop whose public count may be huge.
    huge_counts: HashMap<Block<'m>, Value<'m>>,
    /// The decrements of the counters that have no marks.
    steps: Vec<Value<'m>>,
    pub warnings: Vec<Error<'m>>,
}

impl<'m> Bounds<'m> {
    /// Gives counters to the exits with public trip counts. Says whether there were new ones, which
    /// may make more values public.
    pub fn count_exits(&mut self, body: &Body<'m>, secrecy: &Secrecy<'m>, target: &Target) -> bool {
        let (shape, blocks) = (&body.shape, &body.blocks);
        if shape.loops.ids().next().is_none() {
            return false;
        }
        let analyses = Analyses::of(body.function);
        let mut found = Vec::new();
        for id in shape.loops.ids() {
            let frame = shape.frame(id);
            for node in spine_exits(body, id) {
                let (header, block) = (blocks[frame.header], blocks[node]);
                if self.counted.contains_key(&block) || !block.terminator().is(Opcode::Br) {
                    continue;
                }
                let count = analyses.exit_count(header, block);
                let count = count.filter(|&count| is_public(count, id, body, secrecy));
                let start = blocks[frame.preheader].terminator();
                if let Some(back_edges) = count.and_then(|count| count.expand(start)) {
                    let runs = most_runs(&analyses, header, block).map(|(runs, _)| runs);
                    found.push((id, block, back_edges, runs.unwrap_or(u128::MAX)));
                }
            }
        }
        drop(analyses);
        for &(id, block, back_edges, most) in &found {
            let frame = shape.frame(id);
            let ty = counter_type(body.function.module(), most, target);
            let builder = Builder::before(blocks[frame.preheader].terminator());
            let runs = builder.binary(Opcode::Add, builder.resize(back_edges, ty), ty.constant(1));
            let builder = Builder::before(block.terminator());
            let (phi, left) = counter::add_to_loop(blocks, frame, runs, &builder, None);
            let leaves_if_true = block.successors()[0] == blocks[frame.exit];
            let test = if leaves_if_true {
                Predicate::Eq
            } else {
                Predicate::Ne
            };
            block
                .terminator()
                .set_operand(0, builder.compare(test, left, ty.zero()));
            self.counted.insert(block, most);
            self.huge_counts
                .extend((most > LONGEST_DISABLED.into()).then_some((blocks[frame.header], runs)));
            self.steps.push(left);
            if back_edges.is_constant() {
                self.constant_runs.insert(blocks[frame.header], most);
                self.check_statement(body, id, most);
            }
            let (start, runs) = (runs, most);
            let counters = self.counters.entry(blocks[frame.header]).or_default();
            counters.push(Counter {
                phi,
                left,
                start,
                runs,
                statement: None,
            });
        }
        !found.is_empty()
    }

    fn check_statement(&mut self, body: &Body<'m>, id: LoopId, runs: u128) {
        let has_one_exit = body
            .shape
            .graph
            .predecessors(body.shape.frame(id).exit)
            .len()
            == 1;
        if let Some(Bound {
            runs: allowed,
            stated: Some(max),
            ..
        }) = stated(body, id)
            && has_one_exit
            && runs > allowed
        {
            let actual = runs - allowed + u128::from(max.max(1));
            let message = format!(
                "this loop runs {actual} times, not at most {max} as its `loopbound` states; the \
                 statement is ignored"
            );
            self.warnings.push(Error::at_location(
                body.function,
                body.loop_location(id),
                message,
            ));
        }
    }

    /// Adds the counters for derived and stated bounds, which outdates `body`.
    pub fn limit_loops(
        &mut self,
        body: &Body<'m>,
        secrecy: &Secrecy<'m>,
        target: &Target,
        ids: &mut BoundIds,
    ) -> Result<(), Vec<Error<'m>>> {
        let shape = &body.shape;
        let mut loops = shape
            .loops
            .ids()
            .filter(|&id| secrecy.routes.is_guarded(shape.frame(id).header))
            .peekable();
        if loops.peek().is_none() {
            return Ok(());
        }
        let analyses = Analyses::of(body.function);
        let (mut chosen, mut errors) = (Vec::new(), Vec::new());
        for id in loops {
            let exits = spine_exits(body, id).into_iter();
            let counted = exits
                .filter_map(|node| self.counted.get(&body.blocks[node]))
                .min();
            if counted.is_some() && !secrecy.routes.is_divergent(id) {
                continue;
            }
            match (least_bound(body, id, &analyses, counted.copied()), counted) {
                (Some(bound), _) => chosen.push((id, bound)),
                (None, Some(_)) => {}
                (None, None) => errors.push(unbounded(body, id, secrecy)),
            }
        }
        drop(analyses);
        // Inner loops go first, since splitting a block of an outer one may move their preheader.
        for (id, bound) in chosen.into_iter().rev() {
            self.limit(body, id, bound, target, ids);
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors)
        }
    }

    fn limit(
        &mut self,
        body: &Body<'m>,
        id: LoopId,
        bound: Bound,
        target: &Target,
        ids: &mut BoundIds,
    ) {
        let (blocks, frame) = (&body.blocks, body.shape.frame(id));
        let location = body.loop_location(id);
        let mark_id = bound.stated.map(|max| {
            let (id, runs) = (ids.next(), bound.runs as u32);
            let builder = Builder::before(blocks[frame.preheader].terminator()).at(location);
            marks::insert(&builder, Mark::Loop { id, max, runs }, &[]);
            id
        });
        let statement = mark_id.and_then(|_| {
            blocks[frame.preheader]
                .instructions()
                .into_iter()
                .nth_back(1)
        });
        let runs = counter_type(body.function.module(), bound.runs, target).constant(bound.runs);
        self.constant_runs.insert(blocks[frame.header], bound.runs);
        let (block, exit) = (blocks[bound.node], blocks[frame.exit]);
        block.split_at(block.start());
        block.terminator().set_location(location);
        let builder = Builder::before(block.terminator());
        let (counter, left) = counter::add_to_loop(blocks, frame, runs, &builder, mark_id);
        let (leaving, resumed) = stop_when_exhausted(block, left, exit, mark_id);
        let back = counter
            .operands()
            .position(|value| value == left)
            .expect("the latch gives it");
        counter.set_operand(back, resumed);
        // The original never leaves this way.
        exit.phis()
            .into_iter()
            .for_each(|phi| phi.add_incoming(phi.ty().poison(), leaving));
        self.steps.extend(mark_id.is_none().then_some(left));
        let (phi, start, runs) = (counter, runs, bound.runs);
        let counters = self.counters.entry(blocks[frame.header]).or_default();
        counters.push(Counter {
            phi,
            left,
            start,
            runs,
            statement,
        });
    }

    pub fn counters(&self, header: Block<'m>) -> &[Counter<'m>] {
        self.counters.get(&header).map_or(&[], Vec::as_slice)
    }

    /// Lets control pass by a disabled loop whose count is huge. Says whether that outdated `body`.
    pub fn skip_huge_loops(
        &mut self,
        body: &Body<'m>,
        secrecy: &Secrecy<'m>,
        target: &Target,
        ids: &mut BoundIds,
    ) -> bool {
        let mut changed = false;
        for id in body.shape.loops.ids() {
            let frame = body.shape.frame(id);
            let huge = self
                .huge_counts
                .get(&body.blocks[frame.header])
                .filter(|_| secrecy.routes.is_guarded(frame.preheader));
            let Some(&runs) =
                huge.filter(|_| !self.constant_runs.contains_key(&body.blocks[frame.header]))
            else {
                continue;
            };
            let (preheader, exit) = (body.blocks[frame.preheader], body.blocks[frame.exit]);
            let check = preheader.split_at(preheader.terminator());
            let resumed = check.split_at(check.terminator());
            let start = resumed.split_at(resumed.terminator());
            let jump = preheader.terminator();
            let builder = Builder::before(jump);
            let (one, longest) = (
                runs.ty().constant(1),
                runs.ty().constant(LONGEST_DISABLED.into()),
            );
            let is_huge = builder.compare(
                Predicate::Uge,
                builder.binary(Opcode::Sub, runs, one),
                longest,
            );
            builder.branch(is_huge, check, start);
            jump.erase();

            check.terminator().set_location(body.loop_location(id));
            let (builder, mark) = (Builder::before(check.terminator()), ids.next());
            marks::insert(&builder, Mark::HugeCount { id: mark }, &[]);
            let left = count_down(
                &builder,
                counter_type(builder.module(), 1, target).constant(1),
                Some(mark),
            );
            let (leaving, _) = stop_when_exhausted(check, left, exit, Some(mark));
            exit.phis()
                .into_iter()
                .for_each(|phi| phi.add_incoming(phi.ty().poison(), leaving));
            changed = true;
        }
        changed
    }

    /// How often the loops with a constant count repeat `instruction`.
    pub fn repetitions(&self, body: &Body<'m>, instruction: Value<'m>) -> u64 {
        let loops = &body.shape.loops;
        let innermost = loops.innermost(body.blocks.node(instruction.block()));
        let around = std::iter::successors(innermost, |&id| loops[id].parent);
        let runs = around.filter_map(|id| self.constant_runs.get(&body.blocks[loops[id].header]));
        runs.fold(1, |product, &runs| {
            product.saturating_mul(runs.try_into().unwrap_or(u64::MAX))
        })
    }

    /// To be called once nothing more needs to be proved from the trip counts.
    pub fn hide_counters(&self, target: &Target) {
        self.steps
            .iter()
            .for_each(|&left| counter::hide(left, target));
    }
}

/// The markers of the public loops, which the timing analysis needs. Each gets its partner before the loop again.
pub fn keep_public_markers<'m>(
    body: &Body<'m>,
    secrecy: &Secrecy<'m>,
    bounds: &Bounds<'m>,
    is_padded: impl Fn(Block<'m>) -> bool,
) -> Vec<Value<'m>> {
    let mut kept = Vec::new();
    let nodes = body
        .shape
        .order()
        .iter()
        .filter(|&&it| !secrecy.routes.is_guarded(it) && !is_padded(body.blocks[it]));
    for &node in nodes.filter(|_| facts::has_exact_timing(body.function.module())) {
        let Some(frame) = body
            .shape
            .loops
            .innermost(node)
            .map(|id| body.shape.frame(id))
        else {
            continue;
        };
        for instruction in body.blocks[node].instructions() {
            if let Some(marker) = facts::Marker::of(instruction).filter(|_| {
                !bounds
                    .constant_runs
                    .contains_key(&body.blocks[frame.header])
            }) {
                let before = Builder::before(body.blocks[frame.preheader].terminator())
                    .at(instruction.location());
                facts::Marker {
                    max: None,
                    ..marker
                }
                .insert_counting(&before);
                kept.push(instruction);
            }
        }
    }
    kept
}

fn is_public<'m>(count: Scev<'_, 'm>, id: LoopId, body: &Body<'m>, secrecy: &Secrecy<'m>) -> bool {
    let encloses = |header: Block<'m>| {
        let outer = body.shape.loops.innermost(body.blocks.node(header));
        outer.is_some_and(|outer| body.shape.loops[outer].contains(body.shape.frame(id).header))
    };
    count.leaf().is_none_or(|value| !secrecy.is_secret(value))
        && count.recurrence_header().is_none_or(encloses)
        && count
            .operands()
            .into_iter()
            .all(|part| is_public(part, id, body, secrecy))
}

fn unbounded<'m>(body: &Body<'m>, id: LoopId, secrecy: &Secrecy<'m>) -> Error<'m> {
    let message = if secrecy.routes.is_divergent(id) {
        "input decides how often this loop runs, and no bound can be derived; put `#pragma \
         loopbound min 0 max N` before it, or pass a length that is no secret through `takt_public`"
    } else {
        "input decides whether this loop runs, so it must be sure to end even when it is disabled, \
         and no bound can be derived; put `#pragma loopbound min 0 max N` before it"
    };
    Error::at_location(body.function, body.loop_location(id), message)
}
