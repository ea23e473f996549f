//! Writes a modulo schedule out as a prologue, a kernel, and an epilogue for each exit.
//!
//! Think of all iterations laid out in time. The kernel is a window of some intervals of that, and the prologue is all before
//! it. Every iteration keeps its exits, and an exit's epilogue finishes whatever came earlier in the program, so the loop
//! needs neither a count nor a least number of iterations. Only the kernel keeps its cycles: the rest is ordinary code.

use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Opcode};

use super::body::{Body, Source};
use super::kernel::Kernel;
use crate::ir::{Block, BlockId, Edge, End, Function, Operand, Operation, Renaming, Value};
use crate::optimise::simple_loop::SimpleLoop;

/// An operation or a node, and an iteration.
type Instance = (usize, i32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Carried {
    Node(Instance),
    Invariant(Operand, ClusterId),
}

pub struct Expansion<'a> {
    body: &'a Body<'a>,
    kernel: &'a Kernel,
    /// For each operation, the nodes that have its result, and the earliest of their cycles.
    providers: Vec<Vec<usize>>,
    cycles: Vec<i32>,
    /// The kernel's first cycle, and the iteration whose last exit is in its last.
    start: i32,
    last: i32,
    /// With a known count: the only iteration that has an exit.
    only_exit: Option<i32>,
    has_kernel: bool,
    starts: Renaming,
    prologue: FxHashMap<Instance, Value>,
    names: FxHashMap<Carried, Value>,
    parameters: Vec<Carried>,
}

impl<'a> Expansion<'a> {
    pub fn new(body: &'a Body, kernel: &'a Kernel) -> Self {
        let (operations, interval) = (&body.block.operations, kernel.interval);
        let mut providers = vec![Vec::new(); operations.len()];
        kernel
            .graph
            .nodes
            .iter()
            .enumerate()
            .for_each(|(index, it)| providers[it.origin].push(index));
        let cycles = Vec::from_iter(providers.iter().map(|all| {
            all.iter()
                .map(|&it| kernel.cycles[it])
                .min()
                .expect("it has a node")
        }));
        let closing = cycles[operations
            .iter()
            .rposition(|it| it.exit.is_some())
            .expect("it has an exit")];
        // In the kernel no operation may reach back past the first iteration.
        let reach = |index: usize| {
            let operation = &operations[index];
            let sources = operation.uses().map(|it| body.source(it.into()));
            sources
                .map(|it| {
                    if let Source::Made(_, distance) = it {
                        distance
                    } else {
                        0
                    }
                })
                .max()
                .unwrap_or(0)
        };
        let needed = kernel
            .graph
            .nodes
            .iter()
            .zip(&kernel.cycles)
            .map(|(node, cycle)| cycle + (reach(node.origin) - 1) * interval);
        let mut peeled = (needed.max().unwrap_or(0) - closing + interval - 1)
            .div_euclid(interval)
            .max(-1);
        let trips = body
            .block
            .trips
            .filter(|&it| body.block.is_counted && it < 1 << 30)
            .map(|it| it as i32);
        let has_kernel = trips.is_none_or(|it| it - 1 - peeled >= 2 * kernel.copies);
        if let Some(trips) = trips {
            peeled = if has_kernel {
                peeled + (trips - 1 - peeled) % kernel.copies
            } else {
                trips - 1
            };
        }
        let last = peeled + if has_kernel { kernel.copies } else { 0 };
        Self {
            body,
            kernel,
            providers,
            cycles,
            start: closing + peeled * interval + 1,
            last,
            only_exit: trips.map(|_| last),
            has_kernel,
            starts: Renaming::default(),
            prologue: FxHashMap::default(),
            names: FxHashMap::default(),
            parameters: Vec::new(),
        }
    }

    /// About how many operations it comes to.
    pub fn size(&self) -> usize {
        let (iterations, stages) = (
            (self.last + 2) as usize,
            (self.kernel.length() / self.kernel.interval + 2) as usize,
        );
        let exits = self
            .only_exit
            .map_or(iterations * self.body.block.exits().count(), |_| 1);
        self.cycles.len() * (iterations + exits * stages / 2)
    }

    fn time(&self, (index, iteration): Instance) -> i32 {
        self.cycles[index] + iteration * self.kernel.interval
    }

    /// The instances that issue in these cycles, in an order that the program allows.
    fn between(&self, cycles: &[i32], from: i32, to: i32) -> Vec<Instance> {
        let interval = self.kernel.interval;
        let first =
            |cycle: i32, time: i32| (time - cycle + interval - 1).div_euclid(interval).max(0);
        let all = cycles.iter().enumerate().flat_map(|(index, &cycle)| {
            (first(cycle, from)..first(cycle, to)).map(move |it| (index, it))
        });
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|&(index, iteration)| {
            (cycles[index] + iteration * interval, iteration, index)
        });
        all
    }

    /// The kernel's name for it. What is older than the kernel's first cycle is a parameter.
    fn name(&mut self, function: &mut Function, carried: Carried) -> Value {
        let (home, is_parameter) = match carried {
            Carried::Node((node, iteration)) => (
                self.kernel.graph.nodes[node].to,
                self.kernel.cycles[node] + iteration * self.kernel.interval < self.start,
            ),
            Carried::Invariant(_, cluster) => (cluster, true),
        };
        *self.names.entry(carried).or_insert_with(|| {
            self.parameters.extend(is_parameter.then_some(carried));
            function.values.push(Some(home))
        })
    }

    /// An operand as it is on leaving at `time`, for an operation in `site`.
    fn on_leaving(
        &mut self,
        function: &mut Function,
        instance: Instance,
        time: i32,
        site: Option<ClusterId>,
    ) -> Value {
        if time < self.start {
            return self.prologue[&instance];
        }
        let issued = self.providers[instance.0]
            .iter()
            .filter(|&&it| self.kernel.cycles[it] + instance.1 * self.kernel.interval <= time);
        let &node = issued
            .min_by_key(|&&it| Some(self.kernel.graph.nodes[it].to) != site)
            .expect("it has issued");
        self.name(function, Carried::Node((node, instance.1)))
    }

    /// The kernel keeps only the latest value of an induction, so an older one is worked out from that.
    fn recover(
        &mut self,
        function: &mut Function,
        list: &mut Vec<Operation>,
        (index, iteration): Instance,
        time: i32,
        site: Option<ClusterId>,
    ) -> Operand {
        let Some(step) = self.body.step(index) else {
            return self
                .on_leaving(function, (index, iteration), time, site)
                .into();
        };
        let nearest = self.providers[index]
            .iter()
            .find(|&&it| Some(self.kernel.graph.nodes[it].to) == site);
        // In the prologue, what shares the cycle of the exit may come after it.
        let issued = time - i32::from(time < self.start);
        let latest = (issued - self.kernel.cycles[*nearest.unwrap_or(&index)])
            .div_euclid(self.kernel.interval);
        let latest = if time < self.start || latest < 0 {
            latest.max(iteration)
        } else {
            latest
        };
        let value = self.on_leaving(function, (index, latest), time, site);
        function.compute(
            list,
            Opcode::Add,
            &[
                value.into(),
                Operand::number(step.wrapping_mul(iteration - latest)),
            ],
        )
    }

    fn epilogue(&mut self, function: &mut Function, exit: Instance) -> BlockId {
        let (time, body) = (self.time(exit), self.body);
        let mut rest = self.between(&self.cycles, time + 1, time + 1 + self.kernel.length());
        rest.retain(|&(index, iteration)| (iteration, index) < (exit.1, exit.0));
        let (mut own, mut operations) = (FxHashMap::<Instance, Value>::default(), Vec::new());
        for instance in rest.into_iter().chain([exit]) {
            let mut operation = self.copy(instance);
            if instance == exit {
                operation.operands.clear();
            }
            let site = operation.cluster.filter(|_| instance != exit);
            operation.rename(|value| match body.instance(value.into(), instance.1) {
                Ok(made) => own.get(&made).map_or_else(
                    || self.recover(function, &mut operations, made, time, site),
                    |&it| it.into(),
                ),
                Err(operand) => self.starts.of(operand),
            });
            operation
                .result
                .iter_mut()
                .for_each(|it| *it = *own.entry(instance).or_insert(function.new_value()));
            operations.push(operation);
        }
        let edge = operations
            .pop()
            .and_then(|it| it.exit)
            .expect("the last is the exit");
        function.blocks.push(Block {
            operations,
            ..Block::jumping(Vec::new(), edge)
        })
    }

    fn copy(&self, (index, iteration): Instance) -> Operation {
        self.body.block.operations[index]
            .later(self.body.block, iteration)
            .on(self.kernel.graph.nodes[index].site)
    }

    fn keeps_exit(&self, iteration: i32) -> bool {
        self.only_exit.is_none_or(|it| it == iteration)
    }

    fn write_prologue(&mut self, function: &mut Function, preheader: BlockId) {
        for instance in self.between(&self.cycles, 0, self.start) {
            let mut operation = self.copy(instance);
            let exit = operation.exit.take();
            operation.rename(|value| {
                self.body
                    .instance(value.into(), instance.1)
                    .map_or_else(|it| self.starts.of(it), |it| self.prologue[&it].into())
            });
            operation.result.iter_mut().for_each(|it| {
                *it = *self
                    .prologue
                    .entry(instance)
                    .or_insert(function.new_value())
            });
            if exit.is_some() {
                if !self.keeps_exit(instance.1) {
                    continue;
                }
                let edge = Edge::new(self.epilogue(function, instance), []);
                if !self.has_kernel {
                    function.blocks[preheader].end = End::Jump(edge);
                    return;
                }
                (operation.exit, operation.is_seldom_taken) = (Some(edge), true);
            }
            function.blocks[preheader].operations.push(operation);
        }
    }

    fn kernel_operation(
        &mut self,
        function: &mut Function,
        (index, iteration): Instance,
    ) -> Option<Operation> {
        let node = &self.kernel.graph.nodes[index];
        let mut operation = self.body.block.operations[node.origin].clone();
        if node.is_transfer {
            operation = Operation::new(node.opcode, operation.result, &[Operand::ZERO]);
        } else if operation.exit.is_some() {
            self.keeps_exit(iteration).then_some(())?;
            operation.exit = Some(Edge::new(self.epilogue(function, (index, iteration)), []));
        } else if let (Some(_), Some(Operand::Immediate(offset))) =
            (operation.access, operation.operands.get_mut(1))
        {
            *offset = offset.shifted(node.shift);
        }
        for &(position, source) in &node.sources {
            let carried = match source {
                Source::Made(maker, distance) => Carried::Node((maker, iteration - distance)),
                Source::Invariant(operand) => Carried::Invariant(operand, node.site),
            };
            operation.set_source(position, self.name(function, carried));
        }
        operation.result = operation
            .result
            .map(|_| self.name(function, Carried::Node((index, iteration))));
        operation.cycle = Some(
            (self.kernel.cycles[index] + iteration * self.kernel.interval - self.start) as u32,
        );
        Some(operation.on(node.site))
    }

    pub fn write(mut self, function: &mut Function, the_loop: SimpleLoop, note: String) {
        self.starts
            .bind(&self.body.block.parameters, &the_loop.starts(function));
        self.write_prologue(function, the_loop.preheader);
        if !self.has_kernel {
            return;
        }
        let (copies, length) = (
            self.kernel.copies,
            self.kernel.copies * self.kernel.interval,
        );
        let instances = self.between(&self.kernel.cycles, self.start, self.start + length);
        let mut operations = Vec::from_iter(
            instances
                .into_iter()
                .filter_map(|it| self.kernel_operation(function, it)),
        );
        operations.sort_by_key(|it| (it.cycle, it.exit.is_some()));
        let trips = (self.body.block.expected_trips() as i32 - (self.last + 1 - copies)) / copies;
        function.blocks[the_loop.body] = Block {
            operations,
            trips: Some(trips.max(1) as u32),
            length: Some(length as u32),
            as_pipelined: Some(((length / copies) as u32, length as u32)),
            note: Some(note),
            ..Block::jumping(Vec::new(), Edge::new(the_loop.body, []))
        };
        function.blocks[the_loop.preheader].end = End::Jump(Edge::new(the_loop.body, []));
        let mut next = 0;
        while let Some(&carried) = self.parameters.get(next) {
            let (start, successor) = match carried {
                Carried::Node((node, iteration)) => (
                    self.prologue[&(self.kernel.graph.nodes[node].origin, iteration)].into(),
                    Carried::Node((node, iteration + copies)),
                ),
                Carried::Invariant(operand, _) => (operand, carried),
            };
            let [parameter, successor] = [carried, successor].map(|it| self.name(function, it));
            the_loop.carry(function, parameter, start, successor.into());
            next += 1;
        }
    }
}
