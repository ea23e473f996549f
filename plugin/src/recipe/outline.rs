//! What a recipe can name in a module that is not yet optimised.

use std::collections::{BTreeSet, HashSet};

use takt_recipe::serving::{self, Outline};

use crate::avr::optimiser::{self, Sequence};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Module, Opcode, Value};
use crate::error::line_near;
use crate::facts::{self, timed};

/// The headers of its loops, and its conditional branches. clang emits both in source order.
pub fn loops_and_branches(function: Function<'_>) -> (Vec<Block<'_>>, Vec<Value<'_>>) {
    let (analyses, mut blocks) = (Analyses::of(function), function.blocks());
    let ends = blocks.iter().map(|it| it.terminator());
    let branches = ends.filter(|it| it.is(Opcode::Br) && it.condition().is_some());
    let branches = branches.collect();
    blocks.retain(|&it| analyses.headers_around(it).next() == Some(it));
    (blocks, branches)
}

/// Whether a recipe may decide how it is called.
pub fn is_free(function: Function) -> bool {
    !function.has_attribute("noinline")
        && !function.has_attribute("alwaysinline")
        && !function.is_interposable()
        && !facts::is_single_path(function)
        && !timed::is_timed(function)
}

/// The functions that are single-path or hold timed marks.
pub fn promised(module: Module<'_>) -> HashSet<Function<'_>> {
    let functions = module.functions().into_iter();
    let marked = functions.filter(|&it| facts::is_single_path(it) || timed::is_timed(it));
    marked.chain(timed::holders(module, |_| true)).collect()
}

/// `import` reads the module's facts, and may drop its lines.
pub fn of(module: Module, import: impl FnOnce()) -> Outline {
    let mut functions = module.functions();
    functions.retain(|it| it.is_defined_here() && !it.has_attribute("optnone"));
    let mut outlines = Vec::from_iter(functions.iter().map(|&it| shape_of(it)));
    import();
    let promised = promised(module);
    for (function, outline) in functions.into_iter().zip(&mut outlines) {
        outline.is_promised = promised.contains(&function);
        outline.is_free = is_free(function);
    }
    let phases = |sequence: Sequence| match optimiser::applies_to(module) {
        true => {
            let usual = |is_for_size| {
                sequence
                    .usual(is_for_size)
                    .split(',')
                    .map(String::from)
                    .collect()
            };
            let known = sequence.known().into_iter().map(String::from).collect();
            serving::Phases {
                known,
                for_speed: usual(false),
                for_size: usual(true),
            }
        }
        false => serving::Phases::default(),
    };
    Outline {
        functions: outlines,
        avr_phases: phases(Sequence::Ir),
        machine_phases: phases(Sequence::Machine),
        ..Outline::default()
    }
}

fn shape_of<'m>(function: Function<'m>) -> serving::Function {
    let (loops, branches) = loops_and_branches(function);
    let line = |instruction| line_near(instruction).map_or(0, |it| it.line());
    let loop_line = |header: Block<'m>| {
        let mut latches = header.predecessors().into_iter();
        let stated = latches.find_map(|it| it.terminator().loop_location());
        stated.map_or_else(|| line(header.start()), |it| it.line())
    };
    let (mut callees, mut seen) = (BTreeSet::new(), HashSet::new());
    let instructions = function.instructions().into_iter();
    let mut pending = Vec::from_iter(instructions.flat_map(Value::operands));
    // A table of pointers, or an alias, leads to functions too.
    while let Some(value) = pending.pop() {
        match (value.as_function(), value.as_global()) {
            _ if !value.is_constant() || !seen.insert(value) => {}
            (Some(callee), _) => _ = callees.insert(facts::symbol_of(callee)),
            (_, Some(global)) => pending.extend(global.initializer()),
            _ => pending.extend(value.operands()),
        }
    }
    serving::Function {
        symbol: facts::symbol_of(function),
        name: function.demangled_name(),
        callees: callees.into_iter().collect(),
        loops: loops.into_iter().map(loop_line).collect(),
        branches: branches.into_iter().map(line).collect(),
        ..Default::default()
    }
}
