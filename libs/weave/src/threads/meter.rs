//! The code of a secondary that counts its own cycles.
//!
//! The primary loads a budget. Each check pays ahead for the slowest path to the next one, less what
//! the last has left over. Where paths meet, the scheduler has the quicker give the difference back.
//! The check that cannot pay calls a routine which burns what is left, so the primary goes on at a
//! fixed time whichever way the thread went.
//!
//! A budget is one byte. For longer gaps the primary also loads a count of rounds. Until the last, the
//! routine tops up what is left and goes straight back.

use takt_avr::{Flag, ImmediateOp, Instruction, Locations, Reg, UnaryOp};
use takt_flow::Node;

use super::calls::Costs;
use crate::code::{Block, Code, Exit};
use crate::op::{NO_LINE, Op, Role};
use crate::schedule::Schedule;

/// A failed check's two subtractions and its branch.
pub const STUB_CYCLES: u32 = 3;
/// Beyond those that are left.
pub const BURN_CYCLES: u32 = 5;
/// A stub that lies near saves a jump, and that goes back into the budget.
const MOST_SPARE: u32 = 3;
/// A check may cost this much more than its pattern's room: its own cycles, and a jump.
pub const OVERSHOOT: u32 = 6;
/// Ahead of the burning or of the way back: the count and its branch, and a jump or the top-up.
pub const ROUND_CYCLES: u32 = 3;

/// How a budget is topped up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Refill {
    pub rounds: Reg,
    pub cycles: u32,
}

impl Refill {
    /// The most that a byte holds beside what a failed check leaves.
    pub fn new(rounds: Reg, room: u32) -> Self {
        let cycles = u32::from(u8::MAX) - (room + OVERSHOOT + MOST_SPARE);
        Self { rounds, cycles }
    }

    pub fn largest_charge(self) -> u32 {
        u32::from(u8::MAX) - self.cycles - MOST_SPARE
    }
}

/// The blocks of one payment. Each of `charge` and `stub` starts with a subtraction.
#[derive(Clone, Copy)]
pub struct Payment {
    pub meter: Node,
    pub charge: Node,
    /// Where a check that fails goes. There is none where the primary has just loaded the budget.
    pub stub: Option<Node>,
}

/// Adds the routine just before `next`, and gives its start.
pub fn add_burner(code: &mut Code, budget: Reg, next: Node) -> Node {
    let immediate = |op, k| Op::followed(Instruction::immediate(op, budget, k), NO_LINE);
    let bodies = [
        vec![immediate(ImmediateOp::Subi, 3)],
        // The loop leaves -3, -2 or -1, and each takes a cycle more than the last.
        vec![immediate(ImmediateOp::Cpi, -2_i8 as u8)],
        Vec::new(),
        vec![Op::new(Instruction::Nop, NO_LINE); 2],
    ];
    let [threes, none, one, two] = bodies.map(|ops| {
        let (exit, line) = (Exit::Jump(next), NO_LINE);
        code.add_at(code.place(next), Block { ops, exit, line })
    });
    code[threes].exit = Exit::on_flag(Flag::C, none, threes);
    code[none].exit = Exit::on_flag(Flag::C, next, one);
    code[one].exit = Exit::on_flag(Flag::Z, next, two);
    threes
}

/// Adds the count of rounds just before `burner`, and gives its start. The secondary needs `live`.
pub fn add_refill(
    code: &mut Code,
    budget: Reg,
    refill: Refill,
    live: Locations,
    burner: Node,
) -> Node {
    let mut add = |op, exit| {
        let (ops, line) = (vec![op], NO_LINE);
        code.add_at(code.place(burner), Block { ops, exit, line })
    };
    let decrement = Instruction::unary(UnaryOp::Dec, refill.rounds);
    let count = add(Op::followed(decrement, NO_LINE), Exit::Stop);
    let top_up = Op::charge(budget, -(refill.cycles as i16), 0);
    let again = add(top_up, Exit::Resume { live, back: None });
    code[count].exit = Exit::on_flag(Flag::Z, burner, again);
    count
}

/// Fills in the amounts. Gives the largest, or `None` if a stub is slower than was planned.
pub fn set_charges(
    schedule: &mut Schedule,
    payments: &[Payment],
    budget: Reg,
    costs: Costs,
) -> Option<u32> {
    let mut largest = 0;
    for &Payment {
        meter,
        charge,
        stub,
    } in payments
    {
        // The others cannot be reached.
        let Some(&cycles) = schedule.balance.metered.get(&meter) else {
            continue;
        };
        let cycles = u32::try_from(cycles).ok()?;
        largest = cycles.max(largest);
        let left = -schedule.balance.at_entry[meter].unwrap_or(0);
        set_charge(
            &mut schedule.code[charge],
            budget,
            i64::from(cycles) - left,
            cycles,
        );
        if let Some(stub) = stub {
            let spare = costs
                .overdraft
                .checked_sub(cycles_to_call(schedule, meter, stub)?)?;
            set_charge(
                &mut schedule.code[stub],
                budget,
                -i64::from(cycles + spare),
                0,
            );
        }
    }
    Some(largest)
}

fn set_charge(block: &mut Block, budget: Reg, cycles: i64, reserve: u32) {
    let charges = block
        .ops
        .iter_mut()
        .filter(|it| matches!(it.role, Role::Charge { .. }));
    charges.for_each(|it| *it = Op::charge(budget, cycles as i16, reserve as i16));
}

/// From the end of `meter` to that of the stub's call.
fn cycles_to_call(schedule: &Schedule, meter: Node, stub: Node) -> Option<u32> {
    let (code, mut node, mut cycles) = (&schedule.code, meter, 0);
    loop {
        let next = match code[node].exit {
            Exit::Branch { yes, .. } => yes,
            exit => exit.targets().next()?,
        };
        cycles += schedule.edge_cycles(node, next);
        if node == stub {
            return Some(cycles);
        }
        let ops = code[next].ops.iter().map(|it| it.cycles(code.machine));
        (node, cycles) = (next, cycles + ops.sum::<Option<u32>>()?);
    }
}
