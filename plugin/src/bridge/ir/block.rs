//! Basic blocks and the edges between them.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Function, Linkage, Opcode, Value, ffi, handle};

handle!(Block, LLVMBasicBlockRef);

impl<'m> Block<'m> {
    pub fn function(self) -> Function<'m> {
        unsafe { Function::wrap(LLVMGetBasicBlockParent(self.0)) }
    }

    pub fn first(self) -> Option<Value<'m>> {
        unsafe { Value::wrap_nullable(LLVMGetFirstInstruction(self.0)) }
    }

    /// A snapshot, so the block may change while it is walked.
    pub fn instructions(self) -> Vec<Value<'m>> {
        std::iter::successors(self.first(), |instruction| instruction.next()).collect()
    }

    pub fn phis(self) -> Vec<Value<'m>> {
        std::iter::successors(self.first(), |instruction| instruction.next())
            .take_while(|instruction| instruction.is(Opcode::Phi))
            .collect()
    }

    /// The first instruction that is no phi.
    pub fn start(self) -> Value<'m> {
        std::iter::successors(self.first(), |instruction| instruction.next())
            .find(|instruction| !instruction.is(Opcode::Phi))
            .expect("a block has a terminator")
    }

    pub fn terminator(self) -> Value<'m> {
        unsafe { Value::wrap_nullable(LLVMGetBasicBlockTerminator(self.0)) }
            .expect("a block has a terminator")
    }

    /// A branch's true side comes first, and so does a `switch`'s default.
    pub fn successors(self) -> Vec<Self> {
        let terminator = self.terminator().raw();
        unsafe {
            (0..LLVMGetNumSuccessors(terminator))
                .map(|index| Self::wrap(LLVMGetSuccessor(terminator, index)))
                .collect()
        }
    }

    /// Leaves the phis of both blocks as they are.
    pub fn set_successor(self, index: usize, successor: Self) {
        unsafe { LLVMSetSuccessor(self.terminator().raw(), index as u32, successor.0) }
    }

    /// One entry for each edge.
    pub fn predecessors(self) -> Vec<Self> {
        let users = unsafe { Value::wrap(LLVMBasicBlockAsValue(self.0)) }.users();
        users
            .into_iter()
            .filter(|user| user.is_instruction())
            .map(Value::block)
            .collect()
    }

    /// Moves `first` and what follows it to a new block, which this one then jumps to.
    pub fn split_at(self, first: Value<'m>) -> Self {
        assert!(first.block() == self && !first.is(Opcode::Phi));
        unsafe { Self::wrap(ffi::takt_split_block(self.0, first.raw())) }
    }

    pub fn has_address(self) -> bool {
        unsafe { ffi::takt_has_address(self.0) }
    }

    /// What `&&label` gives.
    pub fn address(self) -> Value<'m> {
        unsafe { Value::wrap(LLVMBlockAddress(self.function().raw(), self.0)) }
    }

    /// Takes the block's address, after which no pass merges it into the one before.
    pub fn keep_apart(self) {
        let (function, address) = (self.function(), self.address());
        unsafe {
            // An address counts only if it has a use, and this section is never written.
            let holder = function.module().add_global("", address, Linkage::Internal);
            LLVMSetSection(holder.value().raw(), c"llvm.metadata".as_ptr());
        }
    }

    /// Adds an empty block after this one in the layout.
    pub fn add_after(self) -> Self {
        let block = self.function().add_block();
        block.move_after(self);
        block
    }

    /// Nothing may lead here.
    pub fn erase(self) {
        assert!(self.predecessors().is_empty());
        unsafe { LLVMDeleteBasicBlock(self.0) }
    }

    pub fn move_after(self, other: Self) {
        unsafe { LLVMMoveBasicBlockAfter(self.0, other.0) }
    }
}
