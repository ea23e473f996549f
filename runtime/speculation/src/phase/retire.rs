//! What the lead does when it comes to a helper's block: wait, validate and commit.

use core::ffi::c_int;

use takt_region::{Failure, Hull, MOST_GROUPS};

use crate::cpu::{self, FloatState};
use crate::job::{self, Job, Layout, Tier, members};
use crate::mailbox::Status;
use crate::os::{self, MICROSECOND, MILLISECOND};
use crate::pool::{self};
use crate::{log, signals};

use super::{Leading, Planned};

impl Leading<'_> {
    /// Says whether the job was committed. Otherwise the lead is to run it.
    pub(super) fn retire(&mut self, planned: Planned, errno: &mut c_int) -> bool {
        let (_region, mailbox) = (self.region(), &pool::helper(planned.helper).mailbox);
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
            self.overlapped(job.outcome.overlapping);
        }
        let state = self.values(region.state_words);
        // A block that wrote in place cannot run again. Its first state is no guess, though it may differ where
        // the program leaves a choice, as in the roundings of `-ffast-math`.
        let is_misguessed = || {
            job.order.tier != Tier::InPlace
                && members(region.guessed).any(|word| state[word] != job.buffer[word])
        };
        if job.outcome.result.is_err() || is_misguessed() {
            let phase = self.lead.phase();
            phase.generation = phase.generation.wrapping_add(1);
            return job.outcome.result.and(Err(Failure::Dependence));
        }
        if job.order.tier == Tier::InPlace {
            return Ok(());
        }
        let overlapping = job
            .order
            .overlapping(region, job.hulls(region), self.hulls());
        if overlapping != 0 {
            self.overlapped(overlapping);
            return Err(Failure::Overlap);
        }
        self.check_spans(job)?;
        self.check_deferred_stores(job)?;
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

    /// The first remedy is to list ranges, which takes a new phase. The second is to log the loads.
    fn overlapped(&mut self, groups: u64) {
        let region = self.region();
        if groups != 0 && groups & !region.listed == 0 && !self.pace.lists {
            self.pace.lists = true;
            self.wind_down();
        } else if !self.pace.lists || self.lead.phase().has_asked_to_list {
            self.pace.overlapped(region, groups);
        }
    }

    /// The block's own writes count too. If it is refused, the lead is about to make much the same ones.
    fn check_spans(&mut self, job: &Job) -> Result<(), Failure> {
        let region = self.region();
        let Some(footprint) = self.lead.phase().footprint() else {
            return Ok(());
        };
        let [stores, _, writes] = job.logs(region);
        [stores, writes]
            .into_iter()
            .flat_map(log::targets)
            .for_each(|it| footprint.add(it));
        let result = footprint.check(job.spans(region));
        if result == Err(Failure::Overlap) {
            let hulls = job.hulls(region);
            let meets =
                |written| job::overlapping(region, region.ranged, hulls, region.written, written);
            match meets(self.hulls()) | meets(hulls) {
                // Only what has another type, or lies next to it, was written.
                0 => return Ok(()),
                groups => self.overlapped(groups),
            }
        }
        result
    }

    /// They follow the block's other accesses, so they must meet none, and must not fault.
    fn check_deferred_stores(&mut self, job: &Job) -> Result<(), Failure> {
        /// All pages of a hull are probed.
        const WIDEST: u64 = 1 << 20;
        let (region, tape) = (self.region(), job.tape().as_ptr_range());
        let Some(trace) = region.trace.filter(|_| !tape.is_empty()) else {
            return Ok(());
        };
        let mut hulls = [Hull::EMPTY; MOST_GROUPS];
        unsafe {
            trace(
                self.frame.values,
                tape.start as u64,
                tape.end as u64,
                hulls.as_mut_ptr(),
            )
        };
        if job::overlapping(region, region.deferred, &hulls, u64::MAX, job.hulls(region)) != 0 {
            return Err(Failure::Dependence);
        }
        for group in members(region.deferred).filter(|&it| hulls[it].low != Hull::EMPTY.low) {
            let (hull, written) = (hulls[group], self.hulls());
            (hull.high.wrapping_sub(hull.low) <= WIDEST)
                .then_some(())
                .ok_or(Failure::Full)?;
            written[group] = written[group].join(hull);
            self.lead.guard().run(|| {
                os::pages(hull).for_each(|it| unsafe { cpu::probe_write(it) });
                Ok(())
            })?;
        }
        Ok(())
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
