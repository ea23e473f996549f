//! A random secondary thread, in the form of a `TIMED:` case.

use super::{Feature, Generator, Node, Program};
use fastrand::Rng;
use std::ops::Range;

/// The program of a seed as the secondary, beside one of a few primaries or a random one.
pub fn threads(seed: u64, without: &[Feature]) -> Program {
    let without = [without, &[Feature::Volatile, Feature::WrongBounds]].concat();
    let mut generator = Generator::new(seed, &without);
    let secondary = generator.program("", "static void secondary(void) {");
    let uart = |bit| format!("#define BIT {bit}\n{UART}");
    let primaries = [
        uart(16),
        uart(64),
        uart(256),
        WS2812.into(),
        RECEIVER.into(),
        random_primary(&mut generator.rng, 9..16),
        random_primary(&mut generator.rng, 14..50),
        random_primary(&mut generator.rng, 20..400),
        random_primary(&mut generator.rng, 200..2000),
    ];
    let primary = &primaries[seed as usize % primaries.len()];
    let main = "int main(void) { TAKT_INTEGRATE(primary, secondary); }";
    let rest = [
        "",
        "#include <avr/io.h>",
        "uint8_t in_length, in_message[8];",
        primary,
        main,
    ];
    Program {
        root: Node::Statement(
            [secondary]
                .into_iter()
                .chain(rest.map(Node::from))
                .collect(),
        ),
        may_overrun: false,
    }
}

/// It does little work, so that even short gaps hold.
fn random_primary(rng: &mut Rng, gaps: Range<u32>) -> String {
    let body = statements(rng, &gaps, 2);
    format!(
        "TAKT_TIMED static void primary(void) {{\nuint8_t byte = in_message[0];\n\
         takt_start();\nPORTB = 0;\n{body}in_message[0] = byte;\n}}"
    )
}

fn statements(rng: &mut Rng, gaps: &Range<u32>, depth: u32) -> String {
    let each = (0..rng.u32(1..=3)).map(|_| {
        let [first, second] = [(); 2].map(|()| rng.u32(gaps.clone()));
        let gap = match rng.u32(..5) {
            0 => format!("takt_after(byte & 4 ? {} : {});\n", first + 6, second + 6),
            _ => format!("takt_after({first});\n"),
        };
        let (mask, count) = (1 << rng.u32(..8), rng.u32(2..20));
        let (kind, round) = (rng.u32(..if depth > 0 { 12 } else { 6 }), format!("i{depth}"));
        let mut inner = || statements(rng, gaps, depth - 1);
        let repeat = |count: &str, body: String| {
            format!("{{ uint8_t {round} = {count};\ndo {{\n{gap}PORTB = {round};\n{body}}} while (--{round}); }}\n")
        };
        match kind {
            0 | 1 => format!("{gap}PORTB = byte;\nbyte += {count};\n"),
            2 | 3 => format!("{gap}byte ^= PINB;\n"),
            4 => format!("{gap}PORTB = byte;\nif (byte == {count}) return;\n"),
            5 => format!("while (PINB & 3) {{}}\ntakt_start();\nbyte = PINB;\n{gap}PORTB = byte;\n"),
            6 | 7 => format!("{gap}PORTB = 1;\nif (byte & {mask}) {{\n{}}} else {{\n{}}}\n", inner(), inner()),
            8 => repeat("(byte & 7) + 1", inner()),
            _ => repeat(&count.to_string(), inner()),
        }
    });
    each.collect()
}

const UART: &str = "\
TAKT_TIMED static void primary(void) {
  for (uint8_t i = 0; i <= (in_length & 63); i++) {
    uint8_t byte = in_message[i & 7];
    takt_after(BIT);
    PORTB = 0;
    for (uint8_t bit = 0; bit < 8; bit++, byte >>= 1) {
      takt_after(BIT);
      PORTB = byte & 1;
    }
    takt_after(BIT);
    PORTB = 1;
  }
}";

const WS2812: &str = "\
TAKT_TIMED static void primary(void) {
  for (uint8_t left = (in_length & 31) + 1; left; left--) {
    uint8_t byte = in_message[left & 7];
    for (uint8_t bit = 0; bit < 8; bit++, byte <<= 1) {
      takt_after(8);
      PORTB = 1;
      takt_after(6);
      PORTB = byte >> 7;
      takt_after(6);
      PORTB = 0;
    }
  }
}";

const RECEIVER: &str = "\
TAKT_TIMED static void primary(void) {
  for (uint8_t i = 0; i <= (in_length & 15); i++) {
    while (PINB & 15)
      takt_latency(50);
    takt_start();
    uint8_t byte = PINB;
    for (uint8_t bit = 0; bit < 8; bit++) {
      takt_after_ratio(16000000, 115200);
      byte = byte >> 1 | PINB << 7;
    }
    in_message[i & 7] = byte;
  }
}";
