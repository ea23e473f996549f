//! What the code of a speculative loop, a *region*, and the runtime agree on.
//!
//! Every field is eight bytes wide, on the host and on both targets, so the plugin takes offsets from
//! these types. Objects that users keep hold this layout: a change needs a new [`FORMAT`].
#![no_std]

use core::ffi::c_char;
use core::sync::atomic::{AtomicI64, AtomicPtr, AtomicU64};

pub const FORMAT: u64 = 1;

pub const MOST_GROUPS: usize = 64;
pub const MOST_WINDOWS: usize = 64;
pub const MOST_STRIPES: usize = 32;
/// Of the values that one iteration hands to the next.
pub const MOST_STATE_WORDS: usize = 32;
/// Of the state and the inputs together.
pub const MOST_VALUE_WORDS: usize = 256;
/// The bytes of a helper's stack for local arrays.
pub const LOCAL_BYTES: u64 = 1 << 20;

/// The bytes of memory that a helper can hold copies of.
pub const PLANE_BYTES: usize = 1 << 20;
/// From a copied byte to the one that marks it as written. The planes differ in their cache sets.
pub const WRITTEN_PLANE: usize = PLANE_BYTES + 1088;
/// From a copied byte to the one that marks it as read before it was written.
pub const SEEN_PLANE: usize = 2 * WRITTEN_PLANE;

/// An entry of the store log is a word with the address shifted by this and the size, and the bytes in whole words.
pub const SIZE_BITS: u64 = 7;
/// A version's result has its exit's number, from 1, below the iterations that it began.
pub const EXIT_BITS: u64 = 16;

/// Runs at most `count` iterations, from the state at `values` and into it. Returns 0 if the loop goes on.
pub type Version = unsafe extern "C" fn(values: *mut u64, count: u64, context: *mut Context) -> u64;

/// Sets of groups have a bit for each. A *group* is the accesses through one pointer.
#[repr(C)]
pub struct Region {
    pub format: u64,
    pub gate: *const Gate,
    /// The members of a JSON object that name the function and the line.
    pub place: *const c_char,
    pub state_words: u64,
    pub value_words: u64,
    /// The words of the state that a block must have guessed right.
    pub guessed: u64,
    /// If every iteration takes about as long, an estimate of its instructions. Otherwise 0.
    pub instructions: u64,
    /// Its body may call its function. The inner instances must then not each take a [`Frame`] of stack.
    pub is_recursive: u64,
    pub groups: u64,
    /// For each group, those that it may depend on.
    pub conflicts: *const u64,
    /// Read in place, and checked by their range.
    pub ranged: u64,
    /// In the fast version: only written, to the store log.
    pub appended: u64,
    /// In the fast version: only updated, by one [`Operation`].
    pub reduced: u64,
    pub written: u64,
    /// Those that list each range that they touch, if [`Context::is_listing`] asks for it.
    pub listed: u64,
    /// Assumes that groups do not overlap.
    pub fast: Option<Version>,
    /// Buffers every store, and logs the loads of the groups in [`Context::logged`].
    pub careful: Option<Version>,
    /// Guesses the state after `count` iterations, with each reduction at its identity.
    pub scout: Version,
    /// Adds a block's final state, and what it put on the tape, to the true state.
    pub merge: unsafe extern "C" fn(values: *mut u64, block: *const u64, tape: u64, tape_end: u64),
    /// The groups whose stores `merge` makes.
    pub deferred: u64,
    /// Adds what those would write to the hulls.
    pub trace: Option<
        unsafe extern "C" fn(values: *const u64, tape: u64, tape_end: u64, hulls: *mut Hull),
    >,
    /// For loops that may prove independent on entry.
    pub in_place: Option<Version>,
    pub find_stripes: Option<unsafe extern "C" fn(values: *const u64, stripes: *mut Stripe)>,
    pub stripes: u64,
}

/// An instance goes to the runtime if it has `threshold` iterations and uses up `budget`. One whose
/// count is unknown counts as one iteration. Starts as zeros.
#[repr(C)]
pub struct Gate {
    pub threshold: AtomicU64,
    pub budget: AtomicI64,
    pub record: AtomicPtr<()>,
}

/// One instance of a region, on its thread's stack.
#[repr(C)]
pub struct Frame {
    pub region: *const Region,
    pub values: *mut u64,
    /// The most iterations that it can have, or 0 if that is unknown.
    pub trips: u64,
    /// What the loop's function will return to.
    pub caller: u64,
    /// The leading version's. Its hulls are what the instance has written since helpers joined it.
    pub context: *mut Context,
    /// Set by the runtime: the next iterations must run in the version that keeps the hulls.
    pub is_leading: u64,
    pub private: [u64; 72],
}

/// What a helper's code works with. The leading version gets only the first two fields.
#[repr(C)]
pub struct Context {
    pub hulls: [Hull; MOST_GROUPS],
    pub is_listing: u64,
    pub windows: [Window; MOST_WINDOWS],
    pub log: Cursor,
    pub tape: Cursor,
    pub locals: Cursor,
    pub logged: u64,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Cursor {
    pub next: u64,
    pub end: u64,
}

/// The addresses from `low` up to `high`, without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Hull {
    pub low: u64,
    pub high: u64,
}

impl Hull {
    pub const EMPTY: Self = Self {
        low: u64::MAX,
        high: 0,
    };

    pub fn join(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low.max(other.low) < self.high.min(other.high)
    }
}

/// Memory that has a copy `shift` bytes away.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Window {
    pub low: u64,
    /// At how many addresses an access of the site's width fits.
    pub starts: u64,
    pub shift: u64,
}

/// What an access touches in the first iteration, and how far that moves in each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stripe {
    pub first: Hull,
    pub step: i64,
    pub is_written: u64,
}

/// An update of memory whose order does not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    And,
    Or,
    Xor,
    UnsignedMin,
    UnsignedMax,
    SignedMin,
    SignedMax,
}

impl Operation {
    pub const ALL: [Self; 8] = [
        Self::Add,
        Self::And,
        Self::Or,
        Self::Xor,
        Self::UnsignedMin,
        Self::UnsignedMax,
        Self::SignedMin,
        Self::SignedMax,
    ];

    /// For integers of up to 128 bits.
    pub fn identity(self, bits: u32) -> u128 {
        let ones = u128::MAX >> (128 - bits);
        match self {
            Self::Add | Self::Or | Self::Xor | Self::UnsignedMax => 0,
            Self::And | Self::UnsignedMin => ones,
            Self::SignedMin => ones >> 1,
            Self::SignedMax => ones ^ ones >> 1,
        }
    }
}

/// What a window's memory holds: a copy, or the updates of elements of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Content(pub u8);

impl Content {
    pub const COPY: Self = Self(0);

    pub fn updates(operation: Operation, bytes: u64) -> Self {
        Self(32 | (operation as u8) << 2 | bytes.ilog2() as u8)
    }

    pub fn as_updates(self) -> Option<(Operation, usize)> {
        (self != Self::COPY).then(|| {
            (
                Operation::ALL[usize::from(self.0 >> 2 & 7)],
                1 << (self.0 & 3),
            )
        })
    }
}

/// The place in the code that asks for a window. It fits a register.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Site(pub u64);

impl Site {
    pub fn new(window: usize, group: usize, content: Content) -> Self {
        Self((window | group << 8 | usize::from(content.0) << 16) as u64)
    }

    /// For a site that always asks for this many bytes. Others have a width of 1.
    pub fn with_width(self, bytes: u16) -> Self {
        Self(self.0 | u64::from(bytes - 1) << 24)
    }

    pub fn width(self) -> u64 {
        (self.0 >> 24) + 1
    }

    pub fn window(self) -> usize {
        self.0 as usize % MOST_WINDOWS
    }

    pub fn group(self) -> usize {
        (self.0 >> 8) as usize % MOST_GROUPS
    }

    pub fn content(self) -> Content {
        Content((self.0 >> 16) as u8)
    }
}

/// Why a helper gives a block up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Failure {
    /// It reached something that must run in order.
    Effect = 1,
    Full,
    Fault,
    Cancelled,
    /// The loop ends in it or before it.
    Exit,
    /// Groups that were assumed to be apart overlap.
    Overlap,
    /// It read a value that an earlier iteration then changed.
    Dependence,
    /// The helper was too late.
    Late,
}
