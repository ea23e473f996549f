//! The page of a linked program.
//!
//! [`findings`] asks the analyser and the verifier. [`overview`] lists the functions, and this file gives
//! each a section: its [`code`] as a [`listing`] and a [`flow`] graph, and its [`gaps`] as a [`waveform`].

mod code;
mod findings;
mod flow;
mod gaps;
mod listing;
mod overview;
mod waveform;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use takt_elf::{Image, Lines, Sections};
use takt_timing::report::{self, Place};
use takt_timing::{Options, Places};
use takt_verify::Disassembler;

use crate::page::{
    Count, bar, base_name, counted, frame, left_out, or_dash, percent, share, shortened,
};
use crate::{Error, Failure, Page};
use code::Code;
use findings::{Findings, Function};
use gaps::Gaps;
use listing::Texts;

const MOST_SECTIONS: usize = 300;
const MOST_INSTRUCTIONS: usize = 30_000;
const MOST_WAVEFORMS: usize = 50;
const OPEN_AT_FIRST: usize = 3;
const MOST_ROWS: usize = 20;
const MOST_PROOF_TEXT: usize = 10_000;

/// Whether the user stated something that only the timing analysis needs.
pub fn is_set_up(options: &Options) -> bool {
    options.core.is_some()
        || options.wait_states.is_some()
        || options.multiplier.is_some()
        || options.facts.is_some()
        || options.clock_hz.is_some()
}

/// What every part of the page may need.
struct Program<'a> {
    image: &'a Image<'a>,
    places: Places<'a>,
    disassembler: Disassembler<'a>,
    options: &'a Options,
    /// The addresses of the functions that have a section.
    linked: BTreeSet<u64>,
}

impl Program<'_> {
    /// The name of the code at `address`, as a link if it has a section.
    fn link(&self, address: u64) -> Markup {
        let Place {
            function, offset, ..
        } = self.places.at(address);
        let (name, start) = (shortened(&function, 200), address - offset);
        html! {
            @if self.linked.contains(&start) { a href=(format!("#f{start:x}")) { (name) } } @else { (name) }
        }
    }
}

pub fn page(bytes: &[u8], name: &str, options: &Options) -> Result<Page, Error> {
    let image = Image::parse(bytes)?;
    let sections = Sections::of(&image.file);
    let mut program = Program {
        image: &image,
        places: Places::new(&image, Lines::new(&sections), options.folder.as_deref()),
        disassembler: Disassembler::new(&image),
        options,
        linked: BTreeSet::new(),
    };
    let findings = Findings::of(bytes, &program)?;
    let mut room = MOST_INSTRUCTIONS;
    let fits = |function: &&Function| {
        let left = room.checked_sub(function.code.len().min(listing::MOST_INSTRUCTIONS));
        left.inspect(|&left| room = left).is_some()
    };
    let shown = Vec::from_iter(findings.functions.iter().filter(fits).take(MOST_SECTIONS));
    program.linked = shown.iter().map(|it| it.address).collect();
    let (mut texts, mut gaps) = (Texts::new(options.linked), Gaps::new(&program));
    let body = html! {
        (overview::of(&findings, &program))
        (left_out(shown.len(), findings.functions.len(), "functions have their code shown; ask for another with --function"))
        @for (index, function) in shown.iter().enumerate() {
            details open[index < OPEN_AT_FIRST] {
                summary { h2 { (shortened(&function.name, 200)) } (summary(function)) }
                div id=(format!("f{:x}", function.address)) {
                    @for promise in function.promises.iter().filter(|it| !it.holds) {
                        pre.alert { (shortened(&promise.text, MOST_PROOF_TEXT)) }
                    }
                    @if index < MOST_WAVEFORMS { (gaps.section(function.address)) }
                    @if let Some(timing) = &function.timing { (bounds(timing, &program)) }
                    @let code = Code::of(function, &program);
                    (listing::of(&code, &program, &mut texts))
                    (flow::of(&code))
                    @for promise in function.promises.iter().filter(|it| it.holds) {
                        h3 { "Proof" }
                        pre { (shortened(&promise.text, MOST_PROOF_TEXT)) }
                    }
                }
            }
        }
    };
    let failing = findings.functions.iter().filter(|it| !it.holds());
    let failing = Vec::from_iter(failing.map(|it| it.name.clone()));
    Ok(Page {
        html: frame(name, &findings.processor, body),
        warning: findings
            .why_untimed
            .map(|it| format!("the page has no times, since {it}")),
        failure: (!failing.is_empty()).then_some(Failure::Guarantees(failing)),
    })
}

fn summary(function: &Function) -> Markup {
    html! {
        (overview::badges(function))
        span.dim {
            @if let Some(worst) = function.worst() { "at most " (counted(worst, "cycle")) " · " }
            (counted(function.code.len() as u64, "instruction"))
        }
    }
}

fn short_place(place: &Place) -> String {
    match &place.source {
        Some(source) => format!("{}:{}", base_name(&source.file), source.line),
        None => shortened(&place.to_string(), 60),
    }
}

fn bounds(timing: &report::Function, program: &Program) -> Markup {
    let mut by_function = BTreeMap::<u64, u64>::new();
    for step in &timing.worst_instructions {
        let symbol = program.image.symbols.around(step.address);
        let start = symbol.map_or(timing.address, |it| it.address);
        let cycles = by_function.entry(start).or_default();
        *cycles = cycles.saturating_add(step.cycles);
    }
    let mut by_function = Vec::from_iter(by_function);
    by_function.sort_by_key(|it| Reverse(it.1));
    let mut loops = Vec::from_iter(&timing.loops);
    loops.sort_by_key(|it| it.cycles.map(|it| Reverse(it.worst)));
    let span = |span: Option<report::Span>| {
        or_dash(span.map(
            |it| html! { @if it.best < it.worst { (Count(it.best)) " to " } (Count(it.worst)) },
        ))
    };
    let remarks = [
        ("Assumed", &timing.assumptions),
        ("Not true, and so ignored", &timing.disproved),
        ("Notes", &timing.notes),
    ];
    let problems = timing
        .problems
        .iter()
        .map(|it| format!("{}: {}; {}", short_place(&it.place), it.message, it.remedy));
    html! {
        .columns {
            @if by_function.len() > 1 { div {
                h3 { "Where the worst case is spent" }
                table {
                    thead { tr { th.text { "Function" } th { "Own cycles" } th { "Share" } th {} } }
                    @for &(address, cycles) in by_function.iter().take(MOST_ROWS) {
                        @let part = share(cycles, timing.wcet_cycles.unwrap_or(0));
                        tr {
                            td.name { (program.link(address)) } td { (Count(cycles)) }
                            td { (percent(part)) } td { (bar([("orange", part)])) }
                        }
                    }
                }
                (left_out(MOST_ROWS, by_function.len(), "functions are listed"))
            } }
            @if loops.iter().any(|it| it.runs.is_some()) { div {
                h3 { "Loops" }
                table {
                    thead { tr { th.text { "Loop" } th { "Runs" } th { "Cycles of one" } th { "Of all" } } }
                    @for it in loops.iter().take(MOST_ROWS) {
                        tr {
                            td.name { (short_place(&it.header)) } td { (span(it.runs)) }
                            td { (span(it.iteration_cycles)) } td { (span(it.cycles)) }
                        }
                    }
                }
                (left_out(MOST_ROWS, loops.len(), "loops are listed"))
            } }
        }
        (list("Why it has no bound", problems))
        @for (title, remarks) in remarks {
            (list(title, remarks.iter().map(|it| format!("{}: {}", short_place(&it.place), it.message))))
        }
    }
}

/// Each item once.
fn list(title: &str, items: impl Iterator<Item = String>) -> Markup {
    let mut seen = BTreeSet::new();
    let items = Vec::from_iter(items.filter(|it| seen.insert(it.clone())));
    html! {
        @if !items.is_empty() {
            h3 { (title) }
            ul { @for item in items.iter().take(MOST_ROWS) { li { (item) } } }
            (left_out(MOST_ROWS, items.len(), "are listed"))
        }
    }
}
