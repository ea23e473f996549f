//! One file cannot tell a function that is gone from one in another file. So each object notes which
//! functions its recipe names and which of those it defines, and the link compares.

use std::collections::BTreeSet;

/// Linkers keep a section with this prefix, and do not load it.
pub const SECTION: &str = ".debug_takt_recipe";
const DEFINED: u8 = b'+';
const ELSEWHERE: u8 = b'?';

/// Assembly, given each symbol and whether this file defines it.
pub fn directives<'a>(symbols: impl IntoIterator<Item = (&'a str, bool)>) -> String {
    let lines = symbols.into_iter().map(|(symbol, is_defined)| {
        let sign = if is_defined { DEFINED } else { ELSEWHERE };
        let bytes = [sign].into_iter().chain(symbol.bytes());
        let bytes = String::from_iter(bytes.map(|it| format!("{it},")));
        format!(".byte {bytes}0\n")
    });
    let lines = String::from_iter(lines);
    format!(".pushsection {SECTION}\n{lines}.popsection\n")
}

/// Those among `named`, and among the symbols in a linked section, that no object defines.
pub fn missing(section: &[u8], named: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let with = |sign: u8| {
        let notes = section.split(|&it| it == 0);
        let symbols = notes.filter_map(move |it| it.strip_prefix(&[sign]));
        symbols.map(|it| String::from_utf8_lossy(it).into_owned())
    };
    let wanted = BTreeSet::from_iter(with(ELSEWHERE).chain(named));
    &wanted - &with(DEFINED).collect()
}
