//! How long a path has taken: in all, and since each of several points.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Trace;
use super::floats::Ledger;
use super::routes::Routes;
use crate::{Masked, Span};

#[derive(Clone, Default)]
pub struct Clock {
    pub time: Span,
    /// The instructions of the slowest of the paths.
    pub trace: Trace,
    pub routes: Routes,
    /// For each open loop and iteration, the time that does not count toward it.
    watches: SmallVec<[Span; 8]>,
    /// The same for the stretch with interrupts off.
    masked: Option<Masked>,
    /// Dropped where interrupts change, whose stretch a refund for earlier calls would shorten.
    pub(super) ledger: Option<Rc<Ledger>>,
}

impl Clock {
    pub fn advance(&mut self, cycles: Span) {
        self.time = self.time.plus(cycles);
    }

    /// Takes back part of the worst case of the routine at `address`.
    pub(super) fn refund(&mut self, address: u64, cycles: u64) {
        if cycles > 0 && self.time.worst < u64::MAX {
            self.time.worst -= cycles;
            self.trace.add_refund(address, cycles);
        }
    }

    pub(super) fn watches(&self) -> usize {
        self.watches.len()
    }

    pub fn start_watch(&mut self) {
        self.watches.push(self.time);
    }

    pub(super) fn stop_watch(&mut self) -> Span {
        let start = self.watches.pop().expect("a watch was started");
        if let Some(ledger) = &mut self.ledger {
            Rc::make_mut(ledger).limit_watches(self.watches.len());
        }
        self.since(start)
    }

    /// The stretch with interrupts off so far.
    pub fn masked(&self) -> Option<Masked> {
        self.masked.map(|start| Masked {
            cycles: self.time.worst.wrapping_sub(start.cycles),
            ..start
        })
    }

    pub fn set_masked(&mut self, so_far: Option<Masked>) {
        self.ledger = None;
        self.masked = so_far.map(|it| Masked {
            cycles: self.time.worst.wrapping_sub(it.cycles),
            ..it
        });
    }

    pub fn merge(&mut self, other: Self) {
        let time = self.time.join(other.time);
        for index in 0..self.watches.len() {
            let elapsed = self
                .since(self.watches[index])
                .join(other.since(other.watches[index]));
            self.watches[index] = difference(time, elapsed);
        }
        let masked = self.masked().max(other.masked());
        self.routes = Routes::merged(
            [(&self.routes, self.time), (&other.routes, other.time)],
            time,
        );
        if other.time.worst > self.time.worst {
            self.trace = other.trace;
        }
        self.time = time;
        self.set_masked(masked);
    }

    fn since(&self, start: Span) -> Span {
        difference(self.time, start)
    }
}

pub(super) fn difference(a: Span, b: Span) -> Span {
    Span {
        best: a.best.wrapping_sub(b.best),
        worst: a.worst.wrapping_sub(b.worst),
    }
}
