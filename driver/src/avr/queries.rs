//! The questions that build tools ask of avr-gcc, where clang's answer is about itself.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Installation;
use super::device::Device;
use crate::Result;
use crate::arguments::Role;
use crate::invocation::Invocation;

/// `None` leaves the command to clang.
pub fn answer(invocation: &Invocation) -> Result<Option<OsString>> {
    let Some(question) = invocation.all(Role::Question).next() else {
        return Ok(None);
    };
    let question = question.words[0].to_string_lossy();
    let question = question.trim_start_matches('-');
    let (question, name) = question.split_once('=').unwrap_or((question, ""));
    let installation = Installation::find();
    let device = || Device::named_or_default(invocation);
    // As gcc does, this repeats a name that it does not find.
    let find = |folders: &[PathBuf], name: &str| {
        let mut paths = folders.iter().map(|folder| folder.join(name));
        paths
            .find(|path| path.exists())
            .map_or(name.into(), OsString::from)
    };
    Ok(Some(match question {
        "dumpmachine" => "avr".into(),
        "dumpversion" | "dumpfullversion" => installation.release()?.into(),
        "print-libgcc-file-name" => find(device()?.folders(), "libgcc.a"),
        "print-file-name" => find(device()?.folders(), name),
        "print-prog-name" => find(&[installation.libc()?.join("bin")], name),
        "print-multi-directory" | "print-multi-os-directory" => match device()?.variant() {
            variant if variant.as_os_str().is_empty() => ".".into(),
            variant => variant.into(),
        },
        "print-sysroot" => OsString::new(),
        "print-search-dirs" => {
            let folders = Vec::from_iter(
                device()?
                    .folders()
                    .iter()
                    .map(|it| format!("{}/", it.display())),
            );
            let (gcc, programs) = (installation.gcc()?, installation.libc()?.join("bin"));
            format!(
                "install: {}/\nprograms: ={}/\nlibraries: ={}",
                gcc.display(),
                programs.display(),
                folders.join(":")
            )
            .into()
        }
        "print-multi-lib" => installation.library_variants()?.join("\n").into(),
        _ => return Ok(None),
    }))
}
