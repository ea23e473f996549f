//! Operations that hide branches.
//!
//! A back end turns what its processor lacks into a library call or a loop, and their time depends
//! on the operands. Two steps leave it nothing of that kind to do:
//!
//! - [`expand_memory`], before linearisation, writes out `memcpy` and its relatives as accesses and
//!   loops, which are then bounded and predicated like the user's own.
//! - [`lower`], after linearisation, rewrites arithmetic into operations that the processor has,
//!   `select`s, and calls to the routines in `runtime/routines`.
//!
//! A rewrite may produce operations that need rewriting in turn. Each is narrower or simpler than
//! the one it came from, so this ends. What the processor does in one instruction is left alone,
//! even where that instruction's time varies, except in hardened code.

mod bits;
mod costs;
mod divide;
mod float;
mod float_compare;
mod hardware;
mod int;
mod intrinsics;
mod library;
mod math_calls;
mod memory;
mod multiply;
mod strings;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use crate::bridge::ir::{Block, Builder, Function, Opcode, TypeKind, Value};
use crate::error::Error;
use crate::target::Target;
pub use bits::funnel_by_any;
pub use costs::RoutineCosts;
use hardware::Hardware;
pub use int::{Int, Signedness};
pub use intrinsics::{by_formula, checked};
pub use library::{assembly_routine, routine_cycles, routine_registers};

/// Replaces memory intrinsics, and calls to the C library functions that Takt knows, by plain IR.
pub fn expand_memory<'m>(function: Function<'m>, target: &Target<'m>) {
    for call in function.instructions() {
        let Some(name) = known_callee(call) else {
            continue;
        };
        let _ = memory::expand(call, &name, target)
            || strings::expand(call, &name)
            || math_calls::expand(call, &name);
    }
}

/// The name of an intrinsic, or of a function that is left to the C library.
fn known_callee(call: Value) -> Option<String> {
    let callee = call.callee().filter(|_| call.is(Opcode::Call))?;
    match call.intrinsic() {
        Some(name) => Some(name.to_owned()),
        None => (!callee.has_body()).then(|| callee.name()),
    }
}

/// Rewrites every operation that the back end would give a call, a loop or a branch. Returns the
/// routines that this brought into the module and that still have to be made single-path.
pub fn lower<'m>(
    function: Function<'m>,
    target: &Target<'m>,
) -> Result<Vec<Function<'m>>, Error<'m>> {
    let hardware = Hardware::of(function, target);
    let instructions = function.instructions();
    if instructions
        .into_iter()
        .any(|it| needs_lanes(it, &hardware))
    {
        target.machine.run_passes(function, "scalarizer");
    }

    lower_blocks(
        function,
        target,
        function.blocks(),
        |instruction, message| Err(Error::at(instruction, message)),
    )
}

/// As [`lower`], in some blocks. An operation that has no such form stays if `refuse` gives no error.
pub fn lower_blocks<'m>(
    function: Function<'m>,
    target: &Target<'m>,
    blocks: Vec<Block<'m>>,
    refuse: impl Fn(Value<'m>, String) -> Result<(), Error<'m>>,
) -> Result<Vec<Function<'m>>, Error<'m>> {
    lower_chosen(function, target, blocks, |_| true, refuse)
}

/// As [`lower`], for the integer arithmetic that has such a form.
pub fn lower_integers<'m>(
    function: Function<'m>,
    target: &Target<'m>,
) -> Result<Vec<Function<'m>>, Error<'m>> {
    let is_integer = |it: Value| {
        it.operands()
            .take(1)
            .chain([it])
            .all(|it| matches!(it.ty().kind(), TypeKind::Int(_)))
    };
    lower_chosen(function, target, function.blocks(), is_integer, |_, _| {
        Ok(())
    })
}

/// Rewrites these products and quotients with constants, which must need no routine.
pub fn lower_in_line<'m>(function: Function<'m>, target: &Target<'m>, chosen: Vec<Value<'m>>) {
    if chosen.is_empty() {
        return;
    }
    // A new instruction may get the address of one that is gone.
    let left = RefCell::new(HashSet::<Value>::from_iter(chosen));
    let is_chosen = |it| left.borrow_mut().remove(&it);
    let routines = lower_chosen(
        function,
        target,
        function.blocks(),
        is_chosen,
        |_, _| Ok(()),
    );
    assert!(routines.is_ok_and(|it| it.is_empty()));
}

fn lower_chosen<'m>(
    function: Function<'m>,
    target: &Target<'m>,
    blocks: Vec<Block<'m>>,
    is_chosen: impl Fn(Value<'m>) -> bool,
    refuse: impl Fn(Value<'m>, String) -> Result<(), Error<'m>>,
) -> Result<Vec<Function<'m>>, Error<'m>> {
    let (hardware, routines) = (Hardware::of(function, target), RefCell::default());
    let mut changed = false;
    for block in blocks {
        let mut settled = None;
        while let Some(instruction) = settled.map_or(block.first(), Value::next) {
            if !is_chosen(instruction) {
                settled = Some(instruction);
                continue;
            }
            let site = Site {
                instruction,
                builder: Builder::before(instruction),
                hardware: &hardware,
                routines: &routines,
            };
            match rewrite(&site) {
                Ok(Some(replacement)) => {
                    instruction.replace_with(replacement);
                    changed = true;
                }
                Ok(None) => settled = Some(instruction),
                Err(Unsupported(message)) => {
                    refuse(instruction, message)?;
                    settled = Some(instruction);
                }
            }
        }
    }
    if changed {
        // Routine calls are pure, so this is also what makes `a / b` and `a % b` share one.
        target.machine.run_passes(function, "early-cse,dce");
    }
    library::supply(function, target, &hardware, &routines.into_inner())
}

/// An operation with no branch-free form. The text gives the cause and the way out.
struct Unsupported(String);

/// What replaces an instruction, or `None` if it stays.
type Rewrite<'a> = Result<Option<Value<'a>>, Unsupported>;

fn rewrite<'a>(site: &'a Site<'a>) -> Rewrite<'a> {
    use Opcode::*;
    let Some(opcode) = site.instruction.opcode() else {
        return Ok(None);
    };
    if is_on_vectors(site.instruction) {
        return Ok(None);
    }
    let integer = match opcode {
        Mul => multiply::lower(site),
        UDiv | SDiv | URem | SRem => divide::lower(site, opcode)?,
        Shl | LShr | AShr => bits::lower_shift(site, opcode),
        FAdd | FSub | FMul | FDiv | FRem => return float::lower_arithmetic(site, opcode),
        FPToUI | FPToSI => return float::lower_to_integer(site, opcode == FPToSI),
        UIToFP | SIToFP => return float::lower_from_integer(site, opcode == SIToFP),
        FPExt | FPTrunc => return float::lower_precision_change(site),
        FCmp => float_compare::lower(site)?,
        Call => return intrinsics::lower(site),
        _ => None,
    };
    Ok(integer.map(Int::value))
}

/// An instruction that is being rewritten, with the means to build its replacement.
struct Site<'a> {
    instruction: Value<'a>,
    builder: Builder<'a>,
    hardware: &'a Hardware,
    /// The routines called so far in this function.
    routines: &'a RefCell<BTreeSet<String>>,
}

impl<'a> Site<'a> {
    /// An integer, or the bits of a float.
    fn operand(&'a self, index: usize) -> Int<'a> {
        Int::new(&self.builder, self.instruction.operand(index))
    }

    /// Calls the routine `name`, which returns an integer of `result_bits`.
    fn call(&'a self, name: &str, result_bits: u32, arguments: &[Int<'a>]) -> Int<'a> {
        let module = self.builder.module();
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.value()).collect();
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let ty = module.int(result_bits).function(&parameters);
        let name = library::fastest(name, self.hardware);
        let routine = module.declare(&library::symbol(&name, self.hardware), ty);
        self.routines.borrow_mut().insert(name);
        let call = self.builder.call_as(ty, routine.value(), &arguments);
        call.set_call_pure();
        Int::new(&self.builder, call)
    }
}

/// The narrowest width that routines come in and that holds `bits`.
fn routine_width(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

fn is_on_vectors(instruction: Value) -> bool {
    let mut values = instruction.operands().take(1).chain([instruction]);
    values.any(|value| value.ty().kind() == TypeKind::Vector)
}

/// Whether this is a vector operation that the back end may not do without calls or branches.
fn needs_lanes(instruction: Value, hardware: &Hardware) -> bool {
    use Opcode::*;
    let is_risky = match instruction.opcode() {
        Some(Mul | Shl | LShr | AShr | FAdd | FSub | FMul | FDiv | FCmp | FPExt | FPTrunc) => {
            hardware.register_bits < 64 || hardware.float_bits == 0
        }
        Some(UDiv | SDiv | URem | SRem | FRem | FPToUI | FPToSI | UIToFP | SIToFP) => true,
        Some(Call) => instruction.intrinsic().is_some(),
        _ => false,
    };
    is_risky && is_on_vectors(instruction)
}
