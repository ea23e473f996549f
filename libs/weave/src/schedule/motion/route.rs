//! All the ways through a gap between one block and the access at one end.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_flow::{Edge, Node};

use super::mover::Mover;
use crate::code::Block;
use crate::gaps::closure;
use crate::op::Op;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

/// Control goes from the end of `first` through `between` to the start of `last`.
pub struct Route {
    pub first: Node,
    pub between: Vec<Node>,
    pub last: Node,
    /// The edges by which other paths join it, and those by which they leave.
    pub joining: Vec<Edge>,
    pub leaving: Vec<Edge>,
}

/// The most operations that are copied for one move.
const LARGEST_COPY: usize = 80;

impl Route {
    /// One that does not leave its block.
    pub fn within(node: Node) -> Self {
        Self {
            first: node,
            between: Vec::new(),
            last: node,
            joining: Vec::new(),
            leaving: Vec::new(),
        }
    }
}

impl Mover {
    pub fn ends_gap(&self, node: Node) -> bool {
        self.code[node].ops.last().is_some_and(Op::is_border)
    }

    /// `None` if one of the two blocks lies in a loop within the gap.
    pub fn route(&self, first: Node, last: Node) -> Option<Route> {
        let reach = |start: Node, next: &dyn Fn(Node) -> Vec<Node>| {
            let (mut found, mut pending) = (FxHashSet::default(), next(start));
            while let Some(node) = pending.pop() {
                if !self.ends_gap(node) && found.insert(node) {
                    pending.extend(next(node));
                }
            }
            found
        };
        let after = reach(first, &|it| self.code[it].exit.targets().collect());
        let inside = reach(last, &|it| {
            let earlier = self.predecessors[it].iter().copied();
            earlier.filter(|it| after.contains(it)).collect()
        });
        if inside.contains(&first) || inside.contains(&last) {
            return None;
        }
        let mut between = Vec::from_iter(inside.iter().copied());
        between.sort();
        let joining = between.iter().chain([&last]).flat_map(|&to| {
            let others = self.predecessors[to]
                .iter()
                .filter(|&it| *it != first && !inside.contains(it));
            others.map(move |&from| Edge { from, to })
        });
        let leaving = between.iter().chain([&first]).flat_map(|&from| {
            let others = self.code[from]
                .exit
                .targets()
                .filter(|it| *it != last && !inside.contains(it));
            others.map(move |to| Edge { from, to })
        });
        Some(Route {
            first,
            last,
            joining: joining.collect(),
            leaving: leaving.collect(),
            between,
        })
    }

    /// Gives a route copies of the blocks that other paths join, and has `path` go through them.
    pub fn isolate(&mut self, route: &Route, path: &mut [Node]) -> Option<Route> {
        let is_inside = |it: &Node| *it == route.last || route.between.contains(it);
        let shared = closure(route.joining.iter().map(|it| it.to), |node| {
            self.code[node]
                .exit
                .targets()
                .filter(move |it| node != route.last && is_inside(it))
        });
        let shared = Vec::from_iter(
            self.code
                .order
                .iter()
                .copied()
                .filter(|&it| shared.contains(it)),
        );
        let size: usize = shared.iter().map(|&it| self.code[it].ops.len() + 1).sum();
        (size <= LARGEST_COPY).then_some(())?;
        let mut own = Vec::from_iter(route.between.iter().copied().chain([route.first]));
        own.retain(|&it| {
            !shared.contains(&it) && self.code[it].exit.targets().any(|to| shared.contains(&to))
        });
        let place = own.iter().map(|&it| self.code.place(it)).max()? + 1;

        let mut copies = FxHashMap::default();
        for (index, &node) in shared.iter().enumerate() {
            let copy = self
                .code
                .add_at(place + index, Block::clone(&self.code[node]));
            self.live.set(copy, self.live.at_entry(node));
            self.relieved.insert(node);
            copies.insert(node, copy);
        }
        let copy_of = |node: Node| copies.get(&node).copied().unwrap_or(node);
        for node in own
            .iter()
            .copied()
            .chain(shared.iter().map(|it| copies[it]))
        {
            if node != copy_of(route.last) {
                self.code[node].exit = self.code[node].exit.mapped(copy_of);
            }
            self.link(node);
        }
        shared
            .iter()
            .for_each(|&node| self.predecessors[node].retain(|it| !own.contains(it)));
        let moved = path.iter().rposition(|&it| it == route.first)?;
        path[moved..].iter_mut().for_each(|it| *it = copy_of(*it));
        self.route(route.first, copy_of(route.last))
    }
}
