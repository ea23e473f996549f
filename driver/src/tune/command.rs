//! The user's compile command, made to link and to write only into a scratch folder.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use takt_recipe::Recipe;

use crate::arguments::Role;
use crate::clang::for_compiler;
use crate::invocation::{Invocation, expand};
use crate::partition::redirections;
use crate::tool::joined;
use crate::{Error, Language, Result, interruption, recipe};

pub struct Command {
    program: OsString,
    pub language: Language,
    words: Vec<OsString>,
    folder: PathBuf,
}

impl Command {
    pub fn new(command: &[OsString], folder: &Path) -> Result<Self> {
        let name = |word: &OsString| Path::new(word).file_name().unwrap_or_default().to_owned();
        let is_cache = |word: &OsString| name(word) == "ccache" || name(word) == "sccache";
        let mut words = command.iter().skip_while(|it| is_cache(it)).cloned();
        let missing = || Error::Usage("give a compile command after `--`".to_owned());
        let program = words.next().ok_or_else(missing)?;
        let mut words = expand(words)?;
        if !Invocation::parse(words.clone())?.links() {
            // Only a linked file can be timed, and the start-up code needs a `main`.
            words.retain(|it| it != "-c" && it != "-S");
            let script = folder.join("main.ld");
            fs::write(&script, "PROVIDE(main = 0);\n")
                .map_err(|cause| Error::unwritable(&script, cause))?;
            words.extend(["-Xlinker".into(), script.into()]);
        }
        let invocation = Invocation::parse(words.clone())?;
        if !invocation.links() || !invocation.has(Role::Source) {
            return Err(Error::Usage(
                "the command compiles no source into a program; give one that names the source files, \
                 such as `takt-cc -mmcu=atmega328p -Os main.c`"
                    .to_owned(),
            ));
        }
        if invocation
            .value(Role::Optimisation)
            .is_none_or(|it| it == "0")
        {
            return Err(Error::Usage(
                "the command does not optimise, so no recipe would change it; add -Os or -O2"
                    .to_owned(),
            ));
        }
        words.extend(redirections(&words, &invocation, folder)?);
        Ok(Self {
            language: match name(&program).to_string_lossy().contains("++") {
                true => Language::Cxx,
                false => Language::C,
            },
            program,
            words,
            folder: folder.to_owned(),
        })
    }

    /// What `takt-cc` makes of it, also if it is for plain clang.
    pub fn invocation(&self) -> Result<Invocation> {
        let is_kept = |word: &&OsString| {
            let word = word.to_string_lossy();
            !["-fpass-plugin=", "-save-temps", "--save-temps"]
                .iter()
                .any(|it| word.starts_with(it))
        };
        Invocation::parse(self.words.iter().filter(is_kept).cloned())
    }

    /// Where it links to.
    pub fn output(&self) -> PathBuf {
        self.folder.join("output")
    }

    /// The inner error is what the command printed as it failed.
    pub fn run(&self, recipe: Option<&Recipe>) -> Result<std::result::Result<(), String>> {
        let mut command = process::Command::new(&self.program);
        command.args(&self.words);
        if let Some(recipe) = recipe {
            let file = self.folder.join("recipe.toml");
            fs::write(&file, recipe.to_toml()).map_err(|cause| Error::unwritable(&file, cause))?;
            match (self.words.iter()).any(|it| it.as_bytes().starts_with(b"-fpass-plugin=")) {
                true => command.args(for_compiler("-mllvm", joined(recipe::OPTION, file))),
                false => command.arg(joined(recipe::FLAG, file)),
            };
        }
        // In a group of its own, it does not get the Ctrl-C that only ends the search.
        command.process_group(0).stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let program = self.program.display();
        let output = interruption::run(&mut command)
            .map_err(|cause| Error::Usage(format!("cannot run {program}: {cause}")))?;
        Ok(match output.status.success() {
            true => Ok(()),
            false => Err(String::from_utf8_lossy(&output.stderr)
                .trim_end()
                .to_owned()),
        })
    }
}
