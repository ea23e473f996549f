//! What a [`Value`] can do when it is an instruction. Questions answer `None` or `false` for any
//! other value; changes insist on an instruction.

use llvm_sys::LLVMAtomicOrdering;
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};

use super::{Block, FloatPredicate, Function, Location, Opcode, Predicate, Type, Value, ffi, text};

impl<'m> Value<'m> {
    pub fn opcode(self) -> Option<Opcode> {
        self.is_instruction()
            .then(|| Opcode::from_raw(unsafe { LLVMGetInstructionOpcode(self.raw()) }))?
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn block(self) -> Block<'m> {
        unsafe { Block::wrap(LLVMGetInstructionParent(self.instruction())) }
    }

    pub fn next(self) -> Option<Self> {
        unsafe { Self::wrap_nullable(LLVMGetNextInstruction(self.instruction())) }
    }

    /// The instructions that may run next.
    pub fn followers(self) -> Vec<Self> {
        let firsts = || {
            self.block()
                .successors()
                .into_iter()
                .filter_map(Block::first)
                .collect()
        };
        self.next().map_or_else(firsts, |next| vec![next])
    }

    pub fn previous(self) -> Option<Self> {
        unsafe { Self::wrap_nullable(LLVMGetPreviousInstruction(self.instruction())) }
    }

    pub fn location(self) -> Option<Location<'m>> {
        self.is_instruction()
            .then(|| unsafe { Location::wrap_nullable(LLVMInstructionGetDebugLoc(self.raw())) })?
    }

    /// For a branch that closes a loop, where the loop statement starts.
    pub fn loop_location(self) -> Option<Location<'m>> {
        unsafe { Location::wrap_nullable(ffi::takt_loop_location(self.instruction())) }
    }

    pub fn set_location(self, location: Option<Location<'m>>) {
        let location = location.map_or(std::ptr::null_mut(), Location::raw);
        unsafe { LLVMInstructionSetDebugLoc(self.instruction(), location) }
    }

    /// Any use that remains becomes a use of `poison`.
    pub fn erase(self) {
        unsafe { ffi::takt_erase(self.instruction()) }
    }

    /// Replaces every use, and erases this instruction.
    pub fn replace_with(self, other: Self) {
        self.replace_uses_with(other);
        self.erase();
    }

    pub fn move_before(self, other: Self) {
        unsafe { ffi::takt_move_before(self.instruction(), other.instruction()) }
    }

    pub fn predicate(self) -> Option<Predicate> {
        self.is(Opcode::ICmp)
            .then(|| Predicate::from_raw(unsafe { LLVMGetICmpPredicate(self.raw()) }))?
    }

    pub fn float_predicate(self) -> Option<FloatPredicate> {
        self.is(Opcode::FCmp)
            .then(|| FloatPredicate::from_raw(unsafe { LLVMGetFCmpPredicate(self.raw()) }))?
    }

    /// Which operand of a load or store is its address.
    pub fn address_operand(self) -> Option<usize> {
        match self.opcode()? {
            Opcode::Load => Some(0),
            Opcode::Store => Some(1),
            _ => None,
        }
    }

    /// The type that a load or store moves.
    pub fn accessed_type(self) -> Option<Type<'m>> {
        match self.opcode()? {
            Opcode::Load => Some(self.ty()),
            Opcode::Store => Some(self.operand(0).ty()),
            _ => None,
        }
    }

    pub fn is_volatile(self) -> bool {
        self.address_operand().is_some() && unsafe { LLVMGetVolatile(self.raw()) != 0 }
    }

    pub fn set_volatile(self, volatile: bool) {
        assert!(self.address_operand().is_some());
        unsafe { LLVMSetVolatile(self.raw(), volatile.into()) }
    }

    /// A load or store that is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        self.address_operand().is_some()
            && !self.is_volatile()
            && unsafe { LLVMGetOrdering(self.raw()) }
                == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    /// Of a load, a store, an `alloca` or a global.
    pub fn alignment(self) -> u32 {
        unsafe { LLVMGetAlignment(self.raw()) }
    }

    pub fn set_alignment(self, bytes: u32) {
        unsafe { LLVMSetAlignment(self.raw(), bytes) }
    }

    pub fn allocated_type(self) -> Option<Type<'m>> {
        self.is(Opcode::Alloca)
            .then(|| unsafe { Type::wrap(LLVMGetAllocatedType(self.raw())) })
    }

    /// The bytes that one step of its index adds, for a `getelementptr` with a single index.
    pub fn element_stride(self) -> Option<u64> {
        (self.is(Opcode::Gep) && self.operand_count() == 2).then(|| {
            let element = unsafe { Type::wrap(LLVMGetGEPSourceElementType(self.raw())) };
            self.block().function().module().size_of(element.array(1))
        })
    }

    /// Known only where clang tells accesses apart by type, which it does when optimising.
    pub fn accesses_vtable_pointer(self) -> bool {
        unsafe { ffi::takt_accesses_vtable_pointer(self.instruction()) }
    }

    pub fn may_write_memory(self) -> bool {
        unsafe { ffi::takt_may_write_memory(self.instruction()) }
    }

    pub fn may_read_memory(self) -> bool {
        unsafe { ffi::takt_may_read_memory(self.instruction()) }
    }

    /// Whether it has no effect and cannot trap, whatever its operands and wherever it stands.
    pub fn is_speculatable(self) -> bool {
        unsafe { ffi::takt_is_speculatable(self.instruction()) }
    }

    /// Removes the flags, attributes and metadata that hold only where the source runs it.
    pub fn drop_assumptions(self) {
        unsafe { ffi::takt_drop_assumptions(self.instruction()) }
    }

    /// Attaches an empty metadata node, such as `unpredictable`.
    pub fn set_flag_metadata(self, kind: &str) {
        unsafe {
            let context = LLVMGetValueContext(self.instruction());
            let kind = self.metadata_kind(kind);
            let node = LLVMMDNodeInContext2(context, std::ptr::null_mut(), 0);
            LLVMSetMetadata(self.raw(), kind, LLVMMetadataAsValue(context, node));
        }
    }

    pub fn has_metadata(self, kind: &str) -> bool {
        unsafe { !LLVMGetMetadata(self.instruction(), self.metadata_kind(kind)).is_null() }
    }

    /// The values of a phi, each with the block that it comes from.
    pub fn incoming(self) -> Vec<(Self, Block<'m>)> {
        assert!(self.is(Opcode::Phi));
        let block = |index| unsafe { Block::wrap(LLVMGetIncomingBlock(self.raw(), index as u32)) };
        self.operands()
            .enumerate()
            .map(|(index, value)| (value, block(index)))
            .collect()
    }

    pub fn add_incoming(self, value: Self, block: Block<'m>) {
        assert!(self.is(Opcode::Phi));
        unsafe { LLVMAddIncoming(self.raw(), &mut value.raw(), &mut block.raw(), 1) }
    }

    pub fn remove_incoming(self, block: Block<'m>) {
        assert!(self.is(Opcode::Phi));
        unsafe { ffi::takt_remove_incoming(self.raw(), block.raw()) }
    }

    /// What a conditional branch or a `switch` tests.
    pub fn condition(self) -> Option<Self> {
        let tests = self.is(Opcode::Switch) || self.is(Opcode::Br) && self.operand_count() == 3;
        tests.then(|| self.operand(0))
    }

    /// The values of a `switch`'s cases: case `i` leads to successor `i + 1`.
    pub fn cases(self) -> Vec<Self> {
        assert!(self.is(Opcode::Switch));
        unsafe {
            (1..LLVMGetNumSuccessors(self.raw()))
                .map(|index| Self::wrap(LLVMGetSwitchCaseValue(self.raw(), index)))
                .collect()
        }
    }

    /// What a call calls: a function, inline assembly or any pointer.
    pub fn called(self) -> Option<Self> {
        matches!(
            self.opcode()?,
            Opcode::Call | Opcode::Invoke | Opcode::CallBr
        )
        .then(|| unsafe { Self::wrap(LLVMGetCalledValue(self.raw())) })
    }

    pub fn callee(self) -> Option<Function<'m>> {
        self.called()?.as_function()
    }

    /// The function type that a call is made with.
    pub fn called_type(self) -> Type<'m> {
        assert!(self.called().is_some());
        unsafe { Type::wrap(LLVMGetCalledFunctionType(self.raw())) }
    }

    pub fn set_called(self, called: Self) {
        assert!(self.called().is_some());
        self.set_operand(self.operand_count() - 1, called);
    }

    pub fn arguments(self) -> Vec<Self> {
        assert!(self.called().is_some());
        self.operands()
            .take(unsafe { LLVMGetNumArgOperands(self.raw()) } as usize)
            .collect()
    }

    /// The intrinsic that a call calls, without type suffixes: `llvm.memcpy`.
    pub fn intrinsic(self) -> Option<&'static str> {
        let callee = self.callee()?;
        let mut length = 0;
        unsafe {
            let name = ffi::takt_intrinsic_name(callee.raw(), &mut length);
            (length > 0).then(|| str::from_utf8(std::slice::from_raw_parts(name, length)).ok())?
        }
    }

    /// Gives a call an attribute by its name in IR, such as `nounwind`.
    pub fn add_call_attribute(self, name: &str) {
        assert!(self.called().is_some());
        let attribute = self.block().function().module().enum_attribute(name);
        unsafe { LLVMAddCallSiteAttribute(self.raw(), u32::MAX, attribute) }
    }

    pub fn remove_call_attribute(self, name: &str) {
        assert!(self.called().is_some());
        unsafe {
            LLVMRemoveCallSiteEnumAttribute(self.raw(), u32::MAX, super::function::kind(name))
        }
    }

    /// States that a call neither touches memory nor fails to return.
    pub fn set_call_pure(self) {
        for name in ["memory", "nounwind", "willreturn"] {
            self.add_call_attribute(name);
        }
    }

    /// States that a call returns, and touches no memory that the program can reach.
    pub fn set_call_effects_hidden(self) {
        // The attribute has two bits for each kind of memory; the second kind is the hidden one.
        const READS_AND_WRITES_HIDDEN: u64 = 0b11 << 2;
        let context = self.block().function().module().context();
        unsafe {
            let kind = super::function::kind("memory");
            let memory = LLVMCreateEnumAttribute(context, kind, READS_AND_WRITES_HIDDEN);
            LLVMAddCallSiteAttribute(self.raw(), llvm_sys::LLVMAttributeFunctionIndex, memory);
        }
        self.add_call_attribute("willreturn");
    }

    /// States that a `trunc` drops only zeros, or that arithmetic does not wrap as unsigned.
    pub fn set_no_unsigned_wrap(self) {
        use Opcode::{Add, Mul, Shl, Sub, Trunc};
        assert!(matches!(self.opcode(), Some(Add | Mul | Shl | Sub | Trunc)));
        unsafe { LLVMSetNUW(self.raw(), 1) }
    }

    /// Replaces a direct call by the callee's body; says why where LLVM cannot.
    pub fn inline(self) -> Result<(), String> {
        assert!(self.callee().is_some());
        let failure = unsafe { text(|length| ffi::takt_inline(self.raw(), length)) };
        if failure.is_empty() {
            Ok(())
        } else {
            Err(failure)
        }
    }

    /// Replaces a call by one of `callee` with further arguments, keeping its attributes.
    pub fn extend_call(self, callee: Function<'m>, more: &[Self]) -> Self {
        assert!(self.is(Opcode::Call) || self.is(Opcode::Invoke));
        unsafe {
            Self::wrap(ffi::takt_extend_call(
                self.raw(),
                callee.raw(),
                more.as_ptr(),
                more.len(),
            ))
        }
    }

    pub(super) fn instruction(self) -> llvm_sys::prelude::LLVMValueRef {
        assert!(self.is_instruction());
        self.raw()
    }
}
