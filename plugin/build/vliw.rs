//! Compiles `runtime/vliw` into the bitcode that `src/vliw/library.rs` embeds.

use std::env;
use std::path::{Path, PathBuf};

use crate::routines::{clang, run};

const SOURCES: &str = "../runtime/vliw";

pub fn build() {
    println!("cargo::rerun-if-changed={SOURCES}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    run(clang()
        .args(["--target=riscv32", "-march=rv32imfd", "-std=gnu23"])
        .args(["-ffreestanding", "-ffp-contract=off", "-fno-math-errno"])
        .args(["-Wall", "-Wextra", "-Werror", "-O2"])
        .args(["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"])
        .arg("-I")
        .arg(Path::new(SOURCES).join("include"))
        .args(["-c", "-emit-llvm", "-o"])
        .arg(out.join("vliw.bc"))
        .arg(Path::new(SOURCES).join("library.c")));
}
