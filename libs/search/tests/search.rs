//! The search on a made-up compiler, in which a few edits help, some harm and some crash.

use takt_recipe::serving::{Function, Outline};
use takt_recipe::{Calls, Figures, Goal, Method, Unroll};
use takt_search::{Genes, Member, Objective, Outcome, Parameters, Search, Space};

fn outcome(wcet: u64, size: u64) -> Outcome {
    Outcome {
        figures: Figures {
            wcet: Some(wcet),
            size,
        },
        misses_deadline: false,
    }
}

fn compile(genes: &Genes) -> Option<Outcome> {
    let (mut wcet, mut size) = (1000, 200);
    for settings in genes.values() {
        for pass in &settings.skip {
            match pass.as_str() {
                "gvn" => return None,
                "licm" | "machine-sink" => wcet -= 30,
                _ => wcet += 10,
            }
        }
        if settings.loops.iter().any(|it| it.unroll == Unroll::By(8)) {
            (wcet, size) = (wcet - 100, size + 100);
        }
        wcet -= 20 * u64::from(settings.phases.last().is_some_and(|it| it == "sink"));
        wcet -= 50 * u64::from(settings.calls == Some(Calls::Inline));
    }
    Some(outcome(wcet, size))
}

fn objective(goal: Goal, flash_limit: Option<u64>) -> Objective {
    Objective {
        goal,
        baseline: outcome(1000, 200),
        own_bytes: 200,
        flash_limit,
    }
}

fn search(method: Method, seed: u32, objective: Objective) -> Member {
    let function = |symbol: &str| Function {
        symbol: symbol.to_owned(),
        loops: vec![1],
        is_free: true,
        ..Function::default()
    };
    let outline = Outline {
        functions: vec![function("f"), function("g")],
        ..Outline::default()
    };
    let start = Member {
        genes: Genes::new(),
        outcome: objective.baseline,
    };
    let parameters = Parameters {
        method,
        seed,
        population: 8,
    };
    let mut search = Search::new(Space { outline }, objective, parameters, start);
    for _ in 0..1500 {
        let genes = search.propose();
        search.record(compile(&genes));
    }
    search.best().clone()
}

#[test]
fn it_finds_the_optimum_that_random_search_misses() {
    let best = search(Method::Genetic, 1, objective(Goal::Wcet, None));
    assert_eq!(best.outcome, outcome(590, 400));
    assert_eq!(best.genes["f"].calls, None);
    let guessed = search(Method::Random, 1, objective(Goal::Wcet, None));
    assert!(guessed.outcome.figures.wcet > Some(650));
}

#[test]
fn it_keeps_to_a_flash_limit() {
    let best = search(Method::Genetic, 2, objective(Goal::Wcet, Some(300)));
    assert_eq!(best.outcome, outcome(690, 300));
}

#[test]
fn a_balanced_result_is_worse_in_neither_figure() {
    let balanced = objective(Goal::Balanced, None);
    assert!(balanced.prefers(outcome(1000, 200), outcome(100, 202)));
    assert!(balanced.prefers(outcome(800, 200), outcome(1000, 180)));
}

#[test]
fn a_limit_under_the_baseline_allows_a_slower_result() {
    let limited = objective(Goal::Wcet, Some(190));
    assert!(limited.prefers(outcome(2000, 190), outcome(1000, 200)));
}
