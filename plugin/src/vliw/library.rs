//! The target's C library, which is `runtime/vliw` as bitcode.

use super::definitions;
use crate::bridge::ir::{Builder, Module, Type, Value};

static BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vliw.bc"));

/// Declarations that stand for operations of the machine.
pub const PUTC: &str = "__vliw_putc";
pub const EXIT: &str = "__vliw_exit";

/// Each call of these gives memory that nothing else refers to. They are never inlined.
pub const ALLOCATORS: [&str; 2] = ["__vliw_allocate", "__vliw_push"];

/// Defines what the module declares and the library has.
pub fn link(module: Module) {
    assert!(module.import(BITCODE), "LLVM cannot link Takt's library");
    for function in definitions(module) {
        // These would keep LLVM from inlining across files, or let it call what is not linked.
        for key in ["target-cpu", "target-features", "tune-cpu"] {
            function.remove_string_attribute(key);
        }
        function.set_string_attribute("no-builtins", "");
    }
    for call in module
        .function(PUTC)
        .map(|it| it.value().users())
        .unwrap_or_default()
    {
        call.set_call_effects_hidden();
    }
}

/// Calls a routine whose name starts with `__vliw_`. The next [`link`] defines it.
pub fn call<'m>(
    builder: &Builder<'m>,
    routine: &str,
    result: Type<'m>,
    arguments: &[Value<'m>],
) -> Value<'m> {
    let ty = result.function(&Vec::from_iter(arguments.iter().map(|it| it.ty())));
    builder.call(
        builder.module().declare(&format!("__vliw_{routine}"), ty),
        arguments,
    )
}
