//! Puts registers in the place of values, and turns edges, calls and returns into copies and jumps.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Opcode};

use super::registers::Registers;
use super::spill;
use crate::fabric::Fabric;
use crate::ir::{Block, Edge, End, Function, Operand, Operation, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Register(Value),
    Slot(i32),
}

#[derive(Clone, Copy)]
struct Move {
    cluster: ClusterId,
    from: Place,
    to: Place,
}

pub struct Resolver<'a> {
    pub fabric: &'a Fabric<'a>,
    pub registers: &'a Registers,
    pub assigned: &'a SecondaryMap<Value, Option<usize>>,
    pub slots: &'a FxHashMap<Value, i32>,
    /// A slot through which a cycle of copies can go. It is there if any other is.
    pub spare_slot: i32,
    pub frame_bytes: i32,
}

impl Resolver<'_> {
    fn place(&self, value: Value) -> Place {
        self.assigned[value].map_or_else(
            || Place::Slot(self.slots[&value]),
            |it| Place::Register(self.registers.value(it)),
        )
    }

    fn passed(&self, position: usize) -> Value {
        self.registers.value(self.registers.passed(position))
    }

    fn emit(&self, Move { cluster, from, to }: Move, list: &mut Vec<Operation>) {
        let scratch = |it| self.registers.scratch(it);
        match (from, to) {
            (Place::Register(from), Place::Register(to)) => {
                list.push(Operation::new(Opcode::Mv, Some(to), &[from.into()]).on(cluster))
            }
            (Place::Register(from), Place::Slot(slot)) => {
                list.extend(spill::store(self.fabric, from, cluster, slot, scratch))
            }
            (Place::Slot(slot), Place::Register(to)) => {
                list.extend(spill::load(self.fabric, to, cluster, slot, scratch))
            }
            (Place::Slot(_), Place::Slot(_)) => {
                let through = Place::Register(scratch(cluster));
                [(from, through), (through, to)]
                    .into_iter()
                    .for_each(|(from, to)| self.emit(Move { cluster, from, to }, list));
            }
        }
    }

    /// The moves are to act as if all were made at once.
    fn sequence(&self, moves: impl Iterator<Item = Move>) -> Vec<Operation> {
        let (mut moves, mut list) = (
            Vec::from_iter(moves.filter(|it| it.from != it.to)),
            Vec::new(),
        );
        while let Some(&first) = moves.first() {
            match moves
                .iter()
                .position(|one| moves.iter().all(|it| it.from != one.to))
            {
                Some(free) => self.emit(moves.remove(free), &mut list),
                None => {
                    // Memory needs the scratch registers.
                    let has_slots = moves.iter().any(|it| matches!(it.to, Place::Slot(_)));
                    let aside = if has_slots {
                        Place::Slot(self.spare_slot)
                    } else {
                        Place::Register(self.registers.scratch(first.cluster))
                    };
                    self.emit(Move { to: aside, ..first }, &mut list);
                    moves
                        .iter_mut()
                        .filter(|it| it.from == first.from)
                        .for_each(|it| it.from = aside);
                }
            }
        }
        list
    }

    fn along(&self, function: &Function, edge: &Edge) -> Vec<Operation> {
        let pairs = edge
            .arguments
            .iter()
            .zip(&function.blocks[edge.target].parameters);
        self.sequence(pairs.filter_map(|(from, &to)| {
            Some(Move {
                cluster: function.home(to),
                from: self.place(from.value()?),
                to: self.place(to),
            })
        }))
    }

    fn pass(&self, operands: impl Iterator<Item = Operand>) -> Vec<Operation> {
        let values = operands
            .enumerate()
            .filter_map(|(position, it)| Some((position, it.value()?)));
        self.sequence(values.map(|(position, it)| Move {
            cluster: self.fabric.lead,
            from: self.place(it),
            to: Place::Register(self.passed(position)),
        }))
    }

    fn receive(&self, parameters: &[Value], first: usize) -> Vec<Operation> {
        let positions = parameters.iter().zip(first..);
        self.sequence(positions.map(|(&it, position)| Move {
            cluster: self.fabric.lead,
            from: Place::Register(self.passed(position)),
            to: self.place(it),
        }))
    }

    fn move_stack(&self, bytes: i32) -> Option<Operation> {
        let operation = Operation::new(
            Opcode::Add,
            Some(self.registers.stack()),
            &[Operand::Stack, Operand::number(bytes)],
        );
        (bytes != 0).then(|| operation.on(self.fabric.able(Opcode::Add).nearest(self.fabric.lead)))
    }

    /// Afterwards no block has parameters, and each ends with a jump or not at all.
    pub fn run(&self, function: &mut Function) {
        let register = |it: Value| {
            self.registers
                .value(self.assigned[it].expect("operations use no spilled value"))
        };
        let (mut blocks, mut arrivals) = (function.blocks.clone(), Vec::new());
        let entry = self.receive(&function.blocks[Function::ENTRY].parameters, 0);
        arrivals.push((
            Function::ENTRY,
            self.move_stack(-self.frame_bytes)
                .into_iter()
                .chain(entry)
                .collect(),
        ));
        for id in function.blocks.keys() {
            let mut block = std::mem::take(&mut blocks[id]);
            let (has_branch, mut detour) = (block.last_branch().is_some(), |edge: &mut Edge| {
                let (operations, direct) = (self.along(function, edge), Edge::new(edge.target, []));
                *edge = Edge::new(
                    blocks.push(Block {
                        operations,
                        length: Some(0),
                        ..Block::jumping(Vec::new(), direct)
                    }),
                    [],
                );
            });
            for operation in &mut block.operations {
                operation.exit.iter_mut().for_each(&mut detour);
                operation.rename(|it| register(it).into());
                operation.result = operation.result.map(register);
            }
            let (link, operands) = (self.passed(0), Vec::from_iter(block.end.operands()));
            match &mut block.end {
                End::Jump(edge) if has_branch => detour(edge),
                End::Jump(edge) => {
                    block.operations.extend(self.along(function, edge));
                    edge.arguments.clear();
                }
                &mut End::Call { callee, next, .. } => {
                    block.operations.extend(self.pass(operands.into_iter()));
                    let target = callee.value().map_or(callee, |_| link.into());
                    block.operations.push(
                        Operation::new(Opcode::Jal, Some(link), &[target]).on(self.fabric.lead),
                    );
                    arrivals.push((next, self.receive(&function.blocks[next].parameters, 1)));
                    block.end = End::Jump(Edge::new(next, []));
                }
                End::Return(_) => {
                    block.operations.extend(
                        self.pass(operands.into_iter())
                            .into_iter()
                            .chain(self.move_stack(self.frame_bytes)),
                    );
                    block
                        .operations
                        .push(Operation::new(Opcode::J, None, &[link.into()]).on(self.fabric.lead));
                    block.end = End::Halt;
                }
                End::Halt => {}
            }
            block.parameters.clear();
            blocks[id] = block;
        }
        arrivals
            .into_iter()
            .for_each(|(id, copies): (_, Vec<_>)| _ = blocks[id].operations.splice(..0, copies));
        function.blocks = blocks;
    }
}
