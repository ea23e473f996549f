//! Whether an instruction fits a slot, and leaves control where the next guest can run.

use takt_avr::Instruction;

use super::{Arrival, Cutter, JUMP_CYCLES, Time};
use crate::code::Condition;
use crate::threads::positions::{Position, Work};

/// With less room than this, it pays to wait for the next slot instead of saving the flags.
const ROOM_TO_SAVE: u32 = 5;
/// Control looks no further ahead for a version or for room.
const MOST_SLOTS_AHEAD: usize = 256;

impl<'a> Cutter<'a> {
    pub(super) fn room(&self, time: Time) -> u32 {
        let unused = self.allowances.margins[time.pattern] + time.offset;
        self.slot(time).room.saturating_sub(unused)
    }

    /// The starts of the slots that likely follow, until they repeat.
    pub(super) fn ahead(&self, time: Time) -> impl Iterator<Item = Time> + use<'a> {
        let slots = &self.patterns[time.pattern].slots;
        std::iter::successors(Some(time), |it| it.along(&slots[it.slot].ways[0]))
            .skip(1)
            .take(slots.len().min(MOST_SLOTS_AHEAD))
    }

    /// For each way on from an instruction.
    pub(super) fn costs(&self, position: Position) -> Vec<u32> {
        match self.thread.positions[position].work {
            Work::Ops { cycles, .. } => vec![cycles],
            Work::Branch {
                condition, likely, ..
            } => {
                let passed = match condition {
                    Condition::Test(test) => self.machine.fixed_cycles(Instruction::Skip(test)) + 1,
                    Condition::Flag { .. } => 1,
                } + u32::from(self.allowances.is_slow[position]);
                (0..2)
                    .map(|way| passed + u32::from(way != likely))
                    .collect()
            }
        }
    }

    pub(super) fn is_clean(&self, position: Position) -> bool {
        let instance = &self.thread.positions[position];
        instance.live_flags.is_empty() && !instance.is_locked
    }

    pub(super) fn may_host(&self, position: Position, time: Time) -> bool {
        let instance = &self.thread.positions[position];
        !instance.is_locked && !instance.live_flags.overlaps(self.slot(time).destroys)
    }

    /// Whether control has the time to get to a guest that lies elsewhere.
    pub(super) fn may_jump(&self, position: Position, arrival: Arrival) -> bool {
        let saves = !arrival.is_saved && !self.may_host(position, arrival.time);
        let room = self.room(arrival.time);
        room >= JUMP_CYCLES + u32::from(saves) || room == 0 && arrival.is_taken && !saves
    }

    /// Whether the instruction fits now, and leaves control where it can go on.
    pub(super) fn may_run(&mut self, position: Position, time: Time, may_save: bool) -> bool {
        let (room, next) = (self.room(time), self.thread.positions[position].next());
        let mut ways = next.iter().zip(self.costs(position));
        ways.all(|(&next, cycles)| {
            cycles <= room && self.is_safe(next, time.plus(cycles), may_save)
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
        let is_safe =
            self.may_run(position, time, may_save) || self.may_keep_flags(position, time, may_save);
        self.safe.insert((position, time, may_save), is_safe);
        is_safe
    }

    /// Whether the guest leaves the live flags alone, and control is safe after it.
    fn may_keep_flags(&mut self, position: Position, time: Time, may_save: bool) -> bool {
        let mut onward = self.slot(time).ways.iter().filter_map(|it| time.along(it));
        self.may_host(position, time) && onward.all(|it| self.is_safe(position, it, may_save))
    }

    /// Whether it fits one of the slots ahead, or the pattern ends first.
    pub(super) fn may_run_later(&mut self, position: Position, time: Time) -> bool {
        let restoring = u32::from(!self.is_clean(position));
        let ends = |it: Time| self.slot(it).ways[0].goal.is_none();
        [time].into_iter().chain(self.ahead(time)).any(ends)
            || self.ahead(time).any(|it| {
                self.may_run(position, it.plus(restoring), true)
                    || self.may_host(position, time) && self.may_run(position, it, true)
            })
    }

    pub(super) fn should_run(&mut self, position: Position, arrival: Arrival) -> bool {
        let time = arrival.time.plus(arrival.is_saved.into());
        let can_wait = |cutter: &mut Self| match cutter.is_clean(position) {
            true => {
                (cutter.room(time) < ROOM_TO_SAVE || !cutter.patterns[time.pattern].is_exact())
                    && (cutter.ahead(time)).any(|it| cutter.may_run(position, it, false))
            }
            false => !arrival.is_saved && cutter.may_keep_flags(position, time, false),
        };
        self.may_run(position, time, false) || self.may_run(position, time, true) && !can_wait(self)
    }
}
