//! One way through a timed function, with what the processor does in each cycle of its gaps.
//!
//! It is an illustration, and no proof rests on it. Constants in registers are followed. Where a branch
//! depends on data, the way keeps an access ahead and the secondary at work, and otherwise goes where it
//! has been least.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;
use takt_avr::{ImmediateOp, Instruction, Target};
use takt_elf::{Image, Machine, Symbol};
use takt_record::Source;
use takt_record::timed::{Function, Mark};

use super::code::{Code, END, ENTRY, Exit, Node, NodeId};
use super::turns::next_in_thread;
use super::values::Values;
use super::{Window, access_of, bounds_gap};

pub const MOST_ACCESSES: usize = 1000;
/// A delay loop is one step.
pub const MOST_STEPS: usize = 300_000;

pub struct Access {
    pub address: u64,
    /// A load or store of an I/O register is given as `in` or `out`.
    pub instruction: Instruction,
    pub source: Option<Source>,
    /// What leads up to it. An origin has none.
    pub gap: Option<Gap>,
}

/// From the end of one access to the end of the next.
pub struct Gap {
    pub promised: Window,
    pub pieces: Vec<Piece>,
}

/// An instruction, or a delay loop.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub cycles: u64,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Also all the work of a function without threads.
    Primary,
    Secondary,
    /// The threads' code may be mixed here, and the record does not say whose this is.
    Either,
    Switch,
    Idle,
}

/// Empty unless the file is for AVR.
pub fn follow(image: &Image, symbol: &Symbol, function: &Function) -> Vec<Access> {
    let Machine::Avr(device) = image.machine else {
        return Vec::new();
    };
    let code = Code::read(image, device, symbol, function);
    let mut walk = Walk {
        leads_on: leading_to_accesses(&code),
        loops: secondary_loops(&code),
        nodes: &code.nodes,
        values: Values::default(),
        choices: FxHashMap::default(),
        resumption: None,
    };
    let (mut accesses, mut id) = (Vec::new(), ENTRY);
    let mut open: Option<Vec<Visit>> = None;
    for _ in 0..MOST_STEPS {
        if id == END || accesses.len() == MOST_ACCESSES {
            break;
        }
        let node = &code.nodes[id];
        if node.marks().find(|&it| bounds_gap(it)) == Some(Mark::Release) {
            open = None;
        }
        let Some((mut visit, mut exit)) = walk.step(id) else {
            break;
        };
        let Some((site, promised)) = access_of(node) else {
            visit.cycles += exit.cycles as u64;
            open.iter_mut().for_each(|it| it.push(visit));
            id = exit.to;
            continue;
        };
        let gap = open.take().map(|mut visits| {
            visits.push(visit);
            let pieces = pieces(&visits, function.threads.len() > 1);
            Gap { promised, pieces }
        });
        accesses.push(Access {
            address: node.address,
            instruction: node.action,
            source: site.source.clone(),
            gap,
        });
        // What a skip adds comes after the access.
        visit.cycles = std::mem::take(&mut exit.cycles) as u64;
        let last = node.marks().filter(|&it| bounds_gap(it)).last();
        open = (last != Some(Mark::Release)).then(|| vec![visit]);
        id = exit.to;
    }
    accesses
}

#[derive(Clone, Copy)]
struct Visit<'c> {
    node: &'c Node<'c>,
    cycles: u64,
    /// It is a branch or a skip on a value that is followed.
    is_decided: bool,
}

struct Walk<'c> {
    nodes: &'c [Node<'c>],
    leads_on: Vec<bool>,
    loops: FxHashMap<NodeId, usize>,
    values: Values,
    /// How often each way out of a branch on data was taken.
    choices: FxHashMap<(NodeId, NodeId), u32>,
    resumption: Option<NodeId>,
}

impl<'c> Walk<'c> {
    fn step(&mut self, id: NodeId) -> Option<(Visit<'c>, Exit)> {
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
        };
        self.values.execute_following(node, true);
        Some((visit, exit))
    }

    fn choose(&mut self, id: NodeId) -> Option<Exit> {
        let times = |exit: &Exit| self.choices.get(&(id, exit.to)).copied().unwrap_or(0);
        let exits = self.nodes[id].exits.iter().copied();
        let own = self.loops.get(&id);
        let leaves = |exit: &Exit| own.is_some() && self.loops.get(&exit.to) != own;
        let exit = exits.min_by_key(|it| (!self.leads_on[it.to], leaves(it), times(it)))?;
        *self.choices.entry((id, exit.to)).or_default() += 1;
        Some(exit)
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

fn leading_to_accesses(code: &Code) -> Vec<bool> {
    let mut entries = vec![Vec::new(); code.nodes.len()];
    for (id, node) in code.nodes.iter().enumerate() {
        node.exits.iter().for_each(|exit| entries[exit.to].push(id));
    }
    let all = 0..code.nodes.len();
    let mut pending = Vec::from_iter(all.filter(|&id| access_of(&code.nodes[id]).is_some()));
    let mut leads_on = vec![false; code.nodes.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut leads_on[id], true) {
            pending.extend(&entries[id]);
        }
    }
    leads_on
}

/// For each node in an outermost loop of a secondary, the number of that loop.
fn secondary_loops(code: &Code) -> FxHashMap<NodeId, usize> {
    let nodes = code.nodes.iter().zip(0..);
    let edges = nodes.flat_map(|(node, id)| next_in_thread(node).map(move |to| (id, to as u32)));
    let mut loops = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges));
    loops.retain(|all| {
        all.iter()
            .any(|it| code.nodes[it.index()].has(Mark::Suspend))
    });
    let loops = loops.into_iter().enumerate();
    let members =
        loops.flat_map(|(number, all)| all.into_iter().map(move |it| (it.index(), number)));
    members.collect()
}

fn pieces(visits: &[Visit], has_threads: bool) -> Vec<Piece> {
    let switch_of = |visit: &Visit| {
        let mut marks = visit.node.marks();
        marks.find(|it| matches!(it, Mark::Resume | Mark::Suspend))
    };
    let (mut pieces, mut before) = (Vec::new(), None);
    for turn in visits.split_inclusive(|it| switch_of(it).is_some()) {
        let after = turn.last().and_then(switch_of);
        let owner = match (before, after) {
            (Some(Mark::Resume), Some(Mark::Suspend)) => Activity::Secondary,
            (Some(Mark::Suspend), _) | (_, Some(Mark::Resume)) => Activity::Primary,
            _ if has_threads => Activity::Either,
            _ => Activity::Primary,
        };
        // A tree of skips finds the primary's place.
        let is_in_tree =
            |it: &&Visit| it.is_decided || matches!(it.node.action, Instruction::Jump(_));
        let tree = match before {
            Some(Mark::Suspend) => turn.iter().take_while(is_in_tree).count(),
            _ => 0,
        };
        pieces.extend(turn.iter().enumerate().map(|(index, visit)| {
            let node = visit.node;
            let counts = |it: &Visit| it.node.has(Mark::Follow) || it.node.charge.is_some();
            let keeps_time =
                counts(visit) || visit.is_decided && turn[..index].last().is_none_or(counts);
            let activity = if access_of(node).is_some() {
                Activity::Primary
            } else if is_padding(turn, index) {
                Activity::Idle
            } else if index < tree
                || switch_of(visit).is_some()
                || node.charge.is_some()
                || owner == Activity::Secondary && keeps_time
            {
                Activity::Switch
            } else {
                owner
            };
            Piece {
                address: node.address,
                cycles: visit.cycles,
                activity,
            }
        }));
        before = after;
    }
    pieces.retain(|it| it.cycles > 0);
    pieces
}

/// It does nothing, or is a part of a delay loop: the loads of its counter, the count or the branch.
fn is_padding(visits: &[Visit], index: usize) -> bool {
    let delay_at = |index: usize| {
        let countdown = visits.get(index)?.node.countdown.as_ref();
        countdown.filter(|it| it.is_delay)
    };
    let is_in_loop = |back: usize| {
        let delay = index.checked_sub(back).and_then(delay_at);
        delay.is_some_and(|it| back <= it.counter.len())
    };
    match visits[index].node.action {
        Instruction::Nop | Instruction::Jump(Target::Relative(0)) => true,
        Instruction::Immediate {
            op: ImmediateOp::Ldi,
            d,
            ..
        } => (1..=4)
            .filter_map(|ahead| delay_at(index + ahead))
            .any(|it| it.counter.contains(&d)),
        _ => (0..=4).any(is_in_loop),
    }
}
