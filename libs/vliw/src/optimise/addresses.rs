//! Leaves an access nothing to compute: one register serves all addresses that are a constant apart.

use rustc_hash::FxHashMap;
use takt_vliw_machine::Opcode::*;

use super::simple_loop::{SimpleLoop, Steps};
use crate::ir::linear::{Forms, Linear, Terms};
use crate::ir::{Function, Immediate, Operand, Operation};

pub fn share_bases(function: &mut Function) {
    let forms = Forms::of(function);
    for block in function.blocks.values_mut() {
        let mut bases = FxHashMap::default();
        for operation in &mut block.operations {
            let Some(Linear { terms, constant }) = forms.address(operation) else {
                continue;
            };
            let own = forms.form(operation.operands[0]).constant;
            let key = [None, constant.symbol]
                .map(|it| (terms.clone(), it))
                .into_iter()
                .find(|it| bases.contains_key(it));
            let key = key.unwrap_or((terms, own.symbol));
            let symbol = constant.symbol.filter(|_| key.1.is_none());
            let (base, offset) = *bases
                .entry(key)
                .or_insert((operation.operands[0], own.offset));
            let offset = constant.offset.wrapping_sub(offset);
            operation.operands[..2]
                .copy_from_slice(&[base, Operand::Immediate(Immediate { symbol, offset })]);
        }
    }
}

/// Adds a parameter that starts and steps so. Its increment goes to the list.
fn add_induction(
    function: &mut Function,
    the_loop: SimpleLoop,
    [start, step]: [Operand; 2],
    list: &mut Vec<Operation>,
) -> Operand {
    let parameter = function.new_value();
    let next = function.compute(list, Add, &[parameter.into(), step]);
    the_loop.carry(function, parameter, start, next);
    parameter.into()
}

/// Makes an induction of each product of an induction and an invariant, such as the index of a column.
pub fn reduce_products(function: &mut Function, the_loop: SimpleLoop, forms: &Forms) {
    let body = &function.blocks[the_loop.body];
    let (steps, mut operations, mut increments) =
        (Steps::of(body, forms), body.operations.clone(), Vec::new());
    for operation in &mut operations {
        let (varying, factor) = match (operation.opcode, &operation.operands[..]) {
            (Mul, &[factor, varying]) if !steps.varies(factor) => (varying, factor),
            (Mul | Sll, &[varying, factor]) if !steps.varies(factor) => (varying, factor),
            _ => continue,
        };
        let form = forms.form(varying);
        if let (Some(step), None) = (steps.of_form(&form), factor.as_number()) {
            let pair = [form, step].map(|it| {
                let operand = the_loop.prepare_form(function, &it);
                the_loop.prepare_value(function, operation.opcode, &[operand, factor])
            });
            *operation = Operation::new(
                Mv,
                operation.result,
                &[add_induction(function, the_loop, pair, &mut increments)],
            );
        }
    }
    function.blocks[the_loop.body].operations = [increments, operations].concat();
}

/// Gives the addresses that step evenly a parameter for each set of terms.
pub fn reduce_strength(function: &mut Function, the_loop: SimpleLoop, forms: &Forms) {
    let body = &function.blocks[the_loop.body];
    let (steps, mut pointers) = (
        Steps::of(body, forms),
        FxHashMap::<Terms, Operand>::default(),
    );
    let (mut operations, mut increments) = (body.operations.clone(), Vec::new());
    for operation in &mut operations {
        let Some(address) = forms.address(operation) else {
            continue;
        };
        let Some(step) = steps
            .of_form(&address)
            .filter(|it| it.as_number() != Some(0))
        else {
            continue;
        };
        let pointer = *pointers.entry(address.terms).or_insert_with_key(|terms| {
            if let [(parameter, 1)] = terms[..] {
                return parameter;
            }
            let start = Linear {
                terms: terms.clone(),
                ..Linear::default()
            };
            let pair = [start, step].map(|it| the_loop.prepare_form(function, &it));
            add_induction(function, the_loop, pair, &mut increments)
        });
        operation.operands[..2].copy_from_slice(&[pointer, Operand::Immediate(address.constant)]);
    }
    function.blocks[the_loop.body].operations = [increments, operations].concat();
}

/// Tests for the end on another induction, if that is all that the counter is for.
pub fn replace_counter(function: &mut Function, the_loop: SimpleLoop) {
    let Some(counter) = the_loop.counter(function) else {
        return;
    };
    let (body, starts) = (&function.blocks[the_loop.body], the_loop.starts(function));
    let uses = |operand: Operand| body.uses().filter(|&it| operand == it.into()).count();
    let nexts = Vec::from_iter(body.end.operands());
    if uses(body.parameters[counter].into()) > 1 || uses(nexts[counter]) > 2 {
        return;
    }
    let candidate = |position: usize| {
        let parameter = Operand::from(body.parameters[position]);
        let increment = body
            .operations
            .iter()
            .find(|it| it.result.map(Operand::from) == Some(nexts[position]))?;
        let step = increment
            .operands
            .get(1)?
            .as_number()
            .filter(|_| increment.opcode == Add && increment.operands[0] == parameter)?;
        // It must not come round to its last value early. An address would fault long before.
        let is_address = |it: &Operation| {
            it.access.is_some_and(|it| !it.is_safe)
                && it.guard.is_none()
                && it.operands[0] == parameter
        };
        let is_short = starts[counter]
            .as_number()
            .is_some_and(|it| it > 0 && it.checked_mul(step).is_some());
        (step != 0 && (step % 2 != 0 || is_short || body.operations.iter().any(is_address)))
            .then_some((position, step))
    };
    let Some((position, step)) = (0..starts.len())
        .rev()
        .filter(|&it| it != counter)
        .find_map(candidate)
    else {
        return;
    };
    let distance = the_loop.prepare_multiple(function, starts[counter], step);
    let end = the_loop.prepare_value(function, Add, &[starts[position], distance]);
    let branch = function.blocks[the_loop.body]
        .operations
        .last_mut()
        .expect("it has a branch");
    branch.operands.copy_from_slice(&[nexts[position], end]);
}
