//! Loops that need not have one entry, and a guess at how often each edge is taken.

use cranelift_entity::SecondaryMap;
use takt_flow::{Graph, Node};

pub struct Cycle {
    /// The first of its nodes that can be entered from outside.
    pub header: Node,
    /// Sorted, with those of inner cycles.
    pub nodes: Vec<Node>,
}

impl Cycle {
    pub fn contains(&self, node: Node) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

/// Those among `nodes`, each before the ones inside it.
pub fn cycles(graph: &Graph, nodes: impl IntoIterator<Item = Node>) -> Vec<Cycle> {
    let (mut found, mut regions) = (Vec::new(), vec![Vec::from_iter(nodes)]);
    while let Some(region) = regions.pop() {
        for nodes in graph.cycles_among(region) {
            let is_entered = |&&node: &&Node| {
                graph
                    .predecessors(node)
                    .iter()
                    .any(|it| nodes.binary_search(it).is_err())
            };
            let header = *nodes.iter().find(is_entered).unwrap_or(&nodes[0]);
            regions.push(nodes.iter().copied().filter(|&it| it != header).collect());
            found.push(Cycle { header, nodes });
        }
    }
    found
}

/// A path through a graph that stays in each loop for a while, and takes other branches in turn.
pub struct Walk<'a> {
    graph: &'a Graph,
    cycles: Vec<Cycle>,
    innermost: SecondaryMap<Node, Option<usize>>,
    visits: SecondaryMap<Node, u32>,
    /// For each cycle.
    rounds: Vec<u32>,
    node: Node,
}

impl<'a> Walk<'a> {
    /// It starts again whenever it ends.
    pub fn through(graph: &'a Graph) -> Self {
        const ROUNDS: u32 = 11;
        let (cycles, mut innermost) = (cycles(graph, graph.nodes()), SecondaryMap::new());
        for (index, cycle) in cycles.iter().enumerate() {
            cycle
                .nodes
                .iter()
                .for_each(|&it| innermost[it] = Some(index));
        }
        Self {
            graph,
            rounds: vec![ROUNDS; cycles.len()],
            cycles,
            innermost,
            visits: SecondaryMap::new(),
            node: Graph::ENTRY,
        }
    }

    pub fn with_rounds(mut self, rounds: impl Fn(&Cycle) -> u32) -> Self {
        self.rounds = self.cycles.iter().map(rounds).collect();
        self
    }
}

impl Iterator for Walk<'_> {
    type Item = Node;

    fn next(&mut self) -> Option<Node> {
        let node = self.node;
        self.visits[node] += 1;
        let leaves =
            |to: Node| self.innermost[node].is_some_and(|it| !self.cycles[it].contains(to));
        self.node = match *self.graph.successors(node) {
            [first, second] if leaves(first) != leaves(second) => {
                let rounds = self.innermost[node].map_or(1, |it| self.rounds[it]);
                let is_over = self.visits[node].is_multiple_of(rounds);
                if leaves(first) == is_over {
                    first
                } else {
                    second
                }
            }
            // Taking turns would tie each branch to the one before it.
            [first, second] => {
                [first, second][(self.visits[node].wrapping_mul(0x9e37_79b9) >> 31) as usize]
            }
            [only] => only,
            _ => Graph::ENTRY,
        };
        Some(node)
    }
}
