//! One instruction or mark, with the part that it plays in the timing.

use takt_avr::code::{Action, Origin, Step, Symbol};
use takt_avr::{Address, Cells, ImmediateOp, Instruction, Locations, Port, Reg};

use crate::Machine;

/// An index into the lines of [`crate::Names`].
pub type Line = Origin;

pub const NO_LINE: Line = Origin(0);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Op {
    pub step: Step,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Work,
    /// It computes a counter or a state that the proof must follow.
    Follow,
    /// It takes this many cycles from a secondary's budget, or gives them back. With them, as many
    /// as `reserve` are paid ahead.
    Charge {
        cycles: i16,
        reserve: i16,
    },
    /// A timed access, which ends a gap of `min` to `max` cycles and starts the next.
    Access {
        min: u32,
        max: u32,
    },
    /// Of the function with this name, or else through Z.
    Call(Option<Symbol>),
    /// Takes no time and no space.
    Mark(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The current gap is this much longer.
    Credit(u32),
    /// The current gap is given up.
    Release,
    /// As the source has it: the loop around it must come round within this many cycles.
    Latency(u32),
    /// Only for the record.
    Promise(takt_record::timed::Mark),
    /// A credit that only balances pieces of code that are scheduled apart.
    Shift(i64),
    /// Like a timed access that ends a gap of no cycles but its shifts.
    Fix,
    /// Like a [`Mark::Fix`], but the gap that it starts is as long as its slowest path. Where paths
    /// meet, the quicker give the difference back to the budget in this register.
    Meter(Reg),
    /// Like a release, but no part of the promise.
    Drop,
    /// Where the primary goes on after a coroutine call.
    Leaf,
    /// Ends the life of the flags that a read of SREG does not need, and would prolong.
    DeadFlags,
    /// Between these two, the primary has registers of the secondary's, which each names. Those
    /// that hold nothing while the primary runs are not saved.
    Borrow {
        is_saved: bool,
    },
    GiveBack,
    /// In the blocks before and after the call with this number, once it is a jump to a shared callee.
    Calls(u32),
    Called(u32),
    /// Between these two, the primary's frame stands and the secondary may run.
    Spawn,
    Join,
}

impl Op {
    pub fn new(instruction: Instruction, line: Line) -> Self {
        Self::with_symbol(instruction, None, line)
    }

    pub fn with_symbol(instruction: Instruction, symbol: Option<Symbol>, line: Line) -> Self {
        use Instruction::*;
        let volatile = matches!(
            instruction,
            Load { .. } | Store { .. } | In { .. } | Out { .. } | SetPortBit { .. }
        );
        Self::of(
            Action::Instruction {
                instruction,
                symbol,
                volatile,
            },
            Role::Work,
            line,
        )
    }

    pub fn followed(instruction: Instruction, line: Line) -> Self {
        Self {
            role: Role::Follow,
            ..Self::new(instruction, line)
        }
    }

    pub fn charge(budget: Reg, cycles: i16, reserve: i16) -> Self {
        let subtraction = Instruction::immediate(ImmediateOp::Subi, budget, cycles as u8);
        Self {
            role: Role::Charge { cycles, reserve },
            ..Self::new(subtraction, NO_LINE)
        }
    }

    pub fn mark(mark: Mark, line: Line) -> Self {
        Self::of(
            Action::Mark {
                registers: Vec::new(),
                redefined: 0,
            },
            Role::Mark(mark),
            line,
        )
    }

    pub fn of(action: Action, role: Role, line: Line) -> Self {
        Self {
            step: Step {
                skip: None,
                action,
                origin: line,
            },
            role,
        }
    }

    pub fn line(&self) -> Line {
        self.step.origin
    }

    pub fn instruction(&self) -> Option<Instruction> {
        self.step.action.instruction()
    }

    /// Whether it is this instruction, and no skip guards it.
    pub fn is(&self, instruction: Instruction) -> bool {
        self.step.skip.is_none() && self.instruction() == Some(instruction)
    }

    pub fn symbol(&self) -> Option<Symbol> {
        match self.step.action {
            Action::Instruction { symbol, .. } => symbol,
            _ => None,
        }
    }

    pub fn reads(&self) -> Locations {
        self.step.reads().into()
    }

    pub fn writes(&self) -> Locations {
        self.step.writes().into()
    }

    pub fn is_volatile(&self) -> bool {
        matches!(self.step.action, Action::Instruction { volatile: true, .. })
    }

    /// Whether it reads something that another thread or a device may change.
    pub fn polls(&self) -> bool {
        let is_read = match self.instruction() {
            Some(Instruction::In { port, .. }) => {
                ![Port::SREG, Port::SPL, Port::SPH].contains(&port)
            }
            other => matches!(other, Some(Instruction::Load { .. })),
        };
        is_read && self.is_volatile() || matches!(self.role, Role::Call(_))
    }

    pub fn loaded_variable(&self) -> Option<Symbol> {
        match self.instruction()? {
            Instruction::Load {
                address: Address::Direct(_),
                ..
            } => self.symbol(),
            _ => None,
        }
    }

    /// Whether a gap starts or ends with it.
    pub fn is_border(&self) -> bool {
        matches!(
            self.role,
            Role::Access { .. }
                | Role::Mark(Mark::Release | Mark::Fix | Mark::Meter(_) | Mark::Drop)
        )
    }

    /// `None` where the time is not fixed.
    pub fn cycles(&self, machine: Machine) -> Option<u32> {
        let skip = self
            .step
            .skip
            .map_or(0, |test| machine.fixed_cycles(Instruction::Skip(test)));
        match self.role {
            Role::Mark(_) => Some(0),
            _ => Some(skip + machine.cycles(self.instruction()?, self.symbol().is_some())?),
        }
    }

    pub fn bytes(&self, machine: Machine) -> u32 {
        match self.role {
            Role::Call(callee) => 2 + 2 * u32::from(machine.has_jmp && callee.is_some()),
            _ => {
                self.instruction().map_or(0, Instruction::size)
                    + 2 * u32::from(self.step.skip.is_some())
            }
        }
    }

    /// `None` if no instruction does the same with those registers.
    pub fn renamed(&self, read: impl Fn(Reg) -> Reg, written: impl Fn(Reg) -> Reg) -> Option<Self> {
        let step = self.step.rename(
            |cell| cell.register().map_or(cell, |it| read(it).into()),
            |cell| cell.register().map_or(cell, |it| written(it).into()),
        )?;
        Some(Self {
            step,
            role: self.role,
        })
    }

    /// Unlike [`Step::live_before`], it takes every instruction to be needed.
    pub fn live_before(&self, live: Locations) -> Locations {
        let after = Cells::from(live);
        match self.step.is_dead(after) {
            true => live | self.reads(),
            false => self.step.live_before(after).into(),
        }
    }
}
