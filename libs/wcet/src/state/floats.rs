//! What is known of `float` values, and the calls of routines on them whose time is not final.
//!
//! Each call is first charged its own worst case. Where paths merge or a part of the time ends, the calls
//! within that part are bounded together, and the difference is given back. A merge ends the ledger.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use takt_float::{Core, Formula, Operation, Orders, Set, Step};

use super::State;
use crate::Span;
use crate::domain::{Byte, Kind, Logic, Range, Value};

/// Older sets are forgotten. The range of their bits stays.
const MOST_SETS: usize = 96;
/// The most calls that are bounded together.
const MOST_CALLS: usize = 32;
const SIGN: u64 = 1 << 31;

/// By the value's fingerprint, the newest last.
#[derive(Clone, Default)]
pub struct Floats(Rc<Vec<(u128, Rc<Set>)>>);

/// The calls that may still get cycles back.
#[derive(Clone)]
pub struct Ledger {
    formulas: Rc<Formulas>,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    call: Rc<Call>,
    /// Less what was given back.
    cycles: Span,
    /// How many of the clock's watches have run since before the call.
    watches: usize,
}

/// The formulas that were bounded, and the effort that is left for more.
#[derive(Default)]
pub struct Formulas {
    /// With the effort that each got.
    known: RefCell<FxHashMap<Formula, (u64, Option<u64>)>>,
    effort: Cell<u64>,
}

pub struct Routine {
    pub address: u64,
    pub operation: Operation,
    pub core: Core,
    /// What a comparison gives for a NaN.
    pub unordered: i8,
}

#[derive(Clone)]
struct Call {
    address: u64,
    operation: Operation,
    core: Core,
    a: Float,
    b: Option<Float>,
    result: Option<Float>,
    /// The byte that a comparison gave, and what that is for a NaN.
    outcome: Option<(Value, i8)>,
}

#[derive(Clone)]
struct Float {
    value: Value,
    set: Set,
}

impl Formulas {
    /// Allows `work` the time of so many instructions for its formulas.
    pub fn allowing<R>(&self, instructions: u64, work: impl FnOnce() -> R) -> R {
        let outer = self.effort.replace(instructions);
        let result = work();
        self.effort.set(outer);
        result
    }

    fn worst(&self, formula: Formula) -> Option<u64> {
        /// Most formulas gain nothing from more rows for each step.
        const ENOUGH: u64 = 30_000;
        let left = self.effort.get();
        let effort = (left / 8).min(ENOUGH * formula.steps.len() as u64);
        let mut known = self.known.borrow_mut();
        if let Some(&(_, worst)) = known.get(&formula).filter(|it| 2 * it.0 >= effort) {
            return worst;
        }
        let (worst, work) = (effort > 0).then(|| formula.worst(effort))?;
        self.effort.set(left.saturating_sub(work));
        known.insert(formula, (effort, worst));
        worst
    }
}

impl Floats {
    fn get(&self, value: &Value) -> Option<&Rc<Set>> {
        let found = self.0.iter().rfind(|it| it.0 == value.id());
        found.map(|it| &it.1)
    }

    pub fn learn(&mut self, value: &Value, set: Set) {
        let known = Rc::make_mut(&mut self.0);
        known.retain(|it| it.0 != value.id());
        known.drain(..known.len().saturating_sub(MOST_SETS));
        known.push((value.id(), Rc::new(set)));
    }

    /// Keeps what holds on both paths.
    pub fn merge(&mut self, other: &Self) {
        if Rc::ptr_eq(&self.0, &other.0) {
            return;
        }
        let joined = self.0.iter().filter_map(|(id, ours)| {
            let theirs = &other.0.iter().find(|it| it.0 == *id)?.1;
            Some(match Rc::ptr_eq(ours, theirs) {
                true => (*id, ours.clone()),
                false => (*id, Rc::new(ours.join(theirs))),
            })
        });
        self.0 = Rc::new(joined.collect());
    }
}

impl State {
    /// Charges the time of a routine on these operands, and gives its result. `None`, with no time
    /// charged, if the path contradicts itself.
    pub fn call_routine(
        &mut self,
        routine: &Routine,
        operands: [&[Byte]; 2],
        formulas: &Rc<Formulas>,
    ) -> Option<Value> {
        let (operation, core) = (routine.operation, routine.core);
        if (self.clock.ledger.as_ref()).is_some_and(|it| it.entries.len() >= MOST_CALLS) {
            self.close_ledger();
        }
        self.heed_comparisons();
        let is_from_frame = operands
            .iter()
            .copied()
            .flatten()
            .any(|it| it.word.is_from_frame());
        let a = match operation {
            Operation::FromInteger { is_signed } => {
                let range = self.knowledge.range(&Value::join(operands[0]));
                let (low, high) = match (is_signed, range.unsigned()) {
                    (true, _) => range.signed(),
                    (false, (low, high)) => (low as i64, high as i64),
                };
                self.new_float(Set::of_integers(low, high), is_from_frame)?
            }
            _ => self.operand(operands[0], core, formulas),
        };
        let b = (operation.is_binary()).then(|| self.operand(operands[1], core, formulas));
        let b = b.filter(|it| it.value != a.value);
        let other = b.as_ref().map(|it| &it.set);
        let cycles = core.cycles(operation, &a.set, other)?;
        let (mut result, mut outcome) = (None, None);
        let value = match operation {
            Operation::FromInteger { .. } => a.value.clone(),
            Operation::ToInteger { is_signed } => {
                let (low, high) = a.set.integers(is_signed)?.into_inner();
                Value::unknown(Range::between(4, low.into(), high.into()), is_from_frame)
            }
            Operation::Compare(_) => {
                let orders = Orders::between(&a.set, other.unwrap_or(&a.set)).iter();
                let bytes = orders.map(|it| Range::point(1, outcome_of(it, routine.unordered)));
                let byte = Value::unknown(bytes.reduce(Range::join)?, false);
                outcome = Some((byte.clone(), routine.unordered));
                byte
            }
            _ => {
                let float = self.new_float(operation.result(&a.set, other), is_from_frame)?;
                result.insert(float).value.clone()
            }
        };
        let call = Call {
            address: routine.address,
            operation,
            core,
            a,
            b,
            result,
            outcome,
        };
        let cycles = Span {
            best: cycles.best as u64,
            worst: cycles.worst as u64,
        };
        self.clock.advance(cycles);
        self.clock.trace.add_routine(call.address, cycles.worst);
        self.enter(call, cycles, formulas);
        Some(value)
    }

    /// Gives back the cycles that the calls since the last watch started cannot all take.
    pub fn settle(&mut self) {
        self.heed_comparisons();
        let Some(mut ledger) = self.clock.ledger.take() else {
            return;
        };
        let watches = self.clock.watches();
        let first = ledger.entries.partition_point(|it| it.watches < watches);
        let open = &ledger.entries[first..];
        let charged = (open.iter()).fold(Span::default(), |sum, it| sum.plus(it.cycles));
        let mut spread = charged.worst - charged.best;
        let worst = (spread > 0 && open.len() > 1).then(|| ledger.formulas.worst(formula(open)));
        let worst = worst.flatten().unwrap_or(charged.worst);
        let mut refund = charged.worst.saturating_sub(worst).min(spread);
        // The bound does not tell whose cycles they are, so each call gets its share.
        for entry in &mut Rc::make_mut(&mut ledger).entries[first..] {
            let own = entry.cycles.worst - entry.cycles.best;
            let share = (refund * own).checked_div(spread).unwrap_or(0);
            entry.cycles.worst -= share;
            self.clock.refund(entry.call.address, share);
            (refund, spread) = (refund - share, spread - own);
        }
        self.clock.ledger = Some(ledger);
    }

    /// For two paths that are merged, of which only the slower counts.
    pub(super) fn settle_with(&mut self, other: &mut Self) {
        let (slower, faster) = match self.clock.time.worst >= other.clock.time.worst {
            true => (self, other),
            false => (other, self),
        };
        slower.settle();
        faster.heed_comparisons();
        if faster.clock.watches() > 0 || faster.clock.time.worst > slower.clock.time.worst {
            faster.settle();
        }
    }

    /// Makes the time so far final.
    pub fn close_ledger(&mut self) {
        self.settle();
        self.clock.ledger = None;
    }

    /// What `a` here or `b` in `other` may be, if either came from a routine or went to one.
    pub(super) fn either_float(&self, a: &Value, other: &Self, b: &Value) -> Option<Set> {
        self.floats.get(a).or(other.floats.get(b))?;
        Some(self.set_of(a).join(&other.set_of(b)))
    }

    fn enter(&mut self, call: Call, cycles: Span, formulas: &Rc<Formulas>) {
        let (call, watches) = (Rc::new(call), self.clock.watches());
        let ledger = self.clock.ledger.get_or_insert_with(|| {
            let (formulas, entries) = (formulas.clone(), Vec::new());
            Rc::new(Ledger { formulas, entries })
        });
        Rc::make_mut(ledger).entries.push(Entry {
            call,
            cycles,
            watches,
        });
    }

    fn new_float(&mut self, set: Set, is_from_frame: bool) -> Option<Float> {
        let ranges = set.bits();
        let ranges = ranges.map(|it| Range::between(4, (*it.start()).into(), (*it.end()).into()));
        let value = Value::unknown(ranges.reduce(Range::join)?, is_from_frame);
        self.floats.learn(&value, set.clone());
        Some(Float { value, set })
    }

    /// Compilers change a sign in line, in the top byte.
    fn operand(&mut self, bytes: &[Byte], core: Core, formulas: &Rc<Formulas>) -> Float {
        let (value, top) = (Value::join(bytes), bytes[3].value());
        let set = self.set_of(&value);
        let (operation, source) = match top.kind() {
            Some(Kind::Sum {
                constant: 0x80,
                terms,
            }) if terms.len() == 1 && terms[0].1 == 1 => (Operation::Negate, &terms[0].0),
            Some(Kind::Logic(Logic::And, source, mask)) if mask.as_constant() == Some(0x7f) => {
                (Operation::Absolute, source)
            }
            _ => return Float { value, set },
        };
        let a = self.operand(
            &[&bytes[..3], &[source.clone().into()]].concat(),
            core,
            formulas,
        );
        let set = set.meet(&operation.result(&a.set, None));
        let result = Float { value, set };
        let call = Call {
            address: 0,
            operation,
            core,
            a,
            b: None,
            result: Some(result.clone()),
            outcome: None,
        };
        self.enter(call, Span::default(), formulas);
        result
    }

    fn set_of(&self, value: &Value) -> Set {
        let range = self.knowledge.range(value);
        let zeros = range.zeros().trailing_ones();
        let between = |low: u64, high: u64| Set::of_bits(low as u32..=high as u32, zeros);
        let (low, high) = range.ends();
        let interval = match high > u32::MAX.into() {
            true => between(low as u64, u64::MAX).join(&between(0, high as u64)),
            false => between(low as u64, high as u64),
        };
        // Known bits limit the magnitude whatever the sign is.
        let (least, most) = (range.ones() & !SIGN, !range.zeros() & !SIGN);
        let set = interval.meet(&between(least, most).join(&between(least | SIGN, most | SIGN)));
        (self.floats.get(value)).map_or(set.clone(), |known| known.meet(&set))
    }

    /// Narrows the operands of comparisons by what branches have since shown of their outcomes.
    fn heed_comparisons(&mut self) {
        let Some(mut ledger) = self.clock.ledger.take() else {
            return;
        };
        for index in 0..ledger.entries.len() {
            let call = &ledger.entries[index].call;
            let Some((byte, unordered)) = &call.outcome else {
                continue;
            };
            let range = self.knowledge.range(byte);
            let orders = Orders::filter(|it| range.contains(outcome_of(it, *unordered)));
            let operation = Operation::Compare(orders);
            if operation == call.operation {
                continue;
            }
            let mut call = Call {
                operation,
                ..Call::clone(call)
            };
            if let Some(b) = &mut call.b {
                let [x, y] = [&call.a, b].map(|it| it.set.meet(&self.set_of(&it.value)));
                (call.a.set, b.set) = (orders.narrow(&x, &y), orders.reversed().narrow(&y, &x));
                for float in [&call.a, b] {
                    if float.value.as_constant().is_none() && !float.set.is_empty() {
                        self.floats.learn(&float.value, float.set.clone());
                    }
                }
            }
            Rc::make_mut(&mut ledger).entries[index].call = Rc::new(call);
        }
        self.clock.ledger = Some(ledger);
    }
}

impl Ledger {
    /// After a watch has stopped, and only so many still run.
    pub(super) fn limit_watches(&mut self, watches: usize) {
        (self.entries.iter_mut()).for_each(|it| it.watches = it.watches.min(watches));
    }
}

fn formula(entries: &[Entry]) -> Formula {
    let (mut variables, mut numbers) = (Vec::<Set>::new(), FxHashMap::default());
    let mut number = |float: &Float| {
        let number = match float.value.as_constant() {
            Some(_) => variables.len(),
            None => *numbers.entry(float.value.id()).or_insert(variables.len()),
        };
        match variables.get_mut(number) {
            Some(set) => *set = set.meet(&float.set),
            None => variables.push(float.set.clone()),
        }
        number
    };
    let steps = entries.iter().map(|Entry { call, .. }| Step {
        operation: call.operation,
        core: call.core,
        a: number(&call.a),
        b: call.b.as_ref().map(&mut number),
        result: call.result.as_ref().map(&mut number),
    });
    let steps = steps.collect();
    Formula { variables, steps }
}

fn outcome_of(order: Option<Ordering>, unordered: i8) -> u64 {
    (order.map_or(unordered, |it| it as i8) as u8).into()
}
