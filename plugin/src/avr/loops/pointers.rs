//! Pointers that step with their loop.
//!
//! Where the accesses stop for good once a guard fails, the pointer itself is sent to the sink, and
//! again in each later iteration. That takes neither a second pointer nor a copy.

use indexmap::IndexMap;
use takt_flow::LoopId;

use super::{Frame, Nest, Recurrence, advance};
use crate::avr::sink::Redirection;
use crate::bridge::ir::{Builder, Value};
use crate::machine::opaque;

/// Each takes two registers for the whole loop.
const MOST_POINTERS: usize = 4;

/// `ldd` and `std` reach this far.
const WIDEST_GROUP: u64 = 60;

/// An operand that is an address, or that is chosen as one unless the access is disabled.
#[derive(Clone, Copy)]
struct Use<'m> {
    user: Value<'m>,
    operand: usize,
    /// From the address of the stream's first use.
    offset: i64,
}

/// Addresses that move in step, close to each other.
pub struct Stream<'a, 'm> {
    frame: &'a Frame<'m>,
    first: Value<'m>,
    step: i64,
    uses: Vec<Use<'m>>,
    /// Whether all uses are in one block, which runs once in each iteration.
    is_straight: bool,
    /// The first use, if the pointer may stay at the sink once that has sent it there.
    parked_by: Option<Redirection<'m>>,
}

/// Each address is given as a user and the index of an operand.
pub fn plan<'a, 'm>(
    nest: &'a Nest<'m>,
    addresses: impl Iterator<Item = (Value<'m>, usize)>,
) -> Vec<Stream<'a, 'm>> {
    let mut groups = IndexMap::<LoopId, Vec<(Recurrence, Vec<Use>)>>::new();
    for (user, operand) in addresses {
        let Some(found) = nest.recurrence(user.operand(operand), user) else {
            continue;
        };
        let known = groups.entry(found.frame.id).or_default();
        let near = known.iter().enumerate().find_map(|(index, (other, _))| {
            let offset = found.whole.distance_from(other.whole)?;
            (offset.unsigned_abs() <= WIDEST_GROUP).then_some((index, offset))
        });
        match near {
            Some((index, offset)) => known[index].1.push(Use {
                user,
                operand,
                offset,
            }),
            None if known.len() < MOST_POINTERS => known.push((
                found,
                vec![Use {
                    user,
                    operand,
                    offset: 0,
                }],
            )),
            None => {}
        }
    }
    let groups = groups.into_values().flatten();
    groups
        .filter_map(|(address, uses)| Stream::new(nest, address, uses))
        .collect()
}

impl<'a, 'm> Stream<'a, 'm> {
    fn new(nest: &Nest<'m>, address: Recurrence<'a, 'm>, uses: Vec<Use<'m>>) -> Option<Self> {
        let (frame, leader) = (address.frame, uses[0].user);
        let is_straight = uses.iter().all(|it| it.user.block() == leader.block())
            && nest.loops.innermost(nest.blocks.node(leader.block())) == Some(frame.id)
            && frame
                .latches
                .iter()
                .all(|latch| nest.analyses.dominates(leader, latch.terminator()));
        let parked_by = Redirection::of(leader).filter(|&Redirection { guard, .. }| {
            let needs_guard = |it: &Use<'m>| {
                Redirection::of(it.user).is_some_and(|it| it.guard.premises().contains(&guard))
            };
            is_straight && uses.iter().all(needs_guard) && nest.fails_for_good(frame, guard)
        });
        Some(Stream {
            frame,
            first: address.first()?,
            step: address.step,
            uses,
            is_straight,
            parked_by,
        })
    }

    /// A pointer steps down before its accesses and up after them, as the addressing modes do.
    /// It `hides` from LLVM's strength reduction if that is yet to run.
    pub fn build(self, hides: bool) {
        let Stream {
            frame,
            first,
            step,
            ref uses,
            is_straight,
            parked_by,
        } = self;
        let lowest = uses
            .iter()
            .map(|it| it.offset)
            .min()
            .filter(|_| parked_by.is_none())
            .unwrap_or(0);
        let early = if is_straight && step > 0 { 0 } else { step };
        frame.carry(advance(&frame.before(), first, lowest - early), |pointer| {
            let builder = Builder::before(if is_straight {
                uses[0].user
            } else {
                frame.header.start()
            });
            let pointer = match parked_by {
                Some(Redirection { guard, sink, .. }) => {
                    guard.choose(&builder, pointer, advance(&builder, sink, -early))
                }
                // LLVM would choose pointers of its own, at offsets that `ldd` cannot take.
                None if hides => opaque::barrier(&builder, pointer),
                None => pointer,
            };
            let pointer = advance(&builder, pointer, early);
            for it in uses {
                it.user.set_operand(
                    it.operand,
                    advance(&Builder::before(it.user), pointer, it.offset - lowest),
                );
            }
            if parked_by.is_some() {
                uses[0].user.replace_uses_with(pointer);
            }
            advance(&Builder::before(self.end(pointer)), pointer, step - early)
        });
    }

    /// The instruction after the last that needs `pointer`, in the block that makes it.
    fn end(&self, pointer: Value<'m>) -> Value<'m> {
        let module = pointer.block().function().module();
        let base = |access: Value<'m>| {
            Some(
                module
                    .base_and_offset(access.operand(access.address_operand()?))
                    .0,
            )
        };
        let rest = std::iter::successors(Some(pointer), |it| it.next());
        let users = rest.filter(|&it| {
            base(it) == Some(pointer) || self.uses.iter().any(|other| other.user == it)
        });
        users
            .last()
            .unwrap_or(pointer)
            .next()
            .expect("a use is no terminator")
    }
}
