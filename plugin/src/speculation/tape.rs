//! Recurrences that nothing else in the loop depends on, such as a sum of floats. A helper puts their operands on
//! a tape, and the lead does the operations in order, so that every rounding is the sequential one.
//!
//! Stores that depend on such a recurrence, as in `out[kept++] = x`, are left to the lead too. It first finds their
//! ranges by a dry run, since nothing else in the block may touch those.
//!
//! A *note* is one block's share of those operations. On the tape it is its number, if there are several, and
//! then its operands.

use std::collections::HashMap;
use std::mem::offset_of;

use indexmap::IndexSet;
use takt_region::Context;

use super::candidate::Candidate;
use super::carried::Carry;
use super::emit::{self, Words};
use super::values::words;
use crate::bridge::ir::{Block, Builder, Copies, Function, Opcode, Predicate, Value};
use crate::single_path::cfg::incoming_from;

/// Stands for a note in the body, until each version has made its own of it.
pub const NOTE: &str = "takt.note";

/// Stands for a store that is left to the lead. It takes the address, the store's number among the deferred
/// instructions, the size, the value and the alignment.
pub const STORE: &str = "takt.deferred_store";

pub fn is_deferred_store(instruction: Value) -> bool {
    instruction.callee().is_some_and(|it| it.name() == STORE)
}

struct Note<'m> {
    block: Block<'m>,
    /// Each has two operands: which of its values it chose, and that value.
    phis: Vec<Value<'m>>,
    operations: Vec<Value<'m>>,
    /// The latch's note then hands these values to the header's phis.
    handed: Vec<(Value<'m>, Value<'m>)>,
    operands: IndexSet<Value<'m>>,
}

fn notes<'m>(candidate: &Candidate<'m>) -> Vec<Note<'m>> {
    let (nest, deferred) = (&candidate.nest, &candidate.carried.deferred);
    let note = |&block: &Block<'m>| {
        let own = block
            .instructions()
            .into_iter()
            .filter(|it| deferred.contains(it));
        let (mut phis, operations): (Vec<_>, Vec<_>) = own.partition(|it| it.is(Opcode::Phi));
        phis.retain(|_| block != nest.header);
        let carried = candidate
            .carried
            .phis
            .iter()
            .filter(|it| it.1 == Carry::Deferred && block == candidate.latch);
        let handed = Vec::from_iter(carried.map(|it| (it.0, incoming_from(it.0, block))));
        let used = operations
            .iter()
            .flat_map(|it| it.operands())
            .chain(handed.iter().map(|it| it.1));
        let operands = used
            .filter(|it| nest.contains(*it) && !deferred.contains(it))
            .collect();
        (phis.len() + operations.len() + handed.len() > 0).then_some(Note {
            block,
            phis,
            operations,
            handed,
            operands,
        })
    };
    nest.blocks.iter().filter_map(note).collect()
}

/// The phi's values that the lead has. The helper's number for any other is their count.
fn deferred_choices<'m>(phi: Value<'m>, candidate: &Candidate<'m>) -> (IndexSet<Value<'m>>, bool) {
    let choices = IndexSet::from_iter(
        phi.operands()
            .filter(|it| candidate.carried.deferred.contains(it)),
    );
    let has_others = phi.operands().any(|it| !choices.contains(&it));
    (choices, has_others)
}

pub fn take_notes<'m>(candidate: &Candidate<'m>, copies: &Copies<'m>) {
    let (notes, module) = (notes(candidate), candidate.function().module());
    for (number, note) in notes.iter().enumerate() {
        let block = copies.block(note.block);
        let mut operands =
            Vec::from_iter((notes.len() > 1).then(|| emit::word(module).constant(number as u128)));
        // A latch's note that hands each phi its own value need not be written.
        let mut changes = (note.operations.is_empty() && !note.handed.is_empty()).then(Vec::new);
        for &(carried, handed) in &note.handed {
            let choices = note.phis.contains(&handed).then(|| handed.incoming());
            changes = changes.zip(choices).map(|(mut changes, choices)| {
                let phi = Builder::before(block.start()).phi(module.int(1));
                choices.iter().for_each(|it| {
                    phi.add_incoming(module.boolean(it.0 != carried), copies.block(it.1))
                });
                changes.push(phi);
                changes
            });
        }
        for &phi in &note.phis {
            let ((choices, has_others), builder) = (
                deferred_choices(phi, candidate),
                Builder::before(block.start()),
            );
            let mut add = |ty, choose: &dyn Fn(Value<'m>) -> Value<'m>| {
                let new = builder.phi(ty);
                phi.incoming()
                    .into_iter()
                    .for_each(|(value, from)| new.add_incoming(choose(value), copies.block(from)));
                operands.push(new);
            };
            if choices.len() > 1 || has_others {
                add(emit::word(module), &|it| {
                    builder.word(choices.get_index_of(&it).unwrap_or(choices.len()) as u64)
                });
            }
            if has_others {
                add(phi.ty(), &|it| {
                    if choices.contains(&it) {
                        it.ty().zero()
                    } else {
                        copies.of(it)
                    }
                });
            }
        }
        operands.extend(note.operands.iter().map(|&it| copies.of(it)));
        let callee = module.declare(NOTE, module.void().variadic_function());
        callee.add_attribute("nounwind");
        // An empty note would not move the tape on.
        operands.extend(operands.is_empty().then(|| emit::word(module).zero()));
        let write = |builder: &Builder<'m>| {
            builder.call(callee, &operands).set_call_effects_hidden();
            true
        };
        let builder = emit::before(block.terminator());
        match changes.and_then(|it| {
            it.into_iter()
                .reduce(|one, other| builder.binary(Opcode::Or, one, other))
        }) {
            Some(changes) => _ = emit::seldom(block.terminator(), changes, write),
            None => _ = write(&builder),
        }
    }
    for (number, &store) in (0..)
        .zip(&candidate.carried.deferred)
        .filter(|it| it.1.is(Opcode::Store))
    {
        let (store, callee) = (
            copies.of(store),
            module.declare(STORE, module.void().variadic_function()),
        );
        callee.add_attribute("nounwind");
        let (builder, value) = (emit::before(store), store.operand(0));
        let [number, size, alignment] =
            [number, module.size_of(value.ty()), store.alignment().into()]
                .map(|it| builder.word(it));
        builder.call(callee, &[store.operand(1), number, size, value, alignment]);
        store.erase();
    }
}

/// For the lead's own iterations.
pub fn restore_stores(function: Function) {
    for call in function
        .instructions()
        .into_iter()
        .filter(|&it| is_deferred_store(it))
    {
        let store = emit::before(call).store(call.operand(3), call.operand(0));
        store.set_alignment(call.operand(4).as_unsigned().unwrap_or(1) as u32);
        call.erase();
    }
}

fn calls(function: Function) -> impl Iterator<Item = Value> {
    function
        .instructions()
        .into_iter()
        .filter(|it| it.callee().is_some_and(|it| it.name() == NOTE))
}

pub fn drop_notes(function: Function) {
    calls(function).for_each(Value::erase);
}

pub fn write_notes<'m>(function: Function<'m>, context: Value<'m>) {
    let bytes = |it: &Value<'m>| 8 * words(function.module(), it.ty());
    for call in calls(function) {
        let operands = call.arguments();
        let start = emit::reserve(
            call,
            context,
            offset_of!(Context, tape),
            operands.iter().map(bytes).sum::<usize>() as u64,
        );
        operands.iter().fold(0, |offset, operand| {
            emit::before(call)
                .set(start, offset, *operand)
                .set_alias_class("log");
            offset + bytes(operand)
        });
        call.erase();
    }
}

/// Builds the loop over a tape, after `builder`. `copies` knows the inputs, and `state` has a variable for each
/// deferred phi of the header. Returns the builder for what follows, and all variables.
pub fn replay<'m>(
    candidate: &Candidate<'m>,
    builder: Builder<'m>,
    copies: &mut Copies<'m>,
    state: &[(Value<'m>, Value<'m>)],
    [start, end]: [Value<'m>; 2],
) -> (Builder<'m>, Vec<Value<'m>>) {
    let (notes, function, module) = (
        notes(candidate),
        builder.block().function(),
        builder.module(),
    );
    let mut variables = HashMap::<Value, Value>::from_iter(state.iter().copied());
    let mut all = Vec::from_iter(state.iter().map(|it| it.1));
    for &value in candidate
        .carried
        .deferred
        .iter()
        .filter(|it| !it.is(Opcode::Store))
    {
        variables
            .entry(value)
            .or_insert_with(|| *all.push_mut(builder.alloca(value.ty())));
    }
    let [head, choice, done] = [(); 3].map(|()| function.add_block());
    builder.jump(head);
    let cursor = emit::at_end(head).phi(start.ty());
    cursor.add_incoming(start, builder.block());
    emit::at_end(head).branch(
        emit::at_end(head).compare(Predicate::Ult, cursor, end),
        choice,
        done,
    );
    let cases = Vec::from_iter((0..).zip(&notes).map(|(number, note)| {
        let builder = emit::at_end(function.add_block());
        let mut offset = if notes.len() > 1 { 8 } else { 0 };
        let mut next = |ty| {
            offset += 8 * words(module, ty);
            builder.get(ty, cursor, offset - 8 * words(module, ty))
        };
        let current = |it: Value<'m>| builder.load(it.ty(), variables[&it]);
        let chosen = Vec::from_iter(note.phis.iter().map(|&phi| {
            let (choices, has_others) = deferred_choices(phi, candidate);
            let number = if choices.len() > 1 || has_others {
                next(emit::word(module))
            } else {
                builder.word(0)
            };
            let other = if has_others {
                next(phi.ty())
            } else {
                phi.ty().poison()
            };
            (0..)
                .zip(choices)
                .fold(other, |otherwise, (index, choice)| {
                    builder.select(
                        builder.compare(Predicate::Eq, number, builder.word(index)),
                        current(choice),
                        otherwise,
                    )
                })
        }));
        note.phis
            .iter()
            .zip(chosen)
            .for_each(|(phi, value)| _ = builder.store(value, variables[phi]));
        note.operands
            .iter()
            .for_each(|&it| copies.map(it, next(it.ty())));
        for &operation in &note.operations {
            operation
                .operands()
                .filter(|it| variables.contains_key(it))
                .for_each(|it| copies.map(it, current(it)));
            let result = copies.add(operation, builder.block());
            variables
                .get(&operation)
                .inspect(|&&it| _ = builder.store(result, it));
            copies.connect();
        }
        let value = |it: Value<'m>| {
            if variables.contains_key(&it) {
                current(it)
            } else {
                copies.of(it)
            }
        };
        let handed = Vec::from_iter(note.handed.iter().map(|it| (variables[&it.0], value(it.1))));
        handed
            .into_iter()
            .for_each(|(variable, value)| _ = builder.store(value, variable));
        cursor.add_incoming(builder.field(cursor, offset.max(8)), builder.block());
        builder.jump(head);
        (builder.word(number), builder.block())
    }));
    let builder = emit::at_end(choice);
    let number = if notes.len() > 1 {
        builder.get_word(cursor, 0)
    } else {
        builder.word(0)
    };
    builder.switch(number, cases[0].1, &cases[1..]);
    (emit::at_end(done), all)
}
