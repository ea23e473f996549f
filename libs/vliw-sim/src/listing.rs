//! A file of assembly, line by line: its machine, data, labels and bundles.

use rustc_hash::FxHashMap;
use takt_vliw_machine::Machine;

use crate::Error;
use crate::error::{Problem, quoted, syntax};
use crate::memory::{Data, Place, Section, code_address};
use crate::operation::{Immediate, Operation, label, number, split_word};

const FORMAT: &str = "1";

pub struct Listing<'a> {
    pub origin: &'a str,
    pub text: &'a str,
    pub machine: Machine,
    pub data: Data,
    /// At least one.
    pub bundles: Vec<Bundle<'a>>,
    /// In order, each with the index of its bundle. That may be one past the last.
    pub code_labels: Vec<(&'a str, usize)>,
    pub entry: usize,
    labels: FxHashMap<&'a str, Definition>,
    words: Vec<Word<'a>>,
}

pub struct Bundle<'a> {
    pub line: usize,
    pub operations: Vec<Operation<'a>>,
}

struct Definition {
    line: usize,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Bundle(usize),
    Data(Place),
}

struct Word<'a> {
    line: usize,
    place: Place,
    value: Immediate<'a>,
}

/// Those that hold more than a comment.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    /// Of the one that was read last.
    number: usize,
}

impl<'a> Lines<'a> {
    fn next_verbatim(&mut self) -> Option<&'a str> {
        self.rest.next().inspect(|_| self.number += 1)
    }

    fn next(&mut self) -> Option<&'a str> {
        std::iter::from_fn(|| self.next_verbatim().map(without_comment)).find(|it| !it.is_empty())
    }
}

pub fn without_comment(line: &str) -> &str {
    line.split_once(';').map_or(line, |it| it.0).trim()
}

/// What the lines so far have set.
#[derive(Default)]
struct State<'a> {
    /// With none, `.text`.
    section: Option<Section>,
    entry: Option<(&'a str, usize)>,
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str, origin: &'a str, machine: Option<Machine>) -> Result<Self, Error> {
        let mut lines = Lines {
            rest: text.trim_start_matches('\u{feff}').lines(),
            number: 0,
        };
        check_format(lines.next()).map_err(|it| it.at(origin, lines.number.max(1)))?;
        let mut next = lines.next();
        let mut machine = machine;
        if next == Some(".machine") {
            let description = description(&mut lines, origin)?;
            if machine.is_none() {
                machine = Some(Machine::parse(&description, origin).map_err(|error| {
                    syntax(error.message).at(origin, error.position.map_or(1, |it| it.0))
                })?);
            }
            next = lines.next();
        }
        let machine = machine.ok_or_else(|| {
            syntax("expected a line `.machine` after `.format`; add one, or give --machine")
                .at(origin, lines.number)
        })?;
        let mut listing = Self {
            origin,
            text,
            machine,
            data: Data::default(),
            bundles: Vec::new(),
            code_labels: Vec::new(),
            entry: 0,
            labels: FxHashMap::default(),
            words: Vec::new(),
        };
        let mut state = State::default();
        while let Some(text) = next {
            (listing.add(text, lines.number, &mut state))
                .map_err(|it| it.at(origin, lines.number))?;
            next = lines.next();
        }
        listing.entry = listing.find_entry(&state, lines.number)?;
        Ok(listing)
    }

    fn find_entry(&self, state: &State, last_line: usize) -> Result<usize, Error> {
        let (name, line) = state.entry.ok_or_else(|| {
            syntax("the program has no start; add `.entry LABEL`").at(self.origin, last_line)
        })?;
        match self.bundle_named(name) {
            Ok(entry) if entry < self.bundles.len() => Ok(entry),
            Ok(_) => Err(syntax(format!("no bundle follows {}", quoted(name)))),
            Err(problem) => Err(problem),
        }
        .map_err(|it| it.at(self.origin, line))
    }

    fn add(&mut self, text: &'a str, line: usize, state: &mut State<'a>) -> Result<(), Problem> {
        if let Some(name) = text.strip_suffix(':') {
            return self.define(label(name.trim_end())?, line, state.section);
        }
        if text.starts_with('.') {
            return self.obey(text, line, state);
        }
        let operations = match text {
            "nop" => Vec::new(),
            _ => (text.split('|'))
                .map(|it| Operation::parse(it.trim(), &self.machine))
                .collect::<Result<_, _>>()?,
        };
        if state.section.is_some() {
            return Err(syntax("a bundle is among the data; put `.text` before it"));
        }
        self.bundles.push(Bundle { line, operations });
        Ok(())
    }

    fn define(
        &mut self,
        name: &'a str,
        line: usize,
        section: Option<Section>,
    ) -> Result<(), Problem> {
        let meaning = match section {
            Some(section) => Meaning::Data(self.data.end_of(section)),
            None => {
                self.code_labels.push((name, self.bundles.len()));
                Meaning::Bundle(self.bundles.len())
            }
        };
        match self.labels.insert(name, Definition { line, meaning }) {
            None => Ok(()),
            Some(Definition { line, .. }) => Err(syntax(format!(
                "the label {} is already defined on line {line}",
                quoted(name)
            ))),
        }
    }

    fn obey(&mut self, text: &'a str, line: usize, state: &mut State<'a>) -> Result<(), Problem> {
        let (directive, argument) = split_word(text);
        let section = state.section.ok_or_else(|| {
            syntax(format!(
                "{} needs `.data` or `.rodata` before it",
                quoted(directive)
            ))
        });
        match (directive, argument) {
            (".text", "") => state.section = None,
            (".data", "") => state.section = Some(Section::Writable),
            (".rodata", "") => state.section = Some(Section::ReadOnly),
            (".entry", _) => {
                if let Some((_, line)) = state.entry.replace((label(argument)?, line)) {
                    return Err(syntax(format!(
                        "there is already an `.entry` on line {line}"
                    )));
                }
            }
            (".align", _) => self.data.align(section?, number(argument)?)?,
            (".zero", _) => self.data.reserve(section?, number(argument)? as usize)?,
            (".bytes", _) => {
                let bytes = argument.split_whitespace().map(byte);
                self.data
                    .append(section?, bytes.collect::<Result<_, _>>()?)?;
            }
            (".word", _) => {
                let (section, value) = (section?, Immediate::parse(argument)?);
                let place = self.data.end_of(section);
                self.words.push(Word { line, place, value });
                self.data.reserve(section, 4)?;
            }
            _ => {
                return Err(syntax(format!(
                    "unexpected {}; the directives here are .entry, .text, .data, .rodata, \
                     .align, .bytes, .zero and .word",
                    quoted(text)
                )));
            }
        }
        Ok(())
    }

    fn meaning(&self, name: &str) -> Result<Meaning, Problem> {
        let meaning = self.labels.get(name).map(|it| it.meaning);
        meaning.ok_or_else(|| syntax(format!("the label {} is not defined", quoted(name))))
    }

    pub fn bundle_named(&self, name: &str) -> Result<usize, Problem> {
        match self.meaning(name)? {
            Meaning::Bundle(index) => Ok(index),
            Meaning::Data(_) => Err(syntax(format!("{} is data, not code", quoted(name)))),
        }
    }

    pub fn value(&self, immediate: Immediate) -> Result<u32, Problem> {
        let base = match immediate.label.map(|it| self.meaning(it)).transpose()? {
            None => 0,
            Some(Meaning::Bundle(index)) => code_address(index),
            Some(Meaning::Data(place)) => self.data.address(place),
        };
        Ok(base.wrapping_add(immediate.number))
    }

    /// The address and the content of each `.word`.
    pub fn words(&self) -> Result<Vec<(u32, u32)>, Error> {
        let resolve = |word: &Word| match self.value(word.value) {
            Ok(value) => Ok((self.data.address(word.place), value)),
            Err(problem) => Err(problem.at(self.origin, word.line)),
        };
        self.words.iter().map(resolve).collect()
    }
}

fn check_format(line: Option<&str>) -> Result<(), Problem> {
    match line.map(split_word) {
        Some((".format", FORMAT)) => Ok(()),
        Some((".format", other)) => Err(syntax(format!(
            "this Takt reads only format {FORMAT}, not {}",
            quoted(other)
        ))),
        _ => Err(syntax(format!(
            "this is not VLIW assembly, which starts with `.format {FORMAT}`; \
             build it with `takt-cc --target=vliw`"
        ))),
    }
}

/// The lines up to `.end`, after enough empty ones to keep their numbers.
fn description(lines: &mut Lines, origin: &str) -> Result<String, Error> {
    let start = lines.number;
    let mut text = "\n".repeat(start);
    while let Some(line) = lines.next_verbatim() {
        if without_comment(line) == ".end" {
            return Ok(text);
        }
        text.extend([line, "\n"]);
    }
    Err(syntax("`.machine` has no `.end`").at(origin, start))
}

fn byte(text: &str) -> Result<u8, Problem> {
    u8::from_str_radix(text, 16).map_err(|_| {
        let text = quoted(text);
        syntax(format!(
            "expected hexadecimal bytes such as `01 ff`, not {text}"
        ))
    })
}
