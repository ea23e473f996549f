//! Expressions over symbols, in a canonical form.
//!
//! Sums are flat and sorted, so `p + n` and `p + 3` differ by exactly `n - 3`. The bytes of a word can
//! be taken apart and put together again without loss, which is how 8-bit code is seen to count in
//! wider words. Two values are the same if their 128-bit fingerprints are.

use std::cell::Cell;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::{Condition, Range, mask, signed};

#[derive(Clone, Debug)]
pub enum Value {
    Constant { bits: u64, size: u8 },
    Node(Rc<Node>),
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    id: u128,
    size: u8,
    /// The number of nodes, were none shared.
    weight: u32,
    /// The serial number of its youngest symbol.
    newest: u64,
    is_from_frame: bool,
}

/// An atom with its factor. An atom of another size than its sum is cut, or extended with zeros.
pub type Term = (Value, u64);
pub type Terms = SmallVec<[Term; 2]>;

#[derive(Debug)]
pub enum Kind {
    Symbol(Range),
    Sum {
        constant: u64,
        terms: Terms,
    },
    /// Words side by side, the lowest first, each with the factor of its place.
    Join(Terms),
    /// Shifted right, with zeros coming in.
    Extract {
        from: Value,
        shift: u32,
    },
    SignExtend(Value),
    Logic(Logic, Value, Value),
    Product(Value, Value),
    /// One if it holds, and otherwise zero.
    Test(Condition),
    /// Loaded from constant memory. `entries` covers all that it may be.
    Table {
        address: Value,
        entries: Range,
        in_code: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

/// One byte of a word, as registers and memory hold it.
#[derive(Clone, Debug)]
pub struct Byte {
    pub word: Value,
    pub index: u8,
}

thread_local! {
    static SYMBOLS: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn mix(state: u128, more: u128) -> u128 {
    let spread = (state ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    (spread ^ spread >> 67)
        .wrapping_mul(0xd134_2543_de82_ef95_2545_f491_4f6c_dd1d)
        .rotate_left(59)
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Value {
    pub const fn constant(size: u8, bits: u64) -> Self {
        Self::Constant {
            bits: bits & mask(size),
            size,
        }
    }

    /// A new unknown, or the constant if that is all that `range` holds.
    pub fn unknown(range: Range, is_from_frame: bool) -> Self {
        if let Some(bits) = range.as_point() {
            return Self::constant(range.size, bits);
        }
        SYMBOLS.set(SYMBOLS.get() + 1);
        let (size, newest) = (range.size, SYMBOLS.get());
        let id = mix(1, newest.into());
        Self::Node(Rc::new(Node {
            kind: Kind::Symbol(range),
            id,
            size,
            weight: 1,
            newest,
            is_from_frame,
        }))
    }

    pub fn any(size: u8) -> Self {
        Self::unknown(Range::full(size), false)
    }

    pub fn table(address: Self, entries: Range, in_code: bool) -> Self {
        Self::node(
            entries.size,
            Kind::Table {
                address,
                entries,
                in_code,
            },
        )
    }

    pub(super) fn node(size: u8, kind: Kind) -> Self {
        let tag: u128 = match &kind {
            Kind::Symbol(_) => unreachable!("a symbol has no operands"),
            Kind::Sum { constant, terms } => terms
                .iter()
                .fold(mix(2, (*constant).into()), |id, it| mix(id, it.1.into())),
            Kind::Join(_) => 3,
            Kind::Extract { shift, .. } => 4 | u128::from(*shift) << 8,
            Kind::SignExtend(_) => 5,
            Kind::Logic(op, ..) => 6 | (*op as u128) << 8,
            Kind::Product(..) => 7,
            Kind::Test(test) => 8 | (test.relation as u128) << 8 | u128::from(test.holds) << 16,
            Kind::Table { in_code, .. } => 9 | u128::from(*in_code) << 8,
        };
        let (mut id, mut weight, mut newest, mut is_from_frame) =
            (mix(tag, u128::from(size) << 120), 1_u32, 0, false);
        kind.for_each_operand(|operand| {
            id = mix(id, operand.id());
            weight = weight.saturating_add(operand.weight());
            newest = newest.max(operand.newest());
            is_from_frame |= operand.is_from_frame();
        });
        is_from_frame &= !matches!(kind, Kind::Test(_));
        Self::Node(Rc::new(Node {
            kind,
            id,
            size,
            weight,
            newest,
            is_from_frame,
        }))
    }

    fn as_node(&self) -> Option<&Node> {
        match self {
            Self::Constant { .. } => None,
            Self::Node(node) => Some(node),
        }
    }

    pub fn kind(&self) -> Option<&Kind> {
        self.as_node().map(|node| &node.kind)
    }

    pub fn as_constant(&self) -> Option<u64> {
        match *self {
            Self::Constant { bits, .. } => Some(bits),
            Self::Node(_) => None,
        }
    }

    pub fn id(&self) -> u128 {
        match self {
            Self::Constant { bits, size } => u128::from(*size) << 64 | u128::from(*bits),
            Self::Node(node) => node.id,
        }
    }

    pub fn size(&self) -> u8 {
        match self {
            Self::Constant { size, .. } => *size,
            Self::Node(node) => node.size,
        }
    }

    pub fn weight(&self) -> u32 {
        self.as_node().map_or(0, |node| node.weight)
    }

    /// Greater for a value that depends on a symbol that was made later.
    pub fn newest(&self) -> u64 {
        self.as_node().map_or(0, |node| node.newest)
    }

    /// Whether it is computed from the stack pointer.
    pub fn is_from_frame(&self) -> bool {
        self.as_node().is_some_and(|node| node.is_from_frame)
    }

    /// Whether it, or anything that it is computed from, `is_wanted`.
    pub fn has_part(&self, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        let mut found = is_wanted(self);
        self.kind().into_iter().for_each(|kind| {
            kind.for_each_operand(|operand| found = found || operand.has_part(is_wanted))
        });
        found
    }

    /// The constant and the terms whose sum it is.
    pub fn linear(&self) -> (u64, Terms) {
        match (self, self.kind()) {
            (Self::Constant { bits, .. }, _) => (*bits, Terms::new()),
            (_, Some(Kind::Sum { constant, terms })) => (*constant, terms.clone()),
            _ => (0, smallvec![(self.clone(), 1)]),
        }
    }

    /// The terms may be any values.
    pub fn sum(size: u8, mut constant: u64, parts: impl IntoIterator<Item = Term>) -> Self {
        let mut terms = Terms::new();
        for (part, factor) in parts {
            add_term(size, &mut constant, &mut terms, part, factor);
        }
        terms.retain(|term| term.1 != 0);
        constant &= mask(size);
        match &terms[..] {
            [] => Self::constant(size, constant),
            [(atom, 1)] if constant == 0 && atom.size() == size => atom.clone(),
            _ => Self::node(size, Kind::Sum { constant, terms }),
        }
    }

    pub fn add(&self, other: &Self) -> Self {
        match other.as_constant() {
            Some(bits) => self.plus(bits),
            None => Self::sum(self.size(), 0, [(self.clone(), 1), (other.clone(), 1)]),
        }
    }

    pub fn subtract(&self, other: &Self) -> Self {
        match other.as_constant() {
            Some(bits) => self.plus(bits.wrapping_neg()),
            None => Self::sum(
                self.size(),
                0,
                [(self.clone(), 1), (other.clone(), u64::MAX)],
            ),
        }
    }

    pub fn plus(&self, constant: u64) -> Self {
        match *self {
            Self::Constant { bits, size } => Self::constant(size, bits.wrapping_add(constant)),
            _ if constant == 0 => self.clone(),
            _ => Self::sum(self.size(), constant, [(self.clone(), 1)]),
        }
    }

    pub fn times(&self, factor: u64) -> Self {
        Self::sum(self.size(), 0, [(self.clone(), factor)])
    }

    pub fn complement(&self) -> Self {
        Self::sum(self.size(), u64::MAX, [(self.clone(), u64::MAX)])
    }

    pub fn multiply(&self, other: &Self) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => self.times(factor),
            (Some(factor), _) => other.times(factor),
            _ => Self::node(self.size(), Kind::Product(self.clone(), other.clone())),
        }
    }

    /// Cuts it, or extends it with zeros.
    pub fn resize(&self, size: u8) -> Self {
        match *self {
            Self::Constant { bits, .. } => Self::constant(size, bits),
            _ if size == self.size() => self.clone(),
            _ => Self::sum(size, 0, [(self.clone(), 1)]),
        }
    }

    pub fn sign_extend(&self, size: u8) -> Self {
        match (self, self.kind()) {
            _ if size <= self.size() => self.resize(size),
            (Self::Constant { bits, size: from }, _) => {
                Self::constant(size, signed(*bits, *from) as u64)
            }
            (_, Some(Kind::SignExtend(inner))) => inner.sign_extend(size),
            _ if self.without_zero_extension().is_some() => self.resize(size),
            _ => Self::node(size, Kind::SignExtend(self.clone())),
        }
    }

    /// The narrower value that it extends with zeros.
    pub fn without_zero_extension(&self) -> Option<&Self> {
        match self.kind()? {
            Kind::Sum { constant: 0, terms } => match &terms[..] {
                [(atom, 1)] if atom.size() < self.size() => Some(atom),
                _ => None,
            },
            _ => None,
        }
    }

    /// `size` bytes from bit `shift` up.
    pub fn extract(&self, shift: u32, size: u8) -> Self {
        let bits = 8 * u32::from(self.size());
        let end = shift + 8 * u32::from(size);
        match (self, self.kind()) {
            _ if shift == 0 => self.resize(size),
            _ if shift >= bits => Self::constant(size, 0),
            (Self::Constant { bits, .. }, _) => Self::constant(size, bits >> shift),
            _ if end + 8 <= bits => self.resize(end.div_ceil(8) as u8).extract(shift, size),
            _ if end >= bits + 8 => self
                .extract(shift, (bits - shift).div_ceil(8) as u8)
                .resize(size),
            (_, Some(Kind::Extract { from, shift: first }))
                if end <= bits || first + bits >= 8 * u32::from(from.size()) =>
            {
                from.extract(first + shift, size)
            }
            (_, Some(Kind::Join(parts))) if 8 * u32::from(parts[0].0.size()) <= shift => {
                let upper =
                    Self::from_parts(parts[1..].iter().map(|part| part.0.clone()).collect());
                upper.extract(shift - 8 * u32::from(parts[0].0.size()), size)
            }
            _ => match self.without_zero_extension() {
                Some(narrow) => narrow.extract(shift, size),
                None => Self::node(
                    size,
                    Kind::Extract {
                        from: self.clone(),
                        shift,
                    },
                ),
            },
        }
    }

    pub fn shift_right(&self, places: u32) -> Self {
        self.extract(places, self.size())
    }

    /// For a word of up to seven bytes, and fewer places than it has bits.
    pub fn shift_right_signed(&self, places: u32) -> Self {
        let wide = (self.size() + places.div_ceil(8) as u8).min(8);
        self.sign_extend(wide).extract(places, self.size())
    }

    /// All ones if it is negative, and otherwise zero.
    pub fn sign_byte(&self) -> Self {
        self.extract(8 * u32::from(self.size() - 1), 1)
            .sign_extend(2)
            .extract(8, 1)
    }

    pub fn logic(op: Logic, a: &Self, b: &Self) -> Self {
        let (size, all) = (a.size(), mask(a.size()));
        match (op, a.as_constant(), b.as_constant()) {
            (Logic::And, Some(a), Some(b)) => Self::constant(size, a & b),
            (Logic::Or, Some(a), Some(b)) => Self::constant(size, a | b),
            (Logic::Xor, Some(a), Some(b)) => Self::constant(size, a ^ b),
            (_, Some(_), None) => Self::logic(op, b, a),
            (Logic::And, _, Some(0)) => b.clone(),
            (_, _, Some(0)) => a.clone(),
            (Logic::And, _, Some(bits)) if bits == all => a.clone(),
            (Logic::Or, _, Some(bits)) if bits == all => b.clone(),
            (Logic::Xor, _, Some(bits)) if bits == all => a.complement(),
            (Logic::Xor, _, Some(bits)) if bits == all / 2 + 1 => a.plus(bits),
            (Logic::Xor, ..) if a == b => Self::constant(size, 0),
            _ if a == b => a.clone(),
            _ => Self::node(size, Kind::Logic(op, a.clone(), b.clone())),
        }
    }

    pub fn byte(&self, index: u8) -> Byte {
        match *self {
            Self::Constant { bits, .. } => Byte::constant((bits >> (8 * index)) as u8),
            _ => Byte {
                word: self.clone(),
                index,
            },
        }
    }

    pub fn bytes(&self) -> impl Iterator<Item = Byte> {
        (0..self.size()).map(|index| self.byte(index))
    }

    /// The word of up to eight bytes, the lowest first.
    pub fn join(bytes: &[Byte]) -> Self {
        let constant = bytes
            .iter()
            .try_rfold(0, |high, byte| Some(high << 8 | byte.word.as_constant()?));
        if let Some(bits) = constant {
            return Self::constant(bytes.len() as u8, bits);
        }
        // 8-bit code complements a word byte by byte.
        let is_complement = |byte: &Byte| match byte.word.kind() {
            Some(Kind::Sum {
                constant: 255,
                terms,
            }) => byte.word.size() == 1 && terms.iter().all(|it| it.1 == 255),
            _ => false,
        };
        if bytes.len() > 1
            && bytes.iter().any(is_complement)
            && (bytes.iter()).all(|it| is_complement(it) || it.word.as_constant().is_some())
        {
            let plain = bytes.iter().map(|it| Byte::from(it.value().complement()));
            return Self::join(&SmallVec::<[Byte; 8]>::from_iter(plain)).complement();
        }
        // A multiple of 256 is added to a word by adding to its top byte alone.
        if let [lower @ .., top] = bytes
            && let Some(Kind::Sum {
                constant: offset @ 1..,
                terms,
            }) = top
                .word
                .kind()
                .filter(|_| top.word.size() == 1 && !lower.is_empty())
            && let [(atom, 1)] = &terms[..]
        {
            let plain: SmallVec<[Byte; 8]> =
                lower.iter().cloned().chain([atom.clone().into()]).collect();
            return Self::join(&plain).plus(offset << (8 * lower.len()));
        }
        let mut parts = SmallVec::new();
        let mut rest = bytes;
        while let Some((top, below)) = rest.split_last() {
            let belongs = |(byte, index): &(&Byte, u8)| byte.is(&top.word.byte(*index));
            let more = below
                .iter()
                .rev()
                .zip((0..top.index).rev())
                .take_while(belongs)
                .count();
            parts.push(
                top.word
                    .extract(8 * u32::from(top.index - more as u8), more as u8 + 1),
            );
            rest = &below[..below.len() - more];
        }
        parts.reverse();
        Self::from_parts(parts)
    }

    fn from_parts(mut parts: SmallVec<[Self; 4]>) -> Self {
        let size = parts.iter().map(Self::size).sum();
        match &parts[..] {
            [only] => return only.clone(),
            [.., top] if top.as_constant() == Some(0) => {
                parts.pop();
                return Self::from_parts(parts).resize(size);
            }
            [.., below, top] if top.is_sign_of(below) => {
                parts.pop();
                return Self::from_parts(parts).sign_extend(size);
            }
            _ => {}
        }
        // A joined or extended part is taken apart, so that the same bytes give the same word.
        let mut terms = Terms::new();
        let mut place = 0;
        for part in &parts {
            match part.kind() {
                Some(Kind::Join(inner)) => terms.extend(
                    inner
                        .iter()
                        .map(|(it, factor)| (it.clone(), factor << place)),
                ),
                _ => terms.push((part.clone(), 1 << place)),
            }
            place += 8 * u32::from(part.size());
        }
        match terms.iter().all(|term| term.0.as_constant().is_some()) {
            true => Self::sum(size, 0, terms),
            false => Self::node(size, Kind::Join(terms)),
        }
    }

    fn is_sign_of(&self, other: &Self) -> bool {
        let Some(Kind::Extract { from, shift }) = self.kind() else {
            return false;
        };
        let Some(Kind::SignExtend(source)) = from.kind() else {
            return false;
        };
        let is_all_sign = *shift >= 8 * u32::from(source.size())
            && shift + 8 * u32::from(self.size()) <= 8 * u32::from(from.size());
        is_all_sign && (self == other || source.sign_byte() == other.sign_byte())
    }

    /// A simpler form of its lowest bytes, where there is one.
    fn cut(&self, size: u8) -> Option<Self> {
        Some(match self.kind()? {
            Kind::Join(parts) => {
                let mut left = size;
                let kept = parts.iter().map_while(|(part, _)| {
                    let taken = Some(part.size().min(left)).filter(|&taken| taken > 0)?;
                    left -= taken;
                    Some(part.resize(taken))
                });
                Self::from_parts(kept.collect())
            }
            Kind::Extract { from, shift } => from.extract(*shift, size),
            Kind::SignExtend(inner) => inner.sign_extend(size),
            _ => return None,
        })
    }
}

fn add_term(size: u8, constant: &mut u64, terms: &mut Terms, part: Value, factor: u64) {
    let factor = factor & mask(size);
    if factor == 0 {
        return;
    }
    if let Some(bits) = part.as_constant() {
        *constant = constant.wrapping_add(bits.wrapping_mul(factor));
        return;
    }
    if let Some(Kind::Sum {
        constant: offset,
        terms: inner,
    }) = part.kind()
        && (part.size() >= size || part.without_zero_extension().is_some())
    {
        *constant = constant.wrapping_add(offset.wrapping_mul(factor));
        for (atom, more) in inner {
            add_term(
                size,
                constant,
                terms,
                atom.clone(),
                more.wrapping_mul(factor),
            );
        }
        return;
    }
    if part.size() > size
        && let Some(cut) = part.cut(size)
    {
        return add_term(size, constant, terms, cut, factor);
    }
    match terms.binary_search_by_key(&part.id(), |term| term.0.id()) {
        Ok(index) => terms[index].1 = terms[index].1.wrapping_add(factor) & mask(size),
        Err(index) => terms.insert(index, (part, factor)),
    }
}

impl Kind {
    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Value)) {
        match self {
            Self::Symbol(_) => {}
            Self::Sum { terms, .. } | Self::Join(terms) => {
                terms.iter().for_each(|term| visit(&term.0))
            }
            Self::Extract { from: a, .. }
            | Self::SignExtend(a)
            | Self::Table { address: a, .. } => visit(a),
            Self::Logic(_, a, b) | Self::Product(a, b) | Self::Test(Condition { a, b, .. }) => {
                visit(a);
                visit(b);
            }
        }
    }
}

impl Byte {
    pub const fn constant(bits: u8) -> Self {
        Self {
            word: Value::constant(1, bits as u64),
            index: 0,
        }
    }

    pub fn value(&self) -> Value {
        self.word.extract(8 * u32::from(self.index), 1)
    }

    /// Whether it is the same byte of the same word, which is quick to tell.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.index == other.index && self.word == other.word
    }

    pub fn is(&self, other: &Self) -> bool {
        self.is_identical(other)
            || self.word.size() != other.word.size() && self.value() == other.value()
    }
}

impl From<Value> for Byte {
    fn from(value: Value) -> Self {
        let low = value.resize(1);
        match low.kind() {
            Some(Kind::Extract { from, shift }) if shift % 8 == 0 => from.byte((shift / 8) as u8),
            _ => Self {
                word: low,
                index: 0,
            },
        }
    }
}
