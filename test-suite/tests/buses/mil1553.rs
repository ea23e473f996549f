//! A MIL-STD-1553 terminal. The lowest line is high while the bus is positive, and the next one
//! while it is negative.

use crate::node::{Bus, Message, bits_of, bytes_of, node_tests};
use crate::rig::Peer;
use crate::waveform::Waveform;
use fastrand::Rng;
use takt_test_suite::examples::{Example, MIL_1553};

const HALF: u64 = MIL_1553.hertz / 2_000_000;
const WORD_HALVES: usize = 40;
const POSITIVE: u8 = 1;
const NEGATIVE: u8 = 2;

node_tests!(Terminal);

#[derive(Default)]
pub struct Terminal(Waveform);

/// The level in each half of a bit.
fn encode(message: &[u8]) -> Vec<u8> {
    let level = |is_positive| if is_positive { POSITIVE } else { NEGATIVE };
    let mut halves = Vec::new();
    for (index, &word) in message.as_chunks().0.iter().enumerate() {
        let word = u16::from_be_bytes(word);
        halves.extend([[level(index == 0); 3], [level(index != 0); 3]].as_flattened());
        let bits = bits_of(word, 16).chain([word.count_ones().is_multiple_of(2)]);
        halves.extend(bits.flat_map(|bit| [level(bit), level(!bit)]));
    }
    halves
}

impl Peer for Terminal {
    fn lines(&mut self, cycle: u64, _: &Waveform) -> u8 {
        self.0.at(cycle)
    }
}

impl Bus for Terminal {
    const EXAMPLE: Example = MIL_1553;
    const RESTING_OUTPUT: u8 = 0;
    const PID_HEADER: [u8; 2] = [0x28, 0x21];
    const MESSAGE_TIME: u64 = 2 * 40 * WORD_HALVES as u64 * HALF;

    fn message(rng: &mut Rng) -> Message {
        let words = [1, 2, 33, rng.usize(3..12)][rng.usize(..4)];
        (0..2 * words).map(|_| rng.u8(..)).collect()
    }

    fn send(&mut self, cycle: u64, messages: &[Message], rng: &mut Rng) {
        let mut time = cycle as f64;
        for (index, message) in messages.iter().enumerate() {
            let mut damaged = encode(message);
            let bit = damaged.len() - 2 * rng.usize(1..=17);
            match index % 2 {
                // The parity is wrong.
                0 => damaged.swap(bit, bit + 1),
                _ => damaged[bit + 1] = damaged[bit],
            }
            for halves in [damaged, encode(message)] {
                let half = HALF as f64 * [1.001, 0.999][rng.usize(..2)];
                for level in halves.into_iter().chain([0]) {
                    self.0.set(time as u64, level);
                    time += half;
                }
                // The example needs this long to put a message in its queue.
                time += (100.0 + 10.0 * rng.f64()) * half;
            }
        }
    }

    fn received(&mut self, device: &Waveform, end: u64) -> Vec<Message> {
        let mut messages = Vec::new();
        for burst in device.bursts(7 * HALF) {
            let (start, last) = (burst[0].0, burst[burst.len() - 1].0);
            if last + 7 * HALF > end {
                break;
            }
            assert!(
                burst.iter().all(|it| (it.0 - start) % HALF == 0),
                "{burst:?}"
            );
            let halves = (start..last).step_by(HALF as usize);
            let halves = Vec::from_iter(halves.map(|cycle| device.at(cycle)));
            let words = halves.chunks(WORD_HALVES);
            let bits = words.flat_map(|word| word[6..38].iter().step_by(2));
            let message = bytes_of(&Vec::from_iter(bits.map(|&it| it == POSITIVE)));
            assert_eq!(halves, encode(&message));
            messages.push(message);
        }
        messages
    }
}
