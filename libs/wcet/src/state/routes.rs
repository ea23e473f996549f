//! The time of each route through the open iterations of loops, which survives the merging of paths.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::clock::difference;
use crate::Span;

/// A bit for each block that it has passed.
pub type Route = u64;

/// The innermost iteration first.
#[derive(Clone, Default)]
pub struct Routes(Option<Rc<Iteration>>);

#[derive(Clone)]
struct Iteration {
    /// Each with the time that does not count toward it.
    starts: SmallVec<[(Route, Span); 2]>,
    outer: Routes,
}

impl Routes {
    pub fn open(&mut self, now: Span) {
        let (starts, outer) = (smallvec![(0, now)], std::mem::take(self));
        self.0 = Some(Rc::new(Iteration { starts, outer }));
    }

    pub fn pass(&mut self, block: Route) {
        let starts = self
            .0
            .iter_mut()
            .flat_map(|it| &mut Rc::make_mut(it).starts);
        starts.for_each(|it| it.0 |= block);
    }

    /// Ends the innermost iteration, and gives what each of its routes took.
    pub fn close(&mut self, now: Span) -> SmallVec<[(Route, Span); 2]> {
        let Some(iteration) = self.0.take() else {
            return SmallVec::new();
        };
        *self = iteration.outer.clone();
        iteration.elapsed(now).collect()
    }

    /// Each comes with the time of its clock, and the result is for a clock at `now`.
    pub fn merged([(a, a_now), (b, b_now)]: [(&Self, Span); 2], now: Span) -> Self {
        let Some((a, b)) = a.0.as_ref().zip(b.0.as_ref()) else {
            return Self(None);
        };
        let mut starts: SmallVec<_> = a.elapsed(a_now).collect();
        for (route, cycles) in b.elapsed(b_now) {
            match starts
                .iter_mut()
                .find(|it: &&mut (Route, Span)| it.0 == route)
            {
                Some(known) => known.1 = known.1.join(cycles),
                None => starts.push((route, cycles)),
            }
        }
        starts
            .iter_mut()
            .for_each(|it| it.1 = difference(now, it.1));
        let outer = Self::merged([(&a.outer, a_now), (&b.outer, b_now)], now);
        Self(Some(Rc::new(Iteration { starts, outer })))
    }
}

impl Iteration {
    fn elapsed(&self, now: Span) -> impl Iterator<Item = (Route, Span)> {
        let starts = self.starts.iter();
        starts.map(move |&(route, start)| (route, difference(now, start)))
    }
}
