//! Rewrites what the machine has no operation for, as plain IR or as calls of the library.

mod integers;
mod memory;

use super::{data, definitions, library};
use crate::avr::fixes::computed_goto;
use crate::bridge::ir::{Builder, Flag, Function, Module, Opcode, TypeKind, Value};

/// Intrinsics on floats that the library has under the same name, for `double`.
#[rustfmt::skip]
const ROUTINES: &[&str] = &[
    "floor", "ceil", "trunc", "round", "roundeven", "sin", "cos", "tan", "asin", "acos", "atan", "atan2",
    "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log", "log2", "log10", "pow", "powi", "ldexp",
    "minimum", "maximum",
];

/// Runs before any optimisation.
pub fn early(module: Module) {
    for function in definitions(module) {
        computed_goto::replace_all(function);
        for call in function.instructions() {
            // Fused, it would round once where a native run rounds twice.
            if call.intrinsic() == Some("llvm.fmuladd") && !call.has_flag(Flag::Contract) {
                let builder = Builder::before(call);
                let product = builder.binary(Opcode::FMul, call.operand(0), call.operand(1));
                call.replace_with(builder.binary(Opcode::FAdd, product, call.operand(2)));
            }
        }
    }
}

/// Runs after optimisation, which would find the intrinsics again.
pub fn late(module: Module) {
    loop {
        let mut has_changed = false;
        for function in definitions(module) {
            has_changed |= expand_function(function);
        }
        if !has_changed {
            return;
        }
        library::link(module);
        module.run_passes("always-inline");
    }
}

fn expand_function(function: Function) -> bool {
    let mut has_changed = memory::move_dynamic_allocations(function);
    for instruction in function.instructions() {
        has_changed |= compute_expressions(instruction);
        if integers::is_too_wide_to_call(instruction) {
            instruction.expand_division();
            has_changed = true;
            continue;
        }
        let builder = Builder::before(instruction);
        match expand(&builder, instruction) {
            None => continue,
            Some(_) if instruction.ty().is_void() => instruction.erase(),
            Some(result) => instruction.replace_with(result),
        }
        has_changed = true;
    }
    has_changed
}

/// Turns constants such as the product of an address into instructions.
fn compute_expressions(instruction: Value) -> bool {
    let module = instruction.block().function().module();
    let mut has_changed = false;
    for index in 0..instruction.operand_count() {
        let operand = instruction.operand(index);
        if operand.expression_opcode().is_none() || data::as_address(module, operand).is_some() {
            continue;
        }
        if instruction.is(Opcode::Phi) {
            let incoming = instruction.incoming();
            let from = incoming[index].1;
            let computed = operand.as_instruction_before(from.terminator());
            for (index, _) in incoming.iter().enumerate().filter(|(_, it)| it.1 == from) {
                instruction.set_operand(index, computed);
            }
        } else {
            instruction.set_operand(index, operand.as_instruction_before(instruction));
        }
        has_changed = true;
    }
    has_changed
}

/// What replaces the instruction, if it is to go. For one without a result, any value says so.
fn expand<'a>(builder: &'a Builder<'a>, instruction: Value<'a>) -> Option<Value<'a>> {
    use Opcode::*;
    let module = builder.module();
    match instruction.opcode()? {
        UDiv | SDiv | URem | SRem => integers::divide(builder, instruction),
        FRem => on_doubles(builder, "fmod", instruction, instruction.operands()),
        FPToSI | FPToUI | SIToFP | UIToFP => integers::convert(builder, instruction),
        Fence => Some(instruction),
        Call if instruction.called()?.as_assembly().is_some() => empty_assembly(instruction),
        Call => {
            let name = instruction.intrinsic()?.strip_prefix("llvm.")?;
            let arguments = instruction.arguments();
            match name {
                "assume" | "lifetime.start" | "lifetime.end" | "sideeffect" | "donothing"
                | "prefetch" | "va_end" | "var.annotation" | "invariant.end" | "fake.use"
                | "clear_cache" => Some(instruction),
                "threadlocal.address"
                | "annotation"
                | "ptr.annotation"
                | "expect"
                | "arithmetic.fence"
                | "canonicalize"
                | "launder.invariant.group"
                | "strip.invariant.group" => Some(arguments[0]),
                "invariant.start" => Some(instruction.ty().zero()),
                "allow.runtime.check" | "allow.ubsan.check" => Some(module.boolean(true)),
                "rint" | "nearbyint" => on_doubles(builder, "roundeven", instruction, arguments),
                "lround" | "llround" | "lrint" | "llrint" => {
                    let rounding = if name.ends_with("round") {
                        "llvm.round"
                    } else {
                        "llvm.roundeven"
                    };
                    let whole =
                        builder.call(module.intrinsic(rounding, &[arguments[0].ty()]), &arguments);
                    Some(builder.cast(FPToSI, whole, instruction.ty()))
                }
                "frexp" | "modf" | "sincos" => two_results(builder, name, instruction),
                _ if ROUTINES.contains(&name) => on_doubles(builder, name, instruction, arguments),
                _ => memory::expand(builder, name, instruction)
                    .or_else(|| integers::expand(builder, name, instruction)),
            }
        }
        _ => None,
    }
}

fn widen<'a>(builder: &Builder<'a>, value: Value<'a>) -> Value<'a> {
    match value.ty().kind() {
        TypeKind::Float => builder.cast(Opcode::FPExt, value, builder.module().double()),
        _ => value,
    }
}

fn is_float_or_double(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Float | TypeKind::Double)
}

fn on_doubles<'a>(
    builder: &Builder<'a>,
    routine: &str,
    instruction: Value<'a>,
    arguments: impl IntoIterator<Item = Value<'a>>,
) -> Option<Value<'a>> {
    is_float_or_double(instruction).then(|| {
        let arguments = Vec::from_iter(arguments.into_iter().map(|it| widen(builder, it)));
        let result = library::call(builder, routine, builder.module().double(), &arguments);
        builder.cast(Opcode::FPTrunc, result, instruction.ty())
    })
}

/// The library has a routine for each member of the result.
fn two_results<'a>(builder: &Builder<'a>, name: &str, call: Value<'a>) -> Option<Value<'a>> {
    let routines = match name {
        "frexp" => ["significand", "exponent"],
        "modf" => ["fraction", "trunc"],
        _ => ["sin", "cos"],
    };
    let argument = widen(
        builder,
        Some(call.operand(0)).filter(|&it| is_float_or_double(it))?,
    );
    let mut pair = call.ty().poison();
    for ((index, routine), ty) in (0..).zip(routines).zip(call.ty().members()) {
        let wide = if ty.bits().is_some() {
            ty
        } else {
            argument.ty()
        };
        let result = library::call(builder, routine, wide, &[argument]);
        pair = builder.insert(pair, builder.cast(Opcode::FPTrunc, result, ty), index);
    }
    Some(pair)
}

/// Assembly without text only keeps a value or memory from the optimiser, which is done.
fn empty_assembly(call: Value<'_>) -> Option<Value<'_>> {
    let (text, constraints) = call.called()?.as_assembly()?;
    if !text.trim().is_empty() {
        return None;
    }
    if call.ty().is_void() {
        return Some(call);
    }
    let has_argument =
        |it: &&str| !it.starts_with('~') && (!it.starts_with('=') || it.contains('*'));
    let tied = constraints
        .split(',')
        .filter(has_argument)
        .position(|it| it == "0")?;
    Some(call.operand(tied)).filter(|it| it.ty() == call.ty())
}
