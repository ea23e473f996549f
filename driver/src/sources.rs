//! Compiles sources one by one, where one run of clang cannot do it all.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::arguments::Role;
use crate::avr::assembler;
use crate::clang::Clang;
use crate::invocation::{Invocation, Target};
use crate::link::Link;
use crate::linker_arguments::{self, LinkerArgument};
use crate::tool::{Command, joined};
use crate::{Error, Result};

const NOT_FOR_EVERY_SOURCE: &[Role] = &[
    Role::Source,
    Role::Header,
    Role::Linkable,
    Role::Language,
    Role::Output,
    Role::NoLink,
    Role::Linker,
    Role::LinkerList,
    Role::LinkerWord,
    Role::UseLinker,
];

pub struct Source<'a> {
    pub name: &'a OsStr,
    /// The value of the `-x` in force.
    language: Option<&'a OsStr>,
    /// Among the arguments.
    index: usize,
}

impl<'a> Source<'a> {
    pub fn all(invocation: &'a Invocation) -> Vec<Self> {
        let (mut sources, mut language) = (Vec::new(), None);
        for (index, argument) in invocation.arguments.iter().enumerate() {
            let name = argument.value.as_os_str();
            match argument.role {
                Role::Language => language = Some(name).filter(|&it| it != "none"),
                Role::Source => sources.push(Self {
                    name,
                    language,
                    index,
                }),
                _ => {}
            }
        }
        sources
    }

    fn is(&self, language: &str, extensions: &[&str]) -> bool {
        let extension = Path::new(self.name).extension().unwrap_or_default();
        self.language
            .map_or(extensions.iter().any(|&it| it == extension), |it| {
                it == language
            })
    }

    pub fn is_c(&self) -> bool {
        self.is("c", &["c"])
    }

    pub fn is_cxx(&self) -> bool {
        self.is("c++", &["C", "cc", "cp", "cpp", "CPP", "cxx", "c++"])
    }

    pub fn is_assembly(&self) -> bool {
        self.is("assembler", &["s"]) || self.is_preprocessed()
    }

    /// Whether it is assembly that the preprocessor reads first.
    pub fn is_preprocessed(&self) -> bool {
        self.is("assembler-with-cpp", &["S", "sx"])
    }

    /// Adds what makes `clang` compile it, short of the output's name.
    pub fn compiled_by(&self, clang: Command) -> Command {
        let clang = clang.args(self.language.map(|language| joined("-x", language)));
        clang.arg("-c").arg(self.name)
    }

    /// Named after the source, since the linker's messages and maps show it.
    fn object_name(&self) -> PathBuf {
        let name = Path::new(self.name)
            .file_name()
            .unwrap_or(OsStr::new("input"));
        Path::new(name).with_extension("o")
    }
}

/// The user's part of the link line, in order, with an object in the place of each source.
pub fn compile_all(link: &Link, scratch: &Path) -> Result<Vec<LinkerArgument>> {
    let arguments = link.invocation.arguments.iter();
    let mut words: Vec<Vec<OsString>> = arguments.map(|it| it.linker_words()).collect();
    let mut outcome = Ok(());
    for source in Source::all(link.invocation) {
        let folder = scratch.join(source.index.to_string());
        fs::create_dir(&folder).map_err(|cause| Error::unwritable(&folder, cause))?;
        let object = folder.join(source.object_name());
        // Go on after an error, to report those of every file.
        outcome = outcome.and(compile(
            link.invocation,
            link.clang,
            &source,
            &object,
            link.output,
        ));
        words[source.index].push(object.into());
    }
    outcome?;
    linker_arguments::parse(words.concat())
}

/// Does what `-c` asks for.
pub fn compile_each(invocation: &Invocation, clang: &Clang) -> Result<()> {
    let (sources, output) = (Source::all(invocation), invocation.value(Role::Output));
    if output.is_some() && sources.len() > 1 {
        return Err(Error::Usage(
            "-o names one object, and there are several sources; compile each alone".into(),
        ));
    }
    let outcomes = sources.iter().map(|source| {
        let object = output.map_or(source.object_name(), PathBuf::from);
        compile(invocation, clang, source, &object, &object)
    });
    Vec::from_iter(outcomes).into_iter().collect()
}

/// clang with the flags that every source gets.
pub fn flags(invocation: &Invocation, clang: &Clang) -> Command {
    let words = invocation.words_without(NOT_FOR_EVERY_SOURCE);
    clang.command(words).arg("-Qunused-arguments")
}

/// Dependencies are those of `product`, since an object may be about to vanish.
pub fn compile(
    invocation: &Invocation,
    clang: &Clang,
    source: &Source,
    object: &Path,
    product: &Path,
) -> Result<()> {
    let mut clang = flags(invocation, clang);
    if invocation.has(Role::Dependencies) {
        if !invocation.has(Role::DependencyFile) {
            clang = clang.arg("-MF").arg(product.with_extension("d"));
        }
        if !invocation.has(Role::DependencyTarget) {
            clang = clang.arg("-MQ").arg(product);
        }
    }
    let is_avr = invocation.target() == Target::Avr;
    if is_avr && assembler::takes(invocation, source) {
        return assembler::assemble(invocation, clang, source, object);
    }
    source.compiled_by(clang).arg("-o").arg(object).run()?;
    match assembler::listing(invocation).filter(|_| is_avr) {
        Some(file) => assembler::list(invocation, object, file),
        None => Ok(()),
    }
}
