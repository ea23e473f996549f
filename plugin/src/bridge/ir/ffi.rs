//! The functions of `ir.cpp`.

use std::ffi::c_char;

use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::{Type, Value};

unsafe extern "C" {
    pub fn takt_constant_words(value: LLVMValueRef, words: &mut [u64; 2]) -> bool;
    pub fn takt_is_constant_data(value: LLVMValueRef) -> bool;
    pub fn takt_underlying_object(pointer: LLVMValueRef) -> LLVMValueRef;
    pub fn takt_base_and_offset(
        module: LLVMModuleRef,
        pointer: LLVMValueRef,
        offset: &mut i64,
    ) -> LLVMValueRef;
    pub fn takt_readable_bytes(module: LLVMModuleRef, object: LLVMValueRef) -> u64;
    pub fn takt_constant_at(global: LLVMValueRef, ty: LLVMTypeRef, offset: i64) -> LLVMValueRef;

    pub fn takt_optimises(machine: LLVMTargetMachineRef) -> bool;
    pub fn takt_has_address(block: LLVMBasicBlockRef) -> bool;
    pub fn takt_erase(instruction: LLVMValueRef);
    pub fn takt_move_before(instruction: LLVMValueRef, other: LLVMValueRef);
    pub fn takt_remove_incoming(phi: LLVMValueRef, from: LLVMBasicBlockRef);
    pub fn takt_accesses_vtable_pointer(instruction: LLVMValueRef) -> bool;
    pub fn takt_may_write_memory(instruction: LLVMValueRef) -> bool;
    pub fn takt_may_read_memory(instruction: LLVMValueRef) -> bool;
    pub fn takt_is_speculatable(instruction: LLVMValueRef) -> bool;
    pub fn takt_drop_assumptions(instruction: LLVMValueRef);
    pub fn takt_intrinsic_name(function: LLVMValueRef, length: &mut usize) -> *const u8;
    pub fn takt_inline(call: LLVMValueRef, length: &mut usize) -> *const c_char;
    pub fn takt_extend_call(
        call: LLVMValueRef,
        callee: LLVMValueRef,
        more: *const Value,
        count: usize,
    ) -> LLVMValueRef;
    pub fn takt_split_block(block: LLVMBasicBlockRef, first: LLVMValueRef) -> LLVMBasicBlockRef;

    pub fn takt_demangled_name(function: LLVMValueRef) -> *mut c_char;
    pub fn takt_is_interposable(function: LLVMValueRef) -> bool;
    pub fn takt_drop_signature_assumptions(function: LLVMValueRef);
    pub fn takt_move_function_first(function: LLVMValueRef);
    pub fn takt_copy_function(
        function: LLVMValueRef,
        more: *const Type,
        count: usize,
    ) -> LLVMValueRef;
    pub fn takt_clear_function(function: LLVMValueRef);
    pub fn takt_promote(function: LLVMValueRef, variables: *const Value, count: usize);
    pub fn takt_verify_function(function: LLVMValueRef) -> *mut c_char;
    pub fn takt_location_at(
        function: LLVMValueRef,
        file: *const u8,
        length: usize,
        line: u32,
    ) -> LLVMMetadataRef;
    pub fn takt_function_location(function: LLVMValueRef) -> LLVMMetadataRef;
    pub fn takt_loop_location(latch: LLVMValueRef) -> LLVMMetadataRef;
    pub fn takt_related(function: LLVMValueRef, key: *const c_char) -> LLVMValueRef;
    pub fn takt_set_related(function: LLVMValueRef, key: *const c_char, other: LLVMValueRef);
    pub fn takt_report(
        function: LLVMValueRef,
        location: LLVMMetadataRef,
        is_error: bool,
        message: *const u8,
        length: usize,
    );

    pub fn takt_keep(module: LLVMModuleRef, symbols: *const Value, count: usize);
    pub fn takt_release(module: LLVMModuleRef, symbols: *const Value, count: usize);
    pub fn takt_has_feature(
        machine: LLVMTargetMachineRef,
        function: LLVMValueRef,
        feature: *const c_char,
    ) -> bool;
}
