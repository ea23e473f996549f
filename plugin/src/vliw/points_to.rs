//! Which objects each value of the program may point into, by Andersen's method.
//!
//! It ignores the order of statements, calling contexts and offsets. Values of every type take part,
//! since a pointer may be copied as bytes. An integer that becomes a pointer may point anywhere.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{callers, definitions, library};
use crate::bridge::ir::{Function, Module, Opcode, Value};

/// A larger set counts as anything.
const MOST_OBJECTS: usize = 32;
/// If the sets still grow after this many rounds, all count as anything.
const MOST_ROUNDS: usize = 200;

/// A value, a function's result, or the content of an object, which also stands for the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Objects {
    /// Sorted.
    Among(SmallVec<[Node; 2]>),
    Any,
}

impl Objects {
    pub const NONE: Self = Self::Among(SmallVec::new_const());

    /// Says whether that changed anything.
    pub fn add(&mut self, more: &Self) -> bool {
        let Self::Among(own) = self else {
            return false;
        };
        if let Self::Among(more) = more {
            let before = own.len();
            for object in more {
                if let Err(position) = own.binary_search(object) {
                    own.insert(position, *object);
                }
            }
            if own.len() <= MOST_OBJECTS {
                return own.len() > before;
            }
        }
        *self = Self::Any;
        true
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Among(one), Self::Among(other)) => one.iter().any(|it| other.contains(it)),
            _ => *self != Self::NONE && *other != Self::NONE,
        }
    }
}

#[derive(Clone, Copy)]
enum Rule {
    Copy { to: Node, from: Node },
    Load { to: Node, address: Node },
    Store { address: Node, from: Node },
}

pub struct PointsTo<'m> {
    sets: PrimaryMap<Node, Objects>,
    nodes: FxHashMap<Value<'m>, Node>,
    results: FxHashMap<Function<'m>, Node>,
    rules: Vec<Rule>,
    anything: Node,
    /// What is stored through pointers to anywhere, and so may be in any object.
    scattered: Node,
}

impl<'m> PointsTo<'m> {
    pub fn of(module: Module<'m>) -> Self {
        let mut sets = PrimaryMap::new();
        let mut analysis = Self {
            anything: sets.push(Objects::Any),
            scattered: sets.push(Objects::NONE),
            sets,
            nodes: FxHashMap::default(),
            results: FxHashMap::default(),
            rules: Vec::new(),
        };
        for global in module.globals() {
            if let Some(initial) = global.initializer() {
                analysis.store(global.value(), initial);
            }
        }
        for function in definitions(module) {
            if callers::known_calls(function).is_none() {
                function
                    .parameters()
                    .into_iter()
                    .for_each(|it| analysis.give_up_on(it));
            }
            function
                .instructions()
                .into_iter()
                .for_each(|it| analysis.add_rules(it));
        }
        if !(0..MOST_ROUNDS).any(|_| !analysis.apply_rules()) {
            analysis
                .sets
                .values_mut()
                .for_each(|set| *set = Objects::Any);
        }
        analysis
    }

    /// Never empty: a pointer to nothing known may have been made in a way that this does not follow.
    pub fn objects(&self, pointer: Value<'m>) -> &Objects {
        let set = self.nodes.get(&pointer).map(|&node| &self.sets[node]);
        set.filter(|&it| *it != Objects::NONE)
            .unwrap_or(&Objects::Any)
    }

    fn node(&mut self, value: Value<'m>) -> Node {
        if let Some(&node) = self.nodes.get(&value) {
            return node;
        }
        let node = self.sets.push(Objects::NONE);
        self.nodes.insert(value, node);
        if value.as_global().is_some() || value.is(Opcode::Alloca) || is_allocation(value) {
            let object = self.sets.push(Objects::NONE);
            self.sets[node] = Objects::Among(SmallVec::from_slice(&[object]));
        } else if value.expression_opcode() == Some(Opcode::IntToPtr) {
            self.give_up_on(value);
        } else if value.is_constant() && value.as_function().is_none() {
            value.operands().for_each(|part| self.copy(value, part));
        }
        node
    }

    fn result(&mut self, function: Function<'m>) -> Node {
        *self
            .results
            .entry(function)
            .or_insert_with(|| self.sets.push(Objects::NONE))
    }

    fn give_up_on(&mut self, value: Value<'m>) {
        let node = self.node(value);
        self.sets[node] = Objects::Any;
    }

    fn copy(&mut self, to: Value<'m>, from: Value<'m>) {
        if from.constant_word(0).is_none() {
            let (to, from) = (self.node(to), self.node(from));
            self.rules.push(Rule::Copy { to, from });
        }
    }

    fn store(&mut self, address: Value<'m>, from: Value<'m>) {
        let (address, from) = (self.node(address), self.node(from));
        self.rules.push(Rule::Store { address, from });
    }

    fn add_rules(&mut self, instruction: Value<'m>) {
        let operand = |index| instruction.operand(index);
        match instruction.opcode() {
            Some(Opcode::Br | Opcode::ICmp | Opcode::FCmp) => {}
            Some(Opcode::Alloca) => _ = self.node(instruction),
            Some(Opcode::IntToPtr) => self.give_up_on(instruction),
            Some(Opcode::Gep) => self.copy(instruction, operand(0)),
            Some(Opcode::Store) => self.store(operand(1), operand(0)),
            Some(Opcode::Load) => {
                let (to, address) = (self.node(instruction), self.node(operand(0)));
                self.rules.push(Rule::Load { to, address });
            }
            Some(Opcode::Ret) => {
                for value in instruction.operands() {
                    let (to, from) = (
                        self.result(instruction.block().function()),
                        self.node(value),
                    );
                    self.rules.push(Rule::Copy { to, from });
                }
            }
            Some(Opcode::Call) => self.add_call(instruction),
            _ => instruction
                .operands()
                .for_each(|it| self.copy(instruction, it)),
        }
    }

    fn add_call(&mut self, call: Value<'m>) {
        let arguments = call.arguments();
        if call.intrinsic() == Some("llvm.va_start") {
            let address = self.node(arguments[0]);
            self.rules.push(Rule::Store {
                address,
                from: self.anything,
            });
        } else if call.intrinsic().is_some() {
            arguments.into_iter().for_each(|it| self.copy(call, it));
        } else if let Some(callee) = call.callee().filter(|it| it.has_body()) {
            for (parameter, argument) in callee.parameters().into_iter().zip(arguments) {
                self.copy(parameter, argument);
            }
            let (to, from) = (self.node(call), self.result(callee));
            self.rules
                .extend((!is_allocation(call)).then_some(Rule::Copy { to, from }));
        } else {
            self.give_up_on(call);
        }
    }

    /// Says whether any set grew.
    fn apply_rules(&mut self) -> bool {
        let sets = &mut self.sets;
        let mut has_grown = false;
        let mut flow = |sets: &mut PrimaryMap<Node, Objects>, to: Node, from: Node| {
            if sets[from] != Objects::NONE {
                let more = sets[from].clone();
                has_grown |= sets[to].add(&more);
            }
        };
        for &rule in &self.rules {
            match rule {
                Rule::Copy { to, from } => flow(sets, to, from),
                Rule::Load { to, address } => match sets[address].clone() {
                    Objects::Among(objects) => {
                        objects
                            .into_iter()
                            .chain([self.scattered])
                            .for_each(|it| flow(sets, to, it));
                    }
                    Objects::Any => flow(sets, to, self.anything),
                },
                Rule::Store { address, from } => match sets[address].clone() {
                    Objects::Among(objects) => {
                        objects.into_iter().for_each(|it| flow(sets, it, from))
                    }
                    Objects::Any => flow(sets, self.scattered, from),
                },
            }
        }
        has_grown
    }
}

pub fn is_allocation(value: Value) -> bool {
    value
        .callee()
        .is_some_and(|it| library::ALLOCATORS.contains(&it.name().as_str()))
}
