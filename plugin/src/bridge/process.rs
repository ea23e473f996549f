//! Forking the host.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub struct Child(libc::pid_t);

/// Gives `None` in the child, whose standard output is `output`. The host must have one thread, as
/// clang has when it starts to optimise.
pub fn fork(output: BorrowedFd) -> io::Result<Option<Child>> {
    /// Tearing down LLVM's static data would take longer than compiling a small file.
    extern "C" fn leave(status: c_int, _: *mut c_void) {
        exit(status)
    }
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => unsafe {
            if libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO) < 0 {
                exit(1);
            }
            on_exit(leave, std::ptr::null_mut());
            Ok(None)
        },
        child => Ok(Some(Child(child))),
    }
}

impl Child {
    pub fn wait(self) -> io::Result<ExitStatus> {
        let mut status = 0;
        match unsafe { libc::waitpid(self.0, &mut status, 0) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(ExitStatus::from_raw(status)),
        }
    }
}

/// Runs none of the host's destructors.
pub fn exit(status: i32) -> ! {
    unsafe { libc::_exit(status) }
}
