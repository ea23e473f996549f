//! Another CAN node, with a clock of its own, on a wired-AND bus. True is recessive.

use crate::node::{Bus, Message, bits_of, bytes_of, node_tests, number, remainder};
use crate::rig::Peer;
use crate::waveform::Waveform;
use fastrand::Rng;
use std::collections::VecDeque;
use takt_test_suite::examples::{CAN, Example};

const BIT: u64 = CAN.hertz / 62_500;
/// The model's steps in a bit.
const TICKS: u32 = 32;
const SAMPLE_TICK: u32 = 22;
const POLYNOMIAL: u32 = 0xc599;
/// Two delimiters, the acknowledgement, the end of frame and the intermission.
const TAIL: usize = 13;

node_tests!(Node);

/// A frame to send.
struct Plan {
    /// `None` waits for the device to start a frame, and competes with it.
    due: Option<u64>,
    bits: Vec<bool>,
    is_damaged: bool,
    clock_error: f64,
    /// The tick at which the device reads the wrong level, in every bit up to the CRC's last.
    spike: Option<u32>,
}

#[derive(Default)]
struct Frame {
    start: u64,
    plan: Option<Plan>,
    /// The device drove its start bit.
    is_contested: bool,
    levels: Vec<bool>,
    /// With its length in levels, once the CRC has passed.
    content: Option<(Message, usize)>,
}

#[derive(Default)]
pub struct Node {
    time: f64,
    tick: u32,
    is_dominant: bool,
    frame: Option<Frame>,
    plans: VecDeque<Plan>,
    bus: Waveform,
    /// Every whole frame, and whether the device sent it.
    heard: Vec<(Message, bool)>,
    /// The cycles of the device's frames that it had to itself, until the acknowledgement.
    undisturbed: Vec<std::ops::Range<u64>>,
    /// How often the model and the device lost an arbitration.
    losses: [u32; 2],
}

fn encode(message: &[u8], crc_error: u32) -> Vec<bool> {
    let header = u16::from_be_bytes([message[0], message[1]]);
    let mut bits = Vec::from_iter(bits_of(header >> 4, 13).chain(bits_of(header & 15, 6)));
    bits.extend(message[2..].iter().flat_map(|&byte| bits_of(byte, 8)));
    bits.extend(bits_of(remainder(&bits, POLYNOMIAL, 15) ^ crc_error, 15));
    let mut levels = Vec::new();
    for bit in bits {
        levels.push(bit);
        if levels.ends_with(&[bit; 5]) {
            levels.push(!bit);
        }
    }
    levels
}

/// The message, once all of its levels are there.
fn decode(levels: &[bool]) -> Option<Message> {
    let is_stuffed = |at: usize| at >= 5 && levels[at - 5..at] == [levels[at - 1]; 5];
    let kept = (0..levels.len()).filter(|&at| !is_stuffed(at));
    let bits = Vec::from_iter(kept.map(|at| levels[at]));
    let size = number(bits.get(15..19)?) as usize;
    let data_end = 19 + if bits[12] { 0 } else { 8 * size.min(8) };
    (bits.len() == data_end + 15 && !is_stuffed(levels.len()))
        .then(|| bytes_of(&[&bits[1..13], &bits[15..data_end]].concat()))
}

impl Node {
    fn plan(&self) -> Option<&Plan> {
        self.frame.as_ref()?.plan.as_ref()
    }

    fn advance(&mut self, cycle: u64, device: &Waveform) {
        while self.time <= cycle as f64 {
            let now = self.time as u64;
            self.step(now, device.at(now) == 1);
            let error = self.plan().map_or(0.0, |plan| plan.clock_error);
            self.time += BIT as f64 / f64::from(TICKS) * (1.0 + error);
        }
    }

    fn step(&mut self, now: u64, device: bool) {
        let is_falling = !device && !self.is_dominant && self.bus.at(now) == 1;
        self.tick = (self.tick + 1) % TICKS;
        if self.frame.is_none() {
            let is_due = |plan: &mut Plan| plan.due.map_or(is_falling, |due| due <= now);
            let plan = self.plans.pop_front_if(is_due);
            if plan.is_some() || is_falling {
                self.tick = 0;
                self.frame = Some(Frame {
                    start: now,
                    plan,
                    is_contested: is_falling,
                    ..Frame::default()
                });
            }
        } else if is_falling {
            self.tick = 0;
        }
        if let (Some(frame), 0) = (&self.frame, self.tick) {
            let index = frame.levels.len();
            self.is_dominant = match (&frame.plan, &frame.content) {
                (Some(plan), _) => plan.bits.get(index) == Some(&false),
                (None, content) => content.as_ref().is_some_and(|it| index == it.1 + 1),
            };
            if frame
                .content
                .as_ref()
                .is_some_and(|it| index == it.1 + TAIL)
            {
                self.finish();
            }
        }
        let level = device && !self.is_dominant;
        self.bus.set(now, level.into());
        if self.tick == SAMPLE_TICK {
            self.sample(level);
        }
    }

    fn sample(&mut self, level: bool) {
        let Some(frame) = &mut self.frame else { return };
        let index = frame.levels.len();
        frame.levels.push(level);
        assert!(index < 200, "the frame at {} has no end", frame.start);
        if (frame.plan.as_ref()).is_some_and(|plan| plan.bits.get(index) == Some(&!level)) {
            assert!(
                frame.is_contested && index < 16,
                "the device disturbs bit {index}"
            );
            frame.plan = None;
            self.losses[0] += 1;
        }
        if frame.content.is_none() {
            frame.content = decode(&frame.levels).map(|message| (message, index + 1));
        }
    }

    fn finish(&mut self) {
        let frame = self.frame.take().unwrap();
        let ((message, length), start) = (frame.content.unwrap(), frame.start);
        let is_damaged = frame.plan.as_ref().is_some_and(|plan| plan.is_damaged);
        let mut tail = [true; TAIL];
        tail[1] = is_damaged;
        assert_eq!(frame.levels[length..], tail, "after the frame at {start}");
        assert_eq!(frame.levels[..length] != encode(&message, 0), is_damaged);
        self.losses[1] += u32::from(frame.is_contested && frame.plan.is_some());
        if frame.plan.is_none() && self.plans.is_empty() && self.losses != [0; 2] {
            self.undisturbed
                .push(start + BIT * 16..start + BIT * length as u64);
        }
        self.heard.push((message, frame.plan.is_none()));
    }

    fn check_with_sigrok(&self) {
        let decoder = "can:can_rx=0:nominal_bitrate=62500";
        let decoded = self
            .bus
            .sigrok(CAN.hertz, 16, decoder, "can=id:data:warnings");
        let mut expected = Vec::new();
        for (message, _) in &self.heard {
            let name = u16::from_be_bytes([message[0], message[1]]) >> 5;
            expected.push(format!("Identifier: {name} ({name:#x})"));
            let data = message[2..].iter().enumerate();
            expected.extend(data.map(|(index, byte)| format!("Data byte {index}: {byte:#04x}")));
        }
        // It may have seen the start of a frame that the end of the run cut short.
        assert_eq!(decoded.unwrap()[..expected.len()], expected);
    }
}

impl Peer for Node {
    fn lines(&mut self, cycle: u64, device: &Waveform) -> u8 {
        self.advance(cycle, device);
        let is_spike = self.plan().is_some_and(|it| it.spike == Some(self.tick));
        let is_inside = |frame: &Frame| frame.levels.len() > 1 && frame.content.is_none();
        u8::from(
            (device.at(cycle) == 1 && !self.is_dominant)
                != (is_spike && self.frame.as_ref().is_some_and(is_inside)),
        )
    }
}

impl Bus for Node {
    const EXAMPLE: Example = CAN;
    const RESTING_OUTPUT: u8 = 1;
    const PID_HEADER: [u8; 2] = [0x28, 0x22];
    const MESSAGE_TIME: u64 = 2 * 150 * BIT;

    fn message(rng: &mut Rng) -> Message {
        let size = rng.u16(..=8);
        // sigrok expects data in a remote frame that states a length.
        let is_remote = size == 0 && rng.bool();
        let header = rng.u16(..0x7f0) << 5 | u16::from(is_remote) << 4 | size;
        let data = (0..size).map(|_| [0, 0xff, 0x3c, rng.u8(..)][rng.usize(..4)]);
        header.to_be_bytes().into_iter().chain(data).collect()
    }

    fn send(&mut self, cycle: u64, messages: &[Message], rng: &mut Rng) {
        for (index, message) in messages.iter().enumerate() {
            let errors = [1 << rng.u32(..15), 0];
            for &crc_error in &errors[index % 2..] {
                self.plans.push_back(Plan {
                    due: Some(cycle),
                    bits: encode(message, crc_error),
                    is_damaged: crc_error != 0,
                    clock_error: [0.01, -0.01, 0.0, -0.004][index % 4],
                    spike: rng.bool().then(|| rng.u32(16..=20)),
                });
            }
        }
    }

    fn compete(&mut self, rng: &mut Rng) {
        for name in [0, 0x7ef, 0x140, 0x142, rng.u16(..0x7f0), rng.u16(..0x7f0)] {
            let [high, low] = (name << 5 | 1).to_be_bytes();
            self.plans.push_back(Plan {
                due: None,
                bits: encode(&[high, low, rng.u8(..)], 0),
                is_damaged: false,
                clock_error: (rng.f64() - 0.5) / 100.0,
                spike: None,
            });
        }
    }

    fn received(&mut self, device: &Waveform, end: u64) -> Vec<Message> {
        self.advance(end, device);
        assert!(self.plans.is_empty());
        self.check_with_sigrok();
        for frame in &self.undisturbed {
            let edges = device.edges.iter().filter(|edge| frame.contains(&edge.0));
            let phases = Vec::from_iter(edges.map(|edge| edge.0 % BIT));
            assert!(phases.iter().all(|&it| it == phases[0]), "{phases:?}");
        }
        let sent = self.heard.iter().filter(|(_, is_devices)| *is_devices);
        let sent = Vec::from_iter(sent.map(|(message, _)| message.clone()));
        assert!(sent.is_empty() || (!self.losses.contains(&0) && self.undisturbed.len() > 3));
        sent
    }
}
