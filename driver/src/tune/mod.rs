//! `takt tune`: searches for the recipe with which a command gives the best code.
//!
//! | Module | Job |
//! |---|---|
//! | [`command`] | Runs the user's own command, for the baseline and for the winner |
//! | [`worker`], [`pool`] | Build and measure candidates, in processes that can be replaced |
//! | [`measure`] | The figures of a linked file |
//! | [`scope`] | Which functions to tune, and what the command's own recipe says of them |
//! | [`tuner`] | Measures what is to be beaten, and turns the best candidate into a recipe |
//! | [`run`] | Feeds `takt_search` in an order that does not depend on timing |
//! | [`terminal`], [`listing`] | The interactive interface, and the blocks that it shows |

mod command;
mod listing;
mod measure;
mod pool;
mod run;
mod scope;
mod terminal;
mod tuner;
mod worker;

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use takt_recipe::{Figures, Goal, Method};

use crate::{Result, interruption, print};
use run::{Budget, Run};
use tuner::Tuner;

const DEFAULT_TIME: Duration = Duration::from_secs(30);
/// So many candidates are under way at once, or one for each job if that is more.
const WINDOW: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Tune this function and those that it calls. Without it, tune all and time `main`
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// What to reduce: the worst case, the flash, or both by equal weights
    #[arg(long, default_value = "wcet", value_name = "wcet|size|balanced")]
    goal: Goal,
    /// How long to search, such as 30s or 5m. The default is 30s, unless a count is given
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    time: Option<Duration>,
    /// How many recipes to try. The same count and seed give the same result
    #[arg(long, value_name = "COUNT")]
    candidates: Option<NonZeroU32>,
    #[arg(
        long,
        default_value = "0",
        value_name = "NUMBER",
        help = "Of the random choices"
    )]
    seed: u32,
    /// The most flash that the program may take, such as 7680 or 30K
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    flash_limit: Option<u64>,
    /// The recipe to write
    #[arg(long, short, default_value = "takt.recipe.toml", value_name = "FILE")]
    output: PathBuf,
    /// Apply phases by hand in the terminal, and search from there
    #[arg(long)]
    interactive: bool,
    /// `random` tries unrelated recipes, as a yardstick
    #[arg(long, default_value = "genetic", value_name = "genetic|random")]
    search: Method,
    /// How many recipes breed
    #[arg(long, default_value = "8", value_name = "COUNT")]
    population: NonZeroU16,
    /// Try this many times the population
    #[arg(long, value_name = "COUNT", conflicts_with = "candidates")]
    generations: Option<NonZeroU32>,
    /// How many workers to run. The default is one for each core, and at most 8 with a count
    #[arg(long, short, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Be a worker, with this folder
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
    /// takt-cc, or clang with the plugin, and its arguments. It needs no -o, and writes no file
    #[arg(last = true, required = true, value_name = "COMPILE-COMMAND")]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn tune(&self) -> Result<()> {
        if let Some(folder) = &self.worker {
            return worker::serve(&self.command, folder);
        }
        if self.interactive {
            terminal::check()?;
        }
        let started = Instant::now();
        let mut tuner = Tuner::new(self)?;
        interruption::forgive_once();
        if self.interactive {
            return terminal::run(tuner);
        }
        let mut run = Run::new(&tuner, tuner.start.clone(), self.budget(started), self.seed);
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}");
        let bar = ProgressBar::new(100).with_style(style.expect("the template is valid"));
        while !interruption::was_forgiven() && run.step(&mut tuner)? {
            bar.set_position(run.percent());
            bar.set_message(run.status());
        }
        bar.set_message("measuring the best");
        let found = run.end(&mut tuner);
        let summary = tuner.save(&found);
        bar.finish_and_clear();
        if interruption::was_forgiven() {
            crate::remark(format_args!("Interrupted; keeping the best so far"));
        }
        print(format!("{}\n{}", found.effort(), summary?).as_bytes())
    }

    fn count(&self) -> Option<u64> {
        let of_generations =
            |it: NonZeroU32| u64::from(it.get()) * u64::from(self.population.get());
        (self.candidates.map(|it| it.get().into())).or(self.generations.map(of_generations))
    }

    fn budget(&self, started: Instant) -> Budget {
        Budget {
            started,
            time: self.time.or(self.count().is_none().then_some(DEFAULT_TIME)),
            candidates: self.count(),
        }
    }

    fn jobs(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let most = self.count().map_or(usize::MAX, |_| WINDOW);
        self.jobs.map_or(cores.min(most), usize::from)
    }
}

/// As in `812 cycles, 340 bytes`.
fn describe(figures: Figures) -> String {
    let time = (figures.wcet).map_or("no bound".to_owned(), |it| format!("{it} cycles"));
    format!("{time}, {} bytes", figures.size)
}

/// As in `812 cycles (-12.5%)`.
fn against(new: u64, old: u64, unit: &str) -> String {
    let percent = 100.0 * (new as f64 / old.max(1) as f64 - 1.0);
    format!("{new} {unit} ({percent:+.1}%)")
}

fn with_unit(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let number = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit = units.iter().find(|it| it.0 == &text[number.len()..])?;
    let amount = number.trim().parse::<f64>().ok()? * unit.1;
    (amount > 0.0 && amount < 1e10).then_some(amount)
}

fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    #[rustfmt::skip]
    let units = [("", 1.0), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    (with_unit(text, &units).map(Duration::from_secs_f64))
        .ok_or("write a time such as 30s, 5m or 1h")
}

fn bytes(text: &str) -> std::result::Result<u64, &'static str> {
    #[rustfmt::skip]
    let units = [("", 1.0), ("b", 1.0), ("k", 1024.0), ("kb", 1024.0), ("kib", 1024.0)];
    (with_unit(text, &units).map(|it| it as u64)).ok_or("write a size such as 7680 or 30K")
}
