//! Reports the time and the stack of the functions in a linked ELF file.
//!
//! [`target`] turns the file into a program for `takt_wcet`, and [`facts`] gathers what is stated
//! about it, some of which is in the [`source`].
//! [`report`] gives names and source lines to what the analyser finds.

pub mod deadline;
mod error;
mod facts;
mod places;
pub mod report;
mod source;
mod survey;
mod target;

pub use error::Error;
pub use places::Places;
pub use report::Report;
pub use source::Sources;
pub use takt_wcet::{Instruction, Multiplier};

use std::path::PathBuf;
use std::time::SystemTime;

use takt_elf::{Image, Lines, Sections};
use takt_wcet::{Effort, Segment};

use facts::{Stated, file};
use report::Reporter;
use survey::Survey;
use target::Target;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A name, or an address in hexadecimal. Without one, every function is timed.
    pub function: Option<String>,
    /// For a file that does not tell its core.
    pub core: Option<String>,
    /// Of a Cortex-M, which needs them stated.
    pub wait_states: Option<u8>,
    pub multiplier: Option<Multiplier>,
    pub clock_hz: Option<f64>,
    /// The text of a facts file.
    pub facts: Option<String>,
    pub ignores_pragmas: bool,
    /// With a function: about how many instructions to evaluate, for a quick figure without loops' paths.
    pub effort: Option<u64>,
    /// When the file was written. The pragmas of a source that changed later are not used.
    pub linked: Option<SystemTime>,
    /// Sources below it are named by their path from there.
    pub folder: Option<PathBuf>,
}

pub fn analyse(elf_bytes: &[u8], options: &Options) -> Result<Report, Error> {
    let image = Image::parse(elf_bytes)?;
    let sections = Sections::of(&image.file);
    let mut target = Target::of(&image, &sections, options)?;
    let places = Places::new(&image, Lines::new(&sections), options.folder.as_deref());
    let function = options
        .function
        .as_ref()
        .map(|name| places.function_named(name));
    let function = function.transpose()?;
    let sources = Sources::read(places.files(), options.linked);
    let facts = options.facts.as_ref().map(|text| {
        let (places, sources, target) = (&places, &sources, &target);
        file::Reader {
            text,
            places,
            sources,
            target,
        }
        .read()
    });
    let facts = facts.transpose()?.unwrap_or_default();
    for (name, variable) in &facts.constants {
        target
            .conditions
            .push(format!("`{name}` keeps its initial value"));
        target.program.constants.push(Segment {
            address: variable.address,
            bytes: variable.initial.clone().unwrap_or_default(),
        });
    }

    let stated = Stated::new(&places, &sources, &target, facts, !options.ignores_pragmas);
    let reporter = Reporter {
        places: &places,
        target: &target,
        stated: &stated,
        options,
    };
    Ok(target.with_analyser(&stated, |analyser| match function {
        Some(entry) => {
            if options.effort.is_none() {
                analyser.time_loop_paths();
            }
            let effort = options.effort.map_or(Effort::THOROUGH, Effort);
            reporter.of_function(entry, &analyser.timing(entry, effort))
        }
        None => reporter.of_program(&Survey::of(analyser, &target, &stated)),
    }))
}
