//! Estimates how much of its time a build of the primary yields, far quicker than by integrating it.

use takt_avr::Locations;

use super::idle::{self, Kind, Profile, Site};
use super::sharing::Sharing;
use super::{Primary, trace};
use crate::code::Code;
use crate::error::Error;
use crate::nesting::{Cycle, cycles};
use crate::op::NO_LINE;
use crate::schedule::Schedule;

/// The cycles of a call that no partition changes.
const CALL_CYCLES: u32 = 12;
/// A loop that waits counts like a gap of at most this many cycles, which is this much less frequent.
const WAIT_CYCLES: u32 = 100;
const WAIT_RARITY: f64 = 20.0;

pub struct Yield {
    pub primary: Primary,
    /// With a block for each site.
    pub code: Code,
    sites: Vec<Site>,
    /// Those of a likely run, in gaps and in work outside them.
    cycles: f64,
    /// The loop that the secondary would host, and the idle cycles that calls would lose there.
    hosted: Option<(Cycle, f64)>,
}

/// The outermost loop around the busiest one that lies in gaps throughout.
pub fn hostable(schedule: &Schedule) -> Option<Cycle> {
    let busiest = trace::busiest_loop(schedule, Locations::NONE)?.header;
    let graph = schedule.code.graph();
    let timed = graph
        .nodes()
        .filter(|&it| schedule.balance.at_entry[it].is_some());
    cycles(&graph, timed)
        .into_iter()
        .find(|it| it.contains(busiest))
}

impl Yield {
    /// Fails if it is late. It is taken to be hosted if the `full` build is, so that both are
    /// measured alike.
    pub fn of(primary: Primary, full: Option<&Self>) -> Result<Self, Error> {
        let mut code = primary.schedule.code.clone();
        let waits = idle::mark_waits(&mut code, false)?;
        let schedule = Schedule::of(code).and_then(Schedule::on_time)?;
        for wait in waits.iter().filter(|_| full.is_some()) {
            let least = idle::round_trip(&schedule, wait.header);
            if let Some((stated, line)) = wait.stated.filter(|it| least > Some(it.0)) {
                return Err(Error::Latency {
                    line,
                    stated,
                    least,
                });
            }
        }
        let profile = Profile::thorough(&schedule);
        let (code, sites) = idle::sites(&schedule, &profile, &waits, |_| false);
        let hosted = hostable(&schedule).and_then(|cycle| {
            let (mut lost, mut usable) = (0.0, 0.0);
            for (&edge, &pad) in schedule
                .balance
                .pads
                .iter()
                .filter(|it| cycle.contains(it.0.from))
            {
                let visits = f64::from(profile.edge_visits(edge));
                lost += f64::from(pad.min(CALL_CYCLES)) * visits;
                usable += f64::from(pad.saturating_sub(CALL_CYCLES)) * visits;
            }
            // Hosting takes so much code that it pays only where calls would get next to nothing.
            let is_hosted = full.map_or(lost > 3.0 * usable, |it| it.hosted.is_some());
            is_hosted.then_some((cycle, lost))
        });
        let old = &schedule.code;
        let untimed = (old.blocks.iter()).filter(|it| schedule.balance.at_entry[it.0].is_none());
        let work = untimed.map(|(node, block)| {
            let cycles = block.ops.iter().filter_map(|it| it.cycles(old.machine));
            f64::from(cycles.sum::<u32>()) * f64::from(profile.visits[node])
        });
        Ok(Self {
            cycles: profile.cycles as f64 + work.sum::<f64>(),
            primary,
            code,
            sites,
            hosted,
        })
    }

    /// Of its time, what is left for the secondary. With `None`, no register is swapped.
    pub fn share(&self, sharing: Option<&Sharing>) -> f64 {
        let sharing = sharing.filter(|it| !it.swapped().is_empty());
        let swapping = |site: &Site| {
            let ops = sharing.into_iter().flat_map(|it| {
                [
                    it.leave(site.live, NO_LINE),
                    it.come_back(site.live, NO_LINE),
                ]
                .concat()
            });
            ops.filter_map(|it| it.cycles(self.code.machine))
                .sum::<u32>()
        };
        let sites = self.sites.iter().map(|site| {
            let (cycles, rarity) = match site.kind {
                Kind::Gap { cycles } => (cycles, 1.0),
                Kind::Edge { cycles } => (cycles.min(WAIT_CYCLES), WAIT_RARITY),
                Kind::Secondary => (WAIT_CYCLES, WAIT_RARITY),
            };
            let left = cycles
                .checked_sub(CALL_CYCLES)
                .map(|it| it.saturating_sub(swapping(site)));
            f64::from(left.unwrap_or(0)) * f64::from(site.visits) / rarity
        });
        let hosted = self.hosted.iter().filter(|(cycle, _)| {
            sharing.is_none_or(|it| trace::leaves_alone(&self.code, cycle, it.swapped()))
        });
        // The secondary also runs once the primary has ended.
        sites.chain(hosted.map(|it| it.1)).sum::<f64>() / self.cycles.max(1.0) + 1e-3
    }
}
