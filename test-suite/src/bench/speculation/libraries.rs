//! Real libraries built whole, where speculation should cost next to nothing.
//!
//! Their sources come in the crates that `loops/libraries/Cargo.toml` names. The program that drives
//! each is beside that file.

use super::peers::Peer;
use super::{Bench, Benchmark, print_row, race};
use crate::hosted::Settings;
use crate::tools::{self, suite_path};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;
use wait4::Wait4;

pub struct Library {
    pub name: &'static str,
    package: &'static str,
    /// Of its C files, in the package.
    folder: &'static str,
    flags: &'static [&'static str],
}

pub const ALL: [Library; 3] = [
    Library {
        name: "zlib",
        package: "libz-sys",
        folder: "src/zlib",
        flags: &["-DHAVE_UNISTD_H"],
    },
    Library {
        name: "lz4",
        package: "lz4-sys",
        folder: "liblz4/lib",
        flags: &[],
    },
    Library {
        name: "sqlite",
        package: "libsqlite3-sys",
        folder: "sqlite3",
        flags: &[],
    },
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

/// What one compiler has made of a library.
struct Built {
    peer: Peer,
    objects: Vec<PathBuf>,
    processor_seconds: f64,
    executable: PathBuf,
}

pub fn report(bench: &Bench) -> Result<()> {
    // Cargo downloads and unpacks the packages that it describes.
    let mut cargo = Command::new("cargo");
    cargo.args([
        "metadata",
        "--locked",
        "--format-version=1",
        "--manifest-path",
    ]);
    cargo.arg(suite_path("loops/libraries/Cargo.toml"));
    let metadata: Metadata = serde_json::from_str(&tools::run(&mut cargo)?)?;

    println!(
        "Libraries, against clang {}. The program's text includes the runtime\n",
        bench.level
    );
    print_row(
        "",
        ["speed-up", "object text", "program text", "compile time"],
    );
    for library in &bench.libraries {
        let package = metadata
            .packages
            .iter()
            .find(|it| it.name == library.package);
        let package = package.with_context(|| format!("Cargo lacks {}", library.package))?;
        let folder = package.manifest_path.with_file_name(library.folder);
        let [clang, takt] = library.build(bench, &folder)?;

        let mut commands =
            [&clang, &takt].map(|it| race::command(&it.executable, Settings::default()));
        let times = race::times(&mut commands, bench.runs)?;
        let mut forced = race::command(&takt.executable, Settings::policy("parallel"));
        race::check(&mut forced, &tools::run(&mut commands[0])?)?;
        let ratios = [
            times[0] / times[1],
            text_bytes(&takt.objects)? / text_bytes(&clang.objects)?,
            text_bytes(&[takt.executable])? / text_bytes(&[clang.executable])?,
            takt.processor_seconds / clang.processor_seconds,
        ];
        print_row(library.name, ratios.map(|it| format!("{it:.2}")));
    }
    Ok(())
}

impl Library {
    /// With clang and with Takt, which take turns file by file.
    fn build(&self, bench: &Bench, folder: &Path) -> Result<[Built; 2]> {
        let mut builds = [Peer::Clang, Peer::Takt].map(|peer| Built {
            peer,
            objects: Vec::new(),
            processor_seconds: 0.0,
            executable: PathBuf::new(),
        });
        for file in Benchmark::in_folder(folder)? {
            // SQLite's package has a file system for WebAssembly too.
            if file.name.starts_with("wasm") {
                continue;
            }
            for built in &mut builds {
                let name = format!("{}-{}-{}.o", self.name, file.name, built.peer.name());
                let object = bench.folder.join(name.to_lowercase());
                let mut compiler = built.peer.compiler(&file.source)?;
                compiler.arg(bench.level.to_string()).args(self.flags);
                compiler.args(["-c", "-o"]).args([&object, &file.source]);
                let usage = compiler.spawn()?.wait4()?;
                ensure!(usage.status.success(), "{compiler:?} failed");
                built.processor_seconds += (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
                built.objects.push(object);
            }
        }
        let driver = Benchmark::at(suite_path(&format!("loops/libraries/{}.c", self.name)));
        for built in &mut builds {
            let mut compiler = built.peer.compiler(&driver.source)?;
            compiler.arg("-I").arg(folder).args(&built.objects);
            built.executable = bench.build(&driver, built.peer, compiler)?;
        }
        Ok(builds)
    }
}

/// Code and constants, as `size` counts them.
fn text_bytes(files: &[PathBuf]) -> Result<f64> {
    let table = tools::run(Command::new("llvm-size-22").arg("--totals").args(files))?;
    let total = table
        .lines()
        .last()
        .and_then(|it| it.split_whitespace().next());
    Ok(total.context("llvm-size printed nothing")?.parse()?)
}
