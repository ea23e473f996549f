//! Reads a program for a Cortex-M0 or M0+.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use object::elf::{FileHeader32, SHF_ALLOC, SHF_WRITE};
use object::read::elf::AttributesSection;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionFlags};
use takt_elf::Image;
use takt_wcet::{CortexCore, CortexM, Multiplier, Program, Segment};

use super::{Callees, Pointers, Processor, Target};
use crate::report::Handler;
use crate::{Error, Options};

/// With the names that `-mcpu` takes, and those in Arm's manuals.
const CORES: [(CortexCore, &str, &str); 2] = [
    (CortexCore::M0, "cortex-m0", "Cortex-M0"),
    (CortexCore::M0Plus, "cortex-m0plus", "Cortex-M0+"),
];

/// Eight registers, and a word that aligns them.
const EXCEPTION_FRAME: u64 = 36;

pub fn target(image: &Image, options: &Options) -> Result<Target, Error> {
    let (core, name) = core(image, options.core.as_deref())?;
    let wait_states = options.wait_states.ok_or(Error::WaitStates)?;
    let device = CortexM {
        core,
        multiplier: options.multiplier,
        wait_states,
    };
    let mut program = super::code_of(image);
    program.data_in_code = data_in_code(image);
    let mut loaded = Vec::new();
    for section in image.file.sections() {
        let SectionFlags::Elf { sh_flags } = section.flags() else {
            continue;
        };
        let (address, bytes) = (section.address(), section.data().unwrap_or_default());
        match sh_flags as u32 & (SHF_ALLOC | SHF_WRITE) {
            0 | SHF_WRITE => continue,
            SHF_ALLOC => program.constants.extend(unpatched(image, address, bytes)),
            _ => program
                .variables
                .extend(within_ram(address..address.saturating_add(section.size()))),
        }
        loaded.push((address, bytes));
    }

    let mut handlers = BTreeMap::<u64, Handler>::new();
    for (vector, target) in loaded
        .iter()
        .flat_map(|&(at, bytes)| vectors(image, &program, at, bytes))
    {
        let handler = handlers.entry(target).or_default();
        handler.vectors.push(vector);
        handler.entry_cycles = Some(entry_cycles(device));
    }
    program.handlers = handlers.keys().copied().collect();
    let listed = program
        .functions
        .iter()
        .filter(|it| !it.name.starts_with("__"));
    let entries = BTreeSet::from_iter(listed.map(|it| it.address).chain(handlers.keys().copied()));
    let pointers = pointers(&program, &loaded);
    let multiplier = match options.multiplier {
        Some(Multiplier::Fast) => "a multiplication takes 1 cycle",
        Some(Multiplier::Slow) => "a multiplication takes 32 cycles",
        None => "a multiplication takes 1 or 32 cycles",
    };
    Ok(Target {
        processor: Processor::CortexM(device),
        device: None,
        core: name.to_owned(),
        entries: entries.into_iter().collect(),
        program,
        handlers,
        pointers,
        exception_frame: EXCEPTION_FRAME,
        conditions: vec![
            format!("RAM has no wait states, and other memory and devices at most {wait_states}"),
            multiplier.to_owned(),
            "read-only data keeps the values in the file".to_owned(),
            "every handler is in the vector table".to_owned(),
        ],
    })
}

/// A pointer to a function is an odd word among the data or the literals. Only `blx` is sure to
/// go to a function.
fn pointers(program: &Program, loaded: &[(u64, &[u8])]) -> Pointers {
    const BLX: (u16, u16) = (0xff87, 0x4780);
    let windows = loaded.iter().flat_map(|it| it.1.array_windows());
    let words = windows.map(|&bytes| u64::from(u32::from_le_bytes(bytes)));
    let is_function = |at: &u64| program.starts_function(*at) && !program.handlers.contains(at);
    let taken = words
        .filter(|word| word % 2 == 1)
        .map(|word| word - 1)
        .filter(is_function);
    let halves =
        (program.code.iter()).flat_map(|it| (it.address..).step_by(2).zip(it.bytes.as_chunks().0));
    let calls = halves.filter(|it| u16::from_le_bytes(*it.1) & BLX.0 == BLX.1);
    let callees = Callees {
        functions: Arc::new(taken.collect()),
        ..Callees::default()
    };
    Pointers {
        calls: calls.map(|it| (it.0, callees.clone())).collect(),
        stubs: Vec::new(),
    }
}

/// The parts of a read-only section outside its `const volatile` variables.
fn unpatched(image: &Image, address: u64, bytes: &[u8]) -> Vec<Segment> {
    let offset = |at: u64| at.saturating_sub(address).min(bytes.len() as u64) as usize;
    // The linker gives the address zero to what it discarded.
    let holes = image
        .flow
        .record
        .patchable
        .iter()
        .filter(|it| it.start != 0);
    let holes = BTreeSet::from_iter(holes.map(|it| (offset(it.start), offset(it.end))));
    let (mut segments, mut from) = (Vec::new(), 0);
    for (start, end) in holes.into_iter().chain([(bytes.len(), bytes.len())]) {
        segments.extend((from < start).then(|| Segment {
            address: address + from as u64,
            bytes: bytes[from..start].to_vec(),
        }));
        from = from.max(end);
    }
    segments
}

/// A linker script may place a section over the registers of a device.
fn within_ram(section: Range<u64>) -> Option<Range<u64>> {
    const PERIPHERALS: u64 = 0x4000_0000;
    (section.end <= PERIPHERALS).then_some(section)
}

fn core(image: &Image, stated: Option<&str>) -> Result<(CortexCore, &'static str), Error> {
    /// The values of `Tag_CPU_arch` for Armv6-M, without and with `svc`.
    const ARMV6_M: [u64; 2] = [11, 12];
    let section = image.file.section_by_name(".ARM.attributes");
    let found = section.and_then(|it| attributes(it.data().ok()?).ok());
    let Attributes { architecture, cpu } = found.unwrap_or_default();
    let named = |name: &str| {
        let mut cores = CORES.iter();
        cores.find(|it| {
            [it.1, it.2]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
        })
    };
    // GCC names only the architecture, which the Cortex-M1 has too.
    let is_other = cpu.to_ascii_lowercase().starts_with(['c', 's']) && named(&cpu).is_none();
    if is_other || architecture.is_some_and(|it| !ARMV6_M.contains(&it)) {
        return Err(Error::Foreign(match cpu.is_empty() {
            true => "an Arm architecture other than Armv6-M".to_owned(),
            false => format!("Arm's {cpu}"),
        }));
    }
    let names = CORES.map(|it| it.1).join(" or ");
    let core = named(stated.unwrap_or(&cpu)).ok_or_else(|| {
        Error::Core(match stated {
            Some(stated) => format!("its core is {names}, not `{stated}`"),
            None => format!("it does not name its core; if that is {names}, say which with --core"),
        })
    })?;
    Ok((core.0, core.2))
}

#[derive(Default)]
struct Attributes {
    architecture: Option<u64>,
    cpu: String,
}

fn attributes(bytes: &[u8]) -> object::Result<Attributes> {
    const RAW_NAME: u64 = 4;
    const NAME: u64 = 5;
    const ARCHITECTURE: u64 = 6;
    const CONFORMANCE: u64 = 67;
    let mut found = Attributes::default();
    let section = AttributesSection::<FileHeader32<LittleEndian>>::new(LittleEndian, bytes)?;
    for subsection in section.subsections()? {
        let subsection = subsection?;
        let Some(whole_file) = subsection
            .subsubsections()
            .next()?
            .filter(|_| subsection.vendor() == b"aeabi")
        else {
            continue;
        };
        let mut reader = whole_file.attributes();
        // Compilers and linkers write these before all others.
        while let Some(tag) = reader.read_tag()? {
            match tag {
                RAW_NAME | CONFORMANCE => drop(reader.read_string()?),
                NAME => found.cpu = String::from_utf8_lossy(reader.read_string()?).into_owned(),
                ARCHITECTURE => found.architecture = Some(reader.read_integer()?),
                _ => break,
            }
        }
    }
    Ok(found)
}

/// From each mapping symbol `$d` to the next `$t`.
fn data_in_code(image: &Image) -> Vec<Range<u64>> {
    let marks = image.file.symbols().filter_map(|symbol| {
        let kind = symbol.name().ok()?.split('.').next()?;
        let is_mark = matches!(kind, "$d" | "$t") && image.code(symbol.address()).is_some();
        let section = image.file.section_by_index(symbol.section_index()?).ok()?;
        (is_mark && section.kind() == object::SectionKind::Text)
            .then_some((symbol.address(), kind == "$t"))
    });
    let mut marks = BTreeSet::from_iter(marks);
    // A file may have lost some of them, and no function starts with data.
    marks.extend(
        image
            .symbols
            .iter()
            .filter(|it| it.size > 0)
            .map(|it| (it.address, true)),
    );
    let ends = marks.iter().skip(1).map(|it| it.0).chain([u64::MAX]);
    let stretches = marks.iter().zip(ends).filter(|(mark, _)| !mark.1);
    stretches.map(|(mark, end)| mark.0..end).collect()
}

/// The numbers and the handlers of every vector table in a section.
///
/// Each maker names the table differently, so it is known by its form: it is aligned, and holds a stack
/// pointer, then the handlers of reset, NMI and HardFault. Taking other data for one is sound.
fn vectors(image: &Image, program: &Program, start: u64, bytes: &[u8]) -> Vec<(u32, u64)> {
    const ALIGNMENT: u64 = 128;
    const MOST_VECTORS: usize = 16 + 32;
    let handler = |word: u32| {
        let address = u64::from(word & !1);
        let is_code = program.code_at(address).is_some() && !program.is_data_in_code(address);
        let is_named = || {
            image
                .symbols
                .around(address)
                .is_some_and(|it| it.address == address)
        };
        (word & 1 == 1 && is_code && is_named()).then_some(address)
    };
    let mut found = Vec::new();
    let offsets = (start.wrapping_neg() % ALIGNMENT) as usize..bytes.len();
    for offset in offsets.step_by(ALIGNMENT as usize) {
        let words = bytes[offset..].as_chunks().0.iter().take(MOST_VECTORS);
        let words = Vec::from_iter(words.map(|&word| u32::from_le_bytes(word)));
        let fits = |word: u32| word == 0 || handler(word).is_some();
        let [stack, reset, nmi, fault, ..] = words[..] else {
            continue;
        };
        if stack == 0 || stack % 4 != 0 || handler(reset).is_none() || !fits(nmi) || !fits(fault) {
            continue;
        }
        // Makers keep checksums in the reserved places, and junk in those of unused interrupts.
        let used = (0..)
            .zip(words)
            .filter(|it| matches!(it.0, 2 | 3 | 11 | 14..));
        found.extend(used.filter_map(|(vector, word)| Some((vector, handler(word)?))));
    }
    found
}

/// The manuals' latency, and the waits for the vector and for filling the pipeline.
fn entry_cycles(device: CortexM) -> u64 {
    const SLOW_ACCESSES: u64 = 3;
    let latency = match device.core {
        CortexCore::M0 => 16,
        CortexCore::M0Plus => 15,
    };
    latency + SLOW_ACCESSES * u64::from(device.wait_states)
}
