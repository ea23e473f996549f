//! Exposes parallelism. It looks only at a machine's totals, so a pure machine and a clustered one get the same code.

mod addresses;
mod branches;
mod overlap;
mod predicate;
pub mod simple_loop;
mod simplify;
pub mod superblocks;
mod trees;
mod unroll;

use crate::fabric::Totals;
use crate::ir::Function;
pub use simplify::simplify;

pub fn run(function: &mut Function, totals: &Totals) {
    simplify(function);
    while predicate::convert(function, totals) {
        simplify(function);
    }
    superblocks::form(function);
    if superblocks::duplicate_tails(function) {
        superblocks::form(function);
    }
    addresses::share_bases(function);
    simplify(function);

    simple_loop::for_each(function, |function, it, forms| {
        it.hoist(function);
        addresses::reduce_products(function, it, forms);
    });
    simple_loop::for_each(function, |function, it, forms| {
        addresses::reduce_strength(function, it, forms);
    });
    // A recurrence has its true length only once the sums on it are regrouped.
    trees::balance(function, totals);
    // Unrolling again is for the iterations that are left over.
    for pass in [overlap::run, unroll::run, unroll::run] {
        simple_loop::for_each(function, |function, it, forms| {
            pass(function, it, forms, totals)
        });
    }
    simple_loop::for_each(function, |function, it, _| {
        addresses::replace_counter(function, it)
    });
    superblocks::form(function);
    trees::balance(function, totals);
}
