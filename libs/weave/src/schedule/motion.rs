//! Moves work out of a gap that is too short for it, over the timed access at either end.
//!
//! An instruction travels along the gap's slowest path. The paths that join or leave on the way get
//! copies, as in trace scheduling. Where the next gap has no time either, the search passes the lack
//! on in the same direction until it finds one that has.

use std::ops::Range;

use takt_avr::{Instruction, Locations};
use takt_flow::Node;

use super::Schedule;
use crate::code::{Code, Live};
use crate::error::Error;
use crate::op::{Op, Role};

/// The operations in all the candidates that one search may schedule.
const EFFORT: usize = 600_000;
/// How many moves in a row may gain nothing. Short chains are tried first.
const DEPTHS: [u32; 4] = [0, 2, 5, 12];
/// The candidates that are looked at for one gap, direction and depth.
const PATIENCE: usize = 150;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Up,
    Down,
}

struct Search {
    /// The registers that may hold anything.
    spare: Locations,
    effort: usize,
    patience: usize,
}

/// Gives the best that it found, which may still be late. `spare` registers may hold anything.
pub fn fit(code: Code, spare: Locations) -> Result<Schedule, Error> {
    let mut search = Search {
        spare,
        effort: EFFORT,
        patience: 0,
    };
    let mut best = Schedule::of(code)?;
    loop {
        let ways = DEPTHS
            .into_iter()
            .flat_map(|depth| [Direction::Up, Direction::Down].map(|it| (depth, it)));
        let mut attempts =
            ways.flat_map(|way| best.balance.late.iter().map(move |it| (way, &it.0)));
        let better = attempts.find_map(|((depth, direction), path)| {
            search.patience = PATIENCE;
            search.relieve(&best, path, direction, depth, best.balance.missing())
        });
        drop(attempts);
        match better {
            Some(better) => best = better,
            None => return Ok(best),
        }
    }
}

impl Search {
    /// A schedule that lacks fewer cycles than `missing`, by moving work off `path`.
    fn relieve(
        &mut self,
        from: &Schedule,
        path: &[Node],
        direction: Direction,
        depth: u32,
        missing: i64,
    ) -> Option<Schedule> {
        let (code, live, before) = (&from.code, from.code.live(), lack_by_access(from));
        let mut units = units(code, &live, path);
        if direction == Direction::Down {
            units.reverse();
        }
        for unit in units {
            let attempt = |code: &Code, live: &Live| match direction {
                Direction::Up => Mover::new(code, live, path, &unit).hoist(),
                Direction::Down => Mover::new(code, live, path, &unit).sink(),
            };
            let renamed = || {
                code.renamings(path[unit.step], unit.range.start, self.spare)
                    .take(3)
                    .find_map(|it| attempt(&it, &it.live()))
            };
            let Some(mut moved) = attempt(code, &live).or_else(renamed) else {
                continue;
            };
            self.patience = self.patience.checked_sub(1)?;
            self.effort = self
                .effort
                .checked_sub(moved.ops().count() + moved.blocks.len())?;
            moved.tidy();
            let Ok(moved) = Schedule::of(moved) else {
                continue;
            };
            if moved.balance.missing() < missing {
                return Some(moved);
            }
            let after = lack_by_access(&moved)
                .into_iter()
                .zip(&before)
                .filter(|_| depth > 0);
            let worse = after
                .max_by_key(|(now, before)| now.1 - before.1)
                .filter(|it| it.0.1 > 0);
            let path =
                worse.and_then(|(now, _)| moved.balance.late.iter().find(|it| it.0[0] == now.0));
            if let Some(better) =
                path.and_then(|it| self.relieve(&moved, &it.0, direction, depth - 1, missing))
            {
                return Some(better);
            }
        }
        None
    }
}

/// For each access in the order of memory, which no move changes, what the gap after it lacks.
fn lack_by_access(schedule: &Schedule) -> Vec<(Node, i64)> {
    let (code, late) = (&schedule.code, &schedule.balance.late);
    let accesses = code
        .order
        .iter()
        .filter(|&&it| code[it].ops.last().is_some_and(Op::is_border));
    accesses
        .map(|&node| {
            (
                node,
                late.iter().find(|it| it.0[0] == node).map_or(0, |it| it.1),
            )
        })
        .collect()
}

/// Instructions that flags tie together.
#[derive(Clone)]
struct Unit {
    /// Its block's index in the path.
    step: usize,
    range: Range<usize>,
}

fn units(code: &Code, live: &Live, path: &[Node]) -> Vec<Unit> {
    let mut units = Vec::new();
    for (step, &node) in path.iter().enumerate().skip(1) {
        let (ops, live) = (&code[node].ops, live.through(&code[node]));
        for start in (0..ops.len()).filter(|&it| !ops[it].reads().overlaps(Locations::FLAGS)) {
            let chained = (start + 1..ops.len())
                .take_while(|&it| (ops[it].reads() & live[it]).overlaps(Locations::FLAGS));
            let range = start..start + 1 + chained.count();
            units.extend(
                ops[range.clone()]
                    .iter()
                    .all(is_movable)
                    .then_some(Unit { step, range }),
            );
        }
    }
    units
}

fn is_movable(op: &Op) -> bool {
    op.role == Role::Work && !op.is_volatile() && (op.step.action.is_pure() || is_store(op))
}

fn is_store(op: &Op) -> bool {
    matches!(op.instruction(), Some(Instruction::Store { .. }))
}

fn touches_memory(op: &Op) -> bool {
    is_store(op) || matches!(op.instruction(), Some(Instruction::Load { .. }))
}

struct Mover<'a> {
    code: &'a Code,
    live: &'a Live,
    path: &'a [Node],
    unit: &'a Unit,
    ops: &'a [Op],
    reads: Locations,
    /// What it writes that is needed after it, and what it only destroys.
    results: Locations,
    destroyed: Locations,
}

impl<'a> Mover<'a> {
    fn new(code: &'a Code, live: &'a Live, path: &'a [Node], unit: &'a Unit) -> Self {
        let block = &code[path[unit.step]];
        let ops = &block.ops[unit.range.clone()];
        let (writes, after) = (
            ops.iter().map(Op::writes).collect::<Locations>(),
            live.through(block)[unit.range.end],
        );
        let reads = ops
            .iter()
            .rfold(writes & after, |live, op| op.live_before(live));
        Self {
            code,
            live,
            path,
            unit,
            ops,
            reads,
            results: writes & after,
            destroyed: writes - after,
        }
    }

    fn may_pass(&self, other: &Op) -> bool {
        // Whatever else is volatile may be a fence for memory, such as the index of a queue.
        let is_fence =
            matches!(other.role, Role::Work | Role::Call(_)) && !other.step.action.is_pure();
        let is_ordered = |op: &Op| {
            is_fence && touches_memory(op)
                || is_store(op) && touches_memory(other) && other.role == Role::Work
        };
        !other.writes().overlaps(self.reads | self.results)
            && !other.reads().overlaps(self.results)
            && !self.ops.iter().any(is_ordered)
    }

    fn without_unit(&self) -> Code {
        let mut code = self.code.clone();
        code[self.path[self.unit.step]]
            .ops
            .drain(self.unit.range.clone());
        code
    }

    fn hoist(&self) -> Option<Code> {
        let (code, path) = (self.code, self.path);
        let (graph, mut copies) = (code.graph(), Vec::new());
        for step in (1..=self.unit.step).rev() {
            let (node, before) = (path[step], path[step - 1]);
            let end = if step == self.unit.step {
                self.unit.range.start
            } else {
                code[node].ops.len()
            };
            code[node].ops[..end]
                .iter()
                .all(|it| self.may_pass(it))
                .then_some(())?;
            let joining = graph.predecessors(node).iter().filter(|&&it| it != before);
            copies.extend(joining.map(|&from| (from, node)));
            let is_joined = graph.predecessors(node).len() > 1;
            let leaving = Vec::from_iter(code[before].exit.targets().filter(|&it| it != node));
            let needed = leaving
                .iter()
                .map(|&it| self.live.at_entry(it))
                .collect::<Locations>()
                | code[before].exit.reads();
            let is_harmless = !needed.overlaps(self.results)
                && (leaving.is_empty() || !self.ops.iter().any(is_store));
            (is_harmless
                && !(is_joined
                    && self
                        .live
                        .at_entry(node)
                        .overlaps(self.destroyed - self.reads)))
            .then_some(())?;
        }
        let (first, live) = (&code[path[0]], self.live.through(&code[path[0]]));
        // The last gap of a loop may end with the access that starts it.
        let is_itself =
            |index: usize| path[0] == path[self.unit.step] && index < self.unit.range.end;
        let passable = (0..first.ops.len())
            .rev()
            .take_while(|&it| !is_itself(it) && self.may_pass(&first.ops[it]));
        let place = passable
            .into_iter()
            .find(|&it| !live[it].overlaps(self.destroyed))?;
        let shift = if path[0] == path[self.unit.step] {
            self.ops.len()
        } else {
            0
        };
        let mut moved = self.without_unit();
        moved[path[0]]
            .ops
            .splice(place - shift..place - shift, self.ops.iter().cloned());
        copies
            .into_iter()
            .for_each(|(from, to)| moved.insert_on_edge(from, to, self.ops.to_vec()));
        Some(moved)
    }

    fn sink(&self) -> Option<Code> {
        let (code, counts, mut copies) = (self.code, self.code.edge_counts(), Vec::new());
        let last = code[*self.path.last()?].exit.targets().next()?;
        let nodes = Vec::from_iter(self.path[self.unit.step..].iter().copied().chain([last]));
        for (index, pair) in nodes.windows(2).enumerate() {
            let (block, next) = (&code[pair[0]], pair[1]);
            let passed = &block.ops[if index == 0 { self.unit.range.end } else { 0 }..];
            (passed.iter().all(|it| self.may_pass(it))
                && counts[next] == 1
                && !block.exit.reads().overlaps(self.results))
            .then_some(())?;
            for to in block.exit.targets().filter(|&it| it != next) {
                let needed = self.live.at_entry(to);
                if needed.overlaps(self.results) || self.ops.iter().any(is_store) {
                    (!needed.overlaps(self.destroyed)).then_some(())?;
                    copies.push((pair[0], to));
                }
            }
        }
        let (live, ops) = (self.live.through(&code[last]), &code[last].ops);
        let passable = ops
            .iter()
            .take_while(|it| !it.is_border() && self.may_pass(it))
            .count();
        let place = (0..=passable)
            .find(|&it| !live[it].overlaps(self.destroyed))
            .filter(|_| last != nodes[0])?;
        let mut moved = self.without_unit();
        moved[last]
            .ops
            .splice(place..place, self.ops.iter().cloned());
        copies
            .into_iter()
            .for_each(|(from, to)| moved.insert_on_edge(from, to, self.ops.to_vec()));
        Some(moved)
    }
}
