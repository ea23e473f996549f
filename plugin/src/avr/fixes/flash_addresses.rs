//! Gives pointers to `__flash` data their right initial values.
//!
//! Functions share that address space, so the back end halves each address in it that it puts into
//! data. Here such data names the variable through a declaration in the ordinary address space.

use crate::bridge::ir::{Linkage, Module, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

pub fn keep_whole<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if !is_avr(&module.triple()) {
        return Ok(());
    }
    let mut pairs = Vec::new();
    for variable in module.globals() {
        let address = variable.value();
        if address.ty().address_space() == Some(1)
            && address.users().into_iter().any(Value::is_constant)
        {
            if variable.is_internal() {
                variable.set_linkage(Linkage::Internal);
            }
            let plain = module.refer_to(address.name().trim_start_matches('\x01'));
            pairs.push([address, plain.value().as_pointer_of(address.ty(), module)]);
        }
    }
    if !pairs.is_empty() {
        module.substitute_in_data(&pairs);
    }
    Ok(())
}
