//! The lead's side of a *phase*: a part of an instance during which helpers are at work.
//!
//! The lead plans alone, so nothing is contended. It keeps a few jobs with each helper, and leaves itself
//! just enough iterations ahead of a new job for the helper to be done when the lead gets there. A slow
//! or absent helper takes fewer jobs, and so leaves the lead more.

use core::ffi::c_int;
use core::slice;
use core::sync::atomic::Ordering;

use takt_region::{Failure, Frame, Hull, Region};

use crate::cpu::FloatState;
use crate::helper::SLOTS;
use crate::job::{self, Job, Layout, Order, Tier, members};
use crate::mailbox::{Status, Ticket};
use crate::os::{self, MICROSECOND, MILLISECOND};
use crate::pace::Pace;
use crate::pool::{self, Lead, MOST_THREADS};
use crate::record::Tally;
use crate::{log, signals};

/// The unfinished jobs that a helper is kept supplied with.
const DEPTH: u64 = 3;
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
    errno: c_int,
    started: u64,
    first: usize,
    length: usize,
    plan: [Planned; MOST_PLANNED],
    queues: [Queue; MOST_THREADS],
}

impl Phase {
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
        unsafe { slice::from_raw_parts_mut(self.frame.hulls, self.region().groups as usize) }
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
        if phase.is_in_place && now - phase.started > LONGEST_IN_PLACE {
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

    /// Fails if the phase had better end at once.
    fn plan(&mut self) -> Result<(), Failure> {
        if self.lead.phase().is_in_place {
            return self
                .plan_round()
                .inspect_err(|_| self.pace.has_faulted = true);
        }
        let (helpers, region) = (self.lead.helpers(), self.region());
        for index in 0..helpers {
            let (helper, queue) = (pool::helper(index), &mut self.lead.phase().queues[index]);
            while queue.finished < helper.posted.0.load(Ordering::Relaxed)
                && matches!(
                    helper.mailbox.status(queue.finished + 1),
                    Status::Done | Status::Revoked
                )
            {
                queue.finished += 1;
                queue.backlog -= queue.counts[queue.finished as usize % SLOTS];
                helper.mailbox.inspect(queue.finished, |job| {
                    // It may be long before the lead comes to the job.
                    if job.outcome.result == Err(Failure::Full) {
                        self.pace.failed(Failure::Full, job.order.count);
                    }
                    job.prefetch(region);
                });
            }
        }
        for depth in 0..DEPTH {
            for index in 0..helpers {
                let (helper, queue) = (pool::helper(index), &self.lead.phase().queues[index]);
                let posted = helper.posted.0.load(Ordering::Relaxed);
                if posted - queue.finished <= depth && posted - queue.retired < SLOTS as u64 {
                    self.plan_block(index);
                }
            }
        }
        if self.pace.is_oversized() && !self.is_productive() {
            Err(Failure::Full)
        } else {
            Ok(())
        }
    }

    /// In place there is no limit to how far ahead a helper may work, so each thread gets one range, and finds it in its
    /// cache the next time. A helper does the small pieces at the start of its range last, unless the lead comes first.
    fn plan_round(&mut self) -> Result<(), Failure> {
        const PIECES: usize = 4;
        let (helpers, task, phase) = (self.lead.helpers(), self.lead.task(), self.lead.phase());
        if phase.position < phase.frontier || phase.position >= phase.limit {
            return Ok(());
        }
        let (from, longest) = (
            phase.position,
            self.pace
                .lead
                .iterations(LONGEST_IN_PLACE / 2)
                .saturating_mul(helpers as u64 + 1),
        );
        let length = (phase.limit - from).min(longest);
        let share = self.pace.helpers_share(length, helpers as u64);
        let small = (share / 12).min((length - share * helpers as u64) / (2 * helpers as u64));
        let counts: [u64; PIECES] = [small, small, small, share - 3 * small / 2];
        let probed = from + length - counts.iter().sum::<u64>() * helpers as u64;
        (phase.own, phase.frontier) = (probed - from, probed);
        for index in 0..helpers {
            let mut end = self.lead.phase().frontier + counts.iter().sum::<u64>();
            self.lead.phase().frontier = end;
            let mut pieces = [None; PIECES];
            for (piece, count) in pieces.iter_mut().zip(counts).rev().filter(|it| it.1 > 0) {
                end -= count;
                *piece = Some(self.post(index, end, count, probed).ok_or(Failure::Late)?);
            }
            pool::helper(index).wake();
            pieces
                .into_iter()
                .flatten()
                .for_each(|it| self.lead.phase().push(it));
        }
        self.lead.guard().run(|| {
            unsafe { task.stripes.probe(from, probed) };
            task.probed.store(probed, Ordering::Relaxed);
            Ok(())
        })
    }

    fn plan_block(&mut self, index: usize) {
        let threads = self.lead.helpers() as u64 + 1;
        let phase = self.lead.phase();
        if phase.frontier >= phase.limit {
            return;
        }
        // Towards the end, blocks shrink so that all threads finish together.
        let block = self.pace.block();
        let end = if phase.frontier < phase.expected.saturating_add(block) {
            phase.expected.min(phase.limit)
        } else {
            phase.limit
        };
        let share = end.saturating_sub(phase.frontier).saturating_add(phase.own) / (4 * threads);
        let count = share.clamp(
            if self.is_patient {
                1
            } else {
                block.div_ceil(8)
            },
            block,
        );
        let backlog = phase.queues[index].backlog;
        let gap = self
            .pace
            .lead_needs(backlog + count)
            .saturating_sub(phase.own);
        let start = phase.frontier.saturating_add(gap);
        let count = count.min(phase.limit.saturating_sub(start));
        let Some(job) = (count > 0)
            .then(|| self.post(index, start, count, 0))
            .flatten()
        else {
            return;
        };
        if backlog == 0 {
            pool::helper(index).wake();
        }
        let phase = self.lead.phase();
        phase.queues[index].backlog += count;
        phase.queues[index].counts[job.ticket as usize % SLOTS] = count;
        (phase.own, phase.frontier) = (phase.own + gap, start + count);
        phase.push(job);
    }

    fn post(&mut self, index: usize, start: u64, count: u64, probed: u64) -> Option<Planned> {
        let (state, helper, phase) = (
            self.values(self.region().state_words),
            pool::helper(index),
            self.lead.phase(),
        );
        let order = Order {
            start,
            count,
            known: phase.position,
            probed,
            logged: self.pace.logged,
            generation: phase.generation,
            tier: if phase.is_in_place {
                Tier::InPlace
            } else {
                self.pace.tier
            },
        };
        let fill = |job: &mut Job| {
            job.order = order;
            job.state[..state.len()].copy_from_slice(state);
        };
        let ticket = helper.posted.0.load(Ordering::Relaxed) + 1;
        helper.mailbox.post(ticket, fill).then_some(())?;
        helper.posted.0.store(ticket, Ordering::Relaxed);
        Some(Planned {
            start,
            count,
            helper: index,
            ticket,
        })
    }

    /// Says whether the job was committed. Otherwise the lead is to run it.
    fn retire(&mut self, planned: Planned, errno: &mut c_int) -> bool {
        let (region, mailbox) = (self.region(), &pool::helper(planned.helper).mailbox);
        self.await_job(planned);
        self.lead.phase().queues[planned.helper].retired = planned.ticket;
        let result = mailbox.inspect(planned.ticket, |job| {
            self.validate(job, *errno)?;
            let started = job.outcome.has_table.then(os::now);
            self.commit(job, errno);
            self.pace.committed(
                planned.count,
                job.outcome.time,
                started.map_or(0, |it| os::now() - it),
            );
            Ok(())
        });
        match result.unwrap_or(Err(Failure::Late)) {
            Ok(()) => {
                self.tally.commit(planned.count);
                self.lead.phase().has_committed = true;
            }
            Err(failure) => {
                self.tally.fail(failure);
                self.pace.failed(failure, planned.count);
                if self.lead.phase().is_in_place && failure == Failure::Fault {
                    self.pace.has_faulted = true;
                    self.wind_down();
                }
                return false;
            }
        }
        true
    }

    /// A job that has begun is nearer its end than the lead would be, unless stale data has sent it astray or
    /// its thread has lost its core.
    fn await_job(
        &mut self,
        Planned {
            helper,
            ticket,
            count,
            ..
        }: Planned,
    ) {
        let helper = pool::helper(helper);
        let status = || helper.mailbox.status(ticket);
        let patience = if self.is_patient { 20 * MILLISECOND } else { 0 };
        os::wait_until(patience, || status() != Status::Posted);
        if helper.mailbox.revoke(ticket) == Status::Running {
            let longest = match self.lead.phase().is_in_place {
                true => u64::MAX,
                false => patience + 50 * MICROSECOND + self.pace.longest_wait(count),
            };
            if !os::wait_until(longest, || status() == Status::Done) {
                signals::cancel(helper, ticket);
            }
        }
    }

    fn validate(&mut self, job: &Job, errno: c_int) -> Result<(), Failure> {
        let region = self.region();
        if job.outcome.result == Err(Failure::Overlap) {
            self.pace.overlapped(region, job.outcome.overlapping);
        }
        let state = self.values(region.state_words);
        let is_misguessed = || members(region.guessed).any(|word| state[word] != job.buffer[word]);
        if job.outcome.result.is_err() || is_misguessed() {
            let phase = self.lead.phase();
            phase.generation = phase.generation.wrapping_add(1);
            return job.outcome.result.and(Err(Failure::Dependence));
        }
        if job.order.tier == Tier::InPlace {
            return Ok(());
        }
        let ranged = region.ranged & !job.order.logged;
        let overlapping = job::overlapping(
            region,
            ranged,
            job.hulls(region),
            region.written,
            self.hulls(),
        );
        if overlapping != 0 {
            self.pace.overlapped(region, overlapping);
            return Err(Failure::Overlap);
        }
        let [stores, reads, writes] = job.logs(region);
        // The block's calls set the helper's `errno`, which its own loads and stores did not see.
        let cell = Hull {
            low: os::errno_address() as u64,
            high: os::errno_address() as u64 + 4,
        };
        let stores_errno = || {
            [stores, writes]
                .into_iter()
                .flat_map(log::targets)
                .any(|it| it.overlaps(cell))
        };
        if job.outcome.errno != 0 && (job.outcome.errno != errno || stores_errno()) {
            return Err(Failure::Effect);
        }
        if reads.is_empty() {
            return Ok(());
        }
        unsafe { *os::errno_address() = errno };
        self.lead.guard().run(|| {
            unsafe { log::still_holds(reads) }
                .then_some(())
                .ok_or(Failure::Dependence)
        })
    }

    fn commit(&mut self, job: &Job, errno: &mut c_int) {
        let region = self.region();
        if job.order.tier != Tier::InPlace {
            let [stores, _, writes] = job.logs(region);
            unsafe {
                *os::errno_address() = *errno;
                log::apply(stores, writes);
                *errno = *os::errno_address();
            }
            let (written, hulls) = (self.hulls(), job.hulls(region));
            members(region.written)
                .for_each(|group| written[group] = written[group].join(hulls[group]));
        }
        let (tape, block) = (
            job.tape().as_ptr_range(),
            &job.buffer[Layout::of(region).final_state..],
        );
        unsafe {
            (region.merge)(
                self.frame.values,
                block.as_ptr(),
                tape.start as u64,
                tape.end as u64,
            )
        };
        let floats = FloatState::current();
        if floats.with_exceptions_of(job.outcome.floats) != floats {
            floats.with_exceptions_of(job.outcome.floats).install();
        }
    }
}
