//! A machine as schedulers see it: numbered resources, and routes between clusters.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use takt_vliw_machine::{ClusterId, Latencies, Machine, Opcode, PathKind, Unit};

use crate::ir::{Function, Operation, Value};
use crate::table::{Demand, Resource, Table};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterSet(u16);

impl ClusterSet {
    pub fn of(cluster: ClusterId) -> Self {
        Self(1 << cluster.index())
    }

    pub fn contains(self, cluster: ClusterId) -> bool {
        self.0 & Self::of(cluster).0 != 0
    }

    pub fn insert(&mut self, cluster: ClusterId) {
        self.0 |= Self::of(cluster).0;
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<ClusterId> {
        (self.0 != 0).then(|| ClusterId::new(self.0.trailing_zeros() as usize))
    }

    pub fn iter(mut self) -> impl Iterator<Item = ClusterId> + Clone {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }

    /// That cluster if it is a member, or else another.
    pub fn nearest(self, cluster: ClusterId) -> ClusterId {
        Some(cluster)
            .filter(|&it| self.contains(it))
            .or(self.first())
            .expect("some cluster has the unit")
    }
}

impl FromIterator<ClusterId> for ClusterSet {
    fn from_iter<T: IntoIterator<Item = ClusterId>>(clusters: T) -> Self {
        Self(clusters.into_iter().fold(0, |set, it| set | Self::of(it).0))
    }
}

/// The machine with the same units and no clusters.
pub struct Totals {
    pub issue: u32,
    units: [u32; 4],
    pub latencies: Latencies,
}

impl Totals {
    /// The least that these operations take, whatever depends on what.
    pub fn cycles_for(&self, opcodes: impl Iterator<Item = Opcode>) -> f32 {
        let mut counts = [0; 4];
        opcodes
            .filter_map(Opcode::unit)
            .for_each(|it| counts[it as usize] += 1);
        let loads = counts
            .iter()
            .zip(self.units)
            .map(|(&count, units)| count as f32 / units as f32);
        loads.fold(
            counts.iter().sum::<u32>() as f32 / self.issue as f32,
            f32::max,
        )
    }
}

/// One operation that copies a value to another cluster.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub opcode: Opcode,
    pub from: ClusterId,
    pub to: ClusterId,
    /// Where it issues.
    pub site: ClusterId,
    /// From when the value is ready to the issue, and from there to when its copy is.
    pub wait: i32,
    pub latency: i32,
    pub demand: Demand,
}

/// The ports of a path, and its latency.
#[derive(Clone, Copy)]
pub struct Port {
    pub resource: Resource,
    pub latency: i32,
}

/// From one cluster to another.
#[derive(Clone, Default)]
struct Way {
    /// By [`PathKind`].
    ports: [Option<Port>; 3],
    distance: i32,
    /// The first of each quickest route.
    hops: SmallVec<[Hop; 1]>,
}

pub struct Fabric<'a> {
    pub machine: &'a Machine,
    pub totals: Totals,
    pub capacity: Vec<u8>,
    /// The cluster of arguments, results and return addresses.
    pub lead: ClusterId,
    pub all: ClusterSet,
    pub longest_wait: i32,
    pub longest_distance: i32,
    with_unit: [ClusterSet; 4],
    ways: Vec<Way>,
}

/// Each cluster has these resources, after one for each unit. The buses follow those of the last.
const SLOTS: usize = 4;
const MOVE_UNITS: usize = 5;
const PER_CLUSTER: usize = 6;

fn resource(cluster: ClusterId, kind: usize) -> Resource {
    (cluster.index() * PER_CLUSTER + kind) as Resource
}

impl<'a> Fabric<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let clusters = &machine.clusters;
        let counts = clusters
            .values()
            .flat_map(|it| it.units.into_iter().chain([it.issue, it.move_units]));
        let counts = counts
            .chain([machine.buses.count])
            .chain(machine.paths.iter().map(|it| it.ports));
        let with_unit = Unit::ALL.map(|unit| {
            ClusterSet::from_iter(clusters.keys().filter(|&it| clusters[it].count(unit) > 0))
        });
        let mut fabric = Self {
            machine,
            totals: Totals {
                issue: clusters.values().map(|it| it.issue).sum(),
                units: Unit::ALL.map(|unit| {
                    clusters
                        .values()
                        .map(|it| it.count(unit).min(it.issue))
                        .sum()
                }),
                latencies: machine.latencies,
            },
            capacity: counts.map(|it| it.min(200) as u8).collect(),
            lead: with_unit[Unit::Branch as usize]
                .first()
                .expect("a machine has a BRANCH unit"),
            all: clusters.keys().collect(),
            longest_wait: machine
                .paths
                .iter()
                .filter(|it| it.kind == PathKind::Read)
                .map(|it| it.latency as i32)
                .max()
                .unwrap_or(0),
            longest_distance: 0,
            with_unit,
            ways: vec![Way::default(); clusters.len().pow(2)],
        };
        for (resource, path) in (fabric.buses() + 1..).zip(&machine.paths) {
            let way = fabric.pair(path.from, path.to);
            fabric.ways[way].ports[path.kind as usize] = Some(Port {
                resource,
                latency: path.latency as i32,
            });
        }
        fabric.find_routes();
        fabric
    }

    fn buses(&self) -> Resource {
        (self.clusters() * PER_CLUSTER) as Resource
    }

    fn pair(&self, from: ClusterId, to: ClusterId) -> usize {
        from.index() * self.clusters() + to.index()
    }

    fn direct_hops(&self, from: ClusterId, to: ClusterId) -> impl Iterator<Item = Hop> {
        let has = |kind| self.port(kind, from, to).is_some();
        let kinds = [
            (has(PathKind::Link), Opcode::Link, from),
            (self.machine.buses.count > 0, Opcode::Bus, from),
            (has(PathKind::Read), Opcode::Mv, to),
            (has(PathKind::Write), Opcode::Mv, from),
        ];
        kinds
            .into_iter()
            .filter(move |it| it.0 && from != to)
            .map(move |(_, opcode, site)| Hop {
                opcode,
                from,
                to,
                site,
                wait: self.wait(from, site),
                latency: self.latency(opcode, site, to),
                demand: self.demand(opcode, site, [from], to),
            })
    }

    fn find_routes(&mut self) {
        let pairs = self
            .all
            .iter()
            .flat_map(|from| self.all.iter().map(move |to| (from, to)));
        let pairs = Vec::from_iter(pairs);
        let hops = Vec::from_iter(
            pairs
                .iter()
                .flat_map(|&(from, to)| self.direct_hops(from, to)),
        );
        let edges = hops
            .iter()
            .map(|it| (it.from.as_u32(), it.to.as_u32(), it.wait + it.latency));
        let graph = petgraph::graph::DiGraph::<(), i32>::from_edges(edges);
        let distances = petgraph::algo::floyd_warshall(&graph, |it| *it.weight())
            .expect("no latency is negative");
        let distance = |from: ClusterId, to: ClusterId| {
            distances
                .get(&(from.as_u32().into(), to.as_u32().into()))
                .copied()
                .unwrap_or(0)
        };
        for (way, (from, to)) in self.ways.iter_mut().zip(pairs) {
            way.distance = distance(from, to);
            let is_quickest = |it: &&Hop| {
                it.from == from && it.wait + it.latency + distance(it.to, to) == way.distance
            };
            way.hops = hops.iter().filter(is_quickest).copied().collect();
            self.longest_distance = self.longest_distance.max(way.distance);
        }
    }

    pub fn clusters(&self) -> usize {
        self.machine.clusters.len()
    }

    pub fn table(&self) -> Table<'_> {
        Table::new(&self.capacity)
    }

    /// Those that a block may fill. One is scratch, and some are left for what lives through the block.
    pub fn spare_registers(&self, cluster: ClusterId) -> u32 {
        let count = self.machine.clusters[cluster].registers;
        count - 1 - count / 10
    }

    pub fn able(&self, opcode: Opcode) -> ClusterSet {
        match opcode.unit() {
            Some(unit) if opcode != Opcode::Mv => self.with_unit[unit as usize],
            _ => self.all,
        }
    }

    pub fn port(&self, kind: PathKind, from: ClusterId, to: ClusterId) -> Option<Port> {
        self.ways[self.pair(from, to)].ports[kind as usize]
    }

    /// For an operation that reads and writes only its own cluster's registers.
    pub fn local_demand(&self, opcode: Opcode, site: ClusterId) -> Demand {
        let kind = |kind| resource(site, kind);
        match opcode.unit().map(|it| it as usize) {
            Some(unit) if self.with_unit[unit].contains(site) => {
                Demand::default().with(kind(SLOTS)).with(kind(unit))
            }
            None if self.machine.clusters[site].move_units > 0 => {
                Demand::default().with(kind(MOVE_UNITS))
            }
            _ => Demand::default().with(kind(SLOTS)),
        }
    }

    /// The demand with one more read from another cluster, if there is a port left for it.
    pub fn reading(&self, demand: Demand, from: ClusterId, site: ClusterId) -> Option<Demand> {
        let port = self.port(PathKind::Read, from, site)?.resource;
        (demand.times(port.into()) < self.capacity[usize::from(port)]).then(|| demand.with(port))
    }

    fn way_out(&self, opcode: Opcode, site: ClusterId, to: ClusterId) -> Option<Port> {
        match opcode {
            Opcode::Bus => Some(Port {
                resource: self.buses(),
                latency: self.machine.buses.latency as i32,
            }),
            Opcode::Link => self.port(PathKind::Link, site, to),
            _ => self.port(PathKind::Write, site, to),
        }
    }

    pub fn demand(
        &self,
        opcode: Opcode,
        site: ClusterId,
        sources: impl IntoIterator<Item = ClusterId>,
        to: ClusterId,
    ) -> Demand {
        let ports = sources
            .into_iter()
            .filter_map(|it| self.port(PathKind::Read, it, site))
            .chain(self.way_out(opcode, site, to));
        ports.fold(self.local_demand(opcode, site), |all, it| {
            all.with(it.resource)
        })
    }

    pub fn own_latency(&self, opcode: Opcode) -> i32 {
        opcode
            .unit()
            .map_or(0, |_| self.machine.latencies.of(opcode.timing()) as i32)
    }

    pub fn latency(&self, opcode: Opcode, site: ClusterId, to: ClusterId) -> i32 {
        self.own_latency(opcode) + self.way_out(opcode, site, to).map_or(0, |it| it.latency)
    }

    /// How much later than in its own cluster a register can be read from `site`.
    pub fn wait(&self, home: ClusterId, site: ClusterId) -> i32 {
        self.port(PathKind::Read, home, site)
            .map_or(0, |it| it.latency)
    }

    pub fn distance(&self, from: ClusterId, to: ClusterId) -> i32 {
        self.ways[self.pair(from, to)].distance
    }

    /// The least time from a result to its use in another cluster.
    pub fn delay(&self, from: ClusterId, to: ClusterId) -> i32 {
        self.port(PathKind::Read, from, to)
            .map_or(self.distance(from, to), |it| it.latency)
    }

    pub fn first_hops(&self, from: ClusterId, to: ClusterId) -> &[Hop] {
        &self.ways[self.pair(from, to)].hops
    }

    pub fn route(&self, from: ClusterId, to: ClusterId) -> impl Iterator<Item = &Hop> {
        std::iter::successors(self.first_hops(from, to).first(), move |it| {
            self.first_hops(it.to, to).first()
        })
    }

    /// The demand and the latency of an operation that has its cluster, on values that have their homes.
    pub fn cost_of(&self, function: &Function, operation: &Operation) -> (Demand, i32) {
        let (site, home) = (operation.site(), |it: Value| function.home(it));
        let to = operation
            .result
            .and_then(|it| function.values[it])
            .unwrap_or(site);
        (
            self.demand(operation.opcode, site, operation.reads().map(home), to),
            self.latency(operation.opcode, site, to),
        )
    }
}
