//! Unified assign and schedule, after Özer, Banerjia and Conte, with their completion-weighted priority of clusters.

use std::cmp::Reverse;

use smallvec::SmallVec;
use takt_vliw_machine::ClusterId;

use super::list;
use super::placer::Placer;

/// An operation goes to the first cluster that can issue it in this cycle, with the copies that it needs in earlier ones.
/// The cluster that makes its latest operand is tried first.
pub fn schedule(placer: &mut Placer) -> Vec<usize> {
    list::schedule(placer, |placer, index, cycle| {
        let node = &placer.region.nodes[index];
        let completion = |cluster: ClusterId| {
            let own = node
                .reads
                .iter()
                .filter(|&&item| match placer.region.maker(item) {
                    Some(maker) => placer.schedule.nodes[maker].site == cluster,
                    None => placer.homes(item).contains(cluster),
                });
            own.map(|&it| placer.arrival(it, cluster)).max()
        };
        let mut clusters = SmallVec::<[_; 16]>::from_iter(node.able.iter());
        clusters.sort_by_key(|&it| Reverse(completion(it)));
        // Where moves take issue slots, earlier cycles may have none left. The copy then starts now.
        clusters
            .into_iter()
            .min_by_key(|&it| placer.earliest(index, it).max(cycle))
    })
}
