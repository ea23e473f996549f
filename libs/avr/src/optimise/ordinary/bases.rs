//! Reaches the parts of a variable through a pointer that is idle. `ldd` is as quick as `lds`, and half as long.

use std::collections::BTreeMap;

use super::{Ordinary, Part, Symbolic};
use crate::analysis::Liveness;
use crate::code::{Action, Step, Symbol};
use crate::{Address, Cells, Core, ImmediateOp, Instruction, Pointer};

/// Loading the pointer takes the room that two accesses save, and two cycles.
const FEWEST: usize = 4;
const REACH: i64 = 64;

pub fn share(function: &mut Ordinary) {
    if function.device.core == Core::Reduced {
        return;
    }
    let (liveness, machine) = (Liveness::of(&function.code), function.code.machine);
    let paid = Cells::from(machine.free) | function.code.registers_to_save().collect::<Cells>();
    for pointer in [Pointer::Z, Pointer::Y]
        .into_iter()
        .filter(|it| (Cells::from(it.pair()) - paid).is_empty())
    {
        for (block, steps) in function.code.blocks.iter_mut() {
            let live = liveness.after_each(block, steps);
            let is_idle = |at: usize| {
                !(live[at] | steps[at].reads() | steps[at].writes()).overlaps(pointer.pair())
            };
            let idle = Vec::from_iter((0..steps.len()).map(is_idle));
            let mut rest = std::mem::take(steps).into_iter();
            for run in idle.chunk_by(|a, b| a == b) {
                let mut part = Vec::from_iter(rest.by_ref().take(run.len()));
                if run[0] {
                    part = through(pointer, part, &mut function.symbols);
                }
                steps.extend(part);
            }
        }
    }
}

fn accessed(step: &Step, symbols: &[Symbolic]) -> Option<Symbolic> {
    let Action::Instruction {
        instruction: Instruction::Load { .. } | Instruction::Store { .. },
        symbol,
        ..
    } = step.action
    else {
        return None;
    };
    Some(symbols[symbol?.0 as usize]).filter(|it| it.part == Part::Whole)
}

/// Serves the most used stretch of memory, and then what comes before and after its accesses.
fn through(pointer: Pointer, mut steps: Vec<Step>, symbols: &mut Vec<Symbolic>) -> Vec<Step> {
    let mut objects: BTreeMap<u32, Vec<(i64, usize)>> = BTreeMap::new();
    for (at, symbol) in steps
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, accessed(it, symbols)?)))
    {
        objects
            .entry(symbol.object)
            .or_default()
            .push((symbol.offset, at));
    }
    objects.values_mut().for_each(|it| it.sort_unstable());
    let stretches = objects.iter().flat_map(|(&object, all)| {
        (0..all.len()).map(move |first| {
            (
                object,
                &all[first..all.partition_point(|it| it.0 < all[first].0 + REACH)],
            )
        })
    });
    let Some((object, served)) = stretches
        .max_by_key(|it| it.1.len())
        .filter(|it| it.1.len() >= FEWEST)
    else {
        return steps;
    };
    let offset = served[0].0;
    for &(wanted, at) in served {
        if let Action::Instruction {
            instruction: Instruction::Load { address, .. } | Instruction::Store { address, .. },
            symbol,
            ..
        } = &mut steps[at].action
        {
            (*address, *symbol) = (Address::Offset(pointer, (wanted - offset) as u8), None);
        }
    }
    let (first, last) = served.iter().fold((usize::MAX, 0), |(first, last), it| {
        (first.min(it.1), last.max(it.1))
    });
    let loads = [
        (pointer.pair().low(), Part::Low),
        (pointer.pair().high(), Part::High),
    ]
    .map(|(reg, part)| {
        let wanted = Symbolic {
            object,
            offset,
            part,
        };
        let index = symbols
            .iter()
            .position(|&it| it == wanted)
            .unwrap_or_else(|| {
                symbols.push(wanted);
                symbols.len() - 1
            });
        let instruction = Instruction::immediate(ImmediateOp::Ldi, reg, 0);
        let action = Action::Instruction {
            instruction,
            symbol: Some(Symbol(index as u32)),
            volatile: false,
        };
        Step {
            skip: None,
            action,
            origin: steps[first].origin,
        }
    });
    let (after, middle) = (steps.split_off(last + 1), steps.split_off(first));
    [
        through(pointer, steps, symbols),
        loads.into(),
        middle,
        through(pointer, after, symbols),
    ]
    .concat()
}
