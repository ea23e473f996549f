//! A linked ELF file as the program sees it: code, constants, symbols and Takt's records.
//!
//! Position-independent files are read as if loaded at zero.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{
    Architecture, FileFlags, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable,
    RelocationTarget, SectionFlags, SectionKind, SymbolKind,
};
use rustc_hash::FxHashMap;
use takt_record::{AddressSize, Entry, Function, Site, timed};

use crate::symbols::{Symbol, Symbols};
use crate::{Error, Flow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Avr(takt_avr::Device),
    Thumb,
    RiscV32,
    AArch64,
    X86_64,
}

/// The contents of a section.
struct Region<'a> {
    address: u64,
    bytes: &'a [u8],
}

impl<'a> Region<'a> {
    fn from(&self, address: u64) -> Option<&'a [u8]> {
        let offset = usize::try_from(address.checked_sub(self.address)?).ok()?;
        self.bytes.get(offset..).filter(|rest| !rest.is_empty())
    }
}

/// A pointer that the dynamic linker fills in.
pub struct Binding {
    /// `None` when it points outside this file, or is chosen at run time.
    pub address: Option<u64>,
    pub symbol: Option<String>,
}

pub struct Image<'a> {
    pub file: object::File<'a>,
    pub machine: Machine,
    pub symbols: Symbols,
    /// The functions with a promise, unless the file has no record section.
    pub promised: Option<Vec<Symbol>>,
    /// The functions with timed accesses, unless the file has no record of any.
    pub timed: Option<Vec<(Symbol, timed::Function)>>,
    pub flow: Flow,
    code: Vec<Region<'a>>,
    constants: Vec<Region<'a>>,
    data: Vec<Range<u64>>,
    bindings: BTreeMap<u64, Binding>,
    /// Each with the addresses of its sites.
    records: BTreeMap<u64, (Function, Vec<u64>)>,
    /// By address, and whether they end a block.
    sites: FxHashMap<(u64, bool), Vec<Site>>,
}

/// Sections that only the dynamic linker writes.
const BOUND_ONCE: [&str; 3] = [".got", ".got.plt", ".data.rel.ro"];

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if !bytes.starts_with(&object::elf::ELFMAG) {
            return Err(Error::NotElf);
        }
        let file = object::File::parse(bytes)?;
        let machine = machine_of(&file)?;
        if !matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
            return Err(Error::Unlinked);
        }
        if file.symbols().next().is_none() {
            return Err(Error::Stripped);
        }
        let (mut code, mut constants) = (Vec::new(), Vec::new());
        for section in file.sections() {
            let (address, bytes) = (section.address(), section.data()?);
            if section.kind() == SectionKind::Text {
                code.push(Region { address, bytes });
            }
            if is_constant(&section) {
                constants.push(Region { address, bytes });
            }
        }
        let mut image = Image {
            machine,
            symbols: functions_of(&file, machine),
            promised: None,
            timed: None,
            flow: Flow::default(),
            code,
            constants,
            data: file.sections().filter_map(data_range).collect(),
            bindings: bindings_of(&file),
            records: BTreeMap::new(),
            sites: FxHashMap::default(),
            file,
        };
        if let Some(mut entries) = entries_of(&image.file)? {
            entries.sort_by_key(|entry| entry.function.is_declaration);
            image.promised = Some(Vec::new());
            entries.into_iter().for_each(|entry| image.add(entry));
        }
        image.timed = image.read_timed()?;
        image.flow = Flow::of(&image)?;
        Ok(image)
    }

    /// The function that a record is about, unless the linker discarded it.
    fn kept_symbol(&self, address: u64, name: &str) -> Option<Symbol> {
        match self.symbols.at(address, name) {
            Some(symbol) => Some(symbol.clone()),
            // The linker dropped the local symbol and kept the code.
            None => (address != 0 && self.code(address).is_some()).then(|| Symbol {
                address,
                size: 0,
                section_end: address,
                name: name.to_owned(),
            }),
        }
    }

    fn read_timed(&self) -> Result<Option<Vec<(Symbol, timed::Function)>>, Error> {
        let Some(section) = self.file.section_by_name(timed::SECTION) else {
            return Ok(None);
        };
        let functions = timed::parse(&section.uncompressed_data()?)?.into_iter();
        let kept = functions.filter_map(|it| Some((self.kept_symbol(it.address, &it.symbol)?, it)));
        let mut kept = Vec::from_iter(kept);
        kept.sort_by_key(|(symbol, _)| symbol.address);
        kept.dedup_by_key(|(symbol, _)| symbol.address);
        Ok(Some(kept))
    }

    fn add(&mut self, entry: Entry) {
        let address = self.machine.code_address(entry.address);
        let Some(symbol) = self.kept_symbol(address, &entry.function.symbol) else {
            return;
        };
        // Every object that defines an inline function brings a record; the linker keeps the first.
        if self.records.contains_key(&address) {
            return;
        }
        if entry.function.promise.is_some() {
            self.promised.get_or_insert_default().push(symbol);
        }
        for (site, &address) in entry.function.sites.iter().zip(&entry.site_addresses) {
            let sites = self
                .sites
                .entry((self.machine.code_address(address), site.ends_block));
            sites.or_default().push(site.clone());
        }
        let addresses = entry.site_addresses.iter();
        let addresses = addresses.map(|&it| self.machine.code_address(it)).collect();
        self.records.insert(address, (entry.function, addresses));
    }

    /// The code from `address` to the end of its section.
    pub fn code(&self, address: u64) -> Option<&'a [u8]> {
        self.code.iter().find_map(|region| region.from(address))
    }

    /// The bytes at `address`, if the program cannot change them. See also [`Image::bindings`].
    pub fn constant(&self, address: u64, size: u64) -> Option<&'a [u8]> {
        let mut regions = self.constants.iter();
        regions.find_map(|region| region.from(address)?.get(..usize::try_from(size).ok()?))
    }

    /// Whether `address` is that of a variable or a table, and too large for a mere offset.
    pub fn holds_data(&self, address: u64) -> bool {
        address >= 256 && self.data.iter().any(|range| range.contains(&address))
    }

    /// The dynamic relocations that overlap `size` bytes at `address`, with their addresses.
    pub fn bindings(&self, address: u64, size: u64) -> impl Iterator<Item = (u64, &Binding)> {
        let word = if self.file.is_64() { 8 } else { 4 };
        let overlapping = address.saturating_sub(word - 1)..address.saturating_add(size);
        let bindings = self.bindings.range(overlapping);
        bindings.map(|(&address, binding)| (address, binding))
    }

    /// Whether the build attributes give the Cortex-M3's architecture: `Tag_CPU_arch` is v7, and
    /// `Tag_CPU_arch_profile` after it is M.
    pub fn is_armv7_m(&self) -> bool {
        let section = self.file.section_by_name(".ARM.attributes");
        let bytes = section.and_then(|section| section.data().ok());
        bytes.is_some_and(|bytes| bytes.windows(4).any(|tags| tags == [6, 10, 7, b'M']))
    }

    /// What the function that starts at `address` promises.
    pub fn promise_at(&self, address: u64) -> Option<takt_record::Promise> {
        self.records.get(&address)?.0.promise
    }

    pub fn has_riscv_extension(&self, prefix: &str) -> bool {
        has_riscv_extension(&self.file, prefix)
    }

    /// The records of the functions that the linker kept, with the addresses of their sites.
    pub fn records(&self) -> impl Iterator<Item = &(Function, Vec<u64>)> {
        self.records.values()
    }

    /// The record of the function that holds `address`, in code that was entered at `entry`.
    pub fn record_around(&self, address: u64, entry: u64) -> Option<&Function> {
        let (&start, (record, _)) = self.records.range(..=address).next_back()?;
        let holds = match self.symbols.around(address) {
            Some(symbol) if symbol.address >= start => symbol.address == start,
            // The linker dropped the local symbols. Code with a record only jumps to more of its kind.
            _ => self.records.contains_key(&entry),
        };
        holds.then_some(record)
    }

    /// The marks at `address`: with `falls_in`, those that only the instruction before leads to.
    pub fn sites(&self, address: u64, falls_in: bool) -> &[Site] {
        let sites = self.sites.get(&(address, falls_in));
        sites.map_or(&[], Vec::as_slice)
    }
}

impl Machine {
    /// Where the code is that a pointer refers to. On Arm, bit 0 only selects Thumb.
    pub fn code_address(self, pointer: u64) -> u64 {
        pointer & !u64::from(self == Machine::Thumb)
    }
}

fn machine_of(file: &object::File) -> Result<Machine, Error> {
    match (file.architecture(), file.flags()) {
        (other, _) if !file.is_little_endian() => {
            Err(Error::Foreign(format!("big-endian {other:?}")))
        }
        (Architecture::Avr, FileFlags::Elf { e_flags, .. }) => {
            Ok(Machine::Avr(takt_avr::Device::from_elf_flags(e_flags)))
        }
        (Architecture::Arm, _) => {
            // This mapping symbol opens a stretch of 32-bit Arm instructions.
            let opens_arm = |name: &str| name == "$a" || name.starts_with("$a.");
            match file.symbols().any(|s| s.name().is_ok_and(opens_arm)) {
                true => Err(Error::Foreign("Arm's A32 instruction set".to_owned())),
                false => Ok(Machine::Thumb),
            }
        }
        // Its floating-point instructions have the usual encodings, but use the integer registers.
        (Architecture::Riscv32, _) if has_riscv_extension(file, "zfinx") => {
            Err(Error::Foreign("RISC-V with Zfinx".to_owned()))
        }
        (Architecture::Riscv32, _) => Ok(Machine::RiscV32),
        (Architecture::Aarch64, _) => Ok(Machine::AArch64),
        (Architecture::X86_64, _) => Ok(Machine::X86_64),
        (Architecture::Unknown, _) => Err(Error::Foreign("an unknown processor".to_owned())),
        (other, _) => Err(Error::Foreign(format!("{other:?}"))),
    }
}

/// The attributes hold the architecture as text, such as `rv32i2p1_m2p0_zcmp1p0`.
fn has_riscv_extension(file: &object::File, prefix: &str) -> bool {
    let section = file.section_by_name(".riscv.attributes");
    let bytes = section
        .and_then(|section| section.data().ok())
        .unwrap_or_default();
    bytes
        .split(|&byte| byte == b'_')
        .any(|name| name.starts_with(prefix.as_bytes()))
}

fn is_constant(section: &object::Section) -> bool {
    use object::elf::{SHF_ALLOC, SHF_WRITE};
    let is_read_only = matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags as u32 & (SHF_ALLOC | SHF_WRITE) == SHF_ALLOC);
    is_read_only || section.name().is_ok_and(|name| BOUND_ONCE.contains(&name))
}

fn data_range(section: object::Section) -> Option<Range<u64>> {
    use SectionKind::*;
    let is_data = matches!(
        section.kind(),
        Data | ReadOnlyData | ReadOnlyString | UninitializedData
    );
    is_data.then(|| section.address()..section.address().saturating_add(section.size()))
}

fn functions_of(file: &object::File, machine: Machine) -> Symbols {
    let functions = file.symbols().filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let name = symbol.name().ok()?;
        let is_code = match symbol.kind() {
            SymbolKind::Text => true,
            // Assembly often gives its routines no type.
            SymbolKind::Unknown | SymbolKind::Label => !name.starts_with(['$', '.']),
            _ => false,
        };
        (is_code && !name.is_empty() && section.kind() == SectionKind::Text).then(|| Symbol {
            address: machine.code_address(symbol.address()),
            size: symbol.size(),
            section_end: section.address().saturating_add(section.size()),
            name: name.to_owned(),
        })
    });
    Symbols::new(functions.collect())
}

fn bindings_of(file: &object::File) -> BTreeMap<u64, Binding> {
    use object::elf::{R_AARCH64_RELATIVE, R_RISCV_RELATIVE, R_X86_64_RELATIVE, STT_GNU_IFUNC};
    let relative = match file.architecture() {
        Architecture::X86_64 => Some(R_X86_64_RELATIVE),
        Architecture::Aarch64 => Some(R_AARCH64_RELATIVE),
        Architecture::Riscv32 => Some(R_RISCV_RELATIVE),
        _ => None,
    };
    let table = file.dynamic_symbol_table();
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let bindings = relocations.map(|(place, relocation)| {
        let symbol = match (relocation.target(), &table) {
            (RelocationTarget::Symbol(index), Some(table)) => table.symbol_by_index(index).ok(),
            _ => None,
        };
        let base = match (&symbol, relocation.flags()) {
            (Some(symbol), _) => {
                let chosen_late = matches!(symbol.flags(),
                    object::SymbolFlags::Elf { st_info, .. } if st_info & 0xf == STT_GNU_IFUNC);
                (symbol.is_definition() && !chosen_late).then(|| symbol.address())
            }
            (None, object::RelocationFlags::Elf { r_type }) if Some(r_type) == relative => Some(0),
            (None, _) => None,
        };
        let binding = Binding {
            address: base.map(|base| base.wrapping_add_signed(relocation.addend())),
            symbol: symbol.and_then(|symbol| Some(symbol.name().ok()?.to_owned())),
        };
        (place, binding)
    });
    let mut bindings: BTreeMap<_, _> = bindings.collect();
    // The start-up code of a static program fills these in, with routines chosen for the processor.
    let late = [".rela.plt", ".rela.iplt"]
        .into_iter()
        .filter_map(|name| file.section_by_name(name)?.data().ok());
    for entry in late
        .filter(|_| file.is_64())
        .flat_map(|entries| entries.as_chunks::<8>().0.iter().step_by(3))
    {
        bindings
            .entry(u64::from_le_bytes(*entry))
            .or_insert(Binding {
                address: None,
                symbol: None,
            });
    }
    bindings
}

/// The contents of the record section, if there is one.
fn entries_of(file: &object::File) -> Result<Option<Vec<Entry>>, Error> {
    let Some(section) = file.section_by_name(takt_record::SECTION) else {
        return Ok(None);
    };
    let size = match file.is_64() {
        true => AddressSize::Eight,
        false => AddressSize::Four,
    };
    let bytes = section.uncompressed_data()?;
    Ok(Some(takt_record::parse(&bytes, size)?))
}
