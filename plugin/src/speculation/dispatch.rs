//! The gate ahead of a loop, the function behind the gate, and the region's description for the runtime.

use std::mem::offset_of;

use takt_region::{Context, EXIT_BITS, FORMAT, Frame, Gate, Region};

use super::ahead::Fast;
use super::body;
use super::calls::{Kind, kind};
use super::candidate::Candidate;
use super::emit::{self, Words};
use super::groups::Sets;
use super::values::{Layout, Saved};
use crate::bridge::ir::{Block, Builder, Function, Linkage, Opcode, Predicate, Value};
use crate::single_path::cfg::incoming_from;

/// In the name of a gate.
const GATE: &str = ".takt.gate";
/// The attribute of the function behind a gate.
const ENTRY: &str = "takt-region-entry";

pub struct Parts<'m> {
    pub layout: Layout<'m>,
    pub sets: Sets,
    pub listed: u64,
    pub leading: Function<'m>,
    /// The leading version can stand for the plain one, unless an inner loop becomes a region.
    pub is_plain_enough: bool,
    pub fast: Option<Fast<'m>>,
    pub careful: Option<Function<'m>>,
    pub scout: Function<'m>,
    pub merge: Function<'m>,
    pub trace: Option<Function<'m>>,
    pub stripes: Option<(Function<'m>, usize)>,
    pub description: String,
}

/// Inner loops must have theirs already. Returns the new blocks.
pub fn insert<'m>(candidate: &Candidate<'m>, parts: &Parts<'m>) -> Vec<Block<'m>> {
    let (function, module) = (candidate.function(), candidate.function().module());
    let plain = match parts.is_plain_enough && !candidate.has_inner_region {
        true => parts.leading,
        false => {
            let body = body::outline(candidate, "plain").function;
            parts.layout.wrap(body, "plain", Saved::All)
        }
    };
    // The loop's markers are not on the way through the dispatch, so the variable would have no life there.
    for variable in candidate.inputs.iter().filter(|it| it.is(Opcode::Alloca)) {
        let markers = Vec::from_iter(
            variable
                .users()
                .into_iter()
                .filter(|&it| kind(it) == Kind::Hint && it.operand(0) == *variable),
        );
        let is_life = |it: &Value| {
            it.intrinsic()
                .is_some_and(|it| it.starts_with("llvm.lifetime"))
        };
        if markers
            .iter()
            .any(|it| is_life(it) && candidate.nest.contains(*it))
        {
            markers.into_iter().filter(is_life).for_each(Value::erase);
        }
    }
    let gate = emit::word(module)
        .array(size_of::<Gate>() as u64 / 8)
        .zero();
    let gate = module
        .add_global(
            &format!("{}{GATE}", function.name()),
            gate,
            Linkage::Internal,
        )
        .value();
    gate.set_alignment(8);
    let entry = entry(candidate, parts, describe(candidate, parts, gate), plain);
    function.remove_attribute("memory");
    function.remove_attribute("nosync");

    let preheader = candidate.preheader;
    let sequential = preheader.split_at(preheader.terminator());
    let [counting, speculative] = [(); 2].map(|()| emit::at_end(function.add_block()));
    preheader.terminator().erase();
    let builder = emit::at_end(preheader).at(candidate.nest.location());
    let trips = candidate.trips.unwrap_or(builder.word(1));
    let threshold = builder.get_word(gate, offset_of!(Gate, threshold));
    let is_long = builder.branch(
        builder.compare(Predicate::Uge, trips, threshold),
        counting.block(),
        sequential,
    );
    if candidate.trips.is_some() && candidate.work.is_even {
        is_long.set_unlikely();
    }
    let budget = counting.get_word(gate, offset_of!(Gate, budget));
    let left = counting.subtract(budget, trips);
    for access in [
        threshold,
        budget,
        counting.set(gate, offset_of!(Gate, budget), left),
    ] {
        access.set_unordered();
    }
    let is_due = counting.compare(Predicate::Slt, left, counting.word(0));
    counting
        .branch(is_due, speculative.block(), sequential)
        .set_unlikely();
    call_entry(&speculative, candidate, entry, sequential);
    vec![sequential, counting.block(), speculative.block()]
}

fn call_entry<'m>(
    builder: &Builder<'m>,
    candidate: &Candidate<'m>,
    entry: Function<'m>,
    preheader: Block<'m>,
) {
    let module = builder.module();
    let caller = builder.call(
        module.intrinsic("llvm.returnaddress", &[]),
        &[module.int(32).zero()],
    );
    let state = candidate
        .carried
        .phis
        .iter()
        .map(|it| incoming_from(it.0, preheader));
    let first = [candidate.trips.unwrap_or(builder.word(0)), caller];
    let given = first
        .into_iter()
        .chain(state)
        .chain(candidate.inputs.iter().copied());
    let returned = builder.call(entry, &Vec::from_iter(given.filter(|it| !it.is_constant())));
    for (index, phi) in (1..).zip(candidate.results()) {
        phi.add_incoming(builder.extract(returned, index), builder.block());
    }
    let cases = Vec::from_iter(
        (1..)
            .zip(&candidate.exits)
            .map(|(number, &exit)| (builder.word(number), exit)),
    );
    match cases.split_first() {
        Some((first, others)) => builder.switch(builder.extract(returned, 0), first.1, others),
        None => builder.unreachable(),
    };
}

/// Takes what [`call_entry`] gives, less the constants, and returns the exit's number and the results. It keeps
/// the caller's registers where it can, so that the sequential loop's code need not allow for it.
fn entry<'m>(
    candidate: &Candidate<'m>,
    parts: &Parts<'m>,
    region: Value<'m>,
    plain: Function<'m>,
) -> Function<'m> {
    let (module, layout, results) = (
        candidate.function().module(),
        &parts.layout,
        candidate.results(),
    );
    let word = emit::word(module);
    let state = candidate
        .carried
        .phis
        .iter()
        .map(|it| incoming_from(it.0, candidate.preheader));
    let first = [Some(candidate.trips.unwrap_or(word.zero())), None];
    let given = Vec::from_iter(
        first
            .into_iter()
            .chain(state.chain(candidate.inputs.iter().copied()).map(Some)),
    );
    let constant = |it: &Option<Value<'m>>| it.filter(|it| it.is_constant());
    let passed = given
        .iter()
        .filter(|it| constant(it).is_none())
        .map(|it| it.map_or(module.pointer(0), Value::ty));
    let result = module.structure(&Vec::from_iter(
        [word].into_iter().chain(results.iter().map(|it| it.ty())),
    ));
    let (function, builder) = emit::function(
        candidate.function(),
        "entry",
        result.function(&Vec::from_iter(passed)),
    );
    ["noinline", "cold", "optsize"]
        .iter()
        .for_each(|it| function.add_attribute(it));
    function.set_string_attribute(ENTRY, "");
    let may_throw = |it: Value| {
        it.is(Opcode::Invoke) || it.called().is_some() && !it.call_has_attribute("nounwind")
    };
    if !candidate.nest.instructions().any(may_throw) {
        function.add_attribute("nounwind");
        function.preserve_registers();
    }

    let mut parameters = function.parameters().into_iter();
    let given = Vec::from_iter(
        given
            .iter()
            .filter_map(|it| constant(it).or_else(|| parameters.next())),
    );
    let values = builder.alloca(word.array(layout.all_words().max(1) as u64));
    let thread_values = layout
        .thread_values
        .iter()
        .map(|it| builder.call(it.callee, &it.arguments));
    for (index, value) in given[2..].iter().copied().chain(thread_values).enumerate() {
        layout.store(&builder, values, index, value);
    }
    let arguments = [
        region,
        values,
        given[0],
        given[1],
        plain.value(),
        parts.leading.value(),
    ];
    let exit = builder.call(driver(candidate.function(), layout), &arguments);
    let returned =
        (0..results.len()).fold(builder.insert(result.poison(), exit, 0), |whole, index| {
            builder.insert(
                whole,
                layout.load(&builder, values, layout.results + index),
                index as u32 + 1,
            )
        });
    builder.ret(Some(returned));
    function
}

/// Runs an instance as the runtime directs. A module's regions share it.
fn driver<'m>(model: Function<'m>, layout: &Layout<'m>) -> Function<'m> {
    const NAME: &str = "takt.run_instance";
    let module = model.module();
    if let Some(known) = module.function(NAME) {
        return known;
    }
    let (word, pointer) = (emit::word(module), module.pointer(0));
    let (function, start) = emit::function(
        model,
        "",
        word.function(&[pointer, pointer, word, pointer, pointer, pointer]),
    );
    function.value().set_name(NAME);
    ["target-cpu", "target-features"]
        .iter()
        .for_each(|it| function.remove_string_attribute(it));
    ["noinline", "optsize"]
        .iter()
        .for_each(|it| function.add_attribute(it));
    let [region, values, trips, caller, plain, leading] = function.parameters()[..] else {
        unreachable!("it has six")
    };
    let [frame, context] = [size_of::<Frame>(), offset_of!(Context, windows)]
        .map(|it| start.alloca(word.array(it as u64 / 8)));
    let fields = [
        (offset_of!(Frame, region), region),
        (offset_of!(Frame, values), values),
        (offset_of!(Frame, trips), trips),
        (offset_of!(Frame, caller), caller),
        (offset_of!(Frame, context), context),
    ];
    fields
        .into_iter()
        .for_each(|(offset, value)| _ = start.set(frame, offset, value));
    let [run, step, end] = [(); 3].map(|()| emit::at_end(function.add_block()));
    let count = run.phi(word);
    for (builder, name) in [(&start, "takt_enter"), (&step, "takt_step")] {
        count.add_incoming(
            builder.call(emit::runtime(module, name, word, &[pointer]), &[frame]),
            builder.block(),
        );
        builder.jump(run.block());
    }
    let is_leading = run.compare(
        Predicate::Ne,
        run.get_word(frame, offset_of!(Frame, is_leading)),
        run.word(0),
    );
    let code = run.call_as(
        layout.version_type(),
        run.select(is_leading, leading, plain),
        &[values, count, context],
    );
    run.branch(
        run.compare(Predicate::Eq, code, run.word(0)),
        step.block(),
        end.block(),
    );
    let leave = emit::runtime(module, "takt_leave", module.void(), &[pointer, word]);
    end.call(
        leave,
        &[frame, end.binary(Opcode::LShr, code, end.word(EXIT_BITS))],
    );
    end.ret(Some(end.binary(
        Opcode::And,
        code,
        end.word((1 << EXIT_BITS) - 1),
    )));
    function
}

fn describe<'m>(candidate: &Candidate<'m>, parts: &Parts<'m>, gate: Value<'m>) -> Value<'m> {
    let (function, module) = (candidate.function(), candidate.function().module());
    let (builder, Parts { layout, sets, .. }) =
        (Builder::before(candidate.preheader.terminator()), parts);
    let constant = |role: &str, fields: &[Value<'m>]| {
        module
            .add_constant(&format!("{}.takt.{role}", function.name()), fields)
            .value()
    };
    let conflicts = constant(
        "conflicts",
        &Vec::from_iter(sets.conflicts.iter().map(|&it| builder.word(it))),
    );
    let optional = |it: Option<Function<'m>>| it.map_or(builder.word(0), Function::value);
    let fields = [
        (offset_of!(Region, format), builder.word(FORMAT)),
        (offset_of!(Region, gate), gate),
        (offset_of!(Region, place), builder.string(&place(candidate))),
        (
            offset_of!(Region, state_words),
            builder.word(layout.state_words() as u64),
        ),
        (
            offset_of!(Region, value_words),
            builder.word(layout.value_words() as u64),
        ),
        (
            offset_of!(Region, guessed),
            builder.word(layout.guessed_words()),
        ),
        (
            offset_of!(Region, instructions),
            builder.word(if candidate.work.is_even {
                candidate.work.cost
            } else {
                0
            }),
        ),
        (
            offset_of!(Region, is_recursive),
            builder.word(candidate.is_recursive.into()),
        ),
        (
            offset_of!(Region, groups),
            builder.word(sets.conflicts.len() as u64),
        ),
        (offset_of!(Region, conflicts), conflicts),
        (offset_of!(Region, ranged), builder.word(sets.ranged)),
        (
            offset_of!(Region, appended),
            builder.word(parts.fast.as_ref().map_or(0, |it| it.appended)),
        ),
        (offset_of!(Region, reduced), builder.word(sets.reduced)),
        (offset_of!(Region, written), builder.word(sets.written)),
        (offset_of!(Region, listed), builder.word(parts.listed)),
        (
            offset_of!(Region, fast),
            optional(parts.fast.as_ref().map(|it| it.function)),
        ),
        (offset_of!(Region, careful), optional(parts.careful)),
        (offset_of!(Region, scout), parts.scout.value()),
        (offset_of!(Region, merge), parts.merge.value()),
        (offset_of!(Region, deferred), builder.word(sets.deferred)),
        (offset_of!(Region, trace), optional(parts.trace)),
        (
            offset_of!(Region, in_place),
            optional(parts.stripes.map(|_| parts.leading)),
        ),
        (
            offset_of!(Region, find_stripes),
            optional(parts.stripes.map(|it| it.0)),
        ),
        (
            offset_of!(Region, stripes),
            builder.word(parts.stripes.map_or(0, |it| it.1) as u64),
        ),
    ];
    assert!(
        fields
            .iter()
            .map(|it| it.0)
            .eq((0..size_of::<Region>()).step_by(8))
    );
    constant("region", &fields.map(|it| it.1))
}

/// The runtime has room for 2 KB of it, in which a character may take six.
fn place(candidate: &Candidate) -> String {
    const LONGEST: usize = 150;
    let quote = |text: &str| serde_json::Value::from(String::from_iter(text.chars().take(LONGEST)));
    let location = candidate.nest.location();
    let file = location.map(|it| it.file()).unwrap_or_default();
    format!(
        r#""function": {}, "file": {}, "line": {}, "depth": {}"#,
        quote(&candidate.function().qualified_name()),
        quote(file.rsplit('/').next().unwrap_or_default()),
        location.map_or(0, |it| it.line()),
        candidate.nest.depth,
    )
}

/// Leaves only the sequential versions. Under LTO, a promise may call a function that has regions already.
pub fn remove(function: Function) {
    let is_at_gate = |it: &Value| {
        let address = it
            .address_operand()
            .map(|operand| it.operand(operand).underlying_object());
        address.is_some_and(|it| it.as_global().is_some() && it.name().contains(GATE))
    };
    for access in function.instructions().into_iter().filter(is_at_gate) {
        match access.is(Opcode::Load) {
            true => access.replace_with(access.ty().all_ones()),
            false => access.erase(),
        }
    }
    let is_entry = |it: &Value| {
        it.callee()
            .is_some_and(|it| it.string_attribute(ENTRY).is_some())
    };
    for block in function.blocks() {
        block
            .instructions()
            .into_iter()
            .find(is_entry)
            .inspect(|it| it.end_block_here());
    }
}
