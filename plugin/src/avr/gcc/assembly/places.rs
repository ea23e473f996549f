//! Decides where each operand of an `asm` statement goes.

use takt_avr::{Locations, Pointer, Reg};

use super::syntax::{Constraint, Piece};
use crate::avr::gcc::register_variables;
use crate::bridge::ir::{AssemblyArgument, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Registers of this class, two bytes at a time.
    Class(char),
    /// Registers from this one up.
    From(Reg),
    /// The same, where a global register variable has them.
    Fixed(Reg),
    /// Where the output of this number is.
    Tied(usize),
    /// A number or an address that is known by the link, also that of an operand in memory.
    Constant,
    /// Memory behind a pointer that takes a displacement.
    Pointed,
    /// Memory that the text does not name, and that only says what is accessed.
    Unnamed,
    /// LLVM takes the constraint as it is.
    Unchanged,
}

pub struct Operand<'m> {
    pub constraint: Constraint,
    pub argument: Option<AssemblyArgument<'m>>,
    /// Of the argument or the result. A label has none.
    pub ty: Option<Type<'m>>,
    pub bytes: usize,
    pub place: Place,
}

impl Operand<'_> {
    fn registers(&self) -> Locations {
        match self.place {
            Place::From(first) | Place::Fixed(first) => from(first, self.bytes),
            _ => Locations::NONE,
        }
    }

    /// Unlike an output that may share the registers of an input.
    fn is_live_at_start(&self, is_tied_to: bool) -> bool {
        !self.constraint.is_output || self.constraint.is_early || is_tied_to
    }
}

pub fn from(first: Reg, bytes: usize) -> Locations {
    Reg::all().skip(first.index()).take(bytes).collect()
}

/// `clobbered` and `fixed` are registers that no operand may be given.
pub fn choose(
    operands: &mut [Operand],
    pieces: &[Piece],
    clobbered: Locations,
    fixed: Locations,
) -> Result<(), String> {
    let modifiers = |wanted: usize| {
        pieces.iter().filter_map(move |piece| match *piece {
            Piece::Operand { number, modifier } if number == wanted => Some(modifier),
            _ => None,
        })
    };
    // clang turns the constraint `p` into `r`. Only its use, as in `lo8(%1)`, still shows an address.
    let is_address = |wanted| {
        pieces.windows(2).any(|pair| {
            matches!(pair, [Piece::Text(text), Piece::Operand { number, modifier: None }]
                if *number == wanted && text.trim_end_matches(['(', '-', ' ']).ends_with('8') && text.trim_end().ends_with('('))
        })
    };
    for (number, operand) in operands.iter_mut().enumerate() {
        let constraint = &operand.constraint;
        let is_constant = operand.argument.is_some_and(|it| it.value.is_constant());
        let named = constraint
            .register_name()
            .and_then(register_variables::named);
        operand.place = match (constraint.tied_to(), constraint.class()) {
            _ if constraint.is_indirect && !constraint.codes.contains(['m', 'o', 'Q']) => {
                Place::Unchanged
            }
            _ if constraint.is_indirect && modifiers(number).next().is_none() => Place::Unnamed,
            _ if constraint.is_indirect && is_constant && constraint.codes != "Q" => {
                Place::Constant
            }
            _ if constraint.is_indirect && modifiers(number).any(|it| it.is_some()) => {
                Place::Pointed
            }
            _ if constraint.is_indirect => Place::Unchanged,
            (Some(output), _) => Place::Tied(output),
            _ if let Some(first) = named => match fixed.contains(first) {
                true => Place::Fixed(first),
                false => Place::From(first),
            },
            _ if is_constant && (constraint.allows_any_constant() || is_address(number)) => {
                Place::Constant
            }
            (_, Some(letter @ 'x'..='z')) if operand.bytes <= 2 => {
                Place::From(Pointer::ALL[letter as usize - 'x' as usize].pair().low())
            }
            (_, Some('t')) | (_, None) => Place::Unchanged,
            (_, Some(class)) => Place::Class(class),
        };
        if operand.registers().registers().count() < operand.bytes
            && !operand.registers().is_empty()
        {
            return Err(format!(
                "operand {number} of this assembly reaches past r31; start it in a lower register"
            ));
        }
    }
    share_pointers(operands, clobbered);
    for number in 0..operands.len() {
        if modifiers(number).any(|it| it == Some('r')) {
            let number = match operands[number].place {
                Place::Tied(output) => output,
                _ => number,
            };
            pin(operands, number, clobbered | fixed)?;
        }
    }
    Ok(())
}

/// LLVM never allocates Y, so a third pointer is put there by name.
fn share_pointers(operands: &mut [Operand], clobbered: Locations) {
    let tied = Vec::from_iter(operands.iter().filter_map(|it| it.constraint.tied_to()));
    let mut live = Vec::from_iter(0..operands.len());
    live.retain(|&it| operands[it].is_live_at_start(tied.contains(&it)));
    let mut taken = live
        .iter()
        .fold(clobbered, |all, &it| all | operands[it].registers());
    for (class, choices) in [('b', &[Pointer::Z][..]), ('e', &[Pointer::X, Pointer::Z])] {
        for &number in &live {
            if operands[number].place != Place::Class(class) {
                continue;
            }
            match choices.iter().find(|&&it| !taken.overlaps(it)) {
                Some(&pointer) => taken |= pointer,
                None if !taken.overlaps(Pointer::Y) => {
                    operands[number].place = Place::From(Pointer::Y.pair().low());
                    taken |= Pointer::Y;
                }
                None => {}
            }
        }
    }
}

/// The text may compute with the number of a register, so that must be known, and the bytes must be neighbours.
fn pin(operands: &mut [Operand], number: usize, unavailable: Locations) -> Result<(), String> {
    let Place::Class(class) = operands[number].place else {
        return Ok(());
    };
    let allowed = match class {
        'a' => 16..24,
        'd' => 16..32,
        'l' => 2..16,
        'w' => 24..32,
        'e' => 26..32,
        'b' => 30..32,
        _ => 2..32,
    };
    let taken = operands
        .iter()
        .fold(unavailable | Pointer::Y, |all, it| all | it.registers());
    let bytes = operands[number].bytes;
    // Those that need not be saved come first.
    let mut firsts = (18..32)
        .chain((2..18).rev())
        .filter(|it| it % 2 == 0 || bytes == 1);
    let first = firsts.find_map(|index: usize| {
        let first = Reg::new(index as u8)?;
        let fits = allowed.contains(&index) && index + bytes <= allowed.end;
        (fits && !taken.overlaps(from(first, bytes))).then_some(first)
    });
    let message = || {
        format!("no registers are left for operand {number} of this assembly; use fewer operands")
    };
    operands[number].place = Place::From(first.ok_or_else(message)?);
    Ok(())
}
