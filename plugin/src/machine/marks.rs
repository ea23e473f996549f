//! Marks: facts for the verifier, carried from IR to an address in the linked program.
//!
//! In IR a mark is inline assembly with side effects whose text is one comment, which holds the
//! fact. So LLVM keeps it on its path and its values in registers, gives it no size, and leaves the
//! program's memory free to move around it. A mark that says something about a value returns that
//! value in the same register: later code uses what the verifier was told about, and LLVM cannot
//! derive it in another way.
//!
//! The last machine pass turns each mark into a label and writes the function's record.

use takt_record::{AddressSize, Local, Mark, Promise, Site, Source};

use super::opaque::{join, split};
use super::{PROMISE, flow, is_linear};
use crate::bridge::ir::{self, Builder, Location, Module, TargetMachine, Type, Value};
use crate::bridge::machine::{
    Block, Function, Instruction, InstructionFlag, Operand, Register, RegisterOperand,
};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::facts;
use crate::target::{Architecture, Target, is_avr};

/// Comes between the assembler's comment sign and the fact, which is JSON.
const TAG: &str = " takt-mark ";

type Fact = (Mark, Option<Source>);

/// Inserts a mark at the builder's place and line. `Public`, `Pointer` and `Count` take a value,
/// and `Constant` a value and its address; these return the value for later code to use. The others
/// take none. `Constant`'s number of registers is filled in later.
pub fn insert<'m>(builder: &Builder<'m>, mark: Mark, values: &[Value<'m>]) -> Option<Value<'m>> {
    let module = builder.module();
    let fact: Fact = (mark, builder.location().map(source));
    let fact = serde_json::to_string(&fact).expect("a mark has no map");
    let text = format!("{}{TAG}{fact}", comment_sign(module));

    let pieces: Vec<Vec<Value>> = values.iter().map(|&value| split(builder, value)).collect();
    let returned: Vec<Type> = pieces
        .iter()
        .take(1)
        .flatten()
        .map(|piece| piece.ty())
        .collect();
    let arguments = pieces.concat();
    let inputs = (0..arguments.len()).map(|index| match index < returned.len() {
        true => index.to_string(),
        false => "r".to_owned(),
    });
    let constraints: Vec<String> = returned
        .iter()
        .map(|_| "=r".to_owned())
        .chain(inputs)
        .collect();
    let result = match returned[..] {
        [] => module.void(),
        [only] => only,
        _ => module.structure(&returned),
    };
    let call = builder.volatile_assembly(result, &text, &constraints.join(","), &arguments);
    call.set_call_effects_hidden();

    let results: Vec<Value> = match returned.len() {
        1 => vec![call],
        count => (0..count as u32)
            .map(|index| builder.extract(call, index))
            .collect(),
    };
    values
        .first()
        .map(|value| join(builder, &results, value.ty()))
}

/// The mark that an IR instruction is, if it is one.
pub fn of(instruction: Value) -> Option<Mark> {
    let (text, _) = instruction.called()?.as_assembly()?;
    parse(&text).map(|(mark, _)| mark)
}

/// The same for a machine instruction.
pub fn at(instruction: Instruction) -> Option<Mark> {
    parse(&instruction.inline_assembly()?.text).map(|(mark, _)| mark)
}

fn parse(text: &str) -> Option<Fact> {
    serde_json::from_str(text.split_once(TAG)?.1).ok()
}

pub(super) fn source(location: Location) -> Source {
    Source {
        file: location.file(),
        line: location.line(),
    }
}

pub(super) fn comment_sign(module: Module) -> &'static str {
    match module.triple() {
        triple if is_avr(&triple) => ";",
        triple if triple.starts_with("thumb") => "@",
        triple if triple.starts_with("aarch64") => "//",
        _ => "#",
    }
}

/// Puts a `nop` behind the marks of each block that has no code. A jump to such a block could not
/// be told from a jump to the next, which does not pass the marks.
pub fn separate<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let is_linear = is_linear(function.ir());
    if !is_linear && !flow::is_recorded(function.ir()) {
        return Ok(());
    }
    let mut previous = None;
    for block in function.blocks() {
        let instructions = block.instructions();
        if !instructions.iter().copied().any(is_code)
            && instructions.into_iter().any(is_mark)
            && (is_linear || previous.is_none_or(|it| !is_only_fallen_into(block, it)))
        {
            block.end().volatile_assembly("nop", &[]);
        }
        previous = Some(block);
    }
    Ok(())
}

/// The same for a block whose only code is a jump, which is about to be dropped or rewritten.
pub fn separate_from_jump(block: Block) {
    let instructions = block.instructions();
    let stays = |&it: &Instruction| {
        is_code(it)
            && it.size() > 0
            && (!it.properties().branch || it.properties().conditional_branch)
    };
    if !instructions.iter().any(stays) && instructions.into_iter().any(is_mark) {
        block.before_terminators().volatile_assembly("nop", &[]);
    }
}

fn is_only_fallen_into<'f>(block: Block<'f>, previous: Block<'f>) -> bool {
    let instructions = previous.instructions();
    let may_jump = |it: &Instruction<'f>| {
        it.properties().indirect_branch || it.operands().contains(&Operand::Block(block))
    };
    block.predecessors() == [previous]
        && instructions.iter().copied().any(is_code)
        && !instructions.iter().any(may_jump)
}

pub(super) fn ends_block(mark: Instruction) -> bool {
    !mark.following().any(is_code)
}

fn is_mark(instruction: Instruction) -> bool {
    instruction
        .inline_assembly()
        .is_some_and(|assembly| assembly.text.contains(TAG) || assembly.text.contains(flow::TAG))
}

pub(super) fn is_code(instruction: Instruction) -> bool {
    let is_blank = instruction
        .inline_assembly()
        .is_some_and(|assembly| assembly.text.trim().is_empty());
    !(instruction.properties().meta || is_blank || is_mark(instruction))
}

/// Replaces the marks by labels, and adds the function's entry to the record section.
pub fn emit_record<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    let ir = function.ir();
    if !is_linear(ir) {
        return Ok(());
    }
    // Relaxation and constant islands may have split blocks since the first time.
    separate(function, machine)?;
    let target = Target::of(ir, machine)?;
    let mut labels = vec![function.private_label("start")];
    let mut sites = Vec::new();
    for instruction in function.instructions() {
        if let Some(site) = site(instruction, target) {
            let label = function.private_label(&sites.len().to_string());
            instruction
                .before()
                .volatile_assembly(&format!("{label}:"), &[]);
            instruction.erase();
            labels.push(label);
            sites.push(site);
        }
    }
    let (locals, realigned_locals) = locals(function, target);
    let record = takt_record::Function {
        symbol: facts::symbol_of(ir),
        promise: promise(ir),
        source: ir.location().map(source),
        locals,
        realigned_locals,
        sites,
        is_declaration: false,
    };
    let text = format!(
        "{}:\n{}",
        labels[0],
        record.directives(&labels, address_size(ir.module()))
    );
    // As a part of the prologue, it does not move the place at which a debugger stops.
    function.blocks()[0]
        .start()
        .volatile_assembly(&text, &[])
        .set_flag(InstructionFlag::FrameSetup);
    Ok(())
}

/// Records the promises of functions that are only declared here, so that they are proved even if
/// the definition does not see the declaration.
pub fn record_declarations<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    let is_relied_on = |it: &ir::Function| !it.has_body() && !it.value().users().is_empty();
    for function in module.functions().into_iter().filter(is_relied_on) {
        if function.string_attribute(PROMISE).is_some() {
            let record = takt_record::Function {
                symbol: facts::symbol_of(function),
                promise: promise(function),
                is_declaration: true,
                ..Default::default()
            };
            let label = format!("\"{}\"", record.symbol.escape_default());
            module.add_assembly(&record.directives(&[label], address_size(module)));
        }
    }
    Ok(())
}

fn promise(function: ir::Function) -> Option<Promise> {
    match facts::is_constant_time(function) {
        true => Some(Promise::ConstantTime),
        false => facts::is_single_path(function).then_some(Promise::SinglePath),
    }
}

fn address_size(module: Module) -> AddressSize {
    match module.address_int().bits() {
        Some(64) => AddressSize::Eight,
        _ => AddressSize::Four,
    }
}

fn site(instruction: Instruction, target: Target) -> Option<Site> {
    let function = instruction.function();
    let assembly = instruction.inline_assembly()?;
    let (mut mark, source) = parse(&assembly.text)?;
    // LLVM makes the zero register an input of all assembly on AVR.
    let zero = target
        .is_avr()
        .then(|| avr_fixed_registers(function, target)[1]);
    let names = |groups: &[Vec<RegisterOperand>]| -> Vec<String> {
        groups
            .iter()
            .flatten()
            .filter(|operand| Some(operand.register) != zero)
            .flat_map(|operand| register_names(function, operand.register, target.architecture))
            .collect()
    };
    if let Mark::Constant { value_registers } = &mut mark {
        *value_registers = names(&assembly.outputs).len() as u8;
    }
    Some(Site {
        mark,
        registers: names(&assembly.inputs),
        ends_block: ends_block(instruction),
        source,
    })
}

/// The temporary register and the one that holds zero.
fn avr_fixed_registers(function: Function, target: Target) -> [Register; 2] {
    let tiny = target.has("tinyencoding");
    if tiny { ["R16", "R17"] } else { ["R0", "R1"] }.map(|name| function.register(name))
}

/// The record's names for one of LLVM's registers.
fn register_names(
    function: Function,
    register: Register,
    architecture: Architecture,
) -> Vec<String> {
    let name = |register| function.register_name(register).to_ascii_lowercase();
    let whole = |class| {
        let mut candidates = function.super_registers(register).into_iter();
        name(
            candidates
                .find(|&whole| function.class_contains(function.class(class), whole))
                .unwrap_or(register),
        )
    };
    match architecture {
        Architecture::Avr => {
            let half = |half| function.sub_register(register, function.sub_register_index(half));
            match (half("sub_lo"), half("sub_hi")) {
                (Some(low), Some(high)) => vec![name(low), name(high)],
                _ => vec![name(register)],
            }
        }
        Architecture::Thumb1 | Architecture::Thumb2 => vec![name(register).replace("lr", "r14")],
        Architecture::RiscV32 => vec![name(register)],
        Architecture::AArch64 => vec![whole("GPR64").replace("fp", "x29").replace("lr", "x30")],
        Architecture::X86_64 => vec![whole("GR64")],
    }
}

/// The record's `locals` and `realigned_locals`.
fn locals(function: Function, target: Target) -> (Vec<Local>, Option<Vec<Local>>) {
    let frame = function.frame();
    let mut origin = -frame.local_area_offset;
    if target.is_avr() {
        // The stack pointer points below the last byte that was pushed.
        origin += 1 - interrupt_pushes(function, target);
    }
    let list = |realigned: bool| {
        let origin = origin + if realigned { frame.size as i64 } else { 0 };
        let objects = frame.objects.iter().filter(|object| {
            object.addressable && realigned == (frame.realigned && !object.index.is_fixed())
        });
        objects
            .filter_map(|object| {
                Some(Local {
                    offset: origin + object.offset,
                    size: object.size?,
                })
            })
            .collect()
    };
    (list(false), frame.realigned.then(|| list(true)))
}

/// An interrupt handler on AVR starts by pushing the status register and the two registers that
/// have fixed roles. LLVM does not count those bytes as a part of the frame.
fn interrupt_pushes(function: Function, target: Target) -> i64 {
    let fixed = avr_fixed_registers(function, target);
    let pushes = function.blocks()[0]
        .instructions()
        .into_iter()
        .filter(|instruction| {
            instruction.name() == "PUSHRr"
                && instruction.has_flag(InstructionFlag::FrameSetup)
                && fixed.contains(&instruction.register(0))
        });
    pushes.count() as i64
}
