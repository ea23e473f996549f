//! Proves on entry that a loop's iterations are independent, so that helpers can write in place.
//!
//! Such writes cannot be undone, so no iteration up to a helper's own may fault. The plugin sees to it that
//! only the stripes can, and the helper touches each of their pages first.

use takt_region::{Hull, MOST_STRIPES, Region, Stripe};

use crate::cpu;
use crate::os::{self, PAGE};

pub struct Stripes {
    all: [Stripe; MOST_STRIPES],
    count: usize,
}

/// What the stripe touches in the iterations `from..to`, unless that leaves the address space.
fn sweep(stripe: &Stripe, from: u64, to: u64) -> Option<Hull> {
    let at = |iteration: u64| {
        let distance = stripe.step.checked_mul(iteration.try_into().ok()?)?;
        let Hull { low, high } = stripe.first;
        Some(Hull {
            low: low.checked_add_signed(distance)?,
            high: high.checked_add_signed(distance)?,
        })
    };
    Some(at(from)?.join(at(to - 1)?))
}

fn width(hull: Hull) -> u64 {
    hull.high.wrapping_sub(hull.low)
}

impl Stripes {
    /// Says whether the next `count` iterations are independent.
    ///
    /// # Safety
    /// `values` are the region's.
    pub unsafe fn find(&mut self, region: &Region, values: *const u64, count: u64) -> bool {
        let Some(find) = region.find_stripes else {
            return false;
        };
        self.count = region.stripes as usize;
        unsafe { find(values, self.all.as_mut_ptr()) };
        are_independent(&self.all[..self.count], count)
    }

    /// Faults if any of the iterations `from..to` would.
    ///
    /// # Safety
    /// A fault is caught, and those before `from` have been probed.
    pub unsafe fn probe(&self, from: u64, to: u64) {
        for stripe in self.all[..self.count]
            .iter()
            .filter(|it| it.step != 0 || from == 0)
        {
            for address in os::pages(sweep(stripe, from, to).unwrap_or(Hull::EMPTY)) {
                match stripe.is_written {
                    0 => _ = unsafe { (address as *const u8).read_volatile() },
                    _ => unsafe { cpu::probe_write(address) },
                }
            }
        }
    }
}

fn are_independent(stripes: &[Stripe], count: u64) -> bool {
    /// A wider one is a bound that says nothing, or would take too long to probe.
    const WIDEST: u64 = 1 << 30;
    let whole = |stripe| sweep(stripe, 0, count).unwrap_or(Hull::EMPTY);
    // Probing must not make the system back pages that the loop leaves alone.
    let is_dense = |it: &Stripe| it.step.unsigned_abs() <= PAGE + width(it.first);
    let is_sane =
        |it| width(Stripe::clone(it).first) <= WIDEST && whole(it) != Hull::EMPTY && is_dense(it);
    let are_apart = |one, other| {
        let (&Stripe { first, step, .. }, other): (&Stripe, &Stripe) = (one, other);
        !whole(one).overlaps(whole(other))
            || step == other.step && width(first.join(other.first)) <= step.unsigned_abs()
    };
    let mut written = stripes.iter().filter(|it| it.is_written != 0);
    stripes.iter().all(is_sane)
        && written.all(|one| stripes.iter().all(|other| are_apart(one, other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independence_is_never_claimed_wrongly() {
        let (mut random, mut proved) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let stripes = [1, 0, random.u64(0..2)].map(|is_written| {
                let low = random.u64(1000..1100);
                let first = Hull {
                    low,
                    high: low + random.u64(1..5),
                };
                Stripe {
                    first,
                    step: [-8, 0, 4, 8][random.usize(..4)],
                    is_written,
                }
            });
            let count = random.u64(2..6);
            if !are_independent(&stripes, count) {
                continue;
            }
            proved += 1;
            let touches = stripes
                .iter()
                .flat_map(|it| (0..count).map(move |at| (it, at)));
            for (one, at) in touches.clone().filter(|it| it.0.is_written != 0) {
                for (other, other_at) in touches.clone().filter(|it| it.1 != at) {
                    let bytes = |stripe, at| sweep(stripe, at, at + 1).unwrap();
                    assert!(
                        !bytes(one, at).overlaps(bytes(other, other_at)),
                        "{stripes:?}"
                    );
                }
            }
        }
        assert!(proved > 1000);
    }
}
