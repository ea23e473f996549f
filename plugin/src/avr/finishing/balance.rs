//! Makes all paths through the branches on input that a function kept take the same time.
//!
//! Nothing may change the code afterwards. [`Note`]s say where the regions are, and how often their
//! loops run. The plan comes from [`takt_avr::balance`].

use std::collections::HashMap;

use cranelift_entity::{EntityRef, PrimaryMap};
use takt_avr::balance::{self, Piece};
use takt_avr::padding::{self, Countdown};
use takt_avr::{Device, Locations};
use takt_flow::{Graph, Loops, Node};
use takt_record::Mark;

use super::opcodes;
use super::registers::Registers;
use crate::bridge::ir::{self, TargetMachine};
use crate::bridge::machine::{Block, Function, Instruction, Operand};
use crate::error::Error;
use crate::facts;
use crate::machine::regions::{Nesting, Note};
use crate::machine::{PADDED, WHOLE, marks};
use crate::single_path::routine_cycles;
use crate::target::Target;

const SKIPS: [&str; 3] = ["SBRSRrB", "SBRCRrB", "CPSE"];

/// What the plan need not know of a block.
#[derive(Default)]
struct Detail<'f> {
    /// The opcode of the branch to `taken`.
    branch: &'static str,
    /// The branch and the jump.
    ending: Vec<Instruction<'f>>,
    /// Its instructions whose time is not known.
    unknown: Vec<Instruction<'f>>,
    calls: Vec<Instruction<'f>>,
    notes: Vec<(Note, Instruction<'f>)>,
    /// What it reads before writing, and what it is sure to write.
    reads: Locations,
    writes: Locations,
}

struct Reader<'f> {
    nodes: HashMap<Block<'f>, Node>,
    registers: Registers,
    device: Device,
    target: Target<'f>,
}

pub fn pad_branches<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    if function.ir().string_attribute(PADDED).is_none() {
        return Ok(());
    }
    let target = Target::of(function.ir(), machine)?;
    let hosts: PrimaryMap<Node, Block> = function.blocks().into_iter().collect();
    let reader = Reader {
        nodes: hosts.iter().map(|(node, &block)| (block, node)).collect(),
        registers: Registers::of(function, &target),
        device: target
            .padded_device()
            .expect("only such a device has regions"),
        target,
    };
    let (mut blocks, mut details) = (PrimaryMap::new(), PrimaryMap::new());
    for &host in hosts.values() {
        let (block, detail) = reader.read(host)?;
        blocks.push(block);
        details.push(detail);
    }
    let graph = balance::graph(&blocks);
    let is_whole = function.ir().string_attribute(WHOLE).is_some();
    let inside = find_regions(&graph, is_whole, &mut blocks, &details);
    if let Some(&instruction) = inside.iter().find_map(|&it| details[it].unknown.first()) {
        return Err(cannot_pad(instruction));
    }
    let countdowns = reader.repeat_loops(&graph, &mut blocks, &details)?;
    for (node, live) in live_at_start(&graph, &details).iter() {
        blocks[node].dead = Locations::ALL - *live - reader.registers.zero;
    }
    let fixed = crate::avr::reserve::fixed(function.ir());
    let has_long_jumps = reader.target.has("jmpcall");
    let plan = balance::balance(&mut blocks, reader.device, fixed, has_long_jumps);
    if is_whole {
        function
            .ir()
            .set_string_attribute(WHOLE, &plan.cycles.to_string());
    }
    for (note, countdown, header) in countdowns {
        let period = header.map_or(countdown.least_period(), |it| plan.periods[it]);
        let code = countdown.code(period, fixed, reader.device);
        replace(
            note,
            &padding::assembly(&code.ok_or_else(|| cannot_pad(note))?),
        );
    }
    inside
        .iter()
        .flat_map(|&it| &details[it].calls)
        .for_each(|&call| fix_length(call));
    rearrange(&plan, &blocks, &hosts);
    for (node, detail) in &mut details {
        if plan.reversed.contains(node) {
            detail.branch = opposite(detail.branch);
        }
        write(node, &plan.code[node], &hosts, detail, reader.device);
    }
    // Last, so that they come before any delay at the start of their blocks.
    let far = plan
        .code
        .values()
        .flatten()
        .filter_map(|piece| match piece {
            Piece::LongJump(to) => Some(*to),
            _ => None,
        });
    for to in far.collect::<std::collections::BTreeSet<_>>() {
        let label = function.private_label(&format!("{to}"));
        hosts[to]
            .start()
            .volatile_assembly(&format!("{label}:"), &[]);
    }
    Ok(())
}

impl<'f> Reader<'f> {
    fn read(&self, host: Block<'f>) -> Result<(balance::Block, Detail<'f>), Error<'f>> {
        let (mut block, mut detail) = (balance::Block::default(), Detail::default());
        let following = Node::new(self.nodes[&host].index() + 1);
        let mut may_be_skipped = false;
        marks::separate_from_jump(host);
        for instruction in host.instructions() {
            let (name, properties) = (instruction.name(), instruction.properties());
            if properties.meta {
                continue;
            }
            let (reads, writes) = self.effects(instruction);
            detail.reads |= reads - detail.writes;
            if !std::mem::replace(&mut may_be_skipped, SKIPS.contains(&name)) {
                detail.writes |= writes;
            }
            if !properties.branch || SKIPS.contains(&name) {
                block.bytes += instruction.size();
                block.returns |= properties.returns;
                detail
                    .notes
                    .extend(Note::at(instruction).map(|note| (note, instruction)));
                detail.calls.extend(properties.call.then_some(instruction));
                block.is_overrun |= matches!(marks::at(instruction), Some(Mark::Overrun { .. }));
                match self.cycles(instruction) {
                    Some(cycles) => block.cycles += cycles,
                    None => detail.unknown.push(instruction),
                }
                continue;
            }
            match instruction.operands().first() {
                Some(Operand::Block(to)) if matches!(name, "RJMPk" | "JMPk") => {
                    block.next = Some(self.nodes[to]);
                }
                Some(Operand::Block(to))
                    if block.taken.is_none() && opcodes::tested_flag(name).is_some() =>
                {
                    (block.taken, detail.branch) = (Some(self.nodes[to]), name);
                }
                _ => return Err(cannot_pad(instruction)),
            }
            detail.ending.push(instruction);
        }
        let mut successors = host.successors().into_iter();
        if successors.any(|it| self.nodes[&it] == following) {
            block.next.get_or_insert(following);
        }
        if block.taken.is_some() && (block.next.is_none() || block.next == block.taken) {
            block.next = block.taken.take();
        }
        Ok((block, detail))
    }

    /// Adds the time of all iterations but one at the exits of each loop. Gives the countdowns, each
    /// with its note and the header of its loop, unless LLVM found that it never repeats.
    fn repeat_loops(
        &self,
        graph: &Graph,
        blocks: &mut PrimaryMap<Node, balance::Block>,
        details: &PrimaryMap<Node, Detail<'f>>,
    ) -> Result<Vec<(Instruction<'f>, Countdown, Option<Node>)>, Error<'f>> {
        let notes = details
            .iter()
            .flat_map(|(node, it)| it.notes.iter().map(move |&it| (node, it)));
        let notes = Vec::from_iter(notes);
        let turns = notes.iter().filter_map(|&(node, (note, _))| match note {
            Note::Turn(id) => Some((id, node)),
            _ => None,
        });
        let turns: HashMap<u32, Node> = turns.collect();
        let (loops, mut countdowns) = (Loops::find(graph), Vec::new());
        for (node, (note, instruction)) in notes {
            let Note::Exit {
                id,
                periods,
                is_signed,
            } = note
            else {
                continue;
            };
            let loops = loops.as_ref().map_err(|_| cannot_pad(instruction))?;
            let around = turns.get(&id).and_then(|&turn| loops.innermost(turn));
            let header = around
                .filter(|&it| !loops[it].contains(node))
                .map(|it| loops[it].header);
            let block = &mut blocks[node];
            block.repeats.extend(header.map(|header| (header, periods)));
            if let Some(countdown) = self.countdown(instruction, is_signed) {
                block.bytes += Countdown::MOST_BYTES;
                block.cycles += countdown.least_cycles();
                block.cycles += header.map_or(periods * countdown.least_period(), |_| 0);
                if let Some(header) = header {
                    blocks[header].least_period = countdown.least_period();
                }
                countdowns.push((instruction, countdown, header));
            }
        }
        Ok(countdowns)
    }

    fn countdown(&self, note: Instruction, is_signed: bool) -> Option<Countdown> {
        let [counter, spare] = &note.inline_assembly()?.outputs[..] else {
            return None;
        };
        Some(Countdown {
            is_signed,
            counter: self.registers.parts(counter[0].register).to_vec(),
            dead: self.registers.parts(spare[0].register)[0].into(),
        })
    }

    /// A skip only ever passes over one cycle, which is what skipping adds.
    fn cycles(&self, instruction: Instruction) -> Option<u32> {
        if let Some(assembly) = instruction.inline_assembly() {
            return match assembly.text.trim() {
                "nop" => Some(1),
                _ if Note::at(instruction).is_some() => Some(0),
                text => (text.is_empty() || marks::at(instruction).is_some()).then_some(0),
            };
        }
        match instruction.name() {
            name if SKIPS.contains(&name) || name == "NOP" => Some(1),
            "RET" => takt_avr::Instruction::Ret.cycles(self.device),
            "LPM" | "ELPM" | "ELPMRdZ" | "ELPMRdZPi" => Some(3),
            name @ ("CALLk" | "RCALLk") if !self.device.wide_pc => {
                let to = match name {
                    "CALLk" => takt_avr::Target::Absolute(0),
                    _ => takt_avr::Target::Relative(0),
                };
                let call = takt_avr::Instruction::Call(to).cycles(self.device)?;
                let callee = callee(instruction)?;
                Some(
                    call + match callee.string_attribute(WHOLE) {
                        Some(cycles) => cycles.parse().ok()?,
                        None => routine_cycles(&callee.name(), &self.target)?,
                    },
                )
            }
            _ => opcodes::read(instruction, &self.registers)?
                .0
                .cycles(self.device),
        }
    }

    /// All that it may read, and no more than it writes.
    fn effects(&self, instruction: Instruction<'f>) -> (Locations, Locations) {
        if let Some((known, _)) = opcodes::read(instruction, &self.registers) {
            return (known.effects().reads, known.effects().writes);
        }
        let reads = self.registers.those(instruction, Instruction::reads);
        match instruction.name() {
            "RET" => (reads | self.registers.preserved, Locations::NONE),
            "RETI" => (Locations::ALL, Locations::NONE),
            _ if instruction.properties().call => (reads, Locations::FLAGS),
            _ => (reads, Locations::NONE),
        }
    }
}

/// Gives the blocks the order and the edges of the plan. Those that it does not reach come last.
fn rearrange(plan: &balance::Plan, blocks: &balance::Blocks, hosts: &PrimaryMap<Node, Block>) {
    for host in hosts.values() {
        let successors = host.successors().into_iter();
        successors.for_each(|to| host.remove_successor(to));
    }
    for &node in &plan.order {
        let successors = blocks[node].successors();
        successors.for_each(|to| hosts[node].add_successor(hosts[to]));
    }
    for pair in plan.order.windows(2) {
        hosts[pair[1]].place_after(hosts[pair[0]]);
    }
}

fn opposite(branch: &str) -> &'static str {
    opcodes::opposite_branch(branch).expect("it tests a flag")
}

fn live_at_start(graph: &Graph, details: &PrimaryMap<Node, Detail>) -> PrimaryMap<Node, Locations> {
    let mut live: PrimaryMap<Node, _> = details.values().map(|it| it.reads).collect();
    let mut pending: Vec<Node> = graph.nodes().collect();
    while let Some(node) = pending.pop() {
        for &from in graph.predecessors(node) {
            let more = live[node] - details[from].writes;
            if !live[from].contains(more) {
                live[from] |= more;
                pending.push(from);
            }
        }
    }
    live
}

/// Times the edges between each gate and its hub. Gives the blocks that only some of them pass.
fn find_regions(
    graph: &Graph,
    is_whole: bool,
    blocks: &mut balance::Blocks,
    details: &PrimaryMap<Node, Detail>,
) -> Vec<Node> {
    let notes = |node: Node| Vec::from_iter(details[node].notes.iter().map(|&(note, _)| note));
    let mut inside = Vec::new();
    for (node, nesting) in Nesting::of(graph, is_whole, notes) {
        let block = &mut blocks[node];
        block.is_timed = nesting.ends_inside && !block.is_overrun;
        inside.extend((nesting.stays_inside && !block.is_overrun).then_some(node));
    }
    inside
}

fn callee(call: Instruction<'_>) -> Option<ir::Function<'_>> {
    match call.operand(0) {
        Operand::Global(callee) => callee.value().as_function(),
        _ => None,
    }
}

/// A `call` or `jmp` as data, which is safe from a linker that would shorten it.
fn unrelaxed(opcode: u16, to: &str) -> String {
    format!(".short {opcode:#x}\n.reloc ., R_AVR_16_PM, {to}\n.short 0")
}

fn fix_length(call: Instruction) {
    if let Some(callee) = callee(call).filter(|_| call.name() == "CALLk") {
        replace(
            call,
            &unrelaxed(0x940e, &format!("\"{}\"", facts::symbol_of(callee))),
        );
    }
}

fn replace(instruction: Instruction, assembly: &str) {
    instruction.before().volatile_assembly(assembly, &[]);
    instruction.erase();
}

fn cannot_pad(instruction: Instruction) -> Error {
    let message = format!(
        "the time of this operation ({}) is not known, so the other arms of its branch cannot be \
         padded; mark the function TAKT_SINGLE_PATH as well",
        instruction.name()
    );
    Error::at_location(instruction.function().ir(), instruction.location(), message)
}

fn write<'f>(
    node: Node,
    pieces: &[Piece],
    hosts: &PrimaryMap<Node, Block<'f>>,
    detail: &Detail<'f>,
    device: Device,
) {
    let (host, function) = (hosts[node], hosts[node].function());
    let last = host.instructions().pop();
    let location = last.and_then(Instruction::location);
    detail.ending.iter().for_each(|it| it.erase());
    let side = |of: Node| function.private_label(&format!("{of}_side"));
    let to_side = |opcode: &str| {
        let mnemonic = opcode.trim_end_matches('k').to_lowercase();
        format!("{mnemonic} {}", side(node))
    };
    let mut cursor = host.start().with_location(location);
    for piece in pieces {
        let transfer = |opcode, to: &Node| cursor.build(opcode, &[Operand::Block(hosts[*to])]);
        let assembly = |text: String| cursor.volatile_assembly(&text, &[]);
        match piece {
            Piece::Body => {
                cursor = host.end().with_location(location);
                continue;
            }
            Piece::Delay(code) => assembly(padding::assembly(code)),
            Piece::Branch(to) => transfer(detail.branch, to),
            Piece::BranchOver => assembly(to_side(opposite(detail.branch))),
            Piece::BranchAside => assembly(to_side(detail.branch)),
            Piece::Label(of) => assembly(format!("{}:", side(*of))),
            Piece::Jump { to, .. } => transfer("RJMPk", to),
            // Only a real `jmp` holds an address of more than 16 bits.
            Piece::LongJump(to) if device.wide_pc => transfer("JMPk", to),
            Piece::LongJump(to) => {
                assembly(unrelaxed(0x940c, &function.private_label(&format!("{to}"))))
            }
        };
    }
}
