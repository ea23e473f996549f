//! `VLIW:` runs a program natively and on simulated machines, which must look the same from outside.

use crate::vliw::{self, CLUSTERED, PURE, Program};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::Path;

struct Case {
    program: Program,
    /// Names and paths.
    machines: Vec<String>,
    most_cycles: Option<u64>,
    /// The most cycles of a clustered machine over those of its pure one.
    ratio: Option<f64>,
}

pub fn check<'a>(path: &Path, words: impl Iterator<Item = &'a str>, folder: &Path) -> Result<()> {
    let case = Case::parse(path, words)?;
    let native = case.program.run_natively()?;
    let assembly = folder.join("program.vliw");
    let run = |machine: &str| {
        let run = case.program.check(machine, &native, &assembly);
        run.with_context(|| format!("on {machine}"))
    };

    let mut cycles = BTreeMap::new();
    for machine in &case.machines {
        let taken = run(machine)?.cycles;
        ensure!(
            case.most_cycles.is_none_or(|most| taken <= most),
            "it takes {taken} cycles on {machine}"
        );
        cycles.insert(machine.as_str(), taken);
    }

    let Some(most) = case.ratio else {
        return Ok(());
    };
    for (clustered, pure) in CLUSTERED.into_iter().zip(PURE) {
        let Some(&taken) = cycles.get(clustered) else {
            continue;
        };
        let least = match cycles.get(pure) {
            Some(&known) => known,
            None => run(pure)?.cycles,
        };
        let ratio = taken as f64 / least as f64;
        ensure!(
            ratio <= most,
            "it takes {taken} cycles on {clustered}, which is {ratio:.3} times the {least} on {pure}"
        );
    }
    Ok(())
}

impl Case {
    fn parse<'a>(path: &Path, words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut case = Case {
            program: Program::new(path),
            machines: Vec::new(),
            most_cycles: None,
            ratio: None,
        };
        for word in words {
            let beside = path.with_file_name(word);
            match word {
                "plugin" => case.program.uses_plain_clang = true,
                _ if word.starts_with('-') => case.program.flags.push(word.into()),
                _ if word.ends_with(".c") => case.program.sources.push(beside),
                _ if word.ends_with(".toml") => case.machines.push(beside.display().to_string()),
                _ if word.starts_with("PV_") || word.starts_with("Cl_") => {
                    case.machines.push(word.into());
                }
                _ if let Some(count) = word.strip_prefix("most-cycles=") => {
                    let count = count.parse().context("`most-cycles=` takes a number")?;
                    case.most_cycles = Some(count);
                }
                _ if let Some(factor) = word.strip_prefix("ratio=") => {
                    case.ratio = Some(factor.parse().context("`ratio=` takes a number")?);
                }
                _ => bail!("`{word}` is no word of `VLIW:`"),
            }
        }
        if case.machines.is_empty() {
            case.machines = Vec::from_iter(vliw::built_in().into_iter().map(String::from));
        }
        ensure!(
            case.ratio.is_none() || case.machines.iter().any(|it| CLUSTERED.contains(&&**it)),
            "`ratio=` needs one of {}",
            CLUSTERED.join(", ")
        );
        if case.most_cycles.is_none() && case.ratio.is_none() {
            let flags = &mut case.program.flags;
            if !flags.iter().any(|it| it.starts_with("-ftakt-effort=")) {
                flags.push(vliw::LITTLE_EFFORT.into());
            }
        }
        Ok(case)
    }
}
