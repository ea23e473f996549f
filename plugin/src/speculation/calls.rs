//! What each instruction means to a helper, and what is known about the functions that loops call.

use std::collections::HashMap;

use indexmap::IndexSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::reach::reach;
use crate::bridge::ir::{Block, Function, Module, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind<'m> {
    /// It only computes, or sets `errno`.
    Harmless,
    /// A hint to the optimiser.
    Hint,
    /// A load, a store, or a copy or fill of bytes.
    Access,
    /// A function of the C library that reads its pointer arguments.
    Reader(Extent),
    /// Its result is the same throughout a thread, and differs between threads.
    ThreadBound,
    Visible(Function<'m>),
    /// It must run in order.
    Effect,
    /// It cannot move to another function.
    FrameBound,
}

/// How far a reader goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// As far as its last argument says.
    Counted,
    Terminated,
    Either,
}

pub fn kind(instruction: Value) -> Kind {
    use Opcode::*;
    match instruction.opcode() {
        Some(Load | Store) => {
            let address = instruction.operand(instruction.address_operand().expect("an access"));
            let is_plain = instruction.is_plain_access() && address.ty().address_space() == Some(0);
            match is_plain && instruction.accessed_type().is_some_and(|it| it.is_sized()) {
                true => Kind::Access,
                false => Kind::Effect,
            }
        }
        Some(Alloca) if is_static(instruction) => Kind::Harmless,
        Some(Alloca | IndirectBr | CallBr) | None => Kind::FrameBound,
        Some(Fence | CmpXchg | AtomicRmw | VAArg | Resume | LandingPad | Unreachable) => {
            Kind::Effect
        }
        Some(Call | Invoke) => instruction
            .intrinsic()
            .map_or_else(|| call(instruction), |it| intrinsic(instruction, it)),
        _ => Kind::Harmless,
    }
}

pub fn is_static(alloca: Value) -> bool {
    alloca.block() == alloca.block().function().entry()
        && alloca.operand(0).as_unsigned() == Some(1)
        && alloca.allocated_type().is_some_and(|it| it.is_sized())
}

fn intrinsic<'m>(call: Value<'m>, name: &str) -> Kind<'m> {
    match name.trim_start_matches("llvm.") {
        "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline" => {
            let is_plain = |it: &Value| it.ty().address_space().is_none_or(|space| space == 0);
            match call.operand(3).is_zero() && call.arguments().iter().all(is_plain) {
                true => Kind::Access,
                false => Kind::Effect,
            }
        }
        "assume"
        | "lifetime.start"
        | "lifetime.end"
        | "experimental.noalias.scope.decl"
        | "prefetch" => Kind::Hint,
        "threadlocal.address" if call.operand(0).is_constant() => Kind::ThreadBound,
        "threadlocal.address" | "thread.pointer" => Kind::Effect,
        "returnaddress"
        | "addressofreturnaddress"
        | "frameaddress"
        | "sponentry"
        | "stacksave"
        | "stackrestore"
        | "va_start"
        | "read_register"
        | "localescape"
        | "eh.sjlj.setjmp"
        | "stackaddress" => Kind::FrameBound,
        _ if call.may_read_memory() || call.may_write_memory() => Kind::Effect,
        _ => Kind::Harmless,
    }
}

fn call(call: Value) -> Kind {
    let called = call.called().expect("a call");
    if call.call_has_attribute("returns_twice") || call.must_be_tail_call() {
        return Kind::FrameBound;
    }
    if called.as_assembly().is_some() {
        let has_effects =
            called.is_volatile_assembly() || call.may_read_memory() || call.may_write_memory();
        // With no input, it can only read something of the thread's own, such as its pointer.
        return if has_effects || call.arguments().is_empty() {
            Kind::Effect
        } else {
            Kind::Harmless
        };
    }
    match call.callee() {
        Some(callee) if callee.name() == super::tape::STORE => Kind::Access,
        Some(callee) if callee.name() == super::tape::NOTE => Kind::Harmless,
        Some(callee)
            if callee.has_body()
                && !callee.is_interposable()
                && callee.ty() == call.called_type() =>
        {
            Kind::Visible(callee)
        }
        Some(_) => opaque(call),
        None => Kind::Effect,
    }
}

/// Functions of libm that touch only `errno`, though LLVM does not say so.
const MATH: &[&str] = &[
    "erfc",
    "tgamma",
    "lround",
    "llround",
    "lrint",
    "llrint",
    "nextafter",
    "nexttoward",
    "exp10",
    "j0",
    "j1",
    "jn",
    "y0",
    "y1",
    "yn",
    "fma",
    "scalbln",
    "ilogb",
    "logb",
    "remainder",
    "fdim",
];

/// For a direct call whose callee's body is not looked at.
fn opaque(call: Value) -> Kind {
    let callee = call.callee().expect("a direct call");
    let (name, is_declared) = (callee.name(), !callee.has_body());
    if !call.call_has_attribute("nounwind") || call.passes_by_value() {
        return Kind::Effect;
    }
    let is_math = [name.as_str(), name.trim_end_matches(['f', 'l'])]
        .iter()
        .any(|it| MATH.contains(it));
    if call.touches_only_errno() || is_math && !call.call_has_attribute("nobuiltin") {
        return match call.arguments().is_empty() {
            _ if !is_declared => Kind::Effect,
            true if !call.may_write_memory() && call.is(Opcode::Call) => Kind::ThreadBound,
            true => Kind::Effect,
            false => Kind::Harmless,
        };
    }
    match name.as_str() {
        _ if call.may_write_memory() || !is_declared => Kind::Effect,
        "memcmp" | "bcmp" | "memchr" => Kind::Reader(Extent::Counted),
        "strlen" | "strcmp" | "strchr" | "strrchr" | "strspn" | "strcspn" | "strpbrk"
        | "strstr" => Kind::Reader(Extent::Terminated),
        "strncmp" | "strnlen" => Kind::Reader(Extent::Either),
        // A `pure` function may read what the loop writes, or the variables of its thread.
        _ => Kind::Effect,
    }
}

/// Those of `blocks` that lie on a way from `start` to an end on which nothing `stops`.
pub fn passable<'m>(
    start: Block<'m>,
    is_inside: impl Fn(Block<'m>) -> bool,
    is_end: impl Fn(Block<'m>) -> bool,
    mut stops: impl FnMut(Value<'m>) -> bool,
) -> IndexSet<Block<'m>> {
    let mut reached = IndexSet::new();
    reach([start], |block| {
        let is_passed = !block.instructions().into_iter().any(&mut stops) && reached.insert(block);
        let is_inside = &is_inside;
        block
            .successors()
            .into_iter()
            .filter(move |&it| is_passed && is_inside(it))
    });
    let ends = reached.iter().copied().filter(|&it| is_end(it));
    let arriving = reach(ends, |block| {
        block
            .predecessors()
            .into_iter()
            .filter(|it| reached.contains(it))
    });
    reached.retain(|it| arriving.contains(it));
    reached
}

fn is_indirect(call: Value) -> bool {
    call.called()
        .is_some_and(|it| it.is_instruction() || it.is_argument())
}

pub fn returns(block: Block) -> bool {
    block.terminator().is(Opcode::Ret)
}

#[derive(Clone, Copy)]
pub struct Summary {
    /// A helper can run a copy of it, and can get through that.
    pub is_passable: bool,
    pub size: usize,
    /// With the sizes of its callees.
    reach: usize,
    /// An estimate of the instructions that a call runs.
    pub cost: u64,
    pub is_even: bool,
}

pub struct Callees<'m> {
    summaries: HashMap<Function<'m>, Summary>,
    /// For the functions that may call themselves, a number that those of one cycle share.
    cycles: HashMap<Function<'m>, usize>,
    /// The functions of each type whose address is taken.
    pointees: HashMap<Type<'m>, Vec<Function<'m>>>,
}

impl<'m> Callees<'m> {
    pub fn of(module: Module<'m>) -> Self {
        let functions = IndexSet::<Function>::from_iter(
            module.functions().into_iter().filter(|it| it.has_body()),
        );
        let mut graph = DiGraphMap::<usize, ()>::new();
        for (index, function) in functions.iter().enumerate() {
            let callers = function
                .value()
                .users()
                .into_iter()
                .filter(|it| it.callee() == Some(*function));
            for caller in callers.filter_map(|it| functions.get_index_of(&it.block().function())) {
                graph.add_edge(caller, index, ());
            }
        }
        let mut pointees = HashMap::<Type, Vec<Function>>::new();
        for &function in functions
            .iter()
            .filter(|it| !it.is_interposable() && it.is_defined_here())
        {
            if function
                .value()
                .users()
                .iter()
                .any(|it| it.callee() != Some(function))
            {
                pointees.entry(function.ty()).or_default().push(function);
            }
        }
        let mut cycles = kosaraju_scc(&graph);
        cycles.retain(|it| it.len() > 1 || graph.contains_edge(it[0], it[0]));
        let members = cycles
            .iter()
            .enumerate()
            .flat_map(|(cycle, it)| it.iter().map(move |&it| (it, cycle)));
        Self {
            summaries: HashMap::new(),
            pointees,
            cycles: members.map(|(it, cycle)| (functions[it], cycle)).collect(),
        }
    }

    /// What a call through a pointer is likely to call, among the functions that a helper can run. Where there are
    /// many, none is likely.
    pub fn guesses(&mut self, call: Value<'m>) -> Vec<Function<'m>> {
        const MOST: usize = 6;
        let is_guessed = call.is(Opcode::Call) && is_indirect(call);
        let all = is_guessed
            .then(|| {
                self.pointees
                    .get(&call.called_type())
                    .filter(|it| it.len() <= MOST)
            })
            .flatten();
        let mut all = all.cloned().unwrap_or_default();
        all.retain(|&it| self.summary(it).is_passable);
        all
    }

    /// Of the callee, or of the likely callees together.
    fn summary_of_call(&mut self, call: Value<'m>) -> Option<Summary> {
        call.called()?;
        let callees = match kind(call) {
            Kind::Visible(callee) => vec![callee],
            _ => self.guesses(call),
        };
        callees
            .into_iter()
            .map(|it| self.summary(it))
            .reduce(|one, other| Summary {
                reach: one.reach + other.reach,
                cost: one.cost.max(other.cost),
                is_even: false,
                ..one
            })
    }

    pub fn is_recursive(&self, function: Function<'m>) -> bool {
        self.cycles.contains_key(&function)
    }

    pub fn may_call_back(&self, call: Value<'m>) -> bool {
        let cycle = call.callee().and_then(|it| self.cycles.get(&it));
        is_indirect(call) || cycle.is_some() && cycle == self.cycles.get(&call.block().function())
    }

    pub fn summary(&mut self, function: Function<'m>) -> Summary {
        const MOST_REACH: usize = 2500;
        const RECURSION: Summary = Summary {
            is_passable: true,
            size: 0,
            reach: 0,
            cost: 200,
            is_even: false,
        };
        if let Some(&known) = self.summaries.get(&function) {
            return known;
        }
        self.summaries.insert(function, RECURSION);
        let instructions = function.instructions();
        let is_movable = super::candidate::obstacle(function).is_none()
            && !function.ty().is_variadic()
            && !function.blocks().iter().any(|it| it.is_address_taken())
            && !instructions.iter().any(|&it| kind(it) == Kind::FrameBound);
        let blocks = match is_movable {
            true => passable(function.entry(), |_| true, returns, |it| self.stops(it)),
            false => IndexSet::new(),
        };
        let straight: u64 = blocks
            .iter()
            .flat_map(|it| it.instructions())
            .map(|it| self.cost(it))
            .sum();
        let has_loop = !blocks.is_empty() && super::nest::has_cycle(function);
        let summary = Summary {
            is_passable: !blocks.is_empty(),
            size: instructions.len(),
            reach: (blocks
                .iter()
                .flat_map(|it| it.instructions())
                .map(|it| self.reach(it))
                .sum::<usize>()
                + instructions.len())
            .min(MOST_REACH),
            cost: (straight * if has_loop { 8 } else { 1 }).min(1 << 20),
            is_even: !has_loop
                && blocks
                    .iter()
                    .flat_map(|it| it.instructions())
                    .all(|it| self.is_even(it)),
        };
        self.summaries.insert(function, summary);
        summary
    }

    /// The instructions that would be copied for a call.
    pub fn reach(&mut self, instruction: Value<'m>) -> usize {
        self.summary_of_call(instruction).map_or(0, |it| it.reach)
    }

    /// Whether no helper could get past it.
    pub fn stops(&mut self, instruction: Value<'m>) -> bool {
        let is_effect = || matches!(kind(instruction), Kind::Effect | Kind::FrameBound);
        self.summary_of_call(instruction)
            .map_or_else(is_effect, |it| !it.is_passable)
    }

    /// Whether it always takes about as long.
    pub fn is_even(&mut self, instruction: Value<'m>) -> bool {
        match kind(instruction) {
            Kind::Visible(_) | Kind::Effect => self
                .summary_of_call(instruction)
                .is_some_and(|it| it.is_even),
            Kind::Reader(_) => false,
            Kind::Access => instruction.called().is_none() || instruction.operand(2).is_constant(),
            _ => true,
        }
    }

    /// In simple instructions.
    pub fn cost(&mut self, instruction: Value<'m>) -> u64 {
        use Opcode::*;
        if let Some(summary) = self.summary_of_call(instruction) {
            return summary.cost;
        }
        match (kind(instruction), instruction.opcode()) {
            (Kind::Hint, _)
            | (_, Some(Phi | Br | Gep | ZExt | SExt | Trunc | Freeze | BitCast)) => 0,
            (_, Some(UDiv | SDiv | URem | SRem)) if instruction.operand(1).is_constant() => 4,
            (_, Some(UDiv | SDiv | URem | SRem | FDiv | FRem)) => 12,
            (Kind::Harmless, Some(Call)) if instruction.intrinsic().is_some() => 2,
            (_, Some(Call | Invoke)) => 40,
            _ => 1,
        }
    }
}
