//! Where a thread may be left for another.

use cranelift_entity::SecondaryMap;
use takt_avr::{Flag, ImmediateOp, Instruction, Locations, Port};
use takt_flow::{Graph, Node};

use crate::code::Code;
use crate::gaps::closure;
use crate::op::{Mark, Op, Role};

/// What holds before an operation or an exit.
#[derive(Clone, Copy)]
pub struct Pause {
    /// No flag is live, no register is borrowed and no section is open.
    pub is_free: bool,
    /// Nothing of the thread's is on the stack.
    pub is_bare: bool,
}

/// For each block. `pushed` is what the entry has on the stack, if that counts yet.
pub fn pauses(code: &Code, pushed: Option<i32>) -> SecondaryMap<Node, Vec<Pause>> {
    let (live, locks) = (code.live(), locks(code));
    let mut all = SecondaryMap::<Node, Vec<Pause>>::new();
    let mut pending = vec![(Graph::ENTRY, pushed, 0)];
    while let Some((node, mut pushed, mut loans)) = pending.pop() {
        if !all[node].is_empty() {
            continue;
        }
        let ops = &code[node].ops;
        for (index, live) in live.through(&code[node]).into_iter().enumerate() {
            all[node].push(Pause {
                is_free: loans == 0
                    && !live.overlaps(Locations::FLAGS - Flag::I)
                    && !locks[node][index],
                is_bare: pushed == Some(0),
            });
            match ops.get(index).map(|op| op.role) {
                Some(Role::Mark(Mark::Borrow { .. })) => loans += 1,
                Some(Role::Mark(Mark::GiveBack)) => loans -= 1,
                Some(Role::Mark(Mark::Spawn)) => pushed = Some(0),
                Some(_) => pushed = pushed.zip(growth(&ops[..=index])).map(|it| it.0 + it.1),
                None => {}
            }
        }
        pending.extend(code[node].exit.targets().map(|it| (it, pushed, loans)));
    }
    all
}

/// For each block of the primary, whether the secondary may run before each operation and before the
/// exit. It needs the flags, and its own part of the stack on top.
pub fn openings(code: &Code) -> SecondaryMap<Node, Vec<bool>> {
    let is_open = |pause: &Pause| pause.is_free && pause.is_bare;
    let all = pauses(code, None);
    (all.iter()
        .map(|(node, it)| (node, it.iter().map(is_open).collect())))
    .collect()
}

/// The bytes that the last of `ops` adds to the stack, if they are known. A frame moves it by a constant.
fn growth(ops: &[Op]) -> Option<i32> {
    let (last, earlier) = ops.split_last()?;
    let low = match last.instruction() {
        Some(Instruction::Push(_)) => return Some(1),
        Some(Instruction::Pop(_)) => return Some(-1),
        Some(Instruction::Out { port: Port::SPL, r }) => r,
        _ => return Some(0),
    };
    let step = earlier.iter().rposition(|it| it.writes().contains(low))?;
    let next = earlier.get(step + 1).and_then(Op::instruction);
    match (earlier[step].instruction()?, next) {
        (Instruction::Sbiw { k, .. }, _) => Some(k.into()),
        (Instruction::Adiw { k, .. }, _) => Some(-i32::from(k)),
        (
            Instruction::Immediate {
                op: ImmediateOp::Subi,
                k: low,
                ..
            },
            Some(Instruction::Immediate {
                op: ImmediateOp::Sbci,
                k: high,
                ..
            }),
        ) => Some(i16::from_le_bytes([low, high]).into()),
        _ => None,
    }
}

/// The sections that the source shields from interrupts, and those in which the stack pointer is
/// half written or the flags are put aside. Gives how deep they nest after an instruction.
fn nesting_after(ops: &[Op], index: usize, before: u8) -> u8 {
    const DEEPEST: u8 = 8;
    let later = ops[index + 1..].iter().filter_map(Op::instruction);
    let mut earlier = ops[..index].iter().rev().filter_map(Op::instruction);
    let saves = |it: Option<Instruction>| {
        matches!(
            it,
            Some(Instruction::In {
                port: Port::SREG,
                ..
            })
        )
    };
    let cli = Instruction::SetFlag {
        flag: Flag::I,
        value: false,
    };
    match ops[index].instruction() {
        Some(Instruction::In {
            d,
            port: Port::SREG,
        }) if later.clone().next() == Some(cli)
            || (later.take_while(|it| !it.effects().writes.contains(d))).any(|it| {
                it == Instruction::Out {
                    port: Port::SREG,
                    r: d,
                }
            }) =>
        {
            before + 1
        }
        Some(it) if it == cli && !saves(earlier.next()) => before + 1,
        Some(Instruction::Out {
            port: Port::SPH, ..
        }) if ops[index..].iter().take(3).any(is_last_half) => before + 1,
        Some(Instruction::Out {
            port: Port::SPL, ..
        }) if earlier.take(2).any(|it| {
            matches!(
                it,
                Instruction::Out {
                    port: Port::SPH,
                    ..
                }
            )
        }) =>
        {
            before.saturating_sub(1)
        }
        Some(Instruction::Out {
            port: Port::SREG, ..
        }) => before.saturating_sub(1),
        Some(Instruction::SetFlag {
            flag: Flag::I,
            value: true,
        }) => 0,
        _ => before,
    }
    .min(DEEPEST)
}

fn is_last_half(op: &Op) -> bool {
    matches!(
        op.instruction(),
        Some(Instruction::Out {
            port: Port::SPL,
            ..
        })
    )
}

/// For each block, whether a section is open before each operation and before the exit.
pub fn locks(code: &Code) -> SecondaryMap<Node, Vec<bool>> {
    let (mut depths, mut pending) = (
        SecondaryMap::<Node, Vec<u8>>::new(),
        vec![(Graph::ENTRY, 0)],
    );
    while let Some((node, depth)) = pending.pop() {
        if depths[node].first().is_none_or(|&known| known < depth) {
            let ops = &code[node].ops;
            let after = (0..ops.len()).scan(depth, |depth, index| {
                *depth = nesting_after(ops, index, *depth);
                Some(*depth)
            });
            depths[node] = [depth].into_iter().chain(after).collect();
            pending.extend(
                code[node]
                    .exit
                    .targets()
                    .map(|it| (it, depths[node][ops.len()])),
            );
        }
    }
    // A thread that turns interrupts off for good means no section by it.
    let graph = code.graph();
    let closing = |node: Node| depths[node].windows(2).rposition(|it| it[1] < it[0]);
    let ending = graph
        .nodes()
        .filter(|&it| closing(it).is_some())
        .flat_map(|it| graph.predecessors(it));
    let leads_to_end = closure(ending.copied(), |it| graph.predecessors(it).to_vec());
    let is_open = |node, index: usize| {
        depths[node][index] > 0 && (leads_to_end.contains(node) || Some(index) <= closing(node))
    };
    graph
        .nodes()
        .map(|node| {
            (
                node,
                (0..depths[node].len())
                    .map(|it| is_open(node, it))
                    .collect(),
            )
        })
        .collect()
}
