//! Keeps LLVM's own pipeline from what pays only on larger processors.

use std::collections::HashSet;

use super::{SHARES_FRAME, applies_to, is_for_size};
use crate::avr::gcc::prologues::is_handler;
use crate::bridge::ir::{Block, Function, Module};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::{facts, options};

/// It keeps LLVM from making selects and logic of branches, and does nothing else.
const KEEPS_BRANCHES: &str = "optforfuzzing";

const KEEPS_CALLS: &str = "takt-keeps-calls";

pub fn prepare<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if !applies_to(module) {
        return Ok(());
    }
    let (keeps_calls, woven) = (
        facts::has_facts_on_calls(module),
        facts::timed::woven(module),
    );
    let is_ordinary = |it: &Function<'m>| {
        it.is_defined_here() && !it.has_attribute("optnone") && !woven.contains(it)
    };
    for function in module.functions().into_iter().filter(is_ordinary) {
        function.add_attribute(KEEPS_BRANCHES);
        // LLVM prices a division of 32 bits like an addition of 8.
        if is_for_size(function) {
            function.set_string_attribute("function-inline-threshold", "0");
        }
        if options::shares_frames() {
            function.set_string_attribute(SHARES_FRAME, "");
        }
        // To the timing analysis, the callee of a jump is part of its caller.
        if keeps_calls {
            function.set_string_attribute(KEEPS_CALLS, "");
        }
        // A call would make a handler save every scratch register.
        if is_handler(function) {
            for name in ["memcpy", "memmove", "memset"] {
                function.set_string_attribute(&format!("no-builtin-{name}"), "");
            }
        }
    }
    Ok(())
}

/// Whether a call that ends the function may become a jump.
pub fn allows_jumps(function: Function) -> bool {
    function.string_attribute(KEEPS_CALLS).is_none()
        && function.string_attribute("disable-tail-calls").as_deref() != Some("true")
}

/// For a copy that is to keep a promise.
pub fn withdraw(function: Function) {
    function.remove_attribute(KEEPS_BRANCHES);
}

/// Threading would copy the end of a rotated loop into the arms before it, and so make two loops of one. It waits
/// until the loops are through.
pub fn allows_threading<'m>(function: Function<'m>) -> bool {
    let mut seen = HashSet::new();
    let closes_loop = |block: Block<'m>| {
        seen.insert(block);
        matches!(block.successors()[..], [a, b] if seen.contains(&a) || seen.contains(&b))
    };
    !function.has_attribute(KEEPS_BRANCHES) || !function.blocks().into_iter().any(closes_loop)
}
