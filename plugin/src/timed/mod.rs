//! Makes timed accesses keep their gaps on AVR.
//!
//! Marks pass LLVM's pipeline as calls, which keeps them in order with volatile accesses. At the head
//! of code generation, a copy of each timed function gets its [`shape`] and is compiled apart.
//! `takt_weave` schedules that machine code, and the result becomes the function's body, as assembly
//! that nothing changes any more. If a gap is too short, loops are unrolled for another try.

mod accesses;
mod bits;
mod branches;
mod compile;
mod counters;
mod credits;
mod early;
mod install;
pub mod labels;
mod lengths;
mod regions;
mod secondary;
mod shape;
mod threads;
mod wording;

use std::collections::HashSet;

use takt_weave::{Loader, Schedule};

use crate::bridge::ir::{Builder, Function, Module, Severity, TargetMachine, Value};
use crate::bridge::passes::Context;
use crate::error::{self, Error};
use crate::facts::{self, timed, timed::Mark};
use crate::options;
use crate::target::Target;
pub use compile::{is_apart, loader};
use early::Early;
use install::Body;
use regions::Regions;
use shape::Unrolled;

pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context.machine.filter(|_| timed::has_marks(module)) else {
        return Ok(());
    };
    module.name_private_symbols();
    let mut before: HashSet<Function> = module.functions().into_iter().collect();
    let (mut bodies, mut errors) = (Vec::new(), Vec::new());
    let holders = timed::holders(module, |it| !timed::is_timed(it));
    let callers = timed::holders(module, |_| true);
    let absorbing: HashSet<Function> = callers
        .into_iter()
        .filter(|it| timed::is_timed(*it) || holders.contains(it))
        .collect();
    let integrations = Mark::Integrate.calls(module);
    let is_absorbed = |user: &Value| {
        user.is_instruction()
            && user.callee().is_some()
            && (absorbing.contains(&user.block().function()) || integrations.contains(user))
    };
    let is_needed = |it: &Function| {
        it.is_defined_here() && (!it.is_internal() || !it.value().users().iter().all(is_absorbed))
    };
    let needed = Vec::from_iter(
        module
            .functions()
            .into_iter()
            .filter(|it| absorbing.contains(it) && is_needed(it)),
    );
    for function in needed {
        match schedule(function, machine, bodies.len()) {
            Ok(body) => bodies.push(body),
            Err(error) => errors.push(error),
        }
    }
    for statement in integrations {
        match threads::integrate(statement, machine, bodies.len()) {
            Ok(body) => {
                Builder::before(statement).call(body.function, &[]);
                statement.erase();
                before.insert(body.function);
                bodies.push(body);
            }
            Err(error) => errors.push(error),
        }
    }
    error::report_all(&errors, Severity::Error);

    let copies = module
        .functions()
        .into_iter()
        .filter(|it| it.has_body() && !before.contains(it));
    Vec::from_iter(copies).into_iter().for_each(Function::erase);
    absorbing.iter().for_each(|it| it.clear());
    // Outside an integration, nothing makes a loop slower than it is.
    Mark::Latency
        .calls(module)
        .into_iter()
        .for_each(Value::erase);
    bodies
        .iter()
        .enumerate()
        .for_each(|(number, it)| it.install(number));
    drop_unused(module, &bodies);
    Ok(())
}

fn schedule<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    number: usize,
) -> Result<Body<'m>, Error<'m>> {
    let (mut loader, is_masked) = (
        compile::loader(function, machine),
        timed::masks_interrupts(function),
    );
    let result = function.ty().result();
    let result_bytes = if result.is_void() {
        0
    } else {
        function.module().size_of(result) as usize
    };
    let shaped = shape::copy(function);
    shape::prepare(shaped, machine, false)?;
    let attempt = |loader: &mut Loader, version| {
        compile::open(loader, &[version], machine, |_| {})?;
        Ok(loader.timed(&facts::symbol_of(version), result_bytes))
    };
    let (_, schedule) = first_on_time(shaped, machine, is_masked, &mut loader, attempt, |it| it)?;
    let listing = schedule.listing(&loader.names, &install::prefix(number));
    Ok(Body {
        function,
        listing,
        is_masked,
        threads: Vec::new(),
    })
}

/// Gives `attempt` versions of `shaped` with more and more loops unrolled, until one is on time.
fn first_on_time<'m, T>(
    shaped: Function<'m>,
    machine: TargetMachine<'m>,
    is_masked: bool,
    loader: &mut Loader,
    attempt: impl Fn(&mut Loader, Function<'m>) -> Result<Result<T, takt_weave::Error>, Error<'m>>,
    schedule_of: fn(&T) -> &Schedule,
) -> Result<(Function<'m>, T), Error<'m>> {
    // Each with the cycles that were missing.
    let mut failures = Vec::new();
    loop {
        for starts_early in [false, true] {
            let version = shape::copy(shaped);
            let could_start_early = match finish(version, machine, is_masked, starts_early) {
                Ok(could) => could,
                Err(error) => {
                    failures.push((i64::MAX, error));
                    break;
                }
            };
            let outcome = attempt(loader, version)?;
            if let (Ok(schedule), true) = (outcome.as_ref().map(schedule_of), options::dump()) {
                let listing = schedule.listing(&loader.names, "");
                listing.pieces.iter().for_each(|it| eprintln!("{}", it.1));
            }
            let error = match outcome.and_then(|it| schedule_of(&it).clone().on_time().map(|_| it))
            {
                Ok(scheduled) => return Ok((version, scheduled)),
                Err(error) => error,
            };
            let missing = match &error {
                takt_weave::Error::Late(it) => it.missing,
                _ => i64::MAX,
            };
            failures.push((missing, wording::error(shaped, &loader.names, &error)));
            if !could_start_early {
                break;
            }
        }
        if !shape::unroll(shaped, machine, Unrolled::WithAccesses) {
            return Err(failures
                .into_iter()
                .min_by_key(|it| it.0)
                .expect("one has failed")
                .1);
        }
        while shape::unroll(shaped, machine, Unrolled::InGaps) {}
    }
}

/// The last steps on IR. Says whether there is work that `starts_early` moves out of the gaps.
fn finish<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    is_masked: bool,
    starts_early: bool,
) -> Result<bool, Error<'m>> {
    let target = Target::of(function, machine)?;
    if is_masked {
        Regions::of(function).mask_interrupts(function, &target);
    }
    accesses::lower(function)?;

    let in_gaps = || Regions::of(function).blocks_in_gaps().into_iter();
    loop {
        machine.run_passes(
            function,
            "simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg",
        );
        if in_gaps().filter(|&it| branches::flatten(it)).count() == 0 {
            break;
        }
    }
    let early = Early::of(function);
    let could_start_early = early.is_some();
    early
        .filter(|_| starts_early)
        .into_iter()
        .for_each(Early::hoist);
    machine.run_passes(function, "loop-simplify");
    counters::count_down(function);
    machine.run_passes(function, "adce");
    crate::avr::improve_loops(function);
    bits::narrow(function);
    machine.run_passes(function, "adce");
    bits::sink_numbers(function);
    bits::chain_shifts(function);
    in_gaps().for_each(branches::separate);
    shape::fix_arithmetic(function, &target)?;
    Ok(could_start_early)
}

/// Removes the internal functions that only the old bodies called.
fn drop_unused(module: Module, bodies: &[Body]) {
    let is_named = |it: Function| {
        bodies
            .iter()
            .any(|body| body.listing.names.contains(&facts::symbol_of(it)))
    };
    let is_unused = |&it: &Function| {
        it.has_body() && it.is_internal() && it.value().users().is_empty() && !is_named(it)
    };
    while let Some(unused) = module.functions().into_iter().find(is_unused) {
        unused.erase();
    }
}
