//! Removes needless jumps, blocks and work, and tests bits with skips.

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_avr::{BinaryOp, Flag, ImmediateOp, Instruction, Locations, Reg, Test, UnaryOp};
use takt_flow::{Graph, Node};

use crate::code::{Block, Code, Condition, Exit};
use crate::op::{Op, Role};
use crate::web::Web;

impl Code {
    /// Gives the blocks new numbers.
    pub fn tidy(&mut self) {
        self.tidy_with(true);
    }

    /// The same, but a jump stays on its side of a timed access.
    pub fn tidy_in_place(&mut self) {
        self.tidy_with(false);
    }

    fn tidy_with(&mut self, moves_accesses: bool) {
        self.thread_jumps();
        self.drop_unreachable();
        let counts = self.edge_counts();
        for index in 0..self.order.len() {
            let node = self.order[index];
            let mut adjacent = self.order.get(index + 1).copied();
            while let Exit::Jump(next) = self[node].exit
                && counts[next] == 1
                && next != node
                && (moves_accesses
                    || Some(next) == adjacent
                    || !self[next].ops.iter().any(Op::is_border))
            {
                // The blocks have been numbered in their order.
                adjacent = self.order.get(next.index() + 1).copied();
                let emptied = Block {
                    ops: Vec::new(),
                    exit: Exit::Stop,
                    line: self[next].line,
                };
                let Block { ops, exit, line } = std::mem::replace(&mut self[next], emptied);
                self[node].ops.extend(ops);
                (self[node].exit, self[node].line) = (exit, line);
            }
        }
        self.drop_unreachable();
    }

    fn thread_jumps(&mut self) {
        /// An empty loop has no end.
        const LONGEST_CHAIN: usize = 16;
        for node in self.blocks.keys() {
            let skipped = |&it: &Node| match self[it].exit {
                Exit::Jump(next) if self[it].ops.is_empty() => Some(next),
                _ => None,
            };
            let end = |it| {
                std::iter::successors(Some(it), skipped)
                    .take(LONGEST_CHAIN)
                    .last()
                    .unwrap_or(it)
            };
            let is_impossible = |it: Node| self[it].ops.is_empty() && self[it].exit == Exit::Stop;
            self[node].exit = match self[node].exit {
                exit @ (Exit::Suspend { .. } | Exit::Resume { .. }) => exit,
                exit => match exit.mapped(end) {
                    both @ Exit::Branch { yes, no, .. } if yes == no && !both.polls() => {
                        Exit::Jump(yes)
                    }
                    Exit::Branch { yes, no, .. } if is_impossible(yes) != is_impossible(no) => {
                        Exit::Jump(if is_impossible(yes) { no } else { yes })
                    }
                    other => other,
                },
            };
        }
    }

    pub fn drop_unreachable(&mut self) {
        let (mut is_reached, mut pending) = (SecondaryMap::<Node, bool>::new(), vec![Graph::ENTRY]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_reached[node], true) {
                pending.extend(self[node].exit.targets().chain(self[node].exit.resumed()));
            }
        }
        let (mut kept, mut numbers) = (Code::new(self.machine), SecondaryMap::<Node, Node>::new());
        for node in std::mem::take(&mut self.order)
            .into_iter()
            .filter(|&it| is_reached[it])
        {
            let Block { ops, exit, line } = &mut self[node];
            numbers[node] = kept.add(std::mem::take(ops), *exit, *line);
        }
        (kept.blocks.values_mut()).for_each(|it| it.exit = it.exit.mapped(|to| numbers[to]));
        *self = kept;
    }

    pub fn drop_dead_work(&mut self) {
        let live = self.live();
        for block in self.blocks.values_mut() {
            let mut after = live.before_exit(block);
            for index in (0..block.ops.len()).rev() {
                match block.ops[index].step.is_dead(after.into()) {
                    true => drop(block.ops.remove(index)),
                    false => after = block.ops[index].live_before(after),
                }
            }
        }
    }

    /// LLVM tests a bit by a copy, a mask, a comparison and a branch. `spare` registers may hold anything.
    pub fn tighten(&mut self, spare: Locations) {
        self.tidy();
        self.thread_known_branches();
        self.drop_dead_work();
        self.keep_tested(spare);
        [drop_high_zeros, test_bit, reuse_zero_flag]
            .into_iter()
            .for_each(|it| self.improve_branches(it));
        let counts = self.edge_counts();
        self.blocks
            .keys()
            .for_each(|node| self.skip_short_arm(node, &counts));
        self.tidy();
        self.improve_branches(test_port);
    }

    /// `improve` gets what is live after the branch.
    fn improve_branches(
        &mut self,
        improve: fn(&mut Vec<Op>, &mut Condition, Locations) -> Option<()>,
    ) {
        let (live, mut has_changed) = (self.live(), false);
        for block in self.blocks.values_mut() {
            if let Exit::Branch { condition, yes, no } = &mut block.exit {
                has_changed |= improve(
                    &mut block.ops,
                    condition,
                    live.at_entry(*yes) | live.at_entry(*no),
                )
                .is_some();
            }
        }
        if has_changed {
            self.drop_dead_work();
        }
    }

    /// LLVM may keep the outcome of one branch in a register, only to branch on that.
    fn thread_known_branches(&mut self) {
        let (graph, live) = (self.graph(), self.live());
        let constant_after = |last: Node, register: Reg| {
            let sole = |&it: &Node| {
                Some(graph.predecessors(it))
                    .filter(|it| it.len() == 1)
                    .map(|it| it[0])
            };
            let mut ops =
                std::iter::successors(Some(last), sole).flat_map(|it| self[it].ops.iter().rev());
            match plain(ops.find(|it| it.writes().contains(register))?)? {
                Instruction::Immediate {
                    op: ImmediateOp::Ldi,
                    k,
                    ..
                } => Some(k),
                Instruction::Binary {
                    op: BinaryOp::Eor,
                    d,
                    r,
                } if d == r => Some(0),
                _ => None,
            }
        };
        let mut shortcuts = Vec::new();
        for (node, block) in self.blocks.iter() {
            if let [only] = &block.ops[..]
                && let Some(Instruction::Immediate {
                    op: ImmediateOp::Cpi,
                    d,
                    k,
                }) = plain(only)
                && let Exit::Branch {
                    condition: Condition::Flag { flag: Flag::Z, set },
                    yes,
                    no,
                } = block.exit
                && !(live.at_entry(yes) | live.at_entry(no)).overlaps(only.writes())
            {
                shortcuts.extend(graph.predecessors(node).iter().filter_map(|&from| {
                    Some((
                        from,
                        node,
                        if (constant_after(from, d)? == k) == set {
                            yes
                        } else {
                            no
                        },
                    ))
                }));
            }
        }
        for (from, old, new) in shortcuts {
            self[from].exit = self[from]
                .exit
                .mapped(|it| if it == old { new } else { it });
        }
        self.tidy();
    }

    /// Finds another register for what would overwrite a bit before the branch on it.
    fn keep_tested(&mut self, spare: Locations) {
        let (graph, mut live, used) = (self.graph(), self.live(), self.used());
        let mut spare = Vec::from_iter(spare.registers());
        spare.sort_by_key(|&it| (!used.contains(it), it.is_upper()));
        for node in self.blocks.keys() {
            if let Some((index, register)) = overwrites_tested(&self[node])
                && let Some(web) = Web::of(
                    self,
                    &live,
                    |it| graph.predecessors(it),
                    (node, index + 1),
                    register,
                )
            {
                web.move_to(self, &mut live, spare.iter().copied());
            }
        }
    }

    fn skip_short_arm(&mut self, node: Node, counts: &SecondaryMap<Node, u32>) {
        let Exit::Branch { condition, yes, no } = self[node].exit else {
            return;
        };
        for (skips, arm, join) in [(Some(condition), no, yes), (condition.negated(), yes, no)] {
            if let (Some(Condition::Test(test @ (Test::Bit { .. } | Test::Equal(..)))), [op]) =
                (skips, &self[arm].ops[..])
                && self[arm].exit == Exit::Jump(join)
                && counts[arm] == 1
                && op.role == Role::Work
                && op.step.skip.is_none()
                && op.instruction().is_some_and(Instruction::is_skippable)
            {
                let mut op = op.clone();
                op.step.skip = Some(test);
                self[node].ops.push(op);
                self[node].exit = Exit::Jump(join);
                return;
            }
        }
    }
}

fn plain(op: &Op) -> Option<Instruction> {
    op.step.action.plain().filter(|_| op.step.skip.is_none())
}

fn last_writer(ops: &[Op], what: impl Into<Locations> + Copy) -> Option<usize> {
    ops.iter().rposition(|it| it.writes().overlaps(what))
}

/// LLVM compares a truth value with zero as a word, whose high byte is known to be zero.
fn drop_high_zeros(ops: &mut Vec<Op>, condition: &mut Condition, live: Locations) -> Option<()> {
    let writer = last_writer(ops, Flag::Z)
        .filter(|_| matches!(condition, Condition::Flag { flag: Flag::Z, .. }))?;
    let (
        Instruction::Binary {
            op: BinaryOp::Cp, ..
        }
        | Instruction::Immediate {
            op: ImmediateOp::Cpi,
            ..
        },
        Instruction::Binary {
            op: BinaryOp::Cpc,
            d: high,
            r,
        },
    ) = (plain(ops[..writer].last()?)?, plain(&ops[writer])?)
    else {
        return None;
    };
    let needed = ops[writer + 1..]
        .iter()
        .rfold(live, |live, op| op.live_before(live));
    // Equal bytes leave Z as it is, unless there is a borrow, and then it is clear already.
    (high == r && !needed.overlaps(Locations::FLAGS)).then(|| drop(ops.remove(writer)))
}

/// The operation that reuses a masked register before the branch on it.
fn overwrites_tested(block: &Block) -> Option<(usize, Reg)> {
    let masker = last_writer(&block.ops, block.exit.reads() & Locations::FLAGS)?;
    let Instruction::Immediate {
        op: ImmediateOp::Andi,
        d,
        k,
    } = plain(&block.ops[masker])?
    else {
        return None;
    };
    Some((
        last_writer(&block.ops, d).filter(|&it| it > masker && k.is_power_of_two())?,
        d,
    ))
}

/// Tests the earliest register that still holds the bit, which leaves the masks and copies dead.
fn test_bit(ops: &mut Vec<Op>, condition: &mut Condition, live: Locations) -> Option<()> {
    let Condition::Flag { flag, set } = *condition else {
        return None;
    };
    let writer = last_writer(ops, flag)?;
    let (mut r, masker) = match plain(&ops[writer])? {
        Instruction::Immediate {
            op: ImmediateOp::Cpi,
            d,
            k: 0,
        } => (d, last_writer(&ops[..writer], d)),
        Instruction::Binary {
            op: BinaryOp::And | BinaryOp::Or,
            d,
            r,
        } if d == r => (d, last_writer(&ops[..writer], d)),
        Instruction::Immediate {
            op: ImmediateOp::Andi,
            d,
            ..
        } => (d, Some(writer)),
        _ => return None,
    };
    let (bit, set) = match (flag, masker.and_then(|it| plain(&ops[it]))) {
        (Flag::N | Flag::S, _) => (7, set),
        (
            Flag::Z,
            Some(Instruction::Immediate {
                op: ImmediateOp::Andi,
                k,
                ..
            }),
        ) if k.is_power_of_two() => (k.trailing_zeros() as u8, !set),
        _ => return None,
    };
    // The flags die with the test, and a mask whose result is not needed dies with them.
    let is_needed = |index: usize| {
        ops[index].writes().overlaps(
            ops[index + 1..]
                .iter()
                .rfold(live, |live, op| op.step.live_before(live.into()).into()),
        )
    };
    let (mut since, mut dead, mut found) = (writer + 1, Vec::new(), None);
    loop {
        if (since..ops.len()).all(|it| dead.contains(&it) || !ops[it].writes().contains(r)) {
            found = Some((r, dead.clone()));
        }
        let Some(index) = last_writer(&ops[..since], r) else {
            break;
        };
        match plain(&ops[index]) {
            Some(Instruction::Binary {
                op: BinaryOp::Mov,
                r: source,
                ..
            }) => r = source,
            Some(Instruction::Binary {
                op: BinaryOp::And | BinaryOp::Or,
                d,
                r,
            }) if d == r => {}
            Some(Instruction::Immediate {
                op: ImmediateOp::Andi,
                k,
                ..
            }) if k >> bit & 1 == 1 => {}
            _ => break,
        }
        dead.extend((!is_needed(index)).then_some(index));
        since = index;
    }
    let (r, dead) = found?;
    dead.into_iter().for_each(|index| _ = ops.remove(index));
    *condition = Condition::Test(Test::Bit { r, bit, set });
    Some(())
}

fn test_port(ops: &mut Vec<Op>, condition: &mut Condition, live: Locations) -> Option<()> {
    let last = ops
        .last()
        .filter(|it| it.role == Role::Work && it.step.skip.is_none())?;
    let (Condition::Test(Test::Bit { r, bit, set }), Instruction::In { d, port }) =
        (*condition, last.instruction()?)
    else {
        return None;
    };
    (d == r && port.0 < 32 && !live.contains(r)).then(|| {
        ops.pop();
        *condition = Condition::Test(Test::PortBit { port, bit, set });
    })
}

/// Moves a counter's step to the place of its comparison with zero.
fn reuse_zero_flag(ops: &mut Vec<Op>, condition: &mut Condition, live: Locations) -> Option<()> {
    let (
        Condition::Flag { flag: Flag::Z, .. },
        Instruction::Immediate {
            op: ImmediateOp::Cpi,
            d,
            k: 0,
        },
    ) = (*condition, plain(ops.last()?)?)
    else {
        return None;
    };
    let last = ops.len() - 1;
    let index = ops[..last]
        .iter()
        .rposition(|it| (it.reads() | it.writes()).contains(d))?;
    let is_step = matches!(
        plain(&ops[index])?,
        Instruction::Unary {
            op: UnaryOp::Inc | UnaryOp::Dec,
            ..
        } | Instruction::Immediate {
            op: ImmediateOp::Subi,
            ..
        }
    );
    let needed = ops[index + 1..]
        .iter()
        .rfold(live, |live, op| op.live_before(live));
    (is_step && !(needed | live).overlaps(Locations::FLAGS)).then(|| {
        ops.pop();
        ops[index..].rotate_left(1);
    })
}
