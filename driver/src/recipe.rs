//! The driver's part in `-ftakt-recipe`: to refuse a faulty file early, and after the link to look for
//! the functions that it names.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::{Object, ObjectSection, ReadCache};
use takt_recipe::{Recipe, notes};

use crate::invocation::{Invocation, Target};
use crate::{Error, Result};

pub const FLAG: &str = "-ftakt-recipe=";
pub const OPTION: &str = "-takt-recipe=";

/// The last that is given counts.
pub fn path(invocation: &Invocation) -> Option<&Path> {
    let mut options = invocation.plugin_options.iter().rev();
    let name = options.find_map(|it| it.as_bytes().strip_prefix(OPTION.as_bytes()))?;
    Some(Path::new(OsStr::from_bytes(name)))
}

pub fn load(invocation: &Invocation) -> Result<Option<Recipe>> {
    let Some(path) = path(invocation) else {
        return Ok(None);
    };
    if invocation.target() == Target::Vliw {
        let message = format!(
            "VLIW machines take no recipe; remove {FLAG}{}",
            path.display()
        );
        return Err(Error::Usage(message));
    }
    let recipe = Recipe::load(path).map_err(|cause| Error::Usage(cause.to_string()));
    recipe.map(Some)
}

/// Checks `linked`, which the user knows as `output`.
pub fn check_link(invocation: &Invocation, linked: &Path, output: &Path) -> Result<()> {
    let file = File::open(linked).map_err(|cause| Error::unreadable(linked, cause))?;
    let file = ReadCache::new(file);
    let Ok(elf) = object::File::parse(&file) else {
        return Ok(());
    };
    let section = elf.section_by_name(notes::SECTION);
    let section = section.and_then(|it| it.uncompressed_data().ok());
    let named = load(invocation)?.unwrap_or_default().functions.into_keys();
    let missing = notes::missing(&section.unwrap_or_default(), named);
    if missing.is_empty() {
        return Ok(());
    }
    let recipe = path(invocation).map_or(String::new(), |it| format!(" {}", it.display()));
    let names = Vec::from_iter(missing.iter().map(|it| format!("`{it}`"))).join(", ");
    Err(Error::Failed(format!(
        "{}: the recipe{recipe} names a missing function: {names}; compile the file that defines it \
         with the recipe, correct the name, or run `takt tune` again",
        output.display()
    )))
}
