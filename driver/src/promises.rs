//! Runs the verifier on a file: when asked to, and after every link whose output holds a promise.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use object::{Object, ObjectSection, ReadCache};
use takt_verify::Report;

use crate::invocation::names_in_option;
use crate::{Error, Result};

/// Where an object notes the names that were made single-path when it was compiled.
const COMMAND_LINE_SECTION: &str = ".GCC.command.line";

pub fn verify(elf: &Path, function: Option<&str>) -> Result<Report> {
    let bytes = crate::input::bytes(elf)?;
    takt_verify::verify(&bytes, function)
        .map_err(|cause| Error::Usage(format!("cannot verify {}: {cause}", elf.display())))
}

/// Whether the file holds a promise; with `function`, one of a function that it names.
pub fn any_in(elf: &Path, function: Option<&str>) -> Result<bool> {
    let bytes = crate::input::bytes(elf)?;
    // If it cannot be read, the verifier will say why.
    Ok(takt_verify::has_promise(&bytes, function).unwrap_or(true))
}

/// Proves the promises in `linked`, which the user knows as `output`, and that each function named
/// by `-ftakt-single-path` is among them.
pub(crate) fn check_link<'a>(
    linked: &Path,
    output: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let mut notes = Notes::read(linked)?;
    notes.names.extend(names.map(str::to_owned));
    let has_promises = notes.promised.is_some() || notes.is_timed;
    if !has_promises && notes.names.is_empty() {
        return Ok(());
    }

    let bytes = crate::input::bytes(linked)?;
    let output = output.display();
    let prove = |function: Option<&str>| match takt_verify::verify(&bytes, function) {
        Ok(report) if function.is_some() && report.proofs.is_empty() => {
            Err("it is timed, and was not made single-path".to_owned())
        }
        Ok(report) if report.holds() => Ok(()),
        Ok(report) => {
            crate::remark(format_args!("{}", report.to_string().trim_end()));
            Err("a guarantee does not hold".to_owned())
        }
        Err(cause) => Err(cause.to_string()),
    };
    if has_promises {
        prove(None).map_err(|cause| Error::Failed(format!("{output}: {cause}")))?;
    }
    // The verifier knows which symbols a name from the source stands for.
    for name in notes.names.difference(&notes.promised.unwrap_or_default()) {
        prove(Some(name)).map_err(|cause| {
            Error::Failed(format!(
                "{output}: -ftakt-single-path={name}: {cause}; check the spelling, and give the \
                 flag when compiling the file that defines the function"
            ))
        })?;
    }
    Ok(())
}

/// What the compiler left in a linked file for the driver.
#[derive(Default)]
struct Notes {
    /// The symbols in the promise section, if there is one.
    promised: Option<BTreeSet<String>>,
    names: BTreeSet<String>,
    is_timed: bool,
}

impl Notes {
    /// Most links hold no promise, so this reads only the parts of the file that it needs.
    fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::unreadable(path, cause))?;
        let file = ReadCache::new(file);
        let Ok(elf) = object::File::parse(&file) else {
            return Ok(Self::default());
        };
        let command_lines = elf.section_by_name(COMMAND_LINE_SECTION);
        let command_lines = command_lines.and_then(|section| section.data().ok());
        let names = String::from_utf8_lossy(command_lines.unwrap_or_default())
            .split([' ', '\0'])
            .flat_map(names_in_option)
            .map(str::to_owned)
            .collect();

        let size = match elf.is_64() {
            true => takt_record::AddressSize::Eight,
            false => takt_record::AddressSize::Four,
        };
        // If the section is damaged, the verifier will say so.
        let promised = elf.section_by_name(takt_record::SECTION).map(|section| {
            let entries =
                takt_record::parse(&section.uncompressed_data().unwrap_or_default(), size);
            let functions = entries.into_iter().flatten().map(|entry| entry.function);
            let promised = functions.filter(|function| function.promise.is_some());
            promised.map(|function| function.symbol).collect()
        });
        let is_timed = elf.section_by_name(takt_record::timed::SECTION).is_some();
        Ok(Self {
            promised,
            names,
            is_timed,
        })
    }
}
