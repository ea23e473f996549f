//! An AVR among other devices: what it writes to its ports and when, and what it reads there.
//!
//! Unlike a [`Simulator`](crate::Simulator), a board may run a program that never ends.

use super::Avr;
use super::decode::{self, IO_START, Operand};
use crate::recorder::{Cpu, Recorder, Return};
use crate::{Detail, Direction, Error, Input, Machine, Program, Target};
use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;

/// RAMPZ, EIND, the stack pointer and the flags, which are no peripherals.
const CORE_REGISTERS: Range<usize> = decode::RAMPZ..0x60;

/// One byte read from or written to a peripheral or a watched object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// When the instruction completes, counted from the start of `main`.
    pub cycle: u64,
    pub pc: u64,
    pub direction: Direction,
    pub address: u16,
    pub value: u8,
    /// When the last instruction that started with interrupts on completed; this one included.
    pub interruptible_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Transfer(Transfer),
    /// An outermost call of watched code starts at this address.
    Call(u64),
    Return,
}

/// What the device is connected to.
pub trait World {
    /// The byte that a read which completes at `cycle` finds, unless the device itself decides.
    fn drive(&mut self, address: u16, cycle: u64) -> Option<u8>;
    fn observe(&mut self, event: Event);
}

/// A log, with nothing connected.
impl World for Vec<Transfer> {
    fn drive(&mut self, _: u16, _: u64) -> Option<u8> {
        None
    }

    fn observe(&mut self, event: Event) {
        if let Event::Transfer(transfer) = event {
            self.push(transfer);
        }
    }
}

pub struct Board {
    program: Program,
    avr: Avr,
    is_watched: Vec<bool>,
    watched_code: Vec<Range<u64>>,
    open_call: Option<Return>,
    main_returns_to: u64,
    first_cycle: u64,
    interruptible_at: Option<u64>,
    serial_input: VecDeque<(u64, u8)>,
}

impl Board {
    /// The program is at the start of `main`.
    pub fn load(target: Target, elf: &Path) -> Result<Self, Error> {
        let program = Program::read(elf)?;
        let avr = Avr::new(target, &program)?;
        let peripherals = IO_START..avr.core.ram_start();
        let is_peripheral = |at| peripherals.contains(&at) && !CORE_REGISTERS.contains(&at);
        Ok(Board {
            is_watched: (0..=usize::from(u16::MAX)).map(is_peripheral).collect(),
            watched_code: Vec::new(),
            open_call: None,
            main_returns_to: avr.core.pending_return().address,
            first_cycle: avr.core.cycles(),
            interruptible_at: None,
            serial_input: VecDeque::new(),
            program,
            avr,
        })
    }

    /// Goes back to the start of `main`. Timers and the UART keep their hidden state.
    pub fn restart(&mut self, inputs: &[Input], junk: u8) -> Result<(), Error> {
        self.first_cycle = self.avr.core.cycles();
        (self.open_call, self.interruptible_at) = (None, None);
        self.avr.start(&self.program, inputs, junk)
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn watch_data(&mut self, addresses: Range<u16>) {
        self.is_watched[addresses.start.into()..addresses.end.into()].fill(true);
    }

    pub fn watch_code(&mut self, addresses: Range<u64>) {
        self.watched_code.push(addresses);
    }

    /// The byte's start bit reaches the first UART at `cycle`. Calls come in the order of time.
    pub fn send_serial(&mut self, cycle: u64, byte: u8) {
        self.serial_input.push_back((cycle, byte));
    }

    pub fn turn_interrupts_on(&mut self) {
        self.avr.core.turn_interrupts_on();
    }

    pub fn interrupts_are_on(&self) -> bool {
        self.avr.core.interrupts_are_on()
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.avr.core.pc().into()
    }

    /// Since the start of `main`.
    pub fn cycle(&self) -> u64 {
        self.avr.core.cycles() - self.first_cycle
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.avr.object(&self.program, name)
    }

    /// Runs until `main` returns and gives its result, or until the cycle `end`.
    pub fn run(&mut self, world: &mut dyn World, end: u64) -> Result<Option<i32>, Error> {
        let mut unused = Recorder::new(u64::MAX, Detail::Totals, u64::MAX);
        while self.cycle() < end {
            let pc = u64::from(self.avr.core.pc());
            self.follow_calls(pc, world);
            if pc == self.main_returns_to {
                return Ok(Some(self.avr.result()));
            }
            let now = self.cycle();
            if let Some((_, byte)) = self.serial_input.pop_front_if(|(due, _)| *due <= now) {
                self.avr.core.receive(byte);
            }
            self.step(pc, world, &mut unused)?;
        }
        Ok(None)
    }

    fn follow_calls(&mut self, pc: u64, world: &mut dyn World) {
        let core = &self.avr.core;
        match self.open_call {
            Some(end) if end.address == pc && end.stack_pointer == core.stack_pointer() => {
                self.open_call = None;
                world.observe(Event::Return);
            }
            None if self.watched_code.iter().any(|code| code.contains(&pc)) => {
                self.open_call = Some(core.pending_return());
                world.observe(Event::Call(pc));
            }
            _ => {}
        }
    }

    fn step(&mut self, pc: u64, world: &mut dyn World, unused: &mut Recorder) -> Result<(), Error> {
        let (start, core) = (self.cycle(), &mut self.avr.core);
        let [opcode, next_word] = [pc, pc + 2].map(|at| decode::word(core.flash(), at as _));
        let watched = match decode::operand(opcode, next_word, core.data()) {
            Some(Operand::Data(direction, at)) if self.is_watched[at] => Some((direction, at)),
            _ => None,
        };
        let accessed_at = start + decode::cycles_to_access(opcode);
        let register = decode::moved_register(opcode);
        let value = match watched {
            Some((Direction::Read, at)) => {
                (world.drive(at as u16, accessed_at)).inspect(|&byte| core.data_mut()[at] = byte)
            }
            Some(_) => register.map(|it| core.data()[it]),
            None => None,
        };

        let (was_interruptible, handlers) = (core.interrupts_are_on(), core.running_handlers());
        (self.avr.step(pc, unused)).map_err(|fault| Error::Fault { pc, fault })?;
        let cycle = match watched.is_some() && decode::is_skip(opcode) {
            true => accessed_at,
            false => self.cycle(),
        };
        if was_interruptible {
            self.interruptible_at = Some(cycle);
        }
        let core = &mut self.avr.core;
        if let Some((direction, at)) = watched {
            // simavr's model of the peripheral may have loaded something else.
            if let (Direction::Read, Some(register), Some(byte)) = (direction, register, value) {
                core.data_mut()[register] = byte;
            }
            world.observe(Event::Transfer(Transfer {
                cycle,
                pc,
                direction,
                address: at as u16,
                value: value.unwrap_or(core.data()[at]),
                interruptible_at: self.interruptible_at,
            }));
        }
        // simavr enters a handler in no time. The device takes as long as it does for a return.
        if core.running_handlers() > handlers {
            core.stall(2 + core.return_address_size() as u64);
        }
        Ok(())
    }
}
