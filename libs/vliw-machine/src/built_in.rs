//! The machines that a name describes: `PV_222_4` is pure, and `Cl_2_111_4` has two clusters.

use crate::machine::{MOST_SLOTS, default_cluster_name};
use crate::{Buses, Cluster, Latencies, MOST_CLUSTERS, Machine};

/// Each pure machine is followed by the clustered one that it is compared with.
pub const STANDARD_MACHINES: [&str; 6] = [
    "PV_222_4",
    "Cl_2_111_4",
    "PV_444_4",
    "Cl_4_111_4",
    "PV_444_8",
    "Cl_4_222_8",
];

pub(crate) const PATTERNS: &str = "a built-in name is PV_UNITS_ISSUE or Cl_CLUSTERS_UNITS_ISSUE, \
    with a digit each for INT, MEM and FLOAT units, such as PV_222_4 or Cl_2_111_4";

const REGISTERS: u32 = 128;

/// `None` if the name has neither pattern.
pub(crate) fn named(name: &str) -> Option<Result<Machine, String>> {
    let lower = name.to_ascii_lowercase();
    let (clusters, units, issue) = match Vec::from_iter(lower.split('_'))[..] {
        ["pv", units, issue] => (None, units, issue),
        ["cl", clusters, units, issue] => (Some(number(clusters)?), units, issue),
        _ => return None,
    };
    let digits = Option::<Vec<_>>::from_iter(units.chars().map(|it| it.to_digit(10)))?;
    let (each, issue) = (digits.try_into().ok()?, number(issue)?);
    let name = match clusters {
        None => format!("PV_{units}_{issue}"),
        Some(clusters) => format!("Cl_{clusters}_{units}_{issue}"),
    };
    Some(build(name, clusters.unwrap_or(1), each, issue))
}

fn number(digits: &str) -> Option<u32> {
    let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(u32::MAX))
}

fn build(name: String, clusters: u32, units: [u32; 3], issue: u32) -> Result<Machine, String> {
    if !(1..=MOST_CLUSTERS).contains(&(clusters as usize)) {
        return Err(format!("a machine has 1 to {MOST_CLUSTERS} clusters"));
    }
    if units.contains(&0) {
        return Err("a machine needs at least one INT, one MEM and one FLOAT unit".to_owned());
    }
    if issue == 0 || issue > clusters * MOST_SLOTS {
        return Err(format!(
            "the issue width must be {clusters} to {}, which is 1 to {MOST_SLOTS} slots a cluster",
            clusters * MOST_SLOTS
        ));
    }
    if !issue.is_multiple_of(clusters) {
        return Err(format!(
            "{clusters} clusters cannot share an issue width of {issue} evenly; \
             use {}, or describe unlike clusters in a TOML file",
            issue.next_multiple_of(clusters)
        ));
    }
    let [int, mem, float] = units;
    let cluster = |index: usize| Cluster {
        name: default_cluster_name(index),
        units: [int, mem, float, u32::from(index == 0)],
        move_units: 0,
        issue: issue / clusters,
        registers: REGISTERS / clusters,
    };
    Ok(Machine {
        name,
        clusters: (0..clusters as usize).map(cluster).collect(),
        latencies: Latencies::default(),
        buses: Buses {
            count: clusters,
            latency: 1,
        },
        paths: Vec::new(),
    })
}
