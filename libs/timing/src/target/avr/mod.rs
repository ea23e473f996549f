//! Reads an AVR program as avr-libc lays it out.

mod code;
mod constants;
mod pointers;

use std::collections::BTreeSet;
use std::ops::Range;

use object::{FileFlags, Object, ObjectSection, ObjectSymbol, SectionKind};
use takt_avr::{Core, Device};
use takt_elf::{Image, Sections};
use takt_wcet::{Function, Segment};

use super::{Processor, Target};
use crate::{Error, Options};
use code::Code;

/// Where the linker puts the data space, whose own addresses start at zero.
pub const DATA_SPACE: Range<u64> = 0x80_0000..0x81_0000;

const CORES: [(Core, &str); 4] = [
    (Core::Classic, "AVRe"),
    (Core::Xmega, "AVRxm"),
    (Core::Xt, "AVRxt"),
    (Core::Reduced, "AVRrc"),
];

pub fn target(image: &Image, sections: &Sections, options: &Options) -> Result<Target, Error> {
    let name = device_name(image);
    let device = device(image, name.as_deref(), options.core.as_deref())?;
    let mut program = super::code_of(image);
    program.stack_top = symbol(image, "__stack").map(|top| top & 0xffff);
    for section in image.file.sections() {
        let address = section.address();
        if DATA_SPACE.contains(&address) {
            let start = address - DATA_SPACE.start;
            let end = start.saturating_add(section.size());
            program.variables.push(start..end);
        } else if section.name() == Ok(".rodata") && section.kind() != SectionKind::Text {
            // The newer cores see their flash in the data space.
            program.constants.push(Segment {
                address: address & 0xffff,
                bytes: section.data().unwrap_or_default().to_vec(),
            });
        }
    }

    let code = Code {
        program: &program,
        device,
    };
    let handlers = code.handlers(image);
    let pointers = pointers::find(&code, image, &handlers);
    let constants = constants::in_ram(&code, image, sections);
    let mut conditions = vec!["data is in internal RAM".to_owned()];
    if !constants.is_empty() {
        conditions.push("`const` variables and data without a symbol never change".to_owned());
    }
    program.constants.extend(constants);
    let is_listed = |function: &&Function| !is_internal(&function.name);
    let listed = program.functions.iter().filter(is_listed);
    let entries = listed.map(|it| it.address).chain(handlers.keys().copied());
    let entries = BTreeSet::from_iter(entries);
    program.handlers = handlers.keys().copied().collect();
    let core = CORES.iter().find(|it| it.0 == device.core);
    Ok(Target {
        processor: Processor::Avr(device),
        device: name,
        core: core.expect("every core has a name").1.to_owned(),
        entries: entries.into_iter().collect(),
        program,
        handlers,
        exception_frame: 0,
        pointers,
        conditions,
    })
}

/// Start-up code and the compiler's own routines, many of which follow no calling convention.
fn is_internal(name: &str) -> bool {
    name.starts_with("__") || name == "_exit"
}

fn symbol(image: &Image, name: &str) -> Option<u64> {
    let mut symbols = image.file.symbols();
    let symbol = symbols.find(|it| it.name() == Ok(name) && !it.is_undefined())?;
    Some(symbol.address())
}

/// avr-libc's note holds six words on memory sizes, a table of offsets, and then the strings.
fn device_name(image: &Image) -> Option<String> {
    const TABLE: usize = 16 + 6 * 4;
    let note = image.file.section_by_name(".note.gnu.avr.deviceinfo")?;
    let note = note.data().ok()?;
    let word = |at: usize| Some(u32::from_le_bytes(*note.get(at..)?.first_chunk()?) as usize);
    let name = note.get(TABLE + word(TABLE)? + word(TABLE + 4)?..)?;
    let name = std::ffi::CStr::from_bytes_until_nul(name).ok()?;
    Some(name.to_str().ok()?.to_owned()).filter(|name| !name.is_empty())
}

fn device(image: &Image, name: Option<&str>, stated: Option<&str>) -> Result<Device, Error> {
    let FileFlags::Elf { e_flags, .. } = image.file.flags() else {
        unreachable!("an image is an ELF file");
    };
    let architecture = e_flags & 0x7f;
    let is_named = |prefix| name.is_some_and(|name| name.starts_with(prefix));
    let possible: &[Core] = match architecture {
        1..=6 | 25 | 31 | 35 | 51 => &[Core::Classic],
        100 => &[Core::Reduced],
        103 => &[Core::Xt],
        101 | 105..=107 => &[Core::Xmega],
        // The AVR Dx and Ex parts with 64 or 128 KB have the architectures of XMEGA parts.
        102 | 104 if is_named("atxmega") => &[Core::Xmega],
        102 | 104 if is_named("avr") => &[Core::Xt],
        102 | 104 => &[Core::Xmega, Core::Xt],
        _ => {
            let unknown = format!("an unknown AVR architecture (number {architecture})");
            return Err(Error::Core(format!("it is built for {unknown}")));
        }
    };
    let possible = Vec::from_iter(CORES.iter().filter(|it| possible.contains(&it.0)));
    let names = Vec::from_iter(possible.iter().map(|it| it.1)).join(" or ");
    let core = match (stated, &possible[..]) {
        (None, [only]) => Ok(only),
        (None, _) => Err(format!(
            "it does not name its device, whose core may be {names}; say which with --core"
        )),
        (Some(stated), _) => (possible.iter())
            .find(|it| it.1.eq_ignore_ascii_case(stated))
            .ok_or_else(|| format!("its core is {names}, not `{stated}`")),
    };
    Ok(Device {
        core: core.map_err(Error::Core)?.0,
        ..Device::from_elf_flags(e_flags)
    })
}
