//! Where LLVM calls the plugin. No panic gets past these functions.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Once, OnceLock};

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::ir::{Function, Module, TargetMachine};
use super::machine;
use super::text::Text;

/// The places in LLVM's pipelines at which the plugin is given the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// Ahead of all optimisation of a source file, at every level.
    Start,
    /// Ahead of the optimisation of the merged module in full LTO.
    LinkStart,
    /// After inlining and ahead of vectorisation, at every level.
    OptimizerEarly,
    /// After the optimisation of a source file or of a ThinLTO module, at every level.
    OptimizerLast,
    /// Ahead of all code generation, in every host.
    CodeGeneration,
    /// Where `opt -passes` names a pass.
    Named,
}

/// What a pass on IR is told besides the module.
#[derive(Clone, Copy)]
pub struct Context<'m> {
    /// The output is bitcode for LTO, so callees may yet come from other files.
    pub link_follows: bool,
    /// Present in code generation, and under `opt` if the module names its target.
    pub machine: Option<TargetMachine<'m>>,
}

/// A place among the back end's passes, which go by their names for `llc -stop-after`.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    /// Only for a target-independent pass that the back end adds once, by its identifier.
    Before(&'static str),
    /// Only for a pass that the back end adds once.
    After(&'static str),
}

/// What the plugin does when it is called.
pub struct Hooks {
    /// Runs once, before the command line is parsed.
    pub load: fn(),
    pub is_pass_name: fn(&str) -> bool,
    /// The name is empty except at [`Stage::Named`].
    pub run_on_module: for<'m> fn(Stage, &str, Module<'m>, Context<'m>),
    /// Runs before the back end chooses its passes, for a target triple.
    pub configure_back_end: fn(&str),
    /// The named places at which to call `run_on_machine_function`, for a target triple.
    pub machine_points: fn(&str) -> Vec<(String, Anchor)>,
    /// Takes an index into what `machine_points` gave.
    pub run_on_machine_function: for<'f> fn(usize, machine::Function<'f>, TargetMachine<'f>),
    /// Whether one of the back end's optional passes may run on a function. For one with the
    /// attribute `takt-skip`, it is asked of the optimiser's passes too.
    pub allows_pass: fn(&str, Function) -> bool,
    /// Whether an optional pass, by its class name, may run on a file that is compiled for LTO.
    pub allows_before_link: fn(&str) -> bool,
    /// LLVM's passes that follow [`Stage::LinkStart`] when optimising, as for `opt -passes`.
    pub at_link_start: &'static str,
    /// Whether `generate_code` takes the place of the host's optional passes and of its back end.
    pub takes_over: fn() -> bool,
    /// Gives the content of the output file, or reports why there is none.
    pub generate_code: fn(Module) -> Option<String>,
}

type BeforeCodeGeneration =
    unsafe extern "C" fn(*mut c_void, *mut c_void, i32, *mut c_void) -> bool;

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_passes: unsafe extern "C" fn(*mut c_void),
    before_code_generation: BeforeCodeGeneration,
}

#[repr(C)]
struct Invocation<'a> {
    stage: Stage,
    name: Text<'a>,
    module: LLVMModuleRef,
    machine: LLVMTargetMachineRef,
    link_follows: bool,
}

/// Null, or a message that is never freed, since the host exits with it.
type Panic = *const c_char;

#[repr(C)]
struct Callbacks {
    run_on_module: unsafe extern "C" fn(Invocation) -> Panic,
    is_pass_name: extern "C" fn(Text, &mut bool) -> Panic,
    place_machine_passes: unsafe extern "C" fn(Text, *mut c_void) -> Panic,
    run_on_machine_function:
        unsafe extern "C" fn(u32, machine::RawFunction, LLVMTargetMachineRef) -> Panic,
    allows_pass: unsafe extern "C" fn(Text, LLVMValueRef, &mut bool) -> Panic,
    allows_before_link: extern "C" fn(Text, &mut bool) -> Panic,
    allows_optimisation: extern "C" fn(&mut bool) -> Panic,
    generate_code: unsafe extern "C" fn(LLVMModuleRef, *mut c_void, &mut bool) -> Panic,
    at_link_start: Text<'static>,
}

unsafe extern "C" {
    fn takt_install(callbacks: Callbacks);
    fn takt_register_passes(builder: *mut c_void);
    fn takt_generate_code(
        module: *mut c_void,
        machine: *mut c_void,
        file_type: i32,
        out: *mut c_void,
    ) -> bool;
    fn takt_write(out: *mut c_void, bytes: Text);
    fn takt_place_machine_point(
        config: *mut c_void,
        point: u32,
        name: Text,
        anchor: Text,
        before: bool,
    ) -> bool;
    fn takt_has_errors(module: LLVMModuleRef) -> bool;
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Connects the hooks to LLVM, however often the host asks for the plugin.
pub fn install(hooks: Hooks) -> PluginInfo {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string())));
        let hooks = HOOKS.get_or_init(|| hooks);
        (hooks.load)();
        let callbacks = Callbacks {
            run_on_module,
            is_pass_name,
            place_machine_passes,
            run_on_machine_function,
            allows_pass,
            allows_before_link,
            allows_optimisation,
            generate_code,
            at_link_start: hooks.at_link_start.into(),
        };
        unsafe { takt_install(callbacks) };
    });
    PluginInfo {
        api_version: 2,
        name: c"takt".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register_passes: takt_register_passes,
        before_code_generation: takt_generate_code,
    }
}

/// Whether any error has been reported while compiling this module.
pub fn has_errors(module: Module) -> bool {
    unsafe { takt_has_errors(module.raw()) }
}

fn guarded(work: impl FnOnce(&Hooks)) -> Panic {
    let run = || work(HOOKS.get().expect("the hooks are installed first"));
    if panic::catch_unwind(AssertUnwindSafe(run)).is_ok() {
        return std::ptr::null();
    }
    let cause = LAST_PANIC.take().replace(['\n', '\0'], " ");
    let message = format!(
        "this is a bug in Takt; please report it with the source and the command line: {cause}"
    );
    CString::new(message).unwrap_or_default().into_raw()
}

unsafe extern "C" fn run_on_module(call: Invocation) -> Panic {
    let (module, machine) = unsafe {
        (
            Module::wrap(call.module),
            TargetMachine::wrap_nullable(call.machine),
        )
    };
    let context = Context {
        link_follows: call.link_follows,
        machine,
    };
    guarded(|hooks| (hooks.run_on_module)(call.stage, &call.name.lossy(), module, context))
}

extern "C" fn is_pass_name(name: Text, answer: &mut bool) -> Panic {
    guarded(|hooks| *answer = (hooks.is_pass_name)(&name.lossy()))
}

unsafe extern "C" fn place_machine_passes(triple: Text, config: *mut c_void) -> Panic {
    guarded(|hooks| {
        (hooks.configure_back_end)(&triple.lossy());
        for (point, (name, anchor)) in (0..).zip((hooks.machine_points)(&triple.lossy())) {
            let (Anchor::Before(pass) | Anchor::After(pass)) = anchor;
            let before = matches!(anchor, Anchor::Before(_));
            let placed = unsafe {
                takt_place_machine_point(config, point, name.as_str().into(), pass.into(), before)
            };
            assert!(placed, "LLVM has no pass named {pass}");
        }
    })
}

unsafe extern "C" fn run_on_machine_function(
    point: u32,
    function: machine::RawFunction,
    machine: LLVMTargetMachineRef,
) -> Panic {
    let (session, machine) = unsafe {
        (
            machine::Session::new(function),
            TargetMachine::wrap(machine),
        )
    };
    guarded(|hooks| (hooks.run_on_machine_function)(point as usize, session.function(), machine))
}

unsafe extern "C" fn allows_pass(pass: Text, function: LLVMValueRef, answer: &mut bool) -> Panic {
    let function = unsafe { Function::wrap(function) };
    guarded(|hooks| *answer = (hooks.allows_pass)(pass.name(), function))
}

extern "C" fn allows_before_link(pass: Text, answer: &mut bool) -> Panic {
    guarded(|hooks| *answer = (hooks.allows_before_link)(pass.name()))
}

extern "C" fn allows_optimisation(answer: &mut bool) -> Panic {
    guarded(|hooks| *answer = !(hooks.takes_over)())
}

unsafe extern "C" fn generate_code(
    module: LLVMModuleRef,
    out: *mut c_void,
    is_done: &mut bool,
) -> Panic {
    let module = unsafe { Module::wrap(module) };
    guarded(|hooks| {
        *is_done = (hooks.takes_over)();
        if *is_done && let Some(code) = (hooks.generate_code)(module) {
            unsafe { takt_write(out, code.as_str().into()) }
        }
    })
}
