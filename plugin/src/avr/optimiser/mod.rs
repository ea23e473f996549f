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
pub mod preparation;
mod tables;

use takt_avr::ordinary::{self, Ordinary};

use super::gcc::prologues::is_naked;
use super::{loops, reserve, selection};
use crate::bridge::ir::{Function, Module, Opcode, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Target, is_avr};
use crate::{machine, options, timed};

const SHARES_FRAME: &str = "takt-shares-frame";
/// In instructions. In such a function a shared prologue costs little of the time, and a few of them pay for it.
const LARGE: usize = 100;
const FEWEST_SHARING: usize = 4;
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
        if !preparation::allows_threading(function) {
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
        chosen.unwrap_or_else(|| self.usual(is_for_size(function)).into())
    }
}

pub fn applies_to(module: Module) -> bool {
    is_avr(&module.triple()) && options::optimises()
}

pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context
        .machine
        .filter(|it| applies_to(module) && it.optimises())
    else {
        return Ok(());
    };
    let library = arithmetic::Library::of(module);
    let open = Vec::from_iter(module.functions().into_iter().filter(|&it| is_open(it)));
    let is_large = |it: &&Function| is_for_size(**it) && it.instructions().len() >= LARGE;
    let large = Vec::from_iter(open.iter().filter(is_large));
    if large.len() >= FEWEST_SHARING {
        large
            .into_iter()
            .for_each(|it| it.set_string_attribute(SHARES_FRAME, ""));
    }
    for function in open {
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
    let is_special = function.has_attribute("optnone")
        || is_naked(function)
        || machine::is_linear(function)
        || timed::is_apart(function);
    let has_bound_parts = || {
        function.blocks().into_iter().any(|it| it.has_address())
            || function.instructions().into_iter().any(is_bound)
    };
    function.is_defined_here() && !is_special && !has_bound_parts()
}

pub fn may_share_frame(function: Function) -> bool {
    function.string_attribute(SHARES_FRAME).is_some() && reserve::reserved(function).is_empty()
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
    match pass {
        "loop-reduce" => !is_optimised(function),
        "jump-threading" => preparation::allows_threading(function),
        _ => true,
    }
}
