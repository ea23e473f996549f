//! What the source says about a program, kept in its IR.
//!
//! The front end can only leave notes in what clang emits: annotations, and calls of a builtin
//! that carries text. [`import`] turns them into facts that LLVM preserves and that the rest of
//! the plugin reads through this module alone. [`relax`] leaves in code that holds no promise
//! only what the timing analysis needs, and nothing on a target that it does not cover.

pub mod candidacy;
mod deadline;
mod flow;
mod hold;
mod limits;
mod loop_bound;
mod note;
mod promise;
mod public;
mod recursion;
pub mod timed;

pub use deadline::{deadline, forget as forget_deadline};
pub use flow::{event, forget as forget_flow, stated};
pub use loop_bound::{Marker, bound_loop, insert_loop_bound, is_loop_marker, loop_bound, settle};
pub use promise::{allows_branches, is_constant_time, is_single_path};
pub use public::public_operand;
pub use recursion::{RecursionBound, recursion_bound};

use takt_record::Source;

use crate::bridge::clang::Annotation;
use crate::bridge::ir::{Function, Module, Value};
use crate::error::Error;
use crate::options;
use crate::target::is_avr;

/// The builtin that carries the front end's notes.
const CARRIER: &str = "llvm.allow.runtime.check";

/// Runs at the start of every pipeline, that of link-time optimisation included.
///
/// `single_path_names` are functions to treat as annotated. `before_lto` says that the module will
/// be linked as bitcode, so that any of its functions may yet turn out to be a promise's callee.
pub fn import<'m>(
    module: Module<'m>,
    single_path_names: &[String],
    before_lto: bool,
) -> Result<(), Error<'m>> {
    let annotations = module.take_annotations(note::PREFIX);
    promise::import(module, &annotations, single_path_names);
    let pragmas = recursion::pragmas(&annotations);
    recursion::import(module, &pragmas);
    flow::import(module, &pragmas);
    deadline::import(module, &annotations)?;
    loop_bound::import(module);
    // The profile names each loop's line.
    let speculates = candidacy::import(module)? || options::speculate();
    public::import(module, before_lto);
    timed::import(module, &annotations, before_lto);
    limits::check(module)?;
    if !before_lto
        && !speculates
        && !options::targets_vliw()
        && !has_flow_facts(module)
        && !timed::has_marks(module)
        && !module.functions().into_iter().any(is_single_path)
    {
        module.drop_tracked_lines();
    }
    Ok(())
}

/// Whether the timing analysis covers the module's target.
pub fn has_exact_timing(module: Module) -> bool {
    let triple = module.triple();
    is_avr(&triple) || triple.starts_with("thumbv6m")
}

/// Whether the module has anything to tell the timing analysis about its code.
pub fn has_flow_facts(module: Module) -> bool {
    has_exact_timing(module) && (!loop_bound::all(module).is_empty() || has_facts_on_calls(module))
}

/// Whether it states a deadline, a depth or a restriction. Those hold from a call to its return.
pub fn has_facts_on_calls(module: Module) -> bool {
    let has_facts = |function| stated(function).is_some() || deadline(function).is_some();
    !flow::events(module).is_empty() || module.functions().into_iter().any(has_facts)
}

pub fn symbol_of(function: Function) -> String {
    // A leading \x01 tells LLVM not to mangle a name, and is no part of it.
    function.name().trim_start_matches('\x01').to_owned()
}

fn source_of(annotation: &Annotation) -> Source {
    Source {
        file: annotation.file.clone(),
        line: annotation.line,
    }
}

fn calls_to(function: Function<'_>) -> impl Iterator<Item = Value<'_>> {
    let users = function.value().users().into_iter();
    users.filter(move |user| user.callee() == Some(function))
}

/// Lets LLVM optimise ordinary functions as freely as the timing analysis allows.
pub fn relax(module: Module, is_ordinary: impl Fn(Function) -> bool) {
    loop_bound::relax(module, &is_ordinary);
    public::strip(module, &is_ordinary);
}

/// Found through the declarations, so that a module without any costs next to nothing.
fn calls_of<'m>(module: Module<'m>, intrinsic: &str) -> Vec<Value<'m>> {
    let functions = module.functions().into_iter();
    functions
        .filter(|function| function.name().starts_with(intrinsic))
        .flat_map(|function| function.value().users())
        .collect()
}
