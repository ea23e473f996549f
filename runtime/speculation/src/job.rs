//! A block of iterations for a helper, and what comes back.

use core::ffi::c_int;
use core::sync::atomic::AtomicU64;

use takt_region::{Failure, Hull, MOST_GROUPS, MOST_STATE_WORDS, MOST_VALUE_WORDS, Region};

use crate::cpu::{self, FloatState};
use crate::stripes::Stripes;

/// What all jobs of a phase share. It is written while no helper has a job.
pub struct Task {
    /// Counts phases.
    pub number: u64,
    pub region: *const Region,
    pub floats: FloatState,
    pub values: [u64; MOST_VALUE_WORDS],
    pub stripes: Stripes,
    /// A fault would end the process.
    pub is_unhandled: bool,
    /// In place, and the one field that changes: the lead's iterations before this one cannot fault.
    pub probed: AtomicU64,
}

impl Task {
    pub fn region(&self) -> &Region {
        unsafe { &*self.region }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    #[default]
    Fast,
    Careful,
    /// The iterations have proved independent, and need no buffer.
    InPlace,
}

#[derive(Clone, Copy)]
pub struct Order {
    /// Iterations count from the start of the phase.
    pub start: u64,
    pub count: u64,
    /// The iteration before which the job's `state` is the true one.
    pub known: u64,
    /// In place: the lead probes the iterations before this one.
    pub probed: u64,
    /// The groups whose loads are to be logged.
    pub logged: u64,
    /// The groups that are checked by the ranges that they list.
    pub listed: u64,
    /// Changes when the state has gone another way than was guessed.
    pub generation: u32,
    pub tier: Tier,
}

/// The lengths are in words.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub result: Result<(), Failure>,
    /// For `Failure::Overlap`: the ranged groups that it concerns.
    pub overlapping: u64,
    pub time: u64,
    pub floats: FloatState,
    pub errno: c_int,
    /// It has updated a table, which costs the same to commit however long the block was.
    pub has_table: bool,
    pub stores: u32,
    pub reads: u32,
    pub writes: u32,
    pub spans: u32,
    pub tape: u32,
}

/// With the rest of a job, this sets slots apart in the cache.
pub const BUFFER_WORDS: usize = 1 << 16;

#[repr(C)]
pub struct Job {
    pub order: Order,
    pub outcome: Outcome,
    pub state: [u64; MOST_STATE_WORDS],
    /// Each [`Layout`] part in turn, so that the lead reads one stream. The tape has the last quarter.
    pub buffer: [u64; BUFFER_WORDS],
}

pub const TAPE: usize = BUFFER_WORDS / 4 * 3;

/// Where the parts of a job's buffer start. The guessed state is first, and the reads, the writes and the
/// listed spans follow the stores.
pub struct Layout {
    pub final_state: usize,
    pub hulls: usize,
    pub stores: usize,
}

impl Layout {
    pub fn of(region: &Region) -> Self {
        let (state, groups) = (region.state_words as usize, region.groups as usize);
        Self {
            final_state: state,
            hulls: 2 * state,
            stores: 2 * state + 2 * groups,
        }
    }
}

impl Job {
    pub fn hulls(&self, region: &Region) -> &[Hull] {
        let start = self.buffer[Layout::of(region).hulls..].as_ptr();
        unsafe {
            core::slice::from_raw_parts(start.cast(), (region.groups as usize).min(MOST_GROUPS))
        }
    }

    /// The store log, the runs that were read, and those that were written.
    pub fn logs(&self, region: &Region) -> [&[u64]; 3] {
        let Outcome {
            stores,
            reads,
            writes,
            ..
        } = self.outcome;
        let (stores, rest) = self.buffer[Layout::of(region).stores..].split_at(stores as usize);
        let (reads, rest) = rest.split_at(reads as usize);
        [stores, reads, &rest[..writes as usize]]
    }

    pub fn spans(&self, region: &Region) -> &[u64] {
        let start =
            Layout::of(region).stores + self.logs(region).map(<[u64]>::len).iter().sum::<usize>();
        &self.buffer[start..][..self.outcome.spans as usize]
    }

    /// Starts to bring what the helper wrote to this core.
    pub fn prefetch(&self, region: &Region) {
        const MOST_WORDS: usize = 256;
        let Outcome {
            stores,
            reads,
            writes,
            ..
        } = self.outcome;
        let words = Layout::of(region).stores + (stores + reads + writes) as usize;
        (0..words.min(MOST_WORDS))
            .step_by(8)
            .for_each(|it| cpu::prefetch(&raw const self.buffer[it] as u64));
    }

    pub fn tape(&self) -> &[u64] {
        &self.buffer[TAPE..][..self.outcome.tape as usize]
    }
}

impl Order {
    /// The ranged groups that may have read what is in the `written` hulls, and whose lists cannot tell.
    pub fn overlapping(&self, region: &Region, read: &[Hull], written: &[Hull]) -> u64 {
        let ranged = region.ranged & !self.logged;
        overlapping(region, ranged & !self.listed, read, region.written, written)
            | overlapping(
                region,
                ranged & self.listed,
                read,
                region.written & !self.listed,
                written,
            )
    }
}

/// The positions of the bits that are set.
pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// Those of `groups` whose hull in `ours` overlaps that, in `theirs`, of one of `others` that they may
/// depend on.
pub fn overlapping(
    region: &Region,
    groups: u64,
    ours: &[Hull],
    others: u64,
    theirs: &[Hull],
) -> u64 {
    let overlaps = |&group: &usize| {
        let conflicts = unsafe { *region.conflicts.add(group) };
        members(conflicts & others).any(|other| ours[group].overlaps(theirs[other]))
    };
    members(groups)
        .filter(overlaps)
        .fold(0, |set, group| set | 1 << group)
}
