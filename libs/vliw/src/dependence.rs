//! The order that a block's operations must keep besides that of their values: memory, output and exits.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw_machine::Shape;

use crate::ir::linear::Forms;
use crate::ir::{Access, Function, Iteration, Operation};
use crate::optimise::simple_loop::Steps;

/// `to`, `distance` iterations later, issues at least `latency` cycles after `from`.
#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    pub from: usize,
    pub to: usize,
    pub latency: i32,
    pub distance: i32,
}

struct Touch {
    index: usize,
    access: Access,
    is_store: bool,
    /// Equal for addresses that differ only in `offset`.
    base: usize,
    offset: i32,
    size: i64,
    step: Option<i32>,
    iteration: Option<Iteration>,
}

impl Touch {
    /// The fewest iterations, from `least` on, after which `later` may touch the same bytes.
    fn distance_to(&self, later: &Self, least: i64, function: &Function) -> Option<i32> {
        (self.is_store || later.is_store).then_some(())?;
        function
            .classes_may_alias(self.access.class, later.access.class)
            .then_some(())?;
        if let (Some(own), Some(other)) = (self.iteration, later.iteration) {
            (own.mark != other.mark || least == 0 && own.number == other.number).then_some(())?;
        }
        let Some(step) = self
            .step
            .or((least == 0).then_some(0))
            .filter(|_| self.base == later.base)
        else {
            return Some(least as i32);
        };
        // It overlaps while it lies between `low` and `high`, without both.
        let (gap, step) = (
            i64::from(later.offset.wrapping_sub(self.offset)),
            if least == 0 { 0 } else { i64::from(step) },
        );
        let (gap, low, high) = if step < 0 {
            (-gap, -self.size, later.size)
        } else {
            (gap, -later.size, self.size)
        };
        let first = (low - gap)
            .checked_div_euclid(step.abs())
            .map_or(least, |it| least.max(it + 1));
        (low + 1..high)
            .contains(&(gap + first * step.abs()))
            .then_some(first.min(64) as i32)
    }

    /// A load sees memory as it was before its bundle.
    fn before(&self, later: &Self, distance: i32) -> Dependence {
        Dependence {
            from: self.index,
            to: later.index,
            latency: self.is_store.into(),
            distance,
        }
    }
}

/// With `steps`, the block is a loop and the result has the dependences between its iterations too.
pub fn find(
    function: &Function,
    operations: &[Operation],
    forms: &Forms,
    steps: Option<&Steps>,
) -> Vec<Dependence> {
    let touches = touches(function, operations, forms, steps);
    let mut found = within_iteration(function, &touches);
    for (touch, later) in steps.iter().flat_map(|_| {
        touches
            .iter()
            .flat_map(|a| touches.iter().map(move |b| (a, b)))
    }) {
        found.extend(
            touch
                .distance_to(later, 1, function)
                .filter(|_| touch.index != later.index)
                .map(|it| touch.before(later, it)),
        );
    }
    let is_observed = |it: &Operation| {
        it.opcode.shape() == Shape::System || it.access.is_some_and(|it| it.is_volatile)
    };
    follow_last(
        operations,
        is_observed,
        is_observed,
        steps.is_some(),
        &mut found,
    );
    follow_last(
        operations,
        |it| it.exit.is_some(),
        |it| !it.is_harmless(),
        steps.is_some(),
        &mut found,
    );
    found
}

/// Each follower comes after the last leader ahead of it.
fn follow_last(
    operations: &[Operation],
    leads: impl Fn(&Operation) -> bool,
    follows: impl Fn(&Operation) -> bool,
    is_loop: bool,
    found: &mut Vec<Dependence>,
) {
    let mut last = operations
        .iter()
        .rposition(&leads)
        .filter(|_| is_loop)
        .map(|it| (it, 1));
    for (to, operation) in operations.iter().enumerate() {
        found.extend(
            last.filter(|_| follows(operation))
                .map(|(from, distance)| Dependence {
                    from,
                    to,
                    latency: 1,
                    distance,
                }),
        );
        if leads(operation) {
            last = Some((to, 0));
        }
    }
}

/// Without the loads that no store of the block can meet.
fn touches(
    function: &Function,
    operations: &[Operation],
    forms: &Forms,
    steps: Option<&Steps>,
) -> Vec<Touch> {
    let stored = FxHashSet::from_iter(
        operations
            .iter()
            .filter(|it| it.is_store())
            .filter_map(|it| Some(it.access?.class)),
    );
    let mut bases = FxHashMap::default();
    let touch = |(index, operation): (usize, &Operation)| {
        let access = operation.access.filter(|own| {
            operation.is_store()
                || stored
                    .iter()
                    .any(|&it| function.classes_may_alias(it, own.class))
        })?;
        let (Shape::Load(size) | Shape::Store(size)) = operation.opcode.shape() else {
            return None;
        };
        let address = forms.address(operation);
        Some(Touch {
            index,
            access,
            is_store: operation.is_store(),
            base: address.as_ref().map_or(index, |it| {
                *bases
                    .entry((it.terms.clone(), it.constant.symbol))
                    .or_insert(index)
            }),
            offset: address.as_ref().map_or(0, |it| it.constant.offset),
            size: size.into(),
            step: steps
                .zip(address)
                .and_then(|(steps, it)| steps.of_form(&it)?.as_number()),
            iteration: operation
                .iteration
                .filter(|it| steps.is_none_or(|steps| steps.mark == Some(it.mark))),
        })
    };
    operations.iter().enumerate().filter_map(touch).collect()
}

/// Leaves out what follows from the rest.
fn within_iteration(function: &Function, touches: &[Touch]) -> Vec<Dependence> {
    /// One access in this many is ordered against all others, which keeps the time linear.
    const WINDOW: usize = 1024;
    let (mut found, mut ahead) = (Vec::new(), Vec::<Vec<usize>>::new());
    let mut is_implied_for = vec![usize::MAX; touches.len()];
    for (position, touch) in touches.iter().enumerate() {
        let (first, mut own) = (position.saturating_sub(1) / WINDOW * WINDOW, Vec::new());
        for earlier in (first..position).rev() {
            let is_fence = position % WINDOW == 0 || earlier == first && first > 0;
            if is_implied_for[earlier] != position {
                if !is_fence && touches[earlier].distance_to(touch, 0, function).is_none() {
                    continue;
                }
                own.push(earlier);
                found.push(touches[earlier].before(touch, 0));
            }
            ahead[earlier]
                .iter()
                .for_each(|&it| is_implied_for[it] = position);
        }
        ahead.push(own);
    }
    found
}
