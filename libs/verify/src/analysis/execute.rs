//! Runs marks and operations on a [`State`]. Memory accesses are in [`super::stack`].

use takt_elf::Binding;
use takt_record::{Mark, Site};

use super::graph::Block;
use super::terms::Terms;
use super::{Finding, Program};
use crate::domain::{Bits, Byte, Location, Origin, State, Sum, Word};
use crate::micro::{Direction, Op, Operand, Place};
use crate::{Assumption, Failure};

/// A function that runs as a part of its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Callee {
    pub address: u64,
    /// Where the stack pointer pointed at its first instruction.
    pub top: Location,
}

pub struct Executor<'p, 'a> {
    pub program: &'p Program<'a>,
    /// Where the function that is being analysed starts.
    pub function: u64,
    pub state: State,
    pub findings: Vec<(u64, Finding<'a>)>,
    /// That of the current instruction.
    pub address: u64,
    /// The end of the caller's stack bytes that were accessed, as an offset in the entry frame.
    pub reach: i32,
    /// While input decides whether instructions run: the bytes that they wrote.
    pub guarded_writes: Option<Vec<Location>>,
    /// While the ways of a padded branch run.
    pub terms: Option<Terms>,
    /// The calls that such a way is in, the outermost first.
    pub callees: Vec<Callee>,
    /// The last pointer loaded that the dynamic linker fills in.
    pub binding: Option<&'a Binding>,
    /// The number of the current operation in its graph.
    operation: u32,
    assumed: Vec<Assumption>,
    scratch: Vec<Byte>,
    /// Once the stack pointer may have been lost: where it was before, if that is known.
    moved_from: Option<Option<Location>>,
}

impl<'p, 'a> Executor<'p, 'a> {
    pub fn new(program: &'p Program<'a>, function: u64, state: State) -> Self {
        Self {
            program,
            function,
            state,
            findings: Vec::new(),
            address: 0,
            reach: 0,
            guarded_writes: None,
            terms: None,
            callees: Vec::new(),
            binding: None,
            operation: 0,
            assumed: Vec::new(),
            scratch: Vec::new(),
            moved_from: None,
        }
    }

    pub fn report(&mut self, finding: Finding<'a>) {
        // A padded loop is run round by round, and its addresses do not matter.
        let is_repeated = self.terms.as_ref().is_some_and(|terms| terms.is_paused);
        let finding = (self.address, finding);
        if !is_repeated
            || !matches!(finding.1, Finding::Access(_)) && !self.findings.contains(&finding)
        {
            self.findings.push(finding);
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.report(Finding::Failure(failure));
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumed.contains(&assumption) {
            self.assumed.push(assumption.clone());
            self.report(Finding::Assumption(assumption));
        }
    }

    /// Runs the instructions of a block. False if a stated bound rules out that they all run.
    pub fn run(&mut self, block: &Block<'a>) -> bool {
        self.moved_from = block.is_join.then_some(None);
        self.operation = block.first_operation;
        for instruction in &block.instructions {
            // Odd names for these frames keep them apart from those that an instruction starts.
            self.anchor_stack_pointer(!instruction.address);
            self.address = instruction.address;
            if !instruction.sites.iter().all(|site| self.pass(site)) {
                return false;
            }
            let mut loaded = None;
            for op in &instruction.ops {
                if instruction.has_variable_latency && self.depends_on_input(op) {
                    self.report(Finding::Latency);
                }
                match self.program.padded_device {
                    Some(_) => self.apply_and_compare(op, &mut loaded),
                    None => self.apply(op),
                }
                self.operation += 1;
            }
        }
        self.anchor_stack_pointer(self.address);
        true
    }

    /// Also notes which bytes `op` leaves equal. `loaded` is the place and the slot of the operation
    /// before it, if that was a load.
    fn apply_and_compare(&mut self, op: &Op, loaded: &mut Option<(Place, Location)>) {
        let slot = self.slot_of(op);
        if let Some(terms) = &mut self.terms {
            terms.note(op, slot);
        }
        self.apply(op);
        let (to, from, size) = match (op, slot, loaded.take()) {
            (&Op::Load { to, .. }, Some(slot), _) => return *loaded = Some((to, slot)),
            (&Op::Store { from, .. }, Some(slot), _) if !from.is_scratch() => {
                (slot, from.into(), from.size)
            }
            (
                &Op::Copy {
                    to,
                    from: Operand::Place(from),
                },
                _,
                loaded,
            ) if !to.is_scratch() && to.size == from.size => match loaded {
                Some((place, slot)) if place == from => (to.into(), slot, to.size),
                _ if from.is_scratch() || from.overlaps(to) => return,
                _ => (to.into(), from.into(), to.size),
            },
            _ => return,
        };
        for index in 0..size.into() {
            // What is input or constant already has nothing to lose where ways meet.
            let byte = self.state.memory.get(to.plus(index));
            if !byte.is_input() && byte.as_constant().is_none() {
                self.state.copies.add(to.plus(index), from.plus(index));
            }
        }
    }

    fn depends_on_input(&self, op: &Op) -> bool {
        let mut depends = self.guarded_writes.is_some() || matches!(op, Op::Load { .. });
        op.for_each_read(|place| depends |= self.dependence(place).is_input());
        depends
    }

    fn anchor_stack_pointer(&mut self, name: u64) {
        if let Some(before) = self.moved_from.take() {
            self.start_frame_if_lost(name, before);
        }
    }

    /// Applies a mark. False if a stated bound rules out that control gets here.
    fn pass(&mut self, site: &'a Site) -> bool {
        let named = site
            .registers
            .iter()
            .map(|name| self.program.lifter.register(name));
        // A mark that cannot be read is ignored, which only leaves less to build a proof on.
        let Some(registers) = named.collect::<Option<Vec<Place>>>() else {
            return true;
        };
        match site.mark {
            Mark::Public => {
                self.declassify(&registers);
                self.report(Finding::Trusted(site));
            }
            Mark::Pointer => {
                for place in registers {
                    let mut bytes = self.bytes(place);
                    for byte in &mut bytes {
                        byte.origin = byte.origin.without(Origin::DATA);
                    }
                    self.state.memory.write(place.into(), &bytes);
                }
                self.assume(Assumption::LoadedPointers);
            }
            Mark::Constant { value_registers } => {
                if let Some((value, address)) = registers.split_at_checked(value_registers.into())
                    && !address
                        .iter()
                        .any(|&place| self.dependence(place).is_input())
                {
                    self.declassify(value);
                    self.assume(Assumption::ConstantMemory);
                }
            }
            Mark::Loop { id, max, runs } => {
                self.state.start_bound(id, runs.max(max), false);
                self.report(Finding::Trusted(site));
            }
            Mark::HugeCount { id } => {
                self.state.start_bound(id, 1, false);
                self.report(Finding::Trusted(site));
            }
            Mark::Recursion { id, depth } => {
                self.state.start_bound(id, depth, true);
                self.report(Finding::Trusted(site));
            }
            Mark::Count { id } => self.state.count(id, &registers),
            Mark::Round { id } => {
                self.state.count(id, &[]);
                return !self.state.has_reached(id);
            }
            Mark::Origin { id } => self.state.name_origin(id, &registers),
            Mark::Overrun { id } => return !self.state.has_reached(id),
        }
        true
    }

    fn declassify(&mut self, registers: &[Place]) {
        for &place in registers {
            let bytes: Vec<Byte> = self
                .bytes(place)
                .into_iter()
                .map(Byte::declassified)
                .collect();
            self.state.memory.write(place.into(), &bytes);
        }
    }

    fn read_into(&self, place: Place, into: &mut [Byte]) {
        match place.offset.checked_sub(Place::SCRATCH) {
            Some(start) => into.copy_from_slice(&self.scratch[start.into()..][..into.len()]),
            None => self.state.memory.read(place.into(), into),
        }
    }

    pub fn bytes(&self, place: Place) -> Vec<Byte> {
        let mut bytes = vec![Byte::INPUT; place.size.into()];
        self.read_into(place, &mut bytes);
        bytes
    }

    pub fn word(&self, operand: impl Into<Operand>, size: u8) -> Word {
        match operand.into() {
            Operand::Constant(value) => Word::new(Bits::constant(value), size),
            Operand::Place(place) => {
                let mut word = Word::zero(size);
                self.read_into(place, &mut word.bytes_mut()[..size.min(place.size).into()]);
                word
            }
        }
    }

    /// An operand at its own size.
    pub fn whole(&self, operand: impl Into<Operand>) -> Word {
        match operand.into() {
            Operand::Place(place) => self.word(place, place.size),
            constant => self.word(constant, 8),
        }
    }

    /// Some function of a place of any size.
    fn dependence(&self, place: Place) -> Bits {
        let pieces = (0..place.size)
            .step_by(8)
            .map(|skip| place.part(skip, (place.size - skip).min(8)));
        pieces.fold(Bits::PUBLIC, |bits, piece| {
            bits.mix(self.whole(piece).bits())
        })
    }

    pub fn write(&mut self, to: Place, bytes: &mut [Byte]) {
        let convention = &self.program.convention;
        if to.overlaps(convention.stack_pointer) && self.moved_from.is_none() {
            self.moved_from = Some(self.state.stack_top(convention));
        }
        let Some(start) = to.offset.checked_sub(Place::SCRATCH) else {
            return self.write_location(to.into(), bytes);
        };

        let range = usize::from(start)..usize::from(start) + bytes.len();
        if self.scratch.len() < range.end {
            self.scratch.resize(range.end, Byte::INPUT);
        }
        self.scratch[range].copy_from_slice(bytes);
    }

    pub fn write_location(&mut self, at: Location, bytes: &mut [Byte]) {
        if let Some(written) = &mut self.guarded_writes {
            written.extend((0..bytes.len() as i32).map(|index| at.plus(index)));
        }
        self.state.copies.forget(at..at.plus(bytes.len() as i32));
        self.state.memory.write(at, bytes);
    }

    fn write_word(&mut self, to: Place, mut word: Word) {
        self.write(to, word.bytes_mut());
    }

    pub fn fill(&mut self, to: Place, byte: Byte) {
        self.write(to, &mut [byte; 64][..to.size.into()]);
    }

    fn apply(&mut self, op: &Op) {
        match *op {
            Op::Copy { to, from } if to.size <= 8 => self.write_word(to, self.word(from, to.size)),
            Op::Copy { to, from } => {
                let mut bytes = match from {
                    Operand::Place(place) => self.bytes(place),
                    constant => self.whole(constant).bytes().to_vec(),
                };
                bytes.resize(to.size.into(), Byte::constant(0));
                self.write(to, &mut bytes);
            }
            Op::SignExtend { to, from } => {
                self.write_word(to, self.whole(from).sign_extend(to.size))
            }
            Op::Binary { op, to, a, b } => {
                let b = if op.is_shift() {
                    self.whole(b)
                } else {
                    self.word(b, to.size)
                };
                self.write_word(to, self.word(a, to.size).binary(op, &b));
            }
            Op::Sum {
                direction,
                to,
                a,
                b,
                carry,
                carry_out,
            } => {
                let (result, carried) = self.sum(direction, to.size, [a, b, carry]);
                self.write_word(to, result);
                if let Some(carry_out) = carry_out {
                    self.write(carry_out, &mut [carried]);
                }
            }
            Op::IsZero { to, from } => self.write(to, &mut [self.whole(from).is_zero()]),
            Op::TrailingZeros { to, from } => {
                self.write_word(
                    to,
                    Word::new(self.whole(from).bits().trailing_zeros(), to.size),
                );
            }
            Op::Select {
                to,
                condition,
                yes,
                no,
            } => {
                let (yes, no) = (self.word(yes, to.size), self.word(no, to.size));
                self.write_word(to, Word::select(&self.whole(condition), &yes, &no));
            }
            Op::Mix { to, ref sources } => {
                let mixed = sources.iter().fold(Bits::PUBLIC, |bits, &source| {
                    bits.mix(self.dependence(source))
                });
                self.fill(to, Byte::of(mixed, 0));
            }
            Op::Input { to } => self.fill(to, Byte::INPUT),
            Op::Load { to, address, space } => self.load(to, address, space),
            Op::Store { address, from } => self.store(address, from),
            Op::Overwrite { address, length } => self.overwrite(address, length),
        }
    }

    fn sum(&self, direction: Direction, size: u8, [a, b, carry]: [Operand; 3]) -> (Word, Byte) {
        let convention = &self.program.convention;
        let is_pointer = size == convention.word && !convention.splits_pointers();
        let (a, b) = (self.word(a, size), self.word(b, size));
        let (mut result, carry_out) = Sum {
            direction,
            carry: self.word(carry, 1),
            name: self
                .terms
                .as_ref()
                .map_or(self.operation, |terms| terms.name(self.address)),
        }
        .of(&a, &b);
        // An argument that is added to the address of an object is an index, not a pointer.
        let is_object = |term: &Word| match (term.bits().as_constant(), carry) {
            (None, _) => term.bits().origin.meets(Origin::STACK),
            (Some(high), Operand::Place(_)) if size == 1 => !matches!(high, 0 | 0xff),
            (Some(address), _) => is_pointer && self.program.image.holds_data(address),
        };
        if result
            .bytes()
            .iter()
            .any(|byte| byte.is_input() && !byte.origin.meets(Origin::DATA))
            && (is_object(&a) || is_object(&b))
        {
            let input = result.bytes_mut().iter_mut().filter(|byte| byte.is_input());
            input.for_each(|byte| byte.origin = byte.origin | Origin::DATA);
        }
        (result, carry_out)
    }
}
