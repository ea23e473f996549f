//! The operations: those of RV32IMFD, a select, and transfers between clusters.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Int,
    Mem,
    Float,
    Branch,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Int, Self::Mem, Self::Float, Self::Branch];

    pub fn name(self) -> &'static str {
        ["INT", "MEM", "FLOAT", "BRANCH"][self as usize]
    }
}

/// Which latency applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Integer,
    Multiply,
    Divide,
    Load,
    Float,
    FloatDivide,
    Single,
}

/// How an operation is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `add rd, a, b`, with this many sources.
    Compute(usize),
    /// `lw rd, offset(base)`, of this many bytes.
    Load(u32),
    /// `sw value, offset(base)`
    Store(u32),
    /// `beq a, b, label`
    Branch,
    /// `j target`, where the target is a label or a register.
    Jump,
    /// `jal rd, target`
    Call,
    /// `putc a`
    System,
    /// `bus c1.rd, a`. It takes no unit of [`Unit::ALL`], and has the latency of its way.
    Transfer,
}

macro_rules! opcodes {
    ($($unit:ident $timing:ident $shape:expr => $($name:ident $mnemonic:literal),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode { $($($name,)+)+ }

        impl Opcode {
            pub const ALL: &[Self] = &[$($(Self::$name,)+)+];

            pub fn mnemonic(self) -> &'static str {
                match self { $($(Self::$name => $mnemonic,)+)+ }
            }

            fn row(self) -> (Unit, Timing, Shape) {
                use Shape::*;
                match self { $($(Self::$name)|+ => (Unit::$unit, Timing::$timing, $shape),)+ }
            }
        }
    };
}

opcodes! {
    Int Integer Compute(1) => Mv "mv";
    Int Integer Compute(2) => Add "add", Sub "sub", And "and", Or "or", Xor "xor", Sll "sll", Srl "srl", Sra "sra",
        Slt "slt", Sltu "sltu";
    Int Integer Compute(3) => Sel "sel";
    Int Multiply Compute(2) => Mul "mul", Mulh "mulh", Mulhsu "mulhsu", Mulhu "mulhu";
    Int Divide Compute(2) => Div "div", Divu "divu", Rem "rem", Remu "remu";
    Mem Load Load(1) => Lb "lb", Lbu "lbu";
    Mem Load Load(2) => Lh "lh", Lhu "lhu";
    Mem Load Load(4) => Lw "lw";
    Mem Load Load(8) => Fld "fld", Reload "reload";
    Mem Single Store(1) => Sb "sb";
    Mem Single Store(2) => Sh "sh";
    Mem Single Store(4) => Sw "sw";
    Mem Single Store(8) => Fsd "fsd", Spill "spill";
    Float Float Compute(1) => FcvtWS "fcvt.w.s", FcvtWuS "fcvt.wu.s", FcvtSW "fcvt.s.w", FcvtSWu "fcvt.s.wu",
        FcvtWD "fcvt.w.d", FcvtWuD "fcvt.wu.d", FcvtDW "fcvt.d.w", FcvtDWu "fcvt.d.wu", FcvtSD "fcvt.s.d",
        FcvtDS "fcvt.d.s", FclassS "fclass.s", FclassD "fclass.d";
    Float Float Compute(2) => FaddS "fadd.s", FsubS "fsub.s", FmulS "fmul.s", FminS "fmin.s", FmaxS "fmax.s",
        FsgnjS "fsgnj.s", FsgnjnS "fsgnjn.s", FsgnjxS "fsgnjx.s", FeqS "feq.s", FltS "flt.s", FleS "fle.s",
        FaddD "fadd.d", FsubD "fsub.d", FmulD "fmul.d", FminD "fmin.d", FmaxD "fmax.d",
        FsgnjD "fsgnj.d", FsgnjnD "fsgnjn.d", FsgnjxD "fsgnjx.d", FeqD "feq.d", FltD "flt.d", FleD "fle.d";
    Float Float Compute(3) => FmaddS "fmadd.s", FmsubS "fmsub.s", FnmaddS "fnmadd.s", FnmsubS "fnmsub.s",
        FmaddD "fmadd.d", FmsubD "fmsub.d", FnmaddD "fnmadd.d", FnmsubD "fnmsub.d";
    Float FloatDivide Compute(1) => FsqrtS "fsqrt.s", FsqrtD "fsqrt.d";
    Float FloatDivide Compute(2) => FdivS "fdiv.s", FdivD "fdiv.d";
    Branch Single Branch => Beq "beq", Bne "bne", Blt "blt", Bge "bge", Bltu "bltu", Bgeu "bgeu";
    Branch Single Jump => J "j";
    Branch Single Call => Jal "jal";
    Branch Single System => Putc "putc", Exit "exit", Trap "trap";
    Int Single Transfer => Bus "bus", Link "link";
}

impl Opcode {
    /// `mv` needs none in a cluster that has no INT unit.
    pub fn unit(self) -> Option<Unit> {
        (self.shape() != Shape::Transfer).then(|| self.row().0)
    }

    pub fn timing(self) -> Timing {
        self.row().1
    }

    pub fn shape(self) -> Shape {
        self.row().2
    }
}
