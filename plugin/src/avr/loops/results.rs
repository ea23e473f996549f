//! Takes off a padded loop the variables that only matter once it is left.
//!
//! Where a search stopped, and how many rounds are left to count down, follow from how far any other
//! variable has moved. Working that out once at the exit is cheaper than a step in each round.

use std::collections::HashSet;

use takt_record::Mark;

use super::{Frame, advance, is_barrier};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Builder, Opcode, Value};
use crate::machine::{marks, opaque};
use crate::single_path::cfg::funnel;
use crate::single_path::ssa::{Variables, uses};

/// A variable that changes by the same amount in each round.
struct Stepping<'m> {
    phi: Value<'m>,
    first: Value<'m>,
    step: i64,
    /// The values from the phi to its next one, each with its distance from the phi.
    chain: Vec<(Value<'m>, i64)>,
    /// Those and the other values in the loop that lie at a constant distance.
    family: Vec<(Value<'m>, i64)>,
}

/// The value that this one is a constant distance from, with that distance.
fn source(value: Value<'_>) -> Option<(Value<'_>, i64)> {
    match value.opcode()? {
        Opcode::Add => Some((value.operand(0), value.operand(1).as_signed()? as i64)),
        Opcode::Gep => {
            let module = value.block().function().module();
            let [(base, new), (old_base, old)] =
                [value, value.operand(0)].map(|it| module.base_and_offset(it));
            (base == old_base).then(|| (value.operand(0), new.wrapping_sub(old)))
        }
        _ => is_barrier(value).then(|| (value.operand(0), 0)),
    }
}

impl<'m> Stepping<'m> {
    fn of(phi: Value<'m>, frame: &Frame<'m>, inside: &HashSet<Block<'m>>) -> Option<Self> {
        let (first, next) = frame.variable(phi)?;
        let mut family = vec![(phi, 0)];
        for index in 0.. {
            let Some(&(member, distance)) = family.get(index) else {
                break;
            };
            let users = member.users().into_iter();
            let derived = users
                .filter(|it| inside.contains(&it.block()))
                .filter_map(|user| {
                    let (_, more) = source(user).filter(|&(from, _)| from == member)?;
                    Some((user, more.wrapping_add(distance)))
                });
            family.extend(derived);
        }
        let find = |value| family.iter().copied().find(|&(it, _)| it == value);
        let last = find(next)?;
        let mut chain = Vec::from_iter(std::iter::successors(Some(last), |it| {
            find(source(it.0)?.0)
        }));
        chain.reverse();
        let step = last.1;
        let is_usual = matches!(width(phi), 8 | 16) && step.unsigned_abs().is_power_of_two();
        is_usual.then_some(Self {
            phi,
            first,
            step,
            chain,
            family,
        })
    }

    /// The instructions in the loop that need it, each with the value that it takes and its distance.
    fn needs(&self, inside: &HashSet<Block<'m>>) -> Vec<(Value<'m>, Value<'m>, i64)> {
        let is_member = |user: &Value<'m>| self.family.iter().any(|(it, _)| it == user);
        let of_member = |&(member, distance): &(Value<'m>, i64)| {
            let users = member.users().into_iter();
            let users = users.filter(|user| inside.contains(&user.block()) && !is_member(user));
            users.map(move |user| (user, member, distance))
        };
        self.family.iter().flat_map(of_member).collect()
    }

    /// Whether LLVM will leave it as it is.
    fn is_hidden(&self) -> bool {
        self.chain.iter().any(|(it, _)| is_barrier(*it))
    }

    /// If it is only compared, as in `p != end`, where `twin` has the same value, compares that.
    fn give_way_to(
        &self,
        twin: &Self,
        inside: &HashSet<Block<'m>>,
        analyses: &Analyses<'m>,
    ) -> Option<()> {
        let lead = self
            .lead_over(twin)
            .filter(|_| twin.is_hidden() && !self.is_hidden())?;
        let stand_in = |(user, member, distance): (Value<'m>, Value<'m>, i64)| {
            let (latest, moved) = twin.latest(user, analyses);
            (user.is(Opcode::ICmp) && lead + distance == moved).then_some((user, member, latest))
        };
        let changes: Option<Vec<_>> = self.needs(inside).into_iter().map(stand_in).collect();
        for (user, member, latest) in changes? {
            uses(user, member)
                .into_iter()
                .for_each(|(index, _)| user.set_operand(index, latest));
        }
        Some(())
    }

    /// Whether its distance from its first value shows all bits of that of `other`.
    fn gives(&self, other: &Self) -> bool {
        let log = |it: &Self| it.step.unsigned_abs().ilog2();
        width(self.phi) >= width(other.phi) + log(self).saturating_sub(log(other))
    }

    /// The distance from `other`, if that is a constant.
    fn lead_over(&self, other: &Self) -> Option<i64> {
        let root = |it: &Self| {
            let unnamed = if it.is_named() {
                it.first.operand(0)
            } else {
                it.first
            };
            source(unnamed).unwrap_or((unnamed, 0))
        };
        let [(ours, ahead), (theirs, behind)] = [self, other].map(root);
        (ours == theirs && self.step == other.step).then(|| ahead - behind)
    }

    /// The last of its values that is computed before `place`. Earlier ones have lost their register.
    fn latest(&self, place: Value<'m>, analyses: &Analyses<'m>) -> (Value<'m>, i64) {
        let known = self
            .chain
            .iter()
            .rfind(|(it, _)| analyses.dominates(*it, place));
        *known.unwrap_or(&self.chain[0])
    }

    fn is_named(&self) -> bool {
        matches!(marks::of(self.first), Some(Mark::Origin { .. }))
    }

    /// Gives its first value a name, so that the verifier can tell how far it has moved from that.
    fn name_origin(&mut self, frame: &Frame<'m>, origins: &mut u32) {
        if self.first.is_constant() || self.is_named() {
            return;
        }
        *origins += 1;
        let id = *origins;
        let marked = marks::insert(&frame.before(), Mark::Origin { id }, &[self.first]);
        self.first = marked.expect("the mark gives its value back");
        let entry = self
            .phi
            .incoming()
            .iter()
            .position(|it| it.1 == frame.entry);
        self.phi
            .set_operand(entry.expect("the loop has this entry"), self.first);
    }
}

fn width(value: Value) -> u32 {
    value.ty().bits().unwrap_or(16)
}

fn as_number<'m>(builder: &Builder<'m>, value: Value<'m>, bits: u32) -> Value<'m> {
    let module = builder.module();
    let number = match value.ty().bits() {
        Some(_) => value,
        None => builder.cast(Opcode::PtrToInt, value, module.address_int()),
    };
    builder.resize(number, module.int(bits))
}

/// What `wanted` has in this round, given a value of `basis` and its distance from the phi.
fn derive<'m>(
    builder: &Builder<'m>,
    wanted: &Stepping<'m>,
    basis: &Stepping<'m>,
    (latest, distance): (Value<'m>, i64),
) -> Value<'m> {
    let [up, down] = [wanted, basis].map(|it| it.step.unsigned_abs().ilog2());
    let bits = if down > up {
        width(basis.phi)
    } else {
        width(wanted.phi)
    };
    // LLVM would make the loop carry what the exit needs, and work out its own variable from that.
    let latest = opaque::barrier(builder, latest);
    let [mut from, mut to] = [basis.first, latest].map(|it| as_number(builder, it, bits));
    let is_opposed = (wanted.step < 0) != (basis.step < 0);
    if is_opposed {
        std::mem::swap(&mut from, &mut to);
    }
    let mut moved = builder.binary(Opcode::Sub, to, from);
    if !basis.first.is_constant() {
        // The verifier follows this difference, but not the sums that LLVM could regroup it into.
        moved = opaque::barrier(builder, moved);
    }
    let moved = advance(
        builder,
        moved,
        if is_opposed { distance } else { -distance },
    );
    let places = moved.ty().constant(up.abs_diff(down).into());
    let scaled = match up.cmp(&down) {
        std::cmp::Ordering::Equal => moved,
        std::cmp::Ordering::Greater => builder.binary(Opcode::Shl, moved, places),
        std::cmp::Ordering::Less => builder.binary(Opcode::LShr, moved, places),
    };
    match wanted.phi.ty().bits() {
        Some(_) => builder.binary(
            Opcode::Add,
            builder.resize(scaled, wanted.phi.ty()),
            wanted.first,
        ),
        None => builder.offset(wanted.first, scaled),
    }
}

/// Nothing in the loop's `blocks` may be dead. `origins` counts the function's marks of that kind.
pub fn derive_at_exits<'m>(frame: &Frame<'m>, blocks: &[Block<'m>], origins: &mut u32) {
    let (function, inside) = (
        frame.header.function(),
        HashSet::from_iter(blocks.iter().copied()),
    );
    let phis = frame.header.phis().into_iter();
    let all = Vec::from_iter(phis.filter_map(|phi| Stepping::of(phi, frame, &inside)));
    let analyses = Analyses::of(function);
    for variable in &all {
        all.iter()
            .find_map(|twin| variable.give_way_to(twin, &inside, &analyses));
    }
    let (spare, mut needed): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.needs(&inside).is_empty());
    needed.retain(|it| it.is_hidden() || it.first.is_constant());
    needed.sort_by_key(|it| (!it.first.is_constant(), it.step.abs()));

    // Each variable with its basis. One that the loop needs is its own.
    let mut plan = Vec::new();
    for (index, wanted) in spare.iter().enumerate() {
        let Some(basis) = needed.iter().position(|it| it.gives(wanted)) else {
            continue;
        };
        if wanted.first.is_constant() {
            needed[basis].name_origin(frame, origins);
        }
        plan.push((index, basis));
    }
    let plan = plan
        .into_iter()
        .map(|(wanted, basis)| (&spare[wanted], &needed[basis]));
    let plan = Vec::from_iter(plan.chain(needed.iter().map(|it| (it, it))));

    let edges = blocks
        .iter()
        .flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
    let leaving: indexmap::IndexSet<_> = edges.filter(|(_, to)| !inside.contains(to)).collect();
    let own_block = |(from, to): (Block<'m>, Block<'m>)| match to.predecessors().len() == 1
        && to.phis().is_empty()
    {
        true => (from, to),
        false => (from, funnel(&[(from, to)])),
    };
    let exits = Vec::from_iter(leaving.into_iter().map(own_block));
    let mut variables = Variables::new(function);
    let mut results = Vec::new();
    for &(wanted, _) in &plan {
        let result = variables.add(wanted.phi.ty());
        for &(member, distance) in &wanted.family {
            for user in member.users() {
                for (index, place) in uses(user, member) {
                    if !inside.contains(&place.block()) {
                        let builder = Builder::before(place);
                        let value = advance(&builder, builder.load(member.ty(), result), distance);
                        user.set_operand(index, value);
                    }
                }
            }
        }
        results.push(result);
    }
    for (from, exit) in exits {
        let builder = Builder::before(exit.start());
        for (&(wanted, basis), &result) in plan.iter().zip(&results) {
            let latest = basis.latest(from.terminator(), &analyses);
            let value = match wanted.lead_over(basis) {
                Some(lead) => advance(&builder, latest.0, lead - latest.1),
                None => derive(&builder, wanted, basis, latest),
            };
            builder.store(value, result);
        }
    }
    drop(analyses);
    variables.promote();
}
