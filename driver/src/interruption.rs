//! What happens when a signal stops the driver: the tool that runs gets it too, files that are scratch
//! or not yet proved are removed, and the driver ends by that signal.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

struct Pending {
    tools: Vec<Pid>,
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    tools: Vec::new(),
    files: Vec::new(),
    folders: Vec::new(),
});

/// Set as a signal arrives, and so before a tool that got the same one is seen to have died.
static IS_STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_stopping = Arc::new(AtomicBool::new(false));
    let ignored = ignored_signals();
    let wanted = [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|it| ignored >> (it - 1) & 1 == 0);
    if let Ok(mut signals) = Signals::new::<_, i32>([]) {
        // Handlers run in this order, so the flag is set before `stop` can clear it.
        for signal in wanted {
            let _ = signal_hook::flag::register(signal, is_stopping.clone());
            let _ = signals.add_signal(signal);
        }
        thread::spawn(move || signals.forever().for_each(stop));
    }
    is_stopping
});

/// As under `nohup`. Bit 0 is signal 1.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|it| u64::from_str_radix(it.trim(), 16).ok())
        .unwrap_or(0)
}

static FORGIVES: AtomicBool = AtomicBool::new(false);
static FORGIVEN_AT: OnceLock<Instant> = OnceLock::new();

/// From now on, the first signal stops nothing. The caller is to watch [`was_forgiven`], and finish soon.
pub fn forgive_once() {
    LazyLock::force(&IS_STOPPING);
    FORGIVES.store(true, Ordering::SeqCst);
}

pub fn was_forgiven() -> bool {
    FORGIVEN_AT.get().is_some()
}

fn stop(signal: i32) {
    // `timeout` sends its signal twice.
    let is_first = || FORGIVEN_AT.get_or_init(Instant::now).elapsed() < Duration::from_millis(500);
    // After a hang-up, a terminal interface would wait for keys for ever.
    if FORGIVES.load(Ordering::SeqCst) && signal != SIGHUP && is_first() {
        return IS_STOPPING.store(false, Ordering::SeqCst);
    }
    let pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    for &tool in &pending.tools {
        let _ = kill_process(tool, Signal::from_named_raw(signal).unwrap_or(Signal::TERM));
        let _ = waitpid(Some(tool), WaitOptions::empty());
    }
    for path in &pending.files {
        let _ = fs::remove_file(path);
    }
    for folder in &pending.folders {
        let _ = fs::remove_dir_all(folder);
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Never returns once a signal has come, unless that is forgiven.
fn pending() -> MutexGuard<'static, Pending> {
    while IS_STOPPING.load(Ordering::SeqCst) {
        thread::sleep(Duration::from_millis(10));
    }
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, a signal removes a file.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn new(path: &Path) -> Self {
        pending().files.push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        pending().files.retain(|it| *it != self.0);
    }
}

/// A signal removes this folder of the driver's own making.
pub fn add_scratch(folder: &Path) {
    let folders = &mut pending().folders;
    // A worker of the tuner links thousands of times.
    folders.retain(|it| it.exists());
    folders.push(folder.to_owned());
}

pub fn run(command: &mut Command) -> io::Result<Output> {
    let (child, tool): (Child, Pid) = {
        let mut pending = pending();
        let child = command.spawn()?;
        let tool = Pid::from_child(&child);
        pending.tools.push(tool);
        (child, tool)
    };
    let output = child.wait_with_output();
    pending().tools.retain(|&it| it != tool);
    output
}
