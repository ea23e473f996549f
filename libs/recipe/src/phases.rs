//! The passes of LLVM that a recipe may add or leave out. None is experimental: the search does not
//! run the program, so it would not notice wrong code.

/// Each name, and what it stands for in `opt -passes`.
#[rustfmt::skip]
pub const EXTRA: &[(&str, &str)] = &[
    ("simplify", "function-simplification<O3>"),
    ("simplify-small", "function-simplification<Oz>"),
    ("instcombine", "instcombine<no-verify-fixpoint>"),
    ("aggressive-instcombine", "aggressive-instcombine"),
    ("instsimplify", "instsimplify"),
    ("sroa", "sroa<modify-cfg>"),
    ("early-cse", "early-cse<memssa>"),
    ("gvn", "gvn"),
    ("gvn-no-pre", "gvn<no-pre;no-load-pre>"),
    ("sccp", "sccp"),
    ("correlated-propagation", "correlated-propagation"),
    ("constraint-elimination", "constraint-elimination"),
    ("reassociate", "reassociate"),
    ("nary-reassociate", "nary-reassociate"),
    ("slsr", "slsr"),
    ("separate-offsets", "separate-const-offset-from-gep"),
    ("bdce", "bdce"),
    ("adce", "adce"),
    ("dse", "dse"),
    ("sink", "sink"),
    ("merge-stores", "mldst-motion<split-footer-bb>"),
    ("speculate", "speculative-execution"),
    ("simplifycfg", "simplifycfg"),
    ("hoist-common", "simplifycfg<hoist-common-insts;no-speculate-blocks>"),
    ("sink-common", "simplifycfg<sink-common-insts;no-speculate-blocks>"),
    ("merge-conditions", "simplifycfg<bonus-inst-threshold=4>"),
    ("switch-to-table", "simplifycfg<switch-to-lookup;switch-to-arithmetic;forward-switch-cond>"),
    ("lower-switch", "lower-switch"),
    ("jump-threading", "jump-threading"),
    ("merge-returns", "mergereturn"),
    ("tailcallelim", "tailcallelim"),
    ("licm", "loop-mssa(licm<allowspeculation>)"),
    ("loop-rotate", "loop(loop-rotate<header-duplication>)"),
    ("indvars", "loop(indvars)"),
    ("loop-reduce", "loop(loop-reduce)"),
    ("loop-load-elim", "loop-load-elim"),
    ("unswitch", "loop-mssa(simple-loop-unswitch<nontrivial>)"),
    ("unroll", "loop-unroll<O3;peeling;upperbound>"),
];

/// The optional passes of the ordinary pipeline, and then of the back end, by LLVM's names.
#[rustfmt::skip]
pub const SKIPPABLE: &[&str] = &[
    "instcombine", "aggressive-instcombine", "simplifycfg", "early-cse", "gvn", "jump-threading",
    "correlated-propagation", "reassociate", "constraint-elimination", "tailcallelim", "licm", "loop-rotate",
    "simple-loop-unswitch", "loop-idiom", "indvars", "loop-unroll-full", "loop-unroll", "mldst-motion", "memcpyopt",
    "bdce", "loop-load-elim", "div-rem-pairs",
    "codegenprepare", "loop-reduce", "early-tailduplication", "early-machinelicm", "machine-cse", "machine-sink",
    "peephole-opt", "machine-scheduler", "machine-cp", "machinelicm", "branch-folder", "tailduplication",
    "block-placement",
];

pub fn pipeline_of(name: &str) -> Option<&'static str> {
    EXTRA.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn is_in_back_end(pass: &str) -> bool {
    let mut late = SKIPPABLE.iter().skip_while(|&&it| it != "codegenprepare");
    late.any(|&it| it == pass)
}
