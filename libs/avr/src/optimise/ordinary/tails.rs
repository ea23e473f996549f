//! Shares the instructions that blocks start or end with, and ends a function with a jump to its last callee.

use cranelift_entity::EntityRef;
use takt_flow::Node;

use super::Ordinary;
use super::control::{Edges, is_branch};
use crate::code::{Action, Function, Step};
use crate::optimise::frequency::Frequencies;
use crate::{Cells, Instruction, Locations};

/// The most blocks that are compared with each other.
const WIDEST: usize = 48;

pub fn merge_heads(function: &mut Function) {
    for block in function.graph.nodes() {
        let &[first, second] = function.graph.successors(block) else {
            continue;
        };
        if [first, second]
            .iter()
            .any(|&it| function.graph.predecessors(it).len() > 1)
        {
            continue;
        }
        while let ([.., branch], [a, ..], [b, ..]) = (
            &function.blocks[block][..],
            &function.blocks[first][..],
            &function.blocks[second][..],
        ) && a.action.is_pure()
            && (a.skip, &a.action) == (b.skip, &b.action)
            && !a.writes().overlaps(branch.reads())
        {
            function.blocks[second].remove(0);
            let (step, at) = (
                function.blocks[first].remove(0),
                function.blocks[block].len() - 1,
            );
            function.blocks[block].insert(at, step);
        }
    }
}

impl Ordinary {
    fn do_the_same(&self, a: &Step, b: &Step) -> bool {
        let class = |step| self.foreign(step).class;
        (a.skip, &a.action) == (b.skip, &b.action)
            && (a.action.instruction().is_some()
                || is_branch(a)
                || class(a).is_some() && class(a) == class(b))
    }
}

/// Among blocks that go on to the same places, the two with the longest common end come first.
pub fn merge(function: &mut Ordinary) {
    let (mut edges, frequencies) = (
        Edges::of(&function.code),
        Frequencies::of(&function.code.graph),
    );
    let mut blocks = Vec::from_iter(function.code.graph.nodes());
    blocks.sort_by_key(|it| edges.0[it.index()].clone());
    let groups = Vec::from_iter(
        blocks
            .chunk_by(|a, b| edges.0[a.index()] == edges.0[b.index()])
            .flat_map(|it| it.chunks(WIDEST))
            .map(<[Node]>::to_vec),
    );
    for mut group in groups {
        // A block that only jumps on loses no time by jumping earlier.
        let least = match edges.0[group[0].index()].len() {
            1 if group.len() == 2 => 2,
            _ if group.iter().any(|&it| frequencies.of_block(it) > 1) => 12,
            _ => 4,
        };
        while let Some((bytes, length, a, b)) = longest_end(function, &group)
            && bytes >= least
        {
            let blocks = &mut function.code.blocks;
            let cut = |steps: &mut Vec<Step>| steps.split_off(steps.len() - length);
            cut(&mut blocks[b]);
            let (end, successors) = (cut(&mut blocks[a]), edges.0[a.index()].clone());
            let shared = edges.add_block(&mut function.code, end, successors);
            (edges.0[a.index()], edges.0[b.index()]) = (vec![shared], vec![shared]);
            group.retain(|&it| it != a && it != b);
            group.push(shared);
        }
    }
    edges.store(&mut function.code);
}

fn longest_end(function: &Ordinary, group: &[Node]) -> Option<(u32, usize, Node, Node)> {
    let pairs = group
        .iter()
        .enumerate()
        .flat_map(|(index, &a)| group[..index].iter().map(move |&b| (a, b)));
    let ends = pairs.map(|(a, b)| {
        let [first, second] = [a, b].map(|it| function.code.blocks[it].iter().rev());
        let common = first
            .zip(second)
            .take_while(|(a, b)| function.do_the_same(a, b));
        let size = |step| {
            if is_branch(step) {
                2
            } else {
                function.bytes(step)
            }
        };
        let (bytes, length) = common.fold((0, 0), |(bytes, length), (step, _)| {
            (bytes + size(step), length + 1)
        });
        (bytes, length, a, b)
    });
    ends.max_by_key(|it| it.0)
}

/// Runs once the epilogues are there. One that gives back a frame or arguments keeps the call.
pub fn jump_to_callees(function: &mut Ordinary) {
    let (mut edges, preserved) = (
        Edges::of(&function.code),
        Cells::from(function.code.machine.savable),
    );
    for block in function.code.graph.nodes() {
        let mut steps = function.code.blocks[block].clone();
        // An epilogue is copied only if that takes no more room than the jump to it.
        if let &[next] = function.code.graph.successors(block)
            && function.code.blocks[next].len() <= if function.is_for_size { 1 } else { 5 }
        {
            steps.extend_from_slice(&function.code.blocks[next]);
        }
        let Some(exit) = steps.pop_if(|it| matches!(it.action, Action::Exit(_)) && !is_branch(it))
        else {
            continue;
        };
        let is_restore = |step: &&Step| matches!(step.action.plain(), Some(Instruction::Pop(reg)) if preserved.overlaps(reg));
        let pops = steps.iter().rev().take_while(is_restore).count();
        let Some(at) = steps
            .len()
            .checked_sub(pops + 1)
            .filter(|_| function.foreign(&exit).class == Some(RETURN))
        else {
            continue;
        };
        let restored: Cells = steps[at + 1..].iter().map(Step::writes).collect();
        if let Action::Opaque(effects) = steps[at].action
            && function.foreign(&steps[at]).may_be_last
            && !restored.overlaps(effects.reads)
        {
            let call = steps.remove(at);
            steps.push(call.with(Action::Exit(effects.reads - Locations::FLAGS)));
            function.code.blocks[block] = steps;
            edges.0[block.index()].clear();
        }
    }
    edges.store(&mut function.code);
}

/// The [class](super::Foreign::class) of `ret`.
pub const RETURN: u32 = 0;
