//! Functions: their bodies, attributes and copies.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Block, Linkage, Module, Type, Value, c_string, ffi, handle, take_message, text};

handle!(Function, LLVMValueRef);

const FUNCTION_INDEX: u32 = llvm_sys::LLVMAttributeFunctionIndex;

impl<'m> Function<'m> {
    pub fn value(self) -> Value<'m> {
        unsafe { Value::wrap(self.0) }
    }

    pub fn module(self) -> Module<'m> {
        unsafe { Module::wrap(LLVMGetGlobalParent(self.0)) }
    }

    /// The symbol, mangled in C++.
    pub fn name(self) -> String {
        self.value().name()
    }

    /// The name as the source writes it.
    pub fn demangled_name(self) -> String {
        unsafe { take_message(ffi::takt_demangled_name(self.0)) }
    }

    pub fn ty(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMGlobalGetValueType(self.0)) }
    }

    pub fn has_body(self) -> bool {
        unsafe { LLVMIsDeclaration(self.0) == 0 }
    }

    /// Whether the linker may choose another body with another meaning, as for a weak symbol.
    pub fn is_interposable(self) -> bool {
        unsafe { ffi::takt_is_interposable(self.0) }
    }

    /// Unlike a body that is there only to be inlined, this one becomes code.
    pub fn is_defined_here(self) -> bool {
        let linkage = unsafe { LLVMGetLinkage(self.raw()) };
        self.has_body() && linkage != llvm_sys::LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    /// Whether the linker takes this very code, and no other file's copy.
    pub fn is_exact(self) -> bool {
        let linkage = unsafe { LLVMGetLinkage(self.raw()) };
        self.has_body()
            && (self.is_internal() || linkage == llvm_sys::LLVMLinkage::LLVMExternalLinkage)
    }

    pub fn is_internal(self) -> bool {
        super::module::is_internal(self.value())
    }

    pub fn set_linkage(self, linkage: Linkage) {
        linkage.apply(self.value());
    }

    pub fn parameters(self) -> Vec<Value<'m>> {
        unsafe {
            (0..LLVMCountParams(self.0))
                .map(|index| Value::wrap(LLVMGetParam(self.0, index)))
                .collect()
        }
    }

    pub fn entry(self) -> Block<'m> {
        assert!(self.has_body());
        unsafe { Block::wrap(LLVMGetEntryBasicBlock(self.0)) }
    }

    /// A snapshot, in layout order.
    pub fn blocks(self) -> Vec<Block<'m>> {
        unsafe {
            let first = Block::wrap_nullable(LLVMGetFirstBasicBlock(self.0));
            std::iter::successors(first, |block| {
                Block::wrap_nullable(LLVMGetNextBasicBlock(block.raw()))
            })
            .collect()
        }
    }

    /// A snapshot, in layout order.
    pub fn instructions(self) -> Vec<Value<'m>> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    pub fn add_block(self) -> Block<'m> {
        let context = self.module().context();
        unsafe { Block::wrap(LLVMAppendBasicBlockInContext(context, self.0, c"".as_ptr())) }
    }

    /// Tests for one of LLVM's own attributes by its name in IR, such as `noinline`.
    pub fn has_attribute(self, name: &str) -> bool {
        unsafe { !LLVMGetEnumAttributeAtIndex(self.0, FUNCTION_INDEX, kind(name)).is_null() }
    }

    pub fn add_attribute(self, name: &str) {
        let attribute = self.module().enum_attribute(name);
        unsafe { LLVMAddAttributeAtIndex(self.0, FUNCTION_INDEX, attribute) }
    }

    pub fn remove_attribute(self, name: &str) {
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.0, FUNCTION_INDEX, kind(name)) }
    }

    pub fn parameter_has_attribute(self, index: usize, name: &str) -> bool {
        unsafe { !LLVMGetEnumAttributeAtIndex(self.0, index as u32 + 1, kind(name)).is_null() }
    }

    /// The value of a string attribute, such as `target-features`.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (start, length) = (key.as_ptr().cast(), key.len() as u32);
        unsafe {
            let found = LLVMGetStringAttributeAtIndex(self.0, FUNCTION_INDEX, start, length);
            (!found.is_null()).then(|| text(|length| LLVMGetStringAttributeValue(found, length)))
        }
    }

    pub fn set_string_attribute(self, key: &str, value: &str) {
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                self.module().context(),
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.0, FUNCTION_INDEX, attribute);
        }
    }

    pub fn remove_string_attribute(self, key: &str) {
        let (start, length) = (key.as_ptr().cast(), key.len() as u32);
        unsafe { LLVMRemoveStringAttributeAtIndex(self.0, FUNCTION_INDEX, start, length) }
    }

    /// The function that [`Self::set_related`] named, if it still exists.
    pub fn related(self, key: &str) -> Option<Self> {
        unsafe { Self::wrap_nullable(ffi::takt_related(self.0, c_string(key).as_ptr())) }
    }

    /// Names another function in metadata, which follows it through renaming and linking.
    pub fn set_related(self, key: &str, other: Self) {
        unsafe { ffi::takt_set_related(self.0, c_string(key).as_ptr(), other.0) }
    }

    /// Removes what the attributes of the parameters and the result promise about their values.
    pub fn drop_assumptions(self) {
        unsafe { ffi::takt_drop_signature_assumptions(self.0) }
    }

    /// An internal copy that takes `more` parameters after the others. LLVM makes the name unique.
    pub fn copy(self, name: &str, more: &[Type<'m>]) -> Self {
        assert!(self.has_body());
        let copy =
            unsafe { Self::wrap(ffi::takt_copy_function(self.0, more.as_ptr(), more.len())) };
        copy.value().set_name(name);
        copy
    }

    /// Replaces the body by a single `unreachable`.
    pub fn clear(self) {
        unsafe { ffi::takt_clear_function(self.0) }
    }

    /// Any use that remains becomes a use of `poison`.
    pub fn erase(self) {
        self.value().replace_uses_with(self.value().ty().poison());
        unsafe { LLVMDeleteFunction(self.0) }
    }

    /// Code is generated in the order of the module.
    pub fn move_first(self) {
        unsafe { ffi::takt_move_function_first(self.0) }
    }

    /// Turns `alloca`s that are only loaded and stored into SSA values.
    pub fn promote(self, variables: &[Value<'m>]) {
        unsafe { ffi::takt_promote(self.0, variables.as_ptr(), variables.len()) }
    }

    /// What LLVM's verifier objects to.
    pub fn verify(self) -> Result<(), String> {
        let faults = unsafe { take_message(ffi::takt_verify_function(self.0)) };
        if faults.is_empty() {
            Ok(())
        } else {
            Err(faults)
        }
    }
}

pub(super) fn kind(name: &str) -> u32 {
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    assert!(kind != 0, "LLVM has no attribute `{name}`");
    kind
}
