//! What the plugin tells the timing analysis: flow facts, deadlines and constant data.
//!
//! The section has the layout of [the promises'](crate), with an [`Item`] as each entry's JSON.
//! Nothing in it but a deadline needs a proof.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{AddressSize, Error, Source};

pub const SECTION: &str = ".debug_takt_flow";

/// Code with a deadline refers to this, and only a link that checks deadlines defines it.
pub const DEADLINE_SYMBOL: &str = "__takt_link_with_takt_cc_to_check_deadlines";

/// Every target with exact timing has 32-bit ELF files.
const ADDRESS_SIZE: AddressSize = AddressSize::Four;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Item {
    /// Has the addresses of the function, of its sites, and of its lines.
    Function(Function),
    /// Has the function's address, unless its file only declared it.
    Deadline(Deadline),
    /// The sizes of variables that never change, with an address for each.
    Constants(Vec<u64>),
    /// The same for `const volatile` variables, which lie among the constants but may be patched.
    Patchable(Vec<u64>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    #[serde(skip)]
    pub address: u64,
    pub stated: Stated,
    /// Those that share an address apply in order.
    pub sites: Vec<Site>,
    pub files: Vec<String>,
    /// Each holds up to the next.
    pub lines: Vec<Line>,
}

/// What pragmas say of a function as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stated {
    pub is_entry_point: bool,
    /// The most activations that exist at once.
    pub depth: Option<u32>,
    pub restrictions: Vec<Restriction>,
}

/// In one call of the function that states it, the sum of `left` is at most that of `right`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restriction {
    pub left: Vec<(u32, Counted)>,
    pub right: Vec<(u32, Counted)>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Counted {
    /// How often control passes a [`Mark::Pass`].
    Event(u64),
    /// The calls of a function from another file. Those that were inlined are missed.
    Calls(String),
}

/// A fact that holds just before the instruction at its address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(skip)]
    pub address: u64,
    pub mark: Mark,
    /// As [`crate::Site::ends_block`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_block: bool,
    pub source: Option<Source>,
}

/// A counter's number is unique within its function, and each activation has its own counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// A loop is entered.
    Reset { counter: u32 },
    /// Its body starts, at most `max` times after the counter was reset.
    Count { counter: u32, max: u32 },
    /// A marked statement or a function starts. The number is the same throughout the program.
    Pass { event: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    #[serde(skip)]
    pub address: u64,
    /// An index into [`Function::files`].
    pub file: usize,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadline {
    pub symbol: String,
    #[serde(skip)]
    pub address: Option<u64>,
    pub cycles: u64,
    pub source: Source,
}

/// The section of a linked file. What the linker discarded is still in it, at meaningless addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub functions: Vec<Function>,
    pub deadlines: Vec<Deadline>,
    pub constants: Vec<Range<u64>>,
    pub patchable: Vec<Range<u64>>,
}

impl Item {
    /// Assembler directives for this entry, given a label for each of its addresses.
    pub fn directives(&self, labels: &[String]) -> String {
        // Of several copies of an inline function, the linker keeps one, and avr-ld would apply
        // the others' entries to it. So a function's entry joins its section group.
        let flags = if matches!(self, Self::Function(_)) {
            "?"
        } else {
            ""
        };
        crate::directives(SECTION, flags, self, labels, ADDRESS_SIZE)
    }
}

impl Record {
    pub fn parse(section: &[u8]) -> Result<Self, Error> {
        let mut record = Self::default();
        for (item, addresses) in crate::entries(section, ADDRESS_SIZE)? {
            record.add(item, &addresses).ok_or(Error::Damaged)?;
        }
        Ok(record)
    }

    fn add(&mut self, item: Item, addresses: &[u64]) -> Option<()> {
        let mut addresses = addresses.iter().copied();
        match item {
            Item::Function(mut function) => {
                function.address = addresses.next()?;
                for site in &mut function.sites {
                    site.address = addresses.next()?;
                }
                for line in &mut function.lines {
                    function.files.get(line.file)?;
                    line.address = addresses.next()?;
                }
                self.functions.push(function);
            }
            Item::Deadline(deadline) => self.deadlines.push(Deadline {
                address: addresses.next(),
                ..deadline
            }),
            Item::Constants(sizes) => self.constants.extend(ranges(&sizes, &mut addresses)?),
            Item::Patchable(sizes) => self.patchable.extend(ranges(&sizes, &mut addresses)?),
        }
        addresses.next().is_none().then_some(())
    }
}

fn ranges(sizes: &[u64], starts: &mut impl Iterator<Item = u64>) -> Option<Vec<Range<u64>>> {
    let range = |&size: &u64| {
        let start = starts.next()?;
        Some(start..start.checked_add(size)?)
    };
    sizes.iter().map(range).collect()
}
