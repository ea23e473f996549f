//! Splits a command line by a table, and clang's table.
//!
//! A table lists the flags that the driver acts on, and those whose value is a separate word that
//! would otherwise pass for a file. Every argument keeps the words that spelled it, so what is
//! forwarded is what the user wrote, whether or not it is UTF-8.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::invocation::PARTITION_FLAG;
use crate::{Error, Result};

/// Where a flag's value is.
#[derive(Clone, Copy)]
pub enum Shape {
    /// It has none: `-c`.
    Alone,
    /// `-mmcu=atmega8`
    Joined,
    /// `-Xlinker -s`
    Separate,
    /// `-lm` or `-l m`
    Either,
    /// `--output=a` or `--output a`
    Long,
}

/// The roles of one program's arguments.
pub trait Grammar: Copy + 'static {
    /// The first match wins.
    const TABLE: &[(Self, Shape, &[&str])];
    const FILE: Self;
    const UNLISTED: Self;
}

#[derive(Clone, Debug)]
pub struct Argument<R> {
    pub role: R,
    /// A file's name, or a flag's value.
    pub value: OsString,
    pub words: Vec<OsString>,
}

impl<R: Grammar> Argument<R> {
    pub fn file(name: impl Into<OsString>) -> Self {
        let value = name.into();
        Self {
            role: R::FILE,
            words: vec![value.clone()],
            value,
        }
    }
}

enum Value<'a> {
    Here(&'a [u8]),
    InNextWord,
}

impl Shape {
    /// Given what follows a flag's name in its word.
    fn value(self, rest: &[u8]) -> Option<Value<'_>> {
        match (self, rest) {
            (Self::Separate | Self::Either | Self::Long, []) => Some(Value::InNextWord),
            (Self::Alone, []) | (Self::Joined | Self::Either, _) => Some(Value::Here(rest)),
            (Self::Long, [b'=', value @ ..]) => Some(Value::Here(value)),
            _ => None,
        }
    }
}

fn look_up<R: Grammar>(word: &[u8]) -> (R, Value<'_>) {
    if !word.starts_with(b"-") || word == b"-" {
        return (R::FILE, Value::Here(word));
    }
    let listed = R::TABLE.iter().find_map(|&(role, shape, names)| {
        let value = |name: &&str| shape.value(word.strip_prefix(name.as_bytes())?);
        Some((role, names.iter().find_map(value)?))
    });
    listed.unwrap_or((R::UNLISTED, Value::Here(&[])))
}

pub fn split<R: Grammar>(words: Vec<OsString>) -> Result<Vec<Argument<R>>> {
    let mut arguments = Vec::new();
    let mut rest = words.into_iter();
    while let Some(word) = rest.next() {
        let (role, value) = look_up(word.as_bytes());
        let (value, words) = match value {
            Value::Here(value) => (OsStr::from_bytes(value).to_owned(), vec![word]),
            Value::InNextWord => {
                let missing = || Error::Usage(format!("{} needs a value", word.display()));
                let value = rest.next().ok_or_else(missing)?;
                (value.clone(), vec![word, value])
            }
        };
        arguments.push(Argument { role, value, words });
    }
    Ok(arguments)
}

/// What an argument of `takt-cc` is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Any file, until its name or `-x` makes it one of the next two.
    Linkable,
    Source,
    /// Gets precompiled, and takes no part in a link.
    Header,
    Output,
    Language,
    /// Stops before the link.
    NoLink,
    /// Asks about the compiler, and builds nothing.
    Question,
    Include,
    /// Has options for the assembler.
    Assembler,
    /// Chooses among gcc's libraries for a processor without an operating system.
    Specs,
    Verbose,
    DryRun,
    Target,
    Device,
    /// A VLIW machine.
    Machine,
    /// Chooses the 16-, 32- or 64-bit variant of the target.
    Width,
    Optimisation,
    Lto,
    NoLto,
    NoSystemHeaders,
    SearchPrefix,
    Dependencies,
    DependencyFile,
    DependencyTarget,
    RecordCommandLine,
    Llvm,
    SinglePath,
    CheckBounds,
    NoOptimiser,
    Partition,
    Recipe,
    Speculate,
    NoSpeculate,
    /// For the check of deadlines.
    Setting,
    UnknownTakt,
    UseLinker,
    LinkerPath,
    /// Means the same to the linker, spelled the same.
    Linker,
    LinkerList,
    LinkerWord,
    /// Says what else a link holds, or describes an AVR device; see [`crate::avr`].
    LinkSwitch,
    Other,
}

impl Grammar for Role {
    const FILE: Self = Self::Linkable;
    const UNLISTED: Self = Self::Other;
    #[rustfmt::skip]
    const TABLE: &[(Self, Shape, &[&str])] = &[
        (Self::NoLink, Shape::Alone, &[
            "-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-emit-ast", "--compile", "--assemble",
            "--preprocess", "--precompile", "--analyze", "-fdriver-only",
        ]),
        (Self::Question, Shape::Alone, &[
            "--version", "-help", "--help", "--help-hidden", "-dumpversion", "-dumpfullversion", "-dumpmachine",
        ]),
        (Self::Question, Shape::Joined, &["-print-", "--print-", "-ccc-print-"]),
        (Self::Include, Shape::Either, &["-I"]),
        (Self::Assembler, Shape::Joined, &["-Wa,"]),
        (Self::Assembler, Shape::Separate, &["-Xassembler"]),
        (Self::Specs, Shape::Long, &["-specs", "--specs", "--oslib", "--crt0"]),
        // These would pass for -e, -o or -u with a value.
        (Self::Other, Shape::Joined, &["-emit-", "-object-file-name", "-undef", "-unwindlib="]),
        (Self::Output, Shape::Either, &["-o"]),
        (Self::Output, Shape::Long, &["--output"]),
        (Self::Language, Shape::Either, &["-x"]),
        (Self::Language, Shape::Long, &["--language"]),
        (Self::Verbose, Shape::Alone, &["-v", "--verbose"]),
        (Self::DryRun, Shape::Alone, &["-###"]),
        (Self::Target, Shape::Joined, &["--target="]),
        (Self::Target, Shape::Separate, &["-target"]),
        (Self::Device, Shape::Joined, &["-mmcu="]),
        (Self::Machine, Shape::Joined, &["-mmachine="]),
        (Self::Width, Shape::Alone, &["-m16", "-m32", "-mx32", "-m64"]),
        (Self::Optimisation, Shape::Joined, &["-O"]),
        (Self::Lto, Shape::Alone, &["-flto"]),
        (Self::Lto, Shape::Joined, &["-flto="]),
        (Self::NoLto, Shape::Alone, &["-fno-lto"]),
        (Self::NoSystemHeaders, Shape::Alone, &["-nostdinc", "-nostdlibinc"]),
        (Self::SearchPrefix, Shape::Either, &["-B"]),
        (Self::Dependencies, Shape::Alone, &["-MD", "-MMD"]),
        (Self::DependencyFile, Shape::Either, &["-MF"]),
        (Self::DependencyTarget, Shape::Either, &["-MT", "-MQ"]),
        (Self::RecordCommandLine, Shape::Alone, &["-frecord-command-line", "-frecord-gcc-switches"]),
        (Self::Llvm, Shape::Long, &["-mllvm"]),
        (Self::SinglePath, Shape::Joined, &["-ftakt-single-path="]),
        (Self::CheckBounds, Shape::Alone, &["-ftakt-check-bounds"]),
        (Self::NoOptimiser, Shape::Alone, &["-fno-takt-optimiser"]),
        (Self::Partition, Shape::Joined, &[PARTITION_FLAG]),
        (Self::Recipe, Shape::Joined, &[crate::recipe::FLAG]),
        (Self::Speculate, Shape::Alone, &["-ftakt-speculate"]),
        (Self::NoSpeculate, Shape::Alone, &["-fno-takt-speculate"]),
        (Self::Setting, Shape::Joined, &["-ftakt-wait-states=", "-ftakt-multiplier=", "-ftakt-core=", "-ftakt-facts="]),
        (Self::UnknownTakt, Shape::Joined, &["-ftakt"]),
        (Self::UseLinker, Shape::Joined, &["-fuse-ld="]),
        (Self::LinkerPath, Shape::Joined, &["--ld-path="]),
        (Self::LinkerList, Shape::Joined, &["-Wl,"]),
        (Self::LinkerWord, Shape::Separate, &["-Xlinker"]),
        (Self::Linker, Shape::Alone, &["-s", "-r", "-t", "-n", "-N", "-shared", "-static"]),
        (Self::Linker, Shape::Long, &["-Ttext", "-Tdata", "-Tbss", "--entry"]),
        (Self::Linker, Shape::Either, &["-l", "-L", "-T", "-u", "-e"]),
        (Self::Linker, Shape::Separate, &["-z", "-rpath"]),
        (Self::LinkSwitch, Shape::Alone, &[
            "-nostdlib", "-nostartfiles", "-nodefaultlibs", "-nolibc", "-nodevicelib", "-mrelax",
            "-mno-relax", "-mpmem-wrap-around", "-mno-pmem-wrap-around",
        ]),
        (Self::Other, Shape::Separate, &[
            "-A", "-D", "-F", "-G", "-U", "-MJ", "-Xanalyzer", "-Xclang",
            "-Xclangas", "-Xpreprocessor", "-arch", "-cxx-isystem", "-dependency-dot",
            "-dependency-file", "-dumpdir", "-idirafter", "-imacros", "-imultilib", "-include",
            "-include-pch", "-iprefix", "-iquote", "-isysroot", "-isystem", "-isystem-after",
            "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-iwithsysroot", "-meabi",
            "-mthread-model", "-resource-dir", "-serialize-diagnostics", "--config",
            "--define-macro", "--imacros", "--include", "--include-directory", "--param",
            "--serialize-diagnostics", "--std", "--sysroot", "--undefine-macro",
        ]),
    ];
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roles(line: &str) -> Vec<(Role, OsString)> {
        let arguments = split(line.split(' ').map(OsString::from).collect()).unwrap();
        arguments.into_iter().map(|a| (a.role, a.value)).collect()
    }

    #[test]
    fn a_value_is_neither_a_file_nor_a_flag() {
        let expected = [
            (Role::Other, "-c".into()),
            (Role::Other, "a.h".into()),
            (Role::Output, "-S".into()),
            (Role::Linkable, "-".into()),
        ];
        assert_eq!(roles("-Xclang -c -include a.h -o -S -"), expected);
    }

    #[test]
    fn every_spelling_of_a_value_is_found() {
        for line in ["-oa", "-o a", "--output=a", "--output a"] {
            assert_eq!(roles(line), [(Role::Output, "a".into())], "{line}");
        }
    }

    #[test]
    fn a_longer_flag_is_not_a_shorter_one_with_a_value() {
        for line in [
            "-undef",
            "-emit-llvm",
            "-std=c99",
            "-coverage",
            "-flto-jobs=2",
        ] {
            assert_eq!(roles(line)[0].0, Role::Other, "{line}");
        }
    }
}
