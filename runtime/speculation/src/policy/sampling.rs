//! The four policies of the talk. Each compares the times of whole instances.

use super::{Admission, Mode, Observation, Policy};
use crate::record::MOST_PATHS;

/// The instances after which `resample` forgets its times.
const PERIOD: u32 = 64;

pub struct Sampling {
    policy: Policy,
    /// For each path and mode. Only `path` tells paths apart.
    times: [[Option<u64>; 2]; MOST_PATHS],
    instances: u32,
}

impl Sampling {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            times: Default::default(),
            instances: 0,
        }
    }

    fn index(&self, path: usize) -> usize {
        if self.policy == Policy::Path { path } else { 0 }
    }

    pub fn decision(&self, path: usize) -> Option<Mode> {
        let [sequential, parallel] = self.times[self.index(path)];
        Some(if parallel? < sequential? {
            Mode::Parallel
        } else {
            Mode::Sequential
        })
    }

    pub fn choose(&mut self, path: usize) -> Mode {
        if self.policy == Policy::Resample && self.instances.is_multiple_of(PERIOD) {
            self.times[0] = [None; 2];
        }
        self.instances = self.instances.wrapping_add(1);
        let unsampled =
            self.times[self.index(path)][0].map_or(Mode::Sequential, |_| Mode::Parallel);
        self.decision(path).unwrap_or(unsampled)
    }

    pub fn observe(&mut self, path: usize, observation: &Observation) {
        let keeps_watching = matches!(self.policy, Policy::Monitor | Policy::Resample);
        let time = &mut self.times[self.index(path)][observation.mode as usize];
        if time.is_none() || keeps_watching {
            *time = Some(observation.time);
        }
    }

    /// An instance that is sure to take less than starting a phase is not even timed.
    pub fn admission(&self, instructions: u64, trips: Option<u64>) -> Admission {
        const LEAST_INSTRUCTIONS: u64 = 20_000;
        if self.policy == Policy::SampleTwice && self.decision(0) == Some(Mode::Sequential) {
            return Admission::NONE;
        }
        let threshold = trips.and_then(|_| LEAST_INSTRUCTIONS.checked_div(instructions));
        Admission {
            threshold: threshold.unwrap_or(0),
            ..Admission::ALL
        }
    }
}
