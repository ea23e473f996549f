//! Bounds the cycles of several operations together.
//!
//! Each variable's set is cut into cells, and each step gets a table of the cycles for each choice of
//! cells that it allows. The sum of the tables' maxima is a bound. Moving cycles for one cell from one
//! table to another changes no choice's total, so the bound stays sound whatever is moved. Each step
//! passes on how far each cell falls short of its maximum, which is exact for a tree of operations.
//! Then the cells that still reach the bound are cut in two, and all that is repeated.

use crate::cycles::Core;
use crate::operation::Operation;
use crate::set::{Cell, Set};

/// Cycles are counted in these parts, so that they can be shared.
const PARTS: i64 = 64;
/// A cell that no choice has falls short by this much.
const HOPELESS: i64 = 4096 * PARTS;
/// Of one variable in one round.
const MOST_CUTS: usize = 3;
const MOST_ROUNDS: usize = 40;
/// A wide cell may need this many cuts before the bound moves.
const MOST_IDLE_ROUNDS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub variables: Vec<Set>,
    /// In the order in which they run.
    pub steps: Vec<Step>,
}

/// Its numbers are those of variables, and all differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub operation: Operation,
    pub core: Core,
    pub a: usize,
    /// As for [`Operation::result`].
    pub b: Option<usize>,
    pub result: Option<usize>,
}

struct Variable {
    cells: Vec<Cell>,
    /// For each cell, the cycles that are in no table for now.
    loose: Vec<i64>,
    /// For each cell, how far it fell short in the last sweep.
    shortfall: Vec<i64>,
    /// For each cell, whether all tables have a row with it.
    is_possible: Vec<bool>,
    uses: usize,
    /// The uses that this sweep has yet to pass.
    uses_ahead: usize,
}

struct Table {
    step: Step,
    /// Of both operands and of the result. One that is missing has a variable of its own.
    variables: [usize; 3],
    rows: Vec<Row>,
    /// For each cell of those variables, the cycles that were moved out of the table.
    moved: [Vec<i64>; 3],
}

#[derive(Clone, Copy)]
struct Row {
    cells: [u16; 3],
    cycles: u16,
}

impl Formula {
    /// The most cycles of all steps, and the work that it took, in rows of tables. No round of
    /// cutting starts past `effort`. The cycles are `None` if the steps contradict each other.
    pub fn worst(&self, effort: u64) -> (Option<u64>, u64) {
        let mut variables =
            Vec::from_iter(self.variables.iter().map(|it| Variable::new(it.cells())));
        let tables = (self.steps.iter()).map(|&step| Table::new(step, &mut variables));
        let mut tables = Vec::from_iter(tables);
        let (mut worst, mut work) = (i64::MAX, 0);
        let mut idle_rounds = 0;
        for _ in 0..MOST_ROUNDS {
            work += tables.iter().map(|it| it.rows.len() as u64).sum::<u64>();
            if tables.iter().any(|it| it.rows.is_empty()) {
                return (None, work);
            }
            let before = worst;
            for _ in 0..2 {
                worst = worst.min(sweep(tables.iter_mut(), &mut variables));
                worst = worst.min(sweep(tables.iter_mut().rev(), &mut variables));
            }
            idle_rounds = if before < worst + PARTS {
                idle_rounds + 1
            } else {
                0
            };
            if work > effort || idle_rounds > MOST_IDLE_ROUNDS {
                break;
            }
            let cuts = Vec::from_iter(variables.iter_mut().map(Variable::cut));
            if cuts.iter().flatten().all(Option::is_none) {
                break;
            }
            tables.iter_mut().for_each(|it| it.cut(&variables, &cuts));
        }
        (u64::try_from(worst.div_euclid(PARTS)).ok(), work)
    }
}

/// Gives the bound. The last use of each variable takes all its loose cycles, so none are left.
fn sweep<'t>(tables: impl Iterator<Item = &'t mut Table>, variables: &mut [Variable]) -> i64 {
    for variable in variables.iter_mut() {
        variable.uses_ahead = variable.uses;
        variable.shortfall.fill(0);
    }
    tables.map(|table| table.pass_on(variables)).sum()
}

impl Variable {
    fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        let cells = Vec::from_iter(cells);
        Self {
            loose: vec![0; cells.len()],
            shortfall: vec![0; cells.len()],
            is_possible: vec![true; cells.len()],
            cells,
            uses: 0,
            uses_ahead: 0,
        }
    }

    /// Gives for each cell the number of its other half, if it was cut.
    fn cut(&mut self) -> Vec<Option<u16>> {
        let mut halves = vec![None; self.cells.len()];
        let mut chosen = Vec::from_iter((0..halves.len()).filter_map(|index| {
            let cell = self.cells[index];
            Some((index, cell.halves().filter(|_| self.is_possible[index])?))
        }));
        // A wide cell has more to gain.
        chosen.sort_by_key(|&(index, _)| {
            self.shortfall[index] - PARTS * i64::from(self.cells[index].binades().min(8))
        });
        for (index, [lower, upper]) in chosen.into_iter().take(MOST_CUTS) {
            halves[index] = Some(self.cells.len() as u16);
            self.cells[index] = lower;
            self.cells.push(upper);
        }
        self.is_possible.resize(self.cells.len(), true);
        self.loose.resize(self.cells.len(), 0);
        self.shortfall.resize(self.cells.len(), 0);
        halves
    }
}

impl Table {
    fn new(step: Step, variables: &mut Vec<Variable>) -> Self {
        let own = [Some(step.a), step.b, step.result].map(|index| {
            let index = index.unwrap_or_else(|| {
                variables.push(Variable::new([Cell::zero(false)]));
                variables.len() - 1
            });
            variables[index].uses += 1;
            index
        });
        let counts = own.map(|it| variables[it].cells.len());
        let mut table = Self {
            step,
            variables: own,
            rows: Vec::new(),
            moved: counts.map(|count| vec![0; count]),
        };
        table.add_rows(variables, counts.map(|count| 0..count as u16));
        table
    }

    /// One for each choice among these cells that the operation allows.
    fn add_rows(
        &mut self,
        variables: &[Variable],
        choices: [impl Iterator<Item = u16> + Clone; 3],
    ) {
        let Step {
            operation, core, ..
        } = self.step;
        let cell =
            |slot: usize, index: u16| variables[self.variables[slot]].cells[usize::from(index)];
        let [firsts, seconds, thirds] = choices;
        for (i, j) in firsts.flat_map(|i| seconds.clone().map(move |j| (i, j))) {
            let a = cell(0, i);
            let b = self.step.b.map_or(a, |_| cell(1, j));
            let results = operation.results(a, b);
            for k in thirds.clone() {
                let parts = results.iter().filter_map(|it| it.meet(cell(2, k)));
                let each = parts.filter_map(|it| core.cycles_to(operation, a, b, it));
                self.rows
                    .extend(each.map(|it| it.worst).max().map(|cycles| Row {
                        cells: [i, j, k],
                        cycles: cycles as u16,
                    }));
            }
        }
    }

    fn cut(&mut self, variables: &[Variable], cuts: &[Vec<Option<u16>>]) {
        let cuts = self.variables.map(|it| &cuts[it]);
        for (slot, moved) in self.moved.iter_mut().enumerate() {
            moved.resize(variables[self.variables[slot]].cells.len(), 0);
            for (index, half) in cuts[slot].iter().enumerate() {
                half.inspect(|&half| moved[usize::from(half)] = moved[index]);
            }
        }
        for row in std::mem::take(&mut self.rows) {
            let is_possible = |slot: usize| {
                variables[self.variables[slot]].is_possible[usize::from(row.cells[slot])]
            };
            if !(0..3).all(is_possible) {
                continue;
            }
            let halves = [0, 1, 2].map(|slot| cuts[slot][usize::from(row.cells[slot])]);
            if halves == [None; 3] {
                self.rows.push(row);
                continue;
            }
            let both = |slot: usize| std::iter::once(row.cells[slot]).chain(halves[slot]);
            self.add_rows(variables, [0, 1, 2].map(both));
        }
    }

    /// Takes its share of its variables' loose cycles, passes on to the tables ahead how far each
    /// cell falls short, and gives its maximum.
    fn pass_on(&mut self, variables: &mut [Variable]) -> i64 {
        for (moved, &index) in self.moved.iter_mut().zip(&self.variables) {
            let variable = &mut variables[index];
            for (moved, loose) in moved.iter_mut().zip(&mut variable.loose) {
                let share = *loose / variable.uses_ahead as i64;
                (*moved, *loose) = (*moved - share, *loose - share);
            }
            variable.uses_ahead -= 1;
        }
        let mut maxima = self.moved.each_ref().map(|it| vec![i64::MIN; it.len()]);
        for row in &self.rows {
            let cells = row.cells.map(usize::from);
            let moved = (0..3).map(|slot| self.moved[slot][cells[slot]]);
            let cycles = i64::from(row.cycles) * PARTS - moved.sum::<i64>();
            for (maxima, cell) in maxima.iter_mut().zip(cells) {
                maxima[cell] = maxima[cell].max(cycles);
            }
        }
        let most = maxima[0].iter().copied().max().expect("it has rows");
        let has_uses_ahead = self.variables.map(|it| variables[it].uses_ahead > 0);
        let takers = has_uses_ahead.iter().filter(|it| **it).count() as i64;
        for slot in 0..3 {
            let variable = &mut variables[self.variables[slot]];
            for (cell, &maximum) in maxima[slot].iter().enumerate() {
                variable.is_possible[cell] &= maximum > i64::MIN;
                let shortfall = most.saturating_sub(maximum).min(HOPELESS);
                variable.shortfall[cell] = variable.shortfall[cell].max(shortfall);
                if has_uses_ahead[slot] {
                    self.moved[slot][cell] -= shortfall / takers;
                    variable.loose[cell] -= shortfall / takers;
                }
            }
        }
        most
    }
}
