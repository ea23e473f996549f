//! Each policy against the best choices that hindsight can make.
//!
//! Profiles give each region's time in either mode. In a nest only one level runs in parallel, so a
//! region saves either its own difference or the sum of what the regions inside it save. The best
//! fixed choice takes the `sequential` policy's time less those savings, and never more than the
//! `parallel` policy's. The best choice for each instance compares the two runs instance by instance.

use super::peers::Peer;
use super::{Bench, Benchmark, print_row, race};
use crate::bench::cost::geometric_mean;
use crate::hosted::{Decision, Profile, Region, Settings};
use crate::tools;
use anyhow::Result;
use std::collections::BTreeMap;

const POLICIES: [&str; 7] = [
    "sequential",
    "parallel",
    "sample-twice",
    "monitor",
    "resample",
    "path",
    "auto",
];
const SEQUENTIAL: usize = 0;
const PARALLEL: usize = 1;
/// Of each policy. Their medians keep noise from passing for a saving.
const PROFILES: usize = 3;

/// Names a region in every run: its function, its line, and how many like it were entered earlier.
type Place = (String, u32, usize);

/// A profiled run.
struct Run {
    regions: BTreeMap<Place, Region>,
    seconds: f64,
}

impl Run {
    fn new(mut profile: Profile, seconds: f64) -> Self {
        let mut regions = BTreeMap::new();
        profile.regions.sort_by_key(|it| it.number);
        for region in profile.regions {
            let mut place = (region.function.clone(), region.line, 0);
            while regions.contains_key(&place) {
                place.2 += 1;
            }
            regions.insert(place, region);
        }
        Run { regions, seconds }
    }

    /// The regions that are mostly entered directly from the one with this number, or from none for 0.
    fn inside(&self, number: usize) -> impl Iterator<Item = (&Place, &Region)> {
        self.regions.iter().filter(move |(_, region)| {
            let outer = region
                .paths
                .iter()
                .filter(|it| it.outer_region < region.number);
            let busiest = outer.max_by_key(|it| it.iterations);
            busiest.map_or(0, |it| it.outer_region) == number
        })
    }
}

/// The median of a figure over the runs that have it.
fn typical(runs: &[Run], place: &Place, figure: impl Fn(&Region) -> Option<f64>) -> Option<f64> {
    let figures = Vec::from_iter(runs.iter().filter_map(|it| figure(it.regions.get(place)?)));
    (!figures.is_empty()).then(|| race::median(figures))
}

/// In nanoseconds.
#[derive(Default)]
struct Saving {
    fixed: f64,
    by_instance: f64,
    /// The best fixed choice. The regions inside a parallel one have none.
    choices: Vec<(Place, Decision)>,
}

/// The runs of each policy.
struct Hindsight(Vec<Vec<Run>>);

impl Hindsight {
    fn inside(&self, number: usize) -> Saving {
        let mut sum = Saving::default();
        for (place, region) in self.0[SEQUENTIAL][0].inside(number) {
            let mut inner = self.inside(region.number);
            let (fixed, by_instance) = self.own_savings(place, region).unwrap_or_default();
            let mut choice = Decision::Sequential;
            if fixed > inner.fixed {
                choice = Decision::Parallel;
                inner.choices.clear();
            }
            sum.fixed += fixed.max(inner.fixed);
            sum.by_instance += by_instance.max(inner.by_instance);
            sum.choices.extend(inner.choices);
            sum.choices.push((place.clone(), choice));
        }
        sum
    }

    /// From running every instance in parallel, and only those that gain.
    fn own_savings(&self, place: &Place, region: &Region) -> Option<(f64, f64)> {
        // Under `parallel`, a loop around it may hold the helpers. Then another policy's samples serve.
        let (policy, pace) = (PARALLEL..POLICIES.len()).find_map(|policy| {
            let pace = typical(&self.0[policy], place, |it| {
                (it.committed_speculative_iterations + it.violations > 0)
                    .then(|| it.parallel.nanoseconds as f64 / it.parallel.iterations as f64)
            });
            Some((policy, pace?))
        })?;
        let sequential = typical(&self.0[SEQUENTIAL], place, |it| {
            Some(it.sequential.nanoseconds as f64)
        })?;
        let fixed = sequential - pace * region.sequential.iterations as f64;
        let loss = |index: usize| {
            let [sequential, parallel] = [SEQUENTIAL, policy].map(|policy| {
                typical(&self.0[policy], place, |it| {
                    Some(it.first_instances.get(index)?.nanoseconds as f64)
                })
            });
            Some((parallel? - sequential?).max(0.0))
        };
        let listed = region.first_instances.iter().map(|it| it.iterations);
        let share = listed.sum::<u64>() as f64 / region.sequential.iterations as f64;
        let losses = (0..region.first_instances.len()).filter_map(loss);
        let avoidable = match policy {
            PARALLEL => losses.sum::<f64>() / share,
            _ => 0.0,
        };
        Some((fixed, fixed + avoidable))
    }
}

/// Of one policy, over all programs.
#[derive(Default)]
struct Score {
    regions: usize,
    agreed: usize,
    undecided: usize,
    over_fixed: Vec<f64>,
    over_by_instance: Vec<f64>,
}

pub fn report(bench: &Bench) -> Result<()> {
    println!("Time over that of the best fixed choice for each region\n");
    let mut scores = POLICIES.map(|_| Score::default());
    let titles = [&POLICIES[..], &["by instance"]].concat();
    Bench::table(bench.groups_to_force(), &titles, |program| {
        measure(bench, program, &mut scores)
    })?;

    println!("All programs: shares of the regions, and time over the best choices\n");
    print_row("", ["agreed", "undecided", "by region", "by instance"]);
    for (policy, score) in POLICIES.iter().zip(scores) {
        let share = |count| format!("{:.0}%", 100.0 * count as f64 / score.regions as f64);
        let cells = [
            share(score.agreed),
            share(score.undecided),
            geometric_mean(&score.over_fixed),
            geometric_mean(&score.over_by_instance),
        ];
        print_row(policy, cells);
    }
    Ok(())
}

fn measure(bench: &Bench, program: &Benchmark, scores: &mut [Score]) -> Result<Vec<Option<f64>>> {
    let expected = tools::run(&mut std::process::Command::new(
        Peer::Clang.build(bench, program)?,
    ))?;
    let executable = Peer::Takt.build(bench, program)?;
    // A profile costs time, so the runs that count have none.
    let mut commands = POLICIES.map(|it| race::command(&executable, Settings::policy(it)));
    let times = race::times(&mut commands, bench.runs)?;

    let path = executable.with_extension("json");
    let mut hindsight = Hindsight(POLICIES.map(|_| Vec::new()).into());
    for _ in 0..PROFILES.min(bench.runs) {
        for (policy, runs) in POLICIES.iter().zip(&mut hindsight.0) {
            let mut settings = Settings::policy(policy);
            settings.profile = Some(&path);
            let seconds = race::check(&mut race::command(&executable, settings), &expected)?;
            runs.push(Run::new(Profile::take(&path)?, seconds));
        }
    }
    let saving = hindsight.inside(0);
    let whole = 1e9 * race::median(hindsight.0[SEQUENTIAL].iter().map(|it| it.seconds));
    let best = |saved: f64| times[PARALLEL].min(times[SEQUENTIAL] * (1.0 - saved / whole));
    let (fixed, by_instance) = (best(saving.fixed), best(saving.by_instance));

    for ((score, runs), time) in scores.iter_mut().zip(&hindsight.0).zip(&times) {
        score.over_fixed.push(time / fixed);
        score.over_by_instance.push(time / by_instance);
        for run in runs {
            for (place, choice) in &saving.choices {
                let Some(region) = run.regions.get(place) else {
                    continue;
                };
                score.regions += 1;
                score.agreed += usize::from(region.decision == *choice);
                score.undecided += usize::from(region.decision == Decision::Undecided);
            }
        }
    }
    let times = times.iter().chain([&by_instance]);
    Ok(times.map(|time| Some(time / fixed)).collect())
}
