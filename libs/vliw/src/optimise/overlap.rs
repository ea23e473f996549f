//! Gives a counted loop a second version, for when a test at its entry shows that no iteration touches what another writes.
//!
//! That frees work in place, such as an FFT's, where only the run knows how far apart the addresses are.

use takt_vliw_machine::Opcode::{self, *};
use takt_vliw_machine::Shape;

use super::simple_loop::{SimpleLoop, Steps};
use crate::fabric::Totals;
use crate::ir::linear::{Forms, Linear};
use crate::ir::{Block, Edge, End, Function, Immediate, Iteration, Operand, Operation, Renaming};
use crate::modulo::body::Body;

const MOST_PAIRS: usize = 12;
/// The product of these cannot wrap. Nor can the reach of a stream that is accessed in every iteration.
const MOST_TRIPS: i32 = 1 << 20;
const LONGEST_STEP: u32 = 1 << 9;

/// Accesses that are a constant apart, and step evenly.
struct Stream {
    /// The lowest byte.
    address: Linear,
    bytes: i32,
    step: Linear,
    members: Vec<usize>,
    is_written: bool,
}

fn streams(body: &Block, forms: &Forms) -> Vec<Stream> {
    let (steps, mut streams) = (Steps::of(body, forms), Vec::<Stream>::new());
    for (index, operation) in body.operations.iter().enumerate() {
        let (Shape::Load(size) | Shape::Store(size), Some(address)) =
            (operation.opcode.shape(), forms.address(operation))
        else {
            continue;
        };
        let Some(step) = steps.of_form(&address) else {
            continue;
        };
        let (start, size) = (address.constant.offset, size as i32);
        let is_near = |it: &&mut Stream| {
            it.address.terms == address.terms
                && it.address.constant.symbol == address.constant.symbol
                && it.address.constant.offset.abs_diff(start) < 1 << 16
        };
        let Some(stream) = streams.iter_mut().find(is_near) else {
            streams.push(Stream {
                address,
                bytes: size,
                step,
                members: vec![index],
                is_written: operation.is_store(),
            });
            continue;
        };
        let gap = start.wrapping_sub(stream.address.constant.offset);
        stream.address.constant = stream.address.constant.shifted(gap.min(0));
        stream.bytes = stream.bytes.max(gap + size) - gap.min(0);
        stream.members.push(index);
        stream.is_written |= operation.is_store();
    }
    streams.retain(|stream| {
        let is_certain = stream
            .members
            .iter()
            .map(|&it| &body.operations[it])
            .any(|it| it.guard.is_none() && !it.is_harmless());
        match stream.step.as_number().map(i32::unsigned_abs) {
            Some(step) => {
                (is_certain || step <= LONGEST_STEP)
                    && (!stream.is_written || step >= stream.bytes as u32)
            }
            None => is_certain,
        }
    });
    streams
}

/// Computes, ahead of the loop, whether streams meet.
struct Test<'a> {
    function: &'a mut Function,
    the_loop: SimpleLoop,
    back_edges: Operand,
}

impl Test<'_> {
    fn compute(&mut self, opcode: Opcode, left: Operand, right: Operand) -> Operand {
        self.the_loop
            .prepare_value(self.function, opcode, &[left, right])
    }

    fn add(&mut self, operand: Operand, number: i32) -> Operand {
        self.compute(Add, operand, Operand::number(number))
    }

    /// The length of a step, and the part of that which is downward.
    fn stride(&mut self, stream: &Stream) -> [Operand; 2] {
        let step = self.the_loop.prepare_form(self.function, &stream.step);
        let sign = self.compute(Sra, step, Operand::number(31));
        let flipped = self.compute(Xor, step, sign);
        let length = self.compute(Sub, flipped, sign);
        [length, self.compute(And, length, sign)]
    }

    fn meets_itself(&mut self, stream: &Stream) -> Operand {
        let [length, _] = self.stride(stream);
        self.compute(Sltu, length, Operand::number(stream.bytes))
    }

    /// How far the second starts above the first.
    fn gap(&mut self, one: &Stream, other: &Stream) -> Operand {
        let mut addresses = [one.address.clone(), other.address.clone()];
        if one.address.constant.symbol == other.address.constant.symbol {
            addresses.iter_mut().for_each(|it| {
                it.constant = Immediate {
                    symbol: None,
                    ..it.constant
                }
            });
        }
        let [one, other] = addresses.map(|it| self.the_loop.prepare_form(self.function, &it));
        self.compute(Sub, other, one)
    }

    fn meet(&mut self, one: &Stream, other: &Stream) -> Operand {
        let (strides, gap, bytes) = (
            [one, other].map(|it| self.stride(it)),
            self.gap(one, other),
            one.bytes + other.bytes,
        );
        let [[one_reach, one_down], [other_reach, other_down]] =
            strides.map(|it| it.map(|it| self.compute(Mul, it, self.back_edges)));
        let lead = if one.step == other.step {
            Operand::ZERO
        } else {
            self.compute(Sub, one_down, other_down)
        };
        // The other's last byte, from the first's lowest.
        let end = self.add(other_reach, other.bytes - 1);
        let end = self.compute(Add, end, lead);
        let end = self.compute(Add, end, gap);
        let reach = self.compute(Add, one_reach, other_reach);
        let reach = self.add(reach, bytes - 1);
        let ranges_meet = self.compute(Sltu, end, reach);
        let fits_step = one
            .step
            .as_number()
            .is_none_or(|it| 2 * i64::from(it).abs() >= bytes.into());
        if one.step != other.step || !fits_step {
            return ranges_meet;
        }
        // Even so, both may keep within one step.
        let length = strides[0][0];
        let place = self.add(length, -one.bytes);
        let place = self.compute(Add, place, gap);
        let room = self.compute(Add, length, length);
        let room = self.add(room, -bytes);
        let is_beyond = self.compute(Sltu, room, place);
        self.compute(And, ranges_meet, is_beyond)
    }
}

/// The likely cycles for an iteration. A recurrence seldom has the units and the cluster that it wants.
fn pace(function: &Function, block: &Block, forms: &Forms, totals: &Totals) -> f32 {
    let body = Body::of(function, block, forms, &totals.latencies);
    totals
        .cycles_for(body.work().map(|it| it.opcode))
        .max(1.5 * body.recurrence_bound() as f32)
}

pub fn run(function: &mut Function, the_loop: SimpleLoop, forms: &Forms, totals: &Totals) {
    let mut block = function.blocks[the_loop.body].clone();
    let Some(counter) = the_loop
        .counter(function)
        .filter(|_| block.operations.len() <= super::unroll::MOST_OPERATIONS)
    else {
        return;
    };
    let streams = streams(&block, forms);
    let classes = |stream: &Stream| {
        Vec::from_iter(
            stream
                .members
                .iter()
                .filter_map(|&it| Some(block.operations[it].access?.class)),
        )
    };
    let may_meet = |&(one, other): &(&Stream, &Stream)| {
        let theirs = classes(other);
        (one.is_written || other.is_written)
            && classes(one)
                .iter()
                .any(|&own| theirs.iter().any(|&it| function.classes_may_alias(own, it)))
    };
    let pairs = streams
        .iter()
        .enumerate()
        .flat_map(|(index, one)| streams[..index].iter().map(move |it| (it, one)));
    let pairs = Vec::from_iter(pairs.filter(may_meet).take(MOST_PAIRS + 1));
    let is_tested = |stream: &&Stream| {
        stream.is_written
            || pairs
                .iter()
                .any(|it| [it.0, it.1].iter().any(|it| it.members == stream.members))
    };
    let unsure = Vec::from_iter(
        streams
            .iter()
            .filter(|it| it.step.as_number().is_none())
            .filter(is_tested),
    );
    if pairs.len() > MOST_PAIRS || pairs.len() + unsure.len() == 0 {
        return;
    }

    let (before, mark) = (pace(function, &block, forms, totals), function.new_value());
    block.iterations = Some(mark);
    for &index in streams.iter().flat_map(|it| &it.members) {
        block.operations[index].iteration = Some(Iteration { mark, number: 0 });
    }
    let gain = before - pace(function, &block, forms, totals);
    let cost = 8.0 + (7 * pairs.len() + 2 * unsure.len()) as f32 / totals.issue as f32;
    let (least_trips, starts) = ((1.0 + cost / gain).ceil() as i32, the_loop.starts(function));
    if gain < 0.15 * before
        || starts[counter]
            .as_number()
            .is_some_and(|it| it < least_trips)
    {
        return;
    }

    let leave_if = |function: &mut Function, opcode, operands, is_seldom_taken| {
        let branch = Operation::branch(
            opcode,
            operands,
            Edge::new(the_loop.body, starts.iter().copied()),
        );
        function.blocks[the_loop.preheader]
            .operations
            .push(Operation {
                is_seldom_taken,
                ..branch
            });
    };
    leave_if(
        function,
        Bltu,
        [starts[counter], Operand::number(least_trips)],
        false,
    );
    let mut test = Test {
        function,
        the_loop,
        back_edges: Operand::ZERO,
    };
    test.back_edges = test.add(starts[counter], -1);
    let mut failures = Vec::from_iter(unsure.iter().map(|it| test.meets_itself(it)));
    failures.extend(pairs.iter().map(|it| test.meet(it.0, it.1)));
    let too_long = test.compute(Sltu, Operand::number(MOST_TRIPS), starts[counter]);
    let fails = failures
        .into_iter()
        .fold(too_long, |any, it| test.compute(Or, any, it));
    leave_if(function, Bne, [fails, Operand::ZERO], true);

    let (mut renaming, parameters) = (Renaming::default(), function.new_values(starts.len()));
    block
        .parameters
        .iter()
        .zip(&parameters)
        .for_each(|(&old, &new)| renaming.set(old, new));
    let body = function.blocks.next_key();
    let operations = Vec::from_iter(
        block
            .operations
            .iter()
            .map(|it| renaming.copy(function, it)),
    );
    let end = End::Jump(Edge::new(
        body,
        block.end.operands().map(|it| renaming.of(it)),
    ));
    function.blocks.push(Block {
        parameters,
        operations,
        end,
        ..block
    });
    function.blocks[the_loop.preheader].end = End::Jump(Edge::new(body, starts.iter().copied()));
    let slow = &mut function.blocks[the_loop.body];
    slow.trips = slow.trips.or(Some((least_trips as u32 / 2).clamp(2, 7)));
}
