//! The body of a simple loop as a graph with cycles, before it has clusters.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_vliw_machine::{Latencies, Opcode};

use crate::dependence::{self, Dependence};
use crate::ir::linear::Forms;
use crate::ir::{Block, End, Function, Operand, Operation, Value};
use crate::optimise::simple_loop::Steps;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// By this operation, this many iterations earlier.
    Made(usize, i32),
    Invariant(Operand),
}

pub struct Body<'a> {
    pub block: &'a Block,
    /// For each operation: the positions of its sources that are in registers, with where they come from.
    pub sources: Vec<SmallVec<[(usize, Source); 3]>>,
    /// Those of memory and exits.
    pub order: Vec<Dependence>,
    /// With those of values.
    pub dependences: Vec<Dependence>,
    makers: FxHashMap<Value, usize>,
    nexts: FxHashMap<Value, Operand>,
}

/// A value that passes through more parameters than this would need too many copies of the kernel.
const LONGEST_CHAIN: i32 = 3;

/// Adds copies, so that each parameter soon leads back to an operation.
pub fn break_chains(function: &mut Function, mut block: Block) -> Block {
    for position in 0..block.parameters.len() {
        let nexts = Vec::from_iter(block.end.operands());
        let behind = |it: &Operand| {
            block
                .parameters
                .iter()
                .position(|&parameter| *it == parameter.into())
                .map(|it| nexts[it])
        };
        let mut chain =
            std::iter::successors(Some(nexts[position]), behind).take(LONGEST_CHAIN as usize);
        if !chain.any(|next| {
            block
                .operations
                .iter()
                .any(|it| it.result.map(Operand::from) == Some(next))
        }) {
            let copy = function.new_value();
            block.operations.insert(
                0,
                Operation::new(Opcode::Mv, Some(copy), &[nexts[position]]),
            );
            if let End::Jump(edge) = &mut block.end {
                edge.arguments[position] = copy.into();
            }
        }
    }
    block
}

impl<'a> Body<'a> {
    pub fn of(function: &Function, block: &'a Block, forms: &Forms, latencies: &Latencies) -> Self {
        let order = dependence::find(
            function,
            &block.operations,
            forms,
            Some(&Steps::of(block, forms)),
        );
        let mut body = Self {
            block,
            sources: Vec::new(),
            dependences: order.clone(),
            order,
            makers: block
                .operations
                .iter()
                .enumerate()
                .filter_map(|(index, it)| Some((it.result?, index)))
                .collect(),
            nexts: block
                .parameters
                .iter()
                .copied()
                .zip(block.end.operands())
                .collect(),
        };
        for (to, operation) in block.operations.iter().enumerate() {
            let sources = SmallVec::from_iter(
                operation
                    .register_sources()
                    .map(|(position, it)| (position, body.source(it))),
            );
            for &(_, source) in &sources {
                if let Source::Made(from, distance) = source {
                    let latency = latencies.of(block.operations[from].opcode.timing()) as i32;
                    body.dependences.push(Dependence {
                        from,
                        to,
                        latency,
                        distance,
                    });
                }
            }
            body.sources.push(sources);
        }
        body.dependences.sort_by_key(|it| it.from);
        body
    }

    pub fn source(&self, operand: Operand) -> Source {
        let chain =
            std::iter::successors(Some(operand), |it| self.nexts.get(&it.value()?).copied());
        let made = (0..)
            .zip(chain.take(self.nexts.len() + 1))
            .find_map(|(distance, it)| {
                Some(Source::Made(*self.makers.get(&it.value()?)?, distance))
            });
        made.unwrap_or(Source::Invariant(operand))
    }

    /// What an operand is in an iteration: a result of this or an earlier one, or else what the loop starts with.
    pub fn instance(
        &self,
        mut operand: Operand,
        mut iteration: i32,
    ) -> Result<(usize, i32), Operand> {
        while let Some(&next) = operand
            .value()
            .and_then(|it| self.nexts.get(&it))
            .filter(|_| iteration > 0)
        {
            (operand, iteration) = (next, iteration - 1);
        }
        operand
            .value()
            .and_then(|it| self.makers.get(&it))
            .map(|&it| (it, iteration))
            .ok_or(operand)
    }

    /// Whether it only adds something invariant to its own last result. Each cluster can then have its own.
    pub fn is_induction(&self, index: usize) -> bool {
        let is_own = |it: &&(usize, Source)| it.1 == Source::Made(index, 1);
        let (own, others): (Vec<&(usize, Source)>, Vec<_>) =
            self.sources[index].iter().partition(is_own);
        self.block.operations[index].opcode == Opcode::Add
            && own.len() == 1
            && others.iter().all(|it| matches!(it.1, Source::Invariant(_)))
    }

    /// For an induction that adds a number.
    pub fn step(&self, index: usize) -> Option<i32> {
        self.is_induction(index)
            .then(|| self.block.operations[index].operands[1].as_number())?
    }

    /// The operations that unrolling does not save.
    pub fn work(&self) -> impl Iterator<Item = &Operation> {
        let operations = self.block.operations.iter().enumerate();
        operations
            .filter(|(index, it)| it.exit.is_none() && self.step(*index).is_none())
            .map(|it| it.1)
    }

    pub fn recurrence_bound(&self) -> i32 {
        least_interval(self.sources.len(), &self.dependences, 1)
    }
}

/// The earliest start of each node if iterations start `interval` apart, unless a recurrence takes longer.
pub fn earliest_starts(
    nodes: usize,
    dependences: &[Dependence],
    interval: i32,
) -> Option<Vec<i32>> {
    /// Edges are mostly in order, so a longest path seldom needs more than a few passes.
    const MOST_PASSES: usize = 48;
    let mut starts = vec![0; nodes];
    for _ in 0..MOST_PASSES {
        let mut has_changed = false;
        for edge in dependences {
            let start = starts[edge.from] + edge.latency - edge.distance * interval;
            has_changed |= start > starts[edge.to];
            starts[edge.to] = start.max(starts[edge.to]);
        }
        if !has_changed {
            return Some(starts);
        }
    }
    None
}

/// The least interval, from `low` on, that the recurrences allow.
pub fn least_interval(nodes: usize, dependences: &[Dependence], mut low: i32) -> i32 {
    let (is_enough, mut high) = (|it| earliest_starts(nodes, dependences, it).is_some(), low);
    while !is_enough(high) {
        (low, high) = (high + 1, 2 * high);
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_enough(middle) {
            (low, middle)
        } else {
            (middle + 1, high)
        };
    }
    high
}

/// The longest path from each node to any other.
pub fn heights(nodes: usize, dependences: &[Dependence], interval: i32) -> Option<Vec<i32>> {
    let reversed = Vec::from_iter(dependences.iter().rev().map(|it| Dependence {
        from: it.to,
        to: it.from,
        ..*it
    }));
    earliest_starts(nodes, &reversed, interval)
}

/// For each node that is on a cycle with others, a number that those share.
pub fn recurrences(nodes: usize, dependences: &[Dependence]) -> Vec<Option<usize>> {
    let graph = petgraph::graph::DiGraph::<(), ()>::from_edges(
        dependences.iter().map(|it| (it.from as u32, it.to as u32)),
    );
    let mut numbers = vec![None; nodes];
    for (number, members) in petgraph::algo::kosaraju_scc(&graph)
        .iter()
        .enumerate()
        .filter(|it| it.1.len() > 1)
    {
        members
            .iter()
            .for_each(|it| numbers[it.index()] = Some(number));
    }
    numbers
}
