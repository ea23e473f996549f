//! Gives clang's preprocessor the grammar of the pragmas, and its parser avr-gcc's dialect.

use std::ffi::c_char;

use llvm_sys::core::LLVMCreateMessage;
use takt_pragma::{Kind, Place};

use crate::bridge::ir::c_string;
use crate::bridge::text::Text;

#[repr(C)]
struct Reading {
    well_formed: bool,
    belongs: Place,
    complaint: *mut c_char,
}

#[repr(C)]
struct Grammar {
    is_ours: extern "C" fn(Text) -> bool,
    ends_with_keyword: extern "C" fn(Text) -> bool,
    read: extern "C" fn(Text) -> Reading,
}

/// What clang needs to read AVR programs as avr-gcc does.
#[repr(C)]
struct Dialect {
    prelude: Text<'static>,
    has_unsigned_bit_fields: extern "C" fn() -> bool,
}

unsafe extern "C" {
    fn takt_install_front_end(grammar: Grammar, dialect: Dialect);
}

/// Adds the attributes, the pragmas and source lines to clang; does nothing in another host.
/// To be called once.
pub fn install_front_end() {
    let grammar = Grammar {
        is_ours,
        ends_with_keyword,
        read,
    };
    let dialect = Dialect {
        prelude: include_str!("../../../../runtime/avr_prelude.h").into(),
        has_unsigned_bit_fields,
    };
    unsafe { takt_install_front_end(grammar, dialect) }
}

extern "C" fn has_unsigned_bit_fields() -> bool {
    crate::options::unsigned_bit_fields()
}

extern "C" fn is_ours(name: Text) -> bool {
    Kind::named(&name.lossy()).is_some()
}

extern "C" fn ends_with_keyword(start: Text) -> bool {
    takt_pragma::ends_with_keyword(&start.lossy())
}

extern "C" fn read(whole: Text) -> Reading {
    let (well_formed, belongs, complaint) = match takt_pragma::parse(&whole.lossy()) {
        Some(Ok(pragma)) => (true, pragma.kind().place(), pragma.kind().misplaced()),
        Some(Err(malformed)) => (false, Place::Anywhere, malformed.to_string()),
        None => (true, Place::Anywhere, String::new()),
    };
    // A string literal in the pragma may hold a zero byte.
    let complaint = c_string(&complaint.replace('\0', "\\0"));
    Reading {
        well_formed,
        belongs,
        complaint: unsafe { LLVMCreateMessage(complaint.as_ptr()) },
    }
}
