//! Translates LLVM's IR into the machine's operations, one instruction at a time.
//!
//! A value becomes its *parts*, one for each register. The back end removes what is not used, so an
//! instruction may offer its result in more than one form.

mod calls;
mod compare;
mod emit;
mod floats;
mod integers;
mod memory;
mod values;
mod words;

use petgraph::graph::DiGraph;
use petgraph::visit::{DfsPostOrder, Walker};
use rustc_hash::FxHashMap;
use takt_vliw::ir::{self, BlockId, Edge, End, Immediate, Operand, Operation, Program};

use super::alias::Classes;
use super::counters::Counted;
use super::data::{MOST_BYTES, Symbols};
use super::points_to::PointsTo;
use super::{Failure, callers, definitions, start};
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Function, Module, Opcode, Value};
use crate::error::{Error, line_near};
use compare::Test;
use emit::Emitter;
use values::Lowered;

struct Lowering<'a, 'm> {
    module: Module<'m>,
    symbols: &'a mut Symbols<'m>,
    /// Where the arguments and results are that have no register.
    overflow: Immediate,
    classes: Classes<'m>,
    emit: Emitter,
    /// The name of the function, if its variables can have fixed addresses.
    static_frame: Option<String>,
    frame_bytes: u64,
    blocks: FxHashMap<Block<'m>, BlockId>,
    values: FxHashMap<Value<'m>, Lowered>,
    tests: FxHashMap<Value<'m>, Test>,
    variables: FxHashMap<Value<'m>, memory::Slot>,
    variadic_arguments: Option<Operand>,
}

pub fn program(module: Module<'_>) -> Result<Program, Failure<'_>> {
    let mut symbols = Symbols::new(module);
    let mut functions = Vec::from_iter(definitions(module));
    functions.sort_by_key(|it| it.name() != start::ENTRY);
    functions.iter().for_each(|it| _ = symbols.of(it.value()));
    for global in module.globals() {
        if !global.value().name().starts_with("llvm.") && !global.value().users().is_empty() {
            symbols.add_variable(global)?;
        }
    }
    let overflow = calls::add_overflow_buffer(module, &mut symbols);
    let (points_to, recursive) = (PointsTo::of(module), callers::recursive(module));
    for function in functions {
        let analyses = Analyses::of(function);
        let lowering = Lowering {
            module,
            overflow,
            classes: Classes::of(function, &analyses, &points_to),
            emit: Emitter::new(symbols.of(function.value())),
            symbols: &mut symbols,
            static_frame: (!recursive.contains(&function)).then(|| function.name()),
            frame_bytes: 0,
            blocks: FxHashMap::default(),
            values: FxHashMap::default(),
            tests: FxHashMap::default(),
            variables: FxHashMap::default(),
            variadic_arguments: None,
        };
        let lowered = lowering.function(function, &analyses)?;
        symbols.program.functions.push(lowered);
    }
    symbols.check_size(0)?;
    Ok(symbols.program)
}

/// Each comes after those that dominate it.
fn reverse_postorder(function: Function<'_>) -> Vec<Block<'_>> {
    let mut graph = DiGraph::<Block, ()>::new();
    let nodes: FxHashMap<_, _> = function
        .blocks()
        .into_iter()
        .map(|it| (it, graph.add_node(it)))
        .collect();
    for block in function.blocks() {
        for to in block.successors().iter().rev() {
            graph.add_edge(nodes[&block], nodes[to], ());
        }
    }
    let walk = DfsPostOrder::new(&graph, nodes[&function.entry()]).iter(&graph);
    let mut order = Vec::from_iter(walk.map(|node| graph[node]));
    order.reverse();
    order
}

impl<'m> Lowering<'_, 'm> {
    fn function(
        mut self,
        function: Function<'m>,
        analyses: &Analyses<'m>,
    ) -> Result<ir::Function, Error<'m>> {
        let order = reverse_postorder(function);
        for &block in &order {
            let id = self.emit.function.blocks.push(ir::Block::default());
            self.blocks.insert(block, id);
            self.add_parameters(block, id);
            if analyses.headers_around(block).next() == Some(block) {
                self.emit.function.blocks[id].place = place_of_loop(block);
            }
        }
        for (header, trips) in Counted::all(function, analyses)
            .into_iter()
            .filter_map(Counted::constant_trips)
        {
            self.emit.function.blocks[self.blocks[&header]].trips = Some(trips);
        }
        self.receive_arguments(function);
        for block in order {
            self.emit.block = self.blocks[&block];
            for instruction in block.instructions() {
                self.instruction(instruction)
                    .ok_or_else(|| unsupported(instruction))?;
            }
        }
        if self.frame_bytes > MOST_BYTES {
            let message = format!(
                "the variables of `{}` take {} bytes, more than the stack has; make its arrays smaller",
                function.demangled_name(),
                self.frame_bytes
            );
            return Err(Error::at_location(function, None, message));
        }
        Ok(ir::Function {
            frame_bytes: self.frame_bytes.next_multiple_of(16) as u32,
            may_alias: self.classes.may_alias,
            ..self.emit.function
        })
    }

    fn add_parameters(&mut self, block: Block<'m>, id: BlockId) {
        for phi in block.phis() {
            let parameters = self.new_values(phi.ty());
            let lowered = Lowered::filled(
                parameters.iter().map(|&it| it.into()),
                values::wanted_fill(phi),
            );
            self.values.insert(phi, lowered);
            self.emit.function.blocks[id].parameters.extend(parameters);
        }
    }

    /// `None` if the machine cannot do it.
    fn instruction(&mut self, instruction: Value<'m>) -> Option<()> {
        use Opcode::*;
        let operand = |index| instruction.operand(index);
        let result = match instruction.opcode()? {
            Br => return self.branch(instruction),
            Ret => return self.give_results(instruction),
            Unreachable => {
                self.emit.halt();
                return Some(());
            }
            Alloca => return self.declare_variable(instruction),
            Phi => self.get(instruction)?,
            Call => self.call(instruction)?,
            Load => self.load(instruction)?,
            Store => self.store(instruction)?,
            Gep => self.address(instruction)?,
            BitCast => self.reinterpret(instruction)?,
            ICmp => self.compare_integers(instruction)?,
            FCmp => self.compare_floats(instruction)?,
            Select => self.select(instruction, operand(0), operand(1), operand(2))?,
            And | Or | Xor if instruction.ty().bits() == Some(1) => self.logic(instruction)?,
            Add | Sub | Mul | And | Or | Xor | UDiv | SDiv | URem | SRem => {
                self.arithmetic(instruction)?
            }
            Shl | LShr | AShr => self.shift(instruction)?,
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr => self.resize(instruction)?,
            FNeg | FAdd | FSub | FMul | FDiv => self.float_arithmetic(instruction)?,
            FPTrunc | FPExt | FPToSI | FPToUI | SIToFP | UIToFP => self.convert(instruction)?,
            ExtractValue | ExtractElement | InsertValue | InsertElement => {
                self.member(instruction)?
            }
            Freeze => self.freeze(instruction)?,
            _ => return None,
        };
        let result = self.with_known_upper_words(instruction, result);
        self.values.insert(instruction, result);
        Some(())
    }

    fn branch(&mut self, branch: Value<'m>) -> Option<()> {
        let from = branch.block();
        let edges = from.successors().into_iter().map(|to| self.edge(from, to));
        let mut edges = edges.collect::<Option<Vec<_>>>()?;
        let last = edges.pop()?;
        if let (Some(condition), Some(taken)) = (branch.condition(), edges.pop()) {
            let (opcode, operands) = self.test(condition)?.branch;
            self.emit.push(Operation::branch(opcode, operands, taken));
        }
        self.emit.end(End::Jump(last));
        Some(())
    }

    fn edge(&mut self, from: Block<'m>, to: Block<'m>) -> Option<Edge> {
        let mut arguments = Vec::new();
        for phi in to.phis() {
            let (value, _) = phi.incoming().into_iter().find(|it| it.1 == from)?;
            arguments.extend(match values::wanted_fill(phi) {
                Some(signedness) => self.extended(value, signedness)?,
                None => self.get(value)?.parts,
            });
        }
        Some(Edge {
            target: self.blocks[&to],
            arguments,
        })
    }
}

fn place_of_loop(header: Block) -> Option<String> {
    let stated = header
        .predecessors()
        .into_iter()
        .find_map(|it| it.terminator().loop_location());
    let location = stated.or_else(|| line_near(header.start()))?;
    let file = location.file();
    let name = file.rsplit('/').next()?.replace(char::is_control, "_");
    Some(format!("{name}:{}", location.line()))
}

fn unsupported(instruction: Value) -> Error {
    let what = match (instruction.intrinsic(), instruction.opcode()) {
        (Some(name), _) if name.contains(".constrained.") => {
            let message = "a VLIW machine has no rounding modes or floating-point traps; compile without \
                           -frounding-math, -ffp-model=strict or `#pragma STDC FENV_ACCESS`";
            return Error::at(instruction, message);
        }
        (Some(name), _) => format!("the builtin `{name}`"),
        (_, Some(opcode)) => format!("this operation ({opcode:?}, giving {})", instruction.ty()),
        _ => "this operation".to_owned(),
    };
    Error::at(
        instruction,
        format!("Takt cannot compile {what} for a VLIW machine; write it in plain C"),
    )
}
