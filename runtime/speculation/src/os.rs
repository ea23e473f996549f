//! What the runtime needs of Linux and its C library.

use core::ffi::c_int;
use core::sync::atomic::AtomicU32;
use core::{mem, ptr};

use takt_region::Hull;

/// The smallest page of either target.
pub const PAGE: u64 = 4096;

/// One of the hull's addresses in each page that it touches.
pub fn pages(Hull { low, high }: Hull) -> impl Iterator<Item = u64> {
    core::iter::successors(Some(low), |it| (it | (PAGE - 1)).checked_add(1))
        .take_while(move |&it| it < high)
}

pub const MICROSECOND: u64 = 1000;
pub const MILLISECOND: u64 = 1000 * MICROSECOND;

/// In nanoseconds, as every time here is.
pub fn now() -> u64 {
    let mut time: libc::timespec = unsafe { mem::zeroed() };
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn errno_address() -> *mut c_int {
    unsafe { libc::__errno_location() }
}

/// `work` gets the program's `errno`, and may change what is put back.
pub fn keeping_errno<T>(work: impl FnOnce(&mut c_int) -> T) -> T {
    let address = errno_address();
    let mut errno = unsafe { *address };
    let result = work(&mut errno);
    unsafe { *address = errno };
    result
}

pub fn this_thread() -> usize {
    unsafe { libc::pthread_self() as usize }
}

/// Zeros that cost memory only once they are touched, and are never freed.
pub fn map<T>() -> Option<*mut T> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let start = unsafe { libc::mmap(ptr::null_mut(), size_of::<T>(), access, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    // Clearing a huge page would take longer than many a loop.
    unsafe { libc::madvise(start, size_of::<T>(), libc::MADV_NOHUGEPAGE) };
    Some(start.cast())
}

/// Sleeps while `word` holds `expected`, for less than a second. Says whether the time ran out.
pub fn sleep_on(word: &AtomicU32, expected: u32, longest: u64) -> bool {
    let time = libc::timespec {
        tv_sec: 0,
        tv_nsec: longest as _,
    };
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), wait, expected, &time) != 0
            && *errno_address() == libc::ETIMEDOUT
    }
}

pub fn wake(word: &AtomicU32) {
    let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), wake, 1) };
}

/// Says whether `is_done` came true in time. A long wait offers the core to whoever is waited for.
pub fn wait_until(longest: u64, mut is_done: impl FnMut() -> bool) -> bool {
    const SPIN: u64 = 30 * MICROSECOND;
    if is_done() {
        return true;
    }
    let start = now();
    while !is_done() {
        match now() - start {
            waited if waited > longest => return false,
            waited if waited > SPIN => _ = unsafe { libc::sched_yield() },
            _ => core::hint::spin_loop(),
        }
    }
    true
}

/// Writes one line to standard error.
pub fn complain(parts: &[&[u8]]) {
    let mut line = Text::<512>::new();
    line.push(b"takt: ");
    parts
        .iter()
        .for_each(|part| line.push(&part[..part.len().min(200)]));
    line.push(b"\n");
    crate::file::STDERR.write(line.bytes());
}

/// A C string that drops what does not fit.
#[derive(Clone, Copy)]
pub struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Text<N> {
    pub const fn new() -> Self {
        Self {
            bytes: [0; N],
            length: 0,
        }
    }

    pub fn push(&mut self, more: &[u8]) {
        let more = &more[..more.len().min(N - 1 - self.length)];
        self.bytes[self.length..][..more.len()].copy_from_slice(more);
        self.truncate(self.length + more.len());
    }

    pub fn push_number(&mut self, number: u64) {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8]);
    }

    pub fn truncate(&mut self, length: usize) {
        (self.length, self.bytes[length]) = (length, 0);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn as_ptr(&self) -> *const libc::c_char {
        self.bytes.as_ptr().cast()
    }
}

pub fn parse_number(digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, digit: &u8| {
        sum.checked_mul(10)?
            .checked_add(char::from(*digit).to_digit(10)?.into())
    };
    digits.first()?;
    digits.iter().try_fold(0, add)
}
