//! One execution of a loop, as a series of *stretches* that the policy makes sequential or parallel.

use core::ffi::c_int;
use core::mem;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use takt_region::{Failure, Frame, Region};

use crate::cpu::FloatState;
use crate::os;
use crate::pace::{Pace, Rate};
use crate::phase::Leading;
use crate::policy::{Admission, Mode, Observation, Outlook, Policy, Situation, Stretch};
use crate::pool::{self, Lead};
use crate::record::{Listed, MOST_LISTED, Record, Tally};
use crate::settings;

/// The time that helpers have saved the process. A loop sees from it what the loops inside it gain.
static SAVED: AtomicU64 = AtomicU64::new(0);

/// Counts instances. One that is missed, when threads race, does no harm.
static ENTERED: AtomicU64 = AtomicU64::new(0);

pub struct Instance {
    number: u64,
    frame: *mut Frame,
    record: Option<&'static Record>,
    outer: usize,
    path: usize,
    started: u64,
    /// The iterations that are behind it, and those that the caller is running.
    done: u64,
    granted: u64,
    granted_at: u64,
    /// The number of its phase, or 0.
    phase: u64,
    was_parallel: bool,
    pace: Option<Pace>,
    current: Option<Current>,
}

struct Current {
    stretch: Stretch,
    started: u64,
    first: u64,
    saved: u64,
    /// What is not yet in the region's totals: these blocks, and all since this iteration and time.
    tally: Tally,
    reported: (u64, u64),
    earlier: Tally,
    /// What the lead ran itself.
    own_time: u64,
    own_iterations: u64,
}

const _: () = assert!(size_of::<Instance>() <= size_of::<[u64; 72]>());

impl Instance {
    /// # Safety
    /// The frame has been entered.
    pub unsafe fn of<'a>(frame: *mut Frame) -> &'a mut Self {
        unsafe { &mut *(&raw mut (*frame).private).cast() }
    }

    /// # Safety
    /// The plugin's code has filled the frame.
    pub unsafe fn enter<'a>(frame: *mut Frame) -> &'a mut Self {
        let (record, caller) = unsafe { (Record::of(&*(*frame).region), (*frame).caller) };
        let region = unsafe { &*(*frame).region };
        if region.is_recursive != 0 {
            unsafe { &*region.gate }
                .threshold
                .store(u64::MAX, Ordering::Relaxed);
        }
        let outer = swap_innermost(record.map_or(0, |it| it.number));
        let found = record.and_then(|it| it.with(|it| (it.path(caller, outer), it.pace)));
        let number = ENTERED.load(Ordering::Relaxed) + 1;
        ENTERED.store(number, Ordering::Relaxed);
        let instance = Self {
            number,
            frame,
            record,
            outer,
            path: found.map_or(0, |it| it.0),
            started: 0,
            done: 0,
            granted: 0,
            granted_at: 0,
            phase: 0,
            was_parallel: false,
            pace: found.map(|it| it.1),
            current: None,
        };
        unsafe {
            (&raw mut (*frame).private).cast::<Self>().write(instance);
            Self::of(frame)
        }
    }

    fn region(&self) -> &'static Region {
        unsafe { &*(*self.frame).region }
    }

    fn trips(&self) -> Option<u64> {
        Some(unsafe { (*self.frame).trips }).filter(|&it| it != 0)
    }

    fn remaining(&self) -> u64 {
        self.trips().unwrap_or(u64::MAX) - self.done
    }

    /// Returns how many iterations the caller is to run.
    pub fn step(&mut self, errno: &mut c_int) -> u64 {
        let mut now = os::now();
        if self.started == 0 {
            self.started = now;
        }
        self.account(self.granted, now);
        // When one phase ends, the next may start at once.
        let mut leading = self.lead(errno, now);
        if leading == Some(0) {
            now = os::now();
            leading = self.lead(errno, now).filter(|&it| it > 0);
        }
        // A signal, a jump or `exit` may keep the instance from ever ending.
        if !settings::get().profile.bytes().is_empty() {
            self.report(now);
        }
        let is_listing = leading.is_some() && self.pace.is_some_and(|it| it.lists);
        unsafe {
            (*self.frame).is_leading = leading.is_some().into();
            (*(*self.frame).context).is_listing = is_listing.into();
        }
        self.granted = leading
            .unwrap_or_else(|| self.slice(now))
            .min(self.remaining());
        self.granted_at = if leading.is_some() { os::now() } else { now };
        self.granted
    }

    fn account(&mut self, iterations: u64, now: u64) {
        self.done += iterations;
        if let (Some(current), Some(pace)) = (&mut self.current, &mut self.pace) {
            current.own_time += now - self.granted_at;
            current.own_iterations += iterations;
            if self.phase != 0 {
                pace.took(now - self.granted_at, iterations);
            }
            pace.ran(now - self.granted_at, iterations);
        }
    }

    /// The iterations until the stretch is due to end. They start few, since the first may mislead.
    fn slice(&self, now: u64) -> u64 {
        let (Some(current), Some(pace)) = (&self.current, &self.pace) else {
            return u64::MAX;
        };
        let time = match current.stretch.mode {
            Mode::Sequential if current.stretch.time == u64::MAX => return u64::MAX,
            Mode::Sequential => current
                .stretch
                .time
                .saturating_sub(now.saturating_sub(current.started)),
            // The helpers are another thread's for now.
            Mode::Parallel => 200 * os::MICROSECOND,
        };
        let first = match self.region().instructions {
            0 if pace.lead.is_known() => pace.block(),
            0 => 1,
            _ => 256,
        };
        match pace.lead.is_known() {
            true => pace
                .lead
                .iterations(time + time / 8)
                .min(first + 8 * self.done),
            false => first,
        }
    }

    /// The pool, if the instance's phase is still going on.
    fn phase(&mut self) -> Option<Lead> {
        let lead = pool::led_by_this_thread()
            .filter(|it| self.phase != 0 && it.task().number == self.phase);
        if lead.is_none() && mem::take(&mut self.phase) != 0 {
            if let Some(current) = &mut self.current {
                current.tally.fail(Failure::Effect);
            }
            if let Some(pace) = &mut self.pace {
                pace.failed(Failure::Effect, self.granted);
            }
        }
        lead
    }

    /// The iterations to run as the lead, if that is what comes next. Zero if a phase has just ended.
    fn lead(&mut self, errno: &mut c_int, now: u64) -> Option<u64> {
        let mut lead = self.phase();
        let is_over =
            |(current, pace): (&Current, &Pace)| current.is_over(now, lead.is_some(), pace);
        if self
            .current
            .as_ref()
            .zip(self.pace.as_ref())
            .is_none_or(is_over)
        {
            self.observe(now);
            self.choose(now);
        }
        let (remaining, policy) = (self.remaining(), settings::get().policy);
        let (current, pace) = (self.current.as_mut()?, self.pace.as_mut()?);
        let is_wanted = current.stretch.mode == Mode::Parallel;
        if lead.is_none() {
            // The time of one iteration sizes the blocks. It also gives the loops inside their turn.
            let is_timed =
                pace.lead.is_known() || unsafe { (*(*self.frame).region).instructions } != 0;
            (is_wanted && is_timed && remaining > 2 && !FloatState::current().traps())
                .then_some(())?;
            lead = Lead::acquire(self.frame, now);
        }
        let (frame, tally) = (unsafe { &*self.frame }, &mut current.tally);
        let mut leading = Leading {
            lead: lead?,
            frame,
            pace,
            tally,
            is_patient: policy == Policy::Parallel,
        };
        if self.phase == 0 {
            let expected = leading
                .pace
                .usual_length
                .checked_sub(self.done)
                .filter(|_| frame.trips == 0);
            (self.phase, self.was_parallel) = (
                leading.begin(remaining, expected.unwrap_or(remaining), *errno, now),
                true,
            );
        }
        if !is_wanted {
            leading.wind_down();
        }
        let (committed, count) =
            if leading.is_stale(*errno) || !is_wanted && !leading.is_productive() {
                (0, 0)
            } else {
                leading.advance(errno, now)
            };
        self.done += committed;
        if count == 0 {
            leading.lead.release();
            self.phase = 0;
        }
        if !is_wanted {
            // A sequential stretch is timed from when the helpers are out of it.
            (current.started, current.first) = (os::now(), self.done + count);
        }
        Some(count)
    }

    fn choose(&mut self, now: u64) {
        let remaining = self.trips().map(|it| it - self.done);
        let (Some(record), Some(pace)) = (self.record, &mut self.pace) else {
            return;
        };
        let situation = Situation {
            path: self.path,
            is_start: self.done == 0,
            // A loop of unknown length is taken to be like the last, or to go on as long as it has.
            remaining: remaining
                .unwrap_or(pace.usual_length.saturating_sub(self.done).max(self.done)),
            rate: pace.lead,
            has_inner: ENTERED.load(Ordering::Relaxed) != self.number,
            is_pool_wanted: pool::is_counted(),
        };
        pace.restart();
        let stretch = record.with(|it| it.selector.choose(&situation, pool::threads));
        self.current = Some(Current {
            stretch: stretch.unwrap_or(Stretch {
                mode: Mode::Sequential,
                time: os::MILLISECOND,
            }),
            started: now,
            first: self.done,
            saved: SAVED.load(Ordering::Relaxed),
            tally: Tally::default(),
            reported: (self.done, now),
            earlier: Tally::default(),
            own_time: 0,
            own_iterations: 0,
        });
    }

    fn report(&mut self, now: u64) {
        let (Some(record), Some(current)) = (self.record, &mut self.current) else {
            return;
        };
        record.with(|findings| {
            let (first, started) = mem::replace(&mut current.reported, (self.done, now));
            let (mode, tally) = (current.stretch.mode, mem::take(&mut current.tally));
            current.earlier.add(&tally);
            let totals = &mut findings.paths[self.path].totals;
            totals.add_stretch(mode, self.done - first, now - started, &tally);
        });
    }

    fn observe(&mut self, now: u64) {
        self.report(now);
        let (Some(record), Some(current), Some(pace)) =
            (self.record, self.current.take(), &mut self.pace)
        else {
            return;
        };
        let (mode, time) = (current.stretch.mode, now.saturating_sub(current.started));
        let iterations = self.done.saturating_sub(current.first);
        let alone = match mode {
            Mode::Sequential => {
                time + (SAVED.load(Ordering::Relaxed) - current.saved).min(64 * time)
            }
            Mode::Parallel => Rate::of(current.own_time, current.own_iterations).time(iterations),
        };
        if mode == Mode::Parallel {
            SAVED.fetch_add(alone.saturating_sub(time) + 1, Ordering::Relaxed);
            if current.blocks().blocks() == 0 {
                pace.forget_helpers();
            }
        }
        record.with(|findings| {
            findings.pace = *pace;
            findings.selector.observe(
                self.path,
                &Observation {
                    mode,
                    iterations,
                    time,
                    alone,
                    outlook: current.outlook(pace),
                },
            );
        });
    }

    pub fn leave(&mut self, iterations: u64) {
        let ended = os::now();
        self.account(iterations, ended);
        let lead = self.phase();
        let now = lead.map(Lead::release).map_or(ended, |()| os::now());
        self.observe(now);
        swap_innermost(self.outer);
        let (region, time) = (self.region(), now - self.started);
        let mode = if self.was_parallel {
            Mode::Parallel
        } else {
            Mode::Sequential
        };
        let admission = self.record.and_then(|record| {
            record.with(|findings| {
                /// A profile counts every instance, until that would distort the times of the loops around.
                const MOST_COUNTED: u64 = 20_000;
                findings.pace.finish(region, self.done);
                findings.paths[self.path].totals.instances[mode as usize] += 1;
                if let Some(listed) = findings
                    .listed
                    .as_mut()
                    .filter(|_| findings.instances < MOST_LISTED as u64)
                {
                    listed[findings.instances as usize] = Listed {
                        path: self.path,
                        mode,
                        iterations: self.done,
                        time,
                    };
                }
                findings.instances += 1;
                let admission =
                    findings
                        .selector
                        .finish(region.instructions, self.trips(), self.done, time);
                if findings.listed.is_some() && findings.instances < MOST_COUNTED {
                    return Admission::ALL;
                }
                findings.has_skipped |= admission != Admission::ALL;
                findings.selector.skip(&admission);
                admission
            })
        });
        let gate = unsafe { &*region.gate };
        match admission {
            Some(Admission {
                threshold, budget, ..
            }) => {
                gate.threshold.store(threshold, Ordering::Relaxed);
                gate.budget
                    .store(budget.min(i64::MAX as u64) as i64, Ordering::Relaxed);
            }
            None if self.record.is_none() => gate.threshold.store(u64::MAX, Ordering::Relaxed),
            None => {}
        }
    }
}

impl Current {
    fn blocks(&self) -> Tally {
        let mut all = self.earlier;
        all.add(&self.tally);
        all
    }

    /// A parallel stretch says nothing before some of its blocks have come back, or a sequential one before all have.
    fn is_over(&self, now: u64, is_leading: bool, pace: &Pace) -> bool {
        let is_awaited =
            is_leading && (self.stretch.mode == Mode::Sequential || self.blocks().blocks() == 0);
        // Where the policy stands by its choice, only the loops inside are reason to end the stretch.
        let is_final = self.stretch.time == u64::MAX && pace.lead.time(1) < 20 * os::MICROSECOND;
        now.saturating_sub(self.started) >= self.stretch.time && !is_awaited
            || !is_final && self.outlook(pace) != Outlook::Open
    }

    fn outlook(&self, pace: &Pace) -> Outlook {
        const ENOUGH: u64 = 48;
        let tally = self.blocks();
        let refused = [
            Failure::Dependence,
            Failure::Effect,
            Failure::Fault,
            Failure::Full,
        ]
        .map(|it| tally.count(it));
        let (refused, is_long) = (
            refused.iter().sum::<u64>(),
            pace.lead.time(1) > 100 * os::MICROSECOND,
        );
        match tally.committed_blocks {
            0 if pace.is_oversized() => Outlook::Oversized,
            0 if refused >= ENOUGH || is_long && refused > 0 => Outlook::Hopeless,
            _ => Outlook::Open,
        }
    }
}

/// Sets the number of the innermost region that this thread is in, and returns what it was. A jump out of a
/// region leaves it stale, which only mislabels paths.
fn swap_innermost(number: usize) -> usize {
    /// One more than the key.
    static KEY: AtomicU32 = AtomicU32::new(0);
    let settings = settings::get();
    if settings.policy != Policy::Path && settings.profile.bytes().is_empty() {
        return 0;
    }
    let mut fresh = 0;
    if KEY.load(Ordering::Relaxed) == 0
        && unsafe { libc::pthread_key_create(&mut fresh, None) } == 0
    {
        _ = KEY.compare_exchange(0, fresh + 1, Ordering::Relaxed, Ordering::Relaxed);
    }
    let Some(key) = KEY.load(Ordering::Relaxed).checked_sub(1) else {
        return 0;
    };
    unsafe {
        let outer = libc::pthread_getspecific(key) as usize;
        libc::pthread_setspecific(key, number as _);
        outer
    }
}
