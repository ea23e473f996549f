//! Notes that show the last machine pass which code it has to pad.
//!
//! A note is a comment in inline assembly that is convergent and has side effects, so LLVM neither
//! copies nor moves it, as it may a block or its metadata.

use super::marks::comment_sign;
use crate::bridge::ir::{Builder, Value};
use crate::bridge::machine::Instruction;

const TAG: &str = " takt-region ";

/// The time of a loop's iteration is its *period*. Loops are numbered within their function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// All ways from here to the next hub must take the same time.
    Gate,
    Hub,
    /// Every iteration of the loop passes here.
    Turn(u32),
    /// Control has left the loop, and has spent, or is about to spend, so many periods more than if
    /// that had been the only iteration.
    Exit {
        id: u32,
        periods: u32,
    },
}

impl Note {
    pub fn insert(self, builder: &Builder) {
        self.insert_with(builder, "", &[]);
    }

    /// Makes an exit count `counter` down to zero, a period for each step but the last. Its outputs
    /// are the counter and a spare register.
    pub fn insert_countdown<'m>(self, builder: &Builder<'m>, counter: Value<'m>) {
        let constraints = match counter.ty().bits() {
            Some(8) => "=r,=&d,0",
            _ => "=d,=&d,0",
        };
        self.insert_with(builder, constraints, &[counter]);
    }

    fn insert_with<'m>(self, builder: &Builder<'m>, constraints: &str, inputs: &[Value<'m>]) {
        let module = builder.module();
        let words = match self {
            Self::Gate => "gate".to_owned(),
            Self::Hub => "hub".to_owned(),
            Self::Turn(id) => format!("turn {id}"),
            Self::Exit { id, periods } => format!("exit {id} {periods}"),
        };
        let text = format!("{}{TAG}{words}", comment_sign(module));
        let result = match inputs {
            [counter] => module.structure(&[counter.ty(), module.int(8)]),
            _ => module.void(),
        };
        let call = builder.volatile_assembly(result, &text, constraints, inputs);
        call.add_call_attribute("convergent");
        call.set_call_effects_hidden();
    }

    pub fn is(instruction: Value) -> bool {
        let assembly = instruction.called().and_then(Value::as_assembly);
        assembly.is_some_and(|(text, _)| text.contains(TAG))
    }

    pub fn at(instruction: Instruction) -> Option<Self> {
        let text = instruction.inline_assembly()?.text;
        Some(
            match Vec::from_iter(text.split_once(TAG)?.1.split(' '))[..] {
                ["gate"] => Self::Gate,
                ["hub"] => Self::Hub,
                ["turn", id] => Self::Turn(id.parse().ok()?),
                ["exit", id, periods] => Self::Exit {
                    id: id.parse().ok()?,
                    periods: periods.parse().ok()?,
                },
                _ => return None,
            },
        )
    }
}
