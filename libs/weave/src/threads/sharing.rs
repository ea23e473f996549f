//! Who has which register: the primary, the secondary, or both in turn.
//!
//! This follows from the code as it is, so it is right whatever the register allocator was told.

use takt_avr::{BinaryOp, ImmediateOp, Instruction, Locations, Pair, Reg};
use takt_flow::Graph;

use super::storage::{Storage, load, store};
use crate::code::{Code, Exit};
use crate::error::Error;
use crate::inline::callee_of;
use crate::names::Names;
use crate::op::{Line, NO_LINE, Op};

/// The state, the count and the flags.
const CONTROL_REGISTERS: usize = 3;

/// Where a value waits while the other thread has its register.
#[derive(Clone, Copy)]
enum Home {
    Register(Reg),
    Memory(takt_avr::code::Symbol),
}

/// What the secondary does with registers.
#[derive(Clone, Copy)]
pub struct Usage {
    used: Locations,
    written: Locations,
}

impl Usage {
    pub fn of(code: &Code) -> Self {
        Self {
            used: code.used() & Locations::REGISTERS,
            written: code.written(),
        }
    }
}

impl Home {
    fn save(self, r: Reg, line: Line) -> Op {
        match self {
            Self::Register(d) => Op::new(Instruction::binary(BinaryOp::Mov, d, r), line),
            Self::Memory(to) => store(to, r, line),
        }
    }

    fn restore(self, d: Reg, line: Line) -> Op {
        match self {
            Self::Register(r) => Op::new(Instruction::binary(BinaryOp::Mov, d, r), line),
            Self::Memory(from) => load(d, from, line),
        }
    }
}

#[derive(Clone)]
pub struct Sharing {
    /// Each with the home of the secondary's value, and that of the primary's.
    swapped: Vec<(Reg, Home, Home)>,
    /// Says where the primary goes on, and in its top bit, which pattern the secondary is to follow.
    pub state: Reg,
    /// The segments that are left.
    pub count: Reg,
    /// The secondary's flags.
    pub flags: Reg,
    /// An upper register to use, and restore, where none is dead.
    borrowed: Reg,
    pub primary: Locations,
    pub secondary: Locations,
}

/// Without what its calls destroy.
fn explicit(code: &Code, effect: fn(&Op) -> Locations) -> Locations {
    code.ops()
        .filter(|op| callee_of(op).is_none())
        .map(effect)
        .collect::<Locations>()
        & Locations::REGISTERS
}

fn read_by(code: &Code) -> Locations {
    let branches = code
        .blocks
        .values()
        .filter(|it| matches!(it.exit, Exit::Branch { .. }));
    code.ops()
        .map(Op::reads)
        .chain(branches.map(|it| it.exit.reads()))
        .collect::<Locations>()
        & Locations::REGISTERS
}

fn conflicts(primary: &Code, secondary: Usage) -> Locations {
    explicit(primary, Op::writes) & secondary.used | read_by(primary) & secondary.written
}

/// Moves the primary's registers out of the secondary's way, as far as others are free.
fn evade(primary: &mut Code, secondary: Usage) {
    let zero = primary.machine.zero();
    // The pointers first, which have the least choice.
    for reg in Vec::from_iter(conflicts(primary, secondary).registers())
        .into_iter()
        .rev()
    {
        let mut free = Vec::from_iter(
            (primary.machine.registers() - primary.used() - secondary.used - zero).registers(),
        );
        // The upper ones are scarce.
        free.sort_by_key(|it| it.is_upper());
        free.drain(..CONTROL_REGISTERS.min(free.len()));
        let singly = free.iter().map(|&to| [(reg, to); 2]);
        let pairs = free
            .iter()
            .filter_map(|&low| Pair::from_low(low))
            .filter(|it| free.contains(&it.high()));
        let in_pairs =
            pairs.map(|to| [(reg.pair().low(), to.low()), (reg.pair().high(), to.high())]);
        let mut moves = singly
            .chain(in_pairs)
            .filter(|_| conflicts(primary, secondary).contains(reg));
        let renamed = moves.find_map(|moves| {
            let map = |it: Reg| {
                moves
                    .iter()
                    .find(|each| each.0 == it)
                    .map_or(it, |each| each.1)
            };
            let mut renamed = primary.with_registers(map)?;
            let clear = Op::new(Instruction::binary(BinaryOp::Mov, map(zero), zero), NO_LINE);
            renamed[Graph::ENTRY]
                .ops
                .splice(..0, (map(zero) != zero).then_some(clear));
            Some(renamed)
        });
        drop(moves);
        renamed.into_iter().for_each(|it| *primary = it);
    }
}

impl Sharing {
    pub fn between(
        primary: &mut Code,
        secondary: Usage,
        storage: &mut Storage,
        names: &mut Names,
    ) -> Result<Self, Error> {
        evade(primary, secondary);
        // The copy of the zero register is made before the secondary starts.
        let first = primary[Graph::ENTRY]
            .ops
            .first()
            .filter(|it| it.line() == NO_LINE && it.reads() == primary.machine.zero().into())
            .cloned();
        let mut body = primary.clone();
        body[Graph::ENTRY].ops.drain(..usize::from(first.is_some()));
        let shared = conflicts(&body, secondary);

        let mut free = Vec::from_iter(
            (primary.machine.registers()
                - primary.used()
                - secondary.used
                - primary.machine.zero())
            .registers(),
        );
        let (Some(count), Some(state), false) = (free.pop(), free.pop(), free.is_empty()) else {
            return Err(Error::NoRegister);
        };
        let flags = free.remove(0);
        let mut home = || {
            free.pop()
                .map_or_else(|| Home::Memory(storage.byte(names)), Home::Register)
        };
        let homes = Vec::from_iter(shared.registers().map(|reg| (reg, home())));
        let swapped = homes
            .into_iter()
            .map(|(reg, secondary)| (reg, secondary, home()))
            .collect();

        let exposed = (primary.machine.scratch() & secondary.used) - shared;
        let exposed = Vec::from_iter(
            exposed
                .registers()
                .filter(|_| primary.ops().any(|it| callee_of(it).is_some()))
                .map(|it| (it, storage.byte(names))),
        );
        for block in primary.blocks.values_mut() {
            for index in (0..block.ops.len()).rev() {
                if let (Some(_), line) = (callee_of(&block.ops[index]), block.ops[index].line()) {
                    block.ops.splice(
                        index + 1..index + 1,
                        exposed.iter().map(|&(reg, at)| load(reg, at, line)),
                    );
                    block.ops.splice(
                        index..index,
                        exposed.iter().map(|&(reg, at)| store(at, reg, line)),
                    );
                }
            }
        }
        Ok(Self {
            swapped,
            state,
            count,
            flags,
            borrowed: (primary.machine.registers().registers().last())
                .filter(|it| it.is_upper())
                .ok_or(Error::NoRegister)?,
            primary: explicit(&body, Op::writes) - shared,
            secondary: secondary.used - shared,
        })
    }

    pub fn swapped(&self) -> Locations {
        self.swapped.iter().map(|it| it.0).collect()
    }

    /// What must be as it is when the secondary is resumed.
    pub fn needed_by_secondary(&self) -> Locations {
        self.secondary | self.swapped() | self.state | self.count | self.flags
    }

    /// From the primary, which needs `live`, to the secondary.
    pub fn leave(&self, live: Locations, line: Line) -> Vec<Op> {
        let each = |&(reg, secondary, primary): &(Reg, Home, Home)| {
            live.contains(reg)
                .then(|| primary.save(reg, line))
                .into_iter()
                .chain([secondary.restore(reg, line)])
        };
        self.swapped.iter().flat_map(each).collect()
    }

    pub fn come_back(&self, live: Locations, line: Line) -> Vec<Op> {
        let each = |&(reg, secondary, primary): &(Reg, Home, Home)| {
            [secondary.save(reg, line)]
                .into_iter()
                .chain(live.contains(reg).then(|| primary.restore(reg, line)))
        };
        self.swapped.iter().flat_map(each).collect()
    }

    /// Loads a control register in the primary, which needs `live`.
    pub fn set(&self, d: Reg, value: u8, live: Locations, line: Line) -> Vec<Op> {
        let ldi = |d| Op::followed(Instruction::immediate(ImmediateOp::Ldi, d, value), line);
        let through = |r| {
            [
                ldi(r),
                Op::followed(Instruction::binary(BinaryOp::Mov, d, r), line),
            ]
        };
        match ((self.primary | self.swapped()) - live)
            .registers()
            .find(|it| it.is_upper())
        {
            _ if d.is_upper() => vec![ldi(d)],
            Some(dead) => through(dead).to_vec(),
            None => {
                let any = self.borrowed;
                [Op::new(Instruction::Push(any), line)]
                    .into_iter()
                    .chain(through(any))
                    .chain([Op::new(Instruction::Pop(any), line)])
                    .collect()
            }
        }
    }
}
