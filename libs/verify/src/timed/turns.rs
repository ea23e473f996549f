//! The suspensions of a secondary thread that a proof may need to tell apart.
//!
//! To remember where the thread stopped copies the primary's code for each such place. So a resumption
//! is taken to arrive at any of them, except those that are chosen here.

use rustc_hash::FxHashSet;
use takt_avr::{Instruction, Locations, Port};
use takt_record::timed::Mark;

use super::code::{Code, Node, NodeId};

/// Nodes at which the thread resumes.
pub type Remembered = FxHashSet<NodeId>;

/// What the thread of `node` runs next.
pub fn next_in_thread(node: &Node) -> impl Iterator<Item = NodeId> {
    let switches = node.has(Mark::Suspend) || node.has(Mark::Resume);
    let exits = node.exits.iter().filter(move |_| !switches);
    exits.map(|exit| exit.to).chain(node.resumed_at)
}

/// Those at which a register holds what the thread will write to `SREG`.
pub fn with_saved_status(code: &Code) -> Remembered {
    let mut entries = vec![Vec::new(); code.nodes.len()];
    let mut work = Vec::new();
    for (id, node) in code.nodes.iter().enumerate() {
        next_in_thread(node).for_each(|next| entries[next].push(id));
        if let Instruction::Out { port, r } = node.action
            && port == Port::SREG
        {
            work.push((id, r));
        }
    }
    let mut saved = vec![Locations::NONE; code.nodes.len()];
    while let Some((id, reg)) = work.pop() {
        if !saved[id].contains(reg) {
            saved[id] |= reg;
            let keeps = |&&before: &&NodeId| !code.nodes[before].writes().contains(reg);
            work.extend(entries[id].iter().filter(keeps).map(|&it| (it, reg)));
        }
    }
    let resumptions = code.nodes.iter().filter_map(|node| node.resumed_at);
    resumptions.filter(|&id| !saved[id].is_empty()).collect()
}

/// Those between a poll of `server` and its dismissal.
pub fn while_serving(code: &Code, server: u32) -> Remembered {
    let polls = |mark| matches!(mark, Mark::Serve { server: it, .. } if it == server);
    let all = 0..code.nodes.len();
    let mut work = Vec::from_iter(all.filter(|&id| code.nodes[id].marks().any(polls)));
    let mut seen = FxHashSet::from_iter(work.iter().copied());
    while let Some(id) = work.pop() {
        let goes_on = |&it: &NodeId| !code.nodes[it].has(Mark::Dismiss { server });
        let next = next_in_thread(&code.nodes[id]).filter(goes_on);
        work.extend(next.filter(|&it| seen.insert(it)));
    }
    let resumptions = seen.into_iter().map(|id| code.nodes[id].resumed_at);
    resumptions.flatten().collect()
}
