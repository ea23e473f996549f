//! Source locations, and messages to the user at them.

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::{Function, ffi, handle, text};

handle!(Location, LLVMMetadataRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

impl<'m> Location<'m> {
    /// Zero for code that stands for several lines.
    pub fn line(self) -> u32 {
        unsafe { LLVMDILocationGetLine(self.0) }
    }

    /// A path that leads to it from the current directory.
    pub fn file(self) -> String {
        let (directory, name) = unsafe {
            let file = LLVMDIScopeGetFile(LLVMDILocationGetScope(self.0));
            if file.is_null() {
                return String::new();
            }
            (
                text(|length| LLVMDIFileGetDirectory(file, length)),
                text(|length| LLVMDIFileGetFilename(file, length)),
            )
        };
        // clang moves what an absolute path shares with the current directory out of the name.
        let directory = std::path::Path::new(&directory);
        if directory.is_relative()
            || std::env::current_dir().is_ok_and(|current| current == directory)
        {
            return name;
        }
        directory.join(name).to_string_lossy().into_owned()
    }

    /// The call that this code was inlined at.
    pub fn inlined_at(self) -> Option<Self> {
        unsafe { Self::wrap_nullable(LLVMDILocationGetInlinedAt(self.0)) }
    }
}

impl<'m> Function<'m> {
    /// The line that the function's definition starts on.
    pub fn location(self) -> Option<Location<'m>> {
        unsafe { Location::wrap_nullable(ffi::takt_function_location(self.raw())) }
    }

    /// A line of any file, as one of this function.
    pub fn location_at(self, file: &str, line: u32) -> Option<Location<'m>> {
        let (start, length) = (file.as_ptr(), file.len());
        unsafe { Location::wrap_nullable(ffi::takt_location_at(self.raw(), start, length, line)) }
    }

    /// Reports through the host, which for an error then fails. Without a location, the message
    /// points to the function.
    pub fn report(self, severity: Severity, location: Option<Location<'m>>, message: &str) {
        let location = location
            .or(self.location())
            .map_or(std::ptr::null_mut(), Location::raw);
        let is_error = severity == Severity::Error;
        unsafe {
            ffi::takt_report(
                self.raw(),
                location,
                is_error,
                message.as_ptr(),
                message.len(),
            )
        }
    }
}
