//! Spill code. It is bound here, to the value's own cluster or else the nearest with a MEM unit, and the post-pass schedules it.

use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Opcode};

use super::lives::share_bundle;
use crate::fabric::Fabric;
use crate::ir::{BlockId, Function, Operand, Operation, Value};

/// How hard a block must try to leave registers free.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd)]
pub enum Pressure {
    /// A reload comes early enough to hide its latency, and serves the uses that soon follow.
    #[default]
    Low,
    High,
    /// Even its bundles are taken apart.
    Extreme,
}

fn memory_near(fabric: &Fabric, home: ClusterId) -> ClusterId {
    fabric
        .able(Opcode::Spill)
        .iter()
        .min_by_key(|&it| fabric.distance(home, it) + fabric.distance(it, home))
        .expect("a machine has a MEM unit")
}

/// Returns where it ends up.
fn carry(
    fabric: &Fabric,
    mut value: Value,
    [from, to]: [ClusterId; 2],
    list: &mut Vec<Operation>,
    register: &mut impl FnMut(ClusterId) -> Value,
) -> Value {
    for hop in fabric.route(from, to) {
        let copy = register(hop.to);
        list.push(
            Operation::new(
                hop.opcode,
                Some(copy),
                &[std::mem::replace(&mut value, copy).into()],
            )
            .on(hop.site),
        );
    }
    value
}

/// `register` gives one for the value to pass through in a cluster.
pub fn store(
    fabric: &Fabric,
    value: Value,
    home: ClusterId,
    slot: i32,
    mut register: impl FnMut(ClusterId) -> Value,
) -> Vec<Operation> {
    let (site, mut list) = (memory_near(fabric, home), Vec::new());
    let value = carry(fabric, value, [home, site], &mut list, &mut register);
    list.push(
        Operation::new(
            Opcode::Spill,
            None,
            &[Operand::Stack, Operand::number(slot), value.into()],
        )
        .on(site),
    );
    list
}

pub fn load(
    fabric: &Fabric,
    value: Value,
    home: ClusterId,
    slot: i32,
    mut register: impl FnMut(ClusterId) -> Value,
) -> Vec<Operation> {
    let (site, mut register) = (memory_near(fabric, home), |it| {
        if it == home { value } else { register(it) }
    });
    let loaded = register(site);
    let mut list = vec![
        Operation::new(
            Opcode::Reload,
            Some(loaded),
            &[Operand::Stack, Operand::number(slot)],
        )
        .on(site),
    ];
    carry(fabric, loaded, [site, home], &mut list, &mut register);
    list
}

/// Gives each operation on a spilled value a short-lived one in its place. Edges keep theirs.
pub fn rewrite(
    function: &mut Function,
    id: BlockId,
    slots: &FxHashMap<Value, i32>,
    pressure: Pressure,
    fabric: &Fabric,
) {
    let mut operations = std::mem::take(&mut function.blocks[id].operations);
    let (lead, reach) = if pressure == Pressure::Low {
        (fabric.machine.latencies.load + 1, 6)
    } else {
        (0, 0)
    };
    // Each new operation goes ahead of the old one with this index.
    let mut added = Vec::<(usize, Operation)>::new();
    // For a spilled value: its stand-in, the cycle in which that was last used, and where it is in memory by.
    let mut present = FxHashMap::<Value, (Value, u32, usize)>::default();
    let mut starts = Vec::<(u32, usize)>::new();
    let lengths = Vec::from_iter(operations.chunk_by(share_bundle).map(<[_]>::len));
    let mut start = 0;
    for length in lengths {
        let end = start + length;
        let Some(cycle) = operations[start].cycle else {
            start = end;
            continue;
        };
        starts.push((cycle, start));
        for operation in &mut operations[start..end] {
            for (position, value) in Vec::from_iter(
                operation
                    .register_sources()
                    .filter_map(|(position, it)| Some((position, it.value()?))),
            ) {
                let Some(&slot) = slots.get(&value) else {
                    continue;
                };
                let known = present.get(&value).copied();
                let (home, stored) = (function.home(value), known.map_or(0, |it| it.2));
                let stand_in = known
                    .filter(|it| cycle <= it.1 + reach || stored > start)
                    .map(|it| it.0)
                    .unwrap_or_else(|| {
                        let (stand_in, place) = (
                            function.values.push(Some(home)),
                            starts[starts.partition_point(|it| it.0 + lead < cycle)]
                                .1
                                .max(stored),
                        );
                        added.extend(
                            load(fabric, stand_in, home, slot, |it| {
                                function.values.push(Some(it))
                            })
                            .into_iter()
                            .map(|it| (place, it)),
                        );
                        stand_in
                    });
                present.insert(value, (stand_in, cycle, stored));
                operation.set_source(position, stand_in);
            }
        }
        for index in start..end {
            let Some((value, &slot)) = operations[index]
                .result
                .and_then(|it| Some((it, slots.get(&it)?)))
            else {
                continue;
            };
            let (home, ready) = (
                function.home(value),
                cycle + lead.min(fabric.cost_of(function, &operations[index]).1 as u32),
            );
            let is_due = |it: &Operation| {
                it.exit.is_some() || it.cycle.is_some_and(|it| it > cycle && it >= ready)
            };
            let place = index
                + operations[index..]
                    .iter()
                    .take_while(|it| !is_due(it))
                    .count();
            let stand_in = *operations[index]
                .result
                .insert(function.values.push(Some(home)));
            added.extend(
                store(fabric, stand_in, home, slot, |it| {
                    function.values.push(Some(it))
                })
                .into_iter()
                .map(|it| (place, it)),
            );
            present.insert(value, (stand_in, cycle, place));
        }
        start = end;
    }
    added.extend(operations.into_iter().enumerate());
    added.sort_by_key(|it| it.0);
    function.blocks[id].operations = added.into_iter().map(|it| it.1).collect();
}
