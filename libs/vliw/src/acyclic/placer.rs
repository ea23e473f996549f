//! Places operations one at a time, each in the earliest cycle that its cluster allows.
//!
//! A value that is missing there is fetched through cycles that were left free. Every method of assignment works through
//! this, so they differ only in their choices.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use takt_vliw_machine::{ClusterId, Opcode, PathKind};

use super::region::{Origin, Region, Target};
use crate::fabric::{ClusterSet, Fabric, Hop};
use crate::table::{Demand, Table};

#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub cycle: i32,
    pub site: ClusterId,
    /// The cluster whose register it writes, and those that it reads.
    pub to: ClusterId,
    pub from: [ClusterId; 4],
}

/// It copies an item from another cluster, or makes a constant.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub item: usize,
    pub opcode: Opcode,
    pub placement: Placement,
}

#[derive(Clone, Default)]
pub struct Schedule {
    pub nodes: Vec<Placement>,
    pub transfers: Vec<Transfer>,
    pub floating: Vec<Option<ClusterId>>,
    pub length: i32,
    /// Registers that it needs and does not have.
    pub shortage: u32,
    /// Copies that it asks of other blocks.
    pub requests: u32,
}

impl Transfer {
    pub fn new(item: usize, hop: &Hop, cycle: i32) -> Self {
        Self {
            item,
            opcode: hop.opcode,
            placement: Placement {
                cycle,
                site: hop.site,
                to: hop.to,
                from: [hop.from; 4],
            },
        }
    }

    pub fn constant(item: usize, site: ClusterId, cycle: i32) -> Self {
        Self {
            item,
            opcode: Opcode::Mv,
            placement: Placement {
                cycle,
                site,
                to: site,
                from: [site; 4],
            },
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Life {
    ready: i32,
    last_use: i32,
}

/// The registers of a cluster. Taking the one that has been free for longest keeps operations from running far ahead.
#[derive(Clone, Default)]
struct Pool {
    unused: u32,
    freed: BinaryHeap<Reverse<i32>>,
}

impl Pool {
    fn next(&self) -> Option<i32> {
        (self.unused > 0)
            .then_some(0)
            .or(self.freed.peek().map(|it| it.0))
    }
}

pub struct Placer<'a> {
    pub region: &'a Region,
    pub fabric: &'a Fabric<'a>,
    pub schedule: Schedule,
    table: Table<'a>,
    /// For each item.
    copies: Vec<ClusterSet>,
    uses_left: Vec<u32>,
    /// For each item, in each cluster.
    lives: Vec<Life>,
    pools: Vec<Pool>,
    last_cycle: i32,
}

impl<'a> Placer<'a> {
    pub fn new(region: &'a Region, fabric: &'a Fabric) -> Self {
        let (items, clusters) = (region.items.len(), fabric.clusters());
        let mut placer = Self {
            region,
            fabric,
            schedule: Schedule {
                nodes: vec![Placement::default(); region.nodes.len()],
                floating: vec![None; region.floating.len()],
                ..Schedule::default()
            },
            table: fabric.table(),
            copies: vec![ClusterSet::default(); items],
            uses_left: vec![0; items],
            lives: vec![Life::default(); items * clusters],
            pools: vec![Pool::default(); clusters],
            last_cycle: 0,
        };
        placer.reset();
        placer
    }

    pub fn reset(&mut self) {
        self.table.clear();
        self.schedule.transfers.clear();
        self.schedule.nodes.iter_mut().for_each(|it| it.cycle = -1);
        self.schedule.floating.fill(None);
        (
            self.schedule.shortage,
            self.schedule.requests,
            self.last_cycle,
        ) = (0, 0, -1);
        for (cluster, pool) in self.fabric.all.iter().zip(&mut self.pools) {
            pool.unused = self.fabric.spare_registers(cluster);
            pool.freed.clear();
        }
        for (index, item) in self.region.items.iter().enumerate() {
            (self.copies[index], self.uses_left[index]) = (ClusterSet::default(), item.uses);
            if let Origin::Held(set) | Origin::Offered(set) = item.origin {
                set.iter().for_each(|it| self.arrive(index, it));
            }
        }
    }

    fn life(&mut self, item: usize, cluster: ClusterId) -> &mut Life {
        &mut self.lives[item * self.pools.len() + cluster.index()]
    }

    fn ready(&self, item: usize, cluster: ClusterId) -> i32 {
        self.lives[item * self.pools.len() + cluster.index()].ready
    }

    fn add_copy(&mut self, item: usize, cluster: ClusterId, ready: i32) {
        self.copies[item].insert(cluster);
        *self.life(item, cluster) = Life {
            ready,
            last_use: ready,
        };
    }

    fn arrive(&mut self, item: usize, cluster: ClusterId) {
        self.take_register(cluster);
        self.add_copy(item, cluster, 0);
    }

    /// Returns the first cycle in which it may be written.
    fn take_register(&mut self, cluster: ClusterId) -> i32 {
        let pool = &mut self.pools[cluster.index()];
        if pool.unused > 0 {
            pool.unused -= 1;
            return 0;
        }
        self.schedule.shortage += u32::from(pool.freed.is_empty());
        pool.freed.pop().map_or(0, |it| it.0)
    }

    fn note_use(&mut self, item: usize, cluster: ClusterId, cycle: i32) {
        let life = self.life(item, cluster);
        life.last_use = life.last_use.max(cycle);
    }

    fn finish_use(&mut self, item: usize, cluster: ClusterId, cycle: i32) {
        self.note_use(item, cluster, cycle);
        self.uses_left[item] -= 1;
        if self.uses_left[item] == 0 {
            for cluster in self.copies[item].iter() {
                let free = self.life(item, cluster).last_use;
                self.pools[cluster.index()].freed.push(Reverse(free));
            }
        }
    }

    /// The first step of the quickest way to get an item that has a copy somewhere, its cycle, and when the item arrives.
    fn best_hop(&self, item: usize, to: ClusterId) -> (&'a Hop, i32, i32) {
        let hops = self.copies[item]
            .iter()
            .flat_map(|from| self.fabric.first_hops(from, to));
        let timed = hops
            .filter(|it| !self.copies[item].contains(it.to))
            .map(|hop| {
                let free = self.pools[hop.to.index()].next().unwrap_or(0);
                let cycle = self
                    .table
                    .earliest(free.max(self.ready(item, hop.from) + hop.wait), &hop.demand);
                (
                    hop,
                    cycle,
                    cycle + hop.latency + self.fabric.distance(hop.to, to),
                )
            });
        timed
            .min_by_key(|it| it.2)
            .expect("every cluster can be reached")
    }

    /// Has the maker write to that cluster, if this is its only use.
    fn redirect(&mut self, item: usize, to: ClusterId) -> Option<()> {
        let maker = self
            .region
            .maker(item)
            .filter(|_| self.region.items[item].uses == 1)?;
        let Placement { cycle, site, .. } = self.schedule.nodes[maker];
        let port = self
            .fabric
            .port(PathKind::Write, site, to)
            .filter(|_| self.copies[item] == ClusterSet::of(site))?;
        let demand = Demand::default().with(port.resource);
        self.table
            .lacking(cycle, &demand)
            .is_none()
            .then(|| self.table.take(cycle, &demand))?;
        self.pools[site.index()].freed.push(Reverse(cycle));
        self.take_register(to);
        (self.schedule.nodes[maker].to, self.copies[item]) = (to, ClusterSet::default());
        self.add_copy(item, to, self.ready(item, site) + port.latency);
        Some(())
    }

    /// Returns when the item is ready in that cluster.
    pub fn fetch(&mut self, item: usize, to: ClusterId) -> i32 {
        while !self.copies[item].contains(to) {
            match self.region.items[item].origin {
                Origin::Offered(_) => {
                    self.schedule.requests += 1;
                    self.arrive(item, to);
                }
                Origin::Floating(index) if self.copies[item].len() == 0 => {
                    let home = *self.schedule.floating[index].get_or_insert(to);
                    self.arrive(item, home);
                }
                Origin::Constant => {
                    let free = self.take_register(to);
                    let cycle = self
                        .table
                        .take_earliest(free, &self.fabric.local_demand(Opcode::Mv, to));
                    self.add_transfer(
                        Transfer::constant(item, to, cycle),
                        self.fabric.own_latency(Opcode::Mv),
                    );
                }
                _ if self.redirect(item, to).is_some() => {}
                _ => {
                    let (hop, cycle, _) = self.best_hop(item, to);
                    self.take_register(hop.to);
                    self.table.take(cycle, &hop.demand);
                    self.note_use(item, hop.from, cycle);
                    self.add_transfer(Transfer::new(item, hop, cycle), hop.latency);
                }
            }
        }
        self.ready(item, to)
    }

    fn add_transfer(&mut self, transfer: Transfer, latency: i32) {
        self.add_copy(
            transfer.item,
            transfer.placement.to,
            transfer.placement.cycle + latency,
        );
        self.last_cycle = self.last_cycle.max(transfer.placement.cycle);
        self.schedule.transfers.push(transfer);
    }

    /// A cluster from which an operation can read the item with no copy, and its demand then.
    fn direct_read(
        &self,
        item: usize,
        site: ClusterId,
        demand: Demand,
    ) -> Option<(ClusterId, Demand)> {
        let is_cheap = matches!(
            self.region.items[item].origin,
            Origin::Offered(_) | Origin::Constant
        );
        let mut homes = self.copies[item]
            .iter()
            .filter(|_| !is_cheap && !self.copies[item].contains(site));
        homes.find_map(|home| Some((home, self.fabric.reading(demand, home, site)?)))
    }

    fn after_predecessors(&self, node: usize) -> i32 {
        let ends = self.region.nodes[node]
            .predecessors
            .iter()
            .map(|&(it, latency)| self.schedule.nodes[it].cycle + latency);
        ends.max().unwrap_or(0)
    }

    /// About when an operation in `site` could read the item.
    pub fn arrival(&self, item: usize, site: ClusterId) -> i32 {
        match self.direct_read(item, site, Demand::default()) {
            _ if self.copies[item].contains(site) => self.ready(item, site),
            Some((home, _)) => self.ready(item, home) + self.fabric.wait(home, site),
            None => match self.region.items[item].origin {
                Origin::Constant => 1,
                Origin::Offered(_) => 0,
                _ if self.copies[item].len() == 0 => 0,
                _ => self.best_hop(item, site).2,
            },
        }
    }

    /// Starts those transfers to an operation that can issue by this cycle, if it waits for nothing else.
    pub fn send_operands(&mut self, index: usize, site: ClusterId, cycle: i32) {
        let node = &self.region.nodes[index];
        let demand = node
            .opcode
            .map(|it| self.fabric.local_demand(it, site))
            .unwrap_or_default();
        let soon = cycle + self.fabric.longest_distance + node.reads.len() as i32;
        if self
            .table
            .earliest(self.after_predecessors(index).max(cycle + 1), &demand)
            > soon
        {
            return;
        }
        for &item in &node.reads {
            let is_far = matches!(
                self.region.items[item].origin,
                Origin::Made(_) | Origin::Held(_) | Origin::Floating(_)
            ) && self.copies[item].len() > 0
                && !self.copies[item].contains(site)
                && self.direct_read(item, site, Demand::default()).is_none();
            if is_far
                && self.pools[site.index()].next().is_some()
                && self.best_hop(item, site).1 <= cycle
            {
                self.fetch(item, site);
            }
        }
    }

    pub fn is_placed(&self, node: usize) -> bool {
        self.schedule.nodes[node].cycle >= 0
    }

    pub fn homes(&self, item: usize) -> ClusterSet {
        self.copies[item]
    }

    /// What [`Self::place`] would give, unless the transfers are in each other's way.
    pub fn earliest(&self, index: usize, site: ClusterId) -> i32 {
        let node = &self.region.nodes[index];
        let free = node
            .result
            .and(self.pools[site.index()].next())
            .unwrap_or(0);
        let ready = node
            .reads
            .iter()
            .map(|&it| self.arrival(it, site))
            .fold(self.after_predecessors(index).max(free), i32::max);
        node.opcode.map_or(ready, |it| {
            self.table
                .earliest(ready, &self.fabric.local_demand(it, site))
        })
    }

    /// Whether it would take a register that the cluster lacks, and free none.
    pub fn would_overflow(&self, index: usize, site: ClusterId) -> bool {
        let node = &self.region.nodes[index];
        node.result.is_some()
            && self.pools[site.index()].next().is_none()
            && node.reads.iter().all(|&it| self.uses_left[it] > 1)
    }

    /// Returns the cluster.
    fn deliver(&mut self, item: usize, target: Target) -> ClusterId {
        let floating = |origin| match origin {
            Origin::Floating(index) => self.schedule.floating[index],
            _ => None,
        };
        let maker = self.region.maker(item).map(|it| self.schedule.nodes[it].to);
        let origin = maker
            .or(floating(self.region.items[item].origin))
            .or(self.copies[item].first())
            .or(self.region.items[item].destination);
        let idlest = || {
            self.fabric.all.iter().min_by_key(|&it| {
                self.table
                    .earliest(0, &self.fabric.local_demand(Opcode::Mv, it))
            })
        };
        let cluster = match (target, self.region.items[item].origin) {
            (Target::Cluster(cluster), _) => cluster,
            (Target::Floating(index), _) => self.schedule.floating[index]
                .or(origin)
                .or_else(idlest)
                .expect("there is a cluster"),
            (Target::Origin, Origin::Held(set)) => set.first().expect("a parameter has one home"),
            (Target::Origin, _) => origin.unwrap_or(self.fabric.lead),
        };
        if let Target::Floating(index) = target {
            self.schedule.floating[index] = Some(cluster);
        }
        cluster
    }

    /// All of its predecessors must be placed, and for the last node, all others.
    pub fn place(&mut self, index: usize, site: ClusterId) -> i32 {
        let (node, fabric) = (&self.region.nodes[index], self.fabric);
        let mut placement = Placement {
            cycle: self.after_predecessors(index),
            site,
            to: site,
            from: [site; 4],
        };
        let mut demand = node
            .opcode
            .map(|it| fabric.local_demand(it, site))
            .unwrap_or_default();
        for (&item, from) in node.reads.iter().zip(&mut placement.from) {
            let ready = match self.direct_read(item, site, demand) {
                Some(direct) => {
                    (*from, demand) = direct;
                    self.ready(item, *from) + fabric.wait(*from, site)
                }
                None => self.fetch(item, site),
            };
            placement.cycle = placement.cycle.max(ready);
        }
        let mut delivered = Vec::new();
        if node.opcode.is_none() {
            placement.cycle = -1;
        }
        for &(item, target) in &node.deliveries {
            let cluster = self.deliver(item, target);
            placement.cycle = placement.cycle.max(self.fetch(item, cluster) - 1);
            delivered.push((item, cluster));
        }
        if node.result.is_some() {
            placement.cycle = placement.cycle.max(self.take_register(site));
        }
        if index == self.region.last() {
            placement.cycle = placement.cycle.max(self.last_cycle);
        }
        if node.opcode.is_some() {
            placement.cycle = self.table.take_earliest(placement.cycle, &demand);
        }
        node.result
            .inspect(|&it| self.add_copy(it, site, placement.cycle + node.latency));
        let reads = node.reads.iter().copied().zip(placement.from);
        reads
            .chain(delivered)
            .for_each(|(item, cluster)| self.finish_use(item, cluster, placement.cycle));
        self.last_cycle = self.last_cycle.max(placement.cycle);
        (self.schedule.nodes[index], self.schedule.length) = (placement, self.last_cycle + 1);
        placement.cycle
    }
}
