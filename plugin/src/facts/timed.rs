//! `TAKT_TIMED`, and the calls that `takt.h` makes of the marks in timed code.
//!
//! Those functions are defined nowhere, so code that holds a mark links only once the plugin has
//! scheduled it.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::note::Note;
use super::{CARRIER, calls_of, calls_to, hold};
use crate::bridge::analysis::Analyses;
use crate::bridge::clang::Annotation;
use crate::bridge::ir::{Builder, Function, Module, Opcode, Severity, Value};
use crate::error::{self, Error};
use crate::target::is_avr;

const TIMED: &str = "takt-timed";
/// On a gap: what was known of its cycles before optimisation, which may hide it.
const RANGE: &str = "takt-range";
const UNMASKED: &str = "unmasked";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// With the cycles, the width of the window, and the divisor of the cycles.
    Gap,
    Start,
    /// The statement that follows one of those has ended.
    Statement,
    /// The instruction before it is a timed access.
    Access,
    Latency,
    /// With the threads.
    Integrate,
}

impl Mark {
    const ALL: [(Self, &str); 6] = [
        (Self::Gap, "__takt_gap"),
        (Self::Start, "__takt_start"),
        (Self::Statement, "__takt_statement"),
        (Self::Access, "__takt_access"),
        (Self::Latency, "__takt_latency"),
        (Self::Integrate, "__takt_integrate"),
    ];

    pub fn of(instruction: Value) -> Option<Self> {
        let name = instruction.callee()?.name();
        Some(Self::ALL.iter().find(|it| it.1 == name)?.0)
    }

    /// Whether it asks for the next access to be timed.
    pub fn is_request(instruction: Value) -> bool {
        matches!(Self::of(instruction), Some(Self::Gap | Self::Start))
    }

    fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn calls(self, module: Module<'_>) -> Vec<Value<'_>> {
        module
            .function(self.name())
            .into_iter()
            .flat_map(calls_to)
            .collect()
    }

    /// For one without arguments.
    pub fn insert<'m>(self, builder: &Builder<'m>) -> Value<'m> {
        let module = builder.module();
        let call = builder.call(
            module.declare(self.name(), module.void().function(&[])),
            &[],
        );
        call.set_call_effects_hidden();
        call
    }
}

pub fn is_timed(function: Function) -> bool {
    function.string_attribute(TIMED).is_some()
}

pub fn masks_interrupts(function: Function) -> bool {
    function.string_attribute(TIMED).as_deref() != Some(UNMASKED)
}

pub fn forget(function: Function) {
    function.remove_string_attribute(TIMED);
}

/// The least and the most cycles that a gap may ask for.
pub fn range_of<'m>(gap: Value<'m>, analyses: &Analyses<'m>) -> (i64, i64) {
    let now = analyses
        .scev(gap.operand(0))
        .and_then(|it| it.range())
        .unwrap_or_default();
    let earlier = gap.call_string_attribute(RANGE).and_then(|text| {
        let (least, most) = text.split_once(' ')?;
        least.parse().ok().zip(most.parse().ok())
    });
    let (least, most) = earlier.unwrap_or((i64::MIN, i64::MAX));
    (least.max(now.signed_min), most.min(now.signed_max))
}

pub fn has_marks(module: Module) -> bool {
    Mark::ALL.iter().any(|it| !it.0.calls(module).is_empty())
}

pub fn threads<'m>(integration: Value<'m>) -> Vec<Option<Function<'m>>> {
    // A lambda's conversion returns the function.
    let converted = |call: Value<'m>| match &call.callee()?.instructions()[..] {
        [.., last] if last.is(Opcode::Ret) && last.block() == last.block().function().entry() => {
            last.operands().next()?.as_function()
        }
        _ => None,
    };
    let arguments = integration
        .arguments()
        .into_iter()
        .filter(|it| !it.is_zero());
    arguments
        .map(|it| {
            it.underlying_object()
                .as_function()
                .or_else(|| converted(it))
        })
        .collect()
}

/// The functions that hold a timed access, and their callers for as long as `goes_on` from each.
pub fn holders<'m>(
    module: Module<'m>,
    goes_on: impl Fn(Function) -> bool,
) -> IndexSet<Function<'m>> {
    let caller = |call: Value<'m>| call.block().function();
    let requests = [Mark::Gap, Mark::Start]
        .into_iter()
        .flat_map(|it| it.calls(module));
    let mut found: IndexSet<Function> = requests.map(caller).collect();
    let mut next = 0;
    while let Some(&function) = found.get_index(next) {
        found.extend(calls_to(function).filter(|_| goes_on(function)).map(caller));
        next += 1;
    }
    found
}

/// The functions whose code may end up in a timed function or in an integration.
pub fn woven(module: Module<'_>) -> IndexSet<Function<'_>> {
    let threads = Mark::Integrate
        .calls(module)
        .into_iter()
        .flat_map(threads)
        .flatten();
    with_callees(
        holders(module, |it| !is_timed(it))
            .into_iter()
            .chain(threads),
    )
}

/// `first`, and all with a body that they call by name.
pub fn with_callees<'m>(first: impl IntoIterator<Item = Function<'m>>) -> IndexSet<Function<'m>> {
    let (mut found, mut next) = (IndexSet::from_iter(first), 0);
    while let Some(&function) = found.get_index(next) {
        found.extend(
            function
                .instructions()
                .into_iter()
                .filter_map(Value::callee)
                .filter(|it| it.has_body()),
        );
        next += 1;
    }
    found
}

pub fn import<'m>(module: Module<'m>, annotations: &[Annotation<'m>], before_lto: bool) {
    for annotation in annotations {
        if let Some(Note::Timed { is_masked }) = Note::parse(&annotation.text) {
            annotation
                .function
                .set_string_attribute(TIMED, if is_masked { "" } else { UNMASKED });
            hold::out_of_line(annotation.function);
        }
    }
    let is_statement = |call: &Value| {
        let note = call.operand(0).as_metadata_text();
        matches!(note.and_then(|it| Note::parse(&it)), Some(Note::Statement))
    };
    let statements: HashSet<Value> = calls_of(module, CARRIER)
        .into_iter()
        .filter(is_statement)
        .collect();
    let mut errors = Vec::new();
    for mark in [Mark::Gap, Mark::Start, Mark::Latency]
        .into_iter()
        .flat_map(|it| it.calls(module))
    {
        mark.set_call_effects_hidden();
        errors.extend(
            Mark::is_request(mark)
                .then(|| end_statement(mark, &statements).err())
                .flatten(),
        );
    }
    for gap in Mark::Gap
        .calls(module)
        .into_iter()
        .filter(|it| !it.operand(0).is_constant())
    {
        let (least, most) = range_of(gap, &Analyses::of(gap.block().function()));
        gap.set_call_string_attribute(RANGE, &format!("{least} {most}"));
    }
    statements
        .into_iter()
        .for_each(|note| note.replace_with(module.boolean(true)));
    if !is_avr(&module.triple()) {
        let message = "timed accesses and TAKT_INTEGRATE need an AVR, whose cycles are exact; choose one with -mmcu";
        let marks = [Mark::Gap, Mark::Start, Mark::Latency, Mark::Integrate].into_iter();
        errors = marks
            .flat_map(|it| it.calls(module))
            .map(|it| Error::at(it, message))
            .collect();
    } else if !before_lto {
        errors.extend(strays(module));
    }
    error::report_all(&errors, Severity::Error);
}

/// Of the notes between statements, keeps the first after each that may hold the requested access.
fn end_statement<'m>(request: Value<'m>, statements: &HashSet<Value<'m>>) -> Result<(), Error<'m>> {
    let (mut pending, mut seen) = (
        Vec::from_iter(request.next().map(|it| (it, false))),
        HashSet::new(),
    );
    while let Some((at, has_begun)) = pending.pop() {
        if !seen.insert((at, has_begun)) || Mark::is_request(at) {
            continue;
        }
        if has_begun && (statements.contains(&at) || at.is(Opcode::Ret)) {
            Mark::Statement.insert(&Builder::before(at));
        } else if at.is(Opcode::Ret) && Mark::of(request) == Some(Mark::Gap) {
            return Err(Error::at(
                request,
                "no statement with a volatile access follows this in its function; put it just before the access",
            ));
        } else {
            let has_begun =
                has_begun || at.is_volatile() || at.called().is_some() && at.intrinsic().is_none();
            pending.extend(at.followers().into_iter().map(|it| (it, has_begun)));
        }
    }
    Ok(())
}

/// Without a timed function above them, gaps between calls would silently be lost.
fn strays(module: Module<'_>) -> Vec<Error<'_>> {
    let integrations = Mark::Integrate.calls(module);
    let primaries = integrations
        .into_iter()
        .filter_map(|it| *threads(it).first()?);
    let holders = holders(module, |it| !is_timed(it));
    if holders.is_empty() {
        return Vec::new();
    }
    let covered = with_callees(
        module
            .functions()
            .into_iter()
            .filter(|&it| is_timed(it))
            .chain(primaries),
    );
    let stray = holders.into_iter().find(|it| !covered.contains(it));
    let message = |it: Function| {
        let name = it.demangled_name();
        format!(
            "`{name}` holds or calls timed accesses, and no TAKT_TIMED function in this file calls it; mark it TAKT_TIMED"
        )
    };
    stray
        .map(|it| Error::at_location(it, None, message(it)))
        .into_iter()
        .collect()
}
