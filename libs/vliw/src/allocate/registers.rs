//! A machine's registers, and what calls do with them.
//!
//! The first of each cluster is scratch. In the lead cluster, r1 has the return address, and arguments and results start at
//! r2. A callee saves nothing: its callers know which registers it writes.

use std::ops::Range;

use cranelift_entity::EntityRef;
use takt_vliw_machine::ClusterId;

use crate::fabric::Fabric;
use crate::ir::{Function, Value};

/// For each register of the machine, whether a call may change it.
pub type Clobbers = Vec<bool>;

/// They are numbered through all clusters, and each has a value that stands for it in allocated code.
#[derive(Clone)]
pub struct Registers {
    starts: Vec<usize>,
    lead: ClusterId,
    first: Value,
}

impl Registers {
    pub fn add_to(function: &mut Function, fabric: &Fabric) -> Self {
        let (first, mut starts) = (function.values.next_key(), vec![0]);
        for (id, cluster) in &fabric.machine.clusters {
            (0..cluster.registers).for_each(|_| _ = function.values.push(Some(id)));
            starts.push(function.values.len() - first.index());
        }
        function.new_value();
        Self {
            starts,
            lead: fabric.lead,
            first,
        }
    }

    pub fn count(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn allocatable(&self, cluster: ClusterId) -> Range<usize> {
        self.starts[cluster.index()] + 1..self.starts[cluster.index() + 1]
    }

    pub fn scratch(&self, cluster: ClusterId) -> Value {
        self.value(self.starts[cluster.index()])
    }

    /// Stands for `sp` as a destination.
    pub fn stack(&self) -> Value {
        self.value(self.count())
    }

    /// The return address, or the callee, is at position 0.
    pub fn passed(&self, position: usize) -> usize {
        self.allocatable(self.lead).start + position
    }

    pub fn value(&self, number: usize) -> Value {
        Value::new(self.first.index() + number)
    }

    pub fn number(&self, register: Value) -> usize {
        register.index() - self.first.index()
    }

    pub fn number_in(&self, register: Value, cluster: ClusterId) -> usize {
        self.number(register) - self.starts[cluster.index()]
    }
}
