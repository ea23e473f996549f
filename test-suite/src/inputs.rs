//! Seeded random contents for a program's input objects.
//!
//! Uniform bytes almost never take an equality test's other branch, so most objects get a shape:
//! small numbers, extremes, sorted runs, everyday floats, or a near copy of another input. An ELF
//! file does not give element types, so the element size is drawn too.

use anyhow::{Context, Result};
use fastrand::Rng;
use takt_simulator::{Input, Program, Symbol};

/// A plain input.
const INPUT_PREFIX: &str = "in_";
/// An input that nothing may write, even with the value that it has.
pub const READ_ONLY_PREFIX: &str = "ro_";
/// A volatile input whose accesses must be those of the ordinary build.
pub const DEVICE_PREFIX: &str = "io_";

pub fn objects(program: &Program) -> impl Iterator<Item = &Symbol> {
    let prefixes = [INPUT_PREFIX, READ_ONLY_PREFIX, DEVICE_PREFIX];
    program
        .global_variables()
        .filter(move |symbol| prefixes.iter().any(|p| symbol.name.starts_with(p)))
}

pub fn random(program: &Program, rng: &mut Rng) -> Vec<Input> {
    let mut inputs: Vec<Input> = Vec::new();
    for object in objects(program) {
        let size = object.size as usize;
        let twin = inputs.iter().rfind(|other| other.bytes.len() == size);
        let bytes = match twin {
            Some(twin) if rng.u8(..4) == 0 => near_copy(&twin.bytes, rng),
            _ => shaped(size, rng),
        };
        let name = object.name.clone();
        inputs.push(Input { name, bytes });
    }
    inputs
}

fn near_copy(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    if rng.bool() {
        bytes[rng.usize(..original.len())] ^= 1 << rng.u8(..8);
    }
    bytes
}

/// An element size that divides `size`. A small object is most likely a single number.
pub fn element_size(size: usize, rng: &mut Rng) -> usize {
    if matches!(size, 2 | 4 | 8) && rng.u8(..4) != 0 {
        return size;
    }
    1 << rng.u32(..=size.trailing_zeros().min(3))
}

pub fn shaped(size: usize, rng: &mut Rng) -> Vec<u8> {
    let width = element_size(size, rng);
    let kinds = [uniform, uniform, small, extreme, any_magnitude, float];
    let kind = kinds[rng.usize(..kinds.len())];
    let mut elements: Vec<u64> = (0..size / width).map(|_| kind(width, rng)).collect();
    let unused_bits = 64 - 8 * width;
    match rng.u8(..12) {
        0 => elements.sort_by_key(|element| element << unused_bits),
        1 => elements.sort_by_key(|element| !(element << unused_bits)),
        2 => elements.sort_by_key(|element| (element << unused_bits).cast_signed()),
        3 => elements.sort_by_key(|element| !(element << unused_bits).cast_signed()),
        4 | 5 => elements.fill(kind(width, rng)),
        _ => {}
    }
    let bytes = |element: u64| element.to_le_bytes().into_iter().take(width);
    elements.into_iter().flat_map(bytes).collect()
}

fn uniform(_width: usize, rng: &mut Rng) -> u64 {
    rng.u64(..)
}

fn small(_width: usize, rng: &mut Rng) -> u64 {
    rng.i64(-2..10).cast_unsigned()
}

fn extreme(width: usize, rng: &mut Rng) -> u64 {
    let sign = 1 << (8 * width - 1);
    let extremes = [0, 0, 1, u64::MAX, sign, sign - 1];
    extremes[rng.usize(..extremes.len())]
}

fn any_magnitude(width: usize, rng: &mut Rng) -> u64 {
    let magnitude = rng.u64(..) >> rng.usize(64 - 8 * width..64);
    match rng.u8(..4) {
        0 => magnitude.wrapping_neg(),
        _ => magnitude,
    }
}

fn float(width: usize, rng: &mut Rng) -> u64 {
    let value = (rng.f64() - 0.5) * 2f64.powi(rng.i32(-6..12));
    match width {
        8 => value.to_bits(),
        4 => (value as f32).to_bits().into(),
        _ => small(width, rng),
    }
}

/// The bits of a `float` of any size, often with a mantissa or an exponent at an edge.
pub fn any_float(rng: &mut Rng) -> u32 {
    const MANTISSA: u32 = (1 << 23) - 1;
    let exponent = match rng.u8(..8) {
        0 | 1 => 0,
        2 => rng.u32(1..26),
        3 => rng.u32(230..=255),
        4 | 5 => rng.u32(100..160),
        _ => rng.u32(..=255),
    };
    let (bits, places) = (
        [MANTISSA, rng.u32(..=MANTISSA)][rng.usize(..2)],
        rng.u32(..24),
    );
    let mantissas = [bits, bits >> places, bits << places & MANTISSA, 0];
    u32::from(rng.bool()) << 31 | exponent << 23 | mantissas[rng.usize(..mantissas.len())]
}

/// One of either sign that differs from `bits` by a power of two, so that their sum may cancel.
pub fn float_near(bits: u32, rng: &mut Rng) -> u32 {
    let step = [0, 1, -1][rng.usize(..3)] << rng.u32(..29);
    bits.wrapping_add_signed(step) ^ u32::from(rng.bool()) << 31
}

/// As `takt-test measure` takes them.
pub fn describe(inputs: &[Input]) -> String {
    let options = inputs.iter().map(|i| format!("--set {}", setting(i)));
    options.collect::<Vec<_>>().join(" ")
}

/// `NAME=HEX`.
pub fn setting(input: &Input) -> String {
    format!("{}={}", input.name, hex(&input.bytes))
}

/// The inverse of [`setting`].
pub fn parse(setting: &str) -> Result<Input> {
    let (name, digits) = setting.split_once('=').context("`=` is missing")?;
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
    Ok(Input {
        name: name.to_owned(),
        bytes: bytes.context("give two hexadecimal digits for each byte")?,
    })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
