//! Carries the flow facts of ordinary code to the linked file, for the timing analysis.
//!
//! A loop's markers and a restriction's events have side effects, so every optimisation keeps the
//! sequence in which a run passes them, however it copies or rearranges the loop. They only count:
//! nothing here relies on which loop of the machine code they end up in. At the head of code
//! generation they become [marks](super::marks), which the back end treats in the same way, and the
//! last pass gives those an address.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use takt_flow::{Loop, Loops};
use takt_record::flow::{self, Item, Line, Mark, Site};

use super::marks::{self, ends_block};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{self, Builder, Global, Module, Opcode, TargetMachine, Value};
use crate::bridge::machine::{Function, Instruction, InstructionFlag};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::facts;
use crate::single_path::cfg::Blocks;
use crate::target::is_avr;

/// Comes between the assembler's comment sign and the mark, which is JSON.
pub const TAG: &str = " takt-flow ";
/// The string attribute of a function that gets an entry.
const RECORDED: &str = "takt-recorded";

pub fn is_recorded(function: ir::Function) -> bool {
    function.string_attribute(RECORDED).is_some()
}

/// Turns markers and events into marks.
pub fn lower<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context.machine.filter(|_| facts::has_flow_facts(module)) else {
        return Ok(());
    };
    // The others get an entry for the sake of their lines.
    for function in module.functions().into_iter().filter(|it| it.has_body()) {
        function.set_string_attribute(RECORDED, "");
        delete_idle_loops(function, machine);
        let mut counters = HashMap::new();
        for instruction in function.instructions() {
            let mark = if let Some(marker) = facts::Marker::of(instruction) {
                // Inlining may nest two copies of one loop.
                let copy = instruction.location().and_then(|it| it.inlined_at());
                let next = counters.len() as u32;
                let counter = *counters.entry((marker.key, copy)).or_insert(next);
                match marker.max {
                    Some(max) => Mark::Count { counter, max },
                    None => Mark::Reset { counter },
                }
            } else if let Some(event) = facts::event(instruction) {
                Mark::Pass { event }
            } else {
                continue;
            };
            let mark = serde_json::to_string(&mark).expect("a mark has no map");
            let text = format!("{}{TAG}{mark}", marks::comment_sign(module));
            let call =
                Builder::before(instruction).volatile_assembly(module.void(), &text, "", &[]);
            call.set_call_effects_hidden();
            instruction.erase();
        }
    }
    Ok(())
}

/// Removes the loops that only their markers have kept, as when the work has become a `memset`.
fn delete_idle_loops<'m>(function: ir::Function<'m>, machine: TargetMachine<'m>) {
    let is_marker = |&it: &Value| facts::is_loop_marker(it);
    if function.has_attribute("optnone") || !function.instructions().iter().any(is_marker) {
        return;
    }
    let blocks = Blocks::of(function);
    let graph = blocks.graph();
    let Ok(loops) = Loops::find(&graph) else {
        return;
    };
    let analyses = Analyses::of(function);
    let body =
        |cycle: &Loop| Vec::from_iter(cycle.nodes.iter().flat_map(|&it| blocks[it].instructions()));
    let ends = |cycle: &Loop| match cycle.exits(&graph)[..] {
        [exit] => analyses
            .exit_count(blocks[cycle.header], blocks[exit.from])
            .is_some(),
        _ => false,
    };
    let is_idle = |cycle: &&Loop| {
        let is_inside = |user: &Value<'m>| cycle.contains(blocks.node(user.block()));
        let mut nest = loops
            .ids()
            .map(|id| &loops[id])
            .filter(|it| cycle.contains(it.header));
        body(cycle).iter().all(|it| {
            let acts = it.may_write_memory() || it.is(Opcode::Call);
            (is_marker(it) || !acts) && it.users().iter().all(is_inside)
        }) && nest.all(ends)
    };
    let idle = loops.ids().map(|id| &loops[id]).filter(is_idle);
    let markers: HashSet<Value> = idle.flat_map(body).filter(is_marker).collect();
    drop(analyses);
    if !markers.is_empty() {
        markers.into_iter().for_each(Value::erase);
        machine.run_passes(function, "loop(loop-deletion),adce,simplifycfg");
    }
}

/// A linked file does not tell `const` variables from the others in AVR's RAM, nor `const volatile`
/// ones from the constants in Arm's flash.
pub fn record_constants<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if !facts::has_exact_timing(module) {
        return Ok(());
    }
    // The front end notes all but those inside functions and classes.
    let noted = module.annotated_variables("takt.volatile");
    let is_volatile = |it: &Global| noted.contains(&it.value()) || has_volatile_load(it.value());
    let mut globals = module.globals();
    globals.retain(|it| it.is_read_only() && it.value().ty().address_space() == Some(0));
    let item = if is_avr(&module.triple()) {
        globals.retain(|it| it.is_plain_definition() && !is_volatile(it));
        Item::Constants
    } else {
        globals.retain(|it| it.has_own_symbol() && is_volatile(it));
        Item::Patchable
    };
    let (labels, sizes): (Vec<_>, Vec<_>) = (globals.into_iter())
        .filter_map(|it| Some((label_of(it)?, module.size_of(it.initializer()?.ty()))))
        .unzip();
    if !labels.is_empty() {
        module.add_assembly(&item(sizes).directives(&labels));
    }
    Ok(())
}

fn has_volatile_load(variable: Value) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), variable.users());
    while let Some(user) = pending.pop() {
        if user.is(Opcode::Load) {
            if user.is_volatile() {
                return true;
            }
        } else if user.ty().address_space().is_some() && seen.insert(user) {
            pending.extend(user.users());
        }
    }
    false
}

/// On AVR even a private symbol keeps its name as it is.
fn label_of(global: Global) -> Option<String> {
    let name = global.value().name();
    let is_simple = |it: char| it.is_ascii_alphanumeric() || "_.".contains(it);
    (!name.is_empty() && name.chars().all(is_simple)).then(|| format!("\"{name}\""))
}

/// Replaces the marks by labels, and adds the function's entries to the section.
pub fn emit_record<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    let ir = function.ir();
    if !is_recorded(ir) {
        return Ok(());
    }
    marks::separate(function, machine)?;
    let start = function.private_label("flow");
    let mut labels = vec![start.clone()];
    let mut label = |instruction: Instruction| {
        let label = function.private_label(&format!("flow{}", labels.len()));
        instruction
            .before()
            .volatile_assembly(&format!("{label}:"), &[]);
        labels.push(label);
    };
    // A label would pass for code, so all is read before any is placed.
    let instructions = function.instructions().into_iter();
    let sites: Vec<_> = instructions
        .filter_map(|it| Some((it, site(it)?)))
        .collect();
    let (files, lines) = lines(function);
    for &(instruction, _) in &sites {
        label(instruction);
        instruction.erase();
    }
    lines
        .iter()
        .for_each(|&(instruction, _)| label(instruction));

    let record = Item::Function(flow::Function {
        symbol: facts::symbol_of(ir),
        address: 0,
        stated: facts::stated(ir).unwrap_or_default(),
        sites: sites.into_iter().map(|it| it.1).collect(),
        files,
        lines: lines.into_iter().map(|it| it.1).collect(),
    });
    let mut text = format!("{start}:\n{}", record.directives(&labels));
    if let Some(deadline) = facts::deadline(ir) {
        text = format!("{text}\n{}", Item::Deadline(deadline).directives(&[start]));
    }
    function.blocks()[0]
        .start()
        .volatile_assembly(&text, &[])
        .set_flag(InstructionFlag::FrameSetup);
    Ok(())
}

fn site(instruction: Instruction) -> Option<Site> {
    let assembly = instruction.inline_assembly()?;
    Some(Site {
        address: 0,
        mark: serde_json::from_str(assembly.text.split_once(TAG)?.1).ok()?,
        ends_block: ends_block(instruction),
        source: instruction.location().map(marks::source),
    })
}

/// The files, and each instruction at which the line changes.
fn lines(function: Function<'_>) -> (Vec<String>, Vec<(Instruction<'_>, Line)>) {
    let (mut files, mut lines) = (IndexSet::new(), Vec::<(Instruction, Line)>::new());
    for instruction in function
        .instructions()
        .into_iter()
        .filter(|&it| marks::is_code(it))
    {
        let own = instruction.location().filter(|it| it.line() != 0);
        let Some(location) = own.or(function.ir().location().filter(|_| lines.is_empty())) else {
            continue;
        };
        let line = Line {
            address: 0,
            file: files.insert_full(location.file()).0,
            line: location.line(),
        };
        // Nothing may stand among a block's terminators.
        let follows_branch = instruction
            .previous()
            .is_some_and(|it| it.properties().terminator);
        if !follows_branch && lines.last().is_none_or(|last| last.1 != line) {
            lines.push((instruction, line));
        }
    }
    (files.into_iter().collect(), lines)
}
