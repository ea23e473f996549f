//! What the plugin promises of timed accesses on AVR.
//!
//! The section has the layout of [the promises'](crate), with a [`Function`] as each entry's JSON.
//! A function that integrates threads holds the code of them all.

use serde::{Deserialize, Serialize};

use crate::{AddressSize, Error, Source};

pub const SECTION: &str = ".debug_takt_timed";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    #[serde(skip)]
    pub address: u64,
    pub source: Option<Source>,
    /// Interrupts are off throughout every gap.
    pub is_masked: bool,
    /// The names of the integrated threads, the primary first.
    pub threads: Vec<String>,
    pub sites: Vec<Site>,
}

/// A fact about the instruction at its address, however control gets there. Those that share an
/// address apply in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(skip)]
    pub address: u64,
    pub mark: Mark,
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// It completes between `min` and `max` cycles, plus the credits since, after the last access
    /// completed. The first after the function's start or a [`Mark::Release`] may come at any time.
    Access { min: u32, max: u32 },
    /// The current gap is this much longer, as the source computed at run time.
    Credit { cycles: u32 },
    /// Before it starts, the current gap or wait is given up.
    Release,
    /// A hint: it computes a counter or a state that decides a branch.
    Follow,
    /// A hint: it subtracts this from a budget of cycles, which is run down or burnt before the gap ends.
    /// The budget then lacks at least `reserve` of a full byte.
    Charge { cycles: i16, reserve: i16 },
    /// A call that only leaves its return address for a later [`Mark::Resume`], and is a jump otherwise.
    Suspend,
    /// A return that goes to the instruction after the last [`Mark::Suspend`].
    Resume,
    /// A wait, or another, starts again at most `max` cycles after it starts, unless a
    /// [`Mark::Release`] or an access comes first.
    Wait { max: u32 },
    /// One with the same number starts at most `max` cycles after it starts, unless the server is
    /// dismissed first.
    Serve { server: u32, max: u32 },
    /// The secondary has left the loop of that server.
    Dismiss { server: u32 },
}

impl Function {
    /// Assembler directives for this entry, given the labels of its start and of each site. As a
    /// part of the function's section group, it goes when the linker drops that copy.
    pub fn directives(&self, labels: &[String]) -> String {
        crate::directives(SECTION, "?", self, labels, AddressSize::Four)
    }
}

/// Reads the whole section. What the linker discarded is still in it, at meaningless addresses.
pub fn parse(section: &[u8]) -> Result<Vec<Function>, Error> {
    let place = |(mut function, addresses): (Function, Vec<u64>)| {
        let (&start, sites) = addresses.split_first()?;
        function.address = start;
        (function.sites.iter_mut().zip(sites)).for_each(|(site, &at)| site.address = at);
        (sites.len() == function.sites.len()).then_some(function)
    };
    let entries = crate::entries(section, AddressSize::Four)?.into_iter();
    entries.map(|it| place(it).ok_or(Error::Damaged)).collect()
}
