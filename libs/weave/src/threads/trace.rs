//! Makes a pattern of a region of the primary, so that the secondary runs that code itself.
//!
//! The region is cut just before each timed access. The code from one cut to the next ones is a guest,
//! and what it leaves of the gap is the next slot's room. A coroutine call is then needed only to
//! enter and to leave the region, and even gaps of a cycle or two are used. A region that is entered
//! once needs none to enter: the two threads are merged at compile time.

use cranelift_entity::{EntitySet, SecondaryMap};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;
use takt_avr::{Instruction, Locations};
use takt_flow::{Edge, Graph, Node};

use super::idle::{Profile, Wait};
use super::pattern::{Guest, Pattern, Slot, Way};
use super::pauses::openings;
use crate::code::{Block, Code, Exit};
use crate::gaps::closure;
use crate::nesting::{Cycle, cycles};
use crate::op::{Mark, NO_LINE, Op, Role};
use crate::schedule::{Schedule, sorted, work};

pub struct Trace {
    pub pattern: Pattern,
    /// Its room, as a share of the time in all gaps.
    pub share: f64,
    /// The block in whose place the primary enters the pattern.
    pub start: Node,
    /// The blocks that its slots come before.
    pub cuts: Vec<Node>,
    /// The blocks that the pattern leaves to. Each has no other way in.
    pub exits: Vec<Node>,
    /// The blocks that the primary may call the secondary from.
    pub callers: FxHashSet<Node>,
}

/// The cycles of the ways into a region and out of it.
#[derive(Clone, Copy)]
pub struct Borders {
    pub resuming: u32,
    pub starting: u32,
    pub leaving: u32,
}

fn has_access(code: &Code, node: Node) -> bool {
    matches!(
        code[node].ops.last().map(|it| it.role),
        Some(Role::Access { .. })
    )
}

fn is_open(code: &Code, node: Node) -> bool {
    !code[node].ops.last().is_some_and(Op::is_border)
}

fn uses(block: &Block, registers: Locations) -> bool {
    let ops = block.ops.iter().map(|op| op.reads() | op.writes());
    (ops.chain([block.exit.reads()])).any(|it| it.overlaps(registers))
}

pub fn leaves_alone(code: &Code, cycle: &Cycle, registers: Locations) -> bool {
    !cycle.nodes.iter().any(|&it| uses(&code[it], registers))
}

/// The innermost loop that lies in gaps throughout and leaves `swapped` alone.
pub fn busiest_loop(schedule: &Schedule, swapped: Locations) -> Option<Cycle> {
    let (code, graph, profile) = (&schedule.code, schedule.code.graph(), Profile::of(schedule));
    let mut all = cycles(&graph, graph.nodes());
    all.retain(|cycle| {
        let is_plain = |&node: &Node| schedule.balance.at_entry[node].is_some();
        let inner = cycle.nodes.iter().filter(|&&it| it != cycle.header);
        leaves_alone(code, cycle, swapped)
            && cycle.nodes.iter().all(is_plain)
            && cycle.nodes.iter().any(|&it| has_access(code, it))
            && graph.cycles_among(inner.copied()).is_empty()
    });
    all.into_iter().max_by_key(|it| profile.visits[it.header])
}

/// The busiest loop, those around it, and the whole primary, as far as they can be hosted. Each comes
/// with the primary that has time set aside for entering and leaving it.
pub fn find(
    base: &Schedule,
    waits: &[Wait],
    swapped: Locations,
    borders: Borders,
) -> Vec<(Schedule, Trace)> {
    let Some((schedule, cuts)) = with_cuts(base) else {
        return Vec::new();
    };
    let (code, graph) = (&schedule.code, schedule.code.graph());
    let busiest = busiest_loop(&schedule, swapped).map(|it| it.header);
    let mut loops = cycles(&graph, graph.nodes());
    loops.retain(|it| busiest.is_some_and(|header| it.contains(header)));
    let regions = loops.into_iter().rev().map(|it| it.nodes);
    let is_timed = |node| schedule.balance.at_entry[node].is_some() || cuts.contains(&node);
    let (mut found, mut seen) = (Vec::new(), Vec::new());
    for mut nodes in regions.chain([graph.nodes().collect()]) {
        nodes.retain(|&it| is_timed(it) && !uses(&code[it], swapped));
        if !seen.contains(&nodes) {
            let region = Region::new(code, &nodes, &cuts, borders);
            found.extend(region.and_then(|it| it.trace(waits)));
            seen.push(nodes);
        }
    }
    found
}

/// Has a block start at the last opening before each access.
fn with_cuts(base: &Schedule) -> Option<(Schedule, FxHashSet<Node>)> {
    let (mut code, mut cuts) = (base.code.clone(), FxHashSet::default());
    let openings = openings(&code);
    for node in base
        .code
        .blocks
        .keys()
        .filter(|&it| has_access(&base.code, it))
    {
        match openings[node]
            .iter()
            .take(code[node].ops.len())
            .rposition(|&it| it)
        {
            Some(0) => _ = cuts.insert(node),
            Some(index) => _ = cuts.insert(code.split(node, index)),
            None => {}
        }
    }
    Some((Schedule::of(code).ok()?, cuts))
}

/// Makes the gap this much longer on one edge.
fn shift(code: &mut Code, Edge { from, to }: Edge, cycles: i64) {
    let place = match code[from].exit {
        Exit::Jump(_) => code.place(from) + 1,
        _ if code.place(to) == code.place(from) + 1 => code.place(to),
        _ => code.place_without_fall(to),
    };
    let between = code.split_edge(from, to, place);
    code[between].ops = vec![Op::mark(Mark::Shift(cycles), code[from].line)];
}

impl Code {
    /// For a block that leads to `to`, and that nothing is to fall into.
    fn place_without_fall(&self, to: Node) -> usize {
        let falls_into = |place: usize| {
            let before = self[self.order[place - 1]].exit;
            before.targets().any(|it| it == self.order[place])
        };
        let own = self.place(to);
        (own..self.order.len())
            .find(|&it| !falls_into(it))
            .unwrap_or(self.order.len())
    }
}

struct Region {
    schedule: Schedule,
    profile: Profile,
    nodes: FxHashSet<Node>,
    /// In the order in which the primary comes to them.
    cuts: IndexSet<Node>,
    borders: Borders,
}

/// The blocks that a pattern leaves to, with the cycles that each has to spare.
type Exits = IndexMap<Node, u32>;

/// The primary's way to the start of a pattern.
struct Approach {
    /// The blocks that the primary still runs itself.
    own: EntitySet<Node>,
    entries: Vec<Edge>,
    /// Those of its own blocks that lead to an entry.
    before: EntitySet<Node>,
    /// Where the pattern's own ways to the start join the last blocks. They need no time to enter.
    shared: Vec<Edge>,
    /// The pattern is entered once, and not after a wait.
    is_synchronous: bool,
    /// The entries lie in a gap.
    is_timed: bool,
}

/// A guest, with the cycles that each of its ways has to spare.
struct Piece {
    blocks: Vec<(Node, Block)>,
    ways: Vec<(Way, u32)>,
}

impl Region {
    fn new(code: &Code, nodes: &[Node], cuts: &FxHashSet<Node>, borders: Borders) -> Option<Self> {
        let (graph, mut code) = (code.graph(), code.clone());
        let members = FxHashSet::from_iter(nodes.iter().copied());
        let edges = nodes.iter().flat_map(|&it| graph.edges_from(it));
        for edge in edges.filter(|it| !members.contains(&it.to)) {
            shift(&mut code, edge, -i64::from(borders.leaving));
        }
        let schedule = Schedule::of(code).and_then(Schedule::on_time).ok()?;
        let (mut reached, mut next) = (IndexSet::from([Graph::ENTRY]), 0);
        while let Some(&node) = reached.get_index(next) {
            reached.extend(graph.successors(node));
            next += 1;
        }
        reached.retain(|&it| cuts.contains(&it) && members.contains(&it));
        // The scheduler may have given some of its edges a block.
        let code = &schedule.code;
        let is_inside = |&(node, block): &(Node, &Block)| {
            let is_new = node.as_u32() as usize >= graph.nodes().count();
            members.contains(&node)
                || is_new
                    && block.ops.is_empty()
                    && block.exit.targets().all(|it| members.contains(&it))
        };
        Some(Self {
            nodes: code
                .blocks
                .iter()
                .filter(is_inside)
                .map(|it| it.0)
                .collect(),
            profile: Profile::of(&schedule),
            cuts: reached,
            schedule,
            borders,
        })
    }

    fn trace(&self, waits: &[Wait]) -> Option<(Schedule, Trace)> {
        /// If none of the first gaps has the time to enter, a later one is unlikely to.
        const MOST_STARTS: usize = 6;
        let mut starts = self.cuts.iter().take(MOST_STARTS);
        starts.find_map(|&it| self.starting_at(it, waits))
    }

    /// How the primary comes to `start` when the pattern leaves to `exits`.
    fn approach(&self, start: Node, exits: &Exits, waits: &[Wait]) -> Approach {
        let (code, graph) = (&self.schedule.code, self.schedule.code.graph());
        let onward = |node: Node| match node == start {
            true => Vec::from_iter(exits.keys().copied()),
            false => code[node].exit.targets().collect(),
        };
        let mut own = closure([Graph::ENTRY], onward);
        own.remove(start);
        let entries = Vec::from_iter(graph.edges_to(start).filter(|it| own.contains(it.from)));
        let earlier =
            |node| (graph.predecessors(node).iter().copied()).filter(|&it| own.contains(it));
        let sources = entries.iter().map(|it| it.from);
        let before = closure(sources.clone(), earlier);
        let gap = closure(sources, |node| {
            earlier(node).filter(move |_| is_open(code, node))
        });
        let is_left_in_gap =
            |it| exits.contains_key(&it) && self.schedule.balance.at_entry[it].is_some();
        let shared = (gap.iter())
            .filter(|&it| is_open(code, it) && !exits.contains_key(&it))
            .flat_map(|it| graph.edges_to(it));
        Approach {
            is_synchronous: !exits.keys().any(|&it| before.contains(it))
                && !waits.iter().any(|it| before.contains(it.node)),
            is_timed: (gap.iter()).any(|it| has_access(code, it) || is_left_in_gap(it)),
            shared: shared.filter(|it| !own.contains(it.from)).collect(),
            own,
            entries,
            before,
        }
    }

    /// The primary with time set aside for entering, and with as much of the first slot's `room` as the
    /// gap before it has left. That is the second result.
    fn with_time_to_enter(&self, approach: &Approach, room: u32) -> Option<(Schedule, u32)> {
        let entering = match approach.is_synchronous {
            true => self.borders.starting,
            false => self.borders.resuming,
        };
        let with_time = |cycles: u32| {
            let (mut code, cycles) = (self.schedule.code.clone(), i64::from(cycles));
            (approach.entries.iter()).for_each(|&it| shift(&mut code, it, -cycles));
            (approach.shared.iter()).for_each(|&it| shift(&mut code, it, cycles));
            Schedule::of(code).ok()
        };
        let greedy = with_time(entering + room)?;
        let missing = greedy.balance.late.iter().map(|it| it.1).max().unwrap_or(0);
        let gain = room.checked_sub(u32::try_from(missing).ok()?)? * u32::from(approach.is_timed);
        Some((with_time(entering + gain)?.on_time().ok()?, gain))
    }

    /// The padding ahead of an exit is not copied, so its time is free once the primary is back.
    fn pad_exits(&self, schedule: &mut Schedule, approach: &Approach, exits: &Exits) -> Option<()> {
        let graph = self.schedule.code.graph();
        for (&from, &spare) in exits {
            if !(graph.predecessors(from).iter()).any(|&it| approach.own.contains(it)) {
                let to = schedule.code[from].exit.targets().next()?;
                let dues =
                    self.schedule.balance.at_entry[from].zip(schedule.balance.at_entry[from]);
                let taken = dues.map_or(0, |(before, now)| (before - now).max(0) as u32);
                *schedule.balance.pads.entry(Edge { from, to }).or_default() +=
                    spare.saturating_sub(taken);
            }
        }
        Some(())
    }

    fn starting_at(&self, start: Node, waits: &[Wait]) -> Option<(Schedule, Trace)> {
        let (slots, exits) = self.slots(start)?;
        let approach = self.approach(start, &exits, waits);
        let (is_synchronous, is_timed) = (approach.is_synchronous, approach.is_timed);
        // An origin that follows an edge must not be put off.
        if !is_timed && waits.iter().any(|it| it.reads_device) {
            return None;
        }
        let room = slots[0].room;
        let (mut schedule, gain) = self.with_time_to_enter(&approach, room)?;
        self.pad_exits(&mut schedule, &approach, &exits)?;
        let is_caller = |&it: &Node| {
            let is_entry = approach
                .entries
                .iter()
                .any(|edge| schedule.code[edge.from].exit.targets().any(|to| to == it));
            match self.schedule.code.blocks.is_valid(it) {
                true => {
                    approach.own.contains(it) && !(is_synchronous && approach.before.contains(it))
                }
                false => is_entry && !is_synchronous,
            }
        };
        let ways = slots.iter().flat_map(|it| &it.ways);
        let rooms = ways.clone().filter_map(|way| {
            let (slot, gone) = way.goal?;
            Some(f64::from(slots[slot].room - gone) * f64::from(way.visits))
        });
        let trace = Trace {
            share: rooms.sum::<f64>() / self.profile.cycles.max(1) as f64,
            cuts: (ways
                .filter(|it| it.goal.is_some())
                .map(|it| it.node)
                .chain([start]))
            .collect(),
            pattern: Pattern {
                slots,
                entry: room - gain,
                entry_balance: schedule.balance.at_entry[start]
                    .filter(|_| is_timed)
                    .map(|it| it - i64::from(gain)),
                is_synchronous,
                refill: None,
            },
            start,
            exits: exits.into_keys().collect(),
            callers: schedule.code.blocks.keys().filter(is_caller).collect(),
        };
        Some((schedule, trace))
    }

    /// All that follow `start`, which is the first.
    fn slots(&self, start: Node) -> Option<(Vec<Slot>, Exits)> {
        let (mut starts, mut pieces) = (IndexSet::from([start]), Vec::<Piece>::new());
        while let Some(&cut) = starts.get_index(pieces.len()) {
            let piece = self.piece(cut)?;
            starts.extend(
                (piece.ways.iter().map(|it| it.0.node)).filter(|it| self.cuts.contains(it)),
            );
            pieces.push(piece);
        }
        let (mut rooms, mut exits) = (SecondaryMap::<Node, u32>::new(), IndexMap::new());
        for &(Way { node, .. }, spare) in pieces.iter().flat_map(|it| &it.ways) {
            rooms[node] = rooms[node].max(spare);
            if !starts.contains(&node) {
                let least = exits.entry(node).or_insert(spare);
                *least = spare.min(*least);
            }
        }
        let slot = |(&cut, Piece { blocks, ways }): (&Node, Piece)| {
            let ways = Vec::from_iter(ways.into_iter().map(|(way, spare)| Way {
                goal: (starts.get_index_of(&way.node)).map(|it| (it, rooms[way.node] - spare)),
                ..way
            }));
            let written = blocks.iter().flat_map(|it| &it.1.ops).map(Op::writes);
            Slot {
                room: rooms[cut],
                destroys: match ways.iter().all(|it| it.goal.is_some()) {
                    true => written.collect::<Locations>() & Locations::FLAGS,
                    false => Locations::FLAGS,
                },
                guest: Guest::Code(blocks),
                ways,
                visits: self.profile.visits[cut],
            }
        };
        Some((starts.iter().zip(pieces).map(slot).collect(), exits))
    }

    fn piece(&self, cut: Node) -> Option<Piece> {
        let code = &self.schedule.code;
        let is_inside = |&node: &Node| self.nodes.contains(&node) && !self.cuts.contains(&node);
        let inside = |node: Node| Vec::from_iter(code[node].exit.targets().filter(is_inside));
        let order = sorted(&Vec::from_iter(closure([cut], inside).iter()), inside).ok()?;
        let edges = order.iter().flat_map(|&from| {
            let targets = code[from].exit.targets().filter(|it| !is_inside(it));
            targets.map(move |to| Edge { from, to })
        });
        // Other guests may share its last blocks, so only its own part of their visits counts.
        let (profile, mut flows) = (&self.profile, SecondaryMap::<Node, u32>::new());
        let flow = |flows: &SecondaryMap<Node, u32>, edge: Edge| {
            flows[edge.from] * profile.edge_visits(edge) / profile.visits[edge.from].max(1)
        };
        flows[cut] = profile.visits[cut];
        for &from in &order {
            (inside(from).into_iter()).for_each(|to| flows[to] += flow(&flows, Edge { from, to }));
        }
        let mut edges = Vec::from_iter(edges);
        edges.sort_by_key(|&it| std::cmp::Reverse((flow(&flows, it), self.cuts.contains(&it.to))));
        let targets = IndexSet::<Node>::from_iter(edges.iter().map(|it| it.to));

        // As in the primary, or else with the likeliest way's block last.
        let mut kept = order.clone();
        kept.sort_by_key(|&it| (code.place(it) < code.place(cut), code.place(it)));
        let (mut moved, last) = (kept.clone(), edges.first()?.from);
        moved[1..].sort_by_key(|&it| it == last);
        let spares = [moved, kept]
            .into_iter()
            .filter_map(|layout| Some((self.spare_cycles(&order, &layout, &targets)?, layout)));
        let (spares, layout) = spares.max_by_key(|it| it.0[0])?;
        let way = |&node: &Node| Way {
            node,
            goal: None,
            visits: (edges.iter().filter(|it| it.to == node))
                .map(|&it| flow(&flows, it))
                .sum(),
        };
        Some(Piece {
            blocks: layout.iter().map(|&it| (it, code[it].clone())).collect(),
            ways: targets.iter().map(way).zip(spares).collect(),
        })
    }

    /// For each target of a guest whose blocks lie as in `layout`. In `order`, its edges lead forward.
    fn spare_cycles(
        &self,
        order: &[Node],
        layout: &[Node],
        targets: &IndexSet<Node>,
    ) -> Option<Vec<u32>> {
        /// No branch reaches over this many instructions.
        const FAR: usize = 64;
        let (code, mut copy) = (&self.schedule.code, Code::new(self.schedule.code.machine));
        let mut numbers = SecondaryMap::<Node, Node>::new();
        let mut ends = SecondaryMap::<Node, Node>::new();
        copy.add(Vec::new(), Exit::Stop, NO_LINE);
        (layout.iter()).for_each(|&it| numbers[it] = copy.add(Vec::new(), Exit::Stop, NO_LINE));
        for &target in targets {
            ends[target] = copy.add(
                vec![Op::new(Instruction::Nop, NO_LINE); FAR],
                Exit::Stop,
                NO_LINE,
            );
        }
        let number = |it: Node| {
            if targets.contains(&it) {
                ends[it]
            } else {
                numbers[it]
            }
        };
        (layout.iter()).for_each(|&it| copy[numbers[it]].exit = code[it].exit.mapped(number));
        let copy = Schedule::of(copy).ok()?;

        let mut balances = SecondaryMap::<Node, i64>::with_default(i64::MIN);
        for &node in order {
            let own = work(code, node).ok()?;
            let after = if has_access(code, node) {
                0
            } else {
                balances[numbers[node]] + own
            };
            for to in code[node].exit.targets().map(number) {
                balances[to] =
                    balances[to].max(after + i64::from(copy.edge_cycles(numbers[node], to)));
            }
        }
        let spare = |&target: &Node| {
            let due = self.schedule.balance.at_entry[target];
            let spare = u32::try_from(due.map_or(0, |it| it - balances[ends[target]])).ok();
            // The time that was set aside for leaving allows for a far branch.
            spare.or((!self.cuts.contains(&target)).then_some(0))
        };
        targets.iter().map(spare).collect()
    }
}
