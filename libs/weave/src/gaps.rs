//! Which blocks lie between two timed accesses. It serves IR and machine code alike.

use cranelift_entity::{EntitySet, SecondaryMap};
use takt_flow::{Graph, Node};

/// What a block ends with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Border {
    #[default]
    None,
    Access,
    Release,
}

pub struct Gaps {
    borders: SecondaryMap<Node, Border>,
    after_access: EntitySet<Node>,
    before_access: EntitySet<Node>,
    untimed: EntitySet<Node>,
}

/// `starts`, and all that `next` leads to from them.
pub fn closure<I: IntoIterator<Item = Node>>(
    starts: impl IntoIterator<Item = Node>,
    next: impl Fn(Node) -> I,
) -> EntitySet<Node> {
    let (mut found, mut pending) = (EntitySet::new(), Vec::from_iter(starts));
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            pending.extend(next(node));
        }
    }
    found
}

impl Gaps {
    pub fn of(graph: &Graph, border: impl Fn(Node) -> Border) -> Self {
        let borders: SecondaryMap<Node, Border> =
            graph.nodes().map(|it| (it, border(it))).collect();
        let is_open = |node: &Node| borders[*node] == Border::None;
        let ending = |wanted| Vec::from_iter(graph.nodes().filter(|&it| borders[it] == wanted));
        let after = |ends: Vec<Node>| {
            ends.into_iter()
                .flat_map(|it| graph.successors(it))
                .copied()
        };
        let forward = |node| {
            graph
                .successors(node)
                .iter()
                .copied()
                .filter(move |_| is_open(&node))
        };
        let entries = graph
            .nodes()
            .filter(|&it| graph.predecessors(it).is_empty());
        Self {
            after_access: closure(after(ending(Border::Access)), forward),
            before_access: closure(ending(Border::Access), |it| {
                graph.predecessors(it).iter().copied().filter(is_open)
            }),
            untimed: closure(after(ending(Border::Release)).chain(entries), forward),
            borders,
        }
    }

    pub fn border(&self, node: Node) -> Border {
        self.borders[node]
    }

    pub fn contains(&self, node: Node) -> bool {
        self.after_access.contains(node) && self.before_access.contains(node)
    }

    pub fn contains_edge(&self, from: Node, to: Node) -> bool {
        self.contains(to)
            && (self.border(from) == Border::Access
                || self.border(from) == Border::None && self.contains(from))
    }

    /// Whether some path comes here with no gap open.
    pub fn may_be_untimed(&self, node: Node) -> bool {
        self.untimed.contains(node)
    }
}
