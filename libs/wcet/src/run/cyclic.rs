//! Bounds a loop whose index goes round a ring until it meets a fixed one.

use crate::domain::{Range, Value};
use crate::state::{State, Word};

const LARGEST_RING: usize = 256;

/// The last iteration, if `word` passes all of `ring` in turn and must never meet some member.
/// `back` are the paths from `header` to the next iteration, and `k` is the iteration's number.
pub fn last_iteration(
    word: &Word,
    ring: Range,
    header: &State,
    back: &[State],
    k: &Value,
) -> Option<u64> {
    let (now, members) = (header.word(word)?, ring.members(LARGEST_RING)?);
    let avoided = |path: &State, is_after: bool| {
        let index = if is_after {
            path.word(word)
        } else {
            Some(now.clone())
        };
        let differences = path.requirements.iter().filter(|it| !it.1.contains(0));
        let others =
            differences
                .zip(std::iter::repeat(index))
                .flat_map(|((difference, _), index)| {
                    let index = index.map(|it| it.resize(difference.size()));
                    index
                        .into_iter()
                        .flat_map(|it| [it.subtract(difference), it.add(difference)])
                });
        let is_member = |other: &Value| {
            let values = header.knowledge.range(other).members(LARGEST_RING);
            other.newest() < k.newest()
                && values.is_some_and(|all| all.iter().all(|it| members.contains(it)))
        };
        Vec::from_iter(others.filter(is_member))
    };
    [false, true].into_iter().find(|&is_after| {
        let is_common = |other: &Value| {
            back[1..]
                .iter()
                .all(|it| avoided(it, is_after).contains(other))
        };
        avoided(&back[0], is_after).iter().any(is_common)
    })?;

    // `Some(None)` where no path goes on.
    let successor = |index: u64| {
        let mut found = None;
        for path in back {
            let mut knowledge = path.knowledge.clone();
            if knowledge
                .narrow(&now, Range::point(now.size(), index))
                .is_some()
            {
                let next = knowledge.point(&path.word(word)?)?;
                (*found.get_or_insert(next) == next).then_some(())?;
            }
        }
        Some(found)
    };
    let successors = members.iter().map(|&it| Some((it, successor(it)?)));
    let successors: rustc_hash::FxHashMap<_, _> = successors.collect::<Option<_>>()?;
    // Every walk must end, or pass all members before it repeats one.
    let is_sure_to_meet = |&first: &u64| {
        let walk = std::iter::successors(Some(first), |it| *successors.get(it)?);
        let mut seen = rustc_hash::FxHashSet::default();
        walk.take(members.len()).all(|it| seen.insert(it))
    };
    members
        .iter()
        .all(is_sure_to_meet)
        .then_some(members.len() as u64 - 1)
}
