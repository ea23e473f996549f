//! Steps through a timed function, one instruction at a time.
//!
//! Constants in registers are followed. Where a branch depends on data, the way keeps an access ahead
//! and the secondary at work, and otherwise goes each way by turns.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Instruction, Port};
use takt_record::timed::Mark;

use crate::timed::access_of;
use crate::timed::code::{Code, Exit, Node, NodeId};
use crate::timed::turns::next_in_thread;
use crate::timed::values::Values;

#[derive(Clone, Copy)]
pub struct Visit<'c> {
    pub node: &'c Node<'c>,
    pub cycles: u64,
    /// It is a branch or a skip on a value that is followed.
    pub is_decided: bool,
    /// It is in the loop where a secondary that has ended passes its turns.
    pub is_passing: bool,
}

pub struct Walk<'c> {
    nodes: &'c [Node<'c>],
    leads_to_access: Vec<bool>,
    leads_to_loop: Vec<bool>,
    /// For each node in a loop where the secondary works, the number of that loop.
    loops: FxHashMap<NodeId, usize>,
    passing: FxHashSet<NodeId>,
    pub has_secondary_ended: bool,
    values: Values,
    /// How often each branch on data was passed.
    choices: FxHashMap<NodeId, u32>,
    resumption: Option<NodeId>,
}

impl<'c> Walk<'c> {
    pub fn new(code: &'c Code<'c>) -> Self {
        let (working, passing): (Vec<_>, Vec<_>) = (secondary_loops(code).into_iter())
            .partition(|all| all.iter().any(|&id| is_work(&code.nodes[id])));
        let numbered = working.into_iter().enumerate();
        let loops = FxHashMap::from_iter(
            numbered.flat_map(|(number, all)| all.into_iter().map(move |id| (id, number))),
        );
        let is_access = |&id: &NodeId| access_of(&code.nodes[id]).is_some();
        Self {
            nodes: &code.nodes,
            leads_to_access: leading_to(code, |it| it.exits.iter().map(|exit| exit.to), is_access),
            leads_to_loop: leading_to(code, next_in_thread, |id| loops.contains_key(id)),
            loops,
            passing: passing.into_iter().flatten().collect(),
            has_secondary_ended: false,
            values: Values::default(),
            choices: FxHashMap::default(),
            resumption: None,
        }
    }

    /// `None` where the code leads nowhere.
    pub fn step(&mut self, id: NodeId) -> Option<(Visit<'c>, Exit)> {
        let node = &self.nodes[id];
        let decision = self.values.decides(node.action);
        let exit = match decision {
            Some(is_taken) => *node.exits.get(usize::from(is_taken))?,
            None if node.has(Mark::Resume) => {
                let resumed = |it: &&Exit| Some(it.to) == self.resumption;
                *node.exits.iter().find(resumed)?
            }
            None => self.choose(id)?,
        };
        if node.has(Mark::Suspend) {
            self.resumption = node.resumed_at;
        }
        let visit = Visit {
            node,
            cycles: node.cycles.unwrap_or(0) as u64 + self.skip_delay(node),
            is_decided: decision.is_some(),
            is_passing: self.passing.contains(&id),
        };
        self.has_secondary_ended |= visit.is_passing;
        self.values.execute_following(node, true);
        Some((visit, exit))
    }

    fn choose(&mut self, id: NodeId) -> Option<Exit> {
        let [first, second] = self.nodes[id].exits[..] else {
            return self.nodes[id].exits.first().copied();
        };
        let times = self.choices.entry(id).or_default();
        let exits = match takes_second(*times) {
            true => [second, first],
            false => [first, second],
        };
        *times += 1;
        let own = self.loops.get(&id);
        let leaves = |exit: &Exit| own.is_some() && self.loops.get(&exit.to) != own;
        let harm = |exit: &Exit| {
            (
                !self.leads_to_access[exit.to],
                !self.leads_to_loop[exit.to],
                leaves(exit),
            )
        };
        exits.into_iter().min_by_key(harm)
    }

    /// The cycles of all rounds but the last, of a delay loop that starts at `node`.
    fn skip_delay(&mut self, node: &Node) -> u64 {
        let Some(delay) = node.countdown.as_ref().filter(|it| it.is_delay) else {
            return 0;
        };
        let Some(count) = self.values.number(&delay.counter) else {
            return 0;
        };
        let rounds = match count {
            0 => 1 << (8 * delay.counter.len()),
            _ => u64::from(count),
        };
        self.values.set_zero(&delay.counter);
        self.values.set_byte(delay.counter[0], 1);
        const TAKEN_BRANCH: u64 = 2;
        (rounds - 1) * (delay.cycles as u64 + TAKEN_BRANCH)
    }
}

/// Each way is taken once, then twice, and so on up to 32 times in a row. Mere turns would never end a
/// wait for several equal bits.
fn takes_second(times: u32) -> bool {
    let place = times % 126 + 2;
    place >> (place.ilog2() - 1) & 1 == 1
}

/// For each node, whether steps to its `next` ones can lead to a goal.
fn leading_to<'c, Next: Iterator<Item = NodeId>>(
    code: &'c Code<'c>,
    next: impl Fn(&'c Node<'c>) -> Next,
    is_goal: impl Fn(&NodeId) -> bool,
) -> Vec<bool> {
    let mut entries = vec![Vec::new(); code.nodes.len()];
    for (id, node) in code.nodes.iter().enumerate() {
        next(node).for_each(|to| entries[to].push(id));
    }
    let mut pending = Vec::from_iter((0..code.nodes.len()).filter(is_goal));
    let mut leads = vec![false; code.nodes.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut leads[id], true) {
            pending.extend(&entries[id]);
        }
    }
    leads
}

/// Otherwise it may serve only to keep time or to switch threads.
fn is_work(node: &Node) -> bool {
    use Instruction::*;
    match node.action {
        Nop | Jump(_) | Call(_) | Branch { .. } | Skip(_) | Push(_) | Pop(_) => false,
        In { port, .. } | Out { port, .. } => port != Port::SREG,
        _ => !node.has(Mark::Follow) && node.charge.is_none(),
    }
}

/// The outermost loops of the secondary's own flow.
fn secondary_loops(code: &Code) -> Vec<Vec<NodeId>> {
    let nodes = code.nodes.iter().zip(0..);
    let edges = nodes.flat_map(|(node, id)| next_in_thread(node).map(move |to| (id, to as u32)));
    let components = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges)).into_iter();
    let components = components.map(|all| Vec::from_iter(all.iter().map(|it| it.index())));
    let suspends = |&id: &NodeId| code.nodes[id].has(Mark::Suspend);
    components
        .filter(|all| all.len() > 1 && all.iter().any(suspends))
        .collect()
}

#[cfg(test)]
#[test]
fn each_way_is_taken_for_longer_and_longer() {
    let ways = String::from_iter((0..14).map(|it| if takes_second(it) { 'b' } else { 'a' }));
    assert_eq!(ways, "abaabbaaaabbbb");
}
