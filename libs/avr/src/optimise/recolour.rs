//! Moves webs to other registers, so that copies, reloads and saves disappear.
//!
//! The allocation that it is given is valid, and every move keeps it so: two registers, or two
//! pairs, trade places in one web and in all the webs that this would disturb (a Kempe chain). A
//! move stays only if the cycles that it saves, weighted by loop depth, outnumber those it adds.
//! The copies that run most often choose first.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::frequency::Frequencies;
use super::{rewrite_blocks, words};
use crate::analysis::{Liveness, Operands, Web, Webs};
use crate::code::{Action, Function, Machine, Step};
use crate::{Cell, Cells, Instruction, Pointer, Reg};

/// A push and a pop.
pub const SAVE_CYCLES: i64 = 4;

/// A longer chain seldom pays.
const MAX_CHAIN: usize = 32;

/// Interferences and copies that the search may look at: much in a small function, and in a large
/// one so much more for each web that its time stays linear.
const EFFORT: usize = 1_500_000;
const EFFORT_PER_WEB: usize = 300;

pub fn recolour(function: &mut Function, frequencies: &Frequencies) {
    rewrite_blocks(function, words::split_moves);
    let webs = Webs::of(function, &Liveness::of(function));
    let mut search = Search::new(function, &webs, frequencies);
    search.run();
    for (block, steps) in function.blocks.iter_mut() {
        let renamed = steps
            .iter()
            .zip(&webs.operands[block])
            .filter_map(|(step, operands)| {
                let read = |cell| operands.read(cell).map_or(cell, |web| search.cells[web]);
                let written = |cell| operands.written(cell).map_or(cell, |web| search.cells[web]);
                if step
                    .action
                    .as_copy()
                    .is_some_and(|(to, from)| written(to) == read(from))
                {
                    return None;
                }
                Some(
                    step.rename(read, written)
                        .expect("a web moves only to where its steps allow"),
                )
            });
        *steps = renamed.collect();
    }
    let machine = function.machine;
    rewrite_blocks(function, |steps, _| words::join_moves(steps, machine));
}

/// One copy, or two that may become a `movw`.
struct Copy {
    bytes: Vec<(Web, Web)>,
    /// How often it runs, doubled where a skip comes with each instruction.
    weight: i64,
}

#[derive(Clone, Default)]
struct Demands {
    /// The registers that every step of the web accepts; none if it must stay.
    allowed: Cells,
    /// The other halves of the pairs that it is a half of.
    partners: Vec<Web>,
    /// Indices of the copies that it takes part in.
    copies: Vec<usize>,
}

/// Trades two cells, and with `whole_pairs` their partners as well.
#[derive(Clone, Copy)]
struct Exchange {
    cells: [Cell; 2],
    whole_pairs: bool,
}

impl Exchange {
    fn apply(self, cell: Cell) -> Cell {
        let [a, b] = self.cells;
        match () {
            _ if cell == a => b,
            _ if cell == b => a,
            _ if self.whole_pairs && Some(cell) == partner(a) => partner(b).unwrap_or(cell),
            _ if self.whole_pairs && Some(cell) == partner(b) => partner(a).unwrap_or(cell),
            _ => cell,
        }
    }
}

fn partner(cell: Cell) -> Option<Cell> {
    cell.register().map(|reg| reg.partner().into())
}

struct Search<'a> {
    webs: &'a Webs,
    machine: Machine,
    demands: SecondaryMap<Web, Demands>,
    copies: Vec<Copy>,
    cells: PrimaryMap<Web, Cell>,
    /// How many webs each cell holds.
    tenants: [u32; Cell::COUNT],
    /// Since the last move that stayed: each web that moved and where it was, and the change in cost.
    trail: Vec<(Web, Cell)>,
    change: i64,
    effort: usize,
}

impl<'a> Search<'a> {
    fn new(function: &Function, webs: &'a Webs, frequencies: &Frequencies) -> Self {
        let machine = function.machine;
        let mut search = Search {
            webs,
            machine,
            demands: SecondaryMap::new(),
            copies: Vec::new(),
            cells: webs.cells.clone(),
            tenants: [0; Cell::COUNT],
            trail: Vec::new(),
            change: 0,
            effort: EFFORT + EFFORT_PER_WEB * webs.cells.len(),
        };
        let usable = Cells::from(machine.free | machine.savable);
        for (web, &cell) in webs.cells.iter() {
            search.tenants[cell.index()] += 1;
            if usable.overlaps(cell) || cell.offset().is_some() {
                search.demands[web].allowed = usable - webs.clobbered[web];
            }
        }
        for &web in &webs.incoming {
            search.demands[web].allowed = Cells::NONE;
        }
        for (block, steps) in function.blocks.iter() {
            for (step, operands) in steps.iter().zip(&webs.operands[block]) {
                search.add_demands(step, operands);
            }
            search.add_copies(steps, &webs.operands[block], frequencies.of_block(block));
        }
        search
    }

    fn add_demands(&mut self, step: &Step, operands: &Operands) {
        let Action::Instruction { instruction, .. } = step.action else {
            let is_free = |cell| match step.action {
                Action::Mark { .. } => true,
                Action::Transfer { to, from } => cell == to || cell == from,
                Action::Exit(reads) => !Cells::from(reads).overlaps(cell),
                _ => false,
            };
            for (_, web) in operands.all().filter(|&(cell, _)| !is_free(cell)) {
                self.demands[web].allowed = Cells::NONE;
            }
            return;
        };
        let read = instruction
            .effects()
            .reads
            .registers()
            .filter_map(|reg| Some((reg, operands.read(reg)?, true)));
        let written = instruction
            .effects()
            .writes
            .registers()
            .filter_map(|reg| Some((reg, operands.written(reg)?, false)));
        for (reg, web, is_read) in read.chain(written) {
            let (allowed, is_half) = instruction.places(reg, is_read);
            self.demands[web].allowed = self.demands[web].allowed & allowed;
            let other = if is_read {
                operands.read(reg.partner())
            } else {
                operands.written(reg.partner())
            };
            if let Some(other) =
                other.filter(|other| is_half && !self.demands[web].partners.contains(other))
            {
                self.demands[web].partners.push(other);
            }
        }
        // An access whose pointer steps has no defined result if its data is in that pointer.
        if let Instruction::Store { address, r } = instruction
            && let Some(web) = operands
                .read(r)
                .filter(|_| address.stepped_pointer().is_some())
        {
            let pointers: Cells = Pointer::ALL.into_iter().map(Pointer::pair).collect();
            self.demands[web].allowed = self.demands[web].allowed - pointers;
            if pointers.overlaps(r) {
                operands
                    .all()
                    .for_each(|(_, web)| self.demands[web].allowed = Cells::NONE);
            }
        }
    }

    fn add_copies(&mut self, steps: &[Step], operands: &[Operands], frequency: i64) {
        let webs_at = |at: usize| {
            let (to, from) = steps.get(at)?.action.as_copy()?;
            operands[at].written(to).zip(operands[at].read(from))
        };
        let twins = |at: usize| {
            words::twin_moves(steps.get(at)?, steps.get(at + 1)?).filter(|_| self.machine.has_movw)
        };
        let is_movw = |at| twins(at).and_then(words::as_movw).is_some();
        let mut at = 0;
        while at < steps.len() {
            let count = if is_movw(at) || (twins(at).is_some() && !is_movw(at + 1)) {
                2
            } else {
                1
            };
            let bytes: Vec<_> = (at..at + count).filter_map(webs_at).collect();
            for web in bytes.iter().flat_map(|&(to, from)| [to, from]) {
                if self.demands[web].copies.last() != Some(&self.copies.len()) {
                    self.demands[web].copies.push(self.copies.len());
                }
            }
            if !bytes.is_empty() {
                self.copies.push(Copy {
                    bytes,
                    weight: frequency * (1 + i64::from(steps[at].skip.is_some())),
                });
            }
            at += count;
        }
    }

    fn cost(&self, copy: &Copy) -> i64 {
        let cells = |&(to, from): &(Web, Web)| (self.cells[to], self.cells[from]);
        let registers = |(to, from): (Cell, Cell)| to.register().zip(from.register());
        let cycles: i64 = copy
            .bytes
            .iter()
            .map(cells)
            .map(|(to, from)| match registers((to, from)) {
                _ if to == from => 0,
                Some(_) => 1,
                None => 2,
            })
            .sum();
        let is_movw = match &copy.bytes[..] {
            [a, b] => registers(cells(a))
                .zip(registers(cells(b)))
                .and_then(|(a, b)| words::as_movw([a, b]))
                .is_some(),
            _ => false,
        };
        copy.weight * if is_movw { cycles.min(1) } else { cycles }
    }

    fn run(&mut self) {
        let mut order: Vec<usize> = (0..self.copies.len()).collect();
        order.sort_by_key(|&index| -self.cost(&self.copies[index]));
        for index in order {
            if self.effort == 0 {
                return;
            }
            self.improve_copy(index);
        }
        for reg in self.machine.savable.registers() {
            self.vacate(reg);
        }
    }

    /// Tries to bring one side to the other, and then both to a third register.
    fn improve_copy(&mut self, index: usize) {
        let bytes = self.copies[index].bytes.clone();
        for (position, &(to, from)) in bytes.iter().enumerate() {
            let twin = bytes.get(position ^ 1).copied();
            let direct = [self.cells[to], self.cells[from]]
                .into_iter()
                .filter_map(Cell::register);
            let reach = |web: Web| self.demands[web].allowed | self.cells[web];
            for reg in direct.chain((reach(to) & reach(from)).registers()) {
                if self.cells[to] == self.cells[from] {
                    break;
                }
                for together in [twin, None] {
                    let both = [to, from]
                        .into_iter()
                        .all(|web| self.bring(web, reg.into(), together.is_some()));
                    let others = |(to, from)| {
                        [to, from]
                            .into_iter()
                            .all(|web| self.bring(web, reg.partner().into(), false))
                    };
                    let is_done = both && together.is_none_or(others);
                    if self.conclude(is_done) || twin.is_none() {
                        break;
                    }
                }
            }
        }
        if let [a, b] = bytes[..] {
            self.align(index, [a.0, b.0], [a.1, b.1]);
        }
    }

    /// Tries to make two copies that have to stay into one `movw`.
    fn align(&mut self, index: usize, to: [Web; 2], from: [Web; 2]) {
        for ([first, second], like) in [(to, from), (from, to)]
            .into_iter()
            .flat_map(|([a, b], [c, d])| [([a, b], c), ([b, a], d)])
        {
            for reg in Reg::all() {
                if self.cost(&self.copies[index]) <= self.copies[index].weight {
                    return;
                }
                if reg.index() % 2 == self.cells[like].index() % 2 {
                    let is_done = self.bring(first, reg.into(), false)
                        && self.bring(second, reg.partner().into(), false);
                    self.conclude(is_done);
                }
            }
        }
    }

    /// Tries to move everything out of a register that would have to be saved.
    fn vacate(&mut self, reg: Reg) {
        if !(1..=MAX_CHAIN as u32).contains(&self.tenants[Cell::from(reg).index()]) {
            return;
        }
        let tenants: Vec<Web> = self
            .cells
            .keys()
            .filter(|&web| self.cells[web] == reg.into())
            .collect();
        for whole_pairs in [true, false] {
            let is_done = tenants.iter().all(|&web| {
                let is_paid = |other: &Reg| {
                    self.machine.free.contains(*other) || self.tenants[other.index()] > 0
                };
                let others: Vec<Reg> = (self.demands[web].allowed - reg)
                    .registers()
                    .filter(is_paid)
                    .collect();
                self.cells[web] != reg.into()
                    || others.into_iter().any(|other| {
                        let (mark, before) = (self.trail.len(), self.tenants[reg.index()]);
                        let is_fewer = self.bring(web, other.into(), whole_pairs)
                            && self.tenants[reg.index()] < before;
                        if !is_fewer {
                            self.undo_to(mark);
                        }
                        is_fewer
                    })
            });
            self.conclude(is_done);
        }
    }

    /// Moves a web to a cell, and the chain that this disturbs. Changes nothing if it cannot.
    fn bring(&mut self, web: Web, cell: Cell, with_twins: bool) -> bool {
        let home = self.cells[web];
        if home == cell {
            return true;
        }
        if home.register().is_none() {
            return self.promote(web, cell);
        }
        let is_aligned = home.index() % 2 == cell.index() % 2;
        let exchange = Exchange {
            cells: [home, cell],
            whole_pairs: is_aligned,
        };
        let Some(chain) = self.chain(web, exchange, with_twins && is_aligned) else {
            return false;
        };
        for web in chain {
            self.place(web, exchange.apply(self.cells[web]));
        }
        true
    }

    /// Moves a web from its spill slot to a register, whose tenants go to any others.
    fn promote(&mut self, web: Web, cell: Cell) -> bool {
        let neighbours = &self.webs.interference[web];
        if !self.demands[web].allowed.overlaps(cell) || !self.spend(neighbours.len()) {
            return false;
        }
        let mark = self.trail.len();
        let in_the_way: Vec<Web> = neighbours
            .iter()
            .copied()
            .filter(|&other| self.cells[other] == cell)
            .collect();
        let is_clear =
            in_the_way.len() <= MAX_CHAIN && in_the_way.into_iter().all(|other| self.evict(other));
        match is_clear {
            true => self.place(web, cell),
            false => self.undo_to(mark),
        }
        is_clear
    }

    /// Moves a web alone to a register that is free for all its life.
    fn evict(&mut self, web: Web) -> bool {
        let neighbours = &self.webs.interference[web];
        if !self.demands[web].partners.is_empty() || !self.spend(neighbours.len()) {
            return false;
        }
        let taken: Cells = neighbours.iter().map(|&other| self.cells[other]).collect();
        let free = (self.demands[web].allowed - taken - self.cells[web])
            .iter()
            .last();
        free.map(|cell| self.place(web, cell)).is_some()
    }

    fn chain(&mut self, start: Web, exchange: Exchange, with_twins: bool) -> Option<Vec<Web>> {
        let mut chain = vec![start];
        let mut next = 0;
        while let Some(&web) = chain.get(next) {
            next += 1;
            let (home, neighbours) = (self.cells[web], &self.webs.interference[web]);
            let goal = exchange.apply(home);
            if !self.demands[web].allowed.overlaps(goal)
                || chain.len() > MAX_CHAIN
                || !self.spend(neighbours.len() + MAX_CHAIN)
            {
                return None;
            }
            let displaced = neighbours
                .iter()
                .filter(|&&other| self.cells[other] == goal);
            // Those that share its cell through a copy come along, or the copy would come back.
            let copies = self.demands[web]
                .copies
                .iter()
                .take(MAX_CHAIN)
                .flat_map(|&index| &self.copies[index].bytes);
            let related = copies.flat_map(|(to, from)| [to, from]).filter(|&&other| {
                let cell = self.cells[other];
                !self.demands[other].allowed.is_empty()
                    && (cell == home || (with_twins && Some(cell) == partner(home)))
            });
            for &other in displaced.chain(&self.demands[web].partners).chain(related) {
                if chain.len() <= MAX_CHAIN && !chain.contains(&other) {
                    chain.push(other);
                }
            }
        }
        Some(chain)
    }

    fn spend(&mut self, effort: usize) -> bool {
        self.effort = self.effort.saturating_sub(effort + 1);
        self.effort > 0
    }

    fn place(&mut self, web: Web, cell: Cell) {
        self.spend(4 * self.demands[web].copies.len());
        self.trail.push((web, self.cells[web]));
        self.relocate(web, cell);
    }

    fn relocate(&mut self, web: Web, cell: Cell) {
        let home = self.cells[web];
        let cost = |search: &Self| {
            let copies: i64 = search.demands[web]
                .copies
                .iter()
                .map(|&index| search.cost(&search.copies[index]))
                .sum();
            let is_saved = |cell: &Cell| {
                Cells::from(search.machine.savable).overlaps(*cell)
                    && search.tenants[cell.index()] > 0
            };
            copies + SAVE_CYCLES * [home, cell].into_iter().filter(is_saved).count() as i64
        };
        self.change -= cost(self);
        self.tenants[home.index()] -= 1;
        self.tenants[cell.index()] += 1;
        self.cells[web] = cell;
        self.change += cost(self);
    }

    fn undo_to(&mut self, length: usize) {
        for (web, cell) in self.trail.split_off(length).into_iter().rev() {
            self.relocate(web, cell);
        }
    }

    /// Keeps the moves since the last call if they reached their aim and save cycles.
    fn conclude(&mut self, is_done: bool) -> bool {
        let pays = is_done && self.change < 0;
        if !pays {
            self.undo_to(0);
        }
        self.trail.clear();
        self.change = 0;
        pays
    }
}
