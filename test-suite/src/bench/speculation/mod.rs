//! Speculative loops on this machine's cores, by the wall clock.

mod libraries;
mod peers;
mod policies;
mod race;

use super::{Benchmark, print_row};
use crate::build::Level;
use crate::tools::{self, suite_path};
use anyhow::Result;
use peers::Peer;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folders of `test-suite/loops`. Each gets its own mean.
const GROUPS: [&str; 3] = ["irregular", "serial", "phases"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// Speed-ups beside those of Polly, GCC and OpenMP
    Peers,
    /// Speed-ups while another process keeps a core busy
    Busy,
    /// Each policy against the best choice for each region
    Policies,
    /// Extra peak memory
    Memory,
    /// zlib, lz4 and SQLite: run time, code size and compile time
    Libraries,
}

struct Group {
    name: String,
    programs: Vec<Benchmark>,
}

pub struct Bench<'a> {
    groups: Vec<Group>,
    libraries: Vec<&'static libraries::Library>,
    level: Level,
    runs: usize,
    folder: &'a Path,
}

impl<'a> Bench<'a> {
    /// With the programs in `outside`, or else the suite's own and the libraries.
    pub fn new(
        outside: Option<&Path>,
        level: Level,
        runs: usize,
        folder: &'a Path,
    ) -> Result<Self> {
        let own = GROUPS.map(|name| suite_path("loops").join(name));
        let group = |folder: PathBuf| -> Result<Group> {
            Ok(Group {
                name: folder.file_name().unwrap_or_default().display().to_string(),
                programs: Benchmark::with_extensions(&folder, &["c", "cpp"])?,
            })
        };
        let folders = outside.map_or(own.into(), |it| vec![it.to_owned()]);
        Ok(Bench {
            groups: folders.into_iter().map(group).collect::<Result<_>>()?,
            libraries: Vec::from_iter(libraries::ALL.iter().filter(|_| outside.is_none())),
            level,
            runs,
            folder,
        })
    }

    pub fn names(&self) -> Vec<String> {
        let libraries = self.libraries.iter().map(|it| it.name.to_owned());
        let programs = self.groups.iter().flat_map(|it| &it.programs);
        Vec::from_iter(programs.map(|it| it.name.clone()).chain(libraries))
    }

    pub fn retain(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.libraries.retain(|it| is_chosen(it.name));
        self.groups.retain_mut(|group| {
            group.programs.retain(|it| is_chosen(&it.name));
            !group.programs.is_empty()
        });
    }

    pub fn report(&self, part: Part) -> Result<()> {
        match part {
            Part::Libraries if self.libraries.is_empty() => return Ok(()),
            Part::Libraries => libraries::report(self)?,
            _ if self.groups.is_empty() => return Ok(()),
            Part::Peers => peers::alone(self)?,
            Part::Busy => peers::beside_busy_process(self)?,
            Part::Policies => policies::report(self)?,
            Part::Memory => peers::memory(self)?,
        }
        println!();
        Ok(())
    }

    fn build(&self, program: &Benchmark, peer: Peer, mut compiler: Command) -> Result<PathBuf> {
        let label = peer.name().to_lowercase();
        let executable = self.folder.join(format!("{}-{label}", program.name));
        compiler.arg(self.level.to_string()).arg(&program.source);
        tools::run(compiler.args(["-lm", "-o"]).arg(&executable))?;
        Ok(executable)
    }

    /// Those that the `parallel` policy gets through. It would wait for a helper in each of millions of tiny instances.
    fn groups_to_force(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|it| it.name != "serial")
    }

    /// Prints a row for each program and the geometric means of each group. An empty cell counts as 1.
    fn table<'g>(
        groups: impl IntoIterator<Item = &'g Group>,
        titles: &[&str],
        mut cells: impl FnMut(&Benchmark) -> Result<Vec<Option<f64>>>,
    ) -> Result<()> {
        print_row("", titles);
        for group in groups {
            let mut columns = vec![Vec::new(); titles.len()];
            for program in &group.programs {
                let cells = cells(program)?;
                let text = |cell: &Option<f64>| cell.map_or("-".into(), |it| format!("{it:.2}"));
                print_row(&program.name, cells.iter().map(text));
                for (column, cell) in columns.iter_mut().zip(cells) {
                    column.push(cell.unwrap_or(1.0));
                }
            }
            let means = columns.iter().map(|it| super::cost::geometric_mean(it));
            print_row(&format!("mean of {}", group.name), means);
            println!();
        }
        Ok(())
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
