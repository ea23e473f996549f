//! Builds one graph of the primary, its coroutine calls and the cut secondary.
//!
//! Nothing here adds padding. Marks state when each piece is entered and left, and the scheduler then
//! finds the padding for the whole, as for any timed code.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_avr::{Flag, Instruction, Locations, Port, Test, UnaryOp};
use takt_flow::{Graph, Node};

use super::calls::{Call, Planner};
use super::idle::Site;
use super::meter::{self, Payment};
use super::pattern::{COUNT_CYCLES, Guest, Slot, Switch, resumable};
use super::positions::{Position, Thread, Work};
use super::segments::{Act, Cut, Link, StepId, Time};
use super::trace::Trace;
use crate::code::{Back, Block, Code, Condition, Exit};
use crate::gaps::closure;
use crate::op::{Mark, NO_LINE, Op, Role};

/// Where the parts of the secondary went.
#[derive(Default)]
pub struct Woven {
    pub branches: FxHashMap<Node, Position>,
    /// The pattern of each of the secondary's blocks.
    pub patterns: SecondaryMap<Node, Option<usize>>,
    pub payments: Vec<Payment>,
}

enum Sequel {
    Link(Link),
    /// The last block of a pattern's entry, and what follows it.
    Entry(Node, Link),
    /// The call that leaves the primary's region, with its target.
    Call(Node, StepId),
    /// The stub of a check that lies aside, and where the thread goes on after either.
    Overdraft {
        check: Payment,
        resume: StepId,
        onward: Node,
    },
}

struct Assembler<'a> {
    code: Code,
    planner: &'a Planner<'a>,
    thread: &'a Thread,
    cut: &'a Cut,
    dispatcher: Node,
    burner: Option<Node>,
    /// Where the calls that leave the primary's region go, by the block that it leaves to.
    landings: FxHashMap<Node, Node>,
    /// The first block of each step that has one of its own.
    starts: SecondaryMap<StepId, Option<Node>>,
    is_joined: SecondaryMap<StepId, bool>,
    /// Blocks that are yet to be placed, each with what follows it. The latest is placed first.
    pending: Vec<(Node, usize, Sequel)>,
    /// That of the blocks that are being made.
    pattern: usize,
    woven: Woven,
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
) -> (Code, Woven) {
    // The time that was set aside is about to be spent.
    code.blocks.values_mut().for_each(|it| {
        it.ops
            .retain(|op| !matches!(op.role, Role::Mark(Mark::Shift(_))))
    });
    let landings = trace
        .map(|it| hand_over(&mut code, it, planner))
        .unwrap_or_default();
    let dispatcher = add_calls(&mut code, sites, calls, planner);
    let metered = (planner.patterns.iter()).find(|it| it.switch() == Some(Switch::Metered));
    let burner = metered.map(|pattern| {
        let (budget, live) = (planner.sharing.count, planner.needed_by(pattern));
        let burner = meter::add_burner(&mut code, budget, dispatcher);
        (pattern.refill).map_or(burner, |it| {
            meter::add_refill(&mut code, budget, it, live, burner)
        })
    });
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

    let mut assembler = Assembler {
        code,
        planner,
        thread,
        cut,
        dispatcher,
        burner,
        landings,
        starts: SecondaryMap::new(),
        is_joined: SecondaryMap::new(),
        pending: Vec::new(),
        pattern: 0,
        woven: Woven::default(),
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
    assembler.suspend(call, after, cut.start, None);
    assembler.place_pending();
    if let Some((trace, link)) = trace.zip(cut.synchronous_start) {
        let first = assembler.detour(Vec::new(), planner.patterns.len() - 1, link);
        assembler.code[trace.start].exit = Exit::Jump(first);
        assembler.place_pending();
    }

    let Assembler {
        mut code, woven, ..
    } = assembler;
    let reached = closure([Graph::ENTRY], |it| {
        let dispatcher = matches!(code[it].exit, Exit::Resume { .. }).then_some(dispatcher);
        (code[it].exit.targets()).chain(code[it].exit.resumed().or(dispatcher))
    });
    code.order.retain(|&it| reached.contains(it));
    let unreached = code.blocks.iter_mut().filter(|it| !reached.contains(it.0));
    unreached.for_each(|it| (it.1.ops, it.1.exit) = (Vec::new(), Exit::Stop));
    (code, woven)
}

/// Has the primary enter its region in the secondary. Gives the landings.
fn hand_over(code: &mut Code, trace: &Trace, planner: &Planner) -> FxHashMap<Node, Node> {
    let (live, sharing) = (code.live(), planner.sharing);
    let needed = live.at_entry(trace.start);
    let mut ops = sharing.leave(needed, NO_LINE);
    if trace.pattern.is_synchronous {
        // The call that started the secondary is never returned to.
        let pop = Op::new(Instruction::Pop(sharing.count), NO_LINE);
        ops.extend(vec![pop; code.machine.return_address_bytes()]);
    } else {
        ops.splice(
            ..0,
            planner.choose(planner.patterns.len() - 1, 0, 0, needed),
        );
        let balance = trace.pattern.entry_balance;
        let arrival =
            balance.map(|it| [shift(it - i64::from(planner.costs.enter)), mark(Mark::Fix)]);
        ops.extend(arrival.into_iter().flatten());
    }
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
        let back = Back {
            cycles: planner.away(call),
            dispatcher: root,
            to,
        };
        code[site.node].ops = planner.opening(site, call);
        code[site.node].exit = Exit::Resume {
            live: planner.needed_by(&planner.patterns[call.pattern]),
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
        let node = self.code.blocks.push(Block {
            ops,
            exit: Exit::Stop,
            line: NO_LINE,
        });
        self.woven.patterns[node] = Some(self.pattern);
        node
    }

    /// A block that comes next in memory.
    fn place(&mut self, ops: Vec<Op>) -> Node {
        let node = self.block(ops);
        self.code.order.push(node);
        node
    }

    fn place_pending(&mut self) {
        // A stub is short, and its check's branch should reach it.
        let is_stub = |it: &(Node, usize, Sequel)| matches!(it.2, Sequel::Overdraft { .. });
        while let Some(last) = self.pending.len().checked_sub(1) {
            let index = self.pending.iter().rposition(is_stub).unwrap_or(last);
            let (node, pattern, sequel) = self.pending.remove(index);
            (self.pattern, self.woven.patterns[node]) = (pattern, Some(pattern));
            self.code.order.push(node);
            match sequel {
                Sequel::Link(link) => self.follow(node, link),
                Sequel::Entry(last, link) => self.enter(node, last, link),
                Sequel::Call(to, resume) => self.suspend(node, to, resume, None),
                Sequel::Overdraft {
                    check,
                    resume,
                    onward,
                } => {
                    let paid = self.overdraft(node, check, resume);
                    self.code[paid].exit = Exit::Jump(onward);
                }
            }
        }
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
    fn detour(&mut self, ops: Vec<Op>, pattern: usize, link: Link) -> Node {
        let node = self.block(ops);
        self.pending.push((node, pattern, Sequel::Link(link)));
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
                Act::Host(time, position) => match self.host(node, time, position, &step.next) {
                    Some(next) => node = next,
                    None => return,
                },
                Act::Resume => unreachable!("only a call leads there"),
                Act::Run(position) => match &self.thread.positions[position].work {
                    Work::Ops { ops, .. } => self.code[node].ops.extend(ops.iter().cloned()),
                    &Work::Branch {
                        condition, likely, ..
                    } => (node, link) = self.branch(node, position, condition, likely, &step.next),
                },
            }
        }
        self.code[node].exit = Exit::Jump(self.start(link.to));
    }

    /// Appends a branch to `node`. Gives the block that it falls into, and what follows that.
    fn branch(
        &mut self,
        node: Node,
        position: Position,
        condition: Condition,
        likely: usize,
        links: &[Link],
    ) -> (Node, Link) {
        // Where no padding can be needed, a branch does the work of the jump that would follow it.
        let is_turned = self.planner.patterns[self.pattern].switch() == Some(Switch::AtEnd)
            && !links[likely].is_direct
            && condition.negated().is_some();
        let stays = if is_turned { 1 - likely } else { likely };
        let (branch, passed, leaving) = (
            self.block(Vec::new()),
            self.block(Vec::new()),
            links[1 - stays],
        );
        let taken = match leaving.is_exact || is_turned {
            true => self.start(leaving.to),
            false => self.detour(Vec::new(), self.pattern, leaving),
        };
        let (yes, no) = if stays == 0 {
            (passed, taken)
        } else {
            (taken, passed)
        };
        self.continue_in(node, branch);
        self.continue_in(branch, passed);
        self.code[branch].exit = Exit::Branch { condition, yes, no };
        self.code[branch].line = self.thread.positions[position].line;
        self.woven.branches.insert(branch, position);
        (passed, links[stays])
    }

    /// Ends `node`, which is the last in memory, with a call. `own` is a block for the current pattern
    /// to go on in; it is placed last.
    fn suspend(&mut self, node: Node, to: Node, resume: StepId, own: Option<Node>) {
        let origin = self.place(vec![mark(Mark::Fix), shift(self.planner.costs.choice)]);
        self.code[node].exit = Exit::Suspend { to, resume: origin };
        let (links, patterns) = (
            &self.cut.steps[resume].next,
            resumable(self.planner.patterns),
        );
        if patterns.is_empty() {
            return;
        }
        let near = if own.is_some() { self.pattern } else { 0 };
        let entries = Vec::from_iter((0..patterns.len()).map(|index| match own {
            Some(node) if index == near => (node, node),
            _ => self.entry(index),
        }));
        for (index, &(first, last)) in entries.iter().enumerate().filter(|it| it.0 != near) {
            self.pending
                .push((first, index, Sequel::Entry(last, links[index])));
        }
        self.continue_in(origin, entries[near].0);
        if let [(no, _), (yes, _)] = entries[..] {
            let (r, bit) = (self.planner.sharing.state, 7);
            let condition = Condition::Test(Test::Bit { r, bit, set: true });
            self.code[origin].exit = Exit::Branch { condition, yes, no };
        }
        if own.is_none() {
            self.pattern = near;
            self.enter(entries[near].0, entries[near].1, links[near]);
        }
    }

    /// The first and the last block that start a pattern after a call.
    fn entry(&mut self, index: usize) -> (Node, Node) {
        let pattern = &self.planner.patterns[index];
        let first = match (pattern.switch(), pattern.entry_balance) {
            (Some(Switch::Metered), _) => {
                let payment = self.payment();
                self.woven.payments.push(payment);
                return (payment.meter, payment.charge);
            }
            (Some(Switch::Always | Switch::Counted), _) => mark(Mark::Fix),
            (_, Some(balance)) => shift(-balance),
            (_, None) => mark(Mark::Drop),
        };
        let node = self.block(vec![first]);
        (node, node)
    }

    fn enter(&mut self, first: Node, last: Node, link: Link) {
        self.code.order.extend((last != first).then_some(last));
        self.follow(last, link);
    }

    /// Its blocks are yet to be placed, and its amount to be found.
    fn payment(&mut self) -> Payment {
        let budget = self.planner.sharing.count;
        let meter = self.block(vec![mark(Mark::Meter(budget))]);
        let charge = self.block(vec![Op::charge(budget, 0, 0)]);
        self.code[meter].exit = Exit::Jump(charge);
        Payment {
            meter,
            charge,
            stub: None,
        }
    }

    /// Appends the call of a failed check to `node`. Gives the block that has paid once it is resumed.
    fn overdraft(&mut self, node: Node, check: Payment, resume: StepId) -> Node {
        let stub = self.place(vec![Op::charge(self.planner.sharing.count, 0, 0)]);
        self.code[node].exit = Exit::Jump(stub);
        let again = self.payment();
        let burner = self.burner.expect("a meter has one");
        self.suspend(stub, burner, resume, Some(again.meter));
        self.code.order.push(again.charge);
        let stub = Some(stub);
        self.woven
            .payments
            .extend([Payment { stub, ..check }, again]);
        again.charge
    }

    /// Appends a guest to `node`, and gives the block that follows it, if one does.
    fn host(&mut self, node: Node, time: Time, position: Position, links: &[Link]) -> Option<Node> {
        let slot = &self.planner.patterns[time.pattern].slots[time.slot];
        match &slot.guest {
            Guest::Switch(Switch::Metered) => self.check(node, position, links[0], links[1].to),
            &Guest::Switch(switch) => Some(self.switch(node, slot.room, switch, links[1].to)),
            Guest::Code(blocks) => self.guest(node, slot, blocks, links),
        }
    }

    fn check(
        &mut self,
        node: Node,
        position: Position,
        link: Link,
        resume: StepId,
    ) -> Option<Node> {
        let (check, failed) = (self.payment(), self.block(vec![mark(Mark::Drop)]));
        self.continue_in(node, check.meter);
        self.code.order.push(check.charge);
        let onward = match link.is_exact {
            true => self.start(link.to),
            false => self.block(Vec::new()),
        };
        self.code[check.charge].exit = Exit::on_flag(Flag::C, failed, onward);
        // In a loop the next jump is near, and a stub behind it costs a cycle less to pass.
        let innermost = self.thread.loops_around(position).next();
        if !link.is_exact && innermost.is_some_and(|it| it.cycles.is_some()) {
            let sequel = Sequel::Overdraft {
                check,
                resume,
                onward,
            };
            self.pending.push((failed, self.pattern, sequel));
        } else {
            self.code.order.push(failed);
            let paid = self.overdraft(failed, check, resume);
            self.code[paid].exit = Exit::Jump(onward);
        }
        (!link.is_exact).then(|| {
            self.code.order.push(onward);
            onward
        })
    }

    fn switch(&mut self, node: Node, room: u32, switch: Switch, resume: StepId) -> Node {
        let (call, count) = (self.planner.costs.call, self.planner.sharing.count);
        let next = self.block(vec![mark(if switch.is_exact() {
            Mark::Fix
        } else {
            Mark::Drop
        })]);
        let mut caller = node;
        if switch == Switch::Counted {
            // The branch is a cycle shorter when it is not taken.
            caller = self.place(vec![shift(call - 1)]);
            let decrement = Op::followed(Instruction::unary(UnaryOp::Dec, count), NO_LINE);
            self.code[node]
                .ops
                .extend([shift(room + COUNT_CYCLES), decrement]);
            self.code[node].exit = Exit::Branch {
                condition: Condition::Flag {
                    flag: Flag::Z,
                    set: false,
                },
                yes: next,
                no: caller,
            };
        } else if switch == Switch::Always {
            self.code[node].ops.push(shift(room + call));
        }
        self.suspend(caller, self.dispatcher, resume, Some(next));
        next
    }

    fn guest(
        &mut self,
        node: Node,
        slot: &Slot,
        blocks: &[(Node, Block)],
        links: &[Link],
    ) -> Option<Node> {
        let copies = blocks.iter().map(|it| (it.0, self.place(it.1.ops.clone())));
        let copies = FxHashMap::from_iter(copies);
        self.code[node].exit = Exit::Jump(copies[&blocks[0].0]);
        // The likeliest is pushed last, so that it comes next in memory.
        let mut ends = FxHashMap::default();
        for (way, &link) in slot.ways.iter().zip(links).rev() {
            let (end, sequel) = match way.goal {
                Some(_) => (self.block(Vec::new()), Sequel::Link(link)),
                None => (
                    self.block(Vec::new()),
                    Sequel::Call(self.landings[&way.node], link.to),
                ),
            };
            ends.insert(way.node, end);
            self.pending.push((end, self.pattern, sequel));
        }
        for (original, block) in blocks {
            let exit = (block.exit).mapped(|to| *ends.get(&to).unwrap_or_else(|| &copies[&to]));
            (
                self.code[copies[original]].exit,
                self.code[copies[original]].line,
            ) = (exit, block.line);
        }
        let (next, _, sequel) = self.pending.pop().expect("a guest has a way");
        self.code.order.push(next);
        if let Sequel::Call(to, resume) = sequel {
            self.suspend(next, to, resume, None);
            return None;
        }
        Some(next)
    }
}
