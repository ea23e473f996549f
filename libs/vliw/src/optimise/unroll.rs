//! Unrolls counted loops, so that their overhead is spread and each cluster can have iterations of its own.

use takt_vliw_machine::Opcode::{self, *};

use super::simple_loop::SimpleLoop;
use super::trees::is_associative;
use crate::fabric::Totals;
use crate::ir::linear::Forms;
use crate::ir::{Block, Edge, End, Function, Operand, Operation, Renaming, Value};
use crate::modulo::body::Body;

pub const MOST_OPERATIONS: usize = 520;

pub fn run(function: &mut Function, the_loop: SimpleLoop, forms: &Forms, totals: &Totals) {
    let Some(counter) = the_loop
        .counter(function)
        .filter(|_| function.blocks[the_loop.body].extra_copies == 0)
    else {
        return;
    };
    let trips = the_loop.starts(function)[counter]
        .as_number()
        .map(|it| it as u32)
        .filter(|&it| it != 0);
    let body = &mut function.blocks[the_loop.body];
    (body.trips, body.is_counted) = (trips.or(body.trips), trips.is_some());
    let sums = sums(&function.blocks[the_loop.body]);
    let factor = choose_factor(function, the_loop, forms, totals, trips);
    if factor > 1 {
        unroll(function, the_loop, counter, factor, &sums);
    }
}

fn choose_factor(
    function: &Function,
    the_loop: SimpleLoop,
    forms: &Forms,
    totals: &Totals,
    trips: Option<u32>,
) -> u32 {
    /// A kernel this long hides its counters, and loses little by ending on a whole cycle.
    const WANTED_CYCLES: f32 = 24.0;
    let block = &function.blocks[the_loop.body];
    if 2 * block.operations.len() > MOST_OPERATIONS {
        return 1;
    }
    let body = Body::of(function, block, forms, &totals.latencies);
    let work = totals.cycles_for(body.work().map(|it| it.opcode));
    let (overhead, recurrence) = (
        totals
            .cycles_for(block.operations.iter().map(|it| it.opcode))
            .ceil(),
        body.recurrence_bound() as f32,
    );
    if recurrence > 1.0 && recurrence >= 1.25 * overhead {
        return 1;
    }
    let fits = |factor: u32| factor as usize * block.operations.len() <= MOST_OPERATIONS;
    // Neighbours share values, which need no transfer while they share a cluster.
    let is_long =
        |factor: u32| 2.0 * recurrence <= overhead && trips.is_some_and(|it| it >= 12 * factor);
    let is_enough = |factor: u32| {
        factor >= 4
            && factor as f32 * work >= WANTED_CYCLES * if is_long(factor) { 2.0 } else { 1.0 }
    };
    let longest = match (trips, block.trips) {
        (Some(_), _) => 64,
        (None, Some(likely)) => {
            if likely >= 8 {
                4
            } else {
                1
            }
        }
        (None, None) => 16,
    };
    let wanted = (1..)
        .map(|it| 1 << it)
        .take_while(|&it| it <= longest && fits(it) && !is_enough(it / 2))
        .last()
        .unwrap_or(1);
    let Some(trips) = trips else { return wanted };
    if trips <= 2 * wanted && fits(trips) {
        return trips;
    }
    // What is left over runs without the gain.
    let cost = |factor: u32| {
        (trips / factor) as f32 * (factor as f32 * work + 2.0)
            + (trips % factor) as f32 * (work + 2.0)
    };
    let factors = (1..=wanted.min(trips)).filter(|&it| it % 4 == 0 || it < 4);
    factors
        .min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
        .unwrap_or(1)
}

/// The parameters that only gather a total, by their positions, with the operation.
fn sums(body: &Block) -> Vec<(usize, Opcode)> {
    let (uses, nexts) = (
        Vec::from_iter(body.operations.iter().flat_map(Operation::reads)),
        Vec::from_iter(body.end.operands()),
    );
    let sum = |position: usize| {
        let (mut value, mut opcode, mut varies) = (body.parameters[position], None, false);
        while nexts[position] != value.into() {
            let user = body
                .operations
                .iter()
                .find(|it| it.reads().any(|it| it == value))?;
            let is_alone = body.uses().filter(|&it| it == value).count() == 1;
            (is_alone
                && is_associative(user.opcode)
                && *opcode.get_or_insert(user.opcode) == user.opcode)
                .then_some(())?;
            (value, varies) = (user.result?, varies || user.reads().count() > 1);
        }
        let is_carried_once = nexts.iter().filter(|&&it| it == value.into()).count() == 1;
        (is_carried_once && varies && !uses.contains(&value)).then_some((position, opcode?))
    };
    (0..nexts.len()).filter_map(sum).collect()
}

/// The parameters that add a value from outside the loop, by their positions, with that.
fn strides(body: &Block) -> Vec<(usize, Operand)> {
    let stride = |(position, next): (usize, Operand)| {
        let sum = body
            .operations
            .iter()
            .find(|it| it.opcode == Add && it.result.map(Operand::from) == Some(next))?;
        let own = sum
            .operands
            .iter()
            .position(|&it| it == body.parameters[position].into())?;
        let step = sum.operands[1 - own].value()?;
        body.definitions()
            .all(|it| it != step)
            .then_some((position, step.into()))
    };
    body.end.operands().enumerate().filter_map(stride).collect()
}

/// Puts a new loop ahead of the old one, which then runs what is left over.
fn unroll(
    function: &mut Function,
    the_loop: SimpleLoop,
    counter: usize,
    factor: u32,
    sums: &[(usize, Opcode)],
) {
    let (old, starts) = (
        function.blocks[the_loop.body].clone(),
        the_loop.starts(function),
    );
    let (branch, operations) = old.operations.split_last().expect("it has a branch");
    let [rounds, rest] = match starts[counter].as_number().map(|it| it as u32) {
        Some(trips) => [trips / factor, trips % factor].map(|it| Operand::number(it as i32)),
        None => [(Srl, factor.ilog2()), (And, factor - 1)].map(|(opcode, by)| {
            the_loop.prepare_value(
                function,
                opcode,
                &[starts[counter], Operand::number(by as i32)],
            )
        }),
    };
    let [body, after] = [(); 2].map(|()| function.blocks.push(Block::default()));
    let new = SimpleLoop { body, ..the_loop };
    let (parameters, mut renaming) = (function.new_values(starts.len()), Renaming::default());
    let mut block = Block {
        trips: old.trips.map(|it| it / factor),
        is_counted: old.is_counted,
        place: old.place.clone(),
        extra_copies: factor - 1,
        iterations: old.iterations,
        ..Block::default()
    };
    let mut carried = Vec::new();
    let mut partial: Vec<Vec<Operand>> = vec![Vec::new(); sums.len()];
    let mut state = Vec::from_iter(parameters.iter().map(|&it| Operand::from(it)));
    let mut open = Vec::from_iter(sums.iter().map(|it| (parameters[it.0], starts[it.0])));
    let strides = Vec::from_iter(
        strides(&old)
            .into_iter()
            .filter(|it| it.0 != counter && sums.iter().all(|sum| sum.0 != it.0)),
    );
    let advance =
        |function: &mut Function, list: &mut Vec<Operation>, parameter: Value, step: Operand| {
            let whole = the_loop.prepare_multiple(function, step, factor as i32);
            function.compute(list, Add, &[parameter.into(), whole])
        };
    for copy in 1..=factor {
        old.parameters
            .iter()
            .zip(&state)
            .for_each(|(&parameter, &it)| renaming.set(parameter, it));
        block.operations.extend(
            operations
                .iter()
                .map(|it| renaming.copy(function, &it.later(&old, copy as i32 - 1)))
                .collect::<Vec<_>>(),
        );
        state = old.end.operands().map(|it| renaming.of(it)).collect();
        // Each quarter of the copies has totals and strides of its own.
        if copy * 4 / factor != (copy - 1) * 4 / factor {
            for &(position, step) in &strides {
                if copy == factor {
                    state[position] =
                        advance(function, &mut block.operations, parameters[position], step);
                    continue;
                }
                let (parameter, ahead) = (
                    function.new_value(),
                    the_loop.prepare_multiple(function, step, copy as i32),
                );
                let start = the_loop.prepare_value(function, Add, &[starts[position], ahead]);
                carried.push((
                    parameter,
                    start,
                    advance(function, &mut block.operations, parameter, step),
                ));
                state[position] = parameter.into();
            }
            for (index, &(position, opcode)) in sums.iter().enumerate() {
                let identity = Operand::number(if opcode == And { -1 } else { 0 });
                let (parameter, start) =
                    std::mem::replace(&mut open[index], (function.new_value(), identity));
                carried.push((parameter, start, state[position]));
                partial[index].push(std::mem::replace(
                    &mut state[position],
                    open[index].0.into(),
                ));
            }
        }
    }
    let is_plain = |position: &usize| sums.iter().all(|it| it.0 != *position);
    carried.extend(
        (0..starts.len())
            .filter(is_plain)
            .map(|it| (parameters[it], starts[it], state[it])),
    );
    let round = function.new_value();
    let next_round = function.compute(
        &mut block.operations,
        Add,
        &[round.into(), Operand::number(-1)],
    );
    carried.push((round, rounds, next_round));
    block.operations.push(Operation::branch(
        Beq,
        [next_round, Operand::ZERO],
        Edge::new(after, []),
    ));
    block.end = End::Jump(Edge::new(body, []));
    function.blocks[body] = block;

    let mut ending = Vec::new();
    for (&(position, opcode), parts) in sums.iter().zip(partial) {
        state[position] = parts
            .into_iter()
            .reduce(|a, b| function.compute(&mut ending, opcode, &[a, b]))
            .expect("it has a copy");
        renaming.set(
            old.end
                .operands()
                .nth(position)
                .and_then(Operand::value)
                .expect("a total is computed"),
            state[position],
        );
    }
    state[counter] = rest;
    ending.push(Operation::branch(
        Beq,
        [rest, Operand::ZERO],
        renaming.edge(branch.exit.as_ref().expect("it is a branch")),
    ));
    function.blocks[after] = Block {
        operations: ending,
        ..Block::jumping(Vec::new(), Edge::new(the_loop.body, state))
    };

    let too_few = Operation::branch(
        Beq,
        [rounds, Operand::ZERO],
        Edge::new(the_loop.body, starts),
    );
    let preheader = &mut function.blocks[the_loop.preheader];
    preheader.operations.push(Operation {
        is_seldom_taken: true,
        ..too_few
    });
    preheader.end = End::Jump(Edge::new(body, []));
    carried
        .into_iter()
        .for_each(|(parameter, start, next)| new.carry(function, parameter, start, next));
    function.blocks[the_loop.body].trips = Some(
        old.trips
            .filter(|_| old.is_counted)
            .map_or(factor / 2, |it| it % factor),
    );
}
