//! One round of moves: chooses them, and keeps the edges and the liveness up to date.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_avr::{Locations, Reg};
use takt_flow::{Edge, Node};

use super::route::{Direction, Route};
use super::unit::{self, Unit, clears_zero};
use super::{Choice, Sweep};
use crate::code::{Code, Exit, Live};
use crate::op::Op;
use crate::web::has_zero;

/// How many operations are looked at in the time that one takes to schedule.
const LOOKS_PER_EFFORT: usize = 16;

/// For one move.
const MOST_RENAMINGS: u32 = 6;

pub struct Mover {
    pub code: Code,
    pub predecessors: SecondaryMap<Node, Vec<Node>>,
    /// It may hold more than is needed.
    pub live: Live,
    within: FxHashMap<Node, Rc<[Locations]>>,
    /// The best first.
    pub spare: Vec<Reg>,
    sweep: Sweep,
    /// The blocks that have lost work or paths, so that what their paths lack is no longer known.
    pub relieved: EntitySet<Node>,
    pub looks: usize,
    /// How many more the current move may make.
    pub renamings: u32,
}

/// What a move may do besides, from the cheapest on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Means {
    None,
    Renaming,
    /// Of a result when it goes up, and of blocks when it goes down.
    Copying,
}

impl Mover {
    pub fn new(code: Code, spare: Locations, sweep: Sweep) -> Self {
        // One that is in use anyway costs the other thread nothing.
        let (mut spare, used) = (Vec::from_iter(spare.registers()), code.used());
        spare.sort_by_key(|&it| (!used.contains(it), it.is_upper()));
        let mut mover = Self {
            live: code.live(),
            within: FxHashMap::default(),
            code,
            predecessors: SecondaryMap::new(),
            spare,
            sweep,
            relieved: EntitySet::new(),
            looks: 0,
            renamings: 0,
        };
        mover.code.blocks.keys().for_each(|it| mover.link(it));
        mover
    }

    /// Takes off each path the cycles that it lacks, as far as it can. Says whether anything moved.
    pub fn relieve_all(&mut self, late: &[(Vec<Node>, i64)], effort: &mut usize) -> bool {
        let mut has_moved = false;
        for (path, missing) in late {
            if path[1..].iter().any(|&it| self.relieved.contains(it)) || !self.ends_gap(path[0]) {
                continue;
            }
            let (mut path, mut missing) = (path.clone(), *missing);
            while missing > 0 && *effort > 0 {
                let gain = self.move_one(&mut path, missing);
                *effort = effort.saturating_sub(std::mem::take(&mut self.looks) / LOOKS_PER_EFFORT);
                let Some(gain) = gain else {
                    let Sweep {
                        direction,
                        copies_blocks,
                        ..
                    } = self.sweep;
                    has_moved |= direction == Direction::Up
                        && copies_blocks
                        && self.hoist_transfer(&path).is_some();
                    break;
                };
                (missing, has_moved) = (missing - gain, true);
            }
        }
        has_moved
    }

    /// Gives the cycles that it takes off the path.
    fn move_one(&mut self, path: &mut [Node], missing: i64) -> Option<i64> {
        let candidates = self.candidates(path, missing);
        let mut routes = FxHashMap::default();
        let is_up = self.sweep.direction == Direction::Up;
        let copying = (is_up || self.sweep.copies_blocks).then_some(Means::Copying);
        for means in [Means::None, Means::Renaming].into_iter().chain(copying) {
            for &(step, ref range) in &candidates {
                let (node, end) = (path[step], path[path.len() - 1]);
                let route = routes.entry(step).or_insert_with(|| {
                    self.looks += 4 * path.len();
                    match is_up {
                        true => self.route(path[0], node),
                        false if node == end => Some(Route::within(node)),
                        false => self.route(node, end),
                    }
                });
                self.renamings = MOST_RENAMINGS;
                let gain = match (route, is_up) {
                    (None, _) => None,
                    (Some(route), true) => self.hoist(range, route, means),
                    (Some(route), false) => self.sink(range, route, means, path),
                };
                if gain.is_some() {
                    self.relieved.insert(node);
                    return gain;
                }
            }
        }
        None
    }

    /// Each is a step of the path and some of that block's operations.
    fn candidates(&mut self, path: &[Node], missing: i64) -> Vec<(usize, Range<usize>)> {
        let mut all = Vec::new();
        for (step, &node) in path.iter().enumerate().skip(1) {
            let live = self.through(node);
            let block = &self.code[node];
            let ranges = unit::ranges(&block.ops, &live, self.sweep.direction, self.code.machine);
            all.extend(ranges.into_iter().map(|it| (step, it)));
            self.looks += block.ops.len();
        }
        let is_reversed =
            (self.sweep.direction == Direction::Down) != (self.sweep.choice == Choice::Farthest);
        all.sort_by_key(|(step, range)| {
            let place = (*step << 16 | range.start) as u32;
            match self.sweep.choice {
                Choice::Shuffled(seed) => {
                    let ops = self.code[path[*step]].ops[range.clone()].iter();
                    let cycles: u32 = ops.filter_map(|it| it.cycles(self.code.machine)).sum();
                    (
                        i64::from(cycles) > missing,
                        (place + seed).wrapping_mul(0x9e37_79b9).rotate_left(seed),
                    )
                }
                _ => (false, if is_reversed { !place } else { place }),
            }
        });
        all
    }

    pub fn unit(&mut self, node: Node, range: &Range<usize>) -> Unit {
        let after = self.through(node)[range.end];
        let (mut unit, machine) = (
            Unit::new(node, &self.code[node].ops, range.clone(), after),
            self.code.machine,
        );
        // What gives the zero register back as it found it may pass the readers.
        if unit.ops.len() > 1
            && clears_zero(&unit.ops[unit.ops.len() - 1], machine)
            && has_zero(&self.code, |it| &self.predecessors[it], (node, range.start))
        {
            unit.reads |= machine.zero();
            (unit.results, unit.destroyed) = (
                unit.results - machine.zero(),
                unit.destroyed - machine.zero(),
            );
        }
        unit
    }

    /// What is live before each operation, and then before the exit.
    pub fn through(&mut self, node: Node) -> Rc<[Locations]> {
        let known = self.within.entry(node);
        known
            .or_insert_with(|| self.live.through(&self.code[node]).into())
            .clone()
    }

    pub fn forget_liveness(&mut self) {
        self.within.clear();
    }

    pub fn recompute(&mut self, node: Node) {
        self.looks += self.code[node].ops.len();
        self.live.set(node, self.live.through(&self.code[node])[0]);
        self.forget_liveness();
    }

    /// After a move, which may have lengthened the lives of `longer`.
    pub fn refresh(&mut self, route: &Route, longer: Locations) {
        let nodes = route.between.iter().chain([&route.last]);
        // Starting from too much is safe in any order, and round any loop.
        nodes
            .clone()
            .for_each(|&it| self.live.set(it, self.live.at_entry(it) | longer));
        nodes.rev().for_each(|&it| self.recompute(it));
    }

    /// Notes the edges that leave a block.
    pub fn link(&mut self, from: Node) {
        for to in self.code[from].exit.targets() {
            if !self.predecessors[to].contains(&from) {
                self.predecessors[to].push(from);
            }
        }
    }

    pub fn split_edge(&mut self, from: Node, to: Node) -> Node {
        let (after, before) = (self.code.place(from) + 1, self.code.place(to));
        let is_fallen_into = self.predecessors[to].contains(&self.code.order[before - 1]);
        let between = self
            .code
            .split_edge(from, to, if is_fallen_into { after } else { before });
        self.predecessors[to].retain(|&it| it != from);
        self.link(from);
        self.link(between);
        self.recompute(between);
        between
    }

    pub fn put_on(&mut self, Edge { from, to }: Edge, ops: &[Op]) {
        let (node, index) = match self.code[from].exit {
            Exit::Jump(_) if !self.ends_gap(from) => (from, self.code[from].ops.len()),
            _ if self.predecessors[to].len() == 1 => (to, 0),
            _ => (self.split_edge(from, to), 0),
        };
        self.code[node]
            .ops
            .splice(index..index, ops.iter().cloned());
        self.recompute(node);
    }
}
