//! The routines that the plugin carries, and how they get into a module.
//!
//! Only those that are called are read. Each is hidden and in a section group of its own, so that
//! the copies in several objects merge and the linker can drop one that is not used.

use std::collections::BTreeSet;

use takt_avr::{Locations, Reg};

use super::hardware::Hardware;
use crate::avr::fixed;
use crate::bridge::ir::{Builder, Function, Linkage, Module, Type};
use crate::error::Error;
use crate::machine::Means;
use crate::target::Target;

/// A file that `build/routines.rs` writes.
macro_rules! built {
    ($file:literal) => {
        concat!(env!("OUT_DIR"), "/", $file)
    };
}

/// Names, texts and machine code.
type Assembly = &'static [(&'static str, &'static str, &'static [u8])];

const PREFIX: &str = "__takt_";

/// Hardened code has routines of its own, made from the same source with fewer instructions.
const HARDENED: &str = ".hardened";

/// Ends the name of a routine in assembly whose paths are all equally long.
const PADDED: &str = "_padded";

/// The names, without that ending, of those that `function` may call.
pub fn padded_routines(function: Function, target: &Target) -> Vec<&'static str> {
    let names = assembly(target).iter().map(|it| it.0);
    let allowed = names.filter(|it| {
        it.ends_with(PADDED)
            && Means::of(function) == Means::Padded
            && fixed_in(it, target).is_none()
    });
    allowed.map(|it| it.trim_end_matches(PADDED)).collect()
}

/// The fastest routine that does what `routine` does.
pub fn fastest(routine: &str, hardware: &Hardware) -> String {
    let suffix = if hardware.padded_routines.contains(&routine) {
        PADDED
    } else {
        ""
    };
    format!("{routine}{suffix}")
}

pub fn symbol(routine: &str, hardware: &Hardware) -> String {
    let suffix = if hardware.is_hardened { HARDENED } else { "" };
    format!("{PREFIX}{routine}{suffix}")
}

/// The time of the routine with this symbol, if it is one in assembly that can be told.
pub fn routine_cycles(symbol: &str, target: &Target) -> Option<u32> {
    let name = symbol.strip_prefix(PREFIX)?;
    let (_, code) = in_assembly(name, target)?;
    takt_avr::routine::cycles(code, target.padded_device()?)
}

/// The registers that the routine with this symbol may change, if it is one in assembly.
pub fn routine_registers(symbol: &str, target: &Target) -> Option<Locations> {
    let (_, code) = in_assembly(symbol.strip_prefix(PREFIX)?, target)?;
    Some(takt_avr::routine::written(code))
}

/// Defines a routine for `caller`, if there is one in assembly that suits it.
pub fn assembly_routine<'m>(
    name: &str,
    ty: Type<'m>,
    caller: Function<'m>,
    target: &Target<'m>,
) -> Option<Function<'m>> {
    let (text, _) = in_assembly(name, target)?;
    let routine = caller.module().declare(&format!("{PREFIX}{name}"), ty);
    if !routine.has_body() {
        define_in_assembly(routine, text);
        adopt(routine, caller);
    }
    Some(routine)
}

/// Gives a body to each of `routines`, which `caller` declared. Returns the new portable ones.
pub fn supply<'m>(
    caller: Function<'m>,
    target: &Target<'m>,
    hardware: &Hardware,
    routines: &BTreeSet<String>,
) -> Result<Vec<Function<'m>>, Error<'m>> {
    let module = caller.module();
    let mut portable = Vec::new();
    for routine in routines {
        let declared = module.function(&symbol(routine, hardware));
        let Some(declared) = declared.filter(|declared| !declared.has_body()) else {
            continue;
        };
        if declared.value().users().is_empty() {
            declared.erase();
            continue;
        }
        match in_assembly(routine, target) {
            Some((text, _)) => {
                define_in_assembly(declared, text);
                adopt(declared, caller);
            }
            None => portable.push(declared.name()),
        }
    }

    let is_linked = portable.is_empty() || import(module, &portable, bitcode(target, hardware));
    let definition = |name: &String| {
        let routine = module
            .function(name)
            .filter(|routine| is_linked && routine.has_body());
        let message = || format!("the plugin lacks its routine `{name}`; this is a bug in Takt");
        let missing = || match name
            .strip_prefix(PREFIX)
            .and_then(|it| fixed_in(it, target))
        {
            Some(reg) => fixed::needs(
                caller,
                None,
                reg,
                &format!("Takt's routine `{name}` uses it"),
            ),
            None => Error::at_location(caller, None, message()),
        };
        let routine = routine.ok_or_else(missing)?;
        adopt(routine, caller);
        if hardware.is_hardened {
            Means::Hardened.apply_to(routine);
        }
        Ok(routine)
    };
    portable.iter().map(definition).collect()
}

/// For the time of the import, each routine has the name that its source gave it.
fn import(module: Module, names: &[String], bitcode: &[u8]) -> bool {
    let rename = |old: &str, new: &str| {
        if let Some(function) = module.function(old) {
            function.value().set_name(new);
        }
    };
    let aside = |plain: &str| format!("{plain}.aside");
    let hardened = names
        .iter()
        .filter_map(|name| Some((name, name.strip_suffix(HARDENED)?)));
    for (name, plain) in hardened.clone() {
        rename(plain, &aside(plain));
        rename(name, plain);
    }
    let is_linked = module.import(bitcode);
    for (name, plain) in hardened {
        rename(plain, name);
        rename(&aside(plain), plain);
    }
    is_linked
}

fn bitcode(target: &Target, hardware: &Hardware) -> &'static [u8] {
    match (target.register_bits(), hardware.has_multiplier()) {
        (8, false) => include_bytes!(built!("avr.bc")),
        (8, true) => include_bytes!(built!("avr-mul.bc")),
        (32, false) => include_bytes!(built!("32.bc")),
        (32, true) => include_bytes!(built!("32-mul.bc")),
        _ => include_bytes!(built!("64.bc")),
    }
}

/// The text and the code. One that touches a fixed register gives way to the portable
/// routine, if there is one.
fn in_assembly(name: &str, target: &Target) -> Option<(&'static str, &'static [u8])> {
    let &(_, text, code) = assembly(target).iter().find(|it| it.0 == name)?;
    fixed_in(name, target).is_none().then_some((text, code))
}

/// A fixed register that the routine in assembly touches.
fn fixed_in(name: &str, target: &Target) -> Option<Reg> {
    let fixed = Some(target.fixed_registers()).filter(|it| !it.is_empty())?;
    let (.., code) = assembly(target).iter().find(|it| it.0 == name)?;
    (takt_avr::routine::touched(code) & fixed)
        .registers()
        .next()
}

/// The assembly versions need `movw` and all 32 registers.
fn assembly(target: &Target) -> Assembly {
    if !target.is_avr() || !target.has("movw") {
        &[]
    } else if target.has("mul") {
        include!(built!("avr-mul.rs"))
    } else {
        include!(built!("avr.rs"))
    }
}

fn define_in_assembly(routine: Function, text: &str) {
    for attribute in ["naked", "noinline", "nounwind"] {
        routine.add_attribute(attribute);
    }
    let builder = Builder::at_end(routine.add_block());
    builder.volatile_assembly(routine.module().void(), text, "", &[]);
    builder.unreachable();
}

/// Has a routine compiled for the same processor as its caller.
fn adopt(routine: Function, caller: Function) {
    routine.set_linkage(Linkage::Shared);
    for key in [
        "target-cpu",
        "target-features",
        "tune-cpu",
        "use-soft-float",
        crate::avr::reserve::FIXED,
    ] {
        match caller.string_attribute(key) {
            Some(value) => routine.set_string_attribute(key, &value),
            None => routine.remove_string_attribute(key),
        }
    }
}
