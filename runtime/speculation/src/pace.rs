//! What a region has learnt about how to cut its iterations into blocks.

use takt_region::{Failure, Region};

use crate::job::Tier;
use crate::os::{MICROSECOND, MILLISECOND};

const LONGEST_SPAN: u64 = 2 * MILLISECOND;

/// The time of an iteration, in 1024ths of a nanosecond. Zero if it is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(u64);

impl Rate {
    pub fn of(time: u64, iterations: u64) -> Self {
        Self((time.saturating_mul(1024) / iterations.max(1)).max(1))
    }

    pub fn is_known(self) -> bool {
        self.0 != 0
    }

    pub fn time(self, iterations: u64) -> u64 {
        self.0.saturating_mul(iterations) / 1024
    }

    /// At least one.
    pub fn iterations(self, time: u64) -> u64 {
        time.saturating_mul(1024)
            .checked_div(self.0)
            .unwrap_or(1)
            .max(1)
    }
}

/// Sums in which older blocks count less.
#[derive(Clone, Copy, Default)]
struct Recent {
    time: u64,
    /// In 64ths, so that blocks of one iteration fade too.
    iterations: u64,
}

impl Recent {
    fn learn(&mut self, time: u64, iterations: u64) -> Rate {
        self.time = (self.time - self.time / 8).saturating_add(time);
        self.iterations =
            (self.iterations - self.iterations / 8).saturating_add(iterations.saturating_mul(64));
        Rate::of(self.time.saturating_mul(64), self.iterations)
    }
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub lead: Rate,
    helper: Rate,
    /// Of the lead and of helpers.
    recent: [Recent; 2],
    /// How long a block should take the lead.
    span: u64,
    /// The iterations that are thought to fit a helper's buffers.
    most: u64,
    /// The iterations of the last instance.
    pub usual_length: u64,
    pub tier: Tier,
    pub logged: u64,
    /// Hulls have overlapped, so phases keep a footprint.
    pub lists: bool,
    /// The probe of a stripe has, so the loop is not to be run in place.
    pub has_faulted: bool,
    /// Blocks that have been committed since the tier was last reconsidered.
    successes: u32,
}

impl Pace {
    pub fn new(region: &Region) -> Self {
        Self {
            lead: Rate::default(),
            helper: Rate::default(),
            recent: Default::default(),
            span: 10 * MICROSECOND,
            most: 1 << 24,
            tier: if region.fast.is_some() {
                Tier::Fast
            } else {
                Tier::Careful
            },
            usual_length: 0,
            logged: 0,
            lists: false,
            has_faulted: false,
            successes: 0,
        }
    }

    /// After an instance. What overlapped in earlier ones may not in the next.
    pub fn finish(&mut self, region: &Region, iterations: u64) {
        if self.successes > 4096 {
            let Self {
                tier,
                logged,
                successes,
                ..
            } = Self::new(region);
            (self.tier, self.logged, self.successes) = (tier, logged, successes);
        }
        self.usual_length = iterations;
    }

    /// A helper that once seemed very slow would otherwise get no job to correct that with.
    pub fn forget_helpers(&mut self) {
        (self.helper, self.recent[1]) = Default::default();
    }

    pub fn block(&self) -> u64 {
        self.lead.iterations(self.span).min(self.most).max(1)
    }

    /// One iteration has been too much for a helper's buffers.
    pub fn is_oversized(&self) -> bool {
        self.most == 0
    }

    /// A new stretch tries single iterations again.
    pub fn restart(&mut self) {
        self.most = self.most.max(1);
    }

    /// How long a helper takes for what takes the lead 16.
    fn sixteenths(&self) -> u64 {
        self.helper
            .0
            .saturating_mul(16)
            .checked_div(self.lead.0)
            .unwrap_or(16)
            .clamp(16, 256)
    }

    /// What each helper should get of these iterations, for all threads to finish together.
    pub fn helpers_share(&self, iterations: u64, helpers: u64) -> u64 {
        iterations.saturating_mul(16) / (self.sixteenths() + 16 * helpers)
    }

    /// The iterations that the lead gets through while a helper runs `count`, with a margin.
    pub fn lead_needs(&self, count: u64) -> u64 {
        (count * self.sixteenths() * 5 + 24) / 64
    }

    /// How long to wait for a block. One of a region that has yet to commit any is likely to be wasted.
    pub fn longest_wait(&self, count: u64) -> u64 {
        match self.helper.is_known() {
            true => 6 * self.lead.time(self.lead_needs(count)),
            false => self.lead.time(count) / 2,
        }
    }

    /// A long slice counts as a few blocks, or it would outweigh all that follow it.
    pub fn ran(&mut self, time: u64, iterations: u64) {
        let parts = (time / (4 * self.span)).clamp(1, iterations.max(1));
        if iterations > 0 {
            self.lead = self.recent[0].learn(time / parts, iterations / parts);
        }
    }

    /// Where work is uneven, a block must have enough iterations to even it out.
    pub fn took(&mut self, time: u64, count: u64) {
        if time > 2 * self.span && time > 2 * self.lead.time(count) {
            self.span = (self.span + time / 4).min(4 * self.span).min(LONGEST_SPAN);
        }
    }

    /// A block has a cost that does not depend on its size, and loses its whole span if it fails. Growing by a quarter
    /// of the one and shrinking by a quarter of the other settles where the two losses are equal. A table of updates,
    /// which takes `table_time` to commit, is part of that cost.
    pub fn committed(&mut self, count: u64, helper_time: u64, table_time: u64) {
        const HANDOVER: u64 = 400;
        self.helper = self.recent[1].learn(helper_time, count);
        self.successes = self.successes.saturating_add(1);
        let overhead = HANDOVER + table_time;
        if self.span < (64 * overhead).min(LONGEST_SPAN) {
            self.span += overhead / 4;
        } else {
            self.span -= self.span / 64;
        }
        self.most = self.most.max(1);
        if count == self.most && self.successes.is_multiple_of(64) {
            self.most += self.most.div_ceil(8);
        }
    }

    pub fn failed(&mut self, failure: Failure, count: u64) {
        match failure {
            Failure::Full => self.most = self.most.min(count / 2),
            Failure::Dependence | Failure::Effect | Failure::Fault => {
                self.span = (self.span - self.span / 4).max(MICROSECOND);
            }
            _ => {}
        }
    }

    pub fn overlapped(&mut self, region: &Region, groups: u64) {
        if region.careful.is_some() {
            (self.tier, self.logged) = (Tier::Careful, self.logged | groups);
        }
    }
}
