//! How much a secondary thread gets done beside a UART, and what the bus examples cost to build.
//!
//! A share is the secondary's rounds over those that it makes alone, from the same compiler. A thread
//! is optimised further than ordinary code, so its share is also given of that code running alone.

use super::Benchmark;
use crate::build::{Build, Compiler, Level, ordinary_flag};
use crate::examples::Example;
use crate::inputs;
use crate::tools::suite_path;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::time::Instant;
use takt_simulator::{Direction, Program, Target, Transfer};

/// The secondaries, unless others are asked for.
pub const SECONDARIES: [&str; 5] = [
    "controller",
    "crc16",
    "fir_filter",
    "float_pid",
    "format_decimal",
];
const BIT_TIMES: [u64; 4] = [16, 64, 256, 10_000];
/// The handlers' timer has eight bits.
const LONGEST_PERIOD: u64 = 256;
/// For the naked handler. What the secondary loses by that is not counted against it.
const RESERVED: [&str; 5] = [
    "-ffixed-r2",
    "-ffixed-r3",
    "-ffixed-r4",
    "-ffixed-r5",
    "-ffixed-r6",
];
const CYCLES: u64 = 2_000_000;
const PORTB: u16 = 0x25;
const GPIOR1: u16 = 0x4a;

struct Bench<'a> {
    benchmark: &'a Benchmark,
    level: Level,
    folder: &'a Path,
}

struct Measurement {
    /// What each round of the secondary gave.
    results: Vec<u8>,
    /// The cycle of each bit.
    bits: Vec<u64>,
    code_size: u64,
}

impl Bench<'_> {
    fn measure(&self, compiler: Compiler, bit: u64, flags: &[&str]) -> Result<Measurement> {
        let source = suite_path("support/threads_benchmark.c");
        let mut build = Build::new(compiler, Target::Atmega328p, self.level, &source);
        let workload = format!("-DWORKLOAD=\"{}\"", self.benchmark.source.display());
        build.flags = vec![workload, format!("-DBIT={bit}"), "-w".into()];
        build.flags.extend(flags.iter().map(|&flag| flag.into()));
        let mut board = build.load_board(self.folder)?;

        // A seed for each name, so that the inputs do not depend on which others a build has.
        let objects = inputs::objects(board.program()).map(|object| {
            let mut rng = fastrand::Rng::with_seed(object.name.bytes().map(u64::from).sum());
            takt_simulator::Input {
                name: object.name.clone(),
                bytes: (0..object.size).map(|_| rng.u8(..)).collect(),
            }
        });
        board.restart(&Vec::from_iter(objects), 0)?;
        let mut log = Vec::<Transfer>::new();
        board.run(&mut log, CYCLES)?;
        log.retain(|transfer| transfer.direction == Direction::Write);
        let writes = |address| log.iter().filter(move |it| it.address == address);

        // The naked handler starts with a stop bit.
        let bits = Vec::from_iter(writes(PORTB).skip_while(|it| it.value & 1 == 1));
        if !bits.is_empty() {
            let message = board.read("in_message")?;
            let frames = message.iter().map(|&byte| (0x100 | u16::from(byte)) << 1);
            let levels = frames.flat_map(|frame| (0..10).map(move |at| (frame >> at) as u8 & 1));
            let is_right = (bits.iter().zip(levels.cycle())).all(|(it, bit)| it.value & 1 == bit);
            ensure!(is_right, "the UART sends the wrong bits");
        }
        Ok(Measurement {
            results: writes(GPIOR1).map(|it| it.value).collect(),
            bits: bits.iter().map(|it| it.cycle).collect(),
            code_size: board.program().code_size(),
        })
    }

    /// A handler's share and jitter.
    fn handler(&self, bit: u64, flags: &[&str], alone: &Measurement) -> Result<[String; 2]> {
        let beside = self.measure(Compiler::Gcc, bit, flags)?;
        let jitter = beside.jitter(bit);
        Ok(match jitter < bit {
            true => [percent(beside.share_of(alone)?), jitter.to_string()],
            false => ["too slow".into(), String::new()],
        })
    }

    fn rows(&self) -> Result<()> {
        let alone = self.measure(Compiler::Driver, 0, &[])?;
        let gcc_alone = self.measure(Compiler::Gcc, 0, &[])?;
        let ordinary = ordinary_flag();
        let unpadded = self.measure(Compiler::Driver, 0, &["-DUART_ONLY", &ordinary])?;
        let busy = CYCLES as f64 / unpadded.bits.len() as f64;
        let separate = self.measure(Compiler::Driver, 0, &["-DINTEGRATED", &ordinary])?;
        let tuned_alone = self.measure(Compiler::Driver, 0, &["-DTHREAD_ONLY"])?;
        let reserved_alone = self.measure(Compiler::Gcc, 0, &RESERVED)?;
        let naked = [&RESERVED[..], &["-DNAKED_HANDLER"]].concat();

        for bit in BIT_TIMES {
            let integrated = self.measure(Compiler::Driver, bit, &["-DINTEGRATED"])?;
            let (share, own) = (
                integrated.share_of(&alone)?,
                integrated.share_of(&tuned_alone)?,
            );
            let mut cells = vec![
                bit.to_string(),
                percent(share),
                percent(own),
                integrated.jitter(bit).to_string(),
                percent(own / (1.0 - busy / bit as f64)),
                growth(integrated.code_size, separate.code_size),
            ];
            if bit <= LONGEST_PERIOD {
                cells.extend(self.handler(bit, &["-DC_HANDLER"], &gcc_alone)?);
                cells.extend(self.handler(bit, &naked, &reserved_alone)?);
            }
            row(&self.benchmark.name, &cells);
        }
        Ok(())
    }
}

impl Measurement {
    fn share_of(&self, alone: &Measurement) -> Result<f64> {
        let mut pairs = self.results.iter().zip(&alone.results);
        ensure!(
            pairs.all(|(a, b)| a == b),
            "the secondary's results are not those that it has alone"
        );
        Ok(self.results.len() as f64 / alone.results.len() as f64)
    }

    /// From the earliest bit to the latest, against an exact clock.
    fn jitter(&self, bit: u64) -> u64 {
        let offsets = (0..).zip(&self.bits);
        let offsets = offsets.map(|(index, &cycle)| cycle as i64 - index * bit as i64);
        let extremes = offsets.clone().max().zip(offsets.min());
        extremes.map_or(u64::MAX, |(latest, earliest)| latest.abs_diff(earliest))
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn growth(bytes: u64, ordinary: u64) -> String {
    format!("{:.2}", bytes as f64 / ordinary as f64)
}

fn row(name: &str, cells: &[impl AsRef<str>]) {
    let cells = cells.iter().map(|cell| format!("{:>10}", cell.as_ref()));
    println!("{name:26}{}", cells.collect::<String>());
}

fn example(example: Example, level: Level, folder: &Path) -> Result<()> {
    let mut build = example.build(Compiler::Driver);
    build.level = level;
    let elf = folder.join(format!("{example}.elf").replace(' ', "-"));
    let mut ordinary = build.clone();
    ordinary.flags.push(ordinary_flag());
    ordinary.link(&elf)?;
    let ordinary = Program::read(&elf)?.code_size();

    let start = Instant::now();
    build.link(&elf)?;
    let seconds = format!("{:.2}", start.elapsed().as_secs_f64());
    let bytes = Program::read(&elf)?.code_size();
    let cells = [bytes.to_string(), growth(bytes, ordinary), seconds];
    row(&example.to_string(), &cells);
    Ok(())
}

pub fn report(benchmarks: &[&Benchmark], level: Level, folder: &Path) -> Result<()> {
    println!(
        "atmega328p {level}: a secondary's share of its work alone, beside a UART that sends\n"
    );
    let heads = "bit Takt own-code jitter of-idle growth C-handler jitter naked jitter";
    row("", &Vec::from_iter(heads.split(' ')));
    for benchmark in benchmarks {
        let bench = Bench {
            benchmark,
            level,
            folder,
        };
        bench.rows().with_context(|| benchmark.name.clone())?;
    }
    Ok(())
}

pub fn report_examples(level: Level, folder: &Path) -> Result<()> {
    println!(
        "\nThe examples: code against the same source with no timing, and the time to build\n"
    );
    row("", &["bytes", "growth", "seconds"]);
    // A failure is held back until the table is complete.
    let outcomes = Example::all().into_iter();
    let outcomes = outcomes.map(|it| example(it, level, folder).with_context(|| it.to_string()));
    Vec::from_iter(outcomes).into_iter().collect()
}
