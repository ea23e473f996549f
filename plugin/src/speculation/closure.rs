//! A loop's body with the callees that helpers run: inlined where that is cheap, and otherwise copied. The
//! last parameter of each function is the context.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::calls::{self, Callees, Kind, kind};
use super::candidate::Candidate;
use super::{CANONICAL_LOOPS, body, emit, tape};
use crate::bridge::ir::{Block, Function, TypeKind, Value};
use crate::machine::opaque;
use crate::single_path::indirect;

/// In instructions.
const MOST_INLINED: usize = 1000;
const MOST_COPIED: usize = 1500;

/// On a call through a pointer that is to none of the likely callees.
const GUESSED: &str = "takt.guessed";

/// None of these moves an access onto a path that did not have it.
const AFTER_INLINING: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify,lcssa,loop-mssa(licm),loop(indvars)";

/// A call that the lead makes on entry, since a helper would get another result.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ThreadValue<'m> {
    pub callee: Function<'m>,
    pub arguments: Vec<Value<'m>>,
}

pub struct Closure<'m> {
    /// The body is first.
    pub functions: IndexSet<Function<'m>>,
    /// The body's parameters that follow the inputs.
    pub thread_values: Vec<ThreadValue<'m>>,
    pub has_callees: bool,
}

pub fn context(function: Function) -> Value {
    *function.parameters().last().expect("the context")
}

/// The calls that a helper could come to and get past. Those through pointers get a direct one for each likely callee.
fn visible_calls<'m>(
    function: Function<'m>,
    callees: &mut Callees<'m>,
) -> Vec<(Value<'m>, Function<'m>)> {
    for call in function.instructions() {
        if call.called().is_some() && !call.has_metadata(GUESSED) {
            let guesses = callees.guesses(call);
            guesses
                .iter()
                .for_each(|&it| indirect::peel(call, call.called().expect("a call"), it));
            guesses.first().inspect(|_| call.set_flag_metadata(GUESSED));
        }
    }
    let blocks = calls::passable(
        function.entry(),
        |_| true,
        calls::returns,
        |it| callees.stops(it),
    );
    let callee = |call| match kind(call) {
        Kind::Visible(callee) => Some((call, callee)),
        _ => None,
    };
    blocks
        .iter()
        .flat_map(|it| it.instructions())
        .filter_map(callee)
        .collect()
}

impl<'m> Closure<'m> {
    pub fn of(candidate: &Candidate<'m>, callees: &mut Callees<'m>) -> Self {
        let outlined = body::outline(candidate, "body");
        candidate
            .carried
            .reducing
            .iter()
            .for_each(|&it| outlined.copies.of(it).drop_assumptions());
        tape::take_notes(candidate, &outlined.copies);
        let body = outlined.function;
        drop(outlined);
        let has_callees = body
            .instructions()
            .into_iter()
            .any(|it| callees.reach(it) > 0);
        if inline_callees(body, callees) {
            body.run_passes(AFTER_INLINING);
        }
        let (body, thread_values) = add_parameters(body);
        let functions = copy_callees(body, callees);
        functions
            .iter()
            .for_each(|&it| it.run_passes(CANONICAL_LOOPS));
        Self {
            functions,
            thread_values,
            has_callees,
        }
    }

    pub fn body(&self) -> Function<'m> {
        self.functions[0]
    }

    /// As [`kind`], but a call is `Visible` only within the closure.
    pub fn kind(&self, instruction: Value<'m>) -> Kind<'m> {
        match kind(instruction) {
            Kind::Visible(callee) if !self.functions.contains(&callee) => Kind::Effect,
            Kind::ThreadBound | Kind::FrameBound => Kind::Effect,
            other => other,
        }
    }

    pub fn duplicate(&self, role: &str) -> Duplicate<'m> {
        let name = |it: &Function| {
            format!(
                "{}.takt.{role}",
                it.name().split(".takt.").next().unwrap_or_default()
            )
        };
        let functions = IndexSet::<Function>::from_iter(
            self.functions.iter().map(|it| it.copy(&name(it), &[])),
        );
        let mut instructions = HashMap::new();
        for (original, copy) in self.functions.iter().zip(&functions) {
            instructions.extend(original.instructions().into_iter().zip(copy.instructions()));
        }
        for (original, copy) in &instructions {
            if let Some(index) = original
                .callee()
                .and_then(|it| self.functions.get_index_of(&it))
            {
                copy.set_called(functions[index].value());
            }
        }
        Duplicate {
            functions,
            instructions,
        }
    }

    pub fn erase(self) {
        erase_all(self.functions);
    }
}

/// A copy of a closure, to be made one version.
pub struct Duplicate<'m> {
    pub functions: IndexSet<Function<'m>>,
    instructions: HashMap<Value<'m>, Value<'m>>,
}

impl<'m> Duplicate<'m> {
    pub fn of(&self, instruction: Value<'m>) -> Value<'m> {
        self.instructions[&instruction]
    }

    /// Only until its blocks are changed.
    pub fn block(&self, block: Block<'m>) -> Block<'m> {
        self.of(block.terminator()).block()
    }

    pub fn erase(self) {
        erase_all(self.functions);
    }
}

/// They may call each other.
fn erase_all(functions: IndexSet<Function>) {
    functions.iter().for_each(|it| it.clear());
    functions.into_iter().for_each(Function::erase);
}

/// Says whether there was any.
fn inline_callees<'m>(body: Function<'m>, callees: &mut Callees<'m>) -> bool {
    let (start, mut size) = (body.instructions().len(), body.instructions().len());
    let is_alike = |callee: Function| {
        ["target-features", "target-cpu"]
            .iter()
            .all(|it| callee.string_attribute(it) == body.string_attribute(it))
            && !callee.has_attribute("strictfp")
    };
    loop {
        let before = size;
        for (call, callee) in visible_calls(body, callees) {
            let more = callees.summary(callee).size;
            if size + more <= MOST_INLINED && !callees.is_recursive(callee) && is_alike(callee) {
                hide_constants(call, callee);
                size += call.inline().map_or(0, |()| more);
            }
        }
        if size == before {
            return size > start;
        }
    }
}

/// LLVM folds a multiply-add, and calls of libm, with other roundings than the machine may use.
fn hide_constants<'m>(call: Value<'m>, callee: Function<'m>) {
    let is_float = |it: Value| {
        matches!(
            it.ty().kind(),
            TypeKind::Float | TypeKind::Double | TypeKind::OtherFloat
        )
    };
    if callee
        .instructions()
        .into_iter()
        .any(|it| it.called().is_some() && is_float(it))
    {
        for (index, argument) in call.arguments().into_iter().enumerate() {
            if argument.is_constant()
                && argument.ty().address_space().is_none()
                && argument.ty().kind() != TypeKind::OtherFloat
            {
                call.set_operand(index, opaque::barrier(&emit::before(call), argument));
            }
        }
    }
}

fn add_parameters(body: Function) -> (Function, Vec<ThreadValue>) {
    fn thread_value(call: Value) -> Option<ThreadValue> {
        let callee = call.callee().filter(|_| kind(call) == Kind::ThreadBound)?;
        Some(ThreadValue {
            callee,
            arguments: call.arguments(),
        })
    }
    let values = IndexSet::<ThreadValue>::from_iter(
        body.instructions().into_iter().filter_map(thread_value),
    );
    let types = values.iter().map(|it| it.callee.ty().result());
    let extended = body.copy(
        &body.name(),
        &Vec::from_iter(types.chain([body.module().pointer(0)])),
    );
    let added = &extended.parameters()[body.parameters().len()..];
    body.erase();
    for call in extended.instructions() {
        if let Some(index) = thread_value(call).and_then(|it| values.get_index_of(&it)) {
            call.replace_with(added[index]);
        }
    }
    (extended, values.into_iter().collect())
}

fn copy_callees<'m>(body: Function<'m>, callees: &mut Callees<'m>) -> IndexSet<Function<'m>> {
    let (mut copies, mut next, mut size) = (IndexMap::from([(body, body)]), 0, 0);
    while let Some((_, &caller)) = copies.get_index(next) {
        for (call, callee) in visible_calls(caller, callees) {
            let more = if copies.contains_key(&callee) {
                0
            } else {
                callees.summary(callee).size
            };
            if size + more > MOST_COPIED || call.passes_by_value() {
                continue;
            }
            size += more;
            let copy = *copies.entry(callee).or_insert_with(|| {
                let copy = callee.copy(&callee.name(), &[body.module().pointer(0)]);
                copy.value().forget_effects();
                copy.set_string_attribute(super::DONE, "");
                copy
            });
            call.extend_call(copy, &[context(caller)]).forget_effects();
        }
        next += 1;
    }
    copies.into_values().collect()
}
