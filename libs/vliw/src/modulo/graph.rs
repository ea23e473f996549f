//! The body of a loop once it has clusters: with its transfers, and with a copy of each induction wherever it is used.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_vliw_machine::{ClusterId, Opcode, PathKind};

use super::body::{Body, Source};
use super::partition::is_replicated;
use crate::dependence::Dependence;
use crate::fabric::Fabric;
use crate::ir::Operation;
use crate::table::Demand;

#[derive(Clone)]
pub struct Node {
    /// The operation of the body whose result it has.
    pub origin: usize,
    pub is_transfer: bool,
    pub opcode: Opcode,
    pub site: ClusterId,
    pub to: ClusterId,
    pub demand: Demand,
    pub latency: i32,
    /// As in the body, but made by nodes.
    pub sources: SmallVec<[(usize, Source); 3]>,
    /// What is added to its offset, since it reads a later value of an induction than the body does.
    pub shift: i32,
}

#[derive(Clone)]
pub struct Graph {
    /// The first are the body's operations.
    pub nodes: Vec<Node>,
    pub dependences: Vec<Dependence>,
}

struct Builder<'a> {
    body: &'a Body<'a>,
    fabric: &'a Fabric<'a>,
    nodes: Vec<Node>,
    providers: FxHashMap<(usize, ClusterId), usize>,
}

impl Builder<'_> {
    fn add(&mut self, origin: usize, site: ClusterId, to: ClusterId) -> usize {
        let opcode = self.body.block.operations[origin].opcode;
        let (demand, latency) = (
            self.fabric.demand(opcode, site, [], to),
            self.fabric.latency(opcode, site, to),
        );
        self.push(Node {
            origin,
            is_transfer: false,
            opcode,
            site,
            to,
            demand,
            latency,
            sources: SmallVec::new(),
            shift: 0,
        })
    }

    fn push(&mut self, node: Node) -> usize {
        self.providers
            .insert((node.origin, node.to), self.nodes.len());
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn provider(&mut self, origin: usize, to: ClusterId) -> usize {
        if !self.providers.contains_key(&(origin, to))
            && is_replicated(self.body, origin, self.fabric)
        {
            return self.add(origin, to, to);
        }
        let mut last = origin;
        for hop in self.fabric.route(self.nodes[origin].to, to) {
            let sources = SmallVec::from_slice(&[(0, Source::Made(last, 0))]);
            let node = Node {
                origin,
                is_transfer: true,
                opcode: hop.opcode,
                site: hop.site,
                to: hop.to,
                demand: hop.demand,
                latency: hop.latency,
                sources,
                shift: 0,
            };
            last = self
                .providers
                .get(&(origin, hop.to))
                .copied()
                .unwrap_or_else(|| self.push(node));
        }
        last
    }

    fn connect(&mut self, index: usize, readers: &[SmallVec<[ClusterId; 4]>]) {
        let Node { origin, site, .. } = self.nodes[index];
        for &(position, mut source) in &self.body.sources[origin] {
            if let Source::Made(maker, _) = &mut source {
                let is_rare = readers[*maker].iter().filter(|&&it| it == site).count() <= 2
                    && !is_replicated(self.body, *maker, self.fabric);
                match self
                    .fabric
                    .reading(self.nodes[index].demand, self.nodes[*maker].to, site)
                    .filter(|_| is_rare)
                {
                    Some(demand) => self.nodes[index].demand = demand,
                    None => {
                        *maker = self
                            .providers
                            .get(&(*maker, site))
                            .copied()
                            .unwrap_or_else(|| self.provider(*maker, site))
                    }
                }
            }
            self.nodes[index].sources.push((position, source));
        }
    }
}

impl Graph {
    pub fn of(body: &Body, sites: &[ClusterId], fabric: &Fabric) -> Self {
        let mut readers = vec![SmallVec::<[ClusterId; 4]>::new(); sites.len()];
        for (index, sources) in body
            .sources
            .iter()
            .enumerate()
            .filter(|it| !is_replicated(body, it.0, fabric))
        {
            for &(_, source) in sources {
                if let Source::Made(maker, _) = source {
                    readers[maker].push(sites[index]);
                }
            }
        }
        let mut builder = Builder {
            body,
            fabric,
            nodes: Vec::new(),
            providers: FxHashMap::default(),
        };
        for (index, (&site, readers)) in sites.iter().zip(&readers).enumerate() {
            let first = readers.first().copied().unwrap_or(site);
            let is_written_there = readers.iter().all(|&it| it == first)
                && fabric.port(PathKind::Write, site, first).is_some();
            match is_replicated(body, index, fabric) {
                true => builder.add(index, first, first),
                false => builder.add(index, site, if is_written_there { first } else { site }),
            };
        }
        let mut next = 0;
        while let Some(node) = builder.nodes.get(next) {
            if !node.is_transfer {
                builder.connect(next, &readers);
            }
            next += 1;
        }
        let mut graph = Self {
            nodes: builder.nodes,
            dependences: body.order.clone(),
        };
        for (to, node) in graph.nodes.iter().enumerate() {
            for (from, distance) in node.makers() {
                let latency =
                    graph.nodes[from].latency + fabric.wait(graph.nodes[from].to, node.site);
                graph.dependences.push(Dependence {
                    from,
                    to,
                    latency,
                    distance,
                });
            }
        }
        graph
            .dependences
            .sort_by_key(|it| (graph.nodes[it.from].origin, it.from));
        graph
    }

    pub fn resource_bound(&self, fabric: &Fabric) -> i32 {
        let mut usage = vec![0u32; fabric.capacity.len()];
        self.nodes
            .iter()
            .flat_map(|it| it.demand.resources())
            .for_each(|it| usage[it] += 1);
        usage
            .iter()
            .zip(&fabric.capacity)
            .map(|(used, &capacity)| used.div_ceil(capacity.max(1).into()))
            .max()
            .unwrap_or(1) as i32
    }

    /// What an induction adds, if a node's base is that and its offset is free to make up for another of its values.
    pub fn base_step(&self, body: &Body, index: usize) -> Option<(usize, i32)> {
        let (node, operations) = (&self.nodes[index], &body.block.operations);
        let has_room = |it: &&Operation| {
            it.access.is_some() && it.operands.get(2).is_none_or(|it| it.value().is_some())
        };
        Some(&operations[node.origin]).filter(|it| !node.is_transfer && has_room(it))?;
        let &(0, Source::Made(maker, _)) = node.sources.first()? else {
            return None;
        };
        let is_local = !self.nodes[maker].is_transfer && self.nodes[maker].to == node.site;
        body.step(self.nodes[maker].origin)
            .filter(|_| is_local)
            .map(|it| (maker, it))
    }
}

impl Node {
    /// The nodes that it reads, each with the distance.
    pub fn makers(&self) -> impl Iterator<Item = (usize, i32)> {
        self.sources.iter().filter_map(|it| match it.1 {
            Source::Made(maker, distance) => Some((maker, distance)),
            Source::Invariant(_) => None,
        })
    }
}
