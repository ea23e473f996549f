//! Makes AVR code that is under no promise smaller and quicker.
//!
//! LLVM optimises for processors on which every operation is one instruction. The phases here run on IR at the head
//! of code generation, and those of [`takt_avr::ordinary`] on the finished machine code. String attributes of a
//! function choose them:
//!
//! | Attribute | Value |
//! |---|---|
//! | `takt-ir-phases` | Names of [`PHASES`], with commas |
//! | `takt-phases` | Names of [`takt_avr::PHASES`] |
//! | `takt-barred` | The optional passes of LLVM's back end that do not run |

use takt_avr::ordinary::Ordinary;

use super::gcc::prologues::is_naked;
use crate::bridge::ir::{Function, Module, Opcode};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Target, is_avr};
use crate::{machine, options, timed};

const OPTIMISED: &str = "takt-optimised";

pub struct Phase {
    pub name: &'static str,
    pub description: &'static str,
    run: for<'m> fn(Function<'m>, &Target<'m>),
}

pub const PHASES: &[Phase] = &[];

const USUAL: &str = "";
const BARRED: &str = "";

pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context.machine.filter(|it| is_avr(&module.triple()) && it.optimises() && options::optimises()) else {
        return Ok(());
    };
    for function in module.functions().into_iter().filter(|&it| is_open(it)) {
        let target = Target::of(function, machine)?;
        function.set_string_attribute(OPTIMISED, "");
        let names = function.string_attribute("takt-ir-phases").or(std::env::var("IRP").ok()).unwrap_or(USUAL.into());
        for phase in names.split(',').filter_map(|name| PHASES.iter().find(|it| it.name == name)) {
            (phase.run)(function, &target);
        }
    }
    Ok(())
}

/// Labels whose address is taken, and the return address, depend on the blocks and the frame that LLVM makes.
fn is_open(function: Function) -> bool {
    let is_bound = |it: crate::bridge::ir::Value| it.is(Opcode::CallBr) || it.is(Opcode::Invoke) || super::gcc::reads_return_address(it);
    function.is_defined_here()
        && !(function.has_attribute("optnone") || is_naked(function) || machine::is_linear(function) || timed::is_apart(function))
        && !function.blocks().into_iter().any(|it| it.has_address())
        && !function.instructions().into_iter().any(is_bound)
}

pub fn is_for_size(function: Function) -> bool {
    function.has_attribute("optsize") || function.has_attribute("minsize")
}

/// `None` for a function that is not optimised.
pub fn machine_phases(function: Function) -> Option<String> {
    function.string_attribute(OPTIMISED)?;
    let usual = || Ordinary::usual_phases(is_for_size(function)).into();
    Some(function.string_attribute("takt-phases").or(std::env::var("MP").ok()).unwrap_or_else(usual))
}

pub fn allows_pass(pass: &str, function: Function) -> bool {
    function.string_attribute(OPTIMISED).is_none()
        || !function.string_attribute("takt-barred").or(std::env::var("BAR").ok()).unwrap_or(BARRED.into()).split(',').any(|it| it == pass)
}
