//! Ways to visit and rewrite operations and edges.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Opcode, Shape};

use super::{Block, BlockId, Edge, End, Function, Iteration, Operand, Operation, Value};

/// What stands for some values. The others stand for themselves.
#[derive(Clone, Default)]
pub(crate) struct Renaming(FxHashMap<Value, Operand>);

impl Renaming {
    pub fn of(&self, operand: Operand) -> Operand {
        operand
            .value()
            .and_then(|it| self.0.get(&it))
            .copied()
            .unwrap_or(operand)
    }

    pub fn set(&mut self, value: Value, operand: impl Into<Operand>) {
        self.0.insert(value, operand.into());
    }

    /// All at once, as an edge does.
    pub fn bind(&mut self, parameters: &[Value], arguments: &[Operand]) {
        let arguments = Vec::from_iter(arguments.iter().map(|&it| self.of(it)));
        self.0.extend(parameters.iter().copied().zip(arguments));
    }

    /// A copy with a result of its own.
    pub fn copy(&mut self, function: &mut Function, operation: &Operation) -> Operation {
        let mut copy = operation.clone();
        copy.rename(|it| self.of(it.into()));
        copy.result = operation.result.map(|old| {
            let new = function.new_value();
            self.set(old, new);
            new
        });
        copy
    }

    pub fn edge(&self, edge: &Edge) -> Edge {
        Edge::new(edge.target, edge.arguments.iter().map(|&it| self.of(it)))
    }
}

fn rename_all<'a>(
    operands: impl IntoIterator<Item = &'a mut Operand>,
    rename: &mut impl FnMut(Value) -> Operand,
) {
    for operand in operands {
        if let Operand::Value(value) = *operand {
            *operand = rename(value);
        }
    }
}

impl Edge {
    pub fn new(target: BlockId, arguments: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            target,
            arguments: arguments.into_iter().collect(),
        }
    }
}

impl Operation {
    /// Its operands, and then its guard.
    pub(crate) fn sources(&self) -> impl Iterator<Item = Operand> {
        self.operands
            .iter()
            .copied()
            .chain(self.guard.map(|it| it.value.into()))
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = Value> {
        self.sources().filter_map(Operand::value)
    }

    /// With the arguments of its exit.
    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        let arguments = self.exit.iter().flat_map(|it| &it.arguments);
        self.reads().chain(arguments.filter_map(|it| it.value()))
    }

    /// For a position among [`Self::sources`].
    pub(crate) fn set_source(&mut self, position: usize, value: Value) {
        match self.operands.get_mut(position) {
            Some(operand) => *operand = value.into(),
            None => {
                self.guard
                    .as_mut()
                    .expect("the last source is a guard")
                    .value = value
            }
        }
    }

    /// The sources that must be in registers, with their positions. An operation has room for one immediate.
    pub(crate) fn register_sources(&self) -> impl Iterator<Item = (usize, Operand)> {
        let is_immediate = |it: &Operand| it.immediate().is_some() && *it != Operand::ZERO;
        let kept = match self.access {
            Some(_) if is_immediate(&self.operands[1]) => Some(1),
            Some(_) => Some(2),
            None => self.operands.iter().position(is_immediate),
        };
        (self.sources().enumerate()).filter(move |(position, it)| {
            it.value().is_some() || is_immediate(it) && Some(*position) != kept
        })
    }

    /// A guard that becomes a constant is dropped, or leaves a `mv` that nothing needs.
    pub(crate) fn rename(&mut self, mut rename: impl FnMut(Value) -> Operand) {
        let arguments = self.exit.iter_mut().flat_map(|it| &mut it.arguments);
        rename_all(self.operands.iter_mut().chain(arguments), &mut rename);
        let Some(guard) = &mut self.guard else { return };
        match rename(guard.value) {
            Operand::Value(value) => guard.value = value,
            constant if (constant == Operand::ZERO) == guard.is_negated => self.guard = None,
            _ => *self = Self::new(Opcode::Mv, self.result, &[Operand::ZERO]),
        }
    }

    /// It must run just when the program says so, even if nothing uses its result.
    pub(crate) fn has_effect(&self) -> bool {
        match self.opcode.shape() {
            Shape::Compute(_) | Shape::Transfer => false,
            Shape::Load(_) => self.access.is_some_and(|it| it.is_volatile),
            _ => true,
        }
    }

    /// It may run where the program would not have run it.
    pub(crate) fn is_harmless(&self) -> bool {
        !self.has_effect() && self.access.is_none_or(|it| it.is_safe)
    }

    /// As an operation of a loop's body is, this many rounds later.
    pub(crate) fn later(&self, body: &Block, rounds: i32) -> Self {
        let own = self.iteration.filter(|it| Some(it.mark) == body.iterations);
        let iteration = own.map(|it| Iteration {
            number: it.number + rounds * (body.extra_copies as i32 + 1),
            ..it
        });
        Self {
            iteration,
            ..self.clone()
        }
    }

    pub(crate) fn site(&self) -> ClusterId {
        self.cluster.expect("it is scheduled")
    }

    pub(crate) fn on(self, cluster: ClusterId) -> Self {
        Self {
            cluster: Some(cluster),
            ..self
        }
    }
}

impl End {
    pub(crate) fn operands(&self) -> impl Iterator<Item = Operand> {
        let (callee, arguments) = match self {
            Self::Jump(Edge { arguments, .. }) | Self::Return(arguments) => (None, &arguments[..]),
            Self::Call {
                callee, arguments, ..
            } => (Some(*callee), &arguments[..]),
            Self::Halt => (None, &[][..]),
        };
        callee.into_iter().chain(arguments.iter().copied())
    }

    pub(crate) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let (callee, arguments) = match self {
            Self::Jump(Edge { arguments, .. }) | Self::Return(arguments) => {
                (None, &mut arguments[..])
            }
            Self::Call {
                callee, arguments, ..
            } => (Some(callee), &mut arguments[..]),
            Self::Halt => (None, &mut [][..]),
        };
        callee.into_iter().chain(arguments)
    }

    pub(crate) fn edge(&self) -> Option<&Edge> {
        match self {
            Self::Jump(edge) => Some(edge),
            _ => None,
        }
    }

    pub(crate) fn successor(&self) -> Option<BlockId> {
        match self {
            Self::Call { next, .. } => Some(*next),
            _ => self.edge().map(|it| it.target),
        }
    }
}

impl Block {
    pub(crate) fn jumping(parameters: Vec<Value>, edge: Edge) -> Self {
        Self {
            parameters,
            end: End::Jump(edge),
            ..Self::default()
        }
    }

    pub(crate) fn exits(&self) -> impl Iterator<Item = &Edge> {
        self.operations.iter().filter_map(|it| it.exit.as_ref())
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.exits().chain(self.end.edge())
    }

    pub(crate) fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        let last = match &mut self.end {
            End::Jump(edge) => Some(edge),
            _ => None,
        };
        self.operations
            .iter_mut()
            .filter_map(|it| it.exit.as_mut())
            .chain(last)
    }

    pub(crate) fn successors(&self) -> impl Iterator<Item = BlockId> {
        self.exits().map(|it| it.target).chain(self.end.successor())
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.operations
            .iter()
            .flat_map(Operation::uses)
            .chain(self.end.operands().filter_map(Operand::value))
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = Value> {
        self.parameters
            .iter()
            .copied()
            .chain(self.operations.iter().filter_map(|it| it.result))
    }

    pub(crate) fn rename(&mut self, mut rename: impl FnMut(Value) -> Operand) {
        self.operations
            .iter_mut()
            .for_each(|it| it.rename(&mut rename));
        rename_all(self.end.operands_mut(), &mut rename);
    }

    /// The branch that decides between two ways at its end.
    pub(crate) fn last_branch(&self) -> Option<&Operation> {
        self.operations
            .last()
            .filter(|it| it.exit.is_some() && self.end.edge().is_some())
    }

    /// Exchanges the two ways of [`Self::last_branch`].
    pub(crate) fn invert(&mut self) {
        use Opcode::*;
        let (
            Some(Operation {
                opcode,
                exit: Some(exit),
                is_seldom_taken,
                ..
            }),
            End::Jump(other),
        ) = (self.operations.last_mut(), &mut self.end)
        else {
            unreachable!("it ends with a branch");
        };
        let pairs = [(Beq, Bne), (Blt, Bge), (Bltu, Bgeu)].into_iter();
        let (_, opposite) = pairs
            .flat_map(|(a, b)| [(a, b), (b, a)])
            .find(|it| it.0 == *opcode)
            .expect("it is a branch");
        (*opcode, *is_seldom_taken) = (opposite, false);
        std::mem::swap(exit, other);
    }
}

impl Function {
    pub(crate) fn home(&self, value: Value) -> ClusterId {
        self.values[value].expect("it is scheduled")
    }

    pub(crate) fn new_values(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.new_value()).collect()
    }

    /// Appends an operation to a list, and returns its result.
    pub(crate) fn compute(
        &mut self,
        list: &mut Vec<Operation>,
        opcode: Opcode,
        operands: &[Operand],
    ) -> Operand {
        let result = self.new_value();
        list.push(Operation::new(opcode, Some(result), operands));
        result.into()
    }

    pub(crate) fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::new();
        self.blocks
            .values()
            .flat_map(Block::uses)
            .for_each(|it| counts[it] += 1);
        counts
    }

    /// One entry for each edge or call that leads to a block.
    pub(crate) fn predecessors(&self) -> PrimaryMap<BlockId, Vec<BlockId>> {
        let mut all: PrimaryMap<BlockId, _> = self.blocks.keys().map(|_| Vec::new()).collect();
        for (id, block) in &self.blocks {
            block.successors().for_each(|it| all[it].push(id));
        }
        all
    }

    /// Drops the blocks that cannot be reached, and numbers the others in reverse postorder.
    pub(crate) fn renumber(&mut self) {
        let order =
            super::flow::postorder(Self::ENTRY, |it| self.blocks[it].successors().collect());
        let (mut old, mut numbers) = (std::mem::take(&mut self.blocks), SecondaryMap::new());
        for &id in order.iter().rev() {
            numbers[id] = self.blocks.push(std::mem::take(&mut old[id]));
        }
        for block in self.blocks.values_mut() {
            block
                .edges_mut()
                .for_each(|it| it.target = numbers[it.target]);
            if let End::Call { next, .. } = &mut block.end {
                *next = numbers[*next];
            }
        }
    }
}
