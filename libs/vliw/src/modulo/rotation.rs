//! Rotation scheduling, after Chao, LaPaugh and Sha.
//!
//! It starts from one iteration on its own. Again and again the first cycles go to the end, where they stand for the next
//! iteration, and the whole is list-scheduled anew. That finds tighter recurrences than iterative scheduling, and fewer stages.

use fastrand::Rng;

use super::body::earliest_starts;
use super::iterative::Scheduler;
use crate::dependence::Dependence;
use crate::fabric::Fabric;
use crate::table::Table;

#[derive(Clone)]
struct Window {
    interval: i32,
    /// For each node: its cycle in the window, and how many iterations ahead it is there.
    cycles: Vec<i32>,
    leads: Vec<i32>,
    /// By cycle, and each after those that it depends on within the window.
    order: Vec<usize>,
}

impl Window {
    /// The windows between the two ends of an edge.
    fn distance(&self, edge: &Dependence) -> i32 {
        edge.distance + self.leads[edge.from] - self.leads[edge.to]
    }

    fn rotate(&mut self, cycles: i32) {
        let count = self.order.partition_point(|&it| self.cycles[it] < cycles);
        for &node in &self.order[..count] {
            self.cycles[node] += self.interval;
            self.leads[node] += 1;
        }
        self.cycles.iter_mut().for_each(|it| *it -= cycles);
        self.order.rotate_left(count);
    }

    /// Orders by a blend of each node's height and its old cycle.
    fn reorder(&mut self, scheduler: &Scheduler, [by_height, noise]: [i32; 2], random: &mut Rng) {
        let (mut heights, mut keys) = (vec![0; self.order.len()], vec![0; self.order.len()]);
        for &node in self.order.iter().rev() {
            let mut latest = i32::MAX;
            for edge in &scheduler.outgoing[node] {
                match self.distance(edge) {
                    0 => {
                        (heights[node], latest) = (
                            heights[node].max(heights[edge.to] + edge.latency),
                            latest.min(keys[edge.to]),
                        )
                    }
                    1 => heights[node] = heights[node].max(edge.latency - 1 - self.cycles[edge.to]),
                    _ => {}
                }
            }
            keys[node] = latest.min(
                (8 - by_height) * self.cycles[node] - by_height * heights[node]
                    + random.i32(0..=noise),
            );
        }
        self.order.sort_by_key(|&it| keys[it]);
    }

    fn reschedule(&mut self, scheduler: &Scheduler, least: i32, table: &mut Table) {
        table.clear();
        let old = self.cycles.clone();
        for &node in &self.order {
            let ready = scheduler.incoming[node]
                .iter()
                .map(|edge| match self.distance(edge) {
                    0 => self.cycles[edge.from] + edge.latency,
                    distance => old[edge.from] + edge.latency - distance * self.interval,
                });
            self.cycles[node] = table.take_earliest(
                ready.max().unwrap_or(0),
                &scheduler.graph.nodes[node].demand,
            );
        }
        let needs = |edge: &Dependence| {
            (self.cycles[edge.from] + edge.latency - self.cycles[edge.to] + self.distance(edge) - 1)
                .checked_div(self.distance(edge))
        };
        let lengths = self.cycles.iter().map(|it| it + 1);
        self.interval = scheduler
            .graph
            .dependences
            .iter()
            .filter_map(needs)
            .chain(lengths)
            .fold(least, i32::max);
        self.order.sort_by_key(|&it| self.cycles[it]);
    }

    /// In the first iteration. Leads drift apart, so each node gets the earliest stage that its row allows.
    fn flat_cycles(&self, scheduler: &Scheduler) -> Vec<i32> {
        let in_stages = |edge: &Dependence| Dependence {
            latency: (self.cycles[edge.from] + edge.latency - self.cycles[edge.to] + self.interval
                - 1)
            .div_euclid(self.interval),
            ..*edge
        };
        let edges = Vec::from_iter(scheduler.graph.dependences.iter().map(in_stages));
        let stages = earliest_starts(self.cycles.len(), &edges, 1)
            .unwrap_or_else(|| self.leads.iter().map(|it| -it).collect());
        self.cycles
            .iter()
            .zip(stages)
            .map(|(cycle, stage)| cycle + stage * self.interval)
            .collect()
    }
}

/// Returns the first schedule of each shorter interval that it comes to, down to `least`: the interval, and each node's cycle.
pub fn schedules(
    scheduler: &Scheduler,
    least: i32,
    rotations: usize,
    fabric: &Fabric,
    random: &mut Rng,
) -> Vec<(i32, Vec<i32>)> {
    let (nodes, mut table) = (&scheduler.graph.nodes, fabric.table());
    let mut window = Window {
        interval: 1 << 20,
        cycles: vec![0; nodes.len()],
        leads: vec![0; nodes.len()],
        order: Vec::from_iter(0..nodes.len()),
    };
    window.order.sort_by_key(|&it| nodes[it].origin);
    window.reorder(scheduler, [8, 0], random);
    window.reschedule(scheduler, least, &mut table);
    let mut found = vec![(window.interval, window.flat_cycles(scheduler))];
    for _ in 0..rotations {
        let best = found[found.len() - 1].0;
        if best == least {
            break;
        }
        window.rotate(random.i32(0..=(window.interval / 4).max(1)));
        let (mut trial, blend) = (
            window.clone(),
            [
                [0, 0, 1, 2, 4, 8][random.usize(..6)],
                [0, 7, 12, 24][random.usize(..4)],
            ],
        );
        trial.reorder(scheduler, blend, random);
        trial.reschedule(scheduler, least, &mut table);
        if trial.interval <= window.interval || trial.interval == best + 1 && random.u8(..16) == 0 {
            window = trial;
        }
        if window.interval < best {
            found.push((window.interval, window.flat_cycles(scheduler)));
        }
    }
    found
}
