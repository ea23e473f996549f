//! What the VLIW compiler and the simulator agree on: machines and their operations, as data.

mod machine;
mod opcode;

pub use machine::{Buses, Cluster, ClusterId, Latencies, MOST_CLUSTERS, Machine, Path, PathKind};
pub use opcode::{Opcode, Shape, Timing, Unit};
