//! The default policy. It compares times per iteration, over stretches that need not be whole instances.
//!
//! ```text
//! resting -> measuring -> warming -> parallel -> probing
//!    ^                                |  ^          |
//!    +--------------------------------+  +----------+
//! ```
//!
//! Every look at the other mode is paid for by a stay in the better one that is a hundred times as long as
//! what the look lost.

use super::{Admission, Mode, Observation, Outlook, Situation, Stretch};
use crate::os::{MICROSECOND, MILLISECOND};
use crate::pace::Rate;

/// A shorter instance cannot win back the start and the end of a phase.
const SHORTEST: u64 = 12 * MICROSECOND;
const MEASURE: u64 = 150 * MICROSECOND;
/// Helpers wake and touch their buffers, and the size of a block settles.
const WARM_UP: u64 = 500 * MICROSECOND;
const WATCH: u64 = MILLISECOND;
/// A program that spends less in a loop is left without threads.
const WORTHWHILE: u64 = 3 * MILLISECOND;
/// By then the loops inside have had their trial.
const INNER_TURN: u64 = 6 * MILLISECOND;
const REPAYMENT: u64 = 100;
/// A change in the program's behaviour is noticed after about this long.
const LONGEST_STAY: u64 = 12 * MILLISECOND;
const BETWEEN_PROBES: u64 = 40 * MILLISECOND;

/// In hundredths.
type Gain = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Resting,
    Measuring,
    Warming,
    Parallel,
    Probing,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    iterations: u64,
    time: u64,
    alone: u64,
}

impl Sample {
    fn rate(&self) -> Rate {
        Rate::of(self.time, self.iterations)
    }

    fn gain(&self) -> Gain {
        100 * self.alone / self.time.max(1)
    }

    /// How much sooner this ran its iterations than `other` would have.
    fn gain_over(&self, other: &Self) -> Gain {
        other.rate().time(self.iterations).saturating_mul(100) / self.time.max(1)
    }
}

pub struct Auto {
    state: State,
    /// How long the state is to last, and what it has seen so far.
    quota: u64,
    sample: Sample,
    sequential: Sample,
    parallel: Sample,
    /// The time in the loop so far.
    total: u64,
    /// How long the last rest was, or the stay between two probes.
    stay: u64,
    until_probe: u64,
    /// What parallel stretches have lost since the last that gained.
    loss: u64,
    /// How much more they may lose. Those that gain add to it, up to a limit.
    credit: u64,
    /// A part of past gains, which pays for a loss in place of a rest.
    earnings: u64,
    lost_probes: u32,
    verdict: Option<Mode>,
    /// The stretch at hand is not to be judged.
    is_aside: bool,
    short_instances: u32,
    threshold: u64,
}

impl Auto {
    pub fn new() -> Self {
        Self {
            state: State::Measuring,
            quota: MEASURE,
            sample: Sample::default(),
            sequential: Sample::default(),
            parallel: Sample::default(),
            total: 0,
            stay: 0,
            until_probe: 0,
            loss: 0,
            credit: 0,
            earnings: 0,
            lost_probes: 0,
            verdict: None,
            is_aside: false,
            short_instances: 0,
            threshold: 0,
        }
    }

    pub fn decision(&self) -> Option<Mode> {
        self.verdict
    }

    fn turn_to(&mut self, state: State, quota: u64) {
        (self.state, self.quota, self.sample) = (state, quota, Sample::default());
    }

    pub fn choose(&mut self, situation: &Situation, threads: impl Fn() -> usize) -> Stretch {
        let remaining = situation.rate.time(situation.remaining);
        if self.state == State::Warming && self.sample.time == 0 {
            self.consider_trial(situation, remaining, threads);
        }
        let is_parallel = matches!(self.state, State::Warming | State::Parallel);
        self.is_aside = is_parallel && situation.is_start && remaining < SHORTEST;
        match is_parallel && !self.is_aside {
            true => Stretch {
                mode: Mode::Parallel,
                time: self.quota - self.sample.time,
            },
            false if self.is_aside => Stretch {
                mode: Mode::Sequential,
                time: 2 * SHORTEST,
            },
            false => Stretch {
                mode: Mode::Sequential,
                time: self.quota - self.sample.time,
            },
        }
    }

    /// A trial that fails costs the gain of the loops inside for a few iterations.
    fn consider_trial(
        &mut self,
        situation: &Situation,
        remaining: u64,
        threads: impl Fn() -> usize,
    ) {
        let future = remaining.max(self.total);
        if future
            < if situation.is_pool_wanted {
                WARM_UP
            } else {
                WORTHWHILE
            }
        {
            return self.turn_to(State::Measuring, 2 * MEASURE);
        }
        // Long loops inside go first. What keeps them from a full gain is likely to do the same to this one.
        let (threads, is_long) = (threads(), self.sequential.rate().time(1) > WATCH / 2);
        if is_long && situation.has_inner && self.total < INNER_TURN.min(future / 16) {
            return self.turn_to(State::Measuring, 2 * WATCH);
        }
        let efficiency = if is_long { 72 } else { 92 };
        let (inner, best) = (
            self.sequential.gain().max(100),
            efficiency * threads as Gain,
        );
        let risk = (3 * self.sequential.rate().time(1)).max(WARM_UP + WATCH) / 100 * (inner - 100);
        let hope = future / 4 / best * best.saturating_sub(inner);
        if hope <= risk {
            self.verdict = Some(Mode::Sequential);
            self.turn_to(
                State::Resting,
                (self.total / 2).clamp(MEASURE, BETWEEN_PROBES),
            );
        }
    }

    pub fn observe(&mut self, observation: &Observation) {
        self.total += observation.time;
        let is_parallel = matches!(self.state, State::Warming | State::Parallel);
        if self.is_aside || is_parallel != (observation.mode == Mode::Parallel) {
            return;
        }
        self.sample.iterations += observation.iterations;
        self.sample.time += observation.time;
        self.sample.alone += observation.alone;
        if observation.outlook != Outlook::Open {
            self.loss += self.loss_in(&self.sample).max(self.sample.time / 8);
            self.give_up();
            // This was no accident.
            self.quota = self.quota.max(match observation.outlook {
                Outlook::Oversized => (8 * self.total).max(10 * REPAYMENT * self.loss),
                _ => REPAYMENT * self.loss,
            });
        } else if self.sample.time >= self.quota {
            self.conclude(self.sample);
        }
    }

    fn conclude(&mut self, sample: Sample) {
        match self.state {
            State::Resting => self.turn_to(State::Measuring, MEASURE),
            // The loops inside have only just got their helpers.
            State::Measuring if self.sequential.time == 0 && sample.alone > sample.time => {
                self.sequential = sample;
                self.turn_to(State::Measuring, 2 * WATCH);
            }
            State::Measuring => {
                (self.sequential, self.loss, self.lost_probes) = (sample, 0, 0);
                self.turn_to(State::Warming, WARM_UP);
            }
            State::Warming => {
                self.loss = self.loss_in(&sample);
                (self.credit, self.until_probe) = (sample.time.max(WATCH) / 5, 2 * WATCH);
                // After iterations this long, the helpers' start is no excuse.
                match sample.time > 4 * WATCH && sample.gain() <= self.sequential.gain().max(100) {
                    true => {
                        self.give_up();
                        self.quota = self.quota.max(REPAYMENT / 2 * self.loss);
                    }
                    false => self.turn_to(State::Parallel, WATCH),
                }
            }
            State::Parallel => self.judge_stretch(sample),
            State::Probing => self.judge_probe(sample),
        }
    }

    /// Against the sequential version with the gain of the loops inside it. That version's own rate shows whether the lead
    /// was slowed down, but is trusted only so far, since the work may have grown.
    fn loss_in(&self, sample: &Sample) -> u64 {
        let by_own_rate = sample.alone * 100 / self.sequential.gain().max(100);
        let sequential = self.sequential.rate().time(sample.iterations);
        sample
            .time
            .saturating_sub(sequential.clamp(by_own_rate - by_own_rate / 4, by_own_rate))
    }

    fn judge_stretch(&mut self, sample: Sample) {
        self.parallel = sample;
        // It must beat the sequential version by a margin, or it wastes a core.
        let to_beat = sample.alone * 100 / (self.sequential.gain().max(100) + 8);
        match to_beat.checked_sub(sample.time) {
            Some(gain) => {
                self.credit = (self.credit + gain).min(2 * (sample.time + WATCH));
                self.loss = self.loss.saturating_sub(gain);
                self.earnings = (self.earnings + gain / 4).min(4 * WATCH);
            }
            None => {
                let loss = self.loss_in(&sample);
                self.credit = self.credit.saturating_sub(loss.max(sample.time - to_beat));
                self.loss += loss;
            }
        }
        self.until_probe = self.until_probe.saturating_sub(sample.time);
        // A probe takes at least one iteration, which a loop of few and long ones cannot spare.
        let is_affordable = self.total > 10 * self.sequential.rate().time(1);
        if self.credit == 0 {
            self.give_up();
        } else if self.until_probe == 0 && is_affordable {
            self.turn_to(State::Probing, MEASURE);
        } else {
            if sample.time < to_beat && self.lost_probes == 0 && !is_affordable {
                self.verdict = Some(Mode::Parallel);
            }
            self.turn_to(State::Parallel, WATCH);
        }
    }

    /// Work that is uneven may make one probe look better than it is, but seldom three in a row.
    fn judge_probe(&mut self, sample: Sample) {
        self.sequential = sample;
        if self.parallel.gain_over(&sample) >= 103 {
            if self.verdict != Some(Mode::Parallel) {
                self.stay = 0;
            }
            (self.lost_probes, self.verdict) = (0, Some(Mode::Parallel));
            self.stay = (4 * self.stay).clamp(8 * WATCH, BETWEEN_PROBES);
            self.until_probe = self.stay.max(REPAYMENT / 2 * sample.time);
        } else {
            (self.lost_probes, self.earnings) = (self.lost_probes + 1, self.earnings / 8);
            // As much was lost in each stretch that it takes to come to this verdict.
            let beaten = sample.rate().time(self.parallel.iterations);
            self.loss = 5 * self.parallel.time.saturating_sub(beaten);
            self.until_probe = WATCH;
        }
        match self.lost_probes >= 3 {
            true => self.give_up(),
            false => self.turn_to(State::Parallel, WATCH),
        }
    }

    fn give_up(&mut self) {
        if self.verdict.replace(Mode::Sequential) != Some(Mode::Sequential) {
            self.stay = 0;
        }
        self.stay = (2 * self.stay).clamp(2 * WATCH, LONGEST_STAY);
        // One loss may be an accident, such as another process that ran for a moment.
        let unpaid = self.loss.saturating_sub(self.earnings);
        self.earnings = self.earnings.saturating_sub(self.loss);
        let doubt = LONGEST_STAY / self.stay;
        let repayment = 2 * REPAYMENT * unpaid / (doubt * doubt);
        self.turn_to(State::Resting, self.stay.max(repayment));
    }

    /// Time has gone by in instances that the runtime did not see.
    pub fn rest(&mut self, time: u64) {
        if self.state == State::Resting && time > 0 {
            self.observe(&Observation {
                mode: Mode::Sequential,
                iterations: 0,
                time,
                alone: time,
                outlook: Outlook::Open,
            });
        }
    }

    /// In a loop that `is_even`, the count of iterations tells how long an instance will take.
    pub fn finish(
        &mut self,
        is_even: bool,
        trips: Option<u64>,
        iterations: u64,
        time: u64,
    ) -> Admission {
        /// Between two looks at short instances, each of which costs a thousandth of this.
        const LONGEST_SKIP: u64 = 200 * MICROSECOND;
        let (rate, is_short) = (Rate::of(time, iterations), time < SHORTEST);
        self.short_instances = if is_short {
            self.short_instances.saturating_add(1)
        } else {
            0
        };
        let mut skip = 0;
        if is_short && is_even && trips == Some(iterations) && self.state != State::Parallel {
            self.threshold = self.threshold.max(rate.iterations(SHORTEST));
            self.verdict.get_or_insert(Mode::Sequential);
        } else if self.short_instances > 8 {
            skip = (time << (self.short_instances - 8).min(20)).min(LONGEST_SKIP);
            self.verdict.get_or_insert(Mode::Sequential);
        }
        if self.state == State::Resting {
            // An instance that is long enough to change in itself is watched.
            skip =
                skip.max((self.quota - self.sample.time).min(64 * time) * u64::from(time < WATCH));
        }
        let budget = skip.saturating_mul(trips.unwrap_or(1)) / time.max(1);
        Admission {
            threshold: self.threshold,
            budget,
            time: skip,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1000 * MILLISECOND;

    /// The time of one long instance of microsecond iterations, over that of the best choice at each moment. `cost`
    /// gives the nanoseconds of a parallel iteration, and of the lead's own, by the work done.
    fn overhead(cost: impl Fn(u64) -> (u64, u64)) -> Gain {
        let (mut auto, mut done, mut spent, mut least) = (Auto::new(), 0, 0, 0);
        while done < 2 * SECOND {
            let situation = Situation {
                path: 0,
                is_start: done == 0,
                remaining: 1 << 30,
                rate: Rate::of(1000, 1),
                has_inner: false,
                is_pool_wanted: false,
            };
            let (Stretch { mode, time }, (parallel, own)) =
                (auto.choose(&situation, || 2), cost(done));
            let (each, own) = if mode == Mode::Parallel {
                (parallel, own)
            } else {
                (1000, 1000)
            };
            let iterations = time.div_ceil(each).min(1000);
            let (time, alone) = (iterations * each, iterations * own);
            auto.observe(&Observation {
                mode,
                iterations,
                time,
                alone,
                outlook: Outlook::Open,
            });
            (done, spent, least) = (
                done + 1000 * iterations,
                spent + time,
                least + iterations * parallel.min(1000),
            );
        }
        100 * spent / least - 100
    }

    #[test]
    fn a_steady_loop_loses_at_most_two_percent() {
        for parallel in [520, 900, 1000, 1100, 3000] {
            assert!(overhead(|_| (parallel, 1000)) <= 2, "{parallel}");
        }
    }

    #[test]
    fn a_lead_that_helpers_slow_down_is_found_out() {
        assert!(overhead(|_| (1300, 2500)) <= 2);
    }

    #[test]
    fn it_changes_its_mind_within_an_instance() {
        // Either fixed choice would lose over 15%.
        let phases = |done: u64| {
            (
                if (done / (SECOND / 2)).is_multiple_of(2) {
                    1250
                } else {
                    520
                },
                1000,
            )
        };
        assert!(overhead(phases) <= 8);
    }
}
