//! A genetic search for a recipe. It compiles nothing: it proposes candidates and is told their figures.
//!
//! The population is replaced one member at a time, and holds no two with the same figures. A child is a
//! mutation of a good member, or a crossing of two. Several candidates are built at once, so an edit
//! often proves good on a parent that has been overtaken meanwhile; it is then grafted onto the leader.
//!
//! Given the same calls in the same order, it makes the same proposals.

mod edit;
mod mutation;
mod objective;
mod space;

use std::collections::VecDeque;
use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashSet};
use takt_recipe::{Improvement, Method, Settings};

pub use edit::{Edit, Sequence};
pub use objective::{Objective, Outcome};
pub use space::{Change, Genes, Space};

use mutation::{Effect, Mutations};

/// Of a hundred children.
const CROSSINGS: u32 = 12;
/// Of a hundred edits: those that take something out.
const REMOVALS: u32 = 12;
/// After this many candidates with no gain, mutations have twice as many edits.
const PATIENCE: u64 = 200;
const MOST_RANDOM_EDITS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    pub method: Method,
    pub seed: u32,
    pub population: usize,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub genes: Genes,
    pub outcome: Outcome,
}

/// A proposal that awaits its figures.
#[derive(Default)]
struct Trial {
    genes: Genes,
    parent: Option<Outcome>,
    changes: Vec<Change>,
    /// As [`Mutations`] numbers them.
    choices: Vec<usize>,
}

pub struct Search {
    space: Space,
    objective: Objective,
    parameters: Parameters,
    rng: Rng,
    mutations: Mutations,
    start: Genes,
    /// By rising cost.
    population: Vec<Member>,
    best: Member,
    openings: VecDeque<Vec<Change>>,
    grafts: VecDeque<Vec<Change>>,
    trials: VecDeque<Trial>,
    proposed: FxHashSet<u64>,
    tried: u64,
    progress: Vec<Improvement>,
}

impl Search {
    pub fn new(space: Space, objective: Objective, parameters: Parameters, start: Member) -> Self {
        Self {
            rng: Rng::with_seed(parameters.seed.into()),
            mutations: Mutations::new(&space),
            openings: space.openings().into(),
            space,
            objective,
            parameters,
            proposed: FxHashSet::from_iter([FxBuildHasher.hash_one(&start.genes)]),
            start: start.genes.clone(),
            population: vec![start.clone()],
            best: start,
            grafts: VecDeque::new(),
            trials: VecDeque::new(),
            tried: 0,
            progress: Vec::new(),
        }
    }

    pub fn best(&self) -> &Member {
        &self.best
    }

    pub fn population(&self) -> &[Member] {
        &self.population
    }

    /// How many outcomes were recorded.
    pub fn tried(&self) -> u64 {
        self.tried
    }

    pub fn progress(&self) -> &[Improvement] {
        &self.progress
    }

    /// A recipe that it has not proposed before, unless those have become hard to find.
    pub fn propose(&mut self) -> Genes {
        let mut trial = Trial::default();
        for _ in 0..100 {
            trial = match self.parameters.method {
                Method::Genetic => self.breed(),
                Method::Random => self.guess(),
            };
            if self.proposed.insert(FxBuildHasher.hash_one(&trial.genes)) {
                break;
            }
        }
        let genes = trial.genes.clone();
        self.trials.push_back(trial);
        genes
    }

    /// Of the oldest proposal that has none yet. `None` discards it.
    pub fn record(&mut self, outcome: Option<Outcome>) {
        let trial = self.trials.pop_front().expect("it was proposed");
        self.tried += 1;
        if let (Some(parent), Method::Genetic) = (trial.parent, self.parameters.method) {
            let effect = match outcome {
                Some(it) if it == parent => Effect::Same,
                Some(it) if self.objective.cost(it) < self.objective.cost(parent) => Effect::Better,
                _ => Effect::Worse,
            };
            self.mutations.learn(&trial.choices, effect);
            if effect == Effect::Better && !trial.changes.is_empty() {
                self.grafts.push_back(trial.changes);
            }
        }
        let Some(outcome) = outcome else {
            return;
        };
        let genes = trial.genes;
        if self.objective.prefers(outcome, self.best.outcome) {
            self.progress.push(Improvement {
                candidate: self.tried,
                wcet: outcome.figures.wcet,
                size: outcome.figures.size,
            });
            let genes = genes.clone();
            self.best = Member { genes, outcome };
        }
        self.admit(Member { genes, outcome });
    }

    fn admit(&mut self, new: Member) {
        let length = |it: &Member| self.space.undoing(&it.genes).len();
        match (self.population.iter()).position(|it| it.outcome == new.outcome) {
            // Edits without effect would pile up, and bar those that come later.
            Some(twin) if length(&new) > length(&self.population[twin]) => {}
            Some(twin) => {
                if new.outcome == self.best.outcome {
                    self.best = new.clone();
                }
                self.population[twin] = new;
            }
            None => {
                let cost = |it: &Member| self.objective.cost(it.outcome);
                let place = self.population.partition_point(|it| cost(it) <= cost(&new));
                self.population.insert(place, new);
                self.population.truncate(self.parameters.population);
            }
        }
    }

    fn guess(&mut self) -> Trial {
        let mut genes = self.start.clone();
        for _ in 0..self.rng.usize(1..=MOST_RANDOM_EDITS) {
            let (_, change) = self.mutations.draw(&self.space, &genes, &mut self.rng);
            genes = self.space.changed(&genes, &[change]);
        }
        Trial {
            genes,
            ..Trial::default()
        }
    }

    fn breed(&mut self) -> Trial {
        let (base, changes) = if let Some(opening) = self.openings.pop_front() {
            (&self.start, opening)
        } else if let Some(graft) = self.grafts.pop_front() {
            (&self.population[0].genes, graft)
        } else if self.rng.u32(..100) < CROSSINGS {
            return self.cross();
        } else {
            return self.mutate();
        };
        Trial {
            genes: self.space.changed(base, &changes),
            ..Trial::default()
        }
    }

    /// Half of the time it is among the best eighth.
    fn parent(&mut self) -> Member {
        let rank = self.rng.f64().powi(3) * self.population.len() as f64;
        self.population[rank as usize].clone()
    }

    fn mutate(&mut self) -> Trial {
        let parent = self.parent();
        let mut trial = Trial {
            genes: parent.genes,
            parent: Some(parent.outcome),
            ..Trial::default()
        };
        let idle = self.tried - self.progress.last().map_or(0, |it| it.candidate);
        let goes_on = if idle > PATIENCE { 0.7 } else { 0.4 };
        loop {
            let removal = (self.rng.u32(..100) < REMOVALS)
                .then(|| self.rng.choice(self.space.undoing(&trial.genes)));
            let change = removal.flatten().unwrap_or_else(|| {
                let drawn = (self.mutations).draw(&self.space, &trial.genes, &mut self.rng);
                trial.choices.push(drawn.0);
                drawn.1
            });
            trial.genes = (self.space).changed(&trial.genes, std::slice::from_ref(&change));
            trial.changes.push(change);
            if self.rng.f64() >= goes_on {
                return trial;
            }
        }
    }

    /// Each setting comes from either parent, and the added phases are spliced at one point.
    fn cross(&mut self) -> Trial {
        let mut genes = self.parent().genes;
        let other = &self.population[self.rng.usize(..self.population.len())].genes;
        let rng = &mut self.rng;
        for function in &self.space.outline.functions {
            let theirs = other.get(&function.symbol).cloned().unwrap_or_default();
            let ours = genes.entry(function.symbol.clone()).or_default();
            let mut edits = vec![Edit::Level(theirs.level), Edit::Calls(theirs.calls)];
            for it in ours.loops.iter().chain(&theirs.loops) {
                let same = theirs.loops.iter().find(|their| their.number == it.number);
                edits.push(Edit::Unroll(it.number, same.map(|their| their.unroll)));
            }
            for (numbers, outcome) in [(&theirs.likely, true), (&theirs.unlikely, false)] {
                edits.extend(numbers.iter().map(|&it| Edit::Expect(it, Some(outcome))));
            }
            let skips = ours.skip.symmetric_difference(&theirs.skip);
            edits.extend(skips.map(|it| Edit::Skip(it.clone(), theirs.skip.contains(it))));
            for edit in edits.into_iter().filter(|_| rng.bool()) {
                edit.apply(ours, &self.space.outline);
            }
            let cut = rng.usize(..=ours.phases.len());
            ours.phases.truncate(cut);
            ours.phases.extend(theirs.phases.into_iter().skip(cut));
            if rng.bool() {
                ours.avr_phases = theirs.avr_phases;
            }
            if rng.bool() {
                ours.machine_phases = theirs.machine_phases;
            }
        }
        genes.retain(|_, settings| *settings != Settings::default());
        Trial {
            genes,
            ..Trial::default()
        }
    }
}
