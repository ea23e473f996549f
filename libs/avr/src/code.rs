//! A function after register allocation, as plain data.
//!
//! A skip and the instruction after it are one [`Step`], so no analysis can overlook that the
//! instruction is conditional. What this crate cannot express, the host keeps: a step names it by
//! a number and states what it reads and writes.

use std::fmt;

use cranelift_entity::SecondaryMap;
use takt_flow::{Graph, Node};

use crate::{
    Address, BinaryOp, Cell, Cells, Effects, Flag, Instruction, Locations, Pointer, Port, Reg, Test,
};

#[derive(Clone, Debug)]
pub struct Function {
    /// No edge leads to the entry.
    pub graph: Graph,
    pub blocks: SecondaryMap<Node, Vec<Step>>,
    pub machine: Machine,
}

/// What the function may use.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Holds zero on entry, and wherever code that is not ours reads it.
    pub zero: Reg,
    /// The registers that may take any value at no cost.
    pub free: Locations,
    /// Those that the host will push and pop if the function writes them.
    pub savable: Locations,
    pub has_movw: bool,
    pub has_adiw: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// When the action is skipped. In code under a promise, only an [`Instruction::is_skippable`] has one.
    pub skip: Option<Test>,
    pub action: Action,
    /// The host's instruction that this one stands for, and whose source line it has.
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(pub u32);

/// A number that only the linker knows. Equal symbols have equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Any instruction but a skip or a transfer of control.
    Instruction {
        instruction: Instruction,
        /// Takes the place of the immediate or the direct address.
        symbol: Option<Symbol>,
        /// An access to memory or to SREG that must happen as it stands. Any other write to SREG
        /// restores the arithmetic flags, and leaves T and I as they are.
        volatile: bool,
    },
    /// A copy between a register and a spill slot.
    Transfer { to: Cell, from: Cell },
    /// A statement about values, in whichever registers they are. It emits no code, and counts as
    /// the source of the first `redefined` of them.
    Mark {
        registers: Vec<Reg>,
        redefined: usize,
    },
    /// A call or inline assembly, which may do anything to memory.
    Opaque(Effects),
    /// A branch, a jump or a return, with what it reads. Only others of its kind follow it.
    Exit(Locations),
}

impl From<Instruction> for Action {
    fn from(instruction: Instruction) -> Action {
        Action::Instruction {
            instruction,
            symbol: None,
            volatile: false,
        }
    }
}

impl Action {
    /// `None` between two slots, which takes more than one instruction.
    pub fn copy(to: Cell, from: Cell) -> Option<Action> {
        match (to.register(), from.register()) {
            (Some(d), Some(r)) => Some(Instruction::binary(BinaryOp::Mov, d, r).into()),
            (None, None) => None,
            _ => Some(Action::Transfer { to, from }),
        }
    }

    /// The destination and the source, if it copies one byte.
    pub fn as_copy(&self) -> Option<(Cell, Cell)> {
        match (self, self.plain()) {
            (
                _,
                Some(Instruction::Binary {
                    op: BinaryOp::Mov,
                    d,
                    r,
                }),
            ) => Some((d.into(), r.into())),
            (&Action::Transfer { to, from }, _) => Some((to, from)),
            _ => None,
        }
    }

    /// The instruction, if it has no symbol and is not volatile.
    pub fn plain(&self) -> Option<Instruction> {
        match *self {
            Action::Instruction {
                instruction,
                symbol: None,
                volatile: false,
            } => Some(instruction),
            _ => None,
        }
    }

    /// The one instruction that it stands for, if there is one.
    pub fn instruction(&self) -> Option<Instruction> {
        let frame = |slot: Cell| Some(Address::Offset(Pointer::Y, slot.offset()?));
        match *self {
            Action::Instruction { instruction, .. } => Some(instruction),
            Action::Transfer { to, from } => Some(match to.register() {
                Some(d) => Instruction::Load {
                    d,
                    address: frame(from)?,
                },
                None => Instruction::Store {
                    address: frame(to)?,
                    r: from.register()?,
                },
            }),
            _ => None,
        }
    }

    pub fn reads(&self) -> Cells {
        match self {
            Action::Instruction { instruction, .. } => instruction.effects().reads.into(),
            Action::Transfer { from, .. } => Cells::from(*from) | Pointer::Y.pair(),
            Action::Mark { registers, .. } => registers.iter().copied().collect(),
            Action::Opaque(Effects { reads, .. }) | Action::Exit(reads) => (*reads).into(),
        }
    }

    pub fn writes(&self) -> Cells {
        match self {
            Action::Instruction {
                instruction:
                    Instruction::Out {
                        port: Port::SREG, ..
                    },
                volatile: false,
                ..
            } => Cells::FLAGS - Flag::T - Flag::I,
            Action::Instruction { instruction, .. } => instruction.effects().writes.into(),
            Action::Transfer { to, .. } => (*to).into(),
            Action::Mark {
                registers,
                redefined,
            } => registers[..*redefined].iter().copied().collect(),
            Action::Opaque(effects) => effects.writes.into(),
            Action::Exit(_) => Cells::NONE,
        }
    }

    /// Whether all that it does is to write cells.
    pub fn is_pure(&self) -> bool {
        use Instruction::*;
        match *self {
            Action::Instruction {
                instruction,
                volatile: false,
                ..
            } => match instruction {
                Binary { .. } | Immediate { .. } | Unary { .. } | Multiply { .. } => true,
                Movw { .. } | Adiw { .. } | Sbiw { .. } | Bst { .. } | Bld { .. } => true,
                Load { .. } | LoadProgram { .. } => true,
                In { port, .. } | Out { port, .. } => port == Port::SREG,
                SetFlag { flag, .. } => flag != Flag::I,
                _ => false,
            },
            Action::Transfer { .. } => true,
            _ => false,
        }
    }
}

impl Step {
    /// The same place in the source and the same condition, with another action.
    pub fn with(&self, action: impl Into<Action>) -> Step {
        Step {
            skip: self.skip,
            action: action.into(),
            origin: self.origin,
        }
    }

    /// What the skip reads.
    pub fn tested(&self) -> Cells {
        self.skip.map_or(Cells::NONE, |test| {
            Instruction::Skip(test).effects().reads.into()
        })
    }

    pub fn reads(&self) -> Cells {
        self.action.reads() | self.tested()
    }

    /// What it may write.
    pub fn writes(&self) -> Cells {
        self.action.writes()
    }

    /// As [`Instruction::rename`]. The caller sees to it that a conditional result stays where the
    /// value is that it may replace.
    pub fn rename(
        &self,
        read: impl Fn(Cell) -> Cell,
        written: impl Fn(Cell) -> Cell,
    ) -> Option<Step> {
        let in_register =
            |map: &dyn Fn(Cell) -> Cell, reg: Reg| map(reg.into()).register().unwrap_or(reg);
        let (read_register, written_register) = (
            |reg| in_register(&read, reg),
            |reg| in_register(&written, reg),
        );
        let stays =
            |cells: Cells, map: &dyn Fn(Cell) -> Cell| cells.iter().all(|cell| map(cell) == cell);
        let action = match (&self.action, self.action.as_copy()) {
            (_, Some((to, from))) => Action::copy(written(to), read(from))?,
            (
                &Action::Instruction {
                    instruction,
                    symbol,
                    volatile,
                },
                _,
            ) => {
                let instruction = instruction.rename(read_register, written_register)?;
                Action::Instruction {
                    instruction,
                    symbol,
                    volatile,
                }
            }
            (
                &Action::Mark {
                    ref registers,
                    redefined,
                },
                _,
            ) if self.writes().iter().all(|cell| read(cell) == written(cell)) => Action::Mark {
                registers: registers.iter().copied().map(read_register).collect(),
                redefined,
            },
            (other, _) if stays(other.reads(), &read) && stays(other.writes(), &written) => {
                other.clone()
            }
            _ => return None,
        };
        Some(Step {
            skip: self.skip.map(|test| test.rename(read_register)),
            action,
            origin: self.origin,
        })
    }
}

impl Function {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.values().flatten()
    }

    /// The registers that the host has to push and pop.
    pub fn registers_to_save(&self) -> impl Iterator<Item = Reg> + use<> {
        (self.steps().map(Step::writes).collect::<Cells>() & self.machine.savable).registers()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(test) = self.skip {
            write!(f, "{} / ", Instruction::Skip(test))?;
        }
        match (&self.action, self.action.instruction()) {
            (
                Action::Instruction {
                    symbol: Some(symbol),
                    ..
                },
                Some(instruction),
            ) => write!(f, "{instruction} ; {symbol:?}"),
            (_, Some(instruction)) => write!(f, "{instruction}"),
            (other, None) => write!(f, "; {other:?}"),
        }
    }
}
