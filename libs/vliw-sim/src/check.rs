//! Whether each bundle fits the machine. Everything is taken in the cycle of issue, so bundles do not
//! affect each other.

use std::iter;

use takt_vliw_machine::{ClusterId, MOST_CLUSTERS, Machine, Opcode, PathKind, Shape, Unit};

use crate::Error;
use crate::error::{Problem, violation};
use crate::listing::Listing;
use crate::operation::{Immediate, Operation, Register, Source};

/// What one run of a bundle adds to the statistics.
#[derive(Default)]
pub struct Demand {
    /// By cluster, as are the slots.
    pub operations: [u8; MOST_CLUSTERS],
    pub slots: [u8; MOST_CLUSTERS],
    pub moves: u16,
    pub spills: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Resource {
    Slot(ClusterId),
    Unit(ClusterId, Unit),
    MoveUnit(ClusterId),
    Bus,
    Port(PathKind, ClusterId, ClusterId),
}

pub fn bundles(listing: &Listing) -> Result<Vec<Demand>, Error> {
    let demands = listing.bundles.iter().map(|bundle| {
        check(&bundle.operations, &listing.machine).map_err(|it| it.at(listing.origin, bundle.line))
    });
    demands.collect()
}

fn check(operations: &[Operation], machine: &Machine) -> Result<Demand, Problem> {
    let mut tally = Tally {
        machine,
        taken: Vec::new(),
        carried: Vec::new(),
    };
    let mut demand = Demand::default();
    for (index, operation) in operations.iter().enumerate() {
        check_operands(operation)?;
        check_beside(operation, &operations[..index], machine)?;
        let issue = tally.issue(operation)?;
        tally.route(operation)?;
        let cluster = operation.cluster.as_u32() as usize;
        demand.operations[cluster] += 1;
        demand.slots[cluster] += u8::from(matches!(issue, Resource::Slot(_)));
        demand.moves += u16::from(is_move(operation));
        demand.spills += u16::from(matches!(operation.opcode, Opcode::Spill | Opcode::Reload));
    }
    Ok(demand)
}

fn is_remote(source: &Source, here: ClusterId) -> bool {
    matches!(source, Source::Register(it) if it.remote_from(here).is_some())
}

pub fn is_move(operation: &Operation) -> bool {
    let mut ends = iter::chain(
        operation.sources.iter().copied(),
        operation.destination.map(Source::Register),
    );
    matches!(operation.opcode, Opcode::Mv | Opcode::Bus | Opcode::Link)
        && ends.any(|it| is_remote(&it, operation.cluster))
}

fn check_operands(operation: &Operation) -> Result<(), Problem> {
    let (mnemonic, here) = (operation.opcode.mnemonic(), operation.cluster);
    let is_transfer = operation.opcode.shape() == Shape::Transfer;
    let sources = || operation.sources.iter();
    let immediates = sources()
        .filter(|it| matches!(it, Source::Immediate(_)))
        .count()
        + usize::from(operation.offset != Immediate::default());
    let remote_destination = operation.destination.and_then(|it| it.remote_from(here));
    Err(violation(if immediates > 1 {
        format!("`{mnemonic}` has {immediates} immediates, but an operation has room for one")
    } else if operation.destination == Some(Register::Zero) {
        format!("`{mnemonic}` cannot write `zero`")
    } else if is_transfer && remote_destination.is_none() {
        format!("`{mnemonic}` must write a register of another cluster; within one, use `mv`")
    } else if is_transfer && sources().any(|it| is_remote(it, here)) {
        format!("`{mnemonic}` must issue in the cluster of its source")
    } else {
        return Ok(());
    }))
}

fn check_beside(
    operation: &Operation,
    others: &[Operation],
    machine: &Machine,
) -> Result<(), Problem> {
    if operation.is_branch_or_jump() && others.iter().any(Operation::is_branch_or_jump) {
        return Err(violation("the bundle has more than one branch or jump"));
    }
    match operation.destination {
        Some(register) if others.iter().any(|it| it.destination == Some(register)) => {
            let name = register.name(machine);
            Err(violation(format!("the bundle writes `{name}` twice")))
        }
        _ => Ok(()),
    }
}

struct Tally<'a> {
    machine: &'a Machine,
    taken: Vec<Resource>,
    /// The registers that already have a port to a cluster.
    carried: Vec<(Register, ClusterId)>,
}

impl Tally<'_> {
    /// Returns the slot or the move unit.
    fn issue(&mut self, operation: &Operation) -> Result<Resource, Problem> {
        let (here, opcode) = (operation.cluster, operation.opcode);
        let cluster = &self.machine.clusters[here];
        let issue = match opcode.unit() {
            None if cluster.move_units > 0 => Resource::MoveUnit(here),
            None => Resource::Slot(here),
            Some(unit) if opcode == Opcode::Mv && cluster.count(unit) == 0 => Resource::Slot(here),
            Some(unit) => {
                self.take(Resource::Unit(here, unit), operation)?;
                Resource::Slot(here)
            }
        };
        self.take(issue, operation)?;
        Ok(issue)
    }

    fn route(&mut self, operation: &Operation) -> Result<(), Problem> {
        let here = operation.cluster;
        for register in operation.registers_read() {
            if let Some(from) = register.remote_from(here)
                && !self.carried.contains(&(register, here))
            {
                self.carried.push((register, here));
                self.take(Resource::Port(PathKind::Read, from, here), operation)?;
            }
        }
        let Some(to) = operation.destination.and_then(|it| it.remote_from(here)) else {
            return Ok(());
        };
        let way = match operation.opcode {
            Opcode::Bus => Resource::Bus,
            Opcode::Link => Resource::Port(PathKind::Link, here, to),
            _ => Resource::Port(PathKind::Write, here, to),
        };
        self.take(way, operation)
    }

    fn take(&mut self, resource: Resource, operation: &Operation) -> Result<(), Problem> {
        let capacity = resource.capacity(self.machine) as usize;
        if self.taken.iter().filter(|&&it| it == resource).count() < capacity {
            self.taken.push(resource);
            return Ok(());
        }
        let (mnemonic, plural) = (operation.opcode.mnemonic(), resource.plural(self.machine));
        Err(violation(match (capacity, resource) {
            (0, Resource::Port(kind, from, to)) => format!(
                "`{mnemonic}` needs a {} path from `{}` to `{}`, and the machine has none",
                kind.name(),
                self.machine.clusters[from].name,
                self.machine.clusters[to].name
            ),
            (0, _) => format!("`{mnemonic}` cannot issue: there are no {plural}"),
            _ => format!(
                "with `{mnemonic}`, the bundle takes too many {plural}: the most is {capacity}"
            ),
        }))
    }
}

impl Resource {
    fn capacity(self, machine: &Machine) -> u32 {
        match self {
            Self::Slot(cluster) => machine.clusters[cluster].issue,
            Self::Unit(cluster, unit) => machine.clusters[cluster].count(unit),
            Self::MoveUnit(cluster) => machine.clusters[cluster].move_units,
            Self::Bus => machine.buses.count,
            Self::Port(kind, from, to) => machine.path(kind, from, to).map_or(0, |it| it.ports),
        }
    }

    fn plural(self, machine: &Machine) -> String {
        let name = |cluster| &machine.clusters[cluster].name;
        match self {
            Self::Slot(cluster) => format!("issue slots in `{}`", name(cluster)),
            Self::Unit(cluster, unit) => format!("{} units in `{}`", unit.name(), name(cluster)),
            Self::MoveUnit(cluster) => format!("move units in `{}`", name(cluster)),
            Self::Bus => "buses".to_owned(),
            Self::Port(kind, from, to) => {
                format!(
                    "{} ports from `{}` to `{}`",
                    kind.name(),
                    name(from),
                    name(to)
                )
            }
        }
    }
}
