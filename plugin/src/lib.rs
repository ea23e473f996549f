//! Takt's plugin for clang, opt, llc and lld. [`pipeline`] lists what it does.

pub mod avr;
pub mod bridge;
pub mod error;
pub mod facts;
pub mod machine;
pub mod options;
pub mod pipeline;
mod recipe;
pub mod single_path;
mod speculation;
pub mod target;
mod timed;
mod vliw;

#[allow(unsafe_code, reason = "hosts find the plugin by this name")]
#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> bridge::passes::PluginInfo {
    bridge::passes::install(pipeline::HOOKS)
}
