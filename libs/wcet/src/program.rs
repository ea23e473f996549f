//! What the analyser is given: the program, and what is stated about it.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub address: u64,
    /// Zero if it reaches to the next one.
    pub size: u64,
    pub name: String,
}

/// On AVR, code and data each have their own addresses, and both count bytes from zero.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub code: Vec<Segment>,
    /// The literal pools and tables among the code, sorted.
    pub data_in_code: Vec<Range<u64>>,
    /// Data that never changes.
    pub constants: Vec<Segment>,
    /// Data that only the program changes. Any other address may be a device's register.
    pub variables: Vec<Range<u64>>,
    /// Where the device may have DMA, the only variables that it is sure to leave alone.
    pub safe_from_dma: Option<Vec<Range<u64>>>,
    /// Sorted by address.
    pub functions: Vec<Function>,
    /// The interrupt handlers. What they write may change at any time.
    pub handlers: Vec<u64>,
    /// The last address of the stack, if it is known.
    pub stack_top: Option<u64>,
}

impl Program {
    /// From `address` to the end of its segment.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        bytes_at(&self.code, address)
    }

    pub fn constant_at(&self, address: u64) -> Option<&[u8]> {
        bytes_at(&self.constants, address)
    }

    pub fn is_data_in_code(&self, address: u64) -> bool {
        let next = self.data_in_code.partition_point(|it| it.end <= address);
        self.data_in_code
            .get(next)
            .is_some_and(|it| it.contains(&address))
    }

    pub fn function_around(&self, address: u64) -> Option<&Function> {
        let function =
            self.functions[..self.functions.partition_point(|it| it.address <= address)].last()?;
        (function.size == 0 || address - function.address < function.size).then_some(function)
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.function_around(address)
            .is_some_and(|function| function.address == address)
    }
}

fn bytes_at(segments: &[Segment], address: u64) -> Option<&[u8]> {
    segments.iter().find_map(|segment| {
        let offset = usize::try_from(address.checked_sub(segment.address)?).ok()?;
        segment.bytes.get(offset..).filter(|rest| !rest.is_empty())
    })
}

/// A fact that holds where control passes an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Sets a counter to zero. Its number is unique in the program.
    Reset {
        counter: u32,
    },
    /// Is passed at most `max` times after the counter was reset.
    Count {
        counter: u32,
        max: u32,
    },
    Unreachable,
    /// Is counted by a [`Restriction`].
    Pass {
        event: u64,
    },
}

/// In one call of the function that states it, the sum of `left` is at most that of `right`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restriction {
    pub left: Vec<(u32, Counted)>,
    pub right: Vec<(u32, Counted)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counted {
    /// Of a [`Mark::Pass`].
    Event(u64),
    /// Of the function at this address.
    Calls(u64),
}

/// An event that happens at least as often as a loop's header runs.
#[derive(Clone, Copy, Debug)]
pub struct LoopEvent {
    pub event: u64,
    /// The first run after each entry does not count.
    pub skips_first: bool,
}

/// A loop of machine code, by the addresses of its instructions.
#[derive(Clone, Debug, Default)]
pub struct LoopOutline {
    pub header: u64,
    /// Those from which control goes back to the header.
    pub latches: Vec<u64>,
    /// Those from which control may leave.
    pub exits: Vec<u64>,
    /// All but those of inner loops.
    pub own: Vec<u64>,
    /// The conditional branches among `own` that every iteration passes.
    pub tests: Vec<u64>,
    /// The last conditional branch on each way into it.
    pub guards: Vec<u64>,
    /// The loops directly inside it.
    pub inner: Vec<LoopOutline>,
}

/// Where a value is when a function starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The number of the register with the lowest byte.
    Register(usize),
    Memory(u64),
}

/// A value that lies between two numbers, both included, whenever a function starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryRange {
    pub storage: Storage,
    pub bytes: u8,
    pub min: i64,
    pub max: i64,
}

/// What the user, the compiler or a library's source states. Each is taken on trust.
pub trait Facts: Sync {
    /// The most times that the header runs each time that the loop is entered.
    fn header_runs(&self, _cycle: &LoopOutline) -> Option<u64> {
        None
    }

    /// Asked after [`Self::header_runs`]. Only the left side of a [`Restriction`] may name them.
    fn loop_events(&self, _header: u64) -> Vec<LoopEvent> {
        Vec::new()
    }

    /// With `falls_in`, those that only control from the instruction before passes.
    fn marks(&self, _address: u64, _falls_in: bool) -> &[Mark] {
        &[]
    }

    /// All that a call or jump through a register may go to. Asked only if analysis cannot tell.
    fn targets(&self, _address: u64) -> Option<Vec<u64>> {
        None
    }

    fn entry_ranges(&self, _function: u64) -> &[EntryRange] {
        &[]
    }

    fn restrictions(&self, _function: u64) -> &[Restriction] {
        &[]
    }

    /// The most activations of a function that exist at once.
    fn depth(&self, _function: u64) -> Option<u32> {
        None
    }
}

impl Facts for () {}
