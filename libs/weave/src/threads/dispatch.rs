//! Makes one secondary of several, which take turns.
//!
//! A thread gives up its turn where one of its loops comes round: at once if the loop polls, and
//! otherwise after some iterations. The threads share one stack, so only one of them may do so while it
//! has something there. The switch is ordinary code of the secondary, and is cut like the rest.

use takt_avr::code::Symbol;
use takt_avr::{BinaryOp, Flag, Instruction, Locations, Reg, Test, UnaryOp};
use takt_flow::{Edge, Graph, Node};

use super::idle::leaving;
use super::pauses::pauses;
use super::servers;
use super::storage::{Storage, load, store};
use crate::code::{Block, Code, Condition, Exit};
use crate::error::Error;
use crate::names::Names;
use crate::nesting::cycles;
use crate::op::{Line, Mark, NO_LINE, Op, Role};

/// A turn lasts for two to this power of iterations.
const QUANTUM_BIT: u8 = 4;

fn op(instruction: Instruction) -> Op {
    Op::new(instruction, NO_LINE)
}

fn clear(reg: Reg) -> Op {
    op(Instruction::binary(BinaryOp::Eor, reg, reg))
}

/// A loop of a thread, at whose header a turn may end.
struct Round {
    /// Those that close it.
    edges: Vec<Edge>,
    polls: bool,
    is_bare: bool,
    /// It may not end until another thread has run.
    must_yield: bool,
    line: Line,
}

fn rounds(code: &Code, is_shared: impl Fn(Symbol) -> bool) -> Vec<Round> {
    let (graph, pauses) = (code.graph(), pauses(code, Some(0)));
    let all = cycles(&graph, graph.nodes());
    let free = all.iter().filter(|it| pauses[it.header][0].is_free);
    let rounds = free.map(|cycle| {
        let blocks = || cycle.nodes.iter().map(|&it| &code[it]);
        let mut polled = blocks().flat_map(|it| &it.ops).filter(|it| it.polls());
        let awaited = polled.find(|it| it.loaded_variable().is_some_and(&is_shared));
        Round {
            edges: (graph
                .edges_to(cycle.header)
                .filter(|it| cycle.contains(it.from)))
            .collect(),
            polls: blocks().any(Block::polls),
            is_bare: pauses[cycle.header][0].is_bare,
            must_yield: awaited.is_some() || leaving(&graph, cycle).next().is_none(),
            line: awaited.map_or(code[cycle.header].line, Op::line),
        }
    });
    rounds.collect()
}

/// For each thread, the edges at which its turn may end, each with whether it does so at once.
fn turning_points(
    threads: &[Code],
    is_shared: impl Fn(Symbol) -> bool,
) -> Result<Vec<Vec<(Edge, bool)>>, Error> {
    let is_server = |op: &Op| matches!(op.role, Role::Mark(Mark::Promise(_)));
    let is_urgent = threads.iter().flat_map(Code::ops).any(is_server);
    let (mut all, mut keeper) = (Vec::new(), None);
    for thread in threads {
        let mut rounds = rounds(thread, &is_shared);
        if let Some(round) = rounds.iter().find(|it| it.must_yield && !it.is_bare) {
            let line = round.line;
            if let Some(other) = keeper.replace(line) {
                return Err(Error::SharedStack { line, other });
            }
        }
        rounds.retain(|it| it.is_bare || it.must_yield);
        let edges = rounds
            .iter()
            .flat_map(|round| (round.edges.iter()).map(move |&it| (it, round.polls || is_urgent)));
        all.push(edges.collect());
    }
    Ok(all)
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
    let points = turning_points(&threads, |it| names.expression(it).name != storage.symbol)?;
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
        let (points, live) = (&points[index], thread.live());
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

        let decrement = op(Instruction::unary(UnaryOp::Dec, counter));
        for (&(Edge { from, to }, is_at_once), &rung) in points.iter().zip(&ladder[2..]) {
            let between = code.split_edge(copy(from), copy(to), code.place(copy(from)) + 1);
            (code[between].ops, code[between].exit) = match is_at_once {
                true => (vec![clear(counter)], Exit::Jump(rung)),
                false => (
                    vec![decrement.clone()],
                    Exit::on_flag(Flag::Z, rung, copy(to)),
                ),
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
                    Exit::on_flag(Flag::Z, end, finished)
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
        let originals = [Some(Graph::ENTRY), None]
            .into_iter()
            .chain(points.iter().map(|it| Some(it.0.to)));
        let leaves = Vec::from_iter(places.iter().zip(originals).map(|(&it, original)| {
            let ops = [servers::dismissals(thread, original), opening.clone()].concat();
            code.add(ops, Exit::Jump(it), NO_LINE)
        }));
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
