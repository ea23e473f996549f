//! Checks the deadlines of a file: when asked to, and after every link whose output has one.

use std::fs::File;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use takt_record::flow::{self, DEADLINE_SYMBOL, Record};
use takt_timing::deadline::{self, Verdict};

use crate::wcet::Setting;
use crate::{Error, Result};

/// With `function`, only the deadlines of the functions that it names.
pub fn verify(elf: &Path, function: Option<&str>, setting: &Setting) -> Result<Vec<Verdict>> {
    let failure = format!("cannot verify {}", elf.display());
    verdicts(elf, function, setting, |cause| {
        Error::Usage(setting.explain(&failure, &cause))
    })
}

/// Checks `linked`, which the user knows as `output`.
pub(crate) fn check_link(linked: &Path, output: &Path, setting: &Setting) -> Result<()> {
    let output = output.display();
    let failure = format!("{output}: cannot check its deadlines");
    let mut missed = verdicts(linked, None, setting, |cause| {
        Error::Failed(with_compiler_flags(&setting.explain(&failure, &cause)))
    })?;
    missed.retain(|verdict| !verdict.holds());
    for verdict in &missed {
        crate::remark(format_args!(
            "{}",
            with_compiler_flags(&verdict.to_string()).trim_end()
        ));
    }
    match missed.is_empty() {
        true => Ok(()),
        false => Err(Error::Failed(format!("{output}: a deadline does not hold"))),
    }
}

/// The analysis words its advice for `takt wcet`.
pub(crate) fn with_compiler_flags(text: &str) -> String {
    text.replace(" --facts ", " -ftakt-facts=FILE with ")
        .replace(" --wait-states", " -ftakt-wait-states=CYCLES")
        .replace(" --core", " -ftakt-core=NAME")
}

fn verdicts(
    elf: &Path,
    function: Option<&str>,
    setting: &Setting,
    failure: impl Fn(takt_timing::Error) -> Error,
) -> Result<Vec<Verdict>> {
    let file = File::open(elf).map_err(|cause| Error::unreadable(elf, cause))?;
    if !has_deadlines(&ReadCache::new(file)) {
        return Ok(Vec::new());
    }
    let bytes = crate::input::bytes(elf)?;
    deadline::check(&bytes, &setting.options(elf, function)?).map_err(failure)
}

/// Most files have none, so this reads only the parts that it needs.
fn has_deadlines(file: &ReadCache<File>) -> bool {
    let Ok(elf) = object::File::parse(file) else {
        return false;
    };
    // If the section is damaged, the check will say so.
    let is_recorded = elf.section_by_name(flow::SECTION).is_some_and(|section| {
        let record = Record::parse(&section.uncompressed_data().unwrap_or_default());
        !record.is_ok_and(|it| it.deadlines.is_empty())
    });
    is_recorded || !elf.is_64() && elf.symbols().any(|it| it.name() == Ok(DEADLINE_SYMBOL))
}
