//! Times every function of a program, and tells which of them it starts from.
//!
//! A function that has no bound for all arguments may have one for those that it gets. So what
//! counts against a program is what remains in its roots: the handlers, and the functions marked
//! `entrypoint` or else those that nothing calls.

use std::collections::{BTreeMap, BTreeSet};

use takt_wcet::{Analyser, Effort, Problem, Timing};

use crate::facts::Stated;
use crate::target::Target;

/// The work that fits a second, of which a first look at each byte of code takes some. The
/// functions share the rest, which is never less than the last figure.
const WHOLE_PROGRAM: u64 = 700_000;
const PER_BYTE: u64 = 28;
const LEAST_SHARED: u64 = 100_000;
/// An entry point gets as much as this many other functions.
const ENTRY_POINT_SHARES: u64 = 20;

pub struct Survey {
    pub timings: BTreeMap<u64, Timing>,
    pub roots: BTreeSet<u64>,
    /// The functions that the roots call by name, directly or not.
    pub called: BTreeSet<u64>,
}

impl Survey {
    pub fn of(analyser: &mut Analyser, target: &Target, stated: &Stated) -> Self {
        let entries = target.entries.iter().copied();
        let marked = BTreeSet::from_iter(entries.clone().filter(|&it| stated.is_entry_point(it)));
        let bytes: u64 = target
            .program
            .code
            .iter()
            .map(|it| it.bytes.len() as u64)
            .sum();
        let shared = WHOLE_PROGRAM
            .saturating_sub(PER_BYTE * bytes)
            .max(LEAST_SHARED);
        let shares = |entry| {
            if marked.contains(&entry) {
                ENTRY_POINT_SHARES
            } else {
                1
            }
        };
        let all_shares: u64 = entries.clone().map(shares).sum();
        let timings = BTreeMap::from_iter(entries.clone().map(|entry| {
            let effort = Effort(shared * shares(entry) / all_shares);
            (entry, analyser.timing(entry, effort))
        }));
        let callees = BTreeMap::from_iter(entries.map(|it| (it, analyser.destinations(it))));
        let mut roots = if marked.is_empty() {
            uncalled(&callees)
        } else {
            marked
        };
        roots.extend(target.handlers.keys());
        let mut called = BTreeSet::new();
        roots
            .iter()
            .for_each(|&root| reach(root, &callees, &mut called));
        called.retain(|it| !roots.contains(it));
        Self {
            timings,
            roots,
            called,
        }
    }

    /// Those that leave a function that returns without a bound, as the program calls it.
    pub fn failures(&self) -> BTreeSet<Problem> {
        let returning = self.timings.values().filter(|it| it.returns);
        let harmful = BTreeSet::from_iter(returning.flat_map(|it| &it.problems));
        let remaining = self
            .roots
            .iter()
            .flat_map(|root| &self.timings[root].problems);
        remaining
            .filter(|it| harmful.contains(it))
            .copied()
            .collect()
    }
}

/// The functions that no other calls, and then one of each circle that those do not reach.
fn uncalled(callees: &BTreeMap<u64, BTreeSet<u64>>) -> BTreeSet<u64> {
    let others = callees
        .iter()
        .flat_map(|(from, to)| to.iter().filter(move |to| *to != from));
    let called = BTreeSet::from_iter(others);
    let mut candidates = Vec::from_iter(callees.keys());
    candidates.sort_by_key(|it| called.contains(it));
    let (mut roots, mut reached) = (BTreeSet::new(), BTreeSet::new());
    for &candidate in candidates {
        roots.extend((!reached.contains(&candidate)).then_some(candidate));
        reach(candidate, callees, &mut reached);
    }
    roots
}

fn reach(from: u64, callees: &BTreeMap<u64, BTreeSet<u64>>, reached: &mut BTreeSet<u64>) {
    let mut pending = vec![from];
    while let Some(function) = pending.pop() {
        if reached.insert(function) {
            pending.extend(callees.get(&function).into_iter().flatten());
        }
    }
}
