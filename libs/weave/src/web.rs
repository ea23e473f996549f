//! The places at which a register holds one value, and where that value comes from.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{BinaryOp, Flag, Instruction, Locations, Reg, UnaryOp};
use takt_flow::{Graph, Node};

use crate::code::{Code, Condition, Exit, Live};
use crate::op::Op;

/// Just before the operation of this index in a block, or before the block's exit.
pub type Point = (Node, usize);

pub struct Web {
    register: Reg,
    /// Where the value is in the register.
    points: FxHashSet<Point>,
    /// The registers that are in use at any of them.
    taken: Locations,
}

impl Web {
    /// Of what `register` holds at `start`. `None` if the value comes from the
    /// caller on some path, or goes to it.
    pub fn of<'a>(
        code: &Code,
        live: &Live,
        predecessors: impl Fn(Node) -> &'a [Node],
        start: Point,
        register: Reg,
    ) -> Option<Self> {
        if (code.machine.fixed | code.machine.zero()).contains(register) {
            return None;
        }
        let mut web = Self {
            register,
            points: FxHashSet::default(),
            taken: code.machine.fixed | code.machine.zero(),
        };
        let (mut known, mut pending) = (FxHashMap::default(), vec![start]);
        while let Some((node, index)) = pending.pop() {
            if !web.points.insert((node, index)) {
                continue;
            }
            let block = &code[node];
            let needed = known.entry(node).or_insert_with(|| live.through(block));
            let carries = |op: &Op| !op.writes().contains(register) || updates(op, register);
            web.taken |= needed[index];
            match index.checked_sub(1) {
                Some(before) => {
                    web.taken |= block.ops[before].writes();
                    pending.extend(carries(&block.ops[before]).then_some((node, before)));
                }
                None if node == Graph::ENTRY => return None,
                None => pending.extend(
                    predecessors(node)
                        .iter()
                        .map(|&it| (it, code[it].ops.len())),
                ),
            }
            match (block.ops.get(index), block.exit) {
                (Some(op), _) => {
                    let is_kept =
                        !op.writes().contains(register) && needed[index + 1].contains(register);
                    let is_updated = op.writes().contains(register) && updates(op, register);
                    pending.extend((is_kept || is_updated).then_some((node, index + 1)));
                }
                (None, exit @ (Exit::Return { .. } | Exit::Resume { .. }))
                    if exit.reads().contains(register) =>
                {
                    return None;
                }
                (None, exit) => {
                    let next = exit.targets().chain(exit.resumed());
                    pending.extend(
                        next.filter(|&it| live.at_entry(it).contains(register))
                            .map(|it| (it, 0)),
                    );
                }
            }
        }
        Some(web)
    }

    pub fn size(&self) -> usize {
        self.points.len()
    }

    pub fn contains(&self, point: Point) -> bool {
        self.points.contains(&point)
    }

    /// Puts the value into the first of `registers` that is free and suits its instructions.
    pub fn move_to(
        &self,
        code: &mut Code,
        live: &mut Live,
        registers: impl IntoIterator<Item = Reg>,
    ) -> Option<()> {
        let neighbours = |&(node, index): &Point| {
            [index.checked_sub(1), Some(index)]
                .into_iter()
                .flatten()
                .map(move |it| (node, it))
        };
        let mut users = FxHashSet::from_iter(self.points.iter().flat_map(neighbours));
        users.retain(|&(node, index)| {
            let op = code[node].ops.get(index);
            op.is_some_and(|it| (it.reads() | it.writes()).contains(self.register))
        });
        let map = |point: Point, to: Reg| {
            move |it: Reg| {
                if it == self.register && self.contains(point) {
                    to
                } else {
                    it
                }
            }
        };
        let mut free = registers.into_iter().filter(|&it| !self.taken.contains(it));
        let (to, renamed) = free.find_map(|to| {
            let renamed = users.iter().map(|&(node, index)| {
                let op = code[node].ops[index]
                    .renamed(map((node, index), to), map((node, index + 1), to))?;
                Some((node, index, op))
            });
            Some((to, renamed.collect::<Option<Vec<_>>>()?))
        })?;
        for (node, index, op) in renamed {
            code[node].ops[index] = op;
        }
        for &(node, index) in &self.points {
            if index == code[node].ops.len() {
                code[node].exit = code[node].exit.renamed(map((node, index), to));
            }
            if index == 0 {
                live.set(node, (live.at_entry(node) - self.register) | to);
            }
        }
        Some(())
    }
}

/// Whether the register's old value and its new one must be in the same place.
fn updates(op: &Op, register: Reg) -> bool {
    let is_apart = |to: Reg| {
        to != register
            && op
                .renamed(|it| it, |it| if it == register { to } else { it })
                .is_some()
    };
    op.step.skip.is_some()
        || op.reads().contains(register) && !Reg::all().skip(16).take(3).any(is_apart)
}

/// Whether the zero register, which products and counters borrow, is sure to hold zero at a point.
pub fn has_zero<'a>(
    code: &Code,
    predecessors: impl Fn(Node) -> &'a [Node],
    (node, index): Point,
) -> bool {
    let zero = code.machine.zero();
    let (mut pending, mut seen) = (vec![(node, index)], FxHashSet::default());
    while let Some((node, end)) = pending.pop() {
        let has_run_out = |from: Node| {
            matches!(code[from].exit, Exit::Branch { condition: Condition::Flag { flag: Flag::Z, set }, yes, no } if node == if set { yes } else { no })
                && code[from]
                    .ops
                    .last()
                    .is_some_and(|it| it.is(Instruction::unary(UnaryOp::Dec, zero)))
        };
        match code[node].ops[..end]
            .iter()
            .rfind(|it| it.writes().contains(zero))
        {
            Some(op) if !op.is(Instruction::binary(BinaryOp::Eor, zero, zero)) => return false,
            Some(_) => {}
            None => {
                let open = predecessors(node)
                    .iter()
                    .filter(|&&it| !has_run_out(it) && seen.insert(it));
                pending.extend(open.map(|&it| (it, code[it].ops.len())));
            }
        }
    }
    true
}
