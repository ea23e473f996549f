//! A recipe as TOML.

use std::fmt::{self, Write};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;
use toml::de::{DeTable, Deserializer};
use toml::{Table, Value};

use crate::{Recipe, phases};

pub const VERSION: u32 = 1;
const MOST_PHASES: usize = 500;
const MOST_BYTES: u64 = 4 << 20;

/// The file, the line if one is to blame, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Malformed(String);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Malformed {}

impl Recipe {
    pub fn load(path: &Path) -> Result<Self, Malformed> {
        let name = path.display().to_string();
        let unreadable = |cause: &str| Malformed(format!("cannot read the recipe {name}: {cause}"));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(&format!("{cause}; `takt tune --output` writes one")))?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(unreadable("a recipe has at most 4 MB"));
        }
        let text = String::from_utf8(bytes);
        Self::parse(
            &text.map_err(|_| unreadable("it is not text; save it as UTF-8"))?,
            &name,
        )
    }

    /// `name` is that of the file, for errors.
    pub fn parse(text: &str, name: &str) -> Result<Self, Malformed> {
        let text = text.trim_start_matches('\u{feff}');
        let at = |offset: usize, cause: &str| {
            let before = text.bytes().take(offset);
            let line = 1 + before.filter(|&it| it == b'\n').count();
            Malformed(format!("{name}:{line}: {cause}"))
        };
        let explain =
            |it: toml::de::Error| at(it.span().map_or(0, |span| span.start), it.message());
        let mut table = DeTable::parse(text).map_err(explain)?;
        let Some(version) = table.get_mut().remove("version") else {
            let cause = format!("this is no recipe; one starts with `version = {VERSION}`");
            return Err(at(0, &cause));
        };
        let written = &text[version.span()];
        if written != VERSION.to_string() {
            let cause = format!(
                "this Takt reads recipes of version {VERSION}, not {written}; update it, or run `takt tune` again"
            );
            return Err(at(version.span().start, &cause));
        }
        let mut recipe: Self =
            serde::Deserialize::deserialize(Deserializer::from(table)).map_err(explain)?;

        let extra = Vec::from_iter(phases::EXTRA.iter().map(|it| it.0));
        for (function, settings) in &mut recipe.functions {
            settings.skip = settings
                .skip
                .iter()
                .map(|it| it.to_ascii_lowercase())
                .collect();
            let lists = [
                Some(&mut settings.phases),
                settings.avr_phases.as_mut(),
                settings.machine_phases.as_mut(),
            ];
            for list in lists.into_iter().flatten() {
                if list.len() > MOST_PHASES {
                    let cause = format!(
                        "`{function}` has a list of more than {MOST_PHASES} phases; shorten it"
                    );
                    return Err(at(text.find(function.as_str()).unwrap_or(0), &cause));
                }
                list.iter_mut().for_each(|it| it.make_ascii_lowercase());
            }
            let added = settings.phases.iter().map(|it| ("phases", it, &extra[..]));
            let skipped = (settings.skip.iter()).map(|it| ("skip", it, phases::SKIPPABLE));
            let mut all = added.chain(skipped);
            if let Some((key, word, known)) = all.find(|it| !it.2.contains(&it.1.as_str())) {
                let cause = format!("`{key}` takes no `{word}`; it takes {}", known.join(", "));
                return Err(at(text.find(&format!("\"{word}\"")).unwrap_or(0), &cause));
            }
        }
        Ok(recipe)
    }

    pub fn to_toml(&self) -> String {
        let mut text = format!(
            "# Written by `takt tune`. Build with -ftakt-recipe=FILE.\nversion = {VERSION}\n"
        );
        for (name, settings) in &self.functions {
            let is_bare = |it: char| it.is_ascii_alphanumeric() || it == '_';
            let key = match !name.is_empty() && name.chars().all(is_bare) {
                true => name.clone(),
                false => Value::from(name.as_str()).to_string(),
            };
            write_table(&mut text, &format!("function.{key}"), settings);
        }
        if let Some(search) = &self.search {
            write_table(&mut text, "search", search);
        }
        text
    }
}

/// The crate's own printer would give each loop and each improvement a table of several lines.
fn write_table(text: &mut String, name: &str, fields: &impl Serialize) {
    let _ = writeln!(text, "\n[{name}]");
    for (key, value) in Table::try_from(fields).expect("its numbers fit TOML's") {
        let _ = match value.as_array().map(Vec::as_slice) {
            // There an empty list differs from none.
            Some([]) if !key.ends_with("-phases") => Ok(()),
            Some(rows @ [Value::Table(_), _, ..]) => {
                let rows = String::from_iter(rows.iter().map(|row| format!("  {row},\n")));
                writeln!(text, "{key} = [\n{rows}]")
            }
            _ => writeln!(text, "{key} = {value}"),
        };
    }
}
