//! Proves the gaps, waits and polls that [`takt_record::timed`] promises, on linked AVR code.
//!
//! [`code`] decodes the function. [`graph`] unfolds it over the [`values`] of its counters and states,
//! [`spans`] finds the fewest and the most cycles between marks, and this file holds those against
//! the promises. A [`Mark::Follow`] only says where to look: the values are read from the code.

mod budget;
mod code;
mod graph;
mod report;
mod spans;
pub mod trace;
mod turns;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use takt_avr::{Device, Instruction};
use takt_elf::{Image, Lines, Machine, Symbol};
use takt_record::timed::{Function, Mark, Site};

use crate::Spot;
use code::{Code, ENTRY, Node};
use graph::{Edge, Graph, PointId};
pub use report::{Assumption, Fact, Failure, Flaw, Proof, Repeat, Step, Window};
use spans::{Rest, Role, Spans};
use turns::Remembered;

/// One fault often breaks every copy of a gap, and each path takes a search to find.
const MOST_FAILURES: usize = 10;

/// Proves each timed function whose address `is_wanted`.
pub(crate) fn prove_all(
    image: &Image,
    lines: &Lines,
    is_wanted: impl Fn(u64) -> bool,
) -> Vec<Proof> {
    let Machine::Avr(device) = image.machine else {
        return Vec::new();
    };
    let functions = image.timed.iter().flatten();
    let wanted = functions.filter(|(symbol, _)| is_wanted(symbol.address));
    wanted.map(|it| prove(image, device, lines, it)).collect()
}

pub(crate) fn is_at(image: &Image, address: u64) -> bool {
    let mut functions = image.timed.iter().flatten();
    functions.any(|(symbol, _)| symbol.address == address)
}

fn prove(
    image: &Image,
    device: Device,
    lines: &Lines,
    (symbol, function): &(Symbol, Function),
) -> Proof {
    let code = Code::read(image, device, symbol, function);
    let mut prover = Prover {
        code: &code,
        function,
        lines,
        proof: Proof {
            function: symbol.source_name(),
            address: symbol.address,
            ..Proof::default()
        },
    };
    let repeats = function.sites.iter().filter_map(|it| repeat_of(it.mark));
    let repeats = BTreeSet::from_iter(repeats.map(|(repeat, _)| repeat));
    let changes_gap = |mark| bounds_gap(mark) || matches!(mark, Mark::Credit { .. });
    let remembered = match function.is_masked {
        true => turns::with_saved_status(&code),
        false => Remembered::default(),
    };
    prover.attempt(&changes_gap, &remembered, Prover::check_gaps);
    for of in repeats {
        let matters = |mark| bounds_latency(of, mark);
        let remembered = match of {
            Repeat::Server(server) => turns::while_serving(&code, server),
            Repeat::Wait => Remembered::default(),
        };
        prover.attempt(&matters, &remembered, |it, graph| {
            it.check_latency(graph, of)
        });
    }
    prover.finish()
}

fn repeat_of(mark: Mark) -> Option<(Repeat, u32)> {
    match mark {
        Mark::Wait { max } => Some((Repeat::Wait, max)),
        Mark::Serve { server, max } => Some((Repeat::Server(server), max)),
        _ => None,
    }
}

fn bounds_gap(mark: Mark) -> bool {
    matches!(mark, Mark::Access { .. } | Mark::Release)
}

fn bounds_latency(of: Repeat, mark: Mark) -> bool {
    repeat_of(mark).is_some_and(|(repeat, _)| repeat == of) || gives_up(of, mark)
}

fn gives_up(of: Repeat, mark: Mark) -> bool {
    match of {
        Repeat::Wait => bounds_gap(mark),
        Repeat::Server(server) => mark == Mark::Dismiss { server },
    }
}

fn credit_of(marks: impl Iterator<Item = Mark>) -> i64 {
    let credits = marks.map(|mark| match mark {
        Mark::Credit { cycles } => cycles.into(),
        _ => 0,
    });
    credits.sum()
}

/// What `node` adds to the gap that comes to it.
fn credit_before(node: &Node) -> i64 {
    credit_of(node.marks().take_while(|&mark| !bounds_gap(mark)))
}

/// What it adds to the gap that it opens.
fn credit_after(node: &Node) -> i64 {
    let marks = node.sites.iter().rev().map(|site| site.mark);
    credit_of(marks.take_while(|&mark| !bounds_gap(mark)))
}

fn access_of<'a>(node: &Node<'a>) -> Option<(&'a Site, Window)> {
    node.sites.iter().find_map(|&site| match site.mark {
        Mark::Access { min, max } => Some((site, Window { min, max })),
        _ => None,
    })
}

/// A gap is measured from either end of its window, so it holds if `least >= 0 >= most`.
fn role_in_gap(node: &Node) -> Role {
    let credit = credit_before(node);
    let own = node.cycles.unwrap_or(0) - credit;
    match node.marks().find(|&mark| bounds_gap(mark)) {
        Some(Mark::Access { min, max }) => Role::Ends {
            least: own - i64::from(min),
            most: own - i64::from(max),
        },
        Some(_) => Role::GivesUp,
        None => Role::Continues { credit },
    }
}

struct Prover<'p> {
    code: &'p Code<'p>,
    function: &'p Function,
    lines: &'p Lines<'p>,
    proof: Proof,
}

impl<'p> Prover<'p> {
    /// Tries `check` on smaller graphs first, which have more paths, and believes only their success.
    fn attempt(
        &mut self,
        matters: &dyn Fn(Mark) -> bool,
        remembered: &Remembered,
        check: impl Fn(&mut Self, &Graph),
    ) {
        let (before, nothing) = (self.proof.clone(), Remembered::default());
        let finer = Some(remembered).filter(|it| !it.is_empty());
        for remembered in [&nothing].into_iter().chain(finer) {
            for may_be_rough in [true, false] {
                let Some(graph) = Graph::explore(self.code, matters, remembered, may_be_rough)
                else {
                    self.fail(self.spot(&self.code.nodes[ENTRY]), Flaw::TooLarge, vec![]);
                    break;
                };
                self.proof = before.clone();
                check(self, &graph);
                if self.proof.failures.len() == before.failures.len() {
                    return;
                }
                if !graph.is_rough {
                    break;
                }
            }
        }
    }

    fn check_gaps(&mut self, graph: &Graph) {
        let nodes = graph.reached.iter().map(|&point| graph.node(point));
        for node in nodes.clone() {
            if let Some(flaw) = node.flaw {
                self.fail(self.spot(node), flaw, Vec::new());
            }
        }
        let opens = |&point: &PointId| {
            let last = graph
                .node(point)
                .marks()
                .filter(|&it| bounds_gap(it))
                .last();
            matches!(last, Some(Mark::Access { .. }))
        };
        let starts = Vec::from_iter(graph.reached.iter().copied().filter(opens));
        let spans = Spans::measure(graph, |point| role_in_gap(graph.node(point)), false);
        let mut failed = BTreeSet::new();
        for &start in &starts {
            let address = graph.node(start).address;
            if failed.len() < MOST_FAILURES
                && !failed.contains(&address)
                && !self.check_gaps_from(graph, &spans, start)
            {
                failed.insert(address);
            }
        }

        let within = spans.within(&starts);
        if !self.function.is_masked {
            let gap = within.first().map(|_| Assumption::NoInterruptInGap);
            self.proof.assumptions.extend(gap);
        } else if let Some(&open) = within.iter().find(|&&point| !graph.is_masked(point)) {
            self.fail_unmasked(graph, &spans, &starts, open);
        }
        let ends = within.iter().filter(|&&point| spans.ends_at(point));
        let ends = BTreeSet::from_iter(ends.map(|&point| graph.node(point).address));
        let accesses = nodes.filter(|node| access_of(node).is_some());
        for node in BTreeMap::from_iter(accesses.map(|it| (it.address, it))).into_values() {
            let window = access_of(node).filter(|_| ends.contains(&node.address));
            let fact = window.map_or(Fact::Origin, |(_, window)| Fact::Gap(window));
            self.proof.facts.push((self.spot(node), fact));
        }
    }

    /// Whether all that the access at `start` opens hold.
    fn check_gaps_from(&mut self, graph: &Graph, spans: &Spans, start: PointId) -> bool {
        let node = graph.node(start);
        let opening = node.cycles.unwrap_or(0) + credit_after(node);
        let (path, miss, cause) = match spans.after(start).plus(-opening) {
            Rest::Between { most, .. } if most > 0 => (spans.extreme_path(start, true), most, None),
            Rest::Between { least, .. } if least < 0 => {
                (spans.extreme_path(start, false), least, None)
            }
            Rest::Unbounded(cause) => (spans.path_through(start, cause), 0, Some(cause)),
            _ => return true,
        };
        let end = graph.node(path.last().map_or(start, |edge| edge.to));
        let (_, promised) = access_of(end).expect("a gap starts and ends with an access");
        let credits = path.iter().map(|edge| credit_before(graph.node(edge.to)));
        let credit = credit_after(node) + credits.sum::<i64>();
        let nearest = if miss > 0 { promised.max } else { promised.min };
        let flaw = match cause {
            Some(_) => Flaw::UnboundedGap(promised),
            None => Flaw::Gap {
                found: i64::from(nearest) + credit + miss,
                credit,
                promised,
            },
        };
        let cause = cause.map(|point| unbounded_step(graph, point));
        self.fail(self.spot(end), flaw, self.steps(graph, start, &path, cause));
        false
    }

    fn fail_unmasked(&mut self, graph: &Graph, spans: &Spans, starts: &[PointId], open: PointId) {
        let start = spans.start_before(starts, open);
        let path = spans.path_through(start, open);
        let end = graph.node(path.last().map_or(open, |edge| edge.to));
        let steps = self.steps(graph, start, &path, Some((open, Step::Unmasked)));
        self.fail(self.spot(end), Flaw::Unmasked, steps);
    }

    fn check_latency(&mut self, graph: &Graph, of: Repeat) {
        let matters = |mark| bounds_latency(of, mark);
        let role = |point| match graph.node(point).marks().find(|&mark| matters(mark)) {
            Some(mark) if gives_up(of, mark) => Role::GivesUp,
            Some(_) => Role::Ends { least: 0, most: 0 },
            None => Role::Continues { credit: 0 },
        };
        let spans = Spans::measure(graph, role, true);
        let mut starts = Vec::new();
        // For each instruction, its slowest point.
        let mut slowest = BTreeMap::new();
        for &point in &graph.reached {
            let node = graph.node(point);
            let last = node.sites.iter().rfind(|site| matters(site.mark));
            let Some((site, (_, max))) = last.and_then(|&it| Some((it, repeat_of(it.mark)?)))
            else {
                continue;
            };
            let cycles = match spans.after(point) {
                Rest::Nothing => 0,
                Rest::Between { most, .. } => most,
                Rest::Unbounded(_) => i64::MAX,
            };
            let worst = slowest.entry(node.address);
            let worst = worst.or_insert((cycles, point, site, max));
            if cycles > worst.0 {
                *worst = (cycles, point, site, max);
            }
            starts.push(point);
        }
        if !spans.within(&starts).iter().all(|&it| graph.is_masked(it)) {
            let assumptions = &mut self.proof.assumptions;
            assumptions.insert(Assumption::NoInterruptInLatency);
        }
        for (worst, start, site, max) in slowest.into_values() {
            let mut spot = self.spot(graph.node(start));
            spot.source = site.source.clone().or(spot.source);
            if worst <= max.into() {
                let fact = Fact::Latency { of, worst, max };
                self.proof.facts.push((spot, fact));
            } else if self.proof.failures.len() < MOST_FAILURES {
                let (flaw, path, cause) = match spans.after(start) {
                    Rest::Unbounded(cause) => (
                        Flaw::UnboundedLatency { of, max },
                        spans.path_through(start, cause),
                        Some(unbounded_step(graph, cause)),
                    ),
                    _ => {
                        let (found, path) = (worst, spans.extreme_path(start, true));
                        (Flaw::Latency { of, found, max }, path, None)
                    }
                };
                let mut steps = self.steps(graph, start, &path, cause).split_off(1);
                let end = path.last().map(|edge| edge.to);
                let end = end.filter(|&it| spans.ends_at(it));
                steps.extend(end.map(|it| (self.spot(graph.node(it)), Step::End)));
                self.fail(spot, flaw, steps);
            }
        }
    }

    /// The start of `path`, its choices, and the `cause` of its failure.
    fn steps(
        &self,
        graph: &Graph,
        start: PointId,
        path: &[Edge],
        mut cause: Option<(PointId, Step)>,
    ) -> Vec<(Spot, Step)> {
        let mut steps = vec![(graph.node(start), Step::Start)];
        for edge in path {
            if let Some((node, exit)) = edge.choice {
                let node = &self.code.nodes[node as usize];
                steps.push(match node.action {
                    Instruction::Ret => (graph.node(edge.to), Step::Resumes),
                    _ if exit == 0 => (node, Step::NotTaken),
                    _ => (node, Step::Taken),
                });
            }
            let reached = cause.take_if(|(point, _)| *point == edge.to);
            steps.extend(reached.map(|(point, step)| (graph.node(point), step)));
        }
        // The rounds of an unrolled loop mostly repeat each other.
        let mut seen = BTreeSet::new();
        steps.retain(|&(node, step)| seen.insert((node.address, step)));
        let steps = steps.into_iter();
        steps.map(|(node, step)| (self.spot(node), step)).collect()
    }

    fn spot(&self, node: &Node) -> Spot {
        let recorded = access_of(node).and_then(|(site, _)| site.source.clone());
        let line = || self.lines.at(node.address, self.function.address);
        Spot {
            address: node.address,
            instruction: node.instruction.map_or("?".to_owned(), |it| it.to_string()),
            function: self.proof.function.clone(),
            source: recorded.or_else(line),
            called_from: None,
        }
    }

    fn fail(&mut self, spot: Spot, flaw: Flaw, path: Vec<(Spot, Step)>) {
        let failures = &mut self.proof.failures;
        let is_same = |it: &Failure| it.spot.address == spot.address && it.flaw == flaw;
        if failures.len() < MOST_FAILURES && !failures.iter().any(is_same) {
            failures.push(Failure { spot, flaw, path });
        }
    }

    fn finish(mut self) -> Proof {
        for node in &self.code.nodes {
            let calls = node.is_real_call() && self.function.is_masked;
            self.proof.assumptions.extend(
                [
                    calls.then_some(Assumption::CallsKeepMask),
                    node.expects_ram.then_some(Assumption::InternalRam),
                    (node.has(Mark::Resume)).then_some(Assumption::StackDiscipline),
                ]
                .into_iter()
                .flatten(),
            );
        }
        // Copies of one line become one fact, with the worst of their latencies.
        let place = |spot: &Spot| match &spot.source {
            Some(source) => (source.file.clone(), u64::from(source.line)),
            None => (String::new(), spot.address),
        };
        let facts = &mut self.proof.facts;
        facts.sort_by_cached_key(|(spot, fact)| (place(spot), *fact));
        facts.dedup_by(|(spot, fact), (kept_spot, kept)| {
            let is_copy = match (*fact, *kept) {
                (Fact::Latency { of: a, max: b, .. }, Fact::Latency { of, max, .. }) => {
                    (a, b) == (of, max)
                }
                (fact, kept) => fact == kept,
            } && place(spot) == place(kept_spot);
            if is_copy {
                *kept = *fact;
            }
            is_copy
        });
        self.proof
    }
}

fn unbounded_step(graph: &Graph, cause: PointId) -> (PointId, Step) {
    match graph.node(cause).cycles {
        Some(_) => (cause, Step::Loop),
        None => (cause, Step::UnknownTime),
    }
}
