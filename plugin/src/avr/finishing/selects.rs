//! Replaces the `Select8` and `Select16` that instruction selection leaves, before they become
//! branches. They come from operations that LLVM itself spells out with a comparison, and from
//! branches on comparisons of more than 16 bits.

use takt_avr::{BinaryOp, Flag, Instruction, Port, Test};

use crate::avr::pseudo::{self, TEMPORARY};
use crate::bridge::ir::TargetMachine;
use crate::bridge::machine::{self, AssemblyOperand, Function, Operand};
use crate::error::Error;

/// What LLVM's condition codes test, in their order: EQ, NE, GE, LT, SH, LO, MI and PL.
const CONDITIONS: [(Flag, bool); 8] = [
    (Flag::Z, true),
    (Flag::Z, false),
    (Flag::S, false),
    (Flag::S, true),
    (Flag::C, false),
    (Flag::C, true),
    (Flag::N, true),
    (Flag::N, false),
];

/// The branches on those.
const BRANCHES: [&str; 8] = [
    "BREQk", "BRNEk", "BRGEk", "BRLTk", "BRSHk", "BRLOk", "BRMIk", "BRPLk",
];

pub fn replace_selects<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if super::applies_to(function) {
        let all = function.instructions().into_iter();
        all.filter(|select| matches!(select.name(), "Select8" | "Select16"))
            .filter(|&select| branch_directly(select).is_none())
            .for_each(replace);
    }
    Ok(())
}

/// Where `select` only makes a truth value for a branch to test, lets that test the flags.
fn branch_directly<'f>(select: machine::Instruction<'f>) -> Option<()> {
    let function = select.function();
    let made_by = |index| function.definition(select.register(index));
    let is_truth = made_by(1)
        .is_some_and(|it| it.name() == "LDIRdK" && it.operand(1) == Operand::Immediate(1))
        && made_by(2).is_some_and(|it| it.name() == "CopyZero");
    let only_user = |it: machine::Instruction<'f>| match function.users(it.register(0))[..] {
        [user] if user.block() == select.block() => Some(user),
        _ => None,
    };
    let user = only_user(select).filter(|_| is_truth)?;
    let mask =
        Some(user).filter(|it| it.name() == "ANDIRdK" && it.operand(2) == Operand::Immediate(1));
    let test = mask.map_or(Some(user), only_user)?;
    (test.name() == "CPIRdK" && test.operand(1) == Operand::Immediate(0)).then_some(())?;
    let branch = test
        .next()
        .filter(|it| matches!(it.name(), "BRNEk" | "BREQk"))?;

    let carried = select
        .preceding()
        .take_while(|it| it.name().starts_with("CPC"))
        .count();
    let compares = Vec::from_iter(select.preceding().take(carried + 1));
    compares
        .get(carried)
        .filter(|it| matches!(it.name(), "CPRdRr" | "CPWRdRr" | "CPIRdK"))?;
    for &compare in compares.iter().rev() {
        branch.before().insert(compare);
        let registers = compare
            .operands()
            .into_iter()
            .filter_map(|it| it.register());
        registers
            .filter(|it| it.is_virtual())
            .for_each(|it| function.clear_kills(it));
    }
    // The codes come in pairs of opposites.
    let code = select.immediate(3) as usize ^ usize::from(branch.name() == "BREQk");
    branch.before().build(BRANCHES[code], &[branch.operand(0)]);
    [branch, test]
        .into_iter()
        .chain(mask)
        .chain([select])
        .for_each(|it| it.erase());
    Some(())
}

fn replace(select: machine::Instruction) {
    let (flag, set) = CONDITIONS[select.immediate(3) as usize];
    let (d, r) = (pseudo::output_pair(0), pseudo::input_pair(0));
    let code = [
        Instruction::In {
            d: TEMPORARY,
            port: Port::SREG,
        },
        Instruction::Skip(Test::Bit {
            r: TEMPORARY,
            bit: flag.index() as u8,
            set: !set,
        }),
        match select.name() {
            "Select8" => Instruction::binary(BinaryOp::Mov, d.low(), r.low()),
            _ => Instruction::Movw { d, r },
        },
    ];
    let [yes, no] = [1, 2].map(|index| select.register_operand(index).last(false));
    let operands = [
        AssemblyOperand::Output(select.register(0)),
        AssemblyOperand::Input(yes),
        AssemblyOperand::Tied(no, 0),
    ];
    let pseudo = select
        .before()
        .pure_assembly(&pseudo::to_text(&code), &operands);
    pseudo.add_operand(select.function().register("SREG").read().implicit());
    select.erase();
}
