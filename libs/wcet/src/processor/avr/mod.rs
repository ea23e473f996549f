//! AVR, on every core.

mod arithmetic;
mod floats;
mod libc;

use rustc_hash::FxHashMap;
use takt_avr::{
    self as avr, Address, BinaryOp, Core, Device, Flag, Instruction, Pointer, Port, Reg, Space,
    Target, Test,
};

use super::{Decoded, Flow, Layout, Operation, Outcome, Processor};
use crate::domain::{Byte, Condition, Kind, Logic, Range, Relation, Value};
use crate::run::{Machine, Region};
use crate::{LoopOutline, Program, Span};
use arithmetic::{binary, multiply, unary, word_sum};
use floats::KnownRoutine;
use libc::Mantissa;

const SP: usize = 32;
const RAMPZ: usize = 34;
const EIND: usize = 36;
const T: usize = 38;
const I: usize = 40;

const C: usize = 0;
const Z: usize = 1;
const N: usize = 2;
const V: usize = 3;
const S: usize = 4;

pub struct Avr<'p> {
    device: Device,
    program: &'p Program,
    layout: Layout,
    mantissas: FxHashMap<u64, Mantissa>,
    routines: FxHashMap<u64, KnownRoutine>,
}

impl<'p> Avr<'p> {
    pub fn new(device: Device, program: &'p Program) -> Self {
        let is_reduced = device.core == Core::Reduced;
        let layout = Layout {
            registers: I + 2,
            unit: 1,
            word: 2,
            stack_pointer: SP,
            stack_pointer_bytes: if program.stack_top.is_some_and(|top| top < 256) {
                1
            } else {
                2
            },
            first_on_stack: 1,
            interrupts: I,
            arguments: 8..26,
            float_result: 25,
            scratch: vec![
                0..1,
                if is_reduced { 16..17 } else { 18..20 },
                20..28,
                30..32,
                RAMPZ..RAMPZ + 1,
                T..T + 1,
            ],
            fixed: vec![(if is_reduced { 17 } else { 1 }, 0), (EIND, 0)],
            masks_in_handlers: matches!(device.core, Core::Classic | Core::Reduced),
        };
        let mantissas =
            libc::mantissas(program, |at| avr::decode(program.code_at(at)?, device.core));
        let mut avr = Self {
            device,
            program,
            layout,
            mantissas,
            routines: FxHashMap::default(),
        };
        avr.routines = floats::routines(&avr);
        avr
    }

    fn instruction_at(&self, address: u64) -> Option<Instruction> {
        avr::decode(self.program.code_at(address)?, self.device.core)
    }

    fn flow(&self, instruction: Instruction, next: u64) -> Option<Flow> {
        let target = |target| match target {
            Target::Absolute(address) => Some(address.into()),
            Target::Relative(offset) => {
                let is_code = |at| self.program.code_at(at).is_some();
                Some(avr::relative_target(next, offset, is_code))
            }
            Target::Indirect | Target::ExtendedIndirect => None,
        };
        Some(match instruction {
            Instruction::Skip(_) => {
                let size = self.instruction_at(next)?.size();
                Flow::Branch {
                    target: next + u64::from(size),
                    penalty: Span::exactly(u64::from(size) / 2),
                    is_skip: true,
                }
            }
            Instruction::Branch { offset, .. } => Flow::Branch {
                target: target(Target::Relative(offset))?,
                penalty: Span::exactly(1),
                is_skip: false,
            },
            Instruction::Jump(to) => target(to).map_or(Flow::IndirectJump, Flow::Jump),
            // Compilers allocate a few bytes of stack this way.
            Instruction::Call(Target::Relative(0)) if !self.program.starts_function(next) => {
                Flow::Next
            }
            Instruction::Call(to) => target(to).map_or(Flow::IndirectCall, Flow::Call),
            Instruction::Ret | Instruction::Reti => Flow::Return,
            _ => Flow::Next,
        })
    }

    fn link_size(&self) -> u8 {
        2 + u8::from(self.device.wide_pc)
    }

    fn pop_link(&self, m: &mut Machine) -> Value {
        let mut bytes: Vec<Byte> = (0..self.link_size()).map(|_| pop(m)).collect();
        bytes.reverse();
        Value::join(&bytes)
    }

    /// The register of the processor that a data address stands for.
    fn mapped(&self, address: &Value) -> Option<Mapped> {
        let first_port = if self.device.core == Core::Classic {
            32
        } else {
            0
        };
        match address.as_constant()? {
            index if index < first_port => Some(Mapped::Register(index as usize)),
            at if at < first_port + 64 => Some(Mapped::Port(Port((at - first_port) as u8))),
            _ => None,
        }
    }

    fn load(&self, m: &mut Machine, address: &Value, at: u64) -> Byte {
        // This routine restores registers with `ldd`.
        let restores = || {
            self.program
                .function_around(at)
                .is_some_and(|it| it.name == "__epilogue_restores__")
        };
        match self.mapped(address) {
            Some(Mapped::Register(index)) => m.byte(index),
            Some(Mapped::Port(port)) => self.read_port(m, port),
            None => m.load(address, 1, restores).remove(0),
        }
    }

    /// What a load takes beyond the fastest kind, which is one from an I/O register.
    fn load_delay(&self, m: &Machine, address: &Value) -> Span {
        let core = self.device.core;
        let delay = |space| {
            let cycles = core.load_difference(space) - core.load_difference(Space::Io);
            Span::exactly(cycles.unsigned_abs().into())
        };
        if m.region(address) == Region::Ram {
            return delay(Space::Ram);
        }
        let (low, high) = m.state.knowledge.range(address).unsigned();
        let delays = core.spaces(low, high).map(delay);
        delays
            .reduce(Span::join)
            .expect("every address is in a space")
    }

    fn store(&self, m: &mut Machine, address: &Value, byte: Byte, at: u64) {
        match self.mapped(address) {
            Some(Mapped::Register(index)) => m.state.registers[index] = byte,
            Some(Mapped::Port(port)) => write_port(m, port, byte, at),
            None => m.store(address, &[byte]),
        }
    }

    fn read_port(&self, m: &mut Machine, port: Port) -> Byte {
        match port {
            Port::SPL => m.state.registers[SP].clone(),
            Port::SPH => m.state.registers[SP + 1].clone(),
            Port::SREG => {
                let others = Value::unknown(Range::between(1, 0, 127), false);
                Value::logic(Logic::Or, &m.state.registers[I].value().times(128), &others).into()
            }
            // Without an extended address, a device may have any register at these ports.
            Port::EIND if self.device.wide_pc => m.byte(EIND),
            _ => Value::any(1).into(),
        }
    }

    fn program_pointer(&self, m: &mut Machine, high: Option<usize>) -> Value {
        let z = Pointer::Z.pair().low().index();
        let bytes: Vec<Byte> = [z, z + 1]
            .into_iter()
            .chain(high)
            .map(|index| m.byte(index))
            .collect();
        Value::join(&bytes)
    }

    fn transfer(&self, m: &mut Machine, decoded: &Decoded, instruction: Instruction) -> Outcome {
        match instruction {
            Instruction::Skip(Test::Equal(d, r)) => {
                Outcome::Condition(Condition::new(Relation::Equal, &read(m, d), &read(m, r)))
            }
            Instruction::Skip(Test::Bit { r, bit, set }) => {
                Outcome::Condition(Condition::bit_is_set(&read(m, r), bit.into()).is(set))
            }
            Instruction::Skip(Test::PortBit { .. }) => Outcome::Condition(Condition::unknown()),
            Instruction::Branch { flag, set, .. } => Outcome::Condition(read_flag(m, flag).is(set)),
            Instruction::Jump(to) | Instruction::Call(to) => match (to, decoded.flow) {
                (Target::Indirect, _) => {
                    Outcome::Target(self.program_pointer(m, None).resize(self.link_size()))
                }
                (Target::ExtendedIndirect, _) => {
                    Outcome::Target(self.program_pointer(m, Some(EIND)))
                }
                (_, Flow::Next) => {
                    (0..self.link_size()).for_each(|_| push(m, Value::any(1).into(), false));
                    Outcome::None
                }
                _ => Outcome::None,
            },
            _ => {
                let pointer = self.pop_link(m);
                if instruction == Instruction::Reti && self.layout.masks_in_handlers {
                    m.set_interrupts(Value::constant(1, 1), decoded.address);
                }
                Outcome::Target(pointer)
            }
        }
    }
}

enum Mapped {
    Register(usize),
    Port(Port),
}

impl Processor for Avr<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, address: u64) -> Decoded {
        let decode = || {
            let instruction = self.instruction_at(address)?;
            Some(Decoded {
                address,
                size: instruction.size() as u8,
                operation: Operation::Avr(instruction),
                cycles: instruction.cycles(self.device).map(|cycles| {
                    let is_load = matches!(instruction, Instruction::Load { .. });
                    let saved = if is_load {
                        self.device.core.load_difference(Space::Io)
                    } else {
                        0
                    };
                    Span::exactly(cycles.saturating_add_signed(saved).into())
                }),
                flow: self.flow(instruction, address + u64::from(instruction.size()))?,
            })
        };
        decode().unwrap_or(Decoded::unknown(address))
    }

    fn execute(&self, m: &mut Machine, decoded: &Decoded) -> Outcome {
        use Instruction::*;
        let (Operation::Avr(instruction), at) = (decoded.operation, decoded.address) else {
            return Outcome::None;
        };
        let masked = m.state.clock.masked();
        match instruction {
            Skip(_) | Branch { .. } | Jump(_) | Call(_) | Ret | Reti => {
                return self.transfer(m, decoded, instruction);
            }
            Binary { op, d, r } => {
                if let Some(mantissa) = (d == r).then(|| self.mantissas.get(&at)).flatten() {
                    let word = Value::join(&Vec::from_iter(
                        mantissa.registers.iter().map(|it| m.byte(it.index())),
                    ));
                    let least = mantissa.least_given(|register| {
                        let top = m.byte(register.index()).value();
                        m.state.knowledge.range(&top).unsigned().1
                    });
                    let is_small = Condition::new(
                        Relation::Below,
                        &word,
                        &Value::constant(word.size(), least),
                    );
                    if m.state.assume(&is_small.negated()).is_none() {
                        return Outcome::Impossible;
                    }
                }
                let cancels = d == r && matches!(op, BinaryOp::Eor | BinaryOp::Sub | BinaryOp::Sbc);
                let source = if cancels {
                    Byte::constant(0)
                } else {
                    m.byte(r.index())
                };
                if cancels {
                    m.state.registers[d.index()] = Byte::constant(0);
                }
                binary(m, op, d, source);
            }
            Immediate { op, d, k } => binary(m, op.with_register(), d, Byte::constant(k)),
            Unary { op, d } => unary(m, op, d),
            Movw { d, r } => {
                for half in 0..2 {
                    m.state.registers[d.low().index() + half] = m.byte(r.low().index() + half);
                }
            }
            Adiw { d, k } | Sbiw { d, k } => {
                word_sum(m, matches!(instruction, Adiw { .. }), d, k);
            }
            Multiply { op, d, r } => multiply(m, op, d, r),
            Load { d, address } => {
                let address = effective(m, address);
                if self.device.core != Core::Classic {
                    m.spend(at, self.load_delay(m, &address));
                }
                m.state.registers[d.index()] = self.load(m, &address, at);
            }
            Store { address, r } => {
                let (byte, address) = (m.byte(r.index()), effective(m, address));
                self.store(m, &address, byte, at);
            }
            LoadProgram {
                d,
                extended,
                increment,
            } => {
                let address = self.program_pointer(m, extended.then_some(RAMPZ));
                if increment {
                    let next = m.state.lightened(address.plus(1));
                    let z = Pointer::Z.pair().low().index();
                    [z, z + 1, RAMPZ]
                        .into_iter()
                        .zip(next.bytes())
                        .for_each(|(index, byte)| m.state.registers[index] = byte);
                }
                m.state.registers[d.index()] = m.load_code(&address, 1).into();
            }
            Atomic { d, .. } => {
                let address = self.program_pointer(m, None);
                m.state.registers[d.index()] = self.load(m, &address, at);
                self.store(m, &address, Value::any(1).into(), at);
            }
            In { d, port } => m.state.registers[d.index()] = self.read_port(m, port),
            Out { port, r } => {
                let byte = m.byte(r.index());
                write_port(m, port, byte, at);
            }
            Push(r) => {
                // Any other push makes room for a local, or passes an argument.
                let is_saved =
                    !self.layout.scratch.iter().any(|it| it.contains(&r.index())) && r != Reg::R1;
                push(m, m.state.registers[r.index()].clone(), is_saved);
            }
            Pop(d) => m.state.registers[d.index()] = pop(m),
            SetFlag { flag, value } => match flag {
                Flag::I => m.set_interrupts(Value::constant(1, value.into()), at),
                Flag::T => m.state.registers[T] = Byte::constant(value.into()),
                Flag::H => {}
                _ => {
                    m.state.flags[flag.index()] = Some(Condition::known(value));
                    m.state.chain = None;
                }
            },
            Bst { r, bit } => {
                m.state.registers[T] = Condition::bit_is_set(&read(m, r), bit.into())
                    .value()
                    .into()
            }
            Bld { d, bit } => {
                let others =
                    Value::logic(Logic::And, &read(m, d), &Value::constant(1, !(1 << bit)));
                let moved = m.byte(T).value().times(1 << bit);
                write(m, d, Value::logic(Logic::Or, &others, &moved));
            }
            Des { .. } => (0..16).for_each(|index| m.state.registers[index] = Value::any(1).into()),
            SetPortBit { .. } | Spm { .. } | Nop | Sleep | Wdr | Break => {}
        }
        // The instruction after the one that turns interrupts on runs before any is served.
        let turns_off = SetFlag {
            flag: Flag::I,
            value: false,
        };
        if masked.is_some()
            && m.state.clock.masked().is_none()
            && self.instruction_at(decoded.next()) == Some(turns_off)
        {
            m.state.clock.set_masked(masked);
        }
        Outcome::None
    }

    fn link(&self, machine: &mut Machine, pointer: &Value) {
        pointer.bytes().for_each(|byte| push(machine, byte, true));
    }

    fn pass_routine(&self, m: &mut Machine, address: u64, is_affordable: bool) -> Option<Value> {
        (self.routines.get(&address)?).pass(m, self.link_size(), is_affordable)?;
        Some(self.pop_link(m))
    }

    fn is_in_routine(&self, address: u64) -> bool {
        self.routines
            .values()
            .any(|it| it.addresses.contains(&address))
    }

    fn header_runs(&self, cycle: &LoopOutline) -> Option<u64> {
        libc::header_runs(self.program, cycle, |at| self.instruction_at(at))
    }

    fn pointer_to(&self, address: u64) -> Value {
        Value::constant(self.link_size(), address / 2)
    }

    fn address_of(&self, pointer: u64) -> u64 {
        2 * pointer
    }
}

fn read(m: &mut Machine, register: Reg) -> Value {
    m.byte(register.index()).value()
}

fn write(m: &mut Machine, register: Reg, value: Value) -> Value {
    let value = m.state.lightened(value);
    m.state.registers[register.index()] = value.clone().into();
    value
}

fn read_flag(m: &mut Machine, flag: Flag) -> Condition {
    match flag {
        Flag::T => Condition::is_zero(&m.byte(T).value()).negated(),
        Flag::I => Condition::is_zero(&m.byte(I).value()).negated(),
        Flag::H => Condition::unknown(),
        _ => m.state.flags[flag.index()]
            .get_or_insert_with(Condition::unknown)
            .clone(),
    }
}

fn write_port(m: &mut Machine, port: Port, byte: Byte, at: u64) {
    match port {
        Port::SPL => m.state.registers[SP] = byte,
        Port::SPH => m.state.registers[SP + 1] = byte,
        Port::RAMPZ => m.state.registers[RAMPZ] = byte,
        Port::EIND => m.state.registers[EIND] = byte,
        Port::SREG => {
            let status = byte.value();
            let bit = |flag: Flag| Condition::bit_is_set(&status, flag.index() as u32);
            (m.state.flags, m.state.chain) = (
                [Flag::C, Flag::Z, Flag::N, Flag::V, Flag::S].map(|it| Some(bit(it))),
                None,
            );
            m.state.registers[T] = bit(Flag::T).value().into();
            // What `in` packed is unpacked exactly.
            let saved = match status.kind() {
                Some(Kind::Logic(Logic::Or, high, low))
                    if m.state.knowledge.range(low).unsigned().1 < 128 =>
                {
                    Some(high.linear()).filter(|(constant, terms)| {
                        *constant == 0 && terms.len() == 1 && terms[0].1 == 128
                    })
                }
                _ => None,
            };
            let saved = saved
                .map(|it| it.1[0].0.resize(1))
                .filter(|it| m.state.knowledge.range(it).unsigned().1 <= 1);
            let known = m
                .state
                .knowledge
                .decide(&bit(Flag::I))
                .map(|on| Value::constant(1, on.into()));
            m.set_interrupts(saved.or(known).unwrap_or_else(|| bit(Flag::I).value()), at);
        }
        _ => {}
    }
    // The halves are written one after the other, the low one last.
    if port == Port::SPL {
        m.note_stack_pointer(false);
    }
}

fn push(m: &mut Machine, byte: Byte, is_saved: bool) {
    let pointer = m.stack_pointer();
    m.set_word(SP, &pointer.plus(u64::MAX));
    m.push(&pointer, &[byte], is_saved);
}

fn pop(m: &mut Machine) -> Byte {
    let pointer = m.stack_pointer().plus(1);
    m.set_word(SP, &pointer);
    m.load(&pointer, 1, || true).remove(0)
}

/// Also steps the pointer.
fn effective(m: &mut Machine, address: Address) -> Value {
    let (pointer, offset, step) = match address {
        Address::Direct(at) => return Value::constant(2, at.into()),
        Address::Short(at) => return Value::constant(2, at.into()),
        Address::Offset(pointer, offset) => (pointer, offset.into(), 0),
        Address::PostIncrement(pointer) => (pointer, 0, 1),
        Address::PreDecrement(pointer) => (pointer, u64::MAX, u64::MAX),
    };
    let low = pointer.pair().low().index();
    let value = m.word(low, 2);
    if step != 0 {
        m.set_word(low, &value.plus(step));
    }
    value.plus(offset)
}
