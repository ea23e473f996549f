//! The flow restrictions in the sources of code that Takt did not compile.
//!
//! No instruction stands for a marked statement there. So each side is replaced by something that
//! the machine code does show: the smaller side by what happens at most as often, and the greater
//! by what happens at least as often.

use std::collections::{BTreeMap, BTreeSet};

use takt_elf::Symbol;
use takt_pragma::Term;
use takt_wcet::{Counted, Restriction};

use crate::source::{Function, Sources};

pub struct Translator<'a> {
    pub sources: &'a Sources,
    /// By name in the source.
    pub symbols: BTreeMap<String, Vec<&'a Symbol>>,
}

impl Translator<'_> {
    /// `holder` states it, and its code is at `address`. An error says why it cannot be used.
    pub fn restriction(
        &self,
        holder: &Function,
        address: u64,
        [left, right]: &[Vec<Term>; 2],
    ) -> Result<Restriction, String> {
        if self.sources.reaches(&holder.calls, holder) {
            return Err("its function is recursive".to_owned());
        }
        let mut per_call = 0_u32;
        for Term { factor, name } in right {
            let runs = self.most_runs(holder, name)?;
            per_call = (runs.checked_mul(*factor))
                .and_then(|it| it.checked_add(per_call))
                .ok_or("its greater side is too large")?;
        }
        let left = left.iter().flat_map(|term| {
            let counted = self.at_most_as_often(holder, &term.name, right);
            counted.into_iter().map(|it| (term.factor, it))
        });
        let left = Vec::from_iter(left);
        if left.is_empty() {
            return Err("nothing on its smaller side shows in the machine code".to_owned());
        }
        Ok(Restriction {
            left,
            right: vec![(per_call, Counted::Calls(address))],
        })
    }

    fn markers_named(&self, name: &str) -> usize {
        let markers = self.sources.functions().flat_map(|it| &it.markers);
        markers.filter(|it| it.name == name).count()
    }

    /// In one call of `holder`.
    fn most_runs(&self, holder: &Function, name: &str) -> Result<u32, String> {
        let own = Vec::from_iter(holder.markers.iter().filter(|it| it.name == name));
        if own.is_empty() && holder.is_named(name) {
            return Ok(1);
        }
        if own.is_empty() || own.len() < self.markers_named(name) {
            return Err(format!("`{name}` is no marker of its function alone"));
        }
        let total = own
            .iter()
            .try_fold(0_u32, |sum, it| sum.checked_add(it.most_runs?));
        total.ok_or_else(|| format!("a loop around the marker `{name}` has no `loopbound`"))
    }

    fn at_most_as_often(&self, holder: &Function, name: &str, right: &[Term]) -> Vec<Counted> {
        if self.markers_named(name) > 0 {
            return vec![Counted::Event(event_of(name))];
        }
        let is_source = |it: &&String| self.sources.functions().any(|f| f.is_named(it));
        let mut names = Vec::from_iter(self.symbols.keys().filter(|it| *it == name));
        if names.is_empty() && !is_source(&&name.to_owned()) {
            let keys = self.symbols.keys();
            names.extend(keys.filter(|it| takt_pragma::is_spelled_alike(it, name)));
            let is_named = |marker: &str| right.iter().any(|it| it.name == marker);
            let marker = holder.markers.iter().find(|it| is_named(&it.name));
            if let Some(marker) = marker.filter(|_| names.is_empty()) {
                names.extend(marker.calls.iter().filter(is_source));
            }
        }
        let symbols = match names[..] {
            [only] => self.symbols.get(only).map_or(&[][..], Vec::as_slice),
            _ => &[],
        };
        // The parts that gcc splits off a function are called by it, and its copies instead of it.
        let whole = symbols.iter().filter(|it| !it.name.contains(".part."));
        let addresses = BTreeSet::from_iter(whole.map(|it| it.address));
        let is_shared = |address: &u64| {
            let others = self.symbols.iter().filter(|it| !names.contains(&it.0));
            others.flat_map(|it| it.1).any(|it| it.address == *address)
        };
        let own = addresses.into_iter().filter(|it| !is_shared(it));
        own.map(Counted::Calls).collect()
    }
}

pub fn event_of(marker: &str) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::new().hash_one(("source", marker))
}
