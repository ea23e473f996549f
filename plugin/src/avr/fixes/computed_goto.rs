//! Turns each computed `goto` into a `switch`.
//!
//! The back end puts a label's byte address into data, but `ijmp` takes a word address, and cannot
//! reach past 128 KB. So the labels of a function get small numbers in place of addresses. C allows
//! nothing else with them than comparing, subtracting and jumping, and all that still works.

use indexmap::IndexSet;

use crate::bridge::ir::{Block, Builder, Function, Module, Opcode, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

pub fn number_labels<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if is_avr(&module.triple()) {
        let functions = module.functions().into_iter();
        functions.filter(|f| f.has_body()).for_each(replace_all);
    }
    Ok(())
}

pub fn replace_all(function: Function) {
    // Clang adds a jump that nothing reaches to a function that only passes a label on, as to
    // assembly. That label must keep its address.
    let is_reached = |block: Block| block == function.entry() || !block.predecessors().is_empty();
    let mut jumping = function.blocks();
    jumping.retain(|&block| block.terminator().is(Opcode::IndirectBr) && is_reached(block));
    let labels = IndexSet::from_iter(jumping.iter().flat_map(|block| block.successors()));
    for &label in &labels {
        let (address, builder) = (label.address(), Builder::before(label.start()));
        let pointer = builder.cast(Opcode::IntToPtr, number(label, &labels), address.ty());
        address.replace_uses_with(pointer);
    }
    for block in jumping {
        replace_jump(block, &labels);
    }
}

/// No label is a null pointer.
fn number<'m>(label: Block<'m>, labels: &IndexSet<Block<'m>>) -> Value<'m> {
    let index = labels.get_index_of(&label).expect("it is a label");
    let module = label.function().module();
    module.address_int().constant(index as u128 + 1)
}

fn replace_jump<'m>(block: Block<'m>, labels: &IndexSet<Block<'m>>) {
    let jump = block.terminator();
    let targets = IndexSet::<Block>::from_iter(block.successors());
    // The jump may have had several edges to a label, and the `switch` has one.
    for phi in targets.iter().flat_map(|target| target.phis()) {
        if let Some((value, _)) = phi.incoming().into_iter().find(|it| it.1 == block) {
            phi.remove_incoming(block);
            phi.add_incoming(value, block);
        }
    }
    let builder = Builder::before(jump);
    let mut cases = Vec::from_iter(targets.into_iter().map(|it| (number(it, labels), it)));
    match cases.pop() {
        Some((last, default)) => {
            let selector = builder.cast(Opcode::PtrToInt, jump.operand(0), last.ty());
            builder.switch(selector, default, &cases)
        }
        None => builder.unreachable(),
    };
    jump.erase();
}
