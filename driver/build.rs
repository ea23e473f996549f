//! Builds the plugin and the runtime of speculative loops, so that the programs can carry them inside them.
//!
//! Stable Cargo cannot depend on a shared library, so this runs Cargo again. That build has a
//! profile of its own: it does not wait for the lock of the outer build, and the debug and release
//! drivers share one optimised plugin. `TAKT_PLUGIN=FILE` embeds a finished plugin instead.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WORKSPACE: &str = "..";
const INPUTS: [&str; 5] = ["Cargo.lock", "Cargo.toml", "libs", "plugin", "runtime"];
const RUNTIME_PROCESSORS: [&str; 2] = ["x86_64", "aarch64"];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("Cargo did not set OUT_DIR")?);
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let programs = out.ancestors().nth(3).ok_or("OUT_DIR is too short")?;
    let target = programs.parent().ok_or("OUT_DIR is too short")?;

    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    println!("cargo::rerun-if-env-changed=TAKT_PLUGIN");
    let makes_programs = env::var_os("CLIPPY_ARGS").is_none();
    if makes_programs {
        INPUTS.iter().for_each(|input| _ = watch(Path::new(input)));
    }
    let devices = devices_of_clang()?;
    let plugin = if !makes_programs {
        Vec::new()
    } else if let Some(finished) = env::var_os("TAKT_PLUGIN") {
        read_watched(Path::new(&finished))?
    } else {
        build_plugin(target)?
    };
    let header = read_watched(Path::new("runtime/include/takt.h"))?;

    let mut hasher = DefaultHasher::new();
    let vliw_headers = bundled("runtime/vliw/include", "include/vliw")?;
    let cmake = bundled("cmake", "cmake")?;
    (&plugin, &header, &vliw_headers, &cmake).hash(&mut hasher);
    fs::write(out.join("vliw_headers.rs"), vliw_headers)?;
    fs::write(out.join("cmake.rs"), cmake)?;
    fs::write(out.join("devices"), devices)?;
    for processor in RUNTIME_PROCESSORS {
        let triple = format!("{processor}-unknown-linux-gnu");
        let runtime = match makes_programs && has_rust_for(&triple)? {
            true => build_runtime(target, &triple)?,
            false => Vec::new(),
        };
        runtime.hash(&mut hasher);
        fs::write(out.join(format!("runtime-{processor}")), runtime)?;
    }
    println!("cargo::rustc-env=TAKT_CONTENT_KEY={:016x}", hasher.finish());
    fs::write(out.join("plugin"), plugin)?;
    fs::write(out.join("header"), header)?;

    // A crate's name cannot hold a `+`, so the C++ driver is a second name of the C driver.
    match symlink("takt-cc", programs.join("takt-c++")) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

/// Its complaint about a wrong name lists them.
fn devices_of_clang() -> Result<Vec<u8>> {
    let words = ["-cc1", "-triple", "avr", "-target-cpu", "?", "/dev/null"];
    let found = Command::new("clang-22").args(words).output();
    Ok(found
        .map_err(|_| "cannot find clang-22; install it with `apt install clang-22`")?
        .stderr)
}

/// A Rust slice of each file's name in the bundle, and its content.
fn bundled(folder: &str, place: &str) -> Result<String> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(watch(Path::new(folder)))? {
        let entry = entry?;
        let name = format!("{place}/{}", entry.file_name().display());
        entries.push(format!(
            "({name:?}, {:?}.as_bytes())",
            fs::read_to_string(entry.path())?
        ));
    }
    entries.sort();
    Ok(format!("&[{}]", entries.join(",\n")))
}

fn watch(path: &Path) -> PathBuf {
    let path = Path::new(WORKSPACE).join(path);
    println!("cargo::rerun-if-changed={}", path.display());
    path
}

fn read_watched(path: &Path) -> Result<Vec<u8>> {
    fs::read(watch(path)).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

fn cargo(subcommand: &str, target: &Path) -> Result<Command> {
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("Cargo did not set CARGO")?);
    cargo.current_dir(WORKSPACE).arg(subcommand);
    cargo.arg("--locked").arg("--target-dir").arg(target);
    Ok(cargo)
}

fn run(command: &mut Command) -> Result<()> {
    let cause = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(format!("{command:?} failed ({cause}); `./x install` fetches what a build needs").into())
}

fn build_plugin(target: &Path) -> Result<Vec<u8>> {
    let profile = match env::var("PROFILE")?.as_str() {
        "release" => "plugin-release",
        _ => "plugin",
    };
    run(cargo("build", target)?.args(["--package", "takt-plugin", "--profile", profile]))?;
    Ok(fs::read(target.join(profile).join("libtakt_plugin.so"))?)
}

/// Whether Rust's own library for this target is installed.
fn has_rust_for(triple: &str) -> Result<bool> {
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("Cargo did not set RUSTC")?);
    rustc.args(["--print", "target-libdir", "--target", triple]);
    let folder = PathBuf::from(String::from_utf8(rustc.output()?.stdout)?.trim_end());
    // rustup rewrites this list when it adds a target.
    let components = folder.ancestors().nth(2).map(|it| it.join("components"));
    if let Some(components) = components.filter(|it| it.exists()) {
        watch(&components);
    }
    Ok(folder.is_dir())
}

/// An archive of the one object that LTO leaves. Cargo's own archive also holds Rust's copies of routines
/// from libm and libgcc, which would replace those of the C libraries in the user's program.
fn build_runtime(target: &Path, triple: &str) -> Result<Vec<u8>> {
    let folder = target.join(triple).join("runtime");
    let [whole, object, archive] =
        ["whole.o", "takt_runtime.o", "alone.a"].map(|name| folder.join(name));
    run(cargo("rustc", target)?
        .args(["--package", "takt-runtime", "--features", "standalone"])
        .args(["--profile", "runtime", "--target", triple])
        .args(["--crate-type", "staticlib", "--"])
        .arg(format!("--emit=obj={}", whole.display()))
        // Flags for this machine, such as its processor, are not for the programs that Takt builds.
        .env("CARGO_ENCODED_RUSTFLAGS", ""))?;
    run(Command::new("llvm-objcopy-22")
        .args(["--strip-debug", "--wildcard", "--keep-global-symbol=takt_*"])
        .args([&whole, &object]))?;
    run(Command::new("llvm-ar-22")
        .arg("crsD")
        .args([&archive, &object]))?;
    Ok(fs::read(archive)?)
}
