//! A gap whose length varies has its least, and a credit for the rest on each path that needs more.

use std::collections::HashSet;

use takt_weave::{Border, Label};

use super::{labels, regions};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};
use crate::error::Error;
use crate::facts::timed;
use crate::single_path::cfg::funnel;

/// Past this many, testing the bits is faster.
const MOST_CHOICES: usize = 5;

/// The most parts of a choice that is followed.
const MOST_BRANCHES: u32 = 16;

/// What the cycles of one request may be.
pub struct Cycles {
    pub least: u32,
    most: u32,
    /// All of them, if they are a few constants.
    choices: Option<Vec<u32>>,
    pub slack: u32,
}

fn constants<'m>(
    value: Value<'m>,
    seen: &mut HashSet<Value<'m>>,
    found: &mut Vec<u32>,
) -> Option<()> {
    match value.opcode() {
        _ if !seen.insert(value) => Some(()),
        Some(Opcode::Select) => value
            .operands()
            .skip(1)
            .try_for_each(|it| constants(it, seen, found)),
        Some(Opcode::Phi | Opcode::ZExt) => value
            .operands()
            .try_for_each(|it| constants(it, seen, found)),
        _ => value
            .as_unsigned()
            .and_then(|it| it.try_into().ok())
            .map(|it| found.push(it)),
    }
}

pub fn cycles<'m>(gap: Value<'m>, analyses: &Analyses<'m>) -> Result<Cycles, Error<'m>> {
    /// More than half a minute at any clock.
    const LONGEST: i64 = 1 << 30;
    let mut choices = Vec::new();
    let is_listed = constants(gap.operand(0), &mut HashSet::new(), &mut choices).is_some();
    choices.sort_unstable();
    choices.dedup();

    let (least, most) = match (choices.first().zip(choices.last())).filter(|_| is_listed) {
        Some((&least, &most)) => (least.into(), most.into()),
        None => timed::range_of(gap, analyses),
    };
    if least < 1 || most > LONGEST {
        return Err(Error::at(gap, match least == most {
            true => format!("a gap must be 1 to {LONGEST} cycles long, not {least}"),
            false => "the least or the most that this gap may be is not in sight; give it the form `100 + (x & 15)`, or `100 + x` for an unsigned `x` of 8 bits".to_owned(),
        }));
    }
    let Some(slack @ 0..=0x4000_0000) = gap.operand(1).as_signed() else {
        return Err(Error::at(
            gap,
            "the ends of a window must be constants, the lower one first",
        ));
    };
    let choices = Some(choices).filter(|it| is_listed && it.len() <= MOST_CHOICES);
    Ok(Cycles {
        least: least as u32,
        most: most as u32,
        choices,
        slack: slack as u32,
    })
}

/// `stated` is what the access has of its own.
pub fn give(gap: Value, cycles: &Cycles, stated: u32) {
    let (builder, value) = (Builder::before(gap), gap.operand(0));
    if cycles.least > stated {
        labels::insert(&builder, Label::Credit(cycles.least - stated));
    }
    if cycles.choices.is_some() && follows_choices(value, Some(gap), &mut { MOST_BRANCHES }) {
        return give_by_choices(value, gap, cycles.least);
    }
    // Each is a credit, and a byte with the bit that says when it is due.
    let credits: Vec<(u32, Value, u8)> = match &cycles.choices {
        Some(choices) => {
            let is =
                |it: u32| builder.compare(Predicate::Eq, value, value.ty().constant(it.into()));
            choices[1..]
                .iter()
                .map(|&it| (it - cycles.least, is(it), 1))
                .collect()
        }
        None => {
            let more = builder.binary(Opcode::Sub, value, value.ty().constant(cycles.least.into()));
            let (width, byte) = (
                u32::BITS - (cycles.most - cycles.least).leading_zeros(),
                builder.module().int(8),
            );
            let bytes = Vec::from_iter((0..width).step_by(8).map(|first| {
                let narrow = builder.resize(
                    builder.binary(Opcode::LShr, more, more.ty().constant(first.into())),
                    byte,
                );
                // Or LLVM would test each bit in all 64.
                builder.pure_assembly(byte, "", "=r,0", &[narrow])
            }));
            (0..width)
                .map(|bit| (1 << bit, bytes[bit as usize / 8], 1 << (bit % 8)))
                .collect()
        }
    };
    for (cycles, tested, mask) in credits {
        let builder = Builder::before(gap);
        let masked = builder.binary(Opcode::And, tested, tested.ty().constant(mask.into()));
        let condition = builder.compare(Predicate::Ne, masked, tested.ty().zero());
        let [arm, _] = branch_before(gap, condition);
        labels::insert(&Builder::before(arm), Label::Credit(cycles));
    }
}

/// The instructions that always run just before `place`, in the same gap.
fn run_before(place: Value<'_>) -> Vec<Value<'_>> {
    let (mut block, mut run) = (place.block(), Vec::new());
    let mut own = Vec::from_iter(
        block
            .instructions()
            .into_iter()
            .take_while(|&it| it != place),
    );
    loop {
        for instruction in own.into_iter().rev() {
            if regions::border(instruction) != Border::None {
                return run;
            }
            run.push(instruction);
        }
        match block.predecessors()[..] {
            [only] if only.successors().len() == 1 && only != place.block() => block = only,
            _ => return run,
        }
        own = block.instructions();
    }
}

/// Whether the choices that make a value can give its credits. Those of a phi go on its edges, so
/// it must lead to `place` for sure.
fn follows_choices<'m>(value: Value<'m>, place: Option<Value<'m>>, budget: &mut u32) -> bool {
    let Some(left) = budget.checked_sub(1) else {
        return false;
    };
    *budget = left;
    match value.opcode() {
        Some(Opcode::Select) => value
            .operands()
            .skip(1)
            .all(|it| follows_choices(it, None, budget)),
        Some(Opcode::ZExt) => follows_choices(value.operand(0), place, budget),
        Some(Opcode::Phi) => {
            let mut edges = value.incoming().into_iter();
            place.is_some_and(|it| run_before(it).contains(&value))
                && edges.all(|(it, from)| {
                    follows_choices(
                        it,
                        Some(from.terminator()).filter(|_| from.successors().len() == 1),
                        budget,
                    )
                })
        }
        _ => value.is_constant(),
    }
}

fn give_by_choices<'m>(value: Value<'m>, place: Value<'m>, least: u32) {
    match value.opcode() {
        Some(Opcode::Select) => {
            let arms = branch_before(place, value.operand(0));
            let sides = value.operands().skip(1).zip(arms);
            Vec::from_iter(sides)
                .into_iter()
                .for_each(|(side, arm)| give_by_choices(side, arm, least));
        }
        Some(Opcode::ZExt) => give_by_choices(value.operand(0), place, least),
        Some(Opcode::Phi) => {
            let block = value.block();
            for (side, from) in indexmap::IndexSet::<_>::from_iter(value.incoming()) {
                give_by_choices(side, funnel(&[(from, block)]).terminator(), least);
            }
        }
        _ => {
            let more = value.as_unsigned().expect("it is one of the choices") as u32 - least;
            if more > 0 {
                labels::insert(&Builder::before(place), Label::Credit(more));
            }
        }
    }
}

/// Gives the ends of the two arms.
fn branch_before<'m>(place: Value<'m>, condition: Value<'m>) -> [Value<'m>; 2] {
    let head = place.block();
    let rest = head.split_at(place);
    let [no, yes] = [(); 2].map(|()| {
        Builder::at_end(head.add_after())
            .at(place.location())
            .jump(rest)
    });
    let jump = head.terminator();
    Builder::before(jump)
        .at(place.location())
        .branch(condition, yes.block(), no.block());
    jump.erase();
    [yes, no]
}

/// Has a branch that gives a credit make the other choices on its condition too, as that of the
/// remainder of a ratio.
pub fn share_branches(function: Function) {
    let credits = function
        .instructions()
        .into_iter()
        .filter(|&it| matches!(labels::of(it), Some(Label::Credit(_))));
    for arm in indexmap::IndexSet::<_>::from_iter(credits.map(Value::block)) {
        let ([head], [rest]) = (&arm.predecessors()[..], &arm.successors()[..]) else {
            continue;
        };
        let (branch, arms) = (head.terminator(), head.successors());
        let is_diamond = arms.len() == 2
            && rest.predecessors().len() == 2
            && arms
                .iter()
                .all(|it| it.successors() == [*rest] && it.predecessors().len() == 1);
        let Some(condition) = branch
            .condition()
            .filter(|_| is_diamond && branch.is(Opcode::Br))
        else {
            continue;
        };
        let run = run_before(branch);
        for &select in run
            .iter()
            .filter(|it| it.is(Opcode::Select) && it.operand(0) == condition)
        {
            if select.users().iter().all(|it| {
                it.is(Opcode::Phi) && it.block() != *rest
                    || *it != branch
                        && !run.contains(it)
                        && !arms.contains(&it.block())
                        && !it.is(Opcode::Phi)
            }) {
                let phi = Builder::before(rest.start()).phi(select.ty());
                arms.iter()
                    .zip(select.operands().skip(1))
                    .for_each(|(&from, side)| phi.add_incoming(side, from));
                select.replace_with(phi);
            }
        }
    }
}
