//! Compiling and linking for VLIW machines.
//!
//! An object is bitcode that is not yet optimised, and suits every machine. lld joins the objects as
//! it would for LTO, and the plugin then compiles the one module.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use object::archive::{MAGIC, THIN_MAGIC};
use takt_vliw_flags::{FLAGS, Options, YARDSTICK};
use takt_vliw_machine::Machine;

use crate::arguments::Role;
use crate::bundle::Bundle;
use crate::clang::{Clang, for_compiler};
use crate::invocation::Invocation;
use crate::link::{self, Link};
use crate::linker_arguments::{LinkerArgument, LinkerRole};
use crate::tool::{self, LLD, joined};
use crate::{Error, Language, Result, sources};

/// `-emit-llvm` would change the name of the output.
const WRITE_BITCODE: [&str; 4] = [
    "-Xclang",
    "-emit-llvm-bc",
    "-Xclang",
    "-disable-llvm-passes",
];
/// The plugin has what programs want from these.
const BUILT_IN_LIBRARIES: [&str; 2] = ["c", "m"];
const LINKER_ROLES: &[Role] = &[
    Role::Output,
    Role::Linker,
    Role::LinkerList,
    Role::LinkerWord,
];

pub fn compiler_flags(invocation: &Invocation, bundle: &Bundle) -> Vec<OsString> {
    let mut flags = Vec::from(
        [
            "--target=riscv32",
            "-march=rv32imfd",
            "-O2",
            // As on x86-64, so that results equal those of a native run.
            "-fsigned-char",
            "-nostdlibinc",
            "-fno-math-errno",
            "-fno-exceptions",
            "-fno-rtti",
            "-fno-threadsafe-statics",
            "-fno-use-cxa-atexit",
            // Atomic objects cost nothing with one thread.
            "-Wno-atomic-alignment",
            "-D__VLIW__",
        ]
        .map(OsString::from),
    );
    if !invocation.has(Role::NoSystemHeaders) {
        flags.push(joined("-idirafter", bundle.include().join("vliw")));
    }
    flags
}

/// The plugin's spelling of a flag, if it is one of the VLIW compiler's.
pub fn plugin_option(word: &OsStr) -> Result<Option<OsString>> {
    let Some(option) = word.to_str().and_then(|it| it.strip_prefix("-f")) else {
        return Ok(None);
    };
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    match FLAGS.iter().find(|flag| flag.name == name) {
        Some(flag) => flag
            .apply("-f", value, &mut Options::default())
            .map_err(Error::Usage)?,
        None if option == YARDSTICK => {}
        None => return Ok(None),
    }
    Ok(Some(joined("-", option)))
}

pub fn flag_names() -> String {
    let names = FLAGS.iter().map(|flag| format!("-f{}=VALUE", flag.name));
    format!("{} and -f{YARDSTICK}", Vec::from_iter(names).join(", "))
}

pub fn run(language: Language, invocation: &Invocation) -> Result<()> {
    let stops = Vec::from_iter(
        invocation
            .all(Role::NoLink)
            .chain(invocation.all(Role::Question))
            .map(|it| it.words[0].to_string_lossy()),
    );
    let stops_only_at =
        |flags: &[&str]| !stops.is_empty() && stops.iter().all(|it| flags.contains(&&**it));
    let writes_object = stops_only_at(&["-c", "--compile"]);
    let writes_assembly = !writes_object && stops_only_at(&["-c", "--compile", "-S", "--assemble"]);
    let machine = machine(invocation)?;
    let bundle = Bundle::locate()?;
    let clang = || Clang::new(language, invocation, &bundle);
    if !invocation.links() && !writes_assembly {
        let clang = clang().with(WRITE_BITCODE.into_iter().filter(|_| writes_object));
        return Err(clang.command(invocation.words()).exec());
    }

    let machine = machine.ok_or_else(|| {
        Error::Usage(
            "--target=vliw needs a machine; add -mmachine=NAME, as in -mmachine=Cl_2_111_4, or \
             -mmachine=FILE"
                .to_owned(),
        )
    })?;
    let whole_program = clang().with(for_compiler("-mllvm", joined("-takt-machine=", machine)));
    if writes_assembly {
        return Err(whole_program.command(invocation.words()).exec());
    }
    let output = Path::new(invocation.value(Role::Output).unwrap_or("a.vliw".as_ref()));
    if invocation.all(Role::Source).count() == 1
        && libraries_and_objects(link::linker_requests(invocation)?)?.is_empty()
    {
        let command = whole_program.command(invocation.words_without(LINKER_ROLES));
        return command.args(["-S", "-o"]).arg(output).run();
    }
    let link = Link {
        invocation,
        clang: &clang().with(WRITE_BITCODE),
        bundle: &bundle,
        output,
        linked: output,
        relocatable: false,
    };
    let scratch = tool::scratch_folder()?;
    let module = join(&link, scratch.path())?;
    let shown = invocation
        .arguments
        .iter()
        .filter(|it| matches!(it.role, Role::Llvm | Role::Verbose | Role::DryRun));
    let command = whole_program.command(shown.flat_map(|it| &it.words));
    command
        .args(["-Wno-override-module", "-S"])
        .arg(module)
        .arg("-o")
        .arg(output)
        .run()
}

/// What `-mmachine` names, once it is known to be good.
fn machine(invocation: &Invocation) -> Result<Option<&str>> {
    let Some(given) = invocation.value(Role::Machine) else {
        return Ok(None);
    };
    let name = given
        .to_str()
        .ok_or_else(|| Error::unreadable(given.as_ref(), "its name is not UTF-8"))?;
    Machine::load(name).map_err(|cause| Error::Usage(cause.to_string()))?;
    Ok(Some(name))
}

/// What a link line brings to the program, and where to look for it. Its other flags mean nothing here.
fn libraries_and_objects(mut line: Vec<LinkerArgument>) -> Result<Vec<LinkerArgument>> {
    if let Some(flag) = line
        .iter()
        .find(|it| matches!(it.role, LinkerRole::Relocatable | LinkerRole::Script))
    {
        return Err(Error::Usage(format!(
            "a VLIW program is always whole, and has one layout; remove {}",
            flag.words[0].display()
        )));
    }
    line.retain(|argument| match argument.role {
        LinkerRole::Library => !BUILT_IN_LIBRARIES.iter().any(|&it| argument.value == it),
        role => matches!(
            role,
            LinkerRole::File | LinkerRole::LibraryFolder | LinkerRole::Resolution
        ),
    });
    Ok(line)
}

/// Returns the bitcode of the whole program.
fn join(link: &Link, scratch: &Path) -> Result<PathBuf> {
    for file in link.invocation.all(Role::Linkable) {
        check_object(file.value.as_ref())?;
    }
    let line = libraries_and_objects(sources::compile_all(link, scratch)?)?;
    let module = scratch.join("program.bc");
    // Even under -###, clang wants its input to exist.
    File::create(&module).map_err(|cause| Error::unwritable(&module, cause))?;
    let lld = LLD.command(link.invocation.echo());
    lld.args([
        "-m",
        "elf32lriscv",
        "-static",
        "-r",
        "--lto-O0",
        "--lto-emit-llvm",
        "--undefined=main",
    ])
    .args(line.iter().flat_map(|argument| &argument.words))
    .arg("-o")
    .arg(&module)
    .run()?;
    Ok(module)
}

fn check_object(path: &Path) -> Result<()> {
    let mut magic = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut magic))
        .map_err(|cause| Error::unreadable(path, cause))?;
    if magic.starts_with(b"BC\xC0\xDE") || magic == MAGIC || magic == THIN_MAGIC {
        return Ok(());
    }
    Err(Error::unreadable(
        path,
        "it is no object for VLIW machines; make one with `takt-cc --target=vliw -c`",
    ))
}
