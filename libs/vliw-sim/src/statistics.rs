//! What a run used, from how often each bundle ran.

use crate::Program;
use crate::execute::Trace;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub cycles: u64,
    /// With the moves, the spills and those that were squashed.
    pub operations: u64,
    pub moves: u64,
    pub spills: u64,
    pub clusters: Vec<ClusterUse>,
    /// Every label of the code, in order.
    pub labels: Vec<LabelUse>,
    /// How often each bundle ran.
    pub bundle_runs: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterUse {
    pub name: String,
    pub operations: u64,
    /// Operations on move units take none.
    pub slots_taken: u64,
    pub issue: u32,
}

/// From a label to the next. Of several that name one bundle, the last has it all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelUse {
    pub name: String,
    /// How often its first bundle ran.
    pub runs: u64,
    pub cycles: u64,
    pub operations: u64,
    pub moves: u64,
    pub spills: u64,
}

impl Statistics {
    pub(crate) fn new(program: &Program, trace: &Trace) -> Self {
        let (machine, labels) = (program.machine(), &program.listing.code_labels);
        let bundles = bundle_uses(program, trace);
        let sum = |bundles: &[BundleUse], of: fn(&BundleUse) -> u64| bundles.iter().map(of).sum();
        let ends = (labels.iter().skip(1).map(|it| it.1)).chain([bundles.len()]);
        let labels = labels.iter().zip(ends).map(|(&(name, start), end)| {
            let own = &bundles[start..end];
            LabelUse {
                name: name.to_owned(),
                runs: bundles.get(start).map_or(0, |it| it.runs),
                cycles: sum(own, |it| it.cycles),
                operations: sum(own, |it| it.operations),
                moves: sum(own, |it| it.moves),
                spills: sum(own, |it| it.spills),
            }
        });
        let clusters = machine
            .clusters
            .values()
            .enumerate()
            .map(|(index, cluster)| {
                let (mut operations, mut slots_taken) = (0, 0);
                for (bundle, demand) in bundles.iter().zip(&program.demands) {
                    operations += bundle.runs * u64::from(demand.operations[index]);
                    slots_taken += bundle.runs * u64::from(demand.slots[index]);
                }
                ClusterUse {
                    name: cluster.name.clone(),
                    operations,
                    slots_taken,
                    issue: cluster.issue,
                }
            });
        Self {
            cycles: sum(&bundles, |it| it.cycles),
            operations: sum(&bundles, |it| it.operations),
            moves: sum(&bundles, |it| it.moves),
            spills: sum(&bundles, |it| it.spills),
            clusters: clusters.collect(),
            labels: labels.collect(),
            bundle_runs: bundles.iter().map(|it| it.runs).collect(),
        }
    }

    /// A run has at least one cycle.
    pub fn operations_per_cycle(&self) -> f64 {
        self.operations as f64 / self.cycles as f64
    }

    /// The share of its issue slots that were taken.
    pub fn use_of(&self, cluster: &ClusterUse) -> f64 {
        cluster.slots_taken as f64 / (self.cycles as f64 * f64::from(cluster.issue))
    }
}

struct BundleUse {
    runs: u64,
    /// With the wait after a branch that is taken.
    cycles: u64,
    operations: u64,
    moves: u64,
    spills: u64,
}

/// A bundle runs as often as it is jumped to or fallen into.
fn bundle_uses(program: &Program, trace: &Trace) -> Vec<BundleUse> {
    let code = &program.code;
    let last = code.bundle_of(trace.step);
    let mut falls = 0;
    let bundles = code.starts.array_windows().zip(&program.demands);
    let uses = bundles.enumerate().map(|(index, (&[start, end], demand))| {
        let runs = falls + trace.jumps[start as usize].to;
        let taken = trace.jumps[end as usize - 1].from;
        falls = runs - taken - u64::from(index == last);
        BundleUse {
            runs,
            cycles: runs + taken * (code.branch_latency - 1),
            operations: runs * demand.operations.map(u64::from).iter().sum::<u64>(),
            moves: runs * u64::from(demand.moves),
            spills: runs * u64::from(demand.spills),
        }
    });
    uses.collect()
}
