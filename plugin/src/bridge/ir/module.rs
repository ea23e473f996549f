//! Modules, their global variables and their data layout.

use llvm_sys::LLVMLinkage;
use llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::{Function, Type, Value, c_string, ffi, function, handle};

handle!(Module, LLVMModuleRef);
handle!(
    /// A global variable.
    Global,
    LLVMValueRef
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    /// Hidden, and merged with the equal definitions in other objects.
    Shared,
}

impl Linkage {
    pub(super) fn apply(self, symbol: Value) {
        let symbol_name = c_string(&symbol.name());
        let symbol = symbol.raw();
        unsafe {
            match self {
                Self::Internal => {
                    LLVMSetLinkage(symbol, LLVMLinkage::LLVMInternalLinkage);
                    LLVMSetComdat(symbol, std::ptr::null_mut());
                }
                Self::Shared => {
                    LLVMSetLinkage(symbol, LLVMLinkage::LLVMLinkOnceODRLinkage);
                    LLVMSetVisibility(symbol, llvm_sys::LLVMVisibility::LLVMHiddenVisibility);
                    let module = LLVMGetGlobalParent(symbol);
                    LLVMSetComdat(symbol, LLVMGetOrInsertComdat(module, symbol_name.as_ptr()));
                }
            }
        }
    }
}

pub(super) fn is_internal(symbol: Value) -> bool {
    matches!(
        unsafe { LLVMGetLinkage(symbol.raw()) },
        LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage
    )
}

impl<'m> Module<'m> {
    pub(in crate::bridge) fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetModuleContext(self.0) }
    }

    pub fn triple(self) -> String {
        unsafe { std::ffi::CStr::from_ptr(LLVMGetTarget(self.0)) }
            .to_string_lossy()
            .into_owned()
    }

    /// A snapshot, declarations included.
    pub fn functions(self) -> Vec<Function<'m>> {
        unsafe {
            let first = Function::wrap_nullable(LLVMGetFirstFunction(self.0));
            std::iter::successors(first, |f| {
                Function::wrap_nullable(LLVMGetNextFunction(f.raw()))
            })
            .collect()
        }
    }

    pub fn function(self, name: &str) -> Option<Function<'m>> {
        let (start, length) = (name.as_ptr().cast(), name.len());
        unsafe { Function::wrap_nullable(LLVMGetNamedFunctionWithLength(self.0, start, length)) }
    }

    /// The function of that name, declared with type `ty` if there is none.
    pub fn declare(self, name: &str, ty: Type<'m>) -> Function<'m> {
        self.function(name).unwrap_or_else(|| unsafe {
            Function::wrap(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.raw()))
        })
    }

    /// Declares an intrinsic, such as `llvm.umax`, for the types that it is overloaded on.
    pub fn intrinsic(self, name: &str, types: &[Type<'m>]) -> Function<'m> {
        unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            assert!(id != 0, "LLVM has no intrinsic `{name}`");
            let start = types.as_ptr() as *mut _;
            Function::wrap(LLVMGetIntrinsicDeclaration(self.0, id, start, types.len()))
        }
    }

    pub fn global(self, name: &str) -> Option<Global<'m>> {
        let (start, length) = (name.as_ptr().cast(), name.len());
        unsafe { Global::wrap_nullable(LLVMGetNamedGlobalWithLength(self.0, start, length)) }
    }

    pub fn globals(self) -> Vec<Global<'m>> {
        unsafe {
            let first = Global::wrap_nullable(LLVMGetFirstGlobal(self.0));
            std::iter::successors(first, |it| Global::wrap_nullable(LLVMGetNextGlobal(it.0)))
                .collect()
        }
    }

    /// Makes each private variable an internal one, whose symbol is its name.
    pub fn name_private_symbols(self) {
        for global in self.globals().into_iter().filter(|it| it.is_internal()) {
            Linkage::Internal.apply(global.value());
            if global.value().name().is_empty() {
                global.value().set_name("takt.unnamed");
            }
        }
    }

    pub fn add_global(self, name: &str, initial: Value<'m>, linkage: Linkage) -> Global<'m> {
        unsafe {
            let global = LLVMAddGlobal(self.0, initial.ty().raw(), c_string(name).as_ptr());
            LLVMSetInitializer(global, initial.raw());
            linkage.apply(Value::wrap(global));
            Global::wrap(global)
        }
    }

    /// Keeps LLVM from removing the symbols or changing their types. The linker still may.
    pub fn keep(self, symbols: &[Value<'m>]) {
        unsafe { ffi::takt_keep(self.0, symbols.as_ptr(), symbols.len()) }
    }

    /// Undoes [`Self::keep`].
    pub fn release(self, symbols: &[Value<'m>]) {
        unsafe { ffi::takt_release(self.0, symbols.as_ptr(), symbols.len()) }
    }

    pub fn add_assembly(self, text: &str) {
        unsafe { LLVMAppendModuleInlineAsm(self.0, text.as_ptr().cast(), text.len()) }
    }

    pub fn void(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMVoidTypeInContext(self.context())) }
    }

    pub fn int(self, bits: u32) -> Type<'m> {
        unsafe { Type::wrap(LLVMIntTypeInContext(self.context(), bits)) }
    }

    pub fn float(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMFloatTypeInContext(self.context())) }
    }

    pub fn double(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMDoubleTypeInContext(self.context())) }
    }

    pub fn pointer(self, address_space: u32) -> Type<'m> {
        unsafe { Type::wrap(LLVMPointerTypeInContext(self.context(), address_space)) }
    }

    pub fn structure(self, fields: &[Type<'m>]) -> Type<'m> {
        let (start, count) = (fields.as_ptr() as *mut _, fields.len() as u32);
        unsafe { Type::wrap(LLVMStructTypeInContext(self.context(), start, count, 0)) }
    }

    pub fn boolean(self, value: bool) -> Value<'m> {
        self.int(1).constant(value.into())
    }

    /// The integer type as wide as a data pointer.
    pub fn address_int(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMIntPtrTypeInContext(self.context(), self.layout())) }
    }

    /// The bytes that a store of this type writes.
    pub fn size_of(self, ty: Type<'m>) -> u64 {
        unsafe { LLVMStoreSizeOfType(self.layout(), ty.raw()) }
    }

    /// Splits a pointer into a base and the constant number of bytes added to it.
    pub fn base_and_offset(self, pointer: Value<'m>) -> (Value<'m>, i64) {
        let mut offset = 0;
        let base = unsafe { ffi::takt_base_and_offset(self.0, pointer.raw(), &mut offset) };
        (unsafe { Value::wrap(base) }, offset)
    }

    /// The bytes known to be readable from the start of `object`, wherever it is in scope.
    pub fn readable_bytes(self, object: Value<'m>) -> u64 {
        unsafe { ffi::takt_readable_bytes(self.0, object.raw()) }
    }

    /// An attribute with the argument zero, which for `memory` means none.
    pub(super) fn enum_attribute(self, name: &str) -> LLVMAttributeRef {
        unsafe { LLVMCreateEnumAttribute(self.context(), function::kind(name), 0) }
    }

    pub(super) fn layout(self) -> LLVMTargetDataRef {
        unsafe { LLVMGetModuleDataLayout(self.0) }
    }
}

impl<'m> Global<'m> {
    pub fn value(self) -> Value<'m> {
        unsafe { Value::wrap(self.0) }
    }

    pub fn value_type(self) -> Type<'m> {
        unsafe { Type::wrap(LLVMGlobalGetValueType(self.0)) }
    }

    pub fn is_read_only(self) -> bool {
        unsafe { LLVMIsGlobalConstant(self.0) != 0 }
    }

    pub fn is_internal(self) -> bool {
        is_internal(self.value())
    }

    pub fn set_linkage(self, linkage: Linkage) {
        linkage.apply(self.value());
    }

    /// Whether this module defines it for good, in the section that its kind has by default.
    pub fn is_plain_definition(self) -> bool {
        use LLVMLinkage::*;
        let is_final = matches!(
            unsafe { LLVMGetLinkage(self.0) },
            LLVMExternalLinkage | LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage
        );
        (is_final || self.is_internal())
            && self.initializer().is_some()
            && unsafe { LLVMGetSection(self.0).as_ref() }.is_none_or(|&first| first == 0)
    }

    /// Whether assembly in this file finds it by its name.
    pub fn has_own_symbol(self) -> bool {
        use LLVMLinkage::*;
        let linkage = unsafe { LLVMGetLinkage(self.0) };
        !matches!(linkage, LLVMPrivateLinkage | LLVMAvailableExternallyLinkage)
    }

    pub fn initializer(self) -> Option<Value<'m>> {
        unsafe { Value::wrap_nullable(LLVMGetInitializer(self.0)) }
    }

    /// What the initializer holds at an offset in bytes.
    pub fn initial_at(self, offset: i64, ty: Type<'m>) -> Option<Value<'m>> {
        self.initializer()?;
        unsafe { Value::wrap_nullable(ffi::takt_constant_at(self.0, ty.raw(), offset)) }
    }

    /// An internal constant that takes this one's name.
    pub fn copy_to_address_space(self, space: u32) -> Self {
        let (name, initial) = (
            self.value().name(),
            self.initializer().expect("it is defined"),
        );
        self.value().set_name("");
        unsafe {
            let module = LLVMGetGlobalParent(self.0);
            let copy = LLVMAddGlobalInAddressSpace(
                module,
                initial.ty().raw(),
                c_string(&name).as_ptr(),
                space,
            );
            LLVMSetInitializer(copy, initial.raw());
            LLVMSetGlobalConstant(copy, 1);
            LLVMSetAlignment(copy, LLVMGetAlignment(self.0));
            Linkage::Internal.apply(Value::wrap(copy));
            Global::wrap(copy)
        }
    }

    pub fn erase(self) {
        assert!(self.value().users().is_empty());
        unsafe { LLVMDeleteGlobal(self.0) }
    }
}
