//! Gathers the findings of a function and its callees into a [`Proof`], with names and lines.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use takt_elf::{Lines, Machine, Symbol};
use takt_record::{Mark, Promise, Site, Source};

use crate::analysis::{Finding, Program, Solver};
use crate::disassembly::text_of;
use crate::{Access, Assumption, Failure, Proof, Spot};

pub struct Prover<'p, 'a> {
    program: &'p Program<'a>,
    solver: Solver<'p, 'a>,
    lines: Lines<'p>,
}

impl<'p, 'a> Prover<'p, 'a> {
    pub fn new(program: &'p Program<'a>, lines: Lines<'p>) -> Self {
        Self {
            program,
            solver: Solver::new(program),
            lines,
        }
    }

    pub fn prove(&mut self, function: &Symbol) -> Proof {
        let root = self.solver.solve(function.address);
        let (mut failures, mut accesses) = (BTreeMap::new(), BTreeMap::new());
        let mut assumptions = BTreeSet::new();
        let image = self.program.image;
        let promise = image
            .promise_at(function.address)
            .unwrap_or(Promise::SinglePath);
        let is_timed = promise == Promise::ConstantTime;
        // On AVR a single path has one cycle count: the lifter lets no skip change the time.
        let is_hardened = is_timed && !matches!(image.machine, Machine::Avr(_));
        if is_timed && !is_hardened {
            assumptions.insert(Assumption::InternalMemory);
        }
        let mut seen = BTreeSet::from([root]);
        // Each context comes with the last call on the way to it that the user can be pointed to.
        let mut queue = VecDeque::from([(root, None)]);
        while let Some((context, via)) = queue.pop_front() {
            for &(address, ref finding) in self.solver.findings(context) {
                match finding {
                    Finding::Failure(failure) => {
                        failures.entry(address).or_insert((failure.clone(), via));
                    }
                    Finding::Latency if is_hardened => {
                        failures.entry(address).or_insert((Failure::Latency, via));
                    }
                    Finding::Padded if !is_timed => {
                        failures.entry(address).or_insert((Failure::Branch, via));
                    }
                    Finding::Latency | Finding::Padded => {}
                    Finding::Access(Access::Computed) if is_hardened => {
                        failures.entry(address).or_insert((Failure::Address, via));
                    }
                    Finding::Access(_) if is_timed && !is_hardened => {}
                    Finding::Access(access) => {
                        let worst = accesses.entry(address).or_insert(*access);
                        *worst = (*worst).max(*access);
                    }
                    Finding::Assumption(assumption) => {
                        assumptions.insert(assumption.clone());
                    }
                    Finding::Trusted(site) => assumptions.extend(self.assumption(address, site)),
                    Finding::Call(callee) => {
                        if seen.insert(*callee) {
                            let is_better = via.is_none() || self.source(address).is_some();
                            queue.push_back((*callee, if is_better { Some(address) } else { via }));
                        }
                    }
                }
            }
        }
        let failures = failures.into_iter().map(|(address, (failure, via))| {
            let called_from = via.map(|call| Box::new(self.spot(call)));
            (
                Spot {
                    called_from,
                    ..self.spot(address)
                },
                failure,
            )
        });
        Proof {
            function: function.source_name(),
            address: function.address,
            promise,
            cycles: None,
            failures: failures.collect(),
            accesses: accesses
                .into_iter()
                .map(|(address, access)| (self.spot(address), access))
                .collect(),
            assumptions,
        }
    }

    fn assumption(&self, address: u64, site: &Site) -> Option<Assumption> {
        let place = match site.source.clone().or_else(|| self.line(address)) {
            Some(Source { file, line }) => format!("at {file}:{line}"),
            None => format!("in {}", self.function_name(address)),
        };
        match site.mark {
            Mark::Public => Some(Assumption::Public { place }),
            Mark::Loop { max, .. } => Some(Assumption::LoopBound { place, max }),
            Mark::HugeCount { .. } => Some(Assumption::NoHugeCount { place }),
            Mark::Recursion { depth, .. } => Some(Assumption::RecursionDepth { place, depth }),
            Mark::Pointer
            | Mark::Constant { .. }
            | Mark::Count { .. }
            | Mark::Overrun { .. }
            | Mark::Round { .. }
            | Mark::Origin { .. } => None,
        }
    }

    fn spot(&self, address: u64) -> Spot {
        Spot {
            address,
            instruction: text_of(self.program.lifter, self.program.image, address),
            function: self.function_name(address),
            source: self.source(address),
            called_from: None,
        }
    }

    fn function_name(&self, address: u64) -> String {
        let symbol = self.program.image.symbols.around(address);
        symbol.map_or_else(|| "code without a symbol".to_owned(), Symbol::source_name)
    }

    fn line(&self, address: u64) -> Option<Source> {
        let function = self.program.image.symbols.around(address);
        self.lines.at(
            address,
            function.map_or(address, |function| function.address),
        )
    }

    fn source(&self, address: u64) -> Option<Source> {
        self.line(address).or_else(|| {
            self.program
                .image
                .record_around(address, address)?
                .source
                .clone()
        })
    }
}
