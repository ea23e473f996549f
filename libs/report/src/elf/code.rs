//! A function's instructions, with their text, their lines and their part in the worst case.

use std::collections::{BTreeMap, BTreeSet};

use takt_record::Source;

use super::Program;
use super::findings::Function;

pub struct Code<'a> {
    pub entry: u64,
    /// By address.
    pub instructions: BTreeMap<u64, Instruction<'a>>,
    /// Of the whole function, with its callees.
    pub worst: Option<u64>,
}

pub struct Instruction<'a> {
    pub address: u64,
    pub text: String,
    pub source: Option<Source>,
    pub successors: &'a BTreeSet<u64>,
    pub callee: Option<u64>,
    /// How often the worst path runs it.
    pub count: u64,
    /// Of all those runs, without callees.
    pub cycles: u64,
}

impl<'a> Code<'a> {
    pub fn of(function: &'a Function, program: &Program) -> Self {
        let steps = function.timing.iter().flat_map(|it| &it.worst_instructions);
        let steps = BTreeMap::from_iter(steps.map(|it| (it.address, *it)));
        let instructions = function.code.iter().map(|(&address, flow)| {
            let step = steps.get(&address).copied().unwrap_or_default();
            let mut text = program.disassembler.text(address);
            // AVR's own notation for a target is a distance.
            let distance = text
                .rfind(" .")
                .map(|at| (at, text[at + 2..].parse::<i64>()));
            if let Some((at, Ok(distance))) = distance {
                let near = (address + 2).wrapping_add_signed(distance);
                let target = flow
                    .successors
                    .contains(&near)
                    .then_some(near)
                    .or(flow.callee);
                target.inspect(|it| text.replace_range(at + 1.., &format!("{it:#x}")));
            }
            let instruction = Instruction {
                address,
                text,
                source: program.places.at(address).source,
                successors: &flow.successors,
                callee: flow.callee,
                count: step.count,
                cycles: step.cycles,
            };
            (address, instruction)
        });
        Self {
            entry: function.address,
            instructions: instructions.collect(),
            worst: function.worst(),
        }
    }

    /// The cycles that get the deepest shade. The `hottest` part is not hot if callees take nearly all.
    pub fn full_shade(&self, hottest: u64) -> u64 {
        hottest.max(self.worst.unwrap_or(0) / 10)
    }

    /// The runs that control enters only at the start and leaves only at the end. A call ends none.
    pub fn blocks(&self) -> Vec<Vec<&Instruction<'a>>> {
        let mut arrivals = BTreeMap::from([(self.entry, 2)]);
        for instruction in self.instructions.values() {
            for &next in instruction.successors {
                *arrivals.entry(next).or_default() += instruction.successors.len();
            }
        }
        let is_leader = |address: &u64| arrivals.get(address) != Some(&1);
        let follower = |it: &&Instruction| {
            let next = it.successors.first().filter(|it| !is_leader(it))?;
            self.instructions.get(next)
        };
        let leaders = self
            .instructions
            .values()
            .filter(|it| is_leader(&it.address));
        leaders
            .map(|it| std::iter::successors(Some(it), follower).collect())
            .collect()
    }
}

pub fn cycles_of(instructions: &[&Instruction]) -> u64 {
    let each = instructions.iter().map(|it| it.cycles);
    each.fold(0, u64::saturating_add)
}
