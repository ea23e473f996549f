//! Debian's C libraries for Cortex-M and RISC-V, which clang does not look for.
//!
//! Only the cross gcc knows which variant of a library suits a processor, and what its specs add. So a
//! link asks it for the line that it would run.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::arguments::Role;
use crate::invocation::{Invocation, Target};
use crate::link::linker_requests;
use crate::linker_arguments::LinkerRole;
use crate::tool::{ARM_GCC, ARM_LD, Echo, RISCV_GCC, RISCV_LD, Tool, joined};
use crate::{Error, Result, response_file};

const PICOLIBC: &str = "picolibc.specs";
const PLACE_OF_INPUTS: &str = "--takt-inputs";

pub struct Library<'a> {
    invocation: &'a Invocation,
    gcc: Tool,
    /// As in `thumbv7em-none-eabihf`.
    triple: &'a str,
    is_picolibc: bool,
    include: PathBuf,
}

impl<'a> Library<'a> {
    /// `None` on other targets, and where the command brings a library of its own.
    pub fn find(invocation: &'a Invocation) -> Option<Self> {
        let triple = invocation.value(Role::Target)?.to_str()?;
        let is_bare = triple
            .split('-')
            .skip(1)
            .all(|it| ["none", "unknown", "elf", "eabi", "eabihf"].contains(&it));
        let has_sysroot = invocation
            .words()
            .any(|it| it.to_string_lossy().starts_with("--sysroot"));
        let gcc = match triple {
            _ if invocation.target() != Target::Cross || !is_bare || has_sysroot => return None,
            _ if triple.starts_with("thumb") || triple.starts_with("arm") => ARM_GCC,
            _ if triple.starts_with("riscv") => RISCV_GCC,
            _ => return None,
        };
        let name = gcc.program.trim_end_matches("-gcc");
        let newlib = Path::new("/usr/lib").join(name).join("include");
        let is_picolibc = match invocation.has(Role::Specs) {
            true => has_specs(invocation, PICOLIBC),
            false => !newlib.join("stdio.h").exists(),
        };
        let picolibc = Path::new("/usr/lib/picolibc").join(name).join("include");
        let include = if is_picolibc { picolibc } else { newlib };
        Some(Self {
            invocation,
            gcc,
            triple,
            is_picolibc,
            include,
        })
    }

    pub fn compiler_flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        if !self.invocation.has(Role::NoSystemHeaders) {
            let nano = has_specs(self.invocation, "nano.specs").then(|| self.include.join("nano"));
            flags.extend(
                nano.iter()
                    .chain([&self.include])
                    .map(|it| joined("-idirafter", it)),
            );
        }
        flags.extend(self.is_picolibc.then(|| "-ftls-model=local-exec".into()));
        flags
    }

    /// Puts the start-up files and libraries around the user's words, as clang takes them.
    pub fn around(&self, words: Vec<OsString>) -> Result<Vec<OsString>> {
        let invocation = self.invocation;
        // Without the library's help, the user's own `-l` may still name one of its archives.
        if invocation.says("-nostdlib") && (self.gcc.find().is_err() || !self.include.exists()) {
            return Ok(words);
        }
        if !self.include.exists() {
            let package = match (
                self.gcc.program == ARM_GCC.program,
                invocation.has(Role::Specs) && self.is_picolibc,
            ) {
                (true, false) => "libnewlib-arm-none-eabi",
                (true, true) => "picolibc-arm-none-eabi",
                (false, _) => "picolibc-riscv64-unknown-elf",
            };
            return Err(Error::Missing {
                what: "a C library for this target",
                package,
            });
        }
        let line = self.line_of_gcc()?;
        let place = line.iter().position(|it| it == PLACE_OF_INPUTS);
        let (before, after) = line.split_at(place.unwrap_or(0));
        let is_kept = |word: &&OsString| {
            !invocation.says("-nostdlib") || word.to_string_lossy().starts_with("-L")
        };
        let for_linker = |words: &[OsString]| {
            Vec::from_iter(
                words
                    .iter()
                    .filter(is_kept)
                    .flat_map(|it| ["-Xlinker".into(), it.clone()]),
            )
        };
        let mut all = [for_linker(before), words, for_linker(&after[1..])].concat();
        // GNU's default script has these, which newlib's start-up code needs, and lld's has not.
        if !self.is_picolibc && !self.has_script()? && !invocation.says("-nostdlib") {
            all.push("-Wl,--defsym=__bss_start__=__bss_start,--defsym=__bss_end__=_end,--defsym=__end__=_end".into());
        }
        all.extend(["-nostdlib".into(), "-Qunused-arguments".into()]);
        Ok(all)
    }

    /// lld reads neither picolibc's script nor its libm.
    pub fn own_linker(&self) -> Result<Option<PathBuf>> {
        let linker = if self.gcc.program == ARM_GCC.program {
            ARM_LD
        } else {
            RISCV_LD
        };
        (self.is_picolibc && !self.invocation.says("-nostdlib"))
            .then(|| linker.find())
            .transpose()
    }

    fn has_script(&self) -> Result<bool> {
        let requests = linker_requests(self.invocation)?;
        Ok(requests.iter().any(|it| it.role == LinkerRole::Script))
    }

    fn line_of_gcc(&self) -> Result<Vec<OsString>> {
        let invocation = self.invocation;
        let given = [Role::Specs, Role::LinkSwitch]
            .into_iter()
            .flat_map(|role| invocation.all(role));
        let given = given
            .flat_map(|it| &it.words)
            .filter(|it| !it.to_string_lossy().ends_with("relax"));
        let default = (self.is_picolibc && !invocation.has(Role::Specs))
            .then(|| format!("--specs={PICOLIBC}"));
        let gcc = self
            .gcc
            .command(Echo::Never)
            .arg("-###")
            .args(self.processor_flags())
            .args(given)
            .args(default);
        // picolibc's specs add their own script unless there is one.
        let gcc = gcc.args(self.has_script()?.then_some("-T/dev/null"));
        let shown = gcc
            .args(["-fno-use-linker-plugin", "-Xlinker", PLACE_OF_INPUTS])
            .errors()?;
        let shown = String::from_utf8_lossy(&shown);
        let line = shown
            .lines()
            .find(|it| it.contains(PLACE_OF_INPUTS) && !it.starts_with("COLLECT"));
        let line = line.ok_or_else(|| {
            Error::Failed(format!("{} shows no link line:\n{shown}", self.gcc.program))
        })?;
        let mut words = response_file::split(line.as_bytes());
        words.remove(0);
        if let Some(index) = words.iter().position(|it| it == "/dev/null") {
            words.drain(index - 1..=index);
        }
        Ok(words)
    }

    /// The user's, and what gcc must be told of the triple.
    fn processor_flags(&self) -> Vec<String> {
        let words = self
            .invocation
            .words()
            .map(|it| it.to_string_lossy().into_owned());
        let names = [
            "-mcpu=",
            "-march=",
            "-mfpu=",
            "-mfloat-abi=",
            "-mabi=",
            "-mthumb",
            "-marm",
        ];
        let given =
            Vec::from_iter(words.filter(|word| names.iter().any(|it| word.starts_with(it))));
        let value = |name: &str| given.iter().rev().find_map(|it| it.strip_prefix(name));
        let architecture = self.triple.split('-').next().unwrap_or_default();
        let mut flags = Vec::new();
        if let Some(bits) = architecture.strip_prefix("riscv") {
            let extensions = value("-march=").map_or(format!("rv{bits}imac"), str::to_owned);
            let has_double = extensions
                .split('_')
                .next()
                .unwrap_or_default()
                .contains(['d', 'g']);
            let abi = if bits == "32" { "ilp32" } else { "lp64" };
            flags.extend([
                format!("-march={extensions}"),
                format!("-mabi={abi}{}", if has_double { "d" } else { "" }),
            ]);
        } else {
            let is_hard =
                value("-mfloat-abi=").map_or(self.triple.ends_with("hf"), |it| it == "hard");
            let version = architecture
                .trim_start_matches("thumb")
                .trim_start_matches("arm")
                .replace("em", "e-m");
            if value("-mcpu=").or(value("-march=")).is_none() && !version.is_empty() {
                let version = if version.contains('-') {
                    version
                } else {
                    version.replacen('m', "-m", 1)
                };
                flags.push(format!(
                    "-march=arm{version}{}",
                    if is_hard { "+fp" } else { "" }
                ));
            }
            let is_thumb = architecture.starts_with("thumb")
                || value("-mcpu=").is_some_and(|it| it.starts_with("cortex-m"));
            flags.extend(is_thumb.then(|| "-mthumb".into()));
            flags.extend(is_hard.then(|| "-mfloat-abi=hard".into()));
        }
        [flags, given].concat()
    }
}

fn has_specs(invocation: &Invocation, name: &str) -> bool {
    invocation
        .all(Role::Specs)
        .any(|it| Path::new(&it.value).file_name() == Some(OsStr::new(name)))
}
