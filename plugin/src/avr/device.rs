//! What LLVM's features do not say of a device. It gives every XMEGA all that the largest one has.

use takt_avr::{Core, Device};

use crate::bridge::ir::{Function, TargetMachine};

pub struct Model {
    pub device: Device,
    pub has_rampz: bool,
    /// With RAMPX and RAMPY, for more than 64 KB of data.
    pub has_rampd: bool,
}

impl Model {
    pub fn of<'m>(function: Function<'m>, machine: TargetMachine<'m>) -> Self {
        let has = |feature| machine.has_feature(function, feature);
        let name = function
            .string_attribute("target-cpu")
            .unwrap_or_else(|| machine.processor());
        let xmega = xmega_architecture(&name);
        let core = match xmega {
            _ if has("tinyencoding") => Core::Reduced,
            _ if has("memmappedregs") => Core::Classic,
            Some(2 | 4..) => Core::Xmega,
            _ => Core::Xt,
        };
        let wide_pc = xmega.map_or(has("avr6"), |number| number >= 6);
        Self {
            device: Device { core, wide_pc },
            has_rampz: xmega.map_or(has("elpm"), |number| number >= 4),
            has_rampd: matches!(xmega, Some(5 | 7)),
        }
    }
}

/// The N of avr-gcc's `avrxmegaN`. An XMEGA's name gives its flash in KB, without the boot section.
fn xmega_architecture(name: &str) -> Option<u8> {
    if let Some(number) = name.strip_prefix("avrxmega") {
        return number.parse().ok();
    }
    let model = name.strip_prefix("atxmega")?;
    let (kilobytes, series) = model.split_at(model.find(char::is_alphabetic)?);
    let has_external_memory = series.starts_with("a1") || model == "128a4u";
    Some(match kilobytes.parse::<u32>().ok()? {
        ..64 => 2,
        64 => 4 + u8::from(has_external_memory),
        _ => 6 + u8::from(has_external_memory),
    })
}
