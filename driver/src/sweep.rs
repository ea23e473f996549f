//! `takt sweep`: builds one program for several VLIW machines, runs each build, and compares them.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use serde_json::{Value, json};
use takt_vliw_machine::{Machine, STANDARD_MACHINES, Unit};

use crate::sim::{Limit, Printout, Simulation, load_machine};
use crate::table::figures;
use crate::{Error, Result, tool};

/// Flags that would stop the compiler short of a program.
const NO_PROGRAM: [&str; 5] = ["-c", "-E", "-M", "-MM", "-fsyntax-only"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Built-in names or TOML files
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', default_values = STANDARD_MACHINES)]
    machines: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limit: Limit,
    /// The sources and flags, as for takt-cc, without --target, -mmachine or -o
    #[arg(last = true, required = true, value_name = "SOURCES-AND-FLAGS")]
    words: Vec<OsString>,
}

/// What became of one machine.
struct Trial {
    /// What the compiler printed.
    messages: String,
    /// It ran to its `exit`.
    simulation: Result<Simulation>,
}

struct Row<'a> {
    machine: &'a Machine,
    simulation: &'a Simulation,
}

impl Arguments {
    pub fn sweep(&self) -> Result<Printout> {
        self.check_words()?;
        let names = Vec::from_iter(self.machines.iter().map(|it| it.trim()));
        let machines = load_machines(&names)?;
        let (compiler, scratch) = (compiler()?, tool::scratch_folder()?);
        let trials = in_parallel(machines.len(), |index| {
            let file = scratch.path().join(format!("{index}.vliw"));
            self.try_machine(&compiler, names[index], &machines[index], &file)
        });
        let rows = machines.iter().zip(&trials).filter_map(|(machine, trial)| {
            let simulation = trial.simulation.as_ref().ok()?;
            Some(Row {
                machine,
                simulation,
            })
        });
        let rows = Vec::from_iter(rows);
        let mut problems = failures(&machines, &trials);
        problems.extend(disagreements(&rows));
        let output = match self.json {
            true => format!("{:#}\n", to_json(&rows, &problems)),
            false => to_text(&rows),
        };
        Ok(Printout {
            output: output.into_bytes(),
            report: messages(&trials),
            outcome: match problems.is_empty() {
                true => Ok(()),
                false => Err(Error::Failed(problems.join("\ntakt: error: "))),
            },
        })
    }

    fn check_words(&self) -> Result<()> {
        for (index, word) in self.words.iter().enumerate() {
            let word = word.to_string_lossy();
            let advice = if word.starts_with("-mmachine=") {
                "name the machines with --machines"
            } else if word.starts_with("--target=") && word != "--target=vliw" {
                "a sweep builds for VLIW machines"
            } else if word == "-o" || NO_PROGRAM.contains(&&*word) {
                "a sweep builds whole programs, and keeps no file"
            } else if index == 0 && Path::new(&*word).ends_with("takt-cc") {
                "give only the sources and flags"
            } else {
                continue;
            };
            return Err(Error::Usage(format!("leave out `{word}`: {advice}")));
        }
        Ok(())
    }

    fn try_machine(&self, compiler: &Path, name: &str, machine: &Machine, file: &Path) -> Trial {
        let mut command = Command::new(compiler);
        command
            .arg("--target=vliw")
            .arg(format!("-mmachine={name}"));
        let built = command.args(&self.words).arg("-o").arg(file).output();
        let messages = (built.iter().flat_map(|it| [&it.stdout, &it.stderr]))
            .map(|it| String::from_utf8_lossy(it))
            .collect();
        let simulation = match built {
            Err(cause) => Err(Error::Failed(format!(
                "cannot run {}: {cause}",
                compiler.display()
            ))),
            Ok(built) if !built.status.success() => {
                Err(Error::Failed("the build failed".to_owned()))
            }
            Ok(_) => Simulation::new(file, "assembly", Some(machine.clone()), self.limit)
                .and_then(|it| it.status().map(|_| it)),
        };
        Trial {
            messages,
            simulation,
        }
    }
}

/// Variants of one file often keep its `name`, so those go by their files.
fn load_machines(names: &[&str]) -> Result<Vec<Machine>> {
    if names.contains(&"") {
        return Err(Error::Usage(
            "--machines has an empty name; remove the extra comma".to_owned(),
        ));
    }
    let machines = Result::<Vec<_>>::from_iter(names.iter().map(|it| load_machine(it)))?;
    let distinct = machines.iter().zip(names).map(|(machine, &given)| {
        let namesakes = machines.iter().filter(|it| it.name == machine.name).count();
        let name = if namesakes > 1 { given } else { &machine.name };
        Machine {
            name: name.to_owned(),
            ..machine.clone()
        }
    });
    Ok(distinct.collect())
}

/// The one that was installed with this program.
fn compiler() -> Result<PathBuf> {
    let beside = env::current_exe().map(|it| it.with_file_name("takt-cc"));
    beside.ok().filter(|it| it.is_file()).ok_or_else(|| {
        Error::Failed("cannot find takt-cc beside takt; install both with `./x install`".to_owned())
    })
}

fn in_parallel<T: Send + Sync>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results = Vec::from_iter((0..count).map(|_| OnceLock::new()));
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&it| it < count);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(count)
        {
            scope.spawn(|| {
                while let Some(index) = take() {
                    results[index].get_or_init(|| work(index));
                }
            });
        }
    });
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}

/// A warning about the source is the same for every machine, and is shown once.
fn messages(trials: &[Trial]) -> String {
    let is_new = |&(index, trial): &(usize, &Trial)| {
        trials[..index]
            .iter()
            .all(|it| it.messages != trial.messages)
    };
    let distinct = trials.iter().enumerate().filter(is_new);
    distinct.map(|(_, trial)| trial.messages.as_str()).collect()
}

/// Each with the machines that have it.
fn failures(machines: &[Machine], trials: &[Trial]) -> Vec<String> {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for (machine, trial) in machines.iter().zip(trials) {
        let Err(cause) = trial.simulation.as_ref().map_err(Error::to_string) else {
            continue;
        };
        match groups.iter_mut().find(|it| it.0 == cause) {
            Some((_, names)) => names.push(&machine.name),
            None => groups.push((cause, vec![&machine.name])),
        }
    }
    let word = |(cause, names): (_, Vec<_>)| format!("on {}: {cause}", names.join(", "));
    groups.into_iter().map(word).collect()
}

fn disagreements(rows: &[Row]) -> Vec<String> {
    let Some((first, others)) = rows.split_first() else {
        return Vec::new();
    };
    let compare = |row: &Row| {
        let (expected, run) = (&first.simulation.run, &row.simulation.run);
        let what = if run.output != expected.output {
            let pairs = run.output.iter().zip(&expected.output);
            let same = pairs.take_while(|(a, b)| a == b);
            let line = same.filter(|it| *it.0 == b'\n').count() + 1;
            format!("line {line} of the output")
        } else if run.end != expected.end {
            "the exit status".to_owned()
        } else {
            return None;
        };
        let (name, other) = (&row.machine.name, &first.machine.name);
        Some(format!("on {name}: {what} differs from that on {other}"))
    };
    others.iter().filter_map(compare).collect()
}

/// The issue slots and the INT, MEM and FLOAT units of all clusters.
fn totals(machine: &Machine) -> (u32, [u32; 3]) {
    let clusters = || machine.clusters.values();
    let units = [Unit::Int, Unit::Mem, Unit::Float];
    (
        clusters().map(|it| it.issue).sum(),
        units.map(|unit| clusters().map(|it| it.count(unit)).sum()),
    )
}

impl Row<'_> {
    /// The name of the machine that it is compared with, and its cycles over that one's.
    fn ratio<'a>(&self, rows: &'a [Row]) -> (&'a str, f64) {
        let (issue, units) = totals(self.machine);
        let is_pure_and_as_wide =
            |it: &&Row| it.machine.clusters.len() == 1 && totals(it.machine).0 == issue;
        let distance = |it: &&Row| {
            let pairs = totals(it.machine).1.into_iter().zip(units);
            pairs.map(|(a, b)| a.abs_diff(b)).sum::<u32>()
        };
        let nearest = rows.iter().filter(is_pure_and_as_wide).min_by_key(distance);
        let baseline = nearest.unwrap_or(&rows[0]);
        let cycles = |row: &Row| row.simulation.run.statistics.cycles as f64;
        (&baseline.machine.name, cycles(self) / cycles(baseline))
    }
}

fn to_text(rows: &[Row]) -> String {
    let Some(first) = rows.first() else {
        return String::new();
    };
    let cells = rows.iter().map(|row| {
        let (statistics, (baseline, ratio)) = (&row.simulation.run.statistics, row.ratio(rows));
        [
            row.machine.name.clone(),
            statistics.cycles.to_string(),
            format!("{ratio:.3}"),
            baseline.to_owned(),
            format!("{:.2}", statistics.operations_per_cycle()),
            statistics.moves.to_string(),
            statistics.spills.to_string(),
        ]
    });
    let titles = [
        "machine",
        "cycles",
        "ratio",
        "to",
        "ops/cycle",
        "moves",
        "spills",
    ];
    let mut text = figures(titles, cells).trim_start().to_owned();
    if let Ok(status @ 1..) = first.simulation.run.end {
        text += &format!("\nThe program exited with status {status}.\n");
    }
    text
}

fn to_json(rows: &[Row], problems: &[String]) -> Value {
    let machines = rows.iter().map(|row| {
        let (mut object, (baseline, ratio)) = (row.simulation.to_json(), row.ratio(rows));
        object["baseline"] = baseline.into();
        object["ratio"] = ratio.into();
        object
    });
    json!({ "format": 1, "machines": Vec::from_iter(machines), "errors": problems })
}
