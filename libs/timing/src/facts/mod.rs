//! Everything that is stated about a program: by the plugin, in its sources, and in a facts file.

pub mod file;
mod marks;
mod pragmas;
mod restrictions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use takt_record::Source;
use takt_wcet::{EntryRange, Facts, LoopEvent, LoopOutline, Mark, Restriction};

use crate::places::Places;
use crate::source::{self, Match, Sources};
use crate::target::Target;
use file::{FactsFile, Spot};
use marks::Marks;
pub use marks::{depth_claim, loop_claim};
use pragmas::Pragmas;
use restrictions::{Translator, event_of};

const UNSURE: &str = "the compiler's loop cannot be matched with it for sure";
const STALE: &str = "its file has changed since the program was linked";

pub struct Stated<'a> {
    pub marks: Marks,
    pub recorded: Pragmas,
    pub file: FactsFile,
    /// The flow restrictions in the sources that cannot be used, each with its function and the reason.
    pub refusals: Vec<(u64, Source, String)>,
    places: &'a Places<'a>,
    sources: &'a Sources,
    target: &'a Target,
    heeds_pragmas: bool,
    /// From `#pragma takt depth`, by function.
    depths: BTreeMap<u64, u32>,
    /// Those that the analyser has asked about, by header.
    loops: Mutex<BTreeMap<u64, KnownLoop>>,
}

#[derive(Clone, Debug, Default)]
pub struct KnownLoop {
    pub source: Option<Source>,
    /// Whether a pragma at that line would bound it.
    pub takes_pragma: bool,
    /// The bound that was stated, in words.
    pub claim: Option<String>,
    /// That a bound which is stated for it was not used, and why.
    pub refusal: Option<String>,
    /// The lines of the facts file that bound it.
    pub facts: Vec<u32>,
    events: Vec<LoopEvent>,
}

impl<'a> Stated<'a> {
    pub fn new(
        places: &'a Places<'a>,
        sources: &'a Sources,
        target: &'a Target,
        file: FactsFile,
        heeds_pragmas: bool,
    ) -> Self {
        let (mut marks, mut recorded) = Default::default();
        if heeds_pragmas {
            marks = Marks::of(places.image);
            recorded = Pragmas::of(places.image, &mut marks);
        }
        let mut stated = Self {
            marks,
            recorded,
            file,
            refusals: Vec::new(),
            places,
            sources,
            target,
            heeds_pragmas,
            depths: BTreeMap::new(),
            loops: Mutex::default(),
        };
        let functions = target.program.functions.iter().map(|it| it.address);
        let depths = functions
            .filter(|&it| !stated.is_recorded(it))
            .filter_map(|address| {
                let depth = stated.source_function(address)?.depth.clone()?;
                Some((address, depth.ok()?))
            });
        stated.depths = depths.collect();
        stated.read_restrictions();
        stated
    }

    fn read_restrictions(&mut self) {
        if self
            .sources
            .functions()
            .all(|it| it.restrictions.is_empty())
        {
            return;
        }
        let (sources, functions) = (self.sources, &self.target.program.functions);
        let mut symbols = BTreeMap::<_, Vec<_>>::new();
        for symbol in self.places.image.symbols.iter().filter(|it| it.size > 0) {
            let name = source::plain_name(&symbol.source_name()).to_owned();
            symbols.entry(name).or_default().push(symbol);
        }
        let translator = Translator { sources, symbols };
        for address in BTreeSet::from_iter(functions.iter().map(|it| it.address)) {
            let holder = self
                .source_function(address)
                .filter(|_| !self.is_recorded(address));
            let Some((holder, Source { file, .. })) = holder.zip(self.places.line(address)) else {
                continue;
            };
            for stated in &holder.restrictions {
                let source = Source {
                    file: file.clone(),
                    line: stated.line,
                };
                let sides = stated.sides.clone();
                match sides.and_then(|it| translator.restriction(holder, address, &it)) {
                    Ok(restriction) => {
                        let all = self.recorded.restrictions.entry(address).or_default();
                        all.0.push(restriction);
                        all.1.push(source);
                    }
                    Err(reason) => self.refusals.push((address, source, reason)),
                }
            }
        }
    }

    pub fn loops(&self) -> std::sync::MutexGuard<'_, BTreeMap<u64, KnownLoop>> {
        self.loops.lock().expect("a panic ends the analysis")
    }

    pub fn is_entry_point(&self, function: u64) -> bool {
        let source = self.source_function(function);
        let recorded = self.places.image.flow.function(function);
        source.is_some_and(|it| it.is_entry_point)
            || recorded.is_some_and(|it| it.stated.is_entry_point)
    }

    /// The targets that the facts file gives for the call or jump at `address`.
    pub fn stated_targets(&self, address: u64) -> Option<&[u64]> {
        let place = self.places.at(address);
        let closeness = |spot: &Spot| match spot {
            Spot::Address(at) => (*at == address).then_some(0),
            Spot::Line(file, line) => {
                let source = self.places.line(address)?;
                (source.file == *file && source.line == *line).then_some(1)
            }
            Spot::Function(start) => (*start == address - place.offset).then_some(2),
        };
        let calls = self.file.calls.iter();
        let calls = calls.filter_map(|(spot, targets)| Some((closeness(spot)?, &targets[..])));
        calls.min_by_key(|it| it.0).map(|it| it.1)
    }

    /// The functions that the pointer may hold, if the instruction at `address` calls through a pointer.
    pub fn possible_targets(&self, address: u64) -> Option<Vec<u64>> {
        let callees = self.target.pointers.calls.get(&address)?;
        let line = self.places.line(address);
        let is_c = line.is_some_and(|it| it.file.ends_with(".c"));
        let methods = callees.methods.iter().filter(|_| !is_c);
        let all = BTreeSet::from_iter(callees.functions.iter().chain(methods).copied());
        (!all.is_empty() || callees.is_null).then(|| all.into_iter().collect())
    }

    fn source_function(&self, function: u64) -> Option<&'a source::Function> {
        let (file, found) = self.sources.function_at(&self.places.line(function)?)?;
        let is_it = found.is_named(&self.places.at(function).function);
        (self.heeds_pragmas && is_it && !file.is_stale).then_some(found)
    }

    /// The plugin's marks state the pragmas of such code, whose loops it may also have rebuilt.
    fn is_recorded(&self, address: u64) -> bool {
        let image = self.places.image;
        let start = image
            .symbols
            .around(address)
            .map_or(address, |it| it.address);
        image.record_around(address, address).is_some() || image.flow.function(start).is_some()
    }

    fn pragma(&self, header: u64, found: &Match) -> Option<Result<u32, String>> {
        let applies = self.heeds_pragmas && !self.is_recorded(header);
        let bound = found.cycle.bound.clone().filter(|_| applies)?;
        Some(match found.extra_runs {
            _ if found.file.is_stale => Err(STALE.to_owned()),
            None => Err(UNSURE.to_owned()),
            Some(_) => found.entries().and(bound),
        })
    }
}

impl Facts for Stated<'_> {
    fn header_runs(&self, cycle: &LoopOutline) -> Option<u64> {
        let found = self.sources.find(cycle, self.places);
        let extra_runs = found
            .as_ref()
            .filter(|it| !it.file.is_stale)
            .and_then(|it| it.extra_runs);
        let of_body = |max: u32| {
            let found = found.as_ref()?;
            let entries = found
                .entries()
                .ok()
                .filter(|_| self.heeds_pragmas || found.merged.is_empty())?;
            let runs = (u64::from(max) + extra_runs?).max(1) * u64::from(entries);
            let mut claim = loop_claim(max.into());
            if !found.merged.is_empty() {
                claim += ", and the loops around it keep their bounds";
            }
            Some((runs, claim))
        };
        // Without its source, the branch back to the header most often has the loop's own line.
        let last_line = || {
            cycle
                .latches
                .iter()
                .filter_map(|&it| self.places.line(it))
                .min_by_key(|it| it.line)
        };
        let mut known = KnownLoop {
            source: found
                .as_ref()
                .map(|it| it.source.clone())
                .or_else(last_line),
            takes_pragma: extra_runs.is_some() && !self.is_recorded(cycle.header),
            ..KnownLoop::default()
        };
        if let Some((found, extra_runs)) = found.as_ref().zip(extra_runs)
            && found.merged.is_empty()
            && known.takes_pragma
        {
            known
                .events
                .extend(found.cycle.markers.iter().map(|name| LoopEvent {
                    event: event_of(name),
                    skips_first: extra_runs > 0,
                }));
        }
        let mut bounds = Vec::new();
        match found.as_ref().and_then(|it| self.pragma(cycle.header, it)) {
            Some(Ok(max)) => bounds.extend(of_body(max)),
            Some(Err(reason)) => {
                known.refusal = Some(format!("its pragma was not used ({reason})"))
            }
            None => {}
        }
        for (spot, fact) in &self.file.loops {
            let bound = match (spot, &known.source) {
                (Spot::Address(header), _) if *header == cycle.header => {
                    let claim = format!(
                        "the loop's first instruction runs at most {} times",
                        fact.value
                    );
                    Some((fact.value.into(), claim))
                }
                (Spot::Line(file, line), Some(at)) if at.file == *file && at.line == *line => {
                    let bound = of_body(fact.value);
                    if bound.is_none() {
                        known.facts.push(fact.line);
                        known.refusal = Some(format!(
                            "the bound at line {} of the facts file was not used ({UNSURE})",
                            fact.line
                        ));
                    }
                    bound
                }
                _ => None,
            };
            known.facts.extend(bound.is_some().then_some(fact.line));
            bounds.extend(bound);
        }
        let (runs, claim) = bounds.into_iter().min().unzip();
        self.loops()
            .insert(cycle.header, KnownLoop { claim, ..known });
        runs
    }

    fn loop_events(&self, header: u64) -> Vec<LoopEvent> {
        let loops = self.loops();
        loops
            .get(&header)
            .map_or(Vec::new(), |it| it.events.clone())
    }

    fn marks(&self, address: u64, falls_in: bool) -> &[Mark] {
        self.marks.at(address, falls_in)
    }

    fn targets(&self, address: u64) -> Option<Vec<u64>> {
        let functions = self.stated_targets(address).map(<[u64]>::to_vec);
        let functions = functions.or_else(|| self.possible_targets(address))?;
        let stubs = self
            .target
            .pointers
            .stubs
            .iter()
            .filter(|it| functions.contains(&it.1));
        Some(
            functions
                .iter()
                .copied()
                .chain(stubs.map(|it| it.0))
                .collect(),
        )
    }

    fn entry_ranges(&self, function: u64) -> &[EntryRange] {
        self.file.ranges.get(&function).map_or(&[], |it| &it.0)
    }

    fn depth(&self, function: u64) -> Option<u32> {
        let stated = self.file.depths.get(&function);
        let pragma = self
            .recorded
            .depths
            .get(&function)
            .or(self.depths.get(&function));
        stated.or(pragma).copied()
    }

    fn restrictions(&self, function: u64) -> &[Restriction] {
        let stated = self.recorded.restrictions.get(&function);
        stated.map_or(&[], |it| &it.0)
    }
}
