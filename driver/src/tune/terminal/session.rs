//! The steps that lead from the command to the recipe on the screen.

use std::time::{Duration, Instant};

use takt_recipe::Improvement;
use takt_search::{Change, Genes, Member};

use crate::tune::listing::Listing;
use crate::tune::run::{Found, Run};
use crate::tune::tuner::Tuner;
use crate::tune::worker::Reply;
use crate::{Error, Result};

/// A search has the time between two frames to itself.
const FRAME: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Step {
    pub label: String,
    pub member: Member,
    pub listings: Vec<Listing>,
    /// Over this step and those before it. One by hand counts as a candidate.
    tried: u64,
    progress: Vec<Improvement>,
}

enum Work {
    /// The step lacks its outcome and its listings.
    Applying(Step),
    Searching(Box<Run>),
}

pub struct Session<'a> {
    pub tuner: Tuner<'a>,
    /// Never empty.
    pub steps: Vec<Step>,
    pub status: String,
    /// Of the last save.
    pub summary: String,
    work: Option<Work>,
    saved: Genes,
    searches: u32,
}

impl<'a> Session<'a> {
    pub fn new(mut tuner: Tuner<'a>) -> Result<Self> {
        let member = tuner.start.clone();
        let reply = tuner
            .pool
            .ask(tuner.listing_request(member.genes.clone()))?;
        let listings = listings_in(&reply);
        tuner.judge(reply).map_err(Error::Failed)?;
        Ok(Self {
            saved: member.genes.clone(),
            steps: vec![Step {
                label: "as given".to_owned(),
                member,
                listings,
                tried: 0,
                progress: Vec::new(),
            }],
            tuner,
            status: "Choose a function or a loop, and then a phase".to_owned(),
            summary: String::new(),
            work: None,
            searches: 0,
        })
    }

    pub fn now(&self) -> &Step {
        self.steps.last().expect("the first stays")
    }

    pub fn is_applying(&self) -> bool {
        matches!(self.work, Some(Work::Applying(_)))
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.work, Some(Work::Searching(_)))
    }

    pub fn is_saved(&self) -> bool {
        self.saved == self.now().member.genes
    }

    pub fn apply(&mut self, change: Change) {
        let mut step = self.now().clone();
        let function = &self.tuner.space.outline.functions[change.0];
        step.label = format!("{}: {}", function.name, change.1);
        step.member.genes = self.tuner.space.changed(&step.member.genes, &[change]);
        step.tried += 1;
        self.build(step);
    }

    fn build(&mut self, step: Step) {
        let request = self.tuner.listing_request(step.member.genes.clone());
        self.tuner.pool.submit(request);
        self.status = format!("Building with {}", step.label);
        self.work = Some(Work::Applying(step));
    }

    pub fn undo(&mut self) {
        self.status = match self.steps.len() {
            1 => "Nothing to undo".to_owned(),
            _ => format!("Undid {}", self.steps.pop().expect("there are two").label),
        };
    }

    pub fn search(&mut self) {
        let arguments = self.tuner.arguments;
        let seed = arguments.seed.wrapping_add(self.searches);
        let (start, budget) = (self.now().member.clone(), arguments.budget(Instant::now()));
        let run = Run::new(&self.tuner, start, budget, seed);
        self.searches += 1;
        self.work = Some(Work::Searching(Box::new(run)));
    }

    pub fn stop_search(&mut self) {
        let Some(Work::Searching(run)) = self.work.take() else {
            return;
        };
        let found = run.end(&mut self.tuner);
        let mut step = self.now().clone();
        step.label = format!("search of {} candidates", found.tried);
        step.member = found.best;
        step.progress
            .extend(found.progress.iter().map(|it| Improvement {
                candidate: step.tried + it.candidate,
                ..*it
            }));
        step.tried += found.tried;
        self.build(step);
    }

    /// Does a moment's work, and says whether any is left.
    pub fn advance(&mut self) -> Result<bool> {
        match &mut self.work {
            Some(Work::Searching(run)) => {
                let (started, mut goes_on) = (Instant::now(), true);
                while goes_on && started.elapsed() < FRAME {
                    goes_on = run.step(&mut self.tuner)?;
                }
                self.status = format!("Searching, {}%: {}", run.percent(), run.status());
                if !goes_on {
                    self.stop_search();
                }
            }
            Some(Work::Applying(_)) => {
                if let Some((_, reply)) = self.tuner.pool.poll()?
                    && let Some(Work::Applying(step)) = self.work.take()
                {
                    self.add(step, reply);
                }
            }
            None => {}
        }
        Ok(self.work.is_some())
    }

    fn add(&mut self, mut step: Step, reply: Reply) {
        step.listings = listings_in(&reply);
        let before = self.now().member.outcome;
        let outcome = match self.tuner.judge(reply) {
            Ok(outcome) => outcome,
            Err(cause) => return self.status = format!("Refused {}, as {cause}", step.label),
        };
        if outcome != step.member.outcome && self.tuner.objective.prefers(outcome, before) {
            step.progress.push(Improvement {
                candidate: step.tried,
                wcet: outcome.figures.wcet,
                size: outcome.figures.size,
            });
        }
        step.member.outcome = outcome;
        self.status = match outcome == before {
            true => format!("No figure changed with {}", step.label),
            false => format!("Applied {}", step.label),
        };
        self.steps.push(step);
    }

    pub fn save(&mut self) {
        let now = self.now();
        let found = Found {
            best: now.member.clone(),
            others: Vec::new(),
            seed: self.tuner.arguments.seed,
            tried: now.tried,
            discarded: 0,
            time: Duration::ZERO,
            progress: now.progress.clone(),
        };
        match self.tuner.save_as_it_is(&found) {
            Ok(summary) => {
                self.status = summary.lines().last().unwrap_or_default().to_owned();
                (self.summary, self.saved) = (summary, found.best.genes);
            }
            Err(error) => self.status = format!("Not saved: {error}"),
        }
    }
}

fn listings_in(reply: &Reply) -> Vec<Listing> {
    match reply {
        Reply::Measured { listings, .. } => listings.clone(),
        _ => Vec::new(),
    }
}
