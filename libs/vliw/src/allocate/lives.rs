//! Where in the scheduled code each value needs its register, and what it would cost to spill.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::flow::Flow;
use crate::ir::liveness::Liveness;
use crate::ir::{BlockId, End, Function, Operand, Operation, Value};

/// From a position up to another, without it.
pub type Segment = (u32, u32);

/// A bundle has these positions: it reads, writes, and is left. A call then changes registers.
const WRITE: u32 = 1;
const LEAVE: u32 = 2;
const BUNDLE: u32 = 4;

#[derive(Default)]
pub struct Lives {
    /// Sorted.
    pub segments: SecondaryMap<Value, Vec<Segment>>,
    /// How often it is read or written.
    pub traffic: SecondaryMap<Value, f32>,
    pub owner: SecondaryMap<Value, BlockId>,
    /// For each block that ends with a call.
    pub calls: Vec<(BlockId, Segment)>,
}

/// What was added after scheduling stands alone.
pub fn share_bundle(one: &Operation, other: &Operation) -> bool {
    one.cycle.is_some() && one.cycle == other.cycle
}

impl Lives {
    pub fn of(function: &Function, flow: &Flow) -> Self {
        let Liveness { owner, live_in } = Liveness::of(function);
        let (mut lives, mut position) = (
            Self {
                owner,
                ..Self::default()
            },
            0,
        );
        for (id, block) in &function.blocks {
            let arriving = live_in[id].iter().chain(&block.parameters);
            let mut own = FxHashMap::from_iter(arriving.map(|&it| (it, (position, position + 1))));
            let frequency = flow.frequency[id] as f32;
            let mut extend = |value: Value, start: u32, end: u32| {
                own.entry(value).or_insert((start, end)).1 = end
            };
            for bundle in block.operations.chunk_by(share_bundle) {
                position += BUNDLE;
                for value in bundle.iter().flat_map(Operation::reads) {
                    extend(value, position, position + WRITE);
                    lives.traffic[value] += frequency;
                }
                for value in bundle.iter().filter_map(|it| it.result) {
                    extend(value, position + WRITE, position + LEAVE);
                    lives.traffic[value] += frequency;
                }
                for edge in bundle.iter().filter_map(|it| it.exit.as_ref()) {
                    let leaving = edge
                        .arguments
                        .iter()
                        .filter_map(|it| it.value())
                        .chain(live_in[edge.target].iter().copied());
                    leaving.for_each(|it| extend(it, position, position + LEAVE));
                }
            }
            position += BUNDLE;
            block
                .end
                .operands()
                .filter_map(Operand::value)
                .for_each(|it| extend(it, position, position + WRITE));
            block
                .end
                .successor()
                .iter()
                .flat_map(|&it| &live_in[it])
                .for_each(|&it| extend(it, position, position + BUNDLE));
            if let End::Call { .. } = block.end {
                lives
                    .calls
                    .push((id, (position + LEAVE, position + LEAVE + 1)));
            }
            position += BUNDLE;
            own.into_iter()
                .for_each(|(value, segment)| lives.segments[value].push(segment));
        }
        lives
    }
}
