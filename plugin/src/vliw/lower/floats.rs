//! Arithmetic, comparisons and conversions of `float` and `double`.

use takt_vliw::ir::Operand;
use takt_vliw_machine::Opcode::{self as Op, *};

use super::Lowering;
use super::compare::Test;
use super::values::Lowered;
use crate::bridge::ir::{Flag, FloatPredicate, Opcode, Type, TypeKind, Value};
use crate::single_path::Signedness::{Signed, Unsigned};

/// Picks the operation for `float` or that for `double`.
fn for_type(ty: Type, [single, double]: [Op; 2]) -> Option<Op> {
    match ty.kind() {
        TypeKind::Float => Some(single),
        TypeKind::Double => Some(double),
        _ => None,
    }
}

/// A product that the user allows to be fused into `sum`, its only use.
fn is_fusible<'m>(product: Value<'m>, sum: Value<'m>) -> bool {
    product.is(Opcode::FMul)
        && product.has_flag(Flag::Contract)
        && sum.has_flag(Flag::Contract)
        && product.block() == sum.block()
        && product.users().len() == 1
}

impl<'m> Lowering<'_, 'm> {
    /// The first operand's type chooses between the operations.
    fn on_floats(&mut self, opcodes: [Op; 2], operands: &[Value<'m>]) -> Option<Operand> {
        let opcode = for_type(operands[0].ty(), opcodes)?;
        let operands = operands
            .iter()
            .map(|&it| self.first(it))
            .collect::<Option<Vec<_>>>()?;
        Some(self.emit.compute(opcode, &operands))
    }

    pub fn float_arithmetic(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        let a = instruction.operand(0);
        let b = instruction.operands().last()?;
        let fused = |product: Value<'m>, addend| [product.operand(0), product.operand(1), addend];
        let result = match instruction.opcode()? {
            // An integer unit does it sooner.
            Opcode::FNeg if a.ty().kind() == TypeKind::Float => {
                let bits = self.first(a)?;
                self.emit.by(Xor, bits, i32::MIN)
            }
            Opcode::FNeg => self.on_floats([FsgnjnS, FsgnjnD], &[a, a])?,
            Opcode::FAdd if is_fusible(b, instruction) => {
                self.on_floats([FmaddS, FmaddD], &fused(b, a))?
            }
            Opcode::FAdd if is_fusible(a, instruction) => {
                self.on_floats([FmaddS, FmaddD], &fused(a, b))?
            }
            Opcode::FSub if is_fusible(b, instruction) => {
                self.on_floats([FnmsubS, FnmsubD], &fused(b, a))?
            }
            Opcode::FSub if is_fusible(a, instruction) => {
                self.on_floats([FmsubS, FmsubD], &fused(a, b))?
            }
            Opcode::FAdd => self.on_floats([FaddS, FaddD], &[a, b])?,
            Opcode::FSub => self.on_floats([FsubS, FsubD], &[a, b])?,
            Opcode::FMul => self.on_floats([FmulS, FmulD], &[a, b])?,
            _ => self.on_floats([FdivS, FdivD], &[a, b])?,
        };
        Some(Lowered::plain([result]))
    }

    pub fn float_intrinsic(&mut self, name: &str, call: Value<'m>) -> Option<Lowered> {
        let arguments = call.arguments();
        let first = *arguments.first()?;
        let result = match name {
            "llvm.fabs" if first.ty().kind() == TypeKind::Float => {
                let bits = self.first(first)?;
                self.emit.by(And, bits, i32::MAX)
            }
            "llvm.fabs" => self.on_floats([FsgnjxS, FsgnjxD], &[first, first])?,
            "llvm.copysign" => self.on_floats([FsgnjS, FsgnjD], &arguments)?,
            "llvm.sqrt" => self.on_floats([FsqrtS, FsqrtD], &arguments)?,
            "llvm.fma" | "llvm.fmuladd" => self.on_floats([FmaddS, FmaddD], &arguments)?,
            "llvm.minnum" | "llvm.minimumnum" => self.on_floats([FminS, FminD], &arguments)?,
            "llvm.maxnum" | "llvm.maximumnum" => self.on_floats([FmaxS, FmaxD], &arguments)?,
            "llvm.is.fpclass" => {
                // LLVM lists the two kinds of NaN first, and RISC-V last.
                let wanted = arguments[1].constant_word(0)?;
                let class = self.on_floats([FclassS, FclassD], &[first])?;
                let word = self
                    .emit
                    .by(And, class, (wanted >> 2 | (wanted & 3) << 8) as i32);
                return Some(self.truth(call, Test::not_zero(word), false));
            }
            _ => return None,
        };
        Some(Lowered::plain([result]))
    }

    pub fn compare_floats(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        use FloatPredicate::*;
        const EQUAL: [Op; 2] = [FeqS, FeqD];
        const LESS: [Op; 2] = [FltS, FltD];
        const AT_MOST: [Op; 2] = [FleS, FleD];
        let (predicate, a, b) = (
            instruction.float_predicate()?,
            instruction.operand(0),
            instruction.operand(1),
        );
        // Each predicate that holds for NaN is the opposite of one that does not.
        let bit = match predicate {
            False | True => Operand::ZERO,
            Oeq | Une => self.on_floats(EQUAL, &[a, b])?,
            Olt | Uge => self.on_floats(LESS, &[a, b])?,
            Ogt | Ule => self.on_floats(LESS, &[b, a])?,
            Ole | Ugt => self.on_floats(AT_MOST, &[a, b])?,
            Oge | Ult => self.on_floats(AT_MOST, &[b, a])?,
            One | Ueq => {
                let (less, greater) = (
                    self.on_floats(LESS, &[a, b])?,
                    self.on_floats(LESS, &[b, a])?,
                );
                self.emit.binary(Or, less, greater)
            }
            Ord | Uno if b.is_zero() => self.on_floats(EQUAL, &[a, a])?,
            Ord | Uno => {
                let (first, second) = (
                    self.on_floats(EQUAL, &[a, a])?,
                    self.on_floats(EQUAL, &[b, b])?,
                );
                self.emit.binary(And, first, second)
            }
        };
        let is_negated = matches!(predicate, True | Une | Uge | Ule | Ugt | Ult | Ueq | Uno);
        Some(self.truth(
            instruction,
            Test::not_zero(bit).negated_if(is_negated),
            true,
        ))
    }

    pub fn convert(&mut self, cast: Value<'m>) -> Option<Lowered> {
        let source = cast.operand(0);
        if cast.ty().bits().or(source.ty().bits()) > Some(32) {
            return None;
        }
        let (opcodes, signedness) = match cast.opcode()? {
            Opcode::SIToFP => ([FcvtSW, FcvtDW], Signed),
            Opcode::UIToFP => ([FcvtSWu, FcvtDWu], Unsigned),
            opcode => {
                let opcodes = match opcode {
                    Opcode::FPExt | Opcode::FPTrunc => [FcvtDS, FcvtSD],
                    Opcode::FPToUI if cast.ty().bits() == Some(32) => [FcvtWuS, FcvtWuD],
                    // What is out of a narrow type's range wraps, as on x86-64.
                    _ => [FcvtWS, FcvtWD],
                };
                return Some(Lowered::plain([self.on_floats(opcodes, &[source])?]));
            }
        };
        let (opcode, word) = (
            for_type(cast.ty(), opcodes)?,
            self.extended(source, signedness)?,
        );
        Some(Lowered::plain([self.emit.compute(opcode, &word)]))
    }
}
