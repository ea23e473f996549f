//! Exactly what was read and written, for rows that lie between each other so that their hulls overlap.

use takt_region::{Failure, Hull};

use crate::os::{self, PAGE};

/// `malloc` lets no two objects share this many aligned bytes.
const GRAIN: u64 = 16;
const MOST_PAGES: usize = 1 << 14;
const MOST_SPANS: usize = 4096;

/// The ranges that a block has read. Zeros are an empty list.
pub struct Spans {
    count: usize,
    spans: [[u64; 2]; MOST_SPANS],
}

impl Spans {
    pub fn clear(&mut self) {
        self.count = 0;
    }

    /// Neighbouring iterations often read the same row, so the last few ranges are tried first.
    pub fn add(&mut self, low: u64, high: u64) -> Result<(), Failure> {
        // A range that goes round the end of memory stands for all of it.
        let [low, high] = if low <= high {
            [low, high]
        } else {
            [0, u64::MAX]
        };
        let mut recent = self.spans[..self.count].iter_mut().rev().take(6);
        match recent.find(|it| it[0] <= high && low <= it[1]) {
            Some(span) => *span = [span[0].min(low), span[1].max(high)],
            None => {
                *self.spans.get_mut(self.count).ok_or(Failure::Full)? = [low, high];
                self.count += 1;
            }
        }
        Ok(())
    }

    pub fn words(&self) -> &[u64] {
        self.spans[..self.count].as_flattened()
    }
}

#[derive(Clone, Copy)]
struct Page {
    number: u64,
    /// It is free in any other.
    phase: u64,
    grains: [u128; (PAGE / GRAIN / 128) as usize],
}

/// What a phase has written. Zeros are one that no phase has used.
pub struct Footprint {
    phase: u64,
    count: usize,
    hull: Hull,
    pages: [Page; MOST_PAGES],
}

impl Footprint {
    pub fn begin(&mut self) {
        (self.phase, self.count, self.hull) = (self.phase + 1, 0, Hull::EMPTY);
    }

    /// The phase had better end.
    pub fn is_crowded(&self) -> bool {
        self.count >= MOST_PAGES / 2
    }

    fn is_full(&self) -> bool {
        self.count >= MOST_PAGES / 4 * 3
    }

    /// The page's place, or the free one that it would get.
    fn find(&self, number: u64) -> usize {
        // Pages that are neighbours stay so, in runs of eight.
        let mut index = ((number / 8).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) * 8 + number % 8;
        loop {
            let page = &self.pages[index as usize % MOST_PAGES];
            if page.phase != self.phase || page.number == number {
                return index as usize % MOST_PAGES;
            }
            index += 1;
        }
    }

    pub fn add(&mut self, range: Hull) {
        self.hull = self.hull.join(range);
        for start in os::pages(range) {
            if self.is_full() {
                return;
            }
            let (number, phase) = (start / PAGE, self.phase);
            let page = &mut self.pages[self.find(number)];
            if page.phase != phase {
                let grains = Default::default();
                (*page, self.count) = (
                    Page {
                        number,
                        phase,
                        grains,
                    },
                    self.count + 1,
                );
            }
            let more = grains(start, range.high);
            page.grains = [0, 1].map(|it| page.grains[it] | more[it]);
        }
    }

    /// Takes what [`Spans::words`] gave.
    pub fn check(&self, reads: &[u64]) -> Result<(), Failure> {
        for &[low, high] in reads.as_chunks().0 {
            let (low, high) = (low.max(self.hull.low), high.min(self.hull.high));
            if self.is_full() || high.saturating_sub(low) > PAGE * MOST_PAGES as u64 {
                return Err(Failure::Full);
            }
            for start in os::pages(Hull { low, high }) {
                let (page, read) = (&self.pages[self.find(start / PAGE)], grains(start, high));
                if page.phase == self.phase && (0..2).any(|it| page.grains[it] & read[it] != 0) {
                    return Err(Failure::Overlap);
                }
            }
        }
        Ok(())
    }
}

/// Those from `start` up to `end`, or to the end of its page.
fn grains(start: u64, end: u64) -> [u128; 2] {
    let page = start & !(PAGE - 1);
    let (first, last) = (
        (start - page) / GRAIN,
        (end - page).min(PAGE).div_ceil(GRAIN),
    );
    let from = |bit: u64| u128::MAX.checked_shl(bit as u32).unwrap_or(0);
    [0, 128].map(|base| from(first.saturating_sub(base)) & !from(last.saturating_sub(base)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_is_refused_just_if_it_shares_a_grain_with_a_write() {
        let (footprint, spans) = unsafe {
            (
                &mut *os::map::<Footprint>().unwrap(),
                &mut *os::map::<Spans>().unwrap(),
            )
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut range = || {
            let (low, longest) = (random.u64(..100_000), [20, 300, 9000][random.usize(..3)]);
            Hull {
                low,
                high: low + random.u64(1..longest),
            }
        };
        let rounded = |it: Hull| Hull {
            low: it.low / GRAIN,
            high: it.high.div_ceil(GRAIN),
        };
        for _ in 0..20_000 {
            let (writes, reads) = ([(); 4].map(|()| range()), [(); 3].map(|()| range()));
            footprint.begin();
            spans.clear();
            writes.iter().for_each(|&it| footprint.add(it));
            reads
                .iter()
                .for_each(|it| spans.add(it.low, it.high).unwrap());
            let meet = |widen: &dyn Fn(Hull) -> Hull| {
                reads
                    .iter()
                    .any(|&read| writes.iter().any(|&it| widen(it).overlaps(widen(read))))
            };
            let is_refused = footprint.check(spans.words()).is_err();
            assert!(meet(&|it| it) <= is_refused && is_refused <= meet(&rounded));
        }
    }
}
