//! A helper: its thread, what the lead shares with it, and how it runs a block.

use core::ffi::c_void;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
use core::{mem, ptr};

use takt_region::{
    Context, Cursor, Failure, Hull, LOCAL_BYTES, MOST_GROUPS, MOST_STATE_WORDS, MOST_VALUE_WORDS,
    Region, Site, Window,
};

use crate::cpu::{self, FloatState, Guard};
use crate::footprint::Spans;
use crate::job::{self, BUFFER_WORDS, Job, Layout, Order, TAPE, Task, Tier};
use crate::log::{self, Writer};
use crate::mailbox::{Mailbox, Ticket};
use crate::os::{self, MILLISECOND, PAGE};
use crate::shadow::Shadow;
use crate::{pool, signals};

pub const SLOTS: usize = 12;

/// Zeros are one without a thread.
pub struct Helper {
    pub mailbox: Mailbox<Job, SLOTS>,
    /// The last ticket that the lead has posted.
    pub posted: Apart<AtomicU64>,
    /// Jobs up to this ticket are to be given up.
    pub cancelled: AtomicU64,
    /// A signal is on its way.
    pub is_signalled: AtomicBool,
    pub is_asleep: AtomicU32,
    pub is_dismissed: AtomicBool,
    /// Zero when there is none to join.
    pub thread: AtomicUsize,
    /// Only the helper's own thread uses it.
    worker: Apart<core::cell::UnsafeCell<Worker>>,
}

/// On cache lines of its own.
#[repr(align(128))]
pub struct Apart<T>(pub T);

#[repr(C)]
pub struct Worker {
    context: Context,
    guard: Guard,
    ticket: AtomicU64,
    phase: u64,
    /// The state in `values` is a guess for this generation and iteration.
    guess: Option<(u32, u64)>,
    /// In place: the iterations before this one cannot fault.
    probed: u64,
    values: [u64; MOST_VALUE_WORDS],
    stamp: u64,
    /// Pages that have proved writable, each with the `stamp` of that phase in its low bits.
    writable: [u64; 8192],
    spans: Spans,
    shadow: Shadow,
    locals: Apart<[u8; LOCAL_BYTES as usize]>,
    signal_stack: [u8; 128 << 10],
}

impl Helper {
    /// For the pool's owner. Says whether the helper has a thread.
    pub fn start(&'static self) -> bool {
        const STACK: usize = 2 << 20;
        if self.thread.load(Ordering::Relaxed) != 0 && !self.is_dismissed.load(Ordering::Relaxed) {
            return true;
        }
        self.join();
        let (mut thread, argument) = (0, ptr::from_ref(self).cast_mut().cast());
        // The thread must never run a handler of the program's, so it is born with their signals blocked.
        let mask = signals::block_the_programs();
        unsafe {
            let mut attributes = mem::zeroed();
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, STACK);
            // A program's thread-local variables may not fit that stack.
            let is_started = [&raw const attributes, ptr::null()]
                .into_iter()
                .any(|attributes| {
                    libc::pthread_create(&mut thread, attributes, run_thread, argument) == 0
                });
            libc::pthread_attr_destroy(&mut attributes);
            signals::set_mask(&mask);
            self.thread.store(
                if is_started { thread as usize } else { 0 },
                Ordering::Relaxed,
            );
            is_started
        }
    }

    /// For the pool's owner.
    pub fn join(&self) {
        let thread = self.thread.swap(0, Ordering::Relaxed);
        // If the program's last thread has ended, a helper is the one that exits.
        if thread != 0 && thread != os::this_thread() {
            self.is_dismissed.store(true, Ordering::Relaxed);
            self.wake();
            unsafe { libc::pthread_join(thread as _, ptr::null_mut()) };
        }
        self.is_dismissed.store(false, Ordering::Relaxed);
    }

    pub fn wake(&self) {
        fence(Ordering::SeqCst);
        if self.is_asleep.load(Ordering::Relaxed) != 0 {
            self.is_asleep.store(0, Ordering::Relaxed);
            os::wake(&self.is_asleep);
        }
    }

    /// For a child of `fork`.
    pub fn forget_thread(&self) {
        self.thread.store(0, Ordering::Relaxed);
        self.is_signalled.store(false, Ordering::Relaxed);
        self.mailbox.clear();
        self.posted.0.store(0, Ordering::Relaxed);
        self.cancelled.store(0, Ordering::Relaxed);
        unsafe { (*self.worker.0.get()).ticket.store(0, Ordering::Relaxed) };
    }

    /// For the handler of a signal, on the helper's thread.
    pub fn guard(&self) -> &Guard {
        unsafe { &(*self.worker.0.get()).guard }
    }

    /// On the helper's thread: whether its job is no longer wanted.
    pub fn is_cancelled(&self) -> bool {
        let ticket = unsafe { &(*self.worker.0.get()).ticket };
        self.cancelled.load(Ordering::SeqCst) >= ticket.load(Ordering::Relaxed)
    }

    /// Says whether there is mail. Otherwise the thread is to end.
    fn await_mail(&self, next: Ticket) -> bool {
        /// A few times as long as it can take to wake a core of a virtual machine.
        const SPIN: u64 = MILLISECOND;
        /// A process whose own threads have all ended lasts until its helpers have.
        const LINGER: u64 = 250 * MILLISECOND;
        let is_called = || self.mailbox.has_mail(next) || self.is_dismissed.load(Ordering::Relaxed);
        while !os::wait_until(SPIN, is_called) {
            self.is_asleep.store(1, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            let is_idle = !is_called() && os::sleep_on(&self.is_asleep, 1, LINGER);
            self.is_asleep.store(0, Ordering::Relaxed);
            if is_idle {
                pool::while_idle(|| self.is_dismissed.store(true, Ordering::Relaxed));
            }
        }
        !self.is_dismissed.load(Ordering::Relaxed)
    }
}

extern "C" fn run_thread(helper: *mut c_void) -> *mut c_void {
    let helper = unsafe { &*helper.cast::<Helper>() };
    let worker = helper.worker.0.get();
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"takt helper".as_ptr());
        signals::accept_faults(&mut (*worker).signal_stack);
    }
    let mut next = unsafe { (*worker).ticket.load(Ordering::Relaxed) } + 1;
    while helper.await_mail(next) {
        helper.mailbox.serve(&mut next, |ticket, job| unsafe {
            (*worker).ticket.store(ticket, Ordering::Relaxed);
            let started = os::now();
            let result = helper.guard().run(|| match helper.is_cancelled() {
                true => Err(Failure::Cancelled),
                false => Worker::run(worker, pool::task(), job),
            });
            if result.is_err() {
                (*worker).guess = None;
            }
            // It may have been anywhere, even halfway through its preparations.
            if result == Err(Failure::Cancelled) {
                (*worker).phase = 0;
                (*worker).context.windows.fill(Window::default());
            }
            (job.outcome.result, job.outcome.time) = (result, os::now() - started);
        });
    }
    ptr::null_mut()
}

impl Worker {
    /// # Safety
    /// The context is that of this thread's worker.
    pub unsafe fn of<'a>(context: *mut Context) -> &'a mut Self {
        unsafe { &mut *context.cast() }
    }

    /// Compiled code calls back into the worker, so no reference to it lasts through such a call.
    unsafe fn run(worker: *mut Self, task: &Task, job: &mut Job) -> Result<(), Failure> {
        let (region, order) = (task.region(), job.order);
        let words = region.state_words as usize;
        let version = match order.tier {
            Tier::Fast => region.fast,
            Tier::Careful => region.careful,
            Tier::InPlace => region.in_place,
        };
        unsafe {
            let distance = (*worker).prepare(task, job);
            let (values, context) = ((&raw mut (*worker).values).cast(), worker.cast());
            if (region.scout)(values, distance, context) != 0 {
                return Err(Failure::Exit);
            }
            job.buffer[..words].copy_from_slice(&(&(*worker).values)[..words]);
            if order.tier == Tier::InPlace {
                let (from, to) = (
                    (*worker).probed.max(order.probed),
                    order.start + order.count,
                );
                if from < to {
                    task.stripes.probe(from, to);
                    (*worker).probed = to;
                }
                os::wait_until(u64::MAX, || {
                    task.probed.load(Ordering::Relaxed) >= order.probed
                });
            }
            task.floats.install();
            *os::errno_address() = 0;
            if version.ok_or(Failure::Effect)?(values, order.count, context) != 0 {
                return Err(Failure::Exit);
            }
            (job.outcome.errno, job.outcome.floats) = (*os::errno_address(), FloatState::current());
            (*worker).guess = Some((order.generation, order.start + order.count));
            (*worker).seal(region, job)
        }
    }

    /// Returns how many iterations the state is behind the block.
    fn prepare(&mut self, task: &Task, job: &mut Job) -> u64 {
        let (
            region,
            Order {
                start,
                known,
                generation,
                logged,
                ..
            },
        ) = (task.region(), job.order);
        if self.phase != task.number {
            (self.phase, self.guess, self.probed) = (task.number, None, 0);
            let words = region.value_words as usize;
            self.values[..words].copy_from_slice(&task.values[..words]);
            self.shadow.forget_habits();
            // A page that has been protected since then makes the commit fault, which ends the process all the same.
            if !task.is_unhandled || self.stamp == 0 {
                self.stamp += 1;
            }
            if self.stamp == PAGE - 1 {
                self.writable.fill(0);
                self.stamp = 1;
            }
        }
        self.shadow.clear(&mut self.context.windows);
        self.context.hulls[..region.groups as usize].fill(Hull::EMPTY);
        let cursor = |words: &mut [u64]| {
            let range = words.as_mut_ptr_range();
            Cursor {
                next: range.start as u64,
                end: range.end as u64,
            }
        };
        self.context.log = cursor(&mut job.buffer[Layout::of(region).stores..TAPE]);
        self.context.tape = cursor(&mut job.buffer[TAPE..BUFFER_WORDS]);
        let locals = self.locals.0.as_mut_ptr() as u64;
        self.context.locals = Cursor {
            next: locals,
            end: locals + LOCAL_BYTES,
        };
        self.context.logged = logged;
        self.context.is_listing = job.order.listed;
        self.spans.clear();
        match self.guess {
            Some((guessed, at)) if guessed == generation && (known..=start).contains(&at) => {
                start - at
            }
            _ => {
                let words = (region.state_words as usize).min(MOST_STATE_WORDS);
                self.values[..words].copy_from_slice(&job.state[..words]);
                start - known
            }
        }
    }

    /// Writes what the block did into the job.
    fn seal(&mut self, region: &Region, job: &mut Job) -> Result<(), Failure> {
        let (layout, words) = (Layout::of(region), region.state_words as usize);
        job.buffer[layout.final_state..][..words].copy_from_slice(&self.values[..words]);
        let position = |cursor: Cursor| (cursor.next - job.buffer.as_ptr() as u64) as usize / 8;
        let (stores_end, tape_end) = (position(self.context.log), position(self.context.tape));
        let hulls = &mut self.context.hulls[..(region.groups as usize).min(MOST_GROUPS)];
        let mut runs = Writer::new(&mut job.buffer[stores_end..TAPE]);
        self.shadow.log_reads(&mut runs, hulls)?;
        let reads = runs.length;
        self.shadow.log_writes(&mut runs, hulls)?;
        let outcome = &mut job.outcome;
        outcome.has_table = region.reduced != 0 && self.shadow.has_table();
        (outcome.stores, outcome.tape) = (
            (stores_end - layout.stores) as u32,
            (tape_end - TAPE) as u32,
        );
        (outcome.reads, outcome.writes) = (reads as u32, (runs.length - reads) as u32);
        let (spans, room) = (self.spans.words(), stores_end + runs.length..TAPE);
        job.buffer[room]
            .get_mut(..spans.len())
            .ok_or(Failure::Full)?
            .copy_from_slice(spans);
        job.outcome.spans = spans.len() as u32;
        if job.order.tier == Tier::InPlace {
            return Ok(());
        }
        for (hull, words) in hulls
            .iter()
            .zip(job.buffer[layout.hulls..].as_chunks_mut().0)
        {
            *words = [hull.low, hull.high];
        }
        let clashing = clashing_groups(region, &job.order, hulls);
        if clashing != 0 {
            job.outcome.overlapping = clashing & region.ranged;
            return Err(Failure::Overlap);
        }
        let [stores, _, writes] = job.logs(region);
        for words in [stores, writes] {
            for target in log::targets(words) {
                self.probe(target);
            }
        }
        Ok(())
    }

    /// A write that would fault must do so in the program's own code, not when the block is committed.
    #[inline]
    fn probe(&mut self, target: Hull) {
        for low in os::pages(target) {
            let key = low & !(PAGE - 1) | self.stamp;
            let known = &mut self.writable[(low / PAGE) as usize % 8192];
            if *known != key {
                unsafe { cpu::probe_write(low) };
                *known = key;
            }
        }
    }

    pub fn list(&mut self, low: u64, high: u64) {
        if let Err(failure) = self.spans.add(low, high) {
            self.abandon(failure);
        }
    }

    pub fn open(&mut self, site: Site, address: u64, size: u64) {
        if let Err(failure) = unsafe {
            self.shadow
                .open(&mut self.context.windows, site, address, size)
        } {
            self.abandon(failure);
        }
    }

    #[inline(always)]
    pub fn redirect(
        &mut self,
        site: Site,
        address: u64,
        size: u64,
        mark: unsafe fn(*mut u8, usize),
    ) -> u64 {
        let holds =
            |low: u64, length: u64| size <= length && address.wrapping_sub(low) <= length - size;
        let window = self.context.windows[site.window()];
        if !holds(window.low, window.starts) {
            if size == 0 || holds(self.context.locals.end - LOCAL_BYTES, LOCAL_BYTES) {
                return address;
            }
            self.open(site, address, size);
        }
        self.shadow.share(site);
        let copy = address.wrapping_add(self.context.windows[site.window()].shift);
        unsafe { mark(copy as *mut u8, size as usize) };
        copy
    }

    pub fn abandon(&self, failure: Failure) -> ! {
        unsafe { self.guard.abandon(failure) }
    }
}

/// Groups that are buffered in different ways, or not at all, cannot see each other's writes.
fn clashing_groups(region: &Region, order: &Order, hulls: &[Hull]) -> u64 {
    let against = |groups: u64, others: u64| job::overlapping(region, groups, hulls, others, hulls);
    let ranged = order.overlapping(region, hulls, hulls);
    match order.tier {
        Tier::Fast => {
            ranged | against(region.appended, !region.appended) | against(region.reduced, u64::MAX)
        }
        _ => ranged,
    }
}
