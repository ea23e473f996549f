//! `REJECT:` compiles a file that must fail: with exit status 1, with no output file, and with
//! errors at exactly the lines whose comments expect them.

use super::Options;
use super::diagnostics::{Diagnostic, ERROR, matches};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::path::Path;

pub fn check(options: &Options, source: &str, folder: &Path) -> Result<()> {
    let expected = ERROR.expected(source)?;
    ensure!(!expected.is_empty(), "no line has an `ERROR:` comment");
    let case = options.sources[0].to_string_lossy();
    let object = folder.join("rejected.o");
    for build in options.builds() {
        let mut command = build.command()?;
        let output = tools::output_of(command.args(["-c", "-o"]).arg(&object))?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let judge = || {
            ensure!(output.status.code() == Some(1), "the exit status is not 1");
            ensure!(!object.exists(), "an output file was left behind");
            same_errors(&expected, &ERROR.printed(&printed, &case)?)
        };
        judge().with_context(|| tools::transcript(&command, &output))?;
    }
    Ok(())
}

fn same_errors(expected: &[Diagnostic], actual: &[Diagnostic]) -> Result<()> {
    ERROR.all_occur(expected, actual)?;
    for error @ (line, text) in actual {
        let is_expected = expected.iter().any(|expected| matches(expected, error));
        ensure!(is_expected, "line {line} has an unexpected error: {text}");
    }
    Ok(())
}
