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
mod rotation;
mod shorten;

use fastrand::Rng;
use takt_vliw_machine::ClusterId;

use crate::balance::Cost;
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
const MOST_EXPANDED: usize = 16000;

struct Search<'a> {
    body: &'a Body<'a>,
    context: &'a Context<'a>,
    random: Rng,
    best: Option<(f32, Kernel)>,
}

impl Search<'_> {
    /// The cycles of one run of the loop, in effect. The allocator can find a few more registers, and then must spill.
    fn cost(&self, kernel: &Kernel) -> f32 {
        let interval = kernel.interval as f32
            + 0.4 * kernel.shortage as f32
            + 0.8 * kernel.shortage.saturating_sub(3) as f32;
        (self.body.block.expected_trips() as f32 - 1.0).max(0.5) * interval
            + 0.5 * kernel.length() as f32
    }

    fn best_interval(&self) -> i32 {
        self.best
            .as_ref()
            .filter(|it| it.1.shortage == 0)
            .map_or(i32::MAX, |it| it.1.interval)
    }

    /// Keeps it if it is the best so far. `steps` are for shortening its lives.
    fn offer(&mut self, scheduler: &Scheduler, interval: i32, cycles: Vec<i32>, steps: usize) {
        let (body, fabric) = (self.body, self.context.fabric);
        let kernel = Kernel::new(body, scheduler, interval, cycles, fabric);
        if steps > 0
            && interval <= self.best_interval()
            && (kernel.shortage > 0 || kernel.length() > 2 * interval)
        {
            let is_free = |it: usize| body.step(scheduler.graph.nodes[it].origin).is_some();
            let cycles = shorten::shorten(
                scheduler,
                interval,
                kernel.cycles.clone(),
                is_free,
                steps,
                fabric,
                &mut self.random,
            );
            self.offer(scheduler, interval, cycles, 0);
        }
        let cost = self.cost(&kernel);
        if self.best.as_ref().is_none_or(|it| cost < it.0)
            && Expansion::new(body, &kernel).size() <= MOST_EXPANDED
        {
            self.best = Some((cost, kernel));
        }
    }

    fn try_assignment(&mut self, sites: &[ClusterId], work: usize) {
        let fabric = self.context.fabric;
        let graph = Graph::of(self.body, sites, fabric);
        let (scheduler, count) = (Scheduler::new(&graph, fabric), graph.nodes.len());
        let least = body::least_interval(count, &graph.dependences, graph.resource_bound(fabric));
        if least > self.best_interval() {
            return;
        }
        let steps = (work / 12).min(200 * count);
        for interval in least..least + 3 {
            for (index, priority) in [
                Priority::ProgramOrder,
                Priority::Height,
                Priority::Recurrences,
            ]
            .into_iter()
            .enumerate()
            {
                if let Some(cycles) = (interval <= self.best_interval())
                    .then(|| scheduler.schedule(interval, priority))
                    .flatten()
                {
                    self.offer(
                        &scheduler,
                        interval,
                        cycles,
                        if index == 0 && interval == least {
                            steps
                        } else {
                            0
                        },
                    );
                }
            }
        }
        let rotations = (work / 2 / count).clamp(100, 3000);
        let found = rotation::schedules(&scheduler, least, rotations, fabric, &mut self.random);
        for (index, (interval, cycles)) in found.into_iter().rev().enumerate() {
            self.offer(
                &scheduler,
                interval,
                cycles,
                if index < 2 { steps } else { 0 },
            );
        }
    }

    /// Assignments, the most promising first.
    fn refine(
        &mut self,
        starts: [Vec<ClusterId>; 2],
        resource_bound: i32,
        bound: i32,
        work: usize,
    ) -> Vec<(Cost, Vec<ClusterId>)> {
        const RUNS: usize = 7;
        let (fabric, count) = (self.context.fabric, starts[0].len());
        let mut recurrences = Recurrences::of(self.body, fabric, resource_bound);
        let problem = partition::problem(self.body, fabric, &recurrences);
        let steps = [12, recurrences.size()]
            .map(|it| (work / RUNS).checked_div(it).unwrap_or(0).min(600 * count));
        let (mut found, copies) = (
            Vec::<(Cost, Vec<ClusterId>)>::new(),
            self.body.block.extra_copies as usize + 1,
        );
        for run in 0..RUNS {
            // Each cluster may have iterations of its own, or its part of every iteration.
            let (mut sites, heat) = match run {
                0 => (problem.in_runs(fabric, 1), 0.06),
                1 => (problem.in_runs(fabric, copies), 0.1),
                2 | 3 => (starts[run - 2].clone(), 0.2),
                _ => (found[0].1.clone(), [0.1, 0.2][run % 2]),
            };
            if run < 2 || recurrences.size() == 0 {
                sites = problem
                    .anneal(
                        fabric,
                        sites,
                        steps[0],
                        heat,
                        &mut |_| 0.0,
                        &mut self.random,
                    )
                    .1;
            }
            found.push(problem.anneal(
                fabric,
                sites,
                steps[1],
                heat,
                &mut |it| recurrences.interval(it),
                &mut self.random,
            ));
            found.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("costs are numbers"));
            found.dedup_by(|a, b| a.1 == b.1);
            if found[0].0.cycles as i32 <= bound {
                break;
            }
        }
        found
    }
}

/// Leaves the loop as it is if the result would be too long. `work` is for refinement.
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
    let inductions =
        (0..block.operations.len()).filter(|&it| partition::is_replicated(&body, it, fabric));
    let replicated = inductions
        .flat_map(|it| block.operations[it].reads())
        .filter(|it| block.parameters.contains(it));
    let starts = acyclic::assign(function, &block, replicated, forms, context);
    search.try_assignment(&starts[0], if context.may_reassign() { 0 } else { work });
    if context.may_reassign() && work > 0 {
        for ((_, sites), share) in search
            .refine(starts, resource_bound, bound, work)
            .into_iter()
            .zip([3, 4, 6, 12, 12])
        {
            search.try_assignment(&sites, work / share);
        }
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
