//! The second stage: binds each component when list scheduling first comes to one of its operations.
//!
//! It goes where `load_weight * contention + transfer_weight * transfers` is least.

use cranelift_entity::EntityRef;
use takt_vliw_machine::ClusterId;

use super::components::{Components, Profile};
use super::list;
use super::placer::Placer;
use super::region::{Origin, Region, Target};
use crate::fabric::{ClusterSet, Fabric};
use crate::ir::flow::postorder;
use crate::options::{Options, Ordering};

struct Binder<'a> {
    region: &'a Region,
    fabric: &'a Fabric<'a>,
    options: &'a Options,
    components: Components,
    sites: Vec<Option<ClusterId>>,
    /// For each cluster: what is bound to it, and its share of what is likely to be.
    loads: Vec<Profile>,
    /// For each component, its edges to those in each cluster.
    affinity: Vec<Vec<f32>>,
    /// Operations that are bound and not yet scheduled. The loads have them spread over their ranges.
    pending: Vec<usize>,
}

pub fn schedule(placer: &mut Placer, options: &Options) -> Vec<usize> {
    let (region, fabric) = (placer.region, placer.fabric);
    let mut binder = Binder {
        region,
        fabric,
        options,
        components: Components::of(region, fabric, options),
        sites: vec![None; region.nodes.len()],
        loads: vec![Profile::empty(region); fabric.clusters()],
        affinity: vec![Vec::new(); region.nodes.len()],
        pending: Vec::new(),
    };
    list::schedule(placer, |placer, node, cycle| {
        let component = binder.components.of[node];
        if binder.sites[component].is_none() {
            let mut able = binder.components.all[component].able.iter();
            able.any(|it| placer.earliest(node, it) <= cycle + fabric.longest_distance)
                .then_some(())?;
            binder.pin_scheduled(placer);
            binder
                .to_bind(component)
                .into_iter()
                .for_each(|it| binder.bind(it));
        }
        binder.sites[component]
    })
}

impl Binder<'_> {
    fn to_bind(&self, component: usize) -> Vec<usize> {
        let needs = |it: usize| {
            let members = self.components.all[it]
                .members
                .iter()
                .filter(|_| self.options.ordering == Ordering::Topological);
            let earlier = members
                .flat_map(|&it| &self.region.nodes[it].predecessors)
                .map(|it| self.components.of[it.0]);
            earlier.filter(|&it| self.sites[it].is_none()).collect()
        };
        postorder(component, needs)
    }

    /// The use of an operation that has its cycle is known exactly.
    fn pin_scheduled(&mut self, placer: &Placer) {
        for node in self.pending.extract_if(.., |&mut it| placer.is_placed(it)) {
            let placement = placer.schedule.nodes[node];
            let load = &mut self.loads[placement.site.index()];
            load.spread(self.region, node, self.region.range(node), -1.0);
            load.spread(self.region, node, placement.cycle..=placement.cycle, 1.0);
        }
    }

    /// Adds an unbound component to the loads, by the probability of its going to each cluster.
    fn expect(&mut self, component: usize, sign: f32) {
        let total = 1.0 + self.affinity[component].iter().sum::<f32>();
        for (load, edges) in self.loads.iter_mut().zip(&self.affinity[component]) {
            load.add(
                &self.components.all[component].profile,
                sign * edges / total,
            );
        }
    }

    /// The operations of the cluster that use a loaded resource, in the periods in which the component does.
    fn contention(&self, component: usize, cluster: ClusterId) -> f32 {
        let capacity = Profile::capacity(self.fabric, cluster);
        let periods = self.components.all[component]
            .profile
            .0
            .iter()
            .zip(&self.loads[cluster.index()].0);
        let excess = |(own, load): (&[f32; 5], &[f32; 5])| {
            let used = (0..5).filter(|&it| own[it] > 0.0);
            let count = |it: usize| {
                let is_loaded = own[it] + load[it] > self.options.load_threshold * capacity[it];
                // Among clusters that are not loaded, the idlest is still best.
                (own[it] + load[it]) * if is_loaded { 1.0 } else { own[it] / 16.0 }
            };
            used.map(count).fold(0.0, f32::max)
        };
        periods.map(excess).sum::<f32>() * Profile::period(self.region) as f32
    }

    /// The edges to other clusters. One with slack for its transfer counts less, since it costs only a slot.
    fn transfers(&self, component: usize, cluster: ClusterId) -> f32 {
        let (region, mut edges) = (self.region, Vec::new());
        let bound = |node: usize| {
            self.sites[self.components.of[node]]
                .map(ClusterSet::of)
                .unwrap_or_default()
        };
        let slack = |from: usize, to: usize| {
            region.range(to).end() - region.nodes[from].depth - region.nodes[from].latency
        };
        for &index in &self.components.all[component].members {
            let node = &region.nodes[index];
            edges.extend(
                node.reads
                    .iter()
                    .filter_map(|&item| match region.items[item].origin {
                        Origin::Made(maker) => Some((item, bound(maker), slack(maker, index))),
                        Origin::Held(homes) => Some((item, homes, *region.range(index).end())),
                        _ => None,
                    }),
            );
            let Some(item) = node.result else { continue };
            edges.extend(
                region.items[item]
                    .readers
                    .iter()
                    .map(|&it| (item, bound(it), slack(index, it))),
            );
            for &(exit, _) in node
                .successors
                .iter()
                .filter(|it| !region.nodes[it.0].deliveries.is_empty())
            {
                edges.extend(region.nodes[exit].deliveries.iter().filter_map(
                    |&(other, target)| match target {
                        Target::Cluster(home) if other == item => {
                            Some((item, ClusterSet::of(home), slack(index, exit) + 1))
                        }
                        _ => None,
                    },
                ));
            }
        }
        edges.retain(|it| it.1.len() > 0 && !it.1.contains(cluster));
        edges.sort_unstable_by_key(|it| (it.0, it.1.first(), it.2));
        edges.dedup_by_key(|it| (it.0, it.1.first()));
        edges
            .iter()
            .map(|it| {
                if it.2 < self.fabric.longest_distance {
                    1.0
                } else {
                    0.5
                }
            })
            .sum()
    }

    fn bind(&mut self, component: usize) {
        self.expect(component, -1.0);
        let cost = |it| {
            self.options.load_weight * self.contention(component, it)
                + self.options.transfer_weight * self.transfers(component, it)
        };
        let costs = self.components.all[component]
            .able
            .iter()
            .map(|it| (it, cost(it)));
        let (site, _) = costs
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("some cluster has the units");
        self.sites[component] = Some(site);
        self.loads[site.index()].add(&self.components.all[component].profile, 1.0);
        let members = self.components.all[component].members.clone();
        for result in members
            .iter()
            .filter_map(|&it| self.region.nodes[it].result)
        {
            for &reader in &self.region.items[result].readers {
                let other = self.components.of[reader];
                if self.sites[other].is_none() {
                    self.expect(other, -1.0);
                    self.affinity[other].resize(self.fabric.clusters(), 0.0);
                    self.affinity[other][site.index()] +=
                        1.0 / self.region.items[result].readers.len() as f32;
                    self.expect(other, 1.0);
                }
            }
        }
        self.pending.extend(members);
    }
}
