//! Uses the skip instructions, which LLVM never selects.

use cranelift_entity::EntityRef;
use takt_flow::Node;

use super::control::{Condition, Edges, condition};
use crate::analysis::{Liveness, Values};
use crate::code::{Action, Function, Step};
use crate::{BinaryOp, Cells, Flag, ImmediateOp, Instruction, Reg, Test};

/// `sbic` and `sbis` reach these.
const TESTABLE_PORTS: u8 = 32;

/// Turns a branch on the flags of a masked byte into one on the bit, where it came from.
pub fn test_bits(function: &mut Function) {
    let liveness = Liveness::of(function);
    for (block, steps) in function.blocks.iter_mut() {
        let live = liveness.at_exit(block);
        if let [.., last, branch] = &steps[..]
            && let Some(Condition::Set(flag)) = condition(steps)
            && let Some(test) = bit_tested_by(last, flag)
            && !live.overlaps(changed_by(last))
        {
            let branch = Condition::Holds(test).as_step(branch);
            steps.truncate(steps.len() - 2);
            steps.push(branch);
        }
        if let [.., last, branch] = &steps[..]
            && let Some(Condition::Holds(Test::Bit { r, bit, set })) = condition(steps)
            && let Some(Instruction::In { d, port }) =
                last.action.instruction().filter(|_| last.skip.is_none())
            && d == r
            && port.0 < TESTABLE_PORTS
            && !live.overlaps(r)
        {
            let branch = Condition::Holds(Test::PortBit { port, bit, set }).as_step(branch);
            steps.truncate(steps.len() - 2);
            steps.push(branch);
        }
    }
}

/// `tst` leaves its register as it is.
fn changed_by(step: &Step) -> Cells {
    match step.action.plain() {
        Some(Instruction::Binary {
            op: BinaryOp::And,
            d,
            r,
        }) if d == r => step.writes() - d,
        _ => step.writes(),
    }
}

/// The test that holds when the step sets the flag.
fn bit_tested_by(step: &Step, flag: Flag) -> Option<Test> {
    let bit = |r, bit, set| Some(Test::Bit { r, bit, set });
    match (step.action.plain().filter(|_| step.skip.is_none())?, flag) {
        (
            Instruction::Immediate {
                op: ImmediateOp::Andi,
                d,
                k,
            },
            Flag::Z,
        ) if k.is_power_of_two() => bit(d, k.trailing_zeros() as u8, false),
        (
            Instruction::Immediate {
                op: ImmediateOp::Cpi,
                d,
                k: 0,
            },
            Flag::N | Flag::S,
        ) => bit(d, 7, true),
        (
            Instruction::Binary {
                op: BinaryOp::And,
                d,
                r,
            },
            Flag::N | Flag::S,
        ) if d == r => bit(d, 7, true),
        _ => None,
    }
}

/// Folds the arms of one instruction into the block that branches round them.
pub fn skip_arms(function: &mut Function) {
    let (liveness, mut edges) = (Liveness::of(function), Edges::of(function));
    for (block, mut values) in Values::at_entries(function, &liveness) {
        let (graph, steps) = (&function.graph, &function.blocks[block]);
        let &[first, second] = graph.successors(block) else {
            continue;
        };
        let arm = |node: Node| match (&function.blocks[node][..], graph.successors(node)) {
            ([step], &[next])
                if graph.predecessors(node).len() == 1 && may_be_skipped(step, function) =>
            {
                Some((step, next))
            }
            _ => None,
        };
        let Some(tested) = condition(steps) else {
            continue;
        };
        let (test, replaced) = match tested {
            Condition::Holds(test) => (test, 1),
            Condition::Set(Flag::Z)
                if steps.len() > 1 && !liveness.at_exit(block).overlaps(Cells::FLAGS) =>
            {
                steps.iter().for_each(|step| values.apply(step));
                let zero = values.get(function.machine.zero).bits.constant() == Some(0);
                match equality_tested_by(
                    &steps[steps.len() - 2],
                    zero.then_some(function.machine.zero),
                ) {
                    Some(test) => (test, 2),
                    None => continue,
                }
            }
            Condition::Set(_) => continue,
        };
        let unless = |test: Option<Test>, step: &Step| {
            Some(Step {
                skip: Some(test?),
                ..step.clone()
            })
        };
        let keeps_test =
            |step: &Step| matches!(test, Test::Bit { r, .. } if !step.writes().overlaps(r));
        let (skipped, join) = match (arm(first), arm(second)) {
            (_, Some((step, next))) if next == first => (vec![unless(Some(test), step)], first),
            (Some((step, next)), _) if next == second => {
                (vec![unless(opposite(test), step)], second)
            }
            (Some((yes, next)), Some((no, other))) if next == other && keeps_test(yes) => (
                vec![unless(opposite(test), yes), unless(Some(test), no)],
                next,
            ),
            _ => continue,
        };
        if let Some(skipped) = skipped.into_iter().collect::<Option<Vec<_>>>() {
            let steps = &mut function.blocks[block];
            steps.truncate(steps.len() - replaced);
            steps.extend(skipped);
            edges.0[block.index()] = vec![join];
        }
    }
    edges.store(function);
}

/// Some of the oldest cores skip an instruction of two words wrongly.
fn may_be_skipped(step: &Step, function: &Function) -> bool {
    let fits = |it: Instruction| it.size() == 2 || function.machine.has_movw;
    step.skip.is_none()
        && matches!(step.action, Action::Instruction { instruction, .. } if fits(instruction))
}

fn equality_tested_by(step: &Step, zero: Option<Reg>) -> Option<Test> {
    match step.action.plain().filter(|_| step.skip.is_none())? {
        Instruction::Binary {
            op: BinaryOp::Cp,
            d,
            r,
        } => Some(Test::Equal(d, r)),
        Instruction::Immediate {
            op: ImmediateOp::Cpi,
            d,
            k: 0,
        } => Some(Test::Equal(d, zero?)),
        _ => None,
    }
}

pub fn opposite(test: Test) -> Option<Test> {
    match test {
        Test::Bit { r, bit, set } => Some(Test::Bit { r, bit, set: !set }),
        Test::PortBit { port, bit, set } => Some(Test::PortBit {
            port,
            bit,
            set: !set,
        }),
        Test::Equal(..) => None,
    }
}
