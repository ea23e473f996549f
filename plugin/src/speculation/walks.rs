//! Inner loops of unknown count that move through a copy element by element, such as an insertion's.
//!
//! Marking each element would cost more than such a loop's own work, so the range that it has covered is
//! marked when it is left: first what it read, then what it wrote. That order can only make a byte count as read
//! that was written first, which is safe. It is also exact, since a walk never reads behind its own stores.

use indexmap::IndexSet;

use super::calls::{self, Kind};
use super::clusters::{Cluster, Sweeper};
use super::emit::{self, Words};
use super::groups::Access;
use super::nest::Loop;
use crate::bridge::ir::{Builder, Predicate, Value};

pub struct Walk<'m> {
    /// Loads come first.
    pub strides: Vec<Stride<'m>>,
    /// The instructions that run just before the loop, and first after it.
    before: Value<'m>,
    after: Vec<Value<'m>>,
}

/// An access that touches the next element in each iteration.
pub struct Stride<'m> {
    pub access: Access<'m>,
    first: Value<'m>,
    step: i64,
}

/// `copied` are the function's clusters that work on copies, and `calls` its other accesses.
pub fn find<'m>(
    sweeper: &Sweeper<'m>,
    copied: &[&Cluster<'m>],
    calls: &[Access<'m>],
) -> Vec<Walk<'m>> {
    let mut headers = IndexSet::new();
    for cluster in copied
        .iter()
        .filter(|it| it.swept.is_none() && it.is_in_inner_loop)
    {
        headers.extend(
            sweeper
                .analyses
                .headers_around(cluster.first().instruction.block())
                .next(),
        );
    }
    let loops = headers
        .iter()
        .filter_map(|&header| sweeper.loops().find(|it| it.header == header));
    loops
        .filter_map(|nest| walk(sweeper, nest, copied, calls))
        .collect()
}

fn walk<'m>(
    sweeper: &Sweeper<'m>,
    nest: &Loop<'m>,
    copied: &[&Cluster<'m>],
    calls: &[Access<'m>],
) -> Option<Walk<'m>> {
    let analyses = &sweeper.analyses;
    let members = copied.iter().flat_map(|it| &it.members).map(|it| it.0);
    let mut accesses = Vec::from_iter(members.filter(|it| nest.contains(it.instruction)));
    accesses.sort_by_key(|it| it.is_write);
    // Anything else that marks a byte as written would hide a load from before that.
    let is_alone = !calls.iter().any(|it| nest.contains(it.instruction))
        && !nest
            .instructions()
            .any(|it| matches!(calls::kind(it), Kind::Visible(_)));
    (is_alone && !accesses.first()?.is_write && accesses.last()?.is_write).then_some(())?;

    let (latch, (before, after)) = (nest.latch()?, nest.surroundings()?);
    let recurrences = accesses.iter().map(|access| {
        let (block, address) = (access.instruction.block(), analyses.scev(access.address())?);
        let is_each_time = analyses.headers_around(block).next() == Some(nest.header)
            && analyses.block_dominates(block, latch);
        let [first, step] = address.operands()[..] else {
            return None;
        };
        (is_each_time && address.recurrence_header() == Some(nest.header)).then_some(())?;
        let step = i64::try_from(step.leaf()?.as_signed()?).ok()?;
        (Some(step.unsigned_abs()) == access.size()).then_some((access, first, step))
    });
    let recurrences = recurrences.collect::<Option<Vec<_>>>()?;
    let (loads, stores) = recurrences.split_at(accesses.partition_point(|it| !it.is_write));
    let is_ahead = loads.iter().all(|(load, read, step)| {
        stores.iter().all(|(store, written, other_step)| {
            let lead = read
                .distance_from(*written)
                .map(|it| it.signum() * step.signum());
            step == other_step
                && (lead == Some(1)
                    || lead == Some(0) && analyses.dominates(load.instruction, store.instruction))
        })
    });
    is_ahead.then_some(())?;
    let strides = recurrences.iter().map(|&(&access, first, step)| {
        let first = first.expand(before)?;
        Some(Stride {
            access,
            first,
            step,
        })
    });
    Some(Walk {
        strides: strides.collect::<Option<_>>()?,
        before,
        after,
    })
}

impl<'m> Walk<'m> {
    /// Has `mark` build the marking of a range of bytes, for the stride with that index. Returns the variables
    /// that are left to promote.
    pub fn mark_when_left(
        &self,
        mark: impl Fn(&Builder<'m>, usize, Value<'m>, Value<'m>),
    ) -> Vec<Value<'m>> {
        let entry = self.before.block().function().entry();
        let mut variables = Vec::new();
        for (index, stride) in self.strides.iter().enumerate() {
            let (outset, inside) = (
                emit::before(self.before),
                emit::before(stride.access.instruction),
            );
            let (zero, size) = (outset.word(0), outset.word(stride.step.unsigned_abs()));
            let covered = emit::before(entry.start()).alloca(zero.ty());
            variables.push(covered);
            outset.store(zero, covered);
            inside.store(inside.add(inside.load(zero.ty(), covered), size), covered);
            for &exit in &self.after {
                let builder = emit::before(exit);
                let (bytes, first) = (
                    builder.load(zero.ty(), covered),
                    builder.number_of(stride.first),
                );
                let low = match stride.step < 0 {
                    true => builder.subtract(builder.add(first, size), bytes),
                    false => first,
                };
                emit::when(
                    exit,
                    builder.compare(Predicate::Ne, bytes, zero),
                    |builder| {
                        mark(builder, index, low, bytes);
                        true
                    },
                );
            }
        }
        variables
    }
}
