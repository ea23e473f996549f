//! Finds the accesses that one check can cover, and the outermost place for that check.
//!
//! A *cluster* is accesses at constant distances from each other, with no branch or callee between them. If its address steps evenly through the loops
//! around it, the range that it sweeps is computed ahead of them.

use std::collections::HashMap;

use super::calls::{self, Kind};
use super::emit::{self, Words};
use super::groups::{Access, Strategy};
use super::nest::Loop;
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};

pub struct Cluster<'m> {
    /// Each with its distance from the first, in the order of their blocks.
    pub members: Vec<(Access<'m>, i64)>,
    /// What they cover, from the first's address.
    pub low: i64,
    pub high: i64,
    pub swept: Option<Swept<'m>>,
    /// Without a sweep, a cheaper way to its hull than both extremes of every address.
    pub trail: Option<Trail<'m>>,
    pub is_in_inner_loop: bool,
}

/// An address that lies between `start` and a value that is looked at only when a loop is left.
#[derive(Clone)]
pub struct Trail<'m> {
    /// The instructions that run just before the loop, and first after it.
    pub before: Value<'m>,
    pub after: Vec<Value<'m>>,
    pub start: Value<'m>,
    /// For an element of an array at `start`: the index, and the size of an element. Otherwise the address steps
    /// evenly, and the last one counts.
    pub index: Option<(Value<'m>, u64)>,
}

/// The addresses that a cluster touches after `place`, until control is there again.
#[derive(Clone, Copy)]
pub struct Swept<'m> {
    pub place: Value<'m>,
    pub low: Value<'m>,
    pub high: Value<'m>,
}

/// How far a range may be from what is really touched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It is never for more than one execution.
    Exact,
    /// It may have gaps.
    Hull,
    /// It may also start at the start of its array, and be all of memory if an index is negative.
    Rough,
    /// All of it will be copied.
    Dense,
    /// It is for updates, which need no copy, so it may be a whole table.
    Table,
    /// It may be for a loop that does not run.
    Bound,
}

pub struct Sweeper<'m> {
    pub analyses: Analyses<'m>,
    loops: HashMap<Block<'m>, Loop<'m>>,
}

/// An address as a start, and a step and a count of steps for each loop.
pub struct Sweep<'a, 'm> {
    pub start: Scev<'a, 'm>,
    pub steps: Vec<[Scev<'a, 'm>; 2]>,
    /// The preheader of the outermost of those loops.
    pub block: Block<'m>,
}

impl<'m> Sweeper<'m> {
    pub fn of(function: Function<'m>) -> Self {
        let analyses = Analyses::of(function);
        let loops = Loop::all(function, &analyses)
            .into_iter()
            .map(|it| (it.header, it))
            .collect();
        Self { analyses, loops }
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop<'m>> {
        self.loops.values()
    }

    /// For loads and stores. The code for the ranges is added, but no block.
    pub fn clusters(
        &self,
        accesses: &[Access<'m>],
        fit: impl Fn(Strategy) -> Fit,
    ) -> Vec<Cluster<'m>> {
        let mut clusters = self.gather(accesses);
        for cluster in &mut clusters {
            let (first, width) = (cluster.members[0].0, (cluster.high - cluster.low) as u64);
            let sweep = self.sweep(first, width, fit(first.strategy), None);
            cluster.swept = sweep
                .filter(|it| it.block != first.instruction.block())
                .and_then(|it| it.expand(cluster));
            if cluster.swept.is_none()
                && matches!(fit(first.strategy), Fit::Hull | Fit::Rough | Fit::Table)
            {
                cluster.swept = self.small_table(cluster);
            }
            if cluster.swept.is_none() && matches!(fit(first.strategy), Fit::Hull | Fit::Rough) {
                cluster.trail = self.trail(first, fit(first.strategy));
            }
        }
        clusters
    }

    /// The array that an address is in, and the least and the greatest offset that its index's type or mask allows.
    pub fn table<'a>(
        &'a self,
        address: Scev<'a, 'm>,
        largest: i64,
    ) -> Option<(Scev<'a, 'm>, [i64; 2])> {
        let (array, offset) = address.base_and_offset()?;
        let range = offset
            .range()
            .filter(|it| it.signed_min >= -largest && it.signed_max <= largest)?;
        Some((
            self.analyses.scev(array)?,
            [range.signed_min, range.signed_max],
        ))
    }

    fn small_table(&self, cluster: &Cluster<'m>) -> Option<Swept<'m>> {
        /// Of words, with a byte for an index.
        const LARGEST: i64 = 2048;
        let access = cluster.first();
        let (start, [low, high]) = self
            .table(self.analyses.scev(access.address())?, LARGEST)
            .filter(|it| it.1[0] < it.1[1])?;
        let headers = self.analyses.headers_around(access.instruction.block());
        let block =
            self.loops[&headers.take_while(|&it| start.is_invariant(it)).last()?].preheader()?;
        Sweep {
            start,
            steps: Vec::new(),
            block,
        }
        .expand_from(
            start,
            block.terminator(),
            [low + cluster.low, high + cluster.high],
        )
    }

    fn trail(&self, access: Access<'m>, fit: Fit) -> Option<Trail<'m>> {
        /// With a longer step, the address could go round the end of memory.
        const LONGEST_STEP: u128 = 1 << 20;
        let (address, mut headers) = (
            access.address(),
            self.analyses
                .headers_around(access.instruction.block())
                .peekable(),
        );
        let (scev, innermost) = (self.analyses.scev(address)?, *headers.peek()?);
        let trail = |header, start: &dyn Fn(Value<'m>) -> Option<Value<'m>>, index| {
            let (before, after) = self.loops[&header].surroundings()?;
            Some(Trail {
                before,
                after,
                start: start(before)?,
                index,
            })
        };
        if let (true, &[start, step]) = (
            scev.recurrence_header() == Some(innermost),
            &scev.operands()[..],
        ) {
            step.leaf()?
                .as_signed()
                .filter(|it| it.unsigned_abs() <= LONGEST_STEP)?;
            return trail(innermost, &|place| start.expand(place), None);
        }
        let size = address
            .element_stride()
            .filter(|&it| fit == Fit::Rough && (1..=LONGEST_STEP as u64).contains(&it))?;
        let (array, index) = (address.operand(0), address.operand(1));
        let outermost = headers
            .take_while(|it| !self.loops[it].contains(array))
            .last()?;
        (index.ty().bits() == Some(64))
            .then(|| trail(outermost, &|_| Some(array), Some((index, size))))?
    }

    pub fn gather(&self, accesses: &[Access<'m>]) -> Vec<Cluster<'m>> {
        /// What lies between two members is copied too.
        const FARTHEST: i64 = 128;
        let (mut clusters, mut open) = (Vec::<Cluster>::new(), HashMap::<_, Vec<usize>>::new());
        let (mut stretches, mut stretch) = (HashMap::new(), 0);
        for instruction in accesses
            .first()
            .map(|it| it.function().instructions())
            .unwrap_or_default()
        {
            stretch += usize::from(
                instruction.next().is_none()
                    || matches!(calls::kind(instruction), Kind::Visible(_)),
            );
            stretches.insert(instruction, stretch);
        }
        for &access in accesses {
            let size = access.size().expect("a load or a store") as i64;
            let distance = |cluster: &Cluster<'m>| {
                let [ours, theirs] =
                    [access, cluster.members[0].0].map(|it| self.analyses.scev(it.address()));
                ours?
                    .distance_from(theirs?)
                    .filter(|&it| (cluster.low - FARTHEST..=cluster.high + FARTHEST).contains(&it))
            };
            let near = open
                .entry((stretches[&access.instruction], access.strategy))
                .or_default();
            match near
                .iter()
                .rev()
                .take(16)
                .find_map(|&it| Some((it, distance(&clusters[it])?)))
            {
                Some((index, distance)) => {
                    let cluster = &mut clusters[index];
                    (cluster.low, cluster.high) =
                        (cluster.low.min(distance), cluster.high.max(distance + size));
                    cluster.members.push((access, distance));
                }
                None => {
                    near.push(clusters.len());
                    clusters.push(Cluster {
                        members: vec![(access, 0)],
                        low: 0,
                        high: size,
                        swept: None,
                        trail: None,
                        is_in_inner_loop: self
                            .analyses
                            .headers_around(access.instruction.block())
                            .count()
                            > 1,
                    });
                }
            }
        }
        clusters
    }

    /// The back edges that a loop takes, or at most if it is the outermost, unless the block is given up.
    pub fn repeats(&self, nest: &Loop<'m>) -> Option<Scev<'_, 'm>> {
        let latch = nest.latch()?;
        let is_early =
            |(from, to): (Block, Block)| from != latch && !to.terminator().is(Opcode::Unreachable);
        (nest.depth == 1 && self.is_counted_block(nest) || !nest.exits().any(is_early))
            .then_some(())?;
        self.analyses
            .exit_count(nest.header, latch)
            .filter(|it| it.range().is_some())
    }

    /// Whether it is the loop over a block's iterations, and not one in a callee.
    fn is_counted_block(&self, nest: &Loop<'m>) -> bool {
        let count = nest.header.function().parameters()[0];
        let test = nest.latch().and_then(|it| it.terminator().condition());
        test.is_some_and(|it| it.is(Opcode::ICmp) && it.operands().any(|it| it == count))
    }

    /// Goes out through as many loops as it can, but not through the one at `stop`.
    pub fn sweep(
        &self,
        access: Access<'m>,
        width: u64,
        fit: Fit,
        stop: Option<Block<'m>>,
    ) -> Option<Sweep<'_, 'm>> {
        const LINE: u64 = 64;
        let block = access.instruction.block();
        let (mut sweep, mut width) = (
            Sweep {
                start: self.analyses.scev(access.address())?,
                steps: Vec::new(),
                block,
            },
            Some(width),
        );
        for header in self
            .analyses
            .headers_around(block)
            .take_while(|&it| Some(it) != stop && fit != Fit::Exact)
        {
            let nest = &self.loops[&header];
            let (Some(preheader), Some(latch)) = (nest.preheader(), nest.latch()) else {
                break;
            };
            let may_skip = fit == Fit::Bound && (sweep.block != block || !access.is_write);
            let is_sure = may_skip || self.analyses.block_dominates(sweep.block, latch);
            if !is_sure
                || !sweep
                    .steps
                    .iter()
                    .flatten()
                    .all(|it| it.is_invariant(header))
            {
                break;
            }
            if !sweep.start.is_invariant(header) {
                let parts = (sweep.start.recurrence_header() == Some(header))
                    .then(|| sweep.start.operands());
                let (Some(&[start, step]), Some(repeats)) = (parts.as_deref(), self.repeats(nest))
                else {
                    break;
                };
                let constant = |it: Scev| {
                    it.leaf()?
                        .as_signed()
                        .map(|it| it.unsigned_abs().min(1 << 30) as u64)
                };
                if matches!(fit, Fit::Dense | Fit::Table)
                    && constant(step).is_none_or(|it| it > LINE.max(2 * width.unwrap_or(0)))
                {
                    break;
                }
                width = width.and_then(|it| Some(it + constant(step)? * constant(repeats)?));
                sweep.start = start;
                sweep.steps.push([step, repeats]);
            }
            sweep.block = preheader;
        }
        Some(sweep)
    }
}

impl<'m> Sweep<'_, 'm> {
    pub fn expand(&self, cluster: &Cluster<'m>) -> Option<Swept<'m>> {
        let place = self.block.terminator();
        self.expand_from(self.start, place, [cluster.low, cluster.high])
    }

    /// Any count that would overflow makes the range wider than memory.
    pub fn expand_from(
        &self,
        start: Scev<'_, 'm>,
        place: Value<'m>,
        [low, high]: [i64; 2],
    ) -> Option<Swept<'m>> {
        const ALL_MEMORY: u64 = 1 << 57;
        let builder = emit::before(place);
        let start = builder.freeze(builder.number_of(start.expand(place)?));
        let [mut low, mut high] = [low, high].map(|it| builder.add(start, builder.word(it as u64)));
        for [step, repeats] in &self.steps {
            let (step, repeats) = (
                step.expand(place)?,
                builder.resize(repeats.expand(place)?, start.ty()),
            );
            let reach = match step.as_signed().map(|it| it.unsigned_abs().max(1) as u64) {
                Some(size) => {
                    let repeats = builder.apply(
                        "llvm.umin",
                        &[repeats, builder.word(ALL_MEMORY.div_ceil(size))],
                    );
                    builder.binary(Opcode::Mul, repeats, builder.word(size))
                }
                None => {
                    let size = builder.apply("llvm.abs", &[step, builder.module().boolean(false)]);
                    let product = builder.apply("llvm.umul.with.overflow", &[size, repeats]);
                    let reach = builder.select(
                        builder.extract(product, 1),
                        start.ty().all_ones(),
                        builder.extract(product, 0),
                    );
                    builder.apply("llvm.umin", &[reach, builder.word(ALL_MEMORY)])
                }
            };
            let descends = builder.compare(Predicate::Slt, step, step.ty().zero());
            low = builder.apply(
                "llvm.usub.sat",
                &[low, builder.select(descends, reach, builder.word(0))],
            );
            high = builder.add(high, builder.select(descends, builder.word(0), reach));
        }
        Some(Swept { place, low, high })
    }
}

impl<'m> Cluster<'m> {
    pub fn first(&self) -> Access<'m> {
        self.members[0].0
    }

    /// Where its check goes, the first address, and the number of bytes. Without a sweep, the members' addresses
    /// are rewritten to be the very ones that are checked.
    pub fn range(&self) -> (Value<'m>, Value<'m>, Value<'m>) {
        if let Some(Swept { place, low, high }) = self.swept {
            return (place, low, emit::before(place).subtract(high, low));
        }
        let (place, builder) = (
            self.first().instruction,
            emit::before(self.first().instruction),
        );
        let address = builder.freeze(self.first().address());
        for (member, distance) in &self.members {
            member
                .instruction
                .set_operand(member.operand, builder.field(address, *distance as usize));
        }
        (
            place,
            self.lowest(&builder, address),
            builder.word((self.high - self.low) as u64),
        )
    }

    pub fn lowest(&self, builder: &Builder<'m>, first: Value<'m>) -> Value<'m> {
        builder.add(builder.number_of(first), builder.word(self.low as u64))
    }
}
