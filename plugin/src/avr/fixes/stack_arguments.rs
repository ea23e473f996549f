//! Makes arguments that are passed on the stack arrive, on both sides of a call.

use crate::avr::device::Model;
use crate::bridge::ir::TargetMachine;
use crate::bridge::machine::{Cursor, Function, Instruction, Register};
use crate::error::Error;
use crate::target::is_avr;

const CALL_START: &str = "ADJCALLSTACKDOWN";
const ARGUMENT_STORES: [&str; 2] = ["STDSPQRr", "STDWSPQRr"];
const LARGEST_DISPLACEMENT: i64 = 63;

pub fn repair<'f>(function: Function<'f>, machine: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if is_avr(&function.ir().module().triple()) {
        skip_third_return_byte(function, machine);
        for instruction in function.instructions() {
            if instruction.name() == CALL_START && instruction.immediate(0) != 0 {
                reserve_z(instruction);
            }
        }
    }
    Ok(())
}

/// LLVM finds incoming arguments, variadic ones too, beyond a return address of two bytes.
fn skip_third_return_byte<'f>(function: Function<'f>, machine: TargetMachine<'f>) {
    let objects = function.frame().objects;
    let mut incoming = objects
        .iter()
        .filter(|object| object.index.is_fixed())
        .peekable();
    if incoming.peek().is_some() && Model::of(function.ir(), machine).device.wide_pc {
        incoming.for_each(|object| function.move_frame_object(object.index, object.offset + 1));
    }
}

/// Unless the prologue has made room for outgoing arguments, the start of a call copies the stack
/// pointer to Z, and the stores go through that. LLVM decides so after register allocation, which
/// may by then have put something else in Z, such as the address to call. So the stores are
/// gathered, to leave Z to the code that computes the arguments, and declare what they do to it.
fn reserve_z(start: Instruction) {
    let z = start.function().register("R31R30");
    let sequence = start.following().take_while(|next| !next.properties().call);
    let stores: Vec<_> = sequence
        .filter(|next| ARGUMENT_STORES.contains(&next.name()))
        .collect();
    let Some((&last, others)) = stores.split_last() else {
        start.add_operand(z.written().implicit().last(true));
        return;
    };
    last.before().insert(start);
    start.add_operand(z.written().implicit());
    for &store in others {
        last.before().insert(store);
    }
    for store in stores {
        store.function().clear_kills(store.register(2));
        store.add_operand(z.read().implicit());
    }
}

/// LLVM stores an argument's byte at any displacement, and the encoding drops the bits that do not
/// fit. No flag is live among these stores, so the pointer can be moved there and back.
pub fn reach_far_bytes<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if !is_avr(&function.ir().module().triple()) {
        return Ok(());
    }
    for store in function.instructions() {
        if store.name() == "STDPtrQRr"
            && let Some(displacement) = store.operand(1).immediate()
            && displacement > LARGEST_DISPLACEMENT
        {
            subtract(store.before(), store.register(0), -displacement);
            store.set_immediate(1, 0);
            subtract(store.after(), store.register(0), displacement);
        }
    }
    Ok(())
}

fn subtract(place: Cursor, pointer: Register, amount: i64) {
    let function = place.function();
    for (opcode, part, byte) in [
        ("SUBIRdK", "sub_lo", amount),
        ("SBCIRdK", "sub_hi", amount >> 8),
    ] {
        let half = function.sub_register(pointer, function.sub_register_index(part));
        let half = half.expect("a pointer is a pair of registers");
        place.build(
            opcode,
            &[half.written().into(), half.into(), (byte & 0xff).into()],
        );
    }
}
