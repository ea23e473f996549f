//! Loops of one block, with a preheader of their own and values that leave only as arguments.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw_machine::Opcode;

use super::simplify;
use crate::ir::linear::{Forms, Linear};
use crate::ir::{
    Block, BlockId, Edge, End, Function, Operand, Operation, Renaming, Value, liveness,
};

/// The body's last jump is its only back edge, and none of its parameters is the same in every iteration.
#[derive(Clone, Copy)]
pub struct SimpleLoop {
    pub preheader: BlockId,
    pub body: BlockId,
}

/// `visit` may add blocks, and change those of its own loop. The function is simplified afterwards.
pub fn for_each(function: &mut Function, mut visit: impl FnMut(&mut Function, SimpleLoop, &Forms)) {
    for (id, block) in &mut function.blocks {
        if block
            .last_branch()
            .and_then(|it| it.exit.as_ref())
            .is_some_and(|it| it.target == id)
        {
            block.invert();
        }
    }
    let is_simple = |&id: &BlockId| {
        let block = &function.blocks[id];
        block.end.edge().is_some_and(|it| it.target == id)
            && block.exits().next().is_some()
            && block.exits().all(|it| it.target != id)
    };
    let bodies = Vec::from_iter(function.blocks.keys().filter(is_simple));
    if bodies.is_empty() {
        return;
    }
    liveness::close(function, |it| bodies.binary_search(&it).is_ok());
    let predecessors = function.predecessors();
    let enclosed = FxHashSet::from_iter(
        bodies
            .iter()
            .flat_map(|&it| function.blocks[it].definitions())
            .map(Operand::from),
    );
    let loops = Vec::from_iter(
        bodies
            .iter()
            .map(|&it| SimpleLoop::prepare(function, it, &predecessors[it], &enclosed)),
    );
    let forms = Forms::of(function);
    loops.into_iter().for_each(|it| visit(function, it, &forms));
    simplify(function);
}

impl SimpleLoop {
    fn prepare(
        function: &mut Function,
        body: BlockId,
        predecessors: &[BlockId],
        enclosed: &FxHashSet<Operand>,
    ) -> Self {
        let (preheader, mut renaming) = (function.blocks.next_key(), Renaming::default());
        let mut incoming = Vec::new();
        for &other in predecessors.iter().filter(|&&it| it != body) {
            for edge in function.blocks[other]
                .edges_mut()
                .filter(|it| it.target == body)
            {
                edge.target = preheader;
                incoming.push(edge.arguments.clone());
            }
        }
        let parameters = function.new_values(function.blocks[body].parameters.len());
        let block = &mut function.blocks[body];
        let carried = std::mem::take(&mut block.parameters)
            .into_iter()
            .zip(block.end.operands().collect::<Vec<_>>());
        let (mut first, mut following) = (Vec::new(), Vec::new());
        for (index, (parameter, next)) in carried.enumerate() {
            let is_shared = incoming
                .iter()
                .all(|it| it[index] == incoming[0][index] && !enclosed.contains(&it[index]));
            let start = if is_shared {
                incoming[0][index]
            } else {
                parameters[index].into()
            };
            if next == parameter.into() {
                renaming.set(parameter, start);
            } else {
                block.parameters.push(parameter);
                first.push(start);
                following.push(next);
            }
        }
        block.end = End::Jump(Edge::new(body, following));
        block.rename(|it| renaming.of(it.into()));
        function
            .blocks
            .push(Block::jumping(parameters, Edge::new(body, first)));
        Self { preheader, body }
    }

    /// What each parameter starts with.
    pub fn starts(self, function: &Function) -> Vec<Operand> {
        function.blocks[self.preheader].end.operands().collect()
    }

    /// Adds a parameter.
    pub fn carry(self, function: &mut Function, parameter: Value, start: Operand, next: Operand) {
        function.blocks[self.body].parameters.push(parameter);
        for (block, argument) in [(self.preheader, start), (self.body, next)] {
            if let End::Jump(edge) = &mut function.blocks[block].end {
                edge.arguments.push(argument);
            }
        }
    }

    /// Computes something in the preheader.
    pub fn prepare_value(
        self,
        function: &mut Function,
        opcode: Opcode,
        operands: &[Operand],
    ) -> Operand {
        let result = function.new_value();
        function.blocks[self.preheader]
            .operations
            .push(Operation::new(opcode, Some(result), operands));
        result.into()
    }

    pub fn prepare_multiple(
        self,
        function: &mut Function,
        operand: Operand,
        factor: i32,
    ) -> Operand {
        let (opcode, by) = match factor.count_ones() {
            1 => (Opcode::Sll, factor.trailing_zeros() as i32),
            _ => (Opcode::Mul, factor),
        };
        self.prepare_value(function, opcode, &[operand, Operand::number(by)])
    }

    /// Computes in the preheader what a form of the parameters and of invariants is in the first iteration.
    pub fn prepare_form(self, function: &mut Function, form: &Linear) -> Operand {
        let mut first = Renaming::default();
        first.bind(
            &function.blocks[self.body].parameters,
            &self.starts(function),
        );
        let sum = form
            .terms
            .iter()
            .fold(Operand::ZERO, |sum, &(operand, factor)| {
                let term = self.prepare_multiple(function, first.of(operand), factor);
                self.prepare_value(function, Opcode::Add, &[sum, term])
            });
        self.prepare_value(
            function,
            Opcode::Add,
            &[sum, Operand::Immediate(form.constant)],
        )
    }

    /// Moves out what is the same in every iteration.
    pub fn hoist(self, function: &mut Function) {
        let body = &function.blocks[self.body];
        let mut varying = FxHashSet::from_iter(body.parameters.iter().copied());
        let stored = FxHashSet::from_iter(
            body.operations
                .iter()
                .filter(|it| it.is_store())
                .filter_map(|it| Some(it.access?.class)),
        );
        let (invariant, rest): (Vec<_>, Vec<_>) =
            body.operations.iter().cloned().partition(|operation| {
                let is_stored = operation.access.is_some_and(|own| {
                    stored
                        .iter()
                        .any(|&it| function.classes_may_alias(it, own.class))
                });
                let varies = !operation.is_harmless()
                    || is_stored
                    || operation.reads().any(|it| varying.contains(&it));
                varying.extend(operation.result.filter(|_| varies));
                !varies
            });
        function.blocks[self.preheader].operations.extend(invariant);
        function.blocks[self.body].operations = rest;
    }

    /// The position of the parameter that counts the iterations down to the only exit.
    pub fn counter(self, function: &Function) -> Option<usize> {
        let body = &function.blocks[self.body];
        let branch = body.last_branch().filter(|it| {
            it.opcode == Opcode::Beq && it.operands[1] == Operand::ZERO && body.exits().count() == 1
        })?;
        let position = body
            .end
            .operands()
            .position(|it| it == branch.operands[0])?;
        let step = body
            .operations
            .iter()
            .find(|it| it.result.map(Operand::from) == Some(branch.operands[0]))?;
        (step.opcode == Opcode::Add
            && step.operands[..] == [body.parameters[position].into(), Operand::number(-1)])
        .then_some(position)
    }
}

/// How the values of a simple loop's body change from one iteration to the next.
pub struct Steps {
    varying: FxHashSet<Value>,
    /// The parameters that step by the same amount each time.
    inductions: FxHashMap<Value, Linear>,
    /// See [`Block::iterations`].
    pub mark: Option<Value>,
}

impl Steps {
    pub fn of(body: &Block, forms: &Forms) -> Self {
        let varying = FxHashSet::from_iter(body.definitions());
        let step = |(&parameter, next): (&Value, Operand)| {
            let mut step = forms.form(next);
            step.terms.remove(
                step.terms
                    .iter()
                    .position(|&it| it == (parameter.into(), 1))?,
            );
            let is_fixed = step
                .terms
                .iter()
                .filter_map(|it| it.0.value())
                .all(|it| !varying.contains(&it));
            (is_fixed && step.constant.symbol.is_none()).then_some((parameter, step))
        };
        let inductions = body
            .parameters
            .iter()
            .zip(body.end.operands())
            .filter_map(step)
            .collect();
        Self {
            varying,
            inductions,
            mark: body.iterations,
        }
    }

    pub fn varies(&self, operand: Operand) -> bool {
        operand.value().is_some_and(|it| self.varying.contains(&it))
    }

    pub fn of_form(&self, form: &Linear) -> Option<Linear> {
        let mut varying = form.terms.iter().filter(|it| self.varies(it.0));
        varying.try_fold(Linear::default(), |sum, &(operand, factor)| {
            sum.plus(
                &self
                    .inductions
                    .get(&operand.value()?)?
                    .clone()
                    .times(factor)?,
            )
        })
    }
}
