//! The figures of a linked file.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use object::elf::{SHF_ALLOC, SHF_WRITE};
use object::{Architecture, Object, ObjectSection, SectionFlags};
use takt_elf::Image;
use takt_recipe::Figures;
use takt_timing::report::Function;
use takt_timing::{Options, Report};

use crate::wcet::Setting;
use crate::{Error, Result};

const AVR_RAM: u64 = 0x80_0000;
/// AVR's EEPROM, fuses and signature lie from here on.
const AVR_PAST_RAM: u64 = 0x81_0000;
/// The instructions that the analysis of a candidate may evaluate: a twentieth of `takt wcet`'s.
pub const SEARCH_EFFORT: u64 = 100_000;

pub struct Measured {
    pub elf: Vec<u8>,
    pub report: Report,
}

impl Measured {
    /// `None` if the file has no such function.
    pub fn of(
        file: &Path,
        symbol: &str,
        setting: &Setting,
        effort: Option<u64>,
    ) -> Result<Option<Self>> {
        let elf = fs::read(file).map_err(|cause| Error::unreadable(file, cause))?;
        let options = Options {
            effort,
            ..setting.options(file, Some(symbol))?
        };
        match takt_timing::analyse(&elf, &options) {
            Ok(report) => Ok(Some(Self { elf, report })),
            Err(takt_timing::Error::Elf(takt_elf::Error::NoSuchFunction(_))) => Ok(None),
            Err(cause) => {
                let text = setting.explain("cannot time the program", &cause);
                Err(Error::Usage(crate::deadlines::with_compiler_flags(&text)))
            }
        }
    }

    pub fn function(&self) -> &Function {
        &self.report.functions()[0]
    }

    pub fn figures(&self) -> Figures {
        Figures {
            wcet: self.function().wcet_cycles,
            size: flash_bytes(&self.elf),
        }
    }

    /// The bytes of these functions, and of the others on the worst path.
    pub fn bytes_of<'a>(&self, symbols: impl Iterator<Item = &'a str>) -> u64 {
        let Ok(image) = Image::parse(&self.elf) else {
            return 0;
        };
        let steps = self.function().worst_path.iter();
        let on_path = steps.filter_map(|it| image.symbols.around(it.place.address));
        let all = on_path.chain(symbols.flat_map(|it| image.symbols.named(it)));
        let all = BTreeSet::from_iter(all.map(|it| (it.address, it.size)));
        all.iter().map(|it| it.1).sum()
    }
}

/// Code, constants and the initial values of variables.
pub fn flash_bytes(elf: &[u8]) -> u64 {
    bytes_in(elf, |section, _| section.file_range().is_some())
}

/// Variables, and on most AVRs constants too.
pub fn ram_bytes(elf: &[u8]) -> u64 {
    bytes_in(elf, |_, is_in_ram| is_in_ram)
}

fn bytes_in(elf: &[u8], counts: impl Fn(&object::Section, bool) -> bool) -> u64 {
    let Ok(file) = object::File::parse(elf) else {
        return 0;
    };
    let is_avr = file.architecture() == Architecture::Avr;
    let sections = file.sections().filter(|it| match it.flags() {
        _ if is_avr && it.address() >= AVR_PAST_RAM => false,
        SectionFlags::Elf { sh_flags, .. } => {
            let is_in_ram = sh_flags.contains(SHF_WRITE) || is_avr && it.address() >= AVR_RAM;
            sh_flags.contains(SHF_ALLOC) && counts(it, is_in_ram)
        }
        _ => false,
    });
    sections.map(|it| it.size()).sum()
}
