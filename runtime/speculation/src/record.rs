//! What is kept about each region for as long as the process runs.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use takt_region::{Failure, Region};

use crate::os;
use crate::pace::Pace;
use crate::policy::{Mode, Selector};

pub const MOST_PATHS: usize = 8;
pub const MOST_LISTED: usize = 1024;

/// What became of blocks.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub committed_iterations: u64,
    pub committed_blocks: u64,
    /// By [`Failure`], from its first.
    pub failures: [u64; 8],
}

impl Tally {
    pub fn commit(&mut self, iterations: u64) {
        self.committed_iterations += iterations;
        self.committed_blocks += 1;
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failures[failure as usize - 1] += 1;
    }

    pub fn count(&self, failure: Failure) -> u64 {
        self.failures[failure as usize - 1]
    }

    pub fn blocks(&self) -> u64 {
        self.committed_blocks + self.failures.iter().sum::<u64>()
    }

    pub fn add(&mut self, other: &Self) {
        self.committed_iterations += other.committed_iterations;
        self.committed_blocks += other.committed_blocks;
        self.failures
            .iter_mut()
            .zip(other.failures)
            .for_each(|(sum, more)| *sum += more);
    }
}

/// By [`Mode`].
#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// One that had any parallel stretch counts as parallel.
    pub instances: [u64; 2],
    pub iterations: [u64; 2],
    pub time: [u64; 2],
    pub tally: Tally,
}

impl Totals {
    pub fn add_stretch(&mut self, mode: Mode, iterations: u64, time: u64, tally: &Tally) {
        self.iterations[mode as usize] += iterations;
        self.time[mode as usize] += time;
        self.tally.add(tally);
    }

    pub fn add(&mut self, other: &Self) {
        for mode in [Mode::Sequential, Mode::Parallel] {
            self.instances[mode as usize] += other.instances[mode as usize];
            self.iterations[mode as usize] += other.iterations[mode as usize];
            self.time[mode as usize] += other.time[mode as usize];
        }
        self.tally.add(&other.tally);
    }
}

/// A way in which the program comes to a region.
#[derive(Clone, Copy, Default)]
pub struct Path {
    pub caller: u64,
    /// The number of the region around it, or 0.
    pub outer: usize,
    pub totals: Totals,
}

#[derive(Clone, Copy)]
pub struct Listed {
    pub path: usize,
    pub mode: Mode,
    pub iterations: u64,
    pub time: u64,
}

pub struct Findings {
    pub selector: Selector,
    pub pace: Pace,
    pub paths: [Path; MOST_PATHS],
    pub path_count: usize,
    /// Whether the gate has let an instance pass unseen.
    pub has_skipped: bool,
    pub instances: u64,
    /// The first instances, if there is to be a profile.
    pub listed: Option<&'static mut [Listed; MOST_LISTED]>,
}

impl Findings {
    /// The last one stands for all that there is no room for.
    pub fn path(&mut self, caller: u64, outer: usize) -> usize {
        let known = self.paths[..self.path_count]
            .iter()
            .position(|it| (it.caller, it.outer) == (caller, outer));
        if known.is_none() && self.path_count < MOST_PATHS {
            self.paths[self.path_count] = Path {
                caller,
                outer,
                totals: Totals::default(),
            };
            self.path_count += 1;
        }
        known.unwrap_or(self.path_count - 1)
    }
}

/// It outlives its region, whose library may be unloaded.
pub struct Record {
    /// From 1, in the order of first entry.
    pub number: usize,
    pub earlier: *const Record,
    pub place: os::Text<2048>,
    is_locked: AtomicBool,
    findings: UnsafeCell<Findings>,
}

static LATEST: AtomicPtr<Record> = AtomicPtr::new(ptr::null_mut());

impl Record {
    /// `None` if there is no memory for one, or the region is of a later release.
    pub fn of(region: &Region) -> Option<&'static Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let place = unsafe { &(*region.gate).record };
        if let Some(record) = unsafe { place.load(Ordering::Acquire).cast::<Self>().as_ref() } {
            return Some(record);
        }
        let settings = crate::settings::get();
        let record = os::map::<Self>().filter(|_| region.format == takt_region::FORMAT)?;
        let listed = || os::map().map(|it: *mut [Listed; MOST_LISTED]| unsafe { &mut *it });
        let findings = Findings {
            selector: Selector::new(settings.policy),
            pace: Pace::new(region),
            paths: Default::default(),
            path_count: 0,
            has_skipped: false,
            instances: 0,
            listed: settings.profile.bytes().first().and_then(|_| listed()),
        };
        unsafe {
            (*record).findings.get().write(findings);
            (*record).number = COUNT.fetch_add(1, Ordering::Relaxed) + 1;
            (*record)
                .place
                .push(CStr::from_ptr(region.place).to_bytes());
            let claim = place.compare_exchange(
                ptr::null_mut(),
                record.cast(),
                Ordering::AcqRel,
                Ordering::Acquire,
            );
            if let Err(other) = claim {
                return Some(&*other.cast());
            }
            _ = LATEST.fetch_update(Ordering::Release, Ordering::Relaxed, |latest| {
                (*record).earlier = latest;
                Some(record)
            });
            Some(&*record)
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        let latest = unsafe { LATEST.load(Ordering::Acquire).as_ref() };
        core::iter::successors(latest, |it| unsafe { it.earlier.as_ref() })
    }

    /// Gives up if the findings stay in use: the user may be the code that a signal has interrupted.
    pub fn with<T>(&self, work: impl FnOnce(&mut Findings) -> T) -> Option<T> {
        (0..64).find(|_| !self.is_locked.swap(true, Ordering::Acquire))?;
        let result = work(unsafe { &mut *self.findings.get() });
        self.is_locked.store(false, Ordering::Release);
        Some(result)
    }
}
