//! Everything that is known at one point of one function, and how two such states meet.

use super::{Base, Bound, Byte, Copies, Frame, Location, Memory, Origin, Relation, Word, bounds};
use crate::lift::Convention;
use crate::micro::Place;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub memory: Memory,
    pub bounds: Vec<Bound>,
    /// Only followed where branches may be padded.
    pub copies: Copies,
    /// The frames whose addresses have been stored where the analysis does not follow them.
    pub exposed: Origin,
    /// Since the entry, a store may have gone to an object in a caller's frame.
    pub stored_to_callers: bool,
    /// Since the entry, a store has gone through a pointer of unknown origin.
    pub stored_anywhere: bool,
}

impl State {
    pub fn word(&self, at: Location, size: u8) -> Word {
        let mut word = Word::zero(size);
        self.memory.read(at, word.bytes_mut());
        word
    }

    pub fn register(&self, place: Place) -> Word {
        self.word(place.into(), place.size)
    }

    /// Where the stack pointer points, if that is known.
    pub fn stack_top(&self, convention: &Convention) -> Option<Location> {
        match self.register(convention.stack_pointer).exact()? {
            (Base::Stack(frame), offset) => Some(Location::stack(frame, offset)),
            _ => None,
        }
    }

    /// Names the value in `registers`, a byte each, unless distances from it can be told already.
    pub fn name_origin(&mut self, id: u32, registers: &[Place]) {
        let base = Base::Origin(id);
        self.memory.update_relations(|relation| {
            let is_stale = match relation {
                Relation::Borrow { bases, .. } => bases.contains(&base),
                _ => relation.base() == Some(base),
            };
            is_stale.then_some(Relation::None)
        });
        let places = Vec::from_iter(registers.iter().take(2).map(|&it| Location::from(it)));
        let mut word = Word::zero(places.len() as u8);
        for (byte, &at) in word.bytes_mut().iter_mut().zip(&places) {
            *byte = self.memory.get(at);
        }
        if !places.is_empty() && word.exact().is_none() && word.bits().as_constant().is_none() {
            for (&byte, at) in word.naming(base, 0).bytes().iter().zip(places) {
                self.memory.set(at, byte);
            }
        }
    }

    /// Widens this state to cover `other`, where something public decides which of them holds.
    /// True if it changed.
    pub fn join(&mut self, other: &State) -> bool {
        self.join_with(other, false, &mut Vec::new())
    }

    /// As [`State::join`], at the start of a block. A word that is a public distance from the same
    /// argument in both states stays so, under the `name` for its place.
    pub fn meet_at_block(
        &mut self,
        other: &State,
        word: u8,
        widen: bool,
        mut name: impl FnMut(Location) -> u32,
    ) -> bool {
        let before = self.clone();
        let mut moved = Vec::new();
        let changed = self.join_with(other, widen, &mut moved);
        if moved.is_empty() {
            return changed;
        }
        moved.dedup();
        for at in moved {
            let (Some((home, ours)), Some((same, theirs))) =
                (before.word(at, word).near(), other.word(at, word).near())
            else {
                continue;
            };
            let base = Base::Moved(home, name(at));
            for index in 0..word {
                let at = at.plus(index.into());
                let byte = self.memory.get(at);
                if home == same && index < ours.min(theirs) {
                    self.memory
                        .set(at, byte.related(Relation::part(base, 0, index)));
                } else if byte.relation.base() == Some(base) {
                    self.memory.set(at, byte.related(Relation::None));
                }
            }
        }
        *self != before
    }

    /// Adds to `moved` the start of each word whose distance from an argument differs.
    fn join_with(&mut self, other: &State, widen: bool, moved: &mut Vec<Location>) -> bool {
        let bounds = bounds::join(&self.bounds, &other.bounds);
        let copies_changed = self
            .copies
            .join(&self.memory, (&other.copies, &other.memory));
        let ours = &self.bounds;
        let memory_changed = self.memory.join(&other.memory, |at, a, b| {
            let joined = if widen {
                a.join(b).widened(a)
            } else {
                a.join(b)
            };
            match (a.relation, b.relation) {
                (ours, theirs) if ours == theirs && ours != Relation::None => joined,
                (Relation::Part { base, index, .. }, Relation::Part { base: theirs, .. })
                    if joined.is_input()
                        && base.home().is_some()
                        && base.home() == theirs.home() =>
                {
                    moved.push(at.plus(-i32::from(index)));
                    joined
                }
                _ => {
                    let (a, b) = ((a, &ours[..]), (b, &other.bounds[..]));
                    joined.related(
                        bounds::join_counter(a, b)
                            .or_else(|| bounds::join_reached(a, b))
                            .unwrap_or_default(),
                    )
                }
            }
        });
        let before = (self.exposed, self.stored_to_callers, self.stored_anywhere);
        self.exposed = self.exposed | other.exposed;
        self.stored_to_callers |= other.stored_to_callers;
        self.stored_anywhere |= other.stored_anywhere;
        let effects_changed =
            before != (self.exposed, self.stored_to_callers, self.stored_anywhere);
        let bounds_changed = std::mem::replace(&mut self.bounds, bounds) != self.bounds;
        memory_changed || copies_changed || effects_changed || bounds_changed
    }

    /// Learns from the way that a branch on `condition` went.
    pub fn learn(&mut self, condition: Byte, taken: bool, convention: &Convention) {
        let Relation::Zero {
            base,
            offset,
            bytes,
            ..
        } = condition.relation.given(taken)
        else {
            return;
        };
        match (base, bytes.trailing_ones()) {
            (Base::Counter(id), _) if bytes == 0 => self.learn_reached(id),
            (Base::Counter(id), size @ 1..) => self.learn_counter(id, offset, size),
            // A loop that probes the stack ends when the stack pointer meets a known address.
            (Base::Gap(frame), size) if size == u32::from(convention.word) => {
                let (moved, entry) = (Some(Base::Stack(frame)), Base::Stack(Frame::ENTRY));
                self.memory.update_relations(|relation| {
                    (relation.base() == moved)
                        .then(|| relation.rebase(entry, offset.wrapping_neg()))
                });
            }
            _ => {}
        }
    }
}
