//! Compiling a few functions of a module into an object file of their own.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::{Function, Location, Module, TargetMachine};

unsafe extern "C" {
    fn takt_extract(module: LLVMModuleRef, kept: *const Function, count: usize) -> LLVMModuleRef;
    fn takt_compile(
        module: LLVMModuleRef,
        like: LLVMTargetMachineRef,
        failed: &mut bool,
        line: &mut u32,
    ) -> LLVMMemoryBufferRef;
}

impl<'m> TargetMachine<'m> {
    /// With the back end's optimisations, whatever the level. Every symbol keeps its name and becomes
    /// global. `prepare` may change the copy of the module. An error is not reported, but returned.
    pub fn compile_apart(
        self,
        functions: &[Function<'m>],
        prepare: impl FnOnce(Module),
    ) -> Result<Vec<u8>, (Option<Location<'m>>, String)> {
        let (mut failed, mut line) = (false, 0);
        let bytes = unsafe {
            let part = takt_extract(
                functions[0].module().raw(),
                functions.as_ptr(),
                functions.len(),
            );
            prepare(Module::wrap(part));
            let buffer = takt_compile(part, self.raw(), &mut failed, &mut line);
            let bytes = std::slice::from_raw_parts(
                LLVMGetBufferStart(buffer).cast::<u8>(),
                LLVMGetBufferSize(buffer),
            )
            .to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            LLVMDisposeModule(part);
            bytes
        };
        if !failed {
            return Ok(bytes);
        }
        let text = String::from_utf8_lossy(&bytes);
        let (file, message) = text.split_once('\0').unwrap_or(("", &text));
        Err((
            functions[0].location_at(file, line).filter(|_| line > 0),
            message.to_owned(),
        ))
    }
}
