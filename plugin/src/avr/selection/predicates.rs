//! Gives each `i1` a place in a register, when a user first asks for it.
//!
//! Every value keeps the form that is cheapest to make, and is converted only where a user needs
//! another. Two values whose bits line up are joined by one `and` or `or`; otherwise a skip on one
//! guards the clearing of the other. A phi is always a mask, since a mask lines up with any bit.
//! The old instructions stay in place for the users that are not rewritten.

use std::collections::HashMap;

use takt_avr::{Instruction, UnaryOp};

use super::after;
use super::bit::{Bit, Guard, Rest, load_constant};
use super::compare::{Comparison, Wish, bit_of};
use super::lifetimes::Lifetimes;
use crate::avr::bytes::Byte;
use crate::avr::pseudo::Pseudo;
use crate::bridge::ir::{Builder, Function, Opcode, Value};
use crate::machine::logic::{Literal, Logic, is_truth_value};

pub struct Predicates<'m> {
    function: Function<'m>,
    pub lifetimes: Lifetimes<'m>,
    wishes: HashMap<Value<'m>, Wish>,
    bits: HashMap<Value<'m>, Bit<'m>>,
    masks: HashMap<Bit<'m>, Value<'m>>,
    /// Phis, each with the mask that stands for it and has no incoming values yet.
    open_phis: Vec<(Value<'m>, Value<'m>)>,
}

impl<'m> Predicates<'m> {
    /// `masks` lists the claims that users will ask to have as masks.
    pub fn new(function: Function<'m>, masks: impl Iterator<Item = Literal<'m>>) -> Self {
        let mut wishes = HashMap::new();
        let mut wish = |claim: Literal<'m>, wish: Wish| {
            wishes
                .entry(claim.value)
                .or_insert(wish.equals(claim.truth));
        };
        let as_mask = Wish {
            set: true,
            mask: true,
        };
        masks.for_each(|claim| wish(claim, as_mask));
        let mut values = function.instructions();
        values.retain(|&value| is_truth_value(value));
        for phi in values.iter().filter(|value| value.is(Opcode::Phi)) {
            phi.operands()
                .for_each(|value| wish(Literal::new(value, true), as_mask));
        }
        for &value in values.iter().rev() {
            if let Some(Logic::Choice([_, yes, no])) = Logic::of(value) {
                for claim in [yes, no] {
                    wishes
                        .entry(claim.value)
                        .or_insert(as_mask.equals(claim.truth));
                }
            }
            if let Some(Logic::Both { claims, truth }) = Logic::of(value) {
                let set = wishes.get(&value).unwrap_or(&Wish::NONE).equals(truth).set;
                for claim in claims {
                    wishes
                        .entry(claim.value)
                        .or_insert(Wish { set, mask: false }.equals(claim.truth));
                }
            }
        }
        Predicates {
            function,
            lifetimes: Lifetimes::of(function),
            wishes,
            bits: HashMap::new(),
            masks: HashMap::new(),
            open_phis: Vec::new(),
        }
    }

    pub fn bit(&mut self, claim: Literal<'m>) -> Bit<'m> {
        // Chains of `and` grow with the function, so they must not use the call stack.
        let mut pending = vec![claim.value];
        while let Some(&value) = pending.last() {
            let is_missing = |value| !self.bits.contains_key(&value);
            let logic = Logic::of(value).filter(|_| is_missing(value));
            let mut operands = logic
                .iter()
                .flat_map(Logic::operands)
                .map(|operand| operand.value);
            if let Some(next) = operands.find(|&next| is_missing(next) && Logic::of(next).is_some())
            {
                pending.push(next);
                continue;
            }
            if is_missing(value) {
                let bit = self.compute(value, logic);
                self.bits.insert(value, bit);
            }
            pending.pop();
        }
        self.bits[&claim.value].equals(claim.truth)
    }

    /// A byte that is 0xff if the claim holds, and 0 otherwise.
    pub fn mask(&mut self, claim: Literal<'m>) -> Value<'m> {
        let bit = self.bit(claim);
        if !self.masks.contains_key(&bit) {
            let place = after(
                self.function,
                match bit.byte {
                    Byte::Of(byte, _) => byte,
                    Byte::Constant(_) => claim.value,
                },
            );
            self.masks.insert(bit, bit.to_mask(&place));
        }
        self.masks[&bit]
    }

    /// The cheapest guard that passes when the claim holds.
    pub fn guard(&mut self, claim: Literal<'m>) -> Guard<'m> {
        self.difference(claim)
            .unwrap_or_else(|| Guard::Bit(self.bit(claim)))
    }

    /// The guard for a claim that one `cpse` can test, unless its value is in a register anyway.
    pub fn difference(&self, claim: Literal<'m>) -> Option<Guard<'m>> {
        let comparison = Comparison::of(claim.value)?;
        if self.bits.contains_key(&claim.value) || claim.value.users().len() > 1 {
            return None;
        }
        let (a, b) = comparison.as_difference(&Builder::before(claim.value), claim.truth)?;
        Some(Guard::Differ(a, b))
    }

    /// Completes the phis. Nothing may ask for a predicate after this.
    pub fn finish(mut self) {
        while let Some((phi, mask)) = self.open_phis.pop() {
            for (value, block) in phi.incoming() {
                mask.add_incoming(self.mask(Literal::new(value, true)), block);
            }
        }
    }

    fn compute(&mut self, value: Value<'m>, logic: Option<Logic<'m>>) -> Bit<'m> {
        if value.is_undefined() || value.as_unsigned().is_some() {
            return Bit::constant(value.as_unsigned() == Some(1));
        }
        let wish = self.wishes.get(&value).copied().unwrap_or(Wish::NONE);
        if let Some(logic) = logic {
            return match logic {
                Logic::Both { claims, truth } => {
                    self.both(value, claims, wish.equals(truth)).equals(truth)
                }
                Logic::Differ(claims) => self.differ(value, claims, wish),
                Logic::Choice(operands) => self.choice(value, operands),
            };
        }
        if let Some(comparison) = Comparison::of(value) {
            return comparison.compute(&Builder::before(value), wish);
        }
        let byte = self.function.module().int(8);
        match value.opcode() {
            Some(Opcode::Trunc) => bit_of(&Builder::before(value), value.operand(0), 0),
            Some(Opcode::Phi) => {
                let mask = Builder::before(value).phi(byte);
                self.open_phis.push((value, mask));
                Bit::of_mask(mask)
            }
            _ => {
                let number = after(self.function, value).resize(value, byte);
                Bit {
                    byte: Byte::Of(number, 0),
                    index: 0,
                    set: true,
                    rest: Rest::Zero,
                }
            }
        }
    }

    fn both(&mut self, at: Value<'m>, mut claims: [Literal<'m>; 2], wish: Wish) -> Bit<'m> {
        for _ in 0..2 {
            if let Some(guard) = self.difference(claims[1].negated()) {
                let kept = self.bit(claims[0]);
                return falsify(&Builder::before(at), kept, guard);
            }
            claims.reverse();
        }
        // The first one's register takes the result.
        let mut operands = claims.map(|claim| (self.bit(claim), claim.value));
        operands.sort_by_key(|&(bit, value)| {
            let fits = bit.is_mask() && bit.set == wish.set;
            let is_borrowed = !self.owns_register(value);
            (
                wish.mask && !fits,
                wish.mask && !bit.is_mask(),
                is_borrowed || !self.lifetimes.ends_at(value, at),
            )
        });
        let [(kept, _), (other, _)] = operands;
        let builder = Builder::before(at);
        let lines_up = kept.is_mask() || other.is_mask() || kept.index == other.index;
        let spoils_mask = wish.mask && kept.is_mask() && !other.is_mask();
        if !lines_up || kept.set != other.set || spoils_mask {
            return falsify(&builder, kept, Guard::Bit(other.equals(false)));
        }
        let opcode = if kept.set { Opcode::And } else { Opcode::Or };
        let byte = builder.binary(
            opcode,
            kept.byte.value(&builder),
            other.byte.value(&builder),
        );
        let rest = match (kept.rest, other.rest) {
            (a, b) if a == b => a,
            (Rest::Zero, _) | (_, Rest::Zero) if kept.set => Rest::Zero,
            _ => Rest::Unknown,
        };
        let index = if kept.is_mask() {
            other.index
        } else {
            kept.index
        };
        Bit {
            byte: Byte::Of(byte, 0),
            index,
            set: kept.set,
            rest,
        }
    }

    /// Whether the byte was made for this value alone, and is not a part of some number.
    fn owns_register(&self, value: Value<'m>) -> bool {
        match self.bits[&value].byte {
            Byte::Of(byte, _) => !self.lifetimes.is_original(byte),
            Byte::Constant(_) => true,
        }
    }

    fn differ(&mut self, at: Value<'m>, claims: [Literal<'m>; 2], wish: Wish) -> Bit<'m> {
        let mut bits = claims.map(|claim| self.bit(claim));
        bits.sort_by_key(|bit| bit.is_mask());
        let [a, b] = bits;
        let builder = Builder::before(at);
        let lines_up = b.is_mask() || a.index == b.index;
        if !lines_up || wish.mask && b.is_mask() && !a.is_mask() {
            let mut pseudo = Pseudo::new(&builder);
            let result = pseudo.modify(b.byte.value(&builder))[0];
            Guard::Bit(a).emit(&mut pseudo, Instruction::unary(UnaryOp::Com, result));
            return Bit {
                byte: Byte::Of(pseudo.finish()[0], 0),
                rest: if b.is_mask() {
                    Rest::Same
                } else {
                    Rest::Unknown
                },
                ..b
            };
        }
        let byte = builder.binary(Opcode::Xor, a.byte.value(&builder), b.byte.value(&builder));
        let rest = if a.rest == b.rest {
            a.rest
        } else {
            Rest::Unknown
        };
        Bit {
            byte: Byte::Of(byte, 0),
            index: a.index,
            set: a.set == b.set,
            rest,
        }
    }

    fn choice(&mut self, at: Value<'m>, [condition, yes, no]: [Literal<'m>; 3]) -> Bit<'m> {
        let (guard, yes, no) = (self.guard(condition), self.mask(yes), self.mask(no));
        Bit::of_mask(super::select::overwrite(
            &Builder::before(at),
            guard,
            no,
            yes,
        ))
    }
}

/// `bit`, made false where the guard passes.
fn falsify<'m>(builder: &Builder<'m>, bit: Bit<'m>, guard: Guard<'m>) -> Bit<'m> {
    let mut pseudo = Pseudo::new(builder);
    let result = pseudo.modify(bit.byte.value(builder))[0];
    let number = match (bit.set, bit.rest) {
        (true, _) => 0,
        (false, Rest::Zero) => 1 << bit.index,
        (false, _) => 0xff,
    };
    guard.emit(&mut pseudo, load_constant(result, number));
    Bit {
        byte: Byte::Of(pseudo.finish()[0], 0),
        ..bit
    }
}
