//! The options of `takt wcet`, and the files that they name.

use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::{Args, Parser};
use takt_timing::{Multiplier, Options, Report};

use crate::tool::joined;
use crate::{Error, Result};

#[derive(Args)]
pub struct Arguments {
    /// The program, not stripped
    elf: PathBuf,
    /// Time only this function, more closely, and show its worst path
    function: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Use only the bounds that analysis finds, and those in the facts file
    #[arg(long)]
    ignore_pragmas: bool,
    /// Also give times at this frequency, such as 16MHz
    #[arg(long, value_name = "FREQUENCY", value_parser = hertz)]
    clock: Option<f64>,
    #[command(flatten)]
    setting: Setting,
}

/// What a program's file does not tell. Checking a deadline needs it too.
#[derive(Default, Parser)]
#[command(about = None, no_binary_name = true)]
pub struct Setting {
    /// A TOML file of loop bounds, call targets and other facts
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// The core, where the file leaves a choice
    #[arg(long, value_name = "NAME")]
    core: Option<String>,
    /// Cortex-M: the most cycles that a fetch waits, or an access outside RAM
    #[arg(long, value_name = "CYCLES")]
    wait_states: Option<u8>,
    /// Cortex-M: the multiplier of 1 cycle or that of 32; by default it may be either
    #[arg(long, value_name = "fast|slow", value_parser = multiplier)]
    multiplier: Option<Multiplier>,
}

impl Setting {
    /// From the flags of `takt-cc`, which has `-ftakt-` in the place of `--`.
    pub(crate) fn from_flags(flags: &[OsString]) -> Result<Self> {
        let mut setting = Self::default();
        for flag in flags {
            let option = OsStr::from_bytes(&flag.as_bytes()["-ftakt-".len()..]);
            setting
                .try_update_from([joined("--", option)])
                .map_err(|cause| {
                    let reason = cause
                        .source()
                        .map_or("it needs a value".to_owned(), ToString::to_string);
                    Error::Usage(format!("cannot use `{}`: {reason}", flag.display()))
                })?;
        }
        Ok(setting)
    }

    pub(crate) fn options(&self, elf: &Path, function: Option<&str>) -> Result<Options> {
        Ok(Options {
            function: function.map(str::to_owned),
            core: self.core.clone(),
            wait_states: self.wait_states,
            multiplier: self.multiplier,
            facts: self.facts.as_deref().map(read_text).transpose()?,
            linked: fs::metadata(elf).and_then(|it| it.modified()).ok(),
            folder: std::env::current_dir().ok(),
            ..Options::default()
        })
    }

    /// Words `cause`, which follows `failure` unless the facts file is to blame.
    pub(crate) fn explain(&self, failure: &str, cause: &takt_timing::Error) -> String {
        match (cause, &self.facts) {
            (takt_timing::Error::Facts { .. }, Some(facts)) => {
                format!("{}:{cause}", facts.display())
            }
            _ => format!("{failure}: {cause}"),
        }
    }
}

impl Arguments {
    pub fn report(&self) -> Result<Report> {
        let elf = &self.elf;
        let bytes = crate::input::bytes(elf)?;
        let options = Options {
            clock_hz: self.clock,
            ignores_pragmas: self.ignore_pragmas,
            ..self.setting.options(elf, self.function.as_deref())?
        };
        let failure = format!("cannot time {}", elf.display());
        let report = takt_timing::analyse(&bytes, &options)
            .map_err(|cause| Error::Usage(self.setting.explain(&failure, &cause)))?;
        let facts = self.setting.facts.as_deref().unwrap_or(elf).display();
        for line in &report.unused_facts {
            crate::remark(format_args!(
                "{facts}:{line}: warning: this bound is for no loop that was timed"
            ));
        }
        Ok(report)
    }
}

fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(crate::input::bytes(path)?)
        .map_err(|_| Error::unreadable(path, "it is not text; save it as UTF-8"))
}

fn multiplier(text: &str) -> std::result::Result<Multiplier, &'static str> {
    match text {
        "fast" => Ok(Multiplier::Fast),
        "slow" => Ok(Multiplier::Slow),
        _ => Err("write fast or slow"),
    }
}

/// Takes `F_CPU` as a makefile writes it, too.
pub(crate) fn hertz(text: &str) -> std::result::Result<f64, &'static str> {
    let text = text.to_ascii_lowercase();
    let text = text.trim_end_matches("hz").trim_end_matches(['u', 'l']);
    let (number, unit) = match (text.strip_suffix('m'), text.strip_suffix('k')) {
        (Some(number), _) => (number, 1e6),
        (_, Some(number)) => (number, 1e3),
        _ => (text, 1.0),
    };
    let hertz = number.trim().parse().map(|number: f64| number * unit).ok();
    hertz
        .filter(|hertz| (1.0..1e12).contains(hertz))
        .ok_or("write a frequency such as 16MHz, 32.768kHz or 8000000")
}
