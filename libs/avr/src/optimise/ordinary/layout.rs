//! Orders the blocks, and joins them by the shortest branches that reach.
//!
//! An order costs its bytes and the cycles of its jumps, each weighted by how likely the slowest run is to take
//! it. The search starts from the given order, and moves runs of blocks while that gets cheaper.

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_flow::{Graph, Node};

use super::Ordinary;
use super::conditions::opposite;
use super::control::{Condition, condition};
use crate::code::{Action, Origin, Step};
use crate::optimise::frequency::Frequencies;
use crate::{Flag, Test};

/// A block in its final place.
pub struct Placed {
    pub steps: Vec<Step>,
    pub transfers: Vec<Transfer>,
    /// Indices of blocks, as in the transfers.
    pub successors: Vec<usize>,
    /// Whose line the transfers have.
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Branch { flag: Flag, set: bool, to: usize },
    Skip(Test),
    Jump { to: usize, is_long: bool },
}

/// In bytes from the next instruction.
const BRANCH_REACH: i64 = 128;
const JUMP_REACH: i64 = 4096;
/// The blocks that the search may price, so that its time stays linear.
const EFFORT: usize = 2_000;
const EFFORT_PER_BLOCK: usize = 200;
/// What a call counts as, in finding the slower arm.
const CALL_CYCLES: u64 = 60;

#[derive(Clone)]
struct Block {
    bytes: i64,
    condition: Option<Condition>,
    /// Each with how often it is taken.
    edges: Vec<(usize, f32)>,
}

struct Layout {
    blocks: Vec<Block>,
    byte_cost: f32,
    has_jmp: bool,
    starts: Vec<i64>,
    /// The bytes of each block's transfers.
    lengths: Vec<i64>,
}

/// The transfers of one block, and the cycles that they add to each of its edges.
type Ending = ([Option<Transfer>; 3], [f32; 2]);

pub fn place(function: &mut Ordinary) -> Vec<Placed> {
    let weights = weights(function);
    let blocks = Vec::from_iter(function.code.graph.nodes().map(|node| {
        Block {
            bytes: function.code.blocks[node]
                .iter()
                .map(|it| i64::from(function.bytes(it)))
                .sum(),
            condition: condition(&function.code.blocks[node]),
            edges: function
                .code
                .graph
                .successors(node)
                .iter()
                .map(|it| it.index())
                .zip(weights[node])
                .collect(),
        }
    }));
    let count = blocks.len();
    let byte_cost = if function.is_for_size { 2.0 } else { 0.1 };
    let mut layout = Layout {
        blocks,
        byte_cost,
        has_jmp: function.has_jmp,
        starts: vec![0; count],
        lengths: vec![0; count],
    };
    let mut order = layout.search();
    // Where a branch reaches neither successor, one gets a block of its own that jumps there.
    while let Some(position) = layout.price(&order).1 {
        let (from, added) = (order[position], layout.blocks.len());
        let edge = layout.blocks[from].edges[1];
        layout.blocks[from].edges[1].0 = added;
        layout.blocks.push(Block {
            bytes: 0,
            condition: None,
            edges: vec![edge],
        });
        layout.starts.push(0);
        layout.lengths.push(0);
        order.insert(position + 1, added);
    }

    let mut positions = vec![0; order.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(position, &block)| positions[block] = position);
    let placed = order.iter().enumerate().map(|(position, &block)| {
        let mut steps = std::mem::take(&mut function.code.blocks[Node::new(block)]);
        let origin = steps.last().map(|it| it.origin);
        steps.truncate(steps.len() - usize::from(layout.blocks[block].condition.is_some()));
        let ending = layout
            .ending(block, order.get(position + 1).copied())
            .expect("every branch reaches");
        let transfers = ending
            .0
            .into_iter()
            .flatten()
            .map(|transfer| match transfer {
                Transfer::Branch { flag, set, to } => Transfer::Branch {
                    flag,
                    set,
                    to: positions[to],
                },
                Transfer::Jump { to, is_long } => Transfer::Jump {
                    to: positions[to],
                    is_long,
                },
                skip => skip,
            });
        let successors = layout.blocks[block]
            .edges
            .iter()
            .map(|it| positions[it.0])
            .collect();
        Placed {
            steps,
            transfers: transfers.collect(),
            successors,
            origin,
        }
    });
    placed.collect()
}

/// A loop is left once in eight rounds. Without a hint, the arm with the longer way to the end is the likelier.
fn weights(function: &Ordinary) -> SecondaryMap<Node, [f32; 2]> {
    let (graph, frequencies) = (&function.code.graph, Frequencies::of(&function.code.graph));
    let (mut finished, mut is_seen) = (Vec::new(), SecondaryMap::<Node, bool>::new());
    let mut path = vec![(Graph::ENTRY, 0)];
    while let Some((block, slot)) = path.pop() {
        is_seen[block] = true;
        match graph.successors(block).get(slot) {
            Some(&next) => path.extend(
                [(block, slot + 1)]
                    .into_iter()
                    .chain((!is_seen[next]).then_some((next, 0))),
            ),
            None => finished.push(block),
        }
    }
    let cycles = |step: &Step| match step.action.instruction() {
        Some(instruction) => instruction.cycles(function.device).unwrap_or(1).into(),
        None => CALL_CYCLES * u64::from(matches!(step.action, Action::Opaque(_))),
    };
    let (mut remaining, mut rank) = (
        SecondaryMap::<Node, u64>::new(),
        SecondaryMap::<Node, usize>::new(),
    );
    for (index, &block) in finished.iter().enumerate() {
        let own = function.code.blocks[block].iter().map(cycles).sum::<u64>()
            * frequencies.of_block(block) as u64;
        remaining[block] = own
            + graph
                .successors(block)
                .iter()
                .map(|&it| remaining[it])
                .max()
                .unwrap_or(0);
        rank[block] = index;
    }
    let (mut runs, mut weights) = (SecondaryMap::<Node, f32>::new(), SecondaryMap::new());
    runs[Graph::ENTRY] = 1.0;
    for &block in finished.iter().rev() {
        let depth = |it| frequencies.of_block(it);
        let share = match *graph.successors(block) {
            [a, b] if depth(a).min(depth(block)) != depth(b).min(depth(block)) => {
                if depth(a) > depth(b) { 0.875 } else { 0.125 }
            }
            [_, _]
                if let Some(is_first) = function.code.blocks[block]
                    .last()
                    .and_then(|it| function.foreign(it).expects_first) =>
            {
                if is_first {
                    0.95
                } else {
                    0.05
                }
            }
            [a, b] if remaining[a] != remaining[b] => {
                if remaining[a] > remaining[b] {
                    0.75
                } else {
                    0.25
                }
            }
            [_, _] => 0.5,
            _ => 1.0,
        };
        weights[block] = [runs[block] * share, runs[block] * (1.0 - share)];
        for (&next, weight) in graph.successors(block).iter().zip(weights[block]) {
            if rank[next] < rank[block] {
                runs[next] += weight * (depth(next) / depth(block)).max(1) as f32;
            }
        }
    }
    weights
}

impl Layout {
    fn search(&mut self) -> Vec<usize> {
        let count = self.blocks.len();
        let mut order = Vec::from_iter(0..count);
        let (mut best, mut effort) = (self.price(&order).0, EFFORT + EFFORT_PER_BLOCK * count);
        let edges =
            self.blocks.iter().enumerate().flat_map(|(from, it)| {
                it.edges.iter().map(move |&(to, weight)| (from, to, weight))
            });
        let mut edges = Vec::from_iter(edges.filter(|it| it.0 != it.1));
        edges.sort_by(|a, b| b.2.total_cmp(&a.2));
        let (mut near, mut is_improving) = (self.near_cost(&order), true);
        while std::mem::take(&mut is_improving) {
            for &(from, to, _) in &edges {
                for other in self.joining(&order, from, to) {
                    let is_promising = self.near_cost(&other) < near + f32::EPSILON;
                    let Some(left) =
                        effort.checked_sub(if is_promising { count } else { count / 16 })
                    else {
                        return order;
                    };
                    effort = left;
                    if !is_promising {
                        continue;
                    }
                    let cost = self.price(&other).0;
                    if cost < best * 0.9999 {
                        near = self.near_cost(&other);
                        (order, best, is_improving) = (other, cost, true);
                        break;
                    }
                }
            }
        }
        order
    }

    /// Roughly the price of the transfers if every branch reached, which is far quicker to tell.
    fn near_cost(&self, order: &[usize]) -> f32 {
        let jump = |weight: f32| 2.0 * (weight + self.byte_cost);
        let followers = order.iter().skip(1).map(Some).chain([None]);
        let costs =
            order
                .iter()
                .zip(followers)
                .map(|(&block, next)| match self.blocks[block].edges[..] {
                    [(only, weight)] if next != Some(&only) => jump(weight),
                    [(first, _), (_, weight)] | [(_, weight), (first, _)]
                        if next == Some(&first) =>
                    {
                        weight
                    }
                    [(_, a), (_, b)] => a.max(b) + jump(a.min(b)),
                    _ => 0.0,
                });
        costs.sum()
    }

    /// Orders in which `to` follows `from`: one of them moves, alone or with the blocks that run into each other.
    fn joining(&self, order: &[usize], from: usize, to: usize) -> Vec<Vec<usize>> {
        let [source, target] =
            [from, to].map(|block| order.iter().position(|&it| it == block).unwrap_or(0));
        if target == source + 1 {
            return Vec::new();
        }
        let falls = |at: usize| {
            order
                .get(at + 1)
                .is_some_and(|next| self.blocks[order[at]].edges.iter().any(|it| it.0 == *next))
        };
        let end = (target..)
            .find(|&at| !falls(at) || at + 1 == source)
            .unwrap_or(target)
            + 1;
        let start = (1..=source)
            .rev()
            .find(|&at| !falls(at - 1) || at - 1 == target)
            .unwrap_or(1);
        let mut moves = vec![
            (target..end, source + 1),
            (target..target + 1, source + 1),
            (start..source + 1, target),
            (source..source + 1, target),
        ];
        moves.dedup();
        let moved = moves.into_iter().filter(|(run, place)| {
            run.start > 0 && !run.is_empty() && !(run.start..=run.end).contains(place)
        });
        let rotated = moved.map(|(run, place)| {
            let mut order = order.to_vec();
            match place < run.start {
                true => order[place..run.end].rotate_right(run.len()),
                false => order[run.start..place].rotate_left(run.len()),
            }
            order
        });
        rotated.collect()
    }

    /// Also gives the position of a block whose branch reaches nowhere. Transfers only grow, so this ends.
    fn price(&mut self, order: &[usize]) -> (f32, Option<usize>) {
        self.lengths.fill(0);
        loop {
            let mut address = 0;
            for &block in order {
                self.starts[block] = address;
                address += self.blocks[block].bytes + self.lengths[block];
            }
            let (mut cost, mut stuck, mut has_grown) =
                (address as f32 * self.byte_cost, None, false);
            for (position, &block) in order.iter().enumerate() {
                let ending = self.ending(block, order.get(position + 1).copied());
                let (length, cycles) = ending.map_or((6, [3.0; 2]), |(transfers, cycles)| {
                    let bytes = |it: Transfer| {
                        if matches!(it, Transfer::Jump { is_long: true, .. }) {
                            4
                        } else {
                            2
                        }
                    };
                    (transfers.into_iter().flatten().map(bytes).sum(), cycles)
                });
                stuck = stuck.or(ending.is_none().then_some(position));
                cost += self.blocks[block]
                    .edges
                    .iter()
                    .zip(cycles)
                    .map(|(edge, cycles)| edge.1 * cycles)
                    .sum::<f32>();
                has_grown |= length > self.lengths[block];
                self.lengths[block] = self.lengths[block].max(length);
            }
            if !has_grown {
                return (cost, stuck);
            }
        }
    }

    fn ending(&self, block: usize, next: Option<usize>) -> Option<Ending> {
        let Block {
            bytes,
            condition,
            ref edges,
        } = self.blocks[block];
        // Whichever of the block's transfers it is.
        let reaches = |to: usize, reach: i64| {
            let distance = self.starts[to] - (self.starts[block] + bytes + 2);
            distance < reach && distance - (self.lengths[block] - 2).max(0) >= -reach
        };
        let jump = |to| {
            (Some(to) != next).then(|| Transfer::Jump {
                to,
                is_long: self.has_jmp && !reaches(to, JUMP_REACH),
            })
        };
        let jump_cycles = |to| if Some(to) == next { 0.0 } else { 2.0 };
        let (Some(condition), &[(first, a), (second, b)]) = (condition, &edges[..]) else {
            let only = edges.first().map(|it| it.0);
            return Some((
                [only.and_then(jump), None, None],
                [only.map_or(0.0, jump_cycles), 0.0],
            ));
        };
        // The edge that is singled out, and the other.
        let choices =
            [(first, second, true), (second, first, false)].map(|(taken, other, is_first)| {
                let (transfers, cycles) = match condition {
                    Condition::Set(flag) => {
                        let branch = Transfer::Branch {
                            flag,
                            set: is_first,
                            to: taken,
                        };
                        reaches(taken, BRANCH_REACH).then_some((
                            [Some(branch), jump(other), None],
                            [1.0, jump_cycles(other)],
                        ))?
                    }
                    Condition::Holds(test) => {
                        let skip = Transfer::Skip(if is_first { opposite(test)? } else { test });
                        let over = jump(taken).unwrap_or(Transfer::Jump {
                            to: taken,
                            is_long: false,
                        });
                        (
                            [Some(skip), Some(over), jump(other)],
                            [2.0, 1.0 + jump_cycles(other)],
                        )
                    }
                };
                Some((
                    transfers,
                    if is_first {
                        cycles
                    } else {
                        [cycles[1], cycles[0]]
                    },
                ))
            });
        let cost = |(transfers, [x, y]): &Ending| {
            2.0 * self.byte_cost * transfers.iter().flatten().count() as f32 + a * x + b * y
        };
        let length = |it: &Ending| it.0.iter().flatten().count();
        choices
            .into_iter()
            .flatten()
            .min_by(|p, q| length(p).cmp(&length(q)).then(cost(p).total_cmp(&cost(q))))
    }
}
