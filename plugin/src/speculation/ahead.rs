//! The versions that helpers run.

use std::mem::offset_of;

use takt_region::{
    Content, Context, Failure, MOST_WINDOWS, SEEN_PLANE, SIZE_BITS, Site, WRITTEN_PLANE, Window,
};

use super::calls::{self, Kind};
use super::closure::{self, Closure, Duplicate};
use super::clusters::{Cluster, Fit, Sweeper};
use super::emit::{self, Words};
use super::groups::{Access, Plan, Role, Strategy};
use super::hulls::{self, Hulls};
use super::nest::Loop;
use super::values::{Layout, Saved};
use super::walks::{self, Walk};
use super::{locals, tape};
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};

pub struct Fast<'m> {
    pub function: Function<'m>,
    /// The groups that go to the store log.
    pub appended: u64,
    pub unlisted: u64,
}

/// `None` if the loop needs more windows than there are.
pub fn build_fast<'m>(
    closure: &Closure<'m>,
    plan: &Plan<'m>,
    layout: &Layout<'m>,
) -> Option<Fast<'m>> {
    let (copy, accesses) = prepare(closure, plan, "fast");
    let is_ranged = |group: usize| plan.groups[group].role == Role::Ranged;
    let mut rewriters = Vec::from_iter(copy.functions.iter().map(|&function| {
        let fit = |strategy| match strategy {
            // A callee's window may be moved by a call of that callee.
            Strategy::Group(group) if !is_ranged(group) && function != copy.functions[0] => {
                Fit::Exact
            }
            Strategy::Group(group) if matches!(plan.groups[group].role, Role::Reduced(_)) => {
                Fit::Table
            }
            Strategy::Group(group) if !is_ranged(group) => Fit::Dense,
            Strategy::Group(_) => Fit::Rough,
            _ => Fit::Dense,
        };
        Rewriter::new(function, plan, &accesses, fit)
    }));
    let appended = choose_appended(plan, &rewriters);
    let is_copied = |it: &Access| {
        it.group()
            .is_some_and(|it| !is_ranged(it) && appended & 1 << it == 0)
    };
    let mut windows = 0;
    for rewriter in &mut rewriters {
        rewriter.windows = windows;
        let is_marked = |it: &&Cluster| {
            is_copied(&it.first())
                && it
                    .first()
                    .group()
                    .is_some_and(|it| !matches!(plan.groups[it].role, Role::Reduced(_)))
        };
        let marked = Vec::from_iter(rewriter.clusters.iter().filter(is_marked));
        if marked
            .iter()
            .any(|it| it.swept.is_none() && it.is_in_inner_loop)
        {
            rewriter.walks = walks::find(&Sweeper::of(rewriter.function), &marked, &rewriter.calls);
        }
        windows += rewriter
            .walks
            .iter()
            .map(|it| it.strides.len())
            .sum::<usize>();
        let sites = rewriter
            .clusters
            .iter()
            .map(Cluster::first)
            .chain(rewriter.calls.iter().copied());
        windows += sites.filter(is_copied).count();
    }
    if windows > MOST_WINDOWS {
        copy.erase();
        return None;
    }
    // Shared memory is never written, so loops over it can be vectorised without a check.
    for access in accesses
        .iter()
        .filter(|it| it.size().is_some() && it.strategy != Strategy::Local)
    {
        access
            .instruction
            .set_alias_class(if is_copied(access) { "copy" } else { "shared" });
    }
    let mut unlisted = 0;
    for mut rewriter in rewriters {
        for cluster in std::mem::take(&mut rewriter.clusters) {
            match cluster.first().group().map(|it| (it, plan.groups[it].role)) {
                None => confine(&cluster),
                Some((group, Role::Ranged)) => rewriter.hulls.add_cluster(group, &cluster),
                Some((group, _)) if appended & 1 << group != 0 => rewriter.append(group, &cluster),
                Some((group, Role::Reduced(content))) => {
                    // The runtime sees only the elements that end up changed.
                    if plan.groups[group].conflicts != 0 && plan.may_cancel(group) {
                        rewriter.hulls.add_cluster(group, &cluster);
                    }
                    rewriter.through_window(group, content, &cluster)
                }
                Some((group, _)) => rewriter.through_window(group, Content::COPY, &cluster),
            }
        }
        for access in std::mem::take(&mut rewriter.calls) {
            rewriter.rewrite_call(&access);
        }
        rewriter.mark_walks();
        let ranged = plan.sets().ranged;
        unlisted |= ranged & rewriter.hulls.list(plan.listed & ranged, "takt_list_read");
        rewriter.finish();
    }
    Some(Fast {
        unlisted,
        function: layout.wrap(copy.functions[0], "fast", Saved::Guesses),
        appended,
    })
}

/// Scattered stores are cheaper to list than to keep copies for.
fn choose_appended(plan: &Plan, rewriters: &[Rewriter]) -> u64 {
    let is_small = |it: &Access| it.size().is_some_and(|size| size < 1 << SIZE_BITS);
    let is_scattered = |&group: &usize| {
        let mut own = plan.accesses.iter().filter(|it| it.group() == Some(group));
        let mut clusters = rewriters.iter().flat_map(|it| &it.clusters);
        own.all(|it| it.is_write && is_small(it))
            && clusters.any(|it| it.first().group() == Some(group) && it.swept.is_none())
    };
    (0..plan.groups.len())
        .filter(is_scattered)
        .fold(0, |set, group| set | 1 << group)
}

/// As a fallback it is kept small.
pub fn build_careful<'m>(
    closure: &Closure<'m>,
    plan: &Plan<'m>,
    layout: &Layout<'m>,
    is_fallback: bool,
) -> Function<'m> {
    let (copy, accesses) = prepare(closure, plan, "careful");
    let homes = Vec::from_iter(accesses.iter().map(Access::function));
    for &function in &copy.functions {
        let is_buffered = |it: &Access| {
            it.group()
                .is_some_and(|it| plan.groups[it].role != Role::Ranged)
        };
        let own = accesses
            .iter()
            .zip(&homes)
            .filter(|it| *it.1 == function)
            .map(|it| it.0);
        let (buffered, direct): (Vec<_>, Vec<_>) =
            own.partition(|it| is_buffered(it) && it.size().is_some());
        let mut rewriter = Rewriter::new(function, plan, &direct, |it| {
            if it == Strategy::Local {
                Fit::Dense
            } else {
                Fit::Hull
            }
        });
        for cluster in std::mem::take(&mut rewriter.clusters) {
            match cluster.first().group() {
                None => confine(&cluster),
                Some(group) => {
                    rewriter.hulls.add_cluster(group, &cluster);
                    cluster
                        .members
                        .iter()
                        .for_each(|it| rewriter.log_if_asked(group, &it.0));
                }
            }
        }
        for access in std::mem::take(&mut rewriter.calls)
            .into_iter()
            .chain(buffered)
        {
            rewriter.rewrite_call(&access);
            if let Some(group) = access.group().filter(|_| !is_buffered(&access)) {
                rewriter.log_if_asked(group, &access);
            }
        }
        rewriter.finish();
    }
    let function = layout.wrap(copy.functions[0], "careful", Saved::Guesses);
    if is_fallback {
        let analyses = crate::bridge::analysis::Analyses::of(function);
        for latch in Loop::all(function, &analyses)
            .iter()
            .filter_map(Loop::latch)
        {
            latch
                .terminator()
                .add_loop_property("llvm.loop.disable_nonforced");
        }
    }
    function
}

/// A copy in which nothing is undefined, and which gives up where a helper cannot go on.
fn prepare<'m>(
    closure: &Closure<'m>,
    plan: &Plan<'m>,
    role: &str,
) -> (Duplicate<'m>, Vec<Access<'m>>) {
    let copy = closure.duplicate(role);
    let accesses = Vec::from_iter(
        plan.accesses
            .iter()
            .filter(|it| !it.is_deferred())
            .map(|it| Access {
                instruction: copy.of(it.instruction),
                ..*it
            }),
    );
    let blocks = closure
        .functions
        .iter()
        .flat_map(|it| it.blocks())
        .filter(|it| !plan.passable.contains(it));
    for block in Vec::from_iter(blocks.map(|it| copy.block(it))) {
        let start = block.start();
        let is_entry = block == block.function().entry();
        let first = if start.is(Opcode::LandingPad) && !is_entry {
            start.next().expect("it goes on")
        } else {
            start
        };
        emit::abandon(
            &emit::before(first),
            closure::context(block.function()),
            Failure::Effect,
        );
        first.end_block_here();
    }
    for &function in &copy.functions {
        function.drop_assumptions();
        function.add_attribute("null_pointer_is_valid");
        function
            .instructions()
            .into_iter()
            .for_each(forget_assumptions);
    }
    (copy, accesses)
}

fn forget_assumptions(instruction: Value) {
    if tape::is_deferred_store(instruction) {
        return instruction.erase();
    }
    if calls::kind(instruction) == Kind::Hint {
        if instruction.intrinsic() != Some("llvm.prefetch") {
            instruction.erase();
        }
        return;
    }
    instruction.drop_assumptions();
    ["alias.scope", "noalias"]
        .iter()
        .for_each(|it| instruction.remove_metadata(it));
    // It may become a jump through a table.
    if instruction.is(Opcode::Switch) {
        instruction.set_operand(0, emit::before(instruction).freeze(instruction.operand(0)));
    }
    if instruction.has_loop_property("llvm.loop.mustprogress") {
        instruction.remove_loop_property("llvm.loop.mustprogress");
    }
    if let Some(callee) = instruction
        .callee()
        .filter(|it| !it.has_body() && instruction.intrinsic().is_none())
    {
        callee.add_attribute("nonlazybind");
    }
}

fn confine(cluster: &Cluster) {
    let (place, low, size) = cluster.range();
    locals::confine(place, low, size);
}

struct Rewriter<'a, 'm> {
    function: Function<'m>,
    plan: &'a Plan<'m>,
    context: Value<'m>,
    clusters: Vec<Cluster<'m>>,
    calls: Vec<Access<'m>>,
    walks: Vec<Walk<'m>>,
    hulls: Hulls<'m>,
    windows: usize,
}

impl<'a, 'm> Rewriter<'a, 'm> {
    fn new(
        function: Function<'m>,
        plan: &'a Plan<'m>,
        accesses: &[Access<'m>],
        fit: impl Fn(Strategy) -> Fit,
    ) -> Self {
        let needs_check = |it: &&Access| match it.strategy {
            _ if it.function() != function => false,
            Strategy::Proved => false,
            Strategy::Local => {
                it.is_write
                    && !it.size().is_some_and(|size| {
                        locals::is_in_bounds(function.module(), it.address(), size)
                    })
            }
            Strategy::Group(_) => true,
        };
        let (plain, calls): (Vec<_>, Vec<_>) = accesses
            .iter()
            .filter(needs_check)
            .partition(|it| it.size().is_some());
        let clusters = Sweeper::of(function).clusters(&plain, fit);
        let (context, hulls) = (closure::context(function), Hulls::new(function));
        Self {
            function,
            plan,
            context,
            clusters,
            calls,
            walks: Vec::new(),
            hulls,
            windows: 0,
        }
    }

    fn finish(self) {
        self.hulls.finish();
        tape::write_notes(self.function, self.context);
        locals::move_to_own_stack(self.function);
        self.function.remove_unreachable_blocks();
    }

    fn append(&mut self, group: usize, cluster: &Cluster<'m>) {
        if self.plan.groups[group].conflicts != 0 {
            self.hulls.add_cluster(group, cluster);
        }
        let pieces = match is_one_piece(cluster) {
            true => vec![(&cluster.members[..], cluster.low, cluster.high)],
            false => (cluster.members.chunks(1).map(|it| {
                (
                    it,
                    it[0].1,
                    it[0].1 + it[0].0.size().expect("a store") as i64,
                )
            }))
            .collect(),
        };
        for (members, low, high) in pieces {
            let ((first, distance), size) = (members[0], (high - low) as u64);
            let entry = emit::reserve(
                first.instruction,
                self.context,
                offset_of!(Context, log),
                8 + size.next_multiple_of(8),
            );
            let builder = emit::before(first.instruction);
            let address = builder.add(
                builder.number_of(first.address()),
                builder.word((low - distance) as u64),
            );
            let head = builder.add(
                builder.binary(Opcode::Shl, address, builder.word(SIZE_BITS)),
                builder.word(size),
            );
            builder.set(entry, 0, head).set_alias_class("log");
            for (member, distance) in members {
                let place =
                    emit::before(member.instruction).field(entry, (8 + distance - low) as usize);
                member.instruction.set_operand(member.operand, place);
                member.instruction.set_alignment(1);
                member.instruction.set_alias_class("log");
            }
        }
    }

    /// Windows are shared only where each access asks for its own.
    fn site(&mut self, group: usize, content: Content) -> Site {
        self.windows += 1;
        Site::new((self.windows - 1) % MOST_WINDOWS, group, content)
    }

    fn ask(
        &self,
        builder: &Builder<'m>,
        name: &str,
        site: Site,
        address: Value<'m>,
        size: Value<'m>,
    ) -> Value<'m> {
        let (module, word) = (builder.module(), address.ty());
        let result = if name == "takt_open" {
            module.void()
        } else {
            word
        };
        let callee = emit::runtime(module, name, result, &[self.context.ty(), word, word, word]);
        builder.call(callee, &[self.context, builder.word(site.0), address, size])
    }

    fn through_window(&mut self, group: usize, content: Content, cluster: &Cluster<'m>) {
        let ((place, address, size), context) = (cluster.range(), self.context);
        let width = size.as_unsigned().and_then(|it| u16::try_from(it).ok());
        let site = self.site(group, content).with_width(width.unwrap_or(1));
        let read = |builder: &Builder<'m>, field: usize| {
            let value = builder.get_word(
                context,
                offset_of!(Context, windows) + site.window() * size_of::<Window>() + field,
            );
            value.set_alias_class("window");
            value
        };
        let builder = emit::before(place);
        let [low, starts] =
            [offset_of!(Window, low), offset_of!(Window, starts)].map(|it| read(&builder, it));
        let is_outside = builder.is_outside(
            address,
            width.map_or(size, |_| builder.word(1)),
            low,
            starts,
        );
        emit::seldom(place, is_outside, |builder| {
            self.ask(builder, "takt_open", site, address, size);
            true
        });
        for (access, _) in &cluster.members {
            let (instruction, builder) = (access.instruction, emit::before(access.instruction));
            // Another site's request may have moved the copy since.
            let shift = read(&builder, offset_of!(Window, shift));
            let copy = shifted(&builder, access.address(), shift, cluster.swept.is_some());
            instruction.set_operand(access.operand, copy);
            instruction.set_alignment(instruction.alignment().min(64));
            let mut strides = self.walks.iter().flat_map(|it| &it.strides);
            if content == Content::COPY && !strides.any(|it| it.access.instruction == instruction) {
                mark(&builder, access, copy);
            }
        }
    }

    fn mark_walks(&mut self) {
        for walk in std::mem::take(&mut self.walks) {
            let accesses = Vec::from_iter(walk.strides.iter().map(|it| it.access));
            let groups = accesses.iter().map(|it| it.group().expect("it is copied"));
            let sites = Vec::from_iter(groups.map(|group| self.site(group, Content::COPY)));
            let variables = walk.mark_when_left(|builder, index, low, bytes| {
                self.ask(builder, marker(&accesses[index]), sites[index], low, bytes);
            });
            self.function.promote(&variables);
        }
    }

    /// For a copy of bytes, a reader, or any access that the runtime is to buffer.
    fn rewrite_call(&mut self, access: &Access<'m>) {
        let builder = emit::before(access.instruction);
        match access.group() {
            Some(group) if self.plan.groups[group].role == Role::Ranged => {
                self.hulls.add_call(group, access)
            }
            Some(group) => {
                let copy = self.redirect(&builder, group, access);
                access.instruction.set_operand(access.operand, copy);
            }
            None => {
                let address = builder.freeze(access.address());
                access.instruction.set_operand(access.operand, address);
                locals::confine(
                    access.instruction,
                    builder.number_of(address),
                    frozen_size(access),
                );
            }
        }
    }

    fn redirect(&mut self, builder: &Builder<'m>, group: usize, access: &Access<'m>) -> Value<'m> {
        let (name, site) = (marker(access), self.site(group, Content::COPY));
        if access.size().is_some() {
            access
                .instruction
                .set_alignment(access.instruction.alignment().min(64));
        }
        builder.pointer_to(self.ask(
            builder,
            name,
            site,
            builder.number_of(access.address()),
            frozen_size(access),
        ))
    }

    /// A load that has overlapped a store is buffered like one. A reader's extent is not known in time for that.
    fn log_if_asked(&mut self, group: usize, access: &Access<'m>) {
        let (instruction, direct, context) = (access.instruction, access.address(), self.context);
        frozen_size(access);
        let builder = emit::before(instruction);
        let logged = builder.get_word(context, offset_of!(Context, logged));
        logged.set_flag_metadata("invariant.load");
        let bit = builder.binary(Opcode::And, logged, builder.word(1 << group));
        let mut copy = None;
        let [head, side] = emit::seldom(
            instruction,
            builder.compare(Predicate::Ne, bit, builder.word(0)),
            |builder| {
                let is_movable = access.extent().is_none()
                    || access.extent() == Some(calls::Extent::Counted)
                        && instruction.ty().address_space().is_none();
                copy = is_movable.then(|| self.redirect(builder, group, access));
                is_movable || emit::abandon(builder, context, Failure::Effect)
            },
        );
        if let Some(copy) = copy {
            let address = Builder::before(instruction).phi(copy.ty());
            address.add_incoming(direct, head);
            address.add_incoming(copy, side);
            instruction.set_operand(access.operand, address);
        }
    }
}

/// The runtime's function that marks the bytes of such an access, and says where their copy is.
fn marker(access: &Access) -> &'static str {
    if access.is_write {
        "takt_write"
    } else {
        "takt_read"
    }
}

/// The address in the copy. Where the shift stays the same for a whole loop, it is added to the array's start: the
/// vectoriser would reckon with a vector of addresses otherwise.
fn shifted<'m>(
    builder: &Builder<'m>,
    address: Value<'m>,
    shift: Value<'m>,
    is_steady: bool,
) -> Value<'m> {
    if !is_steady || !address.is(Opcode::Gep) {
        return builder.offset(builder.pointer_to(shift), builder.number_of(address));
    }
    let (start, element) = (
        shifted(builder, address.operand(0), shift, true),
        builder.copy(address),
    );
    element.set_operand(0, start);
    element
}

/// Whether its stores leave no gap, and no other store comes between them, so that one entry of the log will do.
fn is_one_piece(cluster: &Cluster) -> bool {
    let bytes = |(access, distance): &(Access, i64)| {
        *distance..distance + access.size().expect("a store") as i64
    };
    let is_covered = (cluster.low..cluster.high)
        .all(|byte| cluster.members.iter().any(|it| bytes(it).contains(&byte)));
    let following = std::iter::successors(Some(cluster.first().instruction), |it| it.next());
    let writes = following
        .filter(|it| it.may_write_memory())
        .take(cluster.members.len());
    is_covered
        && cluster.high - cluster.low < 1 << SIZE_BITS
        && writes.eq(cluster.members.iter().map(|it| it.0.instruction))
}

/// The size that is checked must be the one that is used. It is computed at the head of the access's block, or
/// just before the access.
fn frozen_size<'m>(access: &Access<'m>) -> Value<'m> {
    let (instruction, builder) = (access.instruction, emit::before(access.instruction));
    if let Some(size) = access.size() {
        return builder.word(size);
    }
    if access
        .extent()
        .is_some_and(|it| it != calls::Extent::Counted)
    {
        return builder.word(0);
    }
    if !instruction.operand(2).is_constant() && !instruction.operand(2).is(Opcode::Freeze) {
        instruction.set_operand(2, builder.freeze(instruction.operand(2)));
    }
    hulls::call_size(&builder, access)
}

fn mark<'m>(builder: &Builder<'m>, access: &Access<'m>, copy: Value<'m>) {
    let ty = builder
        .module()
        .int(8 * access.size().expect("a load or a store") as u32);
    let tag = |instruction: Value<'m>, class| {
        instruction.set_alignment(access.instruction.alignment());
        instruction.set_alias_class(class);
        instruction
    };
    let written = builder.field(copy, WRITTEN_PLANE);
    if access.is_write {
        tag(builder.store(ty.all_ones(), written), "written");
    } else {
        let (seen, unwritten) = (
            builder.field(copy, SEEN_PLANE),
            builder.not(tag(builder.load(ty, written), "written")),
        );
        tag(
            builder.store(
                builder.binary(Opcode::Or, tag(builder.load(ty, seen), "seen"), unwritten),
                seen,
            ),
            "seen",
        );
    }
}
