//! What one command line of `takt-cc` asks for.

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use takt_record::partition::Partition;

use crate::arguments::{self, Argument, Role};
use crate::tool::{Echo, joined};
use crate::wcet::Setting;
use crate::{Error, Result, response_file, speculation, vliw};

pub const SINGLE_PATH_OPTION: &str = "-takt-single-path=";
pub const PARTITION_FLAG: &str = "-ftakt-partition=";
const CHECK_BOUNDS_OPTION: &str = "-takt-check-bounds";

#[rustfmt::skip]
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "i", "s", "S", "sx", "C", "cc", "CC", "cp", "cpp", "CPP", "cxx", "CXX", "c++", "C++", "ii",
    "ll", "bc",
];
const HEADER_EXTENSIONS: &[&str] = &["h", "H", "hh", "hpp", "hxx"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Host,
    Avr,
    Vliw,
    /// A processor that the system's linker may not know.
    Cross,
}

pub struct Invocation {
    /// Everything but Takt's own options.
    pub arguments: Vec<Argument<Role>>,
    /// As LLVM spells them, whichever way they were given.
    pub plugin_options: Vec<OsString>,
    pub setting: Setting,
}

impl Invocation {
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let words = expand(words)?;
        let mut invocation = Self {
            arguments: Vec::new(),
            plugin_options: Vec::new(),
            setting: Setting::default(),
        };
        let mut setting = Vec::new();
        let mut language = None;
        let mut speculates = false;
        let mut for_vliw = None;
        for mut argument in arguments::split(words)? {
            match argument.role {
                Role::Language => language = Some(argument.value.clone()),
                Role::Linkable => {
                    argument.role = role_of_file(&argument.value, language.as_deref())
                }
                Role::Setting => {
                    setting.extend(argument.words);
                    continue;
                }
                Role::Speculate | Role::NoSpeculate => {
                    speculates = argument.role == Role::Speculate;
                    continue;
                }
                Role::UnknownTakt => {
                    if let Some(option) = vliw::plugin_option(&argument.words[0])? {
                        invocation.plugin_options.push(option);
                        for_vliw = argument.words.pop();
                        continue;
                    }
                }
                Role::Machine => for_vliw = Some(argument.words[0].clone()),
                _ => {}
            }
            match plugin_option(&argument)? {
                Some(option) => invocation.plugin_options.push(option),
                None => invocation.arguments.push(argument),
            }
        }
        if let Some(flag) = for_vliw.filter(|_| invocation.target() != Target::Vliw) {
            let message = format!(
                "`{}` is for VLIW machines; add --target=vliw",
                flag.display()
            );
            return Err(Error::Usage(message));
        }
        if speculates {
            speculation::processor(&invocation)?;
            invocation.plugin_options.push(speculation::OPTION.into());
        }
        // A linked file has the attributes of its first object, which may be a library's.
        let core = invocation
            .words()
            .filter_map(|it| it.to_str()?.strip_prefix("-mcpu="))
            .last();
        let core = core.filter(|it| ["cortex-m0", "cortex-m0plus"].contains(it));
        setting.splice(..0, core.map(|it| format!("-ftakt-core={it}").into()));
        if !setting.is_empty() {
            invocation.setting = Setting::from_flags(&setting)?;
        }
        Ok(invocation)
    }

    /// The arguments as clang takes them.
    pub fn words(&self) -> impl Iterator<Item = &OsString> {
        self.words_without(&[])
    }

    pub fn words_without(&self, roles: &[Role]) -> impl Iterator<Item = &OsString> {
        // clang refuses or ignores most of these, and the driver acts on them.
        let own: &[Role] = match self.target() {
            Target::Avr => &[Role::LinkSwitch, Role::Device, Role::Assembler, Role::Lto],
            Target::Vliw => &[Role::Target, Role::Machine, Role::Lto, Role::LinkSwitch],
            Target::Cross => &[Role::Specs],
            Target::Host => &[],
        };
        let arguments = self.arguments.iter();
        arguments
            .filter(move |argument| {
                !roles.contains(&argument.role) && !own.contains(&argument.role)
            })
            .flat_map(|argument| &argument.words)
    }

    pub fn all(&self, role: Role) -> impl Iterator<Item = &Argument<Role>> {
        let arguments = self.arguments.iter();
        arguments.filter(move |argument| argument.role == role)
    }

    pub fn has(&self, role: Role) -> bool {
        self.all(role).next().is_some()
    }

    /// Whether this very flag is given.
    pub fn says(&self, flag: &str) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.words[0] == flag)
    }

    /// The value that counts, which is the last.
    pub fn value(&self, role: Role) -> Option<&OsStr> {
        Some(&self.all(role).last()?.value)
    }

    pub fn links(&self) -> bool {
        let is_linked = |argument: &Argument<Role>| match argument.role {
            Role::Source | Role::Linkable | Role::LinkerList | Role::LinkerWord => true,
            Role::Linker => argument.words[0].as_bytes().starts_with(b"-l"),
            _ => false,
        };
        !self.has(Role::NoLink) && !self.has(Role::Question) && self.arguments.iter().any(is_linked)
    }

    pub fn target(&self) -> Target {
        match self.value(Role::Target).map(OsStr::to_string_lossy) {
            None if self.has(Role::Device) => Target::Avr,
            None => Target::Host,
            Some(triple) => match triple.split('-').next() {
                Some("avr") => Target::Avr,
                Some("vliw") => Target::Vliw,
                Some(ARCH) => Target::Host,
                _ => Target::Cross,
            },
        }
    }

    pub fn uses_lto(&self) -> bool {
        let roles = self.arguments.iter().map(|argument| argument.role);
        roles
            .rev()
            .find(|role| matches!(role, Role::Lto | Role::NoLto))
            == Some(Role::Lto)
    }

    pub fn echo(&self) -> Echo {
        if self.has(Role::DryRun) {
            Echo::InsteadOfRunning
        } else if self.has(Role::Verbose) {
            Echo::BeforeRunning
        } else {
            Echo::Never
        }
    }

    /// The functions that the command line makes single-path.
    pub fn single_path_names(&self) -> impl Iterator<Item = &str> {
        let options = self.plugin_options.iter();
        options
            .filter_map(|option| option.to_str())
            .flat_map(names_in_option)
    }
}

/// The functions that one word makes single-path, if it is that option of the plugin.
pub fn names_in_option(word: &str) -> impl Iterator<Item = &str> {
    let list = word.strip_prefix(SINGLE_PATH_OPTION);
    list.into_iter().flat_map(|list| list.split(','))
}

/// The words with those of response files in their place, in a form to which flags can be added.
pub fn expand(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut words = response_file::expand(words)?;
    name_files_after_double_dash(&mut words);
    Ok(words)
}

/// Removes `--`, which would turn the flags that the driver appends into files.
fn name_files_after_double_dash(words: &mut Vec<OsString>) {
    let Some(position) = words.iter().position(|word| word == "--") else {
        return;
    };
    words.remove(position);
    for file in &mut words[position..] {
        if file.len() > 1 && file.as_bytes().starts_with(b"-") {
            *file = joined("./", &file);
        }
    }
}

/// `language` is the value of the `-x` in force.
fn role_of_file(file: &OsStr, language: Option<&OsStr>) -> Role {
    let extension = Path::new(file).extension().and_then(OsStr::to_str);
    let extension = extension.unwrap_or_default();
    match language.filter(|&language| language != "none") {
        Some(language) if language.as_bytes().ends_with(b"-header") => Role::Header,
        Some(_) => Role::Source,
        None if SOURCE_EXTENSIONS.contains(&extension) => Role::Source,
        None if HEADER_EXTENSIONS.contains(&extension) => Role::Header,
        None => Role::Linkable,
    }
}

fn plugin_option(argument: &Argument<Role>) -> Result<Option<OsString>> {
    let value = &argument.value;
    match argument.role {
        Role::SinglePath if !value.is_empty() => Ok(Some(joined(SINGLE_PATH_OPTION, value))),
        Role::Recipe if !value.is_empty() => Ok(Some(joined(crate::recipe::OPTION, value))),
        Role::CheckBounds => Ok(Some(CHECK_BOUNDS_OPTION.into())),
        Role::NoOptimiser => Ok(Some("-takt-no-optimiser".into())),
        Role::Partition => match value.to_string_lossy().parse::<Partition>() {
            Ok(partition) => Ok(Some(format!("-takt-partition={partition}").into())),
            Err(malformed) => Err(Error::Usage(malformed.to_string())),
        },
        Role::SinglePath | Role::Recipe | Role::UnknownTakt => Err(Error::Usage(format!(
            "cannot use `{}`; Takt's flags are -ftakt-single-path=NAME, -ftakt-check-bounds, \
             -fno-takt-optimiser, -ftakt-speculate, -ftakt-partition=PARTITION, -ftakt-recipe=FILE, -ftakt-wait-states=CYCLES, \
             -ftakt-multiplier=KIND, -ftakt-core=NAME and -ftakt-facts=FILE, and for VLIW machines {}",
            argument.words[0].display(),
            vliw::flag_names()
        ))),
        Role::Llvm => {
            let name = value.to_str().map(|option| option.trim_start_matches('-'));
            let name = name.filter(|name| name.starts_with("takt-"));
            Ok(name.map(|name| joined("-", name)))
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split(' ').map(OsString::from)).unwrap()
    }

    #[test]
    fn a_link_needs_an_input_and_no_reason_to_stop() {
        for line in ["a.c", "a.o -MD", "-lmain", "-x c a.h", "-- -a.c"] {
            assert!(parse(line).links(), "{line}");
        }
        for line in [
            "-c a.c",
            "a.c -MM",
            "-v",
            "a.h",
            "-xc-header a",
            "-I a -L b",
        ] {
            assert!(!parse(line).links(), "{line}");
        }
    }

    #[test]
    fn a_device_selects_avr_unless_a_target_is_named() {
        assert_eq!(parse("-mmcu=atmega8").target(), Target::Avr);
        assert_eq!(parse("-target avr-none").target(), Target::Avr);
        assert_eq!(parse("--target=msp430 -mmcu=x").target(), Target::Cross);
        assert_eq!(parse("a.c").target(), Target::Host);
    }

    #[test]
    fn both_spellings_of_a_plugin_option_are_one() {
        let invocation = parse("-ftakt-single-path=f -mllvm --takt-single-path=g -mllvm -stats");
        assert!(invocation.single_path_names().eq(["f", "g"]));
        assert!(invocation.words().eq(["-mllvm", "-stats"]));
    }
}
