//! What the debug information says of the types of variables.

use std::collections::BTreeSet;

use gimli::{AttributeValue, DebuggingInformationEntry, Operation};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use crate::debug::{Reader, Sections, Stab, Unit};

/// No type that people write is wrapped more often; a damaged one may be wrapped in itself.
const DEEPEST_TYPE: usize = 32;

/// The variables that are defined `const` and not `volatile`, by address. Where the sections are
/// writable, as on AVR, nothing else tells them apart.
#[derive(Default)]
pub struct Constants {
    pub of_c: BTreeSet<u64>,
    /// Code may compute their initial values. Objects are left out, as they may have `mutable` members.
    pub of_cpp: BTreeSet<u64>,
}

impl Constants {
    fn add(&mut self, address: u64, is_c: bool, is_object: bool) {
        if is_c {
            self.of_c.insert(address);
        } else if !is_object {
            self.of_cpp.insert(address);
        }
    }
}

pub fn constant_variables(file: &object::File, sections: &Sections) -> Constants {
    let globals = file.symbols().filter(|symbol| symbol.is_global());
    let globals = globals.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())));
    let mut found = from_stabs(sections, &globals.collect());
    // gcc's link-time optimiser calls a mix of both languages C.
    let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_GLOBAL__");
    let has_cpp = file.symbols().any(|it| it.name().is_ok_and(is_mangled));
    sections.for_each_unit(|unit| {
        from_dwarf(unit, has_cpp, &mut found);
    });
    found
}

/// The addresses of the numbers and pointers that DWARF shows not to be `volatile`.
pub fn plain_scalars(sections: &Sections) -> BTreeSet<u64> {
    let mut found = BTreeSet::new();
    sections.for_each_unit(|unit| {
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            found.extend(
                plain_variable(unit, entry)
                    .filter(|it| it.is_scalar)
                    .map(|it| it.address),
            );
        }
    });
    found
}

fn from_dwarf(unit: Unit, has_cpp: bool, found: &mut Constants) -> Option<()> {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
    let mut entries = unit.entries();
    let root = entries.next_dfs().ok()??;
    let producer = root.attr_value(gimli::DW_AT_producer)?;
    let is_mixed = has_cpp && unit.attr_string(producer).ok()?.starts_with(b"GNU GIMPLE");
    let is_c = matches!(
        root.attr_value(gimli::DW_AT_language)?,
        AttributeValue::Language(DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17)
    );
    while let Some(entry) = entries.next_dfs().ok()? {
        if let Some(variable) = plain_variable(unit, entry).filter(|it| it.is_const) {
            found.add(variable.address, is_c && !is_mixed, variable.is_object);
        }
    }
    Some(())
}

fn fixed_address<'s>(
    unit: Unit<'_, 's>,
    entry: &DebuggingInformationEntry<Reader<'s>>,
) -> Option<u64> {
    let location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    let mut operations = location.operations(unit.encoding());
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Address { address }, None) => Some(address),
        (Operation::AddressIndex { index }, None) => unit.address(index).ok(),
        _ => None,
    }
}

/// One that has a fixed address and is not `volatile`.
struct PlainVariable {
    address: u64,
    is_const: bool,
    is_scalar: bool,
    /// Or an array of objects.
    is_object: bool,
}

fn plain_variable<'s>(
    unit: Unit<'_, 's>,
    entry: &DebuggingInformationEntry<Reader<'s>>,
) -> Option<PlainVariable> {
    let mut variable = PlainVariable {
        address: fixed_address(unit, entry).filter(|_| entry.tag() == gimli::DW_TAG_variable)?,
        is_const: false,
        is_scalar: true,
        is_object: false,
    };
    let mut entry = entry.clone();
    for _ in 0..DEEPEST_TYPE {
        match entry.tag() {
            gimli::DW_TAG_const_type => variable.is_const = true,
            gimli::DW_TAG_volatile_type => return None,
            gimli::DW_TAG_array_type => variable.is_scalar = false,
            gimli::DW_TAG_variable | gimli::DW_TAG_typedef => {}
            gimli::DW_TAG_base_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_pointer_type => {
                return Some(variable);
            }
            _ => {
                return Some(PlainVariable {
                    is_scalar: false,
                    is_object: true,
                    ..variable
                });
            }
        }
        let links = [
            gimli::DW_AT_type,
            gimli::DW_AT_specification,
            gimli::DW_AT_abstract_origin,
        ];
        let AttributeValue::UnitRef(next) = links.iter().find_map(|&it| entry.attr_value(it))?
        else {
            return None;
        };
        entry = unit.entry(next).ok()?;
    }
    None
}

/// A variable reads `name:G(0,5)`, and a type is defined where it is first used: `(0,5)=k(0,2)`.
fn from_stabs(sections: &Sections, globals: &FxHashMap<&str, u64>) -> Constants {
    const LANGUAGE_C: u16 = 2;
    let (mut found, mut types, mut is_c) = (Constants::default(), FxHashMap::default(), false);
    for stab in sections.stabs() {
        if stab.kind == Stab::SOURCE_FILE {
            is_c = stab.detail == LANGUAGE_C;
            types.clear();
        }
        let Some((name, description)) = stab.text.split_once(':') else {
            continue;
        };
        for (end, _) in description.match_indices(")=") {
            let number = description[..end].rsplit('(').next().unwrap_or_default();
            types.insert(number, &description[end + 2..]);
        }
        let address = match stab.kind {
            Stab::GLOBAL => globals.get(name).copied(),
            Stab::STATIC => Some(stab.value),
            _ => None,
        };
        let kind = || constant_stab(description.get(1..)?, &types);
        if let Some((address, kind)) = address.and_then(|it| Some((it, kind()?))) {
            found.add(address, is_c, kind.starts_with(['s', 'u', 'x']));
        }
    }
    found
}

/// If the type is `const`, the description of its elements.
fn constant_stab<'s>(mut text: &'s str, types: &FxHashMap<&str, &'s str>) -> Option<&'s str> {
    let mut is_const = false;
    for _ in 0..DEEPEST_TYPE {
        text = match text.split_at_checked(1)? {
            ("(", rest) => types.get(rest.split_once(')')?.0)?,
            ("k", rest) => {
                is_const = true;
                rest
            }
            ("B", _) => return None,
            // The index's type, which may be defined here as a range, two limits, and the element.
            ("a", rest) => {
                let defines_index = rest.split_once(')')?.1.starts_with('=');
                let fields = if defines_index { 6 } else { 3 };
                rest.splitn(fields + 1, ';').nth(fields)?
            }
            _ => return is_const.then_some(text),
        };
    }
    None
}
