//! The page of a recipe: how its search went, and what it sets.

use maud::{Markup, html};
use serde_json::Value;
use takt_recipe::{Figures, Improvement, Recipe, Search, Settings};

use crate::page::{Count, card, frame, left_out, percent, share};
use crate::plot::{self, Axis, Colour, Series, Shape};

const MOST_IMPROVEMENTS: usize = 1000;
const MOST_FUNCTIONS: usize = 1000;

const CANDIDATES: Axis = Axis::whole("candidates tried");
const CYCLES: Axis = Axis::whole("worst case, cycles");
const BYTES: Axis = Axis::whole("flash, bytes");

pub fn page(recipe: &Recipe, name: &str) -> String {
    let body = html! {
        @match &recipe.search {
            Some(search) => { (cards(search)) (charts(search)) }
            None => p.note { "This recipe holds no record of a search." }
        }
        section {
            h2 { "What the recipe sets" }
            @if recipe.functions.is_empty() { p { "Nothing: every function is built as the command has it." } }
            .scroll { table.wide {
                @for (function, settings) in recipe.functions.iter().take(MOST_FUNCTIONS) {
                    tr { td.name { (function) } td.prose { (fields(settings)) } }
                }
            } }
            (left_out(MOST_FUNCTIONS, recipe.functions.len(), "functions are listed"))
        }
    };
    let subtitle = recipe.search.as_ref().map_or("Recipe".to_owned(), |it| {
        format!(
            "Tuning of {} · goal {} · {} search · seed {}",
            it.function, it.goal, it.method, it.seed
        )
    });
    frame(name, &subtitle, body)
}

fn cards(search: &Search) -> Markup {
    let change = |what: &str, before: u64, after: u64| {
        let part = percent(share(before.abs_diff(after), before));
        let way = if after > before { "more" } else { "less" };
        card(
            &format!("{what}, {part} {way}"),
            html! { (Count(before)) " → " (Count(after)) },
        )
    };
    let (before, after) = (search.baseline, search.result);
    html! {
        .cards {
            @if let Some((before, after)) = before.wcet.zip(after.wcet) { (change("cycles at worst", before, after)) }
            (change("bytes of flash", before.size, after.size))
            (card("candidates tried", Count(search.candidates)))
            (card("were the best so far", Count(search.progress.len() as u64)))
        }
    }
}

fn charts(search: &Search) -> Markup {
    // The last is always kept.
    let stride = search.progress.len().div_ceil(MOST_IMPROVEMENTS).max(1);
    let mut steps = Vec::from_iter(search.progress.iter().rev().step_by(stride));
    steps.reverse();
    let progress = |axis: Axis, of: fn(&Improvement) -> Option<u64>| {
        let points = steps
            .iter()
            .filter_map(|it| Some((it.candidate as f64, of(it)? as f64)));
        let mut points = Vec::from_iter(points);
        let last = points.last().copied();
        points.extend(last.map(|(x, y)| (x.max(search.candidates as f64), y)));
        let series = Series {
            name: "the best so far",
            colour: Colour::BLUE,
            shape: Shape::Stairs,
            points,
        };
        plot::chart(CANDIDATES, axis, &[series])
    };
    let point = |Figures { wcet, size }| Some((size as f64, wcet? as f64));
    let found = steps
        .iter()
        .map(|&&Improvement { wcet, size, .. }| Figures { wcet, size });
    let trade = [
        (
            "each that was the best so far",
            Colour::BLUE,
            3,
            Vec::from_iter(found),
        ),
        ("before", Colour::ORANGE, 6, vec![search.baseline]),
        ("with the recipe", Colour::GREEN, 6, vec![search.result]),
    ];
    let trade = trade.map(|(name, colour, radius, figures)| Series {
        name,
        colour,
        shape: Shape::Dots(radius),
        points: figures.into_iter().filter_map(point).collect(),
    });
    html! {
        section {
            h2 { "The search" }
            .columns {
                @if steps.iter().any(|it| it.wcet.is_some()) {
                    div { h3 { "Worst case" } (progress(CYCLES, |it| it.wcet)) }
                }
                @if !steps.is_empty() { div { h3 { "Size" } (progress(BYTES, |it| Some(it.size))) } }
                @if trade.iter().any(|it| !it.points.is_empty()) {
                    div { h3 { "Worst case against size" } (plot::chart(BYTES, CYCLES, &trade)) }
                }
            }
            p.note { "The search's own figures come from a quicker analysis than those before and with the recipe." }
            (left_out(steps.len(), search.progress.len(), "improvements are drawn, evenly spaced"))
        }
    }
}

/// By the names that they have in the file.
fn fields(settings: &Settings) -> Markup {
    let fields = serde_json::to_value(settings).unwrap_or_default();
    // An empty list of phases replaces the usual ones.
    let is_set = |(key, value): &(&String, &Value)| match value {
        Value::Array(items) => !items.is_empty() || key.ends_with("-phases"),
        other => !other.is_null(),
    };
    html! {
        @for (key, value) in fields.as_object().into_iter().flatten().filter(is_set) {
            div { span.dim { (key) " " } code { (words(value)) } }
        }
    }
}

fn words(value: &Value) -> String {
    match value {
        Value::String(word) => word.clone(),
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) => Vec::from_iter(items.iter().map(words)).join(", "),
        Value::Object(fields) => {
            let pairs = fields
                .iter()
                .map(|(key, value)| format!("{key} {}", words(value)));
            format!("({})", Vec::from_iter(pairs).join(", "))
        }
        other => other.to_string(),
    }
}
