//! A recipe: how to compile each function, and the record of the search that found it.
//!
//! The driver writes it and the plugin applies it. Nothing here knows LLVM, except by the names in
//! [`phases`].

mod file;
pub mod notes;
pub mod phases;
pub mod serving;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

pub use file::{Malformed, VERSION};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// Has no effect on a build.
    pub search: Option<Search>,
    /// By symbol.
    #[serde(default, rename = "function")]
    pub functions: BTreeMap<String, Settings>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Whose worst case was measured.
    pub function: String,
    pub goal: Goal,
    pub method: Method,
    pub seed: u32,
    /// How many were tried.
    pub candidates: u64,
    /// Of the command as it was given.
    pub baseline: Figures,
    /// Of the command with this recipe.
    pub result: Figures,
    /// Each candidate that was the best so far, with the figures of the search's quicker analysis.
    #[serde(default)]
    pub progress: Vec<Improvement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    /// Cycles. Only a search for size goes on without a bound.
    pub wcet: Option<u64>,
    /// The program's bytes of flash.
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Improvement {
    /// Counted from 1.
    pub candidate: u64,
    pub wcet: Option<u64>,
    pub size: u64,
}

/// Declares an enum whose variants have one spelling in files, on command lines and on the screen.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(word: String) -> Result<Self, String> {
                word.parse().map_err(|advice| format!("`{word}` is unknown here; {advice}"))
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(word));
                found.ok_or_else(|| format!("write one of {}", [$($word),*].join(", ")))
            }
        }
    };
}

words!(Goal {
    Wcet = "wcet",
    Size = "size",
    Balanced = "balanced",
});

words!(Method {
    Genetic = "genetic",
    Random = "random",
});

words!(
    /// What LLVM's passes favour in a function, as at `-O2`, `-Os` and `-Oz`.
    Level {
        Speed = "speed",
        Size = "size",
        Smallest = "smallest",
    }
);

words!(
    /// What becomes of the calls of a function.
    Calls {
        Inline = "inline",
        Keep = "keep",
        /// Each call with a constant argument gets a copy of the function.
        Specialise = "specialise",
    }
);

/// What is absent stays as the command line has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The name, without folders, of the source that must define the function.
    pub file: Option<String>,
    pub level: Option<Level>,
    pub calls: Option<Calls>,
    pub loops: Vec<Loop>,
    /// The conditional branches, counted from 1 in source order, to lay out for a true condition.
    pub likely: BTreeSet<u32>,
    pub unlikely: BTreeSet<u32>,
    /// Among [`phases::SKIPPABLE`].
    pub skip: BTreeSet<String>,
    /// Among [`phases::EXTRA`]. They follow the ordinary pipeline.
    pub phases: Vec<String>,
    /// In the place of the AVR optimiser's own sequences.
    pub avr_phases: Option<Vec<String>>,
    pub machine_phases: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// Counted from 1 in source order.
    pub number: u32,
    pub unroll: Unroll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "toml::Value")]
pub enum Unroll {
    /// If the count is known.
    Full,
    /// This many copies of the body, so 1 forbids unrolling.
    By(u8),
}

impl TryFrom<toml::Value> for Unroll {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::Integer(copies @ 1..=255) => Ok(Self::By(copies as u8)),
            toml::Value::String(word) if word == "full" => Ok(Self::Full),
            _ => Err("`unroll` is \"full\", or a number from 1 to 255"),
        }
    }
}

impl From<Unroll> for toml::Value {
    fn from(unroll: Unroll) -> Self {
        match unroll {
            Unroll::Full => "full".into(),
            Unroll::By(copies) => copies.into(),
        }
    }
}
