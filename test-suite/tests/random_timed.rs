//! A few random timed functions and secondary threads, checked as `TIMED:` checks a case.

use anyhow::{Result, ensure};
use takt_test_suite::fuzz::Directive;
use takt_test_suite::{generator, seeds};

fn words() -> [String; 2] {
    ["atmega1284p", "runs=6"].map(String::from)
}

#[test]
fn timed_functions() -> Result<()> {
    let (mut passes, mut crowded) = (0, 0);
    for seed in seeds(0..12) {
        let program = generator::timed(seed, &[]);
        let checked = Directive::Timed.check(&program, &seed.to_string(), &words())?;
        passes += checked.passes;
        for failure in checked.failures {
            ensure!(failure.lacks_time(), "seed {seed}: {}", failure.explanation);
            crowded += 1;
        }
    }
    ensure!(passes > crowded, "{crowded} programs do not fit their gaps");
    Ok(())
}

#[test]
fn secondaries() -> Result<()> {
    for seed in seeds(0..16) {
        let program = generator::threads(seed, &[]);
        let checked = Directive::Timed.check(&program, &seed.to_string(), &words())?;
        if let Some(failure) = checked.failures.first() {
            anyhow::bail!("seed {seed}: {}", failure.explanation);
        }
    }
    Ok(())
}
