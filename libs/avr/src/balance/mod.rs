//! Pads the edges of a function until all paths between two points take the same time.
//!
//! Each block starts at the time of the longest path to it, and an edge that would come early gets
//! the difference as a delay. The back edges to a header are made equal among themselves, which gives
//! the loop a *period*. Padding moves code, which may put a branch out of reach, and a longer branch
//! takes longer. So this also chooses the form of every branch, and repeats until none has to grow.
//! [`layout`] finds the order of blocks for which all that comes out fastest.

mod layout;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use takt_flow::{Graph, Node};

use crate::{Device, Instruction, Locations, padding};
use layout::Layout;

/// In bytes from the next instruction.
const BRANCH_REACH: std::ops::RangeInclusive<i64> = -128..=126;
const JUMP_REACH: std::ops::RangeInclusive<i64> = -4096..=4094;

/// A block without the branch and the jump that end it. Nodes are numbered in the order that the
/// search for a layout starts from.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub cycles: u32,
    /// At least its size.
    pub bytes: u32,
    /// Where its branch goes.
    pub taken: Option<Node>,
    /// Where control goes otherwise.
    pub next: Option<Node>,
    pub returns: bool,
    /// Whether the edges from it have to arrive on time. Others get no delay, and none waits for them.
    pub is_timed: bool,
    /// Only a bound that is too small leads here, so its time does not matter.
    pub is_overrun: bool,
    /// The headers of the loops that were left before it, each with the periods to add to its time.
    pub repeats: Vec<(Node, u32)>,
    /// Of the loop that it heads, since a countdown can be no faster.
    pub least_period: u32,
    /// What a delay before it may change.
    pub dead: Locations,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = Node> + use<> {
        self.taken.into_iter().chain(self.next)
    }
}

pub type Blocks = PrimaryMap<Node, Block>;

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

/// What follows from the forms, and from the periods that were found before.
struct Timing {
    slack: SecondaryMap<Node, Slack>,
    periods: SecondaryMap<Node, u32>,
    cycles: u32,
}

pub struct Plan {
    /// The blocks that are still reached, in their new order.
    pub order: Vec<Node>,
    /// The new code of each.
    pub code: SecondaryMap<Node, Vec<Piece>>,
    /// Those whose pieces mean by "the branch" the opposite of the one that they had.
    pub reversed: EntitySet<Node>,
    /// By the header of each loop whose blocks are timed.
    pub periods: SecondaryMap<Node, u32>,
    /// The cycles through the return, if every block before that is timed.
    pub cycles: u32,
}

struct Problem<'a> {
    blocks: &'a Blocks,
    /// In reverse postorder.
    flow: Vec<Node>,
    device: Device,
    fixed: Locations,
    has_long_jumps: bool,
}

struct Balancer<'a> {
    problem: &'a Problem<'a>,
    order: &'a [Node],
    following: SecondaryMap<Node, Option<Node>>,
    reversed: EntitySet<Node>,
    forms: SecondaryMap<Node, Form>,
}

/// Without `has_long_jumps`, a short jump reaches everywhere. The edges of `blocks` may change.
pub fn balance(
    blocks: &mut Blocks,
    device: Device,
    fixed: Locations,
    has_long_jumps: bool,
) -> Plan {
    layout::bypass_jumps(blocks);
    let problem = Problem {
        blocks,
        flow: reverse_postorder(&graph(blocks)),
        device,
        fixed,
        has_long_jumps,
    };
    let layout = layout::best(&problem);
    let (balancer, code, periods) = Balancer::settled(&problem, &layout);
    let (cycles, reversed) = (balancer.timing(&periods).cycles, balancer.reversed);
    Plan {
        cycles,
        order: layout.order,
        code,
        reversed,
        periods,
    }
}

pub fn graph(blocks: &Blocks) -> Graph {
    Graph::new(blocks.values().map(|it| it.successors().collect()))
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

impl<'a> Balancer<'a> {
    fn new(problem: &'a Problem, layout: &'a Layout) -> Self {
        let (mut following, mut reversed) = (SecondaryMap::new(), layout.reversed.clone());
        for pair in layout.order.windows(2) {
            let (node, after) = (pair[0], Some(pair[1]));
            following[node] = after;
            if problem.blocks[node].taken == after {
                reversed.insert(node);
            } else if problem.blocks[node].next == after {
                reversed.remove(node);
            }
        }
        Self {
            problem,
            order: &layout.order,
            following,
            reversed,
            forms: SecondaryMap::new(),
        }
    }

    /// With its final forms, and the code and the periods that they give.
    fn settled(
        problem: &'a Problem,
        layout: &'a Layout,
    ) -> (
        Self,
        SecondaryMap<Node, Vec<Piece>>,
        SecondaryMap<Node, u32>,
    ) {
        let (mut balancer, mut periods) = (Self::new(problem, layout), SecondaryMap::new());
        loop {
            // A period depends on those of the loops inside it.
            let Timing {
                slack,
                periods: found,
                ..
            } = balancer.timing(&periods);
            if std::mem::replace(&mut periods, found) != periods {
                continue;
            }
            let mut code = SecondaryMap::new();
            for &node in &layout.order {
                code[node] = balancer.pieces(node, slack[node]);
            }
            for &node in &layout.order {
                if let Branch::Aside(host) = balancer.forms[node].branch {
                    code[host].push(Piece::Label(node));
                    code[host].extend(balancer.leave(node, Side::Taken, slack[node]));
                }
            }
            if !balancer.grow(&code, &slack) {
                return (balancer, code, periods);
            }
        }
    }

    /// Where its branch goes in this layout, and where control goes otherwise.
    fn targets(&self, node: Node) -> (Option<Node>, Option<Node>) {
        let Block { taken, next, .. } = self.problem.blocks[node];
        match self.reversed.contains(node) {
            true => (next, taken),
            false => (taken, next),
        }
    }

    fn sides(&self, node: Node) -> impl Iterator<Item = (Side, Node)> + use<> {
        let (taken, next) = self.targets(node);
        let taken = taken.map(|to| (Side::Taken, to));
        taken.into_iter().chain(next.map(|to| (Side::Next, to)))
    }

    /// Of the branch and the jump.
    fn cycles(&self, node: Node, side: Side) -> u32 {
        let (block, form) = (&self.problem.blocks[node], self.forms[node]);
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
        self.targets(node).1 == self.following[node]
    }

    fn timing(&self, periods: &SecondaryMap<Node, u32>) -> Timing {
        let mut cycles = 0;
        let (mut start, mut again) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut passed, mut arrivals) = (EntitySet::new(), Vec::new());
        for &node in &self.problem.flow {
            passed.insert(node);
            let block = &self.problem.blocks[node];
            again[node] = start[node] + block.least_period;
            let repeats = block.repeats.iter();
            let repeated: u32 = repeats
                .map(|&(header, times)| times * periods[header])
                .sum();
            let end: u32 = start[node] + block.cycles + repeated;
            if block.returns {
                cycles = end;
            }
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
        Timing {
            slack,
            periods,
            cycles,
        }
    }

    fn delay(&self, cycles: u32, before: Node) -> Option<Piece> {
        let Problem { fixed, device, .. } = *self.problem;
        let dead = self.problem.blocks[before].dead;
        (cycles > 0).then(|| Piece::Delay(padding::delay(cycles, dead, fixed, device)))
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
        match (self.targets(node).0, self.forms[node].branch) {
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
        code: &SecondaryMap<Node, Vec<Piece>>,
        slack: &SecondaryMap<Node, Slack>,
    ) -> bool {
        let (mut starts, mut labels) = (SecondaryMap::new(), SecondaryMap::new());
        // The places that control never falls into, and every piece, each with its end.
        let (mut gaps, mut placed, mut address) = (Vec::new(), Vec::new(), 0);
        for &node in self.order {
            let block = &self.problem.blocks[node];
            starts[node] = address;
            for piece in &code[node] {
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
        let (mut changed, mut far) = (false, Vec::new());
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
                    let form = &mut self.forms[node];
                    (form.branch, form.is_long[Side::Taken as usize]) = (Branch::Over, false);
                }
                Piece::Jump { from, to }
                    if self.problem.has_long_jumps && !JUMP_REACH.contains(&(starts[to] - end)) =>
                {
                    far.push((from, usize::from(self.targets(from).1 == Some(to))));
                    continue;
                }
                _ => continue,
            }
            changed = true;
        }
        // Not before the jumps have their places: a linker may shorten a long one that need not be.
        for &(from, side) in far.iter().filter(|_| !changed) {
            self.forms[from].is_long[side] = true;
        }
        changed || !far.is_empty()
    }
}
