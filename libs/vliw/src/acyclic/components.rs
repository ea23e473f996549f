//! The first stage: groups operations that belong together into more components than there are clusters.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;
use takt_vliw_machine::Unit;

use super::region::Region;
use crate::fabric::{ClusterSet, Fabric};
use crate::options::{Options, Ordering};

/// Long blocks are reckoned in this many periods, not in cycles.
const MOST_PERIODS: i32 = 48;

/// The likely use in each period, in operations a cycle: of each unit, and then of the issue slots.
#[derive(Clone, Default)]
pub struct Profile(pub Vec<[f32; 5]>);

impl Profile {
    pub fn period(region: &Region) -> i32 {
        (region.bound + MOST_PERIODS - 1).max(MOST_PERIODS) / MOST_PERIODS
    }

    pub fn empty(region: &Region) -> Self {
        Self(vec![
            [0.0; 5];
            (region.bound / Self::period(region) + 1) as usize
        ])
    }

    /// Spreads an operation evenly over these cycles.
    pub fn spread(
        &mut self,
        region: &Region,
        node: usize,
        cycles: RangeInclusive<i32>,
        weight: f32,
    ) {
        let Some(unit) = region.nodes[node].opcode.and_then(|it| it.unit()) else {
            return;
        };
        let period = Self::period(region);
        let [first, last] =
            [cycles.start(), cycles.end()].map(|it| ((it / period) as usize).min(self.0.len() - 1));
        let share = weight / ((last - first + 1) as i32 * period) as f32;
        for uses in &mut self.0[first..=last] {
            uses[unit as usize] += share;
            uses[4] += share;
        }
    }

    pub fn add(&mut self, other: &Self, weight: f32) {
        (self.0.as_flattened_mut().iter_mut())
            .zip(other.0.as_flattened())
            .for_each(|(sum, it)| *sum += weight * it);
    }

    pub fn capacity(fabric: &Fabric, cluster: takt_vliw_machine::ClusterId) -> [f32; 5] {
        let cluster = &fabric.machine.clusters[cluster];
        let [int, mem, float, branch] = Unit::ALL.map(|it| cluster.count(it) as f32);
        [int, mem, float, branch, cluster.issue as f32]
    }
}

#[derive(Clone, Default)]
pub struct Component {
    pub members: Vec<usize>,
    pub able: ClusterSet,
    pub profile: Profile,
    /// The depth of its first operation, and that of its last.
    depths: [i32; 2],
}

pub struct Components {
    /// Those that were merged into others are empty.
    pub all: Vec<Component>,
    pub of: Vec<usize>,
}

/// The edges that carry values, each with its weight. An edge on the longest path weighs most. The first edge of a path that
/// has the slack for a transfer takes it and weighs least, and those that follow may then find none left.
fn weighted_edges(region: &Region, fabric: &Fabric) -> Vec<(u32, usize, usize)> {
    let (mut edges, mut start) = (Vec::new(), vec![0; region.nodes.len()]);
    for (to, node) in region.nodes.iter().enumerate() {
        let latest = *region.range(to).end();
        start[to] = node
            .predecessors
            .iter()
            .map(|&(it, latency)| start[it] + latency)
            .max()
            .unwrap_or(0);
        for from in node.reads.iter().filter_map(|&it| region.maker(it)) {
            let maker = &region.nodes[from];
            let arrival = start[from] + maker.latency + fabric.longest_distance;
            let weight = match latest {
                _ if latest <= maker.depth + maker.latency => 10,
                _ if latest < arrival => 8,
                _ => 1,
            };
            start[to] = start[to].max(if weight == 1 { arrival } else { 0 });
            edges.push((weight, from, to));
        }
    }
    edges
}

impl Components {
    pub fn of(region: &Region, fabric: &Fabric, options: &Options) -> Self {
        let single = |(index, node): (usize, &super::region::Node)| {
            let mut profile = Profile::empty(region);
            profile.spread(region, index, region.range(index), 1.0);
            Component {
                members: vec![index],
                able: node.able,
                profile,
                depths: [node.depth; 2],
            }
        };
        let mut components = Self {
            all: region.nodes.iter().enumerate().map(single).collect(),
            of: (0..region.nodes.len()).collect(),
        };
        let mut edges = weighted_edges(region, fabric);
        let readers = |node: usize| {
            region.nodes[node]
                .result
                .map_or(0, |it| region.items[it].readers.len())
        };
        edges.sort_by_key(|&(weight, from, _)| {
            (
                Reverse(weight),
                readers(from) > 1,
                Reverse(region.nodes[from].height),
            )
        });
        // More than a cluster's fair share would leave the second stage nothing to balance with.
        let largest =
            (region.nodes.len() / fabric.clusters()).max(options.path_limit.min(8) as usize);
        for (_, from, to) in edges {
            let (one, other) = (components.of[from], components.of[to]);
            let is_wanted = one != other
                && components.all[one].members.len() + components.all[other].members.len()
                    <= largest;
            if is_wanted
                && (options.ordering == Ordering::Late
                    || !components.has_detour(region, one, other))
            {
                components.try_to_merge(one, other, fabric, options);
            }
        }
        components
    }

    /// Whether a path between the two passes a third, so that merging them would close a cycle. A long search counts as one.
    fn has_detour(&self, region: &Region, from: usize, to: usize) -> bool {
        const LONGEST_SEARCH: usize = 400;
        let (mut seen, mut pending, mut steps) = (FxHashSet::from_iter([from]), vec![from], 0);
        while let Some(component) = pending.pop() {
            for &(node, _) in self.all[component]
                .members
                .iter()
                .flat_map(|&it| &region.nodes[it].successors)
            {
                let next = self.of[node];
                steps += 1;
                if next == to && component != from || steps > LONGEST_SEARCH {
                    return true;
                }
                if next != to && seen.insert(next) {
                    pending.push(next);
                }
            }
        }
        false
    }

    fn try_to_merge(&mut self, one: usize, other: usize, fabric: &Fabric, options: &Options) {
        let (ours, theirs) = (&self.all[one], &self.all[other]);
        let depths = [
            ours.depths[0].min(theirs.depths[0]),
            ours.depths[1].max(theirs.depths[1]),
        ];
        let fits = |&cluster: &_| {
            let capacity = Profile::capacity(fabric, cluster);
            let mut periods = ours.profile.0.iter().zip(&theirs.profile.0);
            periods.all(|(ours, theirs)| {
                (0..5).all(|it| {
                    ours[it] == 0.0
                        || theirs[it] == 0.0
                        || ours[it] + theirs[it] <= 1.2 * capacity[it]
                })
            })
        };
        let able = ours.able.and(theirs.able);
        if depths[1] - depths[0] > options.path_limit as i32 || !able.iter().any(|it| fits(&it)) {
            return;
        }
        let (kept, dropped) = if ours.members.len() < theirs.members.len() {
            (other, one)
        } else {
            (one, other)
        };
        let dropped = std::mem::take(&mut self.all[dropped]);
        dropped.members.iter().for_each(|&it| self.of[it] = kept);
        let kept = &mut self.all[kept];
        kept.profile.add(&dropped.profile, 1.0);
        kept.members.extend(dropped.members);
        (kept.able, kept.depths) = (able, depths);
    }
}
