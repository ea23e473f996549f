//! An example on a board: it drives a bus with PB0 and PB1, and reads it on PD2 and PD3.

use crate::waveform::Waveform;
use anyhow::{Result, ensure};
use takt_simulator::{Board, Direction, Event, Transfer, World};
use takt_test_suite::build::Compiler;
use takt_test_suite::compare::located;
use takt_test_suite::examples::Example;
use takt_test_suite::tools;

const PORTB: u16 = 0x25;
const PIND: u16 = 0x29;
const ADCL: u16 = 0x78;
const ADCH: u16 = 0x79;
const UCSR0A: u16 = 0xc0;
pub const UDR0: u16 = 0xc6;
/// simavr's UART takes this long for a byte, as with two stop bits.
const SERIAL_BITS: u64 = 11;

/// The rest of the bus.
pub trait Peer {
    /// The levels that the device reads, given all that it has driven so far.
    fn lines(&mut self, cycle: u64, device: &Waveform) -> u8;
}

/// A peer that does not listen.
impl Peer for Waveform {
    fn lines(&mut self, cycle: u64, _: &Waveform) -> u8 {
        self.at(cycle)
    }
}

pub struct Rig<P> {
    pub peer: P,
    pub output: Waveform,
    /// Of the other peripherals.
    pub transfers: Vec<Transfer>,
    conversions: u64,
    /// When each byte for the UART starts.
    serial_starts: Vec<u64>,
}

/// Builds the example, whose gaps `takt verify` must prove.
pub fn board(example: Example) -> Result<Board> {
    let (folder, build) = (tempfile::tempdir()?, example.build(Compiler::Driver));
    let board = build.load_board(folder.path())?;
    let elf = build.elf_in(folder.path());
    tools::run(tools::takt("takt")?.arg("verify").arg(elf))?;
    Ok(board)
}

/// What the ADC gives at its `index`th reading.
pub fn conversion(index: u64) -> u16 {
    fastrand::Rng::with_seed(index).u16(..1024)
}

impl<P: Peer> Rig<P> {
    pub fn new(peer: P, resting_output: u8) -> Self {
        Rig {
            peer,
            output: Waveform::resting_at(resting_output),
            transfers: Vec::new(),
            conversions: 0,
            serial_starts: Vec::new(),
        }
    }

    /// Sends the bytes to the UART without a pause, and gives the cycle at which they end.
    pub fn send_serial(&mut self, board: &mut Board, bytes: &[u8], bit: u64) -> u64 {
        let mut cycle = board.cycle() + 1000;
        for &byte in bytes {
            board.send_serial(cycle, byte);
            self.serial_starts.push(cycle);
            cycle += SERIAL_BITS * bit;
        }
        cycle
    }

    pub fn run(&mut self, board: &mut Board, end: u64) -> Result<()> {
        let result = board.run(self, end);
        let result = result.map_err(|error| located(error, board.program()))?;
        ensure!(result.is_none(), "main returns");

        // simavr buffers 64 bytes, and the device only two.
        let reads = Vec::from_iter(self.accesses(Direction::Read, UDR0));
        for (index, &overrun) in self.serial_starts.iter().skip(3).enumerate() {
            let read = reads.get(index).map_or(end, |read| read.cycle);
            ensure!(read <= overrun, "the UART overruns at byte {index}");
        }
        Ok(())
    }

    pub fn written(&self, address: u16) -> Vec<u8> {
        let writes = self.accesses(Direction::Write, address);
        writes.map(|write| write.value).collect()
    }

    fn accesses(&self, direction: Direction, address: u16) -> impl Iterator<Item = &Transfer> {
        let transfers = self.transfers.iter();
        transfers.filter(move |it| it.direction == direction && it.address == address)
    }
}

impl<P: Peer> World for Rig<P> {
    fn drive(&mut self, address: u16, cycle: u64) -> Option<u8> {
        match address {
            PIND => Some(self.peer.lines(cycle, &self.output) << 2),
            ADCL => Some(conversion(self.conversions).to_le_bytes()[0]),
            ADCH => {
                self.conversions += 1;
                Some(conversion(self.conversions - 1).to_le_bytes()[1])
            }
            _ => None,
        }
    }

    fn observe(&mut self, event: Event) {
        let Event::Transfer(transfer) = event else {
            return;
        };
        match (transfer.direction, transfer.address) {
            (Direction::Write, PORTB) => self.output.set(transfer.cycle, transfer.value & 3),
            (Direction::Read, PIND | UCSR0A) => {}
            _ => self.transfers.push(transfer),
        }
    }
}
