//! Writes the prologue and the epilogues for the registers that the improved code uses.

use takt_flow::Graph;

use super::Ordinary;
use super::control::is_branch;
use crate::code::{Action, Origin, Step};
use crate::{BinaryOp, Cells, Flag, Instruction, Pointer, Port, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saving {
    /// The [savable](crate::code::Machine::savable) registers that it writes.
    Usual,
    /// Its caller counts on no register, or it never returns.
    Nothing,
    /// Also the flags, the temporary register and the zero register, as far as it needs them.
    Handler { enables_interrupts: bool },
}

pub struct Frame {
    pub saving: Saving,
    pub temporary: Reg,
    /// What points Y at the locals and makes room for them, and what gives that back. Empty without locals.
    pub setup: Vec<Step>,
    pub teardown: Vec<Step>,
    pub local_bytes: u32,
    /// It has no line in the source.
    pub origin: Origin,
}

/// To move the stack pointer takes six words and seven cycles each way.
const MOST_PUSHED_FOR_SIZE: u32 = 6;
const MOST_PUSHED_FOR_SPEED: u32 = 3;

/// Gives the number of bytes that are pushed to save something.
pub fn add(function: &mut Ordinary, frame: &Frame) -> u32 {
    let (machine, temporary) = (function.code.machine, frame.temporary);
    let step = |instruction: Instruction| Step {
        skip: None,
        action: instruction.into(),
        origin: frame.origin,
    };
    let (mut setup, mut teardown) = (frame.setup.clone(), frame.teardown.clone());
    if (1..=if function.is_for_size {
        MOST_PUSHED_FOR_SIZE
    } else {
        MOST_PUSHED_FOR_SPEED
    })
        .contains(&frame.local_bytes)
    {
        let count = frame.local_bytes as usize;
        let moves = setup
            .iter()
            .position(|it| it.reads().overlaps(Pointer::Y.pair()));
        setup.truncate(moves.unwrap_or(setup.len()));
        setup.splice(..0, vec![step(Instruction::Push(temporary)); count]);
        teardown = vec![step(Instruction::Pop(temporary)); count];
    }

    let all = || function.code.steps().chain(&setup).chain(&teardown);
    let (read, written): (Cells, Cells) = (
        all().map(Step::reads).collect(),
        all().map(Step::writes).collect(),
    );
    let mut saved = written & machine.savable;
    if !setup.is_empty() {
        saved = saved | Pointer::Y.pair();
    }
    let (mut prologue, mut epilogue) = (Vec::new(), Vec::new());
    let mut save = |entering: &[Instruction], leaving: &[Instruction]| {
        prologue.extend(entering.iter().copied().map(step));
        epilogue.splice(..0, leaving.iter().copied().map(step));
    };
    use Instruction::{In, Out, Pop, Push, SetFlag};
    match frame.saving {
        Saving::Usual => {}
        Saving::Nothing => saved = Cells::NONE,
        Saving::Handler { enables_interrupts } => {
            if enables_interrupts {
                save(
                    &[SetFlag {
                        flag: Flag::I,
                        value: true,
                    }],
                    &[],
                );
            }
            let needs_zero = (read | written).overlaps(machine.zero);
            let changes_flags = needs_zero || written.overlaps(Cells::FLAGS);
            // Any register that is saved anyway can carry the flags.
            let spare = saved
                .registers()
                .next()
                .filter(|_| !written.overlaps(temporary));
            let carrier = spare.unwrap_or(temporary);
            if changes_flags || written.overlaps(temporary) {
                save(&[Push(carrier)], &[Pop(carrier)]);
                saved = saved - carrier;
            }
            if changes_flags {
                let port = Port::SREG;
                save(
                    &[In { d: carrier, port }, Push(carrier)],
                    &[Pop(carrier), Out { port, r: carrier }],
                );
            }
            if needs_zero {
                let clear = Instruction::binary(BinaryOp::Eor, machine.zero, machine.zero);
                save(&[Push(machine.zero), clear], &[Pop(machine.zero)]);
            }
        }
    }
    saved
        .registers()
        .for_each(|reg| save(&[Push(reg)], &[Pop(reg)]));
    let pushed = prologue
        .iter()
        .filter(|it| matches!(it.action.plain(), Some(Push(_))))
        .count();

    for steps in function.code.blocks.values_mut() {
        if let Some(exit) =
            steps.pop_if(|it| matches!(it.action, Action::Exit(_)) && !is_branch(it))
        {
            let leaving = teardown
                .iter()
                .chain(&epilogue)
                .map(|it| exit.with(it.action.clone()));
            steps.extend(Vec::from_iter(leaving).into_iter().chain([exit]));
        }
    }
    function.code.blocks[Graph::ENTRY].splice(..0, prologue.into_iter().chain(setup));
    pushed as u32
}
