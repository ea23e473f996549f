//! What runs before and after `main`.

use super::library;
use crate::bridge::ir::{Builder, Function, Module, TypeKind, Value};

pub const ENTRY: &str = "_start";
/// The library's `exit` calls it.
const DESTRUCT: &str = "__vliw_destruct";

pub fn add(module: Module) -> Result<(), String> {
    let main = module.function("main").filter(|it| it.has_body()).ok_or(
        "the program has no `main`; for a VLIW machine one compilation takes the whole program, so \
         give all its files to `takt-cc --target=vliw`, or join them with llvm-link first",
    )?;
    // It keeps its label in profiles.
    main.remove_attribute("alwaysinline");
    main.add_attribute("noinline");

    let builder = define(module, DESTRUCT);
    for destructor in take_list(module, "llvm.global_dtors").into_iter().rev() {
        builder.call(destructor, &[]);
    }
    builder.ret(None);

    if let Some(other) = module.function(ENTRY) {
        other.value().set_name("_start.own");
    }
    let builder = define(module, ENTRY);
    for constructor in take_list(module, "llvm.global_ctors") {
        builder.call(constructor, &[]);
    }
    let status = builder.call(main, &arguments(&builder, main));
    let status = match status.ty().bits() {
        Some(_) => builder.resize(status, module.int(32)),
        None => module.int(32).zero(),
    };
    library::call(&builder, "leave", module.void(), &[status]);
    builder.unreachable();
    Ok(())
}

fn define<'m>(module: Module<'m>, name: &str) -> Builder<'m> {
    Builder::at_end(
        module
            .declare(name, module.void().function(&[]))
            .add_block(),
    )
}

/// A program gets its name, and no environment.
fn arguments<'m>(builder: &Builder<'m>, main: Function<'m>) -> Vec<Value<'m>> {
    let parameters = main.parameters().into_iter().zip(0..);
    let argument = |(parameter, position): (Value<'m>, u128)| match parameter.ty().kind() {
        TypeKind::Int(_) if position == 0 => parameter.ty().constant(1),
        TypeKind::Pointer { .. } => {
            let first = builder.module().int(32).constant((position > 1).into());
            library::call(builder, "arguments", parameter.ty(), &[first])
        }
        _ => parameter.ty().zero(),
    };
    parameters.map(argument).collect()
}

/// Removes a list of constructors or destructors, and gives them by priority.
fn take_list<'m>(module: Module<'m>, name: &str) -> Vec<Function<'m>> {
    let Some(list) = module.global(name) else {
        return Vec::new();
    };
    let mut entries = Vec::from_iter(list.initializer().into_iter().flat_map(Value::operands));
    entries.sort_by_key(|entry| entry.element(0).and_then(Value::as_unsigned));
    let functions = entries
        .iter()
        .filter_map(|entry| entry.element(1)?.as_function());
    let functions = functions.collect();
    list.erase();
    functions
}
