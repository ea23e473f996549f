//! Makes one graph of a secondary thread and all that it calls.
//!
//! A callee with several callers stays one copy. In place of a return address, each caller pushes a
//! number, and branches on its bits lead back. So a segment may end anywhere, in a callee too, and the
//! only return left is the primary's.

use indexmap::IndexMap;
use takt_avr::code::Symbol;
use takt_avr::{Flag, ImmediateOp, Instruction, Locations, Reg, Test};
use takt_flow::{Graph, Node};

use super::storage::{Storage, load, store};
use crate::Loader;
use crate::code::{Block, Code, Condition, Exit};
use crate::error::Error;
use crate::inline::callee_of;
use crate::op::{Line, Mark, Op};

/// A callee of this many bytes is no larger than the way back from it.
const SMALL: u32 = 20;
/// As many as one byte can number.
const MOST_CALLERS: usize = 256;

type Callee = Option<Symbol>;

struct Shared {
    entry: Node,
    /// Where all its returns go, which is yet to become a tree.
    back: Node,
    /// As many bytes as it expects on the stack.
    pushes: usize,
    /// The blocks that end with a call, with the ones that follow them.
    sites: Vec<(Node, Node)>,
}

impl Loader<'_> {
    /// Its returns are those of the thread.
    pub(crate) fn flat_thread(
        &mut self,
        mut code: Code,
        storage: &mut Storage,
    ) -> Result<Code, Error> {
        code.split_after(|op| callee_of(op).is_some());
        // Each comes after all that it calls, unless it is recursive.
        let mut callees = IndexMap::new();
        self.collect_callees(&code, &mut callees, &mut Vec::new())?;
        let mut shared = IndexMap::<Callee, Shared>::new();
        for (&callee, body) in callees.iter().rev() {
            let sites = Vec::from_iter(code.calls().into_iter().filter(|it| it.1 == callee));
            let is_leaf = body.calls().is_empty();
            let is_recursive = (body.calls().iter())
                .any(|it| callees.get_index_of(&it.1) >= callees.get_index_of(&callee))
                || (callees.iter().take_while(|it| *it.0 != callee))
                    .any(|it| it.1.calls().iter().any(|call| call.1 == callee));
            if !is_recursive
                && (sites.len() == 1
                    || sites.len() > MOST_CALLERS
                    || is_leaf && body.bytes() <= SMALL)
            {
                sites
                    .into_iter()
                    .try_for_each(|it| code.inline(it.0, body))?;
                continue;
            }
            let copy = code.include(body, code.order.len());
            let back = code.add(Vec::new(), Exit::Stop, body[Graph::ENTRY].line);
            let returns = body
                .blocks
                .iter()
                .filter(|it| matches!(it.1.exit, Exit::Return { .. }));
            returns.for_each(|(node, _)| code[copy(node)].exit = Exit::Jump(back));
            let pushes = if body.reads_stack_pointer() {
                code.machine.return_address_bytes()
            } else {
                1
            };
            shared.insert(
                callee,
                Shared {
                    entry: copy(Graph::ENTRY),
                    back,
                    pushes,
                    sites: Vec::new(),
                },
            );
        }
        for (call, (node, callee)) in (0..).zip(code.calls()) {
            let after = code[node]
                .exit
                .targets()
                .next()
                .expect("a call is followed by a block");
            let line = code[node].ops.pop().expect("it ends with a call").line();
            code[node].line = line;
            code[node].ops.push(Op::mark(Mark::Calls(call), line));
            code[after]
                .ops
                .insert(0, Op::mark(Mark::Called(call), line));
            code[node].exit = Exit::Jump(shared[&callee].entry);
            shared[&callee].sites.push((node, after));
        }
        link(&mut code, shared.into_values().collect(), || {
            storage.byte(&mut self.names)
        })?;
        Ok(code)
    }

    fn collect_callees(
        &mut self,
        code: &Code,
        found: &mut IndexMap<Callee, Code>,
        callers: &mut Vec<Callee>,
    ) -> Result<(), Error> {
        for (node, callee) in code.calls() {
            if !found.contains_key(&callee) && !callers.contains(&callee) {
                let mut body = self.callee(callee, code.last_op(node).line())?;
                body.split_after(|op| callee_of(op).is_some());
                callers.push(callee);
                self.collect_callees(&body, found, callers)?;
                callers.pop();
                found.insert(callee, body);
            }
        }
        Ok(())
    }
}

/// Adds the numbers and the ways back. They use a dead register, or else borrow one.
fn link(
    code: &mut Code,
    mut shared: Vec<Shared>,
    mut spill: impl FnMut() -> Symbol,
) -> Result<(), Error> {
    shared.retain(|it| !it.sites.is_empty());
    let mut trees = Vec::new();
    for Shared { back, sites, .. } in &shared {
        (sites.len() <= MOST_CALLERS)
            .then_some(())
            .ok_or(Error::TooLarge)?;
        let (mut tests, first) = (Vec::new(), code.order.len());
        // Until a register is chosen, the branches test a flag that is of no concern.
        let root = code.branch_on_number(
            &Vec::from_iter(sites.iter().map(|it| it.1)),
            &mut |node, bit| {
                tests.push((node, bit));
                Condition::Flag {
                    flag: Flag::I,
                    set: true,
                }
            },
        );
        code[*back].exit = Exit::Jump(root);
        let place = code.place(*back) + 1;
        code.order[place..].rotate_right(code.blocks.len() - first);
        trees.push(tests);
    }
    let (live, used) = (code.live(), code.used());
    let usable = code.machine.registers() - code.machine.zero();
    let borrowed = usable.registers().last().expect("there are registers");
    // With where its value waits meanwhile.
    let mut pick = |node: Node, is_wanted: fn(Reg) -> bool| {
        let dead = (usable - live.at_entry(node))
            .registers()
            .filter(|&it| is_wanted(it));
        dead.min_by_key(|&it| !used.contains(it))
            .map_or_else(|| (borrowed, Some(spill())), |it| (it, None))
    };
    for (
        Shared {
            entry,
            back,
            pushes,
            sites,
        },
        tests,
    ) in shared.into_iter().zip(trees)
    {
        let ((number, home), (r, home_of_r)) = (pick(entry, Reg::is_upper), pick(back, |_| true));
        for (index, &(site, _)) in sites.iter().enumerate() {
            let (line, set) = (
                code[site].line,
                Instruction::immediate(ImmediateOp::Ldi, number, index as u8),
            );
            code[site]
                .ops
                .extend(home.map(|it| store(it, number, line)));
            code[site].ops.extend(ops(
                [set]
                    .into_iter()
                    .chain(vec![Instruction::Push(number); pushes]),
                line,
            ));
            code[site].ops.extend(home.map(|it| load(number, it, line)));
        }
        let line = code[back].line;
        code[back].ops = Vec::from_iter(home_of_r.map(|it| store(it, r, line)));
        code[back]
            .ops
            .extend(ops(vec![Instruction::Pop(r); pushes], line));
        for &(node, bit) in &tests {
            if let Exit::Branch { condition, .. } = &mut code[node].exit {
                *condition = Condition::Test(Test::Bit { r, bit, set: true });
            }
        }
        for from in tests.iter().map(|it| it.0).chain([back]) {
            for to in code[from]
                .exit
                .targets()
                .filter(|&to| sites.iter().any(|it| it.1 == to))
            {
                home_of_r.inspect(|&it| code.insert_on_edge(from, to, vec![load(r, it, line)]));
            }
        }
    }
    Ok(())
}

fn ops(instructions: impl IntoIterator<Item = Instruction>, line: Line) -> Vec<Op> {
    instructions
        .into_iter()
        .map(|it| Op::new(it, line))
        .collect()
}

impl Code {
    /// A thread need not preserve registers: the function that holds them all does.
    pub fn drop_saves(&mut self) {
        let preserved = self.machine.preserved();
        let saved = self[Graph::ENTRY]
            .ops
            .iter()
            .map_while(|op| match op.instruction() {
                Some(Instruction::Push(reg)) if preserved.contains(reg) => Some(reg),
                _ => None,
            });
        let saved = Vec::from_iter(saved);
        let is_return = |block: &&mut Block| matches!(block.exit, Exit::Return { .. });
        let restores = |block: &mut Block| {
            let last = block
                .ops
                .iter()
                .rev()
                .map(Op::instruction)
                .take(saved.len());
            last.eq(saved.iter().map(|&it| Some(Instruction::Pop(it))))
        };
        if self.blocks.values_mut().filter(is_return).all(restores) {
            self[Graph::ENTRY].ops.drain(..saved.len());
            self.blocks
                .values_mut()
                .filter(is_return)
                .for_each(|it| it.ops.truncate(it.ops.len() - saved.len()));
        }
    }

    pub fn returns(&self) -> bool {
        self.blocks
            .values()
            .any(|it| matches!(it.exit, Exit::Return { .. }))
    }

    /// Those that it may take for its own ends without needing more.
    pub fn own_registers(&self) -> Locations {
        let calls = self.ops().filter(|op| callee_of(op).is_none());
        (calls.map(Op::writes).collect::<Locations>() & Locations::REGISTERS) - self.machine.zero()
    }
}
