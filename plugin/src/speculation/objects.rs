//! What a pointer may point into.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::bridge::ir::{Opcode, Value};

/// Pointers with a common name are expected to point into one array: the name is that of a value, or of what
/// is loaded from there at these offsets in turn.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name<'m>(Value<'m>, Vec<Option<i64>>);

/// What the parameters of a loop's body stand for in the loop's own function.
pub struct Origins<'m>(pub HashMap<Value<'m>, Value<'m>>);

/// The values that `pointer` is computed from, by offsets and choices.
pub fn bases(pointer: Value) -> IndexSet<Value> {
    let (mut found, mut next) = (IndexSet::from([pointer.underlying_object()]), 0);
    while let Some(&value) = found.get_index(next) {
        let choices = match value.opcode() {
            Some(Opcode::Phi | Opcode::Freeze) => 0,
            Some(Opcode::Select) => 1,
            _ => usize::MAX,
        };
        found.extend(value.operands().skip(choices).map(Value::underlying_object));
        next += 1;
    }
    found.retain(|it| {
        !matches!(
            it.opcode(),
            Some(Opcode::Phi | Opcode::Select | Opcode::Freeze)
        ) && !it.is_undefined()
    });
    found
}

impl<'m> Origins<'m> {
    /// The same, also through the function around the loop.
    pub fn objects(&self, pointer: Value<'m>) -> IndexSet<Value<'m>> {
        let outside = |base| {
            self.0
                .get(&base)
                .map_or_else(|| IndexSet::from([base]), |&it| bases(it))
        };
        bases(pointer).into_iter().flat_map(outside).collect()
    }

    pub fn names(&self, pointer: Value<'m>) -> IndexSet<Name<'m>> {
        self.names_within(pointer, 3)
    }

    fn names_within(&self, pointer: Value<'m>, depth: usize) -> IndexSet<Name<'m>> {
        const MOST: usize = 8;
        let names = |base: Value<'m>| {
            if !base.is(Opcode::Load) || depth == 0 {
                // Two buffers that the function around swaps are still two, so its choices are not followed.
                let outside = self.0.get(&base);
                return vec![Name(
                    outside.map_or(base, |it| it.underlying_object()),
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
        bases(pointer)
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
