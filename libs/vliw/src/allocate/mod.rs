//! Register allocation on scheduled code, each cluster for itself.

mod colour;
mod edges;
mod lives;
mod registers;
mod spill;
mod webs;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fabric::Fabric;
use crate::ir::flow::Flow;
use crate::ir::{BlockId, End, Function, Immediate, Symbol, Value};
use colour::Colourer;
use edges::Resolver;
use lives::Lives;
pub use lives::share_bundle;
pub use registers::{Clobbers, Registers};
use spill::Pressure;

const SLOT_BYTES: i32 = 8;

struct Allocator<'a> {
    fabric: &'a Fabric<'a>,
    registers: Registers,
    callees: &'a FxHashMap<Symbol, Clobbers>,
    flow: Flow,
}

impl Allocator<'_> {
    /// Those of a block's call. A callee that is not known, or not finished, may change all.
    fn clobbers(&self, end: &End) -> impl Iterator<Item = usize> {
        let symbol = |it: Immediate| it.symbol.filter(|_| it.offset == 0);
        let known = end
            .operands()
            .next()
            .and_then(|it| self.callees.get(&symbol(it.immediate()?)?));
        let passed = self.registers.passed(0)..self.registers.passed(end.operands().count());
        (0..self.registers.count())
            .filter(move |it| known.is_none_or(|known| known[*it]) || passed.contains(it))
    }

    fn constrain(&self, function: &Function, lives: &Lives, colourer: &mut Colourer) {
        for &(block, segment) in &lives.calls {
            self.clobbers(&function.blocks[block].end)
                .for_each(|it| colourer.reserve(it, segment));
        }
        let mut wish =
            |value: Value, position| colourer.wishes[value] = Some(self.registers.passed(position));
        function.blocks[Function::ENTRY]
            .parameters
            .iter()
            .zip(0..)
            .for_each(|(&it, position)| wish(it, position));
        for end in function
            .blocks
            .values()
            .map(|it| &it.end)
            .filter(|it| it.edge().is_none())
        {
            end.operands().zip(0..).for_each(|(it, position)| {
                it.value().into_iter().for_each(|it| wish(it, position))
            });
            end.successor()
                .iter()
                .flat_map(|&it| function.blocks[it].parameters.iter().zip(1..))
                .for_each(|(&it, position)| wish(it, position));
        }
    }

    /// Spills until the rest has registers. Fails with the blocks in which even the spill code has none.
    fn attempt(
        &self,
        function: &mut Function,
        pressures: &SecondaryMap<BlockId, Pressure>,
    ) -> Result<(), FxHashSet<BlockId>> {
        let (first_stand_in, copies) = (
            function.values.next_key(),
            webs::copies(function, &self.flow),
        );
        let (mut slots, mut offsets, mut families) = (
            FxHashMap::default(),
            FxHashMap::default(),
            FxHashMap::default(),
        );
        let spare_slot = function.frame_bytes as i32;
        loop {
            let lives = Lives::of(function, &self.flow);
            let values = lives
                .segments
                .iter()
                .filter(|it| !it.1.is_empty() && !slots.contains_key(&it.0));
            let webs = webs::join(&Vec::from_iter(values.map(|it| it.0)), &copies, &lives);
            if slots.is_empty() {
                // The parts of a web share a slot, so that they need no copies in memory.
                families.extend(
                    webs.iter()
                        .flat_map(|web| web.members.iter().map(|&it| (it, web.members[0]))),
                );
            }
            let is_spillable = |it| it < first_stand_in;
            let mut colourer =
                Colourer::new(function, &self.registers, &lives, &copies, &is_spillable);
            self.constrain(function, &lives, &mut colourer);
            let homeless = colourer.run(webs);
            if homeless.is_empty() {
                let spilled = if slots.is_empty() {
                    0
                } else {
                    (offsets.len() + 1).next_multiple_of(2) as i32
                };
                let (frame_bytes, assigned) = (
                    spare_slot + SLOT_BYTES * spilled,
                    &colourer.assigned.clone(),
                );
                Resolver {
                    fabric: self.fabric,
                    registers: &self.registers,
                    assigned,
                    slots: &slots,
                    spare_slot,
                    frame_bytes,
                }
                .run(function);
                return Ok(());
            }
            let crowded = FxHashSet::from_iter(
                homeless
                    .iter()
                    .filter(|&&it| !is_spillable(it))
                    .map(|&it| lives.owner[it]),
            );
            if !crowded.is_empty() {
                return Err(crowded);
            }
            for value in homeless {
                let next = spare_slot + SLOT_BYTES * (offsets.len() + 1) as i32;
                slots.insert(value, *offsets.entry(families[&value]).or_insert(next));
            }
            function
                .blocks
                .keys()
                .for_each(|it| spill::rewrite(function, it, &slots, pressures[it], self.fabric));
        }
    }
}

/// Leaves code on registers, which [`crate::finish`] has yet to schedule in part. Returns what the function may change.
pub fn run(
    function: &mut Function,
    callees: &FxHashMap<Symbol, Clobbers>,
    fabric: &Fabric,
) -> (Registers, Clobbers) {
    let allocator = Allocator {
        fabric,
        registers: Registers::add_to(function, fabric),
        callees,
        flow: Flow::of(function),
    };
    let mut clobbers = vec![false; allocator.registers.count() + 1];
    let calls = function
        .blocks
        .values()
        .filter(|it| matches!(it.end, End::Call { .. }));
    calls
        .flat_map(|it| allocator.clobbers(&it.end))
        .for_each(|it| clobbers[it] = true);
    let (mut original, mut pressures) = (function.clone(), SecondaryMap::new());
    while let Err(crowded) = allocator.attempt(function, &pressures) {
        for id in crowded {
            assert!(
                pressures[id] != Pressure::Extreme,
                "one operation fits any cluster's registers"
            );
            pressures[id] = if pressures[id] == Pressure::Low {
                Pressure::High
            } else {
                Pressure::Extreme
            };
            if pressures[id] == Pressure::Extreme {
                original.blocks[id]
                    .operations
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(it, cycle)| it.cycle = Some(cycle));
            }
        }
        function.clone_from(&original);
    }
    let written = function.blocks.values().flat_map(|it| it.definitions());
    written.for_each(|it| clobbers[allocator.registers.number(it)] = true);
    (allocator.registers, clobbers)
}
