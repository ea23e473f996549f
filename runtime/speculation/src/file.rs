//! Files, through bare system calls. ISO C lets a program have its own `open` or `read`, and the C library's are
//! points at which a thread can be cancelled.

use core::ffi::{c_char, c_int, c_long};
use core::mem;

use libc::{AT_FDCWD, syscall};

/// It is not closed when dropped.
#[derive(Clone, Copy)]
pub struct File(c_int);

pub const STDOUT: File = File(1);
pub const STDERR: File = File(2);

impl File {
    fn from_result(result: c_long) -> Option<Self> {
        (result >= 0).then_some(Self(result as c_int))
    }

    pub fn open(path: *const c_char, flags: c_int) -> Option<Self> {
        Self::from_result(unsafe {
            syscall(
                libc::SYS_openat,
                AT_FDCWD,
                path,
                flags | libc::O_CLOEXEC,
                0o666,
            )
        })
    }

    pub fn duplicate(self) -> Option<Self> {
        Self::from_result(unsafe { syscall(libc::SYS_dup, self.0) })
    }

    /// Empty at the end, and after an error.
    pub fn read(self, buffer: &mut [u8]) -> &[u8] {
        let length = unsafe { syscall(libc::SYS_read, self.0, buffer.as_mut_ptr(), buffer.len()) };
        &buffer[..length.max(0) as usize]
    }

    /// Says whether all was written.
    pub fn write(self, mut bytes: &[u8]) -> bool {
        while !bytes.is_empty() {
            match unsafe { syscall(libc::SYS_write, self.0, bytes.as_ptr(), bytes.len()) } {
                ..=0 => return false,
                written => bytes = &bytes[written as usize..],
            }
        }
        true
    }

    pub fn go_back_from_end(self, distance: usize) {
        unsafe {
            syscall(
                libc::SYS_lseek,
                self.0,
                -(distance as c_long),
                libc::SEEK_END,
            )
        };
    }

    pub fn status(self) -> Option<libc::stat> {
        status_at(self.0, c"".as_ptr(), libc::AT_EMPTY_PATH)
    }

    pub fn close(self) -> bool {
        unsafe { syscall(libc::SYS_close, self.0) == 0 }
    }
}

fn status_at(start: c_int, path: *const c_char, flags: c_int) -> Option<libc::stat> {
    let mut found: libc::stat = unsafe { mem::zeroed() };
    (unsafe { syscall(libc::SYS_newfstatat, start, path, &raw mut found, flags) } == 0)
        .then_some(found)
}

pub fn status(path: *const c_char, flags: c_int) -> Option<libc::stat> {
    status_at(AT_FDCWD, path, flags)
}

pub fn remove(path: *const c_char) {
    unsafe { syscall(libc::SYS_unlinkat, AT_FDCWD, path, 0) };
}

/// The start of a file. Empty if it cannot be read.
pub fn read(path: *const c_char, buffer: &mut [u8]) -> &[u8] {
    let Some(file) = File::open(path, libc::O_RDONLY) else {
        return &[];
    };
    let bytes = file.read(buffer);
    file.close();
    bytes
}
