//! What a block read and wrote, in the form in which the lead checks and applies it.
//!
//! A *run* is a word with its address and length, and its bytes in whole words. The store log has the same form. A
//! length of 0 means that another word comes first, with the length and the content.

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

    #[inline(always)]
    pub fn push(&mut self, address: u64, content: Content, bytes: &[u8]) -> Result<(), Failure> {
        let is_short = content == Content::COPY && bytes.len() < 1 << SIZE_BITS;
        let start = if is_short { 1 } else { 2 };
        let end = self.length + start + bytes.len().div_ceil(8);
        let run = self.words.get_mut(self.length..end).ok_or(Failure::Full)?;
        run[start - 1] = (bytes.len() as u64) << 8 | u64::from(content.0);
        run[0] = address << SIZE_BITS | if is_short { bytes.len() as u64 } else { 0 };
        unsafe {
            copy(
                bytes.as_ptr(),
                run[start..].as_mut_ptr().cast(),
                bytes.len(),
            )
        };
        // The lead has read these lines, so it must give them up first.
        cpu::prefetch_for_writing(run.as_ptr() as u64 + 1024);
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
        let head = *words.split_off_first()?;
        let (address, length) = ((head >> SIZE_BITS) as _, head as usize % (1 << SIZE_BITS));
        // Along a predicted branch, the next run can be read before this one's length is known.
        if (1..=8).contains(&length) {
            let bytes = ptr::from_ref(words.split_off_first()?).cast();
            return Some(Run {
                address,
                content: Content::COPY,
                bytes,
                length,
            });
        }
        core::hint::cold_path();
        let (length, content) = match length {
            0 => words
                .split_off_first()
                .map(|&it| ((it >> 8) as usize, Content(it as u8)))?,
            length => (length, Content::COPY),
        };
        let bytes = words.split_off(..length.div_ceil(8))?.as_ptr().cast();
        Some(Run {
            address,
            content,
            bytes,
            length,
        })
    })
}

/// The bytes that each run would write.
pub fn targets(words: &[u64]) -> impl Iterator<Item = Hull> {
    let hull = |run: Run| Hull {
        low: run.address as u64,
        high: run.address as u64 + run.length as u64,
    };
    runs(words).map(hull)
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

/// Updates come first, since a store of another type may reuse their memory unchecked.
///
/// # Safety
/// The block is the next in order, and valid.
pub unsafe fn apply(stores: &[u64], writes: &[u64]) {
    for words in [writes, stores] {
        let mut ahead = runs(words).skip(16);
        for run in runs(words) {
            // Stores leave the core in order, so only a prefetch lets their misses overlap.
            ahead
                .next()
                .inspect(|it| cpu::prefetch_for_writing(it.address as u64));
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
