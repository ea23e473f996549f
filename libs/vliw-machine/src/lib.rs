//! What the VLIW compiler and the simulator agree on: machines and their operations, as data.

mod built_in;
mod description;
mod error;
mod load;
mod machine;
mod opcode;
mod print;

pub use built_in::STANDARD_MACHINES;
pub use error::Error;
pub use machine::{Buses, Cluster, ClusterId, Latencies, MOST_CLUSTERS, Machine, Path, PathKind};
pub use opcode::{Opcode, Shape, Timing, Unit};
