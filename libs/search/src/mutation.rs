//! Chooses edits, and learns which are worth trying.
//!
//! Most edits change nothing in a given function, and which ones do differs from program to program. So
//! an edit loses weight each time that it fails, which makes the search sweep through all of them, and
//! each kind of edit in each function gains or loses by the record of its members.

use std::mem::{Discriminant, discriminant};

use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::{Change, Edit, Genes, Sequence, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Better,
    Same,
    Worse,
}

struct Choice {
    change: Change,
    weight: f64,
    group: usize,
    failures: f64,
}

#[derive(Clone, Copy, Default)]
struct Group {
    tries: f64,
    reward: f64,
}

pub struct Mutations {
    choices: Vec<Choice>,
    groups: Vec<Group>,
}

impl Mutations {
    pub fn new(space: &Space) -> Self {
        let mut groups = FxHashMap::<(usize, Discriminant<Edit>, _), usize>::default();
        let mut choices = Vec::new();
        for index in 0..space.outline.functions.len() {
            for (edit, weight) in space.edits(index) {
                let detail = match &edit {
                    Edit::Unroll(number, _) => *number,
                    Edit::Skip(pass, _) => takt_recipe::phases::is_in_back_end(pass).into(),
                    Edit::Insert(sequence, ..) | Edit::Remove(sequence, ..) => *sequence as u32,
                    _ => 0,
                };
                let next = groups.len();
                choices.push(Choice {
                    group: *(groups.entry((index, discriminant(&edit), detail))).or_insert(next),
                    change: (index, edit),
                    weight,
                    failures: 0.0,
                });
            }
        }
        Self {
            choices,
            groups: vec![Group::default(); groups.len()],
        }
    }

    fn weight(&self, choice: &Choice) -> f64 {
        let group = self.groups[choice.group];
        let promise = (1.0 + group.reward) / (4.0 + group.tries);
        choice.weight * promise / (1.0 + choice.failures).powi(2)
    }

    /// An edit for `genes`, and the number by which to tell its effect.
    pub fn draw(&self, space: &Space, genes: &Genes, rng: &mut Rng) -> (usize, Change) {
        let weights = Vec::from_iter(self.choices.iter().map(|it| self.weight(it)));
        let mut left = rng.f64() * weights.iter().sum::<f64>();
        let reached = weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        });
        let number = reached.unwrap_or(0);
        let (index, mut edit) = self.choices[number].change.clone();
        if let Edit::Insert(sequence, _, at) | Edit::Remove(sequence, _, at) = &mut edit {
            let settings = genes.get(&space.outline.functions[index].symbol).cloned();
            let length = (sequence.of(&settings.unwrap_or_default(), &space.outline)).len();
            // An added pass most often has work after all the others.
            if *sequence != Sequence::Extra || rng.bool() {
                *at = rng.usize(..=length);
            }
        }
        (number, (index, edit))
    }

    /// Edits that were tried together share the blame.
    pub fn learn(&mut self, numbers: &[usize], effect: Effect) {
        let share = 1.0 / numbers.len() as f64;
        for &number in numbers {
            let choice = &mut self.choices[number];
            let (tries, reward, failures) = match effect {
                Effect::Better => (share, 4.0 * share, 0.0),
                Effect::Worse => (share, 0.2 * share, share),
                Effect::Same => (1.0, 0.0, 1.0),
            };
            choice.failures += failures;
            self.groups[choice.group].tries += tries;
            self.groups[choice.group].reward += reward;
        }
    }
}
