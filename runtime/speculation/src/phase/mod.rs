//! The lead's side of a *phase*: a part of an instance during which helpers are at work.

mod plan;
mod retire;

use core::ffi::c_int;
use core::ptr::NonNull;
use core::slice;
use core::sync::atomic::Ordering;

use takt_region::{Frame, Hull, Region};

use crate::cpu::FloatState;
use crate::footprint::Footprint;
use crate::helper::SLOTS;
use crate::mailbox::Ticket;
use crate::os::{self, MILLISECOND};
use crate::pace::Pace;
use crate::pool::{self, Lead, MOST_THREADS};
use crate::record::Tally;
use crate::signals;

/// About the longest that the program's signals are held back.
const LONGEST_IN_PLACE: u64 = 4 * MILLISECOND;
const MOST_PLANNED: usize = (MOST_THREADS * SLOTS).next_power_of_two();

#[derive(Clone, Copy)]
struct Planned {
    start: u64,
    count: u64,
    helper: usize,
    ticket: Ticket,
}

/// The last of a helper's tickets that have come this far.
#[derive(Clone, Copy)]
struct Queue {
    finished: Ticket,
    retired: Ticket,
    /// The iterations in its unfinished jobs.
    backlog: u64,
    counts: [u64; SLOTS],
}

pub struct Phase {
    /// The next iteration in order. They count from the start of the phase.
    position: u64,
    /// The first iteration that is not planned.
    frontier: u64,
    /// The first iteration that no helper may have.
    limit: u64,
    /// Where a loop of unknown length is expected to end.
    expected: u64,
    /// The planned iterations that are the lead's own.
    own: u64,
    generation: u32,
    has_committed: bool,
    is_in_place: bool,
    has_asked_to_list: bool,
    footprint: Option<NonNull<Footprint>>,
    errno: c_int,
    started: u64,
    first: usize,
    length: usize,
    plan: [Planned; MOST_PLANNED],
    queues: [Queue; MOST_THREADS],
}

impl Phase {
    pub fn footprint<'a>(&mut self) -> Option<&'a mut Footprint> {
        Some(unsafe { self.footprint.filter(|_| self.has_asked_to_list)?.as_mut() })
    }

    fn start_listing(&mut self, is_wanted: bool) {
        if is_wanted && self.footprint.is_none() {
            self.footprint = os::map().and_then(NonNull::new);
        }
        self.has_asked_to_list = is_wanted;
        self.footprint().map(Footprint::begin);
    }

    fn push(&mut self, job: Planned) {
        self.plan[(self.first + self.length) % MOST_PLANNED] = job;
        self.length += 1;
    }
}

/// A phase, with the instance that it belongs to.
pub struct Leading<'a> {
    pub lead: Lead,
    pub frame: &'a Frame,
    pub pace: &'a mut Pace,
    pub tally: &'a mut Tally,
    /// Waits for helpers even where running their blocks would be quicker.
    pub is_patient: bool,
}

impl<'a> Leading<'a> {
    fn region(&self) -> &'a Region {
        unsafe { &*self.frame.region }
    }

    fn hulls(&self) -> &'a mut [Hull] {
        unsafe {
            slice::from_raw_parts_mut(self.frame.context.cast(), self.region().groups as usize)
        }
    }

    fn values(&self, words: u64) -> &'a [u64] {
        unsafe { slice::from_raw_parts(self.frame.values, words as usize) }
    }

    /// Returns the phase's number. Helpers may have all but the last of the `remaining` iterations.
    pub fn begin(&mut self, remaining: u64, expected: u64, errno: c_int, now: u64) -> u64 {
        let (region, values) = (self.region(), self.values(self.region().value_words));
        let is_quick = self.pace.lead.time(1) < MILLISECOND && !self.pace.has_faulted;
        let task = unsafe { self.lead.task_mut() };
        task.number += 1;
        (task.is_unhandled, *task.probed.get_mut()) = (signals::are_faults_fatal(), 0);
        (task.region, task.floats) = (region, FloatState::current());
        task.values[..values.len()].copy_from_slice(values);
        let is_in_place =
            is_quick && unsafe { task.stripes.find(region, values.as_ptr(), remaining) };
        if is_in_place {
            self.lead.hold_signals_back();
        }
        self.hulls().fill(Hull::EMPTY);
        let helpers = self.lead.helpers();
        let phase = self.lead.phase();
        (phase.position, phase.frontier, phase.own, phase.length) = (0, 0, 0, 0);
        (phase.limit, phase.errno, phase.started) = (remaining - 1, errno, now);
        phase.expected = expected;
        phase.start_listing(self.pace.lists && !is_in_place);
        (phase.is_in_place, phase.has_committed) = (is_in_place, false);
        for (index, queue) in phase.queues[..helpers].iter_mut().enumerate() {
            let posted = pool::helper(index).posted.0.load(Ordering::Relaxed);
            (queue.finished, queue.retired, queue.backlog) = (posted, posted, 0);
        }
        self.lead.task().number
    }

    /// No more jobs are planned. Those that are will be seen through.
    pub fn wind_down(&mut self) {
        let phase = self.lead.phase();
        phase.limit = phase.limit.min(phase.frontier);
    }

    /// Otherwise the jobs that are planned can be dropped, and may as well be.
    pub fn is_productive(&mut self) -> bool {
        let phase = self.lead.phase();
        phase.has_committed || phase.is_in_place
    }

    /// Whether blocks may have read an `errno` that is gone. The lead's calls set it out of sight.
    pub fn is_stale(&mut self, errno: c_int) -> bool {
        let phase = self.lead.phase();
        !phase.is_in_place && phase.errno != errno
    }

    /// Commits what it can. Returns how many iterations that was, and how many the lead is to run now: none
    /// if the phase is over.
    pub fn advance(&mut self, errno: &mut c_int, now: u64) -> (u64, u64) {
        let phase = self.lead.phase();
        let before = phase.position;
        if phase.is_in_place && now - phase.started > LONGEST_IN_PLACE
            || phase.footprint().is_some_and(|it| it.is_crowded())
        {
            self.wind_down();
        }
        let count = loop {
            if let Err(failure) = self.plan() {
                self.tally.fail(failure);
                break 0;
            }
            let block = self.pace.block();
            let phase = self.lead.phase();
            let next = (phase.length > 0).then(|| phase.plan[phase.first]);
            match next {
                Some(job) if job.start == phase.position => {
                    (phase.first, phase.length) =
                        ((phase.first + 1) % MOST_PLANNED, phase.length - 1);
                    if !self.retire(job, errno) {
                        break job.count;
                    }
                    self.lead.phase().position += job.count;
                }
                Some(job) => {
                    // A remainder that is much less than a block is not worth another step.
                    let gap = job.start - phase.position;
                    let count = if gap < block + block / 2 { gap } else { block };
                    phase.own -= count;
                    break count;
                }
                None if phase.position >= phase.limit => break 0,
                None => {
                    let count = block.min(phase.limit - phase.position);
                    (phase.own, phase.frontier) = (0, phase.position + count);
                    break count;
                }
            }
        };
        let phase = self.lead.phase();
        let committed = phase.position - before;
        phase.position += count;
        (committed, count)
    }
}
