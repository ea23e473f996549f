//! Joins arguments and parameters into webs that share a register, so that edges need no copies.

use rustc_hash::FxHashMap;

use super::lives::{Lives, Segment};
use crate::ir::flow::Flow;
use crate::ir::{Function, Value};

#[derive(Clone, Copy)]
pub struct Copy {
    pub from: Value,
    pub to: Value,
    pub frequency: f32,
    /// The parameter never has another value, so the two may overlap.
    is_equal: bool,
}

#[derive(Clone, Default)]
pub struct Web {
    pub members: Vec<Value>,
    pub copies: Vec<Copy>,
    /// Sorted, and apart.
    pub segments: Vec<Segment>,
}

/// In the order in which they should be joined.
pub fn copies(function: &Function, flow: &Flow) -> Vec<Copy> {
    let (mut all, mut sources) = (Vec::new(), FxHashMap::<Value, u32>::default());
    for (id, block) in &function.blocks {
        for (edge, &frequency) in block.edges().zip(&flow.edge_frequency[id]) {
            let pairs = edge
                .arguments
                .iter()
                .zip(&function.blocks[edge.target].parameters);
            for (from, &to) in pairs
                .filter_map(|(from, to)| Some((from.value()?, to)))
                .filter(|it| it.0 != *it.1)
            {
                *sources.entry(to).or_default() += 1;
                all.push(Copy {
                    from,
                    to,
                    frequency: frequency as f32,
                    is_equal: false,
                });
            }
        }
    }
    all.iter_mut()
        .for_each(|it| it.is_equal = sources[&it.to] == 1);
    all.sort_by(|a, b| {
        b.is_equal
            .cmp(&a.is_equal)
            .then(b.frequency.total_cmp(&a.frequency))
    });
    all
}

/// Copies between values that are not among the members are ignored.
pub fn join(members: &[Value], copies: &[Copy], lives: &Lives) -> Vec<Web> {
    let single = |&it: &Value| Web {
        members: vec![it],
        copies: Vec::new(),
        segments: lives.segments[it].clone(),
    };
    let (mut webs, mut web_of) = (
        Vec::from_iter(members.iter().map(single)),
        FxHashMap::from_iter(members.iter().copied().zip(0..)),
    );
    for copy in copies {
        let (Some(&one), Some(&other)): (Option<&usize>, _) =
            (web_of.get(&copy.from), web_of.get(&copy.to))
        else {
            continue;
        };
        let (kept, dropped) = if webs[one].members.len() < webs[other].members.len() {
            (other, one)
        } else {
            (one, other)
        };
        if kept != dropped {
            let mut segments = [&webs[kept].segments[..], &webs[dropped].segments].concat();
            segments.sort();
            if !copy.is_equal && segments.windows(2).any(|it| it[1].0 < it[0].1) {
                continue;
            }
            segments.dedup_by(|next, last| {
                let touches = next.0 <= last.1;
                last.1 = last.1.max(if touches { next.1 } else { 0 });
                touches
            });
            let dropped = std::mem::take(&mut webs[dropped]);
            web_of.extend(dropped.members.iter().map(|&it| (it, kept)));
            webs[kept].members.extend(dropped.members);
            webs[kept].copies.extend(dropped.copies);
            webs[kept].segments = segments;
        }
        webs[kept].copies.push(*copy);
    }
    webs.retain(|it| !it.members.is_empty());
    webs
}

impl Web {
    /// Without its coldest copies. `None` if it has none to lose.
    pub fn split(&self, lives: &Lives) -> Option<Vec<Self>> {
        let coldest = self
            .copies
            .iter()
            .map(|it| it.frequency)
            .min_by(f32::total_cmp)?;
        let mut kept = Vec::from_iter(
            self.copies
                .iter()
                .copied()
                .filter(|it| it.frequency > 1.5 * coldest),
        );
        kept.sort_by_key(|it| !it.is_equal);
        Some(join(&self.members, &kept, lives))
    }
}
