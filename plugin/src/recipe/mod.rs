//! Builds with a recipe.
//!
//! Ahead of all optimisation, the settings of each function become attributes and metadata. So they
//! follow it into bitcode, and the linker needs no recipe. LLVM's ordinary pipeline still runs, and
//! treats the other functions as ever. The added phases follow at the head of code generation.
//!
//! A recipe overrides no `noinline` or `always_inline`, and leaves `optnone` functions alone. Stated
//! bounds only count, so they stay true under any pass. Promised code gets the hints but no phases.

mod outline;
pub mod serve;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use takt_recipe::{Calls, Level, Recipe, Settings, Unroll, notes, phases};

use crate::avr::optimiser::Sequence;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, Module, Severity, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::{facts, options};

/// passes.cpp knows this one too.
const SKIP: &str = "takt-skip";
const PHASES: &str = "takt-extra-phases";
/// Far from `__builtin_expect`'s 2,000 to 1, at which LLVM treats the other side as cold.
const WEIGHTS: (u32, u32) = (15, 1);

pub fn apply<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if let Some(functions) = serve::settings() {
        return apply_all(module, functions);
    }
    let Some(path) = options::recipe() else {
        return Ok(());
    };
    let recipe = Recipe::load(Path::new(&path)).map_err(|it| it.to_string());
    match recipe.and_then(|it| check_names(module, &it, &path).map(|()| it)) {
        Ok(recipe) => return apply_all(module, &recipe.functions),
        Err(message) => module.report_error(&message),
    }
    Ok(())
}

fn defined<'m>(module: Module<'m>, symbol: &str) -> Option<Function<'m>> {
    let function = (module.function(symbol)).or_else(|| module.function(&format!("\x01{symbol}")));
    function.filter(|it| it.is_defined_here())
}

/// Leaves to the link the functions that may be in other files.
fn check_names(module: Module, recipe: &Recipe, path: &str) -> Result<(), String> {
    let source = module.source_file();
    let file = source.rsplit('/').next();
    let mut symbols = Vec::new();
    for (symbol, settings) in &recipe.functions {
        let is_defined = defined(module, symbol).is_some();
        if !is_defined && settings.file.as_deref() == file {
            return Err(format!(
                "the recipe {path} names the function `{symbol}`, which {source} does not define; \
                 correct its name or its `file` there, or run `takt tune` again"
            ));
        }
        symbols.push((symbol.as_str(), is_defined));
    }
    module.add_assembly(&notes::directives(symbols));
    Ok(())
}

fn apply_all<'m>(
    module: Module<'m>,
    functions: &BTreeMap<String, Settings>,
) -> Result<(), Error<'m>> {
    let here = functions.iter().filter_map(|(symbol, settings)| {
        let function = defined(module, symbol).filter(|it| !it.has_attribute("optnone"))?;
        Some((function, settings))
    });
    let here = Vec::from_iter(here);
    for &(function, settings) in &here {
        set_attributes(function, settings)?;
        check_unrolling(function, settings)?;
        set_hints(function, settings);
    }
    // Last, so that the copies have all of that.
    for (function, settings) in here {
        match settings.calls.filter(|_| outline::is_free(function)) {
            Some(Calls::Inline) => function.add_attribute("alwaysinline"),
            Some(Calls::Keep) => function.add_attribute("noinline"),
            Some(Calls::Specialise) => specialise(function),
            None => {}
        }
    }
    Ok(())
}

fn set_attributes<'m>(function: Function<'m>, settings: &Settings) -> Result<(), Error<'m>> {
    if let Some(level) = settings.level {
        for (name, is_on) in [
            ("optsize", level != Level::Speed),
            ("minsize", level == Level::Smallest),
        ] {
            match is_on {
                true => function.add_attribute(name),
                false => function.remove_attribute(name),
            }
        }
    }
    let mut skipped = Vec::from_iter(settings.skip.iter().map(String::as_str));
    // It would warn of a pragma that the source does not have.
    skipped.extend((!settings.loops.is_empty()).then_some("transform-warning"));
    for (key, list) in [
        (SKIP, skipped.join(",")),
        (PHASES, settings.phases.join(",")),
    ] {
        if !list.is_empty() {
            function.set_string_attribute(key, &list);
        }
    }
    for (sequence, key, names) in [
        (Sequence::Ir, "avr-phases", &settings.avr_phases),
        (
            Sequence::Machine,
            "machine-phases",
            &settings.machine_phases,
        ),
    ] {
        let (Some(names), known) = (names, sequence.known()) else {
            continue;
        };
        if let Some(name) = names.iter().find(|it| !known.contains(&it.as_str())) {
            let message = format!(
                "in the recipe, `{key}` takes no `{name}`; it takes {}",
                known.join(", ")
            );
            return Err(Error::at_location(function, None, message));
        }
        sequence.choose(function, names);
    }
    Ok(())
}

fn check_unrolling<'m>(function: Function<'m>, settings: &Settings) -> Result<(), Error<'m>> {
    const MOST_COPIES: u64 = 4096;
    let (headers, analyses) = (
        outline::loops_and_branches(function).0,
        Analyses::of(function),
    );
    let copies = |header| {
        let number = headers
            .iter()
            .position(|&it| it == header)
            .map_or(0, |it| it as u32 + 1);
        match settings
            .loops
            .iter()
            .find(|it| it.number == number)
            .map(|it| it.unroll)
        {
            Some(Unroll::By(copies)) => copies.into(),
            _ => 1,
        }
    };
    match headers.iter().find(|&&it| {
        analyses
            .headers_around(it)
            .map(copies)
            .fold(1, u64::saturating_mul)
            > MOST_COPIES
    }) {
        Some(header) => Err(Error::at(
            header.start(),
            format!(
                "the recipe asks for more than {MOST_COPIES} copies of this loop's body; unroll less"
            ),
        )),
        None => Ok(()),
    }
}

fn set_hints(function: Function, settings: &Settings) {
    let (loops, branches) = outline::loops_and_branches(function);
    let position = |number: u32, count: usize, what: &str| {
        let found = (number as usize).checked_sub(1).filter(|&it| it < count);
        if found.is_none() {
            let message = format!(
                "the recipe names {what} {number} of `{}`, which has {count}; run `takt tune` again",
                function.demangled_name()
            );
            function.report(Severity::Warning, None, &message);
        }
        found
    };
    for it in &settings.loops {
        let Some(index) = position(it.number, loops.len(), "loop") else {
            continue;
        };
        let (property, count) = match it.unroll {
            Unroll::Full => ("llvm.loop.unroll.full", None),
            Unroll::By(1) => ("llvm.loop.unroll.disable", None),
            Unroll::By(copies) => ("llvm.loop.unroll.count", Some(copies.into())),
        };
        loops[index].set_unrolling(property, count);
    }
    let (often, seldom) = WEIGHTS;
    for (numbers, if_true, if_false) in [
        (&settings.likely, often, seldom),
        (&settings.unlikely, seldom, often),
    ] {
        for &number in numbers {
            if let Some(index) = position(number, branches.len(), "branch") {
                branches[index].set_weights(if_true, if_false);
            }
        }
    }
}

/// LLVM propagates constants into an internal function with one caller.
fn specialise(function: Function) {
    function.add_attribute("noinline");
    let is_worth_it = |call: &Value| {
        call.callee() == Some(function)
            && call.block().function() != function
            && call.arguments().iter().any(|it| it.is_constant())
    };
    let mut seen = HashSet::new();
    for call in function.value().users().into_iter().filter(is_worth_it) {
        if seen.insert(call) {
            let name = format!("{}.special", facts::symbol_of(function));
            call.set_called(function.copy(&name, &[]).value());
        }
    }
}

pub fn allows_pass(pass: &str, function: Function) -> bool {
    let skipped = function.string_attribute(SKIP);
    skipped.is_none_or(|list| list.split(',').all(|it| it != pass))
}

pub fn run_phases<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context.machine else {
        return Ok(());
    };
    let mut promised = None;
    for function in module.functions().into_iter().filter(|it| it.has_body()) {
        // What has had its effect goes, so that equal code looks equal.
        if let Some(list) = function.string_attribute(SKIP) {
            let late = Vec::from_iter(list.split(',').filter(|it| phases::is_in_back_end(it)));
            match late[..] {
                [] => function.remove_string_attribute(SKIP),
                _ => function.set_string_attribute(SKIP, &late.join(",")),
            }
        }
        let Some(list) = function.string_attribute(PHASES) else {
            continue;
        };
        function.remove_string_attribute(PHASES);
        let promised = promised.get_or_insert_with(|| outline::promised(module));
        if !function.has_attribute("optnone") && !promised.contains(&function) {
            let passes = Vec::from_iter(list.split(',').filter_map(phases::pipeline_of));
            machine.run_passes(function, &passes.join(","));
        }
    }
    serve::skip_if_known(module);
    Ok(())
}
