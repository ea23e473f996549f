//! Runs an ordinary and a timed build of one AVR program on the same random inputs.
//!
//! The ordinary build says what happens and what each mark promises. The timed build must do the
//! same, and do it at the promised cycles.

mod observe;
mod promises;

pub use observe::Observed;

use crate::compare::{first_difference, same_variables};
use crate::inputs;
use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use takt_simulator::Input;

/// The flag with which the ordinary `takt.h` reports its marks.
pub const REPORTS: &str = "-DTAKT_REPORTS";

/// Gives the number of gaps that it checked. The first run has the program's own inputs.
pub fn compare(ordinary: &mut Observed, timed: &mut Observed, runs: u32) -> Result<usize> {
    let (mut rng, mut gaps) = (Rng::with_seed(0), 0);
    for run in 0..runs {
        let mut inputs = inputs::random(ordinary.board.program(), &mut rng);
        // A linker may drop an input that nothing reads.
        inputs.retain(|input| run > 0 && timed.board.program().symbol(&input.name).is_ok());
        gaps += compare_once(ordinary, timed, &inputs, run.into())
            .with_context(|| inputs::describe(&inputs))?;
    }
    Ok(gaps)
}

fn compare_once(
    ordinary: &mut Observed,
    timed: &mut Observed,
    inputs: &[Input],
    seed: u64,
) -> Result<usize> {
    let expected = (ordinary.run(inputs, seed)).context("the ordinary build fails")?;
    let actual = timed.run(inputs, seed).context("the timed build fails")?;
    let effects = [&expected, &actual];
    let effects = effects.map(|run| Vec::from_iter(run.accesses.iter().map(|it| &it.effect)));
    if let Some(index) = first_difference(&effects[0], &effects[1]) {
        let [expected, actual] = effects.each_ref().map(|effects| effects.get(index));
        bail!("access {index} is {actual:?}, but {expected:?} in the ordinary build");
    }
    ensure!(
        expected.result == actual.result,
        "main returns {}, but {} in the ordinary build",
        actual.result,
        expected.result
    );
    let (ordinary, timed) = (&ordinary.board, &timed.board);
    same_variables([ordinary.program(), timed.program()], |name| {
        Ok([ordinary.read(name)?, timed.read(name)?])
    })?;
    ensure!(
        ordinary.interrupts_are_on() == timed.interrupts_are_on(),
        "interrupts are not restored when main returns"
    );
    promises::check(&expected, &actual, timed.program())
}
