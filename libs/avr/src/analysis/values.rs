//! Which cells hold equal values, and which of their bits are known.
//!
//! Equal identities mean equal values. An identity follows only from how a value was computed,
//! never from its known bits: `lsr` eight times gives bits that are known to be zero, but not the
//! identity of zero. So whatever shares an identity also depends on the same inputs, and putting
//! one in the place of the other never brings input to a branch.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_flow::{Graph, Node};

use super::{Bits, Liveness};
use crate::code::{Action, Function, Step, Symbol};
use crate::{BinaryOp, Cell, Cells, Flag, ImmediateOp, Instruction, Locations, Reg, Test, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Constant(u8),
    Symbol(Symbol),
    /// Has a meaning only within one block.
    Numbered(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub identity: Identity,
    pub bits: Bits,
}

impl Value {
    pub const ZERO: Value = Value::constant(0);

    pub const fn constant(number: u8) -> Value {
        Value {
            identity: Identity::Constant(number),
            bits: Bits::exactly(number),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Binary(BinaryOp),
    Unary(UnaryOp),
    IsZero,
    Sign,
    Carry(BinaryOp),
    /// V, S and H of an addition or a subtraction.
    OtherFlags(BinaryOp),
}

/// What was computed long ago is in no register any more.
const MOST_REMEMBERED: usize = 3000;

type Contents = [Value; Cell::COUNT];

/// The values at one place in a block.
#[derive(Clone)]
pub struct Values {
    contents: Contents,
    computed: FxHashMap<(Operation, [Identity; 3]), Identity>,
    next_number: u32,
}

impl Values {
    /// The values at the start of each block that can be reached. Nothing is claimed of a dead
    /// cell, so they stay true through any rewriting that keeps the live ones.
    pub fn at_entries(function: &Function, liveness: &Liveness) -> Vec<(Node, Values)> {
        Self::of_cells(function, |block| liveness.at_entry(block))
    }

    /// The same, for any choice of cells at each block.
    pub fn of_cells(function: &Function, wanted: impl Fn(Node) -> Cells) -> Vec<(Node, Values)> {
        let mut start = unknown();
        start[Cell::from(function.machine.zero).index()] = Value::ZERO;
        let mut entries: SecondaryMap<Node, Option<Box<Contents>>> = SecondaryMap::new();
        entries[Graph::ENTRY] = Some(Box::new(start));
        let mut pending = BTreeSet::from([Graph::ENTRY]);
        while let Some(block) = pending.pop_first() {
            let successors = function.graph.successors(block);
            let Some(entry) = entries[block].as_deref().filter(|_| !successors.is_empty()) else {
                continue;
            };
            let mut values = Values::new(*entry);
            function.blocks[block]
                .iter()
                .for_each(|step| values.apply(step));
            for &next in successors {
                let known = entries[next].as_deref();
                let met = meet(
                    known.unwrap_or(&values.contents),
                    &values.contents,
                    wanted(next),
                );
                if known != Some(&met) {
                    entries[next] = Some(Box::new(met));
                    pending.insert(next);
                }
            }
        }
        entries
            .iter()
            .filter_map(|(block, entry)| Some((block, Values::new(**entry.as_ref()?))))
            .collect()
    }

    fn new(contents: Contents) -> Values {
        Values {
            contents,
            computed: FxHashMap::default(),
            next_number: Cell::COUNT as u32,
        }
    }

    pub fn get(&self, cell: impl Into<Cell>) -> Value {
        self.contents[cell.into().index()]
    }

    /// The registers that hold a value.
    pub fn holders(&self, identity: Identity) -> impl Iterator<Item = Reg> {
        Reg::all().filter(move |&reg| self.get(reg).identity == identity)
    }

    /// Whether the test holds, as a flag.
    pub fn outcome(&self, test: Test) -> Bits {
        match test {
            Test::Bit { r, bit, set: true } => self.get(r).bits.bit(bit),
            Test::Bit { r, bit, set: false } => self.get(r).bits.inverted().bit(bit),
            Test::Equal(a, b) if self.get(a).identity == self.get(b).identity => Bits::ONE,
            Test::Equal(a, b) => self.get(a).bits.xor(self.get(b).bits).is_zero(),
            Test::PortBit { .. } => Bits::UNKNOWN_FLAG,
        }
    }

    /// Moves along the edge that a branch on this flag takes.
    pub fn assume(&mut self, flag: Flag, is_set: bool) {
        self.contents[Cell::from(flag).index()] = Value::constant(is_set.into());
    }

    /// Moves past a step.
    pub fn apply(&mut self, step: &Step) {
        for (cell, mut new) in self.results(&step.action) {
            let old = self.get(cell);
            if step.skip.is_some() && new.identity != old.identity {
                new = self.fresh(new.bits.meet(old.bits));
            }
            self.contents[cell.index()] = new;
        }
    }

    /// Whether these comparisons, one after the other, would leave the `wanted` flags as they are.
    pub fn would_keep_flags(&mut self, comparisons: &[Step], wanted: Cells) -> bool {
        let before = self.contents;
        comparisons.iter().for_each(|step| self.apply(step));
        let after = std::mem::replace(&mut self.contents, before);
        wanted
            .iter()
            .all(|cell| before[cell.index()].identity == after[cell.index()].identity)
    }

    /// The value of each cell that an action writes, if it is not skipped.
    pub fn results(&mut self, action: &Action) -> Vec<(Cell, Value)> {
        let mut results = match *action {
            Action::Instruction {
                instruction,
                symbol,
                ..
            } => self.evaluate(instruction, symbol),
            Action::Transfer { to, from } => vec![(to, self.get(from))],
            _ => Vec::new(),
        };
        let known: Cells = results.iter().map(|&(cell, _)| cell).collect();
        let writes = action.writes();
        for cell in (writes - known).iter() {
            results.push((cell, self.fresh(any_bits(cell))));
        }
        results.retain(|&(cell, _)| writes.overlaps(cell));
        results
    }

    fn evaluate(&mut self, instruction: Instruction, symbol: Option<Symbol>) -> Vec<(Cell, Value)> {
        match instruction {
            Instruction::Binary { op, d, r } => self.binary(op, d, self.get(r)),
            Instruction::Immediate { op, d, k } => {
                let symbolic = |symbol| Value {
                    identity: Identity::Symbol(symbol),
                    bits: Bits::UNKNOWN,
                };
                self.binary(
                    ImmediateOp::with_register(op),
                    d,
                    symbol.map_or(Value::constant(k), symbolic),
                )
            }
            Instruction::Unary { op, d } => self.unary(op, d),
            Instruction::Movw { d, r } => {
                vec![
                    (d.low().into(), self.get(r.low())),
                    (d.high().into(), self.get(r.high())),
                ]
            }
            Instruction::SetFlag { flag, value } => {
                vec![(flag.into(), Value::constant(value.into()))]
            }
            Instruction::Bst { r, bit } => {
                vec![(Flag::T.into(), self.fresh(self.get(r).bits.bit(bit)))]
            }
            Instruction::Bld { d, bit } => {
                let others = self.get(d).bits.and(Bits::exactly(!(1 << bit)));
                vec![(
                    d.into(),
                    self.fresh(others.or(self.get(Flag::T).bits.shuffle(|t| t << bit))),
                )]
            }
            _ => Vec::new(),
        }
    }

    fn binary(&mut self, op: BinaryOp, d: Reg, mut b: Value) -> Vec<(Cell, Value)> {
        use BinaryOp::*;
        let mut a = self.get(d);
        if op.cancels() && a.identity == b.identity {
            (a, b) = (Value::ZERO, Value::ZERO);
        }
        let carry = if matches!(op, Adc | Sbc | Cpc) {
            self.get(Flag::C)
        } else {
            Value::ZERO
        };
        let (family, bits, carry_out) = match op {
            Mov => return vec![(d.into(), b)],
            And => (And, a.bits.and(b.bits), Bits::ZERO),
            Or => (Or, a.bits.or(b.bits), Bits::ZERO),
            Eor => (Eor, a.bits.xor(b.bits), Bits::ZERO),
            Add | Adc if a.identity == b.identity => (
                Add,
                a.bits.shuffle(|x| x << 1).or(carry.bits),
                a.bits.bit(7),
            ),
            Add | Adc => {
                let (sum, carry) = a.bits.sum(b.bits, carry.bits);
                (Add, sum, carry)
            }
            Sub | Sbc | Cp | Cpc => {
                let (difference, borrow) = a.bits.difference(b.bits, carry.bits);
                (Sub, difference, borrow)
            }
        };
        let inputs = [a, b, carry];
        let changes_nothing = match family {
            And | Or if a.identity == b.identity => true,
            And => b == Value::constant(0xff),
            _ => b == Value::ZERO && carry == Value::ZERO,
        };
        let result = if changes_nothing {
            a
        } else {
            self.derive(Operation::Binary(family), inputs, bits)
        };
        let mut results = self.result_with_flags(d, result, matches!(op, Sbc | Cpc));
        if matches!(family, Add | Sub) {
            let carry_out = match changes_nothing {
                true => Value::ZERO,
                false => self.derive(Operation::Carry(family), inputs, carry_out),
            };
            results.push((Flag::C.into(), carry_out));
            // Each flag is compared only with itself, so these can share an identity.
            let others = self.derive(Operation::OtherFlags(family), inputs, Bits::UNKNOWN_FLAG);
            results.extend([Flag::V, Flag::S, Flag::H].map(|flag| (flag.into(), others)));
        }
        results
    }

    fn unary(&mut self, op: UnaryOp, d: Reg) -> Vec<(Cell, Value)> {
        let a = self.get(d);
        let carry = if op == UnaryOp::Ror {
            self.get(Flag::C)
        } else {
            Value::ZERO
        };
        let (bits, carry_out) = match op {
            UnaryOp::Com => (a.bits.inverted(), Bits::ONE),
            UnaryOp::Neg => Bits::ZERO.difference(a.bits, Bits::ZERO),
            UnaryOp::Inc => a.bits.sum(Bits::ONE, Bits::ZERO),
            UnaryOp::Dec => a.bits.difference(Bits::ONE, Bits::ZERO),
            UnaryOp::Swap => (a.bits.shuffle(|x| x.rotate_left(4)), Bits::ZERO),
            UnaryOp::Asr => (a.bits.shuffle(|x| x >> 1 | x & 0x80), a.bits.bit(0)),
            UnaryOp::Lsr | UnaryOp::Ror => (
                a.bits
                    .shuffle(|x| x >> 1)
                    .or(carry.bits.shuffle(|c| c << 7)),
                a.bits.bit(0),
            ),
        };
        let result = self.derive(Operation::Unary(op), [a, Value::ZERO, carry], bits);
        let mut results = self.result_with_flags(d, result, false);
        results.push((Flag::C.into(), self.fresh(carry_out)));
        results
    }

    /// Z and N depend on the result alone, which shows a later comparison with zero to be needless.
    fn result_with_flags(&mut self, d: Reg, result: Value, continues: bool) -> Vec<(Cell, Value)> {
        let before = if continues {
            self.get(Flag::Z)
        } else {
            Value::constant(1)
        };
        let is_zero = result.bits.is_zero().and(before.bits);
        let z = self.derive(Operation::IsZero, [result, before, Value::ZERO], is_zero);
        let n = self.derive(
            Operation::Sign,
            [result, Value::ZERO, Value::ZERO],
            result.bits.bit(7),
        );
        let mut results = Vec::with_capacity(1 + Flag::ALL.len());
        results.extend([(d.into(), result), (Flag::Z.into(), z), (Flag::N.into(), n)]);
        results
    }

    fn derive(&mut self, operation: Operation, inputs: [Value; 3], bits: Bits) -> Value {
        let inputs = inputs.map(|input| input.identity);
        if let Some(number) = bits.constant()
            && inputs
                .iter()
                .all(|input| matches!(input, Identity::Constant(_)))
        {
            return Value::constant(number);
        }
        if self.computed.len() == MOST_REMEMBERED {
            self.computed.clear();
        }
        let unused = self.fresh(bits).identity;
        Value {
            identity: *self.computed.entry((operation, inputs)).or_insert(unused),
            bits,
        }
    }

    fn fresh(&mut self, bits: Bits) -> Value {
        self.next_number += 1;
        Value {
            identity: Identity::Numbered(self.next_number),
            bits,
        }
    }
}

fn any_bits(cell: Cell) -> Bits {
    if Cells::FLAGS.overlaps(cell) {
        Bits::UNKNOWN_FLAG
    } else {
        Bits::UNKNOWN
    }
}

/// A different value in each cell, numbered as the cell is.
fn unknown() -> Contents {
    let mut contents = std::array::from_fn(|index| Value {
        identity: Identity::Numbered(index as u32),
        bits: Bits::UNKNOWN,
    });
    for flag in Cells::from(Locations::FLAGS).iter() {
        contents[flag.index()].bits = any_bits(flag);
    }
    contents
}

/// What holds for the live cells in both. Equal values take the number of the first cell to hold one.
fn meet(a: &Contents, b: &Contents, live: Cells) -> Contents {
    let mut met = unknown();
    let key = |identity| match identity {
        Identity::Constant(number) => u32::from(number) << 2,
        Identity::Symbol(Symbol(number)) => number << 2 | 1,
        Identity::Numbered(number) => number << 2 | 2,
    };
    let (mut firsts, mut count) = ([(0, 0); Cell::COUNT], 0);
    for cell in live.iter() {
        let identity = match (a[cell.index()].identity, b[cell.index()].identity) {
            (same @ (Identity::Constant(_) | Identity::Symbol(_)), other) if same == other => same,
            (one, other) => {
                let both = u64::from(key(one)) << 32 | u64::from(key(other));
                firsts[count] = (both, cell.index() as u32);
                count += 1;
                Identity::Numbered(firsts.iter().find(|it| it.0 == both).map_or(0, |it| it.1))
            }
        };
        met[cell.index()] = Value {
            identity,
            bits: a[cell.index()].bits.meet(b[cell.index()].bits),
        };
    }
    met
}
