//! Another J1850 VPW node, on a wired-OR bus.

use crate::node::{Bus, Message, bits_of, bytes_of, node_tests, remainder};
use crate::rig::Peer;
use crate::waveform::Waveform;
use fastrand::Rng;
use std::collections::VecDeque;
use takt_test_suite::examples::{Example, J1850};

const MICROSECOND: u64 = J1850.hertz / 1_000_000;
const SHORT: u64 = 64 * MICROSECOND;
const LONG: u64 = 128 * MICROSECOND;
const START: u64 = 200 * MICROSECOND;
const SEPARATION: u64 = 300 * MICROSECOND;

node_tests!(Node);

#[derive(Default)]
pub struct Node {
    output: Waveform,
    /// Frames that start together with the device's next ones, and win at some bit.
    rivals: VecDeque<Message>,
    /// The starts of the frames in which one did.
    contests: Vec<u64>,
}

/// The widths of a frame's pulses, of which the first is active.
fn encode(message: &[u8], crc_error: u32) -> Vec<u64> {
    let mut bits = Vec::from_iter(message.iter().flat_map(|&byte| bits_of(byte, 8)));
    // The CRC starts as all ones, which is to invert the first byte.
    let inverted = Vec::from_iter((0..).zip(&bits).map(|(at, &bit)| bit != (at < 8)));
    bits.extend(bits_of(!remainder(&inverted, 0x11d, 8) ^ crc_error, 8));
    let widths = (0..).zip(bits).map(|(at, bit)| match bit == (at % 2 == 0) {
        true => LONG,
        false => SHORT,
    });
    [START].into_iter().chain(widths).collect()
}

#[test]
fn the_model_has_the_crc_of_the_standard() {
    let check_value = encode(b"123456789\x4b", 0);
    assert!(check_value.starts_with(&encode(b"123456789", 0)));
}

impl Node {
    fn drive(&mut self, mut cycle: u64, widths: impl IntoIterator<Item = u64>) {
        for (width, level) in widths.into_iter().zip([1, 0].into_iter().cycle()) {
            self.output.set(cycle, level);
            cycle += width;
        }
        self.output.set(cycle, 0);
    }
}

impl Peer for Node {
    fn lines(&mut self, cycle: u64, device: &Waveform) -> u8 {
        if let Some(&(start, 1)) = device.edges.last()
            && start > self.output.end()
            && let Some(rival) = self.rivals.pop_front()
        {
            self.drive(start, encode(&rival, 0));
            self.contests.push(start);
        }
        device.at(cycle) | self.output.at(cycle)
    }
}

impl Bus for Node {
    const EXAMPLE: Example = J1850;
    const RESTING_OUTPUT: u8 = 0;
    const PID_HEADER: [u8; 2] = [0x28, 0x22];
    const MESSAGE_TIME: u64 = 2 * 96 * 100 * MICROSECOND;

    fn message(rng: &mut Rng) -> Message {
        let rest = Vec::from_iter((0..rng.usize(..11)).map(|_| rng.u8(..)));
        [vec![0x28 | rng.u8(..8)], rest].concat()
    }

    fn send(&mut self, mut cycle: u64, messages: &[Message], rng: &mut Rng) {
        for (index, message) in messages.iter().enumerate() {
            for &crc_error in &[1 << rng.u32(..8), 0][index % 2..] {
                // What the standard allows a transmitter.
                let widths = encode(message, crc_error).into_iter();
                self.drive(
                    cycle,
                    widths.map(|it| it + rng.u64(..=30 * MICROSECOND) - 15 * MICROSECOND),
                );
                cycle = self.output.end() + SEPARATION;
            }
        }
    }

    fn compete(&mut self, _: &mut Rng) {
        // The device's first bytes start with 00101, so it loses at a passive bit.
        self.rivals.extend([vec![0x08, 1], vec![0x27, 2]]);
    }

    fn received(&mut self, device: &Waveform, end: u64) -> Vec<Message> {
        let mut messages = Vec::new();
        for burst in device.bursts(START + 1) {
            let (start, last) = (burst[0].0, burst[burst.len() - 1].0);
            let mut others = self.output.edges.iter().map(|edge| edge.0);
            assert!(!others.any(|edge| edge < start && start < edge + SEPARATION));
            if self.contests.contains(&start) {
                assert!(burst.len() <= 6, "the device does not yield: {burst:?}");
            } else if last + START < end {
                let widths = Vec::from_iter(burst.windows(2).map(|it| it[1].0 - it[0].0));
                let bits = (0..).zip(&widths[1..widths.len() - 8]);
                let bits = bits.map(|(at, &width)| (width == LONG) == (at % 2 == 0));
                let message = bytes_of(&Vec::from_iter(bits));
                assert_eq!(widths, encode(&message, 0));
                messages.push(message);
            }
        }
        assert!(self.rivals.is_empty());
        messages
    }
}
