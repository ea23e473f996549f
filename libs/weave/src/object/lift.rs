//! Follows control from a function's first instruction, and makes a block of each one that it finds.

use std::collections::BTreeMap;

use takt_avr::code::{Action, Symbol};
use takt_avr::{Effects, Flag, Instruction, Locations, Pointer, Port, Target};
use takt_flow::{Graph, Node};

use super::file::{Reference, Section};
use super::{Label, Loader, Place};
use crate::code::{Block, Code, Condition, Exit};
use crate::error::Unreadable;
use crate::machine::registers;
use crate::names::Expression;
use crate::op::{Line, Mark, NO_LINE, Op, Role};

struct Lifter<'l, 'a> {
    loader: &'l mut Loader<'a>,
    code: Code,
    nodes: BTreeMap<Place, Node>,
    pending: Vec<Place>,
    live: Locations,
}

pub fn function(loader: &mut Loader, entry: Place, live: Locations) -> Result<Code, Unreadable> {
    let mut lifter = Lifter {
        code: Code::new(loader.machine),
        loader,
        nodes: BTreeMap::new(),
        pending: Vec::new(),
        live,
    };
    lifter.code.add(Vec::new(), Exit::Stop, NO_LINE);
    lifter.code[Graph::ENTRY].exit = Exit::Jump(lifter.node(entry));
    while let Some(place) = lifter.pending.pop() {
        let block = lifter.instruction(place)?;
        lifter.code[lifter.nodes[&place]] = block;
    }
    let (own, others): (Vec<_>, Vec<_>) =
        lifter.nodes.iter().partition(|it| it.0.file == entry.file);
    let mut code = lifter.code;
    code.order
        .splice(1.., own.into_iter().chain(others).map(|it| *it.1));
    code.tidy();
    code.blocks
        .values_mut()
        .try_for_each(attach_accesses)
        .ok_or(Unreadable::Undecodable)?;
    Ok(code)
}

/// A timed access was lifted as a mark after its instruction.
fn attach_accesses(block: &mut Block) -> Option<()> {
    let is_mark = |op: &Op| matches!(op.role, Role::Access { .. }) && op.instruction().is_none();
    while let Some(index) = block.ops.iter().position(is_mark) {
        let role = block.ops.remove(index).role;
        let is_internal = |op: &Op| matches!(op.instruction(), Some(Instruction::In { port, .. } | Instruction::Out { port, .. }) if port == Port::SREG);
        let mut earlier = block.ops[..index].iter_mut().rev();
        earlier
            .find(|op| op.is_volatile() && !is_internal(op))?
            .role = role;
    }
    Some(())
}

impl Lifter<'_, '_> {
    fn node(&mut self, place: Place) -> Node {
        *self.nodes.entry(place).or_insert_with(|| {
            self.pending.push(place);
            self.code.add(Vec::new(), Exit::Stop, NO_LINE)
        })
    }

    fn instruction(&mut self, place: Place) -> Result<Block, Unreadable> {
        let file = self.loader.files[place.file].clone();
        let section = file
            .sections
            .get(&place.section)
            .ok_or(Unreadable::PrivateData)?;
        let core = self.code.machine.device.core;
        let decode = |offset: u64| {
            let bytes = section.bytes.get(offset as usize..).unwrap_or_default();
            takt_avr::decode(bytes, core).ok_or(Unreadable::Undecodable)
        };
        let instruction = decode(place.offset)?;
        let next = Place {
            offset: place.offset + u64::from(instruction.size()),
            ..place
        };
        let labels = section
            .labels
            .get(&place.offset)
            .map_or(&[][..], Vec::as_slice);
        let (line, reference) = (
            self.line(section, place),
            section.references.get(&place.offset),
        );
        let block = |ops, exit| Ok(Block { ops, exit, line });

        let ops = match (instruction, labels.iter().find(|it| it.takes_space())) {
            (_, Some(Label::Unreachable)) => return block(Vec::new(), Exit::Stop),
            (_, Some(&label)) => vec![mark(label, line)],
            (Instruction::Ret | Instruction::Reti, _) => {
                let from_handler = instruction == Instruction::Reti;
                let live = if from_handler {
                    Locations::ALL
                } else {
                    self.live
                };
                return block(Vec::new(), Exit::Return { from_handler, live });
            }
            (Instruction::Jump(Target::Absolute(_)), _) if reference.is_none() => {
                return block(vec![Op::new(instruction, line)], Exit::Stop);
            }
            (Instruction::Jump(Target::Indirect | Target::ExtendedIndirect), _) => {
                return Err(Unreadable::IndirectJump);
            }
            // A delay of two cycles is work, not a jump to thread.
            (Instruction::Jump(Target::Relative(0)), _) if reference.is_none() => {
                vec![Op::new(instruction, line)]
            }
            (Instruction::Jump(target), _) => {
                let to = self.destination(target, reference, next)?;
                return block(Vec::new(), Exit::Jump(self.node(to)));
            }
            (Instruction::Branch { flag, set, offset }, _) => {
                let yes = self.destination(Target::Relative(offset), reference, next)?;
                let (condition, yes, no) = (
                    Condition::Flag { flag, set },
                    self.node(yes),
                    self.node(next),
                );
                return block(Vec::new(), Exit::Branch { condition, yes, no });
            }
            (Instruction::Skip(test), _) => {
                let yes = Place {
                    offset: next.offset + u64::from(decode(next.offset)?.size()),
                    ..place
                };
                let (condition, yes, no) = (Condition::Test(test), self.node(yes), self.node(next));
                return block(Vec::new(), Exit::Branch { condition, yes, no });
            }
            (Instruction::Call(target), _) => self.call(target, reference, next, labels, line)?,
            (
                Instruction::In {
                    port: Port::SREG, ..
                },
                _,
            ) if labels
                .iter()
                .any(|it| matches!(it, Label::Plain | Label::Capture)) =>
            {
                let is_capture = labels.contains(&Label::Capture);
                let effects = Effects {
                    reads: Locations::NONE,
                    writes: if is_capture {
                        Locations::from(Flag::T) | Flag::H
                    } else {
                        Locations::FLAGS - Flag::I
                    },
                };
                let read = match is_capture {
                    true => Op::of(instruction.into(), Role::Work, line),
                    false => Op::new(instruction, line),
                };
                vec![
                    Op::of(Action::Opaque(effects), Role::Mark(Mark::DeadFlags), line),
                    read,
                ]
            }
            _ => {
                let mut op = Op::with_symbol(instruction, self.symbol(reference)?, line);
                if let Action::Instruction { volatile, .. } = &mut op.step.action {
                    *volatile &= !labels.contains(&Label::Plain);
                }
                vec![op]
            }
        };
        // Only a call that never returns ends a compiled function, and may end a library's section.
        let is_last = next.offset == section.bytes.len() as u64
            || place.file == 0
                && matches!(instruction, Instruction::Call(_))
                && section.ends.contains(&next.offset);
        block(
            ops,
            if is_last {
                Exit::Stop
            } else {
                Exit::Jump(self.node(next))
            },
        )
    }

    fn line(&mut self, section: &Section, place: Place) -> Line {
        let mut labels = section
            .labels
            .range(..=place.offset)
            .rev()
            .flat_map(|it| it.1);
        let line = labels.find_map(|label| match label {
            Label::Line(line) => Some(*line),
            _ => None,
        });
        line.map_or(NO_LINE, |it| self.loader.names.number_line(it))
    }

    fn symbol(&mut self, reference: Option<&Reference>) -> Result<Option<Symbol>, Unreadable> {
        match reference {
            None => Ok(None),
            Some(Reference::Named(expression)) => Ok(Some(
                self.loader.names.number_expression(expression.clone()),
            )),
            Some(Reference::Private(..)) => Err(Unreadable::PrivateData),
            Some(Reference::Unsupported) => Err(Unreadable::Undecodable),
        }
    }

    fn destination(
        &mut self,
        target: Target,
        reference: Option<&Reference>,
        next: Place,
    ) -> Result<Place, Unreadable> {
        let moved = |place: Place, bytes| Place {
            offset: place.offset.wrapping_add_signed(bytes),
            ..place
        };
        match (reference, target) {
            (Some(&Reference::Private(section, offset)), _) => Ok(Place {
                section,
                offset,
                ..next
            }),
            (Some(Reference::Named(named)), _) => Ok(moved(
                self.loader.find(&named.name).ok_or(Unreadable::NoBody)?,
                named.addend,
            )),
            (None, Target::Relative(bytes)) => Ok(moved(next, bytes.into())),
            _ => Err(Unreadable::Undecodable),
        }
    }

    fn call(
        &mut self,
        target: Target,
        reference: Option<&Reference>,
        next: Place,
        labels: &[Label],
        line: Line,
    ) -> Result<Vec<Op>, Unreadable> {
        let machine = self.code.machine;
        let arguments = labels.iter().find_map(|label| match label {
            Label::Arguments { first } => Some(registers(*first as usize..26)),
            _ => None,
        });
        // Assembly may pass anything.
        let mut arguments = arguments.unwrap_or(Locations::ALL);
        let callee = match (target, reference) {
            (Target::Indirect | Target::ExtendedIndirect, _) => {
                arguments |= Pointer::Z;
                None
            }
            (_, Some(Reference::Named(named))) => Some(named.clone()),
            _ => match self.destination(target, reference, next)? {
                // Compilers allocate a few bytes of stack this way.
                place if place == next && labels.is_empty() && self.is_allocation(next) => {
                    let push = Op::new(Instruction::Push(machine.zero()), line);
                    return Ok(vec![push; machine.return_address_bytes()]);
                }
                place => {
                    let name = format!("{place:?}");
                    self.loader.private.insert(name.clone(), place);
                    Some(Expression::address(&name, 0))
                }
            },
        };
        let callee = callee.map(|it| self.loader.names.number_expression(it));
        Ok(vec![Op::of(
            Action::Opaque(machine.call_effects(arguments)),
            Role::Call(callee),
            line,
        )])
    }

    /// Whether the stack pointer is read soon after. Otherwise what follows is meant to run twice.
    fn is_allocation(&self, after: Place) -> bool {
        const READS_SPL_INTO_Y: [u8; 2] = [0xcd, 0xb7];
        let bytes = &self.loader.files[after.file].sections[&after.section].bytes;
        bytes[after.offset as usize..]
            .chunks(2)
            .take(6)
            .any(|it| it == READS_SPL_INTO_Y)
    }
}

fn mark(label: Label, line: Line) -> Op {
    let mark = match label {
        Label::Access { min, max } => {
            return Op {
                role: Role::Access { min, max },
                ..Op::mark(Mark::Release, line)
            };
        }
        Label::Credit(cycles) => Mark::Credit(cycles),
        Label::Latency(cycles) => Mark::Latency(cycles),
        Label::Spawn => Mark::Spawn,
        Label::Join => Mark::Join,
        Label::Release => Mark::Release,
        Label::Line(_)
        | Label::Plain
        | Label::Capture
        | Label::Arguments { .. }
        | Label::Unreachable => {
            unreachable!("{label} is no mark")
        }
    };
    Op::mark(mark, line)
}
