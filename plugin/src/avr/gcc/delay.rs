//! `__builtin_avr_delay_cycles`, on which `util/delay.h` is built.

use std::fmt::Write;

use crate::bridge::ir::{Builder, Module, Opcode, Severity, Value};
use crate::target::Target;

/// As assembly with an immediate operand, two delays never merge into one of a variable length.
const MARKER: &str = "takt.delay $0";

pub fn import(module: Module) {
    let builtin = module.function("__builtin_avr_delay_cycles");
    for call in builtin.into_iter().flat_map(|it| it.value().users()) {
        if call.is(Opcode::Call) && call.callee() == builtin {
            let builder = Builder::before(call);
            builder.volatile_assembly(module.void(), MARKER, "n,~{memory}", &call.arguments());
            call.erase();
        }
    }
}

pub fn is_marker(call: Value) -> bool {
    call.called()
        .and_then(Value::as_assembly)
        .is_some_and(|it| it.0 == MARKER)
}

pub fn expand(marker: Value, target: &Target) {
    let (builder, length) = (Builder::before(marker), marker.operand(0));
    let module = builder.module();
    match length.as_unsigned() {
        Some(cycles) => {
            let (text, counters) = exactly(cycles as u64, target.has("addsubiw"));
            let types = Vec::from_iter(
                counters
                    .iter()
                    .map(|&class| module.int(if class == "=w" { 16 } else { 8 })),
            );
            let result = match types[..] {
                [] => module.void(),
                [only] => only,
                _ => module.structure(&types),
            };
            let constraints = [&counters[..], &["~{memory}"]].concat().join(",");
            builder.volatile_assembly(result, text.trim_end(), &constraints, &[]);
        }
        None => {
            let message = "the length of this delay is no constant, so it lasts longer by the time to compute it; \
                           repeat a constant delay in a loop";
            marker
                .block()
                .function()
                .report(Severity::Warning, marker.location(), message);
            let word = module.int(16);
            let high = builder.binary(Opcode::LShr, length, length.ty().constant(16));
            builder.volatile_assembly(
                module.structure(&[word, word]),
                "1: subi ${0:A}, 6\nsbci ${0:B}, 0\nsbci ${1:A}, 0\nsbci ${1:B}, 0\nbrcc 1b",
                "=d,=d,0,1,~{memory}",
                &[builder.resize(length, word), builder.resize(high, word)],
            );
        }
    }
    marker.erase();
}

/// The code, and the constraints of its counter.
fn exactly(mut cycles: u64, has_words: bool) -> (String, Vec<&'static str>) {
    let (mut text, mut counters) = (String::new(), Vec::new());
    // A counter of n bytes takes n cycles to load and n + 2 to a round, less one in the last.
    let rounds = |bytes: u64| (cycles + 1).saturating_sub(bytes) / (bytes + 2);
    if cycles >= 6
        && let Some(bytes) = (1..=4).find(|&bytes| rounds(bytes) < 1 << (8 * bytes))
    {
        let count = rounds(bytes);
        cycles -= bytes + count * (bytes + 2) - 1;
        if bytes == 2 && has_words {
            counters.push("=w");
            let _ = writeln!(
                text,
                "ldi ${{0:A}}, {}\nldi ${{0:B}}, {}\n1: sbiw $0, 1",
                count & 255,
                count >> 8
            );
        } else {
            counters.resize(bytes as usize, "=d");
            text.extend(
                (0..bytes).map(|index| format!("ldi ${index}, {}\n", count >> (8 * index) & 255)),
            );
            text += "1: subi $0, 1\n";
            text.extend((1..bytes).map(|index| format!("sbci ${index}, 0\n")));
        }
        text += "brne 1b\n";
    }
    text += &"rjmp .\n".repeat(cycles as usize / 2);
    text += &"nop\n".repeat(cycles as usize % 2);
    (text, counters)
}
