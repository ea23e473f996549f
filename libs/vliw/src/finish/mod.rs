//! From allocated code to assembly.

pub mod layout;
pub mod post_pass;
pub mod print;
