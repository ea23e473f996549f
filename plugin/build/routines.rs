//! Compiles `runtime/routines` into what `src/single_path/operations/library.rs` embeds: bitcode
//! for each family of targets, and a table of assembly texts for each kind of AVR.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

const SOURCES: &str = "../runtime/routines";

/// Name, a target that stands for the family, and whether the family has a multiplier.
const FAMILIES: [(&str, &[&str], bool); 5] = [
    ("avr", &["--target=avr", "-mmcu=attiny85"], false),
    ("avr-mul", &["--target=avr", "-mmcu=atmega8"], true),
    ("32", &["--target=riscv32"], false),
    ("32-mul", &["--target=riscv32"], true),
    ("64", &["--target=aarch64"], true),
];

/// Name, and a device that stands for the kind.
const AVR_KINDS: [(&str, &str); 2] = [("avr", "attiny85"), ("avr-mul", "atmega8")];

pub fn build() {
    println!("cargo::rerun-if-changed={SOURCES}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    thread::scope(|scope| {
        for (name, target, has_multiplier) in FAMILIES {
            let output = out.join(format!("{name}.bc"));
            scope.spawn(move || compile_portable(target, has_multiplier, &output));
        }
        for (name, device) in AVR_KINDS {
            fs::write(out.join(format!("{name}.rs")), assembly_table(device))
                .expect("OUT_DIR is writable");
        }
    });
}

fn compile_portable(target: &[&str], has_multiplier: bool, output: &Path) {
    run(clang()
        .args(target)
        .args([
            "-std=gnu23",
            "-ffreestanding",
            "-Wall",
            "-Wextra",
            "-Werror",
        ])
        .args(["-Os", "-fno-vectorize", "-fno-slp-vectorize"])
        .args(["-fomit-frame-pointer", "-fno-asynchronous-unwind-tables"])
        // Disabled code passes whatever it has, `poison` included.
        .args(["-Xclang", "-no-enable-noundef-analysis"])
        .arg(format!("-DHAS_MULTIPLIER={}", u8::from(has_multiplier)))
        .args(["-c", "-emit-llvm", "-o"])
        .arg(output)
        .arg(Path::new(SOURCES).join("routines.c")));
}

/// A Rust slice of each routine's name, text and code. `ROUTINE name` starts one; what comes before the
/// first in a file is that file's macros, which each of its routines gets.
fn assembly_table(device: &str) -> String {
    let mut table = String::from("&[\n");
    for file in assembly_files() {
        let text = run(clang()
            .args(["--target=avr", &format!("-mmcu={device}"), "-E", "-P"])
            .arg(file));
        let mut pieces = text.split("ROUTINE ");
        let macros = pieces.next().unwrap_or_default();
        for piece in pieces {
            let (name, body) = piece.split_once('\n').expect("a routine has a body");
            let text = self_contained(macros, body);
            let (name, code) = (name.trim(), machine_code(&text, device));
            writeln!(table, "({name:?}, {text:?}, &{code:?}),").expect("a string grows");
        }
    }
    table + "]"
}

/// From the assembler's listing, since an object file leaves even branches to the linker.
fn machine_code(text: &str, device: &str) -> Vec<u8> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let source = out.join("routine.s");
    fs::write(&source, text).expect("OUT_DIR is writable");
    let listing = run(Command::new("clang-22")
        .args(["-cc1as", "-triple", "avr", "-target-cpu", device])
        .args(["-filetype", "asm", "-show-encoding", "-o", "-"])
        .arg(source));
    let (mut code, mut labels, mut transfers) = (Vec::new(), HashMap::new(), Vec::new());
    for line in listing.lines().map(str::trim) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, code.len());
        } else if let Some((instruction, bytes)) = line.split_once("encoding: [") {
            if bytes.contains('A') {
                let words = Vec::from_iter(instruction.split_whitespace());
                transfers.push((code.len(), words[0] == "rjmp", words[1]));
            }
            code.extend(bytes.trim_end_matches(']').split(',').map(listed_byte));
        }
    }
    for (at, is_jump, label) in transfers {
        let words = (labels[label] as i32 - at as i32) / 2 - 1;
        assert!(
            is_jump || (-64..64).contains(&words),
            "{label} is out of reach"
        );
        let field = if is_jump {
            words & 0xfff
        } else {
            (words & 0x7f) << 3
        };
        code[at] |= field as u8;
        code[at + 1] |= (field >> 8) as u8;
    }
    code
}

/// The listing gives the bits of a distance as `A`. They count as zero.
fn listed_byte(text: &str) -> u8 {
    let byte = match text.split_at_checked(2) {
        Some(("0x", digits)) => u8::from_str_radix(digits, 16),
        Some(("0b", digits)) => u8::from_str_radix(&digits.replace('A', "0"), 2),
        _ => text.replace('A', "0").parse(),
    };
    byte.expect("a routine's only fixups are in branches and jumps")
}

/// Macros outlive a piece of inline assembly, so each piece removes those that it defined.
fn self_contained(macros: &str, body: &str) -> String {
    let lines = macros.lines().chain(body.lines()).map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let mut text = lines.join("\n");
    for line in lines {
        if let Some(definition) = line.strip_prefix(".macro ") {
            let name = definition.split(' ').next().unwrap_or_default();
            write!(text, "\n.purgem {name}").expect("a string grows");
        }
    }
    text
}

fn assembly_files() -> Vec<PathBuf> {
    let folder = fs::read_dir(Path::new(SOURCES).join("avr")).expect("the routines are readable");
    let mut files: Vec<_> = folder
        .map(|entry| entry.expect("the routines are readable").path())
        .filter(|file| file.extension().is_some_and(|extension| extension == "S"))
        .collect();
    files.sort();
    files
}

pub fn clang() -> Command {
    let mut command = Command::new("clang-22");
    command.arg("-nostdlibinc");
    command
}

pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .expect("clang-22 is missing: install clang-22");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{complaints}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
