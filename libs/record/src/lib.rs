//! What the plugin tells the verifier about each function that it made single-path.
//!
//! The section is a sequence of entries, one per function, so the linker can concatenate it:
//!
//! | Bytes | Content |
//! |---|---|
//! | 1 | [`VERSION`] |
//! | 4 | The number of addresses, little-endian |
//! | 4 or 8 each | The function's address, then that of each of its sites |
//! | up to a zero byte | A [`Function`] as JSON |
//!
//! The linker relocates the addresses, so they survive relaxation. The entry of a function that it
//! discarded stays behind with meaningless addresses: no symbol of that name is at its address.

pub mod flow;
pub mod partition;
pub mod timed;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Linkers keep a `.debug_` section without keeping alive the code that it refers to.
pub const SECTION: &str = ".debug_takt";

/// The format that this release writes. Format 1 lacks the marks `Round` and `Origin`.
pub const VERSION: u8 = 2;

/// A function that holds a promise, or that such a function calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    /// `None` for a callee, which is proved as a part of its callers.
    pub promise: Option<Promise>,
    pub source: Option<Source>,
    /// The stack objects of fixed size that pointers may reach, relative to the stack pointer at the
    /// first instruction. The rest of the frame holds only spilled and saved registers.
    pub locals: Vec<Local>,
    /// If the prologue realigns the stack pointer, those that are relative to where it leaves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub realigned_locals: Option<Vec<Local>>,
    pub sites: Vec<Site>,
    /// It comes from a file that only calls the function, and says nothing but the promise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_declaration: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Promise {
    SinglePath,
    ConstantTime,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Local {
    /// That of its lowest byte.
    pub offset: i64,
    pub size: u64,
}

/// A fact that holds just before the instruction at its address. Sites that share an address
/// apply in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub mark: Mark,
    /// Lower-case names, least significant first: `r24` (AVR, one per byte), `r3` (Arm), `x10`
    /// (RISC-V), `x3` (AArch64) or `rax` (x86-64).
    pub registers: Vec<String>,
    /// It stands at the end of a block, so its address may also be that of the next block. It then
    /// holds only for control that comes from the instruction before, not for a jump.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_block: bool,
    pub source: Option<Source>,
}

/// Ties together the marks of one stated bound. Unique within an object file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BoundId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// The registers hold a value that the source passed to `takt_public`.
    Public,
    /// The first `value_registers` registers were loaded from constant memory, at the address in
    /// the others. The value is no input if that address is none.
    Constant { value_registers: u8 },
    /// The registers hold a pointer that was loaded from memory. It is input, as an argument is.
    Pointer,
    /// A loop with the stated bound `max` is about to start. It passes its `Count` at least `runs`
    /// times: `max`, or one more where the test comes before the body.
    Loop { id: BoundId, max: u32, runs: u32 },
    /// The public count of a loop has come out huge. One `Count` follows, and then the overrun check,
    /// which starts the loop if it is enabled.
    HugeCount { id: BoundId },
    /// A recursion with a stated depth is about to start. Every chain of nested calls passes a
    /// `Count` at least `depth` times before it comes to an overrun check.
    Recursion { id: BoundId, depth: u32 },
    /// The registers hold the number of runs that remain, this one included. The code goes on to
    /// decrement it, and comes to the overrun check only when that gives zero.
    Count { id: BoundId },
    /// Reached only when the bound is exceeded. The branch that leads here is the overrun check.
    Overrun { id: BoundId },
    /// Stands for `Count` and `Overrun` in a padded loop that does not test its bound. Control passes
    /// it fewer than `runs` times, unless the bound is exceeded.
    Round { id: BoundId },
    /// The registers hold a value from which later code measures a distance. It claims nothing.
    Origin { id: u32 },
}

/// A [`Function`] in a linked file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub function: Function,
    pub address: u64,
    /// One for each of the function's sites.
    pub site_addresses: Vec<u64>,
}

/// The size of an address in the section, which follows the ELF class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSize {
    Four = 4,
    Eight = 8,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its {SECTION} section has format {0}, which needs a newer Takt")]
    Version(u8),
    #[error("its {SECTION} section is damaged; build it again")]
    Damaged,
}

impl Function {
    /// Assembler directives for this function's entry, given the labels of its start and of each
    /// site. They hold no text of the user's, so nothing in them needs quoting.
    pub fn directives(&self, labels: &[String], size: AddressSize) -> String {
        directives(SECTION, "", self, labels, size)
    }
}

fn directives(
    section: &str,
    flags: &str,
    item: &impl Serialize,
    labels: &[String],
    size: AddressSize,
) -> String {
    let json = serde_json::to_vec(item).expect("a record has no map with non-string keys");
    let bytes: Vec<String> = json.iter().map(u8::to_string).collect();
    format!(
        ".pushsection {section},\"{flags}\",%progbits\n.byte {VERSION}\n.4byte {}\n.{}byte {}\n\
         .byte {},0\n.popsection",
        labels.len(),
        size as u8,
        labels.join(","),
        bytes.join(","),
    )
}

/// Reads the whole section.
pub fn parse(section: &[u8], size: AddressSize) -> Result<Vec<Entry>, Error> {
    let entry = |(function, addresses): (Function, Vec<u64>)| {
        let (&address, sites) = addresses.split_first()?;
        (sites.len() == function.sites.len()).then(|| Entry {
            function,
            address,
            site_addresses: sites.to_vec(),
        })
    };
    let entries = entries(section, size)?.into_iter();
    entries.map(|it| entry(it).ok_or(Error::Damaged)).collect()
}

/// Each item with its addresses.
fn entries<T: DeserializeOwned>(
    mut section: &[u8],
    size: AddressSize,
) -> Result<Vec<(T, Vec<u64>)>, Error> {
    let mut entries = Vec::new();
    while let Some((&version, rest)) = section.split_first() {
        if !(1..=VERSION).contains(&version) {
            return Err(Error::Version(version));
        }
        let (item, addresses, rest) = parse_entry(rest, size as usize).ok_or(Error::Damaged)?;
        entries.push((item, addresses));
        section = rest;
    }
    Ok(entries)
}

fn parse_entry<T: DeserializeOwned>(bytes: &[u8], size: usize) -> Option<(T, Vec<u64>, &[u8])> {
    let (count, rest) = bytes.split_first_chunk()?;
    let (addresses, rest) = rest.split_at_checked(u32::from_le_bytes(*count) as usize * size)?;
    let addresses = addresses.chunks(size).map(|bytes| {
        bytes
            .iter()
            .rfold(0, |high, &low| high << 8 | u64::from(low))
    });
    let end = rest.iter().position(|&byte| byte == 0)?;
    let item = serde_json::from_slice(&rest[..end]).ok()?;
    Some((item, addresses.collect(), &rest[end + 1..]))
}
