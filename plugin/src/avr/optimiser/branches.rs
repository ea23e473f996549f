//! Makes branches of the selects and the logic that LLVM made of branches.
//!
//! AVR has no conditional move, and the back end branches for each word of each select, after it has computed both
//! sides. Here the selects on one condition share a branch, and each arm computes only what it needs. No later pass
//! exploits that a branch on poison is undefined, so conditions are not frozen.

use std::collections::HashSet;

use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};
use crate::single_path::cfg::copy_incoming;

/// How many instructions may lie between two selects that share a branch.
const REACH: usize = 64;

/// Only the conditions, which shows the exits of loops.
pub fn split_conditions(function: Function) {
    let mut pending = function.blocks();
    while let Some(block) = pending.pop() {
        pending.extend(split_condition(block).into_iter().flatten());
    }
}

pub fn restore(function: Function) {
    function.instructions().into_iter().for_each(expose);
    function.instructions().into_iter().for_each(absorb);
    let mut pending = function.blocks();
    while let Some(block) = pending.pop() {
        let added = split_condition(block).or_else(|| split_selects(block));
        pending.extend(added.into_iter().flatten());
    }
}

fn is_truth(value: Value) -> bool {
    value.ty().bits() == Some(1)
}

fn has_one_user(value: Value) -> bool {
    value.is_instruction() && value.users().len() == 1
}

/// Writes a minimum, a maximum or a magnitude as a select.
fn expose(call: Value) {
    let predicate = match call.intrinsic() {
        Some("llvm.smin") => Predicate::Slt,
        Some("llvm.smax") => Predicate::Sgt,
        Some("llvm.umin") => Predicate::Ult,
        Some("llvm.umax") => Predicate::Ugt,
        Some("llvm.abs") => Predicate::Sge,
        _ => return,
    };
    let (builder, ty, x) = (Builder::before(call), call.ty(), call.operand(0));
    if ty.bits().is_some() {
        let (limit, other) = match predicate {
            Predicate::Sge => (ty.zero(), builder.binary(Opcode::Sub, ty.zero(), x)),
            _ => (call.operand(1), call.operand(1)),
        };
        call.replace_with(builder.select(builder.compare(predicate, x, limit), x, other));
    }
}

/// The condition and the two values of a select, or of an extended truth value.
fn as_choice(value: Value<'_>) -> Option<[Value<'_>; 3]> {
    let (ty, opcode) = (value.ty(), value.opcode()?);
    matches!(opcode, Opcode::Select | Opcode::ZExt | Opcode::SExt).then_some(())?;
    let condition = Some(value.operand(0)).filter(|&it| is_truth(it))?;
    Some(match opcode {
        Opcode::Select => [condition, value.operand(1), value.operand(2)],
        Opcode::ZExt => [condition, ty.constant(1), ty.zero()],
        _ => [condition, ty.all_ones(), ty.zero()],
    })
}

/// Turns `x + (c ? y : 0)` into `c ? x + y : x`.
fn absorb(operation: Value) {
    let sides: &[usize] = match operation.opcode() {
        Some(Opcode::Add | Opcode::Or | Opcode::Xor) if !is_truth(operation) => &[1, 0],
        Some(Opcode::Sub) => &[1],
        Some(Opcode::Gep) if operation.operand_count() == 2 => &[1],
        _ => return,
    };
    for &side in sides {
        let (chosen, kept) = (operation.operand(side), operation.operand(1 - side));
        if let Some([condition, yes, no]) = as_choice(chosen)
            && (yes.is_zero() || no.is_zero())
            && has_one_user(chosen)
            && chosen.block() == operation.block()
        {
            let builder = Builder::before(operation);
            let [yes, no] = [yes, no].map(|operand| {
                if operand.is_zero() {
                    return kept;
                }
                let copy = builder.copy(operation);
                copy.set_operand(side, operand);
                copy
            });
            operation.replace_with(builder.select(condition, yes, no));
            return chosen.erase();
        }
    }
}

/// Gives `a && b` or `a || b` a branch for each part, and returns the blocks that have changed.
fn split_condition(block: Block<'_>) -> Option<Vec<Block<'_>>> {
    let branch = Some(block.terminator()).filter(|it| it.is(Opcode::Br))?;
    let both = branch
        .condition()
        .filter(|&it| has_one_user(it) && it.block() == block)?;
    let targets = block.successors();
    let (second, is_and) = match both.opcode()? {
        _ if targets[0] == targets[1] => return None,
        Opcode::And => (both.operand(1), true),
        Opcode::Or => (both.operand(1), false),
        Opcode::Select if both.operand(2).is_zero() => (both.operand(1), true),
        Opcode::Select if both.operand(1).as_unsigned() == Some(1) => (both.operand(2), false),
        _ => return None,
    };
    let (first, rest) = (both.operand(0), block.split_at(branch));
    branch.set_operand(0, second);
    both.erase();
    let early = targets[usize::from(is_and)];
    copy_incoming(early, rest, block);
    block.terminator().erase();
    let (yes, no) = if is_and { (rest, early) } else { (early, rest) };
    Builder::at_end(block)
        .at(branch.location())
        .branch(first, yes, no);
    sink(block, |user, _| {
        Some(rest).filter(|&it| user.block() == it && !user.is(Opcode::Phi))
    });
    Some(vec![block, rest])
}

/// Branches for the last select of a block, and for those before it that can join it.
fn split_selects(block: Block<'_>) -> Option<Vec<Block<'_>>> {
    let is_select = |it: &Value| it.is(Opcode::Select) && is_truth(it.operand(0)) && !is_truth(*it);
    let last =
        std::iter::successors(Some(block.terminator()), |it| it.previous()).find(is_select)?;
    let (condition, location) = (last.operand(0), last.location());
    let mut group = vec![last];
    // What lies between and needs an earlier select has to follow the group.
    for other in
        Vec::from_iter(std::iter::successors(last.previous(), |it| it.previous()).take(REACH))
    {
        if is_select(&other) && other.operand(0) == condition && postpone(other, &group) {
            group.insert(0, other);
        }
    }

    let join = block.split_at(group[0]);
    let arms = [block.add_after(), block.add_after()];
    block.terminator().erase();
    Builder::at_end(block)
        .at(location)
        .branch(condition, arms[0], arms[1]);
    let mut phis = Vec::new();
    for arm in arms {
        Builder::at_end(arm).at(location).jump(join);
    }
    for select in group {
        let phi = Builder::before(join.start()).phi(select.ty());
        for (side, arm) in arms.into_iter().enumerate() {
            let value = select.operand(1 + side);
            let value = if phis.contains(&value) {
                value.operand(side)
            } else {
                value
            };
            phi.add_incoming(value, arm);
        }
        select.replace_with(phi);
        phis.push(phi);
    }
    sink(block, |user, operand| match user.block() {
        _ if phis.contains(&user) => Some(arms[operand]),
        other => arms.contains(&other).then_some(other),
    });
    Some(vec![block, arms[0], arms[1]])
}

/// Moves a select down to the head of a group, and what needs it on the way to the group's end. Says whether it could.
fn postpone<'m>(select: Value<'m>, group: &[Value<'m>]) -> bool {
    let between =
        std::iter::successors(select.next(), |it| it.next()).take_while(|&it| it != group[0]);
    let mut dependent = Vec::new();
    for it in between {
        if it
            .operands()
            .any(|operand| operand == select || dependent.contains(&operand))
        {
            dependent.push(it);
        }
    }
    let is_needed = |it: &Value<'m>| {
        group
            .iter()
            .any(|member| member.operands().any(|operand| operand == *it))
    };
    if dependent
        .iter()
        .any(|it| !is_movable(*it) || is_needed(it) || it.is(Opcode::Select))
    {
        return false;
    }
    let end = group[group.len() - 1]
        .next()
        .expect("a select is no terminator");
    select.move_before(group[0]);
    dependent.into_iter().for_each(|it| it.move_before(end));
    true
}

fn is_movable(instruction: Value) -> bool {
    instruction.is_speculatable() && !instruction.may_read_memory() && !instruction.is(Opcode::Phi)
}

/// Moves each instruction of a block to the one successor that needs it. `place` gives that for a use, by its user and operand.
fn sink<'m>(block: Block<'m>, place: impl Fn(Value<'m>, usize) -> Option<Block<'m>>) {
    let mut is_memory_same = true;
    let recent = std::iter::successors(block.terminator().previous(), |it| it.previous());
    for instruction in Vec::from_iter(recent.take(4 * REACH)) {
        is_memory_same &= !instruction.may_write_memory();
        if is_movable(instruction) || instruction.is(Opcode::Load) && is_memory_same {
            let uses = instruction.users().into_iter().flat_map(|user| {
                let operands =
                    (0..user.operand_count()).filter(move |&at| user.operand(at) == instruction);
                operands.map(move |at| (user, at))
            });
            let places: HashSet<_> = uses.map(|(user, at)| place(user, at)).collect();
            if let [Some(only)] = Vec::from_iter(places)[..] {
                instruction.move_before(only.start());
            }
        }
    }
}
