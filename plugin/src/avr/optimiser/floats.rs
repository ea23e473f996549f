//! Calls the routines for floating point in the order of the source.
//!
//! The back end makes those calls only once it has fixed the order of memory accesses. So it loads every operand ahead
//! of the first call, and spills them.

use crate::bridge::ir::{Builder, Function, Opcode, Value};

pub fn call_in_order<'m>(function: Function<'m>) {
    let module = function.module();
    let ty = module.float().function(&[module.float(); 2]);
    let names = ["__addsf3", "__subsf3", "__mulsf3", "__divsf3"];
    if names
        .iter()
        .filter_map(|it| module.function(it))
        .any(|it| it.has_body() || it.ty() != ty)
    {
        return;
    }
    for operation in function
        .instructions()
        .into_iter()
        .filter(|it| it.ty() == module.float())
    {
        let call = |name: &str, operands: [Value<'m>; 2]| {
            Builder::before(operation).call(module.declare(name, ty), &operands)
        };
        let operands = || [0, 1].map(|it| operation.operand(it));
        operation.replace_with(match (operation.opcode(), operation.intrinsic()) {
            (Some(Opcode::FAdd), _) => call(names[0], operands()),
            (Some(Opcode::FSub), _) => call(names[1], operands()),
            (Some(Opcode::FMul), _) => call(names[2], operands()),
            (Some(Opcode::FDiv), _) => call(names[3], operands()),
            (_, Some("llvm.fmuladd")) => {
                let (product, addend) = (call(names[2], operands()), operation.operand(2));
                call(names[0], [product, addend])
            }
            _ => continue,
        });
    }
}
