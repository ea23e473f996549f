//! Machine code as blocks whose branches have no encoding yet.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use takt_avr::analysis::Liveness;
use takt_avr::code::{self, Action};
use takt_avr::{Flag, Instruction, Locations, Reg, Test};
use takt_flow::{Graph, Node};

use crate::Machine;
use crate::op::{Line, Op};

#[derive(Clone, Debug)]
pub struct Code {
    /// The first is the entry, and no edge leads to it.
    pub blocks: PrimaryMap<Node, Block>,
    /// As they lie in memory.
    pub order: Vec<Node>,
    pub machine: Machine,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub ops: Vec<Op>,
    pub exit: Exit,
    /// That of the exit.
    pub line: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Jump(Node),
    Branch {
        condition: Condition,
        yes: Node,
        no: Node,
    },
    Return {
        from_handler: bool,
        live: Locations,
    },
    /// Control never gets here.
    Stop,
    /// The secondary thread calls the primary. `resume` comes next in memory.
    Suspend {
        to: Node,
        resume: Node,
    },
    /// The primary returns into the secondary, which needs `live`.
    Resume {
        live: Locations,
        back: Option<Back>,
    },
}

/// How the primary gets control again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Back {
    /// From the start of the return to the start of `dispatcher`.
    pub cycles: u32,
    /// The root of a tree of branches that has `to` as a leaf.
    pub dispatcher: Node,
    pub to: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Flag { flag: Flag, set: bool },
    Test(Test),
}

impl Condition {
    /// `cpse` has no opposite.
    pub fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Flag { flag, set } => Self::Flag { flag, set: !set },
            Self::Test(Test::Bit { r, bit, set }) => Self::Test(Test::Bit { r, bit, set: !set }),
            Self::Test(Test::PortBit { port, bit, set }) => Self::Test(Test::PortBit {
                port,
                bit,
                set: !set,
            }),
            Self::Test(Test::Equal(..)) => return None,
        })
    }
}

impl Block {
    /// Whether it reads something that another thread or a device may change.
    pub fn polls(&self) -> bool {
        self.exit.polls() || self.ops.iter().any(Op::polls)
    }
}

impl Exit {
    /// It goes to `yes` if the flag is set.
    pub fn on_flag(flag: Flag, yes: Node, no: Node) -> Self {
        let condition = Condition::Flag { flag, set: true };
        Self::Branch { condition, yes, no }
    }

    /// Where control goes next, with a coroutine call passed over.
    pub fn targets(self) -> impl Iterator<Item = Node> {
        let pair = match self {
            Self::Jump(to) | Self::Suspend { to, .. } => [Some(to), None],
            Self::Branch { yes, no, .. } => [Some(yes), Some(no)],
            Self::Resume { back, .. } => [back.map(|it| it.to), None],
            Self::Return { .. } | Self::Stop => [None, None],
        };
        pair.into_iter().flatten()
    }

    pub fn resumed(self) -> Option<Node> {
        match self {
            Self::Suspend { resume, .. } => Some(resume),
            _ => None,
        }
    }

    pub fn mapped(self, mut map: impl FnMut(Node) -> Node) -> Self {
        match self {
            Self::Jump(to) => Self::Jump(map(to)),
            Self::Branch { condition, yes, no } => Self::Branch {
                condition,
                yes: map(yes),
                no: map(no),
            },
            Self::Suspend { to, resume } => Self::Suspend {
                to: map(to),
                resume: map(resume),
            },
            Self::Resume { live, back } => Self::Resume {
                live,
                back: back.map(|it| Back {
                    dispatcher: map(it.dispatcher),
                    to: map(it.to),
                    ..it
                }),
            },
            Self::Return { .. } | Self::Stop => self,
        }
    }

    pub fn reads(self) -> Locations {
        match self {
            Self::Branch {
                condition: Condition::Flag { flag, .. },
                ..
            } => flag.into(),
            Self::Branch {
                condition: Condition::Test(test),
                ..
            } => Instruction::Skip(test).effects().reads,
            Self::Return { live, .. } | Self::Resume { live, .. } => live,
            _ => Locations::NONE,
        }
    }

    pub fn renamed(self, read: impl Fn(Reg) -> Reg) -> Self {
        match self {
            Self::Branch {
                condition: Condition::Test(test),
                yes,
                no,
            } => Self::Branch {
                condition: Condition::Test(test.rename(read)),
                yes,
                no,
            },
            _ => self,
        }
    }

    pub fn polls(self) -> bool {
        matches!(
            self,
            Self::Branch {
                condition: Condition::Test(Test::PortBit { .. }),
                ..
            }
        )
    }
}

impl std::ops::Index<Node> for Code {
    type Output = Block;

    fn index(&self, node: Node) -> &Block {
        &self.blocks[node]
    }
}

impl std::ops::IndexMut<Node> for Code {
    fn index_mut(&mut self, node: Node) -> &mut Block {
        &mut self.blocks[node]
    }
}

/// What is live where each block starts.
pub struct Live(SecondaryMap<Node, Locations>);

impl Live {
    pub fn at_entry(&self, node: Node) -> Locations {
        self.0[node]
    }

    pub fn set(&mut self, node: Node, at_entry: Locations) {
        self.0[node] = at_entry;
    }

    /// With what the exit reads.
    pub fn before_exit(&self, block: &Block) -> Locations {
        let next = block.exit.targets().chain(block.exit.resumed());
        next.map(|it| self.0[it]).collect::<Locations>() | block.exit.reads()
    }

    /// Before each operation, and then before the exit.
    pub fn through(&self, block: &Block) -> Vec<Locations> {
        let mut all = vec![self.before_exit(block); block.ops.len() + 1];
        for (index, op) in block.ops.iter().enumerate().rev() {
            all[index] = op.live_before(all[index + 1]);
        }
        all
    }
}

impl Code {
    pub fn new(machine: Machine) -> Self {
        Self {
            blocks: PrimaryMap::new(),
            order: Vec::new(),
            machine,
        }
    }

    /// Puts it last in memory.
    pub fn add(&mut self, ops: Vec<Op>, exit: Exit, line: Line) -> Node {
        let node = self.blocks.push(Block { ops, exit, line });
        self.order.push(node);
        node
    }

    pub fn place(&self, node: Node) -> usize {
        self.order
            .iter()
            .position(|&it| it == node)
            .expect("every block is placed")
    }

    pub fn add_at(&mut self, place: usize, block: Block) -> Node {
        let node = self.blocks.push(block);
        self.order.insert(place, node);
        node
    }

    /// Copies all of `other` to a place in memory. Gives the number that each block gets.
    pub fn include(&mut self, other: &Code, place: usize) -> impl Fn(Node) -> Node + use<> {
        use cranelift_entity::EntityRef;
        let first = self.blocks.len();
        let map = move |node: Node| Node::new(first + node.index());
        for block in other.blocks.values() {
            self.blocks.push(Block {
                exit: block.exit.mapped(map),
                ..block.clone()
            });
        }
        self.order
            .splice(place..place, other.order.iter().copied().map(map));
        map
    }

    /// Moves the operations from `index` on, and the exit, to a block that comes next.
    pub fn split(&mut self, node: Node, index: usize) -> Node {
        let rest = Block {
            ops: self[node].ops.split_off(index),
            ..self[node]
        };
        let rest = self.add_at(self.place(node) + 1, rest);
        self[node].exit = Exit::Jump(rest);
        rest
    }

    /// Leads an edge through a new block, at a place in memory.
    pub fn split_edge(&mut self, from: Node, to: Node, place: usize) -> Node {
        let block = Block {
            ops: Vec::new(),
            exit: Exit::Jump(to),
            line: self[from].line,
        };
        let between = self.add_at(place, block);
        self[from].exit = self[from]
            .exit
            .mapped(|it| if it == to { between } else { it });
        between
    }

    /// Ends a block after each operation that `is_last`.
    pub fn split_after(&mut self, is_last: impl Fn(&Op) -> bool) {
        let mut order = Vec::with_capacity(self.order.len());
        for mut node in std::mem::take(&mut self.order) {
            order.push(node);
            while let Some(index) = self[node].ops.iter().position(&is_last) {
                let rest = Block {
                    ops: self[node].ops.split_off(index + 1),
                    ..self[node]
                };
                let rest = self.blocks.push(rest);
                self[node].exit = Exit::Jump(rest);
                order.push(rest);
                node = rest;
            }
        }
        self.order = order;
    }

    /// Puts operations on an edge, without a new block where the edge is alone at one of its ends.
    pub fn insert_on_edge(&mut self, from: Node, to: Node, ops: Vec<Op>) {
        if matches!(self[from].exit, Exit::Jump(_)) {
            self[from].ops.extend(ops);
        } else if self.edge_counts()[to] == 1 {
            self[to].ops.splice(..0, ops);
        } else {
            let between = self.split_edge(from, to, self.place(from) + 1);
            self[between].ops = ops;
        }
    }

    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.blocks.values().flat_map(|block| &block.ops)
    }

    pub fn graph(&self) -> Graph {
        Graph::new(self.blocks.values().map(|it| it.exit.targets().collect()))
    }

    /// How many edges lead to each block.
    pub fn edge_counts(&self) -> SecondaryMap<Node, u32> {
        let mut counts = SecondaryMap::new();
        for block in self.blocks.values() {
            (block.exit.targets().chain(block.exit.resumed())).for_each(|it| counts[it] += 1);
        }
        counts
    }

    pub fn written(&self) -> Locations {
        self.ops().map(Op::writes).collect()
    }

    /// What it reads or writes, but for what a return only passes on.
    pub fn used(&self) -> Locations {
        let branches = self
            .blocks
            .values()
            .filter(|it| matches!(it.exit, Exit::Branch { .. }));
        let ops = self.ops().map(|op| op.reads() | op.writes());
        ops.chain(branches.map(|it| it.exit.reads())).collect()
    }

    /// Each block's steps are its operations, and then its exit.
    pub fn as_function(&self) -> code::Function {
        let next = |it: &Block| it.exit.targets().chain(it.exit.resumed()).collect();
        let steps = |block: &Block| {
            let exit = Op::of(
                Action::Exit(block.exit.reads() | self.machine.fixed),
                crate::op::Role::Work,
                block.line,
            );
            block
                .ops
                .iter()
                .chain([&exit])
                .map(|op| op.step.clone())
                .collect()
        };
        code::Function {
            graph: Graph::new(self.blocks.values().map(next)),
            blocks: self
                .blocks
                .iter()
                .map(|(node, it)| (node, steps(it)))
                .collect(),
            machine: code::Machine {
                zero: self.machine.zero(),
                free: Locations::NONE,
                savable: Locations::NONE,
                has_movw: self.machine.has_movw,
                has_adiw: false,
            },
        }
    }

    pub fn live(&self) -> Live {
        let liveness = Liveness::of(&self.as_function());
        Live(
            self.blocks
                .keys()
                .map(|it| (it, liveness.at_entry(it).into()))
                .collect(),
        )
    }

    /// Without the branches and jumps that may be needed.
    pub fn bytes(&self) -> u32 {
        let exits = self
            .blocks
            .values()
            .filter(|it| !matches!(it.exit, Exit::Jump(_)));
        self.ops().map(|op| op.bytes(self.machine)).sum::<u32>() + 2 * exits.count() as u32
    }
}
