//! The clusters in which values live from one block to another.
//!
//! Blocks are scheduled hottest first. One that needs a value from a colder block has it for free in any cluster, and
//! the colder block later puts it there. A parameter's home is chosen by the first block that has to do with it.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use takt_vliw_machine::ClusterId;

use crate::fabric::ClusterSet;
use crate::ir::{BlockId, Function, Value};

#[derive(Default)]
pub struct Homes {
    pub live_in: SecondaryMap<BlockId, Vec<Value>>,
    /// The copies that hotter blocks have asked for, each with its own name and home.
    requests: SecondaryMap<Value, SmallVec<[Value; 2]>>,
    /// Those whose block is scheduled.
    settled: EntitySet<Value>,
}

impl Homes {
    pub fn new(live_in: SecondaryMap<BlockId, Vec<Value>>) -> Self {
        Self {
            live_in,
            ..Self::default()
        }
    }

    pub fn settle(&mut self, values: impl Iterator<Item = Value>) {
        values.for_each(|it| _ = self.settled.insert(it));
    }

    pub fn is_settled(&self, value: Value) -> bool {
        self.settled.contains(value)
    }

    pub fn requested(&self, function: &Function, value: Value) -> ClusterSet {
        self.requests[value]
            .iter()
            .map(|&it| function.home(it))
            .collect()
    }

    /// The name of its copy in a cluster, if there is to be one.
    pub fn name(&self, function: &Function, value: Value, cluster: ClusterId) -> Option<Value> {
        self.requests[value]
            .iter()
            .copied()
            .chain([value])
            .find(|&it| function.values[it] == Some(cluster))
    }

    pub fn request(&mut self, function: &mut Function, value: Value, cluster: ClusterId) -> Value {
        let known = self.requests[value]
            .iter()
            .copied()
            .find(|&it| function.home(it) == cluster);
        known.unwrap_or_else(|| {
            let copy = function.values.push(Some(cluster));
            self.requests[value].push(copy);
            copy
        })
    }
}
