//! Pieces of IR that all versions are made of.

use crate::bridge::ir::{Block, Builder, Function, Module, Opcode, Predicate, Type, Value};

/// What addresses, counts and the runtime's fields are.
pub fn word(module: Module) -> Type {
    module.int(64)
}

/// A function of the runtime. None throws.
pub fn runtime<'m>(
    module: Module<'m>,
    name: &str,
    result: Type<'m>,
    parameters: &[Type<'m>],
) -> Function<'m> {
    let function = module.declare(name, result.function(parameters));
    function.add_attribute("nounwind");
    // A helper may be interrupted anywhere, which the dynamic linker is not made for.
    function.add_attribute("nonlazybind");
    function
}

/// A new function like `model`, with a builder in its first block.
pub fn function<'m>(model: Function<'m>, role: &str, ty: Type<'m>) -> (Function<'m>, Builder<'m>) {
    let name = model.name();
    let function = model.sibling(
        &format!(
            "{}.takt.{role}",
            name.split(".takt.").next().unwrap_or_default()
        ),
        ty,
    );
    function.set_string_attribute(super::DONE, "");
    (function, at_end(function.add_block()))
}

/// With the function's own line, since a call that may be inlined needs one.
pub fn at_end(block: Block) -> Builder {
    Builder::at_end(block).at(block.function().location())
}

pub fn before(instruction: Value) -> Builder {
    Builder::before(instruction).at(instruction
        .location()
        .or(instruction.block().function().location()))
}

/// As [`when`], for a condition that is unlikely.
pub fn seldom<'m>(
    instruction: Value<'m>,
    condition: Value<'m>,
    unusual: impl FnOnce(&Builder<'m>) -> bool,
) -> [Block<'m>; 2] {
    let blocks = when(instruction, condition, unusual);
    blocks[0].terminator().set_unlikely();
    blocks
}

/// Runs what `extra` builds ahead of `instruction`, if `condition` holds. It returns whether to go on.
/// The result is the block that tests, and the last that `extra` built in.
pub fn when<'m>(
    instruction: Value<'m>,
    condition: Value<'m>,
    extra: impl FnOnce(&Builder<'m>) -> bool,
) -> [Block<'m>; 2] {
    let head = instruction.block();
    let (tail, side) = (head.split_at(instruction), head.function().add_block());
    let jump = head.terminator();
    before(jump).branch(condition, side, tail);
    jump.erase();
    let builder = at_end(side);
    match extra(&builder) {
        true => builder.jump(tail),
        false => builder.unreachable(),
    };
    [head, side]
}

/// Arithmetic on words, and the runtime's structures.
pub trait Words<'m> {
    fn builder(&self) -> &Builder<'m>;

    fn word(&self, number: u64) -> Value<'m> {
        word(self.builder().module()).constant(number.into())
    }

    fn add(&self, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        if right.is_zero() {
            left
        } else {
            self.builder().binary(Opcode::Add, left, right)
        }
    }

    fn subtract(&self, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        self.builder().binary(Opcode::Sub, left, right)
    }

    /// For an intrinsic that is overloaded on the type of its first argument.
    fn apply(&self, intrinsic: &str, arguments: &[Value<'m>]) -> Value<'m> {
        let builder = self.builder();
        builder.call(
            builder.module().intrinsic(intrinsic, &[arguments[0].ty()]),
            arguments,
        )
    }

    fn number_of(&self, pointer: Value<'m>) -> Value<'m> {
        self.builder()
            .cast(Opcode::PtrToInt, pointer, word(self.builder().module()))
    }

    fn pointer_to(&self, number: Value<'m>) -> Value<'m> {
        self.builder()
            .cast(Opcode::IntToPtr, number, self.builder().module().pointer(0))
    }

    fn field(&self, base: Value<'m>, offset: usize) -> Value<'m> {
        if offset == 0 {
            base
        } else {
            self.builder().offset(base, self.word(offset as u64))
        }
    }

    /// The runtime's structures are aligned to a word, whatever they hold.
    fn get(&self, ty: Type<'m>, base: Value<'m>, offset: usize) -> Value<'m> {
        let load = self.builder().load(ty, self.field(base, offset));
        load.set_alignment(8);
        load
    }

    fn get_word(&self, base: Value<'m>, offset: usize) -> Value<'m> {
        self.get(word(self.builder().module()), base, offset)
    }

    fn set(&self, base: Value<'m>, offset: usize, value: Value<'m>) -> Value<'m> {
        let store = self.builder().store(value, self.field(base, offset));
        store.set_alignment(8);
        store
    }

    /// Whether any of the `size` bytes at `address`, of which there is at least one, is not among the
    /// `length` at `low`.
    fn is_outside(
        &self,
        address: Value<'m>,
        size: Value<'m>,
        low: Value<'m>,
        length: Value<'m>,
    ) -> Value<'m> {
        let starts = self.apply(
            "llvm.usub.sat",
            &[length, self.subtract(size, self.word(1))],
        );
        self.builder()
            .compare(Predicate::Uge, self.subtract(address, low), starts)
    }
}

impl<'m> Words<'m> for Builder<'m> {
    fn builder(&self) -> &Builder<'m> {
        self
    }
}

/// Gives the block up. Returns that the code does not go on.
pub fn abandon<'m>(
    builder: &Builder<'m>,
    context: Value<'m>,
    failure: takt_region::Failure,
) -> bool {
    let module = builder.module();
    let abandon = runtime(
        module,
        "takt_abandon",
        module.void(),
        &[context.ty(), word(module)],
    );
    abandon.add_attribute("noreturn");
    abandon.add_attribute("cold");
    builder.call(abandon, &[context, builder.word(failure as u64)]);
    false
}

/// Takes this many bytes from a `Cursor` of the context, ahead of `instruction`. Returns where they start.
pub fn reserve<'m>(
    instruction: Value<'m>,
    context: Value<'m>,
    cursor: usize,
    bytes: u64,
) -> Value<'m> {
    use std::mem::offset_of;
    use takt_region::{Cursor, Failure};
    let (builder, fields) = (
        before(instruction),
        [offset_of!(Cursor, next), offset_of!(Cursor, end)],
    );
    let [start, end] = fields.map(|it| builder.get(context.ty(), context, cursor + it));
    let next = builder.field(start, bytes as usize);
    let store = builder.set(context, cursor + fields[0], next);
    [start, end, store]
        .iter()
        .for_each(|it| it.set_alias_class("cursor"));
    let is_full = builder.compare(Predicate::Ugt, next, end);
    seldom(instruction, is_full, |builder| {
        abandon(builder, context, Failure::Full)
    });
    start
}
