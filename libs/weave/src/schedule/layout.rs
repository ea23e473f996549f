//! The instructions that end each block, given the order of the blocks and their distances.

use cranelift_entity::SecondaryMap;
use takt_avr::{Flag, Instruction, Target, Test};
use takt_flow::Node;

use crate::code::{Code, Condition, Exit};

/// How far a transfer has been found to go. It only grows, so that the layout settles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Branch,
    Relative,
    Absolute,
}

impl Reach {
    /// Of a transfer over this many bytes, from the next instruction.
    pub fn of(bytes: i64, has_jmp: bool) -> Self {
        match bytes {
            -128..=126 => Self::Branch,
            ..-4096 | 4095.. if has_jmp => Self::Absolute,
            _ => Self::Relative,
        }
    }

    pub fn target(self) -> Target {
        if self == Self::Absolute {
            Target::Absolute(0)
        } else {
            Target::Relative(0)
        }
    }
}

/// The first part of a block's end, which may leave it.
#[derive(Clone, Copy, Debug)]
pub enum Leave {
    Branch {
        flag: Flag,
        set: bool,
    },
    /// A jump that is passed over if the condition holds.
    JumpUnless(Condition),
}

/// A block ends with a conditional transfer, padding, and an unconditional one. Each may be absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    pub taken: Option<(Leave, Node)>,
    /// Where control goes otherwise, and whether it needs an instruction to get there.
    pub other: Option<(Node, bool)>,
    /// Those of the two transfers.
    pub reaches: [Reach; 2],
}

pub type Endings = SecondaryMap<Node, Ending>;

pub fn endings(code: &Code, reaches: &SecondaryMap<Node, [Reach; 2]>) -> Endings {
    let ending = |(place, &node): (usize, &Node)| {
        let (next, reaches) = (code.order.get(place + 1).copied(), reaches[node]);
        let other = |to| Some((to, Some(to) != next));
        let (taken, other) = match code[node].exit {
            Exit::Jump(to) => (None, other(to)),
            Exit::Suspend { to, .. } => (None, Some((to, true))),
            Exit::Resume { back, .. } => (None, back.map(|it| (it.to, true))),
            Exit::Return { .. } => (None, None),
            // Or the proof would see it fall into what comes next.
            Exit::Stop => (None, Some((node, true))),
            Exit::Branch { condition, yes, no } => {
                let (stays, to, rest) = match condition.negated().filter(|_| Some(yes) != next) {
                    Some(opposite) => (opposite, yes, no),
                    None => (condition, no, yes),
                };
                let leave = match stays {
                    Condition::Flag { flag, set } if reaches[0] == Reach::Branch => {
                        Leave::Branch { flag, set: !set }
                    }
                    _ => Leave::JumpUnless(stays),
                };
                (Some((leave, to)), other(rest))
            }
        };
        (
            node,
            Ending {
                taken,
                other,
                reaches,
            },
        )
    };
    code.order.iter().enumerate().map(ending).collect()
}

impl Ending {
    pub fn taken_bytes(self) -> u32 {
        match self.taken {
            None => 0,
            Some((Leave::Branch { .. }, _)) => 2,
            Some(_) => 2 + Instruction::Jump(self.reaches[0].target()).size(),
        }
    }

    /// The unconditional transfer.
    pub fn last(self, exit: Exit) -> Option<Instruction> {
        match exit {
            Exit::Return {
                from_handler: true, ..
            } => Some(Instruction::Reti),
            Exit::Return { .. } | Exit::Resume { .. } => Some(Instruction::Ret),
            Exit::Suspend { .. } => Some(Instruction::Call(self.reaches[1].target())),
            _ => self
                .other
                .filter(|it| it.1)
                .map(|_| Instruction::Jump(self.reaches[1].target())),
        }
    }

    pub fn is_taken_to(self, to: Node) -> bool {
        self.taken.is_some_and(|it| it.1 == to)
    }
}

/// From the end of a block's operations to the start of one of its targets, without padding.
pub fn edge_cycles(code: &Code, endings: &Endings, from: Node, to: Node) -> u32 {
    let (ending, machine) = (endings[from], code.machine);
    if let Exit::Resume {
        back: Some(back), ..
    } = code[from].exit
    {
        return back.cycles
            + tree_cycles(code, endings, back.dispatcher, to).expect("the leaf is in the tree");
    }
    let jump = Instruction::Jump(ending.reaches[0].target());
    let test = |test: Test| machine.fixed_cycles(Instruction::Skip(test));
    let (taken, passed) = match ending.taken {
        None => (0, 0),
        Some((Leave::Branch { .. }, _)) => (2, 1),
        Some((Leave::JumpUnless(Condition::Flag { .. }), _)) => (1 + machine.fixed_cycles(jump), 2),
        Some((Leave::JumpUnless(Condition::Test(skip)), _)) => (
            test(skip) + machine.fixed_cycles(jump),
            test(skip) + jump.size() / 2,
        ),
    };
    match ending.is_taken_to(to) {
        true => taken,
        false => {
            passed
                + ending
                    .last(code[from].exit)
                    .map_or(0, |it| machine.fixed_cycles(it))
        }
    }
}

/// A tree's blocks hold no instruction, and its leaves hold at least a mark.
fn tree_cycles(code: &Code, endings: &Endings, node: Node, leaf: Node) -> Option<u32> {
    let is_inner = code[node].ops.iter().all(|op| op.is_border());
    if node == leaf || !is_inner {
        return (node == leaf).then_some(0);
    }
    let mut targets = code[node].exit.targets();
    targets.find_map(|next| {
        Some(tree_cycles(code, endings, next, leaf)? + edge_cycles(code, endings, node, next))
    })
}
