//! How many cores the program may use.

use core::mem;

use crate::file::read;
use crate::os::{self, Text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Affinity([u64; 16]);

impl Affinity {
    pub const NONE: Self = Self([0; 16]);

    pub fn of_this_thread() -> Self {
        let mut mask = Self::NONE;
        unsafe { libc::sched_getaffinity(0, mem::size_of::<Self>(), mask.0.as_mut_ptr().cast()) };
        mask
    }

    pub fn give_to(&self, thread: libc::pthread_t) {
        unsafe {
            libc::pthread_setaffinity_np(thread, mem::size_of::<Self>(), self.0.as_ptr().cast())
        };
    }

    pub fn cores(&self) -> usize {
        self.0.iter().map(|it| it.count_ones() as usize).sum()
    }
}

/// The whole cores that the quotas of this process's control group, and of those above it, allow.
pub fn quota() -> usize {
    quota_under(b"")
}

fn quota_under(root: &[u8]) -> usize {
    let mut path = Text::<1024>::new();
    path.push(root);
    path.push(b"/proc/self/cgroup");
    let (mut buffer, mut least) = ([0; 2048], u64::MAX);
    for line in read(path.as_ptr(), &mut buffer).split(|&it| it == b'\n') {
        let mut fields = line.splitn(3, |&it| it == b':').skip(1);
        let (Some(controllers), Some(mut group)) = (fields.next(), fields.next()) else {
            continue;
        };
        let (mount, files): (&[u8], [&[u8]; 2]) = match controllers {
            b"" => (b"", [b"/cpu.max"; 2]),
            _ if controllers.split(|&it| it == b',').any(|it| it == b"cpu") => {
                (b"/cpu", [b"/cpu.cfs_quota_us", b"/cpu.cfs_period_us"])
            }
            _ => continue,
        };
        loop {
            // The quota is the first word of one file, and the period the last word of the other.
            let mut number = |index: usize| {
                path.truncate(root.len());
                [b"/sys/fs/cgroup", mount, group, files[index]]
                    .iter()
                    .for_each(|it| path.push(it));
                let mut buffer = [0; 64];
                let mut words = read(path.as_ptr(), &mut buffer)
                    .trim_ascii()
                    .split(|&it| it == b' ');
                os::parse_number(if index == 0 {
                    words.next()
                } else {
                    words.next_back()
                }?)
            };
            let cores = number(0).and_then(|quota| quota.checked_div(number(1)?));
            least = least.min(cores.unwrap_or(u64::MAX));
            match group.iter().rposition(|&it| it == b'/') {
                Some(end) => group = &group[..end],
                None => break,
            }
        }
    }
    least.max(1) as usize
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

    fn quota_with(files: &[(&str, &str)]) -> usize {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        super::quota_under(root.path().as_os_str().as_bytes())
    }

    #[test]
    fn the_tightest_group_above_counts() {
        let files = [
            ("proc/self/cgroup", "0::/a/b\n"),
            ("sys/fs/cgroup/a/b/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/a/cpu.max", "350000 100000\n"),
            ("sys/fs/cgroup/cpu.max", "800000 100000\n"),
        ];
        assert_eq!(quota_with(&files), 3);
    }

    #[test]
    fn the_first_version_of_groups_is_read() {
        let files = [
            (
                "proc/self/cgroup",
                "5:cpuset:/\n4:cpu,cpuacct:/out/of/sight\n",
            ),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ];
        assert_eq!(quota_with(&files), 1);
    }

    #[test]
    fn no_group_is_no_limit() {
        assert_eq!(quota_with(&[]), usize::MAX);
    }
}
