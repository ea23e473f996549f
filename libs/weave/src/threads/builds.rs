//! Each thread for any set of registers, made when it is first asked for.
//!
//! There are two ways to fit a set: to move the code that had all registers into it, or to have LLVM
//! compile the thread with the others reserved and move that. The second is tried if the first loses.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use takt_avr::{Locations, Pointer};

use super::sharing;
use super::yields::Yield;
use super::{Merged, Primary, Secondary};
use crate::Loader;
use crate::error::Error;
use crate::machine::registers;

/// A build that is within this of the one with all registers cannot be bettered by much.
const LOSSLESS: f64 = 0.001;
/// A primary that is late takes this much longer to build, since every way to move its work is tried.
const FAILURE_COST: usize = 2;

/// Compiles the threads anew. `None` if that cannot be done without those registers.
pub trait Compiler {
    fn primary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Primary>;
    fn secondary(&mut self, loader: &mut Loader, reserved: Locations) -> Option<Secondary>;
}

/// The builds of one thread.
pub struct Known<T> {
    /// With all registers. It is the measure of the others.
    pub full: Rc<T>,
    by_registers: FxHashMap<Locations, Option<Rc<T>>>,
    /// Of a build against the full one, as a factor on the secondary's time.
    loss: fn(&T, &T) -> f64,
}

impl<T> Known<T> {
    fn new(full: T, loss: fn(&T, &T) -> f64) -> Self {
        Self {
            full: Rc::new(full),
            by_registers: FxHashMap::default(),
            loss,
        }
    }

    pub fn loss(&self, build: &T) -> f64 {
        (self.loss)(build, &self.full)
    }

    fn is_lossless(&self, build: &T) -> bool {
        self.loss(build) < 1.0 + LOSSLESS
    }

    fn best<'a>(&self, builds: impl Iterator<Item = &'a Rc<T>>) -> Option<Rc<T>>
    where
        T: 'a,
    {
        (builds.min_by(|a, b| self.loss(a).total_cmp(&self.loss(b)))).cloned()
    }

    /// What the builds so far say of `own`. One for fewer registers will do if it loses nothing, and
    /// there is no hope where two with more have failed.
    fn recall(&self, own: Locations) -> Option<Option<Rc<T>>> {
        let all = || self.by_registers.iter();
        let within = all().filter(|it| own.contains(*it.0)).flat_map(|it| it.1);
        let failures = all().filter(|it| it.0.contains(own) && it.1.is_none());
        match (self.by_registers.get(&own), self.best(within)) {
            (Some(known), _) => Some(known.clone()),
            (_, Some(best)) if self.is_lossless(&best) => Some(Some(best)),
            (_, None) if failures.count() >= 2 => Some(None),
            _ => None,
        }
    }

    /// Keeps what was built so far from standing in for later builds.
    pub fn forget(&mut self) {
        self.by_registers.clear();
    }

    /// The least loss that is likely with `own`, to judge by the builds that had more. The worst of
    /// them may have been unlucky, and this one may be as lucky as any so far.
    pub fn least_loss(&self, own: Locations) -> f64 {
        let loss = |it: &Option<Rc<T>>| it.as_ref().map_or(f64::INFINITY, |it| self.loss(it));
        let larger = self.by_registers.iter().filter(|it| it.0.contains(own));
        let mut losses = Vec::from_iter(larger.map(|it| loss(it.1).max(1.0)));
        losses.sort_by(|a, b| b.total_cmp(a));
        let luck = self.by_registers.values().map(loss).fold(1.0, f64::min);
        (self.by_registers.get(&own)).map_or(losses.get(1).unwrap_or(&1.0) * luck, loss)
    }

    /// `make` gives the build that is fitted from the full one, or the one that is compiled anew.
    fn get(&mut self, own: Locations, mut make: impl FnMut(bool) -> Option<T>) -> Option<Rc<T>> {
        let build = self.recall(own).unwrap_or_else(|| {
            let moved = make(false).map(Rc::new);
            let is_done = moved.as_ref().is_some_and(|it| self.is_lossless(it));
            let compiled = (!is_done).then(|| make(true)).flatten().map(Rc::new);
            self.best(moved.iter().chain(&compiled))
        });
        self.by_registers.insert(own, build.clone());
        build
    }
}

pub struct Builds<'p, 'l> {
    pub loader: &'p mut Loader<'l>,
    compiler: &'p mut dyn Compiler,
    /// As LLVM makes it with all registers.
    secondary: Secondary,
    pub primaries: Known<Yield>,
    pub secondaries: Known<Merged>,
    /// The operations in all that was built, as a measure of the time spent.
    pub spent: usize,
}

/// What LLVM must leave alone for its code to fit `own`. It allocates no Y, so Z stands in for that.
fn reserved_beside(own: Locations) -> Locations {
    let pointers = Pointer::ALL.into_iter().filter(|&it| own.contains(it));
    let given = [Pointer::Z, Pointer::X, Pointer::Y];
    let given = Locations::from_iter(given.into_iter().take(pointers.count()));
    registers(2..32) - (own - registers(26..32)) - given
}

impl<'p, 'l> Builds<'p, 'l> {
    pub fn new(
        loader: &'p mut Loader<'l>,
        compiler: &'p mut dyn Compiler,
        primary: Primary,
        secondary: Secondary,
    ) -> Result<Self, Error> {
        let all = loader.machine.registers();
        let idle = |it| Yield::of(it, None);
        let idle = (loader.fit_primary(&primary, all).and_then(idle))
            .or_else(|_| idle(primary.clone()))?;
        let merged = (loader.fit_secondary(&secondary, Some(all)))
            .or_else(|_| loader.fit_secondary(&secondary, None))?;
        Ok(Self {
            loader,
            compiler,
            secondary,
            primaries: Known::new(idle, |it, full| full.share(None) / it.share(None)),
            secondaries: Known::new(merged, |it, full| it.effort.over(full.effort).worst),
            spent: 0,
        })
    }

    /// It may borrow the other registers.
    pub fn primary(&mut self, own: Locations) -> Option<Rc<Yield>> {
        let (machine, full) = (self.loader.machine, self.primaries.full.clone());
        let measure = |it| Yield::of(it, Some(&full)).ok();
        let mut make = |is_compiled: bool| {
            if !is_compiled {
                return measure(self.loader.fit_primary(&full.primary, own).ok()?);
            }
            let reserved = reserved_beside(own | sharing::vacant(machine));
            let compiled = self.compiler.primary(self.loader, reserved);
            let fitted = compiled.and_then(|it| measure(self.loader.fit_primary(&it, own).ok()?));
            // With no time to borrow even r0, it stays as it is, and the calls swap what they must.
            let control = sharing::reserved(machine);
            let has_all = (own | control | machine.zero().pair()).contains(machine.registers());
            fitted
                .or_else(|| measure(has_all.then(|| self.compiler.primary(self.loader, control))??))
        };
        self.primaries.get(own, |is_compiled| {
            let build = make(is_compiled);
            self.spent += full.code.ops().count() * if build.is_some() { 1 } else { FAILURE_COST };
            build
        })
    }

    pub fn secondary(&mut self, own: Locations) -> Option<Rc<Merged>> {
        let size = self.secondaries.full.code.ops().count();
        self.secondaries.get(own, |is_compiled| {
            self.spent += size;
            if !is_compiled {
                return self.loader.fit_secondary(&self.secondary, Some(own)).ok();
            }
            let compiled = (self.compiler).secondary(self.loader, registers(2..32) - own)?;
            let fitted = self.loader.fit_secondary(&compiled, Some(own));
            // Its assembly may need registers that it was not given.
            (fitted.or_else(|_| self.loader.fit_secondary(&compiled, None))).ok()
        })
    }
}
