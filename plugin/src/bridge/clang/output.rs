//! Reading and removing what the front end had clang put into the IR.

use std::ffi::c_char;

use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::bridge::ir::{Function, Module, Value, take_message, text};

unsafe extern "C" {
    fn takt_retain_annotations(module: LLVMModuleRef, entries: *const Value, count: usize);
    fn takt_erase_annotation(call: LLVMValueRef);
    fn takt_drop_tracked_lines(module: LLVMModuleRef);
    fn takt_qualified_name(function: LLVMValueRef) -> *mut c_char;
    fn takt_delete_body(function: LLVMValueRef);
}

/// An `annotate` attribute of a function.
pub struct Annotation<'m> {
    pub function: Function<'m>,
    pub text: String,
    /// Its first argument, if that is an integer.
    pub number: Option<i128>,
    /// Where the function is declared.
    pub file: String,
    pub line: u32,
}

impl<'m> Annotation<'m> {
    fn of(entry: Value<'m>) -> Option<Self> {
        let mut fields = entry.operands();
        Some(Self {
            function: fields.next()?.underlying_object().as_function()?,
            text: fields.next()?.as_c_string()?,
            file: fields.next()?.as_c_string()?,
            line: fields.next()?.as_unsigned()? as u32,
            number: fields.next().and_then(|arguments| {
                let arguments = arguments.underlying_object().as_global()?;
                arguments.initializer()?.operands().next()?.as_signed()
            }),
        })
    }
}

impl<'m> Module<'m> {
    /// Removes and returns the annotations of functions whose text starts with `prefix`.
    pub fn take_annotations(self, prefix: &str) -> Vec<Annotation<'m>> {
        self.take_entries(|entry| Annotation::of(entry).filter(|it| it.text.starts_with(prefix)))
    }

    /// The same for functions and variables alike: each symbol, and what follows `prefix`.
    pub fn take_notes(self, prefix: &str) -> Vec<(Value<'m>, String)> {
        self.take_entries(|entry| {
            let text = entry.operand(1).as_c_string()?;
            Some((
                entry.operand(0).underlying_object(),
                text.strip_prefix(prefix)?.to_owned(),
            ))
        })
    }

    fn take_entries<T>(self, read: impl Fn(Value<'m>) -> Option<T>) -> Vec<T> {
        let table = self.global("llvm.global.annotations");
        let entries = table.and_then(|table| table.initializer());
        let (mut taken, mut others) = (Vec::new(), Vec::new());
        for entry in entries.into_iter().flat_map(Value::operands) {
            match read(entry) {
                Some(found) => taken.push(found),
                None => others.push(entry),
            }
        }
        if !taken.is_empty() {
            unsafe { takt_retain_annotations(self.raw(), others.as_ptr(), others.len()) }
        }
        taken
    }

    /// The variables that have an annotation with this text.
    pub fn annotated_variables(self, text: &str) -> Vec<Value<'m>> {
        let table = self.global("llvm.global.annotations");
        let entries = table.and_then(|table| table.initializer()).into_iter();
        (entries.flat_map(Value::operands))
            .filter(|entry| entry.operand(1).as_c_string().as_deref() == Some(text))
            .map(|entry| entry.operand(0).underlying_object())
            .collect()
    }

    /// Removes the source lines, if they are there only because the front end asked for them.
    pub fn drop_tracked_lines(self) {
        unsafe { takt_drop_tracked_lines(self.raw()) }
    }
}

impl Function<'_> {
    /// The name in the source, with its scope but without parameters.
    pub fn qualified_name(self) -> String {
        unsafe { take_message(takt_qualified_name(self.raw())) }
    }

    /// Makes it a declaration.
    pub fn delete_body(self) {
        unsafe { takt_delete_body(self.raw()) }
    }
}

impl Value<'_> {
    /// The string in the global that this points to.
    pub fn as_c_string(self) -> Option<String> {
        let bytes = self.underlying_object().as_global()?.initializer()?;
        Some(bytes.as_text()?.strip_suffix('\0')?.to_owned())
    }

    /// The string that an intrinsic is passed as metadata.
    pub fn as_metadata_text(self) -> Option<String> {
        unsafe {
            (!LLVMIsAMDString(self.raw()).is_null())
                .then(|| text(|length| LLVMGetMDString(self.raw(), length)))
        }
    }

    /// Erases a call of an annotation intrinsic, and the strings that only it used.
    pub fn erase_annotation(self) {
        assert!(self.intrinsic().is_some() && self.users().is_empty());
        unsafe { takt_erase_annotation(self.raw()) }
    }

    pub fn call_string_attribute(self, key: &str) -> Option<String> {
        assert!(self.called().is_some());
        let (start, length) = (key.as_ptr().cast(), key.len() as u32);
        unsafe {
            let index = LLVMAttributeFunctionIndex;
            let found = LLVMGetCallSiteStringAttribute(self.raw(), index, start, length);
            (!found.is_null()).then(|| text(|length| LLVMGetStringAttributeValue(found, length)))
        }
    }

    pub fn set_call_string_attribute(self, key: &str, value: &str) {
        assert!(self.called().is_some());
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                LLVMGetValueContext(self.raw()),
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddCallSiteAttribute(self.raw(), LLVMAttributeFunctionIndex, attribute);
        }
    }
}
