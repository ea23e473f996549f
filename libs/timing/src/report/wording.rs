//! Puts assumptions and problems into words, with what to do about them.

use takt_record::Source;
use takt_wcet::{self as wcet, Assumption, Timing};

use super::{Place, Problem, Remark, Reporter};
use crate::facts::{KnownLoop, depth_claim};

impl Reporter<'_> {
    fn known_loop(&self, header: u64) -> KnownLoop {
        let known = self.stated.loops().get(&header).cloned();
        known.unwrap_or_default()
    }

    /// With the line of the loop's keyword, which is seldom that of its header.
    pub(super) fn loop_place(&self, header: u64) -> Place {
        self.places
            .with_source(header, self.known_loop(header).source)
    }

    pub(super) fn assumption(&self, assumption: Assumption) -> Vec<Remark> {
        let (place, messages) = match assumption {
            Assumption::Mark(address) => {
                let statements = self.stated.marks.statements(address).iter();
                return Vec::from_iter(statements.map(|it| Remark {
                    place: self.places.with_source(address, it.source.clone()),
                    message: it.claim.clone(),
                }));
            }
            Assumption::HeaderRuns { header, max } => {
                let built_in =
                    || format!("the loop runs at most {max} times, as it does in avr-libc");
                let claim = self.known_loop(header).claim.unwrap_or_else(built_in);
                (self.loop_place(header), vec![claim])
            }
            Assumption::Targets(address) => (self.places.at(address), vec![self.targets(address)]),
            Assumption::EntryRanges(function) => {
                let claims = self.stated.file.ranges[&function].1.clone();
                (self.places.at(function), claims)
            }
            Assumption::Restriction { function, index } => {
                let source = self.stated.recorded.restrictions[&function].1[index].clone();
                let place = self.places.with_source(function, Some(source));
                (place, vec!["the flow restriction holds".to_owned()])
            }
            Assumption::NoHalt(header) => (
                self.loop_place(header),
                vec!["this endless loop is not reached".to_owned()],
            ),
            Assumption::Depth { function, max } => {
                (self.places.at(function), vec![depth_claim(max)])
            }
        };
        let remark = |message| Remark {
            place: place.clone(),
            message,
        };
        messages.into_iter().map(remark).collect()
    }

    fn targets(&self, address: u64) -> String {
        const MOST_NAMES: usize = 8;
        let stated = self.stated.stated_targets(address);
        let possible = self.stated.possible_targets(address).unwrap_or_default();
        let all = stated.unwrap_or(&possible);
        let mut names = Vec::from_iter(
            all.iter()
                .take(MOST_NAMES)
                .map(|&it| self.places.at(it).function),
        );
        names.extend((all.len() > MOST_NAMES).then(|| format!("{} more", all.len() - MOST_NAMES)));
        let names = names.join(", ");
        match stated {
            Some(_) => format!("the pointer leads to one of: {names}"),
            None if all.is_empty() => {
                "the pointer is never set, so this call is not reached".to_owned()
            }
            None => {
                format!("the pointer leads to a function whose address seems to be taken: {names}")
            }
        }
    }

    pub(super) fn problem(&self, problem: wcet::Problem) -> Problem {
        use wcet::Problem::*;
        let (Loop(at) | Recursion(at) | Target(at) | Instruction(at) | VariableTime(at)
        | TooLong(at)) = problem;
        let (mut place, name) = (self.places.at(at), self.places.name_in_facts(at));
        let (message, remedy) = match problem {
            Loop(_) => {
                place = self.loop_place(at);
                ("this loop has no bound", self.loop_remedy(at))
            }
            Recursion(_) => {
                let fact = format!("recursion = [{{ function = \"{name}\", depth = N }}]");
                let pragma = "write `#pragma takt depth N` in the function";
                (
                    "this recursion has no bound",
                    remedy(pragma, &place.source, &fact),
                )
            }
            Target(_) => (
                "the targets of this call or jump are unknown",
                format!("give --facts `call = [{{ at = \"{name}\", targets = [\"NAME\"] }}]`"),
            ),
            Instruction(_) => (
                "control reaches a word that is no instruction of this core",
                "check the device, and that no data lies in the way".to_owned(),
            ),
            VariableTime(_) => (
                "this instruction takes no fixed time",
                "time the code before it and the code after it as functions of their own"
                    .to_owned(),
            ),
            TooLong(_) => (
                "the bound does not fit 64 bits",
                "state smaller bounds with `#pragma loopbound min 0 max N`".to_owned(),
            ),
        };
        Problem {
            place,
            message: message.to_owned(),
            remedy,
        }
    }

    fn loop_remedy(&self, header: u64) -> String {
        let known = self.known_loop(header);
        let name = self.places.name_in_facts(header);
        let fact = format!("loop = [{{ at = \"{name}\", max = N }}]");
        let pragma = "write `#pragma loopbound min 0 max N` before it";
        match known.refusal {
            Some(reason) => {
                format!("{reason}; mend that, or give --facts `{fact}`")
            }
            None if known.takes_pragma => format!("{pragma}, or give --facts `{fact}`"),
            None => format!("{pragma} and compile it with takt-cc, or give --facts `{fact}`"),
        }
    }

    pub(super) fn notes(&self, timing: &Timing) -> Vec<Remark> {
        let mut notes = Vec::new();
        for (&header, cycle) in &timing.loops {
            let known = self.known_loop(header);
            let message = match (cycle.runs, known.refusal) {
                (Some(runs), _) if known.claim.is_none() && runs.fills_a_type() => format!(
                    "only the type of a counter seems to bound this loop, at {} runs; for less, {}",
                    runs.worst,
                    self.loop_remedy(header)
                ),
                (Some(runs), Some(reason)) if runs.best < runs.worst => {
                    format!("this loop may have a smaller bound: {reason}")
                }
                _ => continue,
            };
            let place = self.loop_place(header);
            notes.push(Remark { place, message });
        }
        for (function, source, reason) in &self.stated.refusals {
            notes.extend((!timing.problems.is_empty()).then(|| Remark {
                place: self.places.with_source(*function, Some(source.clone())),
                message: format!(
                    "this flow restriction was not used ({reason}); takt-cc would record it"
                ),
            }));
        }
        // The functions that may be called are the likely cause of a problem far from the call.
        for assumption in timing
            .assumptions
            .iter()
            .filter(|_| !timing.problems.is_empty())
        {
            if let &Assumption::Targets(call) = assumption
                && self.stated.stated_targets(call).is_none()
                && let Some(count @ 2..) = self.stated.possible_targets(call).map(|it| it.len())
            {
                notes.push(Remark {
                    place: self.places.at(call),
                    message: format!(
                        "this call may have {count} targets; to name fewer, {}",
                        self.problem(wcet::Problem::Target(call)).remedy
                    ),
                });
            }
        }
        notes
    }
}

fn remedy(pragma: &str, source: &Option<Source>, fact: &str) -> String {
    let debug = source.as_ref().map_or(" and build it with -g", |_| "");
    format!("{pragma}{debug}, or give --facts `{fact}`")
}
