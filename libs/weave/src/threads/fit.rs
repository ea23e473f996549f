//! Fits each thread to the registers that a partition leaves it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use takt_avr::{BinaryOp, Instruction, Locations};
use takt_flow::{Graph, Node};

use super::confine::Terms;
use super::effort::{Effort, Routines};
use super::idle::{self, Profile};
use super::{Merged, Primary, Secondary, dispatch, servers, sharing, yields};
use crate::Loader;
use crate::code::{Code, Exit};
use crate::error::Error;
use crate::nesting::cycles;
use crate::op::{Mark, NO_LINE, Op, Role};
use crate::schedule::{Schedule, gaps_of, motion};

/// Less padding than this is of use to the secondary only in a loop that it hosts.
const SHORTEST_PAUSE: u32 = 8;
/// To move work out of gaps that lack more than this takes long, and seldom succeeds.
const MOVABLE_CYCLES: i64 = 8;
const MOST_ATTEMPTS: u32 = 4;
/// That of a block that a likely run misses.
const LEAST_WEIGHT: i64 = 4;

fn starts_or_ends_secondary(op: &Op) -> bool {
    matches!(op.role, Role::Mark(Mark::Spawn | Mark::Join))
}

fn wait_headers(code: &Code) -> Result<Vec<Node>, Error> {
    let waits = idle::mark_waits(&mut code.clone(), false)?;
    Ok(waits.into_iter().map(|it| it.header).collect())
}

/// The blocks of `code`, which is that of the schedule, after which the secondary may run.
fn pauses(schedule: &Schedule, code: &Code) -> Result<Vec<Node>, Error> {
    let (hosted, headers) = (yields::hostable(schedule), wait_headers(code)?);
    let is_pause = |&from: &Node| {
        let is_hosted = hosted.as_ref().is_some_and(|it| it.contains(from));
        let least = if is_hosted { 1 } else { SHORTEST_PAUSE };
        let mut targets = code[from].exit.targets();
        code[from].ops.last().is_some_and(starts_or_ends_secondary)
            || targets.any(|to| schedule.pad(from, to) >= least || headers.contains(&to))
    };
    Ok(code.blocks.keys().filter(is_pause).collect())
}

fn weights(schedule: &Schedule) -> SecondaryMap<Node, i64> {
    let mut weights = SecondaryMap::with_default(LEAST_WEIGHT);
    for (node, &visits) in Profile::thorough(schedule).visits.iter() {
        weights[node] += i64::from(visits);
    }
    weights
}

/// The loops outside the gaps in which the secondary never runs.
fn unbroken_loops(code: &Code) -> Result<Vec<crate::nesting::Cycle>, Error> {
    let (graph, headers) = (code.graph(), wait_headers(code)?);
    let gaps = gaps_of(code, &graph);
    let is_unbroken = |it: &Node| !gaps.contains(*it) && !headers.contains(it);
    Ok(cycles(&graph, graph.nodes().filter(is_unbroken)))
}

impl Loader<'_> {
    /// It keeps its values in `own` registers, and borrows any others. It may be late.
    pub(super) fn fit_primary(
        &mut self,
        built: &Primary,
        own: Locations,
    ) -> Result<Primary, Error> {
        let mut code = built.schedule.code.clone();
        let (zero, foreign) = (self.machine.zero(), self.machine.registers() - own);
        let vacant = sharing::vacant(self.machine) & foreign;
        code.split_after(starts_or_ends_secondary);
        if foreign.contains(zero) {
            // It makes a zero of its own, and the secondary's is there when both have ended.
            let clear = Op::new(Instruction::binary(BinaryOp::Eor, zero, zero), NO_LINE);
            code[Graph::ENTRY].ops.insert(0, clear);
            for block in code.blocks.values_mut() {
                if let Exit::Return { live, .. } = &mut block.exit {
                    *live -= zero;
                }
            }
        }
        let (pauses, mut weights) = (pauses(&built.schedule, &code)?, weights(&built.schedule));
        let (mut attempts, mut missing, mut may_move) = (1.., i64::MAX, true);
        loop {
            let terms = Terms {
                own,
                borrowable: foreign - (sharing::reserved(self.machine) - vacant),
                vacant,
                pauses: &pauses,
                weights: &weights,
            };
            let mut storage = built.storage.clone();
            let mut slot = || storage.byte(&mut self.names);
            let mut numbered = code.confined(&terms, &mut slot).ok_or(Error::NoRegister)?;
            numbered.drop_dead_work();
            numbered.borrow(vacant, None, &unbroken_loops(&numbered)?, &mut slot);
            numbered.borrow(
                foreign - vacant,
                Some(own),
                &unbroken_loops(&numbered)?,
                slot,
            );
            let mut fitted = numbered.clone();
            fitted.tidy();
            let (effort, mut schedule) = (Effort::of(&fitted), Schedule::of(fitted)?);
            if (1..=MOVABLE_CYCLES).contains(&schedule.balance.missing())
                && std::mem::take(&mut may_move)
            {
                schedule = motion::fit(schedule.code, own - zero)?;
            }
            let before = std::mem::replace(&mut missing, schedule.balance.missing());
            if missing == 0 || missing >= before || attempts.next() == Some(MOST_ATTEMPTS) {
                return Ok(Primary {
                    schedule,
                    inflation: built.inflation,
                    effort,
                    storage,
                });
            }
            // The next attempt keeps its loads and copies off the paths that are late.
            let late = Schedule::of(numbered)?.balance.late;
            let late = FxHashSet::from_iter(late.iter().flat_map(|it| &it.0[1..]));
            let most = weights.values().copied().fold(1, i64::max);
            late.into_iter()
                .for_each(|&it| weights[it] = 4 * weights[it] + most / 32);
        }
    }

    /// Makes one thread of them that uses only `own` registers, or with `None` those that it has.
    pub(super) fn fit_secondary(
        &mut self,
        built: &Secondary,
        own: Option<Locations>,
    ) -> Result<Merged, Error> {
        let (mut storage, zero) = (built.storage.clone(), self.machine.zero());
        // Several take turns, which they count in a register.
        let counter = (own.into_iter().flat_map(Locations::registers))
            .filter(|it| it.pair() != zero.pair() && built.threads.len() > 1)
            .min();
        let counter = Locations::from_iter(counter);
        let (mut threads, mut effort, numbers) = (Vec::new(), Effort::default(), &mut (0..));
        for thread in &built.threads {
            let confined = |own| {
                let terms = Terms {
                    own: own - counter,
                    borrowable: Locations::NONE,
                    vacant: Locations::NONE,
                    pauses: &[],
                    weights: &Routines::of(thread).runs(),
                };
                thread.confined(&terms, || storage.byte(&mut self.names))
            };
            let mut code =
                (own.map_or_else(|| Some(thread.clone()), confined)).ok_or(Error::NoRegister)?;
            effort = effort + Effort::of(&code);
            code.forget_routines();
            servers::mark(&mut code, numbers);
            threads.push(code);
        }
        Ok(Merged {
            ordinary_bytes: built.ordinary_bytes,
            code: dispatch::merge(threads, counter, &mut storage, &mut self.names)?,
            effort,
            storage,
        })
    }
}
