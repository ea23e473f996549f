//! From plain data back to machine IR. Each new instruction takes its source line, and what is
//! known of the memory that it accesses, from the one that it stands for.

use std::collections::HashSet;

use takt_avr::Instruction;
use takt_avr::code::{self, Action, Step};

use super::lift::Host;
use super::opcodes;
use crate::bridge::machine::{self, AssemblyOperand, Cursor, Operand};

#[allow(
    clippy::mutable_key_type,
    reason = "an instruction is hashed by its address"
)]
pub fn write_back(code: &code::Function, host: &Host) {
    let mut kept = HashSet::new();
    for (steps, block) in code
        .graph
        .nodes()
        .map(|node| &code.blocks[node])
        .zip(&host.blocks)
    {
        for step in steps {
            let origin = host.origins[step.origin.0 as usize];
            let end = block.end().with_location(origin.location());
            if !host.build_step(end, step, Some(origin)) {
                end.insert(origin);
                kept.insert(origin);
            }
        }
    }
    host.origins
        .iter()
        .filter(|origin| !kept.contains(origin))
        .for_each(|origin| origin.erase());
}

impl<'f> Host<'f> {
    /// False for a step that only its origin can express.
    pub(super) fn build_step(
        &self,
        cursor: Cursor<'f>,
        step: &Step,
        origin: Option<machine::Instruction<'f>>,
    ) -> bool {
        if let Action::Mark {
            registers,
            redefined,
        } = &step.action
            && let Some(assembly) = origin.and_then(|it| it.inline_assembly())
        {
            let bytes: Vec<_> = registers
                .iter()
                .map(|&reg| self.registers.byte(reg))
                .collect();
            let outputs = bytes[..*redefined]
                .iter()
                .map(|&byte| AssemblyOperand::Output(byte));
            let inputs = bytes.iter().map(|byte| AssemblyOperand::Input(byte.read()));
            cursor.volatile_assembly(&assembly.text, &outputs.chain(inputs).collect::<Vec<_>>());
            return true;
        }
        let Some(instruction) = step.action.instruction() else {
            return false;
        };
        if let Some(test) = step.skip {
            self.build(cursor, Instruction::Skip(test), None);
        }
        let symbol = match step.action {
            Action::Instruction {
                symbol: Some(symbol),
                ..
            } => Some(self.symbols[symbol.0 as usize]),
            _ => None,
        };
        let built = self.build(cursor, instruction, symbol);
        if let Some(origin) = origin.filter(|it| !it.is_erased())
            && (built.properties().loads || built.properties().stores)
        {
            built.copy_memory_operands(origin);
        }
        true
    }

    pub(super) fn build(
        &self,
        cursor: Cursor<'f>,
        instruction: Instruction,
        symbol: Option<Operand<'f>>,
    ) -> machine::Instruction<'f> {
        let (name, operands) = opcodes::write(instruction, symbol, &self.registers);
        cursor.build(name, &operands)
    }
}
