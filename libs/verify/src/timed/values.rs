//! What is known of the registers, the flags and the top of the stack on one path.
//!
//! Constants come only from followed instructions. Of the flags, only Z, C, T and a clear I are kept.

use std::hash::{Hash, Hasher};

use takt_avr::{BinaryOp, Flag, Instruction, Location, Locations, Pair, Port, Reg, Test, UnaryOp};
use takt_record::timed::Mark;

use super::budget::Budget;
use super::code::{Node, NodeId};

/// More than a delay or a switch of threads saves.
const MOST_SAVED_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Bits(Bits),
    /// A part of a counter that is not zero. `depth` tells the counters of nested loops apart.
    Counting {
        depth: u8,
        index: u8,
        width: u8,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Bits {
    known: u8,
    ones: u8,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Values {
    registers: [Byte; 32],
    status: Bits,
    /// The top comes last, and nothing is known of what is below the first.
    stack: Vec<Byte>,
    /// Where the suspended thread goes on, if that is [remembered](super::turns).
    pub resumption: Option<NodeId>,
    pub budget: Option<Budget>,
}

/// Few bytes are known, and a derived hash of them all would take most of the proof's time.
impl Hash for Values {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut place = 0;
        for byte in self.bytes() {
            place += 1;
            match *byte {
                Byte::Bits(Bits { known: 0, .. }) => {}
                Byte::Bits(Bits { ones, .. }) => state.write_u16(place << 8 | u16::from(ones)),
                Byte::Counting { .. } => state.write_u16(place),
            }
        }
        state.write_u8(self.status.ones);
        self.resumption.hash(state);
        self.budget.hash(state);
    }
}

impl Default for Byte {
    fn default() -> Self {
        Byte::Bits(Bits::default())
    }
}

impl Byte {
    fn exactly(ones: u8) -> Self {
        Byte::Bits(Bits { known: 0xff, ones })
    }

    fn bits(self) -> Bits {
        match self {
            Byte::Bits(bits) => bits,
            Byte::Counting { .. } => Bits::default(),
        }
    }

    fn depth(self) -> u8 {
        match self {
            Byte::Bits(_) => 0,
            Byte::Counting { depth, .. } => depth,
        }
    }
}

impl Bits {
    fn get(self, bit: usize) -> Option<bool> {
        (self.known >> bit & 1 == 1).then_some(self.ones >> bit & 1 == 1)
    }

    fn set(&mut self, bit: usize, value: Option<bool>) {
        self.known = self.known & !(1 << bit) | u8::from(value.is_some()) << bit;
        self.ones = self.ones & !(1 << bit) | u8::from(value == Some(true)) << bit;
    }
}

/// What a followed instruction gives: a value for its destination, and the two flags.
struct Outcome {
    value: u16,
    zero: Option<bool>,
    carry: Option<bool>,
}

impl Values {
    pub fn flag(&self, flag: Flag) -> Option<bool> {
        self.status.get(flag.index())
    }

    pub fn set_flag(&mut self, flag: Flag, value: bool) {
        self.status.set(flag.index(), Some(value));
    }

    pub fn byte(&self, reg: Reg) -> Option<u8> {
        let bits = self.registers[reg.index()].bits();
        (bits.known == 0xff).then_some(bits.ones)
    }

    /// Of at most four registers, least significant first.
    pub fn number(&self, registers: &[Reg]) -> Option<u32> {
        let mut bytes = registers.iter().rev();
        bytes.try_fold(0, |high, &reg| Some(high << 8 | u32::from(self.byte(reg)?)))
    }

    fn word(&self, pair: Pair) -> Option<u16> {
        Some(self.number(&[pair.low(), pair.high()])? as u16)
    }

    pub fn set_byte(&mut self, reg: Reg, value: u8) {
        self.registers[reg.index()] = Byte::exactly(value);
    }

    pub fn set_zero(&mut self, registers: &[Reg]) {
        registers.iter().for_each(|&reg| self.set_byte(reg, 0));
    }

    pub fn forget(&mut self, locations: Locations) {
        for location in locations.iter() {
            match location {
                Location::Reg(reg) => self.registers[reg.index()] = Byte::default(),
                Location::Flag(flag) => self.status.set(flag.index(), None),
            }
        }
    }

    pub fn keep_only(&mut self, live: Locations) {
        let known = self.registers.iter_mut().zip(0..);
        for (byte, index) in known.filter(|(byte, _)| **byte != Byte::default()) {
            if !Reg::new(index).is_some_and(|reg| live.contains(reg)) {
                *byte = Byte::default();
            }
        }
        if self.status.known != 0 {
            let dead = Flag::ALL.into_iter().filter(|&flag| !live.contains(flag));
            dead.for_each(|flag| self.status.set(flag.index(), None));
        }
    }

    /// Whether some register is known in both to be different.
    pub fn contradicts(&self, other: &Values) -> bool {
        let mut pairs = self.registers.iter().zip(&other.registers);
        pairs.any(|(a, b)| a != b && a.bits().known & b.bits().known == 0xff)
    }

    fn bytes(&self) -> impl Iterator<Item = &Byte> {
        self.registers.iter().chain(&self.stack)
    }

    /// That of the innermost counter whose value was given up, or zero.
    pub fn depth(&self) -> u8 {
        self.bytes().map(|byte| byte.depth()).max().unwrap_or(0)
    }

    fn counting(counter: &[Reg], depth: u8) -> impl Iterator<Item = (usize, Byte)> {
        let width = counter.len() as u8;
        let part = move |(reg, index): (&Reg, u8)| {
            let byte = Byte::Counting {
                depth,
                index,
                width,
            };
            (reg.index(), byte)
        };
        counter.iter().zip(0..).map(part)
    }

    /// Gives up the value of `counter`, and keeps track only of where it is.
    pub fn start_counting(&mut self, counter: &[Reg]) {
        for (reg, byte) in Self::counting(counter, self.depth() + 1) {
            self.registers[reg] = byte;
        }
    }

    /// Whether `counter` is the whole of the innermost counter, and its only copy.
    pub fn is_counting(&self, counter: &[Reg]) -> bool {
        let depth = self.depth();
        Self::counting(counter, depth).all(|(reg, byte)| self.registers[reg] == byte)
            && self.bytes().filter(|it| it.depth() == depth).count() == counter.len()
    }

    /// Whether `node` would have made use of a value that was given up.
    pub fn is_missed_by(&self, node: &Node) -> bool {
        let looks = match node.action {
            Instruction::Push(_) => false,
            Instruction::Skip(_) => true,
            _ => node.has(Mark::Follow) || node.charge.is_some(),
        };
        let is_given_up = |reg: Reg| self.registers[reg.index()].depth() > 0;
        looks && node.effects.reads.registers().any(is_given_up)
    }

    /// Whether a branch or a skip is taken, if that is known.
    pub fn decides(&self, instruction: Instruction) -> Option<bool> {
        match instruction {
            Instruction::Branch { flag, set, .. } => Some(self.flag(flag)? == set),
            Instruction::Skip(Test::Bit { r, bit, set }) => {
                Some(self.registers[r.index()].bits().get(bit.into())? == set)
            }
            Instruction::Skip(Test::Equal(a, b)) => Some(a == b || self.byte(a)? == self.byte(b)?),
            _ => None,
        }
    }

    pub fn execute(&mut self, node: &Node) {
        self.execute_following(node, node.has(Mark::Follow));
    }

    /// Only what `is_followed` is computed.
    pub fn execute_following(&mut self, node: &Node, is_followed: bool) {
        use Instruction::*;
        match node.action {
            Push(r) => self.push(self.registers[r.index()]),
            Pop(d) => self.registers[d.index()] = self.stack.pop().unwrap_or_default(),
            In { d, port } if port == Port::SREG => {
                self.registers[d.index()] = Byte::Bits(self.status);
            }
            Out { port, r } if port == Port::SREG => self.status = self.registers[r.index()].bits(),
            Out { port, .. } if port == Port::SPL || port == Port::SPH => self.stack.clear(),
            SetFlag { flag, value: false } if flag == Flag::I => self.set_flag(flag, false),
            SetFlag {
                flag: Flag::T,
                value,
            } if is_followed => self.set_flag(Flag::T, value),
            Call(_) | Ret | Reti => {
                self.stack.clear();
                self.forget(node.writes());
            }
            action => {
                let outcome = is_followed.then(|| self.compute(action));
                let writes = node.writes();
                self.forget(writes);
                if let Some(outcome) = outcome.flatten() {
                    self.assign(writes, &outcome);
                }
            }
        }
    }

    fn push(&mut self, byte: Byte) {
        self.stack.push(byte);
        let excess = self.stack.len().saturating_sub(MOST_SAVED_BYTES);
        let kept = self.stack[excess..].iter();
        let unknown = kept.take_while(|it| **it == Byte::default()).count();
        self.stack.drain(..excess + unknown);
    }

    fn assign(&mut self, writes: Locations, outcome: &Outcome) {
        for (reg, byte) in writes.registers().zip(outcome.value.to_le_bytes()) {
            self.registers[reg.index()] = Byte::exactly(byte);
        }
        for (flag, value) in [(Flag::Z, outcome.zero), (Flag::C, outcome.carry)] {
            if writes.contains(flag) {
                self.status.set(flag.index(), value);
            }
        }
    }

    fn compute(&self, instruction: Instruction) -> Option<Outcome> {
        use Instruction::*;
        let (value, carry) = match instruction {
            Binary { op, d, r } if d == r && op.cancels() => return self.binary(op, Some(0), 0),
            Binary { op, d, r } => return self.binary(op, self.byte(d), self.byte(r)?),
            Immediate { op, d, k } => return self.binary(op.with_register(), self.byte(d), k),
            Bld { d, bit } => (
                (self.byte(d)? & !(1 << bit) | u8::from(self.flag(Flag::T)?) << bit).into(),
                false,
            ),
            Movw { r, .. } => (self.word(r)?, false),
            Adiw { d, k } => self.word(d)?.overflowing_add(k.into()),
            Sbiw { d, k } => self.word(d)?.overflowing_sub(k.into()),
            Unary { op, d } => {
                let a = self.byte(d)?;
                let shifted = |top: bool| (a >> 1 | u8::from(top) << 7, a & 1 == 1);
                let (value, carry) = match op {
                    UnaryOp::Com => (!a, true),
                    UnaryOp::Neg => (a.wrapping_neg(), a != 0),
                    UnaryOp::Swap => (a.rotate_left(4), false),
                    UnaryOp::Inc => (a.wrapping_add(1), false),
                    UnaryOp::Dec => (a.wrapping_sub(1), false),
                    UnaryOp::Asr => shifted(a >= 0x80),
                    UnaryOp::Lsr => shifted(false),
                    UnaryOp::Ror => shifted(self.flag(Flag::C)?),
                };
                (value.into(), carry)
            }
            _ => return None,
        };
        Some(Outcome {
            value,
            zero: Some(value == 0),
            carry: Some(carry),
        })
    }

    fn binary(&self, op: BinaryOp, a: Option<u8>, b: u8) -> Option<Outcome> {
        use BinaryOp::*;
        let (a, b) = (a.map(i16::from), i16::from(b));
        let carry = self.flag(Flag::C).map(i16::from);
        let wide = match op {
            Mov => b,
            Add => a? + b,
            Adc => a? + b + carry?,
            Sub | Cp => a? - b,
            Sbc | Cpc => a? - b - carry?,
            And => a? & b,
            Or => a? | b,
            Eor => a? ^ b,
        };
        let value = u16::from(wide as u8);
        Some(Outcome {
            value,
            zero: match op {
                Sbc | Cpc if value == 0 => self.flag(Flag::Z),
                _ => Some(value == 0),
            },
            carry: Some(!(0..=0xff).contains(&wide)),
        })
    }
}
