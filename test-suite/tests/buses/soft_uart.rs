use crate::rig::{self, Rig};
use crate::waveform::Waveform;
use anyhow::Result;
use takt_test_suite::examples::SOFT_UART;

const BAUD: u64 = 38_400;

#[test]
fn answers_while_it_receives() -> Result<()> {
    let exact_bit = SOFT_UART.hertz as f64 / BAUD as f64;
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes = Vec::from_iter((0..120).map(|_| rng.u8(..)));
    let (mut line, mut time) = (Waveform::resting_at(1), 2000.0);
    for (part, error) in bytes.chunks(40).zip([1.0, 0.975, 1.025]) {
        for &byte in part {
            for bit in 0..10 {
                line.set(
                    time as u64,
                    ((0x100 | u16::from(byte)) << 1 >> bit) as u8 & 1,
                );
                time += exact_bit * error;
            }
        }
        time += rng.f64() * 20.0 * exact_bit;
    }
    let mut rig = Rig::new(line, 1);
    rig.run(
        &mut rig::board(SOFT_UART)?,
        (time + 60.0 * exact_bit) as u64,
    )?;

    let decoder = format!("uart:rx=0:baudrate={BAUD}");
    let decoded = (rig.output).sigrok(SOFT_UART.hertz, 16, &decoder, "uart=rx-data:rx-warnings")?;
    let capitals = bytes.iter().map(|it| it.to_ascii_uppercase());
    assert_eq!(
        decoded,
        Vec::from_iter(capitals.map(|it| format!("{it:02X}")))
    );

    // The bit time is no whole number of cycles, so one cycle is the least possible spread.
    let first = rig.output.edges[0].0;
    let errors = rig.output.edges.iter().map(|edge| {
        let elapsed = (edge.0 - first) as f64;
        elapsed - (elapsed / exact_bit).round() * exact_bit
    });
    let spread = errors.clone().fold(0.0, f64::max) - errors.fold(0.0, f64::min);
    assert!(spread < 1.0, "{spread}");
    Ok(())
}
