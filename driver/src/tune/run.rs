//! One search, a step at a time, and then the pruning of its winner.
//!
//! A fixed number of candidates are under way, and each is proposed when the one that many before it has
//! been recorded. So the course does not depend on which worker is quicker.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use takt_recipe::Improvement;
use takt_search::{Change, Genes, Member, Parameters, Search};

use super::tuner::Tuner;
use super::worker::Reply;
use super::{WINDOW, describe};
use crate::Result;

/// The rest of the time is for pruning.
const SEARCH_SHARE: f64 = 0.94;

#[derive(Clone, Copy)]
pub struct Budget {
    pub started: Instant,
    pub time: Option<Duration>,
    pub candidates: Option<u64>,
}

impl Budget {
    fn share_of_time(&self) -> f64 {
        (self.time).map_or(0.0, |it| self.started.elapsed().div_duration_f64(it))
    }
}

/// What a search leaves.
pub struct Found {
    pub best: Member,
    /// The next best, in case the full analysis rates them otherwise.
    pub others: Vec<Genes>,
    pub seed: u32,
    pub tried: u64,
    pub discarded: u64,
    pub time: Duration,
    pub progress: Vec<Improvement>,
}

impl Found {
    pub fn effort(&self) -> String {
        let seconds = self.time.as_secs_f64();
        format!(
            "Tried {} candidates in {seconds:.1} s ({:.0} a second), and discarded {}",
            self.tried,
            self.tried as f64 / seconds.max(1e-3),
            self.discarded
        )
    }
}

/// Takes out of the winner, one by one, what it does as well without.
struct Pruning {
    best: Member,
    removals: VecDeque<Change>,
    trial: Option<Genes>,
}

pub struct Run {
    search: Search,
    budget: Budget,
    seed: u32,
    started: Instant,
    /// By ticket, which is the order of proposal.
    under_way: BTreeMap<u64, Option<Reply>>,
    discarded: u64,
    /// With how long the search took.
    pruning: Option<(Pruning, Duration)>,
}

impl Run {
    pub fn new(tuner: &Tuner, start: Member, budget: Budget, seed: u32) -> Self {
        let parameters = Parameters {
            method: tuner.arguments.search,
            seed,
            population: tuner.arguments.population.get().into(),
        };
        Self {
            search: Search::new(tuner.space.clone(), tuner.objective, parameters, start),
            budget,
            seed,
            started: Instant::now(),
            under_way: BTreeMap::new(),
            discarded: 0,
            pruning: None,
        }
    }

    /// Returns within a moment, and says whether there is more to do.
    pub fn step(&mut self, tuner: &mut Tuner) -> Result<bool> {
        if let Some((pruning, _)) = &mut self.pruning {
            return Ok(self.budget.share_of_time() < 1.0 && pruning.step(tuner)?);
        }
        if self.budget.share_of_time() >= SEARCH_SHARE
            || Some(self.search.tried()) == self.budget.candidates
        {
            tuner.pool.cancel();
            let best = self.search.best().clone();
            let pruning = Pruning {
                removals: tuner.space.undoing(&best.genes).into(),
                best,
                trial: None,
            };
            self.pruning = Some((pruning, self.started.elapsed()));
            return Ok(true);
        }
        self.fill(tuner);
        if let Some((ticket, reply)) = tuner.pool.poll()? {
            self.under_way.insert(ticket, Some(reply));
        }
        while let Some(first) = self.under_way.first_entry().filter(|it| it.get().is_some()) {
            let outcome = first.remove().and_then(|it| tuner.judge(it).ok());
            self.discarded += u64::from(outcome.is_none());
            self.search.record(outcome);
            self.fill(tuner);
        }
        Ok(true)
    }

    fn fill(&mut self, tuner: &mut Tuner) {
        let left = self.budget.candidates.unwrap_or(u64::MAX) - self.search.tried();
        let window = left.min(WINDOW.max(tuner.pool.jobs) as u64);
        while (self.under_way.len() as u64) < window {
            let request = tuner.request(self.search.propose());
            self.under_way.insert(tuner.pool.submit(request), None);
        }
    }

    pub fn percent(&self) -> u64 {
        let counted = (self.budget.candidates).map_or(0, |it| 100 * self.search.tried() / it);
        counted
            .max((100.0 * self.budget.share_of_time()) as u64)
            .min(100)
    }

    pub fn status(&self) -> String {
        let best = describe(self.search.best().outcome.figures);
        format!("{} candidates; best: {best}", self.search.tried())
    }

    /// At any point.
    pub fn end(self, tuner: &mut Tuner) -> Found {
        tuner.pool.cancel();
        let (best, time) = match self.pruning {
            Some((pruning, time)) => (pruning.best, time),
            None => (self.search.best().clone(), self.started.elapsed()),
        };
        let others = self.search.population().iter();
        let others = others.filter(|it| it.outcome != best.outcome).take(2);
        Found {
            others: others.map(|it| it.genes.clone()).collect(),
            best,
            seed: self.seed,
            tried: self.search.tried(),
            discarded: self.discarded,
            time,
            progress: self.search.progress().to_vec(),
        }
    }
}

impl Pruning {
    fn step(&mut self, tuner: &mut Tuner) -> Result<bool> {
        if self.trial.is_none() {
            let Some(removal) = self.removals.pop_front() else {
                return Ok(false);
            };
            let genes = tuner.space.changed(&self.best.genes, &[removal]);
            tuner.pool.submit(tuner.request(genes.clone()));
            self.trial = Some(genes);
        }
        if let Some((_, reply)) = tuner.pool.poll()?
            && let Some(genes) = self.trial.take()
            && let Ok(outcome) = tuner.judge(reply)
            && !tuner.objective.prefers(self.best.outcome, outcome)
        {
            self.best = Member { genes, outcome };
        }
        Ok(true)
    }
}
