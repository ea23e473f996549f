//! Link-time optimisation for a linker that cannot load the plugin.
//!
//! lld can, but it cannot finish an AVR link: it rejects the stock scripts and does not relax. So it
//! is shown the whole link, start-up code and libraries included, and stopped once it has turned
//! the bitcode into one object. Its symbol resolution decides which archive members take part and
//! which definitions native code needs. avr-ld then gets the same line with that object in the
//! place of the bitcode.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

use super::device::Device;
use crate::arguments::Role;
use crate::link::Link;
use crate::linker_arguments::{LinkerArgument, LinkerRole};
use crate::tool::{AVR_AR, Echo, LLD, joined};
use crate::{Error, Result};

const BITCODE_MAGIC: &[u8] = b"BC\xC0\xDE";

/// What an argument brings to the link.
enum Content {
    Bitcode(PathBuf),
    /// An archive with some bitcode, and its other members.
    Mixed(PathBuf, Vec<Member>),
    Native(PathBuf),
    Script(PathBuf),
    /// It is a flag, or a file whose absence avr-ld will report.
    Nothing,
}

struct Member {
    name: OsString,
    bytes: Vec<u8>,
}

impl Content {
    fn has_bitcode(&self) -> bool {
        matches!(self, Self::Bitcode(_) | Self::Mixed(..))
    }
}

/// Returns a link line that holds no bitcode.
pub fn to_native(
    link: &Link,
    device: &Device,
    line: Vec<LinkerArgument>,
    scratch: &Path,
) -> Result<Vec<LinkerArgument>> {
    let folders = line.iter().filter(|a| a.role == LinkerRole::LibraryFolder);
    let folders: Vec<_> = folders.map(|folder| Path::new(&folder.value)).collect();
    let contents = line
        .iter()
        .map(|argument| inspect(argument, &folders, device));
    let contents = contents.collect::<Result<Vec<_>>>()?;
    if !contents.iter().any(Content::has_bitcode) {
        return Ok(line);
    }

    let mut optimised = Some(optimise(link, device, &line, &contents, scratch)?);
    let mut native = Vec::new();
    for (index, (argument, content)) in line.into_iter().zip(contents).enumerate() {
        if !content.has_bitcode() {
            native.push(argument);
            continue;
        }
        native.extend(optimised.take().map(LinkerArgument::file));
        if let Content::Mixed(original, members) = content
            && !members.is_empty()
        {
            let folder = scratch.join(format!("archive-{index}"));
            let archive = folder.join(original.file_name().unwrap_or_default());
            write_archive(&archive, &folder, &members)?;
            native.push(LinkerArgument::file(archive));
        }
    }
    Ok(native)
}

fn inspect(argument: &LinkerArgument, folders: &[&Path], device: &Device) -> Result<Content> {
    let search = |name: &OsStr| folders.iter().map(|f| f.join(name)).find(|p| p.is_file());
    let value = &argument.value;
    let path = match argument.role {
        LinkerRole::File => Some(PathBuf::from(value)),
        LinkerRole::Script if Path::new(value).is_file() => Some(PathBuf::from(value)),
        LinkerRole::Script => search(value),
        LinkerRole::Library => search(&library_file_name(value)),
        _ => None,
    };
    let Some(path) = path.filter(|path| path.is_file()) else {
        return Ok(Content::Nothing);
    };
    // gcc built the toolchain's libraries, and reading through them would slow every link.
    if device.folders().iter().any(|f| path.parent() == Some(f)) {
        return Ok(match argument.role {
            LinkerRole::Script => Content::Script(path),
            _ => Content::Native(path),
        });
    }
    let mut magic = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut magic))
        .map_err(|cause| Error::unreadable(&path, cause))?;
    Ok(if magic.starts_with(BITCODE_MAGIC) {
        Content::Bitcode(path)
    } else if magic.starts_with(&object::elf::ELFMAG) {
        Content::Native(path)
    } else if magic == MAGIC || magic == THIN_MAGIC {
        let mut members = read_archive(&path)?;
        let count = members.len();
        members.retain(|member| !member.bytes.starts_with(BITCODE_MAGIC));
        if members.len() < count {
            Content::Mixed(path, members)
        } else {
            Content::Native(path)
        }
    } else {
        Content::Script(path)
    })
}

/// `-lm` is `libm.a`, and `-l:m.a` is `m.a`.
fn library_file_name(library: &OsStr) -> OsString {
    match library.as_bytes().strip_prefix(b":") {
        Some(name) => OsStr::from_bytes(name).to_owned(),
        None => [OsStr::new("lib"), library, OsStr::new(".a")].join(OsStr::new("")),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::unreadable(path, cause))
}

fn read_archive(path: &Path) -> Result<Vec<Member>> {
    let damaged = |cause: object::Error| Error::unreadable(path, cause);
    let data = read(path)?;
    let archive = ArchiveFile::parse(&*data).map_err(damaged)?;
    let members = archive.members().map(|member| {
        let member = member.map_err(damaged)?;
        let name = Path::new(OsStr::from_bytes(member.name()));
        let bytes = if member.is_thin() {
            read(&path.parent().unwrap_or(path).join(name))?
        } else {
            member.data(&*data).map_err(damaged)?.to_vec()
        };
        let name = name.file_name().unwrap_or(OsStr::new("member.o")).into();
        Ok(Member { name, bytes })
    });
    members.collect()
}

fn write_archive(archive: &Path, folder: &Path, members: &[Member]) -> Result<()> {
    let mut archiver = AVR_AR.command(Echo::Never).arg("qcs").arg(archive);
    for (index, member) in members.iter().enumerate() {
        // Members may share a name.
        let folder = folder.join(index.to_string());
        let file = folder.join(&member.name);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&file, &member.bytes))
            .map_err(|cause| Error::unwritable(&file, cause))?;
        archiver = archiver.arg(file);
    }
    archiver.run()
}

/// Runs lld as far as the object that holds all the bitcode's code.
fn optimise(
    link: &Link,
    device: &Device,
    line: &[LinkerArgument],
    contents: &[Content],
    scratch: &Path,
) -> Result<PathBuf> {
    let object = scratch.join("lto.o");
    let thin_modules = scratch.join("thin-modules");
    let level = match link
        .invocation
        .value(Role::Optimisation)
        .and_then(OsStr::to_str)
    {
        Some("0") => "--lto-O0",
        Some("" | "1" | "g") => "--lto-O1",
        Some("3" | "4" | "fast") => "--lto-O3",
        _ => "--lto-O2",
    };
    let mut lld = link
        .with_plugin(LLD.command(link.invocation.echo()), &[])
        .arg(level)
        .arg(format!("--plugin-opt=mcpu={}", device.processor()))
        // The start-up code runs `.ctors` and knows nothing of `.init_array`.
        .arg("--mllvm=-use-ctors")
        .args(
            link.invocation
                .all(Role::Llvm)
                .map(|a| joined("--mllvm=", &a.value)),
        )
        // Or lld refuses what `avr-ld -r` has written, over a note that means nothing on AVR.
        .args(["-z", "execstack"])
        .arg(joined("--lto-obj-path=", &object))
        // The one way to stop lld after code generation.
        .arg(joined("--thinlto-index-only=", &thin_modules))
        .arg("-o")
        .arg(scratch.join("lto"));

    // With -nostartfiles nothing may refer to `main`.
    let mut needed = BTreeSet::from([b"main".to_vec()]);
    for (argument, content) in line.iter().zip(contents) {
        match (content, argument.role) {
            (Content::Bitcode(path) | Content::Mixed(path, _) | Content::Native(path), _) => {
                lld = lld.arg(path);
            }
            (Content::Script(path), _) => needed.extend(identifiers(&read(path)?)),
            (_, LinkerRole::Symbols) => needed.extend(identifiers(argument.value.as_bytes())),
            (_, LinkerRole::Resolution) => lld = lld.args(&argument.words),
            (_, LinkerRole::Relocatable) => lld = lld.arg("-r"),
            _ => {}
        }
    }
    let needed = needed.iter().map(|name| OsStr::from_bytes(name));
    lld.args(needed.map(|name| joined("--undefined=", name)))
        .run()?;

    match fs::read_to_string(thin_modules)
        .unwrap_or_default()
        .lines()
        .next()
    {
        Some(module) => Err(Error::Failed(format!(
            "{module} was compiled for ThinLTO, which AVR links lack; compile it with -flto"
        ))),
        None => Ok(object),
    }
}

/// Every word of a linker script or expression that could be a symbol. To keep one too many costs
/// a little space at worst.
fn identifiers(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let words = text.split(|&byte| !(byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)));
    words
        .filter(|word| {
            word.first()
                .is_some_and(|&b| b != b'.' && !b.is_ascii_digit())
        })
        .map(<[u8]>::to_vec)
}
