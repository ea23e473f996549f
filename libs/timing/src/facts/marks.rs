//! The flow facts that the plugin recorded, as marks for the analyser.

use rustc_hash::FxHashMap;
use takt_elf::Image;
use takt_record::{BoundId, Mark as Recorded, Source};
use takt_wcet::Mark;

/// A bound in the source that a mark enforces.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Such as "the loop's body runs at most 8 times".
    pub claim: String,
    pub source: Option<Source>,
}

#[derive(Default)]
pub struct Marks {
    /// By address, and whether only control from the instruction before passes them.
    marks: FxHashMap<(u64, bool), Vec<Mark>>,
    statements: FxHashMap<u64, Vec<Statement>>,
}

impl Marks {
    pub fn of(image: &Image) -> Self {
        let mut marks = Self::default();
        for (function, addresses) in image.records() {
            let stated = function.sites.iter().filter_map(|site| {
                let (id, claim) = match site.mark {
                    Recorded::Loop { id, max, .. } => (id, loop_claim(max.into())),
                    Recorded::Recursion { id, depth } => (id, depth_claim(depth)),
                    _ => return None,
                };
                let source = site.source.clone();
                Some((id, Statement { claim, source }))
            });
            let stated = FxHashMap::from_iter(stated);
            // The pragmas of ordinary code number their counters from zero.
            let counter = |id: BoundId| u32::MAX - id.0;
            let rounds = |wanted: BoundId| {
                let mut marks = function.sites.iter().map(|site| site.mark);
                let runs = marks.clone().find_map(|mark| match mark {
                    Recorded::Loop { id, runs, .. } if id == wanted => runs.checked_sub(1),
                    _ => None,
                });
                runs.filter(|_| marks.any(|mark| mark == Recorded::Round { id: wanted }))
            };
            for (site, &address) in function.sites.iter().zip(addresses) {
                let (mark, id) = match site.mark {
                    Recorded::Loop { id, .. } if rounds(id).is_some() => {
                        let counter = counter(id);
                        marks.add(address, site.ends_block, Mark::Reset { counter }, None);
                        continue;
                    }
                    Recorded::Round { id } if let Some(max) = rounds(id) => (
                        Mark::Count {
                            counter: counter(id),
                            max,
                        },
                        id,
                    ),
                    Recorded::Overrun { id } => (Mark::Unreachable, id),
                    _ => continue,
                };
                // A recursion starts in another function than the one that checks it.
                let statement = stated.get(&id).cloned().unwrap_or_else(|| Statement {
                    claim: "the stated bound holds".to_owned(),
                    source: site.source.clone(),
                });
                marks.add(address, site.ends_block, mark, Some(statement));
            }
        }
        marks
    }

    pub fn add(&mut self, address: u64, falls_in: bool, mark: Mark, statement: Option<Statement>) {
        self.marks
            .entry((address, falls_in))
            .or_default()
            .push(mark);
        self.statements
            .entry(address)
            .or_default()
            .extend(statement);
    }

    pub fn at(&self, address: u64, falls_in: bool) -> &[Mark] {
        let marks = self.marks.get(&(address, falls_in));
        marks.map_or(&[], Vec::as_slice)
    }

    pub fn statements(&self, address: u64) -> &[Statement] {
        self.statements.get(&address).map_or(&[], Vec::as_slice)
    }
}

pub fn loop_claim(max: u64) -> String {
    format!("the loop's body runs at most {max} times")
}

pub fn depth_claim(depth: u32) -> String {
    format!("the recursion is at most {depth} deep")
}
