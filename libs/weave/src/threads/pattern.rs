//! The rhythm that a copy of the secondary is cut to: room for its own code, and guests in between.

use takt_avr::Locations;
use takt_flow::Node;

use crate::code::Block;

/// It repeats.
#[derive(Clone)]
pub struct Pattern {
    pub slots: Vec<Slot>,
    /// How far into the first slot a coroutine call resumes it, and the balance of the gap there.
    pub entry: u32,
    pub entry_balance: i64,
}

#[derive(Clone)]
pub struct Slot {
    pub room: u32,
    pub guest: Guest,
    /// The flags that the guest destroys.
    pub destroys: Locations,
}

#[derive(Clone)]
pub enum Guest {
    /// A coroutine call of the primary. If counted, it is made only when a counter runs out.
    Switch { is_counted: bool },
    /// The primary's own code, in the order of memory. An exit's targets are its nodes in the primary.
    Code {
        blocks: Vec<(Node, Block)>,
        next: Node,
    },
}

/// The decrement, and the branch over the call.
pub const COUNT_CYCLES: u32 = 3;

impl Pattern {
    pub fn switching(room: u32, is_counted: bool) -> Self {
        let slot = Slot {
            room,
            guest: Guest::Switch { is_counted },
            destroys: Locations::FLAGS,
        };
        Self {
            slots: vec![slot],
            entry: 0,
            entry_balance: 0,
        }
    }

    /// The room of one segment, and whether it is counted, unless it holds the primary's code.
    pub fn segment(&self) -> Option<(u32, bool)> {
        match self.slots[0].guest {
            Guest::Switch { is_counted } => Some((self.slots[0].room, is_counted)),
            Guest::Code { .. } => None,
        }
    }

    pub fn room(&self) -> u32 {
        self.slots.iter().map(|it| it.room).sum()
    }
}
