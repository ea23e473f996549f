//! Lets the primary use the secondary's registers for a moment, so that no call has to swap them.
//!
//! The secondary's value is put aside before the primary's first write and comes back after its last
//! read. Marks enclose each such loan, and keep the secondary from running inside it.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use takt_avr::code::{Action, Symbol};
use takt_avr::{Effects, Instruction, Locations, Port, Reg};
use takt_flow::{Edge, Graph, Node};

use super::copies::{copy, join_copies};
use super::storage::{reload, spill};
use crate::code::{Block, Code};
use crate::nesting::Cycle;
use crate::op::{Line, Mark, NO_LINE, Op, Role};

/// Where a value waits while the other thread has its register.
#[derive(Clone, Copy)]
pub enum Home {
    Register(Reg),
    Memory(Symbol),
}

impl Home {
    /// One for each of `registers`, from `free` while that lasts. Pairs stay pairs, for `movw`.
    pub fn find(
        registers: Locations,
        free: &mut Locations,
        mut slot: impl FnMut(Reg) -> Symbol,
    ) -> Vec<(Reg, Self)> {
        let pair_in = |all: Locations| all.registers().map(Reg::pair).find(|&it| all.contains(it));
        let (mut homes, mut left) = (Vec::new(), registers);
        while let Some((pair, home)) = pair_in(left).zip(pair_in(*free)) {
            let halves = [(pair.low(), home.low()), (pair.high(), home.high())];
            homes.extend(halves.map(|(reg, home)| (reg, Self::Register(home))));
            (left, *free) = (left - pair, *free - home);
        }
        for reg in left.registers() {
            let home = free.registers().min_by_key(|it| free.contains(it.pair()));
            *free -= Locations::from_iter(home);
            homes.push((
                reg,
                home.map_or_else(|| Self::Memory(slot(reg)), Self::Register),
            ));
        }
        homes
    }

    pub fn save(self, r: Reg, line: Line) -> Op {
        match self {
            Self::Register(d) => copy(d, r, line),
            Self::Memory(to) => spill(to, r, line),
        }
    }

    pub fn restore(self, d: Reg, line: Line) -> Op {
        match self {
            Self::Register(r) => copy(d, r, line),
            Self::Memory(from) => reload(d, from, line),
        }
    }
}

/// It reads the secondary's values, so that no analysis of the primary takes them for dead, and
/// writes them, so that no use is moved out of the loan.
fn mark(mark: Mark, reads: Locations) -> Op {
    let action = Action::Opaque(Effects {
        reads,
        writes: reads,
    });
    Op::of(action, Role::Mark(mark), NO_LINE)
}

fn touched(op: &Op) -> Locations {
    op.reads() | op.writes()
}

fn touched_in(block: &Block) -> Locations {
    block.ops.iter().map(touched).collect::<Locations>() | block.exit.reads()
}

/// The part of a block that lies in a loan.
#[derive(Clone, Copy, Default)]
struct Stretch {
    at_entry: bool,
    at_exit: bool,
}

impl Stretch {
    fn range(self, block: &Block, registers: Locations) -> std::ops::Range<usize> {
        let (ops, uses) = (&block.ops, |op| touched(op).overlaps(registers));
        let start = ops.iter().position(uses).unwrap_or(ops.len());
        let mut end = ops.iter().rposition(uses).map_or(0, |it| it + 1);
        // Interrupts are on again after one more instruction, which must complete the stack pointer.
        if let Some(Instruction::Out {
            port: Port::SPL, ..
        }) = ops.get(end).and_then(Op::instruction)
        {
            end += 1;
        }
        (if self.at_entry { 0 } else { start })..if self.at_exit { ops.len() } else { end }
    }
}

impl Code {
    /// The registers that it only borrows, and either saves or does not.
    pub fn borrowed(&self, is_saved: bool) -> Locations {
        let marks = (self.ops()).filter(|it| it.role == Role::Mark(Mark::Borrow { is_saved }));
        marks.map(Op::reads).collect()
    }

    /// Borrows all that it uses of `foreign`. A loop of `unbroken` that needs a register has it
    /// throughout. The old values wait in `homes` that are free, or else in a `slot`; with `None`
    /// they are lost.
    pub(super) fn borrow(
        &mut self,
        foreign: Locations,
        homes: Option<Locations>,
        unbroken: &[Cycle],
        mut slot: impl FnMut() -> Symbol,
    ) {
        let (wanted, mut slots) = (foreign & self.used(), FxHashMap::default());
        let mut pairs = Vec::from_iter(wanted.registers().map(Reg::pair));
        pairs.dedup();
        let mut loops = Vec::from_iter(unbroken.iter().map(|it| it.nodes.clone()));
        for pair in pairs {
            let stretches = self.stretches(wanted & pair, &mut loops);
            let slot = |reg| *slots.entry(reg).or_insert_with(&mut slot);
            self.lend(wanted & pair, homes, &stretches, slot);
        }
    }

    /// Afterwards no loan starts or ends on an edge.
    fn stretches(
        &mut self,
        registers: Locations,
        loops: &mut [Vec<Node>],
    ) -> SecondaryMap<Node, Stretch> {
        let (live, mut stretches) = (self.live(), SecondaryMap::<Node, Stretch>::new());
        for (node, block) in &self.blocks {
            stretches[node] = Stretch {
                at_entry: node != Graph::ENTRY && live.at_entry(node).overlaps(registers),
                at_exit: live.before_exit(block).overlaps(registers),
            };
        }
        let uses = |&node: &Node| touched_in(&self[node]).overlaps(registers);
        for &node in loops.iter().filter(|it| it.iter().any(uses)).flatten() {
            (stretches[node].at_entry, stretches[node].at_exit) = (true, true);
        }
        let (graph, counts) = (self.graph(), self.edge_counts());
        for Edge { from, to } in graph.nodes().flat_map(|it| graph.edges_from(it)) {
            let (at_entry, at_exit) = (stretches[from].at_exit, stretches[to].at_entry);
            if at_entry != at_exit {
                let place = match counts[to] {
                    1 => self.place(to),
                    _ => self.place(from) + 1,
                };
                let between = self.split_edge(from, to, place);
                stretches[between] = Stretch { at_entry, at_exit };
                let around = loops
                    .iter_mut()
                    .filter(|it| it.contains(&from) && it.contains(&to));
                around.for_each(|it| it.push(between));
            }
        }
        stretches
    }

    fn lend(
        &mut self,
        registers: Locations,
        homes: Option<Locations>,
        stretches: &SecondaryMap<Node, Stretch>,
        mut slot: impl FnMut(Reg) -> Symbol,
    ) {
        let (live, is_saved) = (self.live(), homes.is_some());
        let mut loans = UnionFind::new(self.blocks.len());
        for (node, block) in self.blocks.iter().filter(|it| stretches[it.0].at_exit) {
            (block.exit.targets()).for_each(|to| _ = loans.union(node.index(), to.index()));
        }
        let is_lent = |&(node, block): &(Node, &Block)| {
            let Stretch { at_entry, at_exit } = stretches[node];
            at_entry || at_exit || touched_in(block).overlaps(registers)
        };
        let parts = Vec::from_iter(self.blocks.iter().filter(is_lent).map(|(node, block)| {
            let range = stretches[node].range(block, registers);
            (node, range, loans.find(node.index()))
        }));
        // For each loan, what the primary touches, and what is live.
        let mut needs = FxHashMap::<usize, (Locations, Locations)>::default();
        for (node, range, loan) in &parts {
            let (block, need) = (&self[*node], needs.entry(*loan).or_default());
            need.0 |= Locations::from_iter(block.ops[range.clone()].iter().map(touched));
            need.1 |= Locations::from_iter(live.through(block).drain(range.start..=range.end));
        }
        let machine = self.machine;
        for (node, range, loan) in parts {
            let (used, live) = needs[&loan];
            let lent = used & registers;
            let homes = homes.map_or_else(Vec::new, |all| {
                Home::find(lent, &mut (all - used - live - machine.zero()), &mut slot)
            });
            let each = |step: fn(Home, Reg, Line) -> Op| {
                let ops = homes.iter().map(|&(reg, home)| step(home, reg, NO_LINE));
                join_copies(ops.collect(), machine)
            };
            let ops = &mut self[node].ops;
            if !stretches[node].at_exit {
                let end = each(Home::restore).into_iter();
                ops.splice(
                    range.end..range.end,
                    end.chain([mark(Mark::GiveBack, lent)]),
                );
            }
            if !stretches[node].at_entry {
                let start = [mark(Mark::Borrow { is_saved }, lent)].into_iter();
                ops.splice(range.start..range.start, start.chain(each(Home::save)));
            }
        }
    }
}
