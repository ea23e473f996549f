//! Proposes sets of patterns for a primary, each with the share that it could give the secondary.

use rustc_hash::FxHashSet;
use takt_avr::Reg;
use takt_flow::Node;

use super::calls::{Call, Costs, Planner};
use super::idle::{self, Kind, Profile, Site, Wait};
use super::meter::Refill;
use super::pattern::{COUNT_CYCLES, Pattern, Switch, resumable};
use super::sharing::Sharing;
use super::trace::Trace;
use crate::code::Code;
use crate::schedule::Schedule;

/// A gap is cut into counted segments of up to each of these lengths.
const SEGMENTS: [u32; 5] = [250, 125, 62, 40, 24];
/// The most cycles between two checks of a meter.
const CHUNKS: [u32; 5] = [44, 32, 22, 14, 8];
/// A shorter segment is not worth its calls, and few instructions fit it.
const SHORTEST_SEGMENT: u32 = 3;
/// For a primary that only waits for the secondary.
const PLAIN_SEGMENT: u32 = 48;
/// No site that is shorter has the time for a call.
const SHORTEST_CALL: u32 = 14;
/// One budget and its call fill a site of about this length.
const LONGEST_BUDGETED: u32 = 280;
/// How much the share of the time in waits counts, beside that in gaps.
const WEIGHT_OF_WAITS: f64 = 0.3;
/// A thread that stands still for a whole loop misses its device's data, however fast it is elsewhere.
const WEIGHT_OF_STARVING: f64 = 0.9;

/// The primary with its sites, with or without a region that the secondary hosts.
pub struct Host {
    pub code: Code,
    pub sites: Vec<Site>,
    pub trace: Option<Trace>,
    profile: Profile,
    pub bytes: u32,
    /// What [`Self::starving`] gives if no site is served.
    most_starving: usize,
    narrowest: Vec<usize>,
}

pub struct Candidate<'a> {
    pub host: &'a Host,
    pub patterns: Vec<Pattern>,
    /// For each pattern, the score if the secondary wasted none of its room.
    pub shares: Vec<f64>,
    /// How much of the primary gives the secondary no time at all. It counts before any score.
    pub neglect: usize,
}

#[derive(Clone, Copy)]
pub struct Proposer<'a> {
    pub sharing: &'a Sharing,
    /// A relative call may not reach across the code.
    pub is_large: bool,
    /// The secondary polls within a stated latency.
    pub serves: bool,
}

impl Host {
    pub fn new(schedule: &Schedule, waits: &[Wait], trace: Option<Trace>) -> Self {
        let profile = Profile::of(schedule);
        let (code, sites) = idle::sites(schedule, &profile, waits, |node| {
            trace.as_ref().is_some_and(|it| !it.callers.contains(&node))
        });
        let mut host = Self {
            code,
            sites,
            trace,
            profile,
            bytes: schedule.bytes,
            most_starving: 0,
            narrowest: Vec::new(),
        };
        host.most_starving = host.starving(std::iter::empty());
        host.narrowest = host.find_narrowest().collect();
        host
    }

    /// The blocks of the loops that can go round without coming to one of these sites.
    fn unserved(&self, sites: impl Iterator<Item = usize>) -> Vec<Node> {
        let graph = self.code.graph();
        let cuts = self.trace.iter().flat_map(|it| &it.cuts).copied();
        let served = FxHashSet::from_iter(sites.map(|it| self.sites[it].node).chain(cuts));
        let others = graph.nodes().filter(|it| !served.contains(it));
        graph.cycles_among(others).concat()
    }

    /// How many sites with the time for a call lie in those loops.
    fn starving(&self, served: impl Iterator<Item = usize>) -> usize {
        let unserved = FxHashSet::from_iter(self.unserved(served));
        let wide = self.sites.iter().filter(|it| it.cycles() >= SHORTEST_CALL);
        wide.filter(|it| unserved.contains(&it.node)).count()
    }

    /// The sites that call for short segments: the shortest wait, and the gap without which a loop
    /// would starve the secondary.
    fn find_narrowest(&self) -> impl Iterator<Item = usize> {
        let cycles = |index: usize| self.sites[index].cycles();
        let mut all =
            Vec::from_iter((0..self.sites.len()).filter(|&it| cycles(it) >= SHORTEST_CALL));
        all.sort_by_key(|&it| std::cmp::Reverse(cycles(it)));
        let wait = all
            .iter()
            .rfind(|&&it| matches!(self.sites[it].kind, Kind::Edge { .. }))
            .copied();
        let counts = Vec::from_iter(0..=all.len());
        let needed = counts.partition_point(|&it| self.starving(all[..it].iter().copied()) > 0);
        (wait.into_iter()).chain(needed.checked_sub(1).map(|it| all[it]))
    }

    fn hosted(&self) -> Option<&Pattern> {
        self.trace.as_ref().map(|it| &it.pattern)
    }
}

impl Candidate<'_> {
    /// Its score, before the secondary is cut.
    pub fn guess(&self) -> f64 {
        let efficiency = |pattern: &Pattern| match pattern.segment() {
            Some((room, Switch::Metered)) => f64::from(room) / f64::from(room + 4),
            // The end of a segment wastes a few cycles, and a branch a part of it.
            Some((room, _)) => 1.0 / (1.0 + 2.0 / f64::from(room) + f64::from(room) / 1e3),
            None => 1.0,
        };
        let patterns = self.shares.iter().zip(&self.patterns);
        patterns.map(|(share, it)| share * efficiency(it)).sum()
    }
}

impl<'a> Proposer<'a> {
    pub fn planner(self, host: &Host, patterns: &'a [Pattern], margin: u32) -> Planner<'a> {
        let machine = host.code.machine;
        Planner {
            machine,
            sharing: self.sharing,
            patterns,
            costs: Costs::new(machine, resumable(patterns).len(), self.is_large),
            margin,
        }
    }

    /// The segments that would fill a site exactly, beside `other`.
    fn fitting(self, host: &Host, other: Option<&Pattern>, index: usize) -> Vec<Pattern> {
        let site = &host.sites[index];
        let (Kind::Gap { cycles } | Kind::Edge { cycles }) = site.kind else {
            return Vec::new();
        };
        // Each site that is about as long gets one call.
        let single = Vec::from_iter(host.sites.iter().map(|it| match it.kind {
            Kind::Gap { cycles } => Site {
                kind: Kind::Edge {
                    cycles: if cycles * 5 > site.cycles() * 4 {
                        cycles
                    } else {
                        0
                    },
                },
                ..*it
            },
            _ => *it,
        }));
        let mut found = Vec::new();
        for switch in [Switch::Always, Switch::Counted] {
            // With the shortest segment, most sites get a place in the tree.
            let shortest = Pattern::switching(SHORTEST_SEGMENT, switch);
            let patterns = Vec::from_iter([shortest].into_iter().chain(other.cloned()));
            let planner = self.planner(host, &patterns, 0);
            let call = planner
                .plan(&single)
                .into_iter()
                .find(|it| it.site == index);
            let call = Call {
                pattern: 0,
                amount: 1,
                ..call.unwrap_or_default()
            };
            let Some(room) = (cycles + SHORTEST_SEGMENT).checked_sub(planner.cycles(site, &call))
            else {
                continue;
            };
            let rooms = SEGMENTS.map(|most| match (switch, room.div_ceil(most)) {
                (Switch::Counted, 0 | 1) => 0,
                (Switch::Counted, count) => ((room + COUNT_CYCLES) / count) - COUNT_CYCLES,
                _ => room,
            });
            let rooms = rooms
                .into_iter()
                .filter(|it| (SHORTEST_SEGMENT..=SEGMENTS[0]).contains(it));
            found.extend(rooms.map(|it| (it, switch)));
        }
        found.dedup();
        (found.into_iter().map(|it| Pattern::switching(it.0, it.1))).collect()
    }

    /// A register that no site needs, or else that of the flags. There is none unless a site outlasts
    /// a budget, nor for a server, whose proof could not fold the rounds.
    fn counter_of_rounds(self, host: &Host) -> Option<Reg> {
        let is_long = host.sites.iter().any(|it| it.cycles() > LONGEST_BUDGETED);
        let sites = host.sites.iter();
        let dead = sites.fold(self.sharing.spare, |dead, it| dead - it.live);
        let best = dead.registers().max_by_key(|it| it.is_upper());
        (is_long && !self.serves).then(|| best.unwrap_or(self.sharing.flags))
    }

    /// The patterns that might serve most sites, beside `other`.
    fn general(self, host: &Host, other: Option<&Pattern>) -> Vec<Pattern> {
        /// Of the gaps, only the busiest propose segments.
        const PROPOSERS: usize = 4;
        let sites = &host.sites;
        let mut gaps = Vec::from_iter(
            (0..sites.len()).filter(|&it| matches!(sites[it].kind, Kind::Gap { .. })),
        );
        gaps.sort_by_key(|&it| {
            std::cmp::Reverse(u64::from(sites[it].visits + 1) * u64::from(sites[it].cycles()))
        });
        gaps.dedup_by_key(|it| sites[*it].cycles());
        let proposers = gaps
            .into_iter()
            .take(PROPOSERS)
            .chain(host.narrowest.iter().copied());
        let mut all = Vec::from_iter(proposers.flat_map(|it| self.fitting(host, other, it)));
        all.push(Pattern::switching(PLAIN_SEGMENT, Switch::Counted));
        if self.sharing.count.is_upper() {
            let metered = |room| Pattern::switching(room, Switch::Metered);
            all.extend(CHUNKS.map(metered));
            if let Some(rounds) = self.counter_of_rounds(host) {
                all.extend(CHUNKS.map(|room| Pattern {
                    refill: Some(Refill::new(rounds, room)),
                    ..metered(room)
                }));
            }
        }
        all.extend(ending(host));
        all
    }

    pub fn candidates<'h>(self, host: &'h Host) -> Vec<Candidate<'h>> {
        let resumed = host.hosted().filter(|it| !it.is_synchronous);
        let mut choices = vec![Vec::new()];
        choices.extend(self.general(host, resumed).into_iter().map(|it| vec![it]));
        if resumed.is_none() {
            let long = Pattern::switching(SEGMENTS[0], Switch::Always);
            let short = (host.narrowest.iter().copied())
                .filter_map(|it| self.fitting(host, Some(&long), it).into_iter().next());
            for second in short.chain(ending(host)) {
                let firsts = self.general(host, Some(&second)).into_iter();
                choices.extend(firsts.map(|it| vec![it, second.clone()]));
            }
        }
        let mut seen = FxHashSet::default();
        let key = |it: &Pattern| (it.segment(), it.refill);
        choices.retain(|it| seen.insert(Vec::from_iter(it.iter().map(key))));
        choices
            .iter_mut()
            .for_each(|it| it.extend(host.hosted().cloned()));
        (choices
            .into_iter()
            .filter_map(|it| self.candidate(host, it)))
        .collect()
    }

    /// A server must be polled in every loop. Other threads need the waits, and some of the gaps.
    fn neglect(self, host: &Host, calls: &[Call]) -> Option<usize> {
        let mut served = calls.iter().map(|it| &host.sites[it.site]);
        let uses_gap =
            host.trace.is_some() || served.clone().any(|it| matches!(it.kind, Kind::Gap { .. }));
        if !self.serves {
            // A wait may last for ever.
            let is_wait = |it: &&Site| matches!(it.kind, Kind::Edge { .. });
            let deaf = host.sites.iter().filter(is_wait).count() - served.filter(is_wait).count();
            return Some(2 * deaf + usize::from(!uses_gap));
        }
        // It would keep its promise by not starting until the primary has ended.
        (uses_gap || host.profile.cycles == 0 || served.any(|it| !it.is_last))
            .then(|| host.unserved(calls.iter().map(|it| it.site)).len())
    }

    /// `None` if a pattern would never run, or the primary could wait for a secondary that stands still.
    fn candidate<'h>(self, host: &'h Host, patterns: Vec<Pattern>) -> Option<Candidate<'h>> {
        let planner = self.planner(host, &patterns, 0);
        let in_gaps = |room: u64| room as f64 / host.profile.cycles.max(1) as f64;
        let mut shares = vec![0.0; patterns.len()];
        if let Some(trace) = &host.trace {
            shares[patterns.len() - 1] = trace.share;
        }
        let waits = (host.sites.iter()).filter(|it| !matches!(it.kind, Kind::Gap { .. }));
        let (waits, calls) = (waits.count() as f64, planner.plan(&host.sites));
        for call in &calls {
            let (site, room) = (&host.sites[call.site], planner.room(call));
            let used = f64::from(room) / f64::from(planner.cycles(site, call));
            shares[call.pattern] += match site.kind {
                Kind::Gap { .. } => in_gaps(u64::from(room) * u64::from(site.visits)),
                _ => WEIGHT_OF_WAITS * used.min(1.0) / waits,
            };
        }
        let starving = host.starving(calls.iter().map(|it| it.site)) as f64;
        let fairness = 1.0 - WEIGHT_OF_STARVING * starving / host.most_starving.max(1) as f64;
        shares.iter_mut().for_each(|it| *it *= fairness);
        let is_run = |(index, it): (usize, &Pattern)| {
            it.segment().is_none() || calls.iter().any(|it| it.pattern == index)
        };
        let is_content = |(index, site): (usize, &Site)| {
            site.kind != Kind::Secondary || calls.iter().any(|it| it.site == index)
        };
        let is_sound = !patterns.is_empty()
            && patterns.iter().enumerate().all(is_run)
            && host.sites.iter().enumerate().all(is_content);
        Some(Candidate {
            neglect: self.neglect(host, &calls).filter(|_| is_sound)?,
            host,
            patterns,
            shares,
        })
    }
}

/// The pattern in which the secondary runs on alone, if the primary can end.
fn ending(host: &Host) -> Option<Pattern> {
    const ENDLESS: u32 = 1 << 20;
    let ends = host.sites.iter().any(|it| it.is_last);
    ends.then(|| Pattern::switching(ENDLESS, Switch::AtEnd))
}
