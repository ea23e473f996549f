//! Refuses at once the annotated functions that would take minutes to compile or to analyse.

use super::timed::{self, Mark};
use super::{deadline, is_single_path};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, Module};
use crate::error::Error;

/// Each takes more than two instructions, of which a timed function may have 20,000.
const MOST_GAPS: usize = 10_000;

fn deepest_nest(function: Function) -> Option<(usize, &'static str)> {
    match () {
        _ if timed::is_timed(function) => Some((8, "timed code")),
        _ if deadline(function).is_some() => Some((12, "a function with a deadline")),
        _ if is_single_path(function) => Some((32, "single-path or constant-time code")),
        _ => None,
    }
}

pub fn check(module: Module) -> Result<(), Error> {
    if let Some(&gap) = Mark::Gap.calls(module).get(MOST_GAPS) {
        return Err(Error::at(
            gap,
            format!(
                "a file may have at most {MOST_GAPS} timed accesses; use a loop, with a table of lengths"
            ),
        ));
    }
    for function in module.functions().into_iter().filter(|it| it.has_body()) {
        let Some((most, kind)) = deepest_nest(function) else {
            continue;
        };
        let analyses = Analyses::of(function);
        if let Some(block) = function
            .blocks()
            .into_iter()
            .find(|&it| analyses.headers_around(it).count() > most)
        {
            let message =
                format!("loops in {kind} may nest at most {most} deep; join some of them into one");
            return Err(Error::at(block.start(), message));
        }
    }
    Ok(())
}
