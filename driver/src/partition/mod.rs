//! `takt partition`: has the plugin rate every register partition of a program's integrated threads.
//!
//! [`command`] turns the user's compile command into one that explores and keeps no output. This file
//! runs that and reads its events, and [`study`] ranks and words them.

mod command;
mod study;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitStatus};

use indicatif::{ProgressBar, ProgressStyle};
use takt_record::partition::{EVENT_PREFIX, Event};

use crate::{Error, Result, tool};
pub(crate) use command::redirections;
use study::Study;

#[derive(clap::Args)]
pub struct Arguments {
    /// List every partition, not only the best
    #[arg(long)]
    all: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// takt-cc, or clang with the plugin, and its arguments. It needs no -o, and writes no file
    #[arg(last = true, required = true, value_name = "COMPILE-COMMAND")]
    command: Vec<OsString>,
}

pub struct Exploration {
    /// Of the integrations that were explored to the end.
    pub report: Option<String>,
    /// A build may fail after them, or because of what they show.
    pub outcome: Result<()>,
}

impl Arguments {
    pub fn explore(&self) -> Result<Exploration> {
        let (scratch, mut studies) = (tool::scratch_folder()?, Vec::new());
        let mut outcome = Ok(());
        for command in command::exploring(&self.command, scratch.path())? {
            let status = run(command, &mut studies)?;
            if !status.success() {
                let program = self.command[0].display();
                outcome = Err(Error::Failed(format!(
                    "the compile command failed: `{program}` ended with {status}"
                )));
                break;
            }
        }
        if studies.is_empty() && outcome.is_ok() {
            return Err(Error::Usage(
                "the command generates code for no TAKT_INTEGRATE, so there is nothing to partition; \
                 give one that compiles the file with that statement for AVR"
                    .to_owned(),
            ));
        }
        studies.retain(Study::is_complete);
        let report = (!studies.is_empty()).then(|| match self.json {
            true => study::to_json(&studies),
            false => Vec::from_iter(studies.iter().map(|it| it.to_text(self.all))).join("\n"),
        });
        Ok(Exploration { report, outcome })
    }
}

/// All that the command prints, but for events, goes to standard error.
fn run(mut command: Command, studies: &mut Vec<Study>) -> Result<ExitStatus> {
    let program = command.get_program().to_owned();
    let cannot_run = |cause| Error::Usage(format!("cannot run {}: {cause}", program.display()));
    let command = command.stdout(io::stderr());
    let spawned = command.stderr(std::process::Stdio::piped()).spawn();
    let mut child = spawned.map_err(cannot_run)?;
    let messages = BufReader::new(child.stderr.take().expect("it is piped"));
    let mut bar = ProgressBar::hidden();
    let read = messages.split(b'\n').try_for_each(|line| {
        let line = line.map_err(cannot_run)?;
        match line.strip_prefix(EVENT_PREFIX.as_bytes()) {
            Some(json) => note(json, studies, &mut bar),
            None => {
                let _ = bar.suspend(|| io::stderr().write_all(&[&line[..], b"\n"].concat()));
                Ok(())
            }
        }
    });
    bar.finish_and_clear();
    if read.is_err() {
        let _ = child.kill();
    }
    let status = child.wait().map_err(cannot_run);
    read.and(status)
}

fn note(json: &[u8], studies: &mut Vec<Study>, bar: &mut ProgressBar) -> Result<()> {
    let unknown = || {
        Error::Failed(format!(
            "cannot read the plugin's report `{}`; load the one that `takt config --plugin` names",
            String::from_utf8_lossy(json)
        ))
    };
    let event = serde_json::from_slice(json).map_err(|_| unknown())?;
    match (event, studies.last_mut()) {
        (
            Event::Start {
                threads,
                partitions,
            },
            _,
        ) => {
            bar.finish_and_clear();
            *bar = progress_bar(&threads, partitions);
            studies.push(Study::new(threads, partitions));
        }
        (_, None) => return Err(unknown()),
        (event, Some(study)) => {
            study.add(event);
            bar.set_position(study.rated() as u64);
        }
    }
    Ok(())
}

/// It shows only on a terminal.
fn progress_bar(threads: &[String], partitions: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} partitions, {eta} left");
    ProgressBar::new(partitions as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(threads.join(", "))
}
