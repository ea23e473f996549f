//! What the operations compute, as RISC-V defines it. A result of 32 bits is extended with zeros.

use std::num::FpCategory;

use takt_vliw_machine::Opcode;

/// For the opcodes that only write a register. `c` reads the third source.
#[inline(always)]
pub fn compute<E>(
    opcode: Opcode,
    a: u64,
    b: u64,
    c: impl FnOnce() -> Result<u64, E>,
) -> Result<u64, E> {
    use Opcode::*;
    let (x, y) = (a as u32, b as u32);
    let (i, j) = (x as i32, y as i32);
    let (s, d) = (|bits| f32::from_bits(bits as u32), f64::from_bits);
    let word = |value: u32| u64::from(value);
    let signed = |value: i32| u64::from(value as u32);
    Ok(match opcode {
        Mv | Bus | Link => a,
        Sel => std::hint::select_unpredictable(x != 0, b, c()?),
        Add => word(x.wrapping_add(y)),
        Sub => word(x.wrapping_sub(y)),
        And => word(x & y),
        Or => word(x | y),
        Xor => word(x ^ y),
        Sll => word(x.wrapping_shl(y)),
        Srl => word(x.wrapping_shr(y)),
        Sra => signed(i.wrapping_shr(y)),
        Slt => (i < j).into(),
        Sltu => (x < y).into(),
        Mul => word(x.wrapping_mul(y)),
        Mulh => (i64::from(i) * i64::from(j)) as u64 >> 32,
        Mulhsu => (i64::from(i) * i64::from(y)) as u64 >> 32,
        Mulhu => (u64::from(x) * u64::from(y)) >> 32,
        Div => signed(if j == 0 { -1 } else { i.wrapping_div(j) }),
        Divu => word(x.checked_div(y).unwrap_or(u32::MAX)),
        Rem => signed(if j == 0 { i } else { i.wrapping_rem(j) }),
        Remu => word(x.checked_rem(y).unwrap_or(x)),

        FcvtWS => signed(nan_as_greatest(s(a).into()) as i32),
        FcvtWuS => word(nan_as_greatest(s(a).into()) as u32),
        FcvtWD => signed(nan_as_greatest(d(a)) as i32),
        FcvtWuD => word(nan_as_greatest(d(a)) as u32),
        FcvtSW => single(i as f32),
        FcvtSWu => single(x as f32),
        FcvtDW => double(i.into()),
        FcvtDWu => double(x.into()),
        FcvtSD => single(d(a) as f32),
        FcvtDS => double(s(a).into()),

        FaddS => single(s(a) + s(b)),
        FsubS => single(s(a) - s(b)),
        FmulS => single(s(a) * s(b)),
        FdivS => single(s(a) / s(b)),
        FsqrtS => single(s(a).sqrt()),
        FminS => single(least(s(a).into(), s(b).into()) as f32),
        FmaxS => single(greatest(s(a).into(), s(b).into()) as f32),
        FmaddS => single(s(a).mul_add(s(b), s(c()?))),
        FmsubS => single(s(a).mul_add(s(b), -s(c()?))),
        FnmsubS => single((-s(a)).mul_add(s(b), s(c()?))),
        FnmaddS => single((-s(a)).mul_add(s(b), -s(c()?))),
        FsgnjS => word(s(a).copysign(s(b)).to_bits()),
        FsgnjnS => word(s(a).copysign(-s(b)).to_bits()),
        FsgnjxS => word(x ^ (y & 1 << 31)),
        FeqS => (s(a) == s(b)).into(),
        FltS => (s(a) < s(b)).into(),
        FleS => (s(a) <= s(b)).into(),
        FclassS => class(s(a).classify(), s(a).is_sign_negative(), a & 1 << 22 != 0),

        FaddD => double(d(a) + d(b)),
        FsubD => double(d(a) - d(b)),
        FmulD => double(d(a) * d(b)),
        FdivD => double(d(a) / d(b)),
        FsqrtD => double(d(a).sqrt()),
        FminD => double(least(d(a), d(b))),
        FmaxD => double(greatest(d(a), d(b))),
        FmaddD => double(d(a).mul_add(d(b), d(c()?))),
        FmsubD => double(d(a).mul_add(d(b), -d(c()?))),
        FnmsubD => double((-d(a)).mul_add(d(b), d(c()?))),
        FnmaddD => double((-d(a)).mul_add(d(b), -d(c()?))),
        FsgnjD => d(a).copysign(d(b)).to_bits(),
        FsgnjnD => d(a).copysign(-d(b)).to_bits(),
        FsgnjxD => a ^ (b & 1 << 63),
        FeqD => (d(a) == d(b)).into(),
        FltD => (d(a) < d(b)).into(),
        FleD => (d(a) <= d(b)).into(),
        FclassD => class(d(a).classify(), d(a).is_sign_negative(), a & 1 << 51 != 0),

        Lb | Lbu | Lh | Lhu | Lw | Fld | Reload | Sb | Sh | Sw | Fsd | Spill | Beq | Bne | Blt
        | Bge | Bltu | Bgeu | J | Jal | Putc | Exit | Trap => unreachable!("it is not arithmetic"),
    })
}

/// Every NaN that is computed is the canonical one, whatever the host would give.
#[inline(always)]
fn single(value: f32) -> u64 {
    match value.is_nan() {
        true => 0x7fc0_0000,
        false => value.to_bits().into(),
    }
}

#[inline(always)]
fn double(value: f64) -> u64 {
    match value.is_nan() {
        true => 0x7ff8 << 48,
        false => value.to_bits(),
    }
}

/// Rust's conversions saturate as RISC-V's do, but make 0 of a NaN.
fn nan_as_greatest(value: f64) -> f64 {
    if value.is_nan() { f64::INFINITY } else { value }
}

/// A number wins over a NaN, and -0 is less than 0.
fn least(a: f64, b: f64) -> f64 {
    let is_first = b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_le());
    if is_first { a } else { b }
}

fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

fn class(category: FpCategory, is_negative: bool, is_quiet: bool) -> u64 {
    let from_infinity = match category {
        FpCategory::Nan => return 1 << (8 + u32::from(is_quiet)),
        FpCategory::Infinite => 0,
        FpCategory::Normal => 1,
        FpCategory::Subnormal => 2,
        FpCategory::Zero => 3,
    };
    match is_negative {
        true => 1 << from_infinity,
        false => 1 << (7 - from_infinity),
    }
}
