//! Makes scheduled code the body of a function.

use takt_record::{Source, timed};
use takt_weave::Listing;

use super::labels;
use crate::bridge::ir::{Builder, Function};
use crate::facts;

/// Scheduled code that waits until no other needs the function's old body.
pub struct Body<'m> {
    pub function: Function<'m>,
    pub listing: Listing,
    pub is_masked: bool,
    pub threads: Vec<String>,
}

/// For the labels of the body that has this number in its module.
pub fn prefix(number: usize) -> String {
    format!(".Ltakt_timed{number}_")
}

impl Body<'_> {
    pub fn install(&self, number: usize) {
        let (function, listing) = (self.function, &self.listing);
        let sites = listing.sites.iter().map(|&(_, mark, line)| timed::Site {
            address: 0,
            mark,
            source: line.map(labels::source),
        });
        let record = timed::Function {
            symbol: facts::symbol_of(function),
            address: 0,
            source: function.location().map(|it| Source {
                file: it.file(),
                line: it.line(),
            }),
            is_masked: self.is_masked,
            threads: self.threads.clone(),
            sites: sites.collect(),
        };
        let start = format!("{}start", prefix(number));
        let addresses = [start.clone()]
            .into_iter()
            .chain(listing.sites.iter().map(|it| it.0.clone()));
        let opening = (
            None,
            format!(
                "{start}:\n{}",
                record.directives(&Vec::from_iter(addresses))
            ),
        );

        function.clear();
        function.remove_attribute("alwaysinline");
        ["naked", "noinline"]
            .into_iter()
            .for_each(|it| function.add_attribute(it));
        for (line, text) in [&opening].into_iter().chain(&listing.pieces) {
            let builder = Builder::before(function.entry().terminator())
                .at(labels::location(function, *line).or(function.location()));
            builder.volatile_assembly(function.module().void(), &text.replace('$', "$$"), "", &[]);
        }
    }
}
