//! Cuts a secondary thread to fit patterns.
//!
//! A *version* is an instruction at one time in one pattern. Control that comes to an instruction
//! either joins a version that exists or gets a new one. [`exact`] decides that where every path must
//! take the same time, and [`loose`] where it need not. [`room`] says what fits, and [`progress`] what
//! a cut is worth.

mod exact;
mod loose;
mod progress;
mod room;

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::pattern::{COUNT_CYCLES, Guest, Pattern, Slot, Switch, Way, resumable};
use super::positions::{Position, Thread, Work};
use crate::Machine;
use crate::error::Error;

const JUMP_CYCLES: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct StepId(u32);
entity_impl!(StepId, "step");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time {
    pub pattern: usize,
    pub slot: usize,
    /// The copy of an unrolled loop, in a loose pattern.
    pub lap: u32,
    pub offset: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Run(Position),
    SaveFlags,
    RestoreFlags,
    /// Runs the guest of this time's slot, before this instruction.
    Host(Time, Position),
    /// Where the primary enters. It leads into each pattern.
    Resume,
}

/// One node of the cut thread.
#[derive(Clone)]
pub struct Step {
    pub act: Act,
    /// A branch and a guest have one for each way. A way that calls the primary leads to the
    /// [`Act::Resume`] of that call. A switch has what follows it, and then its own.
    pub next: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
pub struct Link {
    pub to: StepId,
    /// The target was made for it, and comes next in memory.
    pub is_direct: bool,
    /// Otherwise, a taken branch leads there with no time to spare.
    pub is_exact: bool,
    /// Of the room, the cycles that pass from the start of the step to that of the target.
    pub cycles: u32,
}

impl Link {
    fn direct(to: StepId) -> Self {
        Self {
            to,
            is_direct: true,
            ..Self::default()
        }
    }
}

#[derive(Clone, Default)]
pub struct Allowances {
    /// For each pattern, the wait that the most frequent instruction accepts rather than a new version.
    pub tolerances: Vec<u32>,
    /// The branches that turned out to take a cycle more, mostly by going far.
    pub is_slow: SecondaryMap<Position, bool>,
    /// For each pattern, the cycles that each slot leaves unused.
    pub margins: Vec<u32>,
}

#[derive(Default)]
pub struct Cut {
    pub steps: PrimaryMap<StepId, Step>,
    /// Resumes the thread at its start.
    pub start: StepId,
    /// Starts it in the synchronous pattern.
    pub synchronous_start: Option<Link>,
    pub bytes: u32,
}

/// Control on its way to an instruction.
#[derive(Clone, Copy, Default)]
struct Arrival {
    from: (StepId, usize),
    time: Time,
    /// The cycles since the start of `from`.
    spent: u32,
    /// How often a likely run of the thread comes from there.
    visits: u32,
    is_taken: bool,
    is_saved: bool,
    /// It closes a loop that only waits, and gains nothing by speed.
    is_patient: bool,
}

struct Cutter<'a> {
    thread: &'a Thread,
    patterns: &'a [Pattern],
    allowances: &'a Allowances,
    machine: Machine,
    cut: Cut,
    most_bytes: u32,
    pending: BTreeMap<Position, Vec<Arrival>>,
    versions: SecondaryMap<Position, BTreeMap<Time, StepId>>,
    copies: FxHashMap<(Position, Time), u32>,
    /// The guests that run before an instruction, by the start of their slot and whether the flags are saved.
    hosts: FxHashMap<(Position, Time, bool), StepId>,
    safe: FxHashMap<(Position, Time, bool), bool>,
    /// Of each pattern's busiest slot.
    most_visits: Vec<u32>,
}

pub fn cut(
    thread: &Thread,
    patterns: &[Pattern],
    allowances: &Allowances,
    machine: Machine,
    most_bytes: u32,
) -> Result<Cut, Error> {
    let busiest = |it: &Pattern| it.slots.iter().map(|slot| slot.visits).fold(1, u32::max);
    let mut cutter = Cutter {
        thread,
        patterns,
        allowances,
        machine,
        cut: Cut::default(),
        most_bytes,
        pending: BTreeMap::new(),
        versions: SecondaryMap::new(),
        copies: FxHashMap::default(),
        hosts: FxHashMap::default(),
        safe: FxHashMap::default(),
        most_visits: patterns.iter().map(busiest).collect(),
    };
    let resumable = resumable(patterns).len();
    cutter.cut.start = cutter.enter(thread.start, 0..resumable, false);
    let once = cutter.enter(thread.start, resumable..patterns.len(), false);
    let mut position = thread.start;
    while let Some(next) = cutter.next_pending(position) {
        position = next;
        let mut arrivals = cutter.pending.remove(&position).unwrap_or_default();
        arrivals.sort_by_key(|it| it.time);
        for alike in arrivals.chunk_by(|a, b| a.time.pattern == b.time.pattern) {
            match patterns[alike[0].time.pattern].is_exact() {
                true => cutter.settle_exactly(position, alike.to_vec())?,
                false => cutter.settle_loosely(position, alike)?,
            }
        }
        cutter.check_size()?;
    }
    cutter.cut.synchronous_start = cutter.cut.steps[once].next.first().copied();
    Ok(cutter.cut)
}

impl Time {
    fn plus(self, cycles: u32) -> Self {
        Self {
            offset: self.offset + cycles,
            ..self
        }
    }

    fn start_of_slot(self) -> Self {
        Self { offset: 0, ..self }
    }

    fn along(self, way: &Way) -> Option<Self> {
        (way.goal).map(|(slot, offset)| Self {
            slot,
            offset,
            ..self
        })
    }
}

impl<'a> Cutter<'a> {
    /// A loop is swept until it settles, so all that comes to an instruction on forward edges is there
    /// before it is looked at.
    fn next_pending(&self, last: Position) -> Option<Position> {
        let everything = self.thread.start..self.thread.positions.next_key();
        let loops = self.thread.loops_around(last).map(|it| it.span.clone());
        loops.chain([everything]).find_map(|span| {
            let later = self.pending.range(last..span.end).find(|it| *it.0 != last);
            later.or(self.pending.range(span).next()).map(|it| *it.0)
        })
    }

    fn check_size(&self) -> Result<(), Error> {
        (self.cut.bytes <= self.most_bytes)
            .then_some(())
            .ok_or(Error::TooLarge)
    }

    fn slot(&self, time: Time) -> &'a Slot {
        &self.patterns[time.pattern].slots[time.slot]
    }

    fn no_room(&self, position: Position) -> Error {
        Error::NoRoom {
            line: self.thread.positions[position].line,
        }
    }

    fn tolerance(&self, position: Position, time: Time) -> u32 {
        let most = u64::from(self.thread.most_visits) * u64::from(self.most_visits[time.pattern]);
        let visits = u64::from(self.thread.positions[position].visits);
        let rarity = most.checked_div(visits * u64::from(self.slot(time).visits.max(1)));
        let tolerance = u64::from(self.allowances.tolerances[time.pattern]);
        let scaled = rarity.and_then(|it| u32::try_from(it.checked_mul(tolerance)?).ok());
        scaled.unwrap_or(u32::MAX)
    }

    fn add(&mut self, act: Act, ways: usize, bytes: u32) -> StepId {
        self.cut.bytes += bytes;
        self.cut.steps.push(Step {
            act,
            next: vec![Link::direct(StepId::default()); ways],
        })
    }

    fn link(&mut self, arrival: Arrival, to: StepId, wait: u32, is_direct: bool) {
        // A jump, and a delay that is a loop if it is long.
        self.cut.bytes += 2 * wait.div_ceil(2).min(3 + u32::from(!is_direct));
        let is_exact = !is_direct && wait == 0;
        self.cut.steps[arrival.from.0].next[arrival.from.1] = Link {
            to,
            is_direct,
            is_exact,
            cycles: arrival.spent + wait,
        };
    }

    /// Adds a step of one cycle.
    fn then(&mut self, arrival: Arrival, act: Act) -> Arrival {
        let step = self.add(act, 1, 2);
        self.link(arrival, step, 0, true);
        Arrival {
            from: (step, 0),
            time: arrival.time.plus(1),
            spent: 1,
            is_taken: false,
            is_saved: act == Act::SaveFlags,
            ..arrival
        }
    }

    fn enter(
        &mut self,
        position: Position,
        patterns: std::ops::Range<usize>,
        is_saved: bool,
    ) -> StepId {
        let choices = patterns.len().saturating_sub(1) as u32;
        let step = self.add(Act::Resume, patterns.len(), 4 * choices);
        for (way, pattern) in patterns.enumerate() {
            self.cut.bytes +=
                2 * u32::from(self.patterns[pattern].switch() == Some(Switch::Metered));
            self.pending.entry(position).or_default().push(Arrival {
                from: (step, way),
                time: Time {
                    pattern,
                    offset: self.patterns[pattern].entry,
                    ..Time::default()
                },
                is_saved,
                ..Arrival::default()
            });
        }
        step
    }

    fn guest_bytes(&self, slot: &Slot) -> u32 {
        match &slot.guest {
            Guest::Switch(Switch::Always | Switch::AtEnd) => 2,
            Guest::Switch(Switch::Counted) => 6,
            Guest::Switch(Switch::Metered) => 8,
            Guest::Code(blocks) => {
                let ops = blocks.iter().flat_map(|it| &it.1.ops);
                let branches = blocks.iter().filter(|it| it.1.exit.targets().count() > 1);
                ops.map(|it| it.bytes(self.machine)).sum::<u32>() + 6 * branches.count() as u32
            }
        }
    }

    /// Waits for the end of the slot and runs its guest. Gives control on the guest's likeliest way,
    /// unless that calls the primary, or another path does the same from there. The other ways are left pending.
    fn host(&mut self, position: Position, mut arrival: Arrival) -> Option<Arrival> {
        if !arrival.is_saved && !self.may_host(position, arrival.time) {
            arrival = self.then(arrival, Act::SaveFlags);
        }
        let (time, slot) = (arrival.time, self.slot(arrival.time));
        let (pattern, key) = (
            &self.patterns[time.pattern],
            (position, time.start_of_slot(), arrival.is_saved),
        );
        let (wait, jump) = match pattern.is_exact() {
            true => (self.room(time), self.room(time)),
            false => (0, JUMP_CYCLES),
        };
        if let Some(&known) = self
            .hosts
            .get(&key)
            .filter(|_| !pattern.is_exact() || self.may_jump(position, arrival))
        {
            self.link(arrival, known, jump, false);
            return None;
        }
        let step = self.add(
            Act::Host(time, position),
            slot.ways.len(),
            self.guest_bytes(slot),
        );
        self.link(arrival, step, wait, true);
        self.hosts.entry(key).or_insert(step);

        let resumable = 0..resumable(self.patterns).len();
        if pattern.segment().is_some() {
            let to = self.enter(position, resumable.clone(), arrival.is_saved);
            self.cut.steps[step].next.push(Link::direct(to));
            // A switch goes on where its own call would be resumed.
            (self.pending.entry(position).or_default()).retain(|it| it.from != (to, time.pattern));
        }
        let mut likeliest = None;
        for (index, way) in slot.ways.iter().enumerate() {
            let Some(time) = time.along(way) else {
                let to = self.enter(position, resumable.clone(), arrival.is_saved);
                self.cut.steps[step].next[index] = Link::direct(to);
                continue;
            };
            let next = Arrival {
                from: (step, index),
                time,
                spent: COUNT_CYCLES * u32::from(pattern.switch() == Some(Switch::Metered)),
                is_taken: false,
                ..arrival
            };
            match index {
                0 => likeliest = Some(next),
                _ => self.pending.entry(position).or_default().push(next),
            }
        }
        likeliest
    }

    /// Makes a new version, `wait` cycles after control has come.
    fn run(&mut self, position: Position, arrival: Arrival, time: Time, wait: u32) {
        let (instance, costs) = (&self.thread.positions[position], self.costs(position));
        let (bytes, likely) = match &instance.work {
            Work::Ops { ops, .. } => (ops.iter().map(|it| it.bytes(self.machine)).sum(), 0),
            Work::Branch { likely, .. } => (2 * costs[*likely].min(2), *likely),
        };
        let step = self.add(Act::Run(position), costs.len(), bytes);
        self.link(arrival, step, wait, true);
        self.versions[position].entry(time).or_insert(step);
        *self.copies.entry((position, time)).or_default() += 1;
        for (way, (&next, spent)) in instance.next().iter().zip(costs).enumerate() {
            let innermost = self.thread.loops_around(next).next();
            let arrival = Arrival {
                from: (step, way),
                time: self.with_lap(time.plus(spent), position, next),
                spent,
                visits: instance.visits,
                is_taken: way != likely,
                is_saved: false,
                is_patient: next <= position && innermost.is_some_and(|it| it.only_waits),
            };
            self.pending.entry(next).or_default().push(arrival);
        }
    }
}
