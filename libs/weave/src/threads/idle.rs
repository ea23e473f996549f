//! The places where the primary has time for another thread: in its gaps, and while it waits.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_avr::Locations;
use takt_flow::{Edge, Graph, Node};
use takt_record::timed;

use super::pauses::openings;
use crate::code::{Block, Code, Exit};
use crate::error::Error;
use crate::gaps::{Gaps, closure};
use crate::nesting::{Cycle, Walk, cycles};
use crate::op::{Line, Mark, NO_LINE, Op, Role};
use crate::schedule::{Schedule, gaps_of, motion, sorted};

/// A block that ends with a jump, where the secondary may run.
#[derive(Clone, Copy)]
pub struct Site {
    pub node: Node,
    pub kind: Kind,
    /// What the primary needs afterwards.
    pub live: Locations,
    /// How often a likely run comes here.
    pub visits: u32,
    /// The primary has ended.
    pub is_last: bool,
}

impl Site {
    pub fn cycles(&self) -> u32 {
        match self.kind {
            Kind::Gap { cycles } | Kind::Edge { cycles } => cycles,
            Kind::Secondary => 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Gap {
        cycles: u32,
    },
    /// It waits for a device, and may be away for this long.
    Edge {
        cycles: u32,
    },
    /// It waits for the secondary.
    Secondary,
}

/// An empty block through which a waiting loop comes round.
#[derive(Clone, Copy)]
pub struct Wait {
    pub node: Node,
    pub header: Node,
    pub stated: Option<(u32, Line)>,
    pub reads_device: bool,
    pub is_last: bool,
}

fn reads_device(op: &Op) -> bool {
    op.polls() && op.loaded_variable().is_none()
}

fn untimed(graph: &Graph, gaps: &Gaps) -> Graph {
    let outside = |from| {
        Vec::from_iter(
            graph
                .successors(from)
                .iter()
                .copied()
                .filter(|&to| !gaps.contains_edge(from, to)),
        )
    };
    Graph::new(graph.nodes().map(outside))
}

/// Gives each loop outside the gaps that polls, or that states a latency, a place for a coroutine call.
/// Beside a server, which must never be left for long, all the others get one too.
pub fn mark_waits(code: &mut Code, has_server: bool) -> Result<Vec<Wait>, Error> {
    let graph = code.graph();
    let (gaps, openings) = (gaps_of(code, &graph), openings(code));
    let untimed = untimed(&graph, &gaps);
    let (all, mut waits, mut exits) = (cycles(&untimed, untimed.nodes()), Vec::new(), Vec::new());
    for (index, cycle) in all.iter().enumerate() {
        let blocks = || cycle.nodes.iter().map(|&it| &code[it]);
        let stated = blocks()
            .flat_map(|it| &it.ops)
            .filter_map(|op| match op.role {
                Role::Mark(Mark::Latency(cycles)) => Some((cycles, op.line())),
                _ => None,
            });
        let stated = stated.min_by_key(|it| it.0);
        let reads_device = blocks().any(|it| it.exit.polls() || it.ops.iter().any(reads_device));
        if !(has_server || stated.is_some() || blocks().any(Block::polls)) {
            continue;
        }
        match stated {
            _ if openings[cycle.header].first() == Some(&true) => {}
            Some((stated, line)) => {
                return Err(Error::Latency {
                    line,
                    stated,
                    least: None,
                });
            }
            None => continue,
        }
        let latches = untimed
            .predecessors(cycle.header)
            .iter()
            .copied()
            .filter(|&it| cycle.contains(it));
        waits.push((cycle.header, Vec::from_iter(latches), stated, reads_device));
        if !all[..index]
            .iter()
            .any(|outer| outer.contains(cycle.header))
        {
            exits.extend(leaving(&graph, cycle).filter(|it| !gaps.contains_edge(it.from, it.to)));
        }
    }
    for Edge { from, to } in exits {
        code.insert_on_edge(from, to, vec![Op::mark(Mark::Release, code[from].line)]);
    }
    let waits = waits
        .into_iter()
        .map(|(header, latches, stated, reads_device)| {
            let line = code[header].line;
            let node = code.add_at(
                code.place(header),
                Block {
                    ops: Vec::new(),
                    exit: Exit::Jump(header),
                    line,
                },
            );
            latches.into_iter().for_each(|it| {
                code[it].exit = code[it]
                    .exit
                    .mapped(|to| if to == header { node } else { to })
            });
            code[header].ops.insert(
                0,
                Op::mark(Mark::Promise(timed::Mark::Wait { max: 0 }), line),
            );
            Wait {
                node,
                header,
                stated,
                reads_device,
                is_last: false,
            }
        });
    Ok(waits.collect())
}

pub fn leaving<'a>(graph: &'a Graph, cycle: &'a Cycle) -> impl Iterator<Item = Edge> + 'a {
    cycle
        .nodes
        .iter()
        .flat_map(|&it| graph.edges_from(it))
        .filter(|it| !cycle.contains(it.to))
}

fn starts_wait(op: &Op) -> bool {
    matches!(op.role, Role::Mark(Mark::Promise(timed::Mark::Wait { .. })))
}

/// The most cycles from a wait's header to the next one. `None` if they have no bound.
pub fn round_trip(schedule: &Schedule, header: Node) -> Option<u32> {
    let (code, graph) = (&schedule.code, schedule.code.graph());
    let graph = untimed(&graph, &gaps_of(code, &graph));
    let is_header = |node: Node| node == header || code[node].ops.iter().any(starts_wait);
    let returning = closure([header], |it| graph.predecessors(it).iter().copied());
    let next = |from| {
        graph
            .successors(from)
            .iter()
            .copied()
            .filter(|&it| returning.contains(it))
    };
    let onward = |from| Vec::from_iter(next(from).filter(|&it| !is_header(it)));
    let mut longest = SecondaryMap::<Node, u32>::new();
    for node in sorted(&Vec::from_iter(closure([header], onward).iter()), onward)
        .ok()?
        .into_iter()
        .rev()
    {
        let work: u32 = code[node]
            .ops
            .iter()
            .map(|it| it.cycles(code.machine))
            .sum::<Option<_>>()?;
        let rests = next(node)
            .map(|to| schedule.edge_cycles(node, to) + if is_header(to) { 0 } else { longest[to] });
        longest[node] = work + rests.max().unwrap_or(0);
    }
    Some(longest[header])
}

/// What a likely run of the primary does.
pub struct Profile {
    pub visits: SecondaryMap<Node, u32>,
    edges: FxHashMap<Edge, u32>,
    /// Those that it spends in gaps.
    pub cycles: u64,
    /// The most frequent length of a gap that is more than a few cycles.
    usual_gap: u32,
}

impl Profile {
    pub fn edge_visits(&self, edge: Edge) -> u32 {
        self.edges.get(&edge).copied().unwrap_or(0)
    }

    pub fn of(schedule: &Schedule) -> Self {
        Self::over(schedule, 2_000 + 40 * schedule.code.blocks.len())
    }

    /// Long enough to tell two builds apart by a part in a thousand.
    pub fn thorough(schedule: &Schedule) -> Self {
        Self::over(schedule, 400 * schedule.code.blocks.len())
    }

    fn over(schedule: &Schedule, steps: usize) -> Self {
        const SHORTEST_USUAL: u32 = 12;
        let (code, graph) = (&schedule.code, schedule.code.graph());
        let mut profile = Self {
            visits: SecondaryMap::new(),
            edges: FxHashMap::default(),
            cycles: 0,
            usual_gap: 0,
        };
        let mut lengths = std::collections::BTreeMap::<u32, u32>::new();
        for pair in Vec::from_iter(Walk::through(&graph).take(steps)).windows(2) {
            let (from, to) = (pair[0], pair[1]);
            profile.visits[from] += 1;
            *profile.edges.entry(Edge { from, to }).or_default() += 1;
            if schedule.balance.at_entry[to].is_some() {
                let work: i64 = code[to]
                    .ops
                    .iter()
                    .filter_map(|op| match op.role {
                        Role::Mark(Mark::Shift(cycles)) => Some(-cycles),
                        _ => op.cycles(code.machine).map(i64::from),
                    })
                    .sum();
                profile.cycles = (profile.cycles + u64::from(schedule.edge_cycles(from, to)))
                    .saturating_add_signed(work);
                if let Some(Role::Access {
                    max: max @ SHORTEST_USUAL..,
                    ..
                }) = code[to].ops.last().map(|it| it.role)
                {
                    *lengths.entry(max).or_default() += 1;
                }
            }
        }
        profile.usual_gap = lengths
            .into_iter()
            .rev()
            .max_by_key(|it| it.1)
            .map_or(0, |it| it.0);
        profile
    }
}

/// The primary with a block for each site. The padding after an `excluded` block gets none.
pub fn sites(
    schedule: &Schedule,
    profile: &Profile,
    waits: &[Wait],
    excluded: impl Fn(Node) -> bool,
) -> (Code, Vec<Site>) {
    /// No coroutine call is shorter.
    const SHORTEST: u32 = 8;
    let (old, mut code) = (&schedule.code, schedule.code.clone());
    let (live, openings, counts) = (old.live(), openings(old), old.edge_counts());
    let mut pads = Vec::from_iter(
        schedule
            .balance
            .pads
            .iter()
            .filter(|(it, pad)| **pad >= SHORTEST && !excluded(it.from)),
    );
    pads.sort();
    let mut places = Vec::new();
    for (&edge @ Edge { from, to }, &cycles) in pads {
        let later = openings[to]
            .iter()
            .take(if counts[to] == 1 && !excluded(to) {
                old[to].ops.len().max(1)
            } else {
                0
            })
            .position(|&it| it);
        let is_jump = matches!(old[from].exit, Exit::Jump(_))
            && !old[from].ops.last().is_some_and(Op::is_border);
        let earlier = openings[from]
            .iter()
            .rposition(|&it| it)
            .filter(|_| is_jump);
        let place = match (later, earlier) {
            (Some(index), _) => (to, index, live.through(&old[to])[index]),
            (_, Some(index)) => (from, index, live.through(&old[from])[index]),
            _ if openings[to][0] => (
                code.split_edge(from, to, code.place(from) + 1),
                0,
                live.at_entry(to),
            ),
            _ => continue,
        };
        places.push((
            place,
            Kind::Gap { cycles },
            profile.edge_visits(edge),
            false,
        ));
    }
    for wait in waits {
        let own = round_trip(schedule, wait.header).unwrap_or(0);
        let kind = match wait.stated {
            Some((cycles, _)) => Kind::Edge {
                cycles: cycles.saturating_sub(own),
            },
            // A sample in the middle of a bit then stays well inside it.
            None if wait.reads_device && profile.usual_gap > 0 => Kind::Edge {
                cycles: (profile.usual_gap * 3 / 8).saturating_sub(own),
            },
            None => Kind::Secondary,
        };
        places.push((
            (
                wait.node,
                old[wait.node].ops.len(),
                live.before_exit(&old[wait.node]),
            ),
            kind,
            profile.visits[wait.node],
            wait.is_last,
        ));
    }
    // From the end of each block, so that a split moves no other place.
    places.sort_by_key(|&((node, index, _), ..)| std::cmp::Reverse((node, index)));
    let mut sites = Vec::new();
    for ((node, index, live), kind, visits, is_last) in places {
        let rest = code.split(node, index);
        let site = code.split(node, index);
        debug_assert_eq!(code[site].exit, Exit::Jump(rest));
        sites.push(Site {
            node: site,
            kind,
            live,
            visits,
            is_last,
        });
    }
    (code, sites)
}

/// The same primary, with a cycle more in its longest stretches of idle time, and less in others.
pub fn gathered(schedule: &Schedule) -> Option<Schedule> {
    let (mut code, pads) = (schedule.code.clone(), &schedule.balance.pads);
    let size = |edge: &Edge| {
        let ends =
            std::iter::successors(Some(edge.to), |&it| schedule.code[it].exit.targets().next());
        let gap =
            ends.take(code.blocks.len())
                .find_map(|it| match schedule.code[it].ops.last()?.role {
                    Role::Access { max, .. } => Some(max),
                    _ => None,
                });
        (pads[edge], gap)
    };
    let longest = pads.keys().map(size).max()?;
    let mut edges = Vec::from_iter(pads.keys().copied().filter(|it| size(it) == longest));
    edges.sort();
    let demand = Op::mark(Mark::Shift(-i64::from(longest.0 + 1)), NO_LINE);
    for Edge { to, .. } in edges {
        code[to].ops.insert(0, demand.clone());
    }
    let mut code = motion::fit(code, Locations::NONE).ok()?.code;
    (code.blocks.values_mut()).for_each(|it| it.ops.retain(|op| *op != demand));
    Schedule::of(code).and_then(Schedule::on_time).ok()
}
