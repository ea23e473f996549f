//! The flags that turn clang into `takt-cc`.

use std::ffi::{OsStr, OsString};

use crate::arguments::Role;
use crate::bare_metal::Library;
use crate::bundle::Bundle;
use crate::invocation::{Invocation, SINGLE_PATH_OPTION, Target};
use crate::tool::{CLANG, Command, Echo, joined};
use crate::{avr, vliw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

pub struct Clang {
    /// The user's flags go after these, and so override them.
    flags: Vec<OsString>,
    /// Overrides the user's flags.
    last_flag: Option<&'static str>,
}

impl Clang {
    pub fn new(language: Language, invocation: &Invocation, bundle: &Bundle) -> Self {
        let mut flags: Vec<OsString> = Vec::new();
        if language == Language::Cxx {
            flags.push("--driver-mode=g++".into());
        }
        // A link or an assembly file uses none of these, and `-Werror` must not mind.
        flags.push("--start-no-unused-arguments".into());
        flags.push(joined("-fpass-plugin=", bundle.plugin()));
        flags.push(joined("-isystem", bundle.include()));
        // A plain `-mllvm` would also reach the assembler, which loads no plugin.
        for option in &invocation.plugin_options {
            flags.extend(for_compiler("-mllvm", option.clone()));
        }
        if let Some(recipe) = crate::recipe::path(invocation) {
            flags.extend(["-Xclang".into(), joined("-fdepfile-entry=", recipe)]);
        }
        flags.extend(record_names(invocation).into_iter().flatten());
        match invocation.target() {
            Target::Avr => flags.extend(avr::compiler_flags(invocation)),
            Target::Vliw => flags.extend(vliw::compiler_flags(invocation, bundle)),
            Target::Cross => flags.extend(
                Library::find(invocation)
                    .iter()
                    .flat_map(Library::compiler_flags),
            ),
            Target::Host => {}
        }
        flags.push("--end-no-unused-arguments".into());
        // ThinLTO saves nothing on a program as small as AVR's, so its links run only full LTO.
        let avr_lto = invocation.target() == Target::Avr && invocation.uses_lto();
        let last_flag = avr_lto.then_some("-flto=full");
        Self { flags, last_flag }
    }

    /// Adds flags that the user's can override.
    pub fn with(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    pub fn command(&self, user: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        // clang acts on `-v` and `-###` itself.
        let command = CLANG.command(Echo::Never).args(&self.flags);
        command.args(user).args(self.last_flag)
    }
}

pub fn for_compiler(flag: &str, value: OsString) -> [OsString; 4] {
    ["-Xclang".into(), flag.into(), "-Xclang".into(), value]
}

/// One file cannot tell a misspelled name from that of a function in another file. So the object
/// notes the names where clang notes command lines, and the link looks for each.
fn record_names(invocation: &Invocation) -> Option<[OsString; 4]> {
    let names = invocation.single_path_names();
    let options: Vec<_> = names.map(|n| format!("{SINGLE_PATH_OPTION}{n}")).collect();
    let needed = !options.is_empty() && !invocation.has(Role::RecordCommandLine);
    needed.then(|| for_compiler("-record-command-line", options.join(" ").into()))
}
