//! The back end that a module is compiled for, and LLVM's own passes.

use std::ffi::c_char;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::target_machine::{
    LLVMGetTargetMachineCPU, LLVMGetTargetMachineFeatureString, LLVMTargetMachineRef,
};
use llvm_sys::transforms::pass_builder::*;

use super::{Function, Module, c_string, ffi, handle, take_message};

handle!(TargetMachine, LLVMTargetMachineRef);

impl<'m> TargetMachine<'m> {
    /// Whether `function` is compiled with a subtarget feature, by LLVM's name for it.
    pub fn has_feature(self, function: Function<'m>, feature: &str) -> bool {
        unsafe { ffi::takt_has_feature(self.0, function.raw(), c_string(feature).as_ptr()) }
    }

    /// Whether it is for a level above `-O0`.
    pub fn optimises(self) -> bool {
        unsafe { ffi::takt_optimises(self.0) }
    }

    /// The name that `-mcpu` or `-mmcu` gave.
    pub fn processor(self) -> String {
        unsafe { take_message(LLVMGetTargetMachineCPU(self.0)) }
    }

    /// The subtarget features of a function that states none.
    pub fn features(self) -> String {
        unsafe { take_message(LLVMGetTargetMachineFeatureString(self.0)) }
    }

    /// Runs function passes, written as for `opt -passes`.
    pub fn run_passes(self, function: Function<'m>, passes: &str) {
        function.run_passes_for(self.0, passes);
    }
}

impl Function<'_> {
    /// As [`TargetMachine::run_passes`], with the costs of no particular target.
    pub fn run_passes(self, passes: &str) {
        self.run_passes_for(std::ptr::null_mut(), passes);
    }

    fn run_passes_for(self, machine: LLVMTargetMachineRef, passes: &str) {
        run(passes, |passes, options| unsafe {
            LLVMRunPassesOnFunction(self.raw(), passes, machine, options)
        });
    }
}

impl Module<'_> {
    /// Runs module passes, written as for `opt -passes`, with the costs of no particular target.
    pub fn run_passes(self, passes: &str) {
        run(passes, |passes, options| unsafe {
            LLVMRunPasses(self.raw(), passes, std::ptr::null_mut(), options)
        });
    }
}

fn run(passes: &str, start: impl FnOnce(*const c_char, LLVMPassBuilderOptionsRef) -> LLVMErrorRef) {
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = start(c_string(passes).as_ptr(), options);
        LLVMDisposePassBuilderOptions(options);
        if !error.is_null() {
            let raw = LLVMGetErrorMessage(error);
            let message = std::ffi::CStr::from_ptr(raw).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(raw);
            panic!("LLVM rejects the pipeline `{passes}`: {message}");
        }
    }
}
