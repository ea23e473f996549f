//! The bytes of the registers and of the stack, in pages that states share until one writes.
//!
//! A byte that is not stored is input, so a large array costs nothing.

use std::ops::Range;
use std::rc::Rc;

use super::{Byte, Origin, Relation};
use crate::micro::Place;

/// A stretch of stack whose offsets are known relative to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame(u32);

impl Frame {
    /// Offsets count from the stack pointer at the function's entry.
    pub const ENTRY: Frame = Frame(0);

    /// Offsets count from where the prologue left the stack pointer, having realigned it.
    pub const REALIGNED: Frame = Frame(1);

    /// Offsets count from where the instruction at `address` left the stack pointer, having moved
    /// it by an unknown amount.
    pub fn moved_at(address: u64) -> Frame {
        Frame((address as u32).wrapping_add(2).max(2))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Area {
    Registers,
    Stack(Frame),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub area: Area,
    pub offset: i32,
}

impl Location {
    pub const LAST: Self = Self {
        area: Area::Stack(Frame(u32::MAX)),
        offset: i32::MAX,
    };

    pub fn register(offset: u16) -> Self {
        Self {
            area: Area::Registers,
            offset: offset.into(),
        }
    }

    pub fn stack(frame: Frame, offset: i32) -> Self {
        Self {
            area: Area::Stack(frame),
            offset,
        }
    }

    pub fn plus(self, bytes: i32) -> Self {
        Self {
            offset: self.offset.wrapping_add(bytes),
            ..self
        }
    }

    /// The start of its page, and its index there.
    fn split(self) -> (Location, usize) {
        let index = self.offset.rem_euclid(PAGE as i32);
        (self.plus(-index), index as usize)
    }
}

impl From<Place> for Location {
    fn from(place: Place) -> Self {
        Location::register(place.offset)
    }
}

const PAGE: usize = 16;
type Page = [Byte; PAGE];
const BLANK: Page = [Byte::INPUT; PAGE];

/// Pages, sorted by their start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory(Vec<(Location, Rc<Page>)>);

impl Memory {
    fn find(&self, start: Location) -> Result<usize, usize> {
        self.0.binary_search_by_key(&start, |page| page.0)
    }

    fn page(&self, start: Location) -> Option<&Rc<Page>> {
        self.find(start).ok().map(|found| &self.0[found].1)
    }

    pub fn get(&self, at: Location) -> Byte {
        let (start, index) = at.split();
        self.page(start).map_or(Byte::INPUT, |page| page[index])
    }

    pub fn set(&mut self, at: Location, byte: Byte) {
        self.write(at, &[byte]);
    }

    pub fn read(&self, mut at: Location, mut into: &mut [Byte]) {
        while !into.is_empty() {
            let (start, index) = at.split();
            let (now, later) = into.split_at_mut(into.len().min(PAGE - index));
            let page = self.page(start).map_or(&BLANK, |page| page);
            now.copy_from_slice(&page[index..index + now.len()]);
            (at, into) = (at.plus(now.len() as i32), later);
        }
    }

    pub fn write(&mut self, mut at: Location, mut bytes: &[Byte]) {
        while !bytes.is_empty() {
            let (start, index) = at.split();
            let (now, later) = bytes.split_at(bytes.len().min(PAGE - index));
            let range = index..index + now.len();
            match self.find(start) {
                Ok(found) => Rc::make_mut(&mut self.0[found].1)[range].copy_from_slice(now),
                Err(_) if *now == BLANK[range.clone()] => {}
                Err(gap) => {
                    let mut page = BLANK;
                    page[range].copy_from_slice(now);
                    self.0.insert(gap, (start, Rc::new(page)));
                }
            }
            (at, bytes) = (at.plus(now.len() as i32), later);
        }
    }

    /// Replaces each stored byte of the pages `pages`.
    fn update_pages(&mut self, pages: Range<usize>, f: impl Fn(Location, Byte) -> Byte) {
        let mut emptied = false;
        for (start, page) in &mut self.0[pages] {
            let new: Page = std::array::from_fn(|index| f(start.plus(index as i32), page[index]));
            if new != **page {
                emptied |= new == BLANK;
                *page = Rc::new(new);
            }
        }
        if emptied {
            self.0.retain(|(_, page)| **page != BLANK);
        }
    }

    /// Replaces each stored byte from `from` up to `to`, which may be in different areas.
    pub fn update(&mut self, from: Location, to: Location, f: impl Fn(Byte) -> Byte) {
        let first = self.0.partition_point(|page| page.0 < from.split().0);
        let end = self.0.partition_point(|page| page.0 < to).max(first);
        self.update_pages(first..end, |at, byte| {
            if (from..to).contains(&at) {
                f(byte)
            } else {
                byte
            }
        });
    }

    /// Replaces each stored byte of the stack, from `first` on.
    pub fn update_frames(&mut self, first: Frame, f: impl Fn(Byte) -> Byte) {
        self.update(Location::stack(first, i32::MIN), Location::LAST, f);
    }

    pub fn forget(&mut self, from: Location, to: Location) {
        self.update(from, to, |_| Byte::INPUT);
    }

    /// Replaces the relations for which `f` gives another.
    pub fn update_relations(&mut self, f: impl Fn(Relation) -> Option<Relation>) {
        for (_, page) in &mut self.0 {
            for index in 0..PAGE {
                if let Some(relation) = f(page[index].relation) {
                    Rc::make_mut(page)[index].relation = relation;
                }
            }
        }
    }

    /// The registers that may differ from those of `earlier`, which this memory came from.
    pub fn changed_registers<'a>(
        &'a self,
        earlier: &'a Memory,
    ) -> impl Iterator<Item = (Location, Byte)> + 'a {
        let registers = |memory: &'a Memory| {
            memory
                .0
                .iter()
                .take_while(|page| page.0.area == Area::Registers)
        };
        let written = registers(self)
            .filter(|(start, new)| !earlier.page(*start).is_some_and(|old| Rc::ptr_eq(old, new)));
        let blanked = registers(earlier).filter(|(start, _)| self.page(*start).is_none());
        let pages = written
            .map(|(start, new)| (*start, &**new))
            .chain(blanked.map(|(start, _)| (*start, &BLANK)));
        pages.flat_map(|(start, page)| {
            (0..)
                .zip(page)
                .map(move |(index, &byte)| (start.plus(index), byte))
        })
    }

    /// Joins `other` into this memory, using `join` on the bytes that differ. True if it changed.
    pub fn join(
        &mut self,
        other: &Memory,
        mut join: impl FnMut(Location, Byte, Byte) -> Byte,
    ) -> bool {
        // All that a join can add to a missing page is that it may hold an address in the stack.
        for (start, page) in &other.0 {
            if let Err(gap) = self.find(*start)
                && page.iter().any(|byte| byte.origin.meets(Origin::STACK))
            {
                self.0.insert(gap, (*start, Rc::new(BLANK)));
            }
        }
        let mut changed = false;
        self.0.retain_mut(|(start, ours)| {
            let theirs = other.page(*start);
            if theirs.is_some_and(|theirs| Rc::ptr_eq(ours, theirs)) {
                return true;
            }
            let theirs = theirs.map_or(&BLANK, |page| page);
            for index in 0..PAGE {
                let (old, new) = (ours[index], theirs[index]);
                let joined = if old == new {
                    old
                } else {
                    join(start.plus(index as i32), old, new)
                };
                if joined != old {
                    Rc::make_mut(ours)[index] = joined;
                    changed = true;
                }
            }
            **ours != BLANK
        });
        changed
    }
}
