//! Translates between LLVM's opcodes and operands and our instructions.
//!
//! An opcode's operands are its results and then its inputs, so a register that changes in place
//! appears twice.

use takt_avr::Instruction::*;
use takt_avr::{
    Address, BinaryOp, Flag, ImmediateOp, Instruction, MultiplyOp, Pair, Pointer, Port, Test,
    UnaryOp,
};

use super::registers::Registers;
use crate::bridge::machine::{self, Operand};

/// In the order of the `ALL` of each kind of operation.
const BINARY: [&str; 10] = [
    "ADDRdRr", "ADCRdRr", "SUBRdRr", "SBCRdRr", "ANDRdRr", "ORRdRr", "EORRdRr", "MOVRdRr",
    "CPRdRr", "CPCRdRr",
];
const IMMEDIATE: [&str; 6] = [
    "SUBIRdK", "SBCIRdK", "ANDIRdK", "ORIRdK", "CPIRdK", "LDIRdK",
];
const UNARY: [&str; 8] = [
    "COMRd", "NEGRd", "SWAPRd", "INCRd", "DECRd", "ASRRd", "LSRRd", "RORRd",
];
const MULTIPLY: [&str; 6] = [
    "MULRdRr",
    "MULSRdRr",
    "MULSURdRr",
    "FMUL",
    "FMULS",
    "FMULSU",
];

/// The conditional branches, for when a flag is set and for when it is clear.
const BRANCHES: [([&str; 2], Flag); 4] = [
    (["BREQk", "BRNEk"], Flag::Z),
    (["BRLOk", "BRSHk"], Flag::C),
    (["BRMIk", "BRPLk"], Flag::N),
    (["BRLTk", "BRGEk"], Flag::S),
];

pub fn tested_flag(name: &str) -> Option<Flag> {
    BRANCHES
        .into_iter()
        .find_map(|(names, flag)| names.contains(&name).then_some(flag))
}

pub fn is_taken_when_set(name: &str) -> bool {
    BRANCHES.iter().any(|(names, _)| names[0] == name)
}

pub fn branch(flag: Flag, set: bool) -> &'static str {
    let found = BRANCHES.iter().find(|it| it.1 == flag);
    found.expect("branches test only these flags").0[usize::from(!set)]
}

pub fn opposite_branch(name: &str) -> Option<&'static str> {
    let (names, _) = BRANCHES
        .into_iter()
        .find(|(names, _)| names.contains(&name))?;
    names.into_iter().find(|&other| other != name)
}

/// The instruction, and the operand that stands for its immediate or address if that is no number.
pub fn read<'f>(
    machine: machine::Instruction<'f>,
    registers: &Registers,
) -> Option<(Instruction, Option<Operand<'f>>)> {
    let mut operands = machine.operands();
    operands.retain(
        |operand| !matches!(operand, Operand::Register(register) if register.is_implicit()),
    );
    let symbol = operands
        .iter()
        .copied()
        .find(|operand| !matches!(operand, Operand::Register(_) | Operand::Immediate(_)));
    let last = operands.len().checked_sub(1)?;
    let reg = |index: usize| {
        registers
            .parts(operands.get(index)?.register()?)
            .first()
            .copied()
    };
    let pair = |index| Pair::from_low(reg(index)?);
    let pointer = |index| Pointer::from_pair(pair(index)?);
    let number = |index: usize| operands[index].immediate().unwrap_or(0);
    let byte = |index| number(index) as u8;

    let name = machine.name();
    let position = |names: &[&str]| names.iter().position(|&known| known == name);
    let instruction = if let Some(index) = position(&BINARY) {
        Binary {
            op: BinaryOp::ALL[index],
            d: reg(0)?,
            r: reg(last)?,
        }
    } else if let Some(index) = position(&IMMEDIATE) {
        Immediate {
            op: ImmediateOp::ALL[index],
            d: reg(0)?,
            k: byte(last),
        }
    } else if let Some(index) = position(&UNARY) {
        Unary {
            op: UnaryOp::ALL[index],
            d: reg(0)?,
        }
    } else if let Some(index) = position(&MULTIPLY) {
        Multiply {
            op: MultiplyOp::ALL[index],
            d: reg(0)?,
            r: reg(1)?,
        }
    } else {
        let load = |address| {
            Some(Load {
                d: reg(0)?,
                address,
            })
        };
        let store = |address, r| {
            Some(Store {
                address,
                r: reg(r)?,
            })
        };
        match name {
            "LDSRdK" => load(Address::Direct(number(1) as u16))?,
            "STSKRr" => store(Address::Direct(number(0) as u16), 1)?,
            _ if symbol.is_some() => return None,
            "LDRdPtr" => load(Address::Offset(pointer(1)?, 0))?,
            "LDDRdPtrQ" => load(Address::Offset(pointer(1)?, byte(2)))?,
            "LDRdPtrPi" => load(Address::PostIncrement(pointer(1)?))?,
            "LDRdPtrPd" => load(Address::PreDecrement(pointer(1)?))?,
            "STPtrRr" => store(Address::Offset(pointer(0)?, 0), 1)?,
            "STDPtrQRr" => store(Address::Offset(pointer(0)?, byte(1)), 2)?,
            "STPtrPiRr" => store(Address::PostIncrement(pointer(0)?), 2)?,
            "STPtrPdRr" => store(Address::PreDecrement(pointer(0)?), 2)?,
            "LPMRdZ" | "LPMRdZPi" => LoadProgram {
                d: reg(0)?,
                extended: false,
                increment: name == "LPMRdZPi",
            },
            "MOVWRdRr" => Movw {
                d: pair(0)?,
                r: pair(1)?,
            },
            "ADIWRdK" => Adiw {
                d: pair(0)?,
                k: byte(last),
            },
            "SBIWRdK" => Sbiw {
                d: pair(0)?,
                k: byte(last),
            },
            "INRdA" => In {
                d: reg(0)?,
                port: Port(byte(1)),
            },
            "OUTARr" => Out {
                port: Port(byte(0)),
                r: reg(1)?,
            },
            "SBIAb" | "CBIAb" => SetPortBit {
                port: Port(byte(0)),
                bit: byte(1),
                value: name == "SBIAb",
            },
            "PUSHRr" => Push(reg(0)?),
            "POPRd" => Pop(reg(0)?),
            "BST" => Bst {
                r: reg(0)?,
                bit: byte(last),
            },
            "BLD" => Bld {
                d: reg(0)?,
                bit: byte(last),
            },
            "BSETs" | "BCLRs" => SetFlag {
                flag: *Flag::ALL.get(usize::from(byte(0)))?,
                value: name == "BSETs",
            },
            _ => return None,
        }
    };
    instruction.is_valid().then_some((instruction, symbol))
}

/// The inverse of [`read`], with the skips added.
pub fn write<'f>(
    instruction: Instruction,
    symbol: Option<Operand<'f>>,
    registers: &Registers,
) -> (&'static str, Vec<Operand<'f>>) {
    let source = |reg| Operand::from(registers.byte(reg));
    let result = |reg| Operand::from(registers.byte(reg).written());
    let source_pair = |pair| Operand::from(registers.pair(pair));
    let result_pair = |pair| Operand::from(registers.pair(pair).written());
    let number = |number: u8| Operand::Immediate(number.into());
    let constant = |number: u16| symbol.unwrap_or(Operand::Immediate(number.into()));
    let pick = |condition, yes, no| if condition { yes } else { no };
    let with_second = |op, d, second| match op {
        BinaryOp::Mov => vec![result(d), second],
        BinaryOp::Cp | BinaryOp::Cpc => vec![source(d), second],
        _ => vec![result(d), source(d), second],
    };
    match instruction {
        Binary { op, d, r } => (BINARY[op as usize], with_second(op, d, source(r))),
        Immediate { op, d, k } => (
            IMMEDIATE[op as usize],
            with_second(op.with_register(), d, constant(k.into())),
        ),
        Unary { op, d } => (UNARY[op as usize], vec![result(d), source(d)]),
        Multiply { op, d, r } => (MULTIPLY[op as usize], vec![source(d), source(r)]),
        Load {
            d,
            address: Address::Direct(address),
        } => ("LDSRdK", vec![result(d), constant(address)]),
        Store {
            address: Address::Direct(address),
            r,
        } => ("STSKRr", vec![constant(address), source(r)]),
        Load {
            d,
            address: Address::Offset(base, 0),
        } => ("LDRdPtr", vec![result(d), source_pair(base.pair())]),
        Load {
            d,
            address: Address::Offset(base, offset),
        } => (
            "LDDRdPtrQ",
            vec![result(d), source_pair(base.pair()), number(offset)],
        ),
        Load {
            d,
            address: address @ (Address::PostIncrement(base) | Address::PreDecrement(base)),
        } => (
            pick(
                address == Address::PostIncrement(base),
                "LDRdPtrPi",
                "LDRdPtrPd",
            ),
            vec![
                result(d),
                result_pair(base.pair()),
                source_pair(base.pair()),
            ],
        ),
        Store {
            address: Address::Offset(base, 0),
            r,
        } => ("STPtrRr", vec![source_pair(base.pair()), source(r)]),
        Store {
            address: Address::Offset(base, offset),
            r,
        } => (
            "STDPtrQRr",
            vec![source_pair(base.pair()), number(offset), source(r)],
        ),
        Store {
            address: address @ (Address::PostIncrement(base) | Address::PreDecrement(base)),
            r,
        } => (
            pick(
                address == Address::PostIncrement(base),
                "STPtrPiRr",
                "STPtrPdRr",
            ),
            vec![
                result_pair(base.pair()),
                source_pair(base.pair()),
                source(r),
                number(1),
            ],
        ),
        LoadProgram {
            d,
            extended: false,
            increment,
        } => (
            pick(increment, "LPMRdZPi", "LPMRdZ"),
            vec![result(d), source_pair(Pointer::Z.pair())],
        ),
        Movw { d, r } => ("MOVWRdRr", vec![result_pair(d), source_pair(r)]),
        Adiw { d, k } => ("ADIWRdK", vec![result_pair(d), source_pair(d), number(k)]),
        Sbiw { d, k } => ("SBIWRdK", vec![result_pair(d), source_pair(d), number(k)]),
        In { d, port } => ("INRdA", vec![result(d), number(port.0)]),
        Out { port, r } => ("OUTARr", vec![number(port.0), source(r)]),
        SetPortBit { port, bit, value } => (
            pick(value, "SBIAb", "CBIAb"),
            vec![number(port.0), number(bit)],
        ),
        Push(r) => ("PUSHRr", vec![source(r)]),
        Pop(d) => ("POPRd", vec![result(d)]),
        Bst { r, bit } => ("BST", vec![source(r), number(bit)]),
        Bld { d, bit } => ("BLD", vec![result(d), source(d), number(bit)]),
        SetFlag { flag, value } => (
            pick(value, "BSETs", "BCLRs"),
            vec![number(flag.index() as u8)],
        ),
        Skip(Test::Bit { r, bit, set }) => (
            pick(set, "SBRSRrB", "SBRCRrB"),
            vec![source(r), number(bit)],
        ),
        Skip(Test::PortBit { port, bit, set }) => (
            pick(set, "SBISAb", "SBICAb"),
            vec![number(port.0), number(bit)],
        ),
        Skip(Test::Equal(a, b)) => ("CPSE", vec![source(a), source(b)]),
        _ => unreachable!("`{instruction}` is neither read nor made"),
    }
}
