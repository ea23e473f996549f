//! Gives each web a register or a place in memory, for the fewest cycles.
//!
//! No two webs that interfere ever share a register; all else is a price. The search starts from the
//! hints, and then forces one web after another into a register and finds new places for those in its
//! way. A move stays unless it costs more. The choices are seeded, so a build repeats.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use fastrand::Rng;
use takt_avr::Reg;
use takt_avr::analysis::Web;

/// More than any sum of real prices.
pub const FORBIDDEN: i64 = 1 << 46;
pub const MEMORY_CYCLES: i64 = 2;

/// The neighbours that a search may look at, and some more for each web, so that its time stays linear.
const EFFORT: usize = 1_000_000;
const EFFORT_PER_WEB: usize = 1_000;
/// How many displaced webs of one move may displace others in turn.
const LONGEST_CHAIN: usize = 3;

/// A register, by its number, or memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u8);

impl Place {
    pub const MEMORY: Self = Self(32);
    pub const COUNT: usize = 33;

    pub fn of(reg: Reg) -> Self {
        Self(reg.index() as u8)
    }

    /// The upper ones are scarce, and come last.
    fn registers() -> impl Iterator<Item = Self> {
        (0..Self::MEMORY.0).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn register(self) -> Option<Reg> {
        Reg::new(self.0)
    }

    /// The other half of a register's pair.
    fn partner(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn is_pair(low: Self, high: Self) -> bool {
        low.0 < high.0 && high == low.partner()
    }
}

/// What depends on the places of several webs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bond {
    /// The destination and the source of a `mov`.
    Copy([Web; 2]),
    /// Two copies that may be one `movw`, the low byte's first.
    WordCopy([[Web; 2]; 2]),
    /// The low and the high byte of an operand.
    Pair([Web; 2]),
}

impl Bond {
    fn webs(&self) -> &[Web] {
        match self {
            Self::Copy(webs) | Self::Pair(webs) => webs,
            Self::WordCopy(copies) => copies.as_flattened(),
        }
    }

    /// The web that had best lie in the other half of the pair that `web` is in.
    fn partner(self, web: Web) -> Option<Web> {
        let halves = match self {
            Self::Copy(_) => return None,
            Self::Pair(halves) => [halves; 2],
            Self::WordCopy([low, high]) => [0, 1].map(|it| [low[it], high[it]]),
        };
        halves
            .into_iter()
            .find_map(|it| Some(it[1 - it.iter().position(|&half| half == web)?]))
    }

    /// In units of its weight. A web that has no place yet is taken to get the best.
    fn cost(self, wishes: &PrimaryMap<Web, Wish>, place: impl Fn(Web) -> Option<Place>) -> i64 {
        let both = |[a, b]: [Web; 2]| place(a).zip(place(b));
        let copy = |ends: [Web; 2]| match (both(ends), ends.map(|it| wishes[it].is_constant)) {
            (None, _) | (Some((Place::MEMORY, _)), [true, _]) => 0,
            (Some((Place::MEMORY, Place::MEMORY)), [_, true]) => 1 + MEMORY_CYCLES,
            (Some((_, Place::MEMORY)), [_, true]) => 1,
            (Some((to, from)), _) if to == from => 0,
            (Some((Place::MEMORY, _) | (_, Place::MEMORY)), _) => MEMORY_CYCLES,
            _ => 1,
        };
        let is_pair = |halves| both(halves).is_none_or(|(low, high)| Place::is_pair(low, high));
        match self {
            Self::Copy(ends) => copy(ends),
            Self::Pair(halves) => i64::from(!is_pair(halves)),
            Self::WordCopy([low, high]) => match copy(low) + copy(high) {
                2 if is_pair([low[0], high[0]]) && is_pair([low[1], high[1]]) => 1,
                cycles => cycles,
            },
        }
    }
}

#[derive(Clone)]
pub struct Wish {
    /// By [`Place::index`].
    pub prices: [i64; Place::COUNT],
    pub hint: Option<Reg>,
    /// Then it needs no memory, but an `ldi` for each use.
    pub is_constant: bool,
}

pub struct Problem<'a> {
    pub wishes: PrimaryMap<Web, Wish>,
    pub interference: &'a SecondaryMap<Web, Vec<Web>>,
    /// Each with its weight.
    pub bonds: Vec<(Bond, i64)>,
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    bonds: SecondaryMap<Web, Vec<(Bond, i64)>>,
    /// The least price of each web.
    floors: SecondaryMap<Web, i64>,
    places: SecondaryMap<Web, Option<Place>>,
    /// Since the last move that stayed: each web that moved and where it was, and the change in cost.
    trail: Vec<(Web, Option<Place>)>,
    change: i64,
    effort: usize,
    random: Rng,
}

impl Problem<'_> {
    /// A web may end up in a place that is forbidden to it.
    pub fn solve(&self, moves: usize) -> SecondaryMap<Web, Option<Place>> {
        let mut search = Search {
            problem: self,
            bonds: SecondaryMap::new(),
            floors: SecondaryMap::new(),
            places: SecondaryMap::new(),
            trail: Vec::new(),
            change: 0,
            effort: EFFORT + EFFORT_PER_WEB * self.wishes.len(),
            random: Rng::with_seed(0),
        };
        for &(bond, weight) in &self.bonds {
            for &web in bond.webs() {
                if search.bonds[web].last().is_none_or(|it| it.0 != bond) {
                    search.bonds[web].push((bond, weight));
                }
            }
        }
        for (web, wish) in &self.wishes {
            search.floors[web] = wish.prices.into_iter().fold(FORBIDDEN, i64::min);
        }
        search.start();
        search.improve(moves);
        search.places
    }
}

impl Search<'_> {
    fn price(&self, web: Web, place: Place) -> i64 {
        self.problem.wishes[web].prices[place.index()]
    }

    fn cost(&self, web: Web, place: Option<Place>) -> i64 {
        let places = |it| if it == web { place } else { self.places[it] };
        let bonds = self.bonds[web]
            .iter()
            .map(|it| it.0.cost(&self.problem.wishes, places) * it.1);
        place.map_or(0, |it| self.price(web, it)) + bonds.sum::<i64>()
    }

    /// How much more it costs than it would alone.
    fn regret(&self, web: Web) -> i64 {
        self.cost(web, self.places[web]) - self.floors[web]
    }

    fn put(&mut self, web: Web, place: Option<Place>) {
        self.change += self.cost(web, place) - self.cost(web, self.places[web]);
        self.trail
            .push((web, std::mem::replace(&mut self.places[web], place)));
    }

    /// For each register, the sum of `weight` over the neighbours that are in it.
    fn tenants(&mut self, web: Web, weight: fn(&Problem, Web) -> i64) -> [i64; Place::COUNT] {
        let (mut tenants, neighbours) = ([0; Place::COUNT], &self.problem.interference[web]);
        self.effort = self.effort.saturating_sub(neighbours.len() + Place::COUNT);
        for &other in neighbours {
            if let Some(reg) = self.places[other].filter(|&it| it != Place::MEMORY) {
                tenants[reg.index()] += weight(self.problem, other);
            }
        }
        tenants
    }

    /// The best that displaces nobody, with its cost.
    fn free_place(&mut self, web: Web) -> (i64, Place) {
        let tenants = self.tenants(web, |_, _| 1);
        // The bonds cost the same in all pairs that hold no other end of them.
        let others = self.bonds[web].iter().flat_map(|it| it.0.webs());
        let others = others.filter_map(|&it| self.places[it]);
        let near = others.fold(1_u64 << Place::MEMORY.0, |all, it| all | 3 << (it.0 & !1));
        let (mut best, mut elsewhere) = ((i64::MAX, Place::MEMORY), None);
        for place in Place::registers().chain([Place::MEMORY]) {
            let price = self.price(web, place);
            if tenants[place.index()] == 0 && price < best.0 {
                let bonds = || self.cost(web, Some(place)) - price;
                let cost = match near >> place.0 & 1 {
                    1 => price + bonds(),
                    _ => price + *elsewhere.get_or_insert_with(bonds),
                };
                best = if cost < best.0 { (cost, place) } else { best };
            }
        }
        best
    }

    fn start(&mut self) {
        let wishes = &self.problem.wishes;
        let mut order = Vec::from_iter(wishes.keys());
        order.sort_by_key(|&it| std::cmp::Reverse(self.price(it, Place::MEMORY)));
        for &web in &order {
            if let Some(hint) = wishes[web].hint.map(Place::of)
                && self.price(web, hint) == self.floors[web]
                && self.tenants(web, |_, _| 1)[hint.index()] == 0
            {
                self.places[web] = Some(hint);
            }
        }
        for web in order {
            if self.places[web].is_none() {
                self.places[web] = Some(self.free_place(web).1);
            }
        }
    }

    fn improve(&mut self, mut left: usize) {
        while left > 0 && self.effort > 0 {
            let all = self.problem.wishes.keys().map(|it| (self.regret(it), it));
            let mut troubled = Vec::from_iter(all.filter(|it| it.0 > 0));
            if troubled.is_empty() {
                break;
            }
            self.effort = self.effort.saturating_sub(self.problem.wishes.len());
            troubled.sort_by_key(|it| std::cmp::Reverse(it.0));
            for _ in 0..left.min(troubled.len().max(16)) {
                // The worst get most turns.
                let bound = self.random.usize(..troubled.len());
                let web = troubled[self.random.usize(..=bound)].1;
                self.attempt(web);
                left -= 1;
                self.conclude();
            }
        }
    }

    /// Moves the web, or a neighbour, which may make room for it later.
    fn attempt(&mut self, mut web: Web) {
        if self.random.u8(..4) == 0 {
            web = *(self.random.choice(&self.problem.interference[web])).unwrap_or(&web);
        }
        let now = self.cost(web, self.places[web]).min(FORBIDDEN - 1);
        let worthy = Vec::from_iter(
            Place::registers()
                .filter(|&place| self.price(web, place) <= now && Some(place) != self.places[web]),
        );
        let Some(reg) = self.random.choice(worthy) else {
            return;
        };
        let (mut displaced, mut forced) = (Vec::new(), Vec::new());
        self.force(web, reg, &mut displaced, &mut forced);
        let mut chain = self.random.usize(..=LONGEST_CHAIN);
        while let Some((before, web)) = displaced.pop() {
            if self.places[web].is_some() {
                continue;
            }
            let (cost, place) = self.free_place(web);
            let may_force = cost > before && chain > 0 && !forced.contains(&web);
            let better = may_force.then(|| self.weakest(web, cost, &forced));
            match better.flatten() {
                Some(reg) => {
                    chain -= 1;
                    self.force(web, reg, &mut displaced, &mut forced);
                }
                None => self.put(web, Some(place)),
            }
        }
    }

    /// A register that is cheaper than `cost`, and whose tenants are likely to lose little.
    fn weakest(&mut self, web: Web, cost: i64, forced: &[Web]) -> Option<Place> {
        // A short web finds another register, and one that is seldom used goes to memory.
        let tenants = match self.random.bool() {
            true => self.tenants(web, |all, it| all.interference[it].len() as i64),
            false => self.tenants(web, |all, it| all.wishes[it].prices[Place::MEMORY.index()]),
        };
        let is_kept = |place| {
            let mut there = forced.iter().filter(|&&it| self.places[it] == Some(place));
            there.any(|it| self.problem.interference[web].binary_search(it).is_ok())
        };
        let open = Vec::from_iter(
            Place::registers().filter(|&place| self.price(web, place) < cost && !is_kept(place)),
        );
        open.into_iter()
            .min_by_key(|it| tenants[it.index()] * self.random.i64(1..=4))
    }

    /// Its partners come along, as a rule. `displaced` gets the webs that lose their place, each with
    /// what it cost there, the hardest to place last.
    fn force(
        &mut self,
        web: Web,
        place: Place,
        displaced: &mut Vec<(i64, Web)>,
        forced: &mut Vec<Web>,
    ) {
        const LARGEST_GROUP: usize = 12;
        let (first, is_alone) = (forced.len(), self.random.u8(..4) == 0);
        let (mut pending, home) = (vec![(web, place)], self.places[web]);
        while let Some((web, place)) = pending.pop() {
            if forced.contains(&web)
                || self.price(web, place) >= FORBIDDEN && forced.len() > first
                || forced.len() > first + LARGEST_GROUP
            {
                continue;
            }
            forced.push(web);
            for &other in &self.problem.interference[web] {
                if self.places[other] == Some(place) {
                    displaced.push((self.cost(other, Some(place)), other));
                    self.put(other, None);
                }
            }
            self.put(web, Some(place));
            for &(bond, _) in self.bonds[web].iter().filter(|_| !is_alone) {
                pending.extend(bond.partner(web).map(|it| (it, place.partner())));
                // A copy that had vanished would come back.
                let copied = bond.webs().iter().filter(|&&it| self.places[it] == home);
                pending.extend(copied.map(|&it| (it, place)));
            }
        }
        displaced.sort_by_key(|it| self.price(it.1, Place::MEMORY));
    }

    /// Takes the move back if it costs more.
    fn conclude(&mut self) {
        for (web, place) in self.trail.drain(..).rev().filter(|_| self.change > 0) {
            self.places[web] = place;
        }
        self.change = 0;
    }
}
