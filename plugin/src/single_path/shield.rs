//! Keeps single-path code away from LLVM's ordinary pipeline.
//!
//! That pipeline serves the average path: it duplicates code into branches, which all count here,
//! and turns arithmetic into table lookups, which leak. So promised functions are marked `optnone`
//! until code generation. Their callees are replaced by *templates*, copies that are marked in the
//! same way, while ordinary callers keep the originals.

use std::collections::HashSet;

use super::inline::is_indirect_call;
use crate::bridge::ir::{Builder, Function, Module, Opcode, Type, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::{facts, machine, options};

const TEMPLATE: &str = "takt-template";
/// Lists the attributes that `optnone` displaced.
const SHIELDED: &str = "takt-shielded";
const DISPLACED: [&str; 4] = ["optsize", "minsize", "alwaysinline", "noinline"];

/// Called by every promised function and defined nowhere, so that bitcode which holds a promise
/// does not link unless the plugin generates its code. Its argument is the overrun hook, or null.
const TRIPWIRE: &str = "__takt_link_with_the_plugin";
const OVERRUN_HOOK: &str = "takt_bound_exceeded";

/// Runs before optimisation, and again in LTO when the callees in other files have come into sight.
pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let promised = promised(module);
    for &function in promised.iter().filter(|&&function| !is_shielded(function)) {
        shield(function);
        add_tripwire(function);
    }
    module.keep(
        &promised
            .iter()
            .map(|function| function.value())
            .collect::<Vec<_>>(),
    );
    copy_callees(module, promised);
    if !context.link_follows {
        facts::relax(module, |function| !is_shielded(function));
    }
    Ok(())
}

/// The functions that are still to be made single-path.
pub fn promised(module: Module<'_>) -> Vec<Function<'_>> {
    let mut functions = module.functions();
    functions.retain(|&it| facts::is_single_path(it) && it.has_body() && !machine::is_linear(it));
    functions
}

pub fn is_template(function: Function) -> bool {
    function.string_attribute(TEMPLATE).is_some()
}

/// The function that `call` names, also through an alias.
pub fn direct_callee(call: Value<'_>) -> Option<Function<'_>> {
    call.called()?.underlying_object().as_function()
}

/// Makes `call` go to a template, if its callee has a body that is sure to be the one linked.
pub fn redirect(call: Value<'_>) -> Option<Function<'_>> {
    let template =
        template_of(direct_callee(call)?).filter(|_| facts::public_operand(call).is_none())?;
    call.set_called(template.value());
    Some(template)
}

fn template_of(function: Function<'_>) -> Option<Function<'_>> {
    if is_template(function) {
        return Some(function);
    }
    if !function.has_body() || function.is_interposable() {
        return None;
    }
    // Names would not do to pair the two: LTO renames internal functions.
    Some(function.related(TEMPLATE).unwrap_or_else(|| {
        let template = function.copy(&format!("{}.template", function.name()), &[]);
        template.set_string_attribute(TEMPLATE, &function.name());
        machine::withdraw(template);
        facts::forget_deadline(template);
        crate::speculation::remove_dispatches(template);
        shield(template);
        function.set_related(TEMPLATE, template);
        template
    }))
}

/// A copy of a template that is to become code.
pub fn instantiate<'m>(template: Function<'m>, more: &[Type<'m>]) -> Function<'m> {
    let original = template
        .string_attribute(TEMPLATE)
        .expect("it is a template");
    let instance = template.copy(&format!("{original}.takt"), more);
    instance.remove_string_attribute(TEMPLATE);
    instance
}

/// Whether `template` was copied from `function`.
pub fn is_template_of<'m>(template: Function<'m>, function: Function<'m>) -> bool {
    !is_template(function) && function.related(TEMPLATE) == Some(template)
}

fn copy_callees<'m>(module: Module<'m>, mut pending: Vec<Function<'m>>) {
    let mut reached: HashSet<Function> = pending.iter().copied().collect();
    let (mut kept, mut constants, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut calls_indirectly = false;
    while let Some(function) = pending.pop() {
        let mut found = Vec::new();
        for instruction in function.instructions() {
            let called = instruction.called();
            calls_indirectly |= is_indirect_call(instruction);
            constants.extend(
                instruction
                    .operands()
                    .filter(|&it| it.is_constant() && Some(it) != called),
            );
            found.extend(redirect(instruction));
        }
        // Any function whose address can be found from here may be a target.
        while let Some(constant) = constants.pop_if(|_| calls_indirectly) {
            match (constant.as_function(), constant.as_global()) {
                _ if !constant.is_constant() || !seen.insert(constant) => {}
                (Some(target), _) => {
                    // LLVM may yet make the call direct, and then change the callee's signature.
                    kept.extend(target.has_body().then_some(constant));
                    found.extend(template_of(target));
                }
                (_, Some(global)) => constants.extend(global.initializer()),
                _ => constants.extend(constant.operands()),
            }
        }
        found.retain(|&template| reached.insert(template));
        kept.extend(found.iter().map(|template| template.value()));
        pending.extend(found);
    }
    module.keep(&kept);
}

pub fn is_shielded(function: Function) -> bool {
    function.string_attribute(SHIELDED).is_some()
}

fn shield(function: Function) {
    if is_shielded(function) {
        return;
    }
    facts::forget_flow(function);
    crate::avr::optimiser::preparation::withdraw(function);
    // At -O0 clang itself puts `noinline` on everything.
    let is_meant = |name: &&str| function.has_attribute(name) && !function.has_attribute("optnone");
    let displaced: Vec<&str> = DISPLACED.into_iter().filter(is_meant).collect();
    function.set_string_attribute(SHIELDED, &displaced.join(","));
    DISPLACED
        .into_iter()
        .for_each(|name| function.remove_attribute(name));
    function.add_attribute("optnone");
    function.add_attribute("noinline");
}

/// Lets passes run on `function` again. Gives the overrun hook, if it was built to call one.
pub fn lift(function: Function<'_>) -> Option<Function<'_>> {
    function.remove_attribute("optnone");
    function.remove_attribute("noinline");
    let displaced = function.string_attribute(SHIELDED).unwrap_or_default();
    displaced
        .split_terminator(',')
        .for_each(|name| function.add_attribute(name));
    function.remove_string_attribute(SHIELDED);

    let tripwire = function.module().function(TRIPWIRE)?;
    let mut calls = tripwire.value().users().into_iter();
    let call = calls.find(|call| call.is(Opcode::Call) && call.block().function() == function)?;
    let hook = call.operand(0).as_function();
    call.erase();
    hook
}

fn add_tripwire(function: Function) {
    let module = function.module();
    let hook = if options::check_bounds() {
        module
            .declare(OVERRUN_HOOK, overrun_hook_type(module))
            .value()
    } else {
        function.value().ty().zero()
    };
    let tripwire = module.declare(TRIPWIRE, module.void().function(&[hook.ty()]));
    let builder = Builder::before(function.entry().terminator()).at(function.location());
    let first = function
        .entry()
        .instructions()
        .into_iter()
        .find(|it| !it.is(Opcode::Alloca));
    let call = builder.call(tripwire, &[hook]);
    call.move_before(first.expect("a block has a terminator"));
}

pub fn overrun_hook_type(module: Module<'_>) -> Type<'_> {
    module
        .void()
        .function(&[module.pointer(0), unsigned(module)])
}

/// C's `unsigned`.
pub fn unsigned(module: Module<'_>) -> Type<'_> {
    module.int(module.address_int().bits().map_or(32, |bits| bits.min(32)))
}

/// Removes the templates, once all their instances are made.
pub fn discard_templates(module: Module) {
    let mut templates = module.functions();
    templates.retain(|&function| is_template(function));
    module.release(
        &templates
            .iter()
            .map(|template| template.value())
            .collect::<Vec<_>>(),
    );
    templates.iter().for_each(|template| template.clear());
    templates.into_iter().for_each(Function::erase);
    if let Some(tripwire) = module
        .function(TRIPWIRE)
        .filter(|it| it.value().users().is_empty())
    {
        tripwire.erase();
    }
}
