//! Words what the scheduler refuses.

use std::collections::{BTreeMap, BTreeSet};

use takt_record::Source;
use takt_weave::{Line, Names, Shortfall, Unreadable};

use super::labels;
use crate::bridge::ir::Function;
use crate::error::Error;

pub fn error<'m>(function: Function<'m>, names: &Names, error: &takt_weave::Error) -> Error<'m> {
    use takt_weave::Error::*;
    let source = |line: Line| names.line(line).map(labels::source);
    let own = match error {
        Late(Shortfall { to: line, .. }) | Loop { line, .. } => source(*line).map(|it| it.file),
        _ => None,
    };
    let name = |line: Line| match source(line) {
        Some(source) if Some(&source.file) == own.as_ref() => source.line.to_string(),
        Some(source) => format!("{} of {}", source.line, base_name(&source.file)),
        None => "0".to_owned(),
    };
    let (line, message) = match error {
        Late(Shortfall { from, to, allowed, missing, path }) => {
            let path = listed(path.iter().filter_map(|&it| source(it)), own.as_deref());
            let plural = if *allowed == 1 { "" } else { "s" };
            let (unit, from, least) = (if *missing == 1 { "cycle is" } else { "cycles are" }, name(*from), allowed + missing);
            (Some(*to), format!(
                "{missing} {unit} missing: this access is due {allowed} cycle{plural} after that in line {from}, but the path{path} takes {least}; \
                 lengthen the gap, or do the work in a longer one"
            ))
        }
        Loop { line, access } => (Some(*line), format!(
            "this loop lies in the gap before the timed access in line {}, and its count is not known; give it a constant limit, or if it waits, follow it with takt_start()",
            name(*access)
        )),
        VariableTime { line } => (Some(*line), "this takes no fixed time, as `sleep` and `spm` do not; move it out of the timed code".to_owned()),
        Callee { line, name, cause } => {
            let callee = name.as_ref().map(|it| function.module().function(it).map_or(it.clone(), Function::demangled_name));
            let why = match (cause, callee) {
                (_, None) => "the targets of this call are not known; call them by name".to_owned(),
                (Unreadable::NoBody, Some(it)) => format!("`{it}` or a callee has no body here, nor in libgcc or avr-libc; define it in this file, or build with -flto"),
                (Unreadable::IndirectJump, Some(it)) => format!("`{it}` jumps through a pointer; do without it"),
                (Unreadable::PrivateData, Some(it)) => format!("`{it}` has data of its own in a library; define such a function in this file"),
                (Unreadable::Undecodable, Some(it)) => format!("`{it}` has data among its instructions; move that to a variable"),
                (Unreadable::Recursive, Some(it)) => format!("`{it}` is recursive; write it as a loop"),
            };
            (Some(*line), format!("this code must be scheduled cycle by cycle, but {why}"))
        }
        TooLarge => (None, "the scheduled code would not fit any flash; move work out of it".to_owned()),
        NoRoom { line } => (Some(*line), "the primary thread has no idle time that is long enough for this; lengthen its gaps, or shorten what must run without a break here".to_owned()),
        SharedStack { line, other } => (Some(*line), format!(
            "this loop must let other threads run while it has data on the stack, and so must that in line {}, but secondaries share one stack; \
             in one of them, wait outside recursion, and pass large arguments by pointer",
            name(*other)
        )),
        NoRegister => (None, "the threads do not fit into the registers, with three left over for switching between them; if a partition is pinned, choose one that `takt partition` can schedule".to_owned()),
        Latency { line, stated, least } => (Some(*line), match least {
            Some(least) => format!("this loop cannot come round in {stated} cycles; the least is {least}"),
            None => "the time that this loop takes to come round has no bound; move the inner loop or the call out of it".to_owned(),
        }),
    };
    Error::at_location(
        function,
        labels::location(function, line.and_then(|it| names.line(it))),
        message,
    )
}

fn base_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or_default()
}

/// As " through lines 3-5, 9 and line 7 of pins.h". The file that the message is about needs no name.
fn listed(sources: impl Iterator<Item = Source>, own: Option<&str>) -> String {
    let mut files = BTreeMap::<Option<String>, BTreeSet<u32>>::new();
    for Source { file, line } in sources {
        files
            .entry(Some(file).filter(|it| Some(it.as_str()) != own))
            .or_default()
            .insert(line);
    }
    let parts = files.into_iter().enumerate().map(|(index, (file, lines))| {
        let lines = Vec::from_iter(lines);
        let runs = lines.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        format!(
            " {} line{} {}{}",
            if index == 0 { "through" } else { "and" },
            if lines.len() > 1 { "s" } else { "" },
            Vec::from_iter(runs).join(", "),
            file.map_or(String::new(), |it| format!(" of {}", base_name(&it))),
        )
    });
    parts.collect()
}

pub fn deaf_wait<'m>(function: Function<'m>, names: &Names, line: takt_weave::Line) -> Error<'m> {
    let message = "the secondary does not run while this loop waits, since no call fits its latency; \
                   allow more, as in takt_latency(48), or state less than 24 to keep it so";
    Error::at_location(
        function,
        labels::location(function, names.line(line)),
        message,
    )
}
