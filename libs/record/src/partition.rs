//! How integrated threads share AVR's registers, and what the plugin reports when it explores that.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Starts each line of standard error that holds an [`Event`] as JSON, under `-takt-explore`.
pub const EVENT_PREFIX: &str = "takt-partition ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// r26 to r31.
    Pointer,
    /// r16 to r25.
    Immediate,
    /// r2 to r15.
    Other,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Pointer, Self::Immediate, Self::Other];

    pub fn size(self) -> u8 {
        [6, 10, 14][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["pointer", "immediate", "other"][self as usize]
    }
}

/// Even numbers of registers. The rest of the class is the secondary's.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Share {
    pub primary: u8,
    /// Both threads may use these, and a coroutine call swaps those that both do.
    pub swapped: u8,
}

/// In the order of [`Class::ALL`]. Written `2+0:4+2:10+0`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Partition(pub [Share; 3]);

impl Partition {
    pub fn is_valid(self) -> bool {
        let fits = |(share, class): (&Share, Class)| {
            (share.primary | share.swapped).is_multiple_of(2)
                && share.primary.saturating_add(share.swapped) <= class.size()
        };
        self.0.iter().zip(Class::ALL).all(fits)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(
            &self
                .0
                .map(|it| format!("{}+{}", it.primary, it.swapped))
                .join(":"),
        )
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is no partition; for the 6 pointer, 10 immediate and 14 other registers, give the even \
     numbers that are the primary's and that are swapped, as in 2+0:4+2:10+0"
)]
pub struct Malformed(String);

impl FromStr for Partition {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let share = |text: &str| {
            let (primary, swapped) = text.split_once('+').unwrap_or((text, "0"));
            Some(Share {
                primary: primary.trim().parse().ok()?,
                swapped: swapped.trim().parse().ok()?,
            })
        };
        let shares: Option<Vec<Share>> = text.split(':').map(share).collect();
        let partition = shares.and_then(|it| it.try_into().ok()).map(Self);
        partition
            .filter(|it| it.is_valid())
            .ok_or_else(|| Malformed(text.to_owned()))
    }
}

/// How much longer code takes, as a fraction, on its shortest and on its longest path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    pub best: f64,
    pub worst: f64,
}

/// For each `TAKT_INTEGRATE`: one `Start`, the ratings and sensitivities, and one `Chosen`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The primary comes first.
    Start {
        threads: Vec<String>,
        partitions: usize,
    },
    /// That of the secondary, against both threads having all registers and swapping none. `None` if
    /// the partition cannot be scheduled.
    Rated {
        partition: Partition,
        slowdown: Option<Slowdown>,
    },
    /// That of one thread's own code when it loses this many registers of a class. `None` if it
    /// cannot be compiled or scheduled so.
    Sensitivity {
        function: String,
        class: Class,
        lost: u8,
        slowdown: Option<Slowdown>,
    },
    /// By the quick search that every build makes.
    Chosen {
        partition: Partition,
        slowdown: Slowdown,
    },
}
