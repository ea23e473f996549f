//! Runs one build of a timed program, and lists its accesses among the marks that it reports.

use crate::compare::located;
use crate::inputs::DEVICE_PREFIX;
use anyhow::{Context, Result};
use fastrand::Rng;
use std::ops::Range;
use takt_simulator::{Board, Direction, Event, Input, Target, Transfer, World};

/// An object whose bytes make one access together.
const WIDE_PREFIX: &str = "io_wide";
const CYCLE_LIMIT: u64 = 50_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Start,
    Ratio {
        cycles: u64,
        over: u64,
    },
    Window {
        min: u64,
        max: u64,
    },
    Latency(u64),
    /// A timed function or a `TAKT_INTEGRATE` starts.
    Enter {
        is_masked: bool,
    },
    Leave,
}

/// The part of an access that is the same in every correct build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub direction: Direction,
    pub place: String,
    pub value: u64,
}

pub struct Access {
    pub effect: Effect,
    /// Of its last byte.
    pub transfer: Transfer,
}

pub struct Run {
    pub result: i32,
    pub accesses: Vec<Access>,
    /// Each with the number of accesses before it.
    pub marks: Vec<(usize, Mark)>,
}

/// A port's register or an `io_*` object.
struct Place {
    name: String,
    addresses: Range<u16>,
    /// `PORTx` and `DDRx` are not: whether `|=` reads them is the compiler's choice.
    is_input: bool,
}

pub struct Observed {
    pub board: Board,
    places: Vec<Place>,
    /// `takt_numbers` and `takt_mark`, in a build that reports.
    report: Option<[Range<u16>; 2]>,
    unmasked: Range<u64>,
}

impl Observed {
    pub fn new(target: Target, mut board: Board) -> Self {
        let program = board.program();
        let objects = program.global_variables();
        let objects = objects.filter(|it| it.name.starts_with(DEVICE_PREFIX));
        let mut places = ports(target);
        places.extend(objects.map(|object| Place {
            name: object.name.clone(),
            addresses: object.data_addresses(),
            is_input: true,
        }));
        let object = |name| Some(program.symbol(name).ok()?.data_addresses());
        let report = object("takt_numbers").zip(object("takt_mark"));
        let report = report.map(<[_; 2]>::from);
        let [masked, unmasked] = [".takt_timed", ".takt_unmasked"]
            .map(|name| program.code_section(name).unwrap_or_default());

        let watched = places.iter().map(|place| &place.addresses);
        for addresses in watched.chain(report.iter().flatten()) {
            board.watch_data(addresses.clone());
        }
        board.watch_code(masked);
        board.watch_code(unmasked.clone());
        Observed {
            board,
            places,
            report,
            unmasked,
        }
    }

    /// `seed` decides what reads find, and whether interrupts are on.
    pub fn run(&mut self, inputs: &[Input], seed: u64) -> Result<Run> {
        let mut rng = Rng::with_seed(seed);
        self.board.restart(inputs, rng.u8(..))?;
        if seed.is_multiple_of(2) {
            self.board.turn_interrupts_on();
        }
        let mut observer = Observer {
            places: &self.places,
            report: self.report.as_ref(),
            unmasked: &self.unmasked,
            rng,
            numbers: [0; 16],
            wide: Vec::new(),
            accesses: Vec::new(),
            marks: Vec::new(),
        };
        let result = self.board.run(&mut observer, CYCLE_LIMIT);
        let result = result.map_err(|error| located(error, self.board.program()))?;
        Ok(Run {
            result: result.context("main does not return")?,
            accesses: observer.accesses,
            marks: observer.marks,
        })
    }
}

fn ports(target: Target) -> Vec<Place> {
    let ports: &[(char, u16)] = match target {
        Target::Attiny85 => &[('B', 0x36)],
        _ => &[('A', 0x20), ('B', 0x23), ('C', 0x26), ('D', 0x29)],
    };
    let registers = ports.iter().flat_map(|&(letter, first)| {
        let named = (first..).zip(["PIN", "DDR", "PORT"]);
        named.map(move |(address, kind)| Place {
            name: format!("{kind}{letter}"),
            addresses: address..address + 1,
            is_input: address == first,
        })
    });
    registers.collect()
}

struct Observer<'a> {
    places: &'a [Place],
    report: Option<&'a [Range<u16>; 2]>,
    unmasked: &'a Range<u64>,
    rng: Rng,
    numbers: [u8; 16],
    /// The bytes so far of an access to a wide object.
    wide: Vec<Transfer>,
    accesses: Vec<Access>,
    marks: Vec<(usize, Mark)>,
}

impl<'a> Observer<'a> {
    fn place(&self, address: u16) -> Option<&'a Place> {
        (self.places.iter()).find(|place| place.addresses.contains(&address))
    }

    fn reported(&mut self, Transfer { address, value, .. }: Transfer) -> Option<Mark> {
        let [numbers, mark] = self.report?;
        if numbers.contains(&address) {
            self.numbers[usize::from(address - numbers.start)] = value;
        }
        let both = u128::from_le_bytes(self.numbers);
        let (a, b) = (both as u64, (both >> 64) as u64);
        mark.contains(&address).then_some(match value {
            b'r' => Mark::Ratio { cycles: a, over: b },
            b'w' => Mark::Window { min: a, max: b },
            b'l' => Mark::Latency(a),
            b'(' => Mark::Enter { is_masked: true },
            b')' => Mark::Leave,
            _ => Mark::Start,
        })
    }

    fn effect(&mut self, transfer: Transfer) -> Option<Effect> {
        let place = self.place(transfer.address)?;
        let offset = |transfer: &Transfer| transfer.address - place.addresses.start;
        let (mut name, mut value) = (place.name.clone(), transfer.value.into());
        if name.starts_with(WIDE_PREFIX) {
            self.wide.push(transfer);
            if self.wide.len() < place.addresses.len() {
                return None;
            }
            let bytes = self.wide.drain(..);
            value = bytes.fold(0, |all, it| all | u64::from(it.value) << (8 * offset(&it)));
        } else if place.addresses.len() > 1 {
            name = format!("{name}+{}", offset(&transfer));
        }
        (place.is_input || transfer.direction == Direction::Write).then_some(Effect {
            direction: transfer.direction,
            place: name,
            value,
        })
    }
}

impl World for Observer<'_> {
    fn drive(&mut self, address: u16, _: u64) -> Option<u8> {
        let place = self.place(address).filter(|place| place.is_input)?;
        // The order of a wide object's bytes is the compiler's choice too.
        let lane = u64::from(address - place.addresses.start);
        let index = self.accesses.len() as u64;
        Some(Rng::with_seed(self.rng.get_seed() ^ (index << 8 | lane)).u8(..))
    }

    fn observe(&mut self, event: Event) {
        let mark = match event {
            Event::Call(pc) => Some(Mark::Enter {
                is_masked: !self.unmasked.contains(&pc),
            }),
            Event::Return => Some(Mark::Leave),
            Event::Transfer(transfer) => {
                let access = self.effect(transfer);
                (self.accesses).extend(access.map(|effect| Access { effect, transfer }));
                self.reported(transfer)
            }
        };
        (self.marks).extend(mark.map(|mark| (self.accesses.len(), mark)));
    }
}
