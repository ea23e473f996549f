//! Times commands in turns, so that a change in the machine's load falls on all of them.

use crate::hosted::Settings;
use crate::tools;
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

pub fn command(executable: &Path, settings: Settings) -> Command {
    let mut command = Command::new(executable);
    settings.apply(&mut command);
    command
}

/// Runs it once, and gives the seconds that it took.
pub fn check(command: &mut Command, expected: &str) -> Result<f64> {
    let start = Instant::now();
    let output = tools::run(command)?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        output == expected,
        "{command:?} printed\n{output}but clang's build printed\n{expected}"
    );
    Ok(seconds)
}

/// The median seconds of each. All must print what the first does, every time.
pub fn times(commands: &mut [Command], runs: usize) -> Result<Vec<f64>> {
    let expected = tools::run(&mut commands[0])?;
    let mut times = vec![Vec::new(); commands.len()];
    for run in 0..runs {
        // Each starts a round in its turn, since a core may stay warm or asleep from the one before.
        for turn in (0..commands.len()).cycle().skip(run).take(commands.len()) {
            times[turn].push(check(&mut commands[turn], &expected)?);
        }
    }
    Ok(times.into_iter().map(median).collect())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
