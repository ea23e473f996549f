//! Finds a function's markers and flow restrictions, and how often a marked statement can run.

use std::collections::BTreeSet;
use std::ops::Range;

use takt_pragma::{Kind, Pragma, Term};

use super::{Loop, Parser};

#[derive(Debug)]
pub struct Marker {
    pub name: String,
    /// In one activation of its function, by the bounds of the loops around it.
    pub most_runs: Option<u32>,
    /// Those of the marked statement.
    pub calls: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Restriction {
    pub line: u32,
    /// The smaller one first, or why it cannot be used.
    pub sides: Result<[Vec<Term>; 2], String>,
}

impl Parser<'_> {
    pub(super) fn restrictions(&self, body: Range<usize>) -> Vec<Restriction> {
        let pragmas = self.pragmas(body.clone(), Kind::FlowRestriction);
        let restrictions = pragmas.map(|at| Restriction {
            line: self.tokens[at].line,
            sides: self.pragma(at, body.start).and_then(|it| match it {
                Pragma::FlowRestriction { left, right } => Ok([left, right]),
                _ => Err(super::HIDDEN.to_owned()),
            }),
        });
        restrictions.collect()
    }

    /// Also tells each loop of those that every run of its body passes.
    pub(super) fn markers(&self, body: Range<usize>, loops: &mut [Loop]) -> Vec<Marker> {
        let mut markers = Vec::new();
        let is_plain = !body.clone().any(|it| self.text(it) == "goto");
        for at in self.pragmas(body.clone(), Kind::Marker) {
            let Ok(Pragma::Marker(name)) = self.pragma(at, at) else {
                continue;
            };
            let mut most_runs = is_plain.then_some(1_u32);
            for cycle in loops.iter_mut().filter(|it| it.tokens.contains(&at)) {
                let stated = cycle.bound.clone().and_then(Result::ok);
                let runs = stated.map(|max| max + u32::from(cycle.test.is_none()));
                most_runs = most_runs.zip(runs).and_then(|(a, b)| a.checked_mul(b));
                most_runs.take_if(|_| cycle.is_unclear);
                if is_plain && self.opens_body(cycle, at) {
                    cycle.markers.push(name.clone());
                }
            }
            let end = self.statement_end(at, 0).unwrap_or(at);
            markers.push(Marker {
                name,
                most_runs,
                calls: self.calls(at..end),
            });
        }
        markers
    }

    /// Whether `at` is a statement of the loop's own block, and nothing before it may leave that.
    fn opens_body(&self, cycle: &Loop, at: usize) -> bool {
        let start = cycle.tokens.start;
        let brace = match self.text(start) {
            "do" => start + 1,
            _ => self.partner[start + 1] + 1,
        };
        let is_own = self.before(at) < brace
            || self.text(brace) == "{"
                && self.outermost(brace + 1..at + 1).last() == Some(at)
                && matches!(self.text(self.before(at)), "{" | ";" | "}");
        // A call may be that of a macro which does.
        let may_leave = |it: usize| {
            matches!(self.text(it), "break" | "continue" | "return") || self.is_call(it)
        };
        is_own && self.tokens[at].branch == self.tokens[start].branch && !(brace..at).any(may_leave)
    }
}
