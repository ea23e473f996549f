//! Scheduled code as assembly, with the facts that its proof needs.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use takt_avr::{Address, Instruction, Target, padding};
use takt_flow::Node;
use takt_record::timed;

use super::Schedule;
use super::layout::{Leave, Reach};
use crate::code::{Condition, Exit};
use crate::op::{Line, Mark, Op, Role};
use crate::{Names, SourceLine};

#[derive(Default)]
pub struct Listing {
    /// Runs of lines of assembly that stem from one line of the source.
    pub pieces: Vec<(Option<SourceLine>, String)>,
    /// Each with the label of its instruction.
    pub sites: Vec<(String, timed::Mark, Option<SourceLine>)>,
    /// The symbols that it refers to.
    pub names: BTreeSet<String>,
    pub bytes: u32,
}

struct Writer<'a> {
    listing: Listing,
    names: &'a Names,
    prefix: &'a str,
    line: Option<SourceLine>,
}

impl Schedule {
    /// Every label starts with `prefix`.
    pub fn listing(&self, names: &Names, prefix: &str) -> Listing {
        let mut writer = Writer {
            listing: Listing {
                bytes: self.bytes,
                ..Listing::default()
            },
            names,
            prefix,
            line: None,
        };
        let machine = self.code.machine;
        let call = if machine.has_jmp { "call" } else { "rcall" };
        let write = |writer: &mut Writer, ops: &[Op]| {
            (ops.iter()).for_each(|op| writer.op(op, call, machine.device.wide_pc))
        };
        for &node in &self.code.order {
            let (block, ending) = (&self.code[node], self.endings[node]);
            writer.write(format!("{}:", writer.label(node)));
            write(&mut writer, &self.delays[node][0]);
            write(&mut writer, &block.ops);
            if ending.taken.is_some() || ending.last(block.exit).is_some() {
                writer.move_to(block.line);
            }
            if let Some((leave, to)) = ending.taken {
                writer.leave(leave, to, ending.reaches[0], machine.device.wide_pc);
            }
            write(&mut writer, &self.delays[node][1]);
            match block.exit {
                Exit::Suspend { .. } => writer.site(timed::Mark::Suspend),
                Exit::Resume { .. } => writer.site(timed::Mark::Resume),
                _ => {}
            }
            match (ending.last(block.exit), ending.other) {
                (Some(transfer @ (Instruction::Jump(_) | Instruction::Call(_))), Some((to, _))) => {
                    writer.transfer(transfer, to, machine.device.wide_pc);
                }
                (Some(other), _) => writer.write(other.to_string()),
                (None, _) => {}
            }
        }
        writer.listing
    }
}

impl Writer<'_> {
    fn label(&self, node: Node) -> String {
        format!("{}b{}", self.prefix, node.index())
    }

    fn move_to(&mut self, line: Line) {
        self.line = self.names.line(line).or(self.line);
    }

    fn write(&mut self, text: String) {
        match self.listing.pieces.last_mut() {
            Some((line, piece)) if *line == self.line => *piece += &format!("\n{text}"),
            _ => self.listing.pieces.push((self.line, text)),
        }
    }

    fn site(&mut self, mark: timed::Mark) {
        let label = format!("{}s{}", self.prefix, self.listing.sites.len());
        self.write(format!("{label}:"));
        self.listing.sites.push((label, mark, self.line));
    }

    fn op(&mut self, op: &Op, call: &str, is_wide: bool) {
        self.move_to(op.line());
        if let Some(test) = op.step.skip {
            self.write(Instruction::Skip(test).to_string());
        }
        let mut name = |symbol| {
            let expression = self.names.expression(symbol);
            self.listing.names.insert(expression.name.clone());
            expression.to_string()
        };
        let text = match (op.role, op.instruction(), op.symbol().map(&mut name)) {
            (Role::Call(Some(callee)), ..) => Some(format!("{call} {}", name(callee))),
            (Role::Call(None), ..) => Some(if is_wide { "eicall" } else { "icall" }.to_owned()),
            (
                _,
                Some(Instruction::Load {
                    d,
                    address: Address::Direct(_) | Address::Short(_),
                }),
                Some(at),
            ) => Some(format!("lds {d}, {at}")),
            (
                _,
                Some(Instruction::Store {
                    r,
                    address: Address::Direct(_) | Address::Short(_),
                }),
                Some(at),
            ) => Some(format!("sts {at}, {r}")),
            (_, Some(instruction), Some(last)) => instruction
                .to_string()
                .split_once(',')
                .map(|it| format!("{}, {last}", it.0)),
            (_, instruction, _) => instruction.map(|it| padding::assembly(&[it])),
        };
        match op.role {
            Role::Access { min, max } => self.site(timed::Mark::Access { min, max }),
            Role::Charge { cycles, reserve } => self.site(timed::Mark::Charge { cycles, reserve }),
            Role::Follow => self.site(timed::Mark::Follow),
            Role::Mark(Mark::Credit(cycles)) => self.site(timed::Mark::Credit { cycles }),
            Role::Mark(Mark::Release) => self.site(timed::Mark::Release),
            Role::Mark(Mark::Promise(mark)) => self.site(mark),
            _ => {}
        }
        text.into_iter().for_each(|it| self.write(it));
    }

    fn leave(&mut self, leave: Leave, to: Node, reach: Reach, is_wide: bool) {
        let mnemonic = |flag, set| {
            let text = Instruction::Branch {
                flag,
                set,
                offset: 0,
            }
            .to_string();
            text.split(' ').next().unwrap_or_default().to_owned()
        };
        let jump = Instruction::Jump(reach.target());
        match leave {
            Leave::Branch { flag, set } => {
                self.write(format!("{} {}", mnemonic(flag, set), self.label(to)))
            }
            Leave::JumpUnless(Condition::Test(test)) => {
                self.write(Instruction::Skip(test).to_string());
                self.transfer(jump, to, is_wide);
            }
            Leave::JumpUnless(Condition::Flag { flag, set }) => {
                self.write(format!("{} 1f", mnemonic(flag, set)));
                self.transfer(jump, to, is_wide);
                self.write("1:".to_owned());
            }
        }
    }

    fn transfer(&mut self, transfer: Instruction, to: Node, is_wide: bool) {
        let label = self.label(to);
        // The linker would shorten a long one that comes within reach, so it must not see it as one.
        // Above 128 KB that cannot be done, and the proof has the last word.
        self.write(match transfer {
            Instruction::Jump(Target::Relative(_)) => format!("rjmp {label}"),
            Instruction::Call(Target::Relative(_)) => format!("rcall {label}"),
            Instruction::Jump(_) if is_wide => format!("jmp {label}"),
            Instruction::Jump(_) => format!(".short 0x940c\n.short pm({label})"),
            _ if is_wide => format!("call {label}"),
            _ => format!(".short 0x940e\n.short pm({label})"),
        });
    }
}
