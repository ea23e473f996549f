//! Computes each integer in no more bytes than its range needs.
//!
//! C widens to `int`, and LLVM widens counters to the size of a pointer. To cut a number short costs nothing, and to
//! extend it with zeros little. To extend its sign is dear, so a signed number is narrowed only if its loop never needs it wide.

use std::collections::HashMap;

use crate::bridge::analysis::{Analyses, Range};
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Fit {
    bits: u32,
    signed: bool,
}

impl Fit {
    /// The narrowest that holds all the ranges, if it is narrower than `bits`.
    fn of(ranges: &[Range], bits: u32) -> Option<Self> {
        let widths = [8, 16, 32].into_iter().filter(|&it| it < bits);
        let mut fits = widths.flat_map(|bits| [false, true].map(|signed| Fit { bits, signed }));
        fits.find(|fit| ranges.iter().all(|&it| fit.holds(it)))
    }

    fn holds(self, range: Range) -> bool {
        let half = 1 << (self.bits - 1);
        match self.signed {
            true => range.signed_min >= -half && range.signed_max < half,
            false => range.unsigned_max < 1 << self.bits,
        }
    }
}

pub fn narrow<'m>(function: Function<'m>) {
    let (instructions, analyses) = (function.instructions(), Analyses::of(function));
    let mut plans: HashMap<Value, Fit> = instructions
        .iter()
        .filter_map(|&it| Some((it, plan(it, &analyses)?)))
        .collect();
    let depth = |block| analyses.headers_around(block).count();

    let mut pending = instructions.clone();
    while let Some(value) = pending.pop() {
        let Some(&fit) = plans
            .get(&value)
            .filter(|it| it.signed && !value.is(Opcode::ICmp) && !is_division(value))
        else {
            continue;
        };
        let read_bits = |user: &Value<'m>| match user.is(Opcode::Trunc) {
            true => user.ty().bits(),
            false => plans.get(user).map(|it| it.bits),
        };
        let is_needed_wide = |user: &Value<'m>| {
            read_bits(user).is_none_or(|bits| bits > fit.bits)
                && depth(user.block()) >= depth(value.block())
        };
        if value.users().iter().any(is_needed_wide) {
            plans.remove(&value);
            pending.extend(value.operands());
        }
    }

    drop(analyses);

    let (mut phis, mut extensions) = (Vec::new(), Vec::new());
    for old in instructions {
        let Some(&fit) = plans.get(&old) else {
            continue;
        };
        let (builder, ty) = (Builder::before(old), function.module().int(fit.bits));
        let operand = |index| builder.resize(old.operand(index), ty);
        let new = match old.opcode().expect("it is an instruction") {
            Opcode::ICmp => {
                let predicate = old.predicate().expect("it compares");
                let predicate = if fit.signed {
                    predicate
                } else {
                    without_sign(predicate)
                };
                old.replace_with(builder.compare(predicate, operand(0), operand(1)));
                continue;
            }
            Opcode::Phi => {
                let phi = builder.phi(ty);
                phis.push((old, phi));
                phi
            }
            Opcode::Select => builder.select(old.operand(0), operand(1), operand(2)),
            Opcode::SDiv if !fit.signed => builder.binary(Opcode::UDiv, operand(0), operand(1)),
            Opcode::SRem if !fit.signed => builder.binary(Opcode::URem, operand(0), operand(1)),
            Opcode::AShr if !fit.signed => builder.binary(Opcode::LShr, operand(0), operand(1)),
            opcode => builder.binary(opcode, operand(0), operand(1)),
        };
        let builder = if old.is(Opcode::Phi) {
            Builder::before(old.block().start())
        } else {
            builder
        };
        let extension = builder.cast(
            if fit.signed {
                Opcode::SExt
            } else {
                Opcode::ZExt
            },
            new,
            old.ty(),
        );
        old.replace_uses_with(extension);
        extensions.extend(extension.is_instruction().then_some(extension));
    }
    for (old, new) in phis {
        let mut cut = HashMap::new();
        for (value, from) in old.incoming() {
            let narrow = || Builder::before(from.terminator()).resize(value, new.ty());
            new.add_incoming(*cut.entry(from).or_insert_with(narrow), from);
        }
    }
    for cut in function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Trunc))
    {
        if let Some(direct) = past_extension(cut, cut.ty()) {
            cut.replace_uses_with(direct);
        }
    }
    extensions.into_iter().for_each(extend_at_uses);
}

/// So that only the narrow number lives between blocks.
fn extend_at_uses(extension: Value) {
    let mut copies = HashMap::from([(extension.block(), extension)]);
    for user in extension.users() {
        for at in (0..user.operand_count()).filter(|&at| user.operand(at) == extension) {
            let block = if user.is(Opcode::Phi) {
                user.incoming()[at].1
            } else {
                user.block()
            };
            user.set_operand(
                at,
                *copies
                    .entry(block)
                    .or_insert_with(|| Builder::before(block.start()).copy(extension)),
            );
        }
    }
}

fn past_extension<'m>(cut: Value<'m>, ty: Type<'m>) -> Option<Value<'m>> {
    let (builder, extension) = (Builder::before(cut), cut.operand(0));
    let opcode = extension
        .opcode()
        .filter(|it| matches!(it, Opcode::ZExt | Opcode::SExt))?;
    let source = extension.operand(0);
    Some(match source.ty().bits()? < ty.bits()? {
        true => builder.cast(opcode, source, ty),
        false => builder.resize(source, ty),
    })
}

pub fn is_division(value: Value) -> bool {
    matches!(
        value.opcode(),
        Some(Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem)
    )
}

fn plan<'m>(value: Value<'m>, analyses: &Analyses<'m>) -> Option<Fit> {
    use Opcode::*;
    let opcode = value.opcode()?;
    let bits = if opcode == ICmp {
        value.operand(0)
    } else {
        value
    }
    .ty()
    .bits()
    .filter(|&it| it > 8)?;
    let range = |it: Value<'m>| analyses.scev(it)?.range();
    let operands = || Fit::of(&[range(value.operand(0))?, range(value.operand(1))?], bits);
    match opcode {
        // The low bytes of these follow from the low bytes of their operands. The back end sees through the logic itself.
        Phi | Select | Add | Sub => Fit::of(&[range(value)?], bits),
        // Sign extension keeps both orders.
        ICmp => operands(),
        UDiv | URem => operands().filter(|it| !it.signed),
        // The least number over -1 would overflow.
        SDiv | SRem => operands().filter(|it| {
            !it.signed || range(value.operand(1)).is_some_and(|it| it.signed_min >= 0)
        }),
        LShr | AShr => {
            let fit = Fit::of(&[range(value.operand(0))?], bits)
                .filter(|it| !it.signed || opcode == AShr)?;
            (range(value.operand(1))?.unsigned_max < fit.bits.into()).then_some(fit)
        }
        _ => None,
    }
}

fn without_sign(predicate: Predicate) -> Predicate {
    match predicate {
        Predicate::Slt => Predicate::Ult,
        Predicate::Sle => Predicate::Ule,
        Predicate::Sgt => Predicate::Ugt,
        Predicate::Sge => Predicate::Uge,
        other => other,
    }
}
