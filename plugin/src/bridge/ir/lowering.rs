//! What a code generator needs to know of instructions, constants and the layout of types.

use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMOffsetOfElement};

use super::{Function, Module, Opcode, Type, TypeKind, Value};
use crate::bridge::text::Text;

unsafe extern "C" {
    fn takt_has_flag(instruction: LLVMValueRef, flag: Flag) -> bool;
    fn takt_constant_word(value: LLVMValueRef, index: u32, word: &mut u32) -> bool;
    fn takt_gep_step(gep: LLVMValueRef, index: u32, bytes: &mut u64) -> bool;
    fn takt_expression_as_instruction(
        expression: LLVMValueRef,
        before: LLVMValueRef,
    ) -> LLVMValueRef;
    fn takt_expand_division(instruction: LLVMValueRef);
    fn takt_report_on_module(module: LLVMModuleRef, message: Text);
    fn takt_has_assembly(module: LLVMModuleRef) -> bool;
}

#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Flag {
    NoUnsignedWrap,
    NoSignedWrap,
    Disjoint,
    NotNegative,
    Contract,
}

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy)]
pub enum Step<'m> {
    Field { offset: u64 },
    Element { index: Value<'m>, stride: u64 },
}

impl<'m> Value<'m> {
    pub fn has_flag(self, flag: Flag) -> bool {
        self.is_instruction() && unsafe { takt_has_flag(self.raw(), flag) }
    }

    /// 32 of the bits of a constant integer or float, counting from the least.
    pub fn constant_word(self, index: usize) -> Option<u32> {
        let mut word = 0;
        unsafe { takt_constant_word(self.raw(), index as u32, &mut word) }.then_some(word)
    }

    /// Of a constant structure, array or vector.
    pub fn element(self, index: usize) -> Option<Self> {
        assert!(self.is_constant());
        unsafe { Self::wrap_nullable(LLVMGetAggregateElement(self.raw(), index as u32)) }
    }

    /// What a constant expression does.
    pub fn expression_opcode(self) -> Option<Opcode> {
        let is_expression = unsafe { !LLVMIsAConstantExpr(self.raw()).is_null() };
        is_expression.then(|| Opcode::from_raw(unsafe { LLVMGetConstOpcode(self.raw()) }))?
    }

    /// Computes a constant expression before an instruction.
    pub fn as_instruction_before(self, before: Self) -> Self {
        assert!(self.expression_opcode().is_some());
        unsafe {
            Self::wrap(takt_expression_as_instruction(
                self.raw(),
                before.instruction(),
            ))
        }
    }

    pub fn steps(self) -> impl Iterator<Item = Step<'m>> {
        assert!(self.is(Opcode::Gep));
        (0..)
            .zip(self.operands().skip(1))
            .map(move |(position, index)| {
                let mut bytes = 0;
                match unsafe { takt_gep_step(self.raw(), position, &mut bytes) } {
                    true => Step::Field { offset: bytes },
                    false => Step::Element {
                        index,
                        stride: bytes,
                    },
                }
            })
    }

    /// The way to the member that an `extractvalue` or `insertvalue` is about.
    pub fn indices(self) -> Vec<u32> {
        assert!(self.is(Opcode::ExtractValue) || self.is(Opcode::InsertValue));
        let count = unsafe { LLVMGetNumIndices(self.raw()) } as usize;
        unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.raw()), count) }.to_vec()
    }

    /// Replaces a division or remainder of any width by a loop.
    pub fn expand_division(self) {
        use Opcode::{SDiv, SRem, UDiv, URem};
        assert!(matches!(self.opcode(), Some(SDiv | SRem | UDiv | URem)));
        unsafe { takt_expand_division(self.raw()) }
    }

    /// The function that a parameter belongs to, and its index there.
    pub fn position(self) -> (Function<'m>, usize) {
        assert!(self.is_argument());
        let function = unsafe { Function::wrap(LLVMGetParamParent(self.raw())) };
        (
            function,
            function
                .parameters()
                .into_iter()
                .take_while(|&it| it != self)
                .count(),
        )
    }

    /// A declaration that stands for a null pointer if nothing defines it.
    pub fn is_weak_reference(self) -> bool {
        unsafe {
            !LLVMIsAGlobalValue(self.raw()).is_null()
                && LLVMGetLinkage(self.raw()) == LLVMLinkage::LLVMExternalWeakLinkage
        }
    }

    /// The node that is attached to an instruction. Its operands are values too.
    pub fn metadata(self, kind: &str) -> Option<Self> {
        unsafe {
            Self::wrap_nullable(LLVMGetMetadata(
                self.instruction(),
                self.metadata_kind(kind),
            ))
        }
    }

    /// The operands of a metadata node that are not null.
    pub fn node_operands(self) -> Vec<Self> {
        unsafe {
            assert!(!LLVMIsAMDNode(self.raw()).is_null());
            let count = LLVMGetMDNodeNumOperands(self.raw()) as usize;
            let mut operands = vec![std::ptr::null_mut(); count];
            LLVMGetMDNodeOperands(self.raw(), operands.as_mut_ptr());
            operands
                .into_iter()
                .filter_map(|it| Self::wrap_nullable(it))
                .collect()
        }
    }
}

impl<'m> Module<'m> {
    /// The distance between elements of this type in an array.
    pub fn stride_of(self, ty: Type<'m>) -> u64 {
        unsafe { LLVMABISizeOfType(self.layout(), ty.raw()) }
    }

    /// The members of a structure, array or vector, each with its offset.
    pub fn members_of(self, ty: Type<'m>) -> Vec<(Type<'m>, u64)> {
        let members = match ty.kind() {
            TypeKind::Vector => unsafe {
                let element = Type::wrap(LLVMGetElementType(ty.raw()));
                vec![element; LLVMGetVectorSize(ty.raw()) as usize]
            },
            _ => ty.members(),
        };
        let offset = |index: u32, member| match ty.kind() {
            TypeKind::Struct => unsafe { LLVMOffsetOfElement(self.layout(), ty.raw(), index) },
            _ => u64::from(index) * self.stride_of(member),
        };
        (0..)
            .zip(members)
            .map(|(index, it)| (it, offset(index, it)))
            .collect()
    }

    /// Whether there is assembly outside functions.
    pub fn has_assembly(self) -> bool {
        unsafe { takt_has_assembly(self.raw()) }
    }

    /// Makes the compilation fail, for a cause that has no line.
    pub fn report(self, message: &str) {
        unsafe { takt_report_on_module(self.raw(), message.into()) }
    }
}
