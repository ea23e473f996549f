//! The report for people.

use std::fmt::{self, Display, Formatter};

use super::{Function, Loop, Place, Problem, Program, Remark, Report, Span, Stretch, Subject};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.device {
            Some(device) => write!(f, "{device} ({} core)", self.core)?,
            None => write!(f, "{} core", self.core)?,
        }
        match self.clock_hz {
            Some(hertz) => writeln!(f, " at {} MHz", hertz / 1e6)?,
            None => writeln!(f)?,
        }
        match &self.subject {
            Subject::Function(function) => self.function(f, function)?,
            Subject::Program(program) => self.program(f, program)?,
        }
        writeln!(f, "\nAssumed")?;
        for condition in &self.conditions {
            writeln!(f, "  {condition}")?;
        }
        for remark in self.remarks(|it| &it.assumptions) {
            writeln!(f, "  {}: {}", remark.place, remark.message)?;
        }
        let mut gap = "\n";
        for remark in self.remarks(|it| &it.notes) {
            let gap = std::mem::take(&mut gap);
            writeln!(f, "{gap}{}: note: {}", remark.place, remark.message)?;
        }
        for Remark { place, message } in self.remarks(|it| &it.disproved) {
            let gap = std::mem::take(&mut gap);
            writeln!(
                f,
                "{gap}{place}: warning: it is not true that {message}, so that bound was ignored"
            )?;
        }
        Ok(())
    }
}

impl Report {
    /// Of all functions, each once.
    fn remarks(&self, of: impl Fn(&Function) -> &Vec<Remark>) -> Vec<&Remark> {
        let mut all = Vec::from_iter(self.functions().iter().flat_map(of));
        all.sort_by_cached_key(|it| (it.place.address, &it.message));
        let mut seen = std::collections::BTreeSet::new();
        all.retain(|it| seen.insert((it.place.to_string(), &it.message)));
        all
    }

    fn function(&self, f: &mut Formatter, function: &Function) -> fmt::Result {
        writeln!(f, "\n{}", function.name)?;
        if let Some((worst, best)) = function.wcet_cycles.zip(function.bcet_cycles) {
            writeln!(f, "  worst case      {}", self.duration(worst))?;
            writeln!(f, "  best case       {}", self.duration(best))?;
        } else {
            writeln!(f, "  worst case      {}", why_no_figure(function))?;
        }
        match function.stack_bytes {
            Some(bytes) => writeln!(f, "  stack           {bytes} bytes")?,
            None => writeln!(f, "  stack           no bound")?,
        }
        if let Some(cycles) = function.handler.as_ref().and_then(|it| it.entry_cycles) {
            writeln!(f, "  entry           {} more", self.duration(cycles))?;
        }
        if let Some(stretch) = &function.interrupts_off {
            writeln!(f, "  interrupts off  {}", self.stretch(stretch))?;
        }
        loops(f, function.loops.iter())?;
        loop_paths(f, &function.loops)?;
        if !function.worst_path.is_empty() {
            write!(f, "\n{}", WorstPath(function))?;
        }
        Ok(())
    }

    fn program(&self, f: &mut Formatter, program: &Program) -> fmt::Result {
        let time = self.clock_hz.map_or("", |_| "Time");
        let mut rows = vec![["Function", "Best", "Worst", time, "Stack", ""].map(str::to_owned)];
        for function in &program.functions {
            let mut remarks = Vec::new();
            if let Some(handler) = &function.handler {
                let vectors = Vec::from_iter(handler.vectors.iter().map(u32::to_string));
                remarks.push(match handler.entry_cycles {
                    Some(cycles) => format!("vector {}, {cycles} more to enter", vectors.join(" ")),
                    None => "handler".to_owned(),
                });
            }
            if function.wcet_cycles.is_none() {
                remarks.push(match function.bounded_in_callers {
                    true => "bounded only in its callers".to_owned(),
                    false => why_no_figure(function).to_owned(),
                });
            }
            rows.push([
                function.name.clone(),
                figure(function.bcet_cycles),
                figure(function.wcet_cycles),
                function.wcet_seconds.map(seconds).unwrap_or_default(),
                figure(function.stack_bytes),
                remarks.join("; "),
            ]);
        }
        writeln!(f)?;
        table(f, &rows)?;
        let own = program.functions.iter().flat_map(|function| {
            let is_own = |it: &&Loop| it.header.address - it.header.offset == function.address;
            function.loops.iter().filter(is_own)
        });
        loops(f, own)?;
        if let Some(stretch) = &program.interrupts_off {
            writeln!(
                f,
                "\nLongest with interrupts off: {}",
                self.stretch(stretch)
            )?;
        }
        Ok(())
    }

    fn duration(&self, cycles: u64) -> String {
        match self.clock_hz {
            Some(hertz) => format!("{cycles} cycles ({})", seconds(cycles as f64 / hertz)),
            None => format!("{cycles} cycles"),
        }
    }

    fn stretch(&self, stretch: &Stretch) -> String {
        let length = stretch.cycles.map(|cycles| self.duration(cycles));
        let length = length.unwrap_or_else(|| "no bound".to_owned());
        format!("{length}, from {}", stretch.start)
    }
}

/// The worst path of a function, as a table.
pub struct WorstPath<'a>(pub &'a Function);

impl Display for WorstPath<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let total = self.0.wcet_cycles.unwrap_or(0).max(1) as f64;
        let mut rows = vec![["Worst path", "Times", "Cycles", "Share", ""].map(str::to_owned)];
        rows.extend(self.0.worst_path.iter().map(|step| {
            [
                step.place.to_string(),
                step.count.to_string(),
                step.cycles.to_string(),
                format!("{:.1}%", 100.0 * step.cycles as f64 / total),
                owner(&step.place),
            ]
        }));
        table(f, &rows)
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (&self.source, self.offset) {
            (Some(source), _) => write!(f, "{}:{}", source.file, source.line),
            (None, 0) => write!(f, "{}", self.function),
            (None, offset) => write!(f, "{}+{offset:#x}", self.function),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}: error: {}", self.place, self.message)?;
        if self.place.source.is_some() {
            write!(f, " (in {})", self.place.function)?;
        }
        write!(f, "; {}", self.remedy)
    }
}

fn why_no_figure(function: &Function) -> &'static str {
    match function.returns {
        true => "no bound",
        false => "never returns",
    }
}

/// The function, where the place does not already name it.
fn owner(place: &Place) -> String {
    let function = place.source.as_ref().map(|_| place.function.clone());
    function.unwrap_or_default()
}

fn loops<'a>(f: &mut Formatter, loops: impl Iterator<Item = &'a Loop>) -> fmt::Result {
    let mut rows = vec![["Loop", "Runs", "Iteration", "Cycles", ""].map(str::to_owned)];
    rows.extend(loops.map(|it| {
        let [runs, iteration, cycles] = [it.runs, it.iteration_cycles, it.cycles].map(span);
        [
            it.header.to_string(),
            runs,
            iteration,
            cycles,
            owner(&it.header),
        ]
    }));
    if rows.len() > 1 {
        writeln!(f)?;
        table(f, &rows)?;
    }
    Ok(())
}

fn loop_paths(f: &mut Formatter, loops: &[Loop]) -> fmt::Result {
    let mut rows = vec![["Paths in loop", "Cycles", "Through"].map(str::to_owned)];
    // Those in a library's assembly are of no use to its caller.
    let is_library = |it: &Place| it.source.is_none() && it.function.starts_with("__");
    for Loop { header, paths, .. } in loops.iter().filter(|it| !is_library(&it.header)) {
        let Some(paths) = paths.as_ref().filter(|it| it.each.len() > 1) else {
            continue;
        };
        for path in &paths.each {
            let mut file = header.source.as_ref().map(|it| &it.file);
            let names = path.through.iter().map(|place| match &place.source {
                Some(source) if file.replace(&source.file) == Some(&source.file) => {
                    source.line.to_string()
                }
                _ => place.to_string(),
            });
            let mut names = Vec::from_iter(names);
            names.extend(names.is_empty().then(|| "none of these".to_owned()));
            names.extend((!paths.complete).then(|| "…".to_owned()));
            rows.push([
                header.to_string(),
                span(Some(path.cycles)),
                names.join(", "),
            ]);
        }
    }
    if rows.len() > 1 {
        writeln!(f)?;
        table(f, &rows)?;
    }
    Ok(())
}

fn span(span: Option<Span>) -> String {
    match span {
        Some(Span { best, worst }) if best == worst => worst.to_string(),
        Some(Span { best, worst }) => format!("{best}..{worst}"),
        None => figure(None),
    }
}

fn figure(number: Option<u64>) -> String {
    number.map_or_else(|| "-".to_owned(), |it| it.to_string())
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        ..1.0 => format!("{:.3} ms", seconds * 1e3),
        _ => format!("{seconds:.3} s"),
    }
}

/// The first and the last column hold text, and the others figures.
fn table<const N: usize>(f: &mut Formatter, rows: &[[String; N]]) -> fmt::Result {
    /// One long C++ name does not push all the figures off the screen.
    const WIDEST: usize = 60;
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| row[column].chars().count());
        cells.max().unwrap_or(0).min(WIDEST)
    });
    for row in rows {
        let mut line = format!("{:1$}", row[0], widths[0]);
        for column in (1..N - 1).filter(|&column| widths[column] > 0) {
            line += &format!("  {:>1$}", row[column], widths[column]);
        }
        writeln!(f, "{}", format!("{line}  {}", row[N - 1]).trim_end())?;
    }
    Ok(())
}
