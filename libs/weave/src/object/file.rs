//! The code of one relocatable object file.

use std::collections::BTreeMap;

use object::{
    Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, elf,
};
use rustc_hash::FxHashMap;

use super::Label;
use crate::names::Expression;

pub struct File {
    pub sections: FxHashMap<usize, Section>,
    /// The section and offset of each function that other files can name.
    pub functions: FxHashMap<String, (usize, u64)>,
}

#[derive(Default)]
pub struct Section {
    pub bytes: Vec<u8>,
    pub labels: BTreeMap<u64, Vec<Label>>,
    /// By the offset of their instruction.
    pub references: FxHashMap<u64, Reference>,
    /// Where the functions end that state a size.
    pub ends: Vec<u64>,
}

#[derive(Clone)]
pub enum Reference {
    Named(Expression),
    /// To a section of the same file, and an offset.
    Private(usize, u64),
    Unsupported,
}

/// How an assembler asks for each kind of relocation.
fn form(kind: u32) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        elf::R_AVR_7_PCREL
        | elf::R_AVR_13_PCREL
        | elf::R_AVR_CALL
        | elf::R_AVR_16
        | elf::R_AVR_LDI
        | elf::R_AVR_LDS_STS_16 => ("", ""),
        elf::R_AVR_LO8_LDI => ("lo8", ""),
        elf::R_AVR_HI8_LDI => ("hi8", ""),
        elf::R_AVR_HH8_LDI => ("hh8", ""),
        elf::R_AVR_LO8_LDI_NEG => ("lo8(-", ")"),
        elf::R_AVR_HI8_LDI_NEG => ("hi8(-", ")"),
        elf::R_AVR_HH8_LDI_NEG => ("hh8(-", ")"),
        elf::R_AVR_LO8_LDI_PM => ("pm_lo8", ""),
        elf::R_AVR_HI8_LDI_PM => ("pm_hi8", ""),
        elf::R_AVR_HH8_LDI_PM => ("pm_hh8", ""),
        elf::R_AVR_LO8_LDI_PM_NEG => ("pm_lo8(-", ")"),
        elf::R_AVR_HI8_LDI_PM_NEG => ("pm_hi8(-", ")"),
        elf::R_AVR_LO8_LDI_GS => ("lo8(gs", ")"),
        elf::R_AVR_HI8_LDI_GS => ("hi8(gs", ")"),
        _ => return None,
    })
}

impl File {
    pub fn parse(bytes: &[u8]) -> object::Result<Self> {
        let file = object::File::parse(bytes)?;
        let mut sections = FxHashMap::default();
        for section in file.sections().filter(|it| it.kind() == SectionKind::Text) {
            let mut references = FxHashMap::default();
            for (offset, relocation) in section.relocations() {
                let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
                    (relocation.flags(), relocation.target())
                else {
                    continue;
                };
                let (symbol, addend) = (file.symbol_by_index(index)?, relocation.addend());
                let reference = match (
                    form(r_type),
                    symbol.section_index().filter(|_| symbol.is_local()),
                ) {
                    (None, _) => Reference::Unsupported,
                    (_, Some(section)) => {
                        Reference::Private(section.0, symbol.address().wrapping_add_signed(addend))
                    }
                    (Some(form), None) => Reference::Named(Expression {
                        form,
                        ..Expression::address(symbol.name()?, addend)
                    }),
                };
                // The address of `lds` and `sts` is their second word.
                references.insert(
                    offset.saturating_sub(if r_type == elf::R_AVR_16 { 2 } else { 0 }),
                    reference,
                );
            }
            let bytes = section.data()?.to_vec();
            sections.insert(
                section.index().0,
                Section {
                    bytes,
                    references,
                    ..Section::default()
                },
            );
        }
        let mut functions = FxHashMap::default();
        for symbol in file.symbols() {
            let Some((index, section)) = symbol
                .section_index()
                .and_then(|it| Some((it.0, sections.get_mut(&it.0)?)))
            else {
                continue;
            };
            if let Some(label) = Label::of_symbol(symbol.name()?) {
                section
                    .labels
                    .entry(symbol.address())
                    .or_default()
                    .push(label);
            } else if !symbol.is_local() {
                functions.insert(symbol.name()?.to_owned(), (index, symbol.address()));
                section
                    .ends
                    .extend((symbol.size() > 0).then(|| symbol.address() + symbol.size()));
            }
        }
        Ok(Self {
            sections,
            functions,
        })
    }
}
