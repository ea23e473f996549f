//! Handles to LLVM IR.
//!
//! A handle is a copyable pointer that lives no longer than its module, `'m`. As in LLVM itself, a
//! handle to something that was erased must not be used again, and running passes over a function
//! may erase any of its blocks and instructions.

mod apart;
mod assembly;
mod block;
mod builder;
mod ffi;
mod function;
mod hints;
mod import;
mod instruction;
mod location;
mod lowering;
mod module;
mod opcode;
mod outlining;
mod target_machine;
mod types;
mod value;

pub use assembly::AssemblyArgument;
pub use block::Block;
pub use builder::Builder;
pub use function::Function;
pub use location::{Location, Severity};
pub use lowering::{Flag, Step};
pub use module::{Global, Linkage, Module};
pub use opcode::{FloatPredicate, Opcode, Predicate};
pub use outlining::Copies;
pub use target_machine::TargetMachine;
pub use types::{Type, TypeKind};
pub use value::Value;

use std::ffi::{CString, c_char};

/// Declares a handle around one of llvm-sys's pointer types.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $raw:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name<'m>($raw, std::marker::PhantomData<&'m ()>);

        #[allow(dead_code, reason = "not every handle needs every conversion")]
        impl<'m> $name<'m> {
            /// # Safety
            /// `raw` points to an object of this kind that lives for `'m`.
            pub(in crate::bridge) unsafe fn wrap(raw: $raw) -> Self {
                debug_assert!(!raw.is_null());
                Self(raw, std::marker::PhantomData)
            }

            /// # Safety
            /// As for `wrap`, unless `raw` is null.
            pub(in crate::bridge) unsafe fn wrap_nullable(raw: $raw) -> Option<Self> {
                (!raw.is_null()).then_some(Self(raw, std::marker::PhantomData))
            }

            pub(in crate::bridge) fn raw(self) -> $raw {
                self.0
            }
        }
    };
}
pub(in crate::bridge) use handle;

pub(in crate::bridge) fn c_string(text: &str) -> CString {
    CString::new(text).expect("names given to LLVM hold no zero byte")
}

/// Copies text that LLVM returns as a pointer, writing its length to the argument.
///
/// # Safety
/// `get` returns null or a pointer to that many bytes.
pub(in crate::bridge) unsafe fn text<N>(get: impl FnOnce(&mut N) -> *const c_char) -> String
where
    N: Default + TryInto<usize>,
{
    let mut length = N::default();
    let start = get(&mut length);
    match length.try_into() {
        Ok(length) if !start.is_null() => {
            let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length) };
            String::from_utf8_lossy(bytes).into_owned()
        }
        _ => String::new(),
    }
}

/// # Safety
/// `message` was allocated by LLVM for the caller to dispose of.
pub(in crate::bridge) unsafe fn take_message(message: *mut c_char) -> String {
    unsafe {
        let text = std::ffi::CStr::from_ptr(message)
            .to_string_lossy()
            .into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}
