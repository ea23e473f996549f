//! Whether a loop runs in parallel. Nothing here reads a clock or knows a thread.

#![deny(unsafe_code)]

mod auto;
mod sampling;

use crate::pace::Rate;
use auto::Auto;
use sampling::Sampling;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Auto,
    SampleTwice,
    Monitor,
    Resample,
    Path,
    Sequential,
    Parallel,
}

impl Policy {
    pub const CHOICES: &[u8] =
        b"auto, sample-twice, monitor, resample, path, sequential or parallel; using auto";

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Auto => b"auto",
            Self::SampleTwice => b"sample-twice",
            Self::Monitor => b"monitor",
            Self::Resample => b"resample",
            Self::Path => b"path",
            Self::Sequential => b"sequential",
            Self::Parallel => b"parallel",
        }
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        use Policy::*;
        let all = [
            Auto,
            SampleTwice,
            Monitor,
            Resample,
            Path,
            Sequential,
            Parallel,
        ];
        all.into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Sequential,
    Parallel,
}

/// It ends with its instance at the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub mode: Mode,
    pub time: u64,
}

impl Stretch {
    fn whole(mode: Mode) -> Self {
        Self {
            mode,
            time: u64::MAX,
        }
    }
}

pub struct Situation {
    pub path: usize,
    pub is_start: bool,
    /// The iterations that are likely to be left.
    pub remaining: u64,
    /// Of the latest iterations.
    pub rate: Rate,
    /// Another region has been entered since this instance began.
    pub has_inner: bool,
    /// Some region has had enough work for helpers.
    pub is_pool_wanted: bool,
}

pub struct Observation {
    pub mode: Mode,
    pub iterations: u64,
    pub time: u64,
    /// What the stretch would have taken without any helper, also of the loops inside it. This is judged from
    /// the stretch itself, so uneven work does not mislead it; but a lead that helpers slow down does.
    pub alone: u64,
    pub outlook: Outlook,
}

/// Whether it is worth going on with a parallel stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Open,
    /// No block has been committed, and smaller ones will not change that.
    Hopeless,
    /// An iteration does not fit a helper's buffers, which is unlikely to change.
    Oversized,
}

/// Which instances come to the runtime next, as the gate takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission {
    pub threshold: u64,
    pub budget: u64,
    /// How long the instances that use up the budget should take.
    pub time: u64,
}

impl Admission {
    pub const ALL: Self = Self {
        threshold: 0,
        budget: 0,
        time: 0,
    };
    const NONE: Self = Self {
        threshold: u64::MAX,
        ..Self::ALL
    };
}

pub enum Selector {
    Fixed(Mode),
    Sampling(Sampling),
    Auto(Auto),
}

impl Selector {
    pub fn new(policy: Policy) -> Self {
        match policy {
            Policy::Sequential => Self::Fixed(Mode::Sequential),
            Policy::Parallel => Self::Fixed(Mode::Parallel),
            Policy::Auto => Self::Auto(Auto::new()),
            _ => Self::Sampling(Sampling::new(policy)),
        }
    }

    pub fn choose(&mut self, situation: &Situation, threads: impl Fn() -> usize) -> Stretch {
        match self {
            // These choose once for an instance, so their parallel stretch has proved hopeless.
            Self::Fixed(_) | Self::Sampling(_) if !situation.is_start => {
                Stretch::whole(Mode::Sequential)
            }
            Self::Fixed(mode) => Stretch::whole(*mode),
            Self::Sampling(sampling) => Stretch::whole(sampling.choose(situation.path)),
            Self::Auto(auto) => auto.choose(situation, threads),
        }
    }

    pub fn observe(&mut self, path: usize, observation: &Observation) {
        match self {
            Self::Fixed(_) => {}
            Self::Sampling(sampling) => sampling.observe(path, observation),
            Self::Auto(auto) => auto.observe(observation),
        }
    }

    /// After an instance, of a region whose iterations have about this many `instructions` or are uneven.
    pub fn finish(
        &mut self,
        instructions: u64,
        trips: Option<u64>,
        iterations: u64,
        time: u64,
    ) -> Admission {
        match self {
            Self::Fixed(Mode::Sequential) => Admission::NONE,
            Self::Fixed(Mode::Parallel) => Admission::ALL,
            Self::Sampling(sampling) => sampling.admission(instructions, trips),
            Self::Auto(auto) => auto.finish(instructions != 0, trips, iterations, time),
        }
    }

    /// The gate has been set.
    pub fn skip(&mut self, admission: &Admission) {
        if let Self::Auto(auto) = self {
            auto.rest(admission.time);
        }
    }

    /// `None` while it has not seen enough.
    pub fn decision(&self, path: usize) -> Option<Mode> {
        match self {
            Self::Fixed(mode) => Some(*mode),
            Self::Sampling(sampling) => sampling.decision(path),
            Self::Auto(auto) => auto.decision(),
        }
    }
}
