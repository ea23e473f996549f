//! Proves on a linked ELF file that the control flow of a function does not depend on input.
//!
//! [`takt_elf`] reads the file. [`lift`] turns each instruction into the operations of [`micro`].
//! [`analysis`] interprets them over the values of [`domain`], and [`proof`] words what it found.
//! [`timed`] is a proof of its own, of the cycles between accesses on AVR.
//! Nothing here knows LLVM or shares logic with the plugin; `docs/verify.md` says what is proved.

mod analysis;
mod cycles;
mod disassembly;
mod domain;
mod error;
mod latency;
mod lift;
mod micro;
mod proof;
mod report;
pub mod timed;

pub use disassembly::Disassembler;
pub use error::Error;
pub use report::{Access, Assumption, Failure, Proof, Report, Spot};

use analysis::Program;
use proof::Prover;
use takt_elf::{Image, Lines, Machine, Sections, Symbol};
use takt_record::Promise;

/// Checks every function with a promise, or every function that `function` names.
pub fn verify(elf_bytes: &[u8], function: Option<&str>) -> Result<Report, Error> {
    let image = Image::parse(elf_bytes)?;
    let mut roots = match function {
        Some(name) => Some(image.symbols.named(name))
            .filter(|named| !named.is_empty())
            .ok_or_else(|| takt_elf::Error::NoSuchFunction(name.to_owned()))?,
        None if image.promised.is_none() && image.timed.is_none() => return Err(Error::NoPromises),
        None => Vec::from_iter(image.promised.iter().flatten()),
    };
    let sections = Sections::of(&image.file);
    let is_wanted = |address| function.is_none() || roots.iter().any(|it| it.address == address);
    let timed = timed::prove_all(&image, &Lines::new(&sections), is_wanted);
    roots.retain(|it| image.promise_at(it.address).is_some() || !timed::is_at(&image, it.address));
    let is_timed = |root: &&Symbol| image.promise_at(root.address) == Some(Promise::ConstantTime);
    let lifter = lift::lifter_for(&image);
    let program = Program {
        image: &image,
        lifter: &*lifter,
        convention: lifter.convention(),
        padded_device: match image.machine {
            Machine::Avr(device) if roots.iter().any(is_timed) => Some(device),
            _ => None,
        },
        variable_latency: match roots.iter().any(is_timed) {
            true => latency::variable(&image),
            false => Vec::new(),
        },
    };
    let mut prover = Prover::new(&program, Lines::new(&sections));
    let proofs = roots.into_iter().map(|root| {
        let mut proof = prover.prove(root);
        if is_timed(&root) && matches!(image.machine, Machine::Avr(_)) {
            cycles::count(&mut proof, elf_bytes, root.address);
        }
        proof
    });
    Ok(Report {
        proofs: proofs.collect(),
        timed,
    })
}

/// Whether any function has a promise, or any that `function` names.
pub fn has_promise(elf_bytes: &[u8], function: Option<&str>) -> Result<bool, Error> {
    let image = Image::parse(elf_bytes)?;
    let named = function.map(|name| image.symbols.named(name));
    let is_named = |address| {
        named
            .as_ref()
            .is_none_or(|all| all.iter().any(|it| it.address == address))
    };
    let timed = image.timed.iter().flatten().map(|(symbol, _)| symbol);
    let mut promised = image.promised.iter().flatten().chain(timed);
    Ok(promised.any(|it| is_named(it.address)))
}
