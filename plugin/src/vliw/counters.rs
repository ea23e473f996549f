//! Makes inner loops count down to zero, the one form of exit that the back end unrolls and pipelines
//! without a test in each copy.

use std::collections::HashSet;

use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate};

/// A loop that is left only from its one latch.
#[derive(Clone, Copy)]
pub struct Counted<'a, 'm> {
    entry: Block<'m>,
    header: Block<'m>,
    latch: Block<'m>,
    back_edges: Scev<'a, 'm>,
}

impl<'a, 'm> Counted<'a, 'm> {
    pub fn all(function: Function<'m>, analyses: &'a Analyses<'m>) -> Vec<Self> {
        let is_in = |block, header| analyses.headers_around(block).any(|it| it == header);
        let (mut headers, mut left_early) = (Vec::new(), HashSet::new());
        for block in function.blocks() {
            let successors = block.successors();
            for header in analyses.headers_around(block) {
                if header == block {
                    headers.push(header);
                }
                if !successors.contains(&header) && successors.iter().any(|&it| !is_in(it, header))
                {
                    left_early.insert(header);
                }
            }
        }
        let counted = |header: Block<'m>| {
            let (entry, latch) = match header.predecessors()[..] {
                [one, other] if is_in(one, header) => (other, one),
                [one, other] => (one, other),
                _ => return None,
            };
            let back_edges = analyses.exit_count(header, latch)?;
            let fits = back_edges.range()?.unsigned_max <= u32::MAX.into();
            (fits && latch.terminator().is(Opcode::Br)).then_some(Self {
                entry,
                header,
                latch,
                back_edges,
            })
        };
        headers.retain(|it| !left_early.contains(it));
        headers.into_iter().filter_map(counted).collect()
    }

    /// The header, and how often it runs if that is a constant.
    pub fn constant_trips(self) -> Option<(Block<'m>, u32)> {
        let back_edges = u32::try_from(self.back_edges.leaf()?.as_unsigned()?).ok()?;
        Some((self.header, back_edges.checked_add(1)?))
    }
}

pub fn count_down(function: Function) {
    let analyses = Analyses::of(function);
    let blocks = function.blocks().into_iter();
    let outer: HashSet<Block> = blocks
        .flat_map(|it| analyses.headers_around(it).skip(1))
        .collect();
    let mut inner = Counted::all(function, &analyses);
    inner.retain(|it| !outer.contains(&it.header));
    // All are computed first, since the analysis does not see the changes.
    let expanded = inner
        .into_iter()
        .filter_map(|it| Some((it, it.back_edges.expand(it.entry.terminator())?)));
    let word = function.module().int(32);
    for (
        Counted {
            entry,
            header,
            latch,
            ..
        },
        back_edges,
    ) in Vec::from_iter(expanded)
    {
        let builder = Builder::before(entry.terminator());
        let trips = builder.binary(
            Opcode::Add,
            builder.resize(back_edges, word),
            word.constant(1),
        );
        let counter = Builder::before(header.start()).phi(word);
        let branch = latch.terminator();
        let builder = Builder::before(branch);
        let next = builder.binary(Opcode::Add, counter, word.all_ones());
        counter.add_incoming(trips, entry);
        counter.add_incoming(next, latch);
        let predicate = if latch.successors()[0] == header {
            Predicate::Ne
        } else {
            Predicate::Eq
        };
        branch.set_operand(0, builder.compare(predicate, next, word.zero()));
    }
}
