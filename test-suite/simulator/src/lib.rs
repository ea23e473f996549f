//! Runs a linked program and measures one of its functions, from entry through return.
//!
//! AVR programs run in simavr and the others in Unicorn, so no figure comes from Takt. A run
//! starts at `main` with memory as the start-up code left it, overwrites the objects that it is
//! given as inputs, and ends when `main` returns.

mod avr;
mod program;
mod recorder;
mod target;
mod unicorn;

pub use avr::board::{Board, Event, Transfer, World};
pub use program::{Program, Symbol};
pub use recorder::{Access, Call, Detail, Direction};
pub use target::Target;

use recorder::Recorder;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("the program has no symbol `{0}`")]
    NoSymbol(String),
    #[error("`{name}` has {size} bytes, so it cannot hold an input of {given}")]
    InputSize {
        name: String,
        size: u64,
        given: usize,
    },
    #[error("the program does not fit the {0}")]
    TooLarge(Target),
    #[error("the instruction at {pc:#x} {fault}")]
    Fault { pc: u64, fault: Fault },
    #[error("the simulator failed: {0}")]
    Simulator(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("accesses {0:#x}, where there is no memory")]
    BadAddress(u64),
    #[error("accesses {0:#x}, which is not aligned")]
    Unaligned(u64),
    #[error("finds that the stack has grown into the data")]
    StackOverflow,
    #[error("is past the limit of instructions for one run")]
    Endless,
    #[error("stops the processor: {0}")]
    Trap(String),
}

/// The first bytes of a global object at the start of `main`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The symbol of the function to measure.
    pub function: &'a str,
    pub inputs: &'a [Input],
    /// Fills the unused stack, so that code which depends on uninitialised memory shows.
    pub junk: u8,
    pub detail: Detail,
    pub instruction_limit: u64,
}

impl<'a> Request<'a> {
    pub fn new(function: &'a str, inputs: &'a [Input]) -> Self {
        Request {
            function,
            inputs,
            junk: 0,
            detail: Detail::Totals,
            instruction_limit: 50_000_000,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// What `main` returned.
    pub result: i32,
    /// Each outermost call of the function, in order.
    pub calls: Vec<Call>,
}

/// A processor with a program loaded. Addresses are those of the ELF file.
trait Machine {
    /// Goes back to the start of `main`.
    fn restart(&mut self, junk: u8) -> Result<(), Error>;
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error>;
    /// Runs until `main` returns, and gives its result.
    fn finish(&mut self, recorder: &mut Recorder) -> Result<i32, Error>;

    fn start(&mut self, program: &Program, inputs: &[Input], junk: u8) -> Result<(), Error> {
        self.restart(junk)?;
        for Input { name, bytes } in inputs {
            let object = program.symbol(name)?;
            if bytes.len() as u64 > object.size {
                return Err(Error::InputSize {
                    name: name.clone(),
                    size: object.size,
                    given: bytes.len(),
                });
            }
            self.write(object.address, bytes)?;
        }
        Ok(())
    }

    fn object(&self, program: &Program, name: &str) -> Result<Vec<u8>, Error> {
        let object = program.symbol(name)?;
        let mut bytes = vec![0; object.size as usize];
        self.read(object.address, &mut bytes)?;
        Ok(bytes)
    }
}

pub struct Simulator {
    program: Program,
    machine: Box<dyn Machine>,
}

impl Simulator {
    pub fn load(target: Target, elf: &Path) -> Result<Self, Error> {
        let program = Program::read(elf)?;
        let machine: Box<dyn Machine> = match unicorn::Processor::of(target) {
            Some(processor) => Box::new(unicorn::Emulator::new(processor, &program)?),
            None => Box::new(avr::Avr::new(target, &program)?),
        };
        Ok(Simulator { program, machine })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn run(&mut self, request: &Request) -> Result<Outcome, Error> {
        (self.machine).start(&self.program, request.inputs, request.junk)?;
        let entry = self.program.symbol(request.function)?.address;
        let mut recorder = Recorder::new(entry, request.detail, request.instruction_limit);
        let result = self.machine.finish(&mut recorder)?;
        Ok(Outcome {
            result,
            calls: recorder.into_calls(),
        })
    }

    /// Gives every object its initial value again.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.machine.restart(0)
    }

    /// The contents of an object, as the last run left them.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.machine.object(&self.program, name)
    }
}
