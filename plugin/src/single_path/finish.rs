//! The last steps on a linear function: cleaning up, and telling the verifier what to believe.

use std::collections::HashSet;

use takt_record::Mark;

use super::bounds;
use super::conditions::logical_operands;
use super::leaks;
use super::secrecy::constant_object;
use crate::bridge::ir::{Builder, Function, Opcode, Value};
use crate::facts;
use crate::machine::{Means, PADDED, marks};
use crate::target::Target;

/// None of these passes makes a branch out of a select. With no branch on input left, GVN is safe.
const CLEAN_UP: &str = "simplifycfg<no-speculate-blocks>,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,gvn,dse,loop-mssa(licm),bdce,\
    instcombine<no-verify-fixpoint>,adce,simplifycfg<no-speculate-blocks>";

pub fn clean_up<'m>(function: Function<'m>, kept_markers: &[Value<'m>], target: &Target<'m>) {
    for marker in function
        .instructions()
        .into_iter()
        .filter(|&it| facts::loop_bound(it).is_some() && !kept_markers.contains(&it))
    {
        marker.erase();
    }
    target.machine.run_passes(function, CLEAN_UP);
}

/// Marks `takt_public`, and the loads of constants that branches depend on. `public_arguments`
/// gives the arguments of a call that its callee may branch on.
pub fn declare_public<'m>(
    function: Function<'m>,
    public_arguments: impl Fn(Value<'m>) -> Vec<Value<'m>>,
) {
    let instructions = function.instructions();
    let branches = function
        .blocks()
        .into_iter()
        .filter(|&it| bounds::overrun_after(it).is_none() && !it.terminator().has_metadata(PADDED));
    let mut pending: Vec<Value> = branches
        .filter_map(|it| it.terminator().condition())
        .collect();
    pending.extend(instructions.iter().flat_map(|&call| public_arguments(call)));
    if Means::of(function) == Means::Hardened {
        pending.extend(instructions.iter().flat_map(|&it| leaks::addresses(it)));
    }
    let mut relied_on = HashSet::new();
    while let Some(value) = pending.pop() {
        if value.is_instruction()
            && facts::public_operand(value).is_none()
            && relied_on.insert(value)
        {
            pending.extend(value.operands());
        }
    }
    for instruction in instructions {
        if let Some(operand) = facts::public_operand(instruction) {
            let marked = marks::insert(&Builder::before(instruction), Mark::Public, &[operand]);
            instruction.replace_with(marked.expect("the mark gives its value back"));
        } else if relied_on.contains(&instruction) && constant_object(instruction).is_some() {
            let builder = Builder::before(instruction);
            let values = [builder.copy(instruction), instruction.operand(0)];
            let marked = marks::insert(&builder, Mark::Constant { value_registers: 0 }, &values);
            instruction.replace_with(marked.expect("the mark gives its value back"));
        }
    }
}

/// Leaves selects and logic in the plain form that the back ends' predication expects. From here
/// on nothing reasons about poison, so nothing need hold it back.
pub fn simplify_predicates(function: Function) {
    for instruction in function.instructions() {
        let logical =
            |is_or| logical_operands(instruction, is_or).map(|operands| (is_or, operands));
        if instruction.is(Opcode::Freeze) {
            let value = instruction.operand(0);
            instruction.replace_with(if value.is_undefined() {
                value.ty().zero()
            } else {
                value
            });
        } else if !instruction.is(Opcode::Select) {
        } else if let Some((is_or, [a, b])) = logical(false).or(logical(true)) {
            let opcode = if is_or { Opcode::Or } else { Opcode::And };
            instruction.replace_with(Builder::before(instruction).binary(opcode, a, b));
        } else {
            instruction.set_flag_metadata("unpredictable");
        }
    }
}
