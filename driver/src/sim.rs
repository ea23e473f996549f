//! `takt sim`: runs a VLIW program, and words what it used.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use takt_vliw_machine::Machine;
use takt_vliw_sim::{DEFAULT_CYCLE_LIMIT, ErrorKind, Program, Run, Statistics};

use crate::table::figures;
use crate::{Error, Result};

const HOTTEST_LABELS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The assembly, as `takt-cc --target=vliw` writes it
    program: PathBuf,
    /// Print one JSON object, with the program's output in it
    #[arg(long)]
    json: bool,
    /// Run on this machine, not on the one in the file: a built-in name or a TOML file
    #[arg(long, value_name = "NAME_OR_FILE")]
    machine: Option<String>,
    #[command(flatten)]
    limit: Limit,
    /// Also list the labels that take the most cycles
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Limit {
    /// Stop a program that needs more cycles than this
    #[arg(long = "limit", value_name = "CYCLES", default_value_t = DEFAULT_CYCLE_LIMIT)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub cycles: u64,
}

/// What a command prints, even if it fails.
pub struct Printout {
    pub output: Vec<u8>,
    /// For standard error.
    pub report: String,
    pub outcome: Result<()>,
}

pub(crate) struct Simulation {
    pub machine: String,
    pub run: Run,
}

impl Arguments {
    pub fn simulate(&self) -> Result<Printout> {
        let machine = self.machine.as_deref().map(load_machine).transpose()?;
        let origin = self.program.to_string_lossy();
        let simulation = Simulation::new(&self.program, &origin, machine, self.limit)?;
        let outcome = simulation.status().map(|_| ());
        if self.json {
            return Ok(Printout {
                output: format!("{:#}\n", simulation.to_json()).into_bytes(),
                report: String::new(),
                outcome,
            });
        }
        let statistics = &simulation.run.statistics;
        let mut parts = Vec::new();
        if let Ok(status) = simulation.run.end {
            parts.extend([simulation.summary(status), clusters(statistics)]);
        }
        // It also shows where a runaway program was.
        parts.extend(self.profile.then(|| profile(statistics)));
        Ok(Printout {
            output: simulation.run.output,
            report: parts.concat(),
            outcome,
        })
    }
}

pub(crate) fn load_machine(name_or_file: &str) -> Result<Machine> {
    Machine::load(name_or_file).map_err(|error| Error::Usage(error.to_string()))
}

fn read(path: &Path) -> Result<String> {
    let advice =
        "it is not VLIW assembly, which is UTF-8 text; build that with `takt-cc --target=vliw`";
    String::from_utf8(crate::input::bytes(path)?).map_err(|_| Error::unreadable(path, advice))
}

pub(crate) fn failure(error: &takt_vliw_sim::Error) -> Error {
    match error.kind {
        ErrorKind::Syntax => Error::Usage(error.to_string()),
        ErrorKind::Violation | ErrorKind::Fault | ErrorKind::OutputLimit => {
            Error::Failed(error.to_string())
        }
        ErrorKind::CycleLimit => Error::Failed(format!("{error}; if it needs more, raise --limit")),
    }
}

impl Simulation {
    /// Errors call the file `origin`.
    pub fn new(path: &Path, origin: &str, machine: Option<Machine>, limit: Limit) -> Result<Self> {
        let text = read(path)?;
        let program = Program::parse(&text, origin, machine).map_err(|it| failure(&it))?;
        Ok(Self {
            machine: program.machine().name.clone(),
            run: program.run(limit.cycles),
        })
    }

    pub fn status(&self) -> Result<u8> {
        self.run.end.as_ref().copied().map_err(failure)
    }

    pub fn to_json(&self) -> Value {
        let statistics = &self.run.statistics;
        let clusters = statistics.clusters.iter().map(|it| {
            json!({ "name": it.name, "operations": it.operations, "use": statistics.use_of(it) })
        });
        let labels = (statistics.labels.iter()).map(|it| (it.name.clone(), it.cycles.into()));
        let mut object = json!({
            "format": 1,
            "machine": self.machine,
            "exit_code": self.run.end.as_ref().ok(),
            "output": String::from_utf8_lossy(&self.run.output),
            "cycles": statistics.cycles,
            "operations": statistics.operations,
            "operations_per_cycle": statistics.operations_per_cycle(),
            "moves": statistics.moves,
            "spills": statistics.spills,
            "clusters": Vec::from_iter(clusters),
            "labels": Map::from_iter(labels),
        });
        if let Err(error) = &self.run.end {
            object["error"] = error.to_string().into();
        }
        object
    }

    fn summary(&self, status: u8) -> String {
        let statistics = &self.run.statistics;
        format!(
            "machine      {}\n\
             exit status  {status}\n\
             cycles       {}\n\
             operations   {} ({:.2} a cycle)\n\
             moves        {}\n\
             spills       {}\n",
            self.machine,
            statistics.cycles,
            statistics.operations,
            statistics.operations_per_cycle(),
            statistics.moves,
            statistics.spills
        )
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn clusters(statistics: &Statistics) -> String {
    let rows = statistics.clusters.iter().map(|it| {
        let used = percent(statistics.use_of(it));
        [it.name.clone(), it.operations.to_string(), used]
    });
    figures(["cluster", "operations", "slots used"], rows)
}

fn profile(statistics: &Statistics) -> String {
    let mut labels = Vec::from_iter(statistics.labels.iter().filter(|it| it.cycles > 0));
    labels.sort_by_key(|it| Reverse(it.cycles));
    let rows = labels.iter().take(HOTTEST_LABELS).map(|it| {
        [
            it.name.clone(),
            it.cycles.to_string(),
            percent(it.cycles as f64 / statistics.cycles as f64),
            it.runs.to_string(),
            format!("{:.2}", it.operations as f64 / it.cycles as f64),
            it.moves.to_string(),
            it.spills.to_string(),
        ]
    });
    let titles = [
        "label",
        "cycles",
        "share",
        "runs",
        "ops/cycle",
        "moves",
        "spills",
    ];
    figures(titles, rows)
}
