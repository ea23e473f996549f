//! Finds where a jump or a call through a register goes.

use super::paths::{Activation, Pending, Place, Run};
use crate::domain::{Kind, Range, Value};
use crate::graph::Block;
use crate::processor::Decoded;
use crate::state::State;
use crate::{Assumption, Problem};

/// More than the cases of any `switch` that fits a microcontroller.
const MOST_TARGETS: usize = 1024;

impl Run<'_, '_> {
    pub fn jump(
        &mut self,
        activation: &mut Activation,
        block: &Block,
        pointer: &Value,
        is_return: bool,
        mut state: State,
        pending: &mut Pending,
    ) {
        let end = block.end();
        let layout = self.around.layout;
        let moved = self
            .machine(&mut state)
            .stack_pointer()
            .subtract(&activation.stack_pointer);
        let is_unwound = state
            .knowledge
            .range(&moved.resize(layout.stack_pointer_bytes))
            .contains(0);
        let returns = is_return && is_unwound;
        // A return address that was lost on the way is taken to be the right one.
        let is_argument = || (self.around.entry_registers.iter()).any(|it| it.word == *pointer);
        let is_lost = || {
            matches!(pointer.kind(), Some(Kind::Symbol(_) | Kind::Join(_)))
                && !pointer.has_part(&|it| matches!(it.kind(), Some(Kind::Table { .. })))
                && !is_argument()
        };
        if *pointer == activation.link || returns && is_lost() {
            return self.wait(pending, Place::Returned(None), state);
        }
        let Some(targets) = self.targets(end, pointer, &state) else {
            self.call_unknown(Problem::Target(end.address), &mut state);
            return self.wait(pending, Place::Returned(None), state);
        };
        for (target, state) in targets {
            // A return to the start of a function is a tail call.
            match returns && !self.around.program.starts_function(target) {
                true => self.wait(pending, Place::Returned(Some(target)), state),
                false => self.go(activation, block, target, false, state, pending),
            }
        }
    }

    /// Each target, with the path that goes there. `None` if they are not known.
    pub fn targets(
        &mut self,
        from: &Decoded,
        pointer: &Value,
        state: &State,
    ) -> Option<Vec<(u64, State)>> {
        let processor = self.analyser.processor;
        let mut found = Vec::new();
        if self.enumerate(pointer, state.clone(), &mut found).is_some() {
            let targets = found
                .into_iter()
                .map(|(pointer, state)| (processor.address_of(pointer), state));
            // A table may have gaps, but no correct program goes to one.
            let is_code =
                |it: &(u64, State)| it.0 != 0 && self.around.program.code_at(it.0).is_some();
            return Some(Vec::from_iter(targets.filter(is_code)))
                .filter(|targets| !targets.is_empty());
        }
        let range = state.knowledge.range(pointer);
        let mut stated = self.analyser.facts.targets(from.address)?;
        stated.retain(|&target| {
            processor
                .pointer_to(target)
                .as_constant()
                .is_some_and(|it| range.contains(it))
        });
        self.around
            .observed
            .assumptions
            .insert(Assumption::Targets(from.address));
        Some(
            stated
                .into_iter()
                .map(|target| (target, state.clone()))
                .collect(),
        )
    }

    /// Splits the path by the index of each table that `pointer` comes from, or by its own index.
    fn enumerate(
        &mut self,
        pointer: &Value,
        mut state: State,
        found: &mut Vec<(u64, State)>,
    ) -> Option<()> {
        self.work += 1;
        if let Some(point) = state.knowledge.point(pointer) {
            found.push((point, state));
            return (found.len() <= MOST_TARGETS).then_some(());
        }
        let table = open_table(pointer, &state);
        let chosen = match table.as_ref().and_then(Value::kind) {
            Some(Kind::Table { address, .. }) => address,
            // A choice among unrelated pointers has no index, and its range holds what is no code.
            _ => Some(pointer)
                .filter(|it| matches!(it.kind(), Some(Kind::Sum { .. })) && it.linear().0 != 0)?,
        };
        for member in state.knowledge.range(chosen).members(MOST_TARGETS)? {
            let mut case = state.clone();
            let mut is_possible = case
                .knowledge
                .narrow(chosen, Range::point(chosen.size(), member));
            if let Some((table, Some(&Kind::Table { in_code, .. }))) =
                table.as_ref().map(|it| (it, it.kind()))
            {
                let entry = self
                    .machine(&mut state)
                    .entry_at(member, table.size(), in_code)?;
                is_possible = is_possible.and_then(|()| {
                    case.knowledge
                        .narrow(table, Range::point(table.size(), entry))
                });
            }
            if is_possible.is_some() {
                self.enumerate(pointer, case, found)?;
            }
        }
        Some(())
    }
}

/// A load from a table in `value` whose result is not yet fixed, the innermost first.
fn open_table(value: &Value, state: &State) -> Option<Value> {
    let kind = value.kind()?;
    let mut inner = None;
    kind.for_each_operand(|operand| inner = inner.take().or_else(|| open_table(operand, state)));
    inner.or_else(|| {
        (matches!(kind, Kind::Table { .. }) && state.knowledge.point(value).is_none())
            .then(|| value.clone())
    })
}
