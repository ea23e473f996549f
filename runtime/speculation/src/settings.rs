//! The environment variables, read once.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering};

use crate::os::{self, Text};
use crate::policy::Policy;
use crate::pool::MOST_THREADS;

pub type Path = Text<4096>;

pub struct Settings {
    pub policy: Policy,
    /// The lead counts as one.
    pub threads: Option<usize>,
    /// Empty for none.
    pub profile: Path,
    /// A child of `fork` leaves the profile to its parent.
    pub process: libc::pid_t,
}

struct Shared(UnsafeCell<Settings>);

// SAFETY: it is written once, under `ONCE`.
unsafe impl Sync for Shared {}

static SETTINGS: Shared = Shared(UnsafeCell::new(Settings {
    policy: Policy::Auto,
    threads: None,
    profile: Path::new(),
    process: 0,
}));

static IS_READ: AtomicBool = AtomicBool::new(false);

pub fn are_read() -> bool {
    IS_READ.load(Ordering::Acquire)
}

pub fn get() -> &'static Settings {
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    extern "C" fn read_once() {
        read(unsafe { &mut *SETTINGS.0.get() });
        IS_READ.store(true, Ordering::Release);
    }
    if !are_read() {
        unsafe { libc::pthread_once(&raw mut ONCE, read_once) };
    }
    unsafe { &*SETTINGS.0.get() }
}

fn read(settings: &mut Settings) {
    settings.process = unsafe { libc::getpid() };
    if let Some(name) = variable(c"TAKT_POLICY") {
        match Policy::named(name.trim_ascii()) {
            Some(policy) => settings.policy = policy,
            None => reject(b"TAKT_POLICY", name, Policy::CHOICES),
        }
    }
    if let Some(count) = variable(c"TAKT_THREADS") {
        const _: () = assert!(MOST_THREADS == 64);
        let threads = os::parse_number(count.trim_ascii()).map(|it| it as usize);
        settings.threads = threads.filter(|it| (1..=MOST_THREADS).contains(it));
        if settings.threads.is_none() {
            reject(
                b"TAKT_THREADS",
                count,
                b"a number from 1 to 64; using one thread for each core",
            );
        }
    }
    if let Some(path) = variable(c"TAKT_PROFILE") {
        // The program may change its directory.
        let mut folder = [0; 4096];
        if path[0] != b'/' && !unsafe { libc::getcwd(folder.as_mut_ptr(), folder.len()) }.is_null()
        {
            settings
                .profile
                .push(unsafe { CStr::from_ptr(folder.as_ptr()) }.to_bytes());
            settings.profile.push(b"/");
        }
        settings.profile.push(path);
    }
}

/// A program that runs with another user's rights takes no settings.
fn variable(name: &CStr) -> Option<&'static [u8]> {
    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    let value = unsafe {
        secure_getenv(name.as_ptr())
            .as_ref()
            .map(|it| CStr::from_ptr(it))
    }?;
    Some(value.to_bytes()).filter(|it| !it.trim_ascii().is_empty())
}

fn reject(name: &[u8], value: &[u8], choices: &[u8]) {
    let mut shown = Text::<64>::new();
    (value.iter()).for_each(|&it| shown.push(&[if it.is_ascii_control() { b'?' } else { it }]));
    os::complain(&[name, b" is '", shown.bytes(), b"', but must be ", choices]);
}
