//! The instructions that make up each edge's padding.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_avr::{Flag, Instruction, Locations, Reg, padding};
use takt_flow::{Edge, Node};

use super::Balance;
use super::layout::Endings;
use crate::code::{Code, Exit, Live};
use crate::gaps::closure;
use crate::op::{Mark, NO_LINE, Op, Role};

/// Those at the start of each block, and before its last instruction.
pub type Delays = SecondaryMap<Node, [Vec<Op>; 2]>;

pub fn delays(code: &Code, live: &Live, endings: &Endings, balance: &Balance) -> Delays {
    let (budgets, mut known) = (budgets(code, balance), FxHashMap::default());
    let mut all = Delays::new();
    for (&Edge { from, to }, &cycles) in &balance.pads {
        let needed = match code[from].exit {
            Exit::Suspend { .. } | Exit::Resume { .. } => live.before_exit(&code[from]),
            _ => live.at_entry(to),
        };
        let dead = Locations::ALL - needed - code.machine.zero();
        let budget = budgets[from].filter(|_| dead.contains(Locations::FLAGS - Flag::I - Flag::T));
        let delay = match (budget, i16::try_from(cycles)) {
            (Some(budget), Ok(cycles @ 2..)) => vec![Op::charge(budget, 1 - cycles, 0)],
            _ => Vec::clone(
                known
                    .entry((cycles, dead))
                    .or_insert_with(|| delay(code, cycles, dead)),
            ),
        };
        match endings[from].is_taken_to(to) {
            true => all[to][0] = delay,
            false => all[from][1] = delay,
        }
    }
    all
}

fn delay(code: &Code, cycles: u32, dead: Locations) -> Vec<Op> {
    let instructions = padding::delay(cycles, dead, code.machine.fixed, code.machine.device);
    let ops = instructions.into_iter().map(|it| match it {
        Instruction::Immediate { .. } | Instruction::Unary { .. } => Op::followed(it, NO_LINE),
        _ => Op::new(it, NO_LINE),
    });
    ops.collect()
}

/// The register of the meter whose gap each block's edges lie in.
fn budgets(code: &Code, balance: &Balance) -> SecondaryMap<Node, Option<Reg>> {
    let meters = || balance.metered.keys().copied();
    let Some(Role::Mark(Mark::Meter(budget))) = meters().next().map(|it| code.last_op(it).role)
    else {
        return SecondaryMap::new();
    };
    let is_open = |&node: &Node| !code[node].ops.last().is_some_and(Op::is_border);
    let inside = closure(meters(), |it| code[it].exit.targets().filter(is_open));
    inside.iter().map(|it| (it, Some(budget))).collect()
}
