//! The part of an object that each access stays in, which tells apart the rows of an array and the
//! arrays of a structure.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, Opcode, Value};

/// An object is cut at no more places than this, so that alias classes stay few.
const MOST_CUTS: usize = 32;

/// Bytes from a pointer that is the same throughout a call of the function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent<'m> {
    base: Value<'m>,
    start: i64,
    end: i64,
}

impl Extent<'_> {
    pub fn is_apart_from(self, other: Self) -> bool {
        self.base == other.base && (self.end <= other.start || other.end <= self.start)
    }
}

/// Only accesses that move in a loop cut their object. The back end compares constant offsets itself.
pub fn of<'m>(function: Function<'m>, analyses: &Analyses<'m>) -> FxHashMap<Value<'m>, Extent<'m>> {
    let mut cuts = FxHashMap::<Value, BTreeSet<i64>>::default();
    let mut extents = FxHashMap::default();
    for access in function.instructions() {
        let Some((extent, moves)) = exact(access, analyses) else {
            continue;
        };
        let cuts = cuts.entry(extent.base).or_default();
        if moves && cuts.len() < MOST_CUTS {
            cuts.extend([extent.start, extent.end]);
        }
        extents.insert(access, extent);
    }
    for extent in extents.values_mut() {
        let cuts = &cuts[&extent.base];
        extent.start = cuts
            .range(..=extent.start)
            .next_back()
            .map_or(i64::MIN, |&it| it);
        extent.end = cuts.range(extent.end..).next().map_or(i64::MAX, |&it| it);
    }
    extents.retain(|_, it| !cuts[&it.base].is_empty());
    extents
}

/// Also says whether the address moves.
fn exact<'m>(access: Value<'m>, analyses: &Analyses<'m>) -> Option<(Extent<'m>, bool)> {
    let address = access.operand(access.address_operand()?);
    let module = access.block().function().module();
    let size = module.size_of(access.accessed_type()?) as i64;
    let is_fixed =
        |base: Value| base.as_global().is_some() || base.is_argument() || base.is(Opcode::Alloca);
    let (base, start) = module.base_and_offset(address);
    if is_fixed(base) {
        return Some((
            Extent {
                base,
                start,
                end: start + size,
            },
            false,
        ));
    }
    analyses.headers_around(access.block()).next()?;
    let (base, offset) = analyses.scev(address)?.base_and_offset()?;
    let range = offset.range().filter(|_| is_fixed(base))?;
    Some((
        Extent {
            base,
            start: range.signed_min,
            end: range.signed_max + size,
        },
        true,
    ))
}
