//! Inlines the functions that build only when inlined: their parameters reach an immediate operand of
//! assembly. avr-gcc happens to inline them, and LLVM's measure of size may not.

use rustc_hash::FxHashSet;

use super::{assembly, defined_in};
use crate::bridge::ir::{Function, Module, Opcode, Value};

pub fn inline_where_needed(module: Module) {
    let mut pending = Vec::new();
    for call in defined_in(module).flat_map(Function::instructions) {
        if let Some((_, constraints)) = call.called().and_then(Value::as_assembly) {
            pending.extend(assembly::immediate_arguments(call, &constraints));
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        if value.is_argument() {
            let (function, index) = value.position();
            if !function.has_attribute("noinline") {
                function.add_attribute("alwaysinline");
            }
            let calls = function
                .value()
                .users()
                .into_iter()
                .filter(|it| it.callee() == Some(function));
            pending.extend(calls.filter_map(|call| call.arguments().get(index).copied()));
        } else if value.is(Opcode::Alloca) {
            let stores = value.users().into_iter().filter(|it| it.is(Opcode::Store));
            pending.extend(stores.map(|store| store.operand(0)));
        } else if value.is_instruction() {
            pending.extend(value.operands());
        }
    }
}
