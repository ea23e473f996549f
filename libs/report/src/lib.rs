//! Draws what Takt's other tools find as one HTML page, which needs no script and no other file.
//!
//! Each kind of input has a module. They share the frame in [`page`], the charts of [`plot`] and the
//! layout of [`graph`]. All text from an input goes through `maud`, which escapes it. Every list has a
//! limit, and a page says what it left out. Nothing here judges or measures.

mod elf;
mod graph;
mod page;
mod partition;
mod plot;
mod speculation;
mod tuning;
mod vliw;

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use takt_recipe::Recipe;

pub struct Options {
    pub timing: takt_timing::Options,
    /// For the run of a VLIW program.
    pub cycle_limit: u64,
}

pub struct Page {
    pub html: String,
    /// Why a part is missing that the user may expect.
    pub warning: Option<String>,
    pub failure: Option<Failure>,
}

/// What the page shows to be wrong with its subject.
pub enum Failure {
    /// The names of the functions whose guarantees fail.
    Guarantees(Vec<String>),
    Run(takt_vliw_sim::Error),
}

/// The last two name their own place. The others read well after "cannot report on FILE: ".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it is none of the files that have a page: a linked ELF file, a VLIW program, the profile \
         that TAKT_PROFILE names, the output of `takt partition --json`, or a recipe of `takt tune`"
    )]
    UnknownKind,
    #[error("it is not valid JSON ({0}); if it was cut short, write it again")]
    Json(serde_json::Error),
    #[error("it is not a valid {what} ({cause}); write it again with this version of Takt")]
    Malformed { what: &'static str, cause: String },
    #[error("it is no ELF file, so leave out the options for timing one")]
    NeedsElf,
    #[error(transparent)]
    Elf(#[from] takt_elf::Error),
    #[error(transparent)]
    Timing(#[from] takt_timing::Error),
    #[error(transparent)]
    Verify(#[from] takt_verify::Error),
    #[error(transparent)]
    Vliw(#[from] takt_vliw_sim::Error),
    #[error(transparent)]
    Recipe(#[from] takt_recipe::Malformed),
}

/// The content decides the kind of page. `name` is how the user knows the file.
pub fn render(bytes: &[u8], name: &str, options: &Options) -> Result<Page, Error> {
    if bytes.starts_with(b"\x7fELF") {
        return elf::page(bytes, name, &options.timing);
    }
    let text = str::from_utf8(bytes).map_err(|_| Error::UnknownKind)?;
    let text = text.trim_start_matches('\u{feff}');
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|it| !it.is_empty() && !it.starts_with([';', '#']));
    let first = first.ok_or(Error::UnknownKind)?;
    if elf::is_set_up(&options.timing) || options.timing.function.is_some() {
        return Err(Error::NeedsElf);
    }
    if first.starts_with(".format") {
        return vliw::page(text, name, options.cycle_limit);
    }
    let html = if first.starts_with("version") {
        tuning::page(&Recipe::parse(text, name)?, name)
    } else if first.starts_with('{') {
        json_page(text, name)?
    } else {
        return Err(Error::UnknownKind);
    };
    Ok(Page {
        html,
        warning: None,
        failure: None,
    })
}

fn json_page(text: &str, name: &str) -> Result<String, Error> {
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(text).map_err(Error::Json)?;
    if keys.contains_key("regions") {
        speculation::page(&from_json(text, speculation::KIND)?, name)
    } else if keys.contains_key("integrations") {
        Ok(partition::page(&from_json(text, partition::KIND)?, name))
    } else {
        Err(Error::UnknownKind)
    }
}

fn from_json<T: DeserializeOwned>(text: &str, what: &'static str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|cause| Error::Malformed {
        what,
        cause: cause.to_string(),
    })
}
