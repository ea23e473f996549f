//! Where libgcc, the device descriptions and avr-libc are: under the prefix of the `avr-ld` on PATH.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use crate::tool::AVR_LD;
use crate::{Error, Result};

pub struct Installation {
    prefix: PathBuf,
}

impl Installation {
    pub fn find() -> Self {
        // `takt toolchain` links to the real one by its name. Debian's is itself a link out of /usr/bin.
        let follow = |link: &PathBuf| {
            let target = link.parent()?.join(fs::read_link(link).ok()?);
            target.ends_with(AVR_LD.program).then_some(target)
        };
        let prefix = iter::successors(AVR_LD.find().ok(), follow)
            .last()
            .and_then(|linker| {
                let programs = linker.parent()?.canonicalize().ok()?;
                Some(programs.parent()?.to_owned())
            });
        Self {
            prefix: prefix.unwrap_or_else(|| "/usr".into()),
        }
    }

    /// The folder of the newest libgcc, which also holds `device-specs`.
    pub fn gcc(&self) -> Result<PathBuf> {
        let releases = fs::read_dir(self.prefix.join("lib/gcc/avr"));
        let releases = releases.into_iter().flatten().flatten();
        releases
            .map(|release| release.path())
            .filter(|release| release.join("device-specs").is_dir())
            .max_by_key(|release| version(release))
            .ok_or(Error::Missing {
                what: "libgcc for AVR",
                package: "gcc-avr",
            })
    }

    /// The version of that gcc, whose part Takt plays.
    pub fn release(&self) -> Result<String> {
        Ok(self
            .gcc()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned())
    }

    pub fn programs(&self) -> PathBuf {
        self.prefix.join("bin")
    }

    /// Each folder of libraries and the flags that choose it, as `-print-multi-lib` spells them.
    pub fn library_variants(&self) -> Result<Vec<String>> {
        let (gcc, mut lines) = (self.gcc()?, vec![".;".to_owned()]);
        let names = |folder: &Path| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let variants = entries.filter(|it| it.path().join("libgcc.a").exists());
            BTreeSet::from_iter(variants.map(|it| it.file_name().to_string_lossy().into_owned()))
        };
        let flag = |name: &str| match name {
            "tiny-stack" => "@msp8".to_owned(),
            "short-calls" => "@mshort-calls".to_owned(),
            _ => format!("@mmcu={name}"),
        };
        for outer in names(&gcc) {
            lines.push(format!("{outer};{}", flag(&outer)));
            let inner = names(&gcc.join(&outer)).into_iter();
            lines.extend(inner.map(|it| format!("{outer}/{it};{}{}", flag(&outer), flag(&it))));
        }
        Ok(lines)
    }

    /// The folder that holds avr-libc's `include` and `lib`.
    pub fn libc(&self) -> Result<PathBuf> {
        ["lib/avr", "avr"]
            .map(|folder| self.prefix.join(folder))
            .into_iter()
            .find(|folder| folder.join("include/avr").is_dir())
            .ok_or(Error::Missing {
                what: "the C library for AVR",
                package: "avr-libc",
            })
    }
}

fn version(release: &Path) -> Vec<u32> {
    let name = release.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').map_while(|n| n.parse().ok()).collect()
}
