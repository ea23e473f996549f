//! Makes promised functions, and all that they call, execute one trace for every input.
//!
//! [`shield`] keeps them whole until code generation, where [`run`] takes over. A callee is
//! converted once for each [`Convention`] that it is called with. The result is *linear*: its only
//! branches on input are overrun checks and the [`padded`] ones of constant-time code, and the rest of its conditions are selects, which the back
//! end's passes then turn into predicated instructions.

mod assembly;
pub mod before_link;
mod bounds;
pub mod cfg;
mod checks;
mod conditions;
mod effects;
mod finish;
mod guards;
pub mod indirect;
mod inline;
mod leaks;
mod linearise;
mod normal_form;
mod operations;
mod optimise;
mod padded;
mod recursion;
mod reshape;
mod secrecy;
mod share;
pub mod shield;
pub mod ssa;
mod stack_machine;

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::{IndexMap, IndexSet};

use crate::bridge::ir::{Block, Builder, Function, Module, Opcode, Severity, TargetMachine, Value};
use crate::bridge::passes::Context;
use crate::error::{self, Error};
use crate::machine::Means;
use crate::target::Target;
use crate::{facts, machine, options};
use bounds::{BoundIds, Bounds};
use effects::Effect;
pub use finish::simplify_predicates;
pub use guards::{GLOBAL_SINK, WIDEST_GROUP, global_sink};
pub use indirect::resolve_calls;
pub use inline::is_indirect_call;
use leaks::Leaks;
use linearise::Guards;
use normal_form::Body;
use operations::RoutineCosts;
pub use operations::{Int, Signedness, by_formula, checked, funnel_by_any};
pub use operations::{assembly_routine, lower_in_line, routine_cycles, routine_registers};
pub use operations::{expand_memory, lower_blocks, lower_integers};
use optimise::Optimiser;
use recursion::Recursion;
use secrecy::{Convention, Secrecy, may_steer};

pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let promised = shield::promised(module);
    if let Some(&first) = promised.first() {
        let message = "single-path code needs a target; give the module a triple";
        let machine = context
            .machine
            .ok_or_else(|| Error::at_location(first, None, message))?;
        let mut optimiser = Optimiser::default();
        for &function in &promised {
            optimiser.run(function, &Target::of(function, machine)?)?;
        }
        let woven = facts::timed::woven(module);
        for &function in &promised {
            means_for(
                function,
                woven.contains(&function),
                &Target::of(function, machine)?,
            )
            .apply_to(function);
        }
        let mut ids = BoundIds::default();
        let recursion = Recursion::count(&optimiser.done, &Target::of(first, machine)?, &mut ids);
        let overrun_hook = optimiser.overrun_hook;
        let mut converter = Converter {
            machine,
            recursion,
            overrun_hook,
            ids,
            instances: IndexMap::new(),
            conventions: HashMap::new(),
            prices: HashMap::new(),
            queue: promised
                .into_iter()
                .map(|function| (function, function))
                .collect(),
            warnings: Vec::new(),
            leaks: Leaks::default(),
        };
        converter.convert_all();
    }
    shield::discard_templates(module);
    // For LTO without the plugin's earlier passes.
    facts::relax(module, |_| true);
    Ok(())
}

/// Code that is woven into gaps is scheduled anew, and would lose its padding.
fn means_for(promised: Function, is_woven: bool, target: &Target) -> Means {
    match (facts::is_constant_time(promised), target.is_avr()) {
        (true, false) => Means::Hardened,
        _ if !facts::allows_branches(promised) => Means::SinglePath,
        _ if !is_woven && padded::is_possible(promised, target) => Means::Padded,
        _ => Means::Predicated,
    }
}

struct Converter<'m> {
    machine: TargetMachine<'m>,
    recursion: Recursion<'m>,
    overrun_hook: Option<Function<'m>>,
    ids: BoundIds,
    /// By template and convention.
    instances: IndexMap<(Function<'m>, Convention), Function<'m>>,
    conventions: HashMap<Function<'m>, Convention>,
    /// By template, the rough cycles of a whole instance. `None` if it can have none.
    prices: HashMap<Function<'m>, Option<u32>>,
    /// Each function to convert, with the one that it was copied from.
    queue: VecDeque<(Function<'m>, Function<'m>)>,
    warnings: Vec<Error<'m>>,
    leaks: Leaks<'m>,
}

/// A function whose loops have their bounds, with the errors that do not stop its analysis.
struct Bounded<'m> {
    body: Body<'m>,
    secrecy: Secrecy<'m>,
    bounds: Bounds<'m>,
    errors: Vec<Error<'m>>,
}

impl<'m> Converter<'m> {
    fn convert_all(&mut self) {
        let mut errors = Vec::new();
        while let Some((function, template)) = self.queue.pop_front() {
            errors.extend(self.convert(function, template).err().into_iter().flatten());
        }
        self.put_whole_callees_first();
        errors.extend(std::mem::take(&mut self.leaks).into_errors());
        error::report_all(&self.warnings, Severity::Warning);
        error::report_all(&errors, Severity::Error);
    }

    /// The back end needs their cycles for their callers.
    fn put_whole_callees_first(&self) {
        fn visit<'m>(function: Function<'m>, order: &mut IndexSet<Function<'m>>) {
            if function.string_attribute(machine::WHOLE).is_some() && !order.contains(&function) {
                let callees = function
                    .instructions()
                    .into_iter()
                    .filter_map(Value::callee);
                callees.for_each(|callee| visit(callee, order));
                order.insert(function);
            }
        }
        let mut order = IndexSet::new();
        self.instances
            .values()
            .for_each(|&it| visit(it, &mut order));
        order.into_iter().rev().for_each(Function::move_first);
    }

    /// The first half of a conversion, which leaves the branches as they are.
    fn bound(
        &mut self,
        function: Function<'m>,
        template: Function<'m>,
        convention: &Convention,
        target: &Target<'m>,
    ) -> Result<Bounded<'m>, Vec<Error<'m>>> {
        let target = *target;
        let analyse = || analyse(function, convention, &target);
        self.machine.run_passes(function, "unreachableblockelim");
        if checks::has_plain_control_flow(function) {
            self.share_and_inline(function, template, convention, &target)?;
        }
        if target.is_hardened() && checks::has_plain_control_flow(function) {
            optimise::rotate_loops(function, &target);
        }
        if Means::of(function) == Means::Padded && checks::has_plain_control_flow(function) {
            padded::thread_repeated_tests(function);
            self.machine
                .run_passes(function, "unreachableblockelim,adce");
        }
        facts::settle(function);
        dump("optimised", function);
        let mut errors = checks::instructions(function);
        if !checks::has_plain_control_flow(function) {
            return Err(errors);
        }

        let mut bounds = Bounds::default();
        let (mut body, mut secrecy) = analyse()?;
        while conditions::split(&body, &secrecy) || bounds.count_exits(&body, &secrecy, &target) {
            (body, secrecy) = analyse()?;
        }
        guards::replace_traps(&body, &secrecy, &target);
        errors.extend(checks::uses_of_input(&body, &secrecy));
        errors.extend(
            bounds
                .limit_loops(&body, &secrecy, &target, &mut self.ids)
                .err()
                .into_iter()
                .flatten(),
        );
        (body, secrecy) = analyse()?;
        if bounds.skip_huge_loops(&body, &secrecy, &target, &mut self.ids) {
            (body, secrecy) = analyse()?;
        }
        if Means::of(function) == Means::Padded && errors.is_empty() {
            let mut is_outdated = padded::separate_exits(&body);
            if convention.is_whole {
                padded::calls::set_body_apart(function);
                is_outdated = true;
            }
            if is_outdated {
                (body, secrecy) = analyse()?;
            }
            self.price_calls(&body, &secrecy, &target);
        }
        Ok(Bounded {
            body,
            secrecy,
            bounds,
            errors,
        })
    }

    /// Notes on each call that could be in a region what it costs there.
    fn price_calls(&mut self, body: &Body<'m>, secrecy: &Secrecy<'m>, target: &Target<'m>) {
        let guarded = body
            .shape
            .order()
            .iter()
            .filter(|&&it| secrecy.routes.is_guarded(it));
        for call in guarded.flat_map(|&it| body.blocks[it].instructions()) {
            if let Ok(Effect::Call(callee)) = Effect::of(call) {
                let is_wanted = padded::calls::may_be_padded(call, callee, secrecy, target);
                padded::calls::set_price(call, is_wanted.then(|| self.price(callee)).flatten());
            }
        }
    }

    /// Tries on a copy whether a whole instance can be made.
    fn price(&mut self, template: Function<'m>) -> Option<u32> {
        if let Some(&known) = self.prices.get(&template) {
            return known;
        }
        // Recursion has no price.
        self.prices.insert(template, None);
        let trial = shield::instantiate(template, &[]);
        Means::Padded.apply_to(trial);
        let price = Target::of(trial, self.machine).ok().and_then(|target| {
            let bounded = self
                .bound(trial, template, &Convention::WHOLE, &target)
                .ok();
            let Bounded {
                body,
                secrecy,
                bounds,
                ..
            } = bounded.filter(|it| it.errors.is_empty())?;
            padded::cycles_as_whole(&body, &secrecy, &bounds, &target)
        });
        trial.erase();
        self.prices.insert(template, price);
        price
    }

    /// The whole conversion of one function.
    fn convert(
        &mut self,
        function: Function<'m>,
        template: Function<'m>,
    ) -> Result<(), Vec<Error<'m>>> {
        let target = Target::of(function, self.machine)?;
        let convention = self.conventions.get(&function).cloned().unwrap_or_default();
        let analyse = || analyse(function, &convention, &target);
        let Bounded {
            mut body,
            mut secrecy,
            mut bounds,
            errors,
        } = self.bound(function, template, &convention, &target)?;
        self.warnings.append(&mut bounds.warnings);
        let mut regions = Vec::new();
        if Means::of(function) == Means::Padded && errors.is_empty() {
            regions = padded::isolate(&body, &secrecy, &bounds, &target);
            (body, secrecy) = analyse()?;
        }
        let padded = regions
            .iter()
            .flat_map(|it| it.members())
            .copied()
            .collect();
        let mut bounded = Bounded {
            body,
            secrecy,
            bounds,
            errors,
        };
        let calls = self.choose_callees(&mut bounded, &padded, template, &target);
        let Bounded {
            body,
            secrecy,
            bounds,
            errors,
        } = bounded;
        if !errors.is_empty() {
            return Err(errors);
        }
        dump("bounded", function);

        let is_padded = |block| convention.is_whole || padded.contains(&block);
        let markers = bounds::keep_public_markers(&body, &secrecy, &bounds, is_padded);
        let public = guards::public_results(function, &secrecy);
        let overruns = function
            .blocks()
            .into_iter()
            .filter_map(|it| Some((it, bounds::overrun_after(it)?)));
        let overruns: Vec<_> = overruns.collect();
        let enabled = function.parameters().pop().filter(|_| convention.guarded);
        let enabled = enabled.or(convention.is_whole.then(|| function.module().boolean(true)));
        let mut guards = linearise::run(&body, &secrecy, enabled);
        padded::close_gates(&regions, &mut guards);
        for (check, mark) in overruns {
            let always = function.module().boolean(true);
            check
                .terminator()
                .set_operand(0, guards.get(&check).copied().unwrap_or(always));
            self.call_overrun_hook(mark);
        }
        guards::apply(function, &guards, &public, &target);
        call_instances(&calls, &guards);
        machine::loops::widen_counters(function, &target);
        bounds.hide_counters(&target);
        padded::add_notes(&regions, self.overrun_hook.is_some());
        dump_and_check("linearised", function)?;

        padded::pins::add(function, &target);
        finish::clean_up(function, &markers, &target);
        padded::pins::remove(function, &target);
        if target.is_hardened() {
            self.leaks.check(function, &convention);
        }
        finish::declare_public(function, |call| self.public_arguments(call));
        if !regions.is_empty() {
            padded::split_conditions(function);
        }
        if target.is_avr() {
            crate::avr::reshape(function);
        } else {
            machine::logic::minimise(function);
        }
        for routine in operations::lower(function, &target)? {
            Optimiser::default().run(routine, &target)?;
            self.queue.push_back((routine, routine));
        }
        finish::simplify_predicates(function);
        if Means::of(function) == Means::Padded {
            padded::selects::unfold(function, &target);
        }
        dump("cleaned", function);

        function.set_string_attribute(machine::LINEAR, "");
        machine::select_predicates(function, &target);
        dump_and_check("predicated", function)?;
        Ok(())
    }

    fn share_and_inline(
        &mut self,
        function: Function<'m>,
        template: Function<'m>,
        convention: &Convention,
        target: &Target<'m>,
    ) -> Result<(), Error<'m>> {
        /// Each group costs an analysis of the whole function, so a large one gets only its dearest.
        const BLOCKS_TO_ANALYSE: usize = 50_000;
        let costs = RoutineCosts::new(function, target);
        let mut allowance = BLOCKS_TO_ANALYSE;
        loop {
            share::restore_branches(function, &costs);
            while share::has_sites(function, &costs)
                && let Some(rest) = allowance.checked_sub(function.blocks().len())
            {
                let (body, secrecy) = analyse(function, convention, target)?;
                // Where only one arm runs, sharing saves nothing but space, and costs a second choice.
                if Means::of(function) == Means::Padded && !function.has_attribute("minsize") {
                    self.price_calls(&body, &secrecy, target);
                    if padded::is_complete(&body, &secrecy, target) {
                        break;
                    }
                }
                if !share::one_group(&body, &secrecy, &costs, |callee| {
                    !self.recursion.is_recursive_call(template, callee)
                }) {
                    break;
                }
                allowance = rest;
            }
            if !optimise::postponed_calls(function, target)
                || !checks::has_plain_control_flow(function)
            {
                return Ok(());
            }
        }
    }

    /// Gives each call of a template with the instance that it needs.
    fn choose_callees(
        &mut self,
        Bounded {
            body,
            secrecy,
            bounds,
            errors,
        }: &mut Bounded<'m>,
        padded: &HashSet<Block<'m>>,
        template: Function<'m>,
        target: &Target<'m>,
    ) -> Vec<(Value<'m>, Function<'m>)> {
        let mut calls = Vec::new();
        let mut fan_out = 0;
        for call in body
            .function
            .instructions()
            .into_iter()
            .filter(|it| it.is(Opcode::Call))
        {
            let Ok(Effect::Call(callee)) = Effect::of(call) else {
                continue;
            };
            padded::calls::set_price(call, None);
            if padded.contains(&call.block()) {
                calls.push((call, self.instance(callee, Convention::WHOLE)));
                continue;
            }
            let guarded = secrecy.routes.is_guarded(body.blocks.node(call.block()));
            let parameters = callee.parameters().into_iter().enumerate();
            let public = parameters
                .filter(|&(index, parameter)| {
                    !secrecy.is_secret(call.operand(index))
                        && (target.is_hardened() || may_steer(parameter))
                })
                .map(|(index, _)| index)
                .collect();
            let convention = Convention {
                public,
                guarded,
                means: Means::of(body.function),
                is_whole: false,
            };
            if self.recursion.is_recursive_call(template, callee) && guarded {
                fan_out = bounds.repetitions(body, call).saturating_add(fan_out);
                errors.extend(self.recursion.check_size(call, fan_out).err());
            }
            match self.recursion.callee(template, call, &convention, target) {
                Ok(callee) => calls.push((call, self.instance(callee, convention))),
                Err(error) => errors.push(error),
            }
        }
        calls
    }

    fn instance(&mut self, template: Function<'m>, convention: Convention) -> Function<'m> {
        *self
            .instances
            .entry((template, convention.clone()))
            .or_insert_with(|| {
                let enabled = convention.guarded.then(|| template.module().int(1));
                let instance = shield::instantiate(template, enabled.as_slice());
                if convention.guarded {
                    instance.drop_assumptions();
                }
                if convention.is_whole {
                    instance.set_string_attribute(machine::WHOLE, "");
                }
                convention.means.apply_to(instance);
                self.conventions.insert(instance, convention);
                self.queue.push_back((instance, template));
                instance
            })
    }

    fn public_arguments(&self, call: Value<'m>) -> Vec<Value<'m>> {
        let convention = call
            .callee()
            .and_then(|callee| self.conventions.get(&callee));
        convention
            .iter()
            .flat_map(|it| &it.public)
            .map(|&index| call.operand(index))
            .collect()
    }

    fn call_overrun_hook(&self, mark: Value<'m>) {
        let Some(hook) = self.overrun_hook else {
            return;
        };
        let builder = Builder::before(mark.next().expect("a mark is no terminator"));
        let (file, line) = mark
            .location()
            .map(|it| (it.file(), it.line()))
            .unwrap_or_default();
        let ty = shield::overrun_hook_type(builder.module());
        let line = shield::unsigned(builder.module()).constant(line.into());
        builder.call_as(ty, hook.value(), &[builder.string(&file), line]);
    }
}

fn analyse<'m>(
    function: Function<'m>,
    convention: &Convention,
    target: &Target<'m>,
) -> Result<(Body<'m>, Secrecy<'m>), Error<'m>> {
    let body = Body::of(function, target)?;
    let secrecy = Secrecy::of(&body, convention);
    Ok((body, secrecy))
}

fn call_instances<'m>(calls: &[(Value<'m>, Function<'m>)], guards: &Guards<'m>) {
    for &(call, instance) in calls {
        call.extend_call(instance, guards.get(&call.block()).copied().as_slice());
    }
}

fn dump(stage: &str, function: Function) {
    if options::dump() {
        eprintln!("; {stage}\n{}", function.value());
    }
}

/// Also catches our own mistakes before LLVM builds on them.
fn dump_and_check<'m>(name: &str, function: Function<'m>) -> Result<(), Error<'m>> {
    dump(name, function);
    function.verify().map_err(|faults| {
        let message = format!("this is a bug in Takt: the {name} function is malformed: {faults}");
        Error::at_location(function, None, message)
    })
}
