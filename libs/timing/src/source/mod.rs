//! The source files that the debugging information names, for code that Takt did not compile.

mod macros;
mod matching;
mod outline;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::OnceLock;
use std::time::SystemTime;

use takt_record::Source;

pub use matching::Match;
pub use outline::{Function, plain_name};

use macros::Macros;
use outline::Outline;
use tokens::Tokens;

pub struct Sources {
    files: BTreeMap<String, File>,
}

pub struct File {
    pub outline: Outline,
    /// It was changed after the program was linked, so its lines may have moved.
    pub is_stale: bool,
    macros: OnceLock<Macros>,
}

impl Sources {
    /// A file that cannot be read states nothing.
    pub fn read<'a>(paths: impl IntoIterator<Item = &'a str>, linked: Option<SystemTime>) -> Self {
        let files = paths.into_iter().filter_map(|path| {
            let tokens = tokens_of(Path::new(path))?;
            let macros = OnceLock::new();
            let expand = |pragma: &str| macros.get_or_init(|| Macros::of(path)).expand(pragma);
            let changed = fs::metadata(path).and_then(|it| it.modified()).ok();
            let file = File {
                outline: Outline::of(&tokens, &expand),
                is_stale: changed.zip(linked).is_some_and(|(a, b)| a > b),
                macros,
            };
            Some((path.to_owned(), file))
        });
        Self {
            files: files.collect(),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &File)> {
        self.files.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.files.values().flat_map(|it| &it.outline.functions)
    }

    /// Whether calls of these names lead to `callee`, directly or not.
    pub fn reaches(&self, calls: &BTreeSet<String>, callee: &Function) -> bool {
        let (mut rest, mut calls) = (Vec::from_iter(self.functions()), calls.clone());
        while !callee.is_among(&calls) {
            let reached = Vec::from_iter(rest.extract_if(.., |it| it.is_among(&calls)));
            if reached.is_empty() {
                return false;
            }
            calls.extend(reached.iter().flat_map(|it| it.calls.iter().cloned()));
        }
        true
    }

    pub fn function_at(&self, source: &Source) -> Option<(&File, &Function)> {
        let file = self.files.get(&source.file)?;
        Some((file, file.outline.function_at(source.line)?))
    }
}

fn tokens_of(path: &Path) -> Option<Tokens> {
    // A name in a damaged file could be that of a pipe or a device.
    let bytes = path.is_file().then(|| fs::read(path).ok())??;
    Some(Tokens::of(&String::from_utf8_lossy(&bytes)))
}
