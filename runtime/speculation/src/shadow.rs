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

use crate::cpu;
use crate::job::{TAPE, members};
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
    /// Where it lies in the planes, and the part of them that it may grow into.
    offset: u32,
    room: [u32; 2],
    content: Content,
}

#[derive(Clone, Copy)]
struct Bucket {
    /// The line's address, with the content in its low bits.
    key: u64,
    extent: u32,
    block: u32,
}

/// An update of one element.
#[derive(Clone, Copy)]
struct Loose {
    address: u64,
    site: Site,
    value: u64,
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
    loose: [Loose; MOST_LINES],
    loose_count: usize,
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
        (self.extent_count, self.loose_count, self.used_bytes) = (0, 0, 0);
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

    #[inline(always)]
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
        // More could seldom be logged, and it takes long to find that out.
        if size.max(LINE * self.line_count as u64) > 8 * TAPE as u64 {
            return Err(Failure::Full);
        }
        let end = address
            .checked_add(size.max(1) + 2 * PAGE)
            .ok_or(Failure::Fault)?
            - 2 * PAGE;
        let (window, content) = (site.window(), site.content());
        let first = self.find(address & !(LINE - 1), content);
        let known = first.filter(|&it| end <= self.extents[it].span.high);

        let habit = &mut self.habits[window];
        habit.span = habit.span.join(Hull {
            low: address,
            high: end,
        });
        habit.width = site.width() as u32;
        habit.returns += u32::from(known.is_some());
        let is_scattered = habit.span.high - habit.span.low > SMALL_AREA;
        habit.takes_pages = (habit.takes_pages || habit.returns > 8) && !is_scattered;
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
            _ if is_scattered && content.as_updates().is_some_and(|it| it.1 as u64 == size) => {
                return self.open_loose(&mut windows[window], site, address);
            }
            None if span.high - span.low == LINE => unsafe { self.add_line(span.low, content) }?,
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

    /// The site uses its window, which one of another group may have opened.
    #[inline(always)]
    pub fn share(&mut self, site: Site) {
        let extent = self.habits[site.window()].extent as usize;
        self.extents[extent % MOST_LINES].groups |= 1 << site.group();
    }

    /// The updates of a large table seldom meet, so each gets a place of its own in place of a line.
    fn open_loose(&mut self, window: &mut Window, site: Site, address: u64) -> Result<(), Failure> {
        let loose = self.loose.get_mut(self.loose_count).ok_or(Failure::Full)?;
        *loose = Loose {
            address,
            site,
            value: identity_word(site.content()),
        };
        *window = Window {
            low: address,
            starts: 1,
            shift: (&raw mut loose.value as u64).wrapping_sub(address),
        };
        self.loose_count += 1;
        self.open_windows |= 1 << site.window();
        Ok(())
    }

    /// What [`Self::cover`] comes to for one line that is new.
    #[inline(always)]
    unsafe fn add_line(&mut self, line: u64, content: Content) -> Result<usize, Failure> {
        self.reserve_buckets(1);
        let index = self.allocate(
            Hull {
                low: line,
                high: line + LINE,
            },
            content,
            [false; 2],
        )?;
        self.extents[index].span.high += LINE;
        self.enter(line..line + LINE, index);
        unsafe {
            self.fill(
                self.extents[index].offset as usize,
                line..line + LINE,
                content,
            )
        };
        Ok(index)
    }

    /// Makes one extent of `span` and of those that it overlaps or, if wanted, touches.
    #[inline(never)]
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
        let fits = |&index: &usize| {
            let Extent {
                span: old,
                offset,
                room,
                ..
            } = self.extents[index];
            old.low - span.low <= u64::from(offset - room[0])
                && span.high - old.low <= u64::from(room[1] - offset)
        };
        let index = match first.filter(fits).or(last.filter(fits)) {
            Some(index) => index,
            // It is likely to go on growing in the same direction.
            None => self.allocate(
                span,
                content,
                [last != first && last.is_some(), first.is_some()],
            )?,
        };
        let old = self.extents[index].span;
        self.reserve_buckets(
            ((span.high - span.low) - (old.high - old.low)) as usize / LINE as usize,
        );
        let start = self.extents[index].offset as usize - (old.low - span.low) as usize;
        for added in [span.low..old.low, old.high..span.high] {
            let mut next = added.start;
            while next < added.end {
                let (from, offset) = (next, start + (next - span.low) as usize);
                if let Some(part) = self.find(next, content) {
                    next = self.absorb(part, index, offset);
                    continue;
                }
                while next < added.end && self.find(next, content).is_none() {
                    next += LINE;
                }
                unsafe { self.fill(offset, from..next, content) };
            }
            self.enter(added, index);
        }
        (self.extents[index].span, self.extents[index].offset) = (span, start as u32);
        Ok(index)
    }

    /// An empty extent at the start of `span`, with room for that, and for as much again below or above it.
    #[inline(always)]
    fn allocate(
        &mut self,
        span: Hull,
        content: Content,
        grows: [bool; 2],
    ) -> Result<usize, Failure> {
        let length = (span.high - span.low) as usize;
        let free = (PLANE_BYTES - self.used_bytes)
            .checked_sub(length)
            .ok_or(Failure::Full)?;
        let [below, above] =
            grows.map(|it| usize::from(it) * length.min(free / 2 / LINE as usize * LINE as usize));
        let (offset, end) = (
            self.used_bytes + below,
            self.used_bytes + below + length + above,
        );
        self.extents[self.extent_count] = Extent {
            span: Hull {
                low: span.low,
                high: span.low,
            },
            groups: 0,
            windows: 0,
            offset: offset as u32,
            room: [self.used_bytes as u32, end as u32],
            content,
        };
        self.used_bytes = end;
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

    #[inline(always)]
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

    pub fn has_table(&self) -> bool {
        let is_table =
            |it: &Extent| it.content != Content::COPY && it.span.high - it.span.low >= PAGE;
        self.loose_count == 0 && self.extents[..self.extent_count].iter().any(is_table)
    }

    /// Logs the bytes that were read before they were written, and adds them to their groups' hulls.
    pub fn log_reads(&self, log: &mut Writer, hulls: &mut [Hull]) -> Result<(), Failure> {
        let mut copies = self.extents[..self.extent_count]
            .iter()
            .filter(|it| it.content == Content::COPY);
        copies.try_for_each(|it| self.log(it, SEEN_PLANE, FOUND_PLANE, log, hulls))
    }

    /// In the order in which they are to be applied.
    pub fn log_writes(&self, log: &mut Writer, hulls: &mut [Hull]) -> Result<(), Failure> {
        for &Loose {
            address,
            site,
            value,
        } in &self.loose[..self.loose_count]
        {
            let size = site.content().as_updates().map_or(0, |it| it.1);
            hulls[site.group()] = hulls[site.group()].join(Hull {
                low: address,
                high: address + size as u64,
            });
            log.push(address, site.content(), &value.to_le_bytes()[..size])?;
        }
        let extents = self.extents[..self.extent_count].iter();
        let mut updates = extents.clone().filter(|it| it.content != Content::COPY);
        updates.try_for_each(|it| self.log(it, 0, 0, log, hulls))?;
        let mut copies = extents.filter(|it| it.content == Content::COPY);
        copies.try_for_each(|it| self.log(it, WRITTEN_PLANE, 0, log, hulls))
    }

    /// Logs the longest runs of marked bytes.
    #[inline(always)]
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
        let (values, mut start) = (&self.planes[values + offset..], None);
        for index in 0..=marks.len() {
            let marked = if index < marks.len() {
                marked_bytes(&marks[index], extent.content)
            } else {
                0
            };
            for edge in members(marked ^ (marked << 1 | u64::from(start.is_some()))) {
                let edge = LINE as usize * index + edge;
                if let Some(start) = start {
                    let [low, high] = [start, edge].map(|it| extent.span.low + it as u64);
                    hull = hull.join(Hull { low, high });
                    log.push(low, extent.content, &values[start..edge])?;
                }
                start = start.xor(Some(edge));
            }
        }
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
    let Some((_, size)) = content.as_updates() else {
        return cpu::top_bits(line);
    };
    let (blank, top) = (identity_word(content), 8 * size - 1);
    let tops = lowest_bits(size) << top;
    cpu::top_bits(&line.map(|word| {
        let marked = (((word ^ blank) & !tops).wrapping_add(!tops) | word ^ blank) & tops;
        marked | (marked - (marked >> top))
    }))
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
            _ => {
                (0..size / 8).for_each(|it| mark::<u64>(copy.add(8 * it)));
                mark::<u64>(copy.add(size - 8))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{log, os};

    /// Random loads and stores, which walk up, walk down or jump, against a plain copy of the memory.
    #[test]
    fn a_block_reads_and_writes_what_memory_would() {
        const SIZE: usize = 5 * PAGE as usize;
        let (shadow, memory) = unsafe {
            (
                &mut *os::map::<Shadow>().unwrap(),
                os::map::<[u8; SIZE]>().unwrap(),
            )
        };
        let (mut windows, mut random) = (
            [Window::default(); MOST_WINDOWS],
            fastrand::Rng::with_seed(1),
        );
        let base = memory as u64;
        shadow.forget_habits();
        for _ in 0..300 {
            shadow.clear(&mut windows);
            random.fill(unsafe { &mut *memory });
            let (mut model, mut is_written, mut is_seen) =
                (unsafe { *memory }, [false; SIZE], [false; SIZE]);
            let (mut at, step) = (
                random.usize(..SIZE),
                [40, SIZE - 240, 4099][random.usize(..3)],
            );
            for _ in 0..random.usize(1..200) {
                at = (at + step) % (SIZE - 200);
                let (size, site) = (
                    [1, 4, 8, 48, 200][random.usize(..5)],
                    Site::new(random.usize(..4), 0, Content::COPY),
                );
                let (address, window) = (base + at as u64, windows[site.window()]);
                if address < window.low || address + size as u64 > window.low + window.starts {
                    unsafe { shadow.open(&mut windows, site, address, size as u64) }.unwrap();
                }
                let copy = address.wrapping_add(windows[site.window()].shift) as *mut u8;
                let bytes = unsafe { slice::from_raw_parts_mut(copy, size) };
                if random.bool() {
                    random.fill(bytes);
                    model[at..][..size].copy_from_slice(bytes);
                    is_written[at..][..size].fill(true);
                    unsafe { mark_written(copy, size) };
                } else {
                    assert_eq!(bytes, &model[at..][..size]);
                    (at..at + size).for_each(|it| is_seen[it] |= !is_written[it]);
                    unsafe { mark_read(copy, size) };
                }
            }
            let mut words = vec![0; 1 << 14];
            let (mut writer, mut hulls) = (Writer::new(&mut words), [Hull::EMPTY]);
            shadow.log_reads(&mut writer, &mut hulls).unwrap();
            let reads = writer.length;
            shadow.log_writes(&mut writer, &mut hulls).unwrap();
            let length = writer.length;
            let (reads, writes) = words[..length].split_at(reads);
            for (runs, expected) in [(reads, is_seen), (writes, is_written)] {
                let mut found = [false; SIZE];
                log::targets(runs).for_each(|it| {
                    found[(it.low - base) as usize..(it.high - base) as usize].fill(true)
                });
                assert_eq!(found, expected);
            }
            assert!(unsafe { log::still_holds(reads) });
            unsafe { log::apply(&[], writes) };
            assert_eq!(unsafe { *memory }, model);
        }
    }
}
