//! Makes a valid C program from a seed, in the form of a `SINGLE-PATH:` case.
//!
//! No input gives a program undefined behaviour, whether `int` has 16 bits or 32. Arithmetic is
//! unsigned or cannot overflow, expressions have no side effects, every variable is initialised,
//! and whatever could trap stands behind a test. Those tests matter most: single-path code
//! computes both sides of them.
//!
//! Each program uses only some [`Feature`]s, so that one does not always hide another.

mod expression;
mod kernels;
mod loops;
mod machine;
mod nests;
mod pipelines;
mod program;
mod standalone;
mod statement;
mod threads;
mod timed;
mod tree;
mod types;

pub use kernels::{KERNELS, kernels};
pub use machine::machine;
pub use nests::nests;
pub use pipelines::pipelines;
pub use standalone::standalone;
pub use threads::threads;
pub use timed::timed;
pub use tree::Node;

use fastrand::Rng;
use types::{Integer, Type};

/// The marked function of every program.
pub const ENTRY: &str = "entry";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    /// 64-bit integers
    Wide,
    Float,
    Division,
    /// Shifts by a variable, and bit counts
    Shifts,
    Pointers,
    /// Structure copies and `mem*`
    Memory,
    Volatile,
    Switch,
    Goto,
    /// Jumps into a loop that has a stated bound
    Irreducible,
    /// Cycles made of `goto`, with two entries and no stated bound
    GotoLoops,
    /// Loops whose bound follows from a mask, a shift or an outer counter
    DerivedBounds,
    StatedBounds,
    /// Stated bounds that are too small
    WrongBounds,
    /// Loops that end on a `takt_public` value
    PublicBounds,
    Calls,
    IndirectCalls,
    /// Indices that depend on input, which constant time allows only on AVR
    InputIndices,
}

#[derive(Clone)]
pub struct Program {
    pub root: Node,
    /// Whether some input exceeds a stated bound, which ends the promise of one trace.
    pub may_overrun: bool,
}

pub fn generate(seed: u64, without: &[Feature]) -> Program {
    let mut generator = Generator::new(seed, without);
    Program {
        root: generator.program("TAKT_SINGLE_PATH ", "int main(void) {"),
        may_overrun: generator.may_overrun,
    }
}

struct Generator {
    rng: Rng,
    features: Vec<Feature>,
    /// What every pointer points to: the first of at least [`POINTEE_LENGTH`] of these.
    pointee: Integer,
    /// The finished ones, which later ones may call.
    functions: Vec<Function>,
    scope: Scope,
    may_overrun: bool,
}

const POINTEE_LENGTH: u32 = 4;

#[derive(Clone, PartialEq)]
struct Signature {
    result: Type,
    parameters: Vec<Type>,
    takes_pointer: bool,
}

#[derive(Clone)]
struct Function {
    name: String,
    signature: Signature,
    /// How many statements one call executes.
    work: u32,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// `None` for a scalar. A power of two, so that a mask makes any index valid.
    length: Option<u32>,
    is_writable: bool,
}

#[derive(Clone)]
struct Counter {
    name: String,
    /// It is below this in the loop's body.
    limit: u32,
    /// Whether its loop is entered only from the top, so that it can bound another.
    is_steady: bool,
}

impl Counter {
    fn new(name: &str, limit: u32, is_steady: bool) -> Self {
        Self {
            name: name.to_owned(),
            limit,
            is_steady,
        }
    }
}

/// What the statement being generated can refer to.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    pointers: Vec<String>,
    /// Pointers that may be null.
    optional_pointers: Vec<String>,
    counters: Vec<Counter>,
    /// Of the function's locals. They all stand at its top, so no jump passes one.
    declarations: Vec<String>,
    /// Those that a `goto` may jump forward to.
    labels: Vec<String>,
    result: Option<Type>,
    is_entry: bool,
    can_break: bool,
    can_continue: bool,
    /// How often the enclosing loops repeat the current statement.
    repeats: u32,
    work: u32,
    statements_left: u32,
    names_used: u32,
}

impl Generator {
    fn new(seed: u64, without: &[Feature]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let all = <Feature as clap::ValueEnum>::value_variants().iter();
        let features = all.copied().filter(|&feature| {
            let one_in = match feature {
                Feature::WrongBounds | Feature::GotoLoops => 6,
                Feature::Wide | Feature::Float => 3,
                Feature::InputIndices => return !without.contains(&feature),
                _ => 2,
            };
            rng.u8(..one_in) == 0 && !without.contains(&feature)
        });
        Generator {
            features: features.collect(),
            pointee: Integer::NARROW[rng.usize(..Integer::NARROW.len())],
            rng,
            functions: Vec::new(),
            scope: Scope::default(),
            may_overrun: false,
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.scope.names_used += 1;
        format!("{prefix}{}", self.scope.names_used)
    }

    /// Declares a local that no other statement knows of.
    fn private_local(&mut self, ty: Integer) -> String {
        let name = self.fresh_name("n");
        self.scope.declarations.push(format!("{ty} {name} = 0;"));
        name
    }

    fn integer_type(&mut self) -> Integer {
        let integer = self.pick(&Integer::NARROW);
        match self.has(Feature::Wide) && self.one_in(4) {
            true => Integer {
                bits: 64,
                ..integer
            },
            false => integer,
        }
    }

    fn any_type(&mut self) -> Type {
        match self.has(Feature::Float) && self.one_in(4) {
            true => Type::Float,
            false => Type::Integer(self.integer_type()),
        }
    }

    fn variable(&mut self, accept: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let variables = self.scope.variables.iter();
        let candidates: Vec<_> = variables.filter(|v| accept(v)).collect();
        self.rng.choice(candidates).cloned()
    }
}
