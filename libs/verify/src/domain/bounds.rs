//! The proof that an overrun check cannot be reached before its stated bound.
//!
//! Each bound has a ghost counter `g`, which exists only in the proof: a `Loop` or `Recursion` mark
//! sets it to the stated number, and every `Count` mark takes one from it. The claim is `g <= 0` at
//! the check. The marks are not believed: a register is tied to `g` only when it provably holds the
//! constant that `g` starts from, and the tie then follows the program's own arithmetic. A branch
//! that finds the low bytes of `g + offset` to be zero lowers the limit on `g` to the next number
//! with those bytes. This is an induction, so its cost does not grow with the bound.
//!
//! A `Round` mark counts in the same way, but there `g > 0` is the stated bound itself, and assumed.

use takt_record::BoundId;

use super::{Base, Byte, Location, Relation, State};
use crate::micro::Place;

/// What is known about one ghost counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub id: BoundId,
    /// The number that it started from.
    stated: u32,
    /// No `Count` has been passed yet, so it still has that value.
    fresh: bool,
    at_most: i64,
    /// Whether callees go on counting it.
    recursive: bool,
    /// If it came from the caller, the `Count`s passed since.
    pub counted_here: Option<i32>,
}

impl Bound {
    /// Whether the constant `byte` is also what `relation` says.
    fn confirms(self, byte: Byte, relation: Relation) -> bool {
        let Relation::Part {
            base,
            offset,
            index,
        } = relation
        else {
            return false;
        };
        let value = (i64::from(self.stated) + i64::from(offset)).to_le_bytes()[usize::from(index)];
        self.fresh && base == Base::Counter(self.id) && byte.as_constant() == Some(value)
    }

    /// Whether the constant `byte` may be a part of the number that a recursion is started with.
    pub fn may_start_with(self, byte: Byte) -> bool {
        let bytes = self.stated.to_le_bytes();
        self.fresh
            && byte
                .as_constant()
                .is_some_and(|value| value == 0 || bytes.contains(&value))
    }

    /// The bound as a callee receives it. Forgetting how deep the recursion is makes all the
    /// activations after the first alike.
    pub fn inherited(self) -> Option<Bound> {
        let at_most = i64::from(self.stated) - i64::from(!self.fresh);
        self.recursive.then_some(Bound {
            at_most,
            counted_here: Some(0),
            ..self
        })
    }
}

/// The join of two bytes, where a constant on a path that has not counted yet meets a counter.
pub fn join_counter(a: (Byte, &[Bound]), b: (Byte, &[Bound])) -> Option<Relation> {
    let confirmed = |(byte, bounds): (Byte, &[Bound]), relation: Relation| {
        let holds =
            relation.is_counter() && bounds.iter().any(|bound| bound.confirms(byte, relation));
        holds.then_some(relation)
    };
    confirmed(a, b.0.relation).or_else(|| confirmed(b, a.0.relation))
}

/// The join of two bytes that tell apart a path which has reached a bound from one which has not,
/// as when the outcome of the counter's test is put in a register.
pub fn join_reached(a: (Byte, &[Bound]), b: (Byte, &[Bound])) -> Option<Relation> {
    let has_reached = |bounds: &[Bound], id| {
        bounds
            .iter()
            .any(|bound| bound.id == id && bound.at_most <= 0)
    };
    let holds = |(byte, bounds): (Byte, &[Bound]), id, when: bool| {
        byte.relation == Relation::reached(id, when)
            || has_reached(bounds, id)
            || byte.as_constant().is_some_and(|value| (value != 0) != when)
    };
    let open =
        a.1.iter()
            .map(|bound| bound.id)
            .filter(|&id| !(has_reached(a.1, id) && has_reached(b.1, id)));
    let mut claims = open.flat_map(|id| [(id, false), (id, true)]);
    let is_vacuous = |id| {
        [a, b].iter().all(|side| {
            !has_reached(side.1, id) && side.0.relation.base() != Some(Base::Counter(id))
        })
    };
    let (id, when) =
        claims.find(|&(id, when)| holds(a, id, when) && holds(b, id, when) && !is_vacuous(id))?;
    Some(Relation::reached(id, when))
}

pub fn join(ours: &[Bound], theirs: &[Bound]) -> Vec<Bound> {
    let joined = ours.iter().filter_map(|a| {
        let same = |b: &&Bound| (a.id, a.stated, a.recursive) == (b.id, b.stated, b.recursive);
        let b = theirs.iter().find(same)?;
        Some(Bound {
            fresh: a.fresh && b.fresh,
            at_most: a.at_most.max(b.at_most),
            counted_here: a.counted_here.filter(|_| a.counted_here == b.counted_here),
            ..*a
        })
    });
    joined.collect()
}

impl State {
    pub fn bound(&self, id: BoundId) -> Option<Bound> {
        self.bounds.iter().find(|bound| bound.id == id).copied()
    }

    fn bound_mut(&mut self, id: BoundId) -> Option<&mut Bound> {
        self.bounds.iter_mut().find(|bound| bound.id == id)
    }

    pub fn start_bound(&mut self, id: BoundId, stated: u32, recursive: bool) {
        let base = Some(Base::Counter(id));
        self.memory
            .update_relations(|relation| (relation.base() == base).then_some(Relation::None));
        // Without this a long sequence of loops would carry all the finished ones along.
        self.bounds.retain(|bound| {
            bound.id != id && (bound.recursive || bound.at_most > 0 || bound.stated <= 1)
        });
        let at_most = stated.into();
        self.bounds.push(Bound {
            id,
            stated,
            fresh: true,
            at_most,
            recursive,
            counted_here: None,
        });
    }

    /// Passes a `Count` mark, whose `registers` are said to hold the counter.
    pub fn count(&mut self, id: BoundId, registers: &[Place]) {
        let Some(bound) = self.bound_mut(id) else {
            return;
        };
        let before = *bound;
        bound.fresh = false;
        bound.at_most -= 1;
        bound.counted_here = bound.counted_here.map(|count| count + 1);

        let base = Base::Counter(id);
        let offsets = registers.iter().flat_map(|place| place.range());
        for (index, offset) in (0..4).zip(offsets) {
            let at = Location::register(offset as u16);
            let (byte, relation) = (self.memory.get(at), Relation::part(base, 0, index));
            if before.confirms(byte, relation) {
                self.memory.set(at, byte.related(relation));
            }
        }
        self.memory.update_relations(|relation| {
            (relation.base() == Some(base)).then(|| relation.rebase(base, 1))
        });
    }

    /// Learns that the low `size` bytes of `g + offset` are zero.
    pub(super) fn learn_counter(&mut self, id: BoundId, offset: i32, size: u32) {
        if let Some(bound) = self.bound_mut(id) {
            let excess = (bound.at_most + i64::from(offset)).rem_euclid(1 << (size.min(4) * 8));
            // Any limit up to zero serves, and this floor keeps the lattice finite.
            bound.at_most = (bound.at_most - excess).max(-1);
        }
    }

    pub(super) fn learn_reached(&mut self, id: BoundId) {
        if let Some(bound) = self.bound_mut(id) {
            bound.at_most = bound.at_most.min(0);
        }
    }

    /// Whether the next count reaches the bound.
    pub fn is_in_last_run(&self, id: BoundId) -> bool {
        self.bound(id).is_some_and(|bound| bound.at_most <= 1)
    }

    pub fn has_reached(&self, id: BoundId) -> bool {
        self.bound(id).is_some_and(|bound| bound.at_most <= 0)
    }
}
