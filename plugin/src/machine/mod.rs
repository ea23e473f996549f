//! Takes linear functions through LLVM's back end without letting it add a branch.
//!
//! | Module | When | Job |
//! |---|---|---|
//! | `loops` | Around the clean-up of IR | Widens counters, and closes each loop with one branch |
//! | `logic` | After that clean-up | Computes predicates with fewer gates |
//! | `order` | Last in IR | Shortens the lives of values |
//! | `masks`, `addresses` | Last in IR | Puts selects in the form that suits the target |
//! | this one | Head of code generation | Switches off what would add branches |
//! | `selects` | After instruction selection | Expands the selects that would become branches |
//! | `guard` | Around that | Rejects any branch or call that came in all the same |
//! | `regions` | From IR to the last pass | Says which code is to be padded |
//! | `marks` | Last | Writes the record for the verifier |
//! | `flow` | First and last, on ordinary code too | Writes the record for the timing analysis |
//!
//! AVR's selects have passes of their own, in [`crate::avr`].

mod addresses;
pub mod flow;
pub mod guard;
pub mod logic;
pub mod loops;
pub mod marks;
mod masks;
mod means;
pub mod opaque;
mod order;
pub mod regions;
pub mod selects;

pub use means::Means;

use crate::bridge::ir::{Function, Module, Opcode, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Architecture, Target};

/// The string attribute of a function in which no branch depends on input.
pub const LINEAR: &str = "takt-linear";

/// The string attribute of a function that is promised to have a single path.
pub const PROMISE: &str = "takt-single-path";

/// The string attribute of a linear function that keeps some branches on input, to be padded, and
/// the metadata on those.
pub const PADDED: &str = "takt-padded";

/// The string attribute of a padded function that is called from a region, and so is one as a whole.
/// The last machine pass gives it the function's cycles for a value.
pub const WHOLE: &str = "takt-whole";

pub fn is_linear(function: Function) -> bool {
    function.string_attribute(LINEAR).is_some()
}

/// Makes the back end treat a function like any other.
pub fn withdraw(function: Function) {
    function.remove_string_attribute(LINEAR);
    function.remove_string_attribute(PROMISE);
}

/// The last step on a linear function's IR, after which no optimisation may follow.
pub fn select_predicates<'m>(function: Function<'m>, target: &Target<'m>) {
    define_phis(function);
    if target.is_avr() {
        return crate::avr::select_predicates(function, target);
    }
    loops::close(function);
    order::sink(function);
    if target.register_bits() == 32 {
        masks::convert(function, target);
    }
    addresses::protect(function, target);
}

/// An undefined value is whatever its register held, which may be input, and may differ between
/// two uses that should cancel out.
fn define_phis(function: Function) {
    for phi in function.blocks().into_iter().flat_map(|block| block.phis()) {
        for index in (0..phi.operand_count()).filter(|&index| phi.operand(index).is_undefined()) {
            phi.set_operand(index, phi.ty().zero());
        }
    }
}

/// [`select_predicates`] as a pass, for `opt`.
pub fn select_all_predicates<'m>(
    module: Module<'m>,
    context: Context<'m>,
) -> Result<(), Error<'m>> {
    for function in module
        .functions()
        .into_iter()
        .filter(|&function| function.has_body() && is_linear(function))
    {
        let machine = context.machine.ok_or_else(|| {
            Error::at_location(
                function,
                None,
                "the module names no target; give one with -mtriple",
            )
        })?;
        select_predicates(function, &Target::of(function, machine)?);
    }
    Ok(())
}

/// Checks that each promised function is linear, and readies those that are for the back end.
pub fn prepare<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    for function in module
        .functions()
        .into_iter()
        .filter(|function| function.has_body())
    {
        if let (true, Some(machine)) = (is_linear(function), context.machine) {
            forbid_branches(function, &Target::of(function, machine)?);
            cut_long_blocks(function);
            guard::tag(function);
        } else if function.string_attribute(PROMISE).is_some() {
            let message = format!(
                "`{}` reached code generation without being made single-path; load Takt's plugin \
                 in every step that compiles or links it",
                function.demangled_name()
            );
            return Err(Error::at_location(function, None, message));
        }
    }
    Ok(())
}

fn forbid_branches(function: Function, target: &Target) {
    function.set_string_attribute("nooutline", "");
    function.set_string_attribute("no-jump-tables", "true");
    // Copying the head of a loop into its arms would give it several heads.
    if function.string_attribute(PADDED).is_some() {
        function.add_attribute("optsize");
    }
    // Otherwise a branch on `a && b` becomes two, and a select may become one.
    for instruction in function.instructions() {
        if instruction.is(Opcode::Select)
            || instruction
                .condition()
                .is_some_and(|condition| !condition.is(Opcode::ICmp))
        {
            instruction.set_flag_metadata("unpredictable");
        }
    }
    let tunings: &[&str] = match target.architecture {
        // Small operands would branch to a narrower division.
        Architecture::X86_64 => &["idivq-to-divl", "idivl-to-divb"],
        Architecture::RiscV32 => &[
            // Some cores run a branch over one instruction as if it were a predicate.
            "short-forward-branch-ialu",
            "conditional-cmv-fusion",
            // Prologues would call a library.
            "save-restore",
        ],
        // SVE would serve for a few scalar operations, and the verifier does not know it.
        Architecture::AArch64 if !uses_scalable_vectors(function) => &["sve"],
        _ => &[],
    };
    for tuning in tunings.iter().filter(|tuning| target.has(tuning)) {
        let features = function
            .string_attribute("target-features")
            .unwrap_or_else(|| target.machine.features());
        function.set_string_attribute(
            "target-features",
            format!("{features},-{tuning}").trim_start_matches(','),
        );
    }
}

/// A linear function may be one vast block, and the time that the back end takes to select and
/// schedule a block grows with the square of its length. A cut costs no instruction.
fn cut_long_blocks(function: Function) {
    const PIECE: usize = 600;
    for block in function.blocks() {
        let instructions = block.instructions();
        let is_pinned = |it: &Value| it.is(Opcode::Phi) || it.is(Opcode::Alloca);
        let free = instructions
            .iter()
            .rposition(is_pinned)
            .map_or(0, |last| last + 1);
        for piece in instructions[free..].chunks_exact(PIECE).skip(1).rev() {
            block.split_at(piece[0]).keep_apart();
        }
    }
}

fn uses_scalable_vectors(function: Function) -> bool {
    let instructions = function.instructions().into_iter();
    let mut values = instructions.flat_map(|it| it.operands().chain([it]));
    values.any(|value| value.ty().is_scalable())
}

/// The back end's optional passes that would harm a linear function.
const BARRED_PASSES: &[&str] = &[
    // These turn selects into branches.
    "select-optimize",
    "x86-cmov-conversion",
    // This guards an inlined `sqrt` by a branch to the library's.
    "partially-inline-libcalls",
    // These make branches from chains of comparisons.
    "mergeicmps",
    "expand-memcmp",
    // These merge a loop's test of its count with the overrun check, which reads input.
    "simplifycfg",
    "aarch64-ccmp",
    // This hides a loop's count in a register of Armv8.1-M that the verifier does not follow.
    "hardware-loops",
];

pub fn allows_pass(pass: &str, function: Function) -> bool {
    // Sinking would gather the work of many gaps in the one that needs the result.
    !(BARRED_PASSES.contains(&pass) && is_linear(function)
        || pass == "machine-sink" && crate::timed::is_apart(function))
        && crate::avr::optimiser::allows_pass(pass, function)
}
