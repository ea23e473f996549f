//! The blocks of a linked program's functions, with their part in the worst path.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use takt_elf::{Image, Lines, Sections, Symbol};
use takt_timing::report::InstructionStep;
use takt_timing::{Instruction, Places};
use takt_verify::Disassembler;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    pub symbol: String,
    pub name: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Block {
    /// Each with its source line, if it has one.
    pub instructions: Vec<(Option<u32>, String)>,
    /// Indices of blocks.
    pub successors: Vec<usize>,
    /// On the worst path. The cycles leave out those of callees.
    pub runs: u64,
    pub cycles: u64,
}

/// Of `symbols`, as far as they are functions of the program, and of the others on the worst path.
pub fn of(elf: &[u8], symbols: &[String], worst: &[InstructionStep]) -> Vec<Listing> {
    let Ok(image) = Image::parse(elf) else {
        return Vec::new();
    };
    let sections = Sections::of(&image.file);
    let places = Places::new(&image, Lines::new(&sections), None);
    let disassembler = Disassembler::new(&image);
    let steps = BTreeMap::from_iter(worst.iter().map(|it| (it.address, it)));
    let list = |symbol: &Symbol| {
        let code = disassembler.code(symbol);
        let runs = runs_of(&code);
        let block = |run: &Vec<u64>| {
            let line = |address| places.line(address).map(|it| it.line).filter(|&it| it > 0);
            let text = |&address: &u64| match code[&address].callee {
                Some(callee) => {
                    let (call, name) = (disassembler.text(address), places.at(callee).function);
                    format!("{call} <{name}>")
                }
                None => disassembler.text(address),
            };
            let taken = run.iter().filter_map(|it| steps.get(it));
            let successors = code[&run[run.len() - 1]].successors.iter();
            let index = |&address: &u64| runs.binary_search_by_key(&address, |it| it[0]).ok();
            Block {
                instructions: run.iter().map(|it| (line(*it), text(it))).collect(),
                successors: successors.filter_map(index).collect(),
                runs: taken.clone().map(|it| it.count).max().unwrap_or(0),
                cycles: taken.map(|it| it.cycles).sum(),
            }
        };
        Listing {
            symbol: symbol.name.clone(),
            name: symbol.source_name(),
            blocks: runs.iter().map(block).collect(),
        }
    };
    let named = symbols.iter().flat_map(|it| image.symbols.named(it));
    let passed = worst
        .iter()
        .filter_map(|it| image.symbols.around(it.address));
    let mut seen = BTreeSet::new();
    let all = named.chain(passed).filter(|it| seen.insert(it.address));
    all.map(list).collect()
}

/// The addresses of each block.
fn runs_of(code: &BTreeMap<u64, Instruction>) -> Vec<Vec<u64>> {
    let mut arrivals = BTreeMap::<u64, usize>::new();
    for &next in code.values().flat_map(|it| &it.successors) {
        *arrivals.entry(next).or_default() += 1;
    }
    let addresses = Vec::from_iter(code.keys().copied());
    let goes_on = |a: &u64, b: &u64| code[a].successors.iter().eq([b]) && arrivals[b] == 1;
    addresses.chunk_by(goes_on).map(<[u64]>::to_vec).collect()
}
