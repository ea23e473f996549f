//! The macros of a file, and of the headers that it includes by a path from its own folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Macros(FxHashMap<String, Macro>);

struct Macro {
    /// `None` if it is not the same in every build, or at every line.
    body: Option<Vec<String>>,
    /// Those of all its definitions.
    words: BTreeSet<String>,
}

impl Macros {
    pub fn of(path: &str) -> Self {
        let (mut macros, mut seen) = (Self::default(), BTreeSet::new());
        let mut pending = vec![PathBuf::from(path)];
        while let Some(path) = pending.pop() {
            let is_new = fs::canonicalize(&path).is_ok_and(|path| seen.insert(path));
            let Some(file) = is_new.then(|| super::tokens_of(&path)).flatten() else {
                continue;
            };
            pending.extend(file.includes.iter().map(|name| path.with_file_name(name)));
            for (name, body, is_sure) in file.macros {
                let known = macros.0.entry(name).or_insert_with(|| Macro {
                    body: Some(body.clone()),
                    words: BTreeSet::new(),
                });
                known.body.take_if(|known| !is_sure || *known != body);
                known.words.extend(body);
            }
        }
        macros
    }

    pub fn defines(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether one of the words may expand to a loop.
    pub fn may_loop(&self, words: &BTreeSet<String>) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(words));
        while let Some(word) = pending.pop() {
            if let Some(found) = self.0.get(word).filter(|_| seen.insert(word)) {
                if ["for", "while", "goto"]
                    .iter()
                    .any(|&it| found.words.contains(it))
                {
                    return true;
                }
                pending.extend(&found.words);
            }
        }
        false
    }

    pub fn expand(&self, pragma: &str) -> String {
        /// Macros may refer to each other in a circle.
        const MOST_REPLACEMENTS: u32 = 200;
        let (mut text, mut replacements) = (String::new(), 0);
        let mut pending = Vec::from_iter(pragma.split(' ').rev());
        while let Some(word) = pending.pop() {
            let longer = format!("{text} {word}");
            let may_be_macro =
                !takt_pragma::ends_with_keyword(&longer) && replacements < MOST_REPLACEMENTS;
            let found = self.0.get(word).filter(|_| may_be_macro);
            match found.and_then(|it| it.body.as_ref()) {
                Some(body) => {
                    pending.extend(body.iter().rev().map(String::as_str));
                    replacements += 1;
                }
                None => text = longer,
            }
        }
        text
    }
}
