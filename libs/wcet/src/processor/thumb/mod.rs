//! Armv6-M, on the Cortex-M0 and the Cortex-M0+.

mod compute;
mod cost;
mod decode;

pub use cost::{CortexCore, CortexM, Multiplier};
pub use decode::Instruction;

use super::{Decoded, Flow, Layout, Operation, Outcome, Processor};
use crate::domain::{Kind, Logic, Range, Value};
use crate::run::{Bytes, Machine};
use crate::{LoopOutline, Program};
use decode::{LR, List, Operand, PC, Reg, SP, Special, Width};

/// Takes the place of the PC, which is always known.
const INTERRUPTS: usize = first_byte(PC);

const fn first_byte(register: Reg) -> usize {
    4 * register as usize
}

pub struct Thumb<'p> {
    device: CortexM,
    program: &'p Program,
    layout: Layout,
}

impl<'p> Thumb<'p> {
    pub fn new(device: CortexM, program: &'p Program) -> Self {
        let bytes = |first, last| first_byte(first)..first_byte(last + 1);
        let layout = Layout {
            registers: INTERRUPTS + 4,
            unit: 4,
            word: 4,
            stack_pointer: first_byte(SP),
            stack_pointer_bytes: 4,
            first_on_stack: 0,
            interrupts: INTERRUPTS,
            arguments: bytes(0, 3),
            float_result: 3,
            scratch: vec![bytes(0, 3), bytes(12, 12), bytes(LR, LR)],
            fixed: Vec::new(),
            masks_in_handlers: false,
        };
        Self {
            device,
            program,
            layout,
        }
    }

    fn flow(&self, instruction: Instruction, address: u64) -> Flow {
        use Instruction::*;
        let function = |at| self.program.function_around(at).map(|it| it.address);
        match instruction {
            Branch { target, .. } => Flow::Branch {
                target: target.into(),
                penalty: self.device.refill(),
                is_skip: false,
            },
            Jump(target) => Flow::Jump(target.into()),
            // Only `bl` reaches across a long function.
            Call(target)
                if function(address).is_some_and(|home| {
                    home != target.into() && function(target.into()) == Some(home)
                }) =>
            {
                Flow::Jump(target.into())
            }
            Call(target) => Flow::Call(target.into()),
            CallThrough(_) => Flow::IndirectCall,
            Sum {
                d: PC,
                a: Operand::Register(LR),
                ..
            } => Flow::Return,
            Sum { d: PC, .. } => Flow::IndirectJump,
            LoadMany { list, .. } if list.has(PC) => Flow::Return,
            // Like any call of `abort`, it does not come back.
            Trap => Flow::Jump(address),
            _ => Flow::Next,
        }
    }

    fn pay(&self, m: &mut Machine, at: u64, address: &Value, is_alone: bool) {
        m.spend(at, self.device.access(m.region(address), is_alone));
    }

    fn load_many(&self, m: &mut Machine, at: u64, base: Reg, list: List) -> Outcome {
        let (mut address, mut outcome) = (read(m, base), Outcome::None);
        write(m, base, &address.plus(4 * list.count()));
        for register in list.members() {
            self.pay(m, at, &address, false);
            let loaded = Value::join(&m.load(&address, 4, || base == SP));
            match register {
                PC => outcome = Outcome::Target(loaded),
                _ => write(m, register, &loaded),
            }
            address = address.plus(4);
        }
        outcome
    }
}

impl Processor for Thumb<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, address: u64) -> Decoded {
        let code = self
            .program
            .code_at(address)
            .filter(|_| !self.program.is_data_in_code(address));
        let Some((instruction, size)) = code.and_then(|code| decode::decode(code, address as u32))
        else {
            return Decoded::unknown(address);
        };
        Decoded {
            address,
            size,
            operation: Operation::Thumb(instruction),
            cycles: self.device.cycles(instruction, size),
            flow: self.flow(instruction, address),
        }
    }

    fn execute(&self, m: &mut Machine, decoded: &Decoded) -> Outcome {
        use Instruction::*;
        let (Operation::Thumb(instruction), at) = (decoded.operation, decoded.address) else {
            return Outcome::None;
        };
        match instruction {
            Compute { op, d, a, b } => {
                let (a, b) = (operand(m, a), operand(m, b));
                let result = compute::compute(m, op, &a, &b);
                d.into_iter().for_each(|d| write(m, d, &result));
            }
            Sum { d: PC, a, b } => return Outcome::Target(sum(m, a, b)),
            Sum { d, a, b } => {
                let result = sum(m, a, b);
                write(m, d, &result);
            }
            Extend {
                d,
                m: source,
                width,
            } => {
                let low = m.word(first_byte(source), width.size);
                write(m, d, &extended(&low, width));
            }
            Reverse {
                d,
                m: source,
                order,
            } => {
                let bytes = order
                    .iter()
                    .map(|&index| m.byte(first_byte(source) + usize::from(index)));
                let result = Value::join(&Bytes::from_iter(bytes)).sign_extend(4);
                write(m, d, &result);
            }
            Load {
                t,
                base,
                offset,
                width,
            } => {
                let address = sum(m, base, offset);
                self.pay(m, at, &address, true);
                let loaded = Value::join(&m.load(&address, width.size, || false));
                write(m, t, &extended(&loaded, width));
            }
            Store {
                t,
                base,
                offset,
                size,
            } => {
                let address = sum(m, base, offset);
                self.pay(m, at, &address, true);
                let bytes = Bytes::from_iter(read(m, t).bytes().take(size.into()));
                m.store(&address, &bytes);
            }
            LoadMany { base, list } => return self.load_many(m, at, base, list),
            StoreMany { base, list } => {
                let mut address = read(m, base);
                for register in list.members() {
                    self.pay(m, at, &address, false);
                    let bytes = Bytes::from_iter(read(m, register).bytes());
                    m.store(&address, &bytes);
                    address = address.plus(4);
                }
                write(m, base, &address);
            }
            Push(list) => {
                let mut address = m.stack_pointer().plus((4 * list.count()).wrapping_neg());
                write(m, SP, &address);
                for register in list.members() {
                    // The others make room for locals, or pass arguments.
                    let is_saved = register >= 4;
                    let bytes = match is_saved {
                        true => Bytes::from(&m.state.registers[first_byte(register)..][..4]),
                        false => read(m, register).bytes().collect(),
                    };
                    self.pay(m, at, &address, false);
                    m.push(&address, &bytes, is_saved);
                    address = address.plus(4);
                }
            }
            Branch { condition, .. } => {
                return Outcome::Condition(compute::condition(m, condition));
            }
            Call(_) if matches!(decoded.flow, Flow::Jump(_)) => {
                self.link(m, &self.pointer_to(decoded.next()))
            }
            CallThrough(register) => return Outcome::Target(read(m, register)),
            ReadSpecial(d, Special::Primask) => {
                let masked = Value::constant(4, 1).subtract(&m.byte(INTERRUPTS).value());
                write(m, d, &masked);
            }
            ReadSpecial(d, special) => write(
                m,
                d,
                &Value::unknown(Range::full(4), special == Special::Stack),
            ),
            WriteSpecial(Special::Primask, source) => {
                let mut masked = read(m, source).resize(1);
                // Without the mask, what `mrs` gave is seen to be put back.
                if m.state.knowledge.range(&masked).unsigned().1 > 1 {
                    masked = Value::logic(Logic::And, &masked, &Value::constant(1, 1));
                }
                m.set_interrupts(Value::constant(1, 1).subtract(&masked), at);
            }
            WriteSpecial(Special::Status, _) => m.state.flags = Default::default(),
            WriteSpecial(Special::Stack, _) => write(m, SP, &Value::unknown(Range::full(4), true)),
            EnableInterrupts(on) => m.set_interrupts(Value::constant(1, on.into()), at),
            Jump(_) | Call(_) | Barrier | Hint | Wait | Trap => {}
        }
        Outcome::None
    }

    fn link(&self, machine: &mut Machine, pointer: &Value) {
        write(machine, LR, pointer);
    }

    /// The library's long division makes one bit of the quotient in each iteration.
    fn header_runs(&self, cycle: &LoopOutline) -> Option<u64> {
        (self.program.function_around(cycle.header)?.name == "__udivmoddi4").then_some(65)
    }

    fn pointer_to(&self, address: u64) -> Value {
        Value::constant(4, address | 1)
    }

    fn address_of(&self, pointer: u64) -> u64 {
        pointer & !1
    }
}

fn read(m: &mut Machine, register: Reg) -> Value {
    m.word(first_byte(register), 4)
}

fn write(m: &mut Machine, register: Reg, value: &Value) {
    let aligned = aligned_in_frame(m, value);
    m.set_word(first_byte(register), aligned.as_ref().unwrap_or(value));
    if register == SP {
        m.note_stack_pointer(true);
    }
}

/// An address in the frame whose low bits were cleared, as that address less a small number.
fn aligned_in_frame(m: &Machine, value: &Value) -> Option<Value> {
    /// A larger one is likelier to be a test of the address than a local's alignment.
    const LARGEST: u64 = 1 << 12;
    let (address, alignment) = match value.kind().filter(|_| value.is_from_frame())? {
        Kind::Logic(Logic::And, address, mask) => (address, (1 << 32) - mask.as_constant()?),
        Kind::Sum { constant: 0, terms } if terms.len() == 1 => match terms[0].0.kind()? {
            Kind::Extract { from, shift }
                if terms[0].1 == 1 << shift && terms[0].0.size() >= 4 - (shift / 8) as u8 =>
            {
                (from, terms[0].1)
            }
            _ => return None,
        },
        _ => return None,
    };
    (alignment.is_power_of_two() && alignment <= LARGEST && address.size() == 4).then_some(())?;
    let known = m.state.knowledge.range(address);
    let excess = Range::of_bits(
        4,
        known.zeros() | !(alignment - 1),
        known.ones() & (alignment - 1),
    );
    Some(address.subtract(&Value::unknown(excess, false)))
}

fn operand(m: &mut Machine, operand: Operand) -> Value {
    match operand {
        Operand::Register(register) => read(m, register),
        Operand::Constant(bits) => Value::constant(4, bits.into()),
    }
}

fn sum(m: &mut Machine, a: Operand, b: Operand) -> Value {
    operand(m, a).add(&operand(m, b))
}

fn extended(value: &Value, width: Width) -> Value {
    match width.is_signed {
        true => value.sign_extend(4),
        false => value.resize(4),
    }
}
