//! Builds one graph of the primary, its coroutine calls and the cut secondary.
//!
//! Nothing here adds padding. Marks state when each piece is entered and left, and the scheduler then
//! finds the padding for the whole, as for any timed code.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_avr::{Flag, Instruction, Locations, Port, Test, UnaryOp};
use takt_flow::{Graph, Node};

use super::calls::{Call, Planner};
use super::idle::Site;
use super::pattern::{COUNT_CYCLES, Guest};
use super::positions::{Position, Thread, Work};
use super::segments::{Act, Cut, Link, StepId, Time};
use super::trace::Trace;
use crate::code::{Back, Block, Code, Condition, Exit};
use crate::gaps::closure;
use crate::op::{Mark, NO_LINE, Op, Role};

pub struct Woven {
    pub code: Code,
    /// The blocks from this one on are the secondary's.
    pub first_secondary: Node,
    pub branches: FxHashMap<Node, Position>,
}

enum Sequel {
    Link(Link),
    /// The call that leaves the primary's loop, with its target.
    Call(Node, StepId),
}

struct Assembler<'a> {
    code: Code,
    planner: &'a Planner<'a>,
    thread: &'a Thread,
    cut: &'a Cut,
    dispatcher: Node,
    /// Where the calls that leave the primary's loop go, by the block that it leaves to.
    landings: FxHashMap<Node, Node>,
    /// The first block of each step that has one of its own.
    starts: SecondaryMap<StepId, Option<Node>>,
    is_joined: SecondaryMap<StepId, bool>,
    /// Blocks that are yet to be placed, each with what follows it. The latest is placed first.
    pending: Vec<(Node, Sequel)>,
    branches: FxHashMap<Node, Position>,
}

fn mark(mark: Mark) -> Op {
    Op::mark(mark, NO_LINE)
}

fn shift(cycles: impl Into<i64>) -> Op {
    mark(Mark::Shift(cycles.into()))
}

pub fn assemble(
    mut code: Code,
    sites: &[Site],
    calls: &[Call],
    trace: Option<&Trace>,
    planner: &Planner,
    thread: &Thread,
    cut: &Cut,
) -> Woven {
    // The time that was set aside is about to be spent.
    code.blocks.values_mut().for_each(|it| {
        it.ops
            .retain(|op| !matches!(op.role, Role::Mark(Mark::Shift(_))))
    });
    let landings = trace
        .map(|it| hand_over(&mut code, it, planner))
        .unwrap_or_default();
    let dispatcher = add_calls(&mut code, sites, calls, planner);
    code.split_after(|op| op.role == Role::Mark(Mark::Spawn));
    let spawn = code.blocks.keys().find(|&it| {
        code[it]
            .ops
            .last()
            .is_some_and(|op| op.role == Role::Mark(Mark::Spawn))
    });
    let spawn = spawn.expect("the primary starts the secondary");
    let after = code[spawn].exit.targets().next().expect("it was split");
    code[after]
        .ops
        .splice(..0, planner.sharing.come_back(Locations::NONE, NO_LINE));

    let first_secondary = code.blocks.next_key();
    let mut assembler = Assembler {
        code,
        planner,
        thread,
        cut,
        dispatcher,
        landings,
        starts: SecondaryMap::new(),
        is_joined: SecondaryMap::new(),
        pending: Vec::new(),
        branches: FxHashMap::default(),
    };
    (cut.steps
        .values()
        .flat_map(|it| &it.next)
        .filter(|it| !it.is_direct))
    .for_each(|it| assembler.is_joined[it.to] = true);
    let call = assembler.place(vec![Op::new(
        Instruction::In {
            d: planner.sharing.flags,
            port: Port::SREG,
        },
        NO_LINE,
    )]);
    assembler.code[spawn].exit = Exit::Jump(call);
    assembler.suspend(call, after, StepId::new(0), None);
    while let Some((node, sequel)) = assembler.pending.pop() {
        assembler.code.order.push(node);
        match sequel {
            Sequel::Link(link) => assembler.follow(node, link),
            Sequel::Call(to, resume) => assembler.suspend(node, to, resume, None),
        }
    }

    let Assembler {
        mut code, branches, ..
    } = assembler;
    let reached = closure([Graph::ENTRY], |it| {
        code[it].exit.targets().chain(code[it].exit.resumed())
    });
    code.order.retain(|&it| reached.contains(it));
    let unreached = code.blocks.iter_mut().filter(|it| !reached.contains(it.0));
    unreached.for_each(|it| (it.1.ops, it.1.exit) = (Vec::new(), Exit::Stop));
    Woven {
        code,
        first_secondary,
        branches,
    }
}

/// Has the primary enter its loop in the secondary. Gives the landings.
fn hand_over(code: &mut Code, trace: &Trace, planner: &Planner) -> FxHashMap<Node, Node> {
    let (live, sharing) = (code.live(), planner.sharing);
    let needed = live.at_entry(trace.start);
    let site = Site {
        node: trace.start,
        kind: super::idle::Kind::Secondary,
        live: needed,
        visits: 0,
    };
    let mut ops = planner.opening(
        &site,
        &Call {
            site: 0,
            pattern: 0,
            segments: 0,
            state: 0,
            depth: 0,
        },
    );
    ops.extend([
        shift(trace.pattern.entry_balance - i64::from(planner.costs.enter)),
        mark(Mark::Fix),
    ]);
    code[trace.start] = Block {
        ops,
        exit: Exit::Resume {
            live: needed | sharing.needed_by_secondary(),
            back: None,
        },
        line: code[trace.start].line,
    };
    let landing = |&to: &Node| {
        let block = Block {
            ops: sharing.come_back(live.at_entry(to), NO_LINE),
            exit: Exit::Jump(to),
            line: code[to].line,
        };
        (to, code.add_at(code.place(to), block))
    };
    trace.exits.iter().map(landing).collect()
}

/// Gives the root of the tree.
fn add_calls(code: &mut Code, sites: &[Site], calls: &[Call], planner: &Planner) -> Node {
    let block = |ops, exit| Block {
        ops,
        exit,
        line: NO_LINE,
    };
    let root = code
        .blocks
        .push(block(vec![mark(Mark::Fix), mark(Mark::Drop)], Exit::Stop));
    let mut leaves = Vec::new();
    // Each goes ahead of those that its site has so far.
    for call in calls.iter().rev() {
        let site = &sites[call.site];
        let mut ops = vec![mark(Mark::Leaf)];
        ops.extend(
            planner
                .sharing
                .come_back(site.live, NO_LINE)
                .into_iter()
                .chain(std::mem::take(&mut code[site.node].ops)),
        );
        let to = code.add_at(code.place(site.node) + 1, block(ops, code[site.node].exit));
        let segment = planner.patterns[call.pattern]
            .segment()
            .expect("only a switch is called");
        let back = Back {
            cycles: planner.costs.away(segment, call.segments),
            dispatcher: root,
            to,
        };
        code[site.node].ops = planner.opening(site, call);
        code[site.node].exit = Exit::Resume {
            live: planner.sharing.needed_by_secondary(),
            back: Some(back),
        };
        leaves.push((call.state, to));
    }
    match leaves.is_empty() {
        true => code.order.push(root),
        false => {
            let tree = tree(code, &leaves, 0, planner);
            code[root].exit = Exit::Jump(tree);
            code.order.insert(code.place(tree), root);
        }
    }
    root
}

/// Each branch comes just before the side that it does not take.
fn tree(code: &mut Code, leaves: &[(u8, Node)], bit: u8, planner: &Planner) -> Node {
    if let [(_, only)] = leaves {
        return *only;
    }
    let (set, clear): (Vec<_>, Vec<_>) = leaves.iter().partition(|it| it.0 >> bit & 1 == 1);
    let [yes, no] = [set, clear].map(|it| tree(code, &it, bit + 1, planner));
    let condition = Condition::Test(Test::Bit {
        r: planner.sharing.state,
        bit,
        set: true,
    });
    code.add_at(
        code.place(no),
        Block {
            ops: Vec::new(),
            exit: Exit::Branch { condition, yes, no },
            line: NO_LINE,
        },
    )
}

impl Assembler<'_> {
    fn block(&mut self, ops: Vec<Op>) -> Node {
        self.code.blocks.push(Block {
            ops,
            exit: Exit::Stop,
            line: NO_LINE,
        })
    }

    /// A block that comes next in memory.
    fn place(&mut self, ops: Vec<Op>) -> Node {
        self.code.add(ops, Exit::Stop, NO_LINE)
    }

    fn continue_in(&mut self, from: Node, to: Node) -> Node {
        self.code[from].exit = Exit::Jump(to);
        self.code.order.push(to);
        to
    }

    fn start(&mut self, step: StepId) -> Node {
        let node = self.starts[step].unwrap_or_else(|| self.block(Vec::new()));
        *self.starts[step].insert(node)
    }

    /// A block that is placed later, from which control goes on as `link` says.
    fn detour(&mut self, ops: Vec<Op>, link: Link) -> Node {
        let node = self.block(ops);
        self.pending.push((node, Sequel::Link(link)));
        node
    }

    /// Appends all that comes straight after `node`, which is the last in memory.
    fn follow(&mut self, mut node: Node, mut link: Link) {
        while link.is_direct {
            let (step, sharing) = (&self.cut.steps[link.to], self.planner.sharing);
            if self.is_joined[link.to] {
                let start = self.start(link.to);
                node = self.continue_in(node, start);
            }
            link = step.next[0];
            match step.act {
                Act::SaveFlags => self.code[node].ops.push(Op::new(
                    Instruction::In {
                        d: sharing.flags,
                        port: Port::SREG,
                    },
                    NO_LINE,
                )),
                Act::RestoreFlags => self.code[node].ops.push(Op::new(
                    Instruction::Out {
                        port: Port::SREG,
                        r: sharing.flags,
                    },
                    NO_LINE,
                )),
                Act::Host(time) => node = self.host(node, time, step.next.get(1).map(|it| it.to)),
                Act::Resume => unreachable!("only a call leads there"),
                Act::Run(position) => match &self.thread.positions[position].work {
                    Work::Ops { ops, .. } => self.code[node].ops.extend(ops.iter().cloned()),
                    &Work::Branch {
                        condition, likely, ..
                    } => {
                        let (branch, passed, unlikely) = (
                            self.block(Vec::new()),
                            self.block(Vec::new()),
                            step.next[1 - likely],
                        );
                        let taken = if unlikely.is_exact {
                            self.start(unlikely.to)
                        } else {
                            self.detour(Vec::new(), unlikely)
                        };
                        let (yes, no) = if likely == 0 {
                            (passed, taken)
                        } else {
                            (taken, passed)
                        };
                        self.continue_in(node, branch);
                        (node, link) = (self.continue_in(branch, passed), step.next[likely]);
                        self.code[branch] = Block {
                            ops: Vec::new(),
                            exit: Exit::Branch { condition, yes, no },
                            line: self.thread.positions[position].line,
                        };
                        self.branches.insert(branch, position);
                    }
                },
            }
        }
        self.code[node].exit = Exit::Jump(self.start(link.to));
    }

    /// Ends `node`, which is the last in memory, with a call. `own` is a block for the pattern with
    /// that number to go on in; it is placed last.
    fn suspend(&mut self, node: Node, to: Node, resume: StepId, own: Option<(usize, Node)>) {
        let origin = self.place(vec![mark(Mark::Fix), shift(self.planner.costs.choice)]);
        self.code[node].exit = Exit::Suspend { to, resume: origin };
        let (near, mut entries) = (own.map_or(0, |it| it.0), Vec::new());
        let links = &self.cut.steps[resume].next;
        for (index, pattern) in self.planner.patterns.iter().enumerate() {
            let ops = vec![if pattern.segment().is_some() {
                mark(Mark::Fix)
            } else {
                shift(-pattern.entry_balance)
            }];
            entries.push(match own {
                Some((_, node)) if index == near => node,
                _ if index == near => self.block(ops),
                _ => self.detour(ops, links[index]),
            });
        }
        self.continue_in(origin, entries[near]);
        if let [no, yes] = entries[..] {
            self.code[origin].exit = Exit::Branch {
                condition: Condition::Test(Test::Bit {
                    r: self.planner.sharing.state,
                    bit: 7,
                    set: true,
                }),
                yes,
                no,
            };
        }
        if own.is_none() {
            self.follow(entries[near], links[near]);
        }
    }

    /// Appends a guest to `node`, and gives the block that follows it.
    fn host(&mut self, node: Node, time: Time, resume: Option<StepId>) -> Node {
        let (slot, costs) = (
            &self.planner.patterns[time.pattern].slots[time.slot],
            self.planner.costs,
        );
        match &slot.guest {
            &Guest::Switch { is_counted } => {
                let next = self.block(vec![mark(Mark::Fix)]);
                let mut caller = node;
                self.code[node].ops.push(shift(
                    slot.room + if is_counted { COUNT_CYCLES } else { costs.call },
                ));
                if is_counted {
                    // The branch is a cycle shorter when it is not taken.
                    caller = self.place(vec![shift(costs.call - 1)]);
                    self.code[node].ops.push(Op::followed(
                        Instruction::unary(UnaryOp::Dec, self.planner.sharing.count),
                        NO_LINE,
                    ));
                    self.code[node].exit = Exit::Branch {
                        condition: Condition::Flag {
                            flag: Flag::Z,
                            set: false,
                        },
                        yes: next,
                        no: caller,
                    };
                }
                self.suspend(
                    caller,
                    self.dispatcher,
                    resume.expect("a switch calls"),
                    Some((time.pattern, next)),
                );
                next
            }
            Guest::Code { blocks, next } => {
                let copies: FxHashMap<Node, Node> = blocks
                    .iter()
                    .map(|it| (it.0, self.place(it.1.ops.clone())))
                    .collect();
                let after = self.place(Vec::new());
                self.code[node].exit = Exit::Jump(copies[&blocks[0].0]);
                let mut exit = None;
                for (original, block) in blocks {
                    let copied = block.exit.mapped(|to| match copies.get(&to) {
                        _ if to == *next => after,
                        Some(&copy) => copy,
                        None => exit.insert((self.block(Vec::new()), to)).0,
                    });
                    (
                        self.code[copies[original]].exit,
                        self.code[copies[original]].line,
                    ) = (copied, block.line);
                }
                if let Some(((caller, to), resume)) = exit.zip(resume) {
                    self.pending
                        .push((caller, Sequel::Call(self.landings[&to], resume)));
                }
                after
            }
        }
    }
}
