//! Moves work out of the gaps that are too short for it, into others that have time.
//!
//! In one *round*, each late path pushes as much as it lacks over the access at one of its ends,
//! whether or not the gap there has room. Round after round, the excess flows on until it finds idle
//! time, or leaves the timed code. Round a loop, that overlaps the iterations. A *sweep* keeps to one
//! direction and one way of choosing what to move. Only a schedule that lacks less is kept.

mod mover;
mod moves;
mod order;
mod route;
mod transfer;
mod unit;

use takt_avr::Locations;

use super::Schedule;
use crate::code::Code;
use crate::error::Error;
use mover::Mover;
use route::Direction::{self, Down, Up};

/// The operations in all the schedules that one search may make.
const EFFORT: usize = 400_000;
/// How many rounds in a row may gain nothing.
const PATIENCE: u32 = 8;
/// How often the sweeps are repeated, each time with other choices.
const CHOICES: [Choice; 4] = [
    Choice::Nearest,
    Choice::Farthest,
    Choice::Shuffled(1),
    Choice::Shuffled(2),
];

/// Other choices seldom gain more cycles than this, so beyond it they are tried only while that is cheap.
const NEAR: i64 = 6;
const IDLE_EFFORT: usize = 15_000;

/// Which of the instructions that could leave a gap goes first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    /// To the access that it passes.
    Nearest,
    Farthest,
    Shuffled(u32),
}

#[derive(Clone, Copy)]
struct Sweep {
    direction: Direction,
    choice: Choice,
    /// Whether blocks may be copied, to keep a path apart from others or to move a branch.
    copies_blocks: bool,
}

struct Search {
    /// Since the last fresh start.
    best: Schedule,
    /// The registers that may hold anything.
    spare: Locations,
    effort: usize,
}

/// Gives the best that it found, which may still be late. `spare` registers may hold anything.
pub fn fit(code: Code, spare: Locations) -> Result<Schedule, Error> {
    let mut search = Search {
        spare: spare - code.machine.zero() - code.machine.fixed,
        best: Schedule::of(code)?,
        effort: EFFORT,
    };
    if search.has_work().is_none() {
        return Ok(search.best);
    }
    // A gain in one direction may stand in the way of a larger one in the other, so each has a start
    // of its own. What makes the code larger comes last, and is tried on those results and afresh.
    let mut reached = vec![search.best.clone()];
    for (start, copies_blocks, directions) in [
        (0, false, [Down, Up]),
        (0, false, [Up, Down]),
        (1, true, [Down, Up]),
        (2, true, [Up, Down]),
        (0, true, [Up, Down]),
    ] {
        search.best = reached[start].clone();
        let is_over = search.descend(directions, copies_blocks).is_none();
        reached.push(search.best.clone());
        if is_over {
            break;
        }
    }
    let best = reached.into_iter().min_by_key(|it| it.balance.missing());
    Ok(best.expect("the first is there"))
}

impl Search {
    /// `None` once the best is on time, or the effort is spent.
    fn descend(&mut self, [first, second]: [Direction; 2], copies_blocks: bool) -> Option<()> {
        let effort = self.effort;
        for choice in CHOICES {
            if self.best.balance.missing() > NEAR && effort - self.effort > IDLE_EFFORT {
                break;
            }
            let mut before = i64::MAX;
            while self.best.balance.missing() < before {
                before = self.best.balance.missing();
                for directions in [[first, second], [second, first]] {
                    // The second sweep takes back what the first could not place.
                    let mut current = self.best.clone();
                    for direction in directions {
                        current = self.sweep(
                            current,
                            Sweep {
                                direction,
                                choice,
                                copies_blocks,
                            },
                        )?;
                    }
                }
                self.reorder()?;
            }
        }
        self.has_work()
    }

    fn sweep(&mut self, mut current: Schedule, sweep: Sweep) -> Option<Schedule> {
        let (mut least, mut patience) = (current.balance.missing(), PATIENCE);
        while patience > 0 {
            self.has_work()?;
            let mut mover = Mover::new(current.code.clone(), self.spare, sweep);
            let has_moved = mover.relieve_all(&current.balance.late, &mut self.effort);
            let Some(next) = has_moved.then(|| self.schedule(mover.code)).flatten() else {
                break;
            };
            current = next;
            patience -= 1;
            if current.balance.missing() < least {
                (least, patience) = (current.balance.missing(), PATIENCE);
            }
        }
        Some(current)
    }

    /// Tries other places in memory for the blocks of the late paths.
    fn reorder(&mut self) -> Option<()> {
        let mut index = 0;
        while let Some((path, _)) = self.best.balance.late.get(index) {
            let (before, code) = (self.best.balance.missing(), &self.best.code);
            for order in order::straighter(code, path) {
                self.has_work()?;
                let code = self.best.code.clone();
                self.schedule(Code { order, ..code });
                if self.best.balance.missing() < before {
                    break;
                }
            }
            index += usize::from(self.best.balance.missing() == before);
        }
        Some(())
    }

    fn has_work(&self) -> Option<()> {
        (self.effort > 0 && !self.best.balance.late.is_empty()).then_some(())
    }

    /// Keeps it if it is the best.
    fn schedule(&mut self, mut code: Code) -> Option<Schedule> {
        self.effort = self
            .effort
            .saturating_sub(code.ops().count() + code.blocks.len());
        code.tidy_in_place();
        let schedule = Schedule::of(code).ok()?;
        if schedule.balance.missing() < self.best.balance.missing() {
            self.best = schedule.clone();
        }
        Some(schedule)
    }
}
