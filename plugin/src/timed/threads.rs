//! `TAKT_INTEGRATE`: the threads become one function, which the statement calls.

use indexmap::IndexMap;
use takt_avr::Locations;
use takt_record::partition::{Class, EVENT_PREFIX, Event, Partition};
use takt_weave::{Compiler, Integration, Label, Loader, Partitioner, Primary, Secondary, Storage};

use super::install::{self, Body};
use super::{accesses, compile, first_on_time, labels, secondary, shape, wording};
use crate::avr::reserve::reserve;
use crate::bridge::command_line::with_llvm_option;
use crate::bridge::ir::{Builder, Function, Linkage, Opcode, Severity, TargetMachine, Value};
use crate::error::{self, Error};
use crate::facts::{self, timed, timed::Mark};
use crate::options;

/// A primary whose waits are all shorter is unrolled, since its loops take most of what could be idle.
const CRAMPED_CYCLES: u32 = 6;
/// What that may add.
const MOST_UNROLLED_BYTES: u32 = 300;

/// The threads in their last form as IR.
struct Threads<'m> {
    primary: Function<'m>,
    /// That of the primary.
    inflation: f64,
    secondaries: Vec<Function<'m>>,
    /// That of the secondaries before they were tuned.
    ordinary_bytes: Option<u32>,
    machine: TargetMachine<'m>,
    /// The start of the names of their variables.
    storage: String,
}

type Outcome<'m, T> = Result<Result<T, takt_weave::Error>, Error<'m>>;

impl<'m> Threads<'m> {
    fn compile_primary(
        &self,
        loader: &mut Loader,
        version: Function<'m>,
        reserved: Locations,
    ) -> Outcome<'m, Primary> {
        compile::open(loader, &[version], self.machine, |it| reserve(it, reserved))?;
        Ok(loader.primary(
            &facts::symbol_of(version),
            reserved,
            self.inflation,
            Storage::new(format!("{}.primary", self.storage)),
        ))
    }

    fn compile_secondaries(
        &self,
        loader: &mut Loader,
        reserved: Locations,
    ) -> Outcome<'m, Secondary> {
        compile::open(loader, &self.secondaries, self.machine, |it| {
            reserve(it, reserved)
        })?;
        let names = Vec::from_iter(self.secondaries.iter().map(|&it| facts::symbol_of(it)));
        let secondary =
            loader.secondary(&names, Storage::new(format!("{}.secondary", self.storage)));
        Ok(secondary.map(|mut it| {
            it.ordinary_bytes = self.ordinary_bytes.unwrap_or(it.ordinary_bytes);
            it
        }))
    }

    /// Takes the tuned secondaries, unless their size would leave no room to cut them.
    fn tune_secondaries(&mut self, loader: &mut Loader) -> Outcome<'m, Secondary> {
        const MOST_EXTRA_BYTES: u32 = 160;
        let plain = self.compile_secondaries(loader, Locations::NONE)?;
        let tuned = (self.secondaries.iter()).map(|&it| secondary::tuned(it, self.machine));
        let tuned = tuned.collect::<Result<_, _>>()?;
        let untuned = std::mem::replace(&mut self.secondaries, tuned);
        let tuned = self.secondary(loader, Locations::NONE);
        let bytes = plain.as_ref().ok().map(|it| it.ordinary_bytes);
        let most = bytes.map_or(u32::MAX, |it| it + it / 4 + MOST_EXTRA_BYTES);
        let Some(mut tuned) = tuned.filter(|it| it.ordinary_bytes <= most) else {
            self.secondaries = untuned;
            return Ok(plain);
        };
        (self.ordinary_bytes, tuned.ordinary_bytes) =
            (bytes, bytes.unwrap_or(tuned.ordinary_bytes));
        Ok(Ok(tuned))
    }
}

/// With too few registers, the allocator's last resort may never end. A build that needs it fails instead.
fn tentatively<'m, T>(compile: impl FnOnce() -> Outcome<'m, T>) -> Option<T> {
    with_llvm_option("lcr-max-depth", "0", compile).ok()?.ok()
}

impl Compiler for Threads<'_> {
    fn primary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Primary> {
        tentatively(|| self.compile_primary(loader, self.primary, reserved))
    }

    fn secondary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Secondary> {
        tentatively(|| self.compile_secondaries(loader, reserved))
    }
}

pub fn integrate<'m>(
    statement: Value<'m>,
    machine: TargetMachine<'m>,
    number: usize,
) -> Result<Body<'m>, Error<'m>> {
    let named = checked_threads(statement)?;
    let (first, names) = (
        named[0],
        Vec::from_iter(named.iter().map(|it| it.demangled_name())),
    );
    let (module, is_masked) = (first.module(), timed::masks_interrupts(first));
    let secondaries = named[1..]
        .iter()
        .map(|&it| secondary::shape(it, machine, named.len() > 2))
        .collect::<Result<_, _>>()?;
    let storage = format!("takt.threads.{number}");
    let mut threads = Threads {
        primary: shape_primary(first, machine)?,
        inflation: inflation(first),
        secondaries,
        ordinary_bytes: None,
        machine,
        storage: storage.clone(),
    };
    let mut loader = compile::loader(first, machine);
    let attempt =
        |loader: &mut Loader, version| threads.compile_primary(loader, version, Locations::NONE);
    let mut on_time = || {
        first_on_time(
            threads.primary,
            machine,
            false,
            &mut loader,
            attempt,
            |it| &it.schedule,
        )
    };
    let (mut version, mut primary) = on_time()?;
    if primary
        .schedule
        .balance
        .pads
        .values()
        .all(|&it| it < CRAMPED_CYCLES)
        && shape::unroll(threads.primary, machine, shape::Unrolled::WithAccesses)
        && let Ok(roomier) = on_time()
        && roomier.1.schedule.bytes <= primary.schedule.bytes + MOST_UNROLLED_BYTES
    {
        (version, primary) = roomier;
    }
    threads.primary = version;
    let secondary = threads.tune_secondaries(&mut loader)?;

    let pinned = options::partition()
        .transpose()
        .map_err(|cause| Error::at(statement, cause.to_string()))?;
    let integration = secondary.and_then(|secondary| {
        let mut partitioner = Partitioner::new(&mut loader, &mut threads, primary, secondary)?;
        best_integration(&mut partitioner, pinned, &names, |it, partition| {
            it.integrate(partition, is_masked, &storage)
        })
    });
    let Integration {
        schedule,
        storage,
        share,
        deaf_waits,
    } = integration.map_err(|error| wording::error(first, &loader.names, &error))?;
    let warnings = deaf_waits
        .iter()
        .map(|&it| wording::deaf_wait(first, &loader.names, it));
    error::report_all(&Vec::from_iter(warnings), Severity::Warning);
    if options::dump() {
        eprintln!(
            "; integrated in {} bytes, for a share of {share:.3}",
            schedule.bytes
        );
        schedule
            .listing(&loader.names, "")
            .pieces
            .iter()
            .for_each(|it| eprintln!("{}", it.1));
    }
    for Storage { symbol, bytes } in storage.into_iter().filter(|it| it.bytes > 0) {
        module.add_global(
            &symbol,
            module.int(8).array(bytes.into()).zero(),
            Linkage::Internal,
        );
    }
    let function = shape::copy(first);
    function
        .value()
        .set_name(&format!("{}.integrated", facts::symbol_of(first)));
    Ok(Body {
        function,
        listing: schedule.listing(&loader.names, &install::prefix(number)),
        is_masked,
        threads: names,
    })
}

fn best_integration(
    partitioner: &mut Partitioner,
    pinned: Option<Partition>,
    names: &[String],
    integrate: impl Fn(&mut Partitioner, Partition) -> Result<Integration, takt_weave::Error>,
) -> Result<Integration, takt_weave::Error> {
    /// A partition is rated by estimates, so the best may yet fail.
    const ATTEMPTS: usize = 3;
    if let Some(partition) = pinned.filter(|_| !options::explore()) {
        return integrate(partitioner, partition);
    }
    let rated = partitioner.search();
    let mut outcomes = Vec::new();
    for (partition, slowdown) in rated.into_iter().take(ATTEMPTS) {
        let outcome = integrate(partitioner, partition);
        let flaws = outcome
            .as_ref()
            .map_or(usize::MAX, |it| it.deaf_waits.len());
        outcomes.push((
            flaws,
            outcome,
            Event::Chosen {
                partition,
                slowdown,
            },
        ));
        if flaws == 0 {
            break;
        }
    }
    let best = outcomes.into_iter().min_by_key(|it| it.0);
    let (_, outcome, choice) = best.ok_or(takt_weave::Error::NoRegister)?;
    if outcome.is_ok() && options::explore() {
        explore(partitioner, names);
        report(&choice);
    }
    outcome
}

fn report(event: &Event) {
    eprintln!(
        "{EVENT_PREFIX}{}",
        serde_json::to_string(event).expect("an event has no map")
    );
}

fn explore(partitioner: &mut Partitioner, names: &[String]) {
    report(&Event::Start {
        threads: names.to_vec(),
        partitions: Partitioner::all().len(),
    });
    for partition in Partitioner::all() {
        report(&Event::Rated {
            partition,
            slowdown: partitioner.rate(partition),
        });
    }
    for (is_primary, function) in [(true, names[0].clone()), (false, names[1..].join(", "))] {
        for (class, lost) in Class::ALL
            .into_iter()
            .flat_map(|it| (2..=it.size()).step_by(2).map(move |lost| (it, lost)))
        {
            let slowdown = partitioner.sensitivity(is_primary, class, lost);
            report(&Event::Sensitivity {
                function: function.clone(),
                class,
                lost,
                slowdown,
            });
        }
    }
}

fn checked_threads(statement: Value<'_>) -> Result<Vec<Function<'_>>, Error<'_>> {
    let threads: Option<Vec<Function>> = timed::threads(statement).into_iter().collect();
    let is_thread = |it: &Function| it.ty() == it.module().void().function(&[]);
    let Some(threads) = threads.filter(|all| all.len() >= 2 && all.iter().all(is_thread)) else {
        return Err(Error::at(
            statement,
            "TAKT_INTEGRATE takes the names of a primary and one or more secondaries, each of the form `void f(void)`",
        ));
    };
    let holders = timed::holders(threads[0].module(), |_| true);
    for (index, &thread) in threads.iter().enumerate() {
        let name = thread.demangled_name();
        let fault = if !thread.has_body() || thread.is_interposable() {
            format!(
                "the thread `{name}` has no body here that is sure to be linked; define it in this file, or build with -flto"
            )
        } else if facts::deadline(thread).is_some() {
            format!(
                "the thread `{name}` has a deadline, which says nothing of its integrated copy; use takt_latency in its loops"
            )
        } else if index > 0 && holders.contains(&thread) {
            format!(
                "only the first thread may hold timed accesses, but `{name}` does; move them into the first"
            )
        } else if timed::with_callees([thread])
            .into_iter()
            .any(|it| !accesses::marks(it, |mark| mark == Mark::Integrate).is_empty())
        {
            format!("the thread `{name}` integrates threads of its own; name them all here")
        } else {
            continue;
        };
        return Err(Error::at(statement, fault));
    }
    Ok(threads)
}

/// A thread runs only once at a time. Without a frame it needs no Y, and leaves the stack to others.
pub fn make_locals_static(function: Function) {
    let module = function.module();
    for local in function
        .entry()
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Alloca))
    {
        if let Some((ty, count)) = local.allocated_type().zip(local.operand(0).as_unsigned()) {
            let is_lifetime = |it: &Value| {
                it.intrinsic()
                    .is_some_and(|name| name.starts_with("llvm.lifetime"))
            };
            local
                .users()
                .into_iter()
                .filter(is_lifetime)
                .for_each(Value::erase);
            let variable = module
                .add_global(
                    "takt.local",
                    ty.array(count as u64).zero(),
                    Linkage::Internal,
                )
                .value();
            variable.set_alignment(local.alignment());
            local.replace_with(variable);
        }
    }
}

/// How many times larger inlining makes it than an ordinary build. That inlines some calls too, so it is
/// taken to lie midway between one copy of each callee and a copy for each call.
fn inflation(primary: Function) -> f64 {
    fn inlined<'m>(function: Function<'m>, known: &mut IndexMap<Function<'m>, f64>) -> f64 {
        if let Some(&size) = known.get(&function) {
            return size;
        }
        // A recursive call stays a call.
        known.insert(function, 1.0);
        let size = |it: Value<'m>| {
            let callee = it.callee().filter(|it| it.has_body());
            callee.map_or(1.0, |it| inlined(it, known))
        };
        let size = function.instructions().into_iter().map(size).sum();
        known.insert(function, size);
        size
    }
    let mut known = IndexMap::new();
    let size = inlined(primary, &mut known);
    let once: usize = known.keys().map(|it| it.instructions().len()).sum();
    (size / once as f64).max(1.0).sqrt()
}

fn shape_primary<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
) -> Result<Function<'m>, Error<'m>> {
    let shaped = shape::copy(function);
    shape::prepare(shaped, machine, true)?;
    make_locals_static(shaped);
    if let Some(array) = shaped
        .instructions()
        .into_iter()
        .find(|it| it.is(Opcode::Alloca))
    {
        return Err(Error::at(
            array,
            "the primary thread's frame cannot grow, since the secondary's lies next to it; give this array a constant size",
        ));
    }
    labels::insert(&Builder::before(shaped.entry().start()), Label::Spawn);
    let ends = shaped
        .blocks()
        .into_iter()
        .map(|it| it.terminator())
        .filter(|it| it.is(Opcode::Ret));
    ends.for_each(|it| labels::insert(&Builder::before(it), Label::Join));
    Ok(shaped)
}
