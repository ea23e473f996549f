//! Times the paths through each loop's body apart.
//!
//! A path is told by the blocks that it passes, with an inner loop as one block. Their number doubles
//! with each `if`, so only the blocks before the fork that would make too many count.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::paths::{Activation, Pending, Place, Run};
use crate::graph::Graph;
use crate::state::{Route, State};
use crate::{LoopPath, LoopPaths, Span};

/// The blocks that tell the paths through one loop apart.
#[derive(Debug)]
pub struct Signposts {
    /// In the order of their bits.
    positions: Vec<usize>,
    is_complete: bool,
}

impl Signposts {
    pub fn of(graph: &Graph, header: usize) -> Self {
        let end = graph.loops[&header].end;
        let (mut arriving, mut total) = (BTreeMap::from([(header, 1)]), 1);
        let (mut positions, mut position) = (Vec::new(), header);
        while position < end && positions.len() < Route::BITS as usize {
            positions.push(position);
            let inner = graph.loops.get(&position).filter(|_| position != header);
            let next = inner.map_or(position + 1, |it| it.end);
            let blocks = graph.blocks[position..next].iter();
            let successors = blocks.flat_map(|it| &it.successors).map(|it| it.1);
            let ways = BTreeSet::from_iter(
                successors.filter(|&to| to == header || (next..end).contains(&to)),
            );
            let paths = arriving.get(&position).copied().unwrap_or(1);
            total += paths * ways.len().saturating_sub(1);
            if total > LoopPaths::MOST {
                break;
            }
            for to in ways {
                *arriving.entry(to).or_default() += paths;
            }
            position = next;
        }
        Self {
            positions,
            is_complete: position == end,
        }
    }
}

/// By the loop's header.
#[derive(Clone, Debug, Default)]
pub struct RouteTimes(BTreeMap<u64, Timed>);

#[derive(Clone, Debug, Default)]
struct Timed {
    /// By the first addresses of their blocks, with those of all their instructions.
    paths: BTreeMap<Vec<u64>, (Rc<[u64]>, Span)>,
    is_cut: bool,
}

impl RouteTimes {
    pub fn include(&mut self, other: &Self) {
        for (&header, timed) in &other.0 {
            let known = self.0.entry(header).or_default();
            known.is_cut |= timed.is_cut;
            for (blocks, path) in &timed.paths {
                let known = known.paths.entry(blocks.clone()).or_insert(path.clone());
                known.1 = known.1.join(path.1);
            }
        }
    }

    /// An attempt to solve a loop also times states that it never has, so `iteration` is closer.
    pub fn of_loop(&self, header: u64, iteration: Span) -> Option<LoopPaths> {
        let timed = self.0.get(&header)?;
        let paths = timed.paths.values().map(|(instructions, cycles)| LoopPath {
            instructions: instructions.to_vec(),
            cycles: Span {
                best: cycles.best.max(iteration.best),
                worst: cycles.worst.min(iteration.worst),
            },
        });
        Some(LoopPaths {
            paths: paths
                .filter(|it| it.cycles.best <= it.cycles.worst)
                .collect(),
            is_complete: !timed.is_cut,
        })
    }
}

impl Run<'_, '_> {
    pub fn open_route(&self, state: &mut State) {
        if self.analyser.times_loop_paths {
            state.clock.routes.open(state.clock.time);
        }
    }

    /// For the paths that wait at a block of the loop at `header`, or at a loop directly inside it.
    pub fn extend_routes(
        &self,
        activation: &Activation,
        header: usize,
        position: usize,
        pending: &mut Pending,
    ) {
        if self.analyser.times_loop_paths
            && let Ok(bit) = activation
                .graph
                .signposts(header)
                .positions
                .binary_search(&position)
        {
            let states = pending
                .get_mut(&Place::Block(position))
                .into_iter()
                .flatten();
            states.for_each(|state| state.clock.routes.pass(1 << bit));
        }
    }

    /// For a path that is back at the header.
    pub fn close_route(&mut self, activation: &Activation, header: usize, state: &mut State) {
        let graph = &activation.graph;
        for (route, cycles) in state.clock.routes.close(state.clock.time) {
            let signposts = graph.signposts(header);
            let passed = (signposts.positions.iter().enumerate())
                .filter(|it| route >> it.0 & 1 == 1)
                .map(|it| &graph.blocks[*it.1]);
            let times = &mut self.around.observed.routes.0;
            let timed = times.entry(graph.blocks[header].address()).or_default();
            timed.is_cut |= !signposts.is_complete;
            let blocks = passed.clone().map(|it| it.address()).collect();
            let known = timed.paths.entry(blocks).or_insert_with(|| {
                let instructions = passed.flat_map(|it| &it.instructions);
                (instructions.map(|it| it.address).collect(), cycles)
            });
            known.1 = known.1.join(cycles);
        }
    }
}
