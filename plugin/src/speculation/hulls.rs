//! Keeps the range of addresses that a group touches, in registers until its function returns.

use std::mem::offset_of;

use indexmap::IndexMap;
use takt_region::{Context, Hull};

use super::calls::{self, Extent};
use super::closure;
use super::clusters::{Cluster, Trail};
use super::emit::{self, Words};
use super::groups::Access;
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};

pub struct Hulls<'m> {
    function: Function<'m>,
    /// For a group and a size, the lowest and the highest address at which that many bytes start.
    variables: IndexMap<(usize, u64), [Value<'m>; 2]>,
    trails: Vec<Value<'m>>,
    /// Each range that was added: its group, an instruction there, its ends and its size.
    ranges: Vec<(usize, Value<'m>, [Value<'m>; 2], u64)>,
    /// The groups that add one for each element of an inner loop, which is too often to list them.
    unlisted: u64,
}

/// The bytes that a call reads or writes through the access's pointer, at most.
pub fn call_size<'m>(builder: &Builder<'m>, access: &Access<'m>) -> Value<'m> {
    let (module, arguments, word) = (
        builder.module(),
        access.instruction.arguments(),
        builder.word(0).ty(),
    );
    let count = || builder.resize(arguments[arguments.len().min(3) - 1], word);
    let measure = |name, arguments: &[Value<'m>]| {
        let ty = word.function(&Vec::from_iter(arguments.iter().map(|it| it.ty())));
        builder.add(
            builder.call_as(ty, module.declare(name, ty).value(), arguments),
            builder.word(1),
        )
    };
    match access.extent() {
        None | Some(Extent::Counted) => count(),
        Some(Extent::Terminated) => measure("strlen", &[access.address()]),
        Some(Extent::Either) => measure("strnlen", &[access.address(), count()]),
    }
}

impl<'m> Hulls<'m> {
    pub fn new(function: Function<'m>) -> Self {
        Self {
            function,
            variables: IndexMap::new(),
            trails: Vec::new(),
            ranges: Vec::new(),
            unlisted: 0,
        }
    }

    fn add(&mut self, builder: &Builder<'m>, group: usize, ends: [Value<'m>; 2], size: u64) {
        let variables = self.variables.entry((group, size)).or_insert_with(|| {
            let builder = emit::before(self.function.entry().start());
            [Hull::EMPTY.low, Hull::EMPTY.high].map(|initial| {
                let variable = builder.alloca(ends[0].ty());
                builder.store(builder.word(initial), variable);
                variable
            })
        });
        let [_, last] = [(0, "llvm.umin"), (1, "llvm.umax")].map(|(end, extreme)| {
            let old = builder.load(ends[end].ty(), variables[end]);
            builder.store(builder.apply(extreme, &[old, ends[end]]), variables[end])
        });
        self.ranges.push((group, last, ends, size));
    }

    pub fn add_cluster(&mut self, group: usize, cluster: &Cluster<'m>) {
        if let Some(swept) = cluster.swept {
            return self.add(
                &emit::before(swept.place),
                group,
                [swept.low, swept.high],
                0,
            );
        }
        if let Some(trail) = &cluster.trail {
            return self.add_trail(group, cluster, trail);
        }
        self.unlisted |= u64::from(cluster.is_in_inner_loop) << group;
        let builder = emit::before(cluster.first().instruction);
        let low = cluster.lowest(&builder, cluster.first().address());
        self.add(
            &builder,
            group,
            [low; 2],
            (cluster.high - cluster.low) as u64,
        );
    }

    fn add_trail(&mut self, group: usize, cluster: &Cluster<'m>, trail: &Trail<'m>) {
        /// No array has this many elements, and their bytes can still be counted.
        const MOST_ELEMENTS: u64 = 1 << 42;
        let (size, outset) = (
            (cluster.high - cluster.low) as u64,
            emit::before(trail.before),
        );
        let (start, inside) = (
            cluster.lowest(&outset, trail.start),
            emit::before(cluster.first().instruction),
        );
        let variable = emit::before(self.function.entry().start()).alloca(start.ty());
        self.trails.push(variable);
        match trail.index {
            Some((index, _)) => {
                outset.store(outset.word(0), variable);
                inside.store(
                    inside.apply("llvm.umax", &[inside.load(start.ty(), variable), index]),
                    variable,
                )
            }
            None => {
                outset.store(start, variable);
                inside.store(cluster.lowest(&inside, cluster.first().address()), variable)
            }
        };
        for &exit in &trail.after {
            let builder = emit::before(exit);
            let last = builder.load(start.ty(), variable);
            let ends = match trail.index {
                Some((_, stride)) => {
                    let is_wild =
                        builder.compare(Predicate::Uge, last, builder.word(MOST_ELEMENTS));
                    let high = builder.add(
                        start,
                        builder.binary(Opcode::Mul, last, builder.word(stride)),
                    );
                    [(0, start), (u64::MAX / 2, high)]
                        .map(|(wild, it)| builder.select(is_wild, builder.word(wild), it))
                }
                None => ["llvm.umin", "llvm.umax"].map(|it| builder.apply(it, &[start, last])),
            };
            self.add(&builder, group, ends, size);
        }
    }

    pub fn add_store(&mut self, group: usize, store: Value<'m>) {
        let (builder, size) = (
            emit::before(store),
            self.function.module().size_of(store.operand(0).ty()),
        );
        self.add(
            &builder,
            group,
            [builder.number_of(store.operand(1)); 2],
            size,
        );
    }

    pub fn add_call(&mut self, group: usize, access: &Access<'m>) {
        let builder = emit::before(access.instruction);
        let low = builder.number_of(access.address());
        let high = builder.apply("llvm.uadd.sat", &[low, call_size(&builder, access)]);
        self.add(&builder, group, [low, high], 0);
    }

    /// Hands each range of these groups to a function of the runtime, if the context asks for that. Returns the
    /// groups for which it does not.
    pub fn list(&self, groups: u64, callee: &str) -> u64 {
        let (module, context) = (self.function.module(), closure::context(self.function));
        let word = emit::word(module);
        for &(_, place, [low, high], size) in self
            .ranges
            .iter()
            .filter(|it| groups & !self.unlisted & 1 << it.0 != 0)
        {
            let builder = emit::before(place);
            let request = builder.get_word(context, offset_of!(Context, is_listing));
            request.set_alias_class("hull");
            emit::seldom(
                place,
                builder.compare(Predicate::Ne, request, builder.word(0)),
                |builder| {
                    let callee =
                        emit::runtime(module, callee, module.void(), &[context.ty(), word, word]);
                    builder.call(
                        callee,
                        &[context, low, builder.add(high, builder.word(size))],
                    );
                    true
                },
            );
        }
        self.unlisted
    }

    /// Joins the ranges into those of the context, at each return.
    pub fn finish(self) {
        let context = closure::context(self.function);
        for block in self
            .function
            .blocks()
            .into_iter()
            .filter(|&it| calls::returns(it))
        {
            let builder = emit::before(block.terminator());
            for (&(group, size), &[low, high]) in &self.variables {
                let ends = [
                    (low, offset_of!(Hull, low), "llvm.umin", 0),
                    (high, offset_of!(Hull, high), "llvm.umax", size),
                ];
                for (variable, field, extreme, size) in ends {
                    let field = offset_of!(Context, hulls) + group * size_of::<Hull>() + field;
                    let old = builder.get_word(context, field);
                    let ours = builder.add(builder.load(old.ty(), variable), builder.word(size));
                    let store = builder.set(context, field, builder.apply(extreme, &[old, ours]));
                    [old, store]
                        .iter()
                        .for_each(|it| it.set_alias_class("hull"));
                }
            }
        }
        self.function.promote(&Vec::from_iter(
            self.variables.into_values().flatten().chain(self.trails),
        ));
    }
}
