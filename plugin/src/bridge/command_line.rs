//! LLVM's command line, which clang hands on from `-mllvm`.

use std::ffi::c_void;

use super::text::Text;

unsafe extern "C" {
    fn takt_new_switch(name: Text<'static>, help: Text<'static>) -> *const c_void;
    fn takt_switch_value(switch: *const c_void) -> bool;
    fn takt_new_list(
        name: Text<'static>,
        help: Text<'static>,
        splits_at_commas: bool,
    ) -> *const c_void;
    fn takt_list_length(list: *const c_void) -> usize;
    fn takt_list_item(list: *const c_void, index: usize) -> Text<'static>;
    fn takt_set_llvm_option(name: Text, value: Text) -> bool;
    fn takt_llvm_option_is_given(name: Text) -> bool;
    fn takt_reset_llvm_option(name: Text);
}

/// An option that is never freed.
struct Registered(*const c_void);

// SAFETY: LLVM writes options only while it parses the command line, before it starts threads.
unsafe impl Send for Registered {}
unsafe impl Sync for Registered {}

/// An option without a value.
pub struct Switch(Registered);

impl Switch {
    pub fn register(name: &'static str, help: &'static str) -> Self {
        Self(Registered(unsafe {
            takt_new_switch(name.into(), help.into())
        }))
    }

    pub fn is_on(&self) -> bool {
        unsafe { takt_switch_value(self.0.0) }
    }
}

/// An option that may be repeated, or given several values with commas between them.
pub struct List(Registered);

impl List {
    pub fn register(name: &'static str, help: &'static str) -> Self {
        Self(Registered(unsafe {
            takt_new_list(name.into(), help.into(), true)
        }))
    }

    pub fn values(&self) -> Vec<String> {
        (0..unsafe { takt_list_length(self.0.0) })
            .map(|index| unsafe { takt_list_item(self.0.0, index) }.lossy())
            .collect()
    }
}

/// An option with one value. If it is repeated, the last counts.
pub struct Setting(List);

impl Setting {
    pub fn register(name: &'static str, help: &'static str) -> Self {
        Self(List(Registered(unsafe {
            takt_new_list(name.into(), help.into(), false)
        })))
    }

    pub fn value(&self) -> Option<String> {
        self.0.values().pop()
    }

    pub fn is_given(&self) -> bool {
        unsafe { takt_list_length(self.0.0.0) > 0 }
    }
}

/// Sets one of LLVM's own options for the whole process, unless the user has set it.
pub fn set_llvm_option(name: &str, value: &str) {
    let accepted = unsafe { takt_set_llvm_option(name.into(), value.into()) };
    assert!(accepted, "LLVM rejects -{name}={value}");
}

/// As [`set_llvm_option`], only while `run` does.
pub fn with_llvm_option<T>(name: &str, value: &str, run: impl FnOnce() -> T) -> T {
    let is_given = unsafe { takt_llvm_option_is_given(name.into()) };
    set_llvm_option(name, value);
    let result = run();
    if !is_given {
        unsafe { takt_reset_llvm_option(name.into()) };
    }
    result
}
