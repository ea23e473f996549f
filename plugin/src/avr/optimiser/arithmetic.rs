//! Chooses between code in line, Takt's routines and libgcc's, for products and quotients.
//!
//! LLVM knows no widening multiplication and no division by a shorter number, and it divides by a constant through
//! the longest product that there is. Where size counts, a file gets no second routine for one width.

use std::collections::HashMap;

use super::is_for_size;
use super::narrow::is_division;
use crate::avr::selection::{self, Product};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Builder, Function, Module, Opcode, Value};
use crate::machine::opaque;
use crate::single_path::{assembly_routine, lower_in_line};
use crate::target::Target;

/// A call of libgcc takes as much room, with its arguments.
const SHORT_PRODUCT: usize = 4;
/// 32 bits by 16.
const MEDIUM_PRODUCT: usize = 7;

/// The widths at which a file calls libgcc's division whatever is done.
#[derive(Clone, Copy, Default)]
pub struct Library {
    divides_16: bool,
    divides_32: bool,
}

impl Library {
    pub fn of(module: Module) -> Self {
        let mut library = Self::default();
        let instructions = module
            .functions()
            .into_iter()
            .flat_map(Function::instructions);
        for division in instructions.filter_map(Division::of) {
            match division.routine() {
                None if division.bits == 16 => library.divides_16 = true,
                None if division.bits == 32 => library.divides_32 = true,
                _ => {}
            }
        }
        library
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Division<'m> {
    operands: [Value<'m>; 2],
    signed: bool,
    bits: u32,
    has_short_divisor: bool,
}

impl<'m> Division<'m> {
    /// `None` also where a shift will do.
    fn of(instruction: Value<'m>) -> Option<Self> {
        let bits = instruction
            .ty()
            .bits()
            .filter(|_| is_division(instruction))?;
        let (module, divisor) = (
            instruction.block().function().module(),
            instruction.operand(1),
        );
        let signed = instruction.is(Opcode::SDiv) || instruction.is(Opcode::SRem);
        let spare = if signed {
            module.sign_bits(divisor) - 1
        } else {
            module.leading_zeros(divisor)
        };
        let operands = [instruction.operand(0), divisor];
        let is_shift = divisor.as_unsigned().is_some_and(u128::is_power_of_two);
        (!is_shift).then_some(Self {
            operands,
            signed,
            bits,
            has_short_divisor: spare >= 16,
        })
    }

    fn routine(self) -> Option<&'static str> {
        match (self.bits, self.signed, self.has_short_divisor) {
            (16, false, _) => Some("quick_udivmod16"),
            (32, false, true) => Some("quick_udivmod32_by_16"),
            (32, true, true) => Some("quick_sdivmod32_by_16"),
            _ => None,
        }
    }

    /// The quotient and the remainder.
    fn call(self, before: Value<'m>, target: &Target<'m>) -> Option<[Value<'m>; 2]> {
        let (builder, [dividend, divisor]) = (Builder::before(before), self.operands);
        let (module, ty) = (builder.module(), dividend.ty());
        let (word, pair) = (module.int(16), module.int(2 * self.bits));
        let routine = assembly_routine(
            self.routine()?,
            pair.function(&[ty, word]),
            before.block().function(),
            target,
        )?;
        let both = builder.call(routine, &[dividend, builder.resize(divisor, word)]);
        both.set_call_pure();
        let quotient = builder.resize(
            builder.binary(Opcode::LShr, both, pair.constant(self.bits.into())),
            ty,
        );
        let extension = if self.signed {
            Opcode::SExt
        } else {
            Opcode::ZExt
        };
        Some([
            quotient,
            builder.cast(extension, builder.resize(both, word), ty),
        ])
    }
}

fn is_remainder(instruction: Value) -> bool {
    instruction.is(Opcode::URem) || instruction.is(Opcode::SRem)
}

/// Makes a remainder of `x - x / y * y`, since a routine gives both.
fn restore_remainder(difference: Value) -> Option<()> {
    let sides: &[usize] = match difference.opcode()? {
        Opcode::Sub => &[1],
        Opcode::Add => &[1, 0],
        _ => return None,
    };
    let products = sides
        .iter()
        .map(|&side| (difference.operand(1 - side), difference.operand(side)));
    let mut factors = products
        .filter(|it| it.1.is(Opcode::Mul))
        .flat_map(|(x, product)| {
            [0, 1].map(|side| (x, product.operand(side), product.operand(1 - side)))
        });
    let division = factors.find_map(|(x, quotient, factor)| {
        let division =
            Division::of(quotient).filter(|it| !is_remainder(quotient) && it.operands[0] == x)?;
        let is_undone = match difference.is(Opcode::Sub) {
            true => factor == division.operands[1],
            false => factor.as_signed()?.checked_neg()? == division.operands[1].as_signed()?,
        };
        is_undone.then_some(division)
    })?;
    let ([x, y], opcode) = (
        division.operands,
        if division.signed {
            Opcode::SRem
        } else {
            Opcode::URem
        },
    );
    difference.replace_with(Builder::before(difference).binary(opcode, x, y));
    Some(())
}

pub fn divide<'m>(function: Function<'m>, target: &Target<'m>, library: Library) {
    if !function.instructions().into_iter().any(is_division) {
        return;
    }
    function
        .instructions()
        .into_iter()
        .for_each(|it| _ = restore_remainder(it));
    let analyses = Analyses::of(function);
    // Those with the same operands, behind the one that dominates them.
    let (mut groups, mut latest) = (Vec::<(Division, Vec<Value>)>::new(), HashMap::new());
    for instruction in function.instructions() {
        let Some(division) = Division::of(instruction) else {
            continue;
        };
        match latest
            .get(&division)
            .and_then(|&at: &usize| groups.get_mut(at))
        {
            Some((_, group)) if analyses.dominates(group[0], instruction) => {
                group.push(instruction)
            }
            _ => {
                latest.insert(division, groups.len());
                groups.push((division, vec![instruction]));
            }
        }
    }

    let mut in_line = Vec::new();
    for (division, group) in groups {
        // An operand may have been a division that is replaced by now.
        let (first, divisor) = (group[0], group[0].operand(1));
        let division = Division {
            operands: [first.operand(0), divisor],
            ..division
        };
        let is_worth_room = !is_for_size(function) || is_hot(first, &analyses);
        if divisor.as_unsigned().is_some_and(|it| it > 0)
            && target.has("mul")
            && (division.bits == 8 || division.bits == 16 && is_worth_room)
        {
            in_line.extend(group);
            continue;
        }
        let is_second = if division.bits == 16 {
            library.divides_16
        } else {
            library.divides_32
        };
        if let Some(results) = (is_worth_room || !is_second)
            .then(|| division.call(first, target))
            .flatten()
        {
            group
                .into_iter()
                .for_each(|it| it.replace_with(results[usize::from(is_remainder(it))]));
            continue;
        }
        // In one block, the back end makes one call of them.
        let divisor = if divisor.is_constant() {
            opaque::barrier(&Builder::before(first), divisor)
        } else {
            divisor
        };
        for it in group {
            it.set_operand(1, divisor);
            if it != first {
                it.move_before(first);
            }
        }
    }
    drop(analyses);
    lower_in_line(function, target, in_line);
}

fn is_hot<'m>(instruction: Value<'m>, analyses: &Analyses<'m>) -> bool {
    let block = instruction.block();
    !block.function().has_attribute("minsize") && analyses.headers_around(block).next().is_some()
}

pub fn multiply<'m>(function: Function<'m>, target: &Target<'m>) {
    let mut products = function.instructions();
    products.retain(|it| it.is(Opcode::Mul) && it.ty().bits() <= Some(32));
    if products.is_empty() {
        return;
    }
    if !target.has("mul") {
        // Each run of ones is at most two terms.
        products.retain(|it| {
            it.operand(1)
                .as_signed()
                .is_some_and(|it| (it ^ it >> 1).count_ones() <= 4)
        });
        return lower_in_line(function, target, products);
    }
    let analyses = Analyses::of(function);
    products.retain(|&it| {
        let most = match is_for_size(function) {
            true if is_hot(it, &analyses) => MEDIUM_PRODUCT,
            true => SHORT_PRODUCT,
            false => usize::MAX,
        };
        let product = Product::of(&Builder::before(it), it.operand(0), it.operand(1));
        it.ty().bits() > Some(8) && product.is_some_and(|it| it.byte_products() <= most)
    });
    drop(analyses);
    selection::multiply_in_line(function, &products);
}
