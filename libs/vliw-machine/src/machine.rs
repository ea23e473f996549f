//! A machine that has been checked: it has each kind of unit, and a way from each cluster to each other.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Timing, Unit};

pub const MOST_CLUSTERS: usize = 16;
/// Of a cluster's issue slots or units of one kind, of a path's ports, and of buses.
pub(crate) const MOST_SLOTS: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct ClusterId(u32);
entity_impl!(ClusterId, "c");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub name: String,
    pub clusters: PrimaryMap<ClusterId, Cluster>,
    pub latencies: Latencies,
    pub buses: Buses,
    /// At most one of each kind from one cluster to another.
    pub paths: Vec<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub name: String,
    /// In the order of [`Unit::ALL`].
    pub units: [u32; 4],
    /// With none, a transfer that starts here takes an issue slot.
    pub move_units: u32,
    pub issue: u32,
    /// At least 8.
    pub registers: u32,
}

/// From issue to the first cycle in which the result may be read. Each is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latencies {
    pub integer: u32,
    pub multiply: u32,
    pub divide: u32,
    pub load: u32,
    pub float: u32,
    pub float_divide: u32,
    /// From a branch that is taken to the bundle at its target. Nothing issues in between.
    pub branch: u32,
}

/// Each joins all clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buses {
    pub count: u32,
    pub latency: u32,
}

/// A way for values to go from the registers or units of one cluster to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub kind: PathKind,
    pub from: ClusterId,
    pub to: ClusterId,
    /// The values that may start along it in one cycle.
    pub ports: u32,
    /// For a link, at least 1. For the others, what is added to the latency of the value's producer.
    pub latency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    /// Carries a `link` operation.
    Link,
    /// An operation in `to` reads a register of `from`.
    Read,
    /// An operation in `from` writes a register of `to`.
    Write,
}

pub(crate) fn default_cluster_name(index: usize) -> String {
    format!("c{index}")
}

impl PathKind {
    pub const ALL: [Self; 3] = [Self::Link, Self::Read, Self::Write];

    /// As in a description.
    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

impl Cluster {
    pub fn count(&self, unit: Unit) -> u32 {
        self.units[unit as usize]
    }
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            integer: 1,
            multiply: 2,
            divide: 2,
            load: 2,
            float: 4,
            float_divide: 4,
            branch: 1,
        }
    }
}

impl Latencies {
    pub fn of(&self, timing: Timing) -> u32 {
        match timing {
            Timing::Integer => self.integer,
            Timing::Multiply => self.multiply,
            Timing::Divide => self.divide,
            Timing::Load => self.load,
            Timing::Float => self.float,
            Timing::FloatDivide => self.float_divide,
            Timing::Single => 1,
        }
    }
}

impl Machine {
    pub fn path(&self, kind: PathKind, from: ClusterId, to: ClusterId) -> Option<&Path> {
        self.paths
            .iter()
            .find(|it| (it.kind, it.from, it.to) == (kind, from, to))
    }
}
