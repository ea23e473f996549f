//! Which iterations go to which helper.
//!
//! The lead plans alone, so nothing is contended. It keeps a few jobs with each helper, and leaves itself
//! just enough iterations ahead of a new job for the helper to be done when the lead gets there. A slow
//! or absent helper takes fewer jobs, and so leaves the lead more.

use core::sync::atomic::Ordering;

use takt_region::Failure;

use crate::helper::SLOTS;
use crate::job::{Job, Order, Tier};
use crate::mailbox::Status;
use crate::pool::{self};

use super::{LONGEST_IN_PLACE, Leading, Planned};

/// The unfinished jobs that a helper is kept supplied with.
const DEPTH: u64 = 3;

impl Leading<'_> {
    /// Fails if the phase had better end at once.
    pub(super) fn plan(&mut self) -> Result<(), Failure> {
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
        let listed = self.region().listed;
        let (state, helper, phase) = (
            self.values(self.region().state_words),
            pool::helper(index),
            self.lead.phase(),
        );
        let is_listed = phase.footprint().is_some() && self.pace.tier == Tier::Fast;
        let order = Order {
            listed: if is_listed { listed } else { 0 },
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
}
