//! Who calls each function, and which can be running twice at once.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::definitions;
use crate::bridge::ir::{Function, Module, Value};

/// All calls of a function, unless its address is used in any other way.
pub fn known_calls(function: Function<'_>) -> Option<Vec<Value<'_>>> {
    let calls = function.value().users();
    let is_plain_call = |call: &Value| {
        call.callee() == Some(function)
            && call.called_type() == function.ty()
            && !call.arguments().contains(&function.value())
    };
    calls.iter().all(is_plain_call).then_some(calls)
}

pub fn recursive(module: Module<'_>) -> HashSet<Function<'_>> {
    let mut graph = DiGraph::<Option<Function>, ()>::new();
    let any_pointer = graph.add_node(None);
    let nodes: HashMap<_, _> = definitions(module)
        .map(|it| (it, graph.add_node(Some(it))))
        .collect();
    for (&function, &node) in &nodes {
        if known_calls(function).is_none() {
            graph.add_edge(any_pointer, node, ());
        }
        for called in function
            .instructions()
            .into_iter()
            .filter_map(Value::called)
        {
            let callee = called
                .as_function()
                .map_or(Some(&any_pointer), |it| nodes.get(&it));
            graph.extend_with_edges(callee.map(|&callee| (node, callee)));
        }
    }
    let mut cycles = kosaraju_scc(&graph);
    cycles.retain(|members| members.len() > 1 || graph.contains_edge(members[0], members[0]));
    cycles
        .into_iter()
        .flatten()
        .filter_map(|node| graph[node])
        .collect()
}
