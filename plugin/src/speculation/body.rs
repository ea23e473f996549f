//! Copies a loop into a function that runs a given number of its iterations.
//!
//! It takes the count, the state, the inputs and the context. It returns a `Version`'s result, the new state
//! and the loop's results.

use takt_region::EXIT_BITS;

use super::candidate::Candidate;
use super::emit::{self, Words};
use crate::bridge::ir::{Block, Builder, Copies, Function, Opcode, Predicate, Type, Value};
use crate::single_path::cfg::incoming_from;

/// The parameters ahead of the state.
pub const STATE: usize = 1;

pub struct Body<'m> {
    pub function: Function<'m>,
    pub copies: Copies<'m>,
}

pub fn outline<'m>(candidate: &Candidate<'m>, role: &str) -> Body<'m> {
    let module = candidate.function().module();
    let phis = Vec::from_iter(candidate.carried.phis.iter().map(|it| it.0));
    let types = |values: &mut dyn Iterator<Item = &Value<'m>>| {
        Vec::from_iter(
            [emit::word(module)]
                .into_iter()
                .chain(values.map(|it| it.ty())),
        )
    };
    let result = module.structure(&types(&mut phis.iter().chain(&candidate.results())));
    let ty = result.function(&types(&mut phis.iter().chain(&candidate.inputs)));
    let (function, entry) = emit::function(candidate.function(), role, ty);
    let (parameters, mut copies) = (function.parameters(), Copies::into(function));
    for (&input, &parameter) in candidate
        .inputs
        .iter()
        .zip(&parameters[STATE + phis.len()..])
    {
        copies.map(input, parameter);
    }
    candidate
        .locals
        .iter()
        .for_each(|&it| _ = copies.add(it, entry.block()));
    for &block in candidate.nest.blocks.iter().chain(&candidate.exits) {
        copies.map_block(block, function.add_block());
    }
    let (header, latch) = (
        copies.block(candidate.nest.header),
        copies.block(candidate.latch),
    );
    entry.jump(header);
    let counter = emit::at_end(header).phi(emit::word(module));
    phis.iter()
        .for_each(|&it| copies.map(it, emit::at_end(header).phi(it.ty())));
    let is_foreign_marker = |it: Value| {
        it.intrinsic()
            .is_some_and(|it| it.starts_with("llvm.lifetime"))
            && !candidate.locals.contains(&it.operand(0))
    };
    for instruction in candidate
        .nest
        .instructions()
        .filter(|it| !phis.contains(it) && !is_foreign_marker(*it))
    {
        copies.add(instruction, copies.block(instruction.block()));
    }
    copies.connect();

    let (step, pause) = (function.add_block(), function.add_block());
    let (builder, branch) = (emit::at_end(step), latch.terminator());
    let next = builder.add(counter, builder.word(1));
    let is_last = builder.compare(Predicate::Eq, next, parameters[0]);
    let back = header_position(latch, header);
    // The runtime never asks for more than a known count, so the loop's own test can wait until the end.
    let (test, goes_on) = match candidate.trips {
        Some(_) => {
            let test = function.add_block();
            branch.move_before(emit::at_end(test).unreachable());
            branch.next().expect("the placeholder").erase();
            emit::at_end(latch).jump(step);
            test.set_successor(back, pause);
            (test, test)
        }
        None => {
            latch.set_successor(back, step);
            (latch, pause)
        }
    };
    builder
        .branch(is_last, goes_on, header)
        .copy_metadata("llvm.loop", branch);
    branch.remove_metadata("llvm.loop");
    counter.add_incoming(builder.word(0), entry.block());
    counter.add_incoming(next, step);
    let state = Vec::from_iter(
        phis.iter()
            .map(|&it| copies.of(incoming_from(it, candidate.latch))),
    );
    for ((&phi, &initial), &later) in phis.iter().zip(&parameters[STATE..]).zip(&state) {
        copies.of(phi).add_incoming(initial, entry.block());
        copies.of(phi).add_incoming(later, step);
    }
    finish(&emit::at_end(pause), result, builder.word(0), STATE, &state);

    let mut position = STATE + phis.len();
    for (number, &exit) in (1..).zip(&candidate.exits) {
        let builder = emit::at_end(copies.block(exit));
        let from = |block: Block<'m>| {
            if block == candidate.latch {
                test
            } else {
                copies.block(block)
            }
        };
        let results = Vec::from_iter(exit.phis().into_iter().map(|original| {
            let phi = builder.phi(original.ty());
            let inside = original
                .incoming()
                .into_iter()
                .filter(|it| candidate.nest.blocks.contains(&it.1));
            inside.for_each(|(value, block)| phi.add_incoming(copies.of(value), from(block)));
            phi
        }));
        let begun = builder.binary(
            Opcode::Shl,
            builder.add(counter, builder.word(1)),
            builder.word(EXIT_BITS),
        );
        finish(
            &builder,
            result,
            builder.add(begun, builder.word(number)),
            position,
            &results,
        );
        position += results.len();
    }
    Body { function, copies }
}

fn header_position<'m>(latch: Block<'m>, header: Block<'m>) -> usize {
    latch
        .successors()
        .iter()
        .position(|&it| it == header)
        .expect("a latch leads to its header")
}

fn finish<'m>(
    builder: &Builder<'m>,
    ty: Type<'m>,
    code: Value<'m>,
    first: usize,
    values: &[Value<'m>],
) {
    let start = builder.insert(ty.poison(), code, 0);
    let whole = (first as u32..)
        .zip(values)
        .fold(start, |whole, (index, &it)| {
            builder.insert(whole, it, index)
        });
    builder.ret(Some(whole));
}
