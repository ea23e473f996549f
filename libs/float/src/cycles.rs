//! The cycles of each routine, counted along its ways through avr-libc 2.0's code.
//!
//! A figure includes the routine's return, and not its call. The test suite holds all of them
//! against simavr.

use std::ops::{Add, Mul};

use crate::operation::{Operation, Precision, overlap, pairs};
use crate::set::{Cell, LEAST_NORMAL, Set, exponent, leading_zeros, mantissa, scale, unit};

/// The exponent of the numbers from one to two.
const BIAS: i32 = 127;
const LARGEST_EXPONENT: i32 = 254;
/// A result whose exponent is further below zero becomes zero without being shifted.
const LONGEST_UNDERFLOW: i32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cycles {
    pub best: i32,
    pub worst: i32,
}

/// What differs from one device to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Core {
    pub short_call: i32,
    /// Of a call and of a jump from one routine to another, which the linker may have shortened.
    pub call: Cycles,
    pub jump: Cycles,
    pub ret: i32,
    pub has_multiplier: bool,
}

const fn span(best: i32, worst: i32) -> Cycles {
    Cycles { best, worst }
}

const fn exactly(cycles: i32) -> Cycles {
    span(cycles, cycles)
}

impl Cycles {
    fn join(self, other: Self) -> Self {
        span(self.best.min(other.best), self.worst.max(other.worst))
    }
}

impl Add for Cycles {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        span(self.best + other.best, self.worst + other.worst)
    }
}

impl Add<i32> for Cycles {
    type Output = Self;

    fn add(self, cycles: i32) -> Self {
        self + exactly(cycles)
    }
}

impl Mul<i32> for Cycles {
    type Output = Self;

    fn mul(self, times: i32) -> Self {
        span(self.best * times, self.worst * times)
    }
}

/// The ways that are possible.
#[derive(Default)]
struct Ways(Option<Cycles>);

impl Ways {
    fn add(&mut self, cycles: Cycles) {
        self.0 = Some(self.0.map_or(cycles, |it| it.join(cycles)));
    }

    fn add_if(&mut self, is_possible: bool, cycles: Cycles) {
        if is_possible {
            self.add(cycles);
        }
    }
}

impl Core {
    /// `b` is as for [`Operation::result`]. `None` if no operands are possible.
    pub fn cycles(&self, operation: Operation, a: &Set, b: Option<&Set>) -> Option<Cycles> {
        let (own, other) = (
            a.apart_from_subnormals(),
            b.unwrap_or(a).apart_from_subnormals(),
        );
        let each = pairs(own, other, b.is_none()).flat_map(|(a, b)| {
            let results = operation.results(a, b).into_iter();
            results.filter_map(move |result| self.cycles_to(operation, a, b, result))
        });
        each.reduce(Cycles::join)
    }

    /// `result` is part of one of the operation's results. `None` if no way leads there.
    pub(crate) fn cycles_to(
        &self,
        operation: Operation,
        a: Cell,
        b: Cell,
        result: Cell,
    ) -> Option<Cycles> {
        use Operation::*;
        let finish = |cycles, precision| match precision {
            Precision::Extended => cycles,
            Precision::Rounded => {
                let is_exact = operation.exact_grain(a, b) >= unit(result.high);
                self.call + cycles + self.jump + self.round(result, is_exact)
            }
        };
        Some(match operation {
            Add(precision @ Precision::Extended) => self.add(a, b, result, precision)?,
            Add(precision) => finish(self.add(a, b, result, precision)? + 2, precision),
            Subtract => self.cycles_to(Add(Precision::Rounded), a, b.negated(), result)? + 1,
            Multiply(precision) => finish(self.multiply(a, b, result)?, precision),
            Divide(precision) => finish(self.divide(a, b, result)?, precision),
            Compare(_) => self.compare(a, b),
            FromInteger { is_signed } => self.convert_integer(a, is_signed)?,
            ToInteger { is_signed } => self.truncate(a, is_signed)?,
            Round => self.round(a, false),
            Reduce => self.reduce(a, result)?,
            Negate | Absolute => exactly(0),
        })
    }

    /// The call of `__fp_split3`, and the branch after it.
    fn split(&self, a: Cell, b: Cell) -> Cycles {
        match a.is_finite() && b.is_finite() {
            true => self.call + unpack(a) + unpack(b) + 2 + self.ret,
            false => self.call + span(21 + self.ret, 26 + self.short_call + 2 * self.ret),
        }
    }

    /// From the test of the first operand for a NaN to the return, with `more` cycles at most for
    /// the routine's own decisions.
    fn not_finite(&self, more: i32) -> Cycles {
        let test = self.call + 7 + self.ret;
        self.jump + span(test.best + 3, 2 * test.worst + more + 5) + self.ret
    }

    /// A jump to `__fp_szero` or to `__fp_inf`.
    fn constant(&self) -> Cycles {
        self.jump + 5 + self.ret
    }

    fn round(&self, result: Cell, is_exact: bool) -> Cycles {
        let is_huge = exponent(result.high) >= LARGEST_EXPONENT;
        let cycles = match is_exact && result.is_finite() {
            true => exactly(8),
            false => span(8 - i32::from(is_huge), 15),
        };
        cycles + span(0, is_huge.into()) + self.ret
    }

    fn add(&self, a: Cell, b: Cell, result: Cell, precision: Precision) -> Option<Cycles> {
        let start = self.split(a, b) + 1;
        if !a.is_finite() || !b.is_finite() {
            return Some(start + self.not_finite(7));
        }
        let is_extended = precision == Precision::Extended;
        let is_sum = a.is_negative == b.is_negative;
        let pack = exactly(6 + self.ret);
        let carried = match result.is_finite() {
            true => span(8, 16) + pack,
            false => (span(8, 16) + pack).join(self.constant() + 17),
        };
        let mut ways = Ways::default();
        if overlap(a, b).is_some() {
            ways.add_if(is_sum, carried + 2);
            let is_cancelled = !is_sum && result == Cell::zero(false);
            ways.add_if(is_cancelled, self.constant() + 4);
        }
        for (large, small, order) in [(a, b, 5), (b, a, 16)] {
            let is_astray = is_extended && large.is_zero() && small.is_zero();
            ways.add_if(is_astray, span(10, 10 + 9 * 32) + pack + order);
            let has_sign = result.is_negative == large.is_negative || !result.is_finite();
            let is_nonzero = is_extended || !result.is_zero();
            if large.high + u32::from(is_extended) <= small.low || !has_sign || !is_nonzero {
                continue;
            }
            let top = exponent(large.high);
            let nearest = (exponent(large.low) - exponent(small.high)).max(0);
            let furthest = top - exponent(small.low);
            let aligned =
                |from: i32, to: i32| Some(align(nearest.max(from), furthest.min(to))? + order);
            ways.add_if(furthest > 32, pack + 6 + order);
            if is_sum {
                let may_carry = exponent(result.high) > exponent(large.low.max(small.low));
                let rest = if may_carry { carried } else { pack + 8 };
                aligned(0, 32).inspect(|&it| ways.add(it + rest));
                continue;
            }
            // Where the exponents differ by two or more, the difference loses at most one bit.
            let may_shrink = result.low <= top as u32 * LEAST_NORMAL && top > 1;
            let shift = span(0, 9 * i32::from(may_shrink));
            aligned(2, 32).inspect(|&it| ways.add(it + shift + pack + 8));
            for distance in 0..=1 {
                let top = top.min(exponent(small.high) + distance);
                let width = if is_extended { 32 } else { 23 + distance };
                let most = (top - exponent(result.low).max(1)).clamp(0, width);
                let least = exponent(large.low) - exponent(result.high).max(1);
                let subnormal = span(0, 3 * i32::from(result.low < LEAST_NORMAL));
                let normalise = span(least.max(0), most) * 9 + subnormal + 8;
                (aligned(distance, distance).filter(|_| least <= most))
                    .inspect(|&it| ways.add(it + normalise + pack));
            }
        }
        Some(start + 5 + ways.0?)
    }

    fn multiply(&self, a: Cell, b: Cell, result: Cell) -> Option<Cycles> {
        let start = self.split(a, b);
        if !a.is_finite() || !b.is_finite() {
            return Some(start + self.not_finite(3));
        }
        if a.is_zero() || b.is_zero() {
            let test = if self.has_multiplier {
                exactly(5)
            } else {
                span(3, 5)
            };
            return Some(start + test + self.constant());
        }
        let product = match self.has_multiplier {
            true => exactly(58),
            false => shift_and_add(a) + 235,
        };
        let zeros = (
            leading_zeros(a.high) + leading_zeros(b.high),
            leading_zeros(a.low) + leading_zeros(b.low),
        );
        // The exponent before the product is normalised.
        let scales = unrounded_scales(result);
        let low = (exponent(a.low) + exponent(b.low) - BIAS).max(scales.0 - 1 + zeros.0);
        let high = (exponent(a.high) + exponent(b.high) - BIAS).min(scales.1 + zeros.1);
        if low > high {
            return None;
        }
        let pack = 6 + self.ret;
        let mut ways = Ways::default();
        ways.add_if(low < -LONGEST_UNDERFLOW, self.constant() + 7);
        shifts_right(low, high, 1, LONGEST_UNDERFLOW).inspect(|&it| ways.add(it * 9 + 5 + pack));
        ways.add_if(low <= 0 && high >= 0, exactly(3 + pack));
        if high > 0 {
            // It stops early if the exponent reaches zero.
            let most = (12 * (zeros.1 + 1) + 9).min(12 * high + 5);
            let normalise = span(12 * zeros.0.min(low.max(1)) + 5, most);
            ways.add(normalise + pack);
            ways.add_if(!result.is_finite(), normalise + self.constant() + -1);
        }
        Some(start + product + ways.0?)
    }

    fn divide(&self, a: Cell, b: Cell, result: Cell) -> Option<Cycles> {
        let start = self.split(a, b);
        if !a.is_finite() || !b.is_finite() {
            return Some(start + self.not_finite(4));
        }
        if a.is_zero() || b.is_zero() {
            return Some(start + span(2, 5) + self.constant());
        }
        // The divisor is shifted until it is the larger, or the dividend until a bit comes out.
        let ahead = leading_zeros(b.low) - leading_zeros(a.high);
        let behind = leading_zeros(a.low) - leading_zeros(b.high);
        let call = self.short_call + self.ret;
        let divisor = match leading_zeros(a.high) {
            0 => 12 * ahead + 11,
            _ => 12 * (ahead + 1).max(0) + 5,
        };
        let prepare = span(7, (divisor + 2).max(5 + behind * (20 + call)));
        // Each one among the quotient's 24 bits takes a subtraction.
        let quotient = span(1, 24) * 3 + 3 * (105 + call) + 26;

        let scales = unrounded_scales(result);
        let low = (scale(a.low) - scale(b.high) + BIAS - 1).max(scales.0) - 1;
        let high = (scale(a.high) - scale(b.low) + BIAS).min(scales.1) - 1;
        if low > high {
            return None;
        }
        let pack = 5 + self.ret;
        let mut ways = Ways::default();
        ways.add_if(high >= 0, exactly(5 + pack));
        ways.add_if(!result.is_finite(), self.constant() + 4);
        ways.add_if(low < -LONGEST_UNDERFLOW, self.constant() + 7);
        // The test for an underflow looks at one byte, and so misses the very smallest quotients.
        for (from, to) in [(1, LONGEST_UNDERFLOW), (129, 256)] {
            shifts_right(low, high, from, to).inspect(|&it| ways.add(it * 8 + 5 + pack));
        }
        Some(start + prepare + quotient + ways.0?)
    }

    fn compare(&self, a: Cell, b: Cell) -> Cycles {
        let may_mirror = overlap(a, b).is_some() && a.is_negative != b.is_negative;
        let cycles = match a.is_finite() && b.is_finite() {
            true if overlap(a, b).is_none() => exactly(29),
            true => span(24, if may_mirror { 32 } else { 29 }),
            false => span(12, 32),
        };
        self.call + cycles + 2 + 2 * self.ret
    }

    fn reduce(&self, angle: Cell, result: Cell) -> Option<Cycles> {
        let start = self.call + self.jump + 2 * self.ret;
        if !angle.is_finite() {
            return Some(start + 15);
        }
        let mut ways = Ways::default();
        let is_kept = |it: Cell| it.with_sign(false).meet(result).is_some();
        let pack = if angle.is_zero() { 12 } else { 9 };
        ways.add_if(angle.below_one().is_some_and(is_kept), exactly(7 + pack));
        let doublings = span(
            (exponent(angle.low) - BIAS).max(0),
            exponent(angle.high) - BIAS,
        );
        let shifts = span(BIAS - exponent(result.high), BIAS - exponent(result.low));
        if doublings.worst >= 0 && shifts.best < 32 {
            let divide = span(15 * doublings.best, 19 * doublings.worst) + span(8, 12);
            let normalise = span(7 * shifts.best + 1, (7 * shifts.worst.min(31) + 1).max(3));
            ways.add(divide + normalise + 11 + pack);
        }
        Some(start + unpack(angle) + ways.0?)
    }

    fn convert_integer(&self, float: Cell, is_signed: bool) -> Option<Cycles> {
        if float.is_zero() {
            return Some(exactly(15 + self.ret));
        }
        let bits = |magnitude| (scale(magnitude) - BIAS + 1).clamp(1, 32);
        // A long integer may have been rounded up to a power of two.
        let shortest = bits(float.low - u32::from(bits(float.low) > 24));
        let each = (shortest..=bits(float.high)).map(|bits| {
            let zeros = -bits & 7;
            match bits {
                25.. => span(2, 11) + 4 + 9 * (bits - 24),
                17.. => exactly(9 + 6 * zeros),
                _ => exactly(14 + i32::from(bits <= 8) + (6 * zeros).max(2)),
            }
        });
        let sign = if is_signed && float.is_negative { 9 } else { 3 };
        Some(each.reduce(Cycles::join)? + sign + 4 + self.ret)
    }

    fn truncate(&self, float: Cell, is_signed: bool) -> Option<Cycles> {
        let (fits, overflows) = match is_signed {
            true => (
                self.call + self.jump + 1 + self.ret,
                self.call + self.constant() + 2,
            ),
            false => (exactly(0), exactly(0)),
        };
        let give_up = self.call + 7 + 2 * self.ret + overflows;
        if !float.is_finite() {
            return Some(self.call + 13 + self.ret + give_up);
        }
        let body = exactly(if float.is_negative { 12 } else { 6 } + self.ret);
        let finish = body + fits;
        let powers = [float.low, float.high].map(|it| (exponent(it) - BIAS).clamp(-1, 32));
        let each = (powers[0]..=powers[1]).map(|power| match power - 23 {
            _ if power < 0 => self.constant() + 3 + fits,
            shift @ ..0 => {
                let (bytes, bits) = (-shift / 8, -shift % 8);
                finish + 2 + 8 * bytes + 1 + 6 * bits
            }
            0 => finish + 3,
            shift @ 1..8 => finish + 3 + 8 * shift,
            8 => body + 67 + overflows,
            _ => give_up + 70,
        });
        Some(self.call + unpack(float) + self.ret + 2 + each.reduce(Cycles::join)?)
    }
}

/// A zero exponent takes a detour.
fn unpack(cell: Cell) -> Cycles {
    let cycles = |bits| if bits < LEAST_NORMAL { 12 } else { 7 };
    span(cycles(cell.high), cycles(cell.low))
}

/// Shifts the smaller mantissa right, by bytes and then by bits.
fn align(nearest: i32, furthest: i32) -> Option<Cycles> {
    let cycles =
        |distance: i32| 14 * (distance / 8) + 8 * (distance % 8) + 2 + (distance % 8).min(1);
    // The extremes lie at the ends, or next to a whole byte.
    let whole = Some((nearest + 7) & !7).filter(|&it| it <= furthest);
    let best = cycles(nearest).min(whole.map_or(i32::MAX, cycles));
    let before_whole = Some((furthest & !7) - 1).filter(|&it| it >= nearest);
    let worst = cycles(furthest).max(before_whole.map_or(0, cycles));
    (nearest <= furthest).then_some(span(best, worst))
}

/// What the ones in a factor's mantissa add where there is no multiplier.
fn shift_and_add(factor: Cell) -> Cycles {
    let cycles = |ones: u32| (3 * ones.count_ones() + 2 * (ones & 0xff00).count_ones()) as i32;
    if factor.low == factor.high {
        return exactly(cycles(mantissa(factor.low)));
    }
    let zeros = (factor.grain - unit(factor.high)).clamp(0, 23);
    let width = 24 - leading_zeros(factor.high);
    span(3, cycles(((1 << width) - 1) >> zeros << zeros))
}

/// How far exponents from `low` to `high` lie below zero, where that is from `from` to `to`.
fn shifts_right(low: i32, high: i32, from: i32, to: i32) -> Option<Cycles> {
    Some(span(from.max(-high), to.min(-low))).filter(|it| it.best <= it.worst)
}

/// The least and the greatest scale of what may be rounded to a member of `result`.
fn unrounded_scales(result: Cell) -> (i32, i32) {
    const FAR: i32 = 1000;
    let low = match result.low {
        0 | 1 => -FAR,
        low => scale(low - 1),
    };
    let high = match result.high {
        0 => scale(1) - 1,
        high if result.is_finite() => scale(high),
        _ => FAR,
    };
    (low, high)
}
