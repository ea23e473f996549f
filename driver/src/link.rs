//! A link, and the proof that follows it.
//!
//! The verifier needs an ELF file with its symbols and its promise section. So requests to strip
//! the output or to change its format are taken from the linker and carried out after the proof.
//! Whatever fails once the output exists removes it, or `make` would take it for finished.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::arguments::Role;
use crate::bare_metal::Library;
use crate::bundle::Bundle;
use crate::clang::Clang;
use crate::interruption::Unfinished;
use crate::invocation::{Invocation, Target};
use crate::linker_arguments::{self, LinkerArgument, LinkerRole};
use crate::tool::{self, Command, Echo, LLD, OBJCOPY, joined};
use crate::{Error, Result, avr, deadlines, promises, recipe, speculation};

/// The variable from which the plugin takes its options inside lld.
pub const LTO_OPTIONS: &str = "TAKT_LTO_OPTIONS";

/// What the steps of one link share.
pub struct Link<'a> {
    pub invocation: &'a Invocation,
    pub clang: &'a Clang,
    pub bundle: &'a Bundle,
    /// What the user called the output.
    pub output: &'a Path,
    /// Where the linker writes it.
    pub linked: &'a Path,
    pub relocatable: bool,
}

pub fn run(invocation: &Invocation, clang: &Clang, bundle: &Bundle) -> Result<()> {
    let requests = linker_requests(invocation)?;
    let output = last_value(&requests, LinkerRole::Output)
        .or(invocation.value(Role::Output).map(OsString::from))
        .map_or_else(|| PathBuf::from("a.out"), PathBuf::from);
    // Something like /dev/null can be neither read back nor removed.
    let is_device = fs::metadata(&output).is_ok_and(|found| !found.is_file());
    let scratch = is_device.then(tool::scratch_folder).transpose()?;
    let stand_in = scratch.as_ref().map(|folder| folder.path().join("a.out"));
    let link = Link {
        invocation,
        clang,
        bundle,
        output: &output,
        linked: stand_in.as_deref().unwrap_or(&output),
        relocatable: last_value(&requests, LinkerRole::Relocatable).is_some(),
    };

    let _unproved = Unfinished::new(link.linked);
    link.run_linker()?;
    // `-Wl,--version` succeeds and writes nothing.
    if invocation.echo() == Echo::InsteadOfRunning || !link.linked.exists() {
        return Ok(());
    }
    link.finish(&requests).inspect_err(|_| {
        let _ = fs::remove_file(link.linked);
    })
}

/// Only links, for a caller that checks the result itself.
pub fn unproved(
    invocation: &Invocation,
    clang: &Clang,
    bundle: &Bundle,
    output: &Path,
) -> Result<()> {
    let link = Link {
        invocation,
        clang,
        bundle,
        output,
        linked: output,
        relocatable: false,
    };
    link.run_linker()
}

/// Whether the driver acts on a request in the linker's place.
pub fn is_withheld(argument: &LinkerArgument) -> bool {
    use LinkerRole::{Output, OutputFormat, StripAll, StripDebug};
    matches!(argument.role, Output | OutputFormat | StripAll | StripDebug)
}

pub fn linker_requests(invocation: &Invocation) -> Result<Vec<LinkerArgument>> {
    let arguments = invocation.arguments.iter();
    linker_arguments::parse(arguments.flat_map(|argument| argument.linker_words()))
}

fn last_value(requests: &[LinkerArgument], role: LinkerRole) -> Option<OsString> {
    let last = requests.iter().rfind(|request| request.role == role)?;
    Some(last.value.clone())
}

impl Link<'_> {
    fn run_linker(&self) -> Result<()> {
        match self.invocation.target() {
            Target::Avr => avr::link(self),
            _ => self.through_clang(),
        }
    }

    fn through_clang(&self) -> Result<()> {
        let invocation = self.invocation;
        let mut words = speculation::with_runtime(self, self.words_for_clang()?)?;
        let chosen = invocation.value(Role::UseLinker);
        let mut is_free = chosen.is_none() && !invocation.has(Role::LinkerPath);
        if let Some(library) = Library::find(invocation).filter(|_| !self.relocatable) {
            words = library.around(words)?;
            if is_free
                && !invocation.uses_lto()
                && let Some(linker) = library.own_linker()?
            {
                words.push(joined("--ld-path=", linker));
                is_free = false;
            }
        }
        let mut command = self.clang.command(words);
        // The system's linker knows one processor, and cannot load the plugin for LTO.
        let needs_lld = is_free && (invocation.target() == Target::Cross || invocation.uses_lto());
        if needs_lld {
            LLD.find()?;
            command = command.arg("-fuse-ld=lld");
        }
        if needs_lld || chosen.is_some_and(|linker| linker.to_string_lossy().contains("lld")) {
            command = self.with_plugin(command, &["-Xlinker"]);
        }
        let triple = invocation.value(Role::Target).and_then(OsStr::to_str);
        if triple.is_some_and(|it| {
            it.starts_with("thumb") || it.starts_with("arm") && it.contains("eabi")
        }) {
            command = command.args(
                self.deadline_script()
                    .into_iter()
                    .flat_map(|it| ["-Xlinker".into(), it]),
            );
        }
        command.arg("-o").arg(self.linked).run()
    }

    /// A relocatable output passes its deadlines on unchecked, so it still needs the symbol.
    pub fn deadline_script(&self) -> Option<PathBuf> {
        (!self.relocatable).then(|| self.bundle.deadline_script())
    }

    /// The user's arguments, less the output's name and what is withheld from the linker.
    fn words_for_clang(&self) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        // Neighbours are read together, since one may hold the value of a flag in the other.
        let verbatim = |role| matches!(role, Role::LinkerList | Role::LinkerWord | Role::Linkable);
        let arguments = &self.invocation.arguments;
        for run in arguments.chunk_by(|a, b| verbatim(a.role) && verbatim(b.role)) {
            let requests = linker_arguments::parse(run.iter().flat_map(|a| a.linker_words()));
            match requests {
                Ok(requests) if requests.iter().any(is_withheld) => {
                    let kept = requests.into_iter().filter(|request| !is_withheld(request));
                    let kept = kept.flat_map(|request| request.words);
                    words.extend(kept.flat_map(|word| ["-Xlinker".into(), word]));
                }
                _ if matches!(run[0].role, Role::Output | Role::Specs) => {}
                _ => words.extend(run.iter().flat_map(|argument| argument.words.clone())),
            }
        }
        Ok(words)
    }

    /// Has lld load the plugin and its options. `prefix` marks a word as meant for lld.
    pub fn with_plugin(&self, command: Command, prefix: &[&str]) -> Command {
        let load = joined("--load-pass-plugin=", self.bundle.plugin());
        // lld would reject them as `-mllvm` options, which it parses before it loads the plugin.
        let options = self.invocation.plugin_options.join(OsStr::new(" "));
        command.args(prefix).arg(load).env(LTO_OPTIONS, options)
    }

    fn finish(&self, requests: &[LinkerArgument]) -> Result<()> {
        // A relocatable output passes its promises on to the link that gives them addresses.
        if !self.relocatable {
            recipe::check_link(self.invocation, self.linked, self.output)?;
            let names = self.invocation.single_path_names();
            promises::check_link(self.linked, self.output, names)?;
            deadlines::check_link(self.linked, self.output, &self.invocation.setting)?;
        }
        let changes = self.withheld_changes(requests);
        if !changes.is_empty() {
            let objcopy = OBJCOPY.command(self.invocation.echo());
            objcopy.args(changes).arg("--").arg(self.linked).run()?;
        }
        if self.linked != self.output {
            let bytes = fs::read(self.linked).map_err(|e| Error::unreadable(self.linked, e))?;
            fs::write(self.output, bytes).map_err(|cause| Error::unwritable(self.output, cause))?;
        }
        Ok(())
    }

    fn withheld_changes(&self, requests: &[LinkerArgument]) -> Vec<OsString> {
        let mut changes = Vec::new();
        for request in requests {
            match request.role {
                LinkerRole::StripAll | LinkerRole::StripDebug if self.relocatable => {
                    let keep = format!("--keep-section={}*", takt_record::SECTION);
                    changes.extend(["--strip-debug".into(), "--wildcard".into(), keep.into()]);
                }
                LinkerRole::StripAll => changes.push("--strip-all-gnu".into()),
                LinkerRole::StripDebug => changes.push("--strip-debug".into()),
                LinkerRole::OutputFormat if !request.value.to_string_lossy().starts_with("elf") => {
                    changes.push(joined("--output-target=", &request.value));
                }
                _ => {}
            }
        }
        changes
    }
}
