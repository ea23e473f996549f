//! Plans the coroutine calls: which pattern each site runs, how often, and how control finds its way back.
//!
//! The primary enters the secondary by `ret`, and the secondary comes back by `rcall`, which leaves
//! its own address for next time. That call goes to a tree of skips on a state register, in which the
//! busiest site is the nearest.

use takt_avr::{Instruction, Locations, Target};

use super::idle::{Kind, Site};
use super::meter::{self, Refill};
use super::pattern::{COUNT_CYCLES, Pattern, Switch, resumable};
use super::sharing::Sharing;
use crate::Machine;
use crate::op::{NO_LINE, Op};

/// The top bit of the state chooses the pattern.
const DEEPEST: u8 = 7;
/// As many as a byte counts.
const MOST_COUNTED: u32 = 256;
/// What a longer gap has left is padding.
const MOST_CALLS_IN_GAP: usize = 24;
/// A wait for the secondary looks again after about this many cycles.
const PATIENCE: u32 = 280;

/// The cycles of the parts of a call that do not depend on the site.
#[derive(Clone, Copy)]
pub struct Costs {
    /// From the start of the `ret` to that of the pattern.
    pub enter: u32,
    /// Of those, the choice between two patterns.
    pub choice: u32,
    pub call: u32,
    /// From the start of a failed check to that of the burning of its budget.
    pub overdraft: u32,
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
        let (call, jump) = (Instruction::Call(target), Instruction::Jump(target));
        Self {
            overdraft: meter::STUB_CYCLES + machine.fixed_cycles(jump) + machine.fixed_cycles(call),
            enter: machine.fixed_cycles(Instruction::Ret) + choice,
            choice,
            call: machine.fixed_cycles(call),
        }
    }

    /// What each round of a metered call adds to the first.
    fn round(self, refill: Refill) -> u32 {
        self.enter + refill.cycles + self.overdraft + meter::ROUND_CYCLES
    }
}

#[derive(Clone, Copy, Default)]
pub struct Call {
    /// Its index among the sites.
    pub site: usize,
    pub pattern: usize,
    /// The segments that are counted, or the cycles that are metered.
    pub amount: u32,
    /// How often a budget is topped up.
    pub refills: u32,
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
    /// Sets the state, unless there is nothing to choose.
    pub fn choose(&self, pattern: usize, state: u8, depth: u8, live: Locations) -> Vec<Op> {
        let (sharing, state) = (self.sharing, state | (pattern as u8) << DEEPEST);
        match depth > 0 || resumable(self.patterns).len() > 1 {
            true => sharing.set(sharing.state, state, live, NO_LINE),
            false => Vec::new(),
        }
    }

    /// What the primary runs before the `ret`.
    pub fn opening(&self, site: &Site, call: &Call) -> Vec<Op> {
        let sharing = self.sharing;
        let mut ops = self.choose(call.pattern, call.state, call.depth, site.live);
        if let Some(refill) = self.patterns[call.pattern].refill {
            ops.extend(sharing.set_rounds(refill.rounds, (call.refills + 1) as u8, NO_LINE));
        }
        if let Some(Switch::Counted | Switch::Metered) = self.patterns[call.pattern].switch() {
            ops.extend(sharing.set(sharing.count, call.amount as u8, site.live, NO_LINE));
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

    /// From the start of the `ret` to that of the tree.
    pub fn away(&self, call: &Call) -> u32 {
        let (costs, pattern) = (self.costs, &self.patterns[call.pattern]);
        let (room, switch) = pattern.segment().expect("only a switch is called");
        let rounds = |it| meter::ROUND_CYCLES + call.refills * costs.round(it);
        costs.enter
            + pattern.refill.map_or(0, rounds)
            + match switch {
                Switch::Always => room + costs.call,
                Switch::Counted => call.amount * (room + COUNT_CYCLES) - 1 + costs.call,
                Switch::Metered => call.amount + costs.overdraft + meter::BURN_CYCLES,
                Switch::AtEnd => costs.call,
            }
    }

    pub fn cycles(&self, site: &Site, call: &Call) -> u32 {
        self.overhead(site, call) + self.away(call)
    }

    /// What must be as it is when a pattern is resumed.
    pub fn needed_by(&self, pattern: &Pattern) -> Locations {
        let rounds = Locations::from_iter(pattern.refill.map(|it| it.rounds));
        self.sharing.needed_by_secondary() | rounds
    }

    /// The cycles that the secondary can expect to use.
    pub fn room(&self, call: &Call) -> u32 {
        let pattern = &self.patterns[call.pattern];
        let added = pattern.refill.map_or(0, |it| call.refills * it.cycles);
        match pattern.segment() {
            // The last check fails with some of the budget left.
            Some((room, Switch::Metered)) => call.amount + added - room * 2 / 5,
            Some((room, _)) => room * call.amount,
            None => 0,
        }
    }

    /// The call that gives the secondary most of `cycles`.
    fn best(&self, site: &Site, call: Call, cycles: u32) -> Option<Call> {
        let choices = self
            .patterns
            .iter()
            .enumerate()
            .filter_map(|(pattern, it)| {
                let (room, switch) = it.segment()?;
                let (least, step, most) = match switch {
                    Switch::Counted => (1, room + COUNT_CYCLES, MOST_COUNTED),
                    Switch::Metered => (room + meter::OVERSHOOT, 1, u8::MAX.into()),
                    Switch::AtEnd if !site.is_last => return None,
                    Switch::Always | Switch::AtEnd => (1, 1, 1),
                };
                let call = Call {
                    pattern,
                    amount: least,
                    refills: 0,
                    ..call
                };
                let spare = cycles.checked_sub(self.cycles(site, &call));
                let spare = spare.or((site.kind == Kind::Secondary).then_some(0))?;
                let round = it.refill.map(|it| self.costs.round(it));
                let refills = round.map_or(0, |it| (spare / it).min(MOST_COUNTED - 1));
                let spare = spare - refills * round.unwrap_or(0);
                Some(Call {
                    amount: (least + spare / step).min(most),
                    refills,
                    ..call
                })
            });
        choices.max_by_key(|it| self.room(it))
    }

    /// Those of one site are neighbours.
    pub fn plan(&self, sites: &[Site]) -> Vec<Call> {
        let fill = |site: usize, mut places: &mut dyn Iterator<Item = Call>| {
            let (mut left, most) = match sites[site].kind {
                Kind::Gap { cycles } => (cycles, MOST_CALLS_IN_GAP),
                Kind::Edge { cycles } => (cycles, 1),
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
                ..Call::default()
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
            let is_lost = |call: &Call| {
                (fitting.iter()).all(|kept| (kept.state, kept.depth) != (call.state, call.depth))
            };
            let lost = (0..calls.len()).rev().filter(|&it| is_lost(&calls[it]));
            let Some(lost) = lost.min_by_key(|&it| sites[calls[it].site].cycles()) else {
                return fitting;
            };
            // A site's only call counts for more than another's second.
            let is_only = calls
                .iter()
                .filter(|it| it.site == calls[lost].site)
                .count()
                == 1;
            let repeated =
                (1..calls.len()).rfind(|&it| is_only && calls[it].site == calls[it - 1].site);
            calls.remove(repeated.unwrap_or(lost));
        }
    }
}

/// Gives the calls Huffman's codes. The busier side of each branch is the one that is not taken.
fn number(calls: &mut [Call], visits: impl Fn(&Call) -> u32) {
    // A rare site must not lie so deep that its call no longer fits.
    let least = calls.iter().map(&visits).max().map_or(0, |it| it / 6) + 1;
    for floor in (0..u32::BITS).map(|it| u64::from(least) << it) {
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
