//! Compiling and linking for AVR.
//!
//! clang's own AVR link ignores `-nostartfiles`, `-u` and `-s`, puts the C library before the
//! user's, and has the wrong data address for some devices. So clang only compiles here, and the
//! link line is the one that avr-gcc would build from the same flags.

pub mod assembler;
mod device;
pub mod flags;
mod installation;
mod lto;
mod macros;
pub mod queries;

use std::ffi::OsString;

pub use installation::Installation;

use crate::arguments::Role;
use crate::invocation::Invocation;
use crate::link::{Link, is_withheld};
use crate::linker_arguments::{self, LinkerArgument, LinkerRole};
use crate::sources::Source;
use crate::tool::{self, AVR_LD, joined};
use crate::{Error, Result, sources};
use device::Device;

/// What clang needs to hear to compile as avr-gcc does.
pub fn compiler_flags(invocation: &Invocation) -> Vec<OsString> {
    let mut flags = Vec::from(
        [
            "--target=avr",
            // Or a header that avr-libc lacks would be taken from the host.
            "-nostdlibinc",
            // avr-ld cannot read DWARF 5.
            "-fdebug-default-version=4",
            // No library supports them.
            "-fno-exceptions",
            "-fno-rtti",
            "-fno-sized-deallocation",
            "-fcommon",
            // So that avr-as can read what `-S` writes.
            "-fno-addrsig",
        ]
        .map(OsString::from),
    );
    let installation = Installation::find();
    let is_assembly = Source::all(invocation).iter().all(Source::is_assembly);
    if !invocation.has(Role::NoSystemHeaders)
        && let Ok(libc) = installation.libc()
    {
        flags.push(joined("-idirafter", libc.join("include")));
    }
    flags.extend(
        installation
            .release()
            .map(|it| joined("-fgnuc-version=", it)),
    );
    flags.extend(flags::diagnostics(invocation));
    // arduino-builder finds a missing library by the `#include` at the start of a line of the error.
    flags.extend(
        invocation
            .says("-E")
            .then(|| "-fno-diagnostics-show-line-numbers".into()),
    );
    flags.extend(assembler::options_for_clang(invocation).filter(|_| !is_assembly));
    if !invocation.says("-undef") {
        flags.extend(macros::for_every_device());
    }
    match Device::named_or_default(invocation) {
        Ok(device) => {
            // clang will not even preprocess for avr1, which has no RAM and so no C.
            let stands_in = is_assembly && device.architecture() == "avr1";
            flags.push(joined(
                "-mmcu=",
                if stands_in {
                    "avr2"
                } else {
                    device.processor()
                },
            ));
            flags.extend(
                macros::of(&device)
                    .into_iter()
                    .filter(|_| !invocation.says("-undef")),
            );
        }
        // clang knows some devices that have no specs here, and says which.
        Err(_) => flags.extend(
            invocation
                .value(Role::Device)
                .map(|it| joined("-mmcu=", it)),
        ),
    }
    flags
}

/// Whether a command that does not link still takes more than clang.
pub fn needs_binutils(invocation: &Invocation) -> bool {
    let makes_objects =
        invocation.has(Role::NoLink) && invocation.all(Role::NoLink).all(|it| it.words[0] == "-c");
    let is_listed = assembler::listing(invocation).is_some();
    let mut sources = Source::all(invocation).into_iter();
    makes_objects
        && !invocation.has(Role::Question)
        && sources.any(|it| is_listed || assembler::takes(invocation, &it))
}

pub fn link(link: &Link) -> Result<()> {
    let invocation = link.invocation;
    let other_linker = invocation.all(Role::UseLinker).filter(|a| a.value != "bfd");
    if let Some(flag) = other_linker.chain(invocation.all(Role::LinkerPath)).next() {
        return Err(Error::Usage(format!(
            "AVR programs are linked by the avr-ld on PATH; remove {}",
            flag.words[0].display()
        )));
    }
    let device = Device::selected_by(invocation)?;
    let scratch = tool::scratch_folder()?;
    let mut inputs = sources::compile_all(link, scratch.path())?;
    inputs.retain(|argument| !is_withheld(argument));

    let line = link_line(link, &device, inputs)?;
    let line = lto::to_native(link, &device, line, scratch.path())?;
    let linker = AVR_LD.command(invocation.echo()).arg("-o").arg(link.linked);
    linker
        .args(line.iter().flat_map(|a| &a.words))
        .args(link.deadline_script())
        .run()
}

fn link_line(
    link: &Link,
    device: &Device,
    user: Vec<LinkerArgument>,
) -> Result<Vec<LinkerArgument>> {
    let switches = || link.invocation.all(Role::LinkSwitch).map(|a| &a.words[0]);
    let given = |flag| switches().any(|switch| switch == flag);
    let bare = link.relocatable || given("-nostdlib");

    let mut before = device.layout_flags();
    let relaxation = switches().filter(|switch| *switch == "-mrelax" || *switch == "-mno-relax");
    if relaxation.last().is_some_and(|switch| switch == "-mrelax") {
        before.push("--relax".into());
    }
    if !bare && !given("-nostartfiles") {
        before.extend(device.start_file()?.map(OsString::from));
    }
    let mut after: Vec<_> = device.folders().iter().map(|f| joined("-L", f)).collect();
    if !bare && !given("-nodefaultlibs") {
        after.push("--start-group".into());
        after.extend(
            device
                .libraries()
                .filter(|l| !(l == "-lc" && given("-nolibc"))),
        );
        after.push("--end-group".into());
    }

    // A script may include others, which are looked for in the folders named before it.
    let (scripts, user): (Vec<_>, _) = user.into_iter().partition(|a| a.role == LinkerRole::Script);
    let (before, after) = (
        linker_arguments::parse(before)?,
        linker_arguments::parse(after)?,
    );
    Ok([before, user, after, scripts].concat())
}
