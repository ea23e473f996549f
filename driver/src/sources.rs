//! Compiles the sources of a link one by one, for the targets whose links clang does not run.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::arguments::Role;
use crate::link::Link;
use crate::linker_arguments::{self, LinkerArgument};
use crate::tool::joined;
use crate::{Error, Result};

const NOT_FOR_EVERY_SOURCE: &[Role] = &[
    Role::Source,
    Role::Header,
    Role::Linkable,
    Role::Language,
    Role::Output,
    Role::Linker,
    Role::LinkerList,
    Role::LinkerWord,
    Role::UseLinker,
];

/// The user's part of the link line, in order, with an object in the place of each source.
pub fn compile_all(link: &Link, scratch: &Path) -> Result<Vec<LinkerArgument>> {
    let mut words = Vec::new();
    let mut outcome = Ok(());
    let mut language = None;
    for (index, argument) in link.invocation.arguments.iter().enumerate() {
        let value = argument.value.as_os_str();
        match argument.role {
            Role::Language => language = Some(value),
            Role::Source => {
                let object = object_path(&scratch.join(index.to_string()), value)?;
                // Go on after an error, to report those of every file.
                outcome = outcome.and(compile(link, value, language, &object));
                words.push(object.into());
            }
            _ => words.extend(argument.linker_words()),
        }
    }
    outcome?;
    linker_arguments::parse(words)
}

/// Named after the source, since the linker's messages and maps show it.
fn object_path(folder: &Path, source: &OsStr) -> Result<PathBuf> {
    fs::create_dir(folder).map_err(|cause| Error::unwritable(folder, cause))?;
    let name = Path::new(source).file_name().unwrap_or(OsStr::new("input"));
    Ok(folder.join(name).with_extension("o"))
}

fn compile(link: &Link, source: &OsStr, language: Option<&OsStr>, object: &Path) -> Result<()> {
    let invocation = link.invocation;
    let mut clang = link
        .clang
        .command(invocation.words_without(NOT_FOR_EVERY_SOURCE));
    // Dependencies are those of the program, not of an object that is about to vanish.
    if invocation.has(Role::Dependencies) {
        if !invocation.has(Role::DependencyFile) {
            clang = clang.arg("-MF").arg(link.output.with_extension("d"));
        }
        if !invocation.has(Role::DependencyTarget) {
            clang = clang.arg("-MQ").arg(link.output);
        }
    }
    let clang = clang.args(language.map(|language| joined("-x", language)));
    let clang = clang.args(["-Qunused-arguments", "-c"]).arg(source);
    clang.arg("-o").arg(object).run()
}
