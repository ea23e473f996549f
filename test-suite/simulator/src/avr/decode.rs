//! The little of AVR's encoding that observing simavr takes, since it has no hook for accesses.

use crate::Direction;

const X: usize = 26;
const Y: usize = 28;
const Z: usize = 30;
pub const IO_START: usize = 0x20;
pub const RAMPZ: usize = 0x5b;
pub const STACK_POINTER: usize = 0x5d;

pub enum Operand {
    Data(Direction, usize),
    Flash(usize),
}

/// The little-endian word at `address`, or zero beyond the end.
pub fn word(memory: &[u8], address: usize) -> u16 {
    match memory.get(address..address + 2) {
        Some(&[low, high]) => u16::from_le_bytes([low, high]),
        _ => 0,
    }
}

/// `cpse`, `sbrc`, `sbrs`, `sbic` or `sbis`.
pub fn is_skip(opcode: u16) -> bool {
    opcode & 0xfc00 == 0x1000 || opcode & 0xfc08 == 0xfc00 || opcode & 0xfd00 == 0x9900
}

/// The byte that an instruction is about to access, given the word after it and the data space.
/// The return addresses of calls are left out.
pub fn operand(opcode: u16, next_word: u16, data: &[u8]) -> Option<Operand> {
    let pointer = |register, offset| usize::from(word(data, register).wrapping_add_signed(offset));
    let writes_if = |bit: u16| match opcode & bit {
        0 => Direction::Read,
        _ => Direction::Write,
    };
    let direction = writes_if(0x0200);
    let far = || Operand::Flash(usize::from(data[RAMPZ]) << 16 | pointer(Z, 0));

    Some(match opcode {
        0x95c8 => Operand::Flash(pointer(Z, 0)),
        0x95d8 => far(),
        // ldd, std
        _ if opcode & 0xd000 == 0x8000 => {
            let base = if opcode & 8 == 0 { Z } else { Y };
            let offset = opcode & 7 | opcode >> 7 & 0x18 | opcode >> 8 & 0x20;
            Operand::Data(direction, pointer(base, offset as i16))
        }
        0x9000..=0x93ff => match (opcode & 0xf, direction) {
            (0x0, _) => Operand::Data(direction, next_word.into()),
            (0x1, _) => Operand::Data(direction, pointer(Z, 0)),
            (0x2, _) => Operand::Data(direction, pointer(Z, -1)),
            (0x4 | 0x5, Direction::Read) => Operand::Flash(pointer(Z, 0)),
            (0x6 | 0x7, Direction::Read) => far(),
            (0x9, _) => Operand::Data(direction, pointer(Y, 0)),
            (0xa, _) => Operand::Data(direction, pointer(Y, -1)),
            (0xc | 0xd, _) => Operand::Data(direction, pointer(X, 0)),
            (0xe, _) => Operand::Data(direction, pointer(X, -1)),
            (0xf, Direction::Read) => Operand::Data(direction, pointer(STACK_POINTER, 1)),
            (0xf, Direction::Write) => Operand::Data(direction, pointer(STACK_POINTER, 0)),
            _ => return None,
        },
        // cbi, sbic, sbi, sbis
        0x9800..=0x9bff => {
            let direction = match is_skip(opcode) {
                true => Direction::Read,
                false => Direction::Write,
            };
            Operand::Data(direction, IO_START + usize::from(opcode >> 3 & 0x1f))
        }
        // in, out
        0xb000..=0xbfff => {
            let port = opcode & 0xf | opcode >> 5 & 0x30;
            Operand::Data(writes_if(0x0800), IO_START + usize::from(port))
        }
        _ => return None,
    })
}

/// `call`, `rcall`, `icall`, `eicall`, `ret` or `reti`: those that move a return address.
pub fn moves_return_address(opcode: u16) -> bool {
    opcode & 0xfe0e == 0x940e || opcode & 0xf000 == 0xd000 || opcode & 0xffee == 0x9508
}

/// The cycles until an instruction with a data operand has accessed it. A skip has done so before
/// it passes over anything.
pub fn cycles_to_access(opcode: u16) -> u64 {
    match is_skip(opcode) || opcode & 0xf000 == 0xb000 {
        true => 1,
        false => 2,
    }
}

/// The register that an instruction with a data operand loads or stores. Those on one bit have none.
pub fn moved_register(opcode: u16) -> Option<usize> {
    (opcode & 0xfc00 != 0x9800).then_some(usize::from(opcode >> 4 & 0x1f))
}
