//! Tells constants from variables in `.data`, where the linker puts both.

use std::collections::BTreeSet;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use takt_avr::{Address, Instruction};
use takt_elf::{Image, Sections};
use takt_wcet::Segment;

use super::pointers::immediates;
use super::{Code, DATA_SPACE};

/// C++'s virtual tables, and the tables that gcc makes of a `switch`.
const CONSTANT_PREFIXES: [&str; 3] = ["_ZTV", "_ZTT", "CSWTCH."];
const BORDERS: [&str; 3] = ["__data_start", "__data_end", "_edata"];

pub fn in_ram(code: &Code, image: &Image, sections: &Sections) -> Vec<Segment> {
    let section = image.file.section_by_name(".data");
    let Some(section) = section.filter(|it| DATA_SPACE.contains(&it.address())) else {
        return Vec::new();
    };
    let (start, bytes) = (section.address(), section.data().unwrap_or_default());
    let offset = |address: u64| address.saturating_sub(start).min(bytes.len() as u64) as usize;
    // Addresses in DWARF may have only the 16 bits of a pointer.
    let declared = takt_elf::constant_variables(&image.file, sections);
    let [of_c, of_cpp] = [declared.of_c, declared.of_cpp]
        .map(|it| BTreeSet::from_iter(it.iter().map(|it| it | DATA_SPACE.start)));
    let is_fixed = fixed_at_link_time(code, image);
    let symbols = image.file.symbols().filter(|symbol| {
        symbol.section_index() == Some(section.index())
            && symbol.kind() != SymbolKind::Section
            && !symbol.name().is_ok_and(|name| BORDERS.contains(&name))
    });
    let symbols = Vec::from_iter(symbols);
    let starts = BTreeSet::from_iter(symbols.iter().map(|it| offset(it.address())));

    // What has no symbol is a string or a compiler's table, unless the local symbols were dropped.
    let has_locals = image.file.symbols().any(|it| it.kind() == SymbolKind::File);
    let mut is_constant = vec![has_locals; bytes.len()];
    let mut borders = starts.clone();
    for symbol in &symbols {
        let first = offset(symbol.address());
        let end = match symbol.size() {
            0 => *starts.range(first + 1..).next().unwrap_or(&bytes.len()),
            size => offset(symbol.address().saturating_add(size)),
        };
        let name = symbol.name().unwrap_or_default();
        let is_table = CONSTANT_PREFIXES.iter().any(|it| name.starts_with(it));
        let is_declared = symbol.size() > 0
            && (of_c.contains(&symbol.address())
                || of_cpp.contains(&symbol.address()) && is_fixed(symbol));
        is_constant[first..end].fill(is_table || is_declared);
        borders.insert(end);
    }
    for recorded in &image.flow.record.constants {
        is_constant[offset(recorded.start)..offset(recorded.end)].fill(true);
    }
    // A library that was stripped alone has variables without a symbol. Most are stored to by name.
    let whole = code
        .program
        .code
        .iter()
        .map(|it| it.address..it.address + it.bytes.len() as u64);
    for (_, instruction) in whole.flat_map(|range| code.instructions(range)) {
        if let Instruction::Store {
            address: Address::Direct(to),
            ..
        } = instruction
            && let Some(at) = (DATA_SPACE.start + u64::from(to)).checked_sub(start)
            && is_constant.get(at as usize) == Some(&true)
        {
            let first = *borders.range(..=at as usize).next_back().unwrap_or(&0);
            let end = *borders
                .range(at as usize + 1..)
                .next()
                .unwrap_or(&bytes.len());
            is_constant[first..end].fill(false);
        }
    }

    let (mut segments, mut first) = (Vec::new(), 0);
    for run in is_constant.chunk_by(|a, b| a == b) {
        segments.extend(run[0].then(|| Segment {
            address: start - DATA_SPACE.start + first as u64,
            bytes: bytes[first..][..run.len()].to_vec(),
        }));
        first += run.len();
    }
    segments
}

/// Whether no code computes the initial value of a C++ variable. That of a function's or a template's
/// variable has a guard, and any other is computed at start-up.
fn fixed_at_link_time(code: &Code, image: &Image) -> impl Fn(&object::Symbol) -> bool {
    let plain = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    let names = image.file.symbols().filter_map(|it| it.name().ok());
    let guarded = BTreeSet::from_iter(names.filter_map(|it| it.strip_prefix("_ZGV")).map(plain));
    let mut used = BTreeSet::new();
    for function in &code.program.functions {
        if [
            "_GLOBAL__",
            "__static_initialization",
            "__cxx_global_var_init",
        ]
        .iter()
        .any(|it| function.name.contains(it))
        {
            let body =
                code.instructions(function.address..function.address.saturating_add(function.size));
            used.extend(
                immediates(body.map(|it| it.1))
                    .into_iter()
                    .map(|it| DATA_SPACE.start + u64::from(it)),
            );
        }
    }
    move |symbol| {
        let name = symbol.name().unwrap_or_default().strip_prefix("_Z");
        let bytes = symbol.address()..symbol.address().saturating_add(symbol.size());
        name.is_none_or(|it| !guarded.contains(&plain(it))) && used.range(bytes).next().is_none()
    }
}
