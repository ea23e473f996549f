//! The plugin's options, which clang takes after `-mllvm`.
//!
//! lld parses its command line before it loads the plugin, so what LTO needs to know of them must
//! travel in the IR. The driver also repeats those of the link in `TAKT_LTO_OPTIONS`.

use std::sync::LazyLock;

use takt_record::partition::{Malformed, Partition};

use crate::bridge::command_line::{List, Switch};

struct Options {
    single_path: List,
    fixed: List,
    check_bounds: Switch,
    dump: Switch,
    partition: List,
    explore: Switch,
    speculate: Switch,
}

static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options {
    single_path: List::register(
        "takt-single-path",
        "Make this function single-path, as TAKT_SINGLE_PATH would",
    ),
    fixed: List::register(
        "takt-fixed",
        "Keep compiled code out of these AVR registers, as in r2,r3",
    ),
    check_bounds: Switch::register(
        "takt-check-bounds",
        "Call takt_bound_exceeded when a stated bound is exceeded",
    ),
    partition: List::register(
        "takt-partition",
        "Divide the registers between integrated threads in this way",
    ),
    explore: Switch::register(
        "takt-explore",
        "Rate every partition of the registers, for `takt partition`",
    ),
    speculate: Switch::register(
        "takt-speculate",
        "Build every candidate loop in a sequential and a speculative version",
    ),
    dump: Switch::register(
        "takt-dump",
        "Print single-path and timed functions after each of Takt's passes",
    ),
});

pub fn register() {
    LazyLock::force(&OPTIONS);
}

/// The functions that the command line makes single-path.
pub fn single_path() -> Vec<String> {
    OPTIONS.single_path.values()
}

/// The names of the registers that compiled code must leave alone.
pub fn fixed() -> Vec<String> {
    let lists = link_options().filter_map(|option| option.strip_prefix("-takt-fixed="));
    let names = lists.flat_map(|list| list.split(',')).map(str::to_owned);
    names.chain(OPTIONS.fixed.values()).collect()
}

pub fn check_bounds() -> bool {
    OPTIONS.check_bounds.is_on() || given_to_link("-takt-check-bounds")
}

pub fn dump() -> bool {
    OPTIONS.dump.is_on() || given_to_link("-takt-dump")
}

pub fn partition() -> Option<Result<Partition, Malformed>> {
    let linked = link_options()
        .filter_map(|it| it.strip_prefix("-takt-partition="))
        .map(str::to_owned);
    Some(
        OPTIONS
            .partition
            .values()
            .into_iter()
            .chain(linked)
            .last()?
            .parse(),
    )
}

pub fn speculate() -> bool {
    OPTIONS.speculate.is_on()
}

pub fn explore() -> bool {
    OPTIONS.explore.is_on() || given_to_link("-takt-explore")
}

fn given_to_link(switch: &str) -> bool {
    link_options().any(|option| option == switch)
}

fn link_options() -> impl Iterator<Item = &'static str> {
    static GIVEN: LazyLock<String> =
        LazyLock::new(|| std::env::var("TAKT_LTO_OPTIONS").unwrap_or_default());
    GIVEN.split(' ')
}
