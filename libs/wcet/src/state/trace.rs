//! The blocks that a path went through, as a list that paths share.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Step;
use crate::graph::Block;

#[derive(Clone, Default)]
pub struct Trace(Option<Rc<Link>>);

struct Link {
    before: Trace,
    event: Event,
}

enum Event {
    Block(Rc<Block>),
    /// What a taken branch or a slow access adds.
    Penalty {
        address: u64,
        cycles: u64,
    },
    /// One that is passed in a single step.
    Routine {
        address: u64,
        cycles: u64,
    },
    /// What an earlier one turned out not to take.
    Refund {
        address: u64,
        cycles: u64,
    },
    Repeat(Trace, u64),
}

impl Trace {
    pub fn add_block(&mut self, block: &Rc<Block>) {
        self.add(Event::Block(block.clone()));
    }

    pub fn add_penalty(&mut self, address: u64, cycles: u64) {
        self.add(Event::Penalty { address, cycles });
    }

    pub fn add_routine(&mut self, address: u64, cycles: u64) {
        self.add(Event::Routine { address, cycles });
    }

    pub fn add_refund(&mut self, address: u64, cycles: u64) {
        self.add(Event::Refund { address, cycles });
    }

    pub fn add_repeated(&mut self, trace: Trace, count: u64) {
        if count > 0 {
            self.add(Event::Repeat(trace, count));
        }
    }

    fn add(&mut self, event: Event) {
        self.0 = Some(Rc::new(Link {
            before: std::mem::take(self),
            event,
        }));
    }

    fn events(&self) -> Vec<&Event> {
        let links = std::iter::successors(self.0.as_deref(), |link| link.before.0.as_deref());
        let mut events: Vec<_> = links.map(|link| &link.event).collect();
        events.reverse();
        events
    }

    /// Each instruction once, in the order in which they are first reached.
    pub fn steps(&self) -> Vec<Step> {
        self.steps_with(&mut FxHashMap::default())
    }

    /// A callee's trace is shared by all its calls, so it is `known` after the first.
    fn steps_with(&self, known: &mut FxHashMap<*const Link, Rc<Vec<Step>>>) -> Vec<Step> {
        let (mut steps, mut places) = (Vec::<Step>::new(), FxHashMap::default());
        let mut add = |address, count: u64, cycles: u64| {
            let place = *places.entry(address).or_insert(steps.len());
            steps.extend((place == steps.len()).then_some(Step {
                address,
                count: 0,
                cycles: 0,
            }));
            steps[place].count = steps[place].count.saturating_add(count);
            steps[place].cycles = steps[place].cycles.saturating_add(cycles);
        };
        let mut refunds = Vec::new();
        for event in self.events() {
            match event {
                Event::Block(block) => block
                    .instructions
                    .iter()
                    .for_each(|it| add(it.address, 1, it.cycles.unwrap_or_default().worst)),
                Event::Penalty { address, cycles } => add(*address, 0, *cycles),
                Event::Routine { address, cycles } => add(*address, 1, *cycles),
                Event::Refund { address, cycles } => refunds.push((address, cycles)),
                Event::Repeat(Trace(None), _) => {}
                Event::Repeat(inner @ Trace(Some(link)), times) => {
                    let once = known
                        .get(&Rc::as_ptr(link))
                        .cloned()
                        .unwrap_or_else(|| Rc::new(inner.steps_with(known)));
                    once.iter().for_each(|it| {
                        add(
                            it.address,
                            it.count.saturating_mul(*times),
                            it.cycles.saturating_mul(*times),
                        )
                    });
                    known.insert(Rc::as_ptr(link), once);
                }
            }
        }
        for (address, cycles) in refunds {
            steps[places[address]].cycles -= cycles;
        }
        steps
    }
}

impl Drop for Link {
    /// A list of a million links would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.before.0.take();
        while let Some(mut link) = next.and_then(Rc::into_inner) {
            next = link.before.0.take();
        }
    }
}
