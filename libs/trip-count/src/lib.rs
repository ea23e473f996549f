//! Bounds a loop by running it, iteration after iteration, on sets of values, until no path leads
//! back to its header.
//!
//! This finds the bounds that have no closed form: shifts and divisions to zero, counters that step
//! differently on different paths, indices that meet, binary search, Euclid's algorithm. Within an
//! iteration each path is followed apart, with every value a linear form over unknowns, plus its
//! known bits. At the back edge the paths are merged, keeping the range of each carried value and
//! the ranges of their sums and differences.
//!
//! Arithmetic wraps. The only undefined behaviour that a bound relies on is that no divisor is
//! zero. The work is limited, so `None` does not say that a loop is unbounded.

mod bits;
mod form;
mod interval;
mod program;
mod state;
mod step;
mod summary;

pub use bits::Bits;
pub use interval::{Interval, Sign};
pub use program::{Binary, Block, Edge, Loop, Operation, Relation, Value};

use state::State;

/// How many paths are followed apart before they are merged.
const MAX_PATHS: usize = 48;
/// How many operations may be evaluated in all, counting each path's.
const MAX_WORK: usize = 200_000;

/// What a loop can do each time that it is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runs {
    /// How often the header can run.
    pub header: u32,
    /// No block after this one is reached in the last of those runs.
    pub last_block: usize,
}

/// `None` unless the header runs at most `limit` times.
pub fn max_runs(program: &Loop, limit: u32) -> Option<Runs> {
    let mut run = Run {
        program,
        carried: program.carried(),
        work_left: MAX_WORK,
        last_block: Loop::PREHEADER,
    };
    let entered = run.paths_to_header(Loop::PREHEADER, vec![State::new(program)])?;
    let mut at_header = summary::by_signs(entered, &run.carried, program);
    for runs in 0..limit {
        if at_header.is_empty() {
            return Some(run.result(runs));
        }
        let repeated = run.paths_to_header(Loop::HEADER, at_header.clone())?;
        let next = summary::by_signs(repeated, &run.carried, program);
        if next == at_header {
            return None;
        }
        at_header = next;
    }
    at_header.is_empty().then(|| run.result(limit))
}

struct Run<'p> {
    program: &'p Loop,
    carried: Vec<Value>,
    work_left: usize,
    /// The last that any path has reached in the latest run.
    last_block: usize,
}

impl Run<'_> {
    fn result(&self, header: u32) -> Runs {
        Runs {
            header,
            last_block: self.last_block,
        }
    }

    /// The states in which the header is next reached from `start`. `None` when the work runs out.
    fn paths_to_header(&mut self, start: usize, states: Vec<State>) -> Option<Vec<State>> {
        let mut arrivals = vec![Vec::new(); self.program.blocks.len()];
        arrivals[start] = states;
        let mut at_header = Vec::new();
        for (index, block) in self.program.blocks.iter().enumerate().skip(start) {
            let mut states = self.thinned(std::mem::take(&mut arrivals[index]))?;
            if !states.is_empty() {
                self.last_block = index;
            }
            for &value in &block.values {
                let stepped = states
                    .into_iter()
                    .flat_map(|state| step::evaluate(state, value, self.program));
                states = self.thinned(stepped.collect())?;
            }
            for edge in &block.edges {
                let arrived = match edge.to {
                    Loop::HEADER => &mut at_header,
                    to => &mut arrivals[to],
                };
                for state in &states {
                    for state in step::follow(state.clone(), edge, self.program) {
                        if !arrived.contains(&state) {
                            arrived.push(state);
                        }
                    }
                }
            }
        }
        Some(at_header)
    }

    /// Charges for the states, and merges them if they are too many.
    fn thinned(&mut self, states: Vec<State>) -> Option<Vec<State>> {
        self.work_left = self.work_left.checked_sub(states.len().max(1))?;
        if states.len() <= MAX_PATHS {
            return Some(states);
        }
        let others = self.program.values().filter(|v| !self.carried.contains(v));
        let defined: Vec<Value> = (self.carried.iter().copied().chain(others))
            .filter(|&value| states.iter().all(|state| state.has(value)))
            .collect();
        self.work_left = self.work_left.checked_sub(states.len() * defined.len())?;
        Some(Vec::from_iter(summary::of(states, &defined, self.program)))
    }
}
