//! `takt report`: reads a file, and writes its page.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use takt_report::{Failure, Options};

use crate::sim::{self, Limit};
use crate::wcet::{Setting, hertz};
use crate::{Error, Result, install};

#[derive(clap::Args)]
pub struct Arguments {
    /// A linked ELF file, a VLIW program, a speculation profile, the JSON of `takt partition`, or a recipe
    file: PathBuf,
    /// The page to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Show only this function of an ELF file, and time it more closely
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Also give times at this frequency, such as 16MHz
    #[arg(long, value_name = "FREQUENCY", value_parser = hertz)]
    clock: Option<f64>,
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    limit: Limit,
}

impl Arguments {
    pub fn write(&self) -> Result<()> {
        let (name, output) = (self.file.to_string_lossy(), self.output.display());
        let bytes = crate::input::bytes(&self.file)?;
        let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
        if self.file.is_file() && identity(&self.file) == identity(&self.output) {
            return Err(Error::Usage(format!(
                "the page would replace {name}; give -o another file"
            )));
        }
        let options = Options {
            timing: takt_timing::Options {
                clock_hz: self.clock,
                ..self.setting.options(&self.file, self.function.as_deref())?
            },
            cycle_limit: self.limit.cycles,
        };
        let failure = format!("cannot report on {name}");
        let page = takt_report::render(&bytes, &name, &options).map_err(|cause| match cause {
            takt_report::Error::Timing(cause) => {
                Error::Usage(self.setting.explain(&failure, &cause))
            }
            takt_report::Error::Recipe(cause) => Error::Usage(cause.to_string()),
            takt_report::Error::Vliw(cause) => sim::failure(&cause),
            cause => Error::Usage(format!("{failure}: {cause}")),
        })?;
        save(&self.output, &page.html)?;
        if let Some(warning) = page.warning {
            crate::remark(format_args!("{name}: warning: {warning}"));
        }
        match page.failure {
            None => Ok(()),
            Some(Failure::Run(cause)) => Err(sim::failure(&cause)),
            Some(Failure::Guarantees(functions)) => Err(Error::Failed(format!(
                "{name}: a guarantee of `{}` does not hold; {output} shows why",
                functions.join("`, `")
            ))),
        }
    }
}

/// A file appears whole. A device or a pipe, such as standard output, is written through.
fn save(path: &Path, page: &str) -> Result<()> {
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        return fs::write(path, page).map_err(|cause| Error::unwritable(path, cause));
    }
    let behind_link = path
        .is_symlink()
        .then(|| fs::canonicalize(path).ok())
        .flatten();
    install::replace(behind_link.as_deref().unwrap_or(path), |draft| {
        fs::write(draft, page)
    })
}
