//! Which of two builds is better.

use takt_recipe::{Figures, Goal};

/// In a search for speed, code twice as large must be 0.7% faster. The reverse for size.
const MINOR_WEIGHT: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub figures: Figures,
    pub misses_deadline: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Objective {
    pub goal: Goal,
    pub baseline: Outcome,
    /// The bytes of the tuned code in the baseline. Growth counts against these, so that it weighs
    /// the same in a large program as in a small one.
    pub own_bytes: u64,
    pub flash_limit: Option<u64>,
}

impl Objective {
    /// Of time and of size, to the baseline's.
    fn ratios(&self, figures: Figures) -> (f64, f64) {
        let base = self.baseline.figures;
        let time = (figures.wcet.zip(base.wcet)).map_or(1.0, |(a, b)| a as f64 / b.max(1) as f64);
        let growth = (figures.size as f64 - base.size as f64) / self.own_bytes.max(1) as f64;
        // Library routines may vanish that were never counted as its own.
        let space = if growth > -0.9 {
            1.0 + growth
        } else {
            0.1 * (growth + 0.9).exp()
        };
        (time, space)
    }

    /// Lower is better. What breaks a rule costs more by degrees, so a search can find its way back.
    pub fn cost(&self, outcome: Outcome) -> f64 {
        let (time, space) = self.ratios(outcome.figures);
        let mut cost = match self.goal {
            Goal::Wcet => time.ln() + MINOR_WEIGHT * space.ln(),
            Goal::Size => space.ln() + MINOR_WEIGHT * time.ln(),
            Goal::Balanced => {
                (time + space) / 2.0 + 2.0 * ((time - 1.0).max(0.0) + (space - 1.0).max(0.0))
            }
        };
        let excess = (outcome.figures.size).saturating_sub(self.flash_limit.unwrap_or(u64::MAX));
        if excess > 0 {
            cost += 0.1 + 5.0 * excess as f64 / self.own_bytes.max(1) as f64;
        }
        if outcome.misses_deadline {
            cost += 10.0 * time;
        }
        cost
    }

    /// Whether it fits the flash limit and meets its deadlines.
    pub fn is_feasible(&self, outcome: Outcome) -> bool {
        !outcome.misses_deadline && self.flash_limit.is_none_or(|it| outcome.figures.size <= it)
    }

    fn is_worse_than_baseline(&self, outcome: Outcome) -> bool {
        let (time, space) = self.ratios(outcome.figures);
        self.is_feasible(self.baseline)
            && (time > 1.0 && self.goal != Goal::Size || space > 1.0 && self.goal != Goal::Wcet)
    }

    /// Whether `one` would be the better result. No cost makes up for a broken rule.
    pub fn prefers(&self, one: Outcome, other: Outcome) -> bool {
        let rank = |it| {
            let broken = (!self.is_feasible(it), self.is_worse_than_baseline(it));
            (broken, self.cost(it))
        };
        rank(one) < rank(other)
    }
}
