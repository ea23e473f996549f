//! A few programs of random loops. `takt-test fuzz --loops` checks as many as there is time for.

use anyhow::{Result, bail};
use std::process::Command;
use takt_test_suite::fuzz::loops::{Outcome, Trial};
use takt_test_suite::generator::{KERNELS, kernels};
use takt_test_suite::{hosted, seeds, tools};

#[test]
fn speculation_changes_no_output() -> Result<()> {
    let (mut all, mut speculating) = (0, 0);
    for seed in seeds(0..14) {
        match Trial::new(seed, &[]).check(&kernels(seed))? {
            Outcome::Same(count) => speculating += count,
            Outcome::Failed(it) => bail!("seed {seed}: {}\n{}", it.symptom, it.explanation),
        }
        all += KERNELS;
    }
    assert!(
        2 * speculating >= all,
        "only {speculating} of {all} kernels committed an iteration"
    );
    Ok(())
}

#[test]
fn programs_have_no_undefined_behaviour() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [source, executable] = ["loops.c", "loops"].map(|name| folder.path().join(name));
    for seed in seeds(0..4) {
        std::fs::write(&source, kernels(seed).to_string())?;
        let mut clang = hosted::clang(&source);
        clang.args([
            "-fsanitize=undefined",
            "-fsanitize-trap=all",
            "-w",
            "-lm",
            "-o",
        ]);
        tools::run(clang.args([&executable, &source]))?;
        let output = tools::run(&mut Command::new(&executable))?;
        assert!(output.contains("kernel0: "), "seed {seed}");
    }
    Ok(())
}
