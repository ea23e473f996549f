//! The page of a VLIW program: a run of it, and the schedule of its busiest blocks by cluster.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use takt_vliw_machine::{ClusterId, Machine, Opcode, Unit};
use takt_vliw_sim::schedule::{Block, Issue, Schedule};
use takt_vliw_sim::{LabelUse, Program, Statistics};

use crate::page::{
    Count, bar, card, counted, frame, heat, left_out, legend, or_dash, percent, share, shortened,
};
use crate::{Error, Failure, Page};

const MOST_BLOCKS: usize = 200;
const MOST_BUNDLES_OF_BLOCK: usize = 1000;
const MOST_BUNDLES: usize = 5000;
const OPEN_AT_FIRST: usize = 3;
const MOST_OUTPUT: usize = 4000;

const KINDS: [(&str, &str); 8] = [
    ("int", "integer"),
    ("mem", "memory"),
    ("float", "float"),
    ("branch", "branch"),
    ("spill", "spill or reload"),
    ("move", "move to another cluster"),
    ("arrival", "its value can be read"),
    ("crosses", "operand in another cluster"),
];

pub fn page(text: &str, name: &str, cycle_limit: u64) -> Result<Page, Error> {
    let program = Program::parse(text, name, None)?;
    let run = program.run(cycle_limit);
    let (schedule, statistics) = (program.schedule(), &run.statistics);
    let view = View {
        machine: program.machine(),
        schedule: &schedule,
        statistics,
    };
    let blocks = schedule.blocks.iter().zip(&statistics.labels);
    let mut blocks = Vec::from_iter(blocks.filter(|it| !it.0.bundles.is_empty()));
    blocks.sort_by_key(|it| Reverse(it.1.cycles));
    let (all, mut bundles) = (blocks.len(), 0);
    let fits = |it: &&(&Block, _)| {
        bundles += it.0.bundles.len().min(MOST_BUNDLES_OF_BLOCK);
        bundles <= MOST_BUNDLES
    };
    blocks.truncate(blocks.iter().take(MOST_BLOCKS).take_while(fits).count());
    let body = html! {
        @if let Err(error) = &run.end {
            p.alert { "The run was stopped, and the figures count up to there. " (error.to_string()) }
        }
        .cards {
            (card("cycles", Count(statistics.cycles)))
            (card("operations", Count(statistics.operations)))
            (card("operations a cycle", format!("{:.2}", share(statistics.operations, statistics.cycles))))
            (card("moves", Count(statistics.moves)))
            (card("spills and reloads", Count(statistics.spills)))
            (card("exit status", or_dash(run.end.as_ref().ok())))
        }
        section { .columns { div { (view.clusters()) } div { (view.moves()) } } }
        section {
            h2 { "Blocks" }
            (view.blocks(&blocks))
            (left_out(blocks.len(), all, "blocks are shown, those with most cycles"))
        }
        @for (index, (block, label)) in blocks.iter().enumerate() { (view.block(index, block, label)) }
        @if !run.output.is_empty() {
            section { h2 { "Output" } pre { (shortened(&String::from_utf8_lossy(&run.output), MOST_OUTPUT)) } }
        }
    };
    let clusters = counted(view.machine.clusters.len() as u64, "cluster");
    let subtitle = format!("VLIW program · {} · {clusters}", view.machine.name);
    Ok(Page {
        html: frame(name, &subtitle, body),
        warning: None,
        failure: run.end.err().map(Failure::Run),
    })
}

struct View<'a> {
    machine: &'a Machine,
    schedule: &'a Schedule<'a>,
    statistics: &'a Statistics,
}

impl View<'_> {
    fn name(&self, cluster: ClusterId) -> &str {
        &self.machine.clusters[cluster].name
    }

    fn clusters(&self) -> Markup {
        html! {
            h2 { "Clusters" }
            table {
                thead { tr {
                    th {} th { "Int" } th { "Mem" } th { "Float" } th { "Branch" } th { "Issue" }
                    th { "Registers" } th { "Operations" } th { "Slots used" } th {}
                } }
                @for (cluster, usage) in self.machine.clusters.values().zip(&self.statistics.clusters) {
                    @let used = self.statistics.use_of(usage);
                    tr {
                        td.text { (cluster.name) }
                        @for count in cluster.units { td { (count) } }
                        td { (cluster.issue) } td { (cluster.registers) } td { (Count(usage.operations)) }
                        td { (percent(used)) } td { (bar([("blue", used)])) }
                    }
                }
            }
        }
    }

    fn moves(&self) -> Markup {
        let mut counts = BTreeMap::<_, u64>::new();
        for (bundle, runs) in self
            .schedule
            .bundles
            .iter()
            .zip(&self.statistics.bundle_runs)
        {
            for transfer in bundle.iter().filter_map(|it| it.transfer.as_ref()) {
                *counts.entry((transfer.from, transfer.to)).or_default() += runs;
            }
        }
        let most = counts.values().copied().max().unwrap_or(0);
        let clusters = || self.machine.clusters.keys();
        html! {
            @if clusters().len() > 1 {
                h2 { "Moves" }
                table {
                    thead { tr { th {} @for to in clusters() { th { "to " (self.name(to)) } } } }
                    @for from in clusters() {
                        tr {
                            td.text { "from " (self.name(from)) }
                            @for to in clusters() {
                                @let count = counts.get(&(from, to)).copied().unwrap_or(0);
                                td class=(heat(count, most)) { @if from != to { (Count(count)) } }
                            }
                        }
                    }
                }
            }
        }
    }

    fn blocks(&self, blocks: &[(&Block, &LabelUse)]) -> Markup {
        html! {
            .scroll style="max-height:330px" { table.wide {
                thead { tr {
                    th.text { "Label" } th { "Cycles" } th { "Share" } th {} th { "Runs" } th { "Bundles" }
                    th { "Operations a cycle" } th { "Moves" } th { "Spills" }
                } }
                @for (index, (block, label)) in blocks.iter().enumerate() {
                    @let part = share(label.cycles, self.statistics.cycles);
                    tr {
                        td.name { a href={ "#b" (index) } { (label.name) } }
                        td { (Count(label.cycles)) } td { (percent(part)) } td { (bar([("orange", part)])) }
                        td { (Count(label.runs)) } td { (block.bundles.len()) }
                        td { (format!("{:.2}", share(label.operations, label.cycles))) }
                        td { (Count(label.moves)) } td { (Count(label.spills)) }
                    }
                }
            } }
        }
    }

    fn block(&self, index: usize, block: &Block, label: &LabelUse) -> Markup {
        let bundles = &self.schedule.bundles[block.bundles.clone()];
        let shown = &bundles[..bundles.len().min(MOST_BUNDLES_OF_BLOCK)];
        let runs = &self.statistics.bundle_runs[block.bundles.clone()];
        let mut arrivals = BTreeMap::<_, Vec<_>>::new();
        for (cycle, bundle) in shown.iter().enumerate() {
            for transfer in bundle.iter().filter_map(|it| it.transfer.as_ref()) {
                let place = (cycle + transfer.latency as usize, transfer.to);
                arrivals.entry(place).or_default().push(transfer);
            }
        }
        let clusters = || self.machine.clusters.keys();
        html! {
            details open[index < OPEN_AT_FIRST] {
                summary {
                    h2 { (label.name) }
                    span.dim {
                        (percent(share(label.cycles, self.statistics.cycles))) " of the cycles"
                        @for comment in block.comments.iter().take(2) { " · " (shortened(comment, 200)) }
                    }
                }
                div id={ "b" (index) } {
                    (legend(KINDS))
                    table.schedule {
                        thead { tr {
                            th { "Cycle" } th { "Runs" }
                            @for cluster in clusters() {
                                th.slots style={ "width:" (92 / clusters().len()) "%" } { (self.name(cluster)) }
                            }
                        } }
                        @for (cycle, bundle) in shown.iter().enumerate() {
                            tr {
                                td.dim { (cycle) } td.dim { (Count(runs[cycle])) }
                                @for cluster in clusters() {
                                    td.slots {
                                        @for transfer in arrivals.get(&(cycle, cluster)).into_iter().flatten() {
                                            span.arrival { (transfer.register) " ← " (self.name(transfer.from)) }
                                        }
                                        @for issue in bundle.iter().filter(|it| it.cluster == cluster) {
                                            span class=(class_of(issue)) { (issue.text) }
                                        }
                                    }
                                }
                            }
                        }
                    }
                    (left_out(shown.len(), bundles.len(), "bundles are shown, the first"))
                }
            }
        }
    }
}

fn class_of(issue: &Issue) -> String {
    let kind = match issue.opcode.unit() {
        _ if issue.transfer.is_some() => return "move".to_owned(),
        _ if matches!(issue.opcode, Opcode::Spill | Opcode::Reload) => "spill",
        Some(Unit::Int) | None => "int",
        Some(Unit::Mem) => "mem",
        Some(Unit::Float) => "float",
        Some(Unit::Branch) => "branch",
    };
    [kind, if issue.crosses { " crosses" } else { "" }].concat()
}
