//! Cuts a secondary thread to fit patterns.
//!
//! A *version* is an instruction at one time in one pattern. Control that comes to an instruction
//! either waits for a version that exists, or gets a new one if the wait would be long for how often
//! it comes there. That one rule evens out branches, copies guests into their arms, peels and unrolls
//! loops to the length of a segment, and sets the code's size against its speed.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use takt_avr::Instruction;

use super::pattern::{Guest, Pattern};
use super::positions::{Position, Thread, Work};
use crate::Machine;
use crate::code::Condition;
use crate::error::Error;

const JUMP_CYCLES: u32 = 2;
/// Of one version.
const MOST_COPIES: u32 = 2;
/// With less room than this, it pays to wait for the next slot instead of saving the flags.
const ROOM_TO_SAVE: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct StepId(u32);
entity_impl!(StepId, "step");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time {
    pub pattern: usize,
    pub slot: usize,
    pub offset: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Run(Position),
    SaveFlags,
    RestoreFlags,
    /// Runs the guest of this time's slot.
    Host(Time),
    /// Where a coroutine call comes back. It leads into each pattern.
    Resume,
}

/// One node of the cut thread.
#[derive(Clone)]
pub struct Step {
    pub act: Act,
    /// A branch has two, in the order of its ways. A guest has what follows it, and then the
    /// [`Act::Resume`] for its calls, if it has any.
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

#[derive(Clone, Default)]
pub struct Allowances {
    /// For each pattern, the wait that the most frequent instruction accepts rather than a new version.
    pub tolerances: Vec<u32>,
    /// The branches that turned out to go far.
    pub is_far: SecondaryMap<Position, bool>,
    /// Cycles that each slot leaves unused.
    pub margin: u32,
}

pub struct Cut {
    /// The first resumes the thread at its start.
    pub steps: PrimaryMap<StepId, Step>,
    pub bytes: u32,
}

/// Control on its way to an instruction.
#[derive(Clone, Copy)]
struct Arrival {
    from: (StepId, usize),
    time: Time,
    /// The cycles since the start of `from`.
    spent: u32,
    is_taken: bool,
    is_saved: bool,
}

struct Cutter<'a> {
    thread: &'a Thread,
    patterns: &'a [Pattern],
    allowances: &'a Allowances,
    machine: Machine,
    cut: Cut,
    pending: BTreeMap<Position, Vec<Arrival>>,
    versions: SecondaryMap<Position, BTreeMap<Time, StepId>>,
    copies: FxHashMap<(Position, Time), u32>,
    /// The guests that run before an instruction, by the start of their slot and whether the flags are saved.
    hosts: FxHashMap<(Position, Time, bool), StepId>,
    safe: FxHashMap<(Position, Time, bool), bool>,
    most_visits: u32,
}

pub fn cut(
    thread: &Thread,
    patterns: &[Pattern],
    allowances: &Allowances,
    machine: Machine,
    most_bytes: u32,
) -> Result<Cut, Error> {
    let mut cutter = Cutter {
        thread,
        patterns,
        allowances,
        machine,
        cut: Cut {
            steps: PrimaryMap::new(),
            bytes: 0,
        },
        pending: BTreeMap::new(),
        versions: SecondaryMap::new(),
        copies: FxHashMap::default(),
        hosts: FxHashMap::default(),
        safe: FxHashMap::default(),
        most_visits: thread
            .positions
            .values()
            .map(|it| it.visits)
            .max()
            .unwrap_or(0),
    };
    cutter.resume(thread.start, false);
    // In each sweep, all that comes to an instruction on forward edges is there before it is looked at.
    let mut last = None;
    while let Some(&position) = last
        .and_then(|it| {
            cutter
                .pending
                .range((std::ops::Bound::Excluded(it), std::ops::Bound::Unbounded))
                .next()
        })
        .or(cutter.pending.first_key_value())
        .map(|it| it.0)
    {
        let arrivals = cutter.pending.remove(&position).unwrap_or_default();
        cutter.settle(position, arrivals)?;
        last = Some(position);
        if cutter.cut.bytes > most_bytes {
            return Err(Error::TooLarge);
        }
    }
    Ok(cutter.cut)
}

impl Cutter<'_> {
    fn room(&self, time: Time) -> u32 {
        let slot = &self.patterns[time.pattern].slots[time.slot];
        slot.room
            .saturating_sub(self.allowances.margin)
            .saturating_sub(time.offset)
    }

    fn next_slot(&self, time: Time) -> Time {
        Time {
            slot: (time.slot + 1) % self.patterns[time.pattern].slots.len(),
            offset: 0,
            ..time
        }
    }

    /// For each way on from an instruction.
    fn costs(&self, position: Position) -> Vec<u32> {
        match self.thread.positions[position].work {
            Work::Ops { cycles, .. } => vec![cycles],
            Work::Branch {
                condition, likely, ..
            } => {
                let passed = match condition {
                    Condition::Test(test) => self.machine.fixed_cycles(Instruction::Skip(test)) + 1,
                    Condition::Flag { .. } => 1 + u32::from(self.allowances.is_far[position]),
                };
                (0..2)
                    .map(|way| passed + u32::from(way != likely))
                    .collect()
            }
        }
    }

    fn is_clean(&self, position: Position) -> bool {
        let instance = &self.thread.positions[position];
        instance.live_flags.is_empty() && !instance.is_locked
    }

    fn may_host(&self, position: Position, time: Time) -> bool {
        let instance = &self.thread.positions[position];
        !instance.is_locked
            && !instance
                .live_flags
                .overlaps(self.patterns[time.pattern].slots[time.slot].destroys)
    }

    /// Whether the instruction fits now, and leaves control where it can go on.
    fn may_run(&mut self, position: Position, time: Time, may_save: bool) -> bool {
        let (room, thread) = (self.room(time), self.thread);
        let mut ways = thread.positions[position]
            .next()
            .iter()
            .zip(self.costs(position));
        ways.all(|(&next, cycles)| {
            cycles <= room
                && self.is_safe(
                    next,
                    Time {
                        offset: time.offset + cycles,
                        ..time
                    },
                    may_save,
                )
        })
    }

    /// Whether every path from here gets to where any guest may run.
    fn is_safe(&mut self, position: Position, time: Time, may_save: bool) -> bool {
        if self.is_clean(position)
            || may_save && !self.thread.positions[position].is_locked && self.room(time) > 0
        {
            return true;
        }
        if let Some(&known) = self.safe.get(&(position, time, may_save)) {
            return known;
        }
        self.safe.insert((position, time, may_save), false);
        let is_safe = self.may_run(position, time, may_save)
            || self.may_host(position, time) && self.is_safe(position, self.next_slot(time), false);
        self.safe.insert((position, time, may_save), is_safe);
        is_safe
    }

    fn slot_starts(&self, pattern: usize) -> impl Iterator<Item = Time> + use<> {
        (0..self.patterns[pattern].slots.len()).map(move |slot| Time {
            pattern,
            slot,
            offset: 0,
        })
    }

    fn should_run(&mut self, position: Position, arrival: Arrival) -> bool {
        let time = Time {
            offset: arrival.time.offset + u32::from(arrival.is_saved),
            ..arrival.time
        };
        let can_wait = |cutter: &mut Self| match cutter.is_clean(position) {
            true => {
                cutter.room(time) < ROOM_TO_SAVE
                    && cutter
                        .slot_starts(time.pattern)
                        .any(|it| cutter.may_run(position, it, false))
            }
            false => {
                !arrival.is_saved
                    && cutter.may_host(position, time)
                    && cutter.is_safe(position, cutter.next_slot(time), false)
            }
        };
        self.may_run(position, time, false) || self.may_run(position, time, true) && !can_wait(self)
    }

    fn add(&mut self, act: Act, ways: usize, bytes: u32) -> StepId {
        self.cut.bytes += bytes;
        self.cut.steps.push(Step {
            act,
            next: vec![
                Link {
                    is_direct: true,
                    ..Link::default()
                };
                ways
            ],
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
        let time = Time {
            offset: arrival.time.offset + 1,
            ..arrival.time
        };
        Arrival {
            from: (step, 0),
            time,
            spent: 1,
            is_taken: false,
            is_saved: act == Act::SaveFlags,
        }
    }

    fn resume(&mut self, position: Position, is_saved: bool) -> StepId {
        let step = self.add(
            Act::Resume,
            self.patterns.len(),
            4 * (self.patterns.len() as u32 - 1),
        );
        for (pattern, each) in self.patterns.iter().enumerate() {
            let time = Time {
                pattern,
                slot: 0,
                offset: each.entry,
            };
            let arrival = Arrival {
                from: (step, pattern),
                time,
                spent: 0,
                is_taken: false,
                is_saved,
            };
            self.pending.entry(position).or_default().push(arrival);
        }
        step
    }

    /// Waits for the end of the slot and runs its guest. `None` if another path does the same from there.
    fn host(&mut self, position: Position, mut arrival: Arrival) -> Option<Arrival> {
        if !arrival.is_saved && !self.may_host(position, arrival.time) {
            arrival = self.then(arrival, Act::SaveFlags);
        }
        let (time, room) = (arrival.time, self.room(arrival.time));
        let key = (position, Time { offset: 0, ..time }, arrival.is_saved);
        if let Some(&known) = self.hosts.get(&key).filter(|_| room >= JUMP_CYCLES) {
            self.link(arrival, known, room, false);
            return None;
        }
        let (calls, bytes) = match &self.patterns[time.pattern].slots[time.slot].guest {
            Guest::Switch { is_counted } => (true, 2 + 4 * u32::from(*is_counted)),
            Guest::Code { blocks, next } => {
                let leaves = blocks
                    .iter()
                    .flat_map(|it| it.1.exit.targets())
                    .any(|to| to != *next && blocks.iter().all(|it| it.0 != to));
                let branches = blocks
                    .iter()
                    .filter(|it| it.1.exit.targets().count() > 1)
                    .count() as u32;
                (
                    leaves,
                    blocks
                        .iter()
                        .flat_map(|it| &it.1.ops)
                        .map(|it| it.bytes(self.machine))
                        .sum::<u32>()
                        + 6 * branches,
                )
            }
        };
        let step = self.add(Act::Host(time), 1, bytes);
        self.link(arrival, step, room, true);
        self.hosts.entry(key).or_insert(step);
        let is_switch = self.patterns[time.pattern].segment().is_some();
        if calls {
            let to = self.resume(position, arrival.is_saved);
            self.cut.steps[step].next.push(Link {
                to,
                is_direct: true,
                ..Link::default()
            });
            // A switch goes on where its own call would be resumed.
            self.pending
                .entry(position)
                .or_default()
                .retain(|it| !is_switch || it.from != (to, time.pattern));
        }
        Some(Arrival {
            from: (step, 0),
            time: self.next_slot(time),
            spent: 0,
            is_taken: false,
            ..arrival
        })
    }

    /// The cycles of room from one time to the next that another comes, if control can wait that long.
    fn wait(&self, position: Position, arrival: Arrival, until: Time) -> Option<u32> {
        let fits_jump = |wait: u32| wait >= JUMP_CYCLES || wait == 0 && arrival.is_taken;
        let ahead = until
            .offset
            .checked_sub(arrival.time.offset)
            .filter(|&it| until.slot == arrival.time.slot && fits_jump(it));
        if arrival.is_saved || ahead.is_some() {
            return ahead.filter(|_| !arrival.is_saved);
        }
        let (mut time, mut wait) = (arrival.time, 0);
        loop {
            self.may_host(position, time).then_some(())?;
            let joins = self.room(time) >= JUMP_CYCLES
                && self
                    .hosts
                    .contains_key(&(position, Time { offset: 0, ..time }, false));
            (wait, time) = (wait + self.room(time), self.next_slot(time));
            if time.slot == until.slot {
                return (until.offset >= JUMP_CYCLES || joins).then_some(wait + until.offset);
            }
        }
    }

    fn tolerance(&self, position: Position, time: Time) -> u32 {
        let rarity = self
            .most_visits
            .checked_div(self.thread.positions[position].visits);
        rarity.map_or(u32::MAX, |it| {
            it.saturating_mul(self.allowances.tolerances[time.pattern])
        })
    }

    fn nearest_version(&self, position: Position, arrival: Arrival) -> Option<(u32, Time)> {
        let times = self.versions[position]
            .keys()
            .filter(|it| it.pattern == arrival.time.pattern);
        let waits = times.filter_map(|&it| Some((self.wait(position, arrival, it)?, it)));
        waits.min().filter(|it| {
            it.0 <= self
                .tolerance(position, arrival.time)
                .saturating_add(if arrival.is_taken { 0 } else { JUMP_CYCLES })
        })
    }

    /// A loop that never has the time to jump would be unrolled for ever. It gives up a slot instead,
    /// to join a guest from before `first_own`. A later one would lead back here.
    fn repeats_itself(&self, position: Position, arrival: Arrival, first_own: StepId) -> bool {
        let time = arrival.time;
        self.copies
            .get(&(position, time))
            .is_some_and(|&it| it >= MOST_COPIES)
            && self.room(time) >= JUMP_CYCLES
            && self
                .hosts
                .get(&(position, Time { offset: 0, ..time }, arrival.is_saved))
                .is_some_and(|&it| it < first_own)
            && (arrival.is_saved || self.may_host(position, time))
    }

    fn settle(&mut self, position: Position, mut arrivals: Vec<Arrival>) -> Result<(), Error> {
        // The latest first, so that the others can wait for it. Of equals, one that needs a jump.
        arrivals.sort_by_key(|it| (it.time, !it.is_taken));
        while let Some(mut arrival) = arrivals.pop() {
            let (mut hosted, first_own) = (0, self.cut.steps.next_key());
            let mut goal = self.nearest_version(position, arrival).map(|it| it.1);
            loop {
                if let Some(until) = goal.filter(|it| it.slot == arrival.time.slot)
                    && let Some(wait) = self
                        .wait(position, arrival, until)
                        .filter(|&it| arrival.time.offset + it == until.offset)
                {
                    self.link(arrival, self.versions[position][&until], wait, false);
                    break;
                }
                if goal.is_none()
                    && !self.repeats_itself(position, arrival, first_own)
                    && self.should_run(position, arrival)
                {
                    if arrival.is_saved {
                        arrival = self.then(arrival, Act::RestoreFlags);
                        goal = self
                            .nearest_version(position, arrival)
                            .map(|it| it.1)
                            .filter(|it| it.slot == arrival.time.slot && *it > arrival.time);
                        if goal.is_some() {
                            continue;
                        }
                    }
                    self.run(position, arrival, &arrivals);
                    break;
                }
                hosted += 1;
                if hosted > self.patterns[arrival.time.pattern].slots.len() + 1 {
                    return Err(Error::NoRoom {
                        line: self.thread.positions[position].line,
                    });
                }
                let mut starts = self.slot_starts(arrival.time.pattern);
                let is_saved = !self.is_clean(position);
                if goal.is_none()
                    && !starts.any(|time| {
                        self.may_run(
                            position,
                            Time {
                                offset: is_saved.into(),
                                ..time
                            },
                            true,
                        ) || self.may_run(position, time, false) && !arrival.is_saved
                    })
                {
                    return Err(Error::NoRoom {
                        line: self.thread.positions[position].line,
                    });
                }
                match self.host(position, arrival) {
                    Some(next) => arrival = next,
                    None => break,
                }
                // Had there been no room to join another path, the goal may now be out of reach.
                goal = goal.filter(|it| it.slot != arrival.time.slot || it.offset >= JUMP_CYCLES);
            }
        }
        Ok(())
    }

    /// Makes a new version. `others` are the arrivals that are yet to be settled.
    fn run(&mut self, position: Position, arrival: Arrival, others: &[Arrival]) {
        // A cycle or two later, another path has the time to jump to it.
        let is_near = |it: &&Arrival| {
            it.time.pattern == arrival.time.pattern
                && it.time.slot == arrival.time.slot
                && !it.is_saved
        };
        let needed = others.iter().filter(is_near).map(|it| {
            match arrival.time.offset.checked_sub(it.time.offset) {
                Some(0) if it.is_taken => 0,
                ahead => ahead.map_or(0, |it| JUMP_CYCLES.saturating_sub(it)),
            }
        });
        let delay = needed
            .max()
            .filter(|_| self.tolerance(position, arrival.time) > 0)
            .unwrap_or(0);
        let later = Time {
            offset: arrival.time.offset + delay,
            ..arrival.time
        };
        let time = if delay <= self.room(arrival.time) && self.may_run(position, later, false) {
            later
        } else {
            arrival.time
        };

        let (instance, costs) = (&self.thread.positions[position], self.costs(position));
        let (bytes, likely) = match &instance.work {
            Work::Ops { ops, .. } => (ops.iter().map(|it| it.bytes(self.machine)).sum(), 0),
            Work::Branch { likely, .. } => (2 * costs[*likely].min(2), *likely),
        };
        let step = self.add(Act::Run(position), costs.len(), bytes);
        self.link(arrival, step, time.offset - arrival.time.offset, true);
        self.versions[position].entry(time).or_insert(step);
        *self.copies.entry((position, time)).or_default() += 1;
        for (way, (&next, spent)) in instance.next().iter().zip(costs).enumerate() {
            let time = Time {
                offset: time.offset + spent,
                ..time
            };
            self.pending.entry(next).or_default().push(Arrival {
                from: (step, way),
                time,
                spent,
                is_taken: way != likely,
                is_saved: false,
            });
        }
    }
}

impl Cut {
    /// The cycles of room that the thread's likely path takes in one pattern.
    pub fn room_taken(&self, thread: &Thread, pattern: usize) -> u64 {
        let (start, mut cycles) = (self.steps[StepId(0)].next[pattern], 0);
        let mut link = start;
        for pair in thread.path.windows(2) {
            loop {
                cycles += u64::from(link.cycles);
                match self.steps[link.to].act {
                    Act::Run(_) => break,
                    _ => link = self.steps[link.to].next[0],
                }
            }
            let way = thread.positions[pair[0]]
                .next()
                .iter()
                .position(|&it| it == pair[1]);
            link = way.map_or(start, |it| self.steps[link.to].next[it]);
        }
        cycles
    }
}

impl Thread {
    /// The cycles of its likely path when it runs alone. A branch is taken half the time.
    pub fn cycles_alone(&self) -> u64 {
        let halves = self.path.iter().map(|&it| match self.positions[it].work {
            Work::Ops { cycles, .. } => 2 * u64::from(cycles),
            Work::Branch {
                condition: Condition::Flag { .. },
                ..
            } => 3,
            Work::Branch { .. } => 5,
        });
        halves.sum::<u64>() / 2
    }
}
