//! A machine basic block.

use super::function::identified_by_pointer;
use super::{Cursor, Function, Instruction, Register, ffi};
use crate::bridge::ir;

#[derive(Clone, Copy)]
pub struct Block<'f> {
    function: Function<'f>,
    pub(super) raw: ffi::Block,
}

identified_by_pointer!(Block);

// SAFETY, for every call below: no block is freed during a session.
impl<'f> Block<'f> {
    pub(super) fn new(function: Function<'f>, raw: ffi::Block) -> Self {
        Self { function, raw }
    }

    pub fn function(self) -> Function<'f> {
        self.function
    }

    /// Unique in the function, but neither dense nor in layout order.
    pub fn number(self) -> usize {
        unsafe { ffi::takt_mb_number(self.raw) as usize }
    }

    /// The IR block that this one was made from.
    pub fn ir(self) -> Option<ir::Block<'f>> {
        unsafe { ir::Block::wrap_nullable(ffi::takt_mb_ir(self.raw)) }
    }

    /// Includes debug instructions and the members of bundles.
    pub fn instructions(self) -> Vec<Instruction<'f>> {
        ffi::pointers(|out| unsafe { ffi::takt_mb_instructions(self.raw, out) })
            .map(|raw| Instruction::new(self.function, raw))
            .collect()
    }

    pub fn successors(self) -> Vec<Self> {
        self.neighbours(ffi::takt_mb_successors)
    }

    pub fn predecessors(self) -> Vec<Self> {
        self.neighbours(ffi::takt_mb_predecessors)
    }

    fn neighbours(self, list: unsafe extern "C" fn(ffi::Block, ffi::Sink)) -> Vec<Self> {
        ffi::pointers(|out| unsafe { list(self.raw, out) })
            .map(|raw| Self::new(self.function, raw))
            .collect()
    }

    /// Changes the layout, and the jumps with it. Neither block may be the entry.
    pub fn move_before(self, other: Self) {
        assert!(
            self != other && !self.predecessors().is_empty() && !other.predecessors().is_empty()
        );
        unsafe { ffi::takt_mb_move_before(self.raw, other.raw) }
    }

    /// Changes the layout and nothing else, so the caller has to mend the jumps.
    pub fn place_after(self, other: Self) {
        assert!(self != other);
        unsafe { ffi::takt_mb_place_after(self.raw, other.raw) }
    }

    /// How often LLVM expects it to go on to this block, from 0 to 1.
    pub fn share_of(self, successor: Self) -> f32 {
        assert!(self.successors().contains(&successor));
        unsafe { ffi::takt_mb_share(self.raw, successor.raw) }
    }

    pub fn add_successor(self, successor: Self) {
        unsafe { ffi::takt_mb_add_successor(self.raw, successor.raw) }
    }

    pub fn remove_successor(self, successor: Self) {
        unsafe { ffi::takt_mb_remove_successor(self.raw, successor.raw) }
    }

    /// The physical registers that are live on entry.
    pub fn live_ins(self) -> Vec<Register> {
        Register::list(|out| unsafe { ffi::takt_mb_live_ins(self.raw, out) })
    }

    /// The physical registers that are live on exit, each with all its parts. Once the prologue is
    /// in place, they include those that the function must preserve for its caller.
    pub fn live_outs(self) -> Vec<Register> {
        Register::list(|out| unsafe { ffi::takt_mb_live_outs(self.raw, out) })
    }

    pub fn add_live_in(self, register: Register) {
        unsafe { ffi::takt_mb_add_live_in(self.raw, register.physical()) }
    }

    /// Builds ahead of everything in the block but its phis.
    pub fn start(self) -> Cursor<'f> {
        let first = self
            .instructions()
            .into_iter()
            .find(|instruction| instruction.name() != "PHI");
        Cursor::new(self, first, None)
    }

    /// Builds ahead of the block's terminators.
    pub fn before_terminators(self) -> Cursor<'f> {
        let first = self
            .instructions()
            .into_iter()
            .find(|instruction| instruction.properties().terminator);
        Cursor::new(self, first, first.and_then(Instruction::location))
    }

    /// Builds after everything in the block.
    pub fn end(self) -> Cursor<'f> {
        Cursor::new(self, None, None)
    }
}
