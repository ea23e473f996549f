//! A whole program in SSA form, with parameters on blocks in place of phis.
//!
//! A value is the content of one register: a 32-bit integer, a float or a double. Any operand may be an immediate.
//!
//! Scheduled code has the same form. Each of its values then has one home, and each operation a cluster and a cycle.

pub(crate) mod flow;
pub(crate) mod linear;
pub(crate) mod liveness;
mod walk;

pub(crate) use walk::Renaming;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;
use takt_vliw_machine::{ClusterId, Opcode, Shape};

/// For the arguments of a call, and for its results.
pub const MOST_ARGUMENTS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

/// A function or a piece of data.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

/// Accesses that may alias the same others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AliasClass(u32);
entity_impl!(AliasClass, "class");

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Each a different label of the assembly, with no `$` in it.
    pub names: PrimaryMap<Symbol, String>,
    pub data: Vec<Data>,
    /// The first is where the program starts, and never returns.
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct Data {
    pub symbol: Symbol,
    pub alignment: u32,
    pub is_constant: bool,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Bytes(Vec<u8>),
    Zeros(u32),
    Word(Immediate),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: Symbol,
    /// The first is the entry. It takes the arguments, and no edge leads to it.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The home of each, once it has one.
    pub values: PrimaryMap<Value, Option<ClusterId>>,
    /// The bytes of variables from [`Operand::Stack`] up, which is a multiple of 16.
    pub frame_bytes: u32,
    /// For each pair, whether they can ever touch the same byte in one call of the function.
    pub may_alias: PrimaryMap<AliasClass, Vec<bool>>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub operations: Vec<Operation>,
    pub end: End,
    /// For the header of a loop: how often it is likely to run for each entry.
    pub trips: Option<u32>,
    /// That number is proved, and the loop is this block alone.
    pub is_counted: bool,
    /// Where it is in the source, such as `fir.c:12`.
    pub place: Option<String>,
    /// The iterations of the source's loop that one of this loop's stands for, less one.
    pub extra_copies: u32,
    /// For a loop of this block alone: the mark of the [`Iteration`]s that count its own.
    pub iterations: Option<Value>,
    /// Its cycles, once it is scheduled.
    pub length: Option<u32>,
    /// For a pipelined loop: its interval and its length, before spill code was fitted in.
    pub as_pipelined: Option<(u32, u32)>,
    /// A comment for the assembly.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub enum End {
    Jump(Edge),
    /// Only this call leads to `next`, whose parameters are the results.
    Call {
        callee: Operand,
        arguments: Vec<Operand>,
        next: BlockId,
    },
    Return(Vec<Operand>),
    /// The last operation is `exit` or `trap`.
    #[default]
    Halt,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Operand>,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub opcode: Opcode,
    pub result: Option<Value>,
    /// A load has a base and an immediate offset. A store has those and the value.
    pub operands: SmallVec<[Operand; 3]>,
    /// Without it, the operation has no effect and its result is arbitrary.
    pub guard: Option<Guard>,
    pub access: Option<Access>,
    pub iteration: Option<Iteration>,
    /// Where a conditional branch leaves its block for.
    pub exit: Option<Edge>,
    pub is_seldom_taken: bool,
    /// Until its block is scheduled, only a hint.
    pub cluster: Option<ClusterId>,
    /// None for what was added after scheduling, and awaits the post-pass.
    pub cycle: Option<u32>,
}

/// Two accesses with one mark depend on each other only within an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Iteration {
    pub mark: Value,
    pub number: i32,
}

/// Holds if `value` is not zero, or if it is and `is_negated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub value: Value,
    pub is_negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub class: AliasClass,
    pub is_volatile: bool,
    /// A load that cannot fault wherever it runs, whatever values its operands come from.
    pub is_safe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Value(Value),
    Immediate(Immediate),
    Stack,
}

/// A number, the bits of a float, or an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Immediate {
    pub symbol: Option<Symbol>,
    pub offset: i32,
}

impl Immediate {
    pub fn plus(self, other: Self) -> Option<Self> {
        (self.symbol.is_none() || other.symbol.is_none()).then(|| Self {
            symbol: self.symbol.or(other.symbol),
            offset: self.offset.wrapping_add(other.offset),
        })
    }

    pub fn shifted(self, by: i32) -> Self {
        Self {
            offset: self.offset.wrapping_add(by),
            ..self
        }
    }
}

impl Operand {
    pub const ZERO: Self = Self::number(0);

    pub const fn number(offset: i32) -> Self {
        Self::Immediate(Immediate {
            symbol: None,
            offset,
        })
    }

    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn immediate(self) -> Option<Immediate> {
        match self {
            Self::Immediate(immediate) => Some(immediate),
            _ => None,
        }
    }

    pub fn as_number(self) -> Option<i32> {
        self.immediate()
            .filter(|it| it.symbol.is_none())
            .map(|it| it.offset)
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Operation {
    pub fn new(opcode: Opcode, result: Option<Value>, operands: &[Operand]) -> Self {
        Self {
            opcode,
            result,
            operands: operands.into(),
            guard: None,
            access: None,
            iteration: None,
            exit: None,
            is_seldom_taken: false,
            cluster: None,
            cycle: None,
        }
    }

    pub fn branch(opcode: Opcode, operands: [Operand; 2], exit: Edge) -> Self {
        Self {
            exit: Some(exit),
            ..Self::new(opcode, None, &operands)
        }
    }

    pub fn is_load(&self) -> bool {
        matches!(self.opcode.shape(), Shape::Load(_))
    }

    pub fn is_store(&self) -> bool {
        matches!(self.opcode.shape(), Shape::Store(_))
    }
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn new(symbol: Symbol) -> Self {
        Self {
            symbol,
            blocks: PrimaryMap::new(),
            values: PrimaryMap::new(),
            frame_bytes: 0,
            may_alias: PrimaryMap::new(),
        }
    }

    pub fn new_value(&mut self) -> Value {
        self.values.push(None)
    }

    pub fn classes_may_alias(&self, one: AliasClass, other: AliasClass) -> bool {
        self.may_alias[one][other.index()]
    }
}
