//! What the buses with messages share: the bridge and the controller, in each direction.

use crate::rig::{self, Peer, Rig, UDR0};
use crate::waveform::Waveform;
use anyhow::Result;
use fastrand::Rng;
use takt_simulator::{Board, Target};
use takt_test_suite::build::{Build, Compiler, Level, ordinary_flag};
use takt_test_suite::examples::Example;
use takt_test_suite::{inputs, tools};

const BAUD: u64 = 38_400;
const GPIOR0: u16 = 0x3e;
const OCR1BL: u16 = 0x8a;
const OCR1BH: u16 = 0x8b;
/// As many messages as the example's queue holds.
const BURST: usize = 4;

pub type Message = Vec<u8>;

pub trait Bus: Peer + Default {
    const EXAMPLE: Example;
    const RESTING_OUTPUT: u8;
    const PID_HEADER: [u8; 2];
    /// Cycles that are enough for one message, with all that the model puts in its way.
    const MESSAGE_TIME: u64;

    fn message(rng: &mut Rng) -> Message;
    /// Sends the messages from `cycle` on, closely and as badly as the standard allows, with
    /// damaged ones between them.
    fn send(&mut self, cycle: u64, messages: &[Message], rng: &mut Rng);
    /// Has a bus with arbitration compete with the device.
    fn compete(&mut self, _: &mut Rng) {}
    /// The messages that the device has sent by `end`. Panics at any fault in their timing.
    fn received(&mut self, device: &Waveform, end: u64) -> Vec<Message>;
}

/// One test for each direction and secondary.
macro_rules! node_tests {
    ($bus:ty) => {
        crate::node::node_tests!($bus: sends_for_bridge sends_for_pid receives_for_bridge receives_for_pid);
    };
    ($bus:ty: $($name:ident)*) => {$(
        #[test]
        fn $name() -> anyhow::Result<()> {
            crate::node::$name::<$bus>()
        }
    )*};
}
pub(crate) use node_tests;

/// Its code must be at most three times that of the same source with no timing, as LLVM compiles it.
fn board(example: Example) -> Result<Board> {
    let mut ordinary = example.build(Compiler::Driver);
    ordinary
        .flags
        .extend([ordinary_flag(), "-fno-takt-optimiser".into()]);
    let ordinary = ordinary.load_board(tempfile::tempdir()?.path())?;
    let board = rig::board(example)?;
    let [bytes, ordinary] = [&board, &ordinary].map(|it| it.program().code_size());
    assert!(bytes <= 3 * ordinary, "{ordinary} bytes grow to {bytes}");
    Ok(board)
}

fn lines(messages: &[Message]) -> String {
    let lines = messages.iter().map(|it| inputs::hex(it) + "\n");
    lines.collect::<String>().to_uppercase()
}

/// What the controller makes of the ADC's first readings when avr-gcc builds it and it runs alone.
fn pid_alone(steps: usize) -> Result<Vec<[u8; 2]>> {
    let source = tools::suite_path("tests/buses/pid_alone.c");
    let build = Build::new(Compiler::Gcc, Target::Atmega328p, Level::SIZE, &source);
    let mut board = build.load_board(tempfile::tempdir()?.path())?;
    let mut rig = Rig::new(Waveform::default(), 0);
    rig.run(&mut board, 1000 * steps as u64)?;
    Ok(rig.written(GPIOR0).as_chunks().0[..steps].to_vec())
}

fn sender<B: Bus>(rng: &mut Rng) -> Rig<B> {
    let mut bus = B::default();
    bus.compete(rng);
    Rig::new(bus, B::RESTING_OUTPUT)
}

pub fn sends_for_bridge<B: Bus>() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut board = board(B::EXAMPLE.with(&["SEND"]))?;
    let (mut rig, mut messages, mut end) = (sender::<B>(&mut rng), Vec::new(), 0);
    for _ in 0..3 {
        let burst = [(); BURST].map(|()| B::message(&mut rng));
        end = rig.send_serial(
            &mut board,
            lines(&burst).as_bytes(),
            B::EXAMPLE.hertz / BAUD,
        );
        end += BURST as u64 * B::MESSAGE_TIME;
        rig.run(&mut board, end)?;
        messages.extend(burst);
    }
    assert_eq!(rig.peer.received(&rig.output, end), messages);
    Ok(())
}

pub fn sends_for_pid<B: Bus>() -> Result<()> {
    const STEPS: usize = 12;
    let mut rig = sender::<B>(&mut Rng::with_seed(2));
    let end = STEPS as u64 * B::MESSAGE_TIME;
    rig.run(&mut board(B::EXAMPLE.with(&["SEND", "PID"]))?, end)?;
    let messages = rig.peer.received(&rig.output, end);
    let expected = pid_alone(messages.len().max(STEPS))?.into_iter();
    let expected = expected.map(|drive| [B::PID_HEADER, drive].concat());
    assert_eq!(messages, Vec::from_iter(expected));
    Ok(())
}

fn receive<B: Bus>(options: &'static [&'static str], messages: &[Message]) -> Result<Rig<B>> {
    let (mut bus, mut rng, mut cycle) = (B::default(), Rng::with_seed(3), 20_000);
    for burst in messages.chunks(BURST) {
        bus.send(cycle, burst, &mut rng);
        let serial_time = lines(burst).len() as u64 * 12 * B::EXAMPLE.hertz / BAUD;
        cycle += BURST as u64 * B::MESSAGE_TIME + serial_time;
    }
    let mut rig = Rig::new(bus, B::RESTING_OUTPUT);
    rig.run(&mut board(B::EXAMPLE.with(options))?, cycle)?;
    assert!(rig.peer.received(&rig.output, cycle).is_empty());
    Ok(rig)
}

pub fn receives_for_bridge<B: Bus>() -> Result<()> {
    let mut rng = Rng::with_seed(4);
    let messages = [(); 3 * BURST].map(|()| B::message(&mut rng));
    let rig = receive::<B>(&[], &messages)?;
    assert_eq!(String::from_utf8(rig.written(UDR0))?, lines(&messages));
    Ok(())
}

pub fn receives_for_pid<B: Bus>() -> Result<()> {
    let readings = (0..3 * BURST as u64).map(|it| rig::conversion(it).to_be_bytes());
    let messages = Vec::from_iter(readings.map(|it| [B::PID_HEADER, it].concat()));
    let rig = receive::<B>(&["PID"], &messages)?;
    let drives = rig.written(OCR1BH).into_iter().zip(rig.written(OCR1BL));
    let drives = Vec::from_iter(drives.map(<[u8; 2]>::from));
    assert_eq!(drives, pid_alone(messages.len())?);
    Ok(())
}

/// The lowest `count` bits, the highest first.
pub fn bits_of(value: impl Into<u32>, count: u32) -> impl Iterator<Item = bool> {
    let value = value.into();
    (0..count).rev().map(move |bit| value >> bit & 1 == 1)
}

pub fn number(bits: &[bool]) -> u32 {
    bits.iter().fold(0, |high, &bit| high << 1 | u32::from(bit))
}

pub fn bytes_of(bits: &[bool]) -> Message {
    bits.chunks(8).map(|byte| number(byte) as u8).collect()
}

/// The remainder of long division, of `bits` with `degree` zeros after them.
pub fn remainder(bits: &[bool], polynomial: u32, degree: u32) -> u32 {
    let dividend = bits.iter().copied().chain(bits_of(0u8, degree));
    dividend.fold(0, |rest, bit| {
        let rest = rest << 1 | u32::from(bit);
        rest.min(rest ^ polynomial)
    })
}
