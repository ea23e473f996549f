//! Improves a function after register allocation.
//!
//! LLVM's back end works on 16-bit registers and expands them to bytes last, so it leaves work on
//! bytes that are dead or known, and copies that its register classes forced. These passes work on
//! bytes. They keep every branch, skip only what takes one cycle, and make no value depend on an
//! input that it did not depend on before, so code with a single path keeps it.

mod constants;
mod copies;
mod frequency;
pub mod ordinary;
mod pointers;
mod recolour;
mod simplify;
mod slots;
mod words;

use crate::Cells;
use crate::analysis::Liveness;
use crate::code::{Function, Step};
use frequency::Frequencies;
pub use slots::empty_frame;

pub fn optimise(function: &mut Function) {
    let frequencies = Frequencies::of(&function.graph);
    rewrite_blocks(function, words::split_arithmetic);
    rewrite_blocks(function, words::merge_arithmetic);
    simplify::simplify(function);
    rewrite_blocks(function, copies::forward);
    recolour::recolour(function, &frequencies);
    simplify::simplify(function);
    rewrite_blocks(function, copies::forward);
    rewrite_blocks(function, pointers::use_post_increment);
    constants::hoist(function, &frequencies);
    let machine = function.machine;
    rewrite_blocks(function, |steps, _| words::join_moves(steps, machine));
    if machine.has_adiw {
        rewrite_blocks(function, words::join_arithmetic);
    }
}

/// Replaces each block by what `rewrite` makes of its steps that are not dead, given what is live
/// after each. The new block must need no more on entry than the old.
fn rewrite_blocks(function: &mut Function, rewrite: impl Fn(Vec<Step>, Vec<Cells>) -> Vec<Step>) {
    let liveness = Liveness::of(function);
    for (block, steps) in function.blocks.iter_mut() {
        let live = liveness.after_each(block, steps);
        let (kept, live) = steps
            .drain(..)
            .zip(live)
            .filter(|(step, live)| !step.is_dead(*live))
            .unzip();
        *steps = rewrite(kept, live);
    }
}
