//! Rewrites each `asm` statement into one that LLVM compiles as avr-gcc would the original.
//!
//! LLVM has no operand wider than a pair of registers, few of gcc's modifiers, and no operand at a
//! constant address. So [`places`] decides where each operand goes, this module builds operands of one
//! or two bytes for that, and [`text`] writes the template.

mod places;
mod syntax;
mod text;

use takt_avr::{Locations, Pointer, Reg};

use self::places::{Operand, Place};
use super::register_variables;
use crate::avr::device::Model;
use crate::bridge::ir::{self, AssemblyArgument, Builder, Opcode, TargetMachine, Type, Value};
use crate::bridge::machine::{Function, InstructionFlag};
use crate::error::Error;
use crate::target::{Target, is_avr};

/// A timed function is compiled twice.
const DONE: &str = "takt.rewritten";

pub fn rewrite<'m>(
    call: Value<'m>,
    template: &str,
    constraints: &str,
    target: &Target<'m>,
    model: &Model,
) -> Result<(), Error<'m>> {
    // The results of an `asm goto` have no one place to be joined in, and avr-gcc allows none.
    if call.has_metadata(DONE) || call.is(Opcode::CallBr) && !call.ty().is_void() {
        return Ok(());
    }
    let pieces = syntax::pieces(template);
    let (operands, clobbers) = placed(call, &pieces, constraints, target.fixed_registers())
        .map_err(|it| Error::at(call, it))?;
    let mut statement = Statement::new(call);
    let numbers = statement.add_all(&operands, &clobbers, target.has("tinyencoding"));
    let writer = text::Writer {
        module: statement.builder.module(),
        operands: &operands,
        numbers: &numbers,
        first_port: target.first_port() as i128,
        has_stubs: model.device.wide_pc,
    };
    let template = writer.template(&pieces).map_err(|it| Error::at(call, it))?;
    statement.replace(call, &template, &operands, &numbers);
    Ok(())
}

fn placed<'m>(
    call: Value<'m>,
    pieces: &[syntax::Piece],
    constraints: &str,
    fixed: Locations,
) -> Result<(Vec<Operand<'m>>, Vec<String>), String> {
    let module = call.block().function().module();
    let (constraints, clobbers) = syntax::constraints(constraints);
    let results = constraints
        .iter()
        .filter(|it| it.is_output && !it.is_indirect)
        .count();
    let mut results = if results == 1 {
        vec![call.ty()]
    } else {
        call.ty().members()
    }
    .into_iter();
    let mut arguments = call.assembly_arguments().into_iter();
    let mut operands = Vec::from_iter(constraints.into_iter().map(|constraint| {
        let argument = constraint
            .takes_argument()
            .then(|| arguments.next())
            .flatten();
        let ty = argument.map(|it| it.value.ty()).or_else(|| results.next());
        let bytes = ty.map_or(0, |it| module.size_of(it) as usize);
        Operand {
            constraint,
            argument,
            ty,
            bytes,
            place: Place::Unchanged,
        }
    }));
    places::choose(&mut operands, pieces, clobbered(&clobbers), fixed)?;
    Ok((operands, clobbers))
}

fn clobbered(names: &[String]) -> Locations {
    let registers = |name: &String| {
        let first = register_variables::named(name)?;
        Some(places::from(
            first,
            if name.starts_with(['X', 'Y', 'Z']) {
                2
            } else {
                1
            },
        ))
    };
    names
        .iter()
        .filter_map(registers)
        .fold(Locations::NONE, |all, more| all | more)
}

/// The new statement, as it is put together.
struct Statement<'m> {
    builder: Builder<'m>,
    constraints: Vec<String>,
    arguments: Vec<AssemblyArgument<'m>>,
    /// For each result, the number of its operand.
    results: Vec<(usize, Type<'m>)>,
    touches_memory: bool,
}

impl<'m> Statement<'m> {
    fn new(old: Value<'m>) -> Self {
        Self {
            builder: Builder::before(old),
            constraints: Vec::new(),
            arguments: Vec::new(),
            results: Vec::new(),
            touches_memory: false,
        }
    }

    /// Gives the number of the first new operand for each old one.
    fn add_all(
        &mut self,
        operands: &[Operand<'m>],
        clobbers: &[String],
        is_reduced: bool,
    ) -> Vec<usize> {
        let mut numbers = vec![0; operands.len()];
        let clobbered = clobbered(clobbers);
        let stays_output = |it: &Operand| {
            it.constraint.is_output && !matches!(it.place, Place::Constant | Place::Pointed)
        };
        for outputs in [true, false] {
            for (number, operand) in operands
                .iter()
                .enumerate()
                .filter(|it| stays_output(it.1) == outputs)
            {
                numbers[number] = self.constraints.len();
                self.add(operand, operands, &numbers);
            }
            // As a clobber, Y would draw a warning that it is reserved.
            if outputs && clobbered.overlaps(Pointer::Y) {
                self.push("=&{R29R28}".into(), self.builder.module().int(16), None);
            }
        }
        let special = places::from(
            Reg::all()
                .nth(if is_reduced { 16 } else { 0 })
                .unwrap_or(Reg::R0),
            2,
        );
        let registers = (clobbered - special - Pointer::Y)
            .registers()
            .map(|it| it.to_string());
        let others = clobbers
            .iter()
            .filter(|it| register_variables::named(it).is_none())
            .cloned();
        let memory = self.touches_memory.then(|| "memory".to_owned());
        self.constraints.extend(
            registers
                .chain(others)
                .chain(memory)
                .map(|it| format!("~{{{it}}}")),
        );
        numbers
    }

    fn add(&mut self, operand: &Operand<'m>, all: &[Operand<'m>], numbers: &[usize]) {
        let constraint = &operand.constraint;
        let marks = [
            (constraint.is_output, '='),
            (constraint.is_early, '&'),
            (constraint.is_indirect, '*'),
        ];
        let prefix = String::from_iter(marks.iter().filter(|it| it.0).map(|it| it.1));
        let value = operand.argument.map(|it| it.value);
        let holder = match operand.place {
            Place::Tied(output) => &all[output],
            _ => operand,
        };
        match (holder.place, operand.argument) {
            (Place::Fixed(first), _) => {
                self.touches_memory = true;
                if let Some(value) =
                    value.filter(|&it| register_variables::read_by(it) != Some(first))
                {
                    register_variables::write(&self.builder, first, self.as_integer(value));
                }
            }
            (Place::Class(_) | Place::From(_), _) => {
                let whole = value.map(|it| self.as_integer(it));
                for (index, (offset, ty)) in self.parts(holder).into_iter().enumerate() {
                    let codes = match operand.place {
                        Place::Tied(output) => (numbers[output] + index).to_string(),
                        Place::From(first) => match (first.index() + offset, ty.bits()) {
                            (low, Some(8)) => format!("{{r{low}}}"),
                            (low, _) => format!("{{R{}R{low}}}", low + 1),
                        },
                        Place::Class(class) => class.into(),
                        _ => unreachable!("the holder is in registers"),
                    };
                    let shift = |it: Value<'m>| match offset {
                        0 => it,
                        _ => self.builder.binary(
                            Opcode::LShr,
                            it,
                            it.ty().constant(8 * offset as u128),
                        ),
                    };
                    let part = whole.map(|it| self.builder.resize(shift(it), ty));
                    self.push(format!("{prefix}{codes}"), ty, part);
                }
            }
            (Place::Constant | Place::Pointed, Some(argument)) => {
                self.touches_memory |= constraint.is_indirect;
                let codes = if holder.place == Place::Constant {
                    "i"
                } else {
                    "b"
                };
                self.push(codes.into(), argument.value.ty(), Some(argument.value));
            }
            (Place::Unnamed, _) => self.touches_memory = true,
            (_, argument) => {
                self.results.extend(
                    operand
                        .ty
                        .filter(|_| argument.is_none())
                        .map(|it| (self.constraints.len(), it)),
                );
                self.arguments.extend(argument);
                self.constraints.push(match operand.place {
                    Place::Tied(output) => numbers[output].to_string(),
                    _ => format!("{prefix}{}", constraint.codes),
                });
            }
        }
    }

    fn push(&mut self, constraint: String, ty: Type<'m>, input: Option<Value<'m>>) {
        match input {
            Some(value) => self.arguments.push(AssemblyArgument {
                value,
                pointee: None,
            }),
            None => self.results.push((self.constraints.len(), ty)),
        }
        self.constraints.push(constraint);
    }

    /// The offset in bytes and the type of each new operand.
    fn parts(&self, operand: &Operand) -> Vec<(usize, Type<'m>)> {
        let step = match operand.place {
            Place::From(first) if first.index() % 2 == 1 => 1,
            _ => 2,
        };
        let part = |offset| {
            (
                offset,
                self.builder
                    .module()
                    .int(8 * step.min(operand.bytes - offset) as u32),
            )
        };
        (0..operand.bytes).step_by(step).map(part).collect()
    }

    fn as_integer(&self, value: Value<'m>) -> Value<'m> {
        let module = self.builder.module();
        let ty = module.int(8 * module.size_of(value.ty()) as u32);
        match value.ty() {
            old if old.bits().is_some() => self.builder.resize(value, ty),
            old if old.address_space().is_some() => self.builder.cast(Opcode::PtrToInt, value, ty),
            _ => self.builder.cast(Opcode::BitCast, value, ty),
        }
    }

    fn replace(self, old: Value<'m>, template: &str, operands: &[Operand<'m>], numbers: &[usize]) {
        let (builder, module) = (&self.builder, self.builder.module());
        let types = Vec::from_iter(self.results.iter().map(|it| it.1));
        let ty = match types[..] {
            [] => module.void(),
            [only] => only,
            _ => module.structure(&types),
        };
        let new = old.assembly_like(
            ty,
            template,
            &self.constraints.join(","),
            &self.arguments,
            self.touches_memory,
        );
        new.set_flag_metadata(DONE);
        let result = |number: usize| match self.results.iter().position(|it| it.0 == number) {
            Some(index) if types.len() > 1 => builder.extract(new, index as u32),
            _ => new,
        };
        let outputs = Vec::from_iter(
            operands
                .iter()
                .zip(numbers)
                .filter(|it| it.0.constraint.is_output && it.0.argument.is_none()),
        );
        let mut all = (outputs.len() > 1).then(|| old.ty().poison());
        for (index, &(operand, &number)) in (0..).zip(&outputs) {
            let mut uses = if all.is_some() {
                old.users()
            } else {
                vec![old]
            };
            uses.retain(|&it| it == old || it.is(Opcode::ExtractValue) && it.indices() == [index]);
            let whole = module.int(8 * operand.bytes as u32);
            let value = match operand.place {
                Place::Fixed(first) => {
                    let users = uses.iter().flat_map(|it| it.users());
                    let writes = Vec::from_iter(
                        users.filter(|&it| register_variables::written_by(it) == Some(first)),
                    );
                    writes.into_iter().for_each(Value::erase);
                    match uses.iter().all(|it| it.users().is_empty()) {
                        true => whole.poison(),
                        false => register_variables::read(builder, first, whole),
                    }
                }
                Place::Class(_) | Place::From(_) => {
                    let parts = (number..)
                        .zip(self.parts(operand))
                        .map(|(number, (offset, _))| {
                            let part = builder.resize(result(number), whole);
                            if offset == 0 {
                                part
                            } else {
                                builder.binary(
                                    Opcode::Shl,
                                    part,
                                    whole.constant(8 * offset as u128),
                                )
                            }
                        });
                    parts
                        .reduce(|a, b| builder.binary(Opcode::Or, a, b))
                        .unwrap_or(whole.poison())
                }
                _ => result(number),
            };
            let value = match operand.ty.unwrap_or(whole) {
                ty if ty == value.ty() => value,
                ty if ty.bits().is_some() => builder.resize(value, ty),
                ty if ty.address_space().is_some() => builder.cast(Opcode::IntToPtr, value, ty),
                ty => builder.cast(Opcode::BitCast, value, ty),
            };
            uses.into_iter().for_each(|it| it.replace_uses_with(value));
            all = all.map(|it| builder.insert(it, value, index));
        }
        all.into_iter().for_each(|it| old.replace_uses_with(it));
        old.erase();
    }
}

/// The arguments of assembly that must be constants in the end.
pub fn immediate_arguments<'m>(call: Value<'m>, constraints: &str) -> Vec<Value<'m>> {
    let constraints = syntax::constraints(constraints).0.into_iter();
    let arguments = constraints
        .filter(|it| it.takes_argument())
        .zip(call.arguments());
    arguments
        .filter(|it| it.0.is_immediate())
        .map(|it| it.1)
        .collect()
}

/// Y is free only in a function without a frame, which a caller is less likely to be.
pub fn keep_apart_if_y_is_used(function: ir::Function) {
    let uses_y = |call: Value| {
        let placed = call
            .as_assembly_statement()
            .and_then(|(_, constraints)| placed(call, &[], &constraints, Locations::NONE).ok());
        placed.is_some_and(|(operands, clobbers)| {
            clobbered(&clobbers).overlaps(Pointer::Y)
                || operands.iter().any(|it| matches!(it.place, Place::From(first) if places::from(first, it.bytes).overlaps(Pointer::Y)))
        })
    };
    if !function.has_attribute("alwaysinline") && function.instructions().into_iter().any(uses_y) {
        function.add_attribute("noinline");
    }
}

/// Runs after instruction selection. LLVM also has pairs that start at an odd register, which `movw` cannot name.
pub fn keep_pairs_even<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if is_avr(&function.ir().module().triple()) {
        for statement in function
            .instructions()
            .into_iter()
            .filter(|it| it.is_assembly_statement())
        {
            statement
                .narrow_assembly_operands(function.class("DREGS"), function.class("DREGSMOVW"));
        }
    }
    Ok(())
}

/// Runs once the frame is laid out.
pub fn check_frame_pointer<'f>(
    function: Function<'f>,
    _: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    let ir = function.ir();
    if !is_avr(&ir.module().triple()) {
        return Ok(());
    }
    let y = function.register("R29R28");
    let mut prologue = function.blocks()[0].instructions().into_iter();
    if !prologue.any(|it| it.has_flag(InstructionFlag::FrameSetup) && it.writes(y)) {
        return Ok(());
    }
    let names_y = |constraints: &str| {
        ["{R29R28}", "{r28}", "{r29}"]
            .iter()
            .any(|it| constraints.contains(it))
    };
    let uses_y = |call: &Value| {
        call.as_assembly_statement()
            .is_some_and(|it| names_y(&it.1))
    };
    let Some(statement) = ir.instructions().into_iter().find(uses_y) else {
        return Ok(());
    };
    let message = format!(
        "this assembly uses Y (r28 and r29), which points to the frame of `{}`; optimise, and move the \
         assembly to a small function of its own",
        ir.demangled_name()
    );
    Err(Error::at(statement, message))
}
