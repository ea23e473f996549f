//! Inline assembly in machine IR.
//!
//! An `INLINEASM` holds its text, a word of properties, and then one group for each of `$0`, `$1`
//! and so on: a flag word that gives the kind and the length of the group, and its operands.

use super::{Cursor, Instruction, Operand, Register, RegisterClass, RegisterOperand};

const FIRST_GROUP: usize = 2;
const HAS_SIDE_EFFECTS: i64 = 1;

// The fields of a flag word.
const KIND_MASK: i64 = 7;
const LENGTH_SHIFT: u32 = 3;
const LENGTH_MASK: i64 = 0x1fff;
const DATA_SHIFT: u32 = 16;
const TIED: i64 = 1 << 31;

// The kinds of group.
const INPUT: i64 = 1;
const OUTPUT: i64 = 2;
const EARLY_OUTPUT: i64 = 3;
const CLOBBER: i64 = 4;
const IMMEDIATE: i64 = 5;

/// What `$0`, `$1` and so on stand for. Outputs come first.
#[derive(Clone, Copy, Debug)]
pub enum AssemblyOperand<'f> {
    Output(Register),
    /// An output that is written before all inputs have been read.
    EarlyOutput(Register),
    Input(RegisterOperand),
    /// An input in the same register as the output with that number.
    Tied(RegisterOperand, usize),
    /// A number or an address.
    Immediate(Operand<'f>),
    Clobber(Register),
}

/// The content of an `INLINEASM`.
pub struct InlineAssembly {
    pub text: String,
    /// The registers of each input, in the order in which the calling convention splits it.
    pub inputs: Vec<Vec<RegisterOperand>>,
    pub outputs: Vec<Vec<RegisterOperand>>,
}

impl Instruction<'_> {
    pub fn inline_assembly(self) -> Option<InlineAssembly> {
        if self.name() != "INLINEASM" {
            return None;
        }
        let operands = self.operands();
        let Operand::Symbol(text) = operands[0] else {
            return None;
        };
        let mut assembly = InlineAssembly {
            text: text.name(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        let mut rest = &operands[FIRST_GROUP..];
        while let [Operand::Immediate(flags), tail @ ..] = rest {
            let (group, tail) = tail.split_at((flags >> LENGTH_SHIFT & LENGTH_MASK) as usize);
            let registers = group.iter().filter_map(|operand| match operand {
                Operand::Register(register) => Some(*register),
                _ => None,
            });
            match flags & KIND_MASK {
                INPUT => assembly.inputs.push(registers.collect()),
                OUTPUT | EARLY_OUTPUT => assembly.outputs.push(registers.collect()),
                _ => {}
            }
            rest = tail;
        }
        Some(assembly)
    }

    /// Whether it is an `asm` statement of the source, which ends with where that stands.
    pub fn is_assembly_statement(self) -> bool {
        let is_place = |it: &Operand| matches!(it, Operand::Other(_));
        self.name().starts_with("INLINEASM") && self.operands().iter().any(is_place)
    }

    /// Confines the operands of inline assembly that are in one class to a subclass.
    pub fn narrow_assembly_operands(self, from: RegisterClass, to: RegisterClass) {
        let field = |RegisterClass(id)| i64::from(id + 1) << DATA_SHIFT;
        let mut index = FIRST_GROUP;
        while index < self.operand_count()
            && let Operand::Immediate(flags) = self.operand(index)
        {
            let is_register = matches!(flags & KIND_MASK, INPUT | OUTPUT | EARLY_OUTPUT);
            if is_register && flags >> DATA_SHIFT << DATA_SHIFT == field(from) {
                self.set_immediate(index, flags - field(from) + field(to));
                self.function().constrain(self.register(index + 1), to);
            }
            index += 1 + (flags >> LENGTH_SHIFT & LENGTH_MASK) as usize;
        }
    }
}

impl<'f> Cursor<'f> {
    /// Builds assembly that computes its outputs from its inputs and does nothing else, so LLVM may
    /// move it, or drop it if they are not needed.
    pub fn pure_assembly(self, text: &str, operands: &[AssemblyOperand<'f>]) -> Instruction<'f> {
        self.build_assembly(text, 0, operands)
    }

    /// Builds assembly that stays, in order with loads, stores and others of its kind.
    pub fn volatile_assembly(
        self,
        text: &str,
        operands: &[AssemblyOperand<'f>],
    ) -> Instruction<'f> {
        self.build_assembly(text, HAS_SIDE_EFFECTS, operands)
    }

    fn build_assembly(
        self,
        text: &str,
        properties: i64,
        operands: &[AssemblyOperand<'f>],
    ) -> Instruction<'f> {
        let function = self.function();
        // The register allocator reads an operand's class from its flag word.
        let class = |register| {
            function
                .class_of(register)
                .map_or(0, |RegisterClass(id)| i64::from(id + 1) << DATA_SHIFT)
        };
        let mut all = vec![Operand::Symbol(function.symbol(text)), properties.into()];
        for &operand in operands {
            let (flags, operand) = match operand {
                AssemblyOperand::Output(register) => {
                    (OUTPUT | class(register), register.written().into())
                }
                AssemblyOperand::EarlyOutput(register) => (
                    EARLY_OUTPUT | class(register),
                    register.written().early_clobber().into(),
                ),
                AssemblyOperand::Input(input) if input.part.is_some() => (INPUT, input.into()),
                AssemblyOperand::Input(input) => (INPUT | class(input.register), input.into()),
                AssemblyOperand::Tied(input, output) => {
                    (INPUT | TIED | (output as i64) << DATA_SHIFT, input.into())
                }
                AssemblyOperand::Immediate(value) => (IMMEDIATE, value),
                AssemblyOperand::Clobber(register) => (
                    CLOBBER,
                    register.written().implicit().early_clobber().into(),
                ),
            };
            all.extend([(flags | 1 << LENGTH_SHIFT).into(), operand]);
        }
        let instruction = self.build("INLINEASM", &all);
        let position = |group: usize| FIRST_GROUP + 2 * group + 1;
        for (group, operand) in operands.iter().enumerate() {
            if let AssemblyOperand::Tied(_, output) = *operand {
                instruction.tie(position(output), position(group));
            }
        }
        instruction
    }
}
