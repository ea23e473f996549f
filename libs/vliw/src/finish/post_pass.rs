//! Schedules spill code, copies and jumps into the free slots of finished bundles, which stay whole and in order.
//!
//! It also follows results that are in flight from block to block, and delays whatever would meet one.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_vliw_machine::{Opcode, Unit};

use crate::allocate::{Registers, share_bundle};
use crate::fabric::Fabric;
use crate::ir::{Block, BlockId, Function, Operand, Operation, Value};
use crate::table::Table;

/// For some registers, the cycle of a block from which they can be read.
type InFlight = FxHashMap<Value, i32>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Register(Value),
    Slot(Operand),
}

#[derive(Clone, Copy)]
struct History {
    read: i32,
    written: i32,
    ready: i32,
}

const UNTOUCHED: History = History {
    read: 0,
    written: -1,
    ready: i32::MIN / 2,
};

struct Packer<'a> {
    function: &'a Function,
    fabric: &'a Fabric<'a>,
    stack: Value,
    table: Table<'a>,
    cells: FxHashMap<Cell, History>,
    /// The last cycles of a bundle, of a branch, and in which anything issued.
    bundle: i32,
    branch: i32,
    busy: i32,
    /// An exit waits for the results of added code, or the wait would come inside a loop.
    added_ready: i32,
    leaving: Vec<(BlockId, InFlight)>,
}

impl Packer<'_> {
    fn reads(&self, operation: &Operation) -> Vec<(Cell, i32)> {
        let registers = operation.sources().filter_map(|it| match it {
            Operand::Value(value) => Some((
                Cell::Register(value),
                self.fabric
                    .wait(self.function.home(value), operation.site()),
            )),
            Operand::Stack => Some((Cell::Register(self.stack), 0)),
            Operand::Immediate(_) => None,
        });
        registers
            .chain(
                (operation.opcode == Opcode::Reload)
                    .then(|| (Cell::Slot(operation.operands[1]), 0)),
            )
            .collect()
    }

    fn write(operation: &Operation) -> Option<Cell> {
        operation
            .result
            .map(Cell::Register)
            .or((operation.opcode == Opcode::Spill).then(|| Cell::Slot(operation.operands[1])))
    }

    fn history(&self, cell: Cell) -> History {
        self.cells.get(&cell).copied().unwrap_or(UNTOUCHED)
    }

    fn earliest(&self, operation: &Operation) -> i32 {
        let latency = self.fabric.cost_of(self.function, operation).1;
        let reads = self
            .reads(operation)
            .into_iter()
            .map(|(cell, wait)| self.history(cell).ready + wait);
        let write = Self::write(operation)
            .map(|it| self.history(it))
            .map(|it| it.read.max(it.written + 1).max(it.ready - latency + 1));
        let end = is_branch(operation).then(|| self.busy.max(self.added_ready - 1));
        // Other functions take it that nothing is in flight.
        let is_far = is_branch(operation) && operation.exit.is_none();
        let drained = self
            .cells
            .values()
            .filter(|_| is_far)
            .map(|it| it.ready + self.fabric.longest_wait - 1)
            .take(if is_far { usize::MAX } else { 0 });
        reads
            .chain(write)
            .chain(end)
            .chain(drained)
            .fold(self.branch + 1, i32::max)
    }

    /// Takes the resources, unless some are lacking.
    fn try_take(&mut self, operations: &[Operation], cycle: i32) -> bool {
        let demands = Vec::from_iter(
            operations
                .iter()
                .map(|it| self.fabric.cost_of(self.function, it).0),
        );
        for (count, demand) in demands.iter().enumerate() {
            if self.table.lacking(cycle, demand).is_some() {
                demands[..count]
                    .iter()
                    .for_each(|it| self.table.release(cycle, it));
                return false;
            }
            self.table.take(cycle, demand);
        }
        true
    }

    fn leave(&mut self, target: BlockId, start: i32) {
        let registers = self.cells.iter().filter_map(|(cell, history)| match cell {
            Cell::Register(value) if history.ready + self.fabric.longest_wait > start => {
                Some((*value, history.ready - start))
            }
            _ => None,
        });
        self.leaving.push((target, registers.collect()));
    }

    fn place(&mut self, operations: &mut [Operation], least: i32) {
        let earliest = operations
            .iter()
            .map(|it| self.earliest(it))
            .fold(least, i32::max);
        let earliest = self.table.earliest(
            earliest,
            &self.fabric.cost_of(self.function, &operations[0]).0,
        );
        let cycle = (earliest..)
            .find(|&it| self.try_take(operations, it))
            .expect("an empty cycle has room");
        for operation in operations.iter_mut() {
            for (cell, _) in self.reads(operation) {
                let history = self.cells.entry(cell).or_insert(UNTOUCHED);
                history.read = history.read.max(cycle);
            }
            let (ready, was_scheduled) = (
                cycle + self.fabric.cost_of(self.function, operation).1,
                operation.cycle.is_some(),
            );
            if let Some(cell) = Self::write(operation) {
                self.cells.insert(
                    cell,
                    History {
                        read: self.history(cell).read,
                        written: cycle,
                        ready,
                    },
                );
            }
            if was_scheduled {
                self.bundle = cycle
            } else {
                self.added_ready = self.added_ready.max(ready)
            }
            (operation.cycle, self.busy) = (Some(cycle as u32), self.busy.max(cycle));
            if is_branch(operation) {
                self.branch = cycle;
            }
        }
        operations
            .iter()
            .filter_map(|it| it.exit.as_ref())
            .for_each(|it| self.leave(it.target, cycle + 1));
    }

    fn pack(&mut self, block: &mut Block) {
        let length = block.length.expect("it is scheduled") as i32;
        for operations in block.operations.chunk_by_mut(share_bundle) {
            let least = match operations[0].cycle {
                Some(cycle) => (cycle as i32).max(self.bundle + 1),
                None if is_branch(&operations[0]) => length - 1,
                None => 0,
            };
            self.place(operations, least);
        }
        let length = length.max(self.busy + 1).max(self.added_ready);
        block.end.successor().inspect(|&it| self.leave(it, length));
        block.operations.sort_by_key(|it| it.cycle);
        block.length = Some(length as u32);
    }
}

/// It leaves the block, or may.
fn is_branch(operation: &Operation) -> bool {
    operation.opcode.unit() == Some(Unit::Branch) && operation.opcode != Opcode::Putc
}

pub fn run(function: &mut Function, registers: &Registers, fabric: &Fabric) {
    let (mut packed, mut arriving) = (
        function.blocks.clone(),
        SecondaryMap::<BlockId, InFlight>::new(),
    );
    // The call itself writes the return address.
    arriving[Function::ENTRY].insert(registers.value(registers.passed(0)), 0);
    let mut pending = BTreeSet::from_iter(function.blocks.keys());
    while let Some(id) = pending.pop_first() {
        let cells = arriving[id]
            .iter()
            .map(|(&register, &ready)| (Cell::Register(register), History { ready, ..UNTOUCHED }))
            .collect();
        let mut packer = Packer {
            function,
            fabric,
            stack: registers.stack(),
            table: fabric.table(),
            cells,
            bundle: -1,
            branch: -1,
            busy: -1,
            added_ready: 0,
            leaving: Vec::new(),
        };
        packed[id].clone_from(&function.blocks[id]);
        packer.pack(&mut packed[id]);
        for (target, (register, ready)) in packer
            .leaving
            .into_iter()
            .flat_map(|(target, all)| all.into_iter().map(move |it| (target, it)))
        {
            if arriving[target]
                .get(&register)
                .is_none_or(|&known| known < ready)
            {
                arriving[target].insert(register, ready);
                pending.insert(target);
            }
        }
    }
    function.blocks = packed;
}
