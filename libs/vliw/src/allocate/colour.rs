//! Gives each web a register of its cluster. One that is used more may evict others, which are then split or spilled.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::lives::{Lives, Segment};
use super::registers::Registers;
use super::webs::{Copy, Web};
use crate::ir::{Function, Value};

/// The index of the web that stands for calls.
const CALLS: usize = 0;

pub struct Colourer<'a> {
    function: &'a Function,
    registers: &'a Registers,
    lives: &'a Lives,
    is_spillable: &'a dyn Fn(Value) -> bool,
    /// With what a spill would cost, for each position that it frees.
    webs: Vec<(Web, f32)>,
    queue: BinaryHeap<(u32, Reverse<u32>, usize)>,
    /// For each register: the end and the web, by the start.
    taken: Vec<BTreeMap<u32, (u32, usize)>>,
    partners: SecondaryMap<Value, SmallVec<[Value; 2]>>,
    pub wishes: SecondaryMap<Value, Option<usize>>,
    pub assigned: SecondaryMap<Value, Option<usize>>,
}

impl<'a> Colourer<'a> {
    pub fn new(
        function: &'a Function,
        registers: &'a Registers,
        lives: &'a Lives,
        copies: &[Copy],
        is_spillable: &'a dyn Fn(Value) -> bool,
    ) -> Self {
        let mut partners = SecondaryMap::<Value, SmallVec<_>>::new();
        for copy in copies {
            partners[copy.from].push(copy.to);
            partners[copy.to].push(copy.from);
        }
        Self {
            function,
            registers,
            lives,
            is_spillable,
            webs: vec![(Web::default(), f32::INFINITY)],
            queue: BinaryHeap::new(),
            taken: vec![BTreeMap::new(); registers.count()],
            partners,
            wishes: SecondaryMap::new(),
            assigned: SecondaryMap::new(),
        }
    }

    pub fn reserve(&mut self, register: usize, (start, end): Segment) {
        self.taken[register].insert(start, (end, CALLS));
    }

    /// Those that span blocks go first. The others follow in order, as suits intervals.
    fn enqueue(&mut self, index: usize) {
        let (web, weight) = &self.webs[index];
        let is_local = web.members.len() == 1 && web.segments.len() == 1;
        let rank = if is_local {
            u32::from(self.wishes[web.members[0]].is_some())
        } else {
            weight.to_bits().max(2)
        };
        self.queue.push((rank, Reverse(web.segments[0].0), index));
    }

    fn add(&mut self, web: Web) {
        let length: u32 = web.segments.iter().map(|it| it.1 - it.0).sum();
        let traffic = web
            .members
            .iter()
            .map(|&it| self.lives.traffic[it])
            .chain(web.copies.iter().map(|it| it.frequency / 8.0))
            .sum::<f32>();
        let weight = if web.members.iter().all(|&it| (self.is_spillable)(it)) {
            (traffic / (length + 32) as f32).min(f32::MAX)
        } else {
            f32::INFINITY
        };
        self.webs.push((web, weight));
        self.enqueue(self.webs.len() - 1);
    }

    fn rivals(&self, register: usize, index: usize) -> impl Iterator<Item = usize> {
        self.webs[index]
            .0
            .segments
            .iter()
            .flat_map(move |&(start, end)| {
                self.taken[register]
                    .range(..end)
                    .rev()
                    .take_while(move |it| it.1.0 > start)
                    .map(|it| it.1.1)
            })
    }

    fn choose(&self, index: usize) -> Option<usize> {
        let (web, weight) = &self.webs[index];
        let all = self
            .registers
            .allocatable(self.function.home(web.members[0]));
        let is_free = |&it: &usize| self.rivals(it, index).next().is_none();
        let partners = web
            .members
            .iter()
            .flat_map(|&it| &self.partners[it])
            .filter_map(|&it| self.assigned[it]);
        let wished = partners
            .chain(web.members.iter().filter_map(|&it| self.wishes[it]))
            .find(is_free);
        let end = web.segments[web.segments.len() - 1].1;
        let room = |&it: &usize| {
            self.taken[it]
                .range(end..)
                .next()
                .map_or(u32::MAX, |it| *it.0)
        };
        let cost = |it| {
            self.rivals(it, index).try_fold(0.0f32, |most, it| {
                Some(most.max(self.webs[it].1)).filter(|it| it < weight)
            })
        };
        let cheapest = || {
            all.clone()
                .filter_map(|it| Some((it, cost(it)?)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map(|it| it.0)
        };
        wished
            .or_else(|| all.clone().filter(is_free).min_by_key(room))
            .or_else(cheapest)
    }

    /// Returns the values that got no register.
    pub fn run(&mut self, webs: Vec<Web>) -> Vec<Value> {
        let mut homeless = Vec::new();
        webs.into_iter().for_each(|it| self.add(it));
        while let Some((_, _, index)) = self.queue.pop() {
            let Some(register) = self.choose(index) else {
                match self.webs[index].0.split(self.lives) {
                    Some(parts) => parts.into_iter().for_each(|it| self.add(it)),
                    None => homeless.extend(&self.webs[index].0.members),
                }
                continue;
            };
            while let Some(rival) = { self.rivals(register, index).next() } {
                self.webs[rival]
                    .0
                    .segments
                    .iter()
                    .for_each(|it| _ = self.taken[register].remove(&it.0));
                self.webs[rival]
                    .0
                    .members
                    .iter()
                    .for_each(|&it| self.assigned[it] = None);
                self.enqueue(rival);
            }
            let web = &self.webs[index].0;
            self.taken[register].extend(web.segments.iter().map(|it| (it.0, (it.1, index))));
            web.members
                .iter()
                .for_each(|&it| self.assigned[it] = Some(register));
        }
        homeless
    }
}
