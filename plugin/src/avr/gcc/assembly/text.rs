//! Writes the template for the new operands, with the meaning that avr-gcc gives each modifier.

use takt_avr::{Pointer, gas};

use super::places::{Operand, Place};
use super::syntax::Piece;
use crate::bridge::ir::{Module, Opcode, Value};

/// While the text is respelled, these stand for the `${`, `:` and `}` of what LLVM fills in.
const MARKS: [(char, &str); 3] = [('\u{e000}', "${"), ('\u{e001}', ":"), ('\u{e002}', "}")];

pub struct Writer<'a, 'm> {
    pub module: Module<'m>,
    pub operands: &'a [Operand<'m>],
    /// For each of those, the number of the first new one.
    pub numbers: &'a [usize],
    pub first_port: i128,
    pub has_stubs: bool,
}

fn filled(number: impl ToString, modifier: &str) -> String {
    let [open, colon, close] = MARKS.map(|it| it.0);
    let colon = if modifier.is_empty() {
        String::new()
    } else {
        colon.into()
    };
    format!("{open}{}{colon}{modifier}{close}", number.to_string())
}

impl Writer<'_, '_> {
    pub fn template(&self, pieces: &[Piece]) -> Result<String, String> {
        let mut text = String::new();
        let mut with_bit = None;
        for piece in pieces {
            text += &match *piece {
                Piece::Text(ref text) => text.clone(),
                Piece::Unique => filled("", "uid"),
                // `%T0%T1` is the register of operand 0 that holds bit %1, and that bit. `%T0%t1` is the register.
                Piece::Operand {
                    number,
                    modifier: Some(modifier @ ('T' | 't')),
                } => match with_bit.take() {
                    None => {
                        with_bit = Some(number);
                        continue;
                    }
                    Some(holder) => {
                        let bit =
                            self.number(number).ok_or_else(|| unfit(number, modifier))? as usize;
                        let register =
                            self.operand(holder, char::from_u32('A' as u32 + bit as u32 / 8))?;
                        if modifier == 'T' {
                            format!("{register}, {}", bit % 8)
                        } else {
                            register
                        }
                    }
                },
                Piece::Operand { number, modifier } => self.operand(number, modifier)?,
            };
        }
        let text = gas::respell(&text, self.has_stubs).replace('$', "$$");
        Ok(MARKS
            .iter()
            .fold(text, |text, (mark, meaning)| text.replace(*mark, meaning)))
    }

    fn number(&self, number: usize) -> Option<i128> {
        let value = self.operands[number].argument?.value;
        let (base, offset) = match value.ty().bits() {
            Some(_) => return value.as_signed(),
            None => self.module.base_and_offset(value),
        };
        let start = match base.expression_opcode() {
            Some(Opcode::IntToPtr) => base.operand(0).as_unsigned()? as i128,
            _ => (base.ty().address_space().is_some() && base.is_zero()).then_some(0)?,
        };
        Some(start + i128::from(offset))
    }

    fn operand(&self, number: usize, modifier: Option<char>) -> Result<String, String> {
        let (operand, new) = (&self.operands[number], self.numbers[number]);
        let byte = modifier
            .filter(|it| ('A'..='H').contains(it))
            .map(|it| it as usize - 'A' as usize);
        let is_plain = modifier.is_none() || byte.is_some();
        let offset = byte.unwrap_or(0);
        Ok(match operand.place {
            Place::Tied(output) => return self.operand(output, modifier),
            Place::From(first) | Place::Fixed(first) => {
                match (modifier, Pointer::from_pair(first.pair())) {
                    (Some('r'), _) => first.index().to_string(),
                    (Some('a'), Some(pointer)) => format!("{pointer:?}"),
                    _ if is_plain => format!("r{}", first.index() + offset),
                    (modifier, _) => return Err(unfit(number, modifier.unwrap_or_default())),
                }
            }
            Place::Class(_) if modifier == Some('a') => filled(new, "a"),
            // A byte in a class of pairs has the whole pair.
            Place::Class(class)
                if is_plain
                    && offset < operand.bytes.max(1 + usize::from("bew".contains(class))) =>
            {
                filled(new + offset / 2, ["A", "B"][offset % 2])
            }
            Place::Pointed => match modifier {
                None | Some('p') => filled(new, "a"),
                Some('o') => "0".into(),
                _ if is_plain => format!("{}+{offset}", filled(new, "a")),
                Some(modifier) => return Err(unfit(number, modifier)),
            },
            _ if operand.constraint.is_label() => filled(new, ""),
            _ if operand.place == Place::Constant || operand.constraint.is_immediate() => {
                self.constant(number, modifier, offset)
            }
            Place::Unchanged if is_plain => filled(new, &String::from_iter(modifier)),
            _ => return Err(unfit(number, modifier.unwrap_or('A'))),
        })
    }

    fn constant(&self, number: usize, modifier: Option<char>, offset: usize) -> String {
        let offset = offset as i128
            - if modifier == Some('i') {
                self.first_port
            } else {
                0
            };
        let sign = if modifier == Some('n') { -1 } else { 1 };
        if let Some(value) = self.number(number) {
            return (sign * (value + offset)).to_string();
        }
        let address = filled(self.numbers[number], "");
        let is_code = self.operands[number]
            .argument
            .is_some_and(|it| is_code(it.value));
        match offset {
            _ if is_code && modifier != Some('x') => format!("gs({address})"),
            _ if sign < 0 => format!("-({address})"),
            0 => address,
            _ => format!("{address}{offset:+}"),
        }
    }
}

/// Whether it is the address of a function or a label.
fn is_code(value: Value) -> bool {
    match value.expression_opcode() {
        Some(_) => is_code(value.operand(0)),
        None => value.ty().address_space() == Some(1) && value.as_global().is_none(),
    }
}

fn unfit(number: usize, modifier: char) -> String {
    format!(
        "`%{modifier}{number}` does not suit that operand of this assembly; check its size and its constraint"
    )
}
