//! Lets one pointer be stored through another (llvm-project 104032).
//!
//! Coalescing may confine both to the pointers that take a displacement. Y is kept for the frame, so
//! that leaves Z for the two of them, and the allocator runs out of registers.

use crate::bridge::ir::TargetMachine;
use crate::bridge::machine::Function;
use crate::error::Error;

/// Runs after coalescing.
pub fn free_values<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let only_z = ["PTRDISPREGS", "ZREG"].map(|it| Some(function.class(it)));
    for store in function.instructions() {
        let index = match store.name() {
            "STWPtrRr" | "STPtrRr" => 1,
            "STDWPtrQRr" | "STDPtrQRr" => 2,
            _ => continue,
        };
        let (pointer, value) = (store.operand(0).register(), store.register_operand(index));
        let is_confined = |it| only_z.contains(&function.class_of(it));
        if pointer.is_some_and(|it| it != value.register && is_confined(it))
            && is_confined(value.register)
        {
            let class = function.class(if value.part.is_some() {
                "GPR8"
            } else {
                "DREGS"
            });
            store.set_register(index, store.before().copy(class, value).read());
        }
    }
    Ok(())
}
