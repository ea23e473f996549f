//! The top of a program's page: its headline figures, and a table of its functions.

use maud::{Markup, html};
use takt_timing::report::seconds;

use super::Program;
use super::findings::{Findings, Function};
use crate::page::{Count, badge, bar, base_name, card, left_out, or_dash, share};

const MOST_ROWS: usize = 2000;

pub fn of(findings: &Findings, program: &Program) -> Markup {
    let functions = &findings.functions;
    let promises = Vec::from_iter(functions.iter().flat_map(|it| &it.promises));
    let stacks = functions.iter().map(|it| it.timing.as_ref()?.stack_bytes);
    let stacks: Option<Vec<u64>> = stacks.collect();
    let is_timed = findings.why_untimed.is_none();
    let has_deadlines = functions.iter().any(|it| it.deadline.is_some());
    let has_clock = program.options.clock_hz.is_some();
    let slowest = functions.iter().filter_map(Function::worst).max();
    html! {
        .cards {
            @if is_timed {
                (card("functions", Count(functions.len() as u64)))
                (card("have a bound", Count(functions.iter().filter_map(Function::worst).count() as u64)))
            }
            @if let Some(bytes) = stacks.and_then(|it| it.into_iter().max()) {
                (card("bytes in the deepest stack", Count(bytes)))
            }
            @if let Some(cycles) = findings.interrupts_off.as_ref().and_then(|it| it.cycles) {
                (card("cycles with interrupts off", Count(cycles)))
            }
            @if !promises.is_empty() {
                (card("guarantees hold", html! { (promises.iter().filter(|it| it.holds).count()) " of " (promises.len()) }))
            }
        }
        section {
            h2 { "Functions" }
            @if let Some(cause) = &findings.why_untimed {
                p.note { "There are no times, and only functions with a guarantee are listed, since " (cause) "." }
            }
            .scroll { table.wide {
                thead { tr {
                    th.text { "Function" } th.text { "Source" }
                    @if is_timed {
                        th { "Best" } th { "Worst" } th {}
                        @if has_clock { th { "Worst time" } }
                        th { "Stack" }
                        @if has_deadlines { th { "Deadline" } }
                    }
                    th {}
                } }
                @for function in functions.iter().take(MOST_ROWS) {
                    @let timing = function.timing.as_ref();
                    @let best = timing.and_then(|it| it.bcet_cycles);
                    tr {
                        td.name { (program.link(function.address)) }
                        td.text.dim { @if let Some(it) = &function.source { (base_name(&it.file)) ":" (it.line) } }
                        @if is_timed {
                            td { (or_dash(best.map(Count))) } td { (or_dash(function.worst().map(Count))) }
                            td { @if let Some(((best, worst), slowest)) = best.zip(function.worst()).zip(slowest) {
                                (bar([("blue", share(best, slowest)), ("orange", share(worst.saturating_sub(best), slowest))]))
                            } }
                            @if has_clock { td { (or_dash(timing.and_then(|it| it.wcet_seconds).map(seconds))) } }
                            td { (or_dash(timing.and_then(|it| it.stack_bytes).map(Count))) }
                            @if has_deadlines { td { (or_dash(function.deadline.map(Count))) } }
                        }
                        td.text { (badges(function)) }
                    }
                }
            } }
            (left_out(MOST_ROWS, functions.len(), "functions are listed"))
            @if is_timed {
                p.note {
                    "Times are in cycles, from entry through return, with callees. The stack is in bytes. A bar is blue up to "
                    "the best case. Assumed: " (findings.conditions.join("; ")) "."
                }
            }
        }
    }
}

pub fn badges(function: &Function) -> Markup {
    html! {
        @for promise in &function.promises {
            (badge(promise.holds, &format!("{} {}", promise.name, if promise.holds { "holds" } else { "FAILS" })))
        }
        @if let Some(timing) = &function.timing {
            @if timing.handler.is_some() { span.badge { "handler" } }
            @if timing.wcet_cycles.is_none() {
                span.badge {
                    @if timing.bounded_in_callers { "bounded only in its callers" }
                    @else if timing.returns { "no bound" }
                    @else { "never returns" }
                }
            }
        }
    }
}
