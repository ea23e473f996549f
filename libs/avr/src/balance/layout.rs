//! Orders the blocks so that the longest path takes few branches and jumps.
//!
//! All other paths are padded to that one, so their jumps cost nothing. Which path is longest depends
//! on the order in turn. So this searches: it moves blocks to let an edge of the longest path fall
//! through, balances the result, and keeps it if it is faster.

use cranelift_entity::{EntitySet, SecondaryMap};
use takt_flow::{Graph, Node};

use super::{Balancer, Blocks, Problem};

/// The most blocks to balance in the search for one function.
const EFFORT: usize = 40_000;

/// For a loop whose count is not told.
const USUAL_REPEATS: f64 = 7.0;

#[derive(Clone, Default)]
pub struct Layout {
    /// The blocks that can be reached, the entry first.
    pub order: Vec<Node>,
    /// Those that branch on the opposite condition, to their `next`, unless the order decides that.
    pub reversed: EntitySet<Node>,
}

/// Leads the edges to a block that only jumps straight on to where it jumps.
pub fn bypass_jumps(blocks: &mut Blocks) {
    let headers = headers(blocks, &super::reverse_postorder(&super::graph(blocks)));
    for node in blocks.keys() {
        let is_timed = blocks[node].is_timed;
        let onward = |&to: &Node| {
            let it = &blocks[to];
            let is_idle = it.bytes == 0 && it.repeats.is_empty() && it.taken.is_none();
            it.next
                .filter(|_| is_idle && it.is_timed == is_timed && !headers.contains(to))
        };
        let end = |to| std::iter::successors(to, onward).take(blocks.len()).last();
        let (taken, next) = (end(blocks[node].taken), end(blocks[node].next));
        (blocks[node].taken, blocks[node].next) = (taken.filter(|_| taken != next), next);
    }
}

fn headers(blocks: &Blocks, flow: &[Node]) -> EntitySet<Node> {
    let (mut passed, mut headers) = (EntitySet::new(), EntitySet::new());
    for &node in flow {
        passed.insert(node);
        headers.extend(blocks[node].successors().filter(|&to| passed.contains(to)));
    }
    headers
}

pub(super) fn best(problem: &Problem) -> Layout {
    let mut order = problem.flow.clone();
    order.sort();
    let mut layout = Layout {
        order,
        ..Layout::default()
    };
    let guessed = guessed_loops(problem);
    let judge = |layout: &Layout| Estimate::of(&Balancer::settled(problem, layout).0, &guessed);
    let mut best = judge(&layout);
    let mut trials = EFFORT / layout.order.len();
    loop {
        let before = best.score;
        for from in best.critical.clone() {
            for to in problem.blocks[from].successors() {
                for trial in moves(problem.blocks, &layout, from, to) {
                    let Some(left) = trials.checked_sub(1) else {
                        return layout;
                    };
                    trials = left;
                    let found = judge(&trial);
                    if found.score < best.score {
                        (layout, best) = (trial, found);
                    }
                }
            }
        }
        if best.score == before {
            return layout;
        }
    }
}

/// The headers of the loops whose repeats do not show, as those of public and triangular loops.
fn guessed_loops(problem: &Problem) -> EntitySet<Node> {
    let mut guessed = headers(problem.blocks, &problem.flow);
    for &(header, times) in problem.blocks.values().flat_map(|it| &it.repeats) {
        if times > 1 {
            guessed.remove(header);
        }
    }
    guessed
}

/// The layouts that differ by one step in favour of the edge.
fn moves(blocks: &Blocks, layout: &Layout, from: Node, to: Node) -> Vec<Layout> {
    let order = &layout.order;
    let position = |node| {
        order
            .iter()
            .position(|&it| it == node)
            .expect("it is reached")
    };
    let (source, target) = (position(from), position(to));
    if source + 1 == target {
        return Vec::new();
    }
    let falls_in = |at: usize| blocks[order[at - 1]].successors().any(|it| it == order[at]);
    let moved = |range: std::ops::Range<usize>, before: usize| {
        let mut trial = layout.clone();
        match before < range.start {
            true => trial.order[before..range.end].rotate_right(range.len()),
            false => trial.order[range.start..before].rotate_left(range.len()),
        }
        trial
    };
    // A stretch that starts with `to`, or ends with `from`, moves as far as control falls through it.
    let ends = (target + 1..=order.len())
        .take_while(|&end| end - 1 != source && (end == target + 1 || falls_in(end - 1)));
    let starts = (1..=source)
        .rev()
        .take_while(|&start| start != target && (start == source || falls_in(start + 1)));
    let mut trials = Vec::new();
    if to != Graph::ENTRY {
        trials.extend(extremes(ends).map(|end| moved(target..end, source + 1)));
        trials.extend(extremes(starts).map(|start| moved(start..source + 1, target)));
    }
    if blocks[from].taken == Some(to) && (source + 1 == order.len() || !falls_in(source + 1)) {
        let mut trial = layout.clone();
        if !trial.reversed.insert(from) {
            trial.reversed.remove(from);
        }
        trials.push(trial);
    }
    trials
}

/// The first few and the last.
fn extremes(mut items: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    let first = Vec::from_iter(items.by_ref().take(2));
    first.into_iter().chain(items.last())
}

struct Estimate {
    /// The cycles of the longest path. Where several are that long, shortening one is progress too,
    /// so a smooth maximum over all paths, in sixteenths of a cycle, breaks ties.
    score: (u64, u64),
    /// The blocks on the longest paths, the last first.
    critical: Vec<Node>,
}

/// When control comes to each block, and when it comes back to each header.
struct Times {
    start: SecondaryMap<Node, f64>,
    again: SecondaryMap<Node, f64>,
    /// Each edge with the time at its end, and whether it goes back.
    arrivals: Vec<(Node, Node, f64, bool)>,
    total: f64,
}

impl Estimate {
    fn of(balancer: &Balancer, guessed: &EntitySet<Node>) -> Self {
        let smooth = |a: f64, b: f64| a.max(b) + (-2.0 * (a - b).abs()).exp().ln_1p() / 2.0;
        let times = Times::of(balancer, guessed, f64::max);
        let tie_break = Times::of(balancer, guessed, smooth).total * 16.0;
        let (blocks, flow) = (balancer.problem.blocks, &balancer.problem.flow);
        let mut critical = EntitySet::new();
        critical.extend(blocks.keys().filter(|&it| blocks[it].returns));
        for &(from, to, time, is_back) in times.arrivals.iter().rev() {
            if is_back && time == times.again[to]
                || critical.contains(to) && time == times.start[to]
            {
                critical.insert(from);
            }
        }
        let critical = flow.iter().rev().filter(|&&it| critical.contains(it));
        Self {
            score: (times.total as u64, tie_break as u64),
            critical: critical.copied().collect(),
        }
    }
}

impl Times {
    fn of(balancer: &Balancer, guessed: &EntitySet<Node>, max: impl Fn(f64, f64) -> f64) -> Self {
        const DEEPEST: usize = 8;
        let mut periods = SecondaryMap::<Node, f64>::new();
        // Each round settles the periods of one more level of loops.
        let mut depth = 0;
        loop {
            let times = Self::given(&periods, balancer, guessed, &max);
            let mut found = SecondaryMap::new();
            let mut is_settled = true;
            for &(_, header, ..) in times.arrivals.iter().filter(|it| it.3) {
                let repeats = if guessed.contains(header) {
                    USUAL_REPEATS
                } else {
                    0.0
                };
                let period = times.again[header] - times.start[header] - repeats * periods[header];
                is_settled &= (period - periods[header]).abs() < 1e-3;
                found[header] = period.max(0.0);
            }
            if is_settled || depth == DEEPEST {
                return times;
            }
            (periods, depth) = (found, depth + 1);
        }
    }

    fn given(
        periods: &SecondaryMap<Node, f64>,
        balancer: &Balancer,
        guessed: &EntitySet<Node>,
        max: impl Fn(f64, f64) -> f64,
    ) -> Self {
        let never = SecondaryMap::with_default(f64::MIN);
        let mut times = Self {
            start: never.clone(),
            again: never,
            arrivals: Vec::new(),
            total: 0.0,
        };
        times.start[Graph::ENTRY] = 0.0;
        let mut passed = EntitySet::new();
        for &node in &balancer.problem.flow {
            passed.insert(node);
            let block = &balancer.problem.blocks[node];
            if block.is_overrun || times.start[node] < 0.0 {
                continue;
            }
            let repeats = block.repeats.iter().map(|&(it, times)| (it, times.into()));
            let repeats = repeats.chain(guessed.contains(node).then_some((node, USUAL_REPEATS)));
            let repeated: f64 = repeats.map(|(header, times)| times * periods[header]).sum();
            let end = times.start[node] + f64::from(block.cycles) + repeated;
            if block.returns {
                times.total = max(times.total, end);
            }
            for (side, to) in balancer.sides(node) {
                let time = end + f64::from(balancer.cycles(node, side));
                let is_back = passed.contains(to);
                let latest = &mut (if is_back {
                    &mut times.again
                } else {
                    &mut times.start
                })[to];
                *latest = max(*latest, time);
                times.arrivals.push((node, to, time, is_back));
            }
        }
        times
    }
}
