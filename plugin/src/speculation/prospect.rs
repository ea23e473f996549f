//! What a loop may gain, judged from its code alone, and which loops are worth their size.
//!
//! The runtime decides whether a region runs in parallel. This only keeps a library, most of whose loops are
//! short or serial, from growing to several times its size.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::calls::{Callees, Kind, kind};
use super::candidate::{Candidate, Refusal};
use super::carried::{Carried, Carry};
use super::nest::Loop;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Module, Opcode, Value};
use crate::facts::candidacy::REQUESTED;

/// What a helper would do in one iteration.
pub struct Work<'m> {
    /// In simple instructions.
    pub cost: u64,
    /// How often each block runs.
    repeats: HashMap<Block<'m>, u64>,
    /// All iterations take about as long.
    pub is_even: bool,
    /// The instructions that are copied, with those of callees.
    size: usize,
}

#[derive(Clone, Copy)]
pub struct Prospect {
    /// One for each sign of a gain, less one for each sign of none.
    points: i32,
    /// What the region adds to the file, in instructions.
    size: usize,
}

fn constant_trips<'m>(header: Block<'m>, analyses: &Analyses<'m>) -> Option<u64> {
    let mut latches = header
        .predecessors()
        .into_iter()
        .filter(|&it| analyses.block_dominates(header, it));
    let repeats = analyses
        .exit_count(header, latches.next()?)?
        .leaf()?
        .as_unsigned()?;
    u64::try_from(repeats).ok()?.checked_add(1)
}

impl<'m> Work<'m> {
    pub fn of(
        nest: &Loop<'m>,
        blocks: &IndexSet<Block<'m>>,
        analyses: &Analyses<'m>,
        callees: &mut Callees<'m>,
    ) -> Self {
        const USUAL_TRIPS: u64 = 8;
        let mut work = Self {
            cost: 1,
            repeats: HashMap::new(),
            is_even: true,
            size: nest.instructions().count(),
        };
        for &block in blocks {
            let (mut cost, mut repeats) = (0, 1_u64);
            for instruction in block.instructions() {
                cost += callees.cost(instruction);
                work.is_even &= callees.is_even(instruction);
                work.size += callees.reach(instruction);
            }
            for header in analyses
                .headers_around(block)
                .take_while(|&it| it != nest.header)
            {
                let trips = constant_trips(header, analyses);
                work.is_even &= trips.is_some();
                repeats = repeats
                    .saturating_mul(trips.unwrap_or(USUAL_TRIPS))
                    .min(1 << 24);
            }
            work.cost += cost * repeats;
            work.repeats.insert(block, repeats);
        }
        work
    }

    /// How often an instruction runs.
    pub fn repeats(&self, instruction: Value<'m>) -> u64 {
        *self.repeats.get(&instruction.block()).unwrap_or(&1)
    }

    /// What may run in order in each iteration.
    pub fn serial_allowance(&self, nest: &Loop) -> u64 {
        if nest.has_property(REQUESTED) {
            u64::MAX
        } else {
            self.cost / 3
        }
    }
}

/// A loop, and what is known of it.
pub struct Survey<'a, 'm> {
    pub nest: &'a Loop<'m>,
    pub latch: Block<'m>,
    pub passable: &'a IndexSet<Block<'m>>,
    pub work: &'a Work<'m>,
    pub carried: &'a Carried<'m>,
    pub analyses: &'a Analyses<'m>,
}

impl<'m> Survey<'_, 'm> {
    /// Refuses what could hardly gain.
    pub fn prospect(&self, callees: &mut Callees<'m>) -> Result<Prospect, Refusal<'m>> {
        /// About ten microseconds.
        const LEAST_INSTANCE: u64 = 50_000;
        /// Guessing, or doing without a count, needs a body that hides the cost of a block's check.
        const LIGHT: u64 = 16;
        let Self {
            nest,
            latch,
            work,
            carried,
            analyses,
            ..
        } = *self;
        let refuse = |reason| Err(Refusal::Unpromising(reason));
        let most = analyses
            .max_exit_count(nest.header, latch)
            .and_then(|it| it.range());
        let trips = most.map_or(u64::MAX, |it| it.unsigned_max.saturating_add(1));
        let is_short = work.is_even && trips.saturating_mul(work.cost) < LEAST_INSTANCE;
        if trips < 4 || is_short && (nest.depth > 1 || trips < 256) {
            return refuse("it is too short to gain");
        }
        let is_counted = analyses.exit_count(nest.header, latch).is_some();
        let is_light = (!is_counted || !carried.is_certain()) && work.cost < LIGHT;
        if is_light && nest.depth > 1 {
            return refuse("its body is too light to gain");
        }
        let (kept, counters) = (
            carried.count(|it| it == Carry::Kept),
            self.counters_in_memory(),
        );
        let is_serial = carried.serial_cost(nest, work, callees) > work.serial_allowance(nest)
            || counters
                .iter()
                .any(|it| analyses.block_dominates(it.block(), latch));
        if is_serial || kept > 3 || carried.count(|it| it == Carry::Scouted) == 0 {
            return refuse("its iterations seem to depend on each other");
        }
        let own_size = nest.instructions().count();
        let is_kernel = 2 * own_size >= nest.header.function().instructions().len();
        let hopes = [work.cost >= 2 * LIGHT, work.cost >= 8 * LIGHT, is_kernel];
        let doubts = [
            is_short || is_light,
            is_short || is_light || kept > 1,
            self.only_moves(),
            nest.depth > 1 && work.is_even && !is_kernel,
            !is_counted,
            kept > 0,
            !counters.is_empty(),
            counters.len() > 1,
            self.passable.len() < nest.blocks.len(),
            work.size > own_size + 200,
            work.size > 400,
        ];
        let count = |signs: &[bool]| signs.iter().filter(|&&it| it).count() as i32;
        Ok(Prospect {
            points: count(&hopes) - count(&doubts),
            size: 500 + 8 * work.size,
        })
    }

    fn instructions(&self) -> impl Iterator<Item = Value<'m>> {
        self.passable.iter().flat_map(|it| it.instructions())
    }

    /// Whether it copies, fills or compares memory, and does nothing else.
    fn only_moves(&self) -> bool {
        let is_work = |it: &Value<'m>| {
            use Opcode::*;
            let is_plumbing = matches!(
                it.opcode(),
                Some(Phi | Br | Gep | ICmp | ZExt | SExt | Trunc)
            );
            !is_plumbing
                && !matches!(kind(*it), Kind::Access | Kind::Hint)
                && !self.carried.scouted.contains(it)
        };
        !self.instructions().any(|it| is_work(&it))
    }

    /// The stores to a fixed place of what is computed from the value that an earlier iteration left there, if that
    /// value is used for more than this.
    fn counters_in_memory(&self) -> Vec<Value<'m>> {
        let is_fixed = |it: &Value<'m>| it.is(Opcode::Store) && !self.nest.contains(it.operand(1));
        let stores = Vec::from_iter(self.instructions().filter(is_fixed));
        let is_counter = |store: &&Value<'m>| {
            let is_old = |load: Value<'m>| {
                let is_overwritten = |it: &Value<'m>| {
                    it.operand(1) == load.operand(0) && self.analyses.dominates(*it, load)
                };
                load.is(Opcode::Load)
                    && load.operand(0) == store.operand(1)
                    && !stores.iter().any(is_overwritten)
            };
            super::groups::update(**store).is_none()
                && self.is_computed_from(store.operand(0), 8, &is_old)
        };
        stores.iter().filter(is_counter).copied().collect()
    }

    fn is_computed_from(
        &self,
        value: Value<'m>,
        depth: usize,
        is_source: &impl Fn(Value<'m>) -> bool,
    ) -> bool {
        let is_step = !matches!(
            value.opcode(),
            Some(Opcode::Load | Opcode::Phi | Opcode::Select)
        );
        self.nest.contains(value)
            && (is_source(value)
                || is_step
                    && depth > 0
                    && value
                        .operands()
                        .take(2)
                        .any(|it| self.is_computed_from(it, depth - 1, is_source)))
    }
}

/// Keeps the best prospects that the file's budget allows, and every loop that a pragma asks for.
pub fn keep_affordable<'m>(module: Module<'m>, candidates: &mut Vec<Candidate<'m>>) {
    /// Beyond its share, for the loops of a small file that look like kernels.
    const FOR_KERNELS: usize = 10_000;
    /// A program has one `main`, so this is paid once.
    const BESIDE_MAIN: usize = 60_000;
    let share = module
        .functions()
        .iter()
        .map(|it| it.instructions().len())
        .sum::<usize>()
        / 5;
    let has_main = module.function("main").is_some_and(|it| it.has_body());
    let mut ranked = Vec::from_iter(
        candidates
            .iter()
            .filter_map(|it| Some((it.prospect?, it.nest.header))),
    );
    ranked.sort_by_key(|it| (-it.0.points, it.0.size));
    let (mut spent, mut dropped) = (0, IndexSet::new());
    for (Prospect { points, size }, header) in ranked {
        let budget = match points {
            _ if has_main => share + BESIDE_MAIN,
            ..0 => 0,
            0 => share,
            1.. => share.max(FOR_KERNELS),
        };
        if spent + size <= budget {
            spent += size;
        } else {
            dropped.insert(header);
        }
    }
    for candidate in candidates.extract_if(.., |it| dropped.contains(&it.nest.header)) {
        Refusal::Unpromising("it is unlikely to gain enough for the code that it would add")
            .remark(&candidate.nest);
    }
}
