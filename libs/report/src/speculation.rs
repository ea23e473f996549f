//! The page of a speculation profile: where the time went, what was decided, and what went wrong.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use serde::Deserialize;

use crate::Error;
use crate::page::{Count, bar, card, counted, frame, left_out, legend, or_dash, percent, share};
use crate::plot::{self, Axis, Colour, Series, Shape};

pub const KIND: &str = "speculation profile";
const FORMAT: u64 = 1;
const MOST_ROWS: usize = 1000;
const MOST_DETAILED: usize = 20;
const OPEN_AT_FIRST: usize = 3;
const MOST_PATHS: usize = 8;
const MOST_INSTANCES: usize = 1024;
const DEEPEST_INDENT: usize = 12;

#[derive(Deserialize)]
pub struct Profile {
    format: u64,
    policy: String,
    threads: u64,
    regions: Vec<Region>,
}

#[derive(Deserialize)]
struct Region {
    number: u64,
    function: String,
    file: String,
    line: u64,
    #[serde(flatten)]
    totals: Totals,
    complete: bool,
    paths: Vec<Path>,
    first_instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Path {
    caller: u64,
    /// 0 is none.
    outer_region: u64,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Deserialize)]
struct Totals {
    decision: String,
    instances: u64,
    iterations: u64,
    committed_speculative_iterations: u64,
    committed_blocks: u64,
    late_blocks: u64,
    violations: u64,
    causes: BTreeMap<String, u64>,
    sequential: Spent,
    parallel: Spent,
}

#[derive(Deserialize)]
struct Spent {
    iterations: u64,
    nanoseconds: u64,
}

#[derive(Deserialize)]
struct Instance {
    mode: String,
    iterations: u64,
    nanoseconds: u64,
}

impl Spent {
    fn per_iteration(&self) -> Option<f64> {
        (self.iterations > 0 && self.nanoseconds > 0)
            .then(|| share(self.nanoseconds, self.iterations))
    }
}

impl Totals {
    fn time(&self) -> u64 {
        (self.sequential.nanoseconds).saturating_add(self.parallel.nanoseconds)
    }

    fn speed_up(&self) -> Option<f64> {
        Some(self.sequential.per_iteration()? / self.parallel.per_iteration()?)
    }
}

impl Region {
    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// The one that it spent most time in.
    fn outer(&self) -> u64 {
        let busiest = self.paths.iter().max_by_key(|it| it.totals.time());
        busiest.map_or(0, |it| it.outer_region)
    }
}

pub fn page(profile: &Profile, name: &str) -> Result<String, Error> {
    if profile.format != FORMAT {
        let cause = format!("its format is {}, not {FORMAT}", profile.format);
        return Err(Error::Malformed { what: KIND, cause });
    }
    let mut regions = Vec::from_iter(&profile.regions);
    regions.sort_by_key(|it| Reverse(it.totals.time()));
    let sum = |of: fn(&Totals) -> u64| {
        let each = regions.iter().map(|it| of(&it.totals));
        Count(each.fold(0, u64::saturating_add))
    };
    let listed = &regions[..regions.len().min(MOST_ROWS)];
    let detailed = &regions[..regions.len().min(MOST_DETAILED)];
    let longest = regions.first().map_or(0, |it| it.totals.time());
    let body = html! {
        .cards {
            (card("regions entered", Count(regions.len() as u64)))
            (card("decided parallel", sum(|it| (it.decision == "parallel").into())))
            (card("instances", sum(|it| it.instances)))
            (card("iterations by helpers", sum(|it| it.committed_speculative_iterations)))
            (card("violations", sum(|it| it.violations)))
        }
        section {
            h2 { "Regions" }
            @if regions.is_empty() {
                p { "The program entered no speculative loop." }
            } @else {
                p.note { "A region stands under the one that it ran inside, whose time includes its own." }
                .scroll { table.wide {
                    thead { tr { th.text { "Region" } (headings()) } }
                    @for (depth, region) in tree(listed) {
                        tr {
                            td.name style=(format!("padding-left:{}px", 10 + 18 * depth.min(DEEPEST_INDENT))) {
                                @if depth > 0 { span.dim { "└ " } }
                                @if detailed.iter().any(|it| it.number == region.number) {
                                    a href={ "#r" (region.number) } { (region.function) }
                                } @else { (region.function) }
                                " " span.dim { (region.place()) }
                            }
                            (cells(&region.totals, longest))
                        }
                    }
                } }
                (legend([("blue", "sequential"), ("orange", "parallel")]))
                (left_out(listed.len(), regions.len(), "regions are listed, those with most time"))
                (left_out(detailed.len(), regions.len(), "regions have details, those with most time"))
            }
        }
        @for (index, region) in detailed.iter().enumerate() {
            (details(region, &regions, index < OPEN_AT_FIRST))
        }
    };
    let threads = counted(profile.threads, "thread");
    let subtitle = format!(
        "Speculation profile · policy {} · {threads}",
        profile.policy
    );
    Ok(frame(name, &subtitle, body))
}

/// Each region once, with its depth. Recursion can make a circle, which is cut at its first region.
fn tree<'a>(regions: &[&'a Region]) -> Vec<(usize, &'a Region)> {
    let mut inner = BTreeMap::<u64, Vec<usize>>::new();
    for (index, region) in regions.iter().enumerate() {
        inner.entry(region.outer()).or_default().push(index);
    }
    let roots = inner.get(&0).into_iter().flatten().copied();
    let (mut rows, mut seen) = (Vec::new(), BTreeSet::new());
    for root in roots.chain(0..regions.len()) {
        let mut pending = vec![(0, root)];
        while let Some((depth, index)) = pending.pop() {
            if seen.insert(index) {
                rows.push((depth, regions[index]));
                let children = inner.get(&regions[index].number).into_iter().flatten();
                pending.extend(children.rev().map(|&it| (depth + 1, it)));
            }
        }
    }
    rows
}

fn duration(nanoseconds: &f64) -> String {
    let (unit, size) = match *nanoseconds {
        ..0.0 => return String::new(),
        ..1e3 => ("ns", 1.0),
        ..1e6 => ("µs", 1e3),
        ..1e9 => ("ms", 1e6),
        _ => ("s", 1e9),
    };
    let number = nanoseconds / size;
    let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
    format!("{number:.decimals$} {unit}")
}

fn headings() -> Markup {
    html! {
        th.text { "Last" br; "decision" } th { "Time" } th {} th { "Instances" }
        th { "Sequential" br; "iteration" } th { "Parallel" br; "iteration" } th { "Speed-up" }
        th { "By helpers" } th { "Violations" }
    }
}

fn cells(totals: &Totals, longest: u64) -> Markup {
    let modes = [("blue", &totals.sequential), ("orange", &totals.parallel)];
    html! {
        td.text { span.badge.good[totals.decision == "parallel"] { (totals.decision) } }
        td { (duration(&(totals.time() as f64))) }
        td { (bar(modes.map(|(class, it)| (class, share(it.nanoseconds, longest))))) }
        td { (Count(totals.instances)) }
        @for (_, spent) in modes { td { (or_dash(spent.per_iteration().as_ref().map(duration))) } }
        td { (or_dash(totals.speed_up().map(|it| format!("{it:.2}×")))) }
        td { (percent(share(totals.committed_speculative_iterations, totals.iterations))) }
        td { (Count(totals.violations)) }
    }
}

fn details(region: &Region, all: &[&Region], is_open: bool) -> Markup {
    let totals = &region.totals;
    let first = &region.first_instances[..region.first_instances.len().min(MOST_INSTANCES)];
    html! {
        details open[is_open] {
            summary {
                h2 { (region.function) }
                span.dim {
                    (region.place()) " · " (counted(totals.instances, "instance")) " · "
                    (counted(totals.iterations, "iteration"))
                }
            }
            div id={ "r" (region.number) } {
                .columns {
                    div {
                        h3 { "Time per instance, and the mode that each got" }
                        (instances(first, "time", |it| it.nanoseconds as f64))
                    }
                    @if first.iter().any(|it| it.iterations != first[0].iterations) { div {
                        h3 { "Time per iteration" }
                        (instances(first, "time per iteration", |it| share(it.nanoseconds, it.iterations)))
                    } }
                }
                (left_out(first.len(), totals.instances as usize, "instances are drawn, the first"))
                @if !region.complete { p.note { "Some short instances went uncounted." } }
                (blocks(totals))
                @if region.paths.len() > 1 { (paths(region, all)) }
            }
        }
    }
}

fn instances(all: &[Instance], title: &str, height: fn(&Instance) -> f64) -> Markup {
    let series =
        [("sequential", Colour::BLUE), ("parallel", Colour::ORANGE)].map(|(name, colour)| {
            let own = all.iter().zip(1..).filter(|it| it.0.mode == name);
            Series {
                name,
                colour,
                shape: Shape::Dots(if all.len() > 100 { 2 } else { 4 }),
                points: own
                    .map(|(it, number)| (f64::from(number), height(it)))
                    .collect(),
            }
        });

    let label = duration;
    plot::chart(Axis::whole("instance"), Axis { title, label }, &series)
}

fn blocks(totals: &Totals) -> Markup {
    let meaning = |cause: &str| match cause {
        "dependence" => "It read what an earlier iteration wrote",
        "overlap" => "Ranges that had to be apart were not",
        "effect" => "It came to something that only the lead may do",
        "fault" => "It faulted in a helper",
        "full" => "Its buffers ran full",
        _ => "",
    };
    let causes = totals.causes.iter().filter(|it| *it.1 > 0).take(MOST_PATHS);
    let mut rows = vec![
        (
            "committed".to_owned(),
            "green",
            totals.committed_blocks,
            "A helper's work was kept",
        ),
        (
            "late".to_owned(),
            "grey",
            totals.late_blocks,
            "The lead took it back unfinished",
        ),
    ];
    rows.extend(causes.map(|(it, &count)| (format!("violation: {it}"), "red", count, meaning(it))));
    let most = rows.iter().map(|it| it.2).max().unwrap_or(0);
    html! {
        h3 { "Blocks that went to helpers" }
        @if most == 0 { p.note { "None did." } } @else {
            table {
                @for (name, class, count, meaning) in rows {
                    tr {
                        td.text { (name) } td { (Count(count)) }
                        td { (bar([(class, share(count, most))])) } td.text.dim { (meaning) }
                    }
                }
            }
        }
    }
}

fn paths(region: &Region, all: &[&Region]) -> Markup {
    html! {
        h3 { "By caller" }
        table.wide {
            thead { tr { th.text { "Caller" } (headings()) } }
            @for path in region.paths.iter().take(MOST_PATHS) {
                tr {
                    td.name {
                        code { (format!("{:#x}", path.caller)) }
                        @if let Some(outer) = all.iter().find(|it| it.number == path.outer_region) {
                            span.dim { " inside " (outer.place()) }
                        }
                    }
                    (cells(&path.totals, region.totals.time()))
                }
            }
        }
    }
}
