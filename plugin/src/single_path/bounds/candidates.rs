//! The ways to find a constant bound for a loop.

use takt_flow::{LoopId, Node};

use super::simulate;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Opcode, Value};
use crate::facts;
use crate::single_path::normal_form::Body;

/// Any `int` bounds the loop that counts up to it, but nobody wants to wait for that. So a bound
/// is derived only if it is small, or far from the limit of its type.
fn is_plausible(runs: u128, bits: u32) -> bool {
    runs <= SMALL_BOUND || bits >= 32 && runs <= (1 << 16) + 1
}

pub const SMALL_BOUND: u128 = 1 << 12;

/// A place in a loop that the original passes fewer than `runs` times.
#[derive(Clone, Copy)]
pub struct Bound {
    pub node: Node,
    pub runs: u128,
    /// The number that is assumed, if the bound is not proved.
    pub stated: Option<u32>,
}

/// The least bound that is below `counted`, the most runs of the loop's counted exits.
pub fn least_bound<'m>(
    body: &Body<'m>,
    id: LoopId,
    analyses: &Analyses<'m>,
    counted: Option<u128>,
) -> Option<Bound> {
    let derived = derived(body, id, analyses);
    let is_exact = !derived.is_empty() && are_all_exits_counted(body, id, analyses);
    // Of equal bounds the first is taken, and a proved one needs no overrun check.
    let candidates = derived
        .into_iter()
        .chain(stated(body, id))
        .chain(from_arrays(body, id, analyses));
    let best = candidates.min_by_key(|bound| bound.runs);
    let known = best.map(|it| it.runs - u128::from(it.stated.is_none()));
    let limit = known
        .into_iter()
        .chain(counted.map(|most| most - 1))
        .fold(SMALL_BOUND, u128::min);
    // The last run ends at the counter.
    let cost = |bound: &Bound| (bound.runs, body.shape.position(bound.node));
    let simulated = (!is_exact).then(|| simulated(body, id, analyses, limit));
    simulated
        .flatten()
        .filter(|proved| best.is_none_or(|it| cost(proved) <= cost(&it)))
        .or(best)
        .filter(|bound| counted.is_none_or(|most| bound.runs < most))
}

/// The nodes at which every iteration that gets that far may leave.
pub fn spine_exits(body: &Body, id: LoopId) -> Vec<Node> {
    let exit = body.shape.frame(id).exit;
    let mut spine = body.shape.spine(id);
    spine.retain(|&node| body.shape.graph.successors(node).contains(&exit));
    spine
}

/// The most times that `exiting` runs for each entry to its loop, and the width that it counts in.
pub fn most_runs<'m>(
    analyses: &Analyses<'m>,
    header: Block<'m>,
    exiting: Block<'m>,
) -> Option<(u128, u32)> {
    let exact = analyses
        .exit_count(header, exiting)
        .map(|count| count.at_entry(header));
    let counts = exact
        .into_iter()
        .chain(analyses.max_exit_count(header, exiting));
    counts
        .filter_map(|it| Some((u128::from(it.range()?.unsigned_max) + 1, it.ty().bits()?)))
        .min()
}

/// The first node on the spine that comes after every exit before `limit`.
fn after_exits(body: &Body, id: LoopId, limit: Node) -> Option<Node> {
    let shape = &body.shape;
    let exits = shape.graph.predecessors(shape.frame(id).exit).iter();
    let last = exits
        .map(|&node| shape.position(node))
        .filter(|&at| at < shape.position(limit))
        .max()?;
    shape
        .spine(id)
        .into_iter()
        .find(|&node| shape.position(node) > last)
}

fn derived<'m>(body: &Body<'m>, id: LoopId, analyses: &Analyses<'m>) -> Vec<Bound> {
    let header = body.blocks[body.shape.frame(id).header];
    let spine = body.shape.spine(id);
    let exits = spine_exits(body, id);
    let bound = |pair: &[Node]| {
        let (runs, bits) = most_runs(analyses, header, body.blocks[pair[0]])?;
        is_plausible(runs, bits).then_some(Bound {
            node: pair[1],
            runs,
            stated: None,
        })
    };
    spine
        .windows(2)
        .filter(|pair| exits.contains(&pair[0]))
        .filter_map(bound)
        .collect()
}

/// Whether ScalarEvolution knows all that there is to know.
fn are_all_exits_counted<'m>(body: &Body<'m>, id: LoopId, analyses: &Analyses<'m>) -> bool {
    let frame = body.shape.frame(id);
    let is_counted = |&node: &Node| {
        analyses
            .exit_count(body.blocks[frame.header], body.blocks[node])
            .is_some()
    };
    body.shape
        .graph
        .predecessors(frame.exit)
        .iter()
        .all(is_counted)
}

fn simulated<'m>(
    body: &Body<'m>,
    id: LoopId,
    analyses: &Analyses<'m>,
    limit: u128,
) -> Option<Bound> {
    let (runs, last) = simulate::header_runs(body, id, analyses, limit as u32)?;
    let (shape, latch) = (&body.shape, body.shape.frame(id).latch);
    let unreached = shape
        .spine(id)
        .into_iter()
        .find(|&it| shape.position(it) > shape.position(last));
    let early = unreached.and_then(|it| after_exits(body, id, it));
    Some(Bound {
        node: early.or_else(|| after_exits(body, id, latch))?,
        runs: runs.max(1).into(),
        stated: None,
    })
}

pub fn stated(body: &Body, id: LoopId) -> Option<Bound> {
    assumed(body, id, facts::loop_bound)
}

/// A loop that steps through an array ends before the array does. Programs get that wrong too, so
/// it is assumed and not taken as proved.
fn from_arrays<'m>(body: &Body<'m>, id: LoopId, analyses: &Analyses<'m>) -> Option<Bound> {
    let (module, header) = (
        body.function.module(),
        body.blocks[body.shape.frame(id).header],
    );
    assumed(body, id, |access| {
        let (array, offset) = analyses
            .scev(access.operand(access.address_operand()?))?
            .base_and_offset()?;
        let is_defined = array.is(Opcode::Alloca) || array.as_global()?.initializer().is_some();
        let [_, step] = offset.operands()[..] else {
            return None;
        };
        let step = step
            .leaf()?
            .as_signed()
            .filter(|_| is_defined && offset.recurrence_header() == Some(header))?;
        let last = module
            .readable_bytes(array)
            .checked_sub(module.size_of(access.accessed_type()?))?;
        let elements = u128::from(last).checked_div(step.unsigned_abs())? + 1;
        (elements <= SMALL_BOUND).then_some(elements as u32)
    })
}

/// `most` says of an instruction how often it may run each time that the loop is entered.
fn assumed<'m>(
    body: &Body<'m>,
    id: LoopId,
    most: impl Fn(Value<'m>) -> Option<u32>,
) -> Option<Bound> {
    let places = body.shape.spine(id).into_iter().flat_map(|node| {
        let instructions = body.blocks[node].instructions().into_iter();
        instructions.filter_map(&most).map(move |max| (max, node))
    });
    // Of two places with one number, the earlier says more.
    let (max, marked) = places.min_by_key(|&(max, _)| max)?;
    let stated = Some(max);
    // A test ahead of the body runs once more than the body, but the rest need not follow it.
    if let Some(node) = after_exits(body, id, marked) {
        return Some(Bound {
            node,
            runs: u128::from(max) + 1,
            stated,
        });
    }
    let node = after_exits(body, id, body.shape.frame(id).latch)?;
    Some(Bound {
        node,
        runs: max.max(1).into(),
        stated,
    })
}
