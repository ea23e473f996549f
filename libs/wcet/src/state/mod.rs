//! All that is known at one point of one path, or of several that were merged.

mod clock;
mod floats;
mod memory;
mod merge;
mod routes;
mod trace;

use smallvec::SmallVec;

pub use clock::Clock;
use floats::Floats;
pub use floats::{Formulas, Routine};
pub use memory::{Location, Memory, Slot, Use};
pub use merge::{Distance, Word};
pub use routes::Route;
pub use trace::Trace;

use crate::Span;
use crate::domain::{Byte, Condition, Knowledge, Range, Relation, Value};

/// Carry, zero, negative, overflow and signed less. `None` is not known.
pub type Flags = [Option<Condition>; 5];

#[derive(Clone)]
pub struct State {
    pub registers: Vec<Byte>,
    pub flags: Flags,
    pub chain: Option<Chain>,
    pub memory: Memory,
    pub knowledge: Knowledge,
    floats: Floats,
    pub clock: Clock,
    /// The address of a local may be in memory that is not followed.
    pub has_leaked_frame: bool,
    /// The iteration number of the innermost loop that is being solved.
    pub iteration: Option<Value>,
    /// What this path has required of values that change with the iteration.
    pub requirements: Vec<(Value, Range)>,
}

/// The bytes so far of an operation that the carry flag continues.
#[derive(Clone)]
pub struct Chain {
    pub operation: Chained,
    pub operands: [SmallVec<[Byte; 4]>; 2],
    /// The carry that went into its first byte.
    pub carry: Value,
    /// The registers that were written, and what with.
    pub results: SmallVec<[Option<(usize, Byte)>; 4]>,
    /// Whether the zero flag still speaks of all the bytes.
    pub has_zero_flag: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chained {
    Add,
    Subtract,
    ShiftRight,
    ShiftRightSigned,
}

impl State {
    /// The largest expression that is kept whole.
    const HEAVIEST: u32 = 32;

    pub fn new(registers: Vec<Byte>) -> Self {
        Self {
            registers,
            flags: Flags::default(),
            chain: None,
            memory: Memory::default(),
            knowledge: Knowledge::default(),
            floats: Floats::default(),
            clock: Clock::default(),
            has_leaked_frame: false,
            iteration: None,
            requirements: Vec::new(),
        }
    }

    pub fn stop_watch(&mut self) -> Span {
        self.settle();
        self.clock.stop_watch()
    }

    pub fn get(&self, location: Location) -> Option<&Byte> {
        match location {
            Location::Register(index) => Some(&self.registers[index]),
            _ => self.memory.get(location).map(|slot| &slot.byte),
        }
    }

    /// Keeps the use of a slot.
    pub fn set(&mut self, location: Location, byte: Byte) {
        match location {
            Location::Register(index) => self.registers[index] = byte,
            _ => {
                let usage = self
                    .memory
                    .get(location)
                    .map_or(Use::Plain, |slot| slot.usage);
                self.memory.set(location, Some(Slot { byte, usage }));
            }
        }
    }

    pub fn word(&self, word: &[Location]) -> Option<Value> {
        let bytes: Option<SmallVec<[Byte; 8]>> =
            word.iter().map(|&it| self.get(it).cloned()).collect();
        Some(Value::join(&bytes?))
    }

    pub fn set_word(&mut self, word: &[Location], value: &Value) {
        word.iter()
            .zip(value.bytes())
            .for_each(|(&location, byte)| self.set(location, byte));
    }

    /// `value`, or a plain unknown if it has grown too large to work with.
    pub fn lightened(&self, value: Value) -> Value {
        if value.weight() > Self::HEAVIEST {
            self.knowledge.detached(&value)
        } else {
            value
        }
    }

    /// `None` if `condition` cannot hold.
    pub fn assume(&mut self, condition: &Condition) -> Option<()> {
        if let Some(outcome) = condition.as_constant() {
            return outcome.then_some(());
        }
        self.require(condition);
        self.knowledge.assume(condition)?;
        if self.knowledge.is_crowded() {
            let live = self
                .registers
                .iter()
                .chain(self.memory.frame().map(|slot| &slot.byte));
            self.knowledge
                .tidy(live.map(|byte| &byte.word).chain(&self.iteration));
        }
        Some(())
    }

    /// Notes a condition that holds, for the loop that is being solved.
    pub fn require(&mut self, condition: &Condition) {
        let Some(age) = self.iteration.as_ref().map(Value::newest) else {
            return;
        };
        // A loop's own test comes first or last, and an unrolled inner loop may add thousands.
        const KEPT: usize = 12;
        if self.requirements.len() > 3 * KEPT {
            self.requirements.drain(KEPT..2 * KEPT);
        }
        let plain = condition.simplified();
        let (a, b) = (&plain.a, &plain.b);
        for (side, allowed) in [a, b].into_iter().zip(self.knowledge.allowed(&plain)) {
            self.requirements.extend(
                allowed
                    .filter(|it| side.newest() == age && !it.is_full())
                    .map(|it| (side.clone(), it)),
            );
        }
        let differ = plain.holds != (plain.relation == Relation::Equal);
        let newest = a.newest().max(b.newest());
        if differ && (newest == age || newest > age && plain.relation == Relation::Equal) {
            let all = crate::domain::mask(a.size());
            self.requirements
                .push((a.subtract(b), Range::between(a.size(), 1, all.into())));
        }
    }
}
