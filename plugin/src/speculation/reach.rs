//! The closure of a set under a relation.

use std::hash::Hash;

use indexmap::IndexSet;

/// `starts`, and all that `next` leads to from there, in the order found. `None` as soon as `next` gives that.
pub fn try_reach<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> Option<I>,
) -> Option<IndexSet<T>> {
    let (mut found, mut visited) = (IndexSet::from_iter(starts), 0);
    while let Some(&each) = found.get_index(visited) {
        found.extend(next(each)?);
        visited += 1;
    }
    Some(found)
}

pub fn reach<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> IndexSet<T> {
    try_reach(starts, |it| Some(next(it))).expect("it never stops")
}
