//! Tells the register allocator which registers a callee really changes.
//!
//! That is known of libgcc's routines, of Takt's, and of the functions of this file that are compiled already and that
//! no other definition can replace. So callees are compiled first.

use std::collections::HashSet;

use takt_avr::{Locations, Reg};

use super::is_optimised;
use crate::avr::finishing::Registers;
use crate::bridge::ir::{self, Module, TargetMachine};
use crate::bridge::machine::{Function, Operand};
use crate::error::Error;
use crate::single_path::routine_registers;
use crate::target::Target;

/// The string attribute of a finished function: the numbers of the registers that it may change, with commas.
const CHANGES: &str = "takt-changes";

/// As avr-gcc's own code counts on, from r18 up.
const LIBGCC: &[(&str, &[u8])] = &[
    ("__udivmodqi4", &[23, 24, 25]),
    ("__divmodqi4", &[22, 23, 24, 25]),
    ("__udivmodhi4", &[21, 22, 23, 24, 25, 26, 27]),
    ("__divmodhi4", &[21, 22, 23, 24, 25, 26, 27]),
];
const LIBGCC_WITH_MULTIPLIER: &[(&str, &[u8])] = &[("__mulsi3", &[22, 23, 24, 25, 26, 27])];

pub fn order_callees_first<'m>(module: Module<'m>) {
    let callees = |function: ir::Function<'m>| {
        let called = function
            .instructions()
            .into_iter()
            .filter_map(ir::Value::callee);
        Vec::from_iter(called.filter(|&it| is_optimised(it)))
    };
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    for root in module.functions() {
        let mut path = Vec::from_iter(seen.insert(root).then(|| (root, callees(root))));
        while let Some((function, rest)) = path.last_mut() {
            match rest.pop() {
                Some(callee) => path.extend(seen.insert(callee).then(|| (callee, callees(callee)))),
                None => {
                    order.push(*function);
                    path.pop();
                }
            }
        }
    }
    order.into_iter().rev().for_each(ir::Function::move_first);
}

pub fn record(function: ir::Function, changed: impl Iterator<Item = Reg>) {
    if function.is_exact() && !function.has_attribute("returns_twice") {
        let numbers = Vec::from_iter(changed.map(|it| it.index().to_string()));
        function.set_string_attribute(CHANGES, &numbers.join(","));
    }
}

fn changed_by(callee: Operand, target: &Target) -> Option<Locations> {
    match callee {
        Operand::Symbol(symbol) if !target.has("tinyencoding") => {
            let mut known = LIBGCC
                .iter()
                .chain(LIBGCC_WITH_MULTIPLIER.iter().filter(|_| target.has("mul")));
            Some(
                known
                    .find(|it| it.0 == symbol.name())?
                    .1
                    .iter()
                    .filter_map(|&it| Reg::new(it))
                    .collect(),
            )
        }
        Operand::Global(global) => {
            let function = global.value().as_function()?;
            let recorded = function.string_attribute(CHANGES);
            let recorded = recorded.map(|list| {
                list.split(',')
                    .filter_map(|it| Reg::new(it.parse().ok()?))
                    .collect()
            });
            recorded.or_else(|| routine_registers(&function.name(), target))
        }
        _ => None,
    }
}

/// Runs after instruction selection.
pub fn tell<'f>(function: Function<'f>, machine: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if is_optimised(function.ir()) {
        let target = Target::of(function.ir(), machine)?;
        let registers = std::cell::LazyCell::new(|| Registers::of(function, &target));
        for call in function
            .instructions()
            .into_iter()
            .filter(|it| matches!(it.name(), "CALLk" | "RCALLk"))
        {
            if let Some(changed) = changed_by(call.operand(0), &target) {
                let changed = ((changed & registers.scratch) | registers.temporary).registers();
                let changed = changed
                    .map(|it| registers.byte(it))
                    .chain([registers.status]);
                call.set_clobbered(&Vec::from_iter(changed));
            }
        }
    }
    Ok(())
}
