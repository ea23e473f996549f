//! Makes AVR code that is under no promise smaller and quicker.
//!
//! LLVM optimises for processors on which every operation is one instruction. The phases here run on IR at the head
//! of code generation, and those of [`takt_avr::ordinary`] on the finished machine code. Each keeps the function
//! right in any order, so a recipe may choose them.

mod arithmetic;
mod branches;
pub mod clobbers;
mod floats;
mod narrow;
mod tables;

use std::collections::HashSet;

use takt_avr::ordinary::{self, Ordinary};

use super::gcc::prologues::{is_handler, is_naked};
use super::{loops, reserve, selection};
use crate::bridge::ir::{Function, Module, Opcode, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Target, is_avr};
use crate::{machine, options, timed};

const PREPARED: &str = "takt-prepared";
const TABLES: &str = "tables";
const OPTIMISED: &str = "takt-optimised";

type Phase = for<'m> fn(Function<'m>, &Target<'m>, arithmetic::Library);

const PHASES: &[(&str, Phase)] = &[
    ("split", |function, _, _| {
        branches::split_conditions(function)
    }),
    ("step", |function, _, _| {
        if loops::ordinary::simplify(function) {
            loops::ordinary::step(function)
        }
    }),
    ("count", |function, _, _| {
        loops::ordinary::count_down(function)
    }),
    ("narrow", |function, _, _| narrow::narrow(function)),
    ("divide", arithmetic::divide),
    ("multiply", |function, target, _| {
        arithmetic::multiply(function, target)
    }),
    ("shift", |function, _, _| selection::shift_in_line(function)),
    ("branch", |function, _, _| branches::restore(function)),
    ("thread", |function, target, _| {
        if has_rotated_loop(function) {
            target.machine.run_passes(function, "jump-threading")
        }
    }),
    ("floats", |function, _, _| floats::call_in_order(function)),
    // It acts once all functions are through.
    (TABLES, |_, _, _| {}),
];

const FOR_SPEED: &str = "split,step,count,narrow,divide,multiply,shift,thread,branch,floats,tables";
const FOR_SIZE: &str = "split,step,count,narrow,divide,multiply,shift,thread,branch,floats,tables";

/// One of the two lists of phases that a function goes through.
#[derive(Clone, Copy)]
pub enum Sequence {
    Ir,
    Machine,
}

impl Sequence {
    fn attribute(self) -> &'static str {
        match self {
            Self::Ir => "takt-ir-phases",
            Self::Machine => "takt-phases",
        }
    }

    pub fn known(self) -> Vec<&'static str> {
        match self {
            Self::Ir => PHASES.iter().map(|it| it.0).collect(),
            Self::Machine => ordinary::PHASES.iter().map(|it| it.0).collect(),
        }
    }

    /// Names, with commas.
    pub fn usual(self, is_for_size: bool) -> &'static str {
        match self {
            Self::Ir if is_for_size => FOR_SIZE,
            Self::Ir => FOR_SPEED,
            Self::Machine => Ordinary::usual_phases(is_for_size),
        }
    }

    pub fn choose(self, function: Function, names: &[String]) {
        function.set_string_attribute(self.attribute(), &names.join(","));
    }

    fn of(self, function: Function) -> String {
        let chosen = function.string_attribute(self.attribute());
        let chosen = chosen.or(std::env::var(if matches!(self, Self::Ir) {
            "IRP"
        } else {
            "MP"
        })
        .ok()); // XXX
        chosen.unwrap_or_else(|| self.usual(is_for_size(function)).into())
    }
}

pub fn applies_to(module: Module) -> bool {
    is_avr(&module.triple()) && options::optimises()
}

/// Runs ahead of LLVM's pipeline.
pub fn prepare<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if applies_to(module) {
        for function in module
            .functions()
            .into_iter()
            .filter(|it| it.is_defined_here() && !it.has_attribute("optnone"))
        {
            function.set_string_attribute(PREPARED, "");
            // It keeps LLVM from making selects and logic of branches, and does nothing else.
            function.add_attribute("optforfuzzing");
            // A call would make a handler save every scratch register.
            for name in ["memcpy", "memmove", "memset"]
                .iter()
                .filter(|_| is_handler(function))
            {
                function.set_string_attribute(&format!("no-builtin-{name}"), "");
            }
            if is_for_size(function) {
                function.set_string_attribute("function-inline-threshold", "0");
            }
            for it in std::env::var("ATTR")
                .unwrap_or_default()
                .split(',')
                .filter(|it| !it.is_empty())
            {
                match it.split_once('=') {
                    Some((k, v)) => function.set_string_attribute(k, v),
                    None => function.add_attribute(it),
                }
            }
        }
    }
    Ok(())
}

pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context
        .machine
        .filter(|it| applies_to(module) && it.optimises())
    else {
        return Ok(());
    };
    let library = arithmetic::Library::of(module);
    for function in module.functions().into_iter().filter(|&it| is_open(it)) {
        let target = Target::of(function, machine)?;
        function.set_string_attribute(OPTIMISED, "");
        let names = Sequence::Ir.of(function);
        for (_, run) in names
            .split(',')
            .filter_map(|name| PHASES.iter().find(|it| it.0 == name))
        {
            run(function, &target, library);
            selection::remove_unused(function);
        }
        if std::env::var("DUMP").is_ok_and(|it| it == function.name()) {
            eprintln!("{}", function.value());
        } // XXX
        if let Err(e) = function.verify() {
            panic!("{e}");
        } // XXX
    }
    // Beyond 64 KB, a boot loader's own tables would be out of reach.
    let has = |function, feature| machine.has_feature(function, feature);
    tables::move_to_flash(module, |it| {
        let is_wanted =
            is_optimised(it) && Sequence::Ir.of(it).split(',').any(|name| name == TABLES);
        is_wanted && has(it, "lpmx") && !has(it, "elpm") && reserve::reserved(it).is_empty()
    });
    clobbers::order_callees_first(module);
    Ok(())
}

/// Labels whose address is taken, and the return address, depend on the blocks and the frame that LLVM makes.
fn is_open(function: Function) -> bool {
    let is_bound = |it: Value| {
        it.is(Opcode::CallBr) || it.is(Opcode::Invoke) || super::gcc::reads_return_address(it)
    };
    function.is_defined_here()
        && !(function.has_attribute("optnone")
            || is_naked(function)
            || machine::is_linear(function)
            || timed::is_apart(function))
        && !function.blocks().into_iter().any(|it| it.has_address())
        && !function.instructions().into_iter().any(is_bound)
}

pub fn is_for_size(function: Function) -> bool {
    function.has_attribute("optsize") || function.has_attribute("minsize")
}

/// `None` for a function that is not optimised.
pub fn machine_phases(function: Function) -> Option<String> {
    is_optimised(function).then(|| Sequence::Machine.of(function))
}

pub fn is_optimised(function: Function) -> bool {
    function.string_attribute(OPTIMISED).is_some()
}

pub fn allows_pass(pass: &str, function: Function) -> bool {
    if std::env::var("BAR").is_ok_and(|it| it.split(',').any(|it| it == pass)) {
        return false;
    } // XXX
    match pass {
        "loop-reduce" => !is_optimised(function),
        // It would copy the end of a loop into the arms before it, and so make two loops of one.
        "jump-threading" => {
            function.string_attribute(PREPARED).is_none() || !has_rotated_loop(function)
        }
        _ => true,
    }
}

fn has_rotated_loop(function: Function) -> bool {
    let mut seen = HashSet::new();
    function.blocks().into_iter().any(|block| {
        seen.insert(block);
        matches!(block.successors()[..], [a, b] if seen.contains(&a) || seen.contains(&b))
    })
}
