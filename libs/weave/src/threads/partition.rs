//! Divides the registers between the threads.
//!
//! Fewer for the secondary make it spill, fewer for the primary eat its idle time, and each that both
//! keep values in costs cycles at every call. A thread's build depends only on the registers that it
//! may have, so a few hundred [`Builds`] serve thousands of partitions.

use std::rc::Rc;

use takt_avr::Locations;
use takt_record::partition::{Class, Partition, Share, Slowdown};

use super::builds::{Builds, Compiler};
use super::effort::Effort;
use super::sharing::{self, Sharing, Usage};
use super::storage::Storage;
use super::yields::Yield;
use super::{Integration, Merged, Primary, Secondary};
use crate::Loader;
use crate::error::Error;
use crate::machine::registers;

/// No partition is tried for a smaller gain.
const WORTHWHILE: f64 = 0.002;

/// The primary takes them in this order, which leaves the secondary those of the calling convention.
fn first(class: Class, count: u8) -> Locations {
    let order: &[usize] = match class {
        Class::Pointer => &[28, 26, 30],
        Class::Immediate => &[16, 18, 20, 22, 24],
        Class::Other => &[2, 4, 6, 8, 10, 12, 14],
    };
    order[..usize::from(count / 2)]
        .iter()
        .map(|&low| registers(low..low + 2))
        .collect()
}

/// The first registers of each class, as many as `count` says.
fn taken(partition: Partition, count: fn(Share) -> u8) -> Locations {
    let classes = Class::ALL.into_iter().zip(partition.0);
    classes.map(|(class, it)| first(class, count(it))).collect()
}

fn slowdown(ratio: Effort, factor: f64) -> Slowdown {
    Slowdown {
        best: ratio.best * factor - 1.0,
        worst: ratio.worst * factor - 1.0,
    }
}

pub struct Partitioner<'p, 'l> {
    builds: Builds<'p, 'l>,
    /// The zero register, if neither thread writes it.
    common: Locations,
}

impl<'p, 'l> Partitioner<'p, 'l> {
    /// The two threads are built with all registers.
    pub fn new(
        loader: &'p mut Loader<'l>,
        compiler: &'p mut dyn Compiler,
        primary: Primary,
        secondary: Secondary,
    ) -> Result<Self, Error> {
        let threads = secondary.threads.iter().chain([&primary.schedule.code]);
        let written: Locations = threads.map(|it| it.written()).collect();
        Ok(Self {
            common: Locations::from(loader.machine.zero()) - written,
            builds: Builds::new(loader, compiler, primary, secondary)?,
        })
    }

    /// Those that the primary may keep values in, and those that the secondary may.
    fn registers(&self, partition: Partition) -> (Locations, Locations) {
        let machine = self.builds.loader.machine;
        let open = machine.registers() - sharing::reserved(machine);
        let scratch = machine.zero().pair();
        let primary = open & (taken(partition, |it| it.primary + it.swapped) - scratch);
        let secondary = open - (taken(partition, |it| it.primary) - scratch);
        (primary | self.common, secondary)
    }

    fn builds(&mut self, partition: Partition) -> Option<(Rc<Yield>, Rc<Merged>)> {
        let (primary, secondary) = self.registers(partition);
        Some((
            self.builds.primary(primary)?,
            self.builds.secondary(secondary)?,
        ))
    }

    /// Every one that there is. Those that give the primary most come first, since their failure
    /// saves trying the rest.
    pub fn all() -> Vec<Partition> {
        let shares = |class: Class| {
            let counts = move || (0..=class.size()).step_by(2);
            counts()
                .flat_map(move |primary| counts().map(move |swapped| Share { primary, swapped }))
        };
        let pairs =
            shares(Class::Pointer).flat_map(move |a| shares(Class::Immediate).map(move |b| (a, b)));
        let all =
            pairs.flat_map(move |(a, b)| shares(Class::Other).map(move |c| Partition([a, b, c])));
        let mut all = Vec::from_iter(all.filter(|it| it.is_valid()));
        all.sort_by_key(|it| std::cmp::Reverse(it.0.map(|it| it.primary + it.swapped)));
        all
    }

    /// That of the secondary. `None` if the threads cannot be scheduled so.
    pub fn rate(&mut self, partition: Partition) -> Option<Slowdown> {
        let (primary, secondary) = self.builds(partition)?;
        let sharing = Sharing::between(
            &primary.code,
            Usage::of(&secondary.code),
            &mut Storage::new(String::new()),
            &mut self.builds.loader.names,
        );
        let factor = self.builds.primaries.full.share(None) / primary.share(Some(&sharing.ok()?));
        let ratio = secondary.effort.over(self.builds.secondaries.full.effort);
        Some(slowdown(ratio, factor))
    }

    /// How much longer a thread's own code takes without the first `lost` registers of a class.
    pub fn sensitivity(&mut self, is_primary: bool, class: Class, lost: u8) -> Option<Slowdown> {
        let (machine, builds) = (self.builds.loader.machine, &mut self.builds);
        let own = machine.registers() - (first(class, lost) - machine.zero().pair());
        builds.primaries.forget();
        builds.secondaries.forget();
        let ratio = match is_primary {
            true => {
                (builds.primary(own)?.primary.effort).over(builds.primaries.full.primary.effort)
            }
            false => (builds.secondary(own)?.effort).over(builds.secondaries.full.effort),
        };
        Some(slowdown(ratio, 1.0))
    }

    /// The least worst slowdown that it is likely to have, without building the primary.
    fn prospect(&mut self, partition: Partition) -> f64 {
        let (primary, secondary) = self.registers(partition);
        let (primary, builds) = (self.builds.primaries.least_loss(primary), &mut self.builds);
        let built = primary.is_finite().then(|| builds.secondary(secondary));
        (built.flatten()).map_or(f64::INFINITY, |it| {
            builds.secondaries.loss(&it) * primary - 1.0
        })
    }

    /// Gives those that can be scheduled among what it saw, the best first.
    pub fn search(&mut self) -> Vec<(Partition, Slowdown)> {
        /// The operations that it may build, which takes two or three seconds.
        const EFFORT: usize = 20_000;
        /// A seed that takes at most this many times as long as the best may lie on a higher hill.
        const REACH: f64 = 1.25;
        let seeds = SEEDS
            .map(|counts| Partition(counts.map(|(primary, swapped)| Share { primary, swapped })));
        let mut rated = self.climb(&seeds, EFFORT);
        for seed in seeds {
            let Some(&(_, slowdown)) = rated.iter().find(|it| it.0 == seed) else {
                continue;
            };
            let best = rated[0].1.worst;
            if best > WORTHWHILE && 1.0 + slowdown.worst < REACH * (1.0 + best) {
                rated.extend(self.climb(&[seed], EFFORT / 2));
                rank(&mut rated);
            }
        }
        rated
    }

    /// Goes on from the best of `seeds`, a pair of registers at a time, until `effort` is spent in all.
    fn climb(&mut self, seeds: &[Partition], effort: usize) -> Vec<(Partition, Slowdown)> {
        /// On a plateau, the next best may lead further.
        const STARTS: usize = 3;
        let (mut rated, mut seen) = (Vec::<(Partition, Slowdown)>::new(), Vec::new());
        // These promised a gain and failed, which a little more for the primary may cure.
        let mut failed = Vec::<(Partition, f64)>::new();
        let mut seeds = seeds.iter().copied();
        loop {
            let aim = rated
                .first()
                .map_or(f64::INFINITY, |it| it.1.worst - WORTHWHILE);
            let starts = Vec::from_iter(rated.iter().take(STARTS).map(|it| it.0));
            let is_over = aim <= 0.0 || self.builds.spent > effort && !rated.is_empty();
            let near = starts.into_iter().flat_map(neighbours);
            let cures = failed.iter().flat_map(|it| richer(it.0));
            let next = (seeds.by_ref().chain(near).chain(cures))
                .take_while(|_| !is_over)
                .find(|it| !seen.contains(it) && self.prospect(*it) < aim);
            let Some(next) = next else {
                return rated;
            };
            seen.push(next);
            let prospect = self.prospect(next);
            match self.rate(next) {
                Some(slowdown) => rated.push((next, slowdown)),
                None => failed.push((next, prospect)),
            }
            rank(&mut rated);
            failed.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
    }

    /// `storage` names a variable for the code's own use.
    pub fn integrate(
        &mut self,
        partition: Partition,
        is_masked: bool,
        storage: &str,
    ) -> Result<Integration, Error> {
        let (primary, secondary) = self.builds(partition).ok_or(Error::NoRegister)?;
        (self.builds.loader).integrate(&primary.primary, &secondary, is_masked, storage)
    }
}

/// The best first, and one of those that are rated alike.
fn rank(rated: &mut Vec<(Partition, Slowdown)>) {
    rated.sort_by(|a, b| a.1.worst.total_cmp(&b.1.worst));
    rated.dedup_by_key(|it| it.1);
}

/// For each class, the primary's and the swapped. They suit a small primary, two large ones, one
/// with long gaps, and any.
const SEEDS: [[(u8, u8); 3]; 5] = [
    [(2, 0), (6, 0), (10, 0)],
    [(4, 0), (6, 0), (12, 0)],
    [(2, 0), (8, 0), (14, 0)],
    [(0, 2), (0, 6), (0, 10)],
    [(0, 6), (0, 10), (0, 14)],
];

fn moved(
    mut partition: Partition,
    class: usize,
    (primary, swapped): (i8, i8),
) -> Option<Partition> {
    let share = &mut partition.0[class];
    share.primary = share.primary.checked_add_signed(primary)?;
    share.swapped = share.swapped.checked_add_signed(swapped)?;
    Some(partition).filter(|it| it.is_valid())
}

/// The one that the secondary misses least comes first.
fn classes() -> impl Iterator<Item = usize> {
    (0..Class::ALL.len()).rev()
}

fn traded(partition: Partition, from: usize, to: usize) -> Option<Partition> {
    moved(moved(partition, from, (-2, 0))?, to, (2, 0))
}

/// The primary gets another pair, or one of a class that can do more.
fn richer(partition: Partition) -> impl Iterator<Item = Partition> {
    let more = classes().map(move |class| moved(partition, class, (2, 0)));
    let better =
        classes().flat_map(move |from| (0..from).map(move |to| traded(partition, from, to)));
    more.chain(better).flatten()
}

/// A pair of registers goes to another owner, or two of different classes trade owners.
fn neighbours(partition: Partition) -> impl Iterator<Item = Partition> {
    const MOVES: [(i8, i8); 6] = [(-2, 0), (2, 0), (0, -2), (-2, 2), (2, -2), (0, 2)];
    let steps = MOVES
        .into_iter()
        .flat_map(move |it| classes().map(move |class| moved(partition, class, it)));
    let trades = classes().flat_map(move |from| {
        let others = classes().filter(move |&to| to != from);
        others.map(move |to| traded(partition, from, to))
    });
    steps.chain(trades).flatten()
}
