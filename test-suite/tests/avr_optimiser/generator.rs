//! Random AVR functions, made of the idioms that the optimiser looks for and of noise.
//!
//! They use few registers and few constants, so that values meet often.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use takt_avr::code::{Action, Function, Machine, Origin, Step, Symbol};
use takt_avr::{
    Address, BinaryOp, Cell, Effects, Flag, ImmediateOp, Instruction, Locations, MultiplyOp, Pair,
    Pointer, Port, Reg, Test, UnaryOp,
};
use takt_flow::{Graph, Node};

/// The high byte of every address that a function accesses.
pub const PAGE: u8 = 0x20;

/// A function, and the text of each step that is no instruction, by its origin.
pub struct Program {
    pub function: Function,
    pub texts: Vec<String>,
    pub results: Vec<Reg>,
}

struct Generator {
    rng: Rng,
    registers: Vec<Reg>,
    blocks: Vec<(Vec<Step>, Vec<Node>)>,
    texts: Vec<String>,
}

fn reg(number: u8) -> Reg {
    Reg::new(number).expect("it is below 32")
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut pairs = vec![2, 4, 14, 16, 18, 24, 26, 30];
    rng.shuffle(&mut pairs);
    pairs.truncate(rng.usize(2..6));
    pairs.push(22);
    let registers: Vec<Reg> = pairs
        .iter()
        .flat_map(|&low| [reg(low), reg(low + 1)])
        .collect();
    let results: Vec<Reg> = registers
        .iter()
        .copied()
        .filter(|_| rng.u8(..3) > 0)
        .collect();
    let mut generator = Generator {
        rng,
        registers,
        blocks: vec![Default::default()],
        texts: vec![String::new()],
    };
    generator.region(0);
    let returned = results.iter().copied().collect::<Locations>() | Reg::R1;
    generator.push_text(Action::Exit(returned), "ret".to_owned());

    let Generator {
        mut rng,
        blocks,
        texts,
        ..
    } = generator;
    let savable: Locations = (2..18).map(reg).collect();
    let machine = Machine {
        zero: Reg::R1,
        free: Locations::REGISTERS - savable - Reg::R1 - Pointer::Y,
        savable,
        has_movw: rng.u8(..8) > 0,
        has_adiw: true,
    };
    let graph = Graph::new(blocks.iter().map(|(_, successors)| successors.clone()));
    let blocks = graph
        .nodes()
        .zip(blocks)
        .map(|(node, (steps, _))| (node, steps))
        .collect();
    Program {
        function: Function {
            graph,
            blocks,
            machine,
        },
        texts,
        results,
    }
}

impl Generator {
    fn region(&mut self, depth: u8) {
        for _ in 0..self.rng.usize(1..4) {
            match self.rng.u8(..6) {
                0 | 1 if depth < 2 => self.counted_loop(depth),
                2 if depth < 2 => self.branch(depth),
                _ => (0..self.rng.usize(1..8)).for_each(|_| self.idiom()),
            }
        }
    }

    /// Starts a block that the last one falls into, or jumps to.
    fn new_block(&mut self, may_jump: bool) -> Node {
        let node = Node::new(self.blocks.len());
        if may_jump && self.rng.bool() {
            self.push_text(Action::Exit(Locations::NONE), "rjmp .+0".to_owned());
        }
        self.blocks[node.index() - 1].1.push(node);
        self.blocks.push(Default::default());
        node
    }

    /// Makes a block go to `target` unless a flag is set.
    fn end_with_branch(&mut self, block: usize, flag: Flag, target: Node) {
        self.texts.push(format!(
            "brbs {}, .+2\nrjmp {}f",
            flag.index(),
            target.index()
        ));
        if target.index() <= block {
            let text = self.texts.last_mut().expect("it was just added");
            text.replace_range(text.len() - 1.., "b");
        }
        let origin = Origin(self.texts.len() as u32 - 1);
        self.blocks[block].0.push(Step {
            skip: None,
            action: Action::Exit(flag.into()),
            origin,
        });
        self.blocks[block].1.push(target);
    }

    fn counted_loop(&mut self, depth: u8) {
        let (counter, runs) = (reg(20 + depth), self.rng.u8(1..4));
        self.push(Instruction::immediate(ImmediateOp::Ldi, counter, runs));
        let header = self.new_block(true);
        self.region(depth + 1);
        self.push(Instruction::unary(UnaryOp::Dec, counter));
        if self.rng.bool() {
            let (d, r) = (self.register(), self.register());
            self.push(Instruction::binary(BinaryOp::Mov, d, r));
        }
        if self.rng.bool() {
            self.push(Instruction::immediate(ImmediateOp::Cpi, counter, 0));
        }
        self.end_with_branch(self.blocks.len() - 1, Flag::Z, header);
        self.new_block(false);
    }

    fn branch(&mut self, depth: u8) {
        let (d, k) = (self.register(), self.constant());
        let (low, high) = (self.source(), self.source());
        let compared = Instruction::binary(BinaryOp::Cpc, d.partner(), high);
        let tests = [
            vec![],
            vec![Instruction::immediate(ImmediateOp::Andi, d, k)],
            vec![Instruction::immediate(ImmediateOp::Cpi, d, k), compared],
            vec![Instruction::binary(BinaryOp::Cp, d, low), compared],
        ];
        tests[self.rng.usize(..tests.len())]
            .iter()
            .for_each(|&it| self.push(it));
        let block = self.blocks.len() - 1;
        self.new_block(false);
        if self.rng.bool() {
            self.idiom()
        } else {
            self.region(depth + 1)
        }
        let (flag, join) = (self.pick(&Flag::ALL[..5]), self.new_block(false));
        self.end_with_branch(block, flag, join);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn register(&mut self) -> Reg {
        self.registers[self.rng.usize(..self.registers.len())]
    }

    fn source(&mut self) -> Reg {
        if self.rng.u8(..8) == 0 {
            Reg::R1
        } else {
            self.register()
        }
    }

    fn constant(&mut self) -> u8 {
        let any = self.rng.u8(..);
        self.pick(&[0, 0, 1, 0xff, 0xff, 0x80, 0x0f, any])
    }

    fn test(&mut self) -> Option<Test> {
        match self.rng.u8(..10) {
            0 => Some(Test::Equal(self.register(), self.source())),
            1..4 => Some(Test::Bit {
                r: self.register(),
                bit: self.pick(&[0, 1, 4, 7, 7]),
                set: self.rng.bool(),
            }),
            _ => None,
        }
    }

    fn push_step(&mut self, skip: Option<Test>, action: Action, origin: usize) {
        let steps = &mut self.blocks.last_mut().expect("there is an entry").0;
        steps.push(Step {
            skip,
            action,
            origin: Origin(origin as u32),
        });
    }

    fn push_text(&mut self, action: Action, text: String) {
        self.push_step(None, action, self.texts.len());
        self.texts.push(text);
    }

    /// Leaves out an instruction that has no encoding.
    fn push_if(&mut self, skip: Option<Test>, instruction: Instruction) {
        if instruction.is_valid() {
            self.push_step(
                skip.filter(|_| instruction.is_skippable()),
                instruction.into(),
                0,
            );
        }
    }

    fn push(&mut self, instruction: Instruction) {
        self.push_if(None, instruction);
    }

    fn idiom(&mut self) {
        use BinaryOp::*;
        use Instruction::*;
        let (d, r, k, skip) = (self.register(), self.source(), self.constant(), self.test());
        let code = match self.rng.u8(..24) {
            0..3 => vec![Binary {
                op: self.pick(&BinaryOp::ALL),
                d,
                r,
            }],
            3 | 4 => vec![Immediate {
                op: self.pick(&ImmediateOp::ALL),
                d,
                k,
            }],
            5 => vec![Unary {
                op: self.pick(&UnaryOp::ALL),
                d,
            }],
            6 | 7 => vec![Binary { op: Mov, d, r }],
            8 | 9 => vec![Movw {
                d: d.pair(),
                r: self.register().pair(),
            }],
            22 => vec![
                Immediate {
                    op: ImmediateOp::Ldi,
                    d: reg(23),
                    k,
                },
                Binary {
                    op: self.pick(&[Eor, Cpc, Adc]),
                    d,
                    r: reg(23),
                },
            ],
            10 => vec![Immediate {
                op: ImmediateOp::Ldi,
                d,
                k,
            }],
            11 => vec![Binary {
                op: self.pick(&[Sbc, Eor, Add, Adc, And]),
                d,
                r: d,
            }],
            12 | 13 => {
                let [first, second] = self.pick(&[[Add, Adc], [Sub, Sbc], [Cp, Cpc]]);
                let high = self.pick(&[r, d.partner(), Reg::R1]);
                vec![
                    Binary { op: first, d, r },
                    Binary {
                        op: second,
                        d: d.partner(),
                        r: high,
                    },
                ]
            }
            14 => vec![self.pick(&[
                Adiw {
                    d: d.pair(),
                    k: k % 64,
                },
                Sbiw {
                    d: d.pair(),
                    k: k % 64,
                },
            ])],
            15 => vec![self.pick(&[
                In {
                    d,
                    port: Port::SREG,
                },
                Bst { r, bit: k % 8 },
                Bld { d, bit: k % 8 },
            ])],
            21 => return self.keep_flags(d),
            16 => return self.multiply(d, r),
            17 | 18 => return self.accesses(r),
            19 => {
                let slot = Cell::slot(self.rng.u8(1..4));
                let (to, from) = self.pick(&[(slot, r.into()), (d.into(), slot)]);
                return self.push_step(None, Action::Transfer { to, from }, 0);
            }
            20 if d.is_upper() => {
                let instruction = Immediate {
                    op: self.pick(&ImmediateOp::ALL),
                    d,
                    k: 0,
                };
                let symbol = Some(Symbol(self.rng.u32(..2)));
                return self.push_step(
                    skip,
                    Action::Instruction {
                        instruction,
                        symbol,
                        volatile: false,
                    },
                    0,
                );
            }
            20 => {
                return self.push_text(
                    Action::Mark {
                        registers: vec![d],
                        redefined: usize::from(k & 1),
                    },
                    String::new(),
                );
            }
            _ => return self.call(),
        };
        code.into_iter()
            .for_each(|instruction| self.push_if(skip, instruction));
    }

    fn keep_flags(&mut self, holder: Reg) {
        let (d, k) = (self.register().pair(), self.rng.u8(..3));
        self.push(Instruction::In {
            d: holder,
            port: Port::SREG,
        });
        if d != holder.pair() {
            self.push(Instruction::Adiw { d, k });
        }
        self.push(Instruction::Out {
            port: Port::SREG,
            r: holder,
        });
    }

    fn multiply(&mut self, d: Reg, r: Reg) {
        let (op, result) = (self.pick(&MultiplyOp::ALL), self.register());
        let product = Instruction::Multiply { op, d, r };
        self.push(if product.is_valid() {
            product
        } else {
            Instruction::Multiply {
                op: MultiplyOp::Mul,
                d,
                r,
            }
        });
        let take = self.pick(&[
            Instruction::Movw {
                d: result.pair(),
                r: Pair::PRODUCT,
            },
            Instruction::binary(BinaryOp::Add, result, Reg::R1),
        ]);
        self.push(take);
        self.push(Instruction::binary(BinaryOp::Eor, Reg::R1, Reg::R1));
    }

    /// Points into the page, accesses some neighbouring bytes, and steps the pointer.
    fn accesses(&mut self, index: Reg) {
        let pointer = self.pick(&[Pointer::X, Pointer::Z, Pointer::Z]);
        let pair = pointer.pair();
        self.push(Instruction::binary(BinaryOp::Mov, pair.low(), index));
        self.push(Instruction::immediate(ImmediateOp::Andi, pair.low(), 7));
        self.push(Instruction::immediate(ImmediateOp::Ori, pair.low(), 16));
        self.push(Instruction::immediate(ImmediateOp::Ldi, pair.high(), PAGE));
        for _ in 0..self.rng.usize(1..4) {
            let (data, offset, k) = (self.register(), self.rng.u8(..3), self.rng.u8(1..3));
            let plain = Address::Offset(pointer, 0);
            let near = Address::Offset(pointer, offset);
            let address = self.pick(&[
                plain,
                plain,
                near,
                near,
                Address::PostIncrement(pointer),
                Address::PreDecrement(pointer),
            ]);
            let (load, store) = (
                Instruction::Load { d: data, address },
                Instruction::Store { address, r: data },
            );
            let instruction = self.pick(&[
                load,
                load,
                store,
                store,
                Instruction::Adiw { d: pair, k },
                Instruction::Sbiw { d: pair, k },
            ]);
            if data.pair() != pair {
                self.push(instruction);
            }
        }
    }

    /// Stands for a call: it takes arguments, changes memory and destroys registers.
    fn call(&mut self) {
        let reads = [1, 22, 24].map(reg).into_iter().collect();
        let writes = [0, 18, 24, 30].map(reg).into_iter().collect::<Locations>() | Locations::FLAGS;
        let text = format!(
            "add r24, r22\nsts {PAGE} * 256 + 17, r24\nmov r0, r1\nmov r18, r1\nmov r30, r24\nout 63, r1"
        );
        self.push_text(Action::Opaque(Effects { reads, writes }), text);
    }
}
