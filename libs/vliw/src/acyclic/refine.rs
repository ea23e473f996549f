//! Iterative refinement: changes clusters and the order of placement, and keeps what schedules no worse.

use fastrand::Rng;
use takt_vliw_machine::ClusterId;

use super::placer::{Placer, Schedule};
use super::region::{Region, Target};
use crate::balance::Problem;

/// In a longer block, the few changes that there is time to try would be lost.
const MOST_ANNEALED: usize = 2500;

#[derive(Clone)]
struct Plan {
    sites: Vec<ClusterId>,
    /// Each node follows its predecessors, and the last stays last.
    order: Vec<usize>,
    /// For each node: its result is sent as soon as it is made, not when it is missed.
    is_eager: Vec<bool>,
}

impl Schedule {
    /// In cycles. The rest says which of two equally long ones is nearer to being shorter.
    pub fn cost(&self) -> f32 {
        let mean =
            self.nodes.iter().map(|it| it.cycle).sum::<i32>() as f32 / self.nodes.len() as f32;
        self.penalty()
            + 0.3 * mean
            + 0.03 * self.transfers.len() as f32
            + 0.05 * self.requests as f32
    }

    fn penalty(&self) -> f32 {
        self.length as f32 + 1.5 * self.shortage as f32
    }

    fn rank(&self) -> (f32, f32) {
        (self.penalty() + 0.05 * self.requests as f32, self.cost())
    }
}

impl Plan {
    fn run(&self, placer: &mut Placer) {
        placer.reset();
        let region = placer.region;
        for &node in &self.order {
            placer.place(node, self.sites[node]);
            if let Some(item) = region.nodes[node].result.filter(|_| self.is_eager[node]) {
                region.items[item]
                    .readers
                    .iter()
                    .for_each(|&it| _ = placer.fetch(item, self.sites[it]));
                for &(exit, _) in region.nodes[node].successors.last().into_iter() {
                    for &(other, target) in &region.nodes[exit].deliveries {
                        if let (true, Target::Cluster(cluster)) = (other == item, target) {
                            placer.fetch(item, cluster);
                        }
                    }
                }
            }
        }
    }

    fn reassign(
        &mut self,
        node: usize,
        region: &Region,
        problem: &Problem,
        random: &mut Rng,
    ) -> Option<ClusterId> {
        let to =
            problem
                .neighbours
                .attractive(node, &self.sites, region.nodes[node].able, random)?;
        self.move_group(node, to, region, problem, random);
        Some(to)
    }

    fn move_group(
        &mut self,
        node: usize,
        to: ClusterId,
        region: &Region,
        problem: &Problem,
        random: &mut Rng,
    ) {
        let group = problem.neighbours.group(
            node,
            &self.sites,
            |it| region.nodes[it].able.contains(to),
            random,
        );
        group.into_iter().for_each(|it| self.sites[it] = to);
    }

    /// Moves a node up or down the order. Those in between that must stay on its one side go along.
    fn reorder(
        &mut self,
        position: usize,
        is_earlier: bool,
        region: &Region,
        random: &mut Rng,
    ) -> Option<()> {
        let farthest = [4, 12, 40][random.usize(..3)];
        let (reach, last) = (1 + random.usize(..farthest), region.last());
        let range = if is_earlier {
            position.saturating_sub(reach)..position + 1
        } else {
            position..last.min(position + reach + 1)
        };
        let window = self.order[..last]
            .get_mut(range)
            .filter(|it| it.len() > 1)?;
        if is_earlier {
            window.reverse();
        }
        let (mut moved, mut passed) = (vec![window[0]], Vec::new());
        for &other in &window[1..] {
            let links = if is_earlier {
                &region.nodes[other].successors
            } else {
                &region.nodes[other].predecessors
            };
            if links.iter().any(|it| moved.contains(&it.0)) {
                moved.push(other)
            } else {
                passed.push(other)
            }
        }
        window.copy_from_slice(&[&passed[..], &moved].concat());
        if is_earlier {
            window.reverse();
        }
        (!passed.is_empty()).then_some(())
    }

    /// `None` if nothing has changed.
    fn mutate(
        &mut self,
        schedule: &Schedule,
        region: &Region,
        problem: &Problem,
        may_reassign: bool,
        random: &mut Rng,
    ) -> Option<()> {
        let lateness = |&position: &usize| {
            schedule.nodes[self.order[position]].cycle + region.nodes[self.order[position]].height
        };
        let entrants = if random.bool() { 1 } else { 4 };
        let position = (0..entrants)
            .map(|_| random.usize(..self.order.len()))
            .max_by_key(lateness)?;
        let node = self.order[position];
        match random.u8(if may_reassign { 0..20 } else { 13..20 }) {
            0 => {
                // A long chain that has strayed comes back only as a whole.
                let to = problem.neighbours.attractive(
                    node,
                    &self.sites,
                    region.nodes[node].able,
                    random,
                )?;
                let (from, end) = (
                    self.sites[node],
                    if random.bool() {
                        region.last()
                    } else {
                        random.usize(position..=region.last())
                    },
                );
                for &other in &self.order[position..end] {
                    let site = &mut self.sites[other];
                    let swapped = if *site == from {
                        to
                    } else if *site == to {
                        from
                    } else {
                        *site
                    };
                    *site = if region.nodes[other].able.contains(swapped) {
                        swapped
                    } else {
                        *site
                    };
                }
            }
            1..8 => _ = self.reassign(node, region, problem, random)?,
            8..11 => {
                let (from, near) = (
                    self.sites[node],
                    position.saturating_sub(8)..self.order.len().min(position + 8),
                );
                let other = self.order[random.usize(near)];
                let to = self.sites[other];
                (from != to
                    && region.nodes[node].able.contains(to)
                    && region.nodes[other].able.contains(from))
                .then_some(())?;
                self.move_group(other, from, region, problem, random);
                self.sites[node] = from;
                self.move_group(node, to, region, problem, random);
            }
            11..13 => {
                let readers = &region.items[region.nodes[node].result?].readers;
                (readers.is_empty()
                    || readers.iter().any(|&it| self.sites[it] != self.sites[node]))
                .then_some(())?;
                self.is_eager[node] ^= true;
            }
            kind => self.reorder(position, kind < 18, region, random)?,
        }
        Some(())
    }
}

/// By height, but within windows of the program's order that are about this long. A short one holds fewer registers.
fn by_height(region: &Region, window: usize) -> Vec<usize> {
    let mut keys = vec![0; region.nodes.len()];
    for (index, node) in region.nodes.iter().enumerate() {
        let own = (index * 8 * region.bound as usize / window.max(1) / 8) as i64
            - 2 * i64::from(node.height);
        keys[index] = node
            .predecessors
            .iter()
            .map(|it| keys[it.0])
            .fold(own, i64::max);
    }
    let mut order = Vec::from_iter(0..region.nodes.len());
    order[..region.last()].sort_by_key(|&it| keys[it]);
    order
}

/// The placer holds the schedule to start from, which was made in `order`. `work` counts placements.
pub fn improve(
    placer: &mut Placer,
    order: Vec<usize>,
    work: usize,
    may_reassign: bool,
    random: &mut Rng,
) -> Schedule {
    let (region, fabric, mut best) = (placer.region, placer.fabric, placer.schedule.clone());
    let is_perfect = |it: &Schedule| it.length <= region.bound && it.shortage == 0;
    if is_perfect(&best) {
        return best;
    }
    let (count, problem, is_clustered) =
        (region.nodes.len(), region.problem(), fabric.clusters() > 1);
    let work = work.min(60 * count * count);
    let sites = Vec::from_iter(best.nodes.iter().map(|it| it.site));
    let mut assignments = vec![sites.clone()];
    if may_reassign {
        assignments.push(
            region
                .nodes
                .iter()
                .zip(&sites)
                .map(|(node, &site)| node.able.nearest(node.hint.unwrap_or(site)))
                .collect(),
        );
        assignments.push(
            region
                .nodes
                .iter()
                .map(|it| it.able.nearest(fabric.lead))
                .collect(),
        );
        let starts = [
            assignments[1].clone(),
            problem.in_runs(fabric, 1),
            problem.in_runs(fabric, 2),
            problem.in_runs(fabric, count.div_ceil(200)),
        ];
        let steps = (work / 40).min(200 * count);
        assignments.extend(starts.into_iter().filter(|_| steps > count).map(|it| {
            problem
                .anneal(fabric, it, steps, 0.05, &mut |_| 0.0, random)
                .1
        }));
        assignments.push(super::bug::assign(region, fabric));
        assignments.dedup();
    }
    let orders = [
        order,
        by_height(region, usize::MAX),
        by_height(region, count),
        by_height(region, count / 4),
        Vec::from_iter(0..count),
    ];
    let mut starts = Vec::new();
    for (sites, order) in assignments
        .iter()
        .flat_map(|sites| orders.iter().map(move |it| (sites, it)))
    {
        for is_eager in [false, true]
            .into_iter()
            .take(1 + usize::from(is_clustered))
        {
            let plan = Plan {
                sites: sites.clone(),
                order: order.clone(),
                is_eager: vec![is_eager; count],
            };
            plan.run(placer);
            starts.push((placer.schedule.cost(), plan));
            if placer.schedule.rank() < best.rank() {
                best.clone_from(&placer.schedule);
            }
        }
    }
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut cost, mut plan) = starts.swap_remove(0);
    plan.run(placer);
    let (mut current, mut trial, steps) = (
        placer.schedule.clone(),
        plan.clone(),
        if count <= MOST_ANNEALED {
            work / count
        } else {
            0
        },
    );
    for step in 0..steps {
        if is_perfect(&best) {
            break;
        }
        trial.sites.clone_from(&plan.sites);
        trial.order.clone_from(&plan.order);
        trial.is_eager.clone_from(&plan.is_eager);
        if step % 64 == 0 {
            // Neighbours in the order then compete for the same cycles.
            trial.order[..count - 1].sort_by_key(|&it| current.nodes[it].cycle);
        } else if (0..8).all(|_| {
            trial
                .mutate(&current, region, &problem, may_reassign, random)
                .is_none()
        }) {
            continue;
        }
        trial.run(placer);
        let temperature = (3.0 / count as f32).min(0.15) * (1.0 - step as f32 / steps as f32);
        if placer.schedule.cost() <= cost - temperature * random.f32().ln() {
            std::mem::swap(&mut plan, &mut trial);
            current.clone_from(&placer.schedule);
            cost = current.cost();
            if current.rank() < best.rank() {
                best.clone_from(&current);
            }
        }
    }
    best
}
