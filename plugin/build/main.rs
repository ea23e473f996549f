//! Builds what the plugin holds besides Rust.

mod bridge;
mod routines;
mod vliw;

fn main() {
    bridge::build();
    routines::build();
    vliw::build();
}
