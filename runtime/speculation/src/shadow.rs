//! A helper's copies of the memory that its block writes.
//!
//! An *extent* is a run of whole lines, kept in four planes: the working copy, a mark on each byte that
//! was written, a mark on each that was read before that, and the bytes as they were found. Compiled code
//! works on the first three through a window, so a loop over an extent can still be vectorised. Extents
//! never overlap: a request that spans several joins them, and the windows on them move along.

use core::ops::Range;
use core::{ptr, slice};

use takt_region::{
    Content, Failure, Hull, MOST_WINDOWS, PLANE_BYTES, SEEN_PLANE, Site, WRITTEN_PLANE, Window,
};

use crate::job::members;
use crate::log::Writer;
use crate::os::PAGE;

type Line = [u64; 8];

const LINE: u64 = 64;
const FOUND_PLANE: usize = 3 * WRITTEN_PLANE;
const MOST_LINES: usize = PLANE_BYTES / LINE as usize;
const BUCKETS: usize = 2 * MOST_LINES;

#[derive(Clone, Copy)]
struct Extent {
    /// Empty once it is part of another.
    span: Hull,
    groups: u64,
    windows: u64,
    /// Where it lies in the planes, and how far it could grow there.
    offset: u32,
    capacity: u32,
    content: Content,
}

#[derive(Clone, Copy)]
struct Bucket {
    /// The line's address, with the content in its low bits.
    key: u64,
    extent: u32,
    block: u32,
}

/// What a window has needed. One that keeps returning to a small area gets whole pages.
#[derive(Clone, Copy)]
struct Habit {
    span: Hull,
    returns: u32,
    extent: u32,
    width: u32,
    takes_pages: bool,
}

/// Zeros are a valid one.
#[repr(C, align(64))]
pub struct Shadow {
    planes: [u8; FOUND_PLANE + PLANE_BYTES],
    extents: [Extent; MOST_LINES],
    buckets: [Bucket; BUCKETS],
    habits: [Habit; MOST_WINDOWS],
    /// Buckets of other blocks are empty.
    block: u32,
    /// Those in use, less one. Few lines stay in the cache if their buckets do.
    bucket_mask: usize,
    line_count: usize,
    extent_count: usize,
    used_bytes: usize,
    open_windows: u64,
}

impl Shadow {
    pub fn forget_habits(&mut self) {
        self.habits.fill(Habit {
            span: Hull::EMPTY,
            returns: 0,
            extent: 0,
            width: 1,
            takes_pages: false,
        });
        self.bucket_mask = 255;
    }

    pub fn clear(&mut self, windows: &mut [Window; MOST_WINDOWS]) {
        for index in members(core::mem::take(&mut self.open_windows)) {
            windows[index] = Window::default();
            (self.habits[index].span, self.habits[index].returns) = (Hull::EMPTY, 0);
        }
        self.empty_buckets();
        (self.extent_count, self.used_bytes) = (0, 0);
    }

    fn empty_buckets(&mut self) {
        self.line_count = 0;
        self.block = self.block.wrapping_add(1);
        if self.block == 0 {
            self.buckets.iter_mut().for_each(|it| it.block = 0);
            self.block = 1;
        }
    }

    /// The line's bucket, or the empty one that it would get.
    fn bucket(&self, key: u64) -> usize {
        let mut index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
        loop {
            let Bucket {
                key: found, block, ..
            } = self.buckets[(index & self.bucket_mask) % BUCKETS];
            if block != self.block || found == key {
                return (index & self.bucket_mask) % BUCKETS;
            }
            index += 1;
        }
    }

    fn find(&self, line: u64, content: Content) -> Option<usize> {
        let bucket = self.buckets[self.bucket(line | u64::from(content.0))];
        (bucket.block == self.block).then_some(bucket.extent as usize)
    }

    fn enter(&mut self, lines: Range<u64>, extent: usize) {
        for line in lines.step_by(LINE as usize) {
            let key = line | u64::from(self.extents[extent].content.0);
            let bucket = &mut self.buckets[self.bucket(key)];
            self.line_count += usize::from(bucket.block != self.block);
            *bucket = Bucket {
                key,
                extent: extent as u32,
                block: self.block,
            };
        }
    }

    fn reserve_buckets(&mut self, more: usize) {
        let wanted = (3 * (self.line_count + more))
            .next_power_of_two()
            .min(BUCKETS);
        if wanted > self.bucket_mask + 1 {
            self.bucket_mask = wanted - 1;
            self.empty_buckets();
            for index in 0..self.extent_count {
                self.enter(
                    self.extents[index].span.low..self.extents[index].span.high,
                    index,
                );
            }
        }
    }

    /// # Safety
    /// A fault is caught.
    pub unsafe fn open(
        &mut self,
        windows: &mut [Window; MOST_WINDOWS],
        site: Site,
        address: u64,
        size: u64,
    ) -> Result<(), Failure> {
        /// More than this is seldom scratch space or a table of counts.
        const SMALL_AREA: u64 = 256 << 10;
        if size > PLANE_BYTES as u64 {
            return Err(Failure::Full);
        }
        let end = address
            .checked_add(size.max(1) + 2 * PAGE)
            .ok_or(Failure::Fault)?
            - 2 * PAGE;
        let (window, content) = (site.window(), site.content());
        let known = self.find(address & !(LINE - 1), content);
        let known = known.filter(|&it| end <= self.extents[it].span.high);

        let habit = &mut self.habits[window];
        habit.span = habit.span.join(Hull {
            low: address,
            high: end,
        });
        habit.width = site.width() as u32;
        habit.returns += u32::from(known.is_some());
        habit.takes_pages = (habit.takes_pages || habit.returns > 8)
            && habit.span.high - habit.span.low <= SMALL_AREA;
        let (previous, grain) = (
            habit.extent as usize,
            if habit.takes_pages { PAGE } else { LINE },
        );
        if self.open_windows & 1 << window != 0 {
            self.extents[previous].windows &= !(1 << window);
        }

        let span = Hull {
            low: address & !(grain - 1),
            high: end.next_multiple_of(grain),
        };
        let index = match known {
            Some(index) if grain == LINE => index,
            _ => unsafe { self.cover(span, content, grain == PAGE) }?,
        };
        self.open_windows |= 1 << window;
        let extent = &mut self.extents[index];
        extent.groups |= 1 << site.group();
        extent.windows |= 1 << window;
        let (low, start) = (
            extent.span.low,
            self.planes.as_ptr() as u64 + u64::from(extent.offset),
        );
        for each in members(extent.windows) {
            let starts = extent.span.high - low + 1 - u64::from(self.habits[each].width);
            windows[each] = Window {
                low,
                starts,
                shift: start.wrapping_sub(low),
            };
            self.habits[each].extent = index as u32;
        }
        Ok(())
    }

    /// Makes one extent of `span` and of those that it overlaps or, if wanted, touches.
    unsafe fn cover(
        &mut self,
        mut span: Hull,
        content: Content,
        joins: bool,
    ) -> Result<usize, Failure> {
        let reach = if joins { LINE } else { 0 };
        let first = self
            .find(span.low.wrapping_sub(reach), content)
            .or(self.find(span.low, content));
        let last = self
            .find(span.high - LINE + reach, content)
            .or(self.find(span.high - LINE, content));
        for index in first.into_iter().chain(last) {
            span = span.join(self.extents[index].span);
        }
        let length = (span.high - span.low) as usize;
        let (index, mut next) =
            match first.filter(|&it| length <= self.extents[it].capacity as usize) {
                Some(index) => (index, self.extents[index].span.high),
                None => (
                    self.allocate(span.low, length, content, first.is_some())?,
                    span.low,
                ),
            };
        let added = next..span.high;
        self.reserve_buckets((span.high - next) as usize / LINE as usize);
        let start = self.extents[index].offset as usize;
        while next < span.high {
            let offset = start + (next - span.low) as usize;
            if let Some(part) = self.find(next, content) {
                next = self.absorb(part, index, offset);
            } else {
                let from = next;
                next += LINE;
                while next < span.high && self.find(next, content).is_none() {
                    next += LINE;
                }
                unsafe { self.fill(offset, from..next, content) };
            }
        }
        self.extents[index].span = span;
        self.enter(added, index);
        Ok(index)
    }

    fn allocate(
        &mut self,
        low: u64,
        length: usize,
        content: Content,
        grows: bool,
    ) -> Result<usize, Failure> {
        let free = PLANE_BYTES - self.used_bytes;
        if length > free {
            return Err(Failure::Full);
        }
        let capacity = if grows { free.min(2 * length) } else { length };
        self.extents[self.extent_count] = Extent {
            span: Hull { low, high: low },
            groups: 0,
            windows: 0,
            offset: self.used_bytes as u32,
            capacity: capacity as u32,
            content,
        };
        self.used_bytes += capacity;
        self.extent_count += 1;
        Ok(self.extent_count - 1)
    }

    /// Returns the end of the part.
    fn absorb(&mut self, part: usize, whole: usize, offset: usize) -> u64 {
        let old = self.extents[part];
        let planes = [0, WRITTEN_PLANE, SEEN_PLANE, FOUND_PLANE];
        for plane in &planes[..if old.content == Content::COPY { 4 } else { 1 }] {
            let from = plane + old.offset as usize;
            self.planes.copy_within(
                from..from + (old.span.high - old.span.low) as usize,
                plane + offset,
            );
        }
        self.extents[whole].groups |= old.groups;
        self.extents[whole].windows |= old.windows;
        self.extents[part].span.high = old.span.low;
        old.span.high
    }

    unsafe fn fill(&mut self, offset: usize, lines: Range<u64>, content: Content) {
        let start = self.planes[offset..].as_mut_ptr();
        let identity = identity_word(content);
        for (index, address) in lines.step_by(LINE as usize).enumerate() {
            let plane = |distance| {
                start
                    .wrapping_add(distance)
                    .cast::<Line>()
                    .wrapping_add(index)
            };
            unsafe {
                if content != Content::COPY {
                    *plane(0) = [identity; 8];
                    continue;
                }
                // The lead may be writing there, so the memory is read once for both planes.
                ptr::copy_nonoverlapping(address as *const Line, plane(FOUND_PLANE), 1);
                let found = core::hint::black_box(plane(FOUND_PLANE));
                (*plane(0), *plane(WRITTEN_PLANE), *plane(SEEN_PLANE)) = (*found, [0; 8], [0; 8]);
            }
        }
    }

    /// Logs the bytes that were read before they were written, and adds them to their groups' hulls.
    pub fn log_reads(&self, log: &mut Writer, hulls: &mut [Hull]) -> Result<(), Failure> {
        let mut copies = self.extents[..self.extent_count]
            .iter()
            .filter(|it| it.content == Content::COPY);
        copies.try_for_each(|it| self.log(it, SEEN_PLANE, FOUND_PLANE, log, hulls))
    }

    pub fn log_writes(&self, log: &mut Writer, hulls: &mut [Hull]) -> Result<(), Failure> {
        self.extents[..self.extent_count].iter().try_for_each(|it| {
            let marks = if it.content == Content::COPY {
                WRITTEN_PLANE
            } else {
                0
            };
            self.log(it, marks, 0, log, hulls)
        })
    }

    fn log(
        &self,
        extent: &Extent,
        marks: usize,
        values: usize,
        log: &mut Writer,
        hulls: &mut [Hull],
    ) -> Result<(), Failure> {
        let (offset, length) = (
            extent.offset as usize,
            (extent.span.high - extent.span.low) as usize,
        );
        let marks = unsafe {
            slice::from_raw_parts(
                self.planes[marks + offset..].as_ptr().cast(),
                length / LINE as usize,
            )
        };

        let mut hull = Hull::EMPTY;
        for_each_run(marks, extent.content, |run| {
            let low = extent.span.low + run.start as u64;
            hull = hull.join(Hull {
                low,
                high: low + run.len() as u64,
            });
            log.push(low, extent.content, &self.planes[values + offset..][run])
        })?;
        members(extent.groups).for_each(|group| hulls[group] = hulls[group].join(hull));
        Ok(())
    }
}

/// Eight bytes of elements that no update has changed.
fn identity_word(content: Content) -> u64 {
    content.as_updates().map_or(0, |(operation, size)| {
        operation.identity(8 * size as u32) as u64 * lowest_bits(size)
    })
}

/// A word with 1 in each element of this many bytes.
fn lowest_bits(size: usize) -> u64 {
    [
        0x0101_0101_0101_0101,
        0x0001_0001_0001_0001,
        0x1_0000_0001,
        1,
    ][size.trailing_zeros() as usize % 4]
}

/// A bit for each byte of a line that is marked or, in updates, whose element is not the identity.
#[inline(always)]
fn marked_bytes(line: &Line, content: Content) -> u64 {
    let gather =
        |marks: u64| (marks & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    let bits = |marks: Line| {
        marks
            .iter()
            .rev()
            .fold(0, |bits, &it| bits << 8 | gather(it))
    };
    let Some((_, size)) = content.as_updates() else {
        return bits(*line);
    };
    let (blank, top) = (identity_word(content), 8 * size - 1);
    let tops = lowest_bits(size) << top;
    bits(line.map(|word| {
        let marked = (((word ^ blank) & !tops).wrapping_add(!tops) | word ^ blank) & tops;
        marked | (marked - (marked >> top))
    }))
}

/// Visits the longest runs of marked bytes.
#[inline(always)]
fn for_each_run(
    lines: &[Line],
    content: Content,
    mut visit: impl FnMut(Range<usize>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut start = None;
    for (index, marked) in lines
        .iter()
        .map(|it| marked_bytes(it, content))
        .chain([0])
        .enumerate()
    {
        for edge in members(marked ^ (marked << 1 | u64::from(start.is_some()))) {
            match start.take() {
                Some(start) => visit(start..LINE as usize * index + edge)?,
                None => start = Some(LINE as usize * index + edge),
            }
        }
    }
    Ok(())
}

/// # Safety
/// These are bytes of the working copy.
pub unsafe fn mark_written(copy: *mut u8, size: usize) {
    let marks = copy.wrapping_add(WRITTEN_PLANE);
    unsafe {
        match size {
            8 => marks.write_bytes(0xff, 8),
            4 => marks.write_bytes(0xff, 4),
            _ => marks.write_bytes(0xff, size),
        }
    }
}

/// # Safety
/// As for `mark_written`.
pub unsafe fn mark_read(copy: *mut u8, size: usize) {
    unsafe fn mark<T: core::ops::Not<Output = T> + core::ops::BitOr<Output = T>>(copy: *mut u8) {
        unsafe {
            let (written, seen) = (
                copy.add(WRITTEN_PLANE).cast::<T>(),
                copy.add(SEEN_PLANE).cast::<T>(),
            );
            seen.write_unaligned(seen.read_unaligned() | !written.read_unaligned());
        }
    }
    unsafe {
        match size {
            8 => mark::<u64>(copy),
            4 => mark::<u32>(copy),
            0..8 => (0..size).for_each(|it| mark::<u8>(copy.add(it))),
            _ => (0..size - 8)
                .step_by(8)
                .chain([size - 8])
                .for_each(|it| mark::<u64>(copy.add(it))),
        }
    }
}
