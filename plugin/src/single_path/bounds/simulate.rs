//! Hands a loop to [`takt_trip_count`], which finds the bounds that ScalarEvolution cannot.
//!
//! Only the values that the loop's branches depend on are lifted. Whatever the library has no
//! operation for becomes an unknown with the range that LLVM knows. A pointer is lifted as if its
//! object lay in the middle of memory, so it can only be compared with another into that object.

use std::collections::HashMap;

use takt_flow::{LoopId, Node};
use takt_trip_count::{self as plain, Binary, Bits, Interval, Loop, Operation, Relation, Sign};

use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Module, Opcode, Predicate, Value};
use crate::facts;
use crate::single_path::cfg::incoming_from;
use crate::single_path::normal_form::Body;
use crate::single_path::secrecy::objects;

/// A larger loop would use up the library's allowance of work before it gave a bound.
const MOST_BLOCKS: usize = 200;
const MOST_VALUES: usize = 400;
/// How far the computation of a value from before the loop is followed.
const DEEPEST_OUTSIDE: usize = 4;
/// How many of the tests that lead to the loop are taken into account.
const NEAREST_TESTS: usize = 3;

/// How often the header can run each time that the loop is entered, if that is at most `limit`.
/// With it comes the last node that the last of those runs may reach.
pub fn header_runs<'m>(
    body: &Body<'m>,
    id: LoopId,
    analyses: &Analyses<'m>,
    limit: u32,
) -> Option<(u32, Node)> {
    let shape = &body.shape;
    let frame = shape.frame(id);
    let mut nodes = Some(&shape.loops[id].nodes)
        .filter(|it| it.len() <= MOST_BLOCKS)?
        .clone();
    nodes.push(frame.preheader);
    nodes.sort_by_key(|&node| shape.position(node));
    let blocks: Vec<Block> = nodes.iter().map(|&node| body.blocks[node]).collect();
    let mut lifter = Lifter {
        module: body.function.module(),
        analyses,
        header: body.blocks[frame.header],
        index: blocks
            .iter()
            .enumerate()
            .map(|(index, &block)| (block, index))
            .collect(),
        program: Loop::with_blocks(blocks.len()),
        lifted: HashMap::new(),
        visited: 0,
        phis: Vec::new(),
    };
    // The exits go first, since the library relates only the first values to each other.
    let leaves = |block: &Block<'m>| block.successors().contains(&body.blocks[frame.exit]);
    let (exiting, others): (Vec<_>, Vec<_>) = blocks.iter().copied().partition(leaves);
    exiting
        .iter()
        .chain(&others)
        .for_each(|&block| lifter.add_edges(block));
    lifter.add_moves(&blocks);
    let above = |&node: &Node| {
        shape
            .dominator(node)
            .or_else(|| Some(shape.frame(shape.loops.innermost(node)?).preheader))
    };
    let dominators = std::iter::successors(Some(frame.preheader), above).take(MOST_BLOCKS);
    let tests = dominators.filter_map(|node| entry_test(body.blocks[node]));
    tests
        .take(NEAREST_TESTS)
        .for_each(|(test, outcome)| lifter.assume(test, outcome));
    let runs = plain::max_runs(&lifter.program, limit)?;
    Some((runs.header, nodes[runs.last_block]))
}

/// The condition that alone leads to `block`, and its value there.
fn entry_test(block: Block<'_>) -> Option<(Value<'_>, bool)> {
    let [from] = block.predecessors()[..] else {
        return None;
    };
    let test = from
        .terminator()
        .condition()
        .filter(|_| from.terminator().is(Opcode::Br))?;
    Some((test, from.successors()[0] == block))
}

struct Lifter<'a, 'm> {
    module: Module<'m>,
    analyses: &'a Analyses<'m>,
    header: Block<'m>,
    index: HashMap<Block<'m>, usize>,
    program: Loop,
    lifted: HashMap<Value<'m>, plain::Value>,
    visited: usize,
    phis: Vec<(Value<'m>, plain::Value)>,
}

/// Where a value is being lifted to.
#[derive(Clone, Copy)]
struct Place {
    block: usize,
    depth_outside: usize,
}

impl Place {
    fn block(block: usize) -> Self {
        Self {
            block,
            depth_outside: 0,
        }
    }
}

impl<'m> Lifter<'_, 'm> {
    fn add_edges(&mut self, block: Block<'m>) {
        let (from, terminator) = (self.index[&block], block.terminator());
        let tested = terminator
            .condition()
            .and_then(|it| self.value(it, Place::block(from)));
        let cases: Vec<Option<u64>> = match terminator.opcode() {
            Some(Opcode::Switch) => {
                let cases = terminator
                    .cases()
                    .into_iter()
                    .map(|it| Some(it.as_unsigned()? as u64));
                [None].into_iter().chain(cases).collect()
            }
            _ => vec![Some(1), Some(0)],
        };
        for (successor, case) in block.successors().into_iter().zip(cases) {
            if let Some(&to) = self
                .index
                .get(&successor)
                .filter(|&&to| to > from || to == Loop::HEADER)
            {
                let edge = plain::Edge {
                    to,
                    guard: tested.zip(case),
                    moves: Vec::new(),
                };
                self.program.blocks[from].edges.push(edge);
            }
        }
    }

    fn add_moves(&mut self, blocks: &[Block<'m>]) {
        let mut done = 0;
        while let Some(&(phi, lifted)) = self.phis.get(done) {
            done += 1;
            let to = self.index[&phi.block()];
            for (from, &block) in blocks.iter().enumerate() {
                if self.program.blocks[from]
                    .edges
                    .iter()
                    .all(|edge| edge.to != to)
                {
                    continue;
                }
                let source = self.value(incoming_from(phi, block), Place::block(from));
                let edges = self.program.blocks[from]
                    .edges
                    .iter_mut()
                    .filter(|edge| edge.to == to);
                edges.for_each(|edge| {
                    edge.moves
                        .push((lifted, source.expect("it has the phi's type")))
                });
            }
        }
    }

    fn assume(&mut self, test: Value<'m>, outcome: bool) {
        let place = Place::block(Loop::PREHEADER);
        let test = self.value(test, place).expect("it has one bit");
        self.define(
            place,
            1,
            Operation::Within(Sign::Unsigned, test, Interval::point(outcome.into())),
        );
    }

    fn width(&self, value: Value<'m>) -> Option<u32> {
        let ty = value
            .ty()
            .address_space()
            .map_or(value.ty(), |_| self.module.address_int());
        ty.bits().filter(|&bits| bits <= 64)
    }

    /// `None` if it is no integer or pointer of up to 64 bits.
    fn value(&mut self, value: Value<'m>, user: Place) -> Option<plain::Value> {
        let width = self.width(value)?;
        if let Some(number) = value.as_unsigned() {
            return Some(self.program.constant(user.block, width, number as u64));
        }
        if let Some(&known) = self.lifted.get(&value) {
            return Some(known);
        }
        let home = value
            .is_instruction()
            .then(|| self.index.get(&value.block()))
            .flatten();
        let place = match home {
            Some(&block) if block != Loop::PREHEADER => Place::block(block),
            _ => Place {
                block: Loop::PREHEADER,
                depth_outside: user.depth_outside + 1,
            },
        };
        let is_affordable = place.depth_outside <= DEEPEST_OUTSIDE && self.visited < MOST_VALUES;
        self.visited += 1;
        let operation = is_affordable
            .then(|| self.operation(value, width, place))
            .flatten();
        let lifted = match operation {
            Some(operation) => {
                let computed = self.program.define(place.block, width, operation);
                self.phis
                    .extend((operation == Operation::Phi).then_some((value, computed)));
                match self
                    .range(value, width)
                    .filter(|_| place.block == Loop::PREHEADER)
                {
                    Some((sign, range)) => {
                        self.define(place, width, Operation::Within(sign, computed, range))
                    }
                    None => computed,
                }
            }
            None => {
                let range = self
                    .range(value, width)
                    .map_or(Sign::Unsigned.window(width), |it| it.1);
                let known = value
                    .ty()
                    .bits()
                    .map(|_| self.module.known_bits(value))
                    .unwrap_or_default();
                let bits = Bits {
                    zero: known.zero & u64::MAX >> (64 - width),
                    one: known.one,
                };
                self.define(place, width, Operation::Unknown(range, bits))
            }
        };
        self.lifted.insert(value, lifted);
        Some(lifted)
    }

    /// The narrower reading of what LLVM knows while the loop runs, if it knows anything.
    fn range(&self, value: Value<'m>, width: u32) -> Option<(Sign, Interval)> {
        value.ty().bits()?;
        let range = self.analyses.scev(value)?.at_entry(self.header).range()?;
        let unsigned = Interval::new(range.unsigned_min.into(), range.unsigned_max.into())?;
        let signed = Interval::new(range.signed_min.into(), range.signed_max.into())?;
        let readings = [(Sign::Unsigned, unsigned), (Sign::Signed, signed)].into_iter();
        readings
            .min_by_key(|(_, it)| it.span())
            .filter(|(sign, it)| *it != sign.window(width))
    }

    fn define(&mut self, place: Place, width: u32, operation: Operation) -> plain::Value {
        self.program.define(place.block, width, operation)
    }

    fn operation(&mut self, value: Value<'m>, width: u32, place: Place) -> Option<Operation> {
        use Opcode::*;
        if value.ty().address_space().is_some() && !value.is(Phi) && !value.is(Select) {
            return self.offset(value, width, place);
        }
        let opcode = value.opcode()?;
        if opcode == ICmp && !self.are_comparable(value.operand(0), value.operand(1)) {
            return None;
        }
        let mut operand = |index| self.value(value.operand(index), place);
        Some(match opcode {
            Phi => {
                let is_inner_header = value.incoming().iter().any(|(_, from)| {
                    place.block != Loop::HEADER && self.index.get(from) >= Some(&place.block)
                });
                (place.block != Loop::PREHEADER && !is_inner_header).then_some(Operation::Phi)?
            }
            ICmp => {
                let (relation, swapped) = relation(value.predicate()?);
                let (a, b) = (operand(swapped.into())?, operand((!swapped).into())?);
                Operation::Compare(relation, a, b)
            }
            Select => Operation::Select(operand(0)?, operand(1)?, operand(2)?),
            ZExt => Operation::Extend(Sign::Unsigned, operand(0)?),
            SExt => Operation::Extend(Sign::Signed, operand(0)?),
            Trunc | Freeze => Operation::Truncate(operand(0)?),
            Call if facts::public_operand(value).is_some() => Operation::Truncate(operand(0)?),
            Call => self.choice(value, width, place)?,
            _ => Operation::Binary(binary(opcode)?, operand(0)?, operand(1)?),
        })
    }

    fn are_comparable(&self, a: Value<'m>, b: Value<'m>) -> bool {
        let changes = |it: Value<'m>| {
            it.is_instruction() && self.index.get(&it.block()) > Some(&Loop::PREHEADER)
        };
        a.ty().bits().is_some()
            || matches!(objects(a)[..], [object] if objects(b) == [object] && !changes(object))
    }

    fn offset(&mut self, address: Value<'m>, width: u32, place: Place) -> Option<Operation> {
        if address.underlying_object() == address {
            return Some(Operation::Unknown(
                Interval::point(1 << (width - 1)),
                Bits::ANY,
            ));
        }
        let (base, bytes) = self.module.base_and_offset(address);
        if base != address {
            let bytes = self.program.constant(place.block, width, bytes as u64);
            return Some(Operation::Binary(
                Binary::Add,
                self.value(base, place)?,
                bytes,
            ));
        }
        let stride = address.element_stride()?;
        let (base, index) = (
            self.value(address.operand(0), place)?,
            self.value(address.operand(1), place)?,
        );
        let stride = self.program.constant(place.block, width, stride);
        let bytes = (self.program.width(index) == width).then_some(Operation::Binary(
            Binary::Multiply,
            index,
            stride,
        ))?;
        Some(Operation::Binary(
            Binary::Add,
            base,
            self.define(place, width, bytes),
        ))
    }

    /// The intrinsics that choose between two values.
    fn choice(&mut self, call: Value<'m>, width: u32, place: Place) -> Option<Operation> {
        let name = call.intrinsic()?.strip_prefix("llvm.")?;
        let sign = match name {
            "umin" | "umax" | "usub.sat" => Sign::Unsigned,
            "smin" | "smax" | "abs" => Sign::Signed,
            _ => return None,
        };
        let a = self.value(call.operand(0), place)?;
        let zero = self.program.constant(place.block, width, 0);
        let b = if name == "abs" {
            zero
        } else {
            self.value(call.operand(1), place)?
        };
        let mut difference =
            |x, y| self.define(place, width, Operation::Binary(Binary::Subtract, x, y));
        let (if_less, otherwise) = match name {
            "umin" | "smin" => (a, b),
            "umax" | "smax" => (b, a),
            "abs" => (difference(zero, a), a),
            _ => (zero, difference(a, b)),
        };
        let is_less = self.define(place, 1, Operation::Compare(Relation::Less(sign), a, b));
        Some(Operation::Select(is_less, if_less, otherwise))
    }
}

/// Also says whether the operands change places.
fn relation(predicate: Predicate) -> (Relation, bool) {
    use Predicate::*;
    let sign = if matches!(predicate, Slt | Sle | Sgt | Sge) {
        Sign::Signed
    } else {
        Sign::Unsigned
    };
    let relation = match predicate {
        Eq => Relation::Equal,
        Ne => Relation::Unequal,
        Ult | Ugt | Slt | Sgt => Relation::Less(sign),
        Ule | Uge | Sle | Sge => Relation::LessOrEqual(sign),
    };
    (relation, matches!(predicate, Ugt | Uge | Sgt | Sge))
}

fn binary(opcode: Opcode) -> Option<Binary> {
    Some(match opcode {
        Opcode::Add => Binary::Add,
        Opcode::Sub => Binary::Subtract,
        Opcode::Mul => Binary::Multiply,
        Opcode::UDiv => Binary::Divide(Sign::Unsigned),
        Opcode::SDiv => Binary::Divide(Sign::Signed),
        Opcode::URem => Binary::Remainder(Sign::Unsigned),
        Opcode::SRem => Binary::Remainder(Sign::Signed),
        Opcode::Shl => Binary::ShiftLeft,
        Opcode::LShr => Binary::ShiftRight(Sign::Unsigned),
        Opcode::AShr => Binary::ShiftRight(Sign::Signed),
        Opcode::And => Binary::And,
        Opcode::Or => Binary::Or,
        Opcode::Xor => Binary::Xor,
        _ => return None,
    })
}
