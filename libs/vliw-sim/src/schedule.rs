//! A program's bundles as plain data, for people to look at.

use std::ops::Range;

use takt_vliw_machine::{ClusterId, Opcode};

use crate::Program;
use crate::check::is_move;
use crate::listing::without_comment;
use crate::operation::{Operation, Register, Source};
use crate::steps::latency;

pub struct Schedule<'a> {
    pub bundles: Vec<Vec<Issue<'a>>>,
    /// One for each of [`crate::Statistics::labels`].
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    pub bundles: Range<usize>,
    /// The comments just above its first bundle.
    pub comments: Vec<&'a str>,
}

/// An operation in its bundle.
pub struct Issue<'a> {
    pub cluster: ClusterId,
    /// As it is written, but for the cluster.
    pub text: &'a str,
    pub opcode: Opcode,
    /// It reads or writes a register of another cluster.
    pub crosses: bool,
    /// For those that count as moves.
    pub transfer: Option<Transfer>,
}

pub struct Transfer {
    pub from: ClusterId,
    pub to: ClusterId,
    /// The name of the destination in its own cluster.
    pub register: String,
    pub latency: u32,
}

impl<'a> Program<'a> {
    pub fn schedule(&self) -> Schedule<'a> {
        let listing = &self.listing;
        let lines = Vec::from_iter(listing.text.lines());
        let bundles = listing.bundles.iter().map(|bundle| {
            let texts = without_comment(lines[bundle.line - 1]).split('|');
            let operations = bundle.operations.iter().zip(texts);
            Vec::from_iter(operations.map(|(it, text)| self.issue(it, text)))
        });
        let starts = listing.code_labels.iter().map(|it| it.1);
        let ends = starts.clone().skip(1).chain([listing.bundles.len()]);
        let blocks = starts.zip(ends).map(|(start, end)| {
            let first = listing.bundles[start..end].first();
            let above = lines[..first.map_or(0, |it| it.line - 1)].iter().rev();
            let mut comments =
                Vec::from_iter(above.map_while(|it| Some(it.trim().strip_prefix(';')?.trim())));
            comments.reverse();
            Block {
                bundles: start..end,
                comments,
            }
        });
        Schedule {
            bundles: bundles.collect(),
            blocks: blocks.collect(),
        }
    }

    fn issue(&self, operation: &Operation, text: &'a str) -> Issue<'a> {
        let here = operation.cluster;
        let from = operation.sources.iter().find_map(|it| match it {
            Source::Register(register) => register.remote_from(here),
            Source::Immediate(_) => None,
        });
        let to = operation.destination.and_then(|it| it.remote_from(here));
        let moved = operation.destination.filter(|_| is_move(operation));
        Issue {
            cluster: here,
            text: text.split_once(':').map_or(text, |it| it.1).trim(),
            opcode: operation.opcode,
            crosses: from.or(to).is_some(),
            transfer: moved.map(|destination| Transfer {
                from: from.unwrap_or(here),
                to: to.unwrap_or(here),
                register: match destination {
                    Register::Of(_, number) => format!("r{number}"),
                    shared => shared.name(self.machine()),
                },
                latency: latency(operation, destination, self.machine()),
            }),
        }
    }
}
