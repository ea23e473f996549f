//! What the operations give.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_2;
use std::ops::RangeInclusive;

use smallvec::smallvec;

use crate::set::{Cell, Cells, FINEST_GRAIN, Set, exponent, power_of_two};

/// One with a single operand ignores the second. One that gives no `float` has zero for its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add(Precision),
    Subtract,
    Multiply(Precision),
    Divide(Precision),
    /// With the outcomes that the program has not ruled out since.
    Compare(Orders),
    /// Its operand is the `float` that it makes.
    FromInteger {
        is_signed: bool,
    },
    ToInteger {
        is_signed: bool,
    },
    /// Of an extended number.
    Round,
    /// What is left of the magnitude after the multiples of π/2, extended. `sin` and its kin start so.
    Reduce,
    /// These two take no routine and no time.
    Negate,
    Absolute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Rounded,
    /// Inside the library, a fifth byte holds eight more bits. A set speaks of the other four.
    Extended,
}

/// A set of the outcomes of a comparison. `None` is that with a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Orders(u8);

impl Orders {
    pub const ALL: Self = Self(15);
    const EACH: [Option<Ordering>; 4] = [
        Some(Ordering::Less),
        Some(Ordering::Equal),
        Some(Ordering::Greater),
        None,
    ];

    pub fn iter(self) -> impl Iterator<Item = Option<Ordering>> {
        let each = Self::EACH.into_iter().enumerate();
        each.filter(move |it| self.0 >> it.0 & 1 == 1)
            .map(|it| it.1)
    }

    pub fn filter(is_kept: impl Fn(Option<Ordering>) -> bool) -> Self {
        Self((Self::EACH.into_iter()).rfold(0, |bits, it| bits << 1 | u8::from(is_kept(it))))
    }

    pub fn between(a: &Set, b: &Set) -> Self {
        let each = pairs(a.cells(), b.cells(), false).map(|(a, b)| Self::of_cells(a, b).0);
        Self(each.fold(0, |all, it| all | it))
    }

    /// The members of `a` that stand in one of these orders to a member of `b`.
    pub fn narrow(self, a: &Set, b: &Set) -> Set {
        let kept = pairs(a.cells(), b.cells(), false).flat_map(|(a, b)| {
            let possible = Self(self.0 & Self::of_cells(a, b).0);
            possible.iter().filter_map(move |order| {
                if !a.is_finite() || !b.is_finite() || a.is_zero() {
                    return Some(a);
                }
                let order = order.map(|it| if a.is_negative { it.reverse() } else { it });
                let is_alike = a.is_negative == b.is_negative;
                let (low, high) = match order? {
                    _ if !is_alike => (a.low, a.high),
                    Ordering::Less => (0, b.high - 1),
                    Ordering::Equal => (b.low, b.high),
                    Ordering::Greater => (b.low + 1, u32::MAX),
                };
                a.meet(Cell { low, high, ..a })
            })
        });
        kept.collect()
    }

    /// With the operands swapped.
    pub fn reversed(self) -> Self {
        Self::filter(|it| self.iter().any(|own| own == it.map(Ordering::reverse)))
    }

    fn of_cells(a: Cell, b: Cell) -> Self {
        let are_finite = a.is_finite() && b.is_finite();
        let (a, b, are_alike) = (a.ends(), b.ends(), a == b);
        Self::filter(|order| match order {
            _ if !are_finite => are_alike || order != Some(Ordering::Equal),
            Some(Ordering::Less) => a.0 < b.1,
            Some(Ordering::Equal) => a.0 <= b.1 && b.0 <= a.1,
            Some(Ordering::Greater) => a.1 > b.0,
            None => false,
        })
    }
}

impl Operation {
    pub fn is_binary(self) -> bool {
        use Operation::*;
        matches!(
            self,
            Add(_) | Subtract | Multiply(_) | Divide(_) | Compare(_)
        )
    }

    /// `b` is `None` where there is one operand, or where both are the same number.
    pub fn result(self, a: &Set, b: Option<&Set>) -> Set {
        let all = pairs(a.cells(), b.unwrap_or(a).cells(), b.is_none());
        all.flat_map(|(a, b)| self.results(a, b)).collect()
    }

    pub(crate) fn results(self, a: Cell, b: Cell) -> Cells {
        use Operation::*;
        let (is_negative, (x, y)) = (
            a.is_negative != b.is_negative,
            (a.magnitudes(), b.magnitudes()),
        );
        let grain = self.exact_grain(a, b).max(FINEST_GRAIN);
        match self {
            Compare(allowed) if allowed.0 & Orders::of_cells(a, b).0 == 0 => Cells::new(),
            Compare(_) | FromInteger { .. } | ToInteger { .. } => smallvec![Cell::zero(false)],
            Negate => smallvec![a.negated()],
            Absolute => smallvec![a.with_sign(false)],
            Divide(_) if a.is_finite() && !b.is_finite() => {
                smallvec![Cell::zero(false), Cell::zero(true), Cell::NOT_FINITE]
            }
            _ if !a.is_finite() || !b.is_finite() => smallvec![Cell::NOT_FINITE],
            Round => Cell::between(a.is_negative, a.low, a.high + 1, FINEST_GRAIN),
            Reduce => {
                let mut cells = Cells::from_iter(a.below_one().map(|it| it.with_sign(false)));
                if x.1 >= 1.0 {
                    // The routine's π/2 has 32 bits, and divides no mantissa.
                    cells.extend(Cell::rounded(false, power_of_two(-31), FRAC_PI_2, grain));
                }
                cells
            }
            Add(Precision::Rounded) => sum(a, b, grain),
            Add(Precision::Extended) => extended_sum(a, b),
            Subtract => sum(a, b.negated(), grain),
            Multiply(_) => Cell::rounded(is_negative, x.0 * y.0, x.1 * y.1, grain),
            Divide(_) if b.is_zero() => smallvec![Cell::NOT_FINITE],
            Divide(_) => Cell::rounded(is_negative, x.0 / y.1, x.1 / y.0, grain),
        }
    }

    /// The result is a multiple of two to this power before it is rounded.
    pub(crate) fn exact_grain(self, a: Cell, b: Cell) -> i32 {
        match self {
            Self::Add(Precision::Rounded) | Self::Subtract => a.grain.min(b.grain),
            Self::Multiply(_) => a.grain + b.grain,
            _ => i32::MIN,
        }
    }
}

/// With `is_same`, `a` and `b` are one set and each cell meets only itself.
pub(crate) fn pairs(
    a: impl Iterator<Item = Cell>,
    b: impl Iterator<Item = Cell> + Clone,
    is_same: bool,
) -> impl Iterator<Item = (Cell, Cell)> {
    let all = a.flat_map(move |a| b.clone().map(move |b| (a, b)));
    all.filter(move |(a, b)| !is_same || a == b)
}

fn sum(a: Cell, b: Cell, grain: i32) -> Cells {
    if a.is_negative == b.is_negative {
        let (x, y) = (a.magnitudes(), b.magnitudes());
        return Cell::rounded(a.is_negative, x.0 + y.0, x.1 + y.1, grain);
    }
    // Only a number of about the same size cancels another, and so has about the same lowest bit.
    let least = power_of_two(grain.max(exponent(a.low.max(b.low)) - 127 - 24));
    let mut cells = Cells::new();
    cells.extend(overlap(a, b).map(|_| Cell::zero(false)));
    for (large, small) in [(a, b), (b, a)] {
        if large.high > small.low {
            let (x, y) = (large.magnitudes(), small.magnitudes());
            let low = (x.0 - y.1).max(least);
            cells.extend(Cell::rounded(large.is_negative, low, x.1 - y.0, grain));
        }
    }
    cells
}

fn extended_sum(a: Cell, b: Cell) -> Cells {
    // The routine goes astray on a difference of two fifth bytes alone.
    if a.is_zero() && b.is_zero() {
        return Set::all().cells().collect();
    }
    // This covers the fifth byte, and what the routine loses below it.
    let with_margin = |cell: Cell| {
        let ((low, high), relative) = (cell.magnitudes(), power_of_two(-22));
        let absolute = power_of_two(FINEST_GRAIN + 1);
        (low * (1.0 - relative), high * (1.0 + relative) + absolute)
    };
    let rounded = |is_negative, low, high| Cell::rounded(is_negative, low, high, FINEST_GRAIN);
    let (x, y) = (with_margin(a), with_margin(b));
    if a.is_negative == b.is_negative {
        return rounded(a.is_negative, x.0 + y.0, x.1 + y.1);
    }
    let least = power_of_two(exponent(a.low.max(b.low)) - 127 - 33);
    let sides = [(a.is_negative, x, y), (b.is_negative, y, x)].into_iter();
    sides
        .filter(|(_, large, small)| large.1 > small.0)
        .flat_map(|(is_negative, x, y)| {
            rounded(is_negative, (x.0 - y.1).max(least), (x.1 - y.0).max(least))
        })
        .chain(overlap(a, b).map(|_| Cell::zero(false)))
        .collect()
}

/// The magnitudes that both have.
pub(crate) fn overlap(a: Cell, b: Cell) -> Option<RangeInclusive<u32>> {
    Some(a.low.max(b.low)..=a.high.min(b.high)).filter(|it| !it.is_empty())
}
