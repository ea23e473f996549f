//! Which stated bounds are not believed, because a path is sure to exceed them.
//!
//! A path that needs certain arguments disproves nothing about a callee's loop: the program may
//! never pass those. The bound is then ignored only in that chain of calls, and without a warning.

use std::collections::BTreeSet;

use crate::Assumption;

#[derive(Clone, Default)]
pub struct Beliefs(Vec<Doubt>);

#[derive(Clone)]
struct Doubt {
    bound: Assumption,
    /// The chain of calls that it holds for, or `None` for all.
    callers: Option<Vec<u64>>,
    /// Of the loop that seemed to show it.
    header: Option<u64>,
    /// One that was withdrawn is kept, so that it is not raised again.
    stands: bool,
}

impl Beliefs {
    pub fn doubt(&mut self, bound: Assumption, callers: Option<Vec<u64>>, header: Option<u64>) {
        let is_same = |it: &Doubt| (it.bound, &it.callers, it.header) == (bound, &callers, header);
        if !self.0.iter().any(is_same) {
            self.0.push(Doubt {
                bound,
                callers,
                header,
                stands: true,
            });
        }
    }

    /// A path on which the loop never ends disproves nothing: it is what its bound rules out.
    pub fn reinstate(&mut self, header: u64) {
        let doubts = self.0.iter_mut().filter(|it| it.header == Some(header));
        doubts.for_each(|it| it.stands = false);
    }

    pub fn ignores(&self, bound: Assumption, callers: &[u64]) -> bool {
        let mut doubts = self.0.iter().filter(|it| it.stands && it.bound == bound);
        doubts.any(|it| it.callers.as_ref().is_none_or(|chain| chain == callers))
    }

    pub fn disproved(&self) -> BTreeSet<Assumption> {
        let general = self.0.iter().filter(|it| it.stands && it.callers.is_none());
        general.map(|it| it.bound).collect()
    }

    /// Changes whenever a doubt is raised or withdrawn.
    pub fn revision(&self) -> usize {
        self.0.len() + self.0.iter().filter(|it| !it.stands).count()
    }
}
