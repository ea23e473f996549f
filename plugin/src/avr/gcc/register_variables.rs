//! `register uint8_t count asm("r2");` at file scope. The register is [fixed](crate::avr::fixed), and
//! each use is assembly that names it.

use takt_avr::{Locations, Reg};

use crate::avr::bytes;
use crate::avr::reserve::fix;
use crate::bridge::ir::{Builder, Module, Opcode, Type, Value};
use crate::error::Error;

/// The front end gives every function a list, as in `r2:1,r4:2,`, of first registers and sizes.
const DECLARED: &str = "takt-global-registers";
/// And a structure or a union becomes an external variable, named by this and its first register.
const RECORD: &str = "takt.register.";
const READ: &str = "llvm.read_volatile_register";
const WRITE: &str = "llvm.write_register";

pub fn import(module: Module) -> Result<(), Error> {
    for function in module.functions() {
        let Some(list) = function.string_attribute(DECLARED) else {
            continue;
        };
        function.remove_string_attribute(DECLARED);
        for (name, size) in list
            .split(',')
            .filter_map(|it| it.split_once(':'))
            .filter(|_| function.has_body())
        {
            let (first, size) = (named(name), size.parse().unwrap_or(1));
            let all = Locations::from_iter(
                Reg::all()
                    .filter(|&it| first.is_some_and(|first| it >= first))
                    .take(size),
            );
            if all.registers().count() < size {
                let message = format!(
                    "a variable of {size} bytes cannot be in `{name}`; choose from r2 to r7"
                );
                return Err(Error::at_location(function, None, message));
            }
            fix(function, all);
        }
    }
    for variable in module.globals() {
        let name = variable.value().name();
        if let Some(first) = name
            .trim_start_matches('\x01')
            .strip_prefix(RECORD)
            .and_then(named)
        {
            access_members(module, variable.value(), first)?;
        }
    }
    // A handler may change the register at any time, which is what such variables are for.
    let plain = module
        .functions()
        .into_iter()
        .filter(|it| it.name().starts_with("llvm.read_register"));
    for read in plain.flat_map(|it| it.value().users()) {
        let volatile = module.intrinsic(READ, &[read.ty()]);
        read.replace_with(Builder::before(read).call(volatile, &read.arguments()));
    }
    Ok(())
}

fn access_members<'m>(module: Module<'m>, address: Value<'m>, first: Reg) -> Result<(), Error<'m>> {
    for user in address.users() {
        if user.is_constant() || user.is(Opcode::Gep) {
            access_members(module, user, first)?;
            continue;
        }
        let (base, offset) = module.base_and_offset(address);
        let is_member = base.as_global().is_some()
            && user
                .address_operand()
                .is_some_and(|it| user.operand(it) == address);
        let place = Reg::all()
            .nth((first.index() as i64 + offset) as usize)
            .filter(|_| is_member);
        let (Some(reg), Some(ty)) = (
            place,
            user.accessed_type()
                .filter(|it| it.bits().is_some() || it.address_space().is_some()),
        ) else {
            return Err(Error::at(
                user,
                "a register variable has no address; read and write its members one at a time, with constant indices",
            ));
        };
        let builder = Builder::before(user);
        if user.is(Opcode::Load) {
            let number = read(&builder, reg, module.int(8 * module.size_of(ty) as u32));
            user.replace_uses_with(bytes::join(&builder, &[number], ty));
        } else {
            write(&builder, reg, bytes::as_integer(&builder, user.operand(0)));
        }
        user.erase();
    }
    Ok(())
}

/// As clang spells it in a variable's declaration or a constraint.
pub fn named(name: &str) -> Option<Reg> {
    let name = match name.trim_start_matches(['%', '#']) {
        "X" => "r26",
        "Y" => "r28",
        "Z" => "r30",
        other => other,
    };
    Reg::from_name(name).or_else(|| Reg::new(name.parse().ok()?))
}

fn accessed(call: Value, intrinsic: &str) -> Option<Reg> {
    (call.intrinsic() == Some(intrinsic)).then_some(())?;
    named(
        &call
            .operand(0)
            .node_operands()
            .first()?
            .as_metadata_text()?,
    )
}

pub fn read_by(call: Value) -> Option<Reg> {
    accessed(call, READ)
}

pub fn written_by(call: Value) -> Option<Reg> {
    accessed(call, WRITE)
}

pub fn read<'m>(builder: &Builder<'m>, first: Reg, ty: Type<'m>) -> Value<'m> {
    let byte = builder.module().int(8);
    let bytes = (0..builder.module().size_of(ty)).map(|index| {
        let value = builder.volatile_assembly(
            byte,
            &format!("mov $0, r{}", first.index() as u64 + index),
            "=r",
            &[],
        );
        builder.binary(
            Opcode::Shl,
            builder.resize(value, ty),
            ty.constant(8 * u128::from(index)),
        )
    });
    bytes
        .reduce(|a, b| builder.binary(Opcode::Or, a, b))
        .expect("a variable has a byte")
}

pub fn write<'m>(builder: &Builder<'m>, first: Reg, value: Value<'m>) {
    let module = builder.module();
    for index in 0..module.size_of(value.ty()) {
        let shifted = builder.binary(
            Opcode::LShr,
            value,
            value.ty().constant(8 * u128::from(index)),
        );
        let (byte, reg) = (
            builder.resize(shifted, module.int(8)),
            first.index() as u64 + index,
        );
        match byte.as_unsigned() {
            Some(0) => builder.volatile_assembly(
                module.void(),
                &format!("mov r{reg}, __zero_reg__"),
                "",
                &[],
            ),
            _ => builder.volatile_assembly(module.void(), &format!("mov r{reg}, $0"), "r", &[byte]),
        };
    }
}
