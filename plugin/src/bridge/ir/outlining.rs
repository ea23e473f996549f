//! Copying blocks into another function, and the metadata and attributes that such code needs.

use std::ffi::c_void;
use std::marker::PhantomData;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMCallConv};

use super::{Block, Function, Global, Location, Module, Opcode, Type, Value, function};
use crate::bridge::text::Text;

type Raw = *mut c_void;

unsafe extern "C" {
    fn takt_function_like(model: LLVMValueRef, ty: LLVMTypeRef) -> LLVMValueRef;
    fn takt_copies_new(into: LLVMValueRef) -> Raw;
    fn takt_copies_delete(copies: Raw);
    fn takt_copies_map(copies: Raw, from: LLVMValueRef, to: LLVMValueRef);
    fn takt_copies_find(copies: Raw, from: LLVMValueRef) -> LLVMValueRef;
    fn takt_copies_add(
        copies: Raw,
        instruction: LLVMValueRef,
        end: LLVMBasicBlockRef,
    ) -> LLVMValueRef;
    fn takt_copies_connect(copies: Raw);
    fn takt_forget_effects(value: LLVMValueRef);
    fn takt_end_block_at(instruction: LLVMValueRef);
    fn takt_remove_unreachable_blocks(function: LLVMValueRef);
    fn takt_set_unlikely(branch: LLVMValueRef);
    fn takt_set_alias_class(instruction: LLVMValueRef, name: Text);
    fn takt_has_loop_property(latch: LLVMValueRef, name: Text) -> bool;
    fn takt_set_loop_property(latch: LLVMValueRef, name: Text, is_set: bool);
    fn takt_align_loop(latch: LLVMValueRef, bytes: u32);
    fn takt_touches_only_errno(call: LLVMValueRef) -> bool;
    fn takt_call_has_attribute(call: LLVMValueRef, kind: u32) -> bool;
    fn takt_passes_by_value(call: LLVMValueRef) -> bool;
    fn takt_may_capture(call: LLVMValueRef, pointer: LLVMValueRef) -> bool;
    fn takt_must_be_tail_call(call: LLVMValueRef) -> bool;
    fn takt_assembly_has_effects(assembly: LLVMValueRef) -> bool;
    fn takt_may_reassociate(instruction: LLVMValueRef) -> bool;
    fn takt_is_identified_object(value: LLVMValueRef) -> bool;
    fn takt_is_address_taken(block: LLVMBasicBlockRef) -> bool;
    fn takt_remark(
        block: LLVMBasicBlockRef,
        location: LLVMMetadataRef,
        is_missed: bool,
        message: Text,
    );
}

/// Copies of instructions in one function, of those in another. They keep their lines, but no variables.
pub struct Copies<'m>(Raw, PhantomData<&'m ()>);

impl<'m> Copies<'m> {
    pub fn into(function: Function<'m>) -> Self {
        Self(unsafe { takt_copies_new(function.raw()) }, PhantomData)
    }

    /// Copies are to use `to` in place of `from`.
    pub fn map(&mut self, from: Value<'m>, to: Value<'m>) {
        unsafe { takt_copies_map(self.0, from.raw(), to.raw()) }
    }

    pub fn map_block(&mut self, from: Block<'m>, to: Block<'m>) {
        unsafe {
            takt_copies_map(
                self.0,
                LLVMBasicBlockAsValue(from.raw()),
                LLVMBasicBlockAsValue(to.raw()),
            )
        }
    }

    /// The value itself, if nothing stands for it.
    pub fn of(&self, value: Value<'m>) -> Value<'m> {
        unsafe { Value::wrap_nullable(takt_copies_find(self.0, value.raw())) }.unwrap_or(value)
    }

    pub fn block(&self, block: Block<'m>) -> Block<'m> {
        let copy = unsafe { takt_copies_find(self.0, LLVMBasicBlockAsValue(block.raw())) };
        assert!(!copy.is_null());
        unsafe { Block::wrap(LLVMValueAsBasicBlock(copy)) }
    }

    /// Appends a copy, which has the original's operands until [`Self::connect`].
    pub fn add(&mut self, instruction: Value<'m>, end: Block<'m>) -> Value<'m> {
        unsafe {
            Value::wrap(takt_copies_add(
                self.0,
                instruction.instruction(),
                end.raw(),
            ))
        }
    }

    /// Has the copies that were added since the last call use what stands for their operands.
    pub fn connect(&mut self) {
        unsafe { takt_copies_connect(self.0) }
    }
}

impl Drop for Copies<'_> {
    fn drop(&mut self) {
        unsafe { takt_copies_delete(self.0) }
    }
}

impl<'m> Function<'m> {
    /// An internal function with no blocks yet, for the same processor and with the same source line.
    pub fn sibling(self, name: &str, ty: Type<'m>) -> Self {
        let sibling = unsafe { Self::wrap(takt_function_like(self.raw(), ty.raw())) };
        sibling.value().set_name(name);
        sibling
    }

    pub fn remove_unreachable_blocks(self) {
        unsafe { takt_remove_unreachable_blocks(self.raw()) }
    }

    /// It is to save nearly all general registers itself. No exception may pass through it.
    pub fn preserve_registers(self) {
        unsafe {
            LLVMSetFunctionCallConv(self.raw(), LLVMCallConv::LLVMPreserveMostCallConv as u32)
        }
    }
}

impl<'m> Block<'m> {
    pub fn is_address_taken(self) -> bool {
        unsafe { takt_is_address_taken(self.raw()) }
    }

    /// For `-Rpass=takt`, or for `-Rpass-missed=takt`.
    pub fn remark(self, location: Option<Location<'m>>, is_missed: bool, message: &str) {
        let location = location.map_or(std::ptr::null_mut(), Location::raw);
        unsafe { takt_remark(self.raw(), location, is_missed, message.into()) }
    }
}

impl<'m> Value<'m> {
    /// Removes what a function or a call promises about memory, its pointers and its return.
    pub fn forget_effects(self) {
        assert!(self.called().is_some() || self.as_function().is_some());
        unsafe { takt_forget_effects(self.raw()) }
    }

    /// Replaces this instruction and the rest of its block by `unreachable`.
    pub fn end_block_here(self) {
        unsafe { takt_end_block_at(self.instruction()) }
    }

    /// A conditional branch seldom goes to its first side.
    pub fn set_unlikely(self) {
        assert!(self.is(Opcode::Br) && self.condition().is_some());
        unsafe { takt_set_unlikely(self.raw()) }
    }

    /// Accesses of different classes never touch the same bytes. It replaces all that was known of aliasing.
    pub fn set_alias_class(self, name: &str) {
        unsafe { takt_set_alias_class(self.instruction(), name.into()) }
    }

    pub fn remove_metadata(self, kind: &str) {
        self.put_metadata(kind, std::ptr::null_mut());
    }

    pub fn copy_metadata(self, kind: &str, from: Self) {
        self.put_metadata(kind, unsafe {
            LLVMGetMetadata(from.instruction(), self.metadata_kind(kind))
        });
    }

    fn put_metadata(self, kind: &str, node: LLVMValueRef) {
        unsafe { LLVMSetMetadata(self.instruction(), self.metadata_kind(kind), node) }
    }

    pub(super) fn metadata_kind(self, kind: &str) -> u32 {
        unsafe {
            LLVMGetMDKindIDInContext(
                LLVMGetValueContext(self.raw()),
                kind.as_ptr().cast(),
                kind.len() as u32,
            )
        }
    }

    /// For the branch that closes a loop.
    pub fn has_loop_property(self, name: &str) -> bool {
        unsafe { takt_has_loop_property(self.instruction(), name.into()) }
    }

    pub fn add_loop_property(self, name: &str) {
        unsafe { takt_set_loop_property(self.instruction(), name.into(), true) }
    }

    pub fn align_loop(self, bytes: u32) {
        unsafe { takt_align_loop(self.instruction(), bytes) }
    }

    pub fn remove_loop_property(self, name: &str) {
        unsafe { takt_set_loop_property(self.instruction(), name.into(), false) }
    }

    /// Makes a load or store atomic, in no order with others.
    pub fn set_unordered(self) {
        assert!(self.address_operand().is_some());
        unsafe { LLVMSetOrdering(self.raw(), LLVMAtomicOrdering::LLVMAtomicOrderingUnordered) }
    }

    /// Whether a call touches no memory other than `errno`.
    pub fn touches_only_errno(self) -> bool {
        self.called().is_some() && unsafe { takt_touches_only_errno(self.raw()) }
    }

    /// Whether a call or its callee has an attribute, such as `nounwind`.
    pub fn call_has_attribute(self, name: &str) -> bool {
        self.called().is_some()
            && unsafe { takt_call_has_attribute(self.raw(), function::kind(name)) }
    }

    /// Whether a call copies memory to pass an argument.
    pub fn passes_by_value(self) -> bool {
        self.called().is_some() && unsafe { takt_passes_by_value(self.raw()) }
    }

    /// Whether it is a call that may keep or return `pointer`.
    pub fn may_capture(self, pointer: Self) -> bool {
        self.called().is_some() && unsafe { takt_may_capture(self.raw(), pointer.raw()) }
    }

    pub fn must_be_tail_call(self) -> bool {
        self.called().is_some() && unsafe { takt_must_be_tail_call(self.raw()) }
    }

    pub fn is_volatile_assembly(self) -> bool {
        self.as_assembly().is_some() && unsafe { takt_assembly_has_effects(self.raw()) }
    }

    pub fn may_reassociate(self) -> bool {
        self.is_instruction() && unsafe { takt_may_reassociate(self.raw()) }
    }

    /// Whether it is an object that no other such value is: a variable, an allocation or a `restrict` argument.
    pub fn is_identified_object(self) -> bool {
        unsafe { takt_is_identified_object(self.raw()) }
    }
}

impl<'m> Type<'m> {
    pub fn float_constant(self, value: f64) -> Value<'m> {
        unsafe { Value::wrap(LLVMConstReal(self.raw(), value)) }
    }

    pub fn is_sized(self) -> bool {
        unsafe { LLVMTypeIsSized(self.raw()) != 0 && !self.is_scalable() }
    }

    /// The type of a function that returns this type, and takes anything.
    pub fn variadic_function(self) -> Self {
        unsafe { Self::wrap(LLVMFunctionType(self.raw(), std::ptr::null_mut(), 0, 1)) }
    }
}

impl<'m> Module<'m> {
    /// A read-only, internal structure of constants.
    pub fn add_constant(self, name: &str, fields: &[Value<'m>]) -> Global<'m> {
        let (start, count) = (fields.as_ptr() as *mut _, fields.len() as u32);
        let initial =
            unsafe { Value::wrap(LLVMConstStructInContext(self.context(), start, count, 0)) };
        let global = self.add_global(name, initial, super::Linkage::Internal);
        unsafe { LLVMSetGlobalConstant(global.value().raw(), 1) };
        global
    }
}
