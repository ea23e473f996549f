//! Compiles functions apart, for the scheduler to read as machine code.

use std::process::Command;

use takt_weave::{Label, Loader, Machine};

use super::{accesses, early, labels};
use crate::avr::device::Model;
use crate::bridge::ir::{Builder, Function, Opcode, TargetMachine, Value};
use crate::error::Error;
use crate::facts::timed::{self, Mark};
use crate::options;

const APART: &str = "takt-apart";

/// Whether its code is only read by the scheduler.
pub fn is_apart(function: Function) -> bool {
    function.string_attribute(APART).is_some()
}

pub fn loader<'m>(function: Function<'m>, target: TargetMachine<'m>) -> Loader<'m> {
    let (has, processor) = (
        |feature| target.has_feature(function, feature),
        target.processor(),
    );
    Loader::new(
        Machine {
            device: Model::of(function, target).device,
            has_jmp: has("jmpcall"),
            has_movw: has("movw"),
            fixed: crate::avr::reserve::fixed(function),
            has_barriers: (timed::with_callees([function]).into_iter())
                .any(|it| it.instructions().into_iter().any(is_barrier)),
        },
        move || libraries(&processor),
    )
}

fn is_barrier(instruction: Value) -> bool {
    let assembly = instruction.called().and_then(Value::as_assembly);
    instruction.is(Opcode::Fence)
        || assembly.is_some_and(|(_, constraints)| constraints.contains("~{memory}"))
}

/// Those that avr-gcc would link with. Without them, each routine that is needed is an error.
fn libraries(processor: &str) -> Vec<Vec<u8>> {
    let read = |name| {
        let mut command = Command::new("avr-gcc");
        let found = command
            .args([
                format!("-mmcu={processor}"),
                format!("-print-file-name={name}"),
            ])
            .output()
            .ok()?;
        std::fs::read(String::from_utf8(found.stdout).ok()?.trim_end()).ok()
    };
    ["libgcc.a", "libm.a", "libc.a"]
        .into_iter()
        .filter_map(read)
        .collect()
}

/// Opens `roots`, and their callees, in the loader. `prepare` may change the copy of each.
pub fn open<'m>(
    loader: &mut Loader,
    roots: &[Function<'m>],
    target: TargetMachine<'m>,
    prepare: impl Fn(Function),
) -> Result<(), Error<'m>> {
    let mut functions = Vec::from_iter(timed::with_callees(roots.iter().copied()));
    functions.retain(|it| !it.is_interposable());
    if options::dump() {
        functions
            .iter()
            .for_each(|it| eprintln!("; compiled apart\n{}", it.value()));
    }
    let object = target.compile_apart(&functions, |module| {
        for function in module.functions().into_iter().filter(|it| it.has_body()) {
            function.set_string_attribute(APART, "");
            function.set_string_attribute("no-jump-tables", "true");
            timed::forget(function);
            for end in function
                .blocks()
                .into_iter()
                .map(|it| it.terminator())
                .filter(|it| it.is(Opcode::Unreachable))
            {
                labels::insert(&Builder::before(end), Label::Unreachable);
            }
            keep_work_in_place(function);
            for latency in accesses::marks(function, |it| it == Mark::Latency) {
                let cycles = latency
                    .operand(0)
                    .as_unsigned()
                    .and_then(|it| it.try_into().ok());
                labels::replace(latency, Label::Latency(cycles.unwrap_or(u32::MAX)));
            }
            prepare(function);
        }
    });
    let object =
        object.map_err(|(location, message)| Error::at_location(roots[0], location, message))?;
    loader.open(&object).expect("LLVM writes valid objects");
    Ok(())
}

/// Within a block, LLVM's scheduler would leave all work until its result is needed, and so put off
/// even a routine's call from before the first access into a gap.
fn keep_work_in_place(function: Function) {
    let mut ends = function.instructions();
    ends.retain(|&it| matches!(labels::of(it), Some(Label::Access { .. })));
    if !ends.is_empty() {
        let blocks = function.blocks().into_iter();
        ends.extend(blocks.filter_map(|block| {
            block
                .instructions()
                .into_iter()
                .rfind(|&it| early::is_slow(it))
        }));
    }
    for last in ends {
        let rest = last.next().expect("it is no terminator");
        last.block().split_at(rest).keep_apart();
    }
}
