//! Loops inside a gap that count a constant down to zero, as those of a library's division do.
//!
//! All paths round such a loop are padded to one length. The gap then sees a single pass to its
//! test, and the other iterations as the cost of leaving.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::analysis::{Identity, Liveness, Value, Values};
use takt_avr::{BinaryOp, Flag, ImmediateOp, Instruction, Locations, Reg, UnaryOp};
use takt_flow::{Edge, Graph, Loop, Loops, Node};

use super::balance::{gaps_of, sorted, work};
use super::layout::{Endings, edge_cycles};
use crate::code::{Code, Condition, Exit};
use crate::error::Error;
use crate::gaps::{Border, closure};
use crate::op::{Op, Role};
use crate::web::has_zero;

#[derive(Clone, Debug)]
pub struct Counted {
    header: Node,
    /// The block whose branch leaves the loop, and how often it runs.
    test: Node,
    runs: u32,
}

/// The rest of the code is left out, since its loops may have several entries.
fn loops_in_gaps(code: &Code, graph: &Graph) -> Option<Loops> {
    let gaps = gaps_of(code, graph);
    let is_inside = |it: &Node| gaps.contains(*it) && gaps.border(*it) == Border::None;
    let inner = |from: Node| graph.successors(from).iter().copied().filter(is_inside);
    let entries = graph.nodes().filter(|it| !is_inside(it)).flat_map(inner);
    let others = graph
        .nodes()
        .skip(1)
        .map(|from| inner(from).filter(|_| is_inside(&from)).collect());
    Loops::find(&Graph::new([entries.collect()].into_iter().chain(others))).ok()
}

/// Routines that have no register to spare count in the zero register, and load it from the T flag.
/// This gives those loops a start that can be read from the instructions alone.
pub fn expose_counts(code: &mut Code) {
    let (graph, zero) = (code.graph(), code.machine.zero());
    for node in code.blocks.keys() {
        for index in (0..code[node].ops.len()).rev() {
            let op = &code[node].ops[index];
            if matches!(op.instruction(), Some(Instruction::Bld { d, .. }) if d == zero)
                && has_zero(code, |it| graph.predecessors(it), (node, index))
            {
                let clear = Op::new(Instruction::binary(BinaryOp::Eor, zero, zero), op.line());
                if !code.live().through(&code[node])[index].overlaps(clear.writes() - zero) {
                    code[node].ops.insert(index, clear);
                }
            }
        }
    }
}

/// Inner loops come first. Marks what computes their counters, for the proof.
pub fn find(code: &mut Code) -> Vec<Counted> {
    let graph = code.graph();
    let Some(loops) = loops_in_gaps(code, &graph).filter(|it| it.ids().next().is_some()) else {
        return Vec::new();
    };
    let function = code.as_function();
    let mut constants = FxHashMap::default();
    for (node, mut values) in Values::at_entries(&function, &Liveness::of(&function)) {
        function.blocks[node]
            .iter()
            .for_each(|step| values.apply(step));
        constants.insert(node, values);
    }
    let inside = loops.ids().rev().map(|id| &loops[id]);
    let found = inside.filter_map(|each| {
        let [exit] = each.exits(&graph)[..] else {
            return None;
        };
        let is_own = loops.innermost(exit.from) == loops.innermost(each.header);
        let (counter, steps) = countdown(code, &graph, each, exit).filter(|_| is_own)?;
        let entries = each.entries_and_back_edges(&graph).0;
        let count = |entry: &Edge| {
            counter.iter().try_rfold(0_u64, |high, &reg| {
                let Value { identity, bits } = constants.get(&entry.from)?.get(reg);
                let low = bits.constant().filter(|_| {
                    matches!(identity, Identity::Constant(_)) || reg == code.machine.zero()
                })?;
                Some(high << 8 | u64::from(low))
            })
        };
        let start = count(entries.first()?)
            .filter(|&it| entries.iter().all(|entry| count(entry) == Some(it)))?;
        let runs = u32::try_from(if start == 0 {
            1 << (8 * counter.len())
        } else {
            start
        })
        .ok()?;
        steps.for_each(|index| code[exit.from].ops[index].role = Role::Follow);
        let counter = counter.into_iter().collect();
        entries
            .iter()
            .for_each(|entry| follow_sources(code, &graph, entry.from, counter));
        Some(Counted {
            header: each.header,
            test: exit.from,
            runs,
        })
    });
    found.collect()
}

/// The counter's bytes, the lowest first, and the operations of the test that decrement it.
fn countdown(
    code: &Code,
    graph: &Graph,
    each: &Loop,
    exit: Edge,
) -> Option<(Vec<Reg>, std::ops::Range<usize>)> {
    let block = &code[exit.from];
    let Exit::Branch {
        condition: Condition::Flag { flag: Flag::Z, set },
        yes,
        ..
    } = block.exit
    else {
        return None;
    };
    let plain = |op: &Op| op.step.action.plain().filter(|_| op.step.skip.is_none());
    let end = block
        .ops
        .iter()
        .rposition(|it| it.writes().contains(Flag::Z))?
        + 1;
    let mut counter = Vec::new();
    let first = block.ops[..end].iter().rposition(|op| match plain(op) {
        Some(Instruction::Immediate {
            op: ImmediateOp::Sbci,
            d,
            k: 0,
        }) => {
            counter.insert(0, d);
            false
        }
        _ => true,
    })?;
    match plain(&block.ops[first])? {
        Instruction::Immediate {
            op: ImmediateOp::Subi,
            d,
            k: 1,
        } => counter.insert(0, d),
        Instruction::Unary {
            op: UnaryOp::Dec,
            d,
        } if counter.is_empty() => counter.push(d),
        Instruction::Sbiw { d, k: 1 } if counter.is_empty() => counter.extend([d.low(), d.high()]),
        _ => return None,
    }
    let cells: Locations = counter.iter().copied().collect();
    let writers = each
        .nodes
        .iter()
        .flat_map(|&it| &code[it].ops)
        .filter(|it| it.writes().overlaps(cells));
    let avoiding = closure(graph.successors(each.header).iter().copied(), |it| {
        graph
            .successors(it)
            .iter()
            .copied()
            .filter(move |_| it != exit.from && each.contains(it))
    });
    let is_always_run = exit.from == each.header || !avoiding.contains(each.header);
    ((yes == exit.to) == set && writers.count() == end - first && is_always_run)
        .then_some((counter, first..end))
}

fn follow_sources(code: &mut Code, graph: &Graph, last: Node, wanted: Locations) {
    let (mut pending, mut seen) = (vec![(last, wanted)], FxHashSet::default());
    while let Some((node, mut wanted)) = pending.pop() {
        if wanted.is_empty() || !seen.insert((node, wanted)) {
            continue;
        }
        for op in code[node].ops.iter_mut().rev() {
            if op.role == Role::Work && op.writes().overlaps(wanted) {
                let is_copy = matches!(
                    op.instruction(),
                    Some(
                        Instruction::Movw { .. }
                            | Instruction::Binary {
                                op: BinaryOp::Mov,
                                ..
                            }
                    )
                );
                wanted = (wanted - op.writes())
                    | if is_copy {
                        op.reads()
                    } else {
                        op.reads() - (Locations::FLAGS - Flag::T)
                    };
                op.role = Role::Follow;
            }
        }
        pending.extend(graph.predecessors(node).iter().map(|&it| (it, wanted)));
    }
}

/// What a gap needs to know of its loops.
#[derive(Default)]
pub struct Repeated {
    /// By the edge that leaves a loop, the cycles of its whole iterations.
    pub extra: FxHashMap<Edge, i64>,
    /// The edges and blocks that lead only round a loop.
    pub hidden: FxHashSet<Edge>,
    pub passed_over: FxHashSet<Node>,
}

/// Adds the padding inside the loops to `pads`.
pub fn balance(
    code: &Code,
    endings: &Endings,
    counted: &[Counted],
    pads: &mut FxHashMap<Edge, u32>,
) -> Result<Repeated, Error> {
    let mut repeated = Repeated::default();
    if counted.is_empty() {
        return Ok(repeated);
    }
    let graph = code.graph();
    let loops = loops_in_gaps(code, &graph).expect("no edge has been added");
    for &Counted { header, test, runs } in counted {
        let each = &loops[loops.innermost(header).expect("it is a header")];
        let onward =
            |from: Node| {
                let targets = graph.successors(from).iter().copied();
                Vec::from_iter(targets.filter(|&to| {
                    each.contains(to) && !repeated.hidden.contains(&Edge { from, to })
                }))
            };
        let forward = |from| Vec::from_iter(onward(from).into_iter().filter(|&to| to != header));
        let nodes = Vec::from_iter(closure([header], forward).iter());
        let order = sorted(&nodes, forward).map_err(|it| Error::Loop {
            line: code[it].line,
            access: code[it].line,
        })?;
        let mut arrivals = FxHashMap::<Node, Vec<(Node, i64)>>::default();
        let mut period = 0;
        for (index, &node) in order.iter().chain([&header]).enumerate() {
            let arrived = arrivals.remove(&node).unwrap_or_default();
            period = arrived.iter().map(|it| it.1).max().unwrap_or(0);
            for (from, so_far) in arrived.into_iter().filter(|it| it.1 < period) {
                *pads.entry(Edge { from, to: node }).or_default() += (period - so_far) as u32;
            }
            for to in onward(node).into_iter().filter(|_| index < order.len()) {
                let edge = Edge { from: node, to };
                let cycles = edge_cycles(code, endings, node, to) + pads.get(&edge).unwrap_or(&0);
                let end = period
                    + work(code, node)?
                    + i64::from(cycles)
                    + repeated.extra.get(&edge).unwrap_or(&0);
                arrivals.entry(to).or_default().push((node, end));
            }
        }
        let round = onward(test);
        let after_test = closure(forward(test), forward);
        repeated.passed_over.extend(after_test.iter());
        repeated
            .hidden
            .extend(round.into_iter().map(|to| Edge { from: test, to }));
        repeated.extra.extend(
            each.exits(&graph)
                .into_iter()
                .map(|it| (it, period * (i64::from(runs) - 1))),
        );
    }
    Ok(repeated)
}
