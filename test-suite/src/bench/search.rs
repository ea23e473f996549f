//! Looks for the input on which a function runs longest.
//!
//! The seeds are the program's own initial values, which may name a case that no search would
//! find, each input filled with each byte, and shaped random inputs. The slowest few are then
//! improved by hill climbing. A climber accepts changes that cost nothing, and so crosses
//! plateaus. What it finds is a run that really happened, so it can only understate the worst
//! case, and so overstate what single-path code costs.
//!
//! Floating-point routines are slowest on numbers that bytes seldom hit: subnormal, huge or nearly
//! equal ones. A program that has those routines gets a second search, which changes its inputs as
//! floats and accepts small losses at first.

use crate::{compare, inputs, tools};
use anyhow::{Context, Result};
use fastrand::Rng;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use takt_simulator::{Input, Program, Request, Simulator};

const RANDOM_SEEDS: u32 = 400;
const CLIMBERS: usize = 4;
const FLOAT_ROUTINES: [&str; 4] = ["__addsf3", "__mulsf3", "__divsf3", "__fp_splitA"];
/// How often the second search starts anew, and the cycles that a step may lose at each start.
const FLOAT_STARTS: u32 = 16;
const FIRST_TOLERANCE: u64 = 60;

/// Bounds the climbing, by whichever is reached first.
#[derive(Clone, Copy, Hash)]
pub struct Effort {
    pub runs: u32,
    /// Cycles on AVR, and instructions elsewhere.
    pub cost: u64,
}

/// The cost of the function's one call.
pub fn cost(simulator: &mut Simulator, function: &str, inputs: &[Input]) -> Result<u64> {
    let outcome = compare::run(simulator, &Request::new(function, inputs))?;
    let call = outcome.calls.first();
    Ok(call
        .with_context(|| format!("`{function}` is never called"))?
        .cost())
}

/// As [`slowest_input`], remembering the answer for as long as the program and the search are
/// the same.
pub fn cached_slowest_input(
    simulator: &mut Simulator,
    elf: &Path,
    function: &str,
    effort: Effort,
) -> Result<Vec<Input>> {
    let mut key = DefaultHasher::new();
    let search = [include_str!("search.rs"), include_str!("../inputs.rs")];
    let objcopy = ["--strip-all", "-O", "ihex"];
    // The rest of an ELF file has the names of temporary files in it.
    let mut image = std::process::Command::new("llvm-objcopy-22");
    let image = tools::run(image.args(objcopy).arg(elf).arg("-"))?;
    (search, image, function, effort).hash(&mut key);

    let folder = tools::profile_folder()?.join("slowest-inputs");
    let path = folder.join(format!("{:016x}", key.finish()));
    if let Ok(lines) = std::fs::read_to_string(&path) {
        return lines.lines().map(inputs::parse).collect();
    }
    let found = slowest_input(simulator, function, effort)?;
    std::fs::create_dir_all(&folder)?;
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    let lines: Vec<_> = found.iter().map(inputs::setting).collect();
    std::fs::write(&file, lines.join("\n"))?;
    file.persist(path)?;
    Ok(found)
}

pub fn slowest_input(
    simulator: &mut Simulator,
    function: &str,
    effort: Effort,
) -> Result<Vec<Input>> {
    let mut rng = Rng::with_seed(0);
    let seeds = seeds(simulator, &mut rng)?;
    let has_floats = has_floats(simulator.program());
    let mut cost = |inputs: &[Input]| cost(simulator, function, inputs);
    let slowest = climb(seeds, effort, &mut rng, &mut cost)?;
    match has_floats {
        true => anneal_floats(slowest, effort, &mut rng, cost),
        false => Ok(slowest),
    }
}

pub fn has_floats(program: &Program) -> bool {
    FLOAT_ROUTINES.iter().any(|it| program.symbol(it).is_ok())
}

/// The input with the highest `cost` that it meets, which is `known` if none is higher.
pub fn anneal_floats(
    known: Vec<Input>,
    effort: Effort,
    rng: &mut Rng,
    mut cost: impl FnMut(&[Input]) -> Result<u64>,
) -> Result<Vec<Input>> {
    let mut slowest = (cost(&known)?, known);
    let runs = u64::from(effort.runs).min(effort.cost / slowest.0.max(1));
    let steps = 4 * runs / u64::from(FLOAT_STARTS);
    for start in 0..FLOAT_STARTS {
        let mut current = slowest.clone();
        if start % 4 != 3 {
            (0..100).for_each(|_| mutate_floats(&mut current.1, rng));
            current.0 = 0;
        }
        for left in (0..steps).rev() {
            let mut changed = current.1.clone();
            (0..1 + rng.u8(..2)).for_each(|_| mutate_floats(&mut changed, rng));
            let cost = cost(&changed)?;
            if cost > slowest.0 {
                slowest = (cost, changed.clone());
            }
            if cost + rng.u64(..=FIRST_TOLERANCE * left * left / (steps * steps)) >= current.0 {
                current = (cost, changed);
            }
        }
    }
    // Only its last few bits show that a number nearly cancels another, so it is tried in full.
    for _ in 0..runs / 16 {
        let mut current = (0, slowest.1.clone());
        let count = floats_in(&mut current.1).len();
        if count == 0 {
            break;
        }
        let [here, there] = [(); 2].map(|()| rng.usize(..count));
        let other = u32::from_le_bytes(*floats_in(&mut current.1)[there]);
        let mut best = (other.wrapping_add_signed(rng.i32(-32..=32) << 23)
            ^ u32::from(rng.bool()) << 31)
            & !0x7f_ffff
            | 1 << 22;
        for bit in (0..22).rev() {
            for bits in [
                best,
                best.wrapping_add(1 << bit),
                best.wrapping_sub(1 << bit),
            ]
            .into_iter()
            .skip((bit < 21).into())
            {
                *floats_in(&mut current.1)[here] = bits.to_le_bytes();
                let cost = cost(&current.1)?;
                if cost >= slowest.0 {
                    slowest = (cost, current.1.clone());
                }
                if cost > current.0 {
                    (current.0, best) = (cost, bits);
                }
            }
        }
    }
    Ok(slowest.1)
}

fn floats_in(inputs: &mut [Input]) -> Vec<&mut [u8; 4]> {
    let objects = inputs
        .iter_mut()
        .filter(|it| it.bytes.len().is_multiple_of(4));
    objects.flat_map(|it| it.bytes.as_chunks_mut().0).collect()
}

fn mutate_floats(inputs: &mut [Input], rng: &mut Rng) {
    if !inputs[rng.usize(..inputs.len())]
        .bytes
        .len()
        .is_multiple_of(4)
        || rng.u8(..8) == 0
    {
        return mutate(inputs, rng);
    }
    let mut floats = floats_in(inputs);
    let [here, there] = [(); 2].map(|()| rng.usize(..floats.len()));
    let [own, other] = [here, there].map(|index| u32::from_le_bytes(*floats[index]));
    let step = [1, -1][rng.usize(..2)] << rng.u32(..30);
    let changed = match rng.u8(..8) {
        0 | 1 => inputs::any_float(rng),
        2 => inputs::float_near(other, rng),
        3 => inputs::float_near(own, rng),
        // Numbers that cancel must move together.
        4 => {
            *floats[there] = other.wrapping_add_signed(step).to_le_bytes();
            own.wrapping_add_signed(step)
        }
        _ => own.wrapping_add_signed(step),
    };
    *floats[here] = changed.to_le_bytes();
}

/// The input with the highest `cost` that climbing from the best of the `seeds` reaches.
pub fn climb(
    seeds: Vec<Vec<Input>>,
    effort: Effort,
    rng: &mut Rng,
    mut cost: impl FnMut(&[Input]) -> Result<u64>,
) -> Result<Vec<Input>> {
    let mut climbers = Vec::new();
    for seed in seeds {
        climbers.push((cost(&seed)?, seed));
    }
    climbers.sort_by_key(|&(cost, _)| std::cmp::Reverse(cost));
    climbers.dedup_by_key(|&mut (cost, _)| cost);
    climbers.truncate(CLIMBERS);

    let mut spent = 0;
    for run in 0..effort.runs as usize {
        let turn = run % climbers.len();
        let (best, current) = &mut climbers[turn];
        let mut changed = current.clone();
        for _ in 0..1 << rng.u8(..3) {
            mutate(&mut changed, rng);
        }
        let cost = cost(&changed)?;
        if cost >= *best {
            (*best, *current) = (cost, changed);
        }
        spent += cost;
        if spent > effort.cost {
            break;
        }
    }
    let slowest = climbers.into_iter().max_by_key(|&(cost, _)| cost);
    Ok(slowest.map(|(_, inputs)| inputs).unwrap_or_default())
}

pub fn initial_input(simulator: &mut Simulator) -> Result<Vec<Input>> {
    simulator.restart()?;
    let initial = inputs::objects(simulator.program()).map(|object| {
        let (name, bytes) = (object.name.clone(), simulator.read(&object.name)?);
        Ok(Input { name, bytes })
    });
    initial.collect()
}

fn seeds(simulator: &mut Simulator, rng: &mut Rng) -> Result<Vec<Vec<Input>>> {
    let initial = initial_input(simulator)?;
    anyhow::ensure!(!initial.is_empty(), "the program has no input");

    let mut seeds = vec![initial.clone()];
    for index in 0..initial.len() {
        seeds.extend((0..=u8::MAX).map(|byte| {
            let mut seed = initial.clone();
            seed[index].bytes.fill(byte);
            seed
        }));
    }
    seeds.extend((0..RANDOM_SEEDS).map(|_| inputs::random(simulator.program(), rng)));
    Ok(seeds)
}

fn mutate(inputs: &mut [Input], rng: &mut Rng) {
    let bytes = &mut inputs[rng.usize(..inputs.len())].bytes;
    let width = inputs::element_size(bytes.len(), rng);
    let [here, there] = [(); 2].map(|()| width * rng.usize(..bytes.len() / width));
    let byte = here + rng.usize(..width);
    match rng.u8(..12) {
        0..=2 => bytes[byte] = rng.u8(..),
        3..=5 => bytes[byte] ^= 1 << rng.u8(..8),
        6 => bytes[byte] = bytes[byte].wrapping_add_signed(rng.i8(-4..=4)),
        7 => (0..width).for_each(|offset| bytes.swap(here + offset, there + offset)),
        8 => bytes.copy_within(there..there + width, here),
        9 | 10 => bytes[here..here + width].copy_from_slice(&inputs::shaped(width, rng)),
        _ => *bytes = inputs::shaped(bytes.len(), rng),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::{Build, Compiler, Level};
    use takt_simulator::Target;

    #[test]
    fn climbs_to_an_input_that_sampling_would_miss() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("lock.c");
        let lock = r#"char in_key[4];
                      int main(void) {
                        for (volatile char i = 0; i < 4; i++)
                          if ((in_key[i] & 15) != ("Takt"[i] & 15)) return 1;
                        return 0;
                      }"#;
        std::fs::write(&source, lock)?;
        let build = Build::new(Compiler::Clang, Target::Attiny85, Level::SIZE, &source);
        let mut simulator = build.load(folder.path())?;
        let effort = Effort {
            runs: 4000,
            cost: u64::MAX,
        };
        let found = slowest_input(&mut simulator, "main", effort)?;
        assert_eq!(simulator.run(&Request::new("main", &found))?.result, 0);
        Ok(())
    }
}
