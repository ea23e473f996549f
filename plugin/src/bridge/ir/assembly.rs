//! Inline assembly that the source wrote, and the symbols that assembly names.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Global, Module, Type, Value, c_string, text};
use crate::bridge::text::Text;

#[derive(Clone, Copy)]
#[repr(C)]
struct RawArgument {
    value: LLVMValueRef,
    pointee: LLVMTypeRef,
}

unsafe extern "C" {
    fn takt_assembly_pointee(call: LLVMValueRef, index: u32) -> LLVMTypeRef;
    fn takt_assembly_like(
        old: LLVMValueRef,
        result: LLVMTypeRef,
        template: Text,
        constraints: Text,
        arguments: *const RawArgument,
        count: usize,
        touches_memory: bool,
    ) -> LLVMValueRef;
    fn takt_substitute_in_data(module: LLVMModuleRef, pairs: *const [Value; 2], count: usize);
}

#[derive(Clone, Copy)]
pub struct AssemblyArgument<'m> {
    pub value: Value<'m>,
    /// What lies at this address, for an operand in memory.
    pub pointee: Option<Type<'m>>,
}

impl<'m> Value<'m> {
    /// The template and the constraints, if this is an `asm` statement of the source.
    pub fn as_assembly_statement(self) -> Option<(String, String)> {
        let assembly = self.called()?.as_assembly()?;
        self.has_metadata("srcloc").then_some(assembly)
    }

    pub fn assembly_arguments(self) -> Vec<AssemblyArgument<'m>> {
        let pointee =
            |index| unsafe { Type::wrap_nullable(takt_assembly_pointee(self.raw(), index)) };
        let arguments = (0..).zip(self.arguments());
        arguments
            .map(|(index, value)| AssemblyArgument {
                value,
                pointee: pointee(index),
            })
            .collect()
    }

    /// Inserts assembly before this, with the same attributes, place and labels. With `touches_memory`,
    /// it keeps its order with loads and stores.
    pub fn assembly_like(
        self,
        result: Type<'m>,
        template: &str,
        constraints: &str,
        arguments: &[AssemblyArgument<'m>],
        touches_memory: bool,
    ) -> Self {
        assert!(self.called().and_then(Self::as_assembly).is_some());
        let arguments = Vec::from_iter(arguments.iter().map(|it| RawArgument {
            value: it.value.raw(),
            pointee: it.pointee.map_or(std::ptr::null_mut(), Type::raw),
        }));
        unsafe {
            Self::wrap(takt_assembly_like(
                self.raw(),
                result.raw(),
                template.into(),
                constraints.into(),
                arguments.as_ptr(),
                arguments.len(),
                touches_memory,
            ))
        }
    }
}

impl<'m> Module<'m> {
    /// That outside functions.
    pub fn assembly(self) -> String {
        unsafe { text(|length| LLVMGetModuleInlineAsm(self.raw(), length)) }
    }

    pub fn set_assembly(self, text: &str) {
        unsafe { LLVMSetModuleInlineAsm2(self.raw(), text.as_ptr().cast(), text.len()) }
    }

    /// Declares a variable that is another name for `symbol`, in the ordinary address space.
    pub fn refer_to(self, symbol: &str) -> Global<'m> {
        let name = c_string(&format!("\x01{symbol}"));
        unsafe { Global::wrap(LLVMAddGlobal(self.raw(), self.int(8).raw(), name.as_ptr())) }
    }

    /// Replaces the first constant of each pair by the second, in the initial values of variables.
    pub fn substitute_in_data(self, pairs: &[[Value<'m>; 2]]) {
        assert!(
            pairs
                .iter()
                .all(|[old, new]| new.is_constant() && old.ty() == new.ty())
        );
        unsafe { takt_substitute_in_data(self.raw(), pairs.as_ptr(), pairs.len()) }
    }
}

impl<'m> Value<'m> {
    /// A constant pointer of type `ty` to this address, which is a constant number or pointer.
    pub fn as_pointer_of(self, ty: Type<'m>, module: Module<'m>) -> Self {
        assert!(self.is_constant());
        unsafe {
            let number = match self.ty().bits() {
                Some(_) => self.raw(),
                None => LLVMConstPtrToInt(self.raw(), module.address_int().raw()),
            };
            Self::wrap(LLVMConstIntToPtr(number, ty.raw()))
        }
    }
}
