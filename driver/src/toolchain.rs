//! `takt toolchain DIR`: the names of avr-gcc's programs, for builds that use no others.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::avr::Installation;
use crate::install::{link, own_folder};
use crate::tool::{AVR_LD, LLVM_AR, LLVM_NM};
use crate::{Error, Result};

const COMPILERS: [&str; 5] = ["avr-gcc", "avr-cc", "avr-g++", "avr-c++", "avr-cpp"];

pub fn write(folder: &Path) -> Result<()> {
    AVR_LD.find()?;
    let programs = Installation::find().programs();
    let mut links: BTreeMap<OsString, PathBuf> = BTreeMap::new();
    for entry in fs::read_dir(&programs)
        .map_err(|cause| Error::unreadable(&programs, cause))?
        .flatten()
    {
        let name = entry.file_name();
        if name.as_bytes().starts_with(b"avr-") && !name.as_bytes().starts_with(b"avr-gcc") {
            links.insert(name, entry.path());
        }
    }
    let compiler = own_folder()?.join("takt-cc");
    links.extend(COMPILERS.map(|name| (name.into(), compiler.clone())));
    // These must read bitcode. llvm-ar is ranlib by that name.
    for (name, tool) in [
        ("avr-gcc-ar", LLVM_AR),
        ("avr-gcc-ranlib", LLVM_AR),
        ("avr-gcc-nm", LLVM_NM),
    ] {
        links.insert(name.into(), tool.find()?);
    }

    let is_file = |path: &PathBuf| fs::symlink_metadata(path).is_ok_and(|it| !it.is_symlink());
    if let Some(file) = links.keys().map(|name| folder.join(name)).find(is_file) {
        return Err(Error::Usage(format!(
            "{} exists; give a folder of its own for the toolchain",
            file.display()
        )));
    }
    links
        .iter()
        .try_for_each(|(name, target)| link(target, &folder.join(name)))
}
