//! Turns bundles into one flat list of steps that can run one after another.
//!
//! To read a register while a write to it is in flight is an error. So a write can happen at once, along
//! with a note of the cycle from which it may be read. What is left of the parallel machine is that a
//! bundle reads before it writes: stores follow loads, and a register that an earlier step of the bundle
//! writes is read from a snapshot. An extended read uses one too, which is ready later.

use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Machine, Opcode, PathKind, Shape};

use crate::Error;
use crate::error::Problem;
use crate::listing::Listing;
use crate::memory::{STACK_TOP, code_address};
use crate::operation::{Operation, Register, Source};

/// A register of any cluster, a constant or a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub u32);

impl Slot {
    const ZERO: Self = Self(0);
    pub const STACK: Self = Self(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Run(Opcode),
    /// Squashes the next step if `a` is zero.
    If,
    /// Squashes the next step if `a` is not zero.
    Unless,
    /// Copies the slot `c`, whether it is ready or not.
    Snapshot,
    Wait,
    /// It follows the last bundle.
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    pub ends_bundle: bool,
    /// It is 0 for an operation with no destination.
    pub latency: u16,
    pub destination: Slot,
    /// The first source, the base of an address, or the address that a jump goes to.
    pub a: Slot,
    /// The second source, the value of a store, or the address that a call returns to.
    pub b: Slot,
    /// The slot of the third source, the offset of an address, or the step that a branch goes to.
    pub c: u32,
}

pub struct Code {
    pub steps: Vec<Step>,
    /// The first step of each bundle, and then the `End`.
    pub starts: Vec<u32>,
    pub entry: usize,
    /// What each slot holds at the start.
    pub slots: Vec<u64>,
    pub branch_latency: u64,
    /// Those of the first slots.
    registers: Vec<Register>,
}

impl Step {
    fn new(action: Action) -> Self {
        Self {
            action,
            ends_bundle: false,
            latency: 0,
            destination: Slot::ZERO,
            a: Slot::ZERO,
            b: Slot::ZERO,
            c: 0,
        }
    }
}

impl Code {
    /// The bundles must have been checked.
    pub fn new(listing: &Listing) -> Result<Self, Error> {
        let mut builder = Builder::new(listing);
        let mut starts = Vec::new();
        for (index, bundle) in listing.bundles.iter().enumerate() {
            starts.push(builder.steps.len() as u32);
            (builder.add_bundle(&bundle.operations, index))
                .map_err(|it| it.at(listing.origin, bundle.line))?;
        }
        starts.push(builder.steps.len() as u32);
        builder.steps.push(Step::new(Action::End));
        for step in &mut builder.steps {
            if matches!(step.action, Action::Run(it) if it.shape() == Shape::Branch) {
                step.c = starts[step.c as usize];
            }
        }
        Ok(Self {
            steps: builder.steps,
            entry: starts[listing.entry] as usize,
            starts,
            slots: builder.slots,
            branch_latency: listing.machine.latencies.branch.into(),
            registers: builder.registers,
        })
    }

    pub fn bundle_of(&self, step: usize) -> usize {
        self.starts.partition_point(|&it| it as usize <= step) - 1
    }

    /// The register that a step means by a slot that is no constant.
    pub fn register(&self, slot: Slot, step: usize) -> Register {
        let snapshot = (self.steps[..step].iter())
            .rfind(|it| it.action == Action::Snapshot && it.destination == slot);
        self.registers[snapshot.map_or(slot.0, |it| it.c) as usize]
    }
}

struct Builder<'a> {
    listing: &'a Listing<'a>,
    steps: Vec<Step>,
    slots: Vec<u64>,
    registers: Vec<Register>,
    /// The slot of each cluster's r0.
    bases: Vec<u32>,
    constants: FxHashMap<u32, Slot>,
    /// Every bundle uses the same ones.
    snapshots: Vec<Slot>,
}

/// The steps of one bundle.
#[derive(Default)]
struct Draft {
    snapshots: Vec<Step>,
    operations: Vec<Step>,
}

impl<'a> Builder<'a> {
    fn new(listing: &'a Listing<'a>) -> Self {
        let (mut registers, mut bases) = (vec![Register::Zero, Register::Stack], Vec::new());
        for (id, cluster) in &listing.machine.clusters {
            bases.push(registers.len() as u32);
            registers.extend((0..cluster.registers).map(|number| Register::Of(id, number)));
        }
        let mut slots = vec![0; registers.len()];
        slots[Slot::STACK.0 as usize] = STACK_TOP.into();
        Self {
            listing,
            steps: Vec::new(),
            slots,
            registers,
            bases,
            constants: FxHashMap::default(),
            snapshots: Vec::new(),
        }
    }

    fn add_bundle(&mut self, operations: &[Operation], index: usize) -> Result<(), Problem> {
        let mut in_order = Vec::from_iter(operations);
        in_order.sort_by_key(|it| turn(it));
        let mut draft = Draft::default();
        for operation in in_order {
            if let Some(guard) = operation.guard {
                let mut step = Step::new(match guard.is_negated {
                    true => Action::Unless,
                    false => Action::If,
                });
                step.a = self.read(guard.register, operation.cluster, &mut draft);
                draft.operations.push(step);
            }
            let step = self.step(operation, index, &mut draft)?;
            draft.operations.push(step);
        }
        let last = draft.operations.pop().unwrap_or(Step::new(Action::Wait));
        self.steps.extend(draft.snapshots);
        self.steps.extend(draft.operations);
        self.steps.push(Step {
            ends_bundle: true,
            ..last
        });
        Ok(())
    }

    fn step(
        &mut self,
        operation: &Operation,
        bundle: usize,
        draft: &mut Draft,
    ) -> Result<Step, Problem> {
        let listing = self.listing;
        let mut step = Step::new(Action::Run(operation.opcode));
        let mut sources = [Slot::ZERO; 3];
        for (slot, &source) in sources.iter_mut().zip(&operation.sources) {
            *slot = match source {
                Source::Register(register) => self.read(register, operation.cluster, draft),
                Source::Immediate(immediate) => self.constant(listing.value(immediate)?),
            };
        }
        [step.a, step.b, Slot(step.c)] = sources;
        let target = (operation.target.map(|it| listing.bundle_named(it))).transpose()?;
        match (operation.opcode.shape(), target) {
            (Shape::Load(_) | Shape::Store(_), _) => step.c = listing.value(operation.offset)?,
            (Shape::Branch, Some(target)) => step.c = target as u32,
            (_, Some(target)) => step.a = self.constant(code_address(target)),
            (_, None) => {}
        }
        if operation.opcode == Opcode::Jal {
            step.b = self.constant(code_address(bundle + 1));
        }
        if let Some(register) = operation.destination {
            step.destination = self.slot(register);
            step.latency = latency(operation, register, &listing.machine) as u16;
        }
        Ok(step)
    }

    fn slot(&self, register: Register) -> Slot {
        match register {
            Register::Zero => Slot::ZERO,
            Register::Stack => Slot::STACK,
            Register::Of(cluster, number) => Slot(self.bases[cluster.as_u32() as usize] + number),
        }
    }

    fn constant(&mut self, value: u32) -> Slot {
        *(self.constants.entry(value)).or_insert_with(|| new_slot(&mut self.slots, value))
    }

    fn read(&mut self, register: Register, here: ClusterId, draft: &mut Draft) -> Slot {
        let slot = self.slot(register);
        let delay = (register.remote_from(here)).map_or(0, |from| {
            path_latency(&self.listing.machine, PathKind::Read, from, here)
        });
        let is_overwritten = |it: &Step| it.latency > 0 && it.destination == slot;
        if delay == 0 && !draft.operations.iter().any(is_overwritten) {
            return slot;
        }
        if self.snapshots.len() == draft.snapshots.len() {
            self.snapshots.push(new_slot(&mut self.slots, 0));
        }
        let destination = self.snapshots[draft.snapshots.len()];
        draft.snapshots.push(Step {
            destination,
            latency: delay as u16,
            c: slot.0,
            ..Step::new(Action::Snapshot)
        });
        destination
    }
}

fn new_slot(slots: &mut Vec<u64>, value: u32) -> Slot {
    slots.push(value.into());
    Slot(slots.len() as u32 - 1)
}

/// What leaves the bundle comes last.
fn turn(operation: &Operation) -> u8 {
    match (operation.opcode, operation.opcode.shape()) {
        _ if operation.is_branch_or_jump() => 4,
        (Opcode::Exit, _) => 3,
        (Opcode::Trap, _) => 2,
        (_, Shape::Store(_)) => 1,
        _ => 0,
    }
}

pub fn latency(operation: &Operation, destination: Register, machine: &Machine) -> u32 {
    let here = operation.cluster;
    let own = machine.latencies.of(operation.opcode.timing());
    match (operation.opcode, destination.remote_from(here)) {
        (_, None) => own,
        (Opcode::Bus, _) => machine.buses.latency,
        (Opcode::Link, Some(to)) => path_latency(machine, PathKind::Link, here, to),
        (_, Some(to)) => own + path_latency(machine, PathKind::Write, here, to),
    }
}

fn path_latency(machine: &Machine, kind: PathKind, from: ClusterId, to: ClusterId) -> u32 {
    let path = machine.path(kind, from, to);
    path.expect("the bundle was checked").latency
}
