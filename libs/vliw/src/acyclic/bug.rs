//! Ellis's bottom-up greedy assignment, which comes ahead of scheduling.
//!
//! It goes depth first from the exits, deepest operand first, and tells each operand where its result is likely to be wanted.
//! On the way back each operation takes the cluster from which its result would get there soonest.

use std::cmp::Reverse;

use takt_vliw_machine::ClusterId;

use super::region::{Origin, Region, Target};
use crate::fabric::{ClusterSet, Fabric};
use crate::table::Table;

struct Greedy<'a> {
    region: &'a Region,
    fabric: &'a Fabric<'a>,
    table: Table<'a>,
    /// The cluster and the cycle of each that is assigned.
    assigned: Vec<Option<(ClusterId, i32)>>,
}

impl Greedy<'_> {
    fn distance(&self, from: ClusterSet, to: ClusterSet) -> i32 {
        from.iter()
            .flat_map(|from| to.iter().map(move |to| self.fabric.delay(from, to)))
            .min()
            .unwrap_or(0)
    }

    /// What is not assigned yet is taken to run at its depth, in the same cluster.
    fn start(&self, index: usize, site: ClusterId) -> i32 {
        let (node, here) = (&self.region.nodes[index], ClusterSet::of(site));
        let ordered = node.predecessors.iter().map(|&(it, latency)| {
            self.assigned[it].map_or(self.region.nodes[it].depth, |it| it.1) + latency
        });
        let operands = node
            .reads
            .iter()
            .filter_map(|&item| match self.region.items[item].origin {
                Origin::Made(maker) => self.assigned[maker].map(|(from, cycle)| {
                    cycle + self.region.nodes[maker].latency + self.fabric.delay(from, site)
                }),
                Origin::Held(homes) => Some(self.distance(homes, here)),
                _ => None,
            });
        let ready = ordered.chain(operands).max().unwrap_or(0);
        node.opcode.map_or(ready, |it| {
            self.table
                .earliest(ready, &self.fabric.local_demand(it, site))
        })
    }

    fn likely(&self, index: usize, destinations: ClusterSet) -> ClusterSet {
        let completion =
            |site| self.start(index, site) + self.distance(ClusterSet::of(site), destinations);
        let able = self.region.nodes[index].able;
        let best = able.iter().map(completion).min();
        able.iter()
            .filter(|&it| Some(completion(it)) == best)
            .collect()
    }

    fn assign_from(&mut self, root: usize) {
        let mut path = vec![(root, ClusterSet::default())];
        while let Some(&(index, destinations)) = path.last() {
            let (node, likely) = (&self.region.nodes[index], self.likely(index, destinations));
            let open = node
                .predecessors
                .iter()
                .filter(|it| self.assigned[it.0].is_none());
            if let Some(&(next, _)) =
                open.min_by_key(|it| Reverse(self.region.nodes[it.0].depth + it.1))
            {
                let result = self.region.nodes[next].result;
                let fixed = node
                    .deliveries
                    .iter()
                    .filter_map(|&(item, target)| match target {
                        Target::Cluster(cluster) if Some(item) == result => Some(cluster),
                        _ => None,
                    });
                path.push((
                    next,
                    if result.is_some_and(|it| node.reads.contains(&it)) {
                        likely
                    } else {
                        fixed.collect()
                    },
                ));
                continue;
            }
            let site = likely.first().expect("some cluster has the unit");
            let cycle = self.start(index, site);
            node.opcode
                .inspect(|&it| self.table.take(cycle, &self.fabric.local_demand(it, site)));
            self.assigned[index] = Some((site, cycle));
            path.pop();
        }
    }
}

pub fn assign(region: &Region, fabric: &Fabric) -> Vec<ClusterId> {
    let mut greedy = Greedy {
        region,
        fabric,
        table: fabric.table(),
        assigned: vec![None; region.nodes.len()],
    };
    let mut roots = Vec::from_iter(
        (0..region.nodes.len()).filter(|&it| region.nodes[it].successors.is_empty()),
    );
    roots.sort_by_key(|&it| Reverse(region.nodes[it].depth));
    roots.into_iter().for_each(|it| greedy.assign_from(it));
    greedy
        .assigned
        .into_iter()
        .map(|it| it.expect("each leads to a root").0)
        .collect()
}
