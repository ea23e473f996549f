//! How much of its room a cut thread turns into work.

use super::{Act, Cut, Link};
use crate::code::Condition;
use crate::threads::pattern::{Pattern, Slot};
use crate::threads::positions::{Instance, Thread, Work};

impl Cut {
    /// The cycles of the thread's likely path when it runs alone, over those of room that it takes in
    /// one of the patterns.
    pub fn efficiency(&self, thread: &Thread, patterns: &[Pattern], index: usize) -> f64 {
        /// The guests that control may wait through before it is taken to starve.
        const MOST_GUESTS: usize = 1_000;
        let pattern = &patterns[index];
        let once = self.synchronous_start.filter(|_| pattern.is_synchronous);
        let start = once.unwrap_or_else(|| self.steps[self.start].next[index]);
        let (mut link, mut work, mut room, mut guests) = (start, 0.0, 0.0, 0);
        'path: for pair in thread.path.windows(2) {
            for waited in 0.. {
                room += f64::from(link.cycles);
                let step = &self.steps[link.to];
                link = match step.act {
                    Act::Run(_) => break,
                    _ if waited > MOST_GUESTS => break 'path,
                    Act::Resume if pattern.is_synchronous => break 'path,
                    Act::Resume => step.next[index],
                    Act::Host(time, _) => {
                        guests += 1;
                        step.next[some_way(&pattern.slots[time.slot], guests)]
                    }
                    Act::SaveFlags | Act::RestoreFlags => step.next[0],
                };
            }
            let instance = &thread.positions[pair[0]];
            work += cycles_alone(instance);
            let way = instance.next().iter().position(|&it| it == pair[1]);
            link = way.map_or(start, |it| -> Link { self.steps[link.to].next[it] });
        }
        work / f64::max(room, 1.0)
    }
}

/// Each comes as often as in a likely run of the primary.
fn some_way(slot: &Slot, turn: u32) -> usize {
    let total: u64 = slot.ways.iter().map(|it| u64::from(it.visits)).sum();
    let mut left = (u64::from(turn.wrapping_mul(0x9e37_79b9)) * total) >> u32::BITS;
    let mut ways = slot.ways.iter();
    let way = ways.position(|it| {
        left.checked_sub(it.visits.into())
            .map(|it| left = it)
            .is_none()
    });
    way.unwrap_or(0)
}

/// A branch is taken half the time.
fn cycles_alone(instance: &Instance) -> f64 {
    match instance.work {
        Work::Ops { cycles, .. } => cycles.into(),
        Work::Branch {
            condition: Condition::Flag { .. },
            ..
        } => 1.5,
        Work::Branch { .. } => 2.5,
    }
}
