//! The DSP programs and a few random ones on VLIW machines. `takt-test fuzz --vliw` checks as many as there is time for.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use std::process::Command;
use takt_test_suite::bench::Benchmark;
use takt_test_suite::fuzz::vliw::{self as fuzz, Trial};
use takt_test_suite::seeds;
use takt_test_suite::tools::{self, suite_path};
use takt_test_suite::vliw::{self, LITTLE_EFFORT, Program};

const METHODS: [&str; 5] = [
    "-ftakt-order=late",
    "-ftakt-order=topological",
    "-ftakt-assign=uas",
    "-ftakt-assign=bug",
    "-ftakt-assign=exact",
];

/// A program runs on every second machine, and the methods take turns.
#[test]
fn dsp_programs_run_as_they_do_natively() -> Result<()> {
    let examples = Benchmark::with_extensions(&suite_path("../examples/machines"), &["toml"])?;
    let programs = Benchmark::in_folder(&suite_path("dsp"))?;
    ensure!(!examples.is_empty() && !programs.is_empty());
    let mut machines = Vec::from_iter(vliw::built_in().into_iter().map(String::from));
    machines.extend(examples.iter().map(|it| it.source.display().to_string()));

    let folder = tempfile::tempdir()?;
    programs.par_iter().enumerate().try_for_each(|(index, it)| {
        let program = Program::new(&it.source);
        let native = program.run_natively()?;
        ensure!(!native.output.is_empty(), "{} prints nothing", it.name);
        let machines = machines.iter().skip(index % 2).step_by(2);
        for (machine, method) in machines.zip(METHODS.iter().cycle().skip(index)) {
            let program = program.clone().with_flags([*method, LITTLE_EFFORT]);
            (program.check(
                machine,
                &native,
                &folder.path().join(format!("{}.vliw", it.name)),
            ))
            .with_context(|| format!("{} on {machine} with {method}", it.name))?;
        }
        Ok(())
    })
}

#[test]
fn random_programs_run_on_random_machines() -> Result<()> {
    seeds(0..18)
        .into_par_iter()
        .try_for_each(|seed| match Trial::new(seed, &[], &[]).check()? {
            Some(failure) => bail!("seed {seed}: {}", failure.explanation),
            None => Ok(()),
        })
}

#[test]
fn programs_have_no_undefined_behaviour() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut sources = Vec::new();
    for seed in seeds(0..6) {
        let source = folder.path().join(format!("{seed}.c"));
        std::fs::write(&source, fuzz::program(seed, &[]).to_string())?;
        sources.push(source);
    }
    let programs = Benchmark::in_folder(&suite_path("dsp"))?;
    sources.extend(programs.into_iter().map(|it| it.source));

    let executable = folder.path().join("checked");
    for source in sources {
        let mut clang = Command::new("clang-22");
        clang.args(["-fsanitize=undefined", "-fsanitize-trap=all", "-w", "-I"]);
        clang.arg(suite_path("support/ordinary")).arg(&source);
        tools::run(clang.arg("-o").arg(&executable))?;
        let status = tools::output_of(&mut Command::new(&executable))?.status;
        ensure!(status.code().is_some(), "{}: {status}", source.display());
    }
    Ok(())
}
