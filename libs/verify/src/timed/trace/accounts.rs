//! What each instruction of a gap is for: a thread's work, a switch between threads, or padding.

use takt_avr::{ImmediateOp, Instruction, Target};
use takt_record::timed::Mark;

use super::walk::Visit;
use super::{Activity, Piece};
use crate::timed::access_of;

pub fn pieces(visits: &[Visit], has_threads: bool) -> Vec<Piece> {
    let switch_of = |visit: &Visit| {
        let mut marks = visit.node.marks();
        marks.find(|it| matches!(it, Mark::Resume | Mark::Suspend))
    };
    let (mut pieces, mut before) = (Vec::new(), None);
    for turn in visits.split_inclusive(|it| switch_of(it).is_some()) {
        let after = turn.last().and_then(switch_of);
        let owner = match (before, after) {
            (Some(Mark::Resume), Some(Mark::Suspend)) => Activity::Secondary,
            (Some(Mark::Suspend), _) | (_, Some(Mark::Resume)) => Activity::Primary,
            _ if has_threads => Activity::Either,
            _ => Activity::Primary,
        };
        // A tree of skips finds the primary's place.
        let is_in_tree =
            |it: &&Visit| it.is_decided || matches!(it.node.action, Instruction::Jump(_));
        let tree = match before {
            Some(Mark::Suspend) => turn.iter().take_while(is_in_tree).count(),
            _ => 0,
        };
        pieces.extend(turn.iter().enumerate().map(|(index, visit)| {
            let node = visit.node;
            let counts = |it: &Visit| it.node.has(Mark::Follow) || it.node.charge.is_some();
            let keeps_time =
                counts(visit) || visit.is_decided && turn[..index].last().is_none_or(counts);
            let activity = if access_of(node).is_some() {
                Activity::Primary
            } else if visit.is_passing || is_padding(turn, index) {
                Activity::Idle
            } else if index < tree
                || switch_of(visit).is_some()
                || node.charge.is_some()
                || owner == Activity::Secondary && keeps_time
            {
                Activity::Switch
            } else {
                owner
            };
            Piece {
                address: node.address,
                cycles: visit.cycles,
                activity,
            }
        }));
        before = after;
    }
    pieces.retain(|it| it.cycles > 0);
    pieces
}

/// It does nothing, or is a part of a delay loop: the loads of its counter, the count or the branch.
fn is_padding(visits: &[Visit], index: usize) -> bool {
    let delay_at = |index: usize| {
        let countdown = visits.get(index)?.node.countdown.as_ref();
        countdown.filter(|it| it.is_delay)
    };
    let is_in_loop = |back: usize| {
        let delay = index.checked_sub(back).and_then(delay_at);
        delay.is_some_and(|it| back <= it.counter.len())
    };
    match visits[index].node.action {
        Instruction::Nop | Instruction::Jump(Target::Relative(0)) => true,
        Instruction::Immediate {
            op: ImmediateOp::Ldi,
            d,
            ..
        } => (1..=4)
            .filter_map(|ahead| delay_at(index + ahead))
            .any(|it| it.counter.contains(&d)),
        _ => (0..=4).any(is_in_loop),
    }
}
