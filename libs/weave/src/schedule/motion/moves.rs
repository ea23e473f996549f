//! Moves one unit over an access.
//!
//! It passes all the ways between its block and the access at once, so whole branches are no
//! obstacle. Going up, it leaves a copy on each path that joins, and runs needlessly on those that
//! leave. Going down, it leaves a copy on each path that leaves and needs it, and the blocks that
//! others join are copied. A register that is only reused on the way is replaced by a free one.

use std::ops::Range;

use takt_avr::{BinaryOp, Instruction, Locations, Reg};
use takt_flow::Node;

use super::mover::{Means, Mover};
use super::route::{Direction, Route};
use super::unit::Unit;
use crate::op::Op;
use crate::web::{Point, Web};

impl Mover {
    /// Of operations in the route's last block, over the access that ends its first. Gives the cycles
    /// that the gap gains.
    pub fn hoist(&mut self, range: &Range<usize>, route: &Route, means: Means) -> Option<i64> {
        let (unit, machine) = (self.unit(route.last, range), self.code.machine);
        let access = self.code[route.first].ops.len() - 1;
        let (mut clash, mut read, mut written) =
            (Locations::NONE, Locations::NONE, Locations::NONE);
        let own = self.code[route.last].ops[..range.start].iter().rev();
        let between = route.between.iter().flat_map(|&it| &self.code[it].ops);
        for op in own
            .chain([&self.code[route.first].ops[access]])
            .chain(between)
        {
            self.looks += 1;
            clash |= unit.clash(op, Direction::Up, machine)?;
            (read, written) = (read | op.reads(), written | op.writes());
        }
        for exit in route.between.iter().map(|&it| self.code[it].exit) {
            unit.may_pass(exit, machine).then_some(())?;
            read |= exit.reads();
        }
        read |= route
            .leaving
            .iter()
            .map(|it| self.live.at_entry(it.to))
            .collect::<Locations>();
        clash |= read & unit.results;
        if !unit.may_run_needlessly() && !route.leaving.is_empty()
            || clash.overlaps(unit.reads | Locations::FLAGS)
        {
            return None;
        }

        // What only the unit needs, it may destroy.
        let harms = |live: Locations, read| live.overlaps(unit.destroyed - (unit.reads - read));
        if route
            .joining
            .iter()
            .any(|it| harms(self.live.at_entry(it.to), read))
        {
            return None;
        }
        let (mut place, live) = (access, self.through(route.first));
        while harms(live[place], read) {
            place = place
                .checked_sub(1)
                .filter(|&it| route.first != route.last || it >= range.end)?;
            let op = &self.code[route.first].ops[place];
            clash |= unit.clash(op, Direction::Up, machine)?;
            (read, written) = (read | op.reads(), written | op.writes());
        }

        if let Some(register) = clash.registers().next() {
            (means >= Means::Renaming && !clash.overlaps(unit.reads)).then_some(())?;
            let cost =
                self.redirect_result(&unit, register, route, place, read | written, means)?;
            return Some(self.hoist(range, route, means)? - cost);
        }
        self.code[route.first]
            .ops
            .splice(place..place, unit.ops.iter().cloned());
        self.code[route.last].ops.drain(range.clone());
        self.refresh(route, unit.reads | unit.results);
        route
            .joining
            .iter()
            .for_each(|&it| self.put_on(it, &unit.ops));
        Some(unit.cycles(machine))
    }

    /// Finds a register that is not `busy` for a unit's result, or else for the value that it would
    /// overwrite. Gives the cycles that this costs.
    fn redirect_result(
        &mut self,
        unit: &Unit,
        register: Reg,
        route: &Route,
        place: usize,
        busy: Locations,
        means: Means,
    ) -> Option<i64> {
        let writer = unit.range.start
            + unit
                .ops
                .iter()
                .rposition(|it| it.writes().contains(register))?;
        let free = Vec::from_iter(
            self.spare
                .iter()
                .copied()
                .filter(|&it| !(busy | unit.locations()).contains(it)),
        );
        let points = |node: Node, indices: Range<usize>| indices.map(move |it| (node, it));
        let from = |node: Node, start: usize| points(node, start..self.code[node].ops.len() + 1);
        let passed = Vec::from_iter(
            from(route.first, place)
                .chain(route.between.iter().flat_map(|&it| from(it, 0)))
                .chain(points(route.last, 0..unit.range.start + 1)),
        );
        let result = (unit.node, writer + 1);
        let holder = passed
            .iter()
            .copied()
            .find(|&(node, index)| self.through(node)[index].contains(register));
        if self
            .rename(result, register, &passed, &free)
            .or_else(|| self.rename(holder?, register, &[result], &free))
            .is_some()
        {
            return Some(0);
        }
        (means == Means::Copying).then_some(())?;
        self.renamings = self.renamings.checked_sub(1)?;
        self.compute_apart(unit, register, &free).map(|()| 1)
    }

    /// The value must not be in its register at any of the points `avoided`.
    fn rename(
        &mut self,
        start: Point,
        register: Reg,
        avoided: &[Point],
        free: &[Reg],
    ) -> Option<()> {
        let web = Web::of(
            &self.code,
            &self.live,
            |it| &self.predecessors[it],
            start,
            register,
        )?;
        self.looks += 4 * web.size();
        avoided.iter().all(|&it| !web.contains(it)).then_some(())?;
        self.renamings = self.renamings.checked_sub(1)?;
        self.forget_liveness();
        web.move_to(&mut self.code, &mut self.live, free.iter().copied())
    }

    /// Where a loop still needs the last iteration's value, the next is computed in a free register
    /// up to the end of the block, and then copied.
    fn compute_apart(&mut self, unit: &Unit, register: Reg, free: &[Reg]) -> Option<()> {
        let (start, live) = (unit.range.start, self.through(unit.node));
        let ops = &self.code[unit.node].ops;
        let (to, renamed) = free.iter().find_map(|&to| {
            let map = |it: Reg| if it == register { to } else { it };
            let is_free = |&index: &usize| {
                !(live[index] | live[index + 1] | ops[index].writes()).contains(to)
            };
            let is_own = |&index: &usize| {
                index < unit.range.end || live[index].contains(register) && !ops[index].is_border()
            };
            let own = (start..ops.len()).take_while(is_own).take_while(is_free);
            let renamed = Vec::from_iter(own.map_while(|it| ops[it].renamed(map, map)));
            let freed = renamed
                .iter()
                .filter(|it| (it.reads() | it.writes()).contains(to));
            let cycles: u32 = freed.filter_map(|it| it.cycles(self.code.machine)).sum();
            (renamed.len() >= unit.ops.len() && cycles > 1).then_some((to, renamed))
        })?;
        let is_copy = matches!(
            unit.ops[0].instruction(),
            Some(Instruction::Binary {
                op: BinaryOp::Mov,
                ..
            })
        );
        (!is_copy && !(self.code.machine.fixed | self.code.machine.zero()).contains(register))
            .then_some(())?;
        let copy = Op::new(
            Instruction::binary(BinaryOp::Mov, register, to),
            unit.ops[0].line(),
        );
        let replaced = start..start + renamed.len();
        self.code[unit.node]
            .ops
            .splice(replaced, renamed.into_iter().chain([copy]));
        self.forget_liveness();
        Some(())
    }

    /// Of operations in the route's first block, over the access that ends its last. `path` follows
    /// the blocks that are copied.
    pub fn sink(
        &mut self,
        range: &Range<usize>,
        route: &Route,
        means: Means,
        path: &mut [Node],
    ) -> Option<i64> {
        (route.joining.is_empty() || means == Means::Copying).then_some(())?;
        let (unit, machine) = (self.unit(route.first, range), self.code.machine);
        let later = route
            .between
            .iter()
            .chain([&route.last])
            .filter(|&&it| it != route.first);
        let mut obstacle = None;
        for (node, start) in [(route.first, range.end)]
            .into_iter()
            .chain(later.map(|&it| (it, 0)))
        {
            let block = &self.code[node];
            for (index, op) in block.ops.iter().enumerate().skip(start) {
                self.looks += 1;
                let clash = unit.clash(op, Direction::Down, machine)?;
                obstacle = obstacle.or(clash.registers().next().map(|it| ((node, index + 1), it)));
            }
            (unit.may_pass(block.exit, machine) && !block.exit.reads().overlaps(unit.results))
                .then_some(())?;
        }
        let is_needed = |live: Locations| unit.stores() || live.overlaps(unit.results);
        let mut landing = self.code[route.last].exit.targets().next()?;
        let is_alone = route.joining.is_empty() && self.predecessors[landing].len() == 1;
        let (mut place, live) = (0, self.through(landing));
        while is_needed(live[place]) && live[place].overlaps(unit.destroyed) {
            let op = self.code[landing]
                .ops
                .get(place)
                .filter(|it| is_alone && !it.is_border())?;
            unit.clash(op, Direction::Down, machine)
                .filter(|it| it.is_empty())?;
            place += 1;
        }
        let mut leaving = route.leaving.clone();
        leaving.retain(|it| is_needed(self.live.at_entry(it.to)));
        if leaving
            .iter()
            .any(|it| self.live.at_entry(it.to).overlaps(unit.destroyed))
        {
            return None;
        }

        if let Some((overwritten, register)) = obstacle {
            (means >= Means::Renaming).then_some(())?;
            let free = Vec::from_iter(
                self.spare
                    .iter()
                    .copied()
                    .filter(|&it| !unit.locations().contains(it)),
            );
            let ends = [range.start, range.end].map(|it| (unit.node, it));
            if self.rename(overwritten, register, &ends, &free).is_none() {
                (unit.reads - unit.results)
                    .contains(register)
                    .then_some(())?;
                let later = route.between.iter().chain([&route.first, &route.last]);
                let written: Locations = later
                    .flat_map(|&it| &self.code[it].ops)
                    .map(Op::writes)
                    .collect();
                let free = Vec::from_iter(free.into_iter().filter(|&it| !written.contains(it)));
                self.rename(ends[0], register, &[overwritten], &free)?;
            }
            return self.sink(range, route, means, path);
        }
        if !route.joining.is_empty() {
            let route = self.isolate(route, path)?;
            return self.sink(range, &route, means, path);
        }
        self.code[route.first].ops.drain(range.clone());
        if is_needed(live[place]) {
            if !is_alone {
                landing = self.split_edge(route.last, landing);
            }
            self.code[landing]
                .ops
                .splice(place..place, unit.ops.iter().cloned());
            self.recompute(landing);
        }
        leaving
            .into_iter()
            .for_each(|it| self.put_on(it, &unit.ops));
        self.refresh(route, unit.reads);
        Some(unit.cycles(machine))
    }
}
