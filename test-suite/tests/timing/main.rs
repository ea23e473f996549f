//! Holds `takt wcet` against the simulators, on random programs, loops and instructions.

mod floats;
mod grammars;

use anyhow::{Result, ensure};
use takt_test_suite::fuzz::Directive;
use takt_test_suite::generator::{Feature, generate};
use takt_test_suite::seeds;

#[test]
fn random_programs() -> Result<()> {
    let (mut passes, mut unbounded) = (0, 0);
    for seed in seeds(0..3) {
        let program = generate(seed, &[Feature::WrongBounds]);
        for words in ["atmega1284p thumbv6m", "atmega2560 thumbv6m gcc"] {
            let words = Vec::from_iter(words.split(' ').map(String::from));
            let checked = Directive::Wcet.check(&program, &seed.to_string(), &words)?;
            passes += checked.passes;
            for failure in checked.failures {
                ensure!(
                    failure.lacks_bound(),
                    "seed {seed}, {words:?}: {}",
                    failure.explanation
                );
                unbounded += 1;
            }
        }
    }
    ensure!(passes > unbounded, "{unbounded} builds got no bound");
    Ok(())
}
