//! What a block read and wrote, in the form in which the lead checks and applies it.
//!
//! A *run* is a word with its address, a word with its length and content, and its bytes in whole words.

use core::ptr;

use takt_region::{Content, Failure, Hull, Operation, SIZE_BITS};

use crate::cpu;

pub struct Writer<'a> {
    words: &'a mut [u64],
    pub length: usize,
}

impl<'a> Writer<'a> {
    pub fn new(words: &'a mut [u64]) -> Self {
        Self { words, length: 0 }
    }

    pub fn push(&mut self, address: u64, content: Content, bytes: &[u8]) -> Result<(), Failure> {
        let end = self.length + 2 + bytes.len().div_ceil(8);
        let run = self.words.get_mut(self.length..end).ok_or(Failure::Full)?;
        (run[0], run[1]) = (address, (bytes.len() as u64) << 8 | u64::from(content.0));
        unsafe { copy(bytes.as_ptr(), run[2..].as_mut_ptr().cast(), bytes.len()) };
        self.length = end;
        Ok(())
    }
}

struct Run {
    address: *mut u8,
    content: Content,
    bytes: *const u8,
    length: usize,
}

fn runs(mut words: &[u64]) -> impl Iterator<Item = Run> {
    core::iter::from_fn(move || {
        let (&[address, header], rest) = words.split_first_chunk()?;
        let length = (header >> 8) as usize;
        words = &rest[length.div_ceil(8)..];
        Some(Run {
            address: address as _,
            content: Content(header as u8),
            bytes: rest.as_ptr().cast(),
            length,
        })
    })
}

fn entries(mut words: &[u64]) -> impl Iterator<Item = Run> {
    core::iter::from_fn(move || {
        let (&head, rest) = words.split_first()?;
        let length = head as usize % (1 << SIZE_BITS);
        words = rest.get(length.div_ceil(8)..)?;
        Some(Run {
            address: (head >> SIZE_BITS) as _,
            content: Content::COPY,
            bytes: rest.as_ptr().cast(),
            length,
        })
    })
}

/// The bytes that each store and each run would write.
pub fn targets<'a>(stores: &'a [u64], writes: &'a [u64]) -> impl Iterator<Item = Hull> + 'a {
    let hull = |run: Run| Hull {
        low: run.address as u64,
        high: run.address as u64 + run.length as u64,
    };
    entries(stores).chain(runs(writes)).map(hull)
}

/// Most are of one number, for which a call would cost more than the copy.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    unsafe {
        match length {
            8 => ptr::copy_nonoverlapping(from, to, 8),
            4 => ptr::copy_nonoverlapping(from, to, 4),
            2 => ptr::copy_nonoverlapping(from, to, 2),
            1 => *to = *from,
            16..=32 => [0, length - 16]
                .into_iter()
                .for_each(|at| ptr::copy_nonoverlapping(from.add(at), to.add(at), 16)),
            _ => ptr::copy_nonoverlapping(from, to, length),
        }
    }
}

/// Whether memory has the values that the block read.
///
/// # Safety
/// A fault is caught.
pub unsafe fn still_holds(reads: &[u64]) -> bool {
    runs(reads).all(
        |Run {
             address,
             bytes,
             length,
             ..
         }| unsafe {
            match length {
                8 => address.cast::<u64>().read_unaligned() == *bytes.cast::<u64>(),
                4 => address.cast::<u32>().read_unaligned() == *bytes.cast::<u32>(),
                _ => libc::memcmp(address.cast(), bytes.cast(), length) == 0,
            }
        },
    )
}

/// # Safety
/// The block is the next in order, and valid.
pub unsafe fn apply(stores: &[u64], writes: &[u64]) {
    let mut ahead = entries(stores).skip(16);
    for run in entries(stores) {
        // Stores leave the core in order, so only a prefetch lets their misses overlap.
        ahead.next().inspect(|it| cpu::prefetch(it.address as u64));
        unsafe { copy(run.bytes, run.address, run.length) };
    }
    for run in runs(writes) {
        unsafe {
            match run.content.as_updates() {
                None => copy(run.bytes, run.address, run.length),
                Some((Operation::Add, 4)) => add::<u32>(&run, u32::wrapping_add),
                Some((Operation::Add, 8)) => add::<u64>(&run, u64::wrapping_add),
                Some((operation, size)) => update(&run, operation, size),
            }
        }
    }
}

unsafe fn add<T: Copy>(run: &Run, add: impl Fn(T, T) -> T) {
    let (target, source) = (run.address.cast::<T>(), run.bytes.cast::<T>());
    for index in 0..run.length / size_of::<T>() {
        let target = target.wrapping_add(index);
        unsafe { target.write_unaligned(add(target.read_unaligned(), *source.add(index))) };
    }
}

unsafe fn update(run: &Run, operation: Operation, size: usize) {
    // At the top of a word, a number of any size has its sign and its carry in the right place.
    let load = |from: *const u8| {
        let mut bytes = [0; 8];
        unsafe { copy(from, bytes[8 - size..].as_mut_ptr(), size) };
        u64::from_le_bytes(bytes)
    };
    for offset in (0..run.length).step_by(size) {
        let target = run.address.wrapping_add(offset);
        let (old, new) = (load(target), load(run.bytes.wrapping_add(offset)));
        let result = match operation {
            Operation::Add => old.wrapping_add(new),
            Operation::And => old & new,
            Operation::Or => old | new,
            Operation::Xor => old ^ new,
            Operation::UnsignedMin => old.min(new),
            Operation::UnsignedMax => old.max(new),
            Operation::SignedMin => (old as i64).min(new as i64) as u64,
            Operation::SignedMax => (old as i64).max(new as i64) as u64,
        };
        unsafe { copy(result.to_le_bytes()[8 - size..].as_ptr(), target, size) };
    }
}
