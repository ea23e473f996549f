//! Every pass of the plugin, in the order in which they run.

use crate::bridge::clang;
use crate::bridge::ir::{Module, TargetMachine};
use crate::bridge::machine::Function;
use crate::bridge::passes::{self, Anchor, Context, Hooks, Stage};
use crate::error::Error;
use crate::single_path::before_link;
use crate::target::is_avr;
use crate::{avr, facts, machine, options, recipe, single_path, speculation, timed, vliw};

/// The passes on IR. `opt -passes=NAME` runs one alone.
const MODULE_PASSES: &[(Stage, &str, ModulePass)] = &[
    (Stage::Start, "takt-avr-gcc", avr::gcc::import),
    (
        Stage::Start,
        "takt-avr-align",
        avr::fixes::alignment::align_locals,
    ),
    (Stage::Start, "takt-serve", recipe::serve::run),
    (Stage::Start, "takt-import", import),
    (Stage::Start, "takt-apply-recipe", recipe::apply),
    (
        Stage::Start,
        "takt-record-declarations",
        machine::marks::record_declarations,
    ),
    (Stage::Start, "takt-shield", single_path::shield::run),
    (
        Stage::Start,
        "takt-forbid-tables",
        before_link::forbid_tables,
    ),
    (
        Stage::OptimizerLast,
        "takt-allow-tables",
        before_link::allow_tables,
    ),
    (
        Stage::Start,
        "takt-avr-prepare",
        avr::optimiser::preparation::prepare,
    ),
    (Stage::Start, "takt-avr-vectors", avr::fixes::forbid_vectors),
    (Stage::Start, "takt-avr-fix", avr::fixed::spread),
    (Stage::OptimizerEarly, "takt-speculate", speculation::run),
    (Stage::LinkStart, "takt-import-linked", import),
    (
        Stage::LinkStart,
        "takt-avr-vectors-linked",
        avr::fixes::forbid_vectors,
    ),
    (
        Stage::LinkStart,
        "takt-shield-linked",
        single_path::shield::run,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-fix-all",
        avr::fixed::spread,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-fix-special",
        avr::fixed::refuse_special,
    ),
    (
        Stage::CodeGeneration,
        "takt-recipe-phases",
        recipe::run_phases,
    ),
    (Stage::CodeGeneration, "takt-avr-gcc-lower", avr::gcc::lower),
    (Stage::CodeGeneration, "takt-single-path", single_path::run),
    (Stage::CodeGeneration, "takt-timed", timed::run),
    (
        Stage::CodeGeneration,
        "takt-avr-computed-goto",
        avr::fixes::computed_goto::number_labels,
    ),
    (
        Stage::CodeGeneration,
        "takt-flow-marks",
        machine::flow::lower,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-optimise",
        avr::optimiser::run,
    ),
    (
        Stage::CodeGeneration,
        "takt-constants",
        machine::flow::record_constants,
    ),
    (
        Stage::Named,
        "takt-select-predicates",
        machine::select_all_predicates,
    ),
    (
        Stage::CodeGeneration,
        "takt-prepare-back-end",
        machine::prepare,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-dynamic-stack",
        avr::fixes::dynamic_stack::pad_allocations,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-library",
        avr::gcc::library::expand_calls,
    ),
    (
        Stage::CodeGeneration,
        "takt-avr-flash-addresses",
        avr::fixes::flash_addresses::keep_whole,
    ),
];

/// The passes on machine IR. Each is called for every function on every target.
const MACHINE_PASSES: &[(Point, &str, MachinePass)] = &[
    (
        Point::Selected,
        "takt-avr-stack-arguments",
        avr::fixes::stack_arguments::repair,
    ),
    (
        Point::Selected,
        "takt-avr-carries",
        avr::fixes::carries::repair,
    ),
    (
        Point::Selected,
        "takt-avr-library-names",
        avr::gcc::library::rename_calls,
    ),
    (
        Point::Selected,
        "takt-avr-clobbers",
        avr::optimiser::clobbers::tell,
    ),
    (
        Point::Selected,
        "takt-avr-even-pairs",
        avr::gcc::keep_pairs_even,
    ),
    (
        Point::Selected,
        "takt-avr-prologues",
        avr::gcc::prologues::omit,
    ),
    (
        Point::Selected,
        "takt-avr-selects",
        avr::finishing::replace_selects,
    ),
    (
        Point::Selected,
        "takt-timed-accesses",
        timed::labels::return_to_accesses,
    ),
    (Point::Selected, "takt-selects", machine::selects::expand),
    (
        Point::Selected,
        "takt-guard-selected",
        machine::guard::check_selected,
    ),
    (
        Point::Finalized,
        "takt-guard-finalized",
        machine::guard::check_finalized,
    ),
    (
        Point::BeforeAllocation,
        "takt-avr-fixed-pointers",
        avr::fixed::check_pointers,
    ),
    (
        Point::BeforeAllocation,
        "takt-avr-fixed-clobbers",
        avr::fixed::ignore_clobbers,
    ),
    (
        Point::BeforeAllocation,
        "takt-avr-reserve",
        avr::reserve::hold,
    ),
    (
        Point::Coalesced,
        "takt-avr-pointer-stores",
        avr::fixes::pointer_stores::free_values,
    ),
    (
        Point::Expanded,
        "takt-avr-frame-pointer",
        avr::gcc::check_frame_pointer,
    ),
    (Point::Expanded, "takt-avr-release", avr::reserve::release),
    (
        Point::Expanded,
        "takt-avr-fixed-saves",
        avr::fixed::drop_saves,
    ),
    (
        Point::Expanded,
        "takt-avr-far-arguments",
        avr::fixes::stack_arguments::reach_far_bytes,
    ),
    (
        Point::Expanded,
        "takt-avr-finish",
        avr::finishing::expand_and_optimise,
    ),
    (
        Point::Expanded,
        "takt-avr-extensions",
        avr::gcc::prologues::keep_extensions,
    ),
    (
        Point::Expanded,
        "takt-avr-return-address",
        avr::gcc::place_return_addresses,
    ),
    (
        Point::Expanded,
        "takt-timed-marks",
        timed::labels::define_marks,
    ),
    (
        Point::Expanded,
        "takt-separate-marks",
        machine::marks::separate,
    ),
    (
        Point::Last,
        "takt-avr-ordinary",
        avr::finishing::optimise_ordinary,
    ),
    (Point::Last, "takt-avr-fixed-check", avr::fixed::check),
    (
        Point::Last,
        "takt-avr-short-branches",
        avr::finishing::shorten_branches,
    ),
    (
        Point::Last,
        "takt-avr-naked",
        avr::gcc::prologues::fall_through,
    ),
    (Point::Last, "takt-avr-pad", avr::finishing::pad_branches),
    (
        Point::Last,
        "takt-timed-labels",
        timed::labels::describe_instructions,
    ),
    (Point::Last, "takt-record", machine::marks::emit_record),
    (Point::Last, "takt-flow-record", machine::flow::emit_record),
];

/// A pass may also report errors itself, to give several at once.
type ModulePass = for<'m> fn(Module<'m>, Context<'m>) -> Result<(), Error<'m>>;
type MachinePass = for<'f> fn(Function<'f>, TargetMachine<'f>) -> Result<(), Error<'f>>;

/// The places in the back end at which machine passes run, at every optimisation level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Point {
    /// Instructions are selected, in SSA form. Pseudos that expand into branches are still whole.
    Selected,
    /// Those pseudos are expanded.
    Finalized,
    /// Phis are gone, and registers are about to be allocated.
    BeforeAllocation,
    /// Copies are coalesced. Only AVR has this point.
    Coalesced,
    /// Registers are allocated, the frame is laid out, pseudos are expanded and blocks are placed.
    /// Branches are not yet relaxed, so code may still grow.
    Expanded,
    /// Nothing changes after this.
    Last,
}

impl Point {
    const ALL: [Self; 6] = [
        Self::Selected,
        Self::Finalized,
        Self::BeforeAllocation,
        Self::Expanded,
        Self::Last,
        Self::Coalesced,
    ];

    fn anchor(self, triple: &str) -> Anchor {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| triple.starts_with(prefix));
        match self {
            Self::Selected => Anchor::Before("finalize-isel"),
            Self::Finalized => Anchor::After("finalize-isel"),
            Self::BeforeAllocation => Anchor::After("twoaddressinstruction"),
            Self::Coalesced => Anchor::After("register-coalescer"),
            Self::Expanded => Anchor::After("patchable-function"),
            Self::Last if is(&["aarch64", "arm64", "riscv", "x86_64"]) => {
                Anchor::After("unpack-mi-bundles")
            }
            Self::Last if is(&["thumb", "arm"]) => Anchor::After("arm-low-overhead-loops"),
            Self::Last => Anchor::After("funclet-layout"),
        }
    }
}

pub const HOOKS: Hooks = Hooks {
    load: || {
        options::register();
        clang::install_front_end();
    },
    is_pass_name: |name| MODULE_PASSES.iter().any(|&(_, known, _)| known == name),
    run_on_module,
    configure_back_end: avr::fixes::choose_register_allocator,
    machine_points: |triple| {
        let points = Point::ALL.into_iter();
        points
            .take_while(|&point| point != Point::Coalesced || is_avr(triple))
            .map(|point| (format!("{point:?}"), point.anchor(triple)))
            .collect()
    },
    run_on_machine_function,
    allows_pass: |pass, function| {
        machine::allows_pass(pass, function) && recipe::allows_pass(pass, function)
    },
    allows_before_link: before_link::allows_pass,
    at_link_start: before_link::CATCH_UP,
    takes_over: options::targets_vliw,
    generate_code: vliw::generate,
};

fn import<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    facts::import(module, &options::single_path(), context.link_follows)
}

fn run_on_module<'m>(stage: Stage, requested: &str, module: Module<'m>, context: Context<'m>) {
    // That target has a pipeline of its own.
    if options::targets_vliw() {
        return;
    }
    for &(at, name, pass) in MODULE_PASSES {
        let is_due = match stage {
            Stage::Named => name == requested,
            _ => at == stage,
        };
        if is_due
            && !passes::has_errors(module)
            && let Err(error) = pass(module, context)
        {
            error.report();
        }
    }
    // The host goes on after an error, though it will keep no output. What a failed pass left
    // behind must not reach LLVM's passes.
    if passes::has_errors(module) {
        for function in module.functions() {
            if function.has_body() {
                function.clear();
                machine::withdraw(function);
            }
        }
    }
}

fn run_on_machine_function<'f>(point: usize, function: Function<'f>, machine: TargetMachine<'f>) {
    for &(at, name, pass) in MACHINE_PASSES {
        // After an error, such as too few registers, the code may be invalid.
        if at != Point::ALL[point]
            || timed::is_apart(function.ir()) && passes::has_errors(function.ir().module())
        {
            continue;
        }
        if let Err(error) = pass(function, machine) {
            error.report();
        }
        if options::dump() && (machine::is_linear(function.ir()) || timed::is_apart(function.ir()))
        {
            eprintln!("# After {name}\n{function}");
        }
    }
}
