//! Stated bounds of recursion, as attributes of the recursive function.
//!
//! A flow restriction stands in a caller, which may be in another file than the function that it
//! bounds. The linker drops the attributes of a declaration, so until the body is in sight such a
//! bound waits on the calls.

use takt_pragma::{Pragma, Term};
use takt_record::Source;

use super::note::Note;
use super::promise::functions_named;
use super::{calls_to, source_of};
use crate::bridge::clang::Annotation;
use crate::bridge::ir::{Function, Module, Value};

const DEPTH: &str = "takt-depth";
const ACTIVATIONS: &str = "takt-activations";

/// Both count the outermost call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecursionBound {
    /// The greatest number of activations that exist at once.
    pub depth: u32,
    /// The greatest number of activations that one call from outside leads to.
    pub activations: Option<u32>,
}

pub fn recursion_bound(function: Function) -> Option<RecursionBound> {
    let activations = stated(function, ACTIVATIONS);
    let depth = stated(function, DEPTH)
        .into_iter()
        .chain(activations)
        .min()?;
    Some(RecursionBound { depth, activations })
}

/// A pragma that belongs to `holder`.
pub struct InFunction<'m> {
    pub holder: Function<'m>,
    pub source: Source,
    pub pragma: Pragma,
}

pub fn pragmas<'m>(annotations: &[Annotation<'m>]) -> Vec<InFunction<'m>> {
    annotations
        .iter()
        .filter_map(|annotation| match Note::parse(&annotation.text)? {
            Note::InFunction { line, pragma } => Some(InFunction {
                holder: annotation.function,
                source: Source {
                    line,
                    ..source_of(annotation)
                },
                pragma,
            }),
            _ => None,
        })
        .collect()
}

pub fn marker<'p, 'm>(pragmas: &'p [InFunction<'m>], name: &str) -> Option<&'p InFunction<'m>> {
    let is_it = |it: &&InFunction| matches!(&it.pragma, Pragma::Marker(it) if it == name);
    pragmas.iter().find(is_it)
}

pub fn import<'m>(module: Module<'m>, pragmas: &[InFunction<'m>]) {
    for InFunction { holder, pragma, .. } in pragmas {
        match pragma {
            Pragma::Depth(depth) => raise(*holder, DEPTH, *depth),
            Pragma::FlowRestriction { left, right } => {
                if let ([limited], [by]) = (&left[..], &right[..]) {
                    restrict(*holder, limited, by, pragmas);
                }
            }
            _ => {}
        }
    }
    for function in module.functions() {
        if function.has_body() {
            collect_from_calls(function);
        }
    }
}

/// Reads `limited <= by` as a bound on the activations of a function, if it limits one.
fn restrict<'m>(holder: Function<'m>, limited: &Term, by: &Term, pragmas: &[InFunction<'m>]) {
    let marker = |name| marker(pragmas, name);
    let Some(activations @ 1..) = by.factor.checked_div(limited.factor) else {
        return;
    };
    if marker(&limited.name).is_some() {
        return;
    }
    for function in resolve(holder.module(), &limited.name, marker(&by.name)) {
        if function.has_body() {
            raise(function, ACTIVATIONS, activations);
        } else {
            for call in calls_to(function) {
                let most = activations.max(stated_on_call(call).unwrap_or(0));
                call.set_call_string_attribute(ACTIVATIONS, &most.to_string());
            }
        }
    }
}

/// A name that nothing bears means the function that is spelled alike, or else what the marked
/// line calls.
pub fn resolve<'m>(
    module: Module<'m>,
    name: &str,
    marker: Option<&InFunction<'m>>,
) -> Vec<Function<'m>> {
    let mut functions = functions_named(module, name);
    if functions.is_empty() {
        functions = module.functions();
        functions.retain(|function| takt_pragma::is_spelled_alike(&function.name(), name));
    }
    match marker {
        Some(marker) if functions.is_empty() => first_callees(marker.holder, marker.source.line),
        _ => functions,
    }
}

/// The functions called on the first line, from `line` on, that calls any.
fn first_callees(holder: Function<'_>, line: u32) -> Vec<Function<'_>> {
    let calls: Vec<(u32, Function)> = (holder.instructions().into_iter())
        .filter(|instruction| instruction.intrinsic().is_none())
        .filter_map(|call| Some((call.location()?.line(), call.callee()?)))
        .filter(|&(at, _)| at >= line)
        .collect();
    let first = calls.iter().map(|&(at, _)| at).min();
    (calls.into_iter())
        .filter_map(|(at, callee)| (Some(at) == first).then_some(callee))
        .collect()
}

fn collect_from_calls(function: Function) {
    if let Some(most) = calls_to(function).filter_map(stated_on_call).max() {
        raise(function, ACTIVATIONS, most);
    }
}

/// Each statement may speak for one caller only, so the greatest is the one that holds for all.
fn raise(function: Function, key: &str, count: u32) {
    let most = count.max(stated(function, key).unwrap_or(0));
    function.set_string_attribute(key, &most.to_string());
}

fn stated(function: Function, key: &str) -> Option<u32> {
    function.string_attribute(key)?.parse().ok()
}

fn stated_on_call(call: Value) -> Option<u32> {
    call.call_string_attribute(ACTIVATIONS)?.parse().ok()
}
