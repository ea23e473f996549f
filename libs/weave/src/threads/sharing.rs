//! Who has which register: the primary, the secondary, or both in turn.
//!
//! This follows from the code as it is, so it is right whatever the register allocator was told.

use takt_avr::{ImmediateOp, Instruction, Locations, Reg};

use super::borrow::Home;
use super::copies::{copy, join_copies};
use super::storage::Storage;
use crate::Machine;
use crate::code::Code;
use crate::error::Error;
use crate::names::Names;
use crate::op::{Line, Op, Role};

/// What a thread does with registers, but for those that it borrows.
#[derive(Clone, Copy)]
pub struct Usage {
    pub used: Locations,
    pub written: Locations,
    /// Of those, the ones that hold nothing of its own while the other thread runs.
    passing: Locations,
    borrowed: Locations,
}

impl Usage {
    pub fn of(code: &Code) -> Self {
        let borrowed = code.borrowed(true);
        let kept = Locations::REGISTERS - borrowed;
        Self {
            used: code.used() & kept,
            written: code.written() & kept,
            passing: code.borrowed(false),
            borrowed,
        }
    }
}

#[derive(Clone)]
pub struct Sharing {
    /// Each with the home of the secondary's value, and that of the primary's.
    swapped: Vec<(Reg, Home, Home)>,
    machine: Machine,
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
    /// Those that are nothing to the secondary or to the switch.
    pub spare: Locations,
}

/// The count, the state and the flags. The first two take constants, so they get upper registers first.
/// They hold nothing while the primary runs, and may be among its `passing` ones.
fn control(free: Locations, passing: Locations) -> Option<[Reg; 3]> {
    let mut open = Vec::from_iter((free | passing).registers());
    open.sort_by_key(|it| !it.is_upper());
    let [count, state] = *open.first_chunk()?;
    Some([count, state, (free - count - state).registers().next()?])
}

fn usual_control(machine: Machine) -> impl Iterator<Item = Reg> {
    let all = control(machine.registers() - machine.zero().pair(), Locations::NONE);
    all.into_iter().flatten()
}

/// No partition gives these to a thread, since they control the calls.
pub fn reserved(machine: Machine) -> Locations {
    usual_control(machine).collect()
}

/// Those of them that the primary may use between two calls.
pub fn vacant(machine: Machine) -> Locations {
    usual_control(machine).take(2).collect()
}

impl Sharing {
    pub fn between(
        primary: &Code,
        secondary: Usage,
        storage: &mut Storage,
        names: &mut Names,
    ) -> Result<Self, Error> {
        let (machine, primary) = (primary.machine, Usage::of(primary));
        let shared = primary.written & secondary.used | primary.used & secondary.written;
        let shared = shared - machine.fixed;
        let mut free = machine.registers() - primary.used - secondary.used - machine.zero();
        // The proof does not follow a value through a loan.
        let [count, state, flags] =
            control(free - primary.borrowed, primary.passing - secondary.used)
                .ok_or(Error::NoRegister)?;
        free = free - count - state - flags;
        // The secondary's values always move, and the primary's only if they are live.
        let [first, second] =
            [(); 2].map(|()| Home::find(shared, &mut free, |_| storage.byte(names)));
        let both = |(reg, secondary)| {
            let (_, primary) = *second.iter().find(|it| it.0 == reg)?;
            Some((reg, secondary, primary))
        };
        Ok(Self {
            swapped: first.into_iter().filter_map(both).collect(),
            machine,
            state,
            count,
            flags,
            borrowed: (machine.registers().registers().last())
                .filter(|it| it.is_upper())
                .ok_or(Error::NoRegister)?,
            primary: primary.written - shared - count - state,
            secondary: secondary.used - shared,
            spare: (free | primary.written)
                - secondary.used
                - machine.zero()
                - machine.fixed
                - count
                - state,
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
        let needed = self.swapped.iter().filter(|it| live.contains(it.0));
        let saves = needed.map(|it| it.2.save(it.0, line));
        let restores = self.swapped.iter().map(|it| it.1.restore(it.0, line));
        join_copies(saves.chain(restores).collect(), self.machine)
    }

    pub fn come_back(&self, live: Locations, line: Line) -> Vec<Op> {
        let saves = self.swapped.iter().map(|it| it.1.save(it.0, line));
        let needed = self.swapped.iter().filter(|it| live.contains(it.0));
        let restores = needed.map(|it| it.2.restore(it.0, line));
        join_copies(saves.chain(restores).collect(), self.machine)
    }

    /// Loads a spare register, before the count is loaded.
    pub fn set_rounds(&self, d: Reg, value: u8, line: Line) -> Vec<Op> {
        load(d, if d.is_upper() { d } else { self.count }, value, line)
    }

    /// Loads a control register in the primary, which needs `live`.
    pub fn set(&self, d: Reg, value: u8, live: Locations, line: Line) -> Vec<Op> {
        let through = |r| load(d, r, value, line);
        match ((self.primary | self.swapped()) - live)
            .registers()
            .find(|it| it.is_upper())
        {
            _ if d.is_upper() => through(d),
            Some(dead) => through(dead),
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

/// Only an upper register takes a constant, so it may have to pass `through` another.
fn load(d: Reg, through: Reg, value: u8, line: Line) -> Vec<Op> {
    let ldi = Instruction::immediate(ImmediateOp::Ldi, through, value);
    let moving = (d != through).then(|| Op {
        role: Role::Follow,
        ..copy(d, through, line)
    });
    Vec::from_iter([Op::followed(ldi, line)].into_iter().chain(moving))
}
