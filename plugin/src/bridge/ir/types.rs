//! Types, and the constants that they make.

use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Value, handle, take_message};

handle!(Type, LLVMTypeRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Int(u32),
    Float,
    Double,
    /// Half precision, or wider than `double`.
    OtherFloat,
    Pointer {
        address_space: u32,
    },
    Vector,
    Struct,
    Array,
    Other,
}

impl<'m> Type<'m> {
    pub fn kind(self) -> TypeKind {
        use LLVMTypeKind::*;
        unsafe {
            match LLVMGetTypeKind(self.0) {
                LLVMVoidTypeKind => TypeKind::Void,
                LLVMIntegerTypeKind => TypeKind::Int(LLVMGetIntTypeWidth(self.0)),
                LLVMFloatTypeKind => TypeKind::Float,
                LLVMDoubleTypeKind => TypeKind::Double,
                LLVMHalfTypeKind
                | LLVMBFloatTypeKind
                | LLVMX86_FP80TypeKind
                | LLVMFP128TypeKind
                | LLVMPPC_FP128TypeKind => TypeKind::OtherFloat,
                LLVMPointerTypeKind => TypeKind::Pointer {
                    address_space: LLVMGetPointerAddressSpace(self.0),
                },
                LLVMVectorTypeKind | LLVMScalableVectorTypeKind => TypeKind::Vector,
                LLVMStructTypeKind => TypeKind::Struct,
                LLVMArrayTypeKind => TypeKind::Array,
                _ => TypeKind::Other,
            }
        }
    }

    /// The width of an integer type.
    pub fn bits(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Int(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn address_space(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Pointer { address_space } => Some(address_space),
            _ => None,
        }
    }

    /// Whether it is a vector whose length only the processor knows.
    pub fn is_scalable(self) -> bool {
        unsafe { LLVMGetTypeKind(self.0) == LLVMTypeKind::LLVMScalableVectorTypeKind }
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::Void
    }

    /// The types of a structure's fields or an array's elements; empty for any other type.
    pub fn members(self) -> Vec<Self> {
        unsafe {
            match self.kind() {
                TypeKind::Struct => (0..LLVMCountStructElementTypes(self.0))
                    .map(|index| Self::wrap(LLVMStructGetTypeAtIndex(self.0, index)))
                    .collect(),
                TypeKind::Array => {
                    let element = Self::wrap(LLVMGetElementType(self.0));
                    vec![element; LLVMGetArrayLength2(self.0) as usize]
                }
                _ => Vec::new(),
            }
        }
    }

    pub fn array(self, length: u64) -> Self {
        unsafe { Self::wrap(LLVMArrayType2(self.0, length)) }
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Self]) -> Self {
        let count = parameters.len() as u32;
        unsafe {
            Self::wrap(LLVMFunctionType(
                self.0,
                parameters.as_ptr() as *mut _,
                count,
                0,
            ))
        }
    }

    /// What a function of this type returns.
    pub fn result(self) -> Self {
        unsafe { Self::wrap(LLVMGetReturnType(self.0)) }
    }

    /// What a function of this type takes.
    pub fn parameters(self) -> Vec<Self> {
        unsafe {
            let mut types = vec![std::ptr::null_mut(); LLVMCountParamTypes(self.0) as usize];
            LLVMGetParamTypes(self.0, types.as_mut_ptr());
            types.into_iter().map(|it| Self::wrap(it)).collect()
        }
    }

    pub fn is_variadic(self) -> bool {
        unsafe { LLVMIsFunctionVarArg(self.0) != 0 }
    }

    /// An integer constant, cut or zero-extended to this type.
    pub fn constant(self, value: u128) -> Value<'m> {
        let words = [value as u64, (value >> 64) as u64];
        unsafe { Value::wrap(LLVMConstIntOfArbitraryPrecision(self.0, 2, words.as_ptr())) }
    }

    pub fn zero(self) -> Value<'m> {
        unsafe { Value::wrap(LLVMConstNull(self.0)) }
    }

    pub fn all_ones(self) -> Value<'m> {
        unsafe { Value::wrap(LLVMConstAllOnes(self.0)) }
    }

    pub fn poison(self) -> Value<'m> {
        unsafe { Value::wrap(LLVMGetPoison(self.0)) }
    }
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.0)) })
    }
}
