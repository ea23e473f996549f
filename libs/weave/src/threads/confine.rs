//! Moves compiled code into a given set of registers, library routines included.
//!
//! The code is cut into webs, and [`colour`](super::colour) places them. Where it leaves a web in
//! memory, or in a register that an instruction cannot take, that instruction gets a web of its own
//! with loads, stores or copies around it, and the next round places those too. Until the last round
//! the code keeps the registers that it came with, so each round starts from a valid program.

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;
use takt_avr::analysis::{Liveness, Operands, Web, Webs};
use takt_avr::code::{Action, Symbol};
use takt_avr::{BinaryOp, Cells, ImmediateOp, Instruction, Locations, Port, Reg};
use takt_flow::Node;

use super::colour::{Bond, FORBIDDEN, MEMORY_CYCLES, Place, Problem, Wish};
use super::copies::{as_copy, copy, is_word_copy, tidy_copies, with_byte_copies};
use super::pauses::locks;
use super::storage::{reload, spill};
use crate::code::{Code, Exit};
use crate::op::{Line, Op, Role};

/// Each makes it dearer to need another.
const MOST_ROUNDS: u32 = 8;
/// In the first round. The others start from its result.
const MOVES_PER_WEB: usize = 24;
const MOST_MOVES: usize = 2_500;
/// To save and restore a register, between what another register and memory take.
const BORROWING_CYCLES: i64 = 3;

pub struct Terms<'a> {
    pub own: Locations,
    /// For values that no pause lies between the write and the reads of.
    pub borrowable: Locations,
    /// Those of them that need not be saved.
    pub vacant: Locations,
    /// The blocks at whose end the other thread may run.
    pub pauses: &'a [Node],
    /// What a cycle in each block costs.
    pub weights: &'a SecondaryMap<Node, i64>,
}

/// What the last round found out about an operation.
#[derive(Clone, Default)]
struct Note {
    /// The operands that have webs of their own, and can be helped no further.
    isolated: Locations,
    /// Where the webs were that it reads, and that it writes, by the names in the code.
    hints: [Vec<(Reg, Reg)>; 2],
}

/// What an operation asks of one web.
struct Demand {
    reg: Reg,
    web: Web,
    allowed: Locations,
    /// The high byte that must lie beside it.
    high: Option<Web>,
}

fn demands<'a>(op: &'a Op, operands: &'a Operands) -> impl Iterator<Item = Demand> + 'a {
    let side = move |is_read: bool| {
        let (web_of, named) = (
            move |reg: Reg| match is_read {
                true => operands.read(reg),
                false => operands.written(reg),
            },
            Locations::from(op.step.action.reads()),
        );
        let all = if is_read { op.reads() } else { op.writes() };
        all.registers().filter_map(move |reg| {
            let (allowed, is_half) = match op.instruction() {
                // Only its skip reads it.
                _ if is_read && !named.contains(reg) => (Locations::REGISTERS, false),
                Some(instruction) => instruction.places(reg, is_read),
                None => (reg.into(), false),
            };
            Some(Demand {
                reg,
                web: web_of(reg)?,
                allowed,
                high: web_of(reg.partner()).filter(|_| is_half && reg == reg.pair().low()),
            })
        })
    };
    side(true).chain(side(false))
}

/// Whether nothing may come between it and its neighbours, or the proof follows its registers.
fn is_rigid(op: &Op) -> bool {
    let is_special = matches!(
        op.instruction(),
        Some(Instruction::In { port, .. } | Instruction::Out { port, .. })
            if [Port::SREG, Port::SPL, Port::SPH].contains(&port)
    );
    is_special || op.role == Role::Follow
}

/// The operand of an `ldi`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Constant(u8, Option<Symbol>);

/// Where a web is that has no register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Store {
    Slot(Symbol),
    /// Nowhere, since each use can make it anew.
    Constant(Constant),
}

impl Store {
    fn load(self, d: Reg, line: Line) -> Op {
        match self {
            Self::Slot(slot) => reload(d, slot, line),
            Self::Constant(Constant(k, symbol)) => {
                Op::with_symbol(Instruction::immediate(ImmediateOp::Ldi, d, k), symbol, line)
            }
        }
    }

    fn save(self, r: Reg, line: Line) -> Option<Op> {
        match self {
            Self::Slot(slot) => Some(spill(slot, r, line)),
            Self::Constant(_) => None,
        }
    }
}

/// The webs that only ever get one constant, directly or by copies.
fn constants(code: &Code, webs: &Webs) -> SecondaryMap<Web, Option<Constant>> {
    /// LLVM fills a lower register by one copy, and a round may add another.
    const DEEPEST: usize = 3;
    let mut known = SecondaryMap::<Web, Option<Constant>>::new();
    for _ in 0..DEEPEST {
        let mut found = SecondaryMap::<Web, Option<Option<Constant>>>::new();
        webs.incoming.iter().for_each(|&it| found[it] = Some(None));
        for (node, block) in &code.blocks {
            for (op, operands) in block.ops.iter().zip(&webs.operands[node]) {
                let value = match op.instruction().filter(|_| op.step.skip.is_none()) {
                    Some(Instruction::Immediate {
                        op: ImmediateOp::Ldi,
                        k,
                        ..
                    }) => Some(Constant(k, op.symbol())),
                    Some(Instruction::Binary {
                        op: BinaryOp::Eor,
                        d,
                        r,
                    }) if d == r => Some(Constant(0, None)),
                    _ => copy_ends(op, operands).and_then(|[_, from]| known[from]),
                };
                for web in op
                    .writes()
                    .registers()
                    .filter_map(|it| operands.written(it))
                {
                    found[web] = Some(value.filter(|_| found[web].is_none_or(|it| it == value)));
                }
            }
        }
        known = found.iter().map(|(web, it)| (web, it.flatten())).collect();
    }
    known
}

/// Webs need every operation to be of use.
fn drop_dead_work(code: &mut Code, notes: &mut SecondaryMap<Node, Vec<Note>>) {
    let live = code.live();
    for (node, block) in &mut code.blocks {
        let mut after = live.before_exit(block);
        for index in (0..block.ops.len()).rev() {
            match block.ops[index].step.is_dead(after.into()) {
                true => drop((block.ops.remove(index), notes[node].remove(index))),
                false => after = block.ops[index].live_before(after),
            }
        }
    }
}

struct Round<'a> {
    code: &'a Code,
    notes: &'a SecondaryMap<Node, Vec<Note>>,
    webs: Webs,
    constants: SecondaryMap<Web, Option<Constant>>,
    places: SecondaryMap<Web, Option<Place>>,
}

impl Code {
    /// The blocks keep their numbers. `slot` gives a new byte of memory. The zero register keeps its
    /// role if it is among the own. `None` if some instruction cannot do with those registers.
    pub(super) fn confined(&self, terms: &Terms, mut slot: impl FnMut() -> Symbol) -> Option<Code> {
        let mut code = with_byte_copies(self);
        let mut notes = SecondaryMap::<Node, Vec<Note>>::new();
        for (node, block) in &code.blocks {
            notes[node] = vec![Note::default(); block.ops.len() + 1];
        }
        for number in 0..MOST_ROUNDS {
            let mut round = Round::new(&code, &notes, terms);
            let problem = round.problem(terms, number);
            let webs = problem.wishes.len();
            let moves = (MOVES_PER_WEB * webs).min(MOST_MOVES + webs);
            let places = problem.solve(if number == 0 { moves } else { moves / 4 });
            let is_allowed = |(web, wish): (Web, &Wish)| {
                places[web].is_some_and(|it| wish.prices[it.index()] < FORBIDDEN)
            };
            problem.wishes.iter().all(is_allowed).then_some(())?;
            round.places = places;
            if round.is_last() {
                return round.renamed().map(tidy_copies);
            }
            (code, notes) = round.with_isolated_operands(&mut slot);
            drop_dead_work(&mut code, &mut notes);
        }
        None
    }
}

impl<'a> Round<'a> {
    fn new(code: &'a Code, notes: &'a SecondaryMap<Node, Vec<Note>>, terms: &Terms) -> Self {
        let mut function = code.as_function();
        let liveness = Liveness::of(&function);
        // The exit of a pause names all the webs that outlive it.
        for &node in terms.pauses {
            let exit = function.blocks[node].last_mut().expect("it has an exit");
            exit.action = Action::Exit((exit.reads() | liveness.at_exit(node)).into());
        }
        let webs = Webs::of(&function, &liveness);
        Self {
            code,
            notes,
            constants: constants(code, &webs),
            webs,
            places: SecondaryMap::new(),
        }
    }

    fn problem(&self, terms: &Terms, round: u32) -> Problem<'_> {
        let (code, webs, machine) = (self.code, &self.webs, self.code.machine);
        let (zero, locks) = (machine.zero(), locks(code));
        let mut pricing = Pricing {
            problem: Problem {
                wishes: (webs.cells.iter())
                    .map(|(web, cell)| Wish {
                        is_constant: self.constants[web].is_some(),
                        prices: [0; Place::COUNT],
                        hint: cell.register().filter(|_| round == 0),
                    })
                    .collect(),
                interference: &webs.interference,
                bonds: Vec::new(),
            },
            bonds: IndexMap::default(),
            reluctance: 1 << round.saturating_sub(1),
        };
        for (web, &cell) in &webs.cells {
            let name = Locations::from(Cells::from(cell));
            let is_given = name == zero.into() && webs.incoming.contains(&web);
            match is_given || machine.fixed.contains(name) {
                true => pricing.restrict(web, name, FORBIDDEN),
                false => {
                    let usable = (terms.own | terms.borrowable) - (Locations::from(zero) - name);
                    let lost = (Locations::ALL - usable) | Locations::from(webs.clobbered[web]);
                    pricing.charge(web, lost, FORBIDDEN);
                }
            }
        }
        for (node, block) in &code.blocks {
            let (weight, operands) = (terms.weights[node], &webs.operands[node]);
            for (index, op) in block.ops.iter().enumerate() {
                let (note, operands) = (&self.notes[node][index], &operands[index]);
                let is_rigid = is_rigid(op) || locks[node][index];
                let settled = if is_rigid {
                    Locations::ALL
                } else {
                    note.isolated
                };
                pricing.hint(note, operands);
                pricing.operation(op, operands, settled, weight);
                let results = (op.writes() - op.reads()).registers();
                for web in results.filter_map(|it| operands.written(it)) {
                    pricing.charge(
                        web,
                        terms.borrowable - terms.vacant,
                        BORROWING_CYCLES * weight,
                    );
                }
            }
            pricing.copies(&block.ops, operands, machine.has_movw, weight);

            let (note, operands) = (
                &self.notes[node][block.ops.len()],
                &operands[block.ops.len()],
            );
            pricing.hint(note, operands);
            for reg in block.exit.reads().registers() {
                let web = operands.read(reg).expect("an exit's operands are live");
                match block.exit {
                    Exit::Branch { .. } if !note.isolated.contains(reg) => {
                        pricing.charge_memory(web, MEMORY_CYCLES * weight)
                    }
                    Exit::Branch { .. } => pricing.charge_memory(web, FORBIDDEN),
                    _ => pricing.restrict(web, reg.into(), FORBIDDEN),
                }
            }
        }
        for &node in terms.pauses {
            for (_, web) in webs.operands[node]
                .last()
                .into_iter()
                .flat_map(Operands::all)
            {
                pricing.charge(web, terms.borrowable, FORBIDDEN);
            }
        }
        pricing.problem.bonds = pricing.bonds.into_iter().collect();
        pricing.problem
    }

    fn register(&self, web: Web) -> Option<Reg> {
        self.places[web]?.register()
    }

    /// The operands whose webs lie where the operation cannot have them.
    fn misplaced(&self, op: &Op, operands: &Operands) -> Locations {
        let misplaced = demands(op, operands).map(|it| {
            let place = |web| self.places[web].unwrap_or(Place::MEMORY);
            match it.high {
                Some(high) if !Place::is_pair(place(it.web), place(high)) => it.reg.pair().into(),
                _ if self
                    .register(it.web)
                    .is_some_and(|reg| it.allowed.contains(reg)) =>
                {
                    Locations::NONE
                }
                Some(_) => it.reg.pair().into(),
                None => it.reg.into(),
            }
        });
        misplaced.collect()
    }

    fn is_last(&self) -> bool {
        let fits = |(op, operands)| self.misplaced(op, operands).is_empty();
        (self.code.blocks.iter())
            .all(|(node, block)| block.ops.iter().zip(&self.webs.operands[node]).all(fits))
            && self.webs.cells.keys().all(|it| self.register(it).is_some())
    }

    fn renamed(&self) -> Option<Code> {
        let (mut code, new) = (self.code.clone(), |web: Option<Web>, old| {
            web.and_then(|it| self.register(it)).unwrap_or(old)
        });
        for (node, block) in &mut code.blocks {
            let mut all = self.webs.operands[node].iter();
            for (op, operands) in block.ops.iter_mut().zip(&mut all) {
                *op = op.renamed(
                    |reg| new(operands.read(reg), reg),
                    |reg| new(operands.written(reg), reg),
                )?;
            }
            let operands = all.next()?;
            block.exit = block.exit.renamed(|reg| new(operands.read(reg), reg));
        }
        Some(code)
    }

    /// The two ends of a copy share a byte where they can, and so do webs that never meet.
    fn stores(&self, slot: &mut impl FnMut() -> Symbol) -> SecondaryMap<Web, Option<Store>> {
        let (webs, mut stores) = (&self.webs, SecondaryMap::new());
        let mut spilled =
            Vec::from_iter(webs.cells.keys().filter(|&it| self.register(it).is_none()));
        (spilled.iter()).for_each(|&it| stores[it] = self.constants[it].map(Store::Constant));
        spilled.retain(|&it| stores[it].is_none());
        let mut groups = UnionFind::new(webs.cells.len());
        let neighbours = |groups: &UnionFind<usize>, web: Web| {
            let members = spilled
                .iter()
                .filter(|it| groups.equiv(it.index(), web.index()));
            Vec::from_iter(members.flat_map(|&it| &webs.interference[it]).copied())
        };
        for (node, block) in &self.code.blocks {
            let steps = block.ops.iter().zip(&webs.operands[node]);
            for [to, from] in steps.filter_map(|(op, operands)| copy_ends(op, operands)) {
                let is_apart = |it: &Web| !groups.equiv(it.index(), from.index());
                if [to, from]
                    .iter()
                    .all(|it| spilled.binary_search(it).is_ok())
                    && neighbours(&groups, to).iter().all(is_apart)
                {
                    groups.union(to.index(), from.index());
                }
            }
        }
        let mut all = Vec::new();
        for &web in &spilled {
            let leader = Web::new(groups.find(web.index()));
            if stores[leader].is_none() {
                let leaders = neighbours(&groups, web)
                    .into_iter()
                    .map(|it| groups.find(it.index()));
                let taken = Vec::from_iter(leaders.filter_map(|it| stores[Web::new(it)]));
                if all.iter().all(|it| taken.contains(it)) {
                    all.push(Store::Slot(slot()));
                }
                stores[leader] = all.iter().copied().find(|it| !taken.contains(it));
            }
            stores[web] = stores[leader];
        }
        stores
    }

    fn with_isolated_operands(
        &self,
        slot: &mut impl FnMut() -> Symbol,
    ) -> (Code, SecondaryMap<Node, Vec<Note>>) {
        let (stores, live) = (self.stores(slot), self.code.live());
        let (mut code, mut notes) = (self.code.clone(), SecondaryMap::<Node, Vec<Note>>::new());
        let store_of = |web: Option<Web>| stores[web?];
        for (node, block) in &self.code.blocks {
            let (live, mut ops) = (live.through(block), Vec::new());
            let steps = self.webs.operands[node].iter().zip(&self.notes[node]);
            for (index, (operands, old)) in steps.enumerate() {
                let hints = |web_of: &dyn Fn(Reg) -> Option<Web>| {
                    let named = operands.all().filter_map(|it| it.0.register());
                    Vec::from_iter(named.filter_map(|it| Some((it, self.register(web_of(it)?)?))))
                };
                let (before, after) = (
                    hints(&|it| operands.read(it)),
                    hints(&|it| operands.written(it).or(operands.read(it))),
                );
                let note = |isolated, hints: [&Vec<_>; 2]| Note {
                    isolated,
                    hints: hints.map(Vec::clone),
                };
                let Some(op) = block.ops.get(index) else {
                    let mut isolated = old.isolated;
                    for reg in block.exit.reads().registers() {
                        if let Some(store) = store_of(operands.read(reg)) {
                            ops.push((store.load(reg, block.line), Note::default()));
                            isolated |= reg;
                        }
                    }
                    (code[node].ops, notes[node]) = std::mem::take(&mut ops).into_iter().unzip();
                    notes[node].push(note(isolated, [&before; 2]));
                    continue;
                };
                let (line, misplaced) = (op.line(), self.misplaced(op, operands));
                if let Some((d, r)) = as_copy(op).filter(|_| !misplaced.is_empty()) {
                    let (to, from) = (store_of(operands.written(d)), store_of(operands.read(r)));
                    let held = if from.is_some() { d } else { r };
                    let transfers = (from.map(|it| it.load(d, line)).into_iter())
                        .chain(to.and_then(|it| it.save(held, line)));
                    let isolated = Locations::from_iter(to.and(from).map(|_| d));
                    let transfers = transfers.map(|it| (it, note(isolated, [&before, &after])));
                    ops.extend(transfers.filter(|_| to != from));
                    continue;
                }
                // An instruction that is skipped leaves the old value.
                let kept = match op.step.skip {
                    Some(_) => op.writes() & live[index + 1],
                    None => Locations::NONE,
                };
                for reg in (misplaced & (op.reads() | kept)).registers() {
                    let fetch = match store_of(operands.read(reg).or(operands.written(reg))) {
                        Some(store) => store.load(reg, line),
                        None => copy(reg, reg, line),
                    };
                    let hints = if op.reads().contains(reg) {
                        &before
                    } else {
                        &after
                    };
                    let isolated = Locations::from(reg) - fetch.reads();
                    // A constant comes to a lower register by way of an upper one.
                    let is_relayed = !fetch.instruction().is_some_and(Instruction::is_valid);
                    ops.push((fetch, note(isolated, [hints; 2])));
                    let relay = is_relayed.then(|| copy(reg, reg, line));
                    ops.extend(relay.map(|it| (it, note(Locations::NONE, [hints; 2]))));
                }
                ops.push((
                    op.clone(),
                    note(old.isolated | misplaced, [&before, &after]),
                ));
                for reg in (misplaced & live[index + 1]).registers() {
                    let put_back = match store_of(operands.written(reg).or(operands.read(reg))) {
                        Some(store) => store.save(reg, line).filter(|_| op.writes().contains(reg)),
                        None => Some(copy(reg, reg, line)),
                    };
                    ops.extend(put_back.map(|it| (it, note(Locations::NONE, [&after; 2]))));
                }
            }
        }
        (code, notes)
    }
}

fn copy_ends(op: &Op, operands: &Operands) -> Option<[Web; 2]> {
    let (d, r) = as_copy(op)?;
    Some([operands.written(d)?, operands.read(r)?])
}

struct Pricing<'a> {
    problem: Problem<'a>,
    bonds: IndexMap<Bond, i64, rustc_hash::FxBuildHasher>,
    /// Multiplies the price of whatever needs another round.
    reluctance: i64,
}

impl Pricing<'_> {
    fn add(&mut self, web: Web, place: Place, price: i64) {
        let total = &mut self.problem.wishes[web].prices[place.index()];
        *total = (*total + price).min(FORBIDDEN);
    }

    fn charge(&mut self, web: Web, registers: Locations, price: i64) {
        (registers.registers()).for_each(|it| self.add(web, Place::of(it), price));
    }

    fn charge_memory(&mut self, web: Web, price: i64) {
        self.add(web, Place::MEMORY, price * self.reluctance);
    }

    /// Charges for every other place.
    fn restrict(&mut self, web: Web, allowed: Locations, price: i64) {
        self.charge(web, Locations::REGISTERS - allowed, price);
        self.add(web, Place::MEMORY, price);
    }

    fn bind(&mut self, bond: Bond, weight: i64) {
        let total = self.bonds.entry(bond).or_default();
        *total = (*total + weight).min(FORBIDDEN);
    }

    fn hint(&mut self, note: &Note, operands: &Operands) {
        let read = note.hints[0].iter().map(|it| (operands.read(it.0), it.1));
        let written = note.hints[1]
            .iter()
            .map(|it| (operands.written(it.0), it.1));
        for (web, reg) in read.chain(written) {
            if let Some(web) = web {
                self.problem.wishes[web].hint = Some(reg);
            }
        }
    }

    /// No copy or load can help the `settled` operands.
    fn operation(&mut self, op: &Op, operands: &Operands, settled: Locations, weight: i64) {
        for it in demands(op, operands) {
            let (copying, loading) = match settled.contains(it.reg) {
                true => (FORBIDDEN, FORBIDDEN),
                // A copy's bond has its price, but for the round that it would need.
                false if as_copy(op).is_some() => (0, 1),
                false if self.problem.wishes[it.web].is_constant => {
                    let is_use = op.reads().contains(it.reg);
                    (
                        weight * self.reluctance,
                        if is_use { weight * 5 / 4 } else { 0 },
                    )
                }
                false => (weight * self.reluctance, MEMORY_CYCLES * weight),
            };
            self.charge(it.web, Locations::REGISTERS - it.allowed, copying);
            self.charge_memory(it.web, loading);
            if let Some(high) = it.high {
                self.bind(Bond::Pair([it.web, high]), copying);
            }
        }
    }

    fn copies(&mut self, ops: &[Op], operands: &[Operands], has_movw: bool, weight: i64) {
        let ends = |index: usize| copy_ends(ops.get(index)?, &operands[index]);
        let mut index = 0;
        while index < ops.len() {
            match (ends(index), ends(index + 1)) {
                (Some(low), Some(high))
                    if has_movw && is_word_copy(&ops[index], &ops[index + 1]) =>
                {
                    self.bind(Bond::WordCopy([low, high]), weight);
                    index += 1;
                }
                (Some(ends), _) => self.bind(Bond::Copy(ends), weight),
                _ => {}
            }
            index += 1;
        }
    }
}
