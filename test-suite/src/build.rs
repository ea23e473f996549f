//! The command lines that build a program for a simulator, with Takt or without it.
//!
//! AVR programs link avr-libc. The others link no C library: they start at `main`, and get
//! `support/freestanding.c` and GCC's `libgcc` for what ordinary code calls implicitly.

use crate::tools;
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::Mutex;
use takt_simulator::{Board, Simulator, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// Stock clang, with a `takt.h` that asks for nothing.
    Clang,
    /// The cross GCC of the target, with the same header.
    Gcc,
    /// `takt-cc` or `takt-c++`.
    Driver,
    /// Stock clang with `-fpass-plugin`.
    Plugin,
}

/// An optimisation level, by the character after `-O`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(char);

impl Level {
    pub const NONE: Level = Level('0');
    pub const SIZE: Level = Level('s');
    pub const SPEED: Level = Level('2');
    pub const ALL: [Level; 6] = [
        Level::NONE,
        Level('1'),
        Level::SPEED,
        Level('3'),
        Level::SIZE,
        Level('z'),
    ];
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "-O{}", self.0)
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(flag: &str) -> Result<Self, String> {
        let found = Level::ALL.into_iter().find(|l| l.to_string() == flag);
        found.ok_or_else(|| format!("`{flag}` is none of -O0 to -O3, -Os and -Oz"))
    }
}

#[derive(Clone, Debug)]
pub struct Build {
    pub compiler: Compiler,
    pub target: Target,
    pub level: Level,
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Build {
    pub fn new(compiler: Compiler, target: Target, level: Level, source: &Path) -> Self {
        Build {
            compiler,
            target,
            level,
            sources: vec![source.to_owned()],
            flags: Vec::new(),
        }
    }

    /// The command without `-c`, `-o` or anything for the linker.
    pub fn command(&self) -> Result<Command> {
        let is_cpp = self.sources.iter().any(|s| is_cpp(s));
        let named = |c, cpp| if is_cpp { cpp } else { c };
        let mut command = match self.compiler {
            Compiler::Clang | Compiler::Plugin => Command::new("clang-22"),
            Compiler::Gcc => match cross_gcc(self.target) {
                Some((gcc, _)) => Command::new(gcc),
                None => Command::new(named("avr-gcc", "avr-g++")),
            },
            Compiler::Driver => tools::takt(named("takt-cc", "takt-c++"))?,
        };
        match self.compiler {
            Compiler::Clang | Compiler::Gcc => {
                command.arg(ordinary_flag());
            }
            Compiler::Plugin => {
                command.arg(format!("-fpass-plugin={}", tools::takt_config("--plugin")?));
                command.arg(format!("-I{}", tools::takt_config("--include")?));
            }
            Compiler::Driver => {}
        }
        if matches!(self.compiler, Compiler::Clang | Compiler::Plugin) {
            command.arg("-nostdlibinc");
            if self.target.is_avr() {
                command.args(["--target=avr", "-isystem", "/usr/lib/avr/include"]);
            }
        }
        if is_cpp {
            command.args(["-fno-exceptions", "-fno-rtti"]);
        }
        let (mut target, mut level) = (target_flags(self.target), self.level);
        if self.compiler == Compiler::Gcc {
            target.retain(|flag| !flag.starts_with("--target="));
            if level == Level('z') {
                level = Level::SIZE;
            }
        }
        // A fused multiply-add rounds once, and two builds need not fuse the same operations.
        command
            .args(target)
            .args([&level.to_string(), "-ffp-contract=off"])
            .args(&self.flags)
            .args(&self.sources);
        Ok(command)
    }

    pub fn link(&self, elf: &Path) -> Result<()> {
        let mut command = self.command()?;
        if !self.target.is_avr() {
            command
                .args(["-nostdlib", "-static", "-Wl,-e,main"])
                .args((self.compiler != Compiler::Gcc).then_some("-fuse-ld=lld"))
                .args(support_libraries(self.target)?);
        }
        command.args(["-Wl,--gc-sections", "-o"]).arg(elf);
        tools::run(&mut command).map(drop)
    }

    /// Where `load` puts the program.
    pub fn elf_in(&self, folder: &Path) -> PathBuf {
        let compiler = format!("{:?}", self.compiler).to_lowercase();
        folder.join(format!("{compiler}-{}{}.elf", self.target, self.level))
    }

    pub fn load(&self, folder: &Path) -> Result<Simulator> {
        Ok(Simulator::load(self.target, &self.link_in(folder)?)?)
    }

    pub fn load_board(&self, folder: &Path) -> Result<Board> {
        Ok(Board::load(self.target, &self.link_in(folder)?)?)
    }

    fn link_in(&self, folder: &Path) -> Result<PathBuf> {
        std::fs::create_dir_all(folder)?;
        let elf = self.elf_in(folder);
        self.link(&elf)?;
        Ok(elf)
    }
}

/// Makes Takt's annotations ask for nothing, in a build with Takt too.
pub fn ordinary_flag() -> String {
    format!("-I{}", tools::suite_path("support/ordinary").display())
}

fn is_cpp(source: &Path) -> bool {
    source.extension().is_some_and(|e| e == "cpp")
}

/// As `takt-cc` takes them.
pub fn target_flags(target: Target) -> Vec<String> {
    let triple = match target {
        Target::Attiny85 | Target::Atmega328p | Target::Atmega1284p | Target::Atmega2560 => {
            return vec![format!("-mmcu={target}")];
        }
        Target::Thumbv6m => "thumbv6m-none-eabi",
        Target::Thumbv7m => "thumbv7m-none-eabi",
        Target::Thumbv7em => "thumbv7em-none-eabihf",
        Target::Rv32imc => "riscv32-unknown-elf",
        Target::Aarch64 => "aarch64-none-elf",
        Target::X86_64 => "x86_64-linux-gnu",
    };
    let processor = cross_gcc(target).map_or(&[][..], |(_, flags)| flags);
    std::iter::once(format!("--target={triple}"))
        .chain(processor.iter().map(|&flag| flag.to_owned()))
        .collect()
}

/// The GCC whose `libgcc` suits the target, and the flags that both compilers take for it. The
/// 64-bit targets need none.
fn cross_gcc(target: Target) -> Option<(&'static str, &'static [&'static str])> {
    const ARM: &str = "arm-none-eabi-gcc";
    const CORTEX_M4F: &[&str] = &["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"];
    match target {
        Target::Thumbv6m => Some((ARM, &["-mcpu=cortex-m0"])),
        Target::Thumbv7m => Some((ARM, &["-mcpu=cortex-m3"])),
        Target::Thumbv7em => Some((ARM, CORTEX_M4F)),
        Target::Rv32imc => Some((
            "riscv64-unknown-elf-gcc",
            &["-march=rv32imc", "-mabi=ilp32"],
        )),
        _ => None,
    }
}

/// Built once in each process.
fn support_libraries(target: Target) -> Result<Vec<PathBuf>> {
    static BUILT: Mutex<BTreeMap<Target, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().expect("nothing panics under this lock");
    if let Some(libraries) = built.get(&target) {
        return Ok(libraries.clone());
    }

    let folder = tools::profile_folder()?.join("test-support");
    std::fs::create_dir_all(&folder)?;
    let object = folder.join(format!("{target}.o"));
    let source = tools::suite_path("support/freestanding.c");
    // clang renames its output into place, so other processes never see half of it.
    let mut compile = Build::new(Compiler::Clang, target, Level::SIZE, &source).command()?;
    compile.args(["-fno-builtin", "-ffunction-sections", "-c", "-o"]);
    tools::run(compile.arg(&object))?;

    let mut libraries = vec![object];
    if let Some((gcc, flags)) = cross_gcc(target) {
        let mut query = Command::new(gcc);
        libraries.push(tools::line_from(query.args(flags).arg("-print-libgcc-file-name"))?.into());
    }
    built.insert(target, libraries.clone());
    Ok(libraries)
}
