//! Sorts a function's loads and stores into classes, and says which classes may touch the same byte.
//!
//! The answer holds for a whole call of the function, so also between iterations of any loop. Two
//! accesses are apart if their objects, their extents, their types or their `restrict` scopes say so.

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw::ir::AliasClass;

use super::callers;
use super::extents::{self, Extent};
use super::points_to::{Objects, PointsTo};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, Opcode, Value};
use crate::single_path::cfg::Blocks;

/// The accesses that would need more share one class, which may alias all.
const MOST_CLASSES: usize = 400;
/// How many calls up the arguments of a function are followed.
const CALL_DEPTH: u32 = 3;
/// How many pairs of pointers that search may compare, for one pair of parameters.
const CALL_BUDGET: u32 = 256;
/// How many phis and selects are followed to a pointer's origins.
const MOST_MERGES: usize = 32;

pub struct Classes<'m> {
    of_access: FxHashMap<Value<'m>, AliasClass>,
    pub may_alias: PrimaryMap<AliasClass, Vec<bool>>,
}

/// The classes that every function has, in this order.
#[derive(Clone, Copy)]
pub enum Fixed {
    /// Memory that never changes.
    Constant,
    /// Memory that only lowering uses.
    Scratch,
    Any,
}

const FIXED_CLASSES: usize = 3;

impl From<Fixed> for AliasClass {
    fn from(fixed: Fixed) -> Self {
        Self::new(fixed as usize)
    }
}

/// What a pointer is computed from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Origins<'m> {
    parameters: Vec<Value<'m>>,
    /// Variables that it names.
    named: Objects,
    /// What it may point to after a load or a call. A `restrict` parameter may have gone that way.
    fetched: Objects,
    is_constant: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Key<'m> {
    origins: Origins<'m>,
    extent: Option<Extent<'m>>,
    ty: Option<Value<'m>>,
    scopes: Vec<Value<'m>>,
    outside_scopes: Vec<Value<'m>>,
}

impl<'m> Classes<'m> {
    pub fn of(function: Function<'m>, analyses: &Analyses<'m>, points_to: &PointsTo<'m>) -> Self {
        let mut judge = Judge {
            points_to,
            budget: 0,
            known: FxHashMap::default(),
        };
        let repeated = repeated_scopes(function);
        let scopes = |access: Value<'m>, kind| {
            let mut scopes = access
                .metadata(kind)
                .map(Value::node_operands)
                .unwrap_or_default();
            scopes.retain(|it| !repeated.contains(&domain(*it)));
            scopes
        };
        let extents = extents::of(function, analyses);
        let mut examples = IndexMap::new();
        let mut of_access = FxHashMap::default();
        for access in function.instructions() {
            let Some(address) = access.address_operand() else {
                continue;
            };
            let key = Key {
                origins: judge.origins(access.operand(address)),
                extent: extents.get(&access).copied(),
                ty: access.metadata("tbaa"),
                scopes: scopes(access, "alias.scope"),
                outside_scopes: scopes(access, "noalias"),
            };
            let class = if key.origins.is_constant && access.is(Opcode::Load) {
                Fixed::Constant.into()
            } else if examples.len() < MOST_CLASSES || examples.contains_key(&key) {
                let entry = examples.entry(key);
                let class = AliasClass::new(FIXED_CLASSES + entry.index());
                entry.or_insert(access);
                class
            } else {
                Fixed::Any.into()
            };
            of_access.insert(access, class);
        }

        let count = FIXED_CLASSES + examples.len();
        let mut table = vec![vec![false; count]; count];
        let mut relate =
            |one: usize, other: usize| (table[one][other], table[other][one]) = (true, true);
        relate(Fixed::Scratch as usize, Fixed::Scratch as usize);
        (Fixed::Any as usize..count).for_each(|class| relate(Fixed::Any as usize, class));
        for (index, (one, &access)) in examples.iter().enumerate() {
            relate(FIXED_CLASSES + index, FIXED_CLASSES + index);
            for (other_index, (other, &other_access)) in examples.iter().enumerate().take(index) {
                judge.budget = CALL_BUDGET;
                if judge.may_overlap(&one.origins, &other.origins, CALL_DEPTH)
                    && analyses.types_may_alias(access, other_access)
                    && !one
                        .extent
                        .zip(other.extent)
                        .is_some_and(|(a, b)| a.is_apart_from(b))
                    && !one.is_excluded_by(other)
                    && !other.is_excluded_by(one)
                {
                    relate(FIXED_CLASSES + index, FIXED_CLASSES + other_index);
                }
            }
        }
        Self {
            of_access,
            may_alias: table.into_iter().collect(),
        }
    }

    pub fn may_overlap(&self, one: Value<'m>, other: Value<'m>) -> bool {
        self.may_alias[self.class(one)][self.class(other).index()]
    }

    pub fn class(&self, access: Value<'m>) -> AliasClass {
        self.of_access[&access]
    }
}

impl Key<'_> {
    /// LLVM's rule: `other` is outside all of this one's scopes of some domain.
    fn is_excluded_by(&self, other: &Self) -> bool {
        let is_outside = |scope| other.outside_scopes.contains(scope);
        self.scopes
            .iter()
            .filter(|&it| is_outside(it))
            .any(|&scope| {
                self.scopes
                    .iter()
                    .filter(|&&it| domain(it) == domain(scope))
                    .all(is_outside)
            })
    }
}

fn domain(scope: Value<'_>) -> Value<'_> {
    scope.node_operands()[1]
}

/// The domains of the calls that were inlined in a loop, whose promises hold for one iteration only.
fn repeated_scopes(function: Function<'_>) -> FxHashSet<Value<'_>> {
    let blocks = Blocks::of(function);
    let graph = blocks.graph();
    (graph.cycles_among(graph.nodes()).into_iter().flatten())
        .flat_map(|node| blocks[node].instructions())
        .filter(|it| it.intrinsic() == Some("llvm.experimental.noalias.scope.decl"))
        .flat_map(|it| it.operand(0).node_operands())
        .map(domain)
        .collect()
}

struct Judge<'a, 'm> {
    points_to: &'a PointsTo<'m>,
    budget: u32,
    known: FxHashMap<(Value<'m>, Value<'m>), bool>,
}

impl<'m> Judge<'_, 'm> {
    fn origins(&self, pointer: Value<'m>) -> Origins<'m> {
        let mut origins = Origins {
            parameters: Vec::new(),
            named: Objects::NONE,
            fetched: Objects::NONE,
            is_constant: true,
        };
        let (mut pending, mut seen) = (vec![pointer], Vec::new());
        while let Some(next) = pending.pop() {
            let origin = next.underlying_object();
            if seen.contains(&origin) {
                continue;
            }
            seen.push(origin);
            if (origin.is(Opcode::Phi) || origin.is(Opcode::Select)) && seen.len() < MOST_MERGES {
                pending.extend(origin.operands().filter(|it| it.ty() == origin.ty()));
                continue;
            }
            origins.is_constant &= origin.as_global().is_some_and(|it| it.is_read_only());
            if origin.is_argument() {
                origins.parameters.push(origin);
            } else if origin.as_global().is_some() || origin.is(Opcode::Alloca) {
                origins.named.add(self.points_to.objects(origin));
            } else {
                origins.fetched.add(self.points_to.objects(origin));
            }
        }
        origins
    }

    fn may_overlap(&mut self, one: &Origins<'m>, other: &Origins<'m>, depth: u32) -> bool {
        let meets_objects = |one: &Origins<'m>, other: &Origins<'m>| {
            [&one.named, &one.fetched]
                .iter()
                .any(|it| it.overlaps(&other.named) || it.overlaps(&other.fetched))
                || one.parameters.iter().any(|&parameter| {
                    let objects = self.points_to.objects(parameter);
                    objects.overlaps(&other.fetched)
                        || objects.overlaps(&other.named) && !is_restrict(parameter)
                })
        };
        meets_objects(one, other)
            || meets_objects(other, one)
            || (one.parameters.iter()).any(|&a| {
                other
                    .parameters
                    .iter()
                    .any(|&b| self.parameters_may_overlap(a, b, depth))
            })
    }

    /// `f(a, b)` and `f(b, a)` give both parameters the same objects, so each call is judged alone.
    fn parameters_may_overlap(&mut self, one: Value<'m>, other: Value<'m>, depth: u32) -> bool {
        if one == other {
            return true;
        }
        // `restrict` allows what is only read to overlap, but no order matters then.
        if is_restrict(one)
            || is_restrict(other)
            || !self
                .points_to
                .objects(one)
                .overlaps(self.points_to.objects(other))
        {
            return false;
        }
        if let Some(&known) = self.known.get(&(one, other)) {
            return known;
        }
        let ((function, first), (_, second)) = (one.position(), other.position());
        let Some(calls) = callers::known_calls(function).filter(|_| depth > 0) else {
            return true;
        };
        let may_overlap = calls.into_iter().any(|call| {
            self.budget = self.budget.saturating_sub(1);
            let [one, other] = [first, second].map(|it| self.origins(call.operand(it)));
            self.budget == 0 || self.may_overlap(&one, &other, depth - 1)
        });
        if depth == CALL_DEPTH {
            self.known.insert((one, other), may_overlap);
        }
        may_overlap
    }
}

fn is_restrict(parameter: Value) -> bool {
    let (function, index) = parameter.position();
    function.parameter_has_attribute(index, "noalias")
}
