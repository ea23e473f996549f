//! Every way through a timed function, as a graph whose edges carry cycles.
//!
//! A point is an instruction together with what is known there, so a branch on a known value has
//! one edge, and a counted loop would be as many points as it has rounds. To avoid that, a loop
//! whose rounds take `period` cycles each is folded: the edge into it is charged `count * period`,
//! the counter's value is given up, and each countdown takes `period` back and may or may not be
//! the last. A real run passes `count` countdowns, so it is a path with its true cycles whatever
//! `period` is; the right one only makes every other path agree. That needs the loop to be left by
//! its last countdown alone, and to hold no mark at which cycles are read. Other loops are unrolled,
//! or if they are long and a rough graph will do, taken to have any count.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Flag, Locations};
use takt_record::timed::Mark;

use super::budget::Budget;
use super::code::{Code, Countdown, ENTRY, Exit, Node, NodeId, Shortcut};
use super::turns::Remembered;
use super::values::Values;

/// About 350 MB of them.
const MOST_POINTS: usize = 1 << 20;
const MOST_NESTED_LOOPS: u8 = 6;
const MOST_ROUNDS_OF_ROUGH_GRAPH: u32 = 16;

/// An index into [`Graph::points`].
pub type PointId = usize;

pub struct Graph<'c> {
    pub code: &'c Code<'c>,
    points: Vec<Point>,
    /// Those that the entry leads to. The others are left from loops that could not be folded.
    pub reached: Vec<PointId>,
    /// It ignores the count of some loop, so it may have paths that the code has not.
    pub is_rough: bool,
}

struct Point {
    node: NodeId,
    values: Rc<Values>,
    edges: Vec<Edge>,
    is_expanded: bool,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    /// Of a folded loop. Its first edge stays in the loop, and the second is the last round's.
    Countdown,
    /// Its code needs the value of a counter that was given up.
    Misses,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: PointId,
    /// From the start of one instruction to the start of the other.
    pub cycles: i64,
    /// The instruction that could have gone another way, and which of its exits this is.
    pub choice: Option<(u32, u32)>,
}

impl<'c> Graph<'c> {
    /// Cycles are exact between instructions with a mark that `matters`. `None` if it is too large.
    pub fn explore(
        code: &'c Code<'c>,
        matters: &dyn Fn(Mark) -> bool,
        remembered: &Remembered,
        may_be_rough: bool,
    ) -> Option<Self> {
        let graph = Graph {
            code,
            points: Vec::new(),
            reached: Vec::new(),
            is_rough: false,
        };
        let polls = |mark| matches!(mark, Mark::Serve { .. }) && matters(mark);
        let mut explorer = Explorer {
            graph,
            is_prepaid: !code.nodes.iter().any(|node| node.marks().any(polls)),
            matters,
            remembered,
            may_be_rough,
            ids: FxHashMap::default(),
            periods: FxHashMap::default(),
        };
        let entry = explorer.point(ENTRY, Values::default());
        let (mut reached, mut seen) = (vec![entry], FxHashSet::from_iter([entry]));
        let mut done = 0;
        while let Some(&point) = reached.get(done) {
            explorer.expand(point);
            if explorer.graph.size() > MOST_POINTS {
                return None;
            }
            let targets = explorer.graph.edges(point).iter().map(|edge| edge.to);
            reached.extend(targets.filter(|&to| seen.insert(to)));
            done += 1;
        }
        Some(Graph {
            reached,
            ..explorer.graph
        })
    }

    pub fn size(&self) -> usize {
        self.points.len()
    }

    pub fn node(&self, point: PointId) -> &'c Node<'c> {
        &self.code.nodes[self.points[point].node]
    }

    pub fn edges(&self, point: PointId) -> &[Edge] {
        &self.points[point].edges
    }

    pub fn is_masked(&self, point: PointId) -> bool {
        self.points[point].values.flag(Flag::I) == Some(false)
    }
}

struct Explorer<'c, 'm> {
    graph: Graph<'c>,
    matters: &'m dyn Fn(Mark) -> bool,
    remembered: &'m Remembered,
    may_be_rough: bool,
    /// Whether a [budget](super::budget) counts as cycles. That would hide the time between a
    /// secondary's own marks.
    is_prepaid: bool,
    ids: FxHashMap<(NodeId, Rc<Values>), PointId>,
    /// For a point and the depth of a loop around it, that loop's period if it is folded.
    periods: FxHashMap<(PointId, u8), Option<i64>>,
}

impl Explorer<'_, '_> {
    fn point(&mut self, node: NodeId, mut values: Values) -> PointId {
        values.keep_only(self.graph.code.nodes[node].live);
        let (points, values) = (&mut self.graph.points, Rc::new(values));
        *self.ids.entry((node, values.clone())).or_insert_with(|| {
            points.push(Point {
                node,
                values,
                edges: Vec::new(),
                is_expanded: false,
                kind: Kind::Plain,
            });
            points.len() - 1
        })
    }

    fn edge(&mut self, node: NodeId, values: Values, cycles: i64) -> Edge {
        Edge {
            to: self.point(node, values),
            cycles,
            choice: None,
        }
    }

    fn expand(&mut self, point: PointId) {
        if std::mem::replace(&mut self.graph.points[point].is_expanded, true) {
            return;
        }
        let values = Values::clone(&self.graph.points[point].values);
        let countdown = self.graph.node(point).countdown.as_ref();
        let keeps_budget = |countdown: &&Countdown| {
            let next = &self.graph.code.nodes[countdown.next];
            values.budget.is_none_or(|it| {
                !countdown.counter.contains(&it.register) && !self.must_know(it, next)
            })
        };
        let edges = match countdown.filter(keeps_budget) {
            Some(countdown) if values.is_counting(&countdown.counter) => {
                self.count_down(point, countdown, values)
            }
            Some(countdown) => match self.fold(point, countdown, &values) {
                Some(edge) => vec![edge],
                None => self.unroll(point, countdown, values),
            },
            None => self.run(point, values),
        };
        self.graph.points[point].edges = edges;
    }

    fn unroll(&mut self, point: PointId, countdown: &Countdown, mut values: Values) -> Vec<Edge> {
        let count = values.number(&countdown.counter);
        if self.may_be_rough && count > Some(MOST_ROUNDS_OF_ROUGH_GRAPH) {
            self.graph.is_rough = true;
            values.forget(countdown.counter.iter().copied().collect());
        }
        self.run(point, values)
    }

    /// Follows the code until it forks, or comes to a stop or a mark that matters.
    fn run(&mut self, point: PointId, mut values: Values) -> Vec<Edge> {
        let (nodes, matters) = (&self.graph.code.nodes, self.matters);
        let is_stop = |node: &Node| node.is_stop || node.marks().any(matters);
        let (mut id, mut cycles) = (self.graph.points[point].node, 0);
        loop {
            let node = &nodes[id];
            if values.is_missed_by(node) {
                self.graph.points[point].kind = Kind::Misses;
            }
            if let Some(edges) = self.charge(node, &values, cycles) {
                return edges;
            }
            let keeps_budget = |it: &&Shortcut| {
                (values.budget).is_none_or(|budget| !it.writes.contains(budget.register))
            };
            let resumptions;
            let exits = match (
                values.decides(node.action),
                node.shortcut.as_ref().filter(keeps_budget),
            ) {
                (Some(is_taken), _) if !node.exits.is_empty() => {
                    &node.exits[is_taken.into()..][..1]
                }
                (None, Some(shortcut)) => {
                    values.forget(shortcut.writes);
                    std::slice::from_ref(&shortcut.exit)
                }
                _ if node.has(Mark::Resume) => {
                    resumptions = self.resumptions(node, values.resumption.take());
                    &resumptions
                }
                _ => &node.exits,
            };
            if node.has(Mark::Suspend) {
                values.resumption = node.resumed_at.filter(|it| self.remembered.contains(it));
            }
            values.execute(node);
            cycles += node.cycles.unwrap_or(0);
            let goes_on = |node| !is_stop(node) && values.budget.is_none_or(|it| it.passes(node));
            match exits {
                [only] if goes_on(&nodes[only.to]) => {
                    (id, cycles) = (only.to, cycles + only.cycles)
                }
                _ => {
                    let edges = exits.iter().zip(0..).flat_map(|(exit, index)| {
                        let choice = (exits.len() > 1).then_some((id as u32, index));
                        let edges = self.edges(exit.to, values.clone(), cycles + exit.cycles);
                        edges.into_iter().map(move |edge| Edge { choice, ..edge })
                    });
                    return edges.collect();
                }
            }
        }
    }

    fn must_know(&self, budget: Budget, node: &Node) -> bool {
        self.is_prepaid && node.marks().any(self.matters) || !budget.passes(node)
    }

    /// One, or one for each value of a budget that `node` must know.
    fn edges(&mut self, node: NodeId, mut values: Values, cycles: i64) -> Vec<Edge> {
        let target = &self.graph.code.nodes[node];
        let Some(budget) = values.budget.take_if(|it| self.must_know(*it, target)) else {
            return vec![self.edge(node, values, cycles)];
        };
        let edges = (budget.least..=budget.most).map(|left| {
            values.set_byte(budget.register, left as u8);
            self.edge(node, values.clone(), cycles - self.prepaid(left))
        });
        edges.collect()
    }

    fn prepaid(&self, amount: i16) -> i64 {
        if self.is_prepaid { amount.into() } else { 0 }
    }

    /// The edges over `node`, if it charges a budget that is followed. `cycles` have passed before it.
    fn charge(&mut self, node: &Node, values: &Values, cycles: i64) -> Option<Vec<Edge>> {
        let (charge, exit) = (node.charge?, node.exits.first()?);
        let (budget, opening) = match values.budget {
            Some(budget) => (Some(budget).filter(|it| it.register == charge.register)?, 0),
            None => {
                let value = values.byte(charge.register)?;
                (Budget::exactly(charge.register, value), i16::from(value))
            }
        };
        let cycles = cycles + node.cycles? + self.prepaid(opening - charge.cycles);
        let outcomes = budget.after(charge).into_iter();
        let edges = outcomes.flat_map(|(budget, carry)| {
            let mut values = values.clone();
            values.forget(node.writes());
            values.budget = Some(budget);
            carry.inspect(|&it| values.set_flag(Flag::C, it));
            self.edges(exit.to, values, cycles)
        });
        Some(edges.collect())
    }

    fn resumptions(&self, node: &Node, known: Option<NodeId>) -> Vec<Exit> {
        let is_possible = |exit: &Exit| match known {
            Some(id) => exit.to == id,
            None => !self.remembered.contains(&exit.to),
        };
        match Vec::from_iter(node.exits.iter().copied().filter(is_possible)) {
            // No thread was suspended, and the path must not pass for one that ends.
            none if none.is_empty() => node.exits.clone(),
            some => some,
        }
    }

    fn count_down(&mut self, point: PointId, countdown: &Countdown, mut more: Values) -> Vec<Edge> {
        self.graph.points[point].kind = Kind::Countdown;
        let writes = self.graph.node(point).writes();
        more.forget(writes & Locations::FLAGS);
        if writes.contains(Flag::C) {
            more.set_flag(Flag::C, false);
        }
        let mut last = more.clone();
        more.set_flag(Flag::Z, false);
        last.set_flag(Flag::Z, true);
        match countdown.is_delay {
            // The zeros that delays leave behind would only multiply the points.
            true => last.forget(countdown.counter.iter().copied().collect()),
            false => last.set_zero(&countdown.counter),
        }
        let edges = [more, last].map(|values| self.edge(countdown.next, values, countdown.cycles));
        edges.into()
    }

    /// The edge into the folded form of the loop that counts down at `point`.
    fn fold(&mut self, point: PointId, countdown: &Countdown, values: &Values) -> Option<Edge> {
        let count = values.number(&countdown.counter)?;
        let depth = values.depth() + 1;
        if count < 2 || depth > MOST_NESTED_LOOPS {
            return None;
        }
        let mut values = values.clone();
        values.start_counting(&countdown.counter);
        let edge = self.edge(self.graph.points[point].node, values, 0);
        if !self.periods.contains_key(&(edge.to, depth)) {
            let found = self.survey(edge.to, depth);
            self.periods.insert((edge.to, depth), None);
            let (period, members) = found?;
            for member in members {
                self.periods.insert((member, depth), Some(period));
                if self.counts(member, depth) {
                    let edges = self.graph.points[member].edges.iter_mut();
                    edges.for_each(|edge| edge.cycles -= period);
                }
            }
        }
        let cycles = self.periods[&(edge.to, depth)]?.checked_mul(count.into())?;
        // Far from overflow, even when a path adds up as many as there are points.
        (cycles < 1 << 38).then_some(Edge { cycles, ..edge })
    }

    fn counts(&self, point: PointId, depth: u8) -> bool {
        let point = &self.graph.points[point];
        point.kind == Kind::Countdown && point.values.depth() == depth
    }

    /// The period of the loop at `start` and its points that are not yet folded, if it can be.
    fn survey(&mut self, start: PointId, depth: u8) -> Option<(i64, Vec<PointId>)> {
        let mut period = None;
        let mut agree = |found: i64| (*period.get_or_insert(found) == found).then_some(());
        // The cycles and the rounds of one way from `start` to each point.
        let mut distances = FxHashMap::from_iter([(start, (0, 0))]);
        let mut work = vec![start];
        while let Some(point) = work.pop() {
            let (node, values) = (self.graph.node(point), &self.graph.points[point].values);
            let is_plain = node.cycles.is_some() && !node.marks().any(self.matters);
            if !is_plain || values.depth() < depth || self.graph.size() > MOST_POINTS {
                return None;
            }
            self.expand(point);
            let (counts, points) = (self.counts(point, depth), &self.graph.points);
            // If another known value changes from round to round, it matters which is the last.
            let varies = counts && points[point].values.contradicts(&points[start].values);
            if varies || points[point].kind == Kind::Misses {
                return None;
            }
            let (cycles, rounds) = distances[&point];
            let edges = self.graph.edges(point);
            for edge in if counts { &edges[..1] } else { edges } {
                let (cycles, rounds) = (cycles + edge.cycles, rounds + i64::from(counts));
                if let Some(&Some(folded)) = self.periods.get(&(edge.to, depth)) {
                    agree(folded)?;
                    continue;
                }
                match distances.entry(edge.to) {
                    Entry::Vacant(entry) => {
                        entry.insert((cycles, rounds));
                        work.push(edge.to);
                    }
                    Entry::Occupied(other) => {
                        match (cycles - other.get().0, rounds - other.get().1) {
                            (0, 0) => {}
                            (cycles, rounds) if cycles.checked_rem(rounds) == Some(0) => {
                                agree(cycles / rounds)?;
                            }
                            _ => return None,
                        }
                    }
                }
            }
        }
        Some((
            period.filter(|&it| it > 0)?,
            distances.into_keys().collect(),
        ))
    }
}
