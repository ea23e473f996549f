//! The functions that guess a block's first state, and that add its last to the true one.

use takt_region::Operation;

use super::candidate::Candidate;
use super::carried::{Carry, Reduction, choices_behind};
use super::emit::{self, Words};
use super::groups::Plan;
use super::hulls::Hulls;
use super::tape;
use super::values::Layout;
use crate::bridge::ir::{Builder, Copies, Function, Opcode, Predicate, Type, Value};
use crate::single_path::cfg::incoming_from;

fn identity(reduction: Reduction, ty: Type) -> Value {
    match reduction {
        Reduction::Integer(operation) => {
            ty.constant(operation.identity(ty.bits().expect("an integer")))
        }
        Reduction::Product => ty.constant(1),
        Reduction::FloatSum => ty.float_constant(-0.0),
        Reduction::FloatProduct => ty.float_constant(1.0),
    }
}

fn combine<'m>(builder: &Builder<'m>, reduction: Reduction, both: [Value<'m>; 2]) -> Value<'m> {
    let binary = |opcode| builder.binary(opcode, both[0], both[1]);
    match reduction {
        Reduction::Integer(Operation::Add) => binary(Opcode::Add),
        Reduction::Integer(Operation::And) => binary(Opcode::And),
        Reduction::Integer(Operation::Or) => binary(Opcode::Or),
        Reduction::Integer(Operation::Xor) => binary(Opcode::Xor),
        Reduction::Integer(Operation::UnsignedMin) => builder.apply("llvm.umin", &both),
        Reduction::Integer(Operation::UnsignedMax) => builder.apply("llvm.umax", &both),
        Reduction::Integer(Operation::SignedMin) => builder.apply("llvm.smin", &both),
        Reduction::Integer(Operation::SignedMax) => builder.apply("llvm.smax", &both),
        Reduction::Product => binary(Opcode::Mul),
        Reduction::FloatSum => binary(Opcode::FAdd),
        Reduction::FloatProduct => binary(Opcode::FMul),
    }
}

/// Has the copies read the inputs that `users` need from `values`.
fn load_inputs<'m>(
    builder: &Builder<'m>,
    candidate: &Candidate<'m>,
    layout: &Layout<'m>,
    values: Value<'m>,
) -> Copies<'m> {
    let mut copies = Copies::into(builder.block().function());
    let members = candidate
        .carried
        .scouted
        .iter()
        .chain(&candidate.carried.deferred);
    let tested = candidate
        .carried
        .scouted_exit(&candidate.nest, candidate.latch)
        .into_iter()
        .flat_map(|it| it.1);
    for operand in indexmap::IndexSet::<Value>::from_iter(
        members.copied().chain(tested).flat_map(|it| it.operands()),
    ) {
        if let Some(index) = candidate.inputs.get_index_of(&operand) {
            copies.map(
                operand,
                layout.load(builder, values, candidate.carried.phis.len() + index),
            );
        } else if candidate.locals.contains(&operand) {
            copies.map(operand, operand.ty().zero());
        }
    }
    copies
}

/// What it guesses is checked, so it may read memory as it likes. LLVM reduces counters to a product.
pub fn scout<'m>(candidate: &Candidate<'m>, layout: &Layout<'m>) -> Function<'m> {
    let (function, entry) = emit::function(candidate.function(), "scout", layout.version_type());
    let (values, count) = (function.parameters()[0], function.parameters()[1]);
    let mut copies = load_inputs(&entry, candidate, layout, values);
    let [head, step, done] = [(); 3].map(|()| emit::at_end(function.add_block()));
    let mut phis = Vec::new();
    for (index, &(original, carry)) in candidate.carried.phis.iter().enumerate() {
        match carry {
            Carry::Reduced(reduction) => {
                layout.store(&entry, values, index, identity(reduction, original.ty()))
            }
            Carry::Scouted => {
                let phi = head.phi(original.ty());
                phi.add_incoming(layout.load(&entry, values, index), entry.block());
                copies.map(original, phi);
                layout.store(&done, values, index, phi);
                phis.push((phi, incoming_from(original, candidate.latch)));
            }
            Carry::Deferred | Carry::Kept => {}
        }
    }
    entry.jump(head.block());
    let counter = head.phi(count.ty());
    counter.add_incoming(entry.word(0), entry.block());
    counter.add_incoming(step.add(counter, step.word(1)), step.block());
    head.branch(
        head.compare(Predicate::Eq, counter, count),
        done.block(),
        step.block(),
    );
    done.ret(Some(done.word(0)));

    // Without the exit, the end of a list would be a fault.
    let has_loads = candidate
        .carried
        .scouted
        .iter()
        .any(|it| it.is(Opcode::Load));
    let exit = candidate
        .carried
        .scouted_exit(&candidate.nest, candidate.latch)
        .filter(|_| has_loads);
    let members = exit.as_ref().map_or(&candidate.carried.scouted, |it| &it.1);
    for &member in members {
        if !member.is(Opcode::Phi) {
            copies.add(member, step.block()).drop_assumptions();
        } else if member.block() != candidate.nest.header {
            let loads = choices_behind(member, |it| it.is(Opcode::Phi))
                .into_iter()
                .filter(|it| it.is(Opcode::Load));
            let guess = loads
                .filter_map(|it| members.get_index_of(&it))
                .min()
                .expect("the slice has one");
            copies.map(member, copies.of(members[guess]));
        }
    }
    copies.connect();
    phis.into_iter()
        .for_each(|(phi, next)| phi.add_incoming(copies.of(next), step.block()));
    if let Some((test, _)) = exit {
        let ended = emit::at_end(function.add_block());
        ended.ret(Some(ended.word(1)));
        let stays = candidate.latch.successors()[0] == candidate.nest.header;
        let [yes, no] = if stays {
            [&head, &ended]
        } else {
            [&ended, &head]
        };
        step.branch(copies.of(test), yes.block(), no.block());
    } else {
        step.jump(head.block());
    }
    drop(copies);
    function.run_passes("loop(indvars,loop-deletion)");
    function.add_attribute("optsize");
    function.add_attribute("nounwind");
    function
}

pub fn merge<'m>(candidate: &Candidate<'m>, layout: &Layout<'m>) -> Function<'m> {
    let module = candidate.function().module();
    let (function, builder) = emit::function(
        candidate.function(),
        "merge",
        module.void().function(&[module.pointer(0); 4]),
    );
    let [values, block, tape, tape_end] = function.parameters()[..] else {
        unreachable!("it has four")
    };
    function.add_attribute("optsize");
    function.add_attribute("nounwind");
    for (index, &(_, carry)) in candidate.carried.phis.iter().enumerate() {
        let [ours, theirs] = [values, block].map(|it| layout.load(&builder, it, index));
        match carry {
            Carry::Reduced(reduction) => layout.store(
                &builder,
                values,
                index,
                combine(&builder, reduction, [ours, theirs]),
            ),
            Carry::Scouted | Carry::Kept => layout.store(&builder, values, index, theirs),
            Carry::Deferred => {}
        }
    }
    replay(candidate, layout, builder, values, [tape, tape_end], true);
    function
}

/// Finds what a tape would store, without doing so. `None` if the loop defers no store.
pub fn trace<'m>(
    candidate: &Candidate<'m>,
    layout: &Layout<'m>,
    plan: &Plan<'m>,
) -> Option<Function<'m>> {
    candidate
        .carried
        .deferred
        .iter()
        .find(|it| it.is(Opcode::Store))?;
    let module = candidate.function().module();
    let (function, builder) = emit::function(
        candidate.function(),
        "trace",
        module.void().function(&[module.pointer(0); 4]),
    );
    function.add_attribute("nounwind");
    let (parameters, mut hulls) = (function.parameters(), Hulls::new(function));
    for (number, store) in replay(
        candidate,
        layout,
        builder,
        parameters[0],
        [parameters[1], parameters[2]],
        false,
    ) {
        plan.groups_of_deferred(number)
            .for_each(|group| hulls.add_store(group, store));
        store.erase();
    }
    hulls.finish();
    Some(function)
}

/// Ends a function with the loop over a tape. Returns its stores, each with its number among the deferred instructions.
fn replay<'m>(
    candidate: &Candidate<'m>,
    layout: &Layout<'m>,
    builder: Builder<'m>,
    values: Value<'m>,
    tape: [Value<'m>; 2],
    saves: bool,
) -> Vec<(usize, Value<'m>)> {
    let phis = candidate
        .carried
        .phis
        .iter()
        .enumerate()
        .filter(|it| it.1.1 == Carry::Deferred);
    let state = Vec::from_iter(phis.clone().map(|(index, &(phi, _))| {
        let variable = builder.alloca(phi.ty());
        builder.store(layout.load(&builder, values, index), variable);
        (phi, variable)
    }));
    if state.is_empty() {
        builder.ret(None);
        return Vec::new();
    }
    let mut copies = load_inputs(&builder, candidate, layout, values);
    let (builder, variables) = tape::replay(candidate, builder, &mut copies, &state, tape);
    for ((index, _), (phi, variable)) in phis.zip(state).filter(|_| saves) {
        layout.store(&builder, values, index, builder.load(phi.ty(), variable));
    }
    builder.ret(None);
    let stores = candidate
        .carried
        .deferred
        .iter()
        .enumerate()
        .filter(|it| it.1.is(Opcode::Store));
    let stores = stores
        .map(|(number, &it)| (number, copies.of(it)))
        .collect();
    drop(copies);
    builder.block().function().promote(&variables);
    stores
}
