//! Calls inside regions.
//!
//! Such a call goes to a *whole* instance of its callee: one whose entire body is a region, with
//! nothing public in it. The back end works out the cycles of that before it comes to the caller.

use super::costs::Cost;
use crate::bridge::ir::{Function, Opcode, Value};
use crate::single_path::secrecy::{Secrecy, may_steer, must_stay_public};
use crate::target::Target;

/// On a call whose callee can be whole: the rough cycles of that.
const PRICE: &str = "takt-price";

/// Whether to ask if the callee can be whole.
pub fn may_be_padded<'m>(
    call: Value<'m>,
    callee: Function<'m>,
    secrecy: &Secrecy<'m>,
    target: &Target,
) -> bool {
    // A constant such as a length would be input to a whole instance, whose loops then run to their bounds.
    let saves_time = |(parameter, argument): (Value<'m>, Value<'m>)| {
        parameter.ty().bits().is_some()
            && !secrecy.is_secret(argument)
            && may_steer(parameter)
            && must_stay_public(parameter)
    };
    let mut arguments = callee.parameters().into_iter().zip(call.arguments());
    // A call that reaches beyond 128 KB cannot be kept from the linker, which may shorten it.
    target.padded_device().is_some_and(|it| !it.wide_pc)
        && !callee.ty().is_variadic()
        && !arguments.any(saves_time)
}

/// `None` keeps the call out of regions.
pub fn set_price(call: Value, cycles: Option<u32>) {
    call.set_call_string_attribute(PRICE, &cycles.map(|it| it.to_string()).unwrap_or_default());
}

pub(super) fn price(call: Value) -> Option<Cost> {
    const CALL_AND_RETURN: u32 = 8;
    /// A callee that may be disabled is told so, and tests that.
    const GUARD: u32 = 6;
    call.is(Opcode::Call).then_some(())?;
    let plain = call.call_string_attribute(PRICE)?.parse::<u32>().ok()? + CALL_AND_RETURN;
    Some(Cost {
        plain,
        predicated: plain + GUARD,
    })
}

/// Gives the variables and the return blocks of their own, so that one region can hold all the rest.
pub fn set_body_apart(function: Function) {
    let entry = function.entry();
    let body = entry.split_at(entry.start());
    let variables = body
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Alloca));
    variables.for_each(|it| it.move_before(entry.terminator()));
    for block in function.blocks() {
        if block.terminator().is(Opcode::Ret) {
            block.split_at(block.terminator());
        }
    }
}
