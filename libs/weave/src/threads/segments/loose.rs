//! Settles control in a pattern whose paths may differ in time.
//!
//! Each instruction has one version, or one for each copy of a short loop that is unrolled to be checked
//! less often. An offset is the most cycles since the last check. Control that is later than a version
//! checks before it joins, so every loop gets a check.

use super::{Act, Arrival, Cutter, JUMP_CYCLES, StepId, Time};
use crate::error::Error;
use crate::threads::pattern::Switch;
use crate::threads::positions::Position;

impl Cutter<'_> {
    fn is_metered(&self, time: Time) -> bool {
        self.patterns[time.pattern].switch() == Some(Switch::Metered)
    }

    /// The time after a step from one instruction to the next.
    pub(super) fn with_lap(&self, time: Time, from: Position, to: Position) -> Time {
        if self.patterns[time.pattern].switch() == Some(Switch::AtEnd) {
            return time.start_of_slot();
        }
        let [left, entered] = [from, to].map(|it| self.thread.loops_around(it).next());
        let inside = entered.filter(|it| left.is_some_and(|left| left.span == it.span));
        let room = self.room(time.start_of_slot());
        let lap = match inside {
            Some(inside) if to <= from && self.is_metered(time) => {
                let is_unrolled = !inside.only_waits && self.tolerance(to, time) < room / 2;
                let laps = inside.cycles.filter(|_| is_unrolled).map(|it| room / it);
                (time.lap + 1) % laps.unwrap_or(1).max(1)
            }
            Some(_) => time.lap,
            None => 0,
        };
        Time { lap, ..time }
    }

    pub(super) fn settle_loosely(
        &mut self,
        position: Position,
        arrivals: &[Arrival],
    ) -> Result<(), Error> {
        for alike in arrivals.chunk_by(|a, b| a.time.lap == b.time.lap) {
            // The busiest that needs no jump goes straight on.
            let mut rest = alike.to_vec();
            rest.sort_by_key(|it| (it.visits > 0, !it.is_taken, it.visits, it.time));
            // A late path checks before it joins, or the early ones would have to soon after.
            let (earliest, room) = (
                alike[0].time.offset,
                self.room(alike[0].time.start_of_slot()),
            );
            let last = match self.is_clean(position) {
                true => (earliest + room / 3).max(room / 2),
                false => room,
            };
            while let Some(arrival) = rest.pop() {
                self.settle_loose(position, arrival, &rest, last)?;
            }
        }
        Ok(())
    }

    fn loose_version(&self, position: Position, time: Time) -> Option<(Time, StepId)> {
        let start = time.start_of_slot();
        let first = self.versions[position].range(start..).next();
        (first.map(|(&time, &step)| (time, step))).filter(|it| it.0.start_of_slot() == start)
    }

    /// A new version has an offset of at most `last`.
    fn settle_loose(
        &mut self,
        position: Position,
        mut arrival: Arrival,
        others: &[Arrival],
        last: u32,
    ) -> Result<(), Error> {
        let instance = &self.thread.positions[position];
        let jump = |it: &Arrival| if it.is_taken { 0 } else { JUMP_CYCLES };
        let is_metered = self.is_metered(arrival.time);
        let mut is_checked = false;
        loop {
            let version = self.loose_version(position, arrival.time);
            let may_go_on = match version {
                _ if !is_metered => is_checked || !instance.has_ended,
                Some((time, _)) => {
                    is_checked
                        || instance.is_locked
                        || arrival.time.offset == 0
                        || time >= arrival.time.plus(jump(&arrival))
                }
                None => arrival.time.offset <= last && self.should_run(position, arrival),
            };
            if !may_go_on && is_checked {
                return Err(self.no_room(position));
            } else if !may_go_on {
                let Some(next) = self.host(position, arrival) else {
                    return Ok(());
                };
                (arrival, is_checked) = (next, true);
                continue;
            }
            if arrival.is_saved {
                arrival = self.then(arrival, Act::RestoreFlags);
            }
            match version {
                // A check's own branch can lead there.
                Some((_, step)) if is_checked && instance.live_flags.is_empty() => {
                    self.link(arrival, step, 0, false)
                }
                Some((time, step)) => {
                    let refund = u32::from(time > arrival.time.plus(jump(&arrival)));
                    self.link(arrival, step, jump(&arrival) + refund, false)
                }
                None => {
                    let mut latest = Vec::from_iter(others.iter().map(|it| it.time.plus(jump(it))));
                    latest.retain(|&it| {
                        is_metered
                            && it > arrival.time
                            && it.offset <= last
                            && self.may_run(position, it, false)
                    });
                    let time = latest.iter().copied().fold(arrival.time, Time::max);
                    self.run(position, arrival, time, u32::from(!latest.is_empty()))
                }
            }
            return Ok(());
        }
    }
}
