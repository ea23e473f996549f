//! The text and the flow of instructions, for people to read. No proof rests on it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use takt_elf::{Image, Symbol};
use takt_timing::Instruction;

use crate::lift::{Lifter, lift, lifter_for};
use crate::micro::{Flow, Operand, Position};

pub struct Disassembler<'a> {
    image: &'a Image<'a>,
    lifter: Box<dyn Lifter + 'a>,
}

impl<'a> Disassembler<'a> {
    pub fn new(image: &'a Image<'a>) -> Self {
        let lifter = lifter_for(image);
        Self { image, lifter }
    }

    pub fn text(&self, address: u64) -> String {
        text_of(&*self.lifter, self.image, address)
    }

    /// What the entry leads to, short of jumps through registers. A jump out of it counts as a call.
    pub fn code(&self, function: &Symbol) -> BTreeMap<u64, Instruction> {
        let is_own = |address| {
            let owner = self.image.symbols.around(address);
            owner.is_some_and(|it| it.address == function.address)
        };
        let mut code = BTreeMap::<u64, Instruction>::new();
        let mut pending = vec![Position::target(function.address)];
        let mut seen = FxHashSet::from_iter(pending.clone());
        while let Some(at) = pending.pop() {
            let flow = lift(&*self.lifter, self.image, at).flow;
            let instruction = code.entry(at.address).or_default();
            let is_call = matches!(flow, Flow::Call { .. });
            let callee = match flow {
                Flow::Call {
                    target: Operand::Constant(pointer),
                    ..
                } => Some(self.image.machine.code_address(pointer)),
                _ => None,
            };
            // One thread gives way to another by a call within the function.
            let switch = callee.filter(|&it| it != function.address && is_own(it));
            instruction.callee = instruction.callee.or(callee.filter(|_| switch.is_none()));
            for next in flow.successors().chain(switch.map(Position::target)) {
                if !is_own(next.address) {
                    instruction.callee = instruction.callee.or((!is_call).then_some(next.address));
                    continue;
                }
                // A mark or a guard may be a step of its own at one address.
                if next.address != at.address || next == at {
                    instruction.successors.insert(next.address);
                }
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        code
    }
}

pub(crate) fn text_of(lifter: &dyn Lifter, image: &Image, address: u64) -> String {
    let code = image.code(address).unwrap_or_default();
    lifter.disassemble(code, address).unwrap_or_else(|| {
        let bytes = code.iter().take(4).map(|byte| format!("{byte:#04x}"));
        format!(".byte {}", Vec::from_iter(bytes).join(", "))
    })
}
