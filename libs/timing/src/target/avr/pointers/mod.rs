//! Finds the functions that each call through a pointer in an AVR program may go to.
//!
//! The linker has thrown the relocations away. A pointer to code is two bytes of data, in RAM or in
//! flash, or two immediates that one function loads; whatever looks like one is taken for one. Each
//! call gets those that can flow to it.

mod immediates;
mod listing;
mod origins;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use takt_avr::{BinaryOp, ImmediateOp, Instruction, Pointer, Target as To};
use takt_elf::{Image, Symbol};

use super::{Code, DATA_SPACE, symbol};
use crate::report::Handler;
use crate::target::{Callees, Pointers};
pub use immediates::immediates;
use listing::Listing;
use origins::{Base, Origins, Tracer};
use variables::Variables;

const THIS: Base = Base::Argument(24);
/// avr-libc's callers of a stream's `put` and `get`, which are no methods.
const STREAM_ROUTINES: [&str; 9] = [
    "fgetc", "fputc", "fputs", "fputs_P", "fread", "fwrite", "gets", "puts", "puts_P",
];

pub fn find(code: &Code, image: &Image, handlers: &BTreeMap<u64, Handler>) -> Pointers {
    let ends = symbol(image, "__trampolines_start").zip(symbol(image, "__trampolines_end"));
    let trampolines = ends.map_or(0..0, |it| it.0..it.1);
    let stubs = code.instructions(trampolines.clone());
    let stubs = Vec::from_iter(stubs.filter_map(|(at, _)| Some((at, code.jump(at)?.0))));
    let is_function = |it: &&Symbol| {
        (it.size > 0 || !it.name.starts_with('_'))
            && !is_reached_by_name(&it.name)
            && it.address != 0
            && !handlers.contains_key(&it.address)
    };
    let functions = image.symbols.iter().filter(is_function);
    let words = Words {
        functions: functions.map(|it| it.address).collect(),
        stubs: stubs.iter().copied().collect(),
        in_flash: words_in_flash(code, image, &trampolines),
        ..Words::in_data(image)
    };
    let loaded = stretches(code).into_iter();
    let loaded = loaded.flat_map(|it| immediates(code.instructions(it.0).map(|it| it.1)));
    let plain = words.in_data.values().chain(&words.in_flash).copied();
    let plain = BTreeSet::from_iter(plain.chain(loaded));
    let held = words.addresses(plain.iter().copied());
    let in_tables = words.addresses(words.tables.iter().flatten().copied());
    let calls = calls(code, &held);
    let held = &held | &in_tables;
    Pointers {
        calls: match calls.is_empty() {
            true => BTreeMap::new(),
            false => words.narrow(code, image, &Listing::of(code, &held), &plain, &calls),
        },
        stubs: stubs
            .into_iter()
            .filter(|it| held.contains(&it.0))
            .collect(),
    }
}

/// The pairs of bytes that may be pointers, other than immediates.
#[derive(Default)]
struct Words {
    /// By address, without those of `tables`.
    in_data: BTreeMap<u64, u16>,
    in_flash: BTreeSet<u16>,
    /// C++'s virtual tables.
    tables: Vec<Vec<u16>>,
    /// Those that a pointer can lead to.
    functions: BTreeSet<u64>,
    stubs: BTreeMap<u64, u64>,
}

impl Words {
    fn in_data(image: &Image) -> Self {
        let is_table = |name: &str| name.starts_with("_ZTV") || name.starts_with("_ZTC");
        let tables = image
            .file
            .symbols()
            .filter(|it| it.name().is_ok_and(is_table));
        let tables = tables.map(|it| (it.address(), it.address().saturating_add(it.size())));
        let mut words = Self::default();
        let is_data = |it: &object::Section| {
            matches!(it.kind(), SectionKind::Data | SectionKind::ReadOnlyData)
        };
        for section in image.file.sections().filter(is_data) {
            let all = words_in(section.data().unwrap_or_default());
            words.in_data.extend((section.address()..).zip(all));
        }
        for (start, end) in BTreeSet::from_iter(tables) {
            let table = Vec::from_iter(words.in_data.extract_if(start..end, |_, _| true));
            words
                .tables
                .push(table.into_iter().step_by(2).map(|it| it.1).collect());
        }
        words
    }

    fn addresses(&self, words: impl Iterator<Item = u16>) -> BTreeSet<u64> {
        let direct = words.map(|word| 2 * u64::from(word));
        let both = direct.flat_map(|it| [Some(it), self.stubs.get(&it).copied()]);
        both.flatten().collect()
    }

    fn functions(&self, words: impl Iterator<Item = u16>) -> BTreeSet<u64> {
        &self.addresses(words) & &self.functions
    }

    /// The methods at these offsets from where an object's pointer may lead: past the offset to the
    /// whole object and the empty place of the type information, which no method comes before.
    fn methods_at(&self, slots: &BTreeSet<u8>) -> BTreeSet<u64> {
        let in_table = |table: &'_ Vec<u16>| {
            let starts = (2..table.len()).filter(|&at| at == 2 || table[at - 1] == 0);
            let tails = starts.flat_map(|at| {
                table[at..]
                    .iter()
                    .zip(std::iter::successors(Some(0_u8), |it| {
                        Some(it.wrapping_add(2))
                    }))
            });
            Vec::from_iter(tails.filter(|it| slots.contains(&it.1)).map(|it| *it.0))
        };
        self.functions(self.tables.iter().flat_map(in_table))
    }

    fn of(&self, origins: &Origins, listing: &Listing) -> Vec<u16> {
        let sites = Vec::from_iter(origins.immediates.iter().copied());
        let by_function = sites.chunk_by(|&a, &b| listing.starts[a] == listing.starts[b]);
        let loaded = by_function.flat_map(|sites| {
            // What follows the last one tells whether it is only passing through its register.
            let start = listing.starts[sites[0]];
            let span =
                (sites[0]..listing.starts.len()).take_while(|&at| listing.starts[at] == start);
            let matters = |at: &usize| {
                origins.immediates.contains(at)
                    || !matches!(listing.instructions[*at], Instruction::Immediate { .. })
            };
            immediates(span.filter(matters).map(|at| listing.instructions[at]))
        });
        let whole = origins
            .initial
            .iter()
            .filter(|&it| origins.initial.contains(&(it + 1)));
        let initial = whole.filter_map(|it| self.in_data.get(&(DATA_SPACE.start + it)).copied());
        loaded.chain(initial).collect()
    }

    /// `plain` are all the words outside virtual tables.
    fn narrow(
        &self,
        code: &Code,
        image: &Image,
        listing: &Listing,
        plain: &BTreeSet<u16>,
        calls: &[u64],
    ) -> BTreeMap<u64, Callees> {
        let variables = Variables::of(
            image,
            listing,
            self.in_data.values().chain(&self.in_flash).copied(),
        );
        let mut tracer = Tracer::new(listing, &variables);
        // No plain pointer holds a method, though many a variable has an address that looks like one.
        let methods = Arc::new(self.functions(self.tables.iter().flatten().copied()));
        let taken = Arc::new(&self.functions(plain.iter().copied()) - &methods);
        let is_open = |at: u64| {
            !at.checked_sub(DATA_SPACE.start)
                .is_some_and(|it| variables.is_private(it))
        };
        let in_memory = self
            .in_data
            .iter()
            .filter(|it| is_open(*it.0))
            .map(|it| *it.1);
        let stored = self.of(&tracer.escaped(), listing);
        let loose =
            &self.functions(in_memory.chain(self.in_flash.iter().copied()).chain(stored)) & &taken;
        let is_method = |it: &&Symbol| methods.contains(&it.address);
        let names = image.symbols.iter().filter(is_method).map(|it| &it.name);
        let classes = BTreeSet::from_iter(names.filter_map(|it| class_of(it)));
        let mut callees = |at: usize| {
            let pointer = Pointer::Z.pair();
            let [mut origins, high] =
                [pointer.low(), pointer.high()].map(|it| tracer.of_call(at, it));
            if origins.is_computed || high.is_computed {
                return None;
            }
            origins.immediates.extend(high.immediates);
            origins.initial.extend(high.initial);
            let words = self.of(&origins, listing);
            let mut functions = self.functions(words.iter().copied());
            let name = &code.program.function_around(listing.addresses[at]);
            let name = name.map_or("", |it| &it.name);
            let entry = listing.starts[at];
            let (mut slots, mut is_virtual) = (
                Some(BTreeSet::new()),
                class_of(name).is_some_and(|it| classes.contains(it)),
            );
            for &load in origins
                .loads
                .iter()
                .filter(|_| !STREAM_ROUTINES.contains(&name))
            {
                let bases = tracer.bases(load, None);
                is_virtual &= bases.as_ref().is_some_and(|it| !it.is_empty());
                slots.take_if(|_| bases.is_none());
                for (base, offset) in bases.into_iter().flatten() {
                    // The address of a virtual table is loaded from the start of an object.
                    let Base::Loaded(table) = base else {
                        is_virtual = false;
                        continue;
                    };
                    slots.iter_mut().for_each(|it| it.extend([offset]));
                    is_virtual &= tracer.bases(table, Some(entry)) == Some([(THIS, 0)].into());
                }
            }
            functions.extend(
                loose
                    .iter()
                    .filter(|_| !origins.loads.is_empty() && !is_virtual),
            );
            Some(Callees {
                functions: Arc::new(functions),
                methods: slots.map_or_else(|| methods.clone(), |it| Arc::new(self.methods_at(&it))),
                is_null: origins.loads.is_empty()
                    && !origins.initial.is_empty()
                    && words.iter().all(|&it| it == 0),
            })
        };
        let narrowed = calls.iter().map(|&address| listing.position(address));
        let narrowed = narrowed.map(|at| {
            at.and_then(&mut callees).unwrap_or_else(|| Callees {
                functions: taken.clone(),
                methods: methods.clone(),
                is_null: false,
            })
        });
        calls.iter().copied().zip(narrowed).collect()
    }
}

fn words_in_flash(code: &Code, image: &Image, trampolines: &Range<u64>) -> BTreeSet<u16> {
    let mut words = BTreeSet::new();
    let start_up = symbol(image, "__ctors_start").unwrap_or(u64::MAX);
    for (range, is_function) in stretches(code) {
        // The linker puts tables before the start-up code. What follows it is mostly assembly.
        let is_call = |it: &(u64, Instruction)| {
            it.0 >= start_up
                && matches!(
                    it.1,
                    Instruction::Call(To::Absolute(_)) | Instruction::Jump(To::Absolute(_))
                )
        };
        let operands = BTreeSet::from_iter(
            code.instructions(range.clone())
                .filter(is_call)
                .map(|it| it.0 + 2),
        );
        let may_hold = |at: &u64| {
            !is_function
                && !trampolines.contains(at)
                && !operands.contains(at)
                && (*at < start_up || at.is_multiple_of(2))
        };
        for at in range.filter(may_hold) {
            words.extend(words_in(code.program.code_at(at).unwrap_or_default()).next());
        }
    }
    words
}

/// The mangled scope of a member function that is no template, constructor or compiler's copy.
fn class_of(symbol: &str) -> Option<&str> {
    let name = symbol
        .strip_prefix("_ZN")
        .filter(|_| !symbol.contains('.'))?;
    let name = name.trim_start_matches(['V', 'K']);
    let (mut last, mut end) = (0, 0);
    while let digits @ 1.. = name.get(end..)?.find(|it: char| !it.is_ascii_digit())? {
        let length: u16 = name[end..][..digits].parse().ok()?;
        (last, end) = (end, end + digits + usize::from(length));
    }
    (last > 0 && name[end..].starts_with('E')).then(|| &name[..last])
}

fn is_reached_by_name(name: &str) -> bool {
    name == "main" || name.starts_with("_GLOBAL__") || is_library_jump(name)
}

/// Whether a pointer that the function jumps through leads to a label, or to a constructor.
fn is_library_jump(name: &str) -> bool {
    const ROUTINES: [&str; 5] = [
        "__do_",
        "__tablejump",
        "__prologue",
        "__epilogue",
        "longjmp",
    ];
    ROUTINES.iter().any(|it| name.starts_with(it))
}

fn words_in(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes
        .windows(2)
        .map(|it| u16::from_le_bytes([it[0], it[1]]))
}

/// All of the flash memory, with whether each part is a function. The rest may be code or data.
fn stretches(code: &Code) -> Vec<(Range<u64>, bool)> {
    let mut stretches = Vec::new();
    for segment in &code.program.code {
        let whole = segment.address..segment.address + segment.bytes.len() as u64;
        let mut from = whole.start;
        for function in code
            .program
            .functions
            .iter()
            .filter(|it| whole.contains(&it.address))
        {
            let end = function
                .address
                .saturating_add(function.size)
                .min(whole.end);
            stretches.extend([
                (from..function.address, false),
                (function.address..end, true),
            ]);
            from = from.max(end);
        }
        stretches.push((from..whole.end, false));
    }
    stretches
}

/// The calls through a pointer, and the jumps that are such calls. A jump to an address that was
/// just added up, or in a function that has pointers to its own labels, may be a `switch` instead.
fn calls(code: &Code, held: &BTreeSet<u64>) -> Vec<u64> {
    let mut calls = Vec::new();
    for (range, is_function) in stretches(code).into_iter().filter(|it| !it.0.is_empty()) {
        let body = Vec::from_iter(code.instructions(range.clone()));
        // Only a jump leads to a label that follows the end of a block.
        let ends_block = |it: Instruction| matches!(it, Instruction::Jump(_) | Instruction::Ret);
        let has_labels = body
            .windows(2)
            .any(|it| ends_block(it[0].1) && held.contains(&it[1].0));
        let function = code.program.function_around(range.start);
        let is_ordinary =
            is_function && !has_labels && !function.is_some_and(|it| is_reached_by_name(&it.name));
        for (index, &(address, instruction)) in body.iter().enumerate() {
            let is_call = match instruction {
                Instruction::Call(To::Indirect | To::ExtendedIndirect) => true,
                Instruction::Jump(To::Indirect | To::ExtendedIndirect) => {
                    is_ordinary && !body[..index].last().is_some_and(|it| is_sum(it.1))
                }
                _ => false,
            };
            calls.extend(is_call.then_some(address));
        }
    }
    calls
}

fn is_sum(instruction: Instruction) -> bool {
    matches!(
        instruction,
        Instruction::Immediate {
            op: ImmediateOp::Sbci,
            ..
        } | Instruction::Binary {
            op: BinaryOp::Adc | BinaryOp::Sbc,
            ..
        } | Instruction::Adiw { .. }
            | Instruction::Sbiw { .. }
    )
}
