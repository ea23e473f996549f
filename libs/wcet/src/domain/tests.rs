//! Random expressions and branches, held against the numbers that they stand for.

use fastrand::Rng;

use super::{Condition, Knowledge, Logic, Range, Relation, Value, mask, signed};

/// A value, with what it is in one run.
type Sample = (Value, u64);

fn number(rng: &mut Rng, size: u8) -> u64 {
    let small = rng.u64(..20);
    let power = 1 << rng.u32(..8 * u32::from(size));
    mask(size) & [small, small.wrapping_neg(), power, power - 1, rng.u64(..)][rng.usize(..5)]
}

fn leaf(rng: &mut Rng, size: u8) -> Sample {
    let bits = number(rng, size);
    let (below, above) = (
        number(rng, size) >> rng.u32(..8),
        number(rng, size) >> rng.u32(..8),
    );
    let known = number(rng, size) & rng.u64(..);
    let (low, high) = (
        i128::from(bits) - i128::from(below),
        i128::from(bits) + i128::from(above),
    );
    let range = match rng.u32(..4) {
        0 => Range::point(size, bits),
        1 => Range::full(size),
        _ => {
            Range::with_bits(size, low, high, !bits & known, bits & known).expect("it has a member")
        }
    };
    (Value::unknown(range, false), bits)
}

fn operand(rng: &mut Rng, pool: &[Sample], size: u8) -> Sample {
    let (value, bits) = &pool[rng.usize(..pool.len())];
    match rng.u32(..5) {
        0 => leaf(rng, size),
        1 => (
            value.sign_extend(size),
            signed(*bits, value.size()) as u64 & mask(size),
        ),
        _ => (value.resize(size), bits & mask(size)),
    }
}

fn condition(rng: &mut Rng, pool: &[Sample]) -> (Condition, bool) {
    use Relation::*;
    let (a, x) = pool[rng.usize(..pool.len())].clone();
    let size = a.size();
    let (b, y) = if rng.u32(..4) == 0 {
        (Value::constant(size, 0), 0)
    } else {
        operand(rng, pool, size)
    };
    let relations = [
        Equal,
        Below,
        Less,
        Disjoint,
        Carries,
        SumOverflows,
        DifferenceOverflows,
    ];
    let relation = relations[rng.usize(..if size < 8 { 7 } else { 5 })];
    let exact = Condition::new(
        relation,
        &Value::constant(size, x),
        &Value::constant(size, y),
    );
    (
        Condition::new(relation, &a, &b),
        exact.as_constant().expect("both are constants"),
    )
}

fn operation(rng: &mut Rng, pool: &[Sample]) -> Sample {
    let size = [1, 1, 2, 2, 3, 4, 8][rng.usize(..7)];
    let ((a, x), (b, y)) = (operand(rng, pool, size), operand(rng, pool, size));
    let places = rng.u32(..8 * u32::from(size));
    let (value, bits) = match rng.u32(..14) {
        0 => (a.add(&b), x.wrapping_add(y)),
        1 => (a.subtract(&b), x.wrapping_sub(y)),
        2 => (a.multiply(&b), x.wrapping_mul(y)),
        3 => (a.times(y), x.wrapping_mul(y)),
        4 => (Value::logic(Logic::And, &a, &b), x & y),
        5 => (Value::logic(Logic::Or, &a, &b), x | y),
        6 => (Value::logic(Logic::Xor, &a, &b), x ^ y),
        7 => (a.extract(places, rng.u8(1..=4)), x >> places),
        8 if size <= 4 => (
            a.shift_right_signed(places),
            (signed(x, size) >> places) as u64,
        ),
        11 => {
            let [part, other] = [a.clone(), a.plus(u64::MAX)].map(|it| it.extract(places, 1));
            (
                Value::logic(Logic::And, &part, &other),
                (x & x.wrapping_sub(1)) >> places,
            )
        }
        9 => (a.sign_byte(), (signed(x, size) >> 63) as u64),
        10 => {
            let (test, holds) = condition(rng, pool);
            if rng.bool() {
                (test.value(), holds.into())
            } else {
                (test.mask_byte(), u64::from(holds) * 255)
            }
        }
        _ => {
            let (mut bytes, mut bits) = (Vec::new(), 0);
            while bytes.len() < size.into() {
                let (word, number) = &pool[rng.usize(..pool.len())];
                for index in
                    (rng.u8(..word.size())..word.size()).take(usize::from(size) - bytes.len())
                {
                    bits |= (number >> (8 * index) & 255) << (8 * bytes.len());
                    bytes.push(word.byte(index));
                }
            }
            (Value::join(&bytes), bits)
        }
    };
    let bits = bits & mask(value.size());
    (value, bits)
}

#[test]
fn ranges_and_decisions_agree_with_a_run() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut pool: Vec<Sample> = [1, 2, 4].into_iter().map(|size| leaf(rng, size)).collect();
        let mut knowledge = Knowledge::default();
        for _ in 0..16 {
            pool.extend(Some(operation(rng, &pool)).filter(|(value, _)| value.weight() < 40));
            let (test, holds) = condition(rng, &pool);
            assert_ne!(
                knowledge.decide(&test),
                Some(!holds),
                "seed {seed}: {test:?}"
            );
            let mut other = knowledge.clone();
            assert!(
                knowledge.assume(&test.clone().is(holds)).is_some(),
                "seed {seed}: {test:?}"
            );
            if rng.u32(..4) == 0 && other.assume(&test.is(!holds)).is_some() {
                other.merge(&knowledge);
                knowledge = other;
            }
            for (value, bits) in &pool {
                let range = knowledge.range(value);
                let ((low, high), (least, most)) = (range.unsigned(), range.signed());
                let is_inside = (low..=high).contains(bits)
                    && (least..=most).contains(&signed(*bits, value.size()));
                assert!(
                    range.contains(*bits) && is_inside,
                    "seed {seed}: {bits:#x} in {range:x?} of {value:x?}"
                );
            }
        }
    }
}

#[test]
fn a_word_survives_arithmetic_by_bytes() {
    let start = Value::join(&[Value::any(1).into(), Value::any(1).into()]);
    let low = start.resize(1).plus(16);
    let end = Value::join(&[low.into(), start.plus(16).byte(1)]);
    assert_eq!(end.subtract(&start.plus(3)).as_constant(), Some(13));
}
