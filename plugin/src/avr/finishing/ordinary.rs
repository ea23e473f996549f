//! Takes a function that is under no promise through [`takt_avr::ordinary`], and gives it new blocks.

use std::collections::HashMap;

use cranelift_entity::EntityRef;
use takt_avr::code::{Action, Origin, Step};
use takt_avr::ordinary::{Foreign, Ordinary, Part, Placed, RETURN, Symbolic, Transfer};
use takt_avr::{Cells, Instruction, Locations};
use takt_flow::{Graph, Node};

use super::frame::{Frame, resize_frame};
use super::lift::{self, Host};
use super::shared_frame::SharedFrame;
use super::{Registers, opcodes};
use crate::avr::device::Model;
use crate::avr::optimiser;
use crate::bridge::ir::{TargetMachine, Type};
use crate::bridge::machine::{self, Block, Function, Operand};
use crate::error::Error;
use crate::target::Target;

/// LLVM's target flags for the bytes of an address.
const LOW: u32 = 1 << 1;
const HIGH: u32 = 1 << 2;

/// Runs after LLVM's own relaxation of branches, which it undoes.
pub fn optimise<'f>(function: Function<'f>, machine: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let Some(phases) = optimiser::machine_phases(function.ir()) else {
        return Ok(());
    };
    let target = Target::of(function.ir(), machine)?;
    let registers = Registers::of(function, &target);
    let mut frame = Frame::take_out_of_ordinary(function, &registers);
    let (code, mut host) = lift::lift(function, &frame, registers, &target);
    let mut ordinary = Ordinary {
        code,
        foreign: Vec::new(),
        symbols: Vec::new(),
        device: Model::of(function.ir(), machine).device,
        has_jmp: target.has("jmpcall"),
        is_for_size: optimiser::is_for_size(function.ir()),
    };
    drop_jumps(&mut ordinary, &host);
    (ordinary.foreign, ordinary.symbols) = (foreign(function, &host), symbols(&host));
    ordinary.improve(&phases);
    if frame.release(&mut ordinary.code) {
        ordinary.improve(&phases);
    }
    let calls = ordinary
        .code
        .steps()
        .filter(|it| matches!(it.action, Action::Opaque(_)));
    let by_callees: Cells = calls.map(Step::writes).collect();
    let described = frame.describe(&host.registers);
    let may_share = optimiser::may_share_frame(function.ir()) && !target.has("smallstack");
    let shared = described
        .as_ref()
        .filter(|_| may_share)
        .and_then(|it| SharedFrame::if_smaller(&ordinary, it));
    for foreign in ordinary.foreign.iter_mut().filter(|_| shared.is_some()) {
        foreign.may_be_last = false;
        foreign.bytes = if foreign.class == Some(RETURN) {
            SharedFrame::EXIT_BYTES
        } else {
            foreign.bytes
        };
    }
    let (blocks, symbols, pushed) =
        ordinary.finish(described.as_ref().filter(|_| shared.is_none()));
    let (pushed, by_frame) = shared.as_ref().map_or((pushed, Locations::NONE), |it| {
        (it.count as u32, SharedFrame::changes())
    });
    // A jump to a callee no longer says what that changes.
    let written = blocks
        .iter()
        .flat_map(|it| &it.steps)
        .map(Step::writes)
        .collect::<Cells>()
        | by_callees
        | by_frame;
    optimiser::clobbers::record(function.ir(), written.registers());
    if described.is_some() {
        resize_frame(function, i64::from(pushed) - frame.counted_pushes());
    }
    let added = Vec::from_iter(
        symbols[host.symbols.len()..]
            .iter()
            .map(|it| operand_of(it, &host)),
    );
    host.symbols.extend(added);
    write_blocks(function, &blocks, &host, target.has("jmpcall"));
    shared.inspect(|it| write_shared_frame(function, it));
    Ok(())
}

fn write_shared_frame(function: Function, frame: &SharedFrame) {
    let entry = frame.entry(&function.private_label("entered"));
    function.blocks()[0]
        .start()
        .with_location(None)
        .volatile_assembly(&entry, &[]);
    for exit in function
        .instructions()
        .into_iter()
        .filter(|it| it.properties().returns)
    {
        exit.before().volatile_assembly(&frame.exit(), &[]);
        exit.erase();
    }
}

fn is_jump(instruction: machine::Instruction) -> bool {
    matches!(instruction.name(), "RJMPk" | "JMPk")
}

/// Gives the blocks the form that [`takt_avr::ordinary`] describes.
#[allow(clippy::mutable_key_type, reason = "a block is hashed by its address")]
fn drop_jumps(function: &mut Ordinary, host: &Host) {
    let origin = |step: &Step| host.origins[step.origin.0 as usize];
    let nodes: HashMap<Block, Node> = host
        .blocks
        .iter()
        .copied()
        .zip(function.code.graph.nodes())
        .collect();
    let target = |jump: machine::Instruction| match jump.operand(0) {
        Operand::Block(block) => nodes[&block],
        _ => unreachable!("a branch names a block"),
    };
    let mut successors = Vec::new();
    for block in function.code.graph.nodes() {
        let steps = &mut function.code.blocks[block];
        let next = Node::new(block.index() + 1);
        let jump = steps
            .pop_if(|it| is_jump(origin(it)))
            .map(|it| target(origin(&it)));
        let onward =
            jump.or(Some(next).filter(|it| function.code.graph.successors(block).contains(it)));
        let branch = steps
            .last()
            .map(origin)
            .filter(|it| opcodes::tested_flag(it.name()).is_some());
        successors.push(match branch {
            Some(branch) => {
                let (taken, other) = (target(branch), onward.unwrap_or(target(branch)));
                if taken == other {
                    steps.pop();
                    vec![taken]
                } else if opcodes::is_taken_when_set(branch.name()) {
                    vec![taken, other]
                } else {
                    vec![other, taken]
                }
            }
            None => Vec::from_iter(onward),
        });
    }
    function.code.graph = Graph::new(successors);
}

/// Whether a branch's flag is expected to be set. LLVM's guesses are weaker than a hint, except about loops.
fn expectation(branch: machine::Instruction) -> Option<bool> {
    opcodes::tested_flag(branch.name())?;
    let Operand::Block(target) = branch.operand(0) else {
        return None;
    };
    let share = branch.block().share_of(target);
    (!(0.1..0.9).contains(&share))
        .then(|| (share > 0.5) == opcodes::is_taken_when_set(branch.name()))
}

fn foreign<'f>(function: Function<'f>, host: &Host<'f>) -> Vec<Foreign> {
    let allows_jumps = optimiser::preparation::allows_jumps(function.ir());
    let mut callees = Vec::new();
    let describe = |&it: &machine::Instruction<'f>| {
        let is_direct = matches!(it.name(), "CALLk" | "RCALLk");
        let class = match it.name() {
            "RET" => Some(RETURN),
            "RETI" => Some(RETURN + 1),
            _ if is_direct && !it.has_flag(machine::InstructionFlag::NoMerge) => {
                let callee = it.operand(0);
                let index = callees
                    .iter()
                    .position(|known| *known == callee)
                    .unwrap_or(callees.len());
                callees.extend((index == callees.len()).then_some(callee));
                Some(RETURN + 2 + index as u32)
            }
            _ => None,
        };
        let bytes = match it
            .is_assembly_statement()
            .then(|| it.inline_assembly())
            .flatten()
        {
            // LLVM counts lines, which says nothing of what these make.
            Some(assembly)
                if [".rep", ".irp", ".space", ".skip", ".fill", "align", ".org"]
                    .iter()
                    .any(|it| assembly.text.contains(it)) =>
            {
                1024
            }
            // A mark may yet get a `nop`.
            _ if it.name() == "INLINEASM" => it.size().max(2),
            _ => it.size(),
        };
        Foreign {
            bytes,
            class,
            may_be_last: is_direct && allows_jumps,
            expects_first: expectation(it),
        }
    };
    host.origins.iter().map(describe).collect()
}

/// The timing analysis follows a pointer to a function only while its variable is accessed by name.
fn holds_function(ty: Type) -> bool {
    let mut members = ty.members();
    members.dedup();
    ty.address_space().is_some_and(|it| it != 0) || members.into_iter().any(holds_function)
}

/// An object's number is that of the first symbol that names it.
fn symbols(host: &Host) -> Vec<Symbolic> {
    let describe = |(index, operand): (usize, &Operand)| {
        let other = Symbolic {
            object: index as u32,
            offset: 0,
            part: Part::Other(index as u32),
        };
        let Operand::Global(global) = operand else {
            return other;
        };
        let names_it =
            |it: &Operand| matches!(it, Operand::Global(it) if it.value() == global.value());
        let object = host.symbols.iter().position(names_it).unwrap_or(index) as u32;
        let part = match global.target_flags {
            _ if global
                .value()
                .as_global()
                .is_none_or(|it| holds_function(it.value_type())) =>
            {
                return other;
            }
            0 => Part::Whole,
            LOW => Part::Low,
            HIGH => Part::High,
            _ => return other,
        };
        Symbolic {
            object,
            offset: global.offset,
            part,
        }
    };
    host.symbols.iter().enumerate().map(describe).collect()
}

fn operand_of<'f>(symbol: &Symbolic, host: &Host<'f>) -> Operand<'f> {
    let Operand::Global(mut global) = host.symbols[symbol.object as usize] else {
        unreachable!("only variables get new symbols");
    };
    global.offset = symbol.offset;
    global.target_flags = match symbol.part {
        Part::Low => LOW,
        Part::High => HIGH,
        Part::Whole | Part::Other(_) => 0,
    };
    Operand::Global(global)
}

fn write_blocks<'f>(function: Function<'f>, placed: &[Placed], host: &Host<'f>, has_jmp: bool) {
    host.origins.iter().for_each(|it| it.erase());
    let mut blocks = function.blocks();
    for &block in &blocks {
        block
            .successors()
            .into_iter()
            .for_each(|next| block.remove_successor(next));
    }
    blocks.resize_with(blocks.len().max(placed.len()), || function.add_block());
    for (each, &block) in placed.iter().zip(&blocks) {
        let origin = |origin: Origin| host.origins.get(origin.0 as usize).copied();
        let end = |like: Option<Origin>| {
            block
                .end()
                .with_location(like.and_then(origin).and_then(|it| it.location()))
        };
        for step in &each.steps {
            let (cursor, like) = (end(Some(step.origin)), origin(step.origin));
            if host.build_step(cursor, step, like) {
                continue;
            }
            let like = like.expect("only instructions are new");
            match step.action {
                Action::Exit(reads) if like.properties().call => {
                    let jump =
                        cursor.build(if has_jmp { "JMPk" } else { "RJMPk" }, &[like.operand(0)]);
                    (reads & Locations::REGISTERS)
                        .registers()
                        .for_each(|it| jump.add_operand(host.registers.byte(it).read().implicit()));
                }
                Action::Exit(_) if !like.is_erased() => _ = cursor.build(like.name(), &[]),
                _ => cursor.insert(like),
            }
        }
        for &transfer in &each.transfers {
            let to = |index: usize| [Operand::Block(blocks[index])];
            match transfer {
                Transfer::Branch {
                    flag,
                    set,
                    to: index,
                } => end(each.origin).build(opcodes::branch(flag, set), &to(index)),
                Transfer::Jump { to: index, is_long } => {
                    end(each.origin).build(if is_long { "JMPk" } else { "RJMPk" }, &to(index))
                }
                Transfer::Skip(test) => host.build(end(each.origin), Instruction::Skip(test), None),
            };
        }
        each.successors
            .iter()
            .for_each(|&next| block.add_successor(blocks[next]));
    }
}
