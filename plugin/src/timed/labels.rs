//! Leaves what the scheduler must know in the object file that it reads.
//!
//! In IR a label is a comment, which no pass takes for work. It becomes a symbol once the code is
//! final.

use std::cell::RefCell;

use indexmap::IndexSet;
use takt_avr::Port;
use takt_weave::{Label, SourceLine};

use super::compile::is_apart;
use crate::bridge::ir::{self, Builder, Location, Opcode, TargetMachine, Value};
use crate::bridge::machine::{Function, Instruction};
use crate::error::Error;

const COMMENT: &str = "; takt-label ";

thread_local! {
    static FILES: RefCell<IndexSet<String>> = RefCell::default();
}

pub fn source(line: SourceLine) -> takt_record::Source {
    let file = FILES.with_borrow(|all| all[line.file as usize].clone());
    takt_record::Source {
        file,
        line: line.line,
    }
}

pub fn location<'m>(function: ir::Function<'m>, line: Option<SourceLine>) -> Option<Location<'m>> {
    let source = source(line?);
    function.location_at(&source.file, source.line)
}

pub fn insert(builder: &Builder, label: Label) {
    let comment = builder.volatile_assembly(
        builder.module().void(),
        &format!("{COMMENT}{label}"),
        "",
        &[],
    );
    comment.add_call_attribute("nomerge");
}

pub fn of(instruction: Value) -> Option<Label> {
    Label::parse(
        instruction
            .called()?
            .as_assembly()?
            .0
            .strip_prefix(COMMENT)?,
    )
}

pub fn replace(mark: Value, label: Label) {
    insert(&Builder::before(mark), label);
    mark.erase();
}

fn define(before: Instruction, label: Label) {
    before
        .before()
        .volatile_assembly(&label.assembly("${:uid}"), &[]);
}

fn comments(function: Function<'_>) -> impl Iterator<Item = (Instruction<'_>, Label)> {
    let all = is_apart(function.ir())
        .then(|| function.instructions())
        .into_iter()
        .flatten();
    all.filter_map(|it| {
        Some((
            it,
            Label::parse(it.inline_assembly()?.text.strip_prefix(COMMENT)?)?,
        ))
    })
}

/// Instruction selection may put other work between the two, which may yet become a branch.
pub fn return_to_accesses<'f>(
    function: Function<'f>,
    _: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    for (comment, _) in comments(function).filter(|it| matches!(it.1, Label::Access { .. })) {
        let is_volatile = |it: &Instruction| {
            it.properties().ordered && (it.properties().loads || it.properties().stores)
        };
        if let Some(access) = comment.preceding().find(is_volatile) {
            comment.erase();
            access.after().insert(comment);
        }
    }
    Ok(())
}

/// Runs before branches are relaxed, since these labels take space.
pub fn define_marks<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    for (comment, label) in comments(function) {
        define(comment, label);
        comment.erase();
    }
    Ok(())
}

pub fn describe_instructions<'f>(
    function: Function<'f>,
    _: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    if !is_apart(function.ir()) {
        return Ok(());
    }
    // LLVM forgets what a load with an increment reads, and takes it for volatile.
    let is_polled =
        |it: &Value| it.is(Opcode::Load) && it.is_volatile() && !it.operand(0).is_constant();
    let polls_pointer = function.ir().instructions().iter().any(is_polled);
    let mut last = None;
    for instruction in function.instructions() {
        let is_plain = !instruction.properties().ordered
            || !polls_pointer && matches!(instruction.name(), "LDRdPtrPi" | "LDRdPtrPd");
        let properties = instruction.properties();
        if properties.meta {
            continue;
        }
        let location = instruction.location().filter(|it| it.line() > 0);
        if let Some(location) = location.or(function.ir().location().filter(|_| last.is_none())) {
            let file = FILES.with_borrow_mut(|all| all.insert_full(location.file()).0) as u32;
            let line = SourceLine {
                file,
                line: location.line(),
            };
            if last.replace(line) != Some(line) {
                define(instruction, Label::Line(line));
            }
        }
        if properties.call {
            let is_passed =
                |number: &u32| instruction.reads(function.register(&format!("R{number}")));
            define(
                instruction,
                Label::Arguments {
                    first: (8..26).find(is_passed).unwrap_or(26),
                },
            );
        } else if instruction.name() == "INRdA"
            && instruction.immediate(1) == i64::from(Port::SREG.0)
        {
            // C can only mean the interrupt flag.
            define(
                instruction,
                if properties.describes_memory {
                    Label::Plain
                } else {
                    Label::Capture
                },
            );
        } else if (properties.loads || properties.stores)
            && is_plain
            && instruction.inline_assembly().is_none()
        {
            define(instruction, Label::Plain);
        }
    }
    Ok(())
}
