//! Keeps branches on input where padding their shorter arms is cheaper than running all arms.
//!
//! A *region* is a stretch of blocks with one entry, whose edges all lead to one block or out of
//! the loop around it. It may hold whole [`loops`], call routines whose time is known, and
//! make [`calls`] of functions that can be padded themselves.
//!
//! Each gets a *gate* before it and a *hub* after it. To
//! linearisation its branches then pass for public, and its results for input. The gate goes
//! straight to the hub while the region is disabled, so nothing inside needs a guard. The back end
//! makes all ways from gate to hub equally long.

mod branches;
pub mod calls;
mod choice;
mod costs;
mod loops;
pub mod pins;
pub mod selects;

use std::collections::HashSet;

use super::bounds::Bounds;
use super::cfg::funnel;
use super::effects::Effect;
use super::linearise::Guards;
use super::normal_form::Body;
use super::secrecy::Secrecy;
use super::ssa::{Variables, uses};
use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};
use crate::facts;
use crate::machine::regions::Note;
use crate::machine::{PADDED, WHOLE};
use crate::target::Target;
pub use branches::{split_conditions, thread_repeated_tests};
use loops::KeptLoop;
pub use loops::separate_exits;

pub struct Region<'m> {
    gate: Block<'m>,
    /// The entry comes first.
    members: Vec<Block<'m>>,
    hub: Block<'m>,
    loops: Vec<KeptLoop<'m>>,
}

/// Whether the time of a function and its callees is one number, which analysis can find. Only then
/// can padding be proved.
pub fn is_possible(promised: Function, target: &Target) -> bool {
    if target.padded_device().is_none() {
        return false;
    }
    let (mut seen, mut pending) = (HashSet::from([promised]), vec![promised]);
    while let Some(function) = pending.pop() {
        if facts::recursion_bound(function).is_some() {
            return false;
        }
        for instruction in function.instructions() {
            match Effect::of(instruction) {
                Ok(Effect::Call(callee)) if callee == function => return false,
                Ok(Effect::Call(callee)) => pending.extend(seen.insert(callee).then_some(callee)),
                Ok(Effect::Unconditional(_)) | Err(_) => return false,
                _ if facts::public_operand(instruction).is_some() => return false,
                _ => {}
            }
        }
    }
    true
}

/// Whether all branches on input are likely to be padded, so that no two arms both run.
pub fn is_complete<'m>(body: &Body<'m>, secrecy: &Secrecy<'m>, target: &Target<'m>) -> bool {
    let shape = &body.shape;
    let mut guarded = shape
        .order()
        .iter()
        .filter(|&&it| secrecy.routes.is_guarded(it));
    guarded.all(|&node| {
        let block = body.blocks[node];
        let mut work = block
            .instructions()
            .into_iter()
            .filter(|&it| !it.is(Opcode::Phi) && it != block.terminator());
        shape.entered_from(node).is_none() && work.all(|it| costs::of(it, target).is_some())
    })
}

/// The rough cycles of a function as one region, if it can be that. Every loop must have its bound.
pub fn cycles_as_whole<'m>(
    body: &Body<'m>,
    secrecy: &Secrecy<'m>,
    bounds: &Bounds<'m>,
    target: &Target<'m>,
) -> Option<u32> {
    let steering = choice::steering(body, secrecy);
    let whole = choice::regions(body, secrecy, bounds, &steering, true, target).pop();
    whole.map(|it| it.cycles)
}

impl<'m> Region<'m> {
    pub fn members(&self) -> &[Block<'m>] {
        &self.members
    }
}

/// Chooses the regions and gives them their form. Every loop must have its bound.
pub fn isolate<'m>(
    body: &Body<'m>,
    secrecy: &Secrecy<'m>,
    bounds: &Bounds<'m>,
    target: &Target<'m>,
) -> Vec<Region<'m>> {
    let steering = choice::steering(body, secrecy);
    let is_whole = body.function.string_attribute(WHOLE).is_some();
    let chosen = choice::regions(body, secrecy, bounds, &steering, is_whole, target);
    let gated = Vec::from_iter(chosen.iter().map(|it| add_gate(it, &steering)));
    let complete = |((gate, mut members), chosen): (_, choice::Chosen<'m>)| Region {
        gate,
        hub: add_hub(gate, &mut members),
        members,
        loops: chosen.loops,
    };
    let regions = Vec::from_iter(gated.into_iter().zip(chosen).map(complete));
    let mut variables = Variables::new(body.function);
    for region in &regions {
        carry_results(region, &mut variables);
        body.function.set_string_attribute(PADDED, "");
    }
    variables.promote();
    regions
}

/// After linearisation, hands each region's guard to its gate.
pub fn close_gates<'m>(regions: &[Region<'m>], guards: &mut Guards<'m>) {
    for Region { gate, members, .. } in regions {
        if let Some(&guard) = guards.get(gate) {
            gate.terminator().set_operand(0, guard);
        }
        for member in members {
            guards.remove(member);
        }
    }
}

/// Tells the back end what to pad, once the function is linear. With `reports_overruns`, loops
/// have to notice when they exceed their stated bounds.
pub fn add_notes(regions: &[Region], reports_overruns: bool) {
    let mut ids = 0..;
    for region in regions {
        Note::Gate.insert(&Builder::before(region.gate.terminator()));
        Note::Hub.insert(&Builder::before(region.hub.start()));
        for (kept, id) in region.loops.iter().zip(&mut ids) {
            kept.add_countdowns(id, region.gate, reports_overruns);
        }
        region.loops.iter().for_each(KeptLoop::thread_exits);
    }
}

/// Gives the gate and the members. What steers public branches moves to the gate, since it is needed while disabled too.
fn add_gate<'m>(
    chosen: &choice::Chosen<'m>,
    steering: &HashSet<Value<'m>>,
) -> (Block<'m>, Vec<Block<'m>>) {
    let (gate, mut members) = (chosen.blocks[0], chosen.blocks.clone());
    members[0] = gate.split_at(match chosen.has_whole_entry {
        true => gate.start(),
        false => gate.terminator(),
    });
    // What is computed in a loop steers nothing outside it.
    let repeated: HashSet<_> = chosen.loops.iter().flat_map(|it| &it.blocks).collect();
    let once = members.iter().filter(|block| !repeated.contains(block));
    let instructions = once.flat_map(|block| block.instructions());
    for instruction in instructions.filter(|it| steering.contains(it)) {
        instruction.move_before(gate.terminator());
        instruction.drop_assumptions();
    }
    (gate, members)
}

fn add_hub<'m>(gate: Block<'m>, members: &mut Vec<Block<'m>>) -> Block<'m> {
    let inside: HashSet<Block> = members.iter().copied().collect();
    let edges = members
        .iter()
        .flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
    let leaving: indexmap::IndexSet<_> = edges.filter(|(_, to)| !inside.contains(to)).collect();
    // With a block of its own on each edge, no branch has to compute where the hub goes on to.
    let mut edges = Vec::new();
    for (from, to) in leaving {
        let own = funnel(&[(from, to)]);
        members.push(own);
        edges.push((own, to));
    }
    let hub = funnel(&edges);
    for phi in hub.phis() {
        phi.add_incoming(phi.ty().zero(), gate);
    }
    let jump = gate.terminator();
    let builder = Builder::before(jump);
    builder.branch(builder.module().boolean(true), members[0], hub);
    jump.erase();
    for block in members.iter().chain([&gate]) {
        block.terminator().set_flag_metadata(PADDED);
    }
    hub
}

/// Makes the values that are used beyond the hub pass through its phis.
fn carry_results<'m>(Region { gate, members, .. }: &Region<'m>, variables: &mut Variables<'m>) {
    let inside: HashSet<Block> = members.iter().copied().collect();
    let escapes = |&value: &Value<'m>| {
        let mut places = value.users().into_iter().flat_map(|user| uses(user, value));
        places.any(|(_, place)| !inside.contains(&place.block()))
    };
    let instructions = members.iter().flat_map(|block| block.instructions());
    for value in Vec::from_iter(instructions.filter(escapes)) {
        let slot = variables.demote(value);
        Builder::before(gate.terminator()).store(value.ty().zero(), slot);
    }
}
