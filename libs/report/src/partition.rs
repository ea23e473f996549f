//! The page of `takt partition --json`: every register partition as a cell of a heat map.
//!
//! A partition has three parts. That of the pointers chooses the map, that of the immediate registers
//! the row, and that of the others the column.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use serde::{Deserialize, Deserializer};
use takt_record::partition::{Class, Partition, Share, Slowdown};

use crate::page::{Count, card, frame, heat, left_out, legend, or_dash, percent};

pub const KIND: &str = "study of partitions";
const MOST_STUDIES: usize = 6;
const BEST_SHOWN: usize = 5;
const MOST_SENSITIVITIES: usize = 500;
const CELL: usize = 9;
const LEFT: usize = 34;
const TOP: usize = 20;

/// The class of each colour, with the most by which it is slower than the best.
const BANDS: [(&str, f64, &str); 8] = [
    ("v0", 0.005, "up to 0.5%"),
    ("v1", 0.02, "2%"),
    ("v2", 0.05, "5%"),
    ("v3", 0.15, "15%"),
    ("v4", 0.5, "50%"),
    ("v5", 2.0, "200%"),
    ("v6", 10.0, "1,000%"),
    ("v7", f64::INFINITY, "more"),
];

#[derive(Deserialize)]
pub struct Studies {
    integrations: Vec<Study>,
}

#[derive(Deserialize)]
struct Study {
    threads: Vec<String>,
    feasible: u64,
    best: Option<Rating>,
    chosen: Option<Rating>,
    chosen_distance: Option<f64>,
    /// In order of rank.
    partitions: Vec<Rating>,
    sensitivities: Vec<Sensitivity>,
}

#[derive(Deserialize)]
struct Rating {
    #[serde(deserialize_with = "written")]
    partition: Partition,
    flag: String,
    slowdown: Option<Slowdown>,
}

#[derive(Deserialize)]
struct Sensitivity {
    function: String,
    class: Class,
    lost: u8,
    slowdown: Option<Slowdown>,
}

fn written<'de, D: Deserializer<'de>>(from: D) -> Result<Partition, D::Error> {
    let text = String::deserialize(from)?;
    text.parse().map_err(serde::de::Error::custom)
}

impl Rating {
    fn worst(&self) -> Option<f64> {
        self.slowdown.map(|it| it.worst)
    }
}

pub fn page(Studies { integrations }: &Studies, name: &str) -> String {
    let body = html! {
        @for study in integrations.iter().take(MOST_STUDIES) { (section(study)) }
        @if integrations.is_empty() { section { "The file holds no study." } }
        (left_out(MOST_STUDIES, integrations.len(), "studies are shown, the first"))
    };
    frame(name, "Register partitions of integrated threads", body)
}

fn section(study: &Study) -> Markup {
    let worst =
        |rating: &Option<Rating>| or_dash(rating.as_ref().and_then(Rating::worst).map(percent));
    let ranked = study.partitions.iter().filter(|it| it.slowdown.is_some());
    let ranked = ranked
        .zip(1..)
        .map(|(it, rank)| (format!("rank {rank}"), it));
    let chosen = study
        .chosen
        .iter()
        .map(|it| ("quick search".to_owned(), it));
    html! {
        .cards {
            (card("partitions", Count(study.partitions.len() as u64)))
            (card("can be scheduled", Count(study.feasible)))
            (card("slowdown with the best", worst(&study.best)))
            (card("with the quick search's", worst(&study.chosen)))
            (card("from that to the best", or_dash(study.chosen_distance.map(percent))))
        }
        section {
            h2 { (study.threads.join(", ")) }
            .columns {
                div {
                    h3 { "The secondary's slowdown" }
                    table {
                        thead { tr { th {} th { "Shortest path" } th { "Longest path" } th.text { "To pin it" } } }
                        @for (name, rating) in ranked.take(BEST_SHOWN).chain(chosen) {
                            tr {
                                td.text { (name) }
                                td { (or_dash(rating.slowdown.map(|it| percent(it.best)))) }
                                td { (or_dash(rating.worst().map(percent))) }
                                td.text { code { (rating.flag) } }
                            }
                        }
                    }
                }
                div { (sensitivities(&study.sensitivities)) }
            }
            (maps(study))
        }
    }
}

/// By the number that are swapped, which costs most, and then by the primary's.
fn shares(class: Class) -> Vec<Share> {
    let evens = |most: u8| (0..=most).step_by(2);
    let with =
        |swapped| evens(class.size() - swapped).map(move |primary| Share { primary, swapped });
    evens(class.size()).flat_map(with).collect()
}

fn maps(study: &Study) -> Markup {
    let ratings = BTreeMap::from_iter(study.partitions.iter().map(|it| (it.partition, it)));
    let bands = BANDS.iter().map(|it| (it.0, it.2));
    html! {
        h3 { "All partitions" }
        p.note {
            "How much longer the secondary takes than with the best partition. Each map is one way to share the "
            "pointer registers. Rows share r16 to r25, and columns r2 to r15: in groups by the number that are "
            "swapped, and within a group the primary has 0, 2, 4 and so on. Point at a cell for its slowdown."
        }
        (legend(bands.chain([("none", "cannot be scheduled")])))
        p.legend { span { "◯ best" } span { "◇ quick search" } }
        .maps { @for pointer in shares(Class::Pointer) { (map(study, &ratings, pointer)) } }
    }
}

/// Where each share is along an axis, with a little room between groups.
fn positions(class: Class, start: usize) -> Vec<(Share, usize)> {
    let place = |(index, share): (usize, Share)| {
        (
            share,
            start + CELL * index + usize::from(share.swapped) * 3 / 2,
        )
    };
    shares(class).into_iter().enumerate().map(place).collect()
}

fn map(study: &Study, ratings: &BTreeMap<Partition, &Rating>, pointer: Share) -> Markup {
    let (rows, columns) = (
        positions(Class::Immediate, TOP),
        positions(Class::Other, LEFT),
    );
    let end = |axis: &[(Share, usize)]| axis.last().map_or(0, |it| it.1) + CELL;
    let (right, bottom) = (end(&columns), end(&rows));
    let best = study.best.as_ref().and_then(Rating::worst).unwrap_or(0.0);
    let cells = rows.iter().flat_map(|&(row, y)| {
        let cell = move |&(column, x)| (Partition([pointer, row, column]), x, y);
        columns.iter().map(cell)
    });
    let centre = |rating: &Option<Rating>| {
        let partition = rating.as_ref()?.partition;
        let (_, x, y) = cells.clone().find(|it| it.0 == partition)?;
        Some((x as f64 + CELL as f64 / 2.0, y as f64 + CELL as f64 / 2.0))
    };
    let starts_group = |it: &&(Share, usize)| it.0.primary == 0;
    html! {
        svg.map width=(right + 4) height=(bottom + 32) {
            text x=(LEFT) y="12" font-weight="600" {
                "Pointers: " (pointer.primary) " the primary's, " (pointer.swapped) " swapped"
            }
            @for (partition, x, y) in cells.clone() {
                @let worst = ratings.get(&partition).and_then(|it| it.worst());
                @let band = |worst: f64| BANDS.iter().find(|it| (1.0 + worst) / (1.0 + best) - 1.0 <= it.1);
                rect class=(worst.and_then(band).map_or("none", |it| it.0)) x=(x) y=(y) width=(CELL) height=(CELL) {
                    title { (partition.to_string()) ": " (worst.map_or("no".to_owned(), percent)) }
                }
            }
            @for (share, y) in rows.iter().filter(starts_group) {
                text.end x=(LEFT - 4) y=(y + CELL) { (share.swapped) }
            }
            @for (share, x) in columns.iter().filter(starts_group) {
                text x=(x) y=(bottom + 13) { (share.swapped) }
            }
            text.middle x=((LEFT + right) / 2) y=(bottom + 27) { "swapped of r2 to r15" }
            text.middle transform=(format!("translate(12 {}) rotate(-90)", (TOP + bottom) / 2)) { "swapped of r16 to r25" }
            @if let Some((x, y)) = centre(&study.best) { circle.ring cx=(x) cy=(y) r="6" stroke="#c0262d" {} }
            @if let Some((x, y)) = centre(&study.chosen) {
                path.ring d=(format!("M{x} {y}m0 -8l8 8 -8 8 -8 -8z")) stroke="#1b2430" {}
            }
        }
    }
}

fn sensitivities(all: &[Sensitivity]) -> Markup {
    let all = &all[..all.len().min(MOST_SENSITIVITIES)];
    let losses = BTreeSet::from_iter(all.iter().map(|it| it.lost));
    let mut rows = Vec::new();
    for row in all.iter().map(|it| (&it.function, it.class)) {
        rows.extend((!rows.contains(&row)).then_some(row));
    }
    html! {
        h3 { "A thread's slowdown when it loses registers" }
        table {
            thead { tr { th.text { "Thread" } th.text { "Class" } @for lost in &losses { th { (lost) } } } }
            @for row in rows {
                tr {
                    td.text { (row.0) } td.text { (row.1.name()) }
                    @for &lost in &losses {
                        @match all.iter().find(|it| (&it.function, it.class) == row && it.lost == lost).map(|it| it.slowdown) {
                            // The deepest shade is for half as long again.
                            Some(Some(it)) => td class=(heat((it.worst * 1000.0) as u64, 500)) { (percent(it.worst)) },
                            Some(None) => td.none { "fails" },
                            None => td {},
                        }
                    }
                }
            }
        }
    }
}
