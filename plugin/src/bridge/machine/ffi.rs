//! The functions of machine.cpp.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMValueRef};

use super::Properties;
use crate::bridge::text::Text;

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}
opaque!(MachineFunction, MachineBasicBlock, MachineInstr);

pub type Function = NonNull<MachineFunction>;
pub type Block = NonNull<MachineBasicBlock>;
pub type Instruction = NonNull<MachineInstr>;

#[repr(C)]
pub struct Sink {
    list: *mut Vec<usize>,
    push: unsafe extern "C" fn(*mut Vec<usize>, usize),
}

/// The items that `fill` sends to a sink.
pub fn list(fill: impl FnOnce(Sink)) -> impl Iterator<Item = usize> {
    unsafe extern "C" fn push(list: *mut Vec<usize>, item: usize) {
        // SAFETY: the vector outlives the call of `fill`, and nothing else borrows it.
        unsafe { (*list).push(item) }
    }
    let mut items = Vec::new();
    fill(Sink {
        list: &raw mut items,
        push,
    });
    items.into_iter()
}

pub fn pointers<T>(fill: impl FnOnce(Sink)) -> impl Iterator<Item = NonNull<T>> {
    list(fill).filter_map(|address| NonNull::new(std::ptr::with_exposed_provenance_mut(address)))
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    Register,
    Immediate,
    Block,
    FrameIndex,
    Global,
    Symbol,
    Other,
}

#[repr(C)]
pub struct Operand {
    pub kind: Kind,
    pub flags: u32,
    pub sub_register: u32,
    pub number: i64,
    pub pointer: *const c_void,
}

#[repr(C)]
pub struct FrameObject {
    pub offset: i64,
    pub size: u64,
    pub dead: bool,
    pub spill: bool,
    pub fixed: bool,
    pub aliased: bool,
    pub variable_sized: bool,
}

#[repr(C)]
pub struct Frame {
    pub first_index: i32,
    pub end_index: i32,
    pub local_area_offset: i64,
    pub size: u64,
    pub realigned: bool,
}

// Rust only holds the pointer in `Sink`; C++ never looks behind it.
#[allow(improper_ctypes)]
unsafe extern "C" {
    pub fn takt_mf_ir(f: Function) -> LLVMValueRef;
    pub fn takt_mf_blocks(f: Function, out: Sink);
    pub fn takt_mf_number(f: Function) -> u32;
    pub fn takt_mf_is_optimized(f: Function) -> bool;
    pub fn takt_mf_private_prefix(f: Function) -> Text<'static>;
    pub fn takt_mf_intern(f: Function, name: Text) -> *const c_char;
    pub fn takt_mf_print(f: Function) -> *const c_char;
    pub fn takt_mf_frame(f: Function) -> Frame;
    pub fn takt_mf_frame_object(f: Function, index: i32) -> FrameObject;
    pub fn takt_mf_set_frame_size(f: Function, size: u64);
    pub fn takt_mf_add_block(f: Function) -> Block;
    pub fn takt_mf_preserve_at_call(
        f: Function,
        call: Instruction,
        clobbered: *const u32,
        count: usize,
    );
    pub fn takt_mf_save_no_registers(f: Function);
    pub fn takt_mf_move_frame_object(f: Function, index: i32, offset: i64);
    pub fn takt_mf_new_spill_slot(f: Function, size: u64, alignment: u64) -> i32;

    pub fn takt_mf_find_opcode(f: Function, name: Text) -> i32;
    pub fn takt_mf_find_register(f: Function, name: Text) -> i32;
    pub fn takt_mf_find_sub_register_index(f: Function, name: Text) -> i32;
    pub fn takt_mf_find_class(f: Function, name: Text) -> i32;
    pub fn takt_mf_class_name(f: Function, class: u32) -> Text<'static>;
    pub fn takt_mf_class_bits(f: Function, class: u32) -> u32;
    pub fn takt_mf_class_contains(f: Function, class: u32, register: u32) -> bool;
    pub fn takt_mf_operand_class(f: Function, opcode: u32, index: u32) -> i32;

    pub fn takt_mf_register_name(f: Function, register: u32) -> Text<'static>;
    pub fn takt_mf_sub_register(f: Function, register: u32, index: u32) -> u32;
    pub fn takt_mf_sub_registers(f: Function, register: u32, out: Sink);
    pub fn takt_mf_super_registers(f: Function, register: u32, out: Sink);
    pub fn takt_mf_overlap(f: Function, a: u32, b: u32) -> bool;

    pub fn takt_mf_new_register(f: Function, class: u32) -> u32;
    pub fn takt_mf_class_of(f: Function, register: u32) -> i32;
    pub fn takt_mf_constrain(f: Function, register: u32, class: u32) -> bool;
    pub fn takt_mf_definition(f: Function, register: u32) -> Option<Instruction>;
    pub fn takt_mf_users(f: Function, register: u32, out: Sink);
    pub fn takt_mf_replace_register(f: Function, old: u32, new: u32);
    pub fn takt_mf_clear_kills(f: Function, register: u32);

    pub fn takt_mb_number(b: Block) -> i32;
    pub fn takt_mb_ir(b: Block) -> LLVMBasicBlockRef;
    pub fn takt_mb_instructions(b: Block, out: Sink);
    pub fn takt_mb_successors(b: Block, out: Sink);
    pub fn takt_mb_predecessors(b: Block, out: Sink);
    pub fn takt_mb_live_ins(b: Block, out: Sink);
    pub fn takt_mb_live_outs(b: Block, out: Sink);
    pub fn takt_mb_add_live_in(b: Block, register: u32);
    pub fn takt_mb_move_before(b: Block, other: Block);
    pub fn takt_mb_place_after(b: Block, other: Block);
    pub fn takt_mb_share(b: Block, successor: Block) -> f32;
    pub fn takt_mb_add_successor(b: Block, successor: Block);
    pub fn takt_mb_remove_successor(b: Block, successor: Block);
    pub fn takt_mb_build(
        b: Block,
        before: Option<Instruction>,
        location: LLVMMetadataRef,
        opcode: u32,
        operands: *const Operand,
        count: usize,
    ) -> Instruction;
    pub fn takt_mb_spill(b: Block, before: Option<Instruction>, register: u32, slot: i32);
    pub fn takt_mb_reload(b: Block, before: Option<Instruction>, register: u32, slot: i32);
    pub fn takt_mb_insert(b: Block, before: Option<Instruction>, i: Instruction);

    pub fn takt_mi_block(i: Instruction) -> Option<Block>;
    pub fn takt_mi_next(i: Instruction) -> Option<Instruction>;
    pub fn takt_mi_previous(i: Instruction) -> Option<Instruction>;
    pub fn takt_mi_operand_count(i: Instruction) -> u32;
    pub fn takt_mi_flags(i: Instruction) -> u32;
    pub fn takt_mi_set_flags(i: Instruction, flags: u32);
    pub fn takt_mi_location(i: Instruction) -> LLVMMetadataRef;
    pub fn takt_mi_name(f: Function, i: Instruction) -> Text<'static>;
    pub fn takt_mi_size(i: Instruction) -> u32;
    pub fn takt_mi_properties(i: Instruction) -> Properties;
    pub fn takt_mi_reads(f: Function, i: Instruction, register: u32) -> bool;
    pub fn takt_mi_writes(f: Function, i: Instruction, register: u32) -> bool;
    pub fn takt_mi_operand(f: Function, i: Instruction, index: u32) -> Operand;
    pub fn takt_mi_add_operand(f: Function, i: Instruction, operand: Operand);
    pub fn takt_mi_set_immediate(i: Instruction, index: u32, value: i64);
    pub fn takt_mi_set_symbol(i: Instruction, index: u32, name: *const c_char);
    pub fn takt_mi_set_register(i: Instruction, index: u32, new: Operand);
    pub fn takt_mi_tie(i: Instruction, definition: u32, using: u32);
    pub fn takt_mi_copy_memory_operands(f: Function, to: Instruction, from: Instruction);
    pub fn takt_mi_remove(i: Instruction);

}
