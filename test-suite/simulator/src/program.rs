//! What a simulator needs from a linked ELF file: its segments and symbols.

use crate::Error;
use object::read::elf::{ElfFile, ElfFile32, ElfFile64, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSection, ObjectSymbol};
use object::{SectionKind, SymbolKind, elf};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// A writable object with external linkage, which therefore has the same bytes in every
    /// correct build.
    pub is_global_variable: bool,
}

impl Symbol {
    /// Where an AVR instruction finds an object in RAM.
    pub fn data_addresses(&self) -> Range<u16> {
        self.address as u16..(self.address + self.size) as u16
    }

    pub fn contains(&self, address: u64) -> bool {
        (self.address..self.address + self.size).contains(&address)
    }
}

pub(crate) struct Segment {
    pub address: u64,
    /// Differs from `address` where start-up code copies the segment from flash.
    pub load_address: u64,
    pub size: u64,
    /// The bytes after these, up to `size`, are zero.
    pub contents: Vec<u8>,
    pub writable: bool,
}

pub struct Program {
    pub(crate) segments: Vec<Segment>,
    symbols: BTreeMap<String, Symbol>,
    code_sections: BTreeMap<String, Range<u64>>,
}

impl Program {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let unreadable = |reason: String| Error::Unreadable {
            path: path.to_owned(),
            reason,
        };
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf64) => ElfFile64::parse(&*bytes).map(Self::from_elf),
            _ => ElfFile32::parse(&*bytes).map(Self::from_elf),
        }
        .map_err(|error| unreadable(error.to_string()))
    }

    fn from_elf<Elf: FileHeader<Endian = Endianness>>(file: ElfFile<Elf>) -> Self {
        let endian = file.endian();
        let segments = file
            .elf_program_headers()
            .iter()
            .filter(|header| header.p_type(endian) == elf::PT_LOAD)
            .map(|header| Segment {
                address: header.p_vaddr(endian).into(),
                load_address: header.p_paddr(endian).into(),
                size: header.p_memsz(endian).into(),
                contents: header.data(endian, file.data()).unwrap_or(&[]).to_vec(),
                writable: header.p_flags(endian) & elf::PF_W != 0,
            })
            .collect();

        let symbols = file.symbols().filter_map(|symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let is_thumb =
                file.architecture() == Architecture::Arm && symbol.kind() == SymbolKind::Text;
            let is_writable = matches!(
                section.kind(),
                SectionKind::Data | SectionKind::UninitializedData
            );
            Some(Symbol {
                name: symbol.name().ok()?.to_owned(),
                address: symbol.address() & !u64::from(is_thumb),
                size: symbol.size(),
                is_global_variable: is_writable && symbol.is_global() && symbol.size() > 0,
            })
        });

        let code = file.sections().filter(|s| s.kind() == SectionKind::Text);
        let code = code.map(|section| {
            let name = section.name().unwrap_or_default().to_owned();
            (name, section.address()..section.address() + section.size())
        });
        Program {
            segments,
            symbols: symbols.map(|s| (s.name.clone(), s)).collect(),
            code_sections: code.collect(),
        }
    }

    pub fn symbol(&self, name: &str) -> Result<&Symbol, Error> {
        let found = self.symbols.get(name);
        found.ok_or_else(|| Error::NoSymbol(name.to_owned()))
    }

    /// In order of name.
    pub fn global_variables(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.values().filter(|s| s.is_global_variable)
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        self.symbols.values().find(|s| s.contains(address))
    }

    /// An address as a reader wants it: `0x1a4 <gcd+0x12>`.
    pub fn describe(&self, address: u64) -> String {
        match self.symbol_at(address) {
            Some(s) => format!("{address:#x} <{}+{:#x}>", s.name, address - s.address),
            None => format!("{address:#x}"),
        }
    }

    /// The first two bytes of the instruction at `address`.
    pub fn halfword(&self, address: u64) -> Option<u16> {
        self.segments.iter().find_map(|segment| {
            let rest = segment
                .contents
                .get(address.checked_sub(segment.address)? as usize..)?;
            Some(u16::from_le_bytes(*rest.first_chunk()?))
        })
    }

    /// The bytes in executable sections.
    pub fn code_size(&self) -> u64 {
        self.code_sections
            .values()
            .map(|it| it.end - it.start)
            .sum()
    }

    /// The addresses of an executable section.
    pub fn code_section(&self, name: &str) -> Option<Range<u64>> {
        self.code_sections.get(name).cloned()
    }
}
