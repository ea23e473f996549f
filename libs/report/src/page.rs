//! The frame of every page, and the small parts that all use.

use std::fmt::Display;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

/// With this the browser itself refuses scripts and the network.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn frame(name: &str, subtitle: &str, body: Markup) -> String {
    let title = base_name(name);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Takt" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { h1 { (title) } p { (subtitle) } }
                main { (body) }
                footer { "Written by Takt " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string() + "\n"
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Keeps at most `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A headline figure. Those of a page stand in a `.cards`.
pub fn card(label: &str, value: impl Render) -> Markup {
    html! { div { b { (value) } span { (label) } } }
}

pub fn grouped(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// A whole number, with its digits in groups for people and plain for programs.
#[derive(Clone, Copy)]
pub struct Count(pub u64);

impl Render for Count {
    fn render(&self) -> Markup {
        match self.0 {
            ..1000 => html! { (self.0) },
            _ => html! { data value=(self.0) { (grouped(self.0)) } },
        }
    }
}

/// A dash for no figure.
pub fn or_dash(value: Option<impl Render>) -> Markup {
    value.map_or_else(|| html! { span.dim { "–" } }, |it| it.render())
}

pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(count))
}

/// Zero if the whole is.
pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        large @ 1000.0.. => format!("{}%", grouped(large as u64)),
        small => format!("{small:.1}%"),
    }
}

/// The class that shades `part` against the `most` among its like.
pub fn heat(part: u64, most: u64) -> &'static str {
    const SHADES: [&str; 7] = ["h0", "h1", "h2", "h3", "h4", "h5", "h6"];
    SHADES[(share(part, most).min(1.0) * 6.0).ceil() as usize]
}

/// Each part has the class of its colour, and its share of the full width.
pub fn bar<'a>(parts: impl IntoIterator<Item = (&'a str, f64)>) -> Markup {
    html! {
        span.bar {
            @for (class, share) in parts.into_iter().filter(|it| it.1 > 0.0) {
                i class=(class) style=(format!("width:{:.1}%", 100.0 * share.min(1.0))) {}
            }
        }
    }
}

/// Each key has the class of its colour, and its meaning.
pub fn legend<'a>(keys: impl IntoIterator<Item = (&'a str, impl Display)>) -> Markup {
    html! {
        p.legend { @for (class, meaning) in keys { span { i class=(class) {} (meaning.to_string()) } } }
    }
}

pub fn badge(holds: bool, text: &str) -> Markup {
    html! { span.badge.good[holds].bad[!holds] { (text) } }
}

/// Nothing if all are shown. `which` reads well after "the first 10 of 20".
pub fn left_out(shown: usize, all: usize, which: &str) -> Markup {
    html! {
        @if shown < all {
            p.note { "Only " (Count(shown as u64)) " of " (Count(all as u64)) " " (which) "." }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_by_three() {
        let texts = [0, 999, 1000, 123_456, 1_234_567].map(grouped);
        assert_eq!(texts, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn only_nothing_is_unshaded() {
        let shades = [(0, 0), (0, 9), (1, u64::MAX), (9, 9)].map(|(part, most)| heat(part, most));
        assert_eq!(shades, ["h0", "h0", "h1", "h6"]);
    }
}
