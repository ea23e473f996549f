//! The rhythm that a copy of the secondary is cut to: room for its own code, and guests in between.

use takt_avr::Locations;
use takt_flow::Node;

use super::meter::Refill;
use crate::code::Block;

/// A graph of slots.
#[derive(Clone)]
pub struct Pattern {
    pub slots: Vec<Slot>,
    /// How far into the first slot the primary enters it, and the balance there if that is in a gap.
    pub entry: u32,
    pub entry_balance: Option<i64>,
    /// The primary enters it only once, before the secondary has started.
    pub is_synchronous: bool,
    /// It is metered, and a call may last for several budgets.
    pub refill: Option<Refill>,
}

#[derive(Clone)]
pub struct Slot {
    pub room: u32,
    pub guest: Guest,
    /// The flags that the guest destroys.
    pub destroys: Locations,
    /// From the guest on, the likeliest first.
    pub ways: Vec<Way>,
    /// How often a likely run of the primary comes here.
    pub visits: u32,
}

#[derive(Clone, Copy)]
pub struct Way {
    /// The primary's block that it leads to.
    pub node: Node,
    /// The slot, and how much of its room is gone. `None` if it calls the primary.
    pub goal: Option<(usize, u32)>,
    pub visits: u32,
}

#[derive(Clone)]
pub enum Guest {
    Switch(Switch),
    /// The primary's own code, in the order of memory. An exit's targets are its nodes in the primary.
    Code(Vec<(Node, Block)>),
}

/// When the end of a slot is a coroutine call of the primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Switch {
    Always,
    /// When a count of slots runs out.
    Counted,
    /// When a budget of cycles runs out. Slots are then charged what they take, and need no padding.
    Metered,
    /// The only slot lasts until the secondary has ended.
    AtEnd,
}

impl Switch {
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Always | Self::Counted)
    }
}

/// The decrement or the charge, and the branch over the call.
pub const COUNT_CYCLES: u32 = 3;

impl Pattern {
    pub fn switching(room: u32, switch: Switch) -> Self {
        let way = Way {
            node: takt_flow::Graph::ENTRY,
            goal: Some((0, 0)),
            visits: 1,
        };
        Self {
            slots: vec![Slot {
                room,
                guest: Guest::Switch(switch),
                destroys: Locations::FLAGS,
                ways: vec![way],
                visits: 1,
            }],
            entry: 0,
            entry_balance: None,
            is_synchronous: false,
            refill: None,
        }
    }

    /// The room of one segment and how it ends, unless it holds the primary's code.
    pub fn segment(&self) -> Option<(u32, Switch)> {
        match self.slots[0].guest {
            Guest::Switch(switch) => Some((self.slots[0].room, switch)),
            Guest::Code(_) => None,
        }
    }

    pub fn switch(&self) -> Option<Switch> {
        self.segment().map(|it| it.1)
    }

    /// Whether every path through a slot takes its whole room.
    pub fn is_exact(&self) -> bool {
        self.switch().is_none_or(Switch::is_exact)
    }
}

/// Those that a coroutine call may resume. A synchronous one comes last.
pub fn resumable(patterns: &[Pattern]) -> &[Pattern] {
    let is_last_once = patterns.last().is_some_and(|it| it.is_synchronous);
    &patterns[..patterns.len() - usize::from(is_last_once)]
}
