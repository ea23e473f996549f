//! Plans the coroutine calls: which pattern each site runs, how often, and how control finds its way back.
//!
//! The primary enters the secondary by `ret`, and the secondary comes back by `rcall`, which leaves
//! its own address for next time. That call goes to a tree of skips on a state register, in which the
//! busiest site is the nearest.

use takt_avr::{Instruction, Target};

use super::idle::{Kind, Site};
use super::pattern::{COUNT_CYCLES, Pattern};
use super::sharing::Sharing;
use crate::Machine;
use crate::op::{NO_LINE, Op};

/// The top bit of the state chooses the pattern.
const DEEPEST: u8 = 7;
/// As many as a byte counts.
const MOST_SEGMENTS: u32 = 256;
/// What a longer gap has left is padding.
const MOST_CALLS_IN_GAP: usize = 24;
/// A wait for the secondary looks again after about this many cycles.
const PATIENCE: u32 = 200;

/// The cycles of the parts of a call that do not depend on the site.
#[derive(Clone, Copy)]
pub struct Costs {
    /// From the start of the `ret` to that of the pattern.
    pub enter: u32,
    /// Of those, the choice between two patterns.
    pub choice: u32,
    pub call: u32,
}

impl Costs {
    pub fn new(machine: Machine, patterns: usize, is_large: bool) -> Self {
        let is_far = is_large && machine.has_jmp;
        let choice = if patterns > 1 {
            3 + u32::from(is_far)
        } else {
            0
        };
        let target = if is_far {
            Target::Absolute(0)
        } else {
            Target::Relative(0)
        };
        Self {
            enter: machine.fixed_cycles(Instruction::Ret) + choice,
            choice,
            call: machine.fixed_cycles(Instruction::Call(target)),
        }
    }

    /// From the start of the `ret` to that of the tree.
    pub fn away(self, (room, is_counted): (u32, bool), segments: u32) -> u32 {
        self.enter
            + segments * room
            + if is_counted {
                segments * COUNT_CYCLES - 1
            } else {
                0
            }
            + self.call
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    /// Its index among the sites.
    pub site: usize,
    pub pattern: usize,
    pub segments: u32,
    /// The tree's branches on the way to it, the first in the lowest bit, and their number.
    pub state: u8,
    pub depth: u8,
}

pub struct Planner<'a> {
    pub machine: Machine,
    pub sharing: &'a Sharing,
    pub patterns: &'a [Pattern],
    pub costs: Costs,
    /// Cycles that each site leaves unused.
    pub margin: u32,
}

impl Planner<'_> {
    /// What the primary runs before the `ret`.
    pub fn opening(&self, site: &Site, call: &Call) -> Vec<Op> {
        let (sharing, mut ops) = (self.sharing, Vec::new());
        if call.depth > 0 || self.patterns.len() > 1 {
            ops.extend(sharing.set(
                sharing.state,
                call.state | (call.pattern as u8) << DEEPEST,
                site.live,
                NO_LINE,
            ));
        }
        if let Some((_, true)) = self.patterns[call.pattern].segment() {
            ops.extend(sharing.set(sharing.count, call.segments as u8, site.live, NO_LINE));
        }
        ops.extend(sharing.leave(site.live, NO_LINE));
        ops
    }

    /// The cycles of a call but for its time away.
    pub fn overhead(&self, site: &Site, call: &Call) -> u32 {
        let ops = self
            .opening(site, call)
            .into_iter()
            .chain(self.sharing.come_back(site.live, NO_LINE));
        ops.filter_map(|it| it.cycles(self.machine)).sum::<u32>()
            + 2 * u32::from(call.depth)
            + call.state.count_ones()
            + self.margin
    }

    pub fn cycles(&self, site: &Site, call: &Call) -> u32 {
        let segment = self.patterns[call.pattern]
            .segment()
            .expect("only a switch is called");
        self.overhead(site, call) + self.costs.away(segment, call.segments)
    }

    pub fn room(&self, call: &Call) -> u32 {
        self.patterns[call.pattern].room() * call.segments
    }

    /// The call that gives the secondary most of `cycles`.
    fn best(&self, site: &Site, call: Call, cycles: u32) -> Option<Call> {
        let choices = self
            .patterns
            .iter()
            .enumerate()
            .filter_map(|(pattern, it)| {
                let (room, is_counted) = it.segment()?;
                let once = Call {
                    pattern,
                    segments: 1,
                    ..call
                };
                let budget = if site.kind == Kind::Secondary {
                    cycles.max(self.cycles(site, &once))
                } else {
                    cycles
                };
                let more = budget.checked_sub(self.cycles(site, &once))? / (room + COUNT_CYCLES);
                Some(Call {
                    segments: if is_counted {
                        (1 + more).min(MOST_SEGMENTS)
                    } else {
                        1
                    },
                    ..once
                })
            });
        choices.max_by_key(|it| self.room(it))
    }

    /// Those of one site are neighbours.
    pub fn plan(&self, sites: &[Site]) -> Vec<Call> {
        let fill = |site: usize, mut places: &mut dyn Iterator<Item = Call>| {
            let (mut left, most) = match sites[site].kind {
                Kind::Gap { cycles } => (cycles, MOST_CALLS_IN_GAP),
                Kind::Edge { cycles, .. } => (cycles, 1),
                Kind::Secondary => (PATIENCE, 1),
            };
            let calls = (&mut places).take(most).map_while(|place| {
                let call = self.best(&sites[site], place, left)?;
                left = left.saturating_sub(self.cycles(&sites[site], &call));
                Some(call)
            });
            Vec::from_iter(calls)
        };
        let unplaced = |site| {
            std::iter::repeat(Call {
                site,
                pattern: 0,
                segments: 0,
                state: 0,
                depth: 0,
            })
        };
        let mut calls = Vec::from_iter((0..sites.len()).flat_map(|it| fill(it, &mut unplaced(it))));
        // The primary may wait for the secondary for ever, so those sites are the last to go.
        calls.sort_by_key(|it| {
            (
                sites[it.site].kind != Kind::Secondary,
                std::cmp::Reverse(sites[it.site].visits),
                it.site,
            )
        });
        calls.truncate(1 << DEEPEST);
        // A call that no longer fits once it has its place in the tree makes the tree smaller.
        loop {
            number(&mut calls, |it| sites[it.site].visits);
            let fitting = Vec::from_iter(
                calls
                    .chunk_by(|a, b| a.site == b.site)
                    .flat_map(|it| fill(it[0].site, &mut it.iter().copied())),
            );
            let lost = (0..calls.len()).rfind(|&it| {
                fitting
                    .iter()
                    .all(|kept| (kept.state, kept.depth) != (calls[it].state, calls[it].depth))
            });
            match lost {
                Some(index) => _ = calls.remove(index),
                None => return fitting,
            }
        }
    }
}

/// Gives the calls Huffman's codes. The busier side of each branch is the one that is not taken.
fn number(calls: &mut [Call], visits: impl Fn(&Call) -> u32) {
    for floor in (0..u32::BITS).map(|it| 1_u64 << it) {
        calls
            .iter_mut()
            .for_each(|it| (it.state, it.depth) = (0, 0));
        let mut trees = Vec::from_iter(
            calls
                .iter()
                .enumerate()
                .map(|(index, it)| (u64::from(visits(it)).max(floor), vec![index])),
        );
        while trees.len() > 1 {
            trees.sort_by_key(|it| std::cmp::Reverse(it.0));
            let [rare, busy] = [trees.pop(), trees.pop()].map(Option::unwrap_or_default);
            for (side, members) in [&busy.1, &rare.1].into_iter().enumerate() {
                members.iter().for_each(|&it| {
                    (calls[it].state, calls[it].depth) =
                        (calls[it].state << 1 | side as u8, calls[it].depth + 1)
                });
            }
            trees.push((busy.0 + rare.0, [busy.1, rare.1].concat()));
        }
        if calls.iter().all(|it| it.depth <= DEEPEST) {
            return;
        }
    }
}
