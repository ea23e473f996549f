//! Loads and stores.
//!
//! The only writable memory whose contents are followed is the stack, at known offsets. A store to
//! an unknown offset may change every object of the frame: the `locals` of the function's record,
//! or without a record everything but the saved registers. A store through any other pointer is
//! taken to miss the frame, unless the program has stored the frame's address somewhere.

use takt_record::Local;

use super::Finding;
use super::execute::{Callee, Executor};
use crate::domain::{
    Area, Base, Bits, Byte, Copies, Frame, Home, Location, Memory, Origin, Relation, State, Word,
};
use crate::lift::Convention;
use crate::micro::{Address, Op, Place, Space};
use crate::{Access, Assumption, Failure};

/// No function takes more bytes of arguments than this. Anything beyond is not followed.
const FARTHEST_REACH: i32 = 4096;

/// Where an access goes.
enum Target {
    Slot(Location),
    Fixed(u64),
    Unknown(Bits),
}

impl<'a> Executor<'_, 'a> {
    fn resolve(&mut self, address: Address, size: i32) -> Target {
        let pointer = self.whole(address.base);
        let bits = pointer.bits();
        if bits.is_input() || self.guarded_writes.is_some() {
            let whole_argument = pointer.bytes().iter().all(|byte| byte.is_input());
            let into_table = self.program.image.holds_data(address.displacement as u64);
            let computed =
                bits.origin.meets(Origin::DATA) || into_table || self.guarded_writes.is_some();
            self.report(Finding::Access(match whole_argument && !computed {
                true => Access::FollowsArgument,
                false => Access::Computed,
            }));
        }
        if let Some(slot) = self.slot(address) {
            self.touch(slot.plus(size));
            return Target::Slot(slot);
        }
        match bits.as_constant() {
            Some(base) => Target::Fixed(base.wrapping_add_signed(address.displacement.into())),
            None => Target::Unknown(bits),
        }
    }

    fn slot(&self, address: Address) -> Option<Location> {
        let pointer = self.whole(address.base);
        let is_pointer = pointer.bytes().len() == usize::from(self.program.convention.word);
        let (Base::Stack(frame), offset) = pointer.exact().filter(|_| is_pointer)? else {
            return None;
        };
        Some(Location::stack(frame, offset).plus(address.displacement))
    }

    /// The place in a frame that `op` loads or stores, if that is known.
    pub fn slot_of(&self, op: &Op) -> Option<Location> {
        let address = match *op {
            Op::Load {
                space: Space::Flash,
                ..
            } => return None,
            Op::Load { address, .. } | Op::Store { address, .. } => address,
            _ => return None,
        };
        self.slot(address)
    }

    /// Notes an access to the stack that ends at `end`.
    pub fn touch(&mut self, end: Location) {
        if end.area == Area::Stack(Frame::ENTRY) {
            self.reach = self.reach.max(end.offset.min(FARTHEST_REACH));
            self.state.stored_to_callers |= end.offset > FARTHEST_REACH;
        }
    }

    pub fn load(&mut self, to: Place, address: Address, space: Space) {
        let image = self.program.image;
        match (self.resolve(address, to.size.into()), space) {
            (Target::Slot(slot), Space::Unified | Space::Ram) => {
                let bytes = &mut [Byte::INPUT; 64][..to.size.into()];
                self.state.memory.read(slot, bytes);
                self.write(to, bytes);
            }
            (Target::Fixed(at), Space::Unified | Space::Flash)
                if image.constant(at, to.size.into()).is_some() =>
            {
                self.load_constant(to, at);
            }
            (Target::Fixed(_), Space::Flash) => self.fill(to, Byte::PUBLIC),
            (Target::Unknown(bits), _)
                if !bits.is_input() && self.is_constant(bits, address, to.size, space) =>
            {
                self.fill(to, Byte::PUBLIC);
            }
            _ => self.fill(to, Byte::INPUT),
        }
    }

    /// Whether every address that `bits` allows is in constant memory.
    fn is_constant(&self, bits: Bits, address: Address, size: u8, space: Space) -> bool {
        let lowest = bits.value.wrapping_add_signed(address.displacement.into());
        let span = (bits.largest() - bits.value).saturating_add(size.into());
        space == Space::Flash
            || space == Space::Unified && self.program.image.constant(lowest, span).is_some()
    }

    fn load_constant(&mut self, to: Place, at: u64) {
        let image = self.program.image;
        let size = u64::from(to.size);
        match image.bindings(at, size).next() {
            None => {
                let values = image.constant(at, size).into_iter().flatten();
                self.write(to, &mut Vec::from_iter(values.copied().map(Byte::constant)));
            }
            Some((start, binding)) if start == at && to.size == self.program.convention.word => {
                self.binding = Some(binding);
                let bits = binding.address.map_or(Bits::PUBLIC, Bits::constant);
                self.write(to, Word::new(bits, to.size).bytes_mut());
            }
            Some(_) => self.fill(to, Byte::PUBLIC),
        }
    }

    pub fn store(&mut self, address: Address, from: Place) {
        let mut bytes = self.bytes(from);
        let convention = &self.program.convention;
        let mut stored = Origin::NONE;
        for byte in &mut bytes {
            if is_saved_register(convention, *byte) {
                if address.base == convention.stack_pointer.into() {
                    continue;
                }
                // Some arguments come in preserved registers. This one may be going to an array.
                byte.relation = Relation::None;
            }
            stored = stored | byte.origin.only(Origin::STACK);
        }
        match self.resolve(address, from.size.into()) {
            Target::Slot(slot) => self.write_location(slot, &mut bytes),
            Target::Fixed(at) => {
                let mapped = &convention.mapped;
                for &(_, register) in mapped.iter().filter(|mapped| mapped.0 == at) {
                    self.fill(register, Byte::INPUT);
                }
            }
            Target::Unknown(pointer) => self.store_through(pointer),
        }
        self.state.exposed = self.state.exposed | stored;
    }

    pub fn overwrite(&mut self, address: Place, length: Place) {
        let length = self.whole(length).bits().as_constant();
        let length = length.and_then(|length| i32::try_from(length).ok());
        match (
            self.resolve(Address::new(address, 0), length.unwrap_or(0)),
            length,
        ) {
            (Target::Slot(slot), Some(length)) => self.state.memory.forget(slot, slot.plus(length)),
            _ => self.store_through(self.whole(address).bits()),
        }
    }

    fn store_through(&mut self, pointer: Bits) {
        if pointer.origin.meets(Origin::STACK) {
            self.assume(Assumption::AccessesStayInside);
        }
        if pointer.is_input() || !pointer.origin.meets(Origin::STACK) {
            self.assume(Assumption::PointersAvoidFrame);
            self.store_anywhere();
        }
        self.store_to_objects(pointer.origin);
    }

    /// A store through a pointer that may have come from memory.
    pub fn store_anywhere(&mut self) {
        self.state.stored_anywhere = true;
        self.store_to_objects(self.state.exposed);
    }

    /// A store to some object in the frames that `origin` names.
    pub fn store_to_objects(&mut self, origin: Origin) {
        self.state.stored_to_callers |= origin.meets(Origin::CALLERS);
        if !origin.meets(Origin::FRAME) {
            return;
        }
        let convention = &self.program.convention;
        let unless_saved = |byte: Byte| {
            let is_saved = is_saved_register(convention, byte)
                || byte.relation.base() == Some(Base::ReturnAddress);
            if is_saved { byte } else { Byte::INPUT }
        };
        let State { memory, copies, .. } = &mut self.state;
        let image = self.program.image;
        for Callee { address, top } in &self.callees {
            let locals = image
                .record_around(*address, *address)
                .into_iter()
                .flat_map(|it| &it.locals);
            locals.for_each(|local| forget(memory, copies, *top, local));
        }
        let place = if self.callees.is_empty() {
            self.address
        } else {
            self.function
        };
        let Some(record) = image.record_around(place, self.function) else {
            *copies = Copies::default();
            return memory.update_frames(Frame::ENTRY, unless_saved);
        };
        let realigned = record.realigned_locals.as_deref().unwrap_or_default();
        for (frame, locals) in [
            (Frame::ENTRY, &record.locals[..]),
            (Frame::REALIGNED, realigned),
        ] {
            locals
                .iter()
                .for_each(|local| forget(memory, copies, Location::stack(frame, 0), local));
        }
        let moved = Location::stack(Frame::moved_at(0), i32::MIN);
        copies.forget(moved..Location::LAST);
        memory.update_frames(Frame::moved_at(0), unless_saved);
    }

    /// Realignment and `alloca` move the stack pointer by an unknown amount. Offsets then count
    /// from its new value, in a frame of their own that `name` tells from the others. It was `before`.
    pub fn start_frame_if_lost(&mut self, name: u64, before: Option<Location>) {
        let convention = &self.program.convention;
        if self.state.stack_top(convention).is_some() {
            return;
        }
        let pointer = self.state.register(convention.stack_pointer);
        let half_written = pointer
            .bytes()
            .iter()
            .any(|byte| matches!(byte.relation.base(), Some(Base::Stack(_))));
        if convention.splits_pointers() && half_written {
            return;
        }
        if !pointer.bits().origin.meets(Origin::FRAME) {
            return self.fail(Failure::StackPointer);
        }
        self.assume(Assumption::FramesAreDisjoint);
        let record = self
            .program
            .image
            .record_around(self.address, self.function);
        let is_prologue = record.is_some_and(|record| record.realigned_locals.is_some())
            && before.is_some_and(|before| before.area == Area::Stack(Frame::ENTRY));
        let frame = if is_prologue {
            Frame::REALIGNED
        } else {
            Frame::moved_at(name)
        };
        let mut pointer = pointer.naming(Base::Stack(frame), 0);
        self.write_location(convention.stack_pointer.into(), pointer.bytes_mut());
    }
}

/// Forgets what an object holds, in a frame whose offsets count from `origin`.
fn forget(memory: &mut Memory, copies: &mut Copies, origin: Location, local: &Local) {
    let at = |offset: i64| Location {
        offset: offset
            .saturating_add(origin.offset.into())
            .clamp(i32::MIN.into(), i32::MAX.into()) as i32,
        ..origin
    };
    let (start, end) = (
        at(local.offset),
        at(local.offset.saturating_add_unsigned(local.size)),
    );
    memory.forget(start, end);
    copies.forget(start..end);
}

/// Whether it is a byte of a preserved register, as the caller left it.
fn is_saved_register(convention: &Convention, byte: Byte) -> bool {
    let Relation::Part {
        base: Base::Argument(Home::Register(word)),
        offset: 0,
        index,
    } = byte.relation
    else {
        return false;
    };
    let register = Place::new(word + u16::from(index), 1);
    convention
        .preserved
        .iter()
        .any(|place| place.overlaps(register))
}
