//! List scheduling, cycle by cycle, with the tallest operations first.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use takt_vliw_machine::ClusterId;

use super::placer::Placer;

/// `choose` is asked for the cluster of each ready operation in each cycle, and may let it wait. Returns the order in which
/// they were placed.
pub fn schedule(
    placer: &mut Placer,
    mut choose: impl FnMut(&Placer, usize, i32) -> Option<ClusterId>,
) -> Vec<usize> {
    /// How far past the oldest unplaced operation it looks. Further ones would only hold registers.
    const WINDOW: usize = 256;
    let (nodes, last) = (&placer.region.nodes, placer.region.last());
    let mut waiting = Vec::from_iter(nodes.iter().map(|it| it.predecessors.len()));
    let (mut is_placed, mut order, mut ready) =
        (vec![false; nodes.len()], Vec::new(), BTreeSet::new());
    let (mut oldest, mut admitted, mut cycle) = (0, 0, 0);
    let key = |node: usize| (Reverse(nodes[node].height), node);
    while oldest < last {
        let horizon = last.min(oldest + WINDOW);
        ready.extend((admitted..horizon).filter(|&it| waiting[it] == 0).map(key));
        admitted = horizon;
        let (mut tried, mut issued) = (None, 0);
        while let Some(&next) = ready
            .range((
                tried.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded),
                std::ops::Bound::Unbounded,
            ))
            .next()
            && issued < placer.fabric.totals.issue
        {
            let node = tried.insert(next).1;
            let has_register =
                |&site: &ClusterId| node == oldest || !placer.would_overflow(node, site);
            let Some(site) = choose(placer, node, cycle).filter(has_register) else {
                continue;
            };
            if placer.earliest(node, site) > cycle {
                // Otherwise less urgent operations could take every slot that the transfers need.
                placer.send_operands(node, site, cycle);
                continue;
            }
            issued += u32::from(placer.place(node, site) == cycle);
            ready.remove(&next);
            order.push(node);
            is_placed[node] = true;
            for &(successor, _) in &nodes[node].successors {
                waiting[successor] -= 1;
                if waiting[successor] == 0 && successor < admitted {
                    ready.insert(key(successor));
                }
            }
        }
        oldest += is_placed[oldest..].iter().take_while(|&&it| it).count();
        cycle += 1;
    }
    let site = nodes[last]
        .able
        .iter()
        .min_by_key(|&it| placer.earliest(last, it))
        .expect("some cluster has the unit");
    placer.place(last, site);
    order.push(last);
    order
}
