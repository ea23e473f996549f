//! `TAKT_INTEGRATE`: the threads become one function, which the statement calls.

use takt_weave::{Label, Loader, Primary, Secondary};

use super::install::{self, Body};
use super::{accesses, compile, first_on_time, labels, shape, wording};
use crate::bridge::ir::{Builder, Function, Linkage, Opcode, TargetMachine, Value};
use crate::error::Error;
use crate::facts::{self, timed, timed::Mark};
use crate::options;

pub fn integrate<'m>(
    statement: Value<'m>,
    machine: TargetMachine<'m>,
    number: usize,
) -> Result<Body<'m>, Error<'m>> {
    let threads = checked_threads(statement)?;
    let (module, is_masked) = (threads[0].module(), timed::masks_interrupts(threads[0]));
    let mut loader = compile::loader(threads[0], machine);
    let primary = primary(threads[0], machine, &mut loader)?;
    let secondary = secondary(threads[1], machine, &mut loader)?;
    let storage = format!("takt.threads.{number}.storage");
    let integration = loader.integrate(&primary, &secondary, is_masked, &storage);
    let integration =
        integration.map_err(|error| wording::error(threads[0], &loader.names, &error))?;
    let listing = integration
        .schedule
        .listing(&loader.names, &install::prefix(number));
    if options::dump() {
        eprintln!(
            "; integrated in {} bytes, for a share of {:.3}",
            listing.bytes, integration.share
        );
        integration
            .schedule
            .listing(&loader.names, "")
            .pieces
            .iter()
            .for_each(|it| eprintln!("{}", it.1));
    }
    if integration.storage_bytes > 0 {
        module.add_global(
            &storage,
            module.int(8).array(integration.storage_bytes.into()).zero(),
            Linkage::Internal,
        );
    }
    let function = shape::copy(threads[0]);
    function
        .value()
        .set_name(&format!("{}.integrated", facts::symbol_of(threads[0])));
    Ok(Body {
        function,
        listing,
        is_masked,
        threads: threads.iter().map(|it| it.demangled_name()).collect(),
    })
}

fn checked_threads(statement: Value<'_>) -> Result<Vec<Function<'_>>, Error<'_>> {
    let threads: Option<Vec<Function>> = timed::threads(statement).into_iter().collect();
    let is_thread = |it: &Function| it.ty() == it.module().void().function(&[]);
    let Some(threads) = threads.filter(|all| all.len() == 2 && all.iter().all(is_thread)) else {
        return Err(Error::at(
            statement,
            "TAKT_INTEGRATE takes the names of a primary and a secondary, each of the form `void f(void)`",
        ));
    };
    let holders = timed::holders(threads[0].module(), |_| true);
    for (index, &thread) in threads.iter().enumerate() {
        let name = thread.demangled_name();
        let fault = if !thread.has_body() || thread.is_interposable() {
            format!(
                "the thread `{name}` has no body here that is sure to be linked; define it in this file, or build with -flto"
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

fn primary<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    loader: &mut Loader,
) -> Result<Primary, Error<'m>> {
    let shaped = shape::copy(function);
    shape::prepare(shaped, machine, true)?;
    let is_dynamic = |it: &Value| {
        it.is(Opcode::Alloca) && (it.block() != shaped.entry() || !it.operand(0).is_constant())
    };
    if let Some(array) = shaped.instructions().into_iter().find(is_dynamic) {
        return Err(Error::at(
            array,
            "the primary thread's frame cannot grow, since the secondary's lies next to it; give this array a constant size",
        ));
    }
    let first = shaped
        .entry()
        .instructions()
        .into_iter()
        .find(|it| !it.is(Opcode::Alloca));
    labels::insert(
        &Builder::before(first.expect("a block has a terminator")),
        Label::Spawn,
    );
    let ends = shaped
        .blocks()
        .into_iter()
        .map(|it| it.terminator())
        .filter(|it| it.is(Opcode::Ret));
    ends.for_each(|it| labels::insert(&Builder::before(it), Label::Join));
    let schedule = first_on_time(shaped, machine, false, loader, |loader, version| {
        compile::open(loader, version, machine, |_| {})?;
        Ok(loader.primary(&facts::symbol_of(version)).map(|it| it.0))
    });
    schedule.map(Primary)
}

fn secondary<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    loader: &mut Loader,
) -> Result<Secondary, Error<'m>> {
    let copy = shape::copy(function);
    shape::inline(copy, machine, Vec::new)?;
    shape::improve(copy, machine);
    compile::open(loader, copy, machine, |_| {})?;
    loader
        .secondary(&facts::symbol_of(copy))
        .map_err(|error| wording::error(function, &loader.names, &error))
}
