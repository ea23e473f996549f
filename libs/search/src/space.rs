//! The recipes that there are for one program.

use std::collections::BTreeMap;

use takt_recipe::serving::{Function, Outline};
use takt_recipe::{Calls, Level, Settings, Unroll, phases};

use crate::{Edit, Sequence};

/// The settings of each function that has any, by symbol.
pub type Genes = BTreeMap<String, Settings>;

/// An edit of the function with this index.
pub type Change = (usize, Edit);

/// Each with how promising it is.
const UNROLLINGS: [(Unroll, f64); 11] = [
    (Unroll::Full, 4.0),
    (Unroll::By(1), 2.0),
    (Unroll::By(2), 2.0),
    (Unroll::By(3), 0.5),
    (Unroll::By(4), 2.0),
    (Unroll::By(5), 0.3),
    (Unroll::By(6), 0.3),
    (Unroll::By(8), 2.0),
    (Unroll::By(12), 0.3),
    (Unroll::By(16), 1.0),
    (Unroll::By(32), 0.7),
];

#[derive(Clone)]
pub struct Space {
    /// Only the functions to tune, the measured one first.
    pub outline: Outline,
}

impl Space {
    /// Every edit of one function that adds or replaces something, with its weight in a blind choice.
    pub fn edits(&self, index: usize) -> Vec<(Edit, f64)> {
        let function = &self.outline.functions[index];
        let mut edits = Vec::new();
        edits.extend(Level::ALL.iter().map(|&it| (Edit::Level(Some(it)), 3.0)));
        if self.may_choose_calls(index) {
            edits.extend(Calls::ALL.iter().map(|&it| (Edit::Calls(Some(it)), 3.0)));
        }
        for number in 1..=function.loops.len() as u32 {
            edits.extend(UNROLLINGS.map(|(it, weight)| (Edit::Unroll(number, Some(it)), weight)));
        }
        let skips = phases::SKIPPABLE.iter();
        let skips = skips.filter(|it| !function.is_promised || phases::is_in_back_end(it));
        edits.extend(skips.map(|&it| (Edit::Skip(it.to_owned(), true), 1.0)));
        if function.is_promised {
            return edits;
        }
        for number in 1..=function.branches.len() as u32 {
            edits.extend([true, false].map(|it| (Edit::Expect(number, Some(it)), 0.8)));
        }
        let add = |sequence, name: &str| Edit::Insert(sequence, name.to_owned(), usize::MAX);
        edits.extend((phases::EXTRA.iter()).map(|it| (add(Sequence::Extra, it.0), 1.0)));
        for (sequence, phases) in [
            (Sequence::Avr, &self.outline.avr_phases),
            (Sequence::Machine, &self.outline.machine_phases),
        ] {
            for name in &phases.known {
                edits.push((add(sequence, name), 0.7));
                if phases.for_speed.contains(name) || phases.for_size.contains(name) {
                    edits.push((Edit::Remove(sequence, name.clone(), 0), 1.0));
                }
            }
        }
        edits
    }

    /// The measured function has to stay a function.
    pub fn may_choose_calls(&self, index: usize) -> bool {
        index > 0 && self.outline.functions[index].is_free
    }

    /// The edits that each take one thing out of `genes`.
    pub fn undoing(&self, genes: &Genes) -> Vec<Change> {
        let of = |(index, function): (usize, &Function)| {
            let edits = genes.get(&function.symbol).map(Edit::undoing);
            let edits = edits.into_iter().flatten();
            let is_allowed = |it: &Edit| index > 0 || *it != Edit::Calls(None);
            Vec::from_iter(edits.filter(is_allowed).map(|it| (index, it)))
        };
        let functions = self.outline.functions.iter().enumerate();
        functions.flat_map(of).collect()
    }

    pub fn changed(&self, genes: &Genes, changes: &[Change]) -> Genes {
        let mut genes = genes.clone();
        for (index, edit) in changes {
            let symbol = &self.outline.functions[*index].symbol;
            edit.apply(genes.entry(symbol.clone()).or_default(), &self.outline);
        }
        genes.retain(|_, settings| *settings != Settings::default());
        genes
    }

    /// Bold first moves, each on many functions at once. They cover what another `-O` would do.
    pub(crate) fn openings(&self) -> Vec<Vec<Change>> {
        let functions = || self.outline.functions.iter().enumerate();
        let everywhere = |edit: Edit| Vec::from_iter(functions().map(|it| (it.0, edit.clone())));
        let level = |level| everywhere(Edit::Level(Some(level)));
        let calls = |calls| {
            let mut changes = everywhere(Edit::Calls(Some(calls)));
            changes.retain(|it| self.may_choose_calls(it.0));
            changes
        };
        let unroll = |unroll| {
            let loops = functions().flat_map(|(index, it)| {
                (1..=it.loops.len() as u32).map(move |at| (index, Edit::Unroll(at, Some(unroll))))
            });
            Vec::from_iter(loops)
        };
        let (speed, inline) = (level(Level::Speed), calls(Calls::Inline));
        let simplify = everywhere(Edit::Insert(Sequence::Extra, "simplify".to_owned(), 0));
        vec![
            speed.clone(),
            [&speed[..], &inline].concat(),
            [&speed[..], &inline, &unroll(Unroll::Full)].concat(),
            [&speed[..], &inline, &unroll(Unroll::By(4))].concat(),
            [&speed[..], &simplify].concat(),
            level(Level::Size),
            level(Level::Smallest),
            [level(Level::Size), unroll(Unroll::By(1))].concat(),
            calls(Calls::Keep),
            inline,
        ]
    }
}
