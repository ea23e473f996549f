//! Puts the code of callees in the place of calls.

use takt_avr::code::Symbol;
use takt_avr::{Instruction, Locations, Port};
use takt_flow::{Graph, Node};

use crate::Loader;
use crate::code::{Code, Exit};
use crate::error::{Error, Unreadable};
use crate::names::Expression;
use crate::op::{Line, NO_LINE, Op, Role};

/// No AVR has more flash.
pub const MOST_BYTES: u32 = 256 << 10;

pub fn callee_of(op: &Op) -> Option<Option<Symbol>> {
    match op.role {
        Role::Call(callee) => Some(callee),
        _ => None,
    }
}

impl Loader<'_> {
    /// Library code takes the line of its call.
    pub(crate) fn callee(&mut self, callee: Option<Symbol>, line: Line) -> Result<Code, Error> {
        let name = callee.map(|it| self.names.expression(it).name.clone());
        let found = name.as_deref().map_or(Err(Unreadable::IndirectJump), |it| {
            self.function(it, Locations::ALL)
        });
        let mut code = found.map_err(|cause| Error::Callee { line, name, cause })?;
        for block in code.blocks.values_mut() {
            let lines = block
                .ops
                .iter_mut()
                .map(|it| &mut it.step.origin)
                .chain([&mut block.line]);
            lines.filter(|it| **it == NO_LINE).for_each(|it| *it = line);
        }
        Ok(code)
    }

    /// All that a routine of the libraries writes, if its code can be read.
    pub fn written_by(&mut self, routine: &str) -> Option<Locations> {
        let callee = self
            .names
            .number_expression(Expression::address(routine, 0));
        let code = self.flat_callee(Some(callee), NO_LINE, &mut Vec::new());
        Some(code.ok()?.written())
    }

    /// With all its own callees inlined. `callers` are those that are being inlined.
    pub(crate) fn flat_callee(
        &mut self,
        callee: Option<Symbol>,
        line: Line,
        callers: &mut Vec<Option<Symbol>>,
    ) -> Result<Code, Error> {
        if callers.contains(&callee) {
            let name = callee.map(|it| self.names.expression(it).name.clone());
            return Err(Error::Callee {
                line,
                name,
                cause: Unreadable::Recursive,
            });
        }
        let mut code = self.callee(callee, line)?;
        callers.push(callee);
        code.split_after(|op| callee_of(op).is_some());
        for (node, inner) in code.calls() {
            let line = code.last_op(node).line();
            code.inline(node, &self.flat_callee(inner, line, callers)?)?;
        }
        callers.pop();
        code.tidy();
        Ok(code)
    }
}

impl Code {
    /// The blocks that end with a call.
    pub fn calls(&self) -> Vec<(Node, Option<Symbol>)> {
        Vec::from_iter(
            self.blocks
                .iter()
                .filter_map(|(node, block)| Some((node, callee_of(block.ops.last()?)?))),
        )
    }

    pub fn last_op(&self, node: Node) -> &Op {
        self[node].ops.last().expect("the block is not empty")
    }

    /// If so, it may look for arguments beyond its return address.
    pub fn reads_stack_pointer(&self) -> bool {
        self.ops().any(|op| {
            matches!(
                op.instruction(),
                Some(Instruction::In {
                    port: Port::SPL,
                    ..
                })
            )
        })
    }

    /// `node` ends with a call of `callee`, and then jumps.
    pub fn inline(&mut self, node: Node, callee: &Code) -> Result<(), Error> {
        if self.bytes() + callee.bytes() > MOST_BYTES {
            return Err(Error::TooLarge);
        }
        let (line, after) = (
            self[node].ops.pop().expect("it ends with a call").line(),
            self[node].exit,
        );
        let stand_ins = if callee.reads_stack_pointer() {
            self.machine.return_address_bytes()
        } else {
            0
        };
        let zero = self.machine.zero();
        let copy = self.include(callee, self.place(node) + 1);
        self[node]
            .ops
            .extend(vec![Op::new(Instruction::Push(zero), line); stand_ins]);
        self[node].exit = Exit::Jump(copy(Graph::ENTRY));
        for block in callee.blocks.keys().map(copy) {
            if let Exit::Return { .. } = self[block].exit {
                self[block]
                    .ops
                    .extend(vec![Op::new(Instruction::Pop(zero), line); stand_ins]);
                self[block].exit = after;
            }
        }
        Ok(())
    }
}
