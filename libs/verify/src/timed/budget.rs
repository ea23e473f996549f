//! A register that holds the cycles which a secondary thread has left.
//!
//! To follow its value would copy the thread for each. So the value is given up at the first charge:
//! that edge costs the whole budget, and each charge takes its amount back. A path's cycles are then
//! its true cycles plus what is left. When anything else looks at the register, the path forks for
//! each value that it may hold, and that is taken back too.

use takt_avr::{ImmediateOp, Instruction, Reg};
use takt_record::timed::Mark;

use super::code::Node;

/// The number lies between the two bounds. The register holds its low byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    pub register: Reg,
    pub least: i16,
    pub most: i16,
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub register: Reg,
    /// It is negative for a refund.
    pub cycles: i16,
    reserve: i16,
}

const FULL: i16 = u8::MAX as i16;

impl Charge {
    /// A mark that disagrees with its instruction is ignored.
    pub fn of(node: &Node) -> Option<Self> {
        let Instruction::Immediate {
            op: ImmediateOp::Subi,
            d: register,
            k,
        } = node.action
        else {
            return None;
        };
        node.marks().find_map(|mark| match mark {
            Mark::Charge { cycles, reserve }
                if cycles as u8 == k && (-FULL..=FULL).contains(&cycles) =>
            {
                Some(Self {
                    register,
                    cycles,
                    reserve: reserve.clamp(0, FULL),
                })
            }
            _ => None,
        })
    }
}

impl Budget {
    pub fn exactly(register: Reg, value: u8) -> Self {
        Self {
            register,
            least: value.into(),
            most: value.into(),
        }
    }

    /// Whether `node` can run without the register's value.
    pub fn passes(self, node: &Node) -> bool {
        match node.charge.filter(|it| it.register == self.register) {
            Some(Charge { cycles: 1.., .. }) => self.least >= 0 && self.most <= FULL,
            Some(_) => self.most <= FULL,
            None => !(node.effects.reads | node.writes()).contains(self.register),
        }
    }

    /// What a charge that it [passes](Self::passes) may leave, each with the carry flag if that is
    /// known. The ranges are wide, so that many paths come to the same.
    pub fn after(
        self,
        Charge {
            cycles, reserve, ..
        }: Charge,
    ) -> Vec<(Self, Option<bool>)> {
        let between = |least, most| Self {
            least,
            most,
            ..self
        };
        if cycles <= 0 {
            return vec![(between(self.least - cycles, self.most - cycles), None)];
        }
        let most = (FULL - reserve).max(self.most - cycles);
        let paid = (self.most >= cycles).then(|| (between(0, most), Some(false)));
        let overdrawn = (self.least < cycles).then(|| (between(-cycles, -1), Some(true)));
        paid.into_iter().chain(overdrawn).collect()
    }
}
