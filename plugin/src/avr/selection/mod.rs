//! Chooses instructions for a linear function, in IR, where LLVM's choice would branch or be slow.
//!
//! Each user of an `i1` is rewritten to take it from [`predicates`], and what is then unused is
//! removed. Only a branch keeps its comparison. [`products`] and [`shifts`] work on bytes, where
//! LLVM would call a routine or work on words.
//!
//! No step erases an instruction while it has tables of them, since a new one may get its address.

mod bit;
mod compare;
mod lifetimes;
mod port;
mod predicates;
mod products;
mod select;
mod shifts;
mod update;
mod wide;

use std::collections::HashSet;

use super::bytes;
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};
use crate::machine::logic::{Literal, is_truth_value, merge_selects};
use crate::target::Target;
use port::PortAccess;
use predicates::Predicates;
pub use products::Product;
use select::Select;
use update::Update;

/// The last step on a linear function's IR.
pub fn select_predicates<'m>(function: Function<'m>, target: &Target<'m>) {
    wide::split_comparisons(function, target);
    remove_unused(function);
    select_products(function, target);
    merge_selects(function);
    replace_conditions(function, target);
    remove_unused(function);
    expand_each(function, shifts::expand_constant);
    remove_unused(function);
}

/// The products, and the shifts by a variable, that lowering has left in line.
fn select_products<'m>(function: Function<'m>, target: &Target<'m>) {
    let mut powers = shifts::Powers::default();
    // Without a multiplier, only a power of two itself is worth making.
    let is_wanted = |shift: Value| {
        target.has("mul")
            || shift.operands().next().is_some_and(|it| {
                shift.is(Opcode::Shl) && it.as_unsigned() == Some(1) || it.ty().bits() == Some(8)
            })
    };
    expand_each(function, |shift| {
        is_wanted(shift).then(|| powers.expand_variable(shift))?
    });
    remove_unused(function);
    if target.has("mul") {
        expand_each(function, |it| products::expand(it, |_| true));
    }
    remove_unused(function);
}

/// For code under no promise, on a device with a multiplier.
pub fn multiply_in_line<'m>(function: Function<'m>, chosen: &[Value<'m>]) {
    let chosen: HashSet<_> = chosen.iter().copied().collect();
    expand_each(function, |it| {
        products::expand(it, |product| chosen.contains(&product))
    });
}

pub fn shift_in_line(function: Function) {
    expand_each(function, shifts::expand_constant);
}

/// Users come first, while it can still be seen which bits of their operands are known.
fn expand_each<'m>(function: Function<'m>, mut expand: impl FnMut(Value<'m>) -> Option<Value<'m>>) {
    for instruction in function.instructions().into_iter().rev() {
        if let Some(expanded) = expand(instruction) {
            instruction.replace_uses_with(expanded);
            for index in (0..instruction.operand_count())
                .filter(|&at| !instruction.operand(at).is_constant())
            {
                instruction.set_operand(index, instruction.operand(index).ty().poison());
            }
        }
    }
}

/// Builds at the first place that has the value.
fn after<'m>(function: Function<'m>, value: Value<'m>) -> Builder<'m> {
    Builder::before(match value.opcode() {
        None => function.entry().start(),
        Some(Opcode::Phi) => value.block().start(),
        Some(_) => value.next().expect("no terminator has a value here"),
    })
}

fn replace_conditions<'m>(function: Function<'m>, target: &Target<'m>) {
    let users = function.instructions();
    // Users come first, since what is absorbed can absorb nothing itself.
    let mut absorbed = HashSet::new();
    for &user in users.iter().rev() {
        if PortAccess::absorb(user, target) {
            absorbed.insert(user);
        } else if !absorbed.contains(&user) {
            absorbed.extend(Update::of(user).map(|update| update.absorbed));
        }
    }
    let masks = users
        .iter()
        .filter_map(|&user| wanted_mask(user, &absorbed));
    let mut predicates = Predicates::new(function, masks);
    let mut accesses = Vec::new();
    for &user in users.iter().filter(|user| !absorbed.contains(user)) {
        match PortAccess::of(user, target) {
            Some(access) => accesses.push((user, access.rewrite(&mut predicates))),
            None => rewrite(user, &mut predicates),
        }
    }
    predicates.finish();
    for (access, loaded) in accesses {
        loaded.inspect(|&loaded| access.replace_uses_with(loaded));
        access.erase();
    }
}

fn wanted_mask<'m>(user: Value<'m>, absorbed: &HashSet<Value<'m>>) -> Option<Literal<'m>> {
    if let Some(update) = Update::of(user) {
        return update.prefers_mask().then_some(update.claim);
    }
    match user
        .opcode()
        .filter(|_| !absorbed.contains(&user) && !is_truth_value(user))?
    {
        Opcode::SExt if is_truth_value(user.operand(0)) => {
            Some(Literal::new(user.operand(0), true))
        }
        Opcode::Select if is_truth_value(user.operand(0)) => Select::of(user).wanted_mask(),
        _ => None,
    }
}

fn rewrite<'m>(user: Value<'m>, predicates: &mut Predicates<'m>) {
    let builder = Builder::before(user);
    if let Some(update) = Update::of(user) {
        return user.replace_uses_with(update.compute(&builder, predicates));
    }
    let passes_on = is_truth_value(user) && !user.is(Opcode::Call);
    for (index, operand) in user.operands().enumerate().collect::<Vec<_>>() {
        // An intrinsic may insist on a constant.
        if passes_on || !is_truth_value(operand) || operand.is_constant() {
            continue;
        }
        let claim = Literal::new(operand, true);
        match user.opcode() {
            Some(Opcode::Select) => {
                return user.replace_uses_with(Select::of(user).compute(user, predicates));
            }
            Some(Opcode::ZExt) => {
                let number = predicates.bit(claim).to_number(&builder);
                return user.replace_uses_with(builder.resize(number, user.ty()));
            }
            Some(Opcode::SExt) => {
                let copies = vec![predicates.mask(claim); bytes::size(&builder, user.ty())];
                return user.replace_uses_with(bytes::join(&builder, &copies, user.ty()));
            }
            Some(Opcode::Br) if operand.is(Opcode::ICmp) && !is_truth_value(operand.operand(0)) => {
            }
            Some(Opcode::Br) => {
                let bit = predicates.bit(claim);
                let mut byte = bit.byte.value(&builder);
                if !bit.is_mask() {
                    byte = builder.binary(Opcode::And, byte, byte.ty().constant(1 << bit.index));
                }
                let predicate = if bit.set {
                    Predicate::Ne
                } else {
                    Predicate::Eq
                };
                user.set_operand(index, builder.compare(predicate, byte, byte.ty().zero()));
            }
            _ => {
                let number = predicates.bit(claim).to_number(&builder);
                user.set_operand(index, builder.resize(number, operand.ty()));
            }
        }
    }
}

/// Keeps what has an effect and what that needs, so that cycles of old phis go too.
pub fn remove_unused(function: Function) {
    let instructions = function.instructions();
    let is_removable = |value: &Value| value.is(Opcode::Phi) || value.is_speculatable();
    let mut pending: Vec<Value> = instructions
        .iter()
        .copied()
        .filter(|value| !is_removable(value))
        .collect();
    let mut needed: HashSet<Value> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        pending.extend(
            value
                .operands()
                .filter(|&operand| operand.is_instruction() && needed.insert(operand)),
        );
    }
    instructions
        .into_iter()
        .filter(|value| !needed.contains(value))
        .for_each(Value::erase);
}
