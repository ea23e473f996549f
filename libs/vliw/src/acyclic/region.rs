//! A superblock as a graph of operations, and of the values that must be in place at each exit.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use takt_vliw_machine::{ClusterId, Opcode};

use crate::balance::{Problem, Supply, Task};
use crate::dependence;
use crate::fabric::{ClusterSet, Fabric};
use crate::homes::Homes;
use crate::ir::linear::Forms;
use crate::ir::{Block, Edge, End, Function, Operand, Value};

/// The nodes are the block's operations, in order. The last one ends it, and is an extra one unless a branch does that.
pub struct Region {
    pub nodes: Vec<Node>,
    pub items: Vec<Item>,
    /// The parameters, of any block, whose homes this one chooses.
    pub floating: Vec<Value>,
    pub item_of: FxHashMap<Operand, usize>,
    /// No schedule is shorter.
    pub bound: i32,
}

#[derive(Clone, Default)]
pub struct Node {
    pub opcode: Option<Opcode>,
    pub able: ClusterSet,
    pub hint: Option<ClusterId>,
    pub latency: i32,
    /// Items, one for each source in a register.
    pub reads: SmallVec<[usize; 4]>,
    pub result: Option<usize>,
    /// What must be ready in the cycle after it.
    pub deliveries: Vec<(usize, Target)>,
    /// Nodes, each with the least cycles between the two if they share a cluster.
    pub predecessors: SmallVec<[(usize, i32); 3]>,
    pub successors: SmallVec<[(usize, i32); 3]>,
    /// The longest paths from the start to it, and from it to the end.
    pub depth: i32,
    pub height: i32,
}

/// A value or a constant that is needed in a register.
pub struct Item {
    pub operand: Operand,
    pub origin: Origin,
    pub readers: SmallVec<[usize; 2]>,
    /// With its deliveries, and one more if later blocks need it too.
    pub uses: u32,
    /// One that it must be delivered to.
    pub destination: Option<ClusterId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Made(usize),
    Held(ClusterSet),
    /// A parameter that arrives wherever it is first needed.
    Floating(usize),
    /// It comes from a block that has yet to be scheduled, and is in these clusters already.
    Offered(ClusterSet),
    Constant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cluster(ClusterId),
    Floating(usize),
    /// Where it is made or arrives.
    Origin,
}

struct Builder<'a> {
    region: Region,
    function: &'a Function,
    homes: &'a Homes,
    own: FxHashSet<Value>,
}

impl Builder<'_> {
    fn floating(&mut self, parameter: Value) -> usize {
        let all = &mut self.region.floating;
        all.iter()
            .position(|&it| it == parameter)
            .unwrap_or_else(|| {
                all.push(parameter);
                all.len() - 1
            })
    }

    fn add_item(&mut self, operand: Operand, origin: Origin) -> usize {
        self.region.item_of.insert(operand, self.region.items.len());
        self.region.items.push(Item {
            operand,
            origin,
            readers: SmallVec::new(),
            uses: 0,
            destination: None,
        });
        self.region.items.len() - 1
    }

    fn use_of(&mut self, operand: Operand) -> usize {
        let item = self
            .region
            .item_of
            .get(&operand)
            .copied()
            .unwrap_or_else(|| {
                let origin = operand.value().map_or(Origin::Constant, |value| {
                    let (home, requested) = (
                        self.function.values[value],
                        self.homes.requested(self.function, value),
                    );
                    match home {
                        Some(home) if self.own.contains(&value) => {
                            Origin::Held(ClusterSet::of(home))
                        }
                        None if self.own.contains(&value) => Origin::Floating(self.floating(value)),
                        _ if self.homes.is_settled(value) => {
                            Origin::Held(requested.iter().chain(home).collect())
                        }
                        _ => Origin::Offered(requested.iter().chain(home).collect()),
                    }
                });
                self.add_item(operand, origin)
            });
        self.region.items[item].uses += 1;
        item
    }

    fn deliver(&mut self, node: usize, operand: Operand, target: Target) {
        let item = self.use_of(operand);
        if let Target::Cluster(cluster) = target {
            self.region.items[item].destination = Some(cluster);
        }
        self.region.nodes[node].deliveries.push((item, target));
    }

    fn deliver_live(&mut self, node: usize, live: &[Value]) {
        for &value in live {
            if self.own.contains(&value) {
                let requests = self
                    .homes
                    .requested(self.function, value)
                    .iter()
                    .map(Target::Cluster);
                requests
                    .chain([Target::Origin])
                    .for_each(|it| self.deliver(node, value.into(), it));
            } else if self.region.item_of.contains_key(&value.into()) {
                self.use_of(value.into());
            }
        }
    }

    fn deliver_along(&mut self, node: usize, edge: &Edge) {
        for (&parameter, &argument) in self.function.blocks[edge.target]
            .parameters
            .iter()
            .zip(&edge.arguments)
        {
            let target = self.function.values[parameter].map_or_else(
                || Target::Floating(self.floating(parameter)),
                Target::Cluster,
            );
            self.deliver(node, argument, target);
        }
        self.deliver_live(node, &self.homes.live_in[edge.target]);
    }
}

impl Region {
    pub fn of(
        function: &Function,
        block: &Block,
        homes: &Homes,
        forms: &Forms,
        fabric: &Fabric,
    ) -> Self {
        let region = Self {
            nodes: Vec::new(),
            items: Vec::new(),
            floating: Vec::new(),
            item_of: FxHashMap::default(),
            bound: 0,
        };
        let mut builder = Builder {
            region,
            function,
            homes,
            own: block.definitions().collect(),
        };
        for (index, operation) in block.operations.iter().enumerate() {
            let reads =
                SmallVec::from_iter(operation.register_sources().map(|it| builder.use_of(it.1)));
            reads
                .iter()
                .for_each(|&it: &usize| builder.region.items[it].readers.push(index));
            let result = operation
                .result
                .map(|it| builder.add_item(it.into(), Origin::Made(index)));
            let (opcode, hint) = (operation.opcode, operation.cluster);
            let (able, latency) = (fabric.able(opcode), fabric.own_latency(opcode));
            builder.region.nodes.push(Node {
                opcode: Some(opcode),
                able,
                hint,
                latency,
                reads,
                result,
                ..Node::default()
            });
            operation
                .exit
                .iter()
                .for_each(|it| builder.deliver_along(index, it));
        }
        let halts = matches!(block.end, End::Halt) && !block.operations.is_empty();
        if block.last_branch().is_none() && !halts {
            builder.region.nodes.push(Node {
                able: ClusterSet::of(fabric.lead),
                ..Node::default()
            });
        }
        let last = builder.region.nodes.len() - 1;
        match &block.end {
            End::Jump(edge) => builder.deliver_along(last, edge),
            end => {
                let is_direct = |position| {
                    position == 0
                        && matches!(
                            end,
                            End::Call {
                                callee: Operand::Immediate(_),
                                ..
                            }
                        )
                };
                let operands = end.operands().enumerate().filter(|it| !is_direct(it.0));
                operands.for_each(|it| builder.deliver(last, it.1, Target::Cluster(fabric.lead)));
                end.successor()
                    .inspect(|&it| builder.deliver_live(last, &homes.live_in[it]));
            }
        }
        builder.region.connect(function, block, forms, fabric);
        builder.region
    }

    pub fn last(&self) -> usize {
        self.nodes.len() - 1
    }

    pub fn maker(&self, item: usize) -> Option<usize> {
        match self.items[item].origin {
            Origin::Made(node) => Some(node),
            _ => None,
        }
    }

    fn connect(&mut self, function: &Function, block: &Block, forms: &Forms, fabric: &Fabric) {
        let mut edges = Vec::from_iter(
            dependence::find(function, &block.operations, forms, None)
                .into_iter()
                .map(|it| (it.from, it.to, it.latency)),
        );
        let mut effects = Vec::new();
        for (index, operation) in block.operations.iter().enumerate() {
            if operation.exit.is_some() {
                edges.extend(effects.drain(..).map(|it| (it, index, 0)));
            } else if operation.has_effect() {
                effects.push(index);
            }
        }
        for (index, node) in self.nodes.iter().enumerate() {
            let items = node
                .reads
                .iter()
                .map(|&it| (it, 0))
                .chain(node.deliveries.iter().map(|it| (it.0, 1)));
            edges.extend(items.filter_map(|(item, early)| {
                self.maker(item)
                    .map(|it| (it, index, self.nodes[it].latency - early))
            }));
        }
        // A parameter and its next value can then share a register.
        for edge in block.edges() {
            for (&parameter, argument) in function.blocks[edge.target]
                .parameters
                .iter()
                .zip(&edge.arguments)
            {
                if let (Some(&old), Some(maker)) = (
                    self.item_of.get(&parameter.into()),
                    self.maker(self.item_of[argument]),
                ) {
                    edges.extend(
                        self.items[old]
                            .readers
                            .iter()
                            .filter(|&&it| it < maker)
                            .map(|&it| (it, maker, 0)),
                    );
                }
            }
        }
        edges.sort_unstable_by_key(|&(from, to, latency)| (from, to, -latency));
        edges.dedup_by_key(|it| (it.0, it.1));
        for (from, to, latency) in edges {
            self.nodes[to].predecessors.push((from, latency));
            self.nodes[from].successors.push((to, latency));
            self.nodes[to].depth = self.nodes[to].depth.max(self.nodes[from].depth + latency);
        }
        for index in (0..self.nodes.len()).rev() {
            let paths = self.nodes[index]
                .successors
                .iter()
                .map(|&(it, latency)| self.nodes[it].height + latency);
            self.nodes[index].height = paths.max().unwrap_or(0);
        }
        let path = self
            .nodes
            .iter()
            .filter(|it| it.opcode.is_some())
            .map(|it| it.depth + it.height + 1)
            .max()
            .unwrap_or(0);
        let constants = self
            .items
            .iter()
            .filter(|it| it.origin == Origin::Constant)
            .map(|_| Opcode::Mv);
        self.bound = path.max(
            fabric
                .totals
                .cycles_for(
                    self.nodes
                        .iter()
                        .filter_map(|it| it.opcode)
                        .chain(constants),
                )
                .ceil() as i32,
        );
    }

    /// The cycles in which a node is likely to issue, in a schedule as short as the bound.
    pub fn range(&self, node: usize) -> std::ops::RangeInclusive<i32> {
        let Node { depth, height, .. } = self.nodes[node];
        depth..=(self.bound - 1 - height).max(depth)
    }

    pub fn problem(&self) -> Problem {
        let task = |it: &Node| Task {
            opcode: it.opcode,
            able: it.able,
            reads: it.reads[..].into(),
            result: it.result,
            is_critical: false,
        };
        let supply = |it: &Item| match it.origin {
            Origin::Made(node) => Supply::Made(node),
            Origin::Held(set) if set.len() == 1 => Supply::Held(set.first().expect("it has one")),
            Origin::Constant => Supply::Repeated,
            _ => Supply::Resident,
        };
        let wanted =
            self.nodes
                .iter()
                .flat_map(|it| &it.deliveries)
                .filter_map(|&(item, target)| match target {
                    Target::Cluster(cluster) => Some((item, cluster)),
                    _ => None,
                });
        Problem::new(
            self.nodes.iter().map(task).collect(),
            self.items.iter().map(supply).collect(),
            wanted.collect(),
        )
    }
}
