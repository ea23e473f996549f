//! What each instruction does besides computing its result, and so what disabling it takes.

use super::{assembly, shield};
use crate::bridge::ir::{Function, Opcode, Value};
use crate::facts;
use crate::machine::{Means, marks};
use crate::target::is_avr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect<'m> {
    /// It may run at any time, on any operands.
    None,
    /// It only tells LLVM something, which need not be true of disabled code.
    Hint,
    Division,
    /// A load or a store.
    Access,
    /// Assembly that reads program memory at its first operand.
    FlashRead,
    /// Assembly of one AVR instruction that a skip can disable.
    Skippable,
    Call(Function<'m>),
    /// It has a single path but cannot be disabled. The text names it.
    Unconditional(&'static str),
}

impl<'m> Effect<'m> {
    /// Fails with the cause and the way out for what can have no single path.
    pub fn of(instruction: Value<'m>) -> Result<Self, String> {
        use Opcode::*;
        Ok(match instruction.opcode() {
            Some(Load | Store) => Self::Access,
            Some(UDiv | SDiv | URem | SRem) => Self::Division,
            Some(Call) => return Self::of_call(instruction),
            Some(Alloca) if is_static(instruction) => Self::None,
            Some(Alloca) => Self::Unconditional("a variable-length array"),
            Some(VAArg) => Self::Unconditional("`va_arg`"),
            Some(CmpXchg | AtomicRmw) => {
                return Err(
                    "an atomic update may have to retry, so it has no single path; do it \
                            outside the single-path function"
                        .into(),
                );
            }
            Some(IndirectBr | CallBr) => {
                return Err(
                    "a computed `goto` or `asm goto` cannot be made single-path; use a \
                            `switch`"
                        .into(),
                );
            }
            None | Some(Invoke | Resume | LandingPad) => {
                return Err(
                    "exceptions cannot be made single-path; return a status instead".into(),
                );
            }
            _ => Self::None,
        })
    }

    fn of_call(call: Value<'m>) -> Result<Self, String> {
        if facts::public_operand(call).is_some()
            || facts::is_loop_marker(call)
            || marks::of(call).is_some()
        {
            return Ok(Self::None);
        }
        if let Some(name) = call.intrinsic() {
            return Ok(Self::of_intrinsic(call, name));
        }
        let called = call.called().expect("it is a call");
        if let Some((template, _)) = called.as_assembly() {
            return assembly::effect(call, &template);
        }
        let Some(callee) = shield::direct_callee(call) else {
            return Err(
                "the targets of this call through a pointer are not known; take it from a \
                        `const` table or a `static` variable, or use a `switch`"
                    .into(),
            );
        };
        let name = || callee.demangled_name();
        if shield::is_template(callee) && call.called_type() == callee.ty() {
            Ok(Self::Call(callee))
        } else if facts::timed::Mark::of(call).is_some() {
            Err("single-path code cannot hold timed accesses; call the single-path function from the timed one".into())
        } else if shield::is_template(callee) {
            Err("this call does not match the function's definition; declare its parameters".into())
        } else if facts::is_single_path(callee) && !serves(callee, call.block().function()) {
            Err(format!(
                "`{}` is in another file and makes another promise than its caller; mark both \
                 alike, or build both files with -flto",
                name()
            ))
        } else if facts::is_single_path(callee) {
            Ok(Self::Unconditional(
                "a call to a function in another file (use -flto)",
            ))
        } else if callee.has_body() {
            Err(format!(
                "`{}` is weak, so the linker may choose another body than the one that would be \
                 made single-path; remove `weak`, or build with -flto",
                name()
            ))
        } else {
            Err(format!(
                "`{}` has no body here, so it cannot be made single-path; define it in this file, \
                 or build both files with -flto",
                name()
            ))
        }
    }

    fn of_intrinsic(call: Value<'m>, name: &str) -> Self {
        match name.trim_start_matches("llvm.") {
            "lifetime.start"
            | "lifetime.end"
            | "assume"
            | "experimental.noalias.scope.decl"
            | "invariant.start"
            | "invariant.end"
            | "prefetch"
            | "sideeffect"
            | "fake.use"
            | "var.annotation" => Self::Hint,
            "trap" | "debugtrap" | "ubsantrap" => Self::Unconditional("a trap"),
            "stacksave" | "stackrestore" => Self::Unconditional("a variable-length array"),
            "va_start" | "va_end" | "va_copy" => Self::Unconditional("a variable argument list"),
            _ if call.may_read_memory() || call.may_write_memory() => {
                Self::Unconditional("this builtin")
            }
            _ => Self::None,
        }
    }
}

/// Whether the promise of `callee` is enough for `caller`.
fn serves(callee: Function, caller: Function) -> bool {
    match Means::of(caller) {
        Means::SinglePath => !(facts::allows_branches(callee) && is_avr(&callee.module().triple())),
        Means::Hardened => facts::is_constant_time(callee),
        Means::Predicated | Means::Padded => true,
    }
}

fn is_static(alloca: Value) -> bool {
    alloca.operand(0).is_constant() && alloca.block() == alloca.block().function().entry()
}
