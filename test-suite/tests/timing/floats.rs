//! Holds what `takt-float` says of each of avr-libc's routines against runs of its code.
//!
//! Each run's operands and result are hidden in random sets, from single numbers to everything.

use anyhow::{Result, ensure};
use fastrand::Rng;
use takt_float::Precision::{Extended, Rounded};
use takt_float::{Core, Cycles, Formula, Operation, Orders, Set, Step};
use takt_simulator::{Input, Request, Simulator, Target};
use takt_test_suite::build::{Build, Compiler, Level};
use takt_test_suite::tools::suite_path;
use takt_test_suite::{inputs, seeds};

const RUNS: usize = 4000;
const SIGN: u32 = 1 << 31;

const ROUTINES: [(&str, Operation); 15] = [
    ("__addsf3", Operation::Add(Rounded)),
    ("__addsf3x", Operation::Add(Extended)),
    ("__subsf3", Operation::Subtract),
    ("__mulsf3", Operation::Multiply(Rounded)),
    ("__mulsf3x", Operation::Multiply(Extended)),
    ("__divsf3", Operation::Divide(Rounded)),
    ("__divsf3x", Operation::Divide(Extended)),
    ("__fp_round", Operation::Round),
    ("__fp_rempio2", Operation::Reduce),
    ("__cmpsf2", Operation::Compare(Orders::ALL)),
    ("__gesf2", Operation::Compare(Orders::ALL)),
    ("__floatsisf", Operation::FromInteger { is_signed: true }),
    ("__floatunsisf", Operation::FromInteger { is_signed: false }),
    ("__fixsfsi", Operation::ToInteger { is_signed: true }),
    ("__fixunssfsi", Operation::ToInteger { is_signed: false }),
];

#[test]
fn short_calls_and_no_multiplier() -> Result<()> {
    check(Target::Attiny85, 3, 0)
}

#[test]
fn long_calls() -> Result<()> {
    check(Target::Atmega2560, 4, 1)
}

/// `longer` is what a call or a jump between routines may take beyond the short one.
fn check(target: Target, short_call: i32, longer: i32) -> Result<()> {
    let [call, jump] = [short_call, 2].map(|best| Cycles {
        best,
        worst: best + longer,
    });
    for (name, operation) in ROUTINES {
        let core = Core {
            short_call,
            call,
            jump,
            ret: short_call + 1,
            has_multiplier: target != Target::Attiny85,
        };
        let (folder, source) = (
            tempfile::tempdir()?,
            suite_path("tests/timing/float_routines.S"),
        );
        let mut build = Build::new(Compiler::Gcc, target, Level::SIZE, &source);
        build.flags = vec![format!("-DROUTINE={name}")];
        let mut simulator = build.load(folder.path())?;
        for seed in seeds(0..1) {
            let mut rng = Rng::with_seed(seed);
            for _ in 0..RUNS {
                check_run(&mut simulator, name, operation, core, &mut rng)?;
            }
        }
    }
    Ok(())
}

fn check_run(
    simulator: &mut Simulator,
    name: &str,
    operation: Operation,
    core: Core,
    rng: &mut Rng,
) -> Result<()> {
    let mut a = inputs::any_float(rng);
    let b = match rng.u8(..3) {
        0 => inputs::float_near(a, rng),
        _ => inputs::any_float(rng),
    };
    if matches!(operation, Operation::FromInteger { .. }) {
        a = (a >> rng.u32(..32)).wrapping_mul([1, u32::MAX][rng.usize(..2)]);
    }
    let fifth_bytes = [(); 2].map(|()| [0, 0xff, rng.u8(..)][rng.usize(..3)]);
    let registers = [Input {
        name: "in_registers".to_owned(),
        bytes: [&b.to_le_bytes()[..], &a.to_le_bytes(), &fifth_bytes].concat(),
    }];
    let run = simulator.run(&Request::new(name, &registers))?.calls[0].cost();
    let result = u32::from_le_bytes(simulator.read("result")?[..].try_into()?);

    let mut sets = vec![around(a, rng)];
    sets.extend(operation.is_binary().then(|| around(b, rng)));
    let mut step = Step {
        operation,
        core,
        a: 0,
        b: operation.is_binary().then_some(1),
        result: None,
    };
    let is_expected = match operation {
        Operation::FromInteger { is_signed } => {
            let integer = if is_signed {
                i64::from(a as i32)
            } else {
                a.into()
            };
            sets[0] = around(result, rng);
            Set::of_integers(integer - rng.i64(0..2), integer).contains(result)
        }
        Operation::ToInteger { is_signed } => (sets[0].integers(is_signed)).is_some_and(|all| {
            [0, 1 << 32]
                .iter()
                .any(|it| all.contains(&(i64::from(result) - it)))
        }),
        Operation::Compare(_) => {
            let order = f32::from_bits(a).partial_cmp(&f32::from_bits(b));
            let orders = Orders::filter(|it| it == order);
            step.operation = Operation::Compare(orders);
            let unordered = if name == "__gesf2" { -1 } else { 1 };
            (result >> 16) as i8 == order.map_or(unordered, |it| it as i8)
                && Orders::between(&sets[0], &sets[1])
                    .iter()
                    .any(|it| it == order)
                && orders.narrow(&sets[0], &sets[1]).contains(a)
                && orders.reversed().narrow(&sets[1], &sets[0]).contains(b)
        }
        _ => {
            let results = operation.result(&sets[0], sets.get(1));
            sets.push(results.meet(&around(result, rng)));
            step.result = Some(sets.len() - 1);
            results.contains(result)
        }
    };
    let cycles = core.cycles(operation, &sets[0], sets.get(1));
    let formula = Formula {
        variables: sets,
        steps: vec![step],
    };
    let worst = formula.worst([0, 0, 0, 60][rng.usize(..4)]).0;
    ensure!(
        is_expected
            && cycles.is_some_and(|it| (it.best..=it.worst).contains(&(run as i32)))
            && worst >= Some(run),
        "{name}({a:#x}, {b:#x}), with {fifth_bytes:x?}, gives {result:#x} in {run} cycles, \
         against {cycles:?} and {worst:?} for {formula:x?}"
    );
    Ok(())
}

fn around(bits: u32, rng: &mut Rng) -> Set {
    let mut reach = || [0, 0, rng.u32(..) >> rng.u32(..32)][rng.usize(..3)];
    let interval = bits.saturating_sub(reach())..=bits.saturating_add(reach());
    let zeros = rng.u32(..=(bits | SIGN).trailing_zeros());
    Set::of_bits(interval, zeros)
}
