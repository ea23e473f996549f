//! Sorts a loop's accesses into groups, and gives each the cheapest strategy that is sound.
//!
//! Whether two accesses *may* meet is proved, or else checked at run time. Whether they are *expected* to
//! meet is a guess from the names of their pointers, and decides only what the check costs.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use petgraph::unionfind::UnionFind;
use takt_region::{Content, MOST_GROUPS};

use super::ahead::Fast;
use super::calls::{self, Extent, Kind};
use super::candidate::{Candidate, Refusal};
use super::carried::{self, Carry, Reduction};
use super::closure::Closure;
use super::locals;
use super::nest::Loop;
use super::objects::{self, Field, Name, Origins};
use super::tape;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Opcode, Value};

#[derive(Clone, Copy)]
pub struct Access<'m> {
    pub instruction: Value<'m>,
    /// Which operand is its address.
    pub operand: usize,
    pub is_write: bool,
    pub strategy: Strategy,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// A variable of one iteration.
    Local,
    /// A load of what no iteration writes.
    Proved,
    Group(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Loads that are checked by their range.
    Ranged,
    Reduced(Content),
    /// Stores that the lead makes from the tape.
    Deferred,
    /// Stores, and the loads that are expected to meet them.
    Copied,
}

pub struct Group {
    pub role: Role,
    pub conflicts: u64,
}

pub struct Plan<'m> {
    /// The blocks that a helper can get through. All others end its block, and the lead's phase.
    pub passable: HashSet<Block<'m>>,
    pub accesses: Vec<Access<'m>>,
    pub groups: Vec<Group>,
    pub allows_fast: bool,
    /// The groups that are to list their ranges on request.
    pub listed: u64,
}

/// For the runtime.
pub struct Sets {
    pub conflicts: Vec<u64>,
    pub ranged: u64,
    pub reduced: u64,
    pub written: u64,
    pub deferred: u64,
}

impl<'m> Access<'m> {
    pub fn address(&self) -> Value<'m> {
        self.instruction.operand(self.operand)
    }

    pub fn function(&self) -> Function<'m> {
        self.instruction.block().function()
    }

    /// Of a load or a store.
    pub fn size(&self) -> Option<u64> {
        Some(
            self.instruction
                .block()
                .function()
                .module()
                .size_of(self.instruction.accessed_type()?),
        )
    }

    pub fn extent(&self) -> Option<Extent> {
        match calls::kind(self.instruction) {
            Kind::Reader(extent) => Some(extent),
            _ => None,
        }
    }

    pub fn is_deferred(&self) -> bool {
        tape::is_deferred_store(self.instruction)
    }

    pub fn group(&self) -> Option<usize> {
        match self.strategy {
            Strategy::Group(group) => Some(group),
            _ => None,
        }
    }

    /// Those of one instruction. A copy reads before it writes.
    fn all(instruction: Value<'m>) -> Vec<Self> {
        let access = |operand, is_write| Self {
            instruction,
            operand,
            is_write,
            strategy: Strategy::Proved,
        };
        let pointers = || {
            (0..2).rev().filter(|&it| {
                instruction
                    .arguments()
                    .get(it)
                    .is_some_and(|it| it.ty().address_space().is_some())
            })
        };
        match (calls::kind(instruction), instruction.address_operand()) {
            (Kind::Access, Some(operand)) => vec![access(operand, instruction.is(Opcode::Store))],
            (Kind::Access, None) => pointers().map(|it| access(it, it == 0)).collect(),
            (Kind::Reader(_), _) => pointers().map(|it| access(it, false)).collect(),
            _ => Vec::new(),
        }
    }
}

/// An access that is not local.
struct Shared<'m> {
    index: usize,
    access: Access<'m>,
    objects: IndexSet<Value<'m>>,
    names: IndexSet<Name<'m>>,
    field: Option<Field<'m>>,
}

impl<'m> Plan<'m> {
    pub fn of(closure: &Closure<'m>, candidate: &Candidate<'m>) -> Result<Self, Refusal<'m>> {
        let analyses = Analyses::of(closure.body());
        let origins = Origins::of(closure, candidate);
        let passable = passable_blocks(closure, &analyses)?;
        let blocks = closure
            .functions
            .iter()
            .flat_map(|it| it.blocks())
            .filter(|it| passable.contains(it));
        let mut accesses =
            Vec::from_iter(blocks.flat_map(Block::instructions).flat_map(Access::all));
        let has_escaping_locals = locals::survey(closure, &origins, &passable)?;

        let mut shared = Vec::new();
        for (index, access) in accesses.iter_mut().enumerate() {
            if origins.is_local(access.address()) {
                access.strategy = Strategy::Local;
            } else {
                let (objects, names) = (
                    origins.objects(access.address()),
                    origins.names(access.address()),
                );
                shared.push(Shared {
                    index,
                    access: *access,
                    objects,
                    names,
                    field: Field::of(access, closure.body(), candidate.carried.phis.len()),
                });
            }
        }
        // The lead could not reach a helper's variables.
        if accesses
            .iter()
            .any(|it| it.is_deferred() && (has_escaping_locals || it.strategy == Strategy::Local))
        {
            return Err(Refusal::Because(
                "it stores to a local variable what each iteration needs the last one for",
            ));
        }
        let allows_fast = !has_escaping_locals;
        let mut plan = Self {
            passable,
            accesses,
            groups: Vec::new(),
            allows_fast,
            listed: 0,
        };
        plan.form_groups(&shared, &analyses)?;
        plan.choose_listed(&shared);
        Ok(plan)
    }

    fn form_groups(
        &mut self,
        shared: &[Shared<'m>],
        analyses: &Analyses<'m>,
    ) -> Result<(), Refusal<'m>> {
        let assigns = |it: &Shared| it.access.is_write && update(it.access.instruction).is_none();
        let may_meet = |one: &Shared<'m>, other: &Shared<'m>| {
            let [ours, theirs] = [one, other].map(|it| it.access.instruction);
            // Allocated memory takes the type of each store, so types do not keep two of those apart.
            let is_typed = one.access.size().is_some()
                && other.access.size().is_some()
                && !(assigns(one) && assigns(other));
            !objects::are_distinct(&one.objects, &other.objects)
                && !one
                    .field
                    .as_ref()
                    .zip(other.field.as_ref())
                    .is_some_and(|(one, other)| one.is_apart_from(other))
                && !objects::are_read_only(&other.objects)
                && (!is_typed || analyses.types_may_alias(ours, theirs))
        };
        let (mut sets, mut meetings) = (UnionFind::new(shared.len()), Vec::new());
        for (one, store) in shared.iter().enumerate().filter(|it| it.1.access.is_write) {
            for (other, access) in shared
                .iter()
                .enumerate()
                .filter(|it| it.0 == one || may_meet(store, it.1))
            {
                meetings.push((one, other));
                if access.access.extent().is_none()
                    && store.access.is_deferred() == access.access.is_deferred()
                    && !store.names.is_disjoint(&access.names)
                {
                    sets.union(one, other);
                }
            }
        }
        // The fields of one element then share a window, or an entry of the log.
        let mut by_name = HashMap::new();
        for (index, store) in shared.iter().enumerate().filter(|it| assigns(it.1)) {
            sets.union(
                *by_name
                    .entry((store.names.first(), store.access.is_deferred()))
                    .or_insert(index),
                index,
            );
        }
        let written = HashSet::<usize>::from_iter(meetings.iter().map(|it| sets.find(it.0)));
        let mut by_name = HashMap::new();
        let mut checked = IndexSet::<usize>::from_iter(meetings.iter().map(|it| it.1));
        checked.sort_unstable();
        for &load in checked
            .iter()
            .filter(|&&it| !written.contains(&sets.find(it)))
            .collect::<Vec<_>>()
        {
            let key = (
                shared[load].names.first(),
                shared[load].access.extent().is_some(),
            );
            sets.union(*by_name.entry(key).or_insert(load), load);
        }
        let mut members = IndexMap::<usize, Vec<Access>>::new();
        for &each in &checked {
            let entry = members.entry(sets.find(each));
            self.accesses[shared[each].index].strategy = Strategy::Group(entry.index());
            entry.or_default().push(shared[each].access);
        }
        if members.len() > MOST_GROUPS {
            return Err(Refusal::Because(
                "it goes through more than 64 pointers that may alias",
            ));
        }
        self.groups = members
            .values()
            .map(|it| Group {
                role: role(it),
                conflicts: 0,
            })
            .collect();
        for (one, other) in meetings {
            let [one, other] =
                [one, other].map(|it| members.get_index_of(&sets.find(it)).expect("it is checked"));
            if one != other {
                self.groups[one].conflicts |= 1 << other;
                self.groups[other].conflicts |= 1 << one;
            }
        }
        Ok(())
    }

    /// Rows that are read may lie between rows that are written.
    fn choose_listed(&mut self, shared: &[Shared<'m>]) {
        let rows = shared.iter().filter(|it| it.names.iter().any(Name::is_row));
        let rows = rows
            .filter_map(|it| self.accesses[it.index].group())
            .fold(0, |set, it| set | 1 << it);
        let [ranged, copied] =
            [Role::Ranged, Role::Copied].map(|role| self.set_of(|it| it == role));
        let may_alternate = |(number, group): (usize, &Group)| {
            rows & ranged & 1 << number != 0 && group.conflicts & rows & copied != 0
        };
        if self.allows_fast && self.groups.iter().enumerate().any(may_alternate) {
            self.listed = ranged | copied;
        }
    }

    fn set_of(&self, is_wanted: impl Fn(Role) -> bool) -> u64 {
        (0..)
            .zip(&self.groups)
            .filter(|it| is_wanted(it.1.role))
            .fold(0, |set, it| set | 1 << it.0)
    }

    pub fn sets(&self) -> Sets {
        Sets {
            conflicts: self.groups.iter().map(|it| it.conflicts).collect(),
            ranged: self.set_of(|it| it == Role::Ranged),
            reduced: self.set_of(|it| matches!(it, Role::Reduced(_))),
            deferred: self.set_of(|it| it == Role::Deferred),
            written: self.set_of(|it| it != Role::Ranged),
        }
    }

    /// The groups of the store with this number among the deferred instructions. LLVM may have copied or merged it.
    pub fn groups_of_deferred(&self, number: usize) -> impl Iterator<Item = usize> {
        let may_be_it = move |it: &&Access| {
            it.instruction
                .operand(1)
                .as_unsigned()
                .is_none_or(|it| it == number as u128)
        };
        self.accesses
            .iter()
            .filter(|it| it.is_deferred())
            .filter(may_be_it)
            .filter_map(Access::group)
    }

    /// Whether the fast version assumes anything.
    pub fn may_overlap(&self) -> bool {
        self.groups
            .iter()
            .any(|it| it.role != Role::Copied && it.conflicts != 0)
    }

    /// Whether a block's updates of an element may leave it as it was, though it changed in between.
    pub fn may_cancel(&self, group: usize) -> bool {
        let own = self.accesses.iter().filter(|it| it.group() == Some(group));
        let results = own
            .filter(|it| it.is_write)
            .map(|it| it.instruction.operand(0));
        let results = Vec::from_iter(results);
        // No block is long enough to count all the way round 32 bits.
        let counts_by = |step| {
            results.iter().all(|it| {
                it.is(Opcode::Add)
                    && it.ty().bits() >= Some(32)
                    && it.operand(1).as_signed() == Some(step)
            })
        };
        matches!(
            results[0].opcode(),
            Some(Opcode::Add | Opcode::Sub | Opcode::Xor)
        ) && !counts_by(1)
            && !counts_by(-1)
    }

    /// Whether a range check depends on what the group writes.
    pub fn is_watched(&self, group: usize) -> bool {
        self.groups[group].conflicts & self.set_of(|it| it == Role::Ranged) != 0
    }

    pub fn describe(
        &self,
        candidate: &Candidate,
        fast: Option<&Fast>,
        may_be_in_place: bool,
    ) -> String {
        let mut counts = IndexMap::<&str, usize>::new();
        for access in &self.accesses {
            let strategy = match (access.strategy, fast) {
                _ if access.is_deferred() => "replayed in order",
                (Strategy::Local, _) => "private",
                (Strategy::Proved, _) => "proved independent",
                (Strategy::Group(group), _) if self.groups[group].role == Role::Ranged => {
                    "range-checked"
                }
                (Strategy::Group(_), None) => "logged and validated",
                (Strategy::Group(group), Some(fast)) => match self.groups[group].role {
                    Role::Reduced(_) => "reduced",
                    _ if fast.appended & 1 << group != 0 => "logged",
                    _ => "privatised and validated",
                },
            };
            *counts.entry(strategy).or_default() += 1;
        }
        let mut carried = IndexMap::<&str, usize>::new();
        for (_, carry) in &candidate.carried.phis {
            let means = match carry {
                Carry::Scouted => "computed ahead",
                Carry::Reduced(_) => "reduced",
                Carry::Deferred => "replayed in order",
                Carry::Kept => "predicted",
            };
            *carried.entry(means).or_default() += 1;
        }
        let list = |counts: IndexMap<&str, usize>| match counts.is_empty() {
            true => "none".to_owned(),
            false => Vec::from_iter(counts.iter().map(|(what, count)| format!("{count} {what}")))
                .join(", "),
        };
        let in_place = if may_be_in_place {
            "; unbuffered if it proves independent on entry"
        } else {
            ""
        };
        format!(
            "loop speculated; accesses: {}; carried values: {}{in_place}",
            list(counts),
            list(carried)
        )
    }
}

/// Fails if no iteration could be completed.
fn passable_blocks<'m>(
    closure: &Closure<'m>,
    analyses: &Analyses<'m>,
) -> Result<HashSet<Block<'m>>, Refusal<'m>> {
    let stops = |it| closure.kind(it) == Kind::Effect;
    let blocks = closure
        .functions
        .iter()
        .flat_map(|it| calls::passable(it.entry(), |_| true, calls::returns, stops));
    let passable = HashSet::<Block>::from_iter(blocks);
    let outermost = Loop::all(closure.body(), analyses)
        .into_iter()
        .filter(|it| it.depth == 1);
    match outermost
        .filter_map(|it| it.latch())
        .any(|it| passable.contains(&it))
    {
        true => Ok(passable),
        false => Err(Refusal::Effect(None)),
    }
}

fn role(members: &[Access]) -> Role {
    let stores = Vec::from_iter(members.iter().filter(|it| it.is_write));
    let updates = Vec::from_iter(stores.iter().map(|it| update(it.instruction)));
    let loads = HashSet::<Value>::from_iter(updates.iter().flatten().map(|it| it.0));
    match updates.first() {
        None => Role::Ranged,
        _ if members[0].is_deferred() => Role::Deferred,
        Some(&Some((_, content)))
            if updates
                .iter()
                .all(|it| it.is_some_and(|it| it.1 == content))
                && members
                    .iter()
                    .all(|it| it.is_write != loads.contains(&it.instruction))
                && members.len() == 2 * loads.len() =>
        {
            Role::Reduced(content)
        }
        _ => Role::Copied,
    }
}

/// If a store only applies an operation to what was there: the load, and the operation.
pub fn update(store: Value) -> Option<(Value, Content)> {
    let (result, address) = store
        .is(Opcode::Store)
        .then(|| (store.operand(0), store.operand(1)))?;
    let is_old =
        |it: Value| it.is(Opcode::Load) && it.operand(0) == address && it.block() == store.block();
    let Reduction::Integer(operation) = carried::reduction(result, is_old)? else {
        return None;
    };
    let load = result.operands().find(|&it| is_old(it))?;
    let mut between =
        std::iter::successors(load.next(), |it| it.next()).take_while(|&it| it != store);
    let bytes = result
        .ty()
        .bits()
        .filter(|it| [8, 16, 32, 64].contains(it))?
        / 8;
    let is_alone = load.users().len() == 1
        && result.users().len() == 1
        && !between.any(Value::may_write_memory);
    (is_alone && store.alignment() >= bytes)
        .then(|| (load, Content::updates(operation, bytes.into())))
}
