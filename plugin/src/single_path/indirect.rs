//! Turns a call through a pointer into tests and direct calls, where all its targets are known.
//!
//! They are known if the pointer is made of constants and of loads from memory whose every store is
//! in sight: a constant, or a local or `static` variable whose address goes nowhere else. A
//! C++ object keeps its class, so for its virtual table it is enough to see it being constructed.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::inline::is_indirect_call;
use crate::bridge::ir::{Builder, Function, Global, Module, Opcode, Predicate, Value};

/// Says whether anything changed.
pub fn resolve_calls(function: Function) -> bool {
    let mut changed = false;
    for call in function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Call))
    {
        let pointer = call.called().expect("it is a call");
        if !pointer.is_instruction() {
            continue;
        }
        let pointees =
            pointees(function.module(), pointer, &mut HashSet::new()).unwrap_or_default();
        let functions: IndexSet<_> = pointees
            .into_iter()
            .filter_map(|(it, _)| it.as_function())
            .collect();
        let targets: Vec<_> = functions
            .into_iter()
            .filter(|it| it.ty() == call.called_type())
            .collect();
        if let Some((last, others)) = targets.split_last() {
            others
                .iter()
                .for_each(|&target| peel(call, pointer, target));
            call.set_called(last.value());
            changed = true;
        }
    }
    changed
}

/// Calls `target` directly if `pointer` is its address, and leaves `call` for the other cases.
pub fn peel<'m>(call: Value<'m>, pointer: Value<'m>, target: Function<'m>) {
    let head = call.block();
    let otherwise = head.split_at(call);
    let tail = otherwise.split_at(call.next().expect("a call is no terminator"));
    let direct = head.add_after();
    let builder = Builder::at_end(direct).at(call.location());
    let copy = builder.copy(call);
    copy.set_called(target.value());
    builder.jump(tail);

    let jump = head.terminator();
    let builder = Builder::before(jump);
    builder.branch(
        builder.compare(
            Predicate::Eq,
            pointer,
            builder.cast(Opcode::AddrSpaceCast, target.value(), pointer.ty()),
        ),
        direct,
        otherwise,
    );
    jump.erase();
    if !call.ty().is_void() {
        let result = Builder::before(tail.start()).phi(call.ty());
        call.replace_uses_with(result);
        result.add_incoming(copy, direct);
        result.add_incoming(call, otherwise);
    }
}

/// An object, and the offset into it if that is known.
type Pointee<'m> = (Value<'m>, Option<i64>);

/// All that `pointer` may point to. `open` holds the loads that are being followed.
fn pointees<'m>(
    module: Module<'m>,
    pointer: Value<'m>,
    open: &mut HashSet<Value<'m>>,
) -> Option<IndexSet<Pointee<'m>>> {
    /// Enough for an object, its virtual table and a table of such objects.
    const DEEPEST: usize = 6;
    let (mut found, mut seen) = (IndexSet::new(), HashMap::new());
    let mut pending = vec![(pointer, Some(0))];
    while let Some((next, offset)) = pending.pop() {
        let (base, more) = module.base_and_offset(next);
        let mut offset = offset.and_then(|offset: i64| offset.checked_add(more));
        match seen.insert(base, offset) {
            Some(earlier) if earlier == offset || earlier.is_none() => {
                seen.insert(base, earlier);
                continue;
            }
            // A loop may add to it without end.
            Some(_) if base.is(Opcode::Phi) => {
                offset = None;
                seen.insert(base, None);
            }
            _ => {}
        }
        let sources = match base.opcode() {
            _ if base.is_zero() || base.is_undefined() => continue,
            Some(Opcode::Phi) => base.operands().collect(),
            Some(Opcode::Select) => base.operands().skip(1).collect(),
            Some(Opcode::Load) if open.len() < DEEPEST && open.insert(base) => {
                let holders = pointees(module, base.operand(0), open)?;
                let values: Option<Vec<_>> = holders
                    .into_iter()
                    .map(|holder| loaded(base, holder))
                    .collect();
                open.remove(&base);
                values?.concat()
            }
            _ if base.underlying_object() != base => {
                pending.push((base.underlying_object(), None));
                continue;
            }
            _ if base.as_global().is_some()
                || base.as_function().is_some()
                || base.is(Opcode::Alloca) =>
            {
                found.insert((base, offset));
                continue;
            }
            _ => return None,
        };
        pending.extend(sources.into_iter().rev().map(|source| (source, offset)));
    }
    Some(found)
}

/// The pointers that `load` may get from one place.
fn loaded<'m>(load: Value<'m>, (holder, offset): Pointee<'m>) -> Option<Vec<Value<'m>>> {
    let constant = holder.as_global().filter(|global| global.is_read_only());
    let field = constant
        .zip(offset)
        .and_then(|(global, offset)| global.initial_at(offset, load.ty()));
    field
        .map(|it| vec![it])
        .or_else(|| contents(holder, load.accesses_vtable_pointer()))
}

/// Every pointer that is ever stored anywhere in `holder`, or at least every virtual table.
fn contents(holder: Value<'_>, only_tables: bool) -> Option<Vec<Value<'_>>> {
    let is_table = |it: &Value| it.underlying_object().name().starts_with("_ZTV");
    let initial = holder
        .as_global()
        .and_then(Global::initializer)
        .and_then(|it| pointers_in(vec![it]));
    let mut pointers = match holder.as_global() {
        Some(global) if global.is_read_only() => initial?,
        Some(_) if only_tables && initial.iter().flatten().any(is_table) => initial?,
        Some(global) if global.is_internal() => {
            [initial?, pointers_in(stores(holder, only_tables)?)?].concat()
        }
        None if holder.is(Opcode::Alloca) => pointers_in(stores(holder, only_tables)?)?,
        // A table's neighbouring field may point to a function, which holds no data.
        None if holder.as_function().is_some() => Vec::new(),
        _ => return None,
    };
    pointers.retain(|pointer| !only_tables || is_table(pointer));
    Some(pointers)
}

/// `None` if a value could hide a pointer.
fn pointers_in(mut values: Vec<Value<'_>>) -> Option<Vec<Value<'_>>> {
    let mut pointers = Vec::new();
    while let Some(value) = values.pop() {
        if value.ty().address_space().is_some() {
            pointers.push(value);
        } else if value.is_constant() {
            values.extend(value.operands());
        } else if may_hold_pointer(value) {
            return None;
        }
    }
    pointers.reverse();
    Some(pointers)
}

/// LLVM copies pointers as integers and vectors, but does no arithmetic on them.
fn may_hold_pointer(value: Value) -> bool {
    use Opcode::*;
    let is_computed = matches!(
        value.opcode(),
        Some(Add | Sub | Mul | ZExt | SExt | Trunc | FAdd | FSub | FMul | FDiv)
    );
    !(is_computed && !value.operands().any(|it| it.is(PtrToInt))
        || value.ty().bits().is_some_and(|bits| bits <= 8))
}

/// The values stored into `holder`, or with `only_tables` its virtual tables, unless its address
/// goes to code that could store others.
fn stores(holder: Value<'_>, only_tables: bool) -> Option<Vec<Value<'_>>> {
    let (mut stored, mut addresses, mut seen) = (Vec::new(), vec![holder], HashSet::new());
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            match user.opcode() {
                Some(Opcode::Load | Opcode::ICmp) => {}
                Some(Opcode::Store) if user.operand(0) != address => {
                    let counts = !only_tables || user.accesses_vtable_pointer();
                    stored.extend(counts.then(|| user.operand(0)));
                }
                Some(Opcode::Gep | Opcode::Select | Opcode::Phi) => {
                    addresses.extend(seen.insert(user).then_some(user))
                }
                None if user.as_global().is_none() && user.underlying_object() == holder => {
                    addresses.push(user)
                }
                // A constructor is never called through a pointer.
                _ if only_tables && is_indirect_call(user) => {}
                _ if user
                    .intrinsic()
                    .is_some_and(|name| name.starts_with("llvm.lifetime")) => {}
                _ => return None,
            }
        }
    }
    Some(stored)
}
