//! Which bytes are copies of each other, as a register is of the slot that it was reloaded from.

use std::collections::BTreeSet;

use super::{Location, Memory};

/// Each byte that has a copy, with the first of those that are equal to it. Sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Copies(Vec<(Location, Location)>);

impl Copies {
    pub fn iter(&self) -> impl Iterator<Item = (Location, Location)> {
        self.0.iter().copied()
    }

    fn first_of(&self, at: Location) -> Option<Location> {
        let found = self.0.binary_search_by_key(&at, |it| it.0).ok()?;
        Some(self.0[found].1)
    }

    /// Makes copies of the bytes with equal keys.
    fn group<K: Ord>(mut keyed: Vec<(K, Location)>) -> Self {
        keyed.sort();
        let groups = keyed.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1);
        let mut all = Vec::from_iter(groups.flat_map(|it| it.iter().map(|one| (one.1, it[0].1))));
        all.sort();
        Self(all)
    }

    /// `to` has been written, and so forgotten.
    pub fn add(&mut self, to: Location, from: Location) {
        if to != from {
            let known = self.first_of(from);
            let new = [Some(to), known.is_none().then_some(from)];
            let new = new
                .into_iter()
                .flatten()
                .map(|at| (known.unwrap_or(from), at));
            *self = Self::group(
                self.iter()
                    .map(|(at, first)| (first, at))
                    .chain(new)
                    .collect(),
            );
        }
    }

    pub fn forget(&mut self, range: std::ops::Range<Location>) {
        let first = self.0.partition_point(|it| it.0 < range.start);
        if self.0.get(first).is_some_and(|it| it.0 < range.end) {
            let kept = self.iter().filter(|(at, _)| !range.contains(at));
            *self = Self::group(kept.map(|(at, first)| (first, at)).collect());
        }
    }

    /// Keeps what holds in both states, each given with its memory. Equal constants count as copies,
    /// since they may be a counter and its copy in the first round of a loop. True if this changed.
    pub fn join(&mut self, memory: &Memory, other: (&Self, &Memory)) -> bool {
        if self == other.0 {
            return false;
        }
        let key = |(copies, memory): (&Self, &Memory), at| match memory.get(at).as_constant() {
            Some(value) => Some((Some(value), None)),
            None => Some((None, Some(copies.first_of(at)?))),
        };
        let places = BTreeSet::from_iter(self.iter().chain(other.0.iter()).map(|(at, _)| at));
        let both = |at| Some(((key((self, memory), at)?, key(other, at)?), at));
        let joined = Self::group(places.into_iter().filter_map(both).collect());
        std::mem::replace(self, joined) != *self
    }
}
