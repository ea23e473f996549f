//! The bytes of memory whose content is known, in pages that paths share until one writes.

use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::domain::Byte;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Register(usize),
    /// Of a stated bound, which only the analysis keeps.
    Counter(i64),
    /// From where the stack pointer was before the analysed function was called.
    Frame(i64),
    Global(i64),
}

impl Location {
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Self::Register(index) => Self::Register(index.wrapping_add_signed(bytes as isize)),
            Self::Counter(at) => Self::Counter(at + bytes),
            Self::Frame(at) => Self::Frame(at + bytes),
            Self::Global(at) => Self::Global(at + bytes),
        }
    }

    /// The start of its page, and its place there.
    fn paged(self) -> (Self, usize) {
        let (Self::Counter(at) | Self::Frame(at) | Self::Global(at)) = self else {
            unreachable!("registers are not in memory");
        };
        let index = at.rem_euclid(PAGE as i64);
        (self.plus(-index), index as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// A register or a return address that was pushed.
    Saved,
    /// The same, where a store may have reached. Only restoring it still gets the old content.
    Overlapped,
    Plain,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub byte: Byte,
    pub usage: Use,
}

const PAGE: usize = 16;
type Page = [Option<Slot>; PAGE];

/// Sorted by the start of the page.
#[derive(Clone, Default)]
pub struct Memory(Vec<(Location, Rc<Page>)>);

impl Memory {
    /// No program with more known bytes than this gains from them, and every path would copy the list.
    const MOST_GLOBAL_PAGES: usize = 160;

    pub fn get(&self, location: Location) -> Option<&Slot> {
        let (start, index) = location.paged();
        self.page(start)?[index].as_ref()
    }

    /// Says whether there was room.
    pub fn set(&mut self, location: Location, slot: Option<Slot>) -> bool {
        let (start, index) = location.paged();
        let place = match self.0.binary_search_by_key(&start, |page| page.0) {
            Ok(place) => place,
            Err(_) if slot.is_none() => return true,
            Err(_)
                if matches!(start, Location::Global(_))
                    && self.0.len() >= Self::MOST_GLOBAL_PAGES =>
            {
                return false;
            }
            Err(place) => {
                self.0.insert(place, (start, Rc::default()));
                place
            }
        };
        Rc::make_mut(&mut self.0[place].1)[index] = slot;
        true
    }

    /// Forgets what a store somewhere in `range` may change. Says whether the address of a local
    /// was among that.
    pub fn clobber(&mut self, range: RangeInclusive<Location>) -> bool {
        let mut has_leaked = false;
        self.edit(range, |slot| match slot {
            Some(kept) if kept.usage != Use::Plain => kept.usage = Use::Overlapped,
            _ => has_leaked |= slot.take().is_some_and(|it| it.byte.word.is_from_frame()),
        });
        has_leaked
    }

    pub fn clear(&mut self, range: RangeInclusive<Location>) {
        self.edit(range, |slot| *slot = None);
    }

    pub fn within(&self, range: RangeInclusive<Location>) -> impl Iterator<Item = &Slot> {
        let pages = &self.0[self.pages_of(&range)];
        let slots = pages
            .iter()
            .flat_map(|(start, page)| (0..).map(|index| start.plus(index)).zip(page.iter()));
        slots
            .filter(move |(location, _)| range.contains(location))
            .filter_map(|(_, slot)| slot.as_ref())
    }

    pub fn pages(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn frame(&self) -> impl Iterator<Item = &Slot> {
        self.within(Location::Frame(-Self::FAR)..=Location::Frame(Self::FAR))
    }

    /// Other than in a saved register.
    pub fn holds_frame_address(&self) -> bool {
        let mut slots = self.within(Location::Frame(-Self::FAR)..=Location::Global(Self::FAR));
        slots.any(|slot| slot.usage == Use::Plain && slot.byte.word.is_from_frame())
    }

    /// Trusts a slot no more than `other` does. Says whether that changed it.
    pub fn weaken_like(&mut self, location: Location, other: &Self) -> bool {
        let is_in_memory = !matches!(location, Location::Register(_));
        let both = is_in_memory
            .then(|| self.get(location).zip(other.get(location)))
            .flatten();
        let weaker = both.filter(|(a, b)| a.usage < b.usage).map(|(a, b)| Slot {
            usage: b.usage,
            ..a.clone()
        });
        weaker.is_some() && self.set(location, weaker)
    }

    /// Past every address and offset.
    pub const FAR: i64 = 1 << 48;

    /// The locations that are known here and are not just the same in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Location> + 'a {
        let mut theirs = other.0.iter().peekable();
        let paired = self.0.iter().map(move |(start, page)| {
            while theirs.next_if(|it| it.0 < *start).is_some() {}
            (
                start,
                page,
                theirs.next_if(|it| it.0 == *start).map(|it| &it.1),
            )
        });
        let unshared =
            paired.filter(|(_, page, theirs)| theirs.is_none_or(|it| !Rc::ptr_eq(it, page)));
        unshared.flat_map(|(start, page, theirs)| {
            let differs = move |&index: &usize| match (
                &page[index],
                theirs.and_then(|it| it[index].as_ref()),
            ) {
                (Some(a), Some(b)) => a.usage != b.usage || !a.byte.is_identical(&b.byte),
                (ours, _) => ours.is_some(),
            };
            (0..PAGE)
                .filter(differs)
                .map(|index| start.plus(index as i64))
        })
    }

    fn page(&self, start: Location) -> Option<&Rc<Page>> {
        self.0
            .binary_search_by_key(&start, |page| page.0)
            .ok()
            .map(|place| &self.0[place].1)
    }

    fn pages_of(&self, range: &RangeInclusive<Location>) -> std::ops::Range<usize> {
        let first = range.start().paged().0;
        self.0.partition_point(|page| page.0 < first)
            ..self.0.partition_point(|page| page.0 <= *range.end())
    }

    fn edit(&mut self, range: RangeInclusive<Location>, mut change: impl FnMut(&mut Option<Slot>)) {
        for place in self.pages_of(&range).rev() {
            let (start, page) = &mut self.0[place];
            for index in (0..PAGE).filter(|&index| range.contains(&start.plus(index as i64))) {
                if page[index].is_some() {
                    change(&mut Rc::make_mut(page)[index]);
                }
            }
            if page.iter().all(Option::is_none) {
                self.0.remove(place);
            }
        }
    }
}
