//! `takt install PREFIX`: lays out the running programs and all that they carry, so that the prefix can move.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap_complete::Shell;
use tempfile::Builder;

use crate::bundle::Bundle;
use crate::{Error, Result, manual};

pub fn own_folder() -> Result<PathBuf> {
    let program = env::current_exe()
        .map_err(|cause| Error::unreadable(Path::new("/proc/self/exe"), cause))?;
    Ok(program.parent().unwrap_or(&program).to_owned())
}

/// Makes a file under a scratch name and renames it, so a program that runs meanwhile sees it whole.
pub(crate) fn replace(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let made = fs::create_dir_all(folder).and_then(|()| Builder::new().make_in(folder, make));
    made.and_then(|it| Ok(it.persist(path)?))
        .map_err(|cause| Error::unwritable(path, cause))
}

pub fn link(target: &Path, path: &Path) -> Result<()> {
    match fs::read_link(path) {
        Ok(old) if old == target => Ok(()),
        _ => replace(path, |scratch| symlink(target, scratch)),
    }
}

/// Cargo cannot name a program `takt-c++`, so the others add that name where they can.
pub fn add_cxx_driver() {
    if let Ok(folder) = own_folder() {
        let _ = symlink("takt-cc", folder.join("takt-c++"));
    }
}

pub fn into(prefix: &Path, mut takt: clap::Command) -> Result<()> {
    let (from, bin) = (own_folder()?, prefix.join("bin"));
    for name in ["takt", "takt-cc"] {
        replace(&bin.join(name), |scratch| {
            fs::copy(from.join(name), scratch).map(drop)
        })?;
    }
    link(Path::new("takt-cc"), &bin.join("takt-c++"))?;
    let package = Bundle::install(&prefix.join("lib"))?;
    link(
        &Path::new("..").join(package),
        &prefix.join("lib/cmake/Takt"),
    )?;

    let pages = prefix.join("share/man/man1");
    let write_pages = |command| {
        fs::create_dir_all(&pages).and_then(|()| clap_mangen::generate_to(command, &pages))
    };
    (write_pages(takt.clone()).and(write_pages(manual::compiler())))
        .map_err(|cause| Error::unwritable(&pages, cause))?;
    link(Path::new("takt-cc.1"), &pages.join("takt-c++.1"))?;
    for (shell, path) in [
        (Shell::Bash, "share/bash-completion/completions/takt"),
        (Shell::Zsh, "share/zsh/vendor-completions/_takt"),
        (Shell::Fish, "share/fish/vendor_completions.d/takt.fish"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut takt, "takt", &mut script);
        replace(&prefix.join(path), |scratch| fs::write(scratch, &script))?;
    }
    Ok(())
}
