//! Loads a constant word where it is needed, which frees the pair that LLVM kept it in.

use crate::analysis::{Identity, Liveness, Values};
use crate::code::{Function, Step};
use crate::optimise::frequency::Frequencies;
use crate::{BinaryOp, Instruction, Pair, Reg};

fn is_constant(identity: Identity) -> bool {
    !matches!(identity, Identity::Numbered(_))
}

/// Splits the copies of constant words, whose bytes are then simplified. An inner loop keeps its one cycle.
pub fn spread(function: &mut Function, frequencies: &Frequencies) {
    for (block, mut values) in Values::at_entries(function, &Liveness::of(function)) {
        for step in std::mem::take(&mut function.blocks[block]) {
            let is_loadable = |&(d, r): &(Reg, Reg)| match values.get(r).identity {
                Identity::Constant(0) => true,
                other => is_constant(other) && d.is_upper(),
            };
            match step
                .action
                .plain()
                .filter(|_| step.skip.is_none() && frequencies.of_block(block) < 64)
            {
                Some(Instruction::Movw { d, r })
                    if let halves = [(d.low(), r.low()), (d.high(), r.high())]
                        && halves.iter().all(is_loadable) =>
                {
                    function.blocks[block].extend(
                        halves.map(|(d, r)| step.with(Instruction::binary(BinaryOp::Mov, d, r))),
                    );
                }
                _ => function.blocks[block].push(step.clone()),
            }
            values.apply(&step);
        }
    }
}

/// Copies a word from a pair that happens to hold it.
pub fn share(function: &mut Function) {
    if !function.machine.has_movw {
        return;
    }
    let liveness = Liveness::of(function);
    for (block, mut values) in Values::at_entries(function, &liveness) {
        let steps = std::mem::take(&mut function.blocks[block]);
        let (live, mut at) = (liveness.after_each(block, &steps), 0);
        while at < steps.len() {
            let mut loaded = |step: &Step| {
                let mut results = values
                    .results(&step.action)
                    .into_iter()
                    .filter(|it| live[at + 1].overlaps(it.0));
                let (cell, value) = results
                    .next()
                    .filter(|_| results.next().is_none() && step.skip.is_none())?;
                let reg = cell
                    .register()
                    .filter(|&it| step.writes().registers().eq([it]))?;
                (step.action.is_pure() && is_constant(value.identity))
                    .then_some((reg, value.identity))
            };
            let halves = steps
                .get(at + 1)
                .filter(|next| !next.reads().overlaps(steps[at].writes()))
                .and_then(|next| {
                    let mut halves = [loaded(&steps[at])?, loaded(next)?];
                    halves.sort_by_key(|it| it.0);
                    Some((
                        Pair::from_low(halves[0].0).filter(|it| it.high() == halves[1].0)?,
                        halves.map(|it| it.1),
                    ))
                });
            let copy = halves.and_then(|(d, [low, high])| {
                let mut pairs = values.holders(low).filter_map(Pair::from_low);
                let r = pairs.find(|it| *it != d && values.get(it.high()).identity == high)?;
                Some(steps[at].with(Instruction::Movw { d, r }))
            });
            let step = copy
                .inspect(|_| at += 1)
                .unwrap_or_else(|| steps[at].clone());
            values.apply(&step);
            function.blocks[block].push(step);
            at += 1;
        }
    }
}
