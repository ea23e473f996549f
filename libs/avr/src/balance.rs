//! Pads the edges of a function until all paths between two points take the same time.
//!
//! Each block starts at the time of the longest path to it, and an edge that would come early gets
//! the difference as a delay. The back edges to a header are made equal among themselves, which gives
//! the loop a *period*. Padding moves code, which may put a branch out of reach, and a longer branch
//! takes longer. So this also chooses the form of every branch, and repeats until none has to grow.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use takt_flow::{Graph, Node};

use crate::{Device, Instruction, Locations, padding};

/// In bytes from the next instruction.
const BRANCH_REACH: std::ops::RangeInclusive<i64> = -128..=126;
const JUMP_REACH: std::ops::RangeInclusive<i64> = -4096..=4094;

/// A block without the branch and the jump that end it. Nodes are numbered in layout order.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub cycles: u32,
    /// At least its size.
    pub bytes: u32,
    /// Where its branch goes. That is not the block after it.
    pub taken: Option<Node>,
    /// Where control goes otherwise.
    pub next: Option<Node>,
    pub returns: bool,
    /// Whether the edges from it have to arrive on time. Others get no delay, and none waits for them.
    pub is_timed: bool,
    /// The headers of the loops that were left before it, each with the periods to add to its time.
    pub repeats: Vec<(Node, u32)>,
    /// What a delay before it may change.
    pub dead: Locations,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Delay(Vec<Instruction>),
    /// The block's own instructions.
    Body,
    Branch(Node),
    /// The opposite branch, to the block's [`Piece::Label`].
    BranchOver,
    /// The branch, to the block's [`Piece::Label`], which stands in another.
    BranchAside,
    Label(Node),
    Jump {
        from: Node,
        to: Node,
    },
    LongJump(Node),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Form {
    branch: Branch,
    /// For each [`Side`].
    is_long: [bool; 2],
}

/// A form only ever changes to a later one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Branch {
    #[default]
    Direct,
    /// To a delay and a jump behind this other block. The way straight on loses nothing.
    Aside(Node),
    /// Over a delay and a jump.
    Over,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Taken,
    Next,
}

/// The cycles to add on each side of a block.
type Slack = [u32; 2];

pub struct Plan {
    /// The new code of each block.
    pub code: PrimaryMap<Node, Vec<Piece>>,
    /// By the header of each loop whose blocks are timed.
    pub periods: SecondaryMap<Node, u32>,
}

struct Balancer<'a> {
    blocks: &'a PrimaryMap<Node, Block>,
    order: Vec<Node>,
    forms: SecondaryMap<Node, Form>,
    device: Device,
    fixed: Locations,
}

/// Without `has_long_jumps`, a short jump reaches everywhere.
pub fn balance(
    blocks: &PrimaryMap<Node, Block>,
    device: Device,
    fixed: Locations,
    has_long_jumps: bool,
) -> Plan {
    let mut balancer = Balancer {
        blocks,
        order: reverse_postorder(&graph(blocks)),
        forms: SecondaryMap::new(),
        device,
        fixed,
    };
    let mut periods = SecondaryMap::new();
    loop {
        // A period depends on those of the loops inside it.
        let (slack, found) = balancer.slack(&periods);
        if std::mem::replace(&mut periods, found) != periods {
            continue;
        }
        let code = blocks.keys().map(|node| balancer.pieces(node, slack[node]));
        let mut code: PrimaryMap<Node, _> = code.collect();
        for node in blocks.keys() {
            if let Branch::Aside(host) = balancer.forms[node].branch {
                code[host].push(Piece::Label(node));
                code[host].extend(balancer.leave(node, Side::Taken, slack[node]));
            }
        }
        if !balancer.grow(&code, &slack, has_long_jumps) {
            return Plan { code, periods };
        }
    }
}

pub fn graph(blocks: &PrimaryMap<Node, Block>) -> Graph {
    let successors = |block: &Block| block.taken.into_iter().chain(block.next).collect();
    Graph::new(blocks.values().map(successors))
}

/// The nodes that can be reached. Only an edge that closes a cycle goes backward.
pub fn reverse_postorder(graph: &Graph) -> Vec<Node> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut visits = vec![(Graph::ENTRY, false)];
    while let Some((node, is_done)) = visits.pop() {
        if is_done {
            order.push(node);
        } else if seen.insert(node) {
            visits.push((node, true));
            visits.extend(graph.successors(node).iter().map(|&next| (next, false)));
        }
    }
    order.reverse();
    order
}

impl Balancer<'_> {
    fn sides(&self, node: Node) -> impl Iterator<Item = (Side, Node)> + use<> {
        let Block { taken, next, .. } = self.blocks[node];
        let taken = taken.map(|to| (Side::Taken, to));
        taken.into_iter().chain(next.map(|to| (Side::Next, to)))
    }

    /// Of the branch and the jump.
    fn cycles(&self, node: Node, side: Side) -> u32 {
        let (block, form) = (&self.blocks[node], self.forms[node]);
        let jump = 2 + u32::from(form.is_long[side as usize]);
        match side {
            Side::Taken => match form.branch {
                Branch::Direct => 2,
                Branch::Aside(_) => 2 + jump,
                Branch::Over => 1 + jump,
            },
            Side::Next => {
                let branch =
                    u32::from(block.taken.is_some()) + u32::from(form.branch == Branch::Over);
                branch + if self.falls_through(node) { 0 } else { jump }
            }
        }
    }

    fn falls_through(&self, node: Node) -> bool {
        self.blocks[node].next == Some(Node::new(node.index() + 1))
    }

    /// Also gives the periods that follow from these.
    fn slack(
        &self,
        periods: &SecondaryMap<Node, u32>,
    ) -> (SecondaryMap<Node, Slack>, SecondaryMap<Node, u32>) {
        let (mut start, mut again) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut passed, mut arrivals) = (EntitySet::new(), Vec::new());
        for &node in &self.order {
            passed.insert(node);
            let block = &self.blocks[node];
            let repeats = block.repeats.iter();
            let repeated: u32 = repeats
                .map(|&(header, times)| times * periods[header])
                .sum();
            let end: u32 = start[node] + block.cycles + repeated;
            for (side, to) in self.sides(node).filter(|_| block.is_timed) {
                let (time, is_back) = (end + self.cycles(node, side), passed.contains(to));
                let latest = &mut (if is_back { &mut again } else { &mut start })[to];
                *latest = time.max(*latest);
                arrivals.push((node, side, to, time, is_back));
            }
        }
        let (mut slack, mut periods) = (SecondaryMap::<Node, Slack>::new(), SecondaryMap::new());
        for (node, side, to, time, is_back) in arrivals {
            slack[node][side as usize] = if is_back { again[to] } else { start[to] } - time;
            if is_back {
                periods[to] = again[to].saturating_sub(start[to]);
            }
        }
        (slack, periods)
    }

    fn delay(&self, cycles: u32, before: Node) -> Option<Piece> {
        let dead = self.blocks[before].dead;
        (cycles > 0).then(|| Piece::Delay(padding::delay(cycles, dead, self.fixed, self.device)))
    }

    /// The delay and the jump on one side of a block.
    fn leave(&self, node: Node, side: Side, slack: Slack) -> Vec<Piece> {
        let Some((_, to)) = self.sides(node).find(|&(it, _)| it == side) else {
            return Vec::new();
        };
        let jump = match self.forms[node].is_long[side as usize] {
            _ if side == Side::Next && self.falls_through(node) => None,
            true => Some(Piece::LongJump(to)),
            false => Some(Piece::Jump { from: node, to }),
        };
        let delay = self.delay(slack[side as usize], to);
        delay.into_iter().chain(jump).collect()
    }

    fn pieces(&self, node: Node, slack: Slack) -> Vec<Piece> {
        let mut pieces = vec![Piece::Body];
        match (self.blocks[node].taken, self.forms[node].branch) {
            (None, _) => {}
            (Some(to), Branch::Direct) => pieces.push(Piece::Branch(to)),
            (_, Branch::Aside(_)) => pieces.push(Piece::BranchAside),
            (_, Branch::Over) => {
                pieces.push(Piece::BranchOver);
                pieces.extend(self.leave(node, Side::Taken, slack));
                pieces.push(Piece::Label(node));
            }
        }
        pieces.extend(self.leave(node, Side::Next, slack));
        pieces
    }

    /// Makes room for the delays, and lengthens what does not reach. Says whether anything changed.
    fn grow(
        &mut self,
        code: &PrimaryMap<Node, Vec<Piece>>,
        slack: &SecondaryMap<Node, Slack>,
        has_long_jumps: bool,
    ) -> bool {
        let (mut starts, mut labels) = (SecondaryMap::new(), SecondaryMap::new());
        // The places that control never falls into, and every piece, each with its end.
        let (mut gaps, mut placed, mut address) = (Vec::new(), Vec::new(), 0);
        for (node, pieces) in code {
            let block = &self.blocks[node];
            starts[node] = address;
            for piece in pieces {
                address += match piece {
                    Piece::Delay(code) => 2 * code.len() as i64,
                    Piece::Body => block.bytes.into(),
                    Piece::Label(of) => {
                        labels[*of] = address;
                        0
                    }
                    Piece::LongJump(_) => 4,
                    _ => 2,
                };
                placed.push((node, piece, address));
            }
            if block.returns || block.next.is_some() && !self.falls_through(node) {
                gaps.push((node, address));
            }
        }
        let mut changed = false;
        for (node, piece, end) in placed {
            let wait = slack[node][Side::Taken as usize];
            match *piece {
                Piece::Branch(to) if wait > 0 || !BRANCH_REACH.contains(&(starts[to] - end)) => {
                    let after = gaps.partition_point(|&(_, at)| at < end);
                    let near = gaps[after.saturating_sub(1)..].iter().take(2);
                    let gap = near.min_by_key(|(_, at)| (at - end).abs());
                    // The jump back takes two cycles.
                    self.forms[node].branch = match gap {
                        Some(&(host, _)) if wait >= 2 => Branch::Aside(host),
                        _ => Branch::Over,
                    };
                }
                Piece::BranchAside if !BRANCH_REACH.contains(&(labels[node] - end)) => {
                    self.forms[node].branch = Branch::Over;
                }
                Piece::Jump { from, to }
                    if has_long_jumps && !JUMP_REACH.contains(&(starts[to] - end)) =>
                {
                    let side = usize::from(self.blocks[from].next == Some(to));
                    self.forms[from].is_long[side] = true;
                }
                _ => continue,
            }
            changed = true;
        }
        changed
    }
}
