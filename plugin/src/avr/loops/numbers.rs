//! Numbers that change evenly with their loop.

use super::{Frame, Nest, Recurrence, advance};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Builder, Function, Opcode, Value};
use crate::machine::logic::Literal;

/// An instruction that a new variable can stand for.
pub struct Number<'a, 'm> {
    frame: &'a Frame<'m>,
    old: Value<'m>,
    /// Of the recurrence that it follows.
    first: Value<'m>,
    step: i64,
    kind: Kind<'m>,
}

#[derive(Clone, Copy)]
enum Kind<'m> {
    /// A shift of a fixed value by the recurrence.
    Shift,
    /// A wide index that fits in a byte.
    Index,
    /// The value that the recurrence had when the guard last held, as where a search stopped. It
    /// steps while the guard holds.
    Last { guard: Literal<'m>, is_byte: bool },
}

/// Says in the code that a byte index never wraps. ScalarEvolution finds that out, but in a loop with
/// an exit on what the index loads, only after it has settled for less about the address.
pub fn note_no_wrap<'a, 'm: 'a>(
    function: Function<'m>,
    frames: impl Iterator<Item = &'a Frame<'m>>,
) {
    let analyses = Analyses::of(function);
    let step_of = |frame: &Frame<'m>, phi: Value<'m>| {
        let (_, next) = frame.variable(phi).filter(|_| phi.ty().bits() == Some(8))?;
        (next.is(Opcode::Add) && next.operand(0) == phi).then_some(())?;
        let most = u128::from(analyses.scev(phi)?.range()?.unsigned_max);
        (most + next.operand(1).as_unsigned()? < 256).then_some(next)
    };
    let phis = frames.flat_map(|frame| frame.header.phis().into_iter().map(move |it| (frame, it)));
    let steps = Vec::from_iter(phis.filter_map(|(frame, phi)| step_of(frame, phi)));
    steps.into_iter().for_each(Value::set_no_unsigned_wrap);
}

pub fn plan<'a, 'm>(nest: &'a Nest<'m>, old: Value<'m>) -> Option<Number<'a, 'm>> {
    let (followed, kind) = match old.opcode()? {
        Opcode::Shl | Opcode::LShr | Opcode::AShr => (shift(nest, old)?, Kind::Shift),
        Opcode::Phi if old.ty().bits() > Some(8) => {
            let index = nest
                .recurrence(old, old)
                .filter(|index| index.frame.header == old.block());
            (index.filter(fits_byte)?, Kind::Index)
        }
        Opcode::Select => [true, false]
            .into_iter()
            .find_map(|truth| last(nest, old, truth))?,
        _ => return None,
    };
    Some(Number {
        frame: followed.frame,
        old,
        first: followed.first()?,
        step: followed.step,
        kind,
    })
}

fn fits_byte(recurrence: &Recurrence) -> bool {
    let is_wide_enough = recurrence.whole.ty().bits() >= Some(8);
    is_wide_enough
        && recurrence
            .whole
            .range()
            .is_some_and(|range| range.unsigned_max < 256)
}

fn shift<'a, 'm>(nest: &'a Nest<'m>, shift: Value<'m>) -> Option<Recurrence<'a, 'm>> {
    let amount = nest.recurrence(shift.operand(1), shift)?;
    let (value, bits) = (shift.operand(0), shift.ty().bits()?);
    let never_wraps = amount.whole.range()?.unsigned_max < 128
        && bits >= 8
        && amount.step.unsigned_abs() < bits.into();
    // A bit that has been shifted out cannot come back.
    let loses_nothing = || {
        let (number, places) = (value.as_unsigned()?, amount.start.leaf()?.as_unsigned()?);
        Some(
            shift.is(Opcode::Shl)
                && u128::from(128 - number.leading_zeros()) + places <= bits.into(),
        )
    };
    (never_wraps && !nest.is_inside(amount.frame, value) && (amount.step > 0 || loses_nothing()?))
        .then_some(amount)
}

fn last<'a, 'm>(
    nest: &'a Nest<'m>,
    select: Value<'m>,
    truth: bool,
) -> Option<(Recurrence<'a, 'm>, Kind<'m>)> {
    let (current, kept) = (
        select.operand(2 - usize::from(truth)),
        select.operand(1 + usize::from(truth)),
    );
    let frame = nest
        .frames
        .get(&kept.is(Opcode::Phi).then(|| kept.block())?)?;
    let (unset, _) = frame
        .variable(kept)
        .filter(|&(_, next)| next == select && kept.users().len() == 1)?;
    let followed = nest
        .recurrence(current, select)
        .filter(|it| it.frame.id == frame.id)?;
    let guard = Literal::new(select.operand(0), truth);
    let holds_at_first = frame
        .variable(guard.value)
        .is_some_and(|(first, _)| first.as_unsigned() == Some(guard.truth.into()));
    let is_byte = fits_byte(&followed);
    let is_cheaper = is_byte || followed.step.abs() == 1;
    (is_cheaper && (unset.is_undefined() || holds_at_first) && nest.fails_for_good(frame, guard))
        .then_some((followed, Kind::Last { guard, is_byte }))
}

impl Number<'_, '_> {
    pub fn build(self) {
        let Number {
            frame,
            old,
            first,
            step,
            kind,
        } = self;
        let (before, byte) = (frame.before(), frame.header.function().module().int(8));
        let new = match kind {
            Kind::Shift => {
                let opcode = old.opcode().expect("it is an instruction");
                let direction = if step < 0 { Opcode::LShr } else { opcode };
                let distance = old.ty().constant(step.unsigned_abs().into());
                frame.carry(before.binary(opcode, old.operand(0), first), |value| {
                    frame.late().binary(direction, value, distance)
                })
            }
            Kind::Index => {
                let index = frame.carry(before.resize(first, byte), |index| {
                    advance(&frame.late(), index, step)
                });
                Builder::before(frame.header.start()).resize(index, old.ty())
            }
            Kind::Last { guard, is_byte } => {
                let (builder, mut new) = (Builder::before(old), old);
                let first = if is_byte {
                    before.resize(first, byte)
                } else {
                    first
                };
                frame.carry(advance(&before, first, -step), |kept| {
                    new = guard.choose(&builder, advance(&builder, kept, step), kept);
                    new
                });
                if is_byte {
                    builder.resize(new, old.ty())
                } else {
                    new
                }
            }
        };
        old.replace_uses_with(new);
    }
}
