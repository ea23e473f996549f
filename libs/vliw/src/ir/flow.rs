//! The loops of a function, and how often its blocks are likely to run.

use std::hash::Hash;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use takt_flow::{Graph, LoopId, Loops, Node};

use super::{Block, BlockId, End, Function};

/// For a loop whose count only the run knows.
const USUAL_TRIPS: f64 = 40.0;

pub fn postorder<T: Copy + Eq + Hash>(start: T, successors: impl Fn(T) -> Vec<T>) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([start]));
    let mut path = vec![(start, successors(start).into_iter())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&it| seen.insert(it)) {
            Some(next) => path.push((next, successors(next).into_iter())),
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

impl Block {
    /// For the header of a loop.
    pub(crate) fn expected_trips(&self) -> f64 {
        let guess = (USUAL_TRIPS / f64::from(self.extra_copies + 1)).max(4.0);
        self.trips.map_or(guess, |it| it.max(1).into())
    }
}

/// For a function whose blocks are in reverse postorder. An irreducible one counts as having no loops.
pub struct Flow {
    loops: Option<Loops>,
    /// For each call of the function.
    pub frequency: SecondaryMap<BlockId, f64>,
    /// For each block, of each of its successors in turn.
    pub edge_frequency: SecondaryMap<BlockId, Vec<f64>>,
}

fn node(block: BlockId) -> Node {
    Node::new(block.index())
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let graph = Graph::new(
            function
                .blocks
                .values()
                .map(|it| it.successors().map(node).collect()),
        );
        let loops = Loops::find(&graph).ok();
        let exits = loops
            .iter()
            .flat_map(|all| all.ids().map(|it| (it, all[it].exits(&graph).len())));
        let exits = FxHashMap::from_iter(exits);
        let mut flow = Self {
            loops,
            frequency: SecondaryMap::new(),
            edge_frequency: SecondaryMap::new(),
        };
        flow.frequency[Function::ENTRY] = 1.0;
        let mut entries = FxHashMap::default();
        for (id, block) in &function.blocks {
            if let Some(own) = flow.innermost(id).filter(|&it| flow.header(it) == id) {
                entries.insert(own, flow.frequency[id]);
                flow.frequency[id] = (flow.frequency[id] * block.expected_trips()).min(1e30);
            }
            let leaving = |target| {
                flow.outermost_left(id, target)
                    .map(|it| entries[&it] / exits[&it] as f64)
            };
            let shares = divide(function, block, flow.frequency[id], leaving);
            for (target, share) in block.successors().zip(&shares).filter(|it| it.0 > id) {
                flow.frequency[target] += share.max(1e-9);
            }
            flow.edge_frequency[id] = shares;
        }
        flow
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.loops.as_ref()?.innermost(node(block))
    }

    fn header(&self, id: LoopId) -> BlockId {
        BlockId::new(
            self.loops.as_ref().expect("it has this loop")[id]
                .header
                .index(),
        )
    }

    fn outermost_left(&self, from: BlockId, to: BlockId) -> Option<LoopId> {
        let loops = self.loops.as_ref()?;
        let around = std::iter::successors(self.innermost(from), |&it| loops[it].parent);
        around
            .take_while(|&it| !loops[it].contains(node(to)))
            .last()
    }

    /// Those with no loop inside.
    pub fn leaves(&self) -> FxHashSet<LoopId> {
        let Some(loops) = &self.loops else {
            return FxHashSet::default();
        };
        let parents = FxHashSet::from_iter(loops.ids().filter_map(|it| loops[it].parent));
        loops.ids().filter(|it| !parents.contains(it)).collect()
    }
}

/// How often a block that runs `rest` times takes each of its ways. `leaving` knows that of the exits of loops.
fn divide(
    function: &Function,
    block: &Block,
    mut rest: f64,
    leaving: impl Fn(BlockId) -> Option<f64>,
) -> Vec<f64> {
    const SELDOM: f64 = 0.05;
    let halts = |it: BlockId| matches!(function.blocks[it].end, End::Halt);
    let (branches, mut shares) = (
        block.operations.iter().filter(|it| it.exit.is_some()),
        Vec::new(),
    );
    let count = branches.clone().count();
    for (index, (branch, exit)) in branches.zip(block.exits()).enumerate() {
        let other = block
            .end
            .successor()
            .filter(|_| index + 1 == count && block.last_branch().is_some());
        let share = match (leaving(exit.target), other.and_then(&leaving)) {
            (Some(share), _) => share.min(rest),
            (None, Some(share)) => rest - share.min(rest),
            _ if branch.is_seldom_taken || halts(exit.target) => SELDOM * rest,
            _ if other.is_some_and(halts) => (1.0 - SELDOM) * rest,
            _ => rest / 2.0,
        };
        rest -= share;
        shares.push(share);
    }
    shares.extend(block.end.successor().map(|it| leaving(it).unwrap_or(rest)));
    shares
}
