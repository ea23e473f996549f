//! Gives every path between two timed accesses its promised time.
//!
//! The time of a branch depends on how far it goes, and so on the padding that it passes. So
//! [`layout`] and [`balance`] take turns until nothing changes. Where a gap is too short for its work,
//! [`motion`] moves some into another.

mod balance;
mod counted;
mod delays;
mod layout;
mod listing;
pub mod motion;

use cranelift_entity::SecondaryMap;
use takt_avr::Instruction;
use takt_flow::{Edge, Node};

use crate::code::{Code, Exit};
use crate::error::Error;
use crate::op::{Mark, Op, Role};
pub use balance::{Balance, gaps_of, sorted, work};
pub use counted::expose_counts;
use delays::{Delays, delays};
use layout::{Endings, Reach};
pub use listing::Listing;

#[derive(Clone)]
pub struct Schedule {
    /// Only a block's last operation starts or ends a gap.
    pub code: Code,
    pub balance: Balance,
    endings: Endings,
    /// The padding at the start of each block, and before its last instruction.
    delays: Delays,
    pub bytes: u32,
}

impl Schedule {
    /// It may be late: see [`Self::on_time`].
    pub fn of(mut code: Code) -> Result<Self, Error> {
        /// Reaches only grow and edges are split only once, so the rounds end. Few are needed.
        const MOST_ROUNDS: usize = 200;
        code.split_after(Op::is_border);
        let loops = counted::find(&mut code);
        let (mut reaches, mut known_live) = (SecondaryMap::new(), None);
        for _ in 0..MOST_ROUNDS {
            anchor_marks(&mut code);
            let endings = layout::endings(&code, &reaches);
            let balance = balance::solve(&code, &endings, &loops)?;
            if make_room(&mut code, &endings, &balance, &mut reaches) {
                known_live = None;
                continue;
            }
            let live = known_live.get_or_insert_with(|| code.live());
            let mut schedule = Self {
                delays: delays(&code, live, &endings, &balance),
                code,
                balance,
                endings,
                bytes: 0,
            };
            if !schedule.extend_reaches(&mut reaches) {
                return Ok(schedule);
            }
            code = schedule.code;
        }
        Err(Error::TooLarge)
    }

    pub fn on_time(self) -> Result<Self, Error> {
        match self.balance.shortfall(&self.code) {
            Some(shortfall) => Err(Error::Late(shortfall)),
            None => Ok(self),
        }
    }

    /// With its padding.
    pub fn edge_cycles(&self, from: Node, to: Node) -> u32 {
        layout::edge_cycles(&self.code, &self.endings, from, to) + self.pad(from, to)
    }

    pub fn pad(&self, from: Node, to: Node) -> u32 {
        self.balance
            .pads
            .get(&Edge { from, to })
            .copied()
            .unwrap_or(0)
    }

    /// Measures the code. Says whether some transfer turns out to go too far.
    fn extend_reaches(&mut self, reaches: &mut SecondaryMap<Node, [Reach; 2]>) -> bool {
        let code = &self.code;
        let size = |ops: &[Op]| ops.iter().map(|it| it.bytes(code.machine)).sum::<u32>();
        let mut addresses = SecondaryMap::<Node, [u32; 3]>::new();
        for &node in &code.order {
            let (start, ending) = (self.bytes, self.endings[node]);
            let ops = size(&code[node].ops);
            let after_taken = start + size(&self.delays[node][0]) + ops + ending.taken_bytes();
            self.bytes = after_taken
                + size(&self.delays[node][1])
                + ending.last(code[node].exit).map_or(0, Instruction::size);
            addresses[node] = [start, after_taken, self.bytes];
        }
        let mut has_grown = false;
        for &node in &code.order {
            let ending = self.endings[node];
            let other = ending
                .other
                .filter(|it| it.1 && !matches!(code[node].exit, Exit::Resume { .. }));
            for (index, to) in [ending.taken.map(|it| it.1), other.map(|it| it.0)]
                .into_iter()
                .enumerate()
            {
                let distance = to.map_or(0, |to| {
                    i64::from(addresses[to][0]) - i64::from(addresses[node][index + 1])
                });
                let reach = Reach::of(distance, code.machine.has_jmp);
                has_grown |= reach > reaches[node][index];
                reaches[node][index] = reach.max(reaches[node][index]);
            }
        }
        has_grown
    }
}

/// The record says its facts of an instruction, so a mark needs one after it that only its paths run.
fn anchor_marks(code: &mut Code) {
    let counts = code.edge_counts();
    for node in code.blocks.keys() {
        let is_recorded = |op: &&Op| {
            matches!(
                op.role,
                Role::Mark(Mark::Credit(_) | Mark::Release | Mark::Promise(_))
            )
        };
        let is_mark = |op: &&Op| matches!(op.role, Role::Mark(_));
        let Some(line) = code[node]
            .ops
            .iter()
            .rev()
            .take_while(is_mark)
            .find(is_recorded)
            .map(Op::line)
        else {
            continue;
        };
        let mut last = node;
        let is_anchored = loop {
            match code[last].exit {
                Exit::Jump(next) if code.order.get(code.place(last) + 1) != Some(&next) => {
                    break true;
                }
                Exit::Jump(next)
                    if counts[next] == 1 && code[next].ops.iter().all(|it| is_mark(&it)) =>
                {
                    last = next
                }
                Exit::Jump(next) => break counts[next] == 1,
                Exit::Stop => break false,
                _ => break true,
            }
        };
        // A block that ends with a border is followed by one of its own.
        let holder = if code[node].ops.last().is_some_and(Op::is_border) {
            code[node].exit.targets().next()
        } else {
            Some(node)
        };
        if let Some(holder) = holder.filter(|_| !is_anchored) {
            let end = code[holder]
                .ops
                .iter()
                .position(Op::is_border)
                .unwrap_or(code[holder].ops.len());
            code[holder]
                .ops
                .insert(end, Op::new(Instruction::Nop, line));
        }
    }
}

/// Gives a block of its own to each taken edge that needs padding and shares its target. Says
/// whether there was one.
fn make_room(
    code: &mut Code,
    endings: &Endings,
    balance: &Balance,
    reaches: &mut SecondaryMap<Node, [Reach; 2]>,
) -> bool {
    let counts = code.edge_counts();
    let mut crowded = Vec::from_iter(
        balance
            .pads
            .iter()
            .filter(|(it, _)| endings[it.from].is_taken_to(it.to) && counts[it.to] > 1),
    );
    crowded.sort();
    for &(&Edge { from, to }, &pad) in &crowded {
        let falls_through = |place: usize| {
            let exit = code[code.order[place]].exit;
            exit.targets()
                .chain(exit.resumed())
                .any(|it| code.order.get(place + 1) == Some(&it))
        };
        let other = endings[from].other.expect("a branch has two targets").0;
        let other_has_time = balance.at_entry[other].is_none()
            || balance.pads.contains_key(&Edge { from, to: other });
        let (own, target) = (code.place(from), code.place(to));
        // Just before the target it needs no jump. Next to the branch, it slows the other way by a cycle.
        let place = match falls_through(target - 1) {
            false => target,
            true if other_has_time || pad == 1 => own + 1,
            true => {
                (own..)
                    .find(|&it| !falls_through(it))
                    .expect("the last block does not")
                    + 1
            }
        };
        code.split_edge(from, to, place);
        reaches[from] = Default::default();
    }
    !crowded.is_empty()
}
