//! Finds the regions that are cheaper padded than predicated.
//!
//! The order of a shape keeps together the nodes that one dominates, so a region is a range of it.
//! From each start, the range grows while it can, and ends where it gains most. A loop is one
//! step of such a range, and is weighed against the best regions inside it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use takt_flow::{LoopId, Node};
use takt_record::Mark;

use super::costs::{self, Cost};
use super::loops::KeptLoop;
use crate::bridge::ir::{Block, Opcode, Value};
use crate::machine::marks;
use crate::single_path::bounds::{Bounds, overrun_after};
use crate::single_path::effects::Effect;
use crate::single_path::normal_form::Body;
use crate::single_path::secrecy::Secrecy;
use crate::target::Target;

/// Keeps the search linear in the size of the function.
const MOST_BLOCKS: usize = 1000;

pub struct Chosen<'m> {
    pub blocks: Vec<Block<'m>>,
    /// Otherwise only the terminator of the first block belongs to it.
    pub has_whole_entry: bool,
    pub loops: Vec<KeptLoop<'m>>,
    pub cycles: u32,
}

/// The public instructions that must stay so, because branches or callees depend on them.
pub fn steering<'m>(body: &Body<'m>, secrecy: &Secrecy<'m>) -> HashSet<Value<'m>> {
    let steers =
        |it: &Value| it.condition().is_some() || matches!(Effect::of(*it), Ok(Effect::Call(_)));
    let roots = body.function.instructions().into_iter().filter(steers);
    let mut pending: Vec<Value> = roots.flat_map(Value::operands).collect();
    let mut steering = HashSet::new();
    while let Some(value) = pending.pop() {
        if value.is_instruction() && !secrecy.is_secret(value) && steering.insert(value) {
            pending.extend(value.operands());
        }
    }
    steering
}

/// With `is_whole`, the one region that holds all but the first block and the last, if there is one.
pub fn regions<'m>(
    body: &Body<'m>,
    secrecy: &Secrecy<'m>,
    bounds: &Bounds<'m>,
    steering: &HashSet<Value<'m>>,
    is_whole: bool,
    target: &Target<'m>,
) -> Vec<Chosen<'m>> {
    let (shape, order) = (&body.shape, body.shape.order());
    let describe = |&node: &Node| Candidate::of(node, body, secrecy, steering, target);
    let mut candidates: Vec<_> = order.iter().map(describe).collect();
    let keep = |id| Some((id, KeptLoop::of(id, body, secrecy, bounds)?));
    let mut kept: HashMap<_, _> = shape.loops.ids().filter_map(keep).collect();
    price_loops(&mut candidates, &kept, body);
    let choose = |(range, Cost { plain, .. }): (Range<usize>, Cost)| {
        let entered = order[range.clone()]
            .iter()
            .filter_map(|&it| shape.entered_from(it));
        Chosen {
            cycles: plain,
            has_whole_entry: candidates[range.start].is_whole_entry(),
            loops: entered.filter_map(|id| kept.remove(&id)).collect(),
            blocks: order[range].iter().map(|&it| body.blocks[it]).collect(),
        }
    };
    if !is_whole {
        return Vec::from_iter(
            best_regions(&candidates, 0..order.len())
                .into_iter()
                .map(choose),
        );
    }
    let whole = ends(&candidates, 1).pop().filter(|&(end, cost)| {
        end == order.len() - 1 && candidates[1].is_whole_entry() && cost.plain <= costs::MOST_CYCLES
    });
    Vec::from_iter(whole.map(|(end, cost)| (1..end, cost)).map(choose))
}

/// Gives an ending to the preheader of each loop that may be in a region.
fn price_loops<'m>(
    candidates: &mut [Candidate],
    kept: &HashMap<LoopId, KeptLoop<'m>>,
    body: &Body<'m>,
) {
    let (shape, loops) = (&body.shape, &body.shape.loops);
    let preheader = |id: LoopId| shape.position(shape.frame(id).preheader);
    let around = |id: LoopId| std::iter::successors(loops[id].parent, |&it| loops[it].parent);
    let (mut triangles, mut unprovable) = (Vec::new(), HashSet::new());
    for (id, found) in loops
        .ids()
        .rev()
        .filter_map(|id| Some((id, kept.get(&id)?)))
    {
        let once = iteration(candidates, id, body);
        let candidate = &mut candidates[preheader(id)];
        candidate.ending =
            once.and_then(|it| costs::of_loop(it, found.runs(), found.exhausts_value()));
        if found.is_triangular() {
            candidate.is_triangular = true;
            triangles.push(id);
            unprovable.insert(id);
            let header = |outer| body.blocks[shape.frame(outer).header];
            unprovable.extend(around(id).filter(|&outer| !found.follows(header(outer))));
        }
    }
    // The verifier runs the loop around a triangular one, so that must be as plain as one in a region.
    let is_plain =
        |id: LoopId| candidates[preheader(id)].ending.is_some() && !unprovable.contains(&id);
    let lone = triangles
        .iter()
        .copied()
        .filter(|&id| !loops[id].parent.is_some_and(is_plain));
    let barred = lone.chain(triangles.iter().flat_map(|&id| around(id)));
    let always_enabled = loops
        .ids()
        .filter(|&id| !candidates[preheader(id) + 1].is_guarded);
    for id in Vec::from_iter(barred.chain(always_enabled)) {
        candidates[preheader(id)].ending = None;
    }
}

fn best_regions(candidates: &[Candidate], within: Range<usize>) -> Vec<(Range<usize>, Cost)> {
    let (mut regions, mut start) = (Vec::new(), within.start);
    while start < within.end {
        // Of equal gains, that of the shortest region.
        let gainful = ends(candidates, start)
            .into_iter()
            .rev()
            .filter(|it| it.1.gain() > 0);
        match gainful.max_by_key(|it| it.1.gain()) {
            Some((end, cost)) => {
                regions.push((start..end, cost));
                start = end;
            }
            None => start += 1,
        }
    }
    regions
}

/// The longest way round a loop, and what one round costs if the loop is not in a region.
fn iteration(candidates: &[Candidate], id: LoopId, body: &Body) -> Option<Cost> {
    let (shape, frame) = (&body.shape, body.shape.frame(id));
    let (header, latch) = (shape.position(frame.header), shape.position(frame.latch));
    let exits = shape.graph.predecessors(frame.exit).len() as u32;
    let mut once = Cost {
        plain: 0,
        predicated: candidates[shape.position(frame.exit)].merge * (exits - 1),
    };
    let mut open = BTreeMap::from([(header, 0)]);
    while let Some((position, arrival)) = open.pop_first() {
        let candidate = &candidates[position];
        let cost = [candidate.work, candidate.ending]
            .into_iter()
            .sum::<Option<Cost>>()?;
        if position == latch {
            once.plain = arrival + cost.plain;
        }
        let is_check = |&at: &usize| overrun_after(body.blocks[shape.order()[at]]).is_some();
        let ways = Vec::from_iter(
            candidate
                .successors
                .iter()
                .copied()
                .filter(|at| !is_check(at)),
        );
        // The rounds would differ, and each would be padded to the longest.
        if ways.len() > 1 && !candidate.is_linear {
            return None;
        }
        once.predicated +=
            cost.predicated + arrive(&mut open, &ways, arrival + cost.plain, candidates);
    }
    let gains = best_regions(candidates, header..latch).into_iter();
    once.predicated = gains.fold(once.predicated, |rest, (_, it)| {
        rest.saturating_sub(it.gain())
    });
    Some(once)
}

/// Notes a way of this length to each of `successors`. Gives the cost of the selects for that.
fn arrive(
    open: &mut BTreeMap<usize, u32>,
    successors: &[usize],
    length: u32,
    candidates: &[Candidate],
) -> u32 {
    let mut selects = 0;
    for &next in successors {
        selects += u32::from(open.contains_key(&next)) * candidates[next].merge;
        let longest = open.entry(next).or_default();
        *longest = length.max(*longest);
    }
    selects
}

/// A block, which knows others by their positions. A preheader stands for its loop as well.
struct Candidate {
    /// Of all but its phis and its terminator. `None` if those cannot be in a region.
    work: Option<Cost>,
    /// `None` if its terminator, or its loop, cannot.
    ending: Option<Cost>,
    /// Its work, or its ending, can be in a region only together with the whole loop around it.
    is_work_pinned: bool,
    is_ending_pinned: bool,
    is_guarded: bool,
    is_linear: bool,
    is_preheader: bool,
    is_triangular: bool,
    /// What its phis cost as selects, for each edge beyond the first.
    merge: u32,
    has_steering_phi: bool,
    first_predecessor: usize,
    successors: Vec<usize>,
    leaves_loop: bool,
}

impl Candidate {
    fn of<'m>(
        node: Node,
        body: &Body<'m>,
        secrecy: &Secrecy<'m>,
        steering: &HashSet<Value<'m>>,
        target: &Target<'m>,
    ) -> Self {
        let (shape, block) = (&body.shape, body.blocks[node]);
        let exits = Vec::from_iter(shape.graph.edges_from(node).filter(|&it| shape.is_exit(it)));
        let (is_preheader, is_linear) = (
            shape.entered_from(node).is_some(),
            secrecy.routes.is_linear(node),
        );
        let mut ending = costs::of_terminator(block.terminator());
        if !is_linear {
            ending.predicated = ending.predicated.min(ending.plain);
        }
        let mut work = block.instructions();
        work.pop();
        work.retain(|it| !it.is(Opcode::Phi));
        let is_pinned = |&it: &Value<'m>| {
            steering.contains(&it) && !it.is_speculatable()
                || matches!(marks::of(it), Some(Mark::Overrun { .. }))
        };
        let predecessors = shape.graph.predecessors(node).iter();
        Self {
            work: work.iter().map(|&it| costs::of(it, target)).sum(),
            ending: (!is_preheader).then_some(ending),
            is_work_pinned: work.iter().any(is_pinned),
            is_ending_pinned: shape.forward(node).is_empty()
                || !exits.iter().all(|&it| secrecy.routes.is_dropped_exit(it)),
            is_guarded: secrecy.routes.is_guarded(node),
            is_linear,
            is_preheader,
            is_triangular: false,
            merge: costs::of_merge(block),
            has_steering_phi: block.phis().iter().any(|phi| steering.contains(phi)),
            first_predecessor: predecessors
                .map(|&it| shape.position(it))
                .min()
                .unwrap_or(0),
            successors: shape
                .forward(node)
                .iter()
                .map(|&it| shape.position(it))
                .collect(),
            leaves_loop: !exits.is_empty(),
        }
    }

    fn is_whole_entry(&self) -> bool {
        !self.is_triangular && self.is_guarded && self.work.is_some() && !self.is_work_pinned
    }
}

/// The position after each region that can start at `start`, with its cost padded and predicated.
fn ends(candidates: &[Candidate], start: usize) -> Vec<(usize, Cost)> {
    let entry = &candidates[start];
    if !entry.is_whole_entry() && !entry.is_linear && !entry.is_preheader {
        return Vec::new();
    }
    // The blocks that edges from the region lead to, with the longest path to each.
    let mut open = BTreeMap::from([(start, 0)]);
    let (mut predicated, mut leaves_loop) = (0, false);
    let (mut ends, mut position) = (Vec::new(), start);
    // With a triangular loop there is only room for its exit.
    for _ in 0..if entry.is_triangular { 2 } else { MOST_BLOCKS } {
        let Some((_, arrival)) = open.pop_first().filter(|&(next, _)| next == position) else {
            break;
        };
        let candidate = &candidates[position];
        let work = match position == start {
            true if !entry.is_whole_entry() => Some(Cost::default()),
            false if candidate.first_predecessor < start || candidate.has_steering_phi => None,
            false if candidate.is_triangular => None,
            _ => candidate.work.filter(|_| !candidate.is_work_pinned),
        };
        let ending = candidate.ending.filter(|_| !candidate.is_ending_pinned);
        let Some(cost) = [work, ending].into_iter().sum::<Option<Cost>>() else {
            break;
        };
        predicated += cost.predicated;
        predicated += arrive(
            &mut open,
            &candidate.successors,
            arrival + cost.plain,
            candidates,
        );
        leaves_loop |= candidate.leaves_loop;
        if candidate.is_preheader {
            position = candidate.successors[0];
            continue;
        }
        position += 1;
        if let (1, Some((&next, &longest))) = (open.len(), open.first_key_value())
            && !candidates[next].has_steering_phi
        {
            let plain = longest + costs::of_region(entry.is_guarded, leaves_loop);
            ends.push((position, Cost { plain, predicated }));
        }
    }
    ends
}
