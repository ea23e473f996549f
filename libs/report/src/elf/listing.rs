//! A function's source lines, shaded by their cycles in the worst case, beside their assembly.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::SystemTime;

use maud::{Markup, html};

use super::Program;
use super::code::{Code, Instruction, cycles_of};
use crate::page::{Count, counted, grouped, heat, left_out, percent, share, shortened};

pub const MOST_INSTRUCTIONS: usize = 5000;
/// A line with more than twice as many shows this many until it is unfolded.
const UNFOLDED: usize = 4;
/// As many lines without code are shown between two that have some.
const MOST_BETWEEN: u32 = 6;
const LONGEST_LINE: usize = 300;
const LARGEST_SOURCE: u64 = 16 << 20;

/// The source files, each read once.
pub struct Texts {
    linked: Option<SystemTime>,
    files: BTreeMap<String, Text>,
}

#[derive(Default)]
struct Text {
    lines: Vec<String>,
    caveat: Option<&'static str>,
}

impl Texts {
    pub fn new(linked: Option<SystemTime>) -> Self {
        let files = BTreeMap::new();
        Self { linked, files }
    }

    fn of(&mut self, path: &str) -> &Text {
        let read = || {
            // A name in a damaged file could be that of a pipe or a device.
            let is_text = |it: &fs::Metadata| it.is_file() && it.len() <= LARGEST_SOURCE;
            let changed = fs::metadata(path).ok().filter(is_text)?.modified().ok();
            let bytes = fs::read(path).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.trim_start_matches('\u{feff}').lines();
            let is_stale = changed.zip(self.linked).is_some_and(|(a, b)| a > b);
            Some(Text {
                lines: lines.map(|it| shortened(it, LONGEST_LINE)).collect(),
                caveat: is_stale.then_some("changed since the link, so its lines may have moved"),
            })
        };
        self.files.entry(path.to_owned()).or_insert_with(|| {
            read().unwrap_or(Text {
                lines: Vec::new(),
                caveat: Some("cannot be read"),
            })
        })
    }
}

type Row<'a> = Vec<&'a Instruction<'a>>;

pub fn of(code: &Code, program: &Program, texts: &mut Texts) -> Markup {
    let mut files = BTreeMap::<&str, BTreeMap<u32, Row>>::new();
    for instruction in code.instructions.values() {
        if let Some(source) = &instruction.source {
            let lines = files.entry(&source.file).or_default();
            lines.entry(source.line).or_default().push(instruction);
        }
    }
    let mut blocks = code.blocks();
    blocks
        .iter_mut()
        .for_each(|it| it.retain(|it| it.source.is_none()));
    let rows = files.values().flat_map(BTreeMap::values).chain(&blocks);
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_cached_key(|it| Reverse(cycles_of(it)));
    let full_shade = code.full_shade(rows.first().map_or(0, |it| cycles_of(it)));
    let shown = rows.into_iter().flatten().take(MOST_INSTRUCTIONS);
    let shown = BTreeSet::from_iter(shown.map(|it| it.address));
    let has_shown = |row: &Row| row.iter().any(|it| shown.contains(&it.address));
    blocks.retain(has_shown);
    for lines in files.values_mut() {
        lines.retain(|_, row| has_shown(row));
    }
    files.retain(|_, lines| !lines.is_empty());

    let own = code
        .instructions
        .get(&code.entry)
        .and_then(|it| it.source.as_ref());
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|it| own.is_none_or(|own| own.file != it.0));
    let row = |number: Option<u32>, text: &str, row: &[&Instruction]| {
        let cycles = cycles_of(row);
        let listed = Vec::from_iter(row.iter().copied().filter(|it| shown.contains(&it.address)));
        html! {
            tr class=(heat(cycles, full_shade)) {
                @if let Some(worst) = code.worst {
                    @if cycles > 0 { td { (Count(cycles)) } td { (percent(share(cycles, worst))) } } @else { td {} td {} }
                }
                td.dim { @if let Some(number) = number { (number) } }
                td.source { (text) }
                td.assembly { (assembly(&listed, code, program)) }
            }
        }
    };
    let columns = if code.worst.is_some() { 5 } else { 3 };
    html! {
        h3 { "Code" }
        .scroll.tall { table.listing {
            thead { tr {
                @if let Some(worst) = code.worst {
                    th style={ "width:" (grouped(worst).len().max(6) * 8 + 16) "px" } { "Cycles" }
                    th style="width:62px" { "Share" }
                }
                th style="width:56px" { "Line" } th.text { "Source" }
                th.text style="width:42%" {
                    "Assembly" @if code.worst.is_some() { ", with runs and cycles on the worst path" }
                }
            } }
            @for (file, lines) in &files {
                @let text = texts.of(file);
                tr.file { td colspan=(columns) { (file) @if let Some(it) = text.caveat { span.dim { " (" (it) ")" } } } }
                @let line = |number: u32| text.lines.get((number as usize).wrapping_sub(1)).map_or("", String::as_str);
                @for (&number, instructions) in lines {
                    @let before = lines.range(..number).next_back().map_or(number, |it| it.0 + 1);
                    @if number - before > MOST_BETWEEN { (row(None, "⋮", &[])) }
                    @else if !text.lines.is_empty() {
                        @for between in before..number { (row(Some(between), line(between), &[])) }
                    }
                    (row(Some(number), line(number), instructions))
                }
            }
            @if !blocks.is_empty() {
                tr.file { td colspan=(columns) { "Code without source lines" @if files.is_empty() { span.dim { " (-g gives them)" } } } }
                @for block in &blocks { (row(None, &super::short_place(&program.places.at(block[0].address)), block)) }
            }
        } }
        (left_out(shown.len(), code.instructions.len(), "instructions are listed, those of the lines with most cycles"))
    }
}

fn assembly(instructions: &[&Instruction], code: &Code, program: &Program) -> Markup {
    let line = |it: &Instruction| {
        let text = format!("{:5x}  {}", it.address, it.text);
        html! {
            @if it.count > 0 { (format!("{text:32} {:>7}× {:>8}", grouped(it.count), grouped(it.cycles))) }
            @else if code.worst.is_some() { s { (text) } }
            @else { (text) }
            @if let Some(callee) = it.callee { "\n         → " (program.link(callee)) }
            "\n"
        }
    };
    let (first, rest) = match instructions.len() > 2 * UNFOLDED {
        true => instructions.split_at(UNFOLDED),
        false => (instructions, &[][..]),
    };
    html! {
        @for instruction in first { (line(instruction)) }
        @if !rest.is_empty() {
            details {
                summary { (counted(rest.len() as u64, "more instruction")) }
                @for instruction in rest { (line(instruction)) }
            }
        }
    }
}
