//! Finds the *private* variables: those whose every access is known, as no pointer leads to them.
//!
//! An index may be added to an array's address if the sum is used at once. The compiler folds a
//! constant part of the index into the address, which may then lie before the array.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::{Object, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};
use takt_avr::{Address, BinaryOp, Flag, ImmediateOp, Instruction, Reg};
use takt_elf::Image;

use super::immediates;
use super::listing::{Listing, is_call_saved};
use crate::target::avr::DATA_SPACE;

/// Enough for `table[letter - 'a']` with entries of four bytes.
const FURTHEST_BIAS: u64 = 512;
const POINTER_BYTES: u64 = 2;

pub struct Variables {
    /// The start and the end of each private one.
    private: BTreeMap<u64, u64>,
    /// For a load or a store, the address that an index was added to.
    indexed: FxHashMap<usize, Indexed>,
}

#[derive(Clone, Copy)]
struct Indexed {
    base: u64,
    /// Whether several bytes are accessed, as for a pointer.
    is_wide: bool,
}

impl Variables {
    /// `in_data` are the words in memory that may be addresses.
    pub fn of(image: &Image, listing: &Listing, in_data: impl Iterator<Item = u16>) -> Self {
        let in_data = BTreeSet::from_iter(in_data.map(u64::from));
        let (mut exposed, mut ends) = (BTreeSet::new(), BTreeSet::new());
        for body in listing.functions() {
            let words = immediates(body.iter().copied()).into_iter().map(u64::from);
            // Elsewhere the end of an array is only the start of what follows it.
            if body.iter().any(steps_back) {
                ends.extend(words.clone());
            }
            exposed.extend(words);
        }
        let mut indexed = FxHashMap::default();
        for at in 0..listing.instructions.len() {
            let Some((base, high)) = added_constant(listing, at) else {
                continue;
            };
            match accesses(listing, at, high) {
                Some(all) => {
                    let is_wide = all.len() > 1;
                    indexed.extend(all.into_iter().map(|it| (it, Indexed { base, is_wide })));
                }
                None => drop(exposed.insert(base)),
            }
        }
        let symbols = image.file.symbols();
        let symbols = symbols.filter(|it| it.size() > 0 && DATA_SPACE.contains(&it.address()));
        let ranges = symbols.map(|it| {
            let start = it.address() - DATA_SPACE.start;
            (start, start + it.size().min(1 << 16))
        });
        let (mut private, mut last_end) = (BTreeMap::new(), 0);
        for (start, end) in BTreeSet::from_iter(ranges) {
            // A loop over an array may start from either side of it.
            let is_array = end - start > POINTER_BYTES;
            let near = start.saturating_sub(if is_array { end - start } else { 0 })..end;
            if start < last_end {
                private.retain(|_, &mut other| other <= start);
            } else if exposed
                .range(near)
                .chain(in_data.range(start..end))
                .next()
                .is_none()
                && !(is_array && ends.contains(&end))
            {
                private.insert(start, end);
            }
            last_end = end.max(last_end);
        }
        Self { private, indexed }
    }

    pub fn is_private(&self, address: u64) -> bool {
        let before = self.private.range(..=address).next_back();
        before.is_some_and(|it| address < *it.1)
    }

    /// The private bytes that the access `at` may reach, and whether it may reach any others.
    pub fn reach(&self, at: usize, address: Address) -> (Vec<Range<u64>>, bool) {
        let direct = match address {
            Address::Direct(to) => Some(u64::from(to)),
            Address::Short(to) => Some(u64::from(to)),
            _ => None,
        };
        if let Some(to) = direct {
            let own = self.is_private(to).then_some(to..to + 1);
            return (Vec::from_iter(own), !self.is_private(to));
        }
        let Some(&Indexed { base, is_wide }) = self.indexed.get(&at) else {
            return (Vec::new(), true);
        };
        let around = self.private.range(..=base).next_back();
        let after = self.private.range(base + 1..=base + FURTHEST_BIAS);
        let all = around
            .filter(|it| base < *it.1)
            .into_iter()
            .chain(after.filter(|_| is_wide));
        let arrays = all.map(|(&start, &end)| start..end);
        let arrays = Vec::from_iter(arrays.filter(|it| it.end - it.start > POINTER_BYTES));
        let is_own = arrays.first().is_some_and(|it| it.start == base);
        (arrays, !is_own)
    }
}

fn steps_back(instruction: &Instruction) -> bool {
    match *instruction {
        Instruction::Load { address, .. } | Instruction::Store { address, .. } => {
            matches!(address, Address::PreDecrement(_))
        }
        Instruction::Sbiw { k, .. } => k > 0,
        Instruction::Binary { op, .. } => op == BinaryOp::Sbc,
        Instruction::Immediate { op, k, .. } => op == ImmediateOp::Sbci && k == 0,
        _ => false,
    }
}

/// What a `subi` and the `sbci` `at` add to a word, and the register of its high byte.
fn added_constant(listing: &Listing, at: usize) -> Option<(u64, Reg)> {
    let Instruction::Immediate {
        op: ImmediateOp::Sbci,
        d,
        k: high,
    } = listing.instructions[at]
    else {
        return None;
    };
    let mut before = listing.instructions[..at].iter().rev();
    match before.find(|it| it.effects().writes.contains(Flag::C))? {
        &Instruction::Immediate {
            op: ImmediateOp::Subi,
            k: low,
            ..
        } => Some((u16::from_le_bytes([low, high]).wrapping_neg().into(), d)),
        _ => None,
    }
}

/// The loads and stores through the address whose high byte `from` leaves in `register`. `None` if it
/// has any other use, or one that another address may have too.
fn accesses(listing: &Listing, from: usize, register: Reg) -> Option<Vec<usize>> {
    const MOST_STEPS: usize = 400;
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![(from, register, true)];
    while let Some((before, register, is_alone)) = pending.pop() {
        for &at in &listing.successors[before] {
            let is_alone = is_alone && listing.predecessors[at].len() == 1;
            if !seen.insert((at, register, is_alone)) {
                continue;
            }
            let (instruction, mut is_kept) = (listing.instructions[at], true);
            let effects = instruction.effects();
            let is_pointer =
                |it: Address| it.pointer().is_some_and(|it| it.pair().high() == register);
            let is_argument = (8..26).contains(&register.index());
            match instruction {
                _ if seen.len() > MOST_STEPS => return None,
                Instruction::Store { r, .. } if r == register => return None,
                Instruction::Store { address, .. } | Instruction::Load { address, .. }
                    if is_pointer(address) =>
                {
                    found.push(is_alone.then_some(at)?);
                    is_kept = !matches!(instruction, Instruction::Load { d, .. } if d == register);
                }
                Instruction::Movw { d, r } if r.high() == register => {
                    pending.push((at, d.high(), is_alone))
                }
                Instruction::Binary {
                    op: BinaryOp::Mov,
                    d,
                    r,
                } if r == register => pending.push((at, d, is_alone)),
                Instruction::Adiw { .. } | Instruction::Sbiw { .. } => {}
                _ if effects.reads.contains(register) => return None,
                Instruction::Call(_) | Instruction::Jump(_)
                    if is_argument && listing.indirect.contains(&at) =>
                {
                    return None;
                }
                Instruction::Call(_) if is_argument => return None,
                Instruction::Ret if register.index() >= 18 && is_argument => return None,
                Instruction::Call(_) => {
                    let callee = listing.callees.get(&at).map(|&it| listing.starts[it]);
                    is_kept = is_call_saved(register)
                        || callee.is_some_and(|it| listing.routines.contains(&it));
                }
                _ => is_kept = !effects.writes.contains(register),
            }
            pending.extend(is_kept.then_some((at, register, is_alone)));
        }
    }
    Some(found)
}
