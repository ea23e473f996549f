//! What crosses a call, in both directions.
//!
//! A callee sees its caller through a [`Key`]: little more than which of the bytes that it reads are
//! input. Calls with the same key share one analysis. There, every byte is also named after where it
//! was at the entry, so whatever the callee merely preserves comes back exactly as the caller had it.

use fixedbitset::FixedBitSet;

use super::execute::Executor;
use crate::domain::{
    Base, Bits, Bound, Byte, Frame, Home, Location, Memory, Origin, Relation, State, Word,
};
use crate::lift::Convention;
use crate::micro::Link;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub function: u64,
    link: Link,
    /// Those that are left out are input.
    registers: Vec<(u16, Byte)>,
    /// The caller's stack, as far as the function is known to reach into it.
    stack: Vec<Byte>,
    bounds: Vec<Bound>,
}

impl Key {
    /// A call from outside, in which everything is input.
    pub fn outside(convention: &Convention, function: u64) -> Key {
        let mut registers =
            Vec::from_iter((0..convention.registers).map(|offset| (offset, Byte::ARGUMENT)));
        let fixed = convention.fixed.iter().copied();
        for (place, value) in fixed.chain([(convention.stack_pointer, None)]) {
            let word = Word::new(value.map_or(Bits::PUBLIC, Bits::constant), place.size);
            place
                .range()
                .zip(word.bytes())
                .for_each(|(offset, &byte)| registers[offset].1 = byte);
        }
        let stack = vec![Byte::ARGUMENT; 16 * usize::from(convention.word)];
        Key {
            function,
            link: convention.link,
            registers,
            stack,
            bounds: Vec::new(),
        }
    }

    /// The call that `state` makes, with the stack pointer at `top`. The function `reads` some
    /// registers and the stack up to the offset `reach`.
    pub fn of_call(
        convention: &Convention,
        state: &State,
        call: Call,
        reads: &FixedBitSet,
        reach: i32,
    ) -> Key {
        let mut bounds: Vec<Bound> = state
            .bounds
            .iter()
            .filter_map(|bound| bound.inherited())
            .collect();
        let mut counted = Vec::new();
        let mut pass = |byte: Byte, is_fixed: bool| {
            let starts_recursion = bounds
                .iter()
                .filter(|bound| bound.may_start_with(byte))
                .map(|bound| bound.id);
            let before = counted.len();
            counted.extend(starts_recursion);
            let keeps_value = byte.as_constant().is_some() && (is_fixed || counted.len() > before);
            let mut passed = if keeps_value {
                byte.related(Relation::None)
            } else {
                byte.class()
            };
            if let Relation::Part {
                base: Base::Counter(id),
                offset: 0,
                ..
            } = byte.relation
                && bounds.iter().any(|bound| bound.id == id)
            {
                counted.push(id);
                passed.relation = byte.relation;
            }
            if passed.origin.meets(Origin::FRAME) {
                passed.origin = passed.origin.without(Origin::FRAME) | Origin::CALLERS;
            }
            passed
        };
        let is_fixed = |offset| {
            convention
                .fixed
                .iter()
                .any(|(place, _)| place.range().contains(&offset))
        };
        let is_link = |offset: usize| matches!(call.link, Link::Register(link) if link.range().contains(&offset));
        // The callee could store through an address in the stack, whatever its signature says.
        let is_address = |offset| {
            state
                .memory
                .get(Location::register(offset as u16))
                .origin
                .meets(Origin::STACK)
        };
        let registers = (0..reads.len())
            .filter(|&offset| (reads[offset] || is_address(offset)) && !is_link(offset))
            .map(|offset| {
                let byte = state.memory.get(Location::register(offset as u16));
                (offset as u16, pass(byte, is_fixed(offset)))
            });
        let registers = registers.collect();
        let stack = (convention.incoming()..reach)
            .map(|offset| pass(state.memory.get(call.top.plus(offset)), false));
        let stack = stack.collect();
        bounds.retain(|bound| counted.contains(&bound.id));
        Key {
            function: call.function,
            link: call.link,
            registers,
            stack,
            bounds,
        }
    }

    /// A key that covers this one and all others of its function and reach.
    pub fn widened(mut self, convention: &Convention) -> Key {
        let mut anything = Byte::INPUT;
        anything.origin = Origin::DATA | Origin::CALLERS;
        let fixed = convention
            .fixed
            .iter()
            .map(|fixed| fixed.0)
            .chain([convention.stack_pointer]);
        for (offset, byte) in &mut self.registers {
            if !fixed
                .clone()
                .any(|place| place.range().contains(&usize::from(*offset)))
            {
                *byte = anything;
            }
        }
        self.stack.fill(anything);
        self.bounds.clear();
        self
    }

    /// The end of the caller's stack bytes that it covers.
    pub fn reach(&self, convention: &Convention) -> i32 {
        convention.incoming() + self.stack.len() as i32
    }

    /// The state at the function's first instruction.
    pub fn entry(&self, convention: &Convention) -> State {
        let word = u16::from(convention.word);
        let named = |byte: Byte, home, index| match byte.relation {
            Relation::None => byte.related(Relation::part(Base::Argument(home), 0, index as u8)),
            _ => byte,
        };
        let mut registers = vec![Byte::INPUT; convention.registers.into()];
        self.registers
            .iter()
            .for_each(|&(offset, byte)| registers[usize::from(offset)] = byte);
        for (offset, byte) in (0..convention.scratched_from).zip(&mut registers) {
            *byte = named(*byte, Home::Register(offset - offset % word), offset % word);
        }
        let mut state = State {
            bounds: self.bounds.clone(),
            ..State::default()
        };
        state.memory.write(Location::register(0), &registers);
        for (index, &byte) in (0..).zip(&self.stack) {
            let offset = convention.incoming() + i32::from(index);
            let home = Home::Slot((offset - i32::from(index % word)) as i16);
            state.memory.set(
                Location::stack(Frame::ENTRY, offset),
                named(byte, home, index % word),
            );
        }

        let pointer = Bits {
            origin: Origin::FRAME,
            ..Bits::PUBLIC.mix(state.register(convention.stack_pointer).bits())
        };
        let pointer = Word::new(pointer, convention.word).naming(Base::Stack(Frame::ENTRY), 0);
        state
            .memory
            .write(convention.stack_pointer.into(), pointer.bytes());
        let (at, size) = link_location(self.link, Location::stack(Frame::ENTRY, 0));
        state.memory.write(
            at,
            Word::new(Bits::PUBLIC, size)
                .naming(Base::ReturnAddress, 0)
                .bytes(),
        );
        state
    }
}

/// Where the return address is, and its size, when the stack pointer is at `top`.
pub fn link_location(link: Link, top: Location) -> (Location, u8) {
    match link {
        Link::Register(place) => (place.into(), place.size),
        Link::Stack { offset, size } => (top.plus(offset), size),
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub function: u64,
    pub link: Link,
    /// Where the stack pointer is at the callee's entry.
    pub top: Location,
}

impl Executor<'_, '_> {
    /// Applies the effect of a callee that took the state `entry` to `exit`.
    pub fn return_from(&mut self, call: Call, reach: i32, entry: &State, exit: &State) {
        let incoming = self.program.convention.incoming();
        let scratched = Location::register(self.program.convention.scratched_from);
        let kept = exit
            .memory
            .changed_registers(&entry.memory)
            .filter(|(at, _)| *at < scratched);
        let nothing = Memory::default();
        let registers = kept.chain(
            exit.memory
                .changed_registers(&nothing)
                .filter(|(at, _)| *at >= scratched),
        );
        let stack = (incoming..reach).map(|offset| {
            (
                call.top.plus(offset),
                exit.memory.get(Location::stack(Frame::ENTRY, offset)),
            )
        });
        let changes: Vec<_> = registers
            .chain(stack)
            .map(|(at, byte)| (at, self.translate(byte, call.top, exit)))
            .collect();
        let convention = &self.program.convention;
        self.state.memory.forget(
            Location::register(convention.scratched_from),
            Location::register(convention.registers),
        );
        for (at, byte) in changes {
            let left = exit.memory.get(at);
            let is_named = matches!(left.relation.base(), Some(Base::Argument(_)));
            if at >= scratched || !is_named || left != entry.memory.get(at) {
                self.state.copies.forget(at..at.plus(1));
            }
            self.state.memory.set(at, byte);
        }
        self.touch(call.top.plus(reach));
        let (bottom, end) = (
            Location {
                offset: i32::MIN,
                ..call.top
            },
            call.top.plus(incoming),
        );
        self.state.memory.forget(bottom, end);
        self.state.copies.forget(bottom..end);

        if exit.exposed.meets(Origin::CALLERS) {
            self.state.exposed = Origin::STACK;
        }
        if exit.stored_anywhere {
            self.store_anywhere();
        }
        if exit.stored_to_callers {
            self.store_to_objects(Origin::STACK);
        }
    }

    /// A byte of the callee's last state, in the caller's terms.
    fn translate(&self, mut byte: Byte, top: Location, exit: &State) -> Byte {
        let before = |at: Location, index: u8| self.state.memory.get(at.plus(index.into()));
        byte.relation = match (byte.relation, top.area) {
            (
                Relation::Part {
                    base: Base::Argument(Home::Register(word)),
                    offset: 0,
                    index,
                },
                _,
            ) => return before(Location::register(word), index),
            (
                Relation::Part {
                    base: Base::Argument(Home::Slot(word)),
                    offset: 0,
                    index,
                },
                _,
            ) => return before(top.plus(word.into()), index),
            (
                part @ Relation::Part {
                    base: Base::Stack(Frame::ENTRY),
                    ..
                },
                crate::domain::Area::Stack(frame),
            ) => {
                return byte.related(part.rebase(Base::Stack(frame), top.offset));
            }
            (
                part @ Relation::Part {
                    base: base @ Base::Counter(id),
                    ..
                },
                _,
            ) => {
                let counted = exit.bound(id).and_then(|bound| bound.counted_here);
                counted.map_or(Relation::None, |counted| part.rebase(base, -counted))
            }
            _ => Relation::None,
        };
        if byte.origin.meets(Origin::STACK) {
            byte.origin = byte.origin | Origin::STACK;
        }
        byte
    }
}
