//! Takt against clang's ordinary build, and against other ways to parallelise a loop.

use super::{Bench, Benchmark, cores, print_row, race};
use crate::hosted::{self, Settings};
use crate::tools;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Clang,
    Polly,
    Gcc,
    OpenMp,
    Takt,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Peer::Clang => "clang",
            Peer::Polly => "Polly",
            Peer::Gcc => "GCC",
            Peer::OpenMp => "OpenMP",
            Peer::Takt => "Takt",
        }
    }

    pub fn compiler(self, source: &Path) -> Result<Command> {
        let mut command = match self {
            Peer::Takt => hosted::speculating(source)?,
            Peer::Gcc => Command::new(if hosted::is_cpp(source) { "g++" } else { "gcc" }),
            _ => hosted::clang(source),
        };
        match self {
            Peer::Polly => {
                command.args(["-mllvm", "-polly", "-mllvm", "-polly-parallel", "-lgomp"])
            }
            Peer::Gcc => command.arg(format!("-ftree-parallelize-loops={}", cores())),
            Peer::OpenMp => command.arg("-fopenmp"),
            Peer::Clang | Peer::Takt => &mut command,
        };
        Ok(command)
    }

    pub fn build(self, bench: &Bench, program: &Benchmark) -> Result<PathBuf> {
        bench.build(program, self, self.compiler(&program.source)?)
    }
}

pub fn alone(bench: &Bench) -> Result<()> {
    println!("Speed-up over clang {}, on {} cores", bench.level, cores());
    speed_ups(bench, &[Peer::Polly, Peer::Gcc, Peer::OpenMp, Peer::Takt])
}

/// To the programs that are timed, a thread of this one is another process.
pub fn beside_busy_process(bench: &Bench) -> Result<()> {
    println!("Speed-up over clang, with a busy process beside both");
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                std::hint::black_box(());
            }
        });
        let result = speed_ups(bench, &[Peer::OpenMp, Peer::Takt]);
        is_over.store(true, Ordering::Relaxed);
        result
    })
}

fn speed_ups(bench: &Bench, peers: &[Peer]) -> Result<()> {
    println!("A dash, for no OpenMP version or a peer's different output, counts as 1\n");
    let titles = Vec::from_iter(peers.iter().map(|it| it.name()));
    Bench::table(&bench.groups, &titles, |program| {
        let command = |peer: Peer| -> Result<Command> {
            let executable = peer.build(bench, program)?;
            Ok(race::command(&executable, Settings::default()))
        };
        let has_openmp = std::fs::read_to_string(&program.source)?.contains("pragma omp");
        let (mut commands, mut places) = (vec![command(Peer::Clang)?], Vec::new());
        let expected = tools::run(&mut commands[0])?;
        for &peer in peers {
            let mut command = command(peer)?;
            let takes_part = match peer {
                Peer::Takt => true,
                Peer::OpenMp if !has_openmp => false,
                _ => tools::run(&mut command)? == expected,
            };
            places.push(takes_part.then_some(commands.len()));
            commands.extend(takes_part.then_some(command));
        }
        let times = race::times(&mut commands, bench.runs)?;
        let speed_up = |place: Option<usize>| place.map(|it| times[0] / times[it]);
        Ok(places.into_iter().map(speed_up).collect())
    })
}

pub fn memory(bench: &Bench) -> Result<()> {
    let runs = [("auto", 2), ("parallel", 2), ("parallel", 8)];
    println!(
        "Peak resident megabytes above clang's build, for each helper, by policy and threads\n"
    );
    let titles = runs.map(|(policy, threads)| format!("{policy}, {threads}"));
    print_row("", titles);
    for program in bench.groups_to_force().flat_map(|it| &it.programs) {
        let ordinary = peak_megabytes(&Peer::Clang.build(bench, program)?, Settings::default())?;
        let executable = Peer::Takt.build(bench, program)?;
        let mut cells = Vec::new();
        for (policy, threads) in runs {
            let mut settings = Settings::policy(policy);
            settings.threads = Some(threads);
            let extra = peak_megabytes(&executable, settings)? - ordinary;
            cells.push(format!("{:.1}", extra / (threads - 1) as f64));
        }
        print_row(&program.name, cells);
    }
    Ok(())
}

/// From GNU time, since the peak of a child of this process starts at this process's own.
fn peak_megabytes(executable: &Path, settings: Settings) -> Result<f64> {
    let report = executable.with_extension("peak");
    let mut time = race::command("time".as_ref(), settings);
    tools::run(time.args(["-f", "%M", "-o"]).args([&report, executable]))?;
    Ok(std::fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0)
}
