//! Writes the file that `TAKT_PROFILE` names. `docs/speculation.md` describes it.

use core::ffi::{CStr, c_int};
use core::mem;

use takt_region::Failure;

use crate::os::{self, Text};
use crate::policy::Mode;
use crate::record::{Findings, Record, Totals};
use crate::settings::{self, Path};

const FORMAT: u64 = 1;

pub fn write() {
    let settings = settings::get();
    if !settings.profile.bytes().is_empty() && settings.process == unsafe { libc::getpid() } {
        os::keeping_errno(|_| {
            if write_to(&settings.profile).is_none() {
                let cause =
                    unsafe { CStr::from_ptr(libc::strerror(*os::errno_address())) }.to_bytes();
                let path = settings.profile.bytes();
                os::complain(&[
                    b"cannot write the profile ",
                    path,
                    b": ",
                    cause,
                    b"; check TAKT_PROFILE",
                ]);
            }
        });
    }
}

/// A file appears whole, by a rename. A device or a link is written through.
fn write_to(path: &Path) -> Option<()> {
    let mut found: libc::stat = unsafe { mem::zeroed() };
    let is_direct = unsafe { libc::lstat(path.as_ptr(), &mut found) } == 0
        && found.st_mode & libc::S_IFMT != libc::S_IFREG;
    let (mut draft, mut flags) = (
        *path,
        libc::O_WRONLY | libc::O_CREAT | libc::O_CLOEXEC | libc::O_TRUNC,
    );
    if !is_direct {
        draft.push(b".");
        draft.push_number(os::now());
        flags |= libc::O_EXCL;
    }
    let file = Some(unsafe { libc::open(draft.as_ptr(), flags, 0o666) }).filter(|&it| it >= 0)?;
    let mut out = Output {
        file,
        pending: Text::new(),
        has_failed: false,
        is_first: true,
    };
    out.profile();
    out.flush();
    let is_written = unsafe { libc::close(file) } == 0 && !out.has_failed;
    if is_direct {
        return is_written.then_some(());
    }
    if is_written && unsafe { libc::rename(draft.as_ptr(), path.as_ptr()) } == 0 {
        return Some(());
    }
    os::keeping_errno(|_| unsafe { libc::unlink(draft.as_ptr()) });
    None
}

struct Output {
    file: c_int,
    pending: Text<8192>,
    has_failed: bool,
    /// Nothing has been written in the innermost object or array.
    is_first: bool,
}

fn mode_name(mode: Option<Mode>) -> &'static [u8] {
    match mode {
        Some(Mode::Sequential) => b"sequential",
        Some(Mode::Parallel) => b"parallel",
        None => b"undecided",
    }
}

impl Output {
    fn flush(&mut self) {
        let mut bytes = self.pending.bytes();
        while !bytes.is_empty() && !self.has_failed {
            let written = unsafe { libc::write(self.file, bytes.as_ptr().cast(), bytes.len()) };
            self.has_failed = written <= 0;
            bytes = &bytes[written.max(0) as usize..];
        }
        self.pending.truncate(0);
    }

    #[inline(never)]
    fn push(&mut self, parts: &[&[u8]]) {
        if self.pending.bytes().len() > 4096 {
            self.flush();
        }
        parts.iter().for_each(|it| self.pending.push(it));
    }

    /// An empty key starts an element of an array.
    #[inline(never)]
    fn key(&mut self, key: &str) {
        let comma: &[u8] = if mem::take(&mut self.is_first) {
            b""
        } else {
            b", "
        };
        match key {
            "" => self.push(&[comma]),
            _ => self.push(&[comma, b"\"", key.as_bytes(), b"\": "]),
        }
    }

    #[inline(never)]
    fn number(&mut self, key: &str, number: u64) {
        self.key(key);
        self.pending.push_number(number);
    }

    fn word(&mut self, key: &str, word: &[u8]) {
        self.key(key);
        self.push(&[b"\"", word, b"\""]);
    }

    fn nest(&mut self, key: &str, [open, close]: [&[u8]; 2], members: impl FnOnce(&mut Self)) {
        self.key(key);
        self.push(&[open]);
        self.is_first = true;
        members(self);
        self.push(&[close]);
        self.is_first = false;
    }

    fn profile(&mut self) {
        self.nest("", [b"{", b"}\n"], |out| {
            out.number("format", FORMAT);
            out.word("policy", settings::get().policy.name());
            out.number("threads", crate::pool::threads() as u64);
            out.nest("regions", [b"[", b"\n]"], |out| {
                for record in Record::all() {
                    record.with(|findings| {
                        out.nest("", [b"\n{", b"}"], |out| out.region(record, findings))
                    });
                }
            });
        });
    }

    fn region(&mut self, record: &Record, findings: &Findings) {
        self.number("number", record.number as u64);
        self.push(&[b", ", record.place.bytes()]);
        let (paths, mut totals) = (&findings.paths[..findings.path_count], Totals::default());
        paths.iter().for_each(|it| totals.add(&it.totals));
        let busiest = (0..paths.len()).max_by_key(|&it| paths[it].totals.time.iter().sum::<u64>());
        self.totals(&totals, findings.selector.decision(busiest.unwrap_or(0)));
        self.key("complete");
        self.push(&[if findings.has_skipped {
            b"false"
        } else {
            b"true"
        }]);
        self.nest("paths", [b"[", b"]"], |out| {
            for (index, path) in paths.iter().enumerate() {
                out.nest("", [b"\n  {", b"}"], |out| {
                    out.caller(path.caller);
                    out.number("outer_region", path.outer as u64);
                    out.totals(&path.totals, findings.selector.decision(index));
                });
            }
        });
        self.nest("first_instances", [b"[", b"]"], |out| {
            for listed in findings
                .listed
                .iter()
                .flat_map(|it| it.iter())
                .take(findings.instances as usize)
            {
                out.nest("", [b"\n  {", b"}"], |out| {
                    out.number("path", listed.path as u64);
                    out.word("mode", mode_name(Some(listed.mode)));
                    out.number("iterations", listed.iterations);
                    out.number("nanoseconds", listed.time);
                });
            }
        });
    }

    /// As an offset in its file, which is the same in every run.
    fn caller(&mut self, address: u64) {
        let mut found: libc::Dl_info = unsafe { mem::zeroed() };
        unsafe { libc::dladdr(address as _, &mut found) };
        self.number("caller", address - found.dli_fbase as u64);
    }

    #[inline(never)]
    fn totals(&mut self, totals: &Totals, decision: Option<Mode>) {
        use Failure::*;
        let causes = [
            ("dependence", Dependence),
            ("overlap", Overlap),
            ("effect", Effect),
            ("fault", Fault),
            ("full", Full),
        ];
        let tally = &totals.tally;
        self.word("decision", mode_name(decision));
        self.number("instances", totals.instances.iter().sum());
        self.number("iterations", totals.iterations.iter().sum());
        self.number(
            "committed_speculative_iterations",
            tally.committed_iterations,
        );
        self.number("committed_blocks", tally.committed_blocks);
        self.number("late_blocks", tally.count(Late) + tally.count(Cancelled));
        self.number(
            "violations",
            causes.iter().map(|it| tally.count(it.1)).sum(),
        );
        self.nest("causes", [b"{", b"}"], |out| {
            causes
                .iter()
                .for_each(|it| out.number(it.0, tally.count(it.1)))
        });
        for (index, key) in ["sequential", "parallel"].into_iter().enumerate() {
            self.nest(key, [b"{", b"}"], |out| {
                out.number("instances", totals.instances[index]);
                out.number("iterations", totals.iterations[index]);
                out.number("nanoseconds", totals.time[index]);
            });
        }
    }
}
