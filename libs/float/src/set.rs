//! Sets of `float` values.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0xff << 23;
pub(crate) const LEAST_NORMAL: u32 = 1 << 23;
/// Every `float` is a multiple of two to this power.
pub(crate) const FINEST_GRAIN: i32 = -149;
/// That of zero, and of what is not finite.
const COARSEST_GRAIN: i32 = 128;

/// One zero, or an interval of numbers of one sign, or all infinities and NaNs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub(crate) is_negative: bool,
    /// The bits of the least and of the greatest magnitude.
    pub(crate) low: u32,
    pub(crate) high: u32,
    /// Each member is a multiple of two to this power, which limits how far a sum can cancel.
    pub(crate) grain: i32,
}

pub(crate) type Cells = SmallVec<[Cell; 5]>;

/// At most one cell of each kind and sign, in a fixed order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Set(Cells);

impl Cell {
    pub(crate) const NOT_FINITE: Self = Self {
        is_negative: false,
        low: INFINITY,
        high: INFINITY,
        grain: COARSEST_GRAIN,
    };

    pub(crate) const fn zero(is_negative: bool) -> Self {
        Self {
            is_negative,
            low: 0,
            high: 0,
            grain: COARSEST_GRAIN,
        }
    }

    /// `None` if it would have no finite member other than zero.
    fn finite(is_negative: bool, low: u32, high: u32, grain: i32) -> Option<Self> {
        let least = (power_of_two(grain.min(COARSEST_GRAIN)) as f32).to_bits();
        let (low, high) = (low.max(least).max(1), high.min(INFINITY - 1));
        let zeros = match low == high {
            true => mantissa(low).trailing_zeros() as i32,
            false => 0,
        };
        (low <= high).then(|| Self {
            is_negative,
            low,
            high,
            grain: grain.max(unit(low) + zeros),
        })
    }

    /// Covers what the real magnitudes from `low` to `high` become, whichever way they are rounded.
    pub(crate) fn rounded(is_negative: bool, low: f64, high: f64, grain: i32) -> Cells {
        let (floor, ceiling) = (low as f32, high as f32);
        let floor = floor.to_bits() - u32::from(f64::from(floor) > low);
        let ceiling = ceiling.to_bits() + u32::from(f64::from(ceiling) < high);
        Self::between(is_negative, floor, ceiling, grain)
    }

    pub(crate) fn between(is_negative: bool, low: u32, high: u32, grain: i32) -> Cells {
        let mut cells = Cells::new();
        cells.extend((low == 0).then_some(Self::zero(is_negative)));
        cells.extend(Self::finite(is_negative, low, high, grain));
        cells.extend((high >= INFINITY).then_some(Self::NOT_FINITE));
        cells
    }

    pub(crate) fn is_zero(self) -> bool {
        self.high == 0
    }

    pub(crate) fn is_finite(self) -> bool {
        self.low < INFINITY
    }

    pub(crate) fn with_sign(self, is_negative: bool) -> Self {
        Self {
            is_negative: is_negative && self.is_finite(),
            ..self
        }
    }

    pub(crate) fn negated(self) -> Self {
        self.with_sign(!self.is_negative)
    }

    pub(crate) fn magnitudes(self) -> (f64, f64) {
        (magnitude(self.low), magnitude(self.high))
    }

    /// The least and the greatest member.
    pub(crate) fn ends(self) -> (f64, f64) {
        let (low, high) = self.magnitudes();
        match self.is_negative {
            true => (-high, -low),
            false => (low, high),
        }
    }

    pub(crate) fn meet(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (self.is_negative == other.is_negative && low <= high).then(|| Self {
            low,
            high,
            grain: self.grain.max(other.grain),
            ..self
        })
    }

    pub(crate) fn below_one(self) -> Option<Self> {
        let high = 1_f32.to_bits() - 1;
        self.meet(Self {
            low: 0,
            high,
            ..self
        })
    }

    /// How many powers of two it spans.
    pub(crate) fn binades(self) -> i32 {
        match self.low < self.high {
            true => scale(self.high) - scale(self.low),
            false => 0,
        }
    }

    /// Cuts it where the routines change their ways: at the subnormals, and else at a power of two.
    pub(crate) fn halves(self) -> Option<[Self; 2]> {
        let cut = match self.binades() {
            _ if self.low == self.high => return None,
            _ if (self.low + 1..=self.high).contains(&LEAST_NORMAL) => LEAST_NORMAL,
            0 => self.low.midpoint(self.high) + 1,
            span => (power_of_two(scale(self.low) + span / 2 + span % 2 - 127) as f32).to_bits(),
        };
        // The ends move inward to multiples of the grain, so that integers come to stand alone.
        let step = power_of_two(self.grain.max(unit(cut - 1)));
        let below = (magnitude(cut - 1) / step).floor() * step;
        let [below, above] = [below, below + step].map(|it| (it as f32).to_bits());
        Some([
            Self::finite(self.is_negative, self.low, below, self.grain)?,
            Self::finite(self.is_negative, above, self.high, self.grain)?,
        ])
    }

    /// The bits of its members lie in these. Only what is not finite needs two.
    fn bits(self) -> impl Iterator<Item = RangeInclusive<u32>> {
        let high = if self.is_finite() { self.high } else { !SIGN };
        let has_sign = move |&sign: &u32| !self.is_finite() || (sign == SIGN) == self.is_negative;
        let signs = [0, SIGN].into_iter().filter(has_sign);
        signs.map(move |sign| sign | self.low..=sign | high)
    }

    fn kind(self) -> (bool, bool, bool) {
        (self.is_finite(), self.is_zero(), self.is_negative)
    }
}

impl Set {
    pub fn all() -> Self {
        Self::of_bits(0..=u32::MAX, 0)
    }

    /// Those whose bits lie in `bits`, and end in so many zeros.
    pub fn of_bits(bits: RangeInclusive<u32>, trailing_zeros: u32) -> Self {
        let halves = [0, SIGN].into_iter().filter_map(|sign| {
            let low = bits.start().saturating_sub(sign);
            let high = bits.end().checked_sub(sign)?.min(!SIGN);
            let grain = unit(low) + trailing_zeros.min(23) as i32;
            (low <= high).then(|| Cell::between(sign == SIGN, low, high, grain))
        });
        halves.flatten().collect()
    }

    /// What these integers are converted to.
    pub fn of_integers(low: i64, high: i64) -> Self {
        let sides = [(true, -high.min(-1), -low), (false, low.max(0), high)];
        let sides = sides.into_iter().filter(|it| it.1 <= it.2);
        let cells = sides.flat_map(|it| Cell::rounded(it.0, it.1 as f64, it.2 as f64, 0));
        cells.collect()
    }

    /// What its members are cut to. A negative one that is taken as unsigned keeps its sign.
    pub fn integers(&self, is_signed: bool) -> Option<RangeInclusive<i64>> {
        let (most, overflow) = match is_signed {
            true => (f64::from(i32::MAX), i32::MIN.into()),
            false => (f64::from(u32::MAX), 0),
        };
        let ends = self.0.iter().flat_map(|cell| {
            let (low, high) = cell.ends();
            let fitting = [low, high].map(|it| it.clamp(-most, most) as i64);
            let fitting = fitting.into_iter().filter(|_| cell.is_finite());
            fitting.chain((cell.magnitudes().1 > most).then_some(overflow))
        });
        Some(ends.clone().min()?..=ends.max()?)
    }

    /// The bits of each member lie in one of these.
    pub fn bits(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.0.iter().flat_map(|it| it.bits())
    }

    pub fn contains(&self, bits: u32) -> bool {
        let member = Self::of_bits(bits..=bits, 0).0[0];
        let has = |it: &Cell| it.meet(member).is_some() && member.grain >= it.grain;
        self.0.iter().any(has)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, other: &Self) -> Self {
        self.cells().chain(other.cells()).collect()
    }

    pub fn meet(&self, other: &Self) -> Self {
        let common = |a: Cell| other.cells().filter_map(move |b| a.meet(b));
        self.cells().flat_map(common).collect()
    }

    /// Its cells, each either all subnormal or not at all.
    pub(crate) fn apart_from_subnormals(&self) -> impl Iterator<Item = Cell> + Clone {
        let sides = [(0, LEAST_NORMAL - 1), (LEAST_NORMAL, INFINITY)];
        let parts =
            move |cell: Cell| sides.map(|(low, high)| cell.meet(Cell { low, high, ..cell }));
        self.cells().flat_map(parts).flatten()
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell> + Clone {
        self.0.iter().copied()
    }
}

impl FromIterator<Cell> for Set {
    fn from_iter<I: IntoIterator<Item = Cell>>(all: I) -> Self {
        let mut cells = Cells::new();
        for cell in all {
            match cells.binary_search_by_key(&cell.kind(), |it| it.kind()) {
                Ok(index) => {
                    let known = &mut cells[index];
                    (known.low, known.high) = (known.low.min(cell.low), known.high.max(cell.high));
                    known.grain = known.grain.min(cell.grain);
                }
                Err(index) => cells.insert(index, cell),
            }
        }
        Self(cells)
    }
}

fn magnitude(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}

pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The exponent as the routines unpack it: zero for zero, and one for a subnormal.
pub(crate) fn exponent(bits: u32) -> i32 {
    ((bits >> 23) as i32).max((bits != 0).into())
}

/// With the leading one of a normal number.
pub(crate) fn mantissa(bits: u32) -> u32 {
    match bits < LEAST_NORMAL {
        true => bits,
        false => bits % LEAST_NORMAL + LEAST_NORMAL,
    }
}

/// Of the 24 bits of the mantissa.
pub(crate) fn leading_zeros(bits: u32) -> i32 {
    mantissa(bits).leading_zeros() as i32 - 8
}

/// The exponent that a number would have, were there no subnormals.
pub(crate) fn scale(bits: u32) -> i32 {
    exponent(bits) - leading_zeros(bits)
}

/// The power of two that the lowest bit stands for.
pub(crate) fn unit(bits: u32) -> i32 {
    exponent(bits).max(1) - 1 + FINEST_GRAIN
}
