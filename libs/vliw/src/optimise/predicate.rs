//! If-conversion: a block takes in a successor that only it leads to, whenever at most two ways then leave the pair.
//!
//! That one rule covers an `if`, an `else`, and the tests of `&&` and `||`. In a loop, it also takes in both
//! successors if they lead to the same two blocks.

use std::collections::BTreeSet;

use takt_vliw_machine::Opcode::{self, *};

use crate::fabric::Totals;
use crate::ir::flow::Flow;
use crate::ir::{Block, BlockId, Edge, End, Function, Guard, Operand, Operation};

/// Says whether it converted anything.
pub fn convert(function: &mut Function, totals: &Totals) -> bool {
    let (flow, mut predecessors, mut has_changed) =
        (Flow::of(function), function.predecessors(), false);
    let leaves = flow.leaves();
    for id in function.blocks.keys().rev() {
        // In a loop that can be pipelined, a branch costs far more than its cycle.
        let is_innermost = flow.innermost(id).is_some_and(|it| leaves.contains(&it));
        let longest = totals.issue as usize * if is_innermost { 10 } else { 3 };
        for _ in 0..4 {
            let Some(exit) = function.blocks[id]
                .last_branch()
                .and_then(|it| it.exit.as_ref())
            else {
                break;
            };
            let is_arm = |arm: BlockId| {
                let block = &function.blocks[arm];
                let is_ending = |it: &Operation| matches!(it.opcode, Exit | Trap);
                predecessors[arm].len() == 1
                    && flow.innermost(arm) == flow.innermost(id)
                    && block.operations.len() <= longest
                    && !block.operations.iter().any(is_ending)
                    && block.end.edge().is_some()
            };
            let can_take = |arm: BlockId, other: BlockId| {
                let block = &function.blocks[arm];
                is_arm(arm)
                    && (block.last_branch().is_none() || block.successors().any(|it| it == other))
                    && (block.successors().any(|it| it == other)
                        || meet(function, arm, other, longest, &predecessors))
            };
            let (taken, other) = (
                exit.target,
                function.blocks[id]
                    .end
                    .successor()
                    .expect("it has a branch"),
            );
            if taken != other && !can_take(other, taken) {
                if !can_take(taken, other) {
                    let ways = Vec::from_iter(
                        [taken, other]
                            .into_iter()
                            .flat_map(|it| function.blocks[it].successors()),
                    );
                    let targets = Vec::from_iter(BTreeSet::from_iter(ways.iter().copied()));
                    let forks = |it: BlockId| {
                        function.blocks[it]
                            .exits()
                            .all(|exit| Some(exit.target) != function.blocks[it].end.successor())
                    };
                    if let [one, two] = targets[..]
                        && is_innermost
                        && ways.len() > 2
                        && [taken, other].into_iter().all(|it| is_arm(it) && forks(it))
                    {
                        ways.into_iter().for_each(|it| _ = predecessors[it].pop());
                        targets.iter().for_each(|&it| predecessors[it].push(id));
                        absorb_both(function, id, [other, taken], [one, two]);
                        has_changed = true;
                    }
                    break;
                }
                function.blocks[id].invert();
            }
            function.blocks[id]
                .successors()
                .for_each(|it| _ = predecessors[it].pop());
            let arm = function.blocks[id]
                .end
                .successor()
                .filter(|_| taken != other);
            arm.iter()
                .flat_map(|&it| function.blocks[it].successors())
                .for_each(|it| _ = predecessors[it].pop());
            absorb(function, id, arm);
            function.blocks[id]
                .successors()
                .for_each(|it| predecessors[it].push(id));
            has_changed = true;
        }
    }
    has_changed
}

/// Whether two arms are the sides of a diamond.
fn meet(
    function: &Function,
    arm: BlockId,
    other: BlockId,
    longest: usize,
    predecessors: &cranelift_entity::PrimaryMap<BlockId, Vec<BlockId>>,
) -> bool {
    let side = &function.blocks[other];
    predecessors[other].len() == 1
        && side.operations.len() <= longest
        && side.last_branch().is_none()
        && side.end.edge().map(|it| it.target) == function.blocks[arm].end.successor()
}

struct Converter<'a> {
    function: &'a mut Function,
    operations: Vec<Operation>,
}

/// Holds if the operand is not zero, or else if it is.
#[derive(Clone, Copy)]
struct Condition {
    operand: Operand,
    is_negated: bool,
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            is_negated: !self.is_negated,
            ..self
        }
    }
}

impl Converter<'_> {
    fn compute(&mut self, opcode: Opcode, operands: &[Operand]) -> Operand {
        self.function
            .compute(&mut self.operations, opcode, operands)
    }

    /// When it is taken.
    fn condition(&mut self, branch: &Operation) -> Condition {
        let (opcode, is_negated) = match branch.opcode {
            Beq | Bne => (Xor, branch.opcode == Beq),
            Blt | Bge => (Slt, branch.opcode == Bge),
            _ => (Sltu, branch.opcode == Bgeu),
        };
        Condition {
            operand: self.compute(opcode, &branch.operands),
            is_negated,
        }
    }

    fn select(&mut self, condition: Condition, yes: Operand, no: Operand) -> Operand {
        let [yes, no] = if condition.is_negated {
            [no, yes]
        } else {
            [yes, no]
        };
        self.compute(Sel, &[condition.operand, yes, no])
    }

    /// `second` may be arbitrary where `first` fails.
    fn both(&mut self, first: Condition, second: Condition) -> Condition {
        let failure = Operand::number(second.is_negated.into());
        Condition {
            operand: self.select(first, second.operand, failure),
            ..second
        }
    }

    fn guard(&mut self, mut operation: Operation, mut condition: Condition) {
        if !operation.is_harmless() {
            if let Some(Guard { value, is_negated }) = operation.guard {
                condition = self.both(
                    condition,
                    Condition {
                        operand: value.into(),
                        is_negated,
                    },
                );
            }
            let value = condition.operand.value().expect("a condition is computed");
            operation.guard = Some(Guard {
                value,
                is_negated: condition.is_negated,
            });
        }
        self.operations.push(operation);
    }

    fn merge(&mut self, condition: Condition, yes: &Edge, no: &Edge) -> Edge {
        Edge::new(
            yes.target,
            yes.arguments
                .iter()
                .zip(&no.arguments)
                .map(|(&yes, &no)| self.select(condition, yes, no)),
        )
    }
}

/// The arm is where the block's branch does not go. Without one, both ways lead to the same block.
fn absorb(function: &mut Function, id: BlockId, arm: Option<BlockId>) {
    let mut block = std::mem::take(&mut function.blocks[id]);
    let branch = block.operations.pop().expect("it has a branch");
    let (bypass, entry) = (
        branch.exit.clone().expect("it is a branch"),
        block.end.edge().cloned().expect("it jumps"),
    );
    let mut inner = Block::jumping(Vec::new(), entry.clone());
    if let Some(arm) = arm {
        super::branches::append(
            &mut inner,
            std::mem::take(&mut function.blocks[arm]),
            &entry.arguments,
        );
    }
    if inner.last_branch().is_some() && inner.end.successor() != Some(bypass.target) {
        inner.invert();
    }
    let inner_branch = inner.operations.pop_if(|it| it.exit.is_some());
    let mut converter = Converter {
        function,
        operations: block.operations,
    };
    let enters = !converter.condition(&branch);
    inner
        .operations
        .into_iter()
        .for_each(|it| converter.guard(it, enters));
    let mut last = inner.end.edge().cloned().expect("it jumps");
    let mut leaving =
        inner_branch.map(|it| (converter.condition(&it), it.exit.expect("it is a branch")));
    if let Some((leaves, exit)) = leaving.take_if(|it| it.1.target == last.target) {
        last = converter.merge(leaves, &exit, &last);
    }
    if last.target != bypass.target {
        converter.operations.push(branch);
    } else {
        last = converter.merge(enters, &last, &bypass);
        if let Some((leaves, exit)) = leaving {
            let Condition {
                operand,
                is_negated,
            } = converter.both(enters, leaves);
            let opcode = if is_negated { Beq } else { Bne };
            converter
                .operations
                .push(Operation::branch(opcode, [operand, Operand::ZERO], exit));
        }
    }
    (block.operations, block.end) = (converter.operations, End::Jump(last));
    function.blocks[id] = block;
}

/// The arms first lead to a block that chooses between the two targets, which makes a diamond of them.
fn absorb_both(function: &mut Function, id: BlockId, arms: [BlockId; 2], targets: [BlockId; 2]) {
    let edge_to = |function: &Function, arm: BlockId, target| {
        function.blocks[arm]
            .edges()
            .find(|it| it.target == target)
            .cloned()
    };
    let (flag, choice) = (function.new_value(), function.blocks.push(Block::default()));
    let parameters = targets.map(|it| function.new_values(function.blocks[it].parameters.len()));
    // What an arm does not pass may be anything, and the other's value needs no select.
    let arguments = [0, 1].map(|own| {
        let edges = targets
            .map(|it| edge_to(function, arms[own], it).or(edge_to(function, arms[1 - own], it)));
        Vec::from_iter(edges.into_iter().flatten().flat_map(|it| it.arguments))
    });
    for (arm, arguments) in arms.into_iter().zip(arguments) {
        let mut block = std::mem::take(&mut function.blocks[arm]);
        let (branch, falls_to_first) = (
            block.operations.pop_if(|it| it.exit.is_some()),
            block.end.successor() == Some(targets[0]),
        );
        let mut converter = Converter {
            function,
            operations: block.operations,
        };
        let first = match branch.map(|it| converter.condition(&it)) {
            Some(taken) if taken.is_negated == falls_to_first => taken.operand,
            Some(taken) => converter.compute(Sltu, &[taken.operand, Operand::number(1)]),
            None => Operand::number(falls_to_first.into()),
        };
        (block.operations, block.end) = (
            converter.operations,
            End::Jump(Edge::new(choice, arguments.into_iter().chain([first]))),
        );
        function.blocks[arm] = block;
    }
    absorb(function, id, Some(arms[0]));
    function.blocks[id].invert();
    absorb(function, id, Some(arms[1]));
    let [first, second] =
        [0, 1].map(|it| Edge::new(targets[it], parameters[it].iter().map(|&it| it.into())));
    let tail = Block {
        operations: vec![Operation::branch(Bne, [flag.into(), Operand::ZERO], first)],
        ..Block::jumping([parameters.concat(), vec![flag]].concat(), second)
    };
    let arguments = Vec::from_iter(function.blocks[id].end.operands());
    super::branches::append(&mut function.blocks[id], tail, &arguments);
}
