//! `#pragma takt speculate` and `#pragma takt sequential`, as properties in a loop's metadata.
//!
//! They are only advice, so unlike a bound they may travel in a form that costs nothing and that LLVM can lose.

use std::collections::BTreeMap;

use super::note::Note;
use super::{CARRIER, calls_of};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Module, Value};
use crate::error::Error;

pub const REQUESTED: &str = "takt.speculate";
pub const EXCLUDED: &str = "takt.sequential";

/// The carriers of one pragma's notes.
#[derive(Default)]
struct Stated<'m> {
    is_wanted: bool,
    entries: Vec<Value<'m>>,
    bodies: Vec<Value<'m>>,
}

/// Says whether any loop is marked for speculation.
pub fn import(module: Module<'_>) -> Result<bool, Error<'_>> {
    let mut by_function: BTreeMap<String, (Function, BTreeMap<u32, Stated>)> = BTreeMap::new();
    for carrier in calls_of(module, CARRIER) {
        let note = carrier.operand(0).as_metadata_text();
        if let Some(Note::Candidacy {
            serial,
            is_wanted,
            is_in_body,
        }) = note.as_deref().and_then(Note::parse)
        {
            let function = carrier.block().function();
            let (_, pragmas) = by_function
                .entry(function.name().to_string())
                .or_insert((function, BTreeMap::new()));
            let stated = pragmas.entry(serial).or_default();
            stated.is_wanted = is_wanted;
            match is_in_body {
                true => stated.bodies.push(carrier),
                false => stated.entries.push(carrier),
            }
        }
    }
    let mut any_is_wanted = false;
    for (function, pragmas) in by_function.into_values() {
        let analyses = Analyses::of(function);
        for stated in pragmas.values() {
            stated.apply(&analyses)?;
            any_is_wanted |= stated.is_wanted;
            for carrier in stated.entries.iter().chain(&stated.bodies) {
                carrier.replace_with(module.boolean(true));
            }
        }
    }
    Ok(any_is_wanted)
}

impl<'m> Stated<'m> {
    fn apply(&self, analyses: &Analyses<'m>) -> Result<(), Error<'m>> {
        let (property, opposite) = match self.is_wanted {
            true => (REQUESTED, EXCLUDED),
            false => (EXCLUDED, REQUESTED),
        };
        let is_inside =
            |block: Block<'m>, header| analyses.headers_around(block).any(|it| it == header);
        for &body in &self.bodies {
            // If the body cannot repeat, the innermost loop is one around the statement.
            let header = analyses.headers_around(body.block()).next();
            let is_own =
                |&header: &Block<'m>| !self.entries.iter().any(|it| is_inside(it.block(), header));
            let Some(header) = header.filter(is_own) else {
                continue;
            };
            let latches = header
                .predecessors()
                .into_iter()
                .filter(|&it| is_inside(it, header));
            let latches = Vec::from_iter(latches.map(Block::terminator));
            if latches[0].has_loop_property(opposite) {
                let message = "this loop has both '#pragma takt speculate' and '#pragma takt sequential'; remove one";
                return Err(Error::at(body, message));
            }
            if !latches[0].has_loop_property(property) {
                latches[0].add_loop_property(property);
                // LLVM ignores a loop's metadata unless its latches have the very same node.
                latches[1..]
                    .iter()
                    .for_each(|it| it.copy_metadata("llvm.loop", latches[0]));
            }
        }
        Ok(())
    }
}
