//! Writes the file that `TAKT_PROFILE` names. `docs/speculation.md` describes it.
//!
//! Libraries may hold their own copies of the runtime, which cannot see each other. So a copy that finds a
//! profile of this very process adds its regions to it.

use core::ffi::CStr;
use core::mem;

use takt_region::Failure;

use crate::file::{self, File};
use crate::os::{self, Text};
use crate::policy::Mode;
use crate::record::{Findings, Record, Totals};
use crate::settings::{self, Path};

const FORMAT: u64 = 1;
const REGION_START: &[u8] = b"\n{";
const END: &[u8] = b"\n]}\n";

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

/// How this process's profile starts. Its number may be used again, but not with the same time of birth.
fn heading() -> Text<128> {
    /// Of `/proc/self/stat`, counted from the bracket that ends the program's name.
    const BIRTH_FIELD: usize = 20;
    let (mut heading, mut buffer) = (Text::new(), [0; 1024]);
    let status = file::read(c"/proc/self/stat".as_ptr(), &mut buffer);
    let fields = status.rsplit(|&it| it == b')').next().unwrap_or_default();
    heading.push(b"{\"format\": ");
    heading.push_number(FORMAT);
    heading.push(b", \"process\": \"");
    heading.push_number(settings::get().process as u64);
    heading.push(b"@");
    heading.push(
        fields
            .split(|&it| it == b' ')
            .nth(BIRTH_FIELD)
            .unwrap_or_default(),
    );
    heading.push(b"\"");
    heading
}

fn append_to(path: &Path) -> Option<()> {
    let file = File::open(path.as_ptr(), libc::O_RDWR)?;
    let (mut out, mut buffer, mut previous) = (Output::to(file), [0; 1024], 0);
    while let bytes @ [_, ..] = file.read(&mut buffer) {
        for &byte in bytes {
            out.earlier_regions +=
                u64::from([mem::replace(&mut previous, byte), byte] == REGION_START);
        }
    }
    file.go_back_from_end(END.len());
    out.is_first = out.earlier_regions == 0;
    out.regions();
    out.close().then_some(())
}

/// A file appears whole, by a rename. A device or a link is written through.
fn write_to(path: &Path) -> Option<()> {
    let is_plain = |it: &libc::stat| it.st_mode & libc::S_IFMT == libc::S_IFREG;
    let is_direct =
        file::status(path.as_ptr(), libc::AT_SYMLINK_NOFOLLOW).is_some_and(|it| !is_plain(&it));
    // Reading a device or a pipe could wait for ever.
    let found = file::status(path.as_ptr(), 0).filter(is_plain);
    let identity = |it: Option<libc::stat>| it.map(|it| (it.st_dev, it.st_ino));
    let is_behind = |stream: &File| {
        is_direct && found.is_some() && identity(stream.status()) == identity(found)
    };
    let stream = [file::STDOUT, file::STDERR].into_iter().find(is_behind);
    let heading = heading();
    if found.is_some()
        && stream.is_none()
        && file::read(path.as_ptr(), &mut [0; 128]).starts_with(heading.bytes())
    {
        return append_to(path);
    }
    let (mut draft, mut flags) = (*path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC);
    if !is_direct {
        draft.push(b".");
        draft.push_number(os::now());
        flags |= libc::O_EXCL;
    }
    // To open `/dev/stdout` again would cut off what the program has written there.
    let file = stream.map_or_else(|| File::open(draft.as_ptr(), flags), File::duplicate)?;
    let mut out = Output::to(file);
    out.profile(heading.bytes());
    let is_written = out.close();
    if is_direct {
        return is_written.then_some(());
    }
    if is_written && unsafe { libc::rename(draft.as_ptr(), path.as_ptr()) } == 0 {
        return Some(());
    }
    os::keeping_errno(|_| file::remove(draft.as_ptr()));
    None
}

struct Output {
    file: File,
    pending: Text<8192>,
    has_failed: bool,
    /// Nothing has been written in the innermost object or array.
    is_first: bool,
    /// Those that other copies of the runtime have written.
    earlier_regions: u64,
}

fn mode_name(mode: Option<Mode>) -> &'static [u8] {
    match mode {
        Some(Mode::Sequential) => b"sequential",
        Some(Mode::Parallel) => b"parallel",
        None => b"undecided",
    }
}

impl Output {
    fn to(file: File) -> Self {
        Self {
            file,
            pending: Text::new(),
            has_failed: false,
            is_first: false,
            earlier_regions: 0,
        }
    }

    /// Says whether all was written.
    fn close(&mut self) -> bool {
        self.flush();
        self.file.close() && !self.has_failed
    }

    fn flush(&mut self) {
        self.has_failed = self.has_failed || !self.file.write(self.pending.bytes());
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

    fn profile(&mut self, heading: &[u8]) {
        self.push(&[heading]);
        self.word("policy", settings::get().policy.name());
        self.number("threads", crate::pool::threads() as u64);
        self.key("regions");
        self.push(&[b"["]);
        self.is_first = true;
        self.regions();
    }

    /// With all that follows them.
    fn regions(&mut self) {
        for record in Record::all() {
            record.with(|findings| {
                self.nest("", [REGION_START, b"}"], |out| out.region(record, findings))
            });
        }
        self.push(&[END]);
    }

    /// Regions count from 1, and 0 is none.
    fn region_number(&mut self, key: &str, number: usize) {
        self.number(
            key,
            if number == 0 {
                0
            } else {
                self.earlier_regions + number as u64
            },
        );
    }

    fn region(&mut self, record: &Record, findings: &Findings) {
        self.region_number("number", record.number);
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
                    out.region_number("outer_region", path.outer);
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
