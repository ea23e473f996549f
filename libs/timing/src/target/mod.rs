//! What depends on the processor: which one it is, where its memory lies, and its handlers.

mod avr;
mod cortex_m;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use takt_elf::{Image, Machine, Sections};
use takt_wcet::{Analyser, Facts, Function, Program, Segment};

use crate::report::Handler;
use crate::{Error, Options};

#[derive(Clone, Copy, Debug)]
pub enum Processor {
    Avr(takt_avr::Device),
    CortexM(takt_wcet::CortexM),
}

impl Processor {
    /// Where the file has the addresses of data.
    fn data_space(self) -> Range<u64> {
        match self {
            Self::Avr(_) => avr::DATA_SPACE,
            Self::CortexM(_) => 0..1 << 32,
        }
    }
}

pub struct Target {
    pub processor: Processor,
    /// Such as `atmega328p`, if the file says.
    pub device: Option<String>,
    /// The core's name in its maker's manual.
    pub core: String,
    pub program: Program,
    /// The functions that a listing of the whole program shows, sorted.
    pub entries: Vec<u64>,
    pub handlers: BTreeMap<u64, Handler>,
    /// What the processor pushes for a handler, beyond what a call does.
    pub exception_frame: u64,
    pub pointers: Pointers,
    /// What every figure for this target rests on.
    pub conditions: Vec<String>,
}

/// What stands in where analysis cannot tell the value of a pointer to code.
pub struct Pointers {
    /// The instructions that go through a pointer to the start of a function.
    pub calls: BTreeMap<u64, Callees>,
    /// The linker's jumps to functions that a pointer is too short for, each with its function.
    pub stubs: Vec<(u64, u64)>,
}

#[derive(Clone, Default)]
pub struct Callees {
    /// Other than as one of `methods`.
    pub functions: Arc<BTreeSet<u64>>,
    /// From C++'s virtual tables.
    pub methods: Arc<BTreeSet<u64>>,
    /// Nothing but zero is ever stored to the pointer.
    pub is_null: bool,
}

pub struct Variable {
    /// As instructions have it.
    pub address: u64,
    pub size: u64,
    pub initial: Option<Vec<u8>>,
}

impl Target {
    pub fn of(image: &Image, sections: &Sections, options: &Options) -> Result<Self, Error> {
        let mut target = match image.machine {
            Machine::Avr(_) if options.wait_states.is_some() || options.multiplier.is_some() => {
                Err(Error::Core(
                    "it is built for AVR, and --wait-states and --multiplier are for Cortex-M"
                        .to_owned(),
                ))
            }
            Machine::Avr(_) => avr::target(image, sections, options),
            Machine::Thumb => cortex_m::target(image, options),
            _ => Err(Error::Foreign(format!("{:?}", image.file.architecture()))),
        }?;
        let space = match target.processor {
            Processor::Avr(device) if device.core != takt_avr::Core::Xmega => return Ok(target),
            processor => processor.data_space(),
        };
        // Addresses in DWARF may have only the 16 bits of a pointer.
        let plain = BTreeSet::from_iter(
            takt_elf::plain_scalars(sections)
                .iter()
                .map(|it| it | space.start),
        );
        let symbols = image
            .file
            .symbols()
            .filter(|it| plain.contains(&it.address()));
        let ranges = symbols.map(|it| (it.address() - space.start, it.size()));
        target.program.safe_from_dma = Some(
            ranges
                .map(|(start, size)| start..start.saturating_add(size))
                .collect(),
        );
        let condition = "DMA writes no number or pointer variable that is not `volatile`";
        target.conditions.push(condition.to_owned());
        Ok(target)
    }

    /// The bytes of one register, and the numbers of those that hold arguments.
    pub fn argument_registers(&self) -> (u64, Range<usize>) {
        match self.processor {
            Processor::Avr(_) => (1, 8..26),
            Processor::CortexM(_) => (4, 0..4),
        }
    }

    /// Several files may each have a static one.
    pub fn variables_named(&self, image: &Image, name: &str) -> Vec<Variable> {
        let space = self.processor.data_space();
        let is_named = |symbol: &object::Symbol| {
            symbol
                .name()
                .is_ok_and(|it| takt_elf::is_variable_named(it, name))
        };
        let symbols = image.file.symbols().filter(is_named);
        let variables = symbols.filter(|it| it.size() > 0 && space.contains(&it.address()));
        let variables = variables.filter_map(|symbol| {
            let section = image.file.section_by_index(symbol.section_index()?).ok()?;
            let initial = section.data_range(symbol.address(), symbol.size()).ok()?;
            (symbol.kind() != object::SymbolKind::Text).then(|| Variable {
                address: symbol.address() - space.start,
                size: symbol.size(),
                initial: initial.map(<[u8]>::to_vec),
            })
        });
        variables.collect()
    }

    pub fn with_analyser<R: Send>(
        &self,
        facts: &dyn Facts,
        work: impl FnOnce(&mut Analyser) -> R + Send,
    ) -> R {
        match self.processor {
            Processor::Avr(device) => takt_wcet::with_avr(&self.program, facts, device, work),
            Processor::CortexM(device) => {
                takt_wcet::with_cortex_m(&self.program, facts, device, work)
            }
        }
    }
}

/// A program with the code and the functions of `image`, and nothing else yet.
fn code_of(image: &Image) -> Program {
    let sections = image.file.sections();
    let code = sections.filter(|section| section.kind() == SectionKind::Text);
    let code = code.map(|section| Segment {
        address: section.address(),
        bytes: section.data().unwrap_or_default().to_vec(),
    });
    // Assembly that states no size shares its flow with its neighbours, so a label is no border.
    let functions = image.symbols.iter().filter(|symbol| symbol.size > 0);
    let functions = functions.map(|symbol| Function {
        address: symbol.address,
        size: symbol.size,
        name: symbol.name.clone(),
    });
    Program {
        code: code.collect(),
        functions: functions.collect(),
        ..Program::default()
    }
}
