//! Rough cycles on AVR, good enough to choose between padding and predication.

use std::collections::HashSet;

use takt_avr::Core;
use takt_record::Mark;

use crate::bridge::ir::{Block, Opcode, TypeKind, Value};
use crate::facts;
use crate::machine::marks;
use crate::single_path::effects::Effect;
use crate::single_path::operations::RoutineCosts;
use crate::single_path::secrecy::objects;
use crate::target::Target;

/// Of a padded loop or callee. The proof of a longer one would take too long.
pub const MOST_CYCLES: u32 = 1 << 16;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Where it only runs when enabled.
    pub plain: u32,
    pub predicated: u32,
}

impl Cost {
    /// What padding saves.
    pub fn gain(self) -> u32 {
        self.predicated.saturating_sub(self.plain)
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            plain: a.plain + b.plain,
            predicated: a.predicated + b.predicated,
        })
    }
}

fn bytes(value: Value, user: Value) -> u32 {
    user.block().function().module().size_of(value.ty()) as u32
}

/// `None` for what may become a call or assembly whose time the back end does not know.
pub fn of(instruction: Value, target: &Target) -> Option<Cost> {
    use Opcode::*;
    let counts = matches!(
        marks::of(instruction),
        Some(Mark::Loop { .. } | Mark::Count { .. } | Mark::Overrun { .. })
    );
    if counts || facts::is_loop_marker(instruction) || Effect::of(instruction) == Ok(Effect::Hint) {
        return Some(Cost::default());
    }
    if let Some(cost) = super::calls::price(instruction) {
        return Some(cost);
    }
    let width = bytes(instruction.operands().next()?, instruction);
    let is_scalar = instruction.operand(0).ty().bits().is_some();
    let has_multiplier = target.has("mul");
    let (plain, guard) = match instruction.opcode()? {
        Load | Store if !instruction.is_plain_access() && !instruction.is_volatile() => {
            return None;
        }
        Load if !has_fixed_time(instruction, target) => return None,
        Load => (2 * bytes(instruction, instruction), 1),
        Store => (2 * width, 2 * width + 2),
        Trunc | Freeze | BitCast | PtrToInt | IntToPtr | ExtractValue | InsertValue => (0, 0),
        ZExt | SExt | FNeg => (1, 0),
        Add | Sub | And | Or | Xor | ICmp => (width, 0),
        Select => (2 * bytes(instruction, instruction), 0),
        Shl | LShr | AShr if is_scalar && instruction.operand(1).is_constant() => (2 * width, 0),
        Mul if is_scalar && has_multiplier && width <= 2 => (3 * width * width, 0),
        Gep if instruction.operands().skip(1).all(Value::is_constant) => (0, 0),
        Gep if has_multiplier || instruction.element_stride()?.is_power_of_two() => (3, 0),
        _ if let Some(cycles) = of_routine(instruction, target) => (cycles, 0),
        Call if is_scalar => match instruction.intrinsic()?.trim_start_matches("llvm.") {
            "umin" | "umax" | "smin" | "smax" | "abs" | "uadd.sat" | "usub.sat" | "sadd.sat"
            | "ssub.sat" | "bswap" => (3 * width, 0),
            "fshl" | "fshr" if instruction.operand(2).is_constant() => (3 * width, 0),
            _ => return None,
        },
        _ => return None,
    };
    Some(Cost {
        plain,
        predicated: plain + guard,
    })
}

/// On the newer cores, a load from a port or from flash does not take the time of one from RAM.
fn has_fixed_time(load: Value, target: &Target) -> bool {
    let is_in_ram = |object: Value| match object.as_global() {
        Some(global) => !global.is_read_only(),
        None => !object.is_constant(),
    };
    target
        .padded_device()
        .is_some_and(|it| it.core == Core::Classic)
        || !load.is_volatile() && objects(load.operand(0)).into_iter().all(is_in_ram)
}

/// For the arithmetic that, whatever its operands turn out to be, needs no other routines than those
/// in assembly. A call that reaches beyond 128 KB cannot be kept from the linker, which may shorten it.
fn of_routine(instruction: Value, target: &Target) -> Option<u32> {
    use Opcode::*;
    let usual = match instruction.opcode()? {
        Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr => 30,
        FAdd | FSub | FMul | FDiv | FCmp | SIToFP | UIToFP | FPToSI | FPToUI => 30,
        Call if instruction.intrinsic() == Some("llvm.fmuladd") => 300,
        _ => return None,
    };
    let is_narrow =
        |value: Value| value.ty().kind() != TypeKind::Vector && bytes(value, instruction) <= 4;
    let is_timed = target.has("mul") && !target.padded_device()?.wide_pc;
    (is_timed && is_narrow(instruction) && is_narrow(instruction.operand(0))).then(|| {
        let costs = RoutineCosts::new(instruction.block().function(), target);
        costs.of(instruction).unwrap_or(usual)
    })
}

pub fn of_terminator(terminator: Value) -> Cost {
    let (plain, predicated) = match terminator.condition() {
        None => {
            let is_merged = |next: &Block| next.predecessors().len() == 1;
            (
                u32::from(!terminator.block().successors().iter().all(is_merged)),
                0,
            )
        }
        Some(_) if terminator.is(Opcode::Br) => (2, 4),
        Some(_) => {
            let cases = terminator.cases().len() as u32;
            (3 * ((cases + 1).ilog2() + 1), 5 * cases)
        }
    };
    Cost { plain, predicated }
}

/// The selects that the phis of a block need, shared out among its edges beyond the first.
pub fn of_merge(block: Block) -> u32 {
    let selects = |phi: Value| {
        let values: HashSet<Value> = phi.operands().filter(|it| !it.is_undefined()).collect();
        2 * bytes(phi, phi) * (values.len() as u32).saturating_sub(1)
    };
    let edges = block.predecessors().len().max(2) as u32 - 1;
    block
        .phis()
        .into_iter()
        .map(selects)
        .sum::<u32>()
        .div_ceil(edges)
}

/// Of a loop whose iteration costs `once`. `None` if the proof of its time would take too long.
pub fn of_loop(once: Cost, runs: u128, exhausts_value: bool) -> Option<Cost> {
    const COUNTDOWN: u32 = 3;
    const ENABLE_FLAG: u32 = 2;
    /// The predicate and one select.
    const EXIT: u32 = 6;
    let predicated = match exhausts_value {
        true => once.predicated.saturating_sub(EXIT),
        false => once.predicated + ENABLE_FLAG,
    };
    (runs.saturating_mul(once.plain.into()) <= MOST_CYCLES.into()).then(|| Cost {
        plain: runs as u32 * once.plain + COUNTDOWN,
        predicated: (runs as u32).saturating_mul(predicated).min(1 << 20),
    })
}

/// What a region costs beyond its longest path.
pub fn of_region(is_guarded: bool, leaves_loop: bool) -> u32 {
    2 + 3 * u32::from(is_guarded) + 3 * u32::from(leaves_loop)
}
