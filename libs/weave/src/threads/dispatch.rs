//! Makes one secondary of several, which take turns.
//!
//! A thread gives up its turn where one of its loops comes round: at once if the loop polls, and
//! otherwise after some iterations. It does so only while it has nothing on the stack, so the threads
//! share one stack. The switch is ordinary code of the secondary, and is cut like the rest.

use takt_avr::{BinaryOp, Flag, Instruction, Locations, Reg, Test, UnaryOp};
use takt_flow::{Edge, Graph, Node};

use super::idle::openings;
use super::storage::{Storage, load, store};
use crate::code::{Code, Condition, Exit};
use crate::error::Error;
use crate::names::Names;
use crate::nesting::cycles;
use crate::op::{Mark, NO_LINE, Op, Role};

/// A turn lasts for two to this power of iterations.
const QUANTUM_BIT: u8 = 4;

fn op(instruction: Instruction) -> Op {
    Op::new(instruction, NO_LINE)
}

fn clear(reg: Reg) -> Op {
    op(Instruction::binary(BinaryOp::Eor, reg, reg))
}

/// The edges that close its loops, each with whether the turn ends there at once.
fn turning_points(code: &Code, is_urgent: bool) -> Vec<(Edge, bool)> {
    let (graph, openings) = (code.graph(), openings(code, Some(0)));
    let all = cycles(&graph, graph.nodes());
    let open = all.iter().filter(|it| openings[it.header][0]);
    let edges = open.flat_map(|cycle| {
        let polls = cycle.nodes.iter().any(|&it| code[it].polls());
        graph
            .edges_to(cycle.header)
            .filter(|it| cycle.contains(it.from))
            .map(move |it| (it, polls || is_urgent))
    });
    edges.collect()
}

/// It returns once they all have. `preferred` are registers that were kept free for its counter.
pub fn merge(
    mut threads: Vec<Code>,
    preferred: Locations,
    storage: &mut Storage,
    names: &mut Names,
) -> Result<Code, Error> {
    if threads.len() == 1 {
        return Ok(threads.remove(0));
    }
    let machine = threads[0].machine;
    let unused = machine.registers()
        - threads.iter().map(Code::used).collect::<Locations>()
        - machine.zero();
    let counter = unused
        .registers()
        .max_by_key(|&it| preferred.contains(it))
        .ok_or(Error::NoRegister)?;
    let is_server = |op: &Op| matches!(op.role, Role::Mark(Mark::Promise(_)));
    let is_urgent = threads.iter().flat_map(Code::ops).any(is_server);
    let (left, written) = (
        storage.byte(names),
        Vec::from_iter(threads.iter().map(Code::written)),
    );

    let mut code = Code::new(machine);
    let mut start = vec![clear(counter)];
    start.extend(vec![
        op(Instruction::unary(UnaryOp::Inc, counter));
        threads.len()
    ]);
    start.push(store(left, counter, NO_LINE));
    code.add(start, Exit::Stop, NO_LINE);
    let end = code.add(
        Vec::new(),
        Exit::Return {
            from_handler: false,
            live: machine.zero().into(),
        },
        NO_LINE,
    );
    let turns = Vec::from_iter(
        threads
            .iter()
            .map(|_| code.add(Vec::new(), Exit::Stop, NO_LINE)),
    );
    code[Graph::ENTRY].exit = Exit::Jump(turns[0]);
    let all_return = threads.iter().all(Code::returns);

    for (index, thread) in threads.iter().enumerate() {
        let (points, live) = (turning_points(thread, is_urgent), thread.live());
        let others: Locations = written
            .iter()
            .enumerate()
            .filter(|it| it.0 != index)
            .map(|it| *it.1)
            .collect();
        let needed = points
            .iter()
            .map(|it| live.at_entry(it.0.to))
            .collect::<Locations>()
            | machine.zero();
        let saved = Vec::from_iter(
            (needed & others)
                .registers()
                .chain([counter])
                .map(|it| (it, storage.byte(names))),
        );
        let cleared = saved
            .iter()
            .filter(|it| it.0 == counter || it.0 == machine.zero());
        code[Graph::ENTRY]
            .ops
            .extend(cleared.map(|it| store(it.1, machine.zero(), NO_LINE)));
        code[turns[index]].ops = saved
            .iter()
            .map(|&(reg, at)| load(reg, at, NO_LINE))
            .collect();

        let copy = code.include(thread, code.order.len());
        let finished = code.add(vec![clear(counter)], Exit::Stop, NO_LINE);
        // The counter is zero when a turn ends. A ladder of increments makes it the number of the place.
        let places = Vec::from_iter(
            [copy(Graph::ENTRY), finished]
                .into_iter()
                .chain(points.iter().map(|it| copy(it.0.to))),
        );
        (places.len() <= 256).then_some(()).ok_or(Error::TooLarge)?;
        let mut ladder = Vec::from_iter(places.iter().map(|_| {
            code.add(
                vec![op(Instruction::unary(UnaryOp::Inc, counter))],
                Exit::Stop,
                NO_LINE,
            )
        }));
        ladder.reverse();
        ladder
            .windows(2)
            .for_each(|it| code[it[1]].exit = Exit::Jump(it[0]));
        code[ladder[0]].ops = saved
            .iter()
            .map(|&(reg, at)| store(at, reg, NO_LINE))
            .collect();
        code[ladder[0]].exit = Exit::Jump(turns[(index + 1) % turns.len()]);
        code[finished].exit = Exit::Jump(ladder[1]);

        let when_zero = |yes, no| Exit::Branch {
            condition: Condition::Flag {
                flag: Flag::Z,
                set: true,
            },
            yes,
            no,
        };
        let decrement = op(Instruction::unary(UnaryOp::Dec, counter));
        for (&(Edge { from, to }, is_at_once), &rung) in points.iter().zip(&ladder[2..]) {
            let between = code.split_edge(copy(from), copy(to), code.place(copy(from)) + 1);
            (code[between].ops, code[between].exit) = match is_at_once {
                true => (vec![clear(counter)], Exit::Jump(rung)),
                false => (vec![decrement.clone()], when_zero(rung, copy(to))),
            };
        }
        for node in thread.blocks.keys().map(&copy) {
            if let Exit::Return { .. } = code[node].exit {
                code[node].ops.extend([
                    load(counter, left, NO_LINE),
                    decrement.clone(),
                    store(left, counter, NO_LINE),
                ]);
                code[node].exit = if all_return {
                    when_zero(end, finished)
                } else {
                    Exit::Jump(finished)
                };
            }
        }
        let quantum = [
            Instruction::SetFlag {
                flag: Flag::T,
                value: true,
            },
            Instruction::Bld {
                d: counter,
                bit: QUANTUM_BIT,
            },
        ];
        let opening = Vec::from_iter([clear(counter)].into_iter().chain(quantum.map(op)));
        let leaves = Vec::from_iter(
            places
                .iter()
                .map(|&it| code.add(opening.clone(), Exit::Jump(it), NO_LINE)),
        );
        let test = |bit| {
            Condition::Test(Test::Bit {
                r: counter,
                bit,
                set: true,
            })
        };
        code[turns[index]].exit =
            Exit::Jump(code.branch_on_number(&leaves, &mut |_, bit| test(bit)));
    }
    code.tidy();
    Ok(code)
}

impl Code {
    /// Adds a tree that leads to the leaf whose index a register holds, and gives its root. `test`
    /// makes the condition of a new block that a bit of the register is set.
    pub fn branch_on_number(
        &mut self,
        leaves: &[Node],
        test: &mut impl FnMut(Node, u8) -> Condition,
    ) -> Node {
        self.subtree(leaves, 0, 0, test)
    }

    /// For the numbers that end with `low`, which has `bit` bits.
    fn subtree(
        &mut self,
        leaves: &[Node],
        low: usize,
        bit: u8,
        test: &mut impl FnMut(Node, u8) -> Condition,
    ) -> Node {
        if low + (1 << bit) >= leaves.len() {
            return leaves[low];
        }
        let node = self.add(Vec::new(), Exit::Stop, self[leaves[low]].line);
        let [no, yes] = [low, low + (1 << bit)].map(|low| self.subtree(leaves, low, bit + 1, test));
        self[node].exit = Exit::Branch {
            condition: test(node, bit),
            yes,
            no,
        };
        node
    }
}
