//! Rau's iterative modulo scheduling: an operation that finds no room takes that of others, which are then placed again.

use std::collections::BinaryHeap;

use super::body;
use super::graph::Graph;
use crate::dependence::Dependence;
use crate::fabric::Fabric;

/// Which operations are placed first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Keeps values alive for the shortest time.
    ProgramOrder,
    Height,
    /// By height, but those on cycles ahead of all others.
    Recurrences,
}

pub struct Scheduler<'a> {
    pub graph: &'a Graph,
    fabric: &'a Fabric<'a>,
    pub incoming: Vec<Vec<Dependence>>,
    pub outgoing: Vec<Vec<Dependence>>,
    is_on_cycle: Vec<bool>,
}

impl<'a> Scheduler<'a> {
    pub fn new(graph: &'a Graph, fabric: &'a Fabric) -> Self {
        let count = graph.nodes.len();
        let (mut incoming, mut outgoing) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for edge in graph.dependences.iter().filter(|it| it.from != it.to) {
            incoming[edge.to].push(*edge);
            outgoing[edge.from].push(*edge);
        }
        let is_on_cycle = body::recurrences(count, &graph.dependences)
            .iter()
            .map(Option::is_some)
            .collect();
        Self {
            graph,
            fabric,
            incoming,
            outgoing,
            is_on_cycle,
        }
    }

    /// The cycle of each node in the first iteration.
    pub fn schedule(&self, interval: i32, priority: Priority) -> Option<Vec<i32>> {
        const PLACEMENTS_PER_NODE: usize = 3;
        let (nodes, dependences) = (&self.graph.nodes, &self.graph.dependences);
        let (mut floors, heights) = (
            body::earliest_starts(nodes.len(), dependences, interval)?,
            body::heights(nodes.len(), dependences, interval)?,
        );
        let is_first = |index: usize| self.is_on_cycle[index] && priority == Priority::Recurrences;
        let keys = Vec::from_iter((0..nodes.len()).map(|index| {
            let urgency = match priority {
                Priority::ProgramOrder => 0,
                _ => heights[index],
            };
            // What feeds a cycle needs room ahead of it.
            floors[index] += i32::from(is_first(index)) * interval;
            (
                is_first(index),
                urgency,
                std::cmp::Reverse((nodes[index].origin, index)),
            )
        }));
        let (mut queue, mut table) = (BinaryHeap::from(keys.clone()), self.fabric.table());
        let (mut cycles, mut previous) = (vec![None::<i32>; nodes.len()], vec![-1; nodes.len()]);
        let mut rows = vec![Vec::<usize>::new(); interval as usize];
        for _ in 0..PLACEMENTS_PER_NODE * nodes.len() + 1 {
            let Some((_, _, std::cmp::Reverse((_, index)))) = queue.pop() else {
                return cycles.into_iter().collect();
            };
            let demand = &nodes[index].demand;
            let earliest = (self.incoming[index].iter())
                .filter_map(|it| Some(cycles[it.from]? + it.latency - it.distance * interval))
                .fold(floors[index], i32::max);
            let (row, base) = (earliest % interval, earliest - earliest % interval);
            let free = [(row, base), (0, base + interval)]
                .into_iter()
                .find_map(|(from, base)| {
                    Some(table.earliest(from, demand))
                        .filter(|&it| it < interval)
                        .map(|it| base + it)
                });
            let latest = (self.outgoing[index].iter())
                .filter_map(|it| Some(cycles[it.to]? - it.latency + it.distance * interval))
                .min();
            // Rather than break a cycle, it takes the place of one that is on none.
            let yields = |cycle: &i32| {
                table
                    .lacking(cycle % interval, demand)
                    .is_some_and(|resource| {
                        rows[(cycle % interval) as usize].iter().any(|&it| {
                            !self.is_on_cycle[it] && nodes[it].demand.times(resource) > 0
                        })
                    })
            };
            let wrested = latest
                .filter(|&it| self.is_on_cycle[index] && free.is_none_or(|free| free > it))
                .and_then(|it| (earliest..=it).find(yields));
            let cycle = wrested
                .or(free)
                .unwrap_or(earliest.max(previous[index] + 1));
            let (row, mut displaced) = (cycle % interval, Vec::new());
            while let Some(resource) = table.lacking(row, demand) {
                let rivals = rows[row as usize]
                    .iter()
                    .filter(|&&it| nodes[it].demand.times(resource) > 0);
                let &victim = rivals
                    .min_by_key(|&&it| (self.is_on_cycle[it], keys[it]))
                    .expect("something has taken it");
                rows[row as usize].retain(|&it| it != victim);
                table.release(row, &nodes[victim].demand);
                cycles[victim] = None;
                displaced.push(victim);
            }
            for edge in &self.outgoing[index] {
                if let Some(other) = cycles[edge.to]
                    .take_if(|&mut it| it < cycle + edge.latency - edge.distance * interval)
                {
                    rows[(other % interval) as usize].retain(|&it| it != edge.to);
                    table.release(other % interval, &nodes[edge.to].demand);
                    displaced.push(edge.to);
                }
            }
            table.take(row, demand);
            rows[row as usize].push(index);
            (cycles[index], previous[index]) = (Some(cycle), cycle);
            queue.extend(displaced.into_iter().map(|it| keys[it]));
        }
        None
    }
}
