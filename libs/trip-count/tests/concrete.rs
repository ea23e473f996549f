//! Random programs, run on concrete numbers, must never do what the analysis has ruled out.

use fastrand::Rng;
use takt_trip_count::Sign::{self, Signed, Unsigned};
use takt_trip_count::{
    Binary, Bits, Edge, Interval, Loop, Operation, Relation, Runs, Value, max_runs,
};

const BINARIES: [Binary; 13] = [
    Binary::Add,
    Binary::Subtract,
    Binary::Multiply,
    Binary::Divide(Signed),
    Binary::Divide(Unsigned),
    Binary::Remainder(Signed),
    Binary::Remainder(Unsigned),
    Binary::ShiftLeft,
    Binary::ShiftRight(Signed),
    Binary::ShiftRight(Unsigned),
    Binary::And,
    Binary::Or,
    Binary::Xor,
];

const RELATIONS: [Relation; 6] = [
    Relation::Equal,
    Relation::Unequal,
    Relation::Less(Signed),
    Relation::Less(Unsigned),
    Relation::LessOrEqual(Signed),
    Relation::LessOrEqual(Unsigned),
];

/// Computes the values of a block. `None` for a division by zero or a false assumption.
fn execute(program: &Loop, block: usize, bits: &mut [u64], rng: &mut Rng) -> Option<()> {
    for &value in &program.blocks[block].values {
        let width = program.width(value);
        let read = |sign: Sign, v: Value| sign.read(bits[v.index()], program.width(v));
        let number = match program.operation(value) {
            Operation::Phi => unreachable!(),
            Operation::Unknown(Interval { min, max }, _) => {
                [min, max, rng.i128(min..=max), rng.i128(min..=max)][rng.usize(..4)]
            }
            Operation::Extend(sign, a) => read(sign, a),
            Operation::Within(sign, a, Interval { min, max }) => {
                Some(read(sign, a)).filter(|number| (min..=max).contains(number))?
            }
            Operation::Truncate(a) => read(Unsigned, a),
            Operation::Select(c, a, b) => {
                read(Unsigned, if read(Unsigned, c) == 1 { a } else { b })
            }
            Operation::Compare(relation, a, b) => i128::from(match relation {
                Relation::Equal => read(Signed, a) == read(Signed, b),
                Relation::Unequal => read(Signed, a) != read(Signed, b),
                Relation::Less(sign) => read(sign, a) < read(sign, b),
                Relation::LessOrEqual(sign) => read(sign, a) <= read(sign, b),
            }),
            Operation::Binary(binary, a, b) => {
                let (x, y) = (read(Unsigned, a), read(Unsigned, b));
                match binary {
                    Binary::Add => x + y,
                    Binary::Subtract => x - y,
                    Binary::Multiply => x.wrapping_mul(y),
                    Binary::Divide(sign) => read(sign, a).checked_div(read(sign, b))?,
                    Binary::Remainder(sign) => read(sign, a).checked_rem(read(sign, b))?,
                    Binary::ShiftLeft | Binary::ShiftRight(_) if y >= width.into() => rng.i128(..),
                    Binary::ShiftLeft => x << y,
                    Binary::ShiftRight(sign) => read(sign, a) >> y,
                    Binary::And => x & y,
                    Binary::Or => x | y,
                    Binary::Xor => x ^ y,
                }
            }
        };
        bits[value.index()] = Unsigned.read(number as u64, width) as u64;
    }
    Some(())
}

/// How often the header runs on one random input, up to `limit` or a division by zero.
fn concrete_runs(program: &Loop, limit: u32, rng: &mut Rng) -> Runs {
    let mut bits = vec![0; program.values().count()];
    let (mut block, mut runs) = (Loop::PREHEADER, 0);
    while runs < limit && execute(program, block, &mut bits, rng).is_some() {
        let is_open = |edge: &&Edge| edge.guard.is_none_or(|(v, to)| bits[v.index()] == to);
        let Some(edge) = program.blocks[block].edges.iter().find(is_open) else {
            break;
        };
        let before = bits.clone();
        for (phi, source) in &edge.moves {
            bits[phi.index()] = before[source.index()];
        }
        block = edge.to;
        runs += u32::from(block == Loop::HEADER);
    }
    Runs {
        header: runs,
        last_block: block,
    }
}

struct Generator {
    rng: Rng,
    program: Loop,
    width: u32,
    /// Values of that width that are in scope.
    pool: Vec<Value>,
}

impl Generator {
    fn new(seed: u64, widths: &[u32], blocks: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            width: widths[rng.usize(..widths.len())],
            rng,
            program: Loop::with_blocks(blocks),
            pool: Vec::new(),
        }
    }

    fn number(&mut self) -> u64 {
        let power = 1_u64 << self.rng.u32(..self.width);
        let near = [0, 0, power, self.rng.u64(..)][self.rng.usize(..4)];
        near.wrapping_add_signed(self.rng.i64(-2..5))
    }

    fn range(&mut self) -> (Sign, Interval) {
        let sign = [Signed, Unsigned][self.rng.usize(..2)];
        let [min, max] = [self.number(), self.number()].map(|end| sign.read(end, self.width));
        (
            sign,
            Interval::new(min, max).unwrap_or(sign.window(self.width)),
        )
    }

    fn unknown(&mut self, block: usize) -> Value {
        let unknown = Operation::Unknown(self.range().1, Bits::ANY);
        self.program.define(block, self.width, unknown)
    }

    fn variable(&mut self) -> Value {
        let recent = self
            .rng
            .usize(..self.pool.len())
            .max(self.rng.usize(..self.pool.len()));
        self.pool[recent]
    }

    fn operand(&mut self, block: usize) -> Value {
        if self.rng.bool() {
            return self.variable();
        }
        let number = self.number();
        self.program.constant(block, self.width, number)
    }

    fn condition(&mut self, block: usize) -> Value {
        let relation = RELATIONS[self.rng.usize(..RELATIONS.len())];
        let compare = Operation::Compare(relation, self.variable(), self.operand(block));
        self.program.define(block, 1, compare)
    }

    fn compute(&mut self, block: usize, count: usize) {
        for _ in 0..count {
            let operation = match self.rng.usize(..20) {
                0 => Operation::Truncate(self.unknown(block)),
                1 => Operation::Select(self.condition(block), self.variable(), self.operand(block)),
                2 => {
                    let (narrow, cut) = (self.rng.u32(1..self.width), self.variable());
                    let cut = self.program.define(block, narrow, Operation::Truncate(cut));
                    Operation::Extend([Signed, Unsigned][self.rng.usize(..2)], cut)
                }
                3 if block == Loop::PREHEADER => {
                    let (sign, range) = self.range();
                    Operation::Within(sign, self.variable(), range)
                }
                3..7 => Operation::Binary(Binary::Add, self.variable(), self.operand(block)),
                pick => Operation::Binary(BINARIES[pick - 7], self.variable(), self.operand(block)),
            };
            let value = self.program.define(block, self.width, operation);
            self.pool.push(value);
        }
    }

    fn edge(&mut self, from: usize, to: usize, guard: Option<(Value, u64)>, phis: &[Value]) {
        let moves = phis.iter().map(|&phi| (phi, self.variable())).collect();
        self.program.blocks[from]
            .edges
            .push(Edge { to, guard, moves });
    }
}

#[test]
fn a_computed_result_is_never_ruled_out() {
    for seed in 0..6000 {
        let mut g = Generator::new(seed, &[3, 5, 8, 16, 32, 63, 64], 2);
        g.pool = vec![g.unknown(Loop::PREHEADER), g.unknown(Loop::PREHEADER)];
        g.compute(Loop::PREHEADER, 1 + seed as usize % 7);
        let mut bits = vec![0; g.program.values().count()];
        if execute(&g.program, Loop::PREHEADER, &mut bits, &mut g.rng).is_some() {
            let result = g.pool[g.pool.len() - 1];
            g.edge(
                Loop::PREHEADER,
                Loop::HEADER,
                Some((result, bits[result.index()])),
                &[],
            );
            assert_eq!(
                max_runs(&g.program, 1).map(|it| it.header),
                Some(1),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn no_run_exceeds_the_bound() {
    const LIMIT: u32 = 20;
    let mut repeating_and_bounded = 0;
    for seed in 0..1500 {
        let mut g = Generator::new(seed, &[3, 4, 6, 16, 64], 4);
        g.pool = vec![g.unknown(Loop::PREHEADER), g.unknown(Loop::PREHEADER)];
        let phis = [(); 2].map(|()| g.program.define(Loop::HEADER, g.width, Operation::Phi));
        g.edge(Loop::PREHEADER, Loop::HEADER, None, &phis);
        g.pool.truncate(1);
        g.pool.extend(phis);
        g.compute(Loop::HEADER, seed as usize % 3);
        let (fork, shared) = (g.condition(Loop::HEADER), g.pool.len());
        for (side, block) in [(0, 2), (1, 3)].into_iter().take(1 + seed as usize % 2) {
            g.pool.truncate(shared);
            g.edge(Loop::HEADER, block, Some((fork, side)), &[]);
            g.compute(block, 2);
            let stays = g.condition(block);
            g.edge(block, Loop::HEADER, Some((stays, 1)), &phis);
        }
        if let Some(bound) = max_runs(&g.program, LIMIT) {
            let runs = (0..60).map(|_| concrete_runs(&g.program, LIMIT + 1, &mut g.rng));
            let most = runs
                .map(|it| (it.header, it.last_block))
                .max()
                .unwrap_or_default();
            assert!(
                most <= (bound.header, bound.last_block),
                "seed {seed}: {most:?}, bound {bound:?}"
            );
            repeating_and_bounded += u32::from(most.0 > 2);
        }
    }
    assert!(repeating_and_bounded > 30, "{repeating_and_bounded}");
}
