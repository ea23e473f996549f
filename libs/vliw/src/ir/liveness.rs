//! Which values each block needs from others.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{BlockId, Function, Operand, Renaming, Value};

pub struct Liveness {
    pub owner: SecondaryMap<Value, BlockId>,
    /// Sorted, and without the block's own parameters.
    pub live_in: SecondaryMap<BlockId, Vec<Value>>,
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let (mut owner, mut live_in) = (SecondaryMap::new(), SecondaryMap::<_, Vec<Value>>::new());
        for (id, block) in &function.blocks {
            block.definitions().for_each(|it| owner[it] = id);
        }
        let uses = function
            .blocks
            .iter()
            .flat_map(|(id, block)| block.uses().map(move |it| (it, id)));
        let mut uses = Vec::from_iter(uses.filter(|&(value, id)| owner[value] != id));
        uses.sort_unstable();
        let (predecessors, mut pending) = (function.predecessors(), Vec::new());
        for (value, user) in uses {
            pending.push(user);
            while let Some(block) = pending.pop() {
                if block != owner[value] && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    pending.extend(&predecessors[block]);
                }
            }
        }
        Self { owner, live_in }
    }
}

/// Has the values of the chosen blocks reach other blocks only as arguments, so that those blocks can be copied. They
/// must not end with a call, and all blocks must be in reverse postorder.
pub fn close(function: &mut Function, is_chosen: impl Fn(BlockId) -> bool) {
    let Liveness { owner, mut live_in } = Liveness::of(function);
    live_in
        .values_mut()
        .for_each(|it| it.retain(|&it| is_chosen(owner[it])));
    let mut after_call = FxHashMap::default();
    for id in function.blocks.keys() {
        let renaming = after_call.remove(&id).unwrap_or_else(|| {
            let (mut renaming, parameters) =
                (Renaming::default(), function.new_values(live_in[id].len()));
            live_in[id]
                .iter()
                .zip(&parameters)
                .for_each(|(&old, &new)| renaming.set(old, new));
            function.blocks[id].parameters.extend(parameters);
            renaming
        });
        let block = &mut function.blocks[id];
        for edge in block.edges_mut() {
            edge.arguments
                .extend(live_in[edge.target].iter().map(|&it| Operand::from(it)));
        }
        block.rename(|it| renaming.of(it.into()));
        if let super::End::Call { next, .. } = block.end {
            after_call.insert(next, renaming);
        }
    }
}
