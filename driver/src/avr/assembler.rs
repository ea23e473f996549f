//! Assembly files, which avr-as assembles as it does for avr-gcc, and the assembler's flags.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::device::Device;
use crate::arguments::Role;
use crate::invocation::Invocation;
use crate::sources::Source;
use crate::tool::{self, AVR_AS, AVR_OBJDUMP, Command, joined};
use crate::{Error, Result};

/// Whether avr-as should read it. What clang wrote may need LLVM's assembler.
pub fn takes(invocation: &Invocation, source: &Source) -> bool {
    let is_from_clang = || {
        let text = String::from_utf8_lossy(&fs::read(source.name).unwrap_or_default()).into_owned();
        text.lines()
            .any(|line| line.trim_start().starts_with(".ident") && line.contains("clang version"))
    };
    source.is_assembly()
        && !invocation.says("-fintegrated-as")
        && (source.is_preprocessed() || !is_from_clang())
}

/// `clang` is the command that would compile the source, without its name and the output's.
pub fn assemble(
    invocation: &Invocation,
    clang: Command,
    source: &Source,
    object: &Path,
) -> Result<()> {
    let device = Device::named_or_default(invocation)?;
    let scratch = tool::scratch_folder()?;
    let mut input = source.name.to_owned();
    if source.is_preprocessed() {
        input = scratch.path().join("preprocessed.s").into();
        let preprocessor = clang
            .args(["-w", "-E", "-xassembler-with-cpp"])
            .arg(source.name);
        preprocessor.arg("-o").arg(&input).run()?;
    }
    let has_lines = invocation
        .words()
        .filter(|it| it.as_bytes().starts_with(b"-g"))
        .last()
        .is_some_and(|it| it != "-g0");
    let folders = invocation
        .all(Role::Include)
        .map(|it| joined("-I", &it.value));
    let assembler = AVR_AS
        .command(invocation.echo())
        .args(device.assembler_flags())
        .args(folders);
    let assembler = assembler
        .args(has_lines.then_some("--gdwarf2"))
        .args(invocation.says("-w").then_some("-W"));
    assembler
        .args(options(invocation))
        .arg("-o")
        .arg(object)
        .args((input != "-").then_some(input))
        .run()
}

fn options(invocation: &Invocation) -> impl Iterator<Item = &OsStr> {
    invocation.all(Role::Assembler).flat_map(|argument| {
        let is_list = argument.words.len() == 1;
        let words = argument
            .value
            .as_bytes()
            .split(move |&byte| is_list && byte == b',');
        words.map(OsStr::from_bytes)
    })
}

/// Those that mean something for compiled code, as clang takes them. clang refuses what it cannot do.
pub fn options_for_clang(invocation: &Invocation) -> impl Iterator<Item = OsString> {
    const ONLY_DESCRIBE: [&str; 7] = [
        "-a",
        "-g",
        "--gstabs",
        "--gdwarf",
        "--listing-",
        "-mmcu=",
        "--warn",
    ];
    let acts = |option: &&OsStr| {
        !ONLY_DESCRIBE
            .iter()
            .any(|it| option.as_bytes().starts_with(it.as_bytes()))
    };
    options(invocation)
        .filter(acts)
        .flat_map(|option| ["-Xassembler".into(), option.to_owned()])
}

/// The file of `-Wa,-adhlns=FILE`, or nothing for standard output.
pub fn listing(invocation: &Invocation) -> Option<&OsStr> {
    let letters = options(invocation)
        .filter_map(|it| it.as_bytes().strip_prefix(b"-a"))
        .last()?;
    Some(OsStr::from_bytes(
        letters
            .splitn(2, |&byte| byte == b'=')
            .nth(1)
            .unwrap_or_default(),
    ))
}

/// No assembler reads compiled code, so its listing is a disassembly. Bitcode has none.
pub fn list(invocation: &Invocation, object: &Path, file: &OsStr) -> Result<()> {
    let text = match invocation.uses_lto() {
        true => Vec::new(),
        false => AVR_OBJDUMP
            .command(invocation.echo())
            .args(["-htrS", "--"])
            .arg(object)
            .output()?,
    };
    let file = Path::new(if file.is_empty() {
        OsStr::new("/dev/stdout")
    } else {
        file
    });
    fs::write(file, text).map_err(|cause| Error::unwritable(file, cause))
}
