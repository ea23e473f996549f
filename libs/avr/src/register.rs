//! Registers, status flags, and sets that hold both.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// One of the 32 byte registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u8);

impl Reg {
    pub const R0: Reg = Reg(0);
    pub const R1: Reg = Reg(1);

    pub const fn new(number: u8) -> Option<Reg> {
        if number < 32 { Some(Reg(number)) } else { None }
    }

    /// The register that the low five bits of `field` name.
    pub(crate) const fn from_field(field: u16) -> Reg {
        Reg(field as u8 & 31)
    }

    /// Reads a name such as `r24`.
    pub fn from_name(name: &str) -> Option<Reg> {
        Reg::new(name.strip_prefix(['r', 'R'])?.parse().ok()?)
    }

    pub fn all() -> impl DoubleEndedIterator<Item = Reg> {
        (0..32).map(Reg)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Only r16 to r31 work with an immediate.
    pub const fn is_upper(self) -> bool {
        self.0 >= 16
    }

    /// The other half of its pair.
    pub const fn partner(self) -> Reg {
        Reg(self.0 ^ 1)
    }

    /// The pair that this register is a half of.
    pub const fn pair(self) -> Pair {
        Pair(self.0 & !1)
    }
}

/// An even register and the next one, which holds the high byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pair(u8);

impl Pair {
    /// Where the multiplications leave their result.
    pub const PRODUCT: Pair = Pair(0);

    pub const fn from_low(low: Reg) -> Option<Pair> {
        if low.0 & 1 == 0 {
            Some(Pair(low.0))
        } else {
            None
        }
    }

    pub const fn low(self) -> Reg {
        Reg(self.0)
    }

    pub const fn high(self) -> Reg {
        Reg(self.0 + 1)
    }

    /// Only the top four pairs work with `adiw` and `sbiw`.
    pub const fn takes_immediate(self) -> bool {
        self.0 >= 24
    }
}

/// A pair that can address memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    X = 26,
    Y = 28,
    Z = 30,
}

impl Pointer {
    pub const ALL: [Pointer; 3] = [Pointer::X, Pointer::Y, Pointer::Z];

    pub const fn pair(self) -> Pair {
        Pair(self as u8)
    }

    pub fn from_pair(pair: Pair) -> Option<Pointer> {
        Pointer::ALL
            .into_iter()
            .find(|pointer| pointer.pair() == pair)
    }
}

/// A bit of the status register, numbered as there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Flag {
    C,
    Z,
    N,
    V,
    S,
    H,
    T,
    I,
}

impl Flag {
    pub const ALL: [Flag; 8] = {
        use Flag::*;
        [C, Z, N, V, S, H, T, I]
    };

    pub const fn index(self) -> usize {
        self as usize
    }
}

/// The unit that analyses track: a byte register or a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Reg(Reg),
    Flag(Flag),
}

impl Location {
    pub const COUNT: usize = 40;

    /// Registers come first, then flags.
    pub const fn index(self) -> usize {
        match self {
            Location::Reg(reg) => reg.index(),
            Location::Flag(flag) => 32 + flag.index(),
        }
    }
}

/// A set of registers and flags.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Locations(u64);

impl Locations {
    pub const NONE: Locations = Locations(0);
    pub const REGISTERS: Locations = Locations(0xffff_ffff);
    pub const FLAGS: Locations = Locations(0xff << 32);
    pub const ALL: Locations = Locations((1 << Location::COUNT) - 1);

    pub const fn of_flags(mut flags: &[Flag]) -> Locations {
        let mut bits = 0;
        while let [flag, rest @ ..] = flags {
            bits |= 1 << Location::Flag(*flag).index();
            flags = rest;
        }
        Locations(bits)
    }

    /// Bit `n` stands for the location whose index is `n`.
    pub(crate) const fn bits(self) -> u64 {
        self.0
    }

    pub(crate) const fn from_bits(bits: u64) -> Locations {
        Locations(bits & Locations::ALL.0)
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether all of `other` is in the set.
    pub fn contains(self, other: impl Into<Locations>) -> bool {
        (other.into() - self).is_empty()
    }

    /// Whether any of `other` is in the set.
    pub fn overlaps(self, other: impl Into<Locations>) -> bool {
        !(self & other).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = Location> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let index = (rest != 0).then(|| rest.trailing_zeros() as u8)?;
            rest &= rest - 1;
            Some(match Reg::new(index) {
                Some(reg) => Location::Reg(reg),
                None => Location::Flag(Flag::ALL[usize::from(index) - 32]),
            })
        })
    }

    pub fn registers(self) -> impl Iterator<Item = Reg> {
        self.iter().filter_map(|location| match location {
            Location::Reg(reg) => Some(reg),
            Location::Flag(_) => None,
        })
    }

    pub fn flags(self) -> impl Iterator<Item = Flag> {
        Flag::ALL.into_iter().filter(move |&f| self.contains(f))
    }
}

impl From<Location> for Locations {
    fn from(location: Location) -> Self {
        Locations(1 << location.index())
    }
}

impl From<Reg> for Locations {
    fn from(reg: Reg) -> Self {
        Location::Reg(reg).into()
    }
}

impl From<Flag> for Locations {
    fn from(flag: Flag) -> Self {
        Location::Flag(flag).into()
    }
}

impl From<Pair> for Locations {
    fn from(pair: Pair) -> Self {
        Locations(3 << pair.0)
    }
}

impl From<Pointer> for Locations {
    fn from(pointer: Pointer) -> Self {
        pointer.pair().into()
    }
}

impl<T: Into<Locations>> FromIterator<T> for Locations {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().fold(Locations::NONE, BitOr::bitor)
    }
}

impl<T: Into<Locations>> BitOr<T> for Locations {
    type Output = Locations;
    fn bitor(self, other: T) -> Locations {
        Locations(self.0 | other.into().0)
    }
}

impl<T: Into<Locations>> BitAnd<T> for Locations {
    type Output = Locations;
    fn bitand(self, other: T) -> Locations {
        Locations(self.0 & other.into().0)
    }
}

impl<T: Into<Locations>> Sub<T> for Locations {
    type Output = Locations;
    fn sub(self, other: T) -> Locations {
        Locations(self.0 & !other.into().0)
    }
}

impl<T: Into<Locations>> BitOrAssign<T> for Locations {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Locations>> SubAssign<T> for Locations {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Locations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut set = f.debug_set();
        set.entries(self.registers()).entries(self.flags()).finish()
    }
}
