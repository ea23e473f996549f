//! A modulo schedule, with the lives of its values made short.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::body::{Body, Source};
use super::graph::Graph;
use super::iterative::Scheduler;
use crate::fabric::Fabric;

pub struct Kernel {
    pub graph: Graph,
    pub interval: i32,
    /// Of each node in the first iteration.
    pub cycles: Vec<i32>,
    /// The iterations that it must hold, for no value to be overwritten by its successor while it is needed.
    pub copies: i32,
    /// The registers that it needs and does not have.
    pub shortage: u32,
}

impl Kernel {
    pub fn new(
        body: &Body,
        scheduler: &Scheduler,
        interval: i32,
        cycles: Vec<i32>,
        fabric: &Fabric,
    ) -> Self {
        let mut kernel = Self {
            graph: scheduler.graph.clone(),
            interval,
            cycles,
            copies: 1,
            shortage: 0,
        };
        kernel.sink(body, scheduler);
        let first = kernel.cycles.iter().copied().min().unwrap_or(0);
        kernel.cycles.iter_mut().for_each(|it| *it -= first);
        kernel.read_latest_bases(body);
        kernel.measure_lives(body, fabric);
        kernel
    }

    pub fn length(&self) -> i32 {
        self.cycles.iter().max().map_or(0, |it| it + 1)
    }

    /// Moves operations toward their users by whole intervals, which leaves each in its row.
    fn sink(&mut self, body: &Body, scheduler: &Scheduler) {
        let mut order = Vec::from_iter(0..self.cycles.len());
        order.sort_by_key(|&it| -self.cycles[it]);
        for index in order {
            let node = &self.graph.nodes[index];
            let base = self.graph.base_step(body, index).map(|it| it.0);
            let held = node
                .makers()
                .filter(|it| Some(it.0) != base && scheduler.outgoing[it.0].len() > 1);
            let latest = scheduler.outgoing[index]
                .iter()
                .map(|it| self.cycles[it.to] - it.latency + it.distance * self.interval)
                .min();
            if let Some(latest) = latest.filter(|_| {
                held.count() <= 1 && body.block.operations[node.origin].result.is_some()
            }) {
                self.cycles[index] += (latest - self.cycles[index]) / self.interval * self.interval;
            }
        }
    }

    /// An access reads its induction as it is by then, and makes up for that in its offset.
    fn read_latest_bases(&mut self, body: &Body) {
        for index in 0..self.cycles.len() {
            let Some((maker, step)) = self.graph.base_step(body, index) else {
                continue;
            };
            let slack = self.cycles[index] - self.cycles[maker] - self.graph.nodes[maker].latency;
            let node = &mut self.graph.nodes[index];
            if let Source::Made(_, distance) = &mut node.sources[0].1 {
                let nearest = -slack.div_euclid(self.interval);
                node.shift = step.wrapping_mul(nearest - std::mem::replace(distance, nearest));
            }
        }
    }

    fn measure_lives(&mut self, body: &Body, fabric: &Fabric) {
        let (mut ends, mut invariants) = (self.cycles.clone(), FxHashSet::default());
        for (node, cycle) in self.graph.nodes.iter().zip(&self.cycles) {
            for &(_, source) in &node.sources {
                match source {
                    Source::Made(maker, distance) => {
                        ends[maker] = ends[maker].max(cycle + distance * self.interval)
                    }
                    Source::Invariant(operand) => _ = invariants.insert((operand, node.site)),
                }
            }
        }
        for (operation, cycle) in body.block.operations.iter().zip(&self.cycles) {
            for &argument in operation.exit.iter().flat_map(|it| &it.arguments) {
                if let Source::Made(maker, distance) = body.source(argument)
                    && body.step(maker).is_none()
                {
                    ends[maker] = ends[maker].max(cycle + 1 + distance * self.interval);
                }
            }
        }
        let mut live = vec![vec![0; self.interval as usize]; fabric.clusters()];
        for ((node, &start), &end) in self.graph.nodes.iter().zip(&self.cycles).zip(&ends) {
            self.copies = self
                .copies
                .max((end - start + self.interval - 1) / self.interval);
            (start..end).for_each(|it| live[node.to.index()][(it % self.interval) as usize] += 1);
        }
        for (cluster, rows) in fabric.all.iter().zip(live) {
            let needed = rows.into_iter().max().unwrap_or(0)
                + invariants.iter().filter(|it| it.1 == cluster).count() as u32;
            self.shortage += needed.saturating_sub(fabric.spare_registers(cluster));
        }
    }
}
