//! How the lead hands jobs to one helper, and gets them back.
//!
//! Jobs have consecutive *tickets*, and lie in a ring. One word for each slot says who may touch it:
//!
//! ```text
//! posted -> running -> done      the helper takes a job, and finishes it
//! posted -> revoked              the lead takes it back
//! ```
//!
//! The file needs nothing but `super::sync`, so that `tests/protocol.rs` can check it under loom.

use super::sync::{AtomicU64, Ordering, UnsafeCell};

pub type Ticket = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Revoked,
    Posted,
    Running,
    Done,
}

fn word(ticket: Ticket, status: Status) -> u64 {
    ticket << 2 | status as u64
}

#[repr(C, align(128))]
pub struct Slot<T> {
    word: AtomicU64,
    job: UnsafeCell<T>,
}

/// Zeros are an empty one. Tickets start at 1.
pub struct Mailbox<T, const N: usize>([Slot<T>; N]);

// SAFETY: a slot's word gives its job to one thread at a time.
unsafe impl<T, const N: usize> Sync for Mailbox<T, N> {}

impl<T, const N: usize> Mailbox<T, N> {
    #[cfg(test)]
    #[allow(dead_code, reason = "only the model check makes one")]
    pub fn new(job: impl Fn() -> T) -> Self {
        Self(core::array::from_fn(|_| Slot {
            word: AtomicU64::new(0),
            job: UnsafeCell::new(job()),
        }))
    }

    fn slot(&self, ticket: Ticket) -> &Slot<T> {
        &self.0[ticket as usize % N]
    }

    /// Of the job in the slot that this ticket has or would get.
    pub fn status(&self, ticket: Ticket) -> Status {
        use Status::*;
        [Revoked, Posted, Running, Done]
            [self.slot(ticket).word.load(Ordering::Acquire) as usize & 3]
    }

    /// For the lead, with each ticket in turn. Fails while the helper may still use the slot.
    pub fn post(&self, ticket: Ticket, fill: impl FnOnce(&mut T)) -> bool {
        if matches!(self.status(ticket), Status::Posted | Status::Running) {
            return false;
        }
        let slot = self.slot(ticket);
        slot.job.with_mut(|job| fill(unsafe { &mut *job }));
        slot.word
            .store(word(ticket, Status::Posted), Ordering::Release);
        true
    }

    /// For the lead. Afterwards the job is not `Posted`.
    pub fn revoke(&self, ticket: Ticket) -> Status {
        let (posted, revoked) = (word(ticket, Status::Posted), word(ticket, Status::Revoked));
        if self.status(ticket) == Status::Posted {
            let word = &self.slot(ticket).word;
            _ = word.compare_exchange(posted, revoked, Ordering::Relaxed, Ordering::Relaxed);
        }
        self.status(ticket)
    }

    /// For the lead, with a ticket whose slot it has not posted to again.
    pub fn inspect<R>(&self, ticket: Ticket, look: impl FnOnce(&T) -> R) -> Option<R> {
        let is_done = self.status(ticket) == Status::Done;
        is_done.then(|| self.slot(ticket).job.with(|job| look(unsafe { &*job })))
    }

    /// For the helper: whether [`Self::serve`] would get anywhere.
    pub fn has_mail(&self, next: Ticket) -> bool {
        self.slot(next).word.load(Ordering::Relaxed) >> 2 >= next
    }

    /// For the helper: does the job with the ticket `next`, or passes it by if it was taken back.
    pub fn serve(&self, next: &mut Ticket, work: impl FnOnce(Ticket, &mut T)) {
        if !self.has_mail(*next) {
            return;
        }
        let (ticket, slot) = (*next, self.slot(*next));
        *next += 1;
        let (posted, running) = (word(ticket, Status::Posted), word(ticket, Status::Running));
        if slot
            .word
            .compare_exchange(posted, running, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
        {
            slot.job.with_mut(|job| work(ticket, unsafe { &mut *job }));
            slot.word
                .store(word(ticket, Status::Done), Ordering::Release);
        }
    }

    /// For a child of `fork`, which has lost the helper.
    pub fn clear(&self) {
        self.0
            .iter()
            .for_each(|slot| slot.word.store(0, Ordering::Relaxed));
    }
}
