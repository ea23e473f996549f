//! Brings into sight the lengths that a gap may have, where LLVM's ranges are too wide.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::bridge::ir::{Builder, Opcode, Value};
use crate::machine::logic::is_truth_value;

/// The most instructions of a length that are looked at.
const MOST_PARTS: usize = 48;

/// Makes a choice of constants of what is only computed from one, as `27 - (bit ? 20 : 10)` is.
pub fn fold_choices(gap: Value) {
    if is_choice(gap.operand(0), 0, &mut Vec::new(), &mut { MOST_PARTS }) {
        gap.set_operand(0, folded(gap.operand(0), &[], &mut Vec::new(), gap));
    }
}

/// The operand of a cast, or of arithmetic whose other operand is a constant.
fn varying_operand(value: Value<'_>) -> Option<Value<'_>> {
    use Opcode::*;
    match value.opcode()? {
        ZExt | SExt | Trunc => Some(value.operand(0)),
        Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor => {
            let side = [1, 0]
                .into_iter()
                .find(|&it| value.operand(it).as_unsigned().is_some())?;
            Some(value.operand(1 - side))
        }
        _ => None,
    }
}

/// `open` has the phis that it feeds, each with the `steps` of arithmetic after it. One that is
/// computed from itself is a counter.
fn is_choice<'m>(
    value: Value<'m>,
    steps: usize,
    open: &mut Vec<(Value<'m>, usize)>,
    budget: &mut usize,
) -> bool {
    let Some(left) = budget.checked_sub(1) else {
        return false;
    };
    *budget = left;
    if let Some(&(_, after)) = open.iter().find(|it| it.0 == value) {
        return after == steps;
    }
    match (value.opcode(), varying_operand(value)) {
        _ if value.as_unsigned().is_some() || is_truth_value(value) => true,
        (_, Some(operand)) => is_choice(operand, steps + 1, open, budget),
        (Some(Opcode::Select), _) => value
            .operands()
            .skip(1)
            .all(|it| is_choice(it, steps, open, budget)),
        (Some(Opcode::Phi), _) => {
            open.push((value, steps));
            let holds = value
                .operands()
                .all(|it| is_choice(it, steps, open, budget));
            open.pop();
            holds
        }
        _ => false,
    }
}

/// What `steps` make of `value`, the last of them first. `open` has each phi that it feeds with its new form.
fn folded<'m>(
    value: Value<'m>,
    steps: &[Value<'m>],
    open: &mut Vec<(Value<'m>, Value<'m>)>,
    gap: Value<'m>,
) -> Value<'m> {
    let builder = Builder::before(steps.last().copied().unwrap_or(gap));
    let evaluate = |constant: Value<'m>| {
        steps.iter().rfold(constant, |number, step| {
            match step.opcode().expect("it is an instruction") {
                opcode if step.operand_count() == 1 => builder.cast(opcode, number, step.ty()),
                opcode if step.operand(1).as_unsigned().is_some() => {
                    builder.binary(opcode, number, step.operand(1))
                }
                opcode => builder.binary(opcode, step.operand(0), number),
            }
        })
    };
    if let Some(&(_, new)) = open.iter().find(|it| it.0 == value) {
        return new;
    }
    match (value.opcode(), varying_operand(value)) {
        _ if value.is_constant() => evaluate(value),
        _ if is_truth_value(value) => {
            let [yes, no] = [true, false].map(|it| evaluate(builder.module().boolean(it)));
            builder.select(value, yes, no)
        }
        (_, Some(operand)) => folded(operand, &[steps, &[value]].concat(), open, gap),
        (Some(Opcode::Select), _) => {
            let [yes, no] = [1, 2].map(|it| folded(value.operand(it), steps, open, gap));
            Builder::before(value).select(value.operand(0), yes, no)
        }
        _ => {
            let (new, mut known) = (
                Builder::before(value).phi(gap.operand(0).ty()),
                HashMap::new(),
            );
            open.push((value, new));
            for (side, from) in value.incoming() {
                new.add_incoming(
                    *known
                        .entry(from)
                        .or_insert_with(|| folded(side, steps, open, gap)),
                    from,
                );
            }
            open.pop();
            new
        }
    }
}

/// Holds each load from a constant table, that a gap's length comes from, between the table's least
/// and most. Gives each load with what stands for it, so that this can be undone.
pub fn clamp_tables<'m>(gaps: &[Value<'m>]) -> Vec<(Value<'m>, Value<'m>)> {
    let mut loads = IndexSet::new();
    for gap in gaps {
        let (mut parts, mut next) = (IndexSet::from([gap.operand(0)]), 0);
        while let Some(&part) = parts.get_index(next).filter(|_| next < MOST_PARTS) {
            match part.opcode() {
                Some(Opcode::Load) => _ = loads.insert(part),
                Some(_) => parts.extend(part.operands()),
                None => {}
            }
            next += 1;
        }
    }
    let clamp = |load: Value<'m>| {
        let (least, most) = table_range(load)?;
        let (builder, ty) = (Builder::before(load.next()?), load.ty());
        let bound = |name, value, limit| {
            builder.call(
                builder.module().intrinsic(name, &[ty]),
                &[value, ty.constant(limit)],
            )
        };
        let raised = bound("llvm.umax", ty.zero(), least);
        let clamped = bound("llvm.umin", raised, most);
        load.replace_uses_with(clamped);
        raised.set_operand(0, load);
        Some((load, clamped))
    };
    loads.into_iter().filter_map(clamp).collect()
}

fn table_range(load: Value) -> Option<(u128, u128)> {
    let module = load.block().function().module();
    load.ty().bits().filter(|_| !load.is_volatile())?;
    let ((mut base, mut offset), mut stride) = (module.base_and_offset(load.operand(0)), 0);
    while let Some(step) = base
        .is_instruction()
        .then(|| base.element_stride())
        .flatten()
    {
        let (earlier, more) = module.base_and_offset(base.operand(0));
        (base, offset, stride) = (earlier, offset + more, num_integer::gcd(stride, step));
    }
    let table = base
        .as_global()
        .filter(|it| stride > 0 && it.is_read_only() && it.is_plain_definition())?;
    let last = module.size_of(table.initializer()?.ty()) as i64 - module.size_of(load.ty()) as i64;
    let offsets = (offset.rem_euclid(stride as i64)..=last).step_by(stride as usize);
    let entries: Vec<u128> = offsets
        .map(|it| table.initial_at(it, load.ty())?.as_unsigned())
        .collect::<Option<_>>()?;
    Some((*entries.iter().min()?, *entries.iter().max()?))
}
