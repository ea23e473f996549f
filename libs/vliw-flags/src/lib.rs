//! The options of the VLIW compiler, as the plugin takes them after `-` and the driver after `-f`.

use std::ops::RangeInclusive;
use std::str::FromStr;

pub use takt_vliw::Options;
use takt_vliw::{Method, Ordering};

/// The one option that has no value.
pub const YARDSTICK: &str = "takt-yardstick";

pub struct Flag {
    pub name: &'static str,
    pub help: &'static str,
    set: fn(&str, &mut Options) -> Result<(), Expected>,
}

/// What a value may be, in words.
type Expected = String;

const METHODS: &[(&str, Method)] = &[
    ("two-stage", Method::TwoStage),
    ("uas", Method::Uas),
    ("bug", Method::Bug),
    ("exact", Method::Exact),
];
const ORDERINGS: &[(&str, Ordering)] = &[
    ("late", Ordering::Late),
    ("topological", Ordering::Topological),
];
const WEIGHTS: RangeInclusive<f32> = 0.0..=1000.0;

pub static FLAGS: [Flag; 8] = [
    Flag {
        name: "takt-assign",
        help: "How operations are assigned to clusters",
        set: |text, options| choice(text, METHODS).map(|it| options.method = it),
    },
    Flag {
        name: "takt-order",
        help: "When the two-stage method binds components",
        set: |text, options| choice(text, ORDERINGS).map(|it| options.ordering = it),
    },
    Flag {
        name: "takt-load-weight",
        help: "What binding pays for an operation on a loaded resource",
        set: |text, options| number(text, WEIGHTS).map(|it| options.load_weight = it),
    },
    Flag {
        name: "takt-transfer-weight",
        help: "What binding pays for a transfer that has no slack",
        set: |text, options| number(text, WEIGHTS).map(|it| options.transfer_weight = it),
    },
    Flag {
        name: "takt-load-threshold",
        help: "The probability of use above which a resource is loaded",
        set: |text, options| number(text, 0.0..=1.0).map(|it| options.load_threshold = it),
    },
    Flag {
        name: "takt-path-limit",
        help: "The most cycles from the start of a component to its end",
        set: |text, options| number(text, 1..=100_000).map(|it| options.path_limit = it),
    },
    Flag {
        name: "takt-effort",
        help: "The work of refinement, in hundredths of the default",
        set: |text, options| number(text, 0..=100_000).map(|it| options.effort = it),
    },
    Flag {
        name: "takt-pipeline",
        help: "Whether inner loops are modulo scheduled",
        set: |text, options| {
            choice(text, &[("on", true), ("off", false)]).map(|it| options.pipelines = it)
        },
    },
];

impl Flag {
    /// `prefix` is what the user wrote before the name.
    pub fn apply(&self, prefix: &str, value: &str, options: &mut Options) -> Result<(), String> {
        (self.set)(value, options).map_err(|expected| {
            format!(
                "cannot use `{prefix}{}={value}`; give {expected}",
                self.name
            )
        })
    }
}

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, Expected> {
    let found = choices.iter().find(|it| it.0.eq_ignore_ascii_case(text));
    found.map(|it| it.1).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|it| it.0));
        format!("one of {}", names.join(", "))
    })
}

fn number<T: FromStr + PartialOrd + ToString>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, Expected> {
    let number = text.parse().ok().filter(|it| range.contains(it));
    number.ok_or_else(|| {
        let kind = if "0.5".parse::<T>().is_ok() {
            "number"
        } else {
            "whole number"
        };
        format!(
            "a {kind} from {} to {}",
            range.start().to_string(),
            range.end().to_string()
        )
    })
}
