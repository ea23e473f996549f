//! Chooses the patterns, and how much code to spend on them.

use takt_avr::Locations;
use takt_record::timed;

use super::assemble::assemble;
use super::calls::{Call, Costs, Planner};
use super::idle::{self, Kind, Profile, Site, Wait};
use super::pattern::{COUNT_CYCLES, Pattern};
use super::positions::Thread;
use super::segments::{Allowances, Cut, cut};
use super::sharing::Sharing;
use super::trace::{self, Trace};
use crate::code::Code;
use crate::error::Error;
use crate::inline::MOST_BYTES;
use crate::op::{Mark, NO_LINE, Role};
use crate::schedule::Schedule;

/// The integrated code may be this many times the size of the threads, or this many bytes more.
const GROWTH: f64 = 2.4;
const LEAST_GROWTH_BYTES: u32 = 260;
/// From the smallest code to the fastest.
const TOLERANCES: [u32; 7] = [u32::MAX, 48, 16, 6, 3, 1, 0];
/// A gap is cut into segments of up to each of these lengths.
const SEGMENTS: [u32; 6] = [250, 125, 62, 40, 24, 12];
/// A shorter segment is not worth its calls, and few instructions fit it.
const SHORTEST_SEGMENT: u32 = 3;
/// For a primary that only waits for the secondary to end.
const PLAIN_SEGMENT: u32 = 48;
/// How much the share of the time in waits counts, beside that in gaps.
const WEIGHT_OF_WAITS: f64 = 0.3;
/// What all the code that is allowed must gain.
const PRICE_OF_GROWTH: f64 = 0.02;
const MOST_CANDIDATES: usize = 12;
/// From this size on, a relative call may not reach.
const LARGE_BYTES: u32 = 3_400;

/// The primary with its sites, with or without a loop that the secondary hosts.
struct Host {
    code: Code,
    sites: Vec<Site>,
    trace: Option<Trace>,
    profile: Profile,
    bytes: u32,
}

struct Candidate<'a> {
    host: &'a Host,
    patterns: Vec<Pattern>,
    /// For each pattern, the score if the secondary wasted none of its room.
    shares: Vec<f64>,
    /// How much of the primary gives the secondary no time at all. It counts before any score.
    neglect: usize,
}

struct Search<'a> {
    thread: &'a Thread,
    sharing: &'a Sharing,
    waits: &'a [Wait],
    enclose: &'a dyn Fn(&mut Code),
    is_large: bool,
    most_bytes: u32,
}

impl Host {
    fn new(schedule: &Schedule, waits: &[Wait], trace: Option<Trace>) -> Self {
        let profile = Profile::of(schedule);
        let (code, sites) = idle::sites(schedule, &profile, waits, |node| {
            trace.as_ref().is_some_and(|it| it.cycle.contains(node))
        });
        Self {
            code,
            sites,
            trace,
            profile,
            bytes: schedule.bytes,
        }
    }
}

/// With the share of the gaps' time that the secondary is expected to use.
pub fn best(
    primary: Schedule,
    waits: &[Wait],
    thread: &Thread,
    sharing: &Sharing,
    enclose: &dyn Fn(&mut Code),
) -> Result<(Schedule, f64), Error> {
    let alone = primary.bytes + thread.bytes;
    let most_bytes = ((f64::from(alone) * GROWTH) as u32).max(alone + LEAST_GROWTH_BYTES);
    let search = Search {
        thread,
        sharing,
        waits,
        enclose,
        is_large: most_bytes > LARGE_BYTES,
        most_bytes,
    };
    let costs = Costs::new(primary.code.machine, 2, search.is_large);
    let swapping = |ops: Vec<crate::op::Op>| {
        ops.iter()
            .filter_map(|it| it.cycles(primary.code.machine))
            .sum::<u32>()
    };
    let entering = costs.enter
        + swapping(
            [
                sharing.set(sharing.state, 0, Locations::ALL, NO_LINE),
                sharing.leave(Locations::ALL, NO_LINE),
            ]
            .concat(),
        );
    // The branch that leaves may be far.
    let leaving = 3 + costs.call + swapping(sharing.come_back(Locations::ALL, NO_LINE));
    let traced = trace::find(&primary, sharing.swapped(), entering, leaving)
        .map(|(schedule, trace)| Host::new(&schedule, waits, Some(trace)));
    let hosts = Vec::from_iter([Host::new(&primary, waits, None)].into_iter().chain(traced));

    let mut candidates = Vec::from_iter(hosts.iter().flat_map(|it| search.candidates(it)));
    candidates.sort_by_key(|it| it.neglect);
    let mut failure = Error::NoRoom {
        line: thread.positions[thread.start].line,
    };
    for equals in candidates.chunk_by_mut(|a, b| a.neglect == b.neglect) {
        match search.best_of(equals) {
            Ok(best) => return Ok(best),
            // A server that is left out would keep its promise only by never starting.
            Err(error) if thread.serves => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

impl Search<'_> {
    fn best_of(&self, candidates: &mut [Candidate]) -> Result<(Schedule, f64), Error> {
        let bound = |it: &Candidate| it.shares.iter().sum::<f64>();
        // The end of a segment wastes a few cycles.
        let guess = |it: &Candidate| {
            it.shares
                .iter()
                .zip(&it.patterns)
                .map(|(share, it)| share * f64::from(it.room()) / f64::from(it.room() + 2))
                .sum::<f64>()
        };
        candidates.sort_by(|a, b| guess(b).total_cmp(&guess(a)));
        let (mut rated, mut failure) = (Vec::<(f64, f64, u32, &Candidate)>::new(), Error::TooLarge);
        for candidate in &*candidates {
            if rated.len() < MOST_CANDIDATES
                && rated.iter().filter(|it| it.0 > bound(candidate)).count() < 2
            {
                match self.rate(candidate) {
                    Ok((score, share, tolerance)) => {
                        rated.push((score, share, tolerance, candidate))
                    }
                    Err(error) => failure = error,
                }
            }
        }
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, share, tolerance, candidate) in rated {
            match self.build(candidate, tolerance) {
                Ok(schedule) => return Ok((schedule, share)),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn planner<'a>(&'a self, host: &Host, patterns: &'a [Pattern], margin: u32) -> Planner<'a> {
        let machine = host.code.machine;
        Planner {
            machine,
            sharing: self.sharing,
            patterns,
            costs: Costs::new(machine, patterns.len(), self.is_large),
            margin,
        }
    }

    /// The segments that would fill a site exactly, beside `others`.
    fn fitting(&self, host: &Host, others: &[Pattern], index: usize) -> Vec<Pattern> {
        let site = &host.sites[index];
        let (Kind::Gap { cycles } | Kind::Edge { cycles, .. }) = site.kind else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for is_counted in [false, true] {
            // With the shortest segment, most sites get a place in the tree.
            let patterns = [others, &[Pattern::switching(SHORTEST_SEGMENT, is_counted)]].concat();
            let planner = self.planner(host, &patterns, 0);
            let single = Vec::from_iter(host.sites.iter().map(|it| match it.kind {
                Kind::Gap { cycles } if cycles * 4 > site.cycles() => Site {
                    kind: Kind::Edge {
                        cycles,
                        is_stated: true,
                    },
                    ..*it
                },
                Kind::Gap { .. } => Site {
                    kind: Kind::Gap { cycles: 0 },
                    ..*it
                },
                _ => *it,
            }));
            let alone = Call {
                site: index,
                pattern: 0,
                segments: 1,
                state: 0,
                depth: 0,
            };
            let call = planner
                .plan(&single)
                .into_iter()
                .find(|it| it.site == index)
                .unwrap_or(alone);
            let call = Call {
                pattern: others.len(),
                segments: 1,
                ..call
            };
            let Some(room) = (cycles + SHORTEST_SEGMENT).checked_sub(planner.cycles(site, &call))
            else {
                continue;
            };
            let rooms = SEGMENTS.map(|most| match is_counted {
                true => ((room + COUNT_CYCLES) / room.div_ceil(most).max(1))
                    .saturating_sub(COUNT_CYCLES),
                false => room,
            });
            found.extend(
                rooms
                    .into_iter()
                    .filter(|it| (SHORTEST_SEGMENT..=SEGMENTS[0]).contains(it))
                    .map(|it| (it, is_counted)),
            );
        }
        found.dedup();
        found
            .into_iter()
            .map(|(room, is_counted)| Pattern::switching(room, is_counted))
            .collect()
    }

    fn candidates<'h>(&self, host: &'h Host) -> Vec<Candidate<'h>> {
        /// Of the sites, only the busiest and the most urgent propose segments.
        const PROPOSERS: usize = 4;
        let mut gaps = Vec::from_iter(
            (0..host.sites.len()).filter(|&it| matches!(host.sites[it].kind, Kind::Gap { .. })),
        );
        gaps.sort_by_key(|&it| {
            std::cmp::Reverse(
                u64::from(host.sites[it].visits + 1) * u64::from(host.sites[it].cycles()),
            )
        });
        gaps.dedup_by_key(|it| host.sites[*it].cycles());
        let edges =
            (0..host.sites.len()).filter(|&it| matches!(host.sites[it].kind, Kind::Edge { .. }));
        let urgent = edges.min_by_key(|&it| host.sites[it].cycles());
        let proposals = |others: &[Pattern], sites: &mut dyn Iterator<Item = usize>| {
            Vec::from_iter(sites.flat_map(|it| self.fitting(host, others, it)))
        };
        let general = |others: &[Pattern]| {
            let mut all = proposals(
                others,
                &mut gaps.iter().copied().take(PROPOSERS).chain(urgent),
            );
            all.push(Pattern::switching(PLAIN_SEGMENT, true));
            all
        };
        let pair = |first: &Pattern, seconds: Vec<Pattern>| {
            Vec::from_iter(seconds.into_iter().map(|it| vec![first.clone(), it]))
        };
        let choices = match &host.trace {
            Some(trace) => pair(
                &trace.pattern,
                general(std::slice::from_ref(&trace.pattern)),
            ),
            None => {
                let short = proposals(
                    &[Pattern::switching(SEGMENTS[0], false)],
                    &mut urgent.into_iter(),
                );
                let singles = general(&[]).into_iter().map(|it| vec![it]);
                singles
                    .chain(
                        short
                            .first()
                            .into_iter()
                            .flat_map(|it| pair(it, general(std::slice::from_ref(it)))),
                    )
                    .collect()
            }
        };
        let mut seen = std::collections::HashSet::new();
        let distinct = choices
            .into_iter()
            .filter(|it| seen.insert(Vec::from_iter(it.iter().map(Pattern::segment))));
        distinct
            .filter_map(|patterns| self.candidate(host, patterns))
            .collect()
    }

    /// A server must be polled in every loop. Other threads only need some of the gaps.
    fn neglect(&self, host: &Host, calls: &[Call]) -> usize {
        let served = Vec::from_iter(calls.iter().map(|it| &host.sites[it.site]));
        if !self.thread.serves {
            return usize::from(
                host.trace.is_none()
                    && !served.iter().any(|it| matches!(it.kind, Kind::Gap { .. })),
            );
        }
        let graph = host.code.graph();
        let is_served = |node| {
            served.iter().any(|it| it.node == node)
                || host.trace.as_ref().is_some_and(|it| it.start == node)
        };
        graph
            .cycles_among(graph.nodes().filter(|&it| !is_served(it)))
            .iter()
            .map(|it| it.len())
            .sum()
    }

    /// `None` if the secondary would never run, or a wait whose latency is stated gets no call though it
    /// has the time for one.
    fn candidate<'h>(&self, host: &'h Host, patterns: Vec<Pattern>) -> Option<Candidate<'h>> {
        let planner = self.planner(host, &patterns, 0);
        let in_gaps = |room: u32, visits: u32| {
            f64::from(room) * f64::from(visits) / host.profile.cycles.max(1) as f64
        };
        let mut shares = vec![0.0; patterns.len()];
        shares[0] = host
            .trace
            .as_ref()
            .map_or(0.0, |it| in_gaps(it.pattern.room(), it.visits));
        let waits = host
            .sites
            .iter()
            .filter(|it| !matches!(it.kind, Kind::Gap { .. }))
            .count();
        let calls = planner.plan(&host.sites);
        for call in &calls {
            let (site, room) = (&host.sites[call.site], planner.room(call));
            shares[call.pattern] += match site.kind {
                Kind::Gap { .. } => in_gaps(room, site.visits),
                _ => {
                    WEIGHT_OF_WAITS * f64::from(room)
                        / f64::from(planner.cycles(site, call))
                        / waits as f64
                }
            };
        }
        if calls.is_empty() && host.trace.is_none() {
            return None;
        }
        let is_served = |index| calls.iter().any(|it| it.site == index);
        let is_owed = |site: &Site| {
            matches!(
                site.kind,
                Kind::Edge {
                    is_stated: true,
                    ..
                } | Kind::Secondary
            )
        };
        let is_short = |site: &Site| matches!(site.kind, Kind::Edge { cycles, .. } if cycles < SHORTEST_LATENCY);
        host.sites
            .iter()
            .enumerate()
            .all(|(index, it)| is_served(index) || !is_owed(it) || is_short(it))
            .then(|| Candidate {
                neglect: self.neglect(host, &calls),
                host,
                patterns,
                shares,
            })
    }

    fn cut(
        &self,
        candidate: &Candidate,
        allowances: &Allowances,
        most_bytes: u32,
    ) -> Result<Cut, Error> {
        cut(
            self.thread,
            &candidate.patterns,
            allowances,
            candidate.host.code.machine,
            most_bytes,
        )
    }

    /// The score, the share and the tolerance of the best cut.
    fn rate(&self, candidate: &Candidate) -> Result<(f64, f64, u32), Error> {
        let (mut best, allowed) = (
            None,
            self.most_bytes.saturating_sub(candidate.host.bytes).max(1),
        );
        for tolerance in TOLERANCES {
            let allowances = allowances(candidate, tolerance);
            let cut = match self.cut(
                candidate,
                &allowances,
                if best.is_some() { allowed } else { MOST_BYTES },
            ) {
                Err(Error::TooLarge) if best.is_some() => break,
                other => other?,
            };
            let efficiency = |pattern| {
                (self.thread.cycles_alone() as f64
                    / cut.room_taken(self.thread, pattern).max(1) as f64)
                    .min(1.2)
            };
            let share: f64 = candidate
                .shares
                .iter()
                .enumerate()
                .map(|(pattern, share)| share * efficiency(pattern))
                .sum();
            let size = f64::from(cut.bytes) / f64::from(allowed);
            let rating = (
                share / size.max(1.0) - PRICE_OF_GROWTH * size,
                share,
                tolerance,
            );
            best = best
                .filter(|it: &(f64, f64, u32)| it.0 >= rating.0)
                .or(Some(rating));
        }
        best.ok_or(Error::TooLarge)
    }

    /// The estimates of what branches cost are corrected until the schedule is on time.
    fn build(&self, candidate: &Candidate, tolerance: u32) -> Result<Schedule, Error> {
        const ATTEMPTS: usize = 14;
        let (host, mut allowances, mut margin) =
            (candidate.host, allowances(candidate, tolerance), 0);
        let mut failure = Error::TooLarge;
        for _ in 0..ATTEMPTS {
            let (planner, cut) = (
                self.planner(host, &candidate.patterns, margin),
                self.cut(candidate, &allowances, MOST_BYTES)?,
            );
            let mut woven = assemble(
                host.code.clone(),
                &host.sites,
                &planner.plan(&host.sites),
                host.trace.as_ref(),
                &planner,
                self.thread,
                &cut,
            );
            (self.enclose)(&mut woven.code);
            let last_secondary = woven.code.blocks.next_key();
            let mut schedule = Schedule::of(woven.code)?;
            let Some(shortfall) = schedule.balance.shortfall(&schedule.code) else {
                match self.promise_latencies(&mut schedule) {
                    Ok(()) => return Ok(schedule),
                    Err(error) => (failure, margin) = (error, margin + 1),
                }
                continue;
            };
            failure = Error::Late(shortfall);
            let is_secondary = |path: &[takt_flow::Node]| {
                (woven.first_secondary..last_secondary).contains(&path[0])
            };
            let late = || schedule.balance.late.iter();
            let is_far = |node| {
                schedule.code[node]
                    .exit
                    .targets()
                    .map(|to| schedule.edge_cycles(node, to) - schedule.pad(node, to))
                    .sum::<u32>()
                    > 3
            };
            let far = late()
                .flat_map(|it| &it.0)
                .filter(|&&it| is_far(it))
                .filter_map(|it| woven.branches.get(it));
            let has_learnt = far.fold(false, |so_far, &it| {
                !std::mem::replace(&mut allowances.is_far[it], true) | so_far
            });
            margin += late()
                .filter(|it| !is_secondary(&it.0))
                .map(|it| it.1 as u32)
                .max()
                .unwrap_or(0);
            allowances.margin += u32::from(!has_learnt && late().any(|it| is_secondary(&it.0)));
        }
        Err(failure)
    }

    /// Records how long each wait may be away.
    fn promise_latencies(&self, schedule: &mut Schedule) -> Result<(), Error> {
        for wait in self.waits {
            let least = idle::round_trip(schedule, wait.header);
            if let Some((stated, line)) = wait
                .stated
                .filter(|it| least.is_none_or(|least| least > it.0))
            {
                return Err(Error::Latency {
                    line,
                    stated,
                    least,
                });
            }
            for op in &mut schedule.code[wait.header].ops {
                if let Role::Mark(mark @ Mark::Promise(timed::Mark::Wait { .. })) = &mut op.role {
                    *mark = Mark::Promise(timed::Mark::Wait {
                        max: least.unwrap_or(u32::MAX),
                    });
                }
            }
        }
        // No wait may promise to come to one that has no bound.
        let is_unbounded =
            |role| role == Role::Mark(Mark::Promise(timed::Mark::Wait { max: u32::MAX }));
        let ops = schedule.code.blocks.values_mut().flat_map(|it| &mut it.ops);
        ops.filter(|it| is_unbounded(it.role))
            .for_each(|it| it.role = Role::Mark(Mark::Promise(timed::Mark::Release)));
        Ok(())
    }
}

/// No wait that is shorter has the time for a call.
const SHORTEST_LATENCY: u32 = 24;

/// A pattern that counts for little gets little code.
fn allowances(candidate: &Candidate, tolerance: u32) -> Allowances {
    let most = candidate
        .shares
        .iter()
        .copied()
        .fold(f64::MIN_POSITIVE, f64::max);
    let tolerances = candidate.shares.iter().map(|&it| {
        if it < most {
            ((f64::from(tolerance) + 1.0) * most / it) as u32
        } else {
            tolerance
        }
    });
    Allowances {
        tolerances: tolerances.collect(),
        ..Allowances::default()
    }
}
