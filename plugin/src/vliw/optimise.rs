//! Which of LLVM's passes run, and how far they inline and unroll.
//!
//! Nothing is vectorised, peeled or unrolled in part, since the back end unrolls and pipelines for
//! its machine. Loops do not become calls, and sums are not rearranged into chains.

use super::{alternation, definitions, start};
use crate::bridge::analysis::Analyses;
use crate::bridge::command_line::set_llvm_option;
use crate::bridge::ir::{Block, Module};

/// A function of this many instructions is inlined everywhere. One with a single call always is.
const INLINED_SIZE: u32 = 80;
/// The same for a function that is called in a loop, or declared `inline`.
const INLINED_SIZE_IN_LOOPS: u32 = 600;
/// A loop is unrolled in full if it runs at most this often...
const UNROLLED_TRIPS: u32 = 64;
/// ...and that leaves at most this many instructions.
const UNROLLED_SIZE: u32 = 500;
/// The most instructions that are copied to move a loop's test to its end.
const ROTATED_SIZE: u32 = 64;
/// LLVM's inliner counts this much for an instruction.
const INSTRUCTION_COST: u32 = 5;

const COMBINE: &str = "instcombine<no-verify-fixpoint>";
const SIMPLIFY: &str = "simplifycfg<switch-range-to-icmp>";

/// Runs while the library's functions are declarations, whose meaning LLVM knows.
pub fn calls_of_library(module: Module) {
    for function in definitions(module) {
        function.remove_attribute("optnone");
    }
    module.run_passes(&format!(
        "inferattrs,function(lower-invoke,lower-atomic,lower-expect,simplifycfg,sroa,scalarizer<load-store>,early-cse,{COMBINE})"
    ));
}

pub fn whole_program(module: Module) {
    for (option, value) in [
        ("inline-threshold", INLINED_SIZE * INSTRUCTION_COST),
        (
            "inlinehint-threshold",
            INLINED_SIZE_IN_LOOPS * INSTRUCTION_COST,
        ),
        ("unroll-full-max-count", UNROLLED_TRIPS),
        ("unroll-threshold", UNROLLED_SIZE),
        ("unroll-allow-peeling", 0),
        ("rotation-max-header-size", ROTATED_SIZE),
    ] {
        set_llvm_option(option, &value.to_string());
    }
    module.run_passes(&format!(
        "internalize<preserve-gv={}>,globaldce,always-inline,ipsccp,called-value-propagation,globalopt,\
         function(mem2reg,{SIMPLIFY})",
        start::ENTRY
    ));
    hint_calls_in_loops(module);
    let simplify = simplify_function();
    let forget_aliases = "recompute-globalsaa,require<globals-aa>,function(invalidate<aa>)";
    module.run_passes(&format!(
        "{forget_aliases},cgscc(devirt<4>(inline,function-attrs,argpromotion,function({simplify}),function-attrs)),\
         deadargelim,ipsccp,rpo-function-attrs,globalopt,globaldce,function(loop-simplify,lcssa)"
    ));
    definitions(module).for_each(alternation::unroll);
    module.run_passes(&format!(
        "{forget_aliases},function(lower-constant-intrinsics,{simplify},scalarizer<load-store>,\
         simplifycfg<switch-range-to-icmp;switch-to-lookup;forward-switch-cond;hoist-common-insts;sink-common-insts>,\
         {COMBINE},scalarizer<load-store>),globalopt,constmerge,globaldce"
    ));
}

fn simplify_function() -> String {
    format!(
        "sroa,early-cse<memssa>,jump-threading,correlated-propagation,{SIMPLIFY},{COMBINE},\
         tailcallelim,{SIMPLIFY},\
         loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,\
         simple-loop-unswitch<nontrivial>),{SIMPLIFY},{COMBINE},\
         loop(indvars,loop-deletion,loop-unroll-full),\
         sroa,mldst-motion,gvn,sccp,bdce,{COMBINE},jump-threading,correlated-propagation,adce,\
         memcpyopt,dse,loop-mssa(licm),{SIMPLIFY},{COMBINE}"
    )
}

fn hint_calls_in_loops(module: Module) {
    for function in definitions(module) {
        let analyses = Analyses::of(function);
        let blocks = function.blocks().into_iter();
        let in_loops = blocks.filter(|&block| analyses.headers_around(block).next().is_some());
        for call in in_loops.flat_map(|block| block.instructions()) {
            if let Some(callee) = call.callee().filter(|it| it.has_body()) {
                callee.add_attribute("inlinehint");
                // Copies of a call cannot overlap, so they would only take time to compile.
                if callee.has_attribute("noinline") {
                    analyses.headers_around(call.block()).for_each(keep_rolled);
                }
            }
        }
    }
}

fn keep_rolled(header: Block) {
    let branches = header.predecessors().into_iter().map(Block::terminator);
    for latch in branches.filter(|it| it.has_metadata("llvm.loop")) {
        latch.add_loop_property("llvm.loop.unroll.disable");
    }
}

/// Leaves loops with their test at the end, and no `switch`. No pass here undoes an expansion.
pub fn shape_loops(module: Module) {
    module.run_passes(
        "require<globals-aa>,function(early-cse<memssa>,simplifycfg,lower-switch,\
         loop-mssa(loop-rotate,licm),instsimplify,loop-simplify,lcssa)",
    );
}

pub fn share_among_copies(module: Module) {
    module.run_passes(
        "require<globals-aa>,function(simplifycfg,early-cse<memssa>,dse,loop-simplify,lcssa)",
    );
}

pub fn tidy(module: Module) {
    module.run_passes(&format!(
        "internalize<preserve-gv={}>,function(lower-switch,unreachableblockelim,instsimplify,adce,loop-simplify,lcssa),globaldce",
        start::ENTRY
    ));
}
