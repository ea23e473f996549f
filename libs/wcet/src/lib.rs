//! Bounds the time and the stack of machine code by running it on sets of values.
//!
//! All paths of a function are followed at once, each with its own clock. Where too many meet, the
//! most alike are merged, and keep the longest and the shortest time. A branch narrows what is known
//! on both its sides, so paths that contradict themselves die. Loops are unrolled and calls inlined
//! while that is cheap, which counts a triangular nest exactly. Otherwise a loop is solved for its
//! number of iterations, and a call takes a summary.
//!
//! Nothing here knows ELF or LLVM: a [`Program`] is bytes and addresses, and [`Facts`] are what the
//! user stated.

mod domain;
mod enumeration;
mod graph;
mod processor;
mod program;
mod run;
mod state;
mod timing;

pub use processor::{CortexCore, CortexM, Multiplier};
pub use program::{
    Counted, EntryRange, Facts, Function, LoopEvent, LoopOutline, Mark, Program, Restriction,
    Segment, Storage,
};
pub use run::{Analyser, Effort};
pub use timing::{
    Assumption, Instruction, LoopPath, LoopPaths, LoopTiming, Masked, Problem, Span, Step, Timing,
};

/// Gives `work` an analyser of AVR code.
pub fn with_avr<R: Send>(
    program: &Program,
    facts: &dyn Facts,
    device: takt_avr::Device,
    work: impl FnOnce(&mut Analyser) -> R + Send,
) -> R {
    with_processor(&processor::Avr::new(device, program), program, facts, work)
}

/// Gives `work` an analyser of Armv6-M code. The program's constants must include its code.
pub fn with_cortex_m<R: Send>(
    program: &Program,
    facts: &dyn Facts,
    device: CortexM,
    work: impl FnOnce(&mut Analyser) -> R + Send,
) -> R {
    with_processor(
        &processor::Thumb::new(device, program),
        program,
        facts,
        work,
    )
}

fn with_processor<R: Send>(
    processor: &dyn processor::Processor,
    program: &Program,
    facts: &dyn Facts,
    work: impl FnOnce(&mut Analyser) -> R + Send,
) -> R {
    /// Calls and loops of the program are followed by recursion.
    const STACK_BYTES: usize = 512 << 20;
    std::thread::scope(|scope| {
        let analyse = || work(&mut Analyser::new(processor, program, facts));
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, analyse);
        thread
            .expect("a thread can be started")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
