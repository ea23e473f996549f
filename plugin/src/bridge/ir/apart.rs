//! Compiling a few functions of a module into an object file of their own.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::{Function, Module, TargetMachine};

unsafe extern "C" {
    fn takt_extract(module: LLVMModuleRef, kept: *const Function, count: usize) -> LLVMModuleRef;
    fn takt_compile(
        module: LLVMModuleRef,
        like: LLVMTargetMachineRef,
        failed: &mut bool,
    ) -> LLVMMemoryBufferRef;
}

impl<'m> TargetMachine<'m> {
    /// With the back end's optimisations, whatever the level. Every symbol keeps its name and becomes
    /// global. `prepare` may change the copy of the module. An error is not reported, but returned.
    pub fn compile_apart(
        self,
        functions: &[Function<'m>],
        prepare: impl FnOnce(Module),
    ) -> Result<Vec<u8>, String> {
        let mut failed = false;
        let bytes = unsafe {
            let part = takt_extract(
                functions[0].module().raw(),
                functions.as_ptr(),
                functions.len(),
            );
            prepare(Module::wrap(part));
            let buffer = takt_compile(part, self.raw(), &mut failed);
            let bytes = std::slice::from_raw_parts(
                LLVMGetBufferStart(buffer).cast::<u8>(),
                LLVMGetBufferSize(buffer),
            )
            .to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            LLVMDisposeModule(part);
            bytes
        };
        if failed {
            Err(String::from_utf8_lossy(&bytes).into_owned())
        } else {
            Ok(bytes)
        }
    }
}
