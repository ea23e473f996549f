//! Chooses among the candidates, and how much code to spend on the best.

use rustc_hash::FxHashMap;
use takt_avr::{Instruction, Locations, Target};
use takt_flow::Node;
use takt_record::timed;

use super::assemble::{Woven, assemble};
use super::calls::{Call, Costs};
use super::candidates::{Candidate, Host, Proposer};
use super::idle::{self, Wait};
use super::meter;
use super::pattern::{Pattern, Switch};
use super::positions::Thread;
use super::segments::{Act, Allowances, Cut, cut};
use super::sharing::Sharing;
use super::trace::{self, Borders};
use crate::Machine;
use crate::code::Code;
use crate::error::Error;
use crate::inline::MOST_BYTES;
use crate::op::{Mark, NO_LINE, Op, Role};
use crate::schedule::Schedule;

/// The integrated code may be this many times the size of the threads, or this many bytes more.
const GROWTH: f64 = 2.6;
const LEAST_GROWTH_BYTES: u32 = 440;
/// Code is more than this many times what is allowed only if the secondary could not run otherwise.
const MOST_EXCESS: f64 = 2.0;
/// A device without `jmp` has at most 8 KB, and the rest of the program needs some.
const SMALL_FLASH_BYTES: u32 = 6_000;
/// From the smallest code to the fastest.
const TOLERANCES: [u32; 7] = [u32::MAX, 48, 16, 6, 3, 1, 0];
/// What all the code that is allowed must gain.
const PRICE_OF_GROWTH: f64 = 0.02;
const MOST_CANDIDATES: usize = 24;
/// From this size on, a relative call may not reach.
const LARGE_BYTES: u32 = 3_800;

struct Search<'a> {
    thread: &'a Thread,
    proposer: Proposer<'a>,
    waits: &'a [Wait],
    enclose: &'a dyn Fn(&mut Code),
    most_bytes: u32,
}

/// One cut of a candidate.
#[derive(Clone, Copy)]
struct Rating<'a> {
    candidate: &'a Candidate<'a>,
    tolerance: u32,
    share: f64,
    bytes: u32,
    score: f64,
}

/// With the share of the gaps' time that the secondary is expected to use.
pub fn best(
    primary: Schedule,
    inflation: f64,
    waits: &[Wait],
    thread: &Thread,
    sharing: &Sharing,
    enclose: &dyn Fn(&mut Code),
) -> Result<(Schedule, f64), Error> {
    let alone = primary.bytes + thread.ordinary_bytes;
    let ordinary = f64::from(primary.bytes) / inflation + f64::from(thread.ordinary_bytes);
    let most_bytes = ((ordinary * GROWTH) as u32).max(alone + LEAST_GROWTH_BYTES);
    let proposer = Proposer {
        sharing,
        is_large: most_bytes > LARGE_BYTES,
        serves: thread.serves,
    };
    let search = Search {
        thread,
        proposer,
        waits,
        enclose,
        most_bytes,
    };
    let borders = borders(primary.code.machine, proposer);
    let traces = trace::find(&primary, waits, sharing.swapped(), borders);
    let mut hosts = vec![Host::new(&primary, waits, None)];
    hosts.extend((traces.into_iter()).map(|it| Host::new(&it.0, waits, Some(it.1))));

    let mut candidates = Vec::from_iter(hosts.iter().flat_map(|it| proposer.candidates(it)));
    candidates.sort_by_key(|it| it.neglect);
    let mut failure = Error::NoRoom {
        line: thread.positions[thread.start].line,
    };
    let fitting = match primary.code.machine.has_jmp {
        true => MOST_EXCESS,
        false => MOST_EXCESS.min(f64::from(SMALL_FLASH_BYTES) / f64::from(most_bytes)),
    };
    for most_excess in [fitting, f64::INFINITY] {
        for equals in candidates.chunk_by(|a, b| a.neglect == b.neglect) {
            match search.best_of(equals, most_excess) {
                Ok(best) => return Ok(best),
                Err(error) => failure = error,
            }
            // A server that is left out would keep its promise only by never starting.
            if thread.serves {
                break;
            }
        }
    }
    Err(failure)
}

fn borders(
    machine: Machine,
    Proposer {
        sharing, is_large, ..
    }: Proposer,
) -> Borders {
    let costs = Costs::new(machine, 2, is_large);
    let cycles = |ops: Vec<Op>| ops.iter().filter_map(|it| it.cycles(machine)).sum::<u32>();
    let swapping = cycles(sharing.leave(Locations::ALL, NO_LINE));
    let jump = machine.fixed_cycles(Instruction::Jump(Target::Relative(0))) + u32::from(is_large);
    let pops = machine.return_address_bytes() as u32
        * machine.fixed_cycles(Instruction::Pop(sharing.count));
    Borders {
        resuming: swapping
            + cycles(sharing.set(sharing.state, 0, Locations::ALL, NO_LINE))
            + costs.enter,
        starting: swapping + pops + jump,
        // The branch that leaves may be far.
        leaving: jump + costs.call + cycles(sharing.come_back(Locations::ALL, NO_LINE)),
    }
}

/// The likeliest of each kind first, since a guess compares only those of one kind well.
fn by_promise<'a>(candidates: &'a [Candidate<'a>]) -> Vec<&'a Candidate<'a>> {
    let mut all = Vec::from_iter(candidates);
    all.sort_by(|a, b| b.guess().total_cmp(&a.guess()));
    let mut counts = FxHashMap::<_, u32>::default();
    let mut ranked = Vec::from_iter(all.into_iter().map(|it| {
        let switches = Vec::from_iter(it.patterns.iter().map(Pattern::switch));
        let count = counts
            .entry((std::ptr::from_ref(it.host), switches))
            .or_default();
        *count += 1;
        (*count, it)
    }));
    ranked.sort_by_key(|it| it.0);
    ranked.into_iter().map(|it| it.1).collect()
}

impl Search<'_> {
    fn best_of(
        &self,
        candidates: &[Candidate],
        most_excess: f64,
    ) -> Result<(Schedule, f64), Error> {
        let (mut rated, mut failure) = (Vec::<Rating>::new(), Error::TooLarge);
        let mut tried = 0;
        for candidate in by_promise(candidates) {
            let bound: f64 = candidate.shares.iter().sum();
            // The best may yet fail to build, so there is always a second.
            let is_other = |it: &&Rating| !std::ptr::eq(it.candidate, rated[0].candidate);
            let second = rated.iter().find(is_other).map_or(0.0, |it| it.score);
            if tried < MOST_CANDIDATES && bound >= second {
                match self.rate(candidate, (bound / second).cbrt().min(most_excess)) {
                    Ok(ratings) => {
                        rated.extend(ratings);
                        tried += 1;
                    }
                    Err(error) => failure = error,
                }
                rated.sort_by(|a, b| b.score.total_cmp(&a.score));
            }
        }
        for rating in rated {
            match self.build(rating) {
                Ok(schedule) => return Ok((schedule, rating.share)),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn cut(
        &self,
        candidate: &Candidate,
        allowances: &Allowances,
        most_bytes: u32,
    ) -> Result<Cut, Error> {
        let machine = candidate.host.code.machine;
        let (thread, patterns) = (self.thread, &candidate.patterns);
        let cut = cut(thread, patterns, allowances, machine, most_bytes)?;
        let mut counters = patterns.iter().filter_map(|it| it.refill);
        let saves_flags = cut.steps.values().any(|it| it.act == Act::SaveFlags);
        match saves_flags && counters.any(|it| it.rounds == self.proposer.sharing.flags) {
            true => Err(Error::NoRegister),
            false => Ok(cut),
        }
    }

    /// The cuts that gain on the smaller ones. One is given up once it is `excess` times the size that is allowed.
    fn rate<'a>(&self, candidate: &'a Candidate, excess: f64) -> Result<Vec<Rating<'a>>, Error> {
        let allowed = self.most_bytes.saturating_sub(candidate.host.bytes).max(1);
        let mut limit = ((f64::from(allowed) * excess) as u32).min(MOST_BYTES);
        let mut ratings = Vec::<Rating>::new();
        for tolerance in TOLERANCES {
            let cut = match self.cut(candidate, &allowances(candidate, tolerance), limit) {
                Err(_) if !ratings.is_empty() => break,
                other => other?,
            };
            let efficiency = |it| {
                cut.efficiency(self.thread, &candidate.patterns, it)
                    .min(1.1)
            };
            let shares = candidate.shares.iter().enumerate();
            let share: f64 = shares.map(|(index, it)| it * efficiency(index)).sum();
            let size = f64::from(cut.bytes) / f64::from(allowed);
            let rating = Rating {
                candidate,
                tolerance,
                share,
                bytes: cut.bytes + candidate.host.bytes,
                score: share / size.max(1.0).powi(3) * (1.0 - PRICE_OF_GROWTH * size.min(1.0)),
            };
            if ratings.last().is_none_or(|it| it.score < rating.score) {
                ratings.push(rating);
            }
            limit = limit.min(allowed);
        }
        Ok(ratings)
    }

    /// The estimates of what branches cost are corrected until the schedule is on time.
    fn build(&self, rating: Rating) -> Result<Schedule, Error> {
        const ATTEMPTS: usize = 14;
        let Candidate { host, patterns, .. } = rating.candidate;
        let proposer = Proposer {
            is_large: self.proposer.is_large || rating.bytes > LARGE_BYTES,
            ..self.proposer
        };
        let (mut allowances, mut margin) = (allowances(rating.candidate, rating.tolerance), 0);
        let mut failure = Error::TooLarge;
        for _ in 0..ATTEMPTS {
            let planner = proposer.planner(host, patterns, margin);
            let (cut, calls) = (
                self.cut(rating.candidate, &allowances, MOST_BYTES)?,
                planner.plan(&host.sites),
            );
            let (code, trace) = (host.code.clone(), host.trace.as_ref());
            let (mut code, woven) = assemble(
                code,
                &host.sites,
                &calls,
                trace,
                &planner,
                self.thread,
                &cut,
            );
            (self.enclose)(&mut code);
            let mut schedule = Schedule::of(code)?;
            // What was learnt of the branches may have made a cut much larger than its rating.
            if schedule.bytes > self.most_bytes.max(rating.bytes) * 8 / 7
                && rating.tolerance != TOLERANCES[0]
            {
                return Err(Error::TooLarge);
            }
            if let Some(shortfall) = schedule.balance.shortfall(&schedule.code) {
                failure = Error::Late(shortfall);
                margin += learn(&schedule, &woven, &mut allowances);
                continue;
            }
            let largest = meter::set_charges(
                &mut schedule,
                &woven.payments,
                proposer.sharing.count,
                planner.costs,
            );
            let largest = largest.ok_or(Error::TooLarge)?;
            let metered =
                (calls.iter()).filter(|it| patterns[it.pattern].switch() == Some(Switch::Metered));
            // What a failed check leaves must also have room for the top-up.
            let affordable = |call: &Call| {
                let refill = patterns[call.pattern].refill;
                let most = refill.map_or(call.amount, |it| it.largest_charge());
                (call.amount.min(most), call.pattern)
            };
            if let Some((most, pattern)) = metered.map(affordable).min().filter(|it| it.0 < largest)
            {
                allowances.margins[pattern] += largest - most;
                continue;
            }
            match self.promise_latencies(&mut schedule) {
                Ok(()) => return Ok(schedule),
                Err(error) => (failure, margin) = (error, margin + 1),
            }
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

/// Allows for what made the secondary late. Gives the cycles that the primary's calls must leave.
fn learn(schedule: &Schedule, woven: &Woven, allowances: &mut Allowances) -> u32 {
    let late = || schedule.balance.late.iter();
    let is_far = |node| {
        let targets = schedule.code[node].exit.targets();
        let cycles = targets.map(|to| schedule.edge_cycles(node, to) - schedule.pad(node, to));
        cycles.sum::<u32>() > 3
    };
    let pattern = |path: &[Node]| path[1..].iter().find_map(|&it| woven.patterns[it]);
    let (before, mut is_cramped) = (
        allowances.is_slow.clone(),
        vec![false; allowances.margins.len()],
    );
    for (path, _) in late() {
        let branches = path
            .iter()
            .filter_map(|node| Some((*node, *woven.branches.get(node)?)));
        let unknown = Vec::from_iter(branches.filter(|it| !before[it.1]));
        let mut slow = Vec::from_iter(unknown.iter().filter(|it| is_far(it.0)));
        // Padding on a taken edge may have cost the other way a jump.
        slow.extend(unknown.first().filter(|_| slow.is_empty()));
        slow.iter().for_each(|it| allowances.is_slow[it.1] = true);
        (pattern(path).filter(|_| slow.is_empty())).inspect(|&it| is_cramped[it] = true);
    }
    (allowances.margins.iter_mut().zip(is_cramped))
        .for_each(|(margin, it)| *margin += u32::from(it));
    let own = late().filter(|it| pattern(&it.0).is_none());
    own.map(|it| it.1 as u32).max().unwrap_or(0)
}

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
        margins: vec![0; candidate.patterns.len()],
        ..Allowances::default()
    }
}
