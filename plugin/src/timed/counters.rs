//! Has loops count down to zero in as few bytes as will do, so that a step is its own test.

use takt_flow::Loops;

use super::regions::Regions;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};
use crate::machine::opaque;

/// For the loops in timed code that have one entry, and end with their test.
pub fn count_down(function: Function) {
    let Regions {
        blocks,
        graph,
        gaps,
    } = Regions::of(function);
    let Ok(loops) = Loops::find(&graph) else {
        return;
    };
    let analyses = Analyses::of(function);
    let timed = loops
        .ids()
        .map(|id| &loops[id])
        .filter(|it| gaps.contains(it.header));
    let plans = Vec::from_iter(timed.filter_map(|each| {
        let (entries, back_edges) = each.entries_and_back_edges(&graph);
        let (&[entry], &[back]) = (&entries[..], &back_edges[..]) else {
            return None;
        };
        let [entry, header, latch] = [entry.from, each.header, back.from].map(|it| blocks[it]);
        let test = latch
            .terminator()
            .condition()
            .filter(|it| it.is(Opcode::ICmp) && it.users().len() == 1)?;
        // A value that is shifted out needs no counter.
        (!test.operand(1).is_zero() || test.operand(0).is(Opcode::Add)).then_some(())?;
        let repeats = analyses.exit_count(header, latch)?;
        let most = repeats.range()?.unsigned_max;
        let bits = [8, 16].into_iter().find(|bits| most < 1 << bits)?;
        let repeats = repeats
            .expand(entry.terminator())
            .filter(|&it| is_cheap(it, entry))?;
        Some((entry, header, latch, repeats, function.module().int(bits)))
    }));
    drop(analyses);
    for (entry, header, latch, repeats, ty) in plans {
        let (before, branch) = (Builder::before(entry.terminator()), latch.terminator());
        let (counter, builder) = (
            Builder::before(header.start()).phi(ty),
            Builder::before(branch),
        );
        // Or LLVM would choose a counter of its own.
        let next = builder.binary(
            Opcode::Add,
            opaque::barrier(&builder, counter),
            ty.all_ones(),
        );
        counter.add_incoming(
            before.binary(Opcode::Add, before.resize(repeats, ty), ty.constant(1)),
            entry,
        );
        counter.add_incoming(next, latch);
        let goes_on = if latch.successors()[0] == header {
            Predicate::Ne
        } else {
            Predicate::Eq
        };
        branch.set_operand(0, builder.compare(goes_on, next, ty.zero()));
    }
}

/// Whether the part of it that `block` computes takes only a few cycles.
fn is_cheap<'m>(value: Value<'m>, block: Block<'m>) -> bool {
    use Opcode::*;
    match value.opcode() {
        _ if !value.is_instruction() || value.block() != block => true,
        Some(Add | Sub | ZExt | Trunc | PtrToInt | Xor) => {
            value.operands().all(|it| is_cheap(it, block))
        }
        Some(Phi | Load | And) => true,
        _ => false,
    }
}
