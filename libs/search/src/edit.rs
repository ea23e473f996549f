//! The smallest changes of a recipe. A mutation is a few of them, and the terminal interface offers them.

use std::fmt;

use takt_recipe::serving::Outline;
use takt_recipe::{Calls, Level, Loop, Settings, Unroll};

/// One of a function's lists of phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sequence {
    Extra,
    Avr,
    Machine,
}

impl Sequence {
    fn default<'a>(self, settings: &Settings, outline: &'a Outline) -> &'a [String] {
        let phases = match self {
            Self::Extra => return &[],
            Self::Avr => &outline.avr_phases,
            Self::Machine => &outline.machine_phases,
        };
        match (settings.level).map_or(outline.is_for_size, |it| it != Level::Speed) {
            true => &phases.for_size,
            false => &phases.for_speed,
        }
    }

    pub fn of<'a>(self, settings: &'a Settings, outline: &'a Outline) -> &'a [String] {
        let stated = match self {
            Self::Extra => Some(&settings.phases),
            Self::Avr => settings.avr_phases.as_ref(),
            Self::Machine => settings.machine_phases.as_ref(),
        };
        stated.map_or(self.default(settings, outline), Vec::as_slice)
    }

    fn set(self, settings: &mut Settings, outline: &Outline, phases: Vec<String>) {
        let stated = (phases != self.default(settings, outline)).then_some(phases);
        match self {
            Self::Extra => settings.phases = stated.unwrap_or_default(),
            Self::Avr => settings.avr_phases = stated,
            Self::Machine => settings.machine_phases = stated,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Extra => "phase",
            Self::Avr => "AVR phase",
            Self::Machine => "machine phase",
        }
    }
}

/// `None` gives a choice back to the compiler. Loops and branches go by their numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    Level(Option<Level>),
    Calls(Option<Calls>),
    Unroll(u32, Option<Unroll>),
    Expect(u32, Option<bool>),
    Skip(String, bool),
    /// Before this position, or at the end if there is none such.
    Insert(Sequence, String, usize),
    /// The first from this position on, or else the last.
    Remove(Sequence, String, usize),
    /// Back to the default.
    Reset(Sequence),
}

impl Edit {
    pub fn apply(&self, settings: &mut Settings, outline: &Outline) {
        match self {
            &Self::Level(level) => settings.level = level,
            &Self::Calls(calls) => settings.calls = calls,
            &Self::Unroll(number, unroll) => {
                settings.loops.retain(|it| it.number != number);
                (settings.loops).extend(unroll.map(|unroll| Loop { number, unroll }));
                settings.loops.sort_by_key(|it| it.number);
            }
            Self::Expect(number, outcome) => {
                settings.likely.remove(number);
                settings.unlikely.remove(number);
                match outcome {
                    Some(true) => _ = settings.likely.insert(*number),
                    Some(false) => _ = settings.unlikely.insert(*number),
                    None => {}
                }
            }
            Self::Skip(pass, true) => _ = settings.skip.insert(pass.clone()),
            Self::Skip(pass, false) => _ = settings.skip.remove(pass),
            Self::Insert(sequence, phase, position) => {
                let mut phases = sequence.of(settings, outline).to_vec();
                phases.insert(phases.len().min(*position), phase.clone());
                sequence.set(settings, outline, phases);
            }
            Self::Remove(sequence, phase, position) => {
                let mut phases = sequence.of(settings, outline).to_vec();
                let mut found = (0..phases.len()).filter(|&it| phases[it] == *phase);
                let last = found.clone().next_back();
                if let Some(index) = found.find(|it| it >= position).or(last) {
                    phases.remove(index);
                }
                sequence.set(settings, outline, phases);
            }
            Self::Reset(sequence) => {
                let phases = sequence.default(settings, outline).to_vec();
                sequence.set(settings, outline, phases);
            }
        }
    }

    /// The edits that each take one thing out of `settings`.
    pub fn undoing(settings: &Settings) -> Vec<Self> {
        let mut edits = Vec::new();
        edits.extend(
            settings
                .machine_phases
                .iter()
                .map(|_| Self::Reset(Sequence::Machine)),
        );
        edits.extend(
            settings
                .avr_phases
                .iter()
                .map(|_| Self::Reset(Sequence::Avr)),
        );
        let phases = settings.phases.iter().cloned().enumerate().rev();
        edits.extend(phases.map(|(at, it)| Self::Remove(Sequence::Extra, it, at)));
        edits.extend(settings.skip.iter().map(|it| Self::Skip(it.clone(), false)));
        let branches = settings.likely.iter().chain(&settings.unlikely);
        edits.extend(branches.map(|&it| Self::Expect(it, None)));
        edits.extend(
            settings
                .loops
                .iter()
                .map(|it| Self::Unroll(it.number, None)),
        );
        edits.extend(settings.level.map(|_| Self::Level(None)));
        edits.extend(settings.calls.map(|_| Self::Calls(None)));
        edits
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Level(Some(level)) => write!(f, "level {level}"),
            Self::Level(None) => write!(f, "default level"),
            Self::Calls(Some(calls)) => write!(f, "{calls} calls"),
            Self::Calls(None) => write!(f, "default calls"),
            Self::Unroll(at, Some(Unroll::Full)) => write!(f, "unroll loop {at} fully"),
            Self::Unroll(at, Some(Unroll::By(1))) => write!(f, "never unroll loop {at}"),
            Self::Unroll(at, Some(Unroll::By(by))) => write!(f, "unroll loop {at} by {by}"),
            Self::Unroll(at, None) => write!(f, "default unrolling of loop {at}"),
            Self::Expect(at, Some(outcome)) => write!(f, "expect branch {at} to be {outcome}"),
            Self::Expect(at, None) => write!(f, "expect nothing of branch {at}"),
            Self::Skip(pass, true) => write!(f, "skip {pass}"),
            Self::Skip(pass, false) => write!(f, "restore {pass}"),
            Self::Insert(sequence, phase, _) => write!(f, "add {} {phase}", sequence.noun()),
            Self::Remove(sequence, phase, _) => write!(f, "remove {} {phase}", sequence.noun()),
            Self::Reset(sequence) => write!(f, "default {}s", sequence.noun()),
        }
    }
}
