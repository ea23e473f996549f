use crate::rig::{self, Rig};
use crate::waveform::Waveform;
use anyhow::Result;
use takt_test_suite::examples::{Example, WS2812, WS2812_SERIAL};

const LEDS: usize = 30;

/// The bytes of each frame. Every pulse must have its exact width, and sigrok must agree.
fn frames(line: &Waveform, hertz: u64) -> Result<Vec<Vec<u8>>> {
    let cycles = |nanoseconds: u64| nanoseconds * hertz / 1_000_000_000;
    let mut frames = Vec::new();
    for burst in line.bursts(cycles(50_000)) {
        assert_eq!(burst.len(), 2 * 24 * LEDS);
        let mut bytes = vec![0; 3 * LEDS];
        for (index, pulse) in burst.chunks(2).enumerate() {
            assert_eq!(pulse[0].0 - burst[0].0, index as u64 * cycles(1250));
            let width = pulse[1].0 - pulse[0].0;
            assert!([cycles(375), cycles(750)].contains(&width), "{width}");
            bytes[index / 8] |= u8::from(width == cycles(750)) << (7 - index % 8);
        }
        frames.push(bytes);
    }
    let colours = frames.iter().flat_map(|frame| frame.chunks(3));
    let colours = colours.map(|it| format!("#{:02x}{:02x}{:02x}", it[1], it[0], it[2]));
    let (step, decoder) = (cycles(125), "rgb_led_ws281x:din=0");
    let decoded = line.sigrok(hertz, step, decoder, "rgb_led_ws281x=rgb")?;
    assert_eq!(decoded, Vec::from_iter(colours));
    Ok(frames)
}

fn shows_gradient(example: Example) -> Result<()> {
    let (mut board, mut rig) = (rig::board(example)?, Rig::new(Waveform::default(), 0));
    while rig.output.edges.len() < 2 * 2 * 24 * LEDS {
        let end = board.cycle() + 1000;
        assert!(end < example.hertz / 100);
        rig.run(&mut board, end)?;
    }
    let gradient = |frame: u8| {
        let reds = (0..LEDS as u8).map(|led| 8 * led + frame);
        Vec::from_iter(reds.flat_map(|red| [255 - red, red, frame]))
    };
    assert_eq!(frames(&rig.output, example.hertz)?, [0, 1].map(gradient));
    Ok(())
}

fn shows_what_the_uart_receives(example: Example) -> Result<()> {
    let (mut board, mut rig) = (rig::board(example)?, Rig::new(Waveform::default(), 0));
    let mut bytes = vec![0; 3 * 3 * LEDS];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let end = rig.send_serial(&mut board, &bytes, example.hertz / 250_000);
    rig.run(&mut board, end + example.hertz / 500)?;
    let frames = frames(&rig.output, example.hertz)?;
    assert_eq!(frames.concat(), [vec![0; 3 * LEDS], bytes].concat());
    Ok(())
}

#[test]
fn gradient_at_8_mhz() -> Result<()> {
    shows_gradient(WS2812.at(8))
}

#[test]
fn gradient_at_16_mhz() -> Result<()> {
    shows_gradient(WS2812.at(16))
}

#[test]
fn beside_uart_at_8_mhz() -> Result<()> {
    shows_what_the_uart_receives(WS2812_SERIAL.at(8))
}

#[test]
fn beside_uart_at_16_mhz() -> Result<()> {
    shows_what_the_uart_receives(WS2812_SERIAL.at(16))
}
