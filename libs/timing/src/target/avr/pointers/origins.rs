//! Traces a pointer back to where its bytes may come from, through registers, arguments, results
//! and [private variables](super::variables). All other memory counts as one place.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Address, BinaryOp, ImmediateOp, Instruction, Pointer, Reg};

use super::listing::{Listing, is_call_saved};
use super::variables::Variables;

/// A byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Before(usize, Reg),
    After(usize, Reg),
    /// Of any call through a pointer.
    Argument(Reg),
    /// Of a function, or of any that a pointer leads to.
    Result(Option<usize>, Reg),
    /// By address.
    Private(u64),
}

#[derive(Default)]
pub struct Origins {
    /// The positions of `ldi`s.
    pub immediates: BTreeSet<usize>,
    /// The addresses of initial values.
    pub initial: BTreeSet<u64>,
    /// The instructions that read it from other memory.
    pub loads: Vec<usize>,
    pub is_computed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    /// By the instruction at this position.
    Loaded(usize),
    /// In this register.
    Argument(usize),
    /// A constant, or the stack pointer.
    Other,
}

pub struct Tracer<'a> {
    listing: &'a Listing,
    variables: &'a Variables,
    /// For each private byte, what is stored to it.
    stored: BTreeMap<u64, Vec<Node>>,
    /// What is stored anywhere else.
    escaping: Vec<Node>,
    exits: FxHashMap<usize, Rc<[usize]>>,
}

impl<'a> Tracer<'a> {
    pub fn new(listing: &'a Listing, variables: &'a Variables) -> Self {
        let (mut stored, mut escaping) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (at, &instruction) in listing.instructions.iter().enumerate() {
            match instruction {
                Instruction::Store { address, r } => {
                    let (private, escapes) = variables.reach(at, address);
                    for byte in private.into_iter().flatten() {
                        stored.entry(byte).or_default().push(Node::Before(at, r));
                    }
                    escaping.extend(escapes.then_some(Node::Before(at, r)));
                }
                Instruction::Push(r) if listing.is_save(at, r) => {}
                Instruction::Push(r)
                | Instruction::Out { r, .. }
                | Instruction::Atomic { d: r, .. } => {
                    escaping.push(Node::Before(at, r));
                }
                _ => {}
            }
        }
        Self {
            listing,
            variables,
            stored,
            escaping,
            exits: FxHashMap::default(),
        }
    }

    /// Of all that is stored to other than private variables.
    pub fn escaped(&mut self) -> Origins {
        let escaping = std::mem::take(&mut self.escaping);
        self.origins(escaping)
    }

    /// Of one byte of the pointer that the call `at` uses.
    pub fn of_call(&mut self, at: usize, register: Reg) -> Origins {
        self.origins(vec![Node::Before(at, register)])
    }

    fn origins(&mut self, mut pending: Vec<Node>) -> Origins {
        let (mut origins, mut seen) = (Origins::default(), FxHashSet::default());
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            let Some((at, register)) = self.copied_from(node, &mut pending) else {
                if let Node::Private(address) = node {
                    origins.initial.insert(address);
                }
                continue;
            };
            match self.listing.instructions[at] {
                Instruction::Immediate {
                    op: ImmediateOp::Ldi,
                    ..
                } => drop(origins.immediates.insert(at)),
                Instruction::Load { d, address } if d == register => {
                    let (private, escapes) = self.variables.reach(at, address);
                    pending.extend(private.into_iter().flatten().map(Node::Private));
                    origins.loads.extend(escapes.then_some(at));
                }
                Instruction::Pop(_) | Instruction::In { .. } | Instruction::Atomic { .. } => {
                    origins.loads.push(at)
                }
                Instruction::LoadProgram { d, .. } if d == register => origins.loads.push(at),
                // Masks can choose between pointers.
                other => {
                    let operands = Vec::from_iter(other.effects().reads.registers());
                    origins.is_computed |= !operands.is_empty();
                    pending.extend(operands.into_iter().map(|it| Node::Before(at, it)));
                }
            }
        }
        origins
    }

    /// Adds the nodes that `node` may be a copy of, or else gives the instruction that makes it.
    fn copied_from(&mut self, node: Node, into: &mut Vec<Node>) -> Option<(usize, Reg)> {
        let listing = self.listing;
        match node {
            Node::Before(_, Reg::R1) => {}
            Node::Before(at, register) => {
                into.extend(
                    listing.predecessors[at]
                        .iter()
                        .map(|&it| Node::After(it, register)),
                );
                let callers = listing.callers.get(&at).into_iter().flatten();
                into.extend(callers.map(|&it| Node::Before(it, register)));
                into.extend(
                    listing
                        .taken
                        .contains(&at)
                        .then_some(Node::Argument(register)),
                );
            }
            Node::Argument(register) => {
                let is_argument = (8..26).contains(&register.index());
                let calls = listing.indirect.iter().filter(|_| is_argument);
                into.extend(calls.map(|&it| Node::Before(it, register)));
            }
            Node::Result(None, register) => {
                into.extend(
                    listing
                        .taken
                        .iter()
                        .map(|&it| Node::Result(Some(it), register)),
                );
            }
            Node::Result(Some(entry), register) => {
                let exits = self
                    .exits
                    .entry(entry)
                    .or_insert_with(|| listing.exits(entry).into());
                into.extend(
                    exits
                        .iter()
                        .map(|&it| match listing.indirect.contains(&it) {
                            true => Node::Result(None, register),
                            false => Node::Before(it, register),
                        }),
                );
            }
            Node::Private(address) => into.extend(self.stored.get(&address).into_iter().flatten()),
            Node::After(at, register) => {
                let source = match listing.instructions[at] {
                    Instruction::Call(_) if !is_call_saved(register) => {
                        let callee = listing.callees.get(&at).copied();
                        let is_routine =
                            callee.is_some_and(|it| listing.routines.contains(&listing.starts[it]));
                        into.extend(is_routine.then_some(Node::Before(at, register)));
                        Node::Result(callee, register)
                    }
                    Instruction::Sbiw { k: 0, .. } => Node::Before(at, register),
                    other if !other.effects().writes.contains(register) => {
                        Node::Before(at, register)
                    }
                    Instruction::Binary {
                        op: BinaryOp::Mov,
                        r,
                        ..
                    } => Node::Before(at, r),
                    Instruction::Binary {
                        op: BinaryOp::And | BinaryOp::Or,
                        d,
                        r,
                    } if d == r => Node::Before(at, r),
                    Instruction::Movw { d, r } if d.low() == register => Node::Before(at, r.low()),
                    Instruction::Movw { r, .. } => Node::Before(at, r.high()),
                    _ => return Some((at, register)),
                };
                into.push(source);
            }
        }
        None
    }

    /// Where the address that the instruction `at` loads from comes from,
    /// each with what is added on the way. `None` if that is unknown. The search ends at `entry`.
    pub fn bases(&mut self, at: usize, entry: Option<usize>) -> Option<BTreeSet<(Base, u8)>> {
        let (mut bases, mut seen) = (BTreeSet::new(), FxHashSet::default());
        let (pointer, offset) = match self.listing.instructions[at] {
            // A register may have been spilled there.
            Instruction::Pop(_) => return None,
            _ if self.is_from_frame(at) => return None,
            Instruction::Load {
                address: Address::Offset(pointer, offset),
                ..
            } => (pointer, offset),
            Instruction::Load {
                address: Address::PostIncrement(pointer),
                ..
            } => (pointer, 0),
            Instruction::Load {
                address: Address::PreDecrement(pointer),
                ..
            } => (pointer, u8::MAX),
            _ => return Some([(Base::Other, 0)].into()),
        };
        let mut pending = vec![(Node::Before(at, pointer.pair().low()), offset)];
        while let Some((node, offset)) = pending.pop() {
            if !seen.insert((node, offset)) {
                continue;
            }
            if let Node::Before(at, register) = node
                && Some(at) == entry
            {
                bases.insert((Base::Argument(register.index()), offset));
                continue;
            }
            let mut copies = Vec::new();
            let made = self.copied_from(node, &mut copies);
            pending.extend(copies.into_iter().map(|it| (it, offset)));
            let Some((at, register)) = made else {
                continue;
            };
            let step = match self.listing.instructions[at] {
                Instruction::Load { d, .. } if d == register => {
                    // What was spilled may have had the offset added.
                    let is_whole = offset != 0 || !self.is_from_frame(at);
                    bases.insert((is_whole.then_some(Base::Loaded(at))?, offset));
                    continue;
                }
                Instruction::Immediate {
                    op: ImmediateOp::Ldi,
                    ..
                }
                | Instruction::In { .. } => {
                    bases.insert((Base::Other, offset));
                    continue;
                }
                // An index is doubled so, and a table's address never.
                Instruction::Binary {
                    op: BinaryOp::Add,
                    d,
                    r,
                } if d == r => {
                    bases.insert((Base::Other, offset));
                    continue;
                }
                Instruction::Adiw { k, .. } => k,
                Instruction::Sbiw { k, .. }
                | Instruction::Immediate {
                    op: ImmediateOp::Subi,
                    k,
                    ..
                } => k.wrapping_neg(),
                Instruction::Load { address, .. } | Instruction::Store { address, .. } => {
                    match address {
                        Address::PostIncrement(_) => 1,
                        _ => u8::MAX,
                    }
                }
                _ => return None,
            };
            pending.push((Node::Before(at, register), offset.wrapping_add(step)));
        }
        Some(bases)
    }

    fn is_from_frame(&self, at: usize) -> bool {
        let listing = self.listing;
        matches!(listing.instructions[at], Instruction::Load { address, .. } if address.pointer() == Some(Pointer::Y))
            && listing.framed.contains(&listing.starts[at])
    }
}
