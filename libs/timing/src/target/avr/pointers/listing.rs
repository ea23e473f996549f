//! All instructions of a program, with the ways in which control may pass between them.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Instruction, Port, Reg, Target as To};

use super::{Code, is_library_jump, stretches};

/// Instructions are named by their positions.
pub struct Listing {
    pub addresses: Vec<u64>,
    pub instructions: Vec<Instruction>,
    /// For each, the first of its function, or of the code between two functions.
    pub starts: Vec<usize>,
    /// Within an activation, so past calls and into tail calls.
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// By call.
    pub callees: FxHashMap<usize, usize>,
    pub callers: FxHashMap<usize, Vec<usize>>,
    /// The calls and jumps that may go to a function through a pointer.
    pub indirect: BTreeSet<usize>,
    /// The functions that may be called so.
    pub taken: BTreeSet<usize>,
    /// The functions that read the stack pointer.
    pub framed: FxHashSet<usize>,
    /// The compiler's own routines, which keep more registers than the convention says.
    pub routines: FxHashSet<usize>,
}

impl Listing {
    /// `held` are the addresses that a pointer may lead to.
    pub fn of(code: &Code, held: &BTreeSet<u64>) -> Self {
        let (mut addresses, mut instructions, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for (range, _) in stretches(code) {
            // It reaches all variables, but only to give them their initial values.
            let function = code.program.function_around(range.start);
            if function
                .is_some_and(|it| matches!(it.name.as_str(), "__do_copy_data" | "__do_clear_bss"))
            {
                continue;
            }
            let start = addresses.len();
            for (address, instruction) in code.instructions(range) {
                if addresses.last().is_none_or(|&last| last < address) {
                    addresses.push(address);
                    // It only makes room on the stack.
                    let is_idle = instruction == Instruction::Call(To::Relative(0));
                    instructions.push(if is_idle {
                        Instruction::Nop
                    } else {
                        instruction
                    });
                    starts.push(start);
                }
            }
        }
        let mut listing = Self {
            successors: vec![Vec::new(); addresses.len()],
            predecessors: vec![Vec::new(); addresses.len()],
            addresses,
            instructions,
            starts,
            callees: FxHashMap::default(),
            callers: FxHashMap::default(),
            indirect: BTreeSet::new(),
            taken: BTreeSet::new(),
            framed: FxHashSet::default(),
            routines: FxHashSet::default(),
        };
        let mut switches = FxHashMap::<usize, Vec<usize>>::default();
        for at in 0..listing.addresses.len() {
            if listing.add(code, at) {
                switches.entry(listing.starts[at]).or_default().push(at);
            }
        }
        for at in 0..listing.addresses.len() {
            let (address, start) = (listing.addresses[at], listing.starts[at]);
            let function = code.program.function_around(address);
            if function.is_none_or(|it| it.name.starts_with("__")) {
                listing.routines.insert(start);
            }
            let is_held = held.contains(&address);
            if is_held && (at == start || function.is_none()) {
                listing.taken.insert(at);
            }
            // An older gcc makes a table of jumps, outside the function.
            let from = &listing.predecessors[at];
            let is_label =
                is_held || from.is_empty() || from.iter().any(|&it| listing.starts[it] != start);
            for &switch in switches
                .get(&start)
                .filter(|_| is_label && at != start)
                .into_iter()
                .flatten()
            {
                listing.link(switch, at);
            }
        }
        listing
    }

    pub fn position(&self, address: u64) -> Option<usize> {
        self.addresses.binary_search(&address).ok()
    }

    /// Also the stretches between them.
    pub fn functions(&self) -> impl Iterator<Item = &[Instruction]> {
        let functions = self.starts.chunk_by(|a, b| a == b);
        functions.map(|it| &self.instructions[it[0]..][..it.len()])
    }

    fn link(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    /// Says whether the instruction may go to any label of its function.
    fn add(&mut self, code: &Code, at: usize) -> bool {
        use Instruction::*;
        let (address, instruction) = (self.addresses[at], self.instructions[at]);
        let target = code.destination(address, instruction);
        let mut next = match instruction {
            Jump(_) | Ret | Reti => Vec::new(),
            Skip(_) => vec![at + 1, at + 2],
            _ => vec![at + 1],
        };
        next.retain(|&it| it < self.addresses.len());
        match (instruction, target.and_then(|it| self.position(it))) {
            (Call(_), Some(callee)) => {
                self.callees.insert(at, callee);
                self.callers.entry(callee).or_default().push(at);
            }
            (_, Some(to)) => next.push(to),
            (
                In {
                    port: Port::SPL, ..
                },
                _,
            ) => drop(self.framed.insert(self.starts[at])),
            _ => {}
        }
        next.into_iter().for_each(|to| self.link(at, to));
        let is_library = |address| {
            let function = code.program.function_around(address);
            function.is_some_and(|it| is_library_jump(&it.name))
        };
        if matches!(instruction, Call(_) | Jump(_)) && target.is_none() && !is_library(address) {
            self.indirect.insert(at);
        }
        if matches!(instruction, Jump(_)) && target.is_some_and(is_library) {
            // Such a routine may build the frame.
            self.framed
                .extend((at - self.starts[at] < 8).then_some(self.starts[at]));
            return true;
        }
        matches!(instruction, Jump(_)) && target.is_none()
    }

    /// The instructions by which the function at `entry` may end.
    pub fn exits(&self, entry: usize) -> Vec<usize> {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![entry]);
        while let Some(at) = pending.pop() {
            pending.extend(self.successors[at].iter().filter(|&&it| seen.insert(it)));
        }
        let ends = |&at: &usize| match self.instructions[at] {
            Instruction::Jump(_) => self.indirect.contains(&at),
            other => other == Instruction::Ret,
        };
        seen.into_iter().chain([entry]).filter(ends).collect()
    }

    /// Whether a `push` only keeps a register for the caller.
    pub fn is_save(&self, at: usize, register: Reg) -> bool {
        let mut before = self.instructions[self.starts[at]..at].iter();
        is_call_saved(register)
            && before.all(|it| matches!(*it, Instruction::Push(other) if other != register))
    }
}

pub fn is_call_saved(register: Reg) -> bool {
    matches!(register.index(), 2..=17 | 28 | 29)
}
