//! Instructions that move together, and what they may pass.

use std::ops::Range;

use takt_avr::{Address, BinaryOp, Instruction, Locations, Port, Target};
use takt_flow::Node;

use super::route::Direction;
use crate::Machine;
use crate::code::Exit;
use crate::op::{Mark, Op, Role};

pub struct Unit {
    pub node: Node,
    pub range: Range<usize>,
    pub ops: Vec<Op>,
    pub reads: Locations,
    /// What it writes that is needed after it, and what it only destroys.
    pub results: Locations,
    pub destroyed: Locations,
}

/// The chains that flags tie together, and the ends at which they can be taken apart. `live` is what
/// is needed before each operation and after the last.
pub fn ranges(
    ops: &[Op],
    live: &[Locations],
    direction: Direction,
    machine: Machine,
) -> Vec<Range<usize>> {
    /// From a product to the clearing of the zero register, which it goes through.
    const LONGEST_PRODUCT: usize = 6;
    let (mut ranges, mut start) = (Vec::new(), 0);
    while start < ops.len() {
        let is_tied = |&it: &usize| {
            (ops[it].reads() & live[it]).overlaps(Locations::FLAGS) || ends_flags(&ops[it])
        };
        let end = start + 1 + (start + 1..ops.len()).take_while(is_tied).count();
        if matches!(ops[start].instruction(), Some(Instruction::Multiply { .. })) {
            let cleared = (start + 1..ops.len())
                .take(LONGEST_PRODUCT)
                .find(|&it| clears_zero(&ops[it], machine));
            ranges.extend(cleared.map(|it| start..it + 1));
        }
        ranges.push(start..end);
        if end > start + 1 {
            ranges.push(match direction {
                Direction::Up => start..start + 1,
                Direction::Down => end - 1..end,
            });
        }
        start = end;
    }
    ranges.retain(|it| ops[it.clone()].iter().all(is_movable) && !ends_flags(&ops[it.end - 1]));
    ranges
}

pub fn clears_zero(op: &Op, machine: Machine) -> bool {
    let zero = machine.zero();
    op.is(Instruction::binary(BinaryOp::Eor, zero, zero))
}

fn ends_flags(op: &Op) -> bool {
    op.role == Role::Mark(Mark::DeadFlags)
}

fn is_movable(op: &Op) -> bool {
    ends_flags(op)
        || op.role == Role::Work && !op.is_volatile() && (op.step.action.is_pure() || is_store(op))
}

fn is_store(op: &Op) -> bool {
    matches!(op.instruction(), Some(Instruction::Store { .. }))
}

fn address(op: &Op) -> Option<Address> {
    match op.instruction()? {
        Instruction::Load { address, .. } | Instruction::Store { address, .. } => Some(address),
        _ => None,
    }
}

/// Whether a plain access to memory must stay on its side of `other`.
fn is_ordered(access: &Op, other: &Op, machine: Machine) -> bool {
    use Instruction::*;
    let Some(own) = address(access) else {
        return false;
    };
    match (other.role, other.instruction()) {
        (Role::Mark(_) | Role::Access { .. }, _) | (_, Some(Nop | Jump(Target::Relative(0)))) => {
            false
        }
        // Behind a barrier, any of these may tell another thread that the data is ready.
        (_, Some(In { port, .. } | Out { port, .. } | SetPortBit { port, .. }))
            if port.0 < Port::SPL.0 =>
        {
            machine.has_barriers
        }
        (_, Some(Load { address, .. } | Store { address, .. })) if !other.is_volatile() => {
            // Nothing that is passed changes the pointer.
            let is_apart = matches!((own, address), (Address::Offset(p, a), Address::Offset(q, b)) if p == q && a != b);
            (is_store(access) || is_store(other)) && !is_apart
        }
        _ => !other.step.action.is_pure(),
    }
}

impl Unit {
    /// `after` is what is needed after it.
    pub fn new(node: Node, ops: &[Op], range: Range<usize>, after: Locations) -> Self {
        let ops = ops[range.clone()].to_vec();
        let writes: Locations = ops.iter().map(Op::writes).collect();
        Self {
            node,
            range,
            reads: ops
                .iter()
                .rfold(writes & after, |live, op| op.live_before(live)),
            results: writes & after,
            destroyed: writes - after,
            ops,
        }
    }

    pub fn cycles(&self, machine: Machine) -> i64 {
        self.ops
            .iter()
            .filter_map(|it| it.cycles(machine))
            .map(i64::from)
            .sum()
    }

    pub fn locations(&self) -> Locations {
        self.reads | self.results | self.destroyed
    }

    /// Whether it does no harm on a path that did not ask for it. A pointer that steps is at most one
    /// element past its data, but a computed one may lead to a device's register.
    pub fn may_run_needlessly(&self) -> bool {
        let mut addresses = self.ops.iter().filter_map(address);
        !self.stores() && addresses.all(|it| !matches!(it, Address::Offset(..)))
    }

    pub fn stores(&self) -> bool {
        self.ops.iter().any(is_store)
    }

    pub fn may_pass(&self, exit: Exit, machine: Machine) -> bool {
        !(exit.polls() && machine.has_barriers && self.ops.iter().any(|it| address(it).is_some()))
    }

    /// The locations that keep it from passing `other`, or `None` if no other register would help.
    pub fn clash(&self, other: &Op, direction: Direction, machine: Machine) -> Option<Locations> {
        let (reads, writes) = (other.reads(), other.writes());
        let clash = (writes & (self.reads | self.results)) | (reads & self.results);
        let is_fixed = matches!(other.role, Role::Mark(Mark::Spawn | Mark::Join))
            || self.ops.iter().any(|it| is_ordered(it, other, machine));
        let needs_result = match direction {
            Direction::Up => writes.overlaps(self.reads),
            Direction::Down => reads.overlaps(self.results),
        };
        (!is_fixed && !needs_result && !clash.overlaps(Locations::FLAGS)).then_some(clash)
    }
}
