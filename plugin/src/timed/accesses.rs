//! Finds the access that each request stands for, and the time that each access must have.

use indexmap::IndexSet;
use takt_weave::Label;

use super::{credits, labels, lengths};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Builder, Function, Opcode, Predicate, Value};
use crate::error::Error;
use crate::facts::timed::Mark;

pub fn marks<'m>(function: Function<'m>, wanted: impl Fn(Mark) -> bool) -> Vec<Value<'m>> {
    let mut all = function.instructions();
    all.retain(|&it| Mark::of(it).is_some_and(&wanted));
    all
}

/// The first instruction on each path after `start` that `is_end`, and those before it.
pub fn walk<'m>(
    start: Value<'m>,
    is_end: impl Fn(Value<'m>) -> bool,
) -> (IndexSet<Value<'m>>, IndexSet<Value<'m>>) {
    let (mut ends, mut passed, mut pending) = (IndexSet::new(), IndexSet::new(), start.followers());
    while let Some(at) = pending.pop() {
        if at.is(Opcode::Ret) || is_end(at) {
            ends.insert(at);
        } else if passed.insert(at) {
            pending.extend(at.followers());
        }
    }
    (ends, passed)
}

fn is_access(instruction: Value) -> bool {
    instruction.accessed_type().is_some() && instruction.is_volatile()
}

fn is_write(instruction: Value) -> bool {
    is_access(instruction) && instruction.is(Opcode::Store)
}

/// The calls that may hold a requested access.
pub fn calls_in_statements(function: Function<'_>) -> IndexSet<Value<'_>> {
    let requests = marks(function, |it| matches!(it, Mark::Gap | Mark::Start)).into_iter();
    let passed = requests.flat_map(|request| {
        let (firsts, mut passed) = walk(request, |it| is_access(it) || Mark::is_request(it));
        let reads = firsts
            .into_iter()
            .filter(|&it| is_access(it) && !is_write(it));
        passed.extend(reads.flat_map(|it| rest_of_statement(it).1));
        passed
    });
    passed.filter(|it| it.callee().is_some()).collect()
}

fn rest_of_statement(read: Value<'_>) -> (IndexSet<Value<'_>>, IndexSet<Value<'_>>) {
    walk(read, |it| {
        is_write(it) || Mark::is_request(it) || Mark::of(it) == Some(Mark::Statement)
    })
}

/// Puts a mark after each timed access, so that it stays known whatever becomes of the statements.
pub fn identify(function: Function<'_>) -> Result<(), Error<'_>> {
    let mut timed = IndexSet::new();
    for request in marks(function, |it| matches!(it, Mark::Gap | Mark::Start)) {
        let is_gap = Mark::of(request) == Some(Mark::Gap);
        for first in walk(request, |it| is_access(it) || Mark::is_request(it)).0 {
            let writes = is_access(first)
                .then(|| rest_of_statement(first))
                .filter(|_| !is_write(first));
            match writes.filter(|(ends, passed)| {
                !passed.contains(&first) && ends.iter().all(|&it| is_write(it))
            }) {
                Some((writes, _)) if !writes.is_empty() => {
                    timed.extend(writes.into_iter().map(|it| (it, is_gap)))
                }
                _ if is_access(first) => _ = timed.insert((first, is_gap)),
                _ if is_gap => {
                    let message = "on some path, no volatile access follows this; make the access on every path, as in `PORTB = bit ? high : low`";
                    return Err(Error::at(request, message));
                }
                _ => {}
            }
        }
    }
    marks(function, |it| it == Mark::Statement)
        .into_iter()
        .for_each(Value::erase);
    for access in IndexSet::<Value>::from_iter(timed.iter().map(|it| it.0)) {
        Mark::Access.insert(
            &Builder::before(access.next().expect("it is no terminator")).at(access.location()),
        );
        // A loop may read an origin again and again.
        let comes_again = walk(access, |it| it == access || Mark::is_request(it))
            .0
            .contains(&access);
        if comes_again && !timed.contains(&(access, true)) {
            Mark::Start.insert(&Builder::before(access));
        }
    }
    Ok(())
}

/// Splits each ratio into whole cycles and a remainder, which is carried from gap to gap.
pub fn carry_fractions(function: Function<'_>) -> Result<(), Error<'_>> {
    /// Finer fractions are rounded.
    const FINEST: u128 = 1 << 31;
    let (mut fractions, mut common) = (Vec::new(), 1);
    for gap in marks(function, |it| it == Mark::Gap) {
        match [0, 2].map(|it| gap.operand(it).as_signed()) {
            [_, Some(1)] => {}
            [Some(cycles @ 0..), Some(over @ 1..)] => {
                let (cycles, over) = (cycles.unsigned_abs(), over.unsigned_abs());
                common =
                    num_integer::lcm(common, over / num_integer::gcd(cycles, over)).min(FINEST);
                fractions.push((gap, cycles, over));
            }
            _ => {
                return Err(Error::at(
                    gap,
                    "both numbers of a ratio must be positive constants; for a time that varies, use takt_after",
                ));
            }
        }
    }
    let module = function.module();
    let ty = module.int(
        [8, 16, 32]
            .into_iter()
            .find(|bits| common <= 1 << (bits - 1))
            .unwrap_or(32),
    );
    let entry = Builder::before(function.entry().start());
    let owed = entry.alloca(ty);
    let starts = marks(function, |it| it == Mark::Start)
        .into_iter()
        .map(Builder::before);
    // Counting down from just under one half rounds each time to the nearest cycle.
    starts
        .chain([entry])
        .for_each(|it| _ = it.store(ty.constant((common - 1) / 2), owed));
    for (gap, cycles, over) in fractions {
        let (builder, wide) = (Builder::before(gap), gap.operand(0).ty());
        let rest = builder.binary(
            Opcode::Sub,
            builder.load(ty, owed),
            ty.constant(cycles % over * common / over),
        );
        let is_due = builder.compare(Predicate::Slt, rest, ty.zero());
        builder.store(
            builder.select(
                is_due,
                builder.binary(Opcode::Add, rest, ty.constant(common)),
                rest,
            ),
            owed,
        );
        let whole = wide.constant(cycles / over);
        gap.set_operand(
            0,
            if cycles % over == 0 {
                whole
            } else {
                builder.select(is_due, wide.constant(cycles / over + 1), whole)
            },
        );
        gap.set_operand(2, wide.constant(1));
    }
    function.promote(&[owed]);
    Ok(())
}

/// Turns all marks into labels. An access gets the least time of its requests, and each request
/// gives the rest as credits.
pub fn lower(function: Function<'_>) -> Result<(), Error<'_>> {
    let requests = marks(function, |it| it == Mark::Gap);
    requests.iter().copied().for_each(lengths::fold_choices);
    let clamps = lengths::clamp_tables(&requests);
    let analyses = Analyses::of(function);
    let is_border = |it| matches!(Mark::of(it), Some(Mark::Access | Mark::Gap | Mark::Start));
    let mut gaps = Vec::new();
    for gap in requests {
        gaps.push((
            gap,
            credits::cycles(gap, &analyses)?,
            walk(gap, is_border).0,
        ));
    }
    drop(analyses);
    clamps
        .into_iter()
        .for_each(|(load, clamped)| clamped.replace_with(load));
    let accesses = marks(function, |it| it == Mark::Access);
    for &access in &accesses {
        if let Some(again) = walk(access, is_border)
            .0
            .into_iter()
            .find(|&it| Mark::of(it) == Some(Mark::Access))
        {
            let message = "this timed access is also reached without its takt_after; make it in a statement of its own, outside any loop";
            return Err(Error::at(again, message));
        }
    }
    // Requests that share an access must agree on what it states itself.
    let mut windows: Vec<(u32, u32)> = gaps.iter().map(|it| (it.1.least, it.1.slack)).collect();
    while let Some((index, window)) = (0..gaps.len()).find_map(|index| {
        let sharing = gaps
            .iter()
            .zip(&windows)
            .filter(|it| !it.0.2.is_disjoint(&gaps[index].2));
        let least = sharing.fold(windows[index], |a, (_, b)| (a.0.min(b.0), a.1.min(b.1)));
        (least != windows[index]).then_some((index, least))
    }) {
        windows[index] = window;
    }
    for access in accesses {
        let window = gaps
            .iter()
            .zip(&windows)
            .find(|it| it.0.2.contains(&access));
        let (min, slack) = window.map_or((0, 0), |it| *it.1);
        labels::replace(
            access,
            Label::Access {
                min,
                max: min + slack,
            },
        );
    }
    for ((gap, cycles, _), (stated, _)) in gaps.into_iter().zip(windows) {
        credits::give(gap, &cycles, stated);
        gap.erase();
    }
    credits::share_branches(function);
    marks(function, |it| it == Mark::Start)
        .into_iter()
        .for_each(|it| labels::replace(it, Label::Release));
    Ok(())
}
