//! The plugin's options, which clang takes after `-mllvm`.
//!
//! lld parses its command line before it loads the plugin, so what LTO needs to know of them must
//! travel in the IR. The driver also repeats those of the link in `TAKT_LTO_OPTIONS`.

use std::sync::LazyLock;

use takt_record::partition::{Malformed, Partition};
use takt_vliw_flags::{FLAGS, Flag, YARDSTICK};

use crate::bridge::command_line::{List, Setting, Switch};

struct Options {
    single_path: List,
    fixed: List,
    unsigned_bit_fields: Switch,
    no_optimiser: Switch,
    call_prologues: Switch,
    check_bounds: Switch,
    dump: Switch,
    partition: List,
    explore: Switch,
    recipe: Setting,
    serve: Switch,
    speculate: Switch,
    machine: Setting,
    vliw: Vec<(&'static Flag, Setting)>,
    yardstick: Switch,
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
    unsigned_bit_fields: Switch::register(
        "takt-unsigned-bitfields",
        "On AVR, make a bit-field unsigned unless it says `signed`",
    ),
    no_optimiser: Switch::register(
        "takt-no-optimiser",
        "Leave ordinary AVR code as LLVM makes it",
    ),
    call_prologues: Switch::register(
        "takt-call-prologues",
        "On AVR, save registers through libgcc wherever that is smaller",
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
    recipe: Setting::register(
        "takt-recipe",
        "Build with what `takt tune` wrote to this file",
    ),
    serve: Switch::register(
        takt_recipe::serving::OPTION,
        "Compile the file with each recipe that `takt tune` sends",
    ),
    speculate: Switch::register(
        "takt-speculate",
        "Build every candidate loop in a sequential and a speculative version",
    ),
    machine: Setting::register(
        "takt-machine",
        "Compile the file, as a whole program, for this VLIW machine",
    ),
    vliw: (FLAGS.iter())
        .map(|flag| (flag, Setting::register(flag.name, flag.help)))
        .collect(),
    yardstick: Switch::register(
        YARDSTICK,
        "Note in VLIW assembly what the exact solver finds for small blocks",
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

pub fn unsigned_bit_fields() -> bool {
    OPTIONS.unsigned_bit_fields.is_on()
}

pub fn optimises() -> bool {
    !(OPTIONS.no_optimiser.is_on() || given_to_link("-takt-no-optimiser"))
}

pub fn shares_frames() -> bool {
    OPTIONS.call_prologues.is_on()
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

/// The file's name.
pub fn recipe() -> Option<String> {
    OPTIONS.recipe.value()
}

pub fn serve() -> bool {
    OPTIONS.serve.is_on()
}

pub fn speculate() -> bool {
    OPTIONS.speculate.is_on()
}

pub fn explore() -> bool {
    OPTIONS.explore.is_on() || given_to_link("-takt-explore")
}

pub fn targets_vliw() -> bool {
    OPTIONS.machine.is_given()
}

/// The name or file of the VLIW machine.
pub fn machine() -> Option<String> {
    OPTIONS.machine.value()
}

pub fn vliw() -> Result<takt_vliw::Options, String> {
    let mut options = takt_vliw::Options {
        compares_with_exact: OPTIONS.yardstick.is_on(),
        ..Default::default()
    };
    for (flag, setting) in &OPTIONS.vliw {
        if let Some(value) = setting.value() {
            flag.apply("-", &value, &mut options)?;
        }
    }
    Ok(options)
}

fn given_to_link(switch: &str) -> bool {
    link_options().any(|option| option == switch)
}

fn link_options() -> impl Iterator<Item = &'static str> {
    static GIVEN: LazyLock<String> =
        LazyLock::new(|| std::env::var("TAKT_LTO_OPTIONS").unwrap_or_default());
    GIVEN.split(' ')
}
