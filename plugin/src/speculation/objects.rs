//! What a pointer may point into.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::body;
use super::candidate::Candidate;
use super::closure::Closure;
use super::groups::Access;
use super::reach::reach;
use crate::bridge::ir::{Function, Opcode, Value};

/// Pointers with a common name are expected to point into one array: the name is that of a value, or of what
/// is loaded from there at these offsets in turn.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name<'m>(Value<'m>, Vec<Option<i64>>);

impl Name<'_> {
    /// Whether the pointer comes from an array of them, as in `rows[i][j]`.
    pub fn is_row(&self) -> bool {
        self.1.contains(&None)
    }
}

/// What the parameters of a closure's functions stand for.
pub struct Origins<'m> {
    /// For those of the body, values of the loop's own function.
    outside: HashMap<Value<'m>, Value<'m>>,
    /// For those of its callees, every argument.
    passed: HashMap<Value<'m>, Vec<Value<'m>>>,
}

impl<'m> Origins<'m> {
    pub fn of(closure: &Closure<'m>, candidate: &Candidate<'m>) -> Self {
        let given = candidate
            .carried
            .phis
            .iter()
            .map(|it| it.0)
            .chain(candidate.inputs.iter().copied());
        let mut passed = HashMap::<Value, Vec<Value>>::new();
        for callee in closure.functions.iter().skip(1) {
            for call in callee.value().users() {
                let pairs = callee.parameters().into_iter().zip(call.arguments());
                pairs.for_each(|(parameter, argument)| {
                    passed.entry(parameter).or_default().push(argument)
                });
            }
        }
        Self {
            outside: closure.body().parameters()[body::STATE..]
                .iter()
                .copied()
                .zip(given)
                .collect(),
            passed,
        }
    }

    /// The values of the closure that `pointer` is computed from, by offsets, choices and calls.
    fn bases(&self, pointer: Value<'m>) -> IndexSet<Value<'m>> {
        let sources = |value: Value<'m>| match value.opcode() {
            Some(Opcode::Phi | Opcode::Freeze) => value.operands().collect(),
            Some(Opcode::Select) => value.operands().skip(1).collect(),
            _ => self.passed.get(&value).cloned().unwrap_or_default(),
        };
        let mut found = reach([pointer.underlying_object()], |it| {
            sources(it).into_iter().map(Value::underlying_object)
        });
        found.retain(|&it| sources(it).is_empty() && !it.is_undefined());
        found
    }

    /// Whether it points to the variables of one iteration.
    pub fn is_local(&self, pointer: Value<'m>) -> bool {
        let bases = self.bases(pointer);
        !bases.is_empty() && bases.iter().all(|it| it.is(Opcode::Alloca))
    }

    /// The bases, also through the function around the loop.
    pub fn objects(&self, pointer: Value<'m>) -> IndexSet<Value<'m>> {
        let outside = |base| {
            self.outside
                .get(&base)
                .map_or_else(|| IndexSet::from([base]), |&it| self.bases(it))
        };
        self.bases(pointer).into_iter().flat_map(outside).collect()
    }

    pub fn names(&self, pointer: Value<'m>) -> IndexSet<Name<'m>> {
        self.names_within(pointer, 3)
    }

    fn names_within(&self, pointer: Value<'m>, depth: usize) -> IndexSet<Name<'m>> {
        const MOST: usize = 8;
        let names = |base: Value<'m>| {
            if !base.is(Opcode::Load) || depth == 0 {
                // Two buffers that the function around swaps are still two, so its choices are not followed.
                return vec![Name(
                    self.outside
                        .get(&base)
                        .map_or(base, |it| it.underlying_object()),
                    Vec::new(),
                )];
            }
            let address = base.operand(0);
            let (start, offset) = base.block().function().module().base_and_offset(address);
            let offset = (start == address.underlying_object()).then_some(offset);
            let names = self.names_within(address, depth - 1).into_iter();
            names
                .map(|Name(root, path)| Name(root, [path, vec![offset]].concat()))
                .collect()
        };
        self.bases(pointer)
            .into_iter()
            .take(MOST)
            .flat_map(names)
            .take(MOST)
            .collect()
    }
}

/// Whether pointers into these objects can never meet, in whatever iterations.
pub fn are_distinct<'m>(ours: &IndexSet<Value<'m>>, theirs: &IndexSet<Value<'m>>) -> bool {
    let function = |it: Value<'m>| it.is_instruction().then(|| it.block().function());
    // Nothing that a function is given can point to what it allocates.
    let is_newer = |one: Value<'m>, other: Value<'m>| {
        one.is_identified_object()
            && function(one).is_some_and(|it| it.parameters().contains(&other))
    };
    let is_distinct = |one: Value<'m>, other: Value<'m>| {
        one != other
            && (one.is_identified_object() && other.is_identified_object()
                || is_newer(one, other)
                || is_newer(other, one))
    };
    ours.iter()
        .all(|&one| theirs.iter().all(|&other| is_distinct(one, other)))
}

pub fn are_read_only(objects: &IndexSet<Value>) -> bool {
    objects
        .iter()
        .all(|it| it.as_global().is_some_and(|it| it.is_read_only()))
}

/// The bytes of an element that an access touches, where it is to any element of an array that stays in place.
pub struct Field<'m> {
    array: Value<'m>,
    stride: u64,
    bytes: std::ops::Range<u64>,
}

impl<'m> Field<'m> {
    pub fn of(access: &Access<'m>, body: Function<'m>, state: usize) -> Option<Self> {
        let filled = || {
            access
                .extent()
                .is_none()
                .then(|| access.instruction.operand(2).as_unsigned())?
        };
        let size = access.size().or_else(|| filled().map(|it| it as u64))?;
        let (element, offset) = body.module().base_and_offset(access.address());
        let (stride, array) = (element.element_stride()?, element.operand(0));
        let stays = array.as_global().is_some()
            || body.parameters()[body::STATE + state..].contains(&array);
        let start = offset.checked_rem_euclid(stride as i64)? as u64;
        (stays && size <= stride - start).then_some(Self {
            array,
            stride,
            bytes: start..start + size,
        })
    }

    /// LLVM knows this from types, but loses it when it merges stores into a fill.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        (self.array, self.stride) == (other.array, other.stride)
            && (self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start)
    }
}
