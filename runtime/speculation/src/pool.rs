//! The process's helpers, which one thread at a time may lead.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use core::{mem, ptr};

use takt_region::Frame;

use crate::cores::{self, Affinity};
use crate::cpu::Guard;
use crate::helper::{Apart, Helper, SLOTS};
use crate::job::Task;
use crate::mailbox::Status;
use crate::os::{self, MICROSECOND, MILLISECOND};
use crate::phase::Phase;
use crate::{settings, signals};

pub const MOST_THREADS: usize = 64;

struct Pool {
    owner: AtomicUsize,
    /// The owner, from when the handlers are in place.
    lead: AtomicUsize,
    threads: AtomicUsize,
    helpers: [AtomicPtr<Helper>; MOST_THREADS - 1],
    guard: Guard,
    task: Apart<UnsafeCell<Task>>,
    owned: UnsafeCell<Owned>,
}

/// What only the owner touches.
struct Owned {
    phase: Phase,
    affinity: Affinity,
    quota: usize,
    /// When the cores were last counted.
    counted: u64,
    active: usize,
    /// The address of the frame that the phase is for.
    frame: usize,
    process: libc::pid_t,
    /// What the lead's mask was, if the program's signals are held back.
    mask: Option<libc::sigset_t>,
}

// SAFETY: `owner` guards `owned`, and the mailboxes guard `task`.
unsafe impl Sync for Pool {}

static POOL: mem::MaybeUninit<Pool> = mem::MaybeUninit::zeroed();

fn pool() -> &'static Pool {
    // SAFETY: zeros are a pool that nobody has used.
    unsafe { POOL.assume_init_ref() }
}

fn helpers() -> impl Iterator<Item = &'static Helper> {
    pool()
        .helpers
        .iter()
        .map_while(|it| unsafe { it.load(Ordering::Acquire).as_ref() })
}

pub fn helper(index: usize) -> &'static Helper {
    unsafe { &*pool().helpers[index].load(Ordering::Relaxed) }
}

pub fn this_helper() -> Option<&'static Helper> {
    // A new thread may run before its creator has stored its name, but gets no job before that.
    helpers().find(|it| it.thread.load(Ordering::Relaxed) == os::this_thread())
}

/// # Safety
/// The caller is a helper with a job.
pub unsafe fn task() -> &'static Task {
    unsafe { &*pool().task.0.get() }
}

/// The threads that a phase would have, as far as is known without asking the system again.
pub fn threads() -> usize {
    match pool().threads.load(Ordering::Relaxed) {
        0 => while_idle(|| Lead(()).count_threads(os::now())).unwrap_or(1),
        threads => threads,
    }
}

pub fn is_counted() -> bool {
    pool().threads.load(Ordering::Relaxed) != 0
}

/// Does something that no phase may overlap, unless there is one.
pub fn while_idle<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _lead = Lead::claim()?;
    let result = work();
    pool().owner.store(0, Ordering::Release);
    Some(result)
}

pub fn led_by_this_thread() -> Option<Lead> {
    let lead = pool().lead.load(Ordering::Relaxed);
    (lead != 0 && lead == os::this_thread()).then_some(Lead(()))
}

/// The threads must be gone before their code is.
pub fn shut_down() {
    while_idle(|| {
        if Lead(()).owned().process == unsafe { libc::getpid() } {
            helpers().for_each(Helper::join);
        }
    });
}

extern "C" fn forget_threads() {
    helpers().for_each(Helper::forget_thread);
    if pool().lead.swap(0, Ordering::Relaxed) != 0 {
        signals::uninstall();
    }
    let mut lead = Lead(());
    (lead.owned().process, lead.owned().mask) = (unsafe { libc::getpid() }, None);
    pool().owner.store(0, Ordering::Release);
}

/// Shows that this thread owns the pool.
pub struct Lead(());

impl Lead {
    fn claim() -> Option<Self> {
        let claim = pool().owner.compare_exchange(
            0,
            os::this_thread(),
            Ordering::Acquire,
            Ordering::Relaxed,
        );
        claim.ok().map(|_| Self(()))
    }

    /// Starts a phase, unless there is one or no helper can be had.
    pub fn acquire(frame: *const Frame, now: u64) -> Option<Self> {
        // A signal's handler may have jumped out of a phase. A new frame in the place of the old one proves that.
        if let Some(mut earlier) = led_by_this_thread()
            && earlier.owned().frame.abs_diff(frame.addr()) < size_of::<Frame>()
            && !earlier.guard().is_armed()
        {
            earlier.release();
        }
        let mut lead = Self::claim()?;
        lead.owned().frame = frame.addr();
        if lead.owned().process == 0 {
            lead.owned().process = unsafe { libc::getpid() };
            unsafe { libc::pthread_atfork(None, None, Some(forget_threads)) };
        }
        let is_started = |place: &&AtomicPtr<Helper>| {
            if place.load(Ordering::Relaxed).is_null() {
                place.store(os::map().unwrap_or(ptr::null_mut()), Ordering::Release);
            }
            unsafe { place.load(Ordering::Relaxed).as_ref() }.is_some_and(Helper::start)
        };
        let wanted = lead.count_threads(now) - 1;
        lead.owned().active = pool().helpers[..wanted]
            .iter()
            .take_while(is_started)
            .count();
        if lead.helpers() == 0 {
            pool().owner.store(0, Ordering::Release);
            return None;
        }
        signals::install();
        pool().lead.store(os::this_thread(), Ordering::Relaxed);
        Some(lead)
    }

    fn count_threads(&mut self, now: u64) -> usize {
        const FRESH: u64 = 20 * MILLISECOND;
        let owned = self.owned();
        if owned.quota == 0 {
            owned.quota = cores::quota();
        }
        if owned.counted == 0 || now > owned.counted + FRESH {
            owned.counted = now;
            let affinity = Affinity::of_this_thread();
            if mem::replace(&mut owned.affinity, affinity) != affinity {
                let living = helpers().filter(|it| !it.is_dismissed.load(Ordering::Relaxed));
                let threads = living.map(|it| it.thread.load(Ordering::Relaxed));
                threads
                    .filter(|&it| it != 0)
                    .for_each(|it| affinity.give_to(it as _));
            }
        }
        let cores = owned
            .affinity
            .cores()
            .min(owned.quota)
            .clamp(1, MOST_THREADS);
        let threads = settings::get().threads.unwrap_or(cores);
        pool().threads.store(threads, Ordering::Relaxed);
        threads
    }

    fn owned(&mut self) -> &mut Owned {
        unsafe { &mut *pool().owned.get() }
    }

    pub fn helpers(&mut self) -> usize {
        self.owned().active
    }

    pub fn phase(&mut self) -> &mut Phase {
        &mut self.owned().phase
    }

    /// # Safety
    /// No job has been posted in this phase.
    pub unsafe fn task_mut(&mut self) -> &mut Task {
        unsafe { &mut *pool().task.0.get() }
    }

    pub fn task(&self) -> &'static Task {
        unsafe { task() }
    }

    /// For the lead's own reading of what a block claims to have read.
    pub fn guard(&self) -> &'static Guard {
        &pool().guard
    }

    /// While helpers write in place, a handler that jumped out of the loop would leave them writing.
    pub fn hold_signals_back(&mut self) {
        self.owned().mask = Some(signals::block_the_programs());
    }

    /// Ends the phase. Afterwards no helper runs the program's code or touches its memory.
    pub fn release(mut self) {
        /// A block is short, and a signal takes about this long.
        const GRACE: u64 = 4 * MICROSECOND;
        let mask = self.owned().mask.take();
        let active = || helpers().take(Self(()).helpers());
        let tickets = |helper: &Helper| {
            let last = helper.posted.0.load(Ordering::Relaxed);
            last.saturating_sub(SLOTS as u64) + 1..=last
        };
        let is_idle = |helper: &Helper| {
            tickets(helper).all(|it| helper.mailbox.status(it) != Status::Running)
        };
        for helper in active() {
            tickets(helper)
                .rev()
                .for_each(|it| _ = helper.mailbox.revoke(it));
        }
        if !os::wait_until(GRACE, || active().all(is_idle)) {
            (active().filter(|it| !is_idle(it)))
                .for_each(|it| signals::cancel(it, *tickets(it).end()));
        }
        os::wait_until(u64::MAX, || {
            active().all(|it| is_idle(it) && !it.is_signalled.load(Ordering::SeqCst))
        });
        signals::uninstall();
        pool().lead.store(0, Ordering::Relaxed);
        pool().owner.store(0, Ordering::Release);
        if let Some(mask) = mask {
            signals::set_mask(&mask);
        }
    }
}
