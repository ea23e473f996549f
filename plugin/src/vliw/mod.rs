//! Code generation for VLIW machines: from the module, which is the whole program, to the IR of `libs/vliw`.
//!
//! The host's optimisation is skipped, so that plain clang and the driver give the same code. Nothing
//! here depends on the machine.

mod alias;
mod alternation;
mod callers;
mod counters;
mod data;
mod expand;
mod extents;
mod jam;
mod library;
mod lower;
mod optimise;
mod points_to;
mod refuse;
mod start;

use takt_vliw::ir::Program;
use takt_vliw_machine::Machine;

use crate::bridge::ir::{Function, Module, Severity};
use crate::bridge::passes::has_errors;
use crate::error::{self, Error};
use crate::{facts, options};

/// Why there is no output.
enum Failure<'m> {
    Whole(String),
    AtLines(Vec<Error<'m>>),
}

impl<'m> From<Error<'m>> for Failure<'m> {
    fn from(error: Error<'m>) -> Self {
        Self::AtLines(vec![error])
    }
}

impl From<String> for Failure<'_> {
    fn from(message: String) -> Self {
        Self::Whole(message)
    }
}

fn fail_on(errors: Vec<Error>) -> Result<(), Failure> {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::AtLines(errors))
    }
}

/// Returns the assembly, or reports why there is none.
pub fn generate(module: Module) -> Option<String> {
    if has_errors(module) {
        return None;
    }
    match compile(module) {
        Ok(assembly) => return Some(assembly),
        Err(Failure::Whole(message)) => module.report(&message),
        Err(Failure::AtLines(errors)) => error::report_all(&errors, Severity::Error),
    }
    None
}

fn compile(module: Module<'_>) -> Result<String, Failure<'_>> {
    refuse::other_targets(module)?;
    let machine =
        Machine::load(&options::machine().unwrap_or_default()).map_err(|it| it.to_string())?;
    let options = options::vliw()?;
    Ok(takt_vliw::compile(translate(module)?, &machine, &options))
}

fn translate(module: Module<'_>) -> Result<Program, Failure<'_>> {
    refuse::promises(module)?;
    facts::relax(module, |_| true);
    start::add(module)?;
    expand::early(module);
    optimise::calls_of_library(module);
    library::link(module);
    optimise::whole_program(module);
    expand::late(module);
    optimise::shape_loops(module);
    if jam::run(module) {
        optimise::share_among_copies(module);
    }
    definitions(module).for_each(counters::count_down);
    // A trip count may need a wide division.
    expand::late(module);
    optimise::tidy(module);
    // That folds operations on addresses into constants again.
    expand::late(module);
    if options::dump() {
        definitions(module).for_each(|function| eprintln!("{}", function.value()));
    }
    refuse::unsupported(module)?;
    lower::program(module)
}

fn definitions(module: Module<'_>) -> impl Iterator<Item = Function<'_>> {
    module.functions().into_iter().filter(|it| it.has_body())
}
