//! Notes that show the last machine pass which code it has to pad.
//!
//! A note is a comment in inline assembly that is convergent and has side effects, so LLVM neither
//! copies nor moves it, as it may a block or its metadata.

use cranelift_entity::SecondaryMap;
use takt_avr::balance::reverse_postorder;
use takt_flow::{Graph, Node};

use super::marks::comment_sign;
use crate::bridge::ir::{Builder, Opcode, Value};
use crate::bridge::machine::Instruction;

const TAG: &str = " takt-region ";

/// The time of a loop's iteration is its *period*. Loops are numbered within their function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// All ways from here to its hub must take the same time. Such pairs may nest.
    Gate,
    Hub,
    /// Every iteration of the loop passes here.
    Turn(u32),
    /// Control has left the loop, and has spent, or is about to spend, so many periods more than if
    /// that had been the only iteration.
    Exit {
        id: u32,
        periods: u32,
        /// Its countdown takes a counter below one for one.
        is_signed: bool,
    },
}

/// How a block lies among the regions.
#[derive(Clone, Copy)]
pub struct Nesting {
    /// Its branch, if it has one, is padded.
    pub ends_inside: bool,
    /// One region holds all of it.
    pub stays_inside: bool,
}

impl Nesting {
    /// For each block that can be reached, given the notes of each in their order. `is_whole` says
    /// that the function itself lies in a region.
    pub fn of(
        graph: &Graph,
        is_whole: bool,
        notes: impl Fn(Node) -> Vec<Note>,
    ) -> Vec<(Node, Self)> {
        let mut depths = SecondaryMap::<Node, u32>::new();
        depths[Graph::ENTRY] = is_whole.into();
        let nesting = |node: Node| {
            let (mut depth, mut least) = (depths[node], depths[node]);
            for note in notes(node) {
                depth += u32::from(note == Note::Gate);
                depth = depth.saturating_sub((note == Note::Hub).into());
                least = least.min(depth);
            }
            graph
                .successors(node)
                .iter()
                .for_each(|&to| depths[to] = depth);
            let (ends_inside, stays_inside) = (depth > 0, least > 0);
            (
                node,
                Self {
                    ends_inside,
                    stays_inside,
                },
            )
        };
        reverse_postorder(graph).into_iter().map(nesting).collect()
    }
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
        let counter = match self {
            Self::Exit {
                is_signed: true, ..
            } => builder.binary(Opcode::Add, counter, counter.ty().all_ones()),
            _ => counter,
        };
        self.insert_with(builder, constraints, &[counter]);
    }

    fn insert_with<'m>(self, builder: &Builder<'m>, constraints: &str, inputs: &[Value<'m>]) {
        let module = builder.module();
        let words = match self {
            Self::Gate => "gate".to_owned(),
            Self::Hub => "hub".to_owned(),
            Self::Turn(id) => format!("turn {id}"),
            Self::Exit {
                id,
                periods,
                is_signed,
            } => format!("exit {id} {periods} {is_signed}"),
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

    pub fn of(instruction: Value) -> Option<Self> {
        Self::parse(&instruction.called()?.as_assembly()?.0)
    }

    pub fn at(instruction: Instruction) -> Option<Self> {
        Self::parse(&instruction.inline_assembly()?.text)
    }

    fn parse(text: &str) -> Option<Self> {
        Some(
            match Vec::from_iter(text.split_once(TAG)?.1.split(' '))[..] {
                ["gate"] => Self::Gate,
                ["hub"] => Self::Hub,
                ["turn", id] => Self::Turn(id.parse().ok()?),
                ["exit", id, periods, is_signed] => Self::Exit {
                    id: id.parse().ok()?,
                    periods: periods.parse().ok()?,
                    is_signed: is_signed.parse().ok()?,
                },
                _ => return None,
            },
        )
    }
}
