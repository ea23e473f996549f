//! Makes a pattern of the primary's busiest loop, so that the secondary runs its iterations itself.
//!
//! The loop's code is cloned into the secondary as guests. A coroutine call is then needed only to
//! enter and to leave the loop, and even gaps of a cycle or two are used.

use takt_avr::{Instruction, Locations};
use takt_flow::{Edge, Node};

use super::idle::{Profile, leaving, openings};
use super::pattern::{Guest, Pattern, Slot};
use crate::code::{Code, Condition, Exit};
use crate::nesting::{Cycle, cycles};
use crate::op::{Mark, Op, Role};
use crate::schedule::{Schedule, sorted};

pub struct Trace {
    pub pattern: Pattern,
    pub cycle: Cycle,
    /// The block before which the primary hands the loop over.
    pub start: Node,
    /// The blocks that the loop leaves to. Each has no other way in.
    pub exits: Vec<Node>,
    /// How often a likely run goes round.
    pub visits: u32,
}

fn has_access(code: &Code, node: Node) -> bool {
    matches!(
        code[node].ops.last().map(|it| it.role),
        Some(Role::Access { .. })
    )
}

pub fn leaves_alone(code: &Code, cycle: &Cycle, registers: Locations) -> bool {
    let blocks = cycle.nodes.iter().map(|&it| &code[it]);
    let mut used = blocks.flat_map(|it| {
        it.ops
            .iter()
            .map(|op| op.reads() | op.writes())
            .chain([it.exit.reads()])
    });
    !used.any(|it| it.overlaps(registers))
}

/// The innermost loop that lies in gaps throughout and leaves `swapped` alone.
pub fn busiest_loop(schedule: &Schedule, swapped: Locations) -> Option<Cycle> {
    let (code, graph, profile) = (&schedule.code, schedule.code.graph(), Profile::of(schedule));
    let mut all = cycles(&graph, graph.nodes());
    all.retain(|cycle| {
        let is_plain = |&node: &Node| schedule.balance.at_entry[node].is_some();
        let mut inner = cycle.nodes.iter().filter(|&&it| it != cycle.header);
        let has_one_entry = inner.clone().all(|&it| {
            graph
                .predecessors(it)
                .iter()
                .all(|&from| cycle.contains(from))
        });
        has_one_entry
            && leaves_alone(code, cycle, swapped)
            && cycle.nodes.iter().all(is_plain)
            && graph.cycles_among(inner.by_ref().copied()).is_empty()
    });
    all.retain(|cycle| cycle.nodes.iter().any(|&it| has_access(code, it)));
    all.into_iter().max_by_key(|it| profile.visits[it.header])
}

/// The primary with time set aside for entering and leaving the loop, and that loop.
pub fn find(
    base: &Schedule,
    swapped: Locations,
    entering: u32,
    leaving_cycles: u32,
) -> Option<(Schedule, Trace)> {
    let header = busiest_loop(base, swapped)?.header;
    let around = |code: &Code| {
        let graph = code.graph();
        let cycle = cycles(&graph, graph.nodes())
            .into_iter()
            .rfind(|it| it.header == header)?;
        Some((graph, cycle))
    };
    let mut code = base.code.clone();
    let (graph, cycle) = around(&code)?;
    let entries = graph.edges_to(header).filter(|it| !cycle.contains(it.from));
    for (Edge { from, to }, cycles) in entries
        .map(|it| (it, entering))
        .chain(leaving(&graph, &cycle).map(|it| (it, leaving_cycles)))
    {
        let between = code.split_edge(from, to, code.place(to));
        code[between].ops = vec![Op::mark(Mark::Shift(-i64::from(cycles)), code[from].line)];
    }
    let schedule = Schedule::of(code).and_then(Schedule::on_time).ok()?;
    let (graph, cycle) = around(&schedule.code)?;
    let exits = leaving(&graph, &cycle).map(|it| it.to).collect();
    let (pattern, start) = pattern(&schedule, &cycle)?;
    let visits = Profile::of(&schedule).visits[header];
    Some((
        schedule,
        Trace {
            pattern,
            cycle,
            start,
            exits,
            visits,
        },
    ))
}

/// From a block that every iteration passes, to the next such.
struct Piece {
    nodes: Vec<Node>,
    /// The cycles that a copy in the secondary has to spare at its end, and those that are padding.
    spare: i64,
    padding: u32,
}

fn pieces(schedule: &Schedule, cycle: &Cycle) -> Option<Vec<Piece>> {
    let code = &schedule.code;
    let inside = |node: Node| code[node].exit.targets().filter(|&it| cycle.contains(it));
    let order = sorted(&cycle.nodes, |it| {
        inside(it).filter(|&to| to != cycle.header).collect()
    })
    .ok()?;
    let place = |node: Node| {
        order[1..]
            .iter()
            .position(|&it| it == node)
            .map_or(order.len(), |it| it + 1)
    };
    let (mut pieces, mut furthest) = (Vec::<Piece>::new(), 0);
    for (index, &node) in order.iter().enumerate() {
        if index == furthest {
            pieces.push(Piece {
                nodes: Vec::new(),
                spare: 0,
                padding: 0,
            });
        }
        pieces.last_mut()?.nodes.push(node);
        furthest = inside(node).map(place).fold(furthest, usize::max);
    }
    for piece in &mut pieces {
        let first = piece.nodes[0];
        piece.nodes[1..].sort_by_key(|&it| code.place(it));
        if let ([node], [to]) = (&piece.nodes[..], &Vec::from_iter(inside(first))[..]) {
            // In the copy the loop goes straight on, and a way out may be far.
            let staying = match code[*node].exit {
                Exit::Branch {
                    condition: Condition::Test(test),
                    ..
                } => 1 + code.machine.fixed_cycles(Instruction::Skip(test)),
                Exit::Branch { .. } => 2,
                _ => 0,
            };
            (piece.spare, piece.padding) = (
                i64::from(schedule.edge_cycles(*node, *to)) - i64::from(staying),
                schedule.pad(*node, *to),
            );
        }
    }
    Some(pieces)
}

/// With the block that its first slot comes before.
fn pattern(schedule: &Schedule, cycle: &Cycle) -> Option<(Pattern, Node)> {
    let (code, mut pieces) = (&schedule.code, pieces(schedule, cycle)?);
    let (openings, ends_gap) = (openings(code, None), |piece: &Piece| {
        piece.nodes.iter().any(|&it| has_access(code, it))
    });
    // The spare cycles of a gap are gathered at its last opening, which is after the loop's tests.
    let is_open = |piece: &Piece| openings[piece.nodes[0]][0];
    let first_access = pieces.iter().position(ends_gap)?;
    let first = pieces[..=first_access].iter().rposition(is_open)?;
    let before_start: u32 = pieces[..first].iter().map(|it| it.padding).sum();
    let after_start: i64 = pieces[first..first_access].iter().map(|it| it.spare).sum();
    pieces.rotate_left(first);

    let mut rooms = vec![0; pieces.len()];
    let (mut opening, mut spare) = (Some(0), 0);
    for step in (first_access - first..pieces.len() + first_access - first).rev() {
        let index = step % pieces.len();
        spare += pieces[index].spare;
        opening = opening
            .or(is_open(&pieces[(index + 1) % pieces.len()]).then_some((index + 1) % pieces.len()));
        if ends_gap(&pieces[index]) {
            if let Some(opening) = opening.take() {
                rooms[opening] = u32::try_from(spare).ok()?;
            }
            spare = 0;
        }
    }

    let starts = Vec::from_iter((0..pieces.len()).filter(|&it| it == 0 || rooms[it] > 0));
    let slots = starts
        .iter()
        .zip(starts[1..].iter().copied().chain([pieces.len()]))
        .map(|(&start, end)| {
            let blocks = Vec::from_iter(
                pieces[start..end]
                    .iter()
                    .flat_map(|it| &it.nodes)
                    .map(|&it| (it, code[it].clone())),
            );
            let exits = blocks
                .iter()
                .flat_map(|it| it.1.exit.targets())
                .filter(|&it| !cycle.contains(it))
                .count();
            let written: Locations = blocks
                .iter()
                .flat_map(|it| &it.1.ops)
                .map(Op::writes)
                .collect();
            let destroys = if exits > 0 {
                Locations::FLAGS
            } else {
                written & Locations::FLAGS
            };
            let guest = Guest::Code {
                blocks,
                next: pieces[end % pieces.len()].nodes[0],
            };
            (exits <= 1).then_some(Slot {
                room: rooms[start],
                guest,
                destroys,
            })
        });
    let (slots, start) = (slots.collect::<Option<_>>()?, pieces[0].nodes[0]);
    let unused = (after_start + i64::from(before_start)).min(rooms[0].into());
    let entry = u32::try_from(i64::from(rooms[0]) - unused.max(0)).ok()?;
    let entry_balance =
        schedule.balance.at_entry[start]? + after_start - i64::from(rooms[0] - entry);
    Some((
        Pattern {
            slots,
            entry,
            entry_balance,
        },
        start,
    ))
}
