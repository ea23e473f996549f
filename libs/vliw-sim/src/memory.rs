//! The address space. From the bottom: nothing, read-only data, other data, a gap, the stack, and the
//! addresses of bundles, which cannot be read.

use crate::error::{Problem, syntax};

const DATA_START: u32 = 0x1000;
const MOST_DATA: usize = 256 << 20;
const MOST_ALIGNMENT: u32 = 1 << 20;
pub const STACK_BYTES: u32 = 8 << 20;
pub const STACK_TOP: u32 = 0x7000_0000;
const STACK_BOTTOM: u32 = STACK_TOP - STACK_BYTES;
/// An access this near the stack is an overflow, even before `sp` has moved there.
const NEAR_THE_STACK: u32 = 1 << 20;
const CODE_START: u32 = 0x7100_0000;
const BUNDLE_BYTES: u32 = 4;

pub fn code_address(bundle: usize) -> u32 {
    CODE_START.wrapping_add((bundle as u32).wrapping_mul(BUNDLE_BYTES))
}

/// The index may be past the last bundle.
#[inline]
pub fn bundle_at(address: u32) -> Option<usize> {
    let offset = address.checked_sub(CODE_START)?;
    (offset.is_multiple_of(BUNDLE_BYTES)).then_some((offset / BUNDLE_BYTES) as usize)
}

#[derive(Clone, Copy)]
pub enum Section {
    ReadOnly,
    Writable,
}

#[derive(Clone, Copy)]
pub struct Place {
    section: Section,
    offset: u32,
}

/// The data as the text gives it. Zeros take no room.
#[derive(Default)]
pub struct Data {
    /// By section, as are the alignments.
    lengths: [u32; 2],
    alignments: [u32; 2],
    pieces: Vec<(Place, Vec<u8>)>,
}

impl Data {
    pub fn end_of(&self, section: Section) -> Place {
        let offset = self.lengths[section as usize];
        Place { section, offset }
    }

    pub fn reserve(&mut self, section: Section, bytes: usize) -> Result<(), Problem> {
        if bytes > MOST_DATA - self.lengths.iter().sum::<u32>() as usize {
            let limit = MOST_DATA >> 20;
            return Err(syntax(format!("the data passes the limit of {limit} MB")));
        }
        self.lengths[section as usize] += bytes as u32;
        Ok(())
    }

    pub fn append(&mut self, section: Section, bytes: Vec<u8>) -> Result<(), Problem> {
        let place = self.end_of(section);
        self.reserve(section, bytes.len())?;
        self.pieces.push((place, bytes));
        Ok(())
    }

    pub fn align(&mut self, section: Section, bytes: u32) -> Result<(), Problem> {
        if !bytes.is_power_of_two() || bytes > MOST_ALIGNMENT {
            return Err(syntax(format!(
                "an alignment is in bytes, and a power of two up to {MOST_ALIGNMENT}, not {bytes}"
            )));
        }
        let (alignment, length) = (
            &mut self.alignments[section as usize],
            self.lengths[section as usize],
        );
        *alignment = bytes.max(*alignment);
        self.reserve(section, (length.next_multiple_of(bytes) - length) as usize)
    }

    /// It is final once all data is there.
    pub fn address(&self, place: Place) -> u32 {
        let after = match place.section {
            Section::ReadOnly => DATA_START,
            Section::Writable => self.address(self.end_of(Section::ReadOnly)),
        };
        after.next_multiple_of(self.alignments[place.section as usize].max(1)) + place.offset
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Unmapped,
    ReadOnly,
    StackOverflow,
}

pub struct Memory {
    data: Vec<u8>,
    first_writable: u32,
    stack: Vec<u8>,
}

impl Memory {
    pub fn new(data: &Data, words: &[(u32, u32)]) -> Self {
        let index = |address| (address - DATA_START) as usize;
        let mut image = vec![0; index(data.address(data.end_of(Section::Writable)))];
        let mut put = |address, bytes: &[u8]| {
            image[index(address)..][..bytes.len()].copy_from_slice(bytes);
        };
        for (place, bytes) in &data.pieces {
            put(data.address(*place), bytes);
        }
        for &(address, value) in words {
            put(address, &value.to_le_bytes());
        }
        Self {
            data: image,
            first_writable: data.address(data.end_of(Section::ReadOnly)),
            stack: vec![0; STACK_BYTES as usize],
        }
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self, address: u32) -> Option<&mut [u8]> {
        let (region, start) = match address < STACK_BOTTOM {
            true => (&mut self.data, DATA_START),
            false => (&mut self.stack, STACK_BOTTOM),
        };
        let index = address.wrapping_sub(start) as usize;
        region.get_mut(index..index + N)
    }

    /// Extended with zeros.
    #[inline(always)]
    pub fn load<const N: usize>(&mut self, address: u32) -> Option<u64> {
        let mut value = [0; 8];
        value[..N].copy_from_slice(self.bytes::<N>(address)?);
        Some(u64::from_le_bytes(value))
    }

    #[inline(always)]
    pub fn store<const N: usize>(&mut self, address: u32, value: u64) -> Option<()> {
        if address < self.first_writable {
            return None;
        }
        (self.bytes::<N>(address)?).copy_from_slice(&value.to_le_bytes()[..N]);
        Some(())
    }

    /// Why an access failed.
    #[cold]
    pub fn fault(&self, address: u32, is_store: bool, stack_pointer: u32) -> Fault {
        let lowest_frame = stack_pointer
            .min(STACK_BOTTOM)
            .saturating_sub(NEAR_THE_STACK);
        let data_end = DATA_START + self.data.len() as u32;
        if is_store && (DATA_START..self.first_writable).contains(&address) {
            Fault::ReadOnly
        } else if (lowest_frame.max(data_end)..STACK_BOTTOM).contains(&address) {
            Fault::StackOverflow
        } else {
            Fault::Unmapped
        }
    }
}
