//! From machine IR to plain data, with the pseudos expanded.

use std::collections::HashMap;
use std::ops::Range;

use cranelift_entity::EntityRef;
use takt_avr::code::{self, Action, Origin, Step, Symbol};
use takt_avr::{Address, BinaryOp, Cell, Effects, Instruction, Locations, Pointer, Reg};
use takt_flow::{Graph, Node};

use super::frame::Frame;
use super::opcodes;
use super::registers::Registers;
use crate::avr::pseudo;
use crate::bridge::machine::{
    self, Block, Function, InlineAssembly, InstructionFlag, Operand, RegisterOperand,
};
use crate::target::Target;

/// What the numbers in the plain data stand for.
pub struct Host<'f> {
    pub blocks: Vec<Block<'f>>,
    /// Every instruction of the function.
    pub origins: Vec<machine::Instruction<'f>>,
    pub symbols: Vec<Operand<'f>>,
    pub registers: Registers,
}

struct Lifter<'f> {
    host: Host<'f>,
    /// The offsets from Y of the spill slots.
    slots: Vec<Range<i64>>,
    /// What a return reads besides the result.
    saved: Locations,
    has_movw: bool,
    keeps_statements: bool,
}

#[allow(clippy::mutable_key_type, reason = "a block is hashed by its address")]
pub fn lift<'f>(
    function: Function<'f>,
    frame: &Frame,
    registers: Registers,
    target: &Target,
) -> (code::Function, Host<'f>) {
    let (blocks, machine) = (function.blocks(), frame.machine(&registers, target));
    let nodes: HashMap<Block, Node> = blocks
        .iter()
        .enumerate()
        .map(|(index, &block)| (block, Node::new(index)))
        .collect();
    let graph = Graph::new(
        blocks
            .iter()
            .map(|block| block.successors().iter().map(|next| nodes[next]).collect()),
    );
    let mut lifter = Lifter {
        host: Host {
            blocks: blocks.clone(),
            origins: Vec::new(),
            symbols: Vec::new(),
            registers,
        },
        slots: frame.slots(target),
        saved: frame.read_by_return(machine.zero),
        has_movw: machine.has_movw,
        keeps_statements: frame.is_ordinary(),
    };
    let steps = blocks.iter().map(|block| {
        (
            nodes[block],
            block
                .instructions()
                .into_iter()
                .flat_map(|instruction| lifter.steps(instruction))
                .collect(),
        )
    });
    (
        code::Function {
            graph,
            blocks: steps.collect(),
            machine,
        },
        lifter.host,
    )
}

/// Whether an `out` only gives the flags back that a few instructions before it changed, as LLVM
/// does around the moves of Y that reach a far slot.
fn restores_flags(out: machine::Instruction) -> bool {
    let is_harmless = |it: &machine::Instruction| {
        let name = it.name();
        matches!(
            name,
            "ADIWRdK" | "SBIWRdK" | "SUBIRdK" | "SBCIRdK" | "LDDRdPtrQ" | "STDPtrQRr"
        ) && !it.writes(out.register(1))
    };
    let saves = |it: machine::Instruction| {
        it.name() == "INRdA" && it.register(0) == out.register(1) && it.operand(1) == out.operand(0)
    };
    out.preceding()
        .find(|it| !is_harmless(it))
        .is_some_and(saves)
}

impl<'f> Lifter<'f> {
    fn steps(&mut self, machine: machine::Instruction<'f>) -> Vec<Step> {
        let origin = Origin(self.host.origins.len() as u32);
        self.host.origins.push(machine);
        let assembly = machine.inline_assembly();
        if let Some(assembly) = &assembly
            && let Some(code) = pseudo::from_text(&assembly.text)
        {
            return self.expand(&code, assembly, origin);
        }
        let action = match assembly {
            Some(assembly) => self.assembly(machine, &assembly),
            None => self.action(machine),
        };
        action
            .map(|action| Step {
                skip: None,
                action,
                origin,
            })
            .into_iter()
            .collect()
    }

    /// `None` for what says something of registers that would not stay true.
    fn action(&mut self, machine: machine::Instruction<'f>) -> Option<Action> {
        let (name, properties) = (machine.name(), machine.properties());
        if name.starts_with("DBG_") || matches!(name, "KILL" | "IMPLICIT_DEF" | "FAKE_USE") {
            return None;
        }
        if properties.terminator {
            let mut reads = self
                .host
                .registers
                .those(machine, machine::Instruction::reads);
            if properties.returns {
                reads |= self.saved;
            }
            return Some(Action::Exit(
                opcodes::tested_flag(name).map_or(reads, Locations::from),
            ));
        }
        let read = opcodes::read(machine, &self.host.registers);
        // A handler's prologue makes the zero register zero, which everything else assumes.
        let Some((instruction, symbol)) =
            read.filter(|_| !machine.has_flag(InstructionFlag::FrameSetup))
        else {
            return Some(self.opaque(machine));
        };
        Some(match instruction {
            Instruction::Load { d, address } if let Some(from) = self.slot(address) => {
                Action::Transfer { to: d.into(), from }
            }
            Instruction::Store { address, r } if let Some(to) = self.slot(address) => {
                Action::Transfer { to, from: r.into() }
            }
            _ => Action::Instruction {
                instruction,
                symbol: symbol.map(|operand| self.symbol(operand)),
                volatile: match instruction {
                    Instruction::Load { .. } | Instruction::Store { .. } => properties.ordered,
                    Instruction::Out { .. } => !restores_flags(machine),
                    _ => false,
                },
            },
        })
    }

    fn slot(&self, address: Address) -> Option<Cell> {
        let Address::Offset(Pointer::Y, offset) = address else {
            return None;
        };
        self.slots
            .iter()
            .any(|slot| slot.contains(&offset.into()))
            .then(|| Cell::slot(offset))
    }

    fn symbol(&mut self, operand: Operand<'f>) -> Symbol {
        let symbols = &mut self.host.symbols;
        let known = symbols.iter().position(|&other| other == operand);
        Symbol(known.unwrap_or_else(|| {
            symbols.push(operand);
            symbols.len() - 1
        }) as u32)
    }

    /// By convention such code finds zero in the zero register and leaves it there. It may destroy
    /// the temporary register and the flags without saying so, yet LLVM may count on it not to.
    fn opaque(&self, machine: machine::Instruction<'f>) -> Action {
        let registers = &self.host.registers;
        let declared = registers.those(machine, machine::Instruction::writes);
        let mut reads = registers.those(machine, machine::Instruction::reads) | registers.zero;
        let mut writes = (declared | Locations::FLAGS) - registers.zero;
        if machine.name() == "INLINEASM" {
            writes |= registers.temporary;
        }
        if !machine.properties().call {
            reads |= Locations::FLAGS - declared;
        }
        Action::Opaque(Effects { reads, writes })
    }

    fn bytes(&self, groups: &[Vec<RegisterOperand>]) -> Vec<Reg> {
        groups
            .iter()
            .flatten()
            .flat_map(|operand| self.host.registers.parts(operand.register))
            .copied()
            .collect()
    }

    /// Empty assembly has done its job of hiding a value from LLVM.
    fn assembly(
        &self,
        machine: machine::Instruction<'f>,
        assembly: &InlineAssembly,
    ) -> Option<Action> {
        let (outputs, mut inputs) = (self.bytes(&assembly.outputs), self.bytes(&assembly.inputs));
        inputs.retain(|&reg| reg != self.host.registers.zero);
        match assembly.text.trim() {
            _ if !inputs.starts_with(&outputs) => Some(self.opaque(machine)),
            // The source may count on it to keep a value or a loop.
            "" if self.keeps_statements && machine.is_assembly_statement() => {
                Some(Action::Opaque(Effects {
                    reads: self
                        .host
                        .registers
                        .those(machine, machine::Instruction::reads),
                    writes: self
                        .host
                        .registers
                        .those(machine, machine::Instruction::writes),
                }))
            }
            "" => None,
            text if text.starts_with(';') && !text.contains(['\n', '$']) => Some(Action::Mark {
                registers: inputs,
                redefined: outputs.len(),
            }),
            _ => Some(self.opaque(machine)),
        }
    }

    fn expand(&self, code: &[Instruction], assembly: &InlineAssembly, origin: Origin) -> Vec<Step> {
        let registers = &self.host.registers;
        let mut places = HashMap::from([
            (pseudo::TEMPORARY, registers.temporary),
            (pseudo::ZERO, registers.zero),
        ]);
        let inputs = assembly
            .inputs
            .iter()
            .take(15)
            .enumerate()
            .map(|(index, group)| (pseudo::input_pair(index), group));
        let outputs = assembly
            .outputs
            .iter()
            .enumerate()
            .map(|(index, group)| (pseudo::output_pair(index), group));
        for (pair, group) in inputs.chain(outputs) {
            places.extend(
                [pair.low(), pair.high()]
                    .into_iter()
                    .zip(self.bytes(std::slice::from_ref(group))),
            );
        }
        let place = |reg| places[&reg];

        let (mut steps, mut skip) = (Vec::new(), None);
        for &line in code {
            let placed = match (line, line.rename(place, place)) {
                (Instruction::Skip(test), _) => {
                    skip = Some(test.rename(place));
                    continue;
                }
                (Instruction::Movw { d, r }, placed) if placed.is_none() || !self.has_movw => {
                    [(d.low(), r.low()), (d.high(), r.high())]
                        .map(|(d, r)| Instruction::binary(BinaryOp::Mov, place(d), place(r)))
                        .to_vec()
                }
                (_, placed) => {
                    vec![placed.expect("a pseudo's constraints follow from its instructions")]
                }
            };
            let skip = skip.take();
            steps.extend(placed.into_iter().map(|instruction| Step {
                skip,
                action: instruction.into(),
                origin,
            }));
        }
        steps
    }
}
