//! Everything that holds a value and that no pointer reaches: registers, flags and spill slots.

use std::ops::{BitAnd, BitOr, Sub};

use crate::{Flag, Location, Locations, Pair, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cell(u8);

impl Cell {
    /// As many as `ldd` reaches.
    pub const SLOTS: usize = 64;
    pub const COUNT: usize = Location::COUNT + Cell::SLOTS;

    /// The spilled byte at `Y + offset`.
    pub fn slot(offset: u8) -> Cell {
        assert!(usize::from(offset) < Cell::SLOTS);
        Cell(Location::COUNT as u8 + offset)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn register(self) -> Option<Reg> {
        Reg::new(self.0)
    }

    /// The offset from Y, for a slot.
    pub const fn offset(self) -> Option<u8> {
        self.0.checked_sub(Location::COUNT as u8)
    }
}

impl From<Reg> for Cell {
    fn from(reg: Reg) -> Cell {
        Cell(Location::Reg(reg).index() as u8)
    }
}

impl From<Flag> for Cell {
    fn from(flag: Flag) -> Cell {
        Cell(Location::Flag(flag).index() as u8)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cells(u128);

impl Cells {
    pub const NONE: Cells = Cells(0);
    pub const REGISTERS: Cells = Cells(Locations::REGISTERS.bits() as u128);
    pub const FLAGS: Cells = Cells(Locations::FLAGS.bits() as u128);

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether any of `other` is in the set.
    pub fn overlaps(self, other: impl Into<Cells>) -> bool {
        !(self & other).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = Cell> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let index = (rest != 0).then(|| rest.trailing_zeros() as u8)?;
            rest &= rest - 1;
            Some(Cell(index))
        })
    }

    pub fn registers(self) -> impl Iterator<Item = Reg> {
        self.iter().map_while(Cell::register)
    }
}

impl From<Cell> for Cells {
    fn from(cell: Cell) -> Cells {
        Cells(1 << cell.0)
    }
}

impl From<Locations> for Cells {
    fn from(locations: Locations) -> Cells {
        Cells(locations.bits().into())
    }
}

/// Leaves out the slots.
impl From<Cells> for Locations {
    fn from(cells: Cells) -> Locations {
        Locations::from_bits(cells.0 as u64)
    }
}

impl From<Reg> for Cells {
    fn from(reg: Reg) -> Cells {
        Cell::from(reg).into()
    }
}

impl From<Flag> for Cells {
    fn from(flag: Flag) -> Cells {
        Cell::from(flag).into()
    }
}

impl From<Pair> for Cells {
    fn from(pair: Pair) -> Cells {
        Locations::from(pair).into()
    }
}

impl<T: Into<Cells>> FromIterator<T> for Cells {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Cells {
        items.into_iter().fold(Cells::NONE, BitOr::bitor)
    }
}

impl<T: Into<Cells>> BitOr<T> for Cells {
    type Output = Cells;
    fn bitor(self, other: T) -> Cells {
        Cells(self.0 | other.into().0)
    }
}

impl<T: Into<Cells>> BitAnd<T> for Cells {
    type Output = Cells;
    fn bitand(self, other: T) -> Cells {
        Cells(self.0 & other.into().0)
    }
}

impl<T: Into<Cells>> Sub<T> for Cells {
    type Output = Cells;
    fn sub(self, other: T) -> Cells {
        Cells(self.0 & !other.into().0)
    }
}
