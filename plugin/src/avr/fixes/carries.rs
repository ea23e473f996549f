//! Gives an `adc` the carry of an addition.
//!
//! Where only the low word of a wide addend is a constant, the back end subtracts its negation. The words above then add
//! the borrow, which is the opposite of the carry.

use crate::bridge::ir::TargetMachine;
use crate::bridge::machine::{Function, Operand};
use crate::error::Error;
use crate::target::is_avr;

/// Runs after instruction selection.
pub fn repair<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if !is_avr(&function.ir().module().triple()) {
        return Ok(());
    }
    for upper in function
        .instructions()
        .into_iter()
        .filter(|it| it.name() == "ADCWRdRr")
    {
        let status = function.register("SREG");
        let lower = upper.preceding().find(|it| it.writes(status));
        let Some(lower) = lower.filter(|it| it.name() == "SUBIWRdK") else {
            continue;
        };
        let constant = function.new_register(function.class("DLDREGS"));
        let number = Operand::Immediate(-lower.immediate(2) & 0xffff);
        lower
            .before()
            .build("LDIWRdK", &[constant.written().into(), number]);
        lower.before().build(
            "ADDWRdRr",
            &[lower.operand(0), lower.operand(1), constant.read().into()],
        );
        lower.erase();
    }
    Ok(())
}
