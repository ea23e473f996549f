//! A machine instruction.

use super::function::identified_by_pointer;
use super::{Block, Cursor, Function, Operand, Register, RegisterOperand, ffi};
use crate::bridge::ir::Location;

#[derive(Clone, Copy)]
pub struct Instruction<'f> {
    function: Function<'f>,
    pub(super) raw: ffi::Instruction,
}

identified_by_pointer!(Instruction);

/// What the target says of an instruction.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Properties {
    pub call: bool,
    pub returns: bool,
    pub branch: bool,
    pub conditional_branch: bool,
    pub indirect_branch: bool,
    pub terminator: bool,
    /// It emits no code: a debug value, a label, a directive.
    pub meta: bool,
    pub loads: bool,
    pub stores: bool,
    pub side_effects: bool,
    /// A pseudo that the target expands at the end of instruction selection, often into branches.
    pub custom_inserter: bool,
    /// It may be a volatile or an atomic access.
    pub ordered: bool,
    /// It stems from a load or a store, and says of what.
    pub describes_memory: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum InstructionFlag {
    FrameSetup = 1 << 0,
    FrameDestroy = 1 << 1,
    NoMerge = 1 << 15,
    Unpredictable = 1 << 16,
}

// SAFETY, for every call below: no instruction is freed during a session. Indices and kinds of
// operands are checked, and `placed` checks that the instruction is in a block.
impl<'f> Instruction<'f> {
    pub(super) fn new(function: Function<'f>, raw: ffi::Instruction) -> Self {
        Self { function, raw }
    }

    pub fn function(self) -> Function<'f> {
        self.function
    }

    /// The opcode's name.
    pub fn name(self) -> &'static str {
        unsafe { ffi::takt_mi_name(self.function.raw(), self.raw) }.name()
    }

    pub fn properties(self) -> Properties {
        unsafe { ffi::takt_mi_properties(self.raw) }
    }

    /// An upper bound in bytes, on the targets that relax branches themselves (not x86).
    pub fn size(self) -> u32 {
        unsafe { ffi::takt_mi_size(self.placed()) }
    }

    pub fn is_erased(self) -> bool {
        unsafe { ffi::takt_mi_block(self.raw) }.is_none()
    }

    pub fn block(self) -> Block<'f> {
        let raw = unsafe { ffi::takt_mi_block(self.raw) };
        Block::new(self.function, raw.expect("the instruction was erased"))
    }

    pub(super) fn placed(self) -> ffi::Instruction {
        assert!(!self.is_erased(), "{} was erased", self.name());
        self.raw
    }

    /// The next one in the block.
    pub fn next(self) -> Option<Self> {
        unsafe { ffi::takt_mi_next(self.placed()) }.map(|raw| Self::new(self.function, raw))
    }

    /// The previous one in the block.
    pub fn previous(self) -> Option<Self> {
        unsafe { ffi::takt_mi_previous(self.placed()) }.map(|raw| Self::new(self.function, raw))
    }

    /// The rest of the block.
    pub fn following(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.next(), |instruction| instruction.next())
    }

    /// What comes before it in the block, the nearest first.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.previous(), |instruction| instruction.previous())
    }

    pub fn location(self) -> Option<Location<'f>> {
        unsafe { Location::wrap_nullable(ffi::takt_mi_location(self.raw)) }
    }

    pub fn has_flag(self, flag: InstructionFlag) -> bool {
        unsafe { ffi::takt_mi_flags(self.raw) & flag as u32 != 0 }
    }

    pub fn set_flag(self, flag: InstructionFlag) {
        unsafe { ffi::takt_mi_set_flags(self.raw, ffi::takt_mi_flags(self.raw) | flag as u32) }
    }

    pub fn operand_count(self) -> usize {
        unsafe { ffi::takt_mi_operand_count(self.raw) as usize }
    }

    pub fn operand(self, index: usize) -> Operand<'f> {
        assert!(
            index < self.operand_count(),
            "{} has no operand {index}",
            self.name()
        );
        unsafe {
            let raw = ffi::takt_mi_operand(self.function.raw(), self.raw, index as u32);
            Operand::from_raw(self.function, raw)
        }
    }

    /// Results first, implicit registers last.
    pub fn operands(self) -> Vec<Operand<'f>> {
        (0..self.operand_count())
            .map(|index| self.operand(index))
            .collect()
    }

    /// An operand that the opcode says is a register.
    pub fn register_operand(self, index: usize) -> RegisterOperand {
        match self.operand(index) {
            Operand::Register(operand) => operand,
            other => panic!("operand {index} of {} is {other:?}", self.name()),
        }
    }

    /// The register of an operand that the opcode says is one.
    pub fn register(self, index: usize) -> Register {
        self.register_operand(index).register
    }

    /// An operand that the opcode says is an immediate.
    pub fn immediate(self, index: usize) -> i64 {
        match self.operand(index) {
            Operand::Immediate(value) => value,
            other => panic!("operand {index} of {} is {other:?}", self.name()),
        }
    }

    /// Whether it reads any part of the register.
    pub fn reads(self, register: Register) -> bool {
        unsafe { ffi::takt_mi_reads(self.function.raw(), self.raw, register.0) }
    }

    /// Whether it changes any part of the register, as a call does to those that it clobbers.
    pub fn writes(self, register: Register) -> bool {
        unsafe { ffi::takt_mi_writes(self.function.raw(), self.raw, register.0) }
    }

    pub fn add_operand(self, operand: impl Into<Operand<'f>>) {
        unsafe { ffi::takt_mi_add_operand(self.function.raw(), self.raw, operand.into().to_raw()) }
    }

    pub fn set_immediate(self, index: usize, value: i64) {
        self.immediate(index);
        unsafe { ffi::takt_mi_set_immediate(self.raw, index as u32, value) }
    }

    /// States that a call changes no physical registers but these and its results.
    pub fn set_clobbered(self, registers: &[Register]) {
        let numbers = Vec::from_iter(registers.iter().map(|it| it.physical()));
        unsafe {
            ffi::takt_mf_preserve_at_call(
                self.function.raw(),
                self.raw,
                numbers.as_ptr(),
                numbers.len(),
            )
        }
    }

    pub fn set_symbol(self, index: usize, name: &str) {
        assert!(matches!(self.operand(index), Operand::Symbol(_)));
        let name = self.function.symbol(name).name;
        unsafe { ffi::takt_mi_set_symbol(self.raw, index as u32, name.as_ptr()) }
    }

    /// Replaces a register operand's register, its part, and whether it is last or undefined.
    pub fn set_register(self, index: usize, new: RegisterOperand) {
        assert_eq!(self.register_operand(index).is_written(), new.is_written());
        unsafe { ffi::takt_mi_set_register(self.raw, index as u32, Operand::from(new).to_raw()) }
    }

    /// Says whether the value that this instruction writes to a register is ever read.
    pub fn set_dead(self, register: Register, dead: bool) {
        for (index, operand) in self.operands().into_iter().enumerate() {
            if let Operand::Register(operand) = operand
                && operand.register == register
                && operand.is_written()
            {
                self.set_register(index, operand.last(dead));
            }
        }
    }

    /// Makes a result share its register with an input.
    pub(super) fn tie(self, result: usize, input: usize) {
        assert!(
            self.register_operand(result).is_written()
                && !self.register_operand(input).is_written()
        );
        unsafe { ffi::takt_mi_tie(self.raw, result as u32, input as u32) }
    }

    /// Takes over what another instruction knows about the memory that it accesses.
    pub fn copy_memory_operands(self, from: Self) {
        unsafe {
            ffi::takt_mi_copy_memory_operands(self.function.raw(), self.placed(), from.placed())
        }
    }

    pub fn erase(self) {
        unsafe { ffi::takt_mi_remove(self.placed()) }
    }

    /// Builds just ahead of this instruction, with its debug location.
    pub fn before(self) -> Cursor<'f> {
        Cursor::new(self.block(), Some(self), self.location())
    }

    /// Builds just after this instruction, with its debug location.
    pub fn after(self) -> Cursor<'f> {
        Cursor::new(self.block(), self.next(), self.location())
    }
}
