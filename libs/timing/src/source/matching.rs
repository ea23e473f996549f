//! Tells which loop of the source a loop of machine code is, from the lines of its instructions.
//!
//! A bound may be carried over only if each machine iteration is at least one source iteration, and
//! no entry to the source loop happens inside the machine loop. The first holds if every iteration
//! passes the source loop's test. The second fails where the compiler unrolled the loop inside
//! another, or gave two loops one header; the other loop's lines then show among the instructions.
//! Such a loop is bounded by the product of the bounds.
//! Compilers also make loops of their own, for a shift or a copy, and those have a single line.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use takt_record::Source;
use takt_wcet::LoopOutline;

use super::macros::Macros;
use super::outline::{Count, Function, Loop, overlap};
use super::{File, Sources};
use crate::places::Places;

/// Of a branch over the jump back, on AVR and in Thumb.
const BRANCH_BYTES: u64 = 2;

pub struct Match<'s> {
    /// Of the loop's keyword.
    pub source: Source,
    pub file: &'s File,
    pub cycle: &'s Loop,
    /// How much more often than the body the machine loop's header runs. `None` if the match is
    /// good only for naming the loop.
    pub extra_runs: Option<u64>,
    /// The loops around it that the machine loop is as well.
    pub merged: Vec<&'s Loop>,
}

impl Match<'_> {
    /// The most times that one entry to the machine loop enters the source loop.
    pub fn entries(&self) -> Count {
        self.merged.iter().try_fold(1_u32, |product, cycle| {
            let line = cycle.lines.start();
            let max = cycle.bound.clone().and_then(Result::ok);
            // A last run of the body that only leaves may go uncounted.
            let product = max.and_then(|max| {
                product.checked_mul((max + u32::from(cycle.test.is_none())).max(1))
            });
            product.ok_or(format!(
                "the compiler merged it with the loop at line {line}, which needs a bound too"
            ))
        })
    }
}

#[derive(Clone)]
struct Candidate<'s, 'c> {
    file: &'s File,
    sources: &'s Sources,
    places: &'c Places<'c>,
    machine: &'c LoopOutline,
    path: String,
    function: &'s Function,
    cycle: &'s Loop,
}

impl Sources {
    pub fn find(&self, machine: &LoopOutline, places: &Places) -> Option<Match<'_>> {
        let deciding = machine
            .exits
            .iter()
            .chain(&machine.latches)
            .chain(&machine.tests);
        let mut candidates = Vec::<Candidate>::new();
        for source in deciding.filter_map(|&address| places.line(address)) {
            let Some((file, function)) = self.function_at(&source) else {
                continue;
            };
            let around = function
                .loops
                .iter()
                .filter(|it| it.lines.contains(&source.line));
            for cycle in around.rev() {
                if !candidates.iter().any(|it| std::ptr::eq(it.cycle, cycle)) {
                    candidates.push(Candidate {
                        file,
                        sources: self,
                        places,
                        machine,
                        path: source.file.clone(),
                        function,
                        cycle,
                    });
                }
            }
        }
        let repeated = Vec::from_iter(candidates.iter().filter(|it| it.is_repeated()));
        let mut sure = Vec::from_iter(
            repeated
                .iter()
                .filter(|it| it.is_likely() && it.is_entered_once())
                .map(|&it| (it, Vec::new())),
        );
        if sure.is_empty() {
            sure.extend(repeated.iter().filter_map(|&it| Some((it, it.merged()?))));
        }
        let (best, merged) = match &sure[..] {
            [only] => only.clone(),
            _ => (candidates.iter().find(|it| it.is_likely())?, Vec::new()),
        };
        Some(Match {
            source: Source {
                file: best.path.clone(),
                line: *best.cycle.lines.start(),
            },
            file: best.file,
            cycle: best.cycle,
            extra_runs: (sure.len() == 1).then(|| match merged.is_empty() {
                true => best.extra_runs(),
                false => best.cycle.tests_first.into(),
            }),
            merged,
        })
    }
}

impl<'s> Candidate<'s, '_> {
    /// The line of an instruction, if it is in this file.
    fn line(&self, address: u64) -> Option<u32> {
        let source = self.places.line(address)?;
        (source.file == self.path).then_some(source.line)
    }

    fn others(&self) -> impl Iterator<Item = &Loop> {
        let loops = self.function.loops.iter();
        loops.filter(|it| !std::ptr::eq(*it, self.cycle))
    }

    fn nested(&self) -> impl Iterator<Item = &Loop> {
        self.others()
            .filter(|it| covers(&self.cycle.lines, &it.lines))
    }

    /// Whether an instruction belongs to the test. Without one, any statement of the body that is
    /// in no inner loop stands in.
    fn is_test(&self, address: u64) -> bool {
        self.line(address)
            .is_some_and(|line| match &self.cycle.test {
                Some(test) => test.contains(&line),
                None => {
                    self.cycle.lines.contains(&line)
                        && !self.nested().any(|it| it.lines.contains(&line))
                }
            })
    }

    fn is_left_by_test(&self, machine: &LoopOutline) -> bool {
        machine.exits.iter().any(|&exit| self.is_test(exit))
    }

    /// Whether a loop inside the machine loop has the better claim.
    fn is_further_in(&self, machine: &LoopOutline) -> bool {
        machine.inner.iter().any(|inner| {
            let has_test = inner.tests.iter().any(|&it| self.is_test(it));
            has_test && !self.has_one_line(inner) || self.is_further_in(inner)
        })
    }

    fn has_one_line(&self, machine: &LoopOutline) -> bool {
        let first = self.places.line(machine.header);
        machine.inner.is_empty() && machine.own.iter().all(|&it| self.places.line(it) == first)
    }

    fn is_likely(&self) -> bool {
        let is_endless = self.cycle.test.is_none() && self.machine.exits.is_empty();
        is_endless || self.is_left_by_test(self.machine) && !self.may_be_generated()
    }

    fn may_be_generated(&self) -> bool {
        self.has_one_line(self.machine) && (self.cycle.may_hide_loop || self.cycle.test.is_none())
    }

    /// A macro's code has the line on which it is used.
    fn may_be_in_macro(&self) -> bool {
        const WITHOUT_LOOPS: [&str; 4] = ["_BV", "bit_is_", "pgm_read_", "bitRead"];
        let macros = self.file.macros.get_or_init(|| Macros::of(&self.path));
        let is_known = |name: &String| {
            macros.defines(name)
                || WITHOUT_LOOPS.iter().any(|it| name.starts_with(it))
                || self.sources.functions().any(|it| it.is_named(name))
                || !self.places.image.symbols.named(name).is_empty()
        };
        let has_body = || self.machine.own.iter().any(|&it| self.is_body(it));
        macros.may_loop(&self.cycle.test_words)
            || !has_body() && !self.cycle.test_calls.iter().all(is_known)
    }

    /// Whether each machine iteration is at least one of the source loop.
    fn is_repeated(&self) -> bool {
        let (cycle, machine) = (self.cycle, self.machine);
        let shares_test = match &cycle.test {
            Some(test) => self.others().any(|other| match &other.test {
                Some(other) => overlap(test, other),
                None => test.contains(other.lines.start()),
            }),
            None => self
                .function
                .repeated
                .iter()
                .any(|it| covers(&cycle.lines, it)),
        };
        // The compiler may have given each way back a copy of the test.
        let tests_last = |&latch: &u64| {
            let branches = [latch, latch.saturating_sub(BRANCH_BYTES)];
            self.is_test(latch)
                && branches
                    .iter()
                    .any(|it| machine.exits.contains(it) && self.is_test(*it))
        };
        let passes_test = machine.tests.iter().any(|&it| self.is_test(it))
            || cycle.test.is_some() && machine.latches.iter().all(tests_last);
        let holds_twin =
            machine.inner.iter().any(|it| self.is_left_by_test(it)) && !cycle.may_hide_loop;
        !cycle.is_unclear
            && !shares_test
            && passes_test
            && !self.may_be_generated()
            && !holds_twin
            && !self.is_further_in(machine)
            && !self.may_be_in_macro()
    }

    fn is_entered_once(&self) -> bool {
        let machine = self.machine;
        // gcc gives no line to what it makes up, so a loop may open with that of the code before.
        let before = machine.header.saturating_sub(BRANCH_BYTES);
        let carried = self
            .places
            .line(before)
            .filter(|_| !machine.own.contains(&before));
        let is_carried = |address: &&u64| {
            self.places.line(**address) == carried
                && **address >= machine.header
                && ![&machine.exits, &machine.tests, &machine.latches]
                    .iter()
                    .any(|it| it.contains(address))
        };
        let mut own = machine.own.iter().skip_while(is_carried);
        !self.may_restart() && !own.any(|&it| self.is_in_other_loop(it))
    }

    /// The loops around this one, out to the first that is entered only once.
    fn merged(&self) -> Option<Vec<&'s Loop>> {
        let loops = self.function.loops.iter().rev();
        let mut merged = Vec::new();
        for cycle in loops.filter(|it| !std::ptr::eq(*it, self.cycle)) {
            if covers(&cycle.lines, &self.cycle.lines) {
                merged.push(Some(cycle).filter(|it| !it.is_unclear)?);
                let lines = &cycle.lines;
                let repeats =
                    |it: &RangeInclusive<u32>| *it != self.function.lines && overlap(lines, it);
                if self.function.repeated.iter().any(repeats) {
                    return None;
                }
                if (Self {
                    cycle,
                    ..self.clone()
                })
                .is_entered_once()
                {
                    return Some(merged);
                }
            }
        }
        None
    }

    /// One way out of the loop may lead straight back in, through a loop around it that has left
    /// no instruction of its own. The machine loop then lacks that exit, or has a second way back.
    fn may_restart(&self) -> bool {
        let around = self
            .others()
            .map(|it| &it.lines)
            .chain(&self.function.repeated);
        let symbol = self.places.at(self.machine.header).function;
        let is_enclosed = around
            .into_iter()
            .any(|it| it.contains(self.cycle.lines.start()))
            || !self.function.is_named(&symbol);
        let (stated, test) = (&self.cycle.side_exits, self.cycle.test.as_ref());
        let in_body = stated
            .iter()
            .filter(|line| !test.is_some_and(|it| it.contains(line)));
        let exits = self
            .machine
            .exits
            .iter()
            .filter(|&&it| test.is_none() || !self.is_test(it));
        let lines = exits
            .filter_map(|&it| self.places.line(it))
            .map(|it| (it.file, it.line));
        let ways_out = stated.len() + usize::from(test.is_some());
        let has_every_exit = self.machine.exits.len() >= ways_out
            && BTreeSet::from_iter(lines).len() >= in_body.count();
        is_enclosed && ways_out > 1 && (!has_every_exit || self.machine.latches.len() > 1)
    }

    /// Whether an instruction is from a loop that may run this one more than once.
    fn is_in_other_loop(&self, address: u64) -> bool {
        let Some(source) = self.places.line(address) else {
            return false;
        };
        let Some((_, function)) = self.sources.function_at(&source) else {
            return false;
        };
        let loops = function.loops.iter().map(|it| &it.lines);
        let mut around = loops
            .chain(&function.repeated)
            .filter(|it| it.contains(&source.line));
        if std::ptr::eq(function, self.function) {
            // Compilers give the first line of a function to instructions that they make up.
            let is_own =
                self.cycle.lines.contains(&source.line) || function.head.contains(&source.line);
            return !is_own && around.any(|it| it.contains(self.cycle.lines.start()));
        }
        around.next().is_some() && !self.calls(function)
    }

    /// Whether the loop's code calls `callee`, directly or not, and `callee` does not call back.
    fn calls(&self, callee: &Function) -> bool {
        self.sources.reaches(&self.cycle.calls, callee) && !self.function.is_among(&callee.calls)
    }

    fn is_body(&self, address: u64) -> bool {
        let line = self.line(address);
        !self.is_test(address) && line.is_some_and(|it| self.cycle.lines.contains(&it))
    }

    /// A test that comes first runs once more than the body, unless the compiler made the first
    /// one before the loop and moved the others to its end.
    fn extra_runs(&self) -> u64 {
        let machine = self.machine;
        let is_last = |exit: &u64| {
            [*exit, exit + BRANCH_BYTES]
                .iter()
                .any(|it| machine.latches.contains(it))
        };
        let is_rotated = self.cycle.has_lone_test
            && !machine.guards.is_empty()
            && machine.guards.iter().all(|&it| self.is_test(it))
            && machine
                .exits
                .iter()
                .filter(|&&it| self.is_test(it))
                .all(is_last)
            && machine.own.iter().any(|&it| self.is_body(it));
        u64::from(self.cycle.tests_first && !is_rotated)
    }
}

fn covers(outer: &RangeInclusive<u32>, inner: &RangeInclusive<u32>) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}
