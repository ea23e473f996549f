//! Refines the clusters of a loop's operations, for the least interval that its resources and its recurrences allow.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Opcode};

use super::body::{self, Body, Source};
use crate::balance::{Problem, Supply, Task};
use crate::dependence::Dependence;
use crate::fabric::Fabric;
use crate::table::Table;

pub fn is_replicated(body: &Body, index: usize, fabric: &Fabric) -> bool {
    body.is_induction(index) && fabric.able(Opcode::Add) == fabric.all
}

pub fn problem(body: &Body, fabric: &Fabric, recurrences: &Recurrences) -> Problem {
    let operations = &body.block.operations;
    let supply = |index| {
        if is_replicated(body, index, fabric) {
            Supply::Repeated
        } else {
            Supply::Made(index)
        }
    };
    let (mut supplies, mut residents) = (
        Vec::from_iter((0..operations.len()).map(supply)),
        FxHashMap::default(),
    );
    let mut tasks = Vec::new();
    for (index, operation) in operations.iter().enumerate() {
        let mut task = Task {
            able: fabric.able(operation.opcode),
            ..Task::default()
        };
        if !is_replicated(body, index, fabric) {
            (task.opcode, task.result, task.is_critical) = (
                Some(operation.opcode),
                Some(index),
                recurrences.is_member[index],
            );
            let mut resident = |source| {
                *residents.entry(source).or_insert_with(|| {
                    supplies.push(Supply::Resident);
                    supplies.len() - 1
                })
            };
            for &(_, source) in &body.sources[index] {
                match source {
                    Source::Made(maker, distance) => {
                        task.reads.push(maker);
                        task.reads
                            .extend((1..=distance).map(|it| resident(Source::Made(maker, it))));
                    }
                    Source::Invariant(_) => task.reads.push(resident(source)),
                }
            }
        }
        tasks.push(task);
    }
    Problem::new(tasks, supplies, Vec::new())
}

/// Runs a few iterations of the operations that are on cycles, to see how far apart an assignment lets them be.
pub struct Recurrences<'a> {
    fabric: &'a Fabric<'a>,
    is_member: Vec<bool>,
    /// Most urgent first.
    members: Vec<(usize, Opcode, Edges)>,
    table: Table<'a>,
    /// For each iteration, of each operation, and of its result in each cluster.
    cycles: Vec<i32>,
    arrivals: Vec<i32>,
}

/// From others on the same cycles, each with whether it carries a value.
type Edges = Vec<(Dependence, bool)>;

const ITERATIONS: usize = 3;

impl<'a> Recurrences<'a> {
    pub fn of(body: &Body, fabric: &'a Fabric, resource_bound: i32) -> Self {
        let (count, bound) = (body.sources.len(), body.recurrence_bound());
        let numbers = body::recurrences(count, &body.dependences);
        let mut sizes = vec![0; count];
        numbers.iter().flatten().for_each(|&it| sizes[it] += 1);
        // The operations of a large recurrence may all wait for one cluster's unit.
        let matters = bound * (1 + fabric.longest_distance) > resource_bound
            || sizes.iter().any(|&it| 3 * it > 2 * resource_bound);
        let is_inner = |it: &&Dependence| {
            matters && numbers[it.from].is_some() && numbers[it.from] == numbers[it.to]
        };
        let mut edges = vec![Vec::new(); count];
        for edge in body.dependences.iter().filter(is_inner) {
            let carries = body.sources[edge.to]
                .iter()
                .any(|it| it.1 == Source::Made(edge.from, edge.distance));
            edges[edge.to].push((*edge, carries));
        }
        let is_member = Vec::from_iter(edges.iter().map(|it| !it.is_empty()));
        let mut members = Vec::from_iter(
            edges
                .into_iter()
                .enumerate()
                .filter(|it| is_member[it.0])
                .map(|(index, edges)| (index, body.block.operations[index].opcode, edges)),
        );
        let heights =
            body::heights(count, &body.dependences, bound).unwrap_or_else(|| vec![0; count]);
        members.sort_by_key(|it| -heights[it.0]);
        let cycles = vec![0; ITERATIONS * count];
        Self {
            fabric,
            is_member,
            members,
            table: fabric.table(),
            arrivals: vec![0; cycles.len() * fabric.clusters()],
            cycles,
        }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// A little less than the interval, by an amount that grows as more operations have slack.
    pub fn interval(&mut self, sites: &[ClusterId]) -> f32 {
        let (count, clusters, fabric) = (sites.len(), self.fabric.clusters(), self.fabric);
        self.table.clear();
        for iteration in 0..ITERATIONS {
            for &(index, opcode, ref edges) in &self.members {
                let (site, mut ready) = (sites[index], 0);
                for (edge, carries) in edges
                    .iter()
                    .filter(|it| it.0.distance as usize <= iteration)
                {
                    let instance = (iteration - edge.distance as usize) * count + edge.from;
                    let (mut arrival, from) =
                        (self.cycles[instance] + edge.latency, sites[edge.from]);
                    if *carries && from != site {
                        let known = &mut self.arrivals[instance * clusters + site.index()];
                        if *known == 0 {
                            *known = match fabric.delay(from, site) {
                                delay if delay < fabric.distance(from, site) => arrival + delay,
                                _ => fabric.route(from, site).fold(arrival, |at, hop| {
                                    self.table.take_earliest(at + hop.wait, &hop.demand)
                                        + hop.latency
                                }),
                            };
                        }
                        arrival = *known;
                    }
                    ready = ready.max(arrival);
                }
                let instance = iteration * count + index;
                self.cycles[instance] = self
                    .table
                    .take_earliest(ready, &fabric.local_demand(opcode, site));
                self.arrivals[instance * clusters..][..clusters].fill(0);
            }
        }
        let last = |back: usize, index: usize| self.cycles[(ITERATIONS - back) * count + index];
        let Some(interval) = self
            .members
            .iter()
            .map(|it| last(1, it.0) - last(2, it.0))
            .max()
        else {
            return 0.0;
        };
        let mean = self.members.iter().map(|it| last(1, it.0)).sum::<i32>() as f32
            / (self.size() * ITERATIONS) as f32;
        (interval as f32 - 0.5 + 0.5 * mean / interval.max(1) as f32).max(mean)
    }
}
