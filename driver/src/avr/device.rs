//! What the tools must know about one device, read from avr-gcc's description of it.
//!
//! A description is a list of `*name:` lines, each followed by words. `%{flag:words}` and
//! `%{!flag:words}` make words depend on the command line. That is all that the entries read here
//! use of gcc's spec language.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use super::Installation;
use crate::arguments::Role;
use crate::invocation::Invocation;
use crate::{Error, Result};

pub struct Device {
    name: String,
    specs: Specs,
    /// Such as `avr5`.
    architecture: String,
    /// The flags that avr-gcc would have for it.
    switches: Vec<String>,
    folders: Vec<PathBuf>,
}

impl Device {
    pub fn selected_by(invocation: &Invocation) -> Result<Self> {
        if !invocation.has(Role::Device) {
            return Err(Error::Usage(
                "an AVR link needs a device; add one, as in -mmcu=atmega328p".into(),
            ));
        }
        Self::named_or_default(invocation)
    }

    pub fn named_or_default(invocation: &Invocation) -> Result<Self> {
        let name = invocation
            .value(Role::Device)
            .map_or("avr2".into(), |it| it.to_string_lossy().into_owned());
        let installation = Installation::find();
        let gcc = installation.gcc()?;
        // `-B` is how a vendor's pack adds a device.
        let prefixes = invocation.all(Role::SearchPrefix);
        let mut roots: Vec<PathBuf> = prefixes.map(|prefix| prefix.value.clone().into()).collect();
        roots.push(gcc.clone());
        roots.extend(installation.libc().map(|libc| libc.join("lib")));

        let mut files = roots
            .iter()
            .map(|root| root.join(format!("device-specs/specs-{name}")));
        let file = files.find(|file| file.is_file()).ok_or_else(|| {
            let known = gcc.join("device-specs");
            let known = known.display();
            Error::Usage(format!(
                "unknown device -mmcu={name}; {known} lists the known ones"
            ))
        })?;
        let switches = invocation.all(Role::LinkSwitch);
        let specs = Specs {
            text: fs::read_to_string(&file).map_err(|cause| Error::unreadable(&file, cause))?,
            switches: switches.map(|switch| switch.words[0].clone()).collect(),
        };

        let implied = specs.words("self_spec");
        let architecture = implied.iter().find_map(|flag| flag.strip_prefix("-mmcu="));
        let architecture = architecture.unwrap_or(&name).to_owned();
        let for_compiler = ["cc1_n_flash", "cc1_rmw", "cc1_errata_skip"].map(|it| specs.words(it));
        let given = specs
            .switches
            .iter()
            .map(|it| it.to_string_lossy().into_owned());
        // A device's specs cancel `-msp8` unless they give it.
        let given = given.filter(|it| it != "-msp8" || name == architecture);
        let switches = Vec::from_iter(
            implied
                .into_iter()
                .chain(for_compiler.concat())
                .chain(given),
        );
        let variant = library_variant(&architecture, &switches);
        let variants = roots.iter().map(|root| root.join(&variant));
        let folders = variants.chain(roots.iter().cloned());
        Ok(Self {
            folders: folders.filter(|folder| folder.is_dir()).collect(),
            name,
            specs,
            architecture,
            switches,
        })
    }

    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// What to call it to clang and LLVM, which may not know a device from a vendor's pack.
    pub fn processor(&self) -> &str {
        let mut known = include_str!(concat!(env!("OUT_DIR"), "/devices")).split([' ', ',', '\n']);
        if known.any(|it| it == self.name) {
            &self.name
        } else {
            &self.architecture
        }
    }

    /// Whether its specs or the command line give avr-gcc this flag.
    pub fn has(&self, flag: &str) -> bool {
        self.switches.iter().any(|it| it == flag)
    }

    pub fn flash_banks(&self) -> usize {
        let last = self
            .switches
            .iter()
            .rev()
            .find_map(|it| it.strip_prefix("-mn-flash="));
        last.and_then(|it| it.parse().ok()).unwrap_or(1)
    }

    /// Those that name it, as flags.
    pub fn own_macros(&self) -> impl Iterator<Item = String> {
        let words = ["cpp", "cpp_mcu", "cpp_avrlibc"]
            .map(|it| self.specs.words(it))
            .concat();
        words
            .into_iter()
            .filter(|it| it.starts_with("-D") || it.starts_with("-U"))
    }

    pub fn assembler_flags(&self) -> Vec<String> {
        ["asm_arch", "asm_relax", "asm_rmw", "asm_errata_skip"]
            .map(|it| self.specs.words(it))
            .concat()
    }

    pub fn variant(&self) -> PathBuf {
        library_variant(&self.architecture, &self.switches)
    }

    /// Where its libraries are, the most specific first.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// Selects the linker script and places the sections.
    pub fn layout_flags(&self) -> Vec<OsString> {
        let entries = ["link_data_start", "link_text_start", "link_pmem_wrap"];
        let placement = entries.iter().flat_map(|entry| self.specs.words(entry));
        let emulation = format!("-m{}", self.architecture);
        let flags = [emulation].into_iter().chain(placement);
        flags.map(OsString::from).collect()
    }

    /// The vectors and start-up code. A bare architecture, such as `-mmcu=avr5`, has none.
    pub fn start_file(&self) -> Result<Option<PathBuf>> {
        let Some(word) = self.specs.words("avrlibc_startfile").pop() else {
            return Ok(None);
        };
        let name = word.trim_end_matches("%s");
        let mut candidates = self.folders.iter().map(|folder| folder.join(name));
        if let Some(file) = candidates.find(|file| file.is_file()) {
            return Ok(Some(file));
        }
        Installation::find().libc()?;
        Err(Error::Failed(format!(
            "avr-libc has no {name}; name the folder of the device's pack with -B, \
             or link with -nostartfiles"
        )))
    }

    pub fn libraries(&self) -> impl Iterator<Item = OsString> {
        // avr1 has no RAM, so no C runs on it.
        let common: &[&str] = match self.architecture.as_str() {
            "avr1" => &[],
            _ => &["-lgcc", "-lm", "-lc"],
        };
        let own = self.specs.words("avrlibc_devicelib");
        let own = own.into_iter().map(OsString::from);
        common.iter().map(OsString::from).chain(own)
    }
}

/// The subfolder that holds the libraries built for this kind of core.
fn library_variant(architecture: &str, implied: &[String]) -> PathBuf {
    let mut variant = PathBuf::new();
    if !matches!(architecture, "avr1" | "avr2") {
        variant.push(architecture);
    }
    for (flag, folder) in [("-msp8", "tiny-stack"), ("-mshort-calls", "short-calls")] {
        if implied.iter().any(|implied| implied == flag) {
            variant.push(folder);
        }
    }
    variant
}

struct Specs {
    text: String,
    switches: Vec<OsString>,
}

impl Specs {
    fn words(&self, entry: &str) -> Vec<String> {
        let heading = format!("*{entry}:");
        let lines = self
            .text
            .lines()
            .skip_while(|line| *line != heading)
            .skip(1);
        let body: Vec<_> = lines.take_while(|line| !line.trim().is_empty()).collect();
        let text = self.resolve_conditions(body.join(" "));
        text.split_whitespace().map(str::to_owned).collect()
    }

    /// Innermost first, so conditions may nest.
    fn resolve_conditions(&self, mut text: String) -> String {
        while let Some(start) = text.rfind("%{")
            && let Some(length) = text[start..].find('}')
        {
            let conditional = &text[start + 2..start + length];
            let chosen = match conditional.split_once(':') {
                Some((condition, words)) if self.holds(condition) => words.to_owned(),
                _ => String::new(),
            };
            text.replace_range(start..=start + length, &chosen);
        }
        text
    }

    fn holds(&self, condition: &str) -> bool {
        match condition.strip_prefix('!') {
            Some(flag) => !self.holds(flag),
            None => self.switches.contains(&format!("-{condition}").into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_follow_the_command_line() {
        let specs = Specs {
            text: "*empty:\n\n\n*lib:\n\t%{!a:-la} %{b:-lb %{!c:-lc}}\n\t-ld\n\n*x:\n\t-lx".into(),
            switches: vec!["-a".into(), "-b".into()],
        };
        assert_eq!(specs.words("lib"), ["-lb", "-lc", "-ld"]);
        assert!(specs.words("empty").is_empty());
        assert!(specs.words("absent").is_empty());
    }
}
