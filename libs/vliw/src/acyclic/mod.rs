//! Cluster assignment and scheduling of a superblock.

mod bug;
mod commit;
mod components;
mod exact;
mod formula;
mod list;
mod placer;
mod refine;
mod region;
mod two_stage;
mod uas;

use fastrand::Rng;
use takt_vliw_machine::ClusterId;

use crate::Context;
use crate::fabric::ClusterSet;
use crate::homes::Homes;
use crate::ir::linear::Forms;
use crate::ir::{Block, BlockId, Function, Value};
use crate::options::Method;
use placer::Placer;
use region::{Origin, Region};

/// Leaves the schedule in the placer, and returns the order of placement.
fn run_method(placer: &mut Placer, context: &Context) -> Vec<usize> {
    match context.options.method {
        _ if context.fabric.clusters() == 1 => {
            list::schedule(placer, |_, _, _| Some(context.fabric.lead))
        }
        Method::TwoStage | Method::Exact => two_stage::schedule(placer, context.options),
        Method::Uas => uas::schedule(placer),
        Method::Bug => {
            let sites = bug::assign(placer.region, placer.fabric);
            list::schedule(placer, |_, node, _| Some(sites[node]))
        }
    }
}

/// The method's cluster for each operation of a loop's body, and a greedy choice for refinement to start from as well.
/// Every cluster can have the `replicated` values for nothing.
pub fn assign(
    function: &Function,
    body: &Block,
    replicated: impl Iterator<Item = Value>,
    forms: &Forms,
    context: &Context,
) -> [Vec<ClusterId>; 2] {
    let mut region = Region::of(function, body, &Homes::default(), forms, context.fabric);
    for value in replicated {
        region.items[region.item_of[&value.into()]].origin = Origin::Offered(ClusterSet::default());
    }
    let mut placer = Placer::new(&region, context.fabric);
    run_method(&mut placer, context);
    let own = placer.schedule.nodes.iter().map(|it| it.site).collect();
    [own, bug::assign(&region, context.fabric)].map(|it| it[..body.operations.len()].to_vec())
}

/// `work` is for refinement, and counts placements.
pub fn schedule(
    function: &mut Function,
    id: BlockId,
    homes: &mut Homes,
    forms: &Forms,
    work: usize,
    context: &Context,
) {
    let (fabric, options) = (context.fabric, context.options);
    let region = Region::of(function, &function.blocks[id], homes, forms, fabric);
    let mut placer = Placer::new(&region, fabric);
    let order = run_method(&mut placer, context);
    let mut schedule = match work {
        0 => placer.schedule,
        _ => refine::improve(
            &mut placer,
            order,
            work,
            context.may_reassign(),
            &mut Rng::with_seed(id.as_u32().into()),
        ),
    };
    if options.method == Method::Exact || options.compares_with_exact {
        let (count, length) = (function.blocks[id].operations.len(), schedule.length);
        let optimum = exact::solve(&region, fabric, &schedule);
        if options.compares_with_exact && count > 0 {
            let optimum = optimum
                .as_ref()
                .map_or("unknown".to_owned(), |it| it.length.to_string());
            function.blocks[id].note = Some(format!(
                "block: {count} operations, {length} cycles, optimum {optimum}"
            ));
        }
        schedule = optimum
            .filter(|_| options.method == Method::Exact)
            .unwrap_or(schedule);
    }
    commit::commit(function, id, homes, &region, &schedule, fabric);
}
