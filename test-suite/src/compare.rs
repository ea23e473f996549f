//! Runs an ordinary and a single-path build of one program on the same random inputs.
//!
//! They must agree on `main`'s result, on every global variable and on the accesses to device
//! objects. In the single-path build every call of the function must have the same trace, and on
//! AVR the same cycle count.

use crate::inputs::{self, DEVICE_PREFIX, READ_ONLY_PREFIX};
use anyhow::{Context, Result, anyhow, bail, ensure};
use fastrand::Rng;
use takt_simulator::{Call, Detail, Direction, Error, Input, Outcome, Program, Request, Simulator};

/// What must be the same in every call of the single-path build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// For programs that exceed a stated bound.
    Nothing,
    Trace,
    TraceAndAddresses,
    /// The cycles on AVR; elsewhere the trace and the addresses.
    Time,
}

pub struct Comparison<'a> {
    pub function: &'a str,
    pub invariant: Invariant,
    pub runs: u32,
}

impl Comparison<'_> {
    pub fn check(&self, ordinary: &mut Simulator, single_path: &mut Simulator) -> Result<()> {
        self.check_from(&[], ordinary, single_path)
    }

    /// The first run gets `start`, and the program's own values in the other inputs.
    pub fn check_from(
        &self,
        start: &[Input],
        ordinary: &mut Simulator,
        single_path: &mut Simulator,
    ) -> Result<()> {
        let mut rng = Rng::with_seed(0);
        let mut first = None;
        for run in 0..self.runs {
            let mut inputs = match run {
                0 => start.to_vec(),
                _ => inputs::random(ordinary.program(), &mut rng),
            };
            // A linker may drop an input that nothing reads.
            inputs.retain(|input| single_path.program().symbol(&input.name).is_ok());
            let request = Request {
                junk: rng.u8(..),
                detail: Detail::Full,
                ..Request::new(self.function, &inputs)
            };
            let described = || inputs::describe(&inputs);
            let calls = same_effects(ordinary, single_path, &request).with_context(described)?;
            for call in calls {
                let (first_call, first_inputs) =
                    first.get_or_insert_with(|| (call.clone(), described()));
                self.same_path(first_call, &call, single_path.program())
                    .with_context(|| format!("{first_inputs}\nand {}", described()))?;
            }
        }
        ensure!(first.is_some(), "`{}` is never called", self.function);
        Ok(())
    }

    fn same_path(&self, a: &Call, b: &Call, program: &Program) -> Result<()> {
        if self.invariant == Invariant::Nothing {
            return Ok(());
        }
        if self.invariant == Invariant::Time && a.cycles.is_some() {
            let (a, b) = (a.cost(), b.cost());
            ensure!(a == b, "one call takes {a} cycles and another {b}");
            return Ok(());
        }
        // Both traces start at the entry, so there is an instruction before any difference.
        if let Some(index) = first_difference(&a.trace, &b.trace) {
            let branch = program.describe(a.trace[index - 1]);
            bail!("the traces part after {index} instructions, at {branch}");
        }
        ensure!(
            a.cycles == b.cycles,
            "one trace takes both {} and {} cycles",
            a.cost(),
            b.cost()
        );
        if self.invariant != Invariant::Trace
            && let Some(index) = first_difference(&a.accesses, &b.accesses)
            && let Some(access) = a.accesses.get(index).or(b.accesses.get(index))
        {
            let instruction = program.describe(access.pc);
            bail!("the address that {instruction} accesses depends on input");
        }
        Ok(())
    }
}

/// Runs both builds, and gives the calls of the single-path one.
fn same_effects(
    ordinary: &mut Simulator,
    single_path: &mut Simulator,
    request: &Request,
) -> Result<Vec<Call>> {
    // The ordinary build may have inlined the function, so the effects are those of `main`.
    let whole = Request {
        function: "main",
        ..*request
    };
    let expected = run(ordinary, &whole).context("the ordinary build fails")?;
    let actual = run(single_path, &whole).context("the single-path build fails")?;
    ensure!(
        expected.result == actual.result,
        "main returns {}, but {} in the ordinary build",
        actual.result,
        expected.result
    );
    same_variables([ordinary.program(), single_path.program()], |name| {
        Ok([ordinary.read(name)?, single_path.read(name)?])
    })?;

    let program = single_path.program();
    let expected_devices = accesses_to(DEVICE_PREFIX, &expected, ordinary.program());
    let actual_devices = accesses_to(DEVICE_PREFIX, &actual, program);
    ensure!(
        expected_devices == actual_devices,
        "the volatile accesses are {actual_devices:?}, but {expected_devices:?} in the ordinary build"
    );
    for (direction, name, offset) in accesses_to(READ_ONLY_PREFIX, &actual, program) {
        ensure!(direction == Direction::Read, "{name}+{offset} is written");
    }
    Ok(run(single_path, request)?.calls)
}

/// Compares the global variables that both builds have, after a run of each.
pub fn same_variables(
    [ordinary, other]: [&Program; 2],
    read: impl Fn(&str) -> Result<[Vec<u8>; 2]>,
) -> Result<()> {
    let is_shared = |name: &&str| other.symbol(name).is_ok();
    let names = ordinary.global_variables().map(|v| &*v.name);
    for name in names.filter(is_shared) {
        let [expected, actual] = read(name)?;
        ensure!(
            expected == actual,
            "`{name}` ends as {}, but as {} in the ordinary build",
            inputs::hex(&actual),
            inputs::hex(&expected)
        );
    }
    Ok(())
}

/// Runs a program, naming the function in which any fault occurs.
pub fn run(simulator: &mut Simulator, request: &Request) -> Result<Outcome> {
    let outcome = simulator.run(request);
    outcome.map_err(|error| located(error, simulator.program()))
}

pub fn located(error: Error, program: &Program) -> anyhow::Error {
    match error {
        Error::Fault { pc, fault } => {
            anyhow!("the instruction at {} {fault}", program.describe(pc))
        }
        other => other.into(),
    }
}

/// The accesses to objects whose names have the prefix, each with the object and offset.
fn accesses_to<'a>(
    prefix: &str,
    outcome: &Outcome,
    program: &'a Program,
) -> Vec<(Direction, &'a str, u64)> {
    let objects = program.global_variables();
    let objects: Vec<_> = objects.filter(|o| o.name.starts_with(prefix)).collect();
    let accesses = outcome.calls.iter().flat_map(|call| &call.accesses);
    accesses
        .filter_map(|access| {
            let object = objects.iter().find(|o| o.contains(access.address))?;
            let offset = access.address - object.address;
            Some((access.direction, &*object.name, offset))
        })
        .collect()
}

pub fn first_difference<T: PartialEq>(a: &[T], b: &[T]) -> Option<usize> {
    (a != b).then(|| a.iter().zip(b).take_while(|(a, b)| a == b).count())
}
