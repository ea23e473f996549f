//! The plugin, `takt.h`, the runtime and the CMake package, which the programs carry inside them, as files that clang can open.
//!
//! They live in a folder named after their content, so releases never disturb each other. An
//! installed prefix holds that folder already. Otherwise the first run writes it into a cache. Each
//! file appears by a rename, so runs that race all see whole files, and a cache that was partly
//! cleaned mends itself.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, path};

use tempfile::NamedTempFile;

use crate::{Error, Result, install};

const KEY: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("TAKT_CONTENT_KEY"));
const PLUGIN: &str = "libtakt.so";
const DEADLINE_SCRIPT: &str = "deadlines.ld";

/// A name and its content.
type File = (&'static str, &'static [u8]);

static FILES: [File; 3] = [
    (DEADLINE_SCRIPT, include_bytes!("deadlines.ld")),
    (PLUGIN, include_bytes!(concat!(env!("OUT_DIR"), "/plugin"))),
    (
        "include/takt.h",
        include_bytes!(concat!(env!("OUT_DIR"), "/header")),
    ),
];

/// Each lies in a folder named after its processor, and is empty if Rust could not build for that.
static RUNTIMES: [File; 2] = [
    (
        "x86_64/libtakt_runtime.a",
        include_bytes!(concat!(env!("OUT_DIR"), "/runtime-x86_64")),
    ),
    (
        "aarch64/libtakt_runtime.a",
        include_bytes!(concat!(env!("OUT_DIR"), "/runtime-aarch64")),
    ),
];

/// Those of the C library of VLIW machines.
static VLIW_HEADERS: &[File] = include!(concat!(env!("OUT_DIR"), "/vliw_headers.rs"));

static CMAKE_PACKAGE: &[File] = include!(concat!(env!("OUT_DIR"), "/cmake.rs"));
/// A link to the folder of the programs.
const CMAKE_PROGRAMS: &str = "cmake/bin";

fn built_runtimes() -> impl Iterator<Item = &'static File> {
    RUNTIMES.iter().filter(|(_, content)| !content.is_empty())
}

pub struct Bundle {
    folder: PathBuf,
    /// What it must hold besides the files that every target needs.
    extra: Extra,
}

type Extra = &'static [&'static [File]];

static ALL_EXTRAS: Extra = &[VLIW_HEADERS, CMAKE_PACKAGE];

impl Bundle {
    pub fn locate() -> Result<Self> {
        Self::locate_with(ALL_EXTRAS)
    }

    /// It has fewer files to check.
    pub(crate) fn locate_without_vliw() -> Result<Self> {
        Self::locate_with(&[])
    }

    fn locate_with(extra: Extra) -> Result<Self> {
        let under = |root: PathBuf| Self::under(&root, extra);
        if let Some(bundle) = installed().map(under).filter(Self::is_whole) {
            return Ok(bundle);
        }
        install::add_cxx_driver();
        if let Some(bundle) = user_cache()
            .map(under)
            .filter(|bundle| bundle.unpack().is_ok())
        {
            return Ok(bundle);
        }
        temporary_cache(extra).map_err(|cause| {
            Error::Failed(format!(
                "cannot unpack the plugin into the home folder or {}: {cause}; \
                 set XDG_CACHE_HOME to a folder that you can write",
                env::temp_dir().display()
            ))
        })
    }

    /// Fills a prefix's `lib`, and gives the folder of the CMake package from there.
    pub(crate) fn install(lib: &Path) -> Result<PathBuf> {
        let bundle = Self::under(lib, ALL_EXTRAS);
        bundle
            .unpack()
            .map_err(|cause| Error::unwritable(&bundle.folder, cause))?;
        install::link(
            Path::new("../../../../bin"),
            &bundle.folder.join(CMAKE_PROGRAMS),
        )?;
        Ok(Self::under(Path::new(""), &[]).folder.join("cmake"))
    }

    /// The folder of the CMake package and the toolchain files.
    pub fn cmake(&self) -> Result<PathBuf> {
        let (link, programs) = (self.folder.join(CMAKE_PROGRAMS), install::own_folder()?);
        if link.canonicalize().ok().as_ref() != Some(&programs) {
            install::link(&programs, &link)?;
        }
        Ok(self.folder.join("cmake"))
    }

    pub fn plugin(&self) -> PathBuf {
        self.folder.join(PLUGIN)
    }

    /// A linker script that lets code with deadlines link.
    pub(crate) fn deadline_script(&self) -> PathBuf {
        self.folder.join(DEADLINE_SCRIPT)
    }

    pub fn include(&self) -> PathBuf {
        self.folder.join("include")
    }

    /// The runtime of speculative loops, for Linux on this processor.
    pub fn runtime(&self, processor: &str) -> Result<PathBuf> {
        let found = built_runtimes().find(|(name, _)| Path::new(name).starts_with(processor));
        let missing = || {
            Error::Failed(format!(
                "this Takt was built without the runtime of speculative loops for {processor}; \
                 run `rustup target add {processor}-unknown-linux-gnu`, then build Takt again"
            ))
        };
        Ok(self.folder.join(found.ok_or_else(missing)?.0))
    }

    fn under(root: &Path, extra: Extra) -> Self {
        Self {
            folder: root.join("takt").join(KEY),
            extra,
        }
    }

    fn lacking(&self) -> impl Iterator<Item = (PathBuf, &'static [u8])> {
        let files = FILES
            .iter()
            .chain(built_runtimes())
            .chain(self.extra.iter().copied().flatten());
        files
            .map(|&(name, content)| (self.folder.join(name), content))
            .filter(|(path, content)| {
                !fs::metadata(path).is_ok_and(|found| found.len() == content.len() as u64)
            })
    }

    fn is_whole(&self) -> bool {
        self.lacking().next().is_none()
    }

    fn unpack(&self) -> io::Result<()> {
        for (path, content) in self.lacking() {
            let folder = path.parent().unwrap_or(&self.folder);
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.as_file()
                .set_permissions(Permissions::from_mode(0o644))?;
            file.persist(path)?;
        }
        Ok(())
    }
}

fn installed() -> Option<PathBuf> {
    Some(install::own_folder().ok()?.parent()?.join("lib"))
}

fn user_cache() -> Option<PathBuf> {
    let absolute = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

/// Code gets loaded from here, so nobody else may be able to write to it.
fn temporary_cache(extra: Extra) -> io::Result<Bundle> {
    let user = rustix::process::geteuid().as_raw();
    let root = path::absolute(env::temp_dir())?.join(format!("takt-cache-{user}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&root)?;
    let found = fs::symlink_metadata(&root)?;
    if found.uid() != user || found.mode() & 0o022 != 0 {
        let cause = format!("others can write to {}", root.display());
        return Err(io::Error::other(cause));
    }
    let bundle = Bundle::under(&root, extra);
    bundle.unpack()?;
    Ok(bundle)
}
