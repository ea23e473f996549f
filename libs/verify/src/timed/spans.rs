//! The fewest and the most cycles from each point of a graph to the next point that ends a span.
//!
//! A span is a gap, a wait, or the time between two polls. A loop inside one is harmless only if
//! its cycles and its credits cancel, or if it cannot lead to the span's end.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Edge, Graph, PointId};

/// What a point does to a span that comes to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Continues {
        credit: i64,
    },
    /// With what a span that comes here has yet to add, by either measure.
    Ends {
        least: i64,
        most: i64,
    },
    GivesUp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    /// No path ends the span.
    Nothing,
    Between {
        least: i64,
        most: i64,
    },
    /// Because of a loop through this point, or of its instruction.
    Unbounded(PointId),
}

impl Rest {
    pub fn plus(self, cycles: i64) -> Rest {
        match self {
            Rest::Between { least, most } => Rest::Between {
                least: least + cycles,
                most: most + cycles,
            },
            other => other,
        }
    }

    fn or(self, other: Rest) -> Rest {
        use Rest::*;
        match (self, other) {
            (Between { least: a, most: b }, Between { least, most }) => Between {
                least: least.min(a),
                most: most.max(b),
            },
            (Unbounded(_), _) | (_, Nothing) => self,
            _ => other,
        }
    }

    fn extreme(self, is_most: bool) -> Option<i64> {
        match self {
            Rest::Between { least, most } => Some(if is_most { most } else { least }),
            _ => None,
        }
    }
}

pub struct Spans<'g> {
    graph: &'g Graph<'g>,
    roles: Vec<Role>,
    /// For a span that comes to each point.
    rests: Vec<Rest>,
}

impl<'g> Spans<'g> {
    /// With `must_end`, a loop that nothing leaves is unbounded too.
    pub fn measure(graph: &'g Graph<'g>, role: impl Fn(PointId) -> Role, must_end: bool) -> Self {
        let mut spans = Spans {
            graph,
            roles: (0..graph.size()).map(role).collect(),
            rests: vec![Rest::Nothing; graph.size()],
        };
        let index = NodeIndex::<u32>::new;
        let mut flow = DiGraph::<(), ()>::new();
        for _ in 0..graph.size() {
            flow.add_node(());
        }
        for &point in &graph.reached {
            let edges = spans.onward(point);
            flow.extend_with_edges(edges.map(|(edge, _)| (index(point), index(edge.to))));
        }
        // Each comes after all that it leads to.
        for component in kosaraju_scc(&flow) {
            let first = component[0].index();
            if component.len() > 1 || spans.onward(first).any(|(edge, _)| edge.to == first) {
                let members = component.iter().map(|it| it.index()).collect();
                spans.settle_loop(first, &members, must_end);
                continue;
            }
            spans.rests[first] = match spans.roles[first] {
                Role::Continues { credit } => spans.after(first).plus(-credit),
                Role::Ends { least, most } => Rest::Between { least, most },
                Role::GivesUp => Rest::Nothing,
            };
        }
        spans
    }

    /// The edges that a span follows from `point`, each with what it adds.
    fn onward(&self, point: PointId) -> impl Iterator<Item = (&'g Edge, i64)> + use<'g> {
        let (edges, credit) = match self.roles[point] {
            Role::Continues { credit } => (self.graph.edges(point), credit),
            _ => (&[][..], 0),
        };
        edges.iter().map(move |edge| (edge, edge.cycles - credit))
    }

    fn settle_loop(&mut self, first: PointId, members: &FxHashSet<PointId>, must_end: bool) {
        let mut offsets = FxHashMap::from_iter([(first, 0)]);
        let (mut work, mut rest) = (vec![first], Rest::Nothing);
        let (mut uneven, mut is_left) = (None, false);
        while let Some(point) = work.pop() {
            if self.graph.node(point).cycles.is_none() {
                uneven = Some(point);
            }
            for (edge, cycles) in self.onward(point) {
                let offset = offsets[&point] + cycles;
                if !members.contains(&edge.to) {
                    (rest, is_left) = (rest.or(self.rests[edge.to].plus(offset)), true);
                    continue;
                }
                match offsets.entry(edge.to) {
                    Entry::Occupied(other) if *other.get() == offset => {}
                    Entry::Occupied(_) => uneven = uneven.or(Some(edge.to)),
                    Entry::Vacant(entry) => {
                        entry.insert(offset);
                        work.push(edge.to);
                    }
                }
            }
        }
        if must_end && !is_left || uneven.is_some() && rest != Rest::Nothing {
            rest = Rest::Unbounded(uneven.unwrap_or(first));
        }
        for (point, offset) in offsets {
            self.rests[point] = rest.plus(-offset);
        }
    }

    /// For a span that starts as the instruction at `point` does.
    pub fn after(&self, point: PointId) -> Rest {
        let edges = self.graph.edges(point).iter();
        let rests = edges.map(|edge| self.rests[edge.to].plus(edge.cycles));
        match rests.fold(Rest::Nothing, Rest::or) {
            Rest::Nothing => Rest::Nothing,
            _ if self.graph.node(point).cycles.is_none() => Rest::Unbounded(point),
            rest => rest,
        }
    }

    pub fn ends_at(&self, point: PointId) -> bool {
        matches!(self.roles[point], Role::Ends { .. })
    }

    /// The points that spans from `starts` come to on the way to their ends, the ends included.
    pub fn within(&self, starts: &[PointId]) -> Vec<PointId> {
        let edges = starts.iter().flat_map(|&start| self.graph.edges(start));
        let mut work = VecDeque::from_iter(edges.map(|edge| edge.to));
        let (mut found, mut is_seen) = (Vec::new(), vec![false; self.graph.size()]);
        while let Some(point) = work.pop_front() {
            if self.rests[point] != Rest::Nothing && !std::mem::replace(&mut is_seen[point], true) {
                found.push(point);
                work.extend(self.onward(point).map(|(edge, _)| edge.to));
            }
        }
        found
    }

    /// One of `starts` whose span comes to `point`, which must be [within](Self::within) them.
    pub fn start_before(&self, mut starts: &[PointId], point: PointId) -> PointId {
        while starts.len() > 1 {
            let (low, high) = starts.split_at(starts.len() / 2);
            starts = if self.within(low).contains(&point) {
                low
            } else {
                high
            };
        }
        starts[0]
    }

    /// A path from `start` that takes the most cycles, or the fewest.
    pub fn extreme_path(&self, start: PointId, is_most: bool) -> Vec<Edge> {
        let keeps = |rest: Rest, edge: &Edge, cycles| {
            self.rests[edge.to].plus(cycles).extreme(is_most) == rest.extreme(is_most)
        };
        let whole = self.after(start);
        let allows = |from: Option<PointId>, edge: &Edge, cycles| {
            keeps(from.map_or(whole, |it| self.rests[it]), edge, cycles)
        };
        self.search(start, allows, |point| self.ends_at(point))
    }

    /// A path from `start` through `middle`, and on to an end if there is one.
    pub fn path_through(&self, start: PointId, middle: PointId) -> Vec<Edge> {
        let mut path = self.search(start, |_, _, _| true, |point| point == middle);
        if !self.ends_at(middle) {
            path.extend(self.search(middle, |_, _, _| true, |point| self.ends_at(point)));
        }
        path
    }

    /// The shortest path to a goal, or none. `allows` gets no origin for the edges of `start`.
    fn search(
        &self,
        start: PointId,
        allows: impl Fn(Option<PointId>, &Edge, i64) -> bool,
        is_goal: impl Fn(PointId) -> bool,
    ) -> Vec<Edge> {
        let first = self.graph.edges(start).iter();
        let mut work = VecDeque::from_iter(first.map(|edge| (None, edge, edge.cycles)));
        let mut arrivals = FxHashMap::default();
        while let Some((from, edge, cycles)) = work.pop_front() {
            if arrivals.contains_key(&edge.to) || !allows(from, edge, cycles) {
                continue;
            }
            arrivals.insert(edge.to, (from, *edge));
            if is_goal(edge.to) {
                let back = std::iter::successors(Some(edge.to), |point| arrivals[point].0);
                let mut path = Vec::from_iter(back.map(|point| arrivals[&point].1));
                path.reverse();
                return path;
            }
            let onward = self.onward(edge.to);
            work.extend(onward.map(|(next, cycles)| (Some(edge.to), next, cycles)));
        }
        Vec::new()
    }
}
