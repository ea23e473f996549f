//! Which loops get a speculative version, and what goes into and out of them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::calls::{self, Callees, Kind, kind};
use super::carried::Carried;
use super::emit::{self, Words};
use super::nest::Loop;
use super::prospect::{Prospect, Survey, Work};
use super::{EXCLUDED, REQUESTED};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};
use crate::error::line_near;

/// Why a loop stays sequential.
#[derive(Clone)]
pub enum Refusal<'m> {
    Because(&'static str),
    Unpromising(&'static str),
    Recurrence(Value<'m>),
    Effect(Option<Value<'m>>),
}

impl<'m> Refusal<'m> {
    pub fn remark(&self, nest: &Loop<'m>) {
        let at = |it| {
            // Of code that was inlined from another file, the line of its call.
            let places = Vec::from_iter(std::iter::successors(line_near(it), |it| it.inlined_at()));
            let own = places
                .iter()
                .find(|it| places.last().is_some_and(|outer| outer.file() == it.file()));
            own.map_or(String::new(), |it| format!(" at line {}", it.line()))
        };
        let reason = match *self {
            Self::Because(reason) => reason.to_owned(),
            Self::Unpromising(reason) => {
                format!("{reason}; '#pragma takt speculate' overrides this")
            }
            Self::Recurrence(value) if value.is_instruction() => {
                format!(
                    "each iteration needs a value that the last one computes{}",
                    at(value)
                )
            }
            Self::Recurrence(_) => {
                "each iteration needs a value that the last one computes".to_owned()
            }
            Self::Effect(Some(effect)) => {
                let what = match (effect.callee(), effect.called()) {
                    (Some(callee), _) => format!("the call of '{}'", callee.demangled_name()),
                    (_, Some(called)) if called.as_assembly().is_some() => {
                        "the assembly".to_owned()
                    }
                    (_, Some(_)) => "the call through a pointer".to_owned(),
                    _ => "the volatile or atomic access".to_owned(),
                };
                format!(
                    "every iteration has an effect that must run in order, such as {what}{}",
                    at(effect)
                )
            }
            Self::Effect(None) => "every iteration has an effect that must run in order".to_owned(),
        };
        nest.remark(true, &format!("loop not speculated: {reason}"));
    }
}

/// What keeps every loop of a function sequential, and the function out of speculative code.
pub fn obstacle<'m>(function: Function) -> Option<Refusal<'m>> {
    let has_any = |names: &[&str]| names.iter().any(|it| function.has_attribute(it));
    let triple = function.module().triple();
    let is_supported = (triple.starts_with("x86_64") || triple.starts_with("aarch64-"))
        && triple.ends_with("linux-gnu");
    Some(Refusal::Because(if !is_supported {
        "the runtime is only for x86-64 and AArch64 Linux"
    } else if crate::single_path::shield::is_shielded(function) {
        "its function has a promise about its timing"
    } else if has_any(&["optnone", "naked"]) {
        "its function is not optimised; build with -O2"
    } else if has_any(&[
        "sanitize_address",
        "sanitize_thread",
        "sanitize_memory",
        "sanitize_hwaddress",
    ]) {
        "a sanitizer would see the helpers' accesses"
    } else if has_any(&["presplitcoroutine"]) {
        "it is in a coroutine"
    } else {
        return None;
    }))
}

pub struct Candidate<'m> {
    /// With the landing pads that it leaves to, since an exception cannot cross a return.
    pub nest: Loop<'m>,
    pub preheader: Block<'m>,
    pub latch: Block<'m>,
    pub carried: Carried<'m>,
    /// How often the header runs unless the loop leaves early, if that is known on entry.
    pub trips: Option<Value<'m>>,
    pub work: Work<'m>,
    /// `None` if a pragma asks for it.
    pub prospect: Option<Prospect>,
    pub is_recursive: bool,
    pub has_inner_region: bool,
    pub inputs: IndexSet<Value<'m>>,
    /// The variables that live within one iteration, each followed by the addresses in it that are computed
    /// outside the loop.
    pub locals: Vec<Value<'m>>,
    /// Their phis are the loop's results.
    pub exits: IndexSet<Block<'m>>,
}

impl<'m> Candidate<'m> {
    pub fn new(
        nest: Loop<'m>,
        analyses: &Analyses<'m>,
        callees: &mut Callees<'m>,
    ) -> Result<Self, Refusal<'m>> {
        const MOST_INSTRUCTIONS: usize = 3000;
        let refuse = |reason| Err(Refusal::Because(reason));
        if nest.has_property(EXCLUDED) {
            return refuse("it is marked '#pragma takt sequential'");
        }
        let instructions = Vec::from_iter(nest.instructions());
        let is_bound = instructions.iter().any(|&it| kind(it) == Kind::FrameBound)
            || nest.blocks.iter().any(|it| it.is_address_taken());
        let (Some(preheader), Some(latch), false) = (nest.preheader(), nest.latch(), is_bound)
        else {
            return refuse("it has a computed goto, setjmp, or an array of variable length");
        };
        if instructions.len() > MOST_INSTRUCTIONS {
            return refuse("it has more than 3,000 instructions");
        }
        let passable = calls::passable(
            nest.header,
            |it| nest.blocks.contains(&it),
            |it| it == latch,
            |it| callees.stops(it),
        );
        if passable.is_empty() {
            let mut effects = instructions
                .iter()
                .copied()
                .filter(|&it| callees.stops(it) && !it.is(Opcode::LandingPad));
            return Err(Refusal::Effect(effects.next()));
        }
        let work = Work::of(&nest, &passable, analyses, callees);
        let carried = Carried::of(&nest, latch, work.serial_allowance(&nest), callees)?;
        let survey = Survey {
            nest: &nest,
            latch,
            passable: &passable,
            work: &work,
            carried: &carried,
            analyses,
        };
        let prospect = (!nest.has_property(REQUESTED))
            .then(|| survey.prospect(callees))
            .transpose()?;
        Ok(Self {
            is_recursive: instructions.iter().any(|&it| callees.may_call_back(it)),
            work,
            prospect,
            nest,
            preheader,
            latch,
            carried,
            trips: None,
            has_inner_region: false,
            inputs: IndexSet::new(),
            locals: Vec::new(),
            exits: IndexSet::new(),
        })
    }

    pub fn function(&self) -> Function<'m> {
        self.nest.header.function()
    }

    pub fn count_trips(&mut self, analyses: &Analyses<'m>) {
        /// No loop gets this far, and the gate's budget has room for it.
        const MOST: u64 = 1 << 62;
        let (end, builder) = (
            self.preheader.terminator(),
            emit::before(self.preheader.terminator()),
        );
        let repeats = analyses.exit_count(self.nest.header, self.latch);
        let repeats =
            repeats.filter(|it| it.range().is_some() && self.latch.terminator().is(Opcode::Br));
        self.trips = repeats.and_then(|it| it.expand(end)).map(|mut repeats| {
            repeats = builder.resize(repeats, builder.word(0).ty());
            // A loop that may leave early may have a count that is poison, or that stands for no limit.
            if self.nest.exits().any(|it| it.0 != self.latch) {
                repeats =
                    builder.apply("llvm.umin", &[builder.freeze(repeats), builder.word(MOST)]);
            }
            builder.add(repeats, builder.word(1))
        });
    }

    /// Counting an inner loop's trips may have given this one another phi.
    pub fn take_in_counters(&mut self, callees: &mut Callees<'m>) -> Result<(), Refusal<'m>> {
        if self.nest.header.phis().len() != self.carried.phis.len() {
            self.carried = Carried::of(
                &self.nest,
                self.latch,
                self.work.serial_allowance(&self.nest),
                callees,
            )?;
        }
        Ok(())
    }

    /// Once nothing more is added to any loop.
    pub fn find_boundary(&mut self) {
        self.exits = self.nest.exits().map(|it| it.1).collect();
        let is_carried = |it: &Value| it.is(Opcode::Phi) && it.block() == self.nest.header;
        let results = self.exits.iter().flat_map(|it| it.phis());
        let used =
            self.nest
                .instructions()
                .chain(results)
                .flat_map(|user| match is_carried(&user) {
                    true => vec![crate::single_path::cfg::incoming_from(user, self.latch)],
                    false => user.operands().collect(),
                });
        let mut inputs: IndexSet<_> = used
            .filter(|&it| (it.is_instruction() || it.is_argument()) && !self.nest.contains(it))
            .collect();
        let variables =
            IndexSet::<Value>::from_iter(inputs.iter().map(|it| it.underlying_object()));
        self.locals = variables
            .into_iter()
            .filter_map(|it| self.as_local(it))
            .flatten()
            .collect();
        inputs.retain(|it| !self.locals.contains(it));
        self.inputs = inputs;
    }

    fn as_local(&self, variable: Value<'m>) -> Option<Vec<Value<'m>>> {
        (variable.is(Opcode::Alloca) && calls::is_static(variable)).then_some(())?;
        let (mut addresses, mut next, mut starts_inside) = (IndexSet::from([variable]), 0, false);
        while let Some(&address) = addresses.get_index(next) {
            for user in address.users() {
                let is_fixed =
                    || user.is(Opcode::Gep) && user.operands().skip(1).all(Value::is_constant);
                match (user.intrinsic(), self.nest.contains(user)) {
                    (Some("llvm.lifetime.start"), true) => starts_inside = true,
                    (Some("llvm.lifetime.end"), _) => {}
                    (_, false) if is_fixed() => _ = addresses.insert(user),
                    // An address that is computed in the loop may be one of its results.
                    (_, true)
                        if user.ty().address_space().is_some()
                            && user.called().is_none()
                            && !user.is(Opcode::Load) =>
                    {
                        addresses.insert(user);
                    }
                    (_, is_inside) => is_inside.then_some(())?,
                }
            }
            next += 1;
        }
        let is_carried = addresses
            .iter()
            .any(|it| it.is(Opcode::Phi) && it.block() == self.nest.header);
        let escapes = |&address: &Value<'m>| {
            address.users().into_iter().any(|user| match user.opcode() {
                Some(Opcode::Store) => user.operand(0) == address,
                Some(Opcode::Load | Opcode::ICmp) => false,
                Some(Opcode::Call | Opcode::Invoke) => user.may_capture(address),
                _ => !addresses.contains(&user),
            })
        };
        let may_outlive = addresses.iter().any(escapes) && self.is_alive_after_exit(variable);
        (starts_inside && !is_carried && !may_outlive).then(|| {
            addresses
                .into_iter()
                .filter(|&it| !self.nest.contains(it))
                .collect()
        })
    }

    /// Whether anything but hints runs on a way out while the variable lives. A way that never returns has no
    /// marker for the end of that life.
    fn is_alive_after_exit(&self, variable: Value<'m>) -> bool {
        let is_marker =
            |it: Value<'m>, name| it.intrinsic() == Some(name) && it.operand(0) == variable;
        let [starts, ends] =
            ["llvm.lifetime.start", "llvm.lifetime.end"].map(|name| move |it| is_marker(it, name));
        let has_work = |exit: Block<'m>| {
            let mut earlier = exit.instructions().into_iter().take_while(|&it| !ends(it));
            earlier.any(|it| kind(it) != Kind::Hint && !it.is(Opcode::Phi))
        };
        let leaving = self.nest.exits().filter(|it| has_work(it.1));
        let (mut blocks, mut next) = (IndexSet::<Block>::from_iter(leaving.map(|it| it.0)), 0);
        while let Some(&block) = blocks.get_index(next) {
            let mut instructions = block.instructions().into_iter();
            match instructions.rfind(|&it| starts(it) || ends(it)) {
                Some(marker) if starts(marker) => return true,
                None if block != self.nest.header => blocks.extend(block.predecessors()),
                _ => {}
            }
            next += 1;
        }
        false
    }

    /// Takes in the blocks of another loop's dispatch, if that loop is inside this one.
    pub fn adopt(&mut self, inner: &Self, added: &[Block<'m>]) {
        if self.nest.blocks.contains(&inner.nest.header) {
            self.nest.blocks.extend(added);
            self.has_inner_region = true;
        }
    }

    pub fn results(&self) -> Vec<Value<'m>> {
        self.exits.iter().flat_map(|it| it.phis()).collect()
    }
}

/// Makes each landing pad that a candidate leaves to a part of it, with an ordinary exit after it.
pub fn take_in_landing_pads(candidates: &mut [Candidate]) {
    let mut rests = HashMap::new();
    let exits = candidates
        .iter()
        .flat_map(|it| it.nest.exits())
        .map(|it| it.1);
    for pad in IndexSet::<Block>::from_iter(exits.filter(|it| it.start().is(Opcode::LandingPad))) {
        rests.insert(pad, split_landing_pad(pad));
    }
    for candidate in candidates {
        let inside = Vec::from_iter(
            candidate
                .nest
                .blocks
                .iter()
                .filter_map(|it| rests.get(it).copied()),
        );
        let pads = Vec::from_iter(
            candidate
                .nest
                .exits()
                .map(|it| it.1)
                .filter(|it| rests.contains_key(it)),
        );
        candidate.nest.blocks.extend(inside.into_iter().chain(pads));
        candidate.preheader = *rests
            .get(&candidate.preheader)
            .unwrap_or(&candidate.preheader);
        candidate.latch = *rests.get(&candidate.latch).unwrap_or(&candidate.latch);
    }
}

/// Each function numbers the types that it catches in its own way, so the pad passes on its clause's position.
fn split_landing_pad(pad: Block) -> Block {
    let landing = pad.start();
    let rest = pad.split_at(landing.next().expect("a landing pad is no terminator"));
    for value in pad.phis().into_iter().chain([landing]) {
        let start = rest.start();
        let phi = Builder::before(rest.first().expect("it has a terminator")).phi(value.ty());
        let (mut sent, mut received) = (value, phi);
        if value == landing {
            received = renumber(&emit::before(start), phi, landing, false);
        }
        value.replace_uses_with(received);
        if value == landing {
            sent = renumber(&emit::before(pad.terminator()), landing, landing, true);
        }
        phi.add_incoming(sent, pad);
    }
    rest
}

fn renumber<'m>(
    builder: &Builder<'m>,
    pair: Value<'m>,
    landing: Value<'m>,
    to_position: bool,
) -> Value<'m> {
    let selector = builder.extract(pair, 1);
    let caught = (1..)
        .zip(landing.operands())
        .filter(|it| it.1.ty().address_space().is_some());
    let renumbered = caught.fold(selector, |otherwise, (position, clause)| {
        let (number, position) = (
            builder.apply("llvm.eh.typeid.for", &[clause]),
            selector.ty().constant(position),
        );
        let (from, to) = if to_position {
            (number, position)
        } else {
            (position, number)
        };
        builder.select(
            builder.compare(Predicate::Eq, selector, from),
            to,
            otherwise,
        )
    });
    builder.insert(pair, renumbered, 1)
}
