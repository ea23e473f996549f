//! The targets that speculative loops run on, and their runtime's place in a link.

use std::env::consts::ARCH;
use std::ffi::OsString;

use crate::arguments::Role;
use crate::invocation::{Invocation, Target};
use crate::link::Link;
use crate::{Error, Result};

pub const OPTION: &str = "-takt-speculate";
/// A library that is opened later then uses the same helpers.
const FORCE_AND_SHARE: &str = "-Wl,-u,takt_enter,--export-dynamic-symbol=takt_*";

/// The target's processor, if speculative loops can run there.
pub fn processor(invocation: &Invocation) -> Result<&'static str> {
    let triple = match (invocation.value(Role::Target), invocation.target()) {
        (Some(triple), _) => triple.to_string_lossy(),
        (None, Target::Avr) => "avr".into(),
        (None, _) => format!("{ARCH}-linux-gnu").into(),
    };
    let width = invocation.all(Role::Width).last().map(|it| &it.words[0]);
    let parts = Vec::from_iter(triple.split('-'));
    let is_glibc = matches!(parts[..], [.., "linux"] | [.., "linux", "gnu"]);
    let target = match (parts[0], width.filter(|&flag| flag != "-m64")) {
        (_, Some(flag)) => flag.to_string_lossy(),
        ("x86_64" | "amd64", None) if is_glibc => return Ok("x86_64"),
        ("aarch64" | "arm64", None) if is_glibc => return Ok("aarch64"),
        _ => triple.clone(),
    };
    Err(Error::Usage(format!(
        "cannot use -ftakt-speculate with `{target}`: speculative loops run only on \
         x86_64-linux-gnu and aarch64-linux-gnu; leave the flag out"
    )))
}

/// Adds the runtime to clang's arguments. Any object may need it, since a pragma or an earlier command can have
/// made it speculative.
pub fn with_runtime(link: &Link, words: Vec<OsString>) -> Result<Vec<OsString>> {
    let invocation = link.invocation;
    let is_asked = invocation.plugin_options.iter().any(|it| it == OPTION);
    let has_libc = !invocation.all(Role::LinkSwitch).any(|switch| {
        let name = switch.words[0].to_str();
        matches!(name, Some("-nostdlib" | "-nodefaultlibs" | "-nolibc"))
    });
    if link.relocatable || !(is_asked || has_libc) {
        return Ok(words);
    }
    let archive = match processor(invocation).and_then(|it| link.bundle.runtime(it)) {
        // As a plain file it would fall under the user's `-x`.
        Ok(path) => vec!["-Xlinker".into(), path.into()],
        Err(error) if is_asked => return Err(error),
        Err(_) => return Ok(words),
    };
    Ok(match is_asked {
        // It goes first, or the output would come to depend on the copy in some shared library.
        true => [vec![FORCE_AND_SHARE.into()], archive, words].concat(),
        false => [words, archive].concat(),
    })
}
