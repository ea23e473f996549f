//! Analyses functions, in passes that follow more and more paths apart.

mod beliefs;
mod calls;
mod cyclic;
mod loops;
mod machine;
mod observed;
mod paths;
mod restricted;
mod routes;
mod solve;
mod summary;
mod targets;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use machine::{Bytes, Machine, Region};
pub use routes::Signposts;

use crate::enumeration::Notes;
use crate::graph::Graph;
use crate::processor::{Flow, Processor};
use crate::state::{Distance, Formulas};
use crate::{Facts, Problem, Program, Storage, Timing};
use beliefs::Beliefs;
use observed::Writes;
use paths::Run;
use summary::{Context, Summary};

/// About how many instructions may be evaluated to make a bound tighter. Any effort is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Effort(pub u64);

impl Effort {
    /// For one function that somebody waits for.
    pub const THOROUGH: Self = Self(2_000_000);
    /// For a function that is only a callee.
    pub const QUICK: Self = Self(10_000);
    /// For a callee that has no bound at the first look.
    const RESCUE: Self = Self(20_000);
    /// For one call of an arithmetic routine.
    const ROUTINE: Self = Self(60_000);
}

/// No effort goes into a smaller part of a bound than one in so many.
const NEGLIGIBLE: u64 = 200;

/// Which paths are followed apart.
#[derive(Clone, Copy)]
struct Pass {
    /// How many may wait at one place.
    paths: usize,
    /// Otherwise only different constants keep them apart, as those of a counter or a state do.
    heeds_branches: bool,
    /// Drops the faster paths where others would merge them, and so gives no bound.
    is_probe: bool,
}

impl Pass {
    const ALL: [Self; 5] = [
        Self::new(1, false),
        Self::new(64, false),
        Self::new(6, true),
        Self::new(48, true),
        Self::new(300, true),
    ];

    /// Finds a slow path that no pass can rule out, which shows how much is left to gain.
    const PROBE: Self = Self {
        is_probe: true,
        ..Self::new(1, true)
    };

    const fn new(paths: usize, heeds_branches: bool) -> Self {
        Self {
            paths,
            heeds_branches,
            is_probe: false,
        }
    }

    /// Paths that are closer than this are merged even if there is room for both.
    fn free_below(self) -> Distance {
        match self.heeds_branches {
            true => Distance {
                constants: 0,
                others: 1,
            },
            false => Distance {
                constants: 1,
                others: 0,
            },
        }
    }
}

/// Keeps what it has found out about callees from one question to the next.
pub struct Analyser<'a> {
    processor: &'a dyn Processor,
    program: &'a Program,
    facts: &'a dyn Facts,
    graphs: FxHashMap<u64, Rc<Graph>>,
    /// `None` while it is being worked out.
    summaries: FxHashMap<(u64, Context), Option<Rc<Summary>>>,
    /// What the interrupt handlers write.
    volatile: Writes,
    volatile_registers: u128,
    followed: Rc<[Range<u64>]>,
    beliefs: Beliefs,
    /// The instructions that may still be spent on routines in the contexts of their calls.
    routine_effort: u64,
    formulas: Rc<Formulas>,
    /// Only in a survey for enumeration, which follows no recursion.
    notes: Option<Notes>,
    times_loop_paths: bool,
}

impl<'a> Analyser<'a> {
    pub(crate) fn new(
        processor: &'a dyn Processor,
        program: &'a Program,
        facts: &'a dyn Facts,
    ) -> Self {
        let mut analyser = Self {
            processor,
            program,
            facts,
            graphs: FxHashMap::default(),
            summaries: FxHashMap::default(),
            volatile: Writes::everything(),
            volatile_registers: 0,
            followed: followed_variables(program, facts),
            beliefs: Beliefs::default(),
            routine_effort: 0,
            formulas: Rc::default(),
            notes: None,
            times_loop_paths: false,
        };
        let (mut volatile, mut registers) = (Writes::default(), 0);
        for &handler in &program.handlers {
            let summary = analyser.analyse(handler, &Context::default(), Effort::QUICK);
            volatile.include(&summary.observed.writes);
            registers |= summary.register_variables(processor.layout());
        }
        (analyser.volatile, analyser.volatile_registers) = (volatile, registers);
        analyser.summaries.retain(|_, summary| {
            summary
                .as_ref()
                .is_some_and(|it| it.is_routine() && it.observed.reads & registers == 0)
        });
        analyser
    }

    /// From now on, also finds [`Timing::loop_paths`], which takes longer.
    pub fn time_loop_paths(&mut self) {
        self.times_loop_paths = true;
        self.summaries.clear();
    }

    /// Bounds the function at `entry`, whatever its arguments and the variables hold.
    pub fn timing(&mut self, entry: u64, effort: Effort) -> Timing {
        self.routine_effort += effort.0;

        let known = self
            .summaries
            .get(&(entry, Context::default()))
            .cloned()
            .flatten();
        let is_final = |summary: &Rc<Summary>| summary.is_exact() || effort <= Effort::QUICK;
        let summary = known
            .filter(is_final)
            .unwrap_or_else(|| Rc::new(self.analyse(entry, &Context::default(), effort)));
        self.summaries
            .insert((entry, Context::default()), Some(summary.clone()));

        let observed = &summary.observed;
        let mut problems = observed.problems.clone();
        let time = summary.exit.as_ref().map(|exit| exit.time);
        if problems.is_empty() && time.is_some_and(|time| time.worst == u64::MAX) {
            problems.insert(Problem::TooLong(entry));
        }
        let exit = summary.exit.as_ref().filter(|_| problems.is_empty());
        let hides_calls = problems.iter().any(|it| {
            matches!(
                it,
                Problem::Recursion(_) | Problem::Target(_) | Problem::Instruction(_)
            )
        });
        let mut loops = observed.loops.clone();
        loops.retain(|&header, it| it.runs.is_none() || !self.processor.is_in_routine(header));
        Timing {
            cycles: exit.map(|exit| exit.time),
            returns: summary.exit.is_some() || hides_calls,
            stack_bytes: observed.stack_bytes.filter(|_| !hides_calls),
            longest_masked: observed
                .longest_masked
                .max(summary.exit.as_ref().and_then(|exit| exit.masked)),
            loop_paths: BTreeMap::from_iter(loops.iter().filter_map(|(&header, it)| {
                Some((header, observed.routes.of_loop(header, it.iteration?)?))
            })),
            loops,
            worst_path: exit.map(|exit| exit.trace.steps()).unwrap_or_default(),
            code: (self.graphs.get(&entry))
                .map(|graph| graph.instructions(self.processor))
                .unwrap_or_default(),
            assumptions: observed.assumptions.clone(),
            disproved: self.beliefs.disproved(),
            problems,
        }
    }

    /// The addresses that a function, once it has been timed, calls by name or jumps to.
    pub fn destinations(&self, entry: u64) -> BTreeSet<u64> {
        let blocks = self
            .graphs
            .get(&entry)
            .into_iter()
            .flat_map(|it| &it.blocks);
        let destinations = blocks.flat_map(|block| match block.end().flow {
            Flow::Call(callee) => vec![callee],
            _ => block.successors.iter().map(|it| it.0).collect(),
        });
        destinations.collect()
    }

    /// `None` if it is being worked out further up, which is recursion.
    fn summary(&mut self, entry: u64, context: Context, effort: Effort) -> Option<Rc<Summary>> {
        let key = (entry, context);
        if let Some(known) = self.summaries.get(&key) {
            return known.clone();
        }
        self.summaries.insert(key.clone(), None);
        let summary = Rc::new(self.analyse(entry, &key.1, effort));
        self.summaries.insert(key, Some(summary.clone()));
        Some(summary)
    }

    fn analyse(&mut self, entry: u64, context: &Context, effort: Effort) -> Summary {
        let enumerated = self.enumerate(entry, context, effort.min(Effort::ROUTINE));
        // Most of any further effort would go into unrolling what only the restrictions bound.
        let effort = match enumerated {
            Some(_) => effort.min(Effort::ROUTINE),
            None => effort,
        };
        let [first, refinements @ .., last] = Pass::ALL;
        let mut best = self
            .pass(
                entry,
                context,
                first,
                effort.0.max(Effort::QUICK.0),
                u64::MAX,
            )
            .expect("it has no limit");
        // A loop that has no bound yet may get one, and that is worth more than a tighter one.
        let effort = if best.observed.problems.is_empty() {
            effort.0
        } else {
            effort.0.max(Effort::RESCUE.0)
        };
        let mut spent = best.work;
        let (mut has_improved, mut probed) = (true, None);
        for pass in refinements.into_iter().chain([last]) {
            // No pass may starve those after it.
            let limit = effort.saturating_sub(spent) / if pass.paths == last.paths { 1 } else { 2 };
            if best.is_exact()
                || best.observed.is_hopeless()
                || best.observed.has_stubborn_loop && effort <= Effort::RESCUE.0
                || !best.has_merged
                || 2 * best.work > limit
                || pass.paths == last.paths && !has_improved
            {
                break;
            }
            // A cheap pass is worth its while for the best case and the loops alone.
            let is_costly = spent + best.work * pass.paths as u64 > effort / 32;
            if let ((0, Some(bound)), true) = (best.rank(), is_costly) {
                let reached = *probed.get_or_insert_with(|| {
                    let found = self.pass(entry, context, Pass::PROBE, effort, limit);
                    spent += found.as_ref().map_or(limit, |it| it.work);
                    found.and_then(|it| it.rank().1).unwrap_or(0)
                });
                if bound.saturating_sub(reached) <= bound / NEGLIGIBLE {
                    break;
                }
            }
            let better = self.pass(entry, context, pass, effort, limit);
            spent += better.as_ref().map_or(limit, |it| it.work);
            has_improved = better.as_ref().is_some_and(|it| it.rank() < best.rank());
            best = match better {
                Some(better) => best.improved_by(better),
                None if pass.heeds_branches => break,
                None => best,
            };
        }
        if let Some((bound, surveyed)) = enumerated {
            self.restrict(&mut best, bound, surveyed);
        }
        Summary { spent, ..best }
    }

    /// `None` if it would take more than `limit` instructions.
    fn pass(
        &mut self,
        entry: u64,
        context: &Context,
        pass: Pass,
        allowance: u64,
        limit: u64,
    ) -> Option<Summary> {
        loop {
            let revision = self.beliefs.revision();
            let summary = self.formulas.clone().allowing(allowance, || {
                Run::summarise(self, entry, context, pass, allowance, limit)
            });
            if self.beliefs.revision() == revision {
                return summary;
            }
        }
    }
}

/// A stated range is taken to say that no device writes its variable.
fn followed_variables(program: &Program, facts: &dyn Facts) -> Rc<[Range<u64>]> {
    let Some(safe) = &program.safe_from_dma else {
        return program.variables.as_slice().into();
    };
    let stated = (program.functions.iter()).flat_map(|it| facts.entry_ranges(it.address));
    let stated = stated.filter_map(|it| match it.storage {
        Storage::Memory(start) => Some(start..start + u64::from(it.bytes)),
        Storage::Register(_) => None,
    });
    safe.iter().cloned().chain(stated).collect()
}
