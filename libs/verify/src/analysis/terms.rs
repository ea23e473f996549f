//! Tells what the ways of a padded branch leave alike.
//!
//! What they leave different in a register or a slot, input has chosen. So each byte that they write
//! gets a *term*: equal terms are the same function of the values at the branch.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::domain::{Location, Relation, State};
use crate::micro::{Op, Operand, Place};

pub type Written = FxHashMap<Location, Term>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    /// What the byte held at the branch.
    Initial(Location),
    /// One byte of the result of a numbered computation.
    Result(usize, u8),
}

#[derive(Default)]
pub struct Terms {
    /// Those of the way that is being run.
    pub written: Written,
    scratch: FxHashMap<Location, Term>,
    /// By operation and operands.
    computations: FxHashMap<(String, Vec<Term>), usize>,
    count: usize,
    /// In the later rounds of a loop, nothing is worth comparing.
    pub is_paused: bool,
}

fn locations(start: Location, size: u8) -> impl Iterator<Item = Location> {
    (0..size.into()).map(move |index| start.plus(index))
}

/// What `op` computes from the bytes that it reads, wherever those are. `None` if that is not known.
fn function_of(op: &Op) -> Option<String> {
    let (name, operands) = match *op {
        Op::Copy { from, .. } => ("copy".to_owned(), vec![from]),
        Op::SignExtend { from, .. } => ("extend".to_owned(), vec![from.into()]),
        Op::IsZero { from, .. } => ("zero".to_owned(), vec![from.into()]),
        Op::Binary { op, a, b, .. } => (format!("{op:?}"), vec![a, b]),
        Op::Sum {
            direction,
            a,
            b,
            carry,
            ..
        } => (format!("{direction:?}"), vec![a, b, carry]),
        Op::Select {
            condition, yes, no, ..
        } => ("select".to_owned(), vec![condition, yes, no]),
        _ => return None,
    };
    let operands = operands.into_iter().map(|operand| match operand {
        Operand::Place(place) => Place::new(0, place.size).into(),
        constant => constant,
    });
    let sizes = Vec::from_iter(op.writes().map(|place| place.size));
    Some(format!("{name}{:?}{sizes:?}", Vec::from_iter(operands)))
}

impl Terms {
    pub fn new(state: &State) -> Self {
        let written = state
            .copies
            .iter()
            .map(|(at, first)| (at, Term::Initial(first)));
        Self {
            written: written.collect(),
            ..Self::default()
        }
    }

    /// For the result of the operation that was noted last. Its number in the graph would be the same
    /// in every round of a loop, and in a routine might be that of another.
    pub fn name(&self, address: u64) -> u32 {
        FxBuildHasher.hash_one((address, self.count)) as u32 | 1 << 31
    }

    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    pub fn read(&self, start: Location, size: u8) -> Vec<Term> {
        let known = |at| self.written.get(&at).or(self.scratch.get(&at)).copied();
        Vec::from_iter(locations(start, size).map(|at| known(at).unwrap_or(Term::Initial(at))))
    }

    fn write(&mut self, to: Place, terms: impl IntoIterator<Item = Term>) {
        let map = match to.is_scratch() {
            true => &mut self.scratch,
            false => &mut self.written,
        };
        map.extend(locations(to.into(), to.size).zip(terms));
    }

    /// Notes what `op` is about to write. `slot` is the place in the frame that it accesses.
    pub fn note(&mut self, op: &Op, slot: Option<Location>) {
        let mut computation = self.fresh();
        match (op, slot) {
            (
                &Op::Copy {
                    to,
                    from: Operand::Place(from),
                },
                _,
            ) if to.size <= from.size => {
                return self.write(to, self.read(from.into(), to.size));
            }
            (&Op::Load { to, .. }, Some(slot)) => return self.write(to, self.read(slot, to.size)),
            (&Op::Store { from, .. }, Some(slot)) => {
                let terms = self.read(from.into(), from.size);
                return self.written.extend(locations(slot, from.size).zip(terms));
            }
            _ if self.is_paused => {}
            _ if let Some(function) = function_of(op) => {
                let mut operands = Vec::new();
                op.for_each_read(|place| operands.extend(self.read(place.into(), place.size)));
                let known = self.computations.entry((function, operands));
                computation = *known.or_insert(computation);
            }
            _ => {}
        }
        let mut results = (0..=u8::MAX).map(|index| Term::Result(computation, index));
        for to in op.writes() {
            self.write(to, &mut results);
        }
    }

    /// Widens one way to cover another, where input decides which of them control took.
    pub fn merge(&mut self, ours: (&mut State, &mut Written), theirs: (&State, &Written)) {
        let (state, written) = ours;
        state.join(theirs.0);
        for &at in theirs.1.keys() {
            written.entry(at).or_insert(Term::Initial(at));
        }
        for (&at, term) in written {
            if *term != theirs.1.get(&at).copied().unwrap_or(Term::Initial(at)) {
                *term = Term::Result(self.fresh(), 0);
                let mut byte = state.memory.get(at);
                // The ways may have counted differently.
                if byte.relation.is_counter() {
                    byte.relation = Relation::None;
                }
                state.memory.set(at, byte.chosen_by_input());
            }
        }
    }
}
