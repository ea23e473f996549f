//! Runs four iterations of an outer loop together, in one inner loop.
//!
//! Their sums are independent, so they hide each other's latency and each cluster can have one of its own. LLVM checks the
//! shape of the nest and rewrites it. Whether memory allows that is decided here, with the whole program's aliases.

use super::alias::Classes;
use super::definitions;
use super::points_to::PointsTo;
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Function, Module, Opcode, Value};

const COPIES: u32 = 4;
/// In the inner loop, and in the rest of the outer one.
const MOST_INSTRUCTIONS: usize = 64;
/// The registers that one iteration of the outer loop may hold throughout the inner one.
const MOST_HELD: usize = 14;

struct Nest<'a, 'm> {
    analyses: &'a Analyses<'m>,
    outer: Block<'m>,
    /// The inner loop is this block alone.
    inner: Block<'m>,
}

/// The loops must be in simplified and closed form. Says whether it changed any.
pub fn run(module: Module) -> bool {
    let points_to = PointsTo::of(module);
    let chosen = Vec::from_iter(definitions(module).flat_map(|it| choose(it, &points_to)));
    let mut has_changed = false;
    for outer in chosen {
        if Analyses::of(outer.function()).unroll_and_jam(outer, COPIES) {
            outer.function().run_passes("loop-simplify,lcssa");
            has_changed = true;
        }
    }
    has_changed
}

fn choose<'m>(function: Function<'m>, points_to: &PointsTo<'m>) -> Vec<Block<'m>> {
    let (analyses, blocks) = (Analyses::of(function), function.blocks());
    let classes = std::cell::LazyCell::new(|| Classes::of(function, &analyses, points_to));
    let candidate = |&inner: &Block<'m>| {
        inner.successors().contains(&inner).then_some(())?;
        let nest = Nest {
            analyses: &analyses,
            outer: analyses.headers_around(inner).nth(1)?,
            inner,
        };
        let is_around = |it: &&Block<'m>| {
            **it != inner && analyses.headers_around(**it).any(|it| it == nest.outer)
        };
        let rest = Vec::from_iter(
            blocks
                .iter()
                .filter(is_around)
                .flat_map(|it| it.instructions())
                .take(MOST_INSTRUCTIONS + 1),
        );
        (nest.is_worthwhile(&rest) && nest.is_allowed(&rest, &classes)).then_some(nest.outer)
    };
    let mut chosen = Vec::from_iter(blocks.iter().filter_map(candidate));
    chosen.dedup();
    chosen
}

fn constant(scev: Scev) -> Option<u64> {
    let range = scev.range()?;
    (range.signed_min == range.signed_max).then_some(range.signed_min.unsigned_abs())
}

/// Where something starts in a loop, and its step unless it has none.
fn split<'a, 'm>(
    scev: Scev<'a, 'm>,
    header: Block<'m>,
) -> Option<(Scev<'a, 'm>, Option<Scev<'a, 'm>>)> {
    match scev.operands()[..] {
        [start, step] if scev.recurrence_header() == Some(header) => Some((start, Some(step))),
        _ => scev.is_invariant(header).then_some((scev, None)),
    }
}

impl<'a, 'm> Nest<'a, 'm> {
    fn address(&self, access: Value<'m>) -> Option<Scev<'a, 'm>> {
        self.analyses
            .scev(access.operand(access.address_operand()?))
    }

    fn is_worthwhile(&self, rest: &[Value<'m>]) -> bool {
        let (own, phis) = (self.inner.instructions(), self.inner.phis());
        let is_induction = |it: &Value<'m>| {
            self.analyses
                .scev(*it)
                .is_some_and(|it| it.recurrence_header() == Some(self.inner))
        };
        let is_shared = |it: &Value<'m>| {
            let parts = self.address(*it).and_then(|it| split(it, self.inner));
            parts.is_some_and(|it| it.0.is_invariant(self.outer))
        };
        let is_held = |it: &&Value<'m>| {
            it.users()
                .iter()
                .any(|it| it.block() == self.inner && !it.is(Opcode::Phi))
        };
        let latches = self
            .outer
            .predecessors()
            .into_iter()
            .filter(|&it| self.analyses.block_dominates(self.outer, it));
        let mut counts =
            latches.filter_map(|it| constant(self.analyses.max_exit_count(self.outer, it)?));
        own.len().max(rest.len()) <= MOST_INSTRUCTIONS
            && rest.iter().filter(is_held).count() + phis.len() <= MOST_HELD
            && counts.all(|it| it + 1 >= COPIES.into())
            && (!phis.iter().all(is_induction) || own.iter().any(is_shared))
    }

    fn is_allowed(&self, rest: &[Value<'m>], classes: &Classes<'m>) -> bool {
        let all = self
            .inner
            .instructions()
            .into_iter()
            .chain(rest.iter().copied());
        let accesses = Vec::from_iter(all.filter(|it| it.address_operand().is_some()));
        // What comes ahead of the inner loop keeps its order, and so does what comes after it.
        let side = |it: Value<'m>| {
            (it.block() != self.inner)
                .then(|| self.analyses.block_dominates(self.inner, it.block()))
        };
        accesses
            .iter()
            .filter(|it| it.is(Opcode::Store))
            .all(|&store| {
                accesses.iter().all(|&other| {
                    !classes.may_overlap(store, other)
                        || side(store).is_some() && side(store) == side(other)
                        || self.keeps_order(store, other) == Some(true)
                })
            })
    }

    /// For two with one address: whether they meet only in one iteration of the inner loop, or only in one of the outer.
    fn keeps_order(&self, store: Value<'m>, other: Value<'m>) -> Option<bool> {
        let (address, ty) = (self.address(store)?, store.accessed_type()?);
        (address.distance_from(self.address(other)?)? == 0 && other.accessed_type()? == ty)
            .then_some(())?;
        let (start, along) = split(address, self.inner)?;
        let (along, size) = (
            along.map_or(Some(0), constant)?,
            self.inner.function().module().size_of(ty),
        );
        let Some(across) = split(start, self.outer)?.1 else {
            return Some(
                along >= size && store.block() == self.inner && other.block() == self.inner,
            );
        };
        if let Some(across) = constant(across) {
            let back_edges = constant(self.analyses.max_exit_count(self.inner, self.inner)?)?;
            return Some(across >= back_edges.checked_mul(along)?.checked_add(size)?);
        }
        // Rows whose length only the run knows.
        let columns = match across.operands()[..] {
            [factor, columns] if across.is_product() && constant(factor)? == along => columns,
            _ if along == 1 => across,
            _ => return None,
        };
        let spare = columns.distance_from(self.analyses.exit_count(self.inner, self.inner)?)?;
        Some(
            along >= size && spare > 0 && columns.at_entry(self.inner).range()?.signed_min >= spare,
        )
    }
}
