//! Turns selects into padded branches where those are faster.
//!
//! A predicate has to be put in a register, and each instruction that it guards needs a skip. A
//! branch takes the flags as they are, guards any number of instructions, and runs only the work of
//! the side that is chosen. Each is a small region, which may lie in another.

use super::costs;
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};
use crate::machine::PADDED;
use crate::machine::regions::Note;
use crate::target::Target;

/// How far apart the selects on one comparison, and the work for them, are looked for.
const WINDOW: usize = 64;

/// All the users of one comparison.
struct Choice<'m> {
    test: Value<'m>,
    selects: Vec<Value<'m>>,
    /// The instruction before which they are all made.
    place: Value<'m>,
    /// For each side, what only that needs, in order.
    work: [Vec<Value<'m>>; 2],
}

/// To be called once LLVM has cleaned up, which would fold the branches again.
pub fn unfold<'m>(function: Function<'m>, target: &Target<'m>) {
    let instructions = function.instructions();
    // The back end may sink a load into an arm.
    if (instructions.iter()).any(|&it| it.is(Opcode::Load) && costs::of(it, target).is_none()) {
        return;
    }
    for test in Vec::from_iter(
        instructions
            .into_iter()
            .rev()
            .filter(|it| it.is(Opcode::ICmp)),
    ) {
        test.users().into_iter().for_each(choose_result);
        if let Some(choice) = Choice::of(test, target).filter(|it| it.is_faster(target)) {
            choice.branch();
            function.set_string_attribute(PADDED, "");
        }
    }
}

/// Makes `p ? x + y : x` of `x + (p ? y : 0)`, so that the sum can be the work of one side.
fn choose_result(select: Value) {
    use Opcode::*;
    let Some(idle) = [1, 2]
        .into_iter()
        .find(|&it| select.is(Select) && select.operand(it).is_zero())
    else {
        return;
    };
    let [sum] = select.users()[..] else { return };
    let (Some(opcode @ (Add | Sub | Or | Xor)), true) =
        (sum.opcode(), sum.block() == select.block())
    else {
        return;
    };
    let kept = sum.operand(usize::from(sum.operand(0) == select));
    if kept == select || opcode == Sub && kept != sum.operand(0) || sum.ty().bits() == Some(1) {
        return;
    }
    let builder = Builder::before(sum);
    let changed = builder.binary(opcode, kept, select.operand(3 - idle));
    let [yes, no] = if idle == 1 {
        [kept, changed]
    } else {
        [changed, kept]
    };
    sum.replace_with(builder.select(select.operand(0), yes, no));
    select.erase();
}

impl<'m> Choice<'m> {
    fn of(test: Value<'m>, target: &Target<'m>) -> Option<Self> {
        let users = test.users();
        let is_select = |it: &Value<'m>| {
            let is_number = matches!(it.ty().bits(), Some(8 | 16 | 32));
            it.is(Opcode::Select) && (is_number || it.ty().address_space().is_some())
        };
        let near = Vec::from_iter(std::iter::successors(Some(test), |it| it.next()).take(WINDOW));
        let selects = Vec::from_iter(near.iter().copied().filter(|it| users.contains(it)));
        if selects.len() != users.len() || !selects.iter().all(is_select) {
            return None;
        }
        let position = |value: Value<'m>| near.iter().position(|&it| it == value);
        let (first, last) = (*selects.first()?, *selects.last()?);
        let is_between = |it: Value<'m>| (position(first)..=position(last)).contains(&position(it));
        let place = if !selects.iter().flat_map(|it| it.users()).any(is_between) {
            last
        } else if !selects.iter().flat_map(|it| it.operands()).any(is_between) {
            first
        } else {
            return None;
        };
        let work = [1, 2].map(|side| {
            let mut work = Vec::new();
            selects
                .iter()
                .for_each(|it| own_work(it.operand(side), test.block(), target, &mut work));
            work
        });
        Some(Self {
            test,
            selects,
            place,
            work,
        })
    }

    fn is_faster(&self, target: &Target<'m>) -> bool {
        let module = self.test.block().function().module();
        let cost = |&it: &Value<'m>| match it.opcode() {
            Some(Opcode::Gep) => costs::of(it, target).map_or(0, |it| it.plain.max(2)),
            _ => costs::of(it, target).map_or(0, |it| it.plain),
        };
        let mut arms: [u32; 2] = [0, 1].map(|side| self.work[side].iter().map(cost).sum());
        let mut predicated = arms[0] + arms[1];
        for &select in &self.selects {
            let bytes = module.size_of(select.ty()) as u32;
            let sides = [select.operand(1), select.operand(2)];
            let is_own = [0, 1].map(|side| self.work[side].contains(&sides[side]));
            let is_mask = |it: &Value| it.is_zero() || it.as_signed() == Some(-1);
            let is_update = |side: usize| {
                is_own[side] && sides[side].operands().any(|it| it == sides[1 - side])
            };
            let moves = if sides.iter().any(|it| it.is_constant()) {
                bytes
            } else {
                bytes.div_ceil(2)
            };
            predicated += match sides.iter().any(is_mask) || is_update(0) || is_update(1) {
                true => bytes,
                false => 2 * moves,
            };
            // One side leaves its value where the result is.
            match [0, 1]
                .into_iter()
                .filter(|&side| !is_own[side])
                .min_by_key(|&side| arms[side])
            {
                Some(side) if !is_update(1 - side) => arms[side] += moves,
                _ => {}
            }
        }
        let (short, long) = (arms[0].min(arms[1]), arms[0].max(arms[1]));
        // The short arm is jumped to and back from, unless the branch only passes over one cycle.
        let branched = if (short, long) == (0, 1) {
            2
        } else {
            (1 + long).max(4 + short).min(3 + long)
        };
        branched + self.extra_for_flags() < predicated + 1
    }

    /// A skip can test a bit, or compare two bytes, by itself. A predicate leaves out copies of the sign.
    fn extra_for_flags(&self) -> u32 {
        let (left, right) = (self.test.operand(0), self.test.operand(1));
        let is_bit = |it: Value| it.as_unsigned().is_some_and(u128::is_power_of_two);
        match self.test.predicate() {
            _ if left.ty().bits() == Some(1) => 4,
            Some(Predicate::Eq | Predicate::Ne)
                if left.is(Opcode::And) && is_bit(left.operand(1)) =>
            {
                4
            }
            Some(Predicate::Eq | Predicate::Ne) if left.ty().bits() == Some(8) => 2,
            Some(Predicate::Slt) if right.is_zero() => 2,
            Some(Predicate::Sgt) if right.as_signed() == Some(-1) => 2,
            _ if left.ty().bits().is_some() => {
                let module = self.test.block().function().module();
                2 * ((module.sign_bits(left).min(module.sign_bits(right)) - 1) / 8)
            }
            _ => 0,
        }
    }

    fn branch(self) {
        let (block, location) = (self.test.block(), self.place.location());
        let join = block.split_at(self.place);
        let (jump, arms) = (block.terminator(), [block.add_after(), block.add_after()]);
        let builder = Builder::before(jump).at(location);
        Note::Gate.insert(&builder);
        self.test.move_before(jump);
        builder.branch(self.test, arms[0], arms[1]);
        jump.erase();
        for (arm, work) in arms.into_iter().zip(self.work) {
            Builder::at_end(arm).at(location).jump(join);
            work.into_iter()
                .for_each(|it| it.move_before(arm.terminator()));
        }
        for select in self.selects {
            let phi = Builder::before(join.start()).phi(select.ty());
            phi.add_incoming(select.operand(1), arms[0]);
            phi.add_incoming(select.operand(2), arms[1]);
            select.replace_with(phi);
        }
        Note::Hub.insert(&Builder::before(join.start()));
    }
}

/// Adds `value` and what it is computed from, as far as they serve nothing else and can be padded.
fn own_work<'m>(
    value: Value<'m>,
    block: Block<'m>,
    target: &Target<'m>,
    work: &mut Vec<Value<'m>>,
) {
    let is_own = value.is_instruction()
        && work.len() < WINDOW
        && value.block() == block
        && value.users().len() == 1
        && value.ty().bits() != Some(1)
        && !matches!(
            value.opcode(),
            Some(Opcode::Phi | Opcode::Select | Opcode::Call)
        )
        && value.is_speculatable()
        && !value.may_read_memory()
        && costs::of(value, target).is_some();
    if is_own {
        value
            .operands()
            .for_each(|it| own_work(it, block, target, work));
        work.push(value);
    }
}
