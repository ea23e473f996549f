//! The test suite's checks, for one program at a time.

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use takt_simulator::{Board, Detail, Direction, Input, Request, Simulator, Target, Transfer};
use takt_test_suite::case::{Options, single_path::Checker};
use takt_test_suite::fuzz::loops::{Outcome, Trial};
use takt_test_suite::fuzz::{Directive, vliw};
use takt_test_suite::generator::{self, Feature, Program};
use takt_test_suite::{case, compare, explain, inputs};

#[derive(Parser)]
#[command(name = "takt-test", about)]
enum Command {
    /// Runs a linked program and measures each call of a function
    Measure(Measure),
    /// Runs AVR firmware, and prints what it writes to its first UART
    Serial(Serial),
    /// Does what a `SINGLE-PATH:` line does, and goes on after a failure
    Check(Check),
    /// Runs the directives of a case, such as one that `fuzz` has saved
    Run { case: PathBuf },
    /// Prints the random program of a seed
    Generate {
        seed: u64,
        #[command(flatten)]
        language: Language,
    },
    /// Checks the random programs of a range of seeds, and saves those that fail
    Fuzz(Fuzz),
}

#[derive(Args)]
struct Measure {
    target: Target,
    elf: PathBuf,
    #[arg(default_value = "main")]
    function: String,
    /// Gives an object its first bytes
    #[arg(long, value_name = "NAME=HEX", value_parser = inputs::parse)]
    set: Vec<Input>,
    /// Runs this many times, with random bytes in the input objects that are not set
    #[arg(long, value_name = "RUNS")]
    random: Option<u32>,
    /// Prints an object after each run
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Prints the address of each instruction
    #[arg(long)]
    trace: bool,
    /// Prints each data access
    #[arg(long)]
    accesses: bool,
    /// Gives up on a run after this many instructions
    #[arg(long, value_name = "COUNT")]
    limit: Option<u64>,
}

#[derive(Args)]
struct Serial {
    target: Target,
    elf: PathBuf,
    /// Runs for this many
    #[arg(long, default_value_t = 8_000_000)]
    cycles: u64,
    /// Sends this from halfway through, at about 9600 baud
    #[arg(long, value_name = "TEXT", default_value = "")]
    send: String,
}

#[derive(Args)]
struct Check {
    /// Leaves the linked programs in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    source: PathBuf,
    function: String,
    /// Targets, levels and the other words of the directive
    #[arg(allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(Args)]
struct Language {
    /// Leaves these out of the programs
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    without: Vec<Feature>,
    /// Makes timed functions, for a `TIMED:` line
    #[arg(long, group = "kind")]
    timed: bool,
    /// Makes secondary threads beside a few primaries, for a `TIMED:` line
    #[arg(long, group = "kind")]
    threads: bool,
    /// Makes loops over pointers that alias, for speculation on this machine
    #[arg(long, group = "kind", conflicts_with = "without")]
    loops: bool,
    /// Makes whole programs for a `VLIW:` line, which `fuzz` builds for random machines
    #[arg(long, group = "kind")]
    vliw: bool,
}

impl Language {
    fn generate(&self, seed: u64) -> Program {
        if self.loops || self.vliw {
            let root = match self.loops {
                true => generator::kernels(seed),
                false => vliw::program(seed, &self.without),
            };
            return Program {
                root,
                may_overrun: false,
            };
        }
        match (self.timed, self.threads) {
            (true, _) => generator::timed(seed, &self.without),
            (_, true) => generator::threads(seed, &self.without),
            _ => generator::generate(seed, &self.without),
        }
    }
}

#[derive(Args)]
struct Fuzz {
    #[command(flatten)]
    language: Language,
    /// Where failing programs go, each as a case
    #[arg(long, value_name = "FOLDER", default_value = "target/fuzz")]
    save: PathBuf,
    /// Shrinks the first program that shows each symptom
    #[arg(long)]
    reduce: bool,
    /// Checks `takt wcet` on ordinary builds, as a `WCET:` line does
    #[arg(long, group = "kind")]
    wcet: bool,
    #[arg(value_name = "FIRST..END", value_parser = parse_range)]
    seeds: Range<u64>,
    /// Targets, levels and the other words of a `SINGLE-PATH:` line; with --loops or --vliw, compiler flags
    #[arg(allow_hyphen_values = true)]
    words: Vec<String>,
}

fn parse_range(range: &str) -> Result<Range<u64>> {
    let (first, end) = range.split_once("..").context("`..` is missing")?;
    Ok(first.parse()?..end.parse()?)
}

fn serial(arguments: Serial) -> Result<()> {
    const UDR0: u16 = 0xc6;
    const CYCLES_PER_BYTE: usize = 20_000;
    let mut board = Board::load(arguments.target, &arguments.elf)?;
    let times = (arguments.cycles / 2..).step_by(CYCLES_PER_BYTE);
    times
        .zip(arguments.send.bytes())
        .for_each(|(cycle, byte)| board.send_serial(cycle, byte));
    let mut transfers: Vec<Transfer> = Vec::new();
    let outcome = board.run(&mut transfers, arguments.cycles);
    transfers.retain(|it| it.address == UDR0 && it.direction == Direction::Write);
    std::io::stdout().write_all(&Vec::from_iter(transfers.iter().map(|it| it.value)))?;
    outcome
        .map(drop)
        .map_err(|error| compare::located(error, board.program()))
}

fn measure(arguments: Measure) -> Result<()> {
    let mut simulator = Simulator::load(arguments.target, &arguments.elf)?;
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..arguments.random.unwrap_or(1) {
        let mut inputs = match arguments.random {
            Some(_) => inputs::random(simulator.program(), &mut rng),
            None => Vec::new(),
        };
        inputs.extend_from_slice(&arguments.set);
        let mut request = Request::new(&arguments.function, &inputs);
        request.instruction_limit = arguments.limit.unwrap_or(request.instruction_limit);
        if arguments.trace || arguments.accesses {
            request.detail = Detail::Full;
        }
        let outcome = compare::run(&mut simulator, &request)?;

        let place = |address| simulator.program().describe(address);
        for call in &outcome.calls {
            for &pc in call.trace.iter().filter(|_| arguments.trace) {
                println!("{}", place(pc));
            }
            for access in call.accesses.iter().filter(|_| arguments.accesses) {
                let (pc, address) = (place(access.pc), place(access.address));
                println!("{pc}: {:?} {} at {address}", access.direction, access.size);
            }
            if let Some(cycles) = call.cycles {
                print!("cycles={cycles} ");
            }
            println!(
                "instructions={} trace={:016x} addresses={:016x} stack={}",
                call.instructions, call.trace_hash, call.address_hash, call.stack_bytes
            );
        }
        println!("result={}", outcome.result);
        for name in &arguments.print {
            println!("{name}={}", inputs::hex(&simulator.read(name)?));
        }
    }
    Ok(())
}

fn check(arguments: Check) -> Result<()> {
    let options = Options::parse(&arguments.source, arguments.words.iter().map(|w| &**w))?;
    let scratch = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(scratch.path());
    let mut checker = Checker::new(&arguments.function, &options, folder);
    let mut failures = 0;
    for build in options.builds() {
        match checker.check(&build) {
            Ok(()) => println!("{} {}: ok", build.target, build.level),
            Err(error) => {
                failures += 1;
                println!("{} {}: {}", build.target, build.level, explain(&error));
            }
        }
    }
    ensure!(failures == 0, "{failures} of the builds failed");
    Ok(())
}

fn fuzz(mut arguments: Fuzz) -> Result<()> {
    let mut directive = Directive::SinglePath;
    if arguments.wcet {
        directive = Directive::Wcet;
        arguments.language.without.push(Feature::WrongBounds);
    } else if arguments.language.timed || arguments.language.threads {
        directive = Directive::Timed;
    }
    let mut symptoms = BTreeMap::<String, u32>::new();
    let (mut passes, mut overflows, mut unbounded, mut crowded) = (0, 0, 0, 0);
    for seed in arguments.seeds.clone() {
        let program = arguments.language.generate(seed);
        let checked = directive.check(&program, &seed.to_string(), &arguments.words)?;
        passes += checked.passes;
        for mut failure in checked.failures {
            if failure.lacks_bound() {
                unbounded += 1;
                continue;
            }
            if arguments.language.timed && failure.lacks_time() {
                crowded += 1;
                continue;
            }
            if failure.is_overflow() {
                overflows += 1;
                continue;
            }
            let (symptom, mut program) = (failure.symptom(), program.clone());
            if arguments.reduce && !symptoms.contains_key(&symptom) {
                failure = failure.reduce(&mut program);
            }
            let name = format!("{seed}-{}{}.c", failure.build.target, failure.build.level);
            let path = arguments.save.join(name);
            std::fs::create_dir_all(&arguments.save)?;
            failure.save(&program, &path)?;
            println!("{}: {symptom}", path.display());
            *symptoms.entry(symptom).or_default() += 1;
        }
    }
    let programs = arguments.seeds.count();
    println!(
        "{programs} programs; {passes} builds passed, and {overflows} were too large for their device"
    );
    if arguments.wcet {
        println!("{unbounded} builds got no bound");
    }
    if arguments.language.timed {
        println!("{crowded} builds had more work than their gaps hold");
    }
    conclude(&symptoms)
}

fn fuzz_loops(arguments: Fuzz) -> Result<()> {
    let mut symptoms = BTreeMap::<String, u32>::new();
    let (mut kernels, mut speculating) = (0, 0);
    for seed in arguments.seeds {
        let (trial, mut program) = (Trial::new(seed, &arguments.words), generator::kernels(seed));
        match trial
            .check(&program)
            .with_context(|| format!("seed {seed}"))?
        {
            Outcome::Same(count) => {
                kernels += generator::KERNELS;
                speculating += count;
            }
            Outcome::Failed(mut failure) => {
                if arguments.reduce && !symptoms.contains_key(&failure.symptom) {
                    trial.reduce(&mut program, &mut failure);
                }
                let path = arguments.save.join(format!("{seed}-loops.c"));
                std::fs::create_dir_all(&arguments.save)?;
                trial.save(&program, &failure, &path)?;
                println!("{}: {}", path.display(), failure.symptom);
                *symptoms.entry(failure.symptom).or_default() += 1;
            }
        }
    }
    println!(
        "{kernels} kernels passed, and {speculating} of them committed speculative iterations"
    );
    conclude(&symptoms)
}

fn fuzz_vliw(arguments: Fuzz) -> Result<()> {
    let mut symptoms = BTreeMap::<String, u32>::new();
    let mut passes = 0;
    for seed in arguments.seeds {
        let mut trial = vliw::Trial::new(seed, &arguments.language.without, &arguments.words);
        let Some(mut failure) = trial.check().with_context(|| format!("seed {seed}"))? else {
            passes += 1;
            continue;
        };
        if arguments.reduce && !symptoms.contains_key(&failure.symptom) {
            trial.reduce(&mut failure);
        }
        let path = trial.save(&failure, &arguments.save, &format!("{seed}-vliw"))?;
        println!("{}: {}", path.display(), failure.symptom);
        *symptoms.entry(failure.symptom).or_default() += 1;
    }
    println!("{passes} programs passed");
    conclude(&symptoms)
}

fn conclude(symptoms: &BTreeMap<String, u32>) -> Result<()> {
    for (symptom, count) in symptoms {
        println!("{count:5} {symptom}");
    }
    ensure!(symptoms.is_empty(), "some builds failed");
    Ok(())
}

fn main() -> ExitCode {
    takt_test_suite::exit_status(match Command::parse() {
        Command::Serial(arguments) => serial(arguments),
        Command::Measure(arguments) => measure(arguments),
        Command::Check(arguments) => check(arguments),
        Command::Run { case } => case::run(&case),
        Command::Generate { seed, language } => {
            print!("{}", language.generate(seed).root);
            Ok(())
        }
        Command::Fuzz(arguments) if arguments.language.loops => fuzz_loops(arguments),
        Command::Fuzz(arguments) if arguments.language.vliw => fuzz_vliw(arguments),
        Command::Fuzz(arguments) => fuzz(arguments),
    })
}
