//! A machine function: its blocks, its registers, its frame and its target's tables.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::fmt;

use super::{Block, FrameIndex, Instruction, Register, RegisterClass, SubRegister, Symbol, ffi};
use crate::bridge::ir;

/// One run of a pass on one function. All handles borrow from it.
pub struct Session {
    raw: ffi::Function,
    /// LLVM can only search its tables from end to end.
    found: RefCell<HashMap<Table, HashMap<String, u32>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Table {
    Opcode,
    Register,
    SubRegister,
    Class,
}

impl Session {
    /// # Safety
    /// The function must outlive the session, and nothing else may change it meanwhile.
    pub unsafe fn new(raw: ffi::Function) -> Self {
        Self {
            raw,
            found: RefCell::default(),
        }
    }

    pub fn function(&self) -> Function<'_> {
        Function(self)
    }
}

#[derive(Clone, Copy)]
pub struct Function<'f>(&'f Session);

/// The stack frame. Offsets and the size are final once the prologue has been inserted.
pub struct Frame {
    pub objects: Vec<FrameObject>,
    pub size: u64,
    /// The offset at which the frame starts: below the return address, where calls push one.
    pub local_area_offset: i64,
    pub realigned: bool,
}

pub struct FrameObject {
    pub index: FrameIndex,
    pub offset: i64,
    /// `None` for an array of variable length.
    pub size: Option<u64>,
    /// Whether a pointer of the program may reach it; a spill slot is out of their reach.
    pub addressable: bool,
}

// SAFETY, for every call below: the session keeps the function alive, numbers come from this
// target's tables, and each method checks whether its register is virtual where LLVM assumes it.
impl<'f> Function<'f> {
    pub(super) fn raw(self) -> ffi::Function {
        self.0.raw
    }

    pub fn ir(self) -> ir::Function<'f> {
        unsafe { ir::Function::wrap(ffi::takt_mf_ir(self.raw())) }
    }

    /// In layout order, the entry first.
    pub fn blocks(self) -> Vec<Block<'f>> {
        ffi::pointers(|out| unsafe { ffi::takt_mf_blocks(self.raw(), out) })
            .map(|raw| Block::new(self, raw))
            .collect()
    }

    /// An empty one, at the end.
    pub fn add_block(self) -> Block<'f> {
        Block::new(self, unsafe { ffi::takt_mf_add_block(self.raw()) })
    }

    /// Those of all blocks, in layout order.
    pub fn instructions(self) -> Vec<Instruction<'f>> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    /// Whether LLVM's optimising passes run on it, such as the one that removes dead instructions.
    pub fn is_optimized(self) -> bool {
        unsafe { ffi::takt_mf_is_optimized(self.raw()) }
    }

    /// An assembler label that stays out of the symbol table and differs between functions.
    pub fn private_label(self, name: &str) -> String {
        let prefix = unsafe { ffi::takt_mf_private_prefix(self.raw()) }.name();
        let number = unsafe { ffi::takt_mf_number(self.raw()) };
        format!("{prefix}takt{number}_{name}")
    }

    pub fn symbol(self, name: &str) -> Symbol<'f> {
        let name = unsafe { CStr::from_ptr(ffi::takt_mf_intern(self.raw(), name.into())) };
        Symbol {
            name,
            target_flags: 0,
        }
    }

    pub fn frame(self) -> Frame {
        let frame = unsafe { ffi::takt_mf_frame(self.raw()) };
        let objects = (frame.first_index..frame.end_index).filter_map(|index| {
            let object = unsafe { ffi::takt_mf_frame_object(self.raw(), index) };
            (!object.dead).then(|| FrameObject {
                index: FrameIndex(index),
                offset: object.offset,
                size: (!object.variable_sized).then_some(object.size),
                addressable: !object.spill && (object.aliased || !object.fixed),
            })
        });
        Frame {
            objects: objects.collect(),
            size: frame.size,
            local_area_offset: frame.local_area_offset,
            realigned: frame.realigned,
        }
    }

    pub fn set_frame_size(self, size: u64) {
        unsafe { ffi::takt_mf_set_frame_size(self.raw(), size) }
    }

    /// Its prologue will save none of those that a callee must preserve.
    pub fn save_no_registers(self) {
        unsafe { ffi::takt_mf_save_no_registers(self.raw()) }
    }

    pub fn move_frame_object(self, index: FrameIndex, offset: i64) {
        unsafe { ffi::takt_mf_move_frame_object(self.raw(), index.0, offset) }
    }

    pub fn new_spill_slot(self, size: u64, alignment: u64) -> FrameIndex {
        assert!(size > 0 && alignment.is_power_of_two());
        FrameIndex(unsafe { ffi::takt_mf_new_spill_slot(self.raw(), size, alignment) })
    }

    fn find(self, table: Table, name: &str) -> u32 {
        let mut found = self.0.found.borrow_mut();
        let found = found.entry(table).or_default();
        if let Some(&number) = found.get(name) {
            return number;
        }
        let search = match table {
            Table::Opcode => ffi::takt_mf_find_opcode,
            Table::Register => ffi::takt_mf_find_register,
            Table::SubRegister => ffi::takt_mf_find_sub_register_index,
            Table::Class => ffi::takt_mf_find_class,
        };
        let number = u32::try_from(unsafe { search(self.raw(), name.into()) })
            .unwrap_or_else(|_| panic!("the target has no {table:?} named {name}"));
        found.insert(name.to_owned(), number);
        number
    }

    pub(super) fn opcode(self, name: &str) -> u32 {
        self.find(Table::Opcode, name)
    }

    /// A physical register: `R24`, `R25R24`, `CPSR`, `X0`.
    pub fn register(self, name: &str) -> Register {
        Register(self.find(Table::Register, name))
    }

    /// A part of a register: `sub_lo`, `sub_8bit`.
    pub fn sub_register_index(self, name: &str) -> SubRegister {
        SubRegister(self.find(Table::SubRegister, name))
    }

    /// A register class: `GPR8`, `tGPR`, `GR32`.
    pub fn class(self, name: &str) -> RegisterClass {
        RegisterClass(self.find(Table::Class, name))
    }

    pub fn class_name(self, class: RegisterClass) -> &'static str {
        unsafe { ffi::takt_mf_class_name(self.raw(), class.0) }.name()
    }

    pub fn class_bits(self, class: RegisterClass) -> u32 {
        unsafe { ffi::takt_mf_class_bits(self.raw(), class.0) }
    }

    pub fn class_contains(self, class: RegisterClass, register: Register) -> bool {
        unsafe { ffi::takt_mf_class_contains(self.raw(), class.0, register.0) }
    }

    pub(super) fn operand_class(self, opcode: u32, index: usize) -> Option<RegisterClass> {
        let class = unsafe { ffi::takt_mf_operand_class(self.raw(), opcode, index as u32) };
        class.try_into().ok().map(RegisterClass)
    }

    pub fn register_name(self, register: Register) -> &'static str {
        unsafe { ffi::takt_mf_register_name(self.raw(), register.physical()) }.name()
    }

    pub fn sub_register(self, register: Register, index: SubRegister) -> Option<Register> {
        let part = unsafe { ffi::takt_mf_sub_register(self.raw(), register.physical(), index.0) };
        (part != 0).then_some(Register(part))
    }

    /// All proper parts of a physical register.
    pub fn sub_registers(self, register: Register) -> Vec<Register> {
        Register::list(|out| unsafe {
            ffi::takt_mf_sub_registers(self.raw(), register.physical(), out)
        })
    }

    /// All physical registers of which this one is a proper part.
    pub fn super_registers(self, register: Register) -> Vec<Register> {
        Register::list(|out| unsafe {
            ffi::takt_mf_super_registers(self.raw(), register.physical(), out)
        })
    }

    pub fn overlap(self, a: Register, b: Register) -> bool {
        unsafe { ffi::takt_mf_overlap(self.raw(), a.0, b.0) }
    }

    pub fn new_register(self, class: RegisterClass) -> Register {
        Register(unsafe { ffi::takt_mf_new_register(self.raw(), class.0) })
    }

    /// The class of a virtual register.
    pub fn class_of(self, register: Register) -> Option<RegisterClass> {
        let class = register
            .is_virtual()
            .then(|| unsafe { ffi::takt_mf_class_of(self.raw(), register.0) })?;
        class.try_into().ok().map(RegisterClass)
    }

    /// Narrows a virtual register's class to what it shares with `class`, unless that is nothing.
    pub fn constrain(self, register: Register, class: RegisterClass) -> bool {
        self.class_of(register).is_some()
            && unsafe { ffi::takt_mf_constrain(self.raw(), register.0, class.0) }
    }

    /// The instruction that defines a virtual register, if there is exactly one.
    pub fn definition(self, register: Register) -> Option<Instruction<'f>> {
        let raw = register
            .is_virtual()
            .then(|| unsafe { ffi::takt_mf_definition(self.raw(), register.0) })??;
        Some(Instruction::new(self, raw))
    }

    /// The instructions that read a register, once for each use and without debug instructions.
    pub fn users(self, register: Register) -> Vec<Instruction<'f>> {
        ffi::pointers(|out| unsafe { ffi::takt_mf_users(self.raw(), register.0, out) })
            .map(|raw| Instruction::new(self, raw))
            .collect()
    }

    /// Renames a virtual register everywhere, in its definition too.
    pub fn replace_register(self, old: Register, new: Register) {
        assert!(old.is_virtual());
        unsafe { ffi::takt_mf_replace_register(self.raw(), old.0, new.0) };
        self.clear_kills(new);
    }

    /// Forgets where a register dies, as a new use of it may require.
    pub fn clear_kills(self, register: Register) {
        unsafe { ffi::takt_mf_clear_kills(self.raw(), register.0) }
    }
}

impl fmt::Display for Function<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the text is allocated with the function.
        let text = unsafe { CStr::from_ptr(ffi::takt_mf_print(self.raw())) };
        out.write_str(&text.to_string_lossy())
    }
}

/// Makes a handle compare, hash and print as the pointer in its field `raw`.
macro_rules! identified_by_pointer {
    ($handle:ident) => {
        impl PartialEq for $handle<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.raw == other.raw
            }
        }

        impl Eq for $handle<'_> {}

        impl std::hash::Hash for $handle<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.raw.hash(state)
            }
        }

        impl std::fmt::Debug for $handle<'_> {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(out, "{}({:p})", stringify!($handle), self.raw)
            }
        }
    };
}
pub(super) use identified_by_pointer;
