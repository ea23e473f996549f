//! Turns numbers that hold one bit into truth values, for which AVR's selection has skips.
//!
//! LLVM takes a shift by any constant to be as cheap as a test, and folds the shifts of an unrolled
//! loop into ever longer ones. Here a bit is tested where it is, and a shift goes on from the last.

use std::collections::{HashMap, HashSet};

use takt_flow::Loops;

use crate::avr::bytes::bytes;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};
use crate::machine::logic::is_truth_value;
use crate::single_path::cfg::Blocks;

struct Narrowing<'m> {
    /// The place of the only bit that may be set.
    single: HashMap<Value<'m>, u32>,
    /// What nothing needs but tests of its bits.
    only_tested: HashSet<Value<'m>>,
}

pub fn narrow(function: Function) {
    let numbers = Vec::from_iter(
        function
            .instructions()
            .into_iter()
            .filter(|it| matches!(it.ty().bits(), Some(..=64))),
    );
    let mut narrowing = Narrowing {
        single: single_bits(function, &numbers),
        only_tested: HashSet::new(),
    };
    for &value in numbers.iter().rev().filter(|&&it| moves_bits(it)) {
        let is_test = |user: Value| {
            narrowing.only_tested.contains(&user)
                || moves_bits(user) && narrowing.single.contains_key(&user)
                || is_sign_test(user)
        };
        if value.users().into_iter().all(is_test) {
            narrowing.only_tested.insert(value);
        }
    }
    let mut phis = Vec::new();
    for &phi in numbers
        .iter()
        .filter(|it| it.is(Opcode::Phi) && !is_truth_value(**it))
    {
        if narrowing.single.get(&phi) == Some(&0) {
            let truth = Builder::before(phi).phi(function.module().int(1));
            narrowing.replace(phi, &Builder::before(phi.block().start()), truth, 0);
            phis.push((phi, truth));
        }
    }
    numbers
        .into_iter()
        .filter(|it| !it.is(Opcode::Phi))
        .for_each(|it| narrowing.rewrite(it));
    for (phi, truth) in phis {
        let mut known = HashMap::new();
        for (value, from) in phi.incoming() {
            let bit = || narrowing.bit(&Builder::before(from.terminator()), value, 0);
            truth.add_incoming(*known.entry(from).or_insert_with(bit), from);
        }
    }
}

/// Unlike LLVM's analysis, it sees round loops.
fn single_bits<'m>(function: Function<'m>, numbers: &[Value<'m>]) -> HashMap<Value<'m>, u32> {
    let known = |it: Value<'m>| match it.ty().bits() {
        _ if it.is_undefined() => 0,
        Some(bits @ ..=64) => !function.module().known_bits(it).zero & u64::MAX >> (64 - bits),
        _ => u64::MAX,
    };
    let most = Vec::from_iter(numbers.iter().map(|&it| known(it)));
    let mut ones: HashMap<Value, u64> = numbers.iter().map(|&it| (it, 0)).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (&value, most) in numbers.iter().zip(&most) {
            let operands = value
                .operands()
                .map(|it| ones.get(&it).copied().unwrap_or_else(|| known(it)));
            let possible = match value.opcode() {
                Some(Opcode::Phi | Opcode::Or | Opcode::Xor | Opcode::ZExt | Opcode::Trunc) => {
                    operands.fold(0, |a, b| a | b)
                }
                Some(Opcode::Select) => operands.skip(1).fold(0, |a, b| a | b),
                Some(Opcode::And) => operands.fold(u64::MAX, |a, b| a & b),
                _ => u64::MAX,
            } & most;
            has_changed |= ones.insert(value, possible) != Some(possible);
        }
    }
    let single = ones.into_iter().filter(|it| it.1.is_power_of_two());
    single
        .map(|(value, bit)| (value, bit.trailing_zeros()))
        .collect()
}

fn constant_operand(value: Value) -> Option<u128> {
    value.operand(1).as_unsigned()
}

fn shift_amount(value: Value) -> Option<u32> {
    matches!(value.opcode()?, Opcode::Shl | Opcode::LShr | Opcode::AShr).then_some(())?;
    u32::try_from(constant_operand(value)?)
        .ok()
        .filter(|&it| Some(it) < value.ty().bits())
}

/// Whether each of its bits is a constant, or depends on one bit of its first operand.
fn moves_bits(value: Value) -> bool {
    match value.opcode() {
        _ if !matches!(value.ty().bits(), Some(..=64)) => false,
        Some(Opcode::ZExt | Opcode::Trunc) => matches!(value.operand(0).ty().bits(), Some(..=64)),
        Some(Opcode::And | Opcode::Or | Opcode::Xor) => constant_operand(value).is_some(),
        _ => shift_amount(value).is_some(),
    }
}

fn is_sign_test(value: Value) -> bool {
    value.is(Opcode::ICmp)
        && matches!(value.operand(0).ty().bits(), Some(2..=64))
        && matches!(
            (value.predicate(), value.operand(1).as_signed()),
            (Some(Predicate::Slt), Some(0)) | (Some(Predicate::Sgt), Some(-1))
        )
}

impl<'m> Narrowing<'m> {
    fn rewrite(&mut self, value: Value<'m>) {
        let builder = Builder::before(value);
        if value.is(Opcode::ICmp) {
            return self
                .comparison(&builder, value)
                .into_iter()
                .for_each(|it| value.replace_uses_with(it));
        }
        let Some(&place) = self.single.get(&value) else {
            return self
                .flipped_insertion(&builder, value)
                .into_iter()
                .for_each(|it| value.replace_uses_with(it));
        };
        let bit = |index| self.bit(&builder, value.operand(index), 0);
        let truth = match value.opcode() {
            _ if moves_bits(value) && is_truth_value(value.operand(0)) => return,
            _ if moves_bits(value) && (place == 0 || self.is_shifted(value)) => {
                self.bit(&builder, value, place)
            }
            _ if place > 0 || is_truth_value(value) => return,
            Some(opcode @ (Opcode::And | Opcode::Or | Opcode::Xor)) => {
                builder.binary(opcode, bit(0), bit(1))
            }
            Some(Opcode::Select) => builder.select(value.operand(0), bit(1), bit(2)),
            _ => return,
        };
        self.replace(value, &builder, truth, place);
    }

    /// LLVM makes `(rest | bit) ^ mask` of a pin that is set to the opposite of a bit.
    fn flipped_insertion(&self, builder: &Builder<'m>, value: Value<'m>) -> Option<Value<'m>> {
        (value.is(Opcode::Xor)
            && value.operand(0).is(Opcode::Or)
            && value.operand(0).users().len() == 1)
            .then_some(())?;
        let (both, mask) = (value.operand(0), value.operand(1));
        [0, 1].into_iter().find_map(|side| {
            let (rest, &place) = (
                both.operand(1 - side),
                self.single.get(&both.operand(side))?,
            );
            (mask.as_unsigned() == Some(1 << place)
                && builder.module().known_bits(rest).zero >> place & 1 == 1)
                .then(|| {
                    let flipped = builder.select(
                        self.bit(builder, both.operand(side), place),
                        value.ty().zero(),
                        mask,
                    );
                    builder.binary(Opcode::Or, rest, flipped)
                })
        })
    }

    fn is_shifted(&self, value: Value<'m>) -> bool {
        let sources = std::iter::successors(Some(value), |it| {
            Some(it.operand(0)).filter(|it| self.only_tested.contains(it))
        });
        sources.into_iter().any(|it| shift_amount(it).is_some())
    }

    fn replace(&mut self, value: Value<'m>, builder: &Builder<'m>, truth: Value<'m>, place: u32) {
        let number = match place {
            0 => builder.resize(truth, value.ty()),
            _ => builder.select(truth, value.ty().constant(1 << place), value.ty().zero()),
        };
        if !number.is_constant() {
            self.single.insert(number, place);
        }
        value.replace_uses_with(number);
    }

    fn comparison(&self, builder: &Builder<'m>, compare: Value<'m>) -> Option<Value<'m>> {
        let (left, right) = (compare.operand(0), compare.operand(1));
        let (truth, holds) = match compare.predicate()? {
            predicate if is_sign_test(compare) => (
                self.bit(builder, left, left.ty().bits()? - 1),
                predicate == Predicate::Slt,
            ),
            predicate @ (Predicate::Eq | Predicate::Ne) if !is_truth_value(left) => {
                let (&place, is_ne) = (self.single.get(&left)?, predicate == Predicate::Ne);
                let bit = |it| self.bit(builder, it, place);
                match right.as_unsigned() {
                    // A register that holds nothing else is tested as fast as it is.
                    _ if place > 0 && !moves_bits(left) && !left.is(Opcode::Select) => return None,
                    Some(0) => (bit(left), is_ne),
                    Some(number) if number == 1 << place => (bit(left), !is_ne),
                    _ if self.single.get(&right) == Some(&place) => {
                        (builder.binary(Opcode::Xor, bit(left), bit(right)), is_ne)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(if holds {
            truth
        } else {
            negated(builder, truth)
        })
    }

    /// Whether a bit of a value is set.
    fn bit(&self, builder: &Builder<'m>, value: Value<'m>, place: u32) -> Value<'m> {
        let (module, bits) = (builder.module(), value.ty().bits().expect("it is a number"));
        let constant_bit = |it: Value| it.as_unsigned().map(|number| number >> place & 1 == 1);
        let source = |place| self.bit(builder, value.operand(0), place);
        if let Some(truth) =
            constant_bit(value).or((place >= bits || value.is_undefined()).then_some(false))
        {
            return module.boolean(truth);
        }
        if value.is(Opcode::Select)
            && let (Some(yes), Some(no)) = (
                constant_bit(value.operand(1)),
                constant_bit(value.operand(2)),
            )
        {
            return match (yes, no) {
                (true, false) => value.operand(0),
                (false, true) => negated(builder, value.operand(0)),
                _ => module.boolean(yes),
            };
        }
        // A value that others need is in a register anyway, and its source may not be.
        let is_passed = self.only_tested.contains(&value) || self.single.contains_key(&value);
        match (
            value.opcode().filter(|_| is_passed && moves_bits(value)),
            shift_amount(value),
        ) {
            (Some(Opcode::Shl), Some(amount)) => place
                .checked_sub(amount)
                .map_or(module.boolean(false), source),
            (Some(Opcode::LShr), Some(amount)) => source(place + amount),
            (Some(Opcode::AShr), Some(amount)) => source((place + amount).min(bits - 1)),
            (Some(Opcode::ZExt | Opcode::Trunc), _) => source(place),
            (Some(opcode), _) => match (opcode, constant_bit(value.operand(1)) == Some(true)) {
                (Opcode::And, false) => module.boolean(false),
                (Opcode::Or, true) => module.boolean(true),
                (Opcode::Xor, true) => negated(builder, source(place)),
                _ => source(place),
            },
            _ if bits == 1 => value,
            _ => {
                let byte = bytes(builder, value)[place as usize / 8].value(builder);
                let masked =
                    builder.binary(Opcode::And, byte, byte.ty().constant(1 << (place % 8)));
                builder.compare(Predicate::Ne, masked, byte.ty().zero())
            }
        }
    }
}

/// A branch takes a comparison as it is, so that is turned round.
fn negated<'m>(builder: &Builder<'m>, truth: Value<'m>) -> Value<'m> {
    match truth
        .predicate()
        .filter(|_| truth.is(Opcode::ICmp) && truth.users().is_empty())
    {
        Some(Predicate::Ne) => builder.compare(Predicate::Eq, truth.operand(0), truth.operand(1)),
        _ => builder.not(truth),
    }
}

/// Makes the number of a truth value just before its one user, which may then need only a skip.
pub fn sink_numbers(function: Function) {
    let blocks = Blocks::of(function);
    let Ok(loops) = Loops::find(&blocks.graph()) else {
        return;
    };
    let loop_of = |it: Value| loops.innermost(blocks.node(it.block()));
    for number in function.instructions() {
        let is_number = matches!(number.opcode(), Some(Opcode::ZExt | Opcode::Select))
            && is_truth_value(number.operand(0))
            && number.operands().skip(1).all(Value::is_constant);
        if let (true, &[user]) = (is_number, &number.users()[..])
            && matches!(user.opcode(), Some(Opcode::Or | Opcode::Xor | Opcode::Add))
            && loop_of(user) == loop_of(number)
        {
            number.move_before(user);
        }
    }
}

/// Computes a shift from a slightly shorter one of the same value that comes before it.
pub fn chain_shifts(function: Function) {
    const LONGEST_STEP: u32 = 2;
    let (analyses, mut earlier, mut steps) = (
        Analyses::of(function),
        HashMap::<_, Vec<Value>>::new(),
        Vec::new(),
    );
    for shift in function.instructions() {
        let (Some(opcode), Some(amount)) = (shift.opcode(), shift_amount(shift)) else {
            continue;
        };
        let key = |amount| (shift.operand(0), opcode as u32, amount);
        let nearest = (1..=LONGEST_STEP)
            .filter(|&step| step < amount % 8)
            .find_map(|step| {
                let others = earlier.get(&key(amount - step))?.iter();
                Some((
                    *others.rev().find(|&&it| analyses.dominates(it, shift))?,
                    step,
                ))
            });
        earlier.entry(key(amount)).or_default().push(shift);
        steps.extend(nearest.map(|it| (shift, it)));
    }
    drop(analyses);
    for (shift, (last, step)) in steps {
        shift.set_operand(0, last);
        shift.set_operand(1, shift.ty().constant(step.into()));
    }
}
