//! The variables of one iteration. A helper keeps them on a stack of its own, where a stray index can do no harm.

use std::collections::HashSet;
use std::mem::offset_of;

use indexmap::IndexSet;
use takt_region::{Context, Cursor, Failure, LOCAL_BYTES};

use super::calls::{self, Kind};
use super::candidate::Refusal;
use super::closure::{self, Closure};
use super::emit::{self, Words};
use super::objects::Origins;
use crate::bridge::ir::{Block, Function, Module, Opcode, Value};

const CURSOR: usize = offset_of!(Context, locals);
const ALIGNMENT: u64 = 128;

fn variables(function: Function) -> impl Iterator<Item = Value> {
    function
        .entry()
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Alloca))
}

fn size(variable: Value) -> u64 {
    let ty = variable.allocated_type().expect("a variable");
    variable.block().function().module().size_of(ty.array(1))
}

/// Says whether any of them may be reached through a pointer that is not known to be local.
pub fn survey<'m>(
    closure: &Closure<'m>,
    origins: &Origins<'m>,
    passable: &HashSet<Block<'m>>,
) -> Result<bool, Refusal<'m>> {
    let all = || closure.functions.iter().flat_map(|&it| variables(it));
    if all().map(size).sum::<u64>() > LOCAL_BYTES / 2
        || all().any(|it| u64::from(it.alignment()) > ALIGNMENT)
    {
        return Err(Refusal::Because(
            "its local variables take more than 512 KB",
        ));
    }
    let is_local_number =
        |it: Value<'m>| it.is(Opcode::PtrToInt) && origins.is_local(it.operand(0));
    let is_distance = |it: Value<'m>| it.is(Opcode::Sub) && it.operands().all(is_local_number);
    let (mut addresses, mut next) = (IndexSet::<Value>::from_iter(all()), 0);
    while let Some(&address) = addresses.get_index(next) {
        for user in address
            .users()
            .into_iter()
            .filter(|it| passable.contains(&it.block()))
        {
            match (user.opcode(), calls::kind(user)) {
                (Some(Opcode::Gep | Opcode::Phi | Opcode::Select | Opcode::Freeze), _)
                    if origins.is_local(user) =>
                {
                    addresses.insert(user);
                }
                (_, Kind::Visible(callee)) => {
                    let pairs = callee.parameters().into_iter().zip(user.arguments());
                    for (parameter, _) in pairs.filter(|it| it.1 == address) {
                        if !origins.is_local(parameter) {
                            return Ok(true);
                        }
                        addresses.insert(parameter);
                    }
                }
                (Some(Opcode::Store), _) if user.operand(0) == address => return Ok(true),
                (Some(Opcode::PtrToInt), _) if user.users().into_iter().all(is_distance) => {}
                (_, Kind::Reader(_)) if user.ty().address_space().is_none() => {}
                (Some(Opcode::ICmp), _) | (_, Kind::Access | Kind::Hint) => {}
                _ => return Ok(true),
            }
        }
        next += 1;
    }
    Ok(false)
}

/// Whether these bytes lie within their variable whatever the data.
pub fn is_in_bounds<'m>(module: Module<'m>, address: Value<'m>, bytes: u64) -> bool {
    let (base, offset) = module.base_and_offset(address);
    base.is(Opcode::Alloca) && u64::try_from(offset).is_ok_and(|it| it + bytes <= size(base))
}

/// Gives the block up, ahead of `instruction`, unless these bytes are on the stack of variables.
pub fn confine<'m>(instruction: Value<'m>, address: Value<'m>, bytes: Value<'m>) {
    let (builder, context) = (
        emit::before(instruction),
        closure::context(instruction.block().function()),
    );
    let end = builder.get_word(context, CURSOR + offset_of!(Cursor, end));
    end.set_alias_class("cursor");
    let (length, bytes) = (
        builder.word(LOCAL_BYTES),
        builder.apply("llvm.umax", &[bytes, builder.word(1)]),
    );
    let is_outside = builder.is_outside(address, bytes, builder.subtract(end, length), length);
    emit::seldom(instruction, is_outside, |builder| {
        emit::abandon(builder, context, Failure::Fault)
    });
}

pub fn move_to_own_stack(function: Function) {
    let variables = Vec::from_iter(variables(function));
    let mut rest = function.entry().instructions().into_iter();
    let Some(first) = rest
        .find(|it| !it.is(Opcode::Alloca))
        .filter(|_| !variables.is_empty())
    else {
        return;
    };
    let sizes = Vec::from_iter(
        variables
            .iter()
            .map(|&it| size(it).max(1).next_multiple_of(ALIGNMENT)),
    );
    let context = closure::context(function);
    let (start, mut offset) = (emit::reserve(first, context, CURSOR, sizes.iter().sum()), 0);
    let addresses = Vec::from_iter(sizes.iter().map(|size| {
        offset += size;
        emit::before(first).field(start, (offset - size) as usize)
    }));
    variables
        .into_iter()
        .zip(addresses)
        .for_each(|(variable, address)| variable.replace_with(address));
    for block in function
        .blocks()
        .into_iter()
        .filter(|&it| calls::returns(it))
    {
        emit::before(block.terminator())
            .set(context, CURSOR, start)
            .set_alias_class("cursor");
    }
}
