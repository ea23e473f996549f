//! Compiles the C++ half of `src/bridge` against Debian's LLVM 22.
//!
//! LLVM's headers take seconds to read, so only the files that changed are compiled again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

const SOURCES: &str = "src/bridge";

pub fn build() {
    println!("cargo::rerun-if-changed={SOURCES}");
    let files = files_under(Path::new(SOURCES));
    let with_extension = |wanted: &'static str| {
        let files = files.iter();
        files.filter(move |file| file.extension().is_some_and(|found| found == wanted))
    };
    let this_script = env::current_exe().expect("the build script has a path");
    let shared_change = with_extension("h")
        .chain([&this_script])
        .map(modified)
        .max();
    let stale: Vec<&PathBuf> = with_extension("cpp")
        .filter(|source| {
            modified(object_of(source)) <= modified(source).max(shared_change.flatten())
        })
        .collect();
    let compiled = compiler().files(&stale).compile_intermediates();
    for (source, compiled) in stale.into_iter().zip(compiled) {
        weaken_clang_symbols(&compiled, &object_of(source));
    }
    compiler()
        .objects(with_extension("cpp").map(|source| object_of(source)))
        .compile("takt_bridge");
}

fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .compiler("clang++-22")
        .std("c++17")
        .debug(false)
        .flags(["-Wall", "-Werror", "-fno-exceptions", "-fno-rtti"])
        .flags(["-fvisibility=hidden", "-fvisibility-inlines-hidden"])
        .flags(["-isystem", &llvm_config("--includedir")])
        .define("NDEBUG", None)
        .extra_warnings(false);
    build
}

/// opt, llc and lld have none of clang's symbols, and could not load a plugin that needed them.
fn weaken_clang_symbols(input: &Path, output: &Path) {
    let status = Command::new("llvm-objcopy-22")
        .args([
            "--wildcard",
            "--weaken-symbol=_Z*5clang*",
            "--weaken-symbol=!_ZN4takt*",
        ])
        .args([input, output])
        .status()
        .expect("llvm-objcopy-22 is missing: install llvm-22");
    assert!(status.success(), "llvm-objcopy-22 failed");
}

fn object_of(source: &Path) -> PathBuf {
    let name = source.to_string_lossy().replace('/', "-");
    Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(name + ".o")
}

fn modified(file: impl AsRef<Path>) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}

fn llvm_config(option: &str) -> String {
    let output = Command::new("llvm-config-22")
        .arg(option)
        .output()
        .expect("llvm-config-22 is missing: install llvm-22-dev");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).expect("the bridge's folder is readable") {
        let path = entry.expect("the bridge's folder is readable").path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}
