//! Runs speculative loops on several cores.
//!
//! The thread that enters a loop *leads*: it runs iterations in place and in order, as the sequential
//! program would. *Helpers* run blocks of later iterations on a guessed state, and buffer their writes.
//! When the lead comes to such a block, it checks that the guess and everything that the block read
//! still hold, and applies the writes. Otherwise it runs the block itself.
//!
//! Compiled code calls the runtime between blocks, never the other way round on the lead, so a `longjmp`
//! or an exception passes through no frame of ours. The library uses neither `malloc` nor floating
//! point, and keeps `errno`, so that the program cannot tell that it is there.
#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code, reason = "it works on the memory of a C program")]

mod cores;
mod cpu;
mod file;
mod footprint;
mod helper;
mod instance;
mod job;
mod log;
mod mailbox;
mod os;
mod pace;
mod phase;
mod policy;
mod pool;
mod profile;
mod record;
mod settings;
mod shadow;
mod signals;
mod stripes;

use takt_region::{Context, Failure, Frame, Hull, Site};

use helper::Worker;
use instance::Instance;

/// Starts an instance. Returns how many iterations the caller is to run.
///
/// # Safety
/// The frame is one that the plugin's code has filled, and stays where it is until `takt_leave`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_enter(frame: *mut Frame) -> u64 {
    os::keeping_errno(|errno| unsafe { Instance::enter(frame).step(errno) })
}

/// Follows those iterations, and may move the state on. Returns how many to run next.
///
/// # Safety
/// As for `takt_enter`, which has been called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_step(frame: *mut Frame) -> u64 {
    os::keeping_errno(|errno| unsafe { Instance::of(frame) }.step(errno))
}

/// The loop has ended, this many iterations after the last step.
///
/// # Safety
/// As for `takt_step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_leave(frame: *mut Frame, iterations: u64) {
    os::keeping_errno(|_| unsafe { Instance::of(frame) }.leave(iterations));
}

/// Comes before anything on the lead whose effects are out of sight. It ends the helpers' work.
#[unsafe(no_mangle)]
pub extern "C" fn takt_pause() {
    if let Some(pool) = pool::led_by_this_thread() {
        os::keeping_errno(|_| pool.release());
    }
}

/// The leading version lists a range that it writes.
#[unsafe(no_mangle)]
pub extern "C" fn takt_list_write(_: *mut Context, low: u64, high: u64) {
    if let Some(footprint) = pool::led_by_this_thread().and_then(|mut it| it.phase().footprint()) {
        footprint.add(Hull { low, high });
    }
}

/// Moves a site's window to these bytes.
///
/// # Safety
/// Called by a helper's version, with the context that it was given. So are the four that follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_open(context: *mut Context, site: Site, address: u64, size: u64) {
    unsafe { Worker::of(context) }.open(site, address, size);
}

/// # Safety
/// As for `takt_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_list_read(context: *mut Context, low: u64, high: u64) {
    unsafe { Worker::of(context) }.list(low, high);
}

/// Where to read these bytes from.
///
/// # Safety
/// As for `takt_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_read(
    context: *mut Context,
    site: Site,
    address: u64,
    size: u64,
) -> u64 {
    unsafe { Worker::of(context) }.redirect(site, address, size, shadow::mark_read)
}

/// Where to write these bytes to.
///
/// # Safety
/// As for `takt_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_write(
    context: *mut Context,
    site: Site,
    address: u64,
    size: u64,
) -> u64 {
    unsafe { Worker::of(context) }.redirect(site, address, size, shadow::mark_written)
}

/// # Safety
/// As for `takt_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn takt_abandon(context: *mut Context, failure: Failure) -> ! {
    unsafe { Worker::of(context) }.abandon(failure)
}

#[cfg(feature = "standalone")]
mod standalone {
    #[used]
    #[unsafe(link_section = ".init_array")]
    static START: extern "C" fn() = takt_load;

    #[used]
    #[unsafe(link_section = ".fini_array")]
    static FINISH: extern "C" fn() = super::finish;

    /// Exported, so that the copies in a program and its libraries read the settings, and complain, only once.
    #[unsafe(no_mangle)]
    extern "C" fn takt_load() {
        super::os::keeping_errno(|_| _ = super::settings::get());
    }

    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! {
        super::os::complain(&[
            b"this is a bug in the runtime of speculative loops; please report it",
        ]);
        unsafe { libc::abort() }
    }
}

/// Runs at exit, and when the library that holds the runtime is unloaded.
pub extern "C" fn finish() {
    // Otherwise the dynamic linker has sent every call to another copy.
    if settings::are_read() {
        profile::write();
        pool::shut_down();
    }
}

/// What `mailbox` is built on, in the shape that loom gives it.
mod sync {
    pub use core::sync::atomic::{AtomicU64, Ordering};

    #[repr(transparent)]
    pub struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        #[cfg(test)]
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}
