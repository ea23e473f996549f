//! The loops of a secondary that promise to poll within a latency.

use rustc_hash::FxHashMap;
use takt_flow::{Graph, Node};
use takt_record::timed;

use super::idle::leaving;
use crate::code::Code;
use crate::gaps::closure;
use crate::nesting::{Cycle, cycles};
use crate::op::{Mark, NO_LINE, Op, Role};

/// A stated latency holds from one iteration to the next of the innermost loop that has it.
pub fn mark(code: &mut Code, servers: &mut std::ops::RangeFrom<u32>) {
    let graph = code.graph();
    let all = cycles(&graph, graph.nodes());
    let mut exits = Vec::new();
    let states_latency = |&node: &Node| {
        code[node]
            .ops
            .iter()
            .any(|op| matches!(op.role, Role::Mark(Mark::Latency(_))))
    };
    for node in Vec::from_iter(graph.nodes().filter(states_latency)) {
        let cycle = all
            .iter()
            .rfind(|it| it.contains(node))
            .map(|it| own_part(code, &graph, it, node));
        for op in &mut code[node].ops {
            if let (Role::Mark(Mark::Latency(max)), Some(cycle)) = (op.role, &cycle) {
                let server = servers.next().expect("the numbers have no end");
                op.role = Role::Mark(Mark::Promise(timed::Mark::Serve { server, max }));
                exits.extend(leaving(&graph, cycle).map(|it| (it, server)));
            }
        }
    }
    exits.sort();
    for marks in exits.chunk_by(|a, b| a.0 == b.0) {
        let dismissals = marks
            .iter()
            .map(|&(_, server)| Op::mark(Mark::Promise(timed::Mark::Dismiss { server }), NO_LINE));
        code.insert_on_edge(marks[0].0.from, marks[0].0.to, dismissals.collect());
    }
}

/// LLVM merges a polling loop with the one around it, so that a poll that succeeds stays in the cycle.
/// Those ways round, which share the poll but never come to `mark`, are not the server's.
fn own_part(code: &Code, graph: &Graph, cycle: &Cycle, mark: Node) -> Cycle {
    let shortest = shortest_round(graph, cycle, mark);
    let is_poll = |&node: &Node| shortest.contains(&node) && code[node].polls();
    let mut merged = graph.cycles_among(cycle.nodes.iter().copied().filter(|&it| it != mark));
    merged.retain(|it| it.iter().any(is_poll));
    let own = cycle
        .nodes
        .iter()
        .copied()
        .filter(|node| shortest.contains(node) || !merged.iter().any(|it| it.contains(node)));
    cycles(graph, own)
        .into_iter()
        .find(|it| it.contains(mark))
        .expect("the shortest way round is left")
}

fn shortest_round(graph: &Graph, cycle: &Cycle, start: Node) -> Vec<Node> {
    let (mut before, mut pending) = (
        FxHashMap::default(),
        std::collections::VecDeque::from([start]),
    );
    while let Some(from) = pending.pop_front() {
        for &to in graph
            .successors(from)
            .iter()
            .filter(|&&it| cycle.contains(it))
        {
            before.entry(to).or_insert_with(|| {
                pending.push_back(to);
                from
            });
        }
    }
    std::iter::successors(Some(start), |it| Some(before[it]).filter(|&it| it != start)).collect()
}

/// Those of the thread's servers that it cannot be in at `place`, or once it has ended. The proof does
/// not know where a thread goes on after its turn, and must not take it to be still serving there.
pub fn dismissals(code: &Code, place: Option<Node>) -> Vec<Op> {
    let marks = |node: Node| {
        code[node].ops.iter().filter_map(|op| match op.role {
            Role::Mark(Mark::Promise(mark)) => Some(mark),
            _ => None,
        })
    };
    let polls = code
        .blocks
        .keys()
        .flat_map(|node| marks(node).map(move |it| (node, it)));
    let dismissals = polls.filter_map(|(poll, mark)| {
        let timed::Mark::Serve { server, .. } = mark else {
            return None;
        };
        let dismissal = timed::Mark::Dismiss { server };
        let onward = |node: Node| {
            let goes_on = node == poll || marks(node).all(|it| it != dismissal);
            code[node].exit.targets().filter(move |_| goes_on)
        };
        let is_serving =
            |it: Node| closure([poll], onward).contains(it) && onward(it).next().is_some();
        (!place.is_some_and(is_serving)).then(|| Op::mark(Mark::Promise(dismissal), NO_LINE))
    });
    dismissals.collect()
}
