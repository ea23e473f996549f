//! Proves constant time where there are several paths, from the best case and the worst.

use takt_timing::report::Subject;

use crate::{Assumption, Failure, Proof};

/// In instructions that are evaluated.
const QUICK: u64 = 300_000;

/// Gives `proof` its cycles. If the best case is the worst, branches on input do no harm.
pub fn count(proof: &mut Proof, elf_bytes: &[u8], address: u64) {
    let is_public = |it: &Assumption| matches!(it, Assumption::Public { .. });
    if proof.holds() && proof.assumptions.iter().any(is_public) {
        return;
    }
    // Only a proof that rests on the cycles is worth a long search for them.
    let efforts = [Some(QUICK), None];
    for effort in efforts.into_iter().take(if proof.holds() { 1 } else { 2 }) {
        let options = takt_timing::Options {
            function: Some(format!("{address:#x}")),
            effort,
            ..Default::default()
        };
        let subject = takt_timing::analyse(elf_bytes, &options).map(|report| report.subject);
        if let Ok(Subject::Function(function)) = subject {
            proof.cycles = function.bcet_cycles.zip(function.wcet_cycles);
        }
        if proof.cycles.is_some_and(|(best, worst)| best == worst) {
            break;
        }
    }
    if proof.cycles.is_some_and(|(best, worst)| best == worst) {
        proof.failures.retain(|(_, it)| *it != Failure::Branch);
    }
}
