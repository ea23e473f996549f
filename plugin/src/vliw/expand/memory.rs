//! Copies and fills, and memory whose size is known only at run time.

use crate::bridge::ir::{Builder, Function, Opcode, Type, Value};
use crate::vliw::library;

/// A longer copy or fill is a call.
const MOST_INLINE_BYTES: u128 = 128;

pub fn expand<'a>(builder: &Builder<'a>, name: &str, call: Value<'a>) -> Option<Value<'a>> {
    let module = builder.module();
    let (word, pointer) = (module.int(32), module.pointer(0));
    let name = name.trim_end_matches(".inline");
    Some(match name {
        "stacksave" => library::call(builder, "mark", pointer, &[]),
        "stackrestore" => library::call(builder, "release", module.void(), &[call.operand(0)]),
        "va_copy" => builder.store(builder.load(pointer, call.operand(1)), call.operand(0)),
        "memcpy" | "memmove" | "memset" => {
            let [to, source, length] = [0, 1, 2].map(|index| call.operand(index));
            match length.as_unsigned().filter(|&it| it <= MOST_INLINE_BYTES) {
                Some(length) if name == "memset" => fill(builder, to, source, length),
                Some(length) => copy(builder, to, source, length, name == "memmove"),
                None => {
                    let source = if name == "memset" {
                        builder.resize(source, word)
                    } else {
                        source
                    };
                    library::call(
                        builder,
                        name,
                        module.void(),
                        &[to, source, builder.resize(length, word)],
                    );
                }
            }
            call
        }
        _ => return None,
    })
}

/// The offsets and types of the fewest accesses that cover `length` bytes. They need no alignment.
fn pieces<'a>(
    builder: &Builder<'a>,
    length: u128,
    has_doubles: bool,
) -> Vec<(Value<'a>, Type<'a>)> {
    let module = builder.module();
    let (mut pieces, mut done) = (Vec::new(), 0);
    while done < length {
        let bytes = (length - done).ilog2().min(if has_doubles { 3 } else { 2 });
        let ty = if bytes == 3 {
            module.double()
        } else {
            module.int(8 << bytes)
        };
        pieces.push((module.int(32).constant(done), ty));
        done += 1 << bytes;
    }
    pieces
}

fn unaligned(access: Value<'_>) -> Value<'_> {
    access.set_alignment(1);
    access
}

fn copy<'a>(
    builder: &Builder<'a>,
    to: Value<'a>,
    from: Value<'a>,
    length: u128,
    may_overlap: bool,
) {
    // Loads go ahead of stores even where it is not needed, since the back end may not know that.
    let group = if may_overlap { usize::MAX } else { 4 };
    for pieces in pieces(builder, length, true).chunks(group) {
        let load = |&(offset, ty)| unaligned(builder.load(ty, builder.offset(from, offset)));
        for (&(offset, _), value) in pieces.iter().zip(Vec::from_iter(pieces.iter().map(load))) {
            unaligned(builder.store(value, builder.offset(to, offset)));
        }
    }
}

fn fill<'a>(builder: &Builder<'a>, to: Value<'a>, byte: Value<'a>, length: u128) {
    let word = builder.module().int(32);
    let pattern = builder.binary(
        Opcode::Mul,
        builder.resize(byte, word),
        word.constant(0x0101_0101),
    );
    for (offset, ty) in pieces(builder, length, byte.is_zero()) {
        let value = if byte.is_zero() {
            ty.zero()
        } else {
            builder.resize(pattern, ty)
        };
        unaligned(builder.store(value, builder.offset(to, offset)));
    }
}

/// Variable-length arrays and `alloca` take their memory from a second stack, in the library.
pub fn move_dynamic_allocations(function: Function) -> bool {
    let mut dynamic = function.instructions();
    dynamic.retain(|it| {
        it.is(Opcode::Alloca) && (it.block() != function.entry() || !it.operand(0).is_constant())
    });
    if dynamic.is_empty() {
        return false;
    }
    let module = function.module();
    let (word, pointer) = (module.int(32), module.pointer(0));
    let mark = library::call(
        &Builder::before(function.entry().start()),
        "mark",
        pointer,
        &[],
    );
    for block in function
        .blocks()
        .into_iter()
        .filter(|it| it.terminator().is(Opcode::Ret))
    {
        library::call(
            &Builder::before(block.terminator()),
            "release",
            module.void(),
            &[mark],
        );
    }
    for alloca in dynamic {
        let markers = alloca.users().into_iter();
        markers
            .filter(|it| {
                it.intrinsic()
                    .is_some_and(|it| it.starts_with("llvm.lifetime"))
            })
            .for_each(Value::erase);
        let builder = Builder::before(alloca);
        let stride = alloca.allocated_type().map_or(0, |it| module.stride_of(it));
        let arguments = [
            builder.resize(alloca.operand(0), word),
            word.constant(stride.into()),
            word.constant(alloca.alignment().into()),
        ];
        alloca.replace_with(library::call(&builder, "push", pointer, &arguments));
    }
    true
}
