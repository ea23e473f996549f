//! Shortens the chain of `cp` and `cpc` that a block ends with.

use std::ops::Range;

use super::control::{Condition, condition};
use crate::analysis::{Bits, Liveness, Values};
use crate::code::{Action, Function, Machine, Step};
use crate::{BinaryOp, Cells, Flag, ImmediateOp, Instruction, Pair, Reg, UnaryOp};

/// One byte of a comparison.
struct Link {
    left: Reg,
    right: Option<Reg>,
    left_bits: Bits,
    right_bits: Bits,
    is_equal: bool,
}

/// A block whose branch is the only reader of a comparison.
struct Ending<'a> {
    steps: &'a mut Vec<Step>,
    chain: Range<usize>,
    links: Vec<Link>,
    flag: Flag,
    /// After the chain.
    live: Cells,
}

fn operands(step: &Step, wanted: BinaryOp) -> Option<(Reg, Result<Reg, u8>)> {
    match step.action.plain().filter(|_| step.skip.is_none())? {
        Instruction::Binary { op, d, r } if op == wanted => Some((d, Ok(r))),
        Instruction::Immediate { op, d, k } if op.with_register() == wanted => Some((d, Err(k))),
        _ => None,
    }
}

fn for_each_ending(function: &mut Function, mut change: impl FnMut(Ending)) {
    let liveness = Liveness::of(function);
    for (block, mut values) in Values::at_entries(function, &liveness) {
        let steps = &mut function.blocks[block];
        let Some(Condition::Set(flag)) =
            condition(steps).filter(|_| !liveness.at_exit(block).overlaps(Cells::FLAGS))
        else {
            continue;
        };
        let between = steps[..steps.len() - 1].iter().rev();
        let end = steps.len()
            - 1
            - between
                .take_while(|it| !(it.writes() | it.reads()).overlaps(Cells::FLAGS))
                .count();
        let carried = steps[..end]
            .iter()
            .rev()
            .take_while(|it| operands(it, BinaryOp::Cpc).is_some())
            .count();
        let Some(start) = (end - carried)
            .checked_sub(1)
            .filter(|&it| operands(&steps[it], BinaryOp::Cp).is_some())
        else {
            continue;
        };
        steps[..start].iter().for_each(|step| values.apply(step));
        let links = steps[start..end].iter().filter_map(|step| {
            let (left, right) = operands(step, BinaryOp::Cp).or(operands(step, BinaryOp::Cpc))?;
            let (left_bits, right_bits) = (
                values.get(left).bits,
                right.map_or_else(Bits::exactly, |it| values.get(it).bits),
            );
            let is_equal = left_bits.constant().is_some() && left_bits == right_bits
                || right.is_ok_and(|it| values.get(it).identity == values.get(left).identity);
            Some(Link {
                left,
                right: right.ok(),
                left_bits,
                right_bits,
                is_equal,
            })
        });
        let (links, live) = (links.collect(), liveness.after_each(block, steps)[end - 1]);
        change(Ending {
            steps,
            chain: start..end,
            links,
            flag,
            live,
        });
    }
}

impl Ending<'_> {
    fn replace(self, chain: Vec<Instruction>, flag: Flag) {
        let like = self.steps[self.chain.start].clone();
        if let Some(branch) = self.steps.last_mut() {
            *branch = Condition::Set(flag).as_step(branch);
        }
        self.steps
            .splice(self.chain, chain.into_iter().map(|it| like.with(it)));
    }
}

/// Bytes that are equal decide nothing. Once the top ones are gone, the rest have no sign.
pub fn shorten(function: &mut Function) {
    for_each_ending(function, |ending| {
        let Some(top) = ending.links.last().filter(|_| ending.flag != Flag::N) else {
            return;
        };
        let is_zero = |bits: Bits| bits == Bits::ZERO;
        if ending.flag == Flag::S && ending.links.iter().all(|it| is_zero(it.right_bits)) {
            let sign = Instruction::binary(BinaryOp::And, top.left, top.left);
            return ending.replace(vec![sign], Flag::N);
        }
        let flag = if ending.flag == Flag::S && top.is_equal {
            Flag::C
        } else {
            ending.flag
        };
        let mut chain = Vec::new();
        for link in ending.links.iter().filter(|it| !it.is_equal) {
            // Nothing is below zero, so no borrow comes from a low byte of it.
            if chain.is_empty()
                && flag != Flag::Z
                && is_zero(link.right_bits)
                && !std::ptr::eq(link, top)
            {
                continue;
            }
            chain.push(
                match (link.right, link.right_bits.constant(), chain.is_empty()) {
                    (_, Some(k), true) if link.left.is_upper() => {
                        Instruction::immediate(ImmediateOp::Cpi, link.left, k)
                    }
                    (Some(right), _, true) => Instruction::binary(BinaryOp::Cp, link.left, right),
                    (Some(right), _, false) => Instruction::binary(BinaryOp::Cpc, link.left, right),
                    (None, ..) => return,
                },
            );
        }
        if !chain.is_empty() {
            ending.replace(chain, flag);
        }
    });
}

/// Moves the step that makes a number down to where that is tested for zero, in the place of the test.
pub fn count_last(function: &mut Function) {
    for_each_ending(function, |ending| {
        let Ending {
            steps,
            chain,
            links,
            flag,
            ..
        } = ending;
        let tested = Vec::from_iter(links.iter().map(|it| it.left));
        let is_maker = |step: &Step| tested.iter().any(|&it| step.writes().overlaps(it));
        let Some(end) = steps[..chain.start]
            .iter()
            .rposition(is_maker)
            .map(|it| it + 1)
        else {
            return;
        };
        let makes = |(index, step): (usize, &Step)| match step
            .action
            .plain()
            .filter(|_| step.skip.is_none())
        {
            Some(Instruction::Unary {
                op: UnaryOp::Dec | UnaryOp::Inc,
                d,
            }) => tested == [d],
            Some(Instruction::Immediate { op, d, .. }) => {
                d == tested[index]
                    && op
                        == if index == 0 {
                            ImmediateOp::Subi
                        } else {
                            ImmediateOp::Sbci
                        }
            }
            _ => false,
        };
        let is_in_the_way = |step: &Step| {
            !matches!(
                step.action,
                Action::Instruction { .. } | Action::Transfer { .. }
            ) || tested.iter().any(|&it| step.reads().overlaps(it))
        };
        let needs_flags = || {
            let users = steps[end..chain.start].iter().rev();
            users.fold(Cells::NONE, |live, it| if it.skip.is_none() { live - it.writes() } else { live } | it.reads()).overlaps(Cells::FLAGS)
        };
        if let Some(start) = end.checked_sub(tested.len())
            && flag == Flag::Z
            && links.iter().all(|it| it.right_bits == Bits::ZERO)
            && steps[start..end].iter().enumerate().all(makes)
            && !steps[end..chain.start].iter().any(is_in_the_way)
            && !needs_flags()
        {
            steps[start..chain.start].rotate_left(tested.len());
            steps.drain(chain);
        }
    });
}

/// `cpc` takes no constant, but `sbci` does, and `or` tests two bytes for zero at once.
pub fn consume(function: &mut Function) {
    for_each_ending(function, |ending| {
        let (links, is_dead) = (&ending.links, |reg: Reg| !ending.live.overlaps(reg));
        let is_read_once = |reg| {
            links
                .iter()
                .filter(|it| it.left == reg || it.right == Some(reg))
                .count()
                == 1
        };
        let is_spare = |link: &Link| {
            is_dead(link.left) && is_read_once(link.left) && link.left_bits.constant().is_none()
        };
        if ending.flag == Flag::Z
            && links.len() > 1
            && links.iter().all(|it| it.right_bits == Bits::ZERO)
            && let Some(sum) = links.iter().find(|it| is_spare(it)).map(|it| it.left)
        {
            let others = links.iter().filter(|it| it.left != sum);
            let chain = others
                .map(|it| Instruction::binary(BinaryOp::Or, sum, it.left))
                .collect();
            return ending.replace(chain, Flag::Z);
        }
        for (link, step) in links
            .iter()
            .zip(&mut ending.steps[ending.chain.clone()])
            .skip(1)
        {
            if let Some(k @ 1..) = link
                .right_bits
                .constant()
                .filter(|_| is_spare(link) && link.left.is_upper())
            {
                step.action = Instruction::immediate(ImmediateOp::Sbci, link.left, k).into();
            }
        }
    });
}

/// `sbiw` compares a pair with a small number in one word, if that is zero or the pair is dead.
pub fn test_words(steps: Vec<Step>, live: Vec<Cells>, machine: Machine) -> Vec<Step> {
    let mut joined: Vec<Step> = Vec::with_capacity(steps.len());
    let mut is_zero_lost = false;
    for (step, live) in steps.into_iter().zip(live) {
        if step.writes().overlaps(machine.zero) {
            is_zero_lost = step.action.plain()
                != Some(Instruction::binary(
                    BinaryOp::Eor,
                    machine.zero,
                    machine.zero,
                ));
        }
        let number = |operand| {
            if operand == Ok(machine.zero) {
                Some(0)
            } else {
                Result::err(operand)
            }
        };
        if let Some(first) = joined
            .last_mut()
            .filter(|_| !is_zero_lost && !live.overlaps(Flag::H))
            && let Some((low, operand)) = operands(first, BinaryOp::Cp)
            && let (Some(d), Some(k)) = (Pair::from_low(low), number(operand))
            && operands(&step, BinaryOp::Cpc) == Some((d.high(), Ok(machine.zero)))
            && (k == 0 || !live.overlaps(d))
            && (Instruction::Sbiw { d, k }).is_valid()
        {
            first.action = Instruction::Sbiw { d, k }.into();
        } else {
            joined.push(step);
        }
    }
    joined
}
