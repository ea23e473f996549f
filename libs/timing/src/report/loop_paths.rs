//! Names the paths through a loop's body by the lines that tell them apart.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use takt_wcet as wcet;

use super::{LoopPath, LoopPaths, Place, Reporter, Span};

/// No instruction is longer.
pub const LONGEST_INSTRUCTION: u64 = 4;

/// A file and a line, or else no file and an address.
type Key = (Option<String>, u64);

impl Reporter<'_> {
    pub(super) fn loop_paths(&self, found: &wcet::LoopPaths) -> LoopPaths {
        let mut places = BTreeMap::<Key, Place>::new();
        let mut paths = BTreeMap::<BTreeSet<Key>, wcet::Span>::new();
        let sets = Vec::from_iter(
            found
                .paths
                .iter()
                .map(|it| BTreeSet::from_iter(&it.instructions)),
        );
        let is_telling = |address: &&u64| !sets.iter().all(|it| it.contains(address));
        for path in &found.paths {
            let keys = path.instructions.iter().filter(is_telling).map(|&address| {
                let place = self.places.at(address);
                let key = match place.source.clone() {
                    Some(source) => (Some(source.file), source.line.into()),
                    None => (None, address),
                };
                places.entry(key.clone()).or_insert(place);
                key
            });
            let cycles = paths.entry(keys.collect()).or_insert(path.cycles);
            *cycles = cycles.join(path.cycles);
        }
        let each = paths.iter().map(|(keys, &wcet::Span { best, worst })| {
            let telling = Vec::from_iter(keys);
            let runs = telling.chunk_by(|a, b| b.0.is_none() && b.1 - a.1 <= LONGEST_INSTRUCTION);
            LoopPath {
                through: runs.map(|it| places[it[0]].clone()).collect(),
                cycles: Span { best, worst },
            }
        });
        let mut each = Vec::from_iter(each);
        each.sort_by_key(|it| Reverse(it.cycles.worst));
        LoopPaths {
            each,
            complete: found.is_complete,
        }
    }
}
