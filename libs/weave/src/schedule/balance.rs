//! Finds the padding that gives every path through a gap its time.
//!
//! The *balance* is the cycles since the last timed access, less the credits since. Going back from
//! each access gives the window that the balance must lie in at every block. Until control is sure to
//! come to another access, padding only evens out the paths that meet. Then the rest comes at once, so
//! a loop's last iteration waits for nothing, and the arms of a branch share one long delay.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_flow::{Edge, Graph, Node};

use super::counted::{self, Counted};
use super::layout::{Endings, edge_cycles};
use crate::code::Code;
use crate::error::{Error, Shortfall};
use crate::gaps::{Border, Gaps};
use crate::op::{Line, Mark, Role};

#[derive(Clone, Default)]
pub struct Balance {
    pub pads: FxHashMap<Edge, u32>,
    /// The least where each block of a gap starts.
    pub at_entry: SecondaryMap<Node, Option<i64>>,
    /// For each access whose next gap is too short, the slowest path and the cycles that are missing.
    pub late: Vec<(Vec<Node>, i64)>,
    /// For each block that ends with a [`Mark::Meter`], the cycles of the gap after it.
    pub metered: FxHashMap<Node, i64>,
}

pub fn gaps_of(code: &Code, graph: &Graph) -> Gaps {
    Gaps::of(graph, |node| {
        match code[node].ops.last().map(|it| it.role) {
            Some(Role::Access { .. } | Role::Mark(Mark::Fix | Mark::Meter(_))) => Border::Access,
            Some(Role::Mark(Mark::Release | Mark::Drop)) => Border::Release,
            _ => Border::None,
        }
    })
}

/// The cycles of a block's operations, less its credits.
pub fn work(code: &Code, node: Node) -> Result<i64, Error> {
    let weights = code[node].ops.iter().map(|op| match op.role {
        Role::Mark(Mark::Credit(cycles)) => Ok(-i64::from(cycles)),
        Role::Mark(Mark::Shift(cycles)) => Ok(-cycles),
        _ => op
            .cycles(code.machine)
            .map(i64::from)
            .ok_or(Error::VariableTime { line: op.line() }),
    });
    weights.sum()
}

/// Each of `nodes` after those that lead to it, or else one on a cycle.
pub fn sorted(nodes: &[Node], next: impl Fn(Node) -> Vec<Node>) -> Result<Vec<Node>, Node> {
    let mut graph =
        petgraph::graphmap::DiGraphMap::<Node, (), rustc_hash::FxBuildHasher>::default();
    for &node in nodes {
        graph.add_node(node);
        next(node)
            .into_iter()
            .for_each(|to| _ = graph.add_edge(node, to, ()));
    }
    petgraph::algo::toposort(&graph, None).map_err(|cycle| cycle.node_id())
}

/// Only a block's last operation may start or end a gap.
pub fn solve(code: &Code, endings: &Endings, loops: &[Counted]) -> Result<Balance, Error> {
    let graph = code.graph();
    let gaps = gaps_of(code, &graph);
    let mut balance = Balance::default();
    let repeated = counted::balance(code, endings, loops, &mut balance.pads)?;
    let fixed = balance.pads.clone();
    let cycles = |from, to| {
        let edge = Edge { from, to };
        i64::from(edge_cycles(code, endings, from, to) + fixed.get(&edge).unwrap_or(&0))
            + repeated.extra.get(&edge).unwrap_or(&0)
    };
    let onward = |from: Node| {
        let targets = graph.successors(from).iter().copied();
        Vec::from_iter(targets.filter(|&to| !repeated.hidden.contains(&Edge { from, to })))
    };
    let in_gap = |from| {
        Vec::from_iter(
            onward(from)
                .into_iter()
                .filter(|&to| gaps.contains_edge(from, to)),
        )
    };
    let is_access = |node| gaps.border(node) == Border::Access;
    let nodes = Vec::from_iter(
        graph
            .nodes()
            .filter(|&it| gaps.contains(it) && !repeated.passed_over.contains(&it)),
    );
    let order = sorted(&nodes, |it| {
        if is_access(it) {
            Vec::new()
        } else {
            in_gap(it)
        }
    })
    .map_err(|node| Error::Loop {
        line: code[node].line,
        access: next_access(code, &graph, &gaps, node),
    })?;

    let mut works = SecondaryMap::<Node, i64>::new();
    let mut windows = SecondaryMap::<Node, (i64, i64)>::new();
    let mut is_committed = SecondaryMap::<Node, bool>::new();
    for &node in order.iter().rev() {
        works[node] = work(code, node)?;
        let (low, high) = match code[node].ops.last().map(|it| it.role) {
            Some(Role::Access { min, max }) => (min.into(), max.into()),
            Some(Role::Mark(Mark::Fix | Mark::Meter(_))) => (0, 0),
            _ => in_gap(node)
                .into_iter()
                .fold((i64::MIN, i64::MAX), |(low, high), to| {
                    (
                        low.max(windows[to].0 - cycles(node, to)),
                        high.min(windows[to].1 - cycles(node, to)),
                    )
                }),
        };
        windows[node] = (low.min(high) - works[node], high - works[node]);
        is_committed[node] = is_access(node) || onward(node).into_iter().all(|it| is_committed[it]);
    }

    let accesses = Vec::from_iter(graph.nodes().filter(|&it| is_access(it)));
    let mut arrivals = SecondaryMap::<Node, Vec<(Node, i64)>>::new();
    let mut is_metered = SecondaryMap::<Node, bool>::new();
    for &from in &accesses {
        for to in in_gap(from) {
            if let Role::Mark(Mark::Meter(_)) = code.last_op(from).role {
                (balance.metered).insert(from, cycles(from, to) - windows[to].1);
                arrivals[to].push((from, windows[to].1));
                is_metered[to] = true;
                continue;
            }
            arrivals[to].push((from, cycles(from, to)));
            let slowest = |&node: &Node| {
                let next = in_gap(node).into_iter().filter(|_| !is_access(node));
                next.min_by_key(|&it| windows[it].1 - cycles(node, it))
            };
            let path = [from]
                .into_iter()
                .chain(std::iter::successors(Some(to), slowest));
            let missing = cycles(from, to) - windows[to].1;
            balance
                .late
                .extend((missing > 0).then(|| (path.collect(), missing)));
        }
    }
    for &node in &order {
        let arrived = std::mem::take(&mut arrivals[node]);
        let latest = arrived.iter().map(|it| it.1).max().unwrap_or(0);
        let start = match balance.metered.get(&node) {
            // What a path has left of its payment counts towards the next, which must be of a cycle at least.
            Some(&next) if is_metered[node] => latest.max(1 - next),
            _ if is_metered[node] => latest,
            _ if is_committed[node] || gaps.may_be_untimed(node) => windows[node].0,
            _ => latest,
        };
        balance.at_entry[node] = Some(start);
        for (from, so_far) in arrived.into_iter().filter(|it| it.1 < start) {
            *balance.pads.entry(Edge { from, to: node }).or_default() +=
                u32::try_from(start - so_far).map_err(|_| Error::TooLarge)?;
        }
        for to in in_gap(node).into_iter().filter(|_| !is_access(node)) {
            arrivals[to].push((node, start + works[node] + cycles(node, to)));
            is_metered[to] |= is_metered[node];
        }
    }
    Ok(balance)
}

fn next_access(code: &Code, graph: &Graph, gaps: &Gaps, node: Node) -> Line {
    let is_open = |node| gaps.border(node) == Border::None;
    let reached = crate::gaps::closure([node], |it| {
        graph
            .successors(it)
            .iter()
            .copied()
            .filter(move |_| is_open(it))
    });
    let access = reached.iter().find(|&it| gaps.border(it) == Border::Access);
    code.last_op(access.expect("a gap ends with an access"))
        .line()
}

impl Balance {
    pub fn missing(&self) -> i64 {
        self.late.iter().map(|it| it.1).sum()
    }

    /// That of the gap that lacks most.
    pub fn shortfall(&self, code: &Code) -> Option<Shortfall> {
        let (path, missing) = self.late.iter().max_by_key(|it| it.1)?;
        let ops = path[1..].iter().flat_map(|&it| &code[it].ops);
        let allowed = ops.map(|op| match op.role {
            Role::Access { max: cycles, .. } | Role::Mark(Mark::Credit(cycles)) => cycles.into(),
            _ => 0_i64,
        });
        let lines = path[1..].iter().flat_map(|&it| {
            let branch = (code[it].exit.targets().count() > 1).then_some(code[it].line);
            code[it]
                .ops
                .iter()
                .filter(|op| op.instruction().is_some())
                .map(|op| op.line())
                .chain(branch)
        });
        Some(Shortfall {
            from: code.last_op(path[0]).line(),
            to: code.last_op(*path.last()?).line(),
            allowed: allowed.sum(),
            missing: *missing,
            path: lines.collect(),
        })
    }
}
