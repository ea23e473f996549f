//! Gives names and lines to what the analyser found.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use takt_wcet::{self as wcet, Assumption, Timing};

use super::loop_paths::LONGEST_INSTRUCTION;
use super::{Function, Loop, Problem, Program, Report, Span, Step, Stretch, Subject};
use crate::Options;
use crate::facts::Stated;
use crate::places::Places;
use crate::survey::Survey;
use crate::target::Target;

pub struct Reporter<'a> {
    pub places: &'a Places<'a>,
    pub target: &'a Target,
    pub stated: &'a Stated<'a>,
    pub options: &'a Options,
}

impl Reporter<'_> {
    pub fn of_function(&self, entry: u64, timing: &Timing) -> Report {
        let mut function = self.function(entry, timing);
        function.notes = self.notes(timing);
        if !timing.returns {
            function.problems.push(Problem {
                place: self.places.at(entry),
                message: "this function never returns".to_owned(),
                remedy: match function.assumptions.is_empty() {
                    true => "time the functions that it calls",
                    false => "if it should, one of the assumed bounds is too small",
                }
                .to_owned(),
            });
        }
        if timing.stack_bytes.is_none() && function.problems.is_empty() {
            function.problems.push(Problem {
                place: self.places.at(entry),
                message: "the stack of this function has no bound".to_owned(),
                remedy: "it or a callee sets the stack pointer to a value that is not known, as for `alloca`, an array of variable length or an over-aligned local".to_owned(),
            });
        }
        self.report(Subject::Function(Box::new(function)))
    }

    pub fn of_program(&self, survey: &Survey) -> Report {
        let (mut functions, mut stretches) = (Vec::new(), Vec::new());
        let failures = survey.failures();
        for (&entry, timing) in &survey.timings {
            let mut function = self.function(entry, timing);
            function.bounded_in_callers = !timing.problems.is_empty()
                && timing.returns
                && survey.called.contains(&entry)
                && timing.problems.is_disjoint(&failures);
            // The others are timed for arguments that they may never get.
            if survey.roots.contains(&entry) {
                function.notes = self.notes(timing);
                stretches.extend(function.interrupts_off.clone());
            }
            functions.push(function);
        }
        let length = |stretch: &Stretch| stretch.cycles.unwrap_or(u64::MAX);
        self.report(Subject::Program(Program {
            functions,
            interrupts_off: stretches.into_iter().max_by_key(length),
            problems: failures.into_iter().map(|it| self.problem(it)).collect(),
        }))
    }

    fn report(&self, subject: Subject) -> Report {
        let mut conditions = vec![
            "no interrupt is served meanwhile".to_owned(),
            "only the program and its handlers change variables".to_owned(),
        ];
        conditions.extend(self.target.conditions.iter().cloned());
        let loops = self.stated.loops();
        let used = BTreeSet::from_iter(loops.values().flat_map(|it| &it.facts));
        let lines = self.stated.file.loops.iter().map(|it| it.1.line);
        // One function does not need the facts about others.
        let needs_all = !matches!(&subject, Subject::Function(it) if it.problems.is_empty());
        Report {
            device: self.target.device.clone(),
            core: self.target.core.clone(),
            clock_hz: self.options.clock_hz,
            conditions,
            unused_facts: lines.filter(|it| needs_all && !used.contains(it)).collect(),
            subject,
        }
    }

    fn function(&self, entry: u64, timing: &Timing) -> Function {
        let place = self.places.at(entry);
        let seconds = |cycles: u64| Some(cycles as f64 / self.options.clock_hz?);
        // A time that lacks a bound spoils other times. Code that was not followed spoils all.
        let has_times = timing.problems.is_empty();
        let is_followed = unfollowed(timing).is_none();
        let span = |span: Option<wcet::Span>, is_sound: bool| {
            let wcet::Span { best, worst } = span.filter(|it| is_sound && it.worst < u64::MAX)?;
            Some(Span { best, worst })
        };
        let loops = timing.loops.iter().map(|(&header, it)| Loop {
            header: self.loop_place(header),
            runs: span(it.runs, is_followed),
            cycles: span(it.cycles, has_times),
            iteration_cycles: span(it.iteration, has_times),
            paths: (timing.loop_paths.get(&header))
                .filter(|_| span(it.iteration, has_times).is_some())
                .map(|it| self.loop_paths(it)),
        });
        let remarks = |all: &BTreeSet<Assumption>| {
            let matters = |it: &&Assumption| timing.returns || !matches!(it, Assumption::NoHalt(_));
            let mut remarks = Vec::from_iter(
                all.iter()
                    .filter(matters)
                    .flat_map(|&it| self.assumption(it)),
            );
            remarks.dedup();
            remarks
        };
        let handler = self.target.handlers.get(&entry).cloned();
        let exception_frame = handler.as_ref().map_or(0, |_| self.target.exception_frame);
        Function {
            name: place.function,
            address: entry,
            source: place.source,
            handler,
            returns: timing.returns,
            bounded_in_callers: false,
            wcet_cycles: timing.cycles.map(|it| it.worst),
            bcet_cycles: timing.cycles.map(|it| it.best),
            wcet_seconds: timing.cycles.and_then(|it| seconds(it.worst)),
            bcet_seconds: timing.cycles.and_then(|it| seconds(it.best)),
            stack_bytes: timing.stack_bytes.map(|own| own + exception_frame),
            interrupts_off: self.stretch(timing),
            loops: loops.collect(),
            worst_path: self.worst_path(&timing.worst_path),
            worst_instructions: timing.worst_path.clone(),
            code: timing.code.clone(),
            assumptions: remarks(&timing.assumptions),
            disproved: remarks(&timing.disproved),
            notes: Vec::new(),
            problems: timing.problems.iter().map(|&it| self.problem(it)).collect(),
        }
    }

    fn stretch(&self, timing: &Timing) -> Option<Stretch> {
        // Code that was not followed may turn interrupts off for any time.
        let (cycles, start) = match unfollowed(timing) {
            Some(address) => (None, address),
            None => timing
                .longest_masked
                .map(|it| (Some(it.cycles), it.address))?,
        };
        Some(Stretch {
            cycles: cycles.filter(|&it| it < u64::MAX),
            start: self.places.at(start),
        })
    }

    fn worst_path(&self, instructions: &[wcet::Step]) -> Vec<Step> {
        let (mut steps, mut by_line) = (Vec::<Step>::new(), FxHashMap::default());
        let mut before: Option<(&wcet::Step, usize)> = None;
        for instruction in instructions {
            let mut place = self.places.at(instruction.address);
            if let Some(entry) = self.places.image.symbols.entry_at(instruction.address) {
                (place.function, place.offset) = (entry.source_name(), 0);
            }
            let known = match &place.source {
                Some(source) => match by_line.entry((source.file.clone(), source.line)) {
                    Entry::Occupied(known) => Some(*known.get()),
                    Entry::Vacant(new) => {
                        new.insert(steps.len());
                        None
                    }
                },
                None => before.and_then(|(last, index)| {
                    let continues = last.count == instruction.count
                        && instruction.address.wrapping_sub(last.address) <= LONGEST_INSTRUCTION
                        && steps[index].place.source.is_none()
                        && place.offset > 0;
                    continues.then_some(index)
                }),
            };
            let index = known.unwrap_or_else(|| {
                let (count, cycles) = (0, 0);
                steps.push(Step {
                    place,
                    count,
                    cycles,
                });
                steps.len() - 1
            });
            steps[index].count = steps[index].count.max(instruction.count);
            steps[index].cycles += instruction.cycles;
            before = Some((instruction, index));
        }
        steps
    }
}

/// Where the analysis lost sight of some code.
fn unfollowed(timing: &Timing) -> Option<u64> {
    use wcet::Problem::*;
    timing.problems.iter().find_map(|&problem| match problem {
        Recursion(at) | Target(at) | Instruction(at) => Some(at),
        Loop(_) | VariableTime(_) | TooLong(_) => None,
    })
}
