//! One way through a timed function, with what the processor does in each cycle of its gaps.
//!
//! It is an illustration, and no proof rests on it. [`walk`] finds the way, this file cuts it into
//! gaps, and [`accounts`] says what each instruction there is for.

mod accounts;
mod walk;

use rustc_hash::FxHashSet;
use takt_avr::Instruction;
use takt_elf::{Image, Machine, Symbol};
use takt_record::Source;
use takt_record::timed::{Function, Mark};

use super::code::{Code, END, ENTRY};
use super::{Window, access_of, bounds_gap, credit_after, credit_before};
use accounts::pieces;
use walk::{Visit, Walk};

const MOST_ACCESSES: usize = 1000;
/// A delay loop is one step.
const MOST_STEPS: usize = 300_000;
/// A secondary may go on for ever after the last access.
const MOST_STEPS_WITHOUT_GAP: usize = 20_000;

/// Once the secondary has ended, so many in a row that were seen before end the way.
const SPARE_ACCESSES: usize = 12;

pub struct Access {
    pub address: u64,
    /// A load or store of an I/O register is given as `in` or `out`.
    pub instruction: Instruction,
    pub source: Option<Source>,
    /// What leads up to it. An origin has none.
    pub gap: Option<Gap>,
}

/// From the end of one access to the end of the next.
pub struct Gap {
    /// With the credits of a gap whose length is computed.
    pub promised: Window,
    pub pieces: Vec<Piece>,
}

/// An instruction, or a delay loop.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub cycles: u64,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Also all the work of a function without threads.
    Primary,
    Secondary,
    /// The threads' code may be mixed here, and the record does not say whose this is.
    Either,
    Switch,
    Idle,
}

/// Empty unless the file is for AVR.
pub fn follow(image: &Image, symbol: &Symbol, function: &Function) -> Vec<Access> {
    let Machine::Avr(device) = image.machine else {
        return Vec::new();
    };
    let code = Code::read(image, device, symbol, function);
    let mut walk = Walk::new(&code);
    let (mut seen, mut spare) = (FxHashSet::default(), SPARE_ACCESSES);
    let (mut accesses, mut id) = (Vec::new(), ENTRY);
    let mut open: Option<Vec<Visit>> = None;
    let (mut credit, mut last_in_gap) = (0, 0);
    for step in 0..MOST_STEPS {
        if open.is_some() {
            last_in_gap = step;
        }
        let is_over = id == END || step - last_in_gap > MOST_STEPS_WITHOUT_GAP;
        if is_over || spare == 0 || accesses.len() == MOST_ACCESSES {
            break;
        }
        let node = &code.nodes[id];
        if node.marks().find(|&it| bounds_gap(it)) == Some(Mark::Release) {
            open = None;
        }
        let Some((mut visit, exit)) = walk.step(id) else {
            break;
        };
        credit += credit_before(node);
        let Some((site, window)) = access_of(node) else {
            visit.cycles += exit.cycles as u64;
            open.iter_mut().for_each(|it| it.push(visit));
            id = exit.to;
            continue;
        };
        let gap = open.take().map(|mut visits| {
            visits.push(visit);
            let pieces = pieces(&visits, function.threads.len() > 1);
            let [min, max] = [window.min, window.max].map(|it| it.saturating_add(credit as u32));
            let promised = Window { min, max };
            Gap { promised, pieces }
        });
        accesses.push(Access {
            address: node.address,
            instruction: node.action,
            source: site.source.clone(),
            gap,
        });
        credit = credit_after(node);
        spare = match seen.insert(id) || !walk.has_secondary_ended {
            true => SPARE_ACCESSES,
            false => spare - 1,
        };
        // What a skip adds comes after the access.
        visit.cycles = exit.cycles as u64;
        let last = node.marks().filter(|&it| bounds_gap(it)).last();
        open = (last != Some(Mark::Release)).then(|| vec![visit]);
        id = exit.to;
    }
    accesses
}
