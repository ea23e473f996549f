//! Regroups integer sums and the like, so that what comes first is combined first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_vliw_machine::Opcode::{self, *};

use crate::fabric::Totals;
use crate::ir::{Block, Function, Operand, Operation, Value};

pub fn is_associative(opcode: Opcode) -> bool {
    matches!(opcode, Add | And | Or | Xor)
}

/// When an operand is ready, and how many of the block's operations must come before its use.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    cycle: u32,
    position: usize,
}

pub fn balance(function: &mut Function, totals: &Totals) {
    let counts = function.use_counts();
    for id in function.blocks.keys() {
        let mut block = std::mem::take(&mut function.blocks[id]);
        let mut starts = FxHashMap::default();
        // What a loop carries arrives as late as it was made in the iteration before.
        let is_loop = block.end.successor() == Some(id) || block.exits().any(|it| it.target == id);
        for _ in 0..if is_loop { 2 } else { 0 } {
            let (_, arrivals) = regroup(function, &block, &counts, &starts, totals);
            let back = block
                .edges()
                .find(|it| it.target == id)
                .expect("it is a loop");
            let cycles = Vec::from_iter(back.arguments.iter().map(|it| {
                it.value()
                    .and_then(|it| arrivals.get(&it))
                    .map_or(0, |it| it.cycle)
            }));
            starts = block.parameters.iter().copied().zip(cycles).collect();
        }
        block.operations = regroup(function, &block, &counts, &starts, totals).0;
        function.blocks[id] = block;
    }
    super::simplify(function);
}

fn regroup(
    function: &mut Function,
    block: &Block,
    counts: &SecondaryMap<Value, u32>,
    starts: &FxHashMap<Value, u32>,
    totals: &Totals,
) -> (Vec<Operation>, FxHashMap<Value, Arrival>) {
    let mut inner = FxHashMap::default();
    let makers = FxHashMap::from_iter(
        block
            .operations
            .iter()
            .filter_map(|it| Some((it.result?, it))),
    );
    for operation in block
        .operations
        .iter()
        .filter(|it| is_associative(it.opcode))
    {
        let parts = operation
            .reads()
            .filter(|&it| counts[it] == 1)
            .filter_map(|it| Some((it, *makers.get(&it)?)));
        inner.extend(parts.filter(|it| it.1.opcode == operation.opcode));
    }
    let mut arrivals = FxHashMap::from_iter(
        starts
            .iter()
            .map(|(&value, &cycle)| (value, Arrival { cycle, position: 0 })),
    );
    let mut placed = Vec::new();
    for (index, root) in block
        .operations
        .iter()
        .enumerate()
        .filter(|it| it.1.result.is_none_or(|it| !inner.contains_key(&it)))
    {
        let arrival = |operand: Operand| {
            operand
                .value()
                .and_then(|it| arrivals.get(&it))
                .copied()
                .unwrap_or_default()
        };
        let (mut root, latency) = (root.clone(), totals.latencies.of(root.opcode.timing()));
        let mut ready = root
            .sources()
            .map(|it| arrival(it).cycle)
            .max()
            .unwrap_or(0);
        if is_associative(root.opcode) {
            let (mut pending, mut leaves) = (root.operands.to_vec(), BinaryHeap::new());
            while let Some(operand) = pending.pop() {
                match operand.value().and_then(|it| inner.get(&it)) {
                    Some(part) => pending.extend(&part.operands),
                    None => leaves.push(Reverse((arrival(operand), operand))),
                }
            }
            loop {
                let [(early, left), (late, right)] =
                    [(); 2].map(|()| leaves.pop().expect("a tree has two leaves").0);
                if leaves.is_empty() {
                    (root.operands, ready) = ([left, right][..].into(), late.cycle);
                    break;
                }
                let (result, position) = (function.new_value(), early.position.max(late.position));
                placed.push((
                    position,
                    Operation::new(root.opcode, Some(result), &[left, right]),
                ));
                leaves.push(Reverse((
                    Arrival {
                        cycle: late.cycle + latency,
                        position,
                    },
                    result.into(),
                )));
            }
        }
        let position = index + 1;
        arrivals.extend(root.result.map(|it| {
            (
                it,
                Arrival {
                    cycle: ready + latency,
                    position,
                },
            )
        }));
        placed.push((position, root));
    }
    placed.sort_by_key(|it| it.0);
    (placed.into_iter().map(|it| it.1).collect(), arrivals)
}
