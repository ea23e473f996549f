//! What the branches of one path have shown about values.
//!
//! A range is computed on demand from a value's parts, and met with what is known of the value
//! itself. A new fact is also passed down to the parts. What is known of a sum is kept for its terms
//! alone, so that `x + 1` learns from `x + 2`.

use std::rc::Rc;

use super::range::add_bits;
use super::value::{Term, mix};
use super::{Condition, Kind, Logic, Range, Relation, Value, mask, signed};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Fact {
    id: u128,
    range: Range,
}

/// Facts in the order in which they were last of use.
#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    facts: Rc<Vec<Fact>>,
    /// Has the bit of each fact, and spares most searches.
    filter: u128,
}

/// A value as `constant + fact`, or as `constant - fact`.
struct Key {
    id: u128,
    constant: u64,
    negated: bool,
}

impl Key {
    /// `None` for a sum that its only atom says everything about.
    fn of(value: &Value) -> Option<Self> {
        let Kind::Sum { constant, terms } = value.kind()? else {
            return Some(Self {
                id: value.id(),
                constant: 0,
                negated: false,
            });
        };
        let all = mask(value.size());
        let negated = terms[0].1 > all / 2 + 1;
        let factor = |term: &Term| {
            if negated {
                term.1.wrapping_neg() & all
            } else {
                term.1
            }
        };
        if terms.len() == 1 && factor(&terms[0]) == 1 && terms[0].0.size() <= value.size() {
            return None;
        }
        let id = terms.iter().fold(value.size().into(), |id, term| {
            mix(mix(id, term.0.id()), factor(term).into())
        });
        Some(Self {
            id,
            constant: *constant,
            negated,
        })
    }
}

fn filter_bit(id: u128) -> u128 {
    1 << (id as u32 % 128)
}

impl Knowledge {
    /// More facts make every query slower.
    const MOST_FACTS: usize = 96;

    pub fn range(&self, value: &Value) -> Range {
        let size = value.size();
        let Some(kind) = value.kind() else {
            return Range::point(size, value.as_constant().unwrap_or_default());
        };
        let from_parts = self.range_from_parts(kind, size);
        let known = (self.filter != 0).then(|| Key::of(value)).flatten();
        let known =
            known.and_then(|key| Some(self.fact(key.id)?.offset(key.constant, key.negated)));
        // A contradiction means that the path is infeasible, and any answer will do.
        known
            .and_then(|known| from_parts.meet(known))
            .unwrap_or(from_parts)
    }

    pub fn point(&self, value: &Value) -> Option<u64> {
        value.as_constant().or_else(|| self.range(value).as_point())
    }

    /// A value that is as well bounded as this one, but no longer tied to what it was made of.
    pub fn detached(&self, value: &Value) -> Value {
        Value::unknown(self.range(value), value.is_from_frame())
    }

    /// `None` if it may or may not hold.
    pub fn decide(&self, condition: &Condition) -> Option<bool> {
        if let Some(outcome) = condition.as_constant() {
            return Some(outcome);
        }
        let plain = condition.simplified();
        let holds = self
            .fact(plain.id())
            .and_then(Range::as_point)
            .map(|it| it == 1)
            .or_else(|| self.compare(&plain))?;
        Some(holds == plain.holds)
    }

    /// `None` if it cannot hold, which leaves the knowledge fit for nothing.
    pub fn assume(&mut self, condition: &Condition) -> Option<()> {
        if let Some(outcome) = self.decide(condition) {
            return outcome.then_some(());
        }
        let plain = condition.simplified();
        let (a, b) = (&plain.a, &plain.b);
        let [for_a, for_b] = self.allowed(&plain);
        self.narrow(a, for_a?)?;
        self.narrow(b, for_b?)?;
        if a.as_constant().is_none() && b.as_constant().is_none() {
            self.learn(plain.id(), Range::point(1, plain.holds.into()));
            let (larger, smaller) = if plain.holds { (b, a) } else { (a, b) };
            let (low, high) = match (plain.relation, plain.holds) {
                (Relation::Equal, true) => (0, 0),
                (Relation::Equal, false) => (1, mask(a.size()).into()),
                (relation, is_strict) => {
                    let (large, small) =
                        (self.ends(larger, relation), self.ends(smaller, relation));
                    ((large.0 - small.1).max(is_strict.into()), large.1 - small.0)
                }
            };
            self.narrow(
                &larger.subtract(smaller),
                Range::with_bits(a.size(), low, high, 0, 0)?,
            )?;
        }
        Some(())
    }

    /// For each side of a simplified condition, where the other side's range lets it lie.
    pub fn allowed(&self, plain: &Condition) -> [Option<Range>; 2] {
        let size = plain.a.size();
        let between = |low, high| Range::with_bits(size, low, high, 0, 0);
        let all = i128::from(mask(size));
        let (least, most) = if plain.relation == Relation::Less {
            (-all / 2 - 1, all / 2)
        } else {
            (0, all)
        };
        let ends = |side| self.ends(side, plain.relation);
        match (plain.relation, plain.holds) {
            (Relation::Equal, true) => [&plain.b, &plain.a].map(|other| Some(self.range(other))),
            (Relation::Equal, false) => [&plain.b, &plain.a].map(|other| match self.point(other) {
                Some(excluded) => between(i128::from(excluded) + 1, i128::from(excluded) + all),
                None => Some(Range::full(size)),
            }),
            (_, true) => [
                between(least, ends(&plain.b).1 - 1),
                between(ends(&plain.a).0 + 1, most),
            ],
            (_, false) => [
                between(ends(&plain.b).0, most),
                between(least, ends(&plain.a).1),
            ],
        }
    }

    /// `None` if `value` cannot lie in `allowed`.
    pub fn narrow(&mut self, value: &Value, allowed: Range) -> Option<()> {
        let old = self.range(value);
        let new = old.meet(allowed)?;
        let (Some(kind), false) = (value.kind(), new == old) else {
            return Some(());
        };
        if let Some(Key {
            id,
            constant,
            negated,
        }) = Key::of(value)
        {
            self.learn(
                id,
                new.offset(
                    if negated {
                        constant
                    } else {
                        constant.wrapping_neg()
                    },
                    negated,
                ),
            );
        }
        // The low bytes of these are written without them, and would not see the fact.
        if matches!(kind, Kind::Sum { .. } | Kind::Extract { .. }) && Key::of(value).is_some() {
            for size in (1..value.size()).filter(|&size| new.span() < mask(size)) {
                let (low, high) = new.ends();
                self.narrow(
                    &value.resize(size),
                    Range::with_bits(size, low, high, new.zeros(), new.ones())?,
                )?;
            }
        }
        let bits_of = |part: &Value, zeros, ones| Range::of_bits(part.size(), zeros, ones);
        match kind {
            Kind::Product(a, b) if !new.contains(0) => [a, b].into_iter().try_for_each(|it| {
                self.narrow(it, Range::between(it.size(), 1, mask(it.size()).into()))
            }),
            Kind::Symbol(_) | Kind::Product(..) | Kind::Table { .. } => Some(()),
            Kind::Sum { constant, terms } => self.narrow_terms(*constant, terms, new),
            Kind::Join(parts) => {
                for (part, factor) in parts {
                    self.narrow(
                        part,
                        bits_of(part, new.zeros() / factor, new.ones() / factor),
                    )?;
                }
                let (top, factor) = &parts[parts.len() - 1];
                let ((low, high), factor) = (new.ends(), i128::from(*factor));
                self.narrow(top, Range::between(top.size(), low / factor, high / factor))?;
                self.narrow_terms(0, parts, new)
            }
            Kind::Extract { from, shift } => {
                let (mut low, mut high) = (0, mask(from.size()).into());
                if self.range(from).unsigned().1 >> shift <= mask(value.size()) {
                    let ends = new.unsigned();
                    (low, high) = (
                        i128::from(ends.0) << shift,
                        ((i128::from(ends.1) + 1) << shift).min(high + 1) - 1,
                    );
                }
                self.narrow(
                    from,
                    Range::with_bits(
                        from.size(),
                        low,
                        high,
                        new.zeros() << shift,
                        new.ones() << shift,
                    )?,
                )
            }
            Kind::SignExtend(inner) => {
                let (low, high) = new.signed();
                self.narrow(
                    inner,
                    Range::with_bits(
                        inner.size(),
                        low.into(),
                        high.into(),
                        new.zeros(),
                        new.ones(),
                    )?,
                )
            }
            Kind::Logic(op, a, b) => [(a, b), (b, a)].into_iter().try_for_each(|(side, other)| {
                let other = self.range(other);
                let (zeros, ones) = match op {
                    Logic::And => (new.zeros() & other.ones(), new.ones()),
                    Logic::Or => (new.zeros(), new.ones() & other.zeros()),
                    Logic::Xor => xor_bits(new, other),
                };
                let least = if *op == Logic::And {
                    new.unsigned().0
                } else {
                    0
                };
                self.narrow(
                    side,
                    Range::with_bits(
                        side.size(),
                        least.into(),
                        mask(side.size()).into(),
                        zeros,
                        ones,
                    )?,
                )
            }),
            Kind::Test(test) => {
                let outcome = new.as_point()? == 1;
                self.assume(&test.clone().is(outcome))
            }
        }
    }

    /// Keeps what holds on both paths.
    pub fn merge(&mut self, other: &Self) {
        if Rc::ptr_eq(&self.facts, &other.facts) {
            return;
        }
        let joined = |fact: &Fact| {
            let range = fact.range.join(other.fact(fact.id)?);
            (!range.is_full()).then_some(Fact { id: fact.id, range })
        };
        self.set_facts(self.facts.iter().filter_map(joined).collect());
    }

    /// How many facts only one of the two has.
    pub fn distance(&self, other: &Self) -> usize {
        if Rc::ptr_eq(&self.facts, &other.facts) {
            return 0;
        }
        let shared = self
            .facts
            .iter()
            .zip(&*other.facts)
            .take_while(|(a, b)| a == b)
            .count();
        self.facts.len() + other.facts.len() - 2 * shared
    }

    pub fn is_crowded(&self) -> bool {
        self.facts.len() > Self::MOST_FACTS
    }

    /// Makes room by forgetting the older facts, except those about parts of the `live` values.
    pub fn tidy<'v>(&mut self, live: impl Iterator<Item = &'v Value>) {
        let mut wanted = rustc_hash::FxHashSet::default();
        let mut pending: Vec<&Value> = live.collect();
        while let Some(next) = pending.pop() {
            wanted.extend(Key::of(next).map(|key| key.id));
            next.kind()
                .into_iter()
                .for_each(|kind| kind.for_each_operand(|part| pending.push(part)));
        }
        let recent = self.facts.len().saturating_sub(Self::MOST_FACTS / 4);
        let mut kept: Vec<Fact> = self.facts[..recent]
            .iter()
            .copied()
            .filter(|it| wanted.contains(&it.id))
            .collect();
        kept.drain(..kept.len().saturating_sub(Self::MOST_FACTS / 2));
        kept.extend(&self.facts[recent..]);
        self.set_facts(kept);
    }

    fn set_facts(&mut self, facts: Vec<Fact>) {
        self.filter = facts
            .iter()
            .fold(0, |filter, fact| filter | filter_bit(fact.id));
        self.facts = Rc::new(facts);
    }

    fn fact(&self, id: u128) -> Option<Range> {
        let facts = if self.filter & filter_bit(id) == 0 {
            &[][..]
        } else {
            &self.facts
        };
        facts
            .iter()
            .rfind(|fact| fact.id == id)
            .map(|fact| fact.range)
    }

    fn learn(&mut self, id: u128, range: Range) {
        let facts = Rc::make_mut(&mut self.facts);
        facts.retain(|fact| fact.id != id);
        facts.push(Fact { id, range });
        self.filter |= filter_bit(id);
    }

    /// The least and the greatest that it can be, read as `relation` reads it.
    fn ends(&self, value: &Value, relation: Relation) -> (i128, i128) {
        ends_as(self.range(value), relation == Relation::Less)
    }

    fn compare(&self, plain: &Condition) -> Option<bool> {
        let (a, b) = (&plain.a, &plain.b);
        let (left, right) = (self.range(a), self.range(b));
        let are_related = a.as_constant().is_none() && b.as_constant().is_none();
        if plain.relation == Relation::Equal {
            let Some(_) = left.meet(right) else {
                return Some(false);
            };
            if left.span() == 0 && right.span() == 0 {
                return Some(true);
            }
            let difference = are_related.then(|| self.range(&a.subtract(b)))?;
            return (difference.span() == 0 || !difference.contains(0))
                .then(|| difference.contains(0));
        }
        let is_signed = plain.relation == Relation::Less;
        let (left, right) = (ends_as(left, is_signed), ends_as(right, is_signed));
        if left.1 < right.0 || left.0 >= right.1 {
            return Some(left.1 < right.0);
        }
        // One is the larger if it is the other plus a number that cannot make that wrap.
        let most = i128::from(mask(a.size()) >> u32::from(is_signed));
        let excess = |x: &Value, y| are_related.then(|| ends_as(self.range(&x.subtract(y)), false));
        let (above, below) = (excess(b, a)?, excess(a, b)?);
        let least = if is_signed { -most - 1 } else { 0 };
        if right.1 + below.1 <= most || left.0 - below.1 >= least {
            Some(false)
        } else {
            (above.0 > 0 && (left.1 + above.1 <= most || right.0 - above.1 >= least))
                .then_some(true)
        }
    }

    fn range_from_parts(&self, kind: &Kind, size: u8) -> Range {
        let all = mask(size);
        let range = match kind {
            Kind::Symbol(range) | Kind::Table { entries: range, .. } => Some(*range),
            Kind::Sum { constant, terms } => self.range_of_sum(size, *constant, terms),
            Kind::Join(parts) => self.range_of_sum(size, 0, parts),
            Kind::Extract { from, shift } => {
                let source = self.range(from);
                let is_cut = shift + 8 * u32::from(size) <= 8 * u32::from(from.size());
                let (low, high) = if is_cut {
                    source.ends()
                } else {
                    ends_as(source, false)
                };
                let zeros = !((!source.zeros() & mask(from.size())) >> shift);
                Range::with_bits(
                    size,
                    low >> shift,
                    high >> shift,
                    zeros,
                    source.ones() >> shift,
                )
            }
            Kind::SignExtend(inner) => {
                let source = self.range(inner);
                let (low, high) = ends_as(source, true);
                let [zeros, ones] =
                    [source.zeros(), source.ones()].map(|bits| signed(bits, inner.size()) as u64);
                Range::with_bits(size, low, high, zeros, ones)
            }
            Kind::Logic(op, a, b) => {
                let cleared = match op {
                    Logic::And => self.lowest_bit_cleared(a, b) | self.lowest_bit_cleared(b, a),
                    _ => 0,
                };
                let (a, b) = (self.range(a), self.range(b));
                let (x, y) = (ends_as(a, false), ends_as(b, false));
                let sum = (x.1 + y.1).min(all.into());
                let (low, high, (zeros, ones)) = match op {
                    Logic::And => (
                        rounded_down(a, b),
                        x.1.min(y.1),
                        (a.zeros() | b.zeros() | cleared, a.ones() & b.ones()),
                    ),
                    Logic::Or => (
                        x.0.max(y.0),
                        sum,
                        (a.zeros() & b.zeros(), a.ones() | b.ones()),
                    ),
                    Logic::Xor => (0, sum, xor_bits(a, b)),
                };
                // A mask that cuts nothing off leaves the interval too.
                let is_kept = *op == Logic::And && !a.zeros() & !b.ones() & all == 0;
                if is_kept {
                    Some(a)
                } else {
                    Range::with_bits(size, low, high, zeros, ones)
                }
            }
            Kind::Product(a, b) => {
                let (a, b) = (self.range(a), self.range(b));
                let low_zeros = (a.zeros().trailing_ones() + b.zeros().trailing_ones()).min(63);
                let (x, y) = (nearest_zero(a), nearest_zero(b));
                let corners = [(x.0, y.0), (x.0, y.1), (x.1, y.0), (x.1, y.1)]
                    .map(|(x, y)| x.saturating_mul(y));
                let (low, high) = corners
                    .into_iter()
                    .fold((i128::MAX, i128::MIN), |(low, high), it| {
                        (low.min(it), high.max(it))
                    });
                let fits = low > i128::MIN / 4 && high < i128::MAX / 4;
                fits.then(|| Range::with_bits(size, low, high, (1 << low_zeros) - 1, 0))
                    .flatten()
            }
            Kind::Test(test) => Some(
                self.decide(test)
                    .map_or(Range::between(1, 0, 1), |it| Range::point(1, it.into())),
            ),
        };
        range.unwrap_or(Range::full(size))
    }

    /// The bits that `x & (x - 1)` is known to clear, if these are the same part of those two words.
    fn lowest_bit_cleared(&self, part: &Value, of_decremented: &Value) -> u64 {
        let (decremented, shift) = match of_decremented.kind() {
            Some(Kind::Extract { from, shift }) => (from, *shift),
            _ => (of_decremented, 0),
        };
        if !matches!(decremented.kind(), Some(Kind::Sum { .. })) {
            return 0;
        }
        let word = decremented.plus(1);
        if word.extract(shift, part.size()) != *part {
            return 0;
        }
        !u64::MAX.unbounded_shl(self.range(&word).zeros().trailing_ones() + 1) >> shift
    }

    fn range_of_sum(&self, size: u8, constant: u64, terms: &[Term]) -> Option<Range> {
        let (mut low, mut high) = (i128::from(constant), i128::from(constant));
        let mut bits = (!constant, constant);
        for (atom, factor) in terms {
            let (range, places) = (self.range(atom), factor.trailing_zeros());
            let (least, most) = term_ends(range, *factor, size);
            let scale = i128::from(signed(*factor, size));
            let (least, most) = (least.checked_mul(scale)?, most.checked_mul(scale)?);
            (low, high) = (
                low.checked_add(least.min(most))?,
                high.checked_add(least.max(most))?,
            );

            let (possible, certain) = (!range.zeros() & mask(range.size), range.ones());
            let term = match range.as_point() {
                Some(point) => (!point.wrapping_mul(*factor), point.wrapping_mul(*factor)),
                None if factor.is_power_of_two() => (!(possible << places), certain << places),
                None if *factor == mask(size) => add_bits((certain, !possible), (!1, 1)),
                None => (
                    !u64::MAX.unbounded_shl(places + possible.trailing_zeros()),
                    0,
                ),
            };
            bits = add_bits(bits, term);
        }
        high.checked_sub(low)?;
        Range::with_bits(size, low, high, bits.0, bits.1)
    }

    /// Passes `allowed` down if only one term is still open.
    fn narrow_terms(&mut self, mut constant: u64, terms: &[Term], allowed: Range) -> Option<()> {
        let mut open = None;
        for (atom, factor) in terms {
            let range = self.range(atom);
            match range.as_point() {
                Some(point) => constant = constant.wrapping_add(point.wrapping_mul(*factor)),
                None if open.is_some() => return Some(()),
                None => open = Some((atom, *factor, range)),
            }
        }
        let Some((atom, factor, range)) = open else {
            return Some(());
        };
        let size = allowed.size;
        let is_negative = signed(factor, size) < 0;
        let product = allowed.offset(
            if is_negative {
                constant
            } else {
                constant.wrapping_neg()
            },
            is_negative,
        );
        let factor = signed(factor, size).unsigned_abs();
        if factor.is_power_of_two() {
            self.narrow(
                atom,
                Range::of_bits(
                    atom.size(),
                    product.zeros() / factor,
                    product.ones() / factor,
                ),
            )?;
        }
        // Of the numbers that the term can be, the first and the last that are allowed.
        let (scale, modulus) = (i128::from(factor), i128::from(mask(size)) + 1);
        let (least, most) = if atom.size() == size && factor == 1 {
            product.ends()
        } else {
            term_ends(range, factor, size)
        };
        let (Some(least), Some(most)) = (least.checked_mul(scale), most.checked_mul(scale)) else {
            return Some(());
        };
        let (start, span) = (product.ends().0, i128::from(product.span()));
        let into = |number: i128| (number - start).rem_euclid(modulus);
        let first = if into(least) <= span {
            least
        } else {
            least + modulus - into(least)
        };
        let last = most - (into(most) - span).max(0);
        self.narrow(
            atom,
            Range::with_bits(
                atom.size(),
                -(-first).div_euclid(scale),
                last.div_euclid(scale),
                0,
                0,
            )?,
        )
    }
}

fn ends_as(range: Range, is_signed: bool) -> (i128, i128) {
    match is_signed {
        true => (range.signed().0.into(), range.signed().1.into()),
        false => (range.unsigned().0.into(), range.unsigned().1.into()),
    }
}

fn nearest_zero(range: Range) -> (i128, i128) {
    let (unsigned, signed) = (ends_as(range, false), ends_as(range, true));
    if unsigned.1 <= signed.1.max(-signed.0) {
        unsigned
    } else {
        signed
    }
}

/// An atom may be read past its largest word where its sum drops the difference.
fn term_ends(range: Range, factor: u64, size: u8) -> (i128, i128) {
    match 8 * u32::from(range.size) + factor.trailing_zeros() >= 8 * u32::from(size) {
        true => range.ends(),
        false => ends_as(range, false),
    }
}

/// The least of `word & mask`, which grows with `word` if the mask cuts off only low bits.
fn rounded_down(word: Range, mask: Range) -> i128 {
    let (least, most) = word.unsigned();
    let kept = u64::MAX.unbounded_shl(mask.ones().trailing_zeros())
        & u64::MAX.unbounded_shr(most.leading_zeros());
    if mask.ones() & kept == kept {
        (least & kept).into()
    } else {
        0
    }
}

fn xor_bits(a: Range, b: Range) -> (u64, u64) {
    (
        a.zeros() & b.zeros() | a.ones() & b.ones(),
        a.zeros() & b.ones() | a.ones() & b.zeros(),
    )
}
