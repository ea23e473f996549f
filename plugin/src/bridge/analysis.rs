//! LLVM's analyses of a function: ScalarEvolution, dominance, aliasing and known bits.

use std::ffi::c_void;
use std::marker::PhantomData;

use llvm_sys::prelude::*;

use super::ir::{Block, Function, Module, Type, Value};

type Raw = *const c_void;

unsafe extern "C" {
    fn takt_analyses_new(function: LLVMValueRef) -> Raw;
    fn takt_analyses_delete(analyses: Raw);
    fn takt_dominates(analyses: Raw, definition: LLVMValueRef, user: LLVMValueRef) -> bool;
    fn takt_may_touch(analyses: Raw, instruction: LLVMValueRef, access: LLVMValueRef) -> bool;
    fn takt_innermost_header(analyses: Raw, block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn takt_outer_header(analyses: Raw, header: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn takt_block_dominates(
        analyses: Raw,
        one: LLVMBasicBlockRef,
        other: LLVMBasicBlockRef,
    ) -> bool;
    fn takt_types_may_alias(analyses: Raw, one: LLVMValueRef, other: LLVMValueRef) -> bool;
    fn takt_scev_is_invariant(analyses: Raw, scev: Raw, header: LLVMBasicBlockRef) -> bool;
    fn takt_scev_of(analyses: Raw, value: LLVMValueRef) -> Raw;
    fn takt_scev_exit_count(
        analyses: Raw,
        header: LLVMBasicBlockRef,
        exiting: LLVMBasicBlockRef,
        exact: bool,
    ) -> Raw;
    fn takt_scev_at_entry(analyses: Raw, scev: Raw, header: LLVMBasicBlockRef) -> Raw;
    fn takt_unroll(analyses: Raw, header: LLVMBasicBlockRef, most_runs: usize) -> bool;
    fn takt_unroll_twice(analyses: Raw, header: LLVMBasicBlockRef) -> bool;
    fn takt_unroll_and_jam(analyses: Raw, header: LLVMBasicBlockRef, count: u32) -> bool;
    fn takt_scev_is_product(scev: Raw) -> bool;
    fn takt_scev_is_linear(scev: Raw) -> bool;
    fn takt_peel(analyses: Raw, header: LLVMBasicBlockRef);
    fn takt_scev_pointer_base(analyses: Raw, scev: Raw, offset: &mut Raw) -> LLVMValueRef;
    fn takt_scev_range(analyses: Raw, scev: Raw, range: &mut Range) -> bool;
    fn takt_scev_expand(analyses: Raw, scev: Raw, before: LLVMValueRef) -> LLVMValueRef;
    fn takt_scev_distance(analyses: Raw, to: Raw, from: Raw, distance: &mut i64) -> bool;
    fn takt_scev_type(scev: Raw) -> LLVMTypeRef;
    fn takt_scev_operands(scev: Raw, operands: &mut *const Raw) -> usize;
    fn takt_scev_leaf(scev: Raw) -> LLVMValueRef;
    fn takt_scev_recurrence_header(scev: Raw) -> LLVMBasicBlockRef;
    fn takt_known_bits(module: LLVMModuleRef, value: LLVMValueRef, zero: &mut u64, one: &mut u64);
    fn takt_leading_zeros(module: LLVMModuleRef, value: LLVMValueRef) -> u32;
    fn takt_argument_alignment(call: LLVMValueRef, index: u32) -> u64;
    fn takt_sign_bits(module: LLVMModuleRef, value: LLVMValueRef) -> u32;
}

/// Valid while the function's blocks and edges stay as they are.
pub struct Analyses<'m>(Raw, PhantomData<&'m ()>);

/// An expression of ScalarEvolution.
#[derive(Clone, Copy)]
pub struct Scev<'a, 'm> {
    raw: Raw,
    analyses: &'a Analyses<'m>,
}

/// Inclusive limits of an integer, under both readings of its bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Range {
    pub unsigned_min: u64,
    pub unsigned_max: u64,
    pub signed_min: i64,
    pub signed_max: i64,
}

/// Of the low 64 bits of an integer, zero-extended.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnownBits {
    pub zero: u64,
    pub one: u64,
}

impl<'m> Analyses<'m> {
    pub fn of(function: Function<'m>) -> Self {
        assert!(function.has_body());
        Self(unsafe { takt_analyses_new(function.raw()) }, PhantomData)
    }

    /// Unrolls a loop in full if it is known to run at most this often. Says whether it did. The
    /// function's loops must be in simplified and closed form.
    pub fn unroll(self, header: Block<'m>, most_runs: usize) -> bool {
        unsafe { takt_unroll(self.0, header.raw(), most_runs) }
    }

    /// Gives such a loop two copies of its body. Says whether it did.
    pub fn unroll_twice(self, header: Block<'m>) -> bool {
        unsafe { takt_unroll_twice(self.0, header.raw()) }
    }

    /// Unrolls such a loop and fuses the copies of its inner loop, if its shape allows. Says whether it did.
    /// The caller answers for the order of loads and stores.
    pub fn unroll_and_jam(self, header: Block<'m>, count: u32) -> bool {
        unsafe { takt_unroll_and_jam(self.0, header.raw(), count) }
    }

    /// Puts a copy of the first iteration ahead of such a loop.
    pub fn peel(self, header: Block<'m>) {
        unsafe { takt_peel(self.0, header.raw()) }
    }

    pub fn dominates(&self, definition: Value<'m>, user: Value<'m>) -> bool {
        assert!(user.is_instruction());
        unsafe { takt_dominates(self.0, definition.raw(), user.raw()) }
    }

    /// Whether `instruction` may read or write what the load or store `access` does.
    pub fn may_touch(&self, instruction: Value<'m>, access: Value<'m>) -> bool {
        assert!(instruction.is_instruction() && access.address_operand().is_some());
        unsafe { takt_may_touch(self.0, instruction.raw(), access.raw()) }
    }

    pub fn block_dominates(&self, one: Block<'m>, other: Block<'m>) -> bool {
        unsafe { takt_block_dominates(self.0, one.raw(), other.raw()) }
    }

    /// The headers of the loops around a block, from the innermost. Irreducible cycles are no loops.
    pub fn headers_around(&self, block: Block<'m>) -> impl Iterator<Item = Block<'m>> {
        let innermost = unsafe { Block::wrap_nullable(takt_innermost_header(self.0, block.raw())) };
        std::iter::successors(innermost, |it| unsafe {
            Block::wrap_nullable(takt_outer_header(self.0, it.raw()))
        })
    }

    /// Whether the language lets two loads or stores, of any function, touch the same bytes.
    pub fn types_may_alias(&self, one: Value<'m>, other: Value<'m>) -> bool {
        assert!(one.address_operand().is_some() && other.address_operand().is_some());
        unsafe { takt_types_may_alias(self.0, one.raw(), other.raw()) }
    }

    /// For an integer or a pointer.
    pub fn scev(&self, value: Value<'m>) -> Option<Scev<'_, 'm>> {
        self.wrap(unsafe { takt_scev_of(self.0, value.raw()) })
    }

    /// The back edges that a loop takes before it leaves from `exiting`, unless it leaves earlier.
    pub fn exit_count(&self, header: Block<'m>, exiting: Block<'m>) -> Option<Scev<'_, 'm>> {
        self.wrap(unsafe { takt_scev_exit_count(self.0, header.raw(), exiting.raw(), true) })
    }

    /// A constant upper limit of [`Self::exit_count`], which may be known where that is not.
    pub fn max_exit_count(&self, header: Block<'m>, exiting: Block<'m>) -> Option<Scev<'_, 'm>> {
        self.wrap(unsafe { takt_scev_exit_count(self.0, header.raw(), exiting.raw(), false) })
    }

    fn wrap(&self, raw: Raw) -> Option<Scev<'_, 'm>> {
        (!raw.is_null()).then_some(Scev {
            raw,
            analyses: self,
        })
    }
}

impl Drop for Analyses<'_> {
    fn drop(&mut self) {
        unsafe { takt_analyses_delete(self.0) }
    }
}

impl<'m> Scev<'_, 'm> {
    pub fn ty(self) -> Type<'m> {
        unsafe { Type::wrap(takt_scev_type(self.raw)) }
    }

    pub fn is_invariant(self, header: Block<'m>) -> bool {
        unsafe { takt_scev_is_invariant(self.analyses.0, self.raw, header.raw()) }
    }

    /// `None` above 64 bits.
    pub fn range(self) -> Option<Range> {
        let mut range = Range::default();
        unsafe { takt_scev_range(self.analyses.0, self.raw, &mut range) }.then_some(range)
    }

    /// How much greater it is than `other`, if that is a constant.
    pub fn distance_from(self, other: Self) -> Option<i64> {
        let mut distance = 0;
        unsafe { takt_scev_distance(self.analyses.0, self.raw, other.raw, &mut distance) }
            .then_some(distance)
    }

    /// Refined by the conditions under which the loop at `header` is entered.
    pub fn at_entry(self, header: Block<'m>) -> Self {
        let raw = unsafe { takt_scev_at_entry(self.analyses.0, self.raw, header.raw()) };
        Self { raw, ..self }
    }

    /// Splits a pointer into the value that it starts from and an offset in bytes.
    pub fn base_and_offset(self) -> Option<(Value<'m>, Self)> {
        self.ty().address_space()?;
        let mut raw = std::ptr::null();
        let base = unsafe { takt_scev_pointer_base(self.analyses.0, self.raw, &mut raw) };
        Some((unsafe { Value::wrap_nullable(base) }?, Self { raw, ..self }))
    }

    /// The constant or opaque value that this is, if it has no parts.
    pub fn leaf(self) -> Option<Value<'m>> {
        unsafe { Value::wrap_nullable(takt_scev_leaf(self.raw)) }
    }

    /// The header of the loop that this steps with, if it is a recurrence.
    pub fn recurrence_header(self) -> Option<Block<'m>> {
        unsafe { Block::wrap_nullable(takt_scev_recurrence_header(self.raw)) }
    }

    pub fn is_product(self) -> bool {
        unsafe { takt_scev_is_product(self.raw) }
    }

    /// A sum or a cast.
    pub fn is_linear(self) -> bool {
        unsafe { takt_scev_is_linear(self.raw) }
    }

    pub fn operands(self) -> Vec<Self> {
        let mut start = std::ptr::null();
        let count = unsafe { takt_scev_operands(self.raw, &mut start) };
        (0..count)
            .map(|index| Self {
                raw: unsafe { *start.add(index) },
                ..self
            })
            .collect()
    }

    /// Computes it before an instruction, if that is safe there.
    pub fn expand(self, before: Value<'m>) -> Option<Value<'m>> {
        assert!(before.is_instruction());
        unsafe { Value::wrap_nullable(takt_scev_expand(self.analyses.0, self.raw, before.raw())) }
    }
}

impl<'m> Module<'m> {
    /// For an integer or a pointer.
    pub fn known_bits(self, value: Value<'m>) -> KnownBits {
        let mut known = KnownBits::default();
        unsafe { takt_known_bits(self.raw(), value.raw(), &mut known.zero, &mut known.one) };
        known
    }

    /// How many of an integer's top bits are known to be zero.
    pub fn leading_zeros(self, value: Value<'m>) -> u32 {
        unsafe { takt_leading_zeros(self.raw(), value.raw()) }
    }

    /// How many of an integer's top bits are known to equal its sign bit, that one included.
    pub fn sign_bits(self, value: Value<'m>) -> u32 {
        unsafe { takt_sign_bits(self.raw(), value.raw()) }
    }
}

impl Value<'_> {
    /// The alignment in bytes that a call's pointer argument is known to have.
    pub fn argument_alignment(self, index: usize) -> u64 {
        assert!(self.arguments()[index].ty().address_space().is_some());
        unsafe { takt_argument_alignment(self.raw(), index as u32) }
    }
}
