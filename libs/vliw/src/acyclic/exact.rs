//! The shortest schedule of a small block, over all assignments, transfers and cycles, with no limit on registers.
//!
//! It asks a SAT solver for ever shorter ones, until that proves that there is none.

use batsat::Lit;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw_machine::{ClusterId, Opcode, PathKind};

use super::formula::Formula;
use super::placer::{Placement, Schedule, Transfer};
use super::region::{Node, Origin, Region, Target};
use crate::fabric::Fabric;
use crate::table::Demand;

const MOST_OPERATIONS: usize = 48;
const MOST_CYCLES: i32 = 96;

/// `None` if the block is too large, or the solver gives up.
pub fn solve(region: &Region, fabric: &Fabric, known: &Schedule) -> Option<Schedule> {
    (region.nodes.len() <= MOST_OPERATIONS && known.length <= MOST_CYCLES).then_some(())?;
    let mut best = known.clone();
    while best.length > region.bound {
        let mut model = Model::new(region, fabric, best.length - 1);
        if !model.formula.solve()? {
            break;
        }
        best = model.schedule();
    }
    Some(best)
}

/// An item in a cluster.
type Copy = (usize, ClusterId);

struct Model<'a> {
    region: &'a Region,
    fabric: &'a Fabric<'a>,
    length: i32,
    formula: Formula,
    placements: Vec<Vec<(Lit, Placement)>>,
    /// For each copy: the transfers that can make it, and all that can, each with the cycle from which it is then ready.
    transfers: FxHashMap<Copy, Vec<(Lit, Transfer, i32)>>,
    supplies: FxHashMap<Copy, Vec<(Lit, i32)>>,
    /// If the literals hold, the copy must be ready in that cycle.
    needs: Vec<(Vec<Lit>, Copy, i32)>,
    homes: Vec<Vec<(Lit, ClusterId)>>,
    /// By resource and cycle.
    takers: FxHashMap<(usize, i32), Vec<Lit>>,
}

impl<'a> Model<'a> {
    fn new(region: &'a Region, fabric: &'a Fabric, length: i32) -> Self {
        let mut formula = Formula::new();
        let mut choose_home = |_| {
            let choices = Vec::from_iter(fabric.all.iter().map(|it| (formula.variable(), it)));
            formula.any(choices.iter().map(|it| it.0));
            formula.at_most(1, &Vec::from_iter(choices.iter().map(|it| it.0)));
            choices
        };
        let homes = region.floating.iter().map(&mut choose_home).collect();
        let mut model = Self {
            region,
            fabric,
            length,
            formula,
            homes,
            placements: Vec::new(),
            transfers: FxHashMap::default(),
            supplies: FxHashMap::default(),
            needs: Vec::new(),
            takers: FxHashMap::default(),
        };
        let issued = Vec::from_iter((0..region.nodes.len()).map(|it| model.add_node(it)));
        for (node, own) in region
            .nodes
            .iter()
            .zip(&issued)
            .filter(|it| it.0.opcode.is_some())
        {
            for (&(earlier, latency), (cycle, &has_issued)) in node
                .predecessors
                .iter()
                .flat_map(|edge| own.iter().enumerate().map(move |it| (edge, it)))
            {
                let was_in_time = cycle
                    .checked_sub(latency as usize)
                    .map_or(!model.formula.truth, |it| issued[earlier][it]);
                model.formula.implies(has_issued, was_in_time);
            }
        }
        (0..region.items.len()).for_each(|it| model.add_item(it));
        for (conditions, copy, cycle) in &model.needs {
            let in_time = model
                .supplies
                .get(copy)
                .into_iter()
                .flatten()
                .filter(|it| it.1 <= *cycle);
            model.formula.any(
                conditions
                    .iter()
                    .map(|&it| !it)
                    .chain(in_time.map(|it| it.0)),
            );
        }
        model.takers.iter().for_each(|(&(resource, _), takers)| {
            model
                .formula
                .at_most(fabric.capacity[resource].into(), takers)
        });
        model
    }

    fn choice(&mut self, demand: &Demand, cycle: i32) -> Lit {
        let literal = self.formula.variable();
        demand
            .resources()
            .for_each(|it| self.takers.entry((it, cycle)).or_default().push(literal));
        literal
    }

    /// Each cluster that it can run in, with each choice of the registers that it reads and writes from there.
    fn variants(&self, node: &Node) -> Vec<(Placement, Demand)> {
        let fabric = self.fabric;
        let local = |site| {
            (
                Placement {
                    cycle: 0,
                    site,
                    to: site,
                    from: [site; 4],
                },
                node.opcode
                    .map(|it| fabric.local_demand(it, site))
                    .unwrap_or_default(),
            )
        };
        let mut all = Vec::from_iter(node.able.iter().map(local));
        for position in 0..=node.reads.len() {
            for ((mut placement, demand), other) in all
                .clone()
                .into_iter()
                .flat_map(|it| fabric.all.iter().map(move |other| (it, other)))
            {
                let demand = if position < node.reads.len() {
                    placement.from[position] = other;
                    fabric.reading(demand, other, placement.site)
                } else {
                    placement.to = other;
                    node.result
                        .and(fabric.port(PathKind::Write, placement.site, other))
                        .map(|it| demand.with(it.resource))
                };
                all.extend(demand.map(|it| (placement, it)));
            }
        }
        all
    }

    /// Returns for each cycle whether the node has issued by then.
    fn add_node(&mut self, index: usize) -> Vec<Lit> {
        let (node, end, truth) = (
            &self.region.nodes[index],
            self.length - 1,
            self.formula.truth,
        );
        let cycles = if index == self.region.last() {
            end..=end
        } else {
            node.depth..=end - node.height
        };
        let (variants, mut placements, mut issued) =
            (self.variants(node), Vec::new(), vec![!truth]);
        for cycle in 0.min(end)..=end {
            let (before, by_now) = (issued[issued.len() - 1], self.formula.variable());
            let mut choices = Vec::new();
            for &(placement, demand) in variants.iter().filter(|_| cycles.contains(&cycle)) {
                let literal = self.choice(&demand, cycle);
                [by_now, !before]
                    .into_iter()
                    .for_each(|it| self.formula.implies(literal, it));
                self.add_operands(node, literal, Placement { cycle, ..placement });
                placements.push((literal, Placement { cycle, ..placement }));
                choices.push(literal);
            }
            self.formula.at_most(1, &choices);
            self.formula.implies(before, by_now);
            self.formula
                .any([!by_now, before].into_iter().chain(choices));
            issued.push(by_now);
        }
        self.formula.any([issued[issued.len() - 1]]);
        self.placements.push(placements);
        issued.split_off(1)
    }

    fn add_operands(
        &mut self,
        node: &Node,
        literal: Lit,
        Placement {
            cycle,
            site,
            to,
            from,
        }: Placement,
    ) {
        for (&item, from) in node.reads.iter().zip(from) {
            self.needs.push((
                vec![literal],
                (item, from),
                cycle - self.fabric.wait(from, site),
            ));
        }
        for &(item, target) in &node.deliveries {
            match target {
                Target::Cluster(cluster) => {
                    self.needs.push((vec![literal], (item, cluster), cycle + 1))
                }
                Target::Floating(it) => self.needs.extend(
                    self.homes[it]
                        .iter()
                        .map(|&(home, cluster)| (vec![literal, home], (item, cluster), cycle + 1)),
                ),
                Target::Origin => {}
            }
        }
        if let (Some(item), Some(opcode)) = (node.result, node.opcode) {
            self.supplies
                .entry((item, to))
                .or_default()
                .push((literal, cycle + self.fabric.latency(opcode, site, to)));
        }
    }

    fn add_item(&mut self, item: usize) {
        let (fabric, truth, origin) = (
            self.fabric,
            self.formula.truth,
            self.region.items[item].origin,
        );
        let present = match origin {
            Origin::Held(set) => set.iter().map(|it| (truth, it)).collect(),
            Origin::Offered(_) => fabric.all.iter().map(|it| (truth, it)).collect(),
            Origin::Floating(index) => self.homes[index].clone(),
            Origin::Made(_) | Origin::Constant => Vec::new(),
        };
        present.iter().for_each(|&(literal, cluster)| {
            self.supplies
                .entry((item, cluster))
                .or_default()
                .push((literal, 0))
        });
        let cycles = self.region.maker(item).map_or(0, |it| {
            self.region.nodes[it].depth + self.region.nodes[it].latency
        })..self.length;
        for (to, cycle) in fabric
            .all
            .iter()
            .filter(|&it| !present.contains(&(truth, it)))
            .flat_map(|to| cycles.clone().map(move |it| (to, it)))
        {
            if origin == Origin::Constant {
                let literal = self.choice(&fabric.local_demand(Opcode::Mv, to), cycle);
                self.add_transfer(
                    literal,
                    Transfer::constant(item, to, cycle),
                    fabric.own_latency(Opcode::Mv),
                );
                continue;
            }
            for hop in fabric
                .all
                .iter()
                .flat_map(|from| fabric.first_hops(from, to))
                .filter(|it| it.to == to)
            {
                let literal = self.choice(&hop.demand, cycle);
                self.needs
                    .push((vec![literal], (item, hop.from), cycle - hop.wait));
                self.add_transfer(literal, Transfer::new(item, hop, cycle), hop.latency);
            }
        }
    }

    fn add_transfer(&mut self, literal: Lit, transfer: Transfer, latency: i32) {
        let (copy, ready) = (
            (transfer.item, transfer.placement.to),
            transfer.placement.cycle + latency,
        );
        self.supplies
            .entry(copy)
            .or_default()
            .push((literal, ready));
        self.transfers
            .entry(copy)
            .or_default()
            .push((literal, transfer, ready));
    }

    /// Of the transfers in the solution, it keeps the first that makes each copy which is needed.
    fn schedule(&self) -> Schedule {
        fn chosen<T: std::marker::Copy>(formula: &Formula, choices: &[(Lit, T)]) -> T {
            choices
                .iter()
                .find(|it| formula.holds(it.0))
                .expect("one is chosen")
                .1
        }
        let nodes = Vec::from_iter(self.placements.iter().map(|it| chosen(&self.formula, it)));
        let floating = Vec::from_iter(self.homes.iter().map(|it| chosen(&self.formula, it)));
        let mut pending = Vec::new();
        for (node, placement) in self.region.nodes.iter().zip(&nodes) {
            pending.extend(node.reads.iter().copied().zip(placement.from));
            pending.extend(
                node.deliveries
                    .iter()
                    .filter_map(|&(item, target)| match target {
                        Target::Cluster(cluster) => Some((item, cluster)),
                        Target::Floating(index) => Some((item, floating[index])),
                        Target::Origin => None,
                    }),
            );
        }
        let (mut seen, mut transfers) = (FxHashSet::default(), Vec::new());
        while let Some(copy) = pending.pop() {
            let is_original = match self.region.items[copy.0].origin {
                Origin::Made(maker) => nodes[maker].to == copy.1,
                Origin::Floating(index) => floating[index] == copy.1,
                _ => false,
            };
            let made = self
                .transfers
                .get(&copy)
                .into_iter()
                .flatten()
                .filter(|it| !is_original && self.formula.holds(it.0));
            if let Some(&(_, transfer, _)) =
                made.min_by_key(|it| it.2).filter(|_| seen.insert(copy))
            {
                pending.push((copy.0, transfer.placement.from[0]));
                transfers.push(transfer);
            }
        }
        Schedule {
            nodes,
            transfers,
            floating: floating.into_iter().map(Some).collect(),
            length: self.length,
            ..Schedule::default()
        }
    }
}
