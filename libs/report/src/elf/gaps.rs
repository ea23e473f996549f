//! What the cycles between a function's timed accesses are spent on.

use std::collections::BTreeMap;

use maud::{Markup, html};
use takt_elf::Symbol;
use takt_record::timed::Function;
use takt_timing::Sources;
use takt_verify::timed::trace::{self, Access, Activity, Piece};

use super::{Program, waveform};
use crate::page::{Count, bar, base_name, counted, left_out, legend, percent, share};

const MOST_ROWS: usize = 40;

/// The class of its colour, and its name.
pub fn look(activity: Activity) -> (&'static str, &'static str) {
    match activity {
        Activity::Primary => ("blue", "work"),
        Activity::Secondary => ("green", "recovered"),
        Activity::Either => ("teal", "either thread"),
        Activity::Switch => ("purple", "switching"),
        Activity::Idle => ("grey", "idle"),
    }
}

pub fn totals<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> BTreeMap<Activity, u64> {
    let mut totals = BTreeMap::new();
    for piece in pieces {
        *totals.entry(piece.activity).or_default() += piece.cycles;
    }
    totals
}

pub fn place_of(access: &Access) -> String {
    match &access.source {
        Some(source) => format!("{}:{}", base_name(&source.file), source.line),
        None => format!("{:#x}", access.address),
    }
}

pub struct Gaps<'a> {
    program: &'a Program<'a>,
    /// Read when a function with threads first needs them.
    sources: Option<Sources>,
}

impl<'a> Gaps<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let sources = None;
        Self { program, sources }
    }

    /// Nothing unless the function at `address` is timed.
    pub fn section(&mut self, address: u64) -> Markup {
        let image = self.program.image;
        let mut timed = image.timed.iter().flatten();
        let Some((symbol, function)) = timed.find(|it| it.0.address == address) else {
            return html! {};
        };
        let mut accesses = trace::follow(image, symbol, function);
        if function.threads.len() > 1 {
            self.tell_threads_apart(&mut accesses, symbol, function);
        }
        let gaps = accesses.iter().filter_map(|it| it.gap.as_ref());
        let all = totals(gaps.clone().flat_map(|it| &it.pieces));
        let cycles = all.values().sum();
        let key = |(&activity, &part)| {
            let (class, name) = look(activity);
            (class, format!("{name} {}", percent(share(part, cycles))))
        };
        html! {
            h3 { "Timed accesses" }
            p.note {
                "One way through the code, of " (counted(gaps.count() as u64, "gap")) ". Branches on data go each way by turns. "
                @if let [primary, secondaries @ ..] = &function.threads[..] {
                    @if !secondaries.is_empty() {
                        "Work is that of " code { (primary) } ", and recovered cycles run " code { (secondaries.join(", ")) } ". "
                    }
                }
                @if all.contains_key(&Activity::Either) { "Where the threads' code is mixed, -g tells them apart." }
            }
            (legend(all.iter().map(key)))
            (waveform::of(&accesses))
            (table(&accesses, &all))
        }
    }

    /// By the function that each line is in. Code that both threads call stays with the thread before it.
    fn tell_threads_apart(
        &mut self,
        accesses: &mut [Access],
        symbol: &Symbol,
        function: &Function,
    ) {
        let Program {
            places, options, ..
        } = self.program;
        let read = || Sources::read(places.files(), options.linked);
        let sources = &*self.sources.get_or_insert_with(read);
        let names = Vec::from_iter(function.threads.iter().map(|name| {
            let name = name.clone();
            Symbol { name, ..*symbol }.source_name()
        }));
        let owner_at = |address: u64| {
            let (file, holder) = sources.function_at(&places.line(address)?)?;
            let runs = |name: &String| {
                let mut threads = sources.functions().filter(|it| it.is_named(name));
                holder.is_named(name) || threads.any(|it| sources.reaches(&it.calls, holder))
            };
            match (runs(&names[0]), names[1..].iter().any(runs)) {
                _ if file.is_stale => None,
                (true, false) => Some(Activity::Primary),
                (false, true) => Some(Activity::Secondary),
                _ => None,
            }
        };
        let mut known = BTreeMap::new();
        let mut owner = |address| *known.entry(address).or_insert_with(|| owner_at(address));
        for access in accesses {
            let mut before = owner(access.address).unwrap_or(Activity::Either);
            let pieces = access.gap.iter_mut().flat_map(|it| &mut it.pieces);
            for piece in pieces.filter(|it| it.activity == Activity::Either) {
                before = owner(piece.address).unwrap_or(before);
                piece.activity = before;
            }
        }
    }
}

/// A row for each line.
fn table(accesses: &[Access], all: &BTreeMap<Activity, u64>) -> Markup {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for access in accesses {
        if let Some(gap) = &access.gap {
            let order = access.source.as_ref().map(|it| (&it.file, it.line));
            let row = rows.entry((order, place_of(access)));
            row.or_default().push(gap);
        }
    }
    html! {
        @if !rows.is_empty() {
            table {
                thead { tr {
                    th.text { "Access" } th { "Promised gap" } th { "Gaps on this way" }
                    @for &activity in all.keys() { th { "Mean " (look(activity).1) } }
                    th {}
                } }
                @for ((_, place), gaps) in rows.iter().take(MOST_ROWS) {
                    @let least = gaps.iter().map(|it| it.promised.min).min().unwrap_or(0);
                    @let most = gaps.iter().map(|it| it.promised.max).max().unwrap_or(0);
                    @let own = totals(gaps.iter().flat_map(|it| &it.pieces));
                    @let cycles = own.values().sum();
                    tr {
                        td.text { (place) }
                        td { @if least < most { (Count(least.into())) " to " } (Count(most.into())) }
                        td { (Count(gaps.len() as u64)) }
                        @for activity in all.keys() {
                            td { (format!("{:.1}", share(own.get(activity).copied().unwrap_or(0), gaps.len() as u64))) }
                        }
                        td { (bar(own.iter().map(|(&it, &part)| (look(it).0, share(part, cycles))))) }
                    }
                }
            }
            (left_out(MOST_ROWS, rows.len(), "accesses are listed"))
        }
    }
}
