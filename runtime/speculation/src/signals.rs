//! Catches the faults of speculative code, and interrupts a block that is no longer wanted.
//!
//! The handlers are in place only during a phase, and no code of the program that could see or change
//! them runs on the lead in that time. A fault of the lead's is real: the phase ends, and the instruction
//! runs again, under whatever the program had arranged.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering;
use core::{mem, ptr};

use takt_region::Failure;

use crate::helper::Helper;
use crate::mailbox::Ticket;
use crate::pool;

const FAULTS: [c_int; 3] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];

/// Any of the three would do.
const CANCEL: c_int = libc::SIGBUS;

struct Saved(UnsafeCell<[libc::sigaction; 3]>);

// SAFETY: only the pool's owner writes it, and only while the program's actions change.
unsafe impl Sync for Saved {}

static PROGRAMS: Saved = Saved(UnsafeCell::new(unsafe { mem::zeroed() }));

fn programs(index: usize) -> *mut libc::sigaction {
    PROGRAMS
        .0
        .get()
        .cast::<libc::sigaction>()
        .wrapping_add(index)
}

fn is_ours(action: &libc::sigaction) -> bool {
    action.sa_sigaction == handle as *const () as usize
}

/// For the pool's owner.
pub fn install() {
    for (index, signal) in FAULTS.into_iter().enumerate() {
        unsafe {
            let [mut ours, mut found]: [libc::sigaction; 2] = mem::zeroed();
            ours.sa_sigaction = handle as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigfillset(&mut ours.sa_mask);
            libc::sigaction(signal, &ours, &mut found);
            if !is_ours(&found) {
                *programs(index) = found;
            }
        }
    }
}

/// For the pool's owner, after [`install`].
pub fn are_faults_fatal() -> bool {
    (0..FAULTS.len()).all(|it| unsafe { (*programs(it)).sa_sigaction } == libc::SIG_DFL)
}

/// For the pool's owner, once no helper has a job or a signal.
pub fn uninstall() {
    for (index, signal) in FAULTS.into_iter().enumerate() {
        unsafe {
            let mut found = mem::zeroed();
            libc::sigaction(signal, programs(index), &mut found);
            // Another thread has installed its own in the meantime.
            if !is_ours(&found) {
                libc::sigaction(signal, &found, ptr::null_mut());
            }
        }
    }
}

/// Blocks all but faults. Returns the mask as it was.
pub fn block_the_programs() -> libc::sigset_t {
    unsafe {
        let [mut all, mut before] = mem::zeroed();
        libc::sigfillset(&mut all);
        FAULTS
            .into_iter()
            .for_each(|it| _ = libc::sigdelset(&mut all, it));
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    }
}

pub fn set_mask(mask: &libc::sigset_t) {
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

/// Speculative code may overflow its stack.
///
/// # Safety
/// `stack` is this thread's for as long as it runs.
pub unsafe fn accept_faults(stack: &mut [u8]) {
    let stack = libc::stack_t {
        ss_sp: stack.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: stack.len(),
    };
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
}

/// Has the helper give up its jobs up to this one, wherever it is in them.
pub fn cancel(helper: &Helper, ticket: Ticket) {
    helper.cancelled.fetch_max(ticket, Ordering::SeqCst);
    if !helper.is_signalled.swap(true, Ordering::SeqCst)
        && unsafe { libc::pthread_kill(helper.thread.load(Ordering::Relaxed) as _, CANCEL) } != 0
    {
        helper.is_signalled.store(false, Ordering::SeqCst);
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let (is_fault, interrupted) = unsafe { ((*info).si_code > 0, &mut *context.cast()) };
    if let Some(helper) = pool::this_helper() {
        if !is_fault {
            helper.is_signalled.store(false, Ordering::SeqCst);
        }
        if helper.guard().is_armed() && (is_fault || helper.is_cancelled()) {
            let failure = if is_fault {
                Failure::Fault
            } else {
                Failure::Cancelled
            };
            return unsafe { helper.guard().abandon_from(interrupted, failure) };
        }
        if !is_fault {
            return;
        }
    } else if let Some(pool) = pool::led_by_this_thread().filter(|_| is_fault) {
        return match pool.guard().is_armed() {
            true => unsafe { pool.guard().abandon_from(interrupted, Failure::Fault) },
            false => crate::os::keeping_errno(|_| pool.release()),
        };
    }
    unsafe { forward(signal, info, interrupted, is_fault) }
}

/// Does what the kernel would have done with the program's own action.
unsafe fn forward(
    signal: c_int,
    info: *mut libc::siginfo_t,
    interrupted: &mut libc::ucontext_t,
    is_fault: bool,
) {
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::ucontext_t);
    let saved = programs(FAULTS.iter().position(|&it| it == signal).unwrap_or(0));
    unsafe {
        let mut action = *saved;
        match action.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, &action, ptr::null_mut());
                if !is_fault {
                    libc::raise(signal);
                }
            }
            handler => {
                if action.sa_flags & libc::SA_RESETHAND != 0 {
                    (*saved).sa_sigaction = libc::SIG_DFL;
                }
                if action.sa_flags & libc::SA_NODEFER == 0 {
                    libc::sigaddset(&mut action.sa_mask, signal);
                }
                set_mask(&interrupted.uc_sigmask);
                libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, ptr::null_mut());
                mem::transmute::<usize, Handler>(handler)(signal, info, interrupted);
            }
        }
    }
}
