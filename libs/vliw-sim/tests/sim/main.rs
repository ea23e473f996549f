//! The simulator, from text to result.

mod fuzz;
mod latencies;
mod opcodes;
mod resources;
mod running;
mod syntax;

use takt_vliw_sim::{Error, ErrorKind, Program, Run};

/// Every way leads from A, and only buses lead back.
const MACHINE: &str = "
latency = { multiply = 2, divide = 5, load = 3, float = 4, float_divide = 6, branch = 2 }
buses = { count = 2, latency = 2 }
cluster = [
  { name = 'A', int = 3, mem = 2, float = 1, branch = 2, issue = 4, registers = 16 },
  { name = 'B', int = 2, mem = 1, move = 1, issue = 2, registers = 8 },
  { name = 'C', float = 1, issue = 2, registers = 8 },
]
link = [{ from = 'A', to = 'B', latency = 3 }]
read = [{ from = 'A', to = 'B', latency = 1 }, { from = 'A', to = 'C' }]
write = [{ from = 'A', to = 'B', latency = 2 }]";

/// The body starts at `start`, on line 101.
fn assembly(body: &str) -> String {
    let head = format!(".format 1\n.machine{MACHINE}\n.end\n.entry start\nstart:");
    let padding = "\n".repeat(101 - head.lines().count());
    format!("{head}{padding}{body}\n")
}

fn try_run(body: &str) -> Result<Run, Error> {
    Ok(Program::parse(&assembly(body), "p", None)?.run(100_000))
}

#[track_caller]
fn run(body: &str) -> Run {
    try_run(body).unwrap()
}

#[track_caller]
fn status(body: &str) -> u8 {
    run(body).end.unwrap()
}

/// `line` counts within the body.
#[track_caller]
fn fails(body: &str, kind: ErrorKind, line: usize, expected: &str) {
    let error = try_run(body).and_then(|it| it.end).unwrap_err();
    assert!(error.message.contains(expected), "{body}: {error}");
    assert_eq!((error.kind, error.line), (kind, 100 + line), "{error}");
}
