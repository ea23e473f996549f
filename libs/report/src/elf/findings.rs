//! What the analyser and the verifier say of each function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use takt_elf::Machine;
use takt_record::{Promise as Kind, Source};
use takt_timing::{Instruction, Options, deadline, report};

use super::{Program, is_set_up};
use crate::Error;

pub struct Findings {
    pub processor: String,
    /// Those with a promise, then those with source lines, and within each the slowest first.
    pub functions: Vec<Function>,
    /// What every time rests on.
    pub conditions: Vec<String>,
    pub interrupts_off: Option<report::Stretch>,
    /// Without times, only the functions with a promise are listed.
    pub why_untimed: Option<String>,
}

pub struct Function {
    pub name: String,
    pub address: u64,
    pub source: Option<Source>,
    pub code: BTreeMap<u64, Instruction>,
    pub timing: Option<report::Function>,
    pub deadline: Option<u64>,
    pub promises: Vec<Promise>,
}

pub struct Promise {
    pub name: &'static str,
    pub holds: bool,
    /// As `takt verify` words it.
    pub text: String,
}

impl Function {
    pub fn worst(&self) -> Option<u64> {
        self.timing.as_ref()?.wcet_cycles
    }

    pub fn holds(&self) -> bool {
        self.promises.iter().all(|it| it.holds)
    }

    fn untimed(address: u64, program: &Program) -> Self {
        let place = program.places.at(address);
        let symbol = program.image.symbols.around(address);
        Self {
            name: place.function,
            address,
            source: place.source,
            code: symbol
                .map(|it| program.disassembler.code(it))
                .unwrap_or_default(),
            timing: None,
            deadline: None,
            promises: Vec::new(),
        }
    }

    fn timed(mut timing: report::Function) -> Self {
        Self {
            name: timing.name.clone(),
            address: timing.address,
            source: timing.source.clone(),
            code: std::mem::take(&mut timing.code),
            timing: Some(timing),
            deadline: None,
            promises: Vec::new(),
        }
    }
}

impl Findings {
    pub fn of(bytes: &[u8], program: &Program) -> Result<Self, Error> {
        use takt_timing::Error::{Core, Foreign, WaitStates};
        let options = program.options;
        let mut findings = Self {
            processor: name_of(program.image.machine).to_owned(),
            functions: Vec::new(),
            conditions: Vec::new(),
            interrupts_off: None,
            why_untimed: None,
        };
        let mut functions = BTreeMap::new();
        let may_lack_times = !is_set_up(options) && !program.image.flow.had_deadlines;
        match takt_timing::analyse(bytes, options) {
            Ok(report) => functions = findings.take_times(report, bytes, options)?,
            Err(cause @ (Core(_) | Foreign(_) | WaitStates)) if may_lack_times => {
                findings.why_untimed = Some(cause.to_string());
            }
            Err(cause) => return Err(cause.into()),
        }
        // The analyser cannot follow a switch of threads, and its advice about one would mislead.
        for (symbol, record) in program.image.timed.iter().flatten() {
            let is_lost = |it: &&mut Function| record.threads.len() > 1 && it.worst().is_none();
            if let Some(function) = functions.get_mut(&symbol.address).filter(is_lost) {
                function.code = program.disassembler.code(symbol);
                function.timing = None;
            }
        }
        let named = options.function.as_ref();
        let named = named
            .map(|it| program.places.function_named(it))
            .transpose()?;
        if let Some(address) = named {
            let untimed = || Function::untimed(address, program);
            functions.entry(address).or_insert_with(untimed);
        }
        for (address, promise) in promises(bytes, program, named)? {
            let untimed = || Function::untimed(address, program);
            let function = functions.entry(address).or_insert_with(untimed);
            function.promises.push(promise);
        }
        findings.functions = functions.into_values().collect();
        // The first instruction may stem from no one line.
        for function in findings
            .functions
            .iter_mut()
            .filter(|it| it.source.is_none())
        {
            let symbol = program.image.symbols.around(function.address);
            let mut own = function
                .code
                .keys()
                .filter(|&&at| symbol.is_some_and(|it| it.covers(at)));
            function.source = own.find_map(|&it| program.places.at(it).source);
        }
        findings.functions.sort_by_key(|it| {
            let is_library = it.source.is_none() || it.name.starts_with("__");
            (
                it.holds(),
                it.promises.is_empty(),
                is_library,
                Reverse(it.worst()),
            )
        });
        Ok(findings)
    }

    fn take_times(
        &mut self,
        report: report::Report,
        bytes: &[u8],
        options: &Options,
    ) -> Result<BTreeMap<u64, Function>, Error> {
        let core = format!("{} core", report.core);
        let clock = report.clock_hz.map(|it| format!("{} MHz", it / 1e6));
        let parts = [report.device, Some(core), clock].into_iter().flatten();
        self.processor = Vec::from_iter(parts).join(" · ");
        self.conditions = report.conditions;
        let timings = match report.subject {
            report::Subject::Function(function) => vec![*function],
            report::Subject::Program(program) => {
                self.interrupts_off = program.interrupts_off;
                program.functions
            }
        };
        let functions = timings.into_iter().map(Function::timed);
        let mut functions = BTreeMap::from_iter(functions.map(|it| (it.address, it)));
        // A deadline's check looks closer than the survey, whose bound might seem to miss it.
        for verdict in deadline::check(bytes, options)? {
            let mut function = Function::timed(verdict.report.functions()[0].clone());
            function.deadline = Some(verdict.deadline.cycles);
            function.promises.push(Promise {
                name: "deadline",
                holds: verdict.holds(),
                text: verdict.to_string(),
            });
            functions.insert(function.address, function);
        }
        Ok(functions)
    }
}

/// Each with the address of its function.
fn promises(
    bytes: &[u8],
    program: &Program,
    named: Option<u64>,
) -> Result<Vec<(u64, Promise)>, Error> {
    let symbol = named.and_then(|it| program.image.symbols.around(it));
    let name = symbol.map(|it| it.name.as_str());
    if !takt_verify::has_promise(bytes, name)? {
        return Ok(Vec::new());
    }
    let report = takt_verify::verify(bytes, name)?;
    let paths = report.proofs.iter().map(|proof| {
        let name = match proof.promise {
            Kind::SinglePath => "single path",
            Kind::ConstantTime => "constant time",
        };
        (proof.address, name, proof.holds(), proof.to_string())
    });
    let gaps = (report.timed.iter()).map(|it| (it.address, "timing", it.holds(), it.to_string()));
    let wanted = paths
        .chain(gaps)
        .filter(|it| named.is_none_or(|named| named == it.0));
    Ok(Vec::from_iter(wanted.map(
        |(address, name, holds, text)| (address, Promise { name, holds, text }),
    )))
}

fn name_of(machine: Machine) -> &'static str {
    match machine {
        Machine::Avr(_) => "AVR",
        Machine::Thumb => "Cortex-M",
        Machine::RiscV32 => "RV32",
        Machine::AArch64 => "AArch64",
        Machine::X86_64 => "x86-64",
    }
}
