//! What a recipe needs of the IR: hints on loops and branches, and the module as a whole.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Block, Module, Value, take_message, text};
use crate::bridge::text::Text;

unsafe extern "C" {
    fn takt_set_unrolling(header: LLVMBasicBlockRef, property: Text, count: u32);
    fn takt_set_weights(branch: LLVMValueRef, if_true: u32, if_false: u32);
    fn takt_report_in_module(module: LLVMModuleRef, message: Text);
}

impl Block<'_> {
    /// Gives the loop that this block heads one `llvm.loop.unroll.` property in the place of any others.
    pub fn set_unrolling(self, property: &str, count: Option<u32>) {
        unsafe { takt_set_unrolling(self.raw(), property.into(), count.unwrap_or(0)) }
    }
}

impl Value<'_> {
    pub fn set_weights(self, if_true: u32, if_false: u32) {
        assert!(self.condition().is_some());
        unsafe { takt_set_weights(self.raw(), if_true, if_false) }
    }
}

impl Module<'_> {
    pub fn source_file(self) -> String {
        unsafe { text(|length| LLVMGetSourceFileName(self.raw(), length)) }
    }

    pub fn to_text(self) -> String {
        unsafe { take_message(LLVMPrintModuleToString(self.raw())) }
    }

    /// Fails the compilation, for a cause that lies in no function.
    pub fn report_error(self, message: &str) {
        unsafe { takt_report_in_module(self.raw(), message.into()) }
    }
}
