//! Checks the mailbox under loom, with a lead and helpers that use it as `phase`, `pool` and `helper` do.
//!
//! The loop is `memory = memory * factor + block`, where the factor is the phase's *task*. Loom reports a race
//! on a job or on the task, so also a job that runs once its phase has ended.
#![allow(unsafe_code, reason = "loom's cells give raw pointers")]

#[path = "../src/mailbox.rs"]
#[allow(dead_code, reason = "the model does not fork")]
mod mailbox;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use loom::thread;

use mailbox::{Mailbox, Status, Ticket};
use sync::{WEAKENED, Weakened};

/// Loom's types, with a switch that makes one of the mailbox's orderings relaxed.
mod sync {
    use std::cell::Cell;

    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::Ordering;

    use super::Status;

    #[derive(Clone, Copy, PartialEq)]
    pub enum Weakened {
        Load,
        Exchange,
        StoreOf(Status),
    }

    // All of a model's threads run on the thread of its test.
    thread_local!(pub static WEAKENED: Cell<Option<Weakened>> = const { Cell::new(None) });

    fn unless(weakened: Weakened, ordering: Ordering) -> Ordering {
        match WEAKENED.get() == Some(weakened) {
            true => Ordering::Relaxed,
            false => ordering,
        }
    }

    pub struct AtomicU64(loom::sync::atomic::AtomicU64);

    impl AtomicU64 {
        pub fn new(value: u64) -> Self {
            Self(loom::sync::atomic::AtomicU64::new(value))
        }

        pub fn load(&self, ordering: Ordering) -> u64 {
            self.0.load(unless(Weakened::Load, ordering))
        }

        pub fn store(&self, word: u64, ordering: Ordering) {
            let is_done = word & 3 == Status::Done as u64;
            let status = if is_done {
                Status::Done
            } else {
                Status::Posted
            };
            self.0
                .store(word, unless(Weakened::StoreOf(status), ordering));
        }

        pub fn compare_exchange(
            &self,
            old: u64,
            new: u64,
            success: Ordering,
            failure: Ordering,
        ) -> Result<u64, u64> {
            (self.0).compare_exchange(old, new, unless(Weakened::Exchange, success), failure)
        }
    }
}

#[derive(Default)]
struct Job {
    block: u64,
    read: u64,
    written: u64,
}

/// What can become of a block. A model must reach each, or it checks too little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Committed,
    Stale,
    Revoked,
    Overtaken,
}

const LEAD: usize = usize::MAX;

#[derive(Clone, Copy)]
struct Phase {
    factor: u64,
    /// The helper that each block is meant for, or [`LEAD`].
    blocks: &'static [usize],
    /// The loop ends after this many, whatever has been posted.
    exit: usize,
}

struct Shared<const SLOTS: usize> {
    mailboxes: Vec<Mailbox<Job, SLOTS>>,
    task: UnsafeCell<u64>,
    memory: AtomicU64,
}

// SAFETY: this is what the model checks.
unsafe impl<const SLOTS: usize> Sync for Shared<SLOTS> {}

fn iterate(value: u64, factor: u64, block: u64) -> u64 {
    value * factor + block
}

/// The lead never waits for a helper to take a job, so a helper that stops looking is only a slow one.
fn help<const SLOTS: usize>(shared: &Shared<SLOTS>, index: usize, looks: usize) {
    let mut next = 1;
    for _ in 0..looks {
        shared.mailboxes[index].serve(&mut next, |_, job| {
            job.read = shared.memory.load(Relaxed);
            let factor = shared.task.with(|it| unsafe { *it });
            job.written = iterate(job.read, factor, job.block);
        });
    }
}

struct Lead<'a, const SLOTS: usize> {
    shared: &'a Shared<SLOTS>,
    /// For each helper, the last ticket that has come this far.
    posted: Vec<Ticket>,
    retired: Vec<Ticket>,
    fates: &'a Mutex<BTreeSet<Fate>>,
}

impl<const SLOTS: usize> Lead<'_, SLOTS> {
    fn run(&mut self, phase: Phase) {
        let memory = &self.shared.memory;
        self.shared
            .task
            .with_mut(|it| unsafe { *it = phase.factor });
        self.retired.clone_from(&self.posted);
        let mut tickets = vec![None; phase.blocks.len()];
        for block in 0..phase.exit {
            for (later, ticket) in tickets.iter_mut().enumerate().skip(block) {
                if ticket.is_none() && phase.blocks[later] != LEAD {
                    *ticket = self.post(phase.blocks[later], later as u64);
                }
            }
            let result = tickets[block].and_then(|it| self.retire(phase.blocks[block], it));
            let own = || iterate(memory.load(Relaxed), phase.factor, block as u64);
            memory.store(result.unwrap_or_else(own), Relaxed);
        }
        self.release();
    }

    fn post(&mut self, helper: usize, block: u64) -> Option<Ticket> {
        let ticket = self.posted[helper] + 1;
        let has_room = ticket - self.retired[helper] <= SLOTS as u64;
        (has_room && self.shared.mailboxes[helper].post(ticket, |job| job.block = block)).then(
            || {
                self.posted[helper] = ticket;
                ticket
            },
        )
    }

    /// What the job wrote, if it can be committed.
    fn retire(&mut self, helper: usize, ticket: Ticket) -> Option<u64> {
        let mailbox = &self.shared.mailboxes[helper];
        let status = mailbox.revoke(ticket);
        self.retired[helper] = ticket;
        let outcome = mailbox.inspect(ticket, |job| (job.read, job.written));
        let (fate, written) = match (outcome, status) {
            (Some((read, written)), _) if read == self.shared.memory.load(Relaxed) => {
                (Fate::Committed, Some(written))
            }
            (Some(_), _) => (Fate::Stale, None),
            (None, Status::Revoked) => (Fate::Revoked, None),
            (None, _) => (Fate::Overtaken, None),
        };
        self.fates.lock().unwrap().insert(fate);
        written
    }

    fn release(&self) {
        let tickets = |last: Ticket| last.saturating_sub(SLOTS as u64) + 1..=last;
        let helpers = || self.shared.mailboxes.iter().zip(&self.posted);
        for (mailbox, &last) in helpers() {
            tickets(last).rev().for_each(|it| _ = mailbox.revoke(it));
        }
        for (mailbox, &last) in helpers() {
            while tickets(last).any(|it| mailbox.status(it) == Status::Running) {
                thread::yield_now();
            }
        }
        // The program may now free what the jobs used.
        self.shared.task.with_mut(|it| unsafe { *it = 0 });
    }
}

fn check<const SLOTS: usize>(helpers: usize, preemptions: usize, phases: &'static [Phase]) {
    let sequential = phases.iter().fold(1, |value, phase| {
        (0..phase.exit).fold(value, |value, block| {
            iterate(value, phase.factor, block as u64)
        })
    });
    let all_fates = Arc::new(Mutex::default());
    let (fates, mut model) = (all_fates.clone(), loom::model::Builder::new());
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let shared = Arc::new(Shared::<SLOTS> {
            mailboxes: Vec::from_iter((0..helpers).map(|_| Mailbox::new(Job::default))),
            task: UnsafeCell::new(0),
            memory: AtomicU64::new(1),
        });
        let threads = Vec::from_iter((0..helpers).map(|index| {
            let blocks = phases.iter().flat_map(|phase| phase.blocks);
            let (shared, looks) = (shared.clone(), blocks.filter(|&&it| it == index).count());
            thread::spawn(move || help(&shared, index, looks))
        }));
        let mut lead = Lead {
            shared: &shared,
            posted: vec![0; helpers],
            retired: vec![0; helpers],
            fates: &fates,
        };
        phases.iter().for_each(|&phase| lead.run(phase));
        threads.into_iter().for_each(|it| it.join().unwrap());
        assert_eq!(shared.memory.load(Relaxed), sequential);
    });
    let all = [Fate::Committed, Fate::Stale, Fate::Revoked, Fate::Overtaken];
    assert_eq!(*all_fates.lock().unwrap(), all.into());
}

const fn phase(factor: u64, blocks: &'static [usize], exit: usize) -> Phase {
    Phase {
        factor,
        blocks,
        exit,
    }
}

#[test]
fn one_helper_reuses_its_slots() {
    check::<2>(1, 3, const { &[phase(3, &[0, 0, 0], 3)] });
}

#[test]
fn one_helper_reuses_its_only_slot() {
    check::<1>(1, 4, const { &[phase(3, &[LEAD, 0, 0], 3)] });
}

#[test]
fn no_job_outlives_a_phase_that_ends_early() {
    check::<2>(
        1,
        3,
        const { &[phase(3, &[LEAD, 0, 0], 2), phase(5, &[0], 1)] },
    );
}

#[test]
fn two_helpers_commit_in_order() {
    check::<1>(2, 2, const { &[phase(3, &[0, 1, 0], 2)] });
}

fn check_without(weakened: Weakened) {
    WEAKENED.set(Some(weakened));
    one_helper_reuses_its_only_slot();
}

#[test]
#[should_panic(expected = "Causality violation")]
fn posting_must_release() {
    check_without(Weakened::StoreOf(Status::Posted));
}

#[test]
#[should_panic(expected = "Causality violation")]
fn taking_must_acquire() {
    check_without(Weakened::Exchange);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn finishing_must_release() {
    check_without(Weakened::StoreOf(Status::Done));
}

#[test]
#[should_panic(expected = "Causality violation")]
fn inspecting_must_acquire() {
    check_without(Weakened::Load);
}
