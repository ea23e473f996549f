//! Software pipelining of loops that are one superblock.
//!
//! The chosen method gives a first assignment, and refinement adds others. Each is scheduled at the least interval that
//! works, and the best is written out.

pub mod body;
mod expand;
mod graph;
mod iterative;
mod kernel;
mod partition;

use fastrand::Rng;
use takt_vliw_machine::ClusterId;

use crate::ir::Function;
use crate::ir::linear::Forms;
use crate::optimise::simple_loop::SimpleLoop;
use crate::{Context, acyclic};
use body::Body;
use expand::Expansion;
use graph::Graph;
use iterative::{Priority, Scheduler};
use kernel::Kernel;
use partition::Recurrences;

/// A longer body has enough to do without overlap.
const MOST_OPERATIONS: usize = 1200;
/// With its prologue and epilogues.
const MOST_EXPANDED: usize = 6000;

struct Search<'a> {
    body: &'a Body<'a>,
    context: &'a Context<'a>,
    random: Rng,
    best: Option<(f32, Kernel)>,
}

impl Search<'_> {
    /// The cycles of one run of the loop, in effect.
    fn cost(&self, interval: i32, length: i32) -> f32 {
        (self.body.block.expected_trips() as f32 - 1.0).max(0.5) * interval as f32
            + 0.5 * length as f32
    }

    /// `retries` are at the two least intervals.
    fn try_assignment(&mut self, sites: &[ClusterId], retries: usize) {
        let fabric = self.context.fabric;
        let graph = Graph::of(self.body, sites, fabric);
        let scheduler = Scheduler::new(&graph, fabric);
        let least = body::least_interval(
            graph.nodes.len(),
            &graph.dependences,
            graph.resource_bound(fabric),
        );
        let intervals = std::iter::successors(Some(least), |it| Some(it + 1 + (it - least) / 4));
        for interval in intervals.take_while(|&it| it <= 3 * least + 12) {
            let retries = std::iter::repeat_n(
                Priority::Shuffled,
                if interval <= least + 1 {
                    retries
                } else {
                    retries / 8
                },
            );
            for priority in [
                Priority::ProgramOrder,
                Priority::Height,
                Priority::Recurrences,
            ]
            .into_iter()
            .chain(retries)
            {
                let best = self
                    .best
                    .as_ref()
                    .map_or((f32::MAX, 0), |it| (it.0, it.1.interval));
                if self.cost(interval, interval) >= best.0
                    || priority == Priority::Shuffled && interval >= best.1 && best.1 > 0
                {
                    break;
                }
                let Some(cycles) = scheduler.schedule(interval, priority, &mut self.random) else {
                    continue;
                };
                let kernel = Kernel::new(self.body, &graph, &scheduler, interval, cycles, fabric);
                let cost = self.cost(interval, kernel.length());
                if cost < best.0
                    && kernel.shortage == 0
                    && Expansion::new(self.body, &kernel).size() <= MOST_EXPANDED
                {
                    self.best = Some((cost, kernel));
                }
            }
        }
    }

    fn refine(&mut self, first: Vec<ClusterId>, resource_bound: i32, bound: i32, work: usize) {
        const RUNS: usize = 8;
        let (fabric, count) = (self.context.fabric, first.len());
        let mut recurrences = Recurrences::of(self.body, fabric, resource_bound);
        let problem = partition::problem(self.body, fabric, &recurrences);
        let steps = (work / RUNS / (4 + recurrences.size())).min(1500 * count);
        let mut leader = first;
        for run in 0..RUNS {
            let best = self.best.as_ref().map(|it| (it.0, it.1.interval));
            if best.is_some_and(|it| it.1 <= bound) {
                return;
            }
            let (start, heat) = match run {
                0 => (problem.in_runs(fabric, 1), 0.06),
                2 => (problem.in_runs(fabric, 2), 0.1),
                4 => (problem.in_runs(fabric, 1), 0.2),
                _ => (leader.clone(), [0.2, 0.1, 0.3][run % 3]),
            };
            let sites = problem.anneal(
                fabric,
                start,
                steps,
                heat,
                &mut |it| recurrences.interval(it),
                &mut self.random,
            );
            self.try_assignment(&sites, (work / RUNS / count / 40).min(24));
            if self.best.as_ref().map(|it| it.0) != best.map(|it| it.0) {
                leader = sites;
            }
        }
    }
}

/// Leaves the loop as it is if no schedule fits the registers. `work` is for refinement.
pub fn pipeline(
    function: &mut Function,
    the_loop: SimpleLoop,
    forms: &Forms,
    work: usize,
    context: &Context,
) {
    let (fabric, original) = (context.fabric, function.blocks[the_loop.body].clone());
    if original.operations.len() > MOST_OPERATIONS {
        return;
    }
    let block = body::break_chains(function, original);
    let body = Body::of(function, &block, forms, &fabric.totals.latencies);
    let resource_bound = fabric
        .totals
        .cycles_for(block.operations.iter().map(|it| it.opcode))
        .ceil() as i32;
    let bound = resource_bound.max(body.recurrence_bound());
    let mut search = Search {
        body: &body,
        context,
        random: Rng::with_seed(the_loop.body.as_u32().into()),
        best: None,
    };
    let first = acyclic::assign(function, &block, forms, context);
    search.try_assignment(
        &first,
        if fabric.clusters() == 1 {
            (work / first.len() / 40).min(200)
        } else {
            0
        },
    );
    if fabric.clusters() > 1 && work > 0 {
        search.refine(first, resource_bound, bound, work);
    }
    let Some((_, kernel)) = search.best else {
        return;
    };
    let (place, stages) = (
        block.place.as_deref().unwrap_or("?"),
        (kernel.length() + kernel.interval - 1) / kernel.interval,
    );
    let note = format!(
        "loop {place}: interval {}, bound {bound}, stages {stages}, unrolled {}",
        kernel.interval,
        block.extra_copies + 1
    );
    Expansion::new(&body, &kernel).write(function, the_loop, note);
}
