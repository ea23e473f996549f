//! A function's natural loops.

use indexmap::{IndexMap, IndexSet};

use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Location, Opcode, Value};
use crate::error::line_near;
use crate::single_path::cfg::Blocks;

#[derive(Clone)]
pub struct Loop<'m> {
    pub header: Block<'m>,
    /// In layout order. Those of inner loops are included.
    pub blocks: IndexSet<Block<'m>>,
    /// An outermost loop has 1.
    pub depth: usize,
}

pub fn has_cycle(function: Function) -> bool {
    let graph = Blocks::of(function).graph();
    !graph.cycles_among(graph.nodes()).is_empty()
}

/// A short loop that crosses a cache line may take twice as long, and the loop that it is a copy of may not cross one.
pub fn align_tight_loops(function: Function) {
    const TIGHT: usize = 20;
    let loops = Loop::all(function, &Analyses::of(function));
    for latch in loops
        .iter()
        .filter(|it| it.instructions().count() <= TIGHT)
        .filter_map(Loop::latch)
    {
        latch.terminator().align_loop(64);
    }
}

impl<'m> Loop<'m> {
    /// Outer loops come first.
    pub fn all(function: Function<'m>, analyses: &Analyses<'m>) -> Vec<Self> {
        let mut loops = IndexMap::<Block, Self>::new();
        for block in function.blocks() {
            let headers = Vec::from_iter(analyses.headers_around(block));
            for (depth, &header) in (1..).zip(headers.iter().rev()) {
                let fresh = || Self {
                    header,
                    blocks: IndexSet::new(),
                    depth,
                };
                loops
                    .entry(header)
                    .or_insert_with(fresh)
                    .blocks
                    .insert(block);
            }
        }
        loops.into_values().collect()
    }

    pub fn contains(&self, value: Value<'m>) -> bool {
        value.is_instruction() && self.blocks.contains(&value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value<'m>> {
        self.blocks.iter().flat_map(|it| it.instructions())
    }

    fn ways_to_header(&self, from_inside: bool) -> Vec<Block<'m>> {
        let mut ways = self.header.predecessors();
        ways.retain(|it| self.blocks.contains(it) == from_inside);
        ways
    }

    /// The only block outside that leads to the header, if it leads nowhere else.
    pub fn preheader(&self) -> Option<Block<'m>> {
        let [only] = self.ways_to_header(false).try_into().ok()?;
        Some(only).filter(|it| it.successors().len() == 1)
    }

    pub fn latch(&self) -> Option<Block<'m>> {
        self.ways_to_header(true)
            .try_into()
            .ok()
            .map(|[only]: [Block; 1]| only)
    }

    /// The edges that leave it.
    pub fn exits(&self) -> impl Iterator<Item = (Block<'m>, Block<'m>)> {
        let edges = self
            .blocks
            .iter()
            .flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
        edges.filter(|it| !self.blocks.contains(&it.1))
    }

    /// The instruction that runs just before it, and those that run first after it and at no other time.
    pub fn surroundings(&self) -> Option<(Value<'m>, Vec<Value<'m>>)> {
        let mut exits = IndexSet::<Block>::from_iter(self.exits().map(|it| it.1));
        exits.retain(|it| {
            !it.terminator().is(Opcode::Unreachable) && !it.start().is(Opcode::LandingPad)
        });
        let is_dedicated =
            |it: &Block<'m>| it.predecessors().iter().all(|it| self.blocks.contains(it));
        exits.iter().all(is_dedicated).then_some(())?;
        Some((
            self.preheader()?.terminator(),
            exits.iter().map(|it| it.start()).collect(),
        ))
    }

    pub fn has_property(&self, name: &str) -> bool {
        self.ways_to_header(true)
            .iter()
            .any(|it| it.terminator().has_loop_property(name))
    }

    pub fn location(&self) -> Option<Location<'m>> {
        let stated = self
            .ways_to_header(true)
            .iter()
            .find_map(|it| it.terminator().loop_location());
        stated.or_else(|| line_near(self.header.start()))
    }

    pub fn remark(&self, is_missed: bool, message: &str) {
        self.header.remark(self.location(), is_missed, message);
    }
}
