//! Divides the registers between the threads.
//!
//! Each thread is compiled with the other's registers reserved. Fewer for the secondary make it spill,
//! fewer for the primary eat its idle time, and each that both use costs cycles at every call. All
//! three are estimated from the code, which is far quicker than integrating it.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use takt_avr::{Locations, Pointer};
use takt_record::partition::{Class, Partition, Share, Slowdown};

use super::effort::Effort;
use super::idle::{self, Kind, Profile, Site};
use super::sharing::{Sharing, Usage};
use super::storage::Storage;
use super::{Integration, Primary, Secondary, trace};
use crate::Loader;
use crate::code::Code;
use crate::error::Error;
use crate::machine::{Machine, registers};
use crate::nesting::Cycle;
use crate::op::NO_LINE;

/// Compiles the threads anew. `None` if that cannot be done without those registers.
pub trait Compiler {
    fn primary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Primary>;
    fn secondary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Secondary>;
}

/// Neither thread gets these where the primary has them, since they control the calls.
const CONTROL: std::ops::Range<usize> = 2..6;
/// The cycles of a call that no partition changes.
const CALL_CYCLES: u32 = 12;
/// A loop that waits counts like a gap of at most this many cycles, which is this much less frequent.
const WAIT_CYCLES: u32 = 100;
const WAIT_RARITY: f64 = 20.0;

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

fn reserved_in_secondary(partition: Partition) -> Locations {
    Class::ALL
        .into_iter()
        .zip(partition.0)
        .map(|(class, share)| first(class, share.primary))
        .collect()
}

fn reserved_in_primary(partition: Partition) -> Locations {
    let [pointers, immediate, other] = partition.0.map(|it| it.primary + it.swapped);
    // LLVM allocates no Y. The primary is given Z, which is renamed afterwards.
    let pointers: Locations = [Pointer::Z, Pointer::X, Pointer::Y]
        .into_iter()
        .take(usize::from(pointers / 2))
        .collect();
    let control = first(Class::Other, partition.0[2].primary) & registers(CONTROL);
    registers(2..32)
        - pointers
        - first(Class::Immediate, immediate)
        - (first(Class::Other, other) - control)
}

/// A build of the primary, with its idle time.
struct Idle {
    primary: Primary,
    code: Code,
    sites: Vec<Site>,
    profile: Profile,
    /// The loop that the secondary could host, and its idle cycles that are too few for a call.
    hosted: Option<(Cycle, f64)>,
}

impl Idle {
    fn of(primary: Primary) -> Result<Self, Error> {
        let mut code = primary.schedule.code.clone();
        let waits = idle::mark_waits(&mut code)?;
        let schedule = crate::Schedule::of(code).and_then(crate::Schedule::on_time)?;
        let profile = Profile::of(&schedule);
        let (code, sites) = idle::sites(&schedule, &profile, &waits, |_| false);
        let hosted = trace::busiest_loop(&schedule, Locations::NONE).map(|cycle| {
            let short = schedule
                .balance
                .pads
                .iter()
                .filter(|(edge, pad)| cycle.contains(edge.from) && **pad <= CALL_CYCLES);
            let cycles = short
                .map(|(edge, &pad)| f64::from(pad) * f64::from(profile.visits[edge.to]))
                .sum();
            (cycle, cycles)
        });
        Ok(Self {
            primary,
            code,
            sites,
            profile,
            hosted,
        })
    }

    /// Of the time in gaps, what is left if a call at each site costs `swapping` more.
    fn share(&self, swapping: impl Fn(&Site) -> u32, is_hosted: bool) -> f64 {
        let sites = self.sites.iter().map(|site| {
            let (cycles, rarity) = match site.kind {
                Kind::Gap { cycles } => (cycles, 1.0),
                Kind::Edge { cycles, .. } => (cycles.min(WAIT_CYCLES), WAIT_RARITY),
                Kind::Secondary => (WAIT_CYCLES, WAIT_RARITY),
            };
            f64::from(cycles.saturating_sub(CALL_CYCLES + swapping(site))) * f64::from(site.visits)
                / rarity
        });
        let short = self
            .hosted
            .as_ref()
            .filter(|_| is_hosted)
            .map_or(0.0, |it| it.1);
        // The secondary also runs once the primary has ended.
        (sites.sum::<f64>() + short) / self.profile.cycles.max(1) as f64 + 1e-3
    }
}

/// The distinct builds of a thread, the one with all registers first.
struct Builds<T> {
    all: Vec<Rc<T>>,
    by_reserved: FxHashMap<Locations, Option<usize>>,
}

impl<T> Builds<T> {
    fn new(full: T) -> Self {
        Self {
            all: vec![Rc::new(full)],
            by_reserved: FxHashMap::from_iter([(Locations::NONE, Some(0))]),
        }
    }

    fn get(
        &mut self,
        reserved: Locations,
        code: fn(&T) -> &Code,
        compile: impl FnOnce() -> Option<T>,
    ) -> Option<usize> {
        if let Some(&known) = self.by_reserved.get(&reserved) {
            return known;
        }
        let fits = !code(&self.all[0]).used().overlaps(reserved);
        let index = fits.then_some(0).or_else(|| {
            let build = compile()?;
            self.all
                .iter()
                .position(|it| code(it).blocks == code(&build).blocks)
                .or_else(|| {
                    self.all.push(Rc::new(build));
                    Some(self.all.len() - 1)
                })
        });
        *self.by_reserved.entry(reserved).or_insert(index)
    }
}

pub struct Partitioner<'p, 'l> {
    loader: &'p mut Loader<'l>,
    compiler: &'p mut dyn Compiler,
    primaries: Builds<Idle>,
    secondaries: Builds<Secondary>,
    /// By the two builds.
    slowdowns: FxHashMap<(usize, usize), Option<Slowdown>>,
    /// The operations in all that was compiled, as a measure of the time spent.
    compiled: usize,
}

fn ratio(effort: Effort, full: Effort, factor: f64) -> Slowdown {
    let slowdown = |now: f64, before: f64| (now + 1.0) / (before + 1.0) * factor - 1.0;
    Slowdown {
        best: slowdown(effort.best, full.best),
        worst: slowdown(effort.worst, full.worst),
    }
}

impl<'p, 'l> Partitioner<'p, 'l> {
    /// The two threads are built with all registers.
    pub fn new(
        loader: &'p mut Loader<'l>,
        compiler: &'p mut dyn Compiler,
        primary: Primary,
        secondary: Secondary,
    ) -> Result<Self, Error> {
        let primaries = Builds::new(Idle::of(primary)?);
        Ok(Self {
            loader,
            compiler,
            primaries,
            secondaries: Builds::new(secondary),
            slowdowns: FxHashMap::default(),
            compiled: 0,
        })
    }

    fn primary(&mut self, reserved: Locations) -> Option<usize> {
        let size = self.primaries.all[0].code.ops().count();
        self.primaries.get(
            reserved,
            |it| &it.primary.schedule.code,
            || {
                self.compiled += size;
                self.compiler
                    .primary(self.loader, reserved)
                    .and_then(|it| Idle::of(it).ok())
            },
        )
    }

    fn secondary(&mut self, reserved: Locations) -> Option<usize> {
        let size = self.secondaries.all[0].code.ops().count();
        self.secondaries.get(
            reserved,
            |it| &it.code,
            || {
                self.compiled += size;
                self.compiler.secondary(self.loader, reserved)
            },
        )
    }

    fn builds(&mut self, partition: Partition) -> Option<(usize, usize)> {
        Some((
            self.primary(reserved_in_primary(partition))?,
            self.secondary(reserved_in_secondary(partition))?,
        ))
    }

    /// Every one that there is.
    pub fn all() -> impl Iterator<Item = Partition> {
        let shares = |class: Class| {
            let counts = move || (0..=class.size()).step_by(2);
            counts()
                .flat_map(move |primary| counts().map(move |swapped| Share { primary, swapped }))
        };
        let pairs =
            shares(Class::Pointer).flat_map(move |a| shares(Class::Immediate).map(move |b| (a, b)));
        pairs
            .flat_map(move |(a, b)| shares(Class::Other).map(move |c| Partition([a, b, c])))
            .filter(|it| it.is_valid())
    }

    /// That of the secondary. `None` if the threads cannot be scheduled so.
    pub fn rate(&mut self, partition: Partition) -> Option<Slowdown> {
        let builds = self.builds(partition)?;
        let (idle, secondary) = (
            &self.primaries.all[builds.0],
            &self.secondaries.all[builds.1],
        );
        *self.slowdowns.entry(builds).or_insert_with(|| {
            let (mut code, mut storage) = (idle.code.clone(), Storage::new(String::new()));
            let sharing = Sharing::between(
                &mut code,
                Usage::of(&secondary.code),
                &mut storage,
                &mut self.loader.names,
            )
            .ok()?;
            let live = code.live();
            let swapping = |site: &Site| {
                let live = live.at_entry(site.node);
                let ops = [
                    sharing.leave(live, NO_LINE),
                    sharing.come_back(live, NO_LINE),
                ]
                .concat();
                ops.iter().filter_map(|it| it.cycles(code.machine)).sum()
            };
            let is_hosted = idle
                .hosted
                .as_ref()
                .is_some_and(|it| trace::leaves_alone(&code, &it.0, sharing.swapped()));
            let factor = self.primaries.all[0].share(|_| 0, true) / idle.share(swapping, is_hosted);
            Some(ratio(
                secondary.effort,
                self.secondaries.all[0].effort,
                factor,
            ))
        })
    }

    /// How much longer a thread's own code takes without the first `lost` registers of a class.
    pub fn sensitivity(&mut self, is_primary: bool, class: Class, lost: u8) -> Option<Slowdown> {
        let reserved = first(class, lost);
        Some(match is_primary {
            true => self.primary(reserved).map(|it| {
                ratio(
                    self.primaries.all[it].primary.effort,
                    self.primaries.all[0].primary.effort,
                    1.0,
                )
            })?,
            false => self.secondary(reserved).map(|it| {
                ratio(
                    self.secondaries.all[it].effort,
                    self.secondaries.all[0].effort,
                    1.0,
                )
            })?,
        })
    }

    /// Climbs from a few likely partitions, a pair of registers at a time. Gives those that can be
    /// scheduled among what it saw, the best first.
    pub fn search(&mut self) -> Vec<(Partition, Slowdown)> {
        /// No search can gain much on this.
        const GOOD_ENOUGH: f64 = 0.002;
        /// The operations that it may compile, which takes a second or two.
        const EFFORT: usize = 16_000;
        let partition = |counts: [(u8, u8); 3]| {
            Partition(counts.map(|(primary, swapped)| Share { primary, swapped }))
        };
        let seeds = [
            [(0, 6), (0, 10), (0, 14)],
            [(2, 4), (2, 8), (6, 8)],
            [(2, 0), (2, 0), (12, 0)],
            [(2, 0), (4, 0), (14, 0)],
            [(2, 2), (6, 0), (14, 0)],
            [(0, 6), (0, 10), (4, 10)],
        ];
        let (mut pending, mut seen) = (
            Vec::from_iter(seeds.into_iter().rev().map(partition)),
            Vec::new(),
        );
        let (mut rated, mut climbed) = (Vec::<(Partition, Slowdown)>::new(), 0);
        loop {
            rated.sort_by(|a, b| a.1.worst.total_cmp(&b.1.worst));
            if rated
                .first()
                .is_some_and(|it| it.1.worst < GOOD_ENOUGH || self.compiled > EFFORT)
            {
                return rated;
            }
            if pending.is_empty() {
                // On a plateau, the next best may lead further.
                let is_new = |it: &Partition| !seen.contains(it);
                let next = rated
                    .iter()
                    .take(3)
                    .map(|it| Vec::from_iter(neighbours(it.0).filter(is_new)))
                    .find(|it| !it.is_empty());
                climbed += 1;
                match next.filter(|_| climbed <= MOST_STEPS) {
                    Some(next) => pending = next,
                    None => return rated,
                }
            }
            if let Some(next) = pending.pop() {
                seen.push(next);
                rated.extend(self.rate(next).map(|it| (next, it)));
            }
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
        self.loader.integrate(
            &self.primaries.all[primary].primary,
            &self.secondaries.all[secondary],
            is_masked,
            storage,
        )
    }
}

const MOST_STEPS: usize = 12;

/// A pair of registers goes to another owner.
fn neighbours(partition: Partition) -> impl Iterator<Item = Partition> {
    const MOVES: [(i8, i8); 6] = [(2, 0), (-2, 0), (0, 2), (0, -2), (2, -2), (-2, 2)];
    let moved = (0..3)
        .rev()
        .flat_map(|class| MOVES.map(|it| (class, it)))
        .filter_map(move |(class, (primary, swapped))| {
            let (mut moved, old) = (partition, partition.0[class]);
            moved.0[class] = Share {
                primary: old.primary.checked_add_signed(primary)?,
                swapped: old.swapped.checked_add_signed(swapped)?,
            };
            Some(moved)
        });
    moved.filter(|it| it.is_valid())
}

/// The register that several secondaries keep free for their turns. It passes no argument.
pub fn turn_counter(machine: Machine) -> Locations {
    let lower = (registers(2..8) - machine.fixed).registers();
    lower.last().into_iter().collect()
}
