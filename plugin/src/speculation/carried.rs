//! How a helper deals with each value that one iteration hands to the next.

use indexmap::IndexSet;
use takt_region::Operation;

use super::calls::{Callees, Kind, kind};
use super::candidate::Refusal;
use super::nest::Loop;
use super::prospect::Work;
use super::reach::{reach, try_reach};
use crate::bridge::ir::{Block, Opcode, Value};
use crate::single_path::cfg::incoming_from;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carry {
    /// A scout computes it ahead, as for a counter, a list or a generator.
    Scouted,
    /// Each block starts from the identity.
    Reduced(Reduction),
    /// Nothing else depends on it, so the lead computes it in order, from a tape of its operands.
    Deferred,
    /// It is guessed not to change.
    Kept,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Integer(Operation),
    Product,
    FloatSum,
    FloatProduct,
}

pub struct Carried<'m> {
    pub phis: Vec<(Value<'m>, Carry)>,
    /// The instructions of the scout, each after its operands.
    pub scouted: IndexSet<Value<'m>>,
    pub reducing: Vec<Value<'m>>,
    /// With their phis.
    pub deferred: IndexSet<Value<'m>>,
}

/// What an instruction does to those of its operands for which `is_partial` holds.
pub fn reduction<'m>(
    instruction: Value<'m>,
    is_partial: impl Fn(Value<'m>) -> bool,
) -> Option<Reduction> {
    use {Opcode::*, Operation as O};
    let mut partial = (0..)
        .zip(instruction.operands())
        .filter(|it| is_partial(it.1));
    let (position, _) = partial.next().filter(|_| partial.next().is_none())?;
    let is_scalar = instruction.ty().bits().is_some_and(|it| it <= 128);
    let integer = |operation| is_scalar.then_some(Reduction::Integer(operation));
    let float = |reduction| instruction.may_reassociate().then_some(reduction);
    match (instruction.opcode()?, instruction.intrinsic(), position) {
        (Add, ..) | (Sub, _, 0) => integer(O::Add),
        (And, ..) => integer(O::And),
        (Or, ..) => integer(O::Or),
        (Xor, ..) => integer(O::Xor),
        (Mul, ..) => is_scalar.then_some(Reduction::Product),
        (_, Some("llvm.umin"), _) => integer(O::UnsignedMin),
        (_, Some("llvm.umax"), _) => integer(O::UnsignedMax),
        (_, Some("llvm.smin"), _) => integer(O::SignedMin),
        (_, Some("llvm.smax"), _) => integer(O::SignedMax),
        (FAdd, ..) | (FSub, _, 0) | (_, Some("llvm.fmuladd"), 2) => float(Reduction::FloatSum),
        (FMul, ..) => float(Reduction::FloatProduct),
        _ => None,
    }
}

/// The values that a phi or a `select` chooses from.
fn choices(value: Value) -> Option<Vec<Value>> {
    match value.opcode()? {
        Opcode::Phi => Some(value.operands().collect()),
        Opcode::Select => Some(value.operands().skip(1).collect()),
        _ => None,
    }
}

/// It gives the same result wherever it runs, or else faults.
fn only_computes(instruction: Value) -> bool {
    kind(instruction) == Kind::Harmless
        && !instruction.ty().is_void()
        && !instruction.may_write_memory()
        && (instruction.called().is_none() || instruction.intrinsic().is_some())
}

pub fn may_trap(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(UDiv | SDiv | URem | SRem))
        && !instruction.is_speculatable()
}

struct Search<'a, 'm> {
    nest: &'a Loop<'m>,
    latch: Block<'m>,
}

impl<'m> Search<'_, 'm> {
    fn is_carried(&self, value: Value<'m>) -> bool {
        value.is(Opcode::Phi) && value.block() == self.nest.header
    }

    /// The phi and all in the loop that depends on it, if that only computes and stores.
    fn dependents(&self, phi: Value<'m>) -> Option<IndexSet<Value<'m>>> {
        const MOST: usize = 200;
        let mut count = 0;
        try_reach([phi], |value| {
            count += 1;
            let users = value
                .users()
                .into_iter()
                .filter(|&it| self.nest.contains(it));
            let is_store = value.is(Opcode::Store) && kind(value) == Kind::Access;
            ((is_store || only_computes(value) && !may_trap(value)) && count <= MOST)
                .then_some(users)
        })
    }

    fn reduction(&self, phi: Value<'m>, members: &IndexSet<Value<'m>>) -> Option<Reduction> {
        let mut reductions = Vec::new();
        for &member in members.iter().skip(1) {
            let is_condition = member.is(Opcode::Select) && members.contains(&member.operand(0));
            (!self.is_carried(member) && !is_condition).then_some(())?;
            match choices(member) {
                Some(choices) => choices
                    .iter()
                    .all(|it| members.contains(it))
                    .then_some(())?,
                None => reductions.push(reduction(member, |it| members.contains(&it))?),
            }
        }
        let first = *reductions
            .first()
            .filter(|_| members.contains(&incoming_from(phi, self.latch)))?;
        reductions.iter().all(|&it| it == first).then_some(first)
    }

    /// Adds what `value` is computed from, if all of that runs in every iteration.
    fn slice(&self, value: Value<'m>, found: &mut IndexSet<Value<'m>>, depth: usize) -> Option<()> {
        const DEEPEST: usize = 200;
        if !self.nest.contains(value) || found.contains(&value) {
            return Some(());
        }
        if value.is(Opcode::Phi) && !self.is_carried(value) {
            let loads = self.reloads(value).filter(|_| depth < DEEPEST)?;
            let length = found.len();
            loads.into_iter().find(|&load| {
                found.truncate(length);
                self.slice(load, found, depth + 1).is_some()
            })?;
        } else if !self.is_carried(value) {
            let is_load = value.is(Opcode::Load)
                && kind(value) == Kind::Access
                && !self.is_scratch(value.operand(0));
            (depth < DEEPEST && (is_load || only_computes(value))).then_some(())?;
            value
                .operands()
                .try_for_each(|it| self.slice(it, found, depth + 1))?;
        }
        found.insert(value);
        Some(())
    }

    /// Whether it points into a variable that starts afresh in each iteration, so that no scout can know it.
    fn is_scratch(&self, pointer: Value<'m>) -> bool {
        let object = pointer.underlying_object();
        let starts =
            |it: Value<'m>| it.intrinsic() == Some("llvm.lifetime.start") && self.nest.contains(it);
        object.is(Opcode::Alloca) && object.users().into_iter().any(starts)
    }

    /// If the phi only chooses among loads. LLVM makes such a phi of a variable that it reads again after each
    /// store that may alias it, so any of them is a good guess.
    fn reloads(&self, phi: Value<'m>) -> Option<Vec<Value<'m>>> {
        let mut found = choices_behind(phi, |it| {
            it.is(Opcode::Phi) && self.nest.contains(it) && !self.is_carried(it)
        });
        found.retain(|&it| !it.is(Opcode::Phi) || self.is_carried(it));
        found
            .iter()
            .all(|&it| it.is(Opcode::Load) && self.nest.contains(it))
            .then(|| found.into_iter().collect())
    }

    /// The phi, the others that it needs, and the instructions that advance them.
    fn recurrence(&self, phi: Value<'m>) -> Option<IndexSet<Value<'m>>> {
        let (mut found, mut next) = (IndexSet::from([phi]), 0);
        while let Some(&value) = found.get_index(next) {
            if self.is_carried(value) {
                self.slice(incoming_from(value, self.latch), &mut found, 0)?;
            }
            next += 1;
        }
        Some(found)
    }

    fn may_stay(&self, phi: Value<'m>) -> bool {
        choices_behind(incoming_from(phi, self.latch), |it| {
            self.nest.contains(it) && !self.is_carried(it)
        })
        .contains(&phi)
    }
}

/// The value, and all that it may be equal to by way of the choices and extremes that `follows` accepts.
pub fn choices_behind<'m>(
    value: Value<'m>,
    follows: impl Fn(Value<'m>) -> bool,
) -> IndexSet<Value<'m>> {
    let is_extreme = |name: &str| name.contains("min") || name.contains("max");
    reach([value], |value| match value.intrinsic() {
        _ if !follows(value) => Vec::new(),
        Some(name) if is_extreme(name) => value.arguments(),
        _ => choices(value).unwrap_or_default(),
    })
}

impl<'m> Carried<'m> {
    /// What must run in order may cost at most `allowance` for each phi.
    pub fn of(
        nest: &Loop<'m>,
        latch: Block<'m>,
        allowance: u64,
        callees: &mut Callees<'m>,
    ) -> Result<Self, Refusal<'m>> {
        let search = Search { nest, latch };
        let mut carried = Self {
            phis: Vec::new(),
            scouted: IndexSet::new(),
            reducing: Vec::new(),
            deferred: IndexSet::new(),
        };
        let mut cost =
            |members: &IndexSet<Value<'m>>| members.iter().map(|&it| callees.cost(it)).sum::<u64>();
        for phi in nest.header.phis() {
            let dependents = search.dependents(phi);
            let reduction = dependents.as_ref().and_then(|it| search.reduction(phi, it));
            let recurrence = search.recurrence(phi);
            let is_counter = recurrence.as_ref().is_some_and(|it| is_counter(it, nest));
            let recurrence = recurrence.filter(|it| is_counter || cost(it) <= allowance);
            let deferred = dependents.as_ref().filter(|it| cost(it) + 2 <= allowance);
            let carry = match (reduction, deferred, recurrence) {
                (Some(reduction), ..) => {
                    carried.reducing.extend(dependents.into_iter().flatten());
                    Carry::Reduced(reduction)
                }
                // A scout leaves the stores to the helpers.
                (None, Some(members), ref scouted)
                    if !is_counter
                        && (scouted.is_none()
                            || !members.iter().any(|it| it.is(Opcode::Store))) =>
                {
                    carried.deferred.extend(members);
                    Carry::Deferred
                }
                (.., Some(members)) => {
                    carried.scouted.extend(members);
                    Carry::Scouted
                }
                _ if search.may_stay(phi) => Carry::Kept,
                _ => return Err(Refusal::Recurrence(incoming_from(phi, latch))),
            };
            carried.phis.push((phi, carry));
        }
        for (phi, carry) in &mut carried.phis {
            if carried.deferred.contains(phi) {
                *carry = Carry::Deferred;
            } else if carried.scouted.contains(phi) {
                *carry = Carry::Scouted;
            }
        }
        // A scouted phi may need one that was deferred. The scout then guesses both.
        if let Some(&shared) = carried
            .scouted
            .iter()
            .find(|it| carried.deferred.contains(*it))
        {
            return Err(Refusal::Recurrence(shared));
        }
        Ok(carried)
    }

    /// The condition of the latch's exit, if the scout can compute that too, with what that adds to it.
    pub fn scouted_exit(
        &self,
        nest: &Loop<'m>,
        latch: Block<'m>,
    ) -> Option<(Value<'m>, IndexSet<Value<'m>>)> {
        let test = latch
            .terminator()
            .condition()
            .filter(|_| latch.terminator().is(Opcode::Br))?;
        let (search, mut all) = (Search { nest, latch }, self.scouted.clone());
        search.slice(test, &mut all, 0)?;
        let added = &all[self.scouted.len()..];
        (added.len() <= 3 && !added.iter().any(|&it| search.is_carried(it))).then_some((test, all))
    }

    /// What the scout and the lead do for each iteration, beyond counting. An operand on the tape costs both.
    pub fn serial_cost(&self, nest: &Loop<'m>, work: &Work<'m>, callees: &mut Callees<'m>) -> u64 {
        let operands = self.deferred.iter().flat_map(|it| it.operands());
        let taped = IndexSet::<Value>::from_iter(
            operands.filter(|it| nest.contains(*it) && !self.deferred.contains(it)),
        );
        let walked = self
            .scouted
            .iter()
            .filter(|&&it| !is_counter(&IndexSet::from([it]), nest));
        let operations = walked
            .chain(&self.deferred)
            .map(|&it| callees.cost(it) * work.repeats(it));
        operations
            .chain(taped.iter().map(|&it| 2 * work.repeats(it)))
            .sum()
    }

    pub fn count(&self, is_wanted: impl Fn(Carry) -> bool) -> usize {
        self.phis.iter().filter(|it| is_wanted(it.1)).count()
    }

    /// Whether the state of any iteration is known for sure on entry.
    pub fn is_certain(&self) -> bool {
        self.count(|it| matches!(it, Carry::Deferred | Carry::Kept)) == 0
            && !self.scouted.iter().any(|it| it.is(Opcode::Load))
    }
}

/// It steps by the same amount in each iteration, so a scout jumps ahead at once.
fn is_counter<'m>(recurrence: &IndexSet<Value<'m>>, nest: &Loop<'m>) -> bool {
    use Opcode::*;
    recurrence.iter().all(|it| {
        let varying = it.operands().filter(|&it| nest.contains(it)).count();
        it.is(Phi)
            || varying == 1 && matches!(it.opcode(), Some(Add | Sub | Gep | ZExt | SExt | Trunc))
    })
}
