//! What the debug information says of the types of variables.

use std::collections::BTreeSet;

use gimli::{AttributeValue, DebuggingInformationEntry, Operation};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use crate::debug::{Reader, Sections, Stab, Unit};

/// No type that people write is wrapped more often; a damaged one may be wrapped in itself.
const DEEPEST_TYPE: usize = 32;

/// The addresses of those that C sources define `const` and not `volatile`. Where the sections are
/// writable, as on AVR, nothing else tells them apart. C++ is left out: a constructor or a `mutable`
/// member changes a `const` object at run time.
pub fn constant_variables(file: &object::File, sections: &Sections) -> BTreeSet<u64> {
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

fn from_dwarf(unit: Unit, has_cpp: bool, found: &mut BTreeSet<u64>) -> Option<()> {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
    let mut entries = unit.entries();
    let root = entries.next_dfs().ok()??;
    let producer = root.attr_value(gimli::DW_AT_producer)?;
    let is_mixed = has_cpp && unit.attr_string(producer).ok()?.starts_with(b"GNU GIMPLE");
    let is_c = matches!(
        root.attr_value(gimli::DW_AT_language)?,
        AttributeValue::Language(DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17)
    );
    while let Some(entry) = entries.next_dfs().ok()?.filter(|_| is_c && !is_mixed) {
        found.extend(
            plain_variable(unit, entry)
                .filter(|it| it.is_const)
                .map(|it| it.address),
        );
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
}

fn plain_variable<'s>(
    unit: Unit<'_, 's>,
    entry: &DebuggingInformationEntry<Reader<'s>>,
) -> Option<PlainVariable> {
    let mut variable = PlainVariable {
        address: fixed_address(unit, entry).filter(|_| entry.tag() == gimli::DW_TAG_variable)?,
        is_const: false,
        is_scalar: true,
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
fn from_stabs(sections: &Sections, globals: &FxHashMap<&str, u64>) -> BTreeSet<u64> {
    const LANGUAGE_C: u16 = 2;
    let (mut found, mut types, mut is_c) = (BTreeSet::new(), FxHashMap::default(), false);
    for stab in sections.stabs() {
        if stab.kind == Stab::SOURCE_FILE {
            is_c = stab.detail == LANGUAGE_C;
            types.clear();
        }
        let Some((name, description)) = stab.text.split_once(':').filter(|_| is_c) else {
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
        let is_const = || is_constant_stab(description.get(1..)?, &types);
        found.extend(address.filter(|_| is_const() == Some(true)));
    }
    found
}

fn is_constant_stab<'s>(mut text: &'s str, types: &FxHashMap<&str, &'s str>) -> Option<bool> {
    let mut is_const = false;
    for _ in 0..DEEPEST_TYPE {
        text = match text.split_at_checked(1)? {
            ("(", rest) => types.get(rest.split_once(')')?.0)?,
            ("k", rest) => {
                is_const = true;
                rest
            }
            ("B", _) => return Some(false),
            // The index's type, which may be defined here as a range, two limits, and the element.
            ("a", rest) => {
                let defines_index = rest.split_once(')')?.1.starts_with('=');
                let fields = if defines_index { 6 } else { 3 };
                rest.splitn(fields + 1, ';').nth(fields)?
            }
            _ => return Some(is_const),
        };
    }
    None
}
