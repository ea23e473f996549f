//! Anneals the cycles of a modulo schedule toward short lives, which need fewer registers and fewer stages.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::graph::Graph;
use super::iterative::Scheduler;
use crate::fabric::Fabric;
use crate::table::Table;

struct State<'a> {
    graph: &'a Graph,
    scheduler: &'a Scheduler<'a>,
    interval: i32,
    cycles: Vec<i32>,
    table: Table<'a>,
    rows: Vec<Vec<usize>>,
    /// For each node: those that read it, with the cycles that their distance adds. Empty if its life does not count.
    readers: Vec<Vec<(usize, i32)>>,
}

impl State<'_> {
    fn row(&self, node: usize) -> i32 {
        self.cycles[node].rem_euclid(self.interval)
    }

    /// The cycles that its neighbours allow it, or some of them.
    fn range(&self, node: usize) -> RangeInclusive<i32> {
        let earliest = self.scheduler.incoming[node]
            .iter()
            .map(|it| self.cycles[it.from] + it.latency - it.distance * self.interval);
        let latest = self.scheduler.outgoing[node]
            .iter()
            .map(|it| self.cycles[it.to] - it.latency + it.distance * self.interval);
        earliest.max().unwrap_or(self.cycles[node] - 6)
            ..=latest.min().unwrap_or(self.cycles[node] + 6)
    }

    /// Of its result and its operands.
    fn lives(&self, node: usize) -> i32 {
        let life = |it: usize| {
            self.readers[it]
                .iter()
                .map(|&(reader, more)| self.cycles[reader] + more - self.cycles[it])
                .max()
                .unwrap_or(0)
        };
        life(node)
            + self.graph.nodes[node]
                .makers()
                .filter(|it| it.0 != node)
                .map(|it| life(it.0))
                .sum::<i32>()
    }

    /// Returns how much longer the lives become.
    fn set_cycle(&mut self, node: usize, cycle: i32) -> i32 {
        let lives = self.lives(node);
        self.cycles[node] = cycle;
        self.lives(node) - lives
    }

    fn leave(&mut self, node: usize, row: i32) {
        self.table.release(row, &self.graph.nodes[node].demand);
        self.rows[row as usize].retain(|&it| it != node);
    }

    fn enter(&mut self, node: usize, row: i32) -> bool {
        let demand = &self.graph.nodes[node].demand;
        let has_room = self.table.lacking(row, demand).is_none();
        if has_room {
            self.table.take(row, demand);
            self.rows[row as usize].push(node);
        }
        has_room
    }

    /// Moves each node from one row to the other, unless there is no room for them.
    fn change_rows(&mut self, moves: &[(usize, i32, i32)]) -> bool {
        moves
            .iter()
            .for_each(|&(node, from, _)| self.leave(node, from));
        let entered = moves
            .iter()
            .take_while(|&&(node, _, to)| self.enter(node, to))
            .count();
        if entered < moves.len() {
            moves[..entered]
                .iter()
                .for_each(|&(node, _, to)| self.leave(node, to));
            moves
                .iter()
                .for_each(|&(node, from, _)| _ = self.enter(node, from));
        }
        entered == moves.len()
    }

    /// Tries one move, or an exchange with the node that is in its way.
    fn step(&mut self, tolerance: f32, random: &mut Rng) {
        let node = random.usize(..self.cycles.len());
        let (old, from, range) = (self.cycles[node], self.row(node), self.range(node));
        let new = match random.u8(..4) {
            0 => *range.start(),
            1 => *range.end(),
            2 => (old + random.i32(-3..=3)).clamp(*range.start(), *range.end()),
            _ => random.i32(range),
        };
        let to = new.rem_euclid(self.interval);
        let lacking = self
            .table
            .lacking(to, &self.graph.nodes[node].demand)
            .filter(|_| to != from);
        let rival = lacking.and_then(|resource| {
            let mut rivals = self.rows[to as usize]
                .iter()
                .copied()
                .filter(|&it| self.graph.nodes[it].demand.times(resource) > 0);
            rivals
                .nth(random.usize(..rivals.clone().count()))
                .map(|it| (it, self.cycles[it]))
        });
        let mut growth = Some(self.set_cycle(node, new));
        if let Some((rival, cycle)) = rival {
            let (range, later) = (
                self.range(rival),
                cycle + (from - to).rem_euclid(self.interval),
            );
            let allowed = [later, later - self.interval]
                .into_iter()
                .filter(|it| range.contains(it));
            growth = allowed
                .min_by_key(|it| it.abs_diff(cycle))
                .zip(growth)
                .map(|(cycle, growth)| growth + self.set_cycle(rival, cycle));
        }
        let moves = [(node, from, to), (rival.map_or(node, |it| it.0), to, from)];
        if growth.is_none_or(|it| it as f32 > tolerance)
            || !self.change_rows(&moves[..1 + usize::from(rival.is_some())])
        {
            rival
                .into_iter()
                .chain([(node, old)])
                .for_each(|(node, cycle)| self.cycles[node] = cycle);
        }
    }
}

/// The lives of the results of `is_free` nodes do not count.
pub fn shorten(
    scheduler: &Scheduler,
    interval: i32,
    cycles: Vec<i32>,
    is_free: impl Fn(usize) -> bool,
    steps: usize,
    fabric: &Fabric,
    random: &mut Rng,
) -> Vec<i32> {
    let (graph, count) = (scheduler.graph, cycles.len());
    let mut readers = vec![Vec::new(); count];
    for (reader, node) in graph.nodes.iter().enumerate() {
        node.makers()
            .filter(|it| !is_free(it.0))
            .for_each(|(maker, distance)| readers[maker].push((reader, distance * interval)));
    }
    let mut state = State {
        graph,
        scheduler,
        interval,
        cycles,
        table: fabric.table(),
        rows: vec![Vec::new(); interval as usize],
        readers,
    };
    (0..count).for_each(|it| _ = state.enter(it, state.row(it)));
    for step in 0..steps {
        let temperature = 0.3 + 2.5 * (1.0 - step as f32 / steps as f32);
        state.step(-temperature * random.f32().ln(), random);
    }
    state.cycles
}
