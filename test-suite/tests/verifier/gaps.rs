//! Timed code that the verifier accepts keeps its promises in simavr, also with one instruction changed.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::path::Path;
use takt_avr::{Core, Instruction, Port, decode};
use takt_elf::Image;
use takt_record::timed::{Function, Mark};
use takt_simulator::{Board, Event, Target, World};
use takt_test_suite::build::{Build, Compiler, Level};
use takt_test_suite::inputs;
use takt_test_suite::tools::suite_path;

const TARGET: Target = Target::Atmega328p;
const MOST_CYCLES: u64 = 20_000;

#[test]
fn assembly() -> Result<()> {
    let source = suite_path("cases/verify/gaps.S");
    let mut build = Build::new(Compiler::Driver, TARGET, Level::SIZE, &source);
    let headers = suite_path("cases/verify/Inputs");
    build.flags = vec![format!("-I{}", headers.display()), "-fintegrated-as".into()];
    damage(&build, 40)
}

#[test]
fn compiled() -> Result<()> {
    let source = suite_path("cases/verify/Inputs/timed.c");
    let build = Build::new(Compiler::Driver, TARGET, Level::SIZE, &source);
    damage(&build, 300)
}

#[test]
fn metered() -> Result<()> {
    let source = suite_path("cases/threads/metered.c");
    let build = Build::new(Compiler::Driver, TARGET, Level::SIZE, &source);
    let folder = tempfile::tempdir()?;
    build.link(&folder.path().join("metered.elf"))?;
    let bytes = std::fs::read(folder.path().join("metered.elf"))?;
    let image = Image::parse(&bytes)?;
    let mut sites = image.timed.iter().flatten().flat_map(|it| &it.1.sites);
    ensure!(
        sites.any(|it| matches!(it.mark, Mark::Charge { .. })),
        "nothing is metered"
    );
    damage(&build, 300)
}

/// Changes one instruction for each seed.
fn damage(build: &Build, seeds: u64) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let elf = folder.path().join("timed.elf");
    build.link(&elf)?;
    let whole = std::fs::read(&elf)?;
    let image = Image::parse(&whole)?;
    let (mut places, mut functions) = (Vec::new(), Vec::new());
    for (symbol, function) in image.timed.iter().flatten() {
        let mut address = symbol.address;
        while symbol.covers(address) {
            let code = image.code(address).context("no code")?;
            let instruction = decode(code, Core::Classic).context("no instruction")?;
            let offset = whole.element_offset(&code[0]).context("not in the file")?;
            places.extend((!moves_stack(instruction)).then_some((address, offset, instruction)));
            address += u64::from(instruction.size());
        }
        functions.push((symbol.size, function));
    }
    ensure!(simulate(&elf, &functions)? > 0, "no gap was measured");

    let mut has_broken = false;
    for seed in crate::seeds(0..seeds) {
        let mut rng = Rng::with_seed(seed);
        let (address, offset, instruction) = places[rng.usize(..places.len())];
        let mut damaged = whole.clone();
        let word = u16::from_le_bytes([whole[offset], whole[offset + 1]]);
        damaged[offset..][..2].copy_from_slice(&change(word, &mut rng).to_le_bytes());
        let new = decode(&damaged[offset..], Core::Classic);
        let Some(new) = new.filter(|&it| !moves_stack(it)) else {
            continue;
        };
        let holds = takt_verify::verify(&damaged, None)?.holds();
        std::fs::write(&elf, damaged)?;
        if holds {
            simulate(&elf, &functions).with_context(|| {
                format!("seed {seed}: `{new}` for `{instruction}` at {address:#x} is accepted")
            })?;
        } else {
            has_broken = has_broken || simulate(&elf, &functions).is_err();
        }
    }
    ensure!(has_broken, "no damage broke a promise in the simulator");
    Ok(())
}

/// The proof assumes that the stack is in order.
fn moves_stack(instruction: Instruction) -> bool {
    use Instruction::*;
    matches!(instruction, Push(_) | Pop(_) | Call(_) | Ret | Reti)
        || matches!(instruction, Out { port, .. } if port == Port::SPL || port == Port::SPH)
}

fn change(word: u16, rng: &mut Rng) -> u16 {
    let register = rng.u16(..32) << 4;
    let (nop, two_cycles, sei) = (0, 0xc000, 0x9478);
    let (inc, sbrc, load_sreg) = (0x9403 | register, 0xfc00 | register, 0xbe0f | register);
    let others = [nop, two_cycles, sei, inc, sbrc, load_sreg];
    match rng.bool() {
        true => word ^ 1 << rng.u8(..16),
        false => others[rng.usize(..others.len())],
    }
}

/// Gives the input pins random levels.
struct Noise(Rng);

impl World for Noise {
    fn drive(&mut self, address: u16, _: u64) -> Option<u8> {
        [0x23, 0x26, 0x29].contains(&address).then(|| self.0.u8(..))
    }

    fn observe(&mut self, _: Event) {}
}

/// Holds runs against the records, each with the size of its function. Gives the number of gaps.
fn simulate(elf: &Path, functions: &[(u64, &Function)]) -> Result<usize> {
    let mut marks: BTreeMap<u64, Vec<Mark>> = BTreeMap::new();
    for site in functions.iter().flat_map(|(_, function)| &function.sites) {
        marks.entry(site.address).or_default().push(site.mark);
    }
    let mut board = Board::load(TARGET, elf)?;
    let (mut noise, mut gaps) = (Noise(Rng::with_seed(0)), 0);
    for _ in 0..3 {
        board.restart(&inputs::random(board.program(), &mut noise.0), 0)?;
        board.turn_interrupts_on();
        let mut clocks = Clocks::default();
        while board.cycle() < MOST_CYCLES {
            let (pc, start, was_open) = (board.pc(), board.cycle(), board.interrupts_are_on());
            // Damage may well make it crash.
            if !matches!(board.run(&mut noise, start + 1), Ok(None)) {
                break;
            }
            let around = |(size, it): &&(u64, &Function)| pc.wrapping_sub(it.address) < *size;
            let Some((_, function)) = functions.iter().find(around) else {
                continue;
            };
            let word = board.program().halfword(pc).context("no code")?;
            let (is_return, is_port_skip) = (word == 0x9508, word & 0xfd00 == 0x9900);
            let end = if is_port_skip {
                start + 1
            } else {
                board.cycle()
            };
            let marks = marks.get(&pc).map_or(&[][..], Vec::as_slice);
            clocks.was_interruptible |= was_open && function.is_masked;
            for &mark in marks {
                let passed = clocks.pass(mark, start, end);
                gaps += passed.with_context(|| format!("at {pc:#x}"))?;
            }
            if is_return && !marks.contains(&Mark::Resume) {
                clocks = Clocks::default();
            }
        }
    }
    Ok(gaps)
}

#[derive(Default)]
struct Clocks {
    /// When the last access completed, plus the credits since.
    gap: Option<u64>,
    was_interruptible: bool,
    /// When each server is due, and under `None` the next wait.
    deadlines: BTreeMap<Option<u32>, u64>,
}

impl Clocks {
    /// Gives the number of gaps that the mark ends.
    fn pass(&mut self, mark: Mark, start: u64, end: u64) -> Result<usize> {
        let (server, max) = match mark {
            Mark::Wait { max } => (None, max),
            Mark::Serve { server, max } => (Some(server), max),
            Mark::Dismiss { server } => {
                self.deadlines.remove(&Some(server));
                return Ok(0);
            }
            Mark::Credit { cycles } => {
                self.gap = self.gap.map(|it| it + u64::from(cycles));
                return Ok(0);
            }
            Mark::Release => {
                self.gap = None;
                self.deadlines.remove(&None);
                return Ok(0);
            }
            Mark::Access { min, max } => {
                self.deadlines.remove(&None);
                let was_interruptible = std::mem::take(&mut self.was_interruptible);
                let Some(from) = self.gap.replace(end) else {
                    return Ok(0);
                };
                let found = end.cast_signed() - from.cast_signed();
                let is_kept = (min.into()..=max.into()).contains(&found);
                ensure!(is_kept, "a gap of {min} to {max} cycles takes {found}");
                ensure!(!was_interruptible, "interrupts are on in a gap");
                return Ok(1);
            }
            Mark::Follow | Mark::Charge { .. } | Mark::Suspend | Mark::Resume => return Ok(0),
        };
        match self.deadlines.insert(server, start + u64::from(max)) {
            Some(due) if start > due => bail!("{mark:?} is {} cycles late", start - due),
            _ => Ok(0),
        }
    }
}
