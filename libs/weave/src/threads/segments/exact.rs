//! Settles control in a pattern whose every path takes the same time.
//!
//! Control waits for a version that exists, or gets a new one if the wait would be long for how often
//! it comes there. That one rule evens out branches, copies guests into their arms, peels and unrolls
//! loops to the length of a segment, and sets the code's size against its speed.

use super::{Act, Arrival, Cutter, JUMP_CYCLES, StepId, Time};
use crate::error::Error;
use crate::threads::positions::Position;

/// Of one version.
const MOST_COPIES: u32 = 2;

/// A version to wait for, and the guests that come first.
#[derive(Clone, Copy)]
struct Goal {
    time: Time,
    guests: usize,
}

impl Cutter<'_> {
    pub(super) fn settle_exactly(
        &mut self,
        position: Position,
        mut arrivals: Vec<Arrival>,
    ) -> Result<(), Error> {
        // The latest first, so that the others can wait for it. Of equals, one that needs a jump.
        arrivals.sort_by_key(|it| (it.time, !it.is_taken));
        while let Some(arrival) = arrivals.pop() {
            self.settle_one(position, arrival, &arrivals)?;
        }
        Ok(())
    }

    /// `others` are the arrivals that are yet to be settled.
    fn settle_one(
        &mut self,
        position: Position,
        mut arrival: Arrival,
        others: &[Arrival],
    ) -> Result<(), Error> {
        let (first_own, mut has_yielded) = (self.cut.steps.next_key(), false);
        let mut goal = self.nearest_version(position, arrival);
        loop {
            self.check_size()?;
            if let Some(Goal { time, guests: 0 }) = goal {
                let wait = time.offset - arrival.time.offset;
                self.link(arrival, self.versions[position][&time], wait, false);
                return Ok(());
            }
            if goal.is_none()
                && !self.repeats_itself(position, arrival, first_own, has_yielded)
                && self.should_run(position, arrival)
            {
                if arrival.is_saved {
                    arrival = self.then(arrival, Act::RestoreFlags);
                    goal = (self.nearest_version(position, arrival)).filter(|it| it.guests == 0);
                    if goal.is_some() {
                        continue;
                    }
                }
                let wait = self.delay_for(position, arrival, others);
                self.run(position, arrival, arrival.time.plus(wait), wait);
                return Ok(());
            }
            let is_circling = self.known_host(position, arrival) >= Some(first_own);
            if goal.is_none() && (is_circling || !self.may_run_later(position, arrival.time)) {
                return Err(self.no_room(position));
            }
            has_yielded |= self.may_jump(position, arrival);
            let Some(next) = self.host(position, arrival) else {
                return Ok(());
            };
            arrival = next;
            goal = match goal {
                Some(goal) => Some(Goal {
                    guests: goal.guests - 1,
                    ..goal
                }),
                None => (self.nearest_version(position, arrival)).filter(|it| it.guests == 0),
            };
            // Had there been no room to join another path, the goal may now be out of reach.
            goal = goal.filter(|it| it.guests > 0 || it.time >= arrival.time.plus(JUMP_CYCLES));
        }
    }

    /// The guest that control would join if it waited.
    fn known_host(&self, position: Position, arrival: Arrival) -> Option<StepId> {
        let is_saved = arrival.is_saved || !self.may_host(position, arrival.time);
        let known = (self.hosts).get(&(position, arrival.time.start_of_slot(), is_saved));
        known.copied().filter(|_| self.may_jump(position, arrival))
    }

    /// The first that control can wait for, if that is soon enough.
    fn nearest_version(&self, position: Position, arrival: Arrival) -> Option<Goal> {
        let tolerance = match arrival.is_patient {
            true => u32::MAX,
            false => self.tolerance(position, arrival.time),
        };
        let tolerance = tolerance.saturating_add(if arrival.is_taken { 0 } else { JUMP_CYCLES });
        let mut all = self.versions[position].range(
            Time {
                pattern: arrival.time.pattern,
                ..Time::default()
            }..,
        );
        all.next()
            .filter(|it| it.0.pattern == arrival.time.pattern && !arrival.is_saved)?;

        let (mut waited, mut needs_no_jump) = (0, arrival.is_taken);
        for (guests, now) in [arrival.time]
            .into_iter()
            .chain(self.ahead(arrival.time))
            .enumerate()
        {
            let mut later = self.versions[position].range(now..).map(|it| *it.0);
            let found = later.find(|&it| it >= now.plus(JUMP_CYCLES) || needs_no_jump && it == now);
            if let Some(time) = found.filter(|it| it.start_of_slot() == now.start_of_slot()) {
                let wait = waited + time.offset - now.offset;
                return (wait <= tolerance).then_some(Goal { time, guests });
            }
            waited += self.room(now);
            (waited <= tolerance && self.may_host(position, now)).then_some(())?;
            needs_no_jump = self
                .known_host(
                    position,
                    Arrival {
                        time: now,
                        is_taken: arrival.is_taken && guests == 0,
                        ..arrival
                    },
                )
                .is_some();
        }
        None
    }

    /// A loop that never has the time to jump would be unrolled for ever. It gives up a slot instead,
    /// to join a guest from before `first_own`, or to leave one for the next round to join. A later one
    /// would lead back here.
    fn repeats_itself(
        &self,
        position: Position,
        arrival: Arrival,
        first_own: StepId,
        has_yielded: bool,
    ) -> bool {
        self.copies.get(&(position, arrival.time)) >= Some(&MOST_COPIES)
            && !self.thread.positions[position].is_locked
            && match self.known_host(position, arrival) {
                Some(known) => known < first_own,
                None => self.may_jump(position, arrival) && !has_yielded,
            }
    }

    /// A cycle or two later, another path has the time to jump to a new version.
    fn delay_for(&mut self, position: Position, arrival: Arrival, others: &[Arrival]) -> u32 {
        let time = arrival.time;
        let is_near = |it: &&Arrival| it.time.slot == time.slot && !it.is_saved;
        let needed =
            others
                .iter()
                .filter(is_near)
                .map(|it| match time.offset.checked_sub(it.time.offset) {
                    Some(0) if it.is_taken => 0,
                    ahead => ahead.map_or(0, |it| JUMP_CYCLES.saturating_sub(it)),
                });
        let is_wanted = self.tolerance(position, time) > 0;
        let fits =
            |&it: &u32| it <= self.room(time) && self.may_run(position, time.plus(it), false);
        needed.max().filter(|_| is_wanted).filter(fits).unwrap_or(0)
    }
}
