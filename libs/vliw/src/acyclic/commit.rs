//! Rewrites a block as its schedule says: with transfers, and with a name for each copy of a value.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw_machine::ClusterId;

use super::placer::{Placement, Schedule};
use super::region::{Origin, Region};
use crate::fabric::Fabric;
use crate::homes::Homes;
use crate::ir::{BlockId, Edge, End, Function, Operand, Operation, Value};

struct Names<'a> {
    function: &'a mut Function,
    homes: &'a mut Homes,
    region: &'a Region,
    own: FxHashSet<Value>,
    known: FxHashMap<(usize, ClusterId), Value>,
    parameter_homes: FxHashMap<BlockId, Vec<ClusterId>>,
}

impl Names<'_> {
    fn of(&mut self, item: usize, cluster: ClusterId) -> Value {
        let item_itself = &self.region.items[item];
        *self.known.entry((item, cluster)).or_insert_with(|| {
            let value = item_itself.operand.value();
            let given = value.and_then(|it| self.homes.name(self.function, it, cluster));
            match (value, item_itself.origin) {
                (Some(value), Origin::Offered(_)) => {
                    self.homes.request(self.function, value, cluster)
                }
                (Some(value), origin)
                    if self.own.contains(&value) || matches!(origin, Origin::Held(_)) =>
                {
                    given.unwrap_or_else(|| self.function.values.push(Some(cluster)))
                }
                _ => self.function.values.push(Some(cluster)),
            }
        })
    }

    fn operand(&mut self, operand: Operand, cluster: ClusterId) -> Operand {
        self.of(self.region.item_of[&operand], cluster).into()
    }

    fn edge(&mut self, edge: &mut Edge) {
        for (argument, home) in edge
            .arguments
            .iter_mut()
            .zip(self.parameter_homes[&edge.target].clone())
        {
            *argument = self.operand(*argument, home);
        }
    }
}

fn placed(operation: Operation, placement: &Placement) -> Operation {
    Operation {
        cycle: Some(placement.cycle as u32),
        ..operation.on(placement.site)
    }
}

pub fn commit(
    function: &mut Function,
    id: BlockId,
    homes: &mut Homes,
    region: &Region,
    schedule: &Schedule,
    fabric: &Fabric,
) {
    let mut block = function.blocks[id].clone();
    for (&parameter, home) in region.floating.iter().zip(&schedule.floating) {
        function.values[parameter] = *home;
    }
    block
        .parameters
        .iter()
        .for_each(|&it| _ = function.values[it].get_or_insert(fabric.lead));
    for (operation, placement) in block.operations.iter().zip(&schedule.nodes) {
        operation
            .result
            .inspect(|&it| function.values[it] = Some(placement.to));
    }
    homes.settle(block.definitions());
    let homes_of = |edge: &Edge| {
        (
            edge.target,
            function.blocks[edge.target]
                .parameters
                .iter()
                .map(|&it| function.home(it))
                .collect(),
        )
    };
    let parameter_homes = block.edges().map(homes_of).collect();
    for parameter in &mut block.parameters {
        *parameter = homes
            .name(function, *parameter, function.home(*parameter))
            .expect("it has a home");
    }
    let own = function.blocks[id].definitions().collect();
    let mut names = Names {
        function,
        homes,
        region,
        own,
        known: FxHashMap::default(),
        parameter_homes,
    };

    let mut operations = Vec::new();
    for transfer in &schedule.transfers {
        let (item, placement) = (&region.items[transfer.item], &transfer.placement);
        let source = match item.origin {
            Origin::Constant => item.operand,
            _ => names.of(transfer.item, placement.from[0]).into(),
        };
        operations.push(placed(
            Operation::new(
                transfer.opcode,
                Some(names.of(transfer.item, placement.to)),
                &[source],
            ),
            placement,
        ));
    }
    for ((old, node), placement) in block
        .operations
        .iter()
        .zip(&region.nodes)
        .zip(&schedule.nodes)
    {
        let mut operation = placed(old.clone(), placement);
        for (((position, _), &item), &from) in
            old.register_sources().zip(&node.reads).zip(&placement.from)
        {
            operation.set_source(position, names.of(item, from));
        }
        operation.result = node.result.map(|it| names.of(it, placement.to));
        operation.exit.iter_mut().for_each(|it| names.edge(it));
        operations.push(operation);
    }
    operations.sort_by_key(|it| (it.cycle, it.exit.is_some()));
    match &mut block.end {
        End::Jump(edge) => names.edge(edge),
        End::Call {
            callee: Operand::Immediate(_),
            arguments,
            ..
        } => arguments
            .iter_mut()
            .for_each(|it| *it = names.operand(*it, fabric.lead)),
        end => end
            .operands_mut()
            .for_each(|it| *it = names.operand(*it, fabric.lead)),
    }
    (block.operations, block.length) = (operations, Some(schedule.length as u32));
    function.blocks[id] = block;
}
