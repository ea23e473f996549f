//! How near schedules come to their bounds, by the comments that the compiler leaves in the assembly.

use super::{Bench, DEFAULT, Measured, Variant, format_mean, format_ratio};
use crate::bench::print_row;
use crate::vliw::{self, PURE};
use anyhow::{Context, Result};
use std::fs;

/// A loop is hot if its kernel takes this share of the program's cycles.
const HOT: f64 = 0.05;

const YARDSTICK: Variant = Variant {
    name: "yardstick",
    flags: &["-ftakt-yardstick"],
};

struct Kernel {
    place: String,
    interval: u64,
    bound: u64,
    /// Of the program's cycles.
    share: f64,
}

impl Kernel {
    fn ratio(&self) -> f64 {
        self.interval as f64 / self.bound as f64
    }
}

/// The number in the field of a comment that holds `word`, as in `interval 4, bound 3`.
fn number(fields: &str, word: &str) -> Option<u64> {
    let field = fields.split(',').find(|it| it.contains(word))?;
    field.split_whitespace().find_map(|it| it.parse().ok())
}

fn kernels(measured: &Measured) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    // Of the labels since the last bundle.
    let mut cycles = 0;
    for line in fs::read_to_string(&measured.assembly)?
        .lines()
        .map(str::trim)
    {
        if let Some(comment) = line.strip_prefix("; loop ") {
            let kernel = comment.rsplit_once(": ").and_then(|(place, fields)| {
                Some(Kernel {
                    place: place.into(),
                    interval: number(fields, "spill").or(number(fields, "interval"))?,
                    bound: number(fields, "bound")?,
                    share: cycles as f64 / measured.run.cycles as f64,
                })
            });
            kernels.push(kernel.with_context(|| format!("cannot read `{line}`"))?);
        } else if let Some(label) = line.strip_suffix(':') {
            cycles += measured.run.labels.get(label).unwrap_or(&0);
        } else if !line.starts_with(';') {
            cycles = 0;
        }
    }
    Ok(kernels)
}

pub fn loops(bench: &mut Bench) -> Result<()> {
    bench.measure(&vliw::built_in(), DEFAULT);
    println!(
        "Pipelined loops whose kernels take {}% of a program's cycles",
        100.0 * HOT
    );
    print_row("", ["machine", "share", "interval", "bound", "ratio"]);
    let mut summaries = Vec::new();
    for machine in vliw::built_in() {
        let (mut ratios, mut shares) = (Vec::new(), Vec::new());
        for (subject, measured) in bench.passed(machine, DEFAULT) {
            let kernels = kernels(measured)?;
            shares.push(kernels.iter().map(|it| it.share).sum::<f64>());
            let hot = Vec::from_iter(kernels.iter().filter(|it| it.share >= HOT));
            ratios.extend(hot.iter().map(|it| it.ratio()));
            if PURE.contains(&machine) {
                print_loops(&subject.name, machine, &hot);
            }
        }
        let cells = [
            ratios.len().to_string(),
            ratios.iter().filter(|&&it| it <= 1.1).count().to_string(),
            format_mean(ratios.iter().copied()),
            format_ratio(ratios.into_iter().reduce(f64::max)),
            percent(shares.iter().sum::<f64>() / shares.len() as f64),
        ];
        summaries.push((machine, cells));
    }
    println!("\nTheir intervals over their bounds, and the mean share of cycles in any kernel");
    print_row("", ["loops", "within 10%", "mean", "worst", "in kernels"]);
    for (machine, cells) in summaries {
        print_row(machine, cells);
    }
    Ok(())
}

fn print_loops(program: &str, machine: &str, hot: &[&Kernel]) {
    if hot.is_empty() {
        print_row(program, [machine, "none"]);
    }
    for kernel in hot {
        let cells = [
            machine.into(),
            percent(kernel.share),
            kernel.interval.to_string(),
            kernel.bound.to_string(),
            format_ratio(Some(kernel.ratio())),
            format!("  {}", kernel.place.rsplit('/').next().unwrap_or_default()),
        ];
        print_row(program, cells);
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn blocks(bench: &mut Bench) -> Result<()> {
    bench.measure(&vliw::built_in(), YARDSTICK);
    println!("Blocks against the exact solver: the cycles of those that it solves over its own");
    print_row(
        "",
        ["blocks", "solved", "largest", "optimal", "cycles", "worst"],
    );
    for machine in vliw::built_in() {
        let (mut blocks, mut largest, mut solved) = (0, 0, Vec::new());
        for (_, measured) in bench.passed(machine, YARDSTICK) {
            let text = fs::read_to_string(&measured.assembly)?;
            for fields in text
                .lines()
                .filter_map(|it| it.trim().strip_prefix("; block:"))
            {
                blocks += 1;
                let (operations, cycles) = (number(fields, "operation")
                    .zip(number(fields, "cycle")))
                .with_context(|| format!("cannot read `; block:{fields}`"))?;
                if let Some(optimum) = number(fields, "optimum") {
                    largest = largest.max(operations);
                    solved.push((cycles as f64, optimum as f64));
                }
            }
        }
        let total = solved.iter().copied().reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        let ratio = |(cycles, optimum): (f64, f64)| cycles / optimum;
        let cells = [
            blocks.to_string(),
            solved.len().to_string(),
            largest.to_string(),
            solved.iter().filter(|it| it.0 <= it.1).count().to_string(),
            format_ratio(total.map(ratio)),
            format_ratio(solved.into_iter().map(ratio).reduce(f64::max)),
        ];
        print_row(machine, cells);
    }
    Ok(())
}
