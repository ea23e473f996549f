//! Shares the work of refinement among blocks, by the time that each is likely to take.

use rustc_hash::FxHashMap;

use crate::ir::flow::{Flow, postorder};
use crate::ir::{Block, End, Function, Symbol};
use crate::options::Options;

/// In placements of an operation, for a whole program. It is counted, not timed, so that builds are repeatable.
const USUAL_WORK: f64 = 16e6;

pub struct Heat {
    /// Positions in the program. Callees come before their callers, except in a recursion.
    pub order: Vec<usize>,
    calls: Vec<f64>,
    scale: f64,
}

fn callee(block: &Block, positions: &FxHashMap<Symbol, usize>) -> Option<usize> {
    let End::Call { callee, .. } = &block.end else {
        return None;
    };
    positions.get(&callee.immediate()?.symbol?).copied()
}

impl Heat {
    pub fn of(functions: &[Function], options: &Options) -> Self {
        /// For one that is called through a pointer, or by itself.
        const UNKNOWN_CALLS: f64 = 100.0;
        let positions = FxHashMap::from_iter(functions.iter().map(|it| it.symbol).zip(0..));
        let root = functions.len();
        let callees = |it: usize| {
            functions.get(it).map_or_else(
                || (0..root).collect(),
                |it| {
                    it.blocks
                        .values()
                        .filter_map(|it| callee(it, &positions))
                        .collect()
                },
            )
        };
        let mut order = postorder(root, callees);
        order.pop();
        let (mut heat, mut total) = (
            Self {
                order: order.clone(),
                calls: vec![0.0; root],
                scale: 1.0,
            },
            0.0,
        );
        for position in order.into_iter().rev() {
            let (function, flow) = (&functions[position], Flow::of(&functions[position]));
            let is_recursive = function
                .blocks
                .values()
                .any(|it| callee(it, &positions) == Some(position));
            if position > 0 && heat.calls[position] == 0.0 || is_recursive {
                heat.calls[position] = heat.calls[position].max(1.0) * UNKNOWN_CALLS;
            }
            let calls = heat.calls[position]
                .clamp(1e-3, 1e30)
                .max(if position == 0 { 1.0 } else { 0.0 });
            for (id, block) in &function.blocks {
                callee(block, &positions)
                    .inspect(|&it| heat.calls[it] += calls * flow.frequency[id]);
                total += weight(calls * flow.frequency[id], block);
            }
            heat.calls[position] = calls;
        }
        heat.scale = USUAL_WORK * f64::from(options.effort) / 100.0 / total.max(1e-9);
        heat
    }

    /// `frequency` is for each call of the function at `position`.
    pub fn work(&self, position: usize, frequency: f64, block: &Block) -> usize {
        match self.scale {
            0.0 => 0,
            scale => {
                (scale * weight(self.calls[position] * frequency, block)).min(1e9) as usize + 1
            }
        }
    }
}

/// The root allows for counts that were guessed wrong.
fn weight(runs: f64, block: &Block) -> f64 {
    (runs * block.operations.len() as f64).sqrt()
}
