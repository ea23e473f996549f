//! Keeps constant tables out of RAM, where only this file's optimised code reads them.
//!
//! Addresses are still computed as ordinary pointers, and each load converts its own.

use std::collections::HashSet;

use crate::bridge::ir::{Builder, Function, Global, Module, Opcode, Value};

const FLASH: u32 = 1;

pub fn move_to_flash<'m>(module: Module<'m>, may_read_flash: impl Fn(Function<'m>) -> bool) {
    let is_table = |it: &Global| {
        it.is_read_only()
            && it.is_internal()
            && it.is_plain_definition()
            && it.value().ty().address_space() == Some(0)
    };
    for table in module.globals().into_iter().filter(is_table) {
        let Some(loads) = loads_of(table.value())
            .filter(|all| all.iter().all(|it| may_read_flash(it.block().function())))
        else {
            continue;
        };
        let convert = |builder: &Builder<'m>, address, space| {
            let number = builder.cast(Opcode::PtrToInt, address, module.address_int());
            builder.cast(Opcode::IntToPtr, number, module.pointer(space))
        };
        let Some(&first) = loads.first() else {
            continue;
        };
        let moved = table.copy_to_address_space(FLASH);
        table
            .value()
            .replace_uses_with(convert(&Builder::before(first), moved.value(), 0));
        table.erase();
        for load in loads {
            load.set_operand(0, convert(&Builder::before(load), load.operand(0), FLASH));
        }
    }
}

/// `None` if its address is put to any other use, or is mixed with another.
fn loads_of(table: Value<'_>) -> Option<Vec<Value<'_>>> {
    let (mut addresses, mut pending, mut loads) = (HashSet::from([table]), vec![table], Vec::new());
    while let Some(address) = pending.pop() {
        for user in address.users() {
            match user.opcode().or_else(|| user.expression_opcode())? {
                Opcode::Load if user.is_plain_access() => loads.push(user),
                Opcode::Gep | Opcode::Phi | Opcode::Select => {
                    pending.extend(addresses.insert(user).then_some(user))
                }
                _ => return None,
            }
        }
    }
    let is_pointer = |it: &Value| it.ty().address_space().is_some();
    let mut sources = addresses
        .iter()
        .filter(|&&it| it != table)
        .flat_map(|it| it.operands())
        .filter(is_pointer);
    sources.all(|it| addresses.contains(&it)).then_some(loads)
}
